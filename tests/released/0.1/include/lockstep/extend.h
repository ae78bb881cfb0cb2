/* The user's own dialects, passes and functions. Load a dialect before the modules that use it, and
 * define a function before compiling its callers. Libraries stay loaded, and passes registered, for
 * the whole process; register them before other threads use the library. */
#ifndef LOCKSTEP_EXTEND_H
#define LOCKSTEP_EXTEND_H

#include <lockstep/lockstep.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The libraries that mlir-opt's options of these names load. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_load_dialect_plugin(
    lockstep_context_t *context, const char *path, lockstep_error_t *error);
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_load_pass_plugin(lockstep_context_t *context, const char *path, lockstep_error_t *error);
/* From a library that exports mlirGetDialectHandle__NAME__. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_load_dialect(lockstep_context_t *context,
                                                                       const char *path,
                                                                       const char *name,
                                                                       lockstep_error_t *error);
/* Calls `void symbol(void)`, which registers passes with MLIR or with lockstep_register_pass. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_load_passes(lockstep_context_t *context,
                                                                      const char *path,
                                                                      const char *symbol,
                                                                      lockstep_error_t *error);
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_load_irdl(lockstep_context_t *context,
                                                                    const char *path,
                                                                    lockstep_error_t *error);

/* An external function is looked for among the callbacks, then in these libraries, in the process,
 * and in MLIR's runner utilities. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_load_library(lockstep_context_t *context,
                                                                       const char *path,
                                                                       lockstep_error_t *error);

/* All views are on the host, and a scalar has rank 0. It may write to memref arguments, and must
 * fill `results`, whose shapes are static. Any status but LOCKSTEP_OK ends the call with `error`.
 */
typedef lockstep_status_t (*lockstep_callback_t)(void *user, const DLTensor *arguments,
                                                 size_t argument_count, const DLTensor *results,
                                                 size_t result_count, lockstep_error_t *error);
/* For the func.func without a body that has this name. It replaces an earlier callback. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_define_function(lockstep_context_t *context, const char *name,
                         lockstep_callback_t callback, void *user, lockstep_error_t *error);

#ifdef __cplusplus
}
#endif
#endif
