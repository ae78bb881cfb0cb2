#include "native.h"

static PyObject *make_exception;

bool native_succeeded(lockstep_status_t status, const lockstep_error_t *error) {
  if (PyErr_Occurred()) return false;
  if (status == LOCKSTEP_OK) return true;
  PyObject *exception = PyObject_CallFunction(
      make_exception, "iNis", (int)status,
      PyUnicode_DecodeUTF8(error->message, (Py_ssize_t)strlen(error->message), "replace"),
      error->line, lockstep_fault_name(error->fault));
  if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
  Py_XDECREF(exception);
  return false;
}

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lockstep._native",
                                        .m_size = -1, .m_methods = ptx_functions};

LOCKSTEP_API PyObject *PyInit__native(void) {
  PyObject *errors = PyImport_ImportModule("lockstep.errors");
  make_exception = errors ? PyObject_GetAttrString(errors, "from_status") : NULL;
  Py_XDECREF(errors);
  PyObject *module = make_exception ? PyModule_Create(&definition) : NULL;
  PyObject *program = module ? PyType_FromSpec(&program_spec) : NULL;
  buffer_type = program ? (PyTypeObject *)PyType_FromSpec(&buffer_spec) : NULL;
  if (!buffer_type || !native_watch_forks() ||
      PyModule_AddObjectRef(module, "Program", program) < 0 ||
      PyModule_AddObjectRef(module, "Buffer", (PyObject *)buffer_type) < 0 ||
      PyModule_AddStringConstant(module, "version", lockstep_version()) < 0)
    Py_CLEAR(module);
  Py_XDECREF(program);
  return module;
}
