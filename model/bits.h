/* Floats as the bits that a register holds. */
#ifndef LOCKSTEP_MODEL_BITS_H
#define LOCKSTEP_MODEL_BITS_H

#include "support/floats.h"

/* e4m3 has no infinity, and one NaN of each sign. */
static inline uint16_t half_from_e4m3(uint8_t bits) {
  static const uint16_t subnormals[] = {0, 0x1800, 0x1C00, 0x1E00, 0x2000, 0x2100, 0x2200, 0x2300};
  enum { BIAS_DIFFERENCE = 15 - 7 };
  unsigned sign = (bits & 0x80U) << 8, magnitude = bits & 0x7FU;
  if (magnitude == 0x7F) return 0x7FFF;
  if (magnitude < 8) return (uint16_t)(sign | subnormals[magnitude]);
  return (uint16_t)(sign | ((magnitude << 7) + (BIAS_DIFFERENCE << 10)));
}

#endif
