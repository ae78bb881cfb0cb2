/* The process's worker threads. */
#ifndef LOCKSTEP_JIT_POOL_H
#define LOCKSTEP_JIT_POOL_H

#include <stdint.h>

/* The cores that this process may use, capped by LOCKSTEP_THREADS. */
int pool_threads(void);
/* From 1 on, and always the same for one worker. 0 on any other thread. */
int pool_worker_number(void);
/* Runs `work` once on this thread and on up to `threads` - 1 others, and waits. While the pool is
 * busy, a second or a nested caller runs it alone. */
void pool_run(int threads, void (*work)(void *), void *argument);

#endif
