/* Which trials a check runs. The plain ones come first, and the strongest of those first, for users
 * who ask for few. The aimed ones follow from the signature and from a survey of both modules. */
#include "calls/random.h"
#include "check/checker.h"

#include <math.h>

enum { THREAD_ORDERS = 3, POISONS = 2, MOST_CHOSEN = 4 };

/* Of the arguments that are to be made. */
typedef struct {
  const checker_t *c;
  const wishes_t *wishes;
  plan_t plan;
  bool has_open_sizes, has_floats, has_integers, has_bytes, has_masks, has_scalars;
  bool has_indices;      /* that the reference itself uses so */
  bool has_byte_indices; /* that either side does */
  bool is_rewritten, has_kernels, is_deep, decides;
  int64_t elements, rows, longest; /* of the largest, at modest sizes */
} planner_t;

static void measure_arguments(planner_t *p) {
  const wishes_t *wishes = p->wishes;
  lockstep_shape_t *shapes = NEW_ARRAY(lockstep_shape_t, wishes->given.count);
  bool is_valid =
      sizes_choose(wishes, &(draw_t){.sizes = SIZES_MODEST}, shapes, NULL) == LOCKSTEP_OK;
  for (size_t i = 0; is_valid && i < wishes->given.count; i++) {
    double elements = 1;
    for (int d = 0; d < shapes[i].rank; d++) {
      elements *= (double)shapes[i].sizes[d];
      p->longest = max_i64(p->longest, shapes[i].sizes[d]);
    }
    if (elements <= (double)p->elements || elements > 0x1p60) continue;
    p->elements = (int64_t)elements;
    p->rows = shapes[i].rank ? p->elements / shapes[i].sizes[shapes[i].rank - 1] : 1;
  }
  free(shapes);
}

static planner_t begin_plan(const checker_t *c, const wishes_t *wishes) {
  planner_t p = {.c = c,
                 .wishes = wishes,
                 .has_open_sizes = has_open_sizes(wishes),
                 .is_rewritten = is_rewritten(&c->check),
                 .has_kernels = lockstep_entry_launches_kernels(c->candidate.entry),
                 .is_deep = c->reference_survey->contractions >= DEEP_CONTRACTIONS,
                 .decides = c->reference_survey->decides || c->candidate_survey->decides};
  for (size_t i = 0; i < wishes->given.count; i++) {
    const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, i);
    if (wishes->given.items[i]) continue;
    bool is_scalar = param->kind == LOCKSTEP_SCALAR;
    p.has_floats |= holds_floats(param->dtype);
    p.has_integers |= dtype_is_integer(param->dtype) && !is_scalar;
    p.has_bytes |= dtype_is_integer(param->dtype) && param->bits <= 8;
    p.has_masks |= param->bits == 1 && param->rank > 0;
    p.has_scalars |= param->rank == 0 && param->size_class[0] < 0;
    p.has_indices |= (param->uses & LOCKSTEP_USED_AS_INDEX) != 0;
    uint32_t uses = param->uses | lockstep_entry_argument(c->candidate.entry, i)->uses;
    p.has_byte_indices |= param->bits == 8 && uses & LOCKSTEP_USED_AS_INDEX;
  }
  measure_arguments(&p);
  return p;
}

/* With weights of their natural size, a deep network saturates and hides most bugs. */
static trial_plan_t *add(planner_t *p, values_kind_t values, sizes_kind_t sizes) {
  bool is_exact = values == VALUES_INTEGERS || values == VALUES_SPARSE || values == VALUES_SPECIAL;
  draw_t draw = {.values = values, .sizes = sizes, .scales_weights = p->is_deep && !is_exact};
  LIST_PUSH(&p->plan, (trial_plan_t){.draw = draw});
  return &p->plan.items[p->plan.count - 1];
}

static void add_variants(planner_t *p, values_kind_t values, int64_t count) {
  for (int variant = 0; variant < count; variant++)
    add(p, values, SIZES_MODEST)->draw.variant = variant;
}

