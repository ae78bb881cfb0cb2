/* [wide-integer-to-float] Between floats and integers of over 64 bits LLVM calls a library, which a
 * GPU lacks. So those conversions are spelled out on the bits of an f64. */
#include "lower/guards.h"

enum { WORD = 64, FRACTION_BITS = 52, BIAS = 1023 };

static bool is_wide(MlirType integer, MlirType real) {
  return ir_bit_width(element_type(integer)) > WORD && ir_bit_width(element_type(real)) <= WORD;
}

static MlirValue build_negated_if(builder_t *b, MlirValue condition, MlirValue x) {
  return build_select(b, condition, build_binary(b, "arith.subi", build_zero(b, type_of(x)), x), x);
}

/* The leading 64 bits are converted and then scaled. The last of them is set if any later one is,
 * so they round as the whole does. */
static MlirValue convert_to_float(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  MlirType wide = type_of(x);
  MlirType type = result_type_of(op);
  if (!is_wide(wide, type)) return NO_VALUE;
  MlirType words = ir_with_element_type(type, int_type(b, WORD));
  MlirType doubles = ir_with_element_type(type, mlirF64TypeGet(b->context));
  MlirValue zero = build_zero(b, wide);
  MlirValue is_negative = build_cmpi(b, op_is(op, "arith.sitofp") ? "slt" : "ult", x, zero);
  MlirValue size = build_negated_if(b, is_negative, x);

  MlirValue spare = build_int(b, wide, ir_bit_width(element_type(wide)) - WORD);
  MlirValue zeros =
      build_unflattened(b, build_unary(b, "math.ctlz", build_flattened(b, size)), wide);
  MlirValue dropped = build_binary(b, "arith.subi", spare, zeros);
  dropped = build_binary(b, "arith.maxsi", dropped, zero);
  MlirValue leading = build_binary(b, "arith.shrui", size, dropped);
  MlirValue is_inexact = build_cmpi(b, "ne", build_binary(b, "arith.shli", leading, dropped), size);
  leading = build_binary(b, "arith.ori", build_cast(b, "arith.trunci", leading, words),
                         build_cast(b, "arith.extui", is_inexact, words));

  MlirValue exponent = build_cast(b, "arith.trunci", dropped, words);
  exponent =
      build_with_int(b, "arith.addi", build_with_int(b, "arith.minui", exponent, BIAS), BIAS);
  MlirValue scale =
      build_bitcast(b, build_with_int(b, "arith.shli", exponent, FRACTION_BITS), doubles);
  MlirValue value =
      build_cast(b, "arith.extf", build_cast(b, "arith.uitofp", leading, type), doubles);
  value = build_cast(b, "arith.truncf", build_binary(b, "arith.mulf", value, scale), type);
  return build_select(b, is_negative, build_unary(b, "arith.negf", value), value);
}

/* The significand is shifted by the exponent, one way or the other. */
static MlirValue convert_from_float(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  MlirType wide = result_type_of(op);
  if (!is_wide(wide, type_of(x))) return NO_VALUE;
  x = build_cast(b, "arith.extf", x, ir_with_element_type(wide, mlirF64TypeGet(b->context)));
  MlirType words = ir_with_element_type(wide, int_type(b, WORD));
  MlirValue bits = build_bitcast(b, build_unary(b, "math.absf", x), words);
  int64_t leading_one = (int64_t)1 << FRACTION_BITS;
  MlirValue significand = build_with_int(
      b, "arith.ori", build_with_int(b, "arith.andi", bits, leading_one - 1), leading_one);

  MlirValue power = build_with_int(
      b, "arith.subi", build_with_int(b, "arith.shrui", bits, FRACTION_BITS), BIAS + FRACTION_BITS);
  MlirValue up = build_with_int(b, "arith.maxsi", power, 0);
  MlirValue down =
      build_with_int(b, "arith.minui", build_binary(b, "arith.subi", up, power), WORD - 1);
  MlirValue size =
      build_cast(b, "arith.extui", build_binary(b, "arith.shrui", significand, down), wide);
  size = build_binary(b, "arith.shli", size, build_cast(b, "arith.extui", up, wide));
  return build_negated_if(b, build_cmpf(b, "olt", x, build_zero(b, type_of(x))), size);
}

void lower_expand_wide_conversions(MlirOperation module) {
  rewrite_values(module, "arith.sitofp arith.uitofp", convert_to_float);
  rewrite_values(module, "arith.fptosi arith.fptoui", convert_from_float);
}
