/* A growable string, and templates with ${KEY} holes. */
#ifndef LOCKSTEP_SUPPORT_TEXT_H
#define LOCKSTEP_SUPPORT_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

typedef struct {
  char *data; /* NUL-terminated; NULL until something is appended */
  size_t size, capacity;
} text_t;

void text_append(text_t *text, const char *data, size_t size);
/* These write a decimal point, whatever the locale. */
void text_printf(text_t *text, const char *format, ...) PRINTF_LIKE(2);
void text_vprintf(text_t *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void text_free(text_t *text);
static inline const char *text_string(const text_t *text) { return text->data ? text->data : ""; }

/* Appends all that the file holds. On failure, errno says why. */
bool text_read_file(text_t *text, const char *path);

bool text_read_file_within(text_t *text, const char *path, size_t most_bytes); /* else EFBIG */

/* A lockstep_writer_t for a text_t. */
void text_write(void *text, const char *data, size_t size);
/* What changes when a file does, and the same for the library that holds an address. */
void text_append_file_stamp(text_t *text, const char *path);
void text_append_library_stamp(text_t *text, const void *address);
/* Appends the absolute path of a file, given relative to the folder above the running executable's.
 */
void text_append_build_path(text_t *text, const char *relative);

typedef struct {
  const char *key, *value;
} binding_t;
/* Appends the template with its holes filled. False if a hole has no binding. */
bool text_expand(text_t *text, const char *template, const binding_t *bindings, size_t count);

static inline bool same_string(const char *a, const char *b) { return strcmp(a, b) == 0; }
static inline bool starts_with(const char *string, const char *prefix) {
  return strncmp(string, prefix, strlen(prefix)) == 0;
}
bool string_ends_with(const char *string, const char *suffix);
/* Whether `word` is one of the space-separated `words`. */
bool string_is_one_of(const char *word, const char *words);

double string_to_double(const char *text, char **out_end); /* strtod, whatever the locale */
/* "4096", "64K", "1.5GiB" or "2 GB"; a K is 1024. */
bool string_to_byte_count(const char *text, int64_t *out);

#endif
