/* Testing the test: "agree" needs, for each output, a trial that a wrong kernel would have failed.
 */
#include "check/checker.h"

#include <float.h>
#include <math.h>

evidence_t *evidence_for(const checker_t *c, compared_output_t output) {
  size_t results = lockstep_entry_result_count(c->reference.entry);
  if (output.role == RESULT) return &c->evidence[output.index];
  if (output.role == ARGUMENT) return &c->evidence[results + output.index];
  return &c->evidence[results + lockstep_entry_argument_count(c->reference.entry)];
}

bool evidence_is_written(const checker_t *c, size_t argument) {
  /* Bufferization gives a function leave to work in the memory of what was a tensor. */
  if (c->check.lowering &&
      lockstep_entry_argument(c->reference.entry, argument)->kind == LOCKSTEP_TENSOR)
    return false;
  return lockstep_entry_argument(c->reference.entry, argument)->written ||
         (argument < c->first_destination &&
          lockstep_entry_argument(c->candidate.entry, argument)->written);
}

/* Whether an argument's type has a number in the user's range, other than an infinity or a zero
 * that the range rounds to. Integers may be read with either sign. */
static bool holds_range(const lockstep_param_t *param, double low, double high) {
  if (param->bits == 1 || holds_f8(param) || param->uses & LOCKSTEP_USED_AS_INDEX) return true;
  if (!holds_floats(param->dtype))
    return low < ldexp(1, param->bits) && high >= -ldexp(1, param->bits - 1);
  double cell = 0;
  DLTensor probe = {.data = &cell, .dtype = param->dtype};
  array_set_float(&probe, 0, fmin(fmax(0, low), high));
  bool overflows = isinf(get_float(&probe, 0));
  array_set_float(&probe, 0, fmax(fabs(low), fabs(high)));
  return !overflows && get_float(&probe, 0) != 0;
}

bool evidence_can_be_had(const checker_t *c, const wishes_t *wishes, report_t *report) {
  for (size_t i = 0; has_range(wishes) && i < wishes->given.count; i++) {
    const lockstep_param_t *param = lockstep_entry_argument(c->reference.entry, i);
    if (wishes->given.items[i] || holds_range(param, wishes->low, wishes->high)) continue;
    report_add_note(report, "argument %zu has type %s, which holds no number from %g to %g", i,
                    param->type, wishes->low, wishes->high);
    report_doubt_verdict(report);
    return false;
  }
  return true;
}

bool evidence_covers_all(const checker_t *c) {
  const lockstep_entry_t *entry = c->reference.entry;
  for (size_t i = 0; i < lockstep_entry_result_count(entry) + lockstep_entry_argument_count(entry);
       i++)
    if (c->evidence[i].has_elements && !c->evidence[i].proofs) return false;
  return true;
}

static void require_evidence(const checker_t *c, compared_output_t output, report_t *report) {
  const evidence_t *evidence = evidence_for(c, output);
  report->head.tightness = fmax(report->head.tightness, evidence->tightness);
  /* Two sides that both overflow or vanish do not make up for trials that prove nothing. */
  if (!evidence->has_elements || evidence->proofs || evidence->constants > 2 * evidence->weak ||
      report->head.verdict == LOCKSTEP_INCONCLUSIVE)
    return;
  report_doubt_verdict(report);
  report->lacks_only_proof = evidence->weak > 0;
  text_t name = {0};
  if (output.role == PRINT)
    text_printf(&name, "what it prints");
  else
    text_printf(&name, "%s %zu", output.role == RESULT ? "result" : "argument", output.index);
  report_add_note(
      report,
      "no trial says anything about %s: it is never finite, or a constant would pass as well",
      name.data);
  text_free(&name);
}

void evidence_require(const checker_t *c, report_t *report) {
  size_t results = lockstep_entry_result_count(c->reference.entry);
  bool has_effects = evidence_for(c, (compared_output_t){PRINT, 0})->has_elements;
  if (c->prints) require_evidence(c, (compared_output_t){PRINT, 0}, report);
  for (size_t i = 0; i < results; i++) require_evidence(c, (compared_output_t){RESULT, i}, report);
  for (size_t i = 0; i < lockstep_entry_argument_count(c->reference.entry); i++) {
    has_effects |= evidence_is_written(c, i);
    if (evidence_is_written(c, i)) require_evidence(c, (compared_output_t){ARGUMENT, i}, report);
  }
  bool is_constant =
      c->reference_survey->returns_a_constant && c->candidate_survey->returns_a_constant;
  const char *reason = NULL;
  if (!has_effects && !results)
    reason = "the function returns nothing, writes no argument and prints no value, so there is "
             "nothing to compare";
  else if (!has_effects && is_constant)
    reason = "the function returns a constant, writes no argument and prints no value, so nothing "
             "that it computes is compared";
  else if (!report->head.elements)
    reason = "no element was compared";
  if (!reason) return;
  report_add_note(report, "%s", reason);
  report_doubt_verdict(report);
}
