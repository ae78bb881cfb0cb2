/* Persistent blocks, each of which works through tiles of the output. While the consumers store one
 * tile, the producer already fills the ring for the next. */
#include "codegen/hopper/hopper.h"

enum {
  RING_BYTES = 192 << 10,
  MOST_STAGES = 8,
  BAND = 8,            /* rows of tiles that go together, so that neighbours share operands in L2 */
  ENOUGH_TILES = 100,  /* to keep the GPU busy */
  STEPS_PER_SPLIT = 8, /* fewer do not pay for the second kernel */
  LEAST_SPLITS = 3,    /* nor do fewer of these */
  MOST_COLUMN_PANELS = 4,           /* one wgmma has at most 256 columns */
  LEAST_CLUSTERED_ROWS = 6 * PANEL, /* with fewer, too many clusters have an idle block */
  MOST_GATHERED_REUSE = 2 * PANEL,  /* one tile's worth */
};

typedef struct {
  int panels[2];
  int cluster;    /* blocks below each other, which share the columns' operand by multicast */
  bool may_split; /* along k */
} shape_t;

typedef struct {
  operand_t operands[2];
  epilogue_t epilogue;
  MlirValue batches, steps;
  int multiprocessors;
  shape_t large, small, shape;                         /* the last is that of this kernel */
  MlirValue tiles[2], items, workers, steps_per_split; /* a cluster's tiles count as one */
  int64_t stage_bytes;
  /* Inside the kernel. */
  shared_t shared;
  ring_t ring;
  MlirValue worker, rank;
} matmul_t;

typedef struct {
  MlirValue batch, split, first[2], first_step, steps;
} item_t;

static bool gathers(const matmul_t *m) {
  return m->operands[ROWS].is_gathered || m->operands[COLUMNS].is_gathered;
}

static MlirType sum_type(const builder_t *b, const matmul_t *m) {
  return mlirTypeIsAFloat(m->operands[ROWS].format.type) ? mlirF32TypeGet(b->context)
                                                         : int_type(b, 32);
}

/* ---- Match ---- */

static bool match(matmul_t *m, const nest_t *nest, const contraction_t *contraction,
                  const target_t *target) {
  for (int side = 0; side < 2; side++)
    if (!operand_match(nest, contraction, side, target->options->allow_tf32, &m->operands[side]))
      return false;
  return mlirTypeEqual(m->operands[ROWS].format.type, m->operands[COLUMNS].format.type);
}

/* ---- Choose ---- */

/* Quantised weights are best widened on their way into shared memory, unless so many tiles need
 * each that doing it once, into a packed copy, costs less. */
static void choose_gathering(builder_t *b, matmul_t *m, const contraction_t *contraction) {
  for (int side = 0; side < 2; side++) {
    operand_t *operand = &m->operands[side];
    int64_t others = INT64_MAX;
    constant_int(nest_size(b, operand->nest, contraction->loops[!side]), &others);
    if (others > MOST_GATHERED_REUSE || !operand_is_dequantised(operand)) continue;
    operand->is_gathered = true;
    operand->format.along_terms = true;
  }
}

static MlirValue count_tiles(builder_t *b, const matmul_t *m, shape_t shape, MlirValue *tiles) {
  for (int side = 0; side < 2; side++)
    tiles[side] = ix_ceil_div(
        b, m->operands[side].size,
        ix(b, (int64_t)PANEL * shape.panels[side] * (side == ROWS ? shape.cluster : 1)));
  return ix_mul(b, m->batches, ix_mul(b, tiles[ROWS], tiles[COLUMNS]));
}

static MlirValue has_tiles(builder_t *b, const matmul_t *m, shape_t shape, int64_t least) {
  MlirValue tiles[2];
  return ix_less(b, ix(b, least - 1), count_tiles(b, m, shape, tiles));
}

