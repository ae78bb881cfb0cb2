/* The functions that upstream's gpu-to-llvm makes host code call, so that a module lowered by it
 * runs on any backend that launches kernels. Such host code reads its buffers through pointers, so
 * they lie in unified memory and each launch is awaited: streams and events have nothing to do. */
#include "ir/gpu.h"
#include "jit/program.h"
#include "jit/runtime.h"

static void *create_handle(void) {
  static char handle;
  return &handle;
}

/* Their arguments need no names: on x86-64 the caller cleans up. */
static void do_nothing(void) {}

static void *allocate(size_t bytes) { return runtime_allocate_buffer((int64_t)bytes, NO_RESULT); }

static void copy(void *to, const void *from, size_t bytes) {
  if (bytes) memmove(to, from, bytes);
}

static void fill_halves(uint16_t *to, uint16_t value, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] = value;
}

static void fill_words(uint32_t *to, uint32_t value, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] = value;
}

/* In the order of CUDA's CUtensorMapDataType. */
static const struct {
  int code, bytes;
} map_elements[] = {{kDLUInt, 1}, {kDLUInt, 2},  {kDLUInt, 4},  {kDLInt, 4},   {kDLUInt, 8},
                    {kDLInt, 8},  {kDLFloat, 2}, {kDLFloat, 4}, {kDLFloat, 8}, {kDLBfloat, 2}};

typedef struct {
  char *allocated, *aligned;
  int64_t offset, sizes_then_strides[];
} ranked_memref_t;

/* Returns the map's 128 bytes, in the device's memory. Unlike upstream's, it heeds the memref's
 * offset and strides. */
static void *encode_tensor_map(int64_t rank, const ranked_memref_t *tensor, uint32_t element,
                               uint32_t interleave, uint32_t swizzle, uint32_t l2_promotion,
                               uint32_t fills_with_nan, const int64_t *box) {
  lockstep_tensor_map_t map = {.rank = rank,
                               .swizzle = swizzle,
                               .interleave = interleave,
                               .l2_promotion = l2_promotion,
                               .fills_with_nan = fills_with_nan};
  if (rank < 1 || rank > (int64_t)COUNT_OF(map.box) || element >= COUNT_OF(map_elements))
    runtime_fault(LOCKSTEP_FAULT_NONE, 0, "%s: a tensor map needs a rank from 1 to 5, and numbers",
                  program_file(runtime_call()->program));
  map.type_code = map_elements[element].code;
  map.element_bytes = map_elements[element].bytes;
  map.data = tensor->aligned + tensor->offset * map.element_bytes;
  for (int64_t d = 0; d < rank; d++) {
    int64_t theirs = rank - 1 - d;
    map.sizes[d] = tensor->sizes_then_strides[theirs];
    map.strides[d] = tensor->sizes_then_strides[rank + theirs] * map.element_bytes;
    map.box[d] = box[theirs];
  }
  return runtime_place_tensor_map(&map);
}

const jit_symbol_t mgpu_symbols[] = {
    JIT_SYMBOL("mgpuStreamCreate", create_handle),
    JIT_SYMBOL("mgpuStreamDestroy", do_nothing),
    JIT_SYMBOL("mgpuStreamSynchronize", do_nothing),
    JIT_SYMBOL("mgpuStreamWaitEvent", do_nothing),
    JIT_SYMBOL("mgpuEventCreate", create_handle),
    JIT_SYMBOL("mgpuEventDestroy", do_nothing),
    JIT_SYMBOL("mgpuEventRecord", do_nothing),
    JIT_SYMBOL("mgpuEventSynchronize", do_nothing),
    JIT_SYMBOL("mgpuMemHostRegisterMemRef", do_nothing),
    JIT_SYMBOL("mgpuMemHostUnregisterMemRef", do_nothing),
    JIT_SYMBOL("mgpuSetDefaultDevice", do_nothing),
    JIT_SYMBOL("mgpuMemAlloc", allocate),
    JIT_SYMBOL("mgpuMemFree", runtime_free),
    JIT_SYMBOL("mgpuMemcpy", copy),
    JIT_SYMBOL("mgpuMemset16", fill_halves),
    JIT_SYMBOL("mgpuMemset32", fill_words),
    JIT_SYMBOL("mgpuTensorMapEncodeTiledMemref", encode_tensor_map),
    {NULL, NULL},
};
