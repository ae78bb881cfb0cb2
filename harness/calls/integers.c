/* The integers in an invented argument. What is valid depends on their use: as data, an index, a
 * length, a count or a shift. */
#include "calls/fill.h"

#include <math.h>

typedef struct {
  filler_t *f;
  int64_t most;              /* that the type holds */
  int64_t index_bound;       /* above each index */
  int64_t largest_position;  /* if they are compared with positions; else 0 */
  pool_t constants, of_spec; /* the second holds those that the reference compares with */
  int64_t favourite;         /* random bits that the whole array shares */
  int64_t row_constant;
} integers_t;

static int64_t between(const integers_t *n, int64_t low, int64_t high) {
  return random_between(&n->f->random, low, high);
}

static int64_t draw_wide(const integers_t *n) {
  int64_t edges[] = {-n->most - 1, n->most, -1, 0};
  /* The later variants have only the ends, where products and sums are largest. */
  int variant = n->f->draw->variant;
  /* Sums that are as large, but have all their digits, and products that are all negative. */
  if (variant >= WIDE_NEAR_TOP) {
    int64_t large = n->most - between(n, 0, n->most / 8);
    return variant == WIDE_OPPOSED && n->f->argument % 2 ? -large : large;
  }
  if (variant == 1) return edges[between(n, 0, 2)];
  if (variant > 1) return edges[(size_t)variant % 3];
  if (one_in(n->f, 16)) return edges[between(n, 0, 3)];
  return (int64_t)random_bits(&n->f->random) >> (64 - min_i64(n->f->param.bits, 64));
}

/* Each length in bits is as likely as any other, and half of the draws are beside a power of two.
 */
static int64_t draw_any_length(const integers_t *n) {
  int64_t power = INT64_C(1) << between(n, 0, min_i64(n->f->param.bits, 64) - 2);
  return one_in(n->f, 2) ? power + between(n, -1, 1) : power + between(n, 0, power - 1);
}

/* One away from halfway between two neighbours in bf16, and as long as the type allows, so that
 * a wider float on the way there drops the one. */
static int64_t draw_near_tie(const integers_t *n) {
  enum { BF16_DIGITS = 8 };
  int64_t halves = 2 * between(n, 1 << (BF16_DIGITS - 1), (1 << BF16_DIGITS) - 1) + 1;
  int64_t spare_bits = min_i64(n->f->param.bits, 64) - 1 - (BF16_DIGITS + 1);
  return (halves << between(n, spare_bits / 2, spare_bits)) + (one_in(n->f, 2) ? 1 : -1);
}

/* In wrapping arithmetic, since a constant may be the end of its type. */
static int64_t draw_beside_constant(const integers_t *n) {
  if (!n->constants.count) return between(n, -1, 2);
  int64_t step = one_in(n->f, 2) ? 0 : between(n, -1, 1);
  lockstep_constant_t constant = PICK(n->f, n->constants);
  int64_t times =
      constant.roles & LOCKSTEP_CONSTANT_STEPS && one_in(n->f, 3) ? between(n, 2, 3) : 1;
  return (int64_t)((uint64_t)constant.integer * (uint64_t)times + (uint64_t)step);
}

/* From 0 to `last`, and often at an end or beside a constant. */
static int64_t draw_position(const integers_t *n, int64_t last) {
  int64_t beside_constant = draw_beside_constant(n);
  if (one_in(n->f, 3) && beside_constant >= 0 && beside_constant <= last) return beside_constant;
  if (one_in(n->f, 2)) return between(n, 0, last);
  if (one_in(n->f, 4)) return 0;
  int64_t before_last = one_in(n->f, 2) ? 0 : between(n, 1, 7);
  return max_i64(last - before_last, 0);
}

