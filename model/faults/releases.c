/* Order through atomics and fences, as the PTX memory model defines it.
 *
 * A release pattern is a write that releases, or a fence and then any strong write. An acquire
 * pattern is a read that acquires, or a strong read and then a fence. One synchronises with the
 * other if the read sees that write, or atomic updates after it, and if the scopes on both sides
 * cover both threads.
 *
 * So each location has a log of releases, which a plain atomic store starts afresh. An acquire is
 * an edge to the part of the log that it saw. Nothing is joined then: only when clocks fail to
 * order two accesses do we search the edges for a release that does. */
#include "model/faults/faults.h"

typedef struct {
  int64_t cluster;
  int block;
  model_scope_t scope;
} standpoint_t;

/* Entries `first` to `end` of a log, if there is one, and what the two others lead to. */
struct model_edge {
  release_log_t *log;
  size_t first, end;
  standpoint_t acquirer;
  model_edge_t *others[2];
  uint64_t search; /* the last that came by */
};

/* All that a thread had done and known at some point. */
typedef struct {
  model_knowledge_t knowledge;
  uint32_t time; /* 0 if there is no such point */
} snapshot_t;

typedef struct {
  snapshot_t snapshot;
  standpoint_t releaser;
  int agent;
  size_t previous; /* of the same cluster, plus 1 */
} release_t;

struct release_log {
  LIST(release_t) releases;
  size_t first;          /* those before it were overwritten */
  LIST(size_t) onward;   /* the releases that bring edges of their own */
  map_t last_of_cluster; /* plus 1, by the cluster's number plus 1 */
};

struct model_fences {
  snapshot_t fenced[MODEL_SCOPE_COUNT]; /* at the last fence of at least each scope */
  LIST(model_edge_t) unfenced;          /* the relaxed reads that a fence would make acquire */
  const model_site_t *last_release;
};

static releases_t *releases_of(const model_thread_t *thread) {
  return &model_grid_of(thread)->memory->releases;
}

static model_fences_t *fences_of(model_thread_t *thread) {
  if (!thread->history.fences) thread->history.fences = NEW(model_fences_t);
  return thread->history.fences;
}

static standpoint_t standpoint_of(const model_thread_t *thread, model_scope_t scope) {
  return (standpoint_t){model_cluster_of(thread)->number, thread->warp->block->rank, scope};
}

static bool reach_each_other(standpoint_t a, standpoint_t b) {
  model_scope_t needed = MODEL_BLOCK;
  if (a.block != b.block) needed = MODEL_CLUSTER;
  if (a.cluster != b.cluster) needed = MODEL_GPU;
  return a.scope >= needed && b.scope >= needed;
}

static const void *cluster_key(int64_t number) { return (const void *)(uintptr_t)(number + 1); }

/* ---- Edges ---- */

static model_edge_t *add_edge(const model_thread_t *thread, model_edge_t edge) {
  model_edge_t *made = NEW(model_edge_t);
  *made = edge;
  LIST_PUSH(&releases_of(thread)->edges, made);
  return made;
}

model_edge_t *releases_join(const model_thread_t *thread, model_edge_t *a, model_edge_t *b) {
  if (!a) return b;
  if (!b || a == b) return a;
  return add_edge(thread, (model_edge_t){.others = {a, b}});
}

/* Whether `later`, which is as new at least, leads to all that `edge` itself does. */
static bool supersedes(const model_edge_t *later, const model_edge_t *edge) {
  return later->log == edge->log && later->first == edge->first &&
         later->acquirer.cluster == edge->acquirer.cluster &&
         later->acquirer.block == edge->acquirer.block &&
         later->acquirer.scope >= edge->acquirer.scope;
}

static void acquire(model_thread_t *thread, model_edge_t seen) {
  model_edge_t *edges = thread->history.knowledge.edges;
  if (edges && supersedes(&seen, edges) && seen.end >= edges->end) {
    if (seen.end == edges->end && seen.acquirer.scope == edges->acquirer.scope) return;
    edges = edges->others[0];
  }
  seen.others[0] = edges;
  thread->history.knowledge.edges = add_edge(thread, seen);
}

static void remember_for_fence(model_thread_t *thread, model_edge_t seen) {
  enum { RECENT = 8 }; /* a loop may poll several places */
  model_fences_t *fences = fences_of(thread);
  size_t count = fences->unfenced.count;
  for (size_t i = count; i > 0 && count - i < RECENT; i--) {
    if (!supersedes(&seen, &fences->unfenced.items[i - 1])) continue;
    fences->unfenced.items[i - 1] = seen;
    return;
  }
  LIST_PUSH(&fences->unfenced, seen);
}

