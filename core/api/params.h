/* Holding a caller's views to a function's parameters, and what the body tells about those. */
#ifndef LOCKSTEP_API_PARAMS_H
#define LOCKSTEP_API_PARAMS_H

#include "lower/signature.h"

/* `role` is "argument" or "output". Does not look at `data`. */
lockstep_status_t api_check_view(const param_t *param, const char *role, size_t index,
                                 const DLTensor *view, lockstep_error_t *error);
lockstep_status_t api_check_arguments(const lockstep_entry_t *entry, const DLTensor *arguments,
                                      size_t count, lockstep_error_t *error);

/* Lays out a view that is not empty with the strides that the type fixes, and each free one past
 * all the others. Returns how many elements it spans. */
int64_t api_choose_strides(const param_t *param, view_t *view);

/* uses.c: lockstep_use_t's bits. */
uint32_t api_find_uses(MlirValue argument);

/* sizes.c: fills in the size classes and hints, from a module that it may change. */
void sizes_infer(MlirOperation module, const char *entry, param_t *arguments);

#endif
