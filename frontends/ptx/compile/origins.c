/* Finds which parameters and variables each address is computed from.
 *
 * That gives a launch two things. A buffer that no store can reach needs no watching for races. And
 * an address with one pointer among its roots must stay in that pointer's buffer, so an overrun
 * shows even when it lands in another. Which roots are pointers is known only at the launch
 * (run/launch.c).
 *
 * The analysis ignores the order of instructions: a word has the roots of all that is ever put in
 * it. */
#include "frontends/ptx/compile/decoder.h"

/* A function's blocks are in order, so only loops need more than one pass. */
enum { MOST_PASSES = 24 };

typedef uint64_t roots_t[PTX_ORIGIN_WORDS];

static void add_root(uint64_t *roots, int root) { roots[root / 64] |= UINT64_C(1) << root % 64; }

static void find_result_roots(const ptx_instruction_t *in, const ptx_word_t *words,
                              const roots_t *of_words, uint64_t *roots) {
  if (in->root >= 0) add_root(roots, in->root);
  if (in->lineage == PTX_LOADS) add_root(roots, PTX_LOADED);
  if (in->lineage == PTX_UNRELATED || in->lineage == PTX_LOADS) return;
  int first_added = in->word_count;
  if (in->lineage == PTX_INHERITS) first_added = in->result_count;
  if (in->lineage == PTX_SCALES_ADDS) first_added -= in->result_count;
  for (int k = in->result_count; k <= in->word_count; k++) {
    if (k == first_added) roots[PTX_LOADED / 64] &= ~(UINT64_C(1) << PTX_LOADED % 64);
    if (k == in->word_count || ptx_is_constant(words[k])) continue;
    for (int i = 0; i < PTX_ORIGIN_WORDS; i++) roots[i] |= of_words[ptx_number_of(words[k])][i];
  }
}

/* Returns whether anything has changed. */
static bool propagate(const ptx_unit_t *unit, roots_t *of_words) {
  uint64_t added = 0;
  LIST_EACH (draft, unit->drafts) {
    const ptx_instruction_t *in = &draft->instruction;
    const ptx_word_t *words = &unit->words.items[draft->first_word];
    roots_t roots = {0};
    find_result_roots(in, words, (const roots_t *)of_words, roots);
    for (int k = 0; k < in->result_count; k++)
      for (int i = 0; i < PTX_ORIGIN_WORDS; i++) {
        uint64_t *known = &of_words[ptx_number_of(words[k])][i];
        added |= roots[i] & ~*known;
        *known |= roots[i];
      }
  }
  return added;
}

static bool same_origin(const ptx_origin_t *a, const ptx_origin_t *b) {
  return !memcmp(a->roots, b->roots, sizeof a->roots) && a->space == b->space &&
         a->is_written == b->is_written && a->is_tensor_map == b->is_tensor_map;
}

static uint16_t number_of(ptx_kernel_t *kernel, ptx_origin_t origin) {
  enum { MOST_ORIGINS = 4096 }; /* then only vague ones are added, of which there are few */
  if (kernel->origins.count > MOST_ORIGINS) memset(origin.roots, 0, sizeof origin.roots);
  for (size_t i = kernel->origins.count; i-- > 0;)
    if (same_origin(&kernel->origins.items[i], &origin)) return (uint16_t)i;
  LIST_PUSH(&kernel->origins, origin);
  return (uint16_t)(kernel->origins.count - 1);
}

void ptx_find_origins(ptx_kernel_t *kernel, ptx_unit_t *unit) {
  roots_t *of_words = NEW_ARRAY(roots_t, unit->word_count);
  int passes = 0;
  while (passes < MOST_PASSES && propagate(unit, of_words)) passes++;

  LIST_EACH (draft, unit->drafts)
    for (int i = 0; i < draft->instruction.address_count; i++) {
      ptx_address_t *address = &draft->instruction.addresses[i];
      ptx_word_t base =
          unit->words.items[draft->first_word + draft->instruction.result_count + address->word];
      ptx_origin_t origin = {.space = address->space,
                             .is_written = address->is_written,
                             .is_tensor_map = address->is_tensor_map};
      if (passes < MOST_PASSES && !ptx_is_constant(base))
        memcpy(origin.roots, of_words[ptx_number_of(base)], sizeof origin.roots);
      address->origin = number_of(kernel, origin);
    }
  free(of_words);
}
