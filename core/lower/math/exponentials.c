/* e^x = 2^k e^r, where k is the integer nearest to x / ln 2, and r is small enough for Taylor's
 * series. The two factors stay apart until the end, so that nothing overflows early. */
#include "lower/math/functions.h"

#include <math.h>

typedef struct {
  MlirValue k;
  wide_t r, slope; /* e^r = 1 + r * slope */
} exponential_t;

static exact_t slope_coefficient(int n) { return 1 / math_factorial(n + 1); }

static exponential_t from_parts(const math_t *m, MlirValue k, wide_t r) {
  return (exponential_t){k, r, wide_series(m, r, m->pairs ? 14 : 8, slope_coefficient)};
}

static exponential_t exponential(const math_t *m, wide_t x) {
  MlirValue k = wide_nearest_integer(m, x.high, M_LOG2E);
  return from_parts(m, k, wide_fused(m, wide(k), wide_number(m, -EXACT_LN_2), x));
}

static wide_t significand_of(const math_t *m, exponential_t e) {
  return wide_fused(m, e.r, e.slope, wide_number(m, 1));
}

/* An f64 has no room for all the powers that an f64 result needs, so those take two steps. */
static MlirValue times_two_to(const math_t *m, wide_t x, MlirValue k) {
  if (!m->pairs) return times(m, x.high, wide_two_to(m, k));
  MlirValue half = wide_nearest_integer(m, k, 0.5);
  return times(m, times(m, wide_rounded(m, x), wide_two_to(m, half)),
               wide_two_to(m, minus(m, k, half)));
}

/* 2^-k, for adding to a number near 1: past some point, any tiny one does. */
static wide_t two_to_minus(const math_t *m, MlirValue k) {
  return wide(wide_two_to(m, negated(m, at_most(m, k, 200))));
}

static MlirValue within(const math_t *m, MlirValue x, double limit) {
  return at_most(m, at_least(m, x, -limit), limit);
}

MlirValue math_times_exp(const math_t *m, wide_t factor, wide_t x) {
  exponential_t e = exponential(m, x);
  return times_two_to(m, wide_times(m, factor, significand_of(m, e)), e.k);
}

MlirValue math_exp(const math_t *m, MlirValue x) {
  return math_times_exp(m, wide_number(m, 1), wide(within(m, x, exponent_limit(m))));
}

MlirValue math_exp2(const math_t *m, MlirValue x) {
  x = within(m, x, exponent_limit(m) * M_LOG2E);
  MlirValue k = wide_nearest_integer(m, x, 1);
  wide_t r = wide_times(m, wide(minus(m, x, k)), wide_number(m, EXACT_LN_2));
  return times_two_to(m, significand_of(m, from_parts(m, k, r)), k);
}

/* 2^k ((e^r - 1) + (1 - 2^-k)), whose last part is 0 where the result is small. */
MlirValue math_expm1(const math_t *m, MlirValue x) {
  exponential_t e = exponential(m, wide(at_most(m, at_least(m, x, -50), exponent_limit(m))));
  wide_t rest = wide_minus(m, wide_number(m, 1), two_to_minus(m, e.k));
  return wide_unless_tiny(m, x, 2, times_two_to(m, wide_fused(m, e.r, e.slope, rest), e.k));
}

/* (e^a + sign e^-a) / 2 = 2^(k-1) (e^r + sign 2^-2k / e^r) */
static MlirValue hyperbolic(const math_t *m, MlirValue x, double sign) {
  exponential_t e = exponential(m, wide(at_most(m, magnitude(m, x), exponent_limit(m))));
  wide_t rising = significand_of(m, e);
  wide_t falling = wide_over(m, two_to_minus(m, plus(m, e.k, e.k)), rising);
  return times_two_to(m, wide_fused(m, falling, wide_number(m, sign), rising),
                      minus(m, e.k, number(m, 1)));
}

MlirValue math_sinh(const math_t *m, MlirValue x) {
  return wide_unless_tiny(m, x, 3, signed_like(m, hyperbolic(m, x, -1), x));
}

MlirValue math_cosh(const math_t *m, MlirValue x) { return hyperbolic(m, x, 1); }

/* (e^2a - 1) / (e^2a + 1), with 2^k cancelled. From 20 on it rounds to 1. */
MlirValue math_tanh(const math_t *m, MlirValue x) {
  MlirValue a = at_most(m, magnitude(m, x), 20);
  exponential_t e = exponential(m, wide(plus(m, a, a)));
  wide_t power = significand_of(m, e);
  wide_t one = wide(wide_two_to(m, negated(m, e.k)));
  wide_t ratio = wide_over(m, wide_minus(m, power, one), wide_plus(m, power, one));
  return wide_unless_tiny(m, x, 3, signed_like(m, wide_rounded(m, ratio), x));
}

/* Every softmax waits for this one, so it stays in f32, where a vector has twice the lanes. That
 * costs half a unit in the last place. */
MlirValue math_exp_in_f32(builder_t *b, MlirValue x) {
  enum { DEGREE = 7, BIAS = 127, FRACTION_BITS = 23 };
  const math_t *m = &(math_t){b, type_of(x), false};
  const double rounder = 0x1.8p23 + 2 * BIAS, ln_2_high = (float)M_LN2;
  MlirValue capped = at_most(m, x, 89);
  MlirValue shifted = fused(m, capped, number(m, M_LOG2E), number(m, rounder));
  MlirValue k = minus(m, shifted, number(m, rounder));
  MlirValue r = fused(m, k, number(m, -ln_2_high), capped);
  r = fused(m, k, number(m, ln_2_high - M_LN2), r);
  MlirValue result = number(m, (double)(1 / math_factorial(DEGREE)));
  for (int n = DEGREE - 1; n >= 0; n--)
    result = fused(m, result, r, number(m, (double)(1 / math_factorial(n))));
  /* The low bits hold k and two biases, which make the exponents of two factors. */
  MlirValue both = wide_to_bits(m, shifted);
  MlirValue first = build_with_int(b, "arith.shrui", both, 1);
  MlirValue exponents[] = {first, build_binary(b, "arith.subi", both, first)};
  for (size_t i = 0; i < COUNT_OF(exponents); i++)
    result = times(m, result,
                   wide_from_bits(m, build_with_int(b, "arith.shli", exponents[i], FRACTION_BITS)));
  return choose(m, is_below(m, x, -104), number(m, 0), result);
}
