/* From a gpu.module to PTX. This drives LLVM itself, since upstream's gpu-module-to-binary leaves a
 * missing libdevice unreported and gives no chance to mend shared memory.
 *
 *   names.c      kernels get names that PTX can spell
 *   bounds.c     and the largest block that they are launched with
 *   nvvm.c       in MLIR: down to the llvm and nvvm dialects, with line information
 *   atomics.c    atomic updates keep their ordering and scope
 *   mend.c       in LLVM IR: what upstream's translation gets wrong or cannot say
 *   libdevice.c  finds and links NVIDIA's math library
 *   ptx.c        the steps in order
 *
 * Kernels that the user's own passes have lowered are not mended: a check is of those passes. */
#ifndef LOCKSTEP_CUDA_PTX_H
#define LOCKSTEP_CUDA_PTX_H

#include "codegen/codegen.h"
#include "ir/llvm.h"

static inline unsigned attribute_kind(const char *name) {
  return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

/* `module` holds just `kernels`. */
lockstep_status_t ptx_lower_to_nvvm(MlirOperation module, MlirOperation kernels,
                                    lockstep_error_t *error);

/* Before the conversion, so that afterwards only memref's atomics have no scope. */
void ptx_pin_scopes(MlirOperation kernels);
/* Also before it: an update of 16 bits becomes a loop, which then swaps just those. */
void ptx_loop_on_half_words(MlirOperation kernels);
void ptx_keep_orderings(MlirOperation kernels);

/* `kernels` is the gpu.module as it was before any conversion. */
void ptx_mend_translation(LLVMModuleRef module, MlirOperation kernels);
void ptx_mend_optimized(LLVMModuleRef module, MlirOperation kernels);
void ptx_export_only_kernels(LLVMModuleRef module);

lockstep_status_t libdevice_link(LLVMModuleRef module, MlirOperation kernels,
                                 const codegen_options_t *options, lockstep_error_t *error);

#endif
