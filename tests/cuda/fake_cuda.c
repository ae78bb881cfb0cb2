#include "fake_cuda.h"

#include "driver/cuda_api.h"
#include "frontends/ptx/ptx.h"
#include "model/tensor_map.h"
#include "support/memory.h"
#include "support/text.h"

#include <stdio.h>

#define EXPORTED __attribute__((visibility("default")))
EXPORTED fake_cuda_t fake_cuda = FAKE_H100;

enum { OPT_IN_SHARED_BYTES = 227 << 10, STATIC_SHARED_BYTES = 48 << 10 };

typedef enum { BLOCK, POOLED_BLOCK, MODULE, FUNCTION, EVENT, POOL } kind_t;
typedef struct {
  kind_t kind;
  char *memory; /* its address is the handle */
  size_t bytes;
  void *owner;
  int dynamic_shared_limit;
  ptx_module_t *module; /* these two are a module's and a function's */
  ptx_kernel_t *kernel;
} object_t;
static LIST(object_t) objects;

static CUresult broken(const char *rule) {
  if (!fake_cuda.broken_rule) fake_cuda.broken_rule = rule;
  return CUDA_ERROR_INVALID_VALUE;
}

static CUresult begin(const char *function, bool needs_context) {
  if (needs_context && fake_cuda.context_depth < 1) return broken("a call needs a current context");
  if (++fake_cuda.calls != fake_cuda.fail_at &&
      !(fake_cuda.fail_in && same_string(function, fake_cuda.fail_in)))
    return CUDA_SUCCESS;
  fake_cuda.failed = function;
  return fake_cuda.failure;
}
#define BEGIN(needs_context)                                                                       \
  do {                                                                                             \
    CUresult begun = begin(__func__, needs_context);                                               \
    if (begun != CUDA_SUCCESS) return begun;                                                       \
  } while (0)

static object_t *create_object(kind_t kind, size_t bytes, void *owner) {
  object_t object = {.kind = kind,
                     .memory = aligned_alloc(256, (bytes / 256 + 1) * 256),
                     .bytes = bytes,
                     .owner = owner,
                     .dynamic_shared_limit = STATIC_SHARED_BYTES};
  memset(object.memory, MODEL_POISON_BYTE, bytes);
  LIST_PUSH(&objects, object);
  fake_cuda.live++;
  return &objects.items[objects.count - 1];
}

static void *create(kind_t kind, size_t bytes, void *owner) {
  return create_object(kind, bytes, owner)->memory;
}

static object_t *find(const void *address) {
  LIST_EACH (object, objects)
    if ((uintptr_t)address - (uintptr_t)object->memory < object->bytes) return object;
  return NULL;
}

/* A release that is made to fail still releases, as nobody could try it again. */
static CUresult destroy(const char *function, kind_t kind, void *handle) {
  object_t *object = find(handle);
  if (!object || object->kind != kind || object->memory != handle)
    return broken("only a live handle of the right kind is released");
  ptx_module_t *module = object->module;
  for (size_t i = objects.count; i-- > 0;) {
    if (objects.items[i].memory != handle && objects.items[i].owner != handle) continue;
    ptx_kernel_destroy(objects.items[i].kernel);
    free(objects.items[i].memory);
    objects.items[i] = objects.items[--objects.count];
    fake_cuda.live--;
  }
  ptx_module_destroy(module);
  return begin(function, true);
}

static void use_stream(CUstream stream) {
  fake_cuda.streams[fake_cuda.streams[0] && fake_cuda.streams[0] != stream] =
      stream ? (void *)stream : &fake_cuda;
}

static CUresult Init(unsigned flags) {
  return flags ? broken("cuInit takes no flags") : begin(__func__, false);
}

