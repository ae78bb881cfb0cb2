/* Floating-point arithmetic.
 *
 * Each operation is done on doubles, in the host's rounding mode, and rounded to its type. That
 * rounds twice, which is harmless for +, -, *, / and sqrt since a double has more than twice the
 * bits (Figueroa, 1995), and for any operation if both times are in one direction. fma sees to the
 * rest.
 *
 * An approximate instruction gives the correctly rounded result, or nearly. That is within the
 * manual's bounds, but not the hardware's bits. */
#include "frontends/ptx/compile/decoder.h"

#include <math.h>

#define HALVES "f16 f16x2 bf16 bf16x2"
#define FLOATS "f32 f64 " HALVES

/* An instruction's `mode`, and its place in the table below. */
typedef enum {
  ADD,
  SUBTRACT,
  MULTIPLY,
  FUSE,
  DIVIDE,
  RECIPROCAL,
  ROOT,
  RECIPROCAL_ROOT,
  SINE,
  COSINE,
  LOGARITHM,
  EXPONENTIAL,
  TANH,
  MINIMUM,
  MAXIMUM,
} operation_t;

/* `other_mode` is a set of these. */
enum { IS_APPROXIMATE = 1, KEEPS_NAN = 2, TAKES_MAGNITUDES = 4 };

/* The product of narrow floats is exact. An inexact sum gets an odd last bit, so that it is never
 * taken for a tie when it is rounded again (Boldo and Melquiond, 2008). */
static double fuse_to_odd(double a, double b, double c) {
  double product = a * b, sum = product + c, of_c = sum - product;
  double error = (product - (sum - of_c)) + (c - of_c);
  if (!isfinite(sum) || error == 0 || double_bits(sum) % 2) return sum;
  return nextafter(sum, copysign(INFINITY, error));
}

static double extreme(const ptx_arithmetic_t *op, double a, double b) {
  bool is_negative = signbit(a) != signbit(b);
  if (isnan(a) && isnan(b)) return a;
  if (op->other_mode & KEEPS_NAN && (isnan(a) || isnan(b))) return NAN;
  if (op->other_mode & TAKES_MAGNITUDES) {
    a = fabs(a);
    b = fabs(b);
  }
  bool is_less = a < b || (a == b && signbit(a)); /* -0 is below +0 */
  double result = is_less == (op->mode == MINIMUM) ? a : b;
  if (isnan(a)) result = b;
  if (isnan(b)) result = a;
  return op->other_mode & TAKES_MAGNITUDES && is_negative ? -result : result;
}

static double apply(const ptx_arithmetic_t *op, double a, double b, double c) {
  switch ((operation_t)op->mode) {
  case ADD: return a + b;
  case SUBTRACT: return a - b;
  case MULTIPLY: return a * b;
  case FUSE:
    return op->type == PTX_F64 || op->rounding != PTX_NEAREST ? fma(a, b, c) : fuse_to_odd(a, b, c);
  case DIVIDE:
    /* div.approx multiplies by the reciprocal, which it flushes. */
    if (op->other_mode & IS_APPROXIMATE && fabs(b) > 0x1p126) return a * copysign(0, b);
    return a / b;
  case RECIPROCAL: return 1 / a;
  case ROOT: return sqrt(a);
  case RECIPROCAL_ROOT: return 1 / sqrt(a);
  case SINE: return sin(a);
  case COSINE: return cos(a);
  case LOGARITHM: return log2(a);
  case EXPONENTIAL: return exp2f((float)a);
  case TANH: return tanh(a);
  default: return extreme(op, a, b);
  }
}

static uint64_t evaluate_element(const ptx_arithmetic_t *op, const uint64_t *x, int shift) {
  ptx_type_t type = ptx_element(op->type);
  double values[3];
  for (int i = 0; i < 3; i++) {
    uint64_t bits = ptx_low_bits(x[i] >> shift, ptx_bits(type));
    values[i] = ptx_to_double(op->flushes ? ptx_flush(bits, type) : bits, type);
  }
  double result = apply(op, values[0], values[1], values[2]);
  if (op->saturates) result = result > 0 ? fmin(result, 1) : 0;
  if (op->rectifies && signbit(result) && !isnan(result)) result = 0;
  uint64_t bits = ptx_from_double(result, type, op->rounding, false);
  return op->flushes ? ptx_flush(bits, type) : bits;
}

