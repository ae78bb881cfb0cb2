/* Reading IR: short spellings of the MLIR C API, and the queries that it lacks. */
#ifndef LOCKSTEP_IR_QUERY_H
#define LOCKSTEP_IR_QUERY_H

#include "support/files.h"
#include "support/memory.h"
#include "support/text.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/IR.h>

typedef LIST(MlirOperation) op_list_t;
typedef LIST(MlirValue) value_list_t;
typedef LIST(MlirType) type_list_t;

#define NO_VALUE ((MlirValue){NULL})
#define NO_OP ((MlirOperation){NULL})

/* The body may erase or move `op`. */
#define FOR_EACH_OP(op, block)                                                                     \
  for (MlirOperation op = mlirBlockGetFirstOperation(block), op##_following = op_next(op); op.ptr; \
       op = op##_following, op##_following = op_next(op))
#define FOR_EACH_BLOCK(block, region)                                                              \
  for (MlirBlock block = mlirRegionGetFirstBlock(region); block.ptr;                               \
       block = mlirBlockGetNextInRegion(block))
#define FOR_EACH_USE(use, value)                                                                   \
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr; use = mlirOpOperandGetNextUse(use))

static inline MlirStringRef string_ref(const char *s) { return mlirStringRefCreate(s, strlen(s)); }
/* An MlirStringCallback that appends to a text_t. */
void ir_append_to_text(MlirStringRef piece, void *text);

/* ---- Operations ---- */

/* "" for a null op, so that a block argument's definition matches no name. */
const char *op_name(MlirOperation op);
static inline bool op_is(MlirOperation op, const char *name) {
  return same_string(op_name(op), name);
}
/* `names` is separated by spaces. */
static inline bool op_is_any(MlirOperation op, const char *names) {
  return string_is_one_of(op_name(op), names);
}
bool op_in_dialects(MlirOperation op, const char *dialects);

static inline MlirOperation op_next(MlirOperation op) {
  return op.ptr ? mlirOperationGetNextInBlock(op) : op;
}
static inline MlirOperation op_parent(MlirOperation op) {
  return mlirOperationGetParentOperation(op);
}
static inline int operand_count(MlirOperation op) { return (int)mlirOperationGetNumOperands(op); }
static inline int result_count(MlirOperation op) { return (int)mlirOperationGetNumResults(op); }
static inline int region_count(MlirOperation op) { return (int)mlirOperationGetNumRegions(op); }
static inline MlirValue op_operand(MlirOperation op, int i) {
  return mlirOperationGetOperand(op, i);
}
static inline MlirValue op_result(MlirOperation op, int i) { return mlirOperationGetResult(op, i); }
static inline MlirBlock op_block(MlirOperation op, int region) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
}
static inline MlirBlock op_body(MlirOperation op) { return op_block(op, 0); }
static inline int argument_count(MlirBlock block) { return (int)mlirBlockGetNumArguments(block); }
static inline MlirValue block_argument(MlirBlock block, int i) {
  return mlirBlockGetArgument(block, i);
}
value_list_t op_operands(MlirOperation op);

/* Where a group of a variadic op's operands starts, and how long it is. */
typedef struct {
  int first, count;
} segment_t;
segment_t op_segment(MlirOperation op, int group);

static inline MlirAttribute op_attr(MlirOperation op, const char *name) {
  return mlirOperationGetAttributeByName(op, string_ref(name));
}
static inline bool op_has_attr(MlirOperation op, const char *name) { return op_attr(op, name).ptr; }
static inline void op_set_attr(MlirOperation op, const char *name, MlirAttribute value) {
  mlirOperationSetAttributeByName(op, string_ref(name), value);
}
int64_t op_int_attr(MlirOperation op, const char *name, int64_t fallback);
/* A string or the root of a symbol reference; "" if absent. It lives as long as the context. */
const char *op_string_attr(MlirOperation op, const char *name);
/* The word inside an enum attribute, such as "xor" in #gpu<shuffle_mode xor>; "" if absent. */
const char *op_enum_attr(MlirOperation op, const char *name);
bytes_t ir_resource_bytes(MlirAttribute dense_resource); /* none if it was elided */
static inline const char *symbol_name(MlirOperation op) { return op_string_attr(op, "sym_name"); }
MlirOperation ir_find_symbol(MlirOperation table, const char *name);
static inline MlirType function_type(MlirOperation function) {
  return mlirTypeAttrGetValue(op_attr(function, "function_type"));
}

