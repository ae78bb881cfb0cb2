#include "support/error.h"

#include "support/unicode.h"

#include <stdlib.h>

/* A message may quote a file, and is likely to reach a terminal. Frees the text. */
static void set_message(lockstep_error_t *error, text_t *text) {
  char *printable = string_copy_printable(text_string(text));
  size_t length = utf8_prefix(printable, sizeof error->message - 1);
  memcpy(error->message, printable, length);
  error->message[length] = '\0';
  free(printable);
  text_free(text);
}

void error_set(lockstep_error_t *error, const char *format, ...) {
  if (!error) return;
  error->fault = LOCKSTEP_FAULT_NONE;
  error->line = 0;
  text_t text = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&text, format, arguments);
  va_end(arguments);
  set_message(error, &text);
}

void error_prefix(lockstep_error_t *error, const char *format, ...) {
  if (!error) return;
  text_t text = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&text, format, arguments);
  va_end(arguments);
  text_printf(&text, "%s", error->message);
  set_message(error, &text);
}
