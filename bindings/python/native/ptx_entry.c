/* A Program's entry for a kernel in PTX, whose signature comes from a spec or from the inputs. */
#include "native.h"

/* Each item is a view of an array, or None for a scalar. */
static bool read_like(PyObject *items, ptx_request_t *request) {
  size_t count = (size_t)PyTuple_Size(items);
  request->views = NEW_ARRAY(view_t, count);
  const DLTensor **like = NEW_ARRAY(const DLTensor *, count);
  request->entry.like = like;
  request->entry.like_count = count;
  for (size_t i = 0; i < count; i++) {
    PyObject *item = PyTuple_GetItem(items, (Py_ssize_t)i);
    if (item == Py_None) continue;
    if (!native_read_view(item, &request->views[i])) return false;
    like[i] = &request->views[i].tensor;
  }
  return true;
}

bool native_read_ptx_request(PyObject *fields, ptx_request_t *request) {
  lockstep_ptx_entry_t *entry = &request->entry;
  PyObject *like = NULL;
  *entry = (lockstep_ptx_entry_t)LOCKSTEP_PTX_ENTRY_INIT;
  if (!PyArg_ParseTuple(fields, "zzO&O!z#y", &entry->grid, &entry->parameters, native_read_strings,
                        &request->shapes, &PyTuple_Type, &like, &request->spec, &request->spec_size,
                        &request->spec_file))
    return false;
  entry->shapes = request->shapes.items;
  entry->shape_count = request->shapes.count;
  return read_like(like, request);
}

void native_release_ptx_request(ptx_request_t *request) {
  LIST_FREE(&request->shapes);
  free(request->views);
  free((void *)request->entry.like);
}

lockstep_status_t program_find_ptx_entry(program_t *p, lockstep_module_t *module,
                                         ptx_request_t *request, lockstep_error_t *error) {
  lockstep_ptx_entry_t *entry = &request->entry;
  if (request->spec)
    TRY(program_find_spec(p, request->spec, (size_t)request->spec_size, request->spec_file,
                          entry->name, &entry->spec, error));
  TRY(lockstep_module_find_ptx_entry(module, entry, &p->entry, error));
  p->written = p->entry;
  p->spec = entry->spec;
  return LOCKSTEP_OK;
}
