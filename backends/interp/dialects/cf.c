#include "interp/dialects/dialects.h"

static void assertion(const step_t *s) {
  if (!operand_condition(s, 0))
    step_fault(s, LOCKSTEP_FAULT_ASSERT, "an assertion failed: %s",
               op_string_attr(s->node->op, "msg"));
}

/* The default comes first among the successors. */
static size_t switch_target(const step_t *s) {
  bits_t flag = step_require_defined(s, operand_number(s, 0), "decides a branch").bits;
  MlirAttribute cases = op_attr(s->node->op, "case_values");
  for (size_t i = 1; i < s->node->successors.count; i++)
    if (interp_stored_element(cases, operand_format(s, 0), (int64_t)i - 1).bits == flag) return i;
  return 0;
}

enum { BRANCH, CONDITIONAL_BRANCH, SWITCH };

const block_t *interp_take_branch(const step_t *branch) {
  size_t target = 0;
  if (variant_of(branch) == CONDITIONAL_BRANCH) target = operand_condition(branch, 0) ? 0 : 1;
  if (variant_of(branch) == SWITCH) target = switch_target(branch);
  /* The successors' operands follow one another, after the condition. */
  size_t first = variant_of(branch) == BRANCH ? 0 : 1;
  for (size_t i = 0; i < target; i++) first += branch->node->successors.items[i]->arguments.count;
  const block_t *block = branch->node->successors.items[target];
  step_pass(branch, (int)first, block->arguments.items, block->arguments.count);
  return block;
}

const definition_t interp_cf_ops[] = {
    {"cf.assert", .run = assertion},
    {"cf.br", .variant = BRANCH},
    {"cf.cond_br", .variant = CONDITIONAL_BRANCH},
    {"cf.switch", .variant = SWITCH},
    {0},
};
