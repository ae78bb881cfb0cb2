/* Arithmetic that MLIR folds or lowers wrongly, in terms of ops that it gets right. */
#include "lower/guards.h"

#include <float.h>
#include <math.h>

/* ---- Integers ---- */

/* Only the index dialect casts to and from integers with a signedness. */
static MlirValue cast_index(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  MlirType to = result_type_of(op);
  const char *name = op_is(op, "index.casts") ? "arith.index_cast" : "arith.index_castui";
  if (mlirTypeIsAIndex(to)) {
    x = build_cast(b, "builtin.unrealized_conversion_cast", x,
                   int_type(b, ir_bit_width(type_of(x))));
    return build_cast(b, name, x, to);
  }
  x = build_cast(b, name, x, int_type(b, ir_bit_width(to)));
  return build_cast(b, "builtin.unrealized_conversion_cast", x, to);
}

/* [index-cmp-of-sub] [index-ceildiv-extremes] */
static MlirValue index_to_arith(builder_t *b, MlirOperation op) {
  static const char *const names[][2] = {
      {"add", "arith.addi"},   {"sub", "arith.subi"},   {"mul", "arith.muli"},
      {"divs", "arith.divsi"}, {"divu", "arith.divui"}, {"ceildivs", "arith.ceildivsi"},
      {"rems", "arith.remsi"}, {"remu", "arith.remui"}, {"ceildivu", "arith.ceildivui"},
      {"maxs", "arith.maxsi"}, {"maxu", "arith.maxui"}, {"floordivs", "arith.floordivsi"},
      {"mins", "arith.minsi"}, {"minu", "arith.minui"}, {"shl", "arith.shli"},
      {"shrs", "arith.shrsi"}, {"shru", "arith.shrui"}, {"and", "arith.andi"},
      {"or", "arith.ori"},     {"xor", "arith.xori"}};
  const char *name = op_name(op) + strlen("index.");
  if (string_ends_with(name, "constant"))
    return build_int(b, result_type_of(op), op_int_attr(op, "value", 0));
  if (same_string(name, "sizeof")) return ix(b, ir_bit_width(index_type(b)));
  if (starts_with(name, "cast")) return cast_index(b, op);
  if (same_string(name, "cmp"))
    return build_cmpi(b, op_enum_attr(op, "pred"), op_operand(op, 0), op_operand(op, 1));
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (same_string(name, names[i][0]))
      return build_binary(b, names[i][1], op_operand(op, 0), op_operand(op, 1));
  return NO_VALUE;
}

static void replace_index_ops(MlirOperation module) {
  op_list_t ops = ir_collect_ops(module, NULL);
  LIST_EACH (op, ops) {
    if (!starts_with(op_name(*op), "index.")) continue;
    builder_t b = builder_before(*op);
    MlirValue replacement = index_to_arith(&b, *op);
    if (replacement.ptr) ir_replace_op(*op, VALUES(replacement));
  }
  LIST_FREE(&ops);
}

/* [mul-extended-index] */
static void extend_in_integers(builder_t *b, MlirOperation op) {
  MlirType type = result_type_of(op);
  MlirType wide = ir_with_element_type(type, int_type(b, 64));
  if (!mlirTypeIsAIndex(element_type(type))) return;
  bool gives_carry = op_is(op, "arith.addui_extended");
  MlirType second = type_of(op_result(op, 1));
  MlirOperation same = build_op(b, op_name(op),
                                VALUES(build_cast(b, "arith.index_cast", op_operand(op, 0), wide),
                                       build_cast(b, "arith.index_cast", op_operand(op, 1), wide)),
                                TYPES(wide, gives_carry ? second : wide), NO_ATTRS);
  ir_replace_op(op, VALUES(build_cast(b, "arith.index_cast", op_result(same, 0), type),
                           build_cast(b, "arith.index_cast", op_result(same, 1), second)));
}

/* Upstream has a function for a power of each integer type, but not of an index. */
static MlirValue raise_in_integers(builder_t *b, MlirOperation op) {
  MlirType type = result_type_of(op);
  MlirType wide = ir_with_element_type(type, int_type(b, 64));
  if (!mlirTypeIsAIndex(element_type(type))) return NO_VALUE;
  MlirValue base = build_cast(b, "arith.index_cast", op_operand(op, 0), wide);
  MlirValue exponent = build_cast(b, "arith.index_cast", op_operand(op, 1), wide);
  return build_cast(b, "arith.index_cast", build_binary(b, "math.ipowi", base, exponent), type);
}

