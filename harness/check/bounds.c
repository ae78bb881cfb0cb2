/* The reference once more, in f64 and with a bound on each value's rounding error. */
#include "check/checker.h"

#include <math.h>

/* Under --against, the candidate's author may have used any careful math function. */
static const double least_math_ulps = 2;

static lockstep_status_t compile_tracked(checker_t *c, lockstep_error_t *error) {
  const lockstep_numerics_t *numerics = lockstep_backend_numerics(c->candidate.backend);
  bool rewritten = is_rewritten(&c->check);
  lockstep_allowances_t allowances = {sizeof allowances,
                                      fmax(numerics->math_ulps, least_math_ulps),
                                      numerics->uses_tensor_cores || rewritten,
                                      c->options.allow_tf32,
                                      numerics->rescales_attention || rewritten,
                                      rewritten};
  side_t *side = &c->tracked;
  side->backend = c->reference.backend;
  announce(c, false, side);
  lockstep_module_t *module = NULL;
  TRY(lockstep_module_create_tracked(c->reference.entry, &allowances, &module, error));
  LIST_PUSH(&c->derived, module);
  TRY(lockstep_module_find_entry(module, lockstep_entry_name(c->reference.entry), &side->entry,
                                 error));
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.opt_level = 1;
  return lockstep_compile(side->entry, side->backend, &options, &side->executable, error);
}

/* An array counts as exact only if all of it is integers, never for a lucky value. */
static lockstep_status_t track_array(const DLTensor *array, DLManagedTensor **out,
                                     lockstep_error_t *error) {
  if (!holds_floats(array->dtype)) return copy_array(NULL, array, out, error);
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

/* The tracked inputs are this call's own, so it may write to them. They stay, as its arguments. */
static lockstep_status_t run_tracked(checker_t *c, trial_t *trial, lockstep_error_t *error) {
  outcome_t *outcome = &trial->tracked.outcome;
  *outcome = (outcome_t){arrays_create(lockstep_entry_result_count(c->tracked.entry)),
                         arrays_create(trial->inputs.count)};
  DLManagedTensor **inputs = trial->inputs.items, **tracked = outcome->arguments.items;
  for (size_t i = 0; i < trial->inputs.count; i++) {
    for (size_t j = 0; j < i && !tracked[i]; j++)
      if (inputs[j]->dl_tensor.data == inputs[i]->dl_tensor.data)
        tracked[i] = borrow_array(&tracked[j]->dl_tensor);
    if (!tracked[i]) TRY(track_array(&inputs[i]->dl_tensor, &tracked[i], error));
  }
  listener_t listener = {{0}, c->tracked.entry, c->tracked.backend, &trial->tracked.printed};
  lockstep_call_t call = listening_call(&listener, true);
  DLTensor *views = arrays_views(&outcome->arguments);
  call.arguments = views;
  call.argument_count = trial->inputs.count;
  call.results = outcome->results.items;
  call.result_count = outcome->results.count;
  announce(c, true, &c->tracked);
  lockstep_status_t status = lockstep_call(c->tracked.executable, &call, error);
  faults_free(&listener.faults);
  free(views);
  if (status != LOCKSTEP_OK ||
      trial->tracked.printed.numbers.count != trial->reference.printed.numbers.count)
    return status;
  return printed_arrays(&trial->reference.printed, &trial->tracked.printed, true,
                        &trial->tracked.prints, error);
}

bool find_bounds(checker_t *c, trial_t *trial, report_t *report) {
  if (trial->tracked.outcome.results.count) return true;
  if (c->tracking_tried && !c->tracked.executable) return false;
  lockstep_error_t error;
  lockstep_status_t status = c->tracking_tried ? LOCKSTEP_OK : compile_tracked(c, &error);
  c->tracking_tried = true;
  if (status == LOCKSTEP_OK) status = run_tracked(c, trial, &error);
  if (status == LOCKSTEP_OK) return true;
  add_note(report, "there are no error bounds: %s", error.message);
  answer_free(&trial->tracked);
  return false;
}

static const lockstep_tracked_t *summary(const trial_t *trial) {
  const arrays_t *results = &trial->tracked.outcome.results;
  return results->items[results->count - 1]->dl_tensor.data;
}

double tie_count(const trial_t *trial) { return summary(trial)->value; }
bool may_jump(const trial_t *trial) { return summary(trial)->error != 0; }
