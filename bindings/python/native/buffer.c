/* Buffer: an array that the library owns, for the buffer protocol and for DLPack. */
#include "native.h"

typedef struct {
  PyObject_HEAD DLManagedTensor *array;
  Py_ssize_t byte_strides[LOCKSTEP_MAX_RANK];
} buffer_t;

PyTypeObject *buffer_type;

PyObject *native_wrap_buffer(DLManagedTensor *array) {
  buffer_t *buffer = PyObject_New(buffer_t, buffer_type);
  if (!buffer) {
    lockstep_buffer_destroy(array);
    return NULL;
  }
  buffer->array = array;
  for (int d = 0; d < array->dl_tensor.ndim; d++)
    buffer->byte_strides[d] = array->dl_tensor.strides[d] * dtype_bytes(array->dl_tensor.dtype);
  return (PyObject *)buffer;
}

static void buffer_dealloc(PyObject *self) {
  lockstep_buffer_destroy(((buffer_t *)self)->array);
  PyObject_Free(self);
  Py_DECREF((PyObject *)buffer_type);
}

/* Types that the protocol lacks are given as their bits. */
static const char *format_of(DLDataType dtype) {
  static const char *const formats[][5] = {[kDLInt] = {"b", "h", "i", "l"},
                                           [kDLUInt] = {"B", "H", "I", "L"},
                                           [kDLFloat] = {NULL, "e", "f", "d"},
                                           [kDLBfloat] = {NULL, "H"},
                                           [kDLComplex] = {NULL, NULL, NULL, "Zf", "Zd"},
                                           [LOCKSTEP_DL_BOOL] = {"?"}};
  if (dtype.lanes > 1) return NULL;
  if (dtype.code >= COUNT_OF(formats)) return "B"; /* an 8-bit float */
  return formats[dtype.code][__builtin_ctz(dtype.bits / 8)];
}

static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
  buffer_t *buffer = (buffer_t *)self;
  const DLTensor *array = &buffer->array->dl_tensor;
  view->obj = NULL;
  if (!on_host(array) || !format_of(array->dtype) ||
      ((flags & PyBUF_STRIDES) != PyBUF_STRIDES && !tensor_is_dense(array))) {
    PyErr_SetString(PyExc_BufferError, "this array is on a device, or has no such view");
    return -1;
  }
  *view = (Py_buffer){.buf = array->data,
                      .obj = Py_NewRef(self),
                      .len = (Py_ssize_t)tensor_bytes(array),
                      .itemsize = dtype_bytes(array->dtype),
                      .ndim = array->ndim,
                      .format = (char *)format_of(array->dtype),
                      .shape = array->shape,
                      .strides = buffer->byte_strides};
  return 0;
}

/* The consumer may let go on any thread, and after the interpreter has. */
static void release_owner(DLManagedTensor *loan) {
  if (Py_IsInitialized()) {
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject *)loan->manager_ctx);
    PyGILState_Release(state);
  }
  free(loan);
}

static void release_unclaimed(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, "dltensor"))
    release_owner(PyCapsule_GetPointer(capsule, "dltensor"));
}

/* No work on the array is left in any stream, so the consumer's needs no wait. */
static PyObject *lend(PyObject *self, PyObject *words, PyObject *keywords) {
  (void)words, (void)keywords;
  DLManagedTensor *loan = NEW(DLManagedTensor);
  *loan = (DLManagedTensor){((buffer_t *)self)->array->dl_tensor, Py_NewRef(self), release_owner};
  PyObject *capsule = PyCapsule_New(loan, "dltensor", release_unclaimed);
  if (!capsule) release_owner(loan);
  return capsule;
}

static PyObject *tell_device(PyObject *self, PyObject *unused) {
  (void)unused;
  DLDevice device = ((buffer_t *)self)->array->dl_tensor.device;
  return Py_BuildValue("(ii)", (int)device.device_type, device.device_id);
}

static PyObject *tell_dtype(PyObject *self, PyObject *unused) {
  (void)unused;
  text_t name = {0};
  text_append_dtype(&name, ((buffer_t *)self)->array->dl_tensor.dtype);
  PyObject *string = PyUnicode_FromString(name.data);
  text_free(&name);
  return string;
}

static PyMethodDef methods[] = {
    {"__dlpack__", (PyCFunction)(void (*)(void))lend, METH_VARARGS | METH_KEYWORDS, NULL},
    {"__dlpack_device__", tell_device, METH_NOARGS, NULL},
    {"element_type", tell_dtype, METH_NOARGS, NULL},
    {0}};
static PyType_Slot slots[] = {{Py_tp_dealloc, (void *)buffer_dealloc},
                              {Py_bf_getbuffer, (void *)get_buffer},
                              {Py_tp_methods, methods},
                              {0}};
PyType_Spec buffer_spec = {"lockstep._native.Buffer", sizeof(buffer_t), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};

static void release_versioned(versioned_t *tensor) {
  lockstep_buffer_destroy(tensor->owner);
  free(tensor);
}

PyObject *native_hand_to_framework(const exchange_t *exchange, DLManagedTensor *array) {
  versioned_t *tensor = NEW(versioned_t);
  *tensor = (versioned_t){1, 2, array, release_versioned, 0, array->dl_tensor};
  void *object = NULL;
  return exchange->import(tensor, &object) == 0 ? object : NULL;
}

PyObject *number_of(const DLTensor *scalar) {
  if (parts_of(scalar->dtype) == 2)
    return PyComplex_FromDoubles(get_float(scalar, 0), get_float(scalar, 1));
  if (holds_floats(scalar->dtype)) return PyFloat_FromDouble(get_float(scalar, 0));
  int64_t value = array_get_integer(scalar, 0);
  if (scalar->dtype.code == LOCKSTEP_DL_BOOL) return PyBool_FromLong(value);
  if (scalar->dtype.code == kDLUInt) return PyLong_FromUnsignedLongLong((uint64_t)value);
  return PyLong_FromLongLong(value);
}
