#include "support/floats.h"

#include <math.h>

static double widen(uint16_t bits, int fraction_bits) {
  int top = (1 << (15 - fraction_bits)) - 1, bias = top / 2;
  int exponent = bits >> fraction_bits & top, fraction = bits & ((1 << fraction_bits) - 1);
  double magnitude = fraction ? NAN : INFINITY;
  if (exponent == 0)
    magnitude = ldexp(fraction, 1 - bias - fraction_bits);
  else if (exponent < top)
    magnitude = ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
  return bits >> 15 ? -magnitude : magnitude;
}

static uint16_t narrow(double value, int fraction_bits) {
  int top = (1 << (15 - fraction_bits)) - 1, bias = top / 2;
  int sign = signbit(value) ? 0x8000 : 0, infinity = top << fraction_bits;
  if (isnan(value)) return (uint16_t)(sign | infinity | 1 << (fraction_bits - 1));
  int exponent = ilogb(value);
  if (exponent > bias) return (uint16_t)(sign | infinity);
  if (exponent < 1 - bias) exponent = 1 - bias;
  /* The leading bit, or a carry out of the fraction, adds to the exponent field. */
  int significand = (int)nearbyint(ldexp(fabs(value), fraction_bits - exponent));
  return (uint16_t)(sign | (((exponent + bias - 1) << fraction_bits) + significand));
}

double f16_to_double(uint16_t bits) { return widen(bits, 10); }
double bf16_to_double(uint16_t bits) { return widen(bits, 7); }
uint16_t f16_from_double(double value) { return narrow(value, 10); }
uint16_t bf16_from_double(double value) { return narrow(value, 7); }
