/* Turns a statement's operands into words, and checks their kinds and sizes. */
#include "frontends/ptx/compile/decoder.h"

enum { MOST_WORDS = UINT32_MAX / PTX_PLANE_BYTES / 2, MOST_SHARED_BYTES = 227 << 10 };

ptx_word_t ptx_new_word(ptx_decoder_t *d) {
  uint32_t number = d->units.items[d->unit].word_count++;
  if (number > MOST_WORDS && d->statement) ptx_invalid(d, "is in a function that is too large");
  return number * PTX_PLANE_BYTES;
}

ptx_word_t ptx_constant_word(ptx_decoder_t *d, uint32_t value) {
  const void *key = (void *)((uintptr_t)value + 1);
  if (!map_get(&d->constant_numbers, key)) {
    LIST_PUSH(&d->constants, value);
    map_put(&d->constant_numbers, key, (void *)d->constants.count);
  }
  return (ptx_word_t)((uintptr_t)map_get(&d->constant_numbers, key) - 1) * PTX_PLANE_BYTES + 1;
}

int32_t ptx_root_number(ptx_decoder_t *d, ptx_root_t root) {
  ptx_kernel_t *kernel = d->kernel;
  for (size_t i = 0; i < kernel->roots.count; i++) {
    const ptx_root_t *known = &kernel->roots.items[i];
    if (known->variable == root.variable && known->offset == root.offset &&
        known->is_value == root.is_value)
      return (int32_t)i;
  }
  if (kernel->roots.count == PTX_ANY_ROOT) return PTX_ANY_ROOT;
  LIST_PUSH(&kernel->roots, root);
  return (int32_t)kernel->roots.count - 1;
}

/* ---- Finding operands ---- */

const ptx_operand_t *ptx_peek_operand(const ptx_decoder_t *d) {
  if (d->operands_taken == d->statement->count) return NULL;
  return &d->function->operands.items[d->statement->first + d->operands_taken];
}

const ptx_operand_t *ptx_next(ptx_decoder_t *d) {
  const ptx_operand_t *operand = ptx_peek_operand(d);
  if (!operand) ptx_invalid(d, "has too few operands");
  d->operands_taken++;
  return operand;
}

const ptx_operand_t *ptx_part(const ptx_decoder_t *d, const ptx_operand_t *operand, uint32_t part) {
  return &d->function->operands.items[operand->first + part];
}

int64_t ptx_next_constant(ptx_decoder_t *d, int64_t least, int64_t most) {
  const ptx_operand_t *operand = ptx_next(d);
  int64_t value = (int64_t)operand->value;
  if (operand->kind != PTX_INTEGER || value < least || value > most)
    ptx_invalid(d, "needs a constant from %lld to %lld as operand %u", (long long)least,
                (long long)most, d->operands_taken);
  return value;
}

ptx_type_t ptx_register_type(const ptx_decoder_t *d, const ptx_operand_t *operand) {
  if (!operand || operand->kind != PTX_REGISTER) return PTX_NO_TYPE;
  return d->function->registers.items[operand->value];
}

static ptx_word_t first_word_of(ptx_decoder_t *d, const ptx_operand_t *operand, ptx_type_t type) {
  ptx_type_t declared = ptx_register_type(d, operand);
  bool fits = ptx_bits(declared) == ptx_bits(type) ||
              (d->allows_wider && type != PTX_PRED && ptx_bits(declared) > ptx_bits(type));
  if (!fits)
    ptx_invalid(d, "needs a .%s, but '%s' is a .%s", ptx_types[type].name, operand->name,
                ptx_types[declared].name);
  return d->first_numbers.items[operand->value] * PTX_PLANE_BYTES;
}

/* ---- Results ---- */

void ptx_write(ptx_decoder_t *d, const ptx_operand_t *operand, ptx_type_t type) {
  if (operand->kind == PTX_SINK) {
    for (int i = 0; i < ptx_words_of(type); i++) LIST_PUSH(&d->results, ptx_new_word(d));
    return;
  }
  if (operand->kind != PTX_REGISTER || operand->is_negated)
    ptx_invalid(d, "needs a declared register as operand %u", d->operands_taken);
  ptx_word_t first = first_word_of(d, operand, type);
  for (int i = 0; i < ptx_words_of(type); i++)
    LIST_PUSH(&d->results, first + (ptx_word_t)i * PTX_PLANE_BYTES);
  if (ptx_words_of(ptx_register_type(d, operand)) == ptx_words_of(type)) return;
  if (ptx_words_of(ptx_register_type(d, operand)) > 2 ||
      d->widening_count == COUNT_OF(d->widenings))
    ptx_invalid(d, "cannot write '%s', which is too wide", operand->name);
  d->widenings[d->widening_count++] = (struct ptx_widening){first, ptx_is_signed(type)};
}

