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

static json_t *json_or_null(const char *text) {
  return text && *text ? json_text(text) : json_null();
}

json_t *json_faults(const faults_t *faults) {
  json_t *list = json_array();
  LIST_EACH (fault, *faults) {
    json_t *accesses = json_array();
    for (const party_t *party = fault->parties; party < fault->parties + fault->party_count;
         party++)
      json_array_append_new(
          accesses,
          json_pack("{s:i, s:o, s:o, s:o, s:o}", "line", party->line, "op", json_text(party->op),
                    "source", json_or_null(party->source), "block", json_integers(party->block, 3),
                    "thread",
                    party->thread[0] < 0 ? json_null() : json_integers(party->thread, 3)));
    json_array_append_new(
        list, json_pack("{s:s, s:i, s:I, s:o, s:o, s:o, s:o, s:o, s:o}", "kind", fault->kind,
                        "line", fault->line, "count", (json_int_t)fault->count, "backend",
                        json_text(fault->backend), "message", json_text(fault->message), "source",
                        json_or_null(fault->source), "buffer", json_or_null(fault->buffer), "index",
                        json_or_null(fault->index), "accesses", accesses));
  }
  return list;
}

static void print_source(FILE *stream, const char *indent, int line, const char *source) {
  enum { WIDTH = 140 };
  if (source && *source)
    fprintf(stream, "%s  %5d | %.*s%s\n", indent, line, WIDTH, source,
            strlen(source) > WIDTH ? " ..." : "");
}

void print_faults(FILE *stream, const char *indent, const faults_t *faults) {
  enum { MOST_SHOWN = 8 };
  for (size_t i = 0; i < faults->count && i < MOST_SHOWN; i++) {
    const fault_t *fault = &faults->items[i];
    fprintf(stream, "%s%s on %s", indent, fault->kind, fault->backend);
    if (fault->count > 1) fprintf(stream, ", %lld times", (long long)fault->count);
    fputs(": ", stream);
    for (const char *at = fault->message; *at; at++)
      fprintf(stream, "%c%s", *at, *at == '\n' ? indent : "");
    fputc('\n', stream);
    print_source(stream, indent, fault->line, fault->source);
    if (fault->party_count > 1 && fault->parties[1].line != fault->line)
      print_source(stream, indent, fault->parties[1].line, fault->parties[1].source);
  }
  if (faults->count > MOST_SHOWN)
    fprintf(stream, "%sand %zu more, which --json lists\n", indent, faults->count - MOST_SHOWN);
}

void print_note(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("note: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
}

exit_status_t report_faults(const options_t *options, const faults_t *faults, const char *candidate,
                            bool independent) {
  bool checks = same_string(options->subcommand->name, "check");
  if (options->json && checks)
    print_json(json_pack("{s:s, s:s, s:o, s:b, s:o}", "verdict", "fault", "reference", "ref",
                         "candidate", json_text(candidate), "independent", independent, "faults",
                         json_faults(faults)));
  else if (options->json)
    print_json(json_pack("{s:o, s:o}", "backend", json_text(faults->items[0].backend), "faults",
                         json_faults(faults)));
  else if (checks)
    printf("fault: while holding %s against ref\n", candidate);
  if (!options->json) print_faults(checks ? stdout : stderr, checks ? "  " : "", faults);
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
