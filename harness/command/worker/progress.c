/* Tells the front, and a person at a terminal, what the worker is doing. */
#include "command/worker/worker.h"

#include "support/clock.h"

#include <unistd.h>

static struct {
  double started, deadline; /* the latter is 0 for none */
  bool shows_line;
} watch;

static void draw_line(void) {
  enum { QUIET_SECONDS = 2 }; /* most checks are over by then */
  double elapsed = clock_seconds() - watch.started;
  if (!watch.shows_line || elapsed < QUIET_SECONDS) return;
  board->drew_line = true;
  fprintf(stderr, CLEAR_LINE "%s %s, %.0f s", board->running ? "running on" : "compiling for",
          board->backend, elapsed);
}

void worker_begins_work(double seconds, bool shows_line) {
  watch.started = clock_seconds();
  watch.deadline = seconds > 0 ? watch.started + seconds : 0;
  watch.shows_line = shows_line && !board->in_batch && isatty(STDERR_FILENO);
}

void worker_ends_work(void) {
  if (board->drew_line) fputs(CLEAR_LINE, stderr);
  board->drew_line = false;
  worker_begins_work(0, false);
}

void worker_progress(void *unused, bool running, const char *backend) {
  (void)unused;
  board->running = running;
  board->in_pass = false;
  snprintf(board->backend, sizeof board->backend, "%s", backend);
  board->last_advance = clock_seconds();
  draw_line();
}

bool worker_hears_pulse(void *unused, bool advancing) {
  (void)unused;
  if (advancing) board->last_advance = clock_seconds();
  draw_line();
  return watch.deadline == 0 || clock_seconds() < watch.deadline;
}

void worker_enters_pass(const char *name, int index) {
  worker_progress(NULL, false, "");
  snprintf(board->pass, sizeof board->pass, "%s", name);
  board->pass_index = index;
  board->in_pass = true;
}
