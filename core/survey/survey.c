#include "api/objects.h"
#include "ir/effects.h"
#include "ir/predicates.h"
#include "nest/nest.h"
#include "support/map.h"
#include "survey/constants.h"
#include "survey/flow.h"
#include "survey/work.h"

#include <math.h>

/* ---- Positions ---- */

/* How many values a position takes, LOCKSTEP_DYNAMIC if that is open, or 0 if it is none. */
static int64_t extent_of_position(MlirValue value) {
  while (op_is_any(defining_op(value), "arith.index_cast arith.index_castui arith.trunci"))
    value = op_operand(defining_op(value), 0);
  MlirOperation op = defining_op(value);
  if (op_is(op, "linalg.index") && survey_is_structured(ir_enclosing_op(op, "linalg.generic")))
    return survey_static_extent(ir_enclosing_op(op, "linalg.generic"),
                                (int)op_int_attr(op, "dim", 0));
  if (op.ptr) return 0;
  MlirOperation loop = mlirBlockGetParentOperation(ir_defining_block(value));
  int64_t end = 0;
  if (!op_is(loop, "scf.for") || mlirBlockArgumentGetArgNumber(value) != 0) return 0;
  return constant_int(op_operand(loop, 1), &end) ? max_i64(end, 0) : LOCKSTEP_DYNAMIC;
}

static int64_t largest_position(consumer_t consumer, bool may_shift);

/* Something is added first, as in `j < last + 1`, so this leaves room for a little. */
static int64_t largest_before_shift(MlirOperation shift) {
  enum { ROOM = 2 };
  int64_t largest = 0;
  consumer_list_t consumers = survey_find_consumers(op_result(shift, 0));
  LIST_EACH (consumer, consumers)
    if (!largest) largest = largest_position(*consumer, false);
  LIST_FREE(&consumers);
  return largest > ROOM ? largest - ROOM : largest;
}

/* A length may be the whole extent. A label or an inclusive end stays below it. */
static int64_t largest_position(consumer_t consumer, bool may_shift) {
  if (may_shift && op_is_any(consumer.op, "arith.addi arith.subi"))
    return largest_before_shift(consumer.op);
  if (!op_is(consumer.op, "arith.cmpi")) return 0;
  int64_t extent = extent_of_position(op_operand(consumer.op, !consumer.operand));
  int64_t predicate = op_int_attr(consumer.op, "predicate", 0);
  if (predicate >= CMPI_ULT) predicate -= CMPI_ULT - CMPI_SLT;
  bool is_length = consumer.operand == 1 ? predicate == CMPI_SLT || predicate == CMPI_SGE
                                         : predicate == CMPI_SGT || predicate == CMPI_SLE;
  return extent > 0 && !is_length ? extent - 1 : extent;
}

/* ---- Arguments ---- */

/* Of two arguments that meet in a contraction, the one that is surveyed first is the weights. */
static void survey_uses(MlirValue argument, map_t *claimed, lockstep_argument_survey_t *survey) {
  consumer_list_t consumers = survey_find_consumers(argument);
  LIST_EACH (consumer, consumers) {
    int64_t fan_in = consumer->operand < 2 ? survey_fan_in_of(consumer->op) : 0;
    int64_t position = largest_position(*consumer, true);
    if (fan_in && !map_get(claimed, consumer->op.ptr)) {
      map_put(claimed, consumer->op.ptr, argument.ptr);
      survey->fan_in = fan_in;
    }
    if (position > survey->largest_position || !survey->largest_position)
      survey->largest_position = position;
  }
  LIST_FREE(&consumers);
}

static void survey_layout(const param_t *param, lockstep_argument_survey_t *survey) {
  for (int d = 0; !param->dense && d < param->info.rank; d++) {
    bool is_free = param->strides[d] == LOCKSTEP_ANY_STRIDE;
    survey->strides[d] = is_free ? LOCKSTEP_DYNAMIC : param->strides[d];
    survey->has_free_strides |= is_free || param->offset == LOCKSTEP_ANY_STRIDE;
  }
}

/* ---- The whole function ---- */

static bool is_plus_infinity(MlirValue value) {
  MlirOperation op = defining_op(value);
  return op_is(op, "arith.constant") && mlirAttributeIsAFloat(op_attr(op, "value")) &&
         mlirFloatAttrGetValueDouble(op_attr(op, "value")) == INFINITY;
}

/* As in `x[i] != x[i]`, with a read for each side. */
static bool is_same_number(MlirValue a, MlirValue b) {
  if (same_value(a, b)) return true;
  MlirOperation first = defining_op(a), second = defining_op(b);
  const char *reads = "tensor.extract memref.load";
  if (!op_is_any(first, reads) || !op_is_any(second, reads) ||
      operand_count(first) != operand_count(second))
    return false;
  for (int i = 0; i < operand_count(first); i++)
    if (!same_value(op_operand(first, i), op_operand(second, i))) return false;
  return true;
}

