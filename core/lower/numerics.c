/* Gives every op one result, whatever the optimiser and the processor would make of it. */
#include "lower/guards.h"

#include <math.h>

/* [nsw-constants-merged] Promises about overflow go too, since patterns keep them wrongly. */
static void set_flags(MlirOperation module, const char *contracted) {
  builder_t b = builder_at_end(module);
  mlirContextGetOrLoadDialect(b.context, string_ref("arith"));
  MlirAttribute none = ir_parse_attr(&b, "#arith.fastmath<none>");
  MlirAttribute contract = ir_parse_attr(&b, "#arith.fastmath<contract>");
  MlirAttribute wraps = ir_parse_attr(&b, "#arith.overflow<none>");
  op_list_t ops = ir_collect_ops(module, NULL);
  LIST_EACH (op, ops) {
    if (op_in_dialects(*op, "llvm nvvm")) continue;
    if (op_has_attr(*op, "fastmath"))
      op_set_attr(*op, "fastmath", op_is_any(*op, contracted) ? contract : none);
    if (op_has_attr(*op, "overflowFlags")) op_set_attr(*op, "overflowFlags", wraps);
  }
  LIST_FREE(&ops);
}

lockstep_status_t lower_settle_float_flags(MlirOperation module, bool fuse_fma,
                                           lockstep_error_t *error) {
  set_flags(module, "");
  if (!fuse_fma) return LOCKSTEP_OK;
  /* A multiply and an add on tensors meet only once their ops are fused. */
  TRY(run_passes(module, "linalg-generalize-named-ops,linalg-fuse-elementwise-ops", error));
  set_flags(module, "arith.addf arith.mulf");
  TRY(run_passes(module, "math-uplift-to-fma", error));
  set_flags(module, "");
  return LOCKSTEP_OK;
}

/* A shift by the width or more moves every bit out. */
static MlirValue define_shift(builder_t *b, MlirOperation op) {
  MlirValue value = op_operand(op, 0);
  MlirValue amount = op_operand(op, 1);
  MlirType type = type_of(value);
  int64_t bits = ir_bit_width(element_type(type)), known = 0;
  if (constant_int(amount, &known) && known >= 0 && known < bits) return NO_VALUE;
  MlirValue last = build_int(b, type, bits - 1);
  MlirValue shifted =
      build_binary(b, op_name(op), value, build_binary(b, "arith.minui", amount, last));
  if (op_is(op, "arith.shrsi")) return shifted;
  return build_select(b, build_cmpi(b, "ule", amount, last), shifted, build_zero(b, type));
}

/* A float that does not fit saturates, and NaN gives 0. */
static MlirValue define_conversion(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  MlirType to = type_of(op_result(op, 0));
  int bits = ir_bit_width(element_type(to));
  if (bits > 64) return NO_VALUE;
  if (ir_bit_width(element_type(type_of(x))) < 32)
    x = build_cast(b, "arith.extf", x, ir_with_element_type(to, mlirF32TypeGet(b->context)));
  bool is_signed = op_is(op, "arith.fptosi");
  /* [float-to-bit] NVPTX converts to an i1 by comparing with 0 the wrong way round. */
  if (bits == 1)
    return build_cmpf(b, is_signed ? "ole" : "oge", x,
                      build_float(b, type_of(x), is_signed ? -1 : 1));
  double limit = ldexp(1, bits - is_signed);
  int64_t highest = is_signed ? INT64_MAX >> (64 - bits) : -1;
  MlirValue above = build_cmpf(b, "oge", x, build_float(b, type_of(x), limit));
  MlirValue below = build_cmpf(b, "ole", x, build_float(b, type_of(x), is_signed ? -limit : 0));
  MlirValue result = build_select(b, build_cmpf(b, "uno", x, x), build_zero(b, to),
                                  build_cast(b, op_name(op), x, to));
  result = build_select(b, above, build_int(b, to, highest), result);
  return build_select(b, below, build_int(b, to, is_signed ? -highest - 1 : 0), result);
}

/* The lowest integer has a remainder by -1, as by 1, though a processor traps on the quotient. */
static MlirValue define_remainder(builder_t *b, MlirOperation op) {
  MlirValue divisor = op_operand(op, 1);
  MlirType type = type_of(divisor);
  int64_t known = 0;
  if (constant_int(divisor, &known) && known != -1) return NO_VALUE;
  MlirValue is_minus_one = build_cmpi(b, "eq", divisor, build_int(b, type, -1));
  mlirOperationSetOperand(op, 1, build_select(b, is_minus_one, build_int(b, type, 1), divisor));
  return NO_VALUE;
}

static MlirValue define_poison(builder_t *b, MlirOperation op) {
  if (!op_is_any(op, "arith.fptosi arith.fptoui")) return define_shift(b, op);
  return define_conversion(b, op);
}

/* These are poison in MLIR. Scalar, vector and GPU instructions differ there; this is the GPU's
 * way. */
void lower_define_poison_results(MlirOperation module) {
  rewrite_values(module, "arith.remsi", define_remainder);
  rewrite_values(module, "arith.shli arith.shrui arith.shrsi arith.fptosi arith.fptoui",
                 define_poison);
}

static MlirValue expand_math(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  if (op_is(op, "math.rsqrt"))
    return build_binary(b, "arith.divf", build_float(b, type_of(x), 1),
                        build_unary(b, "math.sqrt", x));
  /* maxnumf may give either zero for -0 and +0, and scalar and vector code choose differently. */
  MlirValue y = op_operand(op, 1);
  MlirValue strict =
      build_binary(b, op_is(op, "arith.maxnumf") ? "arith.maximumf" : "arith.minimumf", x, y);
  MlirValue unless_y = build_select(b, build_cmpf(b, "uno", y, y), x, strict);
  return build_select(b, build_cmpf(b, "uno", x, x), y, unless_y);
}

