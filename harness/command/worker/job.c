/* What every subcommand needs first: the backend, the modules, and the inputs that the user gave.
 */
#include "command/worker/worker.h"

#include <errno.h>
#include <lockstep/tile.h>

static lockstep_status_t choose_backend(job_t *job, lockstep_error_t *error) {
  const options_t *options = job->options;
  const char *name = options->subcommand->verb == BISECT ? "ref" : options->backend;
  if (options->subcommand->verb == PROFILE) name = "sim";
  if (!name && options->tileiras) name = "cuda";
  if (!name && options->subcommand->verb == CHECK && string_ends_with(board->file, ".tileirbc"))
    name = "ref";
  if (name) return lockstep_backend_find(job->context, name, &job->backend, error);
  if (lockstep_backend_find(job->context, "cuda", &job->backend, error) == LOCKSTEP_OK &&
      lockstep_backend_open(job->backend, NULL, error) == LOCKSTEP_OK)
    return LOCKSTEP_OK;
  bool is_ptx = string_ends_with(board->file, ".ptx") || string_ends_with(board->file, ".cu");
  const char *fallback = is_ptx ? "sim" : options->subcommand->fallback;
  if (board->part <= 0 && !*board->entry)
    command_print_note("using %s, since cuda is not available: %s", fallback, error->message);
  return lockstep_backend_find(job->context, fallback, &job->backend, error);
}

static lockstep_status_t load_part(const job_t *job, const char *path, int part,
                                   lockstep_module_t **out, lockstep_error_t *error) {
  text_t source = {0};
  lockstep_status_t status = LOCKSTEP_NOT_FOUND;
  if (text_read_file(&source, path)) {
    parts_keep_only(&source, part);
    status = lockstep_module_create(job->context, source.data, source.size, path, out, error);
  } else {
    error_set(error, "%s: %s", path, strerror(errno));
  }
  text_free(&source);
  return status;
}

static lockstep_status_t load(job_t *job, const char *path, int part, lockstep_module_t **out,
                              lockstep_error_t *error) {
  if (same_string(path, "-")) path = "/dev/stdin";
  TRY(part == WHOLE_FILE ? lockstep_module_load(job->context, path, out, error)
                         : load_part(job, path, part, out, error));
  LIST_PUSH(&job->modules, *out);
  return LOCKSTEP_OK;
}

lockstep_status_t job_find_entry(const job_t *job, lockstep_module_t *module, const char *name,
                                 const lockstep_entry_t **out, lockstep_error_t *error) {
  return job->options->has_geometry
             ? lockstep_module_find_kernel(module, name, &job->options->geometry, out, error)
             : lockstep_module_find_entry(module, name, out, error);
}

static bool is_bare_kernel(const lockstep_module_t *module) {
  return lockstep_module_is_ptx(module) || lockstep_module_is_tile(module);
}

/* It need not have the same name. */
static lockstep_status_t load_spec(job_t *job, lockstep_error_t *error) {
  lockstep_module_t *spec = NULL;
  const char *name = job->options->entry;
  TRY(load(job, job->options->against, WHOLE_FILE, &spec, error));
  if (name && lockstep_module_find_entry(spec, name, &job->spec, error) == LOCKSTEP_OK)
    return LOCKSTEP_OK;
  lockstep_status_t status = lockstep_module_find_entry(spec, NULL, &job->spec, error);
  if (status != LOCKSTEP_NOT_FOUND || is_bare_kernel(job->module)) return status;
  return job_find_entry(job, spec, NULL, &job->spec, error);
}

typedef struct {
  job_t *job;
  lockstep_module_t *module;
  int index;
  lockstep_status_t status;
  lockstep_error_t *error;
} lowerer_t;

static lockstep_status_t dump_step(const lowerer_t *lowerer, const char *name) {
  text_t file = {0}, text = {0};
  text_printf(&file, "0-pass-%02d-%s.mlir", lowerer->index, name);
  lockstep_module_print(lowerer->module, text_write, &text);
  lockstep_status_t status =
      file_write_text(lowerer->job->options->compile.dump_folder, file.data, &text, lowerer->error);
  text_free(&file);
  text_free(&text);
  return status;
}

/* One at a time, so that a crash has a name. Without a pipeline, the step is the script. */
static bool take_step(void *user, const char *name, const char *pipeline) {
  lowerer_t *lowerer = user;
  job_t *job = lowerer->job;
  lockstep_lowering_t step = {sizeof step, pipeline ? NULL : job->lowering.transform, pipeline};
  lockstep_module_t *next = NULL;
  worker_enters_pass(name, lowerer->index);
  lowerer->status = lockstep_derive_lowered(lowerer->module, &step, &next, lowerer->error);
  if (lowerer->module != job->module) lockstep_module_destroy(lowerer->module);
  lowerer->module = next;
  if (next && job->options->compile.dump_folder) lowerer->status = dump_step(lowerer, name);
  lowerer->index++;
  return lowerer->status == LOCKSTEP_OK;
}

