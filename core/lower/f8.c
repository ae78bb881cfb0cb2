/* Neither LLVM nor sm_90's plain instructions compute on tf32, or on floats of 8 bits or fewer.
 * Conversions are spelled out on the bits, round to nearest even and saturate only in a format with
 * no NaN, as MLIR's own constants do. */
#include "lower/guards.h"

#include <math.h>

typedef enum { HAS_INFINITY, NAN_IS_ALL_ONES, NAN_IS_MINUS_ZERO, NO_SPECIALS } specials_t;
typedef struct {
  const char *name;
  int fraction_bits, bias;
  specials_t specials;
  int bits;
} format_t;

static const format_t formats[] = {
    {"f8E5M2", 2, 15, HAS_INFINITY, 8},         {"f8E4M3", 3, 7, HAS_INFINITY, 8},
    {"f8E3M4", 4, 3, HAS_INFINITY, 8},          {"f8E4M3FN", 3, 7, NAN_IS_ALL_ONES, 8},
    {"f8E8M0FNU", 0, 127, NAN_IS_ALL_ONES, 8},  {"f8E5M2FNUZ", 2, 16, NAN_IS_MINUS_ZERO, 8},
    {"f8E4M3FNUZ", 3, 8, NAN_IS_MINUS_ZERO, 8}, {"f8E4M3B11FNUZ", 3, 11, NAN_IS_MINUS_ZERO, 8},
    {"f6E3M2FN", 2, 3, NO_SPECIALS, 6},         {"f6E2M3FN", 3, 1, NO_SPECIALS, 6},
    {"f4E2M1FN", 1, 1, NO_SPECIALS, 4},         {"tf32", 10, 127, HAS_INFINITY, 19}};

static const format_t *format_of(MlirType type) {
  MlirType element = element_type(type);
  if (!mlirTypeIsAFloat(element) || (ir_bit_width(element) > 8 && !mlirTypeIsATF32(element)))
    return NULL;
  for (size_t i = 0; i < COUNT_OF(formats); i++)
    if (same_string(type_string(element), formats[i].name)) return &formats[i];
  return NULL;
}

bool f8_is_type(MlirType type) { return ir_bit_width(type) == 8 && format_of(type); }

static int sign_bit(const format_t *format) { return 1 << (format->bits - 1); }
/* f8E8M0FNU has no sign, no zero and no subnormals. */
static bool is_bare_exponent(const format_t *format) { return format->fraction_bits == 0; }

double f8_least_normal(MlirType type) {
  const format_t *format = format_of(type);
  return ldexp(1, (is_bare_exponent(format) ? 0 : 1) - format->bias);
}

static int largest_code(const format_t *format) {
  int all_ones = sign_bit(format) - 1;
  if (format->specials == HAS_INFINITY) return all_ones - (1 << format->fraction_bits);
  return all_ones - (format->specials == NAN_IS_ALL_ONES);
}

static MlirValue compare(builder_t *b, const char *predicate, MlirValue x, int64_t y) {
  return build_cmpi(b, predicate, x, build_int(b, type_of(x), y));
}

/* Moved into an f32's fields, the bits are the number but for its bias. */
static MlirValue build_widening(builder_t *b, MlirValue x) {
  const format_t *format = format_of(type_of(x));
  MlirType words = ir_with_element_type(type_of(x), int_type(b, 32));
  MlirType floats = ir_with_element_type(words, mlirF32TypeGet(b->context));
  MlirValue code = build_resize(
      b, build_bitcast(b, x, ir_with_element_type(words, int_type(b, format->bits))), words);
  MlirValue magnitude = build_with_int(b, "arith.andi", code, sign_bit(format) - 1);
  if (is_bare_exponent(format)) {
    MlirValue power = build_bitcast(b, build_with_int(b, "arith.shli", code, 23), floats);
    power = build_select(b, compare(b, "eq", code, 0), build_float(b, floats, 0x1p-127), power);
    return build_select(b, compare(b, "eq", code, UINT8_MAX), build_float(b, floats, NAN), power);
  }
  MlirValue value = build_binary(
      b, "arith.mulf",
      build_bitcast(b, build_with_int(b, "arith.shli", magnitude, 23 - format->fraction_bits),
                    floats),
      build_float(b, floats, ldexp(1, 127 - format->bias)));
  MlirValue is_nan = format->specials == NAN_IS_MINUS_ZERO
                         ? compare(b, "eq", code, 0x80)
                         : compare(b, "ugt", magnitude, largest_code(format));
  value = build_select(b, is_nan, build_float(b, floats, NAN), value);
  if (format->specials == HAS_INFINITY)
    value = build_select(b, compare(b, "eq", magnitude, largest_code(format) + 1),
                         build_float(b, floats, INFINITY), value);
  return build_select(b, compare(b, "uge", code, sign_bit(format)),
                      build_unary(b, "arith.negf", value), value);
}

