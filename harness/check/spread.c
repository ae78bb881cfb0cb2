/* What rounding alone can do to an output, by experiment.
 *
 * A tracked bound adds errors in the worst way, so it grows at each layer of a model until anything
 * would pass, and it cannot follow a comparison that a rounding turns. Perturbed runs of the
 * reference have neither fault. Their roundings are magnified by a gain, so that a few runs reach
 * further than any careful kernel does. They are made only while a difference is unexplained. */
#include "check/checker.h"

#include <float.h>
#include <math.h>

enum {
  FIRST_RUNS = 4,
  PLAIN_RUNS = 16, /* at PLAIN_GAIN; only these go into the statistics */
  TIE_RUNS = 48,   /* the rest have TIE_GAIN, and look for ties that turn rarely */
  RARE_TIE_RUNS = 384,
  PLAIN_GAIN = 4,
  TIE_GAIN = 8,
  MOST_SAMPLED = 1 << 14, /* numbers of one output, for the statistics */
};

static double value_at(const DLTensor *array, int64_t i) {
  bool is_tracked = array->dtype.lanes > 1;
  return is_tracked ? ((const lockstep_tracked_t *)array->data)[i].value : get_float(array, i);
}

/* Odd, so that it does not keep to one column. */
static int64_t sample_step(int64_t count) { return count / MOST_SAMPLED | 1; }

static size_t output_count(const trial_t *trial, output_role_t role) {
  if (role == RESULT) return trial->reference.outcome.results.count;
  return role == ARGUMENT ? trial->inputs.count : trial->reference.prints.count;
}

/* ---- The runs ---- */

void moves_free(trial_t *trial) {
  for (output_role_t role = 0; role < ROLES; role++) {
    for (size_t i = 0; trial->moves[role] && i < output_count(trial, role); i++) {
      moves_t *moves = &trial->moves[role][i];
      LIST_EACH (run, moves->runs) free(*run);
      LIST_FREE(&moves->runs);
      free(moves->furthest);
    }
    free(trial->moves[role]);
    trial->moves[role] = NULL;
  }
  trial->perturbed_runs = 0;
}

static void add_moves(trial_t *trial, compared_output_t output, const answer_t *answer,
                      double gain) {
  const DLTensor *reference = output_in(trial, &trial->reference, output);
  const DLTensor *center = output_in(trial, &trial->tracked, output);
  const DLTensor *moved = output_in(trial, answer, output);
  if (!reference || !center || !moved || !shape_is_same(center, reference) ||
      !shape_is_same(moved, reference))
    return;
  moves_t *moves = &trial->moves[output.role][output.index];
  int64_t count = number_count(reference);
  int64_t step = sample_step(count);
  if (!moves->furthest) moves->furthest = NEW_ARRAY(double, count);
  double *sample = NEW_ARRAY(double, ceil_div(count, step));
  for (int64_t i = 0, sampled = 0; i < count; i++) {
    double from = value_at(center, i);
    double to = value_at(moved, i);
    double move = same_float(from, to) ? 0 : to - from;
    if (isnan(move)) move = INFINITY;
    if (move == 0 && !same_float(from, to)) move = DBL_TRUE_MIN; /* a zero changed its sign */
    moves->furthest[i] = max_f64(moves->furthest[i], fabs(move));
    if (i == sampled * step) sample[sampled++] = move / gain;
  }
  if (gain == PLAIN_GAIN)
    LIST_PUSH(&moves->runs, sample);
  else
    free(sample);
}

/* A run may fault, where a turned tie gives another index. It then shows nothing. */
static void perturb_once(checker_t *c, trial_t *trial) {
  lockstep_run_t run = trial->run;
  run.gain = trial->perturbed_runs < PLAIN_RUNS ? PLAIN_GAIN : TIE_GAIN;
  run.seed = (uint64_t)trial->perturbed_runs++;
  answer_t answer = {0};
  lockstep_error_t error;
  bool has_run = bounds_run_tracked(c, trial, run, &answer, &error) == LOCKSTEP_OK;
  for (output_role_t role = 0; role < ROLES; role++) {
    if (!trial->moves[role]) trial->moves[role] = NEW_ARRAY(moves_t, output_count(trial, role));
    for (size_t i = 0; has_run && i < output_count(trial, role); i++)
      if (role != ARGUMENT || evidence_is_written(c, i))
        add_moves(trial, (compared_output_t){role, i}, &answer, run.gain);
  }
  answer_free(&answer);
}

