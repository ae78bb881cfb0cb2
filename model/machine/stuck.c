/* Tells divergence, where a collective lacks threads that went another way, from deadlock. */
#include "model/machine/machine.h"

#include <inttypes.h>

enum { MOST_GROUPS_SHOWN = 8 };

static bool is_at_counted_barrier(const model_thread_t *thread) {
  return thread->state == MODEL_AT_BARRIER &&
         thread->warp->block->barriers[thread->awaited].expected;
}

/* Whether it waits for something that no particular thread owes it. */
static bool waits_for_event(const model_thread_t *thread) {
  return thread->state >= MODEL_AT_REGISTERS || is_at_counted_barrier(thread);
}

/* Lanes gather in their warp before a barrier, but it is the block that they wait for. */
static model_state_t scope_of(const model_thread_t *thread) {
  bool is_at_barrier = thread->state == MODEL_AT_WARP && thread->site->is_barrier;
  return is_at_barrier ? MODEL_AT_BARRIER : thread->state;
}

static bool is_needed(const model_thread_t *waiter, const model_thread_t *other) {
  model_state_t scope = scope_of(waiter);
  bool may_be_missed =
      waiter->site->needs_everyone || scope == MODEL_AT_WARPGROUP || is_at_counted_barrier(waiter);
  if (other->state == MODEL_EXITED && !may_be_missed) return false;
  if (scope == MODEL_AT_CLUSTER)
    return other->cluster_arrivals <= model_cluster_of(waiter)->barrier.phase;
  if (other->warp->block != waiter->warp->block) return false;
  if (scope == MODEL_AT_WARP)
    return other->warp == waiter->warp && waiter->awaited >> other->lane & 1;
  return scope == MODEL_AT_BARRIER ||
         other->rank / MODEL_GROUP_THREADS == waiter->rank / MODEL_GROUP_THREADS;
}

static bool same_wait(const model_thread_t *a, const model_thread_t *b) {
  if (a->warp->block != b->warp->block || scope_of(a) != scope_of(b)) return false;
  if (a->state <= MODEL_EXITED) return true;
  return a->site == b->site && (a->awaited == b->awaited || a->state != b->state);
}

static bool has_diverged(model_thread_t *waiter, bool events_are_awaited) {
  const model_cluster_t *cluster = model_cluster_of(waiter);
  int exited = 0, elsewhere = 0;
  for (int i = 0; i < cluster->thread_count; i++) {
    const model_thread_t *other = &cluster->threads[i];
    if (!is_needed(waiter, other) || same_wait(waiter, other)) continue;
    exited += other->state == MODEL_EXITED;
    elsewhere += other->state != MODEL_EXITED;
  }
  /* Any threads could have made up a counted barrier's number, so it is stuck only if all are. */
  if (is_at_counted_barrier(waiter) && (!exited || elsewhere)) return false;
  if (!exited && events_are_awaited) return false;
  static const char *const scopes[] = {"lanes of its warp", "threads of its warpgroup",
                                       "threads of its block", "threads of its cluster"};
  model_report(waiter, waiter->site, LOCKSTEP_FAULT_DIVERGENT,
               "is at '%s', which other %s never reach: %d have exited, and %d wait elsewhere",
               waiter->site->name, scopes[scope_of(waiter) - MODEL_AT_WARP], exited, elsewhere);
  return true;
}

static void describe_mbarrier(text_t *text, const model_thread_t *thread) {
  const model_mbarrier_t *mbarrier =
      map_get(&model_cluster_of(thread)->mbarriers, (void *)thread->awaited);
  model_location_t location = model_locate(thread, thread->awaited);
  text_printf(text, " for the mbarrier at %s of %s", location.index, location.buffer);
  if (!mbarrier->is_valid)
    text_printf(text, ", which is not initialised");
  else if (mbarrier->bytes < 0 && !mbarrier->pending)
    text_printf(text,
                ", whose phase %" PRIu64 " cannot end: its copies brought %" PRId64
                " bytes more than expect_tx announced",
                mbarrier->phase, -mbarrier->bytes);
  else
    text_printf(text,
                ", whose phase %" PRIu64 " lacks %" PRId64 " of %" PRId64 " arrivals and %" PRId64
                " bytes",
                mbarrier->phase, mbarrier->pending, mbarrier->expected, mbarrier->bytes);
}

