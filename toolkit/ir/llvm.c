#include "ir/llvm.h"

#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mlir-c/Target/LLVMIR.h>

lockstep_status_t llvm_status(LLVMErrorRef failure, lockstep_error_t *error) {
  if (!failure) return LOCKSTEP_OK;
  char *message = LLVMGetErrorMessage(failure);
  error_set(error, "LLVM: %s", message);
  LLVMDisposeErrorMessage(message);
  return LOCKSTEP_COMPILE_FAILED;
}

static lockstep_status_t message_status(bool failed, char *message, lockstep_error_t *error) {
  if (failed) error_set(error, "LLVM: %s", message);
  LLVMDisposeMessage(message);
  return failed ? LOCKSTEP_COMPILE_FAILED : LOCKSTEP_OK;
}

lockstep_status_t create_target_machine(const char *triple, const char *cpu, const char *features,
                                        LLVMCodeGenOptLevel level, LLVMTargetMachineRef *out,
                                        lockstep_error_t *error) {
  LLVMTargetRef target = NULL;
  char *message = NULL;
  bool failed = LLVMGetTargetFromTriple(triple, &target, &message);
  *out = failed ? NULL
                : LLVMCreateTargetMachine(target, triple, cpu, features, level, LLVMRelocPIC,
                                          LLVMCodeModelSmall);
  return message_status(failed, message, error);
}

lockstep_status_t translate_module(MlirOperation module, LLVMContextRef context,
                                   LLVMTargetMachineRef machine, LLVMModuleRef *out,
                                   lockstep_error_t *error) {
  /* Translation derives the alignment of each access from the layout, so that comes first. */
  MlirContext mlir = mlirOperationGetContext(module);
  LLVMTargetDataRef data = LLVMCreateTargetDataLayout(machine);
  char *layout = LLVMCopyStringRepOfTargetData(data), *triple = LLVMGetTargetMachineTriple(machine);
  op_set_attr(module, "llvm.data_layout", mlirStringAttrGet(mlir, string_ref(layout)));
  op_set_attr(module, "llvm.target_triple", mlirStringAttrGet(mlir, string_ref(triple)));
  LLVMDisposeMessage(layout);
  LLVMDisposeMessage(triple);
  LLVMDisposeTargetData(data);

  diagnostics_t diagnostics;
  diagnostics_begin(&diagnostics, mlir);
  *out = mlirTranslateModuleToLLVMIR(module, context);
  return diagnostics_end(&diagnostics, *out ? LOCKSTEP_OK : LOCKSTEP_COMPILE_FAILED,
                         "the translation to LLVM IR failed", error);
}

lockstep_status_t generate_code(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                const char *pipeline, LLVMCodeGenFileType type,
                                LLVMMemoryBufferRef *out, lockstep_error_t *error) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMPassBuilderOptionsSetLoopVectorization(options, true);
  LLVMPassBuilderOptionsSetSLPVectorization(options, true);
  LLVMErrorRef failure = LLVMRunPasses(module, pipeline, machine, options);
  LLVMDisposePassBuilderOptions(options);
  TRY(llvm_status(failure, error));
  char *message = NULL;
  bool failed = LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, out);
  return message_status(failed, message, error);
}

const char *llvm_name(LLVMValueRef value) {
  size_t length = 0;
  return LLVMGetValueName2(value, &length);
}

void replace_with_intrinsic(LLVMValueRef function, const char *intrinsic) {
  LLVMTypeRef type = LLVMGetReturnType(LLVMGlobalGetValueType(function));
  unsigned id = LLVMLookupIntrinsicID(intrinsic, strlen(intrinsic));
  LLVMReplaceAllUsesWith(function,
                         LLVMGetIntrinsicDeclaration(LLVMGetGlobalParent(function), id, &type, 1));
}
