/* The error of a sum whose terms a candidate may add in any order. A tracked number carries the
 * count and the total magnitude of its terms, and each add raises the error to what the whole sum
 * so far may have. */
#include "tracking/rounding.h"

#include <float.h>

/* A tensor core takes 16 terms at a time. It cuts each to half a unit of its running sum, and that
 * sum to two units. */
enum { CUT_GROUP = 16 };
static const double units_cut_per_term = (CUT_GROUP * 0.5 + 2) / CUT_GROUP;

/* Its terms still count once the sum stops being exact, for the candidate may add them last. Only
 * zeros, which round nothing, can make them more than the magnitude. */
static tracked_t exact_sum(double value, double magnitude, double terms) {
  return (tracked_t){value, 0, magnitude, 1 - max_f64(1, min_f64(terms, magnitude))};
}

/* In units: a sum in any order is off by at most terms - 1 roundings of its magnitude. Those of a
 * long sum of unlike terms cancel like a random walk, and twice the root is over six standard
 * deviations of that. In f64 the tracked value itself rounds as much, so both get the worst case.
 */
static double sum_error(double magnitude, double terms, const tracked_format_t *format) {
  enum { SHORT_SUM = 5 }; /* up to here, the worst case is the smaller */
  if (terms <= 1) return 0;
  if (format->unit < DBL_EPSILON) return 2 * magnitude * (terms - 1);
  if (terms <= SHORT_SUM || format->run.roundings_lean) return magnitude * (terms - 1);
  return magnitude * 2 * sqrt(terms);
}

static double error_so_far(tracked_t x, const tracked_format_t *format) {
  return x.error > 0 ? sum_error(x.magnitude, x.terms, format) : 0;
}

/* Adding a term errs by no more than the term, so one below a unit of the sum counts in part.
 * A scaled difference may be that small while its two terms are not. */
static double terms_that_round(tracked_t x, double whole_magnitude,
                               const tracked_format_t *format) {
  /* A rewrite may keep a running mean, which rounds at every term. */
  if (format->is_rewritten && !is_16_bit(format)) return count_terms(x);
  if (x.magnitude == 0 && x.error == 0) return 0;
  if (!format->run.roundings_lean || x.terms == 2) return count_terms(x);
  return min_f64(count_terms(x), (x.magnitude + x.error) / (format->unit * whole_magnitude));
}

/* Halves, quarters and such add without rounding too. A quarter of the digits may be a fraction. */
static bool is_coarse(tracked_t x, double whole_magnitude, const tracked_format_t *format) {
  if (x.error != 0) return false;
  double grains_in_one = two_to_the(format->precision / 4), grains = x.value * grains_in_one;
  return grains == floor(grains) && fits_exactly(whole_magnitude * grains_in_one, format);
}

/* How large the partial sums typically get in another order. Terms of like size and both signs
 * would give the square root; the fourth root also covers a few large ones among many small. */
static double typical_partial_sum(double value, double magnitude, double terms) {
  return max_f64(fabs(value), magnitude / sqrt(sqrt(terms)));
}

/* An input that is one of two terms has no noise yet, though a rewrite may scale it first. */
static double size_without_noise(tracked_t x, const tracked_format_t *format) {
  return x.error == 0 && !is_coarse(x, x.magnitude, format) ? x.magnitude : 0;
}

static double noise_of_add(tracked_t x, tracked_t y, tracked_t sum, double growth,
                           const tracked_format_t *format) {
  /* Equal products have equal noise, but with an FMA only one of them is rounded. */
  if (format->is_rewritten && sum.value == 0 && x.error > 0 && y.error > 0)
    return format->unit * x.value * rounding_noise(format, x.value, 0);
  /* Equal terms err alike. In f64, the reference's own distance cannot show that. */
  if (format->run.roundings_lean || format->unit < DBL_EPSILON) {
    double term = x.magnitude < y.magnitude ? x.value : y.value;
    return format->unit * growth / 2 * rounding_noise(format, term, 0);
  }
  double reach = max_f64(size_without_noise(x, format), size_without_noise(y, format));
  /* A scale that is folded into both terms is rounded once for all elements, so what is left where
   * they cancel may follow their sign in part. Every other run stands for that. */
  if (format->is_rewritten && sum.value == 0 && sum.terms <= 2 && format->run.seed % 2)
    return format->unit * copysign(reach, x.value) *
           (rounding_noise(format, 0, 0) + rounding_noise(format, x.value, y.value)) / 2;
  /* One add of two long sums stands for the many that a loop would spend on the shorter one. */
  if (sum.terms > 2)
    reach = typical_partial_sum(sum.value, sum.magnitude, sum.terms) *
            sqrt(min_f64(count_terms(x), count_terms(y)));
  return rounding_grid_noise(format, sum.value, format->unit) +
         format->unit * max_f64(reach - fabs(sum.value), 0) *
             rounding_noise(format, x.value, y.value);
}

/* In another order, a sum that overflows may stay in range, and terms beside an infinity may
 * overflow the other way. So an infinite sum's error is how hard its terms pull against it, and
 * past half the range it is unknown. One that overflowed has nothing to spare. */
