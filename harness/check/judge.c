/* A function's outputs are its results, the arguments that it writes, and what it prints. */
#include "check/checker.h"

#include <math.h>

static const double f32_unit = 0x1p-24, tf32_unit = 0x1p-11;

typedef enum { RESULT, ARGUMENT, PRINT } role_t;
typedef struct {
  role_t role;
  size_t index;
} output_t;

static evidence_t *evidence_for(const checker_t *c, output_t output) {
  size_t results = lockstep_entry_result_count(c->reference.entry);
  return c->evidence + (output.role == RESULT ? output.index
                        : output.role == ARGUMENT
                            ? results + output.index
                            : results + lockstep_entry_argument_count(c->reference.entry));
}

static bool is_written(const checker_t *c, size_t argument) {
  return lockstep_entry_argument(c->reference.entry, argument)->written ||
         (argument < c->first_destination &&
          lockstep_entry_argument(c->candidate.entry, argument)->written);
}

static const DLTensor *array_of(const trial_t *trial, const answer_t *answer, output_t output) {
  const arrays_t *lists[] = {&answer->outcome.results, &answer->outcome.arguments, &answer->prints};
  if (output.index >= lists[output.role]->count) return NULL;
  const DLManagedTensor *array = lists[output.role]->items[output.index];
  if (!array && output.role == ARGUMENT) array = trial->inputs.items[output.index];
  return array ? &array->dl_tensor : NULL;
}

static char *input_types(const trial_t *trial) {
  text_t text = {0};
  LIST_EACH (input, trial->inputs) {
    if (text.size) text_printf(&text, ", ");
    text_append_tensor_type(&text, &(*input)->dl_tensor);
  }
  return text.data;
}

static mismatch_t describe(const trial_t *trial, output_t output, const comparison_t *comparison) {
  const DLTensor *sides[] = {array_of(trial, &trial->reference, output),
                             array_of(trial, &trial->candidate, output)};
  text_t name = {0}, type = {0}, position = {0}, values[2] = {0};
  if (output.role == PRINT)
    text_printf(&name, "what line %d prints",
                trial->reference.printed.sites.items[output.index].line);
  else
    text_printf(&name, "%s %zu", output.role == RESULT ? "result" : "argument", output.index);
  text_append_tensor_type(&type, sides[0]);
  bool same = same_shape(sides[0], sides[1]);
  if (same)
    text_append_position(&position, sides[0], comparison->worst / parts_of(sides[0]->dtype));
  if (same && parts_of(sides[0]->dtype) == 2)
    text_printf(&position, comparison->worst % 2 ? ".im" : ".re");
  for (int i = 0; i < 2; i++)
    if (same)
      text_append_number(&values[i], sides[i], comparison->worst);
    else
      text_append_tensor_type(&values[i], sides[i]);
  return (mismatch_t){
      name.data,          type.data,   position.data,          values[0].data, values[1].data,
      input_types(trial), trial->name, tensor_count(sides[0]), *comparison,    false};
}

static void add_mismatch(report_t *report, mismatch_t mismatch) {
  LIST_PUSH(&report->mismatches, mismatch);
  report->head.verdict = LOCKSTEP_DISAGREE;
}

static void record_pass(const checker_t *c, const trial_t *trial, output_t output,
                        const comparison_t *comparison, report_t *report) {
  evidence_t *evidence = evidence_for(c, output);
  ++*(comparison->is_weak ? &evidence->weak : &evidence->proofs);
  if (comparison->tightness > 0 &&
      (evidence->tightness == 0 || comparison->tightness < evidence->tightness))
    evidence->tightness = comparison->tightness;
  if (comparison->share <= report->head.worst_share) return;
  report->head.worst_share = comparison->share;
  mismatch_free(&report->closest);
  report->closest = describe(trial, output, comparison);
}

static bool find_attention(void *found, const lockstep_launch_t *launch) {
  return !(*(bool *)found = same_string(launch->strategy, "attention"));
}

/* An online softmax, and skipping what a mask hides, let NaN and infinity go elsewhere. */
static bool may_move_specials(const checker_t *c, const trial_t *trial) {
  if (trial->draw.values != VALUES_SPECIAL || is_rewritten(&c->check) ||
      !lockstep_backend_numerics(c->candidate.backend)->rescales_attention)
    return false;
  bool found = false;
  DLTensor *views = arrays_views(&trial->inputs);
  lockstep_status_t status =
      lockstep_plan(c->candidate.entry, c->candidate.backend, &c->options, views,
                    trial->inputs.count, find_attention, &found, NULL);
  free(views);
  return status == LOCKSTEP_OK && found;
}

