/* The driver layer, on a test double of libcuda. This is never a GPU run. */
#include "fake_cuda.h"
#include "support/testing.h"

#include <dlfcn.h>

enum {
  OUT_OF_MEMORY = 2,
  STUB_LIBRARY = 34,
  NO_DEVICE = 100,
  ILLEGAL_ADDRESS = 700,
  MISMATCH = 803,
  UNKNOWN = 999
};
static fake_cuda_t *fake;

/* Two kernels, a temporary, a constant, and a value that is read back. */
static const char sum_source[] =
    "func.func @f(%x: tensor<4x40000xf32>) -> (tensor<4xf32>, f32) {\n"
    "  %start = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>\n  %c0 = arith.constant "
    "0 : index\n"
    "  %s = linalg.reduce { arith.addf } ins(%x : tensor<4x40000xf32>) outs(%start : "
    "tensor<4xf32>) dimensions = [1]\n"
    "  %first = tensor.extract %s[%c0] : tensor<4xf32>\n  return %s, %first : tensor<4xf32>, "
    "f32\n}";
static const char negate_source[] =
    "func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {\n"
    "  %y = arith.negf %x : tensor<?xf32>\n  return %y : tensor<?xf32>\n}";

static void reset(void) {
  *fake = (fake_cuda_t)FAKE_H100;
  fake->failure = UNKNOWN;
}

static int start(void **state) {
  /* The plugin's dlopen then finds it by its soname. */
  text_t path = {0};
  text_append_build_path(&path, "tests/cuda/fake_cuda.so");
  fake = dlsym(dlopen(path.data, RTLD_NOW), "fake_cuda");
  text_free(&path);
  if (!fake || set_up(state)) return -1;
  reset();
  return lockstep_backend_find(context, "cuda", &backend, &error) ? -1 : 0;
}

static int finish(void **state) {
  tear_down(state);
  if (!fake->broken_rule && !fake->live && !fake->context_depth) return 0;
  print_error("%d objects are live, %d contexts are pushed, and the broken rule is: %s\n",
              fake->live, fake->context_depth, fake->broken_rule);
  return -1;
}
#define DRIVER_TEST(function) cmocka_unit_test_setup_teardown(function, start, finish)

static void says_why_it_is_unavailable(void **state UNUSED) {
  static const struct {
    unsigned failure;
    const char *words;
  } reasons[] = {{STUB_LIBRARY, "link stub"},
                 {NO_DEVICE, "finds no GPU"},
                 {MISMATCH, "does not match"},
                 {UNKNOWN, "cuInit failed"}};
  for (size_t i = 0; i < COUNT_OF(reasons); i++) {
    fake->fail_in = "Init";
    fake->failure = reasons[i].failure;
    assert_status(lockstep_backend_open(backend, NULL, &error), LOCKSTEP_UNAVAILABLE,
                  reasons[i].words);
  }
  reset();
  fake->missing = "cuLaunchKernelEx";
  assert_status(lockstep_backend_open(backend, NULL, &error), LOCKSTEP_UNAVAILABLE,
                "lacks cuLaunchKernelEx");
  reset();
  fake->major = 8;
  assert_status(lockstep_backend_open(backend, NULL, &error), LOCKSTEP_UNAVAILABLE,
                "test double 0, is sm_80");
}

static void uses_the_applications_device(void **state UNUSED) {
  DLDevice device;
  fake->context_depth = 1;
  assert_ok(lockstep_backend_open(backend, &device, &error));
  assert_true(device.device_type == kDLCUDA && device.device_id == 3);
  assert_int_equal(fake->context_depth--, 1);
}

static void a_call_on_device_buffers_only_launches(void **state UNUSED) {
  lockstep_executable_t *executable = compile(negate_source);
  DLTensor x = on_device(array_of(F32, "5000", NULL)), y = on_device(x);
  int stream = 0;
  lockstep_call_t request = {.struct_size = sizeof request,
                             .arguments = &x,
                             .argument_count = 1,
                             .outputs = &y,
                             .result_count = 1,
                             .stream = &stream};
  fake->streams[0] = fake->streams[1] = NULL;
  fake->synchronizations = fake->copies = 0;
  assert_ok(lockstep_call(executable, &request, &error));
  assert_true(fake->launches == 1 && fake->grid[0] == 5 && fake->block[0] == 256);
  assert_true(fake->synchronizations == 0 && fake->copies == 0);

  /* With host buffers it copies and waits, still on the caller's stream alone. */
  double seconds = 0;
  x = array_of(F32, "5000", NULL);
  y = array_of(F32, "5000", NULL);
  request.seconds = &seconds;
  assert_ok(lockstep_call(executable, &request, &error));
  assert_true(fake->copies == 2 && fake->synchronizations > 0 && seconds == 0.25);
  assert_true(fake->streams[0] == &stream && !fake->streams[1]);
}

