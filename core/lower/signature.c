#include "lower/signature.h"

#include "lower/lower.h"

bool signature_describe_element(MlirType type, lockstep_param_t *info) {
  bool complex = mlirTypeIsAComplex(type);
  MlirType part = complex ? mlirComplexTypeGetElementType(type) : type;
  int bits = ir_bit_width(part);
  info->bits = complex ? 2 * bits : bits;
  info->dtype = (DLDataType){kDLFloat, (uint8_t)info->bits, 1};
  if (complex) info->dtype.code = kDLComplex;
  if (mlirTypeIsAF32(part) || mlirTypeIsAF64(part) || mlirTypeIsAF16(type)) return true;
  if (mlirTypeIsABF16(type)) {
    info->dtype.code = kDLBfloat;
    return true;
  }
  if (f8_is_type(type)) {
    info->dtype.code = kDLUInt;
    return true;
  }
  if (!mlirTypeIsAInteger(type) && !mlirTypeIsAIndex(type)) return false;
  bool is_unsigned = mlirTypeIsAInteger(type) && mlirIntegerTypeIsUnsigned(type);
  int64_t stored = 8 * type_bytes(type);
  uint8_t code = is_unsigned ? kDLUInt : kDLInt;
  if (bits == 1) code = LOCKSTEP_DL_BOOL;
  /* A wider integer is several lanes of 64 bits. */
  info->dtype = (DLDataType){code, (uint8_t)min_i64(stored, 64), (uint16_t)max_i64(stored / 64, 1)};
  /* signature_widen_odd_integers can convert values, but not memory that the caller shares. */
  return bits == 1 || bits == stored ||
         (bits > 1 && bits < 64 && info->kind != LOCKSTEP_MEMREF &&
          mlirIntegerTypeIsSignless(type));
}

static bool describe_type(MlirType type, param_t *param) {
  lockstep_param_t *info = &param->info;
  info->kind = LOCKSTEP_SCALAR;
  if (is_memref(type)) info->kind = LOCKSTEP_MEMREF;
  if (mlirTypeIsATensor(type)) info->kind = LOCKSTEP_TENSOR;
  info->type = type_string(type);
  bool ranked = info->kind == LOCKSTEP_SCALAR || mlirShapedTypeHasRank(type);
  if (mlirTypeIsAVector(type) || (ranked && rank_of(type) > LOCKSTEP_MAX_RANK)) return false;
  info->rank = info->likely_rank = ranked ? rank_of(type) : LOCKSTEP_UNRANKED;
  for (int d = 0; d < LOCKSTEP_MAX_RANK; d++) {
    bool fixed = d < info->rank && !mlirShapedTypeIsDynamicDim(type, d);
    info->shape[d] = fixed ? mlirShapedTypeGetDimSize(type, d) : LOCKSTEP_DYNAMIC;
    info->likely_shape[d] = param->required_shape[d] = info->shape[d];
    info->size_class[d] = param->required_class[d] = -1;
    param->strides[d] = LOCKSTEP_ANY_STRIDE;
  }
  /* Code that casts an unranked memref nearly always takes it to be dense. */
  param->dense = !mlirTypeIsAMemRef(type) || ir_has_identity_layout(type);
  if (!param->dense && mlirLogicalResultIsFailure(
                           mlirMemRefTypeGetStridesAndOffset(type, param->strides, &param->offset)))
    return false;
  return signature_describe_element(element_type(type), info);
}

lockstep_status_t signature_describe_function(MlirOperation function, param_t **out_params,
                                              size_t *out_arguments, size_t *out_results,
                                              lockstep_error_t *error) {
  MlirType type = function_type(function);
  intptr_t arguments = mlirFunctionTypeGetNumInputs(type);
  intptr_t results = mlirFunctionTypeGetNumResults(type);
  param_t *params = NEW_ARRAY(param_t, arguments + results);
  *out_params = params;
  *out_arguments = (size_t)arguments;
  *out_results = (size_t)results;
  for (intptr_t i = 0; i < arguments + results; i++) {
    bool argument = i < arguments;
    if (!describe_type(argument ? mlirFunctionTypeGetInput(type, i)
                                : mlirFunctionTypeGetResult(type, i - arguments),
                       &params[i]))
      return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, function,
                     "%s %td of @%s has type %s, which a call cannot pass: it takes scalars, and "
                     "arrays of numbers up to rank 16",
                     argument ? "argument" : "result", argument ? i : i - arguments,
                     symbol_name(function), params[i].info.type);
    params[i].info.written = argument && params[i].info.kind == LOCKSTEP_MEMREF &&
                             ir_may_be_written(block_argument(op_body(function), (int)i));
  }
  return LOCKSTEP_OK;
}

static MlirType stored_type(MlirType type) {
  MlirType element = element_type(type);
  if (!mlirTypeIsAInteger(element) || ir_bit_width(element) == 1) return type;
  unsigned stored = 8 * (unsigned)type_bytes(element);
  if (stored == (unsigned)ir_bit_width(element)) return type;
  return ir_with_element_type(type, mlirIntegerTypeGet(mlirTypeGetContext(type), stored));
}

void signature_widen_odd_integers(MlirOperation function) {
  builder_t b = builder_at_start(function);
  type_list_t arguments = {0}, results = {0};
  for (int i = 0; i < argument_count(op_body(function)); i++) {
    MlirValue argument = block_argument(op_body(function), i);
    MlirType type = type_of(argument);
    LIST_PUSH(&arguments, stored_type(type));
    if (mlirTypeEqual(type, stored_type(type))) continue;
    mlirValueSetType(argument, stored_type(type));
    MlirOperation cut = defining_op(build_cast(&b, "arith.trunci", argument, type));
    mlirValueReplaceAllUsesExcept(argument, op_result(cut, 0), 1, &cut);
  }
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(function_type(function)); i++)
    LIST_PUSH(&results, stored_type(mlirFunctionTypeGetResult(function_type(function), i)));
  op_list_t returns = ir_collect_ops(function, "func.return");
  LIST_EACH (op, returns) {
    b = builder_before(*op);
    for (size_t i = 0; i < results.count; i++)
      mlirOperationSetOperand(
          *op, (intptr_t)i,
          build_cast(&b, "arith.extsi", op_operand(*op, (int)i), results.items[i]));
  }
  ir_set_function_type(function, TYPES_OF(arguments), TYPES_OF(results));
  LIST_FREE(&returns);
  LIST_FREE(&arguments);
  LIST_FREE(&results);
}
