/* Attention as one kernel. A block takes 128 queries and goes through the keys 128 at a time, with
 * a running maximum and sum for each query, after FlashAttention (Dao and others, 2022 and 2024).
 *
 * Scores and weights never leave registers. A consumer starts a step's scores and the previous
 * step's product with the values together, and computes the softmax while the latter runs.
 *
 * With few queries and many keys, as for one token on a long cache, several blocks share the keys.
 * Each leaves its sums, maximum and total, and a second kernel joins them. */
#include "codegen/hopper/softmax.h"

#include <math.h>

enum {
  KEYS = 128,
  KEY_PANELS = KEYS / PANEL,
  MOST_CONSUMERS = 2,
  STAGES = 2,
  LARGEST_HEAD = 128,
  SCORES = KEYS / 2,
  LEAST_SPLIT_STEPS = 8, /* fewer do not pay for the second kernel */
  STEPS_PER_SPLIT = 2,
  MOST_SPLITS = 32, /* one thread joins them all */
};

typedef struct {
  softmax_t *softmax;
  operand_t query, key, value;
  epilogue_t epilogue;
  MlirValue extents[NEST_MAX_RANK];
  int key_depth, value_depth; /* in panels */
  int consumers;              /* each has a panel of queries */
  int64_t keys_at, values_at, staging_at;
  MlirValue batches, tiles, steps_per_split;
  MlirValue tops, totals; /* of each split and row, if there are several splits */
  /* Inside the kernel. */
  shared_t shared;
  ring_t query_ring, key_ring, value_ring;
  MlirValue batch, split, first_query, first_step, steps;
} attention_t;

/* What a consumer's thread carries from one step to the next. It has two rows. */
typedef struct {
  MlirValue output;              /* the accumulator, without the weights below */
  MlirValue top[2], total[2];    /* `total` is this thread's part of the row's */
  MlirValue weights[SCORES / 2]; /* of the last step, two in each */
} state_t;
enum { STATE_VALUES = sizeof(state_t) / sizeof(MlirValue) };
typedef union {
  state_t state;
  MlirValue values[STATE_VALUES];
} carried_t;

typedef struct {
  MlirValue group, thread;
} consumer_t;

/* ---- Match ---- */

/* In panels; 0 unless it is static and small enough. */
static int depth_of(builder_t *b, const nest_t *nest, loop_set_t loops) {
  int64_t size = 0;
  return constant_int(nest_size(b, nest, loops), &size) && size <= LARGEST_HEAD
             ? (int)ceil_div(size, PANEL)
             : 0;
}

static bool is_half_operand(const nest_t *nest, const contraction_t *contraction, int side,
                            operand_t *operand) {
  return operand_match(nest, contraction, side, false, operand) &&
         bit_width(operand->format.type) == 16 && !operand->is_gathered;
}

/* Whether the values vary along the same loops as the keys do, beside their own. */
static bool values_follow_keys(const nest_t *nest, const contraction_t *contraction,
                               const softmax_t *softmax) {
  const member_t *anchor = nest_anchor(nest);
  bool follows = true;
  for (int group = 0; group < 2; group++)
    LIST_EACH (loop, softmax->loops[group]) {
      bool moves = false;
      LIST_EACH (input, anchor->inputs) {
        if (input->uniform.ptr || !side_uses(contraction, COLUMNS, input)) continue;
        MlirAffineMap map = nest->accesses.items[input->access].map;
        for (intptr_t r = 0; r < mlirAffineMapGetNumResults(map); r++)
          moves |=
              mlirAffineExprIsFunctionOfDim(mlirAffineMapGetResult(map, r), anchor->loop_of[*loop]);
      }
      follows &= moves == (group == BATCH_LOOPS);
    }
  return follows;
}

