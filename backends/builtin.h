#ifndef LOCKSTEP_BACKENDS_BUILTIN_H
#define LOCKSTEP_BACKENDS_BUILTIN_H

#include "context/context.h"

extern const backend_entry_point_t builtin_backends[]; /* those that are linked in; NULL ends it */

#endif
