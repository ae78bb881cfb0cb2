/* The results as JUnit XML, which CI servers read. */
#include "command/front/front.h"

void text_append_escaped(text_t *text, const char *string, size_t size) {
  static const uint32_t first_barred = 0xFFFE, last_barred = 0xFFFF; /* by XML */
  text_t printable = {0};
  text_append_printable(&printable, string, size);
  for (size_t at = 0, length = 0; at < printable.size; at += length) {
    uint32_t code = 0;
    length = utf8_decode(printable.data + at, printable.size - at, &code);
    if (code >= first_barred && code <= last_barred)
      text_printf(text, "\uFFFD");
    else if (strchr("&<>\"'", printable.data[at]))
      text_printf(text, "&#%u;", code);
    else
      text_append(text, printable.data + at, length);
  }
  text_free(&printable);
}

static void append_case(text_t *xml, const unit_t *unit) {
  const char *text = unit_text(unit);
  /* An inconclusive check must not look like a pass. */
  const char *tag = "error";
  if (unit->status == EXIT_DONE) tag = "system-out";
  if (unit->status == EXIT_FINDING) tag = "failure";
  text_printf(xml, "    <testcase classname=\"lockstep\" time=\"%.3f\" name=\"", unit->seconds);
  text_append_escaped(xml, unit->name, strlen(unit->name));
  text_printf(xml, "\">\n      <%s", tag);
  if (unit->status != EXIT_DONE) {
    text_printf(xml, " type=\"%s\" message=\"", unit_outcome(unit));
    text_append_escaped(xml, text, strcspn(text, "\n"));
    text_printf(xml, "\"");
  }
  text_printf(xml, ">");
  text_append_escaped(xml, text, strlen(text));
  text_printf(xml, "</%s>\n    </testcase>\n", tag);
}

lockstep_status_t junit_write(const char *path, const units_t *units, lockstep_error_t *error) {
  size_t failures = 0, errors = 0;
  double seconds = 0;
  LIST_EACH (unit, *units) {
    failures += (*unit)->status == EXIT_FINDING;
    errors += (*unit)->status > EXIT_FINDING;
    seconds += (*unit)->seconds;
  }
  text_t xml = {0};
  text_printf(
      &xml,
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"lockstep\" "
      "tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\">\n",
      units->count, failures, errors, seconds);
  LIST_EACH (unit, *units) append_case(&xml, *unit);
  text_printf(&xml, "  </testsuite>\n</testsuites>\n");
  lockstep_status_t status = file_write_text(NULL, path, &xml, error);
  text_free(&xml);
  return status;
}
