/* gpu.printf. Its integers come widened to 64 bits, and its floats as doubles. */
#include "model/machine/threads.h"

#include <stdio.h>

static void append_conversion(text_t *out, const char *start, size_t length, uint64_t bits) {
  char conversion = start[length - 1];
  size_t prefix = 1 + strspn(start + 1, "-+ #0123456789.");
  bool is_long = start[prefix] == 'l' || start[prefix] == 'z', is_signed = strchr("di", conversion);
  double number = 0;
  memcpy(&number, &bits, sizeof number);
  text_t format = {0};
  text_printf(&format, "%.*s%s%c", (int)prefix, start, strchr("diouxX", conversion) ? "ll" : "",
              conversion);
  if (strchr("diouxX", conversion))
    text_printf(out, format.data,
                is_long     ? (long long)bits
                : is_signed ? (long long)(int32_t)bits
                            : (long long)(uint32_t)bits);
  else if (strchr("aAeEfFgG", conversion))
    text_printf(out, format.data, number);
  else if (conversion == 'c')
    text_printf(out, format.data, (int)bits);
  else
    text_printf(out, "0x%llx", (unsigned long long)bits);
  text_free(&format);
}

STEP(print) {
  text_t out = {0};
  int next = 0;
  for (const char *at = site->text; *at;) {
    size_t length = *at == '%' ? 1 + strspn(at + 1, "-+ #0123456789.hlz") : 0;
    if (!length || !at[length] || at[length] == '%' || next == site->groups[0].count) {
      text_append(&out, at, 1);
      at += length == 1 && at[1] == '%' ? 2 : 1;
      continue;
    }
    append_conversion(&out, at, length + 1, slots_of(thread)[next++]);
    at += length + 1;
  }
  const lockstep_invocation_t *invocation = grid_of(thread)->invocation;
  if (invocation->print)
    invocation->print(invocation->user, text_string(&out), out.size);
  else
    fputs(text_string(&out), stdout);
  text_free(&out);
}
