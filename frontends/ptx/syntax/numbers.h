/* The bits of PTX's numbers, and how a value is rounded to them. Every float of PTX is a double. */
#ifndef LOCKSTEP_PTX_NUMBERS_H
#define LOCKSTEP_PTX_NUMBERS_H

#include "frontends/ptx/syntax/syntax.h"
#include "model/bits.h"

/* In the order of the modifiers rn, rz, rm, rp and rna. */
typedef enum { PTX_NEAREST, PTX_TO_ZERO, PTX_DOWN, PTX_UP, PTX_NEAREST_AWAY } ptx_rounding_t;

static inline uint64_t ptx_low_bits(uint64_t value, int bits) {
  return bits >= 64 ? value : value & ((UINT64_C(1) << bits) - 1);
}
/* With zeros or its sign, as the type says. */
static inline uint64_t ptx_extend(uint64_t value, ptx_type_t type) {
  int spare = 64 - ptx_bits(type);
  if (spare <= 0) return value;
  return ptx_is_signed(type) ? (uint64_t)((int64_t)(value << spare) >> spare)
                             : value << spare >> spare;
}

double ptx_to_double(uint64_t bits, ptx_type_t type);
/* Below 64 bits, every NaN becomes the GPU's one. With `stays_finite`, too large a value becomes
 * the largest. */
uint64_t ptx_from_double(double value, ptx_type_t type, ptx_rounding_t rounding, bool stays_finite);
/* Turns a subnormal into a zero of its sign. */
uint64_t ptx_flush(uint64_t bits, ptx_type_t type);

/* What a constant is as an operand of this type. False if it is no constant, or of the wrong kind.
 */
bool ptx_constant_bits(const ptx_operand_t *operand, ptx_type_t type, uint64_t *out_bits);

#endif
