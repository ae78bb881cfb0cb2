/* The steps of a function, as lockstep/derive.h defines them. */
#ifndef LOCKSTEP_DERIVE_STEPS_H
#define LOCKSTEP_DERIVE_STEPS_H

#include "api/objects.h"

bool derive_is_step(MlirOperation op);
/* The entry's module with its calls inlined. The entry keeps it. */
MlirOperation derive_inlined_source(const lockstep_entry_t *entry);
op_list_t derive_find_steps(MlirOperation function);
/* Whether the op can go once its results are unused. */
bool derive_is_only_a_value(MlirOperation op);
/* They go by position, which a new signature changes. */
void derive_forget_parameter_attributes(MlirOperation function);

#endif
