#include "model/faults/faults.h"

/* The first `length` entries of a log, if there is one, and what the two others lead to. */
struct edge {
  release_log_t *log;
  size_t length;
  edge_t *others[2];
  uint64_t search; /* the last that came by */
};

typedef struct {
  vector_clock_t *clock;
  int agent;
  uint32_t time;
  size_t previous; /* of the same cluster, plus 1 */
} release_t;

typedef struct {
  size_t position;
  edge_t *edges;
} onward_t;

struct release_log {
  LIST(release_t) releases;
  LIST(onward_t) onward; /* what the releasing threads knew through other logs */
  map_t last_of_cluster; /* plus 1, by the cluster's number plus 1 */
};

/* A clock never leaves the CPU thread that made it. */
static _Thread_local uint64_t serials;

static void drop(vector_clock_t *clock) {
  if (clock && --clock->references == 0) free(clock);
}

void forget(knowledge_t *knowledge) {
  drop(knowledge->clock);
  *knowledge = (knowledge_t){0};
}

void adopt(knowledge_t *knowledge, knowledge_t other) {
  if (other.clock) other.clock->references++;
  drop(knowledge->clock);
  *knowledge = other;
}

static uint32_t *writable_times(knowledge_t *knowledge, int count) {
  vector_clock_t *old = knowledge->clock, *clock = old;
  if (!old || old->references > 1 || old->count < count) {
    count = (int)max_i64(round_up(count, 256), old ? old->count : 0);
    clock = knowledge->clock =
        allocate_array(1, sizeof *clock + (size_t)count * sizeof *clock->times);
    *clock = (vector_clock_t){.references = 1, .count = count};
    if (old) memcpy(clock->times, old->times, (size_t)old->count * sizeof *old->times);
    drop(old);
  }
  clock->serial = ++serials;
  return clock->times;
}

static void join_clock(knowledge_t *knowledge, const vector_clock_t *other) {
  uint32_t *restrict times = writable_times(knowledge, other->count);
  for (int i = 0; i < other->count; i++)
    times[i] = times[i] > other->times[i] ? times[i] : other->times[i];
}

static bool covers(const vector_clock_t *clock, const vector_clock_t *other) {
  if (other->count > clock->count) return false;
  uint32_t behind = 0;
  for (int i = 0; i < other->count; i++) behind |= clock->times[i] < other->times[i];
  return !behind;
}

static atomics_t *atomics_of(const thread_t *thread) { return &grid_of(thread)->watch->atomics; }

static edge_t *add_edge(const thread_t *thread, edge_t edge) {
  edge_t *made = NEW(edge_t);
  *made = edge;
  LIST_PUSH(&atomics_of(thread)->edges, made);
  return made;
}

static edge_t *join_edges(const thread_t *thread, edge_t *a, edge_t *b) {
  return !a || !b || a == b ? (a ? a : b) : add_edge(thread, (edge_t){.others = {a, b}});
}

/* All the threads that one phase wakes make the same join, so the last few are kept. */
void learn(thread_t *thread, knowledge_t other) {
  knowledge_t *mine = &thread->history.knowledge;
  edge_t *edges = join_edges(thread, mine->edges, other.edges);
  if (mine->clock && other.clock && mine->clock != other.clock) {
    shadow_t *shadow = thread->cta->cluster->shadow;
    uint64_t key[] = {mine->clock->serial, other.clock->serial};
    __typeof__(*shadow->joins) *join =
        &shadow->joins[(key[0] + 3 * key[1]) % COUNT_OF(shadow->joins)];
    if (memcmp(join->serials, key, sizeof key) != 0) {
      memcpy(join->serials, key, sizeof key);
      adopt(&join->result, other);
      if (!covers(other.clock, mine->clock)) join_clock(&join->result, mine->clock);
    }
    other = join->result;
  }
  if (other.clock) adopt(mine, other);
  mine->edges = edges;
}

static void gather_knowledge(gathering_t *gathering, const thread_t *thread) {
  knowledge_t known = thread->history.knowledge;
  if (known.clock && known.clock->serial != gathering->last_serial) {
    gathering->last_serial = known.clock->serial;
    edge_t *edges = gathering->knowledge.edges;
    if (!gathering->knowledge.clock)
      adopt(&gathering->knowledge, known);
    else if (gathering->knowledge.clock != known.clock)
      join_clock(&gathering->knowledge, known.clock);
    gathering->knowledge.edges = edges;
  }
  if (known.edges && known.edges != gathering->last_edges) {
    gathering->last_edges = known.edges;
    gathering->knowledge.edges = join_edges(thread, gathering->knowledge.edges, known.edges);
  }
}

knowledge_t pool_knowledge(thread_t *threads, int count) {
  gathering_t gathering = {0};
  for (int i = 0; i < count; i++) gather_knowledge(&gathering, &threads[i]);
  return gathering.knowledge;
}

void gather_time(gathering_t *gathering, int agent, uint32_t time) {
  if (time_in(gathering->knowledge.clock, (uint64_t)agent) < time)
    writable_times(&gathering->knowledge, agent + 1)[agent] = time;
}

