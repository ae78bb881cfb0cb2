/* Makes a failure's arguments fewer, smaller and plainer, keeping each change that still fails. */
#include "check/checker.h"

#include <math.h>

enum { MOST_RUNS = 400, MOST_COMPILATIONS = 40 };

static bool is_same_finding(const report_t *a, const report_t *b) {
  return a->head.verdict == b->head.verdict &&
         a->testimony.accuses_reference == b->testimony.accuses_reference &&
         (!a->faults.count || (same_string(a->faults.items[0].kind, b->faults.items[0].kind) &&
                               a->faults.items[0].line == b->faults.items[0].line));
}

static bool still_fails(checker_t *c, const arrays_t *inputs, const report_t *original) {
  report_t report = {0};
  lockstep_error_t error;
  wishes_t wishes = {.entry = c->reference.entry, .given = *inputs};
  bool fails =
      run_trials(c, &wishes, &report, &error) == LOCKSTEP_OK && is_same_finding(&report, original);
  report_clear(&report);
  return fails;
}

static bool prepare(checker_t *c, const lockstep_check_t *check) {
  report_t notes = {0};
  lockstep_error_t error;
  lockstep_check_t plain = *check;
  lockstep_options_t options = *check->options;
  plain.trials = 0;
  plain.options = &options;
  options.dump_folder = NULL;
  bool ready = checker_create(c, &plain, true, &notes, &error) == LOCKSTEP_OK;
  report_clear(&notes);
  return ready;
}

bool shrink_fails_again(const lockstep_check_t *check, const arrays_t *inputs,
                        const report_t *report) {
  checker_t c;
  bool fails = prepare(&c, check) && still_fails(&c, inputs, report);
  checker_free(&c);
  return fails;
}

bool check_again(const lockstep_check_t *check, const arrays_t *inputs, report_t *out) {
  checker_t c;
  lockstep_error_t error;
  bool has_verdict = prepare(&c, check) &&
                     run_trials(&c, &(wishes_t){.entry = c.reference.entry, .given = *inputs}, out,
                                &error) == LOCKSTEP_OK;
  checker_free(&c);
  return has_verdict;
}

void failure_replace(failure_t *failure, const lockstep_entry_t *entry, arrays_t inputs) {
  arrays_free(&failure->inputs);
  failure->inputs = inputs;
  if (!entry) return;
  lockstep_module_destroy(failure->owned);
  failure->owned = lockstep_entry_module(entry);
  failure->check.entry = entry;
}

typedef struct {
  failure_t *failure;
  const report_t *report;
  checker_t checker; /* for the failure's entry */
  int runs, compilations;
} shrinker_t;

/* Takes `inputs`, and `entry` unless that is NULL. */
static bool attempt(shrinker_t *s, const lockstep_entry_t *entry, arrays_t inputs) {
  bool kept = s->runs++ < MOST_RUNS;
  LIST_EACH (input, inputs) kept &= *input != NULL;
  if (entry) {
    lockstep_check_t check = s->failure->check;
    check.entry = entry;
    checker_t other = {0};
    kept = kept && s->compilations++ < MOST_COMPILATIONS && prepare(&other, &check) &&
           still_fails(&other, &inputs, s->report);
    checker_free(kept ? &s->checker : &other);
    if (kept)
      s->checker = other;
    else
      lockstep_module_destroy(lockstep_entry_module(entry));
  } else {
    kept = kept && still_fails(&s->checker, &inputs, s->report);
  }
  if (kept)
    failure_replace(s->failure, entry, inputs);
  else
    arrays_free(&inputs);
  return kept;
}

/* Copies, with each dimension of size `from` cut to `to` elements, starting at `offset`. */
static arrays_t crop_inputs(const shrinker_t *s, int64_t from, int64_t to, int64_t offset) {
  const arrays_t *inputs = &s->failure->inputs;
  arrays_t cropped = arrays_create(inputs->count);
  for (size_t i = 0; i < inputs->count; i++) {
    view_t view;
    view_init(&view, &inputs->items[i]->dl_tensor);
    for (int d = 0; d < view.tensor.ndim; d++) {
      if (view.shape[d] != from) continue;
      view.shape[d] = to;
      view.tensor.byte_offset +=
          (uint64_t)(offset * view.strides[d] * dtype_bytes(view.tensor.dtype));
    }
    if (arrays_copy_one(NULL, &view.tensor, &cropped.items[i], NULL) != LOCKSTEP_OK) continue;
    const lockstep_param_t *param = lockstep_entry_argument(s->checker.reference.entry, i);
    if (param->kind == LOCKSTEP_SCALAR && param->size_class[0] >= 0 &&
        array_get_integer(&view.tensor, 0) == from)
      array_set_integer(&cropped.items[i]->dl_tensor, 0, to);
  }
  return cropped;
}

