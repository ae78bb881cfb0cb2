/* A function's arguments and results, as a caller sees them. */
#ifndef LOCKSTEP_API_PARAMS_H
#define LOCKSTEP_API_PARAMS_H

#include "ir/passes.h"
#include "support/tensor.h"

#define LOCKSTEP_ANY_STRIDE INT64_MIN

typedef struct {
  lockstep_param_t info;
  bool dense;                                 /* it must be in C order, with no gaps */
  int64_t strides[LOCKSTEP_MAX_RANK], offset; /* as the type fixes them */
  /* Dynamic dimensions that the function cannot run without being equal share a class (else -1),
   * which may also need a fixed size (else LOCKSTEP_DYNAMIC). */
  int32_t required_class[LOCKSTEP_MAX_RANK];
  int64_t required_shape[LOCKSTEP_MAX_RANK];
} param_t;

/* The arguments, then the results, in one array that the caller frees. */
lockstep_status_t describe_function(MlirOperation function, param_t **out_params,
                                    size_t *out_arguments, size_t *out_results,
                                    lockstep_error_t *error);
/* Fills `dtype` and `bits`. False for a type that a call cannot pass. */
bool describe_element(MlirType type, lockstep_param_t *info);
/* Gives integers such as i4 the width that they have in a buffer, at the function's boundary. */
void widen_odd_integers(MlirOperation function);

/* `role` is "argument" or "output". Does not look at `data`. */
lockstep_status_t check_view(const param_t *param, const char *role, size_t index,
                             const DLTensor *view, lockstep_error_t *error);
lockstep_status_t check_arguments(const lockstep_entry_t *entry, const DLTensor *arguments,
                                  size_t count, lockstep_error_t *error);

/* Lays out a view that is not empty with the strides that the type fixes, and each free one past
 * all the others. Returns how many elements it spans. */
int64_t choose_strides(const param_t *param, view_t *view);

/* uses.c: lockstep_use_t's bits. */
uint32_t find_uses(MlirValue argument);

/* sizes.c: fills in the size classes and hints, from a module that it may change. */
void infer_sizes(MlirOperation module, const char *entry, param_t *arguments);

#endif
