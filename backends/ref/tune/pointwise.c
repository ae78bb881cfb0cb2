/* Any nest, a vector of output elements at a time, each with its whole reduction in order.
 *
 * The parallel loop with the most contiguous accesses gives the columns, and the others the rows. A
 * task is a rectangle of those. */
#include "ref/tune/tune.h"

#include "jit/jit.h"

enum {
  TASK_POINTS = 1 << 15, /* less work than this does not pay for waking a thread */
  TRANSPOSE_TILE = 64,   /* a square of the input and the output stays in the first-level cache */
  SWEEP_COLUMNS = 1024,  /* a sum over rows reads runs of at least this many elements... */
  SWEEP_ROWS = 8,        /* ...from this many rows at once, which the prefetcher can follow */
};

typedef struct {
  const nest_t *nest;
  lanes_t lanes;
  loop_set_t rows;
  bool transposes, sweeps;
  bool reads_squares; /* each lane has a row of its own in memory... */
  int square_loop;    /* ...along this loop: that of the terms, or in a transpose, of the rows */
  MlirValue first_term, end_term; /* the part of the outermost reduction loop to do */
} plan_t;

static int choose_column_loop(const nest_t *nest) {
  int best = nest->parallel_rank - 1, best_score = 0;
  for (int loop = 0; loop < nest->parallel_rank; loop++) {
    int score = 0;
    LIST_EACH (access, nest->accesses)
      if (access_is_contiguous(access, loop))
        score += access->written && !nest_reduces(nest) ? 4 : 1;
    if (score >= best_score) best = loop, best_score = score;
  }
  return best;
}

static bool lies_in_rows(const builder_t *b, const plan_t *plan, const input_t *input) {
  if (input->uniform.ptr) return false;
  const access_t *access = &plan->nest->accesses.items[input->access];
  return access_moves_whole(b, access, plan->square_loop) && access_moves(access, plan->lanes.loop);
}

/* The body is copied for each lane, so it has to be small. */
static bool gains_from_squares(const builder_t *b, const plan_t *plan) {
  enum { MOST_OPS = 6, LEAST_LENGTH = 64 };
  const member_t *member = nest_anchor(plan->nest);
  int64_t ops = 0, length = INT64_MAX;
  bool any = false;
  FOR_EACH_OP (op, op_body(member->op)) ops += op_in_dialects(op, "math") ? MOST_OPS : 1;
  LIST_EACH (input, member->inputs) any |= lies_in_rows(b, plan, input);
  constant_int(plan->nest->extents[plan->square_loop], &length);
  return any && ops <= MOST_OPS && length >= LEAST_LENGTH;
}

static plan_t make_plan(const builder_t *b, const nest_t *nest) {
  plan_t plan = {.nest = nest, .lanes = {choose_column_loop(nest), 1}};
  plan.rows = parallel_loops(nest) & ~loop_bit(plan.lanes.loop);
  bool gathers = false;
  int64_t widest = 1, columns = INT64_MAX;
  LIST_EACH (access, nest->accesses) {
    widest = max_i64(widest, type_bytes(access_type(b, access)));
    gathers |= access->memref.ptr && access_moves(access, plan.lanes.loop) &&
               !access_is_contiguous(access, plan.lanes.loop);
  }
  plan.transposes = gathers && !nest_reduces(nest) && plan.rows;
  plan.sweeps = !gathers && nest->rank == nest->parallel_rank + 1;
  if (!can_vectorize(nest)) return plan;
  /* A reduction waits for each add, so it keeps several vectors going. */
  int64_t vectors = gathers ? 1 : nest_reduces(nest) ? 4 : 2;
  plan.square_loop = plan.transposes ? last_loop(plan.rows) : nest->rank - 1;
  plan.reads_squares =
      gathers && (plan.transposes || nest_reduces(nest)) && gains_from_squares(b, &plan);
  plan.lanes.count =
      (int)min_i64(vectors * jit_vector_bytes() / widest, plan.reads_squares ? MOST_SQUARE_LANES
                                                          : gathers          ? 8
                                                                             : 64);
  constant_int(nest->extents[plan.lanes.loop], &columns);
  while (plan.lanes.count > 1 && plan.lanes.count > columns) plan.lanes.count /= 2;
  return plan;
}

