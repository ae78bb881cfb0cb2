/* Vector ops that touch no memory, as shuffles and arithmetic of flat vectors.
 *
 * MLIR has hundreds of patterns over pairs of n-D vector ops, and they forget masks, kinds and unit
 * dimensions. A shuffle can say what any of the rearranging ops does, and a reduction is one
 * shuffle and one elementwise op for each of its terms, which also keeps them in program order. */
#include "ir/operand_groups.h"
#include "lower/guards.h"

#include <math.h>

enum { MOST_RANK = 2 * LOCKSTEP_MAX_RANK }; /* a contraction's loops */

typedef struct {
  int rank;
  int64_t sizes[MOST_RANK];
} box_t;

static box_t box_of(MlirType type) {
  box_t box = {.rank = (int)min_i64(rank_of(type), MOST_RANK)};
  for (int d = 0; d < box.rank; d++) box.sizes[d] = mlirShapedTypeGetDimSize(type, d);
  return box;
}

static int64_t volume_of(const box_t *box) {
  int64_t volume = 1;
  for (int d = 0; d < box->rank; d++) volume *= box->sizes[d];
  return volume;
}

/* A point is held as a box of the same rank. */
static box_t point_at(const box_t *box, int64_t lane) {
  box_t point = {.rank = box->rank};
  for (int d = box->rank - 1; d >= 0; lane /= box->sizes[d--])
    point.sizes[d] = lane % box->sizes[d];
  return point;
}

static int64_t lane_of(const box_t *box, const int64_t *point) {
  int64_t lane = 0;
  for (int d = 0; d < box->rank; d++) lane = lane * box->sizes[d] + point[d];
  return lane;
}

MlirValue build_flattened(builder_t *b, MlirValue vector) {
  MlirType type = type_of(vector);
  if (!mlirTypeIsAVector(type)) return build_splat(b, vector, 1);
  return build_cast(b, "vector.shape_cast", vector,
                    vector_type(element_count(type), element_type(type)));
}

MlirValue build_unflattened(builder_t *b, MlirValue flat, MlirType type) {
  if (!mlirTypeIsAVector(type)) return build_lane(b, flat, 0);
  return build_cast(b, "vector.shape_cast", flat, type);
}

static MlirValue build_position(builder_t *b, const char *name, values_t before, MlirValue lane,
                                MlirType type) {
  int64_t position = mlirShapedTypeGetDynamicSize();
  value_list_t operands = {0};
  ir_push_values(&operands, before);
  if (!constant_int(lane, &position)) LIST_PUSH(&operands, lane);
  MlirValue value =
      build_value(b, name, VALUES_OF(operands), type,
                  ATTRS({"static_position", mlirDenseI64ArrayGet(b->context, 1, &position)}));
  LIST_FREE(&operands);
  return value;
}

MlirValue build_lane_at(builder_t *b, MlirValue flat, MlirValue lane) {
  return build_position(b, "vector.extract", VALUES(flat), lane, element_type(type_of(flat)));
}

MlirValue build_with_lane(builder_t *b, MlirValue flat, MlirValue lane, MlirValue element) {
  return build_position(b, "vector.insert", VALUES(element, flat), lane, type_of(flat));
}

/* The lanes count through `first`, and then through `second`. */
static MlirValue build_shuffle(builder_t *b, MlirValue first, MlirValue second,
                               const int64_t *lanes, int64_t count) {
  return build_value(b, "vector.shuffle", VALUES(first, second),
                     vector_type(count, element_type(type_of(first))),
                     ATTRS({"mask", mlirDenseI64ArrayGet(b->context, count, lanes)}));
}

static int64_t list_item(MlirOperation op, const char *name, int i) {
  MlirAttribute list = op_attr(op, name);
  if (!mlirAttributeIsAArray(list)) return mlirDenseI64ArrayGetElement(list, i);
  if (i >= mlirArrayAttrGetNumElements(list)) return 0;
  return mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(list, i));
}

/* ---- Rearranging [broadcast-shape-cast] ---- */

