#include "check/checker.h"
#include "support/clock.h"

#include <math.h>

/* ---- One trial ---- */

static bool has_dimension_of(const arrays_t *inputs, int64_t size) {
  LIST_EACH (input, *inputs)
    for (int d = 0; d < (*input)->dl_tensor.ndim; d++)
      if ((*input)->dl_tensor.shape[d] == size) return true;
  return false;
}

/* Room for a halo or for pairs is also room for a wrong index, which only the author can tell. */
static void note_growths(const trial_t *trial, report_t *report) {
  enum { SMALLEST_TELLING = 16 }; /* smaller sizes are neighbours or multiples by chance */
  for (int i = 0; i < trial->draw.repair_count; i++) {
    const repair_t *repair = &trial->draw.repairs[i];
    if (!repair_is_grown(&trial->draw, i) || repair->size < SMALLEST_TELLING) continue;
    int64_t factor = repair->size / repair->drawn;
    if (has_dimension_of(&trial->inputs, repair->size - 1))
      report_add_note(
          report,
          "argument %zu got one more element than another in dimension %d, since the function "
          "goes that far; unless it is meant to, that is an off-by-one, which --shape will show",
          repair->argument, repair->dim);
    else if (repair->size % repair->drawn == 0 && has_dimension_of(&trial->inputs, repair->drawn) &&
             factor <= LARGEST_MULTIPLE)
      report_add_note(
          report, "argument %zu was made %d times as long in dimension %d, as the function needs",
          repair->argument, (int)factor, repair->dim);
  }
}

static void note_redraws(const draw_t *draw, report_t *report) {
  if (draw->narrowing && !is_aimed(draw->values))
    report_add_note(report,
                    "the reference faulted on the first integers that were drawn, so they come "
                    "from a narrower range");
  if (draw->repair_count)
    report_add_note(report,
                    "the function needs sizes that are related, so some were changed to fit; "
                    "--shape can give others");
  if (draw->halvings)
    report_add_note(report,
                    "some sizes were too large to launch, so smaller ones took their place");
  if (draw->fit == FIT_ROUND)
    report_add_note(report,
                    "the function refused some sizes, so multiples of 4 took their place; --shape "
                    "and --assume can give others");
  if (draw->fit == FIT_EQUAL)
    report_add_note(report,
                    "the function refused sizes that differ, so its dynamic ones are all equal; "
                    "--shape can give others");
  if (draw->fit > FIT_EQUAL)
    report_add_note(report,
                    "the function refused most sizes, so few were tried; --shape and --assume "
                    "can give others");
}

/* Nothing says that a function is meant for the smallest sizes, such as less than its window, or
 * for the values of an aimed trial. And its assertions say what it is not meant for. */
static bool excuses_reference(const checker_t *c, const wishes_t *wishes, const trial_t *trial,
                              report_t *report) {
  const fault_t *fault = report->faults.items;
  if (!fault || !string_is_one_of(fault->kind, "out-of-bounds assert") || !inputs_makes_any(wishes))
    return false;
  sizes_kind_t sizes = trial->draw.sizes;
  bool is_targeted = sizes == SIZES_TARGET_LAST || sizes == SIZES_TARGET_FIRST;
  bool is_assertion = call_failed_assertion(fault->message);
  /* A kernel's tile edge is what such a trial is for. */
  if (is_targeted && !is_assertion && !c->check.spec &&
      lockstep_entry_launches_kernels(wishes->entry))
    return false;
  if (is_assertion)
    report_add_note(report,
                    "inputs were left out that break the reference's precondition; --shape, "
                    "--range or --input can give ones that meet it: %s",
                    fault->message);
  else if (sizes >= SIZES_LONG_LAST)
    report_add_note(report, "%s were left out, since the reference faults on them: %s",
                    sizes >= SIZES_ONE ? "sizes of 0 or 1" : "very unequal sizes", fault->message);
  else if (is_aimed(trial->draw.values) || trial->draw.variant)
    report_add_note(report,
                    "some trials were left out, since the reference faults on their values: %s",
                    fault->message);
  else
    return false;
  faults_free(&report->faults);
  return true;
}

