#include "interp/dialects/dialects.h"

#include <math.h>

void interp_scalar_constant(const step_t *s) { give_number(s, node_number(s->node, "value")); }

static void constant(const step_t *s) {
  if (s->node->is_scalar)
    interp_scalar_constant(s);
  else
    interp_define_constant(s, op_attr(s->node->op, "value"));
}

/* ---- Integers ---- */

static number_t unless_wrapping(const step_t *s, bits_t result, bool wraps_signed,
                                bool wraps_unsigned) {
  if (s->node->no_signed_wrap && wraps_signed) return poisoned(s, POISON_SIGNED_WRAP);
  if (s->node->no_unsigned_wrap && wraps_unsigned) return poisoned(s, POISON_UNSIGNED_WRAP);
  return integer_result(s, result);
}

/* C has no way to pass an overflow builtin as a function. */
#define WRAPPING_OP(name, overflows)                                                               \
  number_t name(const step_t *s, const number_t *x) {                                              \
    int width = result_format(s)->width;                                                           \
    bits_t plain = 0;                                                                              \
    signed_bits_t with_sign = 0;                                                                   \
    bool wraps_unsigned = overflows(x[0].bits, x[1].bits, &plain) || plain > low_bits(width);      \
    bool wraps_signed =                                                                            \
        s->node->no_signed_wrap &&                                                                 \
        (overflows(signed_operand(s, x, 0), signed_operand(s, x, 1), &with_sign) ||                \
         !fits_signed(with_sign, width));                                                          \
    return unless_wrapping(s, plain, wraps_signed, wraps_unsigned);                                \
  }
WRAPPING_OP(interp_add, __builtin_add_overflow)
WRAPPING_OP(interp_subtract, __builtin_sub_overflow)
WRAPPING_OP(interp_multiply, __builtin_mul_overflow)

static number_t add_with_carry(const step_t *s, const number_t *x) {
  number_t sum = wrapped(operand_format(s, 0), x[0].bits + x[1].bits);
  return s->result == 0 ? sum : truth(sum.bits < x[0].bits);
}

enum { UNSIGNED, SIGNED };

/* The bits of a product above the first 128, by long multiplication of halves. */
static bits_t overflow_of_product(bits_t a, bits_t b) {
  enum { HALF = WIDEST_INTEGER / 2 };
  bits_t low = low_bits(HALF);
  bits_t middle = (a >> HALF) * (b & low) + ((a & low) * (b & low) >> HALF);
  bits_t other_middle = (a & low) * (b >> HALF) + (middle & low);
  return (a >> HALF) * (b >> HALF) + (middle >> HALF) + (other_middle >> HALF);
}

static number_t multiply_extended(const step_t *s, const number_t *x) {
  int width = result_format(s)->width;
  if (s->result == 0) return integer_result(s, x[0].bits * x[1].bits);
  bits_t high = overflow_of_product(x[0].bits << (WIDEST_INTEGER - width), x[1].bits);
  /* The bits of a negative factor stand for 2^width more than it is. */
  if (variant_of(s) == SIGNED && signed_operand(s, x, 0) < 0) high -= x[1].bits;
  if (variant_of(s) == SIGNED && signed_operand(s, x, 1) < 0) high -= x[0].bits;
  return integer_result(s, high);
}

static void require_divisor(const step_t *s, number_t divisor) {
  if (!step_require_defined(s, divisor, "is a divisor").bits)
    step_fault(s, LOCKSTEP_FAULT_ASSERT, "an integer division by zero");
}

number_t interp_divide_signed(const step_t *s, const number_t *x) {
  require_divisor(s, x[1]);
  if (x[0].poison) return x[0];
  signed_bits_t a = signed_operand(s, x, 0);
  signed_bits_t b = signed_operand(s, x, 1);
  if (b == -1 && variant_of(s) == REMAINDER) return integer_result(s, 0);
  if (b == -1 && a == lowest_signed(result_format(s)->width))
    step_fault(s, LOCKSTEP_FAULT_ASSERT, "a signed division overflows");
  if (s->node->is_exact && a % b) return poisoned(s, POISON_INEXACT);
  switch (variant_of(s)) {
  case QUOTIENT: return integer_result(s, a / b);
  case QUOTIENT_UP: return integer_result(s, ceiling_quotient(a, b));
  case QUOTIENT_DOWN: return integer_result(s, floor_quotient(a, b));
  default: return integer_result(s, a % b);
  }
}

