/* Lockstep: compile an MLIR module for a backend, and call it.
 *
 *   context -> module -> entry --compile(backend)--> executable --call--> results
 *
 * Every function that can fail returns a status and fills `error`, which may be NULL. On failure,
 * `out_` handles are NULL. The library never prints, exits or aborts on bad input. Handles keep
 * what they need alive, so they may be destroyed in any order, and every destroy accepts NULL.
 * Asked about a NULL handle, a function gives NULL, 0 or "". A context and all that was made from
 * it are for one thread at a time, except that a buffer may be destroyed on any thread. Different
 * contexts may be used at once.
 *
 * Structs that begin with `struct_size` grow only at their end. Initialise them with their _INIT
 * macro, and a program keeps working with later releases. */
#ifndef LOCKSTEP_LOCKSTEP_H
#define LOCKSTEP_LOCKSTEP_H

#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LOCKSTEP_API __attribute__((visibility("default")))
#define LOCKSTEP_MUST_USE __attribute__((warn_unused_result))

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef enum {
  LOCKSTEP_OK = 0,
  LOCKSTEP_INVALID_ARGUMENT = 1, /* includes a call's wrong count, type or shape */
  LOCKSTEP_INVALID_IR = 2,       /* does not parse or verify */
  LOCKSTEP_NOT_FOUND = 3,        /* no such file, entry or backend */
  LOCKSTEP_UNSUPPORTED = 4,      /* valid, but beyond this backend */
  LOCKSTEP_COMPILE_FAILED = 5,
  LOCKSTEP_UNAVAILABLE = 6, /* the backend lacks its driver, device or library */
  LOCKSTEP_BAD_PLUGIN = 7,
  LOCKSTEP_OUT_OF_MEMORY = 8,
  LOCKSTEP_KERNEL_FAULT = 9, /* the module's code did something undefined; see `fault` */
  LOCKSTEP_DEVICE_ERROR = 10,
  LOCKSTEP_DISAGREEMENT = 11, /* under `verify`; the message is the report */
  LOCKSTEP_INTERRUPTED = 12,  /* by the context's pulse listener */
} lockstep_status_t;

typedef enum {
  LOCKSTEP_FAULT_NONE = 0,
  LOCKSTEP_FAULT_RACE = 1,
  LOCKSTEP_FAULT_OUT_OF_BOUNDS = 2,
  LOCKSTEP_FAULT_UNINITIALIZED = 3,
  LOCKSTEP_FAULT_DIVERGENT = 4,
  LOCKSTEP_FAULT_DEADLOCK = 5,
  LOCKSTEP_FAULT_ASSERT = 6,
  LOCKSTEP_FAULT_CRASH = 7,
  LOCKSTEP_FAULT_TIMEOUT = 8,
  LOCKSTEP_FAULT_POISON = 9,     /* it reaches an output, a branch or an address; `interp` only */
  LOCKSTEP_FAULT_UNDEFINED = 10, /* any other undefined behaviour; `interp` only */
} lockstep_fault_kind_t;

/* The caller's; there is nothing to free. */
typedef struct {
  lockstep_fault_kind_t fault; /* with LOCKSTEP_KERNEL_FAULT */
  int32_t line;                /* in the module's source; 0 where there is none */
  char message[4096];          /* begins with "file:line:column: " where there is a place */
} lockstep_error_t;

/* One thread's part in a fault. */
typedef struct {
  const char *file; /* NULL where the op has no place */
  int32_t line, column;
  const char *op;
  int64_t block[3], thread[3]; /* the thread is -1 for a bulk copy, which is its block's */
} lockstep_party_t;

/* A fault that the GPU model found. Valid during the callback that receives it; later releases may
 * add fields. */
typedef struct {
  lockstep_fault_kind_t kind;
  int64_t count; /* how often it happened at these places; the rest describes one time */
  const char *message;
  const char *buffer, *index; /* "" unless memory is involved */
  int32_t party_count;        /* 2 for a race */
  lockstep_party_t parties[2];
  int32_t ptx_lines[2]; /* each party's line in the PTX; 0 if the kernel did not run as PTX */
} lockstep_fault_t;
typedef void (*lockstep_fault_visitor_t)(void *user, const lockstep_fault_t *fault);
/* Something that is worth knowing, and no fault. `note` is valid during the callback. */
typedef void (*lockstep_note_visitor_t)(void *user, const char *note);
/* What the GPU model counted in one launch; see lockstep/profile.h. */
typedef struct lockstep_profile lockstep_profile_t;
typedef void (*lockstep_profile_visitor_t)(void *user, const lockstep_profile_t *profile);

