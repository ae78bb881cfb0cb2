/* A peak that visits each place of a long row.
 *
 * A maximum, an `any` or an `all` shows only the element that decides it, so a row of n places
 * takes n calls to test. Trials are too slow for that. A sweep draws its inputs once, moves just
 * the peaks between calls, and asks only whether the answers are far apart. Inputs on which they
 * are become a trial, so a sweep accuses nobody by itself. */
#include "check/checker.h"

#include <math.h>

typedef enum { PEAK_HIGH, PEAK_LOW, PEAK_ID, PEAK_NAN, PEAK_FORMS } peak_form_t;

/* An array as lines, each of which gets a peak. */
typedef struct {
  int64_t count, length;
  int64_t stride;   /* between the places of one line */
  bool are_reduced; /* some output has no more than an element for each */
} lines_t;

typedef LIST(int64_t) places_t;

typedef struct {
  checker_t *c;
  const wishes_t *wishes;
  side_t candidate;
  trial_t trial;
  LIST(size_t) arguments; /* that get peaks; all have one shape */
  lines_t lines;
  places_t places; /* in the order of their turns */
  int suspects;
} sweep_t;

/* ---- Where the peaks go ---- */

static bool can_take_peaks(const sweep_t *s, size_t argument) {
  const lockstep_param_t *param = lockstep_entry_argument(s->wishes->entry, argument);
  const uint32_t limited = LOCKSTEP_USED_AS_INDEX | LOCKSTEP_USED_AS_COUNT | LOCKSTEP_USED_AS_SHIFT;
  uint32_t uses = param->uses | lockstep_entry_argument(s->c->candidate.entry, argument)->uses;
  if (s->wishes->given.items[argument] || uses & limited || holds_f8(param) ||
      s->c->reference_survey->arguments[argument].largest_position)
    return false;
  if (holds_floats(param->dtype)) return parts_of(param->dtype) == 1;
  return param->bits == 1 || (param->bits >= 8 && !has_range(s->wishes));
}

/* The largest arguments. The others, such as scales, keep their positive values. */
static const DLTensor *choose_arguments(sweep_t *s) {
  const DLTensor *largest = NULL;
  for (size_t i = 0; i < s->trial.inputs.count; i++) {
    const DLTensor *array = &s->trial.inputs.items[i]->dl_tensor;
    if (!can_take_peaks(s, i) || tensor_count(array) < 2) continue;
    if (!largest || tensor_count(array) > tensor_count(largest)) {
      largest = array;
      s->arguments.count = 0;
    }
    if (shape_is_same(array, largest)) LIST_PUSH(&s->arguments, i);
  }
  return largest;
}

typedef LIST(compared_output_t) outputs_t;

static outputs_t list_outputs(const sweep_t *s) {
  outputs_t outputs = {0};
  for (size_t i = 0; i < s->trial.reference.outcome.results.count; i++)
    LIST_PUSH(&outputs, (compared_output_t){RESULT, i});
  for (size_t i = 0; i < s->trial.inputs.count; i++)
    if (evidence_is_written(s->c, i)) LIST_PUSH(&outputs, (compared_output_t){ARGUMENT, i});
  return outputs;
}

/* Along the longest dimension. But where an output has fewer elements than there are such lines,
 * their peaks would hide one another, so a line is then all that may go into one element. */
static lines_t find_lines(const sweep_t *s, const DLTensor *array) {
  longest_axis_t axis = pattern_longest_axis(array);
  int64_t elements = tensor_count(array);
  lines_t lines = {elements / axis.size, axis.size, axis.stride, false};
  outputs_t outputs = list_outputs(s);
  LIST_EACH (output, outputs) {
    int64_t count = tensor_count(output_in(&s->trial, &s->trial.reference, *output));
    lines.are_reduced |= count <= lines.count;
    if (count > 0 && count < lines.count && elements % count == 0)
      lines = (lines_t){count, elements / count, 1, true};
  }
  LIST_FREE(&outputs);
  return lines;
}

static void add_places_around(sweep_t *s, bool *is_taken, int64_t middle) {
  for (int64_t place = middle - 1; place <= middle + 1; place++) {
    if (place < 0 || place >= s->lines.length || is_taken[place]) continue;
    is_taken[place] = true;
    LIST_PUSH(&s->places, place);
  }
}

