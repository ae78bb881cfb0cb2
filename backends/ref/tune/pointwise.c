/* Any nest, a vector of output elements at a time, each with its whole reduction in order.
 *
 * The parallel loop with the most contiguous accesses gives the columns, and the others the rows. A
 * task is a rectangle of those. Where an input lies the other way round, as in a sum along rows or
 * in a transpose, it is read a square at a time and transposed in registers. */
#include "ref/tune/tune.h"

#include "jit/jit.h"
#include "lower/lower.h"

enum {
  TRANSPOSE_TILE = 64,  /* a square of the input and the output stays in the first-level cache */
  SWEEP_COLUMNS = 1024, /* a sum over rows reads runs of at least this many elements... */
  SWEEP_ROWS = 8,       /* ...from this many rows at once, which the prefetcher can follow */
  GATHERED_LANES = 8,   /* where each lane needs a load of its own */
};

typedef struct {
  const nest_t *nest;
  int column_loop, lanes;
  int vector_lanes; /* of one register */
  loop_set_t rows;
  bool gathers, transposes, sweeps;
  bool reads_squares; /* each lane has a row of its own in memory... */
  int square_loop;    /* ...along this loop: that of the terms, or in a transpose, of the rows */
  int square_steps;   /* how many of its steps a square has */
  MlirValue first_term, end_term; /* the part of the outermost reduction loop to do */
} plan_t;

/* How much it matters that the access is contiguous. Without a reduction, what is broadcast stays
 * in the cache, and a scattered store costs more than a scattered load. */
static int weight_of(const nest_t *nest, const access_t *access) {
  if (nest_reduces(nest)) return 1;
  for (int loop = 0; loop < nest->rank; loop++)
    if (!access_moves(access, loop)) return 0;
  return access->written ? 4 : 1;
}

static int choose_column_loop(const nest_t *nest) {
  int best = nest->parallel_rank - 1, best_score = 0;
  for (int loop = 0; loop < nest->parallel_rank; loop++) {
    int score = 0;
    LIST_EACH (access, nest->accesses)
      if (access_is_contiguous(access, loop)) score += weight_of(nest, access);
    if (score >= best_score) best = loop, best_score = score;
  }
  return best;
}

static bool lies_in_rows(const builder_t *b, const plan_t *plan, const input_t *input) {
  if (input->uniform.ptr) return false;
  const access_t *access = &plan->nest->accesses.items[input->access];
  return access_moves_whole(b, access, plan->square_loop) &&
         access_moves(access, plan->column_loop);
}

/* The side of the squares, or 0 if there are none to read. */
static int square_side(const builder_t *b, const plan_t *plan) {
  int64_t widest = 0, length = INT64_MAX;
  LIST_EACH (input, nest_anchor(plan->nest)->inputs)
    if (lies_in_rows(b, plan, input)) widest = max_i64(widest, type_bytes(type_of(input->inner)));
  if (!widest) return 0;
  constant_int(plan->nest->extents[plan->square_loop], &length);
  int64_t side = min_i64(jit_vector_bytes() / widest, MOST_SQUARE_LANES);
  while (side > length) side /= 2;
  return side >= min_i64(GATHERED_LANES, jit_vector_bytes() / widest) ? (int)side : 0;
}

static bool can_read_pairs(const builder_t *b, const plan_t *plan) {
  int64_t length = INT64_MAX;
  constant_int(plan->nest->extents[plan->square_loop], &length);
  bool can = !plan->transposes && jit_vector_bytes() >= plan->lanes * (int)sizeof(float) &&
             length >= 2 * (int64_t)plan->lanes;
  LIST_EACH (input, nest_anchor(plan->nest)->inputs)
    if (lies_in_rows(b, plan, input)) can &= mlirTypeIsABF16(type_of(input->inner));
  return can;
}