/* The digits that f32 lacks are first gathered into its last one, which makes that step exact. */
void lower_round_integer_once(builder_t *b, MlirOperation op) {
  enum { F32_DIGITS = 24 };
  MlirValue x = op_operand(op, 0);
  MlirType type = type_of(x);
  int width = ir_bit_width(element_type(type));
  if (width <= F32_DIGITS) return;
  if (mlirTypeIsAVector(type)) x = build_flattened(b, x);
  MlirValue size = x, one = build_int(b, type_of(x), 1);
  if (op_is(op, "arith.sitofp"))
    size = build_binary(b, "arith.xori", x, build_with_int(b, "arith.shrsi", x, width - 1));
  MlirValue spare = build_binary(b, "arith.subi", build_int(b, type_of(x), width - F32_DIGITS),
                                 build_unary(b, "math.ctlz", size));
  MlirValue last = build_binary(b, "arith.shli", one, build_with_int(b, "arith.maxsi", spare, 0));
  MlirValue lost = build_binary(b, "arith.andi", x, build_binary(b, "arith.subi", last, one));
  MlirValue odd = build_binary(b, "arith.ori", build_binary(b, "arith.subi", x, lost), last);
  x = build_select(b, build_cmpi(b, "eq", lost, build_zero(b, type_of(x))), x, odd);
  mlirOperationSetOperand(op, 0, mlirTypeIsAVector(type) ? build_unflattened(b, x, type) : x);
}

/* LLVM goes from an integer to bf16 through f32. */
static void round_to_bf16_once(builder_t *b, MlirOperation op) {
  if (mlirTypeIsABF16(element_type(result_type_of(op)))) lower_round_integer_once(b, op);
}

/* [fma-rounds-twice] In f64 the product is exact. The sum is rounded to odd: if it is inexact, its
 * last bit is set, so that it is no false tie when it is narrowed (Boldo and Melquiond, 2008). */
MlirValue build_narrow_fma(builder_t *b, MlirOperation fma) {
  MlirType wide = ir_with_element_type(result_type_of(fma), mlirF64TypeGet(b->context));
  MlirValue x[3];
  for (int i = 0; i < 3; i++) x[i] = build_cast(b, "arith.extf", op_operand(fma, i), wide);
  MlirValue product = build_binary(b, "arith.mulf", x[0], x[1]);
  MlirValue sum = build_binary(b, "arith.addf", product, x[2]);
  /* Knuth's TwoSum gives what the sum has lost. */
  MlirValue of_addend = build_binary(b, "arith.subf", sum, product);
  MlirValue of_product = build_binary(b, "arith.subf", sum, of_addend);
  MlirValue lost = build_binary(b, "arith.addf", build_binary(b, "arith.subf", product, of_product),
                                build_binary(b, "arith.subf", x[2], of_addend));
  MlirType words = ir_with_element_type(wide, int_type(b, 64));
  MlirValue bits = build_bitcast(b, sum, words);
  MlirValue signs = build_binary(b, "arith.xori", bits, build_bitcast(b, lost, words));
  MlirValue toward_zero =
      build_binary(b, "arith.subi", bits, build_with_int(b, "arith.shrui", signs, 63));
  MlirValue odd = build_bitcast(b, build_with_int(b, "arith.ori", toward_zero, 1), wide);
  sum = build_select(b, build_cmpf(b, "one", lost, build_zero(b, wide)), odd, sum);
  return build_cast(b, "arith.truncf", sum, result_type_of(fma));
}

/* A vector.fma would be fused only on a processor that has the instruction. */
static MlirValue round_fma_once(builder_t *b, MlirOperation op) {
  if (mlirTypeIsABF16(element_type(result_type_of(op)))) return build_narrow_fma(b, op);
  if (op_is(op, "math.fma")) return NO_VALUE;
  return build_value(b, "math.fma", VALUES(op_operand(op, 0), op_operand(op, 1), op_operand(op, 2)),
                     result_type_of(op), NO_ATTRS);
}

/* The exact functions are left, and become instructions later. */
void lower_math_for_host(MlirOperation module) {
  lower_rewrite_ops(module, "arith.sitofp arith.uitofp", round_to_bf16_once);
  rewrite_values(module, "math.fma vector.fma", round_fma_once);
  rewrite_values(module, "math.rsqrt arith.maxnumf arith.minnumf", expand_math);
  call_math_library(module);
}

/* By squaring, with the roundings of the loop that upstream makes for any exponent. */
static MlirValue expand_known_power(builder_t *b, MlirOperation op) {
  int64_t exponent = 0;
  if (!constant_int(op_operand(op, 1), &exponent) || exponent < -INT8_MAX || exponent > INT8_MAX ||
      ir_bit_width(element_type(type_of(op_operand(op, 1)))) < 8)
    return NO_VALUE;
  MlirValue square = op_operand(op, 0);
  MlirValue one = build_float(b, type_of(square), 1);
  MlirValue power = one;
  for (int64_t rest = llabs(exponent); rest; rest >>= 1) {
    if (rest & 1) power = build_binary(b, "arith.mulf", power, square);
    if (rest > 1) square = build_binary(b, "arith.mulf", square, square);
  }
  return exponent < 0 ? build_binary(b, "arith.divf", one, power) : power;
}

lockstep_status_t lower_integer_powers(MlirOperation module, lockstep_error_t *error) {
  rewrite_values(module, "math.fpowi", expand_known_power);
  if (!ir_contains_op(module, "math.ipowi math.fpowi")) return LOCKSTEP_OK;
  return run_passes(module, "convert-math-to-funcs", error);
}
