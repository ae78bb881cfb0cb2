/* The runtime's side of lockstep_derive_observed. */
#include "jit/runtime.h"
#include "support/floats.h"
#include "support/tensor.h"

#include <lockstep/tracking.h>

static void hand_over(int64_t site, int64_t dtype, DLTensor value) {
  call_t *call = runtime_call();
  if (!call->invocation->visit_printed) return;
  memcpy(&value.dtype, &dtype, sizeof value.dtype);
  value.device = HOST_DEVICE;
  pthread_mutex_lock(&call->lock);
  call->invocation->visit_printed(call->invocation->user, (size_t)(site >> 32), (int32_t)site,
                                  &value);
  pthread_mutex_unlock(&call->lock);
}

void observe_integer(int64_t site, int64_t dtype, int64_t value) {
  hand_over(site, dtype, (DLTensor){.data = &value});
}

void observe_float(int64_t site, int64_t dtype, double value) {
  DLDataType type;
  memcpy(&type, &dtype, sizeof type);
  float single = (float)value;
  uint16_t half = type.code == kDLBfloat ? bf16_from_double(value) : f16_from_double(value);
  DLTensor scalar = {.data = &value};
  if (type.bits == 32) scalar.data = &single;
  if (type.bits == 16) scalar.data = &half;
  hand_over(site, dtype, scalar);
}

void observe_tracked(int64_t site, int64_t dtype, double value, double error, double magnitude,
                     double terms) {
  hand_over(site, dtype, (DLTensor){.data = &(lockstep_tracked_t){value, error, magnitude, terms}});
}

DLTensor view_of_descriptor(int64_t dtype, int64_t rank, int64_t *descriptor) {
  enum { ALIGNED = 1, OFFSET = 2, SIZES = 3 };
  DLTensor view = {.device = HOST_DEVICE,
                   .ndim = (int32_t)rank,
                   .shape = descriptor + SIZES,
                   .strides = descriptor + SIZES + rank};
  memcpy(&view.dtype, &dtype, sizeof view.dtype);
  view.data =
      (void *)(uintptr_t)(descriptor[ALIGNED] + descriptor[OFFSET] * dtype_bytes(view.dtype));
  return view;
}

void observe_buffer(int64_t rank, int64_t *descriptor, int64_t site, int64_t dtype) {
  if (rank <= LOCKSTEP_MAX_RANK)
    hand_over(site, dtype, view_of_descriptor(dtype, rank, descriptor));
}
