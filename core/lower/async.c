/* Running a task to its end where it is started is one of the orders that async allows, and the one
 * that keeps results the same from run to run. */
#include "lower/async.h"

static MlirType without_async(MlirType type) {
  static const char holder[] = "!async.value<";
  if (mlirTypeIsAShaped(type) || ir_bit_width(type)) return type;
  const char *name = type_string(type);
  MlirContext context = mlirTypeGetContext(type);
  if (same_string(name, "!async.token")) return mlirIndexTypeGet(context);
  if (same_string(name, "!async.group")) return lower_async_group_cell(context);
  if (!starts_with(name, holder)) return type;
  return without_async(ir_parse_type(&(builder_t){.context = context}, "%.*s",
                                     (int)(strlen(name) - sizeof holder), name + strlen(holder)));
}

static void inline_task(builder_t *b, MlirOperation execute) {
  MlirBlock body = op_body(execute);
  for (int i = 0; i < argument_count(body); i++)
    mlirValueReplaceAllUsesOfWith(block_argument(body, i),
                                  op_operand(execute, op_segment(execute, 1).first + i));
  ir_move_body(b, body);
  value_list_t results = {0}, yielded = op_operands(mlirBlockGetTerminator(body));
  if (!op_has_attr(mlirBlockGetTerminator(body), GIVES_TOKEN_ATTR)) LIST_PUSH(&results, ix(b, 0));
  ir_push_values(&results, VALUES_OF(yielded));
  ir_replace_op(execute, VALUES_OF(results));
  LIST_FREE(&results);
  LIST_FREE(&yielded);
}

static void make_plain_function(builder_t *b, MlirOperation function) {
  MlirOperation plain =
      build_function(b, symbol_name(function), NO_TYPES, NO_TYPES, (MlirBlock){NULL});
  op_set_attr(plain, "function_type", op_attr(function, "function_type"));
  mlirRegionTakeBody(mlirOperationGetRegion(plain, 0), mlirOperationGetRegion(function, 0));
  mlirOperationDestroy(function);
}

/* A function's first result may be a token, which its return leaves out. */
static void make_plain_call_or_return(builder_t *b, MlirOperation op) {
  value_list_t operands = {0}, results = {0}, given = op_operands(op);
  type_list_t types = {0};
  bool returns = op_is(op, "async.return");
  if (returns && mlirFunctionTypeGetNumResults(function_type(op_parent(op))) > operand_count(op))
    LIST_PUSH(&operands, ix(b, 0));
  ir_push_values(&operands, VALUES_OF(given));
  for (int i = 0; i < result_count(op); i++) LIST_PUSH(&types, type_of(op_result(op, i)));
  MlirOperation plain =
      build_op(b, returns ? "func.return" : "func.call", VALUES_OF(operands), TYPES_OF(types),
               returns ? NO_ATTRS : ATTRS({"callee", op_attr(op, "callee")}));
  for (int i = 0; i < result_count(op); i++) LIST_PUSH(&results, op_result(plain, i));
  ir_replace_op(op, VALUES_OF(results));
  LIST_FREE(&operands);
  LIST_FREE(&results);
  LIST_FREE(&given);
  LIST_FREE(&types);
}

/* The one function of async's runtime that programs call by name. */
static void print_thread(builder_t *b, MlirOperation call) {
  static const char name[] = "mlirAsyncRuntimePrintCurrentThreadId";
  if (!same_string(op_string_attr(call, "callee"), name) || result_count(call)) return;
  build_op(b, "vector.print", NO_VALUES, NO_TYPES,
           ATTRS({"stringLiteral", string_attr(b, "Current thread id: 0\n")}));
  mlirOperationDestroy(call);
}

lockstep_status_t lower_async(MlirOperation module, lockstep_error_t *error) {
  if (!ir_contains_dialect(module, "async")) return LOCKSTEP_OK;
  lower_async_promises(module);
  TRY(lower_carry_async_errors(module, error));
  lower_rewrite_ops(module, "func.call", print_thread);
  op_list_t ops = ir_collect_ops(module, NULL);
  LIST_EACH (op, ops) {
    if (!op_in_dialects(*op, "async")) continue;
    builder_t b = builder_before(*op);
    if (op_is(*op, "async.execute"))
      inline_task(&b, *op);
    else if (op_is(*op, "async.func"))
      make_plain_function(&b, *op);
    else if (op_is_any(*op, "async.call async.return"))
      make_plain_call_or_return(&b, *op);
    else if (op_is_any(*op, "async.await async.runtime.load") && result_count(*op))
      ir_replace_op(*op, VALUES(op_operand(*op, 0)));
    else if (op_is_any(*op, "async.await async.await_all async.runtime.await async.runtime.add_ref "
                            "async.runtime.drop_ref"))
      mlirOperationDestroy(*op);
    else if (op_is(*op, "async.runtime.num_worker_threads"))
      ir_replace_op(*op, VALUES(ix(&b, 1)));
  }
  LIST_FREE(&ops);
  MlirOperation left = NO_OP;
  ops = ir_collect_ops(module, NULL);
  LIST_EACH (op, ops)
    if (!left.ptr && op_in_dialects(*op, "async")) left = *op;
  LIST_FREE(&ops);
  if (left.ptr)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, left,
                   "'%s' is not supported; give the module as it was before async was lowered",
                   op_name(left));
  ir_retype(module, without_async);
  return ir_verify_op(module, error);
}
