/* A warp that is running PTX, and what the steps of its instructions have to work with. */
#ifndef LOCKSTEP_PTX_WARP_H
#define LOCKSTEP_PTX_WARP_H

#include "frontends/ptx/compile/program.h"

/* The buffer that an address must stay in; empty if that is not known. */
typedef struct {
  uintptr_t begin, end;
  bool is_shared; /* then they are offsets */
} ptx_home_t;

/* A model_launch_t's arguments. It is one allocation. */
typedef struct {
  const ptx_kernel_t *kernel;
  ptx_home_t *homes; /* for each of the kernel's origins */
  char *parameters;
} ptx_launch_t;

/* What tracking.c knows of a slot. */
typedef struct {
  uint32_t undefined; /* lanes */
  uint32_t cause;     /* in `causes` */
  bool is_computed;   /* from an undefined value, rather than just a copy of one */
  uint32_t group;     /* of the wgmma that writes it, or 0 */
  uint32_t used_in;   /* the count of wgmma fences when other instructions last used it */
} ptx_slot_t;

/* An instruction that gave undefined values. */
typedef struct {
  const ptx_instruction_t *instruction;
  uint32_t lanes;
  uintptr_t addresses[MODEL_LANES];
} ptx_cause_t;

typedef struct {
  uint32_t call;       /* the instruction */
  uint32_t frame, top; /* the caller's */
  const ptx_function_t *callee;
  size_t saved; /* how many registers were saved, since the callee was running already */
} ptx_activation_t;

/* A thread's local memory, from 0 to `top`. Return addresses are kept apart, where no store gets.
 */
typedef struct {
  char *memory;
  bool *written;
  uint32_t bytes, frame, top;
  LIST(ptx_activation_t) calls;
  LIST(uint32_t) saved;
} ptx_stack_t;

enum { PTX_REMEMBERED_POLLS = 8 };

struct ptx_warp {
  char *banks[2]; /* a word, added to the bank of its lowest bit, is its plane */
  model_warp_t *model;
  const ptx_kernel_t *kernel;
  const ptx_launch_t *launch;
  uint32_t next[MODEL_LANES]; /* each lane's instruction; during a step that waits, the one after */
  uint32_t thread_ids[3][MODEL_LANES];
  bool watches;
  bool counts; /* for a profile */

  bool is_tracking; /* any slot is undefined, or has to do with a wgmma */
  bool is_dirty;    /* it has been */
  ptx_slot_t *slots;
  uint32_t undefined_slots;
  LIST(ptx_cause_t) causes;
  uint32_t wgmma_fences, last_group;
  bool has_waited; /* for a wgmma, since the last fence */

  int32_t fuel; /* branches back until the others get a turn */
  uint64_t polled[PTX_REMEMBERED_POLLS], states[PTX_REMEMBERED_POLLS];
  uint64_t clock;
  bool has_noted_library;
  ptx_stack_t stacks[MODEL_LANES];
};

/* ---- Registers ---- */

static inline uint32_t *ptx_plane(const ptx_warp_t *w, ptx_word_t word) {
  return (uint32_t *)(w->banks[word & 1] + word);
}
static inline uint32_t *ptx_result(const ptx_warp_t *w, const ptx_instruction_t *in, int word) {
  return ptx_plane(w, in->words[word]);
}
static inline ptx_word_t ptx_operand_word(const ptx_instruction_t *in, int word) {
  return in->words[in->result_count + word];
}
static inline uint32_t *ptx_operand(const ptx_warp_t *w, const ptx_instruction_t *in, int word) {
  return ptx_plane(w, ptx_operand_word(in, word));
}
static inline int ptx_operand_count(const ptx_instruction_t *in) {
  return in->word_count - in->result_count;
}
/* From two words. */
static inline uint64_t ptx_wide_operand(const ptx_warp_t *w, const ptx_instruction_t *in, int word,
                                        uint32_t lane) {
  return ptx_operand(w, in, word)[lane] | (uint64_t)ptx_operand(w, in, word + 1)[lane] << 32;
}

static inline void ptx_set_plane(uint32_t *restrict to, const uint32_t *restrict values,
                                 uint32_t lanes) {
  if (lanes == MODEL_ALL_LANES) {
    /* memcpy would store narrower pieces than the next step loads, which stalls that. */
    typedef uint32_t eight_t __attribute__((vector_size(32), aligned(4), may_alias));
#pragma GCC unroll 4
    for (int i = 0; i < MODEL_LANES / 8; i++) ((eight_t *)to)[i] = ((const eight_t *)values)[i];
    return;
  }
  for (int lane = 0; lane < MODEL_LANES; lane++) {
    uint32_t mask = -(lanes >> lane & 1);
    to[lane] = (values[lane] & mask) | (to[lane] & ~mask);
  }
}
static inline void ptx_fill_plane(uint32_t *to, uint32_t value, uint32_t lanes) {
  uint32_t values[MODEL_LANES];
  for (int lane = 0; lane < MODEL_LANES; lane++) values[lane] = value;
  ptx_set_plane(to, values, lanes);
}
static inline uint32_t ptx_true_lanes(const uint32_t *predicate) {
  uint32_t lanes = 0;
  for (int lane = 0; lane < MODEL_LANES; lane++) lanes |= (predicate[lane] & 1) << lane;
  return lanes;
}
/* Those of `lanes` that have the same value as the first. */
static inline uint32_t ptx_like_first(const uint32_t *plane, uint32_t lanes) {
  uint32_t value = plane[__builtin_ctz(lanes)], alike = 0;
  for (int lane = 0; lane < MODEL_LANES; lane++) alike |= (uint32_t)(plane[lane] == value) << lane;
  return alike & lanes;
}

