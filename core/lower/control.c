/* Loops and switches that MLIR counts or compares in too few bits, and promises that it trips on.
 */
#include "lower/guards.h"

enum { LOWER, UPPER, STEP };

/* Where one dimension of a loop has its bounds among the operands, and its variable. */
typedef struct {
  MlirOperation loop;
  int dimension, operands[3];
} range_t;

static MlirValue bound_of(const range_t *range, int which) {
  return op_operand(range->loop, range->operands[which]);
}

/* Whether the loop's length, or its variable after the last round, may not fit the variable's type.
 * Loops in 32 bits are the rule in kernels, where wider ones would cost time. */
static bool may_overflow(const range_t *range) {
  int width = ir_bit_width(type_of(bound_of(range, LOWER)));
  int64_t lower = 0, upper = 0, step = 1, span = 0;
  if (op_has_attr(range->loop, "unsignedCmp") || width < 32) return width <= 64;
  if (width == 32 && !is_in_kernel(range->loop)) return true;
  if (width > 64 || !constant_int(bound_of(range, UPPER), &upper)) return false;
  constant_int(bound_of(range, LOWER), &lower);
  constant_int(bound_of(range, STEP), &step);
  int64_t highest = INT64_MAX >> (64 - width);
  return __builtin_sub_overflow(upper, min_i64(lower, 0), &span) ||
         span > highest - max_i64(step, 0);
}

/* [loop-trip-overflow] Such a loop counts its rounds in an index, and derives its variable. */
static void count_rounds(builder_t *b, const range_t *range) {
  if (!may_overflow(range)) return;
  MlirOperation loop = range->loop;
  MlirValue lower = bound_of(range, LOWER);
  MlirValue upper = bound_of(range, UPPER);
  MlirType type = type_of(lower);
  MlirValue step = build_with_int(b, "arith.maxui", bound_of(range, STEP), 1);
  MlirValue runs = build_cmpi(b, op_has_attr(loop, "unsignedCmp") ? "ult" : "slt", lower, upper);
  MlirValue reach = build_with_int(b, "arith.subi", build_binary(b, "arith.subi", upper, lower), 1);
  MlirValue last = build_resize(b, build_binary(b, "arith.divui", reach, step), index_type(b));
  mlirOperationSetOperand(loop, range->operands[LOWER], ix(b, 0));
  mlirOperationSetOperand(loop, range->operands[UPPER],
                          build_select(b, runs, ix_plus(b, last, 1), ix(b, 0)));
  mlirOperationSetOperand(loop, range->operands[STEP], ix(b, 1));
  mlirOperationRemoveAttributeByName(loop, string_ref("unsignedCmp"));

  MlirValue variable = block_argument(op_body(loop), range->dimension);
  MlirValue round =
      mlirBlockInsertArgument(op_body(loop), range->dimension, index_type(b), b->location);
  builder_t inside = builder_at_start(loop);
  MlirValue distance =
      build_binary(&inside, "arith.muli", build_resize(&inside, round, type), step);
  mlirValueReplaceAllUsesOfWith(variable, build_binary(&inside, "arith.addi", lower, distance));
  mlirBlockEraseArgument(op_body(loop), (unsigned)range->dimension + 1);
}

static void count_rounds_of_each_dimension(builder_t *b, MlirOperation loop) {
  int rank = op_is(loop, "scf.parallel") ? op_segment(loop, LOWER).count : 1;
  for (int d = 0; d < rank; d++) count_rounds(b, &(range_t){loop, d, {d, rank + d, 2 * rank + d}});
}

static void replace_with_branch(MlirOperation yield, MlirBlock target) {
  value_list_t operands = op_operands(yield);
  MlirOperationState state =
      mlirOperationStateGet(string_ref("cf.br"), mlirOperationGetLocation(yield));
  mlirOperationStateAddOperands(&state, (intptr_t)operands.count, operands.items);
  mlirOperationStateAddSuccessors(&state, 1, &target);
  mlirBlockAppendOwnedOperation(mlirOperationGetBlock(yield), mlirOperationCreate(&state));
  mlirOperationDestroy(yield);
  LIST_FREE(&operands);
}

