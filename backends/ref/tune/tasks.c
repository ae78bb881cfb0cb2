#include "ref/tune/tune.h"

#include "lower/runtime_names.h"

static bool is_in_task(const builder_t *b) {
  return starts_with(symbol_name(b->function), TASK_PREFIX);
}

tasks_t tasks_begin(builder_t *b, MlirValue count) {
  if (ir_is_constant(count, 1) && (is_in_task(b) || !op_has_attr(b->table, MANY_OPS_ATTR)))
    return (tasks_t){.index = ix(b, 0)};
  if (is_in_task(b)) {
    loop_t loop = begin_range(b, ix(b, 0), count, 1);
    return (tasks_t){.loop = loop, .index = loop.index};
  }
  MlirBlock body = ir_create_block(b, TYPES(index_type(b)));
  tasks_t tasks = {.outside = *b, .count = count, .index = block_argument(body, 0)};
  tasks.function =
      build_function(b, ir_fresh_symbol(b->table, TASK_PREFIX), NO_TYPES, NO_TYPES, body);
  *b = builder_at_end(tasks.function);
  return tasks;
}

static bool is_constant_op(MlirOperation op) { return op_is(op, "arith.constant"); }

void tasks_end(builder_t *b, const tasks_t *tasks) {
  if (tasks->loop.op.ptr) ir_end_for(b, &tasks->loop, NULL);
  if (!tasks->function.ptr) return;
  build_op(b, "func.return", NO_VALUES, NO_TYPES, NO_ATTRS);
  value_list_t captured = ir_isolate_body(tasks->function, 1, is_constant_op), operands = {0};
  ir_derive_function_type(tasks->function, 1 + (int)captured.count, NO_VALUES);
  *b = tasks->outside;
  LIST_PUSH(&operands, tasks->count);
  ir_push_values(&operands, VALUES_OF(captured));
  text_t callee = {0};
  text_printf(&callee, PARALLEL_PREFIX "%s", symbol_name(tasks->function) + strlen(TASK_PREFIX));
  build_call(b, callee.data, VALUES_OF(operands), NO_TYPES);
  text_free(&callee);
  LIST_FREE(&captured);
  LIST_FREE(&operands);
}

MlirValue ref_count_useful_threads(builder_t *b, MlirValue work, int64_t least) {
  MlirValue useful = ix_max(b, ix_div(b, work, ix(b, least)), ix(b, 1));
  if (ir_is_constant(useful, 1)) return useful;
  branch_t is_little = ir_begin_if(b, ix_equals(b, useful, 1));
  ir_begin_else(b, &is_little, VALUES(useful));
  MlirOperation threads = build_call(b, RUNTIME_THREADS, NO_VALUES, TYPES(index_type(b)));
  useful = ix_min(b, useful, op_result(threads, 0));
  ir_end_if(b, &is_little, &useful, 1);
  return useful;
}

tasks_t ref_begin_shares(builder_t *b, MlirValue items, MlirValue threads, MlirValue *first,
                         MlirValue *end) {
  enum { TASKS_PER_THREAD = 4 }; /* so that a slow thread does not hold up the others for long */
  MlirValue one = ix(b, 1), most = ix_times(b, threads, TASKS_PER_THREAD);
  MlirValue count = ix_min(b, items, build_select(b, ix_equals(b, threads, 1), one, most));
  tasks_t tasks = tasks_begin(b, count);
  count = ix_max(b, count, one);
  *first = ix_div(b, ix_mul(b, tasks.index, items), count);
  *end = ix_div(b, ix_mul(b, ix_plus(b, tasks.index, 1), items), count);
  return tasks;
}

void ref_for_each_output(builder_t *b, const nest_t *nest,
                         void (*emit)(builder_t *, const nest_t *, point_t)) {
  MlirValue outputs = nest_size(b, nest, parallel_loops(nest));
  MlirValue terms = ix_max(b, nest_size(b, nest, reduction_loops(nest)), ix(b, 1));
  MlirValue share = ix_ceil_div(b, ix(b, TASK_POINTS), terms);
  tasks_t tasks = tasks_begin(b, ix_ceil_div(b, outputs, share));
  MlirValue first = ix_mul(b, tasks.index, share);
  loop_t output = begin_range(b, first, ix_min(b, ix_add(b, first, share), outputs), 1);
  point_t point = {0};
  nest_locate(b, nest, parallel_loops(nest), output.index, &point);
  emit(b, nest, point);
  ir_end_for(b, &output, NULL);
  tasks_end(b, &tasks);
}