/* A check says this in its report. */
static void note_idle_passes(const job_t *job, const lockstep_module_t *lowered) {
  const lockstep_lowering_t no_passes = LOCKSTEP_LOWERING_INIT;
  lockstep_module_t *untouched = NULL;
  if (lockstep_derive_lowered(job->module, &no_passes, &untouched, NULL) != LOCKSTEP_OK) return;
  text_t before = {0}, after = {0};
  lockstep_module_print(untouched, text_write, &before);
  lockstep_module_print(lowered, text_write, &after);
  if (same_string(before.data, after.data)) command_print_note("your passes changed nothing");
  text_free(&before);
  text_free(&after);
  lockstep_module_destroy(untouched);
}

static lockstep_status_t lower(job_t *job, lockstep_error_t *error) {
  lowerer_t lowerer = {job, job->module, 0, LOCKSTEP_OK, error};
  lockstep_status_t status = LOCKSTEP_OK;
  if ((!job->lowering.transform || take_step(&lowerer, "transform", NULL)) &&
      job->lowering.pipeline)
    status = lockstep_pipeline_visit(job->lowering.pipeline, take_step, &lowerer, error);
  if (lowerer.module != job->module) LIST_PUSH(&job->modules, lowerer.module);
  worker_progress(NULL, false, "");
  TRY(status != LOCKSTEP_OK ? status : lowerer.status);
  verb_t verb = job->options->subcommand->verb;
  if (verb != CHECK && verb != FUZZ) note_idle_passes(job, lowerer.module);
  const char *name = job->written ? lockstep_entry_name(job->written) : job->options->entry;
  status = job_find_entry(job, lowerer.module, name, &job->entry, error);
  if (status == LOCKSTEP_NOT_FOUND && job->written)
    error_prefix(error, "your passes removed or renamed @%s: ", name);
  return status;
}

static bool has_function(lockstep_module_t *module, const char *name) {
  const char *found = NULL;
  for (size_t i = 0; (found = lockstep_module_entry_name(module, i)); i++)
    if (same_string(found, name)) return true;
  return false;
}

/* Where no one function stands out, the front starts a job for each: under --against, for each
 * that the spec has too. Inputs and shapes are for one function, which the user must then name. */
static lockstep_status_t offer_functions(job_t *job, lockstep_error_t *error) {
  const options_t *options = job->options;
  if (options->subcommand->verb != CHECK || options->entry || options->has_geometry ||
      options->inputs.count || options->shapes.count || !lockstep_module_entry_name(job->module, 1))
    return LOCKSTEP_OK;
  lockstep_module_t *spec = NULL;
  if (options->against) TRY(load(job, options->against, WHOLE_FILE, &spec, error));
  text_t names = {0};
  const char *name = NULL;
  for (size_t i = 0; (name = lockstep_module_entry_name(job->module, i)); i++)
    if (!spec || has_function(spec, name))
      text_append(&names, name, strlen(name) + 1);
    else
      command_print_note("@%s is not checked, since the spec has no function of that name", name);
  worker_offers_functions(&names);
  text_free(&names);
  return LOCKSTEP_OK;
}

static lockstep_status_t load_modules(job_t *job, lockstep_error_t *error) {
  const options_t *options = job->options;
  lockstep_module_t *script = NULL;
  TRY(load(job, board->file, board->part, &job->module, error));
  if (options->tileiras && !lockstep_module_is_tile(job->module))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "--tileiras is only for Tile IR");
  if (is_bare_kernel(job->module)) {
    if (options->against) TRY(load_spec(job, error));
    return worker_find_kernel_entry(job, error);
  }
  if (options->grid_expressions || options->parameters)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s is only for PTX and Tile IR",
                options->parameters ? "--params" : "a --grid that is not XxYxZ");
  if (options->transform) TRY(load(job, options->transform, WHOLE_FILE, &script, error));
  job->lowering = (lockstep_lowering_t){sizeof job->lowering, script, options->pipeline};
  /* Before the user's passes, a function may have types that a call cannot pass. */
  lockstep_status_t status = job_find_entry(job, job->module, options->entry, &job->written, error);
  job->entry = job->written;
  if (status != LOCKSTEP_OK && !has_function(job->module, "main")) TRY(offer_functions(job, error));
  if (board->function_bytes) return LOCKSTEP_OK;
  if (options->subcommand->verb == CHECK && job->written && !options->entry &&
      !options->has_geometry && lockstep_module_entry_name(job->module, 1))
    command_print_note("only @main and what it calls are checked; --entry names another function");
  verb_t verb = options->subcommand->verb;
  bool lowers = verb != BISECT && (script || options->pipeline);
  job->passes_broke_down = lowers && verb == FUZZ && bisect_passes_break_down(job);
  TRY(lowers && !job->passes_broke_down ? lower(job, error) : status);
  return options->against ? load_spec(job, error) : LOCKSTEP_OK;
}

