/* Index-set splitting: cuts an scf.for in two at the round where an `if` inside it flips, so that
 * each half has one arm and no branch.
 *
 * The condition compares values that are a constant multiple of the induction variable, plus
 * something that the loop leaves as it is. Their difference is then monotonic, so it crosses zero
 * at most once, and one division before the loop says where. */
#include "ir/predicates.h"
#include "lower/lower.h"

#define THRESHOLD_ATTR "loop_split_threshold"

enum { MOST_OPS = 4096 }; /* in all the pieces of one loop: each `if` doubles them */
enum { LOWER_BOUND, UPPER_BOUND, STEP, FIRST_CARRIED }; /* an scf.for's operands */

/* False unless value = slope * variable + an invariant. */
static bool find_slope(MlirValue value, MlirOperation loop, int64_t *slope) {
  *slope = same_value(value, block_argument(op_body(loop), 0));
  if (*slope || !ir_defined_inside(value, loop)) return true;
  MlirOperation op = defining_op(value);
  if (!op_is_pure(op) || op_may_divide_by_zero(op) || op_is(op, "linalg.index")) return false;
  int64_t slopes[3] = {0}, factor = 0;
  for (int i = 0; i < operand_count(op); i++)
    if (i == 3 || !find_slope(op_operand(op, i), loop, &slopes[i])) return false;
  if (!slopes[0] && !slopes[1] && !slopes[2]) return true;
  /* Narrower integers wrap too easily. */
  if (!mlirTypeIsAIndex(type_of(value))) return false;
  if (op_is(op, "arith.muli"))
    return constant_int(op_operand(op, slopes[0] != 0), &factor) &&
           !__builtin_mul_overflow(slopes[0] + slopes[1], factor, slope) && *slope > -INT32_MAX &&
           *slope < INT32_MAX;
  *slope = op_is(op, "arith.subi") ? slopes[0] - slopes[1] : slopes[0] + slopes[1];
  return op_is_any(op, "arith.addi arith.subi");
}

/* The value, computed before the loop, where the variable is 0. */
static MlirValue build_at_zero(builder_t *b, MlirValue value, MlirOperation loop, map_t *values) {
  if (same_value(value, block_argument(op_body(loop), 0))) return build_zero(b, type_of(value));
  if (!ir_defined_inside(value, loop) || map_get(values, value.ptr))
    return bound_value(values, value);
  MlirOperation op = defining_op(value);
  for (int i = 0; i < operand_count(op); i++)
    bind_value(values, op_operand(op, i), build_at_zero(b, op_operand(op, i), loop, values));
  ir_clone_op(b, op, values);
  return bound_value(values, value);
}

/* The condition is `rising` < `other` (or <=), which starts out true, or the negation of that. */
typedef struct {
  MlirValue rising, other;
  int64_t slope; /* of their difference; above 0 */
  bool or_equal, is_unsigned, holds_at_first;
} flip_t;

static bool starts_at_or_above_zero(MlirOperation loop) {
  int64_t lower = 0;
  return constant_int(op_operand(loop, LOWER_BOUND), &lower) && lower >= 0;
}

static bool is_first_value(MlirValue value, MlirOperation loop) {
  int64_t lower = 0;
  return same_value(value, op_operand(loop, LOWER_BOUND)) ||
         (constant_int(op_operand(loop, LOWER_BOUND), &lower) && ir_is_constant(value, lower));
}

static bool find_flip(MlirOperation branch, MlirOperation loop, flip_t *flip) {
  MlirOperation test = defining_op(op_operand(branch, 0));
  int64_t left = 0, right = 0;
  if (!op_is(test, "arith.cmpi") || !find_slope(op_operand(test, 0), loop, &left) ||
      !find_slope(op_operand(test, 1), loop, &right) || left == right)
    return false;
  int64_t predicate = op_int_attr(test, "predicate", CMPI_EQ);
  bool swapped = left < right;
  *flip = (flip_t){op_operand(test, swapped), op_operand(test, !swapped), llabs(left - right),
                   .is_unsigned = predicate >= CMPI_ULT};
  bool is_bare =
      same_value(flip->rising, block_argument(op_body(loop), 0)) && !(swapped ? left : right);
  if (predicate <= CMPI_NE) { /* only a test for the first round flips just once */
    flip->or_equal = true;
    flip->holds_at_first = predicate == CMPI_EQ;
    return is_bare && is_first_value(flip->other, loop);
  }
  if (flip->is_unsigned) predicate -= CMPI_ULT - CMPI_SLT;
  flip->holds_at_first = (predicate <= CMPI_SLE) != swapped;
  flip->or_equal = (predicate == CMPI_SLE || predicate == CMPI_SGE) == flip->holds_at_first;
  return !flip->is_unsigned || (is_bare && starts_at_or_above_zero(loop));
}

