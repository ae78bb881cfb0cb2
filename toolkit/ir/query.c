#include "ir/query.h"

#include "support/floats.h"

#include <math.h>
#include <mlir-c/AffineMap.h>

void ir_append_to_text(MlirStringRef piece, void *text) {
  text_append(text, piece.data, piece.length);
}

/* A context stores its strings with a NUL after them. */
static const char *intern(MlirContext context, const char *data, size_t size) {
  if (!size) return "";
  return mlirIdentifierStr(mlirIdentifierGet(context, mlirStringRefCreate(data, size))).data;
}

const char *op_name(MlirOperation op) {
  return op.ptr ? mlirIdentifierStr(mlirOperationGetName(op)).data : "";
}

bool op_in_dialects(MlirOperation op, const char *dialects) {
  char dialect[32] = "";
  size_t length = strcspn(op_name(op), ".");
  if (length < sizeof dialect) memcpy(dialect, op_name(op), length);
  return string_is_one_of(dialect, dialects);
}

value_list_t op_operands(MlirOperation op) {
  value_list_t operands = {0};
  for (int i = 0; i < operand_count(op); i++) LIST_PUSH(&operands, op_operand(op, i));
  return operands;
}

segment_t op_segment(MlirOperation op, int group) {
  MlirAttribute sizes = op_attr(op, "operandSegmentSizes");
  segment_t segment = {0, mlirDenseI32ArrayGetElement(sizes, group)};
  for (int i = 0; i < group; i++) segment.first += mlirDenseI32ArrayGetElement(sizes, i);
  return segment;
}

int64_t op_int_attr(MlirOperation op, const char *name, int64_t fallback) {
  MlirAttribute attr = op_attr(op, name);
  if (!attr.ptr || !mlirAttributeIsAInteger(attr)) return fallback;
  return mlirAttributeIsABool(attr) ? mlirBoolAttrGetValue(attr) : mlirIntegerAttrGetValueInt(attr);
}

const char *op_string_attr(MlirOperation op, const char *name) {
  MlirAttribute attr = op_attr(op, name);
  MlirStringRef string = {NULL, 0};
  if (attr.ptr && mlirAttributeIsAString(attr)) string = mlirStringAttrGetValue(attr);
  if (attr.ptr && mlirAttributeIsASymbolRef(attr)) string = mlirSymbolRefAttrGetRootReference(attr);
  return string.length ? string.data : "";
}

const char *op_enum_attr(MlirOperation op, const char *name) {
  MlirAttribute attr = op_attr(op, name);
  if (!attr.ptr) return "";
  text_t text = {0};
  mlirAttributePrint(attr, ir_append_to_text, &text);
  const char *printed = text_string(&text);
  const char *end = printed + strcspn(printed, ">");
  const char *word = end;
  while (word > printed && !strchr("< ", word[-1])) word--;
  const char *interned = intern(mlirOperationGetContext(op), word, (size_t)(end - word));
  text_free(&text);
  return interned;
}

/* The C API reads a resource only element by element, and crashes on one that was elided. This is
 * DenseResourceElementsAttr::getData, whose ArrayRef is a pointer and a size. */
bytes_t
mlir_resource_data(MlirAttribute *attr) __asm__("_ZN4mlir25DenseResourceElementsAttr7getDataEv");

bytes_t ir_resource_bytes(MlirAttribute dense_resource) {
  return mlir_resource_data(&dense_resource);
}

MlirOperation ir_find_symbol(MlirOperation table, const char *name) {
  FOR_EACH_OP (op, op_body(table))
    if (same_string(symbol_name(op), name)) return op;
  return NO_OP;
}

typedef struct {
  const char *names, *dialects;
  bool (*matches)(MlirOperation);
  MlirOperation root; /* which ir_collect_ops leaves out */
  op_list_t found;
  MlirOperation first; /* for first_match */
} search_t;

static MlirWalkResult collect(MlirOperation op, void *user) {
  search_t *search = user;
  if (op.ptr != search->root.ptr && (!search->names || op_is_any(op, search->names)))
    LIST_PUSH(&search->found, op);
  return MlirWalkResultAdvance;
}

op_list_t ir_collect_ops(MlirOperation root, const char *names) {
  search_t search = {.names = names, .root = root};
  mlirOperationWalk(root, collect, &search, MlirWalkPostOrder);
  return search.found;
}