LOCKSTEP_API const char *lockstep_version(void);
/* "race", "out-of-bounds" and so on. Static. */
LOCKSTEP_API const char *lockstep_fault_name(lockstep_fault_kind_t kind);

/* Receives text in pieces, which are not NUL-terminated. */
typedef void (*lockstep_writer_t)(void *user, const char *text, size_t size);

/* ---- Contexts and modules -------------------------------------------------------------------- */

typedef struct lockstep_context lockstep_context_t;
typedef struct lockstep_module lockstep_module_t;

LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_context_create(lockstep_context_t **out_context, lockstep_error_t *error);
LOCKSTEP_API void lockstep_context_destroy(lockstep_context_t *context);

/* Past one of these, a module or a call is refused before anything is allocated for it. */
typedef struct {
  uint32_t struct_size;
  int32_t nesting;      /* of brackets and regions in text; 256 */
  int32_t rank;         /* of any value; 16. An argument's never exceeds LOCKSTEP_MAX_RANK. */
  int64_t file_bytes;   /* LOCKSTEP_FILE_BYTES */
  int64_t buffer_bytes; /* that a call has allocated at one time; the machine's memory */
} lockstep_quota_t;
#define LOCKSTEP_QUOTA_INIT {.struct_size = sizeof(lockstep_quota_t)}
#define LOCKSTEP_FILE_BYTES (INT64_C(4) << 30)

/* A field that is 0 stays as it was. */
LOCKSTEP_API void lockstep_context_set_quota(lockstep_context_t *context,
                                             const lockstep_quota_t *quota);
LOCKSTEP_API const lockstep_quota_t *lockstep_context_quota(const lockstep_context_t *context);

/* While calls run on the CPU, `listen` hears from each of their threads about ten times a second.
 * `advancing` says that blocks, or rounds of a counted loop, have finished since the last time. If
 * it returns false, the call ends with LOCKSTEP_INTERRUPTED; it must then go on doing so until that
 * has happened. Host loops give a pulse only if they were compiled while there was a listener. */
typedef struct {
  bool (*listen)(void *user, bool advancing); /* NULL for none */
  void *user;
} lockstep_pulse_t;
/* Returns the listener that there was, which the new one may pass the pulse on to. */
LOCKSTEP_API lockstep_pulse_t lockstep_context_swap_pulse(lockstep_context_t *context,
                                                          lockstep_pulse_t pulse);

/* Parses and verifies `size` bytes of MLIR text or bytecode, PTX or Tile IR (see tile.h), which are
 * borrowed for this call only. `name` (may be NULL) stands for the file in messages. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_module_create(lockstep_context_t *context, const void *source, size_t size,
                       const char *name, lockstep_module_t **out_module, lockstep_error_t *error);
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_module_load(lockstep_context_t *context, const char *path, lockstep_module_t **out_module,
                     lockstep_error_t *error);
LOCKSTEP_API void lockstep_module_destroy(lockstep_module_t *module);
LOCKSTEP_API lockstep_context_t *lockstep_module_context(const lockstep_module_t *module);
LOCKSTEP_API const char *lockstep_module_name(const lockstep_module_t *module);
/* The text of a line, counted from 1, without its end and not NUL-terminated. The module owns it.
 * NULL unless `file` is the module's own name, and it came from text that has this line. */
LOCKSTEP_API const char *lockstep_module_line(const lockstep_module_t *module, const char *file,
                                              int32_t line, size_t *out_size);

/* ---- Entries --------------------------------------------------------------------------------- */

typedef struct lockstep_entry lockstep_entry_t; /* a function; its module owns it */

#define LOCKSTEP_DYNAMIC (-1)  /* a size that only a call gives */
#define LOCKSTEP_UNRANKED (-1) /* a rank that only a call gives */
#define LOCKSTEP_MAX_RANK 16
#define LOCKSTEP_DL_BOOL 6 /* kDLBool, which DLPack lacked before 0.8: a byte that is 0 or 1 */

typedef enum {
  LOCKSTEP_SCALAR = 0, /* passed and returned as a rank-0 buffer on the host */
  LOCKSTEP_TENSOR = 1, /* never overwritten */
  LOCKSTEP_MEMREF = 2,
} lockstep_param_kind_t;