static int64_t draw_index(const integers_t *n, int64_t last) {
  const draw_t *draw = n->f->draw;
  bool is_bold = draw->narrowing == ANY_INTEGER;
  if (draw->values == VALUES_OUTSIDE && is_bold && one_in(n->f, 2) == (n->f->array->ndim > 0)) {
    bool is_just_outside = one_in(n->f, 2);
    if (draw->variant) return -between(n, 1, is_just_outside ? 1 : last + 1);
    return last + between(n, 1, is_just_outside ? 1 : last + 2);
  }
  /* A value that the reference looks for may be one that it skips, such as a padding id. */
  if (draw->values == VALUES_CONSTANTS && is_bold && n->of_spec.count && one_in(n->f, 4))
    return PICK(n->f, n->of_spec).integer;
  if (draw->values == VALUES_ROWS && n->f->array->ndim) { /* many repeats */
    int64_t repeated[] = {n->favourite % (last + 1), 0, last};
    return repeated[draw->variant % 2 ? between(n, 0, 2) : 0];
  }
  return is_aimed(draw->values) ? draw_position(n, last) : between(n, 0, last);
}

static bool may_not_end(const filler_t *f) {
  const lockstep_survey_t *spec = f->wishes->survey, *twin = f->wishes->twin_survey;
  return !spec || spec->has_open_loops || (twin && twin->has_open_loops);
}

/* How far a loop may count, given that the spec may nest such loops. */
static int64_t affordable_rounds(const filler_t *f, int64_t least) {
  const double most_work = 0x1p16;
  return max_i64(least, (int64_t)pow(most_work, 1 / fmax(f->wishes->survey->depth, 1)));
}

/* One value a trial, so each aimed trial takes another sort. */
static int64_t draw_scalar(const integers_t *n) {
  enum { MOST_ROUNDS = 300 };
  const filler_t *f = n->f;
  if (!is_aimed(f->draw->values) || may_not_end(f)) return between(n, 1, min_i64(7, n->most));
  if (f->param.uses & LOCKSTEP_USED_AS_COUNT)
    return draw_position(n, min_i64(n->index_bound ? n->index_bound : MOST_ROUNDS,
                                    affordable_rounds(f, MOST_ROUNDS)));
  /* Where quotients round in different ways. */
  static const int64_t awkward[] = {-1, -6, AWKWARD_DIVISOR, -3};
  bool is_amount = !(f->param.uses & LOCKSTEP_USED_AS_INDEX);
  if (f->draw->values == VALUES_HALVES && is_amount && (size_t)f->draw->variant < COUNT_OF(awkward))
    return awkward[f->draw->variant];
  if (f->draw->values == VALUES_CODES) { /* on the way past 31 bits, past 32, and anywhere */
    int64_t marks[] = {INT32_MAX - between(n, 0, 7), (INT64_C(1) << 32) + between(n, 0, 7)};
    return f->draw->variant < 2 ? marks[f->draw->variant] : draw_any_length(n);
  }
  if (f->draw->values == VALUES_CONSTANTS || f->draw->values == VALUES_SCALARS)
    return draw_beside_constant(n);
  return draw_position(n, max_i64(2 * n->index_bound, MOST_ROUNDS));
}

/* An odd step visits every byte. Each argument has its own, so that many pairs meet too. */
static int64_t next_code(const integers_t *n, int64_t index) {
  int64_t place = index + n->f->draw->variant * number_count(n->f->array);
  return (place * (2 * (int64_t)n->f->argument + 1) + place / 256 * (int64_t)n->f->argument) % 256;
}

static int64_t draw_f8(const integers_t *n, int64_t index) {
  enum { SIGN = 0x80, BELOW_ONE = 0x28, ABOVE_ONE = 0x48, LARGEST_TINY = 0x0F };
  values_kind_t values = n->f->draw->values;
  if (values == VALUES_CODES) return next_code(n, index);
  if (is_pattern(values) && pattern_value(n->f, index) == 0) return 0;
  if (values == VALUES_TINY) return between(n, 0, LARGEST_TINY);
  /* In every such format, these are the numbers around 1 and -1. */
  return between(n, BELOW_ONE, ABOVE_ONE) |
         (values == VALUES_POSITIVE ? 0 : between(n, 0, 1) * SIGN);
}

