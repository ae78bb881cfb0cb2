#include "frontends/ptx/syntax/ascii.h"

/* A byte beyond ASCII can stand only in a comment or a string, so an octal escape suits all. */
text_t ptx_as_ascii(const text_t *source) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  const char *at = text_string(source);
  if (starts_with(at, byte_order_mark)) at += strlen(byte_order_mark);
  text_t ascii = {0};
  for (; *at; at++) {
    unsigned char byte = (unsigned char)*at;
    bool is_lone_return = byte == '\r' && at[1] != '\n';
    if (byte > 0x7F)
      text_printf(&ascii, "\\%03o", byte);
    else
      text_append(&ascii, is_lone_return ? "\n" : at, 1);
  }
  return ascii;
}
