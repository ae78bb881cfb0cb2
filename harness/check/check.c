#include "check/checker.h"

#include <math.h>

enum { THREAD_ORDERS = 3 };

/* The first ones are the strongest, for those who ask for few. */
static const struct {
  values_kind_t values;
  sizes_kind_t sizes;
  bool only_for_sizes;
} kinds[] = {
    {VALUES_ORDINARY, SIZES_RAGGED, false},   {VALUES_INTEGERS, SIZES_ROUND, false},
    {VALUES_POSITIVE, SIZES_ABOVE, false},    {VALUES_LARGE, SIZES_AT, false},
    {VALUES_SMALL, SIZES_BELOW, false},       {VALUES_NEGATIVE, SIZES_RAGGED, false},
    {VALUES_MIXED, SIZES_ROUND, false},       {VALUES_WIDE, SIZES_RAGGED, false},
    {VALUES_SPECIAL, SIZES_RAGGED, false},    {VALUES_INTEGERS, SIZES_RAGGED, true},
    {VALUES_INTEGERS, SIZES_LONG_LAST, true}, {VALUES_ORDINARY, SIZES_LONG_ANY, true},
    {VALUES_ORDINARY, SIZES_ONE, true},       {VALUES_ORDINARY, SIZES_ZERO, true},
};

static bool has_open_sizes(const wishes_t *wishes) {
  size_t count = wishes->given.count;
  lockstep_shape_t *shapes = NEW_ARRAY(lockstep_shape_t, 2 * count);
  bool open =
      choose_shapes(wishes, &(draw_t){0}, shapes, NULL) == LOCKSTEP_OK &&
      choose_shapes(wishes, &(draw_t){.sizes = SIZES_ZERO}, shapes + count, NULL) == LOCKSTEP_OK;
  bool differ = false;
  for (size_t i = 0; open && i < count; i++)
    differ |= memcmp(shapes[i].sizes, shapes[count + i].sizes, sizeof shapes->sizes) != 0;
  free(shapes);
  return differ;
}

static bool applies(const checker_t *c, const wishes_t *wishes, values_kind_t values) {
  bool floats = false, integers = false;
  for (size_t i = 0; i < wishes->given.count; i++) {
    const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, i);
    if (wishes->given.items[i]) continue;
    floats |= holds_floats(param->dtype);
    integers |= dtype_is_integer(param->dtype) && param->kind != LOCKSTEP_SCALAR;
  }
  bool has_range = wishes->low != 0 || wishes->high != 0;
  if (values == VALUES_SPECIAL)
    return floats && (c->check.special_values || (!is_rewritten(&c->check) && !has_range));
  return values != VALUES_WIDE || integers;
}

typedef LIST(draw_t) draw_list_t;

static draw_list_t plan_draws(const checker_t *c, const wishes_t *wishes) {
  draw_list_t draws = {0};
  if (!makes_any(wishes)) {
    for (int i = 0; i < (models_own_kernels(&c->check) ? THREAD_ORDERS : 1); i++)
      LIST_PUSH(&draws, (draw_t){.values = VALUE_KINDS});
    return draws;
  }
  bool open = has_open_sizes(wishes);
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if ((open || !kinds[i].only_for_sizes) && applies(c, wishes, kinds[i].values))
      LIST_PUSH(&draws, (draw_t){.values = kinds[i].values, .sizes = kinds[i].sizes});
  return draws;
}

static void note_redraws(const draw_t *draw, report_t *report) {
  if (draw->narrowing)
    add_note(report, "the reference faulted on the first integers that were drawn, so they come "
                     "from a narrower range");
  if (draw->round_sizes && !draw->equal_sizes)
    add_note(report, "the function refused some sizes, so multiples of 4 took their place; --shape "
                     "and --assume can give others");
  if (draw->equal_sizes)
    add_note(report, "the function refused sizes that differ, so its dynamic ones are all equal; "
                     "--shape can give others");
}

/* Nothing says that a function is meant for the smallest sizes, such as less than its window. */
static bool excuses_reference(const trial_t *trial, report_t *report) {
  const char *kind = report->faults.count ? report->faults.items[0].kind : "";
  if (trial->draw.sizes < SIZES_LONG_LAST || !is_one_of(kind, "out-of-bounds assert")) return false;
  add_note(report, "%s were left out, since the reference faults on them: %s",
           trial->draw.sizes >= SIZES_ONE ? "sizes of 0 or 1" : "very unequal sizes",
           report->faults.items[0].message);
  faults_free(&report->faults);
  return true;
}

