/* The parts of lockstep_check.
 *
 *   plan.c      which trials to run           check.c     runs them
 *   sides.c     compiles and runs the sides   layouts.c   strides and padding for the candidate
 *   judge.c     holds their outputs together  bounds.c    the reference with error bounds
 *   spread.c    and with other roundings      evidence.c  whether the trials could have failed
 *   budget.c    keeps to the time allowed     verifier.c  the `verify` option
 *   rehearsal.c, slabs.c  a large batch, in less time and memory
 *   changes.c   a kernel's changed steps, alone
 *   sweep.c     a peak at each place of a row
 *   stages.c    a deep model, stage by stage  cuts.c      where its stages end
 *   locate.c    the first op that diverges    shrink.c, repro.c  a small case that fails again
 *   coverage.c  the decisions they reached    report.c    text and JSON */
#ifndef LOCKSTEP_CHECK_CHECKER_H
#define LOCKSTEP_CHECK_CHECKER_H

#include "calls/inputs.h"
#include "calls/printed.h"
#include "check/compare.h"
#include "output/output.h"

#include <lockstep/check.h>
#include <stdatomic.h>

/* A function's outputs are its results, the arguments that it writes, and what it prints. */
typedef enum { RESULT, ARGUMENT, PRINT, ROLES } output_role_t;
typedef struct {
  output_role_t role;
  size_t index;
} compared_output_t;

typedef struct {
  compared_output_t which;
  char *output, *type, *position; /* "result 0", "4x20xf32", "[3, 17]" */
  char *reference, *candidate;    /* the worst element's values, or two shapes that differ */
  double values[2];               /* the same two values, to all their digits */
  char *inputs;                   /* their types */
  const char *trial;

  int64_t elements;
  comparison_t comparison;
  double unit;    /* of the output's rounding; 0 for integers */
  double gap;     /* see compare_relative_gap */
  bool is_far;    /* more than any loss of precision */
  bool is_on_ref; /* see as_written */
} mismatch_t;

typedef struct {
  const char *op; /* NULL if nothing is known */
  int line;
  char *source;
  int company_line; /* if not 0: the op is right by itself, and wrong with those from this line on
                     */
} divergence_t;

/* What the witness saw. */
typedef struct {
  int trials, sampled_trials;
  int undefined_trials; /* in which no element had a defined value */
  int64_t elements;
  bool accuses_reference; /* the mismatches are then between ref and interp */
  bool has_defined_elements, met_undefined, was_late;
  char *absence; /* why it could not run; may be NULL */
  double seconds, check_seconds;
} testimony_t;

/* A decision that did not go both ways. */
typedef struct {
  char *file, *source;
  int line;
  const char *op, *what;
} miss_t;

typedef struct {
  lockstep_report_t head;
  testimony_t testimony;
  int decisions;
  LIST(miss_t) misses;
  int identical_trials;
  const lockstep_backend_t *reference;
  bool lacks_only_proof; /* it is inconclusive because its bounds were too wide, and for no more */
  int stages;            /* that agreed one by one */
  bool has_refusal;      /* and a note on it */
  faults_t faults;
  LIST(mismatch_t) mismatches;
  mismatch_t closest; /* of the comparisons that passed, the one that came nearest to failing */
  LIST(char *) notes;
  arrays_t failing_inputs;
  divergence_t divergence;
  char *repro; /* what was written, in words */
} report_t;
void report_add_note(report_t *report, const char *format, ...) PRINTF_LIKE(2);
void report_doubt_verdict(report_t *report); /* makes it inconclusive, unless there is a finding */
static inline bool is_finding(const report_t *report) {
  return report->head.verdict == LOCKSTEP_DISAGREE || report->head.verdict == LOCKSTEP_FAULT;
}
void report_free_mismatch(mismatch_t *mismatch);
/* From a second look at the kernel as written, on ref. */
void report_take_mismatches(report_t *from, report_t *to);
void report_clear(report_t *report);
/* Fills the text and the JSON. */
void report_finish(report_t *report, const lockstep_check_t *check);

typedef struct {
  const lockstep_entry_t *entry; /* as it is run: lowered and observed */
  lockstep_backend_t *backend;
  lockstep_executable_t *executable;
} side_t;

typedef struct {
  side_t side;
  side_t after_passes; /* the candidate on interp, where passes made it of the reference */
  char *absence;
  int trials_offered;
  bool samples, has_sampled, is_of_large_check;
  double check_start, seconds; /* when the check began, and what the witness has had of it */
  double least_seconds;        /* that another try is worth */
} witness_t;

typedef struct {
  outcome_t outcome;
  printed_t printed;
  arrays_t prints; /* one for each of the reference's sites */
} answer_t;
void answer_free(answer_t *answer);

