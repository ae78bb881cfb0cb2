/* Loops and branches. */
#include "ir/build.h"

enum { THEN, ELSE }; /* a branch's arms */

static void enter(builder_t *b, MlirBlock block) {
  b->block = block;
  b->before = NO_OP;
}

static void yield(builder_t *b, values_t values) {
  build_op(b, "scf.yield", values, NO_TYPES, NO_ATTRS);
}

loop_t ir_begin_for(builder_t *b, MlirValue from, MlirValue to, MlirValue step, MlirValue *carried,
                    int count) {
  values_t initial = {carried, (size_t)count};
  value_list_t operands = {0};
  ir_push_values(&operands, VALUES(from, to, step));
  ir_push_values(&operands, initial);
  type_list_t types = types_of(initial);
  MlirBlock body = ir_create_block(b, TYPES(type_of(from)));
  for (int i = 0; i < count; i++)
    carried[i] = mlirBlockAddArgument(body, type_of(carried[i]), b->location);
  loop_t loop = {.outside = *b, .index = block_argument(body, 0)};
  loop.op =
      build_with_regions(b, "scf.for", VALUES_OF(operands), TYPES_OF(types), NO_ATTRS, &body, 1);
  enter(b, body);
  LIST_FREE(&operands);
  LIST_FREE(&types);
  return loop;
}

void ir_end_for(builder_t *b, const loop_t *loop, MlirValue *carried) {
  int count = carried ? result_count(loop->op) : 0;
  yield(b, (values_t){carried, (size_t)count});
  for (int i = 0; i < count; i++) carried[i] = op_result(loop->op, i);
  *b = loop->outside;
}

void ir_keep_loop_as_is(MlirOperation loop) {
  builder_t b = builder_before(loop);
  mlirContextGetOrLoadDialect(b.context, string_ref("llvm"));
  op_set_attr(
      loop, "loop_annotation",
      ir_parse_attr(
          &b, "#llvm.loop_annotation<vectorize = <disable = true>, unroll = <disable = true>>"));
}

/* The arms are built apart from the op, whose result types are known only at the end. */
branch_t ir_begin_if(builder_t *b, MlirValue condition) {
  branch_t branch = {.outside = *b, .condition = condition, .arms = {ir_create_block(b, NO_TYPES)}};
  enter(b, branch.arms[THEN]);
  return branch;
}

void ir_begin_else(builder_t *b, branch_t *branch, values_t then_values) {
  yield(b, then_values);
  branch->arms[ELSE] = ir_create_block(b, NO_TYPES);
  enter(b, branch->arms[ELSE]);
}

static void inline_arm(builder_t *b, MlirBlock arm, MlirValue *values, int count) {
  MlirOperation terminator = mlirBlockGetTerminator(arm);
  for (int i = 0; i < count; i++) values[i] = op_operand(terminator, i);
  mlirOperationDestroy(terminator);
  FOR_EACH_OP (op, arm) {
    mlirOperationRemoveFromParent(op);
    ir_insert_op(b, op);
  }
}

void ir_end_if(builder_t *b, branch_t *branch, MlirValue *values, int count) {
  values_t yielded = {values, (size_t)count};
  int64_t known = 0;
  bool decided = constant_int(branch->condition, &known);
  bool always_taken = decided && known;
  if (count && !branch->arms[ELSE].ptr && !always_taken) {
    ir_begin_else(b, branch, yielded);
    for (int i = 0; i < count; i++) values[i] = build_zero(b, type_of(values[i]));
  }
  yield(b, yielded);
  *b = branch->outside;
  type_list_t types = types_of(yielded);
  MlirOperation op = build_with_regions(b, "scf.if", VALUES(branch->condition), TYPES_OF(types),
                                        NO_ATTRS, branch->arms, 2);
  LIST_FREE(&types);
  if (decided) {
    MlirBlock taken = branch->arms[known ? THEN : ELSE];
    if (taken.ptr) inline_arm(b, taken, values, count);
    mlirOperationDestroy(op);
    return;
  }
  for (int i = 0; i < count; i++) values[i] = op_result(op, i);
}