/* A very long row does not get all its turns. So first come the places where a kernel may split it:
 * at its constants, into a few equal parts, and at the constants' first and last multiples. */
static void order_places(sweep_t *s) {
  enum { MOST_PARTS = 8, MULTIPLES = 4, PRIME_STEP = 7919 };
  const lockstep_survey_t *kernel = s->c->candidate_survey;
  int64_t length = s->lines.length;
  bool *is_taken = NEW_ARRAY(bool, length);
  for (int64_t times = 1; times <= MULTIPLES; times++) {
    for (size_t i = 0; i < kernel->constant_count; i++) {
      int64_t step = kernel->constants[i].integer;
      if (step <= 0 || step >= length) continue;
      add_places_around(s, is_taken, times * step);
      add_places_around(s, is_taken, (length / step + 1 - times) * step);
    }
    for (int64_t parts = 2; times == 1 && parts <= MOST_PARTS; parts++)
      for (int64_t part = 1; part < parts; part++)
        add_places_around(s, is_taken, part * (length / parts));
  }
  int64_t step = length % PRIME_STEP ? PRIME_STEP : 1;
  for (int64_t turn = 0; turn < length; turn++)
    if (!is_taken[turn * step % length]) LIST_PUSH(&s->places, turn * step % length);
  free(is_taken);
}

/* ---- What they are ---- */

static const lockstep_constant_t *find_id(const lockstep_survey_t *spec) {
  for (const lockstep_constant_t *id = spec->constants; id < spec->constants + spec->constant_count;
       id++)
    if (id->is_integer && id->integer && id->roles & LOCKSTEP_CONSTANT_COMPARED) return id;
  return NULL;
}

static bool form_applies(const sweep_t *s, peak_form_t form) {
  const lockstep_survey_t *spec = s->c->reference_survey;
  bool is_float = holds_floats(s->trial.inputs.items[s->arguments.items[0]]->dl_tensor.dtype);
  if (form == PEAK_LOW) return !spec->exponentiates;
  if (form == PEAK_ID) return !is_float && find_id(spec);
  if (form == PEAK_NAN)
    return is_float && spec->tests_specials && !spec->exponentiates && !has_range(s->wishes);
  return true;
}

/* Before an exponential, only a peak that overflows it shows that a maximum missed it. Arguments
 * get unlike heights, so that their difference has a peak too. */
static void set_number(const sweep_t *s, size_t argument, int64_t index, peak_form_t form,
                       bool is_peak) {
  const DLTensor *array = &s->trial.inputs.items[argument]->dl_tensor;
  const lockstep_survey_t *spec = s->c->reference_survey;
  const wishes_t *wishes = s->wishes;
  int64_t height = is_peak ? (form == PEAK_LOW ? -1 : 1) * (8 + (int64_t)argument % 8) : 0;
  if (lockstep_entry_argument(wishes->entry, argument)->bits == 1)
    array_set_integer(array, index, is_peak != (form == PEAK_LOW));
  else if (!holds_floats(array->dtype))
    array_set_integer(array, index, is_peak && form == PEAK_ID ? find_id(spec)->integer : height);
  else if (has_range(wishes))
    array_set_float(array, index, is_peak != (form == PEAK_LOW) ? wishes->high : wishes->low);
  else if (is_peak && form == PEAK_NAN)
    array_set_float(array, index, NAN);
  else
    array_set_float(array, index, (double)height * (spec->exponentiates ? 25 : 1));
}

static void flatten(const sweep_t *s, peak_form_t form) {
  LIST_EACH (argument, s->arguments)
    for (int64_t i = 0; i < s->lines.count * s->lines.length; i++)
      set_number(s, *argument, i, form, false);
}

static void set_peaks(const sweep_t *s, peak_form_t form, int64_t call, bool is_peak) {
  lines_t lines = s->lines;
  for (int64_t line = 0; line < lines.count; line++) {
    int64_t start = line / lines.stride * lines.stride * lines.length + line % lines.stride;
    int64_t place = s->places.items[(call * lines.count + line) % lines.length];
    LIST_EACH (argument, s->arguments)
      set_number(s, *argument, start + place * lines.stride, form, is_peak);
  }
}

/* ---- Calling ---- */

