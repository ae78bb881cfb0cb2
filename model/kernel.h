/* What the model's compiler (convert/) hands to its machine (machine/ and faults/).
 *
 * A kernel becomes a host function that one GPU thread runs. It reads its ids from the thread's
 * record. For an op that involves other threads or hidden state it puts the operands in the
 * record's slots, has the machine take a step, and finds the results in the same slots. */
#ifndef LOCKSTEP_MODEL_KERNEL_H
#define LOCKSTEP_MODEL_KERNEL_H

#include "ir/gpu.h"
#include "jit/jit.h"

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

/* A block's shared memory is aligned to a window, and a cluster's windows are neighbours. So the
 * low bits of an address are what a GPU's 32-bit one would be. */
enum { SHARED_WINDOW = 1 << 18, CLUSTER_WINDOW = 8 * SHARED_WINDOW };

#define MODEL_RECORD "lockstep.model.record" /* () -> the record's address */
#define MODEL_STEP "lockstep.model.step"     /* (site) */
#define MODEL_WATCH "lockstep.model.watch"   /* (site, address) -> whether it may be touched */

typedef enum {
  AS_F16,
  AS_BF16,
  AS_TF32,
  AS_F32,
  AS_F64,
  AS_S8,
  AS_U8,
  AS_S4,
  AS_U4,
  AS_S32,
  AS_OTHER
} format_t;

/* A tensor-core op: C (m x n) += A (m x k) * B (k x n). */
typedef struct {
  int m, n, k;
  format_t a, b, c;
  bool saturates, negates, overwrites;
  bool a_transposed, b_transposed; /* in shared memory, k is not the contiguous dimension */
} product_t;

typedef enum { READS, WRITES, UPDATES /* atomically */ } access_kind_t;

typedef struct thread thread_t;
typedef struct site site_t;
typedef void (*step_t)(thread_t *thread, const site_t *site);

enum { MOST_GROUPS = 8 };

/* An op that calls the machine. */
struct site {
  place_t place;
  const char *name;
  step_t step;
  segment_t groups[MOST_GROUPS]; /* the slots of each group of operands */

  /* From the op's attributes; each step says what they are to it. */
  int choice;
  int64_t number;
  bool flag;
  const char *text;
  product_t product;

  /* Of an access. */
  access_kind_t role;
  int64_t bytes;
  bool acquires, releases;
  bool only_moves; /* generated code that copies the value, which may be undefined */
};

/* An argument of a kernel, or a buffer in its shared memory. */
typedef struct {
  enum { SCALAR_PARAMETER, MEMREF_PARAMETER, TENSOR_MAP_PARAMETER, SHARED_BUFFER } kind;
  const char *name;
  int64_t position; /* among the launch's parameters, or in shared memory */
  int64_t element_bytes, bytes;
  int rank;
  int64_t shape[LOCKSTEP_MAX_RANK]; /* of a shared buffer */
  bool written;
} variable_t;

typedef struct {
  packed_function_t body;
  LIST(variable_t) variables;
  int64_t shared_bytes, stack_bytes;
  bool waits;         /* without this, its threads need no fibers */
  bool orders_blocks; /* it would show in which order blocks ran, so they take turns */
  bool polls;         /* a block may wait for one that has not started */
  bool acquires;      /* an atomic may order other accesses */
  bool hides_memory;  /* it can reach memory that `variables` does not list */
} kernel_t;

typedef struct {
  bool finds_faults;
  LIST(kernel_t) kernels;
  LIST(size_t) kernel_of; /* each launch site's */
  LIST(site_t) sites;
} kernel_table_t;

/* Turns each launched gpu.func into the host function KERNEL_PREFIX and its index in the table. */
lockstep_status_t convert_kernels(MlirOperation module, const lockstep_launch_t *launches,
                                  size_t launch_count, kernel_table_t *table,
                                  lockstep_error_t *error);
void kernel_table_free(kernel_table_t *table);

#endif
