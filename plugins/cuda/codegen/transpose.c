/* Elementwise nests that read along one loop and write along another. A block reads a square of
 * such inputs in their order, and takes it out of shared memory in the output's. */
#include "codegen/sample.h"

enum {
  BANK_BYTES = 4,
  LEAST_EXTENT = 8,
  LARGE_TILE = 64,
  SMALL_TILE = 32,
  SHARED_BUDGET = 40 << 10
};

typedef struct {
  const nest_t *nest;
  int loops[2];  /* contiguous in the inputs, and in the output */
  int64_t bytes; /* of one element of each input that goes through shared memory */
  int64_t tile;
  MlirValue has_vectors;
} plan_t;
enum { READ, WRITE };

/* ---- Match ---- */

static bool is_transposed(const builder_t *b, const plan_t *plan, const access_t *access) {
  return !access->written && access_moves_whole(b, access, plan->loops[READ]) &&
         access_moves(access, plan->loops[WRITE]) &&
         !access_is_contiguous(access, plan->loops[WRITE]);
}

static bool is_short(const nest_t *nest, int loop, int64_t least) {
  int64_t extent = 0;
  return constant_int(nest->extents[loop], &extent) && extent < least;
}

static bool fits_in_shared(const plan_t *plan, int64_t tile) {
  return plan->bytes * tile * (tile + BANK_BYTES) <= SHARED_BUDGET;
}

/* The output runs along the last loop. The inputs' is the last other one that any runs along. */
static bool match(const builder_t *b, plan_t *plan) {
  const nest_t *nest = plan->nest;
  plan->loops[READ] = plan->loops[WRITE] = nest->rank - 1;
  while (!plan->bytes && plan->loops[READ]-- > 0)
    LIST_EACH (access, nest->accesses)
      if (is_transposed(b, plan, access)) plan->bytes += type_bytes(access_type(b, access));
  return !nest_reduces(nest) && plan->bytes && fits_in_shared(plan, SMALL_TILE) &&
         !is_short(nest, plan->loops[READ], LEAST_EXTENT) &&
         !is_short(nest, plan->loops[WRITE], LEAST_EXTENT);
}

/* ---- Choose ---- */

static lanes_t lanes_for(const builder_t *b, const plan_t *plan, int side, bool wide) {
  lanes_t lanes = codegen_widest_lanes(b, plan->nest, plan->loops[side]);
  lanes.count = wide ? (int)min_i64(lanes.count, plan->tile * plan->tile / BLOCK_THREADS) : 1;
  return lanes;
}

static void choose(builder_t *b, plan_t *plan) {
  plan->tile = LARGE_TILE;
  plan->has_vectors = build_bool(b, true);
  bool has_room = fits_in_shared(plan, LARGE_TILE);
  for (int side = READ; side <= WRITE; side++) {
    MlirValue fit = lanes_fit(b, plan->nest, lanes_for(b, plan, side, true));
    plan->has_vectors = build_and(b, plan->has_vectors, fit);
    has_room &= !is_short(plan->nest, plan->loops[side], LARGE_TILE);
  }
  /* Without vectors, the large tile would be 16 copies of the body. */
  if (!has_room || !ir_is_constant(plan->has_vectors, 1)) plan->tile = SMALL_TILE;
}

/* ---- Emit ---- */

/* How many neighbouring threads go along a side. With these, and rows that are one bank longer than
 * the tile, the 32 accesses of a warp to elements of 2 or 4 bytes meet in no bank. */
static int64_t threads_along(const plan_t *plan, lanes_t lanes, int side) {
  int64_t elements = WARP_SIZE;
  if (side == READ && lanes.count > 1)
    elements = (int64_t)lanes.count * WARP_SIZE * BANK_BYTES / VECTOR_BYTES;
  return min_i64(elements, plan->tile) / lanes.count;
}

