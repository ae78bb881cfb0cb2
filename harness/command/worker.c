#include "command/command.h"

#include "support/clock.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static progress_t unwatched, *progress = &unwatched; /* so that a debugger can start it alone */

void worker_progress(bool running, const char *backend) {
  progress->running = running;
  snprintf(progress->backend, sizeof progress->backend, "%s", backend);
  progress->step_started = clock_seconds();
}

void worker_compares(const char *candidate, bool independent) {
  snprintf(progress->candidate, sizeof progress->candidate, "%s", candidate);
  progress->independent = independent;
}

int main(int argc, char **argv) {
  const char *file = getenv(PROGRESS_VARIABLE);
  void *shared = file ? mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED,
                             (int)strtol(file, NULL, 10), 0)
                      : MAP_FAILED;
  if (shared != MAP_FAILED) progress = shared;
  options_t options;
  exit_status_t status = EXIT_DONE;
  if (parse_options(argc, argv, &options, &status)) {
    if (options.json) reserve_stdout_for_json();
    status = run_job(&options);
  }
  options_free(&options);
  if (fflush(NULL) != 0 || ferror(stdout))
    status = report_error(false, EXIT_BAD_INPUT, "cannot write the output: %s", strerror(errno));
  progress->finished = true;
#ifndef __SANITIZE_ADDRESS__
  _exit((int)status); /* LLVM's destructors take milliseconds */
#endif
  return (int)status;
}
