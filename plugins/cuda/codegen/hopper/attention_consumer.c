/* The computing side of attention: scores, their online softmax, and the product with the values.
 *
 * Scores and weights never leave registers. A consumer starts a step's scores and the previous
 * step's product with the values together, and computes the softmax while the latter runs. When a
 * row's maximum grows, its earlier sums are scaled to the new one. */
#include "codegen/hopper/attention.h"

#include <math.h>

enum { SCORES = PANEL * KEYS / WARPGROUP }; /* of one thread in one step */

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

/* ---- The softmax ---- */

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
    bool may_be_past = !is_inside && !ir_is_constant(ix_divisible(b, a->key.size, KEYS), 1);
    at[a->softmax->key_loop] = may_be_past ? ix_min(b, key, ix_plus(b, a->key.size, -1)) : key;
    scores[i] = softmax_build_score(b, a->softmax, at, scores[i], is_inside);
    if (may_be_past)
      scores[i] = build_select(b, ix_less(b, key, a->key.size), scores[i], f32(b, -INFINITY));
  }
}

places_t attention_find_places(builder_t *b, const attention_t *a, MlirValue first, int count) {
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
  if (!ir_is_constant(ix_divisible(b, a->key.size, KEYS), 1))
    inside = build_cmpi(b, "sle", end, a->key.size);
  if (a->softmax->mask >= 0) {
    MlirValue least = attention_find_places(b, a, top_row, PANEL).least;
    inside =
        build_and(b, inside, build_cmpi(b, "sle", end, ix_plus(b, least, a->softmax->reach + 1)));
  }
  memcpy(edge, scores, sizeof edge);
  branch_t branch = ir_begin_if(b, inside);
  build_scores(b, a, row, column, scores, true);
  ir_begin_else(b, &branch, (values_t){scores, SCORES});
  if (!ir_is_constant(inside, 1)) build_scores(b, a, row, column, edge, false);
  ir_end_if(b, &branch, edge, SCORES);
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
                     ATTRS({"fastmath", ir_parse_attr(b, "#arith.fastmath<afn>")}));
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
  value_list_t values = hopper_accumulator_values(b, accumulator);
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

/* ---- The steps ---- */

static MlirValue await_stage(builder_t *b, const attention_t *a, const ring_t *ring, MlirValue step,
                             int64_t at, int depth) {
  MlirValue slot = ring_await_full(b, ring, step);
  return ix_add(b, ix_plus(b, a->shared.address, at), ix_times(b, slot, stage_bytes(depth)));
}

static void free_stage(builder_t *b, const ring_t *ring, MlirValue turn,
                       consumer_thread_t consumer) {
  branch_t frees = ir_begin_if(b, ix_equals(b, consumer.thread, 0));
  ring_arrive_empty(b, ring, turn, NO_VALUE);
  ir_end_if(b, &frees, NULL, 0);
}

