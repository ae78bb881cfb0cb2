/* Asks ptxas how many registers a kernel gets, and how many bytes it spills. PTX has registers
 * without limit, so nothing else can know. Only a profile asks, and does without if ptxas is
 * missing or refuses the text. */
#include "frontends/ptx/compile/decoder.h"
#include "frontends/ptx/syntax/ascii.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* It reads standard input, and writes what it has to say to `log`. */
static bool run_program(const char *program, const char *kernel, int input, int log) {
  const char *const words[] = {program, "--gpu-name=sm_90a",       "--verbose",  "--entry",
                               kernel,  "--output-file=/dev/null", "/dev/stdin", NULL};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
  pid_t child = 0;
  bool has_started =
      posix_spawnp(&child, program, &actions, NULL, (char *const *)words, environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  while (has_started && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
  }
  return has_started;
}

static void run_ptxas(const char *kernel, int input, int log) {
  const char *chosen = getenv("LOCKSTEP_PTXAS");
  const char *home = getenv("CUDA_HOME");
  if (chosen) {
    run_program(chosen, kernel, input, log);
  } else if (!run_program("ptxas", kernel, input, log)) {
    text_t path = {0};
    text_printf(&path, "%s/bin/ptxas", home ? home : "/usr/local/cuda");
    run_program(path.data, kernel, input, log);
    text_free(&path);
  }
}

/* The number before the first `unit` in the text, or -1. */
static int number_before(const char *text, const char *unit) {
  const char *end = strstr(text, unit), *start = end;
  while (start && start > text && start[-1] >= '0' && start[-1] <= '9') start--;
  return start == end ? -1 : (int)strtol(start, NULL, 10);
}

static model_resources_t assemble(const ptx_kernel_t *kernel) {
  const char *name = kernel->function->entry.name;
  text_t source = ptx_as_ascii(&kernel->module->text);
  text_t said = {0}, path = {0};
  int input = memfd_create("ptx", MFD_CLOEXEC);
  int log = memfd_create("log", MFD_CLOEXEC);
  if (input >= 0 && log >= 0 && write(input, source.data, source.size) == (ssize_t)source.size) {
    run_ptxas(name, input, log);
    text_printf(&path, "/proc/self/fd/%d", log);
    text_read_file(&said, path.data);
  }
  if (input >= 0) close(input);
  if (log >= 0) close(log);

  /* "0 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads", then "Used 32 registers". */
  model_resources_t resources = {.registers = -1, .spill_bytes = -1};
  const char *report = strstr(text_string(&said), "Compiling entry function");
  if (report) {
    resources.registers = number_before(report, " registers");
    resources.spill_bytes = number_before(report, " bytes spill stores");
  }
  text_free(&source);
  text_free(&said);
  text_free(&path);
  return resources;
}

void ptx_find_resources(const model_kernel_t *model, model_resources_t *out) {
  ptx_kernel_t *kernel = (ptx_kernel_t *)model;
  if (!kernel->resources.registers) kernel->resources = assemble(kernel);
  *out = kernel->resources;
}
