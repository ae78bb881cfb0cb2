/* Loads, stores and atomics: through a grid of tiles, a gather view, or a tile of pointers. */
#include "frontends/tile/translate/translator.h"

#include "frontends/tile/watch/watch.h"

#include <math.h>

typedef struct {
  translator_t *t;
  const tile_op_t *op;
  const tile_type_t *tile; /* a view stands for its tiles here */
  MlirValue result;        /* a buffer; null if the op gives no tile */
  bool is_watched;
} access_t;

static const char *noun_of(const tile_op_t *op) {
  if (op->reads && op->writes) return "an atomic update";
  return op->reads ? "a load" : "a store";
}

/* ---- What stands in for an element that is not read ---- */

static MlirValue extreme_number(builder_t *b, const number_type_t *number, bool is_highest) {
  if (number->kind == NUMBER_INTEGER) {
    uint64_t sign = UINT64_C(1) << (number->bits - 1);
    return tile_build_number(b, number, is_highest ? sign - 1 : sign);
  }
  if (!is_highest && number->is_unsigned) return tile_build_number(b, number, 0);
  double value = is_highest ? number->largest : -number->largest;
  if (number->kind != NUMBER_SMALL) return build_float(b, number_scalar_type(b, number), value);
  return float_from_f64(b, build_float(b, mlirF64TypeGet(b->context), value), number,
                        ROUND_NEAREST_EVEN);
}

/* GPUs mostly give 0, and so does an ordinary run. A check tries all ones, which is a NaN, and
 * then both ends of the type's range, since a maximum or a comparison passes over a NaN. */
static MlirValue undetermined(translator_t *t, const number_type_t *number) {
  builder_t *b = &t->b;
  MlirValue choices[] = {tile_build_number(b, number, UINT64_MAX >> (64 - number->bits)),
                         extreme_number(b, number, true), extreme_number(b, number, false)};
  MlirValue turn = ix_rem(b, ix_plus(b, t->variation, -1), ix(b, COUNT_OF(choices)));
  MlirValue chosen = choices[0];
  for (int i = 1; i < (int)COUNT_OF(choices); i++)
    chosen = build_select(b, ix_equals(b, turn, i), choices[i], chosen);
  return build_select(b, ix_equals(b, t->variation, 0), tile_build_number(b, number, 0), chosen);
}

static MlirValue view_padding(translator_t *t, const tile_type_t *view) {
  static const double values[] = {[PAD_ZERO] = 0.0,
                                  [PAD_NEGATIVE_ZERO] = -0.0,
                                  [PAD_NAN] = NAN,
                                  [PAD_INFINITY] = INFINITY,
                                  [PAD_NEGATIVE_INFINITY] = -INFINITY};
  builder_t *b = &t->b;
  const number_type_t *number = view->number;
  if (view->padding == PAD_UNDETERMINED) return undetermined(t, number);
  if (view->padding == PAD_ZERO || number->kind == NUMBER_INTEGER)
    return tile_build_number(b, number, 0);
  double value = values[view->padding];
  if (number->kind != NUMBER_SMALL) return build_float(b, number_scalar_type(b, number), value);
  if (isinf(value) && number->infinity_code)
    return tile_build_number(b, number, (uint64_t)number->infinity_code | (value < 0 ? 0x80 : 0));
  return float_from_f64(b, build_float(b, mlirF64TypeGet(b->context), value), number,
                        ROUND_NEAREST_EVEN);
}

static MlirValue padding_at(const access_t *a, tile_position_t position) {
  const tile_value_t *given = a->op->expected ? a->op->expected : a->op->padding;
  if (given) return element_of(a->t, given, position);
  return a->tile->tensor ? view_padding(a->t, a->tile) : undetermined(a->t, a->tile->number);
}

/* ---- One element ---- */

