/* The sizes of a function's launches as expressions of its arguments' sizes. They are read off the
 * lowered host code, which is the launcher, and need no device. */
#ifndef LOCKSTEP_FORMULAS_H
#define LOCKSTEP_FORMULAS_H

#include <lockstep/lockstep.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lockstep_formulas lockstep_formulas_t;

/* A place that launches. Expressions are in C's syntax, such as "ceildiv(a.dim0, 4)", with "?" for
 * what only a run can tell. Later releases may add fields. */
typedef struct {
  const char *kernel, *strategy;
  int32_t line;
  const char *condition; /* NULL if it always launches */
  const char *grid[3], *block[3], *cluster[3], *shared_bytes;
  int32_t extent_count;
  const char *extents[LOCKSTEP_MAX_RANK];
} lockstep_site_t;

LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_formulas_create(
    const lockstep_entry_t *entry, lockstep_backend_t *backend, const lockstep_options_t *options,
    lockstep_formulas_t **out_formulas, lockstep_error_t *error);
LOCKSTEP_API void lockstep_formulas_destroy(lockstep_formulas_t *formulas);
/* NULL past the end. */
LOCKSTEP_API const lockstep_site_t *lockstep_formulas_site(const lockstep_formulas_t *formulas,
                                                           size_t index);

/* For the argument %a: "a.dim0", or "a" if it is an integer. "arg0" may stand for the first one's
 * name. Sizes that the function needs to be equal are bound together, and a value that contradicts
 * an earlier one or the type is an error. "a.stride0" and "a.address" are those of a dense, aligned
 * buffer until they are bound. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_formulas_bind(
    lockstep_formulas_t *formulas, const char *name, int64_t value, lockstep_error_t *error);
LOCKSTEP_API void lockstep_formulas_unbind_all(lockstep_formulas_t *formulas);

/* `out_launch` is NULL if the site does not launch at these sizes, and else valid until the next
 * evaluation. A size that is not bound, or a launch past a limit of the hardware, is an error. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_formulas_evaluate(lockstep_formulas_t *formulas, size_t index,
                           const lockstep_launch_t **out_launch, lockstep_error_t *error);

/* Writes one size of a result as such an expression, with the arguments called arg0, arg1 and so
 * on. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_entry_result_formula(const lockstep_entry_t *entry, size_t result, int32_t dim,
                              lockstep_writer_t write, void *user, lockstep_error_t *error);

#ifdef __cplusplus
}
#endif
#endif