/* After a rehearsal, the full size meets no large values but these. So the factors of a lone
 * product are as large as leaves its sums exact in f32, and a result that loses bits shows. */
static int largest_exact_factor(const checker_t *c) {
  enum { EXACT_IN_BF16 = 256 };
  const lockstep_entry_t *entry = c->reference.entry;
  const lockstep_survey_t *survey = c->reference_survey;
  if (!c->is_rehearsed || survey->contractions != 1 || lockstep_entry_has_narrow_sums(entry))
    return 0;
  int64_t terms = 0;
  for (size_t i = 0; i < lockstep_entry_argument_count(entry); i++) {
    terms = max_i64(terms, survey->arguments[i].fan_in);
    if (evidence_is_written(c, i) && lockstep_entry_argument(entry, i)->bits < 32) return 0;
  }
  for (size_t i = 0; i < lockstep_entry_result_count(entry); i++)
    if (lockstep_entry_result(entry, i)->bits < 32) return 0;
  return terms ? (int)fmin(sqrt(0x1p24 / (double)terms), EXACT_IN_BF16) : 0;
}

static void add_plain_trials(planner_t *p) {
  add(p, VALUES_ORDINARY, SIZES_RAGGED);
  add(p, VALUES_INTEGERS, SIZES_ROUND)->draw.largest_integer = largest_exact_factor(p->c);
  add(p, VALUES_POSITIVE, SIZES_ABOVE);
  add(p, VALUES_LARGE, SIZES_AT);
  add(p, VALUES_SMALL, SIZES_BELOW);
  add(p, VALUES_NEGATIVE, SIZES_RAGGED);
  add(p, VALUES_MIXED, SIZES_ROUND);
  if (p->has_integers) add(p, VALUES_WIDE, SIZES_RAGGED);
  bool may_try_specials = !p->is_rewritten && !has_range(p->wishes);
  if (p->has_floats && (may_try_specials || p->c->check.special_values))
    add(p, VALUES_SPECIAL, SIZES_RAGGED);
  if (!p->has_open_sizes) return;
  add(p, VALUES_INTEGERS, SIZES_RAGGED);
  add(p, VALUES_INTEGERS, SIZES_LONG_LAST);
  add(p, VALUES_ORDINARY, SIZES_LONG_ANY);
  add(p, VALUES_ORDINARY, SIZES_ONE);
  add(p, VALUES_ORDINARY, SIZES_ZERO);
}

/* Ordinary values show a misplaced element. Integers also show one term that a long sum drops,
 * unless exponentials make them inexact. */
size_t plan_count_full_size(const checker_t *c) {
  return c->reference_survey->exponentiates ? 1 : 2;
}

/* ---- Aimed values ---- */

/* How many trials it takes for `have` of something each to make `want`, within limits. */
static int64_t trials_for(int64_t want, int64_t have, int64_t fewest, int64_t most) {
  return min_i64(max_i64(ceil_div(want, max_i64(have, 1)), fewest), most);
}

/* A norm may guard against overflow. Elsewhere, no kernel in f32 is meant for 1e19. */
static void add_huge_values(planner_t *p) {
  enum { MOST = 3 };
  const lockstep_survey_t *spec = p->c->reference_survey;
  bool is_norm = spec->takes_roots && !spec->exponentiates && !spec->contractions;
  if (p->c->check.has_tolerance || spec->has_open_loops || spec->has_state) return;
  for (size_t i = 0, added = 0; i < p->wishes->given.count && added < MOST; i++) {
    DLDataType dtype = lockstep_entry_argument(p->wishes->entry, i)->dtype;
    bool is_f16 = dtype.code == kDLFloat && dtype.bits == 16;
    if (p->wishes->given.items[i] || !holds_floats(dtype) || !(is_f16 || is_norm)) continue;
    add(p, VALUES_HUGE, SIZES_MODEST)->draw.variant = (int)i;
    added += p->is_deep ? MOST : 1;
  }
}

