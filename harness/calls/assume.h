/* Conditions on named sizes, such as "K % 8 == 0 && M <= N", in C's integer arithmetic. */
#ifndef LOCKSTEP_CALLS_ASSUME_H
#define LOCKSTEP_CALLS_ASSUME_H

#include "support/error.h"

/* Returns false for a name that is unknown. */
typedef bool (*size_lookup_t)(void *user, const char *name, size_t length, int64_t *out_size);

/* A condition that divides by zero does not hold. */
lockstep_status_t assume_evaluate(const char *text, size_lookup_t lookup, void *user,
                                  bool *out_holds, lockstep_error_t *error);
size_t assume_name_length(const char *text); /* of the identifier at its start */

#endif
