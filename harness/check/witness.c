/* `interp` as a witness to the reference. The two sides of a check are compiled by the same passes,
 * and would agree on a miscompile; the interpreter runs none of them.
 *
 * It is slow, so it earns its time as the rest of the check spends some. Where a whole trial does
 * not fit, it computes a sample of the elements. Those that it does not know are given the
 * reference's values, and so take no part in the comparison. */
#include "check/checker.h"
#include "support/clock.h"

#include <inttypes.h>
#include <lockstep/tile.h>
#include <math.h>

/* Of the time that the rest has taken, which keeps it to a quarter of the whole. */
static const double time_share = 1.0 / 3;
/* A large check has its trials' samples sooner. */
static const double time_share_if_large = 1.0 / 10;
/* A larger sample finds little more. */
static const double seconds_for_a_trial = 1;
/* Before a side is accused, it is worth a while to learn whether the reference is right. */
static const double seconds_for_a_finding = 2;
/* So that a small trial is witnessed however busy the machine is: about a millisecond's worth. */
enum { FREE_STEPS = 30000 };
/* Fewer for each later trial of a check that goes by samples, which may itself take milliseconds.
 */
enum { FREE_STEPS_FOR_MORE_SAMPLES = FREE_STEPS / 4 };

typedef struct {
  lockstep_witness_t call;
  answer_t answer;
  uint8_t **states; /* for the results, and then the arguments */
  size_t *counts, output_count;
  int64_t known, poisoned, skipped;
} statement_t;

static void statement_free(statement_t *statement) {
  for (size_t i = 0; i < statement->output_count; i++) free(statement->states[i]);
  free((void *)statement->states);
  free(statement->counts);
  answer_free(&statement->answer);
}

static void keep_states(void *user, size_t output, const uint8_t *states, size_t count) {
  statement_t *statement = user;
  statement->states[output] = memcpy(NEW_ARRAY(uint8_t, count), states, count);
  statement->counts[output] = count;
}

/* NULL for an argument that is not written. */
static const DLTensor *output_at(const answer_t *answer, size_t i) {
  const arrays_t *results = &answer->outcome.results, *arguments = &answer->outcome.arguments;
  if (i >= results->count + arguments->count) return NULL;
  const DLManagedTensor *array =
      i < results->count ? results->items[i] : arguments->items[i - results->count];
  return array ? &array->dl_tensor : NULL;
}

/* Copies the elements whose state is, or is not, this one. */
static void overlay(const DLTensor *to, const DLTensor *from, const uint8_t *states, uint8_t state,
                    bool is) {
  if (!to || !from || !states || !shape_is_same(to, from)) return;
  size_t bytes = (size_t)dtype_bytes(to->dtype);
  size_t count = (size_t)tensor_count(to);
  for (size_t start = 0, end = 0; start < count; start = end) {
    while (end < count && states[end] == states[start]) end++;
    if ((states[start] == state) == is)
      memcpy((char *)to->data + start * bytes, (char *)from->data + start * bytes,
             (end - start) * bytes);
  }
}

/* ---- Hearing it ---- */

static void dismiss(witness_t *witness, const char *why) {
  witness->absence = string_copy(why);
  lockstep_executable_destroy(witness->side.executable);
  witness->side.executable = NULL;
}

/* It need not succeed: passes may leave ops that interp lacks. */
static void summon_after_passes(checker_t *c, const lockstep_options_t *options) {
  const lockstep_entry_t *entry = c->candidate.entry;
  bool is_derived = c->check.spec ? c->check.is_derived_from_spec : c->check.lowering != NULL;
  if (!is_derived || lockstep_entry_launches_kernels(entry)) return;
  side_t *side = &c->witness.after_passes;
  *side = (side_t){entry, c->witness.side.backend, NULL};
  if (lockstep_compile(entry, side->backend, options, &side->executable, NULL) != LOCKSTEP_OK)
    *side = (side_t){0};
}

static void summon(checker_t *c) {
  witness_t *witness = &c->witness;
  lockstep_context_t *context = lockstep_module_context(lockstep_entry_module(c->reference.entry));
  lockstep_options_t options = c->options;
  lockstep_error_t error;
  options.verify = false;
  options.dump_folder = NULL;
  witness->side.entry = c->reference.entry;
  if (lockstep_entry_launches_kernels(c->reference.entry) &&
      !lockstep_module_is_tile(lockstep_entry_module(c->reference.entry)))
    dismiss(witness, "interp does not run GPU kernels");
  else if (lockstep_backend_find(context, "interp", &witness->side.backend, &error) !=
               LOCKSTEP_OK ||
           lockstep_compile(witness->side.entry, witness->side.backend, &options,
                            &witness->side.executable, &error) != LOCKSTEP_OK)
    dismiss(witness, error.message);
  else
    summon_after_passes(c, &options);
}

