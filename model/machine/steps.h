/* What the machine does for each op. Operand groups are those of the op, in MLIR's order. */
#ifndef LOCKSTEP_MACHINE_STEPS_H
#define LOCKSTEP_MACHINE_STEPS_H

#include "model/kernel.h"

#define STEP(name) void step_##name(thread_t *thread, const site_t *site)

/* barriers.c */
STEP(gpu_barrier);
STEP(barrier);
STEP(barrier_arrive);
STEP(cluster_arrive); /* flag: relaxed */
STEP(cluster_wait);
STEP(fence);
STEP(proxy_fence);

/* warp.c */
STEP(converge);
STEP(sync_warp);
STEP(gpu_shuffle);
STEP(shuffle);
STEP(vote);
STEP(match);
STEP(redux);
STEP(elect);

/* mbarrier.c. The choice of an arrival is a set of these. */
enum { ARRIVE_EXPECTING = 1, ARRIVE_DROPPING = 2 };
STEP(mbarrier_init);
STEP(mbarrier_invalidate);
STEP(mbarrier_arrive);
STEP(mbarrier_expect);
STEP(mbarrier_complete);
STEP(mbarrier_wait);
STEP(mbarrier_test);
STEP(copy_arrive);

/* copies.c */
STEP(copy);
STEP(copy_commit);
STEP(copy_wait);
STEP(bulk_load);
STEP(bulk_store);
STEP(bulk_commit);
STEP(bulk_wait);
STEP(tensor_load);
STEP(tensor_store);
STEP(tensor_reduce);

/* fragments.c. A subgroup matrix has its rows in product.m and its columns in product.n. */
STEP(load_matrix);
STEP(store_matrix);
STEP(mma);
STEP(wmma_load);
STEP(wmma_store);
STEP(wmma);

/* wgmma.c */
STEP(wgmma);
STEP(wgmma_commit);
STEP(wgmma_wait);
STEP(read_accumulator);

/* machine.c and print.c */
STEP(poll); /* after a read in a loop that may wait for its value to change; flag: of global memory
             */
STEP(exit);
STEP(print);

/* faults/accesses.c */
STEP(out_of_bounds);  /* (indices, sizes) */
STEP(misaligned);     /* (address) */
STEP(private_buffer); /* (address, bytes, room for as many flags) */

#endif
