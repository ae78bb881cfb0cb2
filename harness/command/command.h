/* The lockstep command is two programs. The front (main.c) reads the options and watches the worker
 * (worker.c), which does the job, so that a crash, a hang or a GPU fault becomes a report. Only the
 * worker loads MLIR or CUDA. Each subcommand has a file. */
#ifndef LOCKSTEP_COMMAND_H
#define LOCKSTEP_COMMAND_H

#include "check/check.h"

#include <jansson.h>
#include <stdio.h>

typedef enum {
  EXIT_DONE,
  EXIT_FINDING,
  EXIT_BAD_INPUT,
  EXIT_UNAVAILABLE,
  EXIT_INCONCLUSIVE
} exit_status_t;

typedef struct job job_t;
typedef struct {
  const char *name, *summary;
  const char *options; /* that it takes, separated by spaces */
  const char *examples;
  const char *fallback; /* the backend where cuda cannot be used; NULL if it takes no file */
} subcommand_t;

typedef struct {
  const subcommand_t *subcommand;
  const char *file, *against, *backend, *entry, *out, *emit;
  LIST(const char *) inputs;
  wishes_t wishes; /* as far as the options give them */
  lockstep_options_t compile;
  lockstep_geometry_t geometry; /* its struct_size is 0 unless an option gave any of it */
  double timeout;
  bool json;
} options_t;

/* options.c. Returns false if the command is done, with its status in `out_status`. */
bool parse_options(int argc, char **argv, options_t *options, exit_status_t *out_status);
void options_free(options_t *options);

struct job {
  const options_t *options;
  lockstep_context_t *context;
  lockstep_backend_t *backend;
  lockstep_module_t *module, *spec;
  const lockstep_entry_t *entry;
  wishes_t wishes;
  listener_t listener;
  exit_status_t status; /* if the subcommand returns LOCKSTEP_OK */
};

lockstep_status_t check_file(job_t *job, lockstep_error_t *error);
lockstep_status_t run_file(job_t *job, lockstep_error_t *error);
lockstep_status_t plan_file(job_t *job, lockstep_error_t *error);
lockstep_status_t bench_file(job_t *job, lockstep_error_t *error);
lockstep_status_t list_backends(job_t *job, lockstep_error_t *error);

/* job.c */
exit_status_t run_job(const options_t *options);
lockstep_status_t compile_job(const job_t *job, lockstep_executable_t **out,
                              lockstep_error_t *error);

/* Memory that the two share, through the file whose descriptor this variable holds. */
#define PROGRESS_VARIABLE "LOCKSTEP_PROGRESS_FILE"
typedef struct {
  _Atomic double step_started;
  bool running, independent, finished;
  char backend[64], candidate[64];
} progress_t;

/* worker.c */
/* In the worker: what to blame if it dies now. It also starts the timeout afresh. */
void worker_progress(bool running, const char *backend);
void worker_compares(const char *candidate, bool independent);

/* output.c */
void reserve_stdout_for_json(void);  /* what kernels print goes to standard error from now on */
void print_json(json_t *object);     /* and releases it */
json_t *json_text(const char *text); /* of any bytes */
json_t *json_integers(const int64_t *values, int count);
json_t *json_faults(const faults_t *faults);
void print_faults(FILE *stream, const char *indent, const faults_t *faults);
void print_note(const char *format, ...) PRINTF_LIKE(1);
/* A fault outside `check`, or one that took the worker down. */
exit_status_t report_faults(const options_t *options, const faults_t *faults, const char *candidate,
                            bool independent);
exit_status_t report_error(bool json, exit_status_t status, const char *format, ...) PRINTF_LIKE(3);

/* npy.c */
lockstep_status_t npy_read(const char *path, DLManagedTensor **out, lockstep_error_t *error);
/* A file that cannot be written whole is not written at all. */
lockstep_status_t npy_write(const char *path, const DLTensor *array, lockstep_error_t *error);
/* given.c: an --input, which is a file or a literal, as the argument's type. */
lockstep_status_t read_given(const char *word, size_t index, const lockstep_param_t *param,
                             DLManagedTensor **out, lockstep_error_t *error);

#endif
