/* Finds the memory that an access lands in, and checks all but its order. */
#include "model/faults/faults.h"

#include <inttypes.h>
#include <stdio.h>

static void report_misaligned(thread_t *thread, access_kind_t role, uintptr_t address,
                              int64_t alignment) {
  char problem[96];
  snprintf(problem, sizeof problem,
           ", which is misaligned: its address must be a multiple of %" PRId64, alignment);
  report_access(thread, LOCKSTEP_FAULT_OUT_OF_BOUNDS, role, address, problem);
}

static inline bool is_aligned(thread_t *thread, const touch_t *how, uintptr_t address,
                              int64_t alignment) {
  if (!(address & (uintptr_t)(alignment - 1))) return true;
  report_misaligned(thread, how->role, address, alignment);
  return false;
}

/* ---- Shared memory ---- */

static void note_visit(thread_t *thread, const touch_t *how, const cta_t *owner,
                       uintptr_t address) {
  shadow_t *shadow = owner->cluster->shadow;
  if (!owner->running)
    report_access(thread, LOCKSTEP_FAULT_RACE, how->role, address, ", which has exited");
  /* The mbarrier of a copy is covered by the copy's data. */
  if (how->leaves_no_trace && thread->site->step != step_mbarrier_arrive) return;
  gather_time(&shadow->visitors[owner->rank], how->agent, how->time);
  shadow->visitor_sites[owner->rank] = thread->site;
}

void forget_visitors(cluster_t *cluster) {
  for (int rank = 0; rank < MOST_CLUSTER_BLOCKS; rank++)
    forget(&cluster->shadow->visitors[rank].knowledge);
}

void check_visitors_have_left(cta_t *cta) {
  const cluster_t *cluster = cta->cluster;
  const vector_clock_t *visits = cluster->shadow->visitors[cta->rank].knowledge.clock;
  if (!visits) return;
  knowledge_t known = pool_knowledge(cta->threads, cluster->grid->block_threads);
  int agent = 0;
  while (agent < visits->count &&
         (visits->times[agent] <= time_in(known.clock, (uint64_t)agent) ||
          (known.edges &&
           edges_lead_to(cta->threads, known.edges, cluster->number, agent, visits->times[agent]))))
    agent++;
  forget(&known);
  if (agent == visits->count) return;
  thread_t *visitor = agent < cluster->thread_count ? &cluster->threads[agent] : cta->threads;
  const site_t *site = visitor->site;
  visitor->site = cluster->shadow->visitor_sites[cta->rank];
  report(
      visitor, LOCKSTEP_FAULT_RACE,
      "has an access to the shared memory of the cluster's block %d, which may have exited by then",
      cta->rank);
  visitor->site = site;
}

static inline bool touch_in_cluster(thread_t *thread, const touch_t *how, uintptr_t address,
                                    int64_t bytes) {
  cluster_t *cluster = thread->cta->cluster;
  const cta_t *owner = owner_of(cluster, address, bytes);
  if (!owner) {
    report_access(thread, LOCKSTEP_FAULT_OUT_OF_BOUNDS, how->role, address,
                  ", which reaches outside shared memory");
    return false;
  }
  if (!cluster->shadow) return true;
  if (owner != thread->cta) note_visit(thread, how, owner, address);
  shadow_touch(thread, how, &cluster->shadow->blocks[owner->rank], address, bytes);
  return true;
}

bool touch_shared(thread_t *thread, const touch_t *how, uintptr_t address, int64_t bytes,
                  int64_t alignment) {
  const kernel_t *kernel = grid_of(thread)->kernel;
  int64_t offset = (int64_t)(address % SHARED_WINDOW);
  const variable_t *buffer =
      offset < kernel->shared_bytes ? shared_buffer_at(kernel, offset) : NULL;
  if (buffer && offset + bytes > buffer->position + buffer->bytes) {
    report_access(thread, LOCKSTEP_FAULT_OUT_OF_BOUNDS, how->role, address,
                  " and on, past the buffer's end");
    return false;
  }
  return is_aligned(thread, how, address, alignment) &&
         touch_in_cluster(thread, how, address, bytes);
}