/* Nor need it take their inputs at all, as a kernel cannot be launched on no elements. */
static bool excuses_refusal(const trial_t *trial, lockstep_status_t status,
                            const lockstep_error_t *error, report_t *report) {
  bool is_extra = is_aimed(trial->draw.values) || trial->draw.sizes >= SIZES_LONG_LAST;
  bool is_refusal = status == LOCKSTEP_INVALID_ARGUMENT || status == LOCKSTEP_OUT_OF_MEMORY ||
                    call_refused_launch(status, error);
  if (is_extra && is_refusal && !report->has_refusal)
    report_add_note(report, "some trials were left out, since their inputs are refused: %s",
                    error->message);
  report->has_refusal |= is_extra && is_refusal;
  return is_extra && is_refusal;
}

/* Judges the candidate on ref, for what its own backend cannot show, and says why. */
static lockstep_status_t judge_on_ref(checker_t *c, const side_t *side, const char *why,
                                      trial_t *trial, report_t *report, lockstep_error_t *error) {
  report_t second = {0};
  lockstep_status_t status = side_run(c, side, trial, &second, error);
  evidence_t *evidence = c->evidence; /* that ref agrees proves nothing about the backend */
  c->evidence = create_evidence(c->reference.entry);
  if (status == LOCKSTEP_OK && !is_finding(&second)) judge_trial(c, trial, &second);
  free(c->evidence);
  c->evidence = evidence;
  report_take_mismatches(&second, report);
  if (second.faults.count) {
    report->faults = second.faults;
    second.faults = (faults_t){0};
    report->head.verdict = LOCKSTEP_FAULT;
  }
  if (is_finding(&second))
    report_add_note(report, "this is the kernel as written, run on ref: %s", why);
  report_clear(&second);
  return status;
}

/* Only the host has memory that costs nothing until it is touched. */
static void judge_far_apart(checker_t *c, trial_t *trial, report_t *report) {
  side_t side = {c->candidate.entry, c->reference.backend, NULL};
  lockstep_error_t error;
  sides_announce(c, false, &side);
  lockstep_status_t status =
      lockstep_compile(side.entry, side.backend, NULL, &side.executable, &error);
  if (status == LOCKSTEP_OK)
    status =
        judge_on_ref(c, &side, "only the host has room for such strides", trial, report, &error);
  if (status != LOCKSTEP_OK)
    report_add_note(report, "offsets past 2^31 were not tried: %s", error.message);
  lockstep_executable_destroy(side.executable);
}

/* A call that fails may have changed the reference's state, which the candidate's would then no
 * longer match. So a second copy of the reference finds inputs that it takes. */
static lockstep_status_t scout_inputs(checker_t *c, const wishes_t *wishes, trial_t *trial,
                                      report_t *report, lockstep_error_t *error) {
  lockstep_executable_t *real = c->reference.executable;
  if (!c->scout)
    TRY(lockstep_compile(c->reference.entry, c->reference.backend, NULL, &c->scout, error));
  c->reference.executable = c->scout;
  lockstep_status_t status = side_run_reference(c, wishes, trial, report, error);
  c->reference.executable = real;
  if (!is_finding(report)) trial_free(trial);
  return status;
}

