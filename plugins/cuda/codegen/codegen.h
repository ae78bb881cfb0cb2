/* From a module on memrefs to host code and sm_90 kernels. None of it needs a driver.
 *
 *   raise.c    loops whose iterations are independent become linalg.generic ops
 *   fuse.c     neighbouring generics become nests, and each nest a kernel, by its structure:
 *              elementwise.c, transpose.c, reduction.c, contraction.c, tiles.c or hopper/
 *   schedule/  one nest becomes a kernel as the user's schedule says
 *   serial.c   what still touches memory runs in one GPU thread
 *   guards.c   the module's own indices and divisors are checked
 *   ptx/       the kernels become PTX */
#ifndef LOCKSTEP_CUDA_CODEGEN_H
#define LOCKSTEP_CUDA_CODEGEN_H

#include "ir/effects.h"
#include "ir/gpu.h"
#include "ir/passes.h"
#include "nest/body.h"

/* The GPU that the code is for, and what the user allows on it. */
typedef struct {
  const lockstep_options_t *options;
  bool has_wgmma; /* later GPUs have other tensor cores, for which there is no generator */
  int multiprocessors;
} target_t;

/* `module` is as the host's `bufferize` leaves it. */
lockstep_status_t generate_kernels(MlirOperation module, const lockstep_source_t *source,
                                   const target_t *target, const lockstep_host_t *host,
                                   lockstep_error_t *error);

/* ---- ptx/ ---- */

typedef struct {
  int opt_level;
  const char *libdevice;   /* its path, or NULL */
  bool may_lack_libdevice; /* then its functions stay external */
} ptx_options_t;
/* Appends the PTX of one gpu.module, which it leaves as it is. */
lockstep_status_t generate_ptx(MlirOperation kernels, const ptx_options_t *options, text_t *ptx,
                               lockstep_error_t *error);
void append_ptx_name(text_t *text, const char *symbol);
/* Afterwards each kernel's entry in the PTX has the name of its gpu.func. */
void give_kernels_ptx_names(MlirOperation module);
/* These two note on each kernel what only the whole module tells. */
void bound_block_sizes(MlirOperation module);
void relax_unobserved_atomics(MlirOperation module);
bool find_libdevice(text_t *path); /* false if it is nowhere */

/* ---- Deciding what becomes a kernel ---- */

/* guards.c */
void mark_ops_to_guard(MlirOperation module);
void guard_marked_ops(MlirOperation module, const lockstep_host_t *host);

/* binary.c */
lockstep_status_t adapt_foreign_launches(MlirOperation module, lockstep_error_t *error);

/* raise.c and dependence.c */
bool can_raise(MlirOperation loop);
void raise_loop(MlirOperation loop);
bool iterations_are_independent(MlirOperation scf_for);

/* place.c: whether an op has to be run by the host, or holds one that does. Parallel work counts.
 */
bool needs_host(MlirOperation op);
void fuse_and_emit(MlirBlock block, const target_t *target);
/* The ops that would become one kernel with this one. */
op_list_t find_nest_around(MlirOperation generic);
lockstep_status_t apply_schedule(MlirOperation function, const char *schedule,
                                 lockstep_error_t *error);
void emit_serial_kernels(MlirOperation function);

/* ---- kernel.c ---- */

enum { BLOCK_THREADS = 256, VECTOR_BYTES = 16 };
/* Of an H100 SXM. Each choice that changes the order of a sum is made for it alone, so that the
 * bits are the same on every card. */
enum { MULTIPROCESSORS = 132 };

typedef struct {
  builder_t outside;
  MlirOperation function;
  int threads, cluster;           /* the second is 1 until it is set */
  MlirValue blocks, shared_bytes; /* host values; the second is 0 until it is set */
  MlirValue sizes[6]; /* of the grid and the block, where they are not `blocks` and `threads` */
  MlirValue block, thread; /* inside the kernel */
} launch_t;
/* Grids have one dimension, which is the only one that can be large. */
launch_t begin_kernel(builder_t *b, const char *strategy, MlirValue blocks, int threads);
void end_kernel(builder_t *b, const launch_t *launch);
MlirOperation generated_module(MlirOperation module);
/* Tells a plan which loops the next launches stand for. */
void announce_extents(builder_t *b, const MlirValue *extents, int count);

/* ---- The strategies ---- */

void emit_elementwise(builder_t *b, const nest_t *nest);
bool emit_transpose(builder_t *b, const nest_t *nest); /* false if the nest is none */
bool emit_tiles(builder_t *b, const nest_t *nest);     /* likewise */
void emit_reduction(builder_t *b, const nest_t *nest);
void emit_contraction(builder_t *b, const nest_t *nest, const contraction_t *contraction);
/* hopper/. Both are false if the nest is not for them. Attention may take in any of the `ops`
 * before the nest's, which end at `end`, and leaves them in place. */
bool emit_tensor_cores(builder_t *b, const nest_t *nest, const contraction_t *contraction,
                       const target_t *target);
bool emit_attention(builder_t *b, const nest_t *nest, const contraction_t *contraction,
                    const MlirOperation *ops, size_t end);

/* How many times a reducing nest goes over its reduction loops. */
int count_passes(const nest_t *nest);

#endif
