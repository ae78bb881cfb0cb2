/* Constants, scalar and vector arithmetic, and the folding of index expressions. */
#include "ir/build.h"

static MlirValue build_constant(builder_t *b, MlirType type, MlirAttribute scalar) {
  MlirAttribute value =
      mlirTypeIsAVector(type) ? mlirDenseElementsAttrSplatGet(type, scalar) : scalar;
  return build_value(b, "arith.constant", NO_VALUES, type, ATTRS({"value", value}));
}

MlirValue build_int(builder_t *b, MlirType type, int64_t value) {
  return build_constant(b, type, mlirIntegerAttrGet(element_type(type), value));
}

MlirValue build_float(builder_t *b, MlirType type, double value) {
  return build_constant(b, type, mlirFloatAttrDoubleGet(b->context, element_type(type), value));
}

MlirValue build_zero(builder_t *b, MlirType type) {
  if (mlirTypeIsAComplex(type)) {
    MlirValue zero = build_zero(b, mlirComplexTypeGetElementType(type));
    return build_value(b, "complex.create", VALUES(zero, zero), type, NO_ATTRS);
  }
  MlirType element = element_type(type);
  if (mlirTypeIsAFloat(element)) return build_float(b, type, 0);
  if (mlirTypeIsAIndex(element) || mlirIntegerTypeIsSignless(element)) return build_int(b, type, 0);
  MlirValue zero = build_int(b, ir_with_element_type(type, int_type(b, ir_bit_width(element))), 0);
  return build_cast(b, "builtin.unrealized_conversion_cast", zero, type);
}

MlirValue build_resize(builder_t *b, MlirValue value, MlirType type) {
  MlirType from = element_type(type_of(value));
  MlirType to = element_type(type);
  int64_t known = 0;
  if (constant_int(value, &known) && known >= 0 && ir_bit_width(to) >= 32 && known <= INT32_MAX)
    return build_int(b, type, known);
  if (mlirTypeIsAIndex(from) || mlirTypeIsAIndex(to))
    return build_cast(b, "arith.index_castui", value, type);
  return build_cast(b, ir_bit_width(from) < ir_bit_width(to) ? "arith.extui" : "arith.trunci",
                    value, type);
}

MlirValue build_bitcast(builder_t *b, MlirValue value, MlirType type) {
  bool has_index = mlirTypeIsAIndex(type) || mlirTypeIsAIndex(type_of(value));
  return build_cast(b, has_index ? "arith.index_cast" : "arith.bitcast", value, type);
}

/* `predicates` is in the order of upstream's enum, so a position is the attribute's value. */
static MlirValue build_compare(builder_t *b, const char *name, const char *const *predicates,
                               const char *predicate, MlirValue x, MlirValue y) {
  int64_t code = 0;
  while (!same_string(predicates[code], predicate)) code++;
  return build_value(b, name, VALUES(x, y), ir_with_element_type(type_of(x), int_type(b, 1)),
                     ATTRS({"predicate", int_attr(b, 64, code)}));
}

MlirValue build_cmpi(builder_t *b, const char *predicate, MlirValue x, MlirValue y) {
  static const char *const predicates[] = {"eq",  "ne",  "slt", "sle", "sgt",
                                           "sge", "ult", "ule", "ugt", "uge"};
  int64_t left = 0, right = 0;
  bool folds = same_value(x, y) || (constant_int(x, &left) && constant_int(y, &right));
  if (!folds || mlirTypeIsAVector(type_of(x)))
    return build_compare(b, "arith.cmpi", predicates, predicate, x, y);
  if (left == right) return build_bool(b, string_is_one_of(predicate, "eq sle sge ule uge"));
  bool less = predicate[0] == 'u' ? (uint64_t)left < (uint64_t)right : left < right;
  return build_bool(
      b, string_is_one_of(predicate, less ? "ne slt sle ult ule" : "ne sgt sge ugt uge"));
}

MlirValue build_cmpf(builder_t *b, const char *predicate, MlirValue x, MlirValue y) {
  static const char *const predicates[] = {"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
                                           "ueq",   "ugt", "uge", "ult", "ule", "une", "uno"};
  return build_compare(b, "arith.cmpf", predicates, predicate, x, y);
}

MlirValue build_and(builder_t *b, MlirValue x, MlirValue y) {
  if (ir_is_constant(x, 1) || ir_is_constant(y, 0)) return y;
  if (ir_is_constant(y, 1) || ir_is_constant(x, 0)) return x;
  return build_binary(b, "arith.andi", x, y);
}

MlirValue build_or(builder_t *b, MlirValue x, MlirValue y) {
  if (ir_is_constant(x, 0) || ir_is_constant(y, 1)) return y;
  if (ir_is_constant(y, 0) || ir_is_constant(x, 1)) return x;
  return build_binary(b, "arith.ori", x, y);
}

MlirValue build_not(builder_t *b, MlirValue x) {
  int64_t known = 0;
  if (constant_int(x, &known)) return build_bool(b, !known);
  return build_binary(b, "arith.xori", x, build_int(b, type_of(x), 1));
}

MlirValue build_select(builder_t *b, MlirValue condition, MlirValue x, MlirValue y) {
  int64_t known = 0;
  if (constant_int(condition, &known)) return known ? x : y;
  return build_value(b, "arith.select", VALUES(condition, x, y), type_of(x), NO_ATTRS);
}