/* `scores` is the nest of the first product. */
static bool match(builder_t *b, attention_t *a, const nest_t *nest, const contraction_t *outer,
                  nest_t *scores) {
  contraction_t inner;
  nest_prepare(b, scores);
  if (!match_product(scores, &inner)) return false;
  softmax_take_scale(a->softmax,
                     strip_scale(&inner.sides[ROWS]) * strip_scale(&inner.sides[COLUMNS]));
  if (!is_half_operand(scores, &inner, ROWS, &a->query) ||
      !is_half_operand(scores, &inner, COLUMNS, &a->key) ||
      !mlirTypeEqual(a->query.format.type, a->key.format.type) ||
      !values_follow_keys(nest, outer, a->softmax) ||
      inner.loops[COLUMNS] != loop_bit(scores->parallel_rank - 1))
    return false;
  a->key_depth = depth_of(b, scores, reduction_loops(scores));
  a->value_depth = depth_of(b, nest, outer->loops[COLUMNS]);
  return a->key_depth && a->value_depth;
}

/* ---- Choose ---- */

static int64_t stage_bytes(int depth) { return (int64_t)depth * KEY_PANELS * PANEL_BYTES; }

static int queries_per_block(const attention_t *a) { return a->consumers * PANEL; }

static void choose_layout(attention_t *a) {
  int64_t queries = INT64_MAX;
  constant_int(a->query.size, &queries);
  a->consumers = queries <= PANEL ? 1 : MOST_CONSUMERS;
  a->keys_at = (int64_t)a->key_depth * a->consumers * PANEL_BYTES;
  a->values_at = a->keys_at + STAGES * stage_bytes(a->key_depth);
  a->staging_at = a->values_at + STAGES * stage_bytes(a->value_depth);
}

static void cut_work(builder_t *b, attention_t *a) {
  MlirType f32_type = mlirF32TypeGet(b->context);
  MlirValue one = ix(b, 1), steps = ix_ceil_div(b, a->key.size, ix(b, KEYS)), splits = one;
  a->tiles = ix_ceil_div(b, a->query.size, ix(b, queries_per_block(a)));
  MlirValue room =
      ix_div(b, ix(b, MULTIPROCESSORS), ix_max(b, ix_mul(b, a->batches, a->tiles), one));
  if (!is_constant(ix_less(b, one, room), 0)) {
    splits =
        ix_min(b, ix_min(b, room, ix(b, MOST_SPLITS)), ix_div(b, steps, ix(b, STEPS_PER_SPLIT)));
    splits =
        build_select(b, ix_less(b, steps, ix(b, LEAST_SPLIT_STEPS)), one, ix_max(b, splits, one));
  }
  a->steps_per_split = ix_ceil_div(b, steps, splits);
  epilogue_split(b, &a->epilogue, splits, f32_type);
  if (!a->epilogue.parts.ptr) return;
  MlirValue rows = ix_mul(b, splits, ix_mul(b, a->batches, a->query.size));
  a->tops = build_alloc(b, f32_type, VALUES(rows));
  a->totals = build_alloc(b, f32_type, VALUES(rows));
}

/* ---- Emit: the producer ---- */

static MlirValue first_key_of(builder_t *b, const attention_t *a, MlirValue step) {
  return ix_times(b, ix_add(b, a->first_step, step), KEYS);
}

/* A group of panels that one wgmma reads has those of one step along k side by side. */
static void load_stage(builder_t *b, const attention_t *a, const operand_t *operand,
                       const ring_t *ring, MlirValue turn, int64_t at, const int *panels,
                       const MlirValue *first) {
  int64_t bytes = (int64_t)panels[0] * panels[1] * PANEL_BYTES;
  MlirValue slot = ring_await_empty(b, ring, turn);
  ring_expect_bytes(b, ring, slot, bytes);
  for (int64_t term = 0; term < panels[1]; term++)
    for (int64_t position = 0; position < panels[0]; position++) {
      MlirValue offset =
          ix_plus(b, ix_times(b, slot, bytes), at + (term * panels[0] + position) * PANEL_BYTES);
      operand_load_panel(b, operand, &a->shared,
                         (panel_t){a->batch, ix_plus(b, first[0], position * PANEL),
                                   ix_plus(b, first[1], term * PANEL), offset},
                         ring, slot, false);
    }
}