static lockstep_status_t run_trial(checker_t *c, const wishes_t *wishes, bool poisons_unread,
                                   trial_t *trial, report_t *report, lockstep_error_t *error) {
  lockstep_verdict_t before = report->head.verdict;
  lockstep_status_t status = LOCKSTEP_OK;
  if (c->reference_survey->has_state && inputs_makes_any(wishes))
    status = scout_inputs(c, wishes, trial, report, error);
  if (status == LOCKSTEP_OK && !is_finding(report))
    status = side_run_reference(c, wishes, trial, report, error);
  if (excuses_refusal(trial, status, error, report)) return LOCKSTEP_OK;
  TRY(status);
  if (is_finding(report)) {
    if (excuses_reference(c, wishes, trial, report)) report->head.verdict = before;
    return LOCKSTEP_OK;
  }
  if (trial->layout == FAR_APART) {
    judge_far_apart(c, trial, report);
    return LOCKSTEP_OK;
  }
  if (poisons_unread && !layouts_poison_unread(c, wishes, trial))
    report_add_note(report, "no input element was found that the reference leaves unread");
  status = side_run_candidate(c, trial, report, error);
  /* A kernel may need round sizes, or small ones. One that needs them equal is not its spec. */
  bool may_refit = trial->draw.fit == FIT_AS_DRAWN || call_refused_launch(status, error);
  if (may_refit && inputs_refit_sizes(wishes, status, error, &trial->draw)) {
    trial_free(trial);
    return run_trial(c, wishes, poisons_unread, trial, report, error);
  }
  if (status == LOCKSTEP_UNSUPPORTED && excuses_refusal(trial, status, error, report))
    return LOCKSTEP_OK;
  note_redraws(&trial->draw, report);
  if (!c->check.spec) note_growths(trial, report);
  if (status == LOCKSTEP_OK && !is_finding(report)) judge_trial(c, trial, report);
  if (status == LOCKSTEP_OK && !is_finding(report) && c->as_written.executable)
    status = judge_on_ref(c, &c->as_written, "tensor cores add in f32, which hides it", trial,
                          report, error);
  if (status == LOCKSTEP_OK && report->head.verdict != LOCKSTEP_FAULT)
    witness_trial(c, wishes, trial, before, report);
  if (status == LOCKSTEP_OK && !is_finding(report) && c->coverage) coverage_add_trial(c, trial);
  return status;
}

static const char *name_trial(const wishes_t *wishes, const trial_plan_t *plan) {
  if (plan->layout == FAR_APART) return "strides that reach past 2^31 elements";
  if (plan->layout != DENSE) return "an offset, and strides that leave gaps";
  if (plan->draw.aliases) return "an output in place of an input";
  if (plan->poisons_unread) return "NaN where the reference does not look";
  if (plan->draw.values != VALUE_KINDS) return values_name(plan->draw.values);
  return wishes->given.count ? "the given inputs" : "no inputs";
}

/* An access out of bounds may only mean that the sizes are related in a way that was not found. */
static void note_drawn_sizes(const wishes_t *wishes, const trial_t *trial, report_t *report) {
  if (!report->faults.count || !same_string(report->faults.items[0].kind, "out-of-bounds") ||
      !has_open_sizes(wishes))
    return;
  char *types = judge_input_types(trial);
  report_add_note(
      report,
      "this was in (%.200s); if the function is not meant for such sizes, say which with "
      "--shape and --assume",
      types ? types : "");
  free(types);
}

static lockstep_status_t run_planned(checker_t *c, const wishes_t *wishes, const trial_plan_t *plan,
                                     report_t *report, lockstep_error_t *error) {
  trial_t trial = {.draw = plan->draw,
                   .layout = plan->layout,
                   .name = name_trial(wishes, plan),
                   .thread_order = (uint32_t)plan->draw.serial + 1};
  lockstep_status_t status = run_trial(c, wishes, plan->poisons_unread, &trial, report, error);
  if (c->is_interrupted && !is_finding(report)) {
    report_add_note(report, "the time ran out before the last trial's differences were judged");
    report_doubt_verdict(report);
    status = FAIL(error, LOCKSTEP_INTERRUPTED, "the check was interrupted");
  }
  report->head.trials += status == LOCKSTEP_OK && (trial.is_judged || is_finding(report));
  if (is_finding(report)) {
    note_drawn_sizes(wishes, &trial, report);
    if (c->reference_survey->has_state && report->head.trials > 1)
      report_add_note(report, "the function keeps state, and this was call %d",
                      report->head.trials);
    report->failing_inputs = trial.inputs;
    trial.inputs = (arrays_t){0};
  }
  trial_free(&trial);
  return status;
}

