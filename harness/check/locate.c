/* The first op that diverges: a search over ever longer beginnings of the function, each of which
 * returns the values that the rest would need. */
#include "check/checker.h"

#include <lockstep/tile.h>

enum { MOST_COMPANY = 6 }; /* ops before the diverging one that are tried with it, one by one */

static bool beginning_fails(const failure_t *failure, size_t end, const report_t *report) {
  lockstep_check_t check = failure->check;
  if (lockstep_derive_excerpt(failure->check.entry, 0, end, false, &check.entry, NULL) !=
      LOCKSTEP_OK)
    return false;
  bool fails = shrink_fails_again(&check, &failure->inputs, report);
  lockstep_module_destroy(lockstep_entry_module(check.entry));
  return fails;
}

lockstep_status_t locate_inputs_at(const failure_t *failure, size_t first, arrays_t *out) {
  const lockstep_entry_t *beginning = NULL, *observed = NULL;
  lockstep_executable_t *executable = NULL;
  lockstep_backend_t *ref = NULL;
  outcome_t outcome = {0};
  lockstep_status_t status = lockstep_backend_find(
      lockstep_module_context(lockstep_entry_module(failure->check.entry)), "ref", &ref, NULL);
  if (status == LOCKSTEP_OK && first)
    status = lockstep_derive_excerpt(failure->check.entry, 0, first, false, &beginning, NULL);
  if (beginning) status = lockstep_derive_observed(beginning, &observed, NULL);
  if (beginning && status == LOCKSTEP_OK)
    status = lockstep_compile(observed ? observed : beginning, ref, NULL, &executable, NULL);
  listener_t listener = {.entry = beginning, .backend = ref};
  lockstep_call_t quiet = call_with_listener(&listener, true);
  if (executable)
    status = call_on_copies(beginning, executable, &failure->inputs, &quiet, &outcome, NULL);
  size_t given = failure->inputs.count;
  *out = arrays_create(given + outcome.results.count);
  for (size_t i = 0; status == LOCKSTEP_OK && i < out->count; i++) {
    const DLManagedTensor *from =
        i < given ? failure->inputs.items[i] : outcome.results.items[i - given];
    bool was_written = i < given && first && outcome.arguments.items[i];
    if (was_written) from = outcome.arguments.items[i];
    status = arrays_copy_one(NULL, &from->dl_tensor, &out->items[i], NULL);
  }
  outcome_free(&outcome);
  faults_free(&listener.faults);
  lockstep_executable_destroy(executable);
  if (observed) lockstep_module_destroy(lockstep_entry_module(observed));
  if (beginning) lockstep_module_destroy(lockstep_entry_module(beginning));
  return status;
}

/* If these steps fail on the reference's values, they become the failure. */
static bool narrow_to(failure_t *failure, size_t first, size_t end, const report_t *report) {
  arrays_t inputs = {0};
  bool narrowed = false, has_inputs = locate_inputs_at(failure, first, &inputs) == LOCKSTEP_OK;
  for (int only_last = 1; has_inputs && !narrowed && only_last >= 0; only_last--) {
    lockstep_check_t check = failure->check;
    if (lockstep_derive_excerpt(check.entry, first, end, only_last, &check.entry, NULL) !=
        LOCKSTEP_OK)
      continue;
    narrowed = shrink_fails_again(&check, &inputs, report);
    if (narrowed)
      failure_replace(failure, check.entry, inputs);
    else
      lockstep_module_destroy(lockstep_entry_module(check.entry));
  }
  if (!narrowed) arrays_free(&inputs);
  return narrowed;
}

void locate_name_step(const lockstep_entry_t *entry, size_t index, report_t *report) {
  lockstep_party_t step;
  lockstep_entry_step(entry, index, &step);
  report->divergence = (divergence_t){
      .op = step.op, .line = step.line, .source = faults_source_line(entry, step.file, step.line)};
  report->head.diverging_line = step.line;
}

void locate_divergence(failure_t *failure, report_t *report) {
  const lockstep_entry_t *whole = failure->check.entry;
  size_t agrees = 0, end = lockstep_entry_step_count(whole);
  /* The only step of a kernel in Tile IR that computes is its whole grid. */
  if (!end || lockstep_module_is_tile(lockstep_entry_module(whole))) return;
  if (!beginning_fails(failure, end, report)) {
    report_add_note(report,
                    "exposing the intermediate values hides the difference, so no op is named");
    return;
  }
  while (end - agrees > 1) {
    size_t middle = (agrees + end) / 2;
    if (beginning_fails(failure, middle, report))
      end = middle;
    else
      agrees = middle;
  }
  size_t first = end - 1;
  while (!narrow_to(failure, first, end, report) && first)
    first = end - first > MOST_COMPANY ? 0 : first - 1;
  locate_name_step(whole, end - 1, report);
  lockstep_party_t company;
  lockstep_entry_step(whole, first, &company);
  if (first + 1 < end) report->divergence.company_line = company.line;
}
