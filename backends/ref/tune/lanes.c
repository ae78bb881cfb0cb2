#include "ref/tune/tune.h"

#include "ir/effects.h"

static bool is_plain_scalar(MlirType type) {
  return nest_is_lane_type(type) || ir_bit_width(type) == 1;
}

static bool can_widen(MlirOperation op) {
  int64_t dim = 0;
  if (op_is(op, "memref.dim")) return constant_int(op_operand(op, 1), &dim);
  bool loads = op_is(op, "memref.load");
  bool can = loads || op_is_check(op) || op_in_dialects(op, "arith math") ||
             op_is_any(op, "linalg.index linalg.yield");
  for (int i = loads; i < operand_count(op); i++)
    can &= is_plain_scalar(type_of(op_operand(op, i)));
  for (int i = 0; i < result_count(op); i++) can &= is_plain_scalar(type_of(op_result(op, i)));
  return can;
}

bool ref_can_vectorize(const nest_t *nest) {
  MlirBlock body = op_body(nest_anchor(nest)->op);
  bool can = true;
  for (int i = 0; i < argument_count(body); i++)
    can &= is_plain_scalar(type_of(block_argument(body, i)));
  FOR_EACH_OP (op, body) can &= can_widen(op);
  return can;
}

static bool is_vector(MlirValue value) { return mlirTypeIsAVector(type_of(value)); }

MlirValue ref_in_all_lanes(builder_t *b, MlirValue value, int count) {
  return count == 1 || is_vector(value) ? value : build_splat(b, value, count);
}

static void widen_arithmetic(builder_t *b, MlirOperation op, map_t *values, int count) {
  value_list_t operands = op_operands(op);
  type_list_t results = {0};
  LIST_EACH (operand, operands)
    *operand = ref_in_all_lanes(b, bound_value(values, *operand), count);
  for (int i = 0; i < result_count(op); i++)
    LIST_PUSH(&results, vector_type(count, type_of(op_result(op, i))));
  MlirOperation wide = ir_rebuild_op(b, op, VALUES_OF(operands), TYPES_OF(results));
  for (int i = 0; i < result_count(op); i++)
    bind_value(values, op_result(op, i), op_result(wide, i));
  LIST_FREE(&operands);
  LIST_FREE(&results);
}

static MlirValue value_in_lane(builder_t *b, MlirValue value, MlirValue lane) {
  if (!is_vector(value)) return value;
  int64_t position = mlirShapedTypeGetDynamicSize();
  return build_value(b, "vector.extract", VALUES(value, lane), element_type(type_of(value)),
                     ATTRS({"static_position", mlirDenseI64ArrayGet(b->context, 1, &position)}));
}

static value_list_t operands_in_lane(builder_t *b, MlirOperation op, const map_t *values,
                                     MlirValue lane) {
  value_list_t operands = op_operands(op);
  LIST_EACH (operand, operands) *operand = value_in_lane(b, bound_value(values, *operand), lane);
  return operands;
}

static void rebind_to_lane(builder_t *b, MlirValue inner, MlirValue lane, map_t *values) {
  if (map_get(values, inner.ptr))
    bind_value(values, inner, value_in_lane(b, bound_value(values, inner), lane));
}

void ref_keep_one_lane(builder_t *b, MlirBlock body, MlirValue lane, map_t *values) {
  for (int i = 0; i < argument_count(body); i++)
    rebind_to_lane(b, block_argument(body, i), lane, values);
  FOR_EACH_OP (op, body)
    for (int i = 0; i < result_count(op); i++) rebind_to_lane(b, op_result(op, i), lane, values);
}

/* If it fails anywhere, it is made for one lane after another, so that it reports the first. */
static void widen_check(builder_t *b, MlirOperation op, const map_t *values, int count) {
  MlirValue ok = bound_value(values, op_operand(op, 0));
  branch_t failure = ir_begin_if(b, build_any(b, build_not(b, ok)));
  loop_t lane = begin_range(b, ix(b, 0), ix(b, count), 1);
  ir_keep_loop_as_is(lane.op);
  value_list_t operands = operands_in_lane(b, op, values, lane.index);
  ir_rebuild_op(b, op, VALUES_OF(operands), NO_TYPES);
  LIST_FREE(&operands);
  ir_end_for(b, &lane, NULL);
  ir_end_if(b, &failure, NULL, 0);
}

static bool is_uniform(MlirValue vector) { return op_is(defining_op(vector), "vector.broadcast"); }

/* 1 or -1 if each lane holds so much more than the lane before; otherwise 0. */
static int lane_step(MlirValue value) {
  MlirOperation op = defining_op(value);
  if (op_is(op, "arith.index_cast") && ir_bit_width(element_type(type_of(value))) == 64)
    return lane_step(op_operand(op, 0));
  if (!op_is_any(op, "arith.addi arith.subi")) return op_is(op, "vector.step");
  if (is_uniform(op_operand(op, 1))) return lane_step(op_operand(op, 0));
  if (!is_uniform(op_operand(op, 0))) return 0;
  return lane_step(op_operand(op, 1)) * (op_is(op, "arith.subi") ? -1 : 1);
}

