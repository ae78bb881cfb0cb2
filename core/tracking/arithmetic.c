/* The rule for each float op: its value in f64, and how far from that a careful implementation may
 * land. The bound is a running error analysis. Sums are in sums.c. */
#include "tracking/arithmetic.h"

#include "jit/runtime.h"
#include "support/memory.h"
#include "support/text.h"
#include "tracking/rounding.h"

#include <string.h>

static bool has_at_most_bits(double value, int bits) {
  if (isnormal(value)) return double_bits(value) << (64 - DBL_MANT_DIG + bits) == 0;
  int exponent = 0;
  double digits = frexp(value, &exponent) * (1 << bits);
  return digits == floor(digits);
}

static bool is_plain_power_of_two(tracked_t x) {
  return x.error == 0 && isnormal(x.value) && x.magnitude == fabs(x.value) &&
         has_at_most_bits(x.value, 1);
}

/* Whether every way to scale x by a power of two is free of rounding. A rewrite may turn x * 127 /
 * 2 into x / (2 / 127), and may take a mean step by step, so only the shortest numbers are safe. */
static bool scales_exactly(tracked_t x, double result, const tracked_format_t *format) {
  if (result != 0 && fabs(result) * format->unit < format->smallest) return false;
  if (x.error > 0) return true;
  return count_terms(x) <= 2 && (!format->is_rewritten || has_at_most_bits(x.value, 2));
}

/* A rewrite may scale a sum term by term, and then add those to whatever the result is added to.
 * Only short sums are taken to be in 16 bits by then. */
static tracked_t keep_terms(tracked_t result, tracked_t sum, const tracked_format_t *format) {
  if (format->is_rewritten && result.error > 0 && isfinite(result.value))
    result.terms = fmax(result.terms, fmin(count_terms(sum), is_16_bit(format) ? 2 : INFINITY));
  return result;
}

static tracked_t scaled(tracked_t x, double factor, const tracked_format_t *format) {
  tracked_t result = single(x.value * factor, x.error * fabs(factor));
  if (x.error == 0)
    result = (tracked_t){result.value, 0, x.magnitude * fabs(factor), count_terms(x)};
  return keep_terms(tracked_within_range(result, format), x, format);
}

static tracked_t multiply(tracked_t x, tracked_t y, const tracked_format_t *format) {
  if (is_exact(x) && is_exact(y) && fits_exactly(x.magnitude * y.magnitude, format))
    return exact(x.value * y.value, x.magnitude * y.magnitude);
  if (is_plain_power_of_two(y) && scales_exactly(x, x.value * y.value, format))
    return scaled(x, y.value, format);
  if (is_plain_power_of_two(x) && scales_exactly(y, x.value * y.value, format))
    return scaled(y, x.value, format);
  if (format->is_rewritten) {
    x = tracked_as_if_inexact(x, format);
    y = tracked_as_if_inexact(y, format);
  }
  double product = x.value * y.value;
  if (!is_perturbed(format) && (isinf(x.error) || isinf(y.error))) return single(product, INFINITY);
  bool sign_in_doubt =
      (x.error > 0 && x.error >= fabs(x.value)) || (y.error > 0 && y.error >= fabs(y.value));
  bool overflows = format->is_rewritten && isfinite(x.value) && isfinite(y.value);
  if (!isfinite(product)) return single(product, sign_in_doubt || overflows ? INFINITY : 0);
  double inherited = fabs(x.value) * y.error + fabs(y.value) * x.error + x.error * y.error;
  /* A rewrite may fold a factor into another, or have a constant to more digits. */
  double roundings = format->is_rewritten ? 2 : 1;
  unrounded_t result = {product, inherited, roundings, {x.value, y.value}, 0};
  /* The smaller factor may have met a constant first, here taken to be as small as 1/32. */
  if (format->is_rewritten && product != 0)
    result.underflow = 16 * format->smallest * fmax(fabs(x.value), fabs(y.value));
  return keep_terms(keep_terms(tracked_rounded(result, format), x, format), y, format);
}

