/* Puts a function's basic blocks in reverse postorder.
 *
 * The engine always runs the lanes that are furthest behind. In this order a block comes after all
 * that lead to it, loops aside, so lanes that parted at a branch meet again where its paths join.
 * Compilers' own order lacks that: they move unlikely blocks to the end. */
#include "frontends/ptx/compile/decoder.h"

enum { NO_BLOCK = -1 };

typedef struct {
  uint32_t first, end;
  int64_t falls_to, jumps_to;
  int visited_successors;
  bool is_reached;
  uint32_t new_first;
} block_t;

typedef LIST(block_t) block_list_t;

static bool ends_block(const ptx_instruction_t *in) { return in->control >= PTX_LEAVES; }

static block_list_t find_blocks(const ptx_unit_t *unit) {
  size_t count = unit->drafts.count;
  bool *begins = NEW_ARRAY(bool, count + 1);
  begins[0] = true;
  for (size_t i = 0; i < count; i++) {
    const ptx_instruction_t *in = &unit->drafts.items[i].instruction;
    begins[i + 1] |= ends_block(in);
    if (in->control == PTX_BRANCHES) begins[in->target] = true;
  }
  block_list_t blocks = {0};
  int64_t *block_of = NEW_ARRAY(int64_t, count);
  for (uint32_t i = 0; i < count; i++) {
    if (begins[i]) LIST_PUSH(&blocks, (block_t){.first = i});
    blocks.items[blocks.count - 1].end = i + 1;
    block_of[i] = (int64_t)blocks.count - 1;
  }
  LIST_EACH (block, blocks) {
    const ptx_instruction_t *last = &unit->drafts.items[block->end - 1].instruction;
    block->falls_to = last->has_guard || !ends_block(last) ? block_of[block->end] : NO_BLOCK;
    block->jumps_to = last->control == PTX_BRANCHES ? block_of[last->target] : NO_BLOCK;
  }
  free(begins);
  free(block_of);
  return blocks;
}

/* Returns how many are reached. Of two successors it visits the later first, which then stays
 * later. */
static size_t find_postorder(block_list_t *blocks, int64_t *order) {
  int64_t *stack = NEW_ARRAY(int64_t, blocks->count);
  size_t depth = 1, count = 0;
  blocks->items[0].is_reached = true;
  while (depth) {
    block_t *block = &blocks->items[stack[depth - 1]];
    if (block->visited_successors == 2) {
      order[count++] = stack[--depth];
      continue;
    }
    int64_t next = block->visited_successors++ ? min_i64(block->falls_to, block->jumps_to)
                                               : max_i64(block->falls_to, block->jumps_to);
    if (next == NO_BLOCK || blocks->items[next].is_reached) continue;
    blocks->items[next].is_reached = true;
    stack[depth++] = next;
  }
  free(stack);
  return count;
}

/* A branch names a block until all have their places. */
static void append_block(ptx_draft_list_t *to, const ptx_unit_t *unit, block_t *block,
                         int64_t following) {
  block->new_first = (uint32_t)to->count;
  for (uint32_t i = block->first; i < block->end; i++) LIST_PUSH(to, unit->drafts.items[i]);
  ptx_draft_t *last = &to->items[to->count - 1];
  if (block->jumps_to != NO_BLOCK) last->instruction.target = (uint32_t)block->jumps_to;
  if (block->falls_to == NO_BLOCK || block->falls_to == following) return;
  ptx_draft_t jump = {.site = last->site};
  jump.site.unit = 0;
  jump.instruction =
      (ptx_instruction_t){.control = PTX_BRANCHES, .target = (uint32_t)block->falls_to, .root = -1};
  LIST_PUSH(to, jump);
}

/* A loop counts as counted if a branch that closes or leaves it depends on a comparison of a sum.
 */
static bool *find_counting_words(const ptx_unit_t *unit) {
  bool *counts = NEW_ARRAY(bool, unit->word_count);
  for (int pass = 0; pass < 2; pass++)
    LIST_EACH (draft, unit->drafts) {
      const ptx_instruction_t *in = &draft->instruction;
      const ptx_word_t *words = &unit->words.items[draft->first_word];
      if (!in->result_count) continue;
      bool *result = &counts[ptx_number_of(words[0])];
      *result |= in->is_sum;
      for (int i = in->result_count;
           (in->flow == PTX_COPIES || in->is_comparison) && i < in->word_count; i++)
        *result |= !ptx_is_constant(words[i]) && counts[ptx_number_of(words[i])];
    }
  return counts;
}

static void mark_loops(ptx_unit_t *unit) {
  bool *counts = find_counting_words(unit);
  uint32_t loop_start = UINT32_MAX, last_test = 0;
  for (uint32_t i = 0; i < unit->drafts.count; i++) {
    ptx_instruction_t *in = &unit->drafts.items[i].instruction;
    if (in->control != PTX_BRANCHES) continue;
    if (in->has_guard && counts[ptx_number_of(in->guard)]) last_test = i + 1;
    in->is_counted = in->target <= i && last_test > in->target;
  }
  for (uint32_t i = (uint32_t)unit->drafts.count; i-- > 0;) {
    ptx_instruction_t *in = &unit->drafts.items[i].instruction;
    if (in->control == PTX_BRANCHES && in->target <= i && in->target < loop_start)
      loop_start = in->target;
    in->is_in_loop = i >= loop_start;
  }
  free(counts);
}

void ptx_order_blocks(ptx_unit_t *unit) {
  block_list_t blocks = find_blocks(unit);
  int64_t *order = NEW_ARRAY(int64_t, blocks.count);
  ptx_draft_list_t ordered = {0};
  for (size_t i = find_postorder(&blocks, order); i-- > 0;)
    append_block(&ordered, unit, &blocks.items[order[i]], i ? order[i - 1] : NO_BLOCK);
  LIST_EACH (draft, ordered)
    if (draft->instruction.control == PTX_BRANCHES)
      draft->instruction.target = blocks.items[draft->instruction.target].new_first;
  LIST_FREE(&unit->drafts);
  unit->drafts = ordered;
  free(order);
  LIST_FREE(&blocks);
  mark_loops(unit);
}
