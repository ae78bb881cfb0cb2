#include "frontends/ptx/syntax/numbers.h"

#include <math.h>

enum { DOUBLE_FRACTION = 52, DOUBLE_BIAS = 1023, TF32_PADDING = 13 };

typedef struct {
  int exponent_bits, fraction_bits;
} format_t;

static format_t format_of(ptx_type_t type) {
  switch (type) {
  case PTX_E4M3: return (format_t){4, 3};
  case PTX_E5M2: return (format_t){5, 2};
  case PTX_F16: return (format_t){5, 10};
  case PTX_BF16: return (format_t){8, 7};
  case PTX_TF32: return (format_t){8, 10};
  case PTX_F64: return (format_t){11, DOUBLE_FRACTION};
  default: return (format_t){8, 23};
  }
}

static double half_to_double(uint64_t bits) {
  uint32_t field = bits >> 10 & 0x1F, rest = (uint32_t)(bits & 0x7FFF) << 13;
  /* As an f32, it has the right significand, and an exponent that is too small by 127 - 15. */
  double magnitude =
      field == 0x1F ? float_from_bits(rest | 0xFFU << 23) : (double)float_from_bits(rest) * 0x1p112;
  return bits & 0x8000 ? -magnitude : magnitude;
}

double ptx_to_double(uint64_t bits, ptx_type_t type) {
  switch (type) {
  case PTX_F64: return double_from_bits(bits);
  case PTX_BF16: return float_from_bits((uint32_t)bits << 16);
  case PTX_F16: return half_to_double(bits);
  case PTX_E5M2: return half_to_double(bits << 8);
  case PTX_E4M3: return half_to_double(half_from_e4m3((uint8_t)bits));
  default: return float_from_bits((uint32_t)bits);
  }
}

static bool rounds_outward(ptx_rounding_t rounding, bool is_negative) {
  return rounding == (is_negative ? PTX_DOWN : PTX_UP);
}

/* The bits of a finite magnitude. They count on past the format's largest, as if it had no end. */
static uint64_t round_magnitude(double value, format_t format, ptx_rounding_t rounding) {
  uint64_t bits = double_bits(fabs(value));
  uint64_t hidden = UINT64_C(1) << DOUBLE_FRACTION;
  if (!bits) return 0;
  int bias = (1 << (format.exponent_bits - 1)) - 1;
  int field = (int)(bits >> DOUBLE_FRACTION) - DOUBLE_BIAS + bias;
  uint64_t significand = (bits & (hidden - 1)) | hidden;
  int dropped = DOUBLE_FRACTION - format.fraction_bits;
  if (field < 1) {
    dropped = (int)min_i64(dropped + 1 - field, 63);
    field = 1;
  }
  uint64_t kept = significand >> dropped, rest = ptx_low_bits(significand, dropped);
  uint64_t half = UINT64_C(1) << (dropped - 1);
  if (rounding == PTX_NEAREST)
    kept += rest > half || (rest == half && kept % 2);
  else if (rounding == PTX_NEAREST_AWAY)
    kept += rest >= half;
  else
    kept += rest && rounds_outward(rounding, signbit(value));
  /* The hidden bit, and any carry out of the fraction, add to the exponent's field. */
  return ((uint64_t)(field - 1) << format.fraction_bits) + kept;
}

uint64_t ptx_from_double(double value, ptx_type_t type, ptx_rounding_t rounding,
                         bool stays_finite) {
  if (type == PTX_F64) return double_bits(value);
  format_t format = format_of(type);
  int padding = type == PTX_TF32 ? TF32_PADDING : 0;
  uint64_t sign = UINT64_C(1) << (format.exponent_bits + format.fraction_bits), nan = sign - 1;
  if (isnan(value)) return nan << padding;

  uint64_t infinity = nan >> format.fraction_bits << format.fraction_bits;
  if (type == PTX_E4M3) infinity = nan; /* which has none, and one more binade instead */
  uint64_t magnitude = infinity;
  if (!isinf(value)) {
    magnitude = round_magnitude(value, format, rounding);
    bool may_overflow = rounding == PTX_NEAREST || rounding == PTX_NEAREST_AWAY ||
                        rounds_outward(rounding, signbit(value));
    stays_finite |= !may_overflow;
  }
  if (magnitude >= infinity) magnitude = infinity - stays_finite;
  return (magnitude | (signbit(value) ? sign : 0)) << padding;
}

uint64_t ptx_flush(uint64_t bits, ptx_type_t type) {
  format_t format = format_of(type == PTX_TF32 ? PTX_F32 : type);
  if (ptx_low_bits(bits >> format.fraction_bits, format.exponent_bits)) return bits;
  return bits >> format.fraction_bits << format.fraction_bits;
}

bool ptx_constant_bits(const ptx_operand_t *operand, ptx_type_t type, uint64_t *out_bits) {
  *out_bits = operand->value;
  if (operand->kind == PTX_INTEGER) {
    if (type == PTX_PRED) *out_bits = operand->value != 0;
    if (type == PTX_F32 || type == PTX_F64)
      *out_bits = ptx_from_double((double)(int64_t)operand->value, type, PTX_NEAREST, false);
    return true;
  }
  if (operand->kind != PTX_SINGLE && operand->kind != PTX_DOUBLE) return false;
  ptx_type_t own = operand->kind == PTX_SINGLE ? PTX_F32 : PTX_F64;
  if (ptx_bits(type) == ptx_bits(own)) return true;
  if (ptx_bits(type) == 32) type = PTX_F32;
  if (ptx_bits(type) == 64) type = PTX_F64;
  if (!ptx_is_float(type) || ptx_types[type].half) return false;
  *out_bits = ptx_from_double(ptx_to_double(operand->value, own), type, PTX_NEAREST, false);
  return true;
}
