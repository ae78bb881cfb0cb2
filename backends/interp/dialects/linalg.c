#include "interp/dialects/dialects.h"

#include <inttypes.h>
#include <math.h>

/* ---- Structured ops: a body, run at each point of a nest of loops, in order ---- */

static const affine_map_t *maps_of(const step_t *s) { return node_maps(s->node, "indexing_maps"); }
static const block_t *body_of(const step_t *s) { return s->node->regions.items[0]; }
static int output_count(const step_t *s) { return (int)terminator_of(body_of(s))->operands.count; }
static int first_output(const step_t *s) { return operands_of(s) - output_count(s); }

static void require_dimension(const step_t *s, const shape_t *loops, int operand, int d) {
  const affine_expression_t *expression = &maps_of(s)[operand].results[d];
  bool is_exact = expression->kind == AFFINE_INPUT;
  if (!is_exact && shape_count(loops) == 0) return;
  position_t last;
  for (int loop = 0; loop < loops->rank; loop++) last.at[loop] = loops->sizes[loop] - 1;
  int64_t size = operand_shape(s, operand)->sizes[d];
  int64_t needed = interp_evaluate(s, expression, last.at) + 1;
  if (is_exact ? size != needed : size < needed)
    step_fail(s, LOCKSTEP_INVALID_ARGUMENT,
              "operand %d of '%s' has size %" PRId64 " in dimension %d, but needs %s%" PRId64,
              operand, op_name(s->node->op), size, d, is_exact ? "" : "at least ", needed);
}

/* A loop is as long as the first dimension that it alone indexes. */
static shape_t loop_sizes(const step_t *s) {
  const affine_map_t *maps = maps_of(s);
  if (maps[0].input_count > MOST_DIMENSIONS) step_fail(s, LOCKSTEP_UNSUPPORTED, "too many loops");
  shape_t loops = {.rank = maps[0].input_count};
  for (int i = operands_of(s) - 1; i >= 0; i--)
    for (int d = maps[i].result_count - 1; d >= 0; d--)
      if (maps[i].results[d].kind == AFFINE_INPUT)
        loops.sizes[maps[i].results[d].value] = operand_shape(s, i)->sizes[d];
  for (int i = 0; i < operands_of(s); i++)
    for (int d = 0; d < maps[i].result_count; d++) require_dimension(s, &loops, i, d);
  return loops;
}

/* An argument that the body does not use is not read, and so not computed. */
static void set_argument(const step_t *s, int i, const array_t *array, const int64_t *at) {
  if ((size_t)i >= body_of(s)->arguments.count) return;
  const variable_t *argument = body_of(s)->arguments.items[i];
  if (!argument->last_user) return;
  if (argument->type->kind != TYPE_SCALAR && operand_type(s, i)->kind != argument->type->kind)
    step_fail(s, LOCKSTEP_UNSUPPORTED, "interp runs linalg ops only on numbers");
  if (array && argument->type->kind == TYPE_SCALAR)
    value_of(s, argument)->number =
        array_read(s, array, interp_apply_map(s, &maps_of(s)[i], at).at);
  else
    step_assign(s, argument, retained(operand_value(s, i)));
}

/* The outputs' arguments are set already. Returns the yield. */
static step_t run_body(const step_t *s, const int64_t *at) {
  for (int i = 0; i < first_output(s); i++) set_argument(s, i, operand_array(s, i), at);
  const int64_t *outer = s->frame->loop_index;
  s->frame->loop_index = at;
  step_t yield = step_enter(s, body_of(s));
  s->frame->loop_index = outer;
  return yield;
}

static void run_all_points(const step_t *s, const shape_t *loops) {
  int first = first_output(s);
  int count = output_count(s);
  array_t *outputs[count + 1];
  for (int i = 0; i < count; i++) outputs[i] = operand_for_update(s, first + i);
  FOR_EACH_INDEX (at, loops) {
    for (int i = 0; i < count; i++) set_argument(s, first + i, outputs[i], at);
    step_t yield = run_body(s, at);
    for (int i = 0; i < count; i++)
      array_write(s, outputs[i], interp_apply_map(s, &maps_of(s)[first + i], at).at,
                  operand_number(&yield, i));
  }
  for (int i = 0; i < count; i++) {
    if (i < results_of(s))
      step_assign(s, s->node->results.items[i], (value_t){.array = outputs[i]});
    else
      array_release(s, outputs[i]);
  }
}

