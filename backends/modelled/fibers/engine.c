/* The model's engine for MLIR kernels. Each lane runs on a fiber until it has to wait. A kernel
 * that never waits needs none, and its lanes run one after the other. */
#include "modelled/fibers/thread.h"

#include "jit/runtime.h"
#include "lower/runtime_names.h"

#include <setjmp.h>

/* A cluster's. */
typedef struct {
  fiber_thread_t *threads;
  size_t capacity;
  stacks_t stacks;
  registers_t registers[MODEL_GROUP_WARPS];
} state_t;

/* A CPU thread's. */
static _Thread_local struct {
  const fiber_launch_t *launch;
  fiber_thread_t *thread;
  fiber_t scheduler;
  jmp_buf *escape; /* out of a kernel without fibers */
  bool wants_pulse, is_advancing;
} running __attribute__((tls_model("initial-exec")));

/* ---- Taking turns ---- */

/* The ready lane that comes first in the launch's order. */
static int next_lane(const model_warp_t *warp, uint32_t ready) {
  uint32_t order = warp->cluster->grid->settings->thread_order;
  int start = (int)(order / 2 * 11 % MODEL_LANES); /* any odd factor gives every start */
  uint32_t turned = ready >> start | ready << (MODEL_LANES - start) % MODEL_LANES;
  int lane = order % 2 ? MODEL_LANES - 1 - __builtin_clz(turned) : __builtin_ctz(turned);
  return (lane + start) % MODEL_LANES;
}

void fiber_pause(fiber_thread_t *thread) {
  const model_warp_t *warp = thread->warp;
  if (running.escape) {
    if (warp->cluster->is_abandoned) _longjmp(*running.escape, 1);
    return;
  }
  fiber_t *next = &running.scheduler;
  if (warp->ready) {
    running.thread = &lanes_of(thread)[next_lane(warp, warp->ready)];
    next = &running.thread->fiber;
  }
  if (next != &thread->fiber) fiber_switch(&thread->fiber, next);
}

uint32_t fiber_meet(fiber_thread_t *thread, uint32_t members) {
  for (thread->is_served = false; !thread->is_served; fiber_pause(thread)) {
    uint32_t met = model_meet(thread->warp, thread->lane_bit, members, thread->site->model);
    if (!met) continue;
    FOR_EACH_LANE (lane, met) lanes_of(thread)[lane].is_served = true;
    return met;
  }
  return 0;
}

bool fiber_meet_whole_warp(fiber_thread_t *thread) {
  if (thread->warp->present == MODEL_ALL_LANES) return fiber_meet(thread, MODEL_ALL_LANES);
  model_report(thread->model, thread->site->model, LOCKSTEP_FAULT_DIVERGENT,
               "is at '%s', which needs all 32 lanes of a warp", thread->site->model->name);
  model_abandon(thread->warp);
  return false;
}

STEP(exit) {
  (void)site;
  model_exit(thread->warp, thread->lane_bit);
}

STEP(poll) {
  size_t place = (size_t)(site - running.launch->sites) % COUNT_OF(thread->polled);
  if (thread->polled[place] == operand(thread, 0)) {
    model_idle(thread->warp, thread->lane_bit, site->model, site->flag);
    return;
  }
  thread->polled[place] = operand(thread, 0);
  model_note_progress(thread->warp);
  model_yield(thread->warp, thread->lane_bit);
}

static void run_body(fiber_thread_t *thread) {
  thread->stack_top = (uintptr_t)__builtin_frame_address(0);
  running.launch->kernel->body((void **)running.launch->parameters);
}

static void start_fiber(void) {
  fiber_started();
  fiber_thread_t *thread = running.thread;
  run_body(thread);
  model_exit(thread->warp, thread->lane_bit);
  fiber_pause(thread);
}

static void run_without_fibers(model_warp_t *warp, fiber_thread_t *lanes) {
  jmp_buf escape;
  running.escape = &escape;
  if (!_setjmp(escape)) {
    for (uint32_t left = warp->ready; left; left &= ~running.thread->lane_bit) {
      running.thread = &lanes[next_lane(warp, left)];
      run_body(running.thread);
    }
    model_exit(warp, warp->ready);
  }
  running.escape = NULL;
}

static void run(model_warp_t *warp) {
  const state_t *state = warp->cluster->engine_state;
  fiber_thread_t *lanes = &state->threads[warp->threads->index];
  if (!running.launch->kernel->waits) {
    run_without_fibers(warp, lanes);
    return;
  }
  running.thread = &lanes[next_lane(warp, warp->ready)];
  fiber_switch(&running.scheduler, &running.thread->fiber);
  while (running.wants_pulse) {
    running.wants_pulse = false;
    runtime_pulse(running.is_advancing);
    fiber_switch(&running.scheduler, &running.thread->fiber);
  }
}

/* ---- What kernels call ---- */

static const int64_t *record(void) { return running.thread->record; }

static void step(int64_t index) {
  fiber_thread_t *thread = running.thread;
  thread->site = &running.launch->sites[index];
  thread->site->step(thread, thread->site);
  fiber_pause(thread);
}

