/* A function's arguments and results, as a caller sees them. */
#ifndef LOCKSTEP_LOWER_SIGNATURE_H
#define LOCKSTEP_LOWER_SIGNATURE_H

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
lockstep_status_t signature_describe_function(MlirOperation function, param_t **out_params,
                                              size_t *out_arguments, size_t *out_results,
                                              lockstep_error_t *error);
/* Fills `dtype` and `bits`. False for a type that a call cannot pass. */
bool signature_describe_element(MlirType type, lockstep_param_t *info);
/* Gives integers such as i4 the width that they have in a buffer, at the function's boundary. */
void signature_widen_odd_integers(MlirOperation function);

#endif
