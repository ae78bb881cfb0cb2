/* `run`: one call, and its results as text, JSON or .npy files. */
#include "command/worker/worker.h"

#include "calls/npy.h"

#include <errno.h>
#include <math.h>
#include <sys/stat.h>

/* As NumPy does, a large array shows only its corners. */
enum { WHOLE_UP_TO = 1000, EDGE = 3 };

static void append_element(text_t *text, const DLTensor *array, int64_t index) {
  int parts = parts_of(array->dtype);
  text_append_number(text, array, index * parts);
  if (parts == 1) return;
  if (!signbit(get_float(array, 2 * index + 1))) text_printf(text, "+");
  text_append_number(text, array, 2 * index + 1);
  text_printf(text, "j");
}

static void append_rows(text_t *text, const DLTensor *array, int dim, int64_t first) {
  if (dim == array->ndim) {
    append_element(text, array, first);
    return;
  }
  int64_t size = array->shape[dim];
  text_printf(text, "[");
  for (int64_t i = 0; i < size; i++) {
    if (i) text_printf(text, dim + 1 == array->ndim ? ", " : ",\n%*s", dim + 1, "");
    if (i == EDGE && size > 2 * (int64_t)EDGE && tensor_count(array) > WHOLE_UP_TO) {
      text_printf(text, "...");
      i = size - EDGE - 1;
    } else {
      append_rows(text, array, dim + 1, first + i * array->strides[dim]);
    }
  }
  text_printf(text, "]");
}

static void append_values(text_t *text, const DLTensor *array) {
  text_printf(text, array->ndim ? "\n" : " = ");
  if (tensor_count(array))
    append_rows(text, array, 0, 0);
  else
    text_printf(text, "[]");
}

/* JSON has no NaN or infinity, so those are strings. */
static json_t *json_number_at(const DLTensor *array, int64_t index) {
  if (!holds_floats(array->dtype)) return json_integer(array_get_integer(array, index));
  double value = get_float(array, index);
  if (isnan(value)) return json_string("nan");
  if (isinf(value)) return json_string(value > 0 ? "inf" : "-inf");
  return json_real(value);
}

/* Flat, in C order. */
static json_t *json_values(const DLTensor *array) {
  json_t *values = json_array();
  for (int64_t i = 0, count = number_count(array); i < count; i++)
    json_array_append_new(values, json_number_at(array, i));
  return values;
}

/* Only the names that this function gives: the folder may hold the user's arg0.npy for a tensor. */
static lockstep_status_t prepare_folder(const job_t *job, lockstep_error_t *error) {
  const char *folder = job->options->out;
  text_t names = {0};
  text_printf(&names, "@(");
  for (size_t i = 0; i < lockstep_entry_result_count(job->entry); i++)
    text_printf(&names, "out%zu|", i);
  for (size_t i = 0; i < lockstep_entry_argument_count(job->entry); i++)
    if (lockstep_entry_argument(job->entry, i)->kind == LOCKSTEP_MEMREF)
      text_printf(&names, "arg%zu|", i);
  text_printf(&names, "/).npy"); /* the last choice, which no name can be */
  paths_t inputs = paths_list_inputs(job->options);
  lockstep_status_t status = file_check_destination_folder(folder, names.data, &inputs, error);
  paths_free(&inputs);
  text_free(&names);
  if (status == LOCKSTEP_OK && !path_make_folders(folder, ACCESSPERMS))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s: %s", folder, strerror(errno));
  return status;
}

