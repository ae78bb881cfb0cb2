/* Most trials are about values, and a generated kernel treats those alike in every row. So for a
 * large function, all trials first run on a small batch, for which the backend chooses the same
 * strategies. If they agree, only the trials that look for a misplaced element need the full size.
 * If not, the rehearsal decides nothing, and every trial runs at full size.
 *
 * A kernel that somebody wrote may do anything anywhere, so it gets no rehearsal. */
#include "check/batch.h"

#include <inttypes.h>

enum {
  LEAST_ELEMENTS = 1 << 20, /* below this, compiling twice costs more than it saves */
  LEAST_SAVING = 4,
  TILE = 32,
};

/* The last two axes keep `tiles` whole tiles, and their ragged end. Those before them keep as many
 * slices. */
static box_t choose_sizes(const batch_t *batch, int64_t tiles) {
  const lockstep_shape_t *last = &batch->shapes[batch->array_count - 1];
  box_t sizes = batch->whole;
  for (int axis = 0; axis < batch->axis_count; axis++) {
    int64_t whole = batch->whole.along[axis];
    bool is_outer = false;
    for (int d = 0; d < last->rank - 2; d++)
      is_outer |= batch->axes[batch->array_count - 1].of_dim[d] == axis;
    sizes.along[axis] = min_i64(whole, is_outer ? tiles : tiles * TILE + whole % TILE);
  }
  return sizes;
}

static double saving_of(const batch_t *batch, const box_t *sizes) {
  double saving = 1;
  for (int axis = 0; axis < batch->axis_count; axis++)
    saving *= (double)batch->whole.along[axis] / (double)sizes->along[axis];
  return saving;
}

/* ---- The small function ---- */

typedef struct {
  const lockstep_entry_t *entry;
  wishes_t wishes;
} stand_in_t;

static void stand_in_free(stand_in_t *small) {
  LIST_EACH (shape, small->wishes.shapes) free((void *)*shape);
  LIST_FREE(&small->wishes.shapes);
  lockstep_module_destroy(lockstep_entry_module(small->entry));
  *small = (stand_in_t){0};
}

static bool stand_in_create(stand_in_t *small, const wishes_t *wishes, const batch_t *batch,
                            const box_t *sizes) {
  lockstep_error_t error;
  *small = (stand_in_t){0};
  if (lockstep_derive_narrowed(wishes->entry, sizes->along, &small->entry, &error) != LOCKSTEP_OK)
    return false;
  small->wishes = (wishes_t){.entry = small->entry,
                             .given = wishes->given,
                             .seed = wishes->seed,
                             .low = wishes->low,
                             .high = wishes->high};
  for (size_t i = 0; i < wishes->given.count; i++) {
    if (lockstep_entry_argument(small->entry, i)->kind == LOCKSTEP_SCALAR) continue;
    lockstep_shape_t shape = batch_shape(batch, i, sizes);
    text_t text = {0};
    for (int d = 0; d < shape.rank; d++)
      text_printf(&text, "%s%" PRId64, d ? "x" : "", shape.sizes[d]);
    LIST_PUSH(&small->wishes.shapes, string_copy(text_string(&text)));
    text_free(&text);
  }
  return true;
}

static bool add_strategy(void *text, const lockstep_launch_t *launch) {
  text_printf(text, "%s,", launch->strategy);
  return true;
}

/* Of each launch in turn. False if there is no telling. */
static bool list_strategies(const checker_t *c, const wishes_t *wishes, text_t *out) {
  arrays_t inputs = {0};
  lockstep_error_t error;
  if (inputs_make(wishes, &(draw_t){0}, false, &inputs, &error) != LOCKSTEP_OK) return false;
  DLTensor *views = arrays_views(&inputs);
  lockstep_options_t options = c->options;
  options.dump_folder = NULL;
  lockstep_status_t status = lockstep_plan(wishes->entry, c->candidate.backend, &options, views,
                                           inputs.count, add_strategy, out, &error);
  free(views);
  arrays_free(&inputs);
  return status == LOCKSTEP_OK;
}

