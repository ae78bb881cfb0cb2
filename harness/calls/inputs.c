#include "calls/inputs.h"

#include "calls/printed.h"

bool inputs_makes_any(const wishes_t *wishes) {
  LIST_EACH (given, wishes->given)
    if (!*given) return true;
  return false;
}

static void release_shape(DLManagedTensor *array) { free(array); }

/* A view with a shape and no data. */
static DLManagedTensor *shape_only(DLDataType dtype, const lockstep_shape_t *shape) {
  struct holder {
    DLManagedTensor managed;
    lockstep_shape_t shape;
  } *holder = NEW(struct holder);
  holder->shape = *shape;
  holder->managed = (DLManagedTensor){
      {.device = HOST_DEVICE, .ndim = shape->rank, .dtype = dtype, .shape = holder->shape.sizes},
      NULL,
      release_shape};
  return &holder->managed;
}

/* An index most likely stays below some argument's size. The largest one below `limit`, or 0. */
static int64_t largest_size(const arrays_t *inputs, int64_t limit) {
  int64_t largest = 0;
  LIST_EACH (input, *inputs)
    for (int d = 0; d < (*input)->dl_tensor.ndim; d++)
      if ((*input)->dl_tensor.shape[d] < limit)
        largest = max_i64(largest, (*input)->dl_tensor.shape[d]);
  return largest;
}

static extents_t find_extents(const arrays_t *inputs) {
  extents_t extents = {.longest = largest_size(inputs, INT64_MAX)};
  extents.shortest = extents.longest;
  LIST_EACH (input, *inputs) {
    const DLTensor *array = &(*input)->dl_tensor;
    for (int d = 0; array->ndim > 1 && d < array->ndim; d++)
      if (array->shape[d] > 0) extents.shortest = min_i64(extents.shortest, array->shape[d]);
  }
  return extents;
}

static lockstep_status_t create_input(const wishes_t *wishes, size_t index,
                                      const lockstep_shape_t *shape, bool with_data,
                                      DLManagedTensor **out, lockstep_error_t *error) {
  const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, index);
  lockstep_status_t status = LOCKSTEP_OK;
  if (wishes->given.items[index])
    *out = arrays_borrow_one(&wishes->given.items[index]->dl_tensor);
  else if (!with_data && param->kind != LOCKSTEP_SCALAR)
    *out = shape_only(param->dtype, shape);
  else
    status = lockstep_buffer_create(NULL, param->dtype, shape->rank, shape->sizes, out, error);
  if (status != LOCKSTEP_OK) error_prefix(error, "argument %zu: ", index);
  return status;
}

static lockstep_status_t require_room(const wishes_t *wishes, const lockstep_shape_t *shapes,
                                      lockstep_error_t *error) {
  int64_t quota =
      lockstep_context_quota(lockstep_module_context(lockstep_entry_module(wishes->entry)))
          ->buffer_bytes;
  double total = 0;
  for (size_t i = 0; i < wishes->given.count; i++) {
    double bytes = (double)dtype_bytes(lockstep_entry_argument(wishes->entry, i)->dtype);
    for (int d = 0; d < shapes[i].rank; d++) bytes *= (double)shapes[i].sizes[d];
    total += bytes;
  }
  if (total <= (double)quota) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_OUT_OF_MEMORY,
              "the arguments take %.0f bytes, and the limit on memory is %lld "
              "(--max-buffer-bytes raises it)",
              total, (long long)quota);
}

/* The first memref that is written becomes the same array as the first other one like it. */
static void alias_inputs(const wishes_t *wishes, arrays_t *inputs) {
  for (size_t i = 0; i < inputs->count; i++) {
    const lockstep_param_t *written = lockstep_entry_argument(wishes->entry, i);
    for (size_t j = 0; written->written && j < inputs->count; j++) {
      const DLTensor *other = &inputs->items[j]->dl_tensor;
      if (j == i || !same_string(lockstep_entry_argument(wishes->entry, j)->type, written->type) ||
          !shape_is_same(&inputs->items[i]->dl_tensor, other))
        continue;
      lockstep_buffer_destroy(inputs->items[i]);
      inputs->items[i] = arrays_borrow_one(other);
      return;
    }
  }
}

