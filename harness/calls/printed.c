#include "calls/printed.h"

static void add_numbers(printed_t *printed, const DLTensor *array) {
  if (array->dtype.lanes > 1) {
    for (size_t i = 0; i < tensor_bytes(array) / sizeof(lockstep_tracked_t); i++)
      LIST_PUSH(&printed->numbers, ((lockstep_tracked_t *)array->data)[i]);
    return;
  }
  for (int64_t i = 0, count = number_count(array); i < count; i++) {
    lockstep_tracked_t number = {.value = get_float(array, i)};
    if (!holds_floats(array->dtype))
      memcpy(&number.value, &(int64_t){array_get_integer(array, i)}, sizeof number.value);
    LIST_PUSH(&printed->numbers, number);
  }
}

void printed_add(printed_t *printed, size_t site, int32_t line, const DLTensor *value) {
  size_t before = printed->numbers.count;
  DLManagedTensor *dense = NULL;
  if (value->ndim == 0 || arrays_copy_one(NULL, value, &dense, NULL) == LOCKSTEP_OK)
    add_numbers(printed, dense ? &dense->dl_tensor : value);
  lockstep_buffer_destroy(dense);
  size_t count = printed->numbers.count - before;
  if (printed->runs.count && printed->runs.items[printed->runs.count - 1].site == site)
    printed->runs.items[printed->runs.count - 1].count += count;
  else
    LIST_PUSH(&printed->runs, (printed_run_t){site, count});

  while (printed->sites.count <= site) LIST_PUSH(&printed->sites, (print_site_t){0});
  print_site_t *known = &printed->sites.items[site];
  *known = (print_site_t){line, value->dtype, {value->ndim, {0}}, known->count + count};
  for (int d = 0; d < value->ndim; d++) known->shape.sizes[d] = value->shape[d];
  if (known->count > count)
    known->shape = (lockstep_shape_t){1, {(int64_t)known->count / parts_of(value->dtype)}};
}

void printed_free(printed_t *printed) {
  LIST_FREE(&printed->numbers);
  LIST_FREE(&printed->runs);
  LIST_FREE(&printed->sites);
}

static void put_number(const DLTensor *array, int64_t index, const lockstep_tracked_t *number) {
  int64_t integer = 0;
  memcpy(&integer, &number->value, sizeof integer);
  if (array->dtype.lanes > 1)
    ((lockstep_tracked_t *)array->data)[index] = *number;
  else if (holds_floats(array->dtype))
    array_set_float(array, index, number->value);
  else
    array_set_integer(array, index, integer);
}

lockstep_status_t printed_arrays(const printed_t *layout, const printed_t *printed, bool tracked,
                                 arrays_t *out, lockstep_error_t *error) {
  *out = arrays_create(layout->sites.count);
  for (size_t i = 0; i < out->count; i++) {
    const print_site_t *site = &layout->sites.items[i];
    if (site->count)
      TRY(lockstep_buffer_create(NULL, tracked ? tracked_dtype(site->dtype) : site->dtype,
                                 site->shape.rank, site->shape.sizes, &out->items[i], error));
  }
  int64_t *filled = NEW_ARRAY(int64_t, out->count);
  const lockstep_tracked_t *number = printed->numbers.items;
  LIST_EACH (run, layout->runs)
    for (size_t i = 0; i < run->count; i++)
      put_number(&out->items[run->site]->dl_tensor, filled[run->site]++, number++);
  free(filled);
  return LOCKSTEP_OK;
}
