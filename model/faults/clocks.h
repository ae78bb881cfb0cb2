/* Happens-before, by vector clocks.
 *
 * An agent is a thread, one of a thread's streams of asynchronous work, or an mbarrier, which
 * stands for the copies that signal it. Each agent of a cluster has a time, and a clock says up to
 * which time its owner knows of each. Threads that left a barrier together share one clock.
 *
 * Atomics would make a clock as long as the grid. So each location has a log of who released there,
 * and a thread that acquires only notes an edge to the log as it then stood (releases.c). */
#ifndef LOCKSTEP_MODEL_CLOCKS_H
#define LOCKSTEP_MODEL_CLOCKS_H

#include "model/model.h"

typedef struct model_thread model_thread_t;

typedef enum {
  STREAM_OWN,    /* the thread's ordinary accesses */
  STREAM_COPIES, /* cp.async */
  STREAM_BULK_READS,
  STREAM_BULK_WRITES,
  STREAM_PRODUCTS, /* wgmma; the warpgroup's first thread stands for all */
  STREAM_FENCED,   /* no accesses: the time up to which STREAM_OWN is behind a proxy fence */
  STREAM_COUNT,
} model_stream_t;

typedef struct {
  uint64_t serial; /* of these contents */
  int references, count;
  uint32_t times[];
} model_clock_t;

typedef struct model_edge model_edge_t;

typedef struct {
  model_clock_t *clock; /* counted; NULL knows nothing */
  model_edge_t *edges;
} model_knowledge_t;

/* Knowledge that several threads are adding to. */
typedef struct {
  model_knowledge_t knowledge;
  uint64_t last_serial; /* what was added last, and need not be again */
  const model_edge_t *last_edges;
} model_gathering_t;

typedef struct model_fences model_fences_t;

typedef struct {
  model_knowledge_t knowledge;
  /* Counts of groups. The time of STREAM_OWN is in the warp instead. */
  uint32_t committed[STREAM_COUNT], completed[STREAM_COUNT];
  bool has_completed;     /* anything at all */
  bool has_fenced;        /* so a relaxed arrival releases too */
  model_fences_t *fences; /* made on demand; see releases.c */
} model_history_t;

static inline uint32_t clock_time(const model_clock_t *clock, uint64_t agent) {
  return clock && agent < (uint64_t)clock->count ? clock->times[agent] : 0;
}

void model_knowledge_forget(model_knowledge_t *knowledge);
/* `other` holds all that `knowledge` does. */
void model_knowledge_adopt(model_knowledge_t *knowledge, model_knowledge_t other);
void model_knowledge_learn(model_thread_t *thread, model_knowledge_t other);
/* What any of these neighbours knows; the caller forgets it. */
model_knowledge_t model_knowledge_pool(model_thread_t *threads, int count);

void model_gathering_add_time(model_gathering_t *gathering, int agent, uint32_t time);
void model_gathering_add_knowledge(model_gathering_t *gathering, const model_thread_t *thread,
                                   model_knowledge_t known);
/* Adds what the thread knows, and the asynchronous work that it has waited for. */
void model_gathering_add_history(model_gathering_t *gathering, const model_thread_t *thread);
void model_gathering_clear(model_gathering_t *gathering);

#endif