/* How far the perturbed runs moved one output from the f64 values. */
typedef struct {
  double *furthest;    /* for each number */
  LIST(double *) runs; /* for a sample of the numbers: each run's move, over its gain */
} moves_t;

typedef enum { DENSE, PADDED, TRANSPOSED, FAR_APART } layout_kind_t;

/* A trial before it is run. */
typedef struct {
  draw_t draw;
  layout_kind_t layout; /* of the candidate's memrefs whose strides are free */
  bool poisons_unread;
} trial_plan_t;
typedef LIST(trial_plan_t) plan_t;

typedef struct {
  draw_t draw;
  layout_kind_t layout;
  const char *name;
  uint32_t thread_order;
  bool is_unwatched; /* for races */
  arrays_t inputs;
  answer_t reference, candidate, tracked;
  lockstep_run_t run; /* how the tracked answer was made */
  bool is_judged;     /* and not left out */
  int perturbed_runs;
  moves_t *moves[ROLES]; /* for each of the tracked answer's outputs */
} trial_t;
void trial_free(trial_t *trial);
/* NULL if the answer has no such output. */
const DLTensor *output_in(const trial_t *trial, const answer_t *answer, compared_output_t output);

/* Of errors that are each divided by a scale, and signed so that away from zero is positive. */
typedef struct {
  double sum, squares, largest, count;
} tally_t;

typedef struct {
  int proofs;    /* trials that passed, and could have failed */
  int constants; /* those in which both sides gave one constant, as after an overflow */
  int weak;      /* those that could not have failed */
  bool has_elements;
  double tightness; /* the least so far; 0 if no trial needed bounds */
  /* The candidate's errors on ordinary values, once perturbed runs have explained them. */
  tally_t explained;
} evidence_t;
/* For the results, then the arguments, then all that is printed. */
static inline evidence_t *create_evidence(const lockstep_entry_t *entry) {
  return NEW_ARRAY(evidence_t,
                   lockstep_entry_result_count(entry) + lockstep_entry_argument_count(entry) + 1);
}

typedef struct {
  lockstep_context_t *context;
  lockstep_pulse_t outer; /* the listener that there was */
  double seconds, start;
  double deadline; /* of the trial that is running */
  atomic_bool is_overdue;
  atomic_bool is_cancelled; /* by that listener */
} budget_t;

typedef struct {
  lockstep_party_t place;
  uint32_t outcomes; /* lockstep_outcome_t's bits */
} decision_t;

typedef struct {
  const lockstep_entry_t *original;
  side_t side;
  LIST(decision_t) decisions;
  int64_t reports;
  bool has_news; /* its last run had an outcome that none before had */
} covered_t;

typedef struct {
  covered_t sides[2]; /* the reference, and a candidate that is another module */
} coverage_t;

typedef struct {
  lockstep_check_t check; /* with its backend and options settled */
  lockstep_options_t options;
  side_t reference, candidate;
  witness_t witness;
  side_t inspector; /* the candidate's kernels on the model, if neither of those is */
  /* The candidate on ref. Tensor cores add in f32, which would hide an accumulator that is narrow.
   */
  side_t as_written;
  lockstep_executable_t *scout; /* the reference again, with a state of its own */
  side_t tracked;               /* made when the bits first differ */
  LIST(lockstep_module_t *) derived;
  bool needs_same_bits, tracking_tried, prints;
  /* If not SIZE_MAX: the candidate writes the reference's results to its arguments from this on. */
  size_t first_destination;
  /* If not SIZE_MAX: the sides are in stages, and the arguments from this on are their inputs. */
  size_t first_fed;
  evidence_t *evidence;
  lockstep_survey_t *reference_survey, *candidate_survey;
  budget_t *budget;     /* may be NULL */
  coverage_t *coverage; /* so may this */
  bool is_interrupted;  /* while a trial was judged */
  bool is_rehearsed;    /* all trials have passed on a smaller batch */
  bool is_rehearsal;    /* this is the check of such a batch */
} checker_t;

/* sides.c */
static inline bool is_rewritten(const lockstep_check_t *check) {
  return check->spec || check->lowering;
}
/* Such a kernel has less range than its spec. */
static inline bool brings_in_f16(const checker_t *c) {
  return c->candidate_survey->handles_f16 && !c->reference_survey->handles_f16;
}
/* More than any loss of precision. That to f16 is far more than an f32 value could lose by itself.
 */
