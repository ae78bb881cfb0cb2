#include "jit/messages.h"

#include "support/text.h"

#include <inttypes.h>
#include <stdio.h>

void jit_fill_check_message(char *text, size_t capacity, const char *message, int64_t a,
                            int64_t b) {
  size_t size = 0;
  for (; *message && size + 24 < capacity; message++) {
    if (starts_with(message, "{a}") || starts_with(message, "{b}")) {
      size += (size_t)snprintf(text + size, 24, "%" PRId64, message[1] == 'a' ? a : b);
      message += 2;
    } else {
      text[size++] = *message;
    }
  }
  text[size] = '\0';
}

void jit_print_tile_number(const lockstep_invocation_t *invocation, const char *format,
                           int64_t bits, bool is_float) {
  double real = 0;
  memcpy(&real, &bits, sizeof real);
  text_t text = {0};
  if (is_float)
    text_printf(&text, format, real);
  else
    text_printf(&text, format, (long long)bits);
  if (invocation->print)
    invocation->print(invocation->user, text_string(&text), text.size);
  else
    fputs(text_string(&text), stdout);
  text_free(&text);
}
