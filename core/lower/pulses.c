/* Makes long loops give a pulse, as a managed runtime places safepoints: often enough that a slow
 * run can be told from a stuck one, and stopped, and never where it would hinder the vectoriser.
 *
 * Each round adds its work to a counter, and the runtime is called when that passes BRIEF_ROUNDS.
 * An innermost loop is left as it is: it either walks a buffer, and ends as soon as that does, or
 * it is cut into strips by a new loop around it, which does the counting. */
#include "lower/lower.h"
#include "lower/runtime_names.h"

#define LOOPS "scf.for scf.parallel scf.while"

enum {
  BRIEF_ROUNDS = 1 << 12, /* so many are over before anybody waits for them */
  LONG_ROUND_WORK = 64,   /* for a round that may be long, or may be one short row of many */
};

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

static bool is_innermost(MlirOperation loop) {
  FOR_EACH_OP (op, op_body(loop))
    if (op_is_any(op, LOOPS " func.call") || contains_op(op, LOOPS " func.call")) return false;
  return true;
}

static bool has_long_loop_inside(MlirOperation loop) {
  FOR_EACH_OP (op, op_body(loop))
    if (count_rounds(op) >= BRIEF_ROUNDS) return true;
  return false;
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

static bool needs_pulse(MlirOperation loop) {
  if (count_rounds(loop) < BRIEF_ROUNDS) return false;
  if (op_is(loop, "scf.while") || has_long_loop_inside(loop)) return true;
  if (op_has_attr(loop, "loop_annotation")) return false; /* a tuned one, over a buffer */
  return !is_innermost(loop) || !leads_to_access(block_argument(op_body(loop), 0));
}

/* Returns the new loop, or the old one if it cannot be cut. The strips are counted from 0, since
 * an index that steps by a whole strip could overflow. */
static MlirOperation cut_into_strips(MlirOperation loop) {
  int64_t step = 0;
  if (!op_is(loop, "scf.for") || op_has_attr(loop, "unsignedCmp") ||
      !constant_int(op_operand(loop, 2), &step) || step < 1 || step > INT32_MAX)
    return loop;
  builder_t b = builder_before(loop);
  MlirType type = type_of(op_operand(loop, 0)), wide = int_type(&b, 64);
  if (bit_width(type) > 64) return loop;
  const char *widen = mlirTypeIsAIndex(type) ? "arith.index_cast" : "arith.extsi";
  MlirValue low = op_operand(loop, 0), high = op_operand(loop, 1);
  if (!mlirTypeEqual(type, wide)) {
    low = build_cast(&b, widen, low, wide);
    high = build_cast(&b, widen, high, wide);
  }
  MlirValue width = build_int(&b, wide, step * BRIEF_ROUNDS);
  MlirValue span = build_binary(&b, "arith.subi", build_binary(&b, "arith.maxsi", high, low), low);
  MlirValue strips = build_binary(&b, "arith.addi", build_binary(&b, "arith.divui", span, width),
                                  build_int(&b, wide, 1));

  enum { FIRST_CARRIED = 3 }; /* after the bounds and the step */
  int count = result_count(loop);
  MlirValue *carried = NEW_ARRAY(MlirValue, count);
  for (int i = 0; i < count; i++) carried[i] = op_operand(loop, FIRST_CARRIED + i);
  loop_t outer =
      begin_for(&b, build_int(&b, wide, 0), strips, build_int(&b, wide, 1), carried, count);
  MlirValue done = build_binary(&b, "arith.muli", outer.index, width);
  MlirValue left = build_binary(&b, "arith.subi", span, done);
  MlirValue from = build_binary(&b, "arith.addi", low, done);
  MlirValue to = build_binary(&b, "arith.addi", from, build_binary(&b, "arith.minui", left, width));
  mlirOperationSetOperand(loop, 0, build_resize(&b, from, type));
  mlirOperationSetOperand(loop, 1, build_resize(&b, to, type));
  move_op(&b, loop);
  for (int i = 0; i < count; i++) {
    mlirOperationSetOperand(loop, FIRST_CARRIED + i, carried[i]);
    mlirValueReplaceAllUsesOfWith(op_result(loop, i), op_result(outer.op, i));
    carried[i] = op_result(loop, i);
  }
  end_for(&b, &outer, carried);
  free(carried);
  return outer.op;
}

static void add_pulse(MlirOperation loop) {
  bool is_counted = !op_is(loop, "scf.while");
  if (is_counted && is_innermost(loop)) loop = cut_into_strips(loop);
  int64_t work = is_counted && !is_innermost(loop) ? LONG_ROUND_WORK : 1;
  builder_t b = builder_at_start(enclosing_op(loop, "func.func"));
  MlirValue counter = build_entry_alloca(&b, parse_type(&b, "memref<index>"));
  build_store(&b, ix(&b, 0), counter, NO_VALUES);

  b = builder_at_start(loop);
  MlirValue sum = ix_plus(&b, build_load(&b, counter, NO_VALUES), work);
  build_store(&b, sum, counter, NO_VALUES);
  branch_t due = begin_if(&b, build_cmpi(&b, "uge", sum, ix(&b, BRIEF_ROUNDS)));
  build_store(&b, ix(&b, 0), counter, NO_VALUES);
  build_call(&b, RUNTIME_PULSE, VALUES(ix(&b, is_counted)), NO_TYPES);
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
