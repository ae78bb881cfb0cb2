/* Sums and products are the schoolbook's, rounded at each step. The other functions are the C
 * library's in long double, rounded once. */
#include "interp/dialects/dialects.h"

#include <complex.h>
#include <math.h>

typedef long double complex exact_t;

static double real_of(const step_t *s, const number_t *x, int i) {
  return number_to_double(operand_format(s, i), real_part(operand_format(s, i), x[i]));
}

static double imaginary_of(const step_t *s, const number_t *x, int i) {
  return number_to_double(operand_format(s, i), imaginary_part(operand_format(s, i), x[i]));
}

static exact_t exact_operand(const step_t *s, const number_t *x, int i) {
  return __builtin_complex((long double)real_of(s, x, i), (long double)imaginary_of(s, x, i));
}

static number_t parts_result(const step_t *s, double real, double imaginary) {
  return from_parts(result_format(s), real_result(s, real), real_result(s, imaginary));
}

static number_t exact_result(const step_t *s, exact_t z) {
  return parts_result(s, (double)creall(z), (double)cimagl(z));
}

/* The documentation gives these functions no special values, and C's are only one choice. */
static number_t function_result(const step_t *s, const number_t *x, exact_t z) {
  number_t result = exact_result(s, z);
  const format_t *format = result_format(s);
  bool is_ordinary = isfinite(number_to_double(format, real_part(format, result))) &&
                     isfinite(number_to_double(format, imaginary_part(format, result)));
  for (int i = 0; i < operands_of(s); i++)
    if (operand_format(s, i)->is_complex)
      is_ordinary &= isfinite(real_of(s, x, i)) && isfinite(imaginary_of(s, x, i));
  return is_ordinary || !s->run->witness ? result : poisoned(s, POISON_UNSPECIFIED);
}

static number_t create(const step_t *s, const number_t *x) {
  return from_parts(result_format(s), x[0], x[1]);
}

static number_t take_real(const step_t *s, const number_t *x) {
  return real_part(operand_format(s, 0), x[0]);
}

static number_t take_imaginary(const step_t *s, const number_t *x) {
  return imaginary_part(operand_format(s, 0), x[0]);
}

static number_t add(const step_t *s, const number_t *x) {
  return parts_result(s, real_of(s, x, 0) + real_of(s, x, 1),
                      imaginary_of(s, x, 0) + imaginary_of(s, x, 1));
}

static number_t subtract(const step_t *s, const number_t *x) {
  return parts_result(s, real_of(s, x, 0) - real_of(s, x, 1),
                      imaginary_of(s, x, 0) - imaginary_of(s, x, 1));
}

static double product(const step_t *s, double a, double b) {
  return number_to_double(result_format(s), real_result(s, a * b));
}

static number_t multiply(const step_t *s, const number_t *x) {
  double a = real_of(s, x, 0);
  double b = imaginary_of(s, x, 0);
  double c = real_of(s, x, 1);
  double d = imaginary_of(s, x, 1);
  return parts_result(s, product(s, a, c) - product(s, b, d), product(s, b, c) + product(s, a, d));
}

static number_t negate(const step_t *s, const number_t *x) {
  return parts_result(s, -real_of(s, x, 0), -imaginary_of(s, x, 0));
}

static number_t conjugate(const step_t *s, const number_t *x) {
  return parts_result(s, real_of(s, x, 0), -imaginary_of(s, x, 0));
}

static number_t equal(const step_t *s, const number_t *x) {
  return truth(exact_operand(s, x, 0) == exact_operand(s, x, 1));
}

static number_t unequal(const step_t *s, const number_t *x) { return truth(!equal(s, x).bits); }

static number_t magnitude(const step_t *s, const number_t *x) {
  return real_result(s, hypot(real_of(s, x, 0), imaginary_of(s, x, 0)));
}

static number_t angle(const step_t *s, const number_t *x) {
  return real_result(s, atan2(imaginary_of(s, x, 0), real_of(s, x, 0)));
}

static number_t divide(const step_t *s, const number_t *x) {
  return function_result(s, x, exact_operand(s, x, 0) / exact_operand(s, x, 1));
}

