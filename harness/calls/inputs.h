/* Inventing a call's arguments from its signature and a seed. */
#ifndef LOCKSTEP_CALLS_INPUTS_H
#define LOCKSTEP_CALLS_INPUTS_H

#include "calls/arrays.h"
#include "calls/faults.h"

#include <lockstep/survey.h>

/* What the user has settled. */
typedef struct {
  const lockstep_entry_t *entry;
  const lockstep_entry_t *twin; /* another function that gets the same arguments; may be NULL */
  arrays_t given;               /* one for each argument; NULL where it is to be made */
  LIST(const char *) shapes, assumptions; /* as --shape and --assume spell them */
  uint64_t seed;
  double low, high;                              /* the range of values, unless both are 0 */
  const lockstep_survey_t *survey, *twin_survey; /* either may be NULL */
} wishes_t;
static inline bool has_range(const wishes_t *wishes) {
  return wishes->low != 0 || wishes->high != 0;
}

/* Each kind of values finds other bugs. */
typedef enum {
  VALUES_ORDINARY, /* lost precision */
  VALUES_INTEGERS, /* so that sums are exact: a dropped or doubled term */
  VALUES_POSITIVE, /* no cancellation, and a domain for log and sqrt */
  VALUES_LARGE,    /* overflow, such as that of a softmax without its maximum */
  VALUES_SMALL,    /* a misplaced epsilon */
  VALUES_NEGATIVE, /* a wrong identity */
  VALUES_MIXED,    /* rows of unlike scale: something shared between rows */
  VALUES_SPECIAL,  /* NaN, infinity, -0 and subnormals among ordinary ones */
  VALUES_WIDE,     /* integers over their whole range: signedness, a narrow accumulator */
  /* The rest are aimed. They go where the function may not be meant to. */
  VALUES_CONSTANTS, /* on and beside the modules' own: a wrong threshold, id or clamp */
  VALUES_SCALARS,   /* just the scalars are: a wrong shortcut, as for a factor of 0 or 1 */
  VALUES_HALVES,    /* exact ties: a wrong rounding or comparison */
  VALUES_ROWS,      /* zero, constant, sorted and masked rows; repeated indices */
  VALUES_SHIFTED,   /* rows far to one side of 0: a running maximum that starts wrong */
  VALUES_POWERS,    /* on and beside powers of two, where a trick for rounding breaks */
  VALUES_NEAR_TIES, /* one step from a narrower format's midpoint: rounding twice */
  VALUES_TOP,       /* near the largest number: a sum before the widening */
  VALUES_SPARSE,    /* so few terms that even a 16-bit sum is exact */
  VALUES_SIGNS,     /* 1 and -1, whose longest product is exact: a dropped factor */
  VALUES_SPIKES,    /* one term outweighs the rest: a dropped one, where nothing is exact */
  VALUES_LONE,      /* one in each row stands out, at each place in turn: a maximum that skips it */
  VALUES_CLOSE,     /* a few ulps apart: a comparison that drops the last digits */
  VALUES_TINY,      /* a missing or wrong epsilon */
  VALUES_HUGE,      /* a square that overflows */
  VALUES_PAST_F16,  /* one argument is too large for it: a kernel that goes by way of f16 */
  VALUES_CODES,     /* every value of an 8-bit type, and every length of a wider integer */
  VALUES_OUTSIDE,   /* indices past the end or below 0, which a function may clip or wrap */
  VALUES_FAR,       /* indices of any length in bits, such as positions in a ring */
  VALUES_ALIKE,     /* the same in all arguments: a distance of 0, a long match */
  VALUES_ONE_ID,    /* a batch that is all padding */
  VALUES_SCALED,    /* ordinary ones times a power of two, in search of a branch */
  VALUE_KINDS
} values_kind_t;
const char *values_name(values_kind_t values);
static inline bool is_aimed(values_kind_t values) {
  return values >= VALUES_CONSTANTS && values < VALUE_KINDS;
}