bool spread_perturb_more(checker_t *c, trial_t *trial, bool is_accused, bool suspects_rare_ties) {
  int most = PLAIN_RUNS;
  if (is_accused && bounds_may_jump(trial)) most = suspects_rare_ties ? RARE_TIE_RUNS : TIE_RUNS;
  int goal = (int)min_i64(max_i64(2 * (int64_t)trial->perturbed_runs, FIRST_RUNS), most);
  if (trial->perturbed_runs >= goal || c->is_interrupted) return false;
  while (trial->perturbed_runs < goal && !c->is_interrupted) perturb_once(c, trial);
  return true;
}

/* ---- Element by element ---- */

typedef struct {
  const DLTensor *reference, *candidate;
  const lockstep_tracked_t *tracked;
  int64_t count;
  double unit, typical; /* the mean size of the values */
} floats_t;

static floats_t floats_of(const trial_t *trial, compared_output_t output) {
  floats_t f = {.reference = output_in(trial, &trial->reference, output),
                .candidate = output_in(trial, &trial->candidate, output),
                .tracked = output_in(trial, &trial->tracked, output)->data};
  f.count = number_count(f.reference);
  f.unit = array_unit_roundoff(f.reference->dtype);
  double weight = 1 / (double)f.count;
  for (int64_t i = 0; i < f.count; i++)
    if (isfinite(f.tracked[i].value)) f.typical += fabs(f.tracked[i].value) * weight;
  return f;
}

/* Stable algorithms differ severalfold in their errors. In f32 and f64 that harms nobody, so errors
 * below this share of the values get four times the room. */
static double with_leeway(const floats_t *f, int64_t i, double error, double share) {
  return error + min_f64(3 * error, share * (fabs(f->tracked[i].value) + f->typical));
}

double *spread_of_runs(const trial_t *trial, compared_output_t output) {
  const DLTensor *reference = output_in(trial, &trial->reference, output);
  const double *furthest = trial->moves[output.role][output.index].furthest;
  int64_t count = number_count(reference);
  double *reach = NEW_ARRAY(double, count);
  for (int64_t i = 0; furthest && i < count; i++) reach[i] = 2 * furthest[i];
  if (!holds_floats(reference->dtype)) return reach;
  floats_t f = floats_of(trial, output);
  for (int64_t i = 0; i < count; i++)
    if (isfinite(f.tracked[i].value) && f.tracked[i].error > 0)
      reach[i] = with_leeway(&f, i, reach[i], 0x1p-15) + 2 * f.unit * fabs(f.tracked[i].value);
  return reach;
}

/* ---- As a whole ---- */

static void tally(tally_t *t, double error, double value, double scale) {
  double z = error / copysign(scale, value);
  /* Where a value cancels to 0, every error is away from zero, so that shows no lean. */
  if (value != 0) t->sum += z;
  t->squares += z * z;
  t->largest = max_f64(t->largest, fabs(z));
  t->count++;
}

static double size_of(const tally_t *t) { return t->count ? sqrt(t->squares / t->count) : 0; }
static double bias_of(const tally_t *t) { return t->count ? t->sum / t->count : 0; }

/* A bound says how errors vary between elements, unless it has outgrown the values. */
static double scale_by_bound(const floats_t *f, int64_t i) {
  return min_f64(f->tracked[i].error, fabs(f->tracked[i].value) + f->typical);
}

/* False if the candidate has an error that no scale can measure. */
static bool tally_both_sides(const floats_t *f, tally_t *own, tally_t *theirs) {
  for (int64_t i = 0; i < f->count; i++) {
    double value = f->tracked[i].value;
    double reference = get_float(f->reference, i);
    double candidate = get_float(f->candidate, i);
    double scale = scale_by_bound(f, i);
    if (!isfinite(reference - value) || f->tracked[i].error == 0) continue;
    if (!isfinite(candidate) || (scale == 0 && candidate != reference)) return false;
    if (scale == 0) continue;
    tally(own, reference - value, value, scale);
    tally(theirs, candidate - value, value, scale);
  }
  return true;
}

static double *reach_if_alike(const floats_t *f, const tally_t *theirs, const tally_t *known) {
  const double size_margin = 1.5, largest_margin = 2.5, bias_margin = 0.25;
  if (size_of(theirs) > size_margin * size_of(known) ||
      theirs->largest > largest_margin * known->largest ||
      fabs(bias_of(theirs)) > fabs(bias_of(known)) + bias_margin * size_of(known))
    return NULL;
  double *reach = NEW_ARRAY(double, f->count);
  for (int64_t i = 0; i < f->count; i++) {
    bool is_finite = isfinite(get_float(f->reference, i) - f->tracked[i].value);
    /* A little more, so that rounding here cannot put the largest outside. */
    reach[i] = is_finite ? 1.01 * largest_margin * known->largest * scale_by_bound(f, i) : INFINITY;
  }
  return reach;
}

