/* Cuts down the module that a guilty pass got: tries the library's edits in turn, and keeps each
 * one after which the pass still does the same harm, until none is left or the time is up. */
#include "command/worker/bisect.h"

#include "support/clock.h"

#include <ctype.h>

typedef struct {
  const culprit_t *culprit;
  specimen_t best;
  double deadline;
  double seconds_a_try; /* 0 for no limit */
} reduction_t;

typedef struct {
  const culprit_t *culprit;
  const specimen_t *specimen;
} attempt_t;

void specimen_free(specimen_t *specimen) {
  if (specimen->entry) lockstep_module_destroy(lockstep_entry_module(specimen->entry));
  arrays_free(&specimen->inputs);
  LIST_FREE(&specimen->shapes);
}

lockstep_check_t specimen_check(const culprit_t *culprit, const specimen_t *specimen) {
  lockstep_check_t check = bisect_judged_check(culprit->job, culprit->judge);
  check.entry = specimen->entry;
  check.spec = NULL;
  check.lowering = &culprit->lowering;
  check.shapes = specimen->shapes.items;
  check.shape_count = specimen->shapes.count;
  check.only_verdict = true;
  return check;
}

/* ---- Whether the harm is the same ---- */

char *worker_gist_of_complaint(const char *message) {
  const char *start = message;
  for (const char *at = message; (at = strstr(at, ": ")); at++)
    if (at > message && isdigit((unsigned char)at[-1])) start = at + 1; /* after FILE:LINE:COLUMN */
  const char *but = strstr(start, ", but ");
  const char *end = start + strcspn(start, "<[(\n");
  if (but && but < end) end = but;
  text_t gist = {0};
  text_append(&gist, "", 0);
  for (const char *at = start; at < end; at++)
    if (!isdigit((unsigned char)*at)) text_append(&gist, at, 1);
  return gist.data;
}

static bool is_same_complaint(const char *a, const char *b) {
  char *gists[] = {worker_gist_of_complaint(a), worker_gist_of_complaint(b)};
  bool same = same_string(gists[0], gists[1]);
  free(gists[0]);
  free(gists[1]);
  return same;
}

/* An edit may bring undefined behaviour, and any pass may do with that as it likes. So the module
 * must be sound without the pass. */
static bool changes_results(const culprit_t *culprit, const specimen_t *specimen) {
  lockstep_check_t check = specimen_check(culprit, specimen);
  lockstep_error_t error;
  json_t *with_pass = check_for_json(culprit->job, check, &specimen->inputs, &error);
  bool same =
      reports_finding(with_pass) && same_string(report_first_fault_kind(with_pass), culprit->cause);
  if (culprit->effect == NARROWS_INPUTS) same = !with_pass && bisect_refuses_sizes(&error);
  json_decref(with_pass);
  if (!same) return false;
  check.lowering = &(lockstep_lowering_t)LOCKSTEP_LOWERING_INIT;
  json_t *without = check_for_json(culprit->job, check, &specimen->inputs, NULL);
  bool sound = without && !reports_finding(without);
  json_decref(without);
  return sound;
}

/* It answers only if the harm is the same. The copy that it runs in frees everything. */
static void try_specimen(void *user, text_t *answer) {
  const attempt_t *attempt = user;
  const culprit_t *culprit = attempt->culprit;
  setenv("LOCKSTEP_CACHE_DIR", "", true); /* none of these will be seen again */
  lockstep_module_t *after = NULL;
  lockstep_error_t error;
  lockstep_status_t status = lockstep_derive_lowered(
      lockstep_entry_module(attempt->specimen->entry), &culprit->lowering, &after, &error);
  bool same = false;
  if (culprit->effect == CHANGES_RESULTS || culprit->effect == NARROWS_INPUTS)
    same = status == LOCKSTEP_OK && changes_results(culprit, attempt->specimen);
  if ((culprit->effect == FAILS && status == LOCKSTEP_COMPILE_FAILED) ||
      (culprit->effect == LEAVES_INVALID_IR && status == LOCKSTEP_INVALID_IR))
    same = is_same_complaint(error.message, culprit->cause);
  if (same) text_printf(answer, "same");
}

