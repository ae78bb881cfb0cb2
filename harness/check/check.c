#include "check/check.h"

#include <lockstep/tracking.h>
#include <math.h>

enum { THREAD_ORDERS = 3 };
/* Under --against, the candidate's author may have used any careful math function. */
static const double least_math_ulps = 2;

typedef struct {
  const check_t *check;
  report_t *report;
  lockstep_executable_t *reference, *candidate;
  lockstep_executable_t
      *inspector; /* the candidate's kernels on the model, if neither of those is */
  bool needs_same_bits;
  bool *proven; /* for each output: some trial could have failed */

  /* The reference with error bounds, made when the bits first differ. */
  bool tracking_tried;
  lockstep_module_t *tracked_module;
  const lockstep_entry_t *tracked_entry;
  lockstep_executable_t *tracked;
} checker_t;

typedef struct {
  draw_t draw;
  uint32_t thread_order;
  arrays_t inputs;
  outcome_t reference, candidate, tracked;
} trial_t;

static void add_note(report_t *report, const char *format, ...) PRINTF_LIKE(2);
static void add_note(report_t *report, const char *format, ...) {
  text_t note = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&note, format, arguments);
  va_end(arguments);
  LIST_EACH (known, report->notes)
    if (same_string(*known, text_string(&note))) {
      text_free(&note);
      return;
    }
  LIST_PUSH(&report->notes, note.data);
}

static void announce(const checker_t *c, bool running, const lockstep_backend_t *backend) {
  if (c->check->progress) c->check->progress(running, lockstep_backend_name(backend));
}

/* ---- Outputs: the results, then the arguments ---- */

static size_t output_count(const lockstep_entry_t *entry) {
  return lockstep_entry_result_count(entry) + lockstep_entry_argument_count(entry);
}

static bool is_output(const checker_t *c, size_t output) {
  size_t results = lockstep_entry_result_count(c->check->wishes.entry);
  return output < results ||
         lockstep_entry_argument(c->check->wishes.entry, output - results)->written ||
         lockstep_entry_argument(c->check->candidate_entry, output - results)->written;
}

static const DLTensor *output_of(const trial_t *trial, const outcome_t *outcome, size_t output) {
  size_t results = trial->reference.results.count;
  if (output < results) return &outcome->results.items[output]->dl_tensor;
  const DLManagedTensor *written = outcome->arguments.items[output - results];
  return &(written ? written : trial->inputs.items[output - results])->dl_tensor;
}

static char *output_name(const lockstep_entry_t *entry, size_t output) {
  size_t results = lockstep_entry_result_count(entry);
  text_t name = {0};
  text_printf(&name, "%s %zu", output < results ? "result" : "argument",
              output < results ? output : output - results);
  return name.data;
}

/* ---- Bounds ---- */

static lockstep_status_t compile_tracked(checker_t *c, lockstep_error_t *error) {
  const check_t *check = c->check;
  const lockstep_numerics_t *numerics = lockstep_backend_numerics(check->candidate);
  bool is_rewritten = check->wishes.entry != check->candidate_entry;
  lockstep_allowances_t allowances = {sizeof allowances, fmax(numerics->math_ulps, least_math_ulps),
                                      numerics->uses_tensor_cores || is_rewritten,
                                      check->options.allow_tf32,
                                      numerics->rescales_attention || is_rewritten};
  announce(c, false, check->reference);
  TRY(lockstep_module_create_tracked(check->wishes.entry, &allowances, &c->tracked_module, error));
  TRY(lockstep_module_find_entry(c->tracked_module, lockstep_entry_name(check->wishes.entry),
                                 &c->tracked_entry, error));
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.opt_level = 1;
  return lockstep_compile(c->tracked_entry, check->reference, &options, &c->tracked, error);
}

