/* Building and reading gpu ops. */
#ifndef LOCKSTEP_IR_GPU_H
#define LOCKSTEP_IR_GPU_H

#include "ir/memref.h"

#include <lockstep/plugin.h>

#define WARP_SIZE 32
extern const lockstep_limits_t ir_hopper_limits; /* sm_90's */

/* On a gpu.func that a backend generated: what `plan` calls it. */
#define STRATEGY_ATTR "lockstep.strategy"
/* The host calls this with (position, extent) for each loop that the next launches stand for. */
#define EXTENT_FUNCTION "lockstep.extent"
enum { BYTES_POSITION = -1, FLOPS_POSITION = -2 }; /* and with these, for their costs */
/* On a generated gpu.func: why the next op did not join it. */
#define OBSTACLE_ATTR "lockstep.obstacle"
/* Whether it only prepares or finishes the work of the launch beside it. */
static inline bool is_helper_launch(const lockstep_launch_t *launch) {
  return string_is_one_of(launch->strategy, "pack split-k-finish reduction-finish");
}
static inline bool has_extents(const lockstep_launch_t *launch) {
  return !string_is_one_of(launch->strategy, "serial one-block hand-written prebuilt tile-blocks");
}
/* Whether a kernel of this strategy may stand for a copy. */
static inline bool copies_whole_buffers(const char *strategy) {
  return string_is_one_of(strategy, "elementwise transpose parallel-loop tiles serial");
}
/* On a gpu.binary that was a file of PTX: its name. */
#define PTX_FILE_ATTR "lockstep.ptx_file"
/* On an external function that the user has a callback for. */
#define CALLBACK_ATTR "lockstep.callback"
/* On a host buffer that a backend uses to read device data back. */
#define HOST_BUFFER_ATTR "lockstep.host"

/* `name` is an op such as gpu.thread_id, and `axis` is 'x', 'y' or 'z'. */
MlirValue build_gpu_id(builder_t *b, const char *name, char axis);
MlirValue build_thread_rank(builder_t *b); /* in the block, with x fastest */
MlirValue build_block_size(builder_t *b);
void build_barrier(builder_t *b);
MlirValue build_whole_shuffle(builder_t *b, const char *mode, MlirValue value, MlirValue offset,
                              MlirValue width, MlirValue *out_valid);
/* Any integer, float, complex number or vector, sent in 32-bit pieces. `offset` and `width` are
 * i32, and `out_valid` may be NULL. */
MlirValue build_shuffle(builder_t *b, const char *mode, MlirValue value, MlirValue offset,
                        MlirValue width, MlirValue *out_valid);

/* Adds a buffer to the gpu.func or gpu.launch that the builder is in. */
MlirValue ir_add_workgroup_buffer(const builder_t *b, MlirType element, int64_t count);
/* Where the workgroup buffers are among the arguments of a kernel's body. Private ones follow. */
segment_t ir_workgroup_arguments(MlirOperation kernel);
MlirOperation ir_find_kernel(MlirOperation module, MlirOperation launch);
/* A gpu.binary's PTX or cubin, with a NUL after it; empty if it has none for NVIDIA's GPUs. */
MlirStringRef ir_find_image(MlirOperation binary);
bool ir_image_is_ptx(MlirStringRef image);
bool ir_image_is_tile_ir(MlirStringRef image);
/* Whether the user's own passes have taken a gpu.module's kernels to the llvm dialect. */
bool ir_has_lowered_kernels(MlirOperation kernels);

/* The groups of a gpu.launch_func's operands. Each size is three of them: x, y and z. */
enum {
  LAUNCH_GRID = 1,
  LAUNCH_BLOCK = 4,
  LAUNCH_CLUSTER = 7,
  LAUNCH_SHARED_BYTES = 10,
  LAUNCH_ARGUMENTS = 11
};

/* An argument of a gpu.launch_func, and the parameters that the launcher gets for it. */
typedef enum {
  SCALAR_ARGUMENT,     /* its value; a vector or a complex number too */
  POINTER_ARGUMENT,    /* an !llvm.ptr */
  MEMREF_ARGUMENT,     /* allocated pointer, aligned pointer, offset, sizes, strides */
  UNRANKED_ARGUMENT,   /* the rank, and a pointer to those fields */
  TENSOR_MAP_ARGUMENT, /* see lockstep_tensor_map_t */
} argument_kind_t;
typedef struct {
  argument_kind_t kind;
  int position; /* of its first parameter */
  int rank;     /* these two are a memref's */
  int64_t element_bytes;
  const char *type; /* lives as long as the context */
} launch_argument_t;
typedef LIST(launch_argument_t) argument_list_t;
value_list_t launch_operands(MlirOperation launch_func); /* those that go to the kernel */
argument_list_t ir_describe_arguments(MlirOperation launch_func);

/* ---- Hopper's own (nvgpu.c) ---- */

#define DYNAMIC_SHARED_ALIGNMENT 128
bool ir_uses_nvidia_ops(MlirOperation kernels);
/* Of a static buffer in shared memory. With NVIDIA's ops it may be a swizzled tile. */
int64_t shared_alignment(int64_t bytes, int64_t declared, bool with_nvidia_ops);
/* Static buffers lie in this order, the most aligned first, which takes the least padding. */
typedef struct {
  int64_t bytes, alignment;
  void *owner;
} shared_buffer_t;
typedef LIST(shared_buffer_t) shared_buffer_list_t;
void ir_sort_shared_buffers(shared_buffer_list_t *buffers);
/* What a gpu.func's static buffers take, with the padding between them and after them. */
int64_t ir_static_shared_bytes(MlirOperation kernel);
/* On an nvgpu.tma.create.descriptor: reductions take its signless integers as unsigned. */
#define UNSIGNED_MAP_ATTR "lockstep.unsigned"
bool ir_is_tensor_map(MlirType type);
/* Why the hardware cannot take it, or NULL. */
const char *ir_tensor_map_problem(const lockstep_tensor_map_t *map);
/* Leaves a gpu.module with nvvm ops for its nvgpu ones, and a pointer for each tensor map. */
lockstep_status_t ir_lower_nvgpu(MlirOperation kernels, lockstep_error_t *error);
/* How many of a launch's parameters an argument of this type is spread over. */
int ir_parameter_count(MlirType type);

#endif