static bool is_sought(const search_t *search, MlirOperation op) {
  if (search->matches) return search->matches(op);
  if (search->names) return op_is_any(op, search->names);
  return op_in_dialects(op, search->dialects);
}

static MlirWalkResult stop_at_match(MlirOperation op, void *user) {
  search_t *search = user;
  if (!is_sought(search, op)) return MlirWalkResultAdvance;
  search->first = op;
  return MlirWalkResultInterrupt;
}

static MlirOperation first_match(MlirOperation root, search_t search) {
  mlirOperationWalk(root, stop_at_match, &search, MlirWalkPreOrder);
  return search.first;
}

MlirOperation ir_find_op(MlirOperation root, bool (*matches)(MlirOperation)) {
  return first_match(root, (search_t){.matches = matches});
}

bool ir_contains_op(MlirOperation root, const char *names) {
  return first_match(root, (search_t){.names = names}).ptr;
}

bool ir_contains_dialect(MlirOperation root, const char *dialects) {
  return first_match(root, (search_t){.dialects = dialects}).ptr;
}

MlirOperation ir_enclosing_op(MlirOperation op, const char *names) {
  do op = op_parent(op);
  while (op.ptr && !op_is_any(op, names));
  return op;
}

bool op_is_inside(MlirOperation op, MlirOperation ancestor) {
  while (op.ptr && op.ptr != ancestor.ptr) op = op_parent(op);
  return op.ptr;
}

MlirOperation ir_ancestor_in_block(MlirOperation op, MlirBlock block) {
  while (op.ptr && mlirOperationGetBlock(op).ptr != block.ptr) op = op_parent(op);
  return op;
}

MlirBlock ir_defining_block(MlirValue value) {
  if (!mlirValueIsAOpResult(value)) return mlirBlockArgumentGetOwner(value);
  return mlirOperationGetBlock(mlirOpResultGetOwner(value));
}

bool ir_has_one_use(MlirValue value) {
  MlirOpOperand use = mlirValueGetFirstUse(value);
  return use.ptr && !mlirOpOperandGetNextUse(use).ptr;
}

bool ir_defined_inside(MlirValue value, MlirOperation op) {
  MlirBlock block = ir_defining_block(value);
  return block.ptr && op_is_inside(mlirBlockGetParentOperation(block), op);
}

bool constant_int(MlirValue value, int64_t *out) {
  MlirOperation op = defining_op(value);
  if (!op_is_any(op, "arith.constant index.constant")) return false;
  if (!mlirAttributeIsAInteger(op_attr(op, "value")) || ir_bit_width(type_of(value)) > 64)
    return false;
  *out = op_int_attr(op, "value", 0);
  return true;
}

bool constant_float(MlirValue value, double *out) {
  MlirOperation op = defining_op(value);
  if (op_is(op, "arith.truncf") && mlirTypeIsAF32(type_of(value)) &&
      !op_has_attr(op, "roundingmode") && constant_float(op_operand(op, 0), out)) {
    *out = (float)*out;
    return true;
  }
  if (!op_is(op, "arith.constant") || !mlirAttributeIsAFloat(op_attr(op, "value"))) return false;
  *out = mlirFloatAttrGetValueDouble(op_attr(op, "value"));
  return true;
}

double ir_dense_float_at(MlirAttribute dense, int64_t index) {
  MlirType type = element_type(mlirAttributeGetType(dense));
  const void *data = mlirDenseElementsAttrGetRawData(dense);
  if (mlirDenseElementsAttrIsSplat(dense)) index = 0;
  if (mlirTypeIsAF16(type)) return f16_to_double(((const uint16_t *)data)[index]);
  if (mlirTypeIsABF16(type)) return bf16_to_double(((const uint16_t *)data)[index]);
  if (mlirTypeIsAF32(type)) return ((const float *)data)[index];
  return mlirTypeIsAF64(type) ? ((const double *)data)[index] : NAN;
}

bool ir_is_constant(MlirValue value, int64_t expected) {
  int64_t actual = 0;
  return constant_int(value, &actual) && actual == expected;
}

int64_t element_count(MlirType type) {
  int64_t count = 1;
  for (int d = 0; d < rank_of(type); d++) count *= mlirShapedTypeGetDimSize(type, d);
  return count;
}

int ir_bit_width(MlirType scalar) {
  if (mlirTypeIsAIndex(scalar)) return 64;
  if (mlirTypeIsAInteger(scalar)) return (int)mlirIntegerTypeGetWidth(scalar);
  return mlirTypeIsAFloat(scalar) ? (int)mlirFloatTypeGetWidth(scalar) : 0;
}

