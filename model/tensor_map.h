/* The 128 bytes that describe a tensor to the copy engine (TMA). NVIDIA's layout is secret, so this
 * is the model's own. It holds no pointer but the tensor's, since kernels copy and edit maps. */
#ifndef LOCKSTEP_MODEL_TENSOR_MAP_H
#define LOCKSTEP_MODEL_TENSOR_MAP_H

#include <dlpack/dlpack.h>
#include <stdint.h>

enum { MODEL_TENSOR_MAP_BYTES = 128, MODEL_TENSOR_MAP_ALIGNMENT = 64, MODEL_TENSOR_RANK = 5 };

/* As PTX's tensormap.replace numbers them, which is not as the driver does. */
typedef enum {
  MODEL_ELEMENT_U8,
  MODEL_ELEMENT_U16,
  MODEL_ELEMENT_U32,
  MODEL_ELEMENT_S32,
  MODEL_ELEMENT_U64,
  MODEL_ELEMENT_S64,
  MODEL_ELEMENT_F16,
  MODEL_ELEMENT_F32,
  MODEL_ELEMENT_F32_FTZ,
  MODEL_ELEMENT_F64,
  MODEL_ELEMENT_BF16,
  MODEL_ELEMENT_TF32,
  MODEL_ELEMENT_TF32_FTZ,
  MODEL_ELEMENT_COUNT,
} model_element_t;

/* The fastest dimension comes first. */
typedef struct {
  uint64_t address;
  uint64_t strides[MODEL_TENSOR_RANK - 1]; /* in bytes, of dimensions 1 and up */
  uint32_t sizes[MODEL_TENSOR_RANK], box[MODEL_TENSOR_RANK];
  uint32_t steps[MODEL_TENSOR_RANK]; /* a copy takes every so many of the box's elements */
  uint32_t rank_less_one, element;
  uint32_t interleave, fills_with_nan;
  uint32_t swizzle; /* 0 for none, or over 16 << swizzle bytes */
  uint32_t unused[2];
} model_tensor_map_t;
_Static_assert(sizeof(model_tensor_map_t) == MODEL_TENSOR_MAP_BYTES, "kernels copy 128 bytes");

model_element_t model_element_of(DLDataType dtype);
int model_element_bytes(model_element_t element);
/* Why the hardware cannot take the map, or NULL. */
const char *model_tensor_map_problem(const model_tensor_map_t *map);

#endif
