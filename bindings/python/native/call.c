/* Calls, from Python and back to it. */
#include "native.h"

static bool call_library(program_t *program, const lockstep_call_t *call) {
  lockstep_error_t error;
  lockstep_status_t status;
  if (!program_compile(program)) return false;
  WITHOUT_GIL(program, status = lockstep_call(program->executable, call, &error));
  return native_succeeded(status, &error);
}

static bool await_stream(program_t *program, void *stream) {
  lockstep_error_t error;
  lockstep_status_t status;
  WITHOUT_GIL(program, status = lockstep_backend_synchronize(program->backend, stream, &error));
  return native_succeeded(status, &error);
}

/* Whether an array on a GPU came in a DLPack capsule. Its owner has made it ready for the default
 * stream, and knows nothing of ours: it may reuse the memory as soon as the capsule is gone. */
static bool has_loans(const arguments_t *arguments) {
  for (size_t i = 0; i < arguments->count; i++)
    if (arguments->views[i].device.device_type == kDLCUDA && !arguments->items[i].exchange)
      return true;
  return false;
}

/* The current stream of the framework that has an argument on a GPU; else the default one. */
static bool find_stream(const arguments_t *arguments, void **out_stream) {
  for (size_t i = 0; i < arguments->count; i++) {
    const exchange_t *exchange = arguments->items[i].exchange;
    DLDevice device = arguments->views[i].device;
    if (exchange && device.device_type == kDLCUDA)
      return exchange->current_stream(kDLCUDA, device.device_id, out_stream) == 0;
  }
  return true;
}

/* With `waits`, the work is done on return, and not only queued. */
static bool call_in_order(program_t *program, const lockstep_call_t *call, bool with_loans,
                          bool waits) {
  if (with_loans && call->stream && !(program_compile(program) && await_stream(program, NULL)))
    return false;
  if (!call_library(program, call)) return false;
  if (!waits || await_stream(program, call->stream)) return true;
  for (size_t i = 0; call->results && i < call->result_count; i++)
    lockstep_buffer_destroy(call->results[i]);
  return false;
}

/* Results take after the first array on a device, or else after the first array. */
static size_t find_example(const program_t *program, const arguments_t *arguments) {
  size_t example = arguments->count;
  for (size_t i = arguments->count; i-- > 0;)
    if (lockstep_entry_argument(program->entry, i)->kind != LOCKSTEP_SCALAR &&
        (example == arguments->count || !on_host(&arguments->views[i]) ||
         on_host(&arguments->views[example])))
      example = i;
  return example;
}

/* Takes the result. */
static PyObject *present(PyObject *self, size_t index, DLManagedTensor *result, PyObject *example,
                         const exchange_t *exchange) {
  const lockstep_param_t *param = lockstep_entry_result(((program_t *)self)->entry, index);
  if (param->kind == LOCKSTEP_SCALAR) {
    PyObject *number = number_of(&result->dl_tensor);
    lockstep_buffer_destroy(result);
    return number;
  }
  if (exchange && !holds_f8(param)) return native_hand_to_framework(exchange, result);
  return PyObject_CallMethod(self, "_present", "NsO", native_wrap_buffer(result), param->type,
                             example);
}

static PyObject *call_for_results(PyObject *self, PyObject *tuple, const arguments_t *arguments) {
  program_t *program = (program_t *)self;
  size_t count = lockstep_entry_result_count(program->entry);
  size_t example = find_example(program, arguments);
  bool has_example = example < arguments->count;
  const exchange_t *exchange = has_example ? arguments->items[example].exchange : NULL;
  DLManagedTensor *results[count + 1];
  lockstep_call_t call = {sizeof call, arguments->views, arguments->count, results,
                          .result_count = count};
  /* A Buffer is always complete, so that its __dlpack__ is safe on whatever stream is asked for. */
  bool with_loans = has_loans(arguments), makes_buffer = false;
  for (size_t i = 0; i < count; i++)
    makes_buffer |= !exchange || holds_f8(lockstep_entry_result(program->entry, i));
  bool on_device = has_example && !on_host(&arguments->views[example]);
  if (!find_stream(arguments, &call.stream) ||
      !call_in_order(program, &call, with_loans, with_loans || (on_device && makes_buffer)))
    return NULL;
  PyObject *like = has_example ? PyTuple_GetItem(tuple, (Py_ssize_t)example) : Py_None;
  if (count <= 1) return count ? present(self, 0, results[0], like, exchange) : Py_NewRef(Py_None);
  PyObject *all = PyTuple_New((Py_ssize_t)count);
  for (size_t i = 0; i < count; i++) {
    if (!all) lockstep_buffer_destroy(results[i]);
    PyObject *item = all ? present(self, i, results[i], like, exchange) : NULL;
    if (!item || PyTuple_SetItem(all, (Py_ssize_t)i, item) < 0) Py_CLEAR(all);
  }
  return all;
}

