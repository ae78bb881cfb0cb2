/* Inventing a call's arguments from its signature and a seed. */
#ifndef LOCKSTEP_CALLS_INPUTS_H
#define LOCKSTEP_CALLS_INPUTS_H

#include "calls/arrays.h"
#include "calls/faults.h"

/* What the user has settled. */
typedef struct {
  const lockstep_entry_t *entry;
  const lockstep_entry_t *twin; /* another function that gets the same arguments; may be NULL */
  arrays_t given;               /* one for each argument; NULL where it is to be made */
  LIST(const char *) shapes, assumptions; /* as --shape and --assume spell them */
  uint64_t seed;
  double low, high; /* the range of values, unless both are 0 */
} wishes_t;

/* Each kind of values finds other bugs. */
typedef enum {
  VALUES_ORDINARY, /* lost precision */
  VALUES_INTEGERS, /* so that sums are exact: a dropped or doubled term */
  VALUES_POSITIVE, /* no cancellation, and a domain for log and sqrt */
  VALUES_LARGE,    /* overflow, such as that of a softmax without its maximum */
  VALUES_SMALL,    /* a misplaced epsilon */
  VALUES_NEGATIVE, /* a wrong identity */
  VALUES_MIXED,    /* rows of unlike scale: something shared between rows */
  VALUES_SPECIAL,  /* NaN, infinity, -0 and subnormals among ordinary ones */
  VALUES_WIDE,     /* integers over their whole range: signedness, a narrow accumulator */
  VALUE_KINDS
} values_kind_t;
const char *values_name(values_kind_t values);

/* And so does each kind of size. */
typedef enum {
  SIZES_RAGGED, /* tails */
  SIZES_ROUND,  /* the vectorised kernels, which ragged ones never reach */
  SIZES_BELOW,  /* around the edges of warps and tiles */
  SIZES_AT,
  SIZES_ABOVE,
  SIZES_LONG_LAST, /* one is longer than a block */
  SIZES_LONG_ANY,
  SIZES_ONE,
  SIZES_ZERO,
} sizes_kind_t;

typedef struct {
  values_kind_t values;
  sizes_kind_t sizes;
  uint64_t serial; /* other draws of the same kinds have other numbers */
  /* The rest changes when the function refuses the inputs. */
  bool round_sizes;    /* as a tensor map needs */
  bool equal_sizes;    /* they are tied in a way that the signature does not show */
  int narrowing;       /* integers may be indices or divisors; each step makes them safer as such */
  int64_t index_bound; /* 0: the largest size of any argument */
} draw_t;
bool makes_any(const wishes_t *wishes);

/* values.c */
enum { ANY_INTEGER, NOT_ZERO, ONE_DIGIT, ZERO_OR_ONE, ONLY_ZERO, NARROWINGS };
void fill_array(const wishes_t *wishes, const draw_t *draw, size_t argument, int64_t index_bound,
                const DLTensor *array);

/* sizes.c: a shape for each argument. For an integer scalar that is a size, sizes[0] has its value;
 * for any other scalar, -1. */
lockstep_status_t choose_shapes(const wishes_t *wishes, const draw_t *draw,
                                lockstep_shape_t *shapes, lockstep_error_t *error);
/* Without `with_data`, only scalars have any. */
lockstep_status_t make_inputs(const wishes_t *wishes, const draw_t *draw, bool with_data,
                              arrays_t *inputs, lockstep_error_t *error);
/* Makes inputs and calls the entry on them. If it fails and they may be the cause, changes `draw`
 * and tries again; if that never helps, the error is the first one. */
lockstep_status_t call_on_draw(const wishes_t *wishes, lockstep_executable_t *executable,
                               listener_t *listener, bool quiet, draw_t *draw, arrays_t *inputs,
                               outcome_t *outcome, lockstep_error_t *error);

#endif
