/* An array is read through its framework's exchange table, or else through the buffer protocol.
 * Anything else goes to the program's _adapt, which gives such an array or a DLPack capsule. */
#include "native.h"

static const exchange_t *exchange_of(PyObject *object) {
  static PyObject *known_type; /* kept alive, so that its address means one thing */
  static const exchange_t *known;
  PyObject *type = (PyObject *)Py_TYPE(object);
  if (type == known_type) return known;
  if (PyObject_CheckBuffer(object)) return NULL;
  PyObject *capsule = PyObject_GetAttrString(type, "__dlpack_c_exchange_api__");
  const exchange_t *table = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
  Py_XDECREF(capsule);
  PyErr_Clear();
  Py_XDECREF(known_type);
  known_type = Py_NewRef(type);
  return known = table && table->major == 1 && table->view ? table : NULL;
}

/* These three leave an exception set if the object is no such number. */
static void read_complex(PyObject *object, const DLTensor *scalar) {
  PyObject *number = PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, object, NULL);
  if (!number) return;
  array_set_float(scalar, 0, PyComplex_RealAsDouble(number));
  array_set_float(scalar, 1, PyComplex_ImagAsDouble(number));
  Py_DECREF(number);
}

static void read_real(PyObject *object, const DLTensor *scalar) {
  array_set_float(scalar, 0, PyFloat_AsDouble(object));
}

/* A signless integer takes the values of both readings. */
static void read_integer(PyObject *object, int bits, const DLTensor *scalar) {
  int overflow = 0;
  int64_t value =
      bits == 1 ? PyObject_IsTrue(object) : PyLong_AsLongLongAndOverflow(object, &overflow);
  bool fits = overflow >= 0;
  if (bits < 64)
    fits = !overflow && value >= -(INT64_C(1) << (bits - 1)) && value >> bits <= 0;
  else if (overflow > 0)
    value = (int64_t)PyLong_AsUnsignedLongLong(object);
  if (!fits && !PyErr_Occurred()) PyErr_SetNone(PyExc_OverflowError);
  array_set_integer(scalar, 0, value);
}

static bool read_number(PyObject *object, const lockstep_param_t *param, size_t index,
                        argument_t *argument) {
  view_init_dense(&argument->view, argument->scalar, HOST_DEVICE, param->dtype, 0, NULL);
  const DLTensor *scalar = &argument->view.tensor;
  if (parts_of(param->dtype) == 2)
    read_complex(object, scalar);
  else if (holds_floats(param->dtype))
    read_real(object, scalar);
  else
    read_integer(object, param->bits, scalar);
  if (!PyErr_Occurred()) return true;
  lockstep_error_t error;
  PyErr_Clear();
  return native_succeeded(FAIL(&error, LOCKSTEP_INVALID_ARGUMENT,
                               "argument %zu has type %s, and got a value that is no such number",
                               index, param->type),
                          &error);
}

static bool dtype_of_format(const Py_buffer *buffer, DLDataType *dtype) {
  static const struct {
    const char *formats; /* in the letters of Python's struct module */
    uint8_t code;
  } kinds[] = {{"?", LOCKSTEP_DL_BOOL},
               {"e f d", kDLFloat},
               {"Zf Zd", kDLComplex},
               {"b h i l q n", kDLInt},
               {"B H I L Q N", kDLUInt}};
  const char *format = buffer->format + strspn(buffer->format, "@=<"); /* little-endian, all */
  for (size_t i = 0; i < COUNT_OF(kinds); i++) {
    *dtype = (DLDataType){kinds[i].code, (uint8_t)(8 * buffer->itemsize), 1};
    if (string_is_one_of(format, kinds[i].formats)) return true;
  }
  return false;
}

static bool read_buffer(PyObject *object, bool written, argument_t *argument) {
  Py_buffer *buffer = &argument->buffer;
  if (!PyObject_CheckBuffer(object) ||
      PyObject_GetBuffer(object, buffer, written ? PyBUF_RECORDS : PyBUF_RECORDS_RO) < 0) {
    PyErr_Clear();
    return false;
  }
  DLDataType dtype;
  bool usable = dtype_of_format(buffer, &dtype) && buffer->ndim <= LOCKSTEP_MAX_RANK;
  if (usable)
    view_init_dense(&argument->view, buffer->buf, HOST_DEVICE, dtype, buffer->ndim, buffer->shape);
  for (int d = 0; usable && buffer->strides && d < buffer->ndim; d++) {
    argument->view.strides[d] = buffer->strides[d] / buffer->itemsize;
    usable = buffer->strides[d] % buffer->itemsize == 0;
  }
  if (!usable) PyBuffer_Release(buffer);
  return usable;
}

