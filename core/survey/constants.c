#include "survey/constants.h"

#include "ir/memref.h"
#include "survey/flow.h"

#include <math.h>
#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>
#include <mlir-c/IntegerSet.h>

enum { MOST_CONSTANTS = 512, LARGEST_TABLE = 64, SMALLEST_WINDOW = 16 };

static void add(constant_list_t *list, lockstep_constant_t constant) {
  if (!constant.roles || isnan(constant.value)) return;
  LIST_EACH (known, *list)
    if (known->is_integer == constant.is_integer && known->integer == constant.integer &&
        known->value == constant.value) {
      known->roles |= constant.roles;
      return;
    }
  if (list->count < MOST_CONSTANTS) LIST_PUSH(list, constant);
}

static void add_integer(constant_list_t *list, int64_t integer, uint32_t roles) {
  add(list, (lockstep_constant_t){true, integer, (double)integer, roles});
}

static void add_float(constant_list_t *list, double value, uint32_t roles) {
  add(list, (lockstep_constant_t){false, 0, value, roles});
}

static void add_dense_element(constant_list_t *list, MlirAttribute dense, int64_t index,
                              uint32_t roles) {
  MlirType type = element_type(mlirAttributeGetType(dense));
  const void *data = mlirDenseElementsAttrGetRawData(dense);
  if (mlirTypeIsAFloat(type))
    add_float(list, ir_dense_float_at(dense, index), roles);
  else if (ir_bit_width(type) == 8)
    add_integer(list, ((const int8_t *)data)[index], roles);
  else if (ir_bit_width(type) == 16)
    add_integer(list, ((const int16_t *)data)[index], roles);
  else if (ir_bit_width(type) == 32)
    add_integer(list, ((const int32_t *)data)[index], roles);
  else if (ir_bit_width(type) == 64)
    add_integer(list, ((const int64_t *)data)[index], roles);
}

static void add_attribute(constant_list_t *list, MlirAttribute attr, uint32_t roles) {
  if (!attr.ptr) return;
  if (mlirAttributeIsAFloat(attr)) {
    add_float(list, mlirFloatAttrGetValueDouble(attr), roles);
  } else if (mlirAttributeIsAInteger(attr)) {
    int bits = ir_bit_width(mlirAttributeGetType(attr));
    if (bits > 1 && bits <= 64) add_integer(list, mlirIntegerAttrGetValueSInt(attr), roles);
  } else if (mlirAttributeIsADenseElements(attr)) {
    int64_t count =
        mlirDenseElementsAttrIsSplat(attr) ? 1 : element_count(mlirAttributeGetType(attr));
    for (int64_t i = 0; count <= LARGEST_TABLE && i < count; i++)
      add_dense_element(list, attr, i, roles);
  } else if (mlirAttributeIsADenseI64Array(attr)) {
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(attr); i++)
      if (!is_dynamic(mlirDenseI64ArrayGetElement(attr, i)))
        add_integer(list, mlirDenseI64ArrayGetElement(attr, i), roles);
  }
}

bool survey_compares_values(MlirOperation op) {
  return op_is_any(op, "arith.cmpf arith.cmpi index.cmp arith.maximumf arith.minimumf "
                       "arith.maxnumf arith.minnumf arith.maxsi arith.minsi arith.maxui "
                       "arith.minui index.mins index.minu index.maxs index.maxu math.clampf "
                       "tosa.greater tosa.greater_equal tosa.equal tosa.maximum tosa.minimum "
                       "tosa.clamp tosa.argmax");
}

static uint32_t role_in(MlirOperation op) {
  if (survey_compares_values(op)) return LOCKSTEP_CONSTANT_COMPARED;
  if (op_is_any(op, "arith.mulf arith.divf tosa.mul")) return LOCKSTEP_CONSTANT_SCALES;
  if (op_is_any(op, "scf.for scf.parallel scf.forall affine.for gpu.launch gpu.launch_func "
                    "arith.muli arith.divsi arith.divui arith.remsi arith.remui arith.ceildivsi "
                    "arith.ceildivui arith.floordivsi index.mul index.divs index.divu index.rems "
                    "index.remu index.ceildivs index.ceildivu affine.min affine.apply"))
    return LOCKSTEP_CONSTANT_STEPS;
  return 0;
}

