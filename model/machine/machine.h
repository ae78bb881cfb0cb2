/* What the files of the machine share. A machine belongs to one CPU thread. It runs one cluster at
 * a time, and more only where blocks may wait for each other or are to overlap. */
#ifndef LOCKSTEP_MODEL_MACHINE_H
#define LOCKSTEP_MODEL_MACHINE_H

#include "model/counters/counters.h"
#include "model/faults/faults.h"

/* ---- machine.c ---- */

model_machine_t *machine_create(void);
void machine_destroy(model_machine_t *machine);
/* Positions count the grid's clusters in the order that they start. */
void machine_run(model_machine_t *machine, const model_grid_t *grid, int64_t first, int64_t end);
/* After its last cluster, also one that was left by a longjmp. */
void machine_finish(model_machine_t *machine);

void machine_suspend(model_warp_t *warp, uint32_t lanes, const model_site_t *site,
                     model_state_t state, uint64_t awaited);
void machine_wake(model_warp_t *warp, uint32_t lanes);

/* ---- cluster.c ---- */

/* Fits it to a launch. False if memory runs out. */
bool cluster_prepare(model_cluster_t *cluster, const model_grid_t *grid);
void cluster_begin(model_cluster_t *cluster, int64_t position, uint32_t order);
void cluster_end(model_cluster_t *cluster);
void cluster_free(model_cluster_t *cluster);

/* ---- barriers.c ---- */

/* Opens the barriers that were waiting only for these lanes. */
void barriers_after_exit(model_warp_t *warp, uint32_t lanes);

/* ---- mbarrier.c ---- */

/* NULL, after a report, if there can be none at this address. */
model_mbarrier_t *mbarrier_find(model_thread_t *thread, const model_site_t *site,
                                uintptr_t address);
void mbarrier_take_bytes(model_thread_t *thread, const model_site_t *site,
                         model_mbarrier_t *mbarrier, int64_t bytes);

/* ---- copies.c ---- */

/* A bulk load's way into one block. */
typedef struct {
  char *to;
  model_mbarrier_t *mbarrier;
  touch_t read; /* of the source */
} delivery_t;
/* Fills one for the copy's block, or for each in a multicast's mask, and returns how many. */
int copies_begin_deliveries(model_thread_t *thread, const model_site_t *site,
                            const model_bulk_t *copy, int64_t bytes, int64_t alignment,
                            delivery_t *out_deliveries);
/* Copies or reduces bytes that have been touched. */
void copies_move(const model_bulk_t *copy, model_element_t element, char *to, const char *from,
                 int64_t bytes);

/* ---- fragments.c ---- */

/* Spreads 16 rows of a sparse A, which have k / 2 elements, over k. */
void fragments_expand_sparse(const model_product_t *product, const uint32_t *metadata,
                             uint32_t selector, const uint32_t *sparse, uint32_t *out_dense);

/* ---- stuck.c ---- */

/* Says why the cluster's threads cannot go on. */
void stuck_report(model_cluster_t *cluster);

#endif
