/* A cluster's threads and shared memory, from one use to the next. */
#include "model/faults/faults.h"
#include "modelled/modelled.h"

/* Past the two plain orders, it takes steps of a prime that is larger than any count's factors. */
int64_t permuted(int64_t position, int64_t count, uint32_t order) {
  if (order < 2) return order ? count - 1 - position : position;
  const uint64_t prime = UINT64_C(2305843009213693951);
  return (int64_t)((unsigned __int128)(position + order) * (prime % (uint64_t)count) %
                   (uint64_t)count);
}

void spread(int64_t rank, const int64_t *size, int64_t *id) {
  id[0] = rank % size[0];
  id[1] = rank / size[0] % size[1];
  id[2] = rank / size[0] / size[1];
}

void find_block_id(const grid_t *grid, int64_t cluster_number, int rank, int64_t *id) {
  const int64_t *size = grid->launch->cluster, *all = grid->launch->grid;
  int64_t within[3];
  spread(cluster_number, (int64_t[]){all[0] / size[0], all[1] / size[1], all[2] / size[2]}, id);
  spread(rank, size, within);
  for (int d = 0; d < 3; d++) id[d] = id[d] * size[d] + within[d];
}

static void free_threads(cluster_t *cluster) {
  for (size_t i = 0; i < cluster->thread_capacity; i++) LIST_FREE(&cluster->threads[i].privates);
  free(cluster->threads);
}

static bool reserve(cluster_t *cluster, const grid_t *grid, bool guards_stacks) {
  size_t threads = (size_t)cluster->thread_count,
         shared = (size_t)cluster->window * MOST_CLUSTER_BLOCKS;
  if (threads > cluster->thread_capacity) {
    free_threads(cluster);
    cluster->threads = NEW_ARRAY(thread_t, threads);
    cluster->thread_capacity = threads;
  }
  if (shared > cluster->shared_capacity) {
    free(cluster->shared);
    cluster->shared = aligned_alloc(CLUSTER_WINDOW, shared);
    cluster->shared_capacity = cluster->shared ? shared : 0;
  }
  return cluster->shared &&
         (!grid->kernel->waits || stacks_reserve(&cluster->stacks, threads,
                                                 (size_t)grid->kernel->stack_bytes, guards_stacks));
}

bool cluster_prepare(cluster_t *cluster, const grid_t *grid, bool guards_stacks) {
  const lockstep_launch_t *launch = grid->launch;
  int64_t dynamic = round_up(grid->kernel->shared_bytes, DYNAMIC_SHARED_ALIGNMENT);
  cluster->shared_bytes = dynamic + launch->dynamic_shared_bytes;
  cluster->window = max_i64(power_of_two_above(cluster->shared_bytes), SHARED_WINDOW);
  cluster->thread_count = grid->cluster_blocks * grid->block_threads;
  if (!reserve(cluster, grid, guards_stacks)) return false;
  cluster->grid = grid;
  for (int index = 0; index < cluster->thread_count; index++) {
    thread_t *thread = &cluster->threads[index];
    int block = index / grid->block_threads;
    thread->index = index;
    thread->rank = index % grid->block_threads;
    thread->cta = &cluster->ctas[block];
    if (!thread->rank)
      *thread->cta = (cta_t){.cluster = cluster,
                             .threads = thread,
                             .shared = cluster->shared + block * cluster->window,
                             .rank = block};
    int64_t *id = thread->record;
    spread(thread->rank, launch->block, &id[ID_THREAD]);
    memcpy(&id[ID_BLOCK_SIZE], launch->block, sizeof launch->block);
    memcpy(&id[ID_GRID_SIZE], launch->grid, sizeof launch->grid);
    memcpy(&id[ID_CLUSTER_SIZE], launch->cluster, sizeof launch->cluster);
    id[ID_RANK] = thread->rank;
    id[ID_SHARED] = (intptr_t)thread->cta->shared;
    id[ID_DYNAMIC_SHARED] = id[ID_SHARED] + dynamic;
    id[ID_DYNAMIC_SHARED_BYTES] = launch->dynamic_shared_bytes;
    id[ID_WATCHED] = grid->watch ? (int64_t)grid->watch->watched : 0;
  }
  if (grid->watch) cluster->shadow = shadow_create(cluster);
  return true;
}

void cluster_begin(cluster_t *cluster, int64_t position, uint32_t order) {
  const grid_t *grid = cluster->grid;
  cluster->position = position;
  cluster->number = permuted(position, grid->clusters, order);
  cluster->running = cluster->thread_count;
  for (int rank = 0; rank < grid->cluster_blocks; rank++) {
    cta_t *cta = &cluster->ctas[rank];
    int64_t id[3];
    find_block_id(grid, cluster->number, rank, id);
    memset(cta->shared, POISON_BYTE, (size_t)cluster->shared_bytes);
    cta->running = grid->block_threads;
    for (thread_t *thread = cta->threads; thread < cta->threads + grid->block_threads; thread++) {
      memcpy(&thread->record[ID_BLOCK], id, sizeof id);
      if (!grid->watch && !grid->kernel->waits) continue;
      thread->state = RUNNING;
      thread->cluster_arrivals = thread->cluster_waits = thread->idle = 0;
      thread->privates.count = 0;
      thread->history = (history_t){0};
    }
  }
}

static void clear_barrier(barrier_t *barrier) {
  forget(&barrier->gathering.knowledge);
  *barrier = (barrier_t){0};
}

void cluster_end(cluster_t *cluster) {
  if (cluster->shadow) shadow_clear(cluster->shadow);
  if (!cluster->grid->kernel->waits && !cluster->grid->watch) return;
  for (int i = 0; cluster->shadow && i < cluster->thread_count; i++)
    forget(&cluster->threads[i].history.knowledge);
  for (cta_t *cta = cluster->ctas; cta < cluster->ctas + cluster->grid->cluster_blocks; cta++) {
    for (int i = 0; i < BARRIER_COUNT; i++) clear_barrier(&cta->barriers[i]);
    memset(cta->lanes_waiting, 0, sizeof cta->lanes_waiting);
    memset(cta->at_warpgroup, 0, sizeof cta->at_warpgroup);
    cta->mbarrier_count = 0;
  }
  clear_barrier(&cluster->barrier);
  forget(&cluster->barrier_completed);
  cluster->barrier_phase = 0;
  for (size_t i = 0; i < cluster->mbarriers.capacity; i++) {
    mbarrier_t *mbarrier = (mbarrier_t *)cluster->mbarriers.slots[i].value;
    if (!mbarrier) continue;
    forget(&mbarrier->gathering.knowledge);
    forget(&mbarrier->completed);
    free(mbarrier);
  }
  map_free(&cluster->mbarriers);
}

void cluster_free(cluster_t *cluster) {
  free_threads(cluster);
  stacks_free(&cluster->stacks);
  free(cluster->shared);
  free(cluster);
}