/* The smallest that has the same strategies. Its entry is NULL if none is small enough. */
static stand_in_t find_stand_in(const checker_t *c, const wishes_t *wishes, const batch_t *batch,
                                box_t *out_sizes) {
  stand_in_t small = {0};
  text_t wanted = {0};
  for (int64_t tiles = 2; !small.entry; tiles *= 2) {
    *out_sizes = choose_sizes(batch, tiles);
    if (saving_of(batch, out_sizes) < LEAST_SAVING ||
        (tiles == 2 && !list_strategies(c, wishes, &wanted)) ||
        !stand_in_create(&small, wishes, batch, out_sizes))
      break;
    text_t found = {0};
    if (!list_strategies(c, &small.wishes, &found) ||
        !same_string(text_string(&found), text_string(&wanted)))
      stand_in_free(&small);
    text_free(&found);
  }
  text_free(&wanted);
  return small;
}

/* ---- Its trials ---- */

static lockstep_status_t check_stand_in(checker_t *c, stand_in_t *small, report_t *report,
                                        lockstep_error_t *error) {
  lockstep_check_t check = c->check;
  lockstep_options_t options = c->options;
  options.dump_folder = NULL;
  check.entry = small->entry;
  check.options = &options;
  checker_t second;
  lockstep_status_t status = checker_create(&second, &check, true, report, error);
  second.budget = c->budget;
  second.is_rehearsal = true;
  second.witness.is_of_large_check = c->witness.is_of_large_check = true;
  small->wishes.survey = second.reference_survey;
  if (status == LOCKSTEP_OK) status = run_covered_trials(&second, &small->wishes, report, error);
  c->witness.seconds += second.witness.seconds;
  size_t outputs = lockstep_entry_result_count(small->entry) + small->wishes.given.count;
  for (size_t i = 0; report->head.verdict == LOCKSTEP_AGREE && i < outputs; i++) {
    c->evidence[i].tightness = second.evidence[i].tightness;
    c->evidence[i].explained = second.evidence[i].explained;
  }
  checker_free(&second);
  return status;
}

static void append_sizes(text_t *text, const batch_t *batch, const box_t *sizes) {
  for (int axis = 0; axis < batch->axis_count; axis++)
    text_printf(text, "%s%" PRId64, axis ? "x" : "", sizes->along[axis]);
}

static void rehearse_on(checker_t *c, stand_in_t *small, const batch_t *batch, const box_t *sizes,
                        report_t *report) {
  text_t how = {0};
  text_printf(&how, "a batch of ");
  append_sizes(&how, batch, sizes);
  text_printf(&how, " in place of ");
  append_sizes(&how, batch, &batch->whole);
  report_t found = {0};
  lockstep_error_t error;
  lockstep_status_t status = check_stand_in(c, small, &found, &error);
  c->is_rehearsed = status == LOCKSTEP_OK && found.head.verdict == LOCKSTEP_AGREE;
  if (c->is_rehearsed) {
    LIST_EACH (note, report->notes) report_add_note(&found, "%s", *note);
    report_clear(report);
    *report = found;
    report_add_note(report, "%d of the trials had %s; with --trials, all have the full size",
                    report->head.trials, how.data);
  } else {
    if (is_finding(&found)) report_add_note(report, "the check also fails on %s", how.data);
    report_clear(&found);
  }
  text_free(&how);
}

static bool is_any_given(const wishes_t *wishes) {
  LIST_EACH (given, wishes->given)
    if (*given) return true;
  return false;
}

void rehearsal_run(checker_t *c, const wishes_t *wishes, report_t *report) {
  arrays_t inputs = {0};
  lockstep_error_t error;
  if (is_rewritten(&c->check) || c->check.trials || c->options.schedule || is_any_given(wishes) ||
      has_open_sizes(wishes) ||
      inputs_make(wishes, &(draw_t){0}, false, &inputs, &error) != LOCKSTEP_OK)
    return;
  batch_t batch = batch_find(c, &inputs, LEAST_ELEMENTS);
  arrays_free(&inputs);
  box_t sizes;
  stand_in_t small = batch.axis_count ? find_stand_in(c, wishes, &batch, &sizes) : (stand_in_t){0};
  if (small.entry) rehearse_on(c, &small, &batch, &sizes, report);
  stand_in_free(&small);
  batch_free(&batch);
}
