/* Reading and writing one number. The array's own elements, its words, may be of another type, and
 * after a cast of the pointer also of another size. */
#include "frontends/tile/translate/translator.h"

static MlirType word_type(const access_target_t *target) {
  return element_type(type_of(target->memory));
}
static int word_bits(const access_target_t *target) {
  return 8 * (int)type_bytes(word_type(target));
}

/* A truth value is a byte in memory, and any byte but 0 is true. */
static MlirValue stored_bits(builder_t *b, MlirValue value) {
  MlirValue bits = tile_raw_bits(b, value);
  return ir_bit_width(type_of(bits)) == 1 ? build_resize(b, bits, int_type(b, 8)) : bits;
}

static MlirValue stored_as(builder_t *b, MlirValue value, MlirType type) {
  if (mlirTypeEqual(type_of(value), type)) return value;
  MlirValue bits = stored_bits(b, value);
  if (ir_bit_width(type) > 1) return tile_from_raw_bits(b, bits, type);
  return build_cmpi(b, "ne", build_resize(b, bits, int_type(b, 8)), build_zero(b, int_type(b, 8)));
}

static void mark_order(const builder_t *b, MlirOperation access, order_t order) {
  static const char *const names[] = {[ORDER_RELAXED] = "relaxed",
                                      [ORDER_ACQUIRE] = "acquire",
                                      [ORDER_RELEASE] = "release",
                                      [ORDER_BOTH] = "relaxed"};
  if (order != ORDER_WEAK) op_set_attr(access, TILE_ORDER_ATTR, string_attr(b, names[order]));
}

static MlirValue read_word(builder_t *b, const access_target_t *target, MlirValue index,
                           order_t order) {
  MlirValue word = build_load(b, target->memory, VALUES(index));
  mark_order(b, defining_op(word), order);
  return word;
}

static void write_word(builder_t *b, const access_target_t *target, MlirValue index,
                       MlirValue value, order_t order) {
  MlirValue word = stored_as(b, value, word_type(target));
  mark_order(b,
             build_op(b, "memref.store", VALUES(word, target->memory, index), NO_TYPES, NO_ATTRS),
             order);
}

/* The word that holds a narrower number, and by how many bits that is shifted in it. */
static MlirValue find_in_word(builder_t *b, const access_target_t *target, MlirValue *out_shift) {
  int bits = bits_in_memory(target->number);
  MlirValue ratio = ix(b, word_bits(target) / bits);
  *out_shift = build_resize(b, ix_times(b, ix_rem(b, target->index, ratio), bits),
                            int_type(b, word_bits(target)));
  return ix_div(b, target->index, ratio);
}

MlirValue tile_read_element(builder_t *b, const access_target_t *target, order_t order) {
  MlirType type = number_scalar_type(b, target->number);
  int bits = bits_in_memory(target->number);
  int step = word_bits(target);
  if (bits == step) return stored_as(b, read_word(b, target, target->index, order), type);
  if (bits < step) {
    MlirValue shift = NO_VALUE, word = read_word(b, target, find_in_word(b, target, &shift), order);
    return stored_as(b, build_binary(b, "arith.shrui", stored_bits(b, word), shift), type);
  }
  MlirValue whole = build_zero(b, int_type(b, bits));
  MlirValue first = ix_times(b, target->index, bits / step);
  for (int i = 0; i < bits / step; i++) {
    MlirValue piece = stored_bits(b, read_word(b, target, ix_plus(b, first, i), order));
    piece =
        build_with_int(b, "arith.shli", build_resize(b, piece, type_of(whole)), (int64_t)i * step);
    whole = build_binary(b, "arith.ori", whole, piece);
  }
  return stored_as(b, whole, type);
}

/* ---- Atomic updates of a word. Between the two, the builder computes the new one. ---- */

typedef struct {
  builder_t outside;
  MlirOperation op;
  MlirValue word;
} exchange_t;

static exchange_t begin_exchange(builder_t *b, const access_target_t *target, MlirValue index) {
  MlirBlock body = ir_create_block(b, TYPES(word_type(target)));
  exchange_t exchange = {*b,
                         build_with_regions(b, "memref.generic_atomic_rmw",
                                            VALUES(target->memory, index), TYPES(word_type(target)),
                                            NO_ATTRS, &body, 1),
                         block_argument(body, 0)};
  b->block = body;
  b->before = NO_OP;
  return exchange;
}

