/* A tensor never changes, so each crossing between tensors and memrefs is a copy. */
#include "interp/dialects/dialects.h"

static void alloc_tensor(const step_t *s) {
  segment_t copy = node_segment(s->node, 1);
  if (copy.count) {
    interp_give_value(s, retained(operand_value(s, copy.first)));
    return;
  }
  shape_t shape = operand_result_shape(s, 0);
  give_array(s, array_create(s, result_format(s), &shape, step_poison(s, POISON_UNWRITTEN)));
}

static void to_tensor(const step_t *s) { give_array(s, array_clone(s, operand_array(s, 0))); }

static void copy_to_new_buffer(const step_t *s) {
  array_t *buffer = interp_allocate(s, operand_shape(s, 0));
  array_copy(s, buffer, operand_array(s, 0));
  give_array(s, buffer);
}

static void materialize(const step_t *s) {
  step_require_shape(s, operand_shape(s, 0), operand_shape(s, 1));
  if (results_of(s))
    interp_forward(s);
  else
    array_copy(s, operand_array(s, 1), operand_array(s, 0));
}

static bool shares_storage(const step_t *s, int a, int b) {
  return operand_array(s, a)->storage == operand_array(s, b)->storage;
}

static void dealloc(const step_t *s) {
  int count = node_segment(s->node, 0).count, first_retained = 2 * count;
  for (int r = 0; r < results_of(s); r++) {
    bool owned = false;
    for (int i = 0; i < count; i++)
      owned |= shares_storage(s, i, first_retained + r) && operand_condition(s, count + i);
    value_of(s, s->node->results.items[r])->number = truth(owned);
  }
  for (int i = 0; i < count; i++) {
    bool frees = operand_condition(s, count + i);
    for (int r = 0; r < results_of(s); r++) frees &= !shares_storage(s, i, first_retained + r);
    for (int earlier = 0; earlier < i; earlier++)
      frees &= !(shares_storage(s, i, earlier) && operand_condition(s, count + earlier));
    if (frees) storage_deallocate(s, operand_array(s, i)->storage);
  }
}

const definition_t interp_bufferization_ops[] = {
    {"bufferization.alloc_tensor", .run = alloc_tensor},
    {"bufferization.dealloc_tensor", .run = interp_forward},
    {"bufferization.to_tensor", .run = to_tensor},
    {"bufferization.to_buffer", .run = copy_to_new_buffer},
    {"bufferization.clone", .run = copy_to_new_buffer},
    {"bufferization.materialize_in_destination", .run = materialize},
    {"bufferization.dealloc", .run = dealloc},
    {0},
};