static int choose_lanes(const builder_t *b, plan_t *plan) {
  const nest_t *nest = plan->nest;
  if (!ref_can_vectorize(nest)) return 1;
  if (plan->gathers) {
    int side = plan->transposes || nest_reduces(nest) ? square_side(b, plan) : 0;
    plan->reads_squares = side;
    return side ? side : (int)min_i64(plan->vector_lanes, GATHERED_LANES);
  }
  if (ir_contains_op(nest_anchor(nest)->op, "memref.load"))
    return (int)min_i64(plan->vector_lanes, 16);
  /* A reduction waits for each add, so it keeps more vectors going. */
  return (int)min_i64((int64_t)plan->vector_lanes * (nest_reduces(nest) ? 4 : 2), MOST_LANES);
}

static plan_t make_plan(const builder_t *b, const nest_t *nest) {
  plan_t plan = {.nest = nest, .column_loop = choose_column_loop(nest)};
  plan.rows = parallel_loops(nest) & ~loop_bit(plan.column_loop);
  int64_t widest = 1, columns = INT64_MAX;
  LIST_EACH (access, nest->accesses) {
    if (access->memref.ptr && access_moves(access, plan.column_loop))
      widest = max_i64(widest, type_bytes(access_type(b, access)));
    plan.gathers |= !access_is_contiguous(access, plan.column_loop) &&
                    (access->written || ref_reads_lane_by_lane(access, plan.column_loop));
  }
  plan.vector_lanes = (int)max_i64(1, jit_vector_bytes() / widest);
  plan.transposes = plan.gathers && !nest_reduces(nest) && plan.rows;
  plan.sweeps = !plan.gathers && nest->rank == nest->parallel_rank + 1;
  plan.square_loop = plan.transposes ? last_loop(plan.rows) : nest->rank - 1;
  plan.lanes = choose_lanes(b, &plan);
  constant_int(nest->extents[plan.column_loop], &columns);
  bool may_overhang = can_run_idle(nest) && !plan.transposes;
  while (plan.lanes > 1 && (may_overhang ? plan.lanes / 2 >= columns : plan.lanes > columns))
    plan.lanes /= 2;
  plan.reads_squares &= plan.lanes > 1;
  plan.square_steps = plan.lanes * (can_read_pairs(b, &plan) ? 2 : 1);
  return plan;
}

static void write_results(builder_t *b, const nest_t *nest, const point_t *point, strip_t strip,
                          const MlirValue *results) {
  const member_t *member = nest_anchor(nest);
  for (size_t i = 0; i < member->outputs.count; i++)
    strip_write(b, &nest->accesses.items[member->outputs.items[i].access], point, strip,
                results[i]);
}

/* ---- Squares ---- */

typedef struct {
  MlirValue inner; /* the body's argument */
  MlirValue steps[2 * MOST_SQUARE_LANES];
  MlirValue spilled; /* or a buffer that holds those */
} square_t;
typedef LIST(square_t) square_list_t;

static bool is_cheap_to_copy(const nest_t *nest) {
  enum { MOST_OPS = 8 };
  int ops = 0;
  FOR_EACH_OP (op, op_body(nest_anchor(nest)->op)) ops += math_has_function(op) ? MOST_OPS : 1;
  return ops <= MOST_OPS && nest_anchor(nest)->speculatable;
}

static void take_step(builder_t *b, const plan_t *plan, point_t point, strip_t strip,
                      const square_list_t *squares, MlirValue step, const map_t *known,
                      MlirValue *results) {
  map_t values = map_copy(known);
  int64_t position = 0;
  LIST_EACH (square, *squares)
    bind_value(&values, square->inner,
               constant_int(step, &position)
                   ? square->steps[position]
                   : build_vector_load(b, square->spilled, ix_times(b, step, strip.count),
                                       strip.count, 0));
  point.at[plan->square_loop] = ix_add(b, point.at[plan->square_loop], step);
  ref_apply_body(b, plan->nest, &point, strip, &values, results);
  if (plan->transposes) write_results(b, plan->nest, &point, strip, results);
  map_free(&values);
}

static void spill(builder_t *b, square_t *square, int steps, int side) {
  square->spilled = build_entry_alloca(b, memref_type_for(type_of(square->inner),
                                                          VALUES(ix(b, (int64_t)steps * side)),
                                                          mlirAttributeGetNull()));
  for (int step = 0; step < steps; step++)
    build_vector_store(b, square->steps[step], square->spilled, ix(b, (int64_t)step * side), 0);
}

