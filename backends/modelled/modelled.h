/* Runs a lowered module on the CPU: its host code as it is, and its kernels on a model of a GPU.
 * These fill the slots of both `ref` and `sim`. */
#ifndef LOCKSTEP_REF_MODEL_H
#define LOCKSTEP_REF_MODEL_H

#include <lockstep/plugin.h>

#define POISON_BYTE 0xFF /* what fresh GPU memory holds: a NaN in every float format */

/* `module` is left in no useful state. */
lockstep_status_t model_compile(const lockstep_source_t *source, MlirOperation module,
                                const lockstep_device_t *device, void **out_model,
                                lockstep_error_t *error);
/* For a module without kernels, which is only a program. Takes it. */
void *model_wrap(lockstep_program_t *program);
const lockstep_program_t *model_program(const void *model);
lockstep_status_t model_run(void *model, const lockstep_invocation_t *invocation,
                            lockstep_error_t *error);
void model_destroy(void *model);

#endif