static CUresult GetErrorName(CUresult result, const char **name) {
  *name = "CUDA_ERROR_UNKNOWN";
#define NAME_ERROR(constant, value)                                                                \
  if (result == (value) && starts_with(#constant, "CUDA_")) *name = #constant;
  CUDA_CONSTANTS(NAME_ERROR)
  return CUDA_SUCCESS;
}

static CUresult GetErrorString(CUresult result, const char **meaning) {
  return GetErrorName(result, meaning);
}

static CUresult DeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return begin(__func__, false);
}

static CUresult DeviceGetName(char *name, int size, CUdevice device) {
  snprintf(name, (size_t)size, "test double %d", device);
  return begin(__func__, false);
}

static CUresult DeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  (void)device;
  *value = 0;
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = fake_cuda.major;
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *value = fake_cuda.multiprocessors;
  if (attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) *value = !fake_cuda.lacks_pools;
  if (attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
    *value = OPT_IN_SHARED_BYTES;
  return begin(__func__, false);
}

static CUresult DeviceTotalMem(size_t *bytes, CUdevice device) {
  (void)device;
  *bytes = (size_t)80 << 30;
  return begin(__func__, false);
}

static CUresult DevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  (void)device;
  BEGIN(false);
  *context = (CUcontext)&objects;
  fake_cuda.live++;
  return CUDA_SUCCESS;
}

static CUresult DevicePrimaryCtxRelease(CUdevice device) {
  (void)device;
  fake_cuda.live--;
  return begin(__func__, false);
}

static CUresult CtxGetCurrent(CUcontext *context) {
  *context = fake_cuda.context_depth ? (CUcontext)&objects : NULL;
  return begin(__func__, false);
}

static CUresult CtxGetDevice(CUdevice *device) {
  *device = 3;
  return begin(__func__, true);
}

static CUresult CtxPushCurrent(CUcontext context) {
  if (context != (CUcontext)&objects) return broken("only a retained context is pushed");
  BEGIN(false);
  fake_cuda.context_depth++;
  return CUDA_SUCCESS;
}

static CUresult CtxPopCurrent(CUcontext *context) {
  *context = (CUcontext)&objects;
  return fake_cuda.context_depth-- > 0 ? begin(__func__, false) : broken("each pop has its push");
}

static CUresult await_work(const char *function) {
  if (fake_cuda.is_capturing) return broken("nothing waits while a graph is captured");
  fake_cuda.unawaited = 0;
  return fake_cuda.kernel_fault ? fake_cuda.kernel_fault : begin(function, true);
}

static CUresult CtxSynchronize(void) {
  fake_cuda.context_waits++;
  return await_work(__func__);
}

static CUresult StreamSynchronize(CUstream stream) {
  use_stream(stream);
  fake_cuda.synchronizations++;
  return await_work(__func__);
}

static CUresult StreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  (void)stream;
  *status = fake_cuda.is_capturing;
  return begin(__func__, true);
}

static CUresult MemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
  if (fake_cuda.lacks_pools || properties->location_type != CU_MEM_LOCATION_TYPE_DEVICE)
    return broken("a pool is on a device that has them");
  BEGIN(true);
  *pool = create(POOL, 1, NULL);
  return CUDA_SUCCESS;
}

static CUresult MemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
  if (!find(pool) || attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    return broken("a threshold is set on a live pool");
  fake_cuda.kept_bytes = *(uint64_t *)value;
  return begin(__func__, true);
}

static CUresult MemPoolTrimTo(CUmemoryPool pool, size_t kept_bytes) {
  fake_cuda.trims += !kept_bytes;
  return find(pool) ? begin(__func__, true) : broken("a live pool is trimmed");
}

static CUresult MemPoolDestroy(CUmemoryPool pool) { return destroy(__func__, POOL, pool); }

static CUresult allocate(const char *function, kind_t kind, CUdeviceptr *address, size_t bytes) {
  if (!bytes) return broken("no allocation is empty");
  CUresult result = begin(function, true);
  if (result == CUDA_SUCCESS) *address = (uintptr_t)create(kind, bytes, NULL);
  return result;
}

static CUresult MemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                      CUstream stream) {
  use_stream(stream);
  return find(pool) ? allocate(__func__, POOLED_BLOCK, address, bytes)
                    : broken("memory comes from a live pool");
}

