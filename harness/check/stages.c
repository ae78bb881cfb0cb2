/* A deep model, stage by stage.
 *
 * Rounding errors grow with each layer, until a fault in one layer is lost among them. So both
 * sides are cut at values that they share (cuts.h), and each stage gets the reference's own values
 * as its inputs. Its bound then covers that stage alone. All the stages are one function with a
 * result for each, which the usual judge takes like any other. */
#include "check/checker.h"
#include "check/cuts.h"

/* Weights as in a trained network; as drawn, which saturates; and so small that epsilons count. */
static const draw_t draws[] = {
    {.values = VALUES_ORDINARY, .sizes = SIZES_MODEST, .scales_weights = true},
    {.values = VALUES_ORDINARY, .sizes = SIZES_MODEST, .serial = 1},
    {.values = VALUES_SMALL, .sizes = SIZES_MODEST, .serial = 2}};

typedef struct {
  checker_t *c;
  const wishes_t *wishes;
  const lockstep_entry_t *entries[BOTH_SIDES];
  bool tests_backend; /* and not just the two texts, which ref can compare */
  cuts_t cuts;
  step_list_t candidates[BOTH_SIDES]; /* the steps that may be cuts */
  LIST(arrays_t) inputs;              /* for each draw */
  LIST(arrays_t) values;              /* for each draw: the spec's, at its candidates */
} stager_t;

static lockstep_step_list_t view_of(step_list_t list) {
  return (lockstep_step_list_t){list.items, list.count};
}

/* ---- The values on the way ---- */

static void draw_inputs(stager_t *s, const arrays_t *failing) {
  size_t count = is_rewritten(&s->c->check) && inputs_makes_any(s->wishes) ? COUNT_OF(draws) : 1;
  for (size_t i = 0; i < count; i++) {
    trial_t trial = {.draw = draws[i]};
    report_t scratch = {0};
    lockstep_error_t error;
    if (side_run_reference(s->c, s->wishes, &trial, &scratch, &error) == LOCKSTEP_OK &&
        !is_finding(&scratch)) {
      LIST_PUSH(&s->inputs, trial.inputs);
      trial.inputs = (arrays_t){0};
    }
    report_clear(&scratch);
    trial_free(&trial);
  }
  if (!failing || !failing->count || !inputs_makes_any(s->wishes)) return;
  arrays_t borrowed = arrays_create(failing->count);
  for (size_t i = 0; i < failing->count; i++)
    borrowed.items[i] = arrays_borrow_one(&failing->items[i]->dl_tensor);
  LIST_PUSH(&s->inputs, borrowed);
}

/* Runs one side on ref, on the first `count` draws, for the values of its candidates. */
static bool expose(const stager_t *s, text_side_t which, size_t count, arrays_t *out_values) {
  side_t side = {.backend = s->c->reference.backend};
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.opt_level = sides_level_for(s->c, options.opt_level, (double)count);
  lockstep_error_t error;
  sides_announce(s->c, false, &side);
  bool has_run =
      lockstep_derive_staged(s->entries[which], (lockstep_step_list_t){0},
                             view_of(s->candidates[which]), &side.entry, &error) == LOCKSTEP_OK &&
      lockstep_compile(side.entry, side.backend, &options, &side.executable, &error) == LOCKSTEP_OK;
  for (size_t i = 0; has_run && i < count; i++) {
    outcome_t outcome = {0};
    sides_announce(s->c, true, &side);
    has_run = call_on_copies(side.entry, side.executable, &s->inputs.items[i], NULL, &outcome,
                             &error) == LOCKSTEP_OK;
    out_values[i] = outcome.results;
    arrays_free(&outcome.arguments);
  }
  lockstep_executable_destroy(side.executable);
  lockstep_module_destroy(lockstep_entry_module(side.entry));
  return has_run;
}

/* ---- Choosing the cuts ---- */

/* A value that is wider than the model's others may be as coarse as the rounding that follows it,
 * so only the narrowest are held to the spec's. But a kernel that brings in f16 also gives up
 * range, and gets no such leave. 0 stands for all widths. */
