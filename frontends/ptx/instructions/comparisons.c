/* Comparing and selecting. */
#include "frontends/ptx/compile/decoder.h"

#include <math.h>

#define SCALARS "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64"
#define HALVES " f16 f16x2 bf16 bf16x2"

/* A comparison's `mode` is the set of outcomes for which it holds. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };
/* Its `other_mode` says how that is combined with a predicate. */
enum { ALONE = -1, AND, OR, XOR };

static double float_of(const ptx_arithmetic_t *op, uint64_t bits, ptx_type_t type) {
  bits = ptx_low_bits(bits, ptx_bits(type));
  return ptx_to_double(op->flushes ? ptx_flush(bits, type) : bits, type);
}

static int outcome_of(const ptx_arithmetic_t *op, uint64_t a, uint64_t b) {
  ptx_type_t type = ptx_element(op->type);
  if (ptx_is_float(type)) {
    double first = float_of(op, a, type);
    double second = float_of(op, b, type);
    if (isunordered(first, second)) return UNORDERED;
    if (first == second) return EQUAL;
    return first < second ? LESS : GREATER;
  }
  uint64_t sign = (uint64_t)ptx_is_signed(type) << 63;
  a = ptx_extend(a, type) ^ sign;
  b = ptx_extend(b, type) ^ sign;
  if (a == b) return EQUAL;
  return a < b ? LESS : GREATER;
}

static bool combine(const ptx_arithmetic_t *op, bool holds, uint64_t predicate) {
  if (op->other_mode == AND) return holds & predicate & 1;
  if (op->other_mode == OR) return (holds | predicate) & 1;
  return op->other_mode == XOR ? (holds ^ predicate) & 1 : holds;
}

static bool holds(const ptx_arithmetic_t *op, const uint64_t *x, int shift) {
  return op->mode & outcome_of(op, x[0] >> shift, x[1] >> shift);
}

/* The second result is for the upper halves of a pair, and otherwise the opposite. */
PTX_EVALUATE(set_predicate) {
  bool first = holds(op, x, 0);
  bool second = ptx_types[op->type].half ? holds(op, x, 16) : !first;
  x[0] = combine(op, second, x[2]);
  return combine(op, first, x[2]);
}

PTX_EVALUATE(set_value) {
  ptx_type_t type = ptx_element(op->result_type);
  uint64_t truth = ptx_is_float(type) ? ptx_from_double(1, type, PTX_NEAREST, false) : UINT32_MAX;
  uint64_t low = combine(op, holds(op, x, 0), x[2]) ? truth : 0;
  if (!ptx_types[op->type].half) return low;
  return (low & 0xFFFF) | (combine(op, holds(op, x, 16), x[2]) ? truth << 16 : 0);
}

static void take_comparison(ptx_decoder_t *d, ptx_arithmetic_t *op) {
  static const int outcomes[] = {EQUAL,        LESS | GREATER, LESS,
                                 LESS | EQUAL, GREATER,        GREATER | EQUAL};
  enum { ORDERED = COUNT_OF(outcomes), NUMBERS = 2 * ORDERED, NANS };
  enum { FIRST_UNSIGNED = 2 };
  int choice = ptx_is_float(op->type)
                   ? ptx_take_one(d, "eq ne lt le gt ge equ neu ltu leu gtu geu num nan")
                   : ptx_take_one(d, "eq ne lt le gt ge lo ls hi hs");
  if (!ptx_is_float(op->type) && choice >= ORDERED) choice -= ORDERED - FIRST_UNSIGNED;
  op->mode = outcomes[choice % ORDERED] | (choice >= ORDERED ? UNORDERED : 0);
  if (choice == NUMBERS) op->mode = LESS | EQUAL | GREATER;
  if (choice == NANS) op->mode = UNORDERED;
  op->other_mode = ptx_take_any(d, "and or xor");
  op->flushes = ptx_take(d, "ftz");
  d->in.lineage = PTX_UNRELATED;
  d->in.is_comparison = true;
  ptx_arithmetic_operands(d, op->type, 2);
  if (op->other_mode != ALONE) ptx_arithmetic_operands(d, PTX_PRED, 1);
}

static void decode_setp(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_arithmetic_t *op = ptx_begin_arithmetic(d, set_predicate, ptx_take_type(d, opcode->types));
  const ptx_operand_t *results = ptx_next(d);
  for (uint32_t i = 0; i < (results->kind == PTX_PAIR ? 2U : 1U); i++) {
    ptx_write(d, results->kind == PTX_PAIR ? ptx_part(d, results, i) : results, PTX_PRED);
    ptx_arithmetic_note_words(d);
  }
  take_comparison(d, op);
}

static void decode_set(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_type_t result = ptx_take_type(d, "u16 s16 u32 s32 f32" HALVES);
  ptx_arithmetic_t *op = ptx_begin_arithmetic(d, set_value, ptx_take_type(d, opcode->types));
  ptx_arithmetic_result(d, result);
  take_comparison(d, op);
}

/* ---- Selecting ---- */

PTX_EVALUATE(select_by_predicate) { return x[2] & 1 ? x[0] : x[1]; }

static void decode_selp(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_decode_uniform(d, opcode);
  ptx_arithmetic_operands(d, PTX_PRED, 1);
  d->in.flow = PTX_SELECTS;
}

PTX_EVALUATE(select_by_sign) { return outcome_of(op, x[2], 0) & (EQUAL | GREATER) ? x[0] : x[1]; }

static void decode_slct(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_decode_uniform(d, opcode);
  d->in.arithmetic.type = ptx_take_type(d, "s32 f32");
  d->in.arithmetic.flushes = ptx_take(d, "ftz");
  ptx_arithmetic_operands(d, d->in.arithmetic.type, 1);
}

/* ---- Classifying ---- */

/* As the manual says, a zero counts as normal. */
PTX_EVALUATE(classify) {
  double value = ptx_to_double(x[0], op->type);
  bool is_subnormal = ptx_flush(x[0], op->type) != x[0];
  bool answers[] = {
      isfinite(value), isinf(value), !isnan(value), isnan(value), isfinite(value) && !is_subnormal,
      is_subnormal};
  return answers[op->mode];
}

static void decode_testp(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_arithmetic_t *op = ptx_begin_arithmetic(d, classify, ptx_take_type(d, opcode->types));
  op->mode = ptx_take_one(d, "finite infinite number notanumber normal subnormal");
  ptx_arithmetic_result(d, PTX_PRED);
  ptx_arithmetic_operands(d, op->type, 1);
}

const ptx_opcode_t ptx_comparison_opcodes[] = {
    {"setp", decode_setp, set_predicate, 2, SCALARS HALVES},
    {"set", decode_set, set_value, 2, SCALARS HALVES},
    {"selp", decode_selp, select_by_predicate, 2, SCALARS},
    {"slct", decode_slct, select_by_sign, 2, SCALARS},
    {"testp", decode_testp, classify, 1, "f32 f64"},
    {0},
};
