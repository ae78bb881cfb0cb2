#include "interp/number.h"

#include <math.h>

static const struct {
  const char *name;
  int exponent_bits, fraction_bits, bias;
  specials_t specials;
} float_formats[] = {
    {"f32", 8, 23, 127, SPECIALS_IEEE},
    {"f64", 11, 52, 1023, SPECIALS_IEEE},
    {"f16", 5, 10, 15, SPECIALS_IEEE},
    {"bf16", 8, 7, 127, SPECIALS_IEEE},
    {"tf32", 8, 10, 127, SPECIALS_IEEE},
    {"f8E5M2", 5, 2, 15, SPECIALS_IEEE},
    {"f8E4M3", 4, 3, 7, SPECIALS_IEEE},
    {"f8E3M4", 3, 4, 3, SPECIALS_IEEE},
    {"f8E4M3FN", 4, 3, 7, SPECIALS_NAN_IS_ALL_ONES},
    {"f8E8M0FNU", 8, 0, 127, SPECIALS_NAN_IS_ALL_ONES},
    {"f8E5M2FNUZ", 5, 2, 16, SPECIALS_NAN_IS_NEGATIVE_ZERO},
    {"f8E4M3FNUZ", 4, 3, 8, SPECIALS_NAN_IS_NEGATIVE_ZERO},
    {"f8E4M3B11FNUZ", 4, 3, 11, SPECIALS_NAN_IS_NEGATIVE_ZERO},
    {"f6E3M2FN", 3, 2, 3, SPECIALS_NONE},
    {"f6E2M3FN", 2, 3, 1, SPECIALS_NONE},
    {"f4E2M1FN", 2, 1, 1, SPECIALS_NONE},
};

bool format_of_type(MlirType type, format_t *out) {
  *out = (format_t){.is_complex = mlirTypeIsAComplex(type), .bytes = (int)type_bytes(type)};
  if (out->is_complex) type = mlirComplexTypeGetElementType(type);
  out->width = ir_bit_width(type);
  out->is_unsigned = mlirTypeIsAInteger(type) && mlirIntegerTypeIsUnsigned(type);
  out->is_float = mlirTypeIsAFloat(type);
  if (!out->is_float) return out->width > 0 && out->bytes <= (int)sizeof(bits_t);
  const char *name = type_string(type);
  for (size_t i = 0; i < COUNT_OF(float_formats); i++) {
    if (!same_string(name, float_formats[i].name)) continue;
    out->exponent_bits = float_formats[i].exponent_bits;
    out->fraction_bits = float_formats[i].fraction_bits;
    out->bias = float_formats[i].bias;
    out->specials = float_formats[i].specials;
    return true;
  }
  return false;
}

/* ---- Floats ---- */

/* f8E8M0FNU has no sign, no zero and no subnormals. */
static bool is_bare_exponent(const format_t *format) { return format->fraction_bits == 0; }

static uint64_t all_ones(const format_t *format) {
  return (uint64_t)low_bits(format->exponent_bits + format->fraction_bits);
}

static uint64_t largest_finite(const format_t *format) {
  switch (format->specials) {
  case SPECIALS_IEEE: return all_ones(format) - (UINT64_C(1) << format->fraction_bits);
  case SPECIALS_NAN_IS_ALL_ONES: return all_ones(format) - 1;
  default: return all_ones(format);
  }
}

static double decode_narrow(const format_t *format, uint64_t bits) {
  uint64_t magnitude = bits & all_ones(format);
  uint64_t one = UINT64_C(1) << format->fraction_bits;
  bool is_negative = bits != magnitude;
  if (format->specials == SPECIALS_NAN_IS_NEGATIVE_ZERO && is_negative && !magnitude) return NAN;
  int exponent = (int)(magnitude >> format->fraction_bits);
  uint64_t fraction = magnitude & (one - 1);
  double value = NAN;
  if (exponent == 0 && !is_bare_exponent(format))
    value = ldexp((double)fraction, 1 - format->bias - format->fraction_bits);
  else if (magnitude <= largest_finite(format))
    value = ldexp((double)(one + fraction), exponent - format->bias - format->fraction_bits);
  else if (format->specials == SPECIALS_IEEE && !fraction)
    value = INFINITY;
  return is_negative ? -value : value;
}

