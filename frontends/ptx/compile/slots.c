/* Gives a function's words their slots, by linear scan (Poletto and Sarkar, 1999).
 *
 * Compilers write PTX with a new register for each value, and a plane takes 128 bytes, so without
 * this a warp would not fit in the CPU's cache. A word lives from its first appearance to its last.
 * If it may carry a value round a loop, it lives through all of that loop. */
#include "frontends/ptx/compile/decoder.h"

typedef struct {
  bool appears;
  bool may_cross_blocks;
  uint32_t block, first, last;
  uint32_t slot;
  uint32_t next_starting, next_ending; /* a word that does so at the same instruction, plus 1 */
} life_t;

static void note_appearance(life_t *lives, ptx_word_t word, uint32_t position, uint32_t block,
                            bool is_defined) {
  if (ptx_is_constant(word)) return;
  life_t *life = &lives[ptx_number_of(word)];
  if (!life->appears)
    *life = (life_t){
        .appears = true, .may_cross_blocks = !is_defined, .block = block, .first = position};
  life->may_cross_blocks |= block != life->block;
  life->last = position;
}

static life_t *find_lives(const ptx_unit_t *unit) {
  life_t *lives = NEW_ARRAY(life_t, unit->word_count);
  bool *is_target = NEW_ARRAY(bool, unit->drafts.count);
  LIST_EACH (draft, unit->drafts)
    if (draft->instruction.control == PTX_BRANCHES) is_target[draft->instruction.target] = true;
  for (uint32_t i = 0, block = 0; i < unit->drafts.count; i++) {
    const ptx_instruction_t *in = &unit->drafts.items[i].instruction;
    const ptx_word_t *words = &unit->words.items[unit->drafts.items[i].first_word];
    /* A branch out does no harm: what matters is that no lane can come in between. */
    block += is_target[i];
    if (in->has_guard) note_appearance(lives, in->guard, i, block, false);
    for (int k = in->word_count; k-- > 0;)
      note_appearance(lives, words[k], i, block, k < in->result_count && !in->has_guard);
  }
  free(is_target);
  return lives;
}

/* Loops that overlap count as one, and so do neighbours. */
static void extend_over_loops(const ptx_unit_t *unit, life_t *lives) {
  uint32_t count = (uint32_t)unit->drafts.count;
  const ptx_draft_t *drafts = unit->drafts.items;
  uint32_t *starts = NEW_ARRAY(uint32_t, count);
  uint32_t *ends = NEW_ARRAY(uint32_t, count);
  for (uint32_t i = 0; i < count; i++) {
    bool continues = i && drafts[i].instruction.is_in_loop && drafts[i - 1].instruction.is_in_loop;
    starts[i] = continues ? starts[i - 1] : i;
  }
  for (uint32_t i = count; i-- > 0;)
    ends[i] = i + 1 < count && starts[i + 1] == starts[i] ? ends[i + 1] : i;
  for (life_t *life = lives; life < lives + unit->word_count; life++) {
    if (!life->may_cross_blocks) continue;
    life->first = starts[life->first];
    life->last = ends[life->last];
  }
  free(starts);
  free(ends);
}

static uint32_t scan(const ptx_unit_t *unit, life_t *lives) {
  uint32_t *starting = NEW_ARRAY(uint32_t, unit->drafts.count);
  uint32_t *ending = NEW_ARRAY(uint32_t, unit->drafts.count);
  for (uint32_t number = 0; number < unit->word_count; number++) {
    life_t *life = &lives[number];
    if (!life->appears) continue;
    life->next_starting = starting[life->first];
    life->next_ending = ending[life->last];
    starting[life->first] = ending[life->last] = number + 1;
  }
  uint32_t *spare = NEW_ARRAY(uint32_t, unit->word_count);
  uint32_t spare_count = 0;
  uint32_t slot_count = 0;
  for (size_t i = 0; i < unit->drafts.count; i++) {
    for (uint32_t next = starting[i]; next; next = lives[next - 1].next_starting)
      lives[next - 1].slot = spare_count ? spare[--spare_count] : slot_count++;
    for (uint32_t next = ending[i]; next; next = lives[next - 1].next_ending)
      spare[spare_count++] = lives[next - 1].slot;
  }
  free(starting);
  free(ending);
  free(spare);
  return slot_count;
}

static void rename_word(const life_t *lives, uint32_t first_slot, ptx_word_t *word) {
  if (!ptx_is_constant(*word))
    *word = (first_slot + lives[ptx_number_of(*word)].slot) * PTX_PLANE_BYTES;
}

uint32_t ptx_assign_slots(ptx_unit_t *unit, uint32_t first) {
  life_t *lives = find_lives(unit);
  extend_over_loops(unit, lives);
  uint32_t count = scan(unit, lives);
  LIST_EACH (word, unit->words) rename_word(lives, first, word);
  LIST_EACH (draft, unit->drafts)
    if (draft->instruction.has_guard) rename_word(lives, first, &draft->instruction.guard);
  free(lives);
  return count;
}
