#include "support/tensor.h"

#include "support/memory.h"

#include <inttypes.h>

void view_init_dense(view_t *view, void *data, DLDevice device, DLDataType dtype, int rank,
                     const int64_t *shape) {
  view->tensor = (DLTensor){data, device, rank, dtype, view->shape, view->strides, 0};
  uint64_t stride = 1; /* unsigned: an empty shape's other sizes may be huge */
  for (int d = rank - 1; d >= 0; d--) {
    view->shape[d] = shape[d];
    view->strides[d] = (int64_t)stride;
    stride *= (uint64_t)shape[d];
  }
}

void view_init(view_t *view, const DLTensor *tensor) {
  void *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
  view_init_dense(view, data, tensor->device, tensor->dtype, tensor->ndim, tensor->shape);
  if (tensor_is_dense(tensor)) return;
  for (int d = 0; d < tensor->ndim; d++) view->strides[d] = tensor->strides[d];
}

bool shape_bytes(DLDataType dtype, int rank, const int64_t *shape, int64_t *out_bytes) {
  int64_t bytes = dtype_bytes(dtype);
  bool empty = false;
  for (int d = 0; d < rank; d++) {
    empty |= shape[d] == 0;
    if (shape[d] < 0 || __builtin_mul_overflow(bytes, max_i64(shape[d], 1), &bytes)) return false;
  }
  *out_bytes = empty ? 0 : bytes;
  return true;
}

bool tensor_is_valid(const DLTensor *tensor) {
  int64_t bytes = 0;
  return tensor->ndim >= 0 && tensor->ndim <= LOCKSTEP_MAX_RANK &&
         (tensor->shape || !tensor->ndim) &&
         shape_bytes(tensor->dtype, tensor->ndim, tensor->shape, &bytes);
}

int64_t tensor_count(const DLTensor *tensor) {
  int64_t count = 1;
  for (int d = 0; d < tensor->ndim; d++) count *= tensor->shape[d];
  return count;
}

bool shape_is_same(const DLTensor *a, const DLTensor *b) {
  if (a->ndim != b->ndim) return false;
  for (int d = 0; d < a->ndim; d++)
    if (a->shape[d] != b->shape[d]) return false;
  return true;
}

bool tensor_is_dense(const DLTensor *tensor) {
  if (!tensor->strides || tensor_count(tensor) == 0) return true;
  int64_t stride = 1;
  for (int d = tensor->ndim - 1; d >= 0; d--) {
    if (tensor->shape[d] != 1 && tensor->strides[d] != stride) return false;
    stride *= tensor->shape[d];
  }
  return true;
}

span_t tensor_span(const DLTensor *tensor) {
  char *data = tensor->data;
  if (tensor_count(tensor) == 0) return (span_t){data, data};
  int64_t size = dtype_bytes(tensor->dtype);
  int64_t low = 0, high = 1; /* in elements, from the first */
  for (int d = 0; d < tensor->ndim; d++) {
    int64_t reach = (tensor->shape[d] - 1) * tensor->strides[d];
    if (reach < 0)
      low += reach;
    else
      high += reach;
  }
  return (span_t){data + low * size, data + high * size};
}

typedef struct {
  span_t span;
  uint8_t *bits;
} byte_set_t;

/* Adds the view's bytes to the set, or, with `probe`, says whether one of them is in it. */
static bool visit_bytes(byte_set_t *set, const DLTensor *tensor, int dim, char *at, bool probe) {
  int64_t size = dtype_bytes(tensor->dtype);
  if (dim < tensor->ndim) {
    for (int64_t i = 0; i < tensor->shape[dim]; i++)
      if (visit_bytes(set, tensor, dim + 1, at + i * tensor->strides[dim] * size, probe))
        return true;
    return false;
  }
  for (char *byte = at; byte < at + size; byte++) {
    if (byte < set->span.begin || byte >= set->span.end) continue;
    size_t index = (size_t)(byte - set->span.begin);
    if (!probe)
      set->bits[index / 8] |= (uint8_t)(1U << index % 8);
    else if (set->bits[index / 8] >> index % 8 & 1)
      return true;
  }
  return false;
}

static span_t intersect(span_t a, span_t b) {
  return (span_t){a.begin > b.begin ? a.begin : b.begin, a.end < b.end ? a.end : b.end};
}

/* Spans that meet settle most cases. But strided views may interleave, as a matrix's columns do, so
 * for those one view's bytes are marked and the other's looked up. */
bool tensor_overlaps(const DLTensor *a, const DLTensor *b) {
  if (on_host(a) != on_host(b)) return false;
  byte_set_t set = {.span = intersect(tensor_span(a), tensor_span(b))};
  if (set.span.begin >= set.span.end) return false;
  if (a->data == b->data || (tensor_is_dense(a) && tensor_is_dense(b))) return true;
  set.bits = calloc((size_t)(set.span.end - set.span.begin) / 8 + 1, 1);
  if (!set.bits) return true;
  visit_bytes(&set, a, 0, a->data, false);
  bool shared = visit_bytes(&set, b, 0, b->data, true);
  free(set.bits);
  return shared;
}

static void copy_from_dim(const DLTensor *to, const DLTensor *from, int dim, char *target,
                          const char *source) {
  int64_t size = dtype_bytes(to->dtype);
  if (dim == to->ndim) {
    memcpy(target, source, (size_t)size);
  } else if (dim == to->ndim - 1 && to->strides[dim] == 1 && from->strides[dim] == 1) {
    memcpy(target, source, (size_t)(size * to->shape[dim]));
  } else {
    for (int64_t i = 0; i < to->shape[dim]; i++)
      copy_from_dim(to, from, dim + 1, target + i * to->strides[dim] * size,
                    source + i * from->strides[dim] * size);
  }
}

void tensor_copy_on_host(const DLTensor *to, const DLTensor *from) {
  if (tensor_count(to) == 0) return;
  if (tensor_is_dense(to) && tensor_is_dense(from))
    memmove(to->data, from->data, tensor_bytes(to));
  else
    copy_from_dim(to, from, 0, to->data, from->data);
}

void text_append_dtype(text_t *text, DLDataType dtype) {
  switch (dtype.code) {
  case kDLInt: text_printf(text, "i%d", dtype.bits); break;
  case kDLUInt: text_printf(text, "ui%d", dtype.bits); break;
  case kDLFloat: text_printf(text, "f%d", dtype.bits); break;
  case kDLBfloat: text_printf(text, "bf%d", dtype.bits); break;
  case kDLComplex: text_printf(text, "complex<f%d>", dtype.bits / 2); break;
  case LOCKSTEP_DL_BOOL: text_printf(text, "i1"); break;
  default: text_printf(text, "(DLPack type %d of %d bits)", dtype.code, dtype.bits); break;
  }
  if (dtype.lanes != 1) text_printf(text, " in %d lanes", dtype.lanes);
}

void text_append_tensor_type(text_t *text, const DLTensor *tensor) {
  for (int d = 0; d < tensor->ndim; d++) text_printf(text, "%" PRId64 "x", tensor->shape[d]);
  text_append_dtype(text, tensor->dtype);
}

bool view_is_same(const DLTensor *a, const DLTensor *b) {
  return a->data == b->data && shape_is_same(a, b) &&
         memcmp(a->strides, b->strides, (size_t)a->ndim * sizeof *a->strides) == 0;
}
