/* The parts of lockstep_check.
 *
 *   check.c    which trials to run          sides.c   compiles and runs the two sides
 *   judge.c    holds their outputs together   bounds.c  the reference with error bounds
 *   locate.c   the first op that diverges   shrink.c, repro.c  a small case that fails again
 *   report.c   text and JSON                verifier.c  the `verify` option */
#ifndef LOCKSTEP_CHECK_CHECKER_H
#define LOCKSTEP_CHECK_CHECKER_H

#include "calls/inputs.h"
#include "calls/printed.h"
#include "check/compare.h"

#include <lockstep/check.h>

typedef struct {
  char *output, *type, *position; /* "result 0", "4x20xf32", "[3, 17]" */
  char *reference, *candidate;    /* the worst element's values, or two shapes that differ */
  char *inputs;                   /* their types */
  const char *trial;

  int64_t elements;
  comparison_t comparison;
  bool is_on_ref; /* see as_written */
} mismatch_t;

typedef struct {
  const char *op; /* NULL if nothing is known */
  int line;
  char *source;
  int company_line; /* if not 0: the op is right by itself, and wrong with those from this line on
                     */
} divergence_t;

typedef struct {
  lockstep_report_t head;
  int identical_trials;
  faults_t faults;
  LIST(mismatch_t) mismatches;
  mismatch_t closest; /* of the comparisons that passed, the one that came nearest to failing */
  LIST(char *) notes;
  arrays_t failing_inputs;
  divergence_t divergence;
  char *repro; /* what was written, in words */
} report_t;
void add_note(report_t *report, const char *format, ...) PRINTF_LIKE(2);
static inline bool is_finding(const report_t *report) {
  return report->head.verdict == LOCKSTEP_DISAGREE || report->head.verdict == LOCKSTEP_FAULT;
}
void mismatch_free(mismatch_t *mismatch);
void report_clear(report_t *report);
/* Fills the text and the JSON. */
void report_finish(report_t *report, const lockstep_check_t *check);

typedef struct {
  const lockstep_entry_t *entry; /* as it is run: lowered and observed */
  lockstep_backend_t *backend;
  lockstep_executable_t *executable;
} side_t;

typedef struct {
  outcome_t outcome;
  printed_t printed;
  arrays_t prints; /* one for each of the reference's sites */
} answer_t;
void answer_free(answer_t *answer);

typedef struct {
  draw_t draw;
  const char *name;
  uint32_t thread_order;
  arrays_t inputs;
  answer_t reference, candidate, tracked;
} trial_t;
void trial_free(trial_t *trial);

typedef struct {
  int proofs;       /* trials that passed, and could have failed */
  int constants;    /* those in which both sides gave one constant, as after an overflow */
  int weak;         /* those that could not have failed */
  int doubts;       /* those with a difference that may or may not be rounding */
  double tightness; /* the least so far; 0 if no trial needed bounds */
} evidence_t;
/* For the results, then the arguments, then all that is printed. */
static inline evidence_t *create_evidence(const lockstep_entry_t *entry) {
  return NEW_ARRAY(evidence_t,
                   lockstep_entry_result_count(entry) + lockstep_entry_argument_count(entry) + 1);
}

typedef struct {
  lockstep_check_t check; /* with its backend and options settled */
  lockstep_options_t options;
  side_t reference, candidate;
  side_t inspector; /* the candidate's kernels on the model, if neither of those is */
  /* The candidate on ref. Tensor cores add in f32, which would hide an accumulator that is narrow.
   */
  side_t as_written;
  side_t tracked; /* made when the bits first differ */
  LIST(lockstep_module_t *) derived;
  bool needs_same_bits, tracking_tried, prints;
  /* If not SIZE_MAX: the candidate writes the reference's results to its arguments from this on. */
  size_t first_destination;
  evidence_t *evidence;
} checker_t;

/* sides.c */
static inline bool is_rewritten(const lockstep_check_t *check) {
  return check->spec || check->lowering;
}
bool models_own_kernels(const lockstep_check_t *check);
/* Without `with_candidate`, the caller has the candidate's answers. Free it even after a failure.
 */
lockstep_status_t checker_create(checker_t *c, const lockstep_check_t *check, bool with_candidate,
                                 report_t *report, lockstep_error_t *error);
void checker_free(checker_t *c);
void announce(const checker_t *c, bool running, const side_t *side);
/* A fault goes into the report, and is no error. */
lockstep_status_t run_reference(checker_t *c, const wishes_t *wishes, trial_t *trial,
                                report_t *report, lockstep_error_t *error);
lockstep_status_t run_candidate(checker_t *c, trial_t *trial, report_t *report,
                                lockstep_error_t *error);

lockstep_status_t run_side(checker_t *c, const side_t *side, trial_t *trial, report_t *report,
                           lockstep_error_t *error);

/* passes.c */
void note_idle_passes(const lockstep_entry_t *written, const lockstep_entry_t *lowered,
                      report_t *report);

/* bounds.c. Fills the trial's tracked answer, or leaves a note on why it cannot. */
bool find_bounds(checker_t *c, trial_t *trial, report_t *report);
double tie_count(const trial_t *trial);
bool may_jump(const trial_t *trial);

/* judge.c */
void judge_trial(checker_t *c, trial_t *trial, report_t *report);
/* After the last trial: an agreement stands only if each output could have failed. */
void require_proof(const checker_t *c, report_t *report);

/* check.c: all the trials for these wishes, until there is a finding. */
lockstep_status_t run_trials(checker_t *c, const wishes_t *wishes, report_t *report,
                             lockstep_error_t *error);

/* A check and inputs on which it fails. */
typedef struct {
  lockstep_check_t check;
  lockstep_module_t *owned; /* the entry's, once that is not the user's */
  arrays_t inputs;
} failure_t;
/* shrink.c. Whether the check has the report's finding on these inputs. */
bool fails_again(const lockstep_check_t *check, const arrays_t *inputs, const report_t *report);
/* Takes `inputs`, and `entry` unless that is NULL. */
void failure_replace(failure_t *failure, const lockstep_entry_t *entry, arrays_t inputs);
void shrink_failure(failure_t *failure, const report_t *report);
/* locate.c. Also cuts the failure down to the ops that matter. */
void locate_divergence(failure_t *failure, report_t *report);
/* repro.c. If it cannot, it leaves a note: the verdict stands all the same. */
void write_reproducer(const failure_t *failure, report_t *report);

#endif
