/* What a launch has to say goes to the methods of a Listener, from lockstep/ptx.py. */
#include "native.h"

#include "profile/profiles.h"

static PyObject *decode(const char *text, size_t size) {
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "replace");
}

static void tell(const audience_t *listener, const char *method, const char *text, size_t size) {
  python_visit_t visit = native_begin_python_visit();
  if (!PyErr_Occurred())
    Py_XDECREF(PyObject_CallMethod(listener->object, method, "N", decode(text, size)));
  native_end_python_visit(visit);
}

void native_hear_note(void *user, const char *note) { tell(user, "note", note, strlen(note)); }
void native_hear_print(void *user, const char *text, size_t size) {
  tell(user, "print", text, size);
}

void native_hear_profile(void *user, const lockstep_profile_t *profile) {
  const audience_t *listener = user;
  json_t *launch = profile_as_json(profile, NULL);
  char *encoded = json_dumps(launch, JSON_COMPACT);
  text_t text = {0};
  profile_append_text(&text, launch);
  python_visit_t visit = native_begin_python_visit();
  if (!PyErr_Occurred())
    Py_XDECREF(PyObject_CallMethod(listener->object, "profile", "sN", encoded,
                                   decode(text.data, text.size)));
  native_end_python_visit(visit);
  text_free(&text);
  free(encoded);
  json_decref(launch);
}

static PyObject *party_fields(const lockstep_fault_t *fault, int index) {
  if (index >= fault->party_count) Py_RETURN_NONE;
  const lockstep_party_t *party = &fault->parties[index];
  const char *file = party->file ? party->file : "";
  return Py_BuildValue("Niis(lll)(lll)i", decode(file, strlen(file)), party->line, party->column,
                       party->op, party->block[0], party->block[1], party->block[2],
                       party->thread[0], party->thread[1], party->thread[2],
                       fault->ptx_lines[index]);
}

void native_hear_fault(void *user, const lockstep_fault_t *fault) {
  const audience_t *listener = user;
  python_visit_t visit = native_begin_python_visit();
  if (!PyErr_Occurred())
    Py_XDECREF(PyObject_CallMethod(listener->object, "fault", "slNNs(NN)",
                                   lockstep_fault_name(fault->kind), fault->count,
                                   decode(fault->message, strlen(fault->message)),
                                   decode(fault->buffer, strlen(fault->buffer)), fault->index,
                                   party_fields(fault, 0), party_fields(fault, 1)));
  native_end_python_visit(visit);
}

/* The exception of a signal's handler stays set on the calling thread. */
bool native_hear_launch_pulse(void *user, bool advancing) {
  (void)advancing;
  audience_t *listener = user;
  if (pthread_equal(pthread_self(), listener->caller) && !listener->interrupted) {
    python_visit_t visit = native_begin_python_visit();
    listener->interrupted = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    native_end_python_visit(visit);
  }
  return !listener->interrupted;
}