static bool read_array(PyObject *object, bool written, argument_t *argument) {
  DLTensor given;
  const exchange_t *exchange = exchange_of(object);
  if (exchange && exchange->view(object, &given) == 0)
    argument->exchange = exchange;
  else if (!exchange && PyCapsule_IsValid(object, "dltensor"))
    given = ((DLManagedTensor *)PyCapsule_GetPointer(object, "dltensor"))->dl_tensor;
  else
    return !exchange && read_buffer(object, written, argument);
  if (tensor_is_valid(&given)) view_init(&argument->view, &given);
  return tensor_is_valid(&given);
}

/* Handing over memory as it lies would lose a sign or a conjugation that PyTorch has put off. Only
 * a complex tensor, or a view of its parts, can have one. */
static bool may_be_lazy(const argument_t *argument) {
  const DLTensor *view = &argument->view.tensor;
  return argument->exchange &&
         (view->dtype.code == kDLComplex || !view->ndim || view->strides[view->ndim - 1] != 1);
}

static bool read_argument(PyObject *program, PyObject *object, const lockstep_param_t *param,
                          size_t index, bool is_result, argument_t *argument) {
  if (param->kind == LOCKSTEP_SCALAR && !is_result)
    return read_number(object, param, index, argument);
  bool written = param->written || is_result;
  if (read_array(object, written, argument) && !may_be_lazy(argument)) return true;
  PyErr_Clear();
  argument->owner = PyObject_CallMethod(program, "_adapt", "OnsO", object, (Py_ssize_t)index,
                                        param->type, written ? Py_True : Py_False);
  if (!argument->owner) return false;
  if (!read_array(argument->owner, written, argument)) {
    if (!PyErr_Occurred())
      PyErr_Format(PyExc_TypeError, "argument %zu is not an array of numbers", index);
    return false;
  }
  /* NumPy has no format for bf16, so _adapt gives its bits. */
  DLDataType *dtype = &argument->view.tensor.dtype;
  if (argument->buffer.obj && param->dtype.code == kDLBfloat && dtype->code == kDLUInt)
    dtype->code = kDLBfloat;
  return true;
}

bool native_read_arguments(PyObject *program, const lockstep_entry_t *entry, PyObject *tuple,
                           bool as_results, arguments_t *arguments) {
  size_t count = (size_t)PyTuple_Size(tuple);
  size_t wanted =
      as_results ? lockstep_entry_result_count(entry) : lockstep_entry_argument_count(entry);
  *arguments = (arguments_t){0};
  lockstep_error_t error;
  if (count != wanted)
    return native_succeeded(FAIL(&error, LOCKSTEP_INVALID_ARGUMENT,
                                 "@%s takes %zu %s%s, and got %zu", lockstep_entry_name(entry),
                                 wanted, as_results ? "output" : "argument", wanted == 1 ? "" : "s",
                                 count),
                            &error);
  /* One block, not zeroed: a small call takes little more than a microsecond in all. */
  arguments->items = malloc(count * (sizeof(argument_t) + sizeof(DLTensor)) + 1);
  if (!arguments->items) return PyErr_NoMemory();
  arguments->views = (DLTensor *)(arguments->items + count);
  for (size_t i = 0; i < count; i++) {
    argument_t *argument = &arguments->items[arguments->count++];
    PyObject *object = PyTuple_GetItem(tuple, (Py_ssize_t)i);
    argument->buffer.obj = argument->owner = NULL;
    argument->exchange = NULL;
    argument->view.tensor = (DLTensor){.ndim = -1};
    const lockstep_param_t *param =
        as_results ? lockstep_entry_result(entry, i) : lockstep_entry_argument(entry, i);
    if (object != Py_None && !read_argument(program, object, param, i, as_results, argument))
      return false;
    arguments->views[i] = argument->view.tensor;
  }
  return true;
}

void native_release_arguments(arguments_t *arguments) {
  LIST_EACH (argument, *arguments) {
    if (argument->buffer.obj) PyBuffer_Release(&argument->buffer);
    Py_XDECREF(argument->owner);
  }
  free(arguments->items);
}