static lockstep_status_t run_tracked(checker_t *c, trial_t *trial, lockstep_error_t *error) {
  const wishes_t *wishes = &c->check->wishes;
  arrays_t inputs = arrays_create(trial->inputs.count);
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < inputs.count; i++)
    status = track_array(&trial->inputs.items[i]->dl_tensor,
                         trial->draw.values == VALUES_INTEGERS && !wishes->given.items[i],
                         &inputs.items[i], error);
  announce(c, true, c->check->reference);
  if (status == LOCKSTEP_OK)
    status = call_on_copies(c->tracked_entry, c->tracked, &inputs, NULL, &trial->tracked, error);
  for (size_t i = 0; status == LOCKSTEP_OK && i < inputs.count; i++) {
    if (trial->tracked.arguments.items[i]) continue;
    trial->tracked.arguments.items[i] = inputs.items[i];
    inputs.items[i] = NULL;
  }
  arrays_free(&inputs);
  return status;
}

static bool find_bounds(checker_t *c, trial_t *trial) {
  if (trial->tracked.results.count) return true;
  if (c->tracking_tried && !c->tracked) return false;
  lockstep_error_t error;
  lockstep_status_t status = c->tracking_tried ? LOCKSTEP_OK : compile_tracked(c, &error);
  c->tracking_tried = true;
  if (status == LOCKSTEP_OK) status = run_tracked(c, trial, &error);
  if (status != LOCKSTEP_OK) add_note(c->report, "there are no error bounds: %s", error.message);
  return status == LOCKSTEP_OK;
}

static double tie_count(const trial_t *trial) {
  const arrays_t *results = &trial->tracked.results;
  return ((const lockstep_tracked_t *)results->items[results->count - 1]->dl_tensor.data)->value;
}

/* ---- Judging ---- */

static const char *trial_name(const checker_t *c, const trial_t *trial) {
  return makes_any(&c->check->wishes) ? values_name(trial->draw.values) : "the given inputs";
}

static void add_mismatch(checker_t *c, const trial_t *trial, size_t output,
                         comparison_t comparison) {
  const DLTensor *sides[] = {output_of(trial, &trial->reference, output),
                             output_of(trial, &trial->candidate, output)};
  text_t position = {0}, values[2] = {0};
  bool same = same_shape(sides[0], sides[1]);
  if (same) text_append_position(&position, sides[0], comparison.worst / parts_of(sides[0]->dtype));
  if (same && parts_of(sides[0]->dtype) == 2)
    text_printf(&position, comparison.worst % 2 ? ".im" : ".re");
  for (int i = 0; i < 2; i++)
    if (same)
      text_append_number(&values[i], sides[i], comparison.worst);
    else
      text_append_tensor_type(&values[i], sides[i]);
  LIST_PUSH(&c->report->mismatches,
            (mismatch_t){output_name(c->check->wishes.entry, output), position.data, values[0].data,
                         values[1].data, trial_name(c, trial), tensor_count(sides[0]), comparison});
  c->report->verdict = VERDICT_DISAGREE;
}

static void judge_output(checker_t *c, trial_t *trial, size_t output) {
  const DLTensor *reference = output_of(trial, &trial->reference, output),
                 *candidate = output_of(trial, &trial->candidate, output);
  c->report->elements += tensor_count(reference);
  if (same_bits(reference, candidate)) {
    c->proven[output] |= !makes_any(&c->check->wishes) || !is_all_nan(reference);
    return;
  }
  c->report->bit_identical = false;
  if (!same_shape(reference, candidate)) {
    add_mismatch(c, trial, output, (comparison_t){.wrong = tensor_count(reference), .f64 = NAN});
    return;
  }
  const DLTensor *tracked = !c->needs_same_bits && find_bounds(c, trial)
                                ? output_of(trial, &trial->tracked, output)
                                : NULL;
  if (tracked && !same_shape(tracked, reference)) tracked = NULL;
  comparison_t comparison = compare_arrays(reference, candidate, tracked);
  if (!comparison.wrong) {
    c->proven[output] |= !comparison.is_weak;
    c->report->worst_share = fmax(c->report->worst_share, comparison.share);
  } else if (tracked && (double)comparison.wrong <= tie_count(trial)) {
    add_note(c->report,
             "with %s, a few elements differ that a near tie in a comparison may have turned",
             trial_name(c, trial));
  } else if (tracked || c->needs_same_bits || are_far_apart(reference, candidate)) {
    add_mismatch(c, trial, output, comparison);
  } else {
    /* Agreement on other inputs says nothing about this difference. */
    add_note(c->report, "with %s, the two differ a little, which may or may not be rounding",
             trial_name(c, trial));
    if (c->report->verdict == VERDICT_AGREE) c->report->verdict = VERDICT_INCONCLUSIVE;
  }
}