/* ---- A product of many factors, in any order ----
 *
 * No partial product is above the peak, which is the product of the factors that exceed 1, or below
 * the result over the peak. Until the last factor, `magnitude` holds the peak and `terms` counts.
 */

static tracked_t take_factor(tracked_t product, tracked_t factor, const tracked_format_t *format) {
  tracked_format_t unlimited = *format;
  unlimited.largest = INFINITY;
  double peak = fmax(product.magnitude, 1), count = count_terms(product) + 1;
  tracked_t so_far = single(product.value, product.error);
  if (is_exact(product)) so_far = exact(product.value, peak);
  tracked_t result = multiply(so_far, factor, &unlimited);
  if (isinf(result.value) && isfinite(product.value) && isfinite(factor.value))
    result.error = INFINITY;
  result.magnitude = peak * fmax(is_exact(factor) ? factor.magnitude : fabs(factor.value), 1);
  result.terms = is_exact(result) ? 1 - count : count;
  return result;
}

static tracked_t end_product(tracked_t product, const tracked_format_t *format) {
  double peak = product.magnitude;
  if (is_exact(product)) return exact(product.value, product.value == 0 ? 0 : peak);
  bool may_underflow = fabs(product.value) * format->unit <= peak * format->smallest;
  if (peak + product.error > format->largest) {
    if (may_underflow) product.error = INFINITY; /* and infinity times 0 is NaN */
    return tracked_within_range((tracked_t){product.value, product.error, peak, 1}, format);
  }
  double lost = may_underflow ? count_terms(product) * format->smallest * peak : 0;
  return single(product.value + lost * rounding_noise(format, product.value, peak),
                product.error + lost);
}

/* ---- The rules ---- */

static double divide(double x, double y) { return x / y; }
static double rsqrt_of(double x) { return 1 / sqrt(x); }
static double maximum(double x, double y) { return isnan(x) || isnan(y) ? NAN : fmax(x, y); }
static double minimum(double x, double y) { return isnan(x) || isnan(y) ? NAN : fmin(x, y); }
static double identity(double x) { return x; }
static double negate(double x) { return -x; }

typedef enum {
  BEGIN,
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
  ADD_FOR_BITS,
  SUBTRACT,
  MULTIPLY,
  TAKE_FACTOR,
  END_PRODUCT,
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
    {"begin", BEGIN, NULL, NULL},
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
    {"add_for_bits", ADD_FOR_BITS, NULL, NULL},
    {"arith.subf", SUBTRACT, NULL, NULL},
    {"arith.mulf", MULTIPLY, NULL, NULL},
    {"take_factor", TAKE_FACTOR, NULL, NULL},
    {"end_product", END_PRODUCT, NULL, NULL},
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
    if (string_is_one_of(name, rules[i].names)) return (int)i;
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
    widest = max_f64(widest, isnan(moved - center) ? INFINITY : fabs(moved - center));
  }
  return widest;
}

/* In roundings, of which an ulp is at most two. A 16-bit function is computed in f32, or by an
 * instruction that is good to an ulp. */
static double own_roundings(const rule_t *rule, const tracked_format_t *format, double math_ulps) {
  enum { FAST_ULPS = 2 }; /* of a GPU's fast division and root, or a product with a reciprocal */
  if (rule->kind == APPROXIMATE) return is_16_bit(format) ? 2 : 2 * math_ulps;
  if (rule->kind != ROUNDED) return 0;
  if (!format->is_rewritten) return 1;
  return is_16_bit(format) ? 2 : 2 * FAST_ULPS + 1;
}

/* Rounding an exponent moves the power by as many units as the exponent is large. A rewrite does
 * that where it takes exp as exp2, a power as exp of a logarithm, and where it shifts the terms of
 * a softmax by their maximum. */
