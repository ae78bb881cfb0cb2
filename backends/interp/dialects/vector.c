/* The vector ops that touch no memory. A scalable dimension is already multiplied by vscale. */
#include "interp/dialects/dialects.h"

static const shape_t *result_shape(const step_t *s) { return &result_type(s)->shape; }

/* Defines `x_lanes`, the op whose result has the elements `x_lane`. */
#define BY_ELEMENT(rule)                                                                           \
  static void rule##s(const step_t *s) { array_define(s, result_shape(s), rule); }

/* ---- Making vectors ---- */

static void vscale(const step_t *s) {
  give_number(s, index_number(s->run->interpreter->code.vscale));
}

static number_t step_lane(const step_t *s, const int64_t *at) {
  return wrapped(result_format(s), (bits_t)at[0]);
}
BY_ELEMENT(step_lane)

static number_t broadcast_lane(const step_t *s, const int64_t *at) {
  if (!operand_array(s, 0)) return operand_number(s, 0);
  const shape_t *source = operand_shape(s, 0);
  position_t from = position_from(at + result_shape(s)->rank - source->rank, source->rank);
  for (int d = 0; d < source->rank; d++)
    if (source->sizes[d] == 1) from.at[d] = 0;
  return operand_element(s, 0, from.at);
}
BY_ELEMENT(broadcast_lane)

/* A vector of rank 0 still has one bound. */
static number_t created_mask_lane(const step_t *s, const int64_t *at) {
  number_t inside = truth(true);
  for (int d = 0; d < operands_of(s); d++) {
    inside.bits &= at[d] < as_signed(operand_format(s, d), operand_number(s, d));
    inside = with_poison(inside, operand_number(s, d).poison);
  }
  return inside;
}
BY_ELEMENT(created_mask_lane)

static number_t constant_mask_lane(const step_t *s, const int64_t *at) {
  integers_t bounds = node_integers(s->node, "mask_dim_sizes");
  bool inside = true;
  for (int d = 0; d < bounds.count; d++) {
    bool is_scalable =
        d < result_shape(s)->rank && mlirVectorTypeIsDimScalable(result_type(s)->mlir, d);
    inside &= at[d] < bounds.items[d] * (is_scalable ? s->run->interpreter->code.vscale : 1);
  }
  return truth(inside);
}
BY_ELEMENT(constant_mask_lane)

static void to_elements(const step_t *s) {
  for (int i = 0; i < results_of(s); i++)
    value_of(s, s->node->results.items[i])->number = array_read_nth(s, operand_array(s, 0), i);
}

/* ---- Parts ---- */

/* The part of `whole` at the op's position. False if that is out of range, as poison's -1 is. */
static bool find_part(const step_t *s, const array_t *whole, int first, array_t *part) {
  for (int i = first; i < operands_of(s); i++)
    if (operand_number(s, i).poison) return false;
  shape_t position = operand_mixed_list(s, node_integers(s->node, "static_position"), &first);
  *part = *whole;
  part->shape.rank = 0;
  for (int d = 0; d < whole->shape.rank; d++) {
    if (d >= position.rank) {
      part->strides[part->shape.rank] = whole->strides[d];
      shape_append(&part->shape, whole->shape.sizes[d]);
    } else if (position.sizes[d] >= 0 && position.sizes[d] < whole->shape.sizes[d]) {
      part->offset += position.sizes[d] * whole->strides[d];
    } else {
      return false;
    }
  }
  return true;
}

static void give_poison(const step_t *s) {
  if (result_type(s)->kind == TYPE_SCALAR)
    give_number(s, poisoned(s, POISON_OUT_OF_RANGE));
  else
    array_define_filled(s, result_shape(s), poisoned(s, POISON_OUT_OF_RANGE));
}

static void extract(const step_t *s) {
  array_t part;
  if (!find_part(s, operand_array(s, 0), 1, &part))
    give_poison(s);
  else if (result_type(s)->kind == TYPE_SCALAR)
    give_number(s, array_read_nth(s, &part, 0));
  else
    array_define_from_view(s, &part);
}

