/* Vector clocks, which are shared until one is changed. clocks.h has the idea. */
#include "model/faults/faults.h"

enum { CLOCK_GROWTH = 256 }; /* agents at a time */

/* A clock never leaves the CPU thread that made it. */
static _Thread_local uint64_t serials __attribute__((tls_model("initial-exec")));

static void drop(model_clock_t *clock) {
  if (clock && --clock->references == 0) free(clock);
}

void model_knowledge_forget(model_knowledge_t *knowledge) {
  drop(knowledge->clock);
  *knowledge = (model_knowledge_t){0};
}

void model_knowledge_adopt(model_knowledge_t *knowledge, model_knowledge_t other) {
  if (other.clock) other.clock->references++;
  drop(knowledge->clock);
  *knowledge = other;
}

static uint32_t *writable_times(model_knowledge_t *knowledge, int count) {
  model_clock_t *old = knowledge->clock, *clock = old;
  if (!old || old->references > 1 || old->count < count) {
    count = (int)max_i64(round_up(count, CLOCK_GROWTH), old ? old->count : 0);
    clock = alloc_array(1, sizeof *clock + (size_t)count * sizeof *clock->times);
    *clock = (model_clock_t){.references = 1, .count = count};
    if (old) memcpy(clock->times, old->times, (size_t)old->count * sizeof *old->times);
    drop(old);
    knowledge->clock = clock;
  }
  clock->serial = ++serials;
  return clock->times;
}

static void raise_times(uint32_t *restrict times, const uint32_t *restrict others, int count) {
  for (int i = 0; i < count; i++) times[i] = times[i] > others[i] ? times[i] : others[i];
}

static void join_clock(model_knowledge_t *knowledge, const model_clock_t *other) {
  raise_times(writable_times(knowledge, other->count), other->times, other->count);
}

static bool covers(const model_clock_t *clock, const model_clock_t *other) {
  if (other->count > clock->count) return false;
  uint32_t behind = 0;
  for (int i = 0; i < other->count; i++) behind |= clock->times[i] < other->times[i];
  return !behind;
}

/* The place for what is derived from the clocks with these serials, and whether it is there. */
static model_knowledge_t *find_derived(const model_thread_t *thread, uint64_t first,
                                       uint64_t second, bool *out_is_there) {
  model_shadow_t *shadow = model_cluster_of(thread)->shadow;
  size_t slot = (first + 3 * second) % COUNT_OF(shadow->derived);
  uint64_t *key = shadow->derived[slot].serials;
  *out_is_there = key[0] == first && key[1] == second;
  key[0] = first;
  key[1] = second;
  return &shadow->derived[slot].result;
}

void model_knowledge_learn(model_thread_t *thread, model_knowledge_t other) {
  model_knowledge_t *mine = &thread->history.knowledge;
  model_edge_t *edges = releases_join(thread, mine->edges, other.edges);
  if (mine->clock && other.clock && mine->clock != other.clock) {
    bool is_there = false;
    model_knowledge_t *joined =
        find_derived(thread, mine->clock->serial, other.clock->serial, &is_there);
    if (!is_there) {
      model_knowledge_adopt(joined, other);
      if (!covers(other.clock, mine->clock)) join_clock(joined, mine->clock);
    }
    other = *joined;
  }
  if (other.clock) model_knowledge_adopt(mine, other);
  mine->edges = edges;
}

model_knowledge_t model_knowledge_pool(model_thread_t *threads, int count) {
  model_gathering_t gathering = {0};
  for (int i = 0; i < count; i++)
    model_gathering_add_knowledge(&gathering, &threads[i], threads[i].history.knowledge);
  return gathering.knowledge;
}

/* ---- Gathering ---- */

void model_gathering_add_time(model_gathering_t *gathering, int agent, uint32_t time) {
  if (clock_time(gathering->knowledge.clock, (uint64_t)agent) < time)
    writable_times(&gathering->knowledge, agent + 1)[agent] = time;
}