static void gather_completed(gathering_t *gathering, const thread_t *thread) {
  for (stream_t stream = COPIES; stream < STREAM_COUNT; stream++)
    if (thread->history.completed[stream])
      gather_time(gathering, agent_of(thread, stream), thread->history.completed[stream]);
}

void release_into(gathering_t *gathering, thread_t *thread) {
  gather_knowledge(gathering, thread);
  gather_completed(gathering, thread);
  gather_time(gathering, thread->index, commit(thread, OWN_ACCESSES));
}

uint32_t next_time(thread_t *thread, uint32_t *time) {
  const watch_t *watch = grid_of(thread)->watch;
  if (watch && ((uint64_t)*time + 2) >> watch->time_bits)
    fail_unsupported(thread, "looking for faults in a launch this long");
  return (*time)++;
}

uint32_t commit(thread_t *thread, stream_t stream) {
  return next_time(thread, &thread->history.committed[stream]) + 1;
}

void complete(thread_t *thread, stream_t stream, int64_t pending) {
  history_t *history = &thread->history;
  history->completed[stream] =
      (uint32_t)max_i64(history->completed[stream], history->committed[stream] - pending);
}

/* ---- Atomics ---- */

static const void *cluster_key(int64_t number) { return (const void *)(uintptr_t)(number + 1); }

static void release_at(thread_t *thread, release_log_t *log) {
  gathering_t known = {0};
  gather_knowledge(&known, thread);
  gather_completed(&known, thread);
  edge_t *edges = known.knowledge.edges;
  if (edges && edges->log == log) edges = edges->others[0];
  if (edges && (!log->onward.count || log->onward.items[log->onward.count - 1].edges != edges))
    LIST_PUSH(&log->onward, (onward_t){log->releases.count, edges});
  const void *key = cluster_key(thread->cta->cluster->number);
  LIST_PUSH(&log->releases,
            (release_t){known.knowledge.clock, thread->index, commit(thread, OWN_ACCESSES),
                        (uintptr_t)map_get(&log->last_of_cluster, key)});
  map_put(&log->last_of_cluster, key, (const void *)log->releases.count);
}

void synchronize_at(thread_t *thread, uintptr_t address, bool in_shared_memory) {
  atomics_t *atomics = atomics_of(thread);
  map_t *logs = in_shared_memory ? &thread->cta->cluster->shadow->logs : &atomics->by_address;
  release_log_t *log = (release_log_t *)map_get(logs, (void *)address);
  if (!log) {
    log = NEW(release_log_t);
    LIST_PUSH(&atomics->logs, log);
    map_put(logs, (void *)address, log);
  }
  size_t length = log->releases.count;
  edge_t **edges = &thread->history.knowledge.edges;
  bool again = *edges && (*edges)->log == log;
  /* A thread that spins has nothing new to release. */
  if (thread->site->releases && !(again && thread->idle && thread->site->acquires))
    release_at(thread, log);
  if (thread->site->acquires && length && !(again && (*edges)->length == length))
    *edges = add_edge(thread, (edge_t){log, length, {again ? (*edges)->others[0] : *edges}, 0});
}

static bool was_released(const edge_t *edge, int64_t cluster, int agent, uint32_t time) {
  for (size_t next = (uintptr_t)map_get(&edge->log->last_of_cluster, cluster_key(cluster)); next;) {
    const release_t *release = &edge->log->releases.items[next - 1];
    if (next <= edge->length &&
        time <=
            (release->agent == agent ? release->time : time_in(release->clock, (uint64_t)agent)))
      return true;
    next = release->previous;
  }
  return false;
}

bool edges_lead_to(const thread_t *thread, edge_t *edges, int64_t cluster, int agent,
                   uint32_t time) {
  atomics_t *atomics = atomics_of(thread);
  atomics->searches++;
  atomics->stack.count = 0;
  LIST_PUSH(&atomics->stack, edges);
  while (atomics->stack.count) {
    edge_t *edge = atomics->stack.items[--atomics->stack.count];
    if (!edge || edge->search == atomics->searches) continue;
    edge->search = atomics->searches;
    if (edge->log && was_released(edge, cluster, agent, time)) return true;
    for (size_t i = 0; edge->log && i < edge->log->onward.count &&
                       edge->log->onward.items[i].position < edge->length;
         i++)
      LIST_PUSH(&atomics->stack, edge->log->onward.items[i].edges);
    for (int i = 0; i < 2; i++) LIST_PUSH(&atomics->stack, edge->others[i]);
  }
  return false;
}

void atomics_free(atomics_t *atomics) {
  LIST_EACH (log, atomics->logs) {
    LIST_EACH (release, (*log)->releases) drop(release->clock);
    LIST_FREE(&(*log)->releases);
    LIST_FREE(&(*log)->onward);
    map_free(&(*log)->last_of_cluster);
    free(*log);
  }
  LIST_EACH (edge, atomics->edges) free(*edge);
  LIST_FREE(&atomics->logs);
  LIST_FREE(&atomics->edges);
  LIST_FREE(&atomics->stack);
  map_free(&atomics->by_address);
}
