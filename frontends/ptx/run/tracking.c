/* Follows values that a kernel must not use yet, or at all, through its registers.
 *
 * Compilers load more than a program asked for: ahead of a branch, or a whole vector for one
 * element. So a read of memory that nothing has written is no fault by itself. Its result is
 * undefined, and so is what is computed from that, as in Valgrind's Memcheck. The fault comes when
 * such a value decides an address or a branch, or is stored to global memory. It is reported at the
 * read.
 *
 * A wgmma's accumulators are tagged with its group in the same way, until that has been waited for.
 * All of this is skipped while a warp has no such values. */
#include "frontends/ptx/run/warp.h"

#include <stdio.h>

static ptx_slot_t *slot_of(const ptx_warp_t *w, ptx_word_t word) {
  return &w->slots[ptx_number_of(word)];
}

static ptx_slot_t state_of(const ptx_warp_t *w, ptx_word_t word) {
  return ptx_is_constant(word) ? (ptx_slot_t){0} : *slot_of(w, word);
}

static bool has_products_in_flight(const ptx_warp_t *w) {
  return w->last_group > model_wgmma_finished_group(w->model);
}

void ptx_update_tracking(ptx_warp_t *w) {
  w->is_tracking = w->undefined_slots || w->has_waited || has_products_in_flight(w);
  w->is_dirty |= w->is_tracking;
}

/* ---- Undefined values ---- */

void ptx_set_undefined(ptx_warp_t *w, ptx_word_t word, uint32_t lanes, uint32_t undefined,
                       ptx_slot_t like) {
  ptx_slot_t *slot = slot_of(w, word);
  uint32_t before = slot->undefined;
  slot->undefined = (before & ~lanes) | (undefined & lanes);
  if (undefined & lanes) {
    slot->cause = like.cause;
    slot->is_computed = like.is_computed;
  }
  if (!before == !slot->undefined) return;
  w->undefined_slots += before ? UINT32_MAX : 1;
  ptx_update_tracking(w);
}

ptx_slot_t ptx_add_cause(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                         const uintptr_t *addresses) {
  size_t index = w->causes.count;
  while (index && w->causes.items[index - 1].instruction != in) index--;
  if (!index) {
    LIST_PUSH(&w->causes, (ptx_cause_t){.instruction = in});
    index = w->causes.count;
  }
  ptx_cause_t *cause = &w->causes.items[index - 1];
  cause->lanes |= lanes;
  FOR_EACH_LANE (lane, addresses ? lanes : 0) cause->addresses[lane] = addresses[lane];
  return (ptx_slot_t){.cause = (uint32_t)index - 1};
}

static void report_use(ptx_warp_t *w, const ptx_instruction_t *in, const ptx_cause_t *cause,
                       uint32_t lane) {
  /* The value may have come from another lane. */
  if (!(cause->lanes >> lane & 1)) lane = (uint32_t)__builtin_ctz(cause->lanes);
  model_thread_t *thread = ptx_thread(w, lane);
  const model_site_t *site = cause->instruction->site;
  if (!cause->instruction->address_count) {
    model_report(thread, site, LOCKSTEP_FAULT_DIVERGENT,
                 "is at '%s', and takes the value of a lane that has exited or is not in its mask. "
                 "Line %d uses it",
                 site->name, in->site->line);
    return;
  }
  uintptr_t address = cause->addresses[lane];
  model_location_t location =
      ptx_is_local(address) ? ptx_locate_local(address) : model_locate(thread, address);
  char problem[96];
  snprintf(problem, sizeof problem, ", which nothing has written. Line %d uses the value",
           in->site->line);
  model_report_at(thread, site, LOCKSTEP_FAULT_UNINITIALIZED, &location, problem);
}

void ptx_use(ptx_warp_t *w, const ptx_instruction_t *in, ptx_word_t word, uint32_t lanes) {
  FOR_EACH_LANE (lane, ptx_undefined(w, word) & lanes)
    report_use(w, in, &w->causes.items[slot_of(w, word)->cause], lane);
}

/* The lanes in which an operand has no value. `like` becomes its state, if there are any. */
static uint32_t take(const ptx_warp_t *w, const ptx_instruction_t *in, int word, ptx_slot_t *like) {
  ptx_slot_t state = state_of(w, ptx_operand_word(in, word));
  if (state.undefined) *like = state;
  return state.undefined;
}