/* What the values of an argument may be used for. */
typedef enum {
  LOCKSTEP_USED = 1, /* for anything */
  LOCKSTEP_USED_AS_INDEX = 2,
  LOCKSTEP_USED_AS_COUNT = 4, /* of a loop's rounds, or of a buffer's elements */
  LOCKSTEP_USED_AS_SHIFT = 8,
} lockstep_use_t;

/* An argument or a result. The entry owns it, and later releases may add fields. */
typedef struct {
  lockstep_param_kind_t kind;
  const char *type; /* as MLIR spells it */
  DLDataType dtype; /* `index` is int64; an integer argument takes either signedness */
  int32_t bits;     /* of the element, which for i1 or i4 is less than dtype.bits */
  int32_t rank;
  int64_t shape[LOCKSTEP_MAX_RANK];
  bool written; /* a memref argument that the function may write */

  /* Hints for whoever invents arguments, from how the function uses them. Dynamic dimensions in one
   * size class (counted from 0; otherwise -1) should be equal. An integer scalar that serves as a
   * size has its class in size_class[0]. */
  int32_t likely_rank;
  int64_t likely_shape[LOCKSTEP_MAX_RANK];
  int32_t size_class[LOCKSTEP_MAX_RANK];
  uint32_t uses; /* lockstep_use_t's bits */
} lockstep_param_t;

/* With a NULL `name`: the only public function that nothing calls, else `main`, else an error that
 * lists the choices. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_module_find_entry(lockstep_module_t *module, const char *name,
                           const lockstep_entry_t **out_entry, lockstep_error_t *error);
/* Lists the public functions that nothing calls; NULL past the end. The context owns the names. */
LOCKSTEP_API const char *lockstep_module_entry_name(const lockstep_module_t *module, size_t index);

typedef struct {
  uint32_t struct_size;
  int64_t grid[3], block[3], cluster[3]; /* 0 stands for 1 */
  int64_t shared_bytes;                  /* dynamic ones */
} lockstep_geometry_t;
#define LOCKSTEP_GEOMETRY_INIT {.struct_size = sizeof(lockstep_geometry_t)}

/* An entry that launches one gpu.func, and takes its arguments. With a NULL `name`, the only one.
 */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_module_find_kernel(
    lockstep_module_t *module, const char *name, const lockstep_geometry_t *geometry,
    const lockstep_entry_t **out_entry, lockstep_error_t *error);

/* A module may also be made from PTX. Its kernels' signatures say too little for a call, so an
 * entry gets its own from arrays that its arguments are to be like, or from a spec. All is
 * borrowed. */
typedef struct {
  uint32_t struct_size;
  const char *name; /* also demangled, with or without its parameters; NULL for the only one */
  lockstep_geometry_t geometry; /* a block or cluster of 0 is as the kernel's directives say */
  const char *grid; /* if not NULL, the grid: sizes or expressions such as "ceildiv(N,16),M" */

  /* Either an argument for each parameter. It is a buffer like that array, or a struct with its
   * bytes. With NULL or rank 0 it is a scalar of the parameter's size, and a float if either is. */
  const DLTensor *const *like;
  size_t like_count;

  /* Or the spec's arguments, and then a buffer for each of its results. `parameters` lists what the
   * kernel gets, as in "arg0,out0,N,null", and `shapes` names the sizes, as in lockstep_check_t. */
  const lockstep_entry_t *spec;
  const char *parameters;
  const char *const *shapes;
  size_t shape_count;
} lockstep_ptx_entry_t;
#define LOCKSTEP_PTX_ENTRY_INIT {.struct_size = sizeof(lockstep_ptx_entry_t)}

/* A module whose name ends in ".cu" is CUDA C++, which nvcc or NVRTC makes into PTX as it is
 * created. These flags, separated by spaces, go to that compiler. They are copied. */
LOCKSTEP_API void lockstep_context_set_cuda_flags(lockstep_context_t *context, const char *flags);
LOCKSTEP_API bool lockstep_module_is_ptx(const lockstep_module_t *module);
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_module_find_ptx_entry(lockstep_module_t *module, const lockstep_ptx_entry_t *request,
                               const lockstep_entry_t **out_entry, lockstep_error_t *error);