/* For ops that lower only on vectors of rank 1. */
static void work_on_flat_vectors(builder_t *b, MlirOperation op) {
  if (!mlirTypeIsAVector(result_type_of(op)) || rank_of(result_type_of(op)) == 1) return;
  MlirValue operands[2] = {0}, results[2];
  MlirType types[2];
  size_t count = (size_t)result_count(op);
  for (int i = 0; i < operand_count(op); i++) operands[i] = build_flattened(b, op_operand(op, i));
  for (size_t i = 0; i < count; i++)
    types[i] =
        ir_with_element_type(type_of(operands[0]), element_type(type_of(op_result(op, (int)i))));
  MlirOperation flat = ir_rebuild_op(b, op, (values_t){operands, (size_t)operand_count(op)},
                                     (types_t){types, count});
  for (int i = 0; i < result_count(op); i++)
    results[i] = build_unflattened(b, op_result(flat, i), type_of(op_result(op, i)));
  ir_replace_op(op, (values_t){results, count});
}

/* ---- Floats ---- */

/* A scale counts only by its exponent. */
static MlirValue apply_scale(builder_t *b, MlirOperation op) {
  enum { EXPONENT_SHIFT = 23 };
  MlirValue x = op_operand(op, 0);
  MlirValue scale = op_operand(op, 1);
  MlirType type = result_type_of(op);
  MlirType single = ir_with_element_type(type, mlirF32TypeGet(b->context));
  if (mlirTypeIsATensor(type)) return NO_VALUE;
  if (!mlirTypeIsAFloat8E8M0FNU(element_type(type_of(scale)))) {
    bool is_wide = ir_bit_width(element_type(type_of(scale))) > 32;
    scale = build_cast(b, is_wide ? "arith.truncf" : "arith.extf", scale, single);
    scale = build_bitcast(b, scale, ir_with_element_type(type, int_type(b, 32)));
    scale = build_resize(b, build_with_int(b, "arith.shrui", scale, EXPONENT_SHIFT),
                         ir_with_element_type(type, int_type(b, 8)));
    scale =
        build_bitcast(b, scale, ir_with_element_type(type, mlirFloat8E8M0FNUTypeGet(b->context)));
  }
  if (op_is(op, "arith.scaling_extf"))
    return build_binary(b, "arith.mulf", build_cast(b, "arith.extf", x, type),
                        build_cast(b, "arith.extf", scale, type));
  x = build_binary(b, "arith.divf", x, build_cast(b, "arith.extf", scale, type_of(x)));
  MlirValue narrow = build_cast(b, "arith.truncf", x, type);
  if (op_has_attr(op, "roundingmode"))
    op_set_attr(defining_op(narrow), "roundingmode", op_attr(op, "roundingmode"));
  return narrow;
}

/* [clampf] */
static MlirValue clamp(builder_t *b, MlirOperation op) {
  MlirValue capped = build_binary(b, "arith.minimumf", op_operand(op, 0), op_operand(op, 2));
  return build_binary(b, "arith.maximumf", capped, op_operand(op, 1));
}

/* [atan2-constant-zeros] A zero of the same sign would give the same angle as a one does. */
static MlirValue keep_angle_from_zeros(builder_t *b, MlirOperation op) {
  MlirValue y = op_operand(op, 0);
  MlirValue x = op_operand(op, 1);
  MlirType type = type_of(x);
  if (!mlirTypeIsAFloat(element_type(type)) || mlirTypeIsATensor(type)) return NO_VALUE;
  MlirValue zero = build_zero(b, type);
  MlirValue both = build_and(b, build_cmpf(b, "oeq", x, zero), build_cmpf(b, "oeq", y, zero));
  MlirValue one = build_binary(b, "math.copysign", build_float(b, type, 1), x);
  mlirOperationSetOperand(op, 1, build_select(b, both, one, x));
  return NO_VALUE;
}

