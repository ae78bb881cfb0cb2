/* Following numbers through the ops that only carry them. */
#ifndef LOCKSTEP_SURVEY_FLOW_H
#define LOCKSTEP_SURVEY_FLOW_H

#include "ir/query.h"

typedef struct {
  MlirOperation op;
  int operand;
} consumer_t;
typedef LIST(consumer_t) consumer_list_t;

/* The ops that compute on the numbers in `value`, after any casts, copies, views and calls. */
consumer_list_t survey_find_consumers(MlirValue value);

/* The other way: the value that first had this one's numbers. */
MlirValue survey_find_origin(MlirValue value);

bool survey_is_structured(MlirOperation op); /* a linalg op with a body and indexing maps */
/* Of one of its loops; LOCKSTEP_DYNAMIC unless an operand's type fixes it. */
int64_t survey_static_extent(MlirOperation structured, int loop);
int64_t
survey_reduced_extent(MlirOperation structured); /* of all the loops that it reduces, together */
/* If the op is the product of a contraction, how many of them are summed. Else 0. */
int64_t survey_fan_in_of(MlirOperation op);
bool survey_exponentiates(MlirOperation op);

#endif