/* Half of a binade carries into the exponent. All ones, which is NaN, stand for whatever is larger.
 */
static MlirValue build_nearest_power(builder_t *b, MlirValue size, MlirValue bits,
                                     int fraction_bits, int bias) {
  MlirValue code = build_with_int(b, "arith.addi", bits, (int64_t)1 << (fraction_bits - 1));
  code = build_with_int(b, "arith.subi", build_with_int(b, "arith.shrui", code, fraction_bits),
                        bias - 127);
  code = build_with_int(b, "arith.minsi", code, UINT8_MAX);
  MlirValue is_least = build_cmpf(b, "olt", size, build_float(b, type_of(size), 0x1.8p-127));
  return build_select(b, is_least, build_zero(b, type_of(bits)), code);
}

static MlirValue build_narrowing(builder_t *b, MlirValue x, MlirType type) {
  const format_t *format = format_of(type);
  bool wide = ir_bit_width(element_type(type_of(x))) == 64;
  if (!wide)
    x = build_cast(b, "arith.extf", x, ir_with_element_type(type, mlirF32TypeGet(b->context)));
  int fraction_bits = wide ? 52 : 23, dropped = fraction_bits - format->fraction_bits;
  MlirType words = ir_with_element_type(type, int_type(b, wide ? 64 : 32));
  MlirValue size = build_unary(b, "math.absf", x);
  MlirValue bits = build_bitcast(b, size, words);
  MlirType codes = ir_with_element_type(type, int_type(b, format->bits));
  if (is_bare_exponent(format))
    return build_bitcast(
        b,
        build_resize(b, build_nearest_power(b, size, bits, fraction_bits, wide ? 1023 : 127),
                     codes),
        type);
  MlirValue normal = build_with_int(b, "arith.subi", bits,
                                    (int64_t)((wide ? 1023 : 127) - format->bias) << fraction_bits);
  MlirValue odd =
      build_with_int(b, "arith.andi", build_with_int(b, "arith.shrui", normal, dropped), 1);
  normal = build_with_int(b, "arith.addi", normal, ((int64_t)1 << (dropped - 1)) - 1);
  normal = build_with_int(b, "arith.shrui", build_binary(b, "arith.addi", normal, odd), dropped);
  /* Adding a number whose last place is the smallest subnormal makes the adder do the rounding. */
  MlirValue magic = build_float(b, type_of(x), ldexp(1, 1 - format->bias + dropped));
  MlirValue subnormal = build_binary(
      b, "arith.subi", build_bitcast(b, build_binary(b, "arith.addf", size, magic), words),
      build_bitcast(b, magic, words));
  MlirValue code = build_select(
      b, build_cmpf(b, "olt", size, build_float(b, type_of(x), ldexp(1, 1 - format->bias))),
      subnormal, normal);
  code = build_with_int(b, "arith.minui", code,
                        largest_code(format) + (format->specials != NO_SPECIALS));
  if (format->specials == HAS_INFINITY)
    code = build_select(
        b, build_cmpf(b, "uno", x, x),
        build_int(b, words, largest_code(format) + 1 + (1 << (format->fraction_bits - 1))), code);
  MlirValue negative =
      build_and(b, compare(b, "slt", build_bitcast(b, x, words), 0), build_cmpf(b, "ord", x, x));
  if (format->specials == NAN_IS_MINUS_ZERO)
    negative = build_and(b, negative, compare(b, "ne", code, 0));
  code = build_select(b, negative, build_with_int(b, "arith.ori", code, sign_bit(format)), code);
  return build_bitcast(b, build_resize(b, code, codes), type);
}

static MlirValue build_conversion(builder_t *b, MlirValue x, MlirType type) {
  if (format_of(type_of(x))) x = build_widening(b, x);
  if (format_of(type)) return build_narrowing(b, x, type);
  return build_cast(b, ir_bit_width(element_type(type)) > 32 ? "arith.extf" : "arith.truncf", x,
                    type);
}