static void produce(builder_t *b, const attention_t *a) {
  MlirValue zero = ix(b, 0);
  branch_t any = begin_if(b, ix_less(b, zero, a->steps));
  load_stage(b, a, &a->query, &a->query_ring, zero, 0, (int[]){a->consumers, a->key_depth},
             (MlirValue[]){a->first_query, zero});
  end_if(b, &any, NULL, 0);
  loop_t step = begin_range(b, zero, a->steps, 1);
  MlirValue key = first_key_of(b, a, step.index);
  load_stage(b, a, &a->key, &a->key_ring, step.index, a->keys_at, (int[]){KEY_PANELS, a->key_depth},
             (MlirValue[]){key, zero});
  load_stage(b, a, &a->value, &a->value_ring, step.index, a->values_at,
             (int[]){a->value_depth, KEY_PANELS}, (MlirValue[]){zero, key});
  keep_loop_as_is(step.op);
  end_for(b, &step, NULL);
}

/* ---- Emit: the softmax ---- */

static void locate(builder_t *b, const attention_t *a, int group, MlirValue position,
                   MlirValue *coordinates) {
  for (size_t i = a->softmax->loops[group].count; i-- > 0;) {
    int loop = a->softmax->loops[group].items[i];
    MlirValue extent = ix_max(b, a->extents[loop], ix(b, 1));
    coordinates[loop] = i ? ix_rem(b, position, extent) : position;
    if (i) position = ix_div(b, position, extent);
  }
}

/* Which of a thread's two rows a register of an accumulator is in. */
static int half_of(int index) { return index / 2 % 2; }

static MlirValue f32(builder_t *b, double value) {
  return build_float(b, mlirF32TypeGet(b->context), value);
}

/* Past the edges, coordinates stay at the last ones, so that a mask in memory is read in bounds. */
static void build_scores(builder_t *b, const attention_t *a, MlirValue row, MlirValue column,
                         MlirValue *scores, bool is_inside) {
  MlirValue coordinates[2][NEST_MAX_RANK];
  for (int half = 0; half < 2; half++) {
    locate(b, a, BATCH_LOOPS, a->batch, coordinates[half]);
    locate(b, a, QUERY_LOOPS,
           ix_min(b, ix_plus(b, row, (int64_t)8 * half), ix_plus(b, a->query.size, -1)),
           coordinates[half]);
  }
  for (int i = 0; i < SCORES; i++) {
    MlirValue key = ix_plus(b, column, i / 4 * 8 + i % 2), *at = coordinates[half_of(i)];
    bool may_be_past = !is_inside && !is_constant(ix_divisible(b, a->key.size, KEYS), 1);
    at[a->softmax->key_loop] = may_be_past ? ix_min(b, key, ix_plus(b, a->key.size, -1)) : key;
    scores[i] = softmax_build_score(b, a->softmax, at, scores[i], is_inside);
    if (may_be_past)
      scores[i] = build_select(b, ix_less(b, key, a->key.size), scores[i], f32(b, -INFINITY));
  }
}

/* The least and the greatest place in their sequence, of `count` queries from `first` on. Heads
 * that share their keys follow each other, so those queries may reach into the next head's. */
typedef struct {
  MlirValue least, greatest;
} places_t;

static places_t find_places(builder_t *b, const attention_t *a, MlirValue first, int count) {
  if (a->softmax->loops[QUERY_LOOPS].count == 1)
    return (places_t){first, ix_plus(b, first, count - 1)};
  MlirValue length = ix_max(b, a->extents[sequence_loop(a->softmax)], ix(b, 1));
  MlirValue least = ix_rem(b, first, length), greatest = ix_plus(b, least, count - 1);
  MlirValue stays = ix_less(b, greatest, length);
  return (places_t){build_select(b, stays, least, ix(b, 0)),
                    build_select(b, stays, greatest, ix_plus(b, length, -1))};
}

