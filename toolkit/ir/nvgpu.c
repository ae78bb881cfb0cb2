/* What the GPU and its model have in common for the nvgpu dialect. */
#include "ir/gpu.h"
#include "ir/memref.h"
#include "ir/passes.h"
#include "ir/rewrite.h"

bool ir_uses_nvidia_ops(MlirOperation kernels) {
  return ir_contains_dialect(kernels, "nvgpu nvvm");
}

bool ir_is_tensor_map(MlirType type) {
  return !mlirTypeIsAShaped(type) && !ir_bit_width(type) &&
         starts_with(type_string(type), "!nvgpu.tensormap.descriptor");
}

int ir_parameter_count(MlirType type) {
  if (mlirTypeIsAMemRef(type)) return 3 + 2 * rank_of(type); /* see argument_kind_t */
  return is_memref(type) ? 2 : 1;
}

/* The requirements of the driver's cuTensorMapEncodeTiled. */
const char *ir_tensor_map_problem(const lockstep_tensor_map_t *map) {
  enum { ALIGNMENT = 16, SIZE_BITS = 32, STRIDE_BITS = 40, LARGEST_BOX_SIZE = 256 };
  int64_t row_bytes = map->box[0] * map->element_bytes;
  int64_t box_bytes = map->element_bytes;
  if ((uintptr_t)map->data % ALIGNMENT) return "the tensor must start at a multiple of 16 bytes";
  if (map->strides[0] != map->element_bytes && map->sizes[0] > 1)
    return "the tensor's last dimension must be contiguous";
  for (int d = 0; d < map->rank; d++) {
    int64_t stride = map->strides[d];
    if (map->sizes[d] < 1 || map->sizes[d] > INT64_C(1) << SIZE_BITS)
      return "each of the tensor's sizes must be from 1 to 2^32";
    if (d && (stride % ALIGNMENT || stride < 0 || stride >> STRIDE_BITS))
      return "the tensor's strides must be multiples of 16 bytes";
    if (map->box[d] < 1 || map->box[d] > LARGEST_BOX_SIZE)
      return "each of the box's sizes must be from 1 to 256";
    box_bytes *= map->box[d];
  }
  if (!map->interleave && row_bytes % ALIGNMENT)
    return "the box's rows must be a multiple of 16 bytes";
  /* Swizzles 1, 2 and 3 span 32, 64 and 128 bytes. */
  if (!map->interleave && map->swizzle && row_bytes > ALIGNMENT << map->swizzle)
    return "the box's rows must be no longer than the swizzle";
  if (map->fills_with_nan && map->type_code != kDLFloat && map->type_code != kDLBfloat)
    return "only floats can be filled with NaN";
  return box_bytes > ir_hopper_limits.shared_bytes ? "the box must fit in shared memory" : NULL;
}

/* Upstream's pass does not convert signatures. */
static MlirType map_as_pointer(MlirType type) {
  if (!ir_is_tensor_map(type)) return type;
  return mlirTypeParseGet(mlirTypeGetContext(type), string_ref("!llvm.ptr"));
}

static MlirValue skip_idle_cast(builder_t *b, MlirOperation cast) {
  (void)b;
  bool idle = operand_count(cast) == 1 && result_count(cast) == 1 &&
              mlirTypeEqual(type_of(op_operand(cast, 0)), type_of(op_result(cast, 0)));
  return idle ? op_operand(cast, 0) : NO_VALUE;
}

lockstep_status_t ir_lower_nvgpu(MlirOperation kernels, lockstep_error_t *error) {
  mlirContextGetOrLoadDialect(mlirOperationGetContext(kernels), string_ref("llvm"));
  if (ir_contains_dialect(kernels, "nvgpu")) {
    /* The pass fails on a loop that carries a subgroup matrix. */
    bool has_matrices =
        ir_contains_op(kernels, "gpu.subgroup_mma_compute gpu.subgroup_mma_load_matrix");
    if (has_matrices) TRY(run_passes(kernels, "convert-scf-to-cf", error));
    TRY(run_passes(kernels, "convert-nvgpu-to-nvvm,reconcile-unrealized-casts", error));
  }
  ir_retype(kernels, map_as_pointer);
  rewrite_values(kernels, "builtin.unrealized_conversion_cast", skip_idle_cast);
  return LOCKSTEP_OK;
}