PTX_EVALUATE(evaluate) {
  uint64_t low = evaluate_element(op, x, 0);
  return ptx_types[op->type].half ? low | evaluate_element(op, x, 16) << 16 : low;
}

static void take_precision(ptx_decoder_t *d, ptx_arithmetic_t *op) {
  int rounding = op->mode <= ROOT ? ptx_take_any(d, "rn rz rm rp") : -1;
  op->rounding = rounding < 0 ? PTX_NEAREST : (ptx_rounding_t)rounding;
  if (rounding >= 0 || op->mode <= MULTIPLY || op->mode >= MINIMUM) return;
  if (op->mode == FUSE) ptx_lacks(d, NULL);
  if (ptx_take_one(d, op->mode == DIVIDE ? "approx full" : "approx") == 0)
    op->other_mode = IS_APPROXIMATE;
}

static void decode_operation(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_decode_uniform(d, opcode);
  ptx_arithmetic_t *op = &d->in.arithmetic;
  op->mode = (int)(opcode - ptx_float_opcodes);
  op->flushes = ptx_take(d, "ftz");
  op->saturates = op->mode <= FUSE && ptx_take(d, "sat");
  op->rectifies = op->mode == FUSE && ptx_take(d, "relu");
  take_precision(d, op);
  if (op->mode < MINIMUM) return;
  if (ptx_take(d, "NaN")) op->other_mode |= KEEPS_NAN;
  if (ptx_take(d, "xorsign") && ptx_take(d, "abs")) op->other_mode |= TAKES_MAGNITUDES;
}

/* ---- Signs ---- */

static uint64_t sign_bits(ptx_type_t type) {
  uint64_t top = UINT64_C(1) << (ptx_bits(type) - 1);
  return ptx_types[type].half ? top | top >> 16 : top;
}

static uint64_t flushed(const ptx_arithmetic_t *op, uint64_t bits) {
  ptx_type_t type = ptx_element(op->type);
  if (!op->flushes) return bits;
  if (type == op->type) return ptx_flush(bits, type);
  return ptx_flush(bits & 0xFFFF, type) | ptx_flush(bits >> 16, type) << 16;
}

PTX_EVALUATE(negate) { return flushed(op, x[0]) ^ sign_bits(op->type); }
PTX_EVALUATE(absolute) { return flushed(op, x[0]) & ~sign_bits(op->type); }
PTX_EVALUATE(copy_sign) { return (x[0] & sign_bits(op->type)) | (x[1] & ~sign_bits(op->type)); }

static void decode_sign(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_decode_uniform(d, opcode);
  d->in.arithmetic.flushes = ptx_take(d, "ftz");
}

const ptx_opcode_t ptx_float_opcodes[] = {
    [ADD] = {"add", decode_operation, evaluate, 2, FLOATS},
    [SUBTRACT] = {"sub", decode_operation, evaluate, 2, FLOATS},
    [MULTIPLY] = {"mul", decode_operation, evaluate, 2, FLOATS},
    [FUSE] = {"fma mad", decode_operation, evaluate, 3, FLOATS},
    [DIVIDE] = {"div", decode_operation, evaluate, 2, "f32 f64"},
    [RECIPROCAL] = {"rcp", decode_operation, evaluate, 1, "f32 f64"},
    [ROOT] = {"sqrt", decode_operation, evaluate, 1, "f32 f64"},
    [RECIPROCAL_ROOT] = {"rsqrt", decode_operation, evaluate, 1, "f32 f64"},
    [SINE] = {"sin", decode_operation, evaluate, 1, "f32"},
    [COSINE] = {"cos", decode_operation, evaluate, 1, "f32"},
    [LOGARITHM] = {"lg2", decode_operation, evaluate, 1, "f32"},
    [EXPONENTIAL] = {"ex2", decode_operation, evaluate, 1, "f32 " HALVES},
    [TANH] = {"tanh", decode_operation, evaluate, 1, "f32 " HALVES},
    [MINIMUM] = {"min", decode_operation, evaluate, 2, FLOATS},
    [MAXIMUM] = {"max", decode_operation, evaluate, 2, FLOATS},
    {"neg", decode_sign, negate, 1, FLOATS},
    {"abs", decode_sign, absolute, 1, FLOATS},
    {"copysign", ptx_decode_uniform, copy_sign, 2, "f32 f64"},
    {0},
};