static void an_empty_call_launches_nothing(void **state UNUSED) {
  DLTensor result;
  assert_ok(call(compile(negate_source), ARGUMENTS(array_of(F32, "0", NULL)), &result, 1));
  assert_int_equal(fake->launches, 0);
}

static void works_without_pools(void **state UNUSED) {
  fake->lacks_pools = true;
  DLTensor results[2];
  assert_ok(call(compile(sum_source), ARGUMENTS(array_of(F32, "4x40000", NULL)), results, 2));
  assert_int_equal(fake->launches, 2);
}

static void keeps_to_the_launch_limits(void **state UNUSED) {
  lockstep_executable_t *executable =
      compile(read_text(build_path("share/cases/gpu/gpu-dynamic-shared/kernel.mlir")));
  assert_ok(call(executable, ARGUMENTS(array_of(I32, "16384", NULL), array_of(I32, "16384", NULL)),
                 NULL, 0));
  assert_int_equal(fake->shared_bytes, 65536);
  executable = compile(read_text(build_path("share/cases/gpu/gpu-transpose/kernel.mlir")));
  assert_status(call(executable,
                     ARGUMENTS(array_of(F32, "1048577x1", NULL), array_of(F32, "1x1048577", NULL)),
                     NULL, 0),
                LOCKSTEP_UNSUPPORTED, "the grid's y size is 65537, and the limit is 65535");
  fake->register_threads = 128;
  DLTensor result;
  assert_status(call(compile(negate_source), ARGUMENTS(array_of(F32, "8", NULL)), &result, 1),
                LOCKSTEP_UNSUPPORTED, "room for 128");
}

static void reports_the_drivers_errors(void **state UNUSED) {
  lockstep_executable_t *executable = NULL;
  DLTensor result;
  fake->fail_in = "ModuleLoadDataEx";
  assert_status(lockstep_compile(entry_of(negate_source), backend, NULL, &executable, &error),
                LOCKSTEP_DEVICE_ERROR, "the assembler's own words");
  fake->fail_in = "MemAllocFromPoolAsync";
  fake->failure = OUT_OF_MEMORY;
  executable = compile(negate_source);
  assert_status(call(executable, ARGUMENTS(array_of(F32, "8", NULL)), &result, 1),
                LOCKSTEP_OUT_OF_MEMORY, "no room for 32 bytes");

  fake->fail_in = "StreamSynchronize";
  fake->failure = ILLEGAL_ADDRESS;
  assert_status(call(executable, ARGUMENTS(array_of(F32, "8", NULL)), &result, 1),
                LOCKSTEP_KERNEL_FAULT, "lost the GPU");
  fake->fail_in = NULL;
  assert_status(call(executable, ARGUMENTS(array_of(F32, "8", NULL)), &result, 1),
                LOCKSTEP_KERNEL_FAULT, "lost the GPU");
  assert_int_equal(error.fault, LOCKSTEP_FAULT_OUT_OF_BOUNDS);
}

/* From opening the device to closing it. `calls` gets how many came before the closing. */
static lockstep_status_t whole_life(const DLTensor *x, int *calls) {
  lockstep_context_t *own = NULL;
  lockstep_module_t *module = NULL;
  const lockstep_entry_t *entry = NULL;
  lockstep_backend_t *cuda = NULL;
  lockstep_executable_t *executable = NULL;
  DLManagedTensor *results[2] = {0};
  double seconds = 0;
  lockstep_call_t request = {.struct_size = sizeof request,
                             .arguments = x,
                             .argument_count = 1,
                             .results = results,
                             .result_count = 2,
                             .seconds = &seconds};
  lockstep_options_t options = {.struct_size = sizeof options, .opt_level = 0, .fuse_fma = false};
  assert_ok(lockstep_context_create(&own, &error));
  assert_ok(lockstep_module_create(own, sum_source, strlen(sum_source), NULL, &module, &error));
  assert_ok(lockstep_module_find_entry(module, NULL, &entry, &error));
  assert_ok(lockstep_backend_find(own, "cuda", &cuda, &error));
  lockstep_status_t status = lockstep_compile(entry, cuda, &options, &executable, &error);
  if (status == LOCKSTEP_OK) status = lockstep_call(executable, &request, &error);
  lockstep_executable_destroy(executable);
  /* A failure while something was freed comes out here. */
  if (status == LOCKSTEP_OK) status = lockstep_backend_synchronize(cuda, NULL, &error);
  *calls = fake->calls;
  for (int i = 0; i < 2; i++) lockstep_buffer_destroy(results[i]);
  lockstep_module_destroy(module);
  lockstep_context_destroy(own);
  return status;
}

