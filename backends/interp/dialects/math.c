/* The functions are the C library's: those for double in f64, and those for float otherwise. */
#include "interp/dialects/dialects.h"

#include <math.h>

/* clang-format off */
#define LIBRARY_FUNCTIONS(X)                                                                       \
  X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(cos) X(cosh) X(erf) X(erfc) X(exp)  \
  X(exp2) X(expm1) X(log) X(log10) X(log1p) X(log2) X(sin) X(sinh) X(tan) X(tanh)
/* clang-format on */
#define EXACT_FUNCTIONS(X) X(ceil) X(floor) X(round) X(roundeven) X(sqrt) X(trunc)

#define DEFINE_FUNCTION(name)                                                                      \
  static number_t name##_of(const step_t *s, const number_t *x) {                                  \
    double value = real_operand(s, x, 0);                                                          \
    return real_result(s, result_format(s)->width == 64 ? name(value) : name##f((float)value));    \
  }
LIBRARY_FUNCTIONS(DEFINE_FUNCTION)
EXACT_FUNCTIONS(DEFINE_FUNCTION)

static number_t sine_and_cosine(const step_t *s, const number_t *x) {
  return s->result == 0 ? sin_of(s, x) : cos_of(s, x);
}

static number_t reciprocal_root(const step_t *s, const number_t *x) {
  return real_result(s, 1 / number_to_double(result_format(s), sqrt_of(s, x)));
}

static number_t angle(const step_t *s, const number_t *x) {
  double a = real_operand(s, x, 0);
  double b = real_operand(s, x, 1);
  return real_result(s, result_format(s)->width == 64 ? atan2(a, b) : atan2f((float)a, (float)b));
}

static number_t power(const step_t *s, const number_t *x) {
  double a = real_operand(s, x, 0);
  double b = real_operand(s, x, 1);
  return real_result(s, result_format(s)->width == 64 ? pow(a, b) : powf((float)a, (float)b));
}

static number_t float_to_integer_power(const step_t *s, const number_t *x) {
  return real_result(s, (double)powl(real_operand(s, x, 0), (long double)signed_operand(s, x, 1)));
}

static number_t integer_power(const step_t *s, const number_t *x) {
  signed_bits_t base = signed_operand(s, x, 0);
  if (signed_operand(s, x, 1) < 0) {
    if (base == 0) step_fault(s, LOCKSTEP_FAULT_ASSERT, "an integer division by zero");
    if (base != 1 && base != -1) return integer_result(s, 0);
  }
  bits_t result = 1, square = x[0].bits;
  for (bits_t exponent = x[1].bits; exponent; exponent >>= 1, square *= square)
    if (exponent & 1) result *= square;
  return integer_result(s, result);
}

static number_t fused_multiply_add(const step_t *s, const number_t *x) {
  return number_fma(result_format(s), x[0], x[1], x[2]);
}

static number_t float_magnitude(const step_t *s, const number_t *x) {
  if (result_format(s)->specials != SPECIALS_IEEE)
    return real_result(s, fabs(real_operand(s, x, 0)));
  return (number_t){.bits = x[0].bits & ~sign_bit(result_format(s))};
}

static number_t copy_sign(const step_t *s, const number_t *x) {
  number_t signed_like = real_result(s, copysign(real_operand(s, x, 0), real_operand(s, x, 1)));
  return with_poison(signed_like, interp_bits_of_float(s, result_format(s), x[1]).poison);
}

static number_t clamp(const step_t *s, const number_t *x) {
  number_t capped = number_join(result_format(s), JOIN_MINIMUM, x[0], x[2]);
  return number_join(result_format(s), JOIN_MAXIMUM, capped, x[1]);
}

enum { IS_FINITE, IS_INFINITE, IS_NAN, IS_NORMAL };

static number_t classify(const step_t *s, const number_t *x) {
  double value = real_operand(s, x, 0);
  switch (variant_of(s)) {
  case IS_FINITE: return truth(isfinite(value));
  case IS_INFINITE: return truth(isinf(value));
  case IS_NAN: return truth(isnan(value));
  default: return truth(isfinite(value) && fabs(value) >= ldexp(1, 1 - operand_format(s, 0)->bias));
  }
}

static number_t integer_magnitude(const step_t *s, const number_t *x) {
  return signed_operand(s, x, 0) < 0 ? integer_result(s, -x[0].bits) : x[0];
}

number_t interp_count_leading_zeros(const step_t *s, const number_t *x) {
  int zeros = result_format(s)->width;
  for (bits_t rest = x[0].bits; rest; rest >>= 1) zeros--;
  return integer_result(s, zeros);
}

static number_t count_trailing_zeros(const step_t *s, const number_t *x) {
  int zeros = 0;
  while (zeros < result_format(s)->width && !(x[0].bits >> zeros & 1)) zeros++;
  return integer_result(s, zeros);
}

static number_t count_ones(const step_t *s, const number_t *x) {
  int ones = 0;
  for (bits_t rest = x[0].bits; rest; rest >>= 1) ones += (int)(rest & 1);
  return integer_result(s, ones);
}

#define LIBRARY_OP(name) {"math." #name, .element = name##_of, MAY_ROUND},
#define EXACT_OP(name) {"math." #name, .element = name##_of},

const definition_t interp_math_ops[] = {
    {"math.sincos", .element = sine_and_cosine, MAY_ROUND},
    {"math.rsqrt", .element = reciprocal_root, MAY_ROUND},
    {"math.atan2", .element = angle, MAY_ROUND},
    {"math.powf", .element = power, MAY_ROUND},
    {"math.fpowi", .element = float_to_integer_power, MAY_ROUND},
    {"math.ipowi", .element = integer_power},
    {"math.fma", .element = fused_multiply_add},
    {"math.absf", .element = float_magnitude},
    {"math.copysign", .element = copy_sign},
    {"math.clampf", .element = clamp},
    {"math.isfinite", .element = classify, .variant = IS_FINITE},
    {"math.isinf", .element = classify, .variant = IS_INFINITE},
    {"math.isnan", .element = classify, .variant = IS_NAN},
    {"math.isnormal", .element = classify, .variant = IS_NORMAL},
    {"math.absi", .element = integer_magnitude},
    {"math.ctlz", .element = interp_count_leading_zeros},
    {"math.cttz", .element = count_trailing_zeros},
    {"math.ctpop", .element = count_ones},
    LIBRARY_FUNCTIONS(LIBRARY_OP) EXACT_FUNCTIONS(EXACT_OP){0},
};
