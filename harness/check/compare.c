#include "check/compare.h"

#include <float.h>
#include <lockstep/tracking.h>
#include <math.h>

static bool same_float(double a, double b) {
  return a == b ? signbit(a) == signbit(b) : isnan(a) && isnan(b);
}

static bool same_number(const DLTensor *a, const DLTensor *b, int64_t i) {
  if (holds_floats(a->dtype)) return same_float(get_float(a, i), get_float(b, i));
  size_t size = (size_t)dtype_bytes(a->dtype);
  return memcmp((char *)a->data + (size_t)i * size, (char *)b->data + (size_t)i * size, size) == 0;
}

bool same_bits(const DLTensor *a, const DLTensor *b) {
  if (!same_shape(a, b)) return false;
  if (memcmp(a->data, b->data, tensor_bytes(a)) == 0) return true;
  for (int64_t i = 0, count = number_count(a); i < count; i++)
    if (!same_number(a, b, i)) return false;
  return true;
}

bool is_all_nan(const DLTensor *array) {
  for (int64_t i = 0, count = number_count(array); i < count; i++)
    if (!isnan(get_float(array, i))) return false;
  return tensor_count(array);
}

/* The candidate may be as far from the f64 value as the reference is, and the tracked error
 * further. The first term covers roundings that all lean one way, as in a long sum of one constant.
 */
static double bound_of(double reference, const lockstep_tracked_t *tracked) {
  if (isinf(tracked->error)) return INFINITY;
  return isfinite(reference) && isfinite(tracked->value)
             ? tracked->error + fabs(reference - tracked->value)
             : 0;
}

/* Above 1 is wrong. */
static double share_of_bound(double reference, double candidate,
                             const lockstep_tracked_t *tracked) {
  double bound = bound_of(reference, tracked);
  if (same_float(reference, candidate) || isinf(bound)) return 0;
  /* The sign of an exact zero that is a sum depends on the order of its terms. */
  if (reference == candidate)
    return bound == 0 && tracked->magnitude == 0 && tracked->terms == 1 ? INFINITY : 0;
  return isfinite(candidate) && bound > 0 ? fabs(candidate - tracked->value) / bound : INFINITY;
}

/* Whether the true value is 0, as far as f64 can tell. Then it is no weakness that 0 would pass. */
static bool cancels_to_zero(const lockstep_tracked_t *tracked, DLDataType dtype) {
  double error_in_f64 = tracked->error * (DBL_EPSILON / unit_roundoff(dtype));
  return isfinite(tracked->error) && fabs(tracked->value) <= error_in_f64;
}

comparison_t compare_arrays(const DLTensor *reference, const DLTensor *candidate,
                            const DLTensor *tracked) {
  const lockstep_tracked_t *numbers =
      tracked && holds_floats(reference->dtype) ? tracked->data : NULL;
  comparison_t comparison = {.f64 = NAN, .share = -1};
  int parts = parts_of(reference->dtype);
  int64_t last_wrong = -1;
  bool any_nonzero = false, zeros_fail = !numbers;
  for (int64_t i = 0, count = number_count(reference); i < count; i++) {
    double share = 0;
    if (numbers) {
      double expected = get_float(reference, i);
      share = share_of_bound(expected, get_float(candidate, i), &numbers[i]);
      any_nonzero |= !cancels_to_zero(&numbers[i], reference->dtype);
      zeros_fail |= share_of_bound(expected, 0, &numbers[i]) > 1 && isfinite(expected);
    } else if (!same_number(reference, candidate, i)) {
      share = INFINITY;
    }
    if (share > 1 && last_wrong != i / parts) {
      comparison.wrong++;
      last_wrong = i / parts;
    }
    if (share <= comparison.share) continue;
    comparison.share = share;
    comparison.worst = i;
  }
  comparison.is_weak = any_nonzero && !zeros_fail;
  if (numbers && comparison.share >= 0) {
    comparison.f64 = numbers[comparison.worst].value;
    comparison.bound = bound_of(get_float(reference, comparison.worst), &numbers[comparison.worst]);
  }
  return comparison;
}

bool are_far_apart(const DLTensor *reference, const DLTensor *candidate) {
  if (!holds_floats(reference->dtype)) return true;
  double largest = 0, furthest = 0;
  for (int64_t i = 0, count = number_count(reference); i < count; i++) {
    double a = get_float(reference, i), b = get_float(candidate, i);
    if (isfinite(a)) largest = fmax(largest, fabs(a));
    if (!same_float(a, b)) furthest = fmax(furthest, isfinite(a - b) ? fabs(a - b) : INFINITY);
  }
  return furthest > largest * sqrt(unit_roundoff(reference->dtype));
}

lockstep_status_t track_array(const DLTensor *array, bool integers, DLManagedTensor **out,
                              lockstep_error_t *error) {
  if (!holds_floats(array->dtype)) return copy_array(NULL, array, out, error);
  DLDataType dtype = {
      kDLInt, 64,
      (uint16_t)(sizeof(lockstep_tracked_t) / sizeof(int64_t) * (size_t)parts_of(array->dtype))};
  TRY(lockstep_buffer_create(NULL, dtype, array->ndim, array->shape, out, error));
  lockstep_tracked_t *numbers = (*out)->dl_tensor.data;
  for (int64_t i = 0, count = number_count(array); i < count; i++) {
    double value = get_float(array, i);
    numbers[i] = (lockstep_tracked_t){value, 0, fabs(value), !integers};
  }
  return LOCKSTEP_OK;
}
