/* The GPU as a lockstep_device_t. */
#include "driver/driver.h"

#include "ir/gpu.h"

void gpu_defer(gpu_t *gpu, lockstep_status_t status, const lockstep_error_t *error) {
  if (status == LOCKSTEP_OK || gpu->deferred != LOCKSTEP_OK) return;
  gpu->deferred = status;
  gpu->deferred_error = *error;
}

lockstep_status_t gpu_enter(gpu_t *gpu, lockstep_error_t *error) {
  lockstep_status_t status = gpu->deferred;
  if (status == LOCKSTEP_OK) return CU(gpu, error, CtxPushCurrent, gpu->context);
  *error = gpu->deferred_error;
  if (!gpu->lost) gpu->deferred = LOCKSTEP_OK;
  return status;
}

lockstep_status_t gpu_leave(gpu_t *gpu, lockstep_status_t status, lockstep_error_t *error) {
  CUcontext popped = NULL;
  CUresult result = gpu->cu.CtxPopCurrent(&popped);
  return status == LOCKSTEP_OK ? driver_status(gpu, result, "cuCtxPopCurrent", error) : status;
}

static lockstep_status_t allocate(void *self, size_t bytes, bool unified, void *stream, void **out,
                                  lockstep_error_t *error) {
  gpu_t *gpu = self;
  CUdeviceptr address = 0;
  TRY(gpu_enter(gpu, error));
  lockstep_status_t status =
      unified     ? CU(gpu, error, MemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL)
      : gpu->pool ? CU(gpu, error, MemAllocFromPoolAsync, &address, bytes, gpu->pool, stream)
                  : CU(gpu, error, MemAlloc, &address, bytes);
  if (status == LOCKSTEP_OUT_OF_MEMORY)
    error_prefix(error, "the GPU has no room for %zu bytes: ", bytes);
  *out = (void *)(uintptr_t)address;
  /* The caller now owns the block, so a failure from here on is the next call's. */
  if (status == LOCKSTEP_OK) gpu_defer(gpu, gpu_leave(gpu, status, error), error);
  return status == LOCKSTEP_OK ? status : gpu_leave(gpu, status, error);
}

static void release(void *self, void *block, bool unified, void *stream) {
  gpu_t *gpu = self;
  lockstep_error_t error;
  if (!gpu_enter_to_free(gpu)) return;
  if (stream == LOCKSTEP_ALL_STREAMS) {
    gpu_defer(gpu, driver_status(gpu, gpu->cu.CtxSynchronize(), "cuCtxSynchronize", &error),
              &error);
    stream = NULL;
  }
  /* cuMemFree waits for the work that uses the block. */
  lockstep_status_t status = unified || !gpu->pool
                                 ? CU(gpu, &error, MemFree, (uintptr_t)block)
                                 : CU(gpu, &error, MemFreeAsync, (uintptr_t)block, stream);
  gpu_defer(gpu, gpu_leave(gpu, status, &error), &error);
}

static lockstep_status_t copy(void *self, void *to, const void *from, size_t bytes, void *stream,
                              lockstep_error_t *error) {
  gpu_t *gpu = self;
  TRY(gpu_enter(gpu, error));
  return gpu_leave(gpu, CU(gpu, error, MemcpyAsync, (uintptr_t)to, (uintptr_t)from, bytes, stream),
                   error);
}

static lockstep_status_t synchronize(void *self, void *stream, lockstep_error_t *error) {
  gpu_t *gpu = self;
  TRY(gpu_enter(gpu, error));
  return gpu_leave(gpu, CU(gpu, error, StreamSynchronize, stream), error);
}

static lockstep_status_t start_timer(void *self, void *stream, lockstep_error_t *error) {
  gpu_t *gpu = self;
  TRY(gpu_enter(gpu, error));
  return gpu_leave(gpu, CU(gpu, error, EventRecord, gpu->timer[0], stream), error);
}

static lockstep_status_t stop_timer(void *self, void *stream, double *out_seconds,
                                    lockstep_error_t *error) {
  gpu_t *gpu = self;
  float milliseconds = 0;
  TRY(gpu_enter(gpu, error));
  lockstep_status_t status = CU(gpu, error, EventRecord, gpu->timer[1], stream);
  if (status == LOCKSTEP_OK) status = CU(gpu, error, EventSynchronize, gpu->timer[1]);
  if (status == LOCKSTEP_OK)
    status = CU(gpu, error, EventElapsedTime, &milliseconds, gpu->timer[0], gpu->timer[1]);
  *out_seconds = milliseconds / 1e3;
  return gpu_leave(gpu, status, error);
}

