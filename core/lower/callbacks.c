/* The body puts each scalar in a buffer, so that the runtime gets all arguments and results alike:
 * as a dtype, a rank and a descriptor. */
#include "context/context.h"
#include "ir/gpu.h"
#include "lower/lower.h"
#include "lower/runtime_names.h"
#include "lower/signature.h"

enum { DTYPE, RANK, DESCRIPTOR, FIELDS }; /* of each buffer in the record */

static const callback_t *callback_for(MlirOperation op, const lockstep_context_t *context) {
  if (!op_is(op, "func.func") || op_body(op).ptr) return NULL;
  return context_find_callback(context, symbol_name(op));
}

void callbacks_mark(MlirOperation module, const lockstep_context_t *context) {
  FOR_EACH_OP (op, op_body(module))
    if (callback_for(op, context)) op_set_attr(op, CALLBACK_ATTR, mlirUnitAttrGet(context->mlir));
}

static MlirValue build_cell(builder_t *b, MlirType element, values_t sizes) {
  MlirValue cell = build_entry_alloca(b, memref_type_for(element, sizes, mlirAttributeGetNull()));
  op_set_attr(defining_op(cell), HOST_BUFFER_ATTR, unit_attr(b));
  return cell;
}

static MlirValue build_field(builder_t *b, MlirValue pair, MlirType type, int64_t position) {
  return build_value(b, "llvm.extractvalue", VALUES(pair), type,
                     ATTRS({"position", mlirDenseI64ArrayGet(b->context, 1, &position)}));
}

static void record_buffer(builder_t *b, MlirValue record, int position, MlirValue buffer,
                          DLDataType dtype) {
  MlirType i64 = int_type(b, 64);
  MlirValue unranked =
      build_cast(b, "memref.cast", buffer,
                 mlirUnrankedMemRefTypeGet(element_type(type_of(buffer)), mlirAttributeGetNull()));
  MlirValue pair = build_cast(b, "builtin.unrealized_conversion_cast", unranked,
                              ir_parse_type(b, "!llvm.struct<(i64, ptr)>"));
  int64_t bits = 0;
  memcpy(&bits, &dtype, sizeof dtype);
  MlirValue fields[FIELDS];
  fields[DTYPE] = build_int(b, i64, bits);
  fields[RANK] = build_field(b, pair, i64, 0);
  fields[DESCRIPTOR] =
      build_cast(b, "llvm.ptrtoint", build_field(b, pair, pointer_type(b), 1), i64);
  for (int i = 0; i < FIELDS; i++)
    build_store(b, fields[i], record, VALUES(ix(b, FIELDS * position + i)));
}

static lockstep_status_t define_callback(MlirOperation function, size_t index,
                                         lockstep_error_t *error) {
  MlirType signature = function_type(function);
  int arguments = (int)mlirFunctionTypeGetNumInputs(signature);
  int count = arguments + (int)mlirFunctionTypeGetNumResults(signature);
  builder_t b = builder_before(function);
  MlirBlock body = ir_create_block(&b, NO_TYPES);
  mlirRegionAppendOwnedBlock(mlirOperationGetRegion(function, 0), body);
  mlirOperationRemoveAttributeByName(function, string_ref("llvm.emit_c_interface"));
  b = builder_at_end(function);
  MlirValue record = build_cell(&b, int_type(&b, 64), VALUES(ix(&b, FIELDS * (int64_t)count + 1)));
  value_list_t results = {0};
  for (int i = 0; i < count; i++) {
    MlirType type = i < arguments ? mlirFunctionTypeGetInput(signature, i)
                                  : mlirFunctionTypeGetResult(signature, i - arguments);
    lockstep_param_t param = {.kind = LOCKSTEP_MEMREF};
    if (mlirTypeIsAVector(type) || !signature_describe_element(element_type(type), &param) ||
        (mlirTypeIsAMemRef(type) && rank_of(type) > LOCKSTEP_MAX_RANK) ||
        (i >= arguments && is_memref(type) && !mlirShapedTypeHasStaticShape(type))) {
      LIST_FREE(&results);
      return FAIL_AT(
          error, LOCKSTEP_UNSUPPORTED, function,
          "the callback for @%s cannot %s %s: it takes scalars and arrays of numbers, and "
          "its results have static shapes",
          symbol_name(function), i < arguments ? "take" : "return", type_string(type));
    }
    MlirValue value = i < arguments ? mlirBlockAddArgument(body, type, b.location) : NO_VALUE;
    MlirValue buffer = value;
    if (!is_memref(type))
      buffer = build_cell(&b, type, NO_VALUES);
    else if (!value.ptr)
      buffer = build_value(&b, "memref.alloc", NO_VALUES, type, ATTRS(SEGMENTS(&b, 0, 0)));
    if (value.ptr && !is_memref(type)) build_store(&b, value, buffer, NO_VALUES);
    if (!value.ptr) LIST_PUSH(&results, buffer);
    record_buffer(&b, record, i, buffer, param.dtype);
  }
  build_call(&b, RUNTIME_CALLBACK,
             VALUES(ix(&b, (int64_t)index), build_base_address(&b, record), ix(&b, arguments),
                    ix(&b, count)),
             NO_TYPES);
  LIST_EACH (result, results)
    if (op_is(defining_op(*result), "memref.alloca")) *result = build_load(&b, *result, NO_VALUES);
  build_op(&b, "func.return", VALUES_OF(results), NO_TYPES, NO_ATTRS);
  LIST_FREE(&results);
  return LOCKSTEP_OK;
}

lockstep_status_t callbacks_define(MlirOperation module, const lockstep_context_t *context,
                                   lockstep_error_t *error) {
  FOR_EACH_OP (op, op_body(module)) {
    const callback_t *callback = callback_for(op, context);
    if (callback) TRY(define_callback(op, (size_t)(callback - context->callbacks.items), error));
  }
  return LOCKSTEP_OK;
}
