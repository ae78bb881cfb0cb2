#include "survey/work.h"

#include "nest/nest.h"
#include "survey/flow.h"

#include <lockstep/lockstep.h>
#include <math.h>

static double known(int64_t count) { return count == LOCKSTEP_DYNAMIC ? INFINITY : (double)count; }

/* Of the op's body, each time that the op runs. */
static double rounds_of(MlirOperation op) {
  int64_t low = 0, high = 0, step = 0;
  if (op_is(op, "scf.for") && constant_int(op_operand(op, 0), &low) &&
      constant_int(op_operand(op, 1), &high) && constant_int(op_operand(op, 2), &step) && step > 0)
    return fmax(((double)high - (double)low) / (double)step, 1);
  if (!survey_is_structured(op))
    return op_is_any(op, "scf.if func.func builtin.module") ? 1 : INFINITY;
  double rounds = 1;
  for (int loop = 0; loop < mlirAffineMapGetNumDims(operand_map(op, 0)); loop++)
    rounds *= fmax(known(survey_static_extent(op, loop)), 1);
  return rounds;
}

static double elements_of(MlirValue value) {
  MlirType type = type_of(value);
  if (mlirTypeIsAShaped(type) && !mlirShapedTypeHasStaticShape(type)) return INFINITY;
  return (double)element_count(type);
}

/* Of an op without a body. One that gives a tensor is a loop over its elements. */
static double work_of(MlirOperation op) {
  if (op_is_any(op, "func.call cf.br cf.cond_br gpu.launch_func") || op_in_dialects(op, "llvm"))
    return INFINITY;
  if (!result_count(op) || !mlirTypeIsAShaped(type_of(op_result(op, 0)))) return 1;
  double elements = elements_of(op_result(op, 0));
  if (op_in_dialects(op, "tosa") && operand_count(op))
    elements = fmax(elements, elements_of(op_operand(op, 0)));
  return elements * fmax(known(survey_fan_in_of(op)), 1);
}

double survey_estimate_repeats(MlirOperation module) {
  op_list_t ops = ir_collect_ops(module, NULL);
  double total = 0, count = 0;
  LIST_EACH (op, ops) {
    if (region_count(*op)) continue;
    double work = work_of(*op);
    for (MlirOperation outer = op_parent(*op); outer.ptr; outer = op_parent(outer))
      work *= rounds_of(outer);
    total += work;
    count++;
  }
  LIST_FREE(&ops);
  return total / fmax(count, 1);
}