static void every_failure_is_reported_and_leaks_nothing(void **state UNUSED) {
  DLTensor x = array_of(F32, "4x40000", NULL);
  fake->skips_kernels = true;
  int calls = 0, ignored = 0;
  assert_ok(whole_life(&x, &calls));
  assert_true(calls > 50);
  for (int failing = 1; failing <= calls; failing++) {
    reset();
    fake->skips_kernels = true;
    fake->fail_at = failing;
    assert_int_not_equal(whole_life(&x, &ignored), LOCKSTEP_OK);
    assert_contains(error.message, fake->failed);
    assert_null(fake->broken_rule);
    assert_int_equal(fake->context_depth, 0);
    /* Without a context, the one thing that was about to be freed cannot be. */
    if (!same_string(fake->failed, "CtxPushCurrent")) assert_int_equal(fake->live, 0);
  }
  reset();
}

static void tensor_maps_travel_in_the_parameters(void **state UNUSED) {
  lockstep_executable_t *executable =
      compile(read_text(build_path("share/cases/hopper/hopper-gemm-cluster/kernel.mlir")));
  DLTensor arguments[] = {on_device(array_of(F16, "3x8", NULL)),
                          on_device(array_of(F16, "8x24", NULL)),
                          on_device(array_of(F32, "3x24", NULL))};
  fake->copies = 0;
  assert_ok(call(executable, arguments, 3, NULL, 0));
  assert_string_equal(fake->tensor_map, "type 7, 2 sizes 24.., stride 96, box 32.., modes 0 3 2 0");
  assert_true(fake->launches == 1 && fake->copies == 0 && fake->cluster_blocks == 2);
  assert_false(fake->starts_early); /* a hand-written kernel would not wait for the one before */
  arguments[0] = on_device(array_of(F16, "3x9", NULL));
  assert_status(call(executable, arguments, 3, NULL, 0), LOCKSTEP_INVALID_ARGUMENT,
                "strides must be multiples of 16 bytes");
}

static const char matmul_source[] =
    "!a = tensor<?x64xf16>\n!b = tensor<64x64xf16>\n!c = tensor<?x64xf32>\n"
    "func.func @f(%a: !a, %b: !b, %c: !c) -> !c {\n"
    "  %d = linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c) -> !c\n  return %d : !c\n}";

static void multiply(const char *rows) {
  DLTensor result;
  assert_ok(call(compile(matmul_source),
                 ARGUMENTS(array_of(F16, format("%sx64", rows), NULL), array_of(F16, "64x64", NULL),
                           array_of(F32, format("%sx64", rows), NULL)),
                 &result, 1));
}

static void a_later_gpu_gets_kernels_that_it_can_load(void **state UNUSED) {
  fake->major = 10;
  multiply("3");
  assert_int_equal(fake->launches, 1);
  lockstep_executable_t *executable = NULL;
  const char *own = read_text(build_path("share/cases/hopper/hopper-gemm/kernel.mlir"));
  assert_status(lockstep_compile(entry_of(own), backend, NULL, &executable, &error),
                LOCKSTEP_UNSUPPORTED, "only sm_90 has, and the GPU is sm_100");
}

static void persistent_blocks_are_as_many_as_the_card_has_room_for(void **state UNUSED) {
  fake->multiprocessors = 3;
  multiply("320");
  assert_int_equal(fake->grid[0], 3);
  assert_true(fake->starts_early);
}

static DLManagedTensor *negate_on_device(lockstep_executable_t *executable, DLTensor x) {
  DLManagedTensor *result = NULL;
  lockstep_call_t request = {.struct_size = sizeof request,
                             .arguments = &x,
                             .argument_count = 1,
                             .results = &result,
                             .result_count = 1};
  assert_ok(lockstep_call(executable, &request, &error));
  return result;
}

static void freeing_a_result_does_not_wait(void **state UNUSED) {
  lockstep_executable_t *executable = compile(negate_source);
  DLTensor x = on_device(array_of(F32, "8", NULL));
  int live = fake->live;
  fake->is_capturing = fake->skips_kernels = true;
  for (int round = 0; round < 1100; round++)
    lockstep_buffer_destroy(negate_on_device(executable, x));
  assert_int_equal(fake->context_waits, 0);
  /* The blocks go together, after one wait, as soon as that is allowed. */
  fake->is_capturing = false;
  lockstep_buffer_destroy(negate_on_device(executable, x));
  assert_int_equal(fake->context_waits, 1);
  assert_int_equal(fake->live, live + 1);
}

