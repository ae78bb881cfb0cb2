/* Source text as people save it. */
#ifndef LOCKSTEP_API_SOURCE_H
#define LOCKSTEP_API_SOURCE_H

#include "support/error.h"

/* Appends it in UTF-8 if it is in UTF-16, as PowerShell writes what is redirected to a file. */
bool source_convert_utf16(const char *source, size_t size, text_t *out);
/* A NUL ends the text for whoever reads it next, so one with more text after it is refused. */
lockstep_status_t source_refuse_inner_nul(const char *name, const char *source, size_t size,
                                          lockstep_error_t *error);

/* Appends the source as MLIR's parser can take it: with no byte-order mark, and with the
 * banners of -mlir-print-ir-after-all as comments. Bytecode stays as it is. */
lockstep_status_t source_prepare(const char *name, const char *source, size_t size,
                                 const lockstep_quota_t *quota, text_t *out,
                                 lockstep_error_t *error);
bool source_is_bytecode(const char *source, size_t size);
/* The text of a line, counted from 1, up to the end of the whole; NULL if there is none. */
const char *source_find_line(const char *text, int line);
/* These add to an error what to do about its likely cause: another project's dialect, another
 * version's bytecode, or an older syntax. `text` may be NULL. */
void source_add_bytecode_hint(const char *source, size_t size, lockstep_error_t *error);
void source_add_syntax_hint(const char *text, lockstep_error_t *error);

#endif
