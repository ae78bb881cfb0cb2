#include "modelled/fibers/fiber.h"

#include <stdint.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#endif

enum { PAGE = 4096, CACHE_LINE = 64, SAVED_REGISTERS = 6 };

/* It ends in `pop; jmp`: a `ret` to another stack would be mispredicted. */
void fiber_switch_stacks(void **save, void *load);
__asm__(".text\n"
        ".hidden fiber_switch_stacks\n"
        ".globl fiber_switch_stacks\n"
        "fiber_switch_stacks:\n"
        "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rdi)\n"
        "  mov %rsi, %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "  pop %rax\n"
        "  jmp *%rax\n");

/* A fiber never returns from its last frames, so the sanitizer still takes them to be there. */
static void forget_frames(const char *stack_end) {
#ifdef __SANITIZE_ADDRESS__
  __asan_unpoison_memory_region(stack_end - 4 * PAGE, 4 * PAGE);
#else
  (void)stack_end;
#endif
}

void stacks_free(stacks_t *stacks) {
  for (size_t i = 1; i <= stacks->count; i++)
    forget_frames(stacks->memory + i * stacks->bytes_each);
  if (stacks->memory) munmap(stacks->memory, stacks->count * stacks->bytes_each);
  *stacks = (stacks_t){0};
}

bool stacks_reserve(stacks_t *stacks, size_t count, size_t bytes_each, bool guarded) {
  bytes_each = (bytes_each / PAGE + 3) * PAGE;
  if (count <= stacks->count && bytes_each <= stacks->bytes_each) return true;
  stacks_t grown = {NULL, count > stacks->count ? count : stacks->count,
                    bytes_each > stacks->bytes_each ? bytes_each : stacks->bytes_each};
  stacks_free(stacks);
  grown.memory = mmap(NULL, grown.count * grown.bytes_each, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (grown.memory == MAP_FAILED) return false;
  /* With very many cores, the kernel's limit on mappings leaves some stacks without a guard. */
  for (size_t i = 0; guarded && i < grown.count; i++)
    mprotect(grown.memory + i * grown.bytes_each, PAGE, PROT_NONE);
  *stacks = grown;
  return true;
}

void fiber_init(fiber_t *fiber, const stacks_t *stacks, size_t index, void (*start)(void)) {
  char *bottom = stacks->memory + index * stacks->bytes_each + PAGE;
  /* Staggered, or the tops of all stacks would share one set of the cache. */
  char *top = bottom + stacks->bytes_each - PAGE - index % (PAGE / CACHE_LINE) * CACHE_LINE;
  forget_frames(bottom - PAGE + stacks->bytes_each);
  uintptr_t *frame = (uintptr_t *)top - 2; /* aligned as after a call */
  frame[0] = (uintptr_t)start;
  frame[1] = 0;
  *fiber = (fiber_t){frame - SAVED_REGISTERS, bottom, stacks->bytes_each - PAGE};
}

#ifdef __SANITIZE_ADDRESS__

void fiber_started(void) { __sanitizer_finish_switch_fiber(NULL, NULL, NULL); }

void fiber_switch(fiber_t *from, fiber_t *to) {
  void *fake_stack = NULL;
  __sanitizer_start_switch_fiber(&fake_stack, to->stack, to->stack_bytes);
  fiber_switch_stacks(&from->stack_pointer, to->stack_pointer);
  __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}

void fiber_adopt_thread(fiber_t *fiber) {
  static _Thread_local void *stack;
  static _Thread_local size_t bytes;
  if (!stack) {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &stack, &bytes);
    pthread_attr_destroy(&attributes);
  }
  *fiber = (fiber_t){NULL, stack, bytes};
  void *fake_stack = NULL;
  __sanitizer_start_switch_fiber(&fake_stack, stack, bytes);
  __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
  /* The frames that a longjmp skipped are still poisoned. */
  __asan_handle_no_return();
}

#else

void fiber_started(void) {}
void fiber_switch(fiber_t *from, fiber_t *to) {
  fiber_switch_stacks(&from->stack_pointer, to->stack_pointer);
}
void fiber_adopt_thread(fiber_t *fiber) { *fiber = (fiber_t){0}; }

#endif
