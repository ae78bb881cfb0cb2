#include "interp/dialects/dialects.h"

/* ---- Making tensors ---- */

static void empty(const step_t *s) {
  shape_t shape = operand_result_shape(s, 0);
  give_array(s, array_create(s, result_format(s), &shape, step_poison(s, POISON_UNWRITTEN)));
}

static void splat(const step_t *s) {
  shape_t shape = operand_result_shape(s, 1);
  array_define_filled(s, &shape, operand_number(s, 0));
}

void interp_from_elements(const step_t *s) {
  array_t *result = array_create(s, result_format(s), &result_type(s)->shape, 0);
  for (int i = 0; i < operands_of(s); i++) array_write_nth(s, result, i, operand_number(s, i));
  give_array(s, result);
}

static number_t generated_element(const step_t *s, const int64_t *at) {
  return step_evaluate_at(s, s->node->regions.items[0], at);
}

static void generate(const step_t *s) {
  shape_t shape = operand_result_shape(s, 0);
  array_define(s, &shape, generated_element);
}

static number_t padded_element(const step_t *s, const int64_t *at) {
  const shape_t *low = s->plan;
  position_t from;
  for (int d = 0; d < low->rank; d++) from.at[d] = at[d] - low->sizes[d];
  if (shape_contains(operand_shape(s, 0), from.at)) return operand_element(s, 0, from.at);
  return generated_element(s, at);
}

static void pad(const step_t *s) {
  int next = 1;
  shape_t low = operand_mixed_list(s, node_integers(s->node, "static_low"), &next);
  shape_t high = operand_mixed_list(s, node_integers(s->node, "static_high"), &next);
  shape_t shape = *operand_shape(s, 0);
  for (int d = 0; d < shape.rank; d++)
    shape.sizes[d] = (int64_t)((signed_bits_t)low.sizes[d] + shape.sizes[d] + high.sizes[d]);
  array_define_planned(s, &shape, padded_element, &low, sizeof low);
}

static void concat(const step_t *s) { interp_concatenate(s, (int)node_integer(s->node, "dim")); }

/* ---- Elements and slices ---- */

static void extract(const step_t *s) {
  give_number(s, operand_element(s, 0, operand_indices(s, 1, operands_of(s) - 1).at));
}

static void insert(const step_t *s) {
  array_t *result = operand_for_update(s, 1);
  array_write(s, result, operand_indices(s, 2, operands_of(s) - 2).at, operand_number(s, 0));
  give_array(s, result);
}

static void extract_slice(const step_t *s) {
  array_t part = interp_slice(s, operand_array(s, 0), 1, result_type(s));
  array_define_from_view(s, &part);
}

static void insert_slice(const step_t *s) {
  array_t *result = operand_for_update(s, 1);
  array_t part = interp_slice(s, result, 2, operand_type(s, 0));
  array_copy(s, &part, operand_array(s, 0));
  give_array(s, result);
}

/* ---- Gathering and scattering ----
 * The small side has the dimensions of the indices but their last, and then those of the large
 * side. Of these, the ones that the indices choose have size 1, or are all left out. */

static position_t large_position(const step_t *s, const array_t *indices, integers_t chosen,
                                 int large_rank, int small_rank, const int64_t *small) {
  int batch = indices->shape.rank - 1, next = batch;
  bool keeps_all = small_rank == batch + large_rank;
  position_t row = position_from(small, batch), large = {{0}};
  for (int d = 0; d < large_rank; d++) {
    if (integers_contain(chosen, d)) {
      large.at[d] = array_read_index(s, indices, row.at);
      row.at[batch]++;
      next += keeps_all;
    } else {
      large.at[d] = small[next++];
    }
  }
  return large;
}

static number_t gathered_element(const step_t *s, const int64_t *at) {
  position_t from = large_position(s, operand_array(s, 1), node_integers(s->node, "gather_dims"),
                                   operand_shape(s, 0)->rank, result_type(s)->shape.rank, at);
  return operand_element(s, 0, from.at);
}

static void gather(const step_t *s) {
  const shape_t *source = operand_shape(s, 0);
  shape_t shape = *operand_shape(s, 1);
  shape.rank--;
  bool keeps_all = result_type(s)->shape.rank == shape.rank + source->rank;
  for (int d = 0; d < source->rank; d++) {
    if (!integers_contain(node_integers(s->node, "gather_dims"), d))
      shape_append(&shape, source->sizes[d]);
    else if (keeps_all)
      shape_append(&shape, 1);
  }
  array_define(s, &shape, gathered_element);
}

static void scatter(const step_t *s) {
  const array_t *source = operand_array(s, 0);
  array_t *result = operand_for_update(s, 1);
  FOR_EACH_INDEX (at, &source->shape) {
    position_t to = large_position(s, operand_array(s, 2), node_integers(s->node, "scatter_dims"),
                                   result->shape.rank, source->shape.rank, at);
    array_write(s, result, to.at, array_read(s, source, at));
  }
  give_array(s, result);
}

/* ---- Shapes ---- */

static void collapse_shape(const step_t *s) {
  shape_t shape = interp_collapsed_shape(s);
  array_define_reshaped(s, operand_array(s, 0), &shape);
}

static void expand_shape(const step_t *s) {
  shape_t shape = interp_expanded_shape(s);
  array_define_reshaped(s, operand_array(s, 0), &shape);
}

static void reshape(const step_t *s) {
  shape_t shape = interp_shape_in(s, operand_array(s, 1));
  array_define_reshaped(s, operand_array(s, 0), &shape);
}

const definition_t interp_tensor_ops[] = {
    {"tensor.empty", .run = empty},
    {"tensor.splat", .run = splat},
    {"tensor.from_elements", .run = interp_from_elements},
    {"tensor.generate", .run = generate},
    {"tensor.pad", .run = pad},
    {"tensor.concat", .run = concat},
    {"tensor.extract", .run = extract},
    {"tensor.insert", .run = insert},
    {"tensor.extract_slice", .run = extract_slice},
    {"tensor.insert_slice", .run = insert_slice},
    {"tensor.gather", .run = gather},
    {"tensor.scatter", .run = scatter},
    {"tensor.collapse_shape", .run = collapse_shape},
    {"tensor.expand_shape", .run = expand_shape},
    {"tensor.reshape", .run = reshape},
    {"tensor.cast", .run = interp_forward},
    {"tensor.bitcast", .element = interp_bitcast},
    {"tensor.dim", .run = interp_dim},
    {"tensor.rank", .run = interp_rank},
    {.name = "tensor.parallel_insert_slice"}, /* scf.forall does it */
    {.name = "tensor.yield"},
    {0},
};
