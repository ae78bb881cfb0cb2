/* What every subcommand needs first: the module, the backend, and the inputs that the user gave. */
#include "command/command.h"

static lockstep_status_t choose_backend(job_t *job, lockstep_error_t *error) {
  const options_t *options = job->options;
  if (options->backend)
    return lockstep_backend_find(job->context, options->backend, &job->backend, error);
  if (lockstep_backend_find(job->context, "cuda", &job->backend, error) == LOCKSTEP_OK &&
      lockstep_backend_open(job->backend, NULL, error) == LOCKSTEP_OK)
    return LOCKSTEP_OK;
  print_note("using %s, since cuda is not available: %s", options->subcommand->fallback,
             error->message);
  return lockstep_backend_find(job->context, options->subcommand->fallback, &job->backend, error);
}

static lockstep_status_t load(job_t *job, const char *path, lockstep_module_t **out_module,
                              lockstep_error_t *error) {
  return lockstep_module_load(job->context, same_string(path, "-") ? "/dev/stdin" : path,
                              out_module, error);
}

static lockstep_status_t load_spec(job_t *job, lockstep_error_t *error) {
  TRY(load(job, job->options->against, &job->spec, error));
  job->wishes.twin = job->entry;
  /* It need not have the same name. */
  if (job->options->entry && lockstep_module_find_entry(job->spec, job->options->entry,
                                                        &job->wishes.entry, error) == LOCKSTEP_OK)
    return LOCKSTEP_OK;
  if (job->options->geometry.struct_size &&
      lockstep_module_find_entry(job->spec, NULL, &job->wishes.entry, error) == LOCKSTEP_NOT_FOUND)
    return lockstep_module_find_kernel(job->spec, NULL, &job->options->geometry, &job->wishes.entry,
                                       error);
  return lockstep_module_find_entry(job->spec, NULL, &job->wishes.entry, error);
}

static lockstep_status_t prepare(job_t *job, lockstep_error_t *error) {
  const options_t *options = job->options;
  TRY(lockstep_context_create(&job->context, error));
  if (!options->file) return LOCKSTEP_OK;
  TRY(load(job, options->file, &job->module, error));
  TRY(options->geometry.struct_size
          ? lockstep_module_find_kernel(job->module, options->entry, &options->geometry,
                                        &job->entry, error)
          : lockstep_module_find_entry(job->module, options->entry, &job->entry, error));
  job->wishes.entry = job->entry;
  if (options->against) TRY(load_spec(job, error));

  size_t count = lockstep_entry_argument_count(job->wishes.entry);
  if (options->inputs.count > count)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "@%s takes %zu argument%s, and got %zu --input",
                lockstep_entry_name(job->wishes.entry), count, count == 1 ? "" : "s",
                options->inputs.count);
  job->wishes.given = arrays_create(count);
  for (size_t i = 0; i < options->inputs.count; i++)
    if (!same_string(options->inputs.items[i], "_"))
      TRY(read_given(options->inputs.items[i], i, lockstep_entry_argument(job->wishes.entry, i),
                     &job->wishes.given.items[i], error));
  TRY(choose_backend(job, error));
  job->listener = (listener_t){.entry = job->entry, .backend = job->backend};
  return LOCKSTEP_OK;
}

lockstep_status_t compile_job(const job_t *job, lockstep_executable_t **out,
                              lockstep_error_t *error) {
  worker_progress(false, lockstep_backend_name(job->backend));
  TRY(lockstep_compile(job->entry, job->backend, &job->options->compile, out, error));
  worker_progress(true, lockstep_backend_name(job->backend));
  return LOCKSTEP_OK;
}

static lockstep_status_t perform(job_t *job, lockstep_error_t *error) {
  const char *name = job->options->subcommand->name;
  if (same_string(name, "check")) return check_file(job, error);
  if (same_string(name, "run")) return run_file(job, error);
  if (same_string(name, "plan")) return plan_file(job, error);
  return same_string(name, "bench") ? bench_file(job, error) : list_backends(job, error);
}

exit_status_t run_job(const options_t *options) {
  job_t job = {.options = options, .wishes = options->wishes};
  lockstep_error_t error;
  lockstep_status_t status = prepare(&job, &error);
  if (status == LOCKSTEP_OK) status = perform(&job, &error);
  if (status == LOCKSTEP_KERNEL_FAULT) {
    note_error(&job.listener, &error);
    job.status =
        report_faults(options, &job.listener.faults, lockstep_backend_name(job.backend), true);
    faults_free(&job.listener.faults);
  } else if (status != LOCKSTEP_OK) {
    bool unavailable = status == LOCKSTEP_UNAVAILABLE || status == LOCKSTEP_BAD_PLUGIN ||
                       status == LOCKSTEP_DEVICE_ERROR;
    job.status = report_error(options->json, unavailable ? EXIT_UNAVAILABLE : EXIT_BAD_INPUT, "%s",
                              error.message);
  }
  arrays_free(&job.wishes.given);
  lockstep_module_destroy(job.module);
  lockstep_module_destroy(job.spec);
  lockstep_context_destroy(job.context);
  return job.status;
}