static void watch_element(const access_t *a, const access_target_t *target,
                          MlirValue changes_nothing) {
  builder_t *b = &a->t->b;
  int bits = bits_in_memory(target->number);
  /* Numbers of 4 bits are accessed in pairs, and the first stands for its byte. */
  branch_t is_first = ir_begin_if(b, ix_divisible(b, target->index, bits == 4 ? 2 : 1));
  MlirValue offset = ix_div(b, ix_times(b, target->index, bits), ix(b, 8));
  tile_build_call(b, TILE_WATCH_TOUCH,
                  VALUES(ix_add(b, target->start, offset), tile_to_index(b, changes_nothing)), NULL,
                  false);
  ir_end_if(b, &is_first, NULL, 0);
}

static MlirValue compare_bits(builder_t *b, const char *predicate, MlirValue x, MlirValue y) {
  return build_cmpi(b, predicate, tile_raw_bits(b, x), tile_raw_bits(b, y));
}

static bool fits_atomics(translator_t *t, const tile_op_t *op, const access_target_t *target) {
  int64_t bits = 8 * type_bytes(element_type(type_of(target->memory)));
  if (bits == target->number->bits) return true;
  t->status = FAIL(t->error, LOCKSTEP_UNSUPPORTED,
                   "%s:%d: an atomic update of %s needs an array with elements of that size",
                   op->place.file, op->place.line, target->number->name);
  return false;
}

/* Returns what it read, or null. */
static MlirValue access_element(const access_t *a, const access_target_t *target,
                                tile_position_t position) {
  builder_t *b = &a->t->b;
  const tile_op_t *op = a->op;
  MlirValue stored = op->stored ? element_of(a->t, op->stored, position) : NO_VALUE;
  MlirValue old = NO_VALUE, changes_nothing = build_bool(b, false);
  if (!op->writes) {
    old = tile_read_element(b, target, op->order);
  } else if (!op->reads) {
    if (op->order == ORDER_WEAK)
      changes_nothing = compare_bits(b, "eq", tile_read_element(b, target, ORDER_WEAK), stored);
    tile_write_element(b, target, stored, op->order);
  } else if (!fits_atomics(a->t, op, target)) {
    old = stored;
  } else if (op->expected) {
    MlirValue expected = element_of(a->t, op->expected, position);
    old = tile_swap_element(b, target, expected, stored);
    changes_nothing = compare_bits(b, "ne", old, expected);
  } else {
    old = update_element(b, target, op->update, stored);
  }
  if (a->is_watched) watch_element(a, target, changes_nothing);
  return old;
}

static void keep_result(const access_t *a, tile_position_t position, MlirValue element) {
  builder_t *b = &a->t->b;
  if (a->result.ptr)
    tile_write_buffer(b, a->result, tile_flat_index(b, a->tile, position), element);
}

/* Ends the branch that the builder is in, which is taken for an element that is not masked. */
static void access_or_pad(const access_t *a, branch_t *is_active, const access_target_t *target,
                          tile_position_t position) {
  builder_t *b = &a->t->b;
  tile_require(b, build_cmpi(b, "ult", target->index, target->count), LOCKSTEP_FAULT_OUT_OF_BOUNDS,
               target->index, target->count, "%s at element {a} of %s, which spans {b}",
               noun_of(a->op), target->name);
  MlirValue element = access_element(a, target, position);
  if (a->result.ptr) {
    ir_begin_else(b, is_active, VALUES(element));
    element = padding_at(a, position);
  }
  ir_end_if(b, is_active, &element, a->result.ptr != NULL);
  keep_result(a, position, element);
}

static void through_pointers(const access_t *a) {
  translator_t *t = a->t;
  const tile_op_t *op = a->op;
  sweep_t sweep = tile_begin_sweep(t, a->tile);
  branch_t is_active = ir_begin_if(&t->b, op->mask ? element_of(t, op->mask, sweep.position)
                                                   : build_bool(&t->b, true));
  access_target_t target =
      tile_find_target(t, op->target, element_of(t, op->target, sweep.position));
  access_or_pad(a, &is_active, &target, sweep.position);
  tile_end_sweep(t, &sweep);
}

/* ---- Views ---- */

static const tensor_view_t *tensor_of(const access_t *a) { return held(a->t, a->op->target)->view; }

