/* One job at a time, on threads that start when first needed and never end.
 *
 * The caller posts a number of vacancies, and works too. A worker takes one under the lock, and
 * counts as running until it returns. The job hands out its own tasks, so when the caller's share
 * ends it withdraws the vacancies that are left, and waits only for those who run. */
#include "jit/pool.h"

#include <immintrin.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

/* Waking a sleeping thread takes longer than many a kernel, so a waiter spins about this long
 * first. */
enum { SPINS = 2000 };

typedef struct {
  atomic_flag busy;
  pthread_mutex_t lock;
  pthread_cond_t posted, finished;
  int workers, caller_core;
  atomic_int started, vacancies, running;
  void (*work)(void *);
  void *argument;
} pool_t;

#define EMPTY_POOL                                                                                 \
  {.busy = ATOMIC_FLAG_INIT,                                                                       \
   .lock = PTHREAD_MUTEX_INITIALIZER,                                                              \
   .posted = PTHREAD_COND_INITIALIZER,                                                             \
   .finished = PTHREAD_COND_INITIALIZER}
static pool_t pool = EMPTY_POOL;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static int cores;
static _Thread_local int worker_number;

/* A forked child has none of its parent's threads. */
static void forget_workers(void) { pool = (pool_t)EMPTY_POOL; }

static void start(void) {
  cpu_set_t set;
  cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
  pthread_atfork(NULL, NULL, forget_workers);
}

int pool_threads(void) {
  pthread_once(&once, start);
  const char *cap = getenv("LOCKSTEP_THREADS");
  long wanted = cap ? strtol(cap, NULL, 10) : 0;
  return wanted > 0 && wanted < cores ? (int)wanted : cores;
}

/* Linux may wake a worker on the caller's core, where the two would only take turns, and the next
 * job then finds it there again. It is moved once, and is then free to go anywhere as before. */
static void leave_core(int core) {
  cpu_set_t allowed, others;
  if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof allowed, &allowed)) return;
  others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

int pool_worker_number(void) { return worker_number; }

static void *serve(void *unused) {
  (void)unused;
  worker_number = ++pool.started;
  for (;;) {
    for (int spin = 0; spin < SPINS && !pool.vacancies; spin++) _mm_pause();
    pthread_mutex_lock(&pool.lock);
    while (!pool.vacancies) pthread_cond_wait(&pool.posted, &pool.lock);
    pool.vacancies--;
    pool.running++;
    pthread_mutex_unlock(&pool.lock);
    leave_core(pool.caller_core);
    pool.work(pool.argument);
    pthread_mutex_lock(&pool.lock);
    if (--pool.running == 0) pthread_cond_signal(&pool.finished);
    pthread_mutex_unlock(&pool.lock);
  }
  return NULL;
}

static void hire(int workers) {
  if (pool.workers >= workers) return;
  sigset_t all, before; /* signals are the application's */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pthread_t thread; pool.workers < workers && pthread_create(&thread, NULL, serve, NULL) == 0;
       pool.workers++)
    pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void pool_run(int threads, void (*work)(void *), void *argument) {
  if (threads < 2 || atomic_flag_test_and_set(&pool.busy)) {
    work(argument);
    return;
  }
  pthread_mutex_lock(&pool.lock);
  hire(threads - 1);
  pool.caller_core = sched_getcpu();
  pool.work = work;
  pool.argument = argument;
  pool.vacancies = threads - 1;
  pthread_cond_broadcast(&pool.posted);
  pthread_mutex_unlock(&pool.lock);

  work(argument);

  for (int spin = 0; spin < SPINS && pool.running; spin++) _mm_pause();
  pthread_mutex_lock(&pool.lock);
  pool.vacancies = 0; /* there is nothing left for a latecomer */
  while (pool.running) pthread_cond_wait(&pool.finished, &pool.lock);
  pthread_mutex_unlock(&pool.lock);
  atomic_flag_clear(&pool.busy);
}
