/* Loops and switches that MLIR counts or compares in too few bits, and promises that it trips on.
 */
#include "lower/guards.h"

enum { LOWER, UPPER, STEP };

/* Whether the loop's length, or its variable after the last round, may not fit the variable's type.
 * Loops in 32 bits are the rule in kernels, where wider ones would cost time. */
static bool may_overflow(MlirOperation loop) {
  int width = bit_width(type_of(op_operand(loop, LOWER)));
  int64_t lower = 0, upper = 0, step = 1, span = 0;
  if (op_has_attr(loop, "unsignedCmp") || width < 32) return width <= 64;
  if (width == 32 && !is_in_kernel(loop)) return true;
  if (width > 64 || !constant_int(op_operand(loop, UPPER), &upper)) return false;
  constant_int(op_operand(loop, LOWER), &lower);
  constant_int(op_operand(loop, STEP), &step);
  int64_t highest = INT64_MAX >> (64 - width);
  return __builtin_sub_overflow(upper, min_i64(lower, 0), &span) ||
         span > highest - max_i64(step, 0);
}

/* [loop-trip-overflow] Such a loop counts its rounds in an index, and derives its variable. */
static void count_rounds(builder_t *b, MlirOperation loop) {
  if (!may_overflow(loop)) return;
  MlirValue lower = op_operand(loop, LOWER), upper = op_operand(loop, UPPER);
  MlirType type = type_of(lower);
  MlirValue step = build_with_int(b, "arith.maxui", op_operand(loop, STEP), 1);
  MlirValue runs = build_cmpi(b, op_has_attr(loop, "unsignedCmp") ? "ult" : "slt", lower, upper);
  MlirValue reach = build_with_int(b, "arith.subi", build_binary(b, "arith.subi", upper, lower), 1);
  MlirValue last = build_resize(b, build_binary(b, "arith.divui", reach, step), index_type(b));
  mlirOperationSetOperand(loop, LOWER, ix(b, 0));
  mlirOperationSetOperand(loop, UPPER, build_select(b, runs, ix_plus(b, last, 1), ix(b, 0)));
  mlirOperationSetOperand(loop, STEP, ix(b, 1));
  mlirOperationRemoveAttributeByName(loop, string_ref("unsignedCmp"));

  MlirValue variable = block_argument(op_body(loop), 0);
  MlirValue round = mlirBlockInsertArgument(op_body(loop), 0, index_type(b), b->location);
  builder_t inside = builder_at_start(loop);
  MlirValue distance =
      build_binary(&inside, "arith.muli", build_resize(&inside, round, type), step);
  mlirValueReplaceAllUsesOfWith(variable, build_binary(&inside, "arith.addi", lower, distance));
  mlirBlockEraseArgument(op_body(loop), 1);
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
  replace_op(op, VALUES_OF(operands));
  LIST_FREE(&operands);
}

void guard_control_flow(MlirOperation module) {
  rewrite_ops(module, "ub.unreachable", fault_if_reached);
  rewrite_ops(module, "memref.distinct_objects", drop_promise);
  rewrite_ops(module, "scf.for", count_rounds);
  rewrite_ops(module, "scf.index_switch", number_cases);
}