static CUresult MemFreeAsync(CUdeviceptr address, CUstream stream) {
  use_stream(stream);
  return destroy(__func__, POOLED_BLOCK, (void *)address);
}

static CUresult MemAlloc(CUdeviceptr *address, size_t bytes) {
  return allocate(__func__, BLOCK, address, bytes);
}

static CUresult MemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
  return flags == CU_MEM_ATTACH_GLOBAL ? allocate(__func__, BLOCK, address, bytes)
                                       : broken("managed memory is attached globally");
}

static CUresult MemFree(CUdeviceptr address) { return destroy(__func__, BLOCK, (void *)address); }

static CUresult MemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  const object_t *ends[] = {find((void *)to), find((void *)from)};
  if ((ends[0] && find((char *)to + bytes - 1) != ends[0]) ||
      (ends[1] && find((char *)from + bytes - 1) != ends[1]))
    return broken("a copy stays inside its blocks");
  BEGIN(true);
  use_stream(stream);
  fake_cuda.copies++;
  memmove((void *)to, (void *)from, bytes);
  return CUDA_SUCCESS;
}

static CUresult ModuleLoadDataEx(CUmodule *out, const void *ptx, unsigned count,
                                 CUjit_option *options, void **values) {
  if (fake_cuda.major != 9 && strstr(ptx, ".target sm_90a"))
    return broken("code for sm_90a is loaded on sm_90 alone");
  lockstep_error_t error = {.message = "the assembler's own words"};
  ptx_module_t *module = NULL;
  CUresult result = begin(__func__, true);
  if (result == CUDA_SUCCESS && ptx_module_create(ptx, strlen(ptx), "ptx", &module, &error))
    result = CUDA_ERROR_INVALID_PTX;
  if (result != CUDA_SUCCESS) {
    if (count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER)
      snprintf(values[0], (size_t)values[1], "%s", error.message);
    return result;
  }
  object_t *object = create_object(MODULE, 1, NULL);
  object->module = module;
  *out = (CUmodule)object->memory;
  return CUDA_SUCCESS;
}

static CUresult ModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  if (!find(module) || !find(module)->module) return broken("a function is in a live module");
  BEGIN(true);
  lockstep_error_t error;
  ptx_kernel_t *kernel = NULL;
  if (ptx_kernel_create(find(module)->module, name, NULL, &kernel, &error)) {
    fprintf(stderr, "%s\n", error.message);
    return CUDA_ERROR_NOT_FOUND;
  }
  object_t *object = create_object(FUNCTION, 1, module);
  object->kernel = kernel;
  *function = (CUfunction)object->memory;
  return CUDA_SUCCESS;
}

static CUresult ModuleUnload(CUmodule module) { return destroy(__func__, MODULE, module); }

static CUresult FuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  if (!find(function)) return broken("an attribute is of a live function");
  *value = fake_cuda.register_threads;
  if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
    *value = (int)ptx_kernel_shared_bytes(find(function)->kernel);
  return begin(__func__, true);
}

static CUresult FuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (!find(function) || attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
      value + ptx_kernel_shared_bytes(find(function)->kernel) > OPT_IN_SHARED_BYTES)
    return broken("static and dynamic shared memory fit together");
  find(function)->dynamic_shared_limit = value;
  return begin(__func__, true);
}

