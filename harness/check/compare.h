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
  const DLTensor *tracked; /* for integers, just the f64 run's */
  bool has_tolerance;
  double atol, rtol;
  /* The candidate may compute otherwise, so a zero's sign is open, and so is an overflow. */
  bool is_rewritten;
  bool nan_is_open; /* where the reference has one, anything goes */
  bool is_tame;     /* nothing that the reference did gives cause for an infinity or a NaN */
  /* If not NULL: for each number, how far from the f64 value other roundings would take it. */
  const double *reach;
  bool reach_is_rough; /* it is trusted only well beyond */
  bool may_jump;       /* so the reach counts even where it is beyond the tracked error */
} rule_t;

typedef struct {
  int64_t wrong;    /* elements outside their bound */
  int64_t excused;  /* numbers that only a near tie keeps from being so */
  int64_t worst;    /* the number that is furthest outside, or nearest to it */
  double bound;     /* on the worst one's distance from the f64 value, or from the reference's */
  double f64;       /* NaN if there is none */
  double share;     /* of its bound that the worst one takes */
  double tightness; /* the mean bound over the mean magnitude */
  bool is_weak;     /* zeros or a constant would have passed too */
  heat_map_t map;
  char pattern[200]; /* in the wrong ones, or "" */
} comparison_t;

bool compare_has_finite_number(const DLTensor *array);
bool compare_has_infinity(const DLTensor *array);
bool compare_is_within(const DLTensor *array, double limit); /* in magnitude; a NaN is not */
/* Whether it has no two finite values that differ. A lone float counts only if it is 0 or not
 * finite. */
bool compare_is_one_value(const DLTensor *array);

/* Whether some of it is memory that nothing wrote, or a NaN that came from there. */
bool compare_holds_fresh_memory(const DLTensor *array);

comparison_t compare_arrays(const DLTensor *reference, const DLTensor *candidate,
                            const rule_t *rule);
/* The largest difference, over the reference's largest number. Infinite for integers. */
double compare_relative_gap(const DLTensor *reference, const DLTensor *candidate,
                            bool is_rewritten);
/* For want of a bound: whether they are further apart than rounding at half the precision would put
 * them. */
bool compare_are_far_apart(const DLTensor *reference, const DLTensor *candidate, bool is_rewritten);

/* An output that the candidate is to write starts out full of this byte. The two make a large
 * number of either sign, since a maximum would hide one of them and a minimum the other. */
static inline unsigned char unwritten_byte(uint64_t trial) { return trial % 2 ? 0x7B : 0xFB; }
/* pattern.c. `wrong` has a flag for each element. */
void pattern_name(const DLTensor *reference, const DLTensor *candidate, const bool *wrong,
                  text_t *pattern);

#endif
