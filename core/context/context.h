/* What a context holds. Lowering and the JIT read it, so it stands below them, apart from the
 * public functions that fill it. */
#ifndef LOCKSTEP_CONTEXT_CONTEXT_H
#define LOCKSTEP_CONTEXT_CONTEXT_H

#include "support/error.h"
#include "support/memory.h"

#include <lockstep/extend.h>
#include <lockstep/plugin.h>
#include <stdatomic.h>

typedef const lockstep_backend_table_t *(*backend_entry_point_t)(const lockstep_host_t *host);
typedef struct lockstep_verifier lockstep_verifier_t;

/* What is built on the core, and yet is called by it. library/library.c puts these together. */
typedef struct {
  const backend_entry_point_t *backends; /* NULL ends it */
  const void *tracked_apply;             /* the function RUNTIME_TRACKED_APPLY */
  /* For the `verify` option; see harness/check/verifier.h. */
  lockstep_verifier_t *(*create_verifier)(const lockstep_entry_t *entry,
                                          lockstep_backend_t *backend,
                                          const lockstep_options_t *options);
  lockstep_status_t (*call_verified)(lockstep_verifier_t *verifier,
                                     lockstep_executable_t *executable, const lockstep_call_t *call,
                                     lockstep_error_t *error);
  void (*destroy_verifier)(lockstep_verifier_t *verifier);
} library_parts_t;

typedef struct {
  char *name;
  lockstep_callback_t function;
  void *user;
} callback_t;

struct lockstep_context {
  atomic_int references; /* a buffer may be destroyed on any thread */
  const library_parts_t *parts;
  MlirContext mlir;
  LIST(lockstep_backend_t *) backends;
  bool plugins_scanned;
  lockstep_quota_t quota;
  LIST(callback_t) callbacks;
  LIST(void *) libraries;
  lockstep_pulse_t pulse;
  char *cuda_flags; /* may be NULL */
};

/* Cheap enough for each round of a loop. `context` may be NULL. */
lockstep_status_t context_pulse(const lockstep_context_t *context, bool advancing,
                                lockstep_error_t *error);
/* Each gives NULL if there is none. */
const callback_t *context_find_callback(const lockstep_context_t *context, const char *name);
void *context_find_user_symbol(const lockstep_context_t *context, const char *name);

#endif
