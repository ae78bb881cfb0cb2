/* What the GPU model counts while it runs PTX. These are counts, never times; docs/profile.md
 * defines each. Set `visit_profile` in a lockstep_call_t on `sim`, or in a lockstep_ptx_launch_t,
 * and it hears of each launch that has run to its end. The conventions are those of lockstep.h. */
#ifndef LOCKSTEP_PUBLIC_PROFILE_H
#define LOCKSTEP_PUBLIC_PROFILE_H

#include <lockstep/lockstep.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A request is one instruction of one warp, and a sector is 32 aligned bytes of global memory. An
 * atomic counts as a store. Later releases may add counters at the end. */
typedef enum {
  LOCKSTEP_COUNT_INSTRUCTIONS, /* of warps, also where a predicate turns every lane off */
  LOCKSTEP_COUNT_THREAD_INSTRUCTIONS,
  LOCKSTEP_COUNT_BRANCHES,
  LOCKSTEP_COUNT_DIVERGENT_BRANCHES,
  LOCKSTEP_COUNT_BARRIERS, /* arrivals of a warp at a barrier of its block */

  LOCKSTEP_COUNT_GLOBAL_LOAD_REQUESTS,
  LOCKSTEP_COUNT_GLOBAL_LOAD_SECTORS,
  LOCKSTEP_COUNT_GLOBAL_LOAD_LEAST_SECTORS, /* that would hold each request's bytes */
  LOCKSTEP_COUNT_GLOBAL_STORE_REQUESTS,
  LOCKSTEP_COUNT_GLOBAL_STORE_SECTORS,
  LOCKSTEP_COUNT_GLOBAL_STORE_LEAST_SECTORS,

  LOCKSTEP_COUNT_SHARED_LOAD_REQUESTS,
  LOCKSTEP_COUNT_SHARED_LOAD_WAVEFRONTS, /* passes through the banks */
  LOCKSTEP_COUNT_SHARED_LOAD_CONFLICTS,  /* the passes that another layout could save */
  LOCKSTEP_COUNT_SHARED_STORE_REQUESTS,
  LOCKSTEP_COUNT_SHARED_STORE_WAVEFRONTS,
  LOCKSTEP_COUNT_SHARED_STORE_CONFLICTS,

  /* The instructions again, by the unit that takes them. */
  LOCKSTEP_COUNT_UNIT_INTEGER,
  LOCKSTEP_COUNT_UNIT_F32,
  LOCKSTEP_COUNT_UNIT_F16,
  LOCKSTEP_COUNT_UNIT_F64,
  LOCKSTEP_COUNT_UNIT_SPECIAL,
  LOCKSTEP_COUNT_UNIT_CONVERSION,
  LOCKSTEP_COUNT_UNIT_TENSOR,
  LOCKSTEP_COUNT_UNIT_MEMORY,
  LOCKSTEP_COUNT_UNIT_LOCAL,
  LOCKSTEP_COUNT_UNIT_COPY,
  LOCKSTEP_COUNT_UNIT_WARP,
  LOCKSTEP_COUNT_UNIT_SYNC,
  LOCKSTEP_COUNT_UNIT_CONTROL,
  LOCKSTEP_COUNT_UNIT_MOVE,
} lockstep_counter_t;

/* "global_load_sectors" and so on. Static; NULL past the last counter. */
LOCKSTEP_API const char *lockstep_counter_name(lockstep_counter_t counter);

/* A line of the source, or one instruction. Later releases may add fields. */
typedef struct {
  const char *file; /* the PTX itself, where that names no source */
  int32_t line;
  int32_t ptx_line;        /* 0 for a line */
  const char *instruction; /* NULL for a line */
  const int64_t *counts;   /* by lockstep_counter_t */
} lockstep_profile_row_t;

/* How many of the launch's blocks one multiprocessor of an H100 holds at a time. */
typedef struct {
  int32_t blocks, warps; /* it has room for 64 warps */
  const char *limit;     /* "warps", "blocks", "shared memory" or "registers" */
  /* Of each thread, from ptxas. Without that, both are -1 and registers set no limit. */
  int32_t registers, spill_bytes;
} lockstep_occupancy_t;

/* Valid during the callback that receives it. Later releases may add fields. */
struct lockstep_profile {
  const lockstep_launch_t *launch;
  const int64_t *counts; /* by lockstep_counter_t */
  const lockstep_occupancy_t *occupancy;
  /* Sectors, each counted once for the whole launch: the least that it could move. */
  int64_t distinct_load_sectors, distinct_store_sectors;
  /* Each counted once for each block: what a cache in front of every block would let through. */
  int64_t block_load_sectors, block_store_sectors;
  /* Those that ran, in the order of their text. */
  const lockstep_profile_row_t *const *lines, *const *instructions;
  size_t line_count, instruction_count;
};

#ifdef __cplusplus
}
#endif
#endif