/* `known` may be NULL, or has a value for each input that is not to be read. */
static void apply_body(builder_t *b, const nest_t *nest, const point_t *point, lanes_t lanes,
                       const MlirValue *known, MlirValue *results) {
  const member_t *member = nest_anchor(nest);
  map_t values = {0};
  for (size_t i = 0; i < member->inputs.count; i++)
    bind_value(&values, member->inputs.items[i].inner,
               known && known[i].ptr ? known[i]
                                     : read_input(b, nest, &member->inputs.items[i], point, lanes));
  for (size_t i = 0; nest_reduces(nest) && i < member->outputs.count; i++)
    bind_value(&values, member->outputs.items[i].initial.inner, results[i]);
  evaluate_lanes(b, op_body(member->op), &values, lanes.count);
  for (size_t i = 0; i < member->outputs.count; i++)
    results[i] =
        in_all_lanes(b, bound_value(&values, member->outputs.items[i].yielded), lanes.count);
  map_free(&values);
}

static void write_results(builder_t *b, const nest_t *nest, const point_t *point, lanes_t lanes,
                          const MlirValue *results) {
  const member_t *member = nest_anchor(nest);
  for (size_t i = 0; i < member->outputs.count; i++)
    write_lanes(b, &nest->accesses.items[member->outputs.items[i].access], point, lanes,
                results[i]);
}

/* Takes `lanes.count` steps of the square's loop, starting at the point. */
static void apply_to_square(builder_t *b, const plan_t *plan, point_t point, lanes_t lanes,
                            MlirValue *results) {
  const nest_t *nest = plan->nest;
  const member_t *member = nest_anchor(nest);
  size_t inputs = member->inputs.count;
  MlirValue *known = NEW_ARRAY(MlirValue, inputs * MOST_SQUARE_LANES), square[MOST_SQUARE_LANES];
  for (size_t i = 0; i < inputs; i++) {
    if (!lies_in_rows(b, plan, &member->inputs.items[i])) continue;
    read_square(b, &nest->accesses.items[member->inputs.items[i].access], &point, lanes, square);
    for (size_t step = 0; step < (size_t)lanes.count; step++)
      known[step * inputs + i] = square[step];
  }
  MlirValue first = point.at[plan->square_loop];
  for (int step = 0; step < lanes.count; step++) {
    point.at[plan->square_loop] = ix_plus(b, first, step);
    apply_body(b, nest, &point, lanes, known + (size_t)step * inputs, results);
    if (plan->transposes) write_results(b, nest, &point, lanes, results);
  }
  free(known);
}

/* Takes the terms of the innermost loop a square at a time. Returns where the rest begin. */
static MlirValue take_squares(builder_t *b, const plan_t *plan, point_t point, lanes_t lanes,
                              MlirValue *results) {
  const nest_t *nest = plan->nest;
  const member_t *member = nest_anchor(nest);
  MlirValue terms = nest->extents[nest->rank - 1],
            whole = ix_sub(b, terms, ix_rem(b, terms, ix(b, lanes.count)));
  loop_t loop =
      begin_for(b, ix(b, 0), whole, ix(b, lanes.count), results, (int)member->outputs.count);
  keep_loop_as_is(loop.op);
  point.at[nest->rank - 1] = loop.index;
  apply_to_square(b, plan, point, lanes, results);
  end_for(b, &loop, results);
  return whole;
}

static void emit_point(builder_t *b, const plan_t *plan, point_t point, lanes_t lanes) {
  const nest_t *nest = plan->nest;
  const output_t *outputs = nest_anchor(nest)->outputs.items;
  int count = (int)nest_anchor(nest)->outputs.count;
  MlirValue *results = NEW_ARRAY(MlirValue, count);
  for (int i = 0; nest_reduces(nest) && i < count; i++)
    results[i] =
        in_all_lanes(b, read_input(b, nest, &outputs[i].initial, &point, lanes), lanes.count);
  loop_t loops[NEST_MAX_RANK];
  for (int loop = nest->parallel_rank; loop < nest->rank; loop++) {
    MlirValue first = plan->sweeps ? plan->first_term : ix(b, 0);
    if (plan->reads_squares && lanes.count > 1 && loop == nest->rank - 1)
      first = take_squares(b, plan, point, lanes, results);
    loops[loop] = begin_for(b, first, plan->sweeps ? plan->end_term : nest->extents[loop], ix(b, 1),
                            results, count);
    point.at[loop] = loops[loop].index;
    if (plan->lanes.count > 1) keep_loop_as_is(loops[loop].op);
  }
  apply_body(b, nest, &point, lanes, NULL, results);
  for (int loop = nest->rank - 1; loop >= nest->parallel_rank; loop--) {
    end_for(b, &loops[loop], results);
    point.at[loop] = NO_VALUE;
  }
  write_results(b, nest, &point, lanes, results);
  free(results);
}

static void emit_columns(builder_t *b, const plan_t *plan, point_t point, MlirValue from,
                         MlirValue to, int count) {
  loop_t column = begin_range(b, from, to, count);
  point.at[plan->lanes.loop] = column.index;
  emit_point(b, plan, point, (lanes_t){plan->lanes.loop, count});
  if (plan->lanes.count > 1) keep_loop_as_is(column.op); /* or else LLVM may find a way */
  end_for(b, &column, NULL);
}