/* One argument at a time, since all at once would overflow the spec as well. */
static void add_values_past_f16(planner_t *p) {
  enum { MOST = 16 };
  if (!brings_in_f16(p->c) || p->c->check.has_tolerance || has_range(p->wishes)) return;
  for (size_t i = 0, added = 0; i < p->wishes->given.count && added < MOST; i++) {
    DLDataType dtype = lockstep_entry_argument(p->wishes->entry, i)->dtype;
    if (p->wishes->given.items[i] || !holds_floats(dtype)) continue;
    add(p, VALUES_PAST_F16, SIZES_MODEST)->draw.variant = (int)i;
    added++;
  }
}

/* A backend's generators treat all values alike, so a few of each kind will do for one. */
static void add_aimed_values_for_backend(planner_t *p) {
  if (p->decides && !p->is_deep) add_variants(p, VALUES_CONSTANTS, 1);
  if (p->decides && !p->is_deep) add_variants(p, VALUES_HALVES, 1);
  add_variants(p, VALUES_ROWS, 1);
  if (!p->is_deep) add_variants(p, VALUES_SPARSE, 1);
  if (!p->is_deep && p->c->reference_survey->takes_products) add_variants(p, VALUES_SIGNS, 2);
  if (p->has_bytes) add_variants(p, VALUES_CODES, 1);
  /* But a kernel of the module's own may fault on some indices and lengths only. */
  if (p->has_kernels && (p->has_integers || p->has_scalars)) {
    add_variants(p, VALUES_ROWS, 2);
    add_variants(p, VALUES_CONSTANTS, 4);
  }
}

static bool has_like_arguments(const wishes_t *wishes) {
  for (size_t i = 1; i < wishes->given.count; i++) {
    const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, i);
    const lockstep_param_t *before = lockstep_entry_argument(wishes->entry, i - 1);
    if (param->rank > 0 && before->rank > 0 && same_dtype(param->dtype, before->dtype)) return true;
  }
  return false;
}

/* The integers that the spec looks for, such as the id of padding. */
static int64_t count_ids(const lockstep_survey_t *spec) {
  enum { MOST = 6 };
  int64_t count = 0;
  for (size_t i = 0; i < spec->constant_count; i++)
    count += spec->constants[i].is_integer && spec->constants[i].roles & LOCKSTEP_CONSTANT_COMPARED;
  return min_i64(count, MOST);
}

/* A maximum, an `any` or an `all` shows only the element that decides it, so each place gets a turn
 * at that, as far as that is cheap. */
static void add_lone_values(planner_t *p) {
  enum { MOST_PASSES = 64, MOST_ELEMENTS = 1 << 18, TURNS_AT_EDGES = 32, COST_OF_BOUNDS = 8 };
  const lockstep_survey_t *spec = p->c->reference_survey;
  if (!spec->selects_from_rows || spec->contractions || spec->has_open_loops || p->longest < 2 ||
      !p->elements)
    return;
  bool seeks_specials = spec->tests_specials && !spec->exponentiates && p->has_floats;
  const bool applies[LONE_FORMS] = {[LONE_HIGHEST] = true,
                                    [LONE_LOWEST] = !spec->exponentiates,
                                    [LONE_ID] = p->has_integers && count_ids(spec),
                                    [LONE_NAN] = seeks_specials,
                                    [LONE_INFINITY] = seeks_specials};
  int64_t cost = p->elements * (spec->exponentiates ? COST_OF_BOUNDS : 1);
  int64_t affordable = min_i64(max_i64(MOST_ELEMENTS / cost, 1), MOST_PASSES);
  int64_t passes = trials_for(p->longest + TURNS_AT_EDGES, p->elements / p->longest, 1, affordable);
  for (int variant = 0; variant < passes * LONE_FORMS; variant++)
    if (applies[variant % LONE_FORMS]) add(p, VALUES_LONE, SIZES_MODEST)->draw.variant = variant;
}

