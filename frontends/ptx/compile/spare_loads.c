/* Finds the threads in which a load's value can have no effect.
 *
 * Where a tile has fewer elements than the block has threads, Triton loads each element in several
 * threads, and stores it in one: `@p st.global`, with a `p` that the thread's number decides. In a
 * kernel that works in place the spare loads overlap that store, but nothing comes of them, so they
 * are no race.
 *
 * This is liveness with a set of threads in place of a bit. A forward pass evaluates what depends
 * only on the thread's number, and so finds where each guard can hold. A backward pass then spreads
 * the threads that need a word from the instructions with effects to their operands. Both ignore
 * the order of a word's definitions, and err toward "needed". */
#include "frontends/ptx/compile/decoder.h"

enum { MOST_THREADS = 1024, MOST_WARPS = MOST_THREADS / MODEL_LANES, MOST_PASSES = 16 };
enum { MEMBERS, DISTANCE, CLAMP, OFFER }; /* a shuffle's operands */

typedef struct {
  uint32_t lanes[MOST_WARPS];
} threads_t;

typedef struct {
  int definitions;
  bool decides_a_guard;
  uint32_t *values;      /* in each thread; NULL unless its number is all that counts */
  threads_t never_holds; /* as a predicate */
  threads_t needed;
} word_t;

typedef struct {
  const ptx_decoder_t *decoder;
  ptx_unit_t *unit;
  int threads;
  threads_t all;
  word_t *words;
  word_t constant; /* stands for each, so that they need no special case */
  bool has_changed;
} analysis_t;

static void add_thread(threads_t *set, int thread) {
  set->lanes[thread / MODEL_LANES] |= 1U << thread % MODEL_LANES;
}

static bool has_thread(const threads_t *set, int thread) {
  return set->lanes[thread / MODEL_LANES] >> thread % MODEL_LANES & 1;
}

static void add_threads(threads_t *set, const threads_t *more) {
  for (int warp = 0; warp < MOST_WARPS; warp++) set->lanes[warp] |= more->lanes[warp];
}

static bool same_threads(const threads_t *a, const threads_t *b) {
  return !memcmp(a, b, sizeof *a);
}

static word_t *word_of(analysis_t *a, ptx_word_t word) {
  return ptx_is_constant(word) ? &a->constant : &a->words[ptx_number_of(word)];
}

static const ptx_word_t *results_of(const analysis_t *a, const ptx_draft_t *draft) {
  return &a->unit->words.items[draft->first_word];
}

static const ptx_word_t *operands_of(const analysis_t *a, const ptx_draft_t *draft) {
  return results_of(a, draft) + draft->instruction.result_count;
}

/* A thread's results come from its own operands, and nothing else happens. */
static bool is_pure(const ptx_instruction_t *in) {
  return in->control == PTX_PLAIN && in->flow != PTX_FRESH && in->flow != PTX_SPECIALLY &&
         !in->address_count && !in->is_wgmma;
}

/* ---- What the thread's number decides ---- */

static bool is_known(analysis_t *a, ptx_word_t word) {
  return ptx_is_constant(word) || word_of(a, word)->values;
}

static uint32_t value_in(analysis_t *a, ptx_word_t word, int thread) {
  if (ptx_is_constant(word)) return a->decoder->constants.items[ptx_number_of(word)];
  return word_of(a, word)->values[thread];
}

static bool is_fixed_shuffle(analysis_t *a, const ptx_draft_t *draft) {
  const ptx_word_t *operands = operands_of(a, draft);
  return ptx_is_shuffle(&draft->instruction) && ptx_is_constant(operands[DISTANCE]) &&
         ptx_is_constant(operands[CLAMP]) && ptx_is_constant(operands[MEMBERS]) &&
         value_in(a, operands[MEMBERS], 0) == MODEL_ALL_LANES;
}

static int shuffle_source(analysis_t *a, const ptx_draft_t *draft, int thread) {
  const ptx_word_t *operands = operands_of(a, draft);
  int lane = thread % MODEL_LANES;
  int source =
      model_shuffle_source((model_shuffle_t)draft->instruction.choice, lane,
                           value_in(a, operands[DISTANCE], 0), value_in(a, operands[CLAMP], 0));
  return source < 0 ? thread : thread - lane + source;
}