static int width_of_cuts(const stager_t *s) {
  if (brings_in_f16(s->c)) return 0;
  const lockstep_step_graph_t *graph = s->cuts.graphs[IN_SPEC];
  int64_t narrowest = 64;
  for (size_t i = 0; i < graph->count; i++)
    if (graph->steps[i].float_bits) narrowest = min_i64(narrowest, graph->steps[i].float_bits);
  return (int)narrowest;
}

/* All the candidates are held at once, and in a tracked run each number takes 32 bytes, twice. */
static bool fits_in_memory(const stager_t *s, text_side_t side) {
  const int64_t most_elements = INT64_C(1) << 25;
  int64_t elements = 0;
  LIST_EACH (step, s->candidates[side])
    elements += min_i64(max_i64(s->cuts.graphs[side]->steps[*step].elements, 0), most_elements + 1);
  return elements <= most_elements;
}

static void find_candidates(stager_t *s) {
  if (is_rewritten(&s->c->check)) {
    for (text_side_t side = 0; side < BOTH_SIDES; side++)
      s->candidates[side] = cuts_candidates(s->cuts.graphs[side], width_of_cuts(s));
    return;
  }
  cuts_before_contractions(&s->cuts);
  for (size_t i = 0; i + 1 < s->cuts.list.count; i++)
    LIST_PUSH(&s->candidates[IN_SPEC], s->cuts.list.items[i].steps[IN_SPEC]);
}

/* False if the model has no stages to speak of. */
static bool choose_cuts(stager_t *s, const arrays_t *failing, report_t *report) {
  if (!cuts_begin(&s->cuts, s->entries[IN_SPEC], s->entries[IN_KERNEL])) return false;
  find_candidates(s);
  if (s->candidates[IN_SPEC].count < 2) return false;
  if (!fits_in_memory(s, IN_SPEC) || !fits_in_memory(s, IN_KERNEL)) {
    report_add_note(report,
                    "the model was judged only as a whole, since its values on the way are too "
                    "many to hold; check its layers one by one");
    return false;
  }
  draw_inputs(s, failing);
  for (size_t i = 0; i < s->inputs.count; i++) LIST_PUSH(&s->values, (arrays_t){0});
  if (!s->inputs.count || !expose(s, IN_SPEC, s->inputs.count, s->values.items)) return false;
  if (!is_rewritten(&s->c->check)) return true;
  arrays_t values[BOTH_SIDES] = {s->values.items[0]};
  if (!s->candidates[IN_KERNEL].count || !expose(s, IN_KERNEL, 1, &values[IN_KERNEL])) return false;
  cuts_where_values_match(&s->cuts, s->candidates, values);
  arrays_free(&values[IN_KERNEL]);
  return s->cuts.list.count > 1;
}

static void stager_free(stager_t *s) {
  LIST_EACH (inputs, s->inputs) arrays_free(inputs);
  LIST_EACH (values, s->values) arrays_free(values);
  LIST_FREE(&s->inputs);
  LIST_FREE(&s->values);
  for (text_side_t side = 0; side < BOTH_SIDES; side++) LIST_FREE(&s->candidates[side]);
  cuts_free(&s->cuts);
}

/* ---- Running the stages ---- */

/* The stages that are worth a run, as a check of their own. */
typedef struct {
  step_list_t ends, starts; /* cuts: one for each result, and one for each further argument */
  const lockstep_entry_t *entries[BOTH_SIDES];
  lockstep_options_t options;
  lockstep_check_t check;
  report_t report;
  size_t failing_draw;
} staging_t;

static void staging_free(staging_t *staging) {
  report_clear(&staging->report);
  LIST_FREE(&staging->ends);
  LIST_FREE(&staging->starts);
  for (text_side_t side = 0; side < BOTH_SIDES; side++)
    lockstep_module_destroy(lockstep_entry_module(staging->entries[side]));
}

