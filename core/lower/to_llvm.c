/* The last steps of host code, all upstream's. */
#include "lower/lower.h"

#include "ir/llvm.h"

void erase_memory_spaces(MlirOperation module) {
  retype(module, in_default_space);
  op_list_t casts = collect_ops(module, "memref.memory_space_cast");
  LIST_EACH (cast, casts) replace_op(*cast, VALUES(op_operand(*cast, 0)));
  LIST_FREE(&casts);
}

lockstep_status_t lower_to_llvm(MlirOperation module, lockstep_error_t *error) {
  lower_checks(module);
  move_narrow_vectors_as_integers(module);
  lower_tile_calls(module);
  if (contains_op(module, "vector.scan"))
    TRY(run_transform(module, scripts_mlir, "unfold_vector_arithmetic", error));
  /* Most modules need few of these, and starting a pass costs more than looking for its ops. */
  if (contains_dialect(module, "linalg")) TRY(run_passes(module, "convert-linalg-to-loops", error));
  if (contains_dialect(module, "complex"))
    TRY(run_passes(module, "convert-complex-to-standard", error));
  if (contains_op(module, "vector.mask vector.multi_reduction vector.transfer_read "
                          "vector.transfer_write vector.print"))
    TRY(run_passes(module,
                   "func.func(lower-vector-mask,lower-vector-multi-reduction),convert-vector-to-"
                   "scf{full-unroll}",
                   error));
  expand_math_for_host(module);
  expand_bf16_vectors(module);
  TRY(expand_memref_ops(module, error));
  text_t pipeline = {0};
  /* vector.print declares the runner's functions, unless they are llvm.func ops already. */
  text_printf(&pipeline, "%s%s%s%s", "expand-strided-metadata,lower-affine,convert-scf-to-cf,",
              contains_op(module, "vector.print") ? "convert-func-to-llvm," : "",
              contains_dialect(module, "vector x86vector")
                  ? "convert-vector-to-llvm{force-32bit-vector-indices=false enable-x86vector},"
                  : "",
              "convert-to-llvm,reconcile-unrealized-casts");
  lockstep_status_t status = run_passes(module, pipeline.data, error);
  text_free(&pipeline);
  return status == LOCKSTEP_OK ? require_dialects(module, "llvm", "the CPU", error) : status;
}
