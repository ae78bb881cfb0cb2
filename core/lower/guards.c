#include "lower/guards.h"

static MlirValue first_operand(builder_t *b, MlirOperation op) {
  (void)b;
  return op_operand(op, 0);
}

void guard_lift_veils(MlirOperation module, const char *until) {
  rewrite_values(module, until, first_operand);
}

void lower_rewrite_ops(MlirOperation module, const char *names,
                       void (*rewrite)(builder_t *, MlirOperation)) {
  op_list_t ops = ir_collect_ops(module, names);
  LIST_EACH (op, ops) {
    builder_t b = builder_before(*op);
    rewrite(&b, *op);
  }
  LIST_FREE(&ops);
}