static lockstep_status_t take_faults(checker_t *c, listener_t *listener, lockstep_status_t status,
                                     const lockstep_error_t *error) {
  if (status != LOCKSTEP_KERNEL_FAULT) return status;
  note_error(listener, error);
  c->report->faults = listener->faults;
  c->report->verdict = VERDICT_FAULT;
  return LOCKSTEP_OK;
}

static lockstep_status_t run_trial(checker_t *c, trial_t *trial, lockstep_error_t *error) {
  const check_t *check = c->check;
  announce(c, true, check->reference);
  listener_t listener = {.entry = check->wishes.entry, .backend = check->reference};
  lockstep_status_t status = call_on_draw(&check->wishes, c->reference, &listener, true,
                                          &trial->draw, &trial->inputs, &trial->reference, error);
  if (status != LOCKSTEP_OK) return take_faults(c, &listener, status, error);
  if (trial->draw.narrowing)
    add_note(c->report, "the reference faulted on the first integers that were drawn, so they come "
                        "from a narrower range");
  if (trial->draw.round_sizes && !trial->draw.equal_sizes)
    add_note(c->report, "the function refused ragged sizes, so they are multiples of 8; --shape "
                        "and --assume can give others");
  if (trial->draw.equal_sizes)
    add_note(c->report, "the function refused sizes that differ, so its dynamic ones are all "
                        "equal; --shape can give others");

  listener.entry = check->candidate_entry;
  lockstep_call_t settings = listening_call(&listener, true);
  settings.thread_order = trial->thread_order;
  if (c->inspector) {
    status = call_on_copies(check->candidate_entry, c->inspector, &trial->inputs, &settings,
                            &trial->candidate, error);
    outcome_free(&trial->candidate);
    if (status != LOCKSTEP_OK) return take_faults(c, &listener, status, error);
  }
  announce(c, true, check->candidate);
  listener.backend = check->candidate;
  status = call_on_copies(check->candidate_entry, c->candidate, &trial->inputs, &settings,
                          &trial->candidate, error);
  if (status != LOCKSTEP_OK) return take_faults(c, &listener, status, error);
  for (size_t output = 0; output < output_count(check->wishes.entry); output++)
    if (is_output(c, output)) judge_output(c, trial, output);
  return LOCKSTEP_OK;
}

static bool is_settled(const report_t *report) {
  return report->verdict == VERDICT_DISAGREE || report->verdict == VERDICT_FAULT;
}

static void require_proof(checker_t *c) {
  bool any = false;
  for (size_t output = 0; output < output_count(c->check->wishes.entry); output++) {
    any |= is_output(c, output);
    if (!is_output(c, output) || c->proven[output]) continue;
    char *name = output_name(c->check->wishes.entry, output);
    add_note(c->report,
             "no trial says anything about %s: it is all NaN, or zeros would pass as well", name);
    free(name);
    c->report->verdict = VERDICT_INCONCLUSIVE;
  }
  if (any) return;
  add_note(c->report,
           "the function returns nothing and writes no argument, so there is nothing to compare");
  c->report->verdict = VERDICT_INCONCLUSIVE;
}

/* ---- Setting up ---- */

static bool same_param(const lockstep_param_t *a, const lockstep_param_t *b) {
  bool same = (a->kind == LOCKSTEP_SCALAR) == (b->kind == LOCKSTEP_SCALAR) && a->bits == b->bits &&
              a->rank == b->rank &&
              (same_dtype(a->dtype, b->dtype) ||
               (dtype_is_integer(a->dtype) && dtype_is_integer(b->dtype)));
  for (int d = 0; same && d < a->rank; d++)
    same = a->shape[d] == b->shape[d] || a->shape[d] == LOCKSTEP_DYNAMIC ||
           b->shape[d] == LOCKSTEP_DYNAMIC;
  return same;
}

