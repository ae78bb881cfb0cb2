/* Scalars. A number is its bits, just as memory holds them, so moving one never changes it. Its
 * format says what the bits mean. */
#ifndef LOCKSTEP_INTERP_NUMBER_H
#define LOCKSTEP_INTERP_NUMBER_H

#include "ir/query.h"

typedef unsigned __int128 bits_t;
typedef __int128 signed_bits_t;
enum { WIDEST_INTEGER = 128 };

/* 0 for a defined number. Otherwise it names the op that made the poison, and why. */
typedef uint32_t poison_t;

typedef struct {
  bits_t bits; /* those above the format's width are 0; a complex number's real part is lowest */
  poison_t poison;
} number_t;

/* What a float format spends its highest exponent, or its negative zero, on. */
typedef enum {
  SPECIALS_IEEE,
  SPECIALS_NAN_IS_ALL_ONES,
  SPECIALS_NAN_IS_NEGATIVE_ZERO,
  SPECIALS_NONE,
} specials_t;

typedef struct {
  bool is_float, is_complex, is_unsigned;
  int width; /* of one part, if it is complex */
  int bytes; /* that the whole takes in memory */
  int exponent_bits, fraction_bits, bias;
  specials_t specials;
} format_t;

/* As arith.truncf numbers them. */
typedef enum {
  ROUND_TO_EVEN,
  ROUND_DOWN,
  ROUND_UP,
  ROUND_TO_ZERO,
  ROUND_AWAY_AT_TIES,
} rounding_t;

/* False for a type that is no number, or is wider than the interpreter's. */
bool format_of_type(MlirType type, format_t *out);

/* ---- Integers ---- */

static inline bits_t low_bits(int width) { return ~(bits_t)0 >> (WIDEST_INTEGER - width); }
static inline signed_bits_t highest_signed(int width) {
  return (signed_bits_t)(low_bits(width) >> 1);
}
static inline signed_bits_t lowest_signed(int width) { return -highest_signed(width) - 1; }
static inline bool fits_signed(signed_bits_t value, int width) {
  return value >= lowest_signed(width) && value <= highest_signed(width);
}
static inline signed_bits_t as_signed(const format_t *format, number_t x) {
  int spare = WIDEST_INTEGER - format->width;
  return (signed_bits_t)(x.bits << spare) >> spare;
}
/* By the signedness of its type; a truth value is 0 or 1. */
static inline signed_bits_t as_integer(const format_t *format, number_t x) {
  return format->is_unsigned || format->width == 1 ? (signed_bits_t)x.bits : as_signed(format, x);
}
/* Keeps the low bits. */
static inline number_t wrapped(const format_t *format, bits_t value) {
  return (number_t){.bits = value & low_bits(format->width)};
}
static inline number_t truth(bool value) { return (number_t){.bits = value}; }
static inline number_t index_number(int64_t value) { return (number_t){.bits = (uint64_t)value}; }
static inline number_t with_poison(number_t x, poison_t poison) {
  if (!x.poison) x.poison = poison;
  return x;
}
static inline signed_bits_t floor_quotient(signed_bits_t a, signed_bits_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
static inline signed_bits_t ceiling_quotient(signed_bits_t a, signed_bits_t b) {
  return a / b + (a % b != 0 && (a < 0) == (b < 0));
}

/* ---- Floats ---- */

/* A double holds every value of every format. It also has over twice the digits of the narrower
 * ones, so a sum, product, quotient or root that is rounded from it is rounded correctly. */
double number_to_double(const format_t *format, number_t x);
number_t number_round(const format_t *format, double value, rounding_t rounding);
static inline number_t rounded(const format_t *format, double value) {
  return number_round(format, value, ROUND_TO_EVEN);
}
/* Rounds once, also where the integer has more digits than a double. */
number_t number_from_integer(const format_t *format, bits_t magnitude, bool is_negative);
number_t number_fma(const format_t *format, number_t a, number_t b, number_t c);
static inline bits_t sign_bit(const format_t *format) { return (bits_t)1 << (format->width - 1); }

static inline number_t real_part(const format_t *format, number_t z) {
  return (number_t){z.bits & low_bits(format->width), z.poison};
}
static inline number_t imaginary_part(const format_t *format, number_t z) {
  return (number_t){z.bits >> 4 * format->bytes, z.poison};
}
static inline number_t from_parts(const format_t *format, number_t real, number_t imaginary) {
  return (number_t){.bits = real.bits | imaginary.bits << 4 * format->bytes};
}

/* ---- The ways in which reductions and atomics join two numbers ---- */

typedef enum {
  JOIN_ADD,
  JOIN_MULTIPLY,
  JOIN_AND,
  JOIN_OR,
  JOIN_XOR,
  JOIN_MIN_SIGNED,
  JOIN_MAX_SIGNED,
  JOIN_MIN_UNSIGNED,
  JOIN_MAX_UNSIGNED,
  JOIN_MINIMUM, /* a NaN wins */
  JOIN_MAXIMUM,
  JOIN_MIN_NUMBER, /* a NaN loses */
  JOIN_MAX_NUMBER,
  JOIN_ASSIGN,
} join_t;

/* Integers wrap, -0 is less than +0, and poison spreads. */
number_t number_join(const format_t *format, join_t join, number_t a, number_t b);
/* What a reduction of nothing gives. */
number_t number_identity(const format_t *format, join_t join);
/* For the kinds of vector reductions ("maxsi") and of atomics ("maxs"). */
join_t number_join_named(const char *name);

#endif
