#include "ref/tune/tune.h"

#include "lower/runtime_names.h"

tasks_t begin_tasks(builder_t *b, MlirValue count) {
  if (is_constant(count, 1) && !op_has_attr(b->table, MANY_OPS_ATTR))
    return (tasks_t){.index = ix(b, 0)};
  MlirBlock body = create_block(b, TYPES(index_type(b)));
  tasks_t tasks = {*b,
                   build_function(b, fresh_symbol(b->table, TASK_PREFIX), NO_TYPES, NO_TYPES, body),
                   count, block_argument(body, 0)};
  *b = builder_at_end(tasks.function);
  return tasks;
}

static bool is_constant_op(MlirOperation op) { return op_is(op, "arith.constant"); }

void end_tasks(builder_t *b, const tasks_t *tasks) {
  if (!tasks->function.ptr) return;
  build_op(b, "func.return", NO_VALUES, NO_TYPES, NO_ATTRS);
  value_list_t captured = isolate_body(tasks->function, 1, is_constant_op), operands = {0};
  derive_function_type(tasks->function, 1 + (int)captured.count, NO_VALUES);
  *b = tasks->outside;
  LIST_PUSH(&operands, tasks->count);
  push_values(&operands, VALUES_OF(captured));
  text_t callee = {0};
  text_printf(&callee, PARALLEL_PREFIX "%s", symbol_name(tasks->function) + strlen(TASK_PREFIX));
  build_call(b, callee.data, VALUES_OF(operands), NO_TYPES);
  text_free(&callee);
  LIST_FREE(&captured);
  LIST_FREE(&operands);
}
