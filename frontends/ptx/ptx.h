/* Reads PTX, and runs its kernels on the GPU model.
 *
 *   syntax/         text -> variables, functions and statements
 *   instructions/   one family to a file: how a statement is decoded, and what it then does
 *   compile/        a kernel and all that it calls -> one array of instructions
 *   run/            the model's engine, which steps a warp through that array */
#ifndef LOCKSTEP_PTX_PTX_H
#define LOCKSTEP_PTX_PTX_H

#include "model/model.h"

typedef struct ptx_module ptx_module_t; /* also holds the values of its global variables */
typedef struct ptx_kernel ptx_kernel_t;

/* Whether the text begins as PTX must: with .version, after any comments. */
bool ptx_is_ptx(const char *text, size_t size);

/* `text` is borrowed for this call only. `name` stands for the file in messages. */
lockstep_status_t ptx_module_create(const char *text, size_t size, const char *name,
                                    ptx_module_t **out_module, lockstep_error_t *error);
void ptx_module_destroy(ptx_module_t *module); /* accepts NULL; after its kernels */

typedef struct {
  const char *name;
  const char *type; /* as PTX spells it, without the dot */
  int64_t bytes;
  bool is_array;   /* a struct that is passed by value */
  bool is_pointer; /* declared so; a pointer may also come as any other 8 bytes */
} ptx_parameter_t;

typedef struct {
  const char *name;
  int line;
  const ptx_parameter_t *parameters;
  size_t parameter_count;
  /* From its directives; all 0 without them. */
  int64_t required_block[3], largest_block[3], required_cluster[3];
} ptx_entry_t;

/* The module owns it. NULL past the end. */
const ptx_entry_t *ptx_module_entry(const ptx_module_t *module, size_t index);

typedef struct {
  bool copies_undefined; /* it may move values that nothing has written to global memory */
  bool avoids_shortcuts; /* for tests: all arithmetic takes its general form */
} ptx_options_t;

/* Decodes an entry and all that it calls. LOCKSTEP_UNSUPPORTED names an instruction that the model
 * lacks. `options` may be NULL. */
lockstep_status_t ptx_kernel_create(ptx_module_t *module, const char *name,
                                    const ptx_options_t *options, ptx_kernel_t **out_kernel,
                                    lockstep_error_t *error);
void ptx_kernel_destroy(ptx_kernel_t *kernel); /* accepts NULL */
const ptx_entry_t *ptx_kernel_entry(const ptx_kernel_t *kernel);
int64_t ptx_kernel_shared_bytes(const ptx_kernel_t *kernel); /* the static ones */

/* Completes a launch whose geometry is set, or says why the kernel's directives forbid that.
 * `parameters` is as cuLaunchKernel's. It adds the module's variables to `allocations`, and works
 * out which of them all the kernel may read and write. The caller frees launch->arguments. */
lockstep_status_t ptx_prepare_launch(const ptx_kernel_t *kernel, void *const *parameters,
                                     model_allocation_list_t *allocations, model_launch_t *launch,
                                     lockstep_error_t *error);

#endif
