#include "interp/dialects/dialects.h"

#include <mlir-c/IntegerSet.h>

static int64_t fitting(const step_t *s, signed_bits_t value) {
  if (!fits_signed(value, 64))
    step_fault(s, LOCKSTEP_FAULT_POISON, "an affine expression overflows its 64 bits");
  return (int64_t)value;
}

static int64_t positive(const step_t *s, int64_t divisor) {
  if (divisor <= 0)
    step_fault(s, LOCKSTEP_FAULT_ASSERT, "an affine division by %s",
               divisor ? "a negative number" : "zero");
  return divisor;
}

static signed_bits_t modulo(signed_bits_t a, signed_bits_t b) {
  return a - floor_quotient(a, b) * b;
}

int64_t interp_evaluate(const step_t *s, const affine_expression_t *expression,
                        const int64_t *inputs) {
  if (expression->kind == AFFINE_INPUT) return inputs[expression->value];
  if (expression->kind == AFFINE_CONSTANT) return expression->value;
  signed_bits_t a = interp_evaluate(s, expression->left, inputs);
  int64_t b = interp_evaluate(s, expression->right, inputs);
  switch (expression->kind) {
  case AFFINE_ADD: return fitting(s, a + b);
  case AFFINE_MULTIPLY: return fitting(s, a * b);
  case AFFINE_MOD: return (int64_t)modulo(a, positive(s, b));
  case AFFINE_FLOOR_DIVIDE: return (int64_t)floor_quotient(a, positive(s, b));
  default: return (int64_t)ceiling_quotient(a, positive(s, b));
  }
}

position_t interp_apply_map(const step_t *s, const affine_map_t *map, const int64_t *inputs) {
  position_t position;
  for (int d = 0; d < map->result_count; d++)
    position.at[d] = interp_evaluate(s, &map->results[d], inputs);
  return position;
}

/* One of a map's results, on the operands from `first` on. */
static int64_t result_of(const step_t *s, const affine_map_t *map, int result, int first) {
  int64_t inputs[map->input_count + 1];
  for (int i = 0; i < map->input_count; i++) inputs[i] = operand_index(s, first + i);
  return interp_evaluate(s, &map->results[result], inputs);
}

/* The least or the greatest of some of them. */
static int64_t extreme_of(const step_t *s, const affine_map_t *map, segment_t results, int first,
                          int64_t (*choose)(int64_t, int64_t)) {
  int64_t extreme = result_of(s, map, results.first, first);
  for (int i = 1; i < results.count; i++)
    extreme = choose(extreme, result_of(s, map, results.first + i, first));
  return extreme;
}

static segment_t all_of(const affine_map_t *map) { return (segment_t){0, map->result_count}; }

enum { LEAST, GREATEST };

/* affine.apply has one result, which is its own least. */
static void apply(const step_t *s) {
  for (int i = 0; i < operands_of(s); i++)
    if (operand_number(s, i).poison) {
      give_number(s, operand_number(s, i));
      return;
    }
  const affine_map_t *map = node_maps(s->node, "map");
  int64_t (*choose)(int64_t, int64_t) = variant_of(s) == LEAST ? min_i64 : max_i64;
  give_number(s, index_number(extreme_of(s, map, all_of(map), 0, choose)));
}

/* ---- Indices ---- */

/* With a size for each of `count` indices. The outermost, which takes no part, may be left out. */
static shape_t basis_of(const step_t *s, int first, int count) {
  shape_t given = operand_mixed_list(s, node_integers(s->node, "static_basis"), &first);
  if (given.rank == count) return given;
  shape_t basis = {1, {1}};
  for (int d = 0; d < given.rank; d++) shape_append(&basis, given.sizes[d]);
  return basis;
}

static void delinearize(const step_t *s) {
  shape_t basis = basis_of(s, 1, results_of(s));
  signed_bits_t rest = operand_index(s, 0);
  for (int d = basis.rank - 1; d > 0; d--) {
    step_t digit = for_result(s, d);
    give_number(&digit, index_number((int64_t)modulo(rest, positive(s, basis.sizes[d]))));
    rest = floor_quotient(rest, basis.sizes[d]);
  }
  give_number(s, index_number((int64_t)rest));
}

static void linearize(const step_t *s) {
  int count = node_segment(s->node, 0).count;
  shape_t basis = basis_of(s, count, count);
  int64_t linear = 0;
  for (int d = 0; d < count; d++)
    linear = fitting(s, (signed_bits_t)linear * basis.sizes[d] + operand_index(s, d));
  give_number(s, index_number(linear));
}

/* ---- Memory ---- */

static position_t mapped_address(const step_t *s, const affine_map_t *map, int memref) {
  position_t position = {{0}};
  for (int d = 0; d < map->result_count; d++) position.at[d] = result_of(s, map, d, memref + 1);
  return position;
}

static position_t address_after(const step_t *s, int memref) {
  return mapped_address(s, node_maps(s->node, "map"), memref);
}

static void load(const step_t *s) { interp_load(s, operand_array(s, 0), address_after(s, 0).at); }

static void store(const step_t *s) {
  interp_store(s, operand_value(s, 0), operand_array(s, 1), address_after(s, 1).at);
}

static void vector_load(const step_t *s) {
  interp_load_vector(s, operand_array(s, 0), address_after(s, 0).at);
}