static void score_step(builder_t *b, const attention_t *a, MlirValue top_row, MlirValue row,
                       MlirValue first_key, MlirValue column, MlirValue *scores) {
  MlirValue end = ix_plus(b, first_key, KEYS), inside = build_bool(b, true), edge[SCORES];
  if (!is_constant(ix_divisible(b, a->key.size, KEYS), 1))
    inside = build_cmpi(b, "sle", end, a->key.size);
  if (a->softmax->mask >= 0) {
    MlirValue least = find_places(b, a, top_row, PANEL).least;
    inside =
        build_and(b, inside, build_cmpi(b, "sle", end, ix_plus(b, least, a->softmax->reach + 1)));
  }
  memcpy(edge, scores, sizeof edge);
  branch_t branch = begin_if(b, inside);
  build_scores(b, a, row, column, scores, true);
  begin_else(b, &branch, (values_t){scores, SCORES});
  if (!is_constant(inside, 1)) build_scores(b, a, row, column, edge, false);
  end_if(b, &branch, edge, SCORES);
  memcpy(scores, edge, sizeof edge);
}

/* The four lanes that share a row. */
static MlirValue across_row(builder_t *b, const char *combiner, MlirValue value) {
  for (int offset = 1; offset <= 2; offset++)
    value = build_binary(
        b, combiner, value,
        build_shuffle(b, "xor", value, build_i32(b, offset), build_i32(b, WARP_SIZE), NULL));
  return value;
}

static MlirValue fast_exp2(builder_t *b, MlirValue x) {
  return build_value(b, "math.exp2", VALUES(x), type_of(x),
                     ATTRS({"fastmath", parse_attr(b, "#arith.fastmath<afn>")}));
}

/* Taking the maximum out before the multiplication costs an instruction over one FMA, but then the
 * largest weight is exactly 1, however large the scores are. */
static MlirValue build_power(builder_t *b, const attention_t *a, MlirValue score, MlirValue shift) {
  MlirValue difference = build_binary(b, "arith.subf", score, shift);
  return fast_exp2(b,
                   build_binary(b, "arith.mulf", difference, f32(b, M_LOG2E * a->softmax->scale)));
}

/* While all keys so far are masked, there is no maximum to take out. */
static MlirValue build_shift(builder_t *b, MlirValue top) {
  return build_select(b, build_cmpf(b, "oeq", top, f32(b, -INFINITY)), f32(b, 0), top);
}

/* Only a row whose keys are all masked has a total of 0. */
static MlirValue build_inverse(builder_t *b, const attention_t *a, MlirValue total) {
  MlirValue inverse = build_binary(b, "arith.divf", f32(b, 1), total);
  if (!a->softmax->zeroes_masked_rows) return inverse;
  return build_select(b, build_cmpf(b, "oeq", total, f32(b, 0)), f32(b, 0), inverse);
}

/* Turns scores into weights. `scale` gets what brings each row's earlier sums to the new maximum.
 */
static void weigh(builder_t *b, const attention_t *a, MlirValue *scores, state_t *state,
                  MlirValue *scale) {
  MlirValue shift[2];
  for (int half = 0; half < 2; half++) {
    MlirValue top = scores[(ptrdiff_t)2 * half];
    for (int i = 0; i < SCORES; i++)
      if (half_of(i) == half) top = build_binary(b, "arith.maxnumf", top, scores[i]);
    top = build_binary(b, "arith.maxnumf", state->top[half], across_row(b, "arith.maxnumf", top));
    shift[half] = build_shift(b, top);
    scale[half] = build_power(b, a, state->top[half], shift[half]);
    state->top[half] = top;
    state->total[half] = build_binary(b, "arith.mulf", state->total[half], scale[half]);
  }
  for (int i = 0; i < SCORES; i++) {
    scores[i] = build_power(b, a, scores[i], shift[half_of(i)]);
    state->total[half_of(i)] = build_binary(b, "arith.addf", state->total[half_of(i)], scores[i]);
  }
}

