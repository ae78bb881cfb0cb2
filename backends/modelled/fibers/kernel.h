/* What the compiler of MLIR kernels (convert/) hands to their engine (fibers/).
 *
 * A kernel becomes a host function that one GPU thread runs, on a fiber. It reads its ids from the
 * thread's record. For an op that involves other threads or hidden state it puts the operands in
 * the record's slots, has the engine take a step, and finds the results in the same slots. */
#ifndef LOCKSTEP_FIBERS_KERNEL_H
#define LOCKSTEP_FIBERS_KERNEL_H

#include "ir/gpu.h"
#include "jit/jit.h"
#include "model/engine.h"

enum { SLOT_COUNT = 136 }; /* the widest wgmma has 128 accumulators */

/* The record, as 64-bit words. The first five have an x, y and z. */
enum {
  ID_THREAD = 0,
  ID_BLOCK = 3,
  ID_BLOCK_SIZE = 6,
  ID_GRID_SIZE = 9,
  ID_CLUSTER_SIZE = 12,
  ID_RANK = 15, /* in the block, with x fastest */
  ID_SHARED,    /* the address of the block's shared memory */
  ID_DYNAMIC_SHARED,
  ID_DYNAMIC_SHARED_BYTES,
  ID_WATCHED, /* a bit for each parameter whose reads can be a fault */
  ID_SLOTS,
  ID_COUNT = ID_SLOTS + SLOT_COUNT
};

#define FIBER_RECORD "lockstep.fiber.record" /* () -> the record's address */
#define FIBER_STEP "lockstep.fiber.step"     /* (site) */
/* (site, address, the bits of a stored value) -> whether the access may go ahead */
#define FIBER_WATCH "lockstep.fiber.watch"

typedef struct fiber_thread fiber_thread_t;
typedef struct step_site step_site_t;
typedef void (*step_t)(fiber_thread_t *thread, const step_site_t *site);

enum { MOST_GROUPS = 8 };

/* An op that calls the engine. */
struct step_site {
  model_site_t described;
  const model_site_t *model; /* its copy in the table that the model gets */
  step_t step;
  segment_t groups[MOST_GROUPS]; /* the slots of each group of operands */

  /* From the op's attributes; steps.h says what they are to each step. */
  int choice;
  int64_t number;
  bool flag;
  const char *text;
  const char *function; /* that an assertion is in */
  model_product_t product;
  bool has_value;        /* of a store: FIBER_WATCH gets it */
  bool value_is_spilled; /* by its address */
};

/* A memref.global of a gpu.module, in global memory. */
typedef struct {
  const char *name;
  int64_t bytes;
  uintptr_t address;
} device_global_t;

typedef struct {
  model_kernel_t model;
  packed_function_t body;
  LIST(model_shared_buffer_t) shared_buffers;
  LIST(bool) writes_argument;
  int64_t stack_bytes;
  bool waits;         /* without this, its threads need no fibers */
  bool uses_pointers; /* it may reach any buffer, not only its memrefs */
} fiber_kernel_t;

typedef struct {
  bool finds_faults;
  LIST(fiber_kernel_t) kernels;
  LIST(size_t) kernel_of; /* each launch site's */
  LIST(step_site_t) sites;
  model_site_t *model_sites;
  LIST(device_global_t) globals;
} kernel_table_t;

/* Turns each launched gpu.func into the host function KERNEL_PREFIX and its index in the table.
 * GLOBALS_FUNCTION, if there are globals, fills an array with their addresses. */
lockstep_status_t modelled_convert_kernels(MlirOperation module, const lockstep_launch_t *launches,
                                           size_t launch_count, kernel_table_t *table,
                                           lockstep_error_t *error);
#define GLOBALS_FUNCTION KERNEL_PREFIX "globals"

/* A model_launch_t's arguments. */
typedef struct {
  const fiber_kernel_t *kernel;
  const step_site_t *sites;
  uintptr_t memrefs[64]; /* an address in each argument that is one, for ID_WATCHED */
  void *parameters[];
} fiber_launch_t;

extern const model_engine_t fiber_engine;
extern const jit_symbol_t fiber_symbols[];

#endif
