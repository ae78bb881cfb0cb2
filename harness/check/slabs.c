/* A tracked number takes 32 bytes, which is too much for a large array and all that is computed
 * from it. So a large batch is judged slab by slab, each against a tracked run of its own. Every
 * element is still judged, by the same rules.
 *
 * Slabs can only acquit. If one does not pass, the trial is judged whole, as if there were none. */
#include "check/batch.h"

#include <math.h>

enum {
  LEAST_ELEMENTS = 1 << 23,
  SLAB_ELEMENTS = 1 << 18, /* which stay in the cache */
  MOST_REPEATS = 4,        /* of the work on arrays that several slabs share */
};

typedef struct {
  checker_t *whole, checker; /* of the function, and of the same for one slab */
  const trial_t *trial;
  batch_t batch;
  box_t sizes, start;
  comparison_t *sums; /* for each array: the slabs' comparisons so far */
  int64_t count;
} slabs_t;

static double count_slabs(const batch_t *batch, const box_t *sizes) {
  double count = 1;
  for (int axis = 0; axis < batch->axis_count; axis++)
    count *= (double)ceil_div(batch->whole.along[axis], sizes->along[axis]);
  return count;
}

/* Halves the axis that saves most, or of equals the outermost, for as long as that pays. */
static box_t choose_sizes(const batch_t *batch) {
  box_t sizes = batch->whole;
  double most_work = MOST_REPEATS * batch_elements(batch, &batch->whole);
  while (batch_elements(batch, &sizes) > SLAB_ELEMENTS) {
    box_t best = sizes;
    for (int axis = 0; axis < batch->axis_count; axis++) {
      box_t halved = sizes;
      halved.along[axis] = ceil_div(sizes.along[axis], 2);
      if (batch_elements(batch, &halved) < batch_elements(batch, &best)) best = halved;
    }
    double elements = batch_elements(batch, &best);
    if (elements == batch_elements(batch, &sizes) ||
        elements * count_slabs(batch, &best) > most_work)
      break;
    sizes = best;
  }
  return sizes;
}

/* The last slab along an axis overlaps the one before, so that all have one size. */
static bool move_to_next(slabs_t *s) {
  for (int axis = s->batch.axis_count - 1; axis >= 0; axis--) {
    int64_t *start = &s->start.along[axis];
    int64_t last = s->batch.whole.along[axis] - s->sizes.along[axis];
    *start = *start < last ? min_i64(*start + s->sizes.along[axis], last) : 0;
    if (*start) return true;
  }
  return false;
}

/* ---- One slab ---- */

static void view_slab(const slabs_t *s, size_t array, const DLTensor *whole, view_t *view) {
  view_init(view, whole);
  for (int d = 0; d < whole->ndim; d++) {
    int axis = s->batch.axes[array].of_dim[d];
    if (axis < 0) continue;
    view->shape[d] = s->sizes.along[axis];
    view->tensor.data = (char *)view->tensor.data +
                        s->start.along[axis] * view->strides[d] * dtype_bytes(whole->dtype);
  }
}

/* `first` is the number of the first of them, among the batch's arrays. */
static bool cut_arrays(const slabs_t *s, size_t first, const arrays_t *whole, arrays_t *out) {
  *out = arrays_create(whole->count);
  for (size_t i = 0; i < whole->count; i++) {
    if (!whole->items[i]) continue;
    view_t view;
    view_slab(s, first + i, &whole->items[i]->dl_tensor, &view);
    if (arrays_copy_one(NULL, &view.tensor, &out->items[i], NULL) != LOCKSTEP_OK) return false;
  }
  return true;
}

static bool cut_outcome(const slabs_t *s, const outcome_t *whole, outcome_t *out) {
  return cut_arrays(s, 0, &whole->arguments, &out->arguments) &&
         cut_arrays(s, s->trial->inputs.count, &whole->results, &out->results);
}

static compared_output_t output_of(const slabs_t *s, size_t array) {
  size_t arguments = s->trial->inputs.count;
  return array < arguments ? (compared_output_t){ARGUMENT, array}
                           : (compared_output_t){RESULT, array - arguments};
}

static bool is_output(const slabs_t *s, size_t array) {
  return array >= s->trial->inputs.count || evidence_is_written(s->whole, array);
}

/* From a number's index in the slab to its index in the whole array. */
static int64_t index_in_whole(const slabs_t *s, size_t array, int64_t number) {
  const DLTensor *whole = output_in(s->trial, &s->trial->reference, output_of(s, array));
  view_t view;
  view_slab(s, array, whole, &view);
  int parts = parts_of(whole->dtype);
  int64_t element = ((char *)view.tensor.data - (char *)whole->data) / dtype_bytes(whole->dtype);
  for (int64_t d = whole->ndim - 1, rest = number / parts; d >= 0; rest /= view.shape[d--])
    element += rest % view.shape[d] * view.strides[d];
  return element * parts + number % parts;
}

