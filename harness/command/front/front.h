#ifndef LOCKSTEP_FRONT_FRONT_H
#define LOCKSTEP_FRONT_FRONT_H

#include "command/command.h"

#include <sys/types.h>

/* One job for a worker, and what became of it: a file, a part of one, or one of its functions. */
typedef struct {
  char *path, *name;
  int part;
  char *function;  /* NULL for the one that the options or the module single out */
  char *subfolder; /* keeps its files apart from those of other units; NULL if it is alone */
  uint64_t seed;   /* of a fuzzed program */
  bool started, done, simulated;
  exit_status_t status;
  double seconds;
  json_t *report;         /* in a batch; it has "text", or else "error" */
  LIST(char *) functions; /* in place of a report: each needs a unit of its own */
} unit_t;
typedef LIST(unit_t *) units_t;

/* units.c */
lockstep_status_t units_find(const options_t *options, units_t *units, lockstep_error_t *error);
/* Puts a unit for each of its `functions` in its place, and frees it. */
void unit_divide(units_t *units, unit_t *unit);
const char *command_readable_path(const char *path); /* for "-" too */
void units_free(units_t *units);
const char *unit_outcome(const unit_t *unit); /* a verdict, "error" or "done" */
extern const char *const unit_outcomes[];     /* all of them, the gravest first; NULL ends it */
size_t units_count_outcome(const units_t *units, const char *outcome);
const char *
unit_find_candidate(const units_t *units); /* the backend's name; NULL if none was run */
void text_append_caveats(text_t *text, const units_t *units); /* a line each */
const char *unit_text(const unit_t *unit);

/* destinations.c */
typedef struct {
  const options_t *options;
  paths_t inputs;
  const char *junit, *html; /* NULL if it was not asked for, or may not be written */
  bool lacks_report;
  char *out;           /* may be NULL */
  bool out_is_scratch; /* it is new, and nobody asked for it */
} destinations_t;
destinations_t destinations_create(const options_t *options, const units_t *units);
void destinations_free(destinations_t *places);
/* Fills in the board's folders. An error means that the unit must not run. */
lockstep_status_t destinations_place_unit(const destinations_t *places, const unit_t *unit,
                                          board_t *board, lockstep_error_t *error);

/* workers.c */
typedef struct {
  pid_t pid; /* 0 while the slot is free */
  unit_t *unit;
  board_t *board;
  int board_file;
  int output, errors; /* in a batch: files in memory; else -1 */
  double started;
} worker_t;
/* Call first. From then on an interrupt is acted on only while waiting. */
void command_watch_signals(void);
void command_prefer_slim_mlir(
    const options_t *options); /* for the workers that start from now on */
lockstep_status_t worker_start(worker_t *worker, char **argv, unit_t *unit, bool in_batch,
                               const destinations_t *places, lockstep_error_t *error);
/* Waits for one of those that run to end, fills in its unit and returns that. After an interrupt,
 * stops them all and returns NULL. */
unit_t *worker_await(const options_t *options, worker_t *workers, size_t count);
_Noreturn void command_end_by_interrupt(void);

/* batch.c */
exit_status_t batch_run(const destinations_t *places, char **argv, units_t *units);

/* junit.c and html.c */
void text_append_escaped(text_t *text, const char *string, size_t size); /* for XML and HTML */
lockstep_status_t junit_write(const char *path, const units_t *units, lockstep_error_t *error);
lockstep_status_t html_write(const char *path, const units_t *units, lockstep_error_t *error);

/* fuzz.c */
void text_append_random_program(text_t *text, uint64_t seed);

#endif
