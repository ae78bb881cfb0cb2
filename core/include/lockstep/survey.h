/* What a function's text says about the inputs that would test it, and which of its decisions a
 * call reaches. These are hints: what cannot be read, such as a kernel in PTX, adds nothing. */
#ifndef LOCKSTEP_SURVEY_H
#define LOCKSTEP_SURVEY_H

#include <lockstep/lockstep.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  LOCKSTEP_CONSTANT_COMPARED = 1, /* a threshold, a token's id, the end of a clamp */
  LOCKSTEP_CONSTANT_SCALES = 2,   /* a factor or a divisor */
  LOCKSTEP_CONSTANT_STEPS = 4,    /* the size of a tile, a block or a vector */
} lockstep_constant_role_t;

typedef struct {
  bool is_integer;
  int64_t integer;
  double value;   /* also of an integer */
  uint32_t roles; /* lockstep_constant_role_t's bits */
} lockstep_constant_t;

typedef struct {
  /* For the weights of a contraction, how many products it sums, or LOCKSTEP_DYNAMIC. Else 0. */
  int64_t fan_in;
  /* For integers that are compared with a position, such as lengths and labels, the largest that
   * makes sense, or LOCKSTEP_DYNAMIC. Else 0. */
  int64_t largest_position;
  /* For a memref whose type leaves a stride or its offset open: its strides, with LOCKSTEP_DYNAMIC
   * for a free one. */
  bool has_free_strides;
  int64_t strides[LOCKSTEP_MAX_RANK];
} lockstep_argument_survey_t;

/* Later releases may add fields. */
typedef struct {
  const lockstep_constant_t *constants; /* each once */
  size_t constant_count;
  const lockstep_argument_survey_t *arguments;
  int32_t contractions;   /* one in a loop counts as several */
  int32_t depth;          /* the most loops of a dynamic length that one op is in */
  bool decides;           /* it compares values, or rounds them to integers */
  bool rounds;            /* floats to integers, as a remainder does its quotient */
  bool widens;            /* floats */
  bool tests_specials;    /* for NaN or infinity, other than for a mask of -inf */
  bool takes_roots;       /* as a norm does */
  bool exponentiates;     /* as a softmax does */
  bool narrows_positions; /* it casts an index to 32 bits or fewer */
  bool has_open_loops;    /* a while loop, a branch or a recursion, which some inputs may not end */
  bool has_state;         /* a global that it may write */
  bool returns_a_constant; /* it has results, and each is a scalar constant */
  bool handles_f16;
  bool multiplies_values; /* floats by one another, and not only by constants */
  double repeats;         /* how often its mean op runs in a call; infinite if that is open */
  bool selects_from_rows; /* a loop or a reduction takes a maximum or the like, or sets a flag */
  bool narrows;           /* floats or integers, to floats of 16 bits or fewer */
  bool calls_out;         /* to a function that the module only declares */
  bool takes_products;    /* of floats, in a loop or a reduction */
} lockstep_survey_t;

LOCKSTEP_API lockstep_survey_t *lockstep_survey_create(const lockstep_entry_t *entry);
LOCKSTEP_API void lockstep_survey_destroy(lockstep_survey_t *survey);

/* ---- Coverage -------------------------------------------------------------------------------- */

/* A decision is a comparison, a clamp, or a select or a branch on any other condition. */
typedef void (*lockstep_decision_visitor_t)(void *user, const lockstep_party_t *place);
typedef enum {
  LOCKSTEP_OUTCOME_FALSE = 1,
  LOCKSTEP_OUTCOME_TRUE = 2,  /* of a clamp: it gave its constant */
  LOCKSTEP_OUTCOME_EQUAL = 4, /* a comparison's operands were */
} lockstep_outcome_t;
#define LOCKSTEP_FIRST_DECISION ((size_t)1 << 30)

/* Visits the entry's decisions, and derives an entry for `ref` in which each tells the call's
 * `visit_printed` how it went: as an i64 of lockstep_outcome_t's bits, at the site
 * LOCKSTEP_FIRST_DECISION plus its number. `out_entry` is NULL if there are none; else the caller
 * destroys its module. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_derive_covered(const lockstep_entry_t *entry, lockstep_decision_visitor_t visit,
                        void *user, const lockstep_entry_t **out_entry, lockstep_error_t *error);

#ifdef __cplusplus
}
#endif
#endif