lockstep_status_t run_trial_on(checker_t *c, const wishes_t *wishes, const arrays_t *inputs,
                               draw_t draw, report_t *report, lockstep_error_t *error) {
  wishes_t settled = {.entry = wishes->entry, .twin = wishes->twin, .given = *inputs};
  TRY(run_planned(c, &settled, &(trial_plan_t){.draw = draw}, report, error));
  if (!is_finding(report)) return LOCKSTEP_OK;
  /* The trial only borrowed them, and the report outlives them. */
  arrays_free(&report->failing_inputs);
  report->failing_inputs = arrays_create(inputs->count);
  for (size_t i = 0; i < inputs->count; i++)
    TRY(arrays_copy_one(NULL, &inputs->items[i]->dl_tensor, &report->failing_inputs.items[i],
                        error));
  return LOCKSTEP_OK;
}

/* ---- All trials ---- */

static bool is_out_of_time(const checker_t *c, lockstep_status_t status) {
  return status == LOCKSTEP_INTERRUPTED && c->budget && !c->budget->is_cancelled;
}

/* A trial whose sizes can shrink gets a share of the time that is left. If that is too little, it
 * and all after it are run at small sizes. */
static lockstep_status_t run_within_budget(checker_t *c, const wishes_t *wishes, trial_plan_t plan,
                                           bool *is_frugal, report_t *report,
                                           lockstep_error_t *error) {
  enum { SHARES = 4 };
  bool can_shrink = !*is_frugal && !c->reference_survey->has_state && has_open_sizes(wishes);
  budget_allow(c->budget, budget_seconds_left(c->budget) / (can_shrink ? SHARES : 1));
  plan.draw.is_frugal = *is_frugal;
  lockstep_status_t status = run_planned(c, wishes, &plan, report, error);
  if (!can_shrink || !is_out_of_time(c, status)) return status;
  report_add_note(report, "the later trials have small sizes, to fit the budget");
  *is_frugal = true;
  c->is_interrupted = false;
  return run_within_budget(c, wishes, plan, is_frugal, report, error);
}

static bool reaches_news(checker_t *c, const wishes_t *wishes, const trial_plan_t *plan) {
  trial_t trial = {.draw = plan->draw};
  report_t scratch = {0};
  lockstep_error_t error;
  bool has_news = side_run_reference(c, wishes, &trial, &scratch, &error) == LOCKSTEP_OK &&
                  !is_finding(&scratch) && coverage_add_trial(c, &trial);
  report_clear(&scratch);
  trial_free(&trial);
  return has_news;
}

/* As a fuzzer does, this keeps only the draws that make some decision go a new way. */
static lockstep_status_t explore(checker_t *c, const wishes_t *wishes, uint64_t first_serial,
                                 report_t *report, lockstep_error_t *error) {
  enum { DRAWS = 48, FEW_DRAWS = 6 };
  if (!c->coverage || c->check.trials || c->reference_survey->has_state) return LOCKSTEP_OK;
  bool is_cheap = is_rewritten(&c->check) && c->reference_survey->contractions <= 2;
  uint64_t end = first_serial + (is_cheap ? DRAWS : FEW_DRAWS);
  for (uint64_t serial = first_serial; serial < end; serial++) {
    if (is_finding(report) || !coverage_wants_more(c->coverage) || !has_time_for_extras(c)) break;
    trial_plan_t plan = plan_exploration(c, wishes, serial);
    if (reaches_news(c, wishes, &plan)) TRY(run_planned(c, wishes, &plan, report, error));
  }
  return LOCKSTEP_OK;
}

