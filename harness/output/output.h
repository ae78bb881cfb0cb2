/* Faults and other pieces of reports, as text and as JSON. */
#ifndef LOCKSTEP_OUTPUT_OUTPUT_H
#define LOCKSTEP_OUTPUT_OUTPUT_H

#include "calls/faults.h"
#include "support/files.h"
#include "support/unicode.h"

#include <jansson.h>

json_t *json_text(const char *text);    /* of any bytes */
json_t *json_or_null(const char *text); /* null for NULL and "" */
json_t *json_finite(double value);      /* or null */
json_t *json_integers(const int64_t *values, int count);
const char *json_text_at(const json_t *object, const char *key); /* "" if it has none, or is NULL */
json_t *json_faults(const faults_t *faults);

#define NO_GPU_NOTE                                                                                \
  " ran the kernels' real PTX on a model; no GPU was used" /* after the backend's name */
#define IDLE_PASSES_NOTE "your passes changed nothing, so nothing of them was tested"

void text_append_indented(text_t *text, const char *lines);
void text_append_source(text_t *text, const char *indent, int line, const char *source);
void text_append_faults(text_t *text, const char *indent, const faults_t *faults);
void text_append_shell_word(text_t *text, const char *word); /* with a space before it */

#endif