/* The largest tile that still fills the GPU. Returns whether that is the large one. */
static MlirValue choose_shapes(builder_t *b, matmul_t *m) {
  int64_t columns = INT32_MAX;
  constant_int(m->operands[COLUMNS].size, &columns);
  /* Gathering threads need the registers that the widest tile would take from them. */
  int widest = (int)min_i64(power_of_two_above(ceil_div(columns, PANEL)),
                            gathers(m) ? MOST_COLUMN_PANELS / 2 : MOST_COLUMN_PANELS);
  m->large = (shape_t){.panels = {2, widest}, .cluster = 1};
  m->small = (shape_t){.panels = {1, (int)min_i64(widest, 2)}, .cluster = 1, .may_split = true};
  MlirValue rows = m->operands[ROWS].size;
  MlirValue is_large =
      build_and(b, ix_less(b, ix(b, PANEL), rows), has_tiles(b, m, m->large, ENOUGH_TILES));
  MlirValue takes_laps = build_and(b, has_tiles(b, m, m->large, MULTIPROCESSORS + 1),
                                   ix_less(b, ix(b, LEAST_CLUSTERED_ROWS), rows));
  if (widest == MOST_COLUMN_PANELS && ir_is_constant(takes_laps, 1)) m->large.cluster = 2;
  if (ir_is_constant(has_tiles(b, m, m->small, ENOUGH_TILES), 0)) m->small.panels[COLUMNS] = 1;
  return is_large;
}

static void cut_work(builder_t *b, matmul_t *m) {
  MlirValue one = ix(b, 1), tiles = count_tiles(b, m, m->shape, m->tiles), splits = one;
  if (m->shape.may_split) {
    splits = ix_min(b, ix_div(b, ix(b, MULTIPROCESSORS), ix_max(b, tiles, one)),
                    ix_div(b, m->steps, ix(b, STEPS_PER_SPLIT)));
    splits = build_select(b, ix_less(b, splits, ix(b, LEAST_SPLITS)), one, splits);
  }
  epilogue_split(b, &m->epilogue, splits, sum_type(b, m));
  m->steps_per_split = ix_ceil_div(b, m->steps, splits);
  m->items = ix_mul(b, tiles, splits);
  m->workers = ix_min(b, m->items, ix(b, max_i64(m->multiprocessors / m->shape.cluster, 1)));
  m->stage_bytes = (int64_t)(m->shape.panels[ROWS] + m->shape.panels[COLUMNS]) * PANEL_BYTES;
}

/* ---- Emit ---- */

static item_t find_item(builder_t *b, const matmul_t *m, MlirValue number) {
  MlirValue splits = m->epilogue.splits, per_batch = ix_mul(b, m->tiles[ROWS], m->tiles[COLUMNS]),
            per_band = ix_times(b, m->tiles[COLUMNS], BAND);
  item_t item = {.split = ix_rem(b, number, splits)};
  number = ix_div(b, number, splits);
  item.batch = ir_is_constant(m->batches, 1) ? ix(b, 0) : ix_div(b, number, per_batch);
  number = ix_sub(b, number, ix_mul(b, item.batch, per_batch));
  MlirValue top = ix_times(b, ix_div(b, number, per_band), BAND),
            within = ix_rem(b, number, per_band);
  MlirValue height = ix_min(b, ix_sub(b, m->tiles[ROWS], top), ix(b, BAND)),
            row = ix_add(b, top, ix_rem(b, within, height));
  item.first[ROWS] = ix_times(b, ix_add(b, ix_times(b, row, m->shape.cluster), m->rank),
                              (int64_t)PANEL * m->shape.panels[ROWS]);
  item.first[COLUMNS] =
      ix_times(b, ix_div(b, within, height), (int64_t)PANEL * m->shape.panels[COLUMNS]);
  item.first_step = ix_mul(b, item.split, m->steps_per_split);
  item.steps =
      ix_max(b, ix_min(b, ix_sub(b, m->steps, item.first_step), m->steps_per_split), ix(b, 0));
  return item;
}

static MlirValue side_offset(builder_t *b, const matmul_t *m, MlirValue slot, int side) {
  return ix_plus(b, ix_times(b, slot, m->stage_bytes),
                 side == ROWS ? 0 : (int64_t)m->shape.panels[ROWS] * PANEL_BYTES);
}

/* ---- Emit: the producer ---- */

static panel_t first_panel(builder_t *b, const matmul_t *m, const item_t *item, MlirValue step,
                           MlirValue slot, int side) {
  return (panel_t){
      item->batch, item->first[side],
      ix_times(b, ix_add(b, item->first_step, step), terms_per_panel(&m->operands[side].format)),
      side_offset(b, m, slot, side)};
}

