#include "output/output.h"

void text_append_indented(text_t *text, const char *lines) {
  while (*lines) {
    int length = (int)strcspn(lines, "\n");
    text_printf(text, "    %.*s\n", length, lines);
    lines += length + (lines[length] != '\0');
  }
}

void text_append_source(text_t *text, const char *indent, int line, const char *source) {
  enum { WIDTH = 140 };
  if (source && *source)
    text_printf(text, "%s  %5d | %.*s%s\n", indent, line, (int)utf8_prefix(source, WIDTH), source,
                strlen(source) > WIDTH ? " ..." : "");
}

void text_append_faults(text_t *text, const char *indent, const faults_t *faults) {
  enum { MOST_SHOWN = 8 };
  for (size_t i = 0; i < faults->count && i < MOST_SHOWN; i++) {
    const fault_t *fault = &faults->items[i];
    text_printf(text, "%s%s on %s", indent, fault->kind, fault->backend);
    if (fault->count > 1) text_printf(text, ", %lld times", (long long)fault->count);
    text_printf(text, ": ");
    for (const char *at = fault->message; *at; at++)
      text_printf(text, "%c%s", *at, *at == '\n' ? indent : "");
    text_printf(text, "\n");
    text_append_source(text, indent, fault->line, fault->source);
    if (fault->ptx_source)
      text_printf(text, "%s  line %d of the PTX: %s\n", indent, fault->ptx_line, fault->ptx_source);
    if (fault->party_count > 1 && fault->parties[1].line != fault->line)
      text_append_source(text, indent, fault->parties[1].line, fault->parties[1].source);
  }
  if (faults->count > MOST_SHOWN)
    text_printf(text, "%sand %zu more, which --json lists\n", indent, faults->count - MOST_SHOWN);
}

void text_append_shell_word(text_t *text, const char *word) {
  static const char plain[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=";
  const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
  text_printf(text, " %s", quote);
  for (; *word; word++) text_printf(text, *word == '\'' ? "'\\''" : "%c", *word);
  text_printf(text, "%s", quote);
}
