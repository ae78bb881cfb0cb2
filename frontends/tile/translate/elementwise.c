/* Ops that compute each element from those at the same position. Approximate modes are exact. */
#include "frontends/tile/translate/translator.h"

#include <math.h>

enum { MOST_OPERANDS = 3, FUNCTION_COST = 20, CONVERSION_COST = 4 };

static values_t all_of(const tile_op_t *op, const MlirValue *x) {
  return (values_t){x, op->operands.count};
}

static MlirValue plain(builder_t *b, const tile_op_t *op, const char *upstream,
                       const MlirValue *x) {
  return build_value(b, upstream, all_of(op, x), tile_scalar_type(b, result_tile(op)), NO_ATTRS);
}

static MlirValue cast(builder_t *b, const tile_op_t *op, const char *upstream, const MlirValue *x) {
  return build_cast(b, upstream, x[0], tile_scalar_type(b, result_tile(op)));
}

/* ---- Floats ---- */

static bool flushes(const tile_op_t *op) {
  return op->flags & (tile_op_is(op, "maxf minf") ? 2 : 1);
}

static MlirValue flush_if_asked(builder_t *b, const tile_op_t *op, MlirValue x) {
  return flushes(op) ? tile_flush_subnormal(b, x) : x;
}

/* Takes the operands to `type`, and the result back. */
static MlirValue compute_in(builder_t *b, const tile_op_t *op, const char *upstream,
                            const MlirValue *x, MlirType type) {
  MlirValue wide[MOST_OPERANDS];
  for (size_t i = 0; i < op->operands.count; i++)
    wide[i] = build_cast(b, "arith.extf", flush_if_asked(b, op, x[i]), type);
  if (op->rounding < ROUND_TO_ZERO || op->rounding > ROUND_UP) {
    MlirValue nearest = build_value(b, upstream, all_of(op, wide), type, NO_ATTRS);
    return flush_if_asked(b, op, build_cast(b, "arith.truncf", nearest, type_of(x[0])));
  }
  const number_type_t *number = result_tile(op)->number;
  for (size_t i = 0; i < op->operands.count; i++)
    wide[i] = build_cast(b, "arith.extf", wide[i], mlirF64TypeGet(b->context));
  MlirValue directed = tile_build_directed(b, upstream, all_of(op, wide), op->rounding);
  return flush_if_asked(b, op, float_from_f64(b, directed, number, op->rounding));
}

static MlirValue arithmetic(builder_t *b, const tile_op_t *op, const char *upstream,
                            const MlirValue *x) {
  return compute_in(b, op, upstream, x, type_of(x[0]));
}

static MlirValue function(builder_t *b, const tile_op_t *op, const char *upstream,
                          const MlirValue *x) {
  MlirType type = type_of(x[0]);
  return compute_in(b, op, upstream, x,
                    ir_bit_width(type) < 32 ? mlirF32TypeGet(b->context) : type);
}

/* Both kinds put -0 below +0, which upstream's maxnumf leaves open. */
static MlirValue extreme(builder_t *b, const tile_op_t *op, const char *upstream,
                         const MlirValue *x) {
  enum { PROPAGATES_NAN = 1 };
  if (op->flags & PROPAGATES_NAN) return arithmetic(b, op, upstream, x);
  MlirValue numbers[] = {build_select(b, build_cmpf(b, "uno", x[0], x[0]), x[1], x[0]),
                         build_select(b, build_cmpf(b, "uno", x[1], x[1]), x[0], x[1])};
  return arithmetic(b, op, upstream, numbers);
}

/* An f64 holds any exponent, and so tells whether it is odd. */
static MlirValue integer_power(builder_t *b, const tile_op_t *op, const char *upstream,
                               const MlirValue *x) {
  const number_type_t *number = result_tile(op)->number;
  MlirValue base = float_to_f64(b, x[0], number);
  MlirValue power =
      build_binary(b, upstream, base, build_cast(b, "arith.sitofp", x[1], type_of(base)));
  return float_from_f64(b, power, number, ROUND_NEAREST_EVEN);
}

static MlirValue compare_floats(builder_t *b, const tile_op_t *op, const char *upstream,
                                const MlirValue *x) {
  static const char *const predicates[][6] = {{"ueq", "une", "ult", "ule", "ugt", "uge"},
                                              {"oeq", "one", "olt", "ole", "ogt", "oge"}};
  (void)upstream;
  return build_cmpf(b, predicates[op->is_ordered][op->comparison], x[0], x[1]);
}

/* ---- Integers ---- */