static value_list_t scale_rows(builder_t *b, MlirValue accumulator, const MlirValue *scale) {
  value_list_t values = accumulator_values(b, accumulator);
  for (size_t i = 0; i < values.count; i++)
    values.items[i] = build_binary(b, "arith.mulf", values.items[i], scale[half_of((int)i)]);
  return values;
}

/* Neighbouring pairs of an accumulator are laid out just as wgmma wants its left side. */
static void pack_weights(builder_t *b, const attention_t *a, const MlirValue *weights,
                         state_t *state) {
  for (size_t i = 0; i < COUNT_OF(state->weights); i++) {
    MlirValue pair = build_cast(b, "arith.truncf", build_vector(b, weights + 2 * i, 2),
                                vector_type(2, a->value.format.type));
    state->weights[i] = build_cast(b, "llvm.bitcast", pair, int_type(b, 32));
  }
}

/* ---- Emit: the consumers ---- */

static MlirValue await_stage(builder_t *b, const attention_t *a, const ring_t *ring, MlirValue step,
                             int64_t at, int depth) {
  MlirValue slot = ring_await_full(b, ring, step);
  return ix_add(b, ix_plus(b, a->shared.address, at), ix_times(b, slot, stage_bytes(depth)));
}

static void free_stage(builder_t *b, const ring_t *ring, MlirValue turn, consumer_t consumer) {
  branch_t frees = begin_if(b, ix_equals(b, consumer.thread, 0));
  ring_arrive_empty(b, ring, turn, NO_VALUE);
  end_if(b, &frees, NULL, 0);
}

static MlirValue start_scores(builder_t *b, const attention_t *a, consumer_t consumer,
                              MlirValue step) {
  MlirValue keys = await_stage(b, a, &a->key_ring, step, a->keys_at, a->key_depth);
  MlirValue queries = ix_add(b, a->shared.address, ix_times(b, consumer.group, PANEL_BYTES));
  MlirType type = type_of(accumulator_zero(b, mlirF32TypeGet(b->context), KEYS));
  MlirValue products = build_value(b, "llvm.mlir.undef", NO_VALUES, type, NO_ATTRS);
  const tile_format_t formats[] = {a->query.format, a->key.format};
  wgmma_begin(b);
  for (int64_t panel = 0; panel < a->key_depth; panel++) {
    MlirValue at[] = {ix_plus(b, queries, panel * a->consumers * PANEL_BYTES),
                      ix_plus(b, keys, panel * KEY_PANELS * PANEL_BYTES)};
    products = wgmma_from_panels(b, products, formats, at, PANEL_BYTES, !panel);
  }
  wgmma_commit(b);
  return products;
}

static void start_output(builder_t *b, const attention_t *a, MlirValue step, state_t *state) {
  MlirValue values = await_stage(b, a, &a->value_ring, step, a->values_at, a->value_depth);
  wgmma_begin(b);
  for (int64_t panel = 0; panel < KEY_PANELS; panel++)
    state->output = wgmma_from_registers(b, state->output, state->weights + panel * PANEL_REGISTERS,
                                         &a->value.format,
                                         ix_plus(b, values, panel * a->value_depth * PANEL_BYTES));
  wgmma_commit(b);
}

static MlirValue top_row_of(builder_t *b, const attention_t *a, consumer_t consumer) {
  return ix_add(b, a->first_query, ix_times(b, consumer.group, PANEL));
}

/* The first of the thread's two; the other is 8 further down. */
static MlirValue row_of(builder_t *b, const attention_t *a, consumer_t consumer) {
  MlirValue warp = ix_div(b, consumer.thread, ix(b, WARP_SIZE));
  MlirValue lane = ix_rem(b, consumer.thread, ix(b, WARP_SIZE));
  return ix_add(b, top_row_of(b, a, consumer),
                ix_add(b, ix_times(b, warp, WARP_ROWS), ix_div(b, lane, ix(b, 4))));
}

