/* cvt. `type` is the source's. */
#include "frontends/ptx/compile/decoder.h"

#include <math.h>

#define TYPES "u8 u16 u32 u64 s8 s16 s32 s64 f16 bf16 f32 f64 tf32 f16x2 bf16x2 e4m3x2 e5m2x2"

typedef __int128 wide_t;

static wide_t integer_of(uint64_t bits, ptx_type_t type) {
  uint64_t extended = ptx_extend(bits, type);
  return ptx_is_signed(type) ? (wide_t)(int64_t)extended : (wide_t)extended;
}

static uint64_t clamp(wide_t value, int bits, bool is_signed) {
  wide_t most = ((wide_t)1 << (bits - is_signed)) - 1, least = is_signed ? -most - 1 : 0;
  if (value > most) return (uint64_t)most;
  return (uint64_t)(value < least ? least : value);
}

static uint64_t clamp_to(wide_t value, ptx_type_t type) {
  return clamp(value, ptx_bits(type), ptx_is_signed(type));
}

static double float_of(const ptx_arithmetic_t *op, uint64_t bits) {
  ptx_type_t type = ptx_element(op->type);
  bits = ptx_low_bits(bits, ptx_bits(type));
  double value = ptx_to_double(op->flushes && type == PTX_F32 ? ptx_flush(bits, type) : bits, type);
  return op->mode ? nearbyint(value) : value; /* the host rounds as the instruction does */
}

static uint64_t to_float(const ptx_arithmetic_t *op, double value) {
  ptx_type_t type = ptx_element(op->result_type);
  if (op->saturates) value = value > 0 ? fmin(value, 1) : 0;
  if (op->rectifies && signbit(value) && !isnan(value)) value = 0;
  uint64_t bits = ptx_from_double(value, type, op->rounding, op->stays_finite);
  return op->flushes && type == PTX_F32 ? ptx_flush(bits, type) : bits;
}

PTX_EVALUATE(integer_to_integer) {
  wide_t value = integer_of(x[0], op->type);
  if (op->saturates) return clamp_to(value, op->result_type);
  return ptx_extend((uint64_t)value, op->result_type);
}

PTX_EVALUATE(integer_to_float) {
  enum { SPARE_BITS = 64 - 53 };
  wide_t value = integer_of(x[0], op->type);
  uint64_t magnitude = (uint64_t)(value < 0 ? -value : value);
  /* What a double has no room for only has to be known to be there. */
  if (op->result_type != PTX_F64 && magnitude >> 53 && ptx_low_bits(magnitude, SPARE_BITS))
    magnitude = (magnitude >> SPARE_BITS | 1) << SPARE_BITS;
  if (value < 0) return to_float(op, (double)(int64_t)-magnitude);
  return to_float(op, magnitude ? (double)magnitude : 0);
}

/* A NaN gives 0, or the top bit alone if either type has 64 bits. */
PTX_EVALUATE(float_to_integer) {
  double value = float_of(op, x[0]);
  if (!isnan(value)) return clamp_to((wide_t)fmax(fmin(value, 0x1p100), -0x1p100), op->result_type);
  int bits = ptx_bits(op->result_type);
  bool is_wide = bits == 64 || op->type == PTX_F64;
  return is_wide ? ptx_extend(UINT64_C(1) << (bits - 1), op->result_type) : 0;
}

/* A pair comes from a pair, or from two operands, of which the first is the upper. */
PTX_EVALUATE(float_to_float) {
  if (op->type == PTX_BF16 && op->result_type == PTX_F32 && !op->flushes && !op->saturates)
    return (x[0] & 0xFFFF) << 16;
  if (!ptx_types[op->result_type].half) return to_float(op, float_of(op, x[0]));
  uint64_t high = x[0], low = x[1];
  if (ptx_types[op->type].half) {
    high = x[0] >> ptx_bits(op->type) / 2;
    low = x[0];
  }
  return to_float(op, float_of(op, high)) << ptx_bits(op->result_type) / 2 |
         to_float(op, float_of(op, low));
}

/* `mode` is the width of each, and `other_mode` whether they are signed. */
PTX_EVALUATE(pack) {
  uint64_t high = clamp((int32_t)x[0], op->mode, op->other_mode);
  uint64_t low = clamp((int32_t)x[1], op->mode, op->other_mode);
  return (x[2] << op->mode | ptx_low_bits(high, op->mode)) << op->mode |
         ptx_low_bits(low, op->mode);
}

static void decode_pack(ptx_decoder_t *d) {
  ptx_arithmetic_t *op = ptx_begin_arithmetic(d, pack, PTX_S32);
  int choice = ptx_take_one(d, "u2 s2 u4 s4 u8 s8 u16 s16");
  op->mode = 2 << choice / 2;
  op->other_mode = choice % 2;
  ptx_take_one(d, "sat");
  ptx_take_type(d, "s32");
  ptx_arithmetic_result(d, PTX_B32);
  ptx_arithmetic_operands(d, PTX_B32, ptx_take(d, "b32") ? 3 : 2);
}

static ptx_evaluate_t choose(ptx_type_t from, ptx_type_t to) {
  if (ptx_is_float(from)) return ptx_is_float(to) ? float_to_float : float_to_integer;
  return ptx_is_float(to) ? integer_to_float : integer_to_integer;
}

/* `mode` is whether it rounds to a whole number. */
static void decode_conversion(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  if (ptx_take(d, "pack")) {
    decode_pack(d);
    return;
  }
  ptx_type_t to = ptx_take_type(d, opcode->types);
  ptx_type_t from = ptx_take_type(d, opcode->types);
  bool is_from_pair = ptx_types[from].half, is_to_pair = ptx_types[to].half;
  if ((is_from_pair && !is_to_pair) || (is_to_pair && !ptx_is_float(from))) ptx_lacks(d, NULL);
  ptx_arithmetic_t *op = ptx_begin_arithmetic(d, choose(from, to), from);
  int rounding = ptx_is_float(from) ? ptx_take_any(d, "rni rzi rmi rpi") : -1;
  op->mode = rounding >= 0;
  if (!op->mode && ptx_is_float(to)) rounding = ptx_take_any(d, "rn rz rm rp rna");
  if (!op->mode && op->evaluate == float_to_integer)
    ptx_invalid(d, "needs a rounding such as .rzi");
  op->rounding = rounding < 0 ? PTX_NEAREST : (ptx_rounding_t)rounding;
  op->flushes = ptx_take(d, "ftz");
  op->saturates = ptx_take(d, "sat");
  op->rectifies = ptx_take(d, "relu");
  op->stays_finite = ptx_take(d, "satfinite");
  if (op->evaluate == integer_to_integer) {
    d->in.flow = PTX_SHIFTS;
    d->in.lineage = ptx_bits(from) < 64 ? PTX_SCALES : PTX_INHERITS;
    d->in.is_comparison = true; /* it passes a count on */
  }
  d->allows_wider = true;
  ptx_arithmetic_result(d, to);
  ptx_arithmetic_operands(d, from, is_to_pair && !is_from_pair ? 2 : 1);
}

const ptx_opcode_t ptx_conversion_opcodes[] = {
    {.name = "cvt", .decode = decode_conversion, .types = TYPES},
    {0},
};
