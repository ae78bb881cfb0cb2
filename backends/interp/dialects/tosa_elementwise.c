/* TOSA's elementwise operators, after version 1.0 of its specification. Where that has a REQUIRE on
 * an element's value, the element is poison if it fails. */
#include "interp/dialects/dialects.h"

#include <math.h>

static signed_bits_t integer_operand(const step_t *s, const number_t *x, int i) {
  return as_integer(operand_format(s, i), x[i]);
}

static bool on_floats(const step_t *s) { return operand_format(s, 0)->is_float; }

/* The specification has such sums only in 32 and 48 bits. The dialect's other widths wrap. */
number_t interp_tosa_integer(const step_t *s, signed_bits_t value) {
  const format_t *format = result_format(s);
  if ((format->width == 32 || format->width == 48) && !format->is_unsigned &&
      !fits_signed(value, format->width))
    return poisoned(s, POISON_TOSA_REQUIREMENT);
  return integer_result(s, value);
}

number_t interp_tosa_clip(const format_t *format, bool is_unsigned, signed_bits_t value) {
  signed_bits_t lowest = is_unsigned ? 0 : lowest_signed(format->width);
  signed_bits_t highest =
      is_unsigned ? (signed_bits_t)low_bits(format->width) : highest_signed(format->width);
  if (value < lowest) value = lowest;
  if (value > highest) value = highest;
  return wrapped(format, value);
}

signed_bits_t interp_tosa_scale(signed_bits_t value, signed_bits_t multiplier, int shift,
                                bool rounds_twice) {
  enum { FIRST_SHIFT = 31 };
  signed_bits_t half = (signed_bits_t)1 << (shift - 1),
                first_half = (signed_bits_t)1 << (FIRST_SHIFT - 1);
  if (rounds_twice && shift > FIRST_SHIFT) half += value >= 0 ? first_half : -first_half;
  return (value * multiplier + half) >> shift;
}

join_t interp_tosa_extreme(const step_t *s, bool is_maximum) {
  const format_t *format = operand_format(s, 0);
  if (!format->is_float && (format->is_unsigned || format->width == 1))
    return is_maximum ? JOIN_MAX_UNSIGNED : JOIN_MIN_UNSIGNED;
  if (!format->is_float) return is_maximum ? JOIN_MAX_SIGNED : JOIN_MIN_SIGNED;
  if (same_string(node_word(s->node, "nan_mode"), "IGNORE"))
    return is_maximum ? JOIN_MAX_NUMBER : JOIN_MIN_NUMBER;
  return is_maximum ? JOIN_MAXIMUM : JOIN_MINIMUM;
}

/* ---- Arithmetic ---- */

static number_t add(const step_t *s, const number_t *x) {
  if (on_floats(s)) return real_result(s, real_operand(s, x, 0) + real_operand(s, x, 1));
  return interp_tosa_integer(s, integer_operand(s, x, 0) + integer_operand(s, x, 1));
}

static number_t subtract(const step_t *s, const number_t *x) {
  if (on_floats(s)) return real_result(s, real_operand(s, x, 0) - real_operand(s, x, 1));
  return interp_tosa_integer(s, integer_operand(s, x, 0) - integer_operand(s, x, 1));
}

static number_t multiply(const step_t *s, const number_t *x) {
  enum { MOST_SHIFT = 63 };
  if (on_floats(s)) return real_result(s, real_operand(s, x, 0) * real_operand(s, x, 1));
  signed_bits_t a = integer_operand(s, x, 0);
  signed_bits_t b = integer_operand(s, x, 1);
  signed_bits_t shift = operands_of(s) > 2 ? integer_operand(s, x, 2) : 0;
  if (shift == 0) return integer_result(s, (bits_t)a * (bits_t)b);
  if (shift < 0 || shift > MOST_SHIFT) return poisoned(s, POISON_TOSA_REQUIREMENT);
  return interp_tosa_integer(s, interp_tosa_scale(a, b, (int)shift, false));
}

static number_t magnitude(const step_t *s, const number_t *x) {
  if (on_floats(s)) return real_result(s, fabs(real_operand(s, x, 0)));
  signed_bits_t value = integer_operand(s, x, 0);
  return interp_tosa_integer(s, value < 0 ? -value : value);
}

