/* Launches PTX straight on the model. Each kernel takes one pointer, to a buffer of words. */
#ifndef LOCKSTEP_TESTS_EXECUTOR_H
#define LOCKSTEP_TESTS_EXECUTOR_H

#include "frontends/ptx/ptx.h"

#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define UNUSED __attribute__((unused))
#define PTX_HEADER ".version 8.3\n.target sm_90a\n.address_size 64\n"

enum { BUFFER_WORDS = 4096 };

typedef struct {
  int64_t blocks, threads, cluster;
  uint32_t thread_order;
  ptx_options_t options;
  int most_pulses; /* then it is stopped, with LOCKSTEP_INTERRUPTED; 0 is never */

  _Alignas(256) uint32_t buffer[BUFFER_WORDS];
  lockstep_error_t error;
  char printed[256], note[256];
} trial_t;

lockstep_status_t run_ptx(const char *text, trial_t *trial);
/* With the geometry of its first line: "// BLOCKS x THREADS in CLUSTER". */
lockstep_status_t run_kernel_file(const char *text, trial_t *trial);
glob_t find_kernel_files(void);

#endif