/* From a step's products, once they are done, to its weights in f32. */
static value_list_t build_weights(builder_t *b, const attention_t *a, consumer_t consumer,
                                  MlirValue step, MlirValue products, state_t *state,
                                  MlirValue *scale) {
  MlirValue first_key = first_key_of(b, a, step);
  MlirValue column = ix_add(b, first_key, ix_times(b, ix_rem(b, consumer.thread, ix(b, 4)), 2));
  value_list_t scores = accumulator_values(b, products);
  score_step(b, a, top_row_of(b, a, consumer), row_of(b, a, consumer), first_key, column,
             scores.items);
  weigh(b, a, scores.items, state, scale);
  return scores;
}

static void take_first_step(builder_t *b, const attention_t *a, consumer_t consumer,
                            state_t *state) {
  MlirValue zero = ix(b, 0), scale[2];
  ring_await_full(b, &a->query_ring, zero);
  MlirValue products = wgmma_await_accumulator(b, start_scores(b, a, consumer, zero), 0);
  free_stage(b, &a->key_ring, zero, consumer);
  value_list_t weights = build_weights(b, a, consumer, zero, products, state, scale);
  pack_weights(b, a, weights.items, state);
  LIST_FREE(&weights);
}

static void take_step(builder_t *b, const attention_t *a, consumer_t consumer, MlirValue step,
                      state_t *state) {
  MlirValue previous = ix_plus(b, step, -1), scale[2];
  MlirValue products = start_scores(b, a, consumer, step);
  start_output(b, a, previous, state);
  products = wgmma_await_accumulator(b, products, 1);
  free_stage(b, &a->key_ring, step, consumer);
  value_list_t weights = build_weights(b, a, consumer, step, products, state, scale);
  build_hold(b, &weights);
  state->output = wgmma_await_accumulator(b, state->output, 0);
  free_stage(b, &a->value_ring, previous, consumer);
  value_list_t output = scale_rows(b, state->output, scale);
  state->output = accumulator_of(b, VALUES_OF(output));
  pack_weights(b, a, weights.items, state);
  LIST_FREE(&output);
  LIST_FREE(&weights);
}

static MlirValue index_of_line(builder_t *b, const attention_t *a, MlirValue split,
                               MlirValue line) {
  return ix_add(b, ix_mul(b, split, ix_mul(b, a->batches, a->query.size)), line);
}

/* Returns what the row's sums are to be multiplied by. A split leaves that to the second kernel. */
static MlirValue finish_row(builder_t *b, const attention_t *a, consumer_t consumer, int half,
                            MlirValue top, MlirValue own_total) {
  MlirValue total = across_row(b, "arith.addf", own_total);
  if (!a->epilogue.parts.ptr) return build_inverse(b, a, total);
  MlirValue row = ix_plus(b, row_of(b, a, consumer), (int64_t)8 * half);
  MlirValue index =
      index_of_line(b, a, a->split, ix_add(b, ix_mul(b, a->batch, a->query.size), row));
  branch_t saves = begin_if(
      b, build_and(b, ix_less(b, row, a->query.size), ix_divisible(b, consumer.thread, 4)));
  build_store(b, top, a->tops, VALUES(index));
  build_store(b, total, a->totals, VALUES(index));
  end_if(b, &saves, NULL, 0);
  return build_select(b, ix_equals(b, a->epilogue.splits, 1), build_inverse(b, a, total),
                      f32(b, 1));
}

