/* The scheduler. Warps that can run stand in one queue, and each runs until its lanes wait.
 *
 * A kernel that waits in a loop is seen only as polls that find nothing new. A few of them bring in
 * another cluster, in case that is what is awaited, and very many in a row are a deadlock. */
#include "model/machine/machine.h"

enum {
  POLLS_BEFORE_COMPANY = 16,
  POLLS_BEFORE_DEADLOCK = 1 << 20,
  TURNS_BETWEEN_PULSES = 1 << 12,
  /* Enough for blocks to meet each other half-way, in little memory. */
  OVERLAPPING_CLUSTERS = 16,
  OVERLAPPING_THREADS = 8192,
};

struct model_machine {
  const model_grid_t *grid;
  int64_t next, end; /* positions still to start */
  LIST(model_cluster_t *) clusters;
  size_t resident; /* the first so many are running */
  int64_t room;    /* how many a GPU would hold */
  model_warp_t *first, *last;
  int64_t quiet; /* polls since anything else happened */
  int64_t turns;
  bool wants_company;
  uint32_t scratch[MODEL_SCRATCH_WORDS];
};

model_machine_t *machine_create(void) { return NEW(model_machine_t); }

void machine_destroy(model_machine_t *machine) {
  LIST_EACH (cluster, machine->clusters) cluster_free(*cluster);
  LIST_FREE(&machine->clusters);
  free(machine);
}

uint32_t *model_scratch(const model_warp_t *warp) { return warp->cluster->machine->scratch; }

/* ---- Waiting ---- */

static void enqueue(model_machine_t *machine, model_warp_t *warp) {
  if (warp->is_queued) return;
  warp->is_queued = true;
  warp->next = NULL;
  if (machine->first)
    machine->last->next = warp;
  else
    machine->first = warp;
  machine->last = warp;
}

void machine_suspend(model_warp_t *warp, uint32_t lanes, const model_site_t *site,
                     model_state_t state, uint64_t awaited) {
  warp->ready &= ~lanes;
  FOR_EACH_LANE (lane, lanes) {
    model_thread_t *thread = &warp->threads[lane];
    thread->state = state;
    thread->site = site;
    thread->awaited = awaited;
  }
}

void machine_wake(model_warp_t *warp, uint32_t lanes) {
  if (warp->cluster->is_abandoned) return;
  FOR_EACH_LANE (lane, lanes) warp->threads[lane].state = MODEL_RUNNING;
  warp->ready |= lanes;
  enqueue(warp->cluster->machine, warp);
}

void model_yield(model_warp_t *warp, uint32_t lanes) {
  warp->yielded |= warp->ready & lanes;
  warp->ready &= ~lanes;
}

void model_idle(model_warp_t *warp, uint32_t lanes, const model_site_t *site,
                bool on_other_blocks) {
  model_machine_t *machine = warp->cluster->machine;
  model_yield(warp, lanes);
  machine_suspend(warp, lanes, site, MODEL_POLLING, 0);
  machine->quiet += __builtin_popcount(lanes);
  if (++warp->idle % POLLS_BEFORE_COMPANY == 0 && on_other_blocks) machine->wants_company = true;
}

void model_note_progress(model_warp_t *warp) { warp->cluster->machine->quiet = 0; }

void model_pulse(model_warp_t *warp, bool advancing) {
  const model_cluster_t *cluster = warp->cluster;
  if (cluster->grid->settings->pulse) cluster->grid->settings->pulse(advancing);
  if (findings_stop(cluster->grid->findings, cluster->position)) model_abandon(warp);
}

void model_abandon(model_warp_t *warp) {
  model_cluster_t *cluster = warp->cluster;
  cluster->is_abandoned = true;
  for (int i = 0; i < cluster->warp_count; i++)
    cluster->warps[i].ready = cluster->warps[i].yielded = 0;
}

void model_exit(model_warp_t *warp, uint32_t lanes) {
  model_block_t *block = warp->block;
  model_cluster_t *cluster = warp->cluster;
  int count = __builtin_popcount(lanes);
  warp->ready &= ~lanes;
  warp->exited |= lanes;
  block->running_threads -= count;
  block->running_warps -= warp->exited == warp->present;
  cluster->running_threads -= count;
  model_note_progress(warp);
  if (warp->meeting) {
    machine_wake(warp, warp->meeting);
    warp->meeting = 0;
  }
  if (cluster->running_threads) barriers_after_exit(warp, lanes);
  if (!block->running_threads && cluster->shadow) model_visitors_check(block);
}

/* ---- Clusters ---- */

/* How many clusters an H100 runs at once, registers aside. */
static int64_t room_for(const model_grid_t *grid) {
  int64_t each = model_occupancy(grid, -1).blocks;
  return max_i64(each, 1) * MODEL_MULTIPROCESSORS / grid->cluster_blocks;
}

