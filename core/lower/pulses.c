/* Makes long loops give a pulse, as a managed runtime places safepoints: often enough that a slow
 * run can be told from a stuck one, and stopped, and never where it would hinder the vectoriser. */
#include "lower/lower.h"
#include "lower/runtime_names.h"

#define LOOPS "scf.for scf.parallel scf.while"

/* Work of fewer rounds than this is over before anybody waits for it. */
enum { BRIEF_ROUNDS = 1 << 12 };

/* Those of all the innermost loops in it, or BRIEF_ROUNDS if that is more or is not known. */
static int64_t count_rounds(MlirOperation op) {
  int64_t own = 1, inner = 0, low = 0, high = 0, step = 0;
  if (op_is_any(op, LOOPS)) {
    if (!op_is(op, "scf.for") || !constant_int(op_operand(op, 0), &low) ||
        !constant_int(op_operand(op, 1), &high) || !constant_int(op_operand(op, 2), &step) ||
        step < 1 || __builtin_sub_overflow(high, low, &own))
      return BRIEF_ROUNDS;
    own = min_i64(max_i64(own / step, 1), BRIEF_ROUNDS);
  }
  for (int region = 0; region < region_count(op); region++)
    FOR_EACH_BLOCK (block, mlirOperationGetRegion(op, region))
      FOR_EACH_OP (child, block) inner = max_i64(inner, count_rounds(child));
  return min_i64(own * max_i64(inner, 1), BRIEF_ROUNDS);
}

static bool leads_to_access(MlirValue index) {
  FOR_EACH_USE (use, index) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (op_in_dialects(user, "memref vector")) return true;
    if (op_is_any(user, "arith.addi affine.apply") && leads_to_access(op_result(user, 0)))
      return true;
  }
  return false;
}

/* An innermost loop that walks through a buffer ends as soon as the buffer does. */
static bool needs_pulse(MlirOperation loop) {
  if (count_rounds(loop) < BRIEF_ROUNDS) return false;
  if (op_is(loop, "scf.while")) return true;
  FOR_EACH_OP (op, op_body(loop))
    if (contains_op(op, LOOPS " func.call") || op_is_any(op, LOOPS " func.call"))
      if (count_rounds(op) >= BRIEF_ROUNDS || !op_has_attr(loop, "loop_annotation")) return true;
  return !op_has_attr(loop, "loop_annotation") &&
         !leads_to_access(block_argument(op_body(loop), 0));
}

static bool has_long_rounds(MlirOperation loop) {
  FOR_EACH_OP (op, op_body(loop))
    if (op_is(op, "func.call") || contains_op(op, "func.call") || count_rounds(op) >= BRIEF_ROUNDS)
      return true;
  return false;
}

/* True in the first round after each multiple of BRIEF_ROUNDS that the index passes. */
static MlirValue build_is_due(builder_t *b, MlirOperation loop) {
  MlirValue index = build_resize(b, block_argument(op_body(loop), 0), index_type(b));
  MlirValue step = build_resize(b, op_operand(loop, 2), index_type(b));
  return build_cmpi(b, "ult", build_with_int(b, "arith.andi", index, BRIEF_ROUNDS - 1), step);
}

static void add_pulse(MlirOperation loop) {
  builder_t b = builder_at_start(loop);
  bool is_occasional = op_is(loop, "scf.for") && !has_long_rounds(loop);
  branch_t due = begin_if(&b, is_occasional ? build_is_due(&b, loop) : build_bool(&b, true));
  build_call(&b, RUNTIME_PULSE, VALUES(ix(&b, !op_is(loop, "scf.while"))), NO_TYPES);
  end_if(&b, &due, NULL, 0);
}

lockstep_status_t add_pulses(MlirOperation module, lockstep_error_t *error) {
  if (contains_dialect(module, "linalg")) TRY(run_passes(module, "convert-linalg-to-loops", error));
  op_list_t loops = collect_ops(module, LOOPS), chosen = {0};
  LIST_EACH (loop, loops) {
    MlirOperation function = enclosing_op(*loop, "func.func");
    if (function.ptr && !op_has_attr(function, DEVICE_CODE_ATTR) && needs_pulse(*loop))
      LIST_PUSH(&chosen, *loop);
  }
  LIST_EACH (loop, chosen) add_pulse(*loop);
  LIST_FREE(&chosen);
  LIST_FREE(&loops);
  return LOCKSTEP_OK;
}
