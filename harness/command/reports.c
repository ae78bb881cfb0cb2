/* The reports that the command makes itself, and all its printing. */
#include "command/command.h"

#include <unistd.h>

static FILE *json_stream;

void command_reserve_stdout_for_json(void) {
  int saved = dup(STDOUT_FILENO);
  json_stream = saved < 0 ? NULL : fdopen(saved, "w");
  if (json_stream) dup2(STDERR_FILENO, STDOUT_FILENO);
}

void command_print_json(json_t *object) {
  FILE *stream = json_stream ? json_stream : stdout;
  json_dumpf(object, stream, JSON_REAL_PRECISION(17));
  fputc('\n', stream);
  json_decref(object);
}

void command_print_text(FILE *stream, const char *text) {
  char *printable = string_copy_printable(text);
  fputs(printable, stream);
  free(printable);
}

void report_print(bool json, FILE *stream, json_t *report) {
  if (json) {
    command_print_json(report);
    return;
  }
  command_print_text(stream, json_string_value(json_object_get(report, "text")));
  json_decref(report);
}

void command_print_note(const char *format, ...) {
  text_t note = {0};
  text_printf(&note, "note: ");
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&note, format, arguments);
  va_end(arguments);
  text_printf(&note, "\n");
  command_print_text(stderr, note.data);
  text_free(&note);
}

static json_t *with_text(json_t *report, text_t *text) {
  json_object_set_new(report, "text", json_text(text_string(text)));
  text_free(text);
  return report;
}

json_t *report_of_fault(const options_t *options, const faults_t *faults, const char *candidate,
                        bool independent) {
  text_t text = {0};
  if (options->subcommand->verb != CHECK && options->subcommand->verb != FUZZ) {
    text_append_faults(&text, "", faults);
    return with_text(json_pack("{s:o, s:o}", "backend", json_text(faults->items[0].backend),
                               "faults", json_faults(faults)),
                     &text);
  }
  text_printf(&text, "fault: while holding %s against ref\n", candidate);
  text_append_faults(&text, "  ", faults);
  if (options->pipeline || options->transform)
    text_printf(&text, "  note: your passes may have brought this in; `lockstep bisect` tells\n");
  return with_text(json_pack("{s:s, s:s, s:o, s:b, s:o}", "verdict", "fault", "reference", "ref",
                             "candidate", json_text(candidate), "independent", independent,
                             "faults", json_faults(faults)),
                   &text);
}

json_t *report_of_budget(const options_t *options, const char *candidate) {
  text_t text = {0};
  text_printf(&text,
              "inconclusive: the budget of %g s ran out\n"
              "  --budget gives more time, and smaller sizes need less\n",
              options->budget);
  return with_text(json_pack("{s:s, s:s, s:o}", "verdict", "inconclusive", "reference", "ref",
                             "candidate", json_or_null(candidate)),
                   &text);
}

json_t *report_of_bisect(const char *folder, pass_place_t pass, const char *effect,
                         const char *details, bool has_after) {
  char *before = folder ? path_join(folder, "before.mlir") : NULL;
  char *after = folder && has_after ? path_join(folder, "after.mlir") : NULL;
  text_t text = {0};
  text_printf(&text, "pass %d, '%s'", pass.index, pass.name);
  if (pass.within) text_printf(&text, " in %s", pass.within);
  text_printf(&text, ", %s\n%s", effect, details);
  if (!string_ends_with(text.data, "\n")) text_printf(&text, "\n");
  if (before) text_printf(&text, "the IR before it is in %s", before);
  if (after) text_printf(&text, ", and after it in %s", after);
  if (before) text_printf(&text, "\n");
  json_t *report = json_pack("{s:o, s:i, s:o, s:s, s:o, s:o}", "pass", json_text(pass.name),
                             "index", pass.index, "within", json_or_null(pass.within), "effect",
                             effect, "before", json_or_null(before), "after", json_or_null(after));
  free(before);
  free(after);
  return with_text(report, &text);
}

void report_extend(json_t *report, const char *lines) {
  text_t text = {0};
  text_printf(&text, "%s%s", json_text_at(report, "text"), lines);
  with_text(report, &text);
}

bool reports_finding(const json_t *report) {
  return string_is_one_of(json_text_at(report, "verdict"), "disagree fault");
}

const char *report_first_fault_kind(const json_t *report) {
  return json_text_at(json_array_get(json_object_get(report, "faults"), 0), "kind");
}

exit_status_t report_error(bool json, exit_status_t status, const char *format, ...) {
  text_t message = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&message, format, arguments);
  va_end(arguments);
  char *printable = string_copy_printable(text_string(&message));
  fprintf(stderr, "error: %s\n", printable);
  free(printable);
  if (json) command_print_json(json_pack("{s:o}", "error", json_text(text_string(&message))));
  text_free(&message);
  return status;
}
