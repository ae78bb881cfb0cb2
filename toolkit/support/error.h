/* Filling a lockstep_error_t, which may be NULL everywhere here. */
#ifndef LOCKSTEP_SUPPORT_ERROR_H
#define LOCKSTEP_SUPPORT_ERROR_H

#include "support/text.h"

#include <lockstep/lockstep.h>

void error_set(lockstep_error_t *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts the text in front of the message that is there. */
void error_prefix(lockstep_error_t *error, const char *format, ...) PRINTF_LIKE(2);

#define FAIL(error, status, ...) (error_set(error, __VA_ARGS__), (lockstep_status_t)(status))

/* For functions that hold nothing to release. */
#define TRY(call)                                                                                  \
  do {                                                                                             \
    lockstep_status_t tried_ = (call);                                                             \
    if (tried_ != LOCKSTEP_OK) return tried_;                                                      \
  } while (0)

#endif