LOCKSTEP_API lockstep_module_t *lockstep_entry_module(const lockstep_entry_t *entry);
LOCKSTEP_API const char *lockstep_entry_name(const lockstep_entry_t *entry);
LOCKSTEP_API size_t lockstep_entry_argument_count(const lockstep_entry_t *entry);
LOCKSTEP_API size_t lockstep_entry_result_count(const lockstep_entry_t *entry);
/* Both return NULL past the end. */
LOCKSTEP_API const lockstep_param_t *lockstep_entry_argument(const lockstep_entry_t *entry,
                                                             size_t index);
LOCKSTEP_API const lockstep_param_t *lockstep_entry_result(const lockstep_entry_t *entry,
                                                           size_t index);
/* Whether the module has GPU kernels of its own. */
LOCKSTEP_API bool lockstep_entry_launches_kernels(const lockstep_entry_t *entry);

typedef struct {
  int32_t rank;
  int64_t sizes[LOCKSTEP_MAX_RANK];
} lockstep_shape_t;

/* Fills one shape for each result, without running the function. Reads the arguments' shapes and
 * the scalars' values; other `data` may be NULL. LOCKSTEP_UNSUPPORTED if a shape depends on data.
 */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_entry_result_shapes(
    const lockstep_entry_t *entry, const DLTensor *arguments, size_t argument_count,
    lockstep_shape_t *out_shapes, lockstep_error_t *error);

/* The multiplies and adds of the contractions and convolutions at the top of the function. Reads
 * the arguments as lockstep_entry_result_shapes does. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_entry_count_flops(const lockstep_entry_t *entry, const DLTensor *arguments,
                           size_t argument_count, double *out_flops, lockstep_error_t *error);

/* ---- Backends -------------------------------------------------------------------------------- */

typedef struct lockstep_backend lockstep_backend_t; /* its context owns it */

/* How far a backend may stray from IEEE arithmetic in program order. All zero: not at all. */
typedef struct {
  uint32_t struct_size;
  bool reorders_reductions;
  bool fuses_contractions; /* FMA in matmuls and convolutions */
  bool uses_tensor_cores;  /* sums that are cut toward zero */
  bool rescales_attention; /* online softmax, with weights rounded to the operands' type */
  double math_ulps;        /* the largest error of a math function such as exp */
} lockstep_numerics_t;

/* Finds a built-in backend or a plugin. Finding one does not open its device. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_backend_find(lockstep_context_t *context, const char *name,
                      lockstep_backend_t **out_backend, lockstep_error_t *error);
/* Loads the plugin at `path`, beside those that are found in the plugin folders. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_backend_load(lockstep_context_t *context, const char *path,
                      lockstep_backend_t **out_backend, lockstep_error_t *error);
/* Lists the backends; NULL past the end. A plugin that failed to load is listed under its file's
 * name, and opening it says what is wrong. */
LOCKSTEP_API lockstep_backend_t *lockstep_backend_at(lockstep_context_t *context, size_t index);
LOCKSTEP_API const char *lockstep_backend_name(const lockstep_backend_t *backend);
LOCKSTEP_API const char *lockstep_backend_description(const lockstep_backend_t *backend);
LOCKSTEP_API const lockstep_numerics_t *
lockstep_backend_numerics(const lockstep_backend_t *backend);
typedef enum {
  LOCKSTEP_MODELS_KERNELS = 1,   /* GPU kernels run on the model, which finds their faults */
  LOCKSTEP_SIMULATES_DEVICE = 2, /* all that it runs is on the model, so its times mean nothing */
  LOCKSTEP_IGNORES_SCHEDULES = 4,
  LOCKSTEP_INTERPRETS = 8, /* too slow for a large kernel to say what the machine can do */
} lockstep_trait_t;
LOCKSTEP_API bool lockstep_backend_has(const lockstep_backend_t *backend, lockstep_trait_t trait);
/* Opens the backend's device, or says what is missing. Compiling does this by itself.
 * `out_device` (may be NULL) receives where the backend's buffers live. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_backend_open(lockstep_backend_t *backend,
                                                                       DLDevice *out_device,
                                                                       lockstep_error_t *error);
/* Waits for the work on `stream`. A GPU reports a kernel's fault here. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_backend_synchronize(lockstep_backend_t *backend, void *stream, lockstep_error_t *error);
/* Waits for all work, and gives back the device memory that the backend keeps for later calls. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_backend_trim(lockstep_backend_t *backend,
                                                                       lockstep_error_t *error);

/* ---- Buffers --------------------------------------------------------------------------------- */

