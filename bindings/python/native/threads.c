/* What it takes to work without the GIL: turns at a program, Ctrl-C, and fork.
 *
 * A forked child has only the thread that forked, so any lock that another thread held stays held
 * for ever: a program's, or one inside LLVM. So threads work in the library under a shared lock,
 * the gate, which fork takes for itself. A long call steps out at each pulse and each callback,
 * where it holds nothing but its program's lock. The child makes new locks for its programs. */
#include "native.h"

static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local bool is_past_gate;
static unsigned forks; /* that led to this process */

static void pass_gate(void) {
  pthread_rwlock_rdlock(&gate);
  is_past_gate = true;
}

static void leave_gate(void) {
  is_past_gate = false;
  pthread_rwlock_unlock(&gate);
}

PyThreadState *native_begin_turn(program_t *program) {
  if (program->forks != forks) {
    pthread_mutex_init(&program->lock, NULL);
    program->forks = forks;
  }
  PyThreadState *saved = PyEval_SaveThread();
  pthread_mutex_lock(&program->lock);
  program->interrupted = false;
  pass_gate();
  return saved;
}

void native_end_turn(program_t *program, PyThreadState *saved) {
  leave_gate();
  pthread_mutex_unlock(&program->lock);
  PyEval_RestoreThread(saved);
}

python_visit_t native_begin_python_visit(void) {
  bool was_past_gate = is_past_gate;
  if (was_past_gate) leave_gate();
  return (python_visit_t){PyGILState_Ensure(), was_past_gate};
}

void native_end_python_visit(python_visit_t visit) {
  PyGILState_Release(visit.gil);
  if (visit.was_past_gate) pass_gate();
}

/* The exception of a signal's handler stays set on the calling thread, and comes out of the call.
 */
static bool hear_pulse(void *user, bool advancing) {
  (void)advancing;
  program_t *program = user;
  if (is_past_gate && !program->interrupted) { /* the library's own threads only obey */
    python_visit_t visit = native_begin_python_visit();
    program->interrupted = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    native_end_python_visit(visit);
  }
  return !program->interrupted;
}

void native_prepare_turns(program_t *program) {
  pthread_mutex_init(&program->lock, NULL);
  program->forks = forks;
  lockstep_context_swap_pulse(program->context, (lockstep_pulse_t){hear_pulse, program});
}

/* ---- Fork ---- */

static PyObject *before_fork(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  PyThreadState *saved = PyEval_SaveThread();
  pthread_rwlock_wrlock(&gate);
  PyEval_RestoreThread(saved);
  Py_RETURN_NONE;
}

static PyObject *after_fork_in_parent(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  pthread_rwlock_unlock(&gate);
  Py_RETURN_NONE;
}

static PyObject *after_fork_in_child(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  forks++;
  Py_RETURN_NONE;
}

bool native_watch_forks(void) {
  static PyMethodDef hooks[] = {{"before", before_fork, METH_NOARGS, NULL},
                                {"after_in_parent", after_fork_in_parent, METH_NOARGS, NULL},
                                {"after_in_child", after_fork_in_child, METH_NOARGS, NULL}};
  PyObject *os = PyImport_ImportModule("os");
  PyObject *add_hooks = os ? PyObject_GetAttrString(os, "register_at_fork") : NULL;
  PyObject *keywords = PyDict_New();
  PyObject *nothing = PyTuple_New(0);
  PyObject *answer = NULL;
  bool ready = add_hooks && keywords && nothing;
  for (size_t i = 0; ready && i < COUNT_OF(hooks); i++) {
    PyObject *hook = PyCFunction_New(&hooks[i], NULL);
    ready = hook && PyDict_SetItemString(keywords, hooks[i].ml_name, hook) == 0;
    Py_XDECREF(hook);
  }
  if (ready) answer = PyObject_Call(add_hooks, nothing, keywords);
  Py_XDECREF(answer);
  Py_XDECREF(nothing);
  Py_XDECREF(keywords);
  Py_XDECREF(add_hooks);
  Py_XDECREF(os);
  return !PyErr_Occurred();
}