MlirValue build_any(builder_t *b, MlirValue conditions) {
  if (!mlirTypeIsAVector(type_of(conditions))) return conditions;
  mlirContextGetOrLoadDialect(b->context, string_ref("vector"));
  return build_value(b, "vector.reduction", VALUES(conditions), int_type(b, 1),
                     ATTRS({"kind", ir_parse_attr(b, "#vector.kind<or>")}));
}

MlirValue build_splat(builder_t *b, MlirValue scalar, int lanes) {
  return build_cast(b, "vector.broadcast", scalar, vector_type(lanes, type_of(scalar)));
}

MlirValue build_lane(builder_t *b, MlirValue vector, int lane) {
  int64_t position = lane;
  return build_value(b, "vector.extract", VALUES(vector), element_type(type_of(vector)),
                     ATTRS({"static_position", mlirDenseI64ArrayGet(b->context, 1, &position)}));
}

MlirValue build_vector(builder_t *b, const MlirValue *lanes, int count) {
  return build_value(b, "vector.from_elements", (values_t){lanes, (size_t)count},
                     vector_type(count, type_of(lanes[0])), NO_ATTRS);
}

value_list_t build_scalars(builder_t *b, MlirValue value) {
  value_list_t scalars = {0};
  MlirType type = type_of(value);
  if (!mlirTypeIsAVector(type)) {
    LIST_PUSH(&scalars, value);
    return scalars;
  }
  int count = (int)element_count(type);
  MlirValue flat =
      build_cast(b, "vector.shape_cast", value, vector_type(count, element_type(type)));
  for (int lane = 0; lane < count; lane++) LIST_PUSH(&scalars, build_lane(b, flat, lane));
  return scalars;
}

MlirValue build_from_scalars(builder_t *b, values_t scalars, MlirType type) {
  if (!mlirTypeIsAVector(type)) return scalars.items[0];
  return build_cast(b, "vector.shape_cast", build_vector(b, scalars.items, (int)scalars.count),
                    type);
}

MlirValue ix(builder_t *b, int64_t value) { return build_int(b, index_type(b), value); }

static bool both_constant(MlirValue x, MlirValue y, int64_t *left, int64_t *right) {
  return constant_int(x, left) && constant_int(y, right);
}

MlirValue ix_add(builder_t *b, MlirValue x, MlirValue y) {
  int64_t left = 0, right = 0;
  if (both_constant(x, y, &left, &right)) return ix(b, (int64_t)((uint64_t)left + (uint64_t)right));
  if (ir_is_constant(x, 0)) return y;
  return ir_is_constant(y, 0) ? x : build_binary(b, "arith.addi", x, y);
}

MlirValue ix_sub(builder_t *b, MlirValue x, MlirValue y) {
  int64_t left = 0, right = 0;
  if (both_constant(x, y, &left, &right)) return ix(b, (int64_t)((uint64_t)left - (uint64_t)right));
  return ir_is_constant(y, 0) ? x : build_binary(b, "arith.subi", x, y);
}

MlirValue ix_mul(builder_t *b, MlirValue x, MlirValue y) {
  int64_t left = 0, right = 0;
  if (both_constant(x, y, &left, &right)) return ix(b, (int64_t)((uint64_t)left * (uint64_t)right));
  if (ir_is_constant(x, 1) || ir_is_constant(y, 0)) return y;
  return ir_is_constant(y, 1) || ir_is_constant(x, 0) ? x : build_binary(b, "arith.muli", x, y);
}

MlirValue ix_div(builder_t *b, MlirValue x, MlirValue y) {
  int64_t left = 0, right = 0;
  if (both_constant(x, y, &left, &right) && right > 0) return ix(b, left / right);
  return ir_is_constant(y, 1) || ir_is_constant(x, 0) ? x : build_binary(b, "arith.divui", x, y);
}

MlirValue ix_rem(builder_t *b, MlirValue x, MlirValue y) {
  int64_t left = 0, right = 0;
  if (both_constant(x, y, &left, &right) && right > 0) return ix(b, left % right);
  return ir_is_constant(y, 1) || ir_is_constant(x, 0) ? ix(b, 0)
                                                      : build_binary(b, "arith.remui", x, y);
}

MlirValue ix_ceil_div(builder_t *b, MlirValue x, MlirValue y) {
  return ix_div(b, ix_add(b, x, ix_plus(b, y, -1)), y);
}

MlirValue ix_min(builder_t *b, MlirValue x, MlirValue y) {
  int64_t left = 0, right = 0;
  if (both_constant(x, y, &left, &right)) return left < right ? x : y;
  return build_binary(b, "arith.minsi", x, y);
}

MlirValue ix_max(builder_t *b, MlirValue x, MlirValue y) {
  int64_t left = 0, right = 0;
  if (both_constant(x, y, &left, &right)) return left > right ? x : y;
  return build_binary(b, "arith.maxsi", x, y);
}

static bool has_factor(MlirValue x, int64_t factor) {
  int64_t known = 0;
  MlirOperation op = defining_op(x);
  if (constant_int(x, &known)) return known % factor == 0;
  return op_is(op, "arith.muli") &&
         (has_factor(op_operand(op, 0), factor) || has_factor(op_operand(op, 1), factor));
}

MlirValue ix_divisible(builder_t *b, MlirValue x, int64_t y) {
  return has_factor(x, y) ? build_bool(b, true) : ix_equals(b, ix_rem(b, x, ix(b, y)), 0);
}
