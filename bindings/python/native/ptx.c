/* lockstep/ptx.h. A view is (address, DLPack's type code, bits, shape, strides), and an argument is
 * (name, view or None, bytes or None); lockstep/ptx.py makes both. */
#include "native.h"

#include <lockstep/ptx.h>

#define CAPSULE "lockstep.ptx"

static void destroy(PyObject *capsule) {
  lockstep_ptx_destroy(PyCapsule_GetPointer(capsule, CAPSULE));
}

static PyObject *load(PyObject *module, PyObject *words) {
  (void)module;
  const char *text = NULL, *file = NULL, *kernel = NULL;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(words, "y#yz", &text, &size, &file, &kernel)) return NULL;
  lockstep_ptx_t *ptx = NULL;
  lockstep_error_t error = {0};
  if (!native_succeeded(lockstep_ptx_create(text, (size_t)size, file, kernel, &ptx, &error),
                        &error))
    return NULL;
  PyObject *parameters = PyList_New(0);
  const lockstep_ptx_parameter_t *parameter = NULL;
  for (size_t i = 0; parameters && (parameter = lockstep_ptx_parameter(ptx, i)); i++) {
    PyObject *fields =
        Py_BuildValue("ssLN", parameter->name, parameter->type, (long long)parameter->bytes,
                      PyBool_FromLong(parameter->is_array));
    if (!fields || PyList_Append(parameters, fields) < 0) Py_CLEAR(parameters);
    Py_XDECREF(fields);
  }
  return Py_BuildValue("NsN", PyCapsule_New(ptx, CAPSULE, destroy), lockstep_ptx_name(ptx),
                       parameters);
}

static bool read_sizes(PyObject *tuple, int rank, int64_t *sizes) {
  if (PyTuple_Size(tuple) != rank || rank > LOCKSTEP_MAX_RANK) {
    PyErr_SetString(PyExc_ValueError, "sizes of the wrong rank, or a rank above 16");
    return false;
  }
  for (int d = 0; d < rank; d++) sizes[d] = PyLong_AsLongLong(PyTuple_GetItem(tuple, d));
  return !PyErr_Occurred();
}

bool native_read_view(PyObject *fields, view_t *view) {
  unsigned long long address = 0;
  DLDataType dtype = {.lanes = 1};
  PyObject *shape = NULL, *strides = NULL;
  if (!PyArg_ParseTuple(fields, "KbbO!O!", &address, &dtype.code, &dtype.bits, &PyTuple_Type,
                        &shape, &PyTuple_Type, &strides))
    return false;
  int rank = (int)PyTuple_Size(shape);
  view->tensor = (DLTensor){.data = (void *)(uintptr_t)address,
                            .device = HOST_DEVICE,
                            .ndim = rank,
                            .dtype = dtype,
                            .shape = view->shape,
                            .strides = view->strides};
  return read_sizes(shape, rank, view->shape) && read_sizes(strides, rank, view->strides);
}

static bool read_argument(PyObject *fields, lockstep_ptx_argument_t *argument, view_t *view) {
  *argument = (lockstep_ptx_argument_t)LOCKSTEP_PTX_ARGUMENT_INIT;
  PyObject *buffer = NULL;
  const char *bytes = NULL;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(fields, "zOz#", &argument->name, &buffer, &bytes, &size)) return false;
  argument->bytes = bytes;
  argument->size = (size_t)size;
  if (buffer == Py_None) return true;
  argument->buffer = &view->tensor;
  return native_read_view(buffer, view);
}

static void hear_written(void *user, lockstep_ptx_span_t span) {
  const audience_t *listener = user;
  python_visit_t visit = native_begin_python_visit();
  if (!PyErr_Occurred())
    Py_XDECREF(PyObject_CallMethod(listener->object, "wrote", "kk", span.begin, span.end));
  native_end_python_visit(visit);
}