/* A shift or a mask may stand for a step, as in `i >> 5` and `i & 31`. */
static void add_hidden_step(constant_list_t *list, MlirValue constant, MlirOperation user) {
  int64_t x = 0;
  if (!constant_int(constant, &x) || x <= 0 || x >= INT32_MAX) return;
  if (op_is_any(user, "arith.shrui arith.shrsi arith.shli") && x < 32)
    add_integer(list, INT64_C(1) << x, LOCKSTEP_CONSTANT_STEPS);
  if (op_is(user, "arith.andi") && power_of_two_above(x + 1) == x + 1)
    add_integer(list, x + 1, LOCKSTEP_CONSTANT_STEPS);
}

static bool constant_number(MlirValue value, double *out) {
  MlirOperation op = defining_op(survey_find_origin(value));
  constant_list_t numbers = {0};
  if (op_is(op, "arith.constant"))
    add_attribute(&numbers, op_attr(op, "value"), LOCKSTEP_CONSTANT_COMPARED);
  bool is_one_number = numbers.count == 1;
  if (is_one_number) *out = numbers.items[0].value;
  LIST_FREE(&numbers);
  return is_one_number;
}

/* A mask of -10000 hides nothing from a score that is lower still. Before a softmax, one of -1e9 is
 * taken to. */
static bool is_finite_mask(MlirValue constant, MlirOperation user, bool has_softmax) {
  double value = 0;
  if (!op_is_any(user, "arith.select arith.addf arith.mulf tosa.select") ||
      !constant_number(constant, &value) || value > -1e3)
    return false;
  return value >= -1e5 || (!has_softmax && op_is_any(user, "arith.select tosa.select"));
}

/* The x for which `op`, of x and `constant`, gives `result`. NaN if the op is none that can be
 * undone. */
static double undo(MlirOperation op, bool x_is_first, double constant, double result) {
  if (op_is_any(op, "arith.addf arith.addi")) return result - constant;
  if (op_is_any(op, "arith.subf arith.subi"))
    return x_is_first ? result + constant : constant - result;
  if (op_is_any(op, "arith.mulf arith.muli")) return result / constant;
  if (op_is_any(op, "arith.divf arith.divsi arith.divui"))
    return x_is_first ? result * constant : constant / result;
  return NAN;
}

/* `(x - 7) * 4 > 3` is also a threshold on x, and on each value between. */
static void add_earlier_thresholds(constant_list_t *list, MlirValue value, double threshold) {
  for (;;) {
    MlirOperation op = defining_op(survey_find_origin(value));
    double constant = 0;
    if (!op.ptr || operand_count(op) != 2) return;
    bool x_is_first = constant_number(op_operand(op, 1), &constant);
    if (!x_is_first && !constant_number(op_operand(op, 0), &constant)) return;
    threshold = undo(op, x_is_first, constant, threshold);
    value = op_operand(op, x_is_first ? 0 : 1);
    if (!(fabs(threshold) < 0x1p53)) return;
    if (mlirTypeIsAFloat(element_type(type_of(value))))
      add_float(list, threshold, LOCKSTEP_CONSTANT_COMPARED);
    else
      add_integer(list, (int64_t)threshold, LOCKSTEP_CONSTANT_COMPARED);
  }
}

static void add_comparison(constant_list_t *list, MlirOperation op) {
  double threshold = 0;
  for (int side = 0; operand_count(op) == 2 && side < 2; side++)
    if (constant_number(op_operand(op, side), &threshold))
      add_earlier_thresholds(list, op_operand(op, !side), threshold);
}

static void add_constant_op(constant_list_t *list, MlirOperation op, bool has_softmax) {
  uint32_t roles = 0;
  consumer_list_t consumers = survey_find_consumers(op_result(op, 0));
  LIST_EACH (consumer, consumers) {
    roles |= role_in(consumer->op);
    if (is_finite_mask(op_result(op, 0), consumer->op, has_softmax))
      roles |= LOCKSTEP_CONSTANT_COMPARED;
    add_hidden_step(list, op_result(op, 0), consumer->op);
  }
  LIST_FREE(&consumers);
  add_attribute(list, op_attr(op, op_is(op, "tosa.const") ? "values" : "value"), roles);
}

static void add_affine_expression(constant_list_t *list, MlirAffineExpr expr) {
  if (mlirAffineExprIsAConstant(expr))
    add_integer(list, llabs(mlirAffineConstantExprGetValue(expr)), LOCKSTEP_CONSTANT_STEPS);
  if (!mlirAffineExprIsABinary(expr)) return;
  add_affine_expression(list, mlirAffineBinaryOpExprGetLHS(expr));
  add_affine_expression(list, mlirAffineBinaryOpExprGetRHS(expr));
}

