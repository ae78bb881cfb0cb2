/* Attention as one kernel. A block takes 128 queries and goes through the keys 128 at a time, with
 * a running maximum and sum for each query, after FlashAttention (Dao and others, 2022 and 2024).
 *
 * One warpgroup, the producer, loads keys and values into rings in shared memory. One or two
 * consumers compute; attention_consumer.c has their side.
 *
 * With few queries and many keys, as for one token on a long cache, several blocks share the keys.
 * Each leaves its sums, maximum and total, and a second kernel joins them. */
#include "codegen/hopper/attention.h"

enum {
  MOST_CONSUMERS = 2,
  STAGES = 2,
  LARGEST_HEAD = 128,
  LEAST_SPLIT_STEPS = 8, /* fewer do not pay for the second kernel */
  STEPS_PER_SPLIT = 2,
  MOST_SPLITS = 32, /* one thread joins them all */
};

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
         ir_bit_width(operand->format.type) == 16 && !operand->is_gathered;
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
  if (!nest_match_product(scores, &inner)) return false;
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
  if (!ir_is_constant(ix_less(b, one, room), 0)) {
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
  branch_t any = ir_begin_if(b, ix_less(b, zero, a->steps));
  load_stage(b, a, &a->query, &a->query_ring, zero, 0, (int[]){a->consumers, a->key_depth},
             (MlirValue[]){a->first_query, zero});
  ir_end_if(b, &any, NULL, 0);
  loop_t step = begin_range(b, zero, a->steps, 1);
  MlirValue key = first_key_of(b, a, step.index);
  load_stage(b, a, &a->key, &a->key_ring, step.index, a->keys_at, (int[]){KEY_PANELS, a->key_depth},
             (MlirValue[]){key, zero});
  load_stage(b, a, &a->value, &a->value_ring, step.index, a->values_at,
             (int[]){a->value_depth, KEY_PANELS}, (MlirValue[]){zero, key});
  ir_keep_loop_as_is(step.op);
  ir_end_for(b, &step, NULL);
}

/* ---- Emit: the kernels ---- */

static void find_work(builder_t *b, attention_t *a, MlirValue block) {
  MlirValue tiles = ix_max(b, a->tiles, ix(b, 1)), tile = ix_div(b, block, a->epilogue.splits);
  a->split = ix_rem(b, block, a->epilogue.splits);
  a->batch = ix_div(b, tile, tiles);
  /* Under a causal mask the last queries take longest, so they go first. */
  a->first_query =
      ix_times(b, ix_sub(b, ix_plus(b, tiles, -1), ix_rem(b, tile, tiles)), queries_per_block(a));
  MlirValue keys = a->key.size;
  if (a->softmax->mask >= 0) {
    MlirValue greatest = attention_find_places(b, a, a->first_query, queries_per_block(a)).greatest;
    keys = ix_min(b, keys, ix_plus(b, greatest, a->softmax->reach + 1));
  }
  a->first_step = ix_mul(b, a->split, a->steps_per_split);
  MlirValue left = ix_sub(b, ix_ceil_div(b, keys, ix(b, KEYS)), a->first_step);
  a->steps = ix_max(b, ix_min(b, left, a->steps_per_split), ix(b, 0));
}

static void emit(builder_t *b, attention_t *a) {
  MlirValue blocks = ix_mul(b, ix_mul(b, a->batches, a->tiles), a->epilogue.splits);
  launch_t launch = kernel_begin(b, "attention", blocks, WARPGROUP * (1 + a->consumers));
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
  branch_t role = ir_begin_if(b, ix_equals(b, group, 0));
  bool trades_registers = a->consumers == MOST_CONSUMERS;
  if (trades_registers) build_register_claim(b, false);
  branch_t first = ir_begin_if(b, is_first);
  produce(b, a);
  ir_end_if(b, &first, NULL, 0);
  ir_begin_else(b, &role, NO_VALUES);
  if (trades_registers) build_register_claim(b, true);
  attention_consume(
      b, a, (consumer_thread_t){ix_plus(b, group, -1), ix_rem(b, launch.thread, ix(b, WARPGROUP))});
  ir_end_if(b, &role, NULL, 0);
  kernel_end(b, &launch);
  epilogue_emit_finish(b, &a->epilogue, attention_join_splits, a);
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
  if (!nest_match_product(nest, &outer) || !outer.loops[COLUMNS] ||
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
    nest_build_loop_extents(b, nest_anchor(nest)->op, a.extents);
    a.batches = nest_size(b, nest, outer.batch);
    choose_layout(&a);
    cut_work(b, &a);
    costs_announce(b, attention_costs(b, &a, a.batches));
    emit(b, &a);
  }
  nest_free(&scores);
  softmax_free(&softmax);
  return matches;
}
