/* Program: a module's entry, with a backend and options. */
#include "native.h"

static const char *keep_string(program_t *program, const char *string) {
  if (!string) return NULL;
  LIST_PUSH(&program->strings, string_copy(string));
  return program->strings.items[program->strings.count - 1];
}

static PyObject *program_new(PyTypeObject *type, PyObject *words, PyObject *keywords) {
  program_t *program = (program_t *)PyType_GenericNew(type, words, keywords);
  lockstep_error_t error;
  if (program && (!(program->callbacks = PyList_New(0)) ||
                  !native_succeeded(lockstep_context_create(&program->context, &error), &error)))
    Py_CLEAR(program);
  if (program) native_prepare_turns(program);
  return (PyObject *)program;
}

static int program_traverse(PyObject *self, visitproc visit, void *arg) {
  Py_VISIT(((program_t *)self)->callbacks);
  Py_VISIT(Py_TYPE(self));
  return 0;
}

static void program_dealloc(PyObject *self) {
  program_t *program = (program_t *)self;
  PyTypeObject *type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  lockstep_executable_destroy(program->executable);
  LIST_EACH (module, program->modules) lockstep_module_destroy(*module);
  LIST_EACH (string, program->strings) free(*string);
  LIST_FREE(&program->modules);
  LIST_FREE(&program->strings);
  lockstep_context_destroy(program->context);
  Py_XDECREF(program->callbacks);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

static lockstep_status_t extend(lockstep_context_t *context, const char *kind, const char *path,
                                const char *name, lockstep_error_t *error) {
  if (same_string(kind, "dialect_plugin"))
    return lockstep_load_dialect_plugin(context, path, error);
  if (same_string(kind, "pass_plugin")) return lockstep_load_pass_plugin(context, path, error);
  if (same_string(kind, "dialect")) return lockstep_load_dialect(context, path, name, error);
  if (same_string(kind, "passes")) return lockstep_load_passes(context, path, name, error);
  if (same_string(kind, "irdl")) return lockstep_load_irdl(context, path, error);
  return lockstep_load_library(context, path, error);
}

static PyObject *program_extend(PyObject *self, PyObject *words) {
  const char *kind = NULL, *path = NULL, *name = NULL;
  lockstep_error_t error;
  if (!PyArg_ParseTuple(words, "sy|s", &kind, &path, &name) ||
      !native_succeeded(extend(((program_t *)self)->context, kind, path, name, &error), &error))
    return NULL;
  Py_RETURN_NONE;
}

static PyObject *program_define(PyObject *self, PyObject *words) {
  program_t *program = (program_t *)self;
  const char *name = NULL;
  PyObject *function = NULL;
  lockstep_error_t error;
  if (!PyArg_ParseTuple(words, "sO", &name, &function) ||
      PyList_Append(program->callbacks, function) < 0 ||
      !native_succeeded(
          lockstep_define_function(program->context, name, run_python_callback, function, &error),
          &error))
    return NULL;
  Py_RETURN_NONE;
}

int native_read_path(PyObject *path, void *out_string) {
  return path == Py_None || PyBytes_AsStringAndSize(path, out_string, NULL) == 0;
}

int native_read_strings(PyObject *tuple, void *out_strings) {
  for (Py_ssize_t i = 0; !PyErr_Occurred() && i < PyTuple_Size(tuple); i++)
    LIST_PUSH((strings_t *)out_strings, PyUnicode_AsUTF8AndSize(PyTuple_GetItem(tuple, i), NULL));
  return !PyErr_Occurred();
}

lockstep_status_t program_parse(program_t *program, const char *source, size_t size,
                                const char *name, lockstep_module_t **out,
                                lockstep_error_t *error) {
  TRY(lockstep_module_create(program->context, source, size, name, out, error));
  LIST_PUSH(&program->modules, *out);
  return LOCKSTEP_OK;
}

lockstep_status_t program_find_spec(program_t *program, const char *source, size_t size,
                                    const char *file, const char *name,
                                    const lockstep_entry_t **out, lockstep_error_t *error) {
  lockstep_module_t *module = NULL;
  TRY(program_parse(program, source, size, file, &module, error));
  if (lockstep_module_find_entry(module, name, out, error) == LOCKSTEP_OK) return LOCKSTEP_OK;
  return lockstep_module_find_entry(module, NULL, out, error);
}

typedef struct {
  const char *source, *name, *entry, *backend, *fallback, *script;
  Py_ssize_t source_size, script_size;
  lockstep_geometry_t geometry;
  ptx_request_t *ptx; /* NULL for MLIR */
} request_t;

static lockstep_status_t find_entry(const request_t *request, lockstep_module_t *module,
                                    const char *name, const lockstep_entry_t **out,
                                    lockstep_error_t *error) {
  return request->geometry.block[0]
             ? lockstep_module_find_kernel(module, name, &request->geometry, out, error)
             : lockstep_module_find_entry(module, name, out, error);
}

static lockstep_status_t open_program(program_t *p, const request_t *request,
                                      lockstep_error_t *error) {
  if (request->backend ||
      lockstep_backend_find(p->context, "cuda", &p->backend, error) != LOCKSTEP_OK ||
      lockstep_backend_open(p->backend, NULL, error) != LOCKSTEP_OK)
    TRY(lockstep_backend_find(p->context, request->backend ? request->backend : request->fallback,
                              &p->backend, error));
  lockstep_module_t *module = NULL, *script = NULL, *lowered = NULL;
  TRY(program_parse(p, request->source, (size_t)request->source_size, request->name, &module,
                    error));
  if (request->ptx) {
    request->ptx->entry.name = request->entry;
    request->ptx->entry.geometry = request->geometry;
    return program_find_ptx_entry(p, module, request->ptx, error);
  }
  if (request->script)
    TRY(program_parse(p, request->script, (size_t)request->script_size, "<transform>", &script,
                      error));
  p->lowering.transform = script;
  lockstep_status_t status = find_entry(request, module, request->entry, &p->written, error);
  p->entry = p->written;
  if (!script && !p->lowering.pipeline) return status;
  p->entry = NULL;
  TRY(lockstep_derive_lowered(module, &p->lowering, &lowered, error));
  LIST_PUSH(&p->modules, lowered);
  return find_entry(request, lowered, p->written ? lockstep_entry_name(p->written) : request->entry,
                    &p->entry, error);
}

static PyObject *describe_all(const lockstep_entry_t *entry,
                              const lockstep_param_t *(*param_at)(const lockstep_entry_t *,
                                                                  size_t)) {
  static const char *const kinds[] = {"scalar", "tensor", "memref"};
  PyObject *list = PyList_New(0);
  const lockstep_param_t *param = NULL;
  for (size_t i = 0; list && (param = param_at(entry, i)); i++) {
    text_t dtype = {0};
    text_append_dtype(&dtype, param->dtype);
    PyObject *item =
        Py_BuildValue("(sssNN)", kinds[param->kind], param->type, dtype.data,
                      param->rank == LOCKSTEP_UNRANKED ? Py_NewRef(Py_None)
                                                       : list_of_sizes(param->shape, param->rank),
                      PyBool_FromLong(param->written));
    if (!item || PyList_Append(list, item) < 0) Py_CLEAR(list);
    Py_XDECREF(item);
    text_free(&dtype);
  }
  return list;
}

static PyObject *program_open(PyObject *self, PyObject *words, PyObject *keywords) {
  static char *names[] = {"source",
                          "name",
                          "entry",
                          "backend",
                          "fallback",
                          "transform",
                          "pipeline",
                          "schedule",
                          "dump_ir",
                          "opt_level",
                          "loop_split_threshold",
                          "fuse_fma",
                          "allow_tf32",
                          "verify",
                          "grid",
                          "block",
                          "cluster",
                          "shared_bytes",
                          "vscale",
                          "find_faults",
                          "ptx",
                          NULL};
  program_t *p = (program_t *)self;
  request_t r = {.geometry = LOCKSTEP_GEOMETRY_INIT};
  lockstep_options_t o = LOCKSTEP_OPTIONS_INIT;
  int64_t *grid = r.geometry.grid, *block = r.geometry.block, *cluster = r.geometry.cluster;
  int fuse_fma = 0, allow_tf32 = 0, verify = 0, find_faults = 0;
  const char *pipeline = NULL;
  PyObject *ptx_fields = NULL;
  if (p->modules.count) return PyErr_Format(PyExc_RuntimeError, "this program is already open");
  if (!PyArg_ParseTupleAndKeywords(
          words, keywords, "y#yzzsz#zzO&iippp(lll)(lll)(lll)lip|O", names, &r.source,
          &r.source_size, &r.name, &r.entry, &r.backend, &r.fallback, &r.script, &r.script_size,
          &pipeline, &o.schedule, native_read_path, &o.dump_folder, &o.opt_level,
          &o.loop_split_threshold, &fuse_fma, &allow_tf32, &verify, &grid[0], &grid[1], &grid[2],
          &block[0], &block[1], &block[2], &cluster[0], &cluster[1], &cluster[2],
          &r.geometry.shared_bytes, &o.vscale, &find_faults, &ptx_fields))
    return NULL;
  o.fuse_fma = fuse_fma;
  o.allow_tf32 = allow_tf32;
  o.verify = verify;
  o.find_faults = find_faults;
  o.schedule = keep_string(p, o.schedule);
  o.dump_folder = keep_string(p, o.dump_folder);
  p->options = o;
  p->lowering = (lockstep_lowering_t){sizeof p->lowering, NULL, keep_string(p, pipeline)};
  lockstep_error_t error;
  lockstep_status_t status = LOCKSTEP_INVALID_ARGUMENT;
  ptx_request_t ptx = {0};
  if (ptx_fields) r.ptx = &ptx;
  if (!ptx_fields || native_read_ptx_request(ptx_fields, &ptx))
    WITHOUT_GIL(p, status = open_program(p, &r, &error));
  native_release_ptx_request(&ptx);
  if (!native_succeeded(status, &error)) return NULL;
  return Py_BuildValue("(ssNN)", lockstep_entry_name(p->entry), lockstep_backend_name(p->backend),
                       describe_all(p->entry, lockstep_entry_argument),
                       describe_all(p->entry, lockstep_entry_result));
}

bool program_compile(program_t *p) {
  lockstep_error_t error;
  lockstep_status_t status = LOCKSTEP_OK;
  if (!p->executable)
    WITHOUT_GIL(p, if (!p->executable) status =
                       lockstep_compile(p->entry, p->backend, &p->options, &p->executable, &error));
  return native_succeeded(status, &error);
}

static PyObject *compile_now(PyObject *self, PyObject *unused) {
  (void)unused;
  return program_compile((program_t *)self) ? Py_NewRef(Py_None) : NULL;
}

#define WITH_KEYWORDS(function)                                                                    \
  (PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS

static PyMethodDef methods[] = {
    {"_extend", program_extend, METH_VARARGS, NULL},
    {"_define", program_define, METH_VARARGS, NULL},
    {"_open", WITH_KEYWORDS(program_open), NULL},
    {"_open_tile", program_open_tile, METH_VARARGS, NULL},
    {"_launch_tile", program_launch_tile, METH_VARARGS, NULL},
    {"_compile", compile_now, METH_NOARGS, NULL},
    {"_call_into", program_call_into, METH_VARARGS, NULL},
    {"_check", WITH_KEYWORDS(program_check), NULL},
    {"_plan", program_plan, METH_VARARGS, NULL},
    {"_trim", program_trim, METH_NOARGS, NULL},
    {"_sites", program_sites, METH_NOARGS, NULL},
    {"_emit", program_emit, METH_VARARGS, NULL},
    {"_result_shapes", program_result_shapes, METH_VARARGS, NULL},
    {"_result_formula", program_result_formula, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)program_new},
    {Py_tp_dealloc, (void *)program_dealloc},
    {Py_tp_traverse, (void *)program_traverse},
    {Py_tp_call, (void *)program_call},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec program_spec = {"lockstep._native.Program", sizeof(program_t), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};
