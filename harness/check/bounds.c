/* The reference once more, in f64 and with a bound on each value's rounding error. */
#include "calls/random.h"
#include "check/checker.h"

#include <math.h>

/* A library's math functions are good to 2 ulps, and an author's own polynomial to a few. */
static const double library_ulps = 2, polynomial_ulps = 4;

static lockstep_status_t compile_tracked(checker_t *c, lockstep_error_t *error) {
  if (c->check.reference) return FAIL(error, LOCKSTEP_UNSUPPORTED, "only ref tracks errors");
  const lockstep_numerics_t *numerics = lockstep_backend_numerics(c->candidate.backend);
  bool rewritten = is_rewritten(&c->check);
  lockstep_allowances_t allowances = {
      .struct_size = sizeof allowances,
      .math_ulps = fmax(numerics->math_ulps, rewritten ? polynomial_ulps : library_ulps),
      .tensor_cores = numerics->uses_tensor_cores || rewritten,
      .tf32 = c->options.allow_tf32,
      .attention = numerics->rescales_attention || rewritten,
      .rewrites = rewritten,
      .takes_run = true};
  side_t *side = &c->tracked;
  side->backend = c->reference.backend;
  sides_announce(c, false, side);
  lockstep_module_t *module = NULL;
  TRY(lockstep_module_create_tracked(c->reference.entry, &allowances, &module, error));
  LIST_PUSH(&c->derived, module);
  TRY(lockstep_module_find_entry(module, lockstep_entry_name(c->reference.entry), &side->entry,
                                 error));
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.opt_level = sides_level_for(c, 1, sides_expected_trials(c));
  return lockstep_compile(side->entry, side->backend, &options, &side->executable, error);
}

/* An array counts as exact only if all of it is integers, never for a lucky value. */
static lockstep_status_t track_array(const DLTensor *array, DLManagedTensor **out,
                                     lockstep_error_t *error) {
  if (!holds_floats(array->dtype)) return arrays_copy_one(NULL, array, out, error);
  TRY(lockstep_buffer_create(NULL, tracked_dtype(array->dtype), array->ndim, array->shape, out,
                             error));
  lockstep_tracked_t *numbers = (*out)->dl_tensor.data;
  int64_t count = number_count(array);
  bool integers = true;
  for (int64_t i = 0; i < count; i++) {
    double value = get_float(array, i);
    numbers[i] = (lockstep_tracked_t){value, 0, fabs(value), 1};
    integers &= isfinite(value) && value == floor(value);
  }
  for (int64_t i = 0; integers && i < count; i++) numbers[i].terms = 0;
  return LOCKSTEP_OK;
}

/* `known` has them tracked already, or is empty. */
static lockstep_status_t track_inputs(const arrays_t *inputs, arrays_t known, lockstep_run_t run,
                                      arrays_t *out, lockstep_error_t *error) {
  *out = arrays_create(inputs->count + 1);
  for (size_t i = 0; i < inputs->count; i++) {
    if (known.count) out->items[i] = arrays_borrow_one(&known.items[i]->dl_tensor);
    for (size_t j = 0; j < i && !out->items[i]; j++)
      if (inputs->items[j]->dl_tensor.data == inputs->items[i]->dl_tensor.data)
        out->items[i] = arrays_borrow_one(&out->items[j]->dl_tensor);
    if (!out->items[i]) TRY(track_array(&inputs->items[i]->dl_tensor, &out->items[i], error));
  }
  DLManagedTensor **last = &out->items[inputs->count];
  TRY(lockstep_buffer_create(NULL, tracked_dtype((DLDataType){kDLFloat, 64, 1}), 0, NULL, last,
                             error));
  _Static_assert(sizeof run == sizeof(lockstep_tracked_t), "it is passed as one");
  memcpy((*last)->dl_tensor.data, &run, sizeof run);
  return LOCKSTEP_OK;
}

/* ---- The ends of a rewritten stage ---- */

/* Between -1 and 1. Equal values get equal noise, as they get equal rounding errors. */
static double noise_for(double value, uint64_t seed) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  random_t random = random_split((random_t){seed}, bits);
  return 2 * random_fraction(&random) - 1;
}

/* Gives each number one more rounding, and an error of `share` of the numbers' mean size. */
static void blur(const DLTensor *tracked, const DLTensor *plain, double share, lockstep_run_t run) {
  if (!holds_floats(plain->dtype) || !shape_is_same(tracked, plain)) return;
  lockstep_tracked_t *numbers = tracked->data;
  int64_t count = number_count(plain);
  double unit = array_unit_roundoff(plain->dtype), mean = 0;
  for (int64_t i = 0; i < count; i++)
    if (isfinite(numbers[i].value)) mean += fabs(numbers[i].value) / (double)count;
  for (lockstep_tracked_t *number = numbers; number < numbers + count; number++) {
    if (!isfinite(number->value)) continue;
    double error = unit * fabs(number->value) + share * mean;
    number->value += run.gain * error * noise_for(number->value, run.seed + (share > 0));
    number->error += error;
    number->terms = fmax(number->terms, 1);
  }
}

/* In a model, a careful author may store a value that the spec only passes on. So a stage's inputs
 * and its results are each known only to a rounding. */
static bool blurs_stages(const checker_t *c) {
  return c->first_fed != SIZE_MAX && is_rewritten(&c->check);
}

static void blur_stage_inputs(const checker_t *c, const trial_t *trial, lockstep_run_t run,
                              const arrays_t *tracked) {
  for (size_t i = c->first_fed; i < trial->inputs.count; i++)
    blur(&tracked->items[i]->dl_tensor, &trial->inputs.items[i]->dl_tensor, 0, run);
}