static void describe_wait(text_t *text, const model_thread_t *thread) {
  const model_block_t *block = thread->warp->block;
  text_printf(text, "at ");
  names_append_line(text, thread->site);
  text_printf(text, ", waiting");
  if (thread->state == MODEL_POLLING)
    text_printf(text, " in a loop, for a value that nothing changes");
  else if (thread->state == MODEL_AT_MBARRIER)
    describe_mbarrier(text, thread);
  else if (thread->state == MODEL_AT_REGISTERS)
    text_printf(text, " to go from %d registers to %d, with %d to spare in the block",
                thread->warp->registers, (int)thread->awaited,
                block->spare_registers * MODEL_LANES);
  else if (is_at_counted_barrier(thread))
    text_printf(text, " at barrier %d, which has %d of %d threads", (int)thread->awaited,
                block->barriers[thread->awaited].arrived,
                block->barriers[thread->awaited].expected);
  else
    text_printf(text, " for the others at '%s'", thread->site->name);
}

static void describe_group(text_t *text, const model_thread_t *first, int count) {
  const int64_t *id = first->warp->block->id;
  text_printf(text, "\n  block (%" PRId64 ", %" PRId64 ", %" PRId64 "), ", id[0], id[1], id[2]);
  if (count > 1)
    text_printf(text, "threads %d to %d: ", first->rank, first->rank + count - 1);
  else
    text_printf(text, "thread %d: ", first->rank);
  if (first->state > MODEL_EXITED)
    describe_wait(text, first);
  else
    text_printf(text, "%s", first->state == MODEL_EXITED ? "exited" : "running");
}

static void report_deadlock(model_cluster_t *cluster) {
  text_t groups = {0};
  model_thread_t *end = cluster->threads + cluster->thread_count, *blamed = NULL;
  int shown = 0;
  for (model_thread_t *first = cluster->threads, *next; first < end; first = next, shown++) {
    next = first + 1;
    while (next < end && same_wait(first, next)) next++;
    if (shown < MOST_GROUPS_SHOWN) describe_group(&groups, first, (int)(next - first));
    if (shown == MOST_GROUPS_SHOWN) text_printf(&groups, "\n  and so on");
    bool is_better = !blamed || (!waits_for_event(blamed) && waits_for_event(first));
    if (first->state > MODEL_EXITED && is_better) blamed = first;
  }
  if (blamed)
    model_report(blamed, blamed->site, LOCKSTEP_FAULT_DEADLOCK,
                 "waits at '%s', and nothing can proceed:%s", blamed->site->name, groups.data);
  text_free(&groups);
}

/* Launches run one after the other here. On a GPU, one on another stream might end the wait. */
static bool may_wait_for_other_launch(model_cluster_t *cluster) {
  if (!cluster->grid->launch->may_overlap_others || !cluster->grid->kernel->polls) return false;
  for (int i = 0; i < cluster->thread_count; i++) {
    model_thread_t *thread = &cluster->threads[i];
    if (thread->state != MODEL_POLLING) continue;
    model_refuse(thread, thread->site,
                 "launches on two streams that run at once, which this endless wait may count on");
    return true;
  }
  return false;
}

void stuck_report(model_cluster_t *cluster) {
  model_thread_t *end = cluster->threads + cluster->thread_count;
  bool events_are_awaited = false, diverged = false;
  for (model_thread_t *thread = cluster->threads; thread < end; thread++) {
    if (thread->warp->exited >> thread->lane & 1) thread->state = MODEL_EXITED;
    events_are_awaited |= waits_for_event(thread);
  }
  if (may_wait_for_other_launch(cluster)) return;
  /* A warp that is stuck keeps its block from a barrier, so it is the better thing to name. */
  for (model_state_t scope = MODEL_AT_WARP; !diverged && scope <= MODEL_AT_CLUSTER; scope++)
    for (model_thread_t *thread = cluster->threads; thread < end; thread++)
      if (scope_of(thread) == scope && (!thread->rank || !same_wait(thread, thread - 1)))
        diverged |= has_diverged(thread, events_are_awaited);
  if (!diverged || events_are_awaited) report_deadlock(cluster);
}
