#include "command/front/front.h"

/* Of the character at `at`, or 0 if XML does not allow it. */
static size_t character_bytes(const unsigned char *at, size_t left) {
  if (*at < 0x80) return *at >= ' ' || *at == '\n' || *at == '\t';
  size_t bytes = *at >= 0xF0 ? 4 : *at >= 0xE0 ? 3 : 2;
  json_t *valid = bytes <= left ? json_stringn((const char *)at, bytes) : NULL;
  bool allowed = valid && !(bytes == 3 && at[0] == 0xEF && at[1] == 0xBF && at[2] >= 0xBE);
  json_decref(valid);
  return allowed ? bytes : 0;
}

void text_append_escaped(text_t *text, const char *string, size_t size) {
  for (size_t at = 0; at < size;) {
    size_t bytes = character_bytes((const unsigned char *)string + at, size - at);
    if (!bytes)
      text_printf(text, "%s", string[at] == '\r' ? "" : "?");
    else if (strchr("&<>\"'", string[at]))
      text_printf(text, "&#%d;", string[at]);
    else
      text_append(text, string + at, bytes);
    at += bytes + !bytes;
  }
}

static void append_case(text_t *xml, const unit_t *unit) {
  const char *text = unit_text(unit);
  /* An inconclusive check must not look like a pass. */
  const char *tag = unit->status == EXIT_DONE      ? "system-out"
                    : unit->status == EXIT_FINDING ? "failure"
                                                   : "error";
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

lockstep_status_t write_junit(const char *path, const units_t *units, lockstep_error_t *error) {
  size_t failures = 0, errors = 0;
  double seconds = 0;
  LIST_EACH (unit, *units) {
    failures += unit->status == EXIT_FINDING;
    errors += unit->status > EXIT_FINDING;
    seconds += unit->seconds;
  }
  text_t xml = {0};
  text_printf(
      &xml,
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"lockstep\" "
      "tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\">\n",
      units->count, failures, errors, seconds);
  LIST_EACH (unit, *units) append_case(&xml, unit);
  text_printf(&xml, "  </testsuite>\n</testsuites>\n");
  lockstep_status_t status = write_text_file(NULL, path, &xml, error);
  text_free(&xml);
  return status;
}
