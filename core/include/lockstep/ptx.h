/* Launches a kernel in PTX on the GPU model, on the caller's own memory. It needs no context, no
 * MLIR module and no GPU. The conventions are those of lockstep.h.
 *
 *   lockstep_ptx_create -> lockstep_ptx_launch ... -> lockstep_ptx_destroy */
#ifndef LOCKSTEP_PUBLIC_PTX_H
#define LOCKSTEP_PUBLIC_PTX_H

#include <lockstep/lockstep.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A kernel, with the values of its file's global variables. For one thread at a time. */
typedef struct lockstep_ptx lockstep_ptx_t;

/* `text` is borrowed for this call only. `file` (may be NULL) stands for it in messages. With a
 * NULL `kernel`, takes the only one. LOCKSTEP_UNSUPPORTED names an instruction that the model
 * lacks. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_ptx_create(const char *text, size_t size,
                                                                     const char *file,
                                                                     const char *kernel,
                                                                     lockstep_ptx_t **out_ptx,
                                                                     lockstep_error_t *error);
LOCKSTEP_API void lockstep_ptx_destroy(lockstep_ptx_t *ptx);
LOCKSTEP_API const char *lockstep_ptx_name(const lockstep_ptx_t *ptx);

/* The kernel owns it, and later releases may add fields. */
typedef struct {
  const char *name;
  const char *type; /* as PTX spells it, without the dot */
  int64_t bytes;
  bool is_array; /* a struct or a tensor map that is passed by value */
} lockstep_ptx_parameter_t;
/* NULL past the end. */
LOCKSTEP_API const lockstep_ptx_parameter_t *lockstep_ptx_parameter(const lockstep_ptx_t *ptx,
                                                                    size_t index);

/* With only a `buffer`, the parameter is its address, and what the kernel derives from that must
 * stay between the buffer's first and last element. With `bytes`, those are the parameter, and a
 * `buffer` is memory that they point to. With neither, the parameter is a null pointer. */
typedef struct {
  uint32_t struct_size;
  const char *name;       /* for reports; may be NULL */
  const DLTensor *buffer; /* on the host, with any strides */
  const void *bytes;
  size_t size;
} lockstep_ptx_argument_t;
#define LOCKSTEP_PTX_ARGUMENT_INIT {.struct_size = sizeof(lockstep_ptx_argument_t)}

typedef struct {
  uint64_t begin, end;
} lockstep_ptx_span_t;

typedef struct {
  uint32_t struct_size;
  const lockstep_geometry_t *geometry;
  const lockstep_ptx_argument_t *arguments; /* one for each parameter */
  size_t argument_count;
  /* Buffers that the kernel reaches through pointers that it loads. */
  const lockstep_ptx_argument_t *others;
  size_t other_count;
  bool find_faults;      /* as in lockstep_options_t; bounds are checked in any case */
  uint32_t thread_order; /* as in lockstep_call_t, like the next four */
  lockstep_fault_visitor_t visit_fault;
  lockstep_note_visitor_t visit_note;
  lockstep_writer_t print;
  void *user;
  lockstep_pulse_t pulse; /* may end the launch; see lockstep_context_swap_pulse */
  lockstep_profile_visitor_t visit_profile; /* see lockstep/profile.h; may be NULL */
  /* For dependent launches, under find_faults. `visit_written` (may be NULL) hears of the addresses
   * that this launch wrote. `pending` are those of a launch that may still run: it is a race if a
   * block touches them before its griddepcontrol.wait. They are in order, and do not overlap. */
  void (*visit_written)(void *user, lockstep_ptx_span_t span);
  const lockstep_ptx_span_t *pending;
  size_t pending_count;
} lockstep_ptx_launch_t;
#define LOCKSTEP_PTX_LAUNCH_INIT {.struct_size = sizeof(lockstep_ptx_launch_t), .find_faults = true}

/* It has finished on return. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_ptx_launch(
    lockstep_ptx_t *ptx, const lockstep_ptx_launch_t *launch, lockstep_error_t *error);

#define LOCKSTEP_PTX_TENSOR_MAP_BYTES 128

/* What cuTensorMapEncodeTiled takes, but with the slowest dimension first. */
typedef struct {
  uint32_t struct_size;
  const DLTensor *tensor; /* its last stride is 1 */
  const int64_t *box;     /* a size for each dimension */
  int32_t swizzle_bytes;  /* 0, 32, 64 or 128 */
  bool fills_with_nan;    /* outside the tensor; otherwise with zeros */
  bool rounds_to_tf32;
} lockstep_ptx_tiling_t;
#define LOCKSTEP_PTX_TILING_INIT {.struct_size = sizeof(lockstep_ptx_tiling_t)}

/* Writes the LOCKSTEP_PTX_TENSOR_MAP_BYTES bytes of a tensor map, which only the model can read. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_ptx_encode_tensor_map(
    const lockstep_ptx_tiling_t *tiling, void *out_map, lockstep_error_t *error);

#ifdef __cplusplus
}
#endif
#endif
