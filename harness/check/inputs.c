#include "check/inputs.h"

#include "check/random.h"

enum { ANY_INTEGER, NOT_ZERO, ONE_DIGIT, ZERO_OR_ONE, ONLY_ZERO, NARROWINGS };

const char *values_name(values_t values) {
  static const char *const names[] = {"ordinary values", "small integers", "positive values",
                                      "large values",    "small values",   "negative values"};
  return names[values];
}

bool makes_any(const wishes_t *wishes) {
  LIST_EACH (given, wishes->given)
    if (!*given) return true;
  return false;
}

/* Changes the draw, if the made inputs may be why a call failed with `status`. */
static bool draw_again(const wishes_t *wishes, draw_t *draw, lockstep_status_t status) {
  bool makes_integers = false;
  for (size_t i = 0; i < wishes->given.count; i++)
    makes_integers |= !wishes->given.items[i] &&
                      dtype_is_integer(lockstep_entry_argument(wishes->entry, i)->dtype);
  if (status == LOCKSTEP_INVALID_ARGUMENT && !draw->round_sizes && makes_any(wishes))
    return draw->round_sizes = true;
  if (status == LOCKSTEP_INVALID_ARGUMENT && !draw->equal_sizes && makes_any(wishes))
    return draw->equal_sizes = true;
  bool may_be_integers = status == LOCKSTEP_KERNEL_FAULT || status == LOCKSTEP_OUT_OF_MEMORY ||
                         status == LOCKSTEP_INVALID_ARGUMENT;
  return may_be_integers && makes_integers && ++draw->narrowing < NARROWINGS;
}

static double draw_float(random_t *random, values_t values, DLDataType dtype) {
  bool narrow = dtype.code == kDLFloat && dtype.bits == 16;
  switch (values) {
  case VALUES_INTEGERS: return (double)random_between(random, -3, 3);
  case VALUES_POSITIVE: return 0.125 + random_fraction(random);
  case VALUES_LARGE: return random_bell(random) * (narrow ? 8 : 100);
  case VALUES_SMALL: return random_bell(random) / (narrow ? 64 : 1000);
  case VALUES_NEGATIVE: return -0.125 - 2 * random_fraction(random);
  default: return random_bell(random);
  }
}

/* None is huge, since it may be a loop's bound. */
static int64_t draw_integer(random_t *random, const draw_t *draw, const lockstep_param_t *param) {
  static const int64_t ranges[VALUE_KINDS][2] = {{-100, 100},     {-3, 3}, {0, 100},
                                                 {-30000, 30000}, {0, 9},  {-100, -1}};
  if (param->bits == 1) return random_between(random, 0, 1);
  if (draw->narrowing >= ZERO_OR_ONE)
    return random_between(random, 0, draw->narrowing == ZERO_OR_ONE);
  if (draw->narrowing == ONE_DIGIT || param->kind == LOCKSTEP_SCALAR)
    return random_between(random, 1, 7);
  int64_t most = ((int64_t)1 << (min_i64(param->bits, 32) - 1)) - 1;
  int64_t value = random_between(random, max_i64(ranges[draw->values][0], -most - 1),
                                 min_i64(ranges[draw->values][1], most));
  return draw->narrowing == NOT_ZERO && (value == 0 || value == -most - 1) ? 1 : value;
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

static DLManagedTensor *borrow(const DLManagedTensor *given) {
  DLManagedTensor *alias = NEW(DLManagedTensor);
  *alias = (DLManagedTensor){given->dl_tensor, NULL, release_shape};
  return alias;
}

static lockstep_status_t make_input(const wishes_t *wishes, const draw_t *draw, size_t index,
                                    const lockstep_shape_t *shape, DLManagedTensor **out,
                                    lockstep_error_t *error) {
  const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, index);
  lockstep_status_t status =
      lockstep_buffer_create(NULL, param->dtype, shape->rank, shape->sizes, out, error);
  if (status != LOCKSTEP_OK) {
    error_prefix(error, "argument %zu: ", index);
    return status;
  }
  const DLTensor *array = &(*out)->dl_tensor;
  random_t random = random_split(random_split((random_t){wishes->seed}, draw->values), index);
  bool is_size = param->kind == LOCKSTEP_SCALAR && shape->sizes[0] >= 0;
  for (int64_t i = 0, count = number_count(array); i < count; i++)
    if (holds_floats(param->dtype))
      set_float(array, i, draw_float(&random, draw->values, param->dtype));
    else
      set_integer(array, i, is_size ? shape->sizes[0] : draw_integer(&random, draw, param));
  return LOCKSTEP_OK;
}

lockstep_status_t make_inputs(const wishes_t *wishes, const draw_t *draw, bool with_data,
                              arrays_t *inputs, lockstep_error_t *error) {
  *inputs = arrays_create(wishes->given.count);
  lockstep_shape_t *shapes = NEW_ARRAY(lockstep_shape_t, inputs->count);
  lockstep_status_t status = choose_shapes(wishes, draw, shapes, error);
  for (size_t i = 0; status == LOCKSTEP_OK && i < inputs->count; i++) {
    const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, i);
    if (wishes->given.items[i])
      inputs->items[i] = borrow(wishes->given.items[i]);
    else if (!with_data && param->kind != LOCKSTEP_SCALAR)
      inputs->items[i] = shape_only(param->dtype, &shapes[i]);
    else
      status = make_input(wishes, draw, i, &shapes[i], &inputs->items[i], error);
  }
  free(shapes);
  if (status != LOCKSTEP_OK) arrays_free(inputs);
  return status;
}

lockstep_status_t call_on_draw(const wishes_t *wishes, lockstep_executable_t *executable,
                               listener_t *listener, bool quiet, draw_t *draw, arrays_t *inputs,
                               outcome_t *outcome, lockstep_error_t *error) {
  lockstep_error_t later, *latest = error;
  listener_t others = *listener;
  lockstep_status_t first = LOCKSTEP_OK, status = LOCKSTEP_OK;
  do {
    latest = first == LOCKSTEP_OK ? error : &later;
    TRY(make_inputs(wishes, draw, true, inputs, latest));
    lockstep_call_t settings = listening_call(first == LOCKSTEP_OK ? listener : &others, quiet);
    status = call_on_copies(wishes->entry, executable, inputs, &settings, outcome, latest);
    faults_free(&others.faults);
    if (status == LOCKSTEP_OK) faults_free(&listener->faults);
    if (status == LOCKSTEP_OK) return status;
    if (first == LOCKSTEP_OK) first = status;
    arrays_free(inputs);
    /* Other integers might hide any other fault, but cannot excuse it. */
  } while ((status != LOCKSTEP_KERNEL_FAULT || latest->fault == LOCKSTEP_FAULT_OUT_OF_BOUNDS ||
            latest->fault == LOCKSTEP_FAULT_ASSERT) &&
           draw_again(wishes, draw, status));
  return first;
}