/* Takes a square's steps, starting at the point. A small body is copied for each, and a large one
 * loops. */
static void apply_to_square(builder_t *b, const plan_t *plan, point_t point, strip_t strip,
                            const map_t *known, MlirValue *results) {
  const nest_t *nest = plan->nest;
  square_list_t squares = {0};
  LIST_EACH (input, nest_anchor(nest)->inputs) {
    if (!lies_in_rows(b, plan, input)) continue;
    square_t square = {.inner = input->inner};
    const access_t *access = &nest->accesses.items[input->access];
    if (plan->square_steps > strip.count)
      ref_read_square_of_pairs(b, access, &point, strip, square.steps);
    else
      ref_read_square(b, access, &point, strip, square.steps);
    if (!is_cheap_to_copy(nest)) spill(b, &square, plan->square_steps, strip.count);
    LIST_PUSH(&squares, square);
  }
  if (is_cheap_to_copy(nest)) {
    for (int step = 0; step < plan->square_steps; step++)
      take_step(b, plan, point, strip, &squares, ix(b, step), known, results);
  } else {
    int carried = plan->transposes ? 0 : (int)nest_anchor(nest)->outputs.count;
    loop_t step = ir_begin_for(b, ix(b, 0), ix(b, plan->square_steps), ix(b, 1), results, carried);
    ir_keep_loop_as_is(step.op);
    take_step(b, plan, point, strip, &squares, step.index, known, results);
    ir_end_for(b, &step, results);
  }
  LIST_FREE(&squares);
}

/* Takes the terms of the innermost loop a square at a time. Returns where the rest begin. */
static MlirValue take_squares(builder_t *b, const plan_t *plan, point_t point, strip_t strip,
                              const map_t *known, MlirValue *results) {
  const nest_t *nest = plan->nest;
  MlirValue terms = nest->extents[nest->rank - 1],
            whole = ix_sub(b, terms, ix_rem(b, terms, ix(b, plan->square_steps)));
  loop_t loop = ir_begin_for(b, ix(b, 0), whole, ix(b, plan->square_steps), results,
                             (int)nest_anchor(nest)->outputs.count);
  ir_keep_loop_as_is(loop.op);
  point.at[nest->rank - 1] = loop.index;
  apply_to_square(b, plan, point, strip, known, results);
  ir_end_for(b, &loop, results);
  return whole;
}

/* ---- A strip of outputs ---- */

static MlirValue read_initial(builder_t *b, const plan_t *plan, const output_t *output,
                              const point_t *point, strip_t strip) {
  MlirValue initial = ref_in_all_lanes(
      b, ref_read_input(b, plan->nest, &output->initial, point, strip), strip.count);
  if (!plan->sweeps || !output->initial.uniform.ptr) return initial;
  MlirValue so_far = strip_read(b, &plan->nest->accesses.items[output->access], point, strip);
  return build_select(b, ix_equals(b, plan->first_term, 0), initial,
                      ref_in_all_lanes(b, so_far, strip.count));
}

static void reduce(builder_t *b, const plan_t *plan, point_t point, strip_t strip,
                   const map_t *of_row, MlirValue *results) {
  const nest_t *nest = plan->nest;
  int count = (int)nest_anchor(nest)->outputs.count;
  for (int i = 0; i < count; i++)
    results[i] = read_initial(b, plan, &nest_anchor(nest)->outputs.items[i], &point, strip);
  map_t known = map_copy(of_row);
  ref_hoist_invariants(b, nest, &point, strip, reduction_loops(nest), &known);
  loop_t loops[NEST_MAX_RANK];
  for (int loop = nest->parallel_rank; loop < nest->rank; loop++) {
    MlirValue first = plan->sweeps ? plan->first_term : ix(b, 0);
    if (plan->reads_squares && strip.count > 1 && loop == nest->rank - 1)
      first = take_squares(b, plan, point, strip, &known, results);
    loops[loop] = ir_begin_for(b, first, plan->sweeps ? plan->end_term : nest->extents[loop],
                               ix(b, 1), results, count);
    point.at[loop] = loops[loop].index;
    if (plan->lanes > 1) ir_keep_loop_as_is(loops[loop].op);
  }
  ref_apply_body(b, nest, &point, strip, &known, results);
  for (int loop = nest->rank - 1; loop >= nest->parallel_rank; loop--)
    ir_end_for(b, &loops[loop], results);
  map_free(&known);
}

