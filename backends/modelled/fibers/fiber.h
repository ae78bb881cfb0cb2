/* Cooperative threads on x86-64. A switch takes a few nanoseconds; swapcontext takes 200. */
#ifndef LOCKSTEP_FIBERS_FIBER_H
#define LOCKSTEP_FIBERS_FIBER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  void *stack_pointer;
  const void *stack; /* its lowest address */
  size_t stack_bytes;
} fiber_t;

typedef struct {
  char *memory;
  size_t count, bytes_each;
} stacks_t;
/* Makes room for at least this; false if there is none. A guard page costs two mappings. */
bool stacks_reserve(stacks_t *stacks, size_t count, size_t bytes_each, bool guarded);
void stacks_free(stacks_t *stacks);

/* `start` begins with fiber_started, and never returns. */
void fiber_init(fiber_t *fiber, const stacks_t *stacks, size_t index, void (*start)(void));
void fiber_started(void);
void fiber_switch(fiber_t *from, fiber_t *to);
/* Describes the calling thread's own stack; again after a longjmp out of a fiber. */
void fiber_adopt_thread(fiber_t *fiber);

#endif
