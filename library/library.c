/* The one place that knows every part of liblockstep. It hands the core those that are built on it,
 * so that the core depends on none of them. */
#include "api/objects.h"
#include "builtin.h"
#include "check/verifier.h"
#include "tracking/arithmetic.h"

lockstep_status_t lockstep_context_create(lockstep_context_t **out_context,
                                          lockstep_error_t *error) {
  static const library_parts_t parts = {.backends = builtin_backends,
                                        .tracked_apply = (const void *)tracked_apply,
                                        .create_verifier = verifier_create,
                                        .call_verified = verifier_call,
                                        .destroy_verifier = verifier_destroy};
  REQUIRE(out_context);
  *out_context = context_create(&parts);
  return LOCKSTEP_OK;
}
