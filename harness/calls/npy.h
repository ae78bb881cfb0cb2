/* NumPy's files. */
#ifndef LOCKSTEP_CALLS_NPY_H
#define LOCKSTEP_CALLS_NPY_H

#include "calls/arrays.h"

/* A .npy file, in any of its versions and orders. Raw bytes come as bf16 or as uint8. */
lockstep_status_t npy_parse(const char *bytes, size_t size, DLManagedTensor **out,
                            lockstep_error_t *error);
lockstep_status_t npy_read(const char *path, DLManagedTensor **out, lockstep_error_t *error);
lockstep_status_t npy_write(const char *path, const DLTensor *array, lockstep_error_t *error);

/* npz.c: the arrays of an archive, in its order; with `only`, just the one of that name. */
lockstep_status_t npz_parse(const char *bytes, size_t size, const char *only, arrays_t *out,
                            lockstep_error_t *error);
/* safetensors.c: the same, in the order of their names (arg2 before arg10), since writers
 * do not keep the order that they were given. 8-bit floats come as uint8. */
lockstep_status_t safetensors_parse(const char *bytes, size_t size, const char *only, arrays_t *out,
                                    lockstep_error_t *error);

#endif
