/* Many modules, several at a time. Their reports come out in the order of their names. */
#include "command/front/front.h"

#include <sched.h>
#include <unistd.h>

static const char *const outcomes[] = {"fault",        "disagree", "error",
                                       "inconclusive", "agree",    "done"};

typedef struct {
  const options_t *options;
  units_t *units;
  size_t started, finished, shown, failed;
  bool on_terminal;
} batch_t;

static int64_t cpu_count(void) {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

static bool is_fuzzing(const batch_t *batch) { return batch->options->subcommand->verb == FUZZ; }

/* A random program may well be one that nothing can be said about, which is no one's bug. */
static bool has_failed(const batch_t *batch, const unit_t *unit) {
  return unit->status != EXIT_DONE && !(is_fuzzing(batch) && unit->status == EXIT_INCONCLUSIVE);
}

/* A folder of its own for each, which its name cannot lead out of. */
static void append_repro_folder(text_t *folder, const batch_t *batch, const unit_t *unit) {
  if (is_fuzzing(batch)) text_append(folder, unit->path, strlen(unit->path) - strlen(".mlir"));
  if (!batch->options->repro) return;
  text_printf(folder, "%s", batch->options->repro);
  if (batch->units->count == 1) return;
  const char *slash = strrchr(unit->path, '/');
  text_printf(folder, "/%td-%s", unit - batch->units->items + 1, slash ? slash + 1 : unit->path);
}

static lockstep_status_t start_next(batch_t *batch, worker_t *worker, char **argv,
                                    lockstep_error_t *error) {
  unit_t *unit = &batch->units->items[batch->started++];
  text_t program = {0}, repro = {0}, folder = {0};
  lockstep_status_t status = LOCKSTEP_OK;
  if (is_fuzzing(batch)) {
    const char *name = strrchr(unit->path, '/') + 1;
    text_append(&folder, unit->path, (size_t)(name - 1 - unit->path));
    text_append_random_program(&program, unit->seed);
    status = write_text_file(folder.data, name, &program, error);
  }
  append_repro_folder(&repro, batch, unit);
  if (status == LOCKSTEP_OK) status = start_worker(worker, argv, unit, true, repro.data, error);
  text_free(&program);
  text_free(&repro);
  text_free(&folder);
  return status;
}

static void show_unit(const batch_t *batch, const unit_t *unit) {
  const char *text = unit_text(unit), *outcome = unit_outcome(unit);
  const char *last_words = json_string_value(json_object_get(unit->report, "stderr"));
  if (is_fuzzing(batch) && !has_failed(batch, unit)) return;
  printf("%-12s  %s\n", outcome, unit->name);
  if (unit->status == EXIT_DONE) return;
  while (*text) {
    int length = (int)strcspn(text, "\n");
    printf("    %.*s\n", length, text);
    text += length + (text[length] != '\0');
  }
  if (last_words) fputs(last_words, stdout);
}

static void show_progress(batch_t *batch) {
  enum { WIDTH = 30 };
  size_t total = batch->units->count;
  if (batch->on_terminal) fputs("\r\033[K", stderr);
  for (; batch->shown < total && batch->units->items[batch->shown].done; batch->shown++)
    if (!batch->options->json && total > 1) show_unit(batch, &batch->units->items[batch->shown]);
  fflush(stdout);
  if (!batch->on_terminal || batch->finished == total) return;
  char bar[WIDTH + 1] = "";
  for (size_t i = 0; i < WIDTH; i++) bar[i] = i * total < batch->finished * WIDTH ? '#' : '.';
  fprintf(stderr, "[%s] %zu of %zu, %zu failed", bar, batch->finished, total, batch->failed);
}

static void take_result(batch_t *batch, unit_t *unit) {
  batch->finished++;
  batch->failed += has_failed(batch, unit);
  if (!is_fuzzing(batch) || has_failed(batch, unit)) return;
  unlink(unit->path);
  json_object_del(unit->report, "closest"); /* ten thousand heat maps would add up */
}

static lockstep_status_t run_all(batch_t *batch, char **argv, lockstep_error_t *error) {
  int64_t jobs = min_i64(batch->options->jobs ? batch->options->jobs : cpu_count(),
                         (int64_t)batch->units->count);
  char threads[24];
  snprintf(threads, sizeof threads, "%d", (int)max_i64(cpu_count() / max_i64(jobs, 1), 1));
  setenv("LOCKSTEP_THREADS", threads, false);
  worker_t *workers = NEW_ARRAY(worker_t, jobs);
  lockstep_status_t status = LOCKSTEP_OK;
  for (show_progress(batch); status == LOCKSTEP_OK && batch->finished < batch->units->count;
       show_progress(batch)) {
    for (int64_t i = 0; status == LOCKSTEP_OK && i < jobs; i++)
      if (!workers[i].pid && batch->started < batch->units->count)
        status = start_next(batch, &workers[i], argv, error);
    if (status != LOCKSTEP_OK) break;
    unit_t *unit = await_worker(batch->options, workers, (size_t)jobs);
    if (!unit) end_by_interrupt();
    take_result(batch, unit);
  }
  free(workers);
  return status;
}

static json_t *summarize(const batch_t *batch) {
  json_t *files = json_array(), *counts = json_object();
  const char *gravest = NULL, *candidate = NULL;
  size_t dependent = 0;
  LIST_EACH (unit, *batch->units) {
    json_object_set_new(unit->report, "file", json_text(unit->name));
    json_object_set_new(unit->report, "status", json_integer(unit->status));
    if (!is_fuzzing(batch) || has_failed(batch, unit)) json_array_append(files, unit->report);
    if (!candidate) candidate = json_string_value(json_object_get(unit->report, "candidate"));
    dependent += json_is_false(json_object_get(unit->report, "independent"));
  }
  text_t text = {0};
  text_printf(&text, "%zu %s", batch->units->count, is_fuzzing(batch) ? "programs" : "modules");
  if (candidate) text_printf(&text, " on %s, against ref", candidate);
  for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
    json_int_t count = 0;
    LIST_EACH (unit, *batch->units) count += same_string(unit_outcome(unit), outcomes[i]);
    if (!count) continue;
    text_printf(&text, "%s %lld %s", json_object_size(counts) ? "," : ":", count, outcomes[i]);
    json_object_set_new(counts, outcomes[i], json_integer(count));
    if (!gravest && (batch->failed || !is_fuzzing(batch) || same_string(outcomes[i], "agree")))
      gravest = outcomes[i];
  }
  text_printf(&text, "\n");
  if (dependent)
    text_printf(&text,
                "note: %zu had no independent reference, and were only searched for faults\n",
                dependent);
  if (candidate && same_string(candidate, "sim"))
    text_printf(&text, "note: sim is a model; no GPU was used\n");
  json_t *summary = json_pack("{s:s?, s:s, s:s?, s:o, s:o, s:o}", "verdict", gravest, "reference",
                              "ref", "candidate", candidate, "counts", counts, "files", files,
                              "text", json_text(text.data));
  text_free(&text);
  return summary;
}