static bool tests_specials(MlirOperation op) {
  enum { ORDERED = 7, UNORDERED = 14 };
  if (op_is_any(op, "math.isnan math.isinf math.isfinite")) return true;
  if (!op_is(op, "arith.cmpf")) return false;
  int64_t predicate = op_int_attr(op, "predicate", 0);
  return predicate == ORDERED || predicate == UNORDERED ||
         is_same_number(op_operand(op, 0), op_operand(op, 1)) ||
         is_plus_infinity(op_operand(op, 0)) || is_plus_infinity(op_operand(op, 1));
}

static bool rounds(MlirOperation op) {
  return op_is_any(op, "math.floor math.ceil math.round math.roundeven math.trunc arith.fptosi "
                       "arith.fptoui arith.remf tosa.floor tosa.ceil");
}

static bool narrows(MlirOperation op) {
  if (!op_is_any(op, "arith.truncf arith.sitofp arith.uitofp tosa.cast")) return false;
  MlirType from = element_type(type_of(op_operand(op, 0)));
  MlirType to = element_type(type_of(op_result(op, 0)));
  return mlirTypeIsAFloat(to) && ir_bit_width(to) <= 16 && ir_bit_width(from) > ir_bit_width(to);
}

static bool decides(MlirOperation op) {
  if (survey_compares_values(op))
    return !mlirTypeIsAIndex(element_type(type_of(op_operand(op, 0))));
  return rounds(op) || op_is(op, "arith.bitcast");
}

static bool is_open_loop(MlirOperation op) {
  if (!op_is(op, "func.call"))
    return op_is_any(op, "scf.while cf.cond_br llvm.cond_br tosa.while_loop");
  MlirOperation caller = ir_enclosing_op(op, "func.func");
  return caller.ptr && same_string(op_string_attr(op, "callee"), symbol_name(caller));
}

static bool calls_out(MlirOperation op) {
  if (!op_is(op, "func.call")) return false;
  MlirOperation callee = ir_find_symbol(ir_enclosing_op(op, "builtin.module gpu.module"),
                                        op_string_attr(op, "callee"));
  return !callee.ptr || !op_body(callee).ptr;
}

static bool writes_state(MlirOperation op) {
  if (!op_is(op, "memref.get_global"))
    return op_is_any(op, "ml_program.global_store tosa.variable_write");
  MlirType type = type_of(op_result(op, 0));
  MlirOperation global =
      ir_find_symbol(ir_enclosing_op(op, "builtin.module gpu.module"), op_string_attr(op, "name"));
  return !ir_in_workgroup_memory(type) && global.ptr && !op_has_attr(global, "constant") &&
         ir_may_be_written(op_result(op, 0));
}

/* A loop over tiles and one within a tile count as one together. */
static int dynamic_loops_of(MlirOperation op) {
  int64_t end = 0;
  if (op_is(op, "scf.for"))
    return !constant_int(op_operand(op, 1), &end) && ir_is_constant(op_operand(op, 2), 1);
  if (op_is(op, "affine.for")) return operand_count(op) > result_count(op);
  int loops = 0;
  for (int loop = 0; survey_is_structured(op) && loop < mlirAffineMapGetNumDims(operand_map(op, 0));
       loop++)
    loops += survey_static_extent(op, loop) == LOCKSTEP_DYNAMIC;
  return loops;
}

static int depth_of(MlirOperation op) {
  int depth = 0;
  for (; op.ptr && region_count(op); op = op_parent(op)) depth += dynamic_loops_of(op);
  return depth;
}

static bool is_f16(MlirValue value) { return mlirTypeIsAF16(element_type(type_of(value))); }

static bool handles_f16(MlirOperation op) {
  return (operand_count(op) && is_f16(op_operand(op, 0))) ||
         (result_count(op) && is_f16(op_result(op, 0)));
}

static bool is_constant_number(MlirValue value) {
  return op_is_any(defining_op(value), "arith.constant tosa.const");
}

static bool multiplies_values(MlirOperation op) {
  if (op_is_any(op, "arith.mulf math.fma tosa.mul"))
    return !is_constant_number(op_operand(op, 0)) && !is_constant_number(op_operand(op, 1));
  if (op_is(op, "arith.divf")) return !is_constant_number(op_operand(op, 1));
  return op_is_any(op, "math.powf math.fpowi tosa.pow tosa.reciprocal") || survey_fan_in_of(op);
}

/* Whether the value is what a loop or a reduction has so far. */
static bool is_carried(MlirValue value) {
  if (defining_op(value).ptr) return false;
  MlirOperation owner = mlirBlockGetParentOperation(ir_defining_block(value));
  if (op_is_any(owner, "scf.for affine.for")) return mlirBlockArgumentGetArgNumber(value) > 0;
  return op_is(owner, "scf.reduce") ||
         (survey_is_structured(owner) && survey_reduced_extent(owner) != 1);
}

