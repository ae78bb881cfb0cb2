/* `check`, and `fuzz`, whose programs come as files. */
#include "command/worker/worker.h"

#include <math.h>

lockstep_check_t job_check(const job_t *job) {
  const options_t *options = job->options;
  bool lowers = job->written && job->written != job->entry;
  return (lockstep_check_t){.struct_size = sizeof(lockstep_check_t),
                            .entry = lowers ? job->written : job->entry,
                            .spec = job->spec,
                            .backend = job->backend,
                            .options = &options->compile,
                            .lowering = lowers ? &job->lowering : NULL,
                            .shapes = options->shapes.items,
                            .shape_count = options->shapes.count,
                            .assumptions = options->assumptions.items,
                            .assumption_count = options->assumptions.count,
                            .seed = options->seed,
                            .trials = options->trials,
                            .low = options->range.low,
                            .high = options->range.high,
                            .special_values = options->special_values,
                            .exact = options->exact,
                            .has_tolerance = options->atol >= 0 || options->rtol >= 0,
                            .atol = fmax(options->atol, 0),
                            .rtol = fmax(options->rtol, 0),
                            .budget = options->budget,
                            .in_place = options->in_place,
                            .poison_unread = options->poison_unread,
                            .progress = worker_progress};
}

lockstep_status_t check_with(const job_t *job, lockstep_check_t check, const arrays_t *inputs,
                             lockstep_report_t **out_report, lockstep_error_t *error) {
  const char *candidate = lockstep_backend_name(check.backend);
  snprintf(board->candidate, sizeof board->candidate, "%s", candidate);
  board->independent = check.spec || check.lowering ||
                       lockstep_backend_has(check.backend, LOCKSTEP_SIMULATES_DEVICE) ||
                       !lockstep_backend_has(check.backend, LOCKSTEP_MODELS_KERNELS) ||
                       !lockstep_entry_launches_kernels(check.entry);
  check.input_count = (size_t)min_i64(
      (int64_t)inputs->count,
      (int64_t)lockstep_entry_argument_count(check.spec ? check.spec : check.entry));
  const DLTensor **views = NEW_ARRAY(const DLTensor *, check.input_count);
  for (size_t i = 0; i < check.input_count; i++)
    if (inputs->items[i]) views[i] = &inputs->items[i]->dl_tensor;
  check.inputs = views;
  /* The check keeps to its budget. As much again is for explaining what it found. */
  worker_begins_work(2 * job->options->budget, true);
  lockstep_status_t status = lockstep_check(&check, out_report, error);
  worker_ends_work();
  free((void *)views);
  return status;
}

json_t *check_for_json(const job_t *job, lockstep_check_t check, const arrays_t *inputs,
                       lockstep_error_t *error) {
  lockstep_report_t *report = NULL;
  if (check_with(job, check, inputs, &report, error) != LOCKSTEP_OK) return NULL;
  json_t *json = json_loads(report->json, 0, NULL);
  lockstep_report_destroy(report);
  return json;
}

exit_status_t worker_status_of(const lockstep_report_t *report) {
  if (report->verdict == LOCKSTEP_AGREE) return EXIT_DONE;
  return report->verdict == LOCKSTEP_INCONCLUSIVE ? EXIT_INCONCLUSIVE : EXIT_FINDING;
}

/* The script runs the lockstep on the PATH, or else this one. */
void worker_append_own_command(text_t *command, const options_t *options) {
  text_t path = {0};
  text_append_build_path(&path, "../bin/lockstep");
  char *whole = realpath(path.data, NULL);
  text_printf(command, "\"$(command -v lockstep || echo");
  text_append_shell_word(command, whole ? whole : "lockstep");
  text_printf(command, ")\" check");
  extensions_append_flags(command, options);
  free(whole);
  text_free(&path);
}

/* The lines that a report quotes are the input's, so it must say when the input is not to blame. */
static void lay_blame(const job_t *job, json_t *report) {
  json_t *bisection = bisect_find_guilty_pass(job);
  if (!bisection) return;
  const char *story = json_text_at(bisection, "text");
  const char *reproducer = strstr(story, "\na reproducer of ");
  text_t text = {0};
  text_printf(&text, "  the module is sound as written: %.*s\n", (int)strcspn(story, "\n"), story);
  if (reproducer)
    text_printf(&text, "  %s", reproducer + 1);
  else
    text_printf(&text, "  `lockstep bisect%s%s` with the same passes writes a small reproducer\n",
                job->options->entry ? " --entry " : "",
                job->options->entry ? job->options->entry : "");
  report_extend(report, text.data);
  text_free(&text);
  json_object_update_missing(report, bisection);
  json_decref(bisection);
}

/* For harm that leaves no verdict. False if no pass can be blamed. */
static bool report_guilty_pass(job_t *job) {
  json_t *report = bisect_find_guilty_pass(job);
  if (!report) return false;
  json_object_set_new(report, "verdict", json_string("fault"));
  report_print(job->options->json, stdout, report);
  job->status = EXIT_FINDING;
  return true;
}

lockstep_status_t check_file(job_t *job, lockstep_error_t *error) {
  if (job->passes_broke_down && report_guilty_pass(job)) return LOCKSTEP_OK;
  if (job->passes_broke_down)
    return FAIL(
        error, LOCKSTEP_COMPILE_FAILED,
        "%s: your passes crashed, hung or left invalid IR, but not when they were run again",
        board->file);
  if (!job->written && !job->spec)
    return FAIL(error, LOCKSTEP_UNSUPPORTED,
                "%s: the reference cannot call it without your passes; give a spec with --against",
                board->file);
  lockstep_check_t check = job_check(job);
  text_t command = {0};
  if (*board->repro) worker_append_own_command(&command, job->options);
  check.repro_folder = *board->repro ? board->repro : NULL;
  check.repro_command = command.data;
  lockstep_report_t *report = NULL;
  lockstep_status_t status = check_with(job, check, &job->wishes.given, &report, error);
  text_free(&command);
  if (status != LOCKSTEP_OK && check.lowering && bisect_refuses_sizes(error) &&
      report_guilty_pass(job))
    return LOCKSTEP_OK;
  TRY(status);
  job->status = worker_status_of(report);
  json_t *json = json_loads(report->json, 0, NULL);
  if (job->status == EXIT_FINDING && check.lowering) lay_blame(job, json);
  report_print(job->options->json, stdout, json);
  lockstep_report_destroy(report);
  return LOCKSTEP_OK;
}
