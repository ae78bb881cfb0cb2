/* What a loop carries waits in its results between rounds. Parallel loops run in order. */
#include "interp/dialects/dialects.h"

static const block_t *region(const step_t *s, size_t i) { return s->node->regions.items[i]; }

static void require_positive_step(const step_t *s, signed_bits_t step) {
  if (step <= 0) step_fault(s, LOCKSTEP_FAULT_UNDEFINED, "a loop's step is not positive");
}

static signed_bits_t loop_bound(const step_t *s, int i) {
  number_t x = step_require_defined(s, operand_number(s, i), "bounds a loop");
  return node_integer(s->node, "unsignedCmp") ? (signed_bits_t)x.bits
                                              : as_signed(operand_format(s, i), x);
}

static void for_loop(const step_t *s) {
  enum { LOWER, UPPER, STEP, INITIAL };
  const block_t *body = region(s, 0);
  variables_t carried = s->node->results;
  signed_bits_t lower = loop_bound(s, LOWER);
  signed_bits_t upper = loop_bound(s, UPPER);
  signed_bits_t step = loop_bound(s, STEP);
  if (lower < upper) require_positive_step(s, step);
  step_pass(s, INITIAL, carried.items, carried.count);
  for (signed_bits_t i = lower; i < upper;) {
    value_of(s, body->arguments.items[0])->number = wrapped(operand_format(s, LOWER), i);
    step_move(s, carried.items, body->arguments.items + 1, carried.count);
    step_run_region(s, body);
    if (__builtin_add_overflow(i, step, &i)) break;
  }
}

static void while_loop(const step_t *s) {
  const block_t *before = region(s, 0);
  const block_t *after = region(s, 1);
  step_pass(s, 0, before->arguments.items, before->arguments.count);
  s->run->open_loops++;
  for (;;) {
    step_t condition = step_enter(s, before);
    if (!operand_condition(&condition, 0)) {
      step_pass(&condition, 1, s->node->results.items, s->node->results.count);
      s->run->open_loops--;
      return;
    }
    step_pass(&condition, 1, after->arguments.items, after->arguments.count);
    step_t yield = step_enter(s, after);
    step_pass(&yield, 0, before->arguments.items, before->arguments.count);
  }
}

static void conditional(const step_t *s) {
  step_run_region(s, region(s, operand_condition(s, 0) ? 0 : 1));
}

static void index_switch(const step_t *s) {
  integers_t cases = node_integers(s->node, "cases");
  int64_t value = operand_index(s, 0);
  size_t chosen = 0; /* the default */
  for (int i = 0; i < cases.count; i++)
    if (cases.items[i] == value) chosen = (size_t)i + 1;
  step_run_region(s, region(s, chosen));
}

static void execute_region(const step_t *s) { step_run_region(s, region(s, 0)); }

/* ---- Parallel loops ---- */

loop_nest_t interp_loop_nest(const step_t *s, shape_t lower, shape_t upper, shape_t step) {
  loop_nest_t nest = {lower, step, {0}};
  for (int d = 0; d < lower.rank; d++) {
    require_positive_step(s, step.sizes[d]);
    signed_bits_t rounds =
        ceiling_quotient((signed_bits_t)upper.sizes[d] - lower.sizes[d], step.sizes[d]);
    shape_append(&nest.rounds, rounds > 0 ? (int64_t)rounds : 0);
  }
  return nest;
}

void interp_set_induction_variables(const step_t *s, const loop_nest_t *nest,
                                    const int64_t *round) {
  for (int d = 0; d < nest->rounds.rank; d++)
    value_of(s, region(s, 0)->arguments.items[d])->number = index_number(
        (int64_t)(nest->lower.sizes[d] + (signed_bits_t)round[d] * nest->step.sizes[d]));
}

static shape_t operand_group(const step_t *s, int group) {
  segment_t segment = node_segment(s->node, group);
  if (segment.count > MOST_DIMENSIONS) step_fail(s, LOCKSTEP_UNSUPPORTED, "too many loops");
  shape_t values = {0};
  for (int i = 0; i < segment.count; i++)
    shape_append(&values, operand_index(s, segment.first + i));
  return values;
}

static void parallel(const step_t *s) {
  enum { LOWER, UPPER, STEP, INITIAL };
  loop_nest_t nest =
      interp_loop_nest(s, operand_group(s, LOWER), operand_group(s, UPPER), operand_group(s, STEP));
  variables_t totals = s->node->results;
  step_pass(s, node_segment(s->node, INITIAL).first, totals.items, totals.count);
  FOR_EACH_INDEX (round, &nest.rounds) {
    interp_set_induction_variables(s, &nest, round);
    step_t reduce = step_enter(s, region(s, 0));
    for (size_t i = 0; i < totals.count; i++) {
      const block_t *combiner = region(&reduce, i);
      step_move(s, &totals.items[i], &combiner->arguments.items[0], 1);
      step_pass(&reduce, (int)i, &combiner->arguments.items[1], 1);
      step_t combined = step_enter(s, combiner);
      step_pass(&combined, 0, &totals.items[i], 1);
    }
  }
}

/* The tensor.parallel_insert_slice ops of one round. Each names a shared output by its argument of
 * the body, and writes to the matching result. */
static void insert_in_parallel(const step_t *s, const block_t *insertions, int first_shared) {
  LIST_EACH (node, insertions->nodes) {
    step_t insert = step_at(s, *node);
    for (int i = 0; i < results_of(s); i++) {
      if ((*node)->operands.items[1] != region(s, 0)->arguments.items[first_shared + i]) continue;
      const array_t *whole = value_of(s, s->node->results.items[i])->array;
      array_t part = interp_slice(&insert, whole, 2, operand_type(&insert, 0));
      array_copy(&insert, &part, operand_array(&insert, 0));
    }
  }
}

static void for_all(const step_t *s) {
  int next = 0;
  shape_t lower = operand_mixed_list(s, node_integers(s->node, "staticLowerBound"), &next);
  shape_t upper = operand_mixed_list(s, node_integers(s->node, "staticUpperBound"), &next);
  shape_t step = operand_mixed_list(s, node_integers(s->node, "staticStep"), &next);
  loop_nest_t nest = interp_loop_nest(s, lower, upper, step);
  const block_t *body = region(s, 0);
  for (int i = 0; i < results_of(s); i++)
    step_assign(s, s->node->results.items[i],
                (value_t){.array = array_clone(s, operand_array(s, next + i))});
  FOR_EACH_INDEX (round, &nest.rounds) {
    interp_set_induction_variables(s, &nest, round);
    for (int i = 0; i < results_of(s); i++)
      step_assign(s, body->arguments.items[lower.rank + i], retained(operand_value(s, next + i)));
    step_t end = step_enter(s, body);
    insert_in_parallel(s, region(&end, 0), lower.rank);
  }
}

const definition_t interp_scf_ops[] = {
    {"scf.for", .run = for_loop},
    {"scf.while", .run = while_loop},
    {"scf.if", .run = conditional},
    {"scf.index_switch", .run = index_switch},
    {"scf.execute_region", .run = execute_region},
    {"scf.parallel", .run = parallel},
    {"scf.forall", .run = for_all},
    {.name = "scf.yield"},
    {.name = "scf.condition"},
    {.name = "scf.reduce"},
    {.name = "scf.reduce.return"},
    {.name = "scf.forall.in_parallel"},
    {0},
};