/* The same for the address of a load. */
static int address_step(MlirOperation load, const map_t *values) {
  int rank = operand_count(load) - 1;
  for (int d = 0; d < rank - 1; d++)
    if (is_vector(bound_value(values, op_operand(load, 1 + d)))) return 0;
  int64_t *strides = NEW_ARRAY(int64_t, rank), offset = 0;
  bool is_dense = mlirLogicalResultIsSuccess(mlirMemRefTypeGetStridesAndOffset(
                      type_of(op_operand(load, 0)), strides, &offset)) &&
                  strides[rank - 1] == 1;
  free(strides);
  if (!is_dense || !nest_is_lane_type(type_of(op_result(load, 0)))) return 0;
  return lane_step(bound_value(values, op_operand(load, rank)));
}

static MlirValue load_neighbours(builder_t *b, MlirOperation op, const map_t *values, int count,
                                 bool backwards) {
  value_list_t operands = operands_in_lane(b, op, values, ix(b, backwards ? count - 1 : 0));
  MlirValue all = build_value(b, "vector.load", VALUES_OF(operands),
                              vector_type(count, type_of(op_result(op, 0))), NO_ATTRS);
  LIST_FREE(&operands);
  if (!backwards) return all;
  int64_t lanes[MOST_LANES];
  for (int lane = 0; lane < count; lane++) lanes[lane] = count - 1 - lane;
  return ref_pick_lanes(b, all, all, lanes, count);
}

static MlirValue widen_load(builder_t *b, MlirOperation op, const map_t *values, int count) {
  int step = address_step(op, values);
  if (step) return load_neighbours(b, op, values, count, step < 0);
  MlirValue scalars[MOST_LANES];
  for (int lane = 0; lane < count; lane++) {
    value_list_t operands = operands_in_lane(b, op, values, ix(b, lane));
    scalars[lane] = op_result(ir_rebuild_op(b, op, VALUES_OF(operands), NO_TYPES), 0);
    LIST_FREE(&operands);
  }
  return build_vector(b, scalars, count);
}

static void evaluate_op(builder_t *b, MlirOperation op, map_t *values, int count) {
  bool varies = false;
  for (int i = 0; count > 1 && i < operand_count(op); i++)
    varies |= is_vector(bound_value(values, op_operand(op, i)));
  if (!varies)
    ir_clone_op(b, op, values);
  else if (op_is_check(op))
    widen_check(b, op, values, count);
  else if (op_is(op, "memref.load"))
    bind_value(values, op_result(op, 0), widen_load(b, op, values, count));
  else
    widen_arithmetic(b, op, values, count);
}

/* A check has no result to show it, so the op itself is put among the values. */
static bool was_hoisted(MlirOperation op, const map_t *values) { return map_get(values, op.ptr); }

void lanes_evaluate(builder_t *b, MlirBlock body, map_t *values, int count) {
  FOR_EACH_OP (op, body)
    if (nest_is_ready(op, body, values) && !was_hoisted(op, values))
      evaluate_op(b, op, values, count);
}

MlirValue ref_read_input(builder_t *b, const nest_t *nest, const input_t *input,
                         const point_t *point, strip_t strip) {
  return input->uniform.ptr ? input->uniform
                            : strip_read(b, &nest->accesses.items[input->access], point, strip);
}

static void bind_inputs(builder_t *b, const nest_t *nest, const point_t *point, strip_t strip,
                        loop_set_t unknown_loops, map_t *values) {
  LIST_EACH (input, nest_anchor(nest)->inputs) {
    bool is_known = true;
    for (int loop = 0; !input->uniform.ptr && loop < nest->rank; loop++)
      if (unknown_loops & loop_bit(loop))
        is_known &= !access_moves(&nest->accesses.items[input->access], loop);
    if (is_known && !map_get(values, input->inner.ptr))
      bind_value(values, input->inner, ref_read_input(b, nest, input, point, strip));
  }
}

/* LLVM cannot do this: it does not know that the loop's stores leave the inputs alone. */
void ref_hoist_invariants(builder_t *b, const nest_t *nest, const point_t *point, strip_t strip,
                          loop_set_t loops, map_t *values) {
  MlirBlock body = op_body(nest_anchor(nest)->op);
  bind_inputs(b, nest, point, strip, loops, values);
  /* What can fail moves only if it stays in order, and if it would have run: a sum may be empty. */
  bool may_fail = !nest_reduces(nest);
  FOR_EACH_OP (op, body) {
    bool is_harmless = op_is_pure(op) && !op_may_divide_by_zero(op);
    if (!is_harmless) may_fail &= can_widen(op) && nest_is_ready(op, body, values);
    if (is_harmless ? !nest_is_ready(op, body, values) : !may_fail) continue;
    evaluate_op(b, op, values, strip.count);
    map_put(values, op.ptr, op.ptr);
  }
}

void ref_apply_body(builder_t *b, const nest_t *nest, const point_t *point, strip_t strip,
                    const map_t *known, MlirValue *results) {
  const member_t *member = nest_anchor(nest);
  map_t values = map_copy(known);
  bind_inputs(b, nest, point, strip, 0, &values);
  for (size_t i = 0; nest_reduces(nest) && i < member->outputs.count; i++)
    bind_value(&values, member->outputs.items[i].initial.inner, results[i]);
  lanes_evaluate(b, op_body(member->op), &values, strip.count);
  for (size_t i = 0; i < member->outputs.count; i++)
    results[i] =
        ref_in_all_lanes(b, bound_value(&values, member->outputs.items[i].yielded), strip.count);
  map_free(&values);
}
