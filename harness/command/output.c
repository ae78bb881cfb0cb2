#include "command/command.h"

#include <unistd.h>

static FILE *json_stream;

void reserve_stdout_for_json(void) {
  int saved = dup(STDOUT_FILENO);
  json_stream = saved < 0 ? NULL : fdopen(saved, "w");
  if (json_stream) dup2(STDERR_FILENO, STDOUT_FILENO);
}

void print_json(json_t *object) {
  FILE *stream = json_stream ? json_stream : stdout;
  json_dumpf(object, stream, JSON_REAL_PRECISION(17));
  fputc('\n', stream);
  json_decref(object);
}

json_t *json_text(const char *text) {
  json_t *string = json_string(text);
  if (string) return string;
  char *ascii = copy_string(text); /* a path or a line of source need not be UTF-8 */
  for (char *at = ascii; *at; at++)
    if (*at & 0x80) *at = '?';
  string = json_string(ascii);
  free(ascii);
  return string;
}

json_t *json_integers(const int64_t *values, int count) {
  json_t *array = json_array();
  for (int i = 0; i < count; i++) json_array_append_new(array, json_integer(values[i]));
  return array;
}

json_t *json_fault(const fault_t *fault) {
  return json_pack("{s:s, s:i, s:o, s:o}", "kind", fault->kind, "line", fault->line, "backend",
                   json_text(fault->backend), "message", json_text(fault->message));
}

void print_fault(FILE *stream, const fault_t *fault) {
  fprintf(stream, "%s on %s: %s\n", fault->kind, fault->backend, fault->message);
}

void print_note(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("note: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
}

exit_status_t report_fault(const options_t *options, const fault_t *fault, const char *candidate,
                           bool independent) {
  bool checks = same_string(options->subcommand->name, "check");
  if (options->json && checks)
    print_json(json_pack("{s:s, s:s, s:o, s:b, s:[o]}", "verdict", "fault", "reference", "ref",
                         "candidate", json_text(candidate), "independent", independent, "faults",
                         json_fault(fault)));
  else if (options->json)
    print_json(json_pack("{s:o, s:[o]}", "backend", json_text(fault->backend), "faults",
                         json_fault(fault)));
  else if (checks)
    printf("fault: while holding %s against ref\n  ", candidate);
  if (!options->json) print_fault(checks ? stdout : stderr, fault);
  return EXIT_FINDING;
}

exit_status_t report_error(bool json, exit_status_t status, const char *format, ...) {
  text_t message = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&message, format, arguments);
  va_end(arguments);
  fprintf(stderr, "error: %s\n", text_string(&message));
  if (json) print_json(json_pack("{s:o}", "error", json_text(text_string(&message))));
  text_free(&message);
  return status;
}