double number_to_double(const format_t *format, number_t x) {
  if (format->width == 32) {
    float single;
    memcpy(&single, &x.bits, sizeof single);
    return single;
  }
  if (format->width < 32) return decode_narrow(format, (uint64_t)x.bits);
  double value;
  memcpy(&value, &x.bits, sizeof value);
  return value;
}

static uint64_t not_a_number(const format_t *format) {
  if (format->specials == SPECIALS_NAN_IS_NEGATIVE_ZERO) return (uint64_t)sign_bit(format);
  if (format->specials != SPECIALS_IEEE) return all_ones(format);
  return largest_finite(format) + 1 + (UINT64_C(1) << (format->fraction_bits - 1));
}

static bool rounds_inward(rounding_t rounding, bool is_negative) {
  return rounding == ROUND_TO_ZERO || rounding == (is_negative ? ROUND_UP : ROUND_DOWN);
}

/* The bits of a finite magnitude, as if the exponent had no upper limit. */
static uint64_t round_magnitude(const format_t *format, double magnitude, bool is_negative,
                                rounding_t rounding) {
  int least_exponent = (is_bare_exponent(format) ? 0 : 1) - format->bias;
  int exponent = magnitude == 0 ? least_exponent : (int)max_i64(ilogb(magnitude), least_exponent);
  double units = ldexp(magnitude, format->fraction_bits - exponent);
  if (rounding == ROUND_TO_EVEN)
    units = nearbyint(units);
  else if (rounding == ROUND_AWAY_AT_TIES)
    units = round(units);
  else
    units = rounds_inward(rounding, is_negative) ? floor(units) : ceil(units);
  /* The leading bit of `units`, or a carry out of its fraction, adds to the exponent's field. */
  int64_t field = (int64_t)(exponent + format->bias - 1) * (INT64_C(1) << format->fraction_bits);
  return (uint64_t)max_i64(field + (int64_t)units, 0);
}

static uint64_t encode_narrow(const format_t *format, double value, rounding_t rounding) {
  bool is_negative = signbit(value) && !is_bare_exponent(format);
  uint64_t sign = is_negative ? (uint64_t)sign_bit(format) : 0;
  if (isnan(value)) return not_a_number(format);
  uint64_t bits = UINT64_MAX;
  if (isfinite(value)) bits = round_magnitude(format, fabs(value), is_negative, rounding);
  if (bits == 0 && format->specials == SPECIALS_NAN_IS_NEGATIVE_ZERO) return 0;
  if (bits <= largest_finite(format)) return sign | bits;
  if (format->specials == SPECIALS_NONE ||
      (isfinite(value) && rounds_inward(rounding, is_negative)))
    return sign | largest_finite(format);
  if (format->specials == SPECIALS_IEEE) return sign | (largest_finite(format) + 1);
  return sign | not_a_number(format);
}

number_t number_round(const format_t *format, double value, rounding_t rounding) {
  uint64_t bits = 0;
  if (format->width == 64) {
    memcpy(&bits, &value, sizeof value);
  } else if (format->width == 32 && rounding == ROUND_TO_EVEN) {
    float single = (float)value;
    memcpy(&bits, &single, sizeof single);
  } else {
    bits = encode_narrow(format, value, rounding);
  }
  return (number_t){.bits = bits};
}

number_t number_from_integer(const format_t *format, bits_t magnitude, bool is_negative) {
  enum { DOUBLE_DIGITS = 53 };
  /* Digits that a double lacks are kept as a lowest bit, which a second rounding still sees. */
  int dropped = 0;
  for (; format->width < 64 && magnitude >> DOUBLE_DIGITS; dropped++)
    magnitude = magnitude >> 1 | (magnitude & 1);
  double value = ldexp((double)magnitude, dropped);
  return rounded(format, is_negative ? -value : value);
}

number_t number_fma(const format_t *format, number_t a, number_t b, number_t c) {
  double x = number_to_double(format, a);
  double y = number_to_double(format, b);
  double z = number_to_double(format, c);
  double sum = fma(x, y, z);
  if (format->width < 64 && isfinite(sum)) {
    /* The product is exact, so Knuth's two-sum gives what the sum lost. An inexact sum is made
     * odd, and then cannot be mistaken for a tie of the narrower format. */
    double product = x * y, z_share = sum - product;
    double lost = (product - (sum - z_share)) + (z - z_share);
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    if (lost != 0 && bits % 2 == 0) sum = nextafter(sum, copysign(INFINITY, lost));
  }
  return with_poison(with_poison(with_poison(rounded(format, sum), a.poison), b.poison), c.poison);
}

