/* Rewrites a module so that each float is a lockstep_tracked_t, held in an i256. */
#ifndef LOCKSTEP_TRACKING_INSTRUMENT_H
#define LOCKSTEP_TRACKING_INSTRUMENT_H

#include "lower/lower.h"

/* On a tracked module: its buffers are eight times too large for the GPU's limits, and its atomics
 * are plain accesses. */
#define TRACKED_MODULE_ATTR "lockstep.tracked"

lockstep_status_t track_rounding(MlirOperation module, const char *entry, double math_ulps,
                                 lockstep_error_t *error);

#endif
