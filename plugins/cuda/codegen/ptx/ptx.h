/* From a gpu.module to PTX. This drives LLVM itself, since upstream's gpu-module-to-binary leaves a
 * missing libdevice unreported and gives no chance to mend shared memory.
 *
 *   names.c      kernels get names that PTX can spell
 *   nvvm.c       in MLIR: down to the llvm and nvvm dialects, with line information
 *   mend.c       in LLVM IR: what upstream's translation gets wrong or cannot say
 *   libdevice.c  finds and links NVIDIA's math library
 *   ptx.c        the steps in order */
#ifndef LOCKSTEP_CUDA_PTX_H
#define LOCKSTEP_CUDA_PTX_H

#include "codegen/codegen.h"
#include "ir/llvm.h"

/* `module` holds just `kernels`. */
lockstep_status_t lower_to_nvvm(MlirOperation module, MlirOperation kernels,
                                lockstep_error_t *error);

/* `kernels` is the gpu.module as it was before any conversion. */
void mend_translation(LLVMModuleRef module, MlirOperation kernels);
void export_only_kernels(LLVMModuleRef module);

lockstep_status_t link_libdevice(LLVMModuleRef module, MlirOperation kernels,
                                 const ptx_options_t *options, lockstep_error_t *error);

#endif
