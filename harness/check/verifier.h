/* The `verify` option. The core calls these through its library_parts_t. */
#ifndef LOCKSTEP_CHECK_VERIFIER_H
#define LOCKSTEP_CHECK_VERIFIER_H

#include <lockstep/lockstep.h>

typedef struct lockstep_verifier lockstep_verifier_t;

lockstep_verifier_t *verifier_create(const lockstep_entry_t *entry, lockstep_backend_t *backend,
                                     const lockstep_options_t *options);
/* Makes the call, whose arguments have been checked, and cross-checks it if its shapes are new. */
lockstep_status_t verifier_call(lockstep_verifier_t *verifier, lockstep_executable_t *executable,
                                const lockstep_call_t *call, lockstep_error_t *error);
void verifier_destroy(lockstep_verifier_t *verifier);

#endif
