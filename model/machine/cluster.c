/* A cluster's threads and shared memory, from one use to the next. */
#include "model/machine/machine.h"

/* Past the two plain orders, it takes steps of a prime that is larger than any count's factors. */
int64_t model_permute(int64_t position, int64_t count, uint32_t order) {
  if (order == 0) return position;
  if (order == 1) return count - 1 - position;
  const uint64_t prime = (UINT64_C(1) << 61) - 1; /* a Mersenne prime */
  uint64_t step = prime % (uint64_t)count;
  /* That prime is -1 modulo a power of two, which would only give the descending order again. */
  if ((count & (count - 1)) == 0) step = (uint64_t)order * 6 + 1;
  return (int64_t)((unsigned __int128)(position + order) * step % (uint64_t)count);
}

void model_spread(int64_t rank, const int64_t *size, int64_t *out_id) {
  out_id[0] = rank % size[0];
  out_id[1] = rank / size[0] % size[1];
  out_id[2] = rank / size[0] / size[1];
}

void model_block_id(const model_grid_t *grid, int64_t cluster_number, int rank, int64_t *out_id) {
  const int64_t *size = grid->launch->cluster, *all = grid->launch->grid;
  int64_t clusters[3] = {all[0] / size[0], all[1] / size[1], all[2] / size[2]}, within[3];
  model_spread(cluster_number, clusters, out_id);
  model_spread(rank, size, within);
  for (int d = 0; d < 3; d++) out_id[d] = out_id[d] * size[d] + within[d];
}

static bool reserve(model_cluster_t *cluster, const model_grid_t *grid) {
  size_t threads = (size_t)cluster->warp_count * MODEL_LANES;
  if (threads > cluster->thread_capacity) {
    free(cluster->threads);
    free(cluster->warps);
    cluster->threads = NEW_ARRAY(model_thread_t, threads);
    cluster->warps = NEW_ARRAY(model_warp_t, cluster->warp_count);
    cluster->thread_capacity = threads;
  }
  size_t shared = (size_t)cluster->window * MODEL_CLUSTER_BLOCKS;
  if (shared > cluster->shared_capacity) {
    free(cluster->shared);
    cluster->shared = aligned_alloc(MODEL_CLUSTER_WINDOW, shared);
    cluster->shared_capacity = cluster->shared ? shared : 0;
  }
  if (cluster->engine != grid->kernel->engine) {
    if (cluster->engine_state) cluster->engine->release(cluster->engine_state);
    cluster->engine = grid->kernel->engine;
    cluster->engine_state = NULL;
  }
  return cluster->shared;
}

static void lay_out_block(model_cluster_t *cluster, int rank) {
  const model_grid_t *grid = cluster->grid;
  int first_thread = rank * grid->block_threads, first_warp = rank * grid->block_warps;
  model_block_t *block = &cluster->blocks[rank];
  *block = (model_block_t){.cluster = cluster,
                           .threads = &cluster->threads[first_thread],
                           .warps = &cluster->warps[first_warp],
                           .shared = cluster->shared + rank * cluster->window,
                           .rank = rank};
  for (int i = 0; i < grid->block_threads; i++) {
    model_warp_t *warp = &block->warps[i / MODEL_LANES];
    int lane = i % MODEL_LANES;
    if (!lane)
      *warp = (model_warp_t){.block = block,
                             .cluster = cluster,
                             .threads = &block->threads[i],
                             .rank = i / MODEL_LANES,
                             .index = first_warp + i / MODEL_LANES};
    warp->present |= 1U << lane;
    block->threads[i] =
        (model_thread_t){.warp = warp, .lane = lane, .rank = i, .index = first_thread + i};
  }
}

bool cluster_prepare(model_cluster_t *cluster, const model_grid_t *grid) {
  cluster->shared_bytes = grid->kernel->dynamic_shared_offset + grid->launch->dynamic_shared_bytes;
  cluster->window = max_i64(power_of_two_above(cluster->shared_bytes), MODEL_SHARED_WINDOW);
  cluster->thread_count = grid->cluster_blocks * grid->block_threads;
  cluster->warp_count = grid->cluster_blocks * grid->block_warps;
  if (!reserve(cluster, grid)) return false;
  cluster->grid = grid;
  for (int rank = 0; rank < grid->cluster_blocks; rank++) lay_out_block(cluster, rank);
  if (!cluster->engine->prepare(cluster)) {
    cluster->grid = NULL;
    return false;
  }
  if (grid->watches) cluster->shadow = shadow_create(cluster);
  if (grid->totals) cluster->tally = model_tally_create(grid->kernel);
  return true;
}

