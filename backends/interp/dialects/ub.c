#include "interp/dialects/dialects.h"

static void poison(const step_t *s) {
  const type_t *type = result_type(s);
  if (type->kind == TYPE_SCALAR || type->kind == TYPE_FUNCTION) {
    give_number(s, poisoned(s, POISON_ASKED_FOR));
    return;
  }
  shape_t shape = type->shape;
  for (int d = 0; d < shape.rank; d++)
    if (is_dynamic(shape.sizes[d])) shape.sizes[d] = 0;
  give_array(s, array_create(s, &type->format, &shape, step_poison(s, POISON_ASKED_FOR)));
}

static void unreachable(const step_t *s) {
  step_fault(s, LOCKSTEP_FAULT_UNDEFINED, "'ub.unreachable' was reached");
}

const definition_t interp_ub_ops[] = {
    {"ub.poison", .run = poison},
    {"ub.unreachable", .run = unreachable},
    {0},
};
