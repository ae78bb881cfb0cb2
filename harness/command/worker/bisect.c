/* Each pass in turn, since a later one may undo or hide what an earlier one broke. The IR is saved
 * before a pass runs, so that it is there if the pass takes the worker down. */
#include "command/worker/worker.h"

typedef struct {
  job_t *job;
  lockstep_module_t *module;
  text_t text; /* of the module */
  int index;
  int first_unjudged; /* of the passes since the last IR that could be judged; else -1 */
  text_t doubt;       /* why the latest IR could not be */
  json_t *report;
  lockstep_status_t status;
  lockstep_error_t *error;
} bisection_t;

static bool save(bisection_t *b, const char *name) {
  b->status = write_text_file(b->job->options->out, name, &b->text, b->error);
  return b->status == LOCKSTEP_OK;
}

static lockstep_status_t hold_against_original(job_t *job, lockstep_module_t *module,
                                               lockstep_report_t **out, lockstep_error_t *error) {
  lockstep_check_t check = job_check(job);
  check.spec = job->written;
  TRY(find_job_entry(job, module, lockstep_entry_name(job->written), &check.entry, error));
  return check_with(job, check, &job->wishes.given, out, error);
}

static void blame(bisection_t *b, const char *name, const char *effect, const char *details,
                  bool has_after) {
  text_t text = {0};
  text_printf(&text, "%s", details);
  if (has_after && b->first_unjudged >= 0)
    text_printf(&text,
                "note: the IR could not be judged from pass %d on, so an earlier pass may be to "
                "blame: %s\n",
                b->first_unjudged, b->doubt.data);
  b->report = bisect_report(b->job->options->out, name, b->index, effect, text.data, has_after);
  text_free(&text);
}

static void judge(bisection_t *b, const char *name) {
  lockstep_report_t *report = NULL;
  lockstep_error_t error;
  (void)hold_against_original(b->job, b->module, &report, &error);
  if (report && status_of(report) == EXIT_FINDING) {
    blame(b, name, "changes the results", report->text, true);
  } else if (report && report->verdict == LOCKSTEP_AGREE) {
    b->first_unjudged = -1;
  } else {
    if (b->first_unjudged < 0) b->first_unjudged = b->index;
    text_free(&b->doubt);
    text_printf(&b->doubt, "%s", report ? report->text : error.message);
  }
  lockstep_report_destroy(report);
}

static bool try_pass(void *user, const char *name, const char *pipeline) {
  bisection_t *b = user;
  remove_own_file(b->job->options->out, "after.mlir");
  if (!save(b, "before.mlir")) return false;
  worker_enters_pass(name, b->index);
  lockstep_module_t *next = NULL;
  lockstep_status_t status = lockstep_derive_lowered(
      b->module, &(lockstep_lowering_t){sizeof(lockstep_lowering_t), NULL, pipeline}, &next,
      b->error);
  if (status == LOCKSTEP_INVALID_ARGUMENT) b->status = status;
  if (status == LOCKSTEP_COMPILE_FAILED || status == LOCKSTEP_INVALID_IR)
    blame(b, name, status == LOCKSTEP_INVALID_IR ? "leaves invalid IR" : "fails", b->error->message,
          false);
  if (!next) return false;
  if (b->module != b->job->module) lockstep_module_destroy(b->module);
  b->module = next;
  text_t before = b->text;
  b->text = (text_t){0};
  lockstep_module_print(next, text_write, &b->text);
  if (!same_string(before.data, b->text.data) && save(b, "after.mlir")) judge(b, name);
  text_free(&before);
  b->index++;
  return !b->report && b->status == LOCKSTEP_OK;
}

static json_t *acquittal(const bisection_t *b) {
  text_t text = {0};
  if (b->first_unjudged < 0)
    text_printf(&text, "none of the %d passes changes the results\n", b->index);
  else
    text_printf(&text, "inconclusive: the IR could not be judged from pass %d on: %s\n",
                b->first_unjudged, b->doubt.data);
  json_t *report = json_pack("{s:n, s:n, s:i, s:b, s:o}", "pass", "index", "passes", b->index,
                             "conclusive", b->first_unjudged < 0, "text", json_text(text.data));
  text_free(&text);
  return report;
}

/* No pass is to blame for a module that is already wrong. */
static lockstep_status_t require_sound_start(job_t *job, lockstep_error_t *error) {
  lockstep_report_t *report = NULL;
  TRY(hold_against_original(job, job->module, &report, error));
  job->status = status_of(report);
  if (job->status != EXIT_DONE) {
    print_note("no pass was tried, because of what the module does before any");
    json_t *all = json_loads(report->json, 0, NULL);
    json_object_update_new(all, json_pack("{s:n, s:n}", "pass", "index"));
    print_report(job->options->json, stdout, all);
  }
  lockstep_report_destroy(report);
  return LOCKSTEP_OK;
}

lockstep_status_t bisect_file(job_t *job, lockstep_error_t *error) {
  TRY(require_sound_start(job, error));
  if (job->status != EXIT_DONE) return LOCKSTEP_OK;
  bisection_t b = {.job = job, .module = job->module, .first_unjudged = -1, .error = error};
  lockstep_module_print(job->module, text_write, &b.text);
  lockstep_status_t status = lockstep_pipeline_visit(job->options->pipeline, try_pass, &b, error);
  if (status == LOCKSTEP_OK) status = b.status;
  if (!b.report) {
    remove_own_file(job->options->out, "before.mlir");
    remove_own_file(job->options->out, "after.mlir");
  }
  job->status = b.report ? EXIT_FINDING : b.first_unjudged < 0 ? EXIT_DONE : EXIT_INCONCLUSIVE;
  if (status == LOCKSTEP_OK)
    print_report(job->options->json, stdout, b.report ? b.report : acquittal(&b));
  if (b.module != job->module) lockstep_module_destroy(b.module);
  text_free(&b.text);
  text_free(&b.doubt);
  return status;
}