static number_t power(const step_t *s, const number_t *x) {
  exact_t exponent =
      operand_format(s, 1)->is_complex ? exact_operand(s, x, 1) : signed_operand(s, x, 1);
  if (s->run->witness && exact_operand(s, x, 0) == 0) return poisoned(s, POISON_UNSPECIFIED);
  return function_result(s, x, exponent == 0 ? 1 : cpowl(exact_operand(s, x, 0), exponent));
}

static number_t two_argument_tangent(const step_t *s, const number_t *x) {
  exact_t rise = exact_operand(s, x, 0);
  exact_t run = exact_operand(s, x, 1);
  return function_result(s, x, -I * clogl((run + I * rise) / csqrtl(run * run + rise * rise)));
}

static exact_t sign(exact_t z) { return z == 0 ? z : z / cabsl(z); }
static exact_t reciprocal_root(exact_t z) { return 1 / csqrtl(z); }

/* These two are for small z, which a 1 would swallow. */
static exact_t exp_minus_one(exact_t z) {
  long double half_sine = sinl(cimagl(z) / 2);
  return __builtin_complex(expm1l(creall(z)) * cosl(cimagl(z)) - 2 * half_sine * half_sine,
                           expl(creall(z)) * sinl(cimagl(z)));
}

static exact_t log_of_one_plus(exact_t z) {
  long double a = creall(z);
  long double b = cimagl(z);
  if (cabsl(z) > 0.5) return clogl(__builtin_complex(1 + a, b));
  return __builtin_complex(log1pl(a * (2 + a) + b * b) / 2, atan2l(b, 1 + a));
}

enum { COS, EXP, EXPM1, LOG, LOG1P, RSQRT, SIGN, SIN, SQRT, TAN, TANH };

static number_t function(const step_t *s, const number_t *x) {
  static exact_t (*const functions[])(exact_t) = {[COS] = ccosl,
                                                  [EXP] = cexpl,
                                                  [EXPM1] = exp_minus_one,
                                                  [LOG] = clogl,
                                                  [SIGN] = sign,
                                                  [SIN] = csinl,
                                                  [LOG1P] = log_of_one_plus,
                                                  [RSQRT] = reciprocal_root,
                                                  [SQRT] = csqrtl,
                                                  [TAN] = ctanl,
                                                  [TANH] = ctanhl};
  return function_result(s, x, functions[variant_of(s)](exact_operand(s, x, 0)));
}

const definition_t interp_complex_ops[] = {
    {"complex.constant", .run = interp_scalar_constant},
    {"complex.create", .element = create},
    {"complex.re", .element = take_real},
    {"complex.im", .element = take_imaginary},
    {"complex.bitcast", .element = interp_bitcast},
    {"complex.add", .element = add},
    {"complex.sub", .element = subtract},
    {"complex.mul", .element = multiply, MAY_ROUND},
    {"complex.neg", .element = negate},
    {"complex.conj", .element = conjugate},
    {"complex.eq", .element = equal},
    {"complex.neq", .element = unequal},
    {"complex.abs", .element = magnitude, MAY_ROUND},
    {"complex.angle", .element = angle, MAY_ROUND},
    {"complex.div", .element = divide, MAY_ROUND},
    {"complex.pow", .element = power, MAY_ROUND},
    {"complex.powi", .element = power, MAY_ROUND},
    {"complex.atan2", .element = two_argument_tangent, MAY_ROUND},
    {"complex.cos", .element = function, MAY_ROUND, COS},
    {"complex.exp", .element = function, MAY_ROUND, EXP},
    {"complex.expm1", .element = function, MAY_ROUND, EXPM1},
    {"complex.log", .element = function, MAY_ROUND, LOG},
    {"complex.log1p", .element = function, MAY_ROUND, LOG1P},
    {"complex.rsqrt", .element = function, MAY_ROUND, RSQRT},
    {"complex.sign", .element = function, MAY_ROUND, SIGN},
    {"complex.sin", .element = function, MAY_ROUND, SIN},
    {"complex.sqrt", .element = function, MAY_ROUND, SQRT},
    {"complex.tan", .element = function, MAY_ROUND, TAN},
    {"complex.tanh", .element = function, MAY_ROUND, TANH},
    {0},
};