static void vector_store(const step_t *s) {
  interp_store_vector(s, operand_array(s, 0), operand_array(s, 1), address_after(s, 1).at);
}

static void dma_start(const step_t *s) {
  const affine_map_t *from = node_maps(s->node, "src_map");
  const affine_map_t *to = node_maps(s->node, "dst_map");
  dma_t dma = {.from = mapped_address(s, from, 0), .target = 1 + from->input_count};
  dma.to = mapped_address(s, to, dma.target);
  int tag = dma.target + 1 + to->input_count;
  dma.count = tag + 1 + node_maps(s->node, "tag_map")->input_count;
  dma.stride = dma.count + 1;
  interp_dma(s, &dma);
}

/* ---- Control ---- */

static void for_loop(const step_t *s) {
  const affine_map_t *from = node_maps(s->node, "lowerBoundMap");
  const affine_map_t *to = node_maps(s->node, "upperBoundMap");
  int64_t lower = extreme_of(s, from, all_of(from), 0, max_i64);
  int64_t upper = extreme_of(s, to, all_of(to), from->input_count, min_i64);
  loop_nest_t nest = interp_loop_nest(s, (shape_t){1, {lower}}, (shape_t){1, {upper}},
                                      (shape_t){1, {node_integer(s->node, "step")}});
  const block_t *body = s->node->regions.items[0];
  variables_t carried = s->node->results;
  step_pass(s, from->input_count + to->input_count, carried.items, carried.count);
  for (int64_t round = 0; round < nest.rounds.sizes[0]; round++) {
    interp_set_induction_variables(s, &nest, &round);
    step_move(s, carried.items, body->arguments.items + 1, carried.count);
    step_run_region(s, body);
  }
}

static void conditional(const step_t *s) {
  const affine_map_t *constraints = node_maps(s->node, "condition");
  MlirIntegerSet set = mlirIntegerSetAttrGetValue(op_attr(s->node->op, "condition"));
  bool holds = true;
  for (int i = 0; i < constraints->result_count; i++) {
    int64_t value = result_of(s, constraints, i, 0);
    holds &= mlirIntegerSetIsConstraintEq(set, i) ? value == 0 : value >= 0;
  }
  step_run_region(s, s->node->regions.items[holds ? 0 : 1]);
}

/* Each loop's bound is the extreme of a group of the map's results. */
static shape_t grouped_bounds(const step_t *s, const affine_map_t *map, integers_t groups,
                              int first, int64_t (*choose)(int64_t, int64_t)) {
  shape_t bounds = {0};
  segment_t group = {0, 0};
  for (int d = 0; d < groups.count; d++) {
    group = (segment_t){group.first + group.count, (int)groups.items[d]};
    shape_append(&bounds, extreme_of(s, map, group, first, choose));
  }
  return bounds;
}

static void parallel(const step_t *s) {
  const affine_map_t *from = node_maps(s->node, "lowerBoundsMap");
  const affine_map_t *to = node_maps(s->node, "upperBoundsMap");
  int no_operand = 0;
  shape_t step = operand_mixed_list(s, node_integers(s->node, "steps"), &no_operand);
  shape_t lower = grouped_bounds(s, from, node_integers(s->node, "lowerBoundsGroups"), 0, max_i64);
  shape_t upper = grouped_bounds(s, to, node_integers(s->node, "upperBoundsGroups"),
                                 from->input_count, min_i64);
  loop_nest_t nest = interp_loop_nest(s, lower, upper, step);
  integers_t kinds = node_integers(s->node, "reductions");
  for (int i = 0; i < kinds.count; i++) {
    step_t total = for_result(s, i);
    if (result_type(&total)->kind != TYPE_SCALAR)
      step_fail(s, LOCKSTEP_UNSUPPORTED, "interp reduces only scalars in 'affine.parallel'");
    give_number(&total, number_identity(result_format(&total), interp_atomic_join(kinds.items[i])));
  }
  FOR_EACH_INDEX (round, &nest.rounds) {
    interp_set_induction_variables(s, &nest, round);
    step_t yield = step_enter(s, s->node->regions.items[0]);
    for (int i = 0; i < kinds.count; i++) {
      number_t *total = &value_of(s, s->node->results.items[i])->number;
      *total = number_join(operand_format(&yield, i), interp_atomic_join(kinds.items[i]), *total,
                           operand_number(&yield, i));
    }
  }
}

const definition_t interp_affine_ops[] = {
    {"affine.apply", .run = apply, .variant = LEAST},
    {"affine.min", .run = apply, .variant = LEAST},
    {"affine.max", .run = apply, .variant = GREATEST},
    {"affine.delinearize_index", .run = delinearize},
    {"affine.linearize_index", .run = linearize},
    {"affine.load", .run = load},
    {"affine.store", .run = store},
    {"affine.vector_load", .run = vector_load},
    {"affine.vector_store", .run = vector_store},
    {"affine.dma_start", .run = dma_start},
    {"affine.dma_wait", .run = interp_forward},
    {"affine.prefetch", .run = interp_forward},
    {"affine.for", .run = for_loop},
    {"affine.if", .run = conditional},
    {"affine.parallel", .run = parallel},
    {.name = "affine.yield"},
    {0},
};