static number_t negate(const step_t *s, const number_t *x) {
  enum { INPUT, INPUT_ZERO, OUTPUT_ZERO };
  if (on_floats(s)) return real_result(s, -real_operand(s, x, INPUT));
  signed_bits_t value = integer_operand(s, x, INPUT_ZERO) - integer_operand(s, x, INPUT) +
                        integer_operand(s, x, OUTPUT_ZERO);
  number_t clipped = interp_tosa_clip(result_format(s), result_format(s)->is_unsigned, value);
  return with_poison(clipped, interp_tosa_integer(s, value).poison);
}

static number_t shift_right_arithmetic(const step_t *s, const number_t *x) {
  number_t shifted = interp_shift_right_signed(s, x);
  if (shifted.poison || !x[1].bits || !node_integer(s->node, "round")) return shifted;
  return integer_result(s, shifted.bits + (x[0].bits >> (x[1].bits - 1) & 1));
}

static number_t invert(const step_t *s, const number_t *x) { return integer_result(s, ~x[0].bits); }

enum { MINIMUM, MAXIMUM };

static number_t extreme(const step_t *s, const number_t *x) {
  return number_join(result_format(s), interp_tosa_extreme(s, variant_of(s) == MAXIMUM), x[0],
                     x[1]);
}

static number_t clamp(const step_t *s, const number_t *x) {
  const format_t *format = result_format(s);
  number_t raised =
      number_join(format, interp_tosa_extreme(s, true), x[0], node_number(s->node, "min_val"));
  return number_join(format, interp_tosa_extreme(s, false), raised,
                     node_number(s->node, "max_val"));
}

enum { EQUAL = 1, GREATER = 2 };

static number_t compare(const step_t *s, const number_t *x) {
  bool is_equal = x[0].bits == x[1].bits;
  bool is_greater = integer_operand(s, x, 0) > integer_operand(s, x, 1);
  if (on_floats(s)) {
    is_equal = real_operand(s, x, 0) == real_operand(s, x, 1);
    is_greater = real_operand(s, x, 0) > real_operand(s, x, 1);
  }
  return truth((variant_of(s) & EQUAL && is_equal) || (variant_of(s) & GREATER && is_greater));
}

/* ---- Functions of floats, which the specification holds only to a tolerance ---- */

static double reciprocal(double x) { return 1 / x; }
static double reciprocal_root(double x) { return 1 / sqrt(x); }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

enum { CEIL, FLOOR, COS, SIN, ERF, EXP, LOG, TANH, RECIPROCAL, RSQRT, SIGMOID };

static number_t function(const step_t *s, const number_t *x) {
  static double (*const functions[])(double) = {
      [CEIL] = ceil, [FLOOR] = floor, [COS] = cos,        [RECIPROCAL] = reciprocal,
      [SIN] = sin,   [ERF] = erf,     [EXP] = exp,        [RSQRT] = reciprocal_root,
      [LOG] = log,   [TANH] = tanh,   [SIGMOID] = sigmoid};
  if (!on_floats(s)) step_fail(s, LOCKSTEP_UNSUPPORTED, "TOSA has this op only for floats");
  return real_result(s, functions[variant_of(s)](real_operand(s, x, 0)));
}

static number_t power(const step_t *s, const number_t *x) {
  if (!on_floats(s)) step_fail(s, LOCKSTEP_UNSUPPORTED, "TOSA has this op only for floats");
  return real_result(s, pow(real_operand(s, x, 0), real_operand(s, x, 1)));
}

/* ---- Conversions ---- */

static number_t cast(const step_t *s, const number_t *x) {
  const format_t *to = result_format(s);
  if (!on_floats(s)) {
    signed_bits_t value = integer_operand(s, x, 0);
    if (to->is_float) return number_from_integer(to, value < 0 ? -value : value, value < 0);
    return to->width == 1 ? truth(value) : integer_result(s, value);
  }
  double value = real_operand(s, x, 0);
  double beyond = ldexp(1, to->width);
  if (to->is_float) return real_result(s, value);
  if (to->width == 1) return truth(value != 0);
  if (isnan(value)) return poisoned(s, POISON_TOSA_REQUIREMENT);
  return interp_tosa_clip(to, to->is_unsigned,
                          (signed_bits_t)nearbyint(fmax(-beyond, fmin(value, beyond))));
}

