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

void gpu_await_all(gpu_t *gpu) {
  lockstep_error_t error;
  gpu_defer(gpu, driver_status(gpu, gpu->cu.CtxSynchronize(), "cuCtxSynchronize", &error), &error);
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
    gpu_free_retired(gpu, NULL);
    gpu_await_all(gpu);
    for (int i = 0; i < 2; i++)
      if (gpu->timer[i]) (void)gpu->cu.EventDestroy(gpu->timer[i]);
    if (gpu->pool) (void)gpu->cu.MemPoolDestroy(gpu->pool);
    (void)gpu_leave(gpu, LOCKSTEP_OK, &error);
  }
  if (gpu->context) (void)gpu->cu.DevicePrimaryCtxRelease(gpu->device);
  LIST_FREE(&gpu->retired);
  map_free(&gpu->block_bytes);
  pthread_mutex_destroy(&gpu->lock);
  free(gpu);
}

/* The one that the application is working on, or else the first. */
static lockstep_status_t choose_device(gpu_t *gpu, lockstep_error_t *error) {
  CUcontext current = NULL;
  TRY(CU(gpu, error, CtxGetCurrent, &current));
  if (current)
    TRY(CU(gpu, error, CtxGetDevice, &gpu->device));
  else
    TRY(CU(gpu, error, DeviceGet, &gpu->device, 0));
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
  TRY(CU(gpu, error, DeviceGetAttribute, &gpu->multiprocessors,
         CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu->device));
  gpu->major = major;
  gpu->minor = minor;
  gpu->limits = ir_hopper_limits;
  gpu->limits.shared_bytes = shared_bytes;
  return LOCKSTEP_OK;
}

static lockstep_status_t create_resources(gpu_t *gpu, lockstep_error_t *error) {
  for (int i = 0; i < 2; i++) TRY(CU(gpu, error, EventCreate, &gpu->timer[i], 0));
  return gpu_create_pool(gpu, error);
}

static lockstep_status_t start(gpu_t *gpu, lockstep_error_t *error) {
  TRY(driver_load(&gpu->cu, error));
  TRY(choose_device(gpu, error));
  TRY(CU(gpu, error, DevicePrimaryCtxRetain, &gpu->context, gpu->device));
  TRY(gpu_enter(gpu, error));
  return gpu_leave(gpu, create_resources(gpu, error), error);
}

lockstep_status_t gpu_open(lockstep_context_t *context, lockstep_device_t *device,
                           lockstep_error_t *error) {
  (void)context;
  gpu_t *gpu = NEW(gpu_t);
  pthread_mutex_init(&gpu->lock, NULL);
  if (start(gpu, error) != LOCKSTEP_OK) {
    close_gpu(gpu);
    return LOCKSTEP_UNAVAILABLE;
  }
  lockstep_device_t ours = {.struct_size = device->struct_size,
                            .self = gpu,
                            .device = {kDLCUDA, gpu->device},
                            .allocate = gpu_allocate,
                            .release = gpu_release,
                            .copy = copy,
                            .synchronize = synchronize,
                            .close = close_gpu,
                            .start_timer = start_timer,
                            .stop_timer = stop_timer,
                            .trim = gpu_trim};
  memcpy(device, &ours, device->struct_size < sizeof ours ? device->struct_size : sizeof ours);
  return LOCKSTEP_OK;
}
