/* Starting workers, waiting for them, and saying what became of one that did not finish. */
#include "command/front/front.h"

#include "support/clock.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static sigset_t awaited, original_mask;
static int interrupt;

void command_watch_signals(void) {
  static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGCHLD);
  sigaddset(&awaited, SIGCONT);
  for (size_t i = 0; i < COUNT_OF(interrupts); i++) {
    struct sigaction action;
    if (sigaction(interrupts[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&awaited, interrupts[i]);
  }
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &awaited, &original_mask);
}

_Noreturn void command_end_by_interrupt(void) {
  fflush(NULL);
  fputs("\ninterrupted\n", stderr);
  raise(interrupt);
  sigprocmask(SIG_UNBLOCK, &awaited, NULL);
  _exit(128 + interrupt); /* as a shell reports a signal */
}

/* A build folder has a slim MLIR under the system's names (cmake/SlimMlir.cmake). Code of the
 * user's may need any part of LLVM, so it gets the system's. */
void command_prefer_slim_mlir(const options_t *options) {
  if (options->dialect_plugins.count || options->pass_plugins.count || options->dialects.count ||
      options->passes.count || options->shared_libraries.count || getenv("LOCKSTEP_PLUGIN_PATH"))
    return;
  const char *users = getenv("LD_LIBRARY_PATH");
  text_t folders = {0};
  if (users && *users) text_printf(&folders, "%s:", users);
  size_t ours = folders.size;
  text_append_build_path(&folders, "lib/lockstep/mlir");
  bool fits_in_list = !strpbrk(folders.data + ours, ":;$");
  if (fits_in_list && access(folders.data + ours, X_OK) == 0)
    setenv("LD_LIBRARY_PATH", folders.data, true);
  text_free(&folders);
}

static _Noreturn void become_worker(const worker_t *worker, char **argv, pid_t front) {
  char number[16];
  snprintf(number, sizeof number, "%d", dup(worker->board_file));
  setenv(BOARD_VARIABLE, number, true);
  sigprocmask(SIG_SETMASK, &original_mask, NULL);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (worker->output >= 0) {
    dup2(worker->output, STDOUT_FILENO);
    dup2(worker->errors, STDERR_FILENO);
  }
  text_t path = {0};
  text_append_build_path(&path, "lib/lockstep/worker");
  if (getppid() == front) execv(path.data, argv);
  report_error(worker->board->in_batch, EXIT_BAD_INPUT, "cannot start %s: %s", path.data,
               strerror(errno));
  worker->board->finished = true;
  fflush(NULL);
  _exit(EXIT_BAD_INPUT);
}

static void release(worker_t *worker) {
  if (worker->board != MAP_FAILED) munmap(worker->board, sizeof *worker->board);
  if (worker->board_file >= 0) close(worker->board_file);
  if (worker->output >= 0) close(worker->output);
  if (worker->errors >= 0) close(worker->errors);
  worker->pid = 0;
}

static lockstep_status_t fail_to_start(lockstep_error_t *error) {
  return FAIL(error, LOCKSTEP_OUT_OF_MEMORY, "cannot start a worker: %s", strerror(errno));
}