number_t interp_divide_unsigned(const step_t *s, const number_t *x) {
  require_divisor(s, x[1]);
  if (x[0].poison) return x[0];
  bits_t quotient = x[0].bits / x[1].bits, remainder = x[0].bits % x[1].bits;
  if (s->node->is_exact && remainder) return poisoned(s, POISON_INEXACT);
  if (variant_of(s) == REMAINDER) return integer_result(s, remainder);
  return integer_result(s, quotient + (variant_of(s) == QUOTIENT_UP && remainder));
}

static bool shifts_too_far(const step_t *s, const number_t *x) {
  return x[1].bits >= (bits_t)result_format(s)->width;
}

number_t interp_shift_left(const step_t *s, const number_t *x) {
  if (shifts_too_far(s, x)) return poisoned(s, POISON_SHIFT);
  number_t shifted = integer_result(s, x[0].bits << x[1].bits);
  bool loses_sign = as_signed(result_format(s), shifted) >> x[1].bits != signed_operand(s, x, 0);
  return unless_wrapping(s, shifted.bits, loses_sign, shifted.bits >> x[1].bits != x[0].bits);
}

number_t interp_shift_right_unsigned(const step_t *s, const number_t *x) {
  if (shifts_too_far(s, x)) return poisoned(s, POISON_SHIFT);
  bits_t shifted = x[0].bits >> x[1].bits;
  if (s->node->is_exact && shifted << x[1].bits != x[0].bits) return poisoned(s, POISON_INEXACT);
  return integer_result(s, shifted);
}

number_t interp_shift_right_signed(const step_t *s, const number_t *x) {
  number_t plain = interp_shift_right_unsigned(s, x);
  return plain.poison ? plain : integer_result(s, signed_operand(s, x, 0) >> x[1].bits);
}

number_t interp_join(const step_t *s, const number_t *x) {
  return number_join(result_format(s), variant_of(s), x[0], x[1]);
}

bool interp_compare_integers(const format_t *format, const char *predicate, number_t a,
                             number_t b) {
  if (same_string(predicate, "eq")) return a.bits == b.bits;
  if (same_string(predicate, "ne")) return a.bits != b.bits;
  /* The rest are spelled [su][lg][te]. */
  if (a.bits == b.bits) return predicate[2] == 'e';
  bool is_less =
      predicate[0] == 's' ? as_signed(format, a) < as_signed(format, b) : a.bits < b.bits;
  return is_less == (predicate[1] == 'l');
}

static number_t compare_integers(const step_t *s, const number_t *x) {
  static const char *const predicates[] = {"eq",  "ne",  "slt", "sle", "sgt",
                                           "sge", "ult", "ule", "ugt", "uge"};
  const char *predicate = predicates[node_integer(s->node, "predicate")];
  return truth(interp_compare_integers(operand_format(s, 0), predicate, x[0], x[1]));
}

/* ---- Floats ---- */

static number_t subtract_floats(const step_t *s, const number_t *x) {
  return real_result(s, real_operand(s, x, 0) - real_operand(s, x, 1));
}

static number_t divide_floats(const step_t *s, const number_t *x) {
  return real_result(s, real_operand(s, x, 0) / real_operand(s, x, 1));
}

static number_t float_remainder(const step_t *s, const number_t *x) {
  return real_result(s, fmod(real_operand(s, x, 0), real_operand(s, x, 1)));
}

static number_t negate_float(const step_t *s, const number_t *x) {
  if (result_format(s)->specials != SPECIALS_IEEE) return real_result(s, -real_operand(s, x, 0));
  return (number_t){.bits = x[0].bits ^ sign_bit(result_format(s))};
}

