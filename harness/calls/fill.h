/* Between the files that fill an invented argument:
 *
 *   values.c    floats     integers.c  integers, by what they are used for
 *   patterns.c  values that depend on their position */
#ifndef LOCKSTEP_CALLS_FILL_H
#define LOCKSTEP_CALLS_FILL_H

#include "calls/inputs.h"
#include "calls/random.h"

typedef LIST(lockstep_constant_t) pool_t;

typedef struct {
  const wishes_t *wishes;
  const draw_t *draw;
  size_t argument;
  lockstep_param_t param; /* with the uses of both functions */
  extents_t extents;
  const DLTensor *array;
  int64_t row_length; /* in numbers */
  random_t random;
} filler_t;

static inline bool one_in(filler_t *f, int64_t n) { return !random_between(&f->random, 0, n - 1); }
static inline double random_sign(filler_t *f) { return one_in(f, 2) ? -1 : 1; }
#define PICK(f, list) ((list).items[random_between(&(f)->random, 0, (int64_t)(list).count - 1)])

/* values.c */
/* The constants of `survey`, which may be NULL, that have one of these roles. */
void values_add_to_pool(pool_t *pool, const lockstep_survey_t *survey, uint32_t roles);
/* Draws again if the value is outside the user's range. */
double values_keep_to_range(filler_t *f, double value, bool whole);

/* integers.c */
void integers_fill(filler_t *f);

/* patterns.c */
static inline bool is_pattern(values_kind_t values) {
  return values == VALUES_ROWS || values == VALUES_SPARSE || values == VALUES_SPIKES ||
         values == VALUES_LONE;
}
/* The same stream for all arguments, so that their patterns meet. */
random_t pattern_shared_stream(const filler_t *f, uint64_t branch);
void pattern_change_one_in_each_row(const filler_t *f);
/* The number at this index of the array. For a mask, anything but 0 is true. */
double pattern_value(filler_t *f, int64_t index);

#endif
