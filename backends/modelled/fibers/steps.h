/* What the engine does for each op. Operand groups are those of the op, in MLIR's order. */
#ifndef LOCKSTEP_FIBERS_STEPS_H
#define LOCKSTEP_FIBERS_STEPS_H

#include "modelled/fibers/kernel.h"

#define STEP(name) void step_##name(fiber_thread_t *thread, const step_site_t *site)

/* engine.c */
STEP(exit);
STEP(poll); /* after a read that a loop may repeat until it changes; flag: of global memory */

/* sync_steps.c */
STEP(barrier); /* choice: a barrier_reduction_t; flag: it only arrives */
typedef enum { NO_REDUCTION = -1, COUNT_VOTES, ALL_VOTES, ANY_VOTE } barrier_reduction_t;
STEP(cluster_arrive);
STEP(cluster_wait);
STEP(fence);
STEP(proxy_fence);
STEP(set_registers); /* number: how many */
STEP(sync_warp);
STEP(gpu_shuffle); /* choice: a model_shuffle_t */
STEP(shuffle);
STEP(vote);  /* choice: a model_vote_t */
STEP(match); /* choice: whether all must match */
STEP(redux); /* choice: a model_reduction_t up to MODEL_XOR, or one of these */
enum { UNSIGNED_MIN = MODEL_XOR + 1, UNSIGNED_MAX };
STEP(elect);

/* copy_steps.c. The choice of an arrival is a set of these. */
enum { ARRIVE_EXPECTING = 1, ARRIVE_DROPPING = 2 };
STEP(mbarrier_init);
STEP(mbarrier_invalidate);
STEP(mbarrier_arrive);
STEP(mbarrier_expect);
STEP(mbarrier_complete);
STEP(mbarrier_wait);
STEP(mbarrier_test);
STEP(copy_arrive); /* flag: the arrival counts */
STEP(copy);        /* number: of bytes */
STEP(copy_commit);
STEP(copy_wait); /* number: of groups that may be left, as in the other waits */
STEP(bulk_load); /* flag: from the block's own shared memory */
STEP(bulk_store);
STEP(bulk_commit);
STEP(bulk_wait); /* flag: only until the sources have been read */
STEP(tensor_load);
STEP(tensor_store);
STEP(tensor_reduce); /* choice: a model_reduction_t */

/* matrix_steps.c */
STEP(load_matrix); /* choice: whether it transposes; number: of tiles */
STEP(store_matrix);
STEP(mma);
/* A subgroup matrix has its rows in product.m and its columns in product.n. Number: the leading
 * dimension; flag: it transposes. */
STEP(wmma_load);
STEP(wmma_store);
STEP(wmma);
STEP(wgmma_fence);
STEP(wgmma);
STEP(wgmma_commit);
STEP(wgmma_wait);
STEP(read_accumulator);

/* report_steps.c */
STEP(print);           /* text: the format */
STEP(out_of_bounds);   /* (indices, sizes); text: the buffer's type */
STEP(misaligned);      /* (address); number: the alignment */
STEP(print_assertion); /* text: the message */
STEP(fail_assertion);  /* likewise */
STEP(private_buffer);  /* (address, bytes, room for as many flags); text: its type */

#endif
