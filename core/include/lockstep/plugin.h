/* The interface between the core and a backend. A plugin is a shared library that links the shared
 * libMLIR and exports lockstep_plugin_backend; the built-in backends fill the same table.
 *
 * Structs grow only at their end, and a missing slot counts as NULL. LOCKSTEP_ABI_MAJOR changes
 * only if a slot moves, goes or changes its meaning. Here, `error` is never NULL. */
#ifndef LOCKSTEP_PLUGIN_H
#define LOCKSTEP_PLUGIN_H

#include <lockstep/lockstep.h>
#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LOCKSTEP_ABI_MAJOR 1

/* What to compile; borrowed for one call. `module` is verified and flat, and `entry` is its only
 * public function. Passes mutate, so clone it first. */
typedef struct {
  uint32_t struct_size;
  lockstep_context_t *context;
  MlirOperation module;
  const char *entry;
  const lockstep_options_t *options;
} lockstep_source_t;

typedef struct {
  int64_t grid[3], block[3];
  int64_t threads, shared_bytes, static_shared_bytes, cluster_blocks;
} lockstep_limits_t;

/* Memory apart from the host's, and the queue of work on it. Each slot gets `self` first. */
typedef struct {
  uint32_t struct_size;
  void *self;
  DLDevice device;
  /* `unified` memory can be touched by the host too, while the device is idle. The block is aligned
   * to 256 bytes, and `bytes` is never 0. */
  lockstep_status_t (*allocate)(void *self, size_t bytes, bool unified, void *stream, void **out,
                                lockstep_error_t *error);
  /* After the work queued on `stream`, or on all streams if that is LOCKSTEP_ALL_STREAMS. */
  void (*release)(void *self, void *block, bool unified, void *stream);
  /* Queues a copy. Either side may be on the host. */
  lockstep_status_t (*copy)(void *self, void *to, const void *from, size_t bytes, void *stream,
                            lockstep_error_t *error);
  lockstep_status_t (*synchronize)(void *self, void *stream, lockstep_error_t *error);
  void (*close)(void *self);
  /* Optional, as a pair: without them, calls are timed by the host's clock. */
  lockstep_status_t (*start_timer)(void *self, void *stream, lockstep_error_t *error);
  lockstep_status_t (*stop_timer)(void *self, void *stream, double *out_seconds,
                                  lockstep_error_t *error);
  /* Optional. Gives back the memory that it keeps for later allocations. */
  lockstep_status_t (*trim)(void *self, lockstep_error_t *error);
} lockstep_device_t;
#define LOCKSTEP_ALL_STREAMS ((void *)-1)

/* One call, after the core has checked it. Every view has explicit strides and no byte offset.
 * Shaped ones are in the backend's memory and in the layout that the entry's type asks for; on a
 * device, those with an identity layout are aligned to 16 bytes. Scalars are on the host. */
typedef struct lockstep_invocation lockstep_invocation_t;
struct lockstep_invocation {
  uint32_t struct_size;
  const DLTensor *arguments;
  size_t argument_count;
  /* For each result, C-order memory to build it in if that suits, or a view whose data is NULL. */
  const DLTensor *offers;
  size_t result_count;
  const lockstep_device_t *device; /* NULL for a backend on the host */
  void *stream;
  uint32_t thread_order;
  /* Call once for each result. The core copies `view` unless it is the offer. If the view lies in a
   * block from device->allocate (not unified; on the host, from malloc) that the backend can part
   * with, pass it in `*block`: the core sets that to NULL if it takes it. `block` may be NULL. */
  lockstep_status_t (*give_result)(const lockstep_invocation_t *invocation, size_t index,
                                   const DLTensor *view, void **block, lockstep_error_t *error);
  /* As in lockstep_call_t. */
  lockstep_fault_visitor_t visit_fault;
  lockstep_writer_t print;
  void *user;
  lockstep_print_visitor_t visit_printed;
  lockstep_note_visitor_t visit_note;
  lockstep_witness_t *witness;
  int64_t memref_offset; /* as in lockstep_call_t; a backend may ignore it */
  lockstep_profile_visitor_t visit_profile;
  bool unwatched;
};

/* What nvgpu.tma.create.descriptor makes, once the core has held it against the hardware's rules.
 * For such an argument, a launch's parameter points to a pointer to this. */
typedef struct {
  void *data;
  int64_t type_code, element_bytes, rank;
  int64_t swizzle, interleave, l2_promotion, fills_with_nan; /* as nvgpu and CUDA number them */
  int64_t sizes[5], strides[5], box[5]; /* the fastest dimension first; strides are in bytes */
} lockstep_tensor_map_t;

/* How host code reaches its kernels. `index` counts the module's gpu.launch_func ops, and
 * `parameters` points to the kernel's arguments, each memref spread over 3 + 2 * rank of them. */
typedef struct {
  uint32_t struct_size;
  void *self;
  const lockstep_limits_t *limits; /* checked before each launch; an empty grid is skipped */
  lockstep_status_t (*launch)(void *self, size_t index, const lockstep_launch_t *launch,
                              void **parameters, const lockstep_invocation_t *invocation,
                              lockstep_error_t *error);
  /* Optional. Writes the 128 bytes that a kernel takes a tensor map for, aligned to 64. */
  lockstep_status_t (*encode_tensor_map)(void *self, const lockstep_tensor_map_t *map, void *out,
                                         lockstep_error_t *error);
} lockstep_launcher_t;