static bool is_arithmetic_on_words(const ptx_instruction_t *in) {
  if (!is_pure(in) || !in->arithmetic.evaluate || ptx_is_float(in->arithmetic.type)) return false;
  for (int k = 0; k < PTX_MOST_OPERANDS; k++)
    if (in->arithmetic.operand_words[k] > 1) return false;
  return !ptx_is_float(in->arithmetic.result_type);
}

static bool can_evaluate(analysis_t *a, const ptx_draft_t *draft) {
  const ptx_instruction_t *in = &draft->instruction;
  for (int k = 0; k < ptx_operand_count(in); k++)
    if (!is_known(a, operands_of(a, draft)[k])) return false;
  return ptx_thread_number_mask(in) || in->step == ptx_step_copy || is_fixed_shuffle(a, draft) ||
         is_arithmetic_on_words(in);
}

/* The first word of its result. */
static uint32_t evaluate(analysis_t *a, const ptx_draft_t *draft, int thread) {
  const ptx_instruction_t *in = &draft->instruction;
  const ptx_word_t *operands = operands_of(a, draft);
  if (ptx_thread_number_mask(in)) return (uint32_t)thread & ptx_thread_number_mask(in);
  if (in->step == ptx_step_copy) return value_in(a, operands[0], thread);
  if (ptx_is_shuffle(in)) return value_in(a, operands[OFFER], shuffle_source(a, draft, thread));
  uint64_t x[PTX_MOST_OPERANDS] = {0};
  for (int k = 0; k < ptx_operand_count(in); k++) x[k] = value_in(a, operands[k], thread);
  return (uint32_t)in->arithmetic.evaluate(&in->arithmetic, x);
}

static void find_deciding_words(analysis_t *a) {
  for (size_t i = a->unit->drafts.count; i-- > 0;) {
    const ptx_draft_t *draft = &a->unit->drafts.items[i];
    const ptx_instruction_t *in = &draft->instruction;
    for (int k = 0; k < in->result_count; k++) word_of(a, results_of(a, draft)[k])->definitions++;
    if (in->has_guard && in->address_count && draft->site.role != MODEL_READS)
      word_of(a, in->guard)->decides_a_guard = true;
    if (!in->result_count || !word_of(a, results_of(a, draft)[0])->decides_a_guard) continue;
    for (int k = 0; k < ptx_operand_count(in); k++)
      word_of(a, operands_of(a, draft)[k])->decides_a_guard = true;
  }
}

/* Returns whether any predicate is ruled out in any thread. */
static bool evaluate_guards(analysis_t *a) {
  bool rules_out = false;
  LIST_EACH (draft, a->unit->drafts) {
    const ptx_instruction_t *in = &draft->instruction;
    if (!in->result_count || in->has_guard) continue;
    word_t *result = word_of(a, results_of(a, draft)[0]);
    if (!result->decides_a_guard || result->definitions != 1) continue;
    if (can_evaluate(a, draft)) {
      result->values = NEW_ARRAY(uint32_t, a->threads);
      for (int thread = 0; thread < a->threads; thread++) {
        result->values[thread] = evaluate(a, draft, thread);
        if (!(result->values[thread] & 1)) add_thread(&result->never_holds, thread);
      }
      rules_out |= in->is_comparison;
    } else if (in->flow == PTX_ANDS || in->step == ptx_step_copy) {
      int count = in->flow == PTX_ANDS ? ptx_operand_count(in) : 1;
      for (int k = 0; k < count; k += in->result_count)
        add_threads(&result->never_holds, &word_of(a, operands_of(a, draft)[k])->never_holds);
    }
  }
  return rules_out;
}

/* ---- Who needs each word ---- */

static void need(analysis_t *a, ptx_word_t word, const threads_t *threads) {
  threads_t *needed = &word_of(a, word)->needed;
  threads_t before = *needed;
  add_threads(needed, threads);
  a->has_changed |= !same_threads(needed, &before);
}

static threads_t needing_results(analysis_t *a, const ptx_draft_t *draft) {
  threads_t threads = {0};
  for (int k = 0; k < draft->instruction.result_count; k++)
    add_threads(&threads, &word_of(a, results_of(a, draft)[k])->needed);
  return threads;
}

