/* An sm_90 GPU on the CPU. This is its launch API.
 *
 * The model owns what threads share: memory, scheduling, synchronisation, the tensor cores and the
 * fault checks. What a thread computes by itself is left to an engine (engine.h), so kernels in PTX
 * and in MLIR run on the same model. Device memory is the host's; a table says which of it exists.
 *
 *   model_create -> model_run_begin -> model_launch ... -> model_run_end */
#ifndef LOCKSTEP_MODEL_MODEL_H
#define LOCKSTEP_MODEL_MODEL_H

#include "support/error.h"
#include "support/memory.h"

#include <lockstep/profile.h>
#include <lockstep/ptx.h>

#define MODEL_POISON_BYTE 0xFF /* what fresh GPU memory holds: a NaN in every float format */
#define MODEL_POISON_WORD 0xFFFFFFFFU

/* ---- Sites: the instructions that involve the model ---- */

typedef enum { MODEL_READS, MODEL_WRITES, MODEL_UPDATES /* both, atomically */ } model_role_t;

/* These two are the PTX memory model's. With one GPU, `sys` is the same as `gpu`. */
typedef enum {
  MODEL_WEAK,
  MODEL_RELAXED,
  MODEL_ACQUIRE,
  MODEL_RELEASE,
  MODEL_ACQUIRE_RELEASE,
} model_order_t;
typedef enum { MODEL_BLOCK, MODEL_CLUSTER, MODEL_GPU, MODEL_SCOPE_COUNT } model_scope_t;

static inline bool model_acquires(model_order_t order) {
  return order == MODEL_ACQUIRE || order == MODEL_ACQUIRE_RELEASE;
}
static inline bool model_releases(model_order_t order) { return order >= MODEL_RELEASE; }

typedef struct {
  const char *name;
  const char *file; /* NULL, and line 0, where there is no place */
  int32_t line, column;
  int32_t ptx_line;        /* 0 unless the kernel is PTX */
  lockstep_counter_t unit; /* that counts it; 0 if it is only a part of another instruction */

  /* Of an access or a fence. */
  model_role_t role;
  model_order_t order;
  model_scope_t scope;
  int32_t bytes, alignment;
  bool ignores_result; /* of an atomic, which then cannot be relied on to follow another */
  bool only_moves;     /* it copies what it reads, which may therefore be undefined */
  bool stores_copies;  /* threads that write one place here have one value, but for rounding */

  /* Of an instruction that threads take together. */
  int32_t meeting;     /* if not 0, sites with the same number can meet each other */
  bool needs_everyone; /* a thread that has exited is missed */
  bool is_barrier;
} model_site_t;

/* ---- Kernels ---- */

typedef struct {
  const char *name;
  int64_t offset, bytes;
  bool is_cleared;       /* it starts out as zeros, which count as written */
  int64_t element_bytes; /* with the shape, for reports; 0 if it is only bytes */
  int rank;
  int64_t shape[LOCKSTEP_MAX_RANK];
} model_shared_buffer_t;

typedef struct model_engine model_engine_t;

/* Of each thread, once the kernel is assembled; -1 where that is not known. */
typedef struct {
  int registers, spill_bytes;
} model_resources_t;

typedef struct model_kernel model_kernel_t;
struct model_kernel {
  const model_engine_t *engine;
  const model_site_t *sites;
  size_t site_count;
  const model_shared_buffer_t *shared_buffers; /* the static ones */
  size_t shared_buffer_count;
  int64_t dynamic_shared_offset;
  int registers; /* that each thread starts with, for setmaxnreg; 0 if unknown */

  bool orders_blocks;       /* it would show in which order blocks ran, so they take turns */
  bool polls;               /* a block may wait for one that has not started */
  bool acquires;            /* an atomic may order other accesses */
  bool has_narrow_atomics;  /* of a scope below the GPU's */
  bool has_unlisted_memory; /* an address outside the launch's table is no fault */

  /* For a profile. An engine that counts has a site for every instruction, after those above. */
  size_t counted_site_count;
  void (*find_resources)(const model_kernel_t *kernel, model_resources_t *out); /* optional */
};

/* ---- Launches ---- */

/* A piece of device memory. They may overlap; a report names the last that holds an address. */
typedef struct {
  uintptr_t begin, end;
  char name[96];
  const DLTensor *view; /* with explicit strides, for naming an element; may be NULL */
  int parameter;        /* the kernel's parameter that stands for just this, or -1 */

  /* If not NULL: a bit for each byte from `origin` on, which is set once the byte is written. A
   * byte that is no longer LOCKSTEP_FRESH_BITS counts as written by the host. */
  uint8_t *written;
  uintptr_t origin;

  /* What the kernel may do with it. Reads of memory that it never writes need no watching. */
  bool may_be_read, may_be_written;
  bool is_constant; /* no kernel may write it */
} model_allocation_t;
typedef LIST(model_allocation_t) model_allocation_list_t;

typedef struct {
  const model_kernel_t *kernel;
  void *arguments; /* for the engine */
  int64_t grid[3], block[3], cluster[3];
  int64_t dynamic_shared_bytes;
  const lockstep_launch_t *description; /* for a profile */
  const model_allocation_t *allocations;
  size_t allocation_count;
  bool may_overlap_others;            /* the program launches on several streams */
  const lockstep_ptx_span_t *pending; /* as in lockstep_ptx_launch_t */
  size_t pending_count;

  /* If not NULL, hears of each run of bytes that the launch touched, when it looks for faults. */
  void (*visit_footprint)(void *user, uintptr_t begin, uintptr_t end, model_role_t role,
                          const model_site_t *site);
  void *user;
} model_launch_t;

typedef struct {
  bool finds_faults;     /* watch every access, and go on after a fault where that is safe */
  uint32_t thread_order; /* as in lockstep_call_t, like the next five */
  lockstep_fault_visitor_t visit_fault;
  lockstep_note_visitor_t visit_note;
  lockstep_profile_visitor_t visit_profile;
  lockstep_writer_t print;
  void *user;

  /* Optional: runs task(argument, i) for each i below `count`, on up to `cpu_threads` threads, each
   * of which calls `finish` last. */
  void (*parallel)(int64_t count, int cpu_threads, void (*task)(void *, int64_t),
                   void (*finish)(void *), void *argument);
  int cpu_threads;
  /* Optional: called now and then, and told whether a cluster has finished since. It may leave by
   * a longjmp if `parallel` then still calls `finish`. */
  void (*pulse)(bool advancing);
} model_settings_t;

typedef struct model model_t;         /* keeps memory from one launch to the next; thread-safe */
typedef struct model_run model_run_t; /* some launches, whose faults are reported together */

model_t *model_create(void);
void model_destroy(model_t *model);

model_run_t *model_run_begin(model_t *model, const model_settings_t *settings);
/* The geometry must be within the hardware's limits. False if the run has failed. */
bool model_launch(model_run_t *run, const model_launch_t *launch);
/* For a fault that the caller has found between launches. It copies the strings. */
void model_add_fault(model_run_t *run, const lockstep_fault_t *fault);
/* Delivers the faults and notes, fills `error` with the first fault, and frees the run. */
lockstep_status_t model_run_end(model_run_t *run, lockstep_error_t *error);

#endif