static number_t compare_floats(const step_t *s, const number_t *x) {
  enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, ORDERED = LESS | EQUAL | GREATER };
  static const int outcomes_that_hold[] = {
      /* false */ 0,
      /* oeq */ EQUAL,
      /* ogt */ GREATER,
      /* oge */ GREATER | EQUAL,
      /* olt */ LESS,
      /* ole */ LESS | EQUAL,
      /* one */ LESS | GREATER,
      /* ord */ ORDERED,
      /* ueq */ UNORDERED | EQUAL,
      /* ugt */ UNORDERED | GREATER,
      /* uge */ UNORDERED | GREATER | EQUAL,
      /* ult */ UNORDERED | LESS,
      /* ule */ UNORDERED | LESS | EQUAL,
      /* une */ UNORDERED | LESS | GREATER,
      /* uno */ UNORDERED,
      /* true */ UNORDERED | ORDERED,
  };
  double a = real_operand(s, x, 0);
  double b = real_operand(s, x, 1);
  int outcome = UNORDERED;
  if (a < b) outcome = LESS;
  if (a == b) outcome = EQUAL;
  if (a > b) outcome = GREATER;
  return truth(outcomes_that_hold[node_integer(s->node, "predicate")] & outcome);
}

/* ---- Conversions ---- */

number_t interp_resize_signed(const step_t *s, const number_t *x) {
  return integer_result(s, signed_operand(s, x, 0));
}

number_t interp_resize_unsigned(const step_t *s, const number_t *x) {
  return integer_result(s, x[0].bits);
}

static number_t truncate_integer(const step_t *s, const number_t *x) {
  int width = result_format(s)->width;
  return unless_wrapping(s, x[0].bits, !fits_signed(signed_operand(s, x, 0), width),
                         x[0].bits > low_bits(width));
}

static number_t resize_float(const step_t *s, const number_t *x) {
  return number_round(result_format(s), real_operand(s, x, 0),
                      (rounding_t)node_integer(s->node, "roundingmode"));
}

/* A scale counts only by its exponent. */
static double scale_of(const step_t *s, const number_t *x) {
  double scale = fabs(real_operand(s, x, 1));
  return isfinite(scale) ? ldexp(1, (int)max_i64(ilogb(scale), -127)) : NAN;
}

static number_t scale_up(const step_t *s, const number_t *x) {
  double scale = number_to_double(result_format(s), real_result(s, scale_of(s, x)));
  return real_result(s, real_operand(s, x, 0) * scale);
}

static number_t scale_down(const step_t *s, const number_t *x) {
  const format_t *wide = operand_format(s, 0);
  double scale = number_to_double(wide, rounded(wide, scale_of(s, x)));
  return resize_float(s, (number_t[]){rounded(wide, real_operand(s, x, 0) / scale)});
}

static number_t integer_to_float(const step_t *s, const number_t *x) {
  signed_bits_t value = signed_operand(s, x, 0);
  if (variant_of(s) == SIGNED && value < 0)
    return number_from_integer(result_format(s), -(bits_t)value, true);
  return number_from_integer(result_format(s), x[0].bits, false);
}

static number_t float_to_integer(const step_t *s, const number_t *x) {
  bool is_signed = variant_of(s) == SIGNED;
  double whole = trunc(real_operand(s, x, 0));
  double end = ldexp(1, result_format(s)->width - is_signed);
  bool fits = whole < end && whole >= (is_signed ? -end : 0);
  if (!fits) return poisoned(s, POISON_CONVERSION);
  return integer_result(s, whole < 0 ? -(bits_t)-whole : (bits_t)whole);
}

number_t interp_bits_of_float(const step_t *s, const format_t *format, number_t x) {
  if (s->run->witness && format->is_float && isnan(number_to_double(format, x)))
    return with_poison(x, step_poison(s, POISON_UNSPECIFIED));
  return x;
}

number_t interp_bitcast(const step_t *s, const number_t *x) {
  return interp_bits_of_float(s, operand_format(s, 0), x[0]);
}

/* ---- Choosing ---- */

number_t interp_select(const step_t *s, const number_t *x) {
  (void)s;
  if (x[0].poison) return (number_t){.poison = x[0].poison};
  return x[0].bits ? x[1] : x[2];
}

