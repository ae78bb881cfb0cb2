/* A kernel that is its spec with a few steps changed. Only then do the values on the way mean the
 * same on both sides, so that those steps can be looked at alone. They run on ref, since the
 * question is about the two texts. */
#include "check/checker.h"
#include "check/cuts.h"

/* False if the two have not the same number of steps. */
static bool compare_steps(const lockstep_check_t *check, bool any_ties, step_list_t *changed) {
  if (!check->spec || check->lowering) return false;
  size_t count = lockstep_entry_step_count(check->entry);
  if (!count || count != lockstep_entry_step_count(check->spec)) return false;
  uint64_t *mine = NEW_ARRAY(uint64_t, count);
  uint64_t *theirs = NEW_ARRAY(uint64_t, count);
  lockstep_entry_step_digests(check->entry, any_ties, mine);
  lockstep_entry_step_digests(check->spec, any_ties, theirs);
  for (size_t i = 0; i < count; i++)
    if (mine[i] != theirs[i]) LIST_PUSH(changed, i);
  free(mine);
  free(theirs);
  return true;
}

/* Empty if the two are not that much alike. */
static step_list_t find_changed_steps(const lockstep_check_t *check) {
  step_list_t changed = {0};
  if (compare_steps(check, false, &changed) &&
      2 * changed.count > lockstep_entry_step_count(check->entry))
    LIST_FREE(&changed);
  return changed;
}

bool changes_are_few(const lockstep_check_t *check) {
  step_list_t changed = find_changed_steps(check);
  bool has_few = changed.count;
  LIST_FREE(&changed);
  return has_few;
}

/* Fills `out` with the verdict on the last step's results. */
static bool check_steps(lockstep_check_t check, size_t first, size_t end, const arrays_t *inputs,
                        report_t *out) {
  const lockstep_entry_t *kernel = NULL, *spec = NULL;
  lockstep_context_t *context = lockstep_module_context(lockstep_entry_module(check.entry));
  bool is_ready =
      lockstep_backend_find(context, "ref", &check.backend, NULL) == LOCKSTEP_OK &&
      lockstep_derive_excerpt(check.entry, first, end, true, &kernel, NULL) == LOCKSTEP_OK &&
      lockstep_derive_excerpt(check.spec, first, end, true, &spec, NULL) == LOCKSTEP_OK;
  check.entry = kernel;
  check.spec = spec;
  bool has_verdict = is_ready && lockstep_entry_argument_count(spec) == inputs->count &&
                     check_again(&check, inputs, out);
  if (kernel) lockstep_module_destroy(lockstep_entry_module(kernel));
  if (spec) lockstep_module_destroy(lockstep_entry_module(spec));
  return has_verdict;
}

void changes_locate(const failure_t *failure, report_t *report) {
  enum { MOST_SUSPECTS = 3 };
  step_list_t changed = find_changed_steps(&failure->check);
  /* On another backend, the fault may be that backend's. */
  bool is_on_ref = failure->check.backend == report->reference;
  if (changed.count == 1 && is_on_ref && !report->testimony.accuses_reference)
    locate_name_step(failure->check.entry, changed.items[0], report);
  for (size_t i = 0; i < changed.count && i < MOST_SUSPECTS && !report->divergence.op; i++) {
    report_t part = {0};
    if (check_steps(failure->check, 0, changed.items[i] + 1, &failure->inputs, &part) &&
        part.head.verdict == LOCKSTEP_DISAGREE)
      locate_name_step(failure->check.entry, changed.items[i], report);
    report_clear(&part);
  }
  LIST_FREE(&changed);
}

/* A wider value may be as coarse as the rounding that follows it, but as in a stage, not by way of
 * f16. And a gross difference that never showed in the results is one that later steps undo, as a
 * softmax undoes a shift. */
static bool is_lost_precision(const checker_t *c, const report_t *part) {
  const mismatch_t *mismatch = part->mismatches.items;
  return mismatch && (mismatch->unit > 0x1p-24 || brings_in_f16(c)) && !is_gross(c, mismatch);
}

/* The many roundings of a 16-bit model drown a fault in one of them. So the changed steps are also
 * run alone, on the values that the spec has there. */
void changes_judge(const checker_t *c, const wishes_t *wishes, report_t *report) {
  enum { LONGEST_STRETCH = 8 };
  if (!may_drown_a_fault(c, report) || c->check.has_tolerance ||
      !c->reference_survey->contractions || c->reference_survey->has_state ||
      !has_time_for_extras(c))
    return;
  step_list_t changed = find_changed_steps(&c->check);
  size_t first = changed.count ? changed.items[0] : 0;
  size_t end = changed.count ? changed.items[changed.count - 1] + 1 : 0;
  LIST_FREE(&changed);
  if (!end || end - first > LONGEST_STRETCH) return;
  failure_t spec = {.check = c->check};
  spec.check.entry = c->check.spec;
  arrays_t values = {0};
  report_t part = {0};
  if (inputs_make(wishes, &(draw_t){.scales_weights = true}, true, &spec.inputs, NULL) ==
          LOCKSTEP_OK &&
      locate_inputs_at(&spec, first, &values) == LOCKSTEP_OK &&
      check_steps(c->check, first, end, &values, &part) && is_lost_precision(c, &part)) {
    mismatch_t mismatch = part.mismatches.items[0];
    part.mismatches.items[0] = (mismatch_t){0};
    free(mismatch.output);
    mismatch.output = string_copy("a value on the way");
    mismatch.trial = "the changed ops alone, on the spec's own values";
    mismatch.is_on_ref = true;
    LIST_PUSH(&report->mismatches, mismatch);
    report->head.verdict = LOCKSTEP_DISAGREE;
    locate_name_step(c->check.entry, end - 1, report);
    report->failing_inputs = spec.inputs;
    spec.inputs = (arrays_t){0};
  }
  report_clear(&part);
  arrays_free(&values);
  arrays_free(&spec.inputs);
}

static bool differs_only_at_ties(const lockstep_check_t *check) {
  step_list_t strictly = {0}, loosely = {0};
  bool differs = compare_steps(check, false, &strictly) && strictly.count &&
                 compare_steps(check, true, &loosely) && !loosely.count;
  LIST_FREE(&strictly);
  LIST_FREE(&loosely);
  return differs;
}

/* If the two compute alike up to a comparison or a rounding, both give it the same bits on ref, and
 * no near tie can excuse a difference. Two arms that meet there may still be a few roundings apart.
 */
void changes_judge_tie_rules(const checker_t *c, const wishes_t *wishes, report_t *report) {
  lockstep_check_t check = c->check;
  if (report->identical_trials == report->head.trials || check.has_tolerance ||
      lockstep_entry_launches_kernels(check.entry) || !differs_only_at_ties(&check))
    return;
  check.backend = c->reference.backend;
  check.has_tolerance = true;
  check.rtol = 0x1p-6; /* four roundings in bf16 */
  checker_t strict;
  report_t second = {0};
  lockstep_error_t error;
  lockstep_status_t status = checker_create(&strict, &check, true, &second, &error);
  strict.budget = c->budget;
  if (status == LOCKSTEP_OK && run_trials(&strict, wishes, &second, &error) == LOCKSTEP_OK &&
      second.mismatches.count && !second.testimony.accuses_reference) {
    report_take_mismatches(&second, report);
    report->failing_inputs = second.failing_inputs;
    second.failing_inputs = (arrays_t){0};
    report_add_note(report,
                    "the two differ only in a comparison or in a rounding to integers, so a tie "
                    "must go the same way in both");
  }
  checker_free(&strict);
  report_clear(&second);
}
