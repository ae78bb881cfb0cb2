/* The math functions. Each takes f64 and gives f64, which is to be rounded to the result's type.
 * Special values are as in C's Annex F. */
#ifndef LOCKSTEP_LOWER_MATH_FUNCTIONS_H
#define LOCKSTEP_LOWER_MATH_FUNCTIONS_H

#include "lower/math/wide.h"

typedef MlirValue unary_function_t(const math_t *m, MlirValue x);
typedef MlirValue binary_function_t(const math_t *m, MlirValue x, MlirValue y);

/* exponentials.c */
unary_function_t math_exp, math_exp2, math_expm1, math_sinh, math_cosh, math_tanh;
MlirValue math_exp_in_f32(builder_t *b, MlirValue x);
/* factor * e^x, for x up to exponent_limit in size. Past that, e^x is out of the result's range. */
MlirValue math_times_exp(const math_t *m, wide_t factor, wide_t x);
static inline double exponent_limit(const math_t *m) { return m->pairs ? 800 : 200; }

/* logarithms.c */
unary_function_t math_log, math_log2, math_log10, math_log1p, math_asinh, math_acosh, math_atanh,
    math_cbrt;
binary_function_t math_pow;

/* angles.c */
unary_function_t math_sin, math_cos, math_tan, math_asin, math_acos, math_atan;
binary_function_t math_atan2;

/* error_function.c */
unary_function_t math_erf, math_erfc;

#endif