static int64_t draw_data(integers_t *n, int64_t index) {
  enum { MOST_OFFSET = 1024 };
  static const int64_t ranges[VALUE_KINDS][2] = {[VALUES_INTEGERS] = {-3, 3},
                                                 [VALUES_POSITIVE] = {0, 100},
                                                 [VALUES_LARGE] = {-30000, 30000},
                                                 [VALUES_SMALL] = {0, 9},
                                                 [VALUES_NEGATIVE] = {-100, -1},
                                                 [VALUES_MIXED] = {-1000, 1000},
                                                 [VALUES_SPECIAL] = {-20, 20},
                                                 [VALUES_HALVES] = {-8, 8},
                                                 [VALUES_TINY] = {0, 1}};
  filler_t *f = n->f;
  /* Offsets into another argument, if the reference is there to refuse those that are not. */
  uint32_t own_uses = lockstep_entry_argument(f->wishes->entry, f->argument)->uses;
  if (own_uses & LOCKSTEP_USED_AS_COUNT && is_aimed(f->draw->values) && !may_not_end(f) &&
      f->draw->narrowing == ANY_INTEGER)
    return draw_position(
        n, min_i64(min_i64(n->index_bound, affordable_rounds(f, MOST_OFFSET)), n->most));
  values_kind_t values = f->param.uses & LOCKSTEP_USED_AS_COUNT ? VALUES_POSITIVE : f->draw->values;
  if (values == VALUES_WIDE) return draw_wide(n);
  if (values == VALUES_POWERS) { /* large, and nearly the same in all arguments */
    random_t shared = random_split((random_t){~f->wishes->seed}, (uint64_t)index);
    return random_between(&shared, 0, n->most / 2) + between(n, 0, 1);
  }
  if (values == VALUES_NEAR_TIES && f->param.bits >= 16) return draw_near_tie(n);
  if (values == VALUES_CODES && f->param.bits <= 8) return next_code(n, index);
  if (values == VALUES_CODES) return draw_any_length(n) * (one_in(f, 4) ? -1 : 1);
  if (values == VALUES_LONE && f->draw->variant % LONE_FORMS == LONE_ID && n->of_spec.count)
    return pattern_value(f, index) != 0 ? PICK(f, n->of_spec).integer : between(n, 0, 100);
  if (is_pattern(values)) return (int64_t)fmin(ceil(pattern_value(f, index)), (double)n->most / 2);
  if (values == VALUES_CONSTANTS && f->draw->variant % 2 == 0 && one_in(f, 2))
    return draw_beside_constant(n);
  if (values == VALUES_CONSTANTS && f->draw->variant % 2) { /* a row has one, once or throughout */
    if (index % f->row_length == 0) n->row_constant = draw_beside_constant(n);
    if (one_in(f, index / f->row_length % 2 ? ceil_div(f->row_length, 2) : 1))
      return n->row_constant;
  }
  const int64_t usual[] = {-100, 100};
  const int64_t *range = ranges[values][1] ? ranges[values] : usual;
  return between(n, max_i64(range[0], -n->most - 1), min_i64(range[1], n->most));
}

/* Only the reference can refuse a far index. If just the kernel looks it up, it may rely on a range
 * that the spec does not state, unless its table can hold all 256 bytes. */
static bool goes_far(const filler_t *f) {
  if (f->draw->values != VALUES_FAR || f->draw->narrowing != ANY_INTEGER || may_not_end(f) ||
      (f->param.uses & (LOCKSTEP_USED_AS_INDEX | LOCKSTEP_USED_AS_COUNT)) != LOCKSTEP_USED_AS_INDEX)
    return false;
  uint32_t own_uses = lockstep_entry_argument(f->wishes->entry, f->argument)->uses;
  return own_uses & LOCKSTEP_USED_AS_INDEX || f->param.bits <= 8;
}