static MlirValue size_along(const access_t *a, int d) {
  return tensor_of(a)->sizes[a->tile->tensor_dim[d]];
}

static MlirValue stride_along(const access_t *a, int d) {
  return tensor_of(a)->strides[a->tile->tensor_dim[d]];
}

/* A product that is far outside any array, where it would otherwise wrap around into one. */
static MlirValue distance(builder_t *b, MlirValue steps, MlirValue stride) {
  MlirType i64 = int_type(b, 64);
  MlirOperation product = build_op(
      b, "arith.mului_extended", VALUES(build_resize(b, steps, i64), build_resize(b, stride, i64)),
      TYPES(i64, i64), NO_ATTRS);
  MlirValue far = build_int(b, i64, INT64_C(1) << 56);
  MlirValue fits = build_cmpi(b, "eq", op_result(product, 1), build_zero(b, i64));
  return tile_to_index(
      b, build_select(b, fits, build_binary(b, "arith.minui", op_result(product, 0), far), far));
}

static void through_gather_view(const access_t *a) {
  translator_t *t = a->t;
  builder_t *b = &t->b;
  access_target_t target = tile_find_target(t, a->op->target, tensor_of(a)->address);
  sweep_t sweep = tile_begin_sweep(t, a->tile);
  MlirValue is_inside = build_bool(b, true);
  for (int d = 0; d < a->tile->rank; d++) {
    const tile_value_t *given = a->op->indices.items[d];
    MlirValue index =
        tile_to_index(b, element_of(t, given, (tile_position_t){{sweep.position.at[d]}}));
    if (d != a->tile->sparse_dim) index = ix_add(b, index, sweep.position.at[d]);
    is_inside = build_and(b, is_inside, build_cmpi(b, "ult", index, size_along(a, d)));
    target.index = ix_add(b, target.index, distance(b, index, stride_along(a, d)));
  }
  branch_t is_active = ir_begin_if(b, is_inside);
  access_or_pad(a, &is_active, &target, sweep.position);
  tile_end_sweep(t, &sweep);
}

/* Checks the index along one dimension, and gives the tile's first position in the tensor. */
static MlirValue find_corner(const access_t *a, const char *array, int d) {
  builder_t *b = &a->t->b;
  const tile_op_t *op = a->op;
  MlirValue given = held(a->t, op->indices.items[d])->scalar;
  MlirValue size = size_along(a, d);
  MlirValue step = ix(b, a->tile->strides[d]);
  MlirValue tiles = ix_ceil_div(b, size, step);
  MlirValue index = tile_to_index(b, given);
  MlirValue corner = ix_mul(b, index, step);
  tile_require(
      b, build_cmpi(b, "ult", index, tiles), LOCKSTEP_FAULT_OUT_OF_BOUNDS,
      tile_build_extension(b, given, true, index_type(b)), tiles,
      "%s of a tile that is wholly outside %s: index %d is {a}, and there are {b} tiles that way",
      noun_of(op), array, d);
  MlirValue end = ix_plus(b, corner, a->tile->shape[d]);
  if (d < op->list_size && op->list[d])
    tile_require(
        b, build_cmpi(b, "ule", end, size), LOCKSTEP_FAULT_OUT_OF_BOUNDS, end, size,
        "%s without a bounds check needs a size of {a} in dimension %d of %s, which has {b}",
        noun_of(op), (int)a->tile->tensor_dim[d], array);
  return corner;
}

static void pad_unless(const access_t *a, MlirValue is_whole) {
  builder_t *b = &a->t->b;
  branch_t is_ragged = ir_begin_if(b, build_not(b, is_whole));
  MlirValue padding = view_padding(a->t, a->tile);
  sweep_t sweep = tile_begin_sweep(a->t, a->tile);
  keep_result(a, sweep.position, padding);
  tile_end_sweep(a->t, &sweep);
  ir_end_if(b, &is_ragged, NULL, 0);
}

