/* The lowering that backends share. Each function works in place on a module that the caller owns.
 *
 *   source --lower_to_buffers--> memrefs, linalg, loops, outlined kernels
 *          --(a backend's own code generation)-->
 *          --lower_launches, lower_allocations, lower_to_llvm--> the host's JIT */
#ifndef LOCKSTEP_LOWER_LOWER_H
#define LOCKSTEP_LOWER_LOWER_H

#include "ir/effects.h"
#include "ir/memref.h"
#include "ir/passes.h"
#include "ir/rewrite.h"
#include "support/files.h"

#include <lockstep/plugin.h>

/* normalize.c: leaves no tosa, affine or softmax op, and no arith op on tensors. */
lockstep_status_t normalize(MlirOperation module, lockstep_error_t *error);

/* scalable.c. A `vscale` of 0 is the usual one. */
lockstep_status_t lower_fix_vscale(MlirOperation module, int vscale, lockstep_error_t *error);

/* folds.c: comes before any pass that folds. */
void guard_inexact_folds(MlirOperation module);

/* tensors.c */
void lower_tensor_ops(MlirOperation module);

/* openmp.c */
lockstep_status_t lower_openmp(MlirOperation module, lockstep_error_t *error);

/* async.c: runs each task where it is started. */
lockstep_status_t lower_async(MlirOperation module, lockstep_error_t *error);

/* f8.c: 8-bit floats become their bits, and are computed with in f32. */
bool f8_is_type(MlirType type);
double f8_least_normal(MlirType type); /* or of a narrower float */
lockstep_status_t lower_f8(MlirOperation module, lockstep_error_t *error);

/* bf16.c: for host code. */
void lower_bf16_vectors(MlirOperation module);

/* narrow_memory.c. The attribute is for a vector's load or store, masked or not. */
#define AS_INTEGERS_ATTR "lockstep.as_integers"
void lower_move_narrow_vectors_as_integers(MlirOperation module);

/* split_loops.c: see loop_split_threshold. */
void split_loops(MlirOperation module, int threshold);

/* weights.c. Takes large constants out of the module, as symbols that the JIT links to. */
typedef struct {
  char *name;
  void *data;
} weight_t;
typedef LIST(weight_t) weight_list_t;
lockstep_status_t weights_extract(MlirOperation module, weight_list_t *weights,
                                  lockstep_error_t *error);

/* callbacks.c: gives a body to each external function that the context has a callback for. */
void callbacks_mark(MlirOperation module, const lockstep_context_t *context);
lockstep_status_t callbacks_define(MlirOperation module, const lockstep_context_t *context,
                                   lockstep_error_t *error);

/* bufferize.c */
/* Writes the module to the options' dump folder, if there is one. */
lockstep_status_t lower_dump_stage(const lockstep_options_t *options, const char *stage,
                                   MlirOperation module, lockstep_error_t *error);
lockstep_status_t bufferize(MlirOperation module, const lockstep_options_t *options,
                            lockstep_error_t *error);
/* That, with poison defined and collectives expanded. */
lockstep_status_t lower_to_buffers(MlirOperation module, const lockstep_options_t *options,
                                   lockstep_error_t *error);
/* The host service: lower_to_buffers and lower_outline_kernels, on a copy. */
lockstep_status_t bufferize_source(const lockstep_source_t *source, MlirOperation *out_module,
                                   lockstep_error_t *error);
void lower_convert_copy_to_generic(MlirOperation copy);
/* Tells bufferization not to write to them. */
void lower_protect_tensor_arguments(MlirOperation function);

/* numerics.c */
lockstep_status_t lower_settle_float_flags(MlirOperation module, bool fuse_fma,
                                           lockstep_error_t *error);
void lower_define_poison_results(MlirOperation module);
void lower_math_for_host(MlirOperation module);
lockstep_status_t lower_integer_powers(MlirOperation module, lockstep_error_t *error);

/* math/library.c: the host's exp, log, sin and the like, with the same bits everywhere. */
bool math_has_function(MlirOperation op);
void call_math_library(MlirOperation module);

/* checks.c: each check is a call of CHECK_FUNCTION, until lower_checks. */
void check_linalg_shapes(MlirOperation module);
void check_views(MlirOperation module);
void check_op(MlirOperation op); /* if it is an access or a division */
void check_accesses(MlirOperation root);
void check_divisions(MlirOperation root);
void lower_checks(MlirOperation module);

/* tile_calls.c: gives each call of toolkit/ir/tile.h its text and its place. */
void lower_tile_calls(MlirOperation module);

/* collectives.c */
lockstep_status_t lower_gpu_reductions(MlirOperation module, lockstep_error_t *error);
void lower_split_shuffles(MlirOperation module);
void lower_derived_ids(MlirOperation module);

/* launches.c */
typedef LIST(lockstep_launch_t) launch_list_t; /* its strings live as long as the context */
lockstep_status_t lower_outline_kernels(MlirOperation module, lockstep_error_t *error);
lockstep_launch_t lower_describe_launch(MlirOperation launch_func); /* without its sizes */
/* Turns the host's gpu ops into calls of the runtime, and lists the launch sites. */
lockstep_status_t lower_launches(MlirOperation module, launch_list_t *launches,
                                 lockstep_error_t *error);

/* lowered_host.c */
void lower_share_lowered_buffers(MlirOperation module);

/* tensor_maps.c */
lockstep_status_t lower_tensor_maps(MlirOperation module, lockstep_error_t *error);

/* allocations.c */
bool lower_host_touches_buffers(MlirOperation module);
/* Frees each buffer after its last use, and has the runtime allocate them. */
lockstep_status_t lower_allocations(MlirOperation module, bool on_device, lockstep_error_t *error);
/* On a func.func that stands for a kernel, or that a kernel calls. */
#define DEVICE_CODE_ATTR "lockstep.device_code"

/* pulses.c: makes long loops call RUNTIME_PULSE, or in device code RUNTIME_KERNEL_PULSE. */
lockstep_status_t pulses_add(MlirOperation module, lockstep_error_t *error);

/* to_llvm.c */
void lower_erase_memory_spaces(MlirOperation module);
lockstep_status_t lower_to_llvm(MlirOperation module, lockstep_error_t *error);

extern const char scripts_mlir[]; /* core/mlir/scripts.mlir */

#endif
