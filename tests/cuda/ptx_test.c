/* What `sim` cannot see: the last step, to PTX. These need no toolkit. */
#include "support/testing.h"

static const char *ptx_of(const char *path) {
  process_t plan = run_lockstep("plan '%s' --backend cuda --emit ptx", path);
  assert_exit(plan, 0);
  return plan.out;
}

static int count(const char *text, const char *word) {
  int found = 0;
  for (const char *at = text; (at = strstr(at, word)); at++) found++;
  return found;
}

static void bulk_data_moves_16_bytes_at_a_time(void **state UNUSED) {
  static const char *const names[] = {"add", "row_sum", "transpose"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const char *ptx = ptx_of(build_path(format("share/bench/%s.mlir", names[i])));
    assert_true(count(ptx, "ld.global") > 0 &&
                count(ptx, "ld.global") == count(ptx, "ld.global.v4.b32"));
    assert_true(i == 1 || count(ptx, "st.global") == count(ptx, "st.global.v4.b32"));
    assert_int_equal(count(ptx, "st.shared") > 0, i > 0);
  }
}

static void reductions_use_shuffles_and_no_atomics(void **state UNUSED) {
  static const char *const paths[] = {"share/bench/row_sum.mlir", "share/bench/column_sum.mlir",
                                      "share/bench/full_sum.mlir"};
  for (size_t i = 0; i < COUNT_OF(paths); i++) {
    const char *ptx = ptx_of(build_path(paths[i]));
    assert_contains(ptx, "shfl.sync.bfly");
    assert_int_equal(count(ptx, "\tatom.") + count(ptx, "\tred."), 0);
  }
}

static void several_passes_read_the_row_once(void **state UNUSED) {
  const char *ptx = ptx_of(build_path("share/kernels/normalize_static.mlir"));
  assert_int_equal(count(ptx, ".entry"), 1);
  assert_contains(ptx, ".maxntid 256");
  assert_int_equal(count(ptx, "ld.global"), 4096 / 256 / 4);
}

static void arithmetic_is_as_written(void **state UNUSED) {
  const char *ptx = ptx_of(write_file(
      "f.mlir",
      "!t = tensor<8xf32>\nfunc.func @f(%x: !t, %y: !t) -> !t {\n  %p = arith.mulf %x, %y : !t\n"
      "  %s = arith.addf %p, %x : !t\n  %q = arith.divf %s, %y : !t\n  %r = math.sqrt %q : !t\n  "
      "return %r : !t\n}"));
  /* Without .rn, ptxas would be free to fuse the first two. */
  static const char *const instructions[] = {"mul.rn.f32", "add.rn.f32", "div.rn.f32",
                                             "sqrt.rn.f32"};
  for (size_t i = 0; i < COUNT_OF(instructions); i++) assert_contains(ptx, instructions[i]);
  assert_int_equal(count(ptx, "fma.") + count(ptx, ".ftz") + count(ptx, ".approx"), 0);
  ptx = ptx_of(build_path("share/bench/matmul_1024.mlir"));
  assert_contains(ptx, "fma.rn.f32");
  assert_contains(ptx, "ld.shared.v4.b32");
}

static void shared_memory_is_declared_right(void **state UNUSED) {
  const char *ptx = ptx_of(build_path("share/cases/gpu/gpu-dynamic-shared/kernel.mlir"));
  assert_contains(ptx, ".extern .shared .align 128 .b8 __dynamic_shmem__");
  assert_int_equal(count(ptx, ".shared .align 16"), 1);
}

static void a_missing_libdevice_says_how_to_get_it(void **state UNUSED) {
  const char *softmax = build_path("share/examples/softmax.mlir");
  setenv("LOCKSTEP_LIBDEVICE", "/no/such/libdevice.bc", true);
  process_t missing = run_lockstep("plan '%s' --backend cuda --emit ptx", softmax);
  assert_exit(missing, 3);
  assert_contains(missing.err, "__nv_expf");
  assert_contains(missing.err, "pip install nvidia-nvvm");
  assert_exit(run_lockstep("check '%s' --backend sim --shape 2x3", softmax), 0);
  setenv("LOCKSTEP_LIBDEVICE", write_file("junk.bc", "junk"), true);
  assert_contains(run_lockstep("plan '%s' --backend cuda --emit ptx", softmax).err,
                  "junk.bc cannot be read as libdevice");
  unsetenv("LOCKSTEP_LIBDEVICE");

  const char *toolkit = temporary_path("my [cuda]");
  process_t found = run_shell(
      format("mkdir -p '%s/nvvm/libdevice' && echo junk >'%s/nvvm/libdevice/libdevice.10.bc' && "
             "CUDA_HOME='%s' '%s' plan '%s' --backend cuda --emit ptx",
             toolkit, toolkit, toolkit, build_path("bin/lockstep"), softmax));
  assert_contains(found.err, "my [cuda]/nvvm/libdevice/libdevice.10.bc cannot be read");
}

static void tensor_maps_are_used_in_place(void **state UNUSED) {
  const char *ptx = ptx_of(build_path("share/cases/hopper/hopper-gemm-cluster/kernel.mlir"));
  assert_contains(ptx, ".target sm_90a");
  assert_true(count(ptx, ".param .align 64 .b8") == 3 && count(ptx, "cvta.param") >= 3 &&
              !count(ptx, ".local"));
}

RUN_TESTS(TEST(tensor_maps_are_used_in_place), TEST(bulk_data_moves_16_bytes_at_a_time),
          TEST(reductions_use_shuffles_and_no_atomics), TEST(several_passes_read_the_row_once),
          TEST(arithmetic_is_as_written), TEST(shared_memory_is_declared_right),
          TEST(a_missing_libdevice_says_how_to_get_it))
