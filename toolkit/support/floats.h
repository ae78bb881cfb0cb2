/* Floats as their bits, and the 16-bit formats, which C lacks. */
#ifndef LOCKSTEP_SUPPORT_FLOATS_H
#define LOCKSTEP_SUPPORT_FLOATS_H

#include <stdint.h>
#include <string.h>

static inline float float_from_bits(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t float_bits(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline double double_from_bits(uint64_t bits) {
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint64_t double_bits(double value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* fmax and fmin without a call, but for the sign of a zero. */
static inline double max_f64(double x, double y) { return x > y || y != y ? x : y; }
static inline double min_f64(double x, double y) { return x < y || y != y ? x : y; }

double f16_to_double(uint16_t bits);
double bf16_to_double(uint16_t bits);
/* These round once, to nearest even. */
uint16_t f16_from_double(double value);
uint16_t bf16_from_double(double value);

#endif