static bool ask_reference(const sweep_t *s, answer_t *answer) {
  const side_t *side = &s->c->reference;
  lockstep_error_t error;
  answer_free(answer);
  return call_on_copies(side->entry, side->executable, &s->trial.inputs, NULL, &answer->outcome,
                        &error) == LOCKSTEP_OK;
}

static bool is_far_from_reference(const sweep_t *s, const answer_t *answer, bool specials_count) {
  bool is_far = false;
  outputs_t outputs = list_outputs(s);
  LIST_EACH (output, outputs) {
    const DLTensor *reference = output_in(&s->trial, &s->trial.reference, *output);
    const DLTensor *other = output_in(&s->trial, answer, *output);
    is_far |= !array_same_bits(reference, other) &&
              (!shape_is_same(reference, other) ||
               compare_are_far_apart(reference, other, !specials_count));
  }
  LIST_FREE(&outputs);
  return is_far;
}

/* A low peak does nothing to a maximum, and needs no turns. */
static bool peaks_matter(sweep_t *s, peak_form_t form) {
  answer_t flat = {0};
  flatten(s, form);
  bool has_flat = ask_reference(s, &flat);
  set_peaks(s, form, 0, true);
  bool matter =
      ask_reference(s, &s->trial.reference) && (!has_flat || is_far_from_reference(s, &flat, true));
  answer_free(&flat);
  return matter;
}

static bool is_suspect(sweep_t *s, peak_form_t form) {
  if (!ask_reference(s, &s->trial.reference)) return false;
  report_t scratch = {0};
  lockstep_error_t error;
  bool suspect =
      side_run(s->c, &s->candidate, &s->trial, &scratch, &error) == LOCKSTEP_OK &&
      (is_finding(&scratch) || is_far_from_reference(s, &s->trial.candidate, form == PEAK_NAN));
  report_clear(&scratch);
  return suspect;
}

/* Work is counted in elements that ref reads, and not in seconds, so that all machines agree. */
static int64_t affordable_calls(const sweep_t *s) {
  enum { MOST_WORK = 5 << 22, WORK_OF_A_CALL = 1024, COST_OF_EXP = 4, COST_OF_MODEL = 16 };
  const lockstep_survey_t *spec = s->c->reference_survey;
  double length = (double)s->lines.length, elements = (double)s->lines.count * length;
  double work = isfinite(spec->repeats)
                    ? fmax(spec->repeats, elements)
                    : elements * pow(length, fmax(spec->depth - sizes_count_open(s->wishes), 0));
  work = WORK_OF_A_CALL + work * (spec->exponentiates ? COST_OF_EXP : 1);
  if (lockstep_entry_launches_kernels(s->candidate.entry)) work *= COST_OF_MODEL;
  return (int64_t)(MOST_WORK / work);
}

static lockstep_status_t sweep_form(sweep_t *s, peak_form_t form, int64_t calls, report_t *report,
                                    lockstep_error_t *error) {
  enum { MOST_SUSPECTS = 4 }; /* that pass: then it is rounding that sets the two apart */
  flatten(s, form);
  for (int64_t call = 0; call < calls && s->suspects < MOST_SUSPECTS; call++) {
    if (is_finding(report) || !has_time_for_extras(s->c)) break;
    set_peaks(s, form, call, true);
    if (is_suspect(s, form)) {
      draw_t draw = {.values = form == PEAK_NAN ? VALUES_SPECIAL : VALUES_LONE};
      s->suspects++;
      TRY(run_trial_on(s->c, s->wishes, &s->trial.inputs, draw, report, error));
    }
    set_peaks(s, form, call, false);
  }
  return LOCKSTEP_OK;
}

/* A kernel without launches means the same on ref, which is much faster than the model. */
static void choose_candidate(sweep_t *s) {
  const checker_t *c = s->c;
  s->candidate = c->candidate;
  if (c->candidate.backend == c->reference.backend ||
      lockstep_entry_launches_kernels(c->candidate.entry))
    return;
  side_t side = {c->candidate.entry, c->reference.backend, NULL};
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.opt_level = 0;
  sides_announce(c, false, &side);
  if (lockstep_compile(side.entry, side.backend, &options, &side.executable, NULL) == LOCKSTEP_OK)
    s->candidate = side;
}