/* What follows a stage mostly adds its results up, so there a function may be accurate only in
 * absolute terms, to 64 roundings in f32. */
static void blur_stage_results(const trial_t *trial, lockstep_run_t run, const arrays_t *tracked) {
  const arrays_t *plain = &trial->reference.outcome.results;
  for (size_t i = 0; i < plain->count; i++) {
    const DLTensor *result = &plain->items[i]->dl_tensor;
    if (!holds_floats(result->dtype)) continue;
    double share = 64 * fmin(array_unit_roundoff(result->dtype), 0x1p-24);
    blur(&tracked->items[i]->dl_tensor, result, share, run);
  }
}

/* ---- Running ---- */

/* Those of the trial's first tracked run, if no run changes them. */
static arrays_t reusable_inputs(const checker_t *c, const trial_t *trial) {
  bool changes = blurs_stages(c);
  for (size_t i = 0; i < trial->inputs.count; i++)
    changes |= lockstep_entry_argument(c->tracked.entry, i)->written;
  return changes ? (arrays_t){0} : trial->tracked.outcome.arguments;
}

/* The tracked inputs stay, as the answer's arguments. */
lockstep_status_t bounds_run_tracked(checker_t *c, const trial_t *trial, lockstep_run_t run,
                                     answer_t *answer, lockstep_error_t *error) {
  outcome_t *outcome = &answer->outcome;
  outcome->results = arrays_create(lockstep_entry_result_count(c->tracked.entry));
  TRY(track_inputs(&trial->inputs, reusable_inputs(c, trial), run, &outcome->arguments, error));
  if (blurs_stages(c)) blur_stage_inputs(c, trial, run, &outcome->arguments);
  listener_t listener = {
      .entry = c->tracked.entry, .backend = c->tracked.backend, .printed = &answer->printed};
  lockstep_call_t call = call_with_listener(&listener, true);
  DLTensor *views = arrays_views(&outcome->arguments);
  call.arguments = views;
  call.argument_count = outcome->arguments.count;
  call.results = outcome->results.items;
  call.result_count = outcome->results.count;
  sides_announce(c, true, &c->tracked);
  lockstep_status_t status = lockstep_call(c->tracked.executable, &call, error);
  c->is_interrupted |= status == LOCKSTEP_INTERRUPTED;
  faults_free(&listener.faults);
  free(views);
  if (status == LOCKSTEP_OK && blurs_stages(c)) blur_stage_results(trial, run, &outcome->results);
  if (status != LOCKSTEP_OK ||
      answer->printed.numbers.count != trial->reference.printed.numbers.count)
    return status;
  return printed_arrays(&trial->reference.printed, &answer->printed, true, &answer->prints, error);
}

/* Roundings cancel like a random walk only among unlike terms. So this takes a sample, and looks
 * for numbers that repeat, or that hardly differ from their neighbours. Ordinary numbers in bf16
 * repeat too, but only about one in six of so few. */
static bool is_regular(const DLTensor *array) {
  enum { SAMPLE = 128, HARDLY = 16 };
  const double most_repeats = 0.3;
  int64_t count = number_count(array);
  int64_t taken = min_i64(count - 1, SAMPLE);
  int64_t repeats = 0;
  int64_t smooth = 0;
  double sample[SAMPLE];
  for (int64_t k = 0; k < taken; k++) {
    int64_t i = k * (count - 1) / taken;
    sample[k] = get_float(array, i);
    bool is_repeat = false;
    for (int64_t earlier = 0; earlier < k; earlier++) is_repeat |= sample[earlier] == sample[k];
    repeats += is_repeat;
    smooth += HARDLY * fabs(get_float(array, i + 1) - sample[k]) <= fabs(sample[k]);
  }
  return (double)max_i64(repeats, smooth) > most_repeats * (double)taken;
}

/* It follows from the inputs alone, so that a reproducer is judged as its trial was. */
static lockstep_run_t choose_run(const checker_t *c, const trial_t *trial) {
  enum { FEWEST = 16 }; /* numbers, to tell. With no such input, the terms are mostly constants. */
  lockstep_run_t run = {.flushes_subnormals = is_rewritten(&c->check) && !c->check.special_values};
  bool has_variety = false;
  for (size_t i = 0; i < trial->inputs.count && i < c->first_fed; i++) {
    const DLTensor *array = &trial->inputs.items[i]->dl_tensor;
    if (number_count(array) < FEWEST) continue;
    if (is_regular(array))
      run.roundings_lean |= holds_floats(array->dtype);
    else
      has_variety = true;
  }
  run.roundings_lean |= !has_variety;
  return run;
}

bool bounds_find(checker_t *c, trial_t *trial, report_t *report) {
  if (trial->tracked.outcome.results.count) return true;
  if (c->is_interrupted || (c->tracking_tried && !c->tracked.executable)) return false;
  lockstep_error_t error;
  lockstep_status_t status = c->tracking_tried ? LOCKSTEP_OK : compile_tracked(c, &error);
  c->tracking_tried = true;
  trial->run = choose_run(c, trial);
  if (status == LOCKSTEP_OK)
    status = bounds_run_tracked(c, trial, trial->run, &trial->tracked, &error);
  if (status == LOCKSTEP_OK) return true;
  if (!c->is_interrupted) report_add_note(report, "there are no error bounds: %s", error.message);
  answer_free(&trial->tracked);
  return false;
}

bool bounds_may_jump(const trial_t *trial) {
  const arrays_t *results = &trial->tracked.outcome.results;
  const lockstep_tracked_t *summary = results->items[results->count - 1]->dl_tensor.data;
  return summary->error != 0;
}