/* In a comparison, inputs and shapes are the reference's. */
static const lockstep_entry_t *entry_for_inputs(const job_t *job) {
  verb_t verb = job->options->subcommand->verb;
  if (verb != CHECK && verb != FUZZ) return job->entry;
  if (job->spec) return job->spec;
  return job->written ? job->written : job->entry;
}

/* A slip of the hand gives an "agree" that seems to be about a spec. */
static void note_own_spec(const options_t *options) {
  if (!options->against || options->pipeline || options->transform || board->part > 0) return;
  char *spec = realpath(options->against, NULL), *file = realpath(board->file, NULL);
  if (spec && file && same_string(spec, file))
    command_print_note("%s is its own spec, so a mistake in it cannot show", board->file);
  free(spec);
  free(file);
}

static lockstep_status_t prepare(job_t *job, lockstep_error_t *error) {
  const options_t *options = job->options;
  verb_t verb = options->subcommand->verb;
  TRY(lockstep_context_create(&job->context, error));
  if (verb == BACKENDS) return LOCKSTEP_OK;
  lockstep_context_set_quota(job->context, &options->quota);
  lockstep_context_set_cuda_flags(job->context, options->cuda_flags);
  if (verb != BENCH) /* which must time the very code that a program would get */
    lockstep_context_swap_pulse(job->context, (lockstep_pulse_t){worker_hears_pulse, NULL});
  TRY(extensions_load(job, error));
  TRY(choose_backend(job, error)); /* first, since it may bring dialects */
  TRY(load_modules(job, error));
  if (board->function_bytes) return LOCKSTEP_OK;
  note_own_spec(options);
  if (options->compile.schedule && lockstep_backend_has(job->backend, LOCKSTEP_IGNORES_SCHEDULES))
    command_print_note("%s has no use for a schedule; --backend sim runs it",
                       lockstep_backend_name(job->backend));
  board->simulated = lockstep_backend_has(job->backend, LOCKSTEP_SIMULATES_DEVICE);
  job->wishes =
      (wishes_t){.entry = entry_for_inputs(job),
                 .shapes = {options->shapes.items, options->shapes.count, 0},
                 .assumptions = {options->assumptions.items, options->assumptions.count, 0},
                 .seed = options->seed,
                 .low = options->range.low,
                 .high = options->range.high};
  job->listener = (listener_t){.entry = job->entry, .backend = job->backend};
  return worker_read_inputs(&options->inputs, job->wishes.entry, &job->wishes.given, error);
}

lockstep_status_t job_compile(const job_t *job, lockstep_executable_t **out,
                              lockstep_error_t *error) {
  worker_progress(NULL, false, lockstep_backend_name(job->backend));
  TRY(lockstep_compile(job->entry, job->backend, &job->options->compile, out, error));
  worker_progress(NULL, true, lockstep_backend_name(job->backend));
  return LOCKSTEP_OK;
}

static exit_status_t report_failure(job_t *job, lockstep_status_t status,
                                    const lockstep_error_t *error) {
  const options_t *options = job->options;
  if (status == LOCKSTEP_KERNEL_FAULT) {
    faults_note_error(&job->listener, error);
    report_print(
        options->json, stderr,
        report_of_fault(options, &job->listener.faults, lockstep_backend_name(job->backend), true));
    faults_free(&job->listener.faults);
    return EXIT_FINDING;
  }
  if (status == LOCKSTEP_INTERRUPTED) {
    report_print(options->json, options->subcommand->verb == RUN ? stderr : stdout,
                 report_of_budget(options, lockstep_backend_name(job->backend)));
    return EXIT_INCONCLUSIVE;
  }
  fprintf(stderr, "error: %s\n", error->message);
  if (options->json)
    command_print_json(
        json_pack("{s:o, s:i}", "error", json_text(error->message), "line", error->line));
  switch (status) {
  case LOCKSTEP_DISAGREEMENT: return EXIT_FINDING;
  case LOCKSTEP_UNAVAILABLE:
  case LOCKSTEP_BAD_PLUGIN:
  case LOCKSTEP_DEVICE_ERROR: return EXIT_UNAVAILABLE;
  default: return EXIT_BAD_INPUT;
  }
}

exit_status_t job_run(const options_t *options) {
  static lockstep_status_t (*const verbs[])(job_t *, lockstep_error_t *) = {
      [CHECK] = check_file,     [RUN] = run_file,          [PLAN] = plan_file,
      [PROFILE] = profile_file, [BENCH] = bench_file,      [BISECT] = bisect_file,
      [FUZZ] = check_file,      [BACKENDS] = list_backends};
  job_t job = {.options = options};
  lockstep_error_t error;
  lockstep_status_t status = prepare(&job, &error);
  if (status == LOCKSTEP_OK && !board->function_bytes)
    status = verbs[options->subcommand->verb](&job, &error);
  if (status != LOCKSTEP_OK) job.status = report_failure(&job, status, &error);
  arrays_free(&job.wishes.given);
  LIST_EACH (module, job.modules) lockstep_module_destroy(*module);
  LIST_FREE(&job.modules);
  lockstep_context_destroy(job.context);
  return job.status;
}
