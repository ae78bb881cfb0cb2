/* f16 and bf16 are both IEEE formats of 16 bits, and differ in where the exponent ends. */
#include "support/floats.h"

#include <float.h>
#include <math.h>

enum { SIGN_BIT = 15, F16_FRACTION_BITS = 10, BF16_FRACTION_BITS = 7 };

/* For an exponent that a normal double can have. */
static double power_of_two(int exponent) {
  return double_from_bits((uint64_t)(exponent + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1));
}

static inline double widen(uint16_t bits, int fraction_bits) {
  int top_exponent = (1 << (SIGN_BIT - fraction_bits)) - 1, bias = top_exponent / 2;
  int exponent = bits >> fraction_bits & top_exponent, fraction = bits & ((1 << fraction_bits) - 1);
  double magnitude = fraction ? NAN : INFINITY;
  if (exponent == 0)
    magnitude = fraction * power_of_two(1 - bias - fraction_bits);
  else if (exponent < top_exponent)
    magnitude = (fraction + (1 << fraction_bits)) * power_of_two(exponent - bias - fraction_bits);
  return double_from_bits(double_bits(magnitude) | (uint64_t)(bits >> SIGN_BIT) << 63);
}

static inline uint16_t narrow(double value, int fraction_bits) {
  int top_exponent = (1 << (SIGN_BIT - fraction_bits)) - 1, bias = top_exponent / 2;
  int sign = signbit(value) ? 1 << SIGN_BIT : 0, infinity = top_exponent << fraction_bits;
  if (isnan(value)) return (uint16_t)(sign | infinity | 1 << (fraction_bits - 1));
  int exponent = (int)(double_bits(fabs(value)) >> (DBL_MANT_DIG - 1)) - (DBL_MAX_EXP - 1);
  if (exponent > bias) return (uint16_t)(sign | infinity);
  if (exponent < 1 - bias) exponent = 1 - bias;
  /* The leading bit, or a carry out of the fraction, adds to the exponent field. */
  int significand = (int)lrint(fabs(value) * power_of_two(fraction_bits - exponent));
  return (uint16_t)(sign | (((exponent + bias - 1) << fraction_bits) + significand));
}

double f16_to_double(uint16_t bits) { return widen(bits, F16_FRACTION_BITS); }
double bf16_to_double(uint16_t bits) { return widen(bits, BF16_FRACTION_BITS); }
uint16_t f16_from_double(double value) { return narrow(value, F16_FRACTION_BITS); }
uint16_t bf16_from_double(double value) { return narrow(value, BF16_FRACTION_BITS); }
