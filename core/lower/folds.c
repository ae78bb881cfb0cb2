/* Some of upstream's folds change results, with no fast-math flag to allow it. They cannot be
 * turned off, and fusion brings their ops together, so those ops are put in forms that they do not
 * match. */
#include "lower/lower.h"

/* The same number, by a way that only LLVM sees through. */
static MlirValue disguise(builder_t *b, MlirValue x) {
  if (!mlirTypeIsAComplex(type_of(x))) return build_binary(b, "math.copysign", x, x);
  MlirType part = mlirComplexTypeGetElementType(type_of(x));
  MlirValue real = disguise(b, build_cast(b, "complex.re", x, part));
  return build_value(b, "complex.create", VALUES(real, build_cast(b, "complex.im", x, part)),
                     type_of(x), NO_ATTRS);
}

/* (a - b) + b, a + 0, a * 1 and log(exp(a)) would become a. Sums stay as they are, to be known as
 * reductions. */
static MlirValue keep_from_algebra(builder_t *b, MlirOperation op) {
  value_list_t operands = op_operands(op);
  LIST_EACH (operand, operands) *operand = disguise(b, *operand);
  MlirOperation same = ir_rebuild_op(b, op, VALUES_OF(operands), TYPES(type_of(op_result(op, 0))));
  LIST_FREE(&operands);
  return disguise(b, op_result(same, 0));
}

/* An integer that is rounded to a float and then narrowed would be rounded only once. */
static MlirValue keep_first_rounding(builder_t *b, MlirOperation op) {
  MlirValue integer = op_operand(op, 0);
  MlirType type = type_of(op_result(op, 0));
  bool is_exact =
      2 * ir_bit_width(element_type(type_of(integer))) <= ir_bit_width(element_type(type));
  return is_exact ? NO_VALUE : disguise(b, build_cast(b, op_name(op), integer, type));
}

/* [index-cast-round-trip] A value that a cast cuts to fewer bits, and another casts back, would get
 * them all back. So it is cut by a truncation. */
static MlirValue keep_truncation(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  MlirType type = type_of(op_result(op, 0));
  MlirType whole = ir_with_element_type(type, int_type(b, 64));
  if (is_memref(type)) return NO_VALUE;
  if (ir_bit_width(element_type(type_of(x))) > 64)
    return build_cast(b, "arith.index_cast", build_cast(b, "arith.trunci", x, whole), type);
  if (ir_bit_width(element_type(type)) >= 64) return NO_VALUE;
  return build_cast(b, "arith.trunci", build_cast(b, "arith.index_cast", x, whole), type);
}

void guard_inexact_folds(MlirOperation module) {
  rewrite_values(module, "complex.constant complex.sub complex.log", keep_from_algebra);
  rewrite_values(module, "arith.index_cast arith.index_castui", keep_truncation);
  if (ir_contains_op(module, "arith.truncf"))
    rewrite_values(module, "arith.sitofp arith.uitofp", keep_first_rounding);
}
