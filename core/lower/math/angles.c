/* The circular functions, and their inverses. */
#include "lower/math/functions.h"

#include "lower/runtime_names.h"

#include <math.h>

/* Up to here, three f64 hold enough digits of pi. */
#define MOST_PLAIN_ANGLE 0x1p22

/* The r from -pi/2 to pi/2 with sin r = sin(x + quarters pi/2), after Cody and Waite: a multiple
 * of pi is taken off in parts, the first of which cancels exactly. */
static wide_t reduce_plain_angle(const math_t *m, MlirValue x, int quarters) {
  static const double pi[] = {0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53, -0x1.f1976b7ed8fbcp-109};
  MlirValue half_turns = times(m, x, number(m, M_1_PI));
  if (quarters) half_turns = plus(m, half_turns, number(m, 0.5));
  MlirValue shifted = plus(m, half_turns, number(m, ROUNDER));
  MlirValue multiple = minus(m, shifted, number(m, ROUNDER));
  if (quarters) multiple = minus(m, multiple, number(m, 0.5));
  wide_t r = wide(x);
  for (int part = 0; part < (m->pairs ? 3 : 2); part++)
    r = wide_fused(m, wide(multiple), wide(number(m, -pi[part])), r);
  /* Each half turn changes the sign. */
  MlirValue sign = build_with_int(m->b, "arith.shli", wide_to_bits(m, shifted), 63);
  MlirValue unit = build_binary(m->b, "arith.ori", sign, wide_to_bits(m, number(m, 1)));
  return wide_scaled(m, r, wide_from_bits(m, unit));
}

static MlirValue reduce_in_runtime(const math_t *m, MlirValue x, int quarters, int part) {
  builder_t *b = m->b;
  value_list_t lanes = build_scalars(b, x);
  LIST_EACH (lane, lanes)
    *lane =
        op_result(build_call(b, RUNTIME_REDUCE_ANGLE, VALUES(*lane, ix(b, quarters), ix(b, part)),
                             TYPES(type_of(*lane))),
                  0);
  MlirValue reduced = build_from_scalars(b, VALUES_OF(lanes), m->type);
  LIST_FREE(&lanes);
  return reduced;
}

/* A lane's result must not depend on whether its neighbours are huge. */
static wide_t reduce_angle(const math_t *m, MlirValue x, int quarters) {
  wide_t plain = reduce_plain_angle(m, x, quarters);
  MlirValue is_huge = is_above(m, magnitude(m, x), MOST_PLAIN_ANGLE);
  size_t count = m->pairs ? 2 : 1;
  branch_t branch = ir_begin_if(m->b, build_any(m->b, is_huge));
  wide_t huge = wide(reduce_in_runtime(m, x, quarters, 0));
  if (m->pairs) huge.low = reduce_in_runtime(m, x, quarters, 1);
  huge = wide_choose(m, is_huge, huge, plain);
  ir_begin_else(m->b, &branch, (values_t){(MlirValue[]){huge.high, huge.low}, count});
  MlirValue parts[] = {plain.high, plain.low};
  ir_end_if(m->b, &branch, parts, (int)count);
  return (wide_t){parts[0], parts[1]};
}

static exact_t sine_coefficient(int n) { return (n % 2 ? -1 : 1) / math_factorial(2 * n + 1); }

static wide_t sine(const math_t *m, MlirValue x, int quarters) {
  wide_t r = reduce_angle(m, x, quarters);
  return wide_times(m, r, wide_series(m, wide_times(m, r, r), m->pairs ? 12 : 7, sine_coefficient));
}

MlirValue math_sin(const math_t *m, MlirValue x) {
  return wide_unless_tiny(m, x, 3, wide_rounded(m, sine(m, x, 0)));
}

MlirValue math_cos(const math_t *m, MlirValue x) { return wide_rounded(m, sine(m, x, 1)); }

MlirValue math_tan(const math_t *m, MlirValue x) {
  return wide_unless_tiny(m, x, 3, wide_rounded(m, wide_over(m, sine(m, x, 0), sine(m, x, 1))));
}

static exact_t arctangent_coefficient(int n) { return (exact_t)(n % 2 ? -1 : 1) / (2 * n + 1); }

/* For t from 0 to 1. Past tan(pi/8), the series is taken around pi/4. */
static wide_t arctangent(const math_t *m, wide_t t) {
  MlirValue is_large = is_above(m, t.high, M_SQRT2 - 1);
  wide_t one = wide_number(m, 1);
  t = wide_choose(m, is_large, wide_over(m, wide_minus(m, t, one), wide_plus(m, t, one)), t);
  wide_t series = wide_series(m, wide_times(m, t, t), m->pairs ? 22 : 11, arctangent_coefficient);
  return wide_fused(m, t, series,
                    wide_choose(m, is_large, wide_number(m, EXACT_PI / 4), wide_number(m, 0)));
}

/* Of the point (across, up), or of its mirror image if `is_left`. Neither is negative. */
static MlirValue angle(const math_t *m, wide_t up, wide_t across, MlirValue is_left) {
  MlirValue is_steep = build_cmpf(m->b, "ogt", up.high, across.high);
  wide_t shorter = wide_choose(m, is_steep, across, up);
  wide_t longer = wide_choose(m, is_steep, up, across);
  wide_t result = arctangent(m, wide_over(m, shorter, longer));
  result = wide_choose(m, is_steep, wide_minus(m, wide_number(m, EXACT_PI / 2), result), result);
  result = wide_choose(m, is_left, wide_minus(m, wide_number(m, EXACT_PI), result), result);
  return wide_rounded(m, result);
}

/* With an infinity in the pair, that counts as 1 and any number as 0. Small pairs are scaled up,
 * so that their division leaves an exact remainder. */
static MlirValue tame(const math_t *m, MlirValue side, MlirValue longer) {
  MlirValue limit = choose(m, is_equal(m, side, INFINITY), number(m, 1), minus(m, side, side));
  side = choose(m, is_below(m, longer, 0x1p500), times(m, side, number(m, 0x1p200)), side);
  return choose(m, is_equal(m, longer, INFINITY), limit, side);
}

MlirValue math_atan2(const math_t *m, MlirValue y, MlirValue x) {
  MlirValue up = magnitude(m, y);
  MlirValue across = magnitude(m, x);
  MlirValue longer = choose(m, build_cmpf(m->b, "ogt", up, across), up, across);
  across = choose(m, is_equal(m, longer, 0), number(m, 1), across);
  MlirValue result =
      angle(m, wide(tame(m, up, longer)), wide(tame(m, across, longer)), wide_has_sign_bit(m, x));
  return signed_like(m, result, y);
}

MlirValue math_atan(const math_t *m, MlirValue x) { return math_atan2(m, x, number(m, 1)); }

static wide_t other_side(const math_t *m, MlirValue x) {
  return wide_root(m, wide_fused(m, wide(negated(m, x)), wide(x), wide_number(m, 1)));
}

MlirValue math_asin(const math_t *m, MlirValue x) {
  MlirValue result = angle(m, wide(magnitude(m, x)), other_side(m, x), build_bool(m->b, false));
  return signed_like(m, result, x);
}

MlirValue math_acos(const math_t *m, MlirValue x) {
  return angle(m, other_side(m, x), wide(magnitude(m, x)), wide_has_sign_bit(m, x));
}
