/* From a module on memrefs to host code and sm_90 kernels. None of it needs a driver. place.c takes
 * these steps in order:
 *
 *   shapes.c      the sizes of reshapes stay on the host
 *   schedule/     one nest becomes a kernel as the user's schedule says
 *   raise.c       loops whose iterations are independent become linalg.generic ops
 *   simplify/     views, fills, paddings and concatenations get out of the way
 *   fuse.c        neighbouring generics become nests
 *   strategies.c  each nest becomes kernels, by the first generator that matches it
 *   serial.c      what still touches memory runs in one GPU thread
 *   guards.c      the module's own indices and divisors are checked
 *
 * ptx/ then takes each gpu.module to PTX. */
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
static inline bool uses_tensor_cores(const target_t *target) {
  return target->has_wgmma && target->options->opt_level;
}

/* `module` is as the host's `bufferize` leaves it. */
lockstep_status_t generate_kernels(MlirOperation module, const lockstep_source_t *source,
                                   const target_t *target, const lockstep_host_t *host,
                                   lockstep_error_t *error);

/* ---- ptx/ ---- */

typedef struct {
  int opt_level;
  const char *libdevice;   /* its path, or NULL */
  bool may_lack_libdevice; /* then its functions stay external */
} codegen_options_t;
/* Appends the PTX of one gpu.module, which it leaves as it is. */
lockstep_status_t ptx_generate(MlirOperation kernels, const codegen_options_t *options, text_t *ptx,
                               lockstep_error_t *error);
void ptx_append_name(text_t *text, const char *symbol);
/* Afterwards each kernel's entry in the PTX has the name of its gpu.func. */
void ptx_name_kernels(MlirOperation module);
/* These two note on each kernel what only the whole module tells. */
void ptx_bound_blocks(MlirOperation module);
void ptx_relax_atomics(MlirOperation module);
/* Widens odd integer arguments to whole bytes, in launches and in their kernels. */
void ptx_unpack_parameters(MlirOperation module);
bool libdevice_find(text_t *path); /* false if it is nowhere */

/* ---- Deciding what becomes a kernel ---- */

/* guards.c */
void guards_mark(MlirOperation module);
void guards_insert(MlirOperation module, const lockstep_host_t *host);

/* shapes.c */
lockstep_status_t shapes_keep_on_host(MlirOperation module, lockstep_error_t *error);
/* tile_blocks.c: comes before the host's `bufferize`. */
void generate_tile_blocks(MlirOperation module);

/* binary.c */
lockstep_status_t codegen_adapt_foreign_launches(MlirOperation module, lockstep_error_t *error);

/* raise.c */
bool codegen_can_raise(MlirOperation loop);
void raise_loop(MlirOperation loop);

/* simplify/. `run` holds neighbouring generics, and gets those that replace them. */
void sequence_simplify(op_list_t *run, const target_t *target);
/* On a view whose dimensions overlap, as a convolution's windows do. */
#define WINDOWS_ATTR "lockstep.windows"
static inline bool is_quantised(MlirType element) {
  return mlirTypeIsAInteger(element) && ir_bit_width(element) > 1 && ir_bit_width(element) <= 8;
}

/* place.c: whether an op has to be run by the host, or holds one that does. Parallel work counts.
 */
bool codegen_needs_host(MlirOperation op);
void fuse_and_emit(MlirBlock block, const target_t *target);
/* The ops that would become one kernel with this one. */
op_list_t codegen_find_nest_around(MlirOperation generic);
lockstep_status_t schedule_apply(MlirOperation function, const char *schedule,
                                 lockstep_error_t *error);
void serial_emit_kernels(MlirOperation function);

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
launch_t kernel_begin(builder_t *b, const char *strategy, MlirValue blocks, int threads);
void kernel_end(builder_t *b, const launch_t *launch);
MlirOperation codegen_generated_module(MlirOperation module);
/* Whether each kernel of the gpu.module first waits for the stream's earlier kernel to end, and so
 * may be started before that. */
bool kernel_await_earlier(MlirOperation kernels);

/* ---- costs.c ---- */

typedef struct {
  MlirValue bytes, flops;
} costs_t;
/* These tell a plan about the next launches. The extents come first. */
void costs_announce_extents(builder_t *b, const MlirValue *extents, int count);
void costs_announce(builder_t *b, costs_t costs);
costs_t nest_costs(builder_t *b, const nest_t *nest);
MlirValue access_bytes(builder_t *b, const nest_t *nest, const access_t *access);

/* ---- The generators ---- */

/* Each has three steps, which its file marks:
 *
 *   match   whether the nest has its structure; if not, it returns false and has built no kernel
 *   choose  tiles, lanes and launch sizes, as host arithmetic, which folds where sizes are static
 *   emit    the kernels that those choices describe
 *
 * A choice that depends on a dynamic size becomes a branch of the host, with a kernel in each arm.
 */
typedef bool (*generator_t)(builder_t *b, const nest_t *nest, const target_t *target);
void generate_nest(builder_t *b, const nest_t *nest, const target_t *target);

bool generate_tensor_cores(builder_t *b, const nest_t *nest, const target_t *target);
bool generate_contraction(builder_t *b, const nest_t *nest, const target_t *target);
bool generate_reduction(builder_t *b, const nest_t *nest, const target_t *target);
bool generate_tiles(builder_t *b, const nest_t *nest, const target_t *target);
bool generate_transpose(builder_t *b, const nest_t *nest, const target_t *target);
bool generate_elementwise(builder_t *b, const nest_t *nest, const target_t *target);
/* This one spans several nests. It may take in any of the `ops` before the nest's, which end at
 * `end`, and leaves them in place. */
bool generate_attention(builder_t *b, const nest_t *nest, const MlirOperation *ops, size_t end);
/* And this one takes a loop whose rounds depend on each other, and erases it. */
bool generate_one_block(MlirOperation loop);

/* How many times a reducing nest goes over its reduction loops. */
int codegen_count_passes(const nest_t *nest);

#endif
