/* Finds each statement's decoder, and hands out its modifiers. */
#include "frontends/ptx/compile/decoder.h"

static _Noreturn void fail(ptx_decoder_t *d, lockstep_status_t status, text_t *cause) {
  const ptx_statement_t *statement = d->statement;
  error_set(d->error, "%s:%d:%d: %s", d->kernel->module->name, statement->line, statement->column,
            cause->data);
  text_free(cause);
  if (d->error) d->error->line = statement->line;
  d->status = status;
  longjmp(d->escape, 1);
}

_Noreturn void ptx_invalid(ptx_decoder_t *d, const char *format, ...) {
  text_t cause = {0};
  text_printf(&cause, "'%s' ", d->statement->mnemonic);
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&cause, format, arguments);
  va_end(arguments);
  fail(d, LOCKSTEP_INVALID_IR, &cause);
}

_Noreturn void ptx_lacks(ptx_decoder_t *d, const char *what) {
  text_t cause = {0};
  if (what)
    text_printf(&cause, "the GPU model lacks '%s' (in '%s')", what, d->statement->mnemonic);
  else
    text_printf(&cause, "the GPU model lacks the instruction '%s'", d->statement->mnemonic);
  fail(d, LOCKSTEP_UNSUPPORTED, &cause);
}

/* ---- Modifiers ---- */

static int position_among(const char *word, const char *choices) {
  size_t length = strlen(word);
  for (int position = 0; *choices; position++) {
    size_t own = strcspn(choices, " ");
    if (own == length && !memcmp(choices, word, length)) return position;
    choices += own + (choices[own] == ' ');
  }
  return -1;
}

int ptx_take_any(ptx_decoder_t *d, const char *choices) {
  for (size_t i = 0; i < d->modifier_count; i++) {
    int position = d->modifiers[i] ? position_among(d->modifiers[i], choices) : -1;
    if (position < 0) continue;
    d->modifiers[i] = NULL;
    return position;
  }
  return -1;
}

bool ptx_take(ptx_decoder_t *d, const char *modifier) { return ptx_take_any(d, modifier) >= 0; }

int ptx_take_one(ptx_decoder_t *d, const char *choices) {
  int position = ptx_take_any(d, choices);
  if (position < 0) ptx_lacks(d, NULL);
  return position;
}

const char *ptx_take_prefixed(ptx_decoder_t *d, const char *prefix) {
  for (size_t i = 0; i < d->modifier_count; i++) {
    const char *modifier = d->modifiers[i];
    if (!modifier || !starts_with(modifier, prefix)) continue;
    d->modifiers[i] = NULL;
    return modifier + strlen(prefix);
  }
  return NULL;
}

ptx_type_t ptx_take_type(ptx_decoder_t *d, const char *allowed) {
  for (size_t i = 0; i < d->modifier_count; i++) {
    const char *modifier = d->modifiers[i];
    ptx_type_t type = modifier ? ptx_type_named(modifier, strlen(modifier)) : PTX_NO_TYPE;
    if (!type) continue;
    if (position_among(modifier, allowed) < 0) break;
    d->modifiers[i] = NULL;
    return type;
  }
  ptx_lacks(d, NULL);
}

ptx_space_t ptx_take_space(ptx_decoder_t *d) {
  static const ptx_space_t spaces[] = {
      PTX_GENERIC, PTX_GLOBAL,   PTX_SHARED,    PTX_SHARED,    PTX_CLUSTER_SHARED,
      PTX_LOCAL,   PTX_CONSTANT, PTX_PARAMETER, PTX_PARAMETER, PTX_PARAMETER};
  return spaces[1 + ptx_take_any(d, "global shared shared::cta shared::cluster local const param "
                                    "param::entry param::func")];
}

void ptx_take_order(ptx_decoder_t *d, model_order_t order, model_scope_t scope) {
  int named_order = ptx_take_any(d, "weak relaxed acquire release acq_rel");
  int named_scope = ptx_take_any(d, "cta cluster gpu sys");
  d->site.order = named_order < 0 ? order : (model_order_t)named_order;
  d->site.scope = named_scope < 0 ? scope : (model_scope_t)min_i64(named_scope, MODEL_GPU);
}

void ptx_take_aligned(ptx_decoder_t *d) {
  ptx_take_one(d, "sync");
  ptx_take(d, "aligned");
  d->in.control = PTX_WAITS;
  d->site.needs_everyone = true;
}

