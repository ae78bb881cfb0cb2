/* The floats in an invented argument. */
#include "calls/fill.h"

#include <float.h>
#include <math.h>

const char *values_name(values_kind_t values) {
  static const char *const names[VALUE_KINDS] = {
      [VALUES_ORDINARY] = "ordinary values",
      [VALUES_INTEGERS] = "small integers",
      [VALUES_POSITIVE] = "positive values",
      [VALUES_LARGE] = "large values",
      [VALUES_SMALL] = "small values",
      [VALUES_NEGATIVE] = "negative values",
      [VALUES_MIXED] = "rows of mixed scale",
      [VALUES_SPECIAL] = "special values",
      [VALUES_WIDE] = "integers over their whole range",
      [VALUES_CONSTANTS] = "values on and beside the modules' constants",
      [VALUES_SCALARS] = "scalars on the modules' constants",
      [VALUES_HALVES] = "halves and ties",
      [VALUES_ROWS] = "zero, constant, sorted and masked rows",
      [VALUES_SHIFTED] = "rows far from 0",
      [VALUES_POWERS] = "values on and beside powers of two",
      [VALUES_NEAR_TIES] = "values just beside a narrower format's midpoints",
      [VALUES_TOP] = "values near the largest",
      [VALUES_SPARSE] = "a few ones among zeros",
      [VALUES_SIGNS] = "ones of either sign",
      [VALUES_SPIKES] = "one term that outweighs the rest",
      [VALUES_LONE] = "one element in each row that stands out",
      [VALUES_CLOSE] = "values a few ulps apart",
      [VALUES_TINY] = "tiny values",
      [VALUES_HUGE] = "values whose squares overflow",
      [VALUES_PAST_F16] = "one argument past the range of f16",
      [VALUES_CODES] = "every code and length of an integer",
      [VALUES_OUTSIDE] = "indices out of range",
      [VALUES_FAR] = "indices far out of range",
      [VALUES_ALIKE] = "arguments that are equal, or but for one place",
      [VALUES_ONE_ID] = "integers that are all one of the modules' constants",
      [VALUES_SCALED] = "scaled values"};
  return names[values];
}

void values_add_to_pool(pool_t *pool, const lockstep_survey_t *survey, uint32_t roles) {
  for (size_t i = 0; survey && i < survey->constant_count; i++)
    if (survey->constants[i].roles & roles) LIST_PUSH(pool, survey->constants[i]);
}

double values_keep_to_range(filler_t *f, double value, bool whole) {
  const wishes_t *wishes = f->wishes;
  if (!has_range(wishes) || (value >= wishes->low && value <= wishes->high)) return value;
  double share = random_fraction(&f->random);
  double low = ceil(wishes->low);
  double high = floor(wishes->high);
  if (whole && low <= high) return fmin(floor(low * (1 - share) + (high + 1) * share), high);
  return wishes->low * (1 - share) + wishes->high * share;
}

static bool is_f16(DLDataType dtype) { return dtype.code == kDLFloat && dtype.bits == 16; }

static double smallest_subnormal(DLDataType dtype) {
  if (dtype.code == kDLBfloat) return 0x1p-133;
  if (is_f16(dtype)) return 0x1p-24;
  return dtype.bits / parts_of(dtype) == 32 ? 0x1p-149 : 0x1p-1074;
}

/* Its square is just past the type's range. */
static double root_of_overflow(DLDataType dtype) {
  if (is_f16(dtype)) return 0x1p8;
  return dtype.bits / parts_of(dtype) == 64 ? 0x1p512 : 0x1p64;
}

/* ---- Values on and beside constants ---- */

typedef struct {
  pool_t thresholds, scales;
} targets_t;

static double largest_number(DLDataType dtype) {
  if (is_f16(dtype)) return 65504;
  if (dtype.code == kDLBfloat) return 0x1.FEp127;
  return dtype.bits / parts_of(dtype) == 64 ? DBL_MAX : FLT_MAX;
}

/* Larger constants stand for infinity, as in a mask. But a spec that only picks, adds and scales
 * its values has a meaning for all of them, and only the end of their range will do for that. */
static double largest_target(const filler_t *f) {
  const lockstep_survey_t *spec = f->wishes->survey;
  if (spec && !spec->multiplies_values && !spec->exponentiates)
    return 0.98 * largest_number(f->param.dtype);
  return is_f16(f->param.dtype) ? 0x1p14 : 0x1p40;
}