static lockstep_status_t hear(checker_t *c, const trial_t *trial, double seconds,
                              statement_t *statement, lockstep_error_t *error) {
  const side_t *side = &c->witness.side;
  size_t outputs = lockstep_entry_result_count(side->entry) + trial->inputs.count;
  int64_t free_steps = c->witness.has_sampled ? FREE_STEPS_FOR_MORE_SAMPLES : FREE_STEPS;
  *statement = (statement_t){.call = {.struct_size = sizeof statement->call,
                                      .free_steps = free_steps,
                                      .seconds = seconds,
                                      .samples = c->witness.samples,
                                      .visit_states = keep_states,
                                      .user = statement},
                             .states = NEW_ARRAY(uint8_t *, outputs),
                             .counts = NEW_ARRAY(size_t, outputs),
                             .output_count = outputs};
  listener_t listener = {
      .entry = side->entry, .backend = side->backend, .printed = &statement->answer.printed};
  lockstep_call_t settings = call_with_listener(&listener, true);
  settings.witness = &statement->call;
  sides_announce(c, true, side);
  TRY(call_on_copies(side->entry, side->executable, &trial->inputs, &settings,
                     &statement->answer.outcome, error));
  statement->known = (int64_t)statement->answer.printed.numbers.count;
  for (size_t i = 0; i < outputs; i++) {
    const DLTensor *own = output_at(&statement->answer, i);
    const uint8_t *states = statement->states[i];
    for (size_t at = 0; own && at < statement->counts[i]; at++) {
      statement->known += states[at] == LOCKSTEP_ELEMENT_KNOWN;
      statement->poisoned += states[at] == LOCKSTEP_ELEMENT_POISON;
      statement->skipped += states[at] == LOCKSTEP_ELEMENT_SKIPPED;
    }
    overlay(own, output_at(&trial->reference, i), states, LOCKSTEP_ELEMENT_KNOWN, false);
  }
  return LOCKSTEP_OK;
}

/* ---- Holding it against the reference ---- */

typedef struct {
  bool differs, is_far, has_stray_nan;
} gap_t;

static void measure_gap(const DLTensor *reference, const DLTensor *own, gap_t *gap) {
  if (!reference || !own || array_same_bits(reference, own)) return;
  gap->differs = true;
  if (!shape_is_same(reference, own) || compare_are_far_apart(own, reference, false))
    gap->is_far = true;
  for (int64_t i = 0; gap->is_far && shape_is_same(reference, own) && i < number_count(own); i++)
    gap->has_stray_nan |= isnan(get_float(reference, i)) && isfinite(get_float(own, i));
}

static gap_t gap_between(const answer_t *reference, const statement_t *statement) {
  gap_t gap = {0};
  for (size_t i = 0; i < statement->output_count; i++)
    measure_gap(output_at(reference, i), output_at(&statement->answer, i), &gap);
  const printed_t *expected = &reference->printed, *got = &statement->answer.printed;
  arrays_t sites[2] = {0};
  if (expected->numbers.count != got->numbers.count)
    gap.differs = gap.is_far = true;
  else if (printed_arrays(expected, expected, false, &sites[0], NULL) == LOCKSTEP_OK &&
           printed_arrays(expected, got, false, &sites[1], NULL) == LOCKSTEP_OK)
    for (size_t i = 0; i < sites[0].count; i++)
      if (sites[0].items[i])
        measure_gap(&sites[0].items[i]->dl_tensor, &sites[1].items[i]->dl_tensor, &gap);
  arrays_free(&sites[0]);
  arrays_free(&sites[1]);
  return gap;
}

/* Whether no way of rounding could overflow on them, so that a NaN has no excuse. */
static bool are_moderate(const arrays_t *inputs) {
  enum { LARGEST = 8 };
  LIST_EACH (input, *inputs) {
    const DLTensor *array = &(*input)->dl_tensor;
    for (int64_t i = 0; holds_floats(array->dtype) && i < number_count(array); i++)
      if (!(fabs(get_float(array, i)) <= LARGEST)) return false;
  }
  return true;
}