/* ---- Releases ---- */

static snapshot_t take_snapshot(model_thread_t *thread, const model_site_t *site) {
  model_gathering_t known = {0};
  model_gathering_add_history(&known, thread);
  return (snapshot_t){known.knowledge, model_stream_commit(thread, site, STREAM_OWN)};
}

static void add_release(model_thread_t *thread, release_log_t *log, snapshot_t snapshot,
                        model_scope_t scope) {
  release_t release = {.snapshot.time = snapshot.time,
                       .releaser = standpoint_of(thread, scope),
                       .agent = thread->index};
  model_knowledge_adopt(&release.snapshot.knowledge, snapshot.knowledge);

  /* Whoever sees this release sees the log before it too, so an edge there would add nothing. */
  model_edge_t *edges = snapshot.knowledge.edges;
  if (edges && edges->log == log && edges->first >= log->first &&
      !model_grid_of(thread)->kernel->has_narrow_atomics)
    edges = edges->others[0];
  release.snapshot.knowledge.edges = edges;
  if (edges) LIST_PUSH(&log->onward, log->releases.count);

  const void *key = cluster_key(release.releaser.cluster);
  release.previous = (uintptr_t)map_get(&log->last_of_cluster, key);
  LIST_PUSH(&log->releases, release);
  map_put(&log->last_of_cluster, key, (const void *)log->releases.count);
}

static void release(model_thread_t *thread, const model_site_t *site, release_log_t *log) {
  if (site->role == MODEL_WRITES) log->first = log->releases.count;
  if (!model_releases(site->order) && !thread->history.fences) return;
  model_fences_t *fences = fences_of(thread);
  /* A thread that spins has nothing new to release. */
  bool is_spinning = thread->state == MODEL_POLLING && thread->site == site;
  if (is_spinning && fences->last_release == site) return;
  fences->last_release = site;

  if (model_releases(site->order)) {
    snapshot_t now = take_snapshot(thread, site);
    add_release(thread, log, now, site->scope);
    model_knowledge_forget(&now.knowledge);
    return;
  }
  uint32_t newest = 0;
  for (int scope = (int)site->scope; scope >= 0; scope--) {
    if (fences->fenced[scope].time <= newest) continue;
    newest = fences->fenced[scope].time;
    add_release(thread, log, fences->fenced[scope], (model_scope_t)scope);
  }
}

static release_log_t *log_at(const model_thread_t *thread, uintptr_t address) {
  const model_cluster_t *cluster = model_cluster_of(thread);
  releases_t *releases = releases_of(thread);
  map_t *logs = model_is_shared(cluster, address) ? &cluster->shadow->logs : &releases->by_address;
  release_log_t *log = (release_log_t *)map_get(logs, (void *)address);
  if (log) return log;
  log = NEW(release_log_t);
  LIST_PUSH(&releases->logs, log);
  map_put(logs, (void *)address, log);
  return log;
}

void model_order_access(model_thread_t *thread, const model_site_t *site, uintptr_t address,
                        bool has_written) {
  const model_grid_t *grid = model_grid_of(thread);
  if (!grid->watches || !grid->kernel->acquires) return;
  release_log_t *log = log_at(thread, address);
  model_edge_t seen = {.log = log,
                       .first = log->first,
                       .end = log->releases.count,
                       .acquirer = standpoint_of(thread, site->scope)};
  if (has_written) release(thread, site, log);
  if (site->role == MODEL_WRITES || site->ignores_result || seen.first == seen.end) return;
  if (model_acquires(site->order))
    acquire(thread, seen);
  else
    remember_for_fence(thread, seen);
}

void model_fence(model_thread_t *thread, const model_site_t *site) {
  const model_grid_t *grid = model_grid_of(thread);
  thread->history.has_fenced |= model_releases(site->order);
  if (!grid->watches || !grid->kernel->acquires) return;
  model_fences_t *fences = fences_of(thread);
  if (model_acquires(site->order)) {
    LIST_EACH (read, fences->unfenced) {
      model_edge_t seen = *read;
      if (seen.acquirer.scope > site->scope) seen.acquirer.scope = site->scope;
      acquire(thread, seen);
    }
    if (site->scope == MODEL_GPU) fences->unfenced.count = 0;
  }
  if (!model_releases(site->order)) return;
  snapshot_t now = take_snapshot(thread, site);
  for (model_scope_t scope = MODEL_BLOCK; scope <= site->scope; scope++) {
    model_knowledge_adopt(&fences->fenced[scope].knowledge, now.knowledge);
    fences->fenced[scope].time = now.time;
  }
  model_knowledge_forget(&now.knowledge);
  fences->last_release = NULL;
}

