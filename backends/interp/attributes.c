#include "interp/code.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>
#include <mlir-c/Dialect/Linalg.h>
#include <mlir-c/IntegerSet.h>

struct attribute {
  const char *name;
  attribute_t *next;
  LIST(int64_t) integers;
  LIST(affine_map_t) maps;
  const char *word;
  number_t number;
};

static void decode_integers(attribute_t *into, MlirAttribute attr) {
  if (mlirAttributeIsAUnit(attr)) {
    LIST_PUSH(&into->integers, 1);
  } else if (mlirAttributeIsABool(attr)) {
    LIST_PUSH(&into->integers, mlirBoolAttrGetValue(attr));
  } else if (mlirAttributeIsAInteger(attr)) {
    LIST_PUSH(&into->integers, mlirIntegerAttrGetValueInt(attr));
  } else if (mlirAttributeIsAArray(attr)) {
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(attr); i++)
      decode_integers(into, mlirArrayAttrGetElement(attr, i));
  } else if (mlirAttributeIsADenseI64Array(attr)) {
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(attr); i++)
      LIST_PUSH(&into->integers, mlirDenseI64ArrayGetElement(attr, i));
  } else if (mlirAttributeIsADenseI32Array(attr)) {
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(attr); i++)
      LIST_PUSH(&into->integers, mlirDenseI32ArrayGetElement(attr, i));
  } else if (mlirAttributeIsADenseIntElements(attr)) {
    bool is_wide = ir_bit_width(element_type(mlirAttributeGetType(attr))) == 64;
    for (intptr_t i = 0; i < mlirElementsAttrGetNumElements(attr); i++)
      LIST_PUSH(&into->integers, is_wide ? mlirDenseElementsAttrGetInt64Value(attr, i)
                                         : mlirDenseElementsAttrGetInt32Value(attr, i));
  }
}

static affine_kind_t binary_kind(MlirAffineExpr expr) {
  if (mlirAffineExprIsAAdd(expr)) return AFFINE_ADD;
  if (mlirAffineExprIsAMul(expr)) return AFFINE_MULTIPLY;
  if (mlirAffineExprIsAMod(expr)) return AFFINE_MOD;
  return mlirAffineExprIsAFloorDiv(expr) ? AFFINE_FLOOR_DIVIDE : AFFINE_CEILING_DIVIDE;
}

static affine_expression_t decode_expression(MlirAffineExpr expr, intptr_t dimensions) {
  affine_expression_t decoded = {.kind = AFFINE_INPUT};
  if (mlirAffineExprIsADim(expr)) {
    decoded.value = mlirAffineDimExprGetPosition(expr);
  } else if (mlirAffineExprIsASymbol(expr)) {
    decoded.value = dimensions + mlirAffineSymbolExprGetPosition(expr);
  } else if (mlirAffineExprIsAConstant(expr)) {
    decoded.kind = AFFINE_CONSTANT;
    decoded.value = mlirAffineConstantExprGetValue(expr);
  } else {
    decoded.kind = binary_kind(expr);
    decoded.left = NEW_ARRAY(affine_expression_t, 2);
    decoded.right = decoded.left + 1;
    *decoded.left = decode_expression(mlirAffineBinaryOpExprGetLHS(expr), dimensions);
    *decoded.right = decode_expression(mlirAffineBinaryOpExprGetRHS(expr), dimensions);
  }
  return decoded;
}

static affine_expression_t *add_map(attribute_t *into, intptr_t inputs, intptr_t results) {
  affine_map_t map = {(int)inputs, (int)results, NEW_ARRAY(affine_expression_t, results)};
  LIST_PUSH(&into->maps, map);
  return map.results;
}

static void decode_maps(attribute_t *into, MlirAttribute attr) {
  if (mlirAttributeIsAArray(attr)) {
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(attr); i++)
      decode_maps(into, mlirArrayAttrGetElement(attr, i));
  } else if (mlirAttributeIsAIntegerSet(attr)) {
    MlirIntegerSet set = mlirIntegerSetAttrGetValue(attr);
    intptr_t count = mlirIntegerSetGetNumConstraints(set);
    affine_expression_t *results = add_map(into, mlirIntegerSetGetNumInputs(set), count);
    for (intptr_t i = 0; i < count; i++)
      results[i] =
          decode_expression(mlirIntegerSetGetConstraint(set, i), mlirIntegerSetGetNumDims(set));
  } else {
    MlirAffineMap map = mlirAffineMapAttrGetValue(attr);
    intptr_t count = mlirAffineMapGetNumResults(map);
    affine_expression_t *results = add_map(into, mlirAffineMapGetNumInputs(map), count);
    for (intptr_t i = 0; i < count; i++)
      results[i] = decode_expression(mlirAffineMapGetResult(map, i), mlirAffineMapGetNumDims(map));
  }
}