static void add_affine_op(constant_list_t *list, MlirOperation op) {
  add_attribute(list, op_attr(op, "step"), LOCKSTEP_CONSTANT_STEPS);
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
    MlirAttribute attr = mlirOperationGetAttribute(op, i).attribute;
    if (mlirAttributeIsAAffineMap(attr)) {
      MlirAffineMap map = mlirAffineMapAttrGetValue(attr);
      for (intptr_t r = 0; r < mlirAffineMapGetNumResults(map); r++)
        add_affine_expression(list, mlirAffineMapGetResult(map, r));
    } else if (mlirAttributeIsAIntegerSet(attr)) {
      MlirIntegerSet set = mlirIntegerSetAttrGetValue(attr);
      for (intptr_t c = 0; c < mlirIntegerSetGetNumConstraints(set); c++)
        add_affine_expression(list, mlirIntegerSetGetConstraint(set, c));
    }
  }
}

/* A buffer of a fixed size holds a tile, or sets a limit that nothing states. */
static void add_scratch_sizes(constant_list_t *list, MlirValue buffer) {
  MlirType type = type_of(buffer);
  for (int d = 0; mlirTypeIsAMemRef(type) && d < rank_of(type); d++)
    if (!mlirShapedTypeIsDynamicDim(type, d))
      add_integer(list, mlirShapedTypeGetDimSize(type, d), LOCKSTEP_CONSTANT_STEPS);
}

static void add_kernel(constant_list_t *list, MlirOperation kernel) {
  for (int i = 0; i < argument_count(op_body(kernel)); i++) {
    MlirValue argument = block_argument(op_body(kernel), i);
    if (mlirTypeIsAMemRef(type_of(argument)) && ir_in_workgroup_memory(type_of(argument)))
      add_scratch_sizes(list, argument);
  }
}

/* As in `i - window < j`. These come last, since only the first few sizes are aimed at. */
static void add_offsets(constant_list_t *list, op_list_t ops) {
  LIST_EACH (op, ops) {
    int64_t offset = 0;
    if (!op_is_any(*op, "arith.addi arith.subi index.add index.sub") ||
        !constant_int(op_operand(*op, 1), &offset) || offset < -INT32_MAX)
      continue;
    bool is_known = false;
    LIST_EACH (known, *list) is_known |= known->integer == llabs(offset);
    if (!is_known && llabs(offset) >= SMALLEST_WINDOW)
      add_integer(list, llabs(offset), LOCKSTEP_CONSTANT_STEPS);
  }
}

constant_list_t survey_constants(MlirOperation module) {
  constant_list_t list = {0};
  op_list_t ops = ir_collect_ops(module, NULL);
  bool has_softmax = ir_find_op(module, survey_exponentiates).ptr;
  LIST_EACH (op, ops) {
    if (op_is_any(*op, "arith.constant index.constant tosa.const")) {
      add_constant_op(&list, *op, has_softmax);
    } else if (op_in_dialects(*op, "affine")) {
      add_affine_op(&list, *op);
    } else if (op_is(*op, "tosa.clamp")) {
      add_attribute(&list, op_attr(*op, "min_val"), LOCKSTEP_CONSTANT_COMPARED);
      add_attribute(&list, op_attr(*op, "max_val"), LOCKSTEP_CONSTANT_COMPARED);
    } else if (survey_compares_values(*op)) {
      add_comparison(&list, *op);
    } else if (op_is_any(*op, "tensor.extract_slice memref.subview")) {
      add_attribute(&list, op_attr(*op, "static_sizes"), LOCKSTEP_CONSTANT_STEPS);
    } else if (op_is_any(*op, "memref.alloc memref.alloca memref.get_global memref.view")) {
      add_scratch_sizes(&list, op_result(*op, 0));
    } else if (op_is_any(*op, "gpu.launch gpu.func")) {
      add_kernel(&list, *op);
    } else if (op_is(*op, "scf.forall")) {
      add_attribute(&list, op_attr(*op, "staticStep"), LOCKSTEP_CONSTANT_STEPS);
    }
  }
  add_offsets(&list, ops);
  LIST_FREE(&ops);
  return list;
}
