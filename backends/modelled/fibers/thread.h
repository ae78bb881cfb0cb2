/* A GPU thread of an MLIR kernel, and how its steps find their operands and wait. */
#ifndef LOCKSTEP_FIBERS_THREAD_H
#define LOCKSTEP_FIBERS_THREAD_H

#include "modelled/fibers/fiber.h"
#include "modelled/fibers/steps.h"

typedef struct {
  uintptr_t address;
  int64_t bytes;
  bool *written;
  const step_site_t *site;
} private_buffer_t;

/* Room for a warp's operands of a matrix op, as the model takes them. */
enum { MOST_PLANES = 128 };
typedef struct {
  uint32_t words[MOST_PLANES][MODEL_LANES];
  uint32_t *planes[MOST_PLANES];
} registers_t;

struct fiber_thread {
  fiber_t fiber;
  model_thread_t *model;
  model_warp_t *warp;
  uint32_t lane_bit;
  const step_site_t *site; /* of its last step */
  bool is_served;          /* another lane has done that step for it */
  bool has_wgmma_fence;
  uintptr_t stack_top;
  registers_t *registers; /* the cluster's four */
  uint64_t polled[7];     /* by site, since a loop may poll several places */
  LIST(private_buffer_t) privates;
  int64_t record[ID_COUNT];
};

/* A warp's threads are neighbours. */
static inline fiber_thread_t *lanes_of(fiber_thread_t *thread) {
  return thread - thread->model->lane;
}

static inline uint64_t *slots_of(fiber_thread_t *thread) {
  return (uint64_t *)&thread->record[ID_SLOTS];
}
static inline bool has_operand(const step_site_t *site, int group) {
  return site->groups[group].count;
}
static inline uint64_t *operands_of(fiber_thread_t *thread, int group) {
  return slots_of(thread) + thread->site->groups[group].first;
}
static inline uint64_t operand_or(fiber_thread_t *thread, int group, uint64_t fallback) {
  return has_operand(thread->site, group) ? *operands_of(thread, group) : fallback;
}
static inline uint64_t operand(fiber_thread_t *thread, int group) {
  return operand_or(thread, group, 0);
}

/* Lets the warp's other lanes run, and returns when this one is ready. */
void fiber_pause(fiber_thread_t *thread);
/* Waits for the lanes in `members`. The last to come gets all that have met, and does the step for
 * them. The others get 0, once that is done. */
uint32_t fiber_meet(fiber_thread_t *thread, uint32_t members);
/* The same for an op that needs all 32 lanes. */
bool fiber_meet_whole_warp(fiber_thread_t *thread);

/* Checks an access to the thread's own stack (report_steps.c). */
void fiber_watch_private(fiber_thread_t *thread, const step_site_t *site, uintptr_t address);

#endif