typedef struct lockstep_program lockstep_program_t; /* host code, compiled by the core's JIT */

typedef struct {
  uint32_t struct_size, abi_major; /* always first; both as the plugin was compiled */
  const char *name;
  lockstep_status_t (*compile)(const lockstep_source_t *source, const lockstep_device_t *device,
                               void **out_compiled, lockstep_error_t *error);
  lockstep_status_t (*run)(void *compiled, const lockstep_invocation_t *invocation,
                           lockstep_error_t *error);
  void (*destroy)(void *compiled);

  /* The rest is optional. */
  const char *description;
  const lockstep_numerics_t *numerics;
  /* Fills `device`, whose struct_size is set, or returns LOCKSTEP_UNAVAILABLE with the reason.
   * Without this slot the backend works in the host's memory. */
  lockstep_status_t (*open)(lockstep_context_t *context, lockstep_device_t *device,
                            lockstep_error_t *error);
  /* A new module, which the caller destroys, with host code on memrefs and outlined kernels, before
   * any conversion to LLVM. Needs no device. `sim` runs it, and `plan` reads it. */
  lockstep_status_t (*lower)(const lockstep_source_t *source, MlirOperation *out_module,
                             lockstep_error_t *error);
  /* Writes the code in a format of the backend's own. Needs no device. */
  lockstep_status_t (*emit)(const lockstep_source_t *source, const char *format,
                            lockstep_writer_t write, void *user, lockstep_error_t *error);
  /* Called once for each context that finds the plugin, to register dialects and passes. */
  void (*extend)(MlirContext context);
  /* Writes the PTX that `compile` loads for `kernels`, a gpu.module from `lower`. Each gpu.func is
   * an entry of the same name, which takes a tensor map by value. Needs no device. With this slot
   * `sim` runs that PTX; without, the gpu.module itself. Where libdevice is missing, its functions
   * stay external, for the model to supply. */
  lockstep_status_t (*write_ptx)(const lockstep_source_t *source, MlirOperation kernels,
                                 lockstep_writer_t write, void *user, lockstep_error_t *error);
  uint64_t traits; /* bits of lockstep_trait_t */
} lockstep_backend_table_t;

typedef struct {
  uint64_t words[2];
} lockstep_key_t;

/* A pass in C, which MLIR's C API has no way to give a name. It gets each op that the pipeline
 * nests it under, and what stands between its braces. */
typedef lockstep_status_t (*lockstep_pass_t)(MlirOperation op, const char *options,
                                             lockstep_error_t *error);
LOCKSTEP_API void lockstep_register_pass(const char *name, lockstep_pass_t pass);

/* The core's services. The table is static. */
typedef struct {
  uint32_t struct_size, abi_major;
  /* A new module on memrefs, which the caller destroys. Above level 0, functions are inlined,
   * linalg ops are generic and elementwise ones are fused. The module's own kernels are outlined.
   */
  lockstep_status_t (*bufferize)(const lockstep_source_t *source, MlirOperation *out_module,
                                 lockstep_error_t *error);
  /* Compiles the host code of a module such as `lower` returns, and leaves its kernels out.
   * `module` is left in no useful state, and the caller still destroys it. */
  lockstep_status_t (*program_compile)(const lockstep_source_t *source, MlirOperation module,
                                       const lockstep_device_t *device,
                                       lockstep_program_t **out_program, lockstep_error_t *error);
  /* The launch site with this index, without its sizes; NULL past the end. */
  const lockstep_launch_t *(*program_launch)(const lockstep_program_t *program, size_t index);
  /* `launcher` may be NULL for a program with no launches. */
  lockstep_status_t (*program_run)(lockstep_program_t *program,
                                   const lockstep_invocation_t *invocation,
                                   const lockstep_launcher_t *launcher, lockstep_error_t *error);
  void (*program_destroy)(lockstep_program_t *program);
  lockstep_status_t (*find_backend)(lockstep_context_t *context, const char *name,
                                    const lockstep_backend_table_t **out_table,
                                    lockstep_error_t *error);
  /* The compile cache. A key covers the op, `settings`, and the builds of the core, MLIR and LLVM.
   * `settings` must name all else that affects the code, the plugin's own build included. */
  lockstep_key_t (*cache_key)(MlirOperation op, const char *settings);
  bool (*cache_load)(lockstep_key_t key, lockstep_writer_t write, void *user);
  void (*cache_store)(lockstep_key_t key, const void *data, size_t size);
  void (*register_pass)(const char *name, lockstep_pass_t pass);
  /* Puts the checks that `ref` makes in front of a memory access or an integer division. Each is a
   * call of @lockstep.check(ok, a, b), with the attributes `kind`, a lockstep_fault_kind_t, and
   * `msg`, where {a} and {b} stand for those two. `program_compile` lowers those of host code. */
  void (*guard)(MlirOperation op);
} lockstep_host_t;

/* A plugin's only export. Returns a static table, and opens no device. */
LOCKSTEP_API const lockstep_backend_table_t *lockstep_plugin_backend(const lockstep_host_t *host);

#ifdef __cplusplus
}
#endif
#endif
