/* Logic, shifts, and fields of bits. */
#include "frontends/ptx/compile/decoder.h"

#define BITS "b16 b32 b64"

static uint64_t own_bits(const ptx_arithmetic_t *op, uint64_t value) {
  return ptx_low_bits(value, ptx_bits(op->type));
}

/* ---- Logic ---- */

PTX_EVALUATE(conjoin) { return x[0] & x[1]; }
PTX_EVALUATE(disjoin) { return x[0] | x[1]; }
PTX_EVALUATE(differ) { return x[0] ^ x[1]; }
PTX_EVALUATE(invert) { return ~x[0]; }
PTX_EVALUATE(is_zero) { return !own_bits(op, x[0]); }

static void decode_logic(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_decode_uniform(d, opcode);
  d->in.flow = PTX_SHIFTS;
  if (opcode->evaluate == conjoin) d->in.flow = PTX_ANDS;
  if (opcode->evaluate == disjoin) d->in.flow = PTX_ORS;
  d->in.is_comparison = d->in.arithmetic.type == PTX_PRED;
}

/* The last operand is the truth table. */
PTX_EVALUATE(look_up) {
  uint64_t result = 0;
  for (int row = 0; row < 8; row++)
    if (x[3] >> row & 1)
      result |= (row & 4 ? x[0] : ~x[0]) & (row & 2 ? x[1] : ~x[1]) & (row & 1 ? x[2] : ~x[2]);
  return result;
}

/* ---- Shifts ---- */

PTX_EVALUATE(shift_left) { return (uint32_t)x[1] < 64 ? x[0] << (uint32_t)x[1] : 0; }

PTX_EVALUATE(shift_right) {
  uint64_t value = ptx_extend(x[0], op->type);
  if (ptx_is_signed(op->type)) return (uint64_t)((int64_t)value >> min_i64((uint32_t)x[1], 63));
  return (uint32_t)x[1] < 64 ? value >> (uint32_t)x[1] : 0;
}

/* An opcode whose operands have its type, but for the last few, which are counts. */
static void decode_with_counts(ptx_decoder_t *d, const ptx_opcode_t *opcode, int counts) {
  ptx_decode_uniform(d, opcode);
  ptx_arithmetic_operands(d, PTX_U32, counts);
  d->in.flow = PTX_SHIFTS;
}

static void decode_shift(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  decode_with_counts(d, opcode, 1);
  if (opcode->evaluate == shift_left) d->in.lineage = PTX_SCALES;
}

enum { CLAMPS, WRAPS };

static uint32_t limit_count(const ptx_arithmetic_t *op, uint64_t count) {
  return op->mode == WRAPS ? count % 32 : (uint32_t)min_i64((uint32_t)count, 32);
}

static void decode_limited(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_decode_uniform(d, opcode);
  d->in.arithmetic.mode = ptx_take_one(d, "clamp wrap");
}

PTX_EVALUATE(funnel_shift) {
  uint64_t both = x[1] << 32 | x[0];
  return op->other_mode ? both >> limit_count(op, x[2]) : both << limit_count(op, x[2]) >> 32;
}

static void decode_funnel(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  decode_limited(d, opcode);
  d->in.arithmetic.other_mode = ptx_take_one(d, "l r");
}

/* ---- Fields ---- */

PTX_EVALUATE(make_mask) {
  return ptx_low_bits(UINT64_MAX, (int)limit_count(op, x[1])) << limit_count(op, x[0]);
}

PTX_EVALUATE(extend_field) {
  int width = (int)limit_count(op, x[1]);
  bool is_negative = width && ptx_is_signed(op->type) && x[0] >> (width - 1) & 1;
  return ptx_low_bits(x[0], width) | (is_negative ? UINT64_MAX << width : 0);
}

/* Bits past the operand's top count as its sign, like those past the field's. */
PTX_EVALUATE(extract_field) {
  int bits = ptx_bits(op->type), start = (uint8_t)x[1], length = (uint8_t)x[2];
  int taken = (int)max_i64(min_i64(length, bits - start), 0);
  uint64_t field = taken ? ptx_low_bits(x[0] >> start, taken) : 0;
  bool is_negative =
      length && ptx_is_signed(op->type) && x[0] >> min_i64(start + length - 1, bits - 1) & 1;
  return is_negative ? field | ~ptx_low_bits(UINT64_MAX, taken) : field;
}

PTX_EVALUATE(insert_field) {
  int start = (uint8_t)x[2], length = (uint8_t)x[3];
  if (start >= 64) return x[1];
  uint64_t mask = ptx_low_bits(UINT64_MAX, length) << start;
  return (x[0] << start & mask) | (x[1] & ~mask);
}