/* And so does each kind of size. */
typedef enum {
  SIZES_RAGGED, /* tails */
  SIZES_ROUND,  /* the vectorised kernels, which ragged ones never reach */
  SIZES_BELOW,  /* around the edges of warps and tiles */
  SIZES_AT,
  SIZES_ABOVE,
  SIZES_MODEST,    /* cheap, for a trial that is about its values */
  SIZES_LONG_LAST, /* one is longer than a block */
  SIZES_LONG_ANY,
  SIZES_RATIO,       /* one is AWKWARD_DIVISOR times the others */
  SIZES_TARGET_LAST, /* as many as is affordable are the draw's target, from the last on */
  SIZES_TARGET_FIRST,
  SIZES_ONE,
  SIZES_ZERO,
} sizes_kind_t;

enum { AWKWARD_DIVISOR = 41 }; /* the first n with n * (1 / n) < 1 in f32 */

/* What to try when a function refuses the sizes that were drawn, in this order. */
typedef enum {
  FIT_AS_DRAWN,
  FIT_ROUND,      /* as a tensor map needs */
  FIT_EQUAL,      /* they are tied in a way that the signature does not show */
  FIT_DESCENDING, /* the first argument is the largest, as an image beside its filter */
  FIT_MULTIPLES,  /* of the module's first constant; later values stand for the next ones */
} fit_t;

/* A change to one drawn size, after the function has said what it needs. */
typedef struct {
  size_t argument;
  int dim;
  int64_t size;
  bool is_alone;             /* the dimensions that were equal to it stay as they are */
  int64_t drawn;             /* what it was, if it was grown to make room for an access; else 0 */
  int64_t too_small, enough; /* what is known of the least that has room */
} repair_t;
enum { MOST_REPAIRS = 24, LARGEST_MULTIPLE = 8 };

typedef struct {
  values_kind_t values;
  sizes_kind_t sizes;
  uint64_t serial;     /* other draws of the same kinds have other numbers */
  int variant;         /* which form of an aimed kind of values */
  int chosen;          /* if not 0, which open size is the odd one out, from the last */
  int largest_integer; /* of VALUES_INTEGERS in floats, if not the usual few */
  bool fills_volume;   /* the sizes that cannot be the target are as large as they can be */
  int64_t target;      /* for SIZES_TARGET_* */
  bool scales_weights; /* by their fan-in, as a trained network's are */
  bool aliases;        /* a memref that is written is the same memory as another like it */
  bool is_frugal;      /* all open sizes are small, to save time */
  /* The rest changes when the function refuses the inputs. */
  int fit;      /* a fit_t, or past them */
  int halvings; /* of the largest size, for a launch that is too large */
  int repair_count;
  repair_t repairs[MOST_REPAIRS];
  bool has_sizes;      /* that work, so that any further fault is the integers' */
  int narrowing;       /* integers may be indices or divisors; each step makes them safer as such */
  int64_t index_bound; /* 0: the largest size of any argument */
} draw_t;
bool inputs_makes_any(const wishes_t *wishes);

/* values.c */
enum { ANY_INTEGER, NOT_ZERO, ONE_DIGIT, ZERO_OR_ONE, ONLY_ZERO, NARROWINGS };
/* The sizes of all of a call's arguments. */
typedef struct {
  int64_t shortest; /* of an argument that is more than a vector */
  int64_t longest;
} extents_t;
void values_fill(const wishes_t *wishes, const draw_t *draw, size_t argument, extents_t extents,
                 const DLTensor *array);
/* The variants of VALUES_ROWS, of VALUES_SPIKES and the further ones that only masks need, of
 * VALUES_ALIKE, and of VALUES_SCALARS for each scalar. */