lockstep_status_t run_trials(checker_t *c, const wishes_t *wishes, report_t *report,
                             lockstep_error_t *error) {
  if (!evidence_can_be_had(c, wishes, report)) return LOCKSTEP_OK;
  plan_t plan = plan_trials(c, wishes);
  size_t count = c->check.trials ? (size_t)c->check.trials : plan.count, done = 0;
  if (c->is_rehearsed) count = plan_count_full_size(c);
  lockstep_status_t status = LOCKSTEP_OK;
  bool is_frugal = false;
  double start = clock_seconds();
  while (status == LOCKSTEP_OK && !is_finding(report) && done < count) {
    /* Half as long again as the mean, since a trial that is cut short is wasted. */
    if (done && 1.5 * (clock_seconds() - start) / (double)done > budget_seconds_left(c->budget))
      break;
    trial_plan_t next = plan.items[done % plan.count];
    next.draw.serial = done;
    status = run_within_budget(c, wishes, next, &is_frugal, report, error);
    done += status == LOCKSTEP_OK;
    if (c->is_rehearsed && done == count && count < plan.count && !evidence_covers_all(c)) count++;
  }
  LIST_FREE(&plan);
  if (status == LOCKSTEP_OK && done == count && !is_frugal)
    status = explore(c, wishes, done, report, error);
  if (status == LOCKSTEP_OK && done == count && !is_frugal)
    status = sweep_peaks(c, wishes, report, error);
  if (is_out_of_time(c, status)) status = LOCKSTEP_OK;
  if (status != LOCKSTEP_OK || is_finding(report)) return status;
  if (done < count)
    report_add_note(report, "%zu of %zu trials were left out, to fit the budget of %g s",
                    count - done, count, c->check.budget);
  witness_require_defined(report);
  if (done)
    evidence_require(c, report);
  else
    report_doubt_verdict(report);
  return LOCKSTEP_OK;
}

/* An identity such as tanh(x) = 2 sigmoid(2x) - 1 is as good as the spec beside 1, and far worse
 * beside 0. So if the difference is that small, this looks for a tolerance that all trials meet. */
static void suggest_tolerance(checker_t *c, const wishes_t *wishes, report_t *report) {
  enum { MOST_UNITS = 64 };
  const mismatch_t *first = report->mismatches.items;
  if (!first || !is_rewritten(&c->check) || c->check.has_tolerance || c->check.exact ||
      c->reference_survey->has_state || !first->unit || !first->comparison.map.rows)
    return;
  double gap = fabs(first->values[0] - first->values[1]);
  for (int units = 4; units <= MOST_UNITS; units *= 4) {
    double tolerance = pow(10, ceil(log10(units * first->unit)));
    if (!(gap <= tolerance) || tolerance > 0.01 || tolerance == c->check.atol) continue;
    report_t second = {0};
    lockstep_error_t error;
    c->check.has_tolerance = true;
    c->check.atol = c->check.rtol = tolerance;
    bool passes = run_trials(c, wishes, &second, &error) == LOCKSTEP_OK &&
                  second.head.verdict == LOCKSTEP_AGREE;
    report_clear(&second);
    if (!passes) continue;
    bool is_relative = gap <= tolerance * fmin(fabs(first->values[0]), fabs(first->values[1]));
    report_add_note(report, "%s: it passes with --atol %g --rtol %g",
                    is_relative ? "the kernel is off only in its last digits"
                                : "the kernel is accurate only in absolute terms",
                    tolerance, tolerance);
    return;
  }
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

/* NULL if there is none. The comparisons are written so that NaN fails them. */
static const char *find_problem(const lockstep_check_t *check) {
  if (!check->entry) return "a check needs an entry";
  const lockstep_entry_t *spec = check->spec ? check->spec : check->entry;
  if (lockstep_module_context(lockstep_entry_module(spec)) !=
      lockstep_module_context(lockstep_entry_module(check->entry)))
    return "the entry and the spec belong to different contexts";
  if ((check->input_count && !check->inputs) || lacks_strings(check->shapes, check->shape_count) ||
      lacks_strings(check->assumptions, check->assumption_count))
    return "there are fewer inputs, shapes or assumptions than their count says";
  if (!(check->budget >= 0)) return "the budget is negative";
  if (check->trials < 0) return "the number of trials is negative";
  if (!(check->low <= check->high) || !isfinite(check->low) || !isfinite(check->high))
    return "the range must be finite, with its low end first";
  if (!(check->atol >= 0 && check->rtol >= 0)) return "a tolerance is negative";
  if (check->exact && check->has_tolerance) return "an exact check takes no tolerance";
  if (check->input_count > lockstep_entry_argument_count(spec))
    return "there are more inputs than the reference has arguments";
  return NULL;
}

static lockstep_status_t validate(const lockstep_check_t *check, lockstep_error_t *error) {
  const char *problem = find_problem(check);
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
                 .high = check->high,
                 .survey = c->reference_survey,
                 .twin_survey = is_rewritten(check) ? c->candidate_survey : NULL};
  for (size_t i = 0; i < check->input_count; i++) {
    const DLTensor *input = check->inputs[i];
    if (!input) continue;
    const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, i);
    if (!tensor_is_valid(input) || (param->rank != LOCKSTEP_UNRANKED && input->ndim != param->rank))
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                  "argument %zu has type %s, and got an array of rank %d", i, param->type,
                  input->ndim);
    TRY(arrays_fetch_one(check->backend, input, &wishes->given.items[i], error));
  }
  return LOCKSTEP_OK;
}