/* Whether an element of the outputs fixes some loops, and depends on no point outside them. */
static bool elements_stand_alone(const step_t *s) {
  const affine_map_t *first = &maps_of(s)[first_output(s)];
  bool is_fixed[MOST_DIMENSIONS] = {false};
  for (int d = 0; d < first->result_count; d++) {
    if (first->results[d].kind != AFFINE_INPUT || is_fixed[first->results[d].value]) return false;
    is_fixed[first->results[d].value] = true;
  }
  for (const affine_map_t *map = first + 1; map < first + output_count(s); map++) {
    if (map->result_count != first->result_count) return false;
    for (int d = 0; d < first->result_count; d++)
      if (map->results[d].kind != AFFINE_INPUT || map->results[d].value != first->results[d].value)
        return false;
  }
  return true;
}

/* The points that lead to one element, in the same order. */
static number_t one_element(const step_t *s, const int64_t *element) {
  int first = first_output(s);
  int count = output_count(s);
  const affine_map_t *map = &maps_of(s)[first];
  shape_t free_loops = *(const shape_t *)s->plan;
  for (int d = 0; d < map->result_count; d++) free_loops.sizes[map->results[d].value] = 1;
  number_t totals[count];
  for (int i = 0; i < count; i++) totals[i] = operand_element(s, first + i, element);
  const variables_t *arguments = &body_of(s)->arguments;
  FOR_EACH_INDEX (free, &free_loops) {
    position_t point = position_from(free, free_loops.rank);
    for (int d = 0; d < map->result_count; d++) point.at[map->results[d].value] = element[d];
    for (size_t i = (size_t)first; i < arguments->count; i++)
      value_of(s, arguments->items[i])->number = totals[i - (size_t)first];
    step_t yield = run_body(s, point.at);
    for (int i = 0; i < count; i++) totals[i] = operand_number(&yield, i);
  }
  return totals[s->result];
}

static void structured(const step_t *s) {
  if (!operands_of(s)) return;
  shape_t loops = loop_sizes(s);
  if (!results_of(s) || !array_may_wait(s) || !elements_stand_alone(s)) {
    run_all_points(s, &loops);
    return;
  }
  for (int i = 0; i < results_of(s); i++) {
    step_t each = for_result(s, i);
    array_define_planned(&each, operand_shape(s, first_output(s) + i), one_element, &loops,
                         sizeof loops);
  }
}

static void loop_index(const step_t *s) {
  give_number(s, index_number(s->frame->loop_index[node_integer(s->node, "dim")]));
}

/* ---- The ops without a body. Their second operand is the destination. ---- */

static void define_output(const step_t *s, element_rule_t rule, const void *plan, size_t bytes) {
  if (results_of(s)) {
    array_define_planned(s, operand_shape(s, 1), rule, plan, bytes);
    return;
  }
  step_t planned = *s;
  planned.plan = plan;
  array_t *whole = array_create(s, operand_format(s, 1), operand_shape(s, 1), 0);
  FOR_EACH_INDEX (at, &whole->shape) array_write(s, whole, at, rule(&planned, at));
  array_copy(s, operand_array(s, 1), whole);
  array_release(s, whole);
}

/* The maximum and the sum of the row that was last asked for. */
typedef struct {
  bool is_known;
  position_t start;
  number_t maximum, sum;
} softmax_row_t;

static number_t shifted_exponential(const format_t *format, number_t x, number_t maximum) {
  number_t shifted =
      rounded(format, number_to_double(format, x) - number_to_double(format, maximum));
  double exponent = number_to_double(format, shifted);
  number_t power = rounded(format, format->width == 64 ? exp(exponent) : expf((float)exponent));
  return with_poison(power, maximum.poison);
}

static number_t softmax_element(const step_t *s, const int64_t *at) {
  const format_t *format = operand_format(s, 0);
  int64_t axis = node_integer(s->node, "dimension");
  int64_t length = operand_shape(s, 0)->sizes[axis];
  softmax_row_t *row = *(softmax_row_t *const *)s->plan;
  position_t each = position_from(at, operand_shape(s, 0)->rank);
  each.at[axis] = 0;
  if (!row->is_known || memcmp(&row->start, &each, sizeof each) != 0) {
    softmax_row_t fresh = {true, each, number_identity(format, JOIN_MAX_NUMBER), {0}};
    for (; each.at[axis] < length; each.at[axis]++)
      fresh.maximum =
          number_join(format, JOIN_MAX_NUMBER, fresh.maximum, operand_element(s, 0, each.at));
    for (each.at[axis] = 0; each.at[axis] < length; each.at[axis]++) {
      number_t term = shifted_exponential(format, operand_element(s, 0, each.at), fresh.maximum);
      fresh.sum = number_join(format, JOIN_ADD, fresh.sum, term);
    }
    *row = fresh;
  }
  number_t term = shifted_exponential(format, operand_element(s, 0, at), row->maximum);
  double share = number_to_double(format, term) / number_to_double(format, row->sum);
  return with_poison(rounded(format, share), row->sum.poison);
}

