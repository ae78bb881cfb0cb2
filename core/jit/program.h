/* A module's host code, compiled: it takes DLPack views, and reaches kernels through a launcher. */
#ifndef LOCKSTEP_JIT_PROGRAM_H
#define LOCKSTEP_JIT_PROGRAM_H

#include "ir/gpu.h"
#include "jit/jit.h"
#include "lower/lower.h"
#include "support/tensor.h"

typedef struct {
  const lockstep_context_t *context; /* NULL: no callbacks, libraries or quota */
  const lockstep_options_t *options; /* NULL: level 0 */
  const lockstep_device_t *device;   /* NULL: everything is on the host */
  /* Lets a backend turn kernels into host functions, once the launches are calls. May be NULL. */
  lockstep_status_t (*take_kernels)(void *self, MlirOperation module, const launch_list_t *launches,
                                    lockstep_error_t *error);
  void *self;
  const jit_symbol_t *symbols;
  bool marks_fresh_memory; /* see block_t */
  bool only_plans;         /* its buffers take no memory, and its launches tell their extents */
} program_settings_t;

lockstep_status_t program_create(MlirOperation module, const char *entry,
                                 const program_settings_t *settings,
                                 lockstep_program_t **out_program, lockstep_error_t *error);
/* A plain program on the host can be found by its source, which skips all lowering. */
bool program_can_be_recalled(const lockstep_source_t *source);
lockstep_key_t program_key(const lockstep_source_t *source, const char *backend);
void program_remember(lockstep_key_t key, const lockstep_program_t *program);
lockstep_program_t *program_recall(lockstep_key_t key,
                                   const lockstep_source_t *source); /* or NULL */
packed_function_t program_find(lockstep_program_t *program, const char *name);

/* The host services; see plugin.h. */
lockstep_status_t program_compile(const lockstep_source_t *source, MlirOperation module,
                                  const lockstep_device_t *device, lockstep_program_t **out_program,
                                  lockstep_error_t *error);
const lockstep_launch_t *program_launch(const lockstep_program_t *program, size_t index);
lockstep_status_t program_run(lockstep_program_t *program, const lockstep_invocation_t *invocation,
                              const lockstep_launcher_t *launcher, lockstep_error_t *error);
void program_destroy(lockstep_program_t *program);

/* What the parameters of the launch site with this index stand for. */
const argument_list_t *program_launch_arguments(const lockstep_program_t *program, size_t index);

/* The device's copy of the global with this index, among those used so far; empty past the end. */
span_t program_global(const lockstep_program_t *program, size_t index);

/* For the runtime. */
const char *program_file(const lockstep_program_t *program);
lockstep_status_t program_upload_global(lockstep_program_t *program, const void *address,
                                        size_t bytes, void *stream, void **out_copy,
                                        lockstep_error_t *error);
lockstep_status_t jit_check_launch(const char *file, const lockstep_launch_t *launch,
                                   const lockstep_limits_t *limits, lockstep_error_t *error);

#endif