static int64_t watch(int64_t index, uintptr_t address, uint64_t value) {
  fiber_thread_t *thread = running.thread;
  const step_site_t *site = &running.launch->sites[index];
  const uint8_t *stored = site->value_is_spilled ? (const uint8_t *)value : (const uint8_t *)&value;
  bool is_allowed = true;
  if (address < thread->stack_top && address > (uintptr_t)__builtin_frame_address(0))
    fiber_watch_private(thread, site, address);
  else
    is_allowed =
        model_access_one(thread->model, site->model, address, site->has_value ? stored : NULL);
  if (is_allowed && site->model->order != MODEL_WEAK)
    model_order_access(thread->model, site->model, address, site->model->role != MODEL_READS);
  if (thread->warp->cluster->is_abandoned) fiber_pause(thread);
  return is_allowed;
}

/* The listener may be a Python function, for which a fiber's stack is too small. So a fiber has the
 * scheduler give the pulse, and goes on at once: the order of the threads stays as it was. */
static void pulse(int64_t is_advancing) {
  if (running.escape) {
    runtime_pulse(is_advancing);
    return;
  }
  running.wants_pulse = true;
  running.is_advancing = is_advancing;
  fiber_switch(&running.thread->fiber, &running.scheduler);
}

const jit_symbol_t fiber_symbols[] = {
    JIT_SYMBOL(RUNTIME_KERNEL_PULSE, pulse),
    JIT_SYMBOL(FIBER_RECORD, record),
    JIT_SYMBOL(FIBER_STEP, step),
    JIT_SYMBOL(FIBER_WATCH, watch),
    {NULL, NULL},
};

/* ---- Clusters ---- */

static void free_threads(state_t *state) {
  for (size_t i = 0; i < state->capacity; i++) LIST_FREE(&state->threads[i].privates);
  free(state->threads);
}

static void release(void *user) {
  state_t *state = user;
  free_threads(state);
  stacks_free(&state->stacks);
  free(state);
}

static void fill_record(fiber_thread_t *thread, uint64_t watched) {
  const model_grid_t *grid = model_grid_of(thread->model);
  const model_launch_t *launch = grid->launch;
  int64_t *id = thread->record;
  model_spread(thread->model->rank, launch->block, &id[ID_THREAD]);
  memcpy(&id[ID_BLOCK_SIZE], launch->block, sizeof launch->block);
  memcpy(&id[ID_GRID_SIZE], launch->grid, sizeof launch->grid);
  memcpy(&id[ID_CLUSTER_SIZE], launch->cluster, sizeof launch->cluster);
  id[ID_RANK] = thread->model->rank;
  id[ID_SHARED] = (intptr_t)thread->warp->block->shared;
  id[ID_DYNAMIC_SHARED] = id[ID_SHARED] + grid->kernel->dynamic_shared_offset;
  id[ID_DYNAMIC_SHARED_BYTES] = launch->dynamic_shared_bytes;
  id[ID_WATCHED] = (int64_t)watched;
}

static bool prepare(model_cluster_t *cluster) {
  const fiber_launch_t *launch = cluster->grid->launch->arguments;
  /* A guard page costs two mappings, and the thousands of clusters of a polling kernel too many. */
  bool guards_stacks = running.launch != launch;
  running.launch = launch;
  fiber_adopt_thread(&running.scheduler);

  if (!cluster->engine_state) cluster->engine_state = NEW(state_t);
  state_t *state = cluster->engine_state;
  size_t count = (size_t)cluster->thread_count;
  if (count > state->capacity) {
    free_threads(state);
    state->threads = NEW_ARRAY(fiber_thread_t, count);
    state->capacity = count;
  }
  uint64_t watched = 0;
  for (size_t i = 0; i < COUNT_OF(launch->memrefs); i++)
    watched |= (uint64_t)model_is_watched(cluster->grid, launch->memrefs[i]) << i;
  for (size_t i = 0; i < count; i++) {
    fiber_thread_t *thread = &state->threads[i];
    thread->model = &cluster->threads[i];
    thread->warp = thread->model->warp;
    thread->lane_bit = 1U << thread->model->lane;
    thread->registers = state->registers;
    fill_record(thread, watched);
  }
  return !launch->kernel->waits ||
         stacks_reserve(&state->stacks, count, (size_t)launch->kernel->stack_bytes, guards_stacks);
}

static void begin(model_cluster_t *cluster) {
  const state_t *state = cluster->engine_state;
  for (size_t i = 0; i < (size_t)cluster->thread_count; i++) {
    fiber_thread_t *thread = &state->threads[i];
    memcpy(&thread->record[ID_BLOCK], thread->warp->block->id, sizeof thread->warp->block->id);
    thread->privates.count = 0;
    thread->has_wgmma_fence = false;
    if (running.launch->kernel->waits) fiber_init(&thread->fiber, &state->stacks, i, start_fiber);
  }
}

static void leave(void) {
  fiber_adopt_thread(&running.scheduler);
  running.launch = NULL;
  running.escape = NULL;
}

const model_engine_t fiber_engine = {
    .prepare = prepare, .begin = begin, .run = run, .release = release, .leave = leave};
