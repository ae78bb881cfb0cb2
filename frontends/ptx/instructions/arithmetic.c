/* Instructions that each lane evaluates by itself, in their general form: one lane at a time, on
 * 64-bit values. shortcuts.c does the commonest of them on whole planes. */
#include "frontends/ptx/compile/decoder.h"

#include <fenv.h>

static void write_value(ptx_warp_t *w, const ptx_word_t *words, int count, uint32_t lane,
                        uint64_t value) {
  for (int i = 0; i < count; i++) ptx_plane(w, words[i])[lane] = (uint32_t)(value >> 32 * i);
}

static PTX_STEP(step_arithmetic) {
  static const int host_roundings[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const ptx_arithmetic_t *op = &in->arithmetic;
  const uint32_t *low[PTX_MOST_OPERANDS], *high[PTX_MOST_OPERANDS];
  int count = 0;
  for (int word = 0; count < PTX_MOST_OPERANDS && op->operand_words[count]; count++) {
    low[count] = ptx_operand(w, in, word);
    high[count] = op->operand_words[count] > 1 ? ptx_operand(w, in, word + 1) : NULL;
    word += op->operand_words[count];
  }
  bool rounds_otherwise = op->rounding != PTX_NEAREST && op->rounding != PTX_NEAREST_AWAY;
  if (rounds_otherwise) fesetround(host_roundings[op->rounding]);
  FOR_EACH_LANE (lane, lanes) {
    uint64_t x[PTX_MOST_OPERANDS] = {0};
    for (int i = 0; i < count; i++)
      x[i] = low[i][lane] | (high[i] ? (uint64_t)high[i][lane] << 32 : 0);
    write_value(w, in->words, op->result_words[0], lane, op->evaluate(op, x));
    write_value(w, in->words + op->result_words[0], op->result_words[1], lane, x[0]);
  }
  if (rounds_otherwise) fesetround(FE_TONEAREST);
}

ptx_arithmetic_t *ptx_begin_arithmetic(ptx_decoder_t *d, ptx_evaluate_t evaluate, ptx_type_t type) {
  d->in.step = step_arithmetic;
  d->in.flow = PTX_COMPUTES;
  d->in.lineage = ptx_is_float(type) ? PTX_UNRELATED : PTX_INHERITS;
  d->in.arithmetic = (ptx_arithmetic_t){.evaluate = evaluate, .type = type, .result_type = type};
  return &d->in.arithmetic;
}

/* The words that no entry of `counts` has yet become one more. */
static void note_words(uint8_t *counts, size_t length, size_t total) {
  size_t i = 0;
  for (; i < length && counts[i]; i++) total -= counts[i];
  if (total) counts[i] = (uint8_t)total;
}

void ptx_arithmetic_note_words(ptx_decoder_t *d) {
  ptx_arithmetic_t *op = &d->in.arithmetic;
  note_words(op->result_words, COUNT_OF(op->result_words), d->results.count);
  note_words(op->operand_words, COUNT_OF(op->operand_words), d->operands.count);
}

void ptx_arithmetic_result(ptx_decoder_t *d, ptx_type_t type) {
  d->in.arithmetic.result_type = type;
  ptx_write_next(d, type);
  ptx_arithmetic_note_words(d);
}

void ptx_arithmetic_operands(ptx_decoder_t *d, ptx_type_t type, int count) {
  for (int i = 0; i < count; i++) {
    ptx_read_next(d, type);
    ptx_arithmetic_note_words(d);
  }
}

void ptx_decode_uniform(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_type_t type = ptx_take_type(d, opcode->types);
  ptx_begin_arithmetic(d, opcode->evaluate, type);
  ptx_arithmetic_result(d, type);
  ptx_arithmetic_operands(d, type, opcode->operand_count);
}
