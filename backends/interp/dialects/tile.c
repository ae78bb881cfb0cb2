/* What a module calls that was made from CUDA Tile IR; see toolkit/ir/tile.h. */
#include "ir/tile.h"
#include "interp/dialects/dialects.h"
#include "ir/effects.h"
#include "jit/messages.h"

bool interp_is_tile_call(const char *name) {
  return string_is_one_of(name, CHECK_FUNCTION " " TILE_PRINT " " TILE_SCRAMBLES);
}

static void check(const step_t *s) {
  if (operand_condition(s, 0)) return;
  char message[sizeof((lockstep_error_t *)NULL)->message];
  jit_fill_check_message(message, sizeof message, op_string_attr(s->node->op, "msg"),
                         operand_index(s, 1), operand_index(s, 2));
  lockstep_fault_kind_t kind =
      (lockstep_fault_kind_t)op_int_attr(s->node->op, "kind", LOCKSTEP_FAULT_ASSERT);
  if (kind == LOCKSTEP_FAULT_NONE) step_fail(s, LOCKSTEP_INVALID_ARGUMENT, "%s", message);
  step_fault(s, kind, "%s", message);
}

bool interp_call_tile(const step_t *s, const char *name) {
  const lockstep_invocation_t *invocation = s->run->invocation;
  if (same_string(name, CHECK_FUNCTION) && operands_of(s) == 3 && !results_of(s)) {
    check(s);
  } else if (same_string(name, TILE_SCRAMBLES) && results_of(s) == 1) {
    give_number(s, index_number(invocation->thread_order));
  } else if (same_string(name, TILE_PRINT) && operands_of(s) == 2 && !results_of(s)) {
    if (!s->run->witness)
      jit_print_tile_number(invocation, op_string_attr(s->node->op, TILE_TEXT_ATTR),
                            operand_index(s, 0), operand_index(s, 1));
  } else {
    return false;
  }
  return true;
}
