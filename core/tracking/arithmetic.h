/* Arithmetic on lockstep_tracked_t, which tracked modules call for each float op. */
#ifndef LOCKSTEP_TRACKING_ARITHMETIC_H
#define LOCKSTEP_TRACKING_ARITHMETIC_H

#include <lockstep/tracking.h>

/* The position of an op in the table of rules, or -1. Beside MLIR's ops, there are:
 *   begin(x)            starts a run; x holds a lockstep_run_t
 *   lift(x)             the double in x.value, known without error
 *   tie(x, y)           value 1 if rounding could reverse x < y; its magnitude is their distance
 *   either(x, y, tie)   x, with the error to cover y too if `tie` is set
 *   count(tie)          notes a tie whose effect cannot be followed
 *   observe(x)          notes one if x has any error
 *   ties()              how many were noted, and whether a value may have jumped
 *   lose(x, y)          x, less a share y.value of it and y.error more
 *   cut(x)              a sum that has just taken a term on a tensor core
 *   add_for_bits(x, y)  a sum whose bits are read, so that its rounding is meant
 *   dot(x, y, z)        x plus a sum of products, of which y holds the value, the magnitude, the
 *   cut_dot(x, y, z)    magnitude with the factors' errors, and the count; z holds its position */
int tracked_rule(const char *name);
lockstep_tracked_t tracked_lift(double value);

/* `values` holds three operands; the result replaces the first. The format is the result's. */
void tracked_apply(lockstep_tracked_t *values, int64_t rule, int64_t precision,
                   int64_t max_exponent, double math_ulps, int64_t rewrites);

#endif
