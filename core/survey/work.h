/* How much a module computes, beside how much there is to compile. */
#ifndef LOCKSTEP_SURVEY_WORK_H
#define LOCKSTEP_SURVEY_WORK_H

#include "ir/query.h"

/* How often an op runs in one call, on average over the module's ops. Infinite if a size or a
 * count is open. */
double survey_estimate_repeats(MlirOperation module);

#endif
