/* Conversions between floats. Those that upstream lacks go through f64, which holds every other
 * float exactly: a number is scaled until its last digit in the new type is worth 1, rounded to an
 * integer, and scaled back. */
#include "frontends/tile/translate/translator.h"

#include <float.h>
#include <math.h>

enum { F64_MANTISSA_BITS = 52, F64_BIAS = 1023, F64_EXPONENT_MASK = 0x7FF };

static MlirType f64_type(const builder_t *b) { return mlirF64TypeGet(b->context); }
static MlirValue f64(builder_t *b, double value) { return build_float(b, f64_type(b), value); }
static MlirValue i64(builder_t *b, int64_t value) { return build_int(b, int_type(b, 64), value); }

static MlirValue times_power_of_two(builder_t *b, MlirValue x, MlirValue exponent) {
  MlirValue biased = build_with_int(b, "arith.addi", exponent, F64_BIAS);
  MlirValue bits = build_with_int(b, "arith.shli", biased, F64_MANTISSA_BITS);
  return build_binary(b, "arith.mulf", x, build_bitcast(b, bits, f64_type(b)));
}

/* A type with no mantissa has no subnormals, and no zero. */
static int least_exponent(const number_type_t *number) {
  return (number->mantissa_bits ? 1 : 0) - number->bias;
}

/* The exponent of x's last digit, were it a number of this type. */
static MlirValue last_digit(builder_t *b, MlirValue x, const number_type_t *number) {
  enum { BEYOND_ANY_TYPE = 256 };
  MlirValue field = build_with_int(b, "arith.shrui", tile_raw_bits(b, x), F64_MANTISSA_BITS);
  MlirValue exponent = build_with_int(
      b, "arith.subi", build_with_int(b, "arith.andi", field, F64_EXPONENT_MASK), F64_BIAS);
  exponent = build_with_int(b, "arith.maxsi", exponent, least_exponent(number));
  exponent = build_with_int(b, "arith.minsi", exponent, BEYOND_ANY_TYPE);
  return build_with_int(b, "arith.subi", exponent, number->mantissa_bits);
}

static MlirValue in_last_digits(builder_t *b, MlirValue x, MlirValue digit) {
  return times_power_of_two(b, x, build_binary(b, "arith.subi", i64(b, 0), digit));
}

static const char *to_integer(tile_rounding_t rounding) {
  switch (rounding) {
  case ROUND_TO_ZERO: return "math.trunc";
  case ROUND_DOWN: return "math.floor";
  case ROUND_UP: return "math.ceil";
  case ROUND_NEAREST_AWAY: return "math.round";
  default: return "math.roundeven";
  }
}

/* Small floats saturate. The others do only where the rounding leads toward zero. */
static MlirValue saturates(builder_t *b, MlirValue x, const number_type_t *to,
                           tile_rounding_t rounding) {
  if (to->kind == NUMBER_SMALL) return build_bool(b, true);
  MlirValue is_inward = build_bool(b, rounding == ROUND_TO_ZERO);
  if (rounding == ROUND_DOWN) is_inward = build_cmpf(b, "ogt", x, f64(b, 0));
  if (rounding == ROUND_UP) is_inward = build_cmpf(b, "olt", x, f64(b, 0));
  return build_and(b, is_inward,
                   build_cmpf(b, "ole", build_unary(b, "math.absf", x), f64(b, DBL_MAX)));
}

static MlirValue round_to(builder_t *b, MlirValue x, const number_type_t *to,
                          tile_rounding_t rounding) {
  MlirValue digit = last_digit(b, x, to);
  MlirValue whole = build_unary(b, to_integer(rounding), in_last_digits(b, x, digit));
  MlirValue rounded = times_power_of_two(b, whole, digit);
  MlirValue largest = f64(b, to->largest);
  MlirValue limit = build_select(b, saturates(b, x, to, rounding), largest, f64(b, INFINITY));
  MlirValue overflows = build_cmpf(b, "ogt", build_unary(b, "math.absf", rounded), largest);
  return build_select(b, overflows, build_binary(b, "math.copysign", limit, x), rounded);
}