static void insert(const step_t *s) {
  array_t *result = operand_for_update(s, 1);
  array_t part;
  if (!find_part(s, result, 2, &part)) {
    array_release(s, result);
    give_poison(s);
    return;
  }
  FOR_EACH_INDEX (at, &part.shape) array_write(s, &part, at, operand_element(s, 0, at));
  give_array(s, result);
}

/* Strides are always 1. The offsets of a scalable subvector scale with it. */
static position_t part_offsets(const step_t *s, const type_t *part) {
  position_t offsets = {{0}};
  integers_t given = node_integers(s->node, "offsets");
  if (given.count) return position_from(given.items, given.count);
  offsets.at[0] = node_integer(s->node, "pos");
  if (op_has_attr(s->node->op, "pos") && mlirVectorTypeIsScalable(part->mlir))
    offsets.at[0] *= s->run->interpreter->code.vscale;
  return offsets;
}

static void extract_subvector(const step_t *s) {
  position_t offsets = part_offsets(s, result_type(s));
  array_t *result = array_create(s, result_format(s), result_shape(s), 0);
  FOR_EACH_INDEX (at, result_shape(s)) {
    position_t from = offsets;
    for (int d = 0; d < result->shape.rank; d++) from.at[d] += at[d];
    array_write(s, result, at, operand_element(s, 0, from.at));
  }
  give_array(s, result);
}

static void insert_subvector(const step_t *s) {
  const shape_t *part = operand_shape(s, 0);
  position_t offsets = part_offsets(s, operand_type(s, 0));
  array_t *result = operand_for_update(s, 1);
  FOR_EACH_INDEX (at, part) {
    position_t to = offsets;
    for (int d = 0; d < part->rank; d++) to.at[result->shape.rank - part->rank + d] += at[d];
    array_write(s, result, to.at, operand_element(s, 0, at));
  }
  give_array(s, result);
}

/* ---- Rearranging ---- */

static void shape_cast(const step_t *s) {
  array_define_reshaped(s, operand_array(s, 0), result_shape(s));
}

static void transpose(const step_t *s) {
  array_t view = interp_transposed(operand_array(s, 0), node_integers(s->node, "permutation"));
  array_define_from_view(s, &view);
}

static number_t shuffled_lane(const step_t *s, const int64_t *at) {
  int64_t first_rows = operand_shape(s, 0)->rank ? operand_shape(s, 0)->sizes[0] : 1;
  position_t from = position_from(at, result_shape(s)->rank);
  from.at[0] = node_integers(s->node, "mask").items[at[0]];
  if (from.at[0] < 0) return poisoned(s, POISON_ASKED_FOR);
  if (from.at[0] < first_rows) return operand_element(s, 0, from.at);
  from.at[0] -= first_rows;
  return operand_element(s, 1, from.at);
}
BY_ELEMENT(shuffled_lane)

static number_t interleaved_lane(const step_t *s, const int64_t *at) {
  int last = result_shape(s)->rank - 1;
  position_t from = position_from(at, last + 1);
  from.at[last] /= 2;
  return operand_element(s, (int)(at[last] % 2), from.at);
}
BY_ELEMENT(interleaved_lane)

static number_t deinterleaved_lane(const step_t *s, const int64_t *at) {
  int last = result_shape(s)->rank - 1;
  position_t from = position_from(at, last + 1);
  from.at[last] = 2 * at[last] + s->result;
  return operand_element(s, 0, from.at);
}

static void deinterleave(const step_t *s) {
  for (int i = 0; i < 2; i++) {
    step_t half = for_result(s, i);
    array_define(&half, result_shape(s), deinterleaved_lane);
  }
}

/* A row is one string of bits, with its first element lowest. */
static number_t recut_lane(const step_t *s, const int64_t *at) {
  const format_t *from = operand_format(s, 0);
  const format_t *to = result_format(s);
  int last = (int)max_i64(result_shape(s)->rank - 1, 0);
  position_t source = position_from(at, last + 1);
  number_t result = {0};
  for (int bit = 0; bit < to->width; bit++) {
    int64_t in_row = at[last] * to->width + bit;
    source.at[last] = in_row / from->width;
    number_t x = interp_bits_of_float(s, from, operand_element(s, 0, source.at));
    result.bits |= (x.bits >> in_row % from->width & 1) << bit;
    result = with_poison(result, x.poison);
  }
  return result;
}
BY_ELEMENT(recut_lane)