/* Bufferization takes a region with only one way out. */
static void join_exits(builder_t *b, MlirOperation op) {
  MlirRegion region = mlirOperationGetRegion(op, 0);
  op_list_t exits = {0};
  FOR_EACH_BLOCK (block, region)
    if (op_is(mlirBlockGetTerminator(block), "scf.yield"))
      LIST_PUSH(&exits, mlirBlockGetTerminator(block));
  if (exits.count > 1) {
    MlirBlock last = ir_create_block(b, NO_TYPES);
    mlirRegionAppendOwnedBlock(region, last);
    MlirOperation yield = mlirOperationClone(exits.items[0]);
    mlirBlockAppendOwnedOperation(last, yield);
    for (int i = 0; i < operand_count(yield); i++)
      mlirOperationSetOperand(yield, i,
                              mlirBlockAddArgument(last, type_of(op_result(op, i)), b->location));
    LIST_EACH (exit, exits) replace_with_branch(*exit, last);
  }
  LIST_FREE(&exits);
}

/* [index-switch-wide] The lowering keeps 32 bits of the index, so it gets the case's number. */
static void number_cases(builder_t *b, MlirOperation op) {
  MlirAttribute cases = op_attr(op, "cases");
  intptr_t count = mlirDenseArrayGetNumElements(cases);
  int64_t *numbers = NEW_ARRAY(int64_t, count);
  MlirValue chosen = ix(b, count);
  for (intptr_t i = 0; i < count; i++) {
    MlirValue matches = ix_equals(b, op_operand(op, 0), mlirDenseI64ArrayGetElement(cases, i));
    chosen = build_select(b, matches, ix(b, i), chosen);
    numbers[i] = i;
  }
  mlirOperationSetOperand(op, 0, chosen);
  op_set_attr(op, "cases", mlirDenseI64ArrayGet(b->context, count, numbers));
  free(numbers);
}

/* The same goes for a switch between blocks, once a backend lifts it to an scf.index_switch. */
static void number_branches(builder_t *b, MlirOperation op) {
  MlirValue flag = op_operand(op, 0);
  if (ir_bit_width(type_of(flag)) <= 32 || !op_has_attr(op, "case_values")) return;
  MlirAttribute cases = op_attr(op, "case_values");
  MlirValue values = build_value(b, "arith.constant", NO_VALUES, mlirAttributeGetType(cases),
                                 ATTRS({"value", cases}));
  int count = (int)element_count(type_of(values));
  MlirType narrow = int_type(b, 32);
  int32_t *numbers = NEW_ARRAY(int32_t, count);
  MlirValue chosen = build_int(b, narrow, count);
  for (int i = 0; i < count; i++) {
    MlirValue matches = build_cmpi(b, "eq", flag, build_lane(b, values, i));
    chosen = build_select(b, matches, build_int(b, narrow, i), chosen);
    numbers[i] = i;
  }
  mlirOperationSetOperand(op, 0, chosen);
  op_set_attr(op, "case_values",
              mlirDenseElementsAttrInt32Get(vector_type(count, narrow), count, numbers));
  free(numbers);
}

/* Upstream's passes over functions take every last block to return. This one faults first. */
static void fault_if_reached(builder_t *b, MlirOperation op) {
  build_check(b, build_bool(b, false), LOCKSTEP_FAULT_ASSERT, "'ub.unreachable' was reached",
              NO_VALUE, NO_VALUE);
  if (!op_is(op_parent(op), "func.func")) return;
  MlirType type = function_type(op_parent(op));
  value_list_t results = {0};
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(type); i++) {
    MlirType result = mlirFunctionTypeGetResult(type, i);
    value_list_t sizes = {0};
    bool is_tensor = mlirTypeIsARankedTensor(result);
    for (int d = 0; is_tensor && d < rank_of(result); d++)
      if (mlirShapedTypeIsDynamicDim(result, d)) LIST_PUSH(&sizes, ix(b, 0));
    LIST_PUSH(&results, build_value(b, is_tensor ? "tensor.empty" : "ub.poison", VALUES_OF(sizes),
                                    result, NO_ATTRS));
    LIST_FREE(&sizes);
  }
  build_op(b, "func.return", VALUES_OF(results), NO_TYPES, NO_ATTRS);
  LIST_FREE(&results);
  mlirOperationDestroy(op);
}

/* It is only a promise, and would hide which memory its results are. */
static void drop_promise(builder_t *b, MlirOperation op) {
  (void)b;
  value_list_t operands = op_operands(op);
  ir_replace_op(op, VALUES_OF(operands));
  LIST_FREE(&operands);
}

void guard_control_flow(MlirOperation module) {
  lower_rewrite_ops(module, "ub.unreachable", fault_if_reached);
  lower_rewrite_ops(module, "memref.distinct_objects", drop_promise);
  lower_rewrite_ops(module, "scf.for scf.parallel", count_rounds_of_each_dimension);
  lower_rewrite_ops(module, "scf.execute_region", join_exits);
  lower_rewrite_ops(module, "scf.index_switch", number_cases);
  lower_rewrite_ops(module, "cf.switch", number_branches);
}
