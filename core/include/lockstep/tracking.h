/* Running a function in f64, with a bound on its rounding error beside each value. This is what a
 * verdict measures two backends against; docs/numerics.md has the rules. */
#ifndef LOCKSTEP_TRACKING_H
#define LOCKSTEP_TRACKING_H

#include <lockstep/lockstep.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Stands for one float, as a DLPack element of four 64-bit lanes; two stand for a complex number.
 * Buffers of them are aligned to 16 bytes. */
typedef struct {
  double value;
  /* How far from `value` a careful implementation at the declared precision may land. Infinite
   * where nothing can be said, as near an overflow. */
  double error;
  double magnitude; /* of the terms that `value` is the sum of; for an input, its absolute value */
  /* How many; for an input 1, or 0 to promise that all inputs are integers. An exact sum of n
   * integers has 1 - n. */
  double terms;
} lockstep_tracked_t;

/* What the bound allows for, beside rounding, FMA and any order of a sum. */
typedef struct {
  uint32_t struct_size;
  double math_ulps;  /* the error of a math function */
  bool tensor_cores; /* sums of 16-bit products are cut toward zero */
  bool tf32;         /* so are those of f32 ones, and their operands too */
  bool attention;    /* weights are rounded to the type of what they multiply, or flushed */
  bool rewrites;     /* what overflows here need not overflow there */
  /* The entry takes one more argument, a tracked scalar whose bytes are a lockstep_run_t. It is
   * wide so as to lie past the first release's padding. */
  int64_t takes_run;
} lockstep_allowances_t;

/* How one call of a tracked function goes. All zero is the plain way. */
typedef struct {
  /* If not 0, each value is moved by this many times a rounding error that `seed` picks. The values
   * then sample what other careful implementations give, and their errors mean nothing. */
  double gain;
  uint64_t seed;
  bool roundings_lean;     /* terms may repeat, so that the errors of a sum do not cancel */
  bool flushes_subnormals; /* of f32 and bf16, in results */
  uint8_t reserved[14];
} lockstep_run_t;

/* Whether a linalg or tosa op may add up products in a 16-bit float. */
LOCKSTEP_API bool lockstep_entry_has_narrow_sums(const lockstep_entry_t *entry);

/* Makes a module whose entry, of the same name, is `entry` with every float tracked. Tensors become
 * memrefs that it only reads. It has one more result, a tracked scalar. Its `value` counts the
 * comparisons and casts to integers that rounding could have turned the other way. Its `error` is
 * not 0 if rounding could have made any value jump: by those, a select, a floor or an overflow.
 * Mutable globals are tracked too, so each call carries on from the one before.
 * LOCKSTEP_UNSUPPORTED names an op that gives meaning to a float's storage or hides its arithmetic.
 */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_module_create_tracked(
    const lockstep_entry_t *entry, const lockstep_allowances_t *allowances,
    lockstep_module_t **out_module, lockstep_error_t *error);

#ifdef __cplusplus
}
#endif
#endif
