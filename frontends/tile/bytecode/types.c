#include "frontends/tile/bytecode/reader.h"

#include <float.h>
#include <inttypes.h>

enum {
  POINTER_TAG = 12,
  TILE_TAG = 13,
  TENSOR_VIEW_TAG = 14,
  PARTITION_VIEW_TAG = 15,
  FUNCTION_TAG = 16,
  TOKEN_TAG = 17,
  GATHER_VIEW_TAG = 20,
  STRIDED_VIEW_TAG = 21,
};

static const number_type_t numbers[] = {
    {"i1", 0, NUMBER_INTEGER, .bits = 1},
    {"i4", 22, NUMBER_INTEGER, .bits = 4},
    {"i8", 1, NUMBER_INTEGER, .bits = 8},
    {"i16", 2, NUMBER_INTEGER, .bits = 16},
    {"i32", 3, NUMBER_INTEGER, .bits = 32},
    {"i64", 4, NUMBER_INTEGER, .bits = 64},
    {"f16", 5, NUMBER_FLOAT, 16, .mantissa_bits = 10, .bias = 15, .largest = 65504},
    {"bf16", 6, NUMBER_FLOAT, 16, .mantissa_bits = 7, .bias = 127, .largest = 0x1.FEp127},
    {"f32", 7, NUMBER_FLOAT, 32, .mantissa_bits = 23, .bias = 127, .largest = FLT_MAX},
    {"f64", 9, NUMBER_FLOAT, 64, .mantissa_bits = 52, .bias = 1023, .largest = DBL_MAX},
    {"tf32", 8, NUMBER_TF32, 32, .mantissa_bits = 10, .bias = 127, .largest = 0x1.FFCp127},
    {"f8E4M3FN", 10, NUMBER_SMALL, 8, .mantissa_bits = 3, .bias = 7, .largest = 448,
     .nan_code = 0x7F},
    {"f8E5M2", 11, NUMBER_SMALL, 8, .mantissa_bits = 2, .bias = 15, .largest = 57344,
     .nan_code = 0x7F, .infinity_code = 0x7C},
    {"f8E8M0FNU", 18, NUMBER_SMALL, 8, .mantissa_bits = 0, .bias = 127, .largest = 0x1p127,
     .is_unsigned = true, .nan_code = 0xFF},
    {"f8E5M3FNU", 130, NUMBER_SMALL, 8, .mantissa_bits = 3, .bias = 15, .largest = 114688,
     .is_unsigned = true, .nan_code = 0xFF},
    {"f4E2M1FN", 19, NUMBER_SMALL, 4, .mantissa_bits = 1, .bias = 1, .largest = 6},
};

int64_t tile_count(const tile_type_t *tile) {
  int64_t count = 1;
  for (int d = 0; d < tile->rank; d++) count *= tile->shape[d];
  return count;
}

bool tile_same_shape_of_tiles(const tile_type_t *a, const tile_type_t *b) {
  return a->rank == b->rank && !memcmp(a->shape, b->shape, sizeof a->shape);
}

bool tile_same_type(const tile_type_t *a, const tile_type_t *b) {
  if (a == b) return true;
  return a->kind == b->kind && !a->tensor && a->number == b->number &&
         a->has_pointers == b->has_pointers && tile_same_shape_of_tiles(a, b) &&
         !memcmp(a->strides, b->strides, sizeof a->strides);
}

static const number_type_t *read_number_type(cursor_t *c) {
  const tile_type_t *type = tile_read_type(c);
  if (type->kind != TYPE_NUMBER) tile_reject(c, "only a type of numbers can stand here");
  return type->number;
}

/* Since 13.4, a pointer may say that it is to other GPUs' memory too. There is only one here. */
static bool read_pointer_flags(cursor_t *c) {
  return c->reader->minor >= 4 && tile_read_varint(c) & 1;
}

static void read_pointer(cursor_t *c, tile_type_t *type) {
  bool has_attribute = read_pointer_flags(c);
  type->kind = TYPE_POINTER;
  type->has_pointers = true;
  type->number = read_number_type(c);
  if (has_attribute) tile_read_varint(c);
}

static void read_tile_shape(cursor_t *c, int bytes, tile_type_t *type) {
  type->rank = tile_read_list(c, bytes, type->shape);
  int64_t count = 1;
  for (int d = 0; d < type->rank; d++) {
    int64_t size = type->shape[d];
    if (size < 1 || size & (size - 1))
      tile_reject(c, "a tile has the size %" PRId64 ", which is no power of two", size);
    if (size > MOST_TILE_ELEMENTS / count)
      tile_refuse(c, "a tile has more than %d elements", MOST_TILE_ELEMENTS);
    count *= size;
  }
}

static void read_tile(cursor_t *c, tile_type_t *type) {
  const tile_type_t *element = tile_read_type(c);
  if (element->kind != TYPE_NUMBER && element->kind != TYPE_POINTER)
    tile_reject(c, "a tile holds numbers or pointers");
  *type = *element;
  type->kind = TYPE_TILE;
  read_tile_shape(c, 8, type);
}

