/* Holding one output against another, element by element. */
#ifndef LOCKSTEP_CHECK_COMPARE_H
#define LOCKSTEP_CHECK_COMPARE_H

#include "check/arrays.h"

typedef struct {
  int64_t wrong; /* elements outside their bound */
  int64_t worst; /* the number that is furthest outside, or nearest to it */
  double bound;  /* on the worst one's distance from the f64 value */
  double f64;    /* NaN if there is none */
  double share;  /* of its bound that the worst one takes */
  bool is_weak;  /* zeros would have passed too */
} comparison_t;

/* Any NaN equals any other: which one an op passes on is open. */
bool same_bits(const DLTensor *a, const DLTensor *b);
bool is_all_nan(const DLTensor *array);

/* `tracked` has a lockstep_tracked_t for each number; without it, the bits must be the same. */
comparison_t compare_arrays(const DLTensor *reference, const DLTensor *candidate,
                            const DLTensor *tracked);
/* For want of a bound: whether they are further apart than rounding at half the precision would put
 * them. */
bool are_far_apart(const DLTensor *reference, const DLTensor *candidate);

/* The array as the tracked function takes it. `integers` promises that all inputs are. */
lockstep_status_t track_array(const DLTensor *array, bool integers, DLManagedTensor **out,
                              lockstep_error_t *error);

#endif