static void request_stage(builder_t *b, const matmul_t *m, const item_t *item, MlirValue step,
                          MlirValue slot) {
  int64_t bytes = 0;
  for (int side = 0; side < 2; side++)
    bytes += m->operands[side].is_gathered ? 0 : m->shape.panels[side] * PANEL_BYTES;
  ring_expect_bytes(b, &m->ring, slot, bytes);
  for (int side = 0; side < 2; side++) {
    int sharers = side == COLUMNS ? m->shape.cluster : 1;
    for (int p = 0; !m->operands[side].is_gathered && p < m->shape.panels[side]; p += sharers) {
      MlirValue own = sharers > 1 ? ix_plus(b, m->rank, p) : ix(b, p);
      panel_t panel = first_panel(b, m, item, step, slot, side);
      panel.position = ix_add(b, panel.position, ix_times(b, own, PANEL));
      panel.offset = ix_add(b, panel.offset, ix_times(b, own, PANEL_BYTES));
      operand_load_panel(b, &m->operands[side], &m->shared, panel, &m->ring, slot, sharers > 1);
    }
  }
}

static void produce(builder_t *b, const matmul_t *m, MlirValue thread) {
  MlirValue turn = ix(b, 0), is_first = ix_equals(b, thread, 0);
  branch_t takes_part = ir_begin_if(b, gathers(m) ? build_bool(b, true) : is_first);
  loop_t number = ir_begin_for(b, m->worker, m->items, m->workers, &turn, 1);
  item_t item = find_item(b, m, number.index);
  loop_t step = begin_range(b, ix(b, 0), item.steps, 1);
  MlirValue slot = ring_await_empty(b, &m->ring, ix_add(b, turn, step.index));
  branch_t requests = ir_begin_if(b, gathers(m) ? is_first : build_bool(b, true));
  request_stage(b, m, &item, step.index, slot);
  ir_end_if(b, &requests, NULL, 0);
  for (int side = 0; side < 2; side++)
    if (m->operands[side].is_gathered)
      operand_gather_panels(b, &m->operands[side], &m->shared,
                            first_panel(b, m, &item, step.index, slot, side), m->shape.panels[side],
                            thread);
  if (gathers(m)) {
    build_proxy_fence(b);
    ring_arrive_full(b, &m->ring, slot);
  }
  ir_keep_loop_as_is(step.op);
  ir_end_for(b, &step, NULL);
  turn = ix_add(b, turn, item.steps);
  ir_keep_loop_as_is(number.op);
  ir_end_for(b, &number, &turn);
  ir_end_if(b, &takes_part, NULL, 0);
}

/* ---- Emit: the consumers ---- */

/* One thread for each block of the cluster frees the stage before `turn`, if there was one. */
static void free_stage(builder_t *b, const matmul_t *m, MlirValue thread, MlirValue turn,
                       MlirValue steps_done) {
  branch_t frees = ir_begin_if(b, build_and(b, ix_less(b, ix(b, 0), steps_done),
                                            ix_less(b, thread, ix(b, m->shape.cluster))));
  ring_arrive_empty(b, &m->ring, ix_plus(b, ix_add(b, turn, steps_done), -1),
                    m->shape.cluster > 1 ? thread : NO_VALUE);
  ir_end_if(b, &frees, NULL, 0);
}

static void consume(builder_t *b, const matmul_t *m, MlirValue group, MlirValue thread) {
  tile_format_t formats[] = {m->operands[ROWS].format, m->operands[COLUMNS].format};
  MlirValue turn = ix(b, 0);
  loop_t number = ir_begin_for(b, m->worker, m->items, m->workers, &turn, 1);
  item_t item = find_item(b, m, number.index);
  MlirValue sums = hopper_accumulator_zero(b, sum_type(b, m), PANEL * m->shape.panels[COLUMNS]);
  /* With one step there is no loop, and zeros written after the fence make ptxas serialise wgmma.
   */
  sums = hopper_accumulator_pin(b, sums);
  loop_t step = ir_begin_for(b, ix(b, 0), item.steps, ix(b, 1), &sums, 1);
  MlirValue slot = ring_await_full(b, &m->ring, ix_add(b, turn, step.index)), addresses[2];
  for (int side = 0; side < 2; side++)
    addresses[side] = ix_add(b, m->shared.address, side_offset(b, m, slot, side));
  addresses[ROWS] = ix_add(b, addresses[ROWS], ix_times(b, group, PANEL_BYTES));
  wgmma_begin(b);
  sums = wgmma_from_panels(b, sums, formats, addresses, PANEL_BYTES, false);
  wgmma_commit(b);
  wgmma_await(b, 1);
  free_stage(b, m, thread, turn, step.index);
  ir_keep_loop_as_is(step.op);
  ir_end_for(b, &step, &sums);
  wgmma_await(b, 0);
  free_stage(b, m, thread, turn, item.steps);
  value_list_t values = hopper_accumulator_values(b, sums);
  MlirValue staging =
      ix_plus(b, ix_times(b, group, STAGING_BYTES), m->ring.stages * m->stage_bytes);
  epilogue_store_tile(
      b, &m->epilogue, &m->shared,
      (tile_t){item.batch,
               item.split,
               {ix_add(b, item.first[ROWS], ix_times(b, group, PANEL)), item.first[COLUMNS]},
               staging,
               thread},
      VALUES_OF(values));
  LIST_FREE(&values);
  turn = ix_add(b, turn, item.steps);
  ir_keep_loop_as_is(number.op);
  ir_end_for(b, &number, &turn);
}