static lockstep_status_t fill_board(worker_t *worker, bool in_batch, const destinations_t *places,
                                    lockstep_error_t *error) {
  int file = worker->board_file;
  if (file >= 0 && ftruncate(file, sizeof(board_t)) == 0)
    worker->board = mmap(NULL, sizeof(board_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (worker->board == MAP_FAILED || (in_batch && (worker->output < 0 || worker->errors < 0)))
    return fail_to_start(error);
  board_t *board = worker->board;
  const unit_t *unit = worker->unit;
  snprintf(board->file, sizeof board->file, "%s", unit->path);
  if (unit->function) snprintf(board->entry, sizeof board->entry, "%s", unit->function);
  board->part = unit->part;
  board->in_batch = in_batch;
  board->last_advance = worker->started;
  return destinations_place_unit(places, unit, board, error);
}

lockstep_status_t worker_start(worker_t *worker, char **argv, unit_t *unit, bool in_batch,
                               const destinations_t *places, lockstep_error_t *error) {
  *worker = (worker_t){
      .unit = unit, .board = MAP_FAILED, .output = -1, .errors = -1, .started = clock_seconds()};
  unit->started = true;
  worker->board_file = memfd_create("board", MFD_CLOEXEC);
  if (in_batch) {
    worker->output = memfd_create("output", MFD_CLOEXEC);
    worker->errors = memfd_create("errors", MFD_CLOEXEC);
  }
  lockstep_status_t status = fill_board(worker, in_batch, places, error);
  if (status == LOCKSTEP_OK) {
    pid_t front = getpid();
    fflush(NULL);
    worker->pid = fork();
    if (worker->pid == 0) become_worker(worker, argv, front);
    if (worker->pid < 0) status = fail_to_start(error);
  }
  if (status != LOCKSTEP_OK) release(worker);
  return status;
}

static void append_fate(text_t *message, const options_t *options, const board_t *board,
                        bool in_time, int status) {
  if (!board->started && WIFEXITED(status)) {
    text_printf(message,
                "the worker cannot start. It needs MLIR 22: on Debian, apt install libmlir-22");
    return;
  }
  text_printf(message, "%s: ", *board->file ? board->file : "a plugin");
  if (board->in_pass)
    text_printf(message, "the pass '%s'", board->pass);
  else if (*board->backend)
    text_printf(message, "%s %s", board->running ? "running it on" : "compiling it for",
                board->backend);
  else
    text_printf(message, "reading it");
  if (!in_time)
    text_printf(message, " %s %g s (--timeout gives more)",
                board->running ? "made no progress for" : "took more than", options->timeout);
  else if (board->overflowed_stack)
    text_printf(message, " overflowed the stack, as recursion without end does");
  else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
    text_printf(message, " was killed, as when the machine runs out of memory");
  else if (WIFSIGNALED(status))
    text_printf(message, " crashed: %s", strsignal(WTERMSIG(status)));
  else
    text_printf(message, " ended the process with status %d", WEXITSTATUS(status));
}

static const char *effect_of_pass(const board_t *board, bool in_time) {
  if (!board->in_pass) return "changes the results"; /* what it left could not be run to its end */
  return in_time ? "crashes" : "hangs";
}

static void report_death(const options_t *options, const worker_t *worker, bool in_time,
                         int status) {
  const board_t *board = worker->board;
  unit_t *unit = worker->unit;
  text_t message = {0};
  append_fate(&message, options, board, in_time, status);
  fault_t fault = {in_time ? "crash" : "timeout", board->backend, .count = 1,
                   .message = message.data};
  unit->status = EXIT_FINDING;
  if (options->subcommand->verb == BISECT && *board->pass && (board->in_pass || board->running)) {
    lockstep_error_t error;
    if (paths_publish_pending(board->out, !board->in_pass, &error) != LOCKSTEP_OK)
      command_print_note("the IR was not saved: %s", error.message);
    unit->report =
        report_of_bisect(board->out, (pass_place_t){board->pass, board->pass_index, NULL},
                         effect_of_pass(board, in_time), message.data, !board->in_pass);
  } else if (options->subcommand->verb == FUZZ && board->in_pass) {
    unit->report = report_of_bisect(NULL, (pass_place_t){board->pass, board->pass_index, NULL},
                                    effect_of_pass(board, in_time), message.data, false);
  } else if (board->running) {
    unit->report =
        report_of_fault(options, &(faults_t){&fault, 1, 1}, board->candidate, board->independent);
  } else {
    unit->report = json_pack("{s:o}", "error", json_text(message.data));
    unit->status = EXIT_BAD_INPUT;
  }
  text_free(&message);
}

/* The end of what it wrote, where the last words of a crash are. */
static void keep_last_words(const worker_t *worker) {
  char tail[2048];
  off_t size = lseek(worker->errors, 0, SEEK_END);
  ssize_t got =
      pread(worker->errors, tail, sizeof tail - 1, max_i64(size - (off_t)sizeof tail + 1, 0));
  tail[max_i64(got, 0)] = '\0';
  if (*tail) json_object_set_new(worker->unit->report, "stderr", json_text(tail));
}

static void take_functions(const worker_t *worker) {
  size_t size = worker->board->function_bytes;
  char *names = NEW_ARRAY(char, size + 1);
  if (pread(worker->board_file, names, size, sizeof(board_t)) == (ssize_t)size)
    for (const char *name = names; name < names + size; name += strlen(name) + 1)
      LIST_PUSH(&worker->unit->functions, string_copy(name));
  free(names);
}

static unit_t *conclude(const options_t *options, worker_t *worker, bool in_time, int status) {
  unit_t *unit = worker->unit;
  bool finished = worker->board->finished && WIFEXITED(status);
  if (finished) unit->status = (exit_status_t)WEXITSTATUS(status);
  if (worker->board->drew_line) fputs(CLEAR_LINE, stderr);
  if (finished) take_functions(worker);
  if (finished && !unit->functions.count && worker->output >= 0 &&
      lseek(worker->output, 0, SEEK_SET) == 0) {
    unit->report = json_loadfd(worker->output, JSON_DISABLE_EOF_CHECK, NULL);
    finished = unit->report != NULL;
  }
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE) raise(SIGPIPE); /* the reader has gone */
  if (!finished) report_death(options, worker, in_time, status);
  if (!finished && worker->errors >= 0) keep_last_words(worker);
  unit->seconds = clock_seconds() - worker->started;
  unit->simulated = worker->board->simulated;
  unit->done = true;
  release(worker);
  return unit;
}

static int stop(const worker_t *worker) {
  int status = 0;
  kill(worker->pid, SIGKILL);
  waitpid(worker->pid, &status, 0);
  return status;
}

static void stop_workers(worker_t *workers, size_t count) {
  for (worker_t *worker = workers; worker < workers + count; worker++) {
    if (!worker->pid) continue;
    stop(worker);
    if (worker->board->drew_line) fputs(CLEAR_LINE, stderr);
    release(worker);
  }
}

static int await_signal(double seconds) {
  struct timespec limit = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
  return sigtimedwait(&awaited, NULL, &limit);
}

/* Sleeps until a signal comes or the nearest timeout is due, and then looks at every worker. The
 * signals are blocked meanwhile, so none is lost between a look and the next sleep. */
unit_t *worker_await(const options_t *options, worker_t *workers, size_t count) {
  for (double wait = 0;;) {
    int signal = await_signal(wait);
    if (signal < 0 && errno == EINTR) continue; /* it was stopped, and SIGCONT comes next */
    if (signal > 0 && signal != SIGCHLD && signal != SIGCONT) {
      interrupt = signal;
      break;
    }
    wait = 1;
    for (worker_t *worker = workers; worker < workers + count; worker++) {
      int status = 0;
      if (!worker->pid) continue;
      if (waitpid(worker->pid, &status, WNOHANG) != 0)
        return conclude(options, worker, true, status);
      if (signal == SIGCONT) worker->board->last_advance = clock_seconds(); /* Ctrl-Z is no hang */
      if (options->timeout == 0) continue;
      wait = fmin(wait, worker->board->last_advance + options->timeout - clock_seconds());
      if (wait <= 0) return conclude(options, worker, false, stop(worker));
    }
  }
  stop_workers(workers, count);
  return NULL;
}
