/* Holds each output of the candidate against the reference's. Equal bits pass at once. Otherwise
 * each element must be within its tracked bound. That bound is a worst case, so errors that are
 * unlike the reference's own must also be within what perturbed runs show, element by element and
 * as a whole. Those runs also tell which elements depend on a near tie. */
#include "check/checker.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

const DLTensor *output_in(const trial_t *trial, const answer_t *answer, compared_output_t output) {
  const arrays_t *lists[] = {&answer->outcome.results, &answer->outcome.arguments, &answer->prints};
  if (output.index >= lists[output.role]->count) return NULL;
  const DLManagedTensor *array = lists[output.role]->items[output.index];
  if (!array && output.role == ARGUMENT) array = trial->inputs.items[output.index];
  return array ? &array->dl_tensor : NULL;
}

char *judge_input_types(const trial_t *trial) {
  text_t text = {0};
  LIST_EACH (input, trial->inputs) {
    if (text.size) text_printf(&text, ", ");
    text_append_tensor_type(&text, &(*input)->dl_tensor);
  }
  return text.data;
}

static mismatch_t describe(const trial_t *trial, compared_output_t output,
                           const comparison_t *comparison) {
  const DLTensor *sides[] = {output_in(trial, &trial->reference, output),
                             output_in(trial, &trial->candidate, output)};
  text_t name = {0}, type = {0}, position = {0}, values[2] = {0};
  if (output.role == PRINT)
    text_printf(&name, "what line %d prints",
                trial->reference.printed.sites.items[output.index].line);
  else
    text_printf(&name, "%s %zu", output.role == RESULT ? "result" : "argument", output.index);
  text_append_tensor_type(&type, sides[0]);
  bool same = shape_is_same(sides[0], sides[1]);
  if (same)
    text_append_position(&position, sides[0], comparison->worst / parts_of(sides[0]->dtype));
  if (same && parts_of(sides[0]->dtype) == 2)
    text_printf(&position, comparison->worst % 2 ? ".im" : ".re");
  for (int i = 0; i < 2; i++)
    if (same)
      text_append_number(&values[i], sides[i], comparison->worst);
    else
      text_append_tensor_type(&values[i], sides[i]);
  double numbers[2] = {NAN, NAN};
  for (int i = 0; same && i < 2; i++) numbers[i] = get_float(sides[i], comparison->worst);
  return (mismatch_t){
      .which = output,
      .output = name.data,
      .values = {numbers[0], numbers[1]},
      .type = type.data,
      .position = position.data,
      .reference = values[0].data,
      .candidate = values[1].data,
      .inputs = judge_input_types(trial),
      .trial = trial->name,
      .elements = tensor_count(sides[0]),
      .comparison = *comparison,
      .gap = same && comparison->wrong ? compare_relative_gap(sides[0], sides[1], false) : INFINITY,
      .is_far = !same || (comparison->wrong && compare_are_far_apart(sides[0], sides[1], false)),
      .unit = holds_floats(sides[0]->dtype) ? array_unit_roundoff(sides[0]->dtype) : 0};
}

static void add_mismatch(report_t *report, mismatch_t mismatch) {
  LIST_PUSH(&report->mismatches, mismatch);
  report->head.verdict = LOCKSTEP_DISAGREE;
}