static void add_aimed_values(planner_t *p) {
  enum { ENOUGH_ELEMENTS = 1024, BYTE_CODES = 256, SCALAR_DRAWS = 6, MOST_PASSES = 12, SORTS = 3 };
  const checker_t *c = p->c;
  int64_t repeats = p->has_scalars ? SCALAR_DRAWS : trials_for(ENOUGH_ELEMENTS, p->elements, 2, 8);
  add_variants(p, VALUES_ROWS, trials_for(2 * (int64_t)ROW_PATTERNS, p->rows, 2, ROW_PATTERNS));
  add_variants(p, VALUES_CONSTANTS, p->is_deep ? 1 : repeats + 2 * (int64_t)p->decides);
  if (p->has_scalars) add_variants(p, VALUES_SCALARS, (int64_t)SCALAR_CHOICES * SCALAR_CHOICES);
  if (p->has_floats) add_variants(p, VALUES_TINY, p->is_deep ? 1 : trials_for(16, p->rows, 1, 4));
  if (p->has_integers || p->has_scalars)
    add_variants(p, VALUES_CODES, trials_for(BYTE_CODES, p->elements, p->has_scalars ? 4 : 1, 16));
  for (int variant = 1; p->has_integers && variant < WIDE_FORMS; variant++)
    add(p, VALUES_WIDE, SIZES_MODEST)->draw.variant = variant;
  if (p->has_indices) add_variants(p, VALUES_OUTSIDE, p->has_scalars ? SCALAR_DRAWS + 2 : 2);
  if (p->has_byte_indices)
    add_variants(p, VALUES_FAR, trials_for(BYTE_CODES, p->elements, 4, 16));
  else if (p->has_indices)
    add_variants(p, VALUES_FAR, p->has_scalars ? SCALAR_DRAWS : 1);
  add_huge_values(p);
  add_values_past_f16(p);
  const lockstep_survey_t *spec = c->reference_survey;
  if (spec->exponentiates) add_variants(p, VALUES_SHIFTED, spec->contractions ? 2 : 1);
  if (!spec->contractions && !spec->exponentiates && !spec->has_open_loops &&
      !c->check.has_tolerance) {
    if (spec->rounds || (p->has_integers && !p->has_floats)) add_variants(p, VALUES_POWERS, 1);
    if (spec->narrows) add_variants(p, VALUES_NEAR_TIES, 1);
    if (spec->widens && p->has_floats) add_variants(p, VALUES_TOP, 1);
    if (p->decides && p->has_floats && !spec->multiplies_values) add_variants(p, VALUES_CLOSE, 1);
  }
  if (c->reference_survey->contractions)
    add(p, VALUES_ORDINARY, SIZES_MODEST)->draw.scales_weights = !p->is_deep;
  bool tests_specials = c->reference_survey->tests_specials || c->candidate_survey->tests_specials;
  if (p->has_floats && (c->check.special_values || (tests_specials && !has_range(p->wishes))))
    add_variants(p, VALUES_SPECIAL, 1 + SORTS);
  if (p->is_deep) return;
  add_variants(p, VALUES_HALVES, repeats);
  add_variants(p, VALUES_SPARSE,
               min_i64(pattern_sparse_passes(p->wishes, p->longest), MOST_PASSES));
  if (spec->takes_products) add_variants(p, VALUES_SIGNS, 2);
  add_variants(p, VALUES_SPIKES, SPIKE_FORMS + (p->has_masks ? MASK_FORMS : 0));
  if (has_like_arguments(p->wishes) && !spec->contractions)
    add_variants(p, VALUES_ALIKE, LIKENESSES);
  if (p->has_integers) add_variants(p, VALUES_ONE_ID, count_ids(spec));
  add_lone_values(p);
}

