/* Tries each step in turn, since a later one may undo or hide what an earlier one broke. A step is
 * an op of the transform script, or a pass; a named pipeline is taken apart into its passes. After
 * each, the module is held against the original. */
#include "command/worker/bisect.h"

static const char *const effect_names[] = {[CHANGES_RESULTS] = "changes the results",
                                           [NARROWS_INPUTS] =
                                               "makes the function refuse sizes that it took",
                                           [FAILS] = "fails",
                                           [LEAVES_INVALID_IR] = "leaves invalid IR",
                                           [CRASHES] = "crashes",
                                           [HANGS] = "hangs"};

typedef struct {
  const job_t *job;
  judge_t judge;
  const char *folder; /* NULL: only name the pass */
  lockstep_module_t *module;
  text_t text;        /* of the module */
  int index;          /* of the step, as the user would count them */
  const char *within; /* the named pipeline or the line of the script that it is in; else NULL */
  int changes;        /* the steps that changed the IR */
  int first_unjudged; /* of the steps since the last IR that could be judged; else -1 */
  text_t doubt;       /* why the latest IR could not be */
  json_t *report;
  lockstep_status_t status;
  lockstep_error_t *error;
} bisection_t;

static bool goes_on(const bisection_t *b) { return !b->report && b->status == LOCKSTEP_OK; }

/* The IR is saved before it is run, so that it is there if that takes the worker down. */
static bool save(bisection_t *b, const char *name, const text_t *text) {
  if (b->folder) b->status = file_write_text(b->folder, name, text, b->error);
  return b->status == LOCKSTEP_OK;
}

static void remove_saved(const bisection_t *b, const char *name) {
  if (b->folder) file_remove_own(b->folder, name);
}

lockstep_check_t bisect_judged_check(const job_t *job, judge_t judge) {
  lockstep_check_t check = job_check(job);
  check.backend = judge.backend;
  check.reference = judge.interprets ? judge.backend : NULL;
  check.lowering = NULL;
  return check;
}

/* The library has no status of its own for arguments that fit their types, and not the body. */
bool bisect_refuses_sizes(const lockstep_error_t *error) {
  return starts_with(error->message, "argument ") && strstr(error->message, ", but ");
}

static bool accuses_ref(const json_t *report) {
  return json_is_true(json_object_get(json_object_get(report, "witness"), "reference_at_fault"));
}

/* Whether ref is what makes the candidate wrong: that is so if it fails its witness on it. */
static bool ref_miscompiles(const job_t *job, lockstep_check_t check) {
  check.spec = check.entry;
  json_t *report = check_for_json(job, check, &job->wishes.given, NULL);
  bool miscompiles = accuses_ref(report);
  json_decref(report);
  return miscompiles;
}

static bool find_interpreter(const job_t *job, judge_t *out) {
  out->interprets = true;
  return lockstep_backend_find(job->context, "interp", &out->backend, NULL) == LOCKSTEP_OK;
}

/* Kernels on their way to NVVM, or in PTX, are beyond ref. False if the judge runs PTX already. */
static bool switch_to_simulator(const job_t *job, judge_t *judge) {
  return !lockstep_backend_has(judge->backend, LOCKSTEP_SIMULATES_DEVICE) &&
         lockstep_backend_find(job->context, "sim", &judge->backend, NULL) == LOCKSTEP_OK;
}

/* NULL if there is no verdict. Where ref fails on either side, interp becomes the judge if it can.
 */
static json_t *hold_against_original(const job_t *job, judge_t *judge, lockstep_module_t *module,
                                     lockstep_error_t *error) {
  lockstep_check_t check = bisect_judged_check(job, *judge);
  check.is_derived_from_spec = !check.spec;
  if (!check.spec) check.spec = job->written;
  if (job_find_entry(job, module, lockstep_entry_name(job->written), &check.entry, error) !=
      LOCKSTEP_OK)
    return NULL;
  json_t *report = check_for_json(job, check, &job->wishes.given, error);
  if (judge->interprets || (!report && error && bisect_refuses_sizes(error))) return report;
  if (!report && lockstep_entry_launches_kernels(check.entry) && switch_to_simulator(job, judge))
    return hold_against_original(job, judge, module, error);
  bool ref_fails =
      !report || accuses_ref(report) || (reports_finding(report) && ref_miscompiles(job, check));
  judge_t interpreter;
  if (!ref_fails || !find_interpreter(job, &interpreter)) return report;
  json_t *second_opinion = hold_against_original(job, &interpreter, module, NULL);
  if (!second_opinion) return report;
  json_decref(report);
  *judge = interpreter;
  return second_opinion;
}