static bool does_same_harm(const reduction_t *r, const specimen_t *specimen) {
  apart_t result = apart_run(try_specimen, &(attempt_t){r->culprit, specimen}, r->seconds_a_try);
  bool same = result.answer.size > 0;
  if (r->culprit->effect == CRASHES)
    same = result.fate == CRASHED && result.signal == r->culprit->signal;
  apart_free(&result);
  return same;
}

/* ---- The search ---- */

/* Takes `entry`. With `trimmed`, it lacks the unused arguments of `from`. */
static specimen_t inherit(const lockstep_entry_t *entry, const specimen_t *from, bool trimmed) {
  specimen_t heir = {.entry = entry, .inputs = arrays_create(lockstep_entry_argument_count(entry))};
  for (size_t i = 0, kept = 0, shaped = 0; i < from->inputs.count && kept < heir.inputs.count;
       i++) {
    const lockstep_param_t *param = lockstep_entry_argument(from->entry, i);
    const char *shape = NULL;
    if (param->kind != LOCKSTEP_SCALAR && shaped < from->shapes.count)
      shape = from->shapes.items[shaped++];
    if (trimmed && !param->uses) continue;
    if (shape) LIST_PUSH(&heir.shapes, shape);
    if (from->inputs.items[i])
      heir.inputs.items[kept] = arrays_borrow_one(&from->inputs.items[i]->dl_tensor);
    kept++;
  }
  return heir;
}

static bool has_time(const reduction_t *r) { return !r->deadline || clock_seconds() < r->deadline; }

/* Takes `entry`. */
static bool keep_if_same(reduction_t *r, const lockstep_entry_t *entry, bool trimmed) {
  specimen_t heir = inherit(entry, &r->best, trimmed);
  bool same = does_same_harm(r, &heir);
  specimen_free(same ? &r->best : &heir);
  if (same) r->best = heir;
  return same;
}

static bool try_each_edit(reduction_t *r) {
  bool improved = false;
  for (size_t edit = 0; has_time(r);) {
    const lockstep_entry_t *smaller = NULL;
    if (lockstep_derive_reduced(r->best.entry, edit, &smaller, NULL) == LOCKSTEP_NOT_FOUND) break;
    if (smaller && keep_if_same(r, smaller, false))
      improved = true; /* and another edit now has this number */
    else
      edit++;
  }
  return improved;
}

static void drop_unused_arguments(reduction_t *r) {
  const lockstep_entry_t *trimmed = NULL;
  if (lockstep_derive_trimmed(r->best.entry, &trimmed, NULL) == LOCKSTEP_OK)
    keep_if_same(r, trimmed, true);
}

/* The function alone, in a module of its own. */
static const lockstep_entry_t *isolate_entry(const culprit_t *culprit) {
  const job_t *job = culprit->job;
  const char *name = lockstep_entry_name(job->written);
  const lockstep_entry_t *entry = NULL;
  if (job_find_entry(job, culprit->module, name, &entry, NULL) != LOCKSTEP_OK) return NULL;
  text_t text = {0};
  lockstep_entry_print(entry, text_write, &text);
  lockstep_module_t *alone = NULL;
  entry = NULL;
  if (lockstep_module_create(job->context, text.data, text.size, "reduced.mlir", &alone, NULL) ==
          LOCKSTEP_OK &&
      lockstep_module_find_entry(alone, name, &entry, NULL) != LOCKSTEP_OK)
    lockstep_module_destroy(alone);
  text_free(&text);
  return entry;
}

bool reduce_module(const culprit_t *culprit, specimen_t *out) {
  enum { PATIENCE = 5 }; /* an edit may make a loop endless; this is in times the first try */
  const job_t *job = culprit->job;
  const lockstep_entry_t *entry = culprit->effect == HANGS ? NULL : isolate_entry(culprit);
  if (!entry) return false;
  const specimen_t given = {job->written, job->wishes.given, job->options->shapes};
  double start = clock_seconds(), timeout = job->options->timeout;
  reduction_t r = {.culprit = culprit,
                   .best = inherit(entry, &given, false),
                   .deadline = timeout > 0 ? start + timeout : 0,
                   .seconds_a_try = timeout};
  if (!does_same_harm(&r, &r.best)) {
    specimen_free(&r.best);
    return false;
  }
  r.seconds_a_try = PATIENCE * (clock_seconds() - start) + 1;
  while (try_each_edit(&r)) drop_unused_arguments(&r);
  drop_unused_arguments(&r);
  *out = r.best;
  return true;
}
