/* The model's engine for PTX. It steps all the lanes of a warp that are at one instruction
 * together.
 *
 * Each lane has its own place in the code, as on the hardware. The lanes that are furthest behind
 * run first, until they reach the next ones, and then go on with those (see compile/layout.c). */
#include "frontends/ptx/run/warp.h"

/* Branches back, between two looks at whether a warp is getting anywhere. */
enum { FUEL = 4096 };

/* A cluster's. */
typedef struct {
  ptx_warp_t *warps;
  size_t warp_count;
  char *memory; /* the planes, slots and stacks of them all */
  size_t capacity;
} state_t;

static uint32_t index_of(const ptx_warp_t *w, const ptx_instruction_t *in) {
  return (uint32_t)(in - w->kernel->code.items);
}

/* ---- Waiting ---- */

uint32_t ptx_meet(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes, uint32_t members) {
  uint32_t met = model_meet(w->model, lanes, members, in->site);
  if (!met) ptx_fill_plane(w->next, index_of(w, in), lanes);
  FOR_EACH_LANE (lane, met & ~lanes) w->next[lane]++;
  return met;
}

bool ptx_meet_whole_warp(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes) {
  if (lanes == MODEL_ALL_LANES) return true;
  if (w->model->present == MODEL_ALL_LANES) return ptx_meet(w, in, lanes, MODEL_ALL_LANES);
  model_report(model_first_of(w->model, lanes), in->site, LOCKSTEP_FAULT_DIVERGENT,
               "is at '%s', which needs all 32 lanes of a warp", in->site->name);
  model_abandon(w->model);
  return false;
}

void ptx_meet_members(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes, int members,
                      ptx_step_t finish) {
  const uint32_t *masks = ptx_operand(w, in, members);
  while (lanes && !w->model->cluster->is_abandoned) {
    uint32_t alike = ptx_like_first(masks, lanes);
    uint32_t met = ptx_meet(w, in, alike, masks[__builtin_ctz(alike)]);
    if (met) finish(w, in, met);
    lanes &= ~alike;
  }
}

uint32_t ptx_next_group(const ptx_warp_t *w, uint32_t *rest, const ptx_instruction_t **out_at) {
  if (!*rest) return 0;
  uint32_t group = ptx_like_first(w->next, *rest);
  *out_at = &w->kernel->code.items[w->next[__builtin_ctz(group)] - 1];
  *rest &= ~group;
  return group;
}

void ptx_stop(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane, lockstep_fault_kind_t kind,
              const char *what) {
  model_report(ptx_thread(w, lane), in->site, kind, "%s", what);
  model_abandon(w->model);
}

/* ---- Telling a loop that waits from one that works ---- */

static uint64_t hash_registers(const ptx_warp_t *w) {
  const uint64_t *words = (const uint64_t *)w->banks[0];
  const uint64_t odd = UINT64_C(0x9E3779B97F4A7C15);
  uint64_t hashes[4] = {0};
  for (size_t i = 0; i < (size_t)w->kernel->slot_count * PTX_PLANE_BYTES / sizeof *words; i += 4)
    for (size_t k = 0; k < 4; k++) hashes[k] = ((hashes[k] ^ words[i + k]) * odd) ^ hashes[k] >> 29;
  return ((hashes[0] * odd + hashes[1]) * odd + hashes[2]) * odd + hashes[3];
}

/* Whether the warp's registers are as they were when it last asked at this instruction. */
static bool is_unchanged(ptx_warp_t *w, const ptx_instruction_t *in) {
  uint64_t *last = &w->states[index_of(w, in) % PTX_REMEMBERED_POLLS];
  uint64_t now = hash_registers(w);
  bool is_same = now == *last;
  *last = now;
  return is_same;
}

void ptx_poll(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes, uint64_t seen,
              bool is_global) {
  uint64_t *last = &w->polled[index_of(w, in) % PTX_REMEMBERED_POLLS];
  if (seen == *last) model_idle(w->model, lanes, in->site, is_global);
  /* A loop that counts its tries may yet give up. */
  if (seen != *last || !is_unchanged(w, in)) model_note_progress(w->model);
  *last = seen;
}

