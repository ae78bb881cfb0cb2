#include "executor.h"

#include <stdio.h>

static jmp_buf escape;
static int pulses_left;

static void pulse(bool advancing UNUSED) {
  if (--pulses_left == 0) longjmp(escape, 1);
}

static void run_in_turn(int64_t count, int threads UNUSED, void (*task)(void *, int64_t),
                        void (*finish)(void *), void *argument) {
  if (!setjmp(escape))
    for (int64_t i = 0; i < count; i++) task(argument, i);
  finish(argument);
}

static void keep_printed(void *user, const char *text, size_t size) {
  trial_t *trial = user;
  size_t used = strlen(trial->printed);
  snprintf(trial->printed + used, sizeof trial->printed - used, "%.*s", (int)size, text);
}

static void keep_note(void *user, const char *note) {
  snprintf(((trial_t *)user)->note, sizeof((trial_t *)user)->note, "%s", note);
}

static lockstep_status_t launch(const ptx_kernel_t *kernel, trial_t *trial) {
  const ptx_entry_t *entry = ptx_kernel_entry(kernel);
  if (entry->parameter_count != 1 || entry->parameters[0].bytes != sizeof(void *))
    return LOCKSTEP_INVALID_ARGUMENT;
  model_allocation_list_t allocations = {0};
  LIST_PUSH(&allocations, (model_allocation_t){.begin = (uintptr_t)trial->buffer,
                                               .end = (uintptr_t)(trial->buffer + BUFFER_WORDS),
                                               .name = "the buffer"});
  model_launch_t grid = {.grid = {max_i64(trial->blocks, 1), 1, 1},
                         .block = {max_i64(trial->threads, 1), 1, 1},
                         .cluster = {max_i64(trial->cluster, 1), 1, 1}};
  void *pointer = trial->buffer, *parameters[] = {(void *)&pointer};
  lockstep_status_t status =
      ptx_prepare_launch(kernel, parameters, &allocations, &grid, &trial->error);
  if (status == LOCKSTEP_OK) {
    model_settings_t settings = {.finds_faults = true,
                                 .thread_order = trial->thread_order,
                                 .visit_note = keep_note,
                                 .print = keep_printed,
                                 .user = trial,
                                 .parallel = run_in_turn,
                                 .pulse = pulse};
    pulses_left = trial->most_pulses ? trial->most_pulses : -1;
    model_t *model = model_create();
    model_run_t *run = model_run_begin(model, &settings);
    model_launch(run, &grid);
    status = model_run_end(run, &trial->error);
    model_destroy(model);
    if (!pulses_left) status = LOCKSTEP_INTERRUPTED;
  }
  free(grid.arguments);
  LIST_FREE(&allocations);
  return status;
}

lockstep_status_t run_ptx(const char *text, trial_t *trial) {
  ptx_module_t *module = NULL;
  ptx_kernel_t *kernel = NULL;
  TRY(ptx_module_create(text, strlen(text), "test.ptx", &module, &trial->error));
  lockstep_status_t status =
      ptx_kernel_create(module, "test", &trial->options, &kernel, &trial->error);
  if (status == LOCKSTEP_OK) status = launch(kernel, trial);
  ptx_kernel_destroy(kernel);
  ptx_module_destroy(module);
  return status;
}

lockstep_status_t run_kernel_file(const char *text, trial_t *trial) {
  char *at = (char *)text + strlen("// ");
  trial->blocks = strtol(at, &at, 10);
  trial->threads = strtol(at + strlen(" x "), &at, 10);
  trial->cluster = starts_with(at, " in ") ? strtol(at + strlen(" in "), NULL, 10) : 1;
  return run_ptx(text, trial);
}

glob_t find_kernel_files(void) {
  text_t pattern = {0};
  glob_t files = {0};
  text_append_build_path(&pattern, "share/ptx_kernels/*.ptx");
  assert_int_equal(glob(pattern.data, 0, NULL, &files), 0);
  text_free(&pattern);
  return files;
}