void ptx_write_pair(ptx_decoder_t *d, ptx_type_t type) {
  const ptx_operand_t *operand = ptx_next(d);
  bool is_pair = operand->kind == PTX_PAIR;
  ptx_write(d, is_pair ? ptx_part(d, operand, 0) : operand, type);
  ptx_write(d, is_pair ? ptx_part(d, operand, 1) : &(ptx_operand_t){.kind = PTX_SINK}, PTX_PRED);
}

static const ptx_operand_t *element_of(ptx_decoder_t *d, const ptx_operand_t *operand, int count,
                                       int element) {
  if (operand->kind != PTX_VECTOR && count == 1) return operand;
  if (operand->kind != PTX_VECTOR || operand->count != (uint32_t)count)
    ptx_invalid(d, "needs %d in braces as operand %u", count, d->operands_taken);
  return ptx_part(d, operand, (uint32_t)element);
}

void ptx_write_vector(ptx_decoder_t *d, const ptx_operand_t *operand, ptx_type_t type, int count) {
  for (int i = 0; i < count; i++) ptx_write(d, element_of(d, operand, count, i), type);
}

/* ---- The addresses of variables ---- */

/* The driver keeps some of each block's shared memory for NVIDIA's own headers. */
static const ptx_variable_t reserved_memory = {
    .name = "reserved shared memory", .space = PTX_SHARED, .bytes = 1024, .alignment = 16};

/* Static variables get their places as they are met. Dynamic memory comes after all of them. */
static int64_t place_shared(ptx_decoder_t *d, const ptx_variable_t *variable) {
  ptx_kernel_t *kernel = d->kernel;
  if (variable->is_external) {
    d->dynamic_alignment = max_i64(d->dynamic_alignment, variable->alignment);
    return 0;
  }
  if (!map_get(&kernel->shared_offsets, variable)) {
    int64_t offset = round_up(kernel->static_shared_bytes, variable->alignment);
    kernel->static_shared_bytes = offset + variable->bytes;
    if (kernel->static_shared_bytes > MOST_SHARED_BYTES)
      ptx_invalid(d, "uses '%s', for which a block's shared memory has no room", variable->name);
    map_put(&kernel->shared_offsets, variable, (void *)(uintptr_t)(offset + 1));
    LIST_PUSH(&kernel->shared_buffers,
              (model_shared_buffer_t){.name = variable->name,
                                      .offset = offset,
                                      .bytes = variable->bytes,
                                      .is_cleared = variable == &reserved_memory});
  }
  return (int64_t)(uintptr_t)map_get(&kernel->shared_offsets, variable) - 1;
}

/* Emits what puts its address, in its own space, into two words. */
static void emit_address(ptx_decoder_t *d, const ptx_operand_t *operand, ptx_word_t *words) {
  const ptx_variable_t *variable = operand->variable;
  if (variable->is_external && variable->space != PTX_SHARED)
    ptx_invalid(d, "uses '%s', which this file does not define", variable->name);
  uint64_t address = (uint64_t)variable->offset + operand->value;
  if (variable->space == PTX_GLOBAL) address += (uintptr_t)d->kernel->module->globals.memory;

  ptx_instruction_t *in = NULL;
  if (variable->space == PTX_SHARED) {
    address = (uint64_t)place_shared(d, variable) + operand->value;
    in = ptx_emit(d, ptx_step_shared, words, 2, 2);
    in->choice = variable->is_external;
  } else if (variable->space == PTX_LOCAL) {
    in = ptx_emit(d, ptx_step_frame, words, 2, 2);
  } else {
    ptx_word_t copy[] = {words[0], words[1], ptx_constant_word(d, (uint32_t)address),
                         ptx_constant_word(d, (uint32_t)(address >> 32))};
    in = ptx_emit(d, ptx_step_copy, copy, 2, 4);
  }
  in->number = (int64_t)address;
  in->root = ptx_root_number(d, (ptx_root_t){.variable = variable});
}

static bool find_reserved_memory(const char *name, ptx_operand_t *out) {
  if (!string_is_one_of(
          name, "%reserved_smem_offset_begin %reserved_smem_offset_0 %reserved_smem_offset_1"))
    return false;
  enum { SECOND_PART = 64 };
  *out = (ptx_operand_t){.kind = PTX_VARIABLE,
                         .variable = &reserved_memory,
                         .value = string_ends_with(name, "1") ? SECOND_PART : 0};
  return true;
}

/* ---- Operands ---- */

