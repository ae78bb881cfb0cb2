/* Reductions that never round, such as a maximum or an integer sum, give the same bits in any
 * order. So their terms are dealt out to the lanes of a vector, and, if there are few outputs, to
 * threads, and the partial results are joined at the end. */
#include "ref/tune/tune.h"

#include "jit/jit.h"

enum {
  LEAST_TERMS = 32, /* with fewer, joining the lanes costs more than it saves */
  FEW_OUTPUTS = 16, /* too few for all threads, so each is cut into parts... */
  MOST_PARTS = 64,
};

static bool is_exact(const char *combiner) {
  return combiner && !string_is_one_of(combiner, "arith.addf arith.mulf complex.add");
}

bool ref_has_rows_of_terms(const nest_t *nest) {
  if (!nest_reduces(nest) || !can_run_idle(nest)) return false;
  int inner = nest->rank - 1;
  int64_t terms = INT64_MAX;
  constant_int(nest->extents[inner], &terms);
  bool lies_along_terms = false;
  LIST_EACH (access, nest->accesses) {
    if (!access->memref.ptr || !access_moves(access, inner)) continue;
    if (!access_is_contiguous(access, inner)) return false;
    lies_along_terms = true;
  }
  return lies_along_terms && terms >= LEAST_TERMS;
}

bool ref_suits_exact_reduction(const nest_t *nest) {
  LIST_EACH (output, nest_anchor(nest)->outputs)
    if (!is_exact(output->combiner)) return false;
  return ref_has_rows_of_terms(nest);
}

/* ---- Ranks ----
 * x86 has no instruction for a maximum that minds NaN and the sign of 0. So floats are compared as
 * integers that are in the same order, with every NaN at the end where it wins or loses. */

static bool uses_ranks(const output_t *output) {
  MlirType type = type_of(output->yielded);
  return mlirTypeIsAF16(type) || mlirTypeIsABF16(type) || mlirTypeIsAF32(type) ||
         mlirTypeIsAF64(type);
}

static const char *joining_op(const output_t *output) {
  if (!uses_ranks(output)) return output->combiner;
  return string_is_one_of(output->combiner, "arith.maximumf arith.maxnumf") ? "arith.maxsi"
                                                                            : "arith.minsi";
}

/* Negative floats count down. Doing this twice changes nothing. */
static MlirValue reverse_negatives(builder_t *b, MlirValue bits) {
  MlirValue sign =
      build_with_int(b, "arith.shrsi", bits, ir_bit_width(element_type(type_of(bits))) - 1);
  return build_binary(b, "arith.xori", bits, build_with_int(b, "arith.shrui", sign, 1));
}

/* NaNs lie at both ends, past the infinities. Adding this wraps one lot round to the other. */
static int64_t nan_shift(const output_t *output) {
  MlirType type = type_of(output->yielded);
  int fraction_bits = mlirTypeIsABF16(type) ? 7 : 10;
  if (ir_bit_width(type) > 16) fraction_bits = mlirTypeIsAF32(type) ? 23 : 52;
  int64_t nans = ((int64_t)1 << fraction_bits) - 1;
  return string_is_one_of(output->combiner, "arith.maximumf arith.minnumf") ? -nans : nans;
}

static MlirValue to_rank(builder_t *b, const output_t *output, MlirValue x) {
  MlirType integer = int_type(b, ir_bit_width(type_of(output->yielded)));
  MlirValue bits = build_bitcast(b, x, ir_with_element_type(type_of(x), integer));
  return build_with_int(b, "arith.addi", reverse_negatives(b, bits), nan_shift(output));
}

static MlirValue from_rank(builder_t *b, const output_t *output, MlirValue rank) {
  MlirValue bits = reverse_negatives(b, build_with_int(b, "arith.subi", rank, nan_shift(output)));
  return build_bitcast(b, bits, type_of(output->yielded));
}

/* ---- A part of one output's terms ---- */

static MlirValue identity_in_lanes(builder_t *b, const output_t *output, int lanes) {
  return nest_build_identity(b, output->combiner, vector_type(lanes, type_of(output->yielded)));
}