static void emit_strip(builder_t *b, const plan_t *plan, point_t point, strip_t strip,
                       const map_t *of_row) {
  const nest_t *nest = plan->nest;
  MlirValue *results = NEW_ARRAY(MlirValue, nest_anchor(nest)->outputs.count);
  if (nest_reduces(nest))
    reduce(b, plan, point, strip, of_row, results);
  else
    ref_apply_body(b, nest, &point, strip, of_row, results);
  write_results(b, nest, &point, strip, results);
  free(results);
}

/* ---- Rows ---- */

/* With `may_end_early`, the strip's active lanes are worked out as it goes. */
static void emit_columns(builder_t *b, const plan_t *plan, point_t point, const map_t *of_row,
                         MlirValue from, MlirValue to, strip_t strip, bool may_end_early) {
  loop_t column = begin_range(b, from, to, strip.count);
  if (plan->lanes > 1) ir_keep_loop_as_is(column.op); /* or else LLVM may find a way */
  point.at[strip.loop] = column.index;
  if (may_end_early) strip = strip_until(b, strip.loop, strip.count, column.index, to);
  emit_strip(b, plan, point, strip, of_row);
  ir_end_for(b, &column, NULL);
}

/* The columns that are too few for a whole strip. */
static void emit_leftover(builder_t *b, const plan_t *plan, point_t point, const map_t *of_row,
                          MlirValue from, MlirValue to) {
  strip_t strip = {.loop = plan->column_loop, .count = 1};
  int64_t columns = 0;
  bool is_known = constant_int(plan->nest->extents[strip.loop], &columns);
  if (can_run_idle(plan->nest) && is_known) {
    strip.count = (int)power_of_two_above(columns % plan->lanes);
    strip.active = ix(b, columns % plan->lanes);
  } else if (can_run_idle(plan->nest) && !plan->gathers) {
    strip.count = (int)min_i64(plan->vector_lanes, MOST_SQUARE_LANES);
  }
  emit_columns(b, plan, point, of_row, from, to, strip, !strip.active.ptr);
}

static void emit_row(builder_t *b, const plan_t *plan, point_t point, MlirValue from,
                     MlirValue to) {
  const nest_t *nest = plan->nest;
  strip_t strip = {.loop = plan->column_loop, .count = plan->lanes};
  map_t of_row = {0};
  ref_hoist_invariants(b, nest, &point, strip, loop_bit(strip.loop) | reduction_loops(nest),
                       &of_row);
  MlirValue columns = nest->extents[strip.loop];
  bool comes_out_even = ir_is_constant(ix_divisible(b, columns, strip.count), 1);
  /* With a row of its own for each lane, a short strip costs no more code than a whole one. */
  if (comes_out_even || (plan->gathers && nest_reduces(nest) && can_run_idle(nest))) {
    emit_columns(b, plan, point, &of_row, from, to, strip, !comes_out_even);
  } else {
    MlirValue whole = ix_sub(b, to, ix_rem(b, to, ix(b, strip.count)));
    if (!ir_is_constant(ix_less(b, columns, ix(b, strip.count)), 1))
      emit_columns(b, plan, point, &of_row, from, whole, strip, false);
    emit_leftover(b, plan, point, &of_row, whole, to);
  }
  map_free(&of_row);
}

