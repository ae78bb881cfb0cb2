/* Tells divergence, where a collective lacks threads that went another way, from deadlock. */
#include "model/faults/faults.h"

#include <inttypes.h>

enum { MOST_GROUPS_SHOWN = 8 };

static bool is_at_named_barrier(const thread_t *thread) {
  return thread->state == AT_BARRIER && thread->cta->barriers[thread->awaited].expected;
}

/* Whether it waits for something that no particular thread owes it. */
static bool waits_for_event(const thread_t *thread) {
  return thread->state >= AT_MBARRIER || is_at_named_barrier(thread);
}

static bool is_needed(const thread_t *waiter, const thread_t *other) {
  if (waiter->state == AT_CLUSTER)
    return other->cluster_arrivals <= waiter->cta->cluster->barrier_phase;
  if (other->cta != waiter->cta) return false;
  if (waiter->state == AT_WARP)
    return other->rank / WARP_SIZE == waiter->rank / WARP_SIZE &&
           waiter->awaited >> lane_of(other) & 1;
  return waiter->state == AT_BARRIER ||
         other->rank / WARPGROUP_SIZE == waiter->rank / WARPGROUP_SIZE;
}

static bool same_wait(const thread_t *a, const thread_t *b) {
  return a->cta == b->cta && a->state == b->state &&
         (a->state == EXITED ||
          (a->site == b->site && (a->awaited == b->awaited || a->site->step == step_poll)));
}

static bool has_diverged(thread_t *waiter, bool events_are_awaited) {
  const cluster_t *cluster = waiter->cta->cluster;
  int exited = 0, elsewhere = 0;
  for (const thread_t *other = cluster->threads; other < cluster->threads + cluster->thread_count;
       other++) {
    if (!is_needed(waiter, other) || same_wait(waiter, other)) continue;
    exited += other->state == EXITED;
    elsewhere += other->state != EXITED;
  }
  if (is_at_named_barrier(waiter) ? !exited || elsewhere : !exited && events_are_awaited)
    return false;
  static const char *const scopes[] = {"lanes of its warp", "threads of its warpgroup",
                                       "threads of its block", "threads of its cluster"};
  report(waiter, LOCKSTEP_FAULT_DIVERGENT,
         "is at '%s', which other %s never reach: %d have exited, and %d wait elsewhere",
         waiter->site->name, scopes[waiter->state - AT_WARP], exited, elsewhere);
  return true;
}

static void describe_mbarrier(text_t *text, const thread_t *thread) {
  cluster_t *cluster = thread->cta->cluster;
  const mbarrier_t *mbarrier = map_get(&cluster->mbarriers, (void *)thread->awaited);
  location_t location = locate(thread, thread->awaited);
  text_printf(text, " for the mbarrier at %s of %s", location.index, location.buffer);
  if (!mbarrier->is_valid)
    text_printf(text, ", which is not initialised");
  else
    text_printf(text,
                ", whose phase %" PRIu64 " lacks %" PRId64 " of %" PRId64 " arrivals and %" PRId64
                " bytes",
                mbarrier->phase, mbarrier->pending, mbarrier->expected, mbarrier->bytes);
}

static void describe_group(text_t *text, const thread_t *first, int count) {
  const int64_t *block = &first->record[ID_BLOCK];
  text_printf(text, "\n  block (%" PRId64 ", %" PRId64 ", %" PRId64 "), ", block[0], block[1],
              block[2]);
  if (count > 1)
    text_printf(text, "threads %d to %d: ", first->rank, first->rank + count - 1);
  else
    text_printf(text, "thread %d: ", first->rank);
  if (first->state == EXITED) {
    text_printf(text, "exited");
    return;
  }
  text_printf(text, "at line %d, waiting", first->site->place.line);
  const barrier_t *barrier = &first->cta->barriers[first->awaited % BARRIER_COUNT];
  if (first->site->step == step_poll)
    text_printf(text, " in a loop, for a value that nothing changes");
  else if (first->state >= AT_MBARRIER)
    describe_mbarrier(text, first);
  else if (is_at_named_barrier(first))
    text_printf(text, " at barrier %d, which has %d of %d threads", (int)first->awaited,
                barrier->arrived, barrier->expected);
  else
    text_printf(text, " for the others at '%s'", first->site->name);
}

static void report_deadlock(cluster_t *cluster) {
  text_t groups = {0};
  thread_t *threads = cluster->threads, *blamed = NULL;
  for (int first = 0, count = 1, shown = 0; first < cluster->thread_count;
       first += count, shown++) {
    for (count = 1; first + count < cluster->thread_count &&
                    same_wait(&threads[first], &threads[first + count]);)
      count++;
    if (shown < MOST_GROUPS_SHOWN) describe_group(&groups, &threads[first], count);
    if (shown == MOST_GROUPS_SHOWN) text_printf(&groups, "\n  and so on");
    if (threads[first].state != EXITED &&
        (!blamed || (!waits_for_event(blamed) && waits_for_event(&threads[first]))))
      blamed = &threads[first];
  }
  if (blamed)
    report(blamed, LOCKSTEP_FAULT_DEADLOCK, "waits at '%s', and nothing can proceed:%s",
           blamed->site->name, groups.data);
  text_free(&groups);
}

void report_stuck(cluster_t *cluster) {
  thread_t *end = cluster->threads + cluster->thread_count;
  bool events_are_awaited = false, diverged = false;
  for (thread_t *thread = cluster->threads; thread < end; thread++)
    events_are_awaited |= waits_for_event(thread);
  /* A warp that is stuck keeps its block from a barrier, so it is the better thing to name. */
  for (state_t scope = AT_WARP; !diverged && scope <= AT_CLUSTER; scope++)
    for (thread_t *thread = cluster->threads; thread < end; thread++)
      if (thread->state == scope && (!thread->rank || !same_wait(thread, thread - 1)))
        diverged |= has_diverged(thread, events_are_awaited);
  if (!diverged || events_are_awaited) report_deadlock(cluster);
}