/* [truncf-rounding-mode] The nearest value is right, or is one step from the right one. */
static MlirValue round_as_told(builder_t *b, MlirOperation op) {
  enum { TO_EVEN, DOWNWARD, UPWARD, TOWARD_ZERO, AWAY_AT_TIES };
  MlirValue x = op_operand(op, 0);
  MlirType narrow = result_type_of(op);
  MlirType wide = type_of(x);
  if (!op_has_attr(op, "roundingmode") || mlirTypeIsATensor(wide)) return NO_VALUE;
  int64_t mode = op_int_attr(op, "roundingmode", TO_EVEN);
  MlirValue nearest = build_cast(b, "arith.truncf", x, narrow);
  if (mode == TO_EVEN) return nearest;
  MlirType integer = ir_with_element_type(narrow, int_type(b, ir_bit_width(element_type(narrow))));
  MlirValue bits = build_bitcast(b, nearest, integer);
  MlirValue inner = build_bitcast(b, build_with_int(b, "arith.subi", bits, 1), narrow);
  MlirValue outer = build_bitcast(b, build_with_int(b, "arith.addi", bits, 1), narrow);
  MlirValue size = build_unary(b, "math.absf", x);
  MlirValue got = build_unary(b, "math.absf", build_cast(b, "arith.extf", nearest, wide));
  if (mode == AWAY_AT_TIES) {
    MlirValue next = build_unary(b, "math.absf", build_cast(b, "arith.extf", outer, wide));
    MlirValue is_tie = build_cmpf(b, "oeq", build_binary(b, "arith.subf", size, got),
                                  build_binary(b, "arith.subf", next, size));
    return build_select(b, is_tie, outer, nearest);
  }
  MlirValue inward = build_select(b, build_cmpf(b, "ogt", got, size), inner, nearest);
  MlirValue outward = build_select(b, build_cmpf(b, "olt", got, size), outer, nearest);
  if (mode == TOWARD_ZERO) return inward;
  MlirValue goes_out = build_cmpf(b, mode == UPWARD ? "ogt" : "olt", x, build_zero(b, wide));
  return build_select(b, goes_out, outward, inward);
}

static bool constant_or_splat(MlirValue x, int64_t *out) {
  if (constant_int(x, out)) return true;
  MlirOperation op = defining_op(x);
  if (!op_is(op, "arith.constant") || ir_bit_width(element_type(type_of(x))) > 64) return false;
  MlirAttribute values = op_attr(op, "value");
  if (!mlirAttributeIsADenseElements(values) || !mlirDenseElementsAttrIsSplat(values)) return false;
  *out = mlirIntegerAttrGetValueInt(mlirDenseElementsAttrGetSplatValue(values));
  return true;
}

/* Whether a math.fpowi takes so few products that their roundings do not add up. */
static bool is_low_power(MlirOperation op) {
  enum { LOWEST = -1, HIGHEST = 4 };
  int64_t exponent = 0;
  return constant_or_splat(op_operand(op, 1), &exponent) && exponent >= LOWEST &&
         exponent <= HIGHEST;
}

/* [fpowi-by-squaring] Each squaring doubles the error so far, and may overflow where the reciprocal
 * would not. So it is a powf, in a type that holds the exponent as far as that matters. */
static MlirValue raise_as_real(builder_t *b, MlirOperation op) {
  enum { EXACT_IN_F32 = 1 << 24 };
  MlirValue x = op_operand(op, 0);
  MlirValue exponent = op_operand(op, 1);
  MlirType type = type_of(x);
  int width = ir_bit_width(element_type(type));
  if (mlirTypeIsATensor(type) || width > 64 || is_low_power(op)) return NO_VALUE;
  int64_t known = 0;
  bool fits_f32 = width <= 32 && constant_or_splat(exponent, &known) && known >= -EXACT_IN_F32 &&
                  known <= EXACT_IN_F32;
  MlirType wide = ir_with_element_type(type, fits_f32 ? mlirF32TypeGet(b->context)
                                                      : mlirF64TypeGet(b->context));
  x = build_cast(b, "arith.extf", x, wide);
  MlirValue power = build_binary(b, "math.powf", x, build_cast(b, "arith.sitofp", exponent, wide));
  /* An exponent above 2^53 turns even as a float. */
  MlirValue is_odd = build_resize(b, exponent, ir_with_element_type(type, int_type(b, 1)));
  power = build_select(b, is_odd, build_binary(b, "math.copysign", power, x), power);
  return build_cast(b, "arith.truncf", power, type);
}

/* [complex-sin-small] Upstream makes sinh a difference of exponentials, which cancels near 0. */
static MlirValue complex_sine(builder_t *b, MlirOperation op) {
  MlirValue z = op_operand(op, 0);
  MlirType part = mlirComplexTypeGetElementType(type_of(z));
  MlirValue x = build_cast(b, "complex.re", z, part);
  MlirValue y = build_cast(b, "complex.im", z, part);
  MlirValue along = build_unary(b, "math.sin", x);
  MlirValue across = build_unary(b, "math.cos", x);
  if (op_is(op, "complex.cos")) {
    MlirValue sine = along;
    along = across;
    across = build_unary(b, "arith.negf", sine);
  }
  MlirValue real = build_binary(b, "arith.mulf", along, build_unary(b, "math.cosh", y));
  MlirValue imaginary = build_binary(b, "arith.mulf", across, build_unary(b, "math.sinh", y));
  return build_value(b, "complex.create", VALUES(real, imaginary), type_of(z), NO_ATTRS);
}