/* To LLVM, a vector is an array of its rows. */
static int64_t row_length(MlirType vector) {
  return rank_of(vector) ? mlirShapedTypeGetDimSize(vector, rank_of(vector) - 1) : 1;
}

static int64_t row_bytes(MlirType vector) {
  return power_of_two_above(ceil_div(row_length(vector) * ir_bit_width(element_type(vector)), 8));
}

int64_t type_bytes(MlirType type) {
  if (mlirTypeIsAComplex(type)) return 2 * type_bytes(mlirComplexTypeGetElementType(type));
  if (mlirTypeIsAVector(type)) return element_count(type) / row_length(type) * row_bytes(type);
  if (mlirTypeIsAShaped(type))
    return mlirShapedTypeHasStaticShape(type) ? element_count(type) * type_bytes(element_type(type))
                                              : 0;
  return ir_bit_width(type) ? power_of_two_above(ceil_div(ir_bit_width(type), 8)) : 0;
}

int64_t ir_buffer_alignment(MlirType memref) {
  enum { WIDEST_ACCESS = 16 }; /* of a GPU's thread, in bytes */
  MlirType element = mlirShapedTypeGetElementType(memref);
  return max_i64(mlirTypeIsAVector(element) ? row_bytes(element) : 0, WIDEST_ACCESS);
}

bool ir_has_identity_layout(MlirType memref) {
  return !mlirAttributeIsAStridedLayout(mlirMemRefTypeGetLayout(memref)) &&
         mlirAffineMapIsIdentity(mlirMemRefTypeGetAffineMap(memref));
}

MlirType ir_with_element_type(MlirType shaped, MlirType element) {
  if (!mlirTypeIsAShaped(shaped)) return element;
  if (mlirTypeIsAUnrankedTensor(shaped)) return mlirUnrankedTensorTypeGet(element);
  if (mlirTypeIsAUnrankedMemRef(shaped))
    return mlirUnrankedMemRefTypeGet(element, mlirUnrankedMemrefGetMemorySpace(shaped));
  int rank = rank_of(shaped);
  int64_t *shape = NEW_ARRAY(int64_t, rank);
  for (int d = 0; d < rank; d++) shape[d] = mlirShapedTypeGetDimSize(shaped, d);
  MlirType type;
  if (mlirTypeIsAVector(shaped))
    type = mlirVectorTypeGet(rank, shape, element);
  else if (mlirTypeIsAMemRef(shaped))
    type = mlirMemRefTypeGet(element, rank, shape, mlirMemRefTypeGetLayout(shaped),
                             mlirMemRefTypeGetMemorySpace(shaped));
  else
    type = mlirRankedTensorTypeGet(rank, shape, element, mlirAttributeGetNull());
  free(shape);
  return type;
}

const char *type_string(MlirType type) {
  text_t text = {0};
  mlirTypePrint(type, ir_append_to_text, &text);
  const char *interned = intern(mlirTypeGetContext(type), text.data, text.size);
  text_free(&text);
  return interned;
}

place_t place_of(MlirLocation location) {
  place_t place = {0};
  if (mlirLocationIsAFileLineColRange(location)) {
    MlirStringRef file = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location));
    place =
        (place_t){file.length ? file.data : "", mlirLocationFileLineColRangeGetStartLine(location),
                  mlirLocationFileLineColRangeGetStartColumn(location)};
  } else if (mlirLocationIsACallSite(location)) {
    place = place_of(mlirLocationCallSiteGetCallee(location));
    if (!place.file) place = place_of(mlirLocationCallSiteGetCaller(location));
  } else if (mlirLocationIsAName(location)) {
    place = place_of(mlirLocationNameGetChildLoc(location));
  } else if (mlirLocationIsAFused(location)) {
    unsigned count = mlirLocationFusedGetNumLocations(location);
    MlirLocation *parts = NEW_ARRAY(MlirLocation, count);
    mlirLocationFusedGetLocations(location, parts);
    for (unsigned i = 0; i < count && !place.file; i++) place = place_of(parts[i]);
    free(parts);
  }
  return place;
}

void text_append_place(text_t *text, place_t place) {
  if (place.file && place.line)
    text_printf(text, "%s:%d:%d: ", place.file, place.line, place.column);
  else if (place.file)
    text_printf(text, "%s: ", place.file);
}