static void drop_unreachable(pool_t *pool, double limit) {
  size_t kept = 0;
  LIST_EACH (constant, *pool)
    if (fabs(constant->value) <= limit) pool->items[kept++] = *constant;
  pool->count = kept;
}

static int largest_first(const void *a, const void *b) {
  double x = ((const lockstep_constant_t *)a)->value, y = ((const lockstep_constant_t *)b)->value;
  if (fabs(x) != fabs(y)) return fabs(x) < fabs(y) ? 1 : -1;
  return (x > y) - (x < y);
}

static targets_t find_targets(const filler_t *f) {
  targets_t targets = {0};
  const lockstep_survey_t *surveys[] = {f->wishes->survey, f->wishes->twin_survey};
  for (size_t i = 0; i < COUNT_OF(surveys); i++) {
    values_add_to_pool(&targets.thresholds, surveys[i], LOCKSTEP_CONSTANT_COMPARED);
    values_add_to_pool(&targets.scales, surveys[i], LOCKSTEP_CONSTANT_SCALES);
  }
  drop_unreachable(&targets.thresholds, largest_target(f));
  drop_unreachable(&targets.scales, largest_target(f));
  LIST_PUSH(&targets.thresholds, (lockstep_constant_t){.value = 0});
  LIST_PUSH(&targets.thresholds, (lockstep_constant_t){.value = 1});
  qsort(targets.thresholds.items, targets.thresholds.count, sizeof *targets.thresholds.items,
        largest_first);
  return targets;
}

/* A threshold, or the input that one of the scales takes there. */
static double pick_target(filler_t *f, const targets_t *targets) {
  double threshold = PICK(f, targets->thresholds).value;
  if (one_in(f, 4)) threshold = -threshold;
  if (!targets->scales.count || !one_in(f, 4)) return threshold;
  double scale = PICK(f, targets->scales).value;
  double target = one_in(f, 2) ? threshold / scale : threshold * scale;
  return fabs(target) <= 0x1p14 ? target : threshold;
}

typedef enum { ON, JUST_ABOVE, JUST_BELOW, BEYOND, SHORT_OF, SIDES } side_t;

/* A huge threshold is where a maximum starts, and the values may be scaled down on their way there.
 */
static double beyond(const filler_t *f, double value) {
  double size = fabs(value) > 0x1p20 ? 256 * fabs(value) : fabs(value);
  return copysign(fmin(size, largest_number(f->param.dtype)), value);
}

static double beside(filler_t *f, double target, side_t side) {
  double ulp = 2 * array_unit_roundoff(f->param.dtype);
  double share = random_fraction(&f->random);
  switch (side) {
  case ON: return target;
  case JUST_ABOVE: return target * (1 + ulp);
  case JUST_BELOW: return target * (1 - ulp);
  case BEYOND: return beyond(f, target * (1 + share));
  default: return target * (1 - share / 2);
  }
}

/* The variants count through all choices of 0, 1 and one more constant, a digit for each scalar. */
static double scalar_on_target(filler_t *f, const targets_t *targets) {
  int digits = f->draw->variant;
  for (size_t i = 0; i < f->argument; i++) {
    const lockstep_param_t *param = lockstep_entry_argument(f->wishes->entry, i);
    if (param->rank == 0 && holds_floats(param->dtype)) digits /= SCALAR_CHOICES;
  }
  return digits % SCALAR_CHOICES < 2 ? digits % SCALAR_CHOICES : pick_target(f, targets);
}

/* ---- Ties ---- */

/* Halfway between two neighbours in a narrower format. */
static double draw_midpoint(filler_t *f) {
  static const int precisions[] = {8, 11, 8, 11, 4, 3}; /* bf16, f16 and tf32, e4m3, e5m2 */
  int bits = precisions[random_between(&f->random, 0, COUNT_OF(precisions) - 1)];
  double digits = (double)random_between(&f->random, 1 << (bits - 1), (1 << bits) - 1) + 0.5;
  return random_sign(f) * ldexp(digits, (int)random_between(&f->random, -2, 2) - bits);
}

static double draw_half(filler_t *f) {
  enum { PAST_A_BYTE = 2 * 260 };
  /* A scalar has few turns, so it takes one for each sign, above an odd and an even integer. */
  static const double turns[] = {-2.5, 0.5, -1.5, 1.5};
  if (!f->array->ndim && (size_t)f->draw->variant < COUNT_OF(turns))
    return turns[((size_t)f->draw->variant + f->argument) % COUNT_OF(turns)];
  double half = (double)random_between(&f->random, -8, 8) / 2;
  if (f->draw->variant % 2 || one_in(f, 2)) return half;
  if (one_in(f, 2)) return ldexp(half, -(int)random_between(&f->random, 1, 7));
  if (one_in(f, 2)) return draw_midpoint(f);
  return (double)random_between(&f->random, -PAST_A_BYTE, PAST_A_BYTE) / 2;
}

