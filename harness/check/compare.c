#include "check/compare.h"

#include <float.h>
#include <lockstep/tracking.h>
#include <math.h>
#include <stdio.h>

bool is_all_nan(const DLTensor *array) {
  for (int64_t i = 0, count = number_count(array); i < count; i++)
    if (!isnan(get_float(array, i))) return false;
  return tensor_count(array);
}

bool is_one_value(const DLTensor *array) {
  int64_t count = number_count(array);
  double first = NAN;
  for (int64_t i = 0; i < count; i++) {
    double value = get_float(array, i);
    if (!isfinite(value)) continue;
    if (isnan(first)) first = value;
    if (value != first) return false;
  }
  return count > 1 || !holds_floats(array->dtype) || !isnormal(first);
}

bool holds_fresh_memory(const DLTensor *array) {
  /* Arithmetic keeps a NaN's other bits. */
  const uint32_t sign_and_quiet = 0x80400000, low = (uint32_t)LOCKSTEP_FRESH_BITS,
                 high = LOCKSTEP_FRESH_BITS >> 32;
  const bool is_f32 = holds_floats(array->dtype) && unit_roundoff(array->dtype) == 0x1p-24;
  uint32_t word = 0, before = 0;
  for (size_t at = 0, bytes = tensor_bytes(array); at + sizeof word <= bytes;
       at += sizeof word, before = word) {
    memcpy(&word, (const char *)array->data + at, sizeof word);
    if (is_f32 ? !((word ^ low) & ~sign_and_quiet) || !((word ^ high) & ~sign_and_quiet)
               : before == low && (word ^ high) << 13 == 0)
      return true;
  }
  return false;
}

own_error_t measure_own_error(const DLTensor *reference, const DLTensor *tracked) {
  const lockstep_tracked_t *numbers = tracked->data;
  own_error_t own = {0};
  for (int64_t i = 0, count = number_count(reference); i < count; i++) {
    double distance = fabs(get_float(reference, i) - numbers[i].value);
    if (!isfinite(distance)) continue;
    own.largest = fmax(own.largest, fabs(numbers[i].value));
    own.furthest = fmax(own.furthest, distance);
    own.inexact += distance > 0;
  }
  return own;
}

bool most_bounds_exceed(const DLTensor *reference, const DLTensor *tracked, double cap) {
  const lockstep_tracked_t *numbers = tracked->data;
  int64_t majority = 0;
  for (int64_t i = 0, count = number_count(reference); i < count; i++)
    if (numbers[i].error > 0 && isfinite(numbers[i].value))
      majority += numbers[i].error > cap ? 1 : -1;
  return majority > 0;
}

/* Where a right answer lies. */
typedef struct {
  double center, bound;
  double noise;     /* below this, f64 itself cannot tell `center` from another value */
  bool zero_signed; /* if it is a zero, its sign counts */
} interval_t;

/* The f64 run errs by far less than the reference does, however loose the bound has grown. */
static double noise_of(double reference, const lockstep_tracked_t *tracked, double unit) {
  double derived = tracked->error * (DBL_EPSILON / unit);
  if (reference == 0) return derived;
  return fmin(derived, 0x1p-20 * fabs(reference - tracked->value) + 0x1p-40 * fabs(tracked->value));
}

/* The candidate may be as far from the f64 value as the reference is, and the tracked error
 * further. The first term covers roundings that all lean one way, as in a long sum of one constant.
 */
static interval_t interval_of(double reference, const rule_t *rule, int64_t i, double unit) {
  if (rule->finite_only && !isfinite(reference)) return (interval_t){.bound = INFINITY};
  if (rule->has_tolerance)
    return (interval_t){.center = reference,
                        .bound =
                            isfinite(reference) ? rule->atol + rule->rtol * fabs(reference) : 0};
  const lockstep_tracked_t *tracked = (const lockstep_tracked_t *)rule->tracked->data + i;
  interval_t interval = {tracked->value, 0, noise_of(reference, tracked, unit), false};
  if (isinf(tracked->error) || (rule->finite_only && !isfinite(tracked->value)))
    interval.bound = INFINITY;
  else if (isfinite(reference) && isfinite(tracked->value))
    interval.bound = tracked->error + fabs(reference - tracked->value);
  if (isinf(interval.bound)) interval.noise = 0;
  if (rule->cap > 0 && isfinite(reference - tracked->value))
    interval.bound = fmin(interval.bound, rule->cap);
  /* The sign of an exact zero that is a sum depends on the order of its terms. */
  interval.zero_signed =
      !rule->finite_only && interval.bound == 0 && tracked->magnitude == 0 && tracked->terms == 1;
  return interval;
}

/* Above 1 is wrong. */
static double share_of_bound(double reference, double candidate, const interval_t *interval) {
  if (same_float(reference, candidate) || isinf(interval->bound)) return 0;
  if (reference == candidate) return interval->zero_signed ? INFINITY : 0;
  return isfinite(candidate) && interval->bound > 0
             ? fabs(candidate - interval->center) / interval->bound
             : INFINITY;
}