bool ptx_take_cache_hints(ptx_decoder_t *d) {
  bool has_operand = ptx_take(d, "L2::cache_hint");
  while (ptx_take_prefixed(d, "L1::") || ptx_take_prefixed(d, "L2::") ||
         ptx_take(d, "ca cg cs lu cv wb wt nc")) {
  }
  return has_operand;
}

/* ---- Statements ---- */

static void split_mnemonic(ptx_decoder_t *d) {
  d->mnemonic.size = d->modifier_count = 0;
  text_append(&d->mnemonic, d->statement->mnemonic, strlen(d->statement->mnemonic));
  for (char *dot = d->mnemonic.data; (dot = strchr(dot, '.'));) {
    if (d->modifier_count == PTX_MOST_MODIFIERS) ptx_lacks(d, NULL);
    *dot++ = '\0';
    d->modifiers[d->modifier_count++] = dot;
  }
}

static const ptx_opcode_t *search(const ptx_opcode_t *table, const char *name) {
  while (table->name && !string_is_one_of(name, table->name)) table++;
  return table->name ? table : NULL;
}

/* An opcode such as `add` is in the table of floats and in that of integers. Its type decides. */
static const ptx_opcode_t *find_opcode(ptx_decoder_t *d) {
  static const ptx_opcode_t *const tables[] = {
      ptx_integer_opcodes,    ptx_bit_opcodes,  ptx_float_opcodes,      ptx_comparison_opcodes,
      ptx_conversion_opcodes, ptx_move_opcodes, ptx_memory_opcodes,     ptx_atomic_opcodes,
      ptx_control_opcodes,    ptx_call_opcodes, ptx_collective_opcodes, ptx_barrier_opcodes,
      ptx_mbarrier_opcodes,   ptx_copy_opcodes, ptx_tensor_map_opcodes, ptx_matrix_opcodes,
      ptx_wgmma_opcodes};
  const ptx_opcode_t *opcode = map_get(&d->opcodes, d->statement->mnemonic);
  if (opcode) return opcode;
  const char *name = d->mnemonic.data;
  for (size_t i = 0; !opcode && i < d->modifier_count; i++)
    if (ptx_is_float(ptx_type_named(d->modifiers[i], strlen(d->modifiers[i]))))
      opcode = search(ptx_float_opcodes, name);
  for (size_t i = 0; !opcode && i < COUNT_OF(tables); i++) opcode = search(tables[i], name);
  if (!opcode) ptx_lacks(d, NULL);
  map_put(&d->opcodes, d->statement->mnemonic, opcode);
  return opcode;
}

static void take_shortcut(ptx_decoder_t *d) {
  const ptx_shortcut_t *shortcut = map_get(&d->shortcuts, d->statement->mnemonic);
  if (!shortcut) {
    shortcut = ptx_shortcuts;
    while (shortcut->step && !string_is_one_of(d->statement->mnemonic, shortcut->mnemonics))
      shortcut++;
    map_put(&d->shortcuts, d->statement->mnemonic, shortcut);
  }
  if (shortcut->step && (size_t)shortcut->word_count == d->results.count + d->operands.count)
    d->in.step = shortcut->step;
}

static model_site_t site_of(const ptx_decoder_t *d) {
  const ptx_statement_t *statement = d->statement;
  const ptx_module_t *module = d->kernel->module;
  const char *file = map_get(&module->files, (void *)((uintptr_t)statement->source.file + 1));
  model_site_t site = {.name = statement->mnemonic,
                       .file = module->name,
                       .line = statement->line,
                       .column = statement->column,
                       .ptx_line = statement->line,
                       .scope = MODEL_GPU,
                       .alignment = 1};
  if (file && statement->source.line) {
    site.file = file;
    site.line = statement->source.line;
    site.column = statement->source.column;
  }
  return site;
}

static ptx_draft_t *add_draft(ptx_decoder_t *d, ptx_instruction_t instruction, model_site_t site) {
  ptx_unit_t *unit = &d->units.items[d->unit];
  LIST_PUSH(&unit->drafts, (ptx_draft_t){.instruction = instruction,
                                         .first_word = (uint32_t)unit->words.count,
                                         .site = site});
  return &unit->drafts.items[unit->drafts.count - 1];
}

static void add_words(ptx_decoder_t *d, const ptx_word_t *words, size_t count) {
  for (size_t i = 0; i < count; i++) LIST_PUSH(&d->units.items[d->unit].words, words[i]);
}

