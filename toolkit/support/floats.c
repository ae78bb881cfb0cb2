/* f16 and bf16 are both IEEE formats of 16 bits, and differ in where the exponent ends. */
#include "support/floats.h"

#include <math.h>

enum { SIGN_BIT = 15, F16_FRACTION_BITS = 10, BF16_FRACTION_BITS = 7 };

static double widen(uint16_t bits, int fraction_bits) {
  int top_exponent = (1 << (SIGN_BIT - fraction_bits)) - 1, bias = top_exponent / 2;
  int exponent = bits >> fraction_bits & top_exponent, fraction = bits & ((1 << fraction_bits) - 1);
  double magnitude = fraction ? NAN : INFINITY;
  if (exponent == 0)
    magnitude = ldexp(fraction, 1 - bias - fraction_bits);
  else if (exponent < top_exponent)
    magnitude = ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
  return bits >> SIGN_BIT ? -magnitude : magnitude;
}

static uint16_t narrow(double value, int fraction_bits) {
  int top_exponent = (1 << (SIGN_BIT - fraction_bits)) - 1, bias = top_exponent / 2;
  int sign = signbit(value) ? 1 << SIGN_BIT : 0, infinity = top_exponent << fraction_bits;
  if (isnan(value)) return (uint16_t)(sign | infinity | 1 << (fraction_bits - 1));
  int exponent = ilogb(value);
  if (exponent > bias) return (uint16_t)(sign | infinity);
  if (exponent < 1 - bias) exponent = 1 - bias;
  /* The leading bit, or a carry out of the fraction, adds to the exponent field. */
  int significand = (int)nearbyint(ldexp(fabs(value), fraction_bits - exponent));
  return (uint16_t)(sign | (((exponent + bias - 1) << fraction_bits) + significand));
}

double f16_to_double(uint16_t bits) { return widen(bits, F16_FRACTION_BITS); }
double bf16_to_double(uint16_t bits) { return widen(bits, BF16_FRACTION_BITS); }
uint16_t f16_from_double(double value) { return narrow(value, F16_FRACTION_BITS); }
uint16_t bf16_from_double(double value) { return narrow(value, BF16_FRACTION_BITS); }
