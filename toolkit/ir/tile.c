#include "ir/tile.h"

#include "ir/rewrite.h"

op_list_t ir_collect_calls(MlirOperation root, const char *prefix) {
  op_list_t calls = ir_collect_ops(root, "func.call");
  size_t kept = 0;
  LIST_EACH (call, calls)
    if (starts_with(op_string_attr(*call, "callee"), prefix)) calls.items[kept++] = *call;
  calls.count = kept;
  return calls;
}

void ir_drop_tile_watch(MlirOperation module) {
  if (!op_has_attr(module, TILE_MODULE_ATTR)) return;
  op_list_t calls = ir_collect_calls(module, TILE_WATCH_PREFIX);
  LIST_EACH (call, calls) {
    builder_t b = builder_before(*call);
    ir_replace_op(*call, result_count(*call) ? VALUES(ix(&b, 0)) : NO_VALUES);
  }
  LIST_FREE(&calls);
  FOR_EACH_OP (op, op_body(module))
    if (starts_with(symbol_name(op), TILE_WATCH_PREFIX)) mlirOperationDestroy(op);
  /* Each store had a load, for what it overwrites. */
  ir_erase_dead_ops(module);
  op_list_t loads = ir_collect_ops(module, "memref.load");
  LIST_EACH (load, loads)
    if (!value_is_used(op_result(*load, 0)) && !op_has_attr(*load, TILE_ORDER_ATTR))
      mlirOperationDestroy(*load);
  LIST_FREE(&loads);
}

static bool is_tile_grid(MlirOperation op) {
  return op_is(op, "scf.parallel") && op_has_attr(op, TILE_GRID_ATTR);
}

MlirOperation ir_find_tile_grid(MlirOperation module) {
  return op_has_attr(module, TILE_MODULE_ATTR) ? ir_find_op(module, is_tile_grid) : NO_OP;
}

MlirOperation ir_begin_parallel(builder_t *b, values_t extents) {
  int32_t rank = (int32_t)extents.count;
  MlirValue zero = ix(b, 0);
  MlirValue one = ix(b, 1);
  value_list_t operands = {0};
  for (int d = 0; d < rank; d++) LIST_PUSH(&operands, zero);
  ir_push_values(&operands, extents);
  for (int d = 0; d < rank; d++) LIST_PUSH(&operands, one);
  MlirBlock body = ir_create_block(b, NO_TYPES);
  for (int d = 0; d < rank; d++) mlirBlockAddArgument(body, index_type(b), b->location);
  MlirOperation loop = build_with_regions(b, "scf.parallel", VALUES_OF(operands), NO_TYPES,
                                          ATTRS(SEGMENTS(b, rank, rank, rank, 0)), &body, 1);
  LIST_FREE(&operands);
  b->block = body;
  b->before = NO_OP;
  return loop;
}

void ir_end_parallel(builder_t *b, MlirOperation loop) {
  build_op(b, "scf.reduce", NO_VALUES, NO_TYPES, NO_ATTRS);
  b->block = mlirOperationGetBlock(loop);
  b->before = op_next(loop);
}