enum { ROW_PATTERNS = 8, SPIKE_FORMS = 7, MASK_FORMS = 4, LIKENESSES = 3, SCALAR_CHOICES = 3 };
/* A variant of VALUES_LONE is one of these, plus LONE_FORMS for each pass before. */
typedef enum {
  LONE_HIGHEST,
  LONE_LOWEST,
  LONE_ID,
  LONE_NAN,
  LONE_INFINITY,
  LONE_FORMS
} lone_form_t;
/* One variant of VALUES_SPIKES, and some of VALUES_WIDE. */
enum { SPIKE_AT_FIRST = 1 };
enum { WIDE_ALL_ONES = 2, WIDE_NEAR_TOP = 5, WIDE_OPPOSED, WIDE_FORMS };
/* The longest dimension, or the last of those. Its stride is in elements, for a dense array. */
typedef struct {
  int64_t size, stride;
} longest_axis_t;
longest_axis_t pattern_longest_axis(const DLTensor *array);
/* How many variants of VALUES_SPARSE take in every position of a dimension. */
int64_t pattern_sparse_passes(const wishes_t *wishes, int64_t size);

/* sizes.c: a shape for each argument. For an integer scalar that is a size, sizes[0] has its value;
 * for any other scalar, -1. */
lockstep_status_t sizes_choose(const wishes_t *wishes, const draw_t *draw, lockstep_shape_t *shapes,
                               lockstep_error_t *error);
/* Moves on to the next way to fit sizes; false if there is none. */
bool sizes_fit_otherwise(const wishes_t *wishes, draw_t *draw);
/* How many independent sizes the user and the signature leave open. */
int sizes_count_open(const wishes_t *wishes);
static inline bool has_open_sizes(const wishes_t *wishes) { return sizes_count_open(wishes) > 0; }
/* For each argument, 1 in each dimension that is open and has no name, else 0. The caller frees it.
 */
lockstep_shape_t *sizes_find_open(const wishes_t *wishes);

/* repair.c: reads what a failed run-time check wanted, and adds a repair for it. */
bool repair_sizes(const wishes_t *wishes, const arrays_t *inputs, const lockstep_error_t *failure,
                  draw_t *draw);
/* Halves the range in which each size that was grown could be the least that works. `works` says
 * how the draw went as it is. False once all are known, and the draw has them. */
bool repair_tighten(draw_t *draw, bool works);
/* Whether a repair still stands, and gave an argument more room than it was drawn with. */
bool repair_is_grown(const draw_t *draw, int repair);
/* After a kernel has gone past an end: gives several times the room in that dimension to all
 * arguments but `anchor`, whose size may be the kernel's count. False if they have had that. */
bool repair_multiply_sizes(const wishes_t *wishes, size_t anchor, const lockstep_error_t *failure,
                           draw_t *draw);
/* Once those are tight: whether each is a whole multiple of what was drawn, as where a kernel takes
 * pairs. Any other need is that of a kernel that lacks a guard. */
bool repair_round_to_multiples(draw_t *draw);
/* Gives arguments of one rank the same shape, for a kernel that takes that for granted. */
bool repair_match_shapes(const wishes_t *wishes, const arrays_t *inputs, draw_t *draw);

/* inputs.c. Without `with_data`, only scalars have any. */
lockstep_status_t inputs_make(const wishes_t *wishes, const draw_t *draw, bool with_data,
                              arrays_t *inputs, lockstep_error_t *error);
bool call_refused_launch(lockstep_status_t status, const lockstep_error_t *failure);
/* If a call's error may be about the sizes that were drawn, changes the draw to give others. */
bool inputs_refit_sizes(const wishes_t *wishes, lockstep_status_t status,
                        const lockstep_error_t *failure, draw_t *draw);
/* Whether a fault is a `cf.assert` of the module's own, which states a precondition. */
bool call_failed_assertion(const char *message);
/* Makes inputs and calls the entry on them. If it fails and they may be the cause, changes `draw`
 * and tries again; if that never helps, the error is the first one. */
lockstep_status_t call_on_draw(const wishes_t *wishes, lockstep_executable_t *executable,
                               listener_t *listener, bool quiet, draw_t *draw, arrays_t *inputs,
                               outcome_t *outcome, lockstep_error_t *error);

#endif