/* ---- Aimed sizes ---- */

typedef LIST(int64_t) edges_t;
enum { LARGEST_EDGE = 1 << 17 };

static void add_edge(edges_t *edges, int64_t edge) {
  enum { SMALLEST = 8, MOST = 6 };
  LIST_EACH (known, *edges)
    if (llabs(*known - edge) <= 1) return;
  if (edge >= SMALLEST && edge <= LARGEST_EDGE && edges->count < MOST) LIST_PUSH(edges, edge);
}

/* With more loops than open sizes, as in attention or a sort, the work is a power of the size. */
bool plan_is_within_reach(const checker_t *c, const wishes_t *wishes, int64_t size) {
  int power = 1 + (int)max_i64(c->reference_survey->depth - sizes_count_open(wishes), 0);
  return pow((double)size, power) <= 0x1p23;
}

static void add_size(planner_t *p, values_kind_t values, sizes_kind_t sizes, int64_t target) {
  if (plan_is_within_reach(p->c, p->wishes, target)) add(p, values, sizes)->draw.target = target;
}

static void add_long_rows(planner_t *p, values_kind_t values, int variant, int64_t length) {
  size_t position = p->plan.count;
  add_size(p, values, SIZES_TARGET_LAST, length);
  if (position < p->plan.count) p->plan.items[position].draw.variant = variant;
}

/* A kernel may cap its elements or its blocks, far past any tile's edge. Such a trial is slow, so
 * there is only one. */
static void add_size_past_limit(planner_t *p) {
  enum { LARGEST = 1 << 21, SMALLEST_GRID = 256 };
  const lockstep_survey_t *kernel = p->c->candidate_survey;
  const lockstep_constant_t *first = kernel->constants, *end = first + kernel->constant_count;
  int64_t size = 0;
  for (const lockstep_constant_t *limit = first; limit < end; limit++) {
    if (limit->roles != LOCKSTEP_CONSTANT_COMPARED || limit->integer < SMALLEST_GRID ||
        limit->integer > LARGEST)
      continue;
    size = max_i64(size, limit->integer);
    for (const lockstep_constant_t *block = first; p->has_kernels && block < end; block++)
      if (block != limit && block->integer > 0 && block->integer <= LARGEST / limit->integer)
        size = max_i64(size, limit->integer * block->integer);
  }
  if (size > LARGEST_EDGE) add_size(p, VALUES_INTEGERS, SIZES_TARGET_LAST, size + 1);
}

/* A kernel may divide positions by way of a float, or scale them by a ratio of sizes. */
static void add_awkward_divisors(planner_t *p) {
  add_size(p, VALUES_ORDINARY, SIZES_TARGET_LAST, AWKWARD_DIVISOR);
  int open = sizes_count_open(p->wishes);
  for (int chosen = 1; open > 1 && chosen <= min_i64(open, MOST_CHOSEN); chosen++)
    add(p, VALUES_ORDINARY, SIZES_RATIO)->draw.chosen = chosen;
}

