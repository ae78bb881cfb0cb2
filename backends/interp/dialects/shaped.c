/* What ops on tensors, memrefs and vectors do alike. */
#include "interp/dialects/dialects.h"

#include <inttypes.h>

void interp_forward(const step_t *s) {
  for (int i = 0; i < results_of(s); i++) {
    step_t each = for_result(s, i);
    interp_give_value(&each, retained(operand_value(s, i)));
  }
}

void interp_dim(const step_t *s) {
  const shape_t *shape = operand_shape(s, 0);
  int64_t d = operand_index(s, 1);
  if (d < 0 || d >= shape->rank)
    step_fault(s, LOCKSTEP_FAULT_OUT_OF_BOUNDS, "there is no dimension %" PRId64 " at rank %d", d,
               shape->rank);
  give_number(s, index_number(shape->sizes[d]));
}

void interp_rank(const step_t *s) { give_number(s, index_number(operand_shape(s, 0)->rank)); }

static void require_inside(const step_t *s, const char *verb, signed_bits_t index, int d,
                           int64_t size) {
  if (index < 0 || index >= size)
    step_fault(s, LOCKSTEP_FAULT_OUT_OF_BOUNDS,
               "a slice %s index %" PRId64 " of dimension %d, whose size is %" PRId64, verb,
               (int64_t)index, d, size);
}

array_t interp_slice(const step_t *s, const array_t *whole, int first, const type_t *part) {
  integers_t static_sizes = node_integers(s->node, "static_sizes");
  shape_t offsets = operand_mixed_list(s, node_integers(s->node, "static_offsets"), &first);
  shape_t sizes = operand_mixed_list(s, static_sizes, &first);
  shape_t strides = operand_mixed_list(s, node_integers(s->node, "static_strides"), &first);
  bool is_empty = step_checked_count(s, &sizes) == 0;
  array_t view = *whole;
  view.shape.rank = 0;
  int to_drop = sizes.rank - part->shape.rank;
  for (int d = 0; d < sizes.rank; d++) {
    if (!is_empty) {
      signed_bits_t last =
          offsets.sizes[d] + (signed_bits_t)(sizes.sizes[d] - 1) * strides.sizes[d];
      require_inside(s, "starts at", offsets.sizes[d], d, whole->shape.sizes[d]);
      require_inside(s, "reaches", last, d, whole->shape.sizes[d]);
    }
    view.offset = (int64_t)(view.offset + (signed_bits_t)offsets.sizes[d] * whole->strides[d]);
    /* Which dimensions of size 1 go makes no difference to the elements or their order. */
    int next = view.shape.rank;
    bool part_has_it = next < part->shape.rank && part->shape.sizes[next] == 1;
    if (to_drop && static_sizes.items[d] == 1 && !part_has_it) {
      to_drop--;
      continue;
    }
    view.strides[next] = (int64_t)((signed_bits_t)whole->strides[d] * strides.sizes[d]);
    shape_append(&view.shape, sizes.sizes[d]);
  }
  return view;
}

shape_t interp_group_lengths(const step_t *s) {
  MlirAttribute groups = op_attr(s->node->op, "reassociation");
  shape_t lengths = {0};
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(groups); i++)
    shape_append(&lengths, mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, i)));
  return lengths;
}

static shape_t collapse(const step_t *s, const shape_t *expanded) {
  shape_t lengths = interp_group_lengths(s), collapsed = {0};
  for (int group = 0, d = 0; group < lengths.rank; group++) {
    shape_t members = {0};
    while (members.rank < lengths.sizes[group]) shape_append(&members, expanded->sizes[d++]);
    shape_append(&collapsed, step_checked_count(s, &members));
  }
  return collapsed;
}

shape_t interp_collapsed_shape(const step_t *s) { return collapse(s, operand_shape(s, 0)); }

shape_t interp_expanded_shape(const step_t *s) {
  int first = 1;
  shape_t expanded = operand_mixed_list(s, node_integers(s->node, "static_output_shape"), &first);
  shape_t collapsed = collapse(s, &expanded);
  step_require_shape(s, operand_shape(s, 0), &collapsed);
  return expanded;
}

shape_t interp_shape_in(const step_t *s, const array_t *sizes) {
  if (sizes->shape.sizes[0] > MOST_DIMENSIONS)
    step_fail(s, LOCKSTEP_UNSUPPORTED, "interp takes at most %d dimensions", MOST_DIMENSIONS);
  shape_t shape = {0};
  FOR_EACH_INDEX (at, &sizes->shape) shape_append(&shape, array_read_index(s, sizes, at));
  return shape;
}

array_t interp_transposed(const array_t *array, integers_t permutation) {
  array_t view = *array;
  for (int d = 0; d < permutation.count; d++) {
    view.shape.sizes[d] = array->shape.sizes[permutation.items[d]];
    view.strides[d] = array->strides[permutation.items[d]];
  }
  return view;
}

static number_t concatenated_element(const step_t *s, const int64_t *at) {
  int axis = *(const int *)s->plan, i = 0;
  position_t from = position_from(at, operand_shape(s, 0)->rank);
  for (; from.at[axis] >= operand_shape(s, i)->sizes[axis]; i++)
    from.at[axis] -= operand_shape(s, i)->sizes[axis];
  return operand_element(s, i, from.at);
}

void interp_concatenate(const step_t *s, int axis) {
  shape_t shape = *operand_shape(s, 0);
  int64_t total = 0;
  for (int i = 0; i < operands_of(s); i++) {
    shape.sizes[axis] = operand_shape(s, i)->sizes[axis];
    step_require_shape(s, operand_shape(s, i), &shape);
    total += shape.sizes[axis];
  }
  shape.sizes[axis] = total;
  array_define_planned(s, &shape, concatenated_element, &axis, sizeof axis);
}
