/* A worker's process: it takes its job from the board, and notes there how it ended. */
#include "command/worker/worker.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

static board_t unwatched; /* so that a debugger can start it alone */
board_t *board = &unwatched;
static int board_file = -1;

void worker_offers_functions(const text_t *names) {
  if (pwrite(board_file, names->data, names->size, sizeof *board) == (ssize_t)names->size)
    board->function_bytes = names->size;
}

/* The handler is reset, so the access faults again, and ends the process. */
static void note_bad_access(int signal, siginfo_t *info, void *context) {
  (void)signal;
  enum { NEAR_STACK_POINTER = 1 << 16 }; /* a large frame touches first what is this far below */
  greg_t stack = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RSP];
  board->overflowed_stack = llabs((greg_t)info->si_addr - stack) < NEAR_STACK_POINTER;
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

static void put_on_board(char field[PATH_MAX], const char *option) {
  snprintf(field, PATH_MAX, "%s", option ? option : "");
}

/* With no front, the options are the job. */
static void set_own_job(const options_t *options) {
  board->part = WHOLE_FILE;
  if (options->files.count) put_on_board(board->file, options->files.items[0]);
  put_on_board(board->repro, options->repro);
  if (options->subcommand->verb == BISECT && !options->out) put_on_board(board->out, BISECT_FOLDER);
}

static void take_job(options_t *options) {
  if (*board->entry) options->entry = board->entry;
  if (*board->out) options->out = board->out;
  if (*board->dump_folder) options->compile.dump_folder = board->dump_folder;
  options->json |= board->in_batch;
}

/* A check frees its arrays after each run, and takes the like again. If they went back to the
 * system, clearing the new pages would take a sixth of its time. */
static void keep_freed_memory(void) {
  enum { LARGEST_KEPT = 64 << 20, MOST_KEPT = 256 << 20 };
  if (mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT)) mallopt(M_TRIM_THRESHOLD, MOST_KEPT);
}

int main(int argc, char **argv) {
  keep_freed_memory();
  const char *file = getenv(BOARD_VARIABLE);
  if (file) board_file = (int)strtol(file, NULL, 10);
  void *shared = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, board_file, 0);
  if (shared != MAP_FAILED) board = shared;
  if (shared != MAP_FAILED) watch_stack();
  board->started = true;
  options_t options;
  exit_status_t status = EXIT_DONE;
  if (options_parse(argc, argv, &options, &status)) {
    if (shared == MAP_FAILED) set_own_job(&options);
    take_job(&options);
    if (options.json) command_reserve_stdout_for_json();
    status = job_run(&options);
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