/* ---- Emit: the kernels ---- */

static MlirValue add_parts(builder_t *b, const void *user, MlirValue output, MlirValue line) {
  (void)line;
  const epilogue_t *epilogue = user;
  MlirValue sum = epilogue_load_part(b, epilogue, ix(b, 0), output);
  loop_t split = ir_begin_for(b, ix(b, 1), epilogue->splits, ix(b, 1), &sum, 1);
  sum = build_binary(b, nest_anchor(epilogue->nest)->outputs.items[0].combiner, sum,
                     epilogue_load_part(b, epilogue, split.index, output));
  ir_end_for(b, &split, &sum);
  return sum;
}

static void emit(builder_t *b, matmul_t m) {
  shape_t shape = m.shape;
  bool has_windows = m.operands[ROWS].has_windows || m.operands[COLUMNS].has_windows;
  int stages = (int)min_i64(RING_BYTES / m.stage_bytes, MOST_STAGES),
      consumers = shape.panels[ROWS];
  launch_t launch =
      kernel_begin(b, has_windows ? "tensor-core-convolution" : "tensor-core",
                   ix_times(b, m.workers, shape.cluster), WARPGROUP * (1 + consumers));
  launch.cluster = shape.cluster;
  launch.shared_bytes = ix(&launch.outside, SHARED_PADDING + stages * m.stage_bytes +
                                                (int64_t)consumers * STAGING_BYTES);
  m.shared = shared_open(b);
  m.worker = ix_div(b, launch.block, ix(b, shape.cluster));
  m.rank = ix_rem(b, launch.block, ix(b, shape.cluster));
  m.ring = ring_create(b, stages, ix_equals(b, launch.thread, 0), 1 + (gathers(&m) ? WARPGROUP : 0),
                       consumers * shape.cluster);
  ring_publish(b, shape.cluster > 1);
  MlirValue group = ix_div(b, launch.thread, ix(b, WARPGROUP)),
            thread = ix_rem(b, launch.thread, ix(b, WARPGROUP));
  branch_t role = ir_begin_if(b, ix_equals(b, group, 0));
  bool trades_registers = shape.panels[COLUMNS] == MOST_COLUMN_PANELS && consumers > 1;
  if (trades_registers) build_register_claim(b, false);
  produce(b, &m, thread);
  ir_begin_else(b, &role, NO_VALUES);
  if (trades_registers) build_register_claim(b, true);
  consume(b, &m, ix_plus(b, group, -1), thread);
  ir_end_if(b, &role, NULL, 0);
  /* Neither block may leave while its peer can still arrive on its barriers. */
  if (shape.cluster > 1) build_cluster_barrier(b);
  kernel_end(b, &launch);
  epilogue_emit_finish(b, &m.epilogue, add_parts, &m.epilogue);
}

static void cut_and_emit(builder_t *b, const void *chosen, bool is_large) {
  matmul_t m = *(const matmul_t *)chosen;
  m.shape = is_large ? m.large : m.small;
  cut_work(b, &m);
  if (!ir_is_constant(m.items, 0)) emit(b, m);
}

bool generate_tensor_cores(builder_t *b, const nest_t *nest, const target_t *target) {
  contraction_t contraction;
  matmul_t m = {.multiprocessors = target->multiprocessors};
  if (!uses_tensor_cores(target) || !nest_match_contraction(nest, &contraction) ||
      !match(&m, nest, &contraction, target))
    return false;
  choose_gathering(b, &m, &contraction);
  for (int side = 0; side < 2; side++) operand_prepare(b, &m.operands[side]);
  m.epilogue = epilogue_plan(b, nest, &contraction);
  m.batches = nest_size(b, nest, contraction.batch);
  m.steps = ix_ceil_div(b, m.epilogue.terms, ix(b, terms_per_panel(&m.operands[ROWS].format)));
  MlirValue is_large = choose_shapes(b, &m);
  codegen_emit_variants(b, is_large, cut_and_emit, &m);
  return true;
}
