/* The GPU's memory: a pool of our own, which leaves the application's as it is.
 *
 * A block that a call frees goes back in the order of that call's stream. But a result that the
 * application frees may be in use on any stream, and only a wait for the whole GPU makes it safe to
 * reuse. That would stall a loop in each round, and is forbidden while a graph is captured. So such
 * blocks are retired, without a word to the driver, and freed many at a time. */
#include "driver/driver.h"

/* An allocation frees the retired blocks once there are this many, or this many bytes. */
enum { MOST_RETIRED_BLOCKS = 1024, MOST_RETIRED_BYTES = 1 << 30 };
/* The pool keeps this part of the GPU's memory between calls. */
enum { KEPT_PART = 16 };

lockstep_status_t gpu_create_pool(gpu_t *gpu, lockstep_error_t *error) {
  int has_pools = 0;
  size_t total_bytes = 0;
  TRY(CU(gpu, error, DeviceTotalMem, &total_bytes, gpu->device));
  gpu->kept_bytes = total_bytes / KEPT_PART;
  TRY(CU(gpu, error, DeviceGetAttribute, &has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
         gpu->device));
  if (!has_pools) return LOCKSTEP_OK;
  cuda_pool_properties_t properties = {.allocation_type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location_type = CU_MEM_LOCATION_TYPE_DEVICE,
                                       .location_id = gpu->device};
  TRY(CU(gpu, error, MemPoolCreate, &gpu->pool, &properties));
  return CU(gpu, error, MemPoolSetAttribute, gpu->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            &gpu->kept_bytes);
}

/* ---- With the context current ---- */

static void free_block(gpu_t *gpu, gpu_block_t block, void *stream) {
  lockstep_error_t error;
  CUdeviceptr address = (uintptr_t)block.address;
  /* cuMemFree waits for the work that uses the block. */
  if (block.unified || !gpu->pool)
    gpu_defer(gpu, CU(gpu, &error, MemFree, address), &error);
  else
    gpu_defer(gpu, CU(gpu, &error, MemFreeAsync, address, stream), &error);
}

void gpu_free_retired(gpu_t *gpu, void *stream) {
  pthread_mutex_lock(&gpu->lock);
  gpu_block_list_t retired = gpu->retired;
  gpu->retired = (gpu_block_list_t){0};
  gpu->retired_bytes = 0;
  pthread_mutex_unlock(&gpu->lock);
  if (retired.count) gpu_await_all(gpu);
  LIST_EACH (block, retired) free_block(gpu, *block, stream);
  LIST_FREE(&retired);
}

static lockstep_status_t take_block(gpu_t *gpu, size_t bytes, bool unified, void *stream,
                                    CUdeviceptr *address, lockstep_error_t *error) {
  if (unified) return CU(gpu, error, MemAllocManaged, address, bytes, CU_MEM_ATTACH_GLOBAL);
  if (!gpu->pool) return CU(gpu, error, MemAlloc, address, bytes);
  return CU(gpu, error, MemAllocFromPoolAsync, address, bytes, gpu->pool, stream);
}

static bool may_wait(gpu_t *gpu, void *stream) {
  CUstreamCaptureStatus capture = 0;
  return gpu->cu.StreamIsCapturing(stream, &capture) == CUDA_SUCCESS &&
         capture == CU_STREAM_CAPTURE_STATUS_NONE;
}

static lockstep_status_t trim_pool(gpu_t *gpu, lockstep_error_t *error) {
  gpu_free_retired(gpu, NULL);
  gpu_await_all(gpu); /* a pool gives back only what it has seen to be free */
  return gpu->pool ? CU(gpu, error, MemPoolTrimTo, gpu->pool, 0) : LOCKSTEP_OK;
}

static lockstep_status_t find_room(gpu_t *gpu, size_t bytes, bool unified, void *stream,
                                   CUdeviceptr *address, lockstep_error_t *error) {
  pthread_mutex_lock(&gpu->lock);
  bool is_due =
      gpu->retired.count >= MOST_RETIRED_BLOCKS || gpu->retired_bytes >= MOST_RETIRED_BYTES;
  pthread_mutex_unlock(&gpu->lock);
  if (is_due && may_wait(gpu, stream)) gpu_free_retired(gpu, stream);
  lockstep_status_t status = take_block(gpu, bytes, unified, stream, address, error);
  if (status == LOCKSTEP_OUT_OF_MEMORY && may_wait(gpu, stream)) {
    TRY(trim_pool(gpu, error));
    status = take_block(gpu, bytes, unified, stream, address, error);
  }
  if (status == LOCKSTEP_OUT_OF_MEMORY)
    error_prefix(error, "the GPU has no room for %zu bytes: ", bytes);
  return status;
}

/* ---- The device's slots ---- */

lockstep_status_t gpu_allocate(void *self, size_t bytes, bool unified, void *stream, void **out,
                               lockstep_error_t *error) {
  gpu_t *gpu = self;
  CUdeviceptr address = 0;
  TRY(gpu_enter(gpu, error));
  lockstep_status_t status = find_room(gpu, bytes, unified, stream, &address, error);
  if (status != LOCKSTEP_OK) return gpu_leave(gpu, status, error);
  *out = (void *)(uintptr_t)address;
  pthread_mutex_lock(&gpu->lock);
  map_put(&gpu->block_bytes, *out, (void *)bytes);
  pthread_mutex_unlock(&gpu->lock);
  /* The caller now owns the block, so a failure from here on is the next call's. */
  gpu_defer(gpu, gpu_leave(gpu, status, error), error);
  return LOCKSTEP_OK;
}

/* False if the retired blocks are now too large to leave until the next allocation. */
static bool retire(gpu_t *gpu, gpu_block_t block) {
  pthread_mutex_lock(&gpu->lock);
  LIST_PUSH(&gpu->retired, block);
  gpu->retired_bytes += (size_t)map_get(&gpu->block_bytes, block.address);
  bool can_stay = gpu->retired_bytes <= gpu->kept_bytes;
  pthread_mutex_unlock(&gpu->lock);
  return can_stay;
}

void gpu_release(void *self, void *address, bool unified, void *stream) {
  gpu_t *gpu = self;
  gpu_block_t block = {address, unified};
  if (stream == LOCKSTEP_ALL_STREAMS && retire(gpu, block)) return;
  if (!gpu_enter_to_free(gpu)) return;
  if (stream == LOCKSTEP_ALL_STREAMS)
    gpu_free_retired(gpu, NULL);
  else
    free_block(gpu, block, stream);
  lockstep_error_t error;
  gpu_defer(gpu, gpu_leave(gpu, LOCKSTEP_OK, &error), &error);
}

lockstep_status_t gpu_trim(void *self, lockstep_error_t *error) {
  gpu_t *gpu = self;
  TRY(gpu_enter(gpu, error));
  return gpu_leave(gpu, trim_pool(gpu, error), error);
}
