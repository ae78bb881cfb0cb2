/* A module's meaning, op by op. It runs no pass, no folder and no LLVM, so it shares no mistake
 * with the backends that do.
 *
 *   load.c       the IR as nodes                 step.c    runs them
 *   number.c     scalars                         array.c   vectors, tensors and memrefs
 *   faults.c     poison and undefined behaviour  interp.c  arguments and results
 *   dialects/    what each op means */
#ifndef LOCKSTEP_INTERP_INTERP_H
#define LOCKSTEP_INTERP_INTERP_H

#include <lockstep/plugin.h>

const lockstep_backend_table_t *interp_backend(const lockstep_host_t *host);

#endif
