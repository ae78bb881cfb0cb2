/* The plugin's own declarations of the Driver API, against NVIDIA's. */
#include <cuda.h>
#include <cudaTypedefs.h>

#include "driver/cuda_api.h"
#include "support/testing.h"

#define SAME_TYPE(a, b) __builtin_types_compatible_p(a, b)

static void constants(void **state UNUSED) {
#define CHECK_CONSTANT(name, value) assert_int_equal(name, value);
  CUDA_CONSTANTS(CHECK_CONSTANT)
}

static void signatures(void **state UNUSED) {
#define CHECK_SIGNATURE(name, version, ...)                                                        \
  assert_true(SAME_TYPE(CUresult (*)(__VA_ARGS__), PFN_cu##name##_v##version) &&                   \
              (version) <= CUDA_API_VERSION);
  CUDA_FUNCTIONS(CHECK_SIGNATURE)
  assert_true(SAME_TYPE(cuda_get_proc_address_t, PFN_cuGetProcAddress_v12000));
  /* What the plugin takes these for when there is no cuda.h. */
  assert_true(SAME_TYPE(CUresult, unsigned) && SAME_TYPE(CUdevice_attribute, unsigned) &&
              SAME_TYPE(CUfunction_attribute, unsigned));
  assert_true(SAME_TYPE(CUjit_option, unsigned) && SAME_TYPE(CUmemPool_attribute, unsigned));
  assert_true(SAME_TYPE(CUdevice, int) && SAME_TYPE(CUdeviceptr, unsigned long long));
}

#define assert_field(ours, field, theirs, member)                                                  \
  assert_int_equal(offsetof(ours, field), offsetof(theirs, member))

static void layouts(void **state UNUSED) {
  assert_int_equal(sizeof(cuda_pool_properties_t), sizeof(CUmemPoolProps));
  assert_field(cuda_pool_properties_t, handle_types, CUmemPoolProps, handleTypes);
  assert_field(cuda_pool_properties_t, location_type, CUmemPoolProps, location.type);
  assert_field(cuda_pool_properties_t, location_id, CUmemPoolProps, location.id);
  assert_int_equal(sizeof(cuda_launch_attribute_t), sizeof(CUlaunchAttribute));
  assert_field(cuda_launch_attribute_t, cluster, CUlaunchAttribute, value.clusterDim);
  assert_int_equal(sizeof(cuda_launch_config_t), sizeof(CUlaunchConfig));
  assert_field(cuda_launch_config_t, block, CUlaunchConfig, blockDimX);
  assert_field(cuda_launch_config_t, shared_bytes, CUlaunchConfig, sharedMemBytes);
  assert_field(cuda_launch_config_t, stream, CUlaunchConfig, hStream);
  assert_field(cuda_launch_config_t, attributes, CUlaunchConfig, attrs);
  assert_field(cuda_launch_config_t, attribute_count, CUlaunchConfig, numAttrs);
}

RUN_TESTS(TEST(constants), TEST(signatures), TEST(layouts))
