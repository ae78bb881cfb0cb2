/* Work in a forked copy of the worker, for a step that may crash or hang after there is already
 * something to report. */
#include "command/worker/worker.h"

#include "support/clock.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void work_as_copy(apart_work_t work, void *user, int answer_file,
                                   int errors_file) {
  static board_t own_board;
  own_board = *board;
  own_board.in_batch = true; /* so that it draws no progress */
  board = &own_board;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(errors_file, STDOUT_FILENO);
  dup2(errors_file, STDERR_FILENO);
  text_t answer = {0};
  work(user, &answer);
  _exit(file_write_pieces(answer_file, &(bytes_t){answer.data, answer.size}, 1) ? EXIT_SUCCESS
                                                                                : EXIT_FAILURE);
}

/* The copy holds the only other end of the pipe, which closes when it ends. */
static bool await_end(int pipe, double seconds) {
  enum { MILLISECONDS_A_BEAT = 100 };
  double deadline = clock_seconds() + seconds;
  while (poll(&(struct pollfd){.fd = pipe, .events = POLLIN}, 1, MILLISECONDS_A_BEAT) <= 0) {
    worker_hears_pulse(NULL, true);
    if (seconds > 0 && clock_seconds() > deadline) return false;
  }
  worker_hears_pulse(NULL, true);
  return true;
}

static void take_file(int file, text_t *text) {
  text_t path = {0};
  text_printf(&path, "/proc/self/fd/%d", file);
  text_read_file(text, path.data);
  text_free(&path);
  close(file);
}

apart_t apart_run(apart_work_t work, void *user, double seconds) {
  apart_t result = {.fate = NEVER_STARTED};
  int ends[2];
  if (pipe(ends) != 0) return result;
  int answer_file = memfd_create("answer", MFD_CLOEXEC);
  int errors_file = memfd_create("errors", MFD_CLOEXEC);
  fflush(NULL);
  pid_t copy = answer_file >= 0 && errors_file >= 0 ? fork() : -1;
  if (copy == 0) work_as_copy(work, user, answer_file, errors_file);
  close(ends[1]);
  if (copy > 0) {
    bool in_time = await_end(ends[0], seconds);
    if (!in_time) kill(copy, SIGKILL);
    int status = 0;
    waitpid(copy, &status, 0);
    result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result.fate = status == 0 ? FINISHED : CRASHED;
    if (!in_time) result.fate = OUT_OF_TIME;
  }
  close(ends[0]);
  take_file(answer_file, &result.answer);
  take_file(errors_file, &result.last_words);
  return result;
}

void apart_free(apart_t *result) {
  text_free(&result->answer);
  text_free(&result->last_words);
}