static number_t scaled(const step_t *s, signed_bits_t value, signed_bits_t multiplier,
                       signed_bits_t shift, signed_bits_t *out) {
  enum { LEAST_SHIFT = 2, MOST_SHIFT = 62 };
  if (shift < LEAST_SHIFT || shift > MOST_SHIFT) return poisoned(s, POISON_TOSA_REQUIREMENT);
  bool rounds_twice = same_string(node_word(s->node, "rounding_mode"), "DOUBLE_ROUND");
  *out = interp_tosa_scale(value, multiplier, (int)shift, rounds_twice);
  return fits_signed(*out, 32) ? integer_result(s, *out) : poisoned(s, POISON_TOSA_REQUIREMENT);
}

static number_t apply_scale(const step_t *s, const number_t *x) {
  signed_bits_t result = 0;
  return scaled(s, signed_operand(s, x, 0), signed_operand(s, x, 1), (signed_bits_t)x[2].bits,
                &result);
}

/* A multiplier and a shift for each channel lie along the last dimension, as broadcasting has it.
 */
static number_t rescale(const step_t *s, const number_t *x) {
  enum { INPUT, MULTIPLIER, SHIFT, INPUT_ZERO, OUTPUT_ZERO };
  bool reads_unsigned = node_integer(s->node, "input_unsigned");
  bool writes_unsigned = node_integer(s->node, "output_unsigned");
  signed_bits_t value = signed_operand(s, x, INPUT) - signed_operand(s, x, INPUT_ZERO), result = 0;
  if (reads_unsigned) value = (signed_bits_t)x[INPUT].bits - (signed_bits_t)x[INPUT_ZERO].bits;
  number_t checked =
      scaled(s, value, signed_operand(s, x, MULTIPLIER), signed_operand(s, x, SHIFT), &result);
  result +=
      writes_unsigned ? (signed_bits_t)x[OUTPUT_ZERO].bits : signed_operand(s, x, OUTPUT_ZERO);
  if (!fits_signed(result, 32)) return poisoned(s, POISON_TOSA_REQUIREMENT);
  return with_poison(interp_tosa_clip(result_format(s), writes_unsigned, result), checked.poison);
}

/* In 16 bits, the top 9 choose two neighbours in the table, and the other 7 a point between them.
 */
static number_t table_element(const step_t *s, const int64_t *at) {
  enum { FRACTION_BITS = 7 };
  const array_t *table = operand_array(s, 1);
  number_t x = operand_element(s, 0, at);
  if (x.poison) return x;
  int width = operand_format(s, 0)->width;
  int64_t from_lowest = (int64_t)(as_signed(operand_format(s, 0), x) - lowest_signed(width));
  if (width == 8) return array_read(s, table, &from_lowest);
  number_t below = array_read(s, table, AT(from_lowest >> FRACTION_BITS));
  number_t above = array_read(s, table, AT((from_lowest >> FRACTION_BITS) + 1));
  signed_bits_t base = as_signed(table->format, below);
  signed_bits_t slope = as_signed(table->format, above) - base;
  number_t between =
      integer_result(s, base * (1 << FRACTION_BITS) + slope * (from_lowest % (1 << FRACTION_BITS)));
  return with_poison(with_poison(between, below.poison), above.poison);
}

static void table(const step_t *s) { array_define(s, operand_shape(s, 0), table_element); }

/* ---- Shapes, which are tensors of indices here ---- */

enum { ROUND_LOG_DOWN, ROUND_LOG_UP };

static number_t binary_logarithm(const step_t *s, const number_t *x) {
  if (signed_operand(s, x, 0) <= 0) return poisoned(s, POISON_TOSA_REQUIREMENT);
  int exponent = 0;
  while (x[0].bits >> (exponent + 1)) exponent++;
  return index_number(exponent +
                      (variant_of(s) == ROUND_LOG_UP && x[0].bits > (bits_t)1 << exponent));
}

static number_t power_of_two(const step_t *s, const number_t *x) {
  return interp_shift_left(s, (number_t[]){index_number(1), x[0]});
}