/* One condition chooses a whole value, which may be a memref. */
static void select_value(const step_t *s) {
  if (s->node->is_scalar || operand_array(s, 0))
    step_run_elementwise(s);
  else if (operand_number(s, 0).poison && result_type(s)->kind == TYPE_VECTOR)
    array_define_filled(s, operand_shape(s, 1), operand_number(s, 0));
  else
    interp_give_value(s, retained(operand_value(s, operand_condition(s, 0) ? 1 : 2)));
}

const definition_t interp_arith_ops[] = {
    {"arith.constant", .run = constant},
    {"arith.addi", .element = interp_add},
    {"arith.subi", .element = interp_subtract},
    {"arith.muli", .element = interp_multiply},
    {"arith.addui_extended", .element = add_with_carry},
    {"arith.mulsi_extended", .element = multiply_extended, .variant = SIGNED},
    {"arith.mului_extended", .element = multiply_extended, .variant = UNSIGNED},
    {"arith.divsi", .element = interp_divide_signed, SEES_POISON, QUOTIENT},
    {"arith.ceildivsi", .element = interp_divide_signed, SEES_POISON, QUOTIENT_UP},
    {"arith.floordivsi", .element = interp_divide_signed, SEES_POISON, QUOTIENT_DOWN},
    {"arith.remsi", .element = interp_divide_signed, SEES_POISON, REMAINDER},
    {"arith.divui", .element = interp_divide_unsigned, SEES_POISON, QUOTIENT},
    {"arith.ceildivui", .element = interp_divide_unsigned, SEES_POISON, QUOTIENT_UP},
    {"arith.remui", .element = interp_divide_unsigned, SEES_POISON, REMAINDER},
    {"arith.shli", .element = interp_shift_left},
    {"arith.shrsi", .element = interp_shift_right_signed},
    {"arith.shrui", .element = interp_shift_right_unsigned},
    {"arith.andi", .element = interp_join, .variant = JOIN_AND},
    {"arith.ori", .element = interp_join, .variant = JOIN_OR},
    {"arith.xori", .element = interp_join, .variant = JOIN_XOR},
    {"arith.minsi", .element = interp_join, .variant = JOIN_MIN_SIGNED},
    {"arith.maxsi", .element = interp_join, .variant = JOIN_MAX_SIGNED},
    {"arith.minui", .element = interp_join, .variant = JOIN_MIN_UNSIGNED},
    {"arith.maxui", .element = interp_join, .variant = JOIN_MAX_UNSIGNED},
    {"arith.cmpi", .element = compare_integers},
    {"arith.addf", .element = interp_join, .variant = JOIN_ADD},
    {"arith.subf", .element = subtract_floats},
    {"arith.mulf", .element = interp_join, .variant = JOIN_MULTIPLY},
    {"arith.divf", .element = divide_floats},
    {"arith.remf", .element = float_remainder},
    {"arith.negf", .element = negate_float},
    {"arith.minimumf", .element = interp_join, .variant = JOIN_MINIMUM},
    {"arith.maximumf", .element = interp_join, .variant = JOIN_MAXIMUM},
    {"arith.minnumf", .element = interp_join, .variant = JOIN_MIN_NUMBER},
    {"arith.maxnumf", .element = interp_join, .variant = JOIN_MAX_NUMBER},
    {"arith.cmpf", .element = compare_floats},
    {"arith.extsi", .element = interp_resize_signed},
    {"arith.extui", .element = interp_resize_unsigned},
    {"arith.trunci", .element = truncate_integer},
    {"arith.index_cast", .element = interp_resize_signed},
    {"arith.index_castui", .element = interp_resize_unsigned},
    {"arith.extf", .element = resize_float},
    {"arith.truncf", .element = resize_float},
    {"arith.scaling_extf", .element = scale_up},
    {"arith.scaling_truncf", .element = scale_down},
    {"arith.sitofp", .element = integer_to_float, .variant = SIGNED},
    {"arith.uitofp", .element = integer_to_float, .variant = UNSIGNED},
    {"arith.fptosi", .element = float_to_integer, .variant = SIGNED},
    {"arith.fptoui", .element = float_to_integer, .variant = UNSIGNED},
    {"arith.bitcast", .element = interp_bitcast},
    {"arith.select", .run = select_value, .element = interp_select, SEES_POISON},
    {0},
};
