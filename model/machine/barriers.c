/* Barriers of a block and of a cluster, and the block's pool of registers. A thread that has exited
 * counts as arrived at a barrier of all threads, as it does on the hardware. */
#include "model/machine/machine.h"

/* Adds what the block's exited threads did. That is put off until a barrier needs it. */
static void add_departures(model_gathering_t *gathering, model_block_t *block,
                           const model_site_t *site) {
  const model_grid_t *grid = block->cluster->grid;
  if (block->running_threads == grid->block_threads) return;
  for (model_warp_t *warp = block->warps; warp < block->warps + grid->block_warps; warp++) {
    model_gathering_add_lanes(&block->departures, warp, warp->exited & ~warp->departed, site);
    warp->departed = warp->exited;
  }
  model_gathering_add_knowledge(gathering, block->threads, block->departures.knowledge);
}

/* ---- A block's barriers ---- */

static bool is_for_all(const model_block_t *block, const model_barrier_t *barrier) {
  return !barrier->expected || barrier->expected == block->cluster->grid->block_warps * MODEL_LANES;
}

static bool is_complete(const model_block_t *block, const model_barrier_t *barrier) {
  if (!barrier->arrived || barrier->is_split) return false;
  if (!is_for_all(block, barrier)) return barrier->arrived >= barrier->expected;
  int warps = block->running_warps;
  if (barrier->site->needs_everyone) warps = block->cluster->grid->block_warps;
  return barrier->arrived >= warps * MODEL_LANES;
}

static void open_barrier(model_block_t *block, model_barrier_t *barrier) {
  model_cluster_t *cluster = block->cluster;
  if (cluster->shadow && is_for_all(block, barrier)) {
    add_departures(&barrier->gathering, block, barrier->site);
    if (__builtin_popcount(barrier->waiting) == block->running_warps)
      journal_begin_interval(&cluster->shadow->journal, barrier->gathering.knowledge);
  }
  for (int i = 0; i < cluster->grid->block_warps; i++) {
    int rank =
        (int)model_permute(i, cluster->grid->block_warps, cluster->grid->settings->thread_order);
    if (!(barrier->waiting >> rank & 1)) continue;
    model_warp_t *warp = &block->warps[rank];
    uint32_t lanes = warp->present & ~warp->exited;
    FOR_EACH_LANE (lane, cluster->shadow ? lanes : 0)
      model_knowledge_adopt(&warp->threads[lane].history.knowledge, barrier->gathering.knowledge);
    warp->barrier_result = barrier->votes;
    warp->barrier_voters = barrier->voters;
    /* They yield, so that the warps go on in the launch's order. */
    machine_wake(warp, lanes);
    model_yield(warp, lanes);
  }
  model_gathering_clear(&barrier->gathering);
  *barrier = (model_barrier_t){0};
}

static bool is_valid(model_warp_t *warp, uint32_t lanes, const model_site_t *site,
                     model_arrival_t arrival) {
  if (arrival.number < MODEL_BARRIERS && arrival.threads % MODEL_LANES == 0 &&
      arrival.threads <= MODEL_BLOCK_THREADS)
    return true;
  model_report(
      model_first_of(warp, lanes), site, LOCKSTEP_FAULT_DIVERGENT,
      "is at barrier %d for %d threads, but barriers go from 0 to 15 and count whole warps",
      (int)arrival.number, (int)arrival.threads);
  model_abandon(warp);
  return false;
}

void model_barrier(model_warp_t *warp, uint32_t lanes, const model_site_t *site,
                   model_arrival_t arrival) {
  if (!is_valid(warp, lanes, site, arrival)) return;
  if (warp->cluster->tally) model_counts_at(warp, site)[LOCKSTEP_COUNT_BARRIERS]++;
  model_barrier_t *barrier = &warp->block->barriers[arrival.number];
  if (!barrier->arrived) barrier->site = site;
  barrier->is_split |=
      site != barrier->site && site->needs_everyone && barrier->site->needs_everyone;
  barrier->expected = (int)arrival.threads;
  barrier->arrived += MODEL_LANES;
  barrier->voters += (uint32_t)__builtin_popcount(lanes);
  barrier->votes += (uint32_t)__builtin_popcount(arrival.ayes & lanes);
  if (warp->cluster->shadow) model_gathering_add_lanes(&barrier->gathering, warp, lanes, site);
  if (arrival.waits) {
    barrier->waiting |= 1U << warp->rank;
    machine_suspend(warp, lanes, site, MODEL_AT_BARRIER, arrival.number);
  }
  model_note_progress(warp);
  if (is_complete(warp->block, barrier)) open_barrier(warp->block, barrier);
}