static void softmax(const step_t *s) {
  step_require_shape(s, operand_shape(s, 1), operand_shape(s, 0));
  softmax_row_t *row = heap_allocate(s, &s->run->heap, sizeof *row);
  define_output(s, softmax_element, (const void *)&row, sizeof row);
  if (!results_of(s) || !array_may_wait(s)) heap_release(&s->run->heap, row);
}

/* A packed array has the plain one's dimensions, counted in tiles and in the order `outer`, and
 * then one for the inside of each tile. */
typedef struct {
  integers_t tiled;
  shape_t outer, tiles;
} packing_t;

static packing_t packing_of(const step_t *s, int plain, int packed) {
  packing_t packing = {.tiled = node_integers(s->node, "inner_dims_pos")};
  integers_t order = node_integers(s->node, "outer_dims_perm");
  integers_t tiles = node_integers(s->node, "static_inner_tiles");
  int first_tile = operands_of(s);
  for (int i = 0; i < tiles.count; i++) first_tile -= is_dynamic(tiles.items[i]);
  packing.tiles = operand_mixed_list(s, tiles, &first_tile);
  shape_t counts = *operand_shape(s, plain), needed = {0};
  for (int i = 0; i < tiles.count; i++) {
    if (packing.tiles.sizes[i] <= 0)
      step_fault(s, LOCKSTEP_FAULT_UNDEFINED, "a tile's size is not positive");
    int64_t *count = &counts.sizes[packing.tiled.items[i]];
    *count = ceil_div(*count, packing.tiles.sizes[i]);
  }
  for (int d = 0; d < counts.rank; d++) {
    shape_append(&packing.outer, order.count ? order.items[d] : d);
    shape_append(&needed, counts.sizes[packing.outer.sizes[d]]);
  }
  for (int i = 0; i < tiles.count; i++) shape_append(&needed, packing.tiles.sizes[i]);
  step_require_shape(s, operand_shape(s, packed), &needed);
  return packing;
}

static number_t packed_element(const step_t *s, const int64_t *at) {
  enum { PADDING = 2 };
  const packing_t *packing = s->plan;
  int rank = packing->outer.rank;
  position_t from = {{0}};
  for (int d = 0; d < rank; d++) from.at[packing->outer.sizes[d]] = at[d];
  for (int i = 0; i < packing->tiled.count; i++) {
    int64_t *index = &from.at[packing->tiled.items[i]];
    *index = *index * packing->tiles.sizes[i] + at[rank + i];
  }
  if (shape_contains(operand_shape(s, 0), from.at)) return operand_element(s, 0, from.at);
  if (!node_segment(s->node, PADDING).count)
    step_fail(s, LOCKSTEP_INVALID_ARGUMENT,
              "the tiles of 'linalg.pack' do not divide its source, and it has no padding value");
  return operand_number(s, PADDING);
}

static number_t unpacked_element(const step_t *s, const int64_t *at) {
  const packing_t *packing = s->plan;
  int rank = packing->outer.rank;
  position_t tile = position_from(at, rank), from = {{0}};
  for (int i = 0; i < packing->tiled.count; i++) {
    from.at[rank + i] = at[packing->tiled.items[i]] % packing->tiles.sizes[i];
    tile.at[packing->tiled.items[i]] /= packing->tiles.sizes[i];
  }
  for (int d = 0; d < rank; d++) from.at[d] = tile.at[packing->outer.sizes[d]];
  return operand_element(s, 0, from.at);
}

static void pack(const step_t *s) {
  packing_t packing = packing_of(s, 0, 1);
  define_output(s, packed_element, &packing, sizeof packing);
}

static void unpack(const step_t *s) {
  packing_t packing = packing_of(s, 1, 0);
  define_output(s, unpacked_element, &packing, sizeof packing);
}

const definition_t interp_linalg_ops[] = {
    {"linalg.generic", .run = structured}, /* and every named op with a body */
    {"linalg.index", .run = loop_index},
    {"linalg.softmax", .run = softmax, .traits = MAY_ROUND},
    {"linalg.pack", .run = pack},
    {"linalg.unpack", .run = unpack},
    {.name = "linalg.yield"},
    {0},
};
