/* Dense arrays on the host, read and written as numbers. A complex element counts as two. */
#ifndef LOCKSTEP_CALLS_ARRAYS_H
#define LOCKSTEP_CALLS_ARRAYS_H

#include "support/error.h"
#include "support/floats.h"
#include "support/memory.h"
#include "support/tensor.h"

static inline bool holds_floats(DLDataType dtype) {
  return dtype.code == kDLFloat || dtype.code == kDLBfloat || dtype.code == kDLComplex;
}
/* Its arrays hold the bits, as unsigned integers. */
static inline bool holds_f8(const lockstep_param_t *param) { return strstr(param->type, "f8E"); }
static inline int parts_of(DLDataType dtype) { return dtype.code == kDLComplex ? 2 : 1; }
static inline int64_t number_count(const DLTensor *array) {
  return tensor_count(array) * parts_of(array->dtype);
}
/* What stands for it in a tracked function. */
static inline DLDataType tracked_dtype(DLDataType dtype) {
  return holds_floats(dtype) ? (DLDataType){kDLInt, 64, (uint16_t)(4 * parts_of(dtype))} : dtype;
}
/* The largest relative error of one rounding. */
double array_unit_roundoff(DLDataType dtype);

double array_get_as_float(const DLTensor *array, int64_t index);
/* Of any type. Comparisons spend most of their time here. */
static inline double get_float(const DLTensor *array, int64_t index) {
  if (array->dtype.code == kDLFloat && array->dtype.bits == 32)
    return ((const float *)array->data)[index];
  return array_get_as_float(array, index);
}
void array_set_float(const DLTensor *array, int64_t index, double value);
int64_t array_get_integer(const DLTensor *array, int64_t index);
void array_set_integer(const DLTensor *array, int64_t index, int64_t value);
/* Any NaN equals any other: which one an op passes on is open. */
bool array_same_bits(const DLTensor *a, const DLTensor *b);
static inline bool same_float(double a, double b) {
  return double_bits(a) == double_bits(b) || (a != a && b != b);
}
bool array_same_number(const DLTensor *a, const DLTensor *b, int64_t index);
/* With the fewest digits that read back as the same number. */
void text_append_number(text_t *text, const DLTensor *array, int64_t index);
void text_append_position(text_t *text, const DLTensor *array, int64_t element); /* [2, 17] */

/* Arguments or results. An item may be NULL. */
typedef struct {
  DLManagedTensor **items;
  size_t count;
} arrays_t;
arrays_t arrays_create(size_t count);
void arrays_free(arrays_t *arrays);
/* Shares the memory, and frees none of it. */
DLManagedTensor *arrays_borrow_one(const DLTensor *array);
/* What a call takes; the caller frees it. */
DLTensor *arrays_views(const arrays_t *arrays);
/* Into the memory of `backend`, or the host's if that is NULL. */
lockstep_status_t arrays_copy_one(lockstep_backend_t *backend, const DLTensor *from,
                                  DLManagedTensor **out, lockstep_error_t *error);

/* To the host, from there or from the memory of `backend`. */
lockstep_status_t arrays_fetch_one(lockstep_backend_t *backend, const DLTensor *from,
                                   DLManagedTensor **out, lockstep_error_t *error);

/* One call: what it returned, and its memref arguments as it left them. The rest are NULL. */
typedef struct {
  arrays_t results, arguments;
} outcome_t;
/* Gives the call its own copies of the memrefs that it may write. Inputs that are one array stay
 * so. `settings` may be NULL. */
lockstep_status_t call_on_copies(const lockstep_entry_t *entry, lockstep_executable_t *executable,
                                 const arrays_t *inputs, const lockstep_call_t *settings,
                                 outcome_t *outcome, lockstep_error_t *error);
void outcome_free(outcome_t *outcome);

#endif
