/* The scheduler. */
#include "jit/runtime.h"
#include "model/faults/faults.h"

enum {
  POLLS_BEFORE_COMPANY = 16, /* then another cluster starts, in case that is what is awaited */
  POLLS_BEFORE_DEADLOCK = 1 << 20,
};

struct machine {
  const grid_t *grid;
  int64_t next, end; /* positions still to start */
  LIST(cluster_t *) clusters;
  size_t resident; /* the first so many are running */
  int64_t room;    /* how many a GPU would hold */
  queue_t ready;
  thread_t *current;
  fiber_t scheduler;
  int64_t quiet; /* polls since anything else happened */
  bool wants_company;
  uint32_t scratch[SCRATCH_WORDS];
};

static _Thread_local machine_t *machine __attribute__((tls_model("initial-exec")));

machine_t *machine_create(void) { return NEW(machine_t); }

void machine_destroy(machine_t *self) {
  LIST_EACH (cluster, self->clusters) cluster_free(*cluster);
  LIST_FREE(&self->clusters);
  free(self);
}

uint32_t *scratch_of(const thread_t *thread) { return thread->cta->cluster->machine->scratch; }

/* ---- Waiting ---- */

void enqueue(queue_t *queue, thread_t *thread) {
  thread->next = NULL;
  *(queue->count++ ? &queue->last->next : &queue->first) = thread;
  queue->last = thread;
}

void wake(thread_t *thread) { enqueue(&machine->ready, thread); }

void wake_all(queue_t *queue) {
  queue_t *ready = &machine->ready;
  if (!queue->count) return;
  *(ready->count ? &ready->last->next : &ready->first) = queue->first;
  ready->last = queue->last;
  ready->count += queue->count;
  *queue = (queue_t){0};
}

static void run_next(machine_t *self, fiber_t *from) {
  fiber_t *to = &self->scheduler;
  if (self->ready.count) {
    self->current = self->ready.first;
    self->ready.first = self->current->next;
    self->ready.count--;
    to = &self->current->fiber;
    if (self->ready.count) __builtin_prefetch(self->ready.first->fiber.stack_pointer);
  }
  if (to != from) fiber_switch(from, to);
}

void suspend(thread_t *thread, state_t state) {
  thread->state = state;
  run_next(machine, &thread->fiber);
  thread->state = RUNNING;
}

static bool is_hopeless(const machine_t *self) {
  return self->quiet >
         POLLS_BEFORE_DEADLOCK + 4 * (int64_t)POLLS_BEFORE_COMPANY * self->ready.count;
}

void yield(thread_t *thread, uint64_t seen, bool on_other_blocks) {
  machine_t *self = machine;
  uint64_t *polled =
      &thread->polled[(size_t)(thread->site - self->grid->sites) % COUNT_OF(thread->polled)];
  thread->idle = seen == *polled ? thread->idle + 1 : 0;
  *polled = seen;
  self->quiet = thread->idle ? self->quiet + 1 : 0;
  self->wants_company = on_other_blocks && thread->idle &&
                        thread->idle % POLLS_BEFORE_COMPANY == 0 && self->next < self->end &&
                        (int64_t)self->resident < self->room;
  wake(thread);
  thread->state = POLLING;
  if (self->wants_company || is_hopeless(self))
    fiber_switch(&thread->fiber, &self->scheduler);
  else
    run_next(self, &thread->fiber);
  thread->state = RUNNING;
}

STEP(poll) { yield(thread, operand(thread, 0), site->flag); }

static _Noreturn void leave(thread_t *thread) {
  machine_t *self = machine;
  self->quiet = 0;
  if (thread->cta->cluster->running)
    run_next(self, &thread->fiber);
  else
    fiber_switch(&thread->fiber, &self->scheduler);
  __builtin_unreachable();
}

_Noreturn void abandon(thread_t *thread) {
  cluster_t *cluster = thread->cta->cluster;
  if (!cluster->grid->kernel->waits) fail_with_findings();
  queue_t others = {0};
  for (thread_t *ready = machine->ready.count ? machine->ready.first : NULL, *next; ready;
       ready = next) {
    next = ready->next;
    if (ready->cta->cluster != cluster) enqueue(&others, ready);
  }
  machine->ready = others;
  cluster->running = 0;
  leave(thread);
}

STEP(exit) {
  (void)site;
  thread->state = EXITED;
  if (--thread->cta->running == 0 && grid_of(thread)->watch) check_visitors_have_left(thread->cta);
  thread->cta->cluster->running--;
  leave(thread);
}

static void thread_main(void) {
  fiber_started();
  thread_t *thread = machine->current;
  machine->grid->kernel->body(machine->grid->parameters);
  step_exit(thread, NULL);
}

