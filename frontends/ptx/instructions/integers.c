/* Integer arithmetic. */
#include "frontends/ptx/compile/decoder.h"

#define INTEGERS "u16 u32 u64 s16 s32 s64"
#define PAIRS " u16x2 s16x2"

typedef __int128 wide_t;

static wide_t value_of(uint64_t bits, ptx_type_t type) {
  uint64_t extended = ptx_extend(bits, type);
  return ptx_is_signed(type) ? (wide_t)(int64_t)extended : (wide_t)extended;
}

static uint64_t clamp_to_s32(wide_t value) {
  if (value > INT32_MAX) return INT32_MAX;
  return (uint64_t)(value < INT32_MIN ? INT32_MIN : value);
}

/* For a type that is a pair of 16-bit numbers. */
static uint64_t on_halves(const ptx_arithmetic_t *op, const uint64_t *x) {
  ptx_arithmetic_t half = *op;
  half.type = ptx_element(op->type);
  uint64_t low[] = {x[0], x[1], 0}, high[] = {x[0] >> 16, x[1] >> 16, 0};
  return (op->evaluate(&half, low) & 0xFFFF) | op->evaluate(&half, high) << 16;
}

/* ---- Sums. With a carry, that is the last operand and the second result. ---- */

enum { ADDS, SUBTRACTS };

/* A difference is a + ~b + 1, so its carry is set when there is no borrow. The manual hides that,
 * but nvcc's 128-bit division reads it with addc. */
static uint64_t sum_with_carry(const ptx_arithmetic_t *op, uint64_t a, uint64_t b, uint64_t carry,
                               uint64_t *out_carry) {
  int bits = ptx_bits(op->result_type);
  if (op->other_mode == SUBTRACTS) {
    b = ~b;
    if (!op->operand_words[2]) carry = 1;
  }
  wide_t sum = (wide_t)ptx_low_bits(a, bits) + ptx_low_bits(b, bits) + (carry & 1);
  *out_carry = (uint64_t)(sum >> bits & 1);
  return (uint64_t)sum;
}

PTX_EVALUATE(add) {
  if (ptx_types[op->type].half) return on_halves(op, x);
  if (!op->saturates) return sum_with_carry(op, x[0], x[1], x[2], &x[0]);
  wide_t a = value_of(x[0], op->type);
  wide_t b = value_of(x[1], op->type);
  return clamp_to_s32(op->other_mode == SUBTRACTS ? a - b : a + b);
}

/* `takes` is whether the opcode is one such as addc. */
static void add_carries(ptx_decoder_t *d, bool takes) {
  if (takes) LIST_PUSH(&d->operands, d->carry);
  if (ptx_take(d, "cc")) LIST_PUSH(&d->results, d->carry);
  ptx_arithmetic_note_words(d);
}

static void decode_sum(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_decode_uniform(d, opcode);
  d->in.arithmetic.other_mode = starts_with(opcode->name, "sub") ? SUBTRACTS : ADDS;
  d->in.arithmetic.saturates = d->in.arithmetic.type == PTX_S32 && ptx_take(d, "sat");
  d->in.is_sum = true;
  add_carries(d, string_ends_with(opcode->name, "c"));
}

/* ---- Products ---- */

enum { LOW, HIGH, WIDE };

static uint64_t finish_product(const ptx_arithmetic_t *op, uint64_t product, uint64_t *x) {
  if (op->saturates) return clamp_to_s32(value_of(product, PTX_S32) + value_of(x[2], PTX_S32));
  return sum_with_carry(op, product, x[2], x[3], &x[0]);
}

PTX_EVALUATE(multiply) {
  unsigned __int128 product =
      (unsigned __int128)value_of(x[0], op->type) * (unsigned __int128)value_of(x[1], op->type);
  return finish_product(op, (uint64_t)(product >> (op->mode == HIGH ? ptx_bits(op->type) : 0)), x);
}

static int64_t low_24(uint64_t bits, ptx_type_t type) {
  return ptx_is_signed(type) ? (int64_t)(bits << 40) >> 40 : (int64_t)(bits & 0xFFFFFF);
}

PTX_EVALUATE(multiply_24) {
  int64_t product = low_24(x[0], op->type) * low_24(x[1], op->type);
  return finish_product(op, (uint64_t)(op->mode == HIGH ? product >> 16 : product), x);
}

static void decode_product(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_type_t type = ptx_take_type(d, opcode->types), result = type;
  ptx_arithmetic_t *op = ptx_begin_arithmetic(d, opcode->evaluate, type);
  bool can_widen = opcode->evaluate == multiply && ptx_bits(type) < 64;
  op->mode = ptx_take_one(d, can_widen ? "lo hi wide" : "lo hi");
  if (op->mode == WIDE) result = type + 1;
  bool adds = opcode->operand_count == 3;
  op->saturates = adds && op->mode == HIGH && type == PTX_S32 && ptx_take(d, "sat");
  d->in.lineage = adds ? PTX_SCALES_ADDS : PTX_SCALES;
  ptx_arithmetic_result(d, result);
  ptx_arithmetic_operands(d, type, 2);
  if (!adds) return;
  ptx_arithmetic_operands(d, result, 1);
  add_carries(d, string_ends_with(opcode->name, "c"));
  if (d->results.count + d->operands.count > 4 * (size_t)ptx_words_of(result))
    d->in.lineage = PTX_INHERITS;
}