/* Every op inside `root`, inner ones first. With `names`, only those. */
op_list_t ir_collect_ops(MlirOperation root, const char *names);
MlirOperation ir_find_op(MlirOperation root, bool (*matches)(MlirOperation)); /* `root` counts */
bool ir_contains_op(MlirOperation root, const char *names);
bool ir_contains_dialect(MlirOperation root, const char *dialects);
MlirOperation ir_enclosing_op(MlirOperation op, const char *names);
bool op_is_inside(MlirOperation op, MlirOperation ancestor); /* or is it */
/* The ancestor of `op`, or itself, that stands directly in `block`; null if there is none. */
MlirOperation ir_ancestor_in_block(MlirOperation op, MlirBlock block);

/* ---- Values ---- */

static inline MlirType type_of(MlirValue value) { return mlirValueGetType(value); }
static inline bool same_value(MlirValue a, MlirValue b) { return a.ptr == b.ptr; }
static inline bool value_is_used(MlirValue value) { return mlirValueGetFirstUse(value).ptr; }
static inline MlirOperation defining_op(MlirValue value) {
  return mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : NO_OP;
}
MlirBlock ir_defining_block(MlirValue value);
bool ir_has_one_use(MlirValue value);
bool ir_defined_inside(MlirValue value, MlirOperation op); /* in one of its regions */
bool constant_int(MlirValue value, int64_t *out);
bool constant_float(MlirValue value, double *out); /* also one that was rounded to f32 */
bool ir_is_constant(MlirValue value, int64_t expected);
/* An element of a dense attribute of f16, bf16, f32 or f64; NaN for another type. */
double ir_dense_float_at(MlirAttribute dense, int64_t index);

/* ---- Types ---- */

static inline bool is_memref(MlirType type) {
  return mlirTypeIsAMemRef(type) || mlirTypeIsAUnrankedMemRef(type);
}
static inline bool is_buffer(MlirType type) { return is_memref(type) || mlirTypeIsATensor(type); }
static inline MlirType element_type(MlirType type) {
  return mlirTypeIsAShaped(type) ? mlirShapedTypeGetElementType(type) : type;
}
static inline int rank_of(MlirType type) {
  return mlirTypeIsAShaped(type) ? (int)mlirShapedTypeGetRank(type) : 0;
}
static inline bool is_dynamic(int64_t size) { return mlirShapedTypeIsDynamicSize(size); }
int64_t element_count(MlirType type); /* of a static shape; 1 for a scalar */
int ir_bit_width(MlirType scalar);    /* 0 unless it is an integer, index or float */
/* What it takes in memory, with padding; of a memref, all its elements. 0 if unknown. */
int64_t type_bytes(MlirType type);
/* Enough for 16-byte accesses, and for elements that are wider vectors. */
int64_t ir_buffer_alignment(MlirType memref);
bool ir_has_identity_layout(MlirType memref);
/* `shaped` with another element type, or that type itself if `shaped` is a scalar. */
MlirType ir_with_element_type(MlirType shaped, MlirType element);
const char *type_string(MlirType type); /* lives as long as the context */

/* ---- Locations ---- */

typedef struct {
  const char *file; /* NULL if the location names no place */
  int line, column;
} place_t;
place_t place_of(MlirLocation location);
static inline place_t op_place(MlirOperation op) { return place_of(mlirOperationGetLocation(op)); }
void text_append_place(text_t *text, place_t place); /* "file:line:column: ", or nothing */

#endif
