/* Branches, and the ways for a thread to end. */
#include "frontends/ptx/compile/decoder.h"

static uint32_t target_of(ptx_decoder_t *d, const ptx_operand_t *label) {
  if (label->kind != PTX_LABEL) ptx_invalid(d, "needs a label as operand %u", d->operands_taken);
  return (uint32_t)label->value;
}

static void decode_branch(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  ptx_take(d, "uni");
  d->in.control = PTX_BRANCHES;
  d->in.target = target_of(d, ptx_next(d));
}

static void emit_branch(ptx_decoder_t *d, ptx_word_t guard, bool is_negated, uint32_t target) {
  ptx_instruction_t *branch = ptx_emit(d, NULL, NULL, 0, 0);
  branch->control = PTX_BRANCHES;
  branch->has_guard = true;
  branch->guard = guard;
  branch->guard_is_negated = is_negated;
  branch->target = target;
}

static PTX_STEP(step_miss_table) {
  ptx_stop(w, in, (uint32_t)__builtin_ctz(lanes), LOCKSTEP_FAULT_OUT_OF_BOUNDS,
           "branches by an index that is past the end of its table");
}

/* It becomes a comparison and a branch for each target. */
static void decode_indexed_branch(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  const ptx_function_t *function = d->function;
  ptx_take_one(d, "idx");
  ptx_take(d, "uni");
  ptx_read_next(d, PTX_U32);
  uint32_t position = target_of(d, ptx_next(d));
  const ptx_statement_t *table = &function->statements.items[position];
  if (position == function->statements.count || !same_string(table->mnemonic, PTX_BRANCH_TARGETS))
    ptx_invalid(d, "needs the label of a " PTX_BRANCH_TARGETS);
  if (d->in.has_guard)
    emit_branch(d, d->in.guard, !d->in.guard_is_negated,
                (uint32_t)(d->statement - function->statements.items) + 1);
  for (uint32_t i = 0; i < table->count; i++) {
    ptx_word_t words[] = {ptx_new_word(d), d->operands.items[0], ptx_constant_word(d, i)};
    ptx_emit(d, ptx_step_equal, words, 1, 3);
    emit_branch(d, words[0], false, target_of(d, &function->operands.items[table->first + i]));
  }
  d->in.step = step_miss_table;
  d->in.control = PTX_LEAVES;
}

PTX_STEP(ptx_step_exit) { model_exit(w->model, lanes); }

static PTX_STEP(step_trap) {
  ptx_stop(w, in, (uint32_t)__builtin_ctz(lanes), LOCKSTEP_FAULT_ASSERT,
           "executes 'trap', as a kernel does when a check of its own fails");
}

static void decode_end(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  d->in.step = same_string(opcode->name, "exit") ? ptx_step_exit : step_trap;
  d->in.control = PTX_LEAVES;
}

const ptx_opcode_t ptx_control_opcodes[] = {
    {.name = "bra", .decode = decode_branch},
    {.name = "brx", .decode = decode_indexed_branch},
    {.name = "exit", .decode = decode_end},
    {.name = "trap brkpt", .decode = decode_end},
    {0},
};