static void read_list_of_rank(cursor_t *c, int bytes, int rank, int64_t *out) {
  if (tile_read_list(c, bytes, out) != rank) tile_reject(c, "the lists of a view differ in length");
}

static void read_tensor_view(cursor_t *c, tile_type_t *type) {
  bool has_attribute = read_pointer_flags(c);
  type->kind = TYPE_TENSOR_VIEW;
  type->number = read_number_type(c);
  type->rank = tile_read_list(c, 8, type->shape);
  read_list_of_rank(c, 8, type->rank, type->strides);
  if (has_attribute) tile_read_varint(c);
  for (int d = 0; d < type->rank; d++)
    if ((type->shape[d] < 0 && type->shape[d] != TILE_DYNAMIC) ||
        (type->strides[d] < 0 && type->strides[d] != TILE_DYNAMIC))
      tile_reject(c, "a tensor view has a negative size or stride");
}

static void read_dim_map(cursor_t *c, tile_type_t *type) {
  read_list_of_rank(c, 4, type->rank, type->tensor_dim);
  unsigned seen = 0;
  for (int d = 0; d < type->rank; d++)
    if (type->tensor_dim[d] >= 0 && type->tensor_dim[d] < type->rank)
      seen |= 1U << type->tensor_dim[d];
  if (__builtin_popcount(seen) != type->rank) tile_reject(c, "a view's dim_map is no permutation");
}

static void read_tile_view(cursor_t *c, uint64_t tag, tile_type_t *type) {
  bool has_flags = c->reader->minor >= 3, has_padding = has_flags && tile_read_varint(c) & 1;
  type->kind = tag == GATHER_VIEW_TAG ? TYPE_GATHER_VIEW : TYPE_GRID_VIEW;
  read_tile_shape(c, 4, type);
  memcpy(type->strides, type->shape, sizeof type->strides);
  if (tag == STRIDED_VIEW_TAG) read_list_of_rank(c, 4, type->rank, type->strides);
  for (int d = 0; d < type->rank; d++) {
    if (type->strides[d] < 1) tile_reject(c, "a view's traversal stride is not positive");
    type->tensor_dim[d] = d;
  }
  type->tensor = tile_read_type(c);
  if (type->tensor->kind != TYPE_TENSOR_VIEW || type->tensor->rank != type->rank)
    tile_reject(c, "a view of tiles needs a tensor view of its own rank");
  type->number = type->tensor->number;
  if (tag == GATHER_VIEW_TAG)
    type->sparse_dim = tile_read_enum(c, (int)max_i64(type->rank - 1, 0), "dimension of the view");
  else
    read_dim_map(c, type);
  if (!has_flags) has_padding = tile_read_varint(c);
  type->padding = PAD_UNDETERMINED;
  if (has_padding)
    type->padding = (padding_t)tile_read_enum(c, PAD_NEGATIVE_INFINITY, "padding value");
}

static tile_types_t read_types(cursor_t *c) {
  tile_types_t types = {.count = tile_read_count(c)};
  types.items = READER_NEW(c->reader, const tile_type_t *, types.count);
  for (size_t i = 0; i < types.count; i++) types.items[i] = tile_read_type(c);
  return types;
}

static void read_definition(cursor_t *c, tile_type_t *type) {
  uint64_t tag = tile_read_varint(c);
  switch (tag) {
  case POINTER_TAG: read_pointer(c, type); return;
  case TILE_TAG: read_tile(c, type); return;
  case TENSOR_VIEW_TAG: read_tensor_view(c, type); return;
  case PARTITION_VIEW_TAG:
  case STRIDED_VIEW_TAG:
  case GATHER_VIEW_TAG: read_tile_view(c, tag, type); return;
  case TOKEN_TAG: type->kind = TYPE_TOKEN; return;
  case FUNCTION_TAG:
    type->kind = TYPE_FUNCTION;
    type->parameters = read_types(c);
    return;
  default:
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
      if ((uint64_t)numbers[i].tag == tag) type->number = &numbers[i];
    if (!type->number) tile_refuse(c, "the type with tag %" PRIu64 " is not supported", tag);
  }
}

const tile_type_t *tile_read_type(cursor_t *c) {
  enum { MOST_DEPTH = 8 }; /* a function of tiles of pointers to numbers has 4 */
  reader_t *reader = c->reader;
  uint64_t index = tile_read_varint(c);
  cursor_t entry = table_entry(c, &reader->types, index);
  if (reader->read_types[index]) return reader->read_types[index];
  if (++reader->type_depth > MOST_DEPTH) tile_reject(c, "type %" PRIu64 " holds itself", index);
  tile_type_t *type = READER_NEW(reader, tile_type_t, 1);
  read_definition(&entry, type);
  reader->type_depth--;
  return reader->read_types[index] = type;
}
