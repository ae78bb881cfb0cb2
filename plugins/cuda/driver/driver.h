/* All that touches libcuda. The GPU's primary context is shared with the application, and is
 * current only during a call. */
#ifndef LOCKSTEP_CUDA_DRIVER_H
#define LOCKSTEP_CUDA_DRIVER_H

#include "driver/cuda_api.h"
#include "support/error.h"
#include "support/map.h"
#include "support/memory.h"

#include <lockstep/plugin.h>
#include <pthread.h>

typedef struct {
  void *address;
  bool unified;
} gpu_block_t;
typedef LIST(gpu_block_t) gpu_block_list_t;

typedef struct {
  cuda_api_t cu;
  CUdevice device;
  CUcontext context;
  CUmemoryPool pool; /* NULL where the device has none */
  CUevent timer[2];
  lockstep_limits_t limits;
  int major, minor, multiprocessors;
  uint64_t kept_bytes;  /* how much memory may lie unused */
  pthread_mutex_t lock; /* of the next three: a buffer may be freed on any thread */
  map_t block_bytes;    /* by address */
  gpu_block_list_t retired;
  size_t retired_bytes;
  /* The first failure that nobody could be told of, or that has ruined the context. */
  lockstep_status_t deferred;
  bool lost;
  lockstep_error_t deferred_error;
} gpu_t;

/* library.c. Loads and starts the driver. */
lockstep_status_t driver_load(cuda_api_t *cu, lockstep_error_t *error);
lockstep_status_t driver_status(gpu_t *gpu, CUresult result, const char *call,
                                lockstep_error_t *error);
#define CU(gpu, error, name, ...) driver_status(gpu, (gpu)->cu.name(__VA_ARGS__), "cu" #name, error)

/* device.c */
lockstep_status_t gpu_open(lockstep_context_t *context, lockstep_device_t *device,
                           lockstep_error_t *error);
/* A successful enter needs a leave, which returns `status` unless that is LOCKSTEP_OK. */
lockstep_status_t gpu_enter(gpu_t *gpu, lockstep_error_t *error);
lockstep_status_t gpu_leave(gpu_t *gpu, lockstep_status_t status, lockstep_error_t *error);
/* For the steps that free something, and so have nobody to tell: the next call reports the failure.
 */
void gpu_defer(gpu_t *gpu, lockstep_status_t status, const lockstep_error_t *error);
bool gpu_enter_to_free(gpu_t *gpu);
void gpu_await_all(gpu_t *gpu); /* the work on every stream */

/* memory.c. The last three are slots of lockstep_device_t. */
lockstep_status_t gpu_create_pool(gpu_t *gpu, lockstep_error_t *error);
void gpu_free_retired(gpu_t *gpu, void *stream);
lockstep_status_t gpu_allocate(void *self, size_t bytes, bool unified, void *stream, void **out,
                               lockstep_error_t *error);
void gpu_release(void *self, void *address, bool unified, void *stream);
lockstep_status_t gpu_trim(void *self, lockstep_error_t *error);

/* kernels.c */
typedef struct {
  CUfunction function;
  int most_threads;
  bool may_start_early; /* before the kernel ahead of it has ended, since it waits by itself */
} gpu_kernel_t;
/* `image` is a cubin, or PTX with a NUL after it. */
lockstep_status_t gpu_load_module(gpu_t *gpu, const char *image, CUmodule *out_module,
                                  lockstep_error_t *error);
lockstep_status_t gpu_find_kernel(gpu_t *gpu, CUmodule module, const char *name,
                                  gpu_kernel_t *out_kernel, lockstep_error_t *error);
void gpu_unload_module(gpu_t *gpu, CUmodule module);
lockstep_status_t gpu_encode_tensor_map(gpu_t *gpu, const lockstep_tensor_map_t *map,
                                        CUtensorMap *out, lockstep_error_t *error);
lockstep_status_t gpu_launch(gpu_t *gpu, const gpu_kernel_t *kernel,
                             const lockstep_launch_t *launch, void **parameters, void *stream,
                             lockstep_error_t *error);

/* tileiras.c */
lockstep_status_t tileiras_find(text_t *path, lockstep_error_t *error);
lockstep_status_t tileiras_compile(const char *program, const char *architecture,
                                   const text_t *bytecode, text_t *cubin, lockstep_error_t *error);

#endif
