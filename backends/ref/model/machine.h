/* The model's threads. A machine belongs to one CPU thread, and runs one block at a time, each GPU
 * thread on a fiber until it has to wait for another. */
#ifndef LOCKSTEP_REF_MACHINE_H
#define LOCKSTEP_REF_MACHINE_H

#include "ir/gpu.h"
#include "jit/runtime.h"
#include "ref/model/fiber.h"

/* What a thread knows about itself. Generated code reads these by position; most have an x, y and
 * z. */
enum {
  ID_THREAD = 0,
  ID_BLOCK = 3,
  ID_BLOCK_SIZE = 6,
  ID_GRID_SIZE = 9,
  ID_RANK = 12, /* in the block, with x fastest */
  ID_SHARED,    /* the address of the block's shared memory */
  ID_DYNAMIC_SHARED,
  ID_DYNAMIC_SHARED_BYTES,
  ID_COUNT
};

#define MODEL_IDS "lockstep.model.ids"         /* () -> the address of the above */
#define MODEL_BARRIER "lockstep.model.barrier" /* (site) */
#define MODEL_SHUFFLE                                                                              \
  "lockstep.model.shuffle" /* (site, mode, value, offset, width) -> value | valid << 32 */
#define MODEL_YIELD "lockstep.model.yield" /* (): lets the others run, in a loop that may poll */
enum { SHUFFLE_XOR, SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_IDX };

/* An op at which threads wait. */
typedef struct {
  place_t place;
  const char *name;
} site_t;

typedef struct {
  packed_function_t body;
  int64_t shared_bytes, stack_bytes;
  bool waits;         /* without this, its threads need no fibers */
  bool orders_blocks; /* its atomics would show in which order blocks ran, so they take turns */
} kernel_t;

/* One launch. */
typedef struct {
  const kernel_t *kernel;
  const lockstep_launch_t *launch;
  const site_t *sites;
  void **parameters;
  uint32_t order;
} grid_t;

typedef struct machine machine_t;
machine_t *machine_create(void);
void machine_destroy(machine_t *machine);
/* Under call_run. `position` counts the grid's blocks in the order that they run. */
void machine_run_block(machine_t *machine, const grid_t *grid, int64_t position);
/* After its last block, also one that failed. */
void machine_finish(machine_t *machine);

extern const jit_symbol_t machine_symbols[];

/* kernels.c: turns each launched gpu.func into a host function. */
typedef struct {
  LIST(kernel_t) kernels;   /* one for each launch site */
  LIST(size_t) function_of; /* the launch site whose number the kernel's function has */
  LIST(site_t) sites;
} kernel_table_t;
lockstep_status_t convert_kernels(MlirOperation module, const lockstep_launch_t *launches,
                                  size_t launch_count, kernel_table_t *table,
                                  lockstep_error_t *error);

#endif
