#include "command/command.h"

#include "support/clock.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static progress_t *progress;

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
  fault_t fault = {in_time ? "crash" : "timeout", progress->backend, .count = 1,
                   .message = message.data};
  exit_status_t result = progress->running
                             ? report_faults(options, &(faults_t){&fault, 1, 1},
                                             progress->candidate, progress->independent)
                             : report_error(options->json, EXIT_BAD_INPUT, "%s", message.data);
  text_free(&message);
  return result;
}

static _Noreturn void become_worker(const options_t *options, char **argv, pid_t front) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  text_t path = {0};
  text_append_build_path(&path, "lib/lockstep/worker");
  if (getppid() == front) execv(path.data, argv);
  progress->finished = true;
  report_error(options->json, EXIT_BAD_INPUT, "cannot start %s: %s", path.data, strerror(errno));
  fflush(NULL);
  _exit(EXIT_BAD_INPUT);
}

static bool share_progress(void) {
  int file = memfd_create("progress", 0);
  char number[16];
  snprintf(number, sizeof number, "%d", file);
  if (file < 0 || ftruncate(file, sizeof *progress) != 0 ||
      setenv(PROGRESS_VARIABLE, number, true) != 0)
    return false;
  progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (progress != MAP_FAILED) progress->step_started = clock_seconds();
  return progress != MAP_FAILED;
}

static exit_status_t watch_worker(const options_t *options, char **argv) {
  sigset_t child_ended, before;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &child_ended, &before);
  pid_t front = getpid(), worker = share_progress() ? fork() : -1;
  if (worker < 0)
    return report_error(options->json, EXIT_BAD_INPUT, "cannot start a worker: %s",
                        strerror(errno));
  if (worker == 0) {
    sigprocmask(SIG_SETMASK, &before, NULL);
    become_worker(options, argv, front);
  }
  int status = 0;
  bool in_time = wait_for(worker, options->timeout, &child_ended, &status);
  if (progress->finished && WIFEXITED(status)) return (exit_status_t)WEXITSTATUS(status);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE) raise(SIGPIPE); /* the reader has gone */
  return report_death(options, in_time, status);
}

int main(int argc, char **argv) {
  options_t options;
  exit_status_t status = EXIT_DONE;
  if (parse_options(argc, argv, &options, &status)) status = watch_worker(&options, argv);
  options_free(&options);
  return (int)status;
}
