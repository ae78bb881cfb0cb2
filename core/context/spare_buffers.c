#include "context/spare_buffers.h"

#include "support/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum {
  LEAST_BYTES = 256 << 10, /* malloc itself reuses smaller ones well */
  MOST_BYTES = 64 << 20,   /* of all spares together */
  MOST_SPARES = MOST_BYTES / LEAST_BYTES,
};

typedef struct {
  void *address;
  size_t bytes;
} spare_t;

/* Nobody waits for the flag, so a fork cannot leave a child stuck. */
static atomic_flag busy = ATOMIC_FLAG_INIT;
static spare_t spares[MOST_SPARES]; /* the oldest first */
static size_t spare_count, spare_bytes;

static void *remove_spare(size_t i) {
  spare_t spare = spares[i];
  memmove(&spares[i], &spares[i + 1], (--spare_count - i) * sizeof *spares);
  spare_bytes -= spare.bytes;
  return spare.address;
}

void *context_take_host_buffer(size_t bytes) {
  if (bytes < LEAST_BYTES || atomic_flag_test_and_set(&busy)) return alloc_host_buffer(bytes);
  void *address = NULL;
  /* The newest is the likeliest to be in a cache still. */
  for (size_t i = spare_count; !address && i-- > 0;)
    if (spares[i].bytes >= bytes && spares[i].bytes / 2 < bytes) address = remove_spare(i);
  atomic_flag_clear(&busy);
  return address ? address : alloc_host_buffer(bytes);
}

void context_release_host_buffer(void *address) {
  size_t bytes = malloc_usable_size(address);
  bool is_aligned = (uintptr_t)address % HOST_BUFFER_ALIGNMENT == 0;
  if (!is_aligned || bytes < LEAST_BYTES || bytes > MOST_BYTES || atomic_flag_test_and_set(&busy)) {
    free(address);
    return;
  }
  while (spare_bytes + bytes > MOST_BYTES) free(remove_spare(0));
  spares[spare_count++] = (spare_t){address, bytes};
  spare_bytes += bytes;
  atomic_flag_clear(&busy);
}
