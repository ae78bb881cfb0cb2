/* Arithmetic on lockstep_tracked_t, which tracked modules call for each float op. */
#ifndef LOCKSTEP_TRACKING_ARITHMETIC_H
#define LOCKSTEP_TRACKING_ARITHMETIC_H

#include <lockstep/tracking.h>

/* The position of an op in the table of rules, or -1. Beside MLIR's ops, there are:
 *   lift(x)             the double in x.value, known without error
 *   tie(x, y)           value 1 if rounding could reverse x < y
 *   either(x, y, tie)   x, with the error to cover y too if `tie` is set
 *   count(tie)          notes a tie whose effect cannot be followed
 *   observe(x)          notes one if x has any error
 *   ties()              how many were noted */
int tracked_rule(const char *name);

/* `values` holds three operands; the result replaces the first. The format is the result's. */
void tracked_apply(lockstep_tracked_t *values, int64_t rule, int64_t precision,
                   int64_t max_exponent, double math_ulps);

#endif