/* From a half to past 32 bits. */
static double draw_beside_power(filler_t *f) {
  double power = ldexp(1, (int)random_between(&f->random, -1, is_f16(f->param.dtype) ? 15 : 33));
  double steps[] = {0,
                    power * array_unit_roundoff(f->param.dtype),
                    2 * power * array_unit_roundoff(f->param.dtype),
                    0.5,
                    1,
                    1.5};
  double step = steps[random_between(&f->random, 0, COUNT_OF(steps) - 1)];
  return random_sign(f) * (power + random_sign(f) * step);
}

/* Past where exp is 0 or infinite in f32. In the second variant whole arguments are, with opposite
 * signs, so that their products sum to such values. */
static double shift_of_row(const filler_t *f, int64_t row) {
  static const double shifts[] = {-200, 200, -30, -1000};
  if (f->draw->variant) return f->argument % 2 ? -6 : 6;
  return shifts[(size_t)row % COUNT_OF(shifts)];
}

/* ---- Any kind ---- */

/* What stays the same along a row, or along all of a vector if the kind wants that. */
typedef struct {
  double scale, target;
  side_t side;
} row_t;

static row_t begin_row(filler_t *f, values_kind_t values, const targets_t *targets,
                       int64_t number) {
  /* The roots of the usual epsilons, which go from 1e-5 to 1e-20. */
  static const int tiny_exponents[] = {-10, -14, -18, -22, -34};
  int reach = is_f16(f->param.dtype) ? 3 : 10;
  row_t row = {.scale = 1};
  if (values == VALUES_MIXED) row.scale = ldexp(1, (int)random_between(&f->random, -reach, reach));
  if (values == VALUES_TINY) {
    int64_t choices = is_f16(f->param.dtype) ? 2 : COUNT_OF(tiny_exponents);
    row.scale = ldexp(1, tiny_exponents[random_between(&f->random, 0, choices - 1)]);
  }
  if (values == VALUES_SCALARS && !f->array->ndim) row.target = scalar_on_target(f, targets);
  if (values == VALUES_CONSTANTS) {
    row.target = pick_target(f, targets);
    row.side = one_in(f, 2) ? ON : (side_t)random_between(&f->random, 0, SIDES - 1);
  }
  /* Whole rows past each threshold in turn, the largest first, find a start that is too high. */
  if (values == VALUES_CONSTANTS && f->draw->variant % 4 == 1 && number % 2 == 0) {
    size_t turn = (size_t)(number / 2 + f->draw->variant / 4) % targets->thresholds.count;
    row = (row_t){.target = targets->thresholds.items[turn].value, .side = BEYOND};
  }
  return row;
}

static double draw_float(filler_t *f, values_kind_t values, const row_t *row, int64_t index) {
  random_t *random = &f->random;
  DLDataType dtype = f->param.dtype;
  switch (values) {
  case VALUES_INTEGERS:
  case VALUES_WIDE: {
    int64_t largest = max_i64(f->draw->largest_integer, 3);
    return (double)random_between(random, -largest, largest);
  }
  case VALUES_POSITIVE: return 0.125 + random_fraction(random);
  case VALUES_LARGE: return random_bell(random) * (is_f16(dtype) ? 8 : 100);
  case VALUES_SMALL: return random_bell(random) / (is_f16(dtype) ? 64 : 1000);
  case VALUES_NEGATIVE: return -0.125 - 2 * random_fraction(random);
  case VALUES_SPECIAL:
    if (!one_in(f, 8)) break;
    return copysign((double)random_between(random, 0, 2) * 3 * smallest_subnormal(dtype),
                    random_bell(random));
  case VALUES_CONSTANTS:
    if (f->draw->variant % 2 == 0 && one_in(f, 3)) break;
    return beside(f, row->target, row->side);
  case VALUES_SCALARS:
    if (f->array->ndim) break;
    return row->target;
  case VALUES_SHIFTED: return shift_of_row(f, index / f->row_length) + random_bell(random);
  case VALUES_CLOSE:
    return 1 + 2 * array_unit_roundoff(dtype) * (double)random_between(random, 0, 15);
  case VALUES_SIGNS: return f->draw->variant ? random_sign(f) : -1;
  case VALUES_POWERS: return draw_beside_power(f);
  case VALUES_NEAR_TIES: return beside(f, draw_midpoint(f), one_in(f, 2) ? JUST_ABOVE : JUST_BELOW);
  case VALUES_TOP:
    if (!is_f16(dtype)) break;
    return 0x1p15 * (1 + 0.99 * random_fraction(random));
  case VALUES_HALVES: return draw_half(f);
  case VALUES_HUGE: /* the others stay near 1, or the order of a product would decide its range */
    if ((size_t)f->draw->variant != f->argument)
      return random_sign(f) * (0.25 + random_fraction(random));
    return random_bell(random) * root_of_overflow(dtype);
  default:
    if (is_pattern(values)) return pattern_value(f, index);
  }
  return row->scale * random_bell(random);
}

