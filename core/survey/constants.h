/* The numbers in a module's text at which its behaviour may change. */
#ifndef LOCKSTEP_SURVEY_CONSTANTS_H
#define LOCKSTEP_SURVEY_CONSTANTS_H

#include "ir/query.h"

#include <lockstep/survey.h>

typedef LIST(lockstep_constant_t) constant_list_t;
constant_list_t survey_constants(MlirOperation module);

bool survey_compares_values(MlirOperation op); /* or takes the larger or the smaller */

#endif
