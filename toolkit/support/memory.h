/* Small allocations and growable lists. Running out of memory for bookkeeping is fatal, as it is
 * inside LLVM; buffers whose size a user chooses are checked. */
#ifndef LOCKSTEP_SUPPORT_MEMORY_H
#define LOCKSTEP_SUPPORT_MEMORY_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed, and never NULL, even for a count of 0. */
void *alloc_array(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
#define NEW_ARRAY(type, count) ((type *)alloc_array((size_t)(count), sizeof(type)))
#define NEW(type) NEW_ARRAY(type, 1)
char *string_copy(const char *string) __attribute__((returns_nonnull));

enum { HOST_BUFFER_ALIGNMENT = 256 }; /* as CUDA's allocations have */
/* For a size that a user chose: NULL if there is no room. Release it with free. */
void *alloc_host_buffer(size_t bytes);

/* Copies a struct that begins with its size over the defaults in `to`. */
void memory_copy_sized(void *to, size_t size, const void *from);

/* Zero-initialise a list to start it. */
#define LIST(type)                                                                                 \
  struct {                                                                                         \
    type *items;                                                                                   \
    size_t count, capacity;                                                                        \
  }
void *list_reserve(void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));
#define LIST_PUSH(list, ...)                                                                       \
  do {                                                                                             \
    __typeof__(*(list)->items) pushed_ = __VA_ARGS__;                                              \
    (list)->items = (__typeof__((list)->items))list_reserve(                                       \
        (void *)(list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items);           \
    (list)->items[(list)->count++] = pushed_;                                                      \
  } while (0)
#define LIST_EACH(item, list)                                                                      \
  for (__typeof__(*(list).items) *item = (list).items; item && item < (list).items + (list).count; \
       item++)
#define LIST_FREE(list)                                                                            \
  (free((void *)(list)->items), (list)->items = NULL, (list)->count = (list)->capacity = 0)

static inline int64_t min_i64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_i64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }
static inline int64_t power_of_two_above(int64_t n) {
  int64_t power = 1;
  while (power < n) power *= 2;
  return power;
}

#endif