void model_gathering_add_knowledge(model_gathering_t *gathering, const model_thread_t *thread,
                                   model_knowledge_t known) {
  model_knowledge_t *gathered = &gathering->knowledge;
  if (known.clock && known.clock->serial != gathering->last_serial) {
    gathering->last_serial = known.clock->serial;
    if (!gathered->clock)
      model_knowledge_adopt(gathered, (model_knowledge_t){known.clock, gathered->edges});
    else if (gathered->clock != known.clock)
      join_clock(gathered, known.clock);
  }
  if (known.edges && known.edges != gathering->last_edges) {
    gathering->last_edges = known.edges;
    gathered->edges = releases_join(thread, gathered->edges, known.edges);
  }
}

void model_gathering_add_history(model_gathering_t *gathering, const model_thread_t *thread) {
  const model_history_t *history = &thread->history;
  model_gathering_add_knowledge(gathering, thread, history->knowledge);
  for (model_stream_t s = STREAM_COPIES; history->has_completed && s < STREAM_COUNT; s++)
    if (history->completed[s])
      model_gathering_add_time(gathering, agent_of(thread, s), history->completed[s]);
}

void model_gathering_add_lanes(model_gathering_t *gathering, model_warp_t *warp, uint32_t lanes,
                               const model_site_t *site) {
  if (!lanes) return;
  FOR_EACH_LANE (lane, lanes) model_gathering_add_history(gathering, &warp->threads[lane]);
  int first = warp->threads->index;
  uint32_t *times = writable_times(&gathering->knowledge, first + MODEL_LANES) + first;
  FOR_EACH_LANE (lane, lanes)
    times[lane] = clock_tick(&warp->threads[lane], site, &warp->times[lane]);
}

void model_gathering_clear(model_gathering_t *gathering) {
  drop(gathering->knowledge.clock);
  *gathering = (model_gathering_t){0};
}

/* ---- Times ---- */

uint32_t clock_tick(model_thread_t *thread, const model_site_t *site, uint32_t *time) {
  const model_grid_t *grid = model_grid_of(thread);
  if (grid->watches && ((uint64_t)*time + 2) >> grid->memory->time_bits) {
    model_refuse(thread, site, "looking for faults in a launch this long");
    return *time;
  }
  return (*time)++;
}

uint32_t model_stream_commit(model_thread_t *thread, const model_site_t *site,
                             model_stream_t stream) {
  if (stream == STREAM_OWN) return clock_tick(thread, site, &thread->warp->times[thread->lane]);
  return clock_tick(thread, site, &thread->history.committed[stream]) + 1;
}

void model_stream_complete(model_thread_t *thread, model_stream_t stream, int64_t pending) {
  model_history_t *history = &thread->history;
  history->completed[stream] =
      (uint32_t)max_i64(history->completed[stream], history->committed[stream] - pending);
  history->has_completed = true;
}

/* The fence covers the thread's own accesses, and those of others that it knows of. */
void model_proxy_fence(model_thread_t *thread) {
  const model_cluster_t *cluster = model_cluster_of(thread);
  if (!cluster->shadow) return;
  model_history_t *history = &thread->history;
  history->completed[STREAM_FENCED] =
      model_stream_commit(thread, cluster->grid->kernel->sites, STREAM_OWN);
  history->has_completed = true;

  const model_clock_t *known = history->knowledge.clock;
  if (!known) return;
  bool is_there = false;
  model_knowledge_t *fenced = find_derived(thread, known->serial, 0, &is_there);
  if (!is_there) {
    int threads = cluster->thread_count, first = STREAM_FENCED * threads;
    model_knowledge_adopt(fenced, history->knowledge);
    raise_times(writable_times(fenced, first + threads) + first, known->times,
                (int)min_i64(threads, known->count));
  }
  model_knowledge_adopt(&history->knowledge,
                        (model_knowledge_t){fenced->clock, history->knowledge.edges});
}
