/* How many blocks one multiprocessor of compute capability 9.0 holds at a time. */
#include "model/counters/counters.h"

enum {
  WARPS = 64,
  BLOCKS = 32,
  SHARED_BYTES = 228 << 10,
  RESERVED_SHARED_BYTES = 1 << 10, /* for each block */
  SHARED_GRANULE = 128,
  /* A warp lives in one of four partitions, each with registers of its own. */
  PARTITIONS = 4,
  PARTITION_REGISTERS = 16384,
  REGISTER_GRANULE = 256,
};

static void limit_to(lockstep_occupancy_t *occupancy, int64_t blocks, const char *limit) {
  if (blocks >= occupancy->blocks) return;
  occupancy->blocks = (int32_t)blocks;
  occupancy->limit = limit;
}

lockstep_occupancy_t model_occupancy(const model_grid_t *grid, int registers) {
  lockstep_occupancy_t occupancy = {.blocks = WARPS / grid->block_warps,
                                    .limit = "warps",
                                    .registers = registers,
                                    .spill_bytes = -1};
  limit_to(&occupancy, BLOCKS, "blocks");
  int64_t shared = grid->kernel->dynamic_shared_offset + grid->launch->dynamic_shared_bytes;
  limit_to(&occupancy, SHARED_BYTES / round_up(shared + RESERVED_SHARED_BYTES, SHARED_GRANULE),
           "shared memory");
  if (registers > 0) {
    int64_t of_warp = round_up((int64_t)registers * MODEL_LANES, REGISTER_GRANULE);
    limit_to(&occupancy, PARTITION_REGISTERS / of_warp * PARTITIONS / grid->block_warps,
             "registers");
  }
  occupancy.warps = occupancy.blocks * grid->block_warps;
  return occupancy;
}