/* A finding comes first, then whatever kept a verdict from being reached. */
static exit_status_t gravest_status(const batch_t *batch) {
  exit_status_t status = EXIT_DONE;
  LIST_EACH (unit, *batch->units)
    if (has_failed(batch, unit) && (status == EXIT_DONE || unit->status < status))
      status = unit->status;
  return status;
}

exit_status_t run_batch(const options_t *options, char **argv, units_t *units) {
  batch_t batch = {options, units, .on_terminal = isatty(STDERR_FILENO) && units->count > 1};
  lockstep_error_t error;
  lockstep_status_t status = run_all(&batch, argv, &error);
  if (status == LOCKSTEP_OK && options->junit) status = write_junit(options->junit, units, &error);
  if (status == LOCKSTEP_OK && options->html) status = write_html(options->html, units, &error);
  if (is_fuzzing(&batch) && !options->out) rmdir("lockstep-fuzz"); /* if nothing failed */
  if (status != LOCKSTEP_OK)
    return report_error(options->json, EXIT_BAD_INPUT, "%s", error.message);

  const unit_t *only = units->count == 1 ? units->items : NULL;
  bool was_named = only && options->files.count == 1 && !options->shard.count &&
                   same_string(only->name, options->files.items[0]);
  if (was_named && json_object_get(only->report, "error"))
    return report_error(options->json, only->status, "%s", unit_text(only));
  if (only && !was_named && !options->json) show_unit(&batch, only);
  print_report(options->json, stdout, was_named ? json_incref(only->report) : summarize(&batch));
  return gravest_status(&batch);
}