bool gpu_enter_to_free(gpu_t *gpu) {
  lockstep_error_t error;
  lockstep_status_t status = CU(gpu, &error, CtxPushCurrent, gpu->context);
  gpu_defer(gpu, status, &error);
  return status == LOCKSTEP_OK;
}

/* Nobody is left to hear of a failure, and at exit the driver may have gone first. */
static void close_gpu(void *self) {
  gpu_t *gpu = self;
  lockstep_error_t error;
  if (gpu->context && gpu_enter_to_free(gpu)) {
    (void)gpu->cu.CtxSynchronize();
    for (int i = 0; i < 2; i++)
      if (gpu->timer[i]) (void)gpu->cu.EventDestroy(gpu->timer[i]);
    if (gpu->pool) (void)gpu->cu.MemPoolDestroy(gpu->pool);
    (void)gpu_leave(gpu, LOCKSTEP_OK, &error);
  }
  if (gpu->context) (void)gpu->cu.DevicePrimaryCtxRelease(gpu->device);
  free(gpu);
}

/* The one that the application is working on, or else the first. */
static lockstep_status_t choose_device(gpu_t *gpu, lockstep_error_t *error) {
  CUcontext current = NULL;
  TRY(CU(gpu, error, CtxGetCurrent, &current));
  TRY(current ? CU(gpu, error, CtxGetDevice, &gpu->device)
              : CU(gpu, error, DeviceGet, &gpu->device, 0));
  int major = 0, minor = 0, shared_bytes = 0;
  char name[128] = "";
  TRY(CU(gpu, error, DeviceGetName, name, (int)sizeof name, gpu->device));
  TRY(CU(gpu, error, DeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
         gpu->device));
  TRY(CU(gpu, error, DeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
         gpu->device));
  if (major < 9)
    return FAIL(error, LOCKSTEP_UNAVAILABLE, "the GPU, %s, is sm_%d%d, and the kernels need sm_90",
                name, major, minor);
  TRY(CU(gpu, error, DeviceGetAttribute, &shared_bytes,
         CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, gpu->device));
  gpu->major = major;
  gpu->minor = minor;
  gpu->limits = hopper_limits;
  gpu->limits.shared_bytes = shared_bytes;
  return LOCKSTEP_OK;
}

/* A pool of our own keeps its memory between calls, and leaves the application's as it is. */
static lockstep_status_t create_resources(gpu_t *gpu, lockstep_error_t *error) {
  for (int i = 0; i < 2; i++) TRY(CU(gpu, error, EventCreate, &gpu->timer[i], 0));
  int has_pools = 0;
  TRY(CU(gpu, error, DeviceGetAttribute, &has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
         gpu->device));
  if (!has_pools) return LOCKSTEP_OK;
  cuda_pool_properties_t properties = {.allocation_type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location_type = CU_MEM_LOCATION_TYPE_DEVICE,
                                       .location_id = gpu->device};
  uint64_t kept_bytes = UINT64_MAX;
  TRY(CU(gpu, error, MemPoolCreate, &gpu->pool, &properties));
  return CU(gpu, error, MemPoolSetAttribute, gpu->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            &kept_bytes);
}

static lockstep_status_t start(gpu_t *gpu, lockstep_error_t *error) {
  TRY(load_driver(&gpu->cu, error));
  TRY(choose_device(gpu, error));
  TRY(CU(gpu, error, DevicePrimaryCtxRetain, &gpu->context, gpu->device));
  TRY(gpu_enter(gpu, error));
  return gpu_leave(gpu, create_resources(gpu, error), error);
}

lockstep_status_t gpu_open(lockstep_context_t *context, lockstep_device_t *device,
                           lockstep_error_t *error) {
  (void)context;
  gpu_t *gpu = NEW(gpu_t);
  if (start(gpu, error) != LOCKSTEP_OK) {
    close_gpu(gpu);
    return LOCKSTEP_UNAVAILABLE;
  }
  lockstep_device_t ours = {device->struct_size,
                            gpu,
                            {kDLCUDA, gpu->device},
                            allocate,
                            release,
                            copy,
                            synchronize,
                            close_gpu,
                            start_timer,
                            stop_timer};
  memcpy(device, &ours, device->struct_size < sizeof ours ? device->struct_size : sizeof ours);
  return LOCKSTEP_OK;
}
