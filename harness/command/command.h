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

typedef enum { CHECK, RUN, PLAN, PROFILE, BENCH, BISECT, FUZZ, BACKENDS } verb_t;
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
  const char *repeated; /* the name of an option of passes that overrode itself; else NULL */
  const char *repro, *junit, *html, *result_type;
  lockstep_options_t compile;
  const char *grid_expressions, *parameters, *cuda_flags;
  lockstep_geometry_t geometry;
  lockstep_quota_t quota; /* 0 where no option gave one */
  uint64_t seed;
  int32_t trials, jobs, count;
  range_t range;
  shard_t shard;
  double timeout, budget; /* in seconds; 0 is none */
  double atol, rtol;      /* negative unless they were given */
  bool json, exact, special_values, in_place, poison_unread, split, no_check, tileiras;
  bool has_geometry, as_runner; /* the latter: one of mlir-runner's flags was used */
} options_t;

/* flags.c */
typedef enum {
  SWITCH,
  STRING,
  WORDS,
  INT32,
  INT64,
  BYTES,
  SEED,
  REAL,
  TRIPLE,
  RANGE,
  SHARD
} value_kind_t;
typedef struct {
  const char *name, *value;
  unsigned verbs; /* a bit for each that takes it */
  value_kind_t kind;
  size_t offset; /* in options_t */
  int64_t least, most;
  const char *meaning;
} flag_t;
extern const flag_t flags[];                     /* a NULL name ends it */
extern const subcommand_t command_subcommands[]; /* likewise */
void flags_print_overview(FILE *stream);
void flags_print_help(const subcommand_t *subcommand);

/* options.c. Returns false if the command is done, with its status in `out_status`. */
bool options_parse(int argc, char **argv, options_t *options, exit_status_t *out_status);
void options_free(options_t *options);

/* Memory that the front shares with a worker, through the file whose descriptor this variable has.
 */
#define BOARD_VARIABLE "LOCKSTEP_BOARD_FILE"
enum { WHOLE_FILE = -1 };
typedef struct {
  /* The job. A string that is not "" takes the place of the option of its name. */
  char file[PATH_MAX], entry[PATH_MAX];
  char out[PATH_MAX], dump_folder[PATH_MAX];
  char repro[PATH_MAX]; /* "" for none, whatever the option says */
  int part;             /* of the file, between its "// -----" lines */
  bool in_batch;        /* the front wants JSON */
  /* In place of a report: the size of a list of the functions that each need a job. It follows the
   * board in the file, with a NUL after each name. */
  size_t function_bytes;
  /* What to blame if the worker dies now. */
  _Atomic double last_advance; /* when a step began, or a run last made progress */
  bool started, running, independent, simulated, finished, overflowed_stack;
  _Atomic bool drew_line; /* of progress, which must be cleared before anything is printed */
  char backend[64], candidate[64];
  char pass[128]; /* that `bisect` has got to, or "" */
  int pass_index;
  bool in_pass;
} board_t;

#define CLEAR_LINE "\r\033[K"
#define BISECT_FOLDER "lockstep-bisect"
#define REPRODUCER_SUBFOLDER "reproducer" /* of a bisection's folder */
/* The IR around the step that is being tried, kept apart from an earlier bisection's finding. */
#define PENDING_BEFORE ".before.pending"
#define PENDING_AFTER ".after.pending"
#define FUZZ_FOLDER "lockstep-fuzz"

/* paths.c: every file that the options tell us to read. Free each string, and the list. */
paths_t paths_list_inputs(const options_t *options);
/* Makes the pending files the folder's finding, in place of any earlier one. */
lockstep_status_t paths_publish_pending(const char *folder, bool has_after,
                                        lockstep_error_t *error);
void paths_free(paths_t *paths);
/* Splits "all.npz:x" or "all.safetensors:x". The caller frees the path. NULL if the word names no
 * archive; `out_member` is NULL if it names the whole of one. */
char *path_of_archive(const char *word, const char **out_member);

/* parts.c */
int parts_count(const text_t *source);
/* Blanks the other parts, so that lines keep their numbers. */
void parts_keep_only(text_t *source, int part);

/* reports.c. A report is a JSON object whose "text" is for people. */
void command_reserve_stdout_for_json(
    void);                               /* what kernels print goes to standard error from now on */
void command_print_json(json_t *object); /* and releases it */
void report_print(bool json, FILE *stream, json_t *report); /* likewise */
void command_print_text(FILE *stream,
                        const char *text); /* with nothing that a terminal would obey */
void command_print_note(const char *format, ...) PRINTF_LIKE(1);
/* For a fault outside lockstep_check, or one that took the worker down. */
json_t *report_of_fault(const options_t *options, const faults_t *faults, const char *candidate,
                        bool independent);
typedef struct {
  const char *name;
  int index;
  const char *within; /* a named pipeline, or a script's line; may be NULL */
} pass_place_t;
/* `folder` is NULL if no IR was saved. */
json_t *report_of_bisect(const char *folder, pass_place_t pass, const char *effect,
                         const char *details, bool has_after);
json_t *report_of_budget(const options_t *options, const char *candidate);
void report_extend(json_t *report, const char *lines);     /* its text */
bool reports_finding(const json_t *report);                /* which may be NULL */
const char *report_first_fault_kind(const json_t *report); /* or "" */
exit_status_t report_error(bool json, exit_status_t status, const char *format, ...) PRINTF_LIKE(3);

#endif
