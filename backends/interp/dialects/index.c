/* An index has 64 bits, and its ops mean what arith's do. */
#include "interp/dialects/dialects.h"

static number_t compare(const step_t *s, const number_t *x) {
  const char *predicate = node_word(s->node, "pred");
  return truth(interp_compare_integers(operand_format(s, 0), predicate, x[0], x[1]));
}

static void size_of(const step_t *s) { give_number(s, index_number(result_format(s)->width)); }

const definition_t interp_index_ops[] = {
    {"index.constant", .run = interp_scalar_constant},
    {"index.bool.constant", .run = interp_scalar_constant},
    {"index.sizeof", .run = size_of},
    {"index.add", .element = interp_add},
    {"index.sub", .element = interp_subtract},
    {"index.mul", .element = interp_multiply},
    {"index.divs", .element = interp_divide_signed, SEES_POISON, QUOTIENT},
    {"index.ceildivs", .element = interp_divide_signed, SEES_POISON, QUOTIENT_UP},
    {"index.floordivs", .element = interp_divide_signed, SEES_POISON, QUOTIENT_DOWN},
    {"index.rems", .element = interp_divide_signed, SEES_POISON, REMAINDER},
    {"index.divu", .element = interp_divide_unsigned, SEES_POISON, QUOTIENT},
    {"index.ceildivu", .element = interp_divide_unsigned, SEES_POISON, QUOTIENT_UP},
    {"index.remu", .element = interp_divide_unsigned, SEES_POISON, REMAINDER},
    {"index.shl", .element = interp_shift_left},
    {"index.shrs", .element = interp_shift_right_signed},
    {"index.shru", .element = interp_shift_right_unsigned},
    {"index.and", .element = interp_join, .variant = JOIN_AND},
    {"index.or", .element = interp_join, .variant = JOIN_OR},
    {"index.xor", .element = interp_join, .variant = JOIN_XOR},
    {"index.mins", .element = interp_join, .variant = JOIN_MIN_SIGNED},
    {"index.maxs", .element = interp_join, .variant = JOIN_MAX_SIGNED},
    {"index.minu", .element = interp_join, .variant = JOIN_MIN_UNSIGNED},
    {"index.maxu", .element = interp_join, .variant = JOIN_MAX_UNSIGNED},
    {"index.cmp", .element = compare},
    {"index.casts", .element = interp_resize_signed},
    {"index.castu", .element = interp_resize_unsigned},
    {0},
};
