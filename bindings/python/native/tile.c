/* lockstep/tile.h: a Program that launches a kernel in Tile IR. lockstep/tile/ makes the views. */
#include "native.h"

#include <lockstep/tile.h>

typedef struct {
  const char *source, *file, *backend;
  Py_ssize_t size;
  lockstep_tile_entry_t entry;
} request_t;

static lockstep_status_t open_tile(program_t *p, const request_t *request,
                                   lockstep_error_t *error) {
  lockstep_module_t *module = NULL;
  TRY(lockstep_backend_find(p->context, request->backend, &p->backend, error));
  TRY(program_parse(p, request->source, (size_t)request->size, request->file, &module, error));
  return lockstep_module_find_tile_entry(module, &request->entry, &p->entry, error);
}

/* Each argument is (name, DLPack's type code, bits) for a flat array, with 0 bits for a scalar.
 * Returns whether the kernel may write each. */
PyObject *program_open_tile(PyObject *self, PyObject *words) {
  program_t *p = (program_t *)self;
  request_t request = {.entry = LOCKSTEP_TILE_ENTRY_INIT};
  PyObject *arguments = NULL;
  int find_faults = 0, uses_tileiras = 0;
  if (p->modules.count) return PyErr_Format(PyExc_RuntimeError, "this program is already open");
  if (!PyArg_ParseTuple(words, "y#ssO!pp", &request.source, &request.size, &request.file,
                        &request.backend, &PyTuple_Type, &arguments, &find_faults, &uses_tileiras))
    return NULL;
  size_t count = (size_t)PyTuple_Size(arguments);
  int64_t any_size = LOCKSTEP_DYNAMIC;
  DLTensor *arrays = NEW_ARRAY(DLTensor, count);
  const DLTensor **like = NEW_ARRAY(const DLTensor *, count);
  const char **names = NEW_ARRAY(const char *, count);
  bool ready = true;
  for (size_t i = 0; ready && i < count; i++) {
    arrays[i] = (DLTensor){.ndim = 1, .shape = &any_size, .dtype.lanes = 1};
    ready = PyArg_ParseTuple(PyTuple_GetItem(arguments, (Py_ssize_t)i), "sbb", &names[i],
                             &arrays[i].dtype.code, &arrays[i].dtype.bits);
    if (arrays[i].dtype.bits) like[i] = &arrays[i];
  }
  request.entry.like = like;
  request.entry.names = names;
  request.entry.like_count = request.entry.name_count = count;
  request.entry.uses_tileiras = uses_tileiras;
  p->options = (lockstep_options_t)LOCKSTEP_OPTIONS_INIT;
  p->options.find_faults = find_faults;
  lockstep_error_t error;
  lockstep_status_t status = LOCKSTEP_OK;
  if (ready) WITHOUT_GIL(p, status = open_tile(p, &request, &error));
  free(arrays);
  free((void *)like);
  free((void *)names);
  PyObject *written = native_succeeded(status, &error) ? PyList_New((Py_ssize_t)count) : NULL;
  for (size_t i = 0; written && i < count; i++)
    PyList_SetItem(written, (Py_ssize_t)i,
                   PyBool_FromLong(lockstep_entry_argument(p->entry, i)->written));
  return written;
}

PyObject *program_launch_tile(PyObject *self, PyObject *words) {
  program_t *p = (program_t *)self;
  PyObject *given = NULL;
  audience_t listener = {0};
  lockstep_call_t call = {sizeof call,
                          .visit_fault = native_hear_fault,
                          .visit_note = native_hear_note,
                          .print = native_hear_print,
                          .user = &listener,
                          .unverified = true};
  if (!PyArg_ParseTuple(words, "O!IO", &PyTuple_Type, &given, &call.thread_order,
                        &listener.object) ||
      !program_compile(p))
    return NULL;
  call.argument_count = (size_t)PyTuple_Size(given);
  view_t *views = NEW_ARRAY(view_t, call.argument_count);
  DLTensor *arguments = NEW_ARRAY(DLTensor, call.argument_count);
  call.arguments = arguments;
  bool ready = true;
  for (size_t i = 0; ready && i < call.argument_count; i++) {
    ready = native_read_view(PyTuple_GetItem(given, (Py_ssize_t)i), &views[i]);
    arguments[i] = views[i].tensor;
  }
  lockstep_error_t error;
  lockstep_status_t status = LOCKSTEP_OK;
  if (ready) WITHOUT_GIL(p, status = lockstep_call(p->executable, &call, &error));
  free(views);
  free(arguments);
  return native_succeeded(status, &error) ? Py_NewRef(Py_None) : NULL;
}
