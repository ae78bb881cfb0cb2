/* ln x = k ln 2 + 2 atanh((f - 1) / (f + 1)), where x = 2^k f and f is within a factor of sqrt 2
 * of 1. The series is long enough for powers, which multiply its error by up to 745. */
#include "lower/math/functions.h"

#include "support/floats.h"

#include <math.h>

static exact_t doubled_atanh_coefficient(int n) { return (exact_t)2 / (2 * n + 1); }

/* For x from 2^-1022 to 2^1022. */
static wide_t logarithm_in_range(const math_t *m, wide_t x, MlirValue extra_k) {
  builder_t *b = m->b;
  /* Adding this to the bits carries into the exponent from sqrt 2 on. */
  const int64_t carry = (int64_t)(double_bits(1) - double_bits(M_SQRT1_2));
  MlirValue biased = build_with_int(
      b, "arith.shrui", build_with_int(b, "arith.addi", wide_to_bits(m, x.high), carry), 52);
  MlirValue shifted = build_with_int(b, "arith.ori", biased, (int64_t)double_bits(ROUNDER));
  MlirValue k = minus(m, wide_from_bits(m, shifted), number(m, ROUNDER + 1023));
  wide_t f = wide_scaled(m, x, wide_two_to(m, negated(m, k)));
  wide_t one = wide_number(m, 1);
  wide_t s = wide_over(m, wide_minus(m, f, one), wide_plus(m, f, one));
  wide_t series = wide_series(m, wide_times(m, s, s), m->pairs ? 13 : 7, doubled_atanh_coefficient);
  if (extra_k.ptr) k = plus(m, k, extra_k);
  return wide_fused(m, wide(k), wide_number(m, EXACT_LN_2), wide_times(m, s, series));
}

/* For any finite x above 0. */
static wide_t logarithm(const math_t *m, wide_t x) {
  if (!m->pairs) return logarithm_in_range(m, x, NO_VALUE);
  MlirValue k = choose(m, is_below(m, x.high, 1), number(m, -64), number(m, 64));
  return logarithm_in_range(m, wide_scaled(m, x, wide_two_to(m, negated(m, k))), k);
}

/* `result` where x is finite and above 0, and elsewhere what a logarithm of x is. */
static MlirValue with_limits(const math_t *m, MlirValue x, MlirValue result) {
  result = choose(m, is_below(m, x, INFINITY), result, x);
  result = choose(m, is_equal(m, x, 0), number(m, -INFINITY), result);
  return choose(m, is_below(m, x, 0), number(m, NAN), result);
}

MlirValue math_log(const math_t *m, MlirValue x) {
  return with_limits(m, x, wide_rounded(m, logarithm(m, wide(x))));
}

static MlirValue in_base(const math_t *m, MlirValue x, exact_t ln_base) {
  wide_t result = wide_times(m, logarithm(m, wide(x)), wide_number(m, 1 / ln_base));
  return with_limits(m, x, wide_rounded(m, result));
}

MlirValue math_log2(const math_t *m, MlirValue x) { return in_base(m, x, EXACT_LN_2); }
MlirValue math_log10(const math_t *m, MlirValue x) { return in_base(m, x, EXACT_LN_10); }

MlirValue math_log1p(const math_t *m, MlirValue x) {
  wide_t sum = wide_plus(m, wide(x), wide_number(m, 1));
  return wide_unless_tiny(m, x, 2, with_limits(m, sum.high, wide_rounded(m, logarithm(m, sum))));
}

/* ln(a + sqrt(a^2 + sign)). Where the square might overflow, that is ln a + ln 2. */
static MlirValue area(const math_t *m, MlirValue a, double sign) {
  MlirValue is_huge = is_above(m, a, 0x1p200);
  wide_t root = wide_root(m, wide_fused(m, wide(a), wide(a), wide_number(m, sign)));
  wide_t sum = wide_choose(m, is_huge, wide(a), wide_plus(m, wide(a), root));
  wide_t rest = wide_choose(m, is_huge, wide_number(m, EXACT_LN_2), wide_number(m, 0));
  return choose(m, is_below(m, a, INFINITY), wide_rounded(m, wide_plus(m, logarithm(m, sum), rest)),
                a);
}

MlirValue math_asinh(const math_t *m, MlirValue x) {
  return wide_unless_tiny(m, x, 3, signed_like(m, area(m, magnitude(m, x), 1), x));
}

MlirValue math_acosh(const math_t *m, MlirValue x) {
  return choose(m, is_below(m, x, 1), number(m, NAN), area(m, x, -1));
}

/* Half of ln((1 + x) / (1 - x)). */
MlirValue math_atanh(const math_t *m, MlirValue x) {
  wide_t one = wide_number(m, 1);
  wide_t ratio = wide_over(m, wide_plus(m, one, wide(x)), wide_minus(m, one, wide(x)));
  MlirValue twice = with_limits(m, ratio.high, wide_rounded(m, logarithm(m, ratio)));
  return wide_unless_tiny(m, x, 3, times(m, twice, number(m, 0.5)));
}

MlirValue math_cbrt(const math_t *m, MlirValue x) {
  MlirValue a = magnitude(m, x);
  wide_t third = wide_times(m, logarithm(m, wide(a)), wide_number(m, (exact_t)1 / 3));
  MlirValue root = signed_like(m, math_times_exp(m, wide_number(m, 1), third), x);
  return choose(m, build_and(m->b, is_above(m, a, 0), is_below(m, a, INFINITY)), root, x);
}

/* e^(y ln a), for a that is not negative. */
static MlirValue power_of_magnitude(const math_t *m, MlirValue a, MlirValue y) {
  wide_t ln_a = logarithm(m, wide(a));
  MlirValue estimate = times(m, y, with_limits(m, a, ln_a.high));
  MlirValue result = math_times_exp(m, wide_number(m, 1), wide_times(m, wide(y), ln_a));
  MlirValue extreme =
      choose(m, is_below(m, estimate, 0), number(m, 0), times(m, estimate, number(m, INFINITY)));
  result = choose(m, is_below(m, magnitude(m, estimate), exponent_limit(m)), result, extreme);
  MlirValue of_one = build_and(m->b, is_equal(m, a, 1), build_cmpf(m->b, "ord", y, y));
  return choose(m, build_or(m->b, of_one, is_equal(m, y, 0)), number(m, 1), result);
}

static MlirValue is_integer(const math_t *m, MlirValue x) {
  return build_cmpf(m->b, "oeq", build_unary(m->b, "math.trunc", x), x);
}

MlirValue math_pow(const math_t *m, MlirValue x, MlirValue y) {
  builder_t *b = m->b;
  MlirValue result = power_of_magnitude(m, magnitude(m, x), y);
  MlirValue is_whole = is_integer(m, y);
  MlirValue is_odd =
      build_and(b, is_whole, build_not(b, is_integer(m, times(m, y, number(m, 0.5)))));
  result = choose(m, is_odd, signed_like(m, result, x), result);
  MlirValue is_negative = build_and(b, is_below(m, x, 0), is_above(m, x, -INFINITY));
  result = choose(m, build_and(b, is_negative, build_not(b, is_whole)), number(m, NAN), result);
  return choose(m, is_equal(m, x, 1), x, result);
}
