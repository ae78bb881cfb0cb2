/* What an atomic, a reducing copy or redux.sync makes of two elements. */
#include "model/bits.h"
#include "model/engine.h"
#include "support/floats.h"

#include <float.h>
#include <math.h>

static double combine_floats(model_reduction_t kind, double old, double operand) {
  if (kind == MODEL_MIN) return fmin(old, operand);
  if (kind == MODEL_MAX) return fmax(old, operand);
  return old + operand;
}

static float flushed(float value, bool flushes) {
  return flushes && fabsf(value) < FLT_MIN ? copysignf(0, value) : value;
}

static uint64_t reduce_singles(model_reduction_t kind, uint64_t old, uint64_t operand,
                               bool flushes) {
  float x = flushed(float_from_bits((uint32_t)old), flushes);
  float y = flushed(float_from_bits((uint32_t)operand), flushes);
  return float_bits(flushed((float)combine_floats(kind, x, y), flushes));
}

static uint64_t reduce_integers(model_reduction_t kind, model_element_t element, uint64_t old,
                                uint64_t operand) {
  int bits = 8 * model_element_bytes(element);
  uint64_t mask = UINT64_MAX >> (64 - bits);
  bool is_signed = element == MODEL_ELEMENT_S32 || element == MODEL_ELEMENT_S64;
  uint64_t sign = (uint64_t)is_signed << (bits - 1);
  old &= mask;
  operand &= mask;
  bool is_less = (old ^ sign) < (operand ^ sign);
  switch (kind) {
  case MODEL_ADD: return (old + operand) & mask;
  case MODEL_MIN: return is_less ? old : operand;
  case MODEL_MAX: return is_less ? operand : old;
  case MODEL_AND: return old & operand;
  case MODEL_OR: return old | operand;
  case MODEL_XOR: return old ^ operand;
  case MODEL_INCREMENT: return old >= operand ? 0 : old + 1;
  case MODEL_DECREMENT: return old == 0 || old > operand ? operand : old - 1;
  default: return operand;
  }
}

uint64_t model_reduce(model_reduction_t kind, model_element_t element, uint64_t old,
                      uint64_t operand) {
  if (kind > MODEL_MAX) return reduce_integers(kind, element, old, operand);
  uint16_t old_half = (uint16_t)old, half = (uint16_t)operand;
  switch (element) {
  case MODEL_ELEMENT_F16:
    return f16_from_double(combine_floats(kind, f16_to_double(old_half), f16_to_double(half)));
  case MODEL_ELEMENT_BF16:
    return bf16_from_double(combine_floats(kind, bf16_to_double(old_half), bf16_to_double(half)));
  case MODEL_ELEMENT_F32:
  case MODEL_ELEMENT_TF32: return reduce_singles(kind, old, operand, false);
  case MODEL_ELEMENT_F32_FTZ:
  case MODEL_ELEMENT_TF32_FTZ: return reduce_singles(kind, old, operand, true);
  case MODEL_ELEMENT_F64:
    return double_bits(combine_floats(kind, double_from_bits(old), double_from_bits(operand)));
  default: return reduce_integers(kind, element, old, operand);
  }
}