static inline bool is_gross(const checker_t *c, const mismatch_t *mismatch) {
  return brings_in_f16(c) ? mismatch->gap > 0x1p-4 : mismatch->is_far;
}
/* Whether the results' bounds may have room for a 16-bit rounding on the way. */
static inline bool may_drown_a_fault(const checker_t *c, const report_t *report) {
  return report->head.tightness >= 0x1p-14 || brings_in_f16(c);
}
bool sides_models_own_kernels(const lockstep_check_t *check);
/* Without `with_candidate`, the caller has the candidate's answers. Free it even after a failure.
 */
lockstep_status_t checker_create(checker_t *c, const lockstep_check_t *check, bool with_candidate,
                                 report_t *report, lockstep_error_t *error);
void checker_free(checker_t *c);
/* For a copy of the reference on ref that is to run about `calls` times: `level`, or 0 where
 * optimising would take longer than it saves. */
int32_t sides_level_for(const checker_t *c, int32_t level, double calls);
double sides_expected_trials(const checker_t *c);
void sides_announce(const checker_t *c, bool running, const side_t *side);
/* A fault goes into the report, and is no error. */
lockstep_status_t side_run_reference(checker_t *c, const wishes_t *wishes, trial_t *trial,
                                     report_t *report, lockstep_error_t *error);
lockstep_status_t side_run_candidate(checker_t *c, trial_t *trial, report_t *report,
                                     lockstep_error_t *error);

lockstep_status_t sides_candidate_inputs(const checker_t *c, const trial_t *trial, arrays_t *inputs,
                                         lockstep_error_t *error);
lockstep_status_t side_run(checker_t *c, const side_t *side, trial_t *trial, report_t *report,
                           lockstep_error_t *error);

/* passes.c */
void passes_note_idle(const lockstep_entry_t *written, const lockstep_entry_t *lowered,
                      report_t *report);

/* layouts.c */
/* As call_on_copies, with gaps wherever the candidate's types allow them. */
lockstep_status_t layouts_call_with_gaps(const checker_t *c, const side_t *side,
                                         layout_kind_t layout, const arrays_t *inputs,
                                         const lockstep_call_t *settings, outcome_t *outcome,
                                         lockstep_error_t *error);
/* Puts NaN in inputs that have no effect on the reference's answer, and counts them. */
int64_t layouts_poison_unread(const checker_t *c, const wishes_t *wishes, trial_t *trial);

/* plan.c */
enum { DEEP_CONTRACTIONS = 3 }; /* make a model deep; attention alone has two */
plan_t plan_trials(const checker_t *c, const wishes_t *wishes);
/* How many of the first need the full size, after a rehearsal. */
size_t plan_count_full_size(const checker_t *c);
bool plan_is_within_reach(const checker_t *c, const wishes_t *wishes, int64_t size);
/* One of many more, of which only those that reach something new are run. */
trial_plan_t plan_exploration(const checker_t *c, const wishes_t *wishes, uint64_t serial);

/* sweep.c. After the planned trials. */
lockstep_status_t sweep_peaks(checker_t *c, const wishes_t *wishes, report_t *report,
                              lockstep_error_t *error);

/* coverage.c */
void coverage_begin(checker_t *c, coverage_t *coverage);
/* After the reference has run. True if the inputs reach an outcome that none before did. */
bool coverage_add_trial(checker_t *c, const trial_t *trial);
bool coverage_wants_more(const coverage_t *coverage);
void coverage_end(coverage_t *coverage, report_t *report);

/* bounds.c. Fills the trial's tracked answer, or leaves a note on why it cannot. */
bool bounds_find(checker_t *c, trial_t *trial, report_t *report);
bool bounds_may_jump(const trial_t *trial);
lockstep_status_t bounds_run_tracked(checker_t *c, const trial_t *trial, lockstep_run_t run,
                                     answer_t *answer, lockstep_error_t *error);

/* spread.c */
/* Makes further perturbed runs; false once there are as many as are of use. */
bool spread_perturb_more(checker_t *c, trial_t *trial, bool is_accused, bool suspects_rare_ties);
void moves_free(trial_t *trial);
/* For each number, how far the runs so far let it be from the f64 value. The caller frees it. */
double *spread_of_runs(const trial_t *trial, compared_output_t output);
/* The same from the reference's own errors, or else from `explained`, which may be NULL. It is NULL
 * if the candidate's are like neither. */
double *spread_of_known_errors(const trial_t *trial, compared_output_t output,
                               const tally_t *explained);
/* The candidate's errors, each over its bound. Its count is 0 if they cannot be told. */
tally_t tally_errors(const trial_t *trial, compared_output_t output);
/* Whether the errors as a whole are too large or lean one way; if so, says how. */
bool spread_find_systematic_error(const trial_t *trial, compared_output_t output, text_t *how);