lockstep_status_t inputs_make(const wishes_t *wishes, const draw_t *draw, bool with_data,
                              arrays_t *inputs, lockstep_error_t *error) {
  *inputs = arrays_create(wishes->given.count);
  lockstep_shape_t *shapes = NEW_ARRAY(lockstep_shape_t, inputs->count);
  lockstep_status_t status = sizes_choose(wishes, draw, shapes, error);
  if (status == LOCKSTEP_OK && with_data) status = require_room(wishes, shapes, error);
  for (size_t i = 0; status == LOCKSTEP_OK && i < inputs->count; i++)
    status = create_input(wishes, i, &shapes[i], with_data, &inputs->items[i], error);
  extents_t extents = status == LOCKSTEP_OK ? find_extents(inputs) : (extents_t){0};
  for (size_t i = 0; status == LOCKSTEP_OK && i < inputs->count; i++) {
    const DLTensor *array = &inputs->items[i]->dl_tensor;
    if (wishes->given.items[i] || !array->data) continue;
    if (lockstep_entry_argument(wishes->entry, i)->kind == LOCKSTEP_SCALAR &&
        shapes[i].sizes[0] >= 0)
      array_set_integer(array, 0, shapes[i].sizes[0]);
    else
      values_fill(wishes, draw, i, extents, array);
  }
  free(shapes);
  if (status == LOCKSTEP_OK && draw->aliases) alias_inputs(wishes, inputs);
  if (status != LOCKSTEP_OK) arrays_free(inputs);
  return status;
}

bool call_failed_assertion(const char *message) { return strstr(message, "an assertion failed"); }

bool call_refused_launch(lockstep_status_t status, const lockstep_error_t *failure) {
  return status == LOCKSTEP_UNSUPPORTED && strstr(failure->message, "cannot launch");
}

bool inputs_refit_sizes(const wishes_t *wishes, lockstep_status_t status,
                        const lockstep_error_t *failure, draw_t *draw) {
  enum { MOST_HALVINGS = 16 };
  if (call_refused_launch(status, failure))
    return has_open_sizes(wishes) && draw->halvings++ < MOST_HALVINGS;
  return status == LOCKSTEP_INVALID_ARGUMENT && sizes_fit_otherwise(wishes, draw);
}

static bool makes_integers_for(const wishes_t *wishes, uint32_t uses) {
  for (size_t i = 0; i < wishes->given.count; i++) {
    const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, i);
    if (!wishes->given.items[i] && dtype_is_integer(param->dtype) && param->uses & uses)
      return true;
  }
  return false;
}

static bool draw_safer_integers(const wishes_t *wishes, const arrays_t *inputs, bool is_fault,
                                draw_t *draw) {
  if (!makes_integers_for(wishes, LOCKSTEP_USED) || draw->narrowing == ONLY_ZERO) return false;
  int64_t bound = draw->index_bound ? draw->index_bound : largest_size(inputs, INT64_MAX);
  int64_t smaller = largest_size(inputs, bound);
  bool was_bold = draw->narrowing == ANY_INTEGER &&
                  (draw->values == VALUES_CONSTANTS || draw->values == VALUES_OUTSIDE ||
                   draw->values == VALUES_FAR || draw->values == VALUES_ONE_ID);
  if (is_fault && !was_bold && makes_integers_for(wishes, LOCKSTEP_USED_AS_INDEX) && smaller > 1)
    draw->index_bound = smaller;
  else
    draw->narrowing++;
  return true;
}

/* Changes the draw, if the made inputs may be why a call failed with `status`. */
static bool draw_again(const wishes_t *wishes, const arrays_t *inputs, draw_t *draw,
                       lockstep_status_t status, const lockstep_error_t *failure) {
  if (status == LOCKSTEP_INVALID_ARGUMENT)
    return repair_sizes(wishes, inputs, failure, draw) ||
           inputs_refit_sizes(wishes, status, failure, draw) ||
           draw_safer_integers(wishes, inputs, false, draw);
  /* A size is negative where, say, a filter is larger than its image. */
  if (status == LOCKSTEP_OUT_OF_MEMORY)
    return draw_safer_integers(wishes, inputs, false, draw) ||
           (strstr(failure->message, "size is negative") && sizes_fit_otherwise(wishes, draw));
  if (status != LOCKSTEP_KERNEL_FAULT) return inputs_refit_sizes(wishes, status, failure, draw);
  if (failure->fault == LOCKSTEP_FAULT_ASSERT) {
    if (draw_safer_integers(wishes, inputs, true, draw)) return true;
    draw->narrowing = ANY_INTEGER;
    return call_failed_assertion(failure->message) && sizes_fit_otherwise(wishes, draw);
  }
  /* Other inputs might hide any other fault, but cannot excuse it. */
  if (failure->fault != LOCKSTEP_FAULT_OUT_OF_BOUNDS) return false;
  if (draw->has_sizes) return draw_safer_integers(wishes, inputs, true, draw);
  if (!draw->repair_count && draw_safer_integers(wishes, inputs, true, draw)) return true;
  if (!makes_integers_for(wishes, LOCKSTEP_USED_AS_INDEX)) draw->narrowing = ANY_INTEGER;
  /* A kernel that reads past an end most likely lacks a guard, and room would hide that. */
  if (lockstep_entry_launches_kernels(wishes->entry))
    return repair_match_shapes(wishes, inputs, draw);
  return repair_sizes(wishes, inputs, failure, draw);
}

