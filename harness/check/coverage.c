/* Which comparisons, selects, clamps and branches the trials have taken both ways. Copies of both
 * modules that report their decisions run on ref, beside the trials, until nothing is missing. */
#include "check/checker.h"

#include <lockstep/tile.h>

enum {
  BOTH_WAYS = LOCKSTEP_OUTCOME_TRUE | LOCKSTEP_OUTCOME_FALSE,
  MOST_REPORTS = 1 << 23, /* of decisions, in all: measuring must cost less than the trials */
};

static void add_decision(void *user, const lockstep_party_t *place) {
  covered_t *covered = user;
  LIST_PUSH(&covered->decisions, (decision_t){.place = *place});
}

static void cover_side(checker_t *c, const side_t *side, covered_t *covered) {
  lockstep_error_t error;
  const lockstep_entry_t *entry = NULL;
  covered->original = side->entry;
  /* Most decisions in a translation of Tile IR are its own, and not the author's. */
  if (lockstep_module_is_tile(lockstep_entry_module(side->entry)) ||
      lockstep_derive_covered(side->entry, add_decision, covered, &entry, &error) != LOCKSTEP_OK)
    covered->decisions.count = 0;
  if (entry) LIST_PUSH(&c->derived, lockstep_entry_module(entry));
  covered->side = (side_t){entry, c->reference.backend, NULL};
}

/* Not before a trial has passed, since most wrong kernels fail the first. Level 0 compiles fastest,
 * only a contraction is slow there, and a model's decisions mostly turn in a few calls. */
static bool compile_covered(checker_t *c, covered_t *covered) {
  enum { USUAL_CALLS = 2 };
  if (covered->side.executable) return true;
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.opt_level = sides_level_for(c, c->reference_survey->contractions > 1, USUAL_CALLS);
  options.loop_split_threshold = 0;
  lockstep_error_t error;
  sides_announce(c, false, &covered->side);
  if (lockstep_compile(covered->side.entry, covered->side.backend, &options,
                       &covered->side.executable, &error) != LOCKSTEP_OK)
    covered->decisions.count = 0;
  return covered->side.executable;
}

void coverage_begin(checker_t *c, coverage_t *coverage) {
  *coverage = (coverage_t){0};
  if (c->check.reference) return; /* only ref can run the copies */
  cover_side(c, &c->reference, &coverage->sides[0]);
  if (is_rewritten(&c->check)) cover_side(c, &c->candidate, &coverage->sides[1]);
}

static bool lacks_outcomes(const covered_t *covered) {
  LIST_EACH (decision, covered->decisions)
    if ((decision->outcomes & BOTH_WAYS) != BOTH_WAYS) return true;
  return false;
}

bool coverage_wants_more(const coverage_t *coverage) {
  for (size_t i = 0; i < COUNT_OF(coverage->sides); i++)
    if (coverage->sides[i].reports < MOST_REPORTS && lacks_outcomes(&coverage->sides[i]))
      return true;
  return false;
}

static void hear_outcome(void *user, size_t site, int32_t line, const DLTensor *value) {
  (void)line;
  covered_t *covered = user;
  if (site < LOCKSTEP_FIRST_DECISION) return;
  decision_t *decision = &covered->decisions.items[site - LOCKSTEP_FIRST_DECISION];
  uint32_t outcomes = (uint32_t)array_get_integer(value, 0);
  covered->has_news |= (outcomes & ~decision->outcomes) != 0;
  decision->outcomes |= outcomes;
  covered->reports++;
}

static void drop_text(void *user, const char *text, size_t size) {
  (void)user, (void)text, (void)size;
}

/* A fault is for the trial itself to find. */
static bool run_covered(checker_t *c, covered_t *covered, const arrays_t *inputs) {
  if (!compile_covered(c, covered)) return false;
  lockstep_call_t call = LOCKSTEP_CALL_INIT;
  call.visit_printed = hear_outcome;
  call.print = drop_text;
  call.user = covered;
  call.unverified = true;
  outcome_t outcome = {0};
  lockstep_error_t error;
  covered->has_news = false;
  sides_announce(c, true, &covered->side);
  if (call_on_copies(covered->side.entry, covered->side.executable, inputs, &call, &outcome,
                     &error) == LOCKSTEP_OK)
    outcome_free(&outcome);
  return covered->has_news;
}

bool coverage_add_trial(checker_t *c, const trial_t *trial) {
  covered_t *reference = &c->coverage->sides[0], *candidate = &c->coverage->sides[1];
  bool has_news = false;
  if (reference->reports < MOST_REPORTS && lacks_outcomes(reference))
    has_news |= run_covered(c, reference, &trial->inputs);
  arrays_t inputs = {0};
  if (candidate->reports < MOST_REPORTS && lacks_outcomes(candidate) &&
      sides_candidate_inputs(c, trial, &inputs, NULL) == LOCKSTEP_OK)
    has_news |= run_covered(c, candidate, &inputs);
  arrays_free(&inputs);
  return has_news;
}

static const char *name_miss(const decision_t *decision) {
  bool is_clamp = starts_with(decision->place.op, "arith.m");
  if (!(decision->outcomes & BOTH_WAYS)) return "never reached";
  if (decision->outcomes & LOCKSTEP_OUTCOME_TRUE) return is_clamp ? "always clamps" : "never false";
  return is_clamp ? "never clamps" : "never true";
}

void coverage_end(coverage_t *coverage, report_t *report) {
  for (size_t i = 0; i < COUNT_OF(coverage->sides); i++) {
    covered_t *covered = &coverage->sides[i];
    report->decisions += (int)covered->decisions.count;
    if (covered->reports >= MOST_REPORTS && lacks_outcomes(covered) && !is_finding(report))
      report_add_note(report, "decisions were counted in the first trials only, to save time");
    LIST_EACH (decision, covered->decisions) {
      const lockstep_party_t *place = &decision->place;
      if ((decision->outcomes & BOTH_WAYS) == BOTH_WAYS) continue;
      LIST_PUSH(&report->misses, (miss_t){.file = string_copy(place->file),
                                          .line = place->line,
                                          .op = place->op,
                                          .what = name_miss(decision),
                                          .source = faults_source_line(covered->original,
                                                                       place->file, place->line)});
    }
    LIST_FREE(&covered->decisions);
    lockstep_executable_destroy(covered->side.executable);
  }
}
