/* lockstep._native: the C API as Python objects, with no logic of its own. _native.pyi has the
 * interface. A function that returns NULL or false has raised. */
#ifndef LOCKSTEP_NATIVE_NATIVE_H
#define LOCKSTEP_NATIVE_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "calls/arrays.h"

#include <lockstep/check.h>
#include <lockstep/extend.h>
#include <lockstep/formulas.h>
#include <pthread.h>

/* A context of its own, so that different programs work on different threads at once. */
typedef struct {
  PyObject_HEAD pthread_mutex_t lock;
  unsigned forks; /* that had led to the process in which the lock was made */
  _Atomic bool interrupted;
  lockstep_context_t *context;
  lockstep_backend_t *backend;
  lockstep_options_t options;
  lockstep_lowering_t lowering;
  LIST(lockstep_module_t *) modules;
  LIST(char *) strings;
  const lockstep_entry_t *written, *entry; /* before the user's passes (may be NULL), and after */
  const lockstep_entry_t *spec;            /* if the entry was made for one */
  lockstep_executable_t *executable;       /* made at the first call */
  PyObject *callbacks;                     /* keeps them alive */
} program_t;

/* threads.c */
void native_prepare_turns(program_t *program); /* once it has its context */
PyThreadState *native_begin_turn(program_t *program);
void native_end_turn(program_t *program, PyThreadState *saved);
/* Runs a statement with the program to itself, and without the GIL. */
#define WITHOUT_GIL(program, ...)                                                                  \
  do {                                                                                             \
    PyThreadState *saved_ = native_begin_turn(program);                                            \
    __VA_ARGS__;                                                                                   \
    native_end_turn(program, saved_);                                                              \
  } while (0)
/* From inside the library, on any thread: between these, Python may be called. */
typedef struct {
  PyGILState_STATE gil;
  bool was_past_gate;
} python_visit_t;
python_visit_t native_begin_python_visit(void);
void native_end_python_visit(python_visit_t visit);
bool native_watch_forks(void);

/* module.c. An exception that a callback or a signal's handler has raised stays. */
bool native_succeeded(lockstep_status_t status, const lockstep_error_t *error);

/* program.c */
extern PyType_Spec program_spec;
lockstep_status_t program_parse(program_t *program, const char *source, size_t size,
                                const char *name, lockstep_module_t **out, lockstep_error_t *error);
/* Parses a module, and takes its function of this name (may be NULL), or else its only one. */
lockstep_status_t program_find_spec(program_t *program, const char *source, size_t size,
                                    const char *file, const char *name,
                                    const lockstep_entry_t **out, lockstep_error_t *error);
bool program_compile(program_t *program);
/* For "O&". A path comes as bytes, since it need not be UTF-8. None leaves the string as it is. */
int native_read_path(PyObject *path, void *out_string);
/* For "O&", from a tuple. The strings are borrowed, and the list is to be freed in any case. */
typedef LIST(const char *) strings_t;
int native_read_strings(PyObject *tuple, void *out_strings);

/* arguments.c: Python's values as views. */
typedef struct exchange exchange_t;
typedef struct {
  view_t view;
  _Alignas(16) char scalar[16];
  Py_buffer buffer; /* held if its `obj` is not NULL */
  PyObject *owner;
  const exchange_t *exchange;
} argument_t;

typedef struct {
  size_t count;
  argument_t *items;
  DLTensor *views;
} arguments_t;
/* Release them even after a failure. None leaves a view with no data and a rank of -1. */
bool native_read_arguments(PyObject *program, const lockstep_entry_t *entry, PyObject *tuple,
                           bool as_results, arguments_t *arguments);
void native_release_arguments(arguments_t *arguments);

/* DLPack 1.2's table of C functions, through which a framework skips __dlpack__'s microseconds. */
typedef struct versioned {
  uint32_t major, minor;
  void *owner;
  void (*deleter)(struct versioned *self);
  uint64_t flags;
  DLTensor tensor;
} versioned_t;
struct exchange {
  uint32_t major, minor;
  const void *older, *allocate, *export_owned;
  int (*import)(versioned_t *tensor, void **out_object);
  int (*view)(void *object, DLTensor *out);
  int (*current_stream)(DLDeviceType type, int32_t id, void **out_stream);
};

/* buffer.c. Each takes the array. */
extern PyType_Spec buffer_spec;
extern PyTypeObject *buffer_type;
PyObject *native_wrap_buffer(DLManagedTensor *array);
PyObject *native_hand_to_framework(const exchange_t *exchange, DLManagedTensor *array);
PyObject *number_of(const DLTensor *scalar);

/* call.c */
PyObject *program_call(PyObject *self, PyObject *tuple, PyObject *keywords);
PyObject *program_call_into(PyObject *self, PyObject *words);
PyObject *program_trim(PyObject *self, PyObject *unused);
lockstep_status_t run_python_callback(void *function, const DLTensor *arguments,
                                      size_t argument_count, const DLTensor *results,
                                      size_t result_count, lockstep_error_t *error);

/* listeners.c. Each `user` is an audience_t. */
typedef struct {
  PyObject *object;
  pthread_t caller;
  _Atomic bool interrupted;
} audience_t;
void native_hear_note(void *user, const char *note);
void native_hear_print(void *user, const char *text, size_t size);
void native_hear_profile(void *user, const lockstep_profile_t *profile);
void native_hear_fault(void *user, const lockstep_fault_t *fault);
bool native_hear_launch_pulse(void *user, bool advancing);

/* ptx.c */
extern PyMethodDef ptx_functions[];
bool native_read_view(PyObject *fields, view_t *view);

/* ptx_entry.c. The fields come from lockstep/checks.py. Release a request even after a failure. */
typedef struct {
  lockstep_ptx_entry_t entry;
  const char *spec, *spec_file; /* the text is NULL without a spec */
  Py_ssize_t spec_size;
  strings_t shapes;
  view_t *views;
} ptx_request_t;
bool native_read_ptx_request(PyObject *fields, ptx_request_t *request);
void native_release_ptx_request(ptx_request_t *request);
lockstep_status_t program_find_ptx_entry(program_t *program, lockstep_module_t *module,
                                         ptx_request_t *request, lockstep_error_t *error);

/* tile.c */
PyObject *program_open_tile(PyObject *self, PyObject *words);
PyObject *program_launch_tile(PyObject *self, PyObject *words);

/* queries.c */
PyObject *program_check(PyObject *self, PyObject *words, PyObject *keywords);
PyObject *program_plan(PyObject *self, PyObject *tuple);
PyObject *program_sites(PyObject *self, PyObject *unused);
PyObject *program_emit(PyObject *self, PyObject *words);
PyObject *program_result_shapes(PyObject *self, PyObject *tuple);
PyObject *program_result_formula(PyObject *self, PyObject *words);
PyObject *list_of_sizes(const int64_t *sizes, int count);

#endif
