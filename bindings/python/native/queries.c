/* All that can be asked about a program, short of calling it. */
#include "native.h"

PyObject *list_of_sizes(const int64_t *sizes, int count) {
  PyObject *tuple = PyTuple_New(count);
  for (int i = 0; tuple && i < count; i++)
    if (PyTuple_SetItem(tuple, i, PyLong_FromLongLong(sizes[i])) < 0) Py_CLEAR(tuple);
  return tuple;
}

static PyObject *list_of_strings(const char *const *strings, int count) {
  PyObject *tuple = PyTuple_New(count);
  for (int i = 0; tuple && i < count; i++)
    if (PyTuple_SetItem(tuple, i, PyUnicode_FromString(strings[i])) < 0) Py_CLEAR(tuple);
  return tuple;
}

/* Takes the item. After a failure, the list is NULL. */
static void append(PyObject **list, PyObject *item) {
  if (*list && (!item || PyList_Append(*list, item) < 0)) Py_CLEAR(*list);
  Py_XDECREF(item);
}

static PyObject *take_text(text_t *text, lockstep_status_t status, const lockstep_error_t *error) {
  PyObject *string =
      native_succeeded(status, error)
          ? PyUnicode_DecodeUTF8(text_string(text), (Py_ssize_t)text->size, "replace")
          : NULL;
  text_free(text);
  return string;
}

static PyObject *run_check(PyObject *self, lockstep_check_t *check, PyObject *given) {
  const lockstep_entry_t *reference = check->spec ? check->spec : check->entry;
  Py_ssize_t count =
      Py_MAX((Py_ssize_t)lockstep_entry_argument_count(reference), PyTuple_Size(given));
  PyObject *padded = PyTuple_New(count), *json = NULL;
  for (Py_ssize_t i = 0; padded && i < count; i++)
    PyTuple_SetItem(padded, i,
                    Py_NewRef(i < PyTuple_Size(given) ? PyTuple_GetItem(given, i) : Py_None));
  arguments_t arguments = {0};
  if (padded && native_read_arguments(self, reference, padded, false, &arguments)) {
    const DLTensor *inputs[arguments.count + 1];
    for (size_t i = 0; i < arguments.count; i++)
      inputs[i] = arguments.views[i].ndim < 0 ? NULL : &arguments.views[i];
    check->inputs = inputs;
    check->input_count = arguments.count;
    lockstep_report_t *report = NULL;
    lockstep_error_t error;
    lockstep_status_t status;
    WITHOUT_GIL((program_t *)self, status = lockstep_check(check, &report, &error));
    if (native_succeeded(status, &error)) json = PyUnicode_FromString(report->json);
    lockstep_report_destroy(report);
    check->inputs = NULL;
  }
  native_release_arguments(&arguments);
  Py_XDECREF(padded);
  return json;
}

PyObject *program_check(PyObject *self, PyObject *words, PyObject *keywords) {
  static char *names[] = {
      "spec",   "spec_name",   "inputs",         "shapes",   "assume",        "seed",
      "trials", "value_range", "special_values", "exact",    "has_tolerance", "atol",
      "rtol",   "repro",       "budget",         "in_place", "poison_unread", NULL};
  program_t *p = (program_t *)self;
  bool lowers = p->written && p->written != p->entry;
  lockstep_check_t c = {sizeof c, lowers ? p->written : p->entry, .backend = p->backend,
                        .options = &p->options, .lowering = lowers ? &p->lowering : NULL};
  const char *spec = NULL, *name = NULL;
  Py_ssize_t size = 0;
  PyObject *inputs = NULL, *json = NULL;
  strings_t shapes = {0}, assumptions = {0};
  int special_values = 0, exact = 0, has_tolerance = 0, in_place = 0, poison_unread = 0;
  if (PyArg_ParseTupleAndKeywords(
          words, keywords, "z#yO!O&O&ki(dd)pppddO&dpp", names, &spec, &size, &name, &PyTuple_Type,
          &inputs, native_read_strings, &shapes, native_read_strings, &assumptions, &c.seed,
          &c.trials, &c.low, &c.high, &special_values, &exact, &has_tolerance, &c.atol, &c.rtol,
          native_read_path, &c.repro_folder, &c.budget, &in_place, &poison_unread)) {
    c.shapes = shapes.items;
    c.shape_count = shapes.count;
    c.assumptions = assumptions.items;
    c.assumption_count = assumptions.count;
    c.special_values = special_values;
    c.exact = exact;
    c.in_place = in_place;
    c.poison_unread = poison_unread;
    c.has_tolerance = has_tolerance;
    lockstep_error_t error;
    lockstep_status_t status = LOCKSTEP_OK;
    c.spec = p->spec;
    if (spec && !c.spec)
      WITHOUT_GIL(p, status = program_find_spec(p, spec, (size_t)size, name,
                                                lockstep_entry_name(p->entry), &c.spec, &error));
    if (!spec && !p->written)
      status = FAIL(&error, LOCKSTEP_UNSUPPORTED,
                    "the reference cannot call it without your passes; give a spec");
    if (native_succeeded(status, &error)) json = run_check(self, &c, inputs);
  }
  LIST_FREE(&shapes);
  LIST_FREE(&assumptions);
  return json;
}