static CUresult TensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, uint32_t rank,
                                     void *data, const uint64_t *sizes, const uint64_t *strides,
                                     const uint32_t *box, const uint32_t *steps,
                                     CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                     CUtensorMapL2promotion promotion,
                                     CUtensorMapFloatOOBfill fill) {
  bool is_empty = data && (uintptr_t)data < 4096; /* the core's stand-in, which is never read */
  if ((uintptr_t)map % 64 || !(find(data) || is_empty) || rank < 1 || rank > 5 ||
      steps[rank - 1] != 1 || (rank > 1 && strides[0] % 16))
    return broken("a tensor map is aligned, and describes device memory");
  BEGIN(true);
  snprintf(fake_cuda.tensor_map, sizeof fake_cuda.tensor_map,
           "type %u, %u sizes %d.., stride %d, box %u.., modes %u %u %u %u", type, rank,
           (int)sizes[0], (int)strides[0], box[0], interleave, swizzle, promotion, fill);
  model_tensor_map_t encoded = {.address = (uintptr_t)data,
                                .rank_less_one = rank - 1,
                                .element = type,
                                .interleave = interleave,
                                .fills_with_nan = fill,
                                .swizzle = swizzle};
  /* Up to f32, the driver and PTX number the types alike. */
  if (type == CU_TENSOR_MAP_DATA_TYPE_FLOAT64) encoded.element = MODEL_ELEMENT_F64;
  if (type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16) encoded.element = MODEL_ELEMENT_BF16;
  for (uint32_t d = 0; d < rank; d++) {
    if (d) encoded.strides[d - 1] = strides[d - 1];
    encoded.sizes[d] = (uint32_t)sizes[d];
    encoded.box[d] = box[d];
    encoded.steps[d] = steps[d];
  }
  memcpy(map, &encoded, sizeof encoded);
  const char *problem = model_tensor_map_problem(&encoded);
  return problem ? broken(problem) : CUDA_SUCCESS;
}

static void print_to_stdout(void *user, const char *text, size_t size) {
  (void)user;
  fwrite(text, 1, size, stdout);
}

static CUresult error_of(lockstep_fault_kind_t kind) {
  if (kind == LOCKSTEP_FAULT_OUT_OF_BOUNDS) return CUDA_ERROR_ILLEGAL_ADDRESS;
  return kind == LOCKSTEP_FAULT_ASSERT ? CUDA_ERROR_ASSERT : CUDA_ERROR_LAUNCH_FAILED;
}

static void run_on_model(const model_launch_t *launch) {
  lockstep_error_t error;
  model_t *model = model_create();
  model_run_t *run = model_run_begin(model, &(model_settings_t){.print = print_to_stdout});
  model_launch(run, launch);
  if (model_run_end(run, &error) != LOCKSTEP_OK) {
    fprintf(stderr, "%s\n", error.message);
    fake_cuda.kernel_fault = error_of(error.fault);
  }
  model_destroy(model);
}

static const cuda_launch_attribute_t *find_attribute(const CUlaunchConfig *config, int id) {
  for (unsigned i = 0; i < config->attribute_count; i++)
    if (config->attributes[i].id == id) return &config->attributes[i];
  return NULL;
}

