/* A warp passes its 16 rows through shared memory, 32 columns at a time. That turns the
 * accumulator's layout into whole rows for memory, and lets one copy of the nest's other members
 * serve every column. */
#include "codegen/hopper/hopper.h"

enum { IN_FLIGHT = 4 }; /* a thread's rows that load their other inputs together */

epilogue_t epilogue_plan(builder_t *b, const nest_t *nest, const contraction_t *contraction) {
  epilogue_t epilogue = {nest, contraction, .terms = nest_size(b, nest, reduction_loops(nest)),
                         .lanes =
                             codegen_widest_lanes(b, nest, last_loop(contraction->loops[COLUMNS])),
                         .splits = ix(b, 1)};
  for (int side = 0; side < 2; side++)
    epilogue.sizes[side] = nest_size(b, nest, contraction->loops[side]);
  epilogue.lanes.count = (int)min_i64(epilogue.lanes.count, VECTOR_BYTES / SUM_BYTES);
  epilogue.is_wide = lanes_fit(b, nest, epilogue.lanes);
  return epilogue;
}

/* Sums of a narrower type were kept wide, and are rounded once, here. */
static void take_sum(builder_t *b, const epilogue_t *epilogue, sample_t *sample, int lane,
                     MlirValue sum) {
  const output_t *output = &nest_anchor(epilogue->nest)->outputs.items[0];
  MlirValue initial = sample_input(b, sample, &output->initial, lane);
  bool is_float = mlirTypeIsAFloat(type_of(sum));
  MlirValue total = build_binary(
      b, output->combiner,
      build_cast(b, is_float ? "arith.extf" : "arith.extsi", initial, type_of(sum)), sum);
  total = build_cast(b, is_float ? "arith.truncf" : "arith.trunci", total, type_of(initial));
  sample_set_output(sample, output, lane,
                    build_select(b, ix_equals(b, epilogue->terms, 0), initial, total));
}

static sample_t output_sample(builder_t *b, const epilogue_t *epilogue, MlirValue batch,
                              const MlirValue *at, int lanes) {
  sample_t sample = {
      .nest = epilogue->nest, .lanes = {epilogue->lanes.loop, lanes}, .valid = build_bool(b, true)};
  nest_locate(b, epilogue->nest, epilogue->contraction->batch, batch, &sample.point);
  for (int side = 0; side < 2; side++) {
    sample.valid = build_and(b, sample.valid, ix_less(b, at[side], epilogue->sizes[side]));
    nest_locate(b, epilogue->nest, epilogue->contraction->loops[side], at[side], &sample.point);
  }
  return sample;
}

typedef struct {
  const epilogue_t *epilogue;
  tile_t tile; /* whose corner is the strip's */
  MlirValue strip;
} strip_t;

static void finish_strip(builder_t *b, const void *user, bool wide) {
  const strip_t *s = user;
  int lanes = wide ? s->epilogue->lanes.count : 1;
  MlirValue lane = ix_rem(b, s->tile.thread, ix(b, WARP_SIZE)), across = ix(b, STRIP / lanes),
            column = ix_times(b, ix_rem(b, lane, across), lanes);
  loop_t top = begin_range(b, ix(b, 0), ix(b, WARP_ROWS), (int64_t)IN_FLIGHT * lanes);
  ir_keep_loop_as_is(top.op);
  sample_t samples[IN_FLIGHT];
  for (int i = 0; i < IN_FLIGHT; i++) {
    MlirValue row = ix_add(b, ix_plus(b, top.index, (int64_t)i * lanes), ix_div(b, lane, across));
    samples[i] = output_sample(b, s->epilogue, s->tile.batch,
                               (MlirValue[]){ix_add(b, s->tile.first[ROWS], row),
                                             ix_add(b, s->tile.first[COLUMNS], column)},
                               lanes);
    MlirValue sums =
        build_vector_load(b, s->strip, ix_add(b, ix_times(b, row, STRIP_PITCH), column), lanes,
                          (int64_t)SUM_BYTES * lanes);
    for (int l = 0; l < lanes; l++)
      take_sum(b, s->epilogue, &samples[i], l, build_lane(b, sums, l));
    sample_evaluate_all(b, &samples[i], true);
  }
  for (int i = 0; i < IN_FLIGHT; i++) {
    sample_store_all(b, &samples[i], true, build_bool(b, true));
    sample_free(&samples[i]);
  }
  ir_end_for(b, &top, NULL);
}

static MlirValue output_count(builder_t *b, const epilogue_t *epilogue) {
  return nest_size(b, epilogue->nest, parallel_loops(epilogue->nest));
}

static void save_strip(builder_t *b, const strip_t *s) {
  const epilogue_t *epilogue = s->epilogue;
  MlirValue lane = ix_rem(b, s->tile.thread, ix(b, WARP_SIZE)),
            column = ix_add(b, s->tile.first[COLUMNS], lane);
  MlirValue rows =
      ix_min(b, ix_sub(b, epilogue->sizes[ROWS], s->tile.first[ROWS]), ix(b, WARP_ROWS));
  loop_t row =
      begin_range(b, ix(b, 0),
                  build_select(b, ix_less(b, column, epilogue->sizes[COLUMNS]), rows, ix(b, 0)), 1);
  MlirValue line = ix_add(b, ix_mul(b, s->tile.batch, epilogue->sizes[ROWS]),
                          ix_add(b, s->tile.first[ROWS], row.index));
  MlirValue index = ix_add(b, ix_mul(b, s->tile.split, output_count(b, epilogue)),
                           ix_add(b, ix_mul(b, line, epilogue->sizes[COLUMNS]), column));
  build_store(b,
              build_load(b, s->strip, VALUES(ix_add(b, ix_times(b, row.index, STRIP_PITCH), lane))),
              epilogue->parts, VALUES(index));
  ir_end_for(b, &row, NULL);
}

