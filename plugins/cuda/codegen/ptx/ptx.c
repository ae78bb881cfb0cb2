#include "codegen/ptx/ptx.h"

#include <llvm-c/Target.h>
#include <pthread.h>

static void initialize_target(void) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

static void ignore_diagnostic(LLVMDiagnosticInfoRef info, void *unused) {
  (void)info, (void)unused;
}

static bool needs_later_ptx(MlirOperation op) {
  return op_is_any(op, "nvvm.fence.proxy.acquire nvvm.fence.proxy.release nvvm.fence.sync_restrict "
                       "nvvm.fence.proxy.sync_restrict "
                       "nvgpu.tma.fence.descriptor nvvm.cp.async.bulk.shared.cluster.global") ||
         op_int_attr(op, "isCTAOnly", 0) ||
         (op_in_dialects(op, "nvvm") && op_int_attr(op, "relaxed", 0));
}

/* The oldest that will do. PTX 8.0 is what a driver for CUDA 12.0 takes. */
static const char *choose_version(MlirOperation kernels) {
  return find_op(kernels, needs_later_ptx).ptr ? "+ptx86" : "+ptx80";
}

/* Code for sm_90a runs on no later GPU. */
static const char *choose_chip(MlirOperation kernels) {
  return uses_nvidia_ops(kernels) ? "sm_90a" : "sm_90";
}

lockstep_status_t generate_ptx(MlirOperation kernels, const ptx_options_t *options, text_t *ptx,
                               lockstep_error_t *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_target);
  MlirOperation module =
      mlirModuleGetOperation(mlirModuleCreateEmpty(mlirOperationGetLocation(kernels)));
  builder_t b = builder_at_end(module);
  MlirOperation copy = mlirOperationClone(kernels);
  insert_op(&b, copy);
  LLVMContextRef context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(context, ignore_diagnostic, NULL); /* the default one exits */
  LLVMTargetMachineRef machine = NULL;
  LLVMModuleRef translated = NULL;
  LLVMMemoryBufferRef assembly = NULL;

  lockstep_status_t status =
      create_target_machine("nvptx64-nvidia-cuda", choose_chip(kernels), choose_version(kernels),
                            LLVMCodeGenLevelAggressive, &machine, error);
  if (status == LOCKSTEP_OK) status = lower_to_nvvm(module, copy, error);
  if (status == LOCKSTEP_OK) status = translate_module(copy, context, machine, &translated, error);
  if (status != LOCKSTEP_OK) goto done;
  mend_translation(translated, kernels);
  status = link_libdevice(translated, copy, options, error);
  if (status != LOCKSTEP_OK) goto done;
  export_only_kernels(translated);
  status = generate_code(translated, machine, options->opt_level ? "default<O3>" : "default<O1>",
                         LLVMAssemblyFile, &assembly, error);
  if (status == LOCKSTEP_OK)
    text_append(ptx, LLVMGetBufferStart(assembly), LLVMGetBufferSize(assembly));
done:
  if (assembly) LLVMDisposeMemoryBuffer(assembly);
  if (translated) LLVMDisposeModule(translated);
  if (machine) LLVMDisposeTargetMachine(machine);
  LLVMContextDispose(context);
  mlirOperationDestroy(module);
  return status;
}