static void drop_unused_arguments(shrinker_t *s) {
  const failure_t *failure = s->failure;
  arrays_t all = crop_inputs(s, -1, -1, 0);
  arrays_t used = arrays_create(all.count);
  used.count = 0;
  for (size_t i = 0; i < all.count; i++) {
    if (!lockstep_entry_argument(failure->check.entry, i)->uses) continue;
    used.items[used.count++] = all.items[i];
    all.items[i] = NULL;
  }
  const lockstep_entry_t *trimmed = NULL;
  if (used.count < all.count &&
      lockstep_derive_trimmed(failure->check.entry, &trimmed, NULL) == LOCKSTEP_OK)
    attempt(s, trimmed, used);
  else
    arrays_free(&used);
  arrays_free(&all);
}

static bool is_static(const lockstep_entry_t *entry, int64_t size) {
  for (size_t i = 0; i < lockstep_entry_argument_count(entry); i++)
    for (int d = 0; d < lockstep_entry_argument(entry, i)->rank; d++)
      if (lockstep_entry_argument(entry, i)->shape[d] == size) return true;
  return false;
}

/* A static size changes only where both sides run one module, and the question stays the same. */
static bool try_size(shrinker_t *s, int64_t from, int64_t to) {
  const lockstep_check_t *check = &s->failure->check;
  bool fixed = is_static(check->entry, from) || (check->spec && is_static(check->spec, from));
  if (fixed && (check->spec || s->report->faults.count)) return false;
  for (int at_end = 0; at_end < 2; at_end++) {
    const lockstep_entry_t *resized = NULL;
    if (fixed && lockstep_derive_resized(check->entry, from, to, &resized, NULL) != LOCKSTEP_OK)
      return false;
    if (attempt(s, resized, crop_inputs(s, from, to, at_end ? from - to : 0))) return true;
  }
  return false;
}

static int64_t next_size_below(const arrays_t *inputs, int64_t limit) {
  int64_t next = 0;
  LIST_EACH (input, *inputs)
    for (int d = 0; d < (*input)->dl_tensor.ndim; d++)
      if ((*input)->dl_tensor.shape[d] < limit) next = max_i64(next, (*input)->dl_tensor.shape[d]);
  return next;
}

/* A ragged tail survives where a whole number of tiles is taken away. */
static void shrink_sizes(shrinker_t *s) {
  for (int64_t size = INT64_MAX; (size = next_size_below(&s->failure->inputs, size)) > 1;) {
    int64_t half_tile = power_of_two_above(size) / 2, tried = 0;
    const int64_t smaller[] = {
        1, 2, 3, size / 8, size - half_tile, size / 2, half_tile, half_tile + 1};
    for (size_t i = 0; i < COUNT_OF(smaller); i++)
      if (smaller[i] > tried && smaller[i] < size && try_size(s, size, tried = smaller[i])) break;
  }
}

typedef enum { TO_ZERO, TO_ONE, TO_INTEGER, TO_EIGHTHS, SIMPLIFICATIONS } simplification_t;

/* False if that changes nothing, or is no longer a failure. */
static bool try_values(shrinker_t *s, size_t argument, simplification_t how, int64_t first,
                       int64_t end) {
  arrays_t inputs = crop_inputs(s, -1, -1, 0);
  const DLTensor *array = inputs.items[argument] ? &inputs.items[argument]->dl_tensor : NULL;
  bool changed = false;
  for (int64_t i = first; array && i < end; i++) {
    double old = get_float(array, i);
    double grain = how == TO_EIGHTHS ? 8 : 1;
    double plain = how <= TO_ONE ? how == TO_ONE : nearbyint(old * grain) / grain + 0.0;
    if (holds_floats(array->dtype))
      array_set_float(array, i, plain);
    else if (how <= TO_ONE)
      array_set_integer(array, i, how == TO_ONE);
    changed |= get_float(array, i) != old;
  }
  if (changed) return attempt(s, NULL, inputs);
  arrays_free(&inputs);
  return false;
}

static void simplify_values(shrinker_t *s, size_t argument) {
  enum { MOST_PIECES = 8 };
  int64_t count = number_count(&s->failure->inputs.items[argument]->dl_tensor);
  simplification_t how = TO_ZERO;
  while (how < SIMPLIFICATIONS && !try_values(s, argument, how, 0, count)) how++;
  for (int64_t pieces = 2; how > TO_ONE && pieces <= min_i64(count, MOST_PIECES); pieces *= 2)
    for (int64_t i = 0; i < pieces; i++)
      try_values(s, argument, TO_ZERO, count * i / pieces, count * (i + 1) / pieces);
}

void shrink_failure(failure_t *failure, const report_t *report) {
  shrinker_t s = {.failure = failure, .report = report};
  if (prepare(&s.checker, &failure->check)) {
    if (!failure->check.spec) drop_unused_arguments(&s);
    shrink_sizes(&s);
    /* With other integers, an index that is out of bounds would be the inputs' fault. */
    for (size_t i = 0; i < failure->inputs.count; i++)
      if (!(lockstep_entry_argument(s.checker.reference.entry, i)->uses & ~(uint32_t)LOCKSTEP_USED))
        simplify_values(&s, i);
  }
  checker_free(&s.checker);
}
