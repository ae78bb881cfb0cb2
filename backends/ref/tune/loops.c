/* Threads the module's own loops.
 *
 * scf.parallel and scf.forall only promise that their iterations are independent, and a reference
 * must give the same bits even for a module that breaks the promise. So they become scf.for, and
 * any scf.for is threaded where that can be proved. */
#include "ref/tune/tune.h"

#include "ir/effects.h"
#include "ir/passes.h"
#include "nest/dependence.h"

#define LOOPS "scf.for scf.while scf.parallel"

enum { LOWER, UPPER, STEP };
enum {
  GUESSED_ROUNDS = 32, /* of a loop or a dimension whose size is not known in time */
  TASK_OPS = 4 * TASK_POINTS,
};

static void serialize(MlirOperation parallel) {
  builder_t b = builder_before(parallel);
  int rank = argument_count(op_body(parallel));
  loop_t *loops = NEW_ARRAY(loop_t, rank);
  for (int d = 0; d < rank; d++) {
    loops[d] = ir_begin_for(&b, op_operand(parallel, LOWER * rank + d),
                            op_operand(parallel, UPPER * rank + d),
                            op_operand(parallel, STEP * rank + d), NULL, 0);
    mlirValueReplaceAllUsesOfWith(block_argument(op_body(parallel), d), loops[d].index);
  }
  ir_move_body(&b, op_body(parallel));
  for (int d = rank - 1; d >= 0; d--) ir_end_for(&b, &loops[d], NULL);
  mlirOperationDestroy(parallel);
  free(loops);
}

static bool counts_in_indices(MlirOperation op) {
  return op_is(op, "scf.for") && mlirTypeIsAIndex(type_of(op_operand(op, LOWER))) &&
         !op_has_attr(op, "unsignedCmp");
}

static bool has_bounds_before(MlirOperation loop, MlirOperation outermost) {
  for (int i = LOWER; i <= STEP; i++)
    if (ir_defined_inside(op_operand(loop, i), outermost)) return false;
  return true;
}

static MlirValue build_rounds(builder_t *b, MlirOperation loop) {
  MlirValue lower = op_operand(loop, LOWER);
  MlirValue upper = ix_max(b, op_operand(loop, UPPER), lower);
  return ix_ceil_div(b, ix_sub(b, upper, lower), ix_max(b, op_operand(loop, STEP), ix(b, 1)));
}

static int64_t guess_points(MlirOperation generic) {
  int64_t most = 1;
  for (int i = 0; i < operand_count(generic); i++) {
    MlirType type = type_of(op_operand(generic, i));
    int64_t points = 1;
    for (int d = 0; d < rank_of(type) && points < TASK_OPS; d++)
      points *= mlirShapedTypeIsDynamicDim(type, d)
                    ? GUESSED_ROUNDS
                    : min_i64(mlirShapedTypeGetDimSize(type, d), TASK_OPS);
    most = max_i64(most, points);
  }
  return most;
}

/* About how many ops it runs. */
static MlirValue build_work(builder_t *b, MlirOperation op, MlirOperation outermost) {
  MlirValue work = ix(b, 1);
  for (int region = 0; region < region_count(op); region++)
    FOR_EACH_BLOCK (block, mlirOperationGetRegion(op, region))
      FOR_EACH_OP (inner, block) work = ix_add(b, work, build_work(b, inner, outermost));
  if (counts_in_indices(op) && has_bounds_before(op, outermost))
    return ix_mul(b, work, build_rounds(b, op));
  if (op_is(op, "linalg.generic")) return ix_times(b, work, guess_points(op));
  return op_is_any(op, LOOPS) ? ix_times(b, work, GUESSED_ROUNDS) : work;
}

static bool is_innermost(MlirOperation loop) {
  op_list_t inner = ir_collect_ops(loop, LOOPS " linalg.generic");
  bool is = !inner.count;
  LIST_FREE(&inner);
  return is;
}

static bool can_thread(MlirOperation op) {
  return counts_in_indices(op) && !result_count(op) && nest_iterations_are_independent(op);
}

/* The loop whose rounds can be counted together with this one's, or null. An innermost loop stays
 * whole, for LLVM to vectorise. */
