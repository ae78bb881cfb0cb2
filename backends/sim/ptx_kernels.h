/* A lowered module's kernels as the PTX that the driver would get, for the model to run. */
#ifndef LOCKSTEP_SIM_PTX_KERNELS_H
#define LOCKSTEP_SIM_PTX_KERNELS_H

#include "modelled/modelled.h"

/* `plugin` writes the PTX of each gpu.module that is launched; a gpu.binary brings its own. */
lockstep_status_t ptx_kernels_create(const lockstep_source_t *source, MlirOperation module,
                                     const lockstep_backend_table_t *plugin, kernel_set_t *out_set,
                                     lockstep_error_t *error);

#endif
