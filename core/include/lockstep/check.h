/* The differential test: a backend against the CPU reference, with no tolerance to choose.
 * It works in the caller's process. docs/numerics.md says how it judges. */
#ifndef LOCKSTEP_CHECK_H
#define LOCKSTEP_CHECK_H

#include <lockstep/derive.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Only `entry` is needed. All that it points to is borrowed for the call. */
typedef struct {
  uint32_t struct_size;
  const lockstep_entry_t *entry;
  /* What the reference runs, if not `entry`. Results that the spec returns, the entry may write to
   * its last memref arguments. */
  const lockstep_entry_t *spec;
  lockstep_backend_t *backend; /* NULL: cuda where it can be used, else sim */
  const lockstep_options_t *options;
  const lockstep_lowering_t *lowering; /* the user's own passes, on the backend's side only */

  /* For the reference's first arguments, on the host or the backend's device. NULL skips one. */
  const DLTensor *const *inputs;
  size_t input_count;
  /* As --shape and --assume spell them: "MxK" or "_" for each shaped argument, and "K % 8 == 0". */
  const char *const *shapes;
  size_t shape_count;
  const char *const *assumptions;
  size_t assumption_count;
  uint64_t seed;
  int32_t trials;   /* 0: each one that applies */
  double low, high; /* the range of the values that are made, unless both are 0 */
  /* NaN, infinity, -0 and subnormals as inputs, also with a spec or a lowering. */
  bool special_values;

  /* In place of the derived bounds: the same bits, or |x - ref| <= atol + rtol * |ref|. */
  bool exact, has_tolerance;
  double atol, rtol;

  bool only_verdict; /* do not measure coverage, or look for the first op that diverges */
  /* After a disagreement or a fault, a shrunk case and the script repro.sh go to this folder. The
   * script runs `repro_command` (NULL: "lockstep check"), which can hold flags that load things. */
  const char *repro_folder, *repro_command;

  /* Told before each step that may crash or hang. May be NULL. */
  void (*progress)(void *user, bool running, const char *backend);
  void *user;

  /* Seconds that the check may take; 0 for no limit. The report says what it left out to fit. */
  double budget;
  /* More trials, for what only some kernels promise: to work in place, with an output that is also
   * an input, and to bear NaN in the elements that have no effect on the reference. */
  bool in_place, poison_unread;

  /* The backend that runs the reference; NULL for ref. With another, such as interp where ref is
   * known to be wrong, there are no error bounds, and a small difference is inconclusive. */
  lockstep_backend_t *reference;

  /* Passes made the entry out of the spec. Poison that they brought in is then a fault, as it is
   * with a `lowering`. */
  bool is_derived_from_spec;
} lockstep_check_t;
#define LOCKSTEP_CHECK_INIT {.struct_size = sizeof(lockstep_check_t)}

typedef enum {
  LOCKSTEP_AGREE = 0,
  LOCKSTEP_DISAGREE = 1,
  LOCKSTEP_FAULT = 2,
  LOCKSTEP_INCONCLUSIVE = 3, /* the comparison was too weak to fail */
} lockstep_verdict_t;

/* Later releases may add fields. */
typedef struct {
  lockstep_verdict_t verdict;
  const char *reference, *candidate; /* the backends' names */
  bool independent; /* false if both sides ran the module's own kernels on the model */
  int32_t trials;
  int64_t elements;
  double worst_share; /* of its bound that any element took, in the trials that agreed */
  /* The mean bound over the mean magnitude, in the loosest output's tightest trial that needed
   * bounds; 0 if none did. */
  double tightness;
  int32_t diverging_line;  /* of the first op that diverges; 0 if that is not known */
  const char *text, *json; /* all of it, as the command prints it */
} lockstep_report_t;

/* A disagreement or a fault is a result, in the report. An error means that there is no verdict. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_check(const lockstep_check_t *check,
                                                                lockstep_report_t **out_report,
                                                                lockstep_error_t *error);
LOCKSTEP_API void lockstep_report_destroy(lockstep_report_t *report);

#ifdef __cplusplus
}
#endif
#endif