/* Where a lane of a result comes from, counting through the first operand and then the second. */
static int64_t source_lane(MlirOperation op, int result, const box_t *to, int64_t lane) {
  box_t from = box_of(type_of(op_operand(op, 0)));
  box_t at = point_at(to, lane);
  int64_t point[MOST_RANK] = {0}, second = volume_of(&from);
  int extra = to->rank - from.rank;
  if (op_is(op, "vector.interleave")) return lane / 2 + lane % 2 * second;
  if (op_is(op, "vector.deinterleave")) return 2 * lane + result;
  if (op_is(op, "vector.shuffle")) {
    int64_t row = volume_of(to) / to->sizes[0];
    int64_t chosen = list_item(op, "mask", (int)at.sizes[0]);
    return chosen < 0 ? -1 : chosen * row + lane % row;
  }
  if (op_is(op, "vector.insert_strided_slice")) {
    for (int d = 0; d < to->rank; d++) {
      int64_t inside = at.sizes[d] - list_item(op, "offsets", d);
      if (inside < 0 || inside >= (d < extra ? 1 : from.sizes[d - extra])) return second + lane;
      if (d >= extra) point[d - extra] = inside;
    }
    return lane_of(&from, point);
  }
  for (int d = 0; d < from.rank; d++) {
    if (op_is(op, "vector.transpose"))
      point[list_item(op, "permutation", d)] = at.sizes[d];
    else if (op_is(op, "vector.broadcast"))
      point[d] = from.sizes[d] == 1 ? 0 : at.sizes[extra + d];
    else
      point[d] = at.sizes[d] + list_item(op, "offsets", d);
  }
  return lane_of(&from, point);
}

static void rearrange_by_shuffle(builder_t *b, MlirOperation op) {
  MlirType type = result_type_of(op);
  MlirType source = type_of(op_operand(op, 0));
  if (!mlirTypeIsAVector(source) || (op_is(op, "vector.shuffle") && rank_of(source) == 1)) return;
  box_t to = box_of(type);
  int64_t count = volume_of(&to);
  int64_t *lanes = NEW_ARRAY(int64_t, count);
  MlirValue first = build_flattened(b, op_operand(op, 0));
  MlirValue second = operand_count(op) > 1 ? build_flattened(b, op_operand(op, 1)) : first;
  MlirValue results[2];
  for (int i = 0; i < result_count(op); i++) {
    for (int64_t lane = 0; lane < count; lane++) lanes[lane] = source_lane(op, i, &to, lane);
    results[i] = build_unflattened(b, build_shuffle(b, first, second, lanes, count), type);
  }
  free(lanes);
  ir_replace_op(op, (values_t){results, (size_t)result_count(op)});
}

/* [insert-into-rows] Its folder crashes on the rows that a transfer is lowered to. */
static MlirValue insert_into_flat(builder_t *b, MlirOperation op) {
  box_t box = box_of(result_type_of(op));
  int64_t point[MOST_RANK] = {0};
  int depth = (int)mlirDenseArrayGetNumElements(op_attr(op, "static_position"));
  for (int d = 0; d < depth; d++)
    if ((point[d] = list_item(op, "static_position", d)) < 0) return NO_VALUE; /* or dynamic */
  if (depth == 0 || box.rank < 2) return NO_VALUE;
  MlirValue part = build_flattened(b, op_operand(op, 0));
  int64_t count = volume_of(&box);
  int64_t *lanes = NEW_ARRAY(int64_t, count);
  int64_t first = lane_of(&box, point);
  for (int64_t lane = 0; lane < count; lane++) {
    bool is_new = lane >= first && lane < first + element_count(type_of(part));
    lanes[lane] = is_new ? count + lane - first : lane;
  }
  MlirValue flat = build_shuffle(b, build_flattened(b, op_operand(op, 1)), part, lanes, count);
  free(lanes);
  return build_unflattened(b, flat, result_type_of(op));
}

/* [insert-at-unknown-row] Only a flat vector takes a position that is not a constant. */
static MlirValue move_lanes_of_flat(builder_t *b, MlirOperation op) {
  bool inserts = op_is(op, "vector.insert");
  MlirValue whole = op_operand(op, inserts);
  MlirValue first = ix(b, 0);
  box_t box = box_of(type_of(whole));
  int next = inserts + 1;
  if (box.rank < 2 || next == operand_count(op)) return NO_VALUE;
  int depth = (int)mlirDenseArrayGetNumElements(op_attr(op, "static_position"));
  for (int d = 0; d < box.rank; d++) {
    int64_t index = d < depth ? list_item(op, "static_position", d) : 0;
    first = ix_add(b, ix_times(b, first, box.sizes[d]),
                   is_dynamic(index) ? op_operand(op, next++) : ix(b, index));
  }
  MlirValue flat = build_flattened(b, whole);
  value_list_t part = inserts ? build_scalars(b, op_operand(op, 0)) : (value_list_t){0};
  for (size_t lane = 0; lane < part.count; lane++)
    flat = build_with_lane(b, flat, ix_plus(b, first, (int64_t)lane), part.items[lane]);
  for (int64_t lane = 0; !inserts && lane < element_count(result_type_of(op)); lane++)
    LIST_PUSH(&part, build_lane_at(b, flat, ix_plus(b, first, lane)));
  MlirValue result = inserts ? build_unflattened(b, flat, result_type_of(op))
                             : build_from_scalars(b, VALUES_OF(part), result_type_of(op));
  LIST_FREE(&part);
  return result;
}