void epilogue_store_tile(builder_t *b, const epilogue_t *epilogue, const shared_t *shared,
                         tile_t tile, values_t sums) {
  enum { PER_STRIP = STRIP / 2 };
  MlirValue warp = ix_div(b, tile.thread, ix(b, WARP_SIZE)),
            lane = ix_rem(b, tile.thread, ix(b, WARP_SIZE));
  strip_t s = {epilogue, tile,
               shared_array(b, shared,
                            ix_add(b, tile.staging,
                                   ix_times(b, warp, STAGING_BYTES / (WARPGROUP / WARP_SIZE))),
                            type_of(sums.items[0]), (int64_t)WARP_ROWS * STRIP_PITCH)};
  MlirValue mine = ix_add(b, ix_times(b, ix_div(b, lane, ix(b, 4)), STRIP_PITCH),
                          ix_times(b, ix_rem(b, lane, ix(b, 4)), 2));
  s.tile.first[ROWS] = ix_add(b, tile.first[ROWS], ix_times(b, warp, WARP_ROWS));
  MlirValue width = ix_min(b, ix_sub(b, epilogue->sizes[COLUMNS], tile.first[COLUMNS]),
                           ix(b, 2 * (int64_t)sums.count));
  loop_t left = begin_range(
      b, ix(b, 0),
      build_select(b, ix_less(b, s.tile.first[ROWS], epilogue->sizes[ROWS]), width, ix(b, 0)),
      STRIP);
  ir_keep_loop_as_is(left.op);
  /* Registers cannot be indexed, so each strip has a branch of its own. */
  for (size_t first = 0; first < sums.count; first += PER_STRIP) {
    branch_t its_turn = ir_begin_if(b, ix_equals(b, left.index, 2 * (int64_t)first));
    for (int64_t pair = 0; pair < PER_STRIP / 2; pair++)
      build_vector_store(b, build_vector(b, sums.items + first + 2 * pair, 2), s.strip,
                         ix_plus(b, mine, pair % 2 * 8 * STRIP_PITCH + pair / 2 * 8), 8);
    ir_end_if(b, &its_turn, NULL, 0);
  }
  build_warp_sync(b);
  s.tile.first[COLUMNS] = ix_add(b, tile.first[COLUMNS], left.index);
  branch_t is_whole = ir_begin_if(b, ix_equals(b, epilogue->splits, 1));
  codegen_emit_variants(b, epilogue->is_wide, finish_strip, &s);
  ir_begin_else(b, &is_whole, NO_VALUES);
  if (epilogue->parts.ptr) save_strip(b, &s);
  ir_end_if(b, &is_whole, NULL, 0);
  build_warp_sync(b);
  ir_end_for(b, &left, NULL);
}

void epilogue_split(builder_t *b, epilogue_t *epilogue, MlirValue splits, MlirType sum_type) {
  epilogue->splits = splits;
  if (ir_is_constant(splits, 1)) return;
  MlirValue count = ix_mul(b, splits, output_count(b, epilogue));
  epilogue->parts =
      build_alloc(b, sum_type, VALUES(build_select(b, ix_equals(b, splits, 1), ix(b, 0), count)));
}

MlirValue epilogue_load_part(builder_t *b, const epilogue_t *epilogue, MlirValue split,
                             MlirValue output) {
  return build_load(b, epilogue->parts,
                    VALUES(ix_add(b, ix_mul(b, split, output_count(b, epilogue)), output)));
}

void epilogue_emit_finish(builder_t *b, const epilogue_t *epilogue, join_t join, const void *user) {
  if (!epilogue->parts.ptr) return;
  MlirValue count = output_count(b, epilogue), one = ix(b, 1);
  MlirValue sizes[] = {ix_max(b, epilogue->sizes[ROWS], one),
                       ix_max(b, epilogue->sizes[COLUMNS], one)};
  launch_t launch = kernel_begin(b, "split-k-finish",
                                 build_select(b, ix_equals(b, epilogue->splits, 1), ix(b, 0),
                                              ix_ceil_div(b, count, ix(b, BLOCK_THREADS))),
                                 BLOCK_THREADS);
  MlirValue index = ix_add(b, ix_times(b, launch.block, BLOCK_THREADS), launch.thread),
            line = ix_div(b, index, sizes[COLUMNS]);
  branch_t inside = ir_begin_if(b, ix_less(b, index, count));
  MlirValue sum = join(b, user, index, line);
  sample_t sample = output_sample(
      b, epilogue, ix_div(b, line, sizes[ROWS]),
      (MlirValue[]){ix_rem(b, line, sizes[ROWS]), ix_rem(b, index, sizes[COLUMNS])}, 1);
  take_sum(b, epilogue, &sample, 0, sum);
  sample_store_all(b, &sample, true, build_bool(b, true));
  sample_free(&sample);
  ir_end_if(b, &inside, NULL, 0);
  kernel_end(b, &launch);
}
