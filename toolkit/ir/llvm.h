/* The steps in LLVM IR that the CPU and a GPU have in common. */
#ifndef LOCKSTEP_IR_LLVM_H
#define LOCKSTEP_IR_LLVM_H

#include "ir/build.h"
#include "ir/passes.h"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

/* Upstream's memref-expand, and what its conversion to the llvm dialect needs besides. */
lockstep_status_t ir_expand_memref_ops(MlirOperation module, lockstep_error_t *error);
/* A memref.generic_atomic_rmw that does what a memref.atomic_rmw does. */
MlirValue ir_build_atomic_loop(builder_t *b, MlirOperation update);

/* Consumes `failure`, which may be NULL. */
lockstep_status_t llvm_status(LLVMErrorRef failure, lockstep_error_t *error);
lockstep_status_t ir_create_target_machine(const char *triple, const char *cpu,
                                           const char *features, LLVMCodeGenOptLevel level,
                                           LLVMTargetMachineRef *out, lockstep_error_t *error);
/* `module` is all in the llvm dialect and its kin. */
lockstep_status_t ir_translate_module(MlirOperation module, LLVMContextRef context,
                                      LLVMTargetMachineRef machine, LLVMModuleRef *out,
                                      lockstep_error_t *error);
/* `pipeline` is in the notation of `opt`. */
lockstep_status_t ir_optimize_module(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                     const char *pipeline, lockstep_error_t *error);
lockstep_status_t ir_generate_code(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                   LLVMCodeGenFileType type, LLVMMemoryBufferRef *out,
                                   lockstep_error_t *error);

const char *llvm_name(LLVMValueRef value);
void llvm_add_attribute(LLVMValueRef function, const char *name); /* such as "noinline" */
/* Sends the calls of `function` to the intrinsic of that name and the same type. */
void ir_replace_with_intrinsic(LLVMValueRef function, const char *intrinsic);

#endif