/* Where an instruction that is no branch can make a difference. */
static threads_t affected_by(analysis_t *a, const ptx_draft_t *draft) {
  const ptx_instruction_t *in = &draft->instruction;
  if (is_pure(in)) return needing_results(a, draft);
  threads_t threads = a->all;
  for (int warp = 0; in->has_guard && !in->guard_is_negated && warp < MOST_WARPS; warp++)
    threads.lanes[warp] &= ~word_of(a, in->guard)->never_holds.lanes[warp];
  return threads;
}

/* A branch matters where anything does that lies before its paths join again. Math libraries
 * branch on their arguments. */
static threads_t affected_by_branch(analysis_t *a, size_t branch) {
  threads_t threads = {0};
  for (size_t i = branch, join = branch + 1; i < join && i < a->unit->drafts.count; i++) {
    const ptx_draft_t *draft = &a->unit->drafts.items[i];
    const ptx_instruction_t *in = &draft->instruction;
    if (in->control != PTX_BRANCHES) {
      threads_t affected = affected_by(a, draft);
      add_threads(&threads, &affected);
    } else if (in->target > join) {
      join = in->target;
    }
    bool loops = in->control == PTX_BRANCHES && in->target <= i;
    if (loops || same_threads(&threads, &a->all)) return a->all;
  }
  return threads;
}

static void spread_need(analysis_t *a, size_t index) {
  const ptx_draft_t *draft = &a->unit->drafts.items[index];
  const ptx_instruction_t *in = &draft->instruction;
  threads_t threads = {0};
  if (is_fixed_shuffle(a, draft) && !in->has_guard) {
    threads_t takers = needing_results(a, draft);
    for (int thread = 0; thread < a->threads; thread++)
      if (has_thread(&takers, thread)) add_thread(&threads, shuffle_source(a, draft, thread));
  } else {
    threads = in->control == PTX_BRANCHES ? affected_by_branch(a, index) : affected_by(a, draft);
  }
  for (int k = 0; k < ptx_operand_count(in); k++) need(a, operands_of(a, draft)[k], &threads);
  if (in->has_guard) need(a, in->guard, &threads);
}

static bool settle_needs(analysis_t *a) {
  for (int pass = 0; pass < MOST_PASSES; pass++) {
    a->has_changed = false;
    for (size_t i = a->unit->drafts.count; i-- > 0;) spread_need(a, i);
    if (!a->has_changed) return true;
  }
  return false;
}

/* A load that no thread needs is no copy of another's, so it is watched as usual. */
static void mark_loads(analysis_t *a, ptx_kernel_t *kernel) {
  LIST_EACH (draft, a->unit->drafts) {
    ptx_instruction_t *in = &draft->instruction;
    if (in->lineage != PTX_LOADS || !in->address_count || in->addresses[0].space != PTX_GLOBAL ||
        draft->site.order != MODEL_WEAK)
      continue;
    threads_t needed = needing_results(a, draft);
    if (same_threads(&needed, &a->all) || same_threads(&needed, &(threads_t){0})) continue;
    uint32_t *spare = NEW_ARRAY(uint32_t, MOST_WARPS);
    for (int warp = 0; warp < MOST_WARPS; warp++) spare[warp] = ~needed.lanes[warp];
    in->spare_lanes = spare;
    LIST_PUSH(&kernel->word_blocks, spare);
  }
}

void ptx_find_spare_loads(const ptx_decoder_t *d, ptx_unit_t *unit) {
  /* Then %tid.x is a thread's number. */
  const int64_t *block = unit->function->entry.required_block;
  if (!unit->function->is_entry || !unit->words.count || block[0] < 1 || block[0] > MOST_THREADS ||
      block[0] % MODEL_LANES || block[1] > 1 || block[2] > 1)
    return;
  analysis_t a = {.decoder = d,
                  .unit = unit,
                  .threads = (int)block[0],
                  .words = NEW_ARRAY(word_t, unit->word_count)};
  for (int thread = 0; thread < a.threads; thread++) add_thread(&a.all, thread);
  find_deciding_words(&a);
  if (evaluate_guards(&a) && settle_needs(&a)) mark_loads(&a, d->kernel);
  for (uint32_t i = 0; i < unit->word_count; i++) free(a.words[i].values);
  free(a.words);
}