static void consume(builder_t *b, const attention_t *a, consumer_t consumer) {
  carried_t carried = {
      .state = {.output = accumulator_zero(b, mlirF32TypeGet(b->context), a->value_depth * PANEL),
                .top = {f32(b, -INFINITY), f32(b, -INFINITY)},
                .total = {f32(b, 0), f32(b, 0)}}};
  state_t *state = &carried.state;
  MlirValue sums[] = {state->output, state->total[0], state->total[1], state->top[0],
                      state->top[1]};
  branch_t any = begin_if(b, ix_less(b, ix(b, 0), a->steps));
  take_first_step(b, a, consumer, state);
  loop_t step = begin_for(b, ix(b, 1), a->steps, ix(b, 1), carried.values, STATE_VALUES);
  take_step(b, a, consumer, step.index, state);
  keep_loop_as_is(step.op);
  end_for(b, &step, carried.values);
  start_output(b, a, ix_plus(b, a->steps, -1), state);
  begin_else(b, &any,
             VALUES(wgmma_await_accumulator(b, state->output, 0), state->total[0], state->total[1],
                    state->top[0], state->top[1]));
  end_if(b, &any, sums, COUNT_OF(sums));

  MlirValue inverse[2];
  for (int half = 0; half < 2; half++)
    inverse[half] = finish_row(b, a, consumer, half, sums[3 + half], sums[1 + half]);
  value_list_t output = scale_rows(b, sums[0], inverse);
  tile_t tile = {.batch = a->batch,
                 .split = a->split,
                 .first = {top_row_of(b, a, consumer), ix(b, 0)},
                 .staging = ix_plus(b, ix_times(b, consumer.group, STAGING_BYTES), a->staging_at),
                 .thread = consumer.thread};
  epilogue_store_tile(b, &a->epilogue, &a->shared, tile, VALUES_OF(output));
  LIST_FREE(&output);
}

/* ---- Emit: the kernels ---- */

static MlirValue join_splits(builder_t *b, const void *user, MlirValue output, MlirValue line) {
  const attention_t *a = user;
  MlirValue top = f32(b, -INFINITY), sums[] = {f32(b, 0), f32(b, 0)};
  loop_t split = begin_for(b, ix(b, 0), a->epilogue.splits, ix(b, 1), &top, 1);
  top = build_binary(b, "arith.maxnumf", top,
                     build_load(b, a->tops, VALUES(index_of_line(b, a, split.index, line))));
  end_for(b, &split, &top);
  MlirValue shift = build_shift(b, top);
  split = begin_for(b, ix(b, 0), a->epilogue.splits, ix(b, 1), sums, 2);
  MlirValue index = index_of_line(b, a, split.index, line);
  MlirValue scale = build_power(b, a, build_load(b, a->tops, VALUES(index)), shift);
  MlirValue parts[] = {epilogue_load_part(b, &a->epilogue, split.index, output),
                       build_load(b, a->totals, VALUES(index))};
  for (int i = 0; i < 2; i++) sums[i] = build_multiply_add(b, parts[i], scale, sums[i], true);
  end_for(b, &split, sums);
  return build_binary(b, "arith.mulf", sums[0], build_inverse(b, a, sums[1]));
}

static void find_work(builder_t *b, attention_t *a, MlirValue block) {
  MlirValue tiles = ix_max(b, a->tiles, ix(b, 1)), tile = ix_div(b, block, a->epilogue.splits);
  a->split = ix_rem(b, block, a->epilogue.splits);
  a->batch = ix_div(b, tile, tiles);
  /* Under a causal mask the last queries take longest, so they go first. */
  a->first_query =
      ix_times(b, ix_sub(b, ix_plus(b, tiles, -1), ix_rem(b, tile, tiles)), queries_per_block(a));
  MlirValue keys = a->key.size;
  if (a->softmax->mask >= 0) {
    MlirValue greatest = find_places(b, a, a->first_query, queries_per_block(a)).greatest;
    keys = ix_min(b, keys, ix_plus(b, greatest, a->softmax->reach + 1));
  }
  a->first_step = ix_mul(b, a->split, a->steps_per_split);
  MlirValue left = ix_sub(b, ix_ceil_div(b, keys, ix(b, KEYS)), a->first_step);
  a->steps = ix_max(b, ix_min(b, left, a->steps_per_split), ix(b, 0));
}