static void drop_mismatches(report_t *report, lockstep_verdict_t verdict) {
  LIST_EACH (mismatch, report->mismatches) report_free_mismatch(mismatch);
  report->mismatches.count = 0;
  report->head.verdict = verdict;
}

/* Judges the witness's answer as that of a kernel whose spec is the reference. Its mismatches take
 * the place of any others, which were with a wrong reference. */
static void judge_reference(const checker_t *c, const trial_t *trial, statement_t *statement,
                            bool is_exact, report_t *report) {
  const lockstep_entry_t *entry = c->check.spec ? c->check.spec : c->check.entry;
  lockstep_check_t check = {.struct_size = sizeof check,
                            .entry = entry,
                            .spec = entry,
                            .backend = c->witness.side.backend,
                            .options = &c->options,
                            .special_values = is_exact,
                            .exact = is_exact};
  trial_t again = {.draw = trial->draw,
                   .name = trial->name,
                   .inputs = trial->inputs,
                   .reference = {trial->reference.outcome, trial->reference.printed, {0}},
                   .candidate = statement->answer};
  checker_t second;
  report_t found = {0};
  lockstep_error_t error;
  if (checker_create(&second, &check, false, &found, &error) == LOCKSTEP_OK) {
    second.prints = c->prints;
    judge_trial(&second, &again, &found);
  }
  checker_free(&second);
  statement->answer = again.candidate;
  again.inputs = (arrays_t){0};
  again.candidate = (answer_t){0};
  again.reference = (answer_t){.prints = again.reference.prints};
  trial_free(&again);
  if (found.mismatches.count) {
    drop_mismatches(report, LOCKSTEP_DISAGREE);
    LIST_EACH (mismatch, found.mismatches) LIST_PUSH(&report->mismatches, *mismatch);
    found.mismatches.count = 0;
    report->testimony.accuses_reference = true;
  }
  report_clear(&found);
}

/* ---- Undefined behaviour ---- */

/* A pass may give poison any value, so those elements are made equal and the rest judged again.
 * That they then agree proves nothing. */
static void excuse_poison(checker_t *c, trial_t *trial, const statement_t *statement,
                          lockstep_verdict_t before, report_t *report) {
  for (size_t i = 0; i < statement->output_count; i++)
    overlay(output_at(&trial->candidate, i), output_at(&trial->reference, i), statement->states[i],
            LOCKSTEP_ELEMENT_POISON, true);
  drop_mismatches(report, before);
  arrays_free(&trial->reference.prints);
  arrays_free(&trial->candidate.prints);
  evidence_t *evidence = c->evidence;
  c->evidence = create_evidence(c->reference.entry);
  judge_trial(c, trial, report);
  free(c->evidence);
  c->evidence = evidence;
}

/* Generated integers and sizes may just be ones that the function was not meant for. */
static bool are_beyond_doubt(const checker_t *c, const wishes_t *wishes) {
  for (size_t i = 0; i < wishes->given.count; i++) {
    const lockstep_param_t *param = lockstep_entry_argument(c->reference.entry, i);
    bool is_static = param->rank != LOCKSTEP_UNRANKED;
    for (int d = 0; d < param->rank; d++) is_static &= param->shape[d] != LOCKSTEP_DYNAMIC;
    if (!wishes->given.items[i] && (!is_static || !holds_floats(param->dtype))) return false;
  }
  return true;
}

/* The reference ran through something that has no meaning, perhaps because a pass removed it. */
static void report_undefined(checker_t *c, const wishes_t *wishes, const trial_t *trial,
                             const lockstep_error_t *error, lockstep_verdict_t before,
                             report_t *report) {
  bool is_certain = error->fault != LOCKSTEP_FAULT_POISON &&
                    error->fault != LOCKSTEP_FAULT_UNINITIALIZED && are_beyond_doubt(c, wishes) &&
                    (!inputs_makes_any(wishes) || trial->draw.values == VALUES_ORDINARY);
  if (is_certain) {
    listener_t listener = {.entry = c->witness.side.entry, .backend = c->witness.side.backend};
    faults_note_error(&listener, error);
    drop_mismatches(report, LOCKSTEP_FAULT);
    report->faults = listener.faults;
    return;
  }
  if (!report->testimony.met_undefined)
    report_add_note(report, "with %s, the function has no defined result: %s", trial->name,
                    error->message);
  report->testimony.met_undefined = true;
  if (is_rewritten(&c->check) && error->fault != LOCKSTEP_FAULT_UNINITIALIZED &&
      report->head.verdict == LOCKSTEP_DISAGREE)
    drop_mismatches(report, before);
}

