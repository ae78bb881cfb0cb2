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
                            .progress = worker_progress};
}

lockstep_status_t check_with(const job_t *job, lockstep_check_t check, const arrays_t *inputs,
                             lockstep_report_t **out_report, lockstep_error_t *error) {
  const char *candidate = lockstep_backend_name(check.backend);
  snprintf(board->candidate, sizeof board->candidate, "%s", candidate);
  board->independent = check.spec || check.lowering || !is_one_of(candidate, "ref sim") ||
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

exit_status_t status_of(const lockstep_report_t *report) {
  return report->verdict == LOCKSTEP_AGREE          ? EXIT_DONE
         : report->verdict == LOCKSTEP_INCONCLUSIVE ? EXIT_INCONCLUSIVE
                                                    : EXIT_FINDING;
}

/* The script runs the lockstep on the PATH, or else this one. */
static void append_own_command(text_t *command, const options_t *options) {
  text_t path = {0};
  text_append_build_path(&path, "../bin/lockstep");
  char *whole = realpath(path.data, NULL);
  text_printf(command, "\"$(command -v lockstep || echo");
  text_append_shell_word(command, whole ? whole : "lockstep");
  text_printf(command, ")\" check");
  append_extension_flags(command, options);
  free(whole);
  text_free(&path);
}

lockstep_status_t check_file(job_t *job, lockstep_error_t *error) {
  if (!job->written && !job->spec)
    return FAIL(error, LOCKSTEP_UNSUPPORTED,
                "%s: the reference cannot call it without your passes; give a spec with --against",
                board->file);
  lockstep_check_t check = job_check(job);
  text_t command = {0};
  if (*board->repro) append_own_command(&command, job->options);
  check.repro_folder = *board->repro ? board->repro : NULL;
  check.repro_command = command.data;
  lockstep_report_t *report = NULL;
  lockstep_status_t status = check_with(job, check, &job->wishes.given, &report, error);
  text_free(&command);
  TRY(status);
  if (job->options->json)
    print_json(json_loads(report->json, 0, NULL));
  else
    fputs(report->text, stdout);
  job->status = status_of(report);
  lockstep_report_destroy(report);
  return LOCKSTEP_OK;
}
