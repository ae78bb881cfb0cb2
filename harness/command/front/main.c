/* The front: from the command line to units, and those to workers, one by one or as a batch. */
#include "command/front/front.h"

#include <signal.h>

static exit_status_t run_alone(const destinations_t *places, char **argv, unit_t *unit) {
  const options_t *options = places->options;
  worker_t worker;
  lockstep_error_t error;
  if (worker_start(&worker, argv, unit, false, places, &error) != LOCKSTEP_OK)
    return report_error(options->json, EXIT_BAD_INPUT, "%s", error.message);
  if (!worker_await(options, &worker, 1)) command_end_by_interrupt();
  if (!unit->report) return unit->status;
  if (json_object_get(unit->report, "error"))
    return report_error(options->json, unit->status, "%s", unit_text(unit));
  verb_t verb = options->subcommand->verb;
  report_print(options->json, verb == CHECK || verb == BISECT ? stdout : stderr,
               json_incref(unit->report));
  return unit->status;
}

/* What a program prints must come straight through, and in order. */
static exit_status_t run_in_turn(const destinations_t *places, char **argv, units_t *units) {
  exit_status_t status = EXIT_DONE;
  for (size_t i = 0; i < units->count; i++) {
    exit_status_t latest = run_alone(places, argv, units->items[i]);
    if (units->items[i]->functions.count) {
      unit_divide(units, units->items[i]);
      return batch_run(places, argv, units);
    }
    if (status == EXIT_DONE) status = latest;
  }
  return status;
}

static bool needs_batch(const options_t *options, const units_t *units) {
  verb_t verb = options->subcommand->verb;
  if (verb == FUZZ || (units->count > 1 && options->json)) return true;
  bool is_one_file = units->count == 1 && options->files.count == 1 &&
                     same_string(units->items[0]->path, options->files.items[0]);
  return verb == CHECK && (!is_one_file || options->junit || options->html || options->shard.count);
}

/* The library, which never prints, takes the default for a value that it cannot read. */
static void note_unreadable_variables(void) {
  const char *bytes = getenv("LOCKSTEP_CACHE_BYTES");
  const char *threads = getenv("LOCKSTEP_THREADS");
  int64_t count = 0;
  if (bytes && *bytes && !string_to_byte_count(bytes, &count))
    command_print_note("LOCKSTEP_CACHE_BYTES is ignored: '%s' is not a size, such as 500M", bytes);
  if (threads && threads[strspn(threads, "0123456789")]) {
    command_print_note("LOCKSTEP_THREADS is ignored: '%s' is not a count", threads);
    unsetenv("LOCKSTEP_THREADS");
  }
}

static exit_status_t perform(const options_t *options, char **argv) {
  note_unreadable_variables();
  if (options->repeated)
    command_print_note("only the last --%s counts: the passes of the others are not run",
                       options->repeated);
  units_t units = {0};
  lockstep_error_t error;
  exit_status_t status = EXIT_DONE;
  if (units_find(options, &units, &error) != LOCKSTEP_OK) {
    status = report_error(options->json, EXIT_BAD_INPUT, "%s", error.message);
  } else {
    destinations_t places = destinations_create(options, &units);
    command_prefer_slim_mlir(options);
    command_watch_signals();
    if (needs_batch(options, &units))
      status = batch_run(&places, argv, &units);
    else
      status = run_in_turn(&places, argv, &units);
    destinations_free(&places);
  }
  units_free(&units);
  return status;
}

int main(int argc, char **argv) {
  options_t options;
  exit_status_t status = EXIT_DONE;
  signal(SIGXFSZ, SIG_IGN); /* so that a write fails as it does on a full disk */
  if (options_parse(argc, argv, &options, &status)) status = perform(&options, argv);
  options_free(&options);
  if (fflush(NULL) != 0 || ferror(stdout))
    status = report_error(false, EXIT_BAD_INPUT, "cannot write the output");
  return (int)status;
}
