#ifndef LOCKSTEP_FRONT_FRONT_H
#define LOCKSTEP_FRONT_FRONT_H

#include "command/command.h"

#include <sys/types.h>

/* One module, and what became of it. */
typedef struct {
  char *path, *name;
  int part;
  uint64_t seed; /* of a fuzzed program */
  bool done;
  exit_status_t status;
  double seconds;
  json_t *report; /* in a batch; it has "text", or else "error" */
} unit_t;
typedef LIST(unit_t) units_t;

/* units.c */
lockstep_status_t find_units(const options_t *options, units_t *units, lockstep_error_t *error);
void units_free(units_t *units);
const char *unit_outcome(const unit_t *unit); /* a verdict, "error" or "done" */
const char *unit_text(const unit_t *unit);

/* workers.c */
typedef struct {
  pid_t pid; /* 0 while the slot is free */
  unit_t *unit;
  board_t *board;
  int output, errors; /* in a batch: files in memory; else -1 */
  double started;
} worker_t;
/* Call first. From then on an interrupt is acted on only while waiting. */
void watch_signals(void);
lockstep_status_t start_worker(worker_t *worker, char **argv, unit_t *unit, bool in_batch,
                               const char *repro, lockstep_error_t *error);
/* Waits for one of those that run to end, fills in its unit and returns that. After an interrupt,
 * stops them all and returns NULL. */
unit_t *await_worker(const options_t *options, worker_t *workers, size_t count);
_Noreturn void end_by_interrupt(void);

/* batch.c */
exit_status_t run_batch(const options_t *options, char **argv, units_t *units);

/* junit.c and html.c */
void text_append_escaped(text_t *text, const char *string, size_t size); /* for XML and HTML */
lockstep_status_t write_junit(const char *path, const units_t *units, lockstep_error_t *error);
lockstep_status_t write_html(const char *path, const units_t *units, lockstep_error_t *error);

/* fuzz.c */
void text_append_random_program(text_t *text, uint64_t seed);

#endif