/* ---- Arithmetic. A lane that an enclosing vector.mask turns off takes no part. ---- */

static join_t kind_of(const step_t *s) { return number_join_named(node_word(s->node, "kind")); }

static number_t fused_multiply_add(const step_t *s, const number_t *x) {
  return number_fma(result_format(s), x[0], x[1], x[2]);
}

static void reduction(const step_t *s) {
  join_t join = kind_of(s);
  number_t total =
      operands_of(s) > 1 ? operand_number(s, 1) : number_identity(result_format(s), join);
  FOR_EACH_INDEX (at, operand_shape(s, 0))
    if (interp_is_enabled(s, s->frame->mask, at))
      total = number_join(result_format(s), join, total, operand_element(s, 0, at));
  give_number(s, total);
}

/* An accumulator that may be a scalar, as an array to change. */
static array_t *begin_totals(const step_t *s, int operand) {
  if (operand_array(s, operand)) return array_clone(s, operand_array(s, operand));
  array_t *totals = array_create(s, result_format(s), &(shape_t){0}, 0);
  array_write_nth(s, totals, 0, operand_number(s, operand));
  return totals;
}

static void join_into(const step_t *s, const array_t *totals, const int64_t *at, join_t join,
                      number_t x) {
  array_write(s, totals, at, number_join(totals->format, join, array_read(s, totals, at), x));
}

static void give_totals(const step_t *s, array_t *totals) {
  if (result_type(s)->kind != TYPE_SCALAR) {
    give_array(s, totals);
    return;
  }
  give_number(s, array_read_nth(s, totals, 0));
  array_release(s, totals);
}

static void multi_reduction(const step_t *s) {
  const shape_t *shape = operand_shape(s, 0);
  integers_t reduced = node_integers(s->node, "reduction_dims");
  join_t join = kind_of(s);
  array_t *totals = begin_totals(s, 1);
  FOR_EACH_INDEX (at, shape) {
    shape_t kept = {0};
    for (int d = 0; d < shape->rank; d++)
      if (!integers_contain(reduced, d)) shape_append(&kept, at[d]);
    if (interp_is_enabled(s, s->frame->mask, at))
      join_into(s, totals, kept.sizes, join, operand_element(s, 0, at));
  }
  give_totals(s, totals);
}

static number_t promoted(const step_t *s, int operand, const int64_t *at) {
  const format_t *from = operand_format(s, operand);
  const format_t *to = result_format(s);
  number_t x = operand_element(s, operand, at);
  number_t wide =
      to->is_float ? rounded(to, number_to_double(from, x)) : wrapped(to, as_signed(from, x));
  return with_poison(wide, x.poison);
}

static void contract(const step_t *s) {
  enum { LEFT, RIGHT, ACCUMULATOR };
  const affine_map_t *maps = node_maps(s->node, "indexing_maps");
  if (maps->input_count > MOST_DIMENSIONS) step_fail(s, LOCKSTEP_UNSUPPORTED, "too many loops");
  if (operand_format(s, LEFT)->is_float != result_format(s)->is_float)
    step_fail(s, LOCKSTEP_UNSUPPORTED, "a contraction of integers into floats has no meaning");
  shape_t loops = {.rank = maps->input_count};
  for (int i = LEFT; i <= RIGHT; i++)
    for (int d = 0; d < maps[i].result_count; d++)
      loops.sizes[maps[i].results[d].value] = operand_shape(s, i)->sizes[d];
  join_t join = kind_of(s);
  array_t *totals = begin_totals(s, ACCUMULATOR);
  FOR_EACH_INDEX (at, &loops) {
    if (!interp_is_enabled(s, s->frame->mask, at)) continue;
    number_t left = promoted(s, LEFT, interp_apply_map(s, &maps[LEFT], at).at);
    number_t right = promoted(s, RIGHT, interp_apply_map(s, &maps[RIGHT], at).at);
    join_into(s, totals, interp_apply_map(s, &maps[ACCUMULATOR], at).at, join,
              number_join(result_format(s), JOIN_MULTIPLY, left, right));
  }
  give_totals(s, totals);
}