static bool can_call(const wishes_t *wishes, lockstep_executable_t *executable, const draw_t *draw,
                     lockstep_error_t *error) {
  listener_t listener = {.entry = wishes->entry};
  lockstep_call_t quiet = call_with_listener(&listener, true);
  quiet.visit_fault = NULL;
  arrays_t inputs = {0};
  outcome_t outcome = {0};
  bool can =
      inputs_make(wishes, draw, true, &inputs, error) == LOCKSTEP_OK &&
      call_on_copies(wishes->entry, executable, &inputs, &quiet, &outcome, error) == LOCKSTEP_OK;
  outcome_free(&outcome);
  arrays_free(&inputs);
  return can;
}

/* After a call that worked. True if some size is now smaller. */
static bool shrink_grown_sizes(const wishes_t *wishes, lockstep_executable_t *executable,
                               draw_t *draw) {
  bool has_changed = false;
  lockstep_error_t error;
  for (bool works = true; repair_tighten(draw, works); has_changed = true)
    works = can_call(wishes, executable, draw, &error);
  return has_changed;
}

/* After a call that worked. The integers were narrowed before the sizes were mended, perhaps for
 * nothing, so they get one more start. */
static bool free_integers(draw_t *draw) {
  if (draw->has_sizes || !draw->repair_count || draw->narrowing == ANY_INTEGER) return false;
  draw->has_sizes = true;
  draw->narrowing = ANY_INTEGER;
  draw->index_bound = 0;
  return true;
}

/* For a kernel that goes past an end although its arguments have one shape. It is not known which
 * of them gives the kernel its count, so each in turn keeps its size, and at last none. */
static bool find_multiples(const wishes_t *wishes, lockstep_executable_t *executable,
                           const lockstep_error_t *overrun, draw_t *draw) {
  for (size_t anchor = 0; anchor <= wishes->given.count; anchor++) {
    draw_t tried = *draw;
    lockstep_error_t failure = *overrun;
    while (repair_multiply_sizes(wishes, anchor, &failure, &tried)) {
      if (!can_call(wishes, executable, &tried, &failure)) continue;
      shrink_grown_sizes(wishes, executable, &tried);
      if (!repair_round_to_multiples(&tried)) return false;
      *draw = tried;
      return true;
    }
  }
  return false;
}

lockstep_status_t call_on_draw(const wishes_t *wishes, lockstep_executable_t *executable,
                               listener_t *listener, bool quiet, draw_t *draw, arrays_t *inputs,
                               outcome_t *outcome, lockstep_error_t *error) {
  lockstep_error_t later;
  listener_t others = *listener;
  const draw_t first_draw = *draw;
  lockstep_status_t first = LOCKSTEP_OK;
  for (bool again = true; again;) {
    lockstep_error_t *latest = first == LOCKSTEP_OK ? error : &later;
    if (listener->printed) printed_free(listener->printed);
    if (listener->hear_new_call) listener->hear_new_call(listener->hearer);
    lockstep_status_t status = inputs_make(wishes, draw, true, inputs, latest);
    if (status != LOCKSTEP_OK) return first == LOCKSTEP_OK ? status : first;
    lockstep_call_t settings = call_with_listener(first == LOCKSTEP_OK ? listener : &others, quiet);
    status = call_on_copies(wishes->entry, executable, inputs, &settings, outcome, latest);
    faults_free(&others.faults);
    if (status == LOCKSTEP_OK &&
        (shrink_grown_sizes(wishes, executable, draw) || free_integers(draw))) {
      outcome_free(outcome);
      arrays_free(inputs);
      continue;
    }
    if (status == LOCKSTEP_OK) faults_free(&listener->faults);
    if (status == LOCKSTEP_OK) return status;
    if (first == LOCKSTEP_OK) first = status;
    again = draw_again(wishes, inputs, draw, status, latest);
    if (!again && status == LOCKSTEP_KERNEL_FAULT && lockstep_entry_launches_kernels(wishes->entry))
      again = find_multiples(wishes, executable, latest, draw);
    arrays_free(inputs);
  }
  *draw = first_draw;
  return first;
}