/* Of one register, and then of as many as hide an op's latency. */
static int choose_lanes(const builder_t *b, const nest_t *nest, int vectors) {
  int64_t widest = 1, terms = INT64_MAX;
  LIST_EACH (access, nest->accesses)
    if (access->memref.ptr) widest = max_i64(widest, type_bytes(access_type(b, access)));
  constant_int(nest->extents[nest->rank - 1], &terms);
  int64_t lanes = min_i64((int64_t)vectors * jit_vector_bytes() / widest, MOST_LANES);
  while (lanes > terms / 2) lanes /= 2;
  return (int)lanes;
}

/* Joins the two halves of each vector, until it has `lanes`. */
static void fold_lanes(builder_t *b, const member_t *member, MlirValue *sums, int lanes) {
  int64_t numbers[MOST_LANES];
  for (int i = 0; i < MOST_LANES; i++) numbers[i] = i;
  for (size_t i = 0; i < member->outputs.count; i++)
    for (int half = (int)element_count(type_of(sums[i])) / 2; half >= lanes; half /= 2)
      sums[i] = build_binary(b, joining_op(&member->outputs.items[i]),
                             ref_pick_lanes(b, sums[i], sums[i], numbers, half),
                             ref_pick_lanes(b, sums[i], sums[i], numbers + half, half));
}

static void take_terms(builder_t *b, const nest_t *nest, point_t point, const map_t *known,
                       MlirValue from, MlirValue to, bool may_end_early, MlirValue *sums) {
  int count = (int)nest_anchor(nest)->outputs.count;
  strip_t strip = {.loop = nest->rank - 1, .count = (int)element_count(type_of(sums[0]))};
  loop_t term = ir_begin_for(b, from, to, ix(b, strip.count), sums, count);
  ir_keep_loop_as_is(term.op);
  point.at[strip.loop] = term.index;
  if (may_end_early) strip = strip_until(b, strip.loop, strip.count, term.index, to);
  const output_t *outputs = nest_anchor(nest)->outputs.items;
  for (int i = 0; i < count; i++)
    if (uses_ranks(&outputs[i])) sums[i] = identity_in_lanes(b, &outputs[i], strip.count);
  ref_apply_body(b, nest, &point, strip, known, sums);
  for (int i = 0; i < count; i++) {
    MlirValue before = block_argument(op_body(term.op), 1 + i);
    if (uses_ranks(&outputs[i]))
      sums[i] = build_binary(b, joining_op(&outputs[i]), before, to_rank(b, &outputs[i], sums[i]));
    if (may_end_early) sums[i] = build_select(b, ref_build_lane_mask(b, strip), sums[i], before);
  }
  ir_end_for(b, &term, sums);
}

/* The terms whose outermost loop is in the range, without the initial values. */
static void reduce_part(builder_t *b, const nest_t *nest, point_t point, MlirValue from,
                        MlirValue to, MlirValue *results) {
  const member_t *member = nest_anchor(nest);
  int count = (int)member->outputs.count, inner = nest->rank - 1, lanes = choose_lanes(b, nest, 4);
  map_t known = {0};
  ref_hoist_invariants(b, nest, &point, (strip_t){.loop = inner, .count = 1}, reduction_loops(nest),
                       &known);
  for (int i = 0; i < count; i++) {
    const output_t *output = &member->outputs.items[i];
    results[i] = identity_in_lanes(b, output, lanes);
    if (uses_ranks(output)) results[i] = to_rank(b, output, results[i]);
  }
  loop_t loops[NEST_MAX_RANK];
  for (int loop = nest->parallel_rank; loop < inner; loop++) {
    loops[loop] = ir_begin_for(b, from, to, ix(b, 1), results, count);
    point.at[loop] = loops[loop].index;
    from = ix(b, 0);
    to = nest->extents[loop + 1];
  }
  MlirValue whole = ix_sub(b, to, ix_rem(b, ix_sub(b, to, from), ix(b, lanes)));
  take_terms(b, nest, point, &known, from, whole, false, results);
  if (inner == nest->parallel_rank) fold_lanes(b, member, results, choose_lanes(b, nest, 1));
  if (!ir_is_constant(ix_divisible(b, nest->extents[inner], lanes), 1))
    take_terms(b, nest, point, &known, whole, to, true, results);
  for (int loop = inner - 1; loop >= nest->parallel_rank; loop--)
    ir_end_for(b, &loops[loop], results);
  fold_lanes(b, member, results, 1);
  for (int i = 0; i < count; i++) {
    const output_t *output = &member->outputs.items[i];
    results[i] = build_lane(b, results[i], 0);
    if (uses_ranks(output)) results[i] = from_rank(b, output, results[i]);
  }
  map_free(&known);
}

