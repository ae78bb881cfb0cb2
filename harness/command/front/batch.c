/* Many modules, several at a time. Their reports come out in the order of their names. */
#include "command/front/front.h"

#include <sched.h>
#include <unistd.h>

typedef struct {
  const options_t *options;
  const destinations_t *places;
  units_t *units;
  size_t finished, shown, failed;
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

static unit_t *next_unit(const batch_t *batch) {
  for (size_t i = batch->shown; i < batch->units->count; i++)
    if (!batch->units->items[i]->started) return batch->units->items[i];
  return NULL;
}

static lockstep_status_t write_fuzzed(const unit_t *unit, lockstep_error_t *error) {
  text_t program = {0};
  text_append_random_program(&program, unit->seed);
  lockstep_status_t status = file_write_text(NULL, unit->path, &program, error);
  text_free(&program);
  return status;
}

/* Of random programs, those that agree are only counted. */
static bool is_only_counted(const batch_t *batch, const unit_t *unit) {
  return is_fuzzing(batch) && unit->status == EXIT_DONE;
}

static void show_unit(const batch_t *batch, const unit_t *unit) {
  if (is_only_counted(batch, unit)) return;
  text_t shown = {0};
  text_printf(&shown, "%-12s  %s\n", unit_outcome(unit), unit->name);
  if (unit->status != EXIT_DONE) text_append_indented(&shown, unit_text(unit));
  const char *last_words = json_string_value(json_object_get(unit->report, "stderr"));
  if (last_words) text_printf(&shown, "%s", last_words);
  command_print_text(stdout, shown.data);
  text_free(&shown);
}

static void show_progress(batch_t *batch) {
  enum { WIDTH = 30 };
  size_t total = batch->units->count;
  bool draws_bar = isatty(STDERR_FILENO) && total > 1;
  if (draws_bar) fputs(CLEAR_LINE, stderr);
  for (; batch->shown < total && batch->units->items[batch->shown]->done; batch->shown++)
    if (!batch->options->json && total > 1) show_unit(batch, batch->units->items[batch->shown]);
  fflush(stdout);
  if (!draws_bar || batch->finished == total) return;
  char bar[WIDTH + 1] = "";
  for (size_t i = 0; i < WIDTH; i++) bar[i] = i * total < batch->finished * WIDTH ? '#' : '.';
  fprintf(stderr, "[%s] %zu of %zu, %zu failed", bar, batch->finished, total, batch->failed);
}

static void take_result(batch_t *batch, unit_t *unit) {
  if (unit->functions.count) {
    unit_divide(batch->units, unit);
    return;
  }
  batch->finished++;
  batch->failed += has_failed(batch, unit);
  if (!is_only_counted(batch, unit)) return;
  file_remove_own(NULL, unit->path);
  json_object_del(unit->report, "closest"); /* ten thousand heat maps would add up */
}

/* A unit that cannot start is an error of its own, so that the others' verdicts are not lost. */
static void start_unit(batch_t *batch, unit_t *unit, worker_t *worker, char **argv) {
  lockstep_error_t error;
  lockstep_status_t status = is_fuzzing(batch) ? write_fuzzed(unit, &error) : LOCKSTEP_OK;
  if (status == LOCKSTEP_OK) status = worker_start(worker, argv, unit, true, batch->places, &error);
  if (status == LOCKSTEP_OK) return;
  unit->started = unit->done = true;
  unit->status = EXIT_BAD_INPUT;
  unit->report = json_pack("{s:o}", "error", json_text(error.message));
  take_result(batch, unit);
}

static void share_cpus(int64_t workers) {
  char threads[24];
  snprintf(threads, sizeof threads, "%d", (int)max_i64(cpu_count() / max_i64(workers, 1), 1));
  setenv("LOCKSTEP_THREADS", threads, false);
}

static bool write_reports(const destinations_t *places, const units_t *units) {
  lockstep_error_t error;
  bool complete = !places->lacks_report;
  if (places->junit && junit_write(places->junit, units, &error) != LOCKSTEP_OK) {
    report_error(false, EXIT_BAD_INPUT, "--junit: %s", error.message);
    complete = false;
  }
  if (places->html && html_write(places->html, units, &error) != LOCKSTEP_OK) {
    report_error(false, EXIT_BAD_INPUT, "--html: %s", error.message);
    complete = false;
  }
  return complete;
}

static bool holds_old_report(const char *path) {
  char *real = path ? realpath(path, NULL) : NULL;
  bool holds = real && file_is_own(real);
  free(real);
  return holds;
}

/* If we are killed, the last run's report must not pass for this one's. */
static void outdate_reports(const destinations_t *places, const units_t *units) {
  destinations_t old = {.junit = holds_old_report(places->junit) ? places->junit : NULL,
                        .html = holds_old_report(places->html) ? places->html : NULL};
  write_reports(&old, units);
}

static void run_all(batch_t *batch, char **argv) {
  int64_t jobs = batch->options->jobs ? batch->options->jobs : cpu_count();
  share_cpus(min_i64(jobs, (int64_t)batch->units->count));
  worker_t *workers = NEW_ARRAY(worker_t, jobs);
  for (show_progress(batch); batch->finished < batch->units->count; show_progress(batch)) {
    bool any_runs = false;
    for (worker_t *worker = workers; worker < workers + jobs; worker++) {
      unit_t *next = worker->pid ? NULL : next_unit(batch);
      if (next) start_unit(batch, next, worker, argv);
      any_runs |= worker->pid != 0;
    }
    if (!any_runs) continue;
    unit_t *unit = worker_await(batch->options, workers, (size_t)jobs);
    if (!unit) {
      write_reports(batch->places, batch->units);
      command_end_by_interrupt();
    }
    take_result(batch, unit);
  }
  free(workers);
}

static const char *name_units(const batch_t *batch) {
  if (is_fuzzing(batch)) return "programs";
  LIST_EACH (unit, *batch->units)
    if ((*unit)->function) return "functions";
  return "modules";
}

/* Findings with the same pass and signature are probably one bug. For each such group: its count,
 * and its shortest reproducer. */
static json_t *group_findings(const units_t *units) {
  json_t *groups = json_object();
  LIST_EACH (unit, *units) {
    const json_t *report = (*unit)->report;
    if (!json_object_get(report, "signature")) continue;
    text_t key = {0};
    text_printf(&key, "'%s' %s: %s", json_text_at(report, "pass"), json_text_at(report, "effect"),
                json_text_at(report, "signature"));
    const json_t *known = json_object_get(groups, key.data);
    const json_t *best = report;
    if (known && json_integer_value(json_object_get(known, "reduced_lines")) <=
                     json_integer_value(json_object_get(report, "reduced_lines")))
      best = known;
    json_object_set_new(groups, key.data,
                        json_pack("{s:I, s:O, s:O}", "count",
                                  json_integer_value(json_object_get(known, "count")) + 1,
                                  "reduced", json_object_get(best, "reduced"), "reduced_lines",
                                  json_object_get(best, "reduced_lines")));
    text_free(&key);
  }
  return groups;
}

static void append_groups(text_t *text, json_t *groups) {
  for (void *at = json_object_iter(groups); at; at = json_object_iter_next(groups, at)) {
    const json_t *group = json_object_iter_value(at);
    text_printf(text, "%6lld  %s (%s)\n", json_integer_value(json_object_get(group, "count")),
                json_object_iter_key(at), json_text_at(group, "reduced"));
  }
}

/* The random programs that `files` leaves out, since they are no one's bug. */
static json_t *list_inconclusive(const batch_t *batch) {
  json_t *names = json_array();
  LIST_EACH (unit, *batch->units)
    if ((*unit)->status == EXIT_INCONCLUSIVE)
      json_array_append_new(names, json_text((*unit)->name));
  return names;
}

static json_t *list_reports(const batch_t *batch) {
  json_t *files = json_array();
  for (size_t i = 0; i < batch->units->count; i++) {
    const unit_t *unit = batch->units->items[i];
    json_object_set_new(unit->report, "file", json_text(unit->name));
    json_object_set_new(unit->report, "status", json_integer(unit->status));
    if (unit->function) json_object_set_new(unit->report, "entry", json_text(unit->function));
    if (!is_fuzzing(batch) || has_failed(batch, unit)) json_array_append(files, unit->report);
  }
  return files;
}

/* NULL if there is no unit. */
static const char *gravest_outcome(const batch_t *batch) {
  if (is_fuzzing(batch) && !batch->failed && units_count_outcome(batch->units, "agree"))
    return "agree";
  const char *const *outcome = unit_outcomes;
  while (*outcome && !units_count_outcome(batch->units, *outcome)) outcome++;
  return *outcome;
}

static json_t *summarize(const batch_t *batch) {
  const char *candidate = unit_find_candidate(batch->units);
  text_t text = {0};
  text_printf(&text, "%zu %s", batch->units->count, name_units(batch));
  if (candidate) text_printf(&text, " on %s, against ref", candidate);
  json_t *counts = json_object();
  json_t *groups = group_findings(batch->units);
  for (const char *const *outcome = unit_outcomes; *outcome; outcome++) {
    size_t count = units_count_outcome(batch->units, *outcome);
    if (!count) continue;
    text_printf(&text, "%s %zu %s", json_object_size(counts) ? "," : ":", count, *outcome);
    json_object_set_new(counts, *outcome, json_integer((json_int_t)count));
  }
  text_printf(&text, "\n");
  append_groups(&text, groups);
  text_append_caveats(&text, batch->units);
  json_t *summary =
      json_pack("{s:s?, s:s, s:s?, s:o, s:o, s:o, s:o}", "verdict", gravest_outcome(batch),
                "reference", "ref", "candidate", candidate, "counts", counts, "files",
                list_reports(batch), "distinct", groups, "text", json_text(text.data));
  if (is_fuzzing(batch)) json_object_set_new(summary, "inconclusive", list_inconclusive(batch));
  text_free(&text);
  return summary;
}

/* A finding comes first, then whatever kept a verdict from being reached. */
static exit_status_t gravest_status(const batch_t *batch) {
  exit_status_t status = EXIT_DONE;
  LIST_EACH (unit, *batch->units)
    if (has_failed(batch, *unit) && (status == EXIT_DONE || (*unit)->status < status))
      status = (*unit)->status;
  return status;
}

static void print_verdict(const batch_t *batch) {
  const options_t *options = batch->options;
  const unit_t *only = batch->units->count == 1 ? batch->units->items[0] : NULL;
  bool was_named = only && options->files.count == 1 && !options->shard.count &&
                   same_string(only->name, options->files.items[0]);
  if (was_named && json_object_get(only->report, "error")) {
    report_error(options->json, only->status, "%s", unit_text(only));
  } else if (was_named) {
    report_print(options->json, stdout, json_incref(only->report));
  } else {
    if (only && !options->json) show_unit(batch, only);
    report_print(options->json, stdout, summarize(batch));
  }
}

exit_status_t batch_run(const destinations_t *places, char **argv, units_t *units) {
  batch_t batch = {.options = places->options, .places = places, .units = units};
  outdate_reports(places, units);
  run_all(&batch, argv);
  bool has_reports = write_reports(places, units);
  print_verdict(&batch);
  exit_status_t status = gravest_status(&batch);
  return has_reports || status == EXIT_FINDING ? status : EXIT_BAD_INPUT;
}
