/* mbarriers. Their state is kept beside shared memory, in which they are opaque. Whatever scope it
 * names, an arrival orders accesses across the cluster, as on the hardware. */
#include "model/machine/machine.h"

enum { MOST_COUNT = (1 << 20) - 1, MBARRIER_BYTES = 8 };

/* Only a write leaves a trace, so an operation is checked to come after the initialisation. */
static bool touch_mbarrier(model_thread_t *thread, const model_site_t *site, uintptr_t address,
                           model_role_t role) {
  touch_t touch = touch_by(thread, site, STREAM_OWN, role);
  touch.leaves_no_trace = role != MODEL_WRITES;
  return touch_shared(&touch, address, MBARRIER_BYTES, MBARRIER_BYTES);
}

static model_mbarrier_t *look_up(model_thread_t *thread, const model_site_t *site,
                                 uintptr_t address, model_role_t role) {
  model_cluster_t *cluster = model_cluster_of(thread);
  if (!touch_mbarrier(thread, site, address, role)) return NULL;
  model_mbarrier_t *mbarrier = (model_mbarrier_t *)map_get(&cluster->mbarriers, (void *)address);
  if (mbarrier) return mbarrier;
  model_block_t *block = model_owner_of(cluster, address, 1);
  if (block->mbarrier_count == MOST_MBARRIERS) {
    model_refuse(thread, site, "a block with more than 1024 mbarriers");
    return NULL;
  }
  mbarrier = NEW(model_mbarrier_t);
  mbarrier->agent = agent_of_mbarrier(block, block->mbarrier_count++);
  mbarrier->time = 1;
  map_put(&cluster->mbarriers, (void *)address, mbarrier);
  return mbarrier;
}

model_mbarrier_t *mbarrier_find(model_thread_t *thread, const model_site_t *site,
                                uintptr_t address) {
  return look_up(thread, site, address, MODEL_UPDATES);
}

static void advance(model_thread_t *thread, const model_site_t *site, model_mbarrier_t *mbarrier) {
  model_note_progress(thread->warp);
  if (!mbarrier->is_valid || mbarrier->pending || mbarrier->bytes) return;
  mbarrier->phase++;
  mbarrier->pending = mbarrier->expected;
  if (!model_cluster_of(thread)->shadow) return;
  mbarrier->enders[mbarrier->phase % 2].thread = thread->index;
  mbarrier->enders[mbarrier->phase % 2].time = stream_time(thread, STREAM_OWN);
  model_gathering_add_time(&mbarrier->gathering, mbarrier->agent,
                           clock_tick(thread, site, &mbarrier->time));
  model_knowledge_adopt(&mbarrier->completed, mbarrier->gathering.knowledge);
}

void mbarrier_take_bytes(model_thread_t *thread, const model_site_t *site,
                         model_mbarrier_t *mbarrier, int64_t bytes) {
  mbarrier->bytes -= bytes;
  advance(thread, site, mbarrier);
}

/* Some kernels have every thread run the same init, with no barrier after it. That is a race, which
 * hardware wins since its warps start together. So here a late thread's turn counts as long past.
 */
static bool repeats_an_init(const model_thread_t *thread, const model_site_t *site,
                            model_mbarrier_t *mbarrier, int64_t count) {
  uint32_t *lanes = &mbarrier->initializing_lanes[thread->rank / MODEL_LANES];
  uint32_t own = 1U << thread->lane;
  bool repeats = mbarrier->is_valid && mbarrier->initializer == site &&
                 mbarrier->expected == count && !(*lanes & own);
  if (!repeats) memset(mbarrier->initializing_lanes, 0, sizeof mbarrier->initializing_lanes);
  mbarrier->initializer = site;
  *lanes |= own;
  return repeats;
}

void model_mbarrier_init(model_thread_t *thread, const model_site_t *site, uintptr_t address,
                         int64_t count) {
  model_mbarrier_t *mbarrier = look_up(thread, site, address, MODEL_WRITES);
  if (!mbarrier) return;
  if (count < 1 || count > MOST_COUNT) {
    model_report(thread, site, LOCKSTEP_FAULT_ASSERT,
                 "gives an mbarrier the count %lld, which is not from 1 to %d", (long long)count,
                 MOST_COUNT);
    model_abandon(thread->warp);
    return;
  }
  if (repeats_an_init(thread, site, mbarrier, count)) return;
  mbarrier->is_valid = true;
  mbarrier->expected = mbarrier->pending = count;
  mbarrier->bytes = 0;
  mbarrier->phase = mbarrier->seen_phase = 0;
  model_knowledge_forget(&mbarrier->completed);
  model_note_progress(thread->warp);
}

