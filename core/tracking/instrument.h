/* Rewrites a module so that each float is a lockstep_tracked_t, held in an i256. */
#ifndef LOCKSTEP_TRACKING_INSTRUMENT_H
#define LOCKSTEP_TRACKING_INSTRUMENT_H

#include "ir/build.h"
#include "lower/runtime_names.h"

#include <lockstep/tracking.h>

lockstep_status_t track_rounding(MlirOperation module, const char *entry,
                                 const lockstep_allowances_t *allowances, lockstep_error_t *error);

/* ---- Between instrument.c and contractions.c ---- */

enum { TRACKED_BITS = 8 * sizeof(lockstep_tracked_t) };
/* Applies a rule of arithmetic.h, for a result in this format. */
MlirValue tracked_build(builder_t *b, const char *rule, MlirType format, values_t operands);
/* Up to four f64 fields as one tracked value, and back. */
MlirValue tracked_build_fields(builder_t *b, values_t fields);
MlirValue tracked_build_field(builder_t *b, MlirValue tracked, int field);

/* A linalg op that sums products. */
typedef struct {
  MlirOperation generic, sum, product;
  MlirType format;
  int inputs[2];            /* the operands that are its factors, or -1 if they are computed */
  double lost[2], floor[2]; /* what a backend may take from each factor, relative and absolute */
  bool is_changed[2];       /* before the product, and so in a perturbed run too */
  bool factors_are_cut;     /* toward zero, as for tf32 */
  bool is_cut;              /* and so is the sum */
} dot_t;
typedef LIST(dot_t) dot_list_t;

/* Before the module is retyped. The body of a plain one is to be left alone. */
dot_list_t tracked_find_dots(MlirOperation module, const lockstep_allowances_t *allowances);
bool dot_is_plain(const dot_t *dot);
/* After it is retyped, and before any other op is tracked. */
void track_dot(const dot_t *dot);

#endif
