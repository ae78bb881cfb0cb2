/* What generated host code runs on: its memory, its threads, its launches and its way out. */
#ifndef LOCKSTEP_JIT_RUNTIME_H
#define LOCKSTEP_JIT_RUNTIME_H

#include "jit/jit.h"
#include "lower/runtime_names.h"
#include "support/memory.h"

#include <lockstep/plugin.h>
#include <lockstep/tracking.h>
#include <pthread.h>
#include <stdatomic.h>

typedef enum { IN_HOST_MEMORY, IN_DEVICE_MEMORY, IN_UNIFIED_MEMORY } placement_t;

typedef struct {
  char *address;
  size_t bytes;
  placement_t placement;
  int64_t serial;
  pthread_t owner;
  bool kept;
  /* Where fresh memory is marked, the module's buffers start out full of LOCKSTEP_FRESH_BITS, and
   * with a clear bit here for each byte. */
  uint8_t *written;
} heap_block_t;

/* One call of a program. Its threads share it. */
typedef struct {
  lockstep_program_t *program;
  const lockstep_context_t *context; /* may be NULL */
  const lockstep_invocation_t *invocation;
  const lockstep_launcher_t *launcher;
  placement_t placement; /* of the module's buffers */
  bool marks_fresh_memory;
  bool fills_fresh_memory; /* with the same pattern, through the device's copies */
  bool read_back;          /* the host has seen data from the device */

  pthread_mutex_t lock;
  LIST(heap_block_t) blocks;
  int64_t serial;
  atomic_size_t room; /* how many more bytes its blocks may take */
  int32_t extent_count;
  int64_t extents[LOCKSTEP_MAX_RANK]; /* in a plan: of the next launch */
  int64_t bytes, flops;               /* likewise */
  lockstep_status_t status;
  lockstep_error_t *error;
  atomic_int_fast64_t failed_task; /* of the failure in `error`: the lowest one is reported */
  atomic_int_fast64_t ties;        /* these three are a tracked module's; see tracking.h */
  atomic_bool may_jump;
  lockstep_run_t tracked_run;
  struct tile_watch *tile_watch; /* NULL unless a launch of Tile IR is being watched */
} call_t;

void call_begin(call_t *call);
/* Runs `body` on this thread, with a way out for a failure, which it returns. */
lockstep_status_t call_run(call_t *call, void (*body)(void *), void *argument);
void call_end(call_t *call); /* frees the blocks that are left */
heap_block_t *call_find_block(call_t *call, const void *address);
void call_forget_block(call_t *call, heap_block_t *block);

extern const jit_symbol_t runtime_symbols[], mgpu_symbols[], tile_symbols[];

/* ---- Only under call_run ---- */

void *runtime_allocate(size_t bytes, placement_t placement);
/* One of the module's own. `result` is the one that it will be, or NO_RESULT. */
void *runtime_allocate_buffer(int64_t bytes, int64_t result);
void runtime_free(void *address);
/* Encodes it, into memory that a kernel can read. */
void *runtime_place_tensor_map(const lockstep_tensor_map_t *map);
const heap_block_t *runtime_find_block(const void *address); /* while no other thread allocates */
_Noreturn void runtime_fail(lockstep_status_t status, const lockstep_error_t *error);
/* `message` begins with its place. Kind NONE is a mistake in the call, not in the module. */
_Noreturn void runtime_fault(lockstep_fault_kind_t kind, int line, const char *format, ...)
    PRINTF_LIKE(3);
/* Runs task(argument, i) for each i below `count`. Each thread calls `finish` (may be NULL) after
 * its last task, also one that failed. */
void runtime_parallel(int64_t count, int threads, void (*task)(void *, int64_t),
                      void (*finish)(void *), void *argument);

/* Tells the context's listener, and fails if that says to stop. */
void runtime_pulse(bool advancing);

call_t *runtime_call(void);

/* callback.c, huge_angles.c and observe.c; runtime_names.h has the arguments. */
double huge_angle_reduce(double x, int64_t quarters, int64_t part);
void callback_run(size_t index, const int64_t *record, size_t argument_count, size_t count);
DLTensor view_of_descriptor(int64_t dtype, int64_t rank, int64_t *descriptor);
void observe_integer(int64_t site, int64_t dtype, int64_t value);
void observe_float(int64_t site, int64_t dtype, double value);
void observe_tracked(int64_t site, int64_t dtype, double value, double error, double magnitude,
                     double terms);
void observe_buffer(int64_t rank, int64_t *descriptor, int64_t site, int64_t dtype);

#endif
