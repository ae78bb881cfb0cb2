#include "lower/math/wide.h"

#include <math.h>

MlirValue wide_to_bits(const math_t *m, MlirValue x) {
  MlirType integer = int_type(m->b, ir_bit_width(element_type(m->type)));
  return build_bitcast(m->b, x, ir_with_element_type(m->type, integer));
}

MlirValue wide_from_bits(const math_t *m, MlirValue bits) {
  return build_bitcast(m->b, bits, m->type);
}

MlirValue wide_has_sign_bit(const math_t *m, MlirValue x) {
  MlirValue bits = wide_to_bits(m, x);
  return build_cmpi(m->b, "slt", bits, build_zero(m->b, type_of(bits)));
}

MlirValue wide_nearest_integer(const math_t *m, MlirValue x, double factor) {
  return minus(m, fused(m, x, number(m, factor), number(m, ROUNDER)), number(m, ROUNDER));
}

MlirValue wide_two_to(const math_t *m, MlirValue k) {
  MlirValue biased = wide_to_bits(m, plus(m, k, number(m, ROUNDER + 1023)));
  return wide_from_bits(m, build_with_int(m->b, "arith.shli", biased, 52));
}

MlirValue wide_unless_tiny(const math_t *m, MlirValue x, int order, MlirValue result) {
  int digits = m->pairs ? 53 : 24;
  return choose(m, is_below(m, magnitude(m, x), ldexp(1, -(digits + 3) / (order - 1))), x, result);
}

wide_t wide_number(const math_t *m, exact_t x) {
  double high = (double)x, low = (double)(x - high);
  return (wide_t){number(m, high), m->pairs && low != 0 ? number(m, low) : NO_VALUE};
}

MlirValue wide_rounded(const math_t *m, wide_t x) {
  return x.low.ptr ? plus(m, x.high, x.low) : x.high;
}

wide_t wide_negated(const math_t *m, wide_t x) {
  return (wide_t){negated(m, x.high), x.low.ptr ? negated(m, x.low) : NO_VALUE};
}

wide_t wide_scaled(const math_t *m, wide_t x, MlirValue power_of_two) {
  return (wide_t){times(m, x.high, power_of_two),
                  x.low.ptr ? times(m, x.low, power_of_two) : NO_VALUE};
}

static MlirValue low_part(const math_t *m, wide_t x) { return x.low.ptr ? x.low : number(m, 0); }

wide_t wide_choose(const math_t *m, MlirValue condition, wide_t x, wide_t y) {
  wide_t chosen = wide(choose(m, condition, x.high, y.high));
  if (x.low.ptr || y.low.ptr) chosen.low = choose(m, condition, low_part(m, x), low_part(m, y));
  return chosen;
}

wide_t wide_plus(const math_t *m, wide_t x, wide_t y) {
  MlirValue sum = plus(m, x.high, y.high);
  if (!m->pairs) return wide(sum);
  /* Knuth's two-sum gives what that rounding lost. */
  MlirValue of_y = minus(m, sum, x.high), of_x = minus(m, sum, of_y);
  MlirValue lost = plus(m, minus(m, x.high, of_x), minus(m, y.high, of_y));
  if (!x.low.ptr && !y.low.ptr) return (wide_t){sum, lost};
  if (x.low.ptr) lost = plus(m, lost, x.low);
  if (y.low.ptr) lost = plus(m, lost, y.low);
  MlirValue high = plus(m, sum, lost);
  return (wide_t){high, minus(m, lost, minus(m, high, sum))};
}

wide_t wide_minus(const math_t *m, wide_t x, wide_t y) {
  return wide_plus(m, x, wide_negated(m, y));
}

wide_t wide_times(const math_t *m, wide_t x, wide_t y) {
  MlirValue product = times(m, x.high, y.high);
  if (!m->pairs) return wide(product);
  MlirValue lost = fused(m, x.high, y.high, negated(m, product));
  if (x.low.ptr) lost = fused(m, x.low, y.high, lost);
  if (y.low.ptr) lost = fused(m, x.high, y.low, lost);
  return (wide_t){product, lost};
}

wide_t wide_fused(const math_t *m, wide_t x, wide_t y, wide_t z) {
  if (!m->pairs) return wide(fused(m, x.high, y.high, z.high));
  return wide_plus(m, wide_times(m, x, y), z);
}

wide_t wide_over(const math_t *m, wide_t x, wide_t y) {
  MlirValue quotient = over(m, x.high, y.high);
  if (!m->pairs) return wide(quotient);
  MlirValue back = negated(m, quotient), rest = fused(m, back, y.high, x.high);
  if (x.low.ptr) rest = plus(m, rest, x.low);
  if (y.low.ptr) rest = fused(m, back, y.low, rest);
  return (wide_t){quotient, over(m, rest, y.high)};
}

wide_t wide_root(const math_t *m, wide_t x) {
  MlirValue root = build_unary(m->b, "math.sqrt", x.high);
  if (!m->pairs) return wide(root);
  MlirValue rest = plus(m, fused(m, negated(m, root), root, x.high), low_part(m, x));
  return (wide_t){root, choose(m, is_equal(m, root, 0), root, over(m, rest, plus(m, root, root)))};
}

/* Of the terms `first`, `first + step` and so on, by Horner's rule. `power` is x^step. */
static MlirValue partial_sum(const math_t *m, MlirValue power, int first, int step, int terms,
                             exact_t (*coefficient)(int n)) {
  MlirValue own = number(m, (double)coefficient(first));
  if (first + step >= terms) return own;
  return fused(m, partial_sum(m, power, first + step, step, terms, coefficient), power, own);
}

wide_t wide_polynomial(const math_t *m, wide_t x, int terms, int large_terms,
                       exact_t (*coefficient)(int n)) {
  if (!m->pairs) large_terms = 0;
  /* Every other term goes into a second sum, so that the processor need not wait for one alone. */
  MlirValue square = times(m, x.high, x.high);
  wide_t sum = wide(fused(m, partial_sum(m, square, large_terms + 1, 2, terms, coefficient), x.high,
                          partial_sum(m, square, large_terms, 2, terms, coefficient)));
  for (int n = large_terms - 1; n >= 0; n--)
    sum = wide_fused(m, sum, x, wide_number(m, coefficient(n)));
  return sum;
}

exact_t math_factorial(int n) { return n ? n * math_factorial(n - 1) : 1; }
