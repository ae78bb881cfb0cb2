/* --split-input-file */
#include "command/command.h"

/* A banner of -mlir-print-ir-after-all begins the same way, and parts the file just as well. */
static bool is_marker(const char *line) {
  return starts_with(line + strspn(line, " \t"), "// -----");
}

static bool holds_code(const char *line) {
  line += strspn(line, " \t\r");
  return *line && *line != '\n' && !starts_with(line, "//");
}

/* Counts the parts that have more than comments. Blanks all but `kept`, unless that is WHOLE_FILE.
 */
static int walk_parts(const text_t *source, int kept) {
  int count = 0;
  bool is_counted = false; /* the part that `line` is in */
  for (char *line = source->data; line && *line;) {
    size_t length = strcspn(line, "\n");
    if (is_marker(line)) is_counted = false;
    if (!is_counted && holds_code(line)) {
      is_counted = true;
      count++;
    }
    if (kept != WHOLE_FILE && count - 1 != kept) memset(line, ' ', length);
    line += length + (line[length] != '\0');
  }
  return count;
}

int parts_count(const text_t *source) { return walk_parts(source, WHOLE_FILE); }

void parts_keep_only(text_t *source, int part) { walk_parts(source, part); }