static bool has_use_for_cluster(const model_machine_t *machine) {
  const model_grid_t *grid = machine->grid;
  int64_t resident = (int64_t)machine->resident;
  if (machine->next == machine->end || resident == machine->room) return false;
  if (!resident || machine->wants_company) return true;
  return grid->overlaps && resident < OVERLAPPING_CLUSTERS &&
         resident * grid->cluster_blocks * grid->block_threads < OVERLAPPING_THREADS;
}

static void start_cluster(model_machine_t *machine) {
  const model_grid_t *grid = machine->grid;
  if (findings_stop(grid->findings, machine->next)) {
    machine->next = machine->end;
    return;
  }
  if (machine->resident == machine->clusters.count)
    LIST_PUSH(&machine->clusters, NEW(model_cluster_t));
  model_cluster_t *cluster = machine->clusters.items[machine->resident];
  cluster->machine = machine;
  if (!cluster->grid && !cluster_prepare(cluster, grid)) {
    findings_fail(grid->findings, LOCKSTEP_OUT_OF_MEMORY, 0,
                  "out of memory for the GPU model's threads");
    return;
  }
  machine->resident++;

  /* A kernel that waits for earlier blocks relies on what GPUs do: they start blocks in order. */
  uint32_t order = grid->settings->thread_order;
  bool needs_order = grid->kernel->polls && grid->clusters > machine->room;
  cluster_begin(cluster, machine->next++, needs_order ? 0 : order);
  for (int i = 0; i < cluster->warp_count; i++)
    enqueue(machine, &cluster->warps[model_permute(i, cluster->warp_count, order)]);
}

static void unqueue_warps(model_machine_t *machine, const model_cluster_t *cluster) {
  model_warp_t *warp = machine->first;
  machine->first = NULL;
  while (warp) {
    model_warp_t *next = warp->next;
    warp->is_queued = false;
    if (warp->cluster != cluster) enqueue(machine, warp);
    warp = next;
  }
}

static void retire(model_machine_t *machine, model_cluster_t *cluster) {
  unqueue_warps(machine, cluster);
  cluster_end(cluster);
  model_cluster_t **clusters = machine->clusters.items;
  size_t i = 0;
  while (clusters[i] != cluster) i++;
  clusters[i] = clusters[--machine->resident];
  clusters[machine->resident] = cluster;
}

static bool is_hopeless(const model_machine_t *machine) {
  const model_grid_t *grid = machine->grid;
  int64_t threads = (int64_t)machine->resident * grid->cluster_blocks * grid->block_threads;
  return machine->quiet > POLLS_BEFORE_DEADLOCK + threads * 2 * POLLS_BEFORE_COMPANY;
}

static void give_up(model_machine_t *machine) {
  /* The blocks that are left may wait in the same way, each for as long again. */
  if (is_hopeless(machine)) machine->next = machine->end;
  while (machine->resident) {
    stuck_report(machine->clusters.items[0]);
    retire(machine, machine->clusters.items[0]);
  }
  machine->quiet = 0;
}

static void run_turn(model_machine_t *machine) {
  model_warp_t *warp = machine->first;
  model_cluster_t *cluster = warp->cluster;
  machine->first = warp->next;
  warp->ready |= warp->yielded;
  warp->yielded = 0;
  /* It counts as queued while it runs, since the engine goes on with any lane that is woken. */
  if (warp->ready) cluster->engine->run(warp);
  warp->is_queued = false;
  if (warp->yielded) enqueue(machine, warp);

  if (++machine->turns % TURNS_BETWEEN_PULSES == 0) model_pulse(warp, false);
  if (cluster->running_threads && !cluster->is_abandoned) return;
  retire(machine, cluster);
  if (machine->grid->settings->pulse) machine->grid->settings->pulse(true);
}

void machine_run(model_machine_t *machine, const model_grid_t *grid, int64_t first, int64_t end) {
  if (!machine->grid) {
    machine->grid = grid;
    machine->room = room_for(grid);
  }
  machine->next = first;
  machine->end = end;
  while (machine->resident || machine->next < machine->end) {
    while (has_use_for_cluster(machine)) {
      machine->wants_company = false;
      start_cluster(machine);
    }
    if (machine->first && !is_hopeless(machine))
      run_turn(machine);
    else
      give_up(machine);
  }
}

void machine_finish(model_machine_t *machine) {
  const model_engine_t *engine = machine->grid->kernel->engine;
  if (engine->leave) engine->leave();
  while (machine->resident) retire(machine, machine->clusters.items[0]);
  LIST_EACH (cluster, machine->clusters) {
    model_tally_finish(*cluster);
    shadow_destroy((*cluster)->shadow);
    (*cluster)->shadow = NULL;
    (*cluster)->grid = NULL;
  }
  while (machine->clusters.count > 1)
    cluster_free(machine->clusters.items[--machine->clusters.count]);
  machine->grid = NULL;
  machine->quiet = 0;
  machine->wants_company = false;
}
