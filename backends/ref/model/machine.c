#include "ref/model/machine.h"

#include "ref/model/model.h"

#include <inttypes.h>

typedef struct thread thread_t;
struct thread {
  int64_t ids[ID_COUNT];
  fiber_t fiber;
  thread_t *next; /* in the queue that it is in */
  int64_t site;   /* where it waits; RUNNING or EXITED otherwise */
  uint32_t value; /* that it offers to a shuffle */
  int source;     /* the lane whose value it takes */
  uint32_t received;
};
enum { RUNNING = -1, EXITED = -2 };

typedef struct {
  thread_t *first, *last;
  int count;
} queue_t;

struct machine {
  const grid_t *grid;
  int count; /* of the block's threads */
  thread_t threads[1024], *current;
  queue_t ready, at_barrier, at_shuffle[1024 / WARP_SIZE];
  fiber_t scheduler;
  stacks_t stacks;
  char *shared;
  int64_t shared_bytes;
};
static _Thread_local machine_t *machine;

machine_t *machine_create(void) { return NEW(machine_t); }

void machine_destroy(machine_t *self) {
  stacks_free(&self->stacks);
  free(self->shared);
  free(self);
}

/* ---- Scheduling ---- */

static void enqueue(queue_t *queue, thread_t *thread) {
  thread->next = NULL;
  *(queue->count++ ? &queue->last->next : &queue->first) = thread;
  queue->last = thread;
}

static void run_next(machine_t *self, fiber_t *from) {
  thread_t *next = self->ready.count ? self->ready.first : NULL;
  if (next) {
    self->ready.first = next->next;
    self->ready.count--;
    self->current = next;
  }
  fiber_t *to = next ? &next->fiber : &self->scheduler;
  if (to != from) fiber_switch(from, to);
}

static bool all_at_one_site(const queue_t *queue) {
  for (const thread_t *thread = queue->first; thread; thread = thread->next)
    if (thread->site != queue->first->site) return false;
  return true;
}

/* Joins the queue. True for the last of `expected` threads to reach the same op. */
static bool arrive(machine_t *self, queue_t *queue, int64_t site, int expected) {
  self->current->site = site;
  enqueue(queue, self->current);
  return queue->count == expected && all_at_one_site(queue);
}

static void release(machine_t *self, queue_t *queue) {
  for (thread_t *thread = queue->first, *next; thread; thread = next) {
    next = thread->next;
    thread->site = RUNNING;
    enqueue(&self->ready, thread);
  }
  *queue = (queue_t){0};
}

static void thread_main(void) {
  fiber_started();
  machine_t *self = machine;
  self->grid->kernel->body(self->grid->parameters);
  self->current->site = EXITED;
  run_next(self, &self->current->fiber);
}

/* ---- Faults ---- */

static _Noreturn void fail_divergent(const machine_t *self, const thread_t *thread,
                                     const char *problem) {
  const site_t *site = &self->grid->sites[thread->site];
  const int64_t *block = &thread->ids[ID_BLOCK], *id = &thread->ids[ID_THREAD];
  runtime_fault(LOCKSTEP_FAULT_DIVERGENT, site->place.line,
                "%s:%d:%d: thread (%" PRId64 ", %" PRId64 ", %" PRId64 ") of block (%" PRId64
                ", %" PRId64 ", %" PRId64 ") is at '%s', %s",
                site->place.file ? site->place.file : "", site->place.line, site->place.column,
                id[0], id[1], id[2], block[0], block[1], block[2], site->name, problem);
}

/* A warp that is stuck keeps its block from a barrier, so it is the better thing to name. */
static void check_all_exited(const machine_t *self) {
  for (size_t warp = 0; warp < COUNT_OF(self->at_shuffle); warp++)
    if (self->at_shuffle[warp].count)
      fail_divergent(self, self->at_shuffle[warp].first,
                     "which other lanes of its warp never reach");
  if (self->at_barrier.count)
    fail_divergent(self, self->at_barrier.first, "which other threads of its block never reach");
}

/* ---- What kernels call ---- */

static const int64_t *ids(void) { return machine->current->ids; }

static void yield(void) {
  machine_t *self = machine;
  enqueue(&self->ready, self->current);
  run_next(self, &self->current->fiber);
}

static void barrier(int64_t site) {
  machine_t *self = machine;
  if (arrive(self, &self->at_barrier, site, self->count)) release(self, &self->at_barrier);
  run_next(self, &self->current->fiber);
}

