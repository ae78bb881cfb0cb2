#include "model/tensor_map.h"

#include <stddef.h>

enum { CHUNK = 16, MOST_BOX = 256, MOST_STEP = 8, WIDEST_SWIZZLE = 3, STRIDE_BITS = 40 };

model_element_t model_element_of(DLDataType dtype) {
  if (dtype.bits == 8) return MODEL_ELEMENT_U8;
  if (dtype.code == kDLBfloat) return MODEL_ELEMENT_BF16;
  if (dtype.bits == 16) return dtype.code == kDLFloat ? MODEL_ELEMENT_F16 : MODEL_ELEMENT_U16;
  if (dtype.code == kDLFloat) return dtype.bits == 32 ? MODEL_ELEMENT_F32 : MODEL_ELEMENT_F64;
  if (dtype.code == kDLInt) return dtype.bits == 32 ? MODEL_ELEMENT_S32 : MODEL_ELEMENT_S64;
  return dtype.bits == 32 ? MODEL_ELEMENT_U32 : MODEL_ELEMENT_U64;
}

int model_element_bytes(model_element_t element) {
  switch (element) {
  case MODEL_ELEMENT_U8: return 1;
  case MODEL_ELEMENT_U16:
  case MODEL_ELEMENT_F16:
  case MODEL_ELEMENT_BF16: return 2;
  case MODEL_ELEMENT_U64:
  case MODEL_ELEMENT_S64:
  case MODEL_ELEMENT_F64: return 8;
  default: return 4;
  }
}

/* The rules are those of cuTensorMapEncodeTiled. */
const char *model_tensor_map_problem(const model_tensor_map_t *map) {
  if (map->rank_less_one >= MODEL_TENSOR_RANK || map->element >= MODEL_ELEMENT_COUNT ||
      map->swizzle > WIDEST_SWIZZLE || !map->address)
    return "is not a tensor map";
  if (map->address % CHUNK) return "has an address that is no multiple of 16";
  for (uint32_t d = 0; d <= map->rank_less_one; d++) {
    if (!map->sizes[d]) return "has a size of 0";
    if (map->box[d] < 1 || map->box[d] > MOST_BOX)
      return "has a box size that is not from 1 to 256";
    if (map->steps[d] > MOST_STEP) return "has an element stride above 8";
    if (d && (map->strides[d - 1] % CHUNK || map->strides[d - 1] >> STRIDE_BITS))
      return "has a stride that is no multiple of 16 bytes below 2^40";
  }
  uint32_t row_bytes = map->box[0] * (uint32_t)model_element_bytes(map->element);
  if (row_bytes % CHUNK) return "has a box whose rows are no multiple of 16 bytes";
  if (map->swizzle && row_bytes > (uint32_t)CHUNK << map->swizzle)
    return "has a box whose rows are longer than its swizzle";
  return NULL;
}
