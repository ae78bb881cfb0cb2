/* A reproducer: the modules, the inputs, and a script with the command that fails on them. */
#include "calls/npy.h"
#include "check/checker.h"
#include "output/output.h"

static lockstep_status_t write_entry(const char *folder, const char *name,
                                     const lockstep_entry_t *entry, lockstep_error_t *error) {
  text_t text = {0};
  lockstep_entry_print(entry, text_write, &text);
  lockstep_status_t status = file_write_text(folder, name, &text, error);
  text_free(&text);
  return status;
}

static lockstep_status_t write_modules(const lockstep_check_t *check, text_t *script,
                                       lockstep_error_t *error) {
  TRY(write_entry(check->repro_folder, "kernel.mlir", check->entry, error));
  text_printf(script, " kernel.mlir");
  if (check->spec) {
    TRY(write_entry(check->repro_folder, "spec.mlir", check->spec, error));
    text_printf(script, " --against spec.mlir");
  }
  if (!check->lowering || !check->lowering->transform) return LOCKSTEP_OK;
  text_t text = {0};
  lockstep_module_print(check->lowering->transform, text_write, &text);
  lockstep_status_t status = file_write_text(check->repro_folder, "transform.mlir", &text, error);
  text_free(&text);
  text_printf(script, " --transform transform.mlir");
  return status;
}

static void append_flag(text_t *script, const char *flag, const char *value) {
  if (!value) return;
  text_printf(script, " %s", flag);
  text_append_shell_word(script, value);
}

static void append_settings(text_t *script, const lockstep_check_t *check) {
  const lockstep_options_t *options = check->options;
  append_flag(script, "--backend", lockstep_backend_name(check->backend));
  append_flag(script, "--pipeline", check->lowering ? check->lowering->pipeline : NULL);
  append_flag(script, "--schedule", options->schedule);
  if (options->opt_level != 3) text_printf(script, " --opt-level %d", options->opt_level);
  if (options->loop_split_threshold != 1)
    text_printf(script, " --loop-split-threshold %d", options->loop_split_threshold);
  if (options->vscale) text_printf(script, " --vscale %d", options->vscale);
  if (options->fuse_fma) text_printf(script, " --fuse-fma");
  if (options->allow_tf32) text_printf(script, " --allow-tf32");
  if (check->special_values) text_printf(script, " --special-values");
  if (check->exact) text_printf(script, " --exact");
  if (check->has_tolerance)
    text_printf(script, " --atol %.17g --rtol %.17g", check->atol, check->rtol);
}

static lockstep_status_t write_input(const char *folder, size_t index, const DLTensor *array,
                                     lockstep_error_t *error) {
  text_t path = {0};
  text_printf(&path, "%s/arg%zu.npy", folder, index);
  lockstep_status_t status = npy_write(path.data, array, error);
  text_free(&path);
  return status;
}

static lockstep_status_t write_files(const failure_t *failure, lockstep_error_t *error) {
  const lockstep_check_t *check = &failure->check;
  text_t script = {0};
  text_printf(&script,
              "#!/bin/sh\n# A Lockstep reproducer, format 1.\ncd \"$(dirname \"$0\")\" && %s",
              check->repro_command ? check->repro_command : "lockstep check");
  lockstep_status_t status = write_modules(check, &script, error);
  append_settings(&script, check);
  for (size_t i = 0; status == LOCKSTEP_OK && i < failure->inputs.count; i++) {
    status = write_input(check->repro_folder, i, &failure->inputs.items[i]->dl_tensor, error);
    text_printf(&script, " --input arg%zu.npy", i);
  }
  text_printf(&script, " \"$@\"\n");
  if (status == LOCKSTEP_OK)
    status = file_write_text(check->repro_folder, "repro.sh", &script, error);
  text_free(&script);
  return status;
}

/* All of it or none: a script beside the user's own kernel.mlir would mislead. */
static lockstep_status_t check_folder(const lockstep_check_t *check, lockstep_error_t *error) {
  paths_t inputs = {0};
  LIST_PUSH(&inputs, lockstep_module_name(lockstep_entry_module(check->entry)));
  if (check->spec) LIST_PUSH(&inputs, lockstep_module_name(lockstep_entry_module(check->spec)));
  if (check->lowering && check->lowering->transform)
    LIST_PUSH(&inputs, lockstep_module_name(check->lowering->transform));
  lockstep_status_t status =
      file_check_destination_folder(check->repro_folder, REPRODUCER_FILES, &inputs, error);
  LIST_FREE(&inputs);
  return status;
}

void repro_write(const failure_t *failure, report_t *report) {
  lockstep_error_t error;
  if (check_folder(&failure->check, &error) != LOCKSTEP_OK ||
      write_files(failure, &error) != LOCKSTEP_OK) {
    report_add_note(report, "the reproducer was not written: %s", error.message);
    return;
  }
  text_t summary = {0};
  text_printf(&summary, "%s/repro.sh, on (", failure->check.repro_folder);
  for (size_t i = 0; i < failure->inputs.count; i++) {
    if (i) text_printf(&summary, ", ");
    text_append_tensor_type(&summary, &failure->inputs.items[i]->dl_tensor);
  }
  text_printf(&summary, ")");
  report->repro = summary.data;
}
