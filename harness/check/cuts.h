/* Where the stages of a deep model end.
 *
 * A cut is a value that both the spec and the kernel compute. A stage is all that one side does to
 * get a cut, or its results, from the arguments and from earlier cuts. The invariant is that each
 * stage starts from the same cuts on both sides, so that the two are functions of the same inputs.
 */
#ifndef LOCKSTEP_CHECK_CUTS_H
#define LOCKSTEP_CHECK_CUTS_H

#include "calls/arrays.h"

#include <lockstep/derive.h>

typedef enum { IN_SPEC, IN_KERNEL, BOTH_SIDES } text_side_t;
typedef LIST(size_t) step_list_t;

typedef struct {
  size_t steps[BOTH_SIDES];
} cut_t;

typedef struct {
  lockstep_step_graph_t *graphs[BOTH_SIDES];
  LIST(cut_t) list; /* in the kernel's order. The last is the two returns. */
} cuts_t;

/* False if a side has no steps, or has some whose effects the graph does not show. */
bool cuts_begin(cuts_t *cuts, const lockstep_entry_t *spec, const lockstep_entry_t *kernel);
void cuts_free(cuts_t *cuts);

/* For a module against itself: cuts where a contraction starts, and with it a launch. */
void cuts_before_contractions(cuts_t *cuts);

/* The steps that compute a float tensor of this width, or of any if it is 0. */
step_list_t cuts_candidates(const lockstep_step_graph_t *graph, int float_bits);
/* Cuts where the two sides' candidates have nearly the same values, on the same inputs. */
void cuts_where_values_match(cuts_t *cuts, const step_list_t candidates[BOTH_SIDES],
                             const arrays_t values[BOTH_SIDES]);
/* Joins the stage of each cut that has its flag set to those after it. */
void cuts_remove(cuts_t *cuts, const bool *removed);

/* Of the stage that ends in cut `end`. The first sets a flag for each cut that it starts from. */
void cuts_mark_starts(const cuts_t *cuts, size_t end, bool *is_start);
bool cuts_stage_is_same_text(const cuts_t *cuts, size_t end);
/* The kernel's step that is most to blame if the stage disagrees. */
size_t cuts_stage_suspect(const cuts_t *cuts, size_t end);

#endif
