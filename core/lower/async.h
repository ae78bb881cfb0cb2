/* What async.c, async_errors.c and async_promises.c share. */
#ifndef LOCKSTEP_LOWER_ASYNC_H
#define LOCKSTEP_LOWER_ASYNC_H

#include "lower/guards.h"

/* On a task's terminator whose first operand is the task's token. */
#define GIVES_TOKEN_ATTR "lockstep.gives_token"

MlirType lower_async_group_cell(MlirContext context); /* what a group becomes */
void lower_async_promises(MlirOperation module);
lockstep_status_t lower_carry_async_errors(MlirOperation module, lockstep_error_t *error);

#endif
