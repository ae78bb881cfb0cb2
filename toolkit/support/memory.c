#include "support/memory.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

void *alloc_array(size_t count, size_t size) {
  void *block = calloc(count ? count : 1, size);
  if (!block) abort();
  return block;
}

char *string_copy(const char *string) {
  size_t size = strlen(string) + 1;
  return memcpy(alloc_array(size, 1), string, size);
}

void *list_reserve(void *items, size_t count, size_t *capacity, size_t size) {
  enum { LEAST_CAPACITY = 8 };
  if (items && count < *capacity) return items;
  *capacity = 2 * count < LEAST_CAPACITY ? LEAST_CAPACITY : 2 * count;
  void *grown = realloc(items, *capacity * size);
  if (!grown) abort();
  return grown;
}

void memory_copy_sized(void *to, size_t size, const void *from) {
  uint32_t theirs = *(const uint32_t *)from;
  uint32_t ours = (uint32_t)size;
  memcpy(to, from, theirs < size ? theirs : size);
  memcpy(to, &ours, sizeof ours);
}

void *alloc_host_buffer(size_t bytes) {
  enum { HUGE_PAGE = 2 << 20 };
  const size_t most_bytes = (size_t)1 << 46; /* half of all addresses */
  bool large = bytes >= (size_t)2 * HUGE_PAGE;
  void *address = NULL;
  if (bytes > most_bytes ||
      posix_memalign(&address, large ? HUGE_PAGE : HOST_BUFFER_ALIGNMENT, bytes ? bytes : 1))
    return NULL;
  /* Touching a fresh buffer page by page takes longer than most kernels. */
  if (large) madvise(address, bytes, MADV_HUGEPAGE);
  return address;
}