static void compute_in_f32(MlirOperation op) {
  builder_t b = builder_before(op);
  MlirType type = result_count(op) ? type_of(op_result(op, 0)) : (MlirType){NULL};
  if (op_is_any(op, "arith.extf arith.truncf")) {
    ir_replace_op(op, VALUES(build_conversion(&b, op_operand(op, 0), type)));
    return;
  }
  if (op_is_any(op, "arith.sitofp arith.uitofp")) lower_round_integer_once(&b, op);
  for (int i = 0; i < operand_count(op); i++)
    if (format_of(type_of(op_operand(op, i))))
      mlirOperationSetOperand(op, i, build_widening(&b, op_operand(op, i)));
  if (!type.ptr || !format_of(type)) return;
  value_list_t operands = op_operands(op);
  MlirOperation wide = ir_rebuild_op(&b, op, VALUES_OF(operands),
                                     TYPES(ir_with_element_type(type, mlirF32TypeGet(b.context))));
  ir_replace_op(op, VALUES(build_narrowing(&b, op_result(wide, 0), type)));
  LIST_FREE(&operands);
}

static MlirType as_bits(MlirType type) {
  if (!format_of(type)) return type;
  return ir_with_element_type(
      type, mlirIntegerTypeGet(mlirTypeGetContext(type), (unsigned)format_of(type)->bits));
}

static void keep_bits_of(MlirOperation op, const char *name) {
  MlirAttribute value = op_attr(op, name);
  if (!value.ptr || !(mlirAttributeIsAElements(value) || mlirAttributeIsAFloat(value))) return;
  MlirType type = mlirAttributeGetType(value);
  if (!format_of(type)) return;
  size_t element_bytes = (size_t)ceil_div(format_of(type)->bits, 8); /* in an attribute */
  if (mlirAttributeIsAFloat(value)) {
    MlirAttribute one = mlirDenseElementsAttrSplatGet(vector_type(1, type), value);
    value = mlirDenseElementsAttrGetSplatValue(mlirDenseElementsAttrRawBufferGet(
        vector_type(1, as_bits(type)), element_bytes, mlirDenseElementsAttrGetRawData(one)));
  } else {
    bytes_t bytes = {0};
    if (mlirAttributeIsADenseResourceElements(value)) {
      bytes = ir_resource_bytes(value);
    } else {
      bytes.data = mlirDenseElementsAttrGetRawData(value);
      bytes.size =
          element_bytes * (mlirDenseElementsAttrIsSplat(value) ? 1 : (size_t)element_count(type));
    }
    value = mlirDenseElementsAttrRawBufferGet(as_bits(type), bytes.size, bytes.data);
  }
  op_set_attr(op, name, value);
}

static bool touches_f8(MlirOperation op) {
  bool touches = false;
  for (int i = 0; i < operand_count(op); i++)
    touches |= format_of(type_of(op_operand(op, i))) != NULL;
  for (int i = 0; i < result_count(op); i++)
    touches |= format_of(type_of(op_result(op, i))) != NULL;
  return touches;
}

/* On the bits, these would do integer arithmetic without a word. */
static bool hides_arithmetic(MlirOperation op) {
  return op_is_any(op,
                   "vector.contract vector.reduction vector.multi_reduction vector.outerproduct "
                   "vector.scan memref.atomic_rmw gpu.all_reduce gpu.subgroup_reduce gpu.printf") &&
         touches_f8(op);
}

static MlirValue expand_fma(builder_t *b, MlirOperation op) {
  return touches_f8(op) ? build_narrow_fma(b, op) : NO_VALUE;
}

lockstep_status_t lower_f8(MlirOperation module, lockstep_error_t *error) {
  if (!ir_find_op(module, touches_f8).ptr || ir_contains_dialect(module, "nvgpu nvvm"))
    return LOCKSTEP_OK;
  TRY(run_passes(module, "linalg-generalize-named-ops", error));
  MlirOperation refused = ir_find_op(module, hides_arithmetic);
  if (refused.ptr)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, refused,
                   "'%s' is not supported on 8-bit floats or tf32; extend them first",
                   op_name(refused));
  rewrite_values(module, "math.fma vector.fma", expand_fma);
  op_list_t ops = ir_collect_ops(module, NULL);
  LIST_EACH (op, ops) {
    if (op_is_any(*op, "arith.constant memref.global"))
      keep_bits_of(*op, op_is(*op, "arith.constant") ? "value" : "initial_value");
    else if ((op_in_dialects(*op, "arith math") || op_is(*op, "vector.print")) &&
             !op_is_any(*op, "arith.select arith.bitcast") && touches_f8(*op))
      compute_in_f32(*op);
  }
  LIST_FREE(&ops);
  ir_retype(module, as_bits);
  return ir_verify_op(module, error);
}