static double pull_against(tracked_t x, double infinity) {
  if (isinf(x.value) || isinf(x.error)) return x.error;
  return (x.magnitude - copysign(1, infinity) * x.value) / 2 +
         (x.error >= fabs(x.value) ? x.error : 0);
}

static tracked_t infinite_sum(double value, tracked_t x, tracked_t y,
                              const tracked_format_t *format) {
  double pull = pull_against(x, value) + pull_against(y, value), most = format->largest / 2;
  if (isnan(value)) return single(value, pull >= most ? INFINITY : 0);
  if (pull > most) return single(value, INFINITY);
  return single(value, isfinite(x.value) && isfinite(y.value) ? most : pull);
}

tracked_t tracked_add(tracked_t x, tracked_t y, const tracked_format_t *format) {
  tracked_t sum = {x.value + y.value, x.error + y.error, x.magnitude + y.magnitude,
                   count_terms(x) + count_terms(y)};
  if (is_exact(x) && is_exact(y) && fits_exactly(sum.magnitude, format))
    return exact_sum(sum.value, sum.magnitude, sum.terms);
  if (is_coarse(x, sum.magnitude, format) && is_coarse(y, sum.magnitude, format)) return sum;
  if (isfinite(sum.value)) {
    sum.terms = max_f64(1, terms_that_round(x, sum.magnitude, format) +
                               terms_that_round(y, sum.magnitude, format));
    double growth = sum_error(sum.magnitude, sum.terms, format) - error_so_far(x, format) -
                    error_so_far(y, format);
    if (growth > 0) sum.error += format->unit * growth;
    if (growth > 0 && is_perturbed(format)) sum.value += noise_of_add(x, y, sum, growth, format);
  }
  sum = tracked_within_range(sum, format);
  if (isinf(sum.value) || (isinf(x.value) && isinf(y.value)))
    return infinite_sum(sum.value, x, y, format);
  return sum;
}

tracked_t tracked_as_if_inexact(tracked_t sum, const tracked_format_t *format) {
  double terms = count_terms(sum);
  if (sum.error != 0 || (terms <= 1 && sum.magnitude <= fabs(sum.value))) return sum;
  double typical = typical_partial_sum(sum.value, sum.magnitude, terms) * sqrt(terms);
  return (tracked_t){sum.value +
                         format->unit * typical * rounding_noise(format, sum.value, sum.magnitude),
                     format->unit * (sum.magnitude + sum_error(sum.magnitude, terms, format)),
                     sum.magnitude, terms};
}

tracked_t tracked_as_sum_of(tracked_t x, double terms, const tracked_format_t *format) {
  x.terms = terms;
  x.error += format->unit * sum_error(x.magnitude, terms, format);
  x.value += format->unit * x.magnitude * sqrt(terms) / 2 * rounding_noise(format, x.value, terms);
  return x;
}

static double noise_of_products(const products_t *p, double units_cut,
                                const tracked_format_t *format) {
  double partial = typical_partial_sum(p->value, p->magnitude, p->count);
  double reach = partial * sqrt(p->count) / 2;
  if (format->run.roundings_lean) reach = p->magnitude * p->count / 4;
  /* Cuts go toward zero, so they shrink all sums alike, and each by about half the worst. */
  double shrinkage = units_cut / 4 * copysign(partial, p->value) * rounding_noise(format, 0, 0);
  return format->unit * (reach * rounding_noise(format, p->value, p->position) + shrinkage);
}

tracked_t tracked_add_products(tracked_t x, products_t p, const tracked_format_t *format) {
  double inherited = p.upper_magnitude - p.magnitude;
  if (p.count == 0) return x;
  if (inherited == 0 && fits_exactly(p.magnitude, format))
    return tracked_add(x, exact_sum(p.value, p.magnitude, p.count), format);
  /* The first group cuts the sum that it is added to, and the last may be nearly empty. */
  double units_cut = p.is_cut ? units_cut_per_term * (p.count + 2 * CUT_GROUP) : 0;
  double units = p.upper_magnitude + sum_error(p.magnitude, p.count, format) +
                 units_cut * (p.magnitude / 2 + x.magnitude);
  tracked_t dot = {p.value, fabs(inherited) + format->unit * units + p.count * format->smallest,
                   p.magnitude, p.count};
  if (isnan(dot.error)) dot.error = INFINITY;
  if (is_perturbed(format) && isfinite(p.magnitude))
    dot.value += noise_of_products(&p, units_cut, format);
  return tracked_add(x, dot, format);
}

tracked_t tracked_cut(tracked_t sum, const tracked_format_t *format) {
  if (is_exact(sum)) return sum;
  /* A short sum is charged for a whole group at each step. */
  double units = units_cut_per_term * (sum.terms <= CUT_GROUP + 1 ? CUT_GROUP : 1);
  sum.error += format->unit * units * sum.magnitude;
  sum.value *= 1 + format->unit * units / 2 * rounding_noise(format, 0, 0);
  return sum;
}
