/* The differential test: a backend against the reference, over several trials. */
#ifndef LOCKSTEP_CHECK_CHECK_H
#define LOCKSTEP_CHECK_CHECK_H

#include "check/compare.h"
#include "check/faults.h"
#include "check/inputs.h"

typedef struct {
  wishes_t wishes; /* its entry is what the reference runs */
  const lockstep_entry_t *candidate_entry;
  lockstep_backend_t *reference, *candidate;
  lockstep_options_t options;
  /* Told before each step that may crash or hang. May be NULL. */
  void (*progress)(bool running, const char *backend);
} check_t;

typedef enum { VERDICT_AGREE, VERDICT_DISAGREE, VERDICT_FAULT, VERDICT_INCONCLUSIVE } verdict_t;

typedef struct {
  char *output, *position;     /* "result 0", "[3, 17]" */
  char *reference, *candidate; /* the worst element's values, or two shapes that differ */
  const char *trial;
  int64_t elements;
  comparison_t comparison;
} mismatch_t;

typedef struct {
  verdict_t verdict;
  bool independent;
  int trials;
  int64_t elements;
  bool bit_identical;
  double worst_share; /* of its bound that any element took */
  faults_t faults;
  LIST(mismatch_t) mismatches;
  LIST(char *) notes;
} report_t;

/* False if both sides are the same model of a GPU, running the same kernels. */
bool is_independent(const check_t *check);
/* A disagreement or a fault is a result. An error means that there is no verdict. */
lockstep_status_t run_check(const check_t *check, report_t *report, lockstep_error_t *error);
void report_free(report_t *report);

#endif