/* An uninitialised C-order buffer in the memory of `backend`, or on the host if that is NULL. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_buffer_create(lockstep_backend_t *backend, DLDataType dtype, int32_t rank,
                       const int64_t *shape, DLManagedTensor **out_buffer, lockstep_error_t *error);
/* Copies between any two views of one shape and element size, each on the host or on the device of
 * `backend`. They may overlap. It has finished on return, unless both are on the device. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_buffer_copy(lockstep_backend_t *backend,
                                                                      const DLTensor *to,
                                                                      const DLTensor *from,
                                                                      void *stream,
                                                                      lockstep_error_t *error);
/* Calls the buffer's deleter. */
LOCKSTEP_API void lockstep_buffer_destroy(DLManagedTensor *buffer);

/* ---- Compiling and calling ------------------------------------------------------------------- */

typedef struct lockstep_executable lockstep_executable_t;

/* What a module's own buffers start out full of, under find_faults: NaN in f32 and in f64. */
#define LOCKSTEP_FRESH_BITS UINT64_C(0xFFF5D3A7FFB9E1CB)

typedef struct {
  uint32_t struct_size;
  int32_t opt_level; /* 0: each op as written; 1 to 3: fused, tiled and threaded */
  bool fuse_fma;     /* round a multiply and the add that takes it once, not twice */
  bool allow_tf32;   /* f32 contractions may cut their operands to 11 bits, for the tensor cores */
  bool find_faults;  /* the GPU model watches every access, for races and uninitialised reads */
  /* The first call with each set of shapes is held against ref, on its real arguments, and waits
   * for its results. LOCKSTEP_VERIFY=1 sets this for every executable. */
  bool verify;
  /* A loop is cut in two where an `if` on its induction variable flips, if a branch has at least
   * this many ops; 0 is never. An attribute of this name on a function, loop or `if` overrides it.
   */
  int32_t loop_split_threshold;
  const char *schedule;    /* how `cuda` maps loops to threads (docs/schedules.md); may be NULL */
  const char *dump_folder; /* receives the IR after each stage; may be NULL */
  int32_t vscale; /* what a scalable vector's sizes are multiplied by, up to 16; 0 for the usual */
} lockstep_options_t;
/* With 1, code that forgets to multiply by it would be right. */
#define LOCKSTEP_USUAL_VSCALE 2
#define LOCKSTEP_OPTIONS_INIT                                                                      \
  {.struct_size = sizeof(lockstep_options_t), .opt_level = 3, .loop_split_threshold = 1}

/* `options` may be NULL for the defaults. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_compile(
    const lockstep_entry_t *entry, lockstep_backend_t *backend, const lockstep_options_t *options,
    lockstep_executable_t **out_executable, lockstep_error_t *error);
LOCKSTEP_API void lockstep_executable_destroy(lockstep_executable_t *executable);

/* `value` is where `results` would have it, and is valid during the callback. */
typedef void (*lockstep_result_visitor_t)(void *user, size_t index, const DLTensor *value);
/* `site` counts the prints in the module, and `value` is valid during the callback. */
typedef void (*lockstep_print_visitor_t)(void *user, size_t site, int32_t line,
                                         const DLTensor *value);

typedef enum {
  LOCKSTEP_ELEMENT_SKIPPED = 0,
  LOCKSTEP_ELEMENT_KNOWN = 1,
  LOCKSTEP_ELEMENT_POISON = 2,
  LOCKSTEP_ELEMENT_OPEN = 3, /* never written, or left open by the documentation */
} lockstep_element_state_t;

/* Makes a call on `interp` that of a witness: it has a budget, prints nothing, and says which
 * elements it knows, where it would otherwise fault on an undefined one. Other backends ignore it.
 */
typedef struct {
  uint32_t struct_size;
  /* Past both of these, the call ends with LOCKSTEP_FAULT_TIMEOUT. A step is one op on scalars, or
   * one element read or written. */
  int64_t free_steps;
  double seconds;
  /* Compute only as many elements of tensor results as the budget allows, and what they need. */
  bool samples;
  /* Gets a lockstep_element_state_t for each element, in C order. `output` counts the results, and
   * then the arguments, of which it hears only the memrefs. */
  void (*visit_states)(void *user, size_t output, const uint8_t *states, size_t count);
  void *user;

  /* The call sets the rest. */
  bool may_round;                   /* an op ran whose floats the documentation does not fix */
  lockstep_error_t first_undefined; /* where such an element came from, unless `fault` is 0 */
} lockstep_witness_t;