static void record_pass(const checker_t *c, const trial_t *trial, compared_output_t output,
                        const comparison_t *comparison, report_t *report) {
  evidence_t *evidence = evidence_for(c, output);
  if (comparison->is_weak)
    evidence->weak++;
  else
    evidence->proofs++;
  if (comparison->tightness > 0 &&
      (evidence->tightness == 0 || comparison->tightness < evidence->tightness))
    evidence->tightness = comparison->tightness;
  if (comparison->share <= report->head.worst_share) return;
  report->head.worst_share = comparison->share;
  report_free_mismatch(&report->closest);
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

static bool has_special_inputs(const trial_t *trial) {
  return trial->draw.values == VALUES_SPECIAL;
}

/* A spec that looks for NaN says what is to become of one. Beside a contraction it may only be
 * guarding a softmax, whose masked terms a kernel may skip. */
static bool nan_is_open(const checker_t *c, const trial_t *trial) {
  const lockstep_survey_t *spec = c->reference_survey;
  if (!is_rewritten(&c->check) || c->check.special_values) return false;
  return !(has_special_inputs(trial) && spec->tests_specials && !spec->contractions &&
           !spec->exponentiates);
}

/* Only the candidate has left the finite numbers, though neither the inputs nor the results are
 * near an overflow, and no 16-bit sum may overflow in another order. */
static bool is_tame(const checker_t *c, const trial_t *trial, compared_output_t output) {
  const double modest = 0x1p12;
  if (!is_rewritten(&c->check) ||
      compare_is_within(output_in(trial, &trial->candidate, output), DBL_MAX) ||
      lockstep_entry_has_narrow_sums(c->reference.entry))
    return false;
  LIST_EACH (input, trial->inputs)
    if (holds_floats((*input)->dl_tensor.dtype) && !compare_is_within(&(*input)->dl_tensor, modest))
      return false;
  return compare_is_within(output_in(trial, &trial->reference, output), modest);
}

static rule_t choose_rule(checker_t *c, trial_t *trial, compared_output_t output,
                          report_t *report) {
  const DLTensor *reference = output_in(trial, &trial->reference, output);
  rule_t rule = {.has_tolerance = c->check.has_tolerance,
                 .atol = c->check.atol,
                 .rtol = c->check.rtol,
                 .is_rewritten = is_rewritten(&c->check) && !c->check.special_values,
                 .nan_is_open = nan_is_open(c, trial),
                 .is_tame = is_tame(c, trial, output)};
  /* With a tolerance, the f64 run only tells a mask's infinity from an overflow. */
  bool is_needed = !rule.has_tolerance || (rule.is_rewritten && compare_has_infinity(reference));
  if (!is_needed || c->needs_same_bits || !bounds_find(c, trial, report)) return rule;
  rule.tracked = output_in(trial, &trial->tracked, output);
  if (rule.tracked && !shape_is_same(rule.tracked, reference)) rule.tracked = NULL;
  return rule;
}

static comparison_t compare_within(const trial_t *trial, compared_output_t output, rule_t rule,
                                   double *reach) {
  rule.reach = reach;
  comparison_t comparison = compare_arrays(output_in(trial, &trial->reference, output),
                                           output_in(trial, &trial->candidate, output), &rule);
  free(reach);
  return comparison;
}

/* No element is wrong by itself, so all that differ count. */
static void mark_systematic(const trial_t *trial, compared_output_t output, const text_t *how,
                            comparison_t *comparison) {
  const DLTensor *reference = output_in(trial, &trial->reference, output);
  const DLTensor *candidate = output_in(trial, &trial->candidate, output);
  int parts = parts_of(reference->dtype);
  for (int64_t i = 0, count = number_count(reference); i < count; i += parts)
    comparison->wrong += !array_same_number(reference, candidate, i) ||
                         !array_same_number(reference, candidate, i + parts - 1);
  comparison->map.rows = 0;
  snprintf(comparison->pattern, sizeof comparison->pattern, "%s", text_string(how));
}

/* Further runs reach a little further for a few elements. Only a tie could move so many. */
static bool is_past_excuse(const trial_t *trial, compared_output_t output,
                           const comparison_t *comparison) {
  enum { MANY = 256, SHARE = 8, FAR = 8 };
  int64_t elements = tensor_count(output_in(trial, &trial->reference, output));
  return !bounds_may_jump(trial) && comparison->share > FAR &&
         comparison->wrong >= max_i64(MANY, elements / SHARE);
}

/* An element may need two ties to turn at once, which few runs do. So the last few are worth more
 * runs, where those are cheap. Each is still excused only by a run that moves it. */
static bool suspects_rare_ties(const checker_t *c, const trial_t *trial, compared_output_t output,
                               const comparison_t *comparison) {
  enum { ONE_IN = 64, MOST_ELEMENTS = 1 << 16 };
  int64_t elements = tensor_count(output_in(trial, &trial->reference, output));
  return comparison->wrong * ONE_IN <= elements && elements <= MOST_ELEMENTS &&
         c->reference_survey->contractions < DEEP_CONTRACTIONS;
}

/* Adds perturbed runs until they explain the candidate, or until there are enough to accuse it. */
static comparison_t compare_with_runs(checker_t *c, trial_t *trial, compared_output_t output,
                                      rule_t rule) {
  rule.may_jump = bounds_may_jump(trial);
  rule.reach_is_rough = trial->run.roundings_lean;
  if (!trial->perturbed_runs) spread_perturb_more(c, trial, false, false);
  for (;;) {
    comparison_t comparison = compare_within(trial, output, rule, spread_of_runs(trial, output));
    if (is_past_excuse(trial, output, &comparison)) return comparison;
    text_t how = {0};
    bool is_accused = comparison.wrong;
    if (!is_accused && spread_find_systematic_error(trial, output, &how))
      mark_systematic(trial, output, &how, &comparison);
    text_free(&how);
    if (!comparison.wrong ||
        !spread_perturb_more(c, trial, is_accused,
                             suspects_rare_ties(c, trial, output, &comparison)))
      return comparison;
  }
}

static void doubt_difference(const trial_t *trial, report_t *report) {
  report_add_note(report, "with %s, the two differ a little, which may or may not be rounding",
                  trial->name);
  report_doubt_verdict(report);
}

/* A tensor core's errors are unlike the reference's, and only perturbed runs explain them. After a
 * rehearsal has done so, errors of the same size need no such runs again. A near tie has no size.
 */
static bool has_typical_errors(const trial_t *trial) {
  return trial->draw.values == VALUES_ORDINARY && trial->draw.serial == 0 &&
         !bounds_may_jump(trial);
}

static const tally_t *rehearsed_errors(const checker_t *c, const trial_t *trial,
                                       compared_output_t output) {
  const tally_t *explained = &evidence_for(c, output)->explained;
  return c->is_rehearsed && explained->count && has_typical_errors(trial) ? explained : NULL;
}

static comparison_t compare_tracked(checker_t *c, trial_t *trial, compared_output_t output,
                                    rule_t rule, report_t *report) {
  /* A reach only tightens the bounds, so what passes within it needs no look at them alone. */
  double *own_reach = spread_of_known_errors(trial, output, rehearsed_errors(c, trial, output));
  bool is_like_own = own_reach != NULL;
  comparison_t within_own = {0};
  if (is_like_own) within_own = compare_within(trial, output, rule, own_reach);
  if (is_like_own && !within_own.wrong) return within_own;
  comparison_t comparison = compare_within(trial, output, rule, NULL);
  if (comparison.wrong && !bounds_may_jump(trial)) return comparison;
  if (is_like_own && !comparison.wrong) return within_own;
  if (!c->reference_survey->has_state) return compare_with_runs(c, trial, output, rule);
  /* A perturbed run would move the state on, so the bounds must do. */
  if (comparison.wrong || comparison.tightness > 0x1p-4) doubt_difference(trial, report);
  comparison.wrong = 0;
  return comparison;
}

static void record_same_bits(const checker_t *c, const trial_t *trial, compared_output_t output) {
  const DLTensor *reference = output_in(trial, &trial->reference, output);
  bool is_drawn = trial->draw.values != VALUE_KINDS;
  if (!tensor_count(reference) || trial->draw.sizes == SIZES_ZERO ||
      (is_drawn && !compare_has_finite_number(reference)))
    return;
  if (compare_is_one_value(reference) && !compare_has_infinity(reference))
    evidence_for(c, output)->constants++;
  else
    evidence_for(c, output)->proofs++;
}

static comparison_t compare_by_rule(checker_t *c, trial_t *trial, compared_output_t output,
                                    rule_t rule, report_t *report) {
  if (rule.tracked && !rule.has_tolerance) return compare_tracked(c, trial, output, rule, report);
  return compare_within(trial, output, rule, NULL);
}

comparison_t judge_compare_output(checker_t *c, trial_t *trial, compared_output_t output,
                                  report_t *report) {
  return compare_by_rule(c, trial, output, choose_rule(c, trial, output, report), report);
}

/* True if the bits are the same. `passed` is NULL, unless the output has passed in slabs. */
static bool judge_output(checker_t *c, trial_t *trial, compared_output_t output,
                         const comparison_t *passed, report_t *report) {
  const DLTensor *reference = output_in(trial, &trial->reference, output);
  const DLTensor *candidate = output_in(trial, &trial->candidate, output);
  report->head.elements += tensor_count(reference);
  evidence_for(c, output)->has_elements |= tensor_count(reference) > 0;
  if (!c->check.spec && compare_holds_fresh_memory(reference)) {
    report_add_note(report, "an output comes in part from memory that nothing wrote, such as a "
                            "tensor.empty, so it has no right value");
    report_doubt_verdict(report);
    return false;
  }
  if (array_same_bits(reference, candidate)) {
    record_same_bits(c, trial, output);
    return true;
  }
  if (!shape_is_same(reference, candidate)) {
    add_mismatch(report, describe(trial, output,
                                  &(comparison_t){.wrong = tensor_count(reference), .f64 = NAN}));
    return false;
  }
  rule_t rule = passed ? (rule_t){0} : choose_rule(c, trial, output, report);
  comparison_t comparison = passed ? *passed : compare_by_rule(c, trial, output, rule, report);
  if (c->is_interrupted) return false;
  if (!comparison.wrong) {
    record_pass(c, trial, output, &comparison, report);
    if (c->is_rehearsal && trial->perturbed_runs && rule.tracked && has_typical_errors(trial))
      evidence_for(c, output)->explained = tally_errors(trial, output);
    if (comparison.excused)
      report_add_note(report, "some elements differ that depend on a near tie in a comparison or a "
                              "rounding; the others were judged");
  } else if (may_move_specials(c, trial)) {
    report_add_note(report, "special values are not judged, since fused attention may move them");
  } else if (rule.tracked || rule.has_tolerance || c->needs_same_bits ||
             compare_are_far_apart(reference, candidate, rule.is_rewritten)) {
    add_mismatch(report, describe(trial, output, &comparison));
  } else {
    doubt_difference(trial, report);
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
    add_mismatch(report, (mismatch_t){.output = string_copy("what it prints"),
                                      .reference = count_of_values(expected->numbers.count),
                                      .candidate = count_of_values(got->numbers.count),
                                      .trial = trial->name,
                                      .comparison = {.f64 = NAN}});
    return false;
  }
  lockstep_error_t error;
  if (printed_arrays(expected, expected, false, &trial->reference.prints, &error) != LOCKSTEP_OK ||
      printed_arrays(expected, got, false, &trial->candidate.prints, &error) != LOCKSTEP_OK) {
    report_add_note(report, "what it prints was not compared: %s", error.message);
    return false;
  }
  bool identical = true;
  for (size_t i = 0; i < trial->reference.prints.count; i++)
    if (trial->reference.prints.items[i])
      identical &= judge_output(c, trial, (compared_output_t){PRINT, i}, NULL, report);
  return identical;
}

void judge_trial(checker_t *c, trial_t *trial, report_t *report) {
  /* The tracked state must see every call. */
  if (c->reference_survey->has_state && (trial->inputs.count || is_rewritten(&c->check)) &&
      !c->needs_same_bits && !c->check.has_tolerance)
    bounds_find(c, trial, report);
  bool identical = !c->prints || judge_prints(c, trial, report);
  comparison_t *passed = slabs_compare(c, trial);
  size_t arguments = trial->inputs.count;
  for (size_t i = 0; i < lockstep_entry_result_count(c->reference.entry); i++)
    identical &= judge_output(c, trial, (compared_output_t){RESULT, i},
                              passed ? &passed[arguments + i] : NULL, report);
  for (size_t i = 0; i < arguments; i++)
    if (evidence_is_written(c, i))
      identical &= judge_output(c, trial, (compared_output_t){ARGUMENT, i},
                                passed ? &passed[i] : NULL, report);
  free(passed);
  report->identical_trials += identical;
  trial->is_judged = trial->layout != FAR_APART; /* which says nothing about the backend */
}
