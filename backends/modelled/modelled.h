/* Runs a lowered module on the CPU: its host code as it is, and its kernels on the model of a GPU.
 * These fill the slots of both `ref` and `sim`, which differ in the kernels that they bring. */
#ifndef LOCKSTEP_MODELLED_MODELLED_H
#define LOCKSTEP_MODELLED_MODELLED_H

#include "jit/program.h"
#include "model/model.h"

/* One launch, on its way to the model. */
typedef struct {
  size_t index; /* of the launch site */
  void **parameters;
  const argument_list_t *arguments;
  model_allocation_list_t allocations;
  model_launch_t launch;
  void *scratch; /* the kernel set's; freed after the launch */
} pending_launch_t;

/* A module's kernels, in a form that an engine of the model can run. */
typedef struct {
  void *self;
  /* Sets the launch's kernel and arguments, says which allocations it may read and write, and adds
   * those of its own. */
  lockstep_status_t (*prepare)(void *self, pending_launch_t *pending, lockstep_error_t *error);
  void (*destroy)(void *self);
} kernel_set_t;

/* Compiles the host code. `settings` needs only what the kernels add. It takes `kernels`, also if
 * it fails, and leaves `module` in no useful state. */
lockstep_status_t modelled_compile(const lockstep_source_t *source, MlirOperation module,
                                   program_settings_t settings, kernel_set_t kernels,
                                   void **out_compiled, lockstep_error_t *error);
/* The same, with the module's gpu.func ops as kernels (fibers/kernel_set.c). */
lockstep_status_t modelled_compile_mlir(const lockstep_source_t *source, MlirOperation module,
                                        const lockstep_device_t *device, void **out_compiled,
                                        lockstep_error_t *error);
/* For a module without kernels, which is only a program. Takes it. */
void *modelled_wrap(lockstep_program_t *program);
lockstep_program_t *modelled_program(const void *compiled);
lockstep_status_t modelled_run(void *compiled, const lockstep_invocation_t *invocation,
                               lockstep_error_t *error);
void modelled_destroy(void *compiled);

/* ---- allocations.c: under call_run ---- */

/* Lists all memory that the call has now. `views` must have room for one for each argument. */
void allocations_list(const argument_list_t *arguments, void **parameters, view_t *views,
                      model_allocation_list_t *out);

#endif