static void choose_stages(const stager_t *s, staging_t *staging) {
  size_t count = s->cuts.list.count;
  bool *is_start = NEW_ARRAY(bool, count);
  for (size_t end = 0; end < count; end++) {
    if (!s->tests_backend && cuts_stage_is_same_text(&s->cuts, end)) continue;
    LIST_PUSH(&staging->ends, end);
    cuts_mark_starts(&s->cuts, end, is_start);
  }
  for (size_t start = 0; start < count; start++)
    if (is_start[start]) LIST_PUSH(&staging->starts, start);
  free(is_start);
}

static step_list_t steps_at(const stager_t *s, text_side_t side, step_list_t cuts) {
  step_list_t steps = {0};
  LIST_EACH (cut, cuts) LIST_PUSH(&steps, s->cuts.list.items[*cut].steps[side]);
  return steps;
}

static lockstep_status_t derive_side(const stager_t *s, text_side_t side, staging_t *staging,
                                     lockstep_error_t *error) {
  step_list_t fed = steps_at(s, side, staging->starts);
  step_list_t shown = steps_at(s, side, staging->ends);
  lockstep_status_t status = lockstep_derive_staged(s->entries[side], view_of(fed), view_of(shown),
                                                    &staging->entries[side], error);
  LIST_FREE(&fed);
  LIST_FREE(&shown);
  return status;
}

static lockstep_status_t derive_check(const stager_t *s, staging_t *staging,
                                      lockstep_error_t *error) {
  TRY(derive_side(s, IN_KERNEL, staging, error));
  if (is_rewritten(&s->c->check)) TRY(derive_side(s, IN_SPEC, staging, error));
  staging->options = s->c->options;
  staging->options.dump_folder = NULL;
  lockstep_check_t *check = &staging->check;
  *check = s->c->check;
  check->options = &staging->options;
  check->entry = staging->entries[IN_KERNEL];
  check->spec = staging->entries[IN_SPEC];
  check->lowering = NULL;
  check->trials = 1;
  if (s->tests_backend) return LOCKSTEP_OK;
  check->backend = s->c->reference.backend;
  staging->options.opt_level =
      sides_level_for(s->c, staging->options.opt_level, (double)s->inputs.count);
  return LOCKSTEP_OK;
}

/* A draw's arguments, and then the spec's value at each start. All are borrowed. */
static arrays_t staged_inputs(const stager_t *s, const staging_t *staging, size_t draw) {
  const arrays_t *arguments = &s->inputs.items[draw];
  arrays_t inputs = arrays_create(arguments->count + staging->starts.count);
  for (size_t i = 0; i < arguments->count; i++)
    inputs.items[i] = arrays_borrow_one(&arguments->items[i]->dl_tensor);
  for (size_t i = 0; i < staging->starts.count; i++) {
    size_t step = s->cuts.list.items[staging->starts.items[i]].steps[IN_SPEC], candidate = 0;
    while (s->candidates[IN_SPEC].items[candidate] != step) candidate++;
    inputs.items[arguments->count + i] =
        arrays_borrow_one(&s->values.items[draw].items[candidate]->dl_tensor);
  }
  return inputs;
}

/* Leaves the report of the draw that fails, or else that of the first. */
static lockstep_status_t run_draws(const stager_t *s, checker_t *staged, staging_t *staging,
                                   lockstep_error_t *error) {
  for (size_t draw = 0; draw < s->inputs.count && !is_finding(&staging->report); draw++) {
    wishes_t wishes = {.entry = staged->reference.entry, .given = staged_inputs(s, staging, draw)};
    report_t report = {.reference = staged->reference.backend};
    lockstep_status_t status = run_trials(staged, &wishes, &report, error);
    arrays_free(&report.failing_inputs);
    arrays_free(&wishes.given);
    if (draw == 0 || is_finding(&report)) {
      report_clear(&staging->report);
      staging->report = report;
      staging->failing_draw = draw;
    } else {
      report_clear(&report);
    }
    TRY(status);
  }
  return LOCKSTEP_OK;
}

