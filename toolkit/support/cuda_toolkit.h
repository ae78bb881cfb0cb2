/* Finding the files of NVIDIA's toolkit, which Lockstep never needs in order to start. */
#ifndef LOCKSTEP_SUPPORT_CUDA_TOOLKIT_H
#define LOCKSTEP_SUPPORT_CUDA_TOOLKIT_H

#include "support/text.h"

/* Appends the path of a file, given by a shell's pattern from a toolkit's root, as "bin/nvcc" is.
 * It looks under CUDA_HOME and the like, in the usual folders, and in NVIDIA's wheels. */
bool cuda_toolkit_find(const char *pattern, text_t *path);

#endif