static rule_t choose_rule(checker_t *c, trial_t *trial, output_t output, report_t *report) {
  rule_t rule = {NULL,
                 c->check.has_tolerance,
                 c->check.atol,
                 c->check.rtol,
                 is_rewritten(&c->check) && !c->check.special_values,
                 0};
  if (rule.has_tolerance || c->needs_same_bits || !find_bounds(c, trial, report)) return rule;
  rule.tracked = array_of(trial, &trial->tracked, output);
  if (rule.tracked && !same_shape(rule.tracked, array_of(trial, &trial->reference, output)))
    rule.tracked = NULL;
  return rule;
}

/* The coarsest rounding that the candidate has a right to. */
static double coarsest_unit(const checker_t *c, const trial_t *trial, DLDataType output) {
  double unit = fmax(unit_roundoff(output), c->options.allow_tf32 ? tf32_unit : 0);
  LIST_EACH (input, trial->inputs)
    if (holds_floats((*input)->dl_tensor.dtype))
      unit = fmax(unit, unit_roundoff((*input)->dl_tensor.dtype));
  return unit;
}

/* A derived bound multiplies at each layer of a model, until anything would pass. The reference's
 * own error then sets the scale. That is a sample and no bound, so a wide gap lies between what it
 * lets agree and what it calls wrong. False if it has nothing to add to the derived bounds. */
static bool judge_by_own_error(const checker_t *c, const trial_t *trial, output_t output,
                               rule_t rule, report_t *report) {
  enum { AGREES_WITHIN = 8, WRONG_BEYOND = 1024, LEAST_SAMPLE = 4, LOOSEST_PROOF = 64 };
  static const char note[] = "the derived bounds are loose, so the reference's own error set them";
  const DLTensor *reference = array_of(trial, &trial->reference, output),
                 *candidate = array_of(trial, &trial->candidate, output);
  if (!rule.tracked || !holds_floats(reference->dtype)) return false;
  own_error_t own = measure_own_error(reference, rule.tracked);
  double unit = coarsest_unit(c, trial, reference->dtype), near = AGREES_WITHIN * own.furthest,
         plausible = fmax(near, own.largest * sqrt(unit));
  if (plausible == 0 || !most_bounds_exceed(reference, rule.tracked, plausible)) return false;

  rule.cap = fmax(near, own.largest * sqrt(fmin(unit, f32_unit)));
  comparison_t capped = compare_arrays(reference, candidate, &rule);
  if (!capped.wrong && LOOSEST_PROOF * rule.cap <= own.largest) {
    record_pass(c, trial, output, &capped, report);
    add_note(report, note);
    return true;
  }
  rule.cap = plausible;
  if (!compare_arrays(reference, candidate, &rule).wrong) return false;

  double coarser = c->options.allow_tf32 ? tf32_unit / f32_unit : 1;
  rule.cap = fmax(plausible, WRONG_BEYOND * coarser * own.furthest);
  capped = compare_arrays(reference, candidate, &rule);
  if (capped.wrong && own.inexact >= LEAST_SAMPLE && !may_jump(trial)) {
    add_mismatch(report, describe(trial, output, &capped));
    add_note(report, note);
  } else {
    evidence_for(c, output)->doubts++;
    add_note(report,
             "with %s, %s is much further from the f64 values than the reference is, "
             "which may or may not be rounding",
             trial->name, lockstep_backend_name(c->candidate.backend));
  }
  return true;
}

/* True if the bits are the same. */
static bool judge_output(checker_t *c, trial_t *trial, output_t output, report_t *report) {
  const DLTensor *reference = array_of(trial, &trial->reference, output),
                 *candidate = array_of(trial, &trial->candidate, output);
  report->head.elements += tensor_count(reference);
  if (!c->check.spec && holds_fresh_memory(reference)) {
    evidence_for(c, output)->doubts++;
    add_note(report, "an output comes in part from memory that nothing wrote, such as a "
                     "tensor.empty, so it has no right value");
    if (!is_finding(report)) report->head.verdict = LOCKSTEP_INCONCLUSIVE;
    return false;
  }
  if (same_bits(reference, candidate)) {
    bool says_little = trial->draw.sizes == SIZES_ZERO ||
                       (trial->draw.values != VALUE_KINDS && is_all_nan(reference));
    evidence_t *evidence = evidence_for(c, output);
    if (!says_little) ++*(is_one_value(reference) ? &evidence->constants : &evidence->proofs);
    return true;
  }
  if (!same_shape(reference, candidate)) {
    add_mismatch(report, describe(trial, output,
                                  &(comparison_t){.wrong = tensor_count(reference), .f64 = NAN}));
    return false;
  }
  rule_t rule = choose_rule(c, trial, output, report);
  comparison_t comparison = compare_arrays(reference, candidate, &rule);
  if (!comparison.wrong) {
    if (!judge_by_own_error(c, trial, output, rule, report))
      record_pass(c, trial, output, &comparison, report);
  } else if (rule.tracked && (double)comparison.wrong <= tie_count(trial)) {
    evidence_for(c, output)->weak++;
    add_note(report,
             "with %s, a few elements differ that a near tie in a comparison may have turned",
             trial->name);
  } else if (may_move_specials(c, trial)) {
    add_note(report, "special values are not judged, since fused attention may move them");
  } else if (rule.tracked || rule.has_tolerance || c->needs_same_bits ||
             are_far_apart(reference, candidate, rule.finite_only)) {
    add_mismatch(report, describe(trial, output, &comparison));
  } else {
    /* Agreement on other inputs says nothing about this difference. */
    add_note(report, "with %s, the two differ a little, which may or may not be rounding",
             trial->name);
    if (!is_finding(report)) report->head.verdict = LOCKSTEP_INCONCLUSIVE;
  }
  return false;
}