static MlirValue end_exchange(builder_t *b, const exchange_t *exchange, MlirValue value) {
  build_op(b, "memref.atomic_yield", VALUES(stored_as(b, value, type_of(exchange->word))), NO_TYPES,
           NO_ATTRS);
  *b = exchange->outside;
  return op_result(exchange->op, 0);
}

/* Another thread may be writing the rest of the word. */
static void write_into_word(builder_t *b, const access_target_t *target, MlirValue value) {
  MlirValue shift = NO_VALUE, index = find_in_word(b, target, &shift);
  MlirType type = type_of(shift);
  MlirValue ones = build_int(b, type, (INT64_C(1) << bits_in_memory(target->number)) - 1);
  MlirValue others =
      build_with_int(b, "arith.xori", build_binary(b, "arith.shli", ones, shift), -1);
  MlirValue own =
      build_binary(b, "arith.shli", build_resize(b, tile_raw_bits(b, value), type), shift);
  exchange_t exchange = begin_exchange(b, target, index);
  MlirValue kept = build_binary(b, "arith.andi", stored_bits(b, exchange.word), others);
  end_exchange(b, &exchange, build_binary(b, "arith.ori", kept, own));
}

void tile_write_element(builder_t *b, const access_target_t *target, MlirValue value,
                        order_t order) {
  int bits = bits_in_memory(target->number);
  int step = word_bits(target);
  if (bits == step) write_word(b, target, target->index, value, order);
  if (bits < step) write_into_word(b, target, value);
  for (int i = 0; bits > step && i < bits / step; i++)
    write_word(b, target, ix_plus(b, ix_times(b, target->index, bits / step), i),
               build_with_int(b, "arith.shrui", tile_raw_bits(b, value), (int64_t)i * step), order);
}

MlirValue update_element(builder_t *b, const access_target_t *target, update_t update,
                         MlirValue value) {
  /* With the kinds of memref.atomic_rmw. */
  static const struct {
    int kind;
    const char *on_integers, *on_floats;
  } forms[] = {
      [UPDATE_AND] = {2, "arith.andi", NULL},
      [UPDATE_OR] = {14, "arith.ori", NULL},
      [UPDATE_XOR] = {15, "arith.xori", NULL},
      [UPDATE_ADD] = {1, "arith.addi", "arith.addf"},
      [UPDATE_ADD_FLOAT] = {0, NULL, "arith.addf"},
      [UPDATE_MAX] = {6, "arith.maxsi", "arith.maxnumf"},
      [UPDATE_MIN] = {10, "arith.minsi", "arith.minnumf"},
      [UPDATE_MAX_UNSIGNED] = {7, "arith.maxui", NULL},
      [UPDATE_MIN_UNSIGNED] = {11, "arith.minui", NULL},
      [UPDATE_EXCHANGE] = {3, NULL, NULL},
  };
  MlirType type = type_of(value);
  bool is_float = mlirTypeIsAFloat(type);
  if (mlirTypeEqual(type, word_type(target)) && (!is_float || update == UPDATE_ADD_FLOAT))
    return build_value(b, "memref.atomic_rmw", VALUES(value, target->memory, target->index), type,
                       ATTRS({"kind", int_attr(b, 64, forms[update].kind)}));
  const char *upstream = is_float ? forms[update].on_floats : forms[update].on_integers;
  exchange_t exchange = begin_exchange(b, target, target->index);
  if (upstream) value = build_binary(b, upstream, stored_as(b, exchange.word, type), value);
  return stored_as(b, end_exchange(b, &exchange, value), type);
}

MlirValue tile_swap_element(builder_t *b, const access_target_t *target, MlirValue expected,
                            MlirValue value) {
  MlirType type = type_of(value);
  exchange_t exchange = begin_exchange(b, target, target->index);
  MlirValue old = stored_as(b, exchange.word, type);
  MlirValue matches = build_cmpi(b, "eq", tile_raw_bits(b, old), tile_raw_bits(b, expected));
  return stored_as(b, end_exchange(b, &exchange, build_select(b, matches, value, old)), type);
}
