#include "tracking/arithmetic.h"

#include "jit/runtime.h"
#include "support/memory.h"
#include "support/text.h"

#include <float.h>
#include <math.h>

typedef lockstep_tracked_t tracked_t;
typedef struct {
  double unit;     /* the largest relative error of one rounding */
  double smallest; /* subnormal */
  double largest;
  bool is_rewritten; /* the candidate may compute it in another stable way */
} format_t;

static double power_of_two(int64_t exponent) {
  uint64_t bits =
      exponent < -1022 ? UINT64_C(1) << (exponent + 1074) : (uint64_t)(exponent + 1023) << 52;
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static bool is_exact(tracked_t x) { return x.terms <= 0; }
static double count_terms(tracked_t x) { return is_exact(x) ? 1 - x.terms : x.terms; }
static tracked_t single(double value, double error) {
  return (tracked_t){value, error, fabs(value), 1};
}
static tracked_t exact(double value, double magnitude) {
  return (tracked_t){value, 0, magnitude, 0};
}
/* Its terms still count once the sum stops being exact, for the candidate may add them last. Only
 * zeros, which round nothing, can make them more than the magnitude. */
static tracked_t exact_sum(double value, double magnitude, double terms) {
  return (tracked_t){value, 0, magnitude, 1 - fmax(1, fmin(terms, magnitude))};
}
static bool fits_exactly(double magnitude, const format_t *format) {
  return magnitude * format->unit <= 1;
}

static void note_jump(void) {
  atomic_store_explicit(&runtime_call()->may_jump, true, memory_order_relaxed);
}

/* A value that is sure to overflow is infinite on every backend. One that may is unknown. */
static tracked_t within_range(tracked_t x, const format_t *format) {
  if (x.magnitude + x.error <= format->largest) return x;
  if (!isfinite(x.value)) return single(x.value, isinf(x.error) ? INFINITY : 0);
  if (!format->is_rewritten && fabs(x.value) - x.error > format->largest * (1 + format->unit))
    return single(copysign(INFINITY, x.value), 0);
  if (2 * x.magnitude > format->largest) note_jump();
  return single(x.value, INFINITY);
}

static tracked_t rounded(double value, double inherited, double roundings, const format_t *format) {
  double error = isfinite(value) && roundings > 0
                     ? roundings * (format->unit * (fabs(value) + inherited) + format->smallest)
                     : 0;
  return within_range(single(value, inherited + error), format);
}

/* A sum in any order is off by at most terms - 1 roundings of its magnitude. Those of a long sum
 * cancel like a random walk, and twice the root is over six standard deviations of that. Roundings
 * that all lean one way show in the reference's distance from the f64 value, unless it is in f64
 * itself: then both may be off by the most. */
static double sum_error(tracked_t x, const format_t *format) {
  if (x.terms <= 1) return 0;
  if (format->unit < DBL_EPSILON) return 2 * x.magnitude * (x.terms - 1);
  return x.magnitude * (x.terms <= 5 ? x.terms - 1 : 2 * sqrt(x.terms));
}

/* In another order, a sum that overflows may stay in range, and terms beside an infinity may
 * overflow the other way. So an infinite sum's error is how hard its terms pull against it, and
 * past half the range it is unknown. One that overflowed has nothing to spare. */
static double pull_against(tracked_t x, double infinity) {
  if (isinf(x.value) || isinf(x.error)) return x.error;
  return (x.magnitude - copysign(1, infinity) * x.value) / 2 +
         (x.error >= fabs(x.value) ? x.error : 0);
}

static tracked_t infinite_sum(double value, tracked_t x, tracked_t y, const format_t *format) {
  double pull = pull_against(x, value) + pull_against(y, value), most = format->largest / 2;
  if (isnan(value)) return single(value, pull >= most ? INFINITY : 0);
  if (pull > most) return single(value, INFINITY);
  return single(value, isfinite(x.value) && isfinite(y.value) ? most : pull);
}

static tracked_t add(tracked_t x, tracked_t y, const format_t *format) {
  tracked_t sum = {x.value + y.value, x.error + y.error, x.magnitude + y.magnitude,
                   count_terms(x) + count_terms(y)};
  if (is_exact(x) && is_exact(y) && fits_exactly(sum.magnitude, format))
    return exact_sum(sum.value, sum.magnitude, sum.terms);
  if (isfinite(sum.value)) {
    double growth = sum_error(sum, format) - sum_error(x, format) - sum_error(y, format);
    sum.error += growth > 0 ? format->unit * growth : 0;
  }
  sum = within_range(sum, format);
  return isinf(sum.value) || (isinf(x.value) && isinf(y.value))
             ? infinite_sum(sum.value, x, y, format)
             : sum;
}

static tracked_t multiply(tracked_t x, tracked_t y, const format_t *format) {
  double product = x.value * y.value;
  if (is_exact(x) && is_exact(y) && fits_exactly(x.magnitude * y.magnitude, format))
    return exact(product, x.magnitude * y.magnitude);
  if (isinf(x.error) || isinf(y.error)) return single(product, INFINITY);
  bool sign_in_doubt =
      (x.error > 0 && x.error >= fabs(x.value)) || (y.error > 0 && y.error >= fabs(y.value));
  if (!isfinite(product)) return single(product, sign_in_doubt ? INFINITY : 0);
  return rounded(product, fabs(x.value) * y.error + fabs(y.value) * x.error + x.error * y.error, 1,
                 format);
}

/* A tensor core cuts 16 terms to half a unit of its running sum each, and that sum to two units. */
static const double units_cut_per_term = (16 * 0.5 + 2) / 16;

static tracked_t add_dot(tracked_t x, tracked_t sums, bool is_cut, const format_t *format) {
  double magnitude = sums.error, inherited = sums.magnitude - magnitude, count = sums.terms;
  if (count == 0) return x;
  if (inherited == 0 && fits_exactly(magnitude, format))
    return add(x, exact_sum(sums.value, magnitude, count), format);
  tracked_t dot = {sums.value, 0, magnitude, count};
  dot.error = fabs(inherited) + format->unit * (sums.magnitude + sum_error(dot, format)) +
              count * format->smallest;
  if (is_cut)
    dot.error += format->unit * units_cut_per_term * (count + 32) * (magnitude / 2 + x.magnitude);
  if (isnan(dot.error)) dot.error = INFINITY;
  return add(x, dot, format);
}

static double divide(double x, double y) { return x / y; }
static double rsqrt_of(double x) { return 1 / sqrt(x); }
static double maximum(double x, double y) { return isnan(x) || isnan(y) ? NAN : fmax(x, y); }
static double minimum(double x, double y) { return isnan(x) || isnan(y) ? NAN : fmin(x, y); }
static double identity(double x) { return x; }
static double negate(double x) { return -x; }

typedef enum {
  LIFT,
  TIE,
  EITHER,
  COUNT,
  OBSERVE,
  TIES,
  LOSE,
  CUT,
  DOT,
  CUT_DOT,
  ADD,
  SUBTRACT,
  MULTIPLY,
  FMA,
  CONVERT,
  CHOICE,      /* the result is an operand, but for its sign */
  EXACT,       /* no rounding of its own */
  ROUNDED,     /* one rounding */
  APPROXIMATE, /* a math library's */
} kind_t;

typedef struct {
  const char *names;
  kind_t kind;
  double (*unary)(double), (*binary)(double, double);
} rule_t;

#define LIBM(name) {"math." #name, APPROXIMATE, name, NULL}
static const rule_t rules[] = {
    {"lift", LIFT, NULL, NULL},
    {"tie", TIE, NULL, NULL},
    {"either", EITHER, NULL, NULL},
    {"count", COUNT, NULL, NULL},
    {"observe", OBSERVE, NULL, NULL},
    {"ties", TIES, NULL, NULL},
    {"lose", LOSE, NULL, NULL},
    {"cut", CUT, NULL, NULL},
    {"dot", DOT, NULL, NULL},
    {"cut_dot", CUT_DOT, NULL, NULL},
    {"arith.addf", ADD, NULL, NULL},
    {"arith.subf", SUBTRACT, NULL, NULL},
    {"arith.mulf", MULTIPLY, NULL, NULL},
    {"math.fma vector.fma", FMA, NULL, NULL},
    {"arith.truncf", CONVERT, NULL, NULL},
    {"arith.extf", CHOICE, identity, NULL},
    {"arith.negf", CHOICE, negate, NULL},
    {"math.absf", CHOICE, fabs, NULL},
    {"arith.maximumf", CHOICE, NULL, maximum},
    {"arith.minimumf", CHOICE, NULL, minimum},
    {"arith.maxnumf", CHOICE, NULL, fmax},
    {"arith.minnumf", CHOICE, NULL, fmin},
    {"math.copysign", EXACT, NULL, copysign},
    {"arith.remf", EXACT, NULL, fmod},
    {"math.floor", EXACT, floor, NULL},
    {"math.ceil", EXACT, ceil, NULL},
    {"math.trunc", EXACT, trunc, NULL},
    {"math.round", EXACT, round, NULL},
    {"math.roundeven", EXACT, nearbyint, NULL},
    {"arith.divf", ROUNDED, NULL, divide},
    {"math.sqrt", ROUNDED, sqrt, NULL},
    {"math.rsqrt", APPROXIMATE, rsqrt_of, NULL},
    {"math.powf math.fpowi", APPROXIMATE, NULL, pow},
    {"math.atan2", APPROXIMATE, NULL, atan2},
    LIBM(exp),
    LIBM(exp2),
    LIBM(expm1),
    LIBM(log),
    LIBM(log2),
    LIBM(log10),
    LIBM(log1p),
    LIBM(cbrt),
    LIBM(sin),
    LIBM(cos),
    LIBM(tan),
    LIBM(asin),
    LIBM(acos),
    LIBM(atan),
    LIBM(sinh),
    LIBM(cosh),
    LIBM(tanh),
    LIBM(asinh),
    LIBM(acosh),
    LIBM(atanh),
    LIBM(erf),
    LIBM(erfc),
};

int tracked_rule(const char *name) {
  for (size_t i = 0; i < COUNT_OF(rules); i++)
    if (is_one_of(name, rules[i].names)) return (int)i;
  return -1;
}

static double evaluate(const rule_t *rule, double x, double y) {
  return rule->unary ? rule->unary(x) : rule->binary(x, y);
}

/* How far the function moves as its operands move within their errors, judged at the corners. */
static double spread(const rule_t *rule, tracked_t x, tracked_t y, double center) {
  if (x.error == 0 && y.error == 0) return 0;
  if (isinf(x.error) || isinf(y.error)) return INFINITY;
  if (rule->binary == divide && y.error > 0 && y.error >= fabs(y.value)) return INFINITY;
  if ((rule->unary == sin || rule->unary == cos) && x.error > 0.5) return 2;
  double widest = 0;
  for (int corner = 0; corner < (y.error > 0 ? 4 : 2); corner++) {
    double moved = evaluate(rule, x.value + (corner & 1 ? x.error : -x.error),
                            y.value + (corner & 2 ? y.error : -y.error));
    if (moved == center || (isnan(moved) && isnan(center))) continue;
    widest = fmax(widest, isnan(moved - center) ? INFINITY : fabs(moved - center));
  }
  return widest;
}

/* Rounding an exponent moves the power by as many units as the exponent is large. A rewrite does
 * that where it takes exp as exp2, and where it shifts the terms of a softmax by their maximum. */
static double rewritten_roundings(const rule_t *rule, tracked_t x, tracked_t y, double value) {
  if (rule->unary == exp) return fmin(2 * fabs(x.value), 1500);
  return rule->binary == divide && y.terms > 1 && value > 0 && value < 1 ? -log(value) : 0;
}

static tracked_t apply_function(const rule_t *rule, tracked_t x, tracked_t y,
                                const format_t *format, double math_ulps) {
  if (rule->unary) y = exact(0, 0);
  double value = evaluate(rule, x.value, y.value);
  if (rule->kind == CHOICE && is_exact(x) && (is_exact(y) || isinf(y.value)))
    return isfinite(value) ? exact(value, fmax(x.magnitude, isinf(y.value) ? 0 : y.magnitude))
                           : single(value, 0);
  if (rule->kind == CHOICE && rule->unary) return single(value, x.error);
  double roundings = rule->kind == APPROXIMATE ? 2 * math_ulps : rule->kind == ROUNDED;
  if (format->is_rewritten) roundings += rewritten_roundings(rule, x, y, value);
  double inherited = spread(rule, x, y, value);
  if (rule->kind == EXACT && inherited > 0) note_jump();
  return rounded(value, inherited, roundings, format);
}

static bool is_tie(tracked_t x, tracked_t y) {
  double slack = x.error + y.error;
  return slack > 0 && (isinf(slack) || fabs(x.value - y.value) <= slack);
}

static tracked_t either(tracked_t x, tracked_t y, tracked_t tie) {
  if (tie.value == 0) return x;
  double gap = fabs(x.value - y.value);
  /* The arms of a maximum, a clamp or a ReLU meet where the comparison turns. */
  if (!(gap <= 2 * tie.magnitude)) note_jump();
  return single(x.value, isfinite(gap) ? fmax(x.error, gap + y.error) : INFINITY);
}

static tracked_t apply(const rule_t *rule, const tracked_t *values, const format_t *format,
                       double math_ulps) {
  tracked_t x = values[0], y = values[1];
  switch (rule->kind) {
  case LIFT:
    return isfinite(x.value) && x.value == floor(x.value) ? exact(x.value, fabs(x.value))
                                                          : single(x.value, 0);
  case TIE: return (tracked_t){is_tie(x, y), 0, fabs(x.value - y.value), 1};
  case EITHER: return either(x, y, values[2]);
  case COUNT:
  case OBSERVE:
    if ((rule->kind == COUNT ? x.value : x.error) == 0) return x;
    runtime_call()->ties++;
    note_jump();
    return x;
  case TIES: return single((double)runtime_call()->ties, runtime_call()->may_jump);
  case LOSE:
    return is_exact(x) && x.magnitude * y.value < 1
               ? x
               : single(x.value, x.error + fabs(x.value) * y.value + y.error);
  case CUT:
    x.error += is_exact(x)
                   ? 0
                   : format->unit * units_cut_per_term * x.magnitude * (x.terms <= 17 ? 16 : 1);
    return x;
  case DOT:
  case CUT_DOT: return add_dot(x, y, rule->kind == CUT_DOT, format);
  case SUBTRACT: y.value = -y.value; return add(x, y, format);
  case ADD: return add(x, y, format);
  case MULTIPLY: return multiply(x, y, format);
  case FMA: return add(multiply(x, y, format), values[2], format);
  case CONVERT:
    return is_exact(x) && fits_exactly(x.magnitude, format) ? x
                                                            : rounded(x.value, x.error, 1, format);
  default: return apply_function(rule, x, y, format, math_ulps);
  }
}

void tracked_apply(lockstep_tracked_t *values, int64_t rule, int64_t precision,
                   int64_t max_exponent, double math_ulps, int64_t rewrites) {
  format_t format = {power_of_two(-precision), power_of_two(2 - max_exponent - precision),
                     power_of_two(max_exponent) * (2 - power_of_two(1 - precision)), rewrites != 0};
  values[0] = apply(&rules[rule], values, &format, math_ulps);
}
