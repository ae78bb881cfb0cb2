/* Text from a file, or a file's name, may hold any bytes. These make it fit to show. */
#ifndef LOCKSTEP_SUPPORT_UNICODE_H
#define LOCKSTEP_SUPPORT_UNICODE_H

#include "support/text.h"

/* The length of the UTF-8 character that `bytes` begins with, or 0 if there is none. */
size_t utf8_decode(const char *bytes, size_t size, uint32_t *out_code);
/* The length of the longest prefix of at most `most` bytes that ends between two characters. */
size_t utf8_prefix(const char *string, size_t most);

/* Appends valid UTF-8 that a terminal will not take for a command: what it would obey is spelled
 * out, as in \x1B, and a stray byte becomes U+FFFD. Tabs and line feeds stay. */
void text_append_printable(text_t *text, const char *bytes, size_t size);
char *string_copy_printable(const char *string); /* the caller frees it */

#endif