static unsigned cluster_size(const CUlaunchConfig *config, int d, unsigned otherwise) {
  const cuda_launch_attribute_t *cluster =
      find_attribute(config, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  return cluster ? cluster->cluster[d] : otherwise;
}

/* The kernel sees the live blocks and no other memory, so a pointer to the host's is a fault. */
static CUresult run_kernel(const ptx_kernel_t *kernel, const CUlaunchConfig *config,
                           void **parameters) {
  model_launch_t launch = {.dynamic_shared_bytes = config->shared_bytes};
  for (int d = 0; d < 3; d++) {
    launch.grid[d] = config->grid[d];
    launch.block[d] = config->block[d];
    launch.cluster[d] = cluster_size(config, d, 1);
  }
  model_allocation_list_t blocks = {0};
  LIST_EACH (object, objects) {
    if (object->kind != BLOCK && object->kind != POOLED_BLOCK) continue;
    uintptr_t begin = (uintptr_t)object->memory;
    LIST_PUSH(&blocks, (model_allocation_t){.begin = begin,
                                            .end = begin + object->bytes,
                                            .name = "a block of the GPU's memory",
                                            .parameter = -1});
  }
  lockstep_error_t error;
  bool is_allowed = ptx_prepare_launch(kernel, parameters, &blocks, &launch, &error) == LOCKSTEP_OK;
  if (is_allowed) run_on_model(&launch);
  free(launch.arguments);
  LIST_FREE(&blocks);
  return is_allowed ? CUDA_SUCCESS : broken("a launch keeps to its kernel's directives");
}

static CUresult LaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                               void **extra) {
  const unsigned *grid = config->grid, *block = config->block;
  if (!find(function) || extra ||
      (!parameters && ptx_kernel_entry(find(function)->kernel)->parameter_count))
    return broken("a live function is launched with parameters");
  if (!grid[0] || !grid[1] || !grid[2] || grid[0] > INT32_MAX || grid[1] > 65535 || grid[2] > 65535)
    return broken("a grid is within the limits");
  if (!block[0] || block[2] > 64 ||
      block[0] * block[1] * block[2] > (unsigned)fake_cuda.register_threads)
    return broken("a block is within the limits");
  if (config->shared_bytes > (unsigned)find(function)->dynamic_shared_limit)
    return broken("shared memory above 48 KiB is asked for");
  BEGIN(true);
  use_stream(config->stream);
  fake_cuda.launches++;
  fake_cuda.unawaited++;
  fake_cuda.cluster_blocks = cluster_size(config, 0, 0);
  fake_cuda.starts_early =
      find_attribute(config, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  memcpy(fake_cuda.grid, grid, sizeof fake_cuda.grid);
  memcpy(fake_cuda.block, block, sizeof fake_cuda.block);
  fake_cuda.shared_bytes = config->shared_bytes;
  if (fake_cuda.skips_kernels || fake_cuda.kernel_fault) return CUDA_SUCCESS;
  return run_kernel(find(function)->kernel, config, parameters);
}

static CUresult EventCreate(CUevent *event, unsigned flags) {
  (void)flags;
  BEGIN(true);
  *event = create(EVENT, 1, NULL);
  return CUDA_SUCCESS;
}

static CUresult EventRecord(CUevent event, CUstream stream) {
  use_stream(stream);
  return find(event) ? begin(__func__, true) : broken("a live event is recorded");
}

static CUresult EventSynchronize(CUevent event) {
  return find(event) ? begin(__func__, true) : broken("a live event is awaited");
}

static CUresult EventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  *milliseconds = 250;
  return start != end ? begin(__func__, true) : broken("a time lies between two events");
}

static CUresult EventDestroy(CUevent event) { return destroy(__func__, EVENT, event); }

EXPORTED CUresult cuGetProcAddress_v2(const char *name, void **out, int version, uint64_t flags,
                                      CUdriverProcAddressQueryResult *found) {
  (void)flags, (void)found;
#define FILL_SLOT(function, ...) .function = (function),
  static const cuda_api_t api = {CUDA_FUNCTIONS(FILL_SLOT)};
  *out = NULL;
  if (version != CUDA_API_VERSION) return broken("one version is asked for");
#define MATCH_NAME(function, ...)                                                                  \
  if (same_string(name, "cu" #function)) *out = (void *)api.function;
  CUDA_FUNCTIONS(MATCH_NAME)
  if (fake_cuda.missing && same_string(name, fake_cuda.missing)) *out = NULL;
  return CUDA_SUCCESS;
}

/* ---- What bench/gpu.c looks up by name, for its bare launches ---- */

EXPORTED CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return DevicePrimaryCtxRetain(context, device);
}

EXPORTED CUresult cuCtxSetCurrent(CUcontext context) { return CtxPushCurrent(context); }

EXPORTED CUresult cuModuleLoadData(CUmodule *module, const void *ptx) {
  return ModuleLoadDataEx(module, ptx, 0, NULL, NULL);
}

EXPORTED CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return ModuleGetFunction(function, module, name);
}

EXPORTED CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, CUstream stream,
                                 void **parameters, void **extra) {
  CUlaunchConfig config = {.grid = {grid_x, grid_y, grid_z},
                           .block = {block_x, block_y, block_z},
                           .shared_bytes = shared_bytes,
                           .stream = stream};
  return LaunchKernelEx(&config, function, parameters, extra);
}

/* For tests in Python, where the fields of fake_cuda have no names. */
EXPORTED int fake_cuda_unawaited(void) { return fake_cuda.unawaited; }

EXPORTED CUresult fake_cuda_allocate(void **out, size_t bytes) {
  *out = create(BLOCK, bytes, NULL);
  return CUDA_SUCCESS;
}