static MlirValue start_scores(builder_t *b, const attention_t *a, consumer_thread_t consumer,
                              MlirValue step) {
  MlirValue keys = await_stage(b, a, &a->key_ring, step, a->keys_at, a->key_depth);
  MlirValue queries = ix_add(b, a->shared.address, ix_times(b, consumer.group, PANEL_BYTES));
  MlirType type = type_of(hopper_accumulator_zero(b, mlirF32TypeGet(b->context), KEYS));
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

static MlirValue top_row_of(builder_t *b, const attention_t *a, consumer_thread_t consumer) {
  return ix_add(b, a->first_query, ix_times(b, consumer.group, PANEL));
}

/* The first of the thread's two; the other is 8 further down. */
static MlirValue row_of(builder_t *b, const attention_t *a, consumer_thread_t consumer) {
  MlirValue warp = ix_div(b, consumer.thread, ix(b, WARP_SIZE));
  MlirValue lane = ix_rem(b, consumer.thread, ix(b, WARP_SIZE));
  return ix_add(b, top_row_of(b, a, consumer),
                ix_add(b, ix_times(b, warp, WARP_ROWS), ix_div(b, lane, ix(b, 4))));
}

/* From a step's products, once they are done, to its weights in f32. */
static value_list_t build_weights(builder_t *b, const attention_t *a, consumer_thread_t consumer,
                                  MlirValue step, MlirValue products, state_t *state,
                                  MlirValue *scale) {
  MlirValue first_key = first_key_of(b, a, step);
  MlirValue column = ix_add(b, first_key, ix_times(b, ix_rem(b, consumer.thread, ix(b, 4)), 2));
  value_list_t scores = hopper_accumulator_values(b, products);
  score_step(b, a, top_row_of(b, a, consumer), row_of(b, a, consumer), first_key, column,
             scores.items);
  weigh(b, a, scores.items, state, scale);
  return scores;
}

static void take_first_step(builder_t *b, const attention_t *a, consumer_thread_t consumer,
                            state_t *state) {
  MlirValue zero = ix(b, 0), scale[2];
  ring_await_full(b, &a->query_ring, zero);
  MlirValue products = wgmma_await_accumulator(b, start_scores(b, a, consumer, zero), 0);
  free_stage(b, &a->key_ring, zero, consumer);
  value_list_t weights = build_weights(b, a, consumer, zero, products, state, scale);
  pack_weights(b, a, weights.items, state);
  LIST_FREE(&weights);
}

static void take_step(builder_t *b, const attention_t *a, consumer_thread_t consumer,
                      MlirValue step, state_t *state) {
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
  state->output = hopper_accumulator_of(b, VALUES_OF(output));
  pack_weights(b, a, weights.items, state);
  LIST_FREE(&output);
  LIST_FREE(&weights);
}

static MlirValue index_of_line(builder_t *b, const attention_t *a, MlirValue split,
                               MlirValue line) {
  return ix_add(b, ix_mul(b, split, ix_mul(b, a->batches, a->query.size)), line);
}

/* Returns what the row's sums are to be multiplied by. A split leaves that to the second kernel. */
static MlirValue finish_row(builder_t *b, const attention_t *a, consumer_thread_t consumer,
                            int half, MlirValue top, MlirValue own_total) {
  MlirValue total = across_row(b, "arith.addf", own_total);
  if (!a->epilogue.parts.ptr) return build_inverse(b, a, total);
  MlirValue row = ix_plus(b, row_of(b, a, consumer), (int64_t)8 * half);
  MlirValue index =
      index_of_line(b, a, a->split, ix_add(b, ix_mul(b, a->batch, a->query.size), row));
  branch_t saves = ir_begin_if(
      b, build_and(b, ix_less(b, row, a->query.size), ix_divisible(b, consumer.thread, 4)));
  build_store(b, top, a->tops, VALUES(index));
  build_store(b, total, a->totals, VALUES(index));
  ir_end_if(b, &saves, NULL, 0);
  return build_select(b, ix_equals(b, a->epilogue.splits, 1), build_inverse(b, a, total),
                      f32(b, 1));
}

void attention_consume(builder_t *b, const attention_t *a, consumer_thread_t consumer) {
  carried_t carried = {.state = {.output = hopper_accumulator_zero(b, mlirF32TypeGet(b->context),
                                                                   a->value_depth * PANEL),
                                 .top = {f32(b, -INFINITY), f32(b, -INFINITY)},
                                 .total = {f32(b, 0), f32(b, 0)}}};
  state_t *state = &carried.state;
  MlirValue sums[] = {state->output, state->total[0], state->total[1], state->top[0],
                      state->top[1]};
  branch_t any = ir_begin_if(b, ix_less(b, ix(b, 0), a->steps));
  take_first_step(b, a, consumer, state);
  loop_t step = ir_begin_for(b, ix(b, 1), a->steps, ix(b, 1), carried.values, STATE_VALUES);
  take_step(b, a, consumer, step.index, state);
  ir_keep_loop_as_is(step.op);
  ir_end_for(b, &step, carried.values);
  start_output(b, a, ix_plus(b, a->steps, -1), state);
  ir_begin_else(b, &any,
                VALUES(wgmma_await_accumulator(b, state->output, 0), state->total[0],
                       state->total[1], state->top[0], state->top[1]));
  ir_end_if(b, &any, sums, COUNT_OF(sums));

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

MlirValue attention_join_splits(builder_t *b, const void *user, MlirValue output, MlirValue line) {
  const attention_t *a = user;
  MlirValue top = f32(b, -INFINITY), sums[] = {f32(b, 0), f32(b, 0)};
  loop_t split = ir_begin_for(b, ix(b, 0), a->epilogue.splits, ix(b, 1), &top, 1);
  top = build_binary(b, "arith.maxnumf", top,
                     build_load(b, a->tops, VALUES(index_of_line(b, a, split.index, line))));
  ir_end_for(b, &split, &top);
  MlirValue shift = build_shift(b, top);
  split = ir_begin_for(b, ix(b, 0), a->epilogue.splits, ix(b, 1), sums, 2);
  MlirValue index = index_of_line(b, a, split.index, line);
  MlirValue scale = build_power(b, a, build_load(b, a->tops, VALUES(index)), shift);
  MlirValue parts[] = {epilogue_load_part(b, &a->epilogue, split.index, output),
                       build_load(b, a->totals, VALUES(index))};
  for (int i = 0; i < 2; i++) sums[i] = nest_build_multiply_add(b, parts[i], scale, sums[i], true);
  ir_end_for(b, &split, sums);
  return build_binary(b, "arith.mulf", sums[0], build_inverse(b, a, sums[1]));
}