static void compile_original(void *user, text_t *answer) {
  const job_t *job = user;
  lockstep_backend_t *ref = NULL;
  lockstep_executable_t *executable = NULL;
  if (lockstep_backend_find(job->context, "ref", &ref, NULL) == LOCKSTEP_OK &&
      lockstep_compile(job->written, ref, &job->options->compile, &executable, NULL) == LOCKSTEP_OK)
    text_printf(answer, "compiled");
}

/* Returns the verdict on the module before any pass. One that crashes an upstream pass may well
 * crash ref, which runs some of the same. */
static json_t *choose_judge(const job_t *job, judge_t *judge, lockstep_error_t *error) {
  *judge = (judge_t){0};
  apart_t trial = apart_run(compile_original, (void *)job, job->options->timeout);
  bool crashes_ref = trial.fate == CRASHED;
  apart_free(&trial);
  if (!(crashes_ref && find_interpreter(job, judge)) &&
      lockstep_backend_find(job->context, "ref", &judge->backend, error) != LOCKSTEP_OK)
    return NULL;
  return hold_against_original(job, judge, job->module, error);
}

/* ---- One step ---- */

static void blame(bisection_t *b, const culprit_t *culprit, const char *details) {
  bool has_after = culprit->effect == CHANGES_RESULTS || culprit->effect == NARROWS_INPUTS;
  text_t text = {0};
  text_printf(&text, "%s", details);
  if (has_after && b->first_unjudged >= 0)
    text_printf(&text,
                "note: the IR could not be judged from pass %d on, so an earlier pass may be to "
                "blame: %s\n",
                b->first_unjudged, b->doubt.data);
  b->report = report_of_bisect(b->folder, (pass_place_t){culprit->name, b->index, b->within},
                               effect_names[culprit->effect], text.data, has_after);
  text_free(&text);
  lockstep_error_t error;
  if (b->folder && paths_publish_pending(b->folder, has_after, &error) != LOCKSTEP_OK)
    command_print_note("the IR was not saved: %s", error.message);
  specimen_t specimen = {0};
  if (b->folder && reduce_module(culprit, &specimen))
    worker_write_reduced(culprit, &specimen, b->report);
  specimen_free(&specimen);
}

static void judge_step(bisection_t *b, culprit_t *suspect, lockstep_module_t *after) {
  lockstep_error_t error;
  json_t *report = hold_against_original(b->job, &b->judge, after, &error);
  suspect->judge = b->judge;
  if (reports_finding(report)) {
    suspect->effect = CHANGES_RESULTS;
    suspect->cause = report_first_fault_kind(report);
    blame(b, suspect, json_text_at(report, "text"));
  } else if (!report && bisect_refuses_sizes(&error)) {
    suspect->effect = NARROWS_INPUTS;
    blame(b, suspect, error.message);
  } else if (same_string(json_text_at(report, "verdict"), "agree")) {
    b->first_unjudged = -1;
  } else {
    if (b->first_unjudged < 0) b->first_unjudged = b->index;
    text_free(&b->doubt);
    text_printf(&b->doubt, "%s", report ? json_text_at(report, "text") : error.message);
  }
  json_decref(report);
}

static void run_suspect(void *user, text_t *answer) {
  const culprit_t *suspect = user;
  lockstep_module_t *after = NULL;
  if (lockstep_derive_lowered(suspect->module, &suspect->lowering, &after, NULL) ==
      LOCKSTEP_INVALID_IR)
    text_printf(answer, "invalid");
}

/* A trial run apart, so that we live to reduce what crashes the pass. */
static bool survives(bisection_t *b, culprit_t *suspect) {
  enum { MOST_LAST_WORDS = 1000 };
  double timeout = b->job->options->timeout;
  apart_t trial = apart_run(run_suspect, suspect, timeout);
  text_t details = {0};
  if (trial.fate == OUT_OF_TIME) {
    suspect->effect = HANGS;
    text_printf(&details, "it took more than %g s (--timeout gives more)\n", timeout);
  } else if (trial.fate == CRASHED) {
    suspect->effect = CRASHES;
    suspect->signal = trial.signal;
    const char *last_words = text_string(&trial.last_words);
    text_printf(&details, "%s\n%.*s",
                trial.signal ? strsignal(trial.signal) : "it ended the process",
                (int)utf8_prefix(last_words, MOST_LAST_WORDS), last_words);
  }
  if (suspect->effect != NO_EFFECT) blame(b, suspect, details.data);
  text_free(&details);
  apart_free(&trial);
  return suspect->effect == NO_EFFECT;
}

