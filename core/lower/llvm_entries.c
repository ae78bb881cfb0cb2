#include "lower/llvm_entries.h"

#include "ir/memref.h"
#include "ir/rewrite.h"

#include <mlir-c/Dialect/LLVM.h>

#define SIGNATURE_ATTR "lockstep.signature"

void lower_note_signatures(MlirOperation module) {
  op_list_t functions = ir_collect_ops(module, "func.func");
  LIST_EACH (function, functions)
    if (op_body(*function).ptr)
      op_set_attr(*function, SIGNATURE_ATTR, op_attr(*function, "function_type"));
  LIST_FREE(&functions);
}

void lower_drop_unneeded_signatures(MlirOperation module) {
  op_list_t functions = ir_collect_ops(module, "func.func llvm.func");
  LIST_EACH (function, functions)
    if (op_is(*function, "func.func") || starts_with(symbol_name(*function), "_mlir_ciface_"))
      mlirOperationRemoveAttributeByName(*function, string_ref(SIGNATURE_ATTR));
  LIST_FREE(&functions);
}

/* Only numbers mean the same without a note. */
static MlirType signature_of(MlirOperation function) {
  if (op_has_attr(function, SIGNATURE_ATTR))
    return mlirTypeAttrGetValue(op_attr(function, SIGNATURE_ATTR));
  type_list_t arguments = {0};
  bool plain = true;
  for (int i = 0; i < argument_count(op_body(function)); i++) {
    LIST_PUSH(&arguments, type_of(block_argument(op_body(function), i)));
    plain &= ir_bit_width(arguments.items[i]) != 0;
  }
  MlirType result = mlirLLVMFunctionTypeGetReturnType(function_type(function)), type = {NULL};
  bool is_void = same_string(type_string(result), "!llvm.void");
  if (plain && (is_void || ir_bit_width(result)))
    type = mlirFunctionTypeGet(mlirTypeGetContext(result), (intptr_t)arguments.count,
                               arguments.items, !is_void, &result);
  LIST_FREE(&arguments);
  return type;
}

static MlirValue convert(builder_t *b, MlirValue value, MlirType type) {
  return build_cast(b, "builtin.unrealized_conversion_cast", value, type);
}

enum { ALLOCATED, ALIGNED, OFFSET, SIZES, STRIDES }; /* the fields of a memref's descriptor */
enum { WHOLE = -1 };

static MlirValue build_field(builder_t *b, MlirValue aggregate, MlirType type, int64_t field,
                             int64_t element) {
  return build_value(b, "llvm.extractvalue", VALUES(aggregate), type,
                     ATTRS({"position", mlirDenseI64ArrayGet(b->context, element == WHOLE ? 1 : 2,
                                                             (int64_t[]){field, element})}));
}

static void spread_memref(builder_t *b, MlirValue memref, bool bare, value_list_t *operands) {
  MlirType pointer = pointer_type(b);
  MlirType i64 = int_type(b, 64);
  if (!mlirShapedTypeHasRank(type_of(memref))) {
    MlirValue pair = convert(b, memref, ir_parse_type(b, "!llvm.struct<(i64, ptr)>"));
    ir_push_values(operands, VALUES(build_field(b, pair, i64, 0, WHOLE),
                                    build_field(b, pair, pointer, 1, WHOLE)));
    return;
  }
  int rank = rank_of(type_of(memref));
  MlirValue descriptor = convert(
      b, memref,
      rank ? ir_parse_type(b, "!llvm.struct<(ptr, ptr, i64, array<%d x i64>, array<%d x i64>)>",
                           rank, rank)
           : ir_parse_type(b, "!llvm.struct<(ptr, ptr, i64)>"));
  if (!bare) LIST_PUSH(operands, build_field(b, descriptor, pointer, ALLOCATED, WHOLE));
  LIST_PUSH(operands, build_field(b, descriptor, pointer, ALIGNED, WHOLE));
  if (bare) return;
  LIST_PUSH(operands, build_field(b, descriptor, i64, OFFSET, WHOLE));
  for (int field = SIZES; field <= STRIDES; field++)
    for (int d = 0; d < rank; d++) LIST_PUSH(operands, build_field(b, descriptor, i64, field, d));
}

static void build_forwarding_call(builder_t *b, MlirOperation callee, types_t results) {
  MlirBlock theirs = op_body(callee);
  bool bare = argument_count(theirs) == argument_count(b->block);
  value_list_t operands = {0}, returned = {0};
  for (int i = 0; i < argument_count(b->block); i++) {
    MlirValue argument = block_argument(b->block, i);
    if (is_memref(type_of(argument)))
      spread_memref(b, argument, bare, &operands);
    else if ((int)operands.count < argument_count(theirs))
      LIST_PUSH(&operands,
                convert(b, argument, type_of(block_argument(theirs, (int)operands.count))));
  }
  MlirType packed = mlirLLVMFunctionTypeGetReturnType(function_type(callee));
  MlirOperation call =
      build_op(b, "llvm.call", VALUES_OF(operands), (types_t){&packed, results.count != 0},
               ATTRS({"callee", symbol_attr(b, symbol_name(callee))},
                     {"op_bundle_sizes", mlirDenseI32ArrayGet(b->context, 0, NULL)},
                     SEGMENTS(b, (int32_t)operands.count, 0)));
  for (size_t i = 0; i < results.count; i++) {
    MlirValue value = op_result(call, 0);
    if (results.count > 1)
      value = build_field(b, value, mlirLLVMStructTypeGetElementType(packed, (intptr_t)i),
                          (int64_t)i, WHOLE);
    LIST_PUSH(&returned, convert(b, value, results.items[i]));
  }
  build_op(b, "func.return", VALUES_OF(returned), NO_TYPES, NO_ATTRS);
  LIST_FREE(&operands);
  LIST_FREE(&returned);
}

MlirOperation lower_wrap_llvm_function(MlirOperation function) {
  MlirType signature = signature_of(function);
  if (!signature.ptr) return NO_OP;
  builder_t b = builder_before(function);
  const char *name = symbol_name(function);
  const char *hidden = ir_fresh_symbol(b.table, "lockstep.lowered.");
  mlirSymbolTableReplaceAllSymbolUses(string_ref(name), string_ref(hidden), b.table);
  op_set_attr(function, "sym_name", string_attr(&b, hidden));
  type_list_t arguments = {0}, results = {0};
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(signature); i++)
    LIST_PUSH(&arguments, mlirFunctionTypeGetInput(signature, i));
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(signature); i++)
    LIST_PUSH(&results, mlirFunctionTypeGetResult(signature, i));
  MlirOperation wrapper = build_function(&b, name, TYPES_OF(arguments), TYPES_OF(results),
                                         ir_create_block(&b, TYPES_OF(arguments)));
  b = builder_at_end(wrapper);
  build_forwarding_call(&b, function, TYPES_OF(results));
  LIST_FREE(&arguments);
  LIST_FREE(&results);
  return wrapper;
}
