/* Barriers of a block and of a cluster, and fences. */
#include "model/faults/faults.h"

enum { COUNT_VOTES, ALL_VOTES, ANY_VOTE }; /* a barrier's choice; -1 if it reduces nothing */

static void open_barrier(barrier_t *barrier, const site_t *site, int threads) {
  bool reduces = site->step == step_barrier && site->choice >= 0;
  cluster_t *cluster = barrier->waiting.count ? barrier->waiting.first->cta->cluster : NULL;
  if (cluster && cluster->shadow && barrier->waiting.count == cluster->thread_count)
    cluster->shadow->interval++;
  if (barrier->gathering.knowledge.clock || reduces)
    for (thread_t *thread = barrier->waiting.first; thread; thread = thread->next) {
      adopt(&thread->history.knowledge, barrier->gathering.knowledge);
      if (reduces)
        *slots_of(thread) = site->choice == COUNT_VOTES ? (uint64_t)barrier->votes
                            : site->choice == ALL_VOTES ? barrier->votes == threads
                                                        : barrier->votes > 0;
    }
  wake_all(&barrier->waiting);
  forget(&barrier->gathering.knowledge);
  *barrier = (barrier_t){0};
}

/* The hardware counts whole warps. `expected` is 0 for all of the block. */
static void arrive(thread_t *thread, uint64_t number, int expected, bool waits) {
  barrier_t *barrier = &thread->cta->barriers[number];
  int threads = grid_of(thread)->block_threads;
  barrier->expected = expected;
  barrier->arrived += thread->rank == threads - 1 ? WARP_SIZE - lane_of(thread) : 1;
  if (grid_of(thread)->watch) release_into(&barrier->gathering, thread);
  thread->awaited = number;
  if (waits) enqueue(&barrier->waiting, thread);
  if (barrier->arrived == (expected ? expected : round_up(threads, WARP_SIZE)) &&
      !barrier->is_split)
    open_barrier(barrier, thread->site, expected ? expected : threads);
  if (waits) suspend(thread, AT_BARRIER);
}

STEP(gpu_barrier) {
  barrier_t *barrier = &thread->cta->barriers[0];
  const site_t *first = barrier->waiting.count ? barrier->waiting.first->site : site;
  barrier->is_split |= first != site && first->step == step_gpu_barrier;
  arrive(thread, 0, 0, true);
}

static void arrive_by_name(thread_t *thread, bool waits) {
  uint64_t number = operand(thread, 0), expected = operand(thread, 1);
  if (number >= BARRIER_COUNT || expected % WARP_SIZE || expected > MOST_THREADS) {
    report(thread, LOCKSTEP_FAULT_DIVERGENT,
           "is at barrier %d for %d threads, but barriers go from 0 to 15 and count whole warps",
           (int)number, (int)expected);
    abandon(thread);
  }
  meet_lanes(thread, FULL_WARP, NULL);
  thread->cta->barriers[number].votes += operand(thread, 2) != 0;
  arrive(thread, number, (int)expected, waits);
}

STEP(barrier) {
  (void)site;
  arrive_by_name(thread, true);
}

STEP(barrier_arrive) {
  (void)site;
  arrive_by_name(thread, false);
}

STEP(cluster_arrive) {
  cluster_t *cluster = thread->cta->cluster;
  barrier_t *barrier = &cluster->barrier;
  if (thread->cluster_arrivals++ > thread->cluster_waits) {
    report(thread, LOCKSTEP_FAULT_DIVERGENT,
           "arrives at the cluster's barrier twice, with no wait between");
    abandon(thread);
  }
  if (cluster->grid->watch && (!site->flag || thread->history.has_fenced))
    release_into(&barrier->gathering, thread);
  if (++barrier->arrived < cluster->thread_count) return;
  cluster->barrier_phase++;
  if (cluster->grid->watch) forget_visitors(cluster);
  adopt(&cluster->barrier_completed, barrier->gathering.knowledge);
  forget(&barrier->gathering.knowledge);
  wake_all(&barrier->waiting);
  *barrier = (barrier_t){0};
}

STEP(cluster_wait) {
  (void)site;
  cluster_t *cluster = thread->cta->cluster;
  if (cluster->barrier_phase == thread->cluster_waits) {
    enqueue(&cluster->barrier.waiting, thread);
    suspend(thread, AT_CLUSTER);
  }
  thread->cluster_waits++;
  if (cluster->grid->watch) learn(thread, cluster->barrier_completed);
}

STEP(fence) {
  (void)site;
  thread->history.has_fenced = true;
}

STEP(proxy_fence) {
  (void)site;
  if (grid_of(thread)->watch) release_into(&thread->cta->cluster->shadow->fenced, thread);
}