/* The least value of the variable for which the condition has flipped, within the loop's bounds. */
static MlirValue build_boundary(builder_t *b, MlirOperation loop, const flip_t *flip) {
  MlirValue lower = op_operand(loop, LOWER_BOUND);
  MlirValue upper = build_binary(b, "arith.maxsi", op_operand(loop, UPPER_BOUND), lower);
  MlirType type = type_of(lower);
  map_t values = {0};
  MlirValue other = build_at_zero(b, flip->other, loop, &values);
  MlirValue gap =
      build_binary(b, "arith.subi", other, build_at_zero(b, flip->rising, loop, &values));
  map_free(&values);
  MlirValue bound = build_binary(b, flip->or_equal ? "arith.floordivsi" : "arith.ceildivsi", gap,
                                 build_int(b, type, flip->slope));
  MlirValue inside = build_cmpi(b, flip->is_unsigned ? "ult" : "slt", bound, upper);
  bound = build_binary(b, "arith.addi", bound, build_int(b, type, flip->or_equal));
  return build_binary(b, "arith.maxsi", build_select(b, inside, bound, upper), lower);
}

static void take_arm(MlirOperation branch, bool condition) {
  MlirBlock arm = op_block(branch, !condition);
  builder_t b = builder_before(branch);
  if (arm.ptr) ir_move_body(&b, arm);
  value_list_t results = arm.ptr ? op_operands(mlirBlockGetTerminator(arm)) : (value_list_t){0};
  ir_replace_op(branch, VALUES_OF(results));
  LIST_FREE(&results);
}

/* The loop becomes the second half. Returns the first. */
static MlirOperation cut_loop(MlirOperation loop, size_t branch, const flip_t *flip) {
  builder_t b = builder_before(loop);
  MlirValue lower = op_operand(loop, LOWER_BOUND);
  MlirValue step = op_operand(loop, STEP);
  MlirValue boundary = build_boundary(&b, loop, flip);
  MlirValue rounds =
      build_binary(&b, "arith.ceildivui", build_binary(&b, "arith.subi", boundary, lower), step);
  MlirValue resume =
      build_binary(&b, "arith.addi", lower, build_binary(&b, "arith.muli", rounds, step));
  map_t values = {0};
  MlirOperation halves[] = {ir_clone_op(&b, loop, &values), loop};
  map_free(&values);
  mlirOperationSetOperand(halves[0], UPPER_BOUND, boundary);
  mlirOperationSetOperand(loop, LOWER_BOUND, resume);
  for (int i = 0; i < result_count(loop); i++)
    mlirOperationSetOperand(loop, FIRST_CARRIED + i, op_result(halves[0], i));
  for (int half = 0; half < 2; half++) {
    op_list_t branches = ir_collect_ops(halves[half], "scf.if");
    take_arm(branches.items[branch], half == 0 ? flip->holds_at_first : !flip->holds_at_first);
    LIST_FREE(&branches);
    ir_erase_dead_ops(halves[half]);
  }
  return halves[0];
}

static int64_t count_ops(MlirBlock block) {
  int64_t count = 0;
  for (MlirOperation op = block.ptr ? mlirBlockGetFirstOperation(block) : NO_OP; op.ptr;
       op = op_next(op)) {
    count += !op_is_terminator(op);
    for (int r = 0; r < region_count(op); r++) count += count_ops(op_block(op, r));
  }
  return count;
}

static bool is_worth_it(MlirOperation branch, int64_t threshold) {
  MlirOperation holder = branch;
  while (holder.ptr && !op_has_attr(holder, THRESHOLD_ATTR)) holder = op_parent(holder);
  if (holder.ptr) threshold = op_int_attr(holder, THRESHOLD_ATTR, threshold);
  /* An arm that only yields still costs a branch. */
  return threshold > 0 &&
         max_i64(max_i64(count_ops(op_block(branch, 0)), count_ops(op_block(branch, 1))), 1) >=
             threshold;
}

/* Threads that part at different rounds would no longer meet at the same barrier. */
static bool may_need_other_threads(MlirOperation loop) {
  return ir_enclosing_op(loop, "gpu.module gpu.launch").ptr &&
         (ir_contains_dialect(loop, "gpu nvgpu nvvm") ||
          ir_contains_op(loop, "func.call llvm.call llvm.inline_asm"));
}

static void split_loop(MlirOperation loop, int threshold, int64_t room) {
  op_list_t branches = ir_collect_ops(loop, "scf.if");
  flip_t flip = {0};
  size_t found = branches.count;
  if (found && !op_has_attr(loop, "unsignedCmp") && !may_need_other_threads(loop) &&
      2 * count_ops(op_body(loop)) <= room)
    for (found = 0; found < branches.count; found++)
      if (is_worth_it(branches.items[found], threshold) &&
          find_flip(branches.items[found], loop, &flip))
        break;
  bool splits = found < branches.count;
  LIST_FREE(&branches);
  if (!splits) return;
  split_loop(cut_loop(loop, found, &flip), threshold, room / 2);
  split_loop(loop, threshold, room / 2);
}

void split_loops(MlirOperation module, int threshold) {
  op_list_t loops = ir_collect_ops(module, "scf.for");
  LIST_EACH (loop, loops) split_loop(*loop, threshold, MOST_OPS);
  LIST_FREE(&loops);
}