typedef LIST(lockstep_launch_t) launches_t;

static bool keep_launch(void *launches, const lockstep_launch_t *launch) {
  enum { MOST_LAUNCHES = 100000 }; /* a loop on device data, which a plan takes as 0, may not end */
  LIST_PUSH((launches_t *)launches, *launch);
  return ((launches_t *)launches)->count < MOST_LAUNCHES;
}

PyObject *program_plan(PyObject *self, PyObject *tuple) {
  program_t *p = (program_t *)self;
  arguments_t arguments;
  launches_t launches = {0};
  lockstep_error_t error;
  lockstep_status_t status = LOCKSTEP_INVALID_ARGUMENT;
  if (native_read_arguments(self, p->entry, tuple, false, &arguments))
    WITHOUT_GIL(p, status = lockstep_plan(p->entry, p->backend, &p->options, arguments.views,
                                          arguments.count, keep_launch, &launches, &error));
  PyObject *list = native_succeeded(status, &error) ? PyList_New(0) : NULL;
  for (const lockstep_launch_t *l = launches.items;
       list && l && l < launches.items + launches.count; l++)
    append(&list, Py_BuildValue("(ssiNNNL)", l->strategy, l->kernel, l->line,
                                list_of_sizes(l->extents, l->extent_count),
                                list_of_sizes(l->grid, 3), list_of_sizes(l->block, 3),
                                (long long)l->static_shared_bytes + l->dynamic_shared_bytes));
  LIST_FREE(&launches);
  native_release_arguments(&arguments);
  return list;
}

PyObject *program_sites(PyObject *self, PyObject *unused) {
  (void)unused;
  program_t *p = (program_t *)self;
  lockstep_formulas_t *formulas = NULL;
  lockstep_error_t error;
  lockstep_status_t status;
  WITHOUT_GIL(
      p, status = lockstep_formulas_create(p->entry, p->backend, &p->options, &formulas, &error));
  PyObject *list = native_succeeded(status, &error) ? PyList_New(0) : NULL;
  const lockstep_site_t *s = NULL;
  for (size_t i = 0; list && (s = lockstep_formulas_site(formulas, i)); i++)
    append(&list,
           Py_BuildValue("(ssiNNNsz)", s->strategy, s->kernel, s->line,
                         list_of_strings(s->extents, s->extent_count), list_of_strings(s->grid, 3),
                         list_of_strings(s->block, 3), s->shared_bytes, s->condition));
  WITHOUT_GIL(p, lockstep_formulas_destroy(formulas));
  return list;
}

PyObject *program_emit(PyObject *self, PyObject *words) {
  program_t *p = (program_t *)self;
  const char *format = NULL;
  text_t text = {0};
  lockstep_error_t error;
  lockstep_status_t status;
  if (!PyArg_ParseTuple(words, "s", &format)) return NULL;
  WITHOUT_GIL(p, status = lockstep_emit(p->entry, p->backend, &p->options, format, text_write,
                                        &text, &error));
  return take_text(&text, status, &error);
}

PyObject *program_result_shapes(PyObject *self, PyObject *tuple) {
  program_t *p = (program_t *)self;
  size_t count = lockstep_entry_result_count(p->entry);
  lockstep_shape_t *shapes = NEW_ARRAY(lockstep_shape_t, count);
  arguments_t arguments;
  lockstep_error_t error;
  lockstep_status_t status = LOCKSTEP_INVALID_ARGUMENT;
  if (native_read_arguments(self, p->entry, tuple, false, &arguments))
    WITHOUT_GIL(p, status = lockstep_entry_result_shapes(p->entry, arguments.views, arguments.count,
                                                         shapes, &error));
  PyObject *list = native_succeeded(status, &error) ? PyList_New(0) : NULL;
  for (size_t i = 0; list && i < count; i++)
    append(&list, list_of_sizes(shapes[i].sizes, shapes[i].rank));
  native_release_arguments(&arguments);
  free(shapes);
  return list;
}

PyObject *program_result_formula(PyObject *self, PyObject *words) {
  program_t *p = (program_t *)self;
  int result = 0, dim = 0;
  text_t text = {0};
  lockstep_error_t error;
  lockstep_status_t status;
  if (!PyArg_ParseTuple(words, "ii", &result, &dim)) return NULL;
  WITHOUT_GIL(p, status = lockstep_entry_result_formula(p->entry, (size_t)result, dim, text_write,
                                                        &text, &error));
  return take_text(&text, status, &error);
}
