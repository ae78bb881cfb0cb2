/* Whether the rounds of a loop may run in any order. */
#ifndef LOCKSTEP_NEST_DEPENDENCE_H
#define LOCKSTEP_NEST_DEPENDENCE_H

#include "ir/query.h"

bool nest_iterations_are_independent(MlirOperation scf_for);
bool nest_may_overlap_itself(MlirValue memref); /* overlap.c */

#endif