static bool wants_an_op(const lockstep_check_t *check, const report_t *report) {
  return !check->only_verdict && report->head.verdict == LOCKSTEP_DISAGREE &&
         !report->divergence.op;
}

static void follow_up(const lockstep_check_t *check, report_t *report) {
  failure_t failure = {.check = *check, .inputs = report->failing_inputs};
  report->failing_inputs = (arrays_t){0};
  bool locates = wants_an_op(check, report);
  if (locates && !check->spec) locate_divergence(&failure, report);
  if (locates && check->spec) changes_locate(&failure, report);
  if (check->repro_folder) {
    shrink_failure(&failure, report);
    repro_write(&failure, report);
  }
  arrays_free(&failure.inputs);
  lockstep_module_destroy(failure.owned);
}

lockstep_status_t run_covered_trials(checker_t *c, const wishes_t *wishes, report_t *report,
                                     lockstep_error_t *error) {
  if (!inputs_makes_any(wishes) || c->check.only_verdict || c->is_rehearsed)
    return run_trials(c, wishes, report, error);
  coverage_t coverage;
  coverage_begin(c, &coverage);
  c->coverage = &coverage;
  lockstep_status_t status = run_trials(c, wishes, report, error);
  c->coverage = NULL;
  coverage_end(&coverage, report);
  return status;
}

static lockstep_status_t examine(const lockstep_check_t *check, report_t *report,
                                 lockstep_error_t *error) {
  checker_t c;
  wishes_t wishes = {0};
  budget_t budget;
  budget_begin(&budget, check);
  lockstep_status_t status = checker_create(&c, check, true, report, error);
  if (check->budget > 0) c.budget = &budget;
  if (status == LOCKSTEP_OK) status = read_wishes(&c, &wishes, error);
  if (status == LOCKSTEP_OK) rehearsal_run(&c, &wishes, report);
  if (status == LOCKSTEP_OK) status = run_covered_trials(&c, &wishes, report, error);
  if (status == LOCKSTEP_OK && !check->only_verdict) suggest_tolerance(&c, &wishes, report);
  if (status == LOCKSTEP_OK && report->head.verdict == LOCKSTEP_AGREE)
    changes_judge(&c, &wishes, report);
  if (status == LOCKSTEP_OK && report->head.verdict == LOCKSTEP_AGREE)
    changes_judge_tie_rules(&c, &wishes, report);
  if (status == LOCKSTEP_OK && (report->head.verdict == LOCKSTEP_AGREE || report->lacks_only_proof))
    stages_judge(&c, &wishes, report);
  if (status == LOCKSTEP_OK && wants_an_op(check, report) && check->spec && !changes_are_few(check))
    stages_locate(&c, &wishes, report);
  checker_free(&c);
  budget_end(&budget);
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
  memory_copy_sized(&check, sizeof check, given);
  if (check.options) memory_copy_sized(&options, sizeof options, check.options);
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