static lockstep_status_t judge_as_written(checker_t *c, trial_t *trial, report_t *report,
                                          lockstep_error_t *error) {
  report_t second = {0};
  lockstep_status_t status = run_side(c, &c->as_written, trial, &second, error);
  evidence_t *evidence = c->evidence; /* that ref agrees proves nothing about the backend */
  c->evidence = create_evidence(c->reference.entry);
  if (status == LOCKSTEP_OK && !is_finding(&second)) judge_trial(c, trial, &second);
  free(c->evidence);
  c->evidence = evidence;
  LIST_EACH (mismatch, second.mismatches) {
    mismatch->is_on_ref = true;
    LIST_PUSH(&report->mismatches, *mismatch);
    report->head.verdict = LOCKSTEP_DISAGREE;
    add_note(report, "this is the kernel as written, run on ref; %s adds in f32, which hides it",
             lockstep_backend_name(c->candidate.backend));
  }
  second.mismatches.count = 0;
  report_clear(&second);
  return status;
}

static lockstep_status_t run_trial(checker_t *c, const wishes_t *wishes, trial_t *trial,
                                   report_t *report, lockstep_error_t *error) {
  lockstep_verdict_t before = report->head.verdict;
  TRY(run_reference(c, wishes, trial, report, error));
  if (is_finding(report)) {
    if (excuses_reference(trial, report)) report->head.verdict = before;
    return LOCKSTEP_OK;
  }
  lockstep_status_t status = run_candidate(c, trial, report, error);
  if (status == LOCKSTEP_INVALID_ARGUMENT && makes_any(wishes) && !trial->draw.round_sizes) {
    trial_free(trial);
    trial->draw.round_sizes = true;
    return run_trial(c, wishes, trial, report, error);
  }
  note_redraws(&trial->draw, report);
  if (status == LOCKSTEP_OK && !is_finding(report)) judge_trial(c, trial, report);
  if (status == LOCKSTEP_OK && !is_finding(report) && c->as_written.executable)
    status = judge_as_written(c, trial, report, error);
  return status;
}

static void keep_inputs(trial_t *trial, report_t *report) {
  report->failing_inputs = trial->inputs;
  trial->inputs = (arrays_t){0};
}

lockstep_status_t run_trials(checker_t *c, const wishes_t *wishes, report_t *report,
                             lockstep_error_t *error) {
  draw_list_t draws = plan_draws(c, wishes);
  size_t count = c->check.trials ? (size_t)c->check.trials : draws.count;
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && !is_finding(report) && i < count; i++) {
    trial_t trial = {.draw = draws.items[i % draws.count], .thread_order = (uint32_t)i + 1};
    trial.draw.serial = i;
    trial.name = makes_any(wishes)     ? values_name(trial.draw.values)
                 : wishes->given.count ? "the given inputs"
                                       : "no inputs";
    status = run_trial(c, wishes, &trial, report, error);
    report->head.trials++;
    if (is_finding(report)) keep_inputs(&trial, report);
    trial_free(&trial);
  }
  LIST_FREE(&draws);
  if (status == LOCKSTEP_OK && !is_finding(report)) require_proof(c, report);
  return status;
}

/* ---- The public function ---- */

static lockstep_status_t choose_backend(lockstep_check_t *check, lockstep_error_t *error) {
  lockstep_context_t *context = lockstep_module_context(lockstep_entry_module(check->entry));
  if (lockstep_backend_find(context, "cuda", &check->backend, error) == LOCKSTEP_OK &&
      lockstep_backend_open(check->backend, NULL, error) == LOCKSTEP_OK)
    return LOCKSTEP_OK;
  return lockstep_backend_find(context, "sim", &check->backend, error);
}

static bool lacks_strings(const char *const *strings, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!strings || !strings[i]) return true;
  return false;
}

