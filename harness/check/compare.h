/* Holding one output against another, element by element. */
#ifndef LOCKSTEP_CHECK_COMPARE_H
#define LOCKSTEP_CHECK_COMPARE_H

#include "calls/arrays.h"

enum { MAP_ROWS = 10, MAP_COLUMNS = 50 };

/* The array as a matrix, with its last dimension across, in cells of many elements. */
typedef struct {
  int rows, columns;
  int64_t row_step, column_step;
  float wrong[MAP_ROWS][MAP_COLUMNS]; /* the share of its elements that are */
  float share[MAP_ROWS][MAP_COLUMNS]; /* of its bound that its worst one takes */
} heat_map_t;

/* With neither tracked numbers nor a tolerance, the bits must be the same. */
typedef struct {
  const DLTensor *tracked;
  bool has_tolerance;
  double atol, rtol;
  bool finite_only; /* where the reference is not finite, anything goes; so does a zero's sign */
  double cap;       /* if not 0, on each tracked bound */
} rule_t;

typedef struct {
  int64_t wrong;    /* elements outside their bound */
  int64_t worst;    /* the number that is furthest outside, or nearest to it */
  double bound;     /* on the worst one's distance from the f64 value, or from the reference's */
  double f64;       /* NaN if there is none */
  double share;     /* of its bound that the worst one takes */
  double tightness; /* the mean bound over the mean magnitude */
  bool is_weak;     /* zeros or a constant would have passed too */
  heat_map_t map;
  char pattern[200]; /* in the wrong ones, or "" */
} comparison_t;

bool is_all_nan(const DLTensor *array);
/* Whether it has no two finite values that differ. A lone float counts only if it is 0 or not
 * finite. */
bool is_one_value(const DLTensor *array);

/* Whether some of it is memory that nothing wrote, or a NaN that came from there. */
bool holds_fresh_memory(const DLTensor *array);

/* The reference's own distance from the f64 values, where both are finite. */
typedef struct {
  double largest, furthest; /* f64 value, and distance */
  int64_t inexact;          /* numbers with any */
} own_error_t;
own_error_t measure_own_error(const DLTensor *reference, const DLTensor *tracked);
bool most_bounds_exceed(const DLTensor *reference, const DLTensor *tracked, double cap);

comparison_t compare_arrays(const DLTensor *reference, const DLTensor *candidate,
                            const rule_t *rule);
/* For want of a bound: whether they are further apart than rounding at half the precision would put
 * them. */
bool are_far_apart(const DLTensor *reference, const DLTensor *candidate, bool finite_only);

/* An output that the candidate is to write starts out full of this byte. */
enum { UNWRITTEN_BYTE = 0xFB };
/* pattern.c. `wrong` has a flag for each element. */
void name_pattern(const DLTensor *reference, const DLTensor *candidate, const bool *wrong,
                  text_t *pattern);

#endif