static lockstep_status_t run_stages(const stager_t *s, staging_t *staging,
                                    lockstep_error_t *error) {
  choose_stages(s, staging);
  if (!staging->ends.count) return LOCKSTEP_OK;
  TRY(derive_check(s, staging, error));
  checker_t staged;
  lockstep_status_t status =
      checker_create(&staged, &staging->check, true, &staging->report, error);
  staged.first_fed = s->wishes->given.count;
  staged.budget = s->c->budget;
  if (status == LOCKSTEP_OK) status = run_draws(s, &staged, staging, error);
  checker_free(&staged);
  return status;
}

/* ---- What a difference means ---- */

/* The last stage has all the function's results. */
static size_t stage_of(const staging_t *staging, const mismatch_t *mismatch) {
  return staging->ends
      .items[min_i64((int64_t)mismatch->which.index, (int64_t)staging->ends.count - 1)];
}

/* A rewrite may differ on the way, and make up for it later. If it moves a scale past a cut, the
 * stage after that fails too. And a gross difference that did not show in the results is one that
 * later steps ignore, as a softmax ignores a shift. Such cuts go. Returns any other mismatch. */
static mismatch_t *join_doubtful_stages(stager_t *s, const staging_t *staging) {
  bool *is_doubtful = NEW_ARRAY(bool, s->cuts.list.count);
  mismatch_t *certain = NULL;
  LIST_EACH (mismatch, staging->report.mismatches)
    cuts_mark_starts(&s->cuts, stage_of(staging, mismatch), is_doubtful);
  bool *is_removed = NEW_ARRAY(bool, s->cuts.list.count);
  bool removes_any = false;
  LIST_EACH (mismatch, staging->report.mismatches) {
    size_t end = stage_of(staging, mismatch);
    bool is_last = end + 1 == s->cuts.list.count;
    is_removed[end] = !is_last && (is_doubtful[end] || is_gross(s->c, mismatch));
    removes_any |= is_removed[end];
    if (!removes_any && !certain) certain = mismatch;
  }
  if (!certain) cuts_remove(&s->cuts, is_removed);
  free(is_doubtful);
  free(is_removed);
  return certain;
}

static void name_culprit(const stager_t *s, const staging_t *staging, const mismatch_t *mismatch,
                         report_t *report) {
  if (staging->check.spec) {
    locate_name_step(s->entries[IN_KERNEL],
                     cuts_stage_suspect(&s->cuts, stage_of(staging, mismatch)), report);
    return;
  }
  failure_t failure = {.check = staging->check,
                       .inputs = staged_inputs(s, staging, staging->failing_draw)};
  if (!s->c->check.only_verdict) locate_divergence(&failure, report);
  arrays_free(&failure.inputs);
  lockstep_module_destroy(failure.owned);
}

static void report_stage(stager_t *s, const staging_t *staging, mismatch_t *found,
                         report_t *report) {
  size_t end = stage_of(staging, found);
  mismatch_t mismatch = *found;
  *found = (mismatch_t){0};
  text_t name = {0};
  if (end + 1 == s->cuts.list.count) {
    text_printf(&name, "result %zu", mismatch.which.index + 1 - staging->ends.count);
  } else {
    lockstep_party_t step;
    lockstep_entry_step(s->entries[IN_KERNEL], s->cuts.list.items[end].steps[IN_KERNEL], &step);
    text_printf(&name, "the value of line %d", step.line);
  }
  free(mismatch.output);
  mismatch.output = name.data;
  mismatch.trial = "one stage alone, on the reference's own values";
  mismatch.is_on_ref = !s->tests_backend;
  LIST_PUSH(&report->mismatches, mismatch);
  report->head.verdict = LOCKSTEP_DISAGREE;
  name_culprit(s, staging, &mismatch, report);
  report->failing_inputs = s->inputs.items[staging->failing_draw];
  s->inputs.items[staging->failing_draw] = (arrays_t){0};
}

static void record_agreement(const stager_t *s, const report_t *stages, report_t *report) {
  if (stages->head.verdict != LOCKSTEP_AGREE) return;
  report->stages = (int)s->cuts.list.count;
  if (!report->lacks_only_proof) return;
  report->head.verdict = LOCKSTEP_AGREE;
  report->head.tightness = stages->head.tightness;
  report_add_note(report, "so the verdict rests on the stages, whose bounds are tight enough");
}