static void add_aimed_sizes(planner_t *p) {
  enum { USUAL_BLOCK = 256, PAST_ANY_BLOCK = 8209, PAST_16_BITS = 70001 };
  edges_t edges = {0};
  const lockstep_survey_t *surveys[] = {p->c->candidate_survey, p->c->reference_survey};
  for (size_t s = 0; s < COUNT_OF(surveys); s++)
    for (size_t i = 0; i < surveys[s]->constant_count; i++)
      add_edge(&edges, surveys[s]->constants[i].integer);
  if (p->is_rewritten) add_edge(&edges, USUAL_BLOCK);
  LIST_EACH (edge, edges) {
    add_size(p, VALUES_INTEGERS, SIZES_TARGET_LAST, *edge);
    add_size(p, VALUES_SPIKES, SIZES_TARGET_LAST, *edge + 1);
    if (!p->is_rewritten && !p->has_kernels) continue;
    /* Of two windows that differ by one, only the longer takes in the first term. */
    for (int64_t past = 0; p->c->reference_survey->exponentiates && past <= 1; past++)
      add_long_rows(p, VALUES_SPIKES, SPIKE_AT_FIRST, *edge + past);
    add_size(p, VALUES_ORDINARY, SIZES_TARGET_LAST, 2 * *edge + 3);
    add_size(p, VALUES_INTEGERS, SIZES_TARGET_FIRST, 2 * *edge);
    add_size(p, VALUES_ORDINARY, SIZES_TARGET_FIRST, *edge + 1);
  }
  LIST_FREE(&edges);
  if (!p->is_rewritten || p->is_deep) return;
  add_size(p, VALUES_SPIKES, SIZES_TARGET_LAST, PAST_ANY_BLOCK);
  /* A kernel may test for one width of vector and then take another. */
  for (int64_t width = 2; width <= 16; width *= 2)
    add_size(p, VALUES_INTEGERS, SIZES_TARGET_LAST, 64 + width);
  if (p->c->candidate_survey->rounds) add_awkward_divisors(p);
  if (!p->c->reference_survey->contractions) { /* its square is past 32 bits */
    add_size(p, VALUES_INTEGERS, SIZES_TARGET_LAST, PAST_16_BITS);
    add_size_past_limit(p);
    /* So many of one integer overflow a narrow count or sum. */
    if (p->has_integers) add_long_rows(p, VALUES_WIDE, WIDE_ALL_ONES, PAST_16_BITS);
    if (p->decides) add_size(p, VALUES_SPIKES, SIZES_TARGET_LAST, PAST_16_BITS);
    if (p->decides) add_size(p, VALUES_POSITIVE, SIZES_TARGET_LAST, PAST_16_BITS);
    if (sizes_count_open(p->wishes) > 1)
      add_size(p, VALUES_INTEGERS, SIZES_TARGET_FIRST, PAST_16_BITS);
  }
  int open = sizes_count_open(p->wishes);
  for (int chosen = 1; open > 1 && chosen <= min_i64(open, MOST_CHOSEN); chosen++) {
    add(p, VALUES_ORDINARY, SIZES_ONE)->draw.chosen = chosen;
    add(p, VALUES_ORDINARY, SIZES_ZERO)->draw.chosen = chosen;
  }
}

/* ---- Memory and state ---- */

static void add_layouts(planner_t *p, values_kind_t values) {
  bool has_free_strides = false;
  for (size_t i = 0; i < lockstep_entry_argument_count(p->c->candidate.entry); i++)
    has_free_strides |= p->c->candidate_survey->arguments[i].has_free_strides;
  if (has_free_strides) add(p, values, SIZES_MODEST)->layout = PADDED;
  if (has_free_strides) add(p, values, SIZES_MODEST)->layout = TRANSPOSED;
  const lockstep_survey_t *kernel = p->c->candidate_survey;
  if (has_free_strides && p->is_rewritten && kernel->narrows_positions && !kernel->has_state)
    add(p, values, SIZES_MODEST)->layout = FAR_APART;
  if (p->c->check.in_place) add(p, values, SIZES_RAGGED)->draw.aliases = true;
}

/* State may count up to any constant in the module, and a little further. */
static void add_repeated_calls(planner_t *p, values_kind_t values) {
  enum { FEWEST = 4, LARGEST_COUNT = 4200, MOST_ELEMENTS = 1 << 20 };
  enum { PAST_A_BYTE = 260, PAST_F16_COUNTING = 2050 };
  const lockstep_survey_t *surveys[] = {p->c->candidate_survey, p->c->reference_survey};
  if (!p->is_rewritten || !(surveys[0]->has_state || surveys[1]->has_state)) return;
  double count = surveys[0]->handles_f16 ? PAST_F16_COUNTING : PAST_A_BYTE;
  for (size_t s = 0; s < COUNT_OF(surveys); s++)
    for (size_t i = 0; i < surveys[s]->constant_count; i++) {
      double value = fabs(surveys[s]->constants[i].value);
      double steps = value < 1 ? 1 / value : value;
      if (steps <= LARGEST_COUNT) count = fmax(count, steps);
    }
  /* With no argument there is no telling how much work a call is. */
  int64_t affordable = p->wishes->given.count ? MOST_ELEMENTS / max_i64(p->elements, 1) : 0;
  for (int64_t i = 0; i < FEWEST + min_i64((int64_t)count, affordable); i++)
    add(p, values, SIZES_MODEST);
}

