/* Counting what a launch does, for lockstep/profile.h.
 *
 *   tally.c       each cluster's counts, and their sum
 *   sectors.c     requests to global memory
 *   banks.c       requests to shared memory
 *   occupancy.c   how many blocks a multiprocessor holds
 *   rows.c        the sums as a profile */
#ifndef LOCKSTEP_MODEL_COUNTERS_H
#define LOCKSTEP_MODEL_COUNTERS_H

#include "model/engine.h"

#include <pthread.h>

enum { MODEL_COUNTERS = LOCKSTEP_COUNT_UNIT_MOVE + 1 };
typedef int64_t model_counts_t[MODEL_COUNTERS];

typedef enum { MODEL_LOADED, MODEL_STORED, MODEL_DIRECTIONS } model_direction_t;

/* A set of sectors: for each run of 64 that it has any of, a bit for each. */
typedef map_t model_sector_set_t;

/* Of the clusters that have run in one place of one machine, so it needs no lock. */
struct model_tally {
  model_counts_t *sites;
  model_sector_set_t touched[MODEL_CLUSTER_BLOCKS][MODEL_DIRECTIONS]; /* by the running blocks */
};

/* Of a whole launch. */
struct model_totals {
  pthread_mutex_t lock;
  model_counts_t *sites;
  model_sector_set_t touched[MODEL_DIRECTIONS];
  int64_t block_sectors[MODEL_DIRECTIONS];
};

static inline int64_t *model_counts_at(const model_warp_t *warp, const model_site_t *site) {
  return warp->cluster->tally->sites[site - warp->cluster->grid->kernel->sites];
}

/* ---- tally.c ---- */

model_totals_t *model_totals_create(const model_kernel_t *kernel);
void model_totals_destroy(model_totals_t *totals); /* accepts NULL */
model_tally_t *model_tally_create(const model_kernel_t *kernel);
void model_tally_end_cluster(const model_cluster_t *cluster);
/* Adds the cluster's tally, if it has one, to the launch's totals, and frees it. */
void model_tally_finish(model_cluster_t *cluster);

/* ---- sectors.c and banks.c. `lanes` are those of the request that go to that memory. ---- */

void model_count_sectors(const model_warp_t *warp, const model_request_t *request, uint32_t lanes);
void model_count_banks(const model_warp_t *warp, const model_request_t *request, uint32_t lanes);
int64_t model_sector_set_size(const model_sector_set_t *set);
void model_sector_set_add_all(model_sector_set_t *set, const model_sector_set_t *others);

/* ---- occupancy.c ---- */

enum { MODEL_MULTIPROCESSORS = 132 };
/* `registers` is of each thread, or -1 to leave them out. */
lockstep_occupancy_t model_occupancy(const model_grid_t *grid, int registers);

/* ---- rows.c ---- */

void model_deliver_profile(const model_grid_t *grid);

#endif
