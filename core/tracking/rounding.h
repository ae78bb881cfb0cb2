/* What one rounding does to a tracked number: to its bound, and in a perturbed run to its value. */
#ifndef LOCKSTEP_TRACKING_ROUNDING_H
#define LOCKSTEP_TRACKING_ROUNDING_H

#include "support/floats.h"

#include <float.h>
#include <lockstep/tracking.h>
#include <math.h>

typedef lockstep_tracked_t tracked_t;

/* The format of an op's result, and how this run treats it. */
typedef struct {
  int precision;   /* in bits */
  double unit;     /* the largest relative error of one rounding */
  double smallest; /* the largest absolute error of one, near zero */
  double largest;
  bool is_rewritten; /* the candidate may compute it in another stable way */
  lockstep_run_t run;
} tracked_format_t;

static inline bool is_perturbed(const tracked_format_t *format) { return format->run.gain > 0; }
static inline bool is_16_bit(const tracked_format_t *format) { return format->unit > 0x1p-24; }

/* An exact number is an integer that every way of computing it gives. */
static inline bool is_exact(tracked_t x) { return x.terms <= 0; }
static inline double count_terms(tracked_t x) { return is_exact(x) ? 1 - x.terms : x.terms; }
static inline tracked_t single(double value, double error) {
  return (tracked_t){value, error, fabs(value), 1};
}
static inline tracked_t exact(double value, double magnitude) {
  return (tracked_t){value, 0, magnitude, 0};
}
static inline bool fits_exactly(double magnitude, const tracked_format_t *format) {
  return magnitude * format->unit <= 1;
}

static inline double two_to_the(int64_t exponent) {
  enum { FRACTION_BITS = DBL_MANT_DIG - 1, BIAS = DBL_MAX_EXP - 1 };
  int64_t field = exponent + BIAS;
  if (field > 0) return double_from_bits((uint64_t)field << FRACTION_BITS);
  return double_from_bits(UINT64_C(1) << (FRACTION_BITS - 1 + field)); /* a subnormal */
}

/* rounding.c */

/* Between minus and plus the run's gain, and 0 if it is not perturbed. Equal keys get equal noise,
 * just as equal operands get equal rounding errors. */
double rounding_noise(const tracked_format_t *format, double key, double other_key);
/* The run's gain times the error of rounding `value` to this unit, on a grid that the seed shifts.
 */
double rounding_grid_noise(const tracked_format_t *format, double value, double unit);
void tracked_note_jump(void);
tracked_t tracked_near_overflow(tracked_t x, const tracked_format_t *format);

/* Accounts for an overflow that is sure or possible. */
static inline tracked_t tracked_within_range(tracked_t x, const tracked_format_t *format) {
  return x.magnitude + x.error <= format->largest ? x : tracked_near_overflow(x, format);
}

/* An op's true result, before it is rounded. */
typedef struct {
  double value;
  double inherited; /* the error that it has from its operands */
  double roundings; /* how many a careful implementation may spend on it */
  double keys[2];   /* for the noise of all but the last rounding */
  double underflow; /* what another order may lose in a subnormal on the way */
} unrounded_t;

static inline tracked_t tracked_rounded(unrounded_t x, const tracked_format_t *format) {
  if (!isfinite(x.value) || x.roundings == 0)
    return tracked_within_range(single(x.value, x.inherited), format);
  double size = fabs(x.value),
         error = x.roundings * max_f64(format->unit * (size + x.inherited), format->smallest) +
                 x.underflow;
  if (is_perturbed(format)) {
    double drift =
        (rounding_noise(format, x.keys[0], 0) + rounding_noise(format, x.keys[1], 1)) / 2;
    x.value += (x.roundings - 1) * format->unit * x.value * drift + x.underflow * drift;
    x.value += rounding_grid_noise(format, x.value, format->unit);
  }
  /* One rounding takes nothing past the largest number, so a saturating cast is safe. */
  bool fits =
      x.roundings == 1 && size + (is_perturbed(format) ? 0 : x.inherited) <= format->largest;
  tracked_t result = single(x.value, x.inherited + error);
  return fits ? result : tracked_within_range(result, format);
}

/* sums.c */

tracked_t tracked_add(tracked_t x, tracked_t y, const tracked_format_t *format);
/* An exact sum with the error that it would have if its terms were scaled one by one. */
tracked_t tracked_as_if_inexact(tracked_t sum, const tracked_format_t *format);
/* `x`, if it were reached in this many steps that each round. */
tracked_t tracked_as_sum_of(tracked_t x, double terms, const tracked_format_t *format);

typedef struct {
  double value, magnitude;
  double upper_magnitude; /* with the factors' errors */
  double count;
  double position; /* tells it from the op's other sums */
  bool is_cut;     /* by tensor cores */
} products_t;
tracked_t tracked_add_products(tracked_t x, products_t products, const tracked_format_t *format);
/* For a sum that has just taken one term on a tensor core. */
tracked_t tracked_cut(tracked_t sum, const tracked_format_t *format);

#endif