ptx_instruction_t *ptx_emit(ptx_decoder_t *d, ptx_step_t step, const ptx_word_t *words,
                            int result_count, int word_count) {
  ptx_instruction_t instruction = {.step = step,
                                   .flow = PTX_SHIFTS,
                                   .root = -1,
                                   .result_count = (uint16_t)result_count,
                                   .word_count = (uint16_t)word_count};
  ptx_draft_t *draft = add_draft(d, instruction, site_of(d));
  add_words(d, words, (size_t)word_count);
  return &draft->instruction;
}

static void read_guard(ptx_decoder_t *d) {
  ptx_operand_t guard = d->statement->guard;
  d->in.has_guard = true;
  d->in.guard_is_negated = guard.is_negated;
  guard.is_negated = false;
  ptx_read(d, &guard, PTX_PRED);
  d->in.guard = d->operands.items[--d->operands.count];
}

void ptx_end_instruction(ptx_decoder_t *d) {
  ptx_instruction_t *in = &d->in;
  if (!d->kernel->options.avoids_shortcuts) take_shortcut(d);
  in->result_count = (uint16_t)d->results.count;
  in->word_count = (uint16_t)(d->results.count + d->operands.count);
  if (in->flow == PTX_FRESH) in->checked_count = (uint16_t)d->operands.count;
  add_draft(d, *in, d->site);
  d->site.unit = 0; /* a statement counts once */
  add_words(d, d->results.items, d->results.count);
  add_words(d, d->operands.items, d->operands.count);

  for (size_t i = 0; i < d->widening_count; i++) {
    ptx_word_t words[] = {d->widenings[i].low + PTX_PLANE_BYTES, d->widenings[i].low};
    ptx_instruction_t *widening = ptx_emit(d, ptx_step_widen, words, 1, 2);
    widening->choice = d->widenings[i].is_signed;
    widening->has_guard = in->has_guard;
    widening->guard_is_negated = in->guard_is_negated;
    widening->guard = in->guard;
  }
  d->results.count = d->operands.count = d->widening_count = 0;
  *in = (ptx_instruction_t){.root = -1,
                            .has_guard = in->has_guard,
                            .guard_is_negated = in->guard_is_negated,
                            .guard = in->guard};
}

static void decode_statement(ptx_decoder_t *d, const ptx_statement_t *statement) {
  d->statement = statement;
  if (same_string(statement->mnemonic, PTX_BRANCH_TARGETS)) return;
  d->in = (ptx_instruction_t){.root = -1};
  d->site = site_of(d);
  d->operands_taken = 0;
  d->results.count = d->operands.count = d->widening_count = 0;
  d->allows_wider = false;
  split_mnemonic(d);
  d->site.unit = ptx_unit_of(d->mnemonic.data, statement->mnemonic);
  if (statement->has_guard) read_guard(d);

  const ptx_opcode_t *opcode = find_opcode(d);
  opcode->decode(d, opcode);
  for (size_t i = 0; i < d->modifier_count; i++)
    if (d->modifiers[i]) ptx_lacks(d, NULL);
  if (ptx_peek_operand(d)) ptx_invalid(d, "has too many operands");
  /* A hint has nothing to do. */
  if (d->in.step || d->in.control == PTX_BRANCHES) ptx_end_instruction(d);
}

/* ---- Functions ---- */

void ptx_link(ptx_decoder_t *d, const ptx_function_t *function) {
  ptx_routine_t *routine = &d->kernel->routines[function->index];
  if (routine->is_linked) return;
  routine->is_linked = true;
  LIST_PUSH(&d->units, (ptx_unit_t){.function = function});
}

void ptx_decode_unit(ptx_decoder_t *d, size_t index) {
  const ptx_function_t *function = d->function = d->units.items[index].function;
  d->unit = index;
  d->first_numbers.count = 0;
  uint32_t words = 0;
  LIST_EACH (type, function->registers) {
    LIST_PUSH(&d->first_numbers, words);
    words += (uint32_t)ptx_words_of(*type);
  }
  d->units.items[index].word_count = words;
  d->carry = ptx_new_word(d);

  /* A branch names a statement, until each one's first instruction is known. */
  d->starts.count = 0;
  LIST_EACH (statement, function->statements) {
    LIST_PUSH(&d->starts, (uint32_t)d->units.items[index].drafts.count);
    decode_statement(d, statement);
  }
  LIST_PUSH(&d->starts, (uint32_t)d->units.items[index].drafts.count);
  decode_statement(d, &(ptx_statement_t){.mnemonic = "ret", .line = function->entry.line});
  d->statement = NULL;
  LIST_EACH (draft, d->units.items[index].drafts)
    if (draft->instruction.control == PTX_BRANCHES)
      draft->instruction.target = d->starts.items[draft->instruction.target];
}
