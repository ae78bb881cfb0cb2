/* The CPU reference: IEEE arithmetic in program order, with the same bits at every level. */
#include "ref/ref.h"

#include "ir/tile.h"
#include "jit/program.h"
#include "lower/lower.h"
#include "modelled/modelled.h"
#include "ref/tune/tune.h"

static lockstep_status_t lower(const lockstep_source_t *source, MlirOperation *out_module,
                               lockstep_error_t *error) {
  if (op_has_attr(source->module, TILE_MODULE_ATTR))
    return ref_lower_tile_blocks(source, out_module, error);
  TRY(bufferize_source(source, out_module, error));
  /* The module's own accesses are checked. Those of the loops made from linalg need not be. */
  FOR_EACH_OP (op, op_body(*out_module))
    if (op_is(op, "func.func")) check_accesses(op);
  if (source->options->opt_level == 0) return LOCKSTEP_OK;
  lockstep_status_t status = tune_module(*out_module, error);
  if (status == LOCKSTEP_OK) status = ir_verify_op(*out_module, error);
  if (status != LOCKSTEP_OK) mlirOperationDestroy(*out_module);
  return status;
}

static lockstep_status_t compile(const lockstep_source_t *source, const lockstep_device_t *device,
                                 void **out_compiled, lockstep_error_t *error) {
  bool is_plain = program_can_be_recalled(source);
  lockstep_key_t key = is_plain ? program_key(source, "ref") : (lockstep_key_t){0};
  lockstep_program_t *program = is_plain ? program_recall(key, source) : NULL;
  if (program) {
    *out_compiled = modelled_wrap(program);
    return LOCKSTEP_OK;
  }
  MlirOperation module = NO_OP;
  TRY(lower(source, &module, error));
  lockstep_status_t status = modelled_compile_mlir(source, module, device, out_compiled, error);
  if (status == LOCKSTEP_OK && is_plain) program_remember(key, modelled_program(*out_compiled));
  mlirOperationDestroy(module);
  return status;
}

const lockstep_backend_table_t *ref_backend(const lockstep_host_t *host) {
  (void)host;
  static const lockstep_backend_table_t table = {
      .struct_size = sizeof table,
      .abi_major = LOCKSTEP_ABI_MAJOR,
      .name = "ref",
      .description = "the CPU reference, through LLVM's ORC JIT",
      .traits = LOCKSTEP_MODELS_KERNELS | LOCKSTEP_IGNORES_SCHEDULES,
      .compile = compile,
      .run = modelled_run,
      .destroy = modelled_destroy,
      .lower = lower,
  };
  return &table;
}
