#include "calls/arrays.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static int number_bits(DLDataType dtype) { return dtype.bits / parts_of(dtype); }

double array_unit_roundoff(DLDataType dtype) {
  enum { BF16_MANT_DIG = 8, F16_MANT_DIG = 11 };
  if (dtype.code == kDLBfloat) return ldexp(1, -BF16_MANT_DIG);
  switch (number_bits(dtype)) {
  case 16: return ldexp(1, -F16_MANT_DIG);
  case 32: return ldexp(1, -FLT_MANT_DIG);
  default: return ldexp(1, -DBL_MANT_DIG);
  }
}

double array_get_as_float(const DLTensor *array, int64_t index) {
  if (!holds_floats(array->dtype))
    return array->dtype.code == kDLUInt ? (double)(uint64_t)array_get_integer(array, index)
                                        : (double)array_get_integer(array, index);
  switch (number_bits(array->dtype)) {
  case 16:
    if (array->dtype.code == kDLBfloat) return bf16_to_double(((uint16_t *)array->data)[index]);
    return f16_to_double(((uint16_t *)array->data)[index]);
  case 32: return ((float *)array->data)[index];
  default: return ((double *)array->data)[index];
  }
}

void array_set_float(const DLTensor *array, int64_t index, double value) {
  switch (number_bits(array->dtype)) {
  case 16:
    ((uint16_t *)array->data)[index] =
        array->dtype.code == kDLBfloat ? bf16_from_double(value) : f16_from_double(value);
    break;
  case 32: ((float *)array->data)[index] = (float)value; break;
  default: ((double *)array->data)[index] = value; break;
  }
}

int64_t array_get_integer(const DLTensor *array, int64_t index) {
  uint64_t bits = 0;
  int spare = 64 - array->dtype.bits;
  memcpy(&bits, (char *)array->data + index * dtype_bytes(array->dtype), array->dtype.bits / 8);
  return array->dtype.code == kDLInt ? (int64_t)(bits << spare) >> spare : (int64_t)bits;
}

void array_set_integer(const DLTensor *array, int64_t index, int64_t value) {
  char *element = (char *)array->data + index * dtype_bytes(array->dtype);
  memset(element, value < 0 ? -1 : 0, (size_t)dtype_bytes(array->dtype));
  memcpy(element, &value, array->dtype.bits / 8);
}

void text_append_number(text_t *text, const DLTensor *array, int64_t index) {
  if (array->dtype.code == LOCKSTEP_DL_BOOL) {
    text_printf(text, "%s", array_get_integer(array, index) ? "true" : "false");
  } else if (!holds_floats(array->dtype)) {
    text_printf(text, array->dtype.code == kDLUInt ? "%" PRIu64 : "%" PRId64,
                array_get_integer(array, index));
  } else {
    /* The fewest digits that read back as the same number of this type, and 100 before 1e+02. */
    double value = get_float(array, index);
    double cell = 0;
    DLTensor probe = {.data = &cell, .dtype = array->dtype};
    text_t digits = {0};
    for (int precision = 1; !isnan(value) && precision <= DBL_DECIMAL_DIG; precision++) {
      digits.size = 0;
      text_printf(&digits, "%.*g", precision, value);
      array_set_float(&probe, 0, string_to_double(digits.data, NULL));
      if (get_float(&probe, 0) == value && (!strstr(digits.data, "e+") || precision >= 6)) break;
    }
    text_printf(text, "%s", isnan(value) ? "nan" : digits.data);
    text_free(&digits);
  }
}

void text_append_position(text_t *text, const DLTensor *array, int64_t element) {
  int64_t stride = tensor_count(array);
  text_printf(text, "[");
  for (int d = 0; d < array->ndim; d++) {
    stride /= array->shape[d];
    text_printf(text, "%s%" PRId64, d ? ", " : "", element / stride % array->shape[d]);
  }
  text_printf(text, "]");
}

arrays_t arrays_create(size_t count) {
  return (arrays_t){NEW_ARRAY(DLManagedTensor *, count), count};
}