static lockstep_status_t show(const options_t *options, bool is_result, size_t index,
                              const DLTensor *array, json_t *list, lockstep_error_t *error) {
  text_t path = {0}, text = {0};
  if (options->out)
    text_printf(&path, "%s/%s%zu.npy", options->out, is_result ? "out" : "arg", index);
  lockstep_status_t status = options->out ? npy_write(path.data, array, error) : LOCKSTEP_OK;
  if (options->json) {
    text_append_dtype(&text, array->dtype);
    json_array_append_new(list,
                          json_pack("{s:I, s:s, s:o, s:o}", "index", (json_int_t)index, "dtype",
                                    text.data, "shape", json_integers(array->shape, array->ndim),
                                    options->out ? "file" : "values",
                                    options->out ? json_text(path.data) : json_values(array)));
  } else if (status == LOCKSTEP_OK) {
    text_printf(&text, "%s %zu: ", is_result ? "result" : "argument", index);
    text_append_tensor_type(&text, array);
    if (options->out)
      text_printf(&text, " in %s", path.data);
    else
      append_values(&text, array);
    text_printf(&text, "\n");
    command_print_text(stdout, text.data);
  }
  text_free(&path);
  text_free(&text);
  return status;
}

static lockstep_status_t show_all(const job_t *job, const arrays_t *inputs,
                                  const outcome_t *outcome, lockstep_error_t *error) {
  const options_t *options = job->options;
  json_t *results = json_array();
  json_t *arguments = json_array();
  json_t *all =
      json_pack("{s:o, s:o, s:o}", "backend", json_text(lockstep_backend_name(job->backend)),
                "results", results, "arguments", arguments);
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < outcome->results.count; i++)
    status = show(options, true, i, &outcome->results.items[i]->dl_tensor, results, error);
  for (size_t i = 0; status == LOCKSTEP_OK && i < inputs->count; i++) {
    const DLManagedTensor *written = outcome->arguments.items[i];
    if (written ||
        (options->out && lockstep_entry_argument(job->entry, i)->kind == LOCKSTEP_MEMREF))
      status = show(options, false, i, &(written ? written : inputs->items[i])->dl_tensor,
                    arguments, error);
  }
  if (status == LOCKSTEP_OK && options->json)
    command_print_json(all);
  else
    json_decref(all);
  return status;
}

/* A main with no arguments is a program, whose result is printed as mlir-runner prints it. */
static bool is_for_runner(const job_t *job) {
  const options_t *options = job->options;
  const lockstep_param_t *result = lockstep_entry_result(job->entry, 0);
  return !options->json && !options->out && !lockstep_entry_argument_count(job->entry) &&
         (options->as_runner || same_string(lockstep_entry_name(job->entry), "main")) &&
         lockstep_entry_result_count(job->entry) == 1 &&
         string_is_one_of(result->type, "f32 i32 i64");
}

static void print_as_runner(const job_t *job, const DLTensor *result) {
  if (job->options->result_type && same_string(job->options->result_type, "void")) return;
  if (holds_floats(result->dtype))
    printf("%e\n", get_float(result, 0));
  else
    printf("%lld\n", (long long)array_get_integer(result, 0));
}

static lockstep_status_t require_result_type(const job_t *job, lockstep_error_t *error) {
  const char *asked = job->options->result_type;
  const lockstep_param_t *result = lockstep_entry_result(job->entry, 0);
  if (!asked || same_string(asked, "void") || (result && same_string(asked, result->type)))
    return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "--entry-point-result is %s, and @%s returns %s",
              asked, lockstep_entry_name(job->entry), result ? result->type : "nothing");
}

lockstep_status_t run_file(job_t *job, lockstep_error_t *error) {
  lockstep_executable_t *executable = NULL;
  TRY(require_result_type(job, error));
  if (job->options->out) TRY(prepare_folder(job, error));
  TRY(job_compile(job, &executable, error));
  arrays_t inputs = {0};
  outcome_t outcome = {0};
  worker_begins_work(job->options->budget, false);
  lockstep_status_t status = call_on_draw(&job->wishes, executable, &job->listener, false,
                                          &(draw_t){0}, &inputs, &outcome, error);
  worker_ends_work();
  worker_progress(NULL, false, "");
  if (status == LOCKSTEP_OK && is_for_runner(job))
    print_as_runner(job, &outcome.results.items[0]->dl_tensor);
  else if (status == LOCKSTEP_OK)
    status = show_all(job, &inputs, &outcome, error);
  arrays_free(&inputs);
  outcome_free(&outcome);
  lockstep_executable_destroy(executable);
  return status;
}
