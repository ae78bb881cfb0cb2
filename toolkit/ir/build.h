/* Writing IR. Index arithmetic folds as it is built, so one generator serves static and dynamic
 * shapes, and for static ones leaves no dead branch behind. */
#ifndef LOCKSTEP_IR_BUILD_H
#define LOCKSTEP_IR_BUILD_H

#include "ir/query.h"

typedef struct {
  MlirContext context;
  MlirOperation table; /* the nearest module, for declarations */
  MlirBlock block;
  MlirOperation before; /* null: at the block's end */
  MlirLocation location;
  MlirOperation
      function; /* the nearest one or gpu.launch; known also inside a branch under construction */
} builder_t;

builder_t builder_before(MlirOperation op);
builder_t builder_after(MlirOperation op);
/* These take their location from `op`. */
builder_t builder_at_start(MlirOperation op);
builder_t builder_at_end(MlirOperation op);

/* Borrowed arrays, written in place: VALUES(a, b), TYPES(t), ATTRS({"name", attr}). */
typedef struct {
  const MlirValue *items;
  size_t count;
} values_t;
typedef struct {
  const MlirType *items;
  size_t count;
} types_t;
typedef struct {
  const char *name;
  MlirAttribute value;
} attr_t;
typedef struct {
  const attr_t *items;
  size_t count;
} attrs_t;
#define SPAN_OF(span, type, ...)                                                                   \
  ((span){(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)})
#define VALUES(...) SPAN_OF(values_t, MlirValue, __VA_ARGS__)
#define TYPES(...) SPAN_OF(types_t, MlirType, __VA_ARGS__)
#define ATTRS(...) SPAN_OF(attrs_t, attr_t, __VA_ARGS__)
#define VALUES_OF(list) ((values_t){(list).items, (list).count})
#define TYPES_OF(list) ((types_t){(list).items, (list).count})
#define NO_VALUES ((values_t){NULL, 0})
#define NO_TYPES ((types_t){NULL, 0})
#define NO_ATTRS ((attrs_t){NULL, 0})
void ir_push_values(value_list_t *list, values_t values);
type_list_t types_of(values_t values);

/* ---- Types and attributes ---- */

static inline MlirType index_type(const builder_t *b) { return mlirIndexTypeGet(b->context); }
static inline MlirType int_type(const builder_t *b, int bits) {
  return mlirIntegerTypeGet(b->context, (unsigned)bits);
}
static inline MlirType vector_type(int64_t lanes, MlirType element) {
  return mlirVectorTypeGet(1, &lanes, element);
}
MlirType ir_parse_type(const builder_t *b, const char *format, ...) PRINTF_LIKE(2);
MlirAttribute ir_parse_attr(const builder_t *b, const char *format, ...) PRINTF_LIKE(2);
static inline MlirAttribute int_attr(const builder_t *b, int bits, int64_t value) {
  return mlirIntegerAttrGet(int_type(b, bits), value);
}
static inline MlirAttribute string_attr(const builder_t *b, const char *string) {
  return mlirStringAttrGet(b->context, string_ref(string));
}
static inline MlirAttribute symbol_attr(const builder_t *b, const char *name) {
  return mlirFlatSymbolRefAttrGet(b->context, string_ref(name));
}
static inline MlirAttribute unit_attr(const builder_t *b) { return mlirUnitAttrGet(b->context); }
#define SEGMENTS(b, ...)                                                                           \
  {"operandSegmentSizes",                                                                          \
   mlirDenseI32ArrayGet((b)->context, sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t),          \
                        (int32_t[]){__VA_ARGS__})}

/* ---- Any op ---- */

/* Each of `bodies` becomes a region; a null block gives an empty one. */
MlirOperation build_with_regions(builder_t *b, const char *name, values_t operands, types_t results,
                                 attrs_t attrs, const MlirBlock *bodies, int body_count);
MlirOperation build_op(builder_t *b, const char *name, values_t operands, types_t results,
                       attrs_t attrs);
MlirValue build_value(builder_t *b, const char *name, values_t operands, MlirType type,
                      attrs_t attrs);
MlirValue build_unary(builder_t *b, const char *name, MlirValue x);
MlirValue build_binary(builder_t *b, const char *name, MlirValue x, MlirValue y);
MlirValue build_with_int(builder_t *b, const char *name, MlirValue x, int64_t y);
MlirValue build_cast(builder_t *b, const char *name, MlirValue x, MlirType type);
void ir_insert_op(builder_t *b, MlirOperation op);
/* Replaces the results of `op`, and erases it. */
void ir_replace_op(MlirOperation op, values_t replacements);

/* ---- Scalars and vectors ---- */

