/* The numbers in an invented argument. */
#include "calls/inputs.h"
#include "calls/random.h"

#include <math.h>

const char *values_name(values_kind_t values) {
  static const char *const names[] = {
      "ordinary values",     "small integers", "positive values",
      "large values",        "small values",   "negative values",
      "rows of mixed scale", "special values", "integers over their whole range"};
  return names[values];
}

static bool has_range(const wishes_t *wishes) { return wishes->low != 0 || wishes->high != 0; }
static bool is_narrow(DLDataType dtype) { return dtype.code == kDLFloat && dtype.bits <= 16; }

static double smallest_subnormal(DLDataType dtype) {
  int bits = dtype.bits / parts_of(dtype);
  return ldexp(1, dtype.code == kDLBfloat ? -133 : bits == 16 ? -24 : bits == 32 ? -149 : -1074);
}

static double draw_float(random_t *random, values_kind_t values, DLDataType dtype) {
  switch (values) {
  case VALUES_INTEGERS:
  case VALUES_WIDE: return (double)random_between(random, -3, 3);
  case VALUES_POSITIVE: return 0.125 + random_fraction(random);
  case VALUES_LARGE: return random_bell(random) * (is_narrow(dtype) ? 8 : 100);
  case VALUES_SMALL: return random_bell(random) / (is_narrow(dtype) ? 64 : 1000);
  case VALUES_NEGATIVE: return -0.125 - 2 * random_fraction(random);
  case VALUES_SPECIAL:
    if (random_between(random, 0, 7)) break;
    return copysign((double)random_between(random, 0, 2) * 3 * smallest_subnormal(dtype),
                    random_bell(random));
  default: break;
  }
  return random_bell(random);
}

static double within_range(random_t *random, const wishes_t *wishes, double value, bool whole) {
  if (!has_range(wishes) || (value >= wishes->low && value <= wishes->high)) return value;
  double share = random_fraction(random), low = ceil(wishes->low), high = floor(wishes->high);
  if (whole && low <= high) return fmin(floor(low * (1 - share) + (high + 1) * share), high);
  return wishes->low * (1 - share) + wishes->high * share;
}

static void fill_floats(random_t *random, const wishes_t *wishes, values_kind_t values,
                        const DLTensor *array) {
  int64_t count = number_count(array), row = array->ndim ? array->shape[array->ndim - 1] : 1,
          reach = is_narrow(array->dtype) ? 3 : 10;
  double scale = 1;
  for (int64_t i = 0; i < count; i++) {
    if (values == VALUES_MIXED && (array->ndim < 2 || i % row == 0))
      scale = ldexp(1, (int)random_between(random, -reach, reach));
    set_float(array, i,
              within_range(random, wishes, scale * draw_float(random, values, array->dtype),
                           values == VALUES_INTEGERS));
  }
  /* Few, or a reduction would have nothing else to show. */
  static const double specials[] = {INFINITY, -INFINITY, NAN};
  for (int64_t i = 0; values == VALUES_SPECIAL && i < min_i64(count / 2, 3 + 3 * (count > 256));
       i++)
    set_float(array, random_between(random, 0, count - 1), specials[2 - i % 3]);
}

static int64_t draw_wide(random_t *random, int bits) {
  int64_t most = INT64_MAX >> (64 - min_i64(bits, 64)), edges[] = {-most - 1, most, -1, 0};
  if (!random_between(random, 0, 15)) return edges[random_between(random, 0, 3)];
  return (int64_t)random_bits(random) >> (64 - min_i64(bits, 64));
}

static int64_t draw_integer(random_t *random, const draw_t *draw, const lockstep_param_t *param,
                            int64_t index_bound) {
  static const int64_t ranges[VALUE_KINDS][2] = {{-100, 100},     {-3, 3},   {0, 100},
                                                 {-30000, 30000}, {0, 9},    {-100, -1},
                                                 {-1000, 1000},   {-20, 20}, {-100, 100}};
  int64_t most = INT64_MAX >> (64 - min_i64(param->bits, 64));
  if (param->bits == 1) return random_between(random, 0, 1);
  if (holds_f8(param)) /* in every such format, these are the numbers around 1 and -1 */
    return random_between(random, 0x28, 0x48) |
           (draw->values == VALUES_POSITIVE ? 0 : random_between(random, 0, 1) << 7);
  if (draw->narrowing >= ZERO_OR_ONE)
    return random_between(random, 0, draw->narrowing == ZERO_OR_ONE);
  if (param->uses & LOCKSTEP_USED_AS_SHIFT)
    return random_between(random, 0, min_i64(param->bits, 32) - 1);
  if (draw->narrowing == ONE_DIGIT || param->kind == LOCKSTEP_SCALAR)
    return random_between(random, 1, min_i64(7, most));
  if (param->uses & LOCKSTEP_USED_AS_INDEX && index_bound)
    return random_between(random, 0, min_i64(index_bound - 1, most));
  bool counts = param->uses & LOCKSTEP_USED_AS_COUNT;
  const int64_t *range = ranges[counts ? VALUES_POSITIVE : draw->values];
  int64_t value =
      draw->values == VALUES_WIDE && !counts
          ? draw_wide(random, param->bits)
          : random_between(random, max_i64(range[0], -most - 1), min_i64(range[1], most));
  return draw->narrowing == NOT_ZERO && (value == 0 || value == -most - 1) ? 1 : value;
}

void fill_array(const wishes_t *wishes, const draw_t *draw, size_t argument, int64_t index_bound,
                const DLTensor *array) {
  lockstep_param_t param = *lockstep_entry_argument(wishes->entry, argument);
  if (wishes->twin) param.uses |= lockstep_entry_argument(wishes->twin, argument)->uses;
  random_t random = random_split(random_split((random_t){wishes->seed}, draw->serial), argument);
  if (holds_floats(param.dtype)) {
    fill_floats(&random, wishes, draw->values, array);
    return;
  }
  bool keeps_range = has_range(wishes) && param.bits > 1 && !holds_f8(&param) &&
                     !(param.uses & LOCKSTEP_USED_AS_INDEX);
  for (int64_t i = 0, count = number_count(array); i < count; i++) {
    int64_t value = draw_integer(&random, draw, &param, index_bound);
    if (keeps_range)
      value =
          (int64_t)fmax(fmin(within_range(&random, wishes, (double)value, true), 0x1p62), -0x1p62);
    set_integer(array, i, value);
  }
}
