/* OpenMP's loops, as convert-scf-to-openmp writes them, run by a team of one thread. */
#include "lower/lower.h"

enum { REDUCTION_SEGMENT = 5 };

static bool ends_construct(MlirOperation op) { return op_is_any(op, "omp.terminator omp.yield"); }

/* Its arguments have no uses left. */
static void inline_body(builder_t *b, MlirOperation op) {
  MlirBlock body = op_body(op);
  if (!mlirBlockGetNextInRegion(body).ptr) {
    FOR_EACH_OP (inner, body)
      if (!ends_construct(inner)) ir_move_op(b, inner);
    return;
  }
  while (argument_count(body)) mlirBlockEraseArgument(body, 0);
  MlirOperation holder = build_with_regions(b, "scf.execute_region", NO_VALUES, NO_TYPES, NO_ATTRS,
                                            &(MlirBlock){NULL}, 1);
  MlirRegion region = mlirOperationGetRegion(holder, 0);
  mlirRegionTakeBody(region, mlirOperationGetRegion(op, 0));
  FOR_EACH_BLOCK (block, region) {
    MlirOperation last = mlirBlockGetTerminator(block);
    if (!ends_construct(last)) continue;
    builder_t end = builder_before(last);
    build_op(&end, "scf.yield", NO_VALUES, NO_TYPES, NO_ATTRS);
    mlirOperationDestroy(last);
  }
}

/* One thread adds to the variables of a reduction themselves. */
static void inline_construct(builder_t *b, MlirOperation op) {
  MlirBlock body = op_body(op);
  segment_t variables =
      op_is_any(op, "omp.parallel omp.wsloop") ? op_segment(op, REDUCTION_SEGMENT) : (segment_t){0};
  if (argument_count(body) != variables.count) return;
  for (int i = 0; i < variables.count; i++)
    mlirValueReplaceAllUsesOfWith(block_argument(body, i), op_operand(op, variables.first + i));
  inline_body(b, op);
  mlirOperationDestroy(op);
}

static void write_as_loops(builder_t *b, MlirOperation nest) {
  MlirBlock body = op_body(nest);
  int depth = argument_count(body);
  if (op_has_attr(nest, "loop_inclusive")) return;
  loop_t *loops = NEW_ARRAY(loop_t, depth);
  for (int d = 0; d < depth; d++) {
    loops[d] = ir_begin_for(b, op_operand(nest, d), op_operand(nest, depth + d),
                            op_operand(nest, 2 * depth + d), NULL, 0);
    mlirValueReplaceAllUsesOfWith(block_argument(body, d), loops[d].index);
  }
  inline_body(b, nest);
  for (int d = depth; d--;) ir_end_for(b, &loops[d], NULL);
  free(loops);
  mlirOperationDestroy(nest);
}

static bool is_left(MlirOperation op) {
  return op_in_dialects(op, "omp") && !ends_construct(op) && !op_is(op, "omp.declare_reduction");
}

lockstep_status_t lower_openmp(MlirOperation module, lockstep_error_t *error) {
  if (!ir_contains_dialect(module, "omp")) return LOCKSTEP_OK;
  mlirContextGetOrLoadDialect(mlirOperationGetContext(module), string_ref("scf"));
  op_list_t ops =
      ir_collect_ops(module, "omp.parallel omp.wsloop omp.master omp.loop_nest omp.barrier");
  LIST_EACH (op, ops) {
    builder_t b = builder_before(*op);
    if (op_is(*op, "omp.barrier"))
      mlirOperationDestroy(*op);
    else if (op_is(*op, "omp.loop_nest"))
      write_as_loops(&b, *op);
    else
      inline_construct(&b, *op);
  }
  LIST_FREE(&ops);
  MlirOperation left = ir_find_op(module, is_left);
  if (left.ptr)
    return FAIL_AT(
        error, LOCKSTEP_UNSUPPORTED, left,
        "this '%s' is not supported; of OpenMP, only plain loops and their reductions are",
        op_name(left));
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "omp.declare_reduction")) mlirOperationDestroy(op);
  return ir_verify_op(module, error);
}