void ptx_refill(ptx_warp_t *w) { w->fuel = FUEL; }

static void refuel(ptx_warp_t *w, const ptx_instruction_t *branch, uint32_t lanes) {
  if (is_unchanged(w, branch)) {
    w->fuel = 1;
    model_idle(w->model, lanes, branch->site, false);
    return;
  }
  w->fuel = FUEL;
  model_note_progress(w->model);
  model_yield(w->model, w->model->ready);
  model_pulse(w->model, branch->is_counted);
}

/* ---- Running ---- */

static void count(const ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                  uint32_t active) {
  model_count_instruction(w->model, in->site, lanes);
  bool may_part = in->has_guard && in->site->unit == LOCKSTEP_COUNT_UNIT_CONTROL; /* as @p ret */
  if (in->control == PTX_BRANCHES || may_part)
    model_count_branch(w->model, in->site, lanes, active);
}

/* Runs `lanes` from `at` until they wait, part, or come to `stop`. */
MODEL_VECTORISED static void run_lanes(ptx_warp_t *w, uint32_t lanes, uint32_t at, uint32_t stop) {
  const ptx_instruction_t *code = w->kernel->code.items;
  for (; at < stop; at++) {
    const ptx_instruction_t *in = &code[at];
    uint32_t active = lanes;
    if (in->has_guard)
      active &= ptx_true_lanes(ptx_plane(w, in->guard)) ^ -(uint32_t)in->guard_is_negated;
    if (__builtin_expect(w->is_tracking, false)) ptx_track(w, in, lanes, active);
    if (__builtin_expect(w->counts, false)) count(w, in, lanes, active);
    if (!active) continue;
    if (in->control == PTX_PLAIN) {
      in->step(w, in, active);
      continue;
    }
    bool is_branch = in->control == PTX_BRANCHES;
    bool is_out_of_fuel = is_branch && in->target <= at && --w->fuel <= 0;
    if (is_branch && active == lanes && !is_out_of_fuel) {
      at = in->target - 1;
      continue;
    }
    ptx_fill_plane(w->next, at + 1, lanes);
    if (is_branch) ptx_fill_plane(w->next, in->target, active);
    if (is_out_of_fuel) refuel(w, in, active);
    if (!is_branch) in->step(w, in, active);
    return;
  }
  ptx_fill_plane(w->next, at, lanes);
}

MODEL_VECTORISED static void run(model_warp_t *warp) {
  ptx_warp_t *w = &((state_t *)warp->cluster->engine_state)->warps[warp->index];
  while (warp->ready) {
    uint32_t places[MODEL_LANES], first = UINT32_MAX, second = UINT32_MAX, lanes = 0;
    for (int lane = 0; lane < MODEL_LANES; lane++) {
      places[lane] = w->next[lane] | ((warp->ready >> lane & 1) - 1);
      first = places[lane] < first ? places[lane] : first;
    }
    for (int lane = 0; lane < MODEL_LANES; lane++) {
      uint32_t is_first = places[lane] == first, later = places[lane] | -is_first;
      lanes |= is_first << lane;
      second = later < second ? later : second;
    }
    run_lanes(w, lanes, first, second);
  }
}

/* ---- Clusters ---- */

static void free_warps(state_t *state) {
  for (ptx_warp_t *w = state->warps; w && w < state->warps + state->warp_count; w++) {
    LIST_FREE(&w->causes);
    for (int lane = 0; lane < MODEL_LANES; lane++) {
      LIST_FREE(&w->stacks[lane].calls);
      LIST_FREE(&w->stacks[lane].saved);
    }
  }
  free(state->warps);
}

static void release(void *user) {
  state_t *state = user;
  free_warps(state);
  free(state->memory);
  free(state);
}

static size_t stack_bytes_of(const ptx_kernel_t *kernel) {
  return (size_t)kernel->stack_bytes + (kernel->needs_spare_stack ? PTX_SPARE_STACK_BYTES : 0);
}