static lockstep_status_t require_same_signature(const lockstep_entry_t *spec,
                                                const lockstep_entry_t *other,
                                                lockstep_error_t *error) {
  for (int results = 0; results < 2; results++) {
    const lockstep_param_t *(*param)(const lockstep_entry_t *, size_t) =
        results ? lockstep_entry_result : lockstep_entry_argument;
    for (size_t i = 0; param(spec, i) || param(other, i); i++)
      if (!param(spec, i) || !param(other, i) || !same_param(param(spec, i), param(other, i)))
        return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                    "the signatures differ: %s %zu is %s in the spec, and %s in the kernel",
                    results ? "result" : "argument", i,
                    param(spec, i) ? param(spec, i)->type : "missing",
                    param(other, i) ? param(other, i)->type : "missing");
  }
  return LOCKSTEP_OK;
}

static bool models_own_kernels(const check_t *check) {
  return lockstep_entry_launches_kernels(check->candidate_entry) &&
         is_one_of(lockstep_backend_name(check->candidate), "ref sim");
}

bool is_independent(const check_t *check) {
  return check->wishes.entry != check->candidate_entry || !models_own_kernels(check);
}

static lockstep_status_t compile_both(checker_t *c, lockstep_error_t *error) {
  const check_t *check = c->check;
  bool one_function = check->wishes.entry == check->candidate_entry,
       has_kernels = lockstep_entry_launches_kernels(check->candidate_entry);
  TRY(require_same_signature(check->wishes.entry, check->candidate_entry, error));
  const lockstep_numerics_t *numerics = lockstep_backend_numerics(check->candidate);
  /* A kernel's atomics may add in another order. */
  c->needs_same_bits = one_function && !has_kernels && !numerics->reorders_reductions &&
                       !numerics->fuses_contractions && !numerics->uses_tensor_cores &&
                       !numerics->rescales_attention && numerics->math_ulps == 0;
  lockstep_options_t watched = check->options;
  watched.find_faults = true;
  lockstep_options_t options = watched;
  if (one_function && check->candidate == check->reference) options.opt_level = 0;
  announce(c, false, check->reference);
  TRY(lockstep_compile(check->wishes.entry, check->reference, &options, &c->reference, error));
  if (!one_function && has_kernels && !models_own_kernels(check) &&
      lockstep_compile(check->candidate_entry, check->reference, &watched, &c->inspector, error) !=
          LOCKSTEP_OK)
    add_note(c->report, "the kernels were not searched for faults: %s", error->message);
  announce(c, false, check->candidate);
  return lockstep_compile(check->candidate_entry, check->candidate, &watched, &c->candidate, error);
}

lockstep_status_t run_check(const check_t *check, report_t *report, lockstep_error_t *error) {
  *report = (report_t){.bit_identical = true, .independent = is_independent(check)};
  checker_t c = {.check = check,
                 .report = report,
                 .proven = NEW_ARRAY(bool, output_count(check->wishes.entry))};
  lockstep_status_t status = compile_both(&c, error);
  int trials = makes_any(&check->wishes)   ? VALUE_KINDS
               : models_own_kernels(check) ? THREAD_ORDERS
                                           : 1;
  for (; status == LOCKSTEP_OK && !is_settled(report) && report->trials < trials;
       report->trials++) {
    trial_t trial = {.draw = {.values = (values_t)report->trials},
                     .thread_order = (uint32_t)report->trials + 1};
    status = run_trial(&c, &trial, error);
    arrays_free(&trial.inputs);
    outcome_free(&trial.reference);
    outcome_free(&trial.candidate);
    outcome_free(&trial.tracked);
  }
  if (status == LOCKSTEP_OK && !is_settled(report)) require_proof(&c);
  lockstep_executable_destroy(c.reference);
  lockstep_executable_destroy(c.candidate);
  lockstep_executable_destroy(c.inspector);
  lockstep_executable_destroy(c.tracked);
  lockstep_module_destroy(c.tracked_module);
  free(c.proven);
  if (status != LOCKSTEP_OK) report_free(report);
  return status;
}

void report_free(report_t *report) {
  faults_free(&report->faults);
  LIST_EACH (note, report->notes) free(*note);
  LIST_EACH (mismatch, report->mismatches) {
    free(mismatch->output);
    free(mismatch->position);
    free(mismatch->reference);
    free(mismatch->candidate);
  }

  LIST_FREE(&report->notes);
  LIST_FREE(&report->mismatches);
}