static void emit_row(builder_t *b, const plan_t *plan, point_t point, MlirValue from,
                     MlirValue to) {
  int count = plan->lanes.count;
  MlirValue whole = ix_sub(b, to, ix_rem(b, to, ix(b, count)));
  emit_columns(b, plan, point, from, whole, count);
  if (!is_constant(ix_divisible(b, plan->nest->extents[plan->lanes.loop], count), 1))
    emit_columns(b, plan, point, whole, to, 1);
}

/* Does a transpose's rows, a band of whole squares at a time. What is left goes one by one. */
static void emit_bands(builder_t *b, const plan_t *plan, MlirValue top, MlirValue bottom,
                       MlirValue left, MlirValue right) {
  const nest_t *nest = plan->nest;
  int side = plan->lanes.count;
  MlirValue *results = NEW_ARRAY(MlirValue, nest_anchor(nest)->outputs.count);
  point_t point = {0};
  loop_t band = begin_range(b, top, bottom, side);
  nest_locate(b, nest, plan->rows, band.index, &point);
  MlirValue unbroken = build_cmpi(b, "sle", ix_plus(b, point.at[plan->square_loop], side),
                                  nest->extents[plan->square_loop]);
  MlirValue whole =
      build_select(b, unbroken, ix_sub(b, right, ix_rem(b, right, ix(b, side))), left);
  loop_t square = begin_range(b, left, whole, side);
  keep_loop_as_is(square.op);
  point.at[plan->lanes.loop] = square.index;
  apply_to_square(b, plan, point, plan->lanes, results);
  end_for(b, &square, NULL);
  loop_t row = begin_range(b, band.index, ix_min(b, ix_plus(b, band.index, side), bottom), 1);
  keep_loop_as_is(row.op);
  nest_locate(b, nest, plan->rows, row.index, &point);
  emit_columns(b, plan, point, whole, right, 1);
  end_for(b, &row, NULL);
  end_for(b, &band, NULL);
  free(results);
}

static void emit_rows(builder_t *b, plan_t *plan, MlirValue top, MlirValue bottom, MlirValue left,
                      MlirValue right) {
  loop_t row = begin_range(b, top, bottom, 1), sweep = {0};
  point_t point = {0};
  nest_locate(b, plan->nest, plan->rows, row.index, &point);
  if (plan->sweeps) {
    MlirValue terms = nest_size(b, plan->nest, reduction_loops(plan->nest));
    sweep = begin_range(b, ix(b, 0), terms, SWEEP_ROWS);
    plan->first_term = sweep.index;
    plan->end_term = ix_min(b, ix_plus(b, sweep.index, SWEEP_ROWS), terms);
  }
  emit_row(b, plan, point, left, right);
  if (plan->sweeps) end_for(b, &sweep, NULL);
  end_for(b, &row, NULL);
}

void emit_pointwise(builder_t *b, const nest_t *nest) {
  plan_t plan = make_plan(b, nest);
  MlirValue one = ix(b, 1), lanes = ix(b, plan.lanes.count);
  MlirValue columns = nest->extents[plan.lanes.loop], rows = nest_size(b, nest, plan.rows);
  MlirValue terms = nest_size(b, nest, reduction_loops(nest));
  MlirValue points = ix_ceil_div(b, ix(b, TASK_POINTS), ix_max(b, terms, one));
  MlirValue width = plan.transposes ? ix(b, TRANSPOSE_TILE)
                                    : ix_max(b, points, ix(b, plan.sweeps ? SWEEP_COLUMNS : 1));
  width = ix_mul(b, ix_ceil_div(b, ix_max(b, ix_min(b, width, columns), one), lanes), lanes);
  MlirValue height = plan.transposes ? ix(b, TRANSPOSE_TILE) : ix_ceil_div(b, points, width);
  MlirValue across = ix_ceil_div(b, columns, width);

  tasks_t tasks = begin_tasks(b, ix_mul(b, across, ix_ceil_div(b, rows, height)));
  across = ix_max(b, across, one);
  MlirValue left = ix_mul(b, ix_rem(b, tasks.index, across), width),
            top = ix_mul(b, ix_div(b, tasks.index, across), height);
  MlirValue right = ix_min(b, ix_add(b, left, width), columns);
  MlirValue bottom = ix_min(b, ix_add(b, top, height), rows);
  if (plan.transposes && plan.reads_squares && plan.lanes.count > 1)
    emit_bands(b, &plan, top, bottom, left, right);
  else
    emit_rows(b, &plan, top, bottom, left, right);
  end_tasks(b, &tasks);
}