static inline model_thread_t *ptx_thread(const ptx_warp_t *w, uint32_t lane) {
  return &w->model->threads[lane];
}

/* ---- engine.c: for steps that wait ---- */

extern const model_engine_t ptx_engine;

/* As model_meet. Lanes that have to wait will take the instruction again. */
uint32_t ptx_meet(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes, uint32_t members);
/* For an instruction that needs all 32 lanes. */
bool ptx_meet_whole_warp(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes);
/* Lanes that have met may be at different instructions. This takes the next that are at one out of
 * `rest`, and returns them. */
uint32_t ptx_next_group(const ptx_warp_t *w, uint32_t *rest, const ptx_instruction_t **out_at);
/* Has the lanes meet those that their operand `members` names, and calls `finish` for each meeting
 * that is then complete. */
void ptx_meet_members(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes, int members,
                      ptx_step_t finish);
/* Puts off the next look at whether a loop is getting anywhere, since the model knows what for. */
void ptx_refill(ptx_warp_t *w);
/* After a read that other threads may be meant to change. `seen` sums up its addresses and values.
 */
void ptx_poll(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes, uint64_t seen,
              bool is_global);
/* Reports a fault after which the cluster cannot go on. */
void ptx_stop(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane, lockstep_fault_kind_t kind,
              const char *what);

/* ---- addresses.c ---- */

/* The model's addresses for an address operand. Returns the lanes for which it is local memory. */
uint32_t ptx_resolve(const ptx_warp_t *w, const ptx_instruction_t *in, int address, uint32_t lanes,
                     uintptr_t *out_addresses);
uintptr_t ptx_resolve_one(const ptx_warp_t *w, ptx_space_t space, uint64_t address);
/* For the instruction's site, within the address operand's home. */
model_access_t ptx_begin_access(const ptx_warp_t *w, const ptx_instruction_t *in, int address,
                                uint32_t lanes, const uintptr_t *addresses);
/* Tells a profile of the instruction's access. Constants and parameters have a cache of their own.
 */
void ptx_count_access(const ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                      const uintptr_t *addresses);

static inline bool ptx_is_local(uintptr_t address) {
  return address >> PTX_WINDOW_SHIFT == PTX_LOCAL_WINDOW >> PTX_WINDOW_SHIFT;
}
/* Where the bytes are on the host; NULL, after a report, if the thread's stack lacks them. */
char *ptx_find_local(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane, uintptr_t address,
                     int64_t bytes);
/* Moves its top up to here, over fresh memory. False if it has no room. */
bool ptx_grow_stack(ptx_stack_t *stack, uint64_t top);
model_location_t ptx_locate_local(uintptr_t address);
/* Reads at a generic address, with no check but that it can. For printf and the like. */
bool ptx_peek(const ptx_warp_t *w, uint32_t lane, uint64_t address, void *out, size_t bytes);
bool ptx_peek_string(const ptx_warp_t *w, uint32_t lane, uint64_t address, text_t *out);

/* ---- tracking.c ---- */

/* Before an instruction, while the warp is tracking. `lanes` include those whose guard fails. */
void ptx_track(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes, uint32_t active);
static inline uint32_t ptx_undefined(const ptx_warp_t *w, ptx_word_t word) {
  return w->is_tracking && !ptx_is_constant(word) ? w->slots[ptx_number_of(word)].undefined : 0;
}
/* Sets which of `lanes` are undefined in a word. `like` is the slot that tells why. */
void ptx_set_undefined(ptx_warp_t *w, ptx_word_t word, uint32_t lanes, uint32_t undefined,
                       ptx_slot_t like);
/* Returns a `like` for the results of an instruction that has read what nothing has written, or
 * without `addresses`, a lane that takes no part. */
ptx_slot_t ptx_add_cause(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                         const uintptr_t *addresses);
/* Reports it if one of the lanes has no value in the word. */
void ptx_use(ptx_warp_t *w, const ptx_instruction_t *in, ptx_word_t word, uint32_t lanes);
void ptx_update_tracking(ptx_warp_t *w);

#endif