/* Splat over a vector type. */
MlirValue build_int(builder_t *b, MlirType type, int64_t value);
MlirValue build_float(builder_t *b, MlirType type, double value);
MlirValue build_zero(builder_t *b, MlirType type); /* complex too */
static inline MlirValue build_bool(builder_t *b, bool value) {
  return build_int(b, int_type(b, 1), value);
}
static inline MlirValue build_i32(builder_t *b, int64_t value) {
  return build_int(b, int_type(b, 32), value);
}
/* Between integers and index, widening with zeros. */
MlirValue build_resize(builder_t *b, MlirValue value, MlirType type);
MlirValue build_bitcast(builder_t *b, MlirValue value, MlirType type);

MlirValue build_cmpi(builder_t *b, const char *predicate, MlirValue x, MlirValue y);
MlirValue build_cmpf(builder_t *b, const char *predicate, MlirValue x, MlirValue y);
MlirValue build_and(builder_t *b, MlirValue x, MlirValue y);
MlirValue build_or(builder_t *b, MlirValue x, MlirValue y);
MlirValue build_not(builder_t *b, MlirValue x);
MlirValue build_select(builder_t *b, MlirValue condition, MlirValue x, MlirValue y);

MlirValue build_any(builder_t *b, MlirValue conditions); /* of a vector, or the one that it is */
MlirValue build_splat(builder_t *b, MlirValue scalar, int lanes);
MlirValue build_lane(builder_t *b, MlirValue vector, int lane);
MlirValue build_vector(builder_t *b, const MlirValue *lanes, int count);
/* All elements of a scalar or a vector of any rank, and back. */
value_list_t build_scalars(builder_t *b, MlirValue value);
MlirValue build_from_scalars(builder_t *b, values_t scalars, MlirType type);

/* ---- Index arithmetic. Division takes operands that are not negative. ---- */

MlirValue ix(builder_t *b, int64_t value);
MlirValue ix_add(builder_t *b, MlirValue x, MlirValue y);
MlirValue ix_sub(builder_t *b, MlirValue x, MlirValue y);
MlirValue ix_mul(builder_t *b, MlirValue x, MlirValue y);
MlirValue ix_div(builder_t *b, MlirValue x, MlirValue y);
MlirValue ix_rem(builder_t *b, MlirValue x, MlirValue y);
MlirValue ix_ceil_div(builder_t *b, MlirValue x, MlirValue y);
MlirValue ix_min(builder_t *b, MlirValue x, MlirValue y);
MlirValue ix_max(builder_t *b, MlirValue x, MlirValue y);
static inline MlirValue ix_plus(builder_t *b, MlirValue x, int64_t y) {
  return ix_add(b, x, ix(b, y));
}
static inline MlirValue ix_times(builder_t *b, MlirValue x, int64_t y) {
  return ix_mul(b, x, ix(b, y));
}
static inline MlirValue ix_less(builder_t *b, MlirValue x, MlirValue y) {
  return build_cmpi(b, "slt", x, y);
}
static inline MlirValue ix_equals(builder_t *b, MlirValue x, int64_t y) {
  return build_cmpi(b, "eq", x, ix(b, y));
}
MlirValue ix_divisible(builder_t *b, MlirValue x, int64_t y);

/* ---- Control flow. Between a begin and its end, the builder writes into the body. ---- */

typedef struct {
  builder_t outside;
  MlirOperation op;
  MlirValue index;
} loop_t;
/* `carried` holds the initial values. Inside it holds the current ones, which the body overwrites
 * with the next ones, and after the end it holds the results. */
loop_t ir_begin_for(builder_t *b, MlirValue from, MlirValue to, MlirValue step, MlirValue *carried,
                    int count);
void ir_end_for(builder_t *b, const loop_t *loop, MlirValue *carried);
/* Keeps LLVM from unrolling or vectorising the loop, which for generated ones only costs time. */
void ir_keep_loop_as_is(MlirOperation loop);
static inline loop_t begin_range(builder_t *b, MlirValue from, MlirValue to, int64_t step) {
  return ir_begin_for(b, from, to, ix(b, step), NULL, 0);
}

typedef struct {
  builder_t outside;
  MlirValue condition;
  MlirBlock arms[2];
} branch_t;
branch_t ir_begin_if(builder_t *b, MlirValue condition);
void ir_begin_else(builder_t *b, branch_t *branch, values_t then_values);
/* Turns the last arm's `values` into the results. Without an else, they are zero there. */
void ir_end_if(builder_t *b, branch_t *branch, MlirValue *values, int count);

/* ---- Functions ---- */

MlirBlock ir_create_block(const builder_t *b, types_t arguments);
/* A private func.func at the end of the builder's module. A null body declares it. */
MlirOperation build_function(const builder_t *b, const char *name, types_t arguments,
                             types_t results, MlirBlock body);
/* Declares the callee if the module lacks it. */
MlirOperation build_call(builder_t *b, const char *callee, values_t operands, types_t results);
/* A name that `table` lacks: the stem and a number. It lives as long as the context. */
const char *ir_fresh_symbol(MlirOperation table, const char *stem);

#endif