/* As `out[i]` is in `out[i] = max(out[i], x)`. */
static bool is_carried_in_memory(MlirValue value) {
  MlirOperation load = defining_op(value);
  if (!op_is_any(load, "memref.load affine.load")) return false;
  FOR_EACH_USE (use, op_operand(load, 0)) {
    MlirOperation store = mlirOpOperandGetOwner(use);
    if (op_is_any(store, "memref.store affine.store") &&
        ir_ancestor_in_block(store, mlirOperationGetBlock(load)).ptr)
      return ir_enclosing_op(load, "scf.for affine.for").ptr;
  }
  return false;
}

static bool selects_from_rows(MlirOperation op) {
  if (op_is_any(op, "tosa.reduce_max tosa.reduce_min tosa.reduce_any tosa.reduce_all tosa.argmax"))
    return true;
  /* A flag that is kept or else set, as in `ok = bad ? 0 : ok`. */
  if (op_is(op, "arith.select"))
    return (is_carried(op_operand(op, 1)) && is_constant_number(op_operand(op, 2))) ||
           (is_carried(op_operand(op, 2)) && is_constant_number(op_operand(op, 1)));
  if (!survey_compares_values(op) && !op_is_any(op, "arith.andi arith.ori")) return false;
  for (int i = 0; operand_count(op) == 2 && i < 2; i++)
    if (is_carried(op_operand(op, i)) || is_carried_in_memory(op_operand(op, i))) return true;
  return false;
}

static bool takes_product(MlirOperation op) {
  if (!op_is(op, "arith.mulf")) return op_is(op, "tosa.reduce_product");
  return is_carried(op_operand(op, 0)) || is_carried(op_operand(op, 1));
}

static void survey_op(MlirOperation op, lockstep_survey_t *survey) {
  enum { TYPICAL_ROUNDS = 3 };
  if (survey_fan_in_of(op))
    survey->contractions += ir_enclosing_op(op, "scf.for affine.for").ptr ? TYPICAL_ROUNDS : 1;
  survey->depth = (int32_t)max_i64(survey->depth, depth_of(op));
  survey->decides |= decides(op);
  survey->rounds |= rounds(op);
  survey->narrows |= narrows(op);
  survey->widens |= op_is(op, "arith.extf");
  survey->tests_specials |= tests_specials(op);
  survey->takes_roots |= op_is_any(op, "math.sqrt math.rsqrt tosa.rsqrt complex.abs");
  survey->exponentiates |= survey_exponentiates(op);
  survey->narrows_positions |= op_is_any(op, "arith.index_cast arith.index_castui") &&
                               ir_bit_width(element_type(type_of(op_result(op, 0)))) <= 32;
  survey->handles_f16 |= handles_f16(op);
  survey->multiplies_values |= multiplies_values(op);
  survey->selects_from_rows |= selects_from_rows(op);
  survey->takes_products |= takes_product(op);
  survey->has_open_loops |= is_open_loop(op);
  survey->calls_out |= calls_out(op);
  survey->has_state |= writes_state(op);
}

static bool returns_a_constant(MlirOperation function) {
  op_list_t returns = ir_collect_ops(function, "func.return llvm.return");
  bool constant = returns.count == 1 && operand_count(returns.items[0]);
  for (int i = 0; constant && i < operand_count(returns.items[0]); i++) {
    MlirValue result = op_operand(returns.items[0], i);
    constant = op_is_any(defining_op(result), "arith.constant llvm.mlir.constant") &&
               !mlirTypeIsAShaped(type_of(result));
  }
  LIST_FREE(&returns);
  return constant;
}

lockstep_survey_t *lockstep_survey_create(const lockstep_entry_t *entry) {
  if (!entry) return NULL;
  MlirOperation function = ir_find_symbol(entry->source, entry->name);
  constant_list_t constants = survey_constants(entry->source);
  lockstep_argument_survey_t *arguments =
      NEW_ARRAY(lockstep_argument_survey_t, entry->argument_count);
  map_t claimed = {0};
  for (size_t i = entry->argument_count; i-- > 0;) {
    survey_uses(block_argument(op_body(function), (int)i), &claimed, &arguments[i]);
    survey_layout(&entry->params[i], &arguments[i]);
  }
  map_free(&claimed);
  lockstep_survey_t *survey = NEW(lockstep_survey_t);
  *survey = (lockstep_survey_t){.constants = constants.items,
                                .constant_count = constants.count,
                                .arguments = arguments,
                                .returns_a_constant = returns_a_constant(function),
                                .repeats = survey_estimate_repeats(entry->source)};
  op_list_t ops = ir_collect_ops(entry->source, NULL);
  LIST_EACH (op, ops) survey_op(*op, survey);
  LIST_FREE(&ops);
  return survey;
}

void lockstep_survey_destroy(lockstep_survey_t *survey) {
  if (!survey) return;
  free((void *)survey->constants);
  free((void *)survey->arguments);
  free(survey);
}