static PyObject *launch(PyObject *module, PyObject *words) {
  (void)module;
  PyObject *capsule = NULL, *grid = NULL, *block = NULL, *cluster = NULL, *given = NULL;
  Py_ssize_t other_count = 0, pending_bytes = 0;
  const void *pending = NULL;
  int find_faults = 0, profiles = 0, hears_written = 0;
  audience_t listener = {.caller = pthread_self()};
  lockstep_geometry_t geometry = LOCKSTEP_GEOMETRY_INIT;
  lockstep_ptx_launch_t call = LOCKSTEP_PTX_LAUNCH_INIT;
  if (!PyArg_ParseTuple(words, "OOOOlO!npIpy#pO", &capsule, &grid, &block, &cluster,
                        &geometry.shared_bytes, &PyTuple_Type, &given, &other_count, &find_faults,
                        &call.thread_order, &profiles, &pending, &pending_bytes, &hears_written,
                        &listener.object) ||
      !read_sizes(grid, 3, geometry.grid) || !read_sizes(block, 3, geometry.block) ||
      !read_sizes(cluster, 3, geometry.cluster))
    return NULL;
  lockstep_ptx_t *ptx = PyCapsule_GetPointer(capsule, CAPSULE);
  Py_ssize_t count = PyTuple_Size(given);
  lockstep_ptx_argument_t *arguments = NEW_ARRAY(lockstep_ptx_argument_t, count);
  view_t *views = NEW_ARRAY(view_t, count);
  bool ready = ptx != NULL;
  for (Py_ssize_t i = 0; ready && i < count; i++)
    ready = read_argument(PyTuple_GetItem(given, i), &arguments[i], &views[i]);

  if (ready) {
    call.geometry = &geometry;
    call.arguments = arguments;
    call.argument_count = (size_t)(count - other_count);
    call.others = arguments + call.argument_count;
    call.other_count = (size_t)other_count;
    call.find_faults = find_faults;
    call.visit_fault = native_hear_fault;
    call.visit_note = native_hear_note;
    call.print = native_hear_print;
    if (profiles) call.visit_profile = native_hear_profile;
    if (hears_written) call.visit_written = hear_written;
    call.pending = pending;
    call.pending_count = (size_t)pending_bytes / sizeof *call.pending;
    call.user = &listener;
    call.pulse = (lockstep_pulse_t){native_hear_launch_pulse, &listener};
    lockstep_error_t error = {0};
    PyThreadState *saved = PyEval_SaveThread();
    lockstep_status_t status = lockstep_ptx_launch(ptx, &call, &error);
    PyEval_RestoreThread(saved);
    ready = native_succeeded(status, &error);
  }
  free(views);
  free(arguments);
  if (!ready) return NULL;
  Py_RETURN_NONE;
}

static PyObject *encode_tensor_map(PyObject *module, PyObject *words) {
  (void)module;
  PyObject *tensor = NULL, *sizes = NULL;
  int fills_with_nan = 0, rounds_to_tf32 = 0;
  view_t view;
  int64_t box[LOCKSTEP_MAX_RANK];
  lockstep_ptx_tiling_t tiling = LOCKSTEP_PTX_TILING_INIT;
  if (!PyArg_ParseTuple(words, "OOipp", &tensor, &sizes, &tiling.swizzle_bytes, &fills_with_nan,
                        &rounds_to_tf32) ||
      !native_read_view(tensor, &view) || !read_sizes(sizes, view.tensor.ndim, box))
    return NULL;
  tiling.tensor = &view.tensor;
  tiling.box = box;
  tiling.fills_with_nan = fills_with_nan;
  tiling.rounds_to_tf32 = rounds_to_tf32;
  char map[LOCKSTEP_PTX_TENSOR_MAP_BYTES];
  lockstep_error_t error = {0};
  if (!native_succeeded(lockstep_ptx_encode_tensor_map(&tiling, map, &error), &error)) return NULL;
  return PyBytes_FromStringAndSize(map, sizeof map);
}

PyMethodDef ptx_functions[] = {{"ptx_load", load, METH_VARARGS, NULL},
                               {"ptx_launch", launch, METH_VARARGS, NULL},
                               {"ptx_encode_tensor_map", encode_tensor_map, METH_VARARGS, NULL},
                               {0}};
