/* The last steps of host code, all upstream's. */
#include "lower/lower.h"

#include "ir/llvm.h"

void lower_erase_memory_spaces(MlirOperation module) {
  ir_retype(module, ir_in_default_space);
  op_list_t casts = ir_collect_ops(module, "memref.memory_space_cast");
  LIST_EACH (cast, casts) ir_replace_op(*cast, VALUES(op_operand(*cast, 0)));
  LIST_FREE(&casts);
}

lockstep_status_t lower_to_llvm(MlirOperation module, lockstep_error_t *error) {
  lower_checks(module);
  lower_move_narrow_vectors_as_integers(module);
  lower_tile_calls(module);
  if (ir_contains_op(module, "vector.scan"))
    TRY(run_transform(module, scripts_mlir, "unfold_vector_arithmetic", error));
  /* Most modules need few of these, and starting a pass costs more than looking for its ops. */
  if (ir_contains_dialect(module, "linalg"))
    TRY(run_passes(module, "convert-linalg-to-loops", error));
  if (ir_contains_dialect(module, "complex"))
    TRY(run_passes(module, "convert-complex-to-standard", error));
  if (ir_contains_op(module, "vector.mask vector.multi_reduction vector.transfer_read "
                             "vector.transfer_write vector.print"))
    TRY(run_passes(module,
                   "func.func(lower-vector-mask,lower-vector-multi-reduction),convert-vector-to-"
                   "scf{full-unroll}",
                   error));
  lower_math_for_host(module);
  lower_bf16_vectors(module);
  TRY(ir_expand_memref_ops(module, error));
  text_t pipeline = {0};
  /* vector.print declares the runner's functions, unless they are llvm.func ops already. */
  text_printf(&pipeline, "%s%s%s%s", "expand-strided-metadata,lower-affine,convert-scf-to-cf,",
              ir_contains_op(module, "vector.print") ? "convert-func-to-llvm," : "",
              ir_contains_dialect(module, "vector x86vector")
                  ? "convert-vector-to-llvm{force-32bit-vector-indices=false enable-x86vector},"
                  : "",
              "convert-to-llvm,reconcile-unrealized-casts");
  lockstep_status_t status = run_passes(module, pipeline.data, error);
  text_free(&pipeline);
  return status == LOCKSTEP_OK ? ir_require_dialects(module, "llvm", "the CPU", error) : status;
}
