/* mbarriers. Their state is kept beside shared memory, in which they are opaque. */
#include "model/faults/faults.h"

enum { MOST_COUNT = (1 << 20) - 1 };

static mbarrier_t *look_up(thread_t *thread, uintptr_t address, access_kind_t role) {
  cluster_t *cluster = thread->cta->cluster;
  touch_t how = touch_by(thread, OWN_ACCESSES, role);
  how.leaves_no_trace = role != WRITES;
  if (!touch_shared(thread, &how, address, sizeof(uint64_t), sizeof(uint64_t))) return NULL;
  mbarrier_t *mbarrier = (mbarrier_t *)map_get(&cluster->mbarriers, (void *)address);
  if (mbarrier) return mbarrier;
  cta_t *cta = owner_of(cluster, address, 1);
  if (cta->mbarrier_count == MOST_MBARRIERS)
    fail_unsupported(thread, "a block with more than 1024 mbarriers");
  mbarrier = NEW(mbarrier_t);
  mbarrier->agent = mbarrier_agent(cta, cta->mbarrier_count++);
  mbarrier->time = 1;
  map_put(&cluster->mbarriers, (void *)address, mbarrier);
  return mbarrier;
}

mbarrier_t *find_mbarrier(thread_t *thread, uintptr_t address) {
  return look_up(thread, address, UPDATES);
}

static void advance(thread_t *thread, mbarrier_t *mbarrier) {
  if (!mbarrier->is_valid || mbarrier->pending || mbarrier->bytes) return;
  mbarrier->phase++;
  mbarrier->pending = mbarrier->expected;
  if (grid_of(thread)->watch) {
    gather_time(&mbarrier->gathering, mbarrier->agent, next_time(thread, &mbarrier->time));
    adopt(&mbarrier->completed, mbarrier->gathering.knowledge);
  }
  wake_all(&mbarrier->waiting);
}

void mbarrier_take_bytes(thread_t *thread, mbarrier_t *mbarrier, int64_t bytes) {
  mbarrier->bytes -= bytes;
  advance(thread, mbarrier);
}

STEP(mbarrier_init) {
  (void)site;
  int64_t count = (int64_t)operand(thread, 1);
  mbarrier_t *mbarrier =
      operand_or(thread, 2, true) ? look_up(thread, operand(thread, 0), WRITES) : NULL;
  if (!mbarrier) return;
  if (count < 1 || count > MOST_COUNT) {
    report(thread, LOCKSTEP_FAULT_ASSERT,
           "gives an mbarrier the count %lld, which is not from 1 to %d", (long long)count,
           MOST_COUNT);
    abandon(thread);
  }
  mbarrier->is_valid = true;
  mbarrier->expected = mbarrier->pending = count;
  mbarrier->bytes = 0;
  mbarrier->phase = 0;
  forget(&mbarrier->completed);
  wake_all(&mbarrier->waiting);
}

STEP(mbarrier_invalidate) {
  (void)site;
  mbarrier_t *mbarrier = look_up(thread, operand(thread, 0), WRITES);
  if (mbarrier) mbarrier->is_valid = false;
}

/* Whatever scope it names, an arrival orders accesses across the cluster, as on the hardware. */
STEP(mbarrier_arrive) {
  mbarrier_t *mbarrier =
      operand_or(thread, 2, true) ? find_mbarrier(thread, operand(thread, 0)) : NULL;
  if (!mbarrier) return;
  int64_t given = (int64_t)operand_or(thread, 1, 1),
          count = site->choice & ARRIVE_EXPECTING ? 1 : given;
  if (site->choice & ARRIVE_EXPECTING) mbarrier->bytes += given;
  if (site->choice & ARRIVE_DROPPING) mbarrier->expected -= count;
  if (grid_of(thread)->watch && (!site->flag || thread->history.has_fenced))
    release_into(&mbarrier->gathering, thread);
  *slots_of(thread) = mbarrier->phase;
  mbarrier->pending -= count;
  advance(thread, mbarrier);
}

STEP(mbarrier_expect) {
  (void)site;
  mbarrier_t *mbarrier = find_mbarrier(thread, operand(thread, 0));
  if (mbarrier) mbarrier->bytes += (int64_t)operand(thread, 1);
}

STEP(mbarrier_complete) {
  (void)site;
  mbarrier_t *mbarrier = find_mbarrier(thread, operand(thread, 0));
  if (mbarrier) mbarrier_take_bytes(thread, mbarrier, (int64_t)operand(thread, 1));
}

/* The copies are done already. With the flag the arrival counts; without, it cancels its own
 * increment. */
STEP(copy_arrive) {
  mbarrier_t *mbarrier = find_mbarrier(thread, operand(thread, 0));
  if (!mbarrier) return;
  if (grid_of(thread)->watch)
    gather_time(&mbarrier->gathering, agent_of(thread, COPIES), commit(thread, COPIES));
  mbarrier->pending -= site->flag;
  advance(thread, mbarrier);
}

static bool is_over(thread_t *thread, const mbarrier_t *mbarrier, uint64_t parity) {
  if (!mbarrier->is_valid || mbarrier->phase % 2 == parity % 2) return false;
  if (grid_of(thread)->watch) learn(thread, mbarrier->completed);
  return true;
}

STEP(mbarrier_wait) {
  (void)site;
  thread->awaited = operand(thread, 0);
  mbarrier_t *mbarrier = find_mbarrier(thread, thread->awaited);
  if (!mbarrier) abandon(thread);
  while (!is_over(thread, mbarrier, operand(thread, 1))) {
    enqueue(&mbarrier->waiting, thread);
    suspend(thread, AT_MBARRIER);
  }
}

/* A token is the number of its phase, so it serves as a parity too. */
STEP(mbarrier_test) {
  (void)site;
  thread->awaited = operand(thread, 0);
  mbarrier_t *mbarrier = find_mbarrier(thread, thread->awaited);
  if (!mbarrier) abandon(thread);
  bool over = is_over(thread, mbarrier, operand(thread, 1));
  if (!over) yield(thread, thread->awaited + mbarrier->phase, false);
  *slots_of(thread) = over;
}