static void fill_shared(const model_block_t *block) {
  const model_cluster_t *cluster = block->cluster;
  const model_kernel_t *kernel = cluster->grid->kernel;
  memset(block->shared, MODEL_POISON_BYTE, (size_t)cluster->shared_bytes);
  for (size_t i = 0; i < kernel->shared_buffer_count; i++) {
    const model_shared_buffer_t *buffer = &kernel->shared_buffers[i];
    if (!buffer->is_cleared) continue;
    uintptr_t begin = (uintptr_t)memset(block->shared + buffer->offset, 0, (size_t)buffer->bytes);
    if (cluster->shadow)
      region_mark(&cluster->shadow->blocks[block->rank], begin, begin + (uintptr_t)buffer->bytes,
                  true);
  }
}

void cluster_begin(model_cluster_t *cluster, int64_t position, uint32_t order) {
  const model_grid_t *grid = cluster->grid;
  cluster->position = position;
  cluster->number = model_permute(position, grid->clusters, order);
  cluster->running_threads = cluster->thread_count;
  cluster->is_abandoned = false;
  for (int rank = 0; rank < grid->cluster_blocks; rank++) {
    model_block_t *block = &cluster->blocks[rank];
    model_block_id(grid, cluster->number, rank, block->id);
    fill_shared(block);
    block->running_threads = grid->block_threads;
    block->running_warps = grid->block_warps;
    block->overlaps_earlier_launch = grid->launch->pending_count > 0;
    block->mbarrier_count = block->spare_registers = 0;
  }
  for (model_warp_t *warp = cluster->warps; warp < cluster->warps + cluster->warp_count; warp++) {
    warp->ready = warp->present;
    warp->exited = warp->yielded = warp->meeting = warp->departed = 0;
    warp->is_queued = false;
    warp->idle = 0;
    warp->registers = grid->kernel->registers;
    for (int lane = 0; lane < MODEL_LANES; lane++) warp->times[lane] = 1;
  }
  cluster->engine->begin(cluster);
}

static void clear_thread(model_thread_t *thread) {
  if (thread->history.fences) releases_forget_thread(thread);
  if (thread->history.knowledge.clock) model_knowledge_forget(&thread->history.knowledge);
  thread->history = (model_history_t){0};
  thread->state = MODEL_RUNNING;
  thread->cluster_arrivals = thread->cluster_waits = 0;
}

static void clear_block(model_block_t *block) {
  model_gathering_clear(&block->departures);
  for (int i = 0; i < MODEL_BARRIERS; i++) {
    if (!block->barriers[i].arrived) continue;
    model_gathering_clear(&block->barriers[i].gathering);
    block->barriers[i] = (model_barrier_t){0};
  }
}

void cluster_end(model_cluster_t *cluster) {
  if (cluster->shadow) shadow_clear(cluster->shadow);
  if (cluster->tally) model_tally_end_cluster(cluster);
  for (int i = 0; i < cluster->thread_count; i++) clear_thread(&cluster->threads[i]);
  for (int i = 0; i < cluster->grid->cluster_blocks; i++) clear_block(&cluster->blocks[i]);

  model_gathering_clear(&cluster->barrier.gathering);
  model_knowledge_forget(&cluster->barrier.completed);
  cluster->barrier.arrived = 0;
  cluster->barrier.phase = 0;

  for (size_t i = 0; i < cluster->mbarriers.capacity; i++) {
    model_mbarrier_t *mbarrier = (model_mbarrier_t *)cluster->mbarriers.slots[i].value;
    if (!mbarrier) continue;
    model_gathering_clear(&mbarrier->gathering);
    model_knowledge_forget(&mbarrier->completed);
    free(mbarrier);
  }
  map_free(&cluster->mbarriers);
}

void cluster_free(model_cluster_t *cluster) {
  if (cluster->engine_state) cluster->engine->release(cluster->engine_state);
  free(cluster->threads);
  free(cluster->warps);
  free(cluster->shared);
  free(cluster);
}
