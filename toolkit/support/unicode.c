/* UTF-8 is as in RFC 3629: the first byte's leading ones count the bytes, and each later one brings
 * six bits. A longer form than is needed, a surrogate or a code past the last is invalid. */
#include "support/unicode.h"

static bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

size_t utf8_decode(const char *bytes, size_t size, uint32_t *out_code) {
  static const uint32_t least_code_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
  unsigned char first = (unsigned char)*bytes;
  *out_code = first;
  if (first < 0x80) return 1;
  size_t length = 0; /* is the number of leading ones */
  while (first << length & 0x80) length++;
  if (length < 2 || length > 4 || length > size) return 0;
  uint32_t code = first & (0x7FU >> length);
  for (size_t i = 1; i < length; i++) {
    if (!continues_character(bytes[i])) return 0;
    code = code << 6 | (bytes[i] & 0x3F);
  }
  bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < least_code_of_length[length] || code > 0x10FFFF || is_surrogate) return 0;
  *out_code = code;
  return length;
}

size_t utf8_prefix(const char *string, size_t most) {
  size_t length = strnlen(string, most);
  while (length && continues_character(string[length])) length--;
  return length;
}

/* C0 but for the line feed and the tab, DEL, and C1. */
static bool is_control(uint32_t code) {
  return (code < ' ' && code != '\n' && code != '\t') || (code >= 0x7F && code <= 0x9F);
}

/* Unicode's bidirectional embeddings, overrides and isolates. */
static bool reorders_text(uint32_t code) {
  return (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

void text_append_printable(text_t *text, const char *bytes, size_t size) {
  text_append(text, "", 0);
  for (size_t at = 0; at < size;) {
    uint32_t code = 0;
    size_t length = utf8_decode(bytes + at, size - at, &code);
    if (!length)
      text_printf(text, "\uFFFD");
    else if (is_control(code))
      text_printf(text, "\\x%02X", code);
    else if (reorders_text(code))
      text_printf(text, "\\u%04X", code);
    else
      text_append(text, bytes + at, length);
    at += length ? length : 1;
  }
}

char *string_copy_printable(const char *string) {
  text_t text = {0};
  text_append_printable(&text, string, strlen(string));
  return text.data;
}