static lockstep_status_t sweep_all_forms(sweep_t *s, report_t *report, lockstep_error_t *error) {
  enum { FEWEST_CALLS = 8 }; /* that are worth it, beside the plan's lone values */
  int64_t affordable = affordable_calls(s);
  if (affordable < FEWEST_CALLS) return LOCKSTEP_OK;
  order_places(s);
  LIST(peak_form_t) forms = {0};
  for (peak_form_t form = 0; form < PEAK_FORMS; form++)
    if (form_applies(s, form) && peaks_matter(s, form)) LIST_PUSH(&forms, form);
  if (forms.count) choose_candidate(s);
  int64_t needed = ceil_div(s->lines.length, s->lines.count);
  lockstep_status_t status = LOCKSTEP_OK;
  LIST_EACH (form, forms)
    if (status == LOCKSTEP_OK && !is_finding(report))
      status = sweep_form(s, *form, min_i64(needed, affordable), report, error);
  if (s->candidate.executable != s->c->candidate.executable)
    lockstep_executable_destroy(s->candidate.executable);
  LIST_FREE(&forms);
  return status;
}

/* A length that was drawn would hide the places past it. */
static void fill_lengths(const sweep_t *s) {
  for (size_t i = 0; i < s->trial.inputs.count; i++) {
    const DLTensor *array = &s->trial.inputs.items[i]->dl_tensor;
    const lockstep_param_t *param = lockstep_entry_argument(s->wishes->entry, i);
    int64_t largest = s->c->reference_survey->arguments[i].largest_position;
    if (s->wishes->given.items[i] || largest <= 0 || largest >> min_i64(param->bits - 1, 62))
      continue;
    for (int64_t k = 0; k < tensor_count(array); k++) array_set_integer(array, k, largest);
  }
}

static lockstep_status_t sweep_draw(checker_t *c, const wishes_t *wishes, draw_t draw,
                                    report_t *report, lockstep_error_t *error) {
  sweep_t s = {c, wishes, c->candidate, .trial = {.draw = draw, .is_unwatched = true}};
  report_t scratch = {0};
  lockstep_error_t refusal;
  lockstep_status_t status = LOCKSTEP_OK;
  const DLTensor *largest = NULL;
  if (side_run_reference(c, wishes, &s.trial, &scratch, &refusal) == LOCKSTEP_OK &&
      !is_finding(&scratch))
    largest = choose_arguments(&s);
  if (largest) s.lines = find_lines(&s, largest);
  /* A softmax keeps its shape, but any long dimension other than the last is most likely a batch.
   */
  if (s.lines.stride == 1 || s.lines.are_reduced) {
    fill_lengths(&s);
    status = sweep_all_forms(&s, report, error);
  }
  report_clear(&scratch);
  trial_free(&s.trial);
  LIST_FREE(&s.arguments);
  LIST_FREE(&s.places);
  return status;
}

/* Each call must be cheap, and must not depend on those before it. */
static bool is_worth_sweeping(const checker_t *c, const wishes_t *wishes) {
  const lockstep_survey_t *spec = c->reference_survey;
  const lockstep_survey_t *kernel = c->candidate_survey;
  if (!c->check.spec || c->check.trials || c->check.reference || c->prints) return false;
  if (spec->calls_out || kernel->calls_out || spec->has_state || kernel->has_state) return false;
  return inputs_makes_any(wishes) && spec->selects_from_rows && !spec->contractions &&
         !spec->has_open_loops;
}

lockstep_status_t sweep_peaks(checker_t *c, const wishes_t *wishes, report_t *report,
                              lockstep_error_t *error) {
  enum { OPEN_LENGTH = 2053 }; /* a prime past two of the largest blocks */
  if (is_finding(report) || !is_worth_sweeping(c, wishes)) return LOCKSTEP_OK;
  int open = sizes_count_open(wishes);
  if (open && !plan_is_within_reach(c, wishes, OPEN_LENGTH)) return LOCKSTEP_OK;
  draw_t draw = {.values = VALUES_POSITIVE, .sizes = SIZES_TARGET_LAST, .target = OPEN_LENGTH};
  TRY(sweep_draw(c, wishes, draw, report, error));
  if (open < 2 || is_finding(report)) return LOCKSTEP_OK;
  draw.sizes = SIZES_TARGET_FIRST;
  return sweep_draw(c, wishes, draw, report, error);
}
