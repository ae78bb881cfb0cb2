/* A machine belongs to one CPU thread. It runs one cluster of blocks at a time (more only when one
 * waits for another), each GPU thread on a fiber until it has to wait. */
#ifndef LOCKSTEP_MACHINE_MACHINE_H
#define LOCKSTEP_MACHINE_MACHINE_H

#include "model/kernel.h"

typedef struct machine machine_t;
typedef struct findings findings_t;
typedef struct watch watch_t;

/* One launch. */
typedef struct {
  const kernel_t *kernel;
  const lockstep_launch_t *launch;
  const lockstep_invocation_t *invocation;
  const site_t *sites;
  size_t site_count;
  void **parameters;
  int64_t clusters;
  int cluster_blocks, block_threads;
  findings_t *findings;
  watch_t *watch; /* NULL unless it looks for faults */
} grid_t;

machine_t *machine_create(void);
void machine_destroy(machine_t *machine);
/* Under call_run. Positions count the grid's clusters in the order that they start. */
void machine_run(machine_t *machine, const grid_t *grid, int64_t first, int64_t end);
/* After its last cluster, also one that failed. */
void machine_finish(machine_t *machine);

extern const jit_symbol_t machine_symbols[];

#endif
