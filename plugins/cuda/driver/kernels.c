/* Loading PTX, and launching what it holds. */
#include "driver/driver.h"
#include "support/memory.h"

#include <inttypes.h>

lockstep_status_t gpu_load_module(gpu_t *gpu, const char *image, CUmodule *out_module,
                                  lockstep_error_t *error) {
  char log[1024] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(sizeof log - 1)};
  TRY(gpu_enter(gpu, error));
  lockstep_status_t status =
      CU(gpu, error, ModuleLoadDataEx, out_module, image, 2, options, values);
  if (status != LOCKSTEP_OK && *log) error_prefix(error, "%s\n", log);
  return gpu_leave(gpu, status, error);
}

static lockstep_status_t prepare_kernel(gpu_t *gpu, CUmodule module, const char *name,
                                        gpu_kernel_t *kernel, lockstep_error_t *error) {
  int static_bytes = 0;
  TRY(CU(gpu, error, ModuleGetFunction, &kernel->function, module, name));
  TRY(CU(gpu, error, FuncGetAttribute, &kernel->most_threads,
         CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel->function));
  TRY(CU(gpu, error, FuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
         kernel->function));
  /* More than 48 KiB has to be asked for. */
  return CU(gpu, error, FuncSetAttribute, kernel->function,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            (int)gpu->limits.shared_bytes - static_bytes);
}

lockstep_status_t gpu_find_kernel(gpu_t *gpu, CUmodule module, const char *name,
                                  gpu_kernel_t *out_kernel, lockstep_error_t *error) {
  TRY(gpu_enter(gpu, error));
  return gpu_leave(gpu, prepare_kernel(gpu, module, name, out_kernel, error), error);
}

void gpu_unload_module(gpu_t *gpu, CUmodule module) {
  lockstep_error_t error;
  if (!gpu_enter_to_free(gpu)) return;
  /* Its kernels may still be queued, on any stream. */
  gpu_await_all(gpu);
  gpu_defer(gpu, gpu_leave(gpu, CU(gpu, &error, ModuleUnload, module), &error), &error);
}

/* TMA only moves bits, so any other type goes as the unsigned integer of its size. */
static CUtensorMapDataType element_type_of(const lockstep_tensor_map_t *map) {
  static const struct {
    int code, bytes;
    CUtensorMapDataType type;
  } types[] = {{kDLBfloat, 2, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16},
               {kDLFloat, 2, CU_TENSOR_MAP_DATA_TYPE_FLOAT16},
               {kDLFloat, 4, CU_TENSOR_MAP_DATA_TYPE_FLOAT32},
               {kDLFloat, 8, CU_TENSOR_MAP_DATA_TYPE_FLOAT64},
               {kDLInt, 4, CU_TENSOR_MAP_DATA_TYPE_INT32},
               {kDLInt, 8, CU_TENSOR_MAP_DATA_TYPE_INT64},
               {kDLUInt, 1, CU_TENSOR_MAP_DATA_TYPE_UINT8},
               {kDLUInt, 2, CU_TENSOR_MAP_DATA_TYPE_UINT16},
               {kDLUInt, 4, CU_TENSOR_MAP_DATA_TYPE_UINT32}};
  for (size_t i = 0; i < COUNT_OF(types); i++)
    if (types[i].bytes == map->element_bytes &&
        (types[i].code == map->type_code || types[i].code == kDLUInt))
      return types[i].type;
  return CU_TENSOR_MAP_DATA_TYPE_UINT64;
}

lockstep_status_t gpu_encode_tensor_map(gpu_t *gpu, const lockstep_tensor_map_t *map,
                                        CUtensorMap *out, lockstep_error_t *error) {
  uint32_t box[COUNT_OF(map->box)], steps[COUNT_OF(map->box)];
  for (int d = 0; d < map->rank; d++) {
    box[d] = (uint32_t)map->box[d];
    steps[d] = 1;
  }
  TRY(gpu_enter(gpu, error));
  lockstep_status_t status =
      CU(gpu, error, TensorMapEncodeTiled, out, element_type_of(map), (uint32_t)map->rank,
         map->data, (const uint64_t *)map->sizes, (const uint64_t *)map->strides + 1, box, steps,
         (unsigned)map->interleave, (unsigned)map->swizzle, (unsigned)map->l2_promotion,
         (unsigned)map->fills_with_nan);
  return gpu_leave(gpu, status, error);
}

/* The core has held the sizes against the limits, so they fit in 32 bits. */
lockstep_status_t gpu_launch(gpu_t *gpu, const gpu_kernel_t *kernel,
                             const lockstep_launch_t *launch, void **parameters, void *stream,
                             lockstep_error_t *error) {
  int64_t threads = launch->block[0] * launch->block[1] * launch->block[2];
  if (threads > kernel->most_threads)
    return FAIL(error, LOCKSTEP_UNSUPPORTED,
                "line %d: cannot launch %" PRId64
                " threads in a block: the kernel's registers leave room for %d",
                launch->line, threads, kernel->most_threads);
  cuda_launch_attribute_t cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  cuda_launch_attribute_t attributes[2];
  cuda_launch_config_t config = {.shared_bytes = (unsigned)launch->dynamic_shared_bytes,
                                 .stream = stream,
                                 .attributes = attributes};
  for (int d = 0; d < 3; d++) {
    config.grid[d] = (unsigned)launch->grid[d];
    config.block[d] = (unsigned)launch->block[d];
    cluster.cluster[d] = (unsigned)launch->cluster[d];
  }
  if (launch->cluster[0] * launch->cluster[1] * launch->cluster[2] > 1)
    attributes[config.attribute_count++] = cluster;
  if (kernel->may_start_early)
    attributes[config.attribute_count++] = (cuda_launch_attribute_t){
        .id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, .is_allowed = 1};
  TRY(gpu_enter(gpu, error));
  return gpu_leave(gpu, CU(gpu, error, LaunchKernelEx, &config, kernel->function, parameters, NULL),
                   error);
}
