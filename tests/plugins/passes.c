/* Passes with bugs, for bisect and for the search for the first op that diverges. */
#include "ir/rewrite.h"
#include "support/error.h"

#include <lockstep/plugin.h>
#include <signal.h>

static void swap_operands(MlirOperation op) {
  MlirValue first = op_operand(op, 0);
  mlirOperationSetOperand(op, 0, op_operand(op, 1));
  mlirOperationSetOperand(op, 1, first);
}

/* With the option "fused", only of those that take a product. */
static lockstep_status_t swap_subtractions(MlirOperation root, const char *options,
                                           lockstep_error_t *error) {
  (void)error;
  op_list_t ops = ir_collect_ops(root, "arith.subf");
  LIST_EACH (op, ops)
    if (!*options || op_is(defining_op(op_operand(*op, 0)), "arith.mulf")) swap_operands(*op);
  LIST_FREE(&ops);
  return LOCKSTEP_OK;
}

static lockstep_status_t drop_returned(MlirOperation root, const char *options,
                                       lockstep_error_t *error) {
  (void)options, (void)error;
  op_list_t ops = ir_collect_ops(root, "func.return");
  LIST_EACH (op, ops) mlirOperationSetOperands(*op, 0, NULL);
  LIST_FREE(&ops);
  return LOCKSTEP_OK;
}

static lockstep_status_t crash(MlirOperation root, const char *options, lockstep_error_t *error) {
  (void)root, (void)options;
  raise(SIGABRT);
  return FAIL(error, LOCKSTEP_COMPILE_FAILED, "it did not crash");
}

static lockstep_status_t give_up(MlirOperation root, const char *options, lockstep_error_t *error) {
  return FAIL(error, LOCKSTEP_COMPILE_FAILED, "%s on %s", options, op_name(root));
}

LOCKSTEP_API void register_passes(void) {
  lockstep_register_pass("swap-subtractions", swap_subtractions);
  lockstep_register_pass("drop-returned", drop_returned);
  lockstep_register_pass("crash", crash);
  lockstep_register_pass("give-up", give_up);
}
