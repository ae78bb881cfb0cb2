/* Finds races between launches and copies that are on different streams. */
#ifndef LOCKSTEP_MODELLED_STREAMS_H
#define LOCKSTEP_MODELLED_STREAMS_H

#include "jit/jit.h"
#include "model/model.h"

typedef struct streams streams_t;

/* Has the module's host code tell of its asynchronous ops. False if it has none. */
bool streams_instrument(MlirOperation module);
bool streams_may_overlap_launches(MlirOperation module);
extern const jit_symbol_t streams_symbols[];

/* For one call, on this thread. */
streams_t *streams_begin(model_run_t *run);
void streams_end(streams_t *streams); /* accepts NULL */
/* A launch's visit_footprint. */
void streams_add_footprint(void *streams, uintptr_t begin, uintptr_t end, model_role_t role,
                           const model_site_t *site);

#endif
