/* LLVM takes a vector of bf16 apart, and calls a function to round each element. The same steps on
 * the bits stay in vectors. */
#include "lower/lower.h"

enum { DROPPED_BITS = 16, UNDER_HALF = 0x7FFF, QUIET_BIT = 0x400000 }; /* of an f32 */

static bool is_bf16_vector(MlirType type) {
  return mlirTypeIsAVector(type) && mlirTypeIsABF16(element_type(type));
}

static MlirValue build_widening(builder_t *b, MlirValue x) {
  MlirType type = type_of(x);
  MlirValue bits =
      build_cast(b, "arith.extui", build_bitcast(b, x, ir_with_element_type(type, int_type(b, 16))),
                 ir_with_element_type(type, int_type(b, 32)));
  return build_bitcast(b, build_with_int(b, "arith.shli", bits, DROPPED_BITS),
                       ir_with_element_type(type, mlirF32TypeGet(b->context)));
}

/* As the runtime's function does it: to nearest even, and a NaN becomes quiet. */
static MlirValue build_narrowing(builder_t *b, MlirValue x, MlirType type) {
  MlirValue bits = build_bitcast(b, x, ir_with_element_type(type, int_type(b, 32)));
  MlirValue odd =
      build_with_int(b, "arith.andi", build_with_int(b, "arith.shrui", bits, DROPPED_BITS), 1);
  MlirValue rounded =
      build_binary(b, "arith.addi", build_with_int(b, "arith.addi", bits, UNDER_HALF), odd);
  MlirValue is_nan = build_cmpf(b, "uno", x, x);
  bits = build_select(b, is_nan, build_with_int(b, "arith.ori", bits, QUIET_BIT), rounded);
  bits = build_cast(b, "arith.trunci", build_with_int(b, "arith.shrui", bits, DROPPED_BITS),
                    ir_with_element_type(type, int_type(b, 16)));
  return build_bitcast(b, bits, type);
}

static MlirValue expand_on_bits(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  MlirType type = type_of(op_result(op, 0));
  if (op_is(op, "arith.truncf")) {
    bool is_plain = mlirTypeIsAF32(element_type(type_of(x))) && !op_has_attr(op, "roundingmode");
    return is_plain && is_bf16_vector(type) ? build_narrowing(b, x, type) : NO_VALUE;
  }
  if (!is_bf16_vector(type_of(x))) return NO_VALUE;
  x = build_widening(b, x);
  if (op_is(op, "arith.extf")) return build_cast(b, "arith.extf", x, type);
  MlirValue y = build_widening(b, op_operand(op, 1));
  return build_narrowing(b, build_binary(b, op_name(op), x, y), type);
}

void lower_bf16_vectors(MlirOperation module) {
  rewrite_values(module,
                 "arith.addf arith.subf arith.mulf arith.divf arith.maximumf arith.minimumf "
                 "arith.extf arith.truncf",
                 expand_on_bits);
}