static void add_comparison(slabs_t *s, size_t array, const comparison_t *part) {
  comparison_t *sum = &s->sums[array];
  sum->excused += part->excused;
  sum->is_weak &= part->is_weak;
  sum->tightness += (part->tightness - sum->tightness) / (double)(s->count + 1);
  if (part->share <= sum->share) return;
  sum->share = part->share;
  sum->bound = part->bound;
  sum->f64 = part->f64;
  sum->worst = index_in_whole(s, array, part->worst);
}

/* The slab's own reference must give the bits of the whole one. So nothing rests on the analysis
 * that found the axes. */
static bool passes(slabs_t *s, trial_t *slab, report_t *report) {
  checker_t *c = &s->checker;
  outcome_t expected = {0};
  lockstep_call_t call = LOCKSTEP_CALL_INIT;
  call.unverified = true;
  lockstep_error_t error;
  bool is_right = cut_arrays(s, 0, &s->trial->inputs, &slab->inputs) &&
                  cut_outcome(s, &s->trial->candidate.outcome, &slab->candidate.outcome) &&
                  cut_outcome(s, &s->trial->reference.outcome, &expected) &&
                  call_on_copies(c->reference.entry, c->reference.executable, &slab->inputs, &call,
                                 &slab->reference.outcome, &error) == LOCKSTEP_OK;
  for (size_t i = 0; is_right && i < s->batch.array_count; i++) {
    if (!is_output(s, i)) continue;
    compared_output_t output = output_of(s, i);
    is_right = array_same_bits(output_in(slab, &slab->reference, output),
                               output_in(slab, &(answer_t){.outcome = expected}, output));
    if (!is_right) break;
    comparison_t comparison = judge_compare_output(c, slab, output, report);
    is_right = !comparison.wrong && slab->tracked.outcome.results.count && !c->is_interrupted &&
               report->head.verdict == LOCKSTEP_AGREE;
    add_comparison(s, i, &comparison);
  }
  outcome_free(&expected);
  return is_right;
}

/* ---- All of them ---- */

static bool all_pass(slabs_t *s, const lockstep_entry_t *narrowed) {
  const checker_t *whole = s->whole;
  lockstep_options_t options = whole->options;
  lockstep_check_t check = {.struct_size = sizeof check,
                            .entry = narrowed,
                            .spec = is_rewritten(&whole->check) ? narrowed : NULL,
                            .backend = whole->check.backend,
                            .options = &options,
                            .trials = (int32_t)count_slabs(&s->batch, &s->sizes),
                            .special_values = whole->check.special_values};
  report_t report = {0};
  lockstep_error_t error;
  bool is_right = checker_create(&s->checker, &check, false, &report, &error) == LOCKSTEP_OK;
  for (size_t i = 0; is_right && i < s->trial->inputs.count; i++)
    is_right = evidence_is_written(whole, i) == evidence_is_written(&s->checker, i);
  s->checker.is_rehearsed = whole->is_rehearsed;
  for (size_t i = 0; is_right && i < s->batch.array_count; i++)
    s->checker.evidence[i].explained = whole->evidence[i].explained;
  for (bool has_more = true; is_right && has_more; has_more = move_to_next(s), s->count++) {
    sides_announce(whole, true, &whole->reference);
    trial_t slab = {.draw = s->trial->draw, .name = s->trial->name};
    is_right = passes(s, &slab, &report);
    trial_free(&slab);
  }
  s->whole->is_interrupted |= s->checker.is_interrupted;
  checker_free(&s->checker);
  report_clear(&report);
  return is_right;
}

/* Whether some output differs, and all have the shapes that the batch expects. */
static bool needs_bounds(const slabs_t *s) {
  bool differs = false;
  for (size_t i = 0; i < s->batch.array_count; i++) {
    if (!is_output(s, i)) continue;
    const DLTensor *reference = output_in(s->trial, &s->trial->reference, output_of(s, i));
    const DLTensor *candidate = output_in(s->trial, &s->trial->candidate, output_of(s, i));
    if (!shape_is_same(reference, candidate)) return false;
    differs = differs || !array_same_bits(reference, candidate);
  }
  return differs;
}

comparison_t *slabs_compare(checker_t *c, const trial_t *trial) {
  if (c->needs_same_bits || c->check.has_tolerance || trial->draw.aliases ||
      trial->tracked.outcome.results.count)
    return NULL;
  slabs_t s = {.whole = c, .trial = trial, .batch = batch_find(c, &trial->inputs, LEAST_ELEMENTS)};
  const lockstep_entry_t *narrowed = NULL;
  lockstep_error_t error;
  if (s.batch.axis_count && needs_bounds(&s)) {
    s.sizes = choose_sizes(&s.batch);
    s.sums = NEW_ARRAY(comparison_t, s.batch.array_count);
    for (size_t i = 0; i < s.batch.array_count; i++)
      s.sums[i] = (comparison_t){.f64 = NAN, .share = -1, .is_weak = true};
    if (count_slabs(&s.batch, &s.sizes) < 2 ||
        lockstep_derive_narrowed(c->reference.entry, s.sizes.along, &narrowed, &error) !=
            LOCKSTEP_OK ||
        !all_pass(&s, narrowed)) {
      free(s.sums);
      s.sums = NULL;
    }
  }
  lockstep_module_destroy(lockstep_entry_module(narrowed));
  batch_free(&s.batch);
  return s.sums;
}