static void decode_field(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  decode_with_counts(d, opcode, 2);
  if (opcode->evaluate == insert_field) d->in.flow = PTX_MERGES;
}

/* Each mode but the first is a table of selectors, which the low two bits choose from. */
PTX_EVALUATE(permute) {
  static const uint16_t tables[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  uint64_t bytes = x[1] << 32 | x[0], selectors = op->mode < 0 ? x[2] : tables[op->mode][x[2] & 3];
  uint64_t result = 0;
  for (int i = 0; i < 4; i++, selectors >>= 4) {
    uint64_t byte = bytes >> (selectors & 7) * 8 & 0xFF;
    if (selectors & 8) byte = byte >> 7 ? 0xFF : 0;
    result |= byte << 8 * i;
  }
  return result;
}

static void decode_permute(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_decode_uniform(d, opcode);
  d->in.arithmetic.mode = ptx_take_any(d, "f4e b4e rc8 ecl ecr rc16");
  d->in.flow = PTX_MERGES;
}

/* ---- Counting and finding bits ---- */

PTX_EVALUATE(reverse) {
  uint64_t result = 0;
  for (int i = 0; i < ptx_bits(op->type); i++) result = result << 1 | (x[0] >> i & 1);
  return result;
}

PTX_EVALUATE(count_ones) { return (uint64_t)__builtin_popcountll(own_bits(op, x[0])); }

static int significant_bits(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

PTX_EVALUATE(count_leading_zeros) {
  return (uint64_t)(ptx_bits(op->type) - significant_bits(own_bits(op, x[0])));
}

/* `mode`: it gives the shift that would bring that bit to the top. */
PTX_EVALUATE(find_top_bit) {
  uint64_t value = ptx_extend(x[0], op->type);
  int count = significant_bits(ptx_is_signed(op->type) && value >> 63 ? ~value : value);
  return (uint64_t)(count && op->mode ? ptx_bits(op->type) - count : count - 1);
}

static void decode_count(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_type_t type = ptx_take_type(d, opcode->types);
  ptx_arithmetic_t *op = ptx_begin_arithmetic(d, opcode->evaluate, type);
  op->mode = opcode->evaluate == find_top_bit && ptx_take(d, "shiftamt");
  ptx_arithmetic_result(d, PTX_U32);
  ptx_arithmetic_operands(d, type, 1);
}

/* (mask, base, which one from there, counted downward if negative) */
PTX_EVALUATE(find_nth_one) {
  int64_t position = (uint32_t)x[1], left = (int32_t)x[2], step = left < 0 ? -1 : 1;
  if (!left) return position < 32 && x[0] >> position & 1 ? (uint64_t)position : UINT32_MAX;
  for (; position >= 0 && position < 32; position += step) {
    if (x[0] >> position & 1) left -= step;
    if (!left) return (uint64_t)position;
  }
  return UINT32_MAX;
}

const ptx_opcode_t ptx_bit_opcodes[] = {
    {"and", decode_logic, conjoin, 2, "pred " BITS},
    {"or", decode_logic, disjoin, 2, "pred " BITS},
    {"xor", decode_logic, differ, 2, "pred " BITS},
    {"not", decode_logic, invert, 1, "pred " BITS},
    {"cnot", ptx_decode_uniform, is_zero, 1, BITS},
    {"lop3", ptx_decode_uniform, look_up, 4, "b32"},
    {"shl", decode_shift, shift_left, 1, BITS},
    {"shr", decode_shift, shift_right, 1, BITS " u16 u32 u64 s16 s32 s64"},
    {"shf", decode_funnel, funnel_shift, 3, "b32"},
    {"bmsk", decode_limited, make_mask, 2, "b32"},
    {"szext", decode_limited, extend_field, 2, "u32 s32"},
    {"bfe", decode_field, extract_field, 1, "u32 u64 s32 s64"},
    {"bfi", decode_field, insert_field, 2, "b32 b64"},
    {"prmt", decode_permute, permute, 3, "b32"},
    {"brev", ptx_decode_uniform, reverse, 1, "b32 b64"},
    {"popc", decode_count, count_ones, 1, "b32 b64"},
    {"clz", decode_count, count_leading_zeros, 1, "b32 b64"},
    {"bfind", decode_count, find_top_bit, 1, "u32 u64 s32 s64"},
    {"fns", ptx_decode_uniform, find_nth_one, 3, "b32"},
    {0},
};
