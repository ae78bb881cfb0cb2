/* The affine dialect to arith, scf and memref, by upstream's passes. */
#include "lower/guards.h"

/* The lowering of `a ceildiv b` divides -a where a <= 0, and a - 1 elsewhere. */
static bool divides_a_magnitude(MlirOperation division) {
  MlirOperation select = defining_op(op_operand(division, 0));
  return op_is(select, "arith.select") && op_is(defining_op(op_operand(select, 1)), "arith.subi") &&
         ir_is_constant(op_operand(defining_op(op_operand(select, 1)), 0), 0);
}

/* [affine-ceildiv-lowest] The magnitude of the lowest index is right only as an unsigned number. */
static void divide_magnitudes_unsigned(MlirOperation module, const map_t *written_by_user) {
  op_list_t divisions = ir_collect_ops(module, "arith.divsi");
  LIST_EACH (op, divisions) {
    if (map_get(written_by_user, op->ptr) || !divides_a_magnitude(*op)) continue;
    builder_t b = builder_before(*op);
    ir_replace_op(*op,
                  VALUES(build_binary(&b, "arith.divui", op_operand(*op, 0), op_operand(*op, 1))));
  }
  LIST_FREE(&divisions);
}

lockstep_status_t lower_affine(MlirOperation module, lockstep_error_t *error) {
  TRY(run_passes(module, "affine-expand-index-ops", error));
  map_t written_by_user = {0};
  op_list_t divisions = ir_collect_ops(module, "arith.divsi");
  LIST_EACH (op, divisions) map_put(&written_by_user, op->ptr, op->ptr);
  LIST_FREE(&divisions);
  lockstep_status_t status = run_passes(module, "lower-affine", error);
  if (status == LOCKSTEP_OK) {
    divide_magnitudes_unsigned(module, &written_by_user);
    guard_control_flow(module); /* for the loops that it made */
  }
  map_free(&written_by_user);
  return status;
}
