/* reduced.mlir, which is all that a bug report needs: its comments give the mlir-opt command, the
 * inputs and both values. */
#include "command/worker/bisect.h"

#include "calls/npy.h"

static void append_pass_flag(text_t *command, const char *pipeline) {
  size_t name_length = strcspn(pipeline, "({");
  text_t flag = {0};
  if (pipeline[name_length] == '(' && starts_with(pipeline, "builtin.module("))
    text_printf(&flag, "--pass-pipeline=%s", pipeline);
  else if (pipeline[name_length] == '(')
    text_printf(&flag, "--pass-pipeline=builtin.module(%s)", pipeline);
  else /* as a flag, mlir-opt finds the op that it is for */
    text_printf(&flag, "--%.*s", (int)name_length, pipeline);
  if (pipeline[name_length] == '{') {
    const char *options = pipeline + name_length + 1;
    text_printf(&flag, "=%.*s", (int)(strrchr(options, '}') - options), options);
  }
  text_append_shell_word(command, flag.data);
  text_free(&flag);
}

static void append_plugins(text_t *command, const char *flag, const words_t *plugins) {
  LIST_EACH (plugin, *plugins) {
    char *whole = realpath(*plugin, NULL);
    text_printf(command, " %s", flag);
    text_append_shell_word(command, whole ? whole : *plugin);
    free(whole);
  }
}

static void append_flags(text_t *command, const culprit_t *culprit, const char *script_path) {
  append_plugins(command, "--load-dialect-plugin", &culprit->job->options->dialect_plugins);
  append_plugins(command, "--load-pass-plugin", &culprit->job->options->pass_plugins);
  if (culprit->lowering.pipeline) {
    append_pass_flag(command, culprit->lowering.pipeline);
    return;
  }
  text_t flag = {0};
  text_printf(&flag, "--transform-preload-library=transform-library-paths=%s", script_path);
  text_append_shell_word(command, flag.data);
  text_printf(command, " --transform-interpreter");
  text_free(&flag);
}

/* ---- The values ---- */

static void append_input(text_t *text, const DLTensor *array, size_t index) {
  enum { MOST_SHOWN = 16 };
  int64_t count = number_count(array);
  text_printf(text, "%s%%arg%zu = ", index ? ", " : "", index);
  if (count > MOST_SHOWN) {
    text_printf(text, REPRODUCER_SUBFOLDER "/arg%zu.npy", index);
    return;
  }
  if (array->ndim) text_printf(text, "[");
  for (int64_t i = 0; i < count; i++) {
    if (i) text_printf(text, ", ");
    text_append_number(text, array, i);
  }
  if (array->ndim) text_printf(text, "]");
  if (array->ndim < 2) return;
  text_printf(text, " as ");
  text_append_tensor_type(text, array);
}

static void append_outcome(text_t *text, const json_t *report) {
  const json_t *mismatch = json_array_get(json_object_get(report, "mismatches"), 0);
  if (!mismatch) {
    text_printf(text, "After the pass, and not before, it has a fault: %s.\n",
                report_first_fault_kind(report));
    return;
  }
  const char *position = json_text_at(mismatch, "position");
  text_printf(text, "Before the pass, %s", json_text_at(mismatch, "output"));
  if (*position && !same_string(position, "[]")) text_printf(text, " at %s", position);
  text_printf(text, " is %s. After it, %s.\n", json_text_at(mismatch, "reference"),
              json_text_at(mismatch, "candidate"));
}

/* Reads back the reproducer that a check wrote, with its plainer inputs. */
static bool load_reproducer(const culprit_t *culprit, const char *folder, specimen_t *out) {
  char *path = path_join(folder, "kernel.mlir");
  lockstep_module_t *module = NULL;
  bool loaded = lockstep_module_load(culprit->job->context, path, &module, NULL) == LOCKSTEP_OK &&
                lockstep_module_find_entry(module, lockstep_entry_name(culprit->job->written),
                                           &out->entry, NULL) == LOCKSTEP_OK;
  free(path);
  if (!loaded) {
    lockstep_module_destroy(module);
    return false;
  }
  out->inputs = arrays_create(lockstep_entry_argument_count(out->entry));
  for (size_t i = 0; loaded && i < out->inputs.count; i++) {
    text_t file = {0};
    text_printf(&file, "%s/arg%zu.npy", folder, i);
    loaded = npy_read(file.data, &out->inputs.items[i], NULL) == LOCKSTEP_OK;
    /* The file holds only the bits of a type that NumPy lacks. */
    if (loaded)
      out->inputs.items[i]->dl_tensor.dtype = lockstep_entry_argument(out->entry, i)->dtype;
    text_free(&file);
  }
  return loaded;
}

static bool shrink_inputs(const culprit_t *culprit, const specimen_t *specimen, specimen_t *out) {
  lockstep_check_t check = specimen_check(culprit, specimen);
  char *folder = path_join(culprit->folder, REPRODUCER_SUBFOLDER);
  text_t command = {0};
  worker_append_own_command(&command, culprit->job->options);
  check.repro_folder = folder;
  check.repro_command = command.data;
  json_t *report = check_for_json(culprit->job, check, &specimen->inputs, NULL);
  bool shrunk = *json_text_at(report, "reproducer") && load_reproducer(culprit, folder, out);
  json_decref(report);
  text_free(&command);
  free(folder);
  return shrunk;
}

