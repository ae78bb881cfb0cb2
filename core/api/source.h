/* Source text as people save it. */
#ifndef LOCKSTEP_API_SOURCE_H
#define LOCKSTEP_API_SOURCE_H

#include "support/error.h"

/* Appends the source as the parser can take it: in UTF-8, with no byte-order mark, and with the
 * banners of -mlir-print-ir-after-all as comments. Bytecode stays as it is. */
lockstep_status_t prepare_source(const char *name, const char *source, size_t size,
                                 const lockstep_quota_t *quota, text_t *out,
                                 lockstep_error_t *error);
bool is_bytecode(const char *source, size_t size);
/* The text of a line, counted from 1, up to the end of the whole; NULL if there is none. */
const char *find_line(const char *text, int line);
/* These add to an error what to do about its likely cause: another project's dialect, another
 * version's bytecode, or an older syntax. `text` may be NULL. */
void add_bytecode_hint(const char *source, size_t size, lockstep_error_t *error);
void add_syntax_hint(const char *text, lockstep_error_t *error);

#endif
