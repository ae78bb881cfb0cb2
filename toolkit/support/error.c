#include "support/error.h"

#include <stdio.h>

void error_set(lockstep_error_t *error, const char *format, ...) {
  if (!error) return;
  error->fault = LOCKSTEP_FAULT_NONE;
  error->line = 0;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
}

void error_prefix(lockstep_error_t *error, const char *format, ...) {
  if (!error) return;
  text_t text = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&text, format, arguments);
  va_end(arguments);
  text_printf(&text, "%s", error->message);
  snprintf(error->message, sizeof error->message, "%s", text_string(&text));
  text_free(&text);
}