static bool is_wholly_defined(const statement_t *statement) {
  for (size_t i = 0; i < statement->output_count; i++)
    for (size_t at = 0; at < statement->counts[i]; at++)
      if (statement->states[i][at] != LOCKSTEP_ELEMENT_KNOWN) return false;
  return true;
}

static void ignore_states(void *user, size_t output, const uint8_t *states, size_t count) {
  (void)user, (void)output, (void)states, (void)count;
}

/* Compiled code may give poison the right value by luck, so only interp shows that passes made it.
 */
static void look_for_new_poison(checker_t *c, const trial_t *trial, double seconds,
                                report_t *report) {
  side_t *side = &c->witness.after_passes;
  lockstep_witness_t call = {.struct_size = sizeof call,
                             .free_steps = FREE_STEPS,
                             .seconds = seconds,
                             .visit_states = ignore_states};
  answer_t answer = {0};
  listener_t listener = {
      .entry = side->entry, .backend = side->backend, .printed = &answer.printed};
  lockstep_call_t settings = call_with_listener(&listener, true);
  settings.witness = &call;
  lockstep_error_t error = {0};
  sides_announce(c, true, side);
  if (call_on_copies(side->entry, side->executable, &trial->inputs, &settings, &answer.outcome,
                     &error) == LOCKSTEP_OK) {
    error = call.first_undefined;
  } else {
    lockstep_executable_destroy(side->executable);
    side->executable = NULL;
  }
  answer_free(&answer);
  if (error.fault != LOCKSTEP_FAULT_POISON) return;
  faults_note_error(&listener, &error);
  drop_mismatches(report, LOCKSTEP_FAULT);
  report->faults = listener.faults;
  report_add_note(report, "before your passes, every element had a defined value");
}

/* ---- A trial ---- */

static void weigh(checker_t *c, trial_t *trial, statement_t *statement, lockstep_verdict_t before,
                  report_t *report) {
  testimony_t *testimony = &report->testimony;
  testimony->undefined_trials +=
      !statement->known && !statement->skipped && statement->call.first_undefined.fault;
  if (statement->call.first_undefined.fault && !testimony->met_undefined) {
    report_add_note(report, "with %s, some elements have no defined value: %s", trial->name,
                    statement->call.first_undefined.message);
    testimony->met_undefined = true;
  }
  gap_t gap = gap_between(&trial->reference, statement);
  bool is_exact = !statement->call.may_round && !c->options.fuse_fma;
  if (is_exact ? gap.differs : gap.is_far)
    judge_reference(c, trial, statement,
                    is_exact || (gap.has_stray_nan && are_moderate(&trial->inputs)), report);
  if (gap.is_far && !testimony->accuses_reference) {
    report_add_note(report,
                    "in some trials ref and interp are far apart, but rounding could do that "
                    "there; those do not count as witnessed");
  } else if (statement->known) {
    testimony->trials++;
    testimony->elements += statement->known;
    testimony->sampled_trials += statement->skipped > 0;
  }
  testimony->has_defined_elements |= statement->known > 0;
  if (!testimony->accuses_reference && statement->poisoned && is_rewritten(&c->check) &&
      report->head.verdict == LOCKSTEP_DISAGREE)
    excuse_poison(c, trial, statement, before, report);
}

/* The reference's globals have the values of all its calls so far, and the witness's do not. */
static bool is_out_of_step(const checker_t *c, const trial_t *trial) {
  return c->reference_survey->has_state && (c->witness.trials_offered > 1 || trial->draw.narrowing);
}

/* False if the time was too short to learn anything. */
static bool attend(checker_t *c, const wishes_t *wishes, trial_t *trial, double seconds,
                   lockstep_verdict_t before, report_t *report) {
  witness_t *witness = &c->witness;
  statement_t statement;
  lockstep_error_t error = {0};
  lockstep_status_t status = hear(c, trial, seconds, &statement, &error);
  bool is_late = status == LOCKSTEP_INTERRUPTED || status == LOCKSTEP_OUT_OF_MEMORY ||
                 (status == LOCKSTEP_KERNEL_FAULT && error.fault == LOCKSTEP_FAULT_TIMEOUT) ||
                 (status == LOCKSTEP_OK && statement.skipped && !statement.known);
  if (status == LOCKSTEP_UNSUPPORTED)
    dismiss(witness, error.message);
  else if (status == LOCKSTEP_OK)
    weigh(c, trial, &statement, before, report);
  else if (status == LOCKSTEP_KERNEL_FAULT && !is_late)
    report_undefined(c, wishes, trial, &error, before, report);
  else if (!is_late && !report->testimony.absence)
    report->testimony.absence = string_copy(error.message);
  if (status == LOCKSTEP_OK && witness->after_passes.executable && !is_finding(report) &&
      is_wholly_defined(&statement))
    look_for_new_poison(c, trial, seconds, report);
  witness->has_sampled |= statement.skipped && statement.known;
  statement_free(&statement);
  report->testimony.was_late |= is_late;
  return !is_late;
}