/* Testing the test: which constants would pass everywhere, and whether the truth is one. */
typedef struct {
  double passes_from, passes_to, truth_from, truth_to;
  double bounds, magnitudes;
  int64_t judged, skipped;
} strength_t;

static void weigh(strength_t *s, double reference, const interval_t *interval) {
  if (isinf(interval->bound) || !isfinite(reference)) {
    s->skipped++;
  } else {
    s->judged++;
    s->passes_from = fmax(s->passes_from, interval->center - interval->bound);
    s->passes_to = fmin(s->passes_to, interval->center + interval->bound);
    s->bounds += interval->bound;
    s->magnitudes += fabs(interval->center);
  }
  if (!isfinite(interval->center) || !isfinite(reference)) return;
  s->truth_from = fmax(s->truth_from, interval->center - interval->noise);
  s->truth_to = fmin(s->truth_to, interval->center + interval->noise);
}

static bool is_weak(const strength_t *s) {
  bool zeros_pass = s->passes_from <= 0 && s->passes_to >= 0,
       truth_is_zero = s->truth_from <= 0 && s->truth_to >= 0;
  return (s->skipped && !s->judged) || (zeros_pass && !truth_is_zero) ||
         (s->passes_from <= s->passes_to && s->truth_from > s->truth_to);
}

static heat_map_t begin_map(int64_t rows, int64_t columns) {
  heat_map_t map = {.row_step = max_i64(ceil_div(rows, MAP_ROWS), 1),
                    .column_step = max_i64(ceil_div(columns, MAP_COLUMNS), 1)};
  map.rows = (int)ceil_div(rows, map.row_step);
  map.columns = (int)ceil_div(columns, map.column_step);
  return map;
}

static void mark_wrong(heat_map_t *map, const bool *wrong, int64_t rows, int64_t columns) {
  for (int r = 0; r < map->rows; r++)
    for (int c = 0; c < map->columns; c++) {
      int64_t count = 0, all = 0;
      for (int64_t i = r * map->row_step; i < min_i64(rows, (r + 1) * map->row_step); i++)
        for (int64_t j = c * map->column_step; j < min_i64(columns, (c + 1) * map->column_step);
             j++, all++)
          count += wrong[i * columns + j];
      map->wrong[r][c] = (float)((double)count / (double)all);
    }
}

comparison_t compare_arrays(const DLTensor *reference, const DLTensor *candidate,
                            const rule_t *rule) {
  int parts = parts_of(reference->dtype);
  int64_t elements = tensor_count(reference),
          columns = reference->ndim && elements ? reference->shape[reference->ndim - 1] : 1;
  bool bounded = rule->has_tolerance || (rule->tracked && holds_floats(reference->dtype));
  comparison_t result = {.f64 = NAN, .share = -1, .map = begin_map(elements / columns, columns)};
  strength_t strength = {-INFINITY, INFINITY, -INFINITY, INFINITY, 0, 0, 0, 0};
  double unit = unit_roundoff(reference->dtype);
  bool *wrong = NEW_ARRAY(bool, elements);
  for (int64_t i = 0; i < elements * parts; i++) {
    interval_t interval = {.center = NAN};
    double share = same_number(reference, candidate, i) ? 0 : INFINITY;
    if (bounded) {
      double expected = get_float(reference, i);
      interval = interval_of(expected, rule, i, unit);
      share = share_of_bound(expected, get_float(candidate, i), &interval);
      weigh(&strength, expected, &interval);
    }
    int64_t element = i / parts;
    result.wrong += share > 1 && !wrong[element];
    wrong[element] |= share > 1;
    float *cell = &result.map.share[element / columns / result.map.row_step]
                                   [element % columns / result.map.column_step];
    *cell = fmaxf(*cell, (float)fmin(share, FLT_MAX));
    if (share <= result.share) continue;
    result.share = share;
    result.worst = i;
    result.f64 = rule->has_tolerance ? NAN : interval.center;
    result.bound = interval.bound;
  }
  result.is_weak = bounded && is_weak(&strength);
  result.tightness = strength.magnitudes > 0 ? strength.bounds / strength.magnitudes : 0;
  if (result.wrong) {
    text_t pattern = {0};
    mark_wrong(&result.map, wrong, elements / columns, columns);
    name_pattern(reference, candidate, wrong, &pattern);
    snprintf(result.pattern, sizeof result.pattern, "%s", text_string(&pattern));
    text_free(&pattern);
  }
  free(wrong);
  return result;
}

bool are_far_apart(const DLTensor *reference, const DLTensor *candidate, bool finite_only) {
  if (!holds_floats(reference->dtype)) return true;
  double largest = 0, furthest = 0;
  for (int64_t i = 0, count = number_count(reference); i < count; i++) {
    double a = get_float(reference, i), b = get_float(candidate, i);
    if (isfinite(a)) largest = fmax(largest, fabs(a));
    if (!same_float(a, b) && (isfinite(a) || !finite_only))
      furthest = fmax(furthest, isfinite(a - b) ? fabs(a - b) : INFINITY);
  }
  return furthest > largest * sqrt(unit_roundoff(reference->dtype));
}