/* ---- The cluster's barrier ---- */

static void finish_cluster_wait(model_thread_t *thread) {
  const model_cluster_t *cluster = model_cluster_of(thread);
  thread->cluster_waits++;
  if (cluster->shadow) model_knowledge_learn(thread, cluster->barrier.completed);
}

static void try_cluster_barrier(model_cluster_t *cluster, const model_site_t *site) {
  if (!cluster->barrier.arrived || cluster->barrier.arrived < cluster->running_threads) return;
  if (cluster->shadow) {
    for (int rank = 0; rank < cluster->grid->cluster_blocks; rank++)
      add_departures(&cluster->barrier.gathering, &cluster->blocks[rank], site);
    model_visitors_forget(cluster);
  }
  model_knowledge_adopt(&cluster->barrier.completed, cluster->barrier.gathering.knowledge);
  model_gathering_clear(&cluster->barrier.gathering);
  cluster->barrier.arrived = 0;
  cluster->barrier.phase++;
  for (int i = 0; i < cluster->thread_count; i++) {
    model_thread_t *thread = &cluster->threads[i];
    if (thread->state != MODEL_AT_CLUSTER) continue;
    finish_cluster_wait(thread);
    machine_wake(thread->warp, 1U << thread->lane);
  }
}

void model_cluster_arrive(model_warp_t *warp, uint32_t lanes, const model_site_t *site) {
  model_cluster_t *cluster = warp->cluster;
  uint32_t releasing = 0;
  FOR_EACH_LANE (lane, lanes) {
    model_thread_t *thread = &warp->threads[lane];
    if (thread->cluster_arrivals++ > thread->cluster_waits) {
      model_report(thread, site, LOCKSTEP_FAULT_DIVERGENT,
                   "arrives at the cluster's barrier twice, with no wait between");
      model_abandon(warp);
      return;
    }
    if (model_releases(site->order) || thread->history.has_fenced) releasing |= 1U << lane;
  }
  if (cluster->shadow)
    model_gathering_add_lanes(&cluster->barrier.gathering, warp, releasing, site);
  cluster->barrier.arrived += __builtin_popcount(lanes);
  model_note_progress(warp);
  try_cluster_barrier(cluster, site);
}

void model_cluster_wait(model_warp_t *warp, uint32_t lanes, const model_site_t *site) {
  FOR_EACH_LANE (lane, lanes) {
    model_thread_t *thread = &warp->threads[lane];
    if (thread->cluster_waits == warp->cluster->barrier.phase)
      machine_suspend(warp, 1U << lane, site, MODEL_AT_CLUSTER, 0);
    else
      finish_cluster_wait(thread);
  }
}

void barriers_after_exit(model_warp_t *warp, uint32_t lanes) {
  model_block_t *block = warp->block;
  model_cluster_t *cluster = warp->cluster;
  for (int i = 0; warp->exited == warp->present && i < MODEL_BARRIERS; i++)
    if (is_complete(block, &block->barriers[i])) open_barrier(block, &block->barriers[i]);
  if (!cluster->barrier.arrived) return;
  FOR_EACH_LANE (lane, lanes)
    cluster->barrier.arrived -= warp->threads[lane].cluster_arrivals > cluster->barrier.phase;
  try_cluster_barrier(cluster, cluster->grid->kernel->sites);
}

/* ---- setmaxnreg: a warp that asks for more waits until others have given up enough ---- */

static bool take_registers(model_warp_t *warp, int count) {
  if (count - warp->registers > warp->block->spare_registers) return false;
  warp->block->spare_registers -= count - warp->registers;
  warp->registers = count;
  return true;
}

void model_set_registers(model_warp_t *warp, const model_site_t *site, int count) {
  if (!warp->registers) return;
  if (!take_registers(warp, count)) {
    machine_suspend(warp, warp->present & ~warp->exited, site, MODEL_AT_REGISTERS, (uint64_t)count);
    return;
  }
  for (int i = 0; i < warp->cluster->grid->block_warps; i++) {
    model_warp_t *other = &warp->block->warps[i];
    uint32_t lanes = other->present & ~other->exited;
    if (!lanes || model_first_of(other, lanes)->state != MODEL_AT_REGISTERS) continue;
    if (take_registers(other, (int)model_first_of(other, lanes)->awaited))
      machine_wake(other, lanes);
  }
}