/* Each lane's index along a dimension is held against that dimension's bound. */
static MlirValue compare_with_bounds(builder_t *b, MlirOperation op) {
  box_t box = box_of(result_type_of(op));
  int64_t count = volume_of(&box);
  int64_t *indices = NEW_ARRAY(int64_t, count);
  MlirType type = vector_type(count, int_type(b, 64));
  MlirValue mask = NO_VALUE;
  for (int d = 0; d < max_i64(box.rank, 1); d++) {
    for (int64_t lane = 0; lane < count; lane++) indices[lane] = point_at(&box, lane).sizes[d];
    MlirValue each =
        build_value(b, "arith.constant", NO_VALUES, type,
                    ATTRS({"value", mlirDenseElementsAttrInt64Get(type, count, indices)}));
    MlirValue bound = operand_count(op)
                          ? build_cast(b, "arith.index_cast", op_operand(op, d), int_type(b, 64))
                          : build_int(b, int_type(b, 64), list_item(op, "mask_dim_sizes", d));
    MlirValue inside = ix_less(b, each, build_splat(b, bound, (int)count));
    mask = mask.ptr ? build_and(b, mask, inside) : inside;
  }
  free(indices);
  return build_unflattened(b, mask, result_type_of(op));
}

/* ---- Reducing [contract-kind] [contract-mixed-types] [masked-maximumf] [masked-unit-reduction] */

static MlirValue build_join(builder_t *b, const char *kind, MlirValue total, MlirValue term) {
  bool on_floats = mlirTypeIsAFloat(element_type(type_of(total)));
  const char *suffix = string_is_one_of(kind, "add mul and or xor") ? "i" : "";
  text_t name = {0};
  text_printf(&name, "arith.%s%s", kind, *suffix && on_floats ? "f" : suffix);
  MlirValue joined = build_binary(b, name.data, total, term);
  text_free(&name);
  return joined;
}

static MlirValue build_identity(builder_t *b, const char *kind, MlirType type) {
  if (mlirTypeIsAFloat(type)) {
    double value = same_string(kind, "mul");
    if (starts_with(kind, "min")) value = INFINITY;
    if (starts_with(kind, "max")) value = -INFINITY;
    return build_float(b, type, string_ends_with(kind, "numf") ? NAN : value);
  }
  MlirValue ones = build_int(b, type, -1);
  if (string_is_one_of(kind, "and minui")) return ones;
  if (!string_is_one_of(kind, "minsi maxsi")) return build_int(b, type, same_string(kind, "mul"));
  MlirValue highest =
      ir_bit_width(type) == 1 ? build_zero(b, type) : build_with_int(b, "arith.shrui", ones, 1);
  return same_string(kind, "minsi") ? highest : build_binary(b, "arith.xori", highest, ones);
}

static const char *kind_of(MlirOperation op) {
  return op_has_attr(op, "kind") ? op_enum_attr(op, "kind") : "add";
}

/* A flat vector whose dimension d is the loop `loops[d]`. */
typedef struct {
  MlirValue flat;
  box_t box;
  int loops[MOST_RANK];
} mapped_t;

typedef struct {
  box_t loops;
  mapped_t factors[2], totals, mask;
  int factor_count;
} reduction_t;

static mapped_t map_in_order(builder_t *b, MlirValue value, int first_loop) {
  mapped_t mapped = {build_flattened(b, value), box_of(type_of(value)), {0}};
  for (int d = 0; d < mapped.box.rank; d++) mapped.loops[d] = first_loop + d;
  return mapped;
}

