/* `profile` and `bench` call a kernel without its spec. If it writes the spec's results to its last
 * arguments, only the spec knows how large those are: a guess would fault, or hide an overrun. */
#include "command/worker/worker.h"

static bool has_open_result(const lockstep_entry_t *spec) {
  for (size_t i = 0; i < lockstep_entry_result_count(spec); i++) {
    const lockstep_param_t *result = lockstep_entry_result(spec, i);
    for (int d = 0; d < result->rank; d++)
      if (result->shape[d] == LOCKSTEP_DYNAMIC) return true;
  }
  return false;
}

static bool run_spec(const job_t *job, arrays_t *inputs, outcome_t *outcome) {
  wishes_t wishes = job->wishes;
  wishes.entry = job->spec;
  wishes.given.count = lockstep_entry_argument_count(job->spec);
  lockstep_backend_t *ref = NULL;
  lockstep_executable_t *executable = NULL;
  lockstep_error_t error;
  worker_progress(NULL, false, "ref");
  lockstep_status_t status = lockstep_backend_find(job->context, "ref", &ref, &error);
  if (status == LOCKSTEP_OK) status = lockstep_compile(job->spec, ref, NULL, &executable, &error);
  worker_progress(NULL, true, "ref");
  listener_t listener = {.entry = job->spec, .backend = ref};
  if (status == LOCKSTEP_OK)
    status =
        call_on_draw(&wishes, executable, &listener, true, &(draw_t){0}, inputs, outcome, &error);
  faults_free(&listener.faults);
  lockstep_executable_destroy(executable);
  return status == LOCKSTEP_OK;
}

static void give_if_missing(DLManagedTensor **given, DLManagedTensor **made) {
  if (*given) return;
  *given = *made;
  *made = NULL;
}

void worker_size_destinations(job_t *job) {
  if (!job->spec || !has_open_result(job->spec)) return;
  arrays_t *given = &job->wishes.given;
  size_t first = lockstep_entry_argument_count(job->spec);
  if (given->count != first + lockstep_entry_result_count(job->spec)) return;
  arrays_t inputs = {0};
  outcome_t outcome = {0};
  /* It fails if --shape names the destinations too, and they are then as that says. */
  if (run_spec(job, &inputs, &outcome)) {
    for (size_t i = 0; i < first; i++) give_if_missing(&given->items[i], &inputs.items[i]);
    for (size_t i = first; i < given->count; i++)
      give_if_missing(&given->items[i], &outcome.results.items[i - first]);
    job->wishes.shapes.count = job->wishes.assumptions.count = 0;
  }
  outcome_free(&outcome);
  arrays_free(&inputs);
}
