/* One page that needs nothing else: no script, no font and no image. Its filter is a row of radio
 * buttons that the style sheet reads, so it works where a CI server forbids scripts. */
#include "command/front/front.h"

#include <math.h>

extern const char report_css[];

enum {
  CELL = 14,         /* pixels */
  WHOLE_UP_TO = 120, /* lines */
  CONTEXT = 6,       /* lines on each side of a mark */
  MOST_SOURCE_BYTES = 64 << 20,
  MOST_COLUMNS = 400
};

static void append_string(text_t *html, const char *string) {
  if (string) text_append_escaped(html, string, strlen(string));
}

/* Blue deepens toward the bound, and red with the share of elements past it. */
static void append_cell(text_t *html, size_t row, size_t column, double share, double wrong) {
  static const char red[] = "#e5252d", blue[] = "#2a7de1";
  double opacity = 0.07 + 0.8 * sqrt(fmin(share, 1)); /* the root shows small errors too */
  if (wrong > 0) opacity = 0.45 + 0.55 * wrong;       /* one wrong element is plain to see */
  text_printf(html, "<rect x='%zu' y='%zu' width='%d' height='%d' fill='%s' fill-opacity='%.2f'/>",
              column * CELL, row * CELL, CELL - 1, CELL - 1, wrong > 0 ? red : blue, opacity);
}

static double number_at(const json_t *rows, size_t row, size_t column) {
  return json_real_value(json_array_get(json_array_get(rows, row), column));
}

static void append_heat_map(text_t *html, const json_t *comparison) {
  const json_t *map = json_object_get(comparison, "map");
  const json_t *shares = json_object_get(map, "share");
  const json_t *wrong = json_object_get(map, "wrong");
  const json_t *cell = json_object_get(map, "cell");
  size_t rows = json_array_size(shares);
  size_t columns = json_array_size(json_array_get(shares, 0));
  if (!rows || !columns) return;
  text_printf(html, "<h2>");
  append_string(html, json_string_value(json_object_get(comparison, "output")));
  text_printf(html, ", with ");
  append_string(html, json_string_value(json_object_get(comparison, "trial")));
  text_printf(
      html,
      "</h2><svg role='img' aria-label='heat map of the error' width='%zu' viewBox='0 0 %zu "
      "%zu'>",
      columns * CELL, columns * CELL, rows * CELL);
  for (size_t r = 0; r < rows; r++)
    for (size_t c = 0; c < columns; c++)
      append_cell(html, r, c, number_at(shares, r, c), number_at(wrong, r, c));
  text_printf(
      html,
      "</svg><small>A cell is %lld by %lld elements. Deeper blue is nearer to the bound; red "
      "is past it.</small>\n",
      json_integer_value(json_array_get(cell, 0)), json_integer_value(json_array_get(cell, 1)));
}

typedef LIST(int64_t) lines_t;

static void note_line(lines_t *lines, const json_t *holder) {
  json_int_t line = json_integer_value(json_object_get(holder, "line"));
  if (line > 0) LIST_PUSH(lines, line);
}

static lines_t marked_lines(const json_t *report) {
  lines_t lines = {0};
  const json_t *faults = json_object_get(report, "faults");
  note_line(&lines, report);
  note_line(&lines, json_object_get(report, "first_diverging_op"));
  for (size_t i = 0; i < json_array_size(faults); i++) {
    note_line(&lines, json_array_get(faults, i));
    note_line(&lines, json_array_get(json_object_get(json_array_get(faults, i), "accesses"), 1));
  }
  return lines;
}

static size_t shown_bytes(const char *line, size_t length) {
  if (length && line[length - 1] == '\r') length--;
  return length > MOST_COLUMNS ? utf8_prefix(line, MOST_COLUMNS) : length;
}

/* A long file shows only the lines near a mark, or else its beginning. */
static bool is_shown(int64_t line, int64_t total, const lines_t *marks) {
  if (total <= WHOLE_UP_TO || (!marks->count && line <= WHOLE_UP_TO)) return true;
  LIST_EACH (mark, *marks)
    if (llabs(*mark - line) <= CONTEXT) return true;
  return false;
}