/* The thread's `step`th piece of the tile. `within` gets its place there. */
static sample_t piece(builder_t *b, const plan_t *plan, const launch_t *launch,
                      const point_t *corner, lanes_t lanes, int side, int64_t step,
                      MlirValue *within) {
  MlirValue along = ix(b, threads_along(plan, lanes, side));
  MlirValue tile = ix(b, plan->tile);
  MlirValue number = ix_plus(b, launch->thread, step * BLOCK_THREADS);
  MlirValue line = ix_div(b, number, along);
  /* Past the tile's last line, they start over, further along. */
  MlirValue vector = ix_add(b, ix_rem(b, number, along), ix_mul(b, ix_div(b, line, tile), along));
  within[side] = ix_times(b, vector, lanes.count);
  within[!side] = ix_rem(b, line, tile);
  sample_t sample = {
      .nest = plan->nest, .point = *corner, .lanes = lanes, .valid = build_bool(b, true)};
  for (int i = 0; i < 2; i++) {
    MlirValue *at = &sample.point.at[plan->loops[i]];
    MlirValue extent = plan->nest->extents[plan->loops[i]];
    *at = ix_add(b, *at, within[i]);
    if (!ir_is_constant(ix_divisible(b, extent, plan->tile), 1))
      sample.valid = build_and(b, sample.valid, ix_less(b, *at, extent));
  }
  return sample;
}

static int64_t pitch_of(const plan_t *plan, MlirType element) {
  return plan->tile + ceil_div(BANK_BYTES, type_bytes(element));
}

static MlirValue cell(builder_t *b, int64_t pitch, const MlirValue *within, int side, int lane) {
  MlirValue first = ix_add(b, ix_times(b, within[WRITE], pitch), within[READ]);
  return ix_plus(b, first, side == READ ? lane : lane * pitch);
}

static void emit(builder_t *b, const void *user, bool wide) {
  const plan_t *plan = user;
  const nest_t *nest = plan->nest;
  loop_set_t others =
      parallel_loops(nest) & ~loop_bit(plan->loops[READ]) & ~loop_bit(plan->loops[WRITE]);
  MlirValue tiles[2];
  for (int side = 0; side < 2; side++)
    tiles[side] = ix_ceil_div(b, nest->extents[plan->loops[side]], ix(b, plan->tile));
  launch_t launch = kernel_begin(
      b, "transpose", ix_mul(b, nest_size(b, nest, others), ix_mul(b, tiles[READ], tiles[WRITE])),
      BLOCK_THREADS);
  point_t corner = {0};
  MlirValue rest = launch.block;
  MlirValue within[2];
  MlirValue *shared = NEW_ARRAY(MlirValue, nest->accesses.count);
  for (int side = WRITE; side >= READ; side--) {
    corner.at[plan->loops[side]] = ix_times(b, ix_rem(b, rest, tiles[side]), plan->tile);
    rest = ix_div(b, rest, tiles[side]);
  }
  nest_locate(b, nest, others, rest, &corner);
  for (size_t i = 0; i < nest->accesses.count; i++)
    if (is_transposed(b, plan, &nest->accesses.items[i]))
      shared[i] = ir_add_workgroup_buffer(
          b, access_type(b, &nest->accesses.items[i]),
          plan->tile * pitch_of(plan, access_type(b, &nest->accesses.items[i])));

  for (int side = READ; side <= WRITE; side++) {
    lanes_t lanes = lanes_for(b, plan, side, wide);
    for (int64_t step = 0; step < plan->tile * plan->tile / BLOCK_THREADS / lanes.count; step++) {
      sample_t sample = piece(b, plan, &launch, &corner, lanes, side, step, within);
      for (size_t i = 0; i < nest->accesses.count; i++)
        for (int lane = 0; shared[i].ptr && lane < lanes.count; lane++) {
          const access_t *access = &nest->accesses.items[i];
          MlirValue index = cell(b, pitch_of(plan, access_type(b, access)), within, side, lane);
          if (side == READ)
            build_store(b, sample_load(b, &sample, access, lane), shared[i], VALUES(index));
          else
            sample_set_load(&sample, access, lane, build_load(b, shared[i], VALUES(index)));
        }
      if (side == WRITE) sample_store_all(b, &sample, false, build_bool(b, true));
      sample_free(&sample);
    }
    if (side == READ) build_barrier(b);
  }
  free(shared);
  kernel_end(b, &launch);
}

bool generate_transpose(builder_t *b, const nest_t *nest, const target_t *target) {
  (void)target;
  plan_t plan = {.nest = nest};
  if (!match(b, &plan)) return false;
  choose(b, &plan);
  codegen_emit_variants(b, plan.has_vectors, emit, &plan);
  return true;
}