/* ---- Searching ---- */

static bool was_released(const model_edge_t *edge, int64_t cluster, int agent, uint32_t time) {
  size_t next = (uintptr_t)map_get(&edge->log->last_of_cluster, cluster_key(cluster));
  while (next > edge->first) {
    const release_t *release = &edge->log->releases.items[next - 1];
    uint32_t known = release->agent == agent
                         ? release->snapshot.time
                         : clock_time(release->snapshot.knowledge.clock, (uint64_t)agent);
    if (next <= edge->end && time <= known && reach_each_other(release->releaser, edge->acquirer))
      return true;
    next = release->previous;
  }
  return false;
}

/* The newest are pushed last, and so searched first. */
static void push_onward(releases_t *releases, const model_edge_t *edge) {
  const release_log_t *log = edge->log;
  size_t low = 0, high = log->onward.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (log->onward.items[middle] < edge->first)
      low = middle + 1;
    else
      high = middle;
  }
  for (size_t i = low; i < log->onward.count && log->onward.items[i] < edge->end; i++) {
    const release_t *release = &log->releases.items[log->onward.items[i]];
    if (reach_each_other(release->releaser, edge->acquirer))
      LIST_PUSH(&releases->stack, release->snapshot.knowledge.edges);
  }
}

static bool search(releases_t *releases, model_edge_t *edges, int64_t cluster, int agent,
                   uint32_t time) {
  releases->searches++;
  releases->stack.count = 0;
  LIST_PUSH(&releases->stack, edges);
  while (releases->stack.count) {
    model_edge_t *edge = releases->stack.items[--releases->stack.count];
    if (!edge || edge->search == releases->searches) continue;
    edge->search = releases->searches;
    if (edge->log && was_released(edge, cluster, agent, time)) return true;
    if (edge->log) push_onward(releases, edge);
    LIST_PUSH(&releases->stack, edge->others[0]);
    LIST_PUSH(&releases->stack, edge->others[1]);
  }
  return false;
}

/* An edge never changes, and a thread that spins asks the same again and again. */
struct release_answer {
  const model_edge_t *edges;
  int64_t cluster;
  uint64_t access; /* its agent and time */
  bool leads_there;
};

bool releases_lead_to(const model_thread_t *thread, model_edge_t *edges, int64_t cluster, int agent,
                      uint32_t time) {
  enum { ANSWER_BITS = 16 };
  const uint64_t odd = UINT64_C(0x9E3779B97F4A7C15), access = (uint64_t)agent << 32 | time;
  releases_t *releases = releases_of(thread);
  if (!releases->answers) releases->answers = NEW_ARRAY(struct release_answer, 1 << ANSWER_BITS);
  uint64_t hash = (((uintptr_t)edges * odd + (uint64_t)cluster) * odd + access) * odd;
  struct release_answer *answer = &releases->answers[hash >> (64 - ANSWER_BITS)];
  if (answer->edges != edges || answer->cluster != cluster || answer->access != access)
    *answer = (struct release_answer){edges, cluster, access,
                                      search(releases, edges, cluster, agent, time)};
  return answer->leads_there;
}

void releases_forget_thread(model_thread_t *thread) {
  model_fences_t *fences = thread->history.fences;
  for (int scope = 0; scope < MODEL_SCOPE_COUNT; scope++)
    model_knowledge_forget(&fences->fenced[scope].knowledge);
  LIST_FREE(&fences->unfenced);
  free(fences);
}

void releases_free(releases_t *releases) {
  LIST_EACH (log, releases->logs) {
    LIST_EACH (release, (*log)->releases) model_knowledge_forget(&release->snapshot.knowledge);
    LIST_FREE(&(*log)->releases);
    LIST_FREE(&(*log)->onward);
    map_free(&(*log)->last_of_cluster);
    free(*log);
  }
  LIST_EACH (edge, releases->edges) free(*edge);
  LIST_FREE(&releases->logs);
  LIST_FREE(&releases->edges);
  LIST_FREE(&releases->stack);
  map_free(&releases->by_address);
  free(releases->answers);
}
