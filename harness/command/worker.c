/* The job runs in a child process, so that a crash, a hang or a GPU fault becomes a report. The
 * parent never touches MLIR or CUDA, which is what makes a plain fork safe. */
#include "command/command.h"

#include "support/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct {
  _Atomic double step_started;
  bool running, independent, finished;
  char backend[64], candidate[64];
} progress_t;
static progress_t *progress;

void worker_progress(bool running, const char *backend) {
  progress->running = running;
  snprintf(progress->backend, sizeof progress->backend, "%s", backend);
  progress->step_started = clock_seconds();
}

void worker_compares(const char *candidate, bool independent) {
  snprintf(progress->candidate, sizeof progress->candidate, "%s", candidate);
  progress->independent = independent;
}

static _Noreturn void work(const options_t *options, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(EXIT_BAD_INPUT);
  if (options->json) reserve_stdout_for_json();
  exit_status_t status = run_job(options);
  if (fflush(NULL) != 0 || ferror(stdout))
    status = report_error(false, EXIT_BAD_INPUT, "cannot write the output: %s", strerror(errno));
  progress->finished = true;
#ifdef __SANITIZE_ADDRESS__
  exit((int)status); /* looks for leaks */
#else
  _exit((int)status); /* LLVM's destructors take milliseconds */
#endif
}

/* False if it had to be stopped. */
static bool wait_for(pid_t worker, double timeout, const sigset_t *child_ended, int *out_status) {
  while (waitpid(worker, out_status, WNOHANG) == 0) {
    double left = timeout > 0 ? progress->step_started + timeout - clock_seconds() : 1;
    if (left <= 0) {
      kill(worker, SIGKILL);
      waitpid(worker, out_status, 0);
      return false;
    }
    sigtimedwait(child_ended, NULL,
                 &(struct timespec){left >= 1, left >= 1 ? 0 : (long)(left * 1e9)});
  }
  return true;
}

static exit_status_t report_death(const options_t *options, bool in_time, int status) {
  text_t message = {0};
  if (!*progress->backend)
    text_printf(&message, "%s: reading it", options->file ? options->file : "a plugin");
  else
    text_printf(&message, "%s: %s %s", options->file,
                progress->running ? "running it on" : "compiling it for", progress->backend);
  if (!in_time)
    text_printf(&message, " took more than %g s (--timeout gives more)", options->timeout);
  else if (WIFSIGNALED(status))
    text_printf(&message, " crashed: %s", strsignal(WTERMSIG(status)));
  else
    text_printf(&message, " ended the process with status %d", WEXITSTATUS(status));
  fault_t fault = {in_time ? LOCKSTEP_FAULT_CRASH : LOCKSTEP_FAULT_TIMEOUT, 0, progress->backend,
                   message.data};
  exit_status_t result =
      progress->running ? report_fault(options, &fault, progress->candidate, progress->independent)
                        : report_error(options->json, EXIT_BAD_INPUT, "%s", message.data);
  text_free(&message);
  return result;
}

exit_status_t run_in_worker(const options_t *options) {
  progress =
      mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (progress == MAP_FAILED)
    return report_error(options->json, EXIT_BAD_INPUT, "cannot start a worker: %s",
                        strerror(errno));
  progress->step_started = clock_seconds();
  sigset_t child_ended, before;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &child_ended, &before);
  pid_t parent = getpid(), worker = fork();
  if (worker < 0)
    return report_error(options->json, EXIT_BAD_INPUT, "cannot start a worker: %s",
                        strerror(errno));
  if (worker == 0) {
    sigprocmask(SIG_SETMASK, &before, NULL);
    work(options, parent);
  }
  int status = 0;
  bool in_time = wait_for(worker, options->timeout, &child_ended, &status);
  if (progress->finished && WIFEXITED(status)) return (exit_status_t)WEXITSTATUS(status);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE) raise(SIGPIPE); /* the reader has gone */
  return report_death(options, in_time, status);
}
