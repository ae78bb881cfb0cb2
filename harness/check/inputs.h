/* Inventing a call's arguments from its signature and a seed. */
#ifndef LOCKSTEP_CHECK_INPUTS_H
#define LOCKSTEP_CHECK_INPUTS_H

#include "check/arrays.h"
#include "check/faults.h"

/* What the user has settled. */
typedef struct {
  const lockstep_entry_t *entry;
  const lockstep_entry_t *twin; /* another function that gets the same arguments; may be NULL */
  arrays_t given;               /* one for each argument; NULL where it is to be made */
  LIST(const char *) shapes, assumptions; /* as --shape and --assume spell them */
  uint64_t seed;
} wishes_t;

/* Each kind of values finds other bugs. */
typedef enum {
  VALUES_ORDINARY, /* lost precision */
  VALUES_INTEGERS, /* so that sums are exact: a dropped or doubled term */
  VALUES_POSITIVE, /* no cancellation, and a domain for log and sqrt */
  VALUES_LARGE,    /* overflow, such as that of a softmax without its maximum */
  VALUES_SMALL,    /* a misplaced epsilon */
  VALUES_NEGATIVE, /* a wrong identity */
  VALUE_KINDS
} values_t;
const char *values_name(values_t values);

typedef struct {
  values_t values;
  bool round_sizes; /* for a function that refuses ragged ones, as a tensor map does */
  int narrowing;    /* integers may be indices or divisors; each step makes them safer as such */
  bool equal_sizes; /* for a function whose sizes are tied in a way that its signature does not show
                     */
} draw_t;
bool makes_any(const wishes_t *wishes);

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
