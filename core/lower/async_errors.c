/* A failed assertion ends only its task, and marks the task's token, which passes that on to
 * whatever waits for it. That shows only in a module that asks a token about it.
 *
 * async.c makes a token an index. Here it is 1 after a failure, and the rest of a task goes under a
 * branch at each point where it may fail. A group is a cell that counts its tokens and failures. */
#include "lower/async.h"

enum { ADDED, FAILED, CELL_SIZE };

static bool has_type(MlirValue value, const char *name) {
  return same_string(type_string(type_of(value)), name);
}

static MlirValue build_as(builder_t *b, MlirValue value, MlirType type) {
  return build_cast(b, "builtin.unrealized_conversion_cast", value, type);
}

MlirType lower_async_group_cell(MlirContext context) {
  return ir_parse_type(&(builder_t){.context = context}, "memref<%dxindex>", CELL_SIZE);
}

static MlirValue build_cell(builder_t *b, MlirValue group) {
  return build_as(b, group, lower_async_group_cell(b->context));
}

/* Of a token, a value or a group, as an index. A value fails with the token that came with it. */
static MlirValue build_failures(builder_t *b, MlirValue awaited) {
  if (has_type(awaited, "!async.group"))
    return build_load(b, build_cell(b, awaited), VALUES(ix(b, FAILED)));
  if (op_is_any(defining_op(awaited), "async.execute async.call") &&
      !has_type(awaited, "!async.token"))
    awaited = op_result(defining_op(awaited), 0);
  return has_type(awaited, "!async.token") ? build_as(b, awaited, index_type(b)) : ix(b, 0);
}

/* ---- Groups ---- */

static MlirValue create_group(builder_t *b, MlirOperation op) {
  MlirValue cell = build_alloc(b, index_type(b), VALUES(ix(b, CELL_SIZE)));
  for (int i = 0; i < CELL_SIZE; i++) build_store(b, ix(b, 0), cell, VALUES(ix(b, i)));
  return build_as(b, cell, type_of(op_result(op, 0)));
}

/* Returns what the counter was before. */
static MlirValue count_up(builder_t *b, MlirValue cell, int counter, MlirValue amount) {
  MlirValue before = build_load(b, cell, VALUES(ix(b, counter)));
  build_store(b, ix_add(b, before, amount), cell, VALUES(ix(b, counter)));
  return before;
}

static MlirValue add_to_group(builder_t *b, MlirOperation op) {
  MlirValue cell = build_cell(b, op_operand(op, 1));
  count_up(b, cell, FAILED, build_failures(b, op_operand(op, 0)));
  return count_up(b, cell, ADDED, ix(b, 1));
}

/* ---- Tasks ---- */

static bool is_task(MlirOperation op) {
  if (op_is(op, "async.execute")) return true;
  return op_is(op, "async.func") && op_body(op).ptr && !mlirBlockGetNextInRegion(op_body(op)).ptr &&
         mlirFunctionTypeGetNumResults(function_type(op)) >
             operand_count(mlirBlockGetTerminator(op_body(op)));
}

/* What follows the builder in its block runs only if `goes_on`. `outcome` is the token and the
 * values that the task ends with. */
static void run_rest_if(builder_t *b, MlirValue goes_on, value_list_t *outcome) {
  MlirOperation end = mlirBlockGetTerminator(b->block), first = b->before;
  b->before = end;
  branch_t branch = ir_begin_if(b, goes_on);
  for (MlirOperation op = first, next; op.ptr != end.ptr; op = next) {
    next = op_next(op);
    ir_move_op(b, op);
  }
  ir_begin_else(b, &branch, VALUES_OF(*outcome));
  LIST_EACH (value, *outcome)
    *value = value == outcome->items
                 ? ix(b, 1)
                 : build_value(b, "ub.poison", NO_VALUES, type_of(*value), NO_ATTRS);
  ir_end_if(b, &branch, outcome->items, (int)outcome->count);
}

static void end_at_failures(builder_t *outside, MlirOperation task) {
  (void)outside;
  if (!is_task(task)) return;
  MlirOperation end = mlirBlockGetTerminator(op_body(task));
  builder_t b = builder_before(end);
  value_list_t outcome = {0};
  LIST_PUSH(&outcome, ix(&b, 0));
  for (int i = 0; i < operand_count(end); i++) LIST_PUSH(&outcome, op_operand(end, i));
  op_list_t points = {0};
  FOR_EACH_OP (op, op_body(task))
    if (op_is_any(op, "cf.assert async.await async.await_all")) LIST_PUSH(&points, op);
  for (size_t i = points.count; i-- > 0;) {
    MlirOperation point = points.items[i];
    b = builder_before(point);
    MlirValue operand = op_operand(point, 0);
    bool asserts = op_is(point, "cf.assert");
    run_rest_if(&b, asserts ? operand : ix_equals(&b, build_failures(&b, operand), 0), &outcome);
  }
  b = builder_at_start(task);
  MlirValue failures = ix(&b, 0);
  for (int i = 0; i < operand_count(task); i++)
    failures = ix_add(&b, failures, build_failures(&b, op_operand(task, i)));
  if (operand_count(task)) run_rest_if(&b, ix_equals(&b, failures, 0), &outcome);
  mlirOperationSetOperands(end, (intptr_t)outcome.count, outcome.items);
  op_set_attr(end, GIVES_TOKEN_ATTR, unit_attr(&b));
  LIST_FREE(&points);
  LIST_FREE(&outcome);
}

/* Inside a task, the branch around it has seen to that. */
static void require_success(builder_t *b, MlirOperation await) {
  build_check(b, ix_equals(b, build_failures(b, op_operand(await, 0)), 0), LOCKSTEP_FAULT_ASSERT,
              "what it waits for has failed", NO_VALUE, NO_VALUE);
}

static MlirValue has_failed(builder_t *b, MlirOperation op) {
  return build_not(b, ix_equals(b, build_failures(b, op_operand(op, 0)), 0));
}

/* Whether a value goes where its token cannot be found from it. */
static bool parts_from_token(MlirOperation op) {
  if (!op_is_any(op, "async.execute async.call") || !has_type(op_result(op, 0), "!async.token"))
    return false;
  for (int i = 1; i < result_count(op); i++)
    FOR_EACH_USE (use, op_result(op, i)) {
      MlirOperation user = mlirOpOperandGetOwner(use);
      if (!op_in_dialects(user, "async") || op_is_any(user, "async.call async.return async.yield"))
        return true;
    }
  return false;
}

lockstep_status_t lower_carry_async_errors(MlirOperation module, lockstep_error_t *error) {
  if (ir_contains_op(module, "async.runtime.is_error")) {
    MlirOperation refused = ir_find_op(module, parts_from_token);
    if (refused.ptr)
      return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, refused,
                     "a task's value can only be awaited, where 'async.runtime.is_error' is used");
    lower_rewrite_ops(module, "async.execute async.func", end_at_failures);
    lower_rewrite_ops(module, "async.await async.await_all", require_success);
    rewrite_values(module, "async.runtime.is_error", has_failed);
  }
  rewrite_values(module, "async.add_to_group async.runtime.add_to_group", add_to_group);
  rewrite_values(module, "async.create_group async.runtime.create_group", create_group);
  return LOCKSTEP_OK;
}
