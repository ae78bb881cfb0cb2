/* Arithmetic with digits to spare, written as IR on scalars or vectors.
 *
 * A math function is a textbook formula in this arithmetic, rounded once at the end. For a result
 * in f32, a wide number is one f64. For a result in f64 it is the unevaluated sum of two, after
 * Dekker (1971). Every step is an exactly specified IEEE operation, so the bits depend on neither
 * the processor nor the number of lanes. */
#ifndef LOCKSTEP_LOWER_MATH_WIDE_H
#define LOCKSTEP_LOWER_MATH_WIDE_H

#include "ir/build.h"

typedef struct {
  builder_t *b;
  MlirType type; /* of every float in hand: f64, or a vector of it */
  bool pairs;    /* a wide number has two parts */
} math_t;

typedef struct {
  MlirValue high, low; /* `low` may be null, for 0 */
} wide_t;

typedef __float128 exact_t; /* a constant, with the digits of both parts */
#define EXACT_PI 3.14159265358979323846264338327950288Q
#define EXACT_LN_2 0.693147180559945309417232121458176568Q
#define EXACT_LN_10 2.30258509299404568401799145468436421Q

/* ---- One rounding each ---- */

static inline MlirValue number(const math_t *m, double x) { return build_float(m->b, m->type, x); }
static inline MlirValue plus(const math_t *m, MlirValue x, MlirValue y) {
  return build_binary(m->b, "arith.addf", x, y);
}
static inline MlirValue minus(const math_t *m, MlirValue x, MlirValue y) {
  return build_binary(m->b, "arith.subf", x, y);
}
static inline MlirValue times(const math_t *m, MlirValue x, MlirValue y) {
  return build_binary(m->b, "arith.mulf", x, y);
}
static inline MlirValue over(const math_t *m, MlirValue x, MlirValue y) {
  return build_binary(m->b, "arith.divf", x, y);
}
static inline MlirValue fused(const math_t *m, MlirValue x, MlirValue y, MlirValue z) {
  return build_value(m->b, "math.fma", VALUES(x, y, z), m->type, NO_ATTRS);
}

/* ---- Exact ---- */

static inline MlirValue negated(const math_t *m, MlirValue x) {
  return build_unary(m->b, "arith.negf", x);
}
static inline MlirValue magnitude(const math_t *m, MlirValue x) {
  return build_unary(m->b, "math.absf", x);
}
static inline MlirValue signed_like(const math_t *m, MlirValue x, MlirValue sign) {
  return build_binary(m->b, "math.copysign", x, sign);
}
/* These three are false for a NaN... */
static inline MlirValue is_below(const math_t *m, MlirValue x, double limit) {
  return build_cmpf(m->b, "olt", x, number(m, limit));
}
static inline MlirValue is_above(const math_t *m, MlirValue x, double limit) {
  return build_cmpf(m->b, "ogt", x, number(m, limit));
}
static inline MlirValue is_equal(const math_t *m, MlirValue x, double value) {
  return build_cmpf(m->b, "oeq", x, number(m, value));
}
static inline MlirValue choose(const math_t *m, MlirValue condition, MlirValue x, MlirValue y) {
  return build_select(m->b, condition, x, y);
}
/* ...so these two keep one. */
static inline MlirValue at_most(const math_t *m, MlirValue x, double limit) {
  return choose(m, is_above(m, x, limit), number(m, limit), x);
}
static inline MlirValue at_least(const math_t *m, MlirValue x, double limit) {
  return choose(m, is_below(m, x, limit), number(m, limit), x);
}
MlirValue wide_to_bits(const math_t *m, MlirValue x);
MlirValue wide_from_bits(const math_t *m, MlirValue bits);
MlirValue wide_has_sign_bit(const math_t *m, MlirValue x);

/* A sum with this is rounded to an integer, which then stands in the low bits. */
#define ROUNDER 0x1.8p52
MlirValue wide_nearest_integer(const math_t *m, MlirValue x, double factor); /* of their product */
MlirValue wide_two_to(const math_t *m, MlirValue k); /* an integer from -1022 to 1023 */

/* `result`, or x where that is so small that x + c x^order rounds to it. */
MlirValue wide_unless_tiny(const math_t *m, MlirValue x, int order, MlirValue result);

/* ---- Wide numbers. With two parts, an infinity or an overflow gives NaN. ---- */

static inline wide_t wide(MlirValue x) { return (wide_t){x, NO_VALUE}; }
wide_t wide_number(const math_t *m, exact_t x);
MlirValue wide_rounded(const math_t *m, wide_t x); /* to f64 */
wide_t wide_negated(const math_t *m, wide_t x);
wide_t wide_scaled(const math_t *m, wide_t x, MlirValue power_of_two);
wide_t wide_choose(const math_t *m, MlirValue condition, wide_t x, wide_t y);
wide_t wide_plus(const math_t *m, wide_t x, wide_t y);
wide_t wide_minus(const math_t *m, wide_t x, wide_t y);
wide_t wide_times(const math_t *m, wide_t x, wide_t y);
wide_t wide_fused(const math_t *m, wide_t x, wide_t y, wide_t z); /* x * y + z */
wide_t wide_over(const math_t *m, wide_t x, wide_t y);
wide_t wide_root(const math_t *m, wide_t x);

/* The sum of coefficient(n) x^n for n below `terms`. All but the first `large_terms` must be
 * small, since they are summed in plain f64. */
wide_t wide_polynomial(const math_t *m, wide_t x, int terms, int large_terms,
                       exact_t (*coefficient)(int n));
static inline wide_t wide_series(const math_t *m, wide_t x, int terms,
                                 exact_t (*coefficient)(int n)) {
  return wide_polynomial(m, x, terms, 3, coefficient);
}
exact_t math_factorial(int n);

#endif
