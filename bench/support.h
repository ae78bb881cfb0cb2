/* What the benchmarks share. A failure ends the process with its message. */
#ifndef LOCKSTEP_BENCH_SUPPORT_H
#define LOCKSTEP_BENCH_SUPPORT_H

#include "calls/inputs.h"

/* A kernel from bench/kernels, compiled, with its arguments and outputs in the backend's memory. */
typedef struct {
  lockstep_executable_t *executable;
  arrays_t arguments, outputs;
  DLTensor *argument_views, *output_views;
  double bytes; /* that a call has to move */
} workload_t;
workload_t workload_create(lockstep_context_t *context, lockstep_backend_t *backend,
                           const char *name);
/* `shapes` has up to three, as --shape spells them. */
workload_t workload_create_with(lockstep_context_t *context, lockstep_backend_t *backend,
                                const char *name, const char *const *shapes,
                                const lockstep_options_t *options);
/* The caller destroys the entry's module, or gives the entry to workload_of. */
const lockstep_entry_t *load_kernel(lockstep_context_t *context, const char *name);
workload_t workload_of(const lockstep_entry_t *entry, lockstep_backend_t *backend,
                       const char *const *shapes, const lockstep_options_t *options);
void workload_call(void *workload);
void workload_destroy(workload_t *workload);

typedef struct {
  void (*run)(void *);
  void *argument;
} contestant_t;
/* Runs the two in turn, so that both meet the same machine, and gives each one's median seconds. */
void race(contestant_t ours, contestant_t theirs, int rounds, double *out_seconds);

void print_heading(const char *title, const char *peer);
/* `ratio` is above 1 where Lockstep is faster. The row also goes to the file that
 * LOCKSTEP_BENCH_ROWS names, for report.py. */
void print_row(const char *name, double ours, double theirs, const char *unit, double ratio);
void require(lockstep_status_t status);
extern lockstep_error_t last_error; /* for the call that `require` is given */

#endif