/* The manual leaves a division by zero open. The hardware gives all ones, and no fault. */
PTX_EVALUATE(divide) {
  wide_t divisor = value_of(x[1], op->type);
  return divisor ? (uint64_t)(value_of(x[0], op->type) / divisor) : UINT64_MAX;
}

PTX_EVALUATE(take_remainder) {
  wide_t divisor = value_of(x[1], op->type);
  return divisor ? (uint64_t)(value_of(x[0], op->type) % divisor) : UINT64_MAX;
}

/* `mode` is the number of terms, and `other_mode` the first byte of the second operand. */
static int64_t part_of(uint64_t bits, int index, int width, bool is_signed) {
  uint64_t top = bits >> index * width << (64 - width);
  return is_signed ? (int64_t)top >> (64 - width) : (int64_t)(top >> (64 - width));
}

PTX_EVALUATE(dot) {
  int64_t sum = (int64_t)(uint32_t)x[2];
  for (int i = 0; i < op->mode; i++)
    sum += part_of(x[0], i, 32 / op->mode, ptx_is_signed(op->type)) *
           part_of(x[1], op->other_mode + i, 8, ptx_is_signed(op->result_type));
  return (uint64_t)sum;
}

static void decode_dot(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_decode_uniform(d, opcode);
  ptx_arithmetic_t *op = &d->in.arithmetic;
  op->result_type = ptx_take_type(d, opcode->types);
  op->mode = same_string(opcode->name, "dp4a") ? 4 : 2;
  if (op->mode == 2) op->other_mode = 2 * ptx_take_one(d, "lo hi");
}

/* ---- The rest ---- */

PTX_EVALUATE(negate) { return -x[0]; }
PTX_EVALUATE(absolute) { return value_of(x[0], op->type) < 0 ? -x[0] : x[0]; }

PTX_EVALUATE(add_difference) {
  wide_t difference = value_of(x[0], op->type) - value_of(x[1], op->type);
  return x[2] + (uint64_t)(difference < 0 ? -difference : difference);
}

/* The one video instruction that sm_90 still has. `mode`: it adds the four to the last operand. */
PTX_EVALUATE(byte_differences) {
  uint64_t result = op->mode ? x[2] : 0;
  for (int i = 0; i < 4; i++) {
    int64_t difference = llabs(part_of(x[0], i, 8, ptx_is_signed(op->result_type)) -
                               part_of(x[1], i, 8, op->other_mode));
    if (op->saturates)
      difference = min_i64(difference, ptx_is_signed(op->type) ? INT8_MAX : UINT8_MAX);
    result += (uint64_t)difference << (op->mode ? 0 : 8 * i);
  }
  return result;
}

static void decode_byte_differences(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_decode_uniform(d, opcode);
  ptx_arithmetic_t *op = &d->in.arithmetic;
  op->result_type = ptx_take_type(d, opcode->types); /* of the first operand, here */
  op->other_mode = ptx_is_signed(ptx_take_type(d, opcode->types));
  op->mode = ptx_take(d, "add");
  op->saturates = ptx_take(d, "sat");
}

/* `mode` is whether it takes the larger. */
PTX_EVALUATE(extreme) {
  if (ptx_types[op->type].half) return on_halves(op, x);
  wide_t a = value_of(x[0], op->type);
  wide_t b = value_of(x[1], op->type);
  wide_t result = (a > b) == op->mode ? a : b;
  return op->rectifies && result < 0 ? 0 : (uint64_t)result;
}

static void decode_extreme(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_decode_uniform(d, opcode);
  d->in.arithmetic.mode = same_string(opcode->name, "max");
  d->in.arithmetic.rectifies = ptx_take(d, "relu");
}

const ptx_opcode_t ptx_integer_opcodes[] = {
    {"add", decode_sum, add, 2, INTEGERS PAIRS},
    {"sub", decode_sum, add, 2, INTEGERS},
    {"addc", decode_sum, add, 2, INTEGERS},
    {"subc", decode_sum, add, 2, INTEGERS},
    {"mul", decode_product, multiply, 2, INTEGERS},
    {"mad", decode_product, multiply, 3, INTEGERS},
    {"madc", decode_product, multiply, 3, INTEGERS},
    {"mul24", decode_product, multiply_24, 2, "u32 s32"},
    {"mad24", decode_product, multiply_24, 3, "u32 s32"},
    {"div", ptx_decode_uniform, divide, 2, INTEGERS},
    {"rem", ptx_decode_uniform, take_remainder, 2, INTEGERS},
    {"dp4a", decode_dot, dot, 3, "u32 s32"},
    {"dp2a", decode_dot, dot, 3, "u32 s32"},
    {"neg", ptx_decode_uniform, negate, 1, "s16 s32 s64"},
    {"abs", ptx_decode_uniform, absolute, 1, "s16 s32 s64"},
    {"sad", ptx_decode_uniform, add_difference, 3, INTEGERS},
    {"vabsdiff4", decode_byte_differences, byte_differences, 3, "u32 s32"},
    {"min", decode_extreme, extreme, 2, INTEGERS PAIRS},
    {"max", decode_extreme, extreme, 2, INTEGERS PAIRS},
    {0},
};
