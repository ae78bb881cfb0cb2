/* Where a command's files go, and whether they may: asked before any work starts.
 *
 * A report or a reproducer is a by-product. If it has no safe place, we say so at once and go on to
 * the verdict without it. Files that are a command's very result stop the command. */
#include "command/front/front.h"

#include <unistd.h>

static bool may_write_report(const char *flag, const char *path, const paths_t *inputs) {
  lockstep_error_t error;
  if (file_check_destination(path, inputs, &error) == LOCKSTEP_OK) return true;
  report_error(false, EXIT_BAD_INPUT, "%s: %s", flag, error.message);
  return false;
}

static const char *report_path(const char *word) {
  return word && same_string(word, "-") ? "/dev/stdout" : word;
}

/* Without links and dots, as far as the path exists. The caller frees it. */
static char *resolve_path(const char *path) {
  char *resolved = realpath(path, NULL);
  if (resolved) return resolved;
  if (same_string(path, ".")) return string_copy(path); /* it has been removed */
  char *folder = path_folder(path);
  char *resolved_folder = resolve_path(folder);
  resolved = path_join(resolved_folder, basename(path));
  free(resolved_folder);
  free(folder);
  return resolved;
}

static bool is_same_place(const char *a, const char *b) {
  char *first = resolve_path(a), *second = resolve_path(b);
  bool is_same = same_string(first, second);
  free(first);
  free(second);
  return is_same;
}

static void place_reports(destinations_t *places) {
  const char *junit = report_path(places->options->junit);
  const char *html = report_path(places->options->html);
  if (junit && may_write_report("--junit", junit, &places->inputs)) places->junit = junit;
  if (html && places->junit && is_same_place(html, junit))
    report_error(false, EXIT_BAD_INPUT, "--html: %s is already for --junit", html);
  else if (html && may_write_report("--html", html, &places->inputs))
    places->html = html;
  places->lacks_report = places->junit != junit || places->html != html;
}

static lockstep_status_t check_bisection_folder(const char *folder, const paths_t *inputs,
                                                lockstep_error_t *error) {
  TRY(file_check_destination_folder(folder, BISECTION_FILES, inputs, error));
  char *reproducer = path_join(folder, REPRODUCER_SUBFOLDER);
  lockstep_status_t status =
      file_check_destination_folder(reproducer, REPRODUCER_FILES, inputs, error);
  free(reproducer);
  return status;
}

/* The usual folder may hold the very module that is being bisected again. */
static char *choose_bisection_folder(const paths_t *inputs) {
  enum { MOST_TRIES = 1000 };
  for (int number = 1; number <= MOST_TRIES; number++) {
    text_t folder = {0};
    text_printf(&folder, "%s", BISECT_FOLDER);
    if (number > 1) text_printf(&folder, "-%d", number);
    if (check_bisection_folder(folder.data, inputs, NULL) == LOCKSTEP_OK) return folder.data;
    text_free(&folder);
  }
  return string_copy(BISECT_FOLDER); /* whose trouble destinations_place_unit reports */
}

destinations_t destinations_create(const options_t *options, const units_t *units) {
  destinations_t places = {.options = options, .inputs = paths_list_inputs(options)};
  verb_t verb = options->subcommand->verb;
  for (size_t i = 0; verb != FUZZ && i < units->count; i++)
    LIST_PUSH(&places.inputs, string_copy(units->items[i]->path));
  place_reports(&places);

  if (options->out)
    places.out = string_copy(options->out);
  else if (verb == BISECT)
    places.out = choose_bisection_folder(&places.inputs);
  else if (verb == FUZZ)
    places.out = string_copy(FUZZ_FOLDER);
  places.out_is_scratch = !options->out && places.out && access(places.out, F_OK) != 0;
  return places;
}

void destinations_free(destinations_t *places) {
  if (places->out_is_scratch) rmdir(places->out); /* which fails if anything was left to see */
  free(places->out);
  paths_free(&places->inputs);
}

static void place_folder(char field[PATH_MAX], const char *folder, const unit_t *unit) {
  if (folder && unit->subfolder)
    snprintf(field, PATH_MAX, "%s/%s", folder, unit->subfolder);
  else if (folder)
    snprintf(field, PATH_MAX, "%s", folder);
}

lockstep_status_t destinations_place_unit(const destinations_t *places, const unit_t *unit,
                                          board_t *board, lockstep_error_t *error) {
  const options_t *options = places->options;
  verb_t verb = options->subcommand->verb;
  if (verb == FUZZ) {
    snprintf(board->repro, sizeof board->repro, "%.*s", (int)(strlen(unit->path) - strlen(".mlir")),
             unit->path);
    return LOCKSTEP_OK;
  }
  place_folder(board->out, places->out, unit);
  place_folder(board->dump_folder, options->compile.dump_folder, unit);
  place_folder(board->repro, options->repro, unit);
  if (*board->repro && file_check_destination_folder(board->repro, REPRODUCER_FILES,
                                                     &places->inputs, error) != LOCKSTEP_OK) {
    command_print_note("no reproducer will be written: %s", error->message);
    *board->repro = '\0';
  }
  if (*board->dump_folder)
    TRY(file_check_destination_folder(board->dump_folder, DUMPED_FILES, &places->inputs, error));
  /* The names that `run` gives depend on the function, so its worker asks. */
  return verb == BISECT ? check_bisection_folder(board->out, &places->inputs, error) : LOCKSTEP_OK;
}
