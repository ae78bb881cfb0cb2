/* CUDA C++ to PTX, with whichever of NVIDIA's compilers is installed. */
#ifndef LOCKSTEP_API_CUDA_SOURCE_H
#define LOCKSTEP_API_CUDA_SOURCE_H

#include "support/error.h"
#include "support/text.h"

/* `name` is the source's path, for its includes and its line information. `flags` (may be NULL) are
 * separated by spaces. LOCKSTEP_UNAVAILABLE says how to get a compiler. */
lockstep_status_t cuda_source_compile(const char *name, const char *source, size_t size,
                                      const char *flags, text_t *out_ptx, lockstep_error_t *error);

#endif
