/* Finding the pass that is to blame (bisect.c), cutting down the module that it got (reduce.c), and
 * writing that out for a bug report (upstream.c). */
#ifndef LOCKSTEP_WORKER_BISECT_H
#define LOCKSTEP_WORKER_BISECT_H

#include "command/worker/worker.h"

typedef enum {
  NO_EFFECT,
  CHANGES_RESULTS,
  NARROWS_INPUTS,
  FAILS,
  LEAVES_INVALID_IR,
  CRASHES,
  HANGS
} pass_effect_t;

/* What runs the IR on both sides of a pass. */
typedef struct {
  lockstep_backend_t *backend;
  bool interprets; /* since ref has been seen to miscompile it, with the passes that it shares */
} judge_t;
lockstep_check_t bisect_judged_check(const job_t *job, judge_t judge);

typedef struct {
  const job_t *job;
  judge_t judge;
  const char *folder;           /* for the files */
  const char *name;             /* of the pass, or of a script's op */
  lockstep_lowering_t lowering; /* that pass alone, or the script up to that op */
  lockstep_module_t *module;    /* that it got */
  pass_effect_t effect;
  int signal;        /* of a crash */
  const char *cause; /* the kind of a fault, or the message of a failure; else "" */
} culprit_t;

/* An entry on which the culprit still misbehaves, and what the user settled for its arguments. */
typedef struct {
  const lockstep_entry_t *entry;
  arrays_t inputs; /* these borrow the job's */
  words_t shapes;
} specimen_t;

/* reduce.c */
char *
worker_gist_of_complaint(const char *message); /* without its place, types and numbers; free it */
bool reduce_module(const culprit_t *culprit, specimen_t *out);
void specimen_free(specimen_t *specimen);
lockstep_check_t specimen_check(const culprit_t *culprit, const specimen_t *specimen);

/* upstream.c: writes reduced.mlir, and tells of it in a bisection's report. */
void worker_write_reduced(const culprit_t *culprit, const specimen_t *specimen, json_t *report);

#endif
