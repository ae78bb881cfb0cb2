#include "driver/driver.h"

#include <dlfcn.h>

static lockstep_status_t resolve(cuda_get_proc_address_t find, const char *name, void **slot,
                                 lockstep_error_t *error) {
  /* It can succeed and give NULL. */
  if (find(name, slot, CUDA_API_VERSION, 0, NULL) == CUDA_SUCCESS && *slot) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_UNAVAILABLE,
              "the NVIDIA driver lacks %s; it must be one for CUDA 12.0 or later", name);
}

static void describe(const cuda_api_t *cu, CUresult result, const char *call,
                     lockstep_error_t *error) {
  const char *name = NULL, *meaning = NULL;
  if (cu->GetErrorName(result, &name) != CUDA_SUCCESS ||
      cu->GetErrorString(result, &meaning) != CUDA_SUCCESS)
    error_set(error, "%s failed with error %u", call, result);
  else
    error_set(error, "%s failed with %s: %s", call, name, meaning);
}

static lockstep_status_t explain_start(CUresult result, lockstep_error_t *error) {
  if (result == CUDA_ERROR_STUB_LIBRARY)
    return FAIL(error, LOCKSTEP_UNAVAILABLE,
                "libcuda.so.1 is the toolkit's link stub, and not the NVIDIA driver");
  if (result == CUDA_ERROR_NO_DEVICE)
    return FAIL(error, LOCKSTEP_UNAVAILABLE, "the NVIDIA driver finds no GPU");
  if (result == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
    return FAIL(
        error, LOCKSTEP_UNAVAILABLE,
        "libcuda.so.1 does not match the NVIDIA kernel module; reboot after updating the driver");
  return LOCKSTEP_OK;
}

lockstep_status_t driver_load(cuda_api_t *cu, lockstep_error_t *error) {
  /* Never closed: the driver has threads of its own. */
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return FAIL(error, LOCKSTEP_UNAVAILABLE, "there is no NVIDIA driver (%s)", dlerror());
  /* dlsym would give the oldest version of each function. */
  cuda_get_proc_address_t find = (cuda_get_proc_address_t)dlsym(library, "cuGetProcAddress_v2");
  if (!find)
    return FAIL(error, LOCKSTEP_UNAVAILABLE,
                "the NVIDIA driver is too old; it must be one for CUDA 12.0 or later");
  TRY(explain_start(find("cuInit", (void **)&cu->Init, CUDA_API_VERSION, 0, NULL), error));
#define CUDA_RESOLVE(name, ...) TRY(resolve(find, "cu" #name, (void **)&cu->name, error));
  CUDA_FUNCTIONS(CUDA_RESOLVE)
  CUresult result = cu->Init(0);
  TRY(explain_start(result, error));
  if (result == CUDA_SUCCESS) return LOCKSTEP_OK;
  describe(cu, result, "cuInit", error);
  return LOCKSTEP_UNAVAILABLE;
}

static lockstep_fault_kind_t fault_of(CUresult result) {
  if (result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_MISALIGNED_ADDRESS)
    return LOCKSTEP_FAULT_OUT_OF_BOUNDS;
  if (result == CUDA_ERROR_ASSERT) return LOCKSTEP_FAULT_ASSERT;
  if (result == CUDA_ERROR_LAUNCH_TIMEOUT) return LOCKSTEP_FAULT_TIMEOUT;
  if (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED)
    return LOCKSTEP_FAULT_CRASH;
  return LOCKSTEP_FAULT_NONE;
}

lockstep_status_t driver_status(gpu_t *gpu, CUresult result, const char *call,
                                lockstep_error_t *error) {
  if (result == CUDA_SUCCESS) return LOCKSTEP_OK;
  describe(&gpu->cu, result, call, error);
  if (fault_of(result) == LOCKSTEP_FAULT_NONE)
    return result == CUDA_ERROR_OUT_OF_MEMORY ? LOCKSTEP_OUT_OF_MEMORY : LOCKSTEP_DEVICE_ERROR;
  error_prefix(error, "a kernel faulted, and this process has lost the GPU: ");
  error->fault = fault_of(result);
  if (!gpu->lost) {
    gpu->lost = true;
    gpu->deferred = LOCKSTEP_KERNEL_FAULT;
    gpu->deferred_error = *error;
  }
  return LOCKSTEP_KERNEL_FAULT;
}
