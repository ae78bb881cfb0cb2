/* Arithmetic on DLPack views. */
#ifndef LOCKSTEP_SUPPORT_TENSOR_H
#define LOCKSTEP_SUPPORT_TENSOR_H

#include "support/text.h"

#include <lockstep/lockstep.h>

#define HOST_DEVICE ((DLDevice){kDLCPU, 0})

/* A view that carries its own sizes and strides. `tensor` points into it, so it must not be copied.
 */
typedef struct {
  DLTensor tensor;
  int64_t shape[LOCKSTEP_MAX_RANK], strides[LOCKSTEP_MAX_RANK];
} view_t;

/* Takes in the byte offset and makes the strides explicit. */
void view_init(view_t *view, const DLTensor *tensor);
void view_init_dense(view_t *view, void *data, DLDevice device, DLDataType dtype, int rank,
                     const int64_t *shape);

static inline int64_t dtype_bytes(DLDataType dtype) {
  return (int64_t)dtype.bits / 8 * dtype.lanes;
}
static inline bool same_dtype(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}
static inline bool dtype_is_integer(DLDataType dtype) {
  return dtype.code == kDLInt || dtype.code == kDLUInt;
}
static inline bool on_host(const DLTensor *tensor) {
  return tensor->device.device_type == kDLCPU || tensor->device.device_type == kDLCUDAHost;
}

/* False if a size is negative or the product overflows. */
bool shape_bytes(DLDataType dtype, int rank, const int64_t *shape, int64_t *out_bytes);
bool tensor_is_valid(const DLTensor *tensor); /* its rank and shape */
int64_t tensor_count(const DLTensor *tensor);
static inline size_t tensor_bytes(const DLTensor *tensor) {
  return (size_t)(tensor_count(tensor) * dtype_bytes(tensor->dtype));
}
bool shape_is_same(const DLTensor *a, const DLTensor *b);
bool tensor_is_dense(const DLTensor *tensor); /* C order, with no gaps */

/* These take explicit strides and no byte offset. */
typedef struct {
  char *begin, *end;
} span_t;
span_t tensor_span(const DLTensor *tensor);
bool view_is_same(const DLTensor *a, const DLTensor *b);
bool tensor_overlaps(const DLTensor *a, const DLTensor *b); /* exact, also for interleaved views */
void tensor_copy_on_host(const DLTensor *to, const DLTensor *from);

void text_append_dtype(text_t *text, DLDataType dtype);       /* f32 */
void text_append_tensor_type(text_t *text, const DLTensor *); /* 3x4xf32 */

#endif