double *spread_of_known_errors(const trial_t *trial, compared_output_t output,
                               const tally_t *explained) {
  if (!holds_floats(output_in(trial, &trial->reference, output)->dtype)) return NULL;
  floats_t f = floats_of(trial, output);
  tally_t own = {0}, theirs = {0};
  if (!tally_both_sides(&f, &own, &theirs)) return NULL;
  double *reach = reach_if_alike(&f, &theirs, &own);
  return !reach && explained ? reach_if_alike(&f, &theirs, explained) : reach;
}

tally_t tally_errors(const trial_t *trial, compared_output_t output) {
  tally_t own = {0}, theirs = {0};
  if (!holds_floats(output_in(trial, &trial->reference, output)->dtype)) return theirs;
  floats_t f = floats_of(trial, output);
  return tally_both_sides(&f, &own, &theirs) ? theirs : (tally_t){0};
}

static double deviation_of(const moves_t *moves, int64_t sampled) {
  double largest = 0, squares = 0;
  LIST_EACH (run, moves->runs) largest = max_f64(largest, fabs((*run)[sampled]));
  if (largest == 0 || isinf(largest)) return largest;
  LIST_EACH (run, moves->runs) squares += pow((*run)[sampled] / largest, 2);
  return largest * sqrt(squares / (double)moves->runs.count);
}

/* A tie that turns moves an element as far in a run as in the candidate, whatever the gain. So that
 * is no measure of rounding. */
static bool is_turned_tie(const floats_t *f, int64_t i, double error, const moves_t *moves,
                          int64_t sampled) {
  enum { LEAST_ROUNDINGS = 16, CLOSELY = 8 };
  if (fabs(error) < LEAST_ROUNDINGS * f->unit * (fabs(f->tracked[i].value) + f->typical))
    return false;
  LIST_EACH (run, moves->runs)
    if (CLOSELY * fabs(PLAIN_GAIN * (*run)[sampled] - error) <= fabs(error)) return true;
  return false;
}

/* Errors are counted in standard deviations of the runs. The runs and the reference then show how
 * large and how lopsided they can be together, since elements may share a rounding. */
bool spread_find_systematic_error(const trial_t *trial, compared_output_t output, text_t *how) {
  enum { FEWEST = 32, OUTLIER = 10 };
  const double size_margin = 3, bias_deviations = 5, least_bias = 0.25;
  const moves_t *moves = &trial->moves[output.role][output.index];
  if (trial->run.roundings_lean || !moves->runs.count ||
      !holds_floats(output_in(trial, &trial->reference, output)->dtype))
    return false;
  floats_t f = floats_of(trial, output);
  tally_t own = {0}, theirs = {0}, runs[PLAIN_RUNS] = {0}, folded = {0};
  for (int64_t i = 0, step = sample_step(f.count); i < f.count; i += step) {
    double value = f.tracked[i].value;
    double own_error = get_float(f.reference, i) - value;
    double error = get_float(f.candidate, i) - value;
    double deviation = deviation_of(moves, i / step);
    if (!isfinite(own_error + error + deviation) || deviation == 0) continue;
    if (bounds_may_jump(trial) && is_turned_tie(&f, i, error, moves, i / step)) continue;
    double scale = with_leeway(&f, i, deviation, 0x1p-18), most = OUTLIER * scale;
    tally(&own, min_f64(max_f64(own_error, -most), most), value, scale);
    tally(&theirs, min_f64(max_f64(error, -most), most), value, scale);
    /* A scale that is folded in f32 has rounding errors which all elements share. */
    tally(&folded, 2 * min_f64(f.unit, 0x1p-24) * value, value, scale);
    for (size_t k = 0; k < moves->runs.count; k++)
      tally(&runs[k], moves->runs.items[k][i / step], value, scale);
  }
  if (theirs.count < FEWEST) return false;
  double size = max_f64(size_of(&own), 1), bias_squares = 0;
  for (size_t k = 0; k < moves->runs.count; k++) {
    size = max_f64(size, size_of(&runs[k]));
    bias_squares += pow(bias_of(&runs[k]), 2);
  }
  double bias = least_bias * max_f64(size_of(&theirs), 1) + fabs(bias_of(&own)) + bias_of(&folded) +
                bias_deviations * sqrt(bias_squares / (double)moves->runs.count);
  if (size_of(&theirs) > size_margin * size)
    text_printf(how,
                "each is within its bound, but together the errors are at least %.0f times "
                "what rounding gives",
                size_of(&theirs));
  else if (fabs(bias_of(&theirs)) > bias)
    text_printf(how, "each is within its bound, but the errors lean %s",
                bias_of(&theirs) < 0 ? "toward zero, as when a result is cut and not rounded"
                                     : "away from zero");
  return how->size;
}