/* The part of the tile that is inside the tensor is a box, so its two corners are all to check. */
static void through_grid_view(const access_t *a) {
  translator_t *t = a->t;
  builder_t *b = &t->b;
  access_target_t target = tile_find_target(t, a->op->target, tensor_of(a)->address);
  MlirValue extents[MOST_TILE_RANK];
  MlirValue base = target.index;
  MlirValue last = base;
  MlirValue is_whole = build_bool(b, true);
  for (int d = 0; d < a->tile->rank; d++) {
    MlirValue corner = find_corner(a, target.name, d);
    MlirValue full = ix(b, a->tile->shape[d]);
    extents[d] = full;
    if (a->tile->shape[d] > 1)
      extents[d] = build_binary(b, "arith.minui", full, ix_sub(b, size_along(a, d), corner));
    is_whole = build_and(b, is_whole, build_cmpi(b, "eq", extents[d], full));
    target.index = ix_add(b, target.index, ix_mul(b, corner, stride_along(a, d)));
    MlirValue farthest = ix_plus(b, ix_add(b, corner, extents[d]), -1);
    last = ix_add(b, last, distance(b, farthest, stride_along(a, d)));
  }
  MlirValue is_before = ix_less(b, target.index, ix(b, 0));
  MlirValue outermost = build_select(b, is_before, target.index, last);
  tile_require(b, build_cmpi(b, "ult", outermost, target.count), LOCKSTEP_FAULT_OUT_OF_BOUNDS,
               outermost, target.count, "%s reaches element {a} of %s, which spans {b}",
               noun_of(a->op), target.name);
  if (a->result.ptr) pad_unless(a, is_whole);
  sweep_t sweep = tile_begin_sweep_over(t, (values_t){extents, (size_t)a->tile->rank});
  for (int d = 0; d < a->tile->rank; d++)
    target.index = ix_add(b, target.index, ix_mul(b, sweep.position.at[d], stride_along(a, d)));
  keep_result(a, sweep.position, access_element(a, &target, sweep.position));
  tile_end_sweep(t, &sweep);
}

/* ---- The op ---- */

static int64_t describe(const tile_op_t *op) {
  bool is_strong = op->order != ORDER_WEAK;
  int64_t traits = ceil_div(op->target->type->number->bits, 8) << TILE_BYTES_SHIFT;
  if (op->reads) traits |= TILE_READS;
  if (op->writes) traits |= TILE_WRITES;
  if (is_strong) traits |= op->scope == SCOPE_BLOCK ? TILE_ATOMIC_IN_BLOCK : TILE_ATOMIC;
  if (op->order == ORDER_ACQUIRE || op->order == ORDER_BOTH) traits |= TILE_ACQUIRES;
  if (op->order == ORDER_RELEASE || op->order == ORDER_BOTH) traits |= TILE_RELEASES;
  return traits;
}

void tile_translate_access(translator_t *t, const tile_op_t *op) {
  builder_t *b = &t->b;
  int origin = held(t, op->target)->origin;
  access_t a = {t, op, op->target->type,
                .is_watched = origin < 0 || t->arrays.items[origin].is_written};
  const tile_value_t *result = op->results.count > 1 ? op->results.items[0] : NULL;
  if (result) a.result = tile_create_buffer_for(t, result->type);
  if (op->order != ORDER_WEAK && op->writes) op_set_attr(t->grid, TILE_IN_ORDER_ATTR, unit_attr(b));
  MlirValue token = op->token ? held(t, op->token)->scalar : ix(b, 0);
  if (a.is_watched)
    tile_build_call(b, TILE_WATCH_BEGIN, VALUES(token, ix(b, describe(op))), op->name, false);
  if (a.tile->kind == TYPE_GRID_VIEW) through_grid_view(&a);
  if (a.tile->kind == TYPE_GATHER_VIEW) through_gather_view(&a);
  if (a.tile->kind == TYPE_TILE) through_pointers(&a);
  if (a.is_watched) token = tile_build_call(b, TILE_WATCH_END, NO_VALUES, NULL, true);
  held(t, op->results.items[op->results.count - 1])->scalar = token;
  if (result) tile_define_in_buffer(t, result, a.result);
}
