#include "ir/build.h"

#include <stdio.h>

static builder_t builder_in(MlirBlock block, MlirOperation before, MlirOperation source) {
  static const char functions[] = "func.func gpu.func gpu.launch";
  MlirOperation table = mlirBlockGetParentOperation(block);
  MlirOperation function = table;
  if (function.ptr && !op_is_any(function, functions))
    function = ir_enclosing_op(function, functions);
  if (table.ptr && !op_is_any(table, "builtin.module gpu.module"))
    table = ir_enclosing_op(table, "builtin.module gpu.module");
  return (builder_t){.context = mlirOperationGetContext(source),
                     .table = table,
                     .block = block,
                     .before = before,
                     .location = mlirOperationGetLocation(source),
                     .function = function};
}

builder_t builder_before(MlirOperation op) { return builder_in(mlirOperationGetBlock(op), op, op); }

builder_t builder_after(MlirOperation op) {
  return builder_in(mlirOperationGetBlock(op), op_next(op), op);
}

builder_t builder_at_start(MlirOperation op) {
  return builder_in(op_body(op), mlirBlockGetFirstOperation(op_body(op)), op);
}

builder_t builder_at_end(MlirOperation op) { return builder_in(op_body(op), NO_OP, op); }

void ir_push_values(value_list_t *list, values_t values) {
  LIST_EACH (value, values) LIST_PUSH(list, *value);
}

type_list_t types_of(values_t values) {
  type_list_t types = {0};
  LIST_EACH (value, values) LIST_PUSH(&types, type_of(*value));
  return types;
}

MlirType ir_parse_type(const builder_t *b, const char *format, ...) {
  text_t text = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&text, format, arguments);
  va_end(arguments);
  MlirType type = mlirTypeParseGet(b->context, string_ref(text_string(&text)));
  text_free(&text);
  return type;
}

MlirAttribute ir_parse_attr(const builder_t *b, const char *format, ...) {
  text_t text = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&text, format, arguments);
  va_end(arguments);
  MlirAttribute attr = mlirAttributeParseGet(b->context, string_ref(text_string(&text)));
  text_free(&text);
  return attr;
}

void ir_insert_op(builder_t *b, MlirOperation op) {
  mlirBlockInsertOwnedOperationBefore(b->block, b->before, op);
}

MlirOperation build_with_regions(builder_t *b, const char *name, values_t operands, types_t results,
                                 attrs_t attrs, const MlirBlock *bodies, int body_count) {
  /* An op of a dialect that is not loaded yet would be made as an unregistered one. */
  mlirContextGetOrLoadDialect(b->context, mlirStringRefCreate(name, strcspn(name, ".")));
  MlirOperationState state = mlirOperationStateGet(string_ref(name), b->location);
  if (operands.count)
    mlirOperationStateAddOperands(&state, (intptr_t)operands.count, operands.items);
  if (results.count) mlirOperationStateAddResults(&state, (intptr_t)results.count, results.items);
  LIST_EACH (attr, attrs) {
    if (!attr->value.ptr) continue;
    MlirNamedAttribute named = {mlirIdentifierGet(b->context, string_ref(attr->name)), attr->value};
    mlirOperationStateAddAttributes(&state, 1, &named);
  }
  for (int i = 0; i < body_count; i++) {
    MlirRegion region = mlirRegionCreate();
    if (bodies[i].ptr) mlirRegionAppendOwnedBlock(region, bodies[i]);
    mlirOperationStateAddOwnedRegions(&state, 1, &region);
  }
  MlirOperation op = mlirOperationCreate(&state);
  ir_insert_op(b, op);
  return op;
}

MlirOperation build_op(builder_t *b, const char *name, values_t operands, types_t results,
                       attrs_t attrs) {
  return build_with_regions(b, name, operands, results, attrs, NULL, 0);
}

MlirValue build_value(builder_t *b, const char *name, values_t operands, MlirType type,
                      attrs_t attrs) {
  return op_result(build_op(b, name, operands, TYPES(type), attrs), 0);
}

MlirValue build_unary(builder_t *b, const char *name, MlirValue x) {
  return build_value(b, name, VALUES(x), type_of(x), NO_ATTRS);
}

MlirValue build_binary(builder_t *b, const char *name, MlirValue x, MlirValue y) {
  return build_value(b, name, VALUES(x, y), type_of(x), NO_ATTRS);
}

MlirValue build_with_int(builder_t *b, const char *name, MlirValue x, int64_t y) {
  return build_binary(b, name, x, build_int(b, type_of(x), y));
}

MlirValue build_cast(builder_t *b, const char *name, MlirValue x, MlirType type) {
  return mlirTypeEqual(type_of(x), type) ? x : build_value(b, name, VALUES(x), type, NO_ATTRS);
}

void ir_replace_op(MlirOperation op, values_t replacements) {
  for (size_t i = 0; i < replacements.count; i++)
    mlirValueReplaceAllUsesOfWith(op_result(op, (int)i), replacements.items[i]);
  mlirOperationDestroy(op);
}

MlirBlock ir_create_block(const builder_t *b, types_t arguments) {
  MlirBlock block = mlirBlockCreate(0, NULL, NULL);
  LIST_EACH (type, arguments) mlirBlockAddArgument(block, *type, b->location);
  return block;
}

MlirOperation build_function(const builder_t *b, const char *name, types_t arguments,
                             types_t results, MlirBlock body) {
  builder_t top = builder_at_end(b->table);
  top.location = b->location;
  MlirType type = mlirFunctionTypeGet(b->context, (intptr_t)arguments.count, arguments.items,
                                      (intptr_t)results.count, results.items);
  return build_with_regions(&top, "func.func", NO_VALUES, NO_TYPES,
                            ATTRS({"sym_name", string_attr(b, name)},
                                  {"sym_visibility", string_attr(b, "private")},
                                  {"function_type", mlirTypeAttrGet(type)}),
                            &body, 1);
}

MlirOperation build_call(builder_t *b, const char *callee, values_t operands, types_t results) {
  if (!ir_find_symbol(b->table, callee).ptr) {
    type_list_t arguments = types_of(operands);
    build_function(b, callee, TYPES_OF(arguments), results, (MlirBlock){NULL});
    LIST_FREE(&arguments);
  }
  return build_op(b, "func.call", operands, results, ATTRS({"callee", symbol_attr(b, callee)}));
}

const char *ir_fresh_symbol(MlirOperation table, const char *stem) {
  long next = 0;
  FOR_EACH_OP (op, op_body(table))
    if (starts_with(symbol_name(op), stem))
      next = max_i64(next, strtol(symbol_name(op) + strlen(stem), NULL, 10) + 1);
  text_t name = {0};
  text_printf(&name, "%s%ld", stem, next);
  MlirIdentifier interned =
      mlirIdentifierGet(mlirOperationGetContext(table), string_ref(name.data));
  text_free(&name);
  return mlirIdentifierStr(interned).data;
}
