/* A worker does one job, on one module. Each subcommand has a file. */
#ifndef LOCKSTEP_WORKER_WORKER_H
#define LOCKSTEP_WORKER_WORKER_H

#include "calls/inputs.h"
#include "command/command.h"

typedef struct {
  const options_t *options;
  lockstep_context_t *context;
  lockstep_backend_t *backend;
  LIST(lockstep_module_t *) modules;
  lockstep_module_t *module; /* as the user wrote it */
  lockstep_lowering_t lowering;
  const lockstep_entry_t *written, *spec; /* either may be NULL */
  const lockstep_entry_t *entry;          /* what the backend runs: after the user's passes */
  bool passes_broke_down;                 /* under fuzz, where that is a finding */
  wishes_t wishes;
  listener_t listener;
  exit_status_t status; /* if the subcommand returns LOCKSTEP_OK */
} job_t;

lockstep_status_t check_file(job_t *job, lockstep_error_t *error);
lockstep_status_t run_file(job_t *job, lockstep_error_t *error);
lockstep_status_t plan_file(job_t *job, lockstep_error_t *error);
lockstep_status_t profile_file(job_t *job, lockstep_error_t *error);
lockstep_status_t bench_file(job_t *job, lockstep_error_t *error);
lockstep_status_t bisect_file(job_t *job, lockstep_error_t *error);
lockstep_status_t list_backends(job_t *job, lockstep_error_t *error);

/* job.c */
exit_status_t job_run(const options_t *options);
lockstep_status_t job_find_entry(const job_t *job, lockstep_module_t *module, const char *name,
                                 const lockstep_entry_t **out, lockstep_error_t *error);
lockstep_status_t job_compile(const job_t *job, lockstep_executable_t **out,
                              lockstep_error_t *error);

/* check.c. The options as a check, which the caller may change before check_with. */
lockstep_check_t job_check(const job_t *job);
lockstep_status_t check_with(const job_t *job, lockstep_check_t check, const arrays_t *inputs,
                             lockstep_report_t **out_report, lockstep_error_t *error);
/* The same, as a report in JSON. NULL after an error. */
json_t *check_for_json(const job_t *job, lockstep_check_t check, const arrays_t *inputs,
                       lockstep_error_t *error);
exit_status_t worker_status_of(const lockstep_report_t *report);
void worker_append_own_command(text_t *command,
                               const options_t *options); /* for a reproducer's script */

/* bisect.c. The report of a bisection; NULL if no pass is found to be to blame. */
json_t *bisect_find_guilty_pass(const job_t *job);
bool bisect_refuses_sizes(const lockstep_error_t *error);
bool bisect_passes_break_down(const job_t *job); /* they crash, hang or leave invalid IR */

/* apart.c */
typedef void (*apart_work_t)(void *user, text_t *answer);
typedef struct {
  enum { NEVER_STARTED, FINISHED, CRASHED, OUT_OF_TIME } fate;
  int signal;
  text_t answer, last_words;
} apart_t;
apart_t apart_run(apart_work_t work, void *user, double seconds); /* 0 seconds is no limit */
void apart_free(apart_t *result);

/* extensions.c */
lockstep_status_t extensions_load(const job_t *job, lockstep_error_t *error);
void extensions_append_flags(text_t *command, const options_t *options);

/* given.c: the --input options, which are files or literals, as the arguments' types. */
lockstep_status_t worker_read_inputs(const words_t *words, const lockstep_entry_t *entry,
                                     arrays_t *given, lockstep_error_t *error);

/* kernels.c. Sets the job's entry; its spec, if it has one, comes first. */
lockstep_status_t worker_find_kernel_entry(job_t *job, lockstep_error_t *error);

/* spec_results.c. Where the spec's results have dynamic sizes, runs it, and settles all inputs. */
void worker_size_destinations(job_t *job);

/* main.c */
extern board_t *board;
void worker_offers_functions(const text_t *names); /* see function_bytes */

/* progress.c */
/* Between these two, runs are interrupted after `seconds`, unless that is 0. */
void worker_begins_work(double seconds, bool shows_line);
void worker_ends_work(void);
/* What to blame if the worker dies now. Each also starts the timeout afresh. */
void worker_progress(void *unused, bool running, const char *backend);
void worker_enters_pass(const char *name, int index);
bool worker_hears_pulse(void *unused, bool advancing); /* so that slow is not taken for stuck */

#endif