static int64_t draw_integer(integers_t *n, int64_t index) {
  const lockstep_param_t *param = &n->f->param;
  const draw_t *draw = n->f->draw;
  if (param->bits == 1)
    return is_pattern(draw->values) ? pattern_value(n->f, index) != 0 : between(n, 0, 1);
  if (holds_f8(param)) return draw_f8(n, index);
  if (draw->narrowing >= ZERO_OR_ONE) return between(n, 0, draw->narrowing == ZERO_OR_ONE);
  if (param->uses & LOCKSTEP_USED_AS_SHIFT) return between(n, 0, min_i64(param->bits, 32) - 1);
  if (draw->narrowing == ONE_DIGIT) return between(n, 1, min_i64(7, n->most));
  bool is_scalar = param->kind == LOCKSTEP_SCALAR;
  int64_t value = 0;
  bool is_all_one_id = draw->values == VALUES_ONE_ID && draw->narrowing == ANY_INTEGER &&
                       n->of_spec.count && !is_scalar && !(param->uses & LOCKSTEP_USED_AS_COUNT);
  if (is_all_one_id)
    value = n->of_spec.items[(size_t)draw->variant % n->of_spec.count].integer;
  else if (n->largest_position)
    value = draw_index(n, min_i64(n->largest_position, n->most));
  else if (goes_far(n->f))
    value = param->bits <= 8 ? next_code(n, index) : draw_any_length(n);
  else if (param->uses & LOCKSTEP_USED_AS_INDEX && n->index_bound &&
           (!is_scalar || is_aimed(draw->values)))
    value = draw_index(n, min_i64(n->index_bound - 1, n->most));
  else
    value = is_scalar ? draw_scalar(n) : draw_data(n, index);
  if (is_scalar) value = min_i64(value, n->most);
  bool is_unsafe = value == 0 || value == -n->most - 1;
  return draw->narrowing == NOT_ZERO && is_unsafe ? 1 : value;
}

static void keep_integers(pool_t *pool) {
  size_t kept = 0;
  LIST_EACH (constant, *pool)
    if (constant->is_integer) pool->items[kept++] = *constant;
  pool->count = kept;
}

static int64_t find_largest_position(const filler_t *f) {
  if (!f->wishes->survey) return 0;
  int64_t largest = f->wishes->survey->arguments[f->argument].largest_position;
  if (largest == LOCKSTEP_DYNAMIC) largest = max_i64(f->extents.shortest - 1, 0);
  return f->draw->index_bound ? min_i64(largest, f->draw->index_bound - 1) : largest;
}

/* An integer of an odd width is held with its sign extended. */
static int64_t wrap_to_type(const filler_t *f, int64_t value) {
  int spare = 64 - f->param.bits;
  bool is_odd = f->param.bits > 1 && f->param.bits < f->param.dtype.bits;
  return is_odd ? (int64_t)((uint64_t)value << spare) >> spare : value;
}

void integers_fill(filler_t *f) {
  const uint32_t roles = LOCKSTEP_CONSTANT_COMPARED | LOCKSTEP_CONSTANT_STEPS;
  random_t aside = random_split(f->random, 0);
  integers_t n = {.f = f,
                  .most = INT64_MAX >> (64 - min_i64(f->param.bits, 64)),
                  .index_bound = f->draw->index_bound ? f->draw->index_bound : f->extents.longest,
                  .largest_position = find_largest_position(f),
                  .favourite = (int64_t)(random_bits(&aside) >> 1)};
  values_add_to_pool(&n.constants, f->wishes->survey, roles);
  values_add_to_pool(&n.constants, f->wishes->twin_survey, roles);
  values_add_to_pool(&n.of_spec, f->wishes->survey, LOCKSTEP_CONSTANT_COMPARED);
  keep_integers(&n.constants);
  keep_integers(&n.of_spec);
  bool keeps_range = has_range(f->wishes) && f->param.bits > 1 && !holds_f8(&f->param) &&
                     !(f->param.uses & LOCKSTEP_USED_AS_INDEX);
  for (int64_t i = 0, count = number_count(f->array); i < count; i++) {
    int64_t value = draw_integer(&n, i);
    if (keeps_range)
      value = (int64_t)fmax(fmin(values_keep_to_range(f, (double)value, true), 0x1p62), -0x1p62);
    array_set_integer(f->array, i, wrap_to_type(f, value));
  }
  LIST_FREE(&n.constants);
  LIST_FREE(&n.of_spec);
}