/* ---- Ops that upstream does not lower for every target ---- */

static MlirValue classify(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  MlirType type = type_of(x);
  MlirType element = element_type(type);
  if (mlirTypeIsATensor(type) || ir_bit_width(element) > 64) return NO_VALUE;
  if (ir_bit_width(element) < 16) {
    type = ir_with_element_type(type, mlirF32TypeGet(b->context));
    x = build_cast(b, "arith.extf", x, type);
  }
  if (op_is(op, "math.isnan")) return build_cmpf(b, "uno", x, x);
  MlirValue size = build_unary(b, "math.absf", x);
  MlirValue infinity = build_float(b, type, INFINITY);
  if (op_is(op, "math.isinf")) return build_cmpf(b, "oeq", size, infinity);
  MlirValue is_finite = build_cmpf(b, "olt", size, infinity);
  if (op_is(op, "math.isfinite")) return is_finite;
  double least_normal = mlirTypeIsAF64(element) ? DBL_MIN : FLT_MIN;
  if (mlirTypeIsAF16(element)) least_normal = 0x1p-14;
  if (ir_bit_width(element) < 16) least_normal = f8_least_normal(element);
  return build_and(b, is_finite, build_cmpf(b, "oge", size, build_float(b, type, least_normal)));
}

static void split_sincos(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  ir_replace_op(op, VALUES(build_unary(b, "math.sin", x), build_unary(b, "math.cos", x)));
}

static MlirValue bitcast_complex(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  MlirType to = result_type_of(op);
  MlirType complex = mlirTypeIsAComplex(to) ? to : type_of(x);
  if (mlirTypeEqual(to, type_of(x))) return x;
  MlirType part = mlirComplexTypeGetElementType(complex);
  MlirType halves = vector_type(2, part);
  if (mlirTypeIsAComplex(to)) {
    MlirValue both = build_cast(b, "vector.bitcast", build_flattened(b, x), halves);
    return build_value(b, "complex.create", VALUES(build_lane(b, both, 0), build_lane(b, both, 1)),
                       to, NO_ATTRS);
  }
  MlirValue parts[] = {build_cast(b, "complex.re", x, part), build_cast(b, "complex.im", x, part)};
  return build_lane(
      b, build_cast(b, "vector.bitcast", build_vector(b, parts, 2), vector_type(1, to)), 0);
}

#define CLASSIFYING_OPS "math.isnan math.isinf math.isfinite math.isnormal"
#define SCALING_OPS "arith.scaling_extf arith.scaling_truncf"
#define EXTENDED_OPS "arith.mulsi_extended arith.mului_extended arith.addui_extended"

bool lower_needs_guard_on_elements(MlirOperation op) {
  return (op_is_any(op, "math.atan2 " SCALING_OPS " " CLASSIFYING_OPS) ||
          op_has_attr(op, "roundingmode") || (op_is(op, "math.fpowi") && !is_low_power(op))) &&
         mlirTypeIsATensor(result_type_of(op));
}

void guard_scalar_ops(MlirOperation module) {
  if (ir_contains_dialect(module, "index")) replace_index_ops(module);
  lower_rewrite_ops(module, EXTENDED_OPS, extend_in_integers);
  rewrite_values(module, "math.ipowi", raise_in_integers);
  lower_rewrite_ops(module, EXTENDED_OPS " math.ctlz math.cttz math.absi", work_on_flat_vectors);
  rewrite_values(module, SCALING_OPS, apply_scale);
  rewrite_values(module, CLASSIFYING_OPS, classify);
  rewrite_values(module, "complex.bitcast", bitcast_complex);
  lower_rewrite_ops(module, "math.sincos", split_sincos);
  rewrite_values(module, "math.clampf", clamp);
  rewrite_values(module, "math.fpowi", raise_as_real);
  rewrite_values(module, "math.atan2", keep_angle_from_zeros);
  rewrite_values(module, "arith.truncf", round_as_told);
  rewrite_values(module, "complex.sin complex.cos", complex_sine);
}