void model_mbarrier_invalidate(model_thread_t *thread, const model_site_t *site,
                               uintptr_t address) {
  model_mbarrier_t *mbarrier = look_up(thread, site, address, MODEL_WRITES);
  if (mbarrier) mbarrier->is_valid = false;
}

uint64_t model_mbarrier_signal(model_thread_t *thread, const model_site_t *site, uintptr_t address,
                               model_signal_t signal) {
  model_mbarrier_t *mbarrier = mbarrier_find(thread, site, address);
  if (!mbarrier) return 0;
  model_cluster_t *cluster = model_cluster_of(thread);
  const model_block_t *owner = model_owner_of(cluster, address, 1);
  if (cluster->shadow && signal.arrivals) {
    if (owner != thread->warp->block) {
      model_gathering_add_time(&cluster->shadow->visitors[owner->rank], thread->index,
                               stream_time(thread, STREAM_OWN));
      cluster->shadow->visitor_sites[owner->rank] = site;
    }
    if (model_releases(site->order) || thread->history.has_fenced)
      model_gathering_add_lanes(&mbarrier->gathering, thread->warp, 1U << thread->lane, site);
  }
  uint64_t phase = mbarrier->phase;
  mbarrier->bytes += signal.bytes;
  mbarrier->pending -= signal.arrivals;
  if (signal.drops) mbarrier->expected -= signal.arrivals;
  advance(thread, site, mbarrier);
  return phase;
}

/* The copies are done already. */
void model_mbarrier_await_copies(model_thread_t *thread, const model_site_t *site,
                                 uintptr_t address, bool counts) {
  model_mbarrier_t *mbarrier = mbarrier_find(thread, site, address);
  if (!mbarrier) return;
  if (model_cluster_of(thread)->shadow)
    model_gathering_add_time(&mbarrier->gathering, agent_of(thread, STREAM_COPIES),
                             model_stream_commit(thread, site, STREAM_COPIES));
  mbarrier->pending -= counts;
  advance(thread, site, mbarrier);
}

/* A phase two back would have ended the wait too, unless the waiter comes after that one's end.
 * What it knows through atomics is not looked into, and is taken to be enough. */
static bool might_have_ended_early(const model_thread_t *waiter, const model_mbarrier_t *mbarrier) {
  if (mbarrier->phase - mbarrier->seen_phase <= 2) return false;
  const model_knowledge_t *known = &waiter->history.knowledge;
  int ender = mbarrier->enders[(mbarrier->phase - 1) % 2].thread;
  uint32_t time = mbarrier->enders[(mbarrier->phase - 1) % 2].time;
  return !known->edges && model_cluster_of(waiter)->threads[ender].warp != waiter->warp &&
         clock_time(known->clock, (uint64_t)ender) < time;
}

bool model_mbarrier_test(model_warp_t *warp, uint32_t lanes, const model_site_t *site,
                         uintptr_t address, uint64_t parity) {
  model_thread_t *first = model_first_of(warp, lanes);
  model_mbarrier_t *mbarrier = mbarrier_find(first, site, address);
  if (!mbarrier) {
    model_abandon(warp);
    return false;
  }
  if (!mbarrier->is_valid || mbarrier->phase % 2 == parity % 2) {
    model_idle(warp, lanes, site, false);
    machine_suspend(warp, lanes, site, MODEL_AT_MBARRIER, address);
    return false;
  }
  if (warp->cluster->shadow && might_have_ended_early(first, mbarrier))
    model_report(first, site, LOCKSTEP_FAULT_RACE,
                 "waits at an mbarrier that has gone through %llu phases with no wait between, "
                 "so the wait may end early: is its count too low?",
                 (unsigned long long)(mbarrier->phase - mbarrier->seen_phase));
  mbarrier->seen_phase = mbarrier->phase;
  const model_clock_t *checked = first->history.knowledge.clock;
  FOR_EACH_LANE (lane, warp->cluster->shadow ? lanes : 0) {
    model_thread_t *thread = &warp->threads[lane];
    /* The first lane may have initialised it, so the second speaks for those that know the same. */
    bool is_second = thread == first + 1;
    if (is_second || thread->history.knowledge.clock != checked)
      touch_mbarrier(thread, site, address, MODEL_UPDATES);
    model_knowledge_learn(thread, mbarrier->completed);
  }
  return true;
}