/* judge.c */
char *judge_input_types(const trial_t *trial); /* the caller frees it */
/* Of two outputs of one shape. It records nothing but doubts and notes. */
comparison_t judge_compare_output(checker_t *c, trial_t *trial, compared_output_t output,
                                  report_t *report);
void judge_trial(checker_t *c, trial_t *trial, report_t *report);

/* slabs.c. If the trial is a large batch and passes: a comparison for each argument, and then for
 * each result, which the caller frees. Else NULL. */
comparison_t *slabs_compare(checker_t *c, const trial_t *trial);
/* rehearsal.c. Before the first trial. */
void rehearsal_run(checker_t *c, const wishes_t *wishes, report_t *report);

/* evidence.c */
evidence_t *evidence_for(const checker_t *c, compared_output_t output);
bool evidence_is_written(const checker_t *c, size_t argument);
/* False, with the verdict and a note, if no trial could say anything. */
bool evidence_can_be_had(const checker_t *c, const wishes_t *wishes, report_t *report);
bool evidence_covers_all(const checker_t *c); /* of each output that has elements */
/* After the last trial: an agreement stands only if each output could have failed. */
void evidence_require(const checker_t *c, report_t *report);

/* budget.c. Calls end with LOCKSTEP_INTERRUPTED past the deadline. */
void budget_begin(budget_t *budget, const lockstep_check_t *check);
void budget_end(budget_t *budget);
double budget_seconds_left(const budget_t *budget); /* infinite if it is NULL */
/* What follows the planned trials goes on only while half of the budget is left. */
static inline bool has_time_for_extras(const checker_t *c) {
  return budget_seconds_left(c->budget) >= c->check.budget / 2;
}
void budget_allow(budget_t *budget, double seconds);

/* check.c: all the trials for these wishes, until there is a finding. */
lockstep_status_t run_trials(checker_t *c, const wishes_t *wishes, report_t *report,
                             lockstep_error_t *error);
/* The same, and counts the decisions that they reach. */
lockstep_status_t run_covered_trials(checker_t *c, const wishes_t *wishes, report_t *report,
                                     lockstep_error_t *error);
/* One trial on inputs that stay the caller's. `draw` says what kind they are. */
lockstep_status_t run_trial_on(checker_t *c, const wishes_t *wishes, const arrays_t *inputs,
                               draw_t draw, report_t *report, lockstep_error_t *error);

/* witness.c. After a trial was judged, which may have changed the verdict from `before`. */
void witness_trial(checker_t *c, const wishes_t *wishes, trial_t *trial, lockstep_verdict_t before,
                   report_t *report);
/* After the last trial: two sides that agree only on undefined values prove nothing. */
void witness_require_defined(report_t *report);
void witness_free(witness_t *witness);
void text_append_testimony(text_t *text, const report_t *report);
json_t *witness_as_json(const testimony_t *testimony);

/* A check and inputs on which it fails. */
typedef struct {
  lockstep_check_t check;
  lockstep_module_t *owned; /* the entry's, once that is not the user's */
  arrays_t inputs;
} failure_t;
/* shrink.c. Whether the check has the report's finding on these inputs. */
bool shrink_fails_again(const lockstep_check_t *check, const arrays_t *inputs,
                        const report_t *report);
/* Fills `out` with the verdict on these inputs; false if there is none. */
bool check_again(const lockstep_check_t *check, const arrays_t *inputs, report_t *out);
/* Takes `inputs`, and `entry` unless that is NULL. */
void failure_replace(failure_t *failure, const lockstep_entry_t *entry, arrays_t inputs);
void shrink_failure(failure_t *failure, const report_t *report);
/* locate.c. Also cuts the failure down to the ops that matter. */
void locate_divergence(failure_t *failure, report_t *report);
void locate_name_step(const lockstep_entry_t *entry, size_t index, report_t *report);
/* The arguments as the reference leaves them before step `first`, and the values that it has. */
lockstep_status_t locate_inputs_at(const failure_t *failure, size_t first, arrays_t *out);
/* changes.c: for a kernel that is its spec with a few steps changed. */
void changes_locate(const failure_t *failure, report_t *report);
bool changes_are_few(const lockstep_check_t *check);
/* After an agreement. Each may turn it into a finding. */
void changes_judge_tie_rules(const checker_t *c, const wishes_t *wishes, report_t *report);
void changes_judge(const checker_t *c, const wishes_t *wishes, report_t *report);
/* stages.c. The first may turn the verdict into a finding, or give the proof that it lacks. */
void stages_judge(checker_t *c, const wishes_t *wishes, report_t *report);
void stages_locate(checker_t *c, const wishes_t *wishes, report_t *report);
/* repro.c. If it cannot, it leaves a note: the verdict stands all the same. */
void repro_write(const failure_t *failure, report_t *report);

#endif