/* The C API gives a scalar's exact bits only as those of a tensor that is full of it. */
static bits_t scalar_bits(MlirAttribute attr) {
  if (mlirAttributeIsABool(attr)) return mlirBoolAttrGetValue(attr);
  MlirType type = mlirAttributeGetType(attr);
  MlirType tensor = mlirRankedTensorTypeGet(0, NULL, type, mlirAttributeGetNull());
  bits_t bits = 0;
  memcpy(&bits, mlirDenseElementsAttrGetRawData(mlirDenseElementsAttrSplatGet(tensor, attr)),
         (size_t)ceil_div(ir_bit_width(type), 8));
  return bits & low_bits(ir_bit_width(type));
}

static void decode_number(attribute_t *into, MlirAttribute attr) {
  if (!mlirAttributeIsAArray(attr)) {
    into->number.bits = scalar_bits(attr);
    return;
  }
  MlirAttribute real = mlirArrayAttrGetElement(attr, 0);
  MlirAttribute imaginary = mlirArrayAttrGetElement(attr, 1);
  int64_t part_bits = 8 * type_bytes(mlirAttributeGetType(real));
  into->number.bits = scalar_bits(real) | scalar_bits(imaginary) << part_bits;
}

static attribute_t *known(const node_t *node, const char *name) {
  attribute_t *attribute = node->attributes;
  while (attribute && attribute->name != name) attribute = attribute->next;
  return attribute;
}

static attribute_t *remember(const node_t *node, const char *name) {
  attribute_t *attribute = NEW(attribute_t);
  *attribute = (attribute_t){.name = name, .next = node->attributes};
  ((node_t *)node)->attributes = attribute;
  return attribute;
}

integers_t node_integers(const node_t *node, const char *name) {
  attribute_t *attribute = known(node, name);
  if (!attribute) {
    attribute = remember(node, name);
    if (op_has_attr(node->op, name)) decode_integers(attribute, op_attr(node->op, name));
  }
  return (integers_t){attribute->integers.items, (int)attribute->integers.count};
}

int64_t node_integer(const node_t *node, const char *name) {
  integers_t integers = node_integers(node, name);
  return integers.count ? integers.items[0] : 0;
}

const char *node_word(const node_t *node, const char *name) {
  attribute_t *attribute = known(node, name);
  if (!attribute) {
    attribute = remember(node, name);
    attribute->word = op_string_attr(node->op, name);
    if (!*attribute->word) attribute->word = op_enum_attr(node->op, name);
  }
  return attribute->word;
}

number_t node_number(const node_t *node, const char *name) {
  attribute_t *attribute = known(node, name);
  if (!attribute) {
    attribute = remember(node, name);
    decode_number(attribute, op_attr(node->op, name));
  }
  return attribute->number;
}

const affine_map_t *node_maps(const node_t *node, const char *name) {
  attribute_t *attribute = known(node, name);
  if (!attribute) {
    attribute = remember(node, name);
    bool is_linalg = op_in_dialects(node->op, "linalg");
    decode_maps(attribute,
                is_linalg ? mlirLinalgGetIndexingMapsAttribute(node->op) : op_attr(node->op, name));
  }
  return attribute->maps.items;
}

segment_t node_segment(const node_t *node, int group) {
  integers_t sizes = node_integers(node, "operandSegmentSizes");
  segment_t segment = {0, (int)sizes.items[group]};
  for (int i = 0; i < group; i++) segment.first += (int)sizes.items[i];
  return segment;
}

static void free_operands(const affine_expression_t *expression) {
  if (!expression->left) return;
  free_operands(expression->left);
  free_operands(expression->right);
  free(expression->left);
}

void node_free_attributes(node_t *node) {
  while (node->attributes) {
    attribute_t *attribute = node->attributes;
    node->attributes = attribute->next;
    LIST_EACH (map, attribute->maps) {
      for (int i = 0; i < map->result_count; i++) free_operands(&map->results[i]);
      free(map->results);
    }
    LIST_FREE(&attribute->maps);
    LIST_FREE(&attribute->integers);
    free(attribute);
  }
}
