/* The part of the CUDA Driver API that the plugin uses, as of CUDA 12.0, so that it builds without
 * a toolkit. Where cuda.h is installed, tests/cuda/declarations_test.c holds all this against it,
 * by including it first. */
#ifndef LOCKSTEP_CUDA_API_H
#define LOCKSTEP_CUDA_API_H

#include <stddef.h>
#include <stdint.h>

/* Asking for one version pins each function's signature; later ones change some. */
#define CUDA_API_VERSION 12000

#define CUDA_CONSTANTS(X)                                                                          \
  X(CUDA_SUCCESS, 0)                                                                               \
  X(CUDA_ERROR_INVALID_VALUE, 1)                                                                   \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                   \
  X(CUDA_ERROR_STUB_LIBRARY, 34)                                                                   \
  X(CUDA_ERROR_NO_DEVICE, 100)                                                                     \
  X(CUDA_ERROR_INVALID_CONTEXT, 201)                                                               \
  X(CUDA_ERROR_INVALID_PTX, 218)                                                                   \
  X(CUDA_ERROR_NOT_FOUND, 500)                                                                     \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                                               \
  X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                                                \
  X(CUDA_ERROR_ASSERT, 710)                                                                        \
  X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                                          \
  X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)                                                            \
  X(CUDA_ERROR_LAUNCH_FAILED, 719)                                                                 \
  X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                                                        \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                  \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                              \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                              \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                     \
  X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)                                               \
  X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                                    \
  X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                                        \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                            \
  X(CU_JIT_ERROR_LOG_BUFFER, 5)                                                                    \
  X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                                         \
  X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)                                      \
  X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                                                      \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                                              \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                                                             \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                                                             \
  X(CU_TENSOR_MAP_DATA_TYPE_INT32, 3)                                                              \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT64, 4)                                                             \
  X(CU_TENSOR_MAP_DATA_TYPE_INT64, 5)                                                              \
  X(CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 6)                                                            \
  X(CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 7)                                                            \
  X(CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 8)                                                            \
  X(CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 9)                                                           \
  X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                                                              \
  X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                                              \
  X(CU_MEM_ATTACH_GLOBAL, 1)                                                                       \
  X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                                \
  X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)

typedef struct {
  int allocation_type, handle_types, location_type, location_id;
  void *security_attributes;
  unsigned char reserved[64];
} cuda_pool_properties_t;

typedef struct {
  int id;
  union {
    unsigned cluster[3];
    int is_allowed;
    uint64_t storage[8];
  };
} cuda_launch_attribute_t;

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  cuda_launch_attribute_t *attributes;
  unsigned attribute_count;
} cuda_launch_config_t;

typedef struct {
  _Alignas(128) uint64_t opaque[16];
} cuda_tensor_map_t;

#ifndef CUDA_VERSION
#define CUDA_DEFINE_CONSTANT(name, value) name = (value),
enum { CUDA_CONSTANTS(CUDA_DEFINE_CONSTANT) };
typedef unsigned CUresult, CUdevice_attribute, CUfunction_attribute, CUjit_option,
    CUmemPool_attribute;
typedef unsigned CUdriverProcAddressQueryResult, CUstreamCaptureStatus;
typedef unsigned CUtensorMapDataType, CUtensorMapInterleave, CUtensorMapSwizzle,
    CUtensorMapL2promotion, CUtensorMapFloatOOBfill;
typedef cuda_tensor_map_t CUtensorMap;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUevent_st *CUevent;
typedef struct CUfunc_st *CUfunction;
typedef struct CUmemPoolHandle_st *CUmemoryPool;
typedef struct CUmod_st *CUmodule;
typedef struct CUstream_st *CUstream;
typedef cuda_pool_properties_t CUmemPoolProps;
typedef cuda_launch_config_t CUlaunchConfig;
#endif

