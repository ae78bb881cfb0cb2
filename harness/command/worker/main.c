#include "command/worker/worker.h"

#include "support/clock.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

static board_t unwatched = {.part = WHOLE_FILE}; /* so that a debugger can start it alone */
board_t *board = &unwatched;

void worker_progress(void *unused, bool running, const char *backend) {
  (void)unused;
  board->running = running;
  board->in_pass = false;
  snprintf(board->backend, sizeof board->backend, "%s", backend);
  board->step_started = clock_seconds();
}

void worker_enters_pass(const char *name, int index) {
  worker_progress(NULL, false, "");
  snprintf(board->pass, sizeof board->pass, "%s", name);
  board->pass_index = index;
  board->in_pass = true;
}

/* The handler is reset, so the access faults again, and ends the process. */
static void note_bad_access(int signal, siginfo_t *info, void *context) {
  (void)signal;
  greg_t stack = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RSP];
  board->overflowed_stack = llabs((greg_t)info->si_addr - stack) < 1 << 16;
  if (info->si_code <= 0) raise(SIGSEGV); /* it was sent, and will not happen again by itself */
}

static void watch_stack(void) {
  static char spare[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
  sigaction(SIGSEGV,
            &(struct sigaction){.sa_sigaction = note_bad_access,
                                .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND},
            NULL);
}

int main(int argc, char **argv) {
  const char *file = getenv(BOARD_VARIABLE);
  void *shared = file ? mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED,
                             (int)strtol(file, NULL, 10), 0)
                      : MAP_FAILED;
  if (shared != MAP_FAILED) board = shared;
  if (shared != MAP_FAILED) watch_stack();
  board->started = true;
  options_t options;
  exit_status_t status = EXIT_DONE;
  if (parse_options(argc, argv, &options, &status)) {
    if (shared == MAP_FAILED && options.files.count)
      snprintf(board->file, sizeof board->file, "%s", options.files.items[0]);
    if ((options.json |= board->in_batch)) reserve_stdout_for_json();
    status = run_job(&options);
  }
  options_free(&options);
  if (fflush(NULL) != 0 || ferror(stdout))
    status = report_error(false, EXIT_BAD_INPUT, "cannot write the output: %s", strerror(errno));
  board->finished = true;
#ifndef __SANITIZE_ADDRESS__
  _exit((int)status); /* LLVM's destructors take milliseconds */
#endif
  return (int)status;
}