/* ---- Whole outputs ---- */

static void finish(builder_t *b, const nest_t *nest, const point_t *point,
                   const MlirValue *results) {
  const strip_t scalar = {.count = 1};
  LIST_EACH (output, nest_anchor(nest)->outputs) {
    MlirValue initial = ref_read_input(b, nest, &output->initial, point, scalar);
    strip_write(b, &nest->accesses.items[output->access], point, scalar,
                build_binary(b, output->combiner, initial, *results++));
  }
}

static void reduce_whole(builder_t *b, const nest_t *nest, point_t point) {
  MlirValue *results = NEW_ARRAY(MlirValue, nest_anchor(nest)->outputs.count);
  reduce_part(b, nest, point, ix(b, 0), nest->extents[nest->parallel_rank], results);
  finish(b, nest, &point, results);
  free(results);
}

static void join_parts(builder_t *b, const nest_t *nest, MlirValue outputs, MlirValue parts,
                       const MlirValue *partials, MlirValue *results) {
  const member_t *member = nest_anchor(nest);
  int count = (int)member->outputs.count;
  loop_t output = begin_range(b, ix(b, 0), outputs, 1);
  for (int i = 0; i < count; i++)
    results[i] = nest_build_identity(b, member->outputs.items[i].combiner,
                                     element_type(type_of(partials[i])));
  loop_t part = ir_begin_for(b, ix(b, 0), parts, ix(b, 1), results, count);
  ir_keep_loop_as_is(part.op);
  for (int i = 0; i < count; i++)
    results[i] = build_binary(b, member->outputs.items[i].combiner, results[i],
                              build_load(b, partials[i], VALUES(output.index, part.index)));
  ir_end_for(b, &part, results);
  point_t point = {0};
  nest_locate(b, nest, parallel_loops(nest), output.index, &point);
  finish(b, nest, &point, results);
  ir_end_for(b, &output, NULL);
}

static void emit_parts(builder_t *b, const nest_t *nest, MlirValue outputs, MlirValue parts) {
  const member_t *member = nest_anchor(nest);
  MlirValue *partials = NEW_ARRAY(MlirValue, 2 * member->outputs.count),
            *results = partials + member->outputs.count;
  for (size_t i = 0; i < member->outputs.count; i++)
    partials[i] = build_alloc(b, type_of(member->outputs.items[i].yielded), VALUES(outputs, parts));
  /* Parts of the innermost loop begin with a whole vector. */
  MlirValue extent = nest->extents[nest->parallel_rank];
  int64_t unit = nest->rank == nest->parallel_rank + 1 ? MOST_LANES : 1;
  MlirValue length = ix_times(b, ix_ceil_div(b, extent, ix_times(b, parts, unit)), unit);

  tasks_t tasks = tasks_begin(b, ix_mul(b, outputs, parts));
  MlirValue output = ix_div(b, tasks.index, parts), part = ix_rem(b, tasks.index, parts);
  MlirValue from = ix_min(b, ix_mul(b, part, length), extent);
  point_t point = {0};
  nest_locate(b, nest, parallel_loops(nest), output, &point);
  reduce_part(b, nest, point, from, ix_min(b, ix_add(b, from, length), extent), results);
  for (size_t i = 0; i < member->outputs.count; i++)
    build_store(b, results[i], partials[i], VALUES(output, part));
  tasks_end(b, &tasks);

  join_parts(b, nest, outputs, parts, partials, results);
  free(partials);
}

void ref_emit_exact_reduction(builder_t *b, const nest_t *nest) {
  MlirValue outputs = nest_size(b, nest, parallel_loops(nest));
  MlirValue terms = nest_size(b, nest, reduction_loops(nest));
  MlirValue parts =
      ix_max(b, ix_min(b, ix_div(b, terms, ix(b, TASK_POINTS)), ix(b, MOST_PARTS)), ix(b, 1));
  if (ir_is_constant(ix_less(b, outputs, ix(b, FEW_OUTPUTS)), 1) && !ir_is_constant(parts, 1))
    emit_parts(b, nest, outputs, parts);
  else
    ref_for_each_output(b, nest, reduce_whole);
}
