/* The special registers. */
#include "frontends/ptx/compile/decoder.h"

/* Those up to CLUSTER_SIZE have an x, y and z. */
typedef enum {
  THREAD,
  BLOCK_SIZE,
  BLOCK,
  GRID_SIZE,
  CLUSTER,
  CLUSTERS,
  BLOCK_IN_CLUSTER,
  CLUSTER_SIZE,
  LANE,
  LANE_MASK, /* `number` has a bit each for: those below, its own, and those above */
  WARP,
  RANK,
  RANKS,
  IS_CLUSTERED,
  DYNAMIC_SHARED_BYTES,
  SHARED_BYTES,
  MULTIPROCESSOR,
  CLOCK, /* from bit `number` on */
  CONSTANT,
} special_t;

enum { BELOW = 1, OWN = 2, ABOVE = 4, MULTIPROCESSORS = 132, WARPS_EACH = 64 };

static const struct {
  const char *name;
  special_t special;
  int64_t number;
} specials[] = {
    {"%tid", THREAD, 0},
    {"%ntid", BLOCK_SIZE, 0},
    {"%ctaid", BLOCK, 0},
    {"%nctaid", GRID_SIZE, 0},
    {"%clusterid", CLUSTER, 0},
    {"%nclusterid", CLUSTERS, 0},
    {"%cluster_ctaid", BLOCK_IN_CLUSTER, 0},
    {"%cluster_nctaid", CLUSTER_SIZE, 0},
    {"%laneid", LANE, 0},
    {"%lanemask_eq", LANE_MASK, OWN},
    {"%lanemask_lt", LANE_MASK, BELOW},
    {"%lanemask_le", LANE_MASK, BELOW | OWN},
    {"%lanemask_gt", LANE_MASK, ABOVE},
    {"%lanemask_ge", LANE_MASK, ABOVE | OWN},
    {"%warpid", WARP, 0},
    {"%nwarpid", CONSTANT, WARPS_EACH},
    {"%cluster_ctarank", RANK, 0},
    {"%cluster_nctarank", RANKS, 0},
    {"%is_explicit_cluster", IS_CLUSTERED, 0},
    {"%dynamic_smem_size", DYNAMIC_SHARED_BYTES, 0},
    {"%total_smem_size", SHARED_BYTES, 0},
    {"%aggr_smem_size", SHARED_BYTES, 0},
    {"%smid", MULTIPROCESSOR, 0},
    {"%nsmid", CONSTANT, MULTIPROCESSORS},
    {"%gridid", CONSTANT, 0},
    {"%clock", CLOCK, 0},
    {"%clock64", CLOCK, 0},
    {"%clock_hi", CLOCK, 32},
    {"%globaltimer", CLOCK, 0},
    {"%globaltimer_lo", CLOCK, 0},
    {"%globaltimer_hi", CLOCK, 32},
};

static int64_t read_uniform(ptx_warp_t *w, special_t special, int64_t number) {
  enum { TICKS = 1000 }; /* between two looks at the clock, so that a wait for it ends */
  const model_cluster_t *cluster = w->model->cluster;
  const model_launch_t *launch = cluster->grid->launch;
  const model_block_t *block = w->model->block;
  switch (special) {
  case BLOCK_SIZE: return launch->block[number];
  case BLOCK: return block->id[number];
  case GRID_SIZE: return launch->grid[number];
  case CLUSTER: return block->id[number] / launch->cluster[number];
  case CLUSTERS: return launch->grid[number] / launch->cluster[number];
  case BLOCK_IN_CLUSTER: return block->id[number] % launch->cluster[number];
  case CLUSTER_SIZE: return launch->cluster[number];
  case WARP: return w->model->rank;
  case RANK: return block->rank;
  case RANKS: return cluster->grid->cluster_blocks;
  case IS_CLUSTERED: return cluster->grid->cluster_blocks > 1;
  case DYNAMIC_SHARED_BYTES: return launch->dynamic_shared_bytes;
  case SHARED_BYTES: return cluster->shared_bytes;
  case MULTIPROCESSOR:
    return (cluster->number * cluster->grid->cluster_blocks + block->rank) % MULTIPROCESSORS;
  case CLOCK: return (int64_t)((w->clock += TICKS) >> number);
  default: return number;
  }
}

static uint32_t read_of_lane(special_t special, int64_t number, uint32_t lane) {
  if (special == LANE) return lane;
  uint32_t own = 1U << lane, below = own - 1;
  return (number & BELOW ? below : 0) | (number & OWN ? own : 0) |
         (number & ABOVE ? ~(below | own) : 0);
}

static PTX_STEP(step_special) {
  special_t special = (special_t)in->choice;
  uint64_t value = 0;
  if (special == THREAD) {
    ptx_set_plane(ptx_result(w, in, 0), w->thread_ids[in->number], lanes);
  } else if (special == LANE || special == LANE_MASK) {
    FOR_EACH_LANE (lane, lanes)
      ptx_result(w, in, 0)[lane] = read_of_lane(special, in->number, lane);
  } else {
    value = (uint64_t)read_uniform(w, special, in->number);
    ptx_fill_plane(ptx_result(w, in, 0), (uint32_t)value, lanes);
  }
  ptx_fill_plane(ptx_result(w, in, 1), (uint32_t)(value >> 32), lanes);
}

uint32_t ptx_thread_number_mask(const ptx_instruction_t *in) {
  if (in->step != step_special) return 0;
  if (in->choice == LANE) return MODEL_LANES - 1;
  return in->choice == THREAD && in->number == 0 ? UINT32_MAX : 0;
}

bool ptx_emit_special(ptx_decoder_t *d, const char *name, const ptx_word_t *words) {
  for (size_t i = 0; i < COUNT_OF(specials); i++) {
    if (!starts_with(name, specials[i].name)) continue;
    const char *rest = name + strlen(specials[i].name);
    bool has_axis = specials[i].special <= CLUSTER_SIZE;
    if (has_axis ? !string_is_one_of(rest, ".x .y .z") : *rest) continue;
    ptx_instruction_t *in = ptx_emit(d, step_special, words, 2, 2);
    in->choice = (int)specials[i].special;
    in->number = has_axis ? rest[1] - 'x' : specials[i].number;
    return true;
  }
  return false;
}