/* The lanes in which an operand of `and` or `or` decides the result by itself. */
static uint32_t find_deciding(const ptx_warp_t *w, const ptx_instruction_t *in, int word) {
  const uint32_t *plane = ptx_operand(w, in, word);
  uint32_t bits = (uint32_t)ptx_low_bits(UINT32_MAX, ptx_bits(in->arithmetic.type)), lanes = 0;
  for (int lane = 0; lane < MODEL_LANES; lane++)
    lanes |= (uint32_t)((plane[lane] & bits) == (in->flow == PTX_ORS ? bits : 0)) << lane;
  return lanes & ~ptx_undefined(w, ptx_operand_word(in, word));
}

/* A bit-field is set by reading its word, which may hold nothing yet, clearing the field with a
 * constant mask, and filling it. A mask of low bits takes a field out instead. */
static bool sets_a_field(const ptx_warp_t *w, const ptx_instruction_t *in, int word) {
  if (in->arithmetic.type == PTX_PRED) return false;
  if (in->flow == PTX_ORS) return true;
  ptx_word_t mask = ptx_operand_word(in, in->result_count + word);
  uint32_t bits = (uint32_t)ptx_low_bits(*ptx_plane(w, mask), ptx_bits(in->arithmetic.type));
  return ptx_is_constant(mask) && bits & (bits + 1);
}

static uint32_t undefined_in_result(const ptx_warp_t *w, const ptx_instruction_t *in, int word,
                                    ptx_slot_t *like) {
  int width = in->result_count, count = ptx_operand_count(in);
  uint32_t any = 0, all = MODEL_ALL_LANES;
  switch (in->flow) {
  case PTX_FRESH: return 0;
  case PTX_COPIES: return take(w, in, word, like);
  case PTX_SELECTS: {
    uint32_t first = ptx_true_lanes(ptx_operand(w, in, 2 * width));
    return (take(w, in, word, like) & first) | (take(w, in, width + word, like) & ~first) |
           take(w, in, 2 * width, like);
  }
  case PTX_ANDS:
  case PTX_ORS:
    any = take(w, in, word, like) | take(w, in, width + word, like);
    if (any && !like->is_computed && sets_a_field(w, in, word))
      return take(w, in, word, like) & take(w, in, width + word, like);
    return any ? any & ~find_deciding(w, in, word) & ~find_deciding(w, in, width + word) : 0;
  default: break;
  }
  for (int k = 0; k < count; k++) {
    if (ptx_is_constant(ptx_operand_word(in, k))) continue;
    uint32_t undefined = take(w, in, k, like);
    any |= undefined;
    all &= undefined;
  }
  like->is_computed |= in->flow == PTX_COMPUTES;
  return in->flow == PTX_MERGES ? any & all : any;
}

static void track_undefined(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                            uint32_t active) {
  enum { MOST_RESULTS = 4 }; /* of an instruction whose results depend on its operands */
  if (in->has_guard) ptx_use(w, in, in->guard, lanes);
  for (int k = 0; k < in->checked_count; k++) ptx_use(w, in, ptx_operand_word(in, k), active);
  if (in->flow == PTX_SPECIALLY) return;
  if (in->flow == PTX_FRESH) {
    for (int k = 0; k < in->result_count; k++)
      ptx_set_undefined(w, in->words[k], active, 0, (ptx_slot_t){0});
    return;
  }
  /* A result may be an operand too, so all are worked out first. */
  uint32_t undefined[MOST_RESULTS];
  ptx_slot_t likes[MOST_RESULTS] = {0};
  for (int k = 0; k < in->result_count; k++)
    undefined[k] = undefined_in_result(w, in, k, &likes[k]);
  for (int k = 0; k < in->result_count; k++)
    ptx_set_undefined(w, in->words[k], active, undefined[k], likes[k]);
}

/* ---- Accumulators ---- */

/* A move is no use: ptxas gives both registers the same place. */
static void track_products(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t active) {
  if (in->is_wgmma || !active) return;
  if (in->flow == PTX_COPIES) {
    for (int k = 0; k < in->result_count; k++) {
      ptx_slot_t from = state_of(w, ptx_operand_word(in, k));
      slot_of(w, in->words[k])->group = from.group;
      slot_of(w, in->words[k])->used_in = from.used_in;
    }
    return;
  }
  uint32_t finished = model_wgmma_finished_group(w->model);
  bool is_in_flight = false;
  for (int k = in->word_count; k-- > 0;) {
    if (ptx_is_constant(in->words[k])) continue;
    ptx_slot_t *slot = slot_of(w, in->words[k]);
    if (k < in->result_count) slot->group = 0;
    is_in_flight |= slot->group > finished;
    if (w->has_waited) slot->used_in = w->wgmma_fences;
  }
  if (is_in_flight) model_report_in_flight(model_first_of(w->model, active), in->site);
}

void ptx_track(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes, uint32_t active) {
  if (w->last_group) track_products(w, in, active);
  if (w->undefined_slots) track_undefined(w, in, lanes, active);
}
