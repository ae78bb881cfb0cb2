#include "survey/flow.h"

#include "ir/effects.h"
#include "ir/gpu.h"
#include "nest/nest.h"
#include "support/map.h"

#include <mlir-c/Dialect/Linalg.h>

bool survey_is_structured(MlirOperation op) {
  return op_in_dialects(op, "linalg") && region_count(op) && operand_count(op) &&
         mlirLinalgGetIndexingMapsAttribute(op).ptr;
}

int64_t survey_static_extent(MlirOperation structured, int loop) {
  for (int i = 0; i < operand_count(structured); i++) {
    MlirType type = type_of(op_operand(structured, i));
    for (int d = 0; is_buffer(type) && d < rank_of(type); d++) {
      MlirAffineExpr expr = mlirAffineMapGetResult(operand_map(structured, i), d);
      if (mlirAffineExprIsADim(expr) && mlirAffineDimExprGetPosition(expr) == loop &&
          !mlirShapedTypeIsDynamicDim(type, d))
        return mlirShapedTypeGetDimSize(type, d);
    }
  }
  return LOCKSTEP_DYNAMIC;
}

static bool is_reduced(MlirOperation structured, int loop) {
  MlirAffineMap output = operand_map(structured, operand_count(structured) - 1);
  for (intptr_t r = 0; r < mlirAffineMapGetNumResults(output); r++)
    if (mlirAffineExprIsFunctionOfDim(mlirAffineMapGetResult(output, r), loop)) return false;
  return true;
}

static int64_t times(int64_t a, int64_t b) { return a < 0 || b < 0 ? LOCKSTEP_DYNAMIC : a * b; }

int64_t survey_reduced_extent(MlirOperation structured) {
  int64_t count = 1;
  for (int loop = 0; loop < mlirAffineMapGetNumDims(operand_map(structured, 0)); loop++)
    if (is_reduced(structured, loop)) count = times(count, survey_static_extent(structured, loop));
  return count;
}

bool survey_exponentiates(MlirOperation op) {
  return op_is_any(op, "math.exp math.exp2 tosa.exp linalg.softmax");
}

int64_t survey_fan_in_of(MlirOperation op) {
  if (op_is_any(op, "tosa.matmul tosa.conv2d tosa.conv3d")) {
    MlirType weights = type_of(op_operand(op, 1));
    if (!mlirShapedTypeHasStaticShape(weights) || !element_count(weights)) return LOCKSTEP_DYNAMIC;
    if (op_is(op, "tosa.matmul")) return mlirShapedTypeGetDimSize(weights, 1);
    return element_count(weights) / mlirShapedTypeGetDimSize(weights, 0);
  }
  MlirOperation parent = op_parent(op);
  if (!op_is_any(op, "arith.mulf math.fma") || !survey_is_structured(parent) ||
      operand_count(parent) < 3 || same_value(op_operand(op, 0), op_operand(op, 1)))
    return 0;
  int64_t count = survey_reduced_extent(parent);
  return count == 1 ? 0 : count;
}

static bool carries_first_operand(MlirOperation op) {
  return op_is_view(op) ||
         op_is_any(op, "arith.extf arith.truncf arith.extsi arith.extui arith.trunci "
                       "arith.index_cast arith.index_castui arith.sitofp arith.uitofp "
                       "tensor.extract tensor.extract_slice tensor.cast tensor.splat tensor.pad "
                       "tensor.collapse_shape tensor.expand_shape tensor.reshape memref.load "
                       "affine.load vector.load vector.transfer_read vector.broadcast "
                       "bufferization.to_tensor bufferization.to_buffer tosa.reshape "
                       "tosa.transpose tosa.cast tosa.slice tosa.tile");
}

static MlirValue argument_of(MlirOperation op, int index) {
  bool has_it = op.ptr && region_count(op) && op_body(op).ptr && index >= 0 &&
                index < argument_count(op_body(op));
  return has_it ? block_argument(op_body(op), index) : NO_VALUE;
}

/* Where the numbers in an operand turn up next; null if the op uses them up. */
static MlirValue carried_to(MlirOperation op, int operand) {
  enum { FOR_BOUNDS = 3, LAUNCH_ARGUMENTS = 11 };
  if (operand == 0 && carries_first_operand(op)) return op_result(op, 0);
  if (survey_is_structured(op)) return argument_of(op, operand);
  if (op_is(op, "linalg.yield") && operand < result_count(op_parent(op)))
    return op_result(op_parent(op), operand);
  if (op_is(op, "scf.for") && operand >= FOR_BOUNDS)
    return argument_of(op, operand - FOR_BOUNDS + 1);
  MlirOperation module = ir_enclosing_op(op, "builtin.module");
  if (op_is(op, "func.call"))
    return argument_of(ir_find_symbol(module, op_string_attr(op, "callee")), operand);
  if (op_is(op, "gpu.launch_func"))
    return argument_of(ir_find_kernel(module, op),
                       operand - op_segment(op, LAUNCH_ARGUMENTS).first);
  return NO_VALUE;
}

consumer_list_t survey_find_consumers(MlirValue value) {
  consumer_list_t consumers = {0};
  value_list_t pending = {0};
  map_t seen = {0};
  LIST_PUSH(&pending, value);
  while (pending.count) {
    MlirValue current = pending.items[--pending.count];
    FOR_EACH_USE (use, current) {
      consumer_t consumer = {mlirOpOperandGetOwner(use), (int)mlirOpOperandGetOperandNumber(use)};
      MlirValue next = carried_to(consumer.op, consumer.operand);
      if (!next.ptr) {
        LIST_PUSH(&consumers, consumer);
      } else if (!map_get(&seen, next.ptr)) {
        map_put(&seen, next.ptr, next.ptr);
        LIST_PUSH(&pending, next);
      }
    }
  }
  map_free(&seen);
  LIST_FREE(&pending);
  return consumers;
}

/* Null if the value's numbers are new, or are an argument's. */
static MlirValue carried_from(MlirValue value) {
  MlirOperation op = defining_op(value);
  if (!op.ptr) {
    MlirOperation owner = mlirBlockGetParentOperation(ir_defining_block(value));
    if (!survey_is_structured(owner)) return NO_VALUE;
    return op_operand(owner, (int)mlirBlockArgumentGetArgNumber(value));
  }
  if (survey_is_structured(op))
    return op_operand(mlirBlockGetTerminator(op_body(op)), (int)mlirOpResultGetResultNumber(value));
  return carries_first_operand(op) ? op_operand(op, 0) : NO_VALUE;
}

MlirValue survey_find_origin(MlirValue value) {
  while (carried_from(value).ptr) value = carried_from(value);
  return value;
}
