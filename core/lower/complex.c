/* [complex-log-large] Upstream's formulas for complex functions overflow and cancel on the way, so
 * narrower ones are computed in f64. This comes after the point where errors are tracked, which
 * must allow a kernel the roundings of the declared precision. */
#include "lower/guards.h"

static MlirValue build_resized(builder_t *b, MlirValue z, MlirType part, const char *cast) {
  MlirType from = mlirComplexTypeGetElementType(type_of(z));
  MlirValue real = build_cast(b, cast, build_cast(b, "complex.re", z, from), part);
  MlirValue imaginary = build_cast(b, cast, build_cast(b, "complex.im", z, from), part);
  return build_value(b, "complex.create", VALUES(real, imaginary), mlirComplexTypeGet(part),
                     NO_ATTRS);
}

static MlirValue compute_in_f64(builder_t *b, MlirOperation op) {
  MlirType part = mlirComplexTypeGetElementType(result_type_of(op));
  MlirType wide = mlirF64TypeGet(b->context);
  if (ir_bit_width(part) >= 64) return NO_VALUE;
  value_list_t operands = op_operands(op);
  LIST_EACH (operand, operands)
    if (mlirTypeIsAComplex(type_of(*operand)))
      *operand = build_resized(b, *operand, wide, "arith.extf");
  MlirOperation same = ir_rebuild_op(b, op, VALUES_OF(operands), TYPES(mlirComplexTypeGet(wide)));
  LIST_FREE(&operands);
  return build_resized(b, op_result(same, 0), part, "arith.truncf");
}

/* Near -1, where log1p's formula cancels, adding the 1 is exact. */
static MlirValue add_one_unless_small(builder_t *b, MlirOperation op) {
  MlirValue z = op_operand(op, 0);
  MlirType part = mlirComplexTypeGetElementType(type_of(z));
  MlirValue real = build_cast(b, "complex.re", z, part);
  MlirValue sum = build_value(b, "complex.create",
                              VALUES(build_binary(b, "arith.addf", real, build_float(b, part, 1)),
                                     build_cast(b, "complex.im", z, part)),
                              type_of(z), NO_ATTRS);
  return build_select(b, build_cmpf(b, "olt", real, build_float(b, part, -0.5)),
                      build_unary(b, "complex.log", sum), build_unary(b, "complex.log1p", z));
}

void guard_complex_functions(MlirOperation module) {
  rewrite_values(module,
                 "complex.atan2 complex.div complex.expm1 complex.log complex.log1p complex.pow "
                 "complex.powi complex.rsqrt complex.sign complex.sqrt complex.tan complex.tanh",
                 compute_in_f64);
  rewrite_values(module, "complex.log1p", add_one_unless_small);
}