/* False if stages were joined, so that they must run again. */
static bool judge_once(stager_t *s, report_t *report) {
  staging_t staging = {0};
  lockstep_error_t error;
  lockstep_status_t status = run_stages(s, &staging, &error);
  mismatch_t *found = staging.report.mismatches.items;
  bool is_settled = true;
  if (status != LOCKSTEP_OK) {
    report_add_note(report, "the model was judged only as a whole: %s", error.message);
  } else if (staging.report.faults.count) {
    report->faults = staging.report.faults;
    staging.report.faults = (faults_t){0};
    report->head.verdict = LOCKSTEP_FAULT;
    report_add_note(report,
                    "this was with the model cut into stages, on the reference's own values");
  } else if (!found) {
    record_agreement(s, &staging.report, report);
  } else {
    if (staging.check.spec) found = join_doubtful_stages(s, &staging);
    if (found) report_stage(s, &staging, found, report);
    is_settled = found;
  }
  staging_free(&staging);
  return is_settled;
}

/* ---- The whole ---- */

static bool can_be_staged(const checker_t *c) {
  for (size_t i = 0; i < lockstep_entry_argument_count(c->candidate.entry); i++)
    if (lockstep_entry_argument(c->candidate.entry, i)->kind == LOCKSTEP_MEMREF) return false;
  return !c->check.has_tolerance && !c->needs_same_bits && !c->check.reference && !c->prints &&
         !c->options.schedule;
}

/* Three contractions make a model deep. In 16 bits, one can already drown a fault before it. */
static bool is_worth_staging(const checker_t *c, const report_t *report) {
  if (report->identical_trials == report->head.trials) return false;
  if (c->reference_survey->contractions >= DEEP_CONTRACTIONS) return true;
  return is_rewritten(&c->check) && c->reference_survey->contractions &&
         may_drown_a_fault(c, report);
}

static stager_t begin_stager(checker_t *c, const wishes_t *wishes, const report_t *report) {
  return (stager_t){.c = c,
                    .wishes = wishes,
                    .entries = {c->reference.entry, c->candidate.entry},
                    .tests_backend = !is_rewritten(&c->check) || report->lacks_only_proof};
}

void stages_judge(checker_t *c, const wishes_t *wishes, report_t *report) {
  enum { MOST_JOININGS = 6 };
  if (!can_be_staged(c) || !is_worth_staging(c, report)) return;
  if (!has_time_for_extras(c)) {
    report_add_note(report,
                    "the model was judged only as a whole, to fit the budget of %g s; a "
                    "fault in one layer can hide there",
                    c->check.budget);
    return;
  }
  budget_allow(c->budget, budget_seconds_left(c->budget));
  stager_t s = begin_stager(c, wishes, report);
  bool is_settled = !choose_cuts(&s, NULL, report);
  for (int joinings = 0; !is_settled && joinings <= MOST_JOININGS; joinings++)
    is_settled = judge_once(&s, report);
  if (!is_settled) {
    report_add_note(report,
                    "the two differ on the way, which later ops may or may not make up for");
    report_doubt_verdict(report);
  }
  stager_free(&s);
}

void stages_locate(checker_t *c, const wishes_t *wishes, report_t *report) {
  if (!can_be_staged(c) || !has_time_for_extras(c) || !c->reference_survey->contractions ||
      report->testimony.accuses_reference)
    return;
  budget_allow(c->budget, budget_seconds_left(c->budget));
  stager_t s = begin_stager(c, wishes, report);
  staging_t staging = {0};
  report_t scratch = {0};
  lockstep_error_t error;
  if (choose_cuts(&s, &report->failing_inputs, &scratch) &&
      run_stages(&s, &staging, &error) == LOCKSTEP_OK && staging.report.mismatches.count)
    name_culprit(&s, &staging, staging.report.mismatches.items, report);
  report_clear(&scratch);
  staging_free(&staging);
  stager_free(&s);
}