plan_t plan_trials(const checker_t *c, const wishes_t *wishes) {
  planner_t p = begin_plan(c, wishes);
  if (!inputs_makes_any(wishes)) {
    int count = c->first_destination == SIZE_MAX ? 1 : POISONS;
    add_variants(&p, VALUE_KINDS, sides_models_own_kernels(&c->check) ? THREAD_ORDERS : count);
    add_layouts(&p, VALUE_KINDS);
    add_repeated_calls(&p, VALUE_KINDS);
    return p.plan;
  }
  /* Before any extreme value has got into the reference's state. */
  if (c->reference_survey->has_state) add_repeated_calls(&p, VALUES_ORDINARY);
  add_plain_trials(&p);
  add_layouts(&p, VALUES_ORDINARY);
  if (p.is_rewritten)
    add_aimed_values(&p);
  else
    add_aimed_values_for_backend(&p);
  if (p.has_open_sizes) add_aimed_sizes(&p);
  if (!c->reference_survey->has_state) add_repeated_calls(&p, VALUES_ORDINARY);
  if (c->check.poison_unread && !c->reference_survey->has_state && !c->prints) {
    add(&p, VALUES_ORDINARY, SIZES_MODEST)->poisons_unread = true;
    add(&p, VALUES_ROWS, SIZES_MODEST)->poisons_unread = true;
  }
  return p.plan;
}

/* At or past a constant, of which the plan took only the first few, or past the product of two, as
 * of a grid and a block. 0 if the pick is no size. */
static int64_t explored_size(const lockstep_survey_t *survey, random_t *random) {
  enum { LARGEST = 1 << 18 };
  int64_t last = (int64_t)survey->constant_count - 1, size = 1;
  for (int64_t factors = random_between(random, 1, 2); last >= 0 && factors > 0; factors--) {
    int64_t factor = survey->constants[random_between(random, 0, last)].integer;
    size = factor > 0 && factor <= LARGEST ? size * factor : 0;
  }
  return size > 1 && size <= LARGEST ? size + random_between(random, 0, 2) : 0;
}

trial_plan_t plan_exploration(const checker_t *c, const wishes_t *wishes, uint64_t serial) {
  static const values_kind_t kinds[] = {VALUES_SCALED, VALUES_CONSTANTS, VALUES_SCALED,
                                        VALUES_ROWS,   VALUES_CONSTANTS, VALUES_CODES,
                                        VALUES_SCALARS};
  draw_t draw = {.values = kinds[serial % COUNT_OF(kinds)],
                 .sizes = SIZES_MODEST,
                 .serial = serial,
                 .variant = (int)(serial / COUNT_OF(kinds))};
  random_t random = random_split((random_t){wishes->seed}, serial);
  int64_t size = has_open_sizes(wishes) ? explored_size(c->candidate_survey, &random) : 0;
  if (size && plan_is_within_reach(c, wishes, size)) {
    /* A new branch is to show in the results, so the values must not be mostly zeros. */
    draw.values = VALUES_SCALED;
    draw.sizes = serial % 2 ? SIZES_TARGET_LAST : SIZES_TARGET_FIRST;
    draw.target = size;
    draw.fills_volume = random_between(&random, 0, 1);
  }
  return (trial_plan_t){.draw = draw};
}