/* Returns the memory's end. */
static char *lay_out_warp(ptx_warp_t *w, model_warp_t *warp, char *memory) {
  const ptx_launch_t *launch = warp->cluster->grid->launch->arguments;
  const ptx_kernel_t *kernel = launch->kernel;
  w->model = warp;
  w->kernel = kernel;
  w->launch = launch;
  w->watches = warp->cluster->grid->watches;
  w->counts = warp->cluster->grid->totals;
  w->banks[0] = memory;
  w->banks[1] = (char *)((uintptr_t)kernel->constants - 1);
  memory += (size_t)kernel->slot_count * PTX_PLANE_BYTES;
  w->slots = (ptx_slot_t *)memory;
  memory += round_up((int64_t)(kernel->slot_count * sizeof *w->slots), PTX_PLANE_BYTES);
  w->is_dirty = true;
  w->has_noted_library = false;
  for (int lane = 0; lane < MODEL_LANES; lane++) {
    int64_t id[3];
    model_spread(warp->rank * MODEL_LANES + lane, warp->cluster->grid->launch->block, id);
    for (int d = 0; d < 3; d++) w->thread_ids[d][lane] = (uint32_t)id[d];
    w->stacks[lane].memory = memory;
    w->stacks[lane].written = (bool *)memory + stack_bytes_of(kernel);
    w->stacks[lane].bytes = (uint32_t)stack_bytes_of(kernel);
    memory += 2 * stack_bytes_of(kernel);
  }
  return memory;
}

static bool prepare(model_cluster_t *cluster) {
  const ptx_kernel_t *kernel = ((const ptx_launch_t *)cluster->grid->launch->arguments)->kernel;
  if (!cluster->engine_state) cluster->engine_state = NEW(state_t);
  state_t *state = cluster->engine_state;
  size_t count = (size_t)cluster->warp_count;
  if (count > state->warp_count) {
    free_warps(state);
    state->warps = NEW_ARRAY(ptx_warp_t, count);
    state->warp_count = count;
  }
  size_t slot_bytes = (size_t)(kernel->slot_count + 1) * 2 * PTX_PLANE_BYTES; /* at most */
  size_t bytes = count * (slot_bytes + (size_t)MODEL_LANES * 2 * stack_bytes_of(kernel));
  if (bytes > state->capacity) {
    free(state->memory);
    state->memory = aligned_alloc(PTX_PLANE_BYTES, bytes);
    state->capacity = state->memory ? bytes : 0;
  }
  char *memory = state->memory;
  for (size_t i = 0; memory && i < count; i++)
    memory = lay_out_warp(&state->warps[i], &cluster->warps[i], memory);
  return memory;
}

static void begin_warp(ptx_warp_t *w) {
  const ptx_kernel_t *kernel = w->kernel;
  /* A register that is read before it is written gives the same in every run. */
  memset(w->banks[0], 0, (size_t)kernel->slot_count * PTX_PLANE_BYTES);
  if (w->is_dirty) memset(w->slots, 0, kernel->slot_count * sizeof *w->slots);
  ptx_fill_plane(w->next, kernel->routines[kernel->function->index].start, MODEL_ALL_LANES);
  w->is_tracking = w->is_dirty = w->has_waited = false;
  w->undefined_slots = w->wgmma_fences = w->last_group = 0;
  w->causes.count = 0;
  w->fuel = FUEL;
  w->clock = 0;
  memset(w->polled, 0, sizeof w->polled);
  memset(w->states, 0, sizeof w->states);
  for (ptx_stack_t *stack = w->stacks; stack < w->stacks + MODEL_LANES; stack++) {
    stack->frame = stack->top = 0;
    stack->calls.count = stack->saved.count = 0;
    if (kernel->function->frame_bytes)
      ptx_grow_stack(stack, (uint64_t)kernel->function->frame_bytes);
  }
}

static void begin(model_cluster_t *cluster) {
  const state_t *state = cluster->engine_state;
  for (int i = 0; i < cluster->warp_count; i++) begin_warp(&state->warps[i]);
}

const model_engine_t ptx_engine = {
    .prepare = prepare, .begin = begin, .run = run, .release = release};
