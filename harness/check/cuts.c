#include "check/cuts.h"

#include "calls/random.h"
#include "check/compare.h"

#include <math.h>

static const size_t no_cut = SIZE_MAX;

static bool has_effects(const lockstep_step_graph_t *graph) {
  for (size_t i = 0; i < graph->count; i++)
    if (graph->steps[i].traits & LOCKSTEP_STEP_HAS_EFFECTS) return true;
  return false;
}

bool cuts_begin(cuts_t *cuts, const lockstep_entry_t *spec, const lockstep_entry_t *kernel) {
  *cuts =
      (cuts_t){.graphs = {lockstep_step_graph_create(spec), lockstep_step_graph_create(kernel)}};
  for (text_side_t side = 0; side < BOTH_SIDES; side++)
    if (!cuts->graphs[side] || has_effects(cuts->graphs[side])) return false;
  return true;
}

void cuts_free(cuts_t *cuts) {
  for (text_side_t side = 0; side < BOTH_SIDES; side++)
    lockstep_step_graph_destroy(cuts->graphs[side]);
  LIST_FREE(&cuts->list);
}

static void add_returns(cuts_t *cuts) {
  LIST_PUSH(&cuts->list, (cut_t){{cuts->graphs[IN_SPEC]->count, cuts->graphs[IN_KERNEL]->count}});
}

/* ---- One stage ---- */

typedef struct {
  size_t *cut_at;    /* for each step of the side: the cut that it is, or no_cut */
  step_list_t steps; /* in order */
  bool *starts;      /* for each cut: whether the stage starts from it */
} stage_t;

/* Operands come before their users, so one pass backwards finds them all. */
static stage_t find_stage(const cuts_t *cuts, text_side_t side, size_t end) {
  const lockstep_step_graph_t *graph = cuts->graphs[side];
  stage_t stage = {.cut_at = NEW_ARRAY(size_t, graph->count + 1),
                   .starts = NEW_ARRAY(bool, cuts->list.count)};
  for (size_t step = 0; step <= graph->count; step++) stage.cut_at[step] = no_cut;
  for (size_t i = 0; i < cuts->list.count; i++) stage.cut_at[cuts->list.items[i].steps[side]] = i;
  size_t last = cuts->list.items[end].steps[side];
  bool *is_inside = NEW_ARRAY(bool, last + 1);
  is_inside[last] = true;
  for (size_t step = last + 1; step-- > 0;)
    for (size_t k = 0; is_inside[step] && k < graph->steps[step].operand_count; k++) {
      size_t operand = graph->steps[step].operands[k];
      if (stage.cut_at[operand] == no_cut)
        is_inside[operand] = true;
      else
        stage.starts[stage.cut_at[operand]] = true;
    }
  for (size_t step = 0; step <= last; step++)
    if (is_inside[step]) LIST_PUSH(&stage.steps, step);
  free(is_inside);
  return stage;
}

static void stage_free(stage_t *stage) {
  free(stage->cut_at);
  free(stage->starts);
  LIST_FREE(&stage->steps);
}

void cuts_mark_starts(const cuts_t *cuts, size_t end, bool *is_start) {
  stage_t stage = find_stage(cuts, IN_KERNEL, end);
  for (size_t i = 0; i < cuts->list.count; i++) is_start[i] |= stage.starts[i];
  stage_free(&stage);
}

/* For each step in the stage, a digest of it and of all before it there; 0 for the other steps. */
static uint64_t *digest_stage(const cuts_t *cuts, text_side_t side, size_t end) {
  const lockstep_step_graph_t *graph = cuts->graphs[side];
  stage_t stage = find_stage(cuts, side, end);
  uint64_t *digests = NEW_ARRAY(uint64_t, graph->count + 1);
  LIST_EACH (position, stage.steps) {
    const lockstep_step_t *step = &graph->steps[*position];
    random_t digest = {step->digest};
    for (size_t k = 0; k < step->operand_count; k++) {
      size_t cut = stage.cut_at[step->operands[k]];
      digest = random_split(digest, cut == no_cut ? digests[step->operands[k]] : cut);
    }
    digests[*position] = digest.state;
  }
  stage_free(&stage);
  return digests;
}