static char *count_of_values(size_t count) {
  text_t text = {0};
  text_printf(&text, "%zu value%s", count, count == 1 ? "" : "s");
  return text.data;
}

static bool judge_prints(checker_t *c, trial_t *trial, report_t *report) {
  const printed_t *expected = &trial->reference.printed, *got = &trial->candidate.printed;
  if (expected->numbers.count != got->numbers.count) {
    add_mismatch(report, (mismatch_t){.output = copy_string("what it prints"),
                                      .reference = count_of_values(expected->numbers.count),
                                      .candidate = count_of_values(got->numbers.count),
                                      .trial = trial->name,
                                      .comparison = {.f64 = NAN}});
    return false;
  }
  lockstep_error_t error;
  if (printed_arrays(expected, expected, false, &trial->reference.prints, &error) != LOCKSTEP_OK ||
      printed_arrays(expected, got, false, &trial->candidate.prints, &error) != LOCKSTEP_OK) {
    add_note(report, "what it prints was not compared: %s", error.message);
    return false;
  }
  bool identical = true;
  for (size_t i = 0; i < trial->reference.prints.count; i++)
    if (trial->reference.prints.items[i])
      identical &= judge_output(c, trial, (output_t){PRINT, i}, report);
  return identical;
}

void judge_trial(checker_t *c, trial_t *trial, report_t *report) {
  bool identical = !c->prints || judge_prints(c, trial, report);
  for (size_t i = 0; i < lockstep_entry_result_count(c->reference.entry); i++)
    identical &= judge_output(c, trial, (output_t){RESULT, i}, report);
  for (size_t i = 0; i < trial->inputs.count; i++)
    if (is_written(c, i)) identical &= judge_output(c, trial, (output_t){ARGUMENT, i}, report);
  report->identical_trials += identical;
}

static void require_evidence(const checker_t *c, output_t output, report_t *report) {
  const evidence_t *evidence = evidence_for(c, output);
  report->head.tightness = fmax(report->head.tightness, evidence->tightness);
  /* Inputs that hide a difference must not outvote those that show it. */
  if (evidence->proofs > 2 * evidence->doubts ||
      evidence->constants > 2 * (evidence->weak + evidence->doubts))
    return;
  report->head.verdict = LOCKSTEP_INCONCLUSIVE;
  if (evidence->doubts) return;
  text_t name = {0};
  text_printf(&name,
              output.role == PRINT    ? "what it prints"
              : output.role == RESULT ? "result %zu"
                                      : "argument %zu",
              output.index);
  add_note(report,
           "no trial says anything about %s: it is all NaN, or a constant would pass as well",
           name.data);
  text_free(&name);
}

void require_proof(const checker_t *c, report_t *report) {
  bool any = c->prints || lockstep_entry_result_count(c->reference.entry);
  if (c->prints) require_evidence(c, (output_t){PRINT, 0}, report);
  for (size_t i = 0; i < lockstep_entry_result_count(c->reference.entry); i++)
    require_evidence(c, (output_t){RESULT, i}, report);
  for (size_t i = 0; i < lockstep_entry_argument_count(c->reference.entry); i++) {
    any |= is_written(c, i);
    if (is_written(c, i)) require_evidence(c, (output_t){ARGUMENT, i}, report);
  }
  if (any) return;
  add_note(report, "the function returns nothing, writes no argument and prints no value, so there "
                   "is nothing to compare");
  report->head.verdict = LOCKSTEP_INCONCLUSIVE;
}
