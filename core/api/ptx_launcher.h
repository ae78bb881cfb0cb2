/* What the two files share that make an entry of a kernel in PTX. */
#ifndef LOCKSTEP_API_PTX_LAUNCHER_H
#define LOCKSTEP_API_PTX_LAUNCHER_H

#include "api/objects.h"
#include "ir/memref.h"

/* Takes the text, which is PTX, and gives a module that holds it in a gpu.binary. */
lockstep_status_t ptx_wrap(lockstep_context_t *context, const char *name, const text_t *text,
                           MlirOperation *out_module, struct ptx_module **out_ptx,
                           lockstep_error_t *error);

/* ---- size_expressions.c ---- */

typedef struct {
  const char *name; /* not NUL-terminated */
  size_t length;
  MlirValue value; /* an index */
} named_size_t;
typedef LIST(named_size_t) size_names_t;

/* Builds the index that `*at` begins with, and moves to the comma or the end after it. It has
 * numbers, names, + - * / %, and ceildiv, min and max. Returns what is wrong, or NULL. */
const char *build_size_expression(builder_t *b, const size_names_t *names, const char **at,
                                  MlirValue *out);

#endif