static MlirOperation only_inner_loop(MlirOperation loop, MlirOperation outermost) {
  MlirOperation inner = mlirBlockGetFirstOperation(op_body(loop));
  while (op_is_pure(inner)) inner = op_next(inner);
  bool is_only = op_is(inner, "scf.for") && op_is_terminator(op_next(inner));
  if (is_only && has_bounds_before(inner, outermost) && !is_innermost(inner) && can_thread(inner))
    return inner;
  return NO_OP;
}

static MlirValue build_all_rounds(builder_t *b, const op_list_t *loops) {
  MlirValue rounds = ix(b, 1);
  LIST_EACH (loop, *loops) rounds = ix_mul(b, rounds, build_rounds(b, *loop));
  return rounds;
}

static bool choose_loop(MlirOperation loop, threaded_list_t *chosen) {
  if (!can_thread(loop) || (is_innermost(loop) && ir_enclosing_op(loop, LOOPS).ptr)) return false;
  builder_t b = builder_before(loop);
  threaded_nest_t nest = {.threads =
                              ref_count_useful_threads(&b, build_work(&b, loop, loop), TASK_OPS)};
  if (ir_is_constant(nest.threads, 1)) return false;
  for (MlirOperation inner = loop; inner.ptr; inner = only_inner_loop(inner, loop))
    LIST_PUSH(&nest.loops, inner);
  /* With few rounds, the linalg ops inside make better use of the threads. */
  if (ir_contains_op(loop, "linalg.generic"))
    nest.threads = build_select(&b, ix_less(&b, build_all_rounds(&b, &nest.loops), nest.threads),
                                ix(&b, 1), nest.threads);
  LIST_PUSH(chosen, nest);
  return true;
}

static void choose_inside(MlirOperation parent, threaded_list_t *chosen) {
  for (int region = 0; region < region_count(parent); region++)
    FOR_EACH_BLOCK (block, mlirOperationGetRegion(parent, region))
      FOR_EACH_OP (op, block)
        if (!choose_loop(op, chosen) && op_in_dialects(op, "scf func")) choose_inside(op, chosen);
}

lockstep_status_t ref_choose_threaded_loops(MlirOperation module, threaded_list_t *out,
                                            lockstep_error_t *error) {
  /* The model follows the host's accesses to a kernel's memory in order. */
  if (ir_contains_dialect(module, "gpu")) return LOCKSTEP_OK;
  if (ir_contains_op(module, "scf.forall")) TRY(run_passes(module, "scf-forall-to-for", error));
  op_list_t parallels = ir_collect_ops(module, "scf.parallel");
  LIST_EACH (parallel, parallels)
    if (!result_count(*parallel)) serialize(*parallel);
  LIST_FREE(&parallels);
  choose_inside(module, out);
  return LOCKSTEP_OK;
}

static void thread_nest(const threaded_nest_t *nest) {
  const op_list_t *loops = &nest->loops;
  builder_t b = builder_before(loops->items[0]);
  MlirValue first = NO_VALUE, end = NO_VALUE;
  tasks_t tasks = ref_begin_shares(&b, build_all_rounds(&b, loops), nest->threads, &first, &end);
  loop_t round = begin_range(&b, first, end, 1);
  MlirValue rest = round.index;
  for (size_t i = loops->count; i-- > 0;) {
    MlirOperation loop = loops->items[i];
    MlirValue own = rest;
    if (i) {
      MlirValue rounds = ix_max(&b, build_rounds(&b, loop), ix(&b, 1));
      own = ix_rem(&b, rest, rounds);
      rest = ix_div(&b, rest, rounds);
    }
    mlirValueReplaceAllUsesOfWith(
        block_argument(op_body(loop), 0),
        ix_add(&b, op_operand(loop, LOWER), ix_mul(&b, own, op_operand(loop, STEP))));
  }
  for (size_t i = 0; i + 1 < loops->count; i++)
    FOR_EACH_OP (op, op_body(loops->items[i]))
      if (op_is_pure(op)) ir_move_op(&b, op);
  ir_move_body(&b, op_body(loops->items[loops->count - 1]));
  ir_end_for(&b, &round, NULL);
  tasks_end(&b, &tasks);
  mlirOperationDestroy(loops->items[0]);
}

void ref_thread_loops(threaded_list_t *nests) {
  LIST_EACH (nest, *nests) {
    thread_nest(nest);
    LIST_FREE(&nest->loops);
  }
  LIST_FREE(nests);
}
