/* The state of threads, warps, blocks and clusters. */
#ifndef LOCKSTEP_MODEL_THREADS_H
#define LOCKSTEP_MODEL_THREADS_H

#include "model/faults/clocks.h"
#include "model/model.h"
#include "support/map.h"

#include <stdatomic.h>

enum {
  MODEL_LANES = 32,
  MODEL_GROUP_WARPS = 4, /* a warpgroup's */
  MODEL_GROUP_THREADS = MODEL_GROUP_WARPS * MODEL_LANES,
  MODEL_BLOCK_THREADS = 1024,
  MODEL_CLUSTER_BLOCKS = 8,
  MODEL_BARRIERS = 16,
  /* A block's shared memory is aligned to a window, and a cluster's windows are neighbours. So the
   * low bits of an address are its offset. */
  MODEL_SHARED_WINDOW = 1 << 18,
  MODEL_CLUSTER_WINDOW = MODEL_CLUSTER_BLOCKS * MODEL_SHARED_WINDOW,
};

/* For loops over a warp's lanes. The loader chooses a clone before ThreadSanitizer has started. */
#ifdef __SANITIZE_THREAD__
#define MODEL_VECTORISED
#else
#define MODEL_VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#endif

#define MODEL_ALL_LANES UINT32_MAX
#define FOR_EACH_LANE(lane, mask)                                                                  \
  for (uint32_t rest_##lane = (mask), lane;                                                        \
       rest_##lane && (lane = (uint32_t)__builtin_ctz(rest_##lane), true);                         \
       rest_##lane &= rest_##lane - 1)

/* The waits for other threads go from the narrowest scope to the widest. */
typedef enum {
  MODEL_RUNNING,
  MODEL_EXITED,
  MODEL_AT_WARP,
  MODEL_AT_WARPGROUP,
  MODEL_AT_BARRIER,
  MODEL_AT_CLUSTER,
  MODEL_AT_REGISTERS,
  MODEL_AT_MBARRIER, /* this and the next only yield, and look again */
  MODEL_POLLING,
} model_state_t;

typedef struct model_warp model_warp_t;
typedef struct model_block model_block_t;
typedef struct model_cluster model_cluster_t;

struct model_thread {
  model_warp_t *warp;
  int lane, rank, index; /* in its warp, its block and its cluster */

  /* Why it last waited, and for what: a mask of lanes, a barrier's number or an address. */
  model_state_t state;
  const model_site_t *site;
  uint64_t awaited;

  uint32_t cluster_arrivals, cluster_waits;
  model_history_t history;
};

struct model_warp {
  model_block_t *block;
  model_cluster_t *cluster;
  model_thread_t *threads;
  int rank, index; /* in its block, and in its cluster */

  uint32_t present, exited;
  uint32_t ready;    /* the lanes that the engine is to run */
  uint32_t yielded;  /* ready again once the other warps have had a turn */
  uint32_t meeting;  /* those that wait for other lanes */
  uint32_t departed; /* exited ones whose accesses the block's barriers order already */
  model_warp_t *next;
  bool is_queued;

  uint32_t times[MODEL_LANES]; /* of each lane's own accesses; see clocks.h */
  uint32_t barrier_result;     /* how many threads voted yes, in its last barrier */
  uint32_t barrier_voters;
  int registers;
  int64_t idle; /* polls that saw nothing new */
};

typedef struct {
  uint32_t waiting;      /* a bit for each warp */
  int arrived, expected; /* in threads, of which each warp counts 32 */
  uint32_t voters, votes;
  const model_site_t *site; /* of the first to arrive */
  bool is_split;            /* warps are at two sites that each need everyone */
  model_gathering_t gathering;
} model_barrier_t;

/* PTX calls it a cooperative thread array. */
struct model_block {
  model_cluster_t *cluster;
  model_thread_t *threads;
  model_warp_t *warps;
  char *shared;
  int64_t id[3];
  int rank;
  int running_threads, running_warps;
  int mbarrier_count, spare_registers;
  bool overlaps_earlier_launch; /* until one of its threads has been at griddepcontrol.wait */
  model_gathering_t departures; /* what exited threads did */
  model_barrier_t barriers[MODEL_BARRIERS];
};

typedef struct {
  bool is_valid;
  int64_t expected;           /* arrivals in each phase */
  int64_t pending, bytes;     /* what this phase still lacks */
  uint64_t phase, seen_phase; /* the one now, and the one when a wait last ended */
  struct {
    int thread;
    uint32_t time;
  } enders[2]; /* who began the latest phase of each parity, by ending the one before */
  int agent;
  uint32_t time;
  model_gathering_t gathering;
  model_knowledge_t completed;
  const model_site_t *initializer;
  uint32_t initializing_lanes[MODEL_LANES]; /* that have been there, for each warp of the block */
} model_mbarrier_t;

typedef struct model_machine model_machine_t;
typedef struct model_shadow model_shadow_t;
typedef struct model_memory model_memory_t;
typedef struct model_findings model_findings_t;
typedef struct model_tally model_tally_t;
typedef struct model_totals model_totals_t;

/* One launch, as all CPU threads see it. */
typedef struct {
  const model_launch_t *launch;
  const model_kernel_t *kernel;
  const model_settings_t *settings;
  int64_t clusters;
  int cluster_blocks, block_threads, block_warps;
  bool watches;  /* it looks for faults */
  bool overlaps; /* several clusters run at once, and take turns at each atomic */
  model_memory_t *memory;
  model_findings_t *findings;
  model_totals_t *totals; /* NULL unless it is profiled */
} model_grid_t;

struct model_cluster {
  model_machine_t *machine;
  const model_grid_t *grid;
  int64_t position, number; /* in the order of starting, and in the grid */
  int thread_count, warp_count, running_threads;
  bool is_abandoned; /* after a fault that leaves it no meaning */
  model_thread_t *threads;
  model_warp_t *warps;
  model_block_t blocks[MODEL_CLUSTER_BLOCKS];
  char *shared;
  int64_t shared_bytes, window; /* of each block */

  struct {
    int arrived; /* of the threads that have not exited */
    uint32_t phase;
    model_gathering_t gathering;
    model_knowledge_t completed;
  } barrier;
  map_t mbarriers;        /* by address */
  model_shadow_t *shadow; /* NULL unless the grid watches */
  model_tally_t *tally;   /* NULL unless the grid is profiled */

  /* These are kept from one launch to the next. */
  const model_engine_t *engine;
  void *engine_state;
  size_t thread_capacity, shared_capacity;
};

static inline model_cluster_t *model_cluster_of(const model_thread_t *thread) {
  return thread->warp->cluster;
}
static inline const model_grid_t *model_grid_of(const model_thread_t *thread) {
  return thread->warp->cluster->grid;
}
static inline model_thread_t *model_first_of(const model_warp_t *warp, uint32_t lanes) {
  return &warp->threads[__builtin_ctz(lanes)];
}

/* The block whose shared memory holds all these bytes, or NULL. */
static inline model_block_t *model_owner_of(model_cluster_t *cluster, uintptr_t address,
                                            int64_t bytes) {
  uintptr_t offset = address - (uintptr_t)cluster->shared, window = (uintptr_t)cluster->window;
  uintptr_t rank = offset >> __builtin_ctzl(window);
  if (rank >= (uintptr_t)cluster->grid->cluster_blocks) return NULL;
  if ((int64_t)(offset & (window - 1)) + bytes > cluster->shared_bytes) return NULL;
  return &cluster->blocks[rank];
}

/* A GPU's 32-bit shared address has the block's rank in its top bits. An engine turns one that lies
 * outside every window into itself with the wild bit. */
enum { MODEL_RANK_SHIFT = 24 };
#define MODEL_WILD_SHARED ((uintptr_t)1 << 62)

static inline bool model_is_shared(const model_cluster_t *cluster, uintptr_t address) {
  return address - (uintptr_t)cluster->shared < cluster->shared_capacity ||
         address >> 32 == MODEL_WILD_SHARED >> 32;
}

#endif