/* Takes the module. */
static void go_on_from(bisection_t *b, lockstep_module_t *module) {
  lockstep_module_destroy(b->module);
  text_free(&b->text);
  b->module = module;
  lockstep_module_print(module, text_write, &b->text);
}

/* Applies `lowering` to `from`, and goes on from what that gives. */
static void take_step(bisection_t *b, const char *name, lockstep_module_t *from,
                      lockstep_lowering_t lowering) {
  culprit_t suspect = {b->job, b->judge, b->folder, name, lowering, from, .cause = ""};
  remove_saved(b, PENDING_AFTER);
  if (!save(b, PENDING_BEFORE, &b->text)) return;
  worker_enters_pass(name, b->index);
  if (!survives(b, &suspect)) return;
  lockstep_module_t *after = NULL;
  lockstep_status_t status = lockstep_derive_lowered(from, &lowering, &after, b->error);
  if (status == LOCKSTEP_COMPILE_FAILED || status == LOCKSTEP_INVALID_IR) {
    suspect.effect = status == LOCKSTEP_INVALID_IR ? LEAVES_INVALID_IR : FAILS;
    suspect.cause = b->error->message;
    blame(b, &suspect, b->error->message);
    return;
  }
  b->status = status;
  if (status != LOCKSTEP_OK) return;
  text_t text = {0};
  lockstep_module_print(after, text_write, &text);
  if (!same_string(text.data, b->text.data) && save(b, PENDING_AFTER, &text)) {
    b->changes++;
    judge_step(b, &suspect, after);
  }
  text_free(&text);
  go_on_from(b, after);
}

/* ---- All the steps ---- */

/* Handles do not outlive a script's run, so each step runs a longer beginning of it from the start.
 */
static void take_script(bisection_t *b, const lockstep_module_t *script) {
  for (size_t count = 1; goes_on(b); count++) {
    lockstep_module_t *beginning = NULL;
    lockstep_party_t last;
    lockstep_status_t status =
        lockstep_derive_script_beginning(script, count, &beginning, &last, b->error);
    if (status != LOCKSTEP_NOT_FOUND) b->status = status;
    if (status != LOCKSTEP_OK) return;
    text_t place = {0};
    text_printf(&place, "%s:%d", lockstep_module_name(script), last.line);
    b->within = place.data;
    take_step(b, last.op, b->job->module,
              (lockstep_lowering_t){sizeof(lockstep_lowering_t), beginning, NULL});
    b->within = NULL;
    b->index++;
    text_free(&place);
    lockstep_module_destroy(beginning);
  }
}

static lockstep_lowering_t only_pass(const char *pipeline) {
  return (lockstep_lowering_t){sizeof(lockstep_lowering_t), NULL, pipeline};
}

static bool take_inner_pass(void *user, const char *name, const char *pipeline) {
  bisection_t *b = user;
  take_step(b, name, b->module, only_pass(pipeline));
  return goes_on(b);
}

/* A pass's text need not say all that a pipeline set in it, so the whole has the last word. */
static void take_named_pipeline(bisection_t *b, const char *name, const char *pipeline,
                                const char *contents) {
  lockstep_module_t *start = NULL;
  lockstep_lowering_t no_passes = LOCKSTEP_LOWERING_INIT;
  b->status = lockstep_derive_lowered(b->module, &no_passes, &start, b->error);
  if (b->status != LOCKSTEP_OK) return;
  b->within = name;
  /* An error is about MLIR's text of it, and none of the user's. */
  if (lockstep_pipeline_visit(contents, take_inner_pass, b, NULL) != LOCKSTEP_OK || !goes_on(b))
    b->status = LOCKSTEP_OK;
  b->within = NULL;
  go_on_from(b, start);
  if (!b->report) take_step(b, name, start, only_pass(pipeline));
}

static bool take_pass(void *user, const char *name, const char *pipeline) {
  bisection_t *b = user;
  text_t contents = {0};
  if (lockstep_pipeline_expand(b->job->context, pipeline, text_write, &contents))
    take_named_pipeline(b, name, pipeline, contents.data);
  else
    take_step(b, name, b->module, only_pass(pipeline));
  text_free(&contents);
  b->index++;
  return goes_on(b);
}

static bool takes_floats(const lockstep_entry_t *entry) {
  for (size_t i = 0; i < lockstep_entry_argument_count(entry); i++)
    if (holds_floats(lockstep_entry_argument(entry, i)->dtype)) return true;
  return false;
}