static int64_t shuffle(int64_t site, int64_t mode, int64_t value, int64_t offset, int64_t width) {
  machine_t *self = machine;
  thread_t *thread = self->current;
  int rank = (int)thread->ids[ID_RANK], lane = rank % WARP_SIZE,
      distance = (int)(offset % WARP_SIZE);
  int present = (int)min_i64(min_i64(width, WARP_SIZE), self->count - (rank - lane));
  thread->site = site;
  if (lane >= present) fail_divergent(self, thread, "whose width leaves its lane out");
  int source = mode == SHUFFLE_XOR    ? lane ^ distance
               : mode == SHUFFLE_UP   ? lane - distance
               : mode == SHUFFLE_DOWN ? lane + distance
                                      : distance;
  bool valid = source >= 0 && source < min_i64(width, WARP_SIZE);
  thread->source = valid ? source : lane;
  thread->value = (uint32_t)value;
  queue_t *queue = &self->at_shuffle[rank / WARP_SIZE];
  if (arrive(self, queue, site, present)) {
    thread_t *warp = thread - lane;
    for (int i = 0; i < present; i++)
      warp[i].received =
          warp[i].source < present ? warp[warp[i].source].value : POISON_BYTE * 0x01010101U;
    release(self, queue);
  }
  run_next(self, &thread->fiber);
  return (int64_t)thread->received | (int64_t)valid << 32;
}

const jit_symbol_t machine_symbols[] = {
    JIT_SYMBOL(MODEL_IDS, ids),
    JIT_SYMBOL(MODEL_YIELD, yield),
    JIT_SYMBOL(MODEL_BARRIER, barrier),
    JIT_SYMBOL(MODEL_SHUFFLE, shuffle),
    {NULL, NULL},
};

/* ---- Blocks ---- */

/* The item at `position` of a permutation of `count` items. Past the two plain orders, it takes
 * steps of a prime that is larger than any count's factors. */
static int64_t permuted(int64_t position, int64_t count, uint32_t order) {
  if (order < 2) return order ? count - 1 - position : position;
  const uint64_t prime = UINT64_C(2305843009213693951);
  unsigned __int128 item = (unsigned __int128)(position + order) * (prime % (uint64_t)count);
  return (int64_t)(item % (uint64_t)count);
}

static void spread(int64_t rank, const int64_t *size, int64_t *id) {
  id[0] = rank % size[0];
  id[1] = rank / size[0] % size[1];
  id[2] = rank / size[0] / size[1];
}

static void prepare(machine_t *self, const grid_t *grid) {
  enum { DYNAMIC_ALIGNMENT = 1024 };
  const lockstep_launch_t *launch = grid->launch;
  self->count = (int)(launch->block[0] * launch->block[1] * launch->block[2]);
  int64_t dynamic = round_up(grid->kernel->shared_bytes, DYNAMIC_ALIGNMENT);
  self->shared_bytes = dynamic + launch->dynamic_shared_bytes;
  free(self->shared);
  self->shared =
      aligned_alloc(DYNAMIC_ALIGNMENT, (size_t)round_up(self->shared_bytes + 1, DYNAMIC_ALIGNMENT));
  if (!self->shared || (grid->kernel->waits && !stacks_reserve(&self->stacks, (size_t)self->count,
                                                               (size_t)grid->kernel->stack_bytes)))
    runtime_fail(LOCKSTEP_OUT_OF_MEMORY,
                 &(lockstep_error_t){.message = "out of memory for the GPU model's threads"});
  for (int rank = 0; rank < self->count; rank++) {
    int64_t *id = self->threads[rank].ids;
    spread(rank, launch->block, &id[ID_THREAD]);
    memcpy(&id[ID_BLOCK_SIZE], launch->block, sizeof launch->block);
    memcpy(&id[ID_GRID_SIZE], launch->grid, sizeof launch->grid);
    id[ID_RANK] = rank;
    id[ID_SHARED] = (intptr_t)self->shared;
    id[ID_DYNAMIC_SHARED] = id[ID_SHARED] + dynamic;
    id[ID_DYNAMIC_SHARED_BYTES] = launch->dynamic_shared_bytes;
  }
  self->ready = self->at_barrier = (queue_t){0};
  memset(self->at_shuffle, 0, sizeof self->at_shuffle);
  fiber_adopt_thread(&self->scheduler);
  self->grid = grid;
}

void machine_run_block(machine_t *self, const grid_t *grid, int64_t position) {
  machine = self;
  if (!self->grid) prepare(self, grid);
  const int64_t *size = grid->launch->grid;
  int64_t block[3];
  spread(permuted(position, size[0] * size[1] * size[2], grid->order), size, block);
  memset(self->shared, POISON_BYTE, (size_t)self->shared_bytes);
  for (int i = 0; i < self->count; i++) {
    int64_t rank = permuted(i, self->count, grid->order);
    thread_t *thread = self->current = &self->threads[rank];
    memcpy(&thread->ids[ID_BLOCK], block, sizeof block);
    if (!grid->kernel->waits) {
      grid->kernel->body(grid->parameters);
      continue;
    }
    thread->site = RUNNING;
    fiber_init(&thread->fiber, &self->stacks, (size_t)rank, thread_main);
    enqueue(&self->ready, thread);
  }
  run_next(self, &self->scheduler);
  check_all_exited(self);
}

void machine_finish(machine_t *self) {
  fiber_adopt_thread(&self->scheduler);
  self->grid = NULL;
  machine = NULL;
}
