/* Happens-before, by vector clocks.
 *
 * An agent is a thread, one of a thread's streams of asynchronous work, or an mbarrier, which
 * stands for the copies that signal it. Each agent of a cluster has a time, and a clock says up to
 * which time its owner knows of each. Threads that left a barrier together share one clock.
 *
 * Atomics would make a clock as long as the grid. So each location has a log of who released there,
 * and a thread that acquires only notes an edge to the log as it then stood. */
#ifndef LOCKSTEP_FAULTS_CLOCKS_H
#define LOCKSTEP_FAULTS_CLOCKS_H

#include "model/kernel.h"
#include "support/map.h"

typedef enum { OWN_ACCESSES, COPIES, BULK_READS, BULK_WRITES, PRODUCTS, STREAM_COUNT } stream_t;

typedef struct {
  uint64_t serial; /* of these contents */
  int references, count;
  uint32_t times[];
} vector_clock_t;

typedef struct edge edge_t;
typedef struct release_log release_log_t;

typedef struct {
  vector_clock_t *clock; /* counted; NULL knows nothing */
  edge_t *edges;
} knowledge_t;

typedef struct {
  knowledge_t knowledge;
  uint64_t last_serial; /* what was added last, and need not be again */
  const edge_t *last_edges;
} gathering_t;

typedef struct {
  knowledge_t knowledge;
  uint32_t committed[STREAM_COUNT], completed[STREAM_COUNT]; /* counts of groups */
  bool has_fenced;                                           /* so a relaxed arrival releases too */
} history_t;

static inline uint32_t time_in(const vector_clock_t *clock, uint64_t agent) {
  return clock && agent < (uint64_t)clock->count ? clock->times[agent] : 0;
}

void forget(knowledge_t *knowledge);
/* `other` holds all that `knowledge` does. */
void adopt(knowledge_t *knowledge, knowledge_t other);
void learn(thread_t *thread, knowledge_t other);
/* What any of these neighbours knows; the caller forgets it. */
knowledge_t pool_knowledge(thread_t *threads, int count);

void gather_time(gathering_t *gathering, int agent, uint32_t time);
/* Adds all that the thread has done and knows, and moves its time on. */
void release_into(gathering_t *gathering, thread_t *thread);

/* Returns the time, and moves it on. */
uint32_t next_time(thread_t *thread, uint32_t *time);
/* Closes the open group of a stream, and returns its time. */
uint32_t commit(thread_t *thread, stream_t stream);
/* Waits until at most `pending` of its groups are left. */
void complete(thread_t *thread, stream_t stream, int64_t pending);

/* The atomic of the thread's site, which acquires or releases. */
void synchronize_at(thread_t *thread, uintptr_t address, bool in_shared_memory);
/* `cluster` is a number in the grid. */
bool edges_lead_to(const thread_t *thread, edge_t *edges, int64_t cluster, int agent,
                   uint32_t time);

typedef struct {
  LIST(release_log_t *) logs;
  LIST(edge_t *) edges, stack;
  map_t by_address;
  uint64_t searches;
} atomics_t;
void atomics_free(atomics_t *atomics);

#endif
