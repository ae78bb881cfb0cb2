/* The modules that JAX's Mosaic GPU emits. */
#ifndef LOCKSTEP_API_MOSAIC_H
#define LOCKSTEP_API_MOSAIC_H

#include "ir/query.h"

/* Gives their entries a memref for each buffer. Does nothing to any other module. */
lockstep_status_t mosaic_adopt_module(MlirOperation module, lockstep_error_t *error);

#endif