typedef CUresult (*cuda_get_proc_address_t)(const char *, void **, int, uint64_t,
                                            CUdriverProcAddressQueryResult *);

/* Each is cu<name>, with the version that brought in the signature that 12.0 has. */
#define CUDA_FUNCTIONS(X)                                                                          \
  X(Init, 2000, unsigned)                                                                          \
  X(GetErrorName, 6000, CUresult, const char **)                                                   \
  X(GetErrorString, 6000, CUresult, const char **)                                                 \
  X(DeviceGet, 2000, CUdevice *, int)                                                              \
  X(DeviceGetName, 2000, char *, int, CUdevice)                                                    \
  X(DeviceGetAttribute, 2000, int *, CUdevice_attribute, CUdevice)                                 \
  X(DeviceTotalMem, 3020, size_t *, CUdevice)                                                      \
  X(DevicePrimaryCtxRetain, 7000, CUcontext *, CUdevice)                                           \
  X(DevicePrimaryCtxRelease, 11000, CUdevice)                                                      \
  X(CtxGetCurrent, 4000, CUcontext *)                                                              \
  X(CtxGetDevice, 2000, CUdevice *)                                                                \
  X(CtxPushCurrent, 4000, CUcontext)                                                               \
  X(CtxPopCurrent, 4000, CUcontext *)                                                              \
  X(CtxSynchronize, 2000, void)                                                                    \
  X(StreamSynchronize, 2000, CUstream)                                                             \
  X(StreamIsCapturing, 10000, CUstream, CUstreamCaptureStatus *)                                   \
  X(MemPoolCreate, 11020, CUmemoryPool *, const CUmemPoolProps *)                                  \
  X(MemPoolSetAttribute, 11020, CUmemoryPool, CUmemPool_attribute, void *)                         \
  X(MemPoolTrimTo, 11020, CUmemoryPool, size_t)                                                    \
  X(MemPoolDestroy, 11020, CUmemoryPool)                                                           \
  X(MemAllocFromPoolAsync, 11020, CUdeviceptr *, size_t, CUmemoryPool, CUstream)                   \
  X(MemFreeAsync, 11020, CUdeviceptr, CUstream)                                                    \
  X(MemAlloc, 3020, CUdeviceptr *, size_t)                                                         \
  X(MemAllocManaged, 6000, CUdeviceptr *, size_t, unsigned)                                        \
  X(MemFree, 3020, CUdeviceptr)                                                                    \
  X(MemcpyAsync, 4000, CUdeviceptr, CUdeviceptr, size_t, CUstream)                                 \
  X(ModuleLoadDataEx, 2010, CUmodule *, const void *, unsigned, CUjit_option *, void **)           \
  X(ModuleGetFunction, 2000, CUfunction *, CUmodule, const char *)                                 \
  X(ModuleUnload, 2000, CUmodule)                                                                  \
  X(FuncGetAttribute, 2020, int *, CUfunction_attribute, CUfunction)                               \
  X(FuncSetAttribute, 9000, CUfunction, CUfunction_attribute, int)                                 \
  X(LaunchKernelEx, 11060, const CUlaunchConfig *, CUfunction, void **, void **)                   \
  X(TensorMapEncodeTiled, 12000, CUtensorMap *, CUtensorMapDataType, uint32_t, void *,             \
    const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *, CUtensorMapInterleave, \
    CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill)                           \
  X(EventCreate, 2000, CUevent *, unsigned)                                                        \
  X(EventRecord, 2000, CUevent, CUstream)                                                          \
  X(EventSynchronize, 2000, CUevent)                                                               \
  X(EventElapsedTime, 2000, float *, CUevent, CUevent)                                             \
  X(EventDestroy, 4000, CUevent)

#define CUDA_DECLARE_SLOT(name, version, ...) CUresult (*name)(__VA_ARGS__);
typedef struct {
  CUDA_FUNCTIONS(CUDA_DECLARE_SLOT)
} cuda_api_t;

#endif
