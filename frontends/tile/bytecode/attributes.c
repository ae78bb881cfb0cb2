/* Constants, assumptions and formats. Hints for NVIDIA's compiler are skipped. */
#include "frontends/tile/bytecode/reader.h"

#include <inttypes.h>

enum {
  INTEGER_TAG = 1,
  FLOAT_TAG,
  BOOL_TAG,
  TYPE_TAG,
  STRING_TAG,
  ARRAY_TAG,
  ELEMENTS_TAG,
  DIVISIBLE_TAG,
  SAME_TAG,
  DICTIONARY_TAG,
  HINTS_TAG,
  BOUNDED_TAG,
};

/* The bytecode has only the 19 bits of a tf32 that count. */
enum { TF32_SPARE_BITS = 13 };

static int bytes_in_constant(const number_type_t *number) {
  return number->kind == NUMBER_TF32 ? 3 : (number->bits + 7) / 8;
}

static uint64_t held_bits(const number_type_t *number, uint64_t bits) {
  if (number->kind == NUMBER_TF32) bits <<= TF32_SPARE_BITS;
  return bits & UINT64_MAX >> (64 - number->bits);
}

/* Truth values are packed, eight to a byte. A single byte of all ones or zeros stands for all. */
static void unpack_truth_values(cursor_t *data, constant_t constant) {
  const uint8_t *bytes = tile_take_bytes(data, (constant.count + 7) / 8).at;
  for (size_t i = 0; i < constant.count; i++) constant.items[i] = bytes[i / 8] >> i % 8 & 1;
}

constant_t tile_read_constant(cursor_t *c, const tile_type_t *tile) {
  if (tile->kind != TYPE_TILE || tile->has_pointers)
    tile_reject(c, "a constant is a tile of numbers");
  cursor_t entry = table_entry(c, &c->reader->constants, tile_read_varint(c));
  size_t size = tile_read_count(&entry);
  size_t count = (size_t)tile_count(tile);
  cursor_t data = tile_take_bytes(&entry, size);
  int bytes = bytes_in_constant(tile->number);
  bool is_packed = tile->number->bits == 1 && size == (count + 7) / 8;
  bool is_splat = size == (size_t)bytes;
  if (is_splat && is_packed) is_splat = data.at[0] == 0 || data.at[0] == UINT8_MAX;
  if (!is_splat && !is_packed && size != count * (size_t)bytes)
    tile_reject(c, "a constant of %zu elements of %s has %zu bytes", count, tile->number->name,
                size);
  constant_t constant = {.count = is_splat ? 1 : count};
  constant.items = READER_NEW(c->reader, uint64_t, constant.count);
  if (is_packed && !is_splat)
    unpack_truth_values(&data, constant);
  else
    for (size_t i = 0; i < constant.count; i++)
      constant.items[i] = held_bits(tile->number, tile_read_fixed(&data, bytes));
  return constant;
}

static uint64_t read_number(cursor_t *c, uint64_t tag) {
  if (tag == BOOL_TAG) return tile_read_fixed(c, 1);
  const tile_type_t *type = tile_read_type(c);
  if (type->kind != TYPE_NUMBER) tile_reject(c, "a number needs a type of numbers");
  if (tag == INTEGER_TAG) return held_bits(type->number, tile_read_varint(c));
  if (type->number->bits <= 8) return held_bits(type->number, tile_read_fixed(c, 1));
  return held_bits(type->number, (uint64_t)tile_read_signed_varint(c));
}

constant_t tile_read_identities(cursor_t *c) {
  constant_t identities = {.count = tile_read_count(c)};
  identities.items = READER_NEW(c->reader, uint64_t, identities.count);
  for (size_t i = 0; i < identities.count; i++) {
    uint64_t tag = tile_read_varint(c);
    if (tag < INTEGER_TAG || tag > BOOL_TAG) tile_reject(c, "an identity is a number");
    identities.items[i] = read_number(c, tag);
  }
  return identities;
}

/* Two numbers, after a byte that says which of them are there. */
static void read_optional_pair(cursor_t *c, int64_t *first, int64_t *second) {
  uint64_t present = tile_read_fixed(c, 1);
  if (present & 1) *first = tile_read_signed_varint(c);
  if (present & 2) *second = tile_read_signed_varint(c);
}

void tile_read_assumption(cursor_t *c, tile_op_t *op) {
  assumption_t *assumption = &op->assumption;
  uint64_t tag = tile_read_varint(c);
  if (tag == DIVISIBLE_TAG) {
    *assumption =
        (assumption_t){ASSUME_DIVISIBLE, .divisor = (int64_t)tile_read_varint(c), .every = 1};
    read_optional_pair(c, &assumption->every, &assumption->along);
  } else if (tag == BOUNDED_TAG) {
    *assumption = (assumption_t){ASSUME_BOUNDED, .lowest = INT64_MIN, .highest = INT64_MAX};
    read_optional_pair(c, &assumption->lowest, &assumption->highest);
  } else if (tag == SAME_TAG) {
    assumption->kind = ASSUME_SAME;
    op->list_size = tile_read_list(c, 8, op->list);
  } else {
    tile_refuse(c, "the assumption with tag %" PRIu64 " is not supported", tag);
  }
}

void tile_skip_dictionary(cursor_t *c) {
  for (size_t count = tile_read_count(c); count; count--) {
    tile_read_string(c);
    tile_skip_attribute(c);
  }
}

void tile_skip_attribute(cursor_t *c) {
  if (++c->reader->nesting > c->reader->most_nesting) tile_refuse(c, "attributes nest too deeply");
  uint64_t tag = tile_read_varint(c);
  switch (tag) {
  case INTEGER_TAG:
  case FLOAT_TAG:
  case BOOL_TAG: read_number(c, tag); break;
  case TYPE_TAG:
  case STRING_TAG: tile_read_varint(c); break;
  case ARRAY_TAG:
    for (size_t count = tile_read_count(c); count; count--) tile_skip_attribute(c);
    break;
  case DICTIONARY_TAG:
  case HINTS_TAG: tile_skip_dictionary(c); break;
  default: tile_refuse(c, "the attribute with tag %" PRIu64 " is not supported here", tag);
  }
  c->reader->nesting--;
}

/* The result goes to printf, so a width and a precision have at most three digits. */
bool tile_read_format_piece(const char *format, format_piece_t *out) {
  enum { MOST_FLAGS = 5, MOST_DIGITS = 3 };
  static const char digits[] = "0123456789";
  const char *at = format;
  while (*at && (*at != '%' || at[1] == '%')) at += *at == '%' ? 2 : 1;
  *out = (format_piece_t){.literal_size = (size_t)(at - format), .size = (size_t)(at - format)};
  if (!*at) return true;
  const char *start = at++;
  at += min_i64((int64_t)strspn(at, "0 #+-"), MOST_FLAGS);
  at += min_i64((int64_t)strspn(at, digits), MOST_DIGITS);
  if (*at == '.') at += 1 + min_i64((int64_t)strspn(at + 1, digits), MOST_DIGITS);
  size_t size = (size_t)(at - start);
  at += strspn(at, "hl");
  if (!*at || !strchr("diuoxXeEfFgGaAp", *at)) return false;
  memcpy(out->conversion, start, size);
  out->conversion[size] = *at;
  out->size = (size_t)(at + 1 - format);
  return true;
}