static void attend_in_time(checker_t *c, const wishes_t *wishes, trial_t *trial, double seconds,
                           lockstep_verdict_t before, report_t *report) {
  witness_t *witness = &c->witness;
  if (!witness->samples) {
    if (attend(c, wishes, trial, seconds / 2, before, report)) return;
    witness->samples = true;
    if (c->reference_survey->has_state) return; /* half a call has changed it */
  }
  /* After a failure it saves up for twice as long a try. */
  if (witness->side.executable && !attend(c, wishes, trial, seconds / 2, before, report))
    witness->least_seconds = 2 * seconds;
}

void witness_trial(checker_t *c, const wishes_t *wishes, trial_t *trial, lockstep_verdict_t before,
                   report_t *report) {
  witness_t *witness = &c->witness;
  double start = clock_seconds();
  if (witness->trials_offered++ == 0) summon(c);
  double share = witness->is_of_large_check ? time_share_if_large : time_share;
  double seconds = share * (start - witness->check_start - witness->seconds) - witness->seconds;
  seconds = fmin(seconds, fmax(seconds_for_a_trial, witness->least_seconds));
  if (report->head.verdict == LOCKSTEP_DISAGREE) seconds = fmax(seconds, seconds_for_a_finding);
  if (witness->side.executable && fmax(seconds, 0) >= witness->least_seconds &&
      !is_out_of_step(c, trial))
    attend_in_time(c, wishes, trial, seconds, before, report);
  witness->seconds += clock_seconds() - start;
  report->testimony.seconds = witness->seconds;
  report->testimony.check_seconds = clock_seconds() - witness->check_start;
  if (witness->absence && !report->testimony.absence)
    report->testimony.absence = string_copy(witness->absence);
}

void witness_require_defined(report_t *report) {
  if (report->testimony.undefined_trials == report->head.trials && report->head.trials)
    report_doubt_verdict(report);
}

void witness_free(witness_t *witness) {
  lockstep_executable_destroy(witness->side.executable);
  lockstep_executable_destroy(witness->after_passes.executable);
  free(witness->absence);
}

/* ---- In the report ---- */

static const char *absence_of(const testimony_t *testimony) {
  if (testimony->trials) return NULL;
  if (testimony->absence) return testimony->absence;
  if (testimony->has_defined_elements)
    return "rounding could have done anything to the elements that interp reached";
  if (testimony->met_undefined) return "no element has a defined value";
  if (!testimony->was_late) return "there was no element to look at";
  return "interp reached no element in its share of the time";
}

void text_append_testimony(text_t *text, const report_t *report) {
  const testimony_t *testimony = &report->testimony;
  if (testimony->accuses_reference) {
    text_printf(text,
                "  the reference's compilation is at fault: interp, which runs the IR as it is "
                "written, gives other values than ref\n");
  } else if (testimony->trials) {
    text_printf(text,
                "  witness: interp confirms the reference on %" PRId64 " element%s in %d trial%s",
                testimony->elements, testimony->elements == 1 ? "" : "s", testimony->trials,
                testimony->trials == 1 ? "" : "s");
    if (testimony->sampled_trials)
      text_printf(text, ", by samples in %d", testimony->sampled_trials);
    text_printf(text, "\n");
  } else if (report->head.verdict != LOCKSTEP_FAULT) {
    text_printf(text, "  there was no witness: %s\n", absence_of(testimony));
  }
}

json_t *witness_as_json(const testimony_t *testimony) {
  const char *absence = absence_of(testimony);
  return json_pack(
      "{s:i, s:i, s:I, s:b, s:o, s:f, s:f}", "trials", testimony->trials, "sampled_trials",
      testimony->sampled_trials, "elements", (json_int_t)testimony->elements, "reference_at_fault",
      testimony->accuses_reference, "absent_because", absence ? json_text(absence) : json_null(),
      "seconds", testimony->seconds, "check_seconds", testimony->check_seconds);
}