static json_t *acquittal(const bisection_t *b) {
  text_t text = {0};
  if (b->first_unjudged < 0 && b->index == 1)
    text_printf(&text, "the pass does not change the results\n");
  else if (b->first_unjudged < 0)
    text_printf(&text, "none of the %d passes changes the results\n", b->index);
  else
    text_printf(&text, "inconclusive: the IR could not be judged from pass %d on: %s\n",
                b->first_unjudged, b->doubt.data);
  if (b->changes && !b->job->options->special_values && takes_floats(b->job->written))
    text_printf(&text, "note: --special-values also tries NaN, infinity and the sign of zero\n");
  if (!b->changes) text_printf(&text, "note: %s\n", IDLE_PASSES_NOTE);
  json_t *report = json_pack("{s:n, s:n, s:i, s:b, s:o}", "pass", "index", "passes", b->index,
                             "conclusive", b->first_unjudged < 0, "text", json_text(text.data));
  text_free(&text);
  return report;
}

static lockstep_status_t bisect(const job_t *job, judge_t judge, const char *folder,
                                json_t **out_report, lockstep_error_t *error) {
  bisection_t b = {
      .job = job, .judge = judge, .folder = folder, .first_unjudged = -1, .error = error};
  lockstep_lowering_t no_passes = LOCKSTEP_LOWERING_INIT;
  TRY(lockstep_derive_lowered(job->module, &no_passes, &b.module, error));
  lockstep_module_print(b.module, text_write, &b.text);
  if (job->lowering.transform) take_script(&b, job->lowering.transform);
  if (job->lowering.pipeline && goes_on(&b)) {
    lockstep_status_t status =
        lockstep_pipeline_visit(job->lowering.pipeline, take_pass, &b, error);
    if (status != LOCKSTEP_OK) b.status = status;
  }
  if (!b.report) {
    remove_saved(&b, PENDING_BEFORE);
    remove_saved(&b, PENDING_AFTER);
  }
  if (b.status == LOCKSTEP_OK) *out_report = b.report ? b.report : acquittal(&b);
  lockstep_module_destroy(b.module);
  text_free(&b.text);
  text_free(&b.doubt);
  return b.status;
}

lockstep_status_t bisect_file(job_t *job, lockstep_error_t *error) {
  judge_t judge;
  json_t *report = choose_judge(job, &judge, error);
  if (!report) return LOCKSTEP_COMPILE_FAILED;
  if (!same_string(json_text_at(report, "verdict"), "agree")) {
    command_print_note(
        "no pass was tried, since the module gets no agreement even before the first");
    job->status = reports_finding(report) ? EXIT_FINDING : EXIT_INCONCLUSIVE;
    json_object_update_new(report, json_pack("{s:n, s:n}", "pass", "index"));
  } else {
    json_decref(report);
    TRY(bisect(job, judge, job->options->out, &report, error));
    if (*json_text_at(report, "pass")) job->status = EXIT_FINDING;
    if (json_is_false(json_object_get(report, "conclusive"))) job->status = EXIT_INCONCLUSIVE;
  }
  report_print(job->options->json, stdout, report);
  return LOCKSTEP_OK;
}

/* ---- For check and fuzz ---- */

static void bisect_apart(void *user, text_t *answer) {
  const job_t *job = user;
  lockstep_error_t error;
  judge_t judge;
  json_t *start = choose_judge(job, &judge, &error), *report = NULL;
  const char *folder = job->options->subcommand->verb == FUZZ ? board->repro : NULL;
  if (!start || reports_finding(start) ||
      bisect(job, judge, folder, &report, &error) != LOCKSTEP_OK)
    return;
  if (*json_text_at(report, "pass")) text_printf(answer, "%s", json_dumps(report, 0));
}

json_t *bisect_find_guilty_pass(const job_t *job) {
  if (!job->written) return NULL;
  apart_t result = apart_run(bisect_apart, (void *)job, job->options->budget);
  json_t *report = json_loads(text_string(&result.answer), 0, NULL);
  apart_free(&result);
  return report;
}

bool bisect_passes_break_down(const job_t *job) {
  culprit_t all = {.lowering = job->lowering, .module = job->module};
  apart_t trial = apart_run(run_suspect, &all, job->options->timeout);
  bool broke = trial.fate == CRASHED || trial.fate == OUT_OF_TIME || trial.answer.size;
  apart_free(&trial);
  return broke;
}