/* For each lane of the totals, the lane of `from` at this point of the loops that are reduced. */
static MlirValue build_term(builder_t *b, const mapped_t *totals, const mapped_t *from,
                            box_t point) {
  int64_t count = volume_of(&totals->box);
  int64_t *lanes = NEW_ARRAY(int64_t, count);
  for (int64_t lane = 0; lane < count; lane++) {
    box_t kept = point_at(&totals->box, lane);
    int64_t at[MOST_RANK];
    for (int d = 0; d < kept.rank; d++) point.sizes[totals->loops[d]] = kept.sizes[d];
    for (int d = 0; d < from->box.rank; d++) at[d] = point.sizes[from->loops[d]];
    lanes[lane] = lane_of(&from->box, at);
  }
  /* One total is kept as a scalar. */
  MlirValue term = count == 1 ? build_lane(b, from->flat, (int)lanes[0])
                              : build_shuffle(b, from->flat, from->flat, lanes, count);
  free(lanes);
  return term;
}

static MlirValue build_reduction(builder_t *b, MlirOperation op, reduction_t *r) {
  for (int i = 0; i < r->factor_count; i++)
    for (int d = 0; d < r->factors[i].box.rank; d++) {
      r->loops.rank = (int)max_i64(r->loops.rank, r->factors[i].loops[d] + 1);
      r->loops.sizes[r->factors[i].loops[d]] = r->factors[i].box.sizes[d];
    }
  for (int d = 0; d < r->totals.box.rank; d++) r->loops.sizes[r->totals.loops[d]] = 1;
  const char *kind = kind_of(op);
  bool is_fused = op_is(op, "vector.outerproduct") && same_string(kind, "add") &&
                  mlirTypeIsAFloat(element_type(result_type_of(op)));
  bool is_scalar = volume_of(&r->totals.box) == 1;
  MlirValue total = is_scalar ? build_lane(b, r->totals.flat, 0) : r->totals.flat;
  for (int64_t round = 0; round < volume_of(&r->loops); round++) {
    box_t point = point_at(&r->loops, round);
    MlirValue term = build_term(b, &r->totals, &r->factors[0], point), next = NO_VALUE;
    MlirValue factor =
        r->factor_count > 1 ? build_term(b, &r->totals, &r->factors[1], point) : NO_VALUE;
    if (is_fused)
      next = build_value(b, "math.fma", VALUES(term, factor, total), type_of(total), NO_ATTRS);
    else
      next = build_join(b, kind, total, factor.ptr ? build_join(b, "mul", term, factor) : term);
    total = r->mask.flat.ptr
                ? build_select(b, build_term(b, &r->totals, &r->mask, point), next, total)
                : next;
  }
  return build_unflattened(b, is_scalar ? build_flattened(b, total) : total, result_type_of(op));
}

static void read_contraction(builder_t *b, MlirOperation op, reduction_t *r) {
  MlirType element = element_type(result_type_of(op));
  mapped_t *operands[] = {&r->factors[0], &r->factors[1], &r->totals};
  for (int i = 0; i < 3; i++) {
    MlirValue x = op_operand(op, i);
    bool widens = ir_bit_width(element_type(type_of(x))) < ir_bit_width(element);
    const char *cast = widens ? "arith.extsi" : "arith.trunci";
    if (mlirTypeIsAFloat(element)) cast = widens ? "arith.extf" : "arith.truncf";
    *operands[i] =
        map_in_order(b, build_cast(b, cast, x, ir_with_element_type(type_of(x), element)), 0);
    MlirAffineMap map =
        mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(op_attr(op, "indexing_maps"), i));
    for (int d = 0; d < operands[i]->box.rank; d++)
      operands[i]->loops[d] = (int)mlirAffineDimExprGetPosition(mlirAffineMapGetResult(map, d));
  }
  r->factor_count = 2;
}

static void read_multi_reduction(builder_t *b, MlirOperation op, reduction_t *r) {
  MlirAttribute reduced = op_attr(op, "reduction_dims");
  r->factors[0] = map_in_order(b, op_operand(op, 0), 0);
  r->totals = map_in_order(b, op_operand(op, 1), 0);
  for (int d = 0, kept = 0; d < r->factors[0].box.rank; d++) {
    bool is_reduced = false;
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(reduced); i++)
      is_reduced |= mlirDenseI64ArrayGetElement(reduced, i) == d;
    if (!is_reduced) r->totals.loops[kept++] = d;
  }
}

