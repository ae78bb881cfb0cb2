/* A parallel loop over tiles, whose body takes views and runs parallel work on them: a block for
 * each iteration, and its threads for that work. */
#include "codegen/sample.h"

static bool is_nest(MlirOperation op) {
  nest_t nest;
  if (!nest_analyze(&op, 1, &nest)) return false;
  nest_free(&nest);
  return true;
}

/* Whether all threads can run the block in step, and share the work that it holds. */
static bool is_cooperative(MlirBlock block, bool *has_work) {
  FOR_EACH_OP (op, block) {
    if (op_is_pure(op) || op_is_check(op) || op_is_terminator(op)) continue;
    if (result_count(op)) return false;
    if (op_is(op, "linalg.generic") ? is_nest(op) : can_raise(op)) {
      *has_work = true;
      continue;
    }
    if (!op_is_any(op, "scf.for scf.if")) return false;
    for (int r = 0; r < region_count(op); r++)
      if (op_block(op, r).ptr && !is_cooperative(op_block(op, r), has_work)) return false;
  }
  return true;
}

static void distribute(MlirBlock block, MlirValue thread) {
  FOR_EACH_OP (op, block)
    if (can_raise(op)) raise_loop(op);
  FOR_EACH_OP (op, block) {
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
    end_for(&b, &point, NULL);
    build_barrier(&b);
    nest_free(&nest);
    mlirOperationDestroy(op);
  }
}

bool emit_tiles(builder_t *b, const nest_t *nest) {
  bool has_work = false;
  const member_t *member = nest_anchor(nest);
  if (!op_has_attr(member->op, INDEPENDENT_ATTR) || member->outputs.count ||
      !is_cooperative(op_body(member->op), &has_work) || !has_work)
    return false;
  launch_t launch =
      begin_kernel(b, "tiles", nest_size(b, nest, parallel_loops(nest)), BLOCK_THREADS);
  run_point_in_order(b, nest, launch.block);
  distribute(op_body(launch.function), launch.thread);
  end_kernel(b, &launch);
  return true;
}
