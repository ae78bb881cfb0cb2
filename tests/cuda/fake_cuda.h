/* A test double of libcuda. It keeps books, holds each call to the driver's rules, and fails on
 * request. Its memory is the host's. It runs the PTX that it is given on the GPU model, with the
 * parameters that it is given, and reports a kernel's fault late and for good, as a GPU does. */
#ifndef LOCKSTEP_TESTS_FAKE_CUDA_H
#define LOCKSTEP_TESTS_FAKE_CUDA_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  /* What a test sets. */
  int fail_at;          /* the call that fails, counted from 1; 0 for none */
  const char *fail_in;  /* or each call of this function */
  unsigned failure;     /* with this error */
  const char *missing;  /* a function that the driver lacks */
  int major;            /* of the compute capability */
  int register_threads; /* the most in a block that a kernel's registers allow */
  int multiprocessors;
  bool lacks_pools;
  bool skips_kernels;
  bool is_capturing; /* a graph, on every stream */

  /* What it reads. */
  int calls, launches, synchronizations, copies;
  unsigned kernel_fault; /* the error that has ended the context */
  int context_waits, trims;
  int unawaited;                 /* launches since the last wait */
  unsigned long long kept_bytes; /* the pool's release threshold */
  const char *failed;            /* the function that was made to fail */
  int live;                      /* blocks, modules, events, pools and retained contexts */
  int context_depth;
  const char *broken_rule; /* the first */
  unsigned grid[3], block[3], shared_bytes, cluster_blocks;
  bool starts_early;
  char tensor_map[128]; /* the last, in words */

  void *streams[2]; /* the first that any work went to, and the last other one */
} fake_cuda_t;
#define FAKE_H100 {.major = 9, .register_threads = 1024, .multiprocessors = 132}

#endif