/* ---- What kernels call ---- */

static const int64_t *record(void) { return machine->current->record; }

static void step(int64_t index) {
  machine_t *self = machine;
  thread_t *thread = self->current;
  const site_t *site = thread->site = &self->grid->sites[index];
  if (site->step != step_poll && site->step != step_mbarrier_test) self->quiet = 0;
  site->step(thread, site);
}

static int64_t watch(int64_t index, uintptr_t address) {
  machine_t *self = machine;
  self->current->site = &self->grid->sites[index];
  return shadow_jot_read(self->current, address) || watch_access(self->current, address);
}

const jit_symbol_t machine_symbols[] = {
    JIT_SYMBOL(MODEL_RECORD, record),
    JIT_SYMBOL(MODEL_STEP, step),
    JIT_SYMBOL(MODEL_WATCH, watch),
    {NULL, NULL},
};

/* ---- Clusters ---- */

/* How many clusters an H100 runs at once, registers aside. */
static int64_t room_for(const grid_t *grid) {
  enum {
    MULTIPROCESSORS = 132,
    THREADS = 2048,
    BLOCKS = 32,
    SHARED = 228 << 10,
    RESERVED = 1 << 10
  };
  int64_t shared = grid->kernel->shared_bytes + grid->launch->dynamic_shared_bytes + RESERVED;
  int64_t each =
      min_i64(min_i64(THREADS / round_up(grid->block_threads, WARP_SIZE), SHARED / shared), BLOCKS);
  return max_i64(each, 1) * MULTIPROCESSORS / grid->cluster_blocks;
}

static void start_cluster(machine_t *self) {
  const grid_t *grid = self->grid;
  if (self->resident == self->clusters.count) LIST_PUSH(&self->clusters, NEW(cluster_t));
  cluster_t *cluster = self->clusters.items[self->resident];
  cluster->machine = self;
  if (!cluster->grid && !cluster_prepare(cluster, grid, self->resident == 0))
    runtime_fail(LOCKSTEP_OUT_OF_MEMORY,
                 &(lockstep_error_t){.message = "out of memory for the GPU model's threads"});
  self->resident++;
  /* A kernel that waits for earlier blocks relies on what GPUs do: they start blocks in order. */
  uint32_t order = grid->invocation->thread_order;
  cluster_begin(cluster, self->next++,
                grid->kernel->polls && grid->clusters > self->room ? 0 : order);
  for (int i = 0; i < cluster->thread_count; i++) {
    thread_t *thread = &cluster->threads[permuted(i, cluster->thread_count, order)];
    if (grid->kernel->waits) {
      fiber_init(&thread->fiber, &cluster->stacks, (size_t)thread->index, thread_main);
      wake(thread);
    } else {
      self->current = thread;
      grid->kernel->body(grid->parameters);
      cluster->running--;
    }
  }
}

static void retire_clusters(machine_t *self, bool all) {
  for (size_t i = self->resident; i-- > 0;) {
    cluster_t *cluster = self->clusters.items[i];
    if (cluster->running && !all) continue;
    cluster_end(cluster);
    self->clusters.items[i] = self->clusters.items[--self->resident];
    self->clusters.items[self->resident] = cluster;
  }
}

static void give_up(machine_t *self) {
  /* The blocks that are left may wait for these, each for as long again. */
  if (is_hopeless(self)) self->next = self->end;
  for (size_t i = 0; i < self->resident; i++) report_stuck(self->clusters.items[i]);
  retire_clusters(self, true);
  self->ready = (queue_t){0};
  self->quiet = 0;
}

void machine_run(machine_t *self, const grid_t *grid, int64_t first, int64_t end) {
  machine = self;
  if (!self->grid) {
    self->grid = grid;
    self->room = room_for(grid);
    fiber_adopt_thread(&self->scheduler);
  }
  self->next = first;
  self->end = end;
  while (self->resident || self->next < self->end) {
    if (!self->resident || self->wants_company) start_cluster(self);
    self->wants_company = false;
    run_next(self, &self->scheduler);
    retire_clusters(self, false);
    if (self->resident && (!self->ready.count || is_hopeless(self))) give_up(self);
  }
}

void machine_finish(machine_t *self) {
  fiber_adopt_thread(&self->scheduler);
  retire_clusters(self, true);
  LIST_EACH (cluster, self->clusters) {
    shadow_destroy((*cluster)->shadow);
    (*cluster)->shadow = NULL;
    (*cluster)->grid = NULL;
  }
  while (self->clusters.count > 1) cluster_free(self->clusters.items[--self->clusters.count]);
  self->ready = (queue_t){0};
  self->grid = NULL;
  self->quiet = 0;
  machine = NULL;
}
