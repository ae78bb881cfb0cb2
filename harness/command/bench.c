/* Times calls as a program that cares would make them: on the backend's own buffers, into its own
 * outputs. */
#include "command/command.h"

#include "support/clock.h"

enum { LEAST_CALLS = 3, MOST_CALLS = 1000 };
static const double budget_seconds = 1;

static lockstep_status_t place(const job_t *job, const arrays_t *from,
                               const lockstep_param_t *(*param)(const lockstep_entry_t *, size_t),
                               arrays_t *to, lockstep_error_t *error) {
  *to = arrays_create(from->count);
  for (size_t i = 0; i < from->count; i++)
    TRY(copy_array(param(job->entry, i)->kind == LOCKSTEP_SCALAR ? NULL : job->backend,
                   &from->items[i]->dl_tensor, &to->items[i], error));
  return LOCKSTEP_OK;
}

static lockstep_status_t time_calls(const job_t *job, lockstep_executable_t *executable,
                                    const arrays_t *inputs, const arrays_t *arguments,
                                    const arrays_t *outputs, double *seconds, size_t *count,
                                    lockstep_error_t *error) {
  DLTensor *argument_views = arrays_views(arguments), *output_views = arrays_views(outputs);
  lockstep_call_t call = {.struct_size = sizeof call,
                          .arguments = argument_views,
                          .argument_count = arguments->count,
                          .outputs = output_views,
                          .result_count = outputs->count};
  lockstep_status_t status = LOCKSTEP_OK;
  for (double start = clock_seconds();
       status == LOCKSTEP_OK && *count < MOST_CALLS &&
       (*count < LEAST_CALLS || clock_seconds() - start < budget_seconds);) {
    worker_progress(true, lockstep_backend_name(job->backend));
    /* Updated in place again and again, values would run off to infinity or to slow subnormals. */
    for (size_t i = 0; status == LOCKSTEP_OK && i < inputs->count; i++)
      if (lockstep_entry_argument(job->entry, i)->written)
        status = lockstep_buffer_copy(job->backend, &argument_views[i],
                                      &inputs->items[i]->dl_tensor, NULL, error);
    call.seconds = &seconds[(*count)++];
    if (status == LOCKSTEP_OK) status = lockstep_call(executable, &call, error);
  }
  free(argument_views);
  free(output_views);
  return status;
}

static void print_times(const job_t *job, double *seconds, size_t count, double compile_seconds) {
  const char *backend = lockstep_backend_name(job->backend);
  double median = median_of(seconds, count);
  if (same_string(backend, "sim"))
    print_note("these are times of a model on the CPU, and say nothing about a GPU's");
  if (job->options->json)
    print_json(json_pack("{s:o, s:f, s:f, s:f, s:f, s:I}", "backend", json_text(backend), "seconds",
                         median, "compile_seconds", compile_seconds, "least_seconds", seconds[0],
                         "most_seconds", seconds[count - 1], "calls", (json_int_t)count));
  else
    printf("@%s on %s: %.4g ms a call (the median of %zu, from %.4g to %.4g); compiling took %.3g "
           "ms\n",
           lockstep_entry_name(job->entry), backend, 1e3 * median, count, 1e3 * seconds[0],
           1e3 * seconds[count - 1], 1e3 * compile_seconds);
}

lockstep_status_t bench_file(job_t *job, lockstep_error_t *error) {
  TRY(lockstep_backend_open(job->backend, NULL, error));
  lockstep_executable_t *executable = NULL;
  double start = clock_seconds();
  TRY(compile_job(job, &executable, error));
  double compile_seconds = clock_seconds() - start, seconds[MOST_CALLS];
  arrays_t inputs = {0}, arguments = {0}, outputs = {0};
  outcome_t first = {0};
  size_t count = 0;
  /* The first call warms up, and shows the results' shapes. */
  lockstep_status_t status = call_on_draw(&job->wishes, executable, &job->listener, true,
                                          &(draw_t){0}, &inputs, &first, error);
  if (status == LOCKSTEP_OK)
    status = place(job, &inputs, lockstep_entry_argument, &arguments, error);
  if (status == LOCKSTEP_OK)
    status = place(job, &first.results, lockstep_entry_result, &outputs, error);
  outcome_free(&first);
  if (status == LOCKSTEP_OK)
    status = time_calls(job, executable, &inputs, &arguments, &outputs, seconds, &count, error);
  if (status == LOCKSTEP_OK) print_times(job, seconds, count, compile_seconds);
  arrays_free(&inputs);
  arrays_free(&arguments);
  arrays_free(&outputs);
  lockstep_executable_destroy(executable);
  return status;
}