static void emit(builder_t *b, attention_t *a) {
  MlirValue blocks = ix_mul(b, ix_mul(b, a->batches, a->tiles), a->epilogue.splits);
  launch_t launch = begin_kernel(b, "attention", blocks, WARPGROUP * (1 + a->consumers));
  launch.shared_bytes =
      ix(&launch.outside, SHARED_PADDING + a->staging_at + (int64_t)a->consumers * STAGING_BYTES);
  a->shared = shared_open(b);
  find_work(b, a, launch.block);
  MlirValue is_first = ix_equals(b, launch.thread, 0),
            group = ix_div(b, launch.thread, ix(b, WARPGROUP));
  a->query_ring = ring_create(b, 1, is_first, 1, a->consumers);
  a->key_ring = ring_create(b, STAGES, is_first, 1, a->consumers);
  a->value_ring = ring_create(b, STAGES, is_first, 1, a->consumers);
  ring_publish(b, false);
  branch_t role = begin_if(b, ix_equals(b, group, 0));
  bool trades_registers = a->consumers == MOST_CONSUMERS;
  if (trades_registers) build_register_claim(b, false);
  branch_t first = begin_if(b, is_first);
  produce(b, a);
  end_if(b, &first, NULL, 0);
  begin_else(b, &role, NO_VALUES);
  if (trades_registers) build_register_claim(b, true);
  consume(b, a, (consumer_t){ix_plus(b, group, -1), ix_rem(b, launch.thread, ix(b, WARPGROUP))});
  end_if(b, &role, NULL, 0);
  end_kernel(b, &launch);
  epilogue_emit_finish(b, &a->epilogue, join_splits, a);
}

/* Queries, keys, values and results, and both products as if no mask hid any of them. */
static costs_t attention_costs(builder_t *b, const attention_t *a, MlirValue batches) {
  const nest_t *nest = a->value.nest;
  MlirValue depths = ix_add(b, a->key.terms, a->value.size);
  MlirValue inputs =
      ix_add(b, ix_mul(b, a->query.size, a->key.terms), ix_mul(b, a->key.size, depths));
  MlirValue products = ix_mul(b, ix_mul(b, a->query.size, a->key.size), depths);
  costs_t costs = {ix_times(b, ix_mul(b, batches, inputs), type_bytes(a->key.format.type)),
                   ix_times(b, ix_mul(b, batches, products), 2)};
  LIST_EACH (member, nest->members)
    LIST_EACH (output, member->outputs)
      if (output->stored)
        costs.bytes =
            ix_add(b, costs.bytes, access_bytes(b, nest, &nest->accesses.items[output->access]));
  return costs;
}

bool generate_attention(builder_t *b, const nest_t *nest, const MlirOperation *ops, size_t end) {
  size_t anchor = 0;
  while (ops[anchor].ptr != nest_anchor(nest)->op.ptr) anchor++;
  contraction_t outer;
  softmax_t softmax;
  attention_t a = {.softmax = &softmax};
  if (!match_product(nest, &outer) || !outer.loops[COLUMNS] ||
      !is_half_operand(nest, &outer, COLUMNS, &a.value) ||
      !softmax_match(ops, anchor, end, outer.sides[ROWS], &softmax))
    return false;
  nest_t scores;
  bool matches = nest_analyze(&softmax.nodes.items[softmax.product].op, 1, &scores) &&
                 match(b, &a, nest, &outer, &scores);
  if (matches) {
    operand_prepare(b, &a.query);
    operand_prepare(b, &a.key);
    operand_prepare(b, &a.value);
    a.epilogue = epilogue_plan(b, nest, &outer);
    build_loop_extents(b, nest_anchor(nest)->op, a.extents);
    a.batches = nest_size(b, nest, outer.batch);
    choose_layout(&a);
    cut_work(b, &a);
    announce_costs(b, attention_costs(b, &a, a.batches));
    emit(b, &a);
  }
  nest_free(&scores);
  softmax_free(&softmax);
  return matches;
}