void ptx_read_constant(ptx_decoder_t *d, uint32_t value) {
  LIST_PUSH(&d->operands, ptx_constant_word(d, value));
}

static void read_register(ptx_decoder_t *d, const ptx_operand_t *operand, ptx_type_t type) {
  ptx_word_t first = first_word_of(d, operand, type);
  if (operand->is_negated && type != PTX_PRED) ptx_invalid(d, "can negate only a predicate");
  if (operand->is_negated) {
    ptx_word_t words[] = {ptx_new_word(d), first};
    ptx_emit(d, ptx_step_not, words, 1, 2);
    first = words[0];
  }
  for (int i = 0; i < ptx_words_of(type); i++)
    LIST_PUSH(&d->operands, first + (ptx_word_t)i * PTX_PLANE_BYTES);
}

void ptx_read(ptx_decoder_t *d, const ptx_operand_t *operand, ptx_type_t type) {
  if (operand->kind == PTX_REGISTER) {
    read_register(d, operand, type);
    return;
  }
  ptx_operand_t reserved = {0};
  if (operand->kind == PTX_SPECIAL && find_reserved_memory(operand->name, &reserved))
    operand = &reserved;
  ptx_word_t words[4] = {0};
  uint64_t bits = 0;
  if (operand->kind == PTX_SPECIAL || operand->kind == PTX_VARIABLE) {
    words[0] = ptx_new_word(d);
    words[1] = ptx_new_word(d);
    if (operand->kind == PTX_VARIABLE)
      emit_address(d, operand, words);
    else if (starts_with(operand->name, "%envreg"))
      ptx_lacks(d, "%envreg, which a cooperative launch's grid.sync() reads");
    else if (!ptx_emit_special(d, operand->name, words))
      ptx_invalid(d,
                  "uses '%s', which is neither declared nor a special register that the GPU "
                  "model has",
                  operand->name);
  } else {
    if (operand->kind == PTX_FUNCTION) {
      bits = PTX_FUNCTION_WINDOW + operand->function->index;
      if (operand->function->has_body && !operand->function->is_entry)
        ptx_link(d, operand->function);
    } else if (!ptx_constant_bits(operand, type, &bits)) {
      ptx_invalid(d, "needs a .%s as operand %u", ptx_types[type].name, d->operands_taken);
    }
    words[0] = ptx_constant_word(d, (uint32_t)bits);
    words[1] = ptx_constant_word(d, (uint32_t)(bits >> 32));
  }
  words[2] = words[3] = ptx_constant_word(d, 0);
  for (int i = 0; i < ptx_words_of(type); i++) LIST_PUSH(&d->operands, words[i]);
}

void ptx_read_vector(ptx_decoder_t *d, const ptx_operand_t *operand, ptx_type_t type, int count) {
  for (int i = 0; i < count; i++) ptx_read(d, element_of(d, operand, count, i), type);
}

/* A variable brings its own space. The parameters of calls are in the thread's stack. */
static ptx_space_t space_of(ptx_decoder_t *d, const ptx_operand_t *base, ptx_space_t space) {
  if (base->kind != PTX_VARIABLE)
    return space == PTX_PARAMETER && !d->function->is_entry ? PTX_LOCAL : space;
  ptx_space_t own = base->variable->space;
  bool fits = space == own || space == PTX_GENERIC ||
              (space == PTX_PARAMETER && own == PTX_LOCAL) ||
              (space == PTX_CLUSTER_SHARED && own == PTX_SHARED);
  if (!fits) ptx_invalid(d, "uses '%s', which is in another state space", base->name);
  return own;
}

const ptx_operand_t *ptx_read_address(ptx_decoder_t *d, ptx_space_t space, bool is_written) {
  const ptx_operand_t *operand = ptx_next(d);
  if (operand->kind != PTX_ADDRESS)
    ptx_invalid(d, "needs an address in brackets as operand %u", d->operands_taken);
  const ptx_operand_t *base = ptx_part(d, operand, 0);
  d->in.addresses[d->in.address_count++] = (ptx_address_t){.offset = (int64_t)operand->value,
                                                           .space = space_of(d, base, space),
                                                           .word = (uint16_t)d->operands.count,
                                                           .is_written = is_written};
  bool is_short = ptx_bits(ptx_register_type(d, base)) == 32;
  ptx_read(d, base, is_short ? PTX_B32 : PTX_B64);
  if (is_short) ptx_read_constant(d, 0);
  return operand;
}

void ptx_check_operands_so_far(ptx_decoder_t *d) {
  d->in.flow = PTX_SPECIALLY;
  d->in.checked_count = (uint16_t)d->operands.count;
}
