#include "check/compare.h"

#include <float.h>
#include <lockstep/tracking.h>
#include <math.h>
#include <stdio.h>

bool compare_has_finite_number(const DLTensor *array) {
  for (int64_t i = 0, count = number_count(array); i < count; i++)
    if (isfinite(get_float(array, i))) return true;
  return false;
}

bool compare_has_infinity(const DLTensor *array) {
  for (int64_t i = 0, count = number_count(array); i < count; i++)
    if (isinf(get_float(array, i))) return true;
  return false;
}

bool compare_is_within(const DLTensor *array, double limit) {
  for (int64_t i = 0, count = number_count(array); i < count; i++)
    if (!(fabs(get_float(array, i)) <= limit)) return false;
  return true;
}

bool compare_is_one_value(const DLTensor *array) {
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

/* Arithmetic may change a NaN's sign and make it quiet, and keeps its other bits. */
static bool is_fresh_f32(uint32_t word) {
  const uint32_t payload = ~UINT32_C(0x80400000);
  return (word & payload) == ((uint32_t)LOCKSTEP_FRESH_BITS & payload) ||
         (word & payload) == ((uint32_t)(LOCKSTEP_FRESH_BITS >> 32) & payload);
}

static bool is_fresh_pair(uint32_t low, uint32_t high) {
  const uint32_t f64_payload = (UINT32_C(1) << 19) - 1;
  return low == (uint32_t)LOCKSTEP_FRESH_BITS &&
         (high & f64_payload) == ((uint32_t)(LOCKSTEP_FRESH_BITS >> 32) & f64_payload);
}

bool compare_holds_fresh_memory(const DLTensor *array) {
  const bool is_f32 = holds_floats(array->dtype) && array_unit_roundoff(array->dtype) == 0x1p-24;
  uint32_t word = 0, before = 0;
  for (size_t at = 0, bytes = tensor_bytes(array); at + sizeof word <= bytes;
       at += sizeof word, before = word) {
    memcpy(&word, (const char *)array->data + at, sizeof word);
    if (is_f32 ? is_fresh_f32(word) : is_fresh_pair(before, word)) return true;
  }
  return false;
}

/* Where a right answer lies. */
typedef struct {
  double center, bound;
  double bound_without_ties;
  double noise;     /* below this, f64 itself cannot tell `center` from another value */
  bool zero_signed; /* if it is a zero, its sign counts */
  bool is_unstable; /* an infinity or a NaN would do too */
  bool is_finite;   /* however wide the bound */
} interval_t;
static const interval_t anything = {.bound = INFINITY, .bound_without_ties = INFINITY};

/* The f64 run errs by far less than the reference does, however loose the bound has grown. */
static double noise_of(double reference, const lockstep_tracked_t *tracked, double unit) {
  double derived = tracked->error * (DBL_EPSILON / unit);
  if (reference == 0) return derived;
  return min_f64(derived,
                 0x1p-20 * fabs(reference - tracked->value) + 0x1p-40 * fabs(tracked->value));
}

/* Under a rewrite, an infinity that the spec means, as in a mask, is binding. One that it gets by
 * overflowing is not. */
static bool is_open(double reference, const lockstep_tracked_t *tracked, const rule_t *rule) {
  if (isnan(reference) && rule->nan_is_open) return true;
  if (!rule->is_rewritten) return false;
  if (!tracked) return isinf(reference);
  if (isfinite(reference)) return !isfinite(tracked->value);
  return !same_float(reference, tracked->value) || isinf(tracked->error);
}

static double tracked_bound(double reference, const lockstep_tracked_t *tracked, const rule_t *rule,
                            double unit) {
  if (isinf(tracked->error)) return INFINITY;
  if (!isfinite(reference) || !isfinite(tracked->value)) return 0;
  /* A rewrite of an exact sum may pass through fractions. A wrong term is still far more. */
  if (rule->is_rewritten && tracked->error == 0 && tracked->terms < 0)
    return min_f64(4 * unit * tracked->magnitude * sqrt(1 - tracked->terms), 0x1p-3);
  /* A rewrite may get several ops from one function, as 1 + erf(x) from erfc, to 4 ulps. */
  const double roundings_in_4_ulps = 8;
  double rounding = unit * fabs(tracked->value), error = tracked->error;
  if (rule->is_rewritten && unit <= 0x1p-24 && error > rounding)
    error = max_f64(error, roundings_in_4_ulps * rounding);
  /* The reference's own distance covers roundings that all lean one way. */
  return error + fabs(reference - tracked->value);
}

static void apply_reach(interval_t *interval, double reference, double reach, const rule_t *rule) {
  enum { ROUGH_MARGIN = 4 };
  double own = isfinite(reference - interval->center) ? fabs(reference - interval->center) : 0;
  reach += 2 * own;
  interval->is_unstable = isinf(interval->bound) && reach > fabs(interval->center) / 2;
  double trusted = reach;
  if (rule->reach_is_rough && isfinite(interval->center))
    trusted = ROUGH_MARGIN * reach + 0x1p-10 * fabs(interval->center);
  interval->bound = min_f64(interval->bound, trusted);
  if (rule->may_jump) interval->bound = max_f64(interval->bound, reach);
}

/* A number that is rounded just once, from an exact value, has one right result. */
static bool is_rounded_once(const lockstep_tracked_t *tracked, const rule_t *rule, double unit) {
  return rule->is_rewritten && unit > 0x1p-24 && tracked->error > 0 &&
         tracked->error == unit * fabs(tracked->value);
}

static interval_t interval_of_float(double reference, const rule_t *rule, int64_t i, double unit) {
  const lockstep_tracked_t *tracked =
      rule->tracked ? (const lockstep_tracked_t *)rule->tracked->data + i : NULL;
  if (is_open(reference, tracked, rule)) return anything;
  if (rule->has_tolerance || !tracked) {
    double bound = isfinite(reference) ? rule->atol + rule->rtol * fabs(reference) : 0;
    return (interval_t){.center = reference, .bound = bound, .bound_without_ties = bound};
  }
  interval_t interval = {.center = tracked->value,
                         .bound = tracked_bound(reference, tracked, rule, unit)};
  if (isfinite(interval.bound)) interval.noise = noise_of(reference, tracked, unit);
  interval.bound_without_ties = interval.bound;
  if (rule->reach && (tracked->error > 0 || rule->may_jump)) {
    double exact_bound = tracked->error == 0 ? interval.bound : 0;
    apply_reach(&interval, reference, rule->reach[i], rule);
    interval.bound = max_f64(interval.bound, exact_bound);
  }
  if (is_rounded_once(tracked, rule, unit) && !rule->may_jump)
    interval = (interval_t){.center = reference};
  /* A mask of -1e9 or a clamped logarithm has no useful bound, and is still no cause for a NaN. */
  interval.is_finite =
      rule->is_tame && fabs(reference - tracked->value) <= fabs(tracked->value) / 2;
  /* The sign of an exact zero that is a sum depends on the order of its terms. */
  interval.zero_signed =
      !rule->is_rewritten && interval.bound == 0 && tracked->magnitude == 0 && tracked->terms == 1;
  return interval;
}

/* Only a near tie can change an integer. */
static interval_t interval_of_integer(double reference, const rule_t *rule, int64_t i) {
  double center = get_float(rule->tracked, i);
  return (interval_t){.center = center, .bound = rule->reach[i] + 2 * fabs(reference - center)};
}

/* Above 1 is wrong. */
static double share_of_bound(double reference, double candidate, const interval_t *interval) {
  if (interval->is_finite && !isfinite(candidate)) return INFINITY;
  if (same_float(reference, candidate) || isinf(interval->bound)) return 0;
  if (reference == candidate) return interval->zero_signed ? INFINITY : 0;
  if (!isfinite(candidate)) return interval->is_unstable ? 0 : INFINITY;
  if (interval->bound == 0 || !isfinite(interval->center)) return INFINITY;
  return fabs(candidate - interval->center) / interval->bound;
}

/* Testing the test: which constants would pass everywhere, and whether the truth is one. */
typedef struct {
  double passes_from, passes_to, truth_from, truth_to;
  double bounds, magnitudes;
  int64_t judged, skipped;
} strength_t;

static void weigh(strength_t *s, double reference, const interval_t *interval) {
  if (isinf(interval->bound) || !isfinite(reference)) {
    s->skipped += isinf(interval->bound);
  } else {
    s->judged++;
    s->passes_from = max_f64(s->passes_from, interval->center - interval->bound);
    s->passes_to = min_f64(s->passes_to, interval->center + interval->bound);
    s->bounds += interval->bound;
    s->magnitudes += fabs(interval->center);
  }
  if (!isfinite(interval->center) || !isfinite(reference)) return;
  s->truth_from = max_f64(s->truth_from, interval->center - interval->noise);
  s->truth_to = min_f64(s->truth_to, interval->center + interval->noise);
}

static bool is_weak(const strength_t *s) {
  bool zeros_pass = s->passes_from <= 0 && s->passes_to >= 0;
  bool truth_is_zero = s->truth_from <= 0 && s->truth_to >= 0;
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
  int64_t elements = tensor_count(reference);
  int64_t columns = reference->ndim && elements ? reference->shape[reference->ndim - 1] : 1;
  bool is_float = holds_floats(reference->dtype);
  bool bounded = rule->has_tolerance || (rule->tracked && (is_float || rule->reach));
  comparison_t result = {.f64 = NAN, .share = -1, .map = begin_map(elements / columns, columns)};
  strength_t strength = {-INFINITY, INFINITY, -INFINITY, INFINITY, 0, 0, 0, 0};
  double unit = array_unit_roundoff(reference->dtype);
  bool *wrong = NEW_ARRAY(bool, elements);
  float *cell = NULL; /* of the map; it lasts until the number `cell_end` */
  for (int64_t i = 0, cell_end = 0; i < elements * parts; i++) {
    int64_t element = parts == 1 ? i : i / 2;
    if (i == cell_end) {
      int64_t column = element % columns;
      cell = &result.map
                  .share[element / columns / result.map.row_step][column / result.map.column_step];
      cell_end += parts * min_i64(result.map.column_step, columns - column);
    }
    interval_t interval = {.center = NAN};
    double share =
        (bounded && is_float) || array_same_number(reference, candidate, i) ? 0 : INFINITY;
    if (bounded) {
      double expected = get_float(reference, i);
      double got = get_float(candidate, i);
      interval = is_float || rule->has_tolerance ? interval_of_float(expected, rule, i, unit)
                                                 : interval_of_integer(expected, rule, i);
      /* Doubles cannot tell all integers apart. */
      if (is_float || interval.bound > 0) share = share_of_bound(expected, got, &interval);
      result.excused += share <= 1 && !same_float(expected, got) &&
                        fabs(got - interval.center) > interval.bound_without_ties;
      weigh(&strength, expected, &interval);
    }
    result.wrong += share > 1 && !wrong[element];
    wrong[element] |= share > 1;
    if (share > *cell) *cell = (float)min_f64(share, FLT_MAX);
    if (share <= result.share) continue;
    result.share = share;
    result.worst = i;
    if (is_float && rule->tracked)
      result.f64 = ((const lockstep_tracked_t *)rule->tracked->data)[i].value;
    result.bound = interval.bound;
  }
  result.is_weak = bounded && is_weak(&strength);
  result.tightness = strength.magnitudes > 0 ? strength.bounds / strength.magnitudes : 0;
  if (result.wrong) {
    text_t pattern = {0};
    mark_wrong(&result.map, wrong, elements / columns, columns);
    pattern_name(reference, candidate, wrong, &pattern);
    snprintf(result.pattern, sizeof result.pattern, "%s", text_string(&pattern));
    text_free(&pattern);
  }
  free(wrong);
  return result;
}

double compare_relative_gap(const DLTensor *reference, const DLTensor *candidate,
                            bool is_rewritten) {
  if (!holds_floats(reference->dtype)) return INFINITY;
  double largest = 0, furthest = 0;
  for (int64_t i = 0, count = number_count(reference); i < count; i++) {
    double a = get_float(reference, i);
    double b = get_float(candidate, i);
    if (isfinite(a)) largest = max_f64(largest, fabs(a));
    if (!same_float(a, b) && (isfinite(a) || !is_rewritten))
      furthest = max_f64(furthest, isfinite(a - b) ? fabs(a - b) : INFINITY);
  }
  return furthest > 0 ? furthest / largest : 0;
}

bool compare_are_far_apart(const DLTensor *reference, const DLTensor *candidate,
                           bool is_rewritten) {
  return compare_relative_gap(reference, candidate, is_rewritten) >
         sqrt(array_unit_roundoff(reference->dtype));
}