PyObject *program_call(PyObject *self, PyObject *tuple, PyObject *keywords) {
  program_t *program = (program_t *)self;
  if (!program->entry || (keywords && PyDict_Size(keywords)))
    return PyErr_Format(PyExc_TypeError, "a kernel takes its arguments by position");
  arguments_t arguments;
  PyObject *results = native_read_arguments(self, program->entry, tuple, false, &arguments)
                          ? call_for_results(self, tuple, &arguments)
                          : NULL;
  native_release_arguments(&arguments);
  return results;
}

PyObject *program_call_into(PyObject *self, PyObject *words) {
  program_t *program = (program_t *)self;
  PyObject *given = NULL, *destinations = NULL;
  unsigned long long stream = 0;
  int unverified = 0;
  arguments_t arguments = {0}, outputs = {0};
  bool done = PyArg_ParseTuple(words, "O!O!Kp", &PyTuple_Type, &given, &PyTuple_Type, &destinations,
                               &stream, &unverified) &&
              native_read_arguments(self, program->entry, given, false, &arguments) &&
              native_read_arguments(self, program->entry, destinations, true, &outputs);
  bool with_loans = done && (has_loans(&arguments) || has_loans(&outputs));
  lockstep_call_t call = {.struct_size = sizeof call,
                          .arguments = arguments.views,
                          .argument_count = arguments.count,
                          .outputs = outputs.views,
                          .result_count = outputs.count,
                          .stream = (void *)(uintptr_t)stream,
                          .unverified = unverified};
  done = done && call_in_order(program, &call, with_loans, with_loans);
  native_release_arguments(&arguments);
  native_release_arguments(&outputs);
  return done ? Py_NewRef(Py_None) : NULL;
}

PyObject *program_trim(PyObject *self, PyObject *unused) {
  (void)unused;
  program_t *program = (program_t *)self;
  lockstep_error_t error;
  lockstep_status_t status;
  WITHOUT_GIL(program, status = lockstep_backend_trim(program->backend, &error));
  return native_succeeded(status, &error) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *borrow_all(const DLTensor *views, size_t count) {
  PyObject *list = PyList_New((Py_ssize_t)count);
  for (size_t i = 0; list && i < count; i++) {
    PyObject *buffer = native_wrap_buffer(arrays_borrow_one(&views[i]));
    if (!buffer || PyList_SetItem(list, (Py_ssize_t)i, buffer) < 0) Py_CLEAR(list);
  }
  return list;
}

/* On the calling thread an exception stays set, and comes out of the call. */
lockstep_status_t run_python_callback(void *function, const DLTensor *arguments,
                                      size_t argument_count, const DLTensor *results,
                                      size_t result_count, lockstep_error_t *error) {
  python_visit_t visit = native_begin_python_visit();
  PyObject *answer = PyErr_Occurred() ? NULL
                                      : PyObject_CallFunction(function, "NN",
                                                              borrow_all(arguments, argument_count),
                                                              borrow_all(results, result_count));
  bool answered = answer;
  Py_XDECREF(answer);
  native_end_python_visit(visit);
  return answered ? LOCKSTEP_OK : FAIL(error, LOCKSTEP_UNSUPPORTED, "it raised an exception");
}