static MlirValue compare_integers(builder_t *b, const tile_op_t *op, const char *upstream,
                                  const MlirValue *x) {
  static const char *const predicates[][6] = {{"eq", "ne", "ult", "ule", "ugt", "uge"},
                                              {"eq", "ne", "slt", "sle", "sgt", "sge"}};
  (void)upstream;
  return build_cmpi(b, predicates[op->is_signed[0]][op->comparison], x[0], x[1]);
}

static MlirValue negate(builder_t *b, const tile_op_t *op, const char *upstream,
                        const MlirValue *x) {
  (void)op;
  return build_binary(b, upstream, build_zero(b, type_of(x[0])), x[0]);
}

static MlirValue high_product(builder_t *b, const tile_op_t *op, const char *upstream,
                              const MlirValue *x) {
  MlirType type = type_of(x[0]);
  return op_result(build_op(b, upstream, all_of(op, x), TYPES(type, type), NO_ATTRS), 1);
}

/* Elements that no one looks at, such as padding, are often divided by 0. A GPU does not trap, so
 * this gives all ones. The lowest integer divided by -1 wraps. */
static MlirValue divide(builder_t *b, const tile_op_t *op, const char *upstream,
                        const MlirValue *x) {
  MlirType type = type_of(x[0]);
  MlirValue zero = build_zero(b, type);
  MlirValue all_ones = build_int(b, type, -1);
  bool is_quotient = tile_op_is(op, "divi"), is_signed = op->is_signed[0];
  MlirValue by_zero = build_cmpi(b, "eq", x[1], zero);
  MlirValue negates = is_signed ? build_cmpi(b, "eq", x[1], all_ones) : build_bool(b, false);
  MlirValue divisor = build_select(b, build_or(b, by_zero, negates), build_int(b, type, 1), x[1]);
  if (is_quotient && op->rounding == ROUND_UP)
    upstream = is_signed ? "arith.ceildivsi" : "arith.ceildivui";
  if (is_quotient && op->rounding == ROUND_DOWN && is_signed) upstream = "arith.floordivsi";
  MlirValue result = build_binary(b, upstream, x[0], divisor);
  if (is_quotient)
    result = build_select(b, negates, build_binary(b, "arith.subi", zero, result), result);
  return build_select(b, by_zero, all_ones, result);
}

static MlirValue offset(builder_t *b, const tile_op_t *op, const char *upstream,
                        const MlirValue *x) {
  int bits = bits_in_memory(result_tile(op)->number);
  MlirValue count = tile_build_extension(b, x[1], true, type_of(x[0]));
  MlirValue bytes = bits == 4 ? build_with_int(b, "arith.shrsi", count, 1)
                              : build_with_int(b, "arith.muli", count, bits / 8);
  return build_binary(b, upstream, x[0], bytes);
}

/* ---- Conversions ---- */

static MlirValue float_to_float(builder_t *b, const tile_op_t *op, const char *upstream,
                                const MlirValue *x) {
  (void)upstream;
  return tile_convert_float(b, x[0], operand_tile(op, 0)->number, result_tile(op)->number,
                            op->rounding);
}

static MlirValue from_integer(builder_t *b, const tile_op_t *op, const char *upstream,
                              const MlirValue *x) {
  const number_type_t *number = result_tile(op)->number;
  if (number->kind == NUMBER_FLOAT) return cast(b, op, upstream, x);
  return float_from_f64(b, build_cast(b, upstream, x[0], mlirF64TypeGet(b->context)), number,
                        ROUND_NEAREST_EVEN);
}

/* It always saturates, as a GPU's does, and NaN gives 0. */
static MlirValue to_integer(builder_t *b, const tile_op_t *op, const char *upstream,
                            const MlirValue *x) {
  const number_type_t *from = operand_tile(op, 0)->number;
  MlirType type = tile_scalar_type(b, result_tile(op));
  MlirValue real = from->bits < 32 ? float_to_f64(b, x[0], from) : x[0];
  bool is_signed = op->is_signed[0];
  int digits = ir_bit_width(type) - is_signed;
  int64_t highest = digits ? (int64_t)(UINT64_MAX >> (64 - digits)) : 0;
  MlirValue is_high = build_cmpf(b, "oge", real, build_float(b, type_of(real), ldexp(1, digits)));
  MlirValue lowest = build_float(b, type_of(real), is_signed ? -ldexp(1, digits) : 0);
  MlirValue inside = build_select(b, build_cmpf(b, "olt", real, lowest), lowest, real);
  inside = build_select(b, build_or(b, is_high, build_cmpf(b, "uno", real, real)),
                        build_zero(b, type_of(real)), inside);
  return build_select(b, is_high, build_int(b, type, highest),
                      build_cast(b, upstream, inside, type));
}