/* The leading digit of a normal number carries into the exponent's field, and so adds 1 to it. */
static MlirValue encode_small(builder_t *b, MlirValue x, const number_type_t *to) {
  MlirValue is_nan = build_cmpf(b, "uno", x, x);
  MlirValue size = build_select(b, is_nan, f64(b, to->largest), build_unary(b, "math.absf", x));
  MlirValue digit = last_digit(b, size, to);
  MlirValue digits = build_cast(b, "arith.fptosi", in_last_digits(b, size, digit), int_type(b, 64));
  MlirValue field = build_with_int(b, "arith.addi", digit, to->mantissa_bits + to->bias - 1);
  MlirValue code = build_binary(b, "arith.addi",
                                build_with_int(b, "arith.shli", field, to->mantissa_bits), digits);
  code = build_with_int(b, "arith.maxsi", code, 0);
  MlirValue of_nan = to->nan_code ? i64(b, to->nan_code) : code;
  if (!to->is_unsigned) {
    MlirValue sign = build_with_int(b, "arith.shrui", tile_raw_bits(b, x), 63);
    code = build_binary(b, "arith.ori", code, build_with_int(b, "arith.shli", sign, to->bits - 1));
  }
  return build_resize(b, build_select(b, is_nan, of_nan, code), int_type(b, to->bits));
}

static MlirValue decode_small(builder_t *b, MlirValue bits, const number_type_t *from) {
  int64_t sign_bit = INT64_C(1) << (from->bits - !from->is_unsigned);
  int64_t leading_digit = INT64_C(1) << from->mantissa_bits;
  MlirValue whole = build_resize(b, bits, int_type(b, 64));
  MlirValue code = build_with_int(b, "arith.andi", whole, sign_bit - 1);
  MlirValue field = build_with_int(b, "arith.shrui", code, from->mantissa_bits);
  MlirValue digits = build_with_int(b, "arith.andi", code, leading_digit - 1);
  MlirValue least_field = i64(b, least_exponent(from) + from->bias);
  digits = build_select(b, build_cmpi(b, "slt", field, least_field), digits,
                        build_with_int(b, "arith.ori", digits, leading_digit));
  MlirValue digit =
      build_with_int(b, "arith.subi", build_binary(b, "arith.maxsi", field, least_field),
                     from->bias + from->mantissa_bits);
  MlirValue size = times_power_of_two(b, build_cast(b, "arith.sitofp", digits, f64_type(b)), digit);
  int first_nan = from->infinity_code ? from->infinity_code + 1 : from->nan_code;
  if (from->infinity_code)
    size = build_select(b, build_cmpi(b, "eq", code, i64(b, from->infinity_code)), f64(b, INFINITY),
                        size);
  if (first_nan)
    size = build_select(b, build_cmpi(b, "sge", code, i64(b, first_nan)), f64(b, NAN), size);
  return build_select(b, build_cmpi(b, "eq", code, whole), size,
                      build_unary(b, "arith.negf", size));
}

MlirValue float_to_f64(builder_t *b, MlirValue x, const number_type_t *from) {
  if (from->kind == NUMBER_SMALL) return decode_small(b, x, from);
  return build_cast(b, "arith.extf", x, f64_type(b));
}

static bool upstream_rounds(const number_type_t *to, tile_rounding_t rounding) {
  return to->kind == NUMBER_FLOAT && (to->bits == 64 || rounding == ROUND_NEAREST_EVEN);
}

MlirValue float_from_f64(builder_t *b, MlirValue x, const number_type_t *to,
                         tile_rounding_t rounding) {
  if (!upstream_rounds(to, rounding)) x = round_to(b, x, to, rounding);
  if (to->kind == NUMBER_SMALL) return encode_small(b, x, to);
  return build_cast(b, "arith.truncf", x, number_scalar_type(b, to));
}

MlirValue tile_convert_float(builder_t *b, MlirValue x, const number_type_t *from,
                             const number_type_t *to, tile_rounding_t rounding) {
  MlirType type = number_scalar_type(b, to);
  bool are_upstreams = from->kind != NUMBER_SMALL && to->kind == NUMBER_FLOAT;
  if (from == to) return x;
  if (are_upstreams && to->bits > 16 && to->bits >= from->bits)
    return build_cast(b, "arith.extf", x, type);
  if (are_upstreams && to->bits < from->bits && upstream_rounds(to, rounding))
    return build_cast(b, "arith.truncf", x, type);
  return float_from_f64(b, float_to_f64(b, x, from), to, rounding);
}

MlirValue tile_flush_subnormal(builder_t *b, MlirValue x) {
  MlirType type = type_of(x);
  if (!mlirTypeIsAF32(type)) return x;
  MlirValue is_tiny =
      build_cmpf(b, "olt", build_unary(b, "math.absf", x), build_float(b, type, FLT_MIN));
  return build_select(b, is_tiny, build_binary(b, "math.copysign", build_zero(b, type), x), x);
}