static void append_lines(text_t *html, const char *source, const lines_t *marks) {
  int64_t total = 0;
  for (const char *at = source; (at = strchr(at, '\n')); at++) total++;
  for (int64_t line = 1; *source; line++) {
    size_t length = strcspn(source, "\n");
    const char *tag = "span";
    LIST_EACH (mark, *marks)
      if (*mark == line) tag = "mark";
    if (is_shown(line, total, marks)) {
      text_printf(html, "<%s><i>%lld</i>", tag, (long long)line);
      text_append_escaped(html, source, shown_bytes(source, length));
      text_printf(html, "</%s>", tag);
    } else if (line == 1 || is_shown(line - 1, total, marks)) {
      text_printf(html, "<span>...</span>");
    }
    source += length + (source[length] != '\0');
  }
}

static void append_source(text_t *html, const unit_t *unit) {
  text_t source = {0};
  lines_t marks = marked_lines(unit->report);
  if (text_read_file_within(&source, command_readable_path(unit->path), MOST_SOURCE_BYTES) &&
      strlen(source.data) == source.size) {
    text_printf(html, "<h2>Source</h2><pre>");
    append_lines(html, source.data, &marks);
    text_printf(html, "</pre>\n");
  }
  LIST_FREE(&marks);
  text_free(&source);
}

static void append_unit(text_t *html, const unit_t *unit) {
  bool failed = unit->status != EXIT_DONE;
  text_printf(html, "<details class='is-%s'%s><summary><b class='verdict %s'>%s</b>",
              unit_outcome(unit), failed ? " open" : "", unit_outcome(unit), unit_outcome(unit));
  append_string(html, unit->name);
  text_printf(html, "<time>%.2f s</time></summary>\n<pre>", unit->seconds);
  append_string(html, unit_text(unit));
  text_printf(html, "</pre>\n");
  const json_t *mismatches = json_object_get(unit->report, "mismatches");
  for (size_t i = 0; i < json_array_size(mismatches); i++)
    append_heat_map(html, json_array_get(mismatches, i));
  if (!failed) append_heat_map(html, json_object_get(unit->report, "closest"));
  append_source(html, unit);
  text_printf(html, "</details>\n");
}

static void append_summary(text_t *html, const units_t *units) {
  double seconds = 0;
  LIST_EACH (unit, *units) seconds += (*unit)->seconds;
  text_printf(html, "<h1>Lockstep report</h1>\n<p id='summary'><b>%zu of %zu agree</b>",
              units_count_outcome(units, "agree"), units->count);
  if (unit_find_candidate(units)) {
    text_printf(html, " on ");
    append_string(html, unit_find_candidate(units));
    text_printf(html, ", against ref");
  }
  text_printf(html, ", in %.1f s of checking.</p>\n<div class='shares'>", seconds);
  for (const char *const *outcome = unit_outcomes; *outcome; outcome++)
    text_printf(html, "<span class='%s' style='flex:%zu'></span>", *outcome,
                units_count_outcome(units, *outcome));
  text_t caveats = {0};
  text_append_caveats(&caveats, units);
  text_printf(html, "</div>\n<small class='caveats'>");
  append_string(html, caveats.data);
  text_printf(html, "</small>\n");
  text_free(&caveats);
}

static void append_choice(text_t *html, const char *outcome, size_t count) {
  text_printf(html,
              "<input type='radio' name='filter' id='show-%s'%s><label for='show-%s'>%s "
              "<b>%zu</b></label>\n",
              outcome, same_string(outcome, "all") ? " checked" : "", outcome, outcome, count);
}

lockstep_status_t html_write(const char *path, const units_t *units, lockstep_error_t *error) {
  text_t html = {0};
  text_printf(
      &html,
      "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'><meta name='viewport' "
      "content='width=device-width'><title>Lockstep report</title><style>\n%s</style></head>"
      "<body>\n",
      report_css);
  append_summary(&html, units);
  append_choice(&html, "all", units->count);
  for (const char *const *outcome = unit_outcomes; *outcome; outcome++)
    if (units_count_outcome(units, *outcome))
      append_choice(&html, *outcome, units_count_outcome(units, *outcome));
  for (const char *const *outcome = unit_outcomes; *outcome; outcome++)
    LIST_EACH (unit, *units)
      if (same_string(unit_outcome(*unit), *outcome)) append_unit(&html, *unit);
  text_printf(&html, "</body></html>\n");
  lockstep_status_t status = file_write_text(NULL, path, &html, error);
  text_free(&html);
  return status;
}