static number_t outer_product_lane(const step_t *s, const int64_t *at) {
  const format_t *format = result_format(s);
  number_t left = operand_element(s, 0, at);
  number_t right = operand_element(s, 1, at + 1);
  number_t product = number_join(format, JOIN_MULTIPLY, left, right);
  if (!interp_is_enabled(s, s->frame->mask, at))
    return operands_of(s) == 2 ? poisoned(s, POISON_UNSPECIFIED) : operand_element(s, 2, at);
  if (operands_of(s) == 2) return product;
  number_t total = operand_element(s, 2, at);
  if (format->is_float && kind_of(s) == JOIN_ADD) return number_fma(format, left, right, total);
  return number_join(format, kind_of(s), product, total);
}
BY_ELEMENT(outer_product_lane)

/* An inclusive scan does not use the initial value. The second result is the first's last slice. */
static void scan(const step_t *s) {
  int64_t axis = node_integer(s->node, "reduction_dim");
  bool is_inclusive = node_integer(s->node, "inclusive");
  const shape_t *shape = operand_shape(s, 0);
  array_t *result = array_create(s, result_format(s), shape, 0);
  array_t *last = array_clone(s, operand_array(s, 1));
  FOR_EACH_INDEX (at, shape) {
    shape_t others = {0};
    for (int d = 0; d < shape->rank; d++)
      if (d != axis) shape_append(&others, at[d]);
    position_t term = position_from(at, shape->rank);
    term.at[axis] -= !is_inclusive;
    if (term.at[axis] >= 0)
      join_into(s, last, others.sizes, at[axis] ? kind_of(s) : JOIN_ASSIGN,
                operand_element(s, 0, term.at));
    array_write(s, result, at, array_read(s, last, others.sizes));
  }
  give_array(s, result);
  step_t second = for_result(s, 1);
  give_array(&second, last);
}

static void masked(const step_t *s) {
  enum { MASK, PASS_THROUGH };
  s->frame->mask = operand_array(s, MASK);
  step_run_region(s, s->node->regions.items[0]);
  s->frame->mask = NULL;
  if (operands_of(s) <= PASS_THROUGH) return;
  array_t *result = array_clone(s, value_of(s, s->node->results.items[0])->array);
  FOR_EACH_INDEX (at, &result->shape)
    if (!interp_is_enabled(s, operand_array(s, MASK), at))
      array_write(s, result, at, operand_element(s, PASS_THROUGH, at));
  give_array(s, result);
}

const definition_t interp_vector_ops[] = {
    {"vector.vscale", .run = vscale},
    {"vector.step", .run = step_lanes},
    {"vector.broadcast", .run = broadcast_lanes},
    {"vector.create_mask", .run = created_mask_lanes},
    {"vector.constant_mask", .run = constant_mask_lanes},
    {"vector.from_elements", .run = interp_from_elements},
    {"vector.to_elements", .run = to_elements},
    {"vector.extract", .run = extract},
    {"vector.insert", .run = insert},
    {"vector.extract_strided_slice", .run = extract_subvector},
    {"vector.insert_strided_slice", .run = insert_subvector},
    {"vector.scalable.extract", .run = extract_subvector},
    {"vector.scalable.insert", .run = insert_subvector},
    {"vector.shape_cast", .run = shape_cast},
    {"vector.transpose", .run = transpose},
    {"vector.shuffle", .run = shuffled_lanes},
    {"vector.interleave", .run = interleaved_lanes},
    {"vector.deinterleave", .run = deinterleave},
    {"vector.bitcast", .run = recut_lanes},
    {"vector.fma", .element = fused_multiply_add},
    {"vector.reduction", .run = reduction, .traits = MAY_ROUND},
    {"vector.multi_reduction", .run = multi_reduction, .traits = MAY_ROUND},
    {"vector.contract", .run = contract, .traits = MAY_ROUND},
    {"vector.outerproduct", .run = outer_product_lanes},
    {"vector.scan", .run = scan, .traits = MAY_ROUND},
    {"vector.mask", .run = masked},
    {"vector.print", .run = interp_vector_print},
    {.name = "vector.yield"},
    {0},
};