static MlirValue reduce_in_order(builder_t *b, MlirOperation op, MlirValue mask) {
  reduction_t r = {.factor_count = 1};
  if (mask.ptr) r.mask = map_in_order(b, mask, 0);
  if (op_is(op, "vector.contract")) {
    read_contraction(b, op, &r);
  } else if (op_is(op, "vector.multi_reduction")) {
    read_multi_reduction(b, op, &r);
  } else if (op_is(op, "vector.reduction")) {
    MlirValue start = operand_count(op) > 1 ? op_operand(op, 1)
                                            : build_identity(b, kind_of(op), result_type_of(op));
    r.factors[0] = map_in_order(b, op_operand(op, 0), 0);
    r.totals = map_in_order(b, start, 0);
  } else {
    r.factors[0] = map_in_order(b, op_operand(op, 0), 0);
    r.factors[1] = map_in_order(b, op_operand(op, 1), 1);
    r.factor_count = 2;
    if (operand_count(op) == 2) {
      mapped_t product = {NO_VALUE, box_of(result_type_of(op)), {0, 1}};
      MlirValue flat = build_join(b, "mul", build_term(b, &product, &r.factors[0], (box_t){0}),
                                  build_term(b, &product, &r.factors[1], (box_t){0}));
      return build_unflattened(b, build_flattened(b, flat), result_type_of(op));
    }
    r.totals = map_in_order(b, op_operand(op, 2), 0);
  }
  return build_reduction(b, op, &r);
}

/* LLVM has an instruction for a plain reduction of integers, in which the order does not tell. */
static MlirValue reduce_unmasked(builder_t *b, MlirOperation op) {
  bool stays = op_is(op, "vector.reduction") && !mlirTypeIsAFloat(result_type_of(op));
  return stays ? NO_VALUE : reduce_in_order(b, op, NO_VALUE);
}

#define REDUCTIONS "vector.contract vector.multi_reduction vector.reduction vector.outerproduct"

static void set_mask_operand(builder_t *b, MlirOperation op, MlirValue mask) {
  value_list_t operands = op_operands(op);
  if (op_is(op, "vector.gather")) {
    MlirValue *own = &operands.items[operands.count - 2];
    *own = build_and(b, *own, mask);
  } else if (op_segment(op, TRANSFER_MASK).count) {
    MlirValue *own = &operands.items[operands.count - 1];
    *own = build_and(b, *own, mask);
  } else {
    int32_t sizes[] = {1, op_segment(op, 1).count, op_segment(op, 2).count, 1};
    op_set_attr(op, "operandSegmentSizes",
                mlirDenseI32ArrayGet(b->context, COUNT_OF(sizes), sizes));
    LIST_PUSH(&operands, mask);
  }
  mlirOperationSetOperands(op, (intptr_t)operands.count, operands.items);
  LIST_FREE(&operands);
}

/* [mask-region-write] [masked-read-forwarded] Patterns for the op inside do not look outside. */
static void dissolve_mask(builder_t *b, MlirOperation masking) {
  MlirValue mask = op_operand(masking, 0);
  MlirOperation inner = mlirBlockGetFirstOperation(op_body(masking));
  MlirOperation yield = mlirBlockGetTerminator(op_body(masking));
  if (op_is_any(inner, REDUCTIONS)) {
    ir_replace_op(inner, VALUES(reduce_in_order(b, inner, mask)));
  } else if (op_is_any(inner, "vector.transfer_read vector.transfer_write vector.gather")) {
    set_mask_operand(b, inner, mask);
    ir_move_op(b, inner);
  } else if (inner.ptr != yield.ptr) {
    return;
  }
  value_list_t results = op_operands(yield);
  if (operand_count(masking) > 1 &&
      element_count(type_of(mask)) == element_count(result_type_of(masking))) {
    MlirType lanes = ir_with_element_type(result_type_of(masking), int_type(b, 1));
    results.items[0] = build_select(b, build_cast(b, "vector.shape_cast", mask, lanes),
                                    results.items[0], op_operand(masking, 1));
  }
  ir_replace_op(masking, VALUES_OF(results));
  LIST_FREE(&results);
}

void guard_vector_ops(MlirOperation module) {
  lower_rewrite_ops(module, "vector.mask", dissolve_mask);
  rewrite_values(module, REDUCTIONS, reduce_unmasked);
  rewrite_values(module, "vector.insert vector.extract", move_lanes_of_flat);
  rewrite_values(module, "vector.insert", insert_into_flat);
  rewrite_values(module, "vector.create_mask vector.constant_mask", compare_with_bounds);
  lower_rewrite_ops(module,
                    "vector.broadcast vector.transpose vector.shuffle vector.interleave "
                    "vector.deinterleave vector.extract_strided_slice vector.insert_strided_slice",
                    rearrange_by_shuffle);
}