/* ---- Global and private memory ---- */

static inline const region_t *region_of(const watch_t *watch, uintptr_t address, int64_t bytes) {
  LIST_EACH (region, watch->regions)
    if (address >= region->begin && address < region->end &&
        (uintptr_t)bytes <= region->end - address)
      return region;
  return NULL;
}

static bool touch_private(thread_t *thread, const touch_t *how, uintptr_t address, int64_t bytes) {
  for (size_t i = thread->privates.count; i-- > 0;) {
    const private_buffer_t *buffer = &thread->privates.items[i];
    if (address < buffer->address ||
        address + (uintptr_t)bytes > buffer->address + (uintptr_t)buffer->bytes)
      continue;
    bool *written = buffer->written + (address - buffer->address);
    if (how->role != WRITES && !thread->site->only_moves && memchr(written, false, (size_t)bytes))
      report_access(thread, LOCKSTEP_FAULT_UNINITIALIZED, how->role, address,
                    ", which nothing has written");
    if (how->role != READS) memset(written, true, (size_t)bytes);
    return true;
  }
  return false;
}

static inline bool touch_elsewhere(thread_t *thread, const touch_t *how, uintptr_t address,
                                   int64_t bytes) {
  const grid_t *grid = grid_of(thread);
  if (!grid->watch) return true;
  const region_t *region = region_of(grid->watch, address, bytes);
  if (region) shadow_touch(thread, how, region, address, bytes);
  if (region || touch_private(thread, how, address, bytes) || grid->kernel->hides_memory)
    return true;
  report_access(thread, LOCKSTEP_FAULT_OUT_OF_BOUNDS, how->role, address,
                ", which reaches outside every buffer");
  return false;
}

bool touch_global(thread_t *thread, const touch_t *how, uintptr_t address, int64_t bytes,
                  int64_t alignment) {
  return is_aligned(thread, how, address, alignment) &&
         touch_elsewhere(thread, how, address, bytes);
}

static inline bool is_shared(const thread_t *thread, uintptr_t address) {
  return address - (uintptr_t)thread->cta->cluster->shared < thread->cta->cluster->shared_capacity;
}

bool touch(thread_t *thread, const touch_t *how, uintptr_t address, int64_t bytes) {
  return (is_shared(thread, address) ? touch_in_cluster : touch_elsewhere)(thread, how, address,
                                                                           bytes);
}

bool watch_access(thread_t *thread, uintptr_t address) {
  const site_t *site = thread->site;
  touch_t how = touch_by(thread, OWN_ACCESSES, site->role);

  how.leaves_no_trace = site->role == UPDATES && site->flag; /* an atomic load */
  if (!touch(thread, &how, address, site->bytes)) return false;
  if ((site->acquires || site->releases) && grid_of(thread)->kernel->acquires)
    synchronize_at(thread, address, is_shared(thread, address));
  return true;
}

/* ---- What generated code finds by itself ---- */

static void join_numbers(char *text, size_t size, thread_t *thread, int group,
                         const char *separator) {
  size_t used = 0;
  *text = '\0';
  for (int d = 0; d < thread->site->groups[group].count && used < size; d++)
    used += (size_t)snprintf(text + used, size - used, "%s%" PRId64, d ? separator : "",
                             (int64_t)operands_of(thread, group)[d]);
}

STEP(out_of_bounds) {
  char index[128], sizes[128], problem[256];
  join_numbers(index, sizeof index, thread, 0, ", ");
  join_numbers(sizes, sizeof sizes, thread, 1, "x");
  snprintf(problem, sizeof problem, ", whose size is %s", sizes);
  report_index(thread, index, site->text, problem);
}

STEP(misaligned) { report_misaligned(thread, site->role, operand(thread, 0), site->number); }

STEP(private_buffer) {
  private_buffer_t buffer = {operand(thread, 0), (int64_t)operand(thread, 1),
                             (bool *)operand(thread, 2), site};
  memset(buffer.written, false, (size_t)buffer.bytes);
  LIST_EACH (known, thread->privates)
    if (known->address == buffer.address) {
      *known = buffer;
      return;
    }
  LIST_PUSH(&thread->privates, buffer);
}
