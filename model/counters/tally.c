/* Counts instructions, hands requests to the memory that they go to, and sums the clusters up. */
#include "model/counters/counters.h"

void model_count_instruction(const model_warp_t *warp, const model_site_t *site, uint32_t lanes) {
  if (!site->unit) return;
  int64_t *counts = model_counts_at(warp, site);
  counts[site->unit]++;
  counts[LOCKSTEP_COUNT_INSTRUCTIONS]++;
  counts[LOCKSTEP_COUNT_THREAD_INSTRUCTIONS] += __builtin_popcount(lanes);
}

void model_count_branch(const model_warp_t *warp, const model_site_t *site, uint32_t lanes,
                        uint32_t taken) {
  if (!site->unit) return;
  int64_t *counts = model_counts_at(warp, site);
  counts[LOCKSTEP_COUNT_BRANCHES]++;
  counts[LOCKSTEP_COUNT_DIVERGENT_BRANCHES] += taken && taken != lanes;
}

/* A generic address may be shared in some lanes and global in others. */
void model_count_request(const model_warp_t *warp, const model_request_t *request) {
  uint32_t shared = 0;
  FOR_EACH_LANE (lane, request->lanes)
    if (model_is_shared(warp->cluster, request->addresses[lane])) shared |= 1U << lane;
  if (shared) model_count_banks(warp, request, shared);
  if (request->lanes & ~shared) model_count_sectors(warp, request, request->lanes & ~shared);
}

/* ---- Sums ---- */

model_totals_t *model_totals_create(const model_kernel_t *kernel) {
  model_totals_t *totals = NEW(model_totals_t);
  pthread_mutex_init(&totals->lock, NULL);
  totals->sites = NEW_ARRAY(model_counts_t, kernel->counted_site_count);
  return totals;
}

void model_totals_destroy(model_totals_t *totals) {
  if (!totals) return;
  for (int direction = 0; direction < MODEL_DIRECTIONS; direction++)
    map_free(&totals->touched[direction]);
  pthread_mutex_destroy(&totals->lock);
  free(totals->sites);
  free(totals);
}

model_tally_t *model_tally_create(const model_kernel_t *kernel) {
  model_tally_t *tally = NEW(model_tally_t);
  tally->sites = NEW_ARRAY(model_counts_t, kernel->counted_site_count);
  return tally;
}

void model_tally_end_cluster(const model_cluster_t *cluster) {
  model_totals_t *totals = cluster->grid->totals;
  pthread_mutex_lock(&totals->lock);
  for (int rank = 0; rank < cluster->grid->cluster_blocks; rank++)
    for (int direction = 0; direction < MODEL_DIRECTIONS; direction++) {
      model_sector_set_t *touched = &cluster->tally->touched[rank][direction];
      totals->block_sectors[direction] += model_sector_set_size(touched);
      model_sector_set_add_all(&totals->touched[direction], touched);
      map_free(touched);
    }
  pthread_mutex_unlock(&totals->lock);
}

void model_tally_finish(model_cluster_t *cluster) {
  model_tally_t *tally = cluster->tally;
  if (!tally) return;
  model_totals_t *totals = cluster->grid->totals;
  pthread_mutex_lock(&totals->lock);
  for (size_t site = 0; site < cluster->grid->kernel->counted_site_count; site++)
    for (int counter = 0; counter < MODEL_COUNTERS; counter++)
      totals->sites[site][counter] += tally->sites[site][counter];
  pthread_mutex_unlock(&totals->lock);
  free(tally->sites);
  free(tally);
  cluster->tally = NULL;
}