static void unused_memory_goes_back(void **state UNUSED) {
  lockstep_executable_t *executable = compile(negate_source);
  DLTensor x = on_device(array_of(F32, "8", NULL));
  int live = fake->live;
  assert_int_equal(fake->kept_bytes, UINT64_C(5) << 30);
  lockstep_buffer_destroy(negate_on_device(executable, x));
  assert_ok(lockstep_backend_trim(backend, &error));
  assert_true(fake->trims == 1 && fake->live == live);

  /* An allocation that finds no room trims, and tries again. */
  fake->fail_at = fake->calls + 2;
  fake->failure = OUT_OF_MEMORY;
  lockstep_buffer_destroy(negate_on_device(executable, x));
  assert_string_equal(fake->failed, "MemAllocFromPoolAsync");
  assert_int_equal(fake->trims, 2);
}

static void a_check_fills_fresh_memory(void **state UNUSED) {
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.find_faults = true;
  lockstep_executable_t *executable = NULL;
  assert_ok(lockstep_compile(entry_of("func.func @f() -> memref<1501xi64> {\n"
                                      "  %m = memref.alloc() : memref<1501xi64>\n"
                                      "  return %m : memref<1501xi64>\n}"),
                             backend, &options, &executable, &error));
  DLTensor result = on_device(array_of(I64, "1501", NULL));
  assert_ok(call_into(executable, NULL, 0, &result, 1));
  lockstep_executable_destroy(executable);
  const uint64_t *words = to_host(result).data;
  for (int i = 0; i < 1501; i++) assert_int_equal(words[i], LOCKSTEP_FRESH_BITS);
}

static lockstep_executable_t *compile_file(const char *name) {
  return compile(read_text(build_path(format("share/cuda/%s.mlir", name))));
}

static void an_unranked_memref_reaches_its_kernel(void **state UNUSED) {
  DLTensor x = array_of(F32, "32", NULL);
  assert_ok(call(compile_file("unranked"), ARGUMENTS(x), NULL, 0));
  for (int i = 0; i < 32; i++) assert_true(get_float(&x, i) == 1);
}

static void kernels_of_like_names_both_run(void **state UNUSED) {
  DLTensor x = ARRAY(I32, "2", 0, 0);
  assert_ok(call(compile_file("name_clash"), ARGUMENTS(x), NULL, 0));
  assert_values(x, "2", 1, 1);
}

static void a_division_by_zero_is_a_fault(void **state UNUSED) {
  lockstep_executable_t *divide = compile_file("divide");
  DLTensor result, x = ARRAY(I32, "4", 9, 9, 9, -9);
  assert_ok(call(divide, ARGUMENTS(x, ARRAY(I32, "4", 1, 2, 9, 3)), &result, 1));
  assert_values(result, "4", 9, 4, 1, -3);
  assert_status(call(divide, ARGUMENTS(x, ARRAY(I32, "4", 1, 0, 9, 3)), &result, 1),
                LOCKSTEP_KERNEL_FAULT, "lost the GPU");
  assert_int_equal(error.fault, LOCKSTEP_FAULT_ASSERT);
}

/* The table is part of a larger block, where a GPU would read on without a word. */
static void a_stray_gather_is_a_fault(void **state UNUSED) {
  DLTensor result, table = on_device(array_of(F32, "64", NULL));
  table.shape = (int64_t[]){8};
  assert_status(
      call(compile_file("gather"), ARGUMENTS(table, ARRAY(I32, "4", 1, 0, 9, 3)), &result, 1),
      LOCKSTEP_KERNEL_FAULT, "lost the GPU");
}

RUN_TESTS(DRIVER_TEST(an_unranked_memref_reaches_its_kernel),
          DRIVER_TEST(kernels_of_like_names_both_run), DRIVER_TEST(a_division_by_zero_is_a_fault),
          DRIVER_TEST(a_stray_gather_is_a_fault),
          DRIVER_TEST(a_later_gpu_gets_kernels_that_it_can_load),
          DRIVER_TEST(persistent_blocks_are_as_many_as_the_card_has_room_for),
          DRIVER_TEST(freeing_a_result_does_not_wait), DRIVER_TEST(unused_memory_goes_back),
          DRIVER_TEST(a_check_fills_fresh_memory),
          DRIVER_TEST(tensor_maps_travel_in_the_parameters),
          DRIVER_TEST(says_why_it_is_unavailable), DRIVER_TEST(uses_the_applications_device),
          DRIVER_TEST(a_call_on_device_buffers_only_launches),
          DRIVER_TEST(an_empty_call_launches_nothing), DRIVER_TEST(works_without_pools),
          DRIVER_TEST(keeps_to_the_launch_limits), DRIVER_TEST(reports_the_drivers_errors),
          DRIVER_TEST(every_failure_is_reported_and_leaks_nothing))
