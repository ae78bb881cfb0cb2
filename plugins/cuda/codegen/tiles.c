/* Loops whose body takes views and runs parallel work on them. A block goes through the body in
 * step, and its threads share that work, with a barrier after each op. Independent rounds get a
 * block each. Rounds that depend on each other, as a scatter's do, all run in one block if they are
 * small: that is still much faster than a launch for each. */
#include "codegen/sample.h"

enum { MOST_POINTS_FOR_ONE_BLOCK = 16 * BLOCK_THREADS };

/* ---- Match. There is nothing to choose. ---- */

static bool is_nest(MlirOperation op) {
  nest_t nest;
  if (!nest_analyze(&op, 1, &nest)) return false;
  nest_free(&nest);
  return true;
}

/* Whether all threads can run the block in step, and share the work that it holds. */
static bool is_cooperative(MlirBlock block, bool *has_work) {
  FOR_EACH_OP (op, block) {
    if (op_is_pure(op) || op_is_check(op) || op_is_terminator(op) || op_is(op, "memref.load"))
      continue;
    if (result_count(op)) return false;
    if (op_is(op, "linalg.generic") ? is_nest(op) : codegen_can_raise(op)) {
      *has_work = true;
      continue;
    }
    if (!op_is_any(op, "scf.for scf.if")) return false;
    for (int r = 0; r < region_count(op); r++)
      if (op_block(op, r).ptr && !is_cooperative(op_block(op, r), has_work)) return false;
  }
  return true;
}

static bool is_large(MlirOperation op) {
  if (op_is_any(op, "scf.for scf.parallel")) return codegen_can_raise(op);
  if (!op_is(op, "linalg.generic")) return false;
  for (int i = 0; i < operand_count(op); i++) {
    MlirType type = type_of(op_operand(op, i));
    if (is_memref(type) &&
        (!mlirShapedTypeHasStaticShape(type) || element_count(type) > MOST_POINTS_FOR_ONE_BLOCK))
      return true;
  }
  return false;
}

/* On the host, each such load would wait for the GPU. */
static bool loads_between_launches(MlirOperation op) {
  return op_is(op, "memref.load") && !ir_enclosing_op(op, "linalg.generic").ptr;
}

/* ---- Emit ---- */

static bool is_written_nearby(MlirOperation load) {
  effect_list_t effects = {0};
  bool is_written = !ir_collect_effects(ir_enclosing_op(load, "gpu.func"), &effects);
  LIST_EACH (effect, effects)
    is_written |= effect->writes && ir_may_alias(effect->memref, op_operand(load, 0));
  LIST_FREE(&effects);
  return is_written;
}

static void distribute(MlirBlock block, MlirValue thread) {
  FOR_EACH_OP (op, block)
    if (codegen_can_raise(op)) raise_loop(op);
  FOR_EACH_OP (op, block) {
    if (op_is(op, "memref.load") && is_written_nearby(op)) {
      builder_t b = builder_after(op);
      build_barrier(&b); /* all threads have the value before any can change it */
    }
    nest_t nest;
    if (!nest_analyze(&op, 1, &nest)) {
      for (int r = 0; r < region_count(op); r++)
        if (op_block(op, r).ptr) distribute(op_block(op, r), thread);
      continue;
    }
    builder_t b = builder_before(op);
    nest_prepare(&b, &nest);
    loop_t point =
        begin_range(&b, thread, nest_size(&b, &nest, parallel_loops(&nest)), BLOCK_THREADS);
    run_point_in_order(&b, &nest, point.index);
    ir_end_for(&b, &point, NULL);
    build_barrier(&b);
    nest_free(&nest);
    mlirOperationDestroy(op);
  }
}

bool generate_tiles(builder_t *b, const nest_t *nest, const target_t *target) {
  (void)target;
  bool has_work = false;
  const member_t *member = nest_anchor(nest);
  if (!op_has_attr(member->op, INDEPENDENT_ATTR) || member->outputs.count ||
      !is_cooperative(op_body(member->op), &has_work) || !has_work)
    return false;
  launch_t launch =
      kernel_begin(b, "tiles", nest_size(b, nest, parallel_loops(nest)), BLOCK_THREADS);
  run_point_in_order(b, nest, launch.block);
  distribute(op_body(launch.function), launch.thread);
  kernel_end(b, &launch);
  return true;
}

bool generate_one_block(MlirOperation loop) {
  bool has_work = false;
  if (!op_is(loop, "scf.for") || result_count(loop) || !is_cooperative(op_body(loop), &has_work) ||
      !has_work || ir_find_op(loop, is_large).ptr || !ir_find_op(loop, loads_between_launches).ptr)
    return false;
  builder_t b = builder_after(loop);
  launch_t launch = kernel_begin(&b, "one-block", ix(&b, 1), BLOCK_THREADS);
  ir_move_op(&b, loop);
  distribute(op_body(loop), launch.thread);
  kernel_end(&b, &launch);
  return true;
}