static void append_values(text_t *text, const culprit_t *culprit, const specimen_t *shrunk) {
  enum { MOST_BEFORE_OUTCOME = 40 }; /* characters of inputs that share a line with it */
  lockstep_check_t check = specimen_check(culprit, shrunk);
  check.assumption_count = 0;
  json_t *report = check_for_json(culprit->job, check, &shrunk->inputs, NULL);
  size_t start = text->size;
  text_printf(text, shrunk->inputs.count ? "// With " : "//");
  for (size_t i = 0; i < shrunk->inputs.count; i++)
    append_input(text, &shrunk->inputs.items[i]->dl_tensor, i);
  if (shrunk->inputs.count) text_printf(text, ":");
  if (reports_finding(report)) {
    text_printf(text, text->size - start > MOST_BEFORE_OUTCOME ? "\n// " : " ");
    append_outcome(text, report);
  } else {
    text_printf(text, "\n");
  }
  json_decref(report);
}

/* ---- The file ---- */

/* Leaves out the `module { }` around it, which a parser supplies. */
static void append_bare(text_t *text, const char *printed) {
  static const char opening[] = "module {\n", closing[] = "}\n", indent[] = "  ";
  bool is_inside = false;
  for (size_t length = 0; *printed; printed += length + (printed[length] != '\0')) {
    length = strcspn(printed, "\n");
    if (starts_with(printed, is_inside ? closing : opening)) {
      is_inside = !is_inside;
      continue;
    }
    size_t margin = is_inside && starts_with(printed, indent) ? strlen(indent) : 0;
    text_printf(text, "%.*s\n", (int)(length - margin), printed + margin);
  }
}

/* Lockstep tells bufferization not to write to a tensor argument, and mlir-opt must be told too. */
static void append_module(text_t *text, const culprit_t *culprit, const lockstep_entry_t *entry) {
  const lockstep_lowering_t no_passes = LOCKSTEP_LOWERING_INIT;
  const lockstep_entry_t *marked = NULL;
  if (strstr(culprit->name, "buffer") &&
      lockstep_derive_lowered_entry(entry, &no_passes, &marked, NULL) == LOCKSTEP_OK)
    entry = marked;
  text_t printed = {0};
  lockstep_entry_print(entry, text_write, &printed);
  if (!string_ends_with(printed.data, "\n")) text_printf(&printed, "\n");
  append_bare(text, printed.data);
  text_free(&printed);
  if (marked) lockstep_module_destroy(lockstep_entry_module(marked));
}

static lockstep_status_t write_script(const culprit_t *culprit, lockstep_error_t *error) {
  if (!culprit->lowering.transform) return LOCKSTEP_OK;
  text_t text = {0};
  lockstep_module_print(culprit->lowering.transform, text_write, &text);
  lockstep_status_t status = file_write_text(culprit->folder, "transform.mlir", &text, error);
  text_free(&text);
  return status;
}

static void tell_of_file(const culprit_t *culprit, const text_t *file, json_t *report) {
  enum { MOST_SHOWN_LINES = 40 };
  char *path = path_join(culprit->folder, "reduced.mlir");
  char *script_path = path_join(culprit->folder, "transform.mlir");
  text_t command = {0}, text = {0};
  text_printf(&command, "mlir-opt");
  text_append_shell_word(&command, path);
  append_flags(&command, culprit, script_path);
  int lines = 0;
  for (const char *at = file->data; (at = strchr(at, '\n')); at++) lines++;
  text_printf(&text, "a reproducer of %d lines is in %s\n", lines, path);
  if (lines <= MOST_SHOWN_LINES) text_append_indented(&text, file->data);
  report_extend(report, text.data);
  json_object_update_new(report,
                         json_pack("{s:o, s:i, s:o}", "reduced", json_text(path), "reduced_lines",
                                   lines, "command", json_text(command.data)));
  text_free(&text);
  text_free(&command);
  free(script_path);
  free(path);
}

/* What findings of a fuzzer have in common if they are probably one bug: the complaint, or else the
 * ops that are left. */
static json_t *json_signature(const culprit_t *culprit, const lockstep_entry_t *entry) {
  text_t text = {0};
  if (culprit->effect == FAILS || culprit->effect == LEAVES_INVALID_IR) {
    text.data = worker_gist_of_complaint(culprit->cause);
  } else {
    for (size_t i = 0; i < lockstep_entry_step_count(entry); i++) {
      lockstep_party_t step;
      lockstep_entry_step(entry, i, &step);
      if (!string_is_one_of(step.op, text_string(&text))) text_printf(&text, " %s", step.op);
    }
  }
  json_t *signature = json_text(text_string(&text) + strspn(text_string(&text), " "));
  text_free(&text);
  return signature;
}

void worker_write_reduced(const culprit_t *culprit, const specimen_t *specimen, json_t *report) {
  text_t file = {0};
  text_printf(&file, "// RUN: mlir-opt %%s");
  append_flags(&file, culprit, "%S/transform.mlir");
  text_printf(&file, "\n");
  specimen_t shrunk = {0};
  bool has_values = culprit->effect == CHANGES_RESULTS && shrink_inputs(culprit, specimen, &shrunk);
  if (has_values) append_values(&file, culprit, &shrunk);
  append_module(&file, culprit, has_values ? shrunk.entry : specimen->entry);
  lockstep_error_t error;
  if (write_script(culprit, &error) == LOCKSTEP_OK &&
      file_write_text(culprit->folder, "reduced.mlir", &file, &error) == LOCKSTEP_OK) {
    tell_of_file(culprit, &file, report);
    json_object_set_new(report, "signature", json_signature(culprit, specimen->entry));
  } else {
    command_print_note("the reproducer was not written: %s", error.message);
  }
  specimen_free(&shrunk);
  text_free(&file);
}