const definition_t interp_tosa_elementwise_ops[] = {
    {"tosa.add", .element = add, BROADCASTS},
    {"tosa.sub", .element = subtract, BROADCASTS},
    {"tosa.mul", .element = multiply, BROADCASTS},
    {"tosa.intdiv", .element = interp_divide_signed, BROADCASTS | SEES_POISON, QUOTIENT},
    {"tosa.abs", .element = magnitude},
    {"tosa.negate", .element = negate, BROADCASTS},
    {"tosa.arithmetic_right_shift", .element = shift_right_arithmetic, BROADCASTS},
    {"tosa.logical_left_shift", .element = interp_shift_left, BROADCASTS},
    {"tosa.logical_right_shift", .element = interp_shift_right_unsigned, BROADCASTS},
    {"tosa.bitwise_and", .element = interp_join, BROADCASTS, JOIN_AND},
    {"tosa.bitwise_or", .element = interp_join, BROADCASTS, JOIN_OR},
    {"tosa.bitwise_xor", .element = interp_join, BROADCASTS, JOIN_XOR},
    {"tosa.logical_and", .element = interp_join, BROADCASTS, JOIN_AND},
    {"tosa.logical_or", .element = interp_join, BROADCASTS, JOIN_OR},
    {"tosa.logical_xor", .element = interp_join, BROADCASTS, JOIN_XOR},
    {"tosa.bitwise_not", .element = invert},
    {"tosa.logical_not", .element = invert},
    {"tosa.clz", .element = interp_count_leading_zeros},
    {"tosa.minimum", .element = extreme, BROADCASTS, MINIMUM},
    {"tosa.maximum", .element = extreme, BROADCASTS, MAXIMUM},
    {"tosa.clamp", .element = clamp},
    {"tosa.equal", .element = compare, BROADCASTS, EQUAL},
    {"tosa.greater", .element = compare, BROADCASTS, GREATER},
    {"tosa.greater_equal", .element = compare, BROADCASTS, GREATER | EQUAL},
    {"tosa.select", .element = interp_select, BROADCASTS | SEES_POISON},
    {"tosa.ceil", .element = function, .variant = CEIL},
    {"tosa.floor", .element = function, .variant = FLOOR},
    {"tosa.cos", .element = function, MAY_ROUND, COS},
    {"tosa.sin", .element = function, MAY_ROUND, SIN},
    {"tosa.erf", .element = function, MAY_ROUND, ERF},
    {"tosa.exp", .element = function, MAY_ROUND, EXP},
    {"tosa.log", .element = function, MAY_ROUND, LOG},
    {"tosa.tanh", .element = function, MAY_ROUND, TANH},
    {"tosa.reciprocal", .element = function, MAY_ROUND, RECIPROCAL},
    {"tosa.rsqrt", .element = function, MAY_ROUND, RSQRT},
    {"tosa.sigmoid", .element = function, MAY_ROUND, SIGMOID},
    {"tosa.pow", .element = power, BROADCASTS | MAY_ROUND},
    {"tosa.cast", .element = cast},
    {"tosa.apply_scale", .element = apply_scale},
    {"tosa.rescale", .element = rescale, BROADCASTS},
    {"tosa.table", .run = table},
    {"tosa.add_shape", .element = add},
    {"tosa.sub_shape", .element = subtract},
    {"tosa.mul_shape", .element = multiply},
    {"tosa.div_ceil_shape", .element = interp_divide_signed, SEES_POISON, QUOTIENT_UP},
    {"tosa.div_floor_shape", .element = interp_divide_signed, SEES_POISON, QUOTIENT_DOWN},
    {"tosa.mod_shape", .element = interp_divide_signed, SEES_POISON, REMAINDER},
    {"tosa.min_shape", .element = extreme, .variant = MINIMUM},
    {"tosa.max_shape", .element = extreme, .variant = MAXIMUM},
    {"tosa.exp2_shape", .element = power_of_two},
    {"tosa.log2_ceil_shape", .element = binary_logarithm, .variant = ROUND_LOG_UP},
    {"tosa.log2_floor_shape", .element = binary_logarithm, .variant = ROUND_LOG_DOWN},
    {0},
};