static double rewritten_roundings(const rule_t *rule, tracked_t x, tracked_t y, double value) {
  enum { LARGEST_EXPONENT = 750 }; /* past it, exp is 0 or infinite in f64 */
  if (rule->unary == exp) return 2 * fmin(fabs(x.value), LARGEST_EXPONENT);
  if (rule->binary == pow && y.value != floor(y.value) && value > 0) return 2 * fabs(log(value));
  return rule->binary == divide && y.terms > 1 && value > 0 && value < 1 ? -log(value) : 0;
}

static tracked_t apply_choice(const rule_t *rule, tracked_t x, tracked_t y) {
  double value = evaluate(rule, x.value, y.value);
  if (is_exact(x) && (is_exact(y) || isinf(y.value)) && isfinite(value))
    return exact(value, fmax(x.magnitude, isinf(y.value) ? 0 : y.magnitude));
  /* A sum that is exact for now must keep its terms, for tracked_as_if_inexact. */
  tracked_t chosen = rule->unary || value == x.value ? x : y;
  if (x.error + y.error == 0 && isfinite(value))
    return (tracked_t){value, 0, chosen.magnitude, count_terms(chosen)};
  return single(value, rule->unary ? x.error : spread(rule, x, y, value));
}

static tracked_t apply_function(const rule_t *rule, tracked_t x, tracked_t y,
                                const tracked_format_t *format, double math_ulps) {
  if (rule->unary) y = exact(0, 0);
  if (rule->kind == CHOICE) return apply_choice(rule, x, y);
  if (rule->binary == divide) {
    /* A rewrite may take the reciprocal first, and a zero may have the other sign there. */
    if (format->is_rewritten && fabs(y.value) * format->largest < 1)
      return single(x.value * (is_perturbed(format) ? copysign(INFINITY, y.value) : 1 / y.value),
                    INFINITY);
    if (is_plain_power_of_two(y) && scales_exactly(x, x.value / y.value, format))
      return scaled(x, 1 / y.value, format);
    if (format->is_rewritten) x = tracked_as_if_inexact(x, format);
  }
  unrounded_t result = {.value = evaluate(rule, x.value, y.value),
                        .roundings = own_roundings(rule, format, math_ulps),
                        .keys = {x.value, rule->unary ? (double)(rule - rules) : y.value}};
  if (format->is_rewritten) result.roundings += rewritten_roundings(rule, x, y, result.value);
  /* A perturbed run only needs to know which numbers have any error. */
  result.inherited = is_perturbed(format) ? x.error + y.error : spread(rule, x, y, result.value);
  if (format->is_rewritten && rule->binary == divide && isfinite(x.value) &&
      fabs(y.value) * format->smallest > format->unit)
    result.underflow = fabs(x.value) * format->smallest; /* the reciprocal is subnormal */
  bool overflows = isinf(result.value) && isfinite(x.value) && x.value != 0;
  if (format->is_rewritten && overflows) result.inherited = INFINITY;
  if (rule->kind == EXACT && result.inherited > 0) tracked_note_jump();
  /* The logarithm of a sum may be a fold of log-add-exp, which rounds once for each term. */
  bool may_be_folded = format->is_rewritten && !is_16_bit(format) && rule->unary == log &&
                       count_terms(x) > 2 && isfinite(result.value);
  if (rule->binary == divide) return keep_terms(tracked_rounded(result, format), x, format);
  if (may_be_folded)
    return tracked_as_sum_of(tracked_rounded(result, format), count_terms(x), format);
  return tracked_rounded(result, format);
}

static bool is_tie(tracked_t x, tracked_t y) {
  double slack = x.error + y.error;
  return slack > 0 && (isinf(slack) || fabs(x.value - y.value) <= slack);
}

static tracked_t either(tracked_t x, tracked_t y, tracked_t tie) {
  if (tie.value == 0) return x;
  double gap = fabs(x.value - y.value);
  bool are_opposite_zeros = gap == 0 && double_bits(x.value) != double_bits(y.value);
  /* The arms of a maximum, a clamp or a ReLU meet where the comparison turns. */
  if (!(gap <= 2 * tie.magnitude) || are_opposite_zeros) tracked_note_jump();
  return single(x.value, isfinite(gap) ? fmax(x.error, gap + y.error) : INFINITY);
}