static bool changes_at_each_element(const filler_t *f, values_kind_t values) {
  if (values == VALUES_CONSTANTS) return f->draw->variant % 2 == 0;
  return f->array->ndim < 2 && (values != VALUES_TINY || f->draw->variant == 0);
}

/* A power of two near 1 / sqrt(fan-in), if these are weights and the draw scales those; else 0. */
static double weight_scale(const filler_t *f) {
  if (!f->draw->scales_weights || !f->wishes->survey) return 0;
  int64_t fan_in = f->wishes->survey->arguments[f->argument].fan_in;
  if (fan_in == LOCKSTEP_DYNAMIC) fan_in = f->row_length;
  return fan_in > 0 ? ldexp(1, -ilogb((double)fan_in) / 2) : 0;
}

static void fill_floats(filler_t *f) {
  values_kind_t values = f->draw->values;
  double scale = 1;
  if (weight_scale(f) > 0) {
    values = VALUES_ORDINARY;
    scale = weight_scale(f);
  } else if (values == VALUES_SCALED) {
    int reach = is_f16(f->param.dtype) ? 6 : 14;
    scale = ldexp(1, (int)random_between(&f->random, -reach, reach));
  }
  if (f->draw->values == VALUES_PAST_F16 && (size_t)f->draw->variant == f->argument)
    scale *= 0x1p17;
  targets_t targets =
      values == VALUES_CONSTANTS || values == VALUES_SCALARS ? find_targets(f) : (targets_t){0};
  bool is_whole = values == VALUES_INTEGERS || values == VALUES_SPARSE || values == VALUES_SIGNS;
  bool is_restless = changes_at_each_element(f, values);
  int64_t count = number_count(f->array);
  row_t row = {0};
  for (int64_t i = 0, row_end = 0; i < count; i++) {
    if (i == row_end) {
      row = begin_row(f, values, &targets, i / f->row_length);
      row_end += is_restless ? 1 : f->row_length;
    }
    array_set_float(f->array, i,
                    values_keep_to_range(f, scale * draw_float(f, values, &row, i), is_whole));
  }
  LIST_FREE(&targets.thresholds);
  LIST_FREE(&targets.scales);
  if (values != VALUES_SPECIAL) return;
  /* Few, or a reduction would have nothing else to show. Later variants have one sort alone. */
  static const double specials[] = {NAN, -INFINITY, INFINITY};
  for (int64_t i = 0; i < min_i64((count + 1) / 2, count > 256 ? 6 : 3); i++) {
    int64_t sort = f->draw->variant ? f->draw->variant - 1 : i;
    if (count > 1 || f->draw->variant)
      array_set_float(f->array, random_between(&f->random, 0, count - 1), specials[sort % 3]);
  }
}

void values_fill(const wishes_t *wishes, const draw_t *draw, size_t argument, extents_t extents,
                 const DLTensor *array) {
  filler_t f = {
      .wishes = wishes,
      .draw = draw,
      .argument = argument,
      .param = *lockstep_entry_argument(wishes->entry, argument),
      .extents = extents,
      .array = array,
      .row_length = (array->ndim ? array->shape[array->ndim - 1] : 1) * parts_of(array->dtype),
      .random = random_split(random_split((random_t){wishes->seed}, draw->serial), argument)};
  if (wishes->twin) f.param.uses |= lockstep_entry_argument(wishes->twin, argument)->uses;
  if (draw->values == VALUES_ALIKE) f.random = pattern_shared_stream(&f, 0);
  if (holds_floats(f.param.dtype))
    fill_floats(&f);
  else
    integers_fill(&f);
  if (draw->values == VALUES_ALIKE && argument % 2) pattern_change_one_in_each_row(&f);
}
