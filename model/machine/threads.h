/* The state of threads, blocks and clusters, and how a step waits. */
#ifndef LOCKSTEP_MACHINE_THREADS_H
#define LOCKSTEP_MACHINE_THREADS_H

#include "model/faults/clocks.h"
#include "model/machine/fiber.h"
#include "model/machine/machine.h"
#include "model/machine/steps.h"
#include "support/map.h"

enum { WARPGROUP_SIZE = 128, BARRIER_COUNT = 16, MOST_THREADS = 1024, MOST_CLUSTER_BLOCKS = 8 };

/* The waits go from the narrowest scope to the widest. */
typedef enum {
  RUNNING,
  EXITED,
  AT_WARP,
  AT_WARPGROUP,
  AT_BARRIER,
  AT_CLUSTER,
  AT_MBARRIER,
  POLLING
} state_t;

typedef struct {
  thread_t *first, *last;
  int count;
} queue_t;

typedef struct {
  uintptr_t address;
  int64_t bytes;
  bool *written;
  const site_t *site;
} private_buffer_t;

typedef struct cta cta_t;
typedef struct cluster cluster_t;

struct thread {
  fiber_t fiber;
  thread_t *next; /* in the queue that it is in */
  cta_t *cta;
  const site_t *site; /* of its last step */
  state_t state;
  int rank, index;  /* in the block, and in the cluster */
  uint64_t awaited; /* a mask of lanes, a barrier's number or an mbarrier's address */
  int64_t cluster_arrivals, cluster_waits;
  uint64_t polled[7]; /* by site, since a loop may poll several places */
  int64_t idle;       /* polls in a row that saw the same */
  history_t history;
  LIST(private_buffer_t) privates;
  int64_t record[ID_COUNT];
};

typedef struct {
  queue_t waiting;
  int arrived, expected, votes;
  bool is_split; /* threads are at two gpu.barrier ops, so it never opens */
  gathering_t gathering;
} barrier_t;

/* A block: PTX calls it a cooperative thread array. */
struct cta {
  cluster_t *cluster;
  thread_t *threads;
  char *shared;
  int rank, running, mbarrier_count;
  uint32_t lanes_waiting[MOST_THREADS / WARP_SIZE];
  queue_t at_warpgroup[MOST_THREADS / WARPGROUP_SIZE];
  barrier_t barriers[BARRIER_COUNT];
};

typedef struct {
  bool is_valid;
  int64_t expected, pending, bytes; /* arrivals in each phase, and what this one still lacks */
  uint64_t phase;
  queue_t waiting;
  int agent;
  uint32_t time;
  gathering_t gathering;
  knowledge_t completed;
} mbarrier_t;

typedef struct shadow shadow_t;

struct cluster {
  machine_t *machine;
  const grid_t *grid;
  int64_t position, number; /* in the order of starting, and in the grid */
  int thread_count, running;
  thread_t *threads;
  cta_t ctas[MOST_CLUSTER_BLOCKS];
  char *shared;
  int64_t shared_bytes, window; /* of each block */

  barrier_t barrier;
  int64_t barrier_phase;
  knowledge_t barrier_completed;
  map_t mbarriers; /* by address */

  shadow_t *shadow;
  stacks_t stacks;
  size_t thread_capacity, shared_capacity;
};

/* ---- Operands and results ---- */

static inline uint64_t *slots_of(thread_t *thread) { return (uint64_t *)&thread->record[ID_SLOTS]; }
static inline bool has_operand(const site_t *site, int group) { return site->groups[group].count; }
static inline uint64_t *operands_of(thread_t *thread, int group) {
  return slots_of(thread) + thread->site->groups[group].first;
}
static inline uint64_t operand_or(thread_t *thread, int group, uint64_t fallback) {
  return has_operand(thread->site, group) ? *operands_of(thread, group) : fallback;
}
static inline uint64_t operand(thread_t *thread, int group) { return operand_or(thread, group, 0); }

static inline const grid_t *grid_of(const thread_t *thread) { return thread->cta->cluster->grid; }
static inline int lane_of(const thread_t *thread) { return thread->rank % WARP_SIZE; }

/* The block whose shared memory holds all these bytes, or NULL. */
static inline cta_t *owner_of(cluster_t *cluster, uintptr_t address, int64_t bytes) {
  uintptr_t offset = address - (uintptr_t)cluster->shared, window = (uintptr_t)cluster->window;
  uintptr_t rank = offset >> __builtin_ctzl(window);
  return rank < (uintptr_t)cluster->grid->cluster_blocks &&
                 (int64_t)(offset & (window - 1)) + bytes <= cluster->shared_bytes
             ? &cluster->ctas[rank]
             : NULL;
}

/* ---- machine.c ---- */

void enqueue(queue_t *queue, thread_t *thread);
void wake(thread_t *thread);
void wake_all(queue_t *queue);
/* Runs other threads until this one is woken, which it may be already. */
void suspend(thread_t *thread, state_t state);
/* Lets the others run. `seen` is what the thread polls for a change in. */
void yield(thread_t *thread, uint64_t seen, bool on_other_blocks);
/* Gives up on the thread's cluster, after a fault that leaves it no meaning. */
_Noreturn void abandon(thread_t *thread);
/* Room for one step's matrices. */
enum { SCRATCH_WORDS = 32 << 10 };
uint32_t *scratch_of(const thread_t *thread);

/* ---- cluster.c ---- */

/* Fits it to a launch. False if memory runs out. */
bool cluster_prepare(cluster_t *cluster, const grid_t *grid, bool guards_stacks);
void cluster_begin(cluster_t *cluster, int64_t position, uint32_t order);
void cluster_end(cluster_t *cluster);
void cluster_free(cluster_t *cluster);
int64_t permuted(int64_t position, int64_t count, uint32_t order);
void find_block_id(const grid_t *grid, int64_t cluster_number, int rank, int64_t *id);
void spread(int64_t rank, const int64_t *size, int64_t *id);

/* ---- warp.c ---- */

#define FULL_WARP UINT32_MAX
#define FOR_EACH_LANE(lane, mask)                                                                  \
  for (uint32_t rest_ = (mask), lane; rest_ && (lane = (uint32_t)__builtin_ctz(rest_), true);      \
       rest_ &= rest_ - 1)
typedef void (*collective_t)(thread_t *warp, uint32_t mask, const site_t *site);
uint32_t lanes_present(const thread_t *thread);
/* Waits for the lanes in `mask`. The last to come runs `finish` (may be NULL) for all. */
void meet_lanes(thread_t *thread, uint32_t mask, collective_t finish);

/* ---- mbarrier.c ---- */

/* NULL, after a report, if there can be none at this address. */
mbarrier_t *find_mbarrier(thread_t *thread, uintptr_t address);
void mbarrier_take_bytes(thread_t *thread, mbarrier_t *mbarrier, int64_t bytes);

/* ---- stuck.c: says why the cluster's threads cannot go on ---- */

void report_stuck(cluster_t *cluster);

#endif