typedef struct {
  uint32_t struct_size;
  /* Views with any strides, on the host or on the backend's device. */
  const DLTensor *arguments;
  size_t argument_count;
  /* Where the results go: give one of the two, with an element for each result, or `visit_result`.
   * `results` receives new C-order buffers that the caller destroys. They share no memory with
   * each other or with an argument, and are on the device if an argument was.
   * `outputs` are the caller's own views, which are filled. */
  DLManagedTensor **results;
  const DLTensor *outputs;
  size_t result_count;
  /* A CUstream on `cuda`; NULL is the default stream. A call that involves a buffer on the host has
   * finished on return. Any other is only queued. */
  void *stream;
  /* If not NULL, the call waits, and this receives how long it took by the device's own clock. */
  double *seconds;
  /* The order in which the GPU model runs threads and blocks: 0 ascending, 1 descending, and any
   * other value seeds a shuffle. */
  uint32_t thread_order;
  /* Both may be NULL. The first hears of each distinct fault that the GPU model found, before the
   * call returns LOCKSTEP_KERNEL_FAULT. The second takes what kernels print on the model, in place
   * of standard output. */
  lockstep_fault_visitor_t visit_fault;
  lockstep_writer_t print;
  void *user;
  lockstep_print_visitor_t visit_printed; /* see lockstep_derive_observed; may be NULL */
  lockstep_result_visitor_t visit_result; /* the call waits, and `result_count` is not read */
  bool unverified;                        /* leave this call out of `verify` */
  lockstep_note_visitor_t visit_note;     /* hears what the GPU model has to say; may be NULL */
  lockstep_witness_t *witness;            /* may be NULL */
  /* The offset that a memref gets if its type leaves that open. Its base is then this many elements
   * before its data, which shows code that ignores the offset. */
  int64_t memref_offset;
  lockstep_profile_visitor_t visit_profile; /* on `sim`; may be NULL */
  bool unwatched; /* leave this call out of `find_faults`; bounds are still checked */
} lockstep_call_t;
#define LOCKSTEP_CALL_INIT {.struct_size = sizeof(lockstep_call_t)}

LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_call(lockstep_executable_t *executable,
                                                               const lockstep_call_t *call,
                                                               lockstep_error_t *error);

/* ---- Looking at the code --------------------------------------------------------------------- */

/* Valid during the callback that receives it, and its strings for as long as the context. Later
 * releases may add fields. */
typedef struct {
  const char *module, *kernel;
  const char *strategy; /* "elementwise", "serial", "hand-written" and so on */
  int32_t line;
  int64_t grid[3], block[3], cluster[3];
  int64_t static_shared_bytes, dynamic_shared_bytes;
  bool follows_readback; /* in a plan: it may depend on device data, which the plan took as 0 */
                         /* In a plan: those of the loops that a generated kernel stands for. */
  int32_t extent_count;
  int64_t extents[LOCKSTEP_MAX_RANK];
  /* In a plan: the least that its fused ops have to read and write, and their float operations.
   * Both are 0 where that is not known. */
  int64_t bytes, flops;
  const char *obstacle; /* why the next op did not join it; "" if none could have */
} lockstep_launch_t;

/* Returns false to end the plan early. */
typedef bool (*lockstep_launch_visitor_t)(void *user, const lockstep_launch_t *launch);

/* Visits the launches that a call would make, and needs no device. Reads the arguments as
 * lockstep_entry_result_shapes does. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_plan(const lockstep_entry_t *entry, lockstep_backend_t *backend,
              const lockstep_options_t *options, const DLTensor *arguments, size_t argument_count,
              lockstep_launch_visitor_t visit, void *user, lockstep_error_t *error);

/* Writes the lowered module ("ir"), or a format of the backend's own ("ptx"). Needs no device. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_emit(
    const lockstep_entry_t *entry, lockstep_backend_t *backend, const lockstep_options_t *options,
    const char *format, lockstep_writer_t write, void *user, lockstep_error_t *error);

#ifdef __cplusplus
}
#endif
#endif
