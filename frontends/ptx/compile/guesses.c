/* Finds the loads that only guess what a compare-and-swap will find.
 *
 * `old = *p; while ((seen = cas(p, old, f(old))) != old) old = seen;` is how compilers, and
 * NVIDIA's own guide, build any atomic update. Its first load is an ordinary one that races with
 * the others' swaps, but a wrong guess only costs a round. So it counts as a relaxed atomic load.
 *
 * Words that are copied to each other form a class (by union-find). A load is a guess if it is in
 * the same class as a swap's result and the value that this compares with. */
#include "frontends/ptx/compile/decoder.h"

static uint32_t class_of(uint32_t *parents, ptx_word_t word) {
  uint32_t number = ptx_number_of(word);
  while (parents[number] != number) number = parents[number] = parents[parents[number]];
  return number;
}

static uint32_t *find_classes(const ptx_unit_t *unit) {
  uint32_t *parents = NEW_ARRAY(uint32_t, unit->word_count);
  for (uint32_t i = 0; i < unit->word_count; i++) parents[i] = i;
  LIST_EACH (draft, unit->drafts) {
    const ptx_instruction_t *in = &draft->instruction;
    const ptx_word_t *words = &unit->words.items[draft->first_word];
    for (int k = 0; in->flow == PTX_COPIES && k < in->result_count; k++) {
      ptx_word_t from = words[in->result_count + k];
      if (!ptx_is_constant(from)) parents[class_of(parents, words[k])] = class_of(parents, from);
    }
  }
  return parents;
}

void ptx_relax_guesses(ptx_unit_t *unit) {
  enum { COMPARED = 2 }; /* the operand word after the address */
  uint32_t *parents = find_classes(unit);
  bool *is_guess = NEW_ARRAY(bool, unit->word_count);
  LIST_EACH (draft, unit->drafts) {
    const ptx_word_t *words = &unit->words.items[draft->first_word];
    if (!draft->instruction.compares_and_swaps) continue;
    ptx_word_t compared = words[draft->instruction.result_count + COMPARED];
    if (!ptx_is_constant(compared) && class_of(parents, compared) == class_of(parents, words[0]))
      is_guess[class_of(parents, compared)] = true;
  }
  LIST_EACH (draft, unit->drafts) {
    ptx_instruction_t *in = &draft->instruction;
    bool is_load = in->lineage == PTX_LOADS && in->address_count && draft->site.order == MODEL_WEAK;
    if (!is_load || !is_guess[class_of(parents, unit->words.items[draft->first_word])]) continue;
    draft->site.order = MODEL_RELAXED;
    in->control = PTX_WAITS;
  }
  free(is_guess);
  free(parents);
}