bool cuts_stage_is_same_text(const cuts_t *cuts, size_t end) {
  const cut_t *cut = &cuts->list.items[end];
  uint64_t *spec = digest_stage(cuts, IN_SPEC, end);
  uint64_t *kernel = digest_stage(cuts, IN_KERNEL, end);
  bool is_same = spec[cut->steps[IN_SPEC]] == kernel[cut->steps[IN_KERNEL]];
  free(spec);
  free(kernel);
  return is_same;
}

/* For each of the kernel's steps: whether it is in the stage, and the spec's stage lacks it. */
static bool *find_new_steps(const cuts_t *cuts, size_t end) {
  uint64_t *spec = digest_stage(cuts, IN_SPEC, end);
  uint64_t *kernel = digest_stage(cuts, IN_KERNEL, end);
  bool *is_new = NEW_ARRAY(bool, cuts->graphs[IN_KERNEL]->count + 1);
  for (size_t step = 0; step < cuts->graphs[IN_KERNEL]->count; step++) {
    is_new[step] = kernel[step] != 0;
    for (size_t other = 0; is_new[step] && other < cuts->graphs[IN_SPEC]->count; other++)
      is_new[step] = spec[other] != kernel[step];
  }
  free(spec);
  free(kernel);
  return is_new;
}

/* If the texts part at one step, that one. Else the cut is the first value that is known to differ,
 * or, in the last stage, the first that the spec does not have. */
size_t cuts_stage_suspect(const cuts_t *cuts, size_t end) {
  const lockstep_step_graph_t *graph = cuts->graphs[IN_KERNEL];
  bool *is_new = find_new_steps(cuts, end);
  size_t partings = 0, parting = 0, first_value = graph->count - 1;
  for (size_t position = graph->count; position-- > 0;) {
    const lockstep_step_t *step = &graph->steps[position];
    if (!is_new[position]) continue;
    if (!(step->traits & LOCKSTEP_STEP_ONLY_MOVES)) first_value = position;
    bool follows_new = false;
    for (size_t k = 0; k < step->operand_count; k++) follows_new |= is_new[step->operands[k]];
    if (follows_new) continue;
    partings++;
    parting = position;
  }
  free(is_new);
  if (partings == 1) return parting;
  return end + 1 < cuts->list.count ? cuts->list.items[end].steps[IN_KERNEL] : first_value;
}

/* ---- Keeping the invariant ---- */

static void erase_cuts(cuts_t *cuts, const bool *removed) {
  size_t kept = 0;
  for (size_t i = 0; i < cuts->list.count; i++)
    if (!removed[i]) cuts->list.items[kept++] = cuts->list.items[i];
  cuts->list.count = kept;
}

/* A fused kernel may go on from a value before its rounding, where the spec goes on from the
 * rounded one. Such a cut has to go, which may in turn uncover others. */
static void drop_one_sided_cuts(cuts_t *cuts) {
  for (size_t before = 0; before != cuts->list.count;) {
    before = cuts->list.count;
    bool *removed = NEW_ARRAY(bool, before);
    for (size_t end = 0; end < before; end++) {
      stage_t spec = find_stage(cuts, IN_SPEC, end);
      stage_t kernel = find_stage(cuts, IN_KERNEL, end);
      for (size_t i = 0; i < before; i++) removed[i] |= spec.starts[i] != kernel.starts[i];
      stage_free(&spec);
      stage_free(&kernel);
    }
    erase_cuts(cuts, removed);
    free(removed);
  }
}

void cuts_remove(cuts_t *cuts, const bool *removed) {
  erase_cuts(cuts, removed);
  drop_one_sided_cuts(cuts);
}

/* ---- A module against itself ---- */

/* A launch reads its operands through any reshape, transposition or widening. */
static size_t source_of(const lockstep_step_graph_t *graph, size_t step) {
  while (graph->steps[step].traits & LOCKSTEP_STEP_ONLY_MOVES && graph->steps[step].operand_count)
    step = graph->steps[step].operands[0];
  return step;
}

/* `behind` has the traits of all steps back to the cuts before. A value without a sum behind it has
 * little error, and may be made inside the launch. So are the weights of fused attention. */
static bool ends_a_launch(const lockstep_step_t *step, uint32_t behind) {
  const uint32_t sums = LOCKSTEP_STEP_CONTRACTS | LOCKSTEP_STEP_REDUCES;
  const uint32_t attention = sums | LOCKSTEP_STEP_EXPONENTIATES;
  return step->float_bits && behind & sums && (behind & attention) != attention;
}