void arrays_free(arrays_t *arrays) {
  LIST_EACH (array, *arrays) lockstep_buffer_destroy(*array);
  free((void *)arrays->items);
  *arrays = (arrays_t){0};
}

static void release_handle(DLManagedTensor *array) { free(array); }

DLManagedTensor *arrays_borrow_one(const DLTensor *array) {
  DLManagedTensor *handle = NEW(DLManagedTensor);
  *handle = (DLManagedTensor){*array, NULL, release_handle};
  return handle;
}

DLTensor *arrays_views(const arrays_t *arrays) {
  DLTensor *views = NEW_ARRAY(DLTensor, arrays->count);
  for (size_t i = 0; i < arrays->count; i++)
    if (arrays->items[i]) views[i] = arrays->items[i]->dl_tensor;
  return views;
}

lockstep_status_t arrays_copy_one(lockstep_backend_t *backend, const DLTensor *from,
                                  DLManagedTensor **out, lockstep_error_t *error) {
  TRY(lockstep_buffer_create(backend, from->dtype, from->ndim, from->shape, out, error));
  return lockstep_buffer_copy(backend, &(*out)->dl_tensor, from, NULL, error);
}

lockstep_status_t arrays_fetch_one(lockstep_backend_t *backend, const DLTensor *from,
                                   DLManagedTensor **out, lockstep_error_t *error) {
  TRY(lockstep_buffer_create(NULL, from->dtype, from->ndim, from->shape, out, error));
  return lockstep_buffer_copy(on_host(from) ? NULL : backend, &(*out)->dl_tensor, from, NULL,
                              error);
}

lockstep_status_t call_on_copies(const lockstep_entry_t *entry, lockstep_executable_t *executable,
                                 const arrays_t *inputs, const lockstep_call_t *settings,
                                 outcome_t *outcome, lockstep_error_t *error) {
  *outcome =
      (outcome_t){arrays_create(lockstep_entry_result_count(entry)), arrays_create(inputs->count)};
  DLTensor *views = arrays_views(inputs);
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < inputs->count; i++) {
    if (!lockstep_entry_argument(entry, i)->written) continue;
    /* Memrefs that were the same memory share one copy. */
    const void *original = inputs->items[i]->dl_tensor.data;
    if (views[i].data != original)
      outcome->arguments.items[i] = arrays_borrow_one(&views[i]);
    else
      status = arrays_copy_one(NULL, &views[i], &outcome->arguments.items[i], error);
    for (size_t j = 0; status == LOCKSTEP_OK && j < inputs->count; j++)
      if (views[j].data == original && lockstep_entry_argument(entry, j)->kind == LOCKSTEP_MEMREF)
        views[j].data = outcome->arguments.items[i]->dl_tensor.data;
  }
  lockstep_call_t call = settings ? *settings : (lockstep_call_t)LOCKSTEP_CALL_INIT;
  call.arguments = views;
  call.argument_count = inputs->count;
  call.results = outcome->results.items;
  call.result_count = outcome->results.count;
  if (status == LOCKSTEP_OK) status = lockstep_call(executable, &call, error);
  free(views);
  if (status != LOCKSTEP_OK) outcome_free(outcome);
  return status;
}

void outcome_free(outcome_t *outcome) {
  arrays_free(&outcome->results);
  arrays_free(&outcome->arguments);
}

bool array_same_number(const DLTensor *a, const DLTensor *b, int64_t i) {
  if (holds_floats(a->dtype)) return same_float(get_float(a, i), get_float(b, i));
  size_t size = (size_t)dtype_bytes(a->dtype);
  return memcmp((char *)a->data + (size_t)i * size, (char *)b->data + (size_t)i * size, size) == 0;
}

bool array_same_bits(const DLTensor *a, const DLTensor *b) {
  if (!shape_is_same(a, b)) return false;
  if (memcmp(a->data, b->data, tensor_bytes(a)) == 0) return true;
  for (int64_t i = 0, count = number_count(a); i < count; i++)
    if (!array_same_number(a, b, i)) return false;
  return true;
}