/* ---- Joining ---- */

static number_t join_floats(const format_t *format, join_t join, number_t a, number_t b) {
  double x = number_to_double(format, a);
  double y = number_to_double(format, b);
  if (join == JOIN_ADD) return rounded(format, x + y);
  if (join == JOIN_MULTIPLY) return rounded(format, x * y);
  bool nan_wins = join == JOIN_MINIMUM || join == JOIN_MAXIMUM;
  if (isnan(x)) return nan_wins ? a : b;
  if (isnan(y)) return nan_wins ? b : a;
  bool a_is_less = x < y || (x == y && signbit(x));
  bool wants_less = join == JOIN_MINIMUM || join == JOIN_MIN_NUMBER;
  return a_is_less == wants_less ? a : b;
}

static number_t join_integers(const format_t *format, join_t join, number_t a, number_t b) {
  switch (join) {
  case JOIN_ADD: return wrapped(format, a.bits + b.bits);
  case JOIN_MULTIPLY: return wrapped(format, a.bits * b.bits);
  case JOIN_AND: return wrapped(format, a.bits & b.bits);
  case JOIN_OR: return wrapped(format, a.bits | b.bits);
  case JOIN_XOR: return wrapped(format, a.bits ^ b.bits);
  case JOIN_MIN_SIGNED: return as_signed(format, a) < as_signed(format, b) ? a : b;
  case JOIN_MAX_SIGNED: return as_signed(format, a) > as_signed(format, b) ? a : b;
  case JOIN_MIN_UNSIGNED: return a.bits < b.bits ? a : b;
  default: return a.bits > b.bits ? a : b;
  }
}

number_t number_join(const format_t *format, join_t join, number_t a, number_t b) {
  if (join == JOIN_ASSIGN) return b;
  number_t joined =
      format->is_float ? join_floats(format, join, a, b) : join_integers(format, join, a, b);
  return with_poison(with_poison(joined, a.poison), b.poison);
}

number_t number_identity(const format_t *format, join_t join) {
  switch (join) {
  case JOIN_MULTIPLY: return format->is_float ? rounded(format, 1) : wrapped(format, 1);
  case JOIN_AND:
  case JOIN_MIN_UNSIGNED: return wrapped(format, ~(bits_t)0);
  case JOIN_MIN_SIGNED: return wrapped(format, highest_signed(format->width));
  case JOIN_MAX_SIGNED: return wrapped(format, lowest_signed(format->width));
  case JOIN_MINIMUM: return rounded(format, INFINITY);
  case JOIN_MAXIMUM: return rounded(format, -INFINITY);
  case JOIN_MIN_NUMBER:
  case JOIN_MAX_NUMBER: return rounded(format, NAN);
  default: return (number_t){0};
  }
}

join_t number_join_named(const char *name) {
  static const char *const names[] = {[JOIN_ADD] = "add addf addi",
                                      [JOIN_MULTIPLY] = "mul mulf muli",
                                      [JOIN_AND] = "and andi",
                                      [JOIN_OR] = "or ori",
                                      [JOIN_XOR] = "xor xori",
                                      [JOIN_MIN_SIGNED] = "minsi mins",
                                      [JOIN_MAX_SIGNED] = "maxsi maxs",
                                      [JOIN_MIN_UNSIGNED] = "minui minu",
                                      [JOIN_MAX_UNSIGNED] = "maxui maxu",
                                      [JOIN_MINIMUM] = "minimumf",
                                      [JOIN_MAXIMUM] = "maximumf",
                                      [JOIN_MIN_NUMBER] = "minnumf",
                                      [JOIN_MAX_NUMBER] = "maxnumf",
                                      [JOIN_ASSIGN] = "assign"};
  for (size_t join = 0; join < COUNT_OF(names); join++)
    if (string_is_one_of(name, names[join])) return (join_t)join;
  return JOIN_ADD; /* every op's default */
}