void cuts_before_contractions(cuts_t *cuts) {
  const lockstep_step_graph_t *graph = cuts->graphs[IN_KERNEL];
  bool *feeds_contraction = NEW_ARRAY(bool, graph->count);
  for (const lockstep_step_t *step = graph->steps; step < graph->steps + graph->count; step++)
    for (size_t k = 0; step->traits & LOCKSTEP_STEP_CONTRACTS && k < step->operand_count; k++)
      feeds_contraction[source_of(graph, step->operands[k])] = true;
  uint32_t *behind = NEW_ARRAY(uint32_t, graph->count);
  for (size_t i = 0; i < graph->count; i++) {
    const lockstep_step_t *step = &graph->steps[i];
    behind[i] = step->traits & LOCKSTEP_STEP_CONTRACTS ? LOCKSTEP_STEP_CONTRACTS : step->traits;
    /* A contraction ends the attention whose weights it takes. */
    for (size_t k = 0; !(step->traits & LOCKSTEP_STEP_CONTRACTS) && k < step->operand_count; k++)
      behind[i] |= behind[step->operands[k]];
    if (!feeds_contraction[i] || !ends_a_launch(step, behind[i])) continue;
    LIST_PUSH(&cuts->list, (cut_t){{i, i}});
    behind[i] = 0;
  }
  add_returns(cuts);
  free(feeds_contraction);
  free(behind);
}

/* ---- A kernel against its spec ---- */

step_list_t cuts_candidates(const lockstep_step_graph_t *graph, int float_bits) {
  step_list_t candidates = {0};
  for (size_t i = 0; i < graph->count; i++) {
    const lockstep_step_t *step = &graph->steps[i];
    if (step->float_bits && (!float_bits || step->float_bits == float_bits) &&
        !(step->traits & LOCKSTEP_STEP_ONLY_MOVES))
      LIST_PUSH(&candidates, i);
  }
  return candidates;
}

/* The mean relative difference in a sample, from 0 to 1. A mask's huge numbers do not sway it. */
static double distance_between(const DLTensor *a, const DLTensor *b) {
  enum { SAMPLE = 256, STRIDE = 7919 /* a prime, so as to keep to no row or column */ };
  int64_t count = number_count(a);
  int64_t taken = min_i64(count, SAMPLE);
  if (!count || !shape_is_same(a, b) || !same_dtype(a->dtype, b->dtype)) return 1;
  double sum = 0;
  for (int64_t k = 0; k < taken; k++) {
    int64_t i = count <= SAMPLE ? k : (k * (count / SAMPLE) + k * STRIDE) % count;
    double x = get_float(a, i);
    double y = get_float(b, i);
    if (!same_float(x, y) && x != y) sum += fmin(fabs(x - y) / (fabs(x) + fabs(y)), 1);
  }
  return sum / (double)taken;
}

/* The first of `values` that is close to `value`, and clearly closer than any that is no copy of
 * it; no_cut if there is none. */
static size_t find_counterpart(const DLTensor *value, const arrays_t *values) {
  const double close = 0.1, clearly = 2;
  size_t best = no_cut;
  double least = 1, next = 1;
  for (size_t i = 0; i < values->count; i++) {
    double distance = distance_between(value, &values->items[i]->dl_tensor);
    if (distance < least) {
      next = least;
      least = distance;
      best = i;
    } else if (distance > least) {
      next = fmin(next, distance);
    }
  }
  return least <= close && next >= clearly * least ? best : no_cut;
}

void cuts_where_values_match(cuts_t *cuts, const step_list_t candidates[BOTH_SIDES],
                             const arrays_t values[BOTH_SIDES]) {
  for (size_t mine = 0; mine < values[IN_KERNEL].count; mine++) {
    const DLTensor *value = &values[IN_KERNEL].items[mine]->dl_tensor;
    size_t theirs =
        compare_is_one_value(value) ? no_cut : find_counterpart(value, &values[IN_SPEC]);
    if (theirs != no_cut &&
        find_counterpart(&values[IN_SPEC].items[theirs]->dl_tensor, &values[IN_KERNEL]) == mine)
      LIST_PUSH(&cuts->list,
                (cut_t){{candidates[IN_SPEC].items[theirs], candidates[IN_KERNEL].items[mine]}});
  }
  add_returns(cuts);
  drop_one_sided_cuts(cuts);
}