static lockstep_status_t validate(const lockstep_check_t *check, lockstep_error_t *error) {
  const lockstep_entry_t *spec = check->spec ? check->spec : check->entry;
  const char *problem =
      !check->entry ? "a check needs an entry"
      : lockstep_module_context(lockstep_entry_module(spec)) !=
              lockstep_module_context(lockstep_entry_module(check->entry))
          ? "the entry and the spec belong to different contexts"
      : (check->input_count && !check->inputs) ||
              lacks_strings(check->shapes, check->shape_count) ||
              lacks_strings(check->assumptions, check->assumption_count)
          ? "there are fewer inputs, shapes or assumptions than their count says"
      : check->trials < 0 ? "the number of trials is negative"
      : !(check->low <= check->high) || !isfinite(check->low) || !isfinite(check->high)
          ? "the range must be finite, with its low end first"
      : !(check->atol >= 0 && check->rtol >= 0) ? "a tolerance is negative"
      : check->exact && check->has_tolerance    ? "an exact check takes no tolerance"
      : check->input_count > lockstep_entry_argument_count(spec)
          ? "there are more inputs than the reference has arguments"
          : NULL;
  return problem ? FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s", problem) : LOCKSTEP_OK;
}

static lockstep_status_t read_wishes(const checker_t *c, wishes_t *wishes,
                                     lockstep_error_t *error) {
  const lockstep_check_t *check = &c->check;
  *wishes =
      (wishes_t){.entry = c->reference.entry,
                 .twin = is_rewritten(check) ? c->candidate.entry : NULL,
                 .given = arrays_create(lockstep_entry_argument_count(c->reference.entry)),
                 .shapes = {(const char **)check->shapes, check->shape_count, 0},
                 .assumptions = {(const char **)check->assumptions, check->assumption_count, 0},
                 .seed = check->seed,
                 .low = check->low,
                 .high = check->high};
  for (size_t i = 0; i < check->input_count; i++) {
    const DLTensor *input = check->inputs[i];
    if (!input) continue;
    const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, i);
    if (!tensor_is_valid(input) || (param->rank != LOCKSTEP_UNRANKED && input->ndim != param->rank))
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                  "argument %zu has type %s, and got an array of rank %d", i, param->type,
                  input->ndim);
    TRY(fetch_array(check->backend, input, &wishes->given.items[i], error));
  }
  return LOCKSTEP_OK;
}

static void follow_up(const lockstep_check_t *check, report_t *report) {
  failure_t failure = {.check = *check, .inputs = report->failing_inputs};
  report->failing_inputs = (arrays_t){0};
  if (!check->only_verdict && !check->spec && report->head.verdict == LOCKSTEP_DISAGREE)
    locate_divergence(&failure, report);
  if (check->repro_folder) {
    shrink_failure(&failure, report);
    write_reproducer(&failure, report);
  }
  arrays_free(&failure.inputs);
  lockstep_module_destroy(failure.owned);
}

static lockstep_status_t examine(const lockstep_check_t *check, report_t *report,
                                 lockstep_error_t *error) {
  checker_t c;
  wishes_t wishes = {0};
  lockstep_status_t status = checker_create(&c, check, true, report, error);
  if (status == LOCKSTEP_OK) status = read_wishes(&c, &wishes, error);
  if (status == LOCKSTEP_OK) status = run_trials(&c, &wishes, report, error);
  checker_free(&c);
  if (status == LOCKSTEP_OK && is_finding(report)) follow_up(check, report);
  arrays_free(&wishes.given);
  return status;
}

lockstep_status_t lockstep_check(const lockstep_check_t *given, lockstep_report_t **out_report,
                                 lockstep_error_t *error) {
  lockstep_error_t ignored;
  if (!error) error = &ignored;
  if (out_report) *out_report = NULL;
  if (!out_report || !given || given->struct_size < offsetof(lockstep_check_t, spec))
    return FAIL(
        error, LOCKSTEP_INVALID_ARGUMENT,
        "lockstep_check needs a check from LOCKSTEP_CHECK_INIT, and a place for the report");
  lockstep_check_t check = {0};
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  read_sized(&check, sizeof check, given);
  if (check.options) read_sized(&options, sizeof options, check.options);
  check.options = &options;
  TRY(validate(&check, error));
  if (!check.backend) TRY(choose_backend(&check, error));
  report_t *report = NEW(report_t);
  lockstep_status_t status = examine(&check, report, error);
  if (status == LOCKSTEP_OK) {
    report_finish(report, &check);
    *out_report = &report->head;
  } else {
    lockstep_report_destroy(&report->head);
  }
  return status;
}