const translation_t elementwise_ops[] = {
    {"absf", .compute = plain, .upstream = {"math.absf"}},
    {"negf", .compute = plain, .upstream = {"arith.negf"}},
    {"ceil", .compute = function, .upstream = {"math.ceil"}},
    {"floor", .compute = function, .upstream = {"math.floor"}},
    {"addf", .compute = arithmetic, .upstream = {"arith.addf"}},
    {"subf", .compute = arithmetic, .upstream = {"arith.subf"}},
    {"mulf", .compute = arithmetic, .upstream = {"arith.mulf"}},
    {"fma", .compute = arithmetic, .upstream = {"math.fma"}},
    {"divf", .compute = function, .upstream = {"arith.divf"}, .cost = FUNCTION_COST},
    {"remf", .compute = function, .upstream = {"arith.remf"}, .cost = FUNCTION_COST},
    {"sqrt", .compute = function, .upstream = {"math.sqrt"}, .cost = FUNCTION_COST},
    {"rsqrt", .compute = function, .upstream = {"math.rsqrt"}, .cost = FUNCTION_COST},
    {"exp", .compute = function, .upstream = {"math.exp"}, .cost = FUNCTION_COST},
    {"exp2", .compute = function, .upstream = {"math.exp2"}, .cost = FUNCTION_COST},
    {"log", .compute = function, .upstream = {"math.log"}, .cost = FUNCTION_COST},
    {"log2", .compute = function, .upstream = {"math.log2"}, .cost = FUNCTION_COST},
    {"sin", .compute = function, .upstream = {"math.sin"}, .cost = FUNCTION_COST},
    {"cos", .compute = function, .upstream = {"math.cos"}, .cost = FUNCTION_COST},
    {"tan", .compute = function, .upstream = {"math.tan"}, .cost = FUNCTION_COST},
    {"sinh", .compute = function, .upstream = {"math.sinh"}, .cost = FUNCTION_COST},
    {"cosh", .compute = function, .upstream = {"math.cosh"}, .cost = FUNCTION_COST},
    {"tanh", .compute = function, .upstream = {"math.tanh"}, .cost = FUNCTION_COST},
    {"atan2", .compute = function, .upstream = {"math.atan2"}, .cost = FUNCTION_COST},
    {"fpowf", .compute = function, .upstream = {"math.powf"}, .cost = FUNCTION_COST},
    {"fpowi", .compute = integer_power, .upstream = {"math.powf"}, .cost = FUNCTION_COST},
    {"maxf", .compute = extreme, .upstream = {"arith.maximumf"}},
    {"minf", .compute = extreme, .upstream = {"arith.minimumf"}},
    {"cmpf", .compute = compare_floats},

    {"absi", .compute = plain, .upstream = {"math.absi"}},
    {"negi", .compute = negate, .upstream = {"arith.subi"}},
    {"addi", .compute = plain, .upstream = {"arith.addi"}},
    {"subi", .compute = plain, .upstream = {"arith.subi"}},
    {"muli", .compute = plain, .upstream = {"arith.muli"}},
    {"mulhii", .compute = high_product, .upstream = {"arith.mului_extended"}},
    {"divi", .compute = divide, .upstream = {"arith.divui", "arith.divsi"}, .cost = FUNCTION_COST},
    {"remi", .compute = divide, .upstream = {"arith.remui", "arith.remsi"}, .cost = FUNCTION_COST},
    {"maxi", .compute = plain, .upstream = {"arith.maxui", "arith.maxsi"}},
    {"mini", .compute = plain, .upstream = {"arith.minui", "arith.minsi"}},
    {"andi", .compute = plain, .upstream = {"arith.andi"}},
    {"ori", .compute = plain, .upstream = {"arith.ori"}},
    {"xori", .compute = plain, .upstream = {"arith.xori"}},
    {"shli", .compute = plain, .upstream = {"arith.shli"}},
    {"shri", .compute = plain, .upstream = {"arith.shrui", "arith.shrsi"}},
    {"cmpi", .compute = compare_integers},
    {"select", .compute = plain, .upstream = {"arith.select"}},
    {"offset", .compute = offset, .upstream = {"arith.addi"}},

    {"bitcast int_to_ptr ptr_to_int ptr_to_ptr", .compute = cast, .upstream = {"arith.bitcast"}},
    {"exti", .compute = cast, .upstream = {"arith.extui", "arith.extsi"}},
    {"trunci", .compute = cast, .upstream = {"arith.trunci"}},
    {"ftof", .compute = float_to_float, .cost = CONVERSION_COST},
    {"itof", .compute = from_integer, .upstream = {"arith.uitofp", "arith.sitofp"}},
    {"ftoi", .compute = to_integer, .upstream = {"arith.fptoui", "arith.fptosi"},
     .cost = CONVERSION_COST},
    {0},
};
