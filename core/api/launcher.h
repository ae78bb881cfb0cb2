/* What the files share that make an entry of a kernel in PTX or in Tile IR. */
#ifndef LOCKSTEP_API_LAUNCHER_H
#define LOCKSTEP_API_LAUNCHER_H

#include "api/objects.h"
#include "ir/memref.h"
#include "ir/passes.h"

/* ---- size_expressions.c ---- */

typedef struct {
  const char *name; /* not NUL-terminated */
  size_t length;
  MlirValue value; /* an index */
} named_size_t;
typedef LIST(named_size_t) size_names_t;

/* Builds the index that `*at` begins with, and moves to the comma or the end after it. It has
 * numbers, names, + - * / %, and ceildiv, min and max. Returns what is wrong, or NULL. */
const char *size_expression_build(builder_t *b, const size_names_t *names, const char **at,
                                  MlirValue *out);

/* ---- launcher.c ---- */

typedef struct {
  lockstep_module_t *module;
  MlirOperation source; /* a copy of it, which gets the function */
  place_t place;        /* for messages; its line may be 0 */
  builder_t b;
  const lockstep_entry_t *spec;
  size_names_t names;
  lockstep_error_t *error;
} launcher_t;

launcher_t launcher_create(lockstep_module_t *module, place_t place, lockstep_error_t *error);
/* Ends the function, and makes an entry of it. With another status, it only cleans up. */
lockstep_status_t launcher_finish(launcher_t *l, lockstep_status_t status,
                                  const lockstep_entry_t **out_entry);
lockstep_status_t launcher_refuse(const launcher_t *l, const char *format, ...) PRINTF_LIKE(2);

/* Both move the builder into a new function. */
void launcher_begin(launcher_t *l, const char *name, types_t arguments);
lockstep_status_t launcher_begin_like_spec(launcher_t *l, const char *name,
                                           const lockstep_entry_t *spec, const char *const *shapes,
                                           size_t shape_count);

/* Of --params: each item is an argument, a buffer, an index or an f64. */
lockstep_status_t launcher_read_items(launcher_t *l, const char *list, value_list_t *items);
lockstep_status_t launcher_read_grid(launcher_t *l, const char *grid, MlirValue out[3]);
MlirValue api_convert_scalar(builder_t *b, MlirValue value, MlirType to);

/* ---- ptx_launcher.c ---- */

/* Takes the text, which is PTX, and gives a module that holds it in a gpu.binary. */
lockstep_status_t api_ptx_wrap(lockstep_context_t *context, const char *name, const text_t *text,
                               MlirOperation *out_module, struct ptx_module **out_ptx,
                               lockstep_error_t *error);

#endif