/* `loss` holds the share that may be lost, an absolute amount beside it, and in its magnitude
 * whether that is by a cut toward zero. */
static tracked_t lose(tracked_t x, tracked_t loss, const tracked_format_t *format) {
  if (is_exact(x) && x.magnitude * loss.value < 1) return x;
  double moved = rounding_grid_noise(format, x.value, loss.value) +
                 loss.error * rounding_noise(format, x.value, 0);
  if (loss.magnitude != 0) moved += x.value * loss.value * rounding_noise(format, 0, 0);
  return single(x.value + moved, x.error + fabs(x.value) * loss.value + loss.error);
}

static tracked_t count_tie(tracked_t x, bool is_tie) {
  if (is_tie) runtime_call()->ties++;
  if (is_tie) tracked_note_jump();
  return x;
}

static tracked_t apply(const rule_t *rule, const tracked_t *values, const tracked_format_t *format,
                       double math_ulps) {
  tracked_t x = values[0], y = values[1], z = values[2];
  switch (rule->kind) {
  case BEGIN: memcpy(&runtime_call()->tracked_run, &x, sizeof(lockstep_run_t)); return x;
  case LIFT: return tracked_lift(x.value);
  case TIE: return (tracked_t){is_tie(x, y), 0, fabs(x.value - y.value), 1};
  case EITHER: return either(x, y, z);
  case COUNT: return count_tie(x, x.value != 0);
  case OBSERVE: return count_tie(x, x.error != 0);
  case TIES: return single((double)runtime_call()->ties, runtime_call()->may_jump);
  case LOSE: return lose(x, y, format);
  case CUT: return tracked_cut(x, format);
  case DOT:
  case CUT_DOT:
    return tracked_add_products(x,
                                (products_t){.value = y.value,
                                             .magnitude = y.error,
                                             .upper_magnitude = y.magnitude,
                                             .count = y.terms,
                                             .position = z.value,
                                             .is_cut = rule->kind == CUT_DOT},
                                format);
  case SUBTRACT: y.value = -y.value; return tracked_add(x, y, format);
  case ADD: return tracked_add(x, y, format);
  case ADD_FOR_BITS: return single(x.value + y.value, x.error + y.error);
  case MULTIPLY: return multiply(x, y, format);
  case TAKE_FACTOR: return take_factor(x, y, format);
  case END_PRODUCT: return end_product(x, format);
  case FMA: return tracked_add(multiply(x, y, format), z, format);
  case CONVERT:
    if (is_exact(x) && fits_exactly(x.magnitude, format)) return x;
    return tracked_rounded((unrounded_t){x.value, x.error, .roundings = 1}, format);
  default: return apply_function(rule, x, y, format, math_ulps);
  }
}

lockstep_tracked_t tracked_lift(double value) {
  return isfinite(value) && value == floor(value) ? exact(value, fabs(value)) : single(value, 0);
}

/* Every tracked op comes through here. Flattened, the numbers stay in registers. */
__attribute__((flatten)) void tracked_apply(lockstep_tracked_t *values, int64_t rule,
                                            int64_t precision, int64_t max_exponent,
                                            double math_ulps, int64_t rewrites) {
  enum { F32_MAX_EXPONENT = 127 };
  tracked_format_t format = {.precision = (int)precision,
                             .unit = two_to_the(-precision),
                             .smallest = two_to_the(2 - max_exponent - precision),
                             .largest = two_to_the(max_exponent) * (2 - two_to_the(1 - precision)),
                             .is_rewritten = rewrites != 0,
                             .run = runtime_call()->tracked_run};
  if (format.run.flushes_subnormals && max_exponent == F32_MAX_EXPONENT)
    format.smallest = two_to_the(1 - max_exponent);
  values[0] = apply(&rules[rule], values, &format, math_ulps);
}
