/* The lockstep command is two programs. The front reads the options and watches workers, which do
 * one job each, so that a crash, a hang or a GPU fault becomes a report. Only a worker loads MLIR
 * or CUDA. This is what both have. */
#ifndef LOCKSTEP_COMMAND_COMMAND_H
#define LOCKSTEP_COMMAND_COMMAND_H

#include "output/output.h"

#include <limits.h>
#include <lockstep/check.h>
#include <stdio.h>

typedef enum {
  EXIT_DONE,
  EXIT_FINDING,
  EXIT_BAD_INPUT,
  EXIT_UNAVAILABLE,
  EXIT_INCONCLUSIVE
} exit_status_t;

typedef enum { CHECK, RUN, PLAN, BENCH, BISECT, FUZZ, BACKENDS } verb_t;
typedef struct {
  verb_t verb;
  const char *name, *operands, *summary, *examples;
  const char *fallback; /* the backend where cuda cannot be used */
} subcommand_t;

typedef LIST(const char *) words_t;
typedef struct {
  int64_t index, count;
} shard_t;
typedef struct {
  double low, high;
} range_t;

typedef struct {
  const subcommand_t *subcommand;
  words_t files, inputs, shapes, assumptions;
  words_t dialect_plugins, pass_plugins, dialects, passes, irdl_files, shared_libraries;
  const char *against, *backend, *entry, *out, *emit, *pipeline, *transform;
  const char *repro, *junit, *html, *result_type;
  lockstep_options_t compile;
  lockstep_geometry_t geometry;
  lockstep_quota_t quota; /* 0 where no option gave one */
  uint64_t seed;
  int32_t trials, jobs, count;
  range_t range;
  shard_t shard;
  double timeout, atol, rtol; /* a tolerance is negative unless it was given */
  bool json, exact, special_values, split, no_check;
  bool has_geometry, as_runner; /* the latter: one of mlir-runner's flags was used */
} options_t;

/* flags.c */
typedef enum { SWITCH, STRING, WORDS, INT32, INT64, SEED, REAL, TRIPLE, RANGE, SHARD } value_kind_t;
typedef struct {
  const char *name, *value;
  unsigned verbs; /* a bit for each that takes it */
  value_kind_t kind;
  size_t offset; /* in options_t */
  int64_t least, most;
  const char *meaning;
} flag_t;
extern const flag_t flags[];             /* a NULL name ends it */
extern const subcommand_t subcommands[]; /* likewise */
void print_overview(FILE *stream);
void print_help(const subcommand_t *subcommand);

/* options.c. Returns false if the command is done, with its status in `out_status`. */
bool parse_options(int argc, char **argv, options_t *options, exit_status_t *out_status);
void options_free(options_t *options);

/* Memory that the front shares with a worker, through the file whose descriptor this variable has.
 */
#define BOARD_VARIABLE "LOCKSTEP_BOARD_FILE"
enum { WHOLE_FILE = -1 };
typedef struct {
  /* The job. */
  char file[PATH_MAX], repro[PATH_MAX];
  int part;      /* of the file, between its "// -----" lines */
  bool in_batch; /* the front wants JSON */
  /* What to blame if the worker dies now. */
  _Atomic double step_started;
  bool started, running, independent, finished, overflowed_stack;
  char backend[64], candidate[64];
  char pass[128]; /* that `bisect` has got to, or "" */
  int pass_index;
  bool in_pass;
} board_t;

/* parts.c */
int count_parts(const text_t *source);
/* Blanks the other parts, so that lines keep their numbers. */
void keep_only_part(text_t *source, int part);

/* reports.c. A report is a JSON object whose "text" is for people. */
void reserve_stdout_for_json(void); /* what kernels print goes to standard error from now on */
void print_json(json_t *object);    /* and releases it */
void print_report(bool json, FILE *stream, json_t *report); /* likewise */
void print_note(const char *format, ...) PRINTF_LIKE(1);
/* For a fault outside lockstep_check, or one that took the worker down. */
json_t *fault_report(const options_t *options, const faults_t *faults, const char *candidate,
                     bool independent);
json_t *bisect_report(const options_t *options, const char *pass, int index, const char *effect,
                      const char *details, bool has_after);
const char *bisect_folder(const options_t *options);
exit_status_t report_error(bool json, exit_status_t status, const char *format, ...) PRINTF_LIKE(3);

#endif
