/* TOSA's operators that only move elements, and its control flow and variables. */
#include "interp/dialects/dialects.h"

static shape_t shape_operand(const step_t *s, int i) {
  return interp_shape_in(s, operand_array(s, i));
}

static void constant(const step_t *s) { interp_define_constant(s, op_attr(s->node->op, "values")); }

static void concat(const step_t *s) { interp_concatenate(s, (int)node_integer(s->node, "axis")); }

static void dim(const step_t *s) {
  int64_t size = operand_shape(s, 0)->sizes[node_integer(s->node, "axis")];
  array_define_filled(s, &result_type(s)->shape, index_number(size));
}

/* A size of -1 is whatever is left. */
static void reshape(const step_t *s) {
  shape_t shape = shape_operand(s, 1);
  for (int d = 0; d < shape.rank; d++) {
    if (shape.sizes[d] != -1) continue;
    shape.sizes[d] = 1;
    shape.sizes[d] = shape_count(operand_shape(s, 0)) / max_i64(step_checked_count(s, &shape), 1);
  }
  array_define_reshaped(s, operand_array(s, 0), &shape);
}

static void transpose(const step_t *s) {
  array_t view = interp_transposed(operand_array(s, 0), node_integers(s->node, "perms"));
  array_define_from_view(s, &view);
}

static void reverse(const step_t *s) {
  array_t view = *operand_array(s, 0);
  int64_t axis = node_integer(s->node, "axis");
  view.offset += (view.shape.sizes[axis] - 1) * view.strides[axis];
  view.strides[axis] *= -1;
  array_define_from_view(s, &view);
}

static number_t sliced_element(const step_t *s, const int64_t *at) {
  shape_t from = *(const shape_t *)s->plan;
  for (int d = 0; d < from.rank; d++) from.sizes[d] += at[d];
  return operand_element(s, 0, from.sizes);
}

/* A size of -1 reaches to the end. */
static void slice(const step_t *s) {
  shape_t start = shape_operand(s, 1);
  shape_t shape = shape_operand(s, 2);
  for (int d = 0; d < shape.rank; d++)
    if (shape.sizes[d] == -1) shape.sizes[d] = operand_shape(s, 0)->sizes[d] - start.sizes[d];
  array_define_planned(s, &shape, sliced_element, &start, sizeof start);
}

static number_t padded_element(const step_t *s, const int64_t *at) {
  shape_t from = *(const shape_t *)s->plan;
  for (int d = 0; d < from.rank; d++) from.sizes[d] = at[d] - from.sizes[d];
  if (shape_contains(operand_shape(s, 0), from.sizes)) return operand_element(s, 0, from.sizes);
  return array_read_nth(s, operand_array(s, 2), 0);
}

static void pad(const step_t *s) {
  shape_t shape = *operand_shape(s, 0), before = {0};
  for (int64_t d = 0; d < shape.rank; d++) {
    shape_append(&before, array_read_index(s, operand_array(s, 1), AT(2 * d)));
    shape.sizes[d] += before.sizes[d] + array_read_index(s, operand_array(s, 1), AT(2 * d + 1));
  }
  array_define_planned(s, &shape, padded_element, &before, sizeof before);
}

static number_t tiled_element(const step_t *s, const int64_t *at) {
  shape_t from = *operand_shape(s, 0);
  for (int d = 0; d < from.rank; d++) from.sizes[d] = at[d] % from.sizes[d];
  return operand_element(s, 0, from.sizes);
}

static void tile(const step_t *s) {
  shape_t shape = shape_operand(s, 1);
  for (int d = 0; d < shape.rank; d++) shape.sizes[d] *= operand_shape(s, 0)->sizes[d];
  array_define(s, &shape, tiled_element);
}

static number_t gathered_element(const step_t *s, const int64_t *at) {
  return operand_element(s, 0, AT(at[0], array_read_index(s, operand_array(s, 1), at), at[2]));
}

static void gather(const step_t *s) {
  shape_t shape = *operand_shape(s, 0);
  shape.sizes[1] = operand_shape(s, 1)->sizes[1];
  array_define(s, &shape, gathered_element);
}

static void scatter(const step_t *s) {
  array_t *result = operand_for_update(s, 0);
  FOR_EACH_INDEX (at, operand_shape(s, 2))
    array_write(s, result, AT(at[0], array_read_index(s, operand_array(s, 1), at), at[2]),
                operand_element(s, 2, at));
  give_array(s, result);
}

/* ---- Control flow ---- */

static bool holds(const step_t *s) {
  number_t condition = array_read_nth(s, operand_array(s, 0), 0);
  return step_require_defined(s, condition, "decides a branch").bits;
}

static void conditional(const step_t *s) {
  const block_t *branch = s->node->regions.items[holds(s) ? 0 : 1];
  step_pass(s, 1, branch->arguments.items, branch->arguments.count);
  step_run_region(s, branch);
}

static void while_loop(const step_t *s) {
  const block_t *test = s->node->regions.items[0], *body = s->node->regions.items[1];
  variables_t carried = s->node->results;
  step_pass(s, 0, carried.items, carried.count);
  s->run->open_loops++;
  for (;;) {
    for (size_t i = 0; i < carried.count; i++)
      step_assign(s, test->arguments.items[i], retained(*value_of(s, carried.items[i])));
    step_t verdict = step_enter(s, test);
    if (!holds(&verdict)) break;
    step_move(s, carried.items, body->arguments.items, carried.count);
    step_run_region(s, body);
  }
  s->run->open_loops--;
}

static void read_variable(const step_t *s) {
  give_array(s, array_clone(s, interp_global(s, "name")));
}

static void write_variable(const step_t *s) {
  array_copy(s, interp_global(s, "name"), operand_array(s, 0));
}

const definition_t interp_tosa_data_ops[] = {
    {"tosa.const", .run = constant},
    {"tosa.const_shape", .run = constant},
    {"tosa.identity", .run = interp_forward},
    {"tosa.concat", .run = concat},
    {"tosa.concat_shape", .run = concat},
    {"tosa.dim", .run = dim},
    {"tosa.reshape", .run = reshape},
    {"tosa.transpose", .run = transpose},
    {"tosa.reverse", .run = reverse},
    {"tosa.slice", .run = slice},
    {"tosa.slice_shape", .run = slice},
    {"tosa.pad", .run = pad},
    {"tosa.tile", .run = tile},
    {"tosa.gather", .run = gather},
    {"tosa.scatter", .run = scatter},
    {"tosa.cond_if", .run = conditional},
    {"tosa.while_loop", .run = while_loop},
    {"tosa.variable_read", .run = read_variable},
    {"tosa.variable_write", .run = write_variable},
    {.name = "tosa.variable"},
    {.name = "tosa.yield"},
    {0},
};