/* Does a transpose's rows, a band of whole squares at a time. What is left goes one by one. */
static void emit_bands(builder_t *b, const plan_t *plan, MlirValue top, MlirValue bottom,
                       MlirValue left, MlirValue right) {
  const nest_t *nest = plan->nest;
  const map_t nothing = {0};
  int side = plan->lanes;
  MlirValue *results = NEW_ARRAY(MlirValue, nest_anchor(nest)->outputs.count);
  point_t point = {0};
  loop_t band = begin_range(b, top, bottom, side);
  nest_locate(b, nest, plan->rows, band.index, &point);
  MlirValue unbroken = build_cmpi(b, "sle", ix_plus(b, point.at[plan->square_loop], side),
                                  nest->extents[plan->square_loop]);
  MlirValue whole =
      build_select(b, unbroken, ix_sub(b, right, ix_rem(b, right, ix(b, side))), left);
  loop_t square = begin_range(b, left, whole, side);
  ir_keep_loop_as_is(square.op);
  point.at[plan->column_loop] = square.index;
  apply_to_square(b, plan, point, (strip_t){.loop = plan->column_loop, .count = side}, &nothing,
                  results);
  ir_end_for(b, &square, NULL);
  loop_t row = begin_range(b, band.index, ix_min(b, ix_plus(b, band.index, side), bottom), 1);
  ir_keep_loop_as_is(row.op);
  nest_locate(b, nest, plan->rows, row.index, &point);
  emit_columns(b, plan, point, &nothing, whole, right,
               (strip_t){.loop = plan->column_loop, .count = 1}, false);
  ir_end_for(b, &row, NULL);
  ir_end_for(b, &band, NULL);
  free(results);
}

static void emit_rows(builder_t *b, plan_t *plan, MlirValue top, MlirValue bottom, MlirValue left,
                      MlirValue right) {
  loop_t row = begin_range(b, top, bottom, 1), sweep = {0};
  point_t point = {0};
  nest_locate(b, plan->nest, plan->rows, row.index, &point);
  if (plan->sweeps) {
    /* With no terms, one sweep still stores the initial values. */
    MlirValue terms = nest_size(b, plan->nest, reduction_loops(plan->nest));
    sweep = begin_range(b, ix(b, 0), ix_max(b, terms, ix(b, 1)), SWEEP_ROWS);
    plan->first_term = sweep.index;
    plan->end_term = ix_min(b, ix_plus(b, sweep.index, SWEEP_ROWS), terms);
  }
  emit_row(b, plan, point, left, right);
  if (plan->sweeps) ir_end_for(b, &sweep, NULL);
  ir_end_for(b, &row, NULL);
}

void ref_emit_pointwise(builder_t *b, const nest_t *nest) {
  plan_t plan = make_plan(b, nest);
  MlirValue one = ix(b, 1), lanes = ix(b, plan.lanes);
  MlirValue columns = nest->extents[plan.column_loop], rows = nest_size(b, nest, plan.rows);
  MlirValue terms = nest_size(b, nest, reduction_loops(nest));
  MlirValue points = ix_ceil_div(b, ix(b, TASK_POINTS), ix_max(b, terms, one));
  MlirValue width = plan.transposes ? ix(b, TRANSPOSE_TILE)
                                    : ix_max(b, points, ix(b, plan.sweeps ? SWEEP_COLUMNS : 1));
  width = ix_mul(b, ix_ceil_div(b, ix_max(b, ix_min(b, width, columns), one), lanes), lanes);
  MlirValue height = plan.transposes ? ix(b, TRANSPOSE_TILE) : ix_ceil_div(b, points, width);
  MlirValue across = ix_ceil_div(b, columns, width);

  tasks_t tasks = tasks_begin(b, ix_mul(b, across, ix_ceil_div(b, rows, height)));
  across = ix_max(b, across, one);
  MlirValue left = ix_mul(b, ix_rem(b, tasks.index, across), width),
            top = ix_mul(b, ix_div(b, tasks.index, across), height);
  MlirValue right = ix_min(b, ix_add(b, left, width), columns);
  MlirValue bottom = ix_min(b, ix_add(b, top, height), rows);
  if (plan.transposes && plan.reads_squares)
    emit_bands(b, &plan, top, bottom, left, right);
  else
    emit_rows(b, &plan, top, bottom, left, right);
  tasks_end(b, &tasks);
}
