/* A user's own passes down to NVVM or PTX, and kernels that hold PTX or call libdevice. */
#include "support/testing.h"

#define TO_NVVM "gpu-kernel-outlining,gpu.module(convert-scf-to-cf,convert-gpu-to-nvvm)"
#define TO_BINARY                                                                                  \
  "gpu-lower-to-nvvm-pipeline{cubin-format=isa cubin-chip=sm_90a cubin-features=+ptx80}"

static const char *case_path(const char *name) {
  return build_path(format("share/cases/%s/kernel.mlir", name));
}

static process_t check_with(const char *path, const char *pipeline) {
  return run_lockstep("check '%s' --backend %s --trials 2 --pipeline '%s'", path,
                      lockstep_backend_name(backend), pipeline);
}

static void a_sound_lowering_agrees(void **state UNUSED) {
  assert_exit(check_with(case_path("gpu/gpu-transpose"), TO_NVVM), 0);
  assert_exit(check_with(case_path("gpu/gpu-transpose"), TO_BINARY), 0);
  assert_exit(check_with(case_path("hopper/nvgpu-tma-swizzle"), TO_BINARY), 0);
}

static void memrefs_may_become_bare_pointers(void **state UNUSED) {
  assert_exit(check_with(case_path("gpu/gpu-histogram"),
                         "gpu-kernel-outlining,gpu.module(convert-scf-to-cf,"
                         "convert-gpu-to-nvvm{use-bare-ptr-memref-call-conv})"),
              0);
}

/* The constant is a global and the result comes from malloc, and both have to reach the device. */
static void linalg_goes_all_the_way(void **state UNUSED) {
  const char *path = write_file(
      "f.mlir",
      "!t = tensor<4xf32>\nfunc.func @f(%x: !t) -> !t {\n"
      "  %k = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : !t\n  %e = tensor.empty() : !t\n"
      "  %y = linalg.add ins(%x, %k : !t, !t) outs(%e : !t) -> !t\n  return %y : !t\n}");
  assert_exit(check_with(path, "one-shot-bufferize{bufferize-function-boundaries "
                               "function-boundary-type-conversion=identity-layout-map},"
                               "convert-linalg-to-parallel-loops,func.func(gpu-map-parallel-loops),"
                               "convert-parallel-loops-to-gpu," TO_BINARY),
              0);
}

/* MLIR 22 declares dynamic shared memory as one static byte. On an H100 every element was wrong. */
static void upstreams_dynamic_shared_memory_is_caught(void **state UNUSED) {
  if (!same_string(lockstep_backend_name(backend), "sim")) skip(); /* it may end the context */
  const char *path = case_path("gpu/gpu-dynamic-shared");
  assert_exit(check_with(path, TO_NVVM), 1);
  assert_exit(check_with(path, TO_BINARY), 1);
  process_t bisection =
      run_lockstep("bisect '%s' --json --trials 2 --out '%s' --pipeline '" TO_BINARY "'",
                   build_path("share/cuda/dynamic_shared.mlir"), temporary_path("out"));
  assert_exit(bisection, 1);
  assert_string_equal(json_string_at(json_of(bisection), "pass"), "convert-gpu-to-nvvm");
}

static const char *write_kernel(const char *declarations, const char *body) {
  return write_file(
      "kernel.mlir",
      format(
          "module attributes {gpu.container_module} {\n"
          "  func.func @f(%%x: memref<8xf32>, %%y: memref<8xf32>) {\n"
          "    %%c1 = arith.constant 1 : index\n    %%c8 = arith.constant 8 : index\n"
          "    gpu.launch_func @m::@k blocks in (%%c1, %%c1, %%c1) threads in (%%c8, %%c1, %%c1)\n"
          "        args(%%x : memref<8xf32>, %%y : memref<8xf32>)\n    return\n  }\n"
          "  gpu.module @m {\n    %s\n"
          "    gpu.func @k(%%x: memref<8xf32>, %%y: memref<8xf32>) kernel {\n"
          "      %%t = gpu.thread_id x\n      %%v = memref.load %%x[%%t] : memref<8xf32>\n"
          "      %s\n      memref.store %%r, %%y[%%t] : memref<8xf32>\n      gpu.return\n"
          "    }\n  }\n}",
          declarations, body));
}

static int check_against(const char *kernel, const char *op) {
  const char *spec =
      write_file("spec.mlir", format("func.func @f(%%x: tensor<8xf32>) -> tensor<8xf32> {\n"
                                     "  %%y = %s : tensor<8xf32>\n  return %%y : tensor<8xf32>\n}",
                                     op));
  return run_lockstep("check '%s' --against '%s' --backend %s", kernel, spec,
                      lockstep_backend_name(backend))
      .status;
}

static void inline_ptx_runs(void **state UNUSED) {
  const char *kernel = write_kernel(
      "", "%r = llvm.inline_asm \"add.rn.f32 $0, $1, $1;\", \"=f,f\" %v : (f32) -> f32");
  assert_int_equal(check_against(kernel, "arith.addf %x, %x"), 0);
  assert_int_equal(check_against(kernel, "arith.mulf %x, %x"), 1);
  kernel = write_kernel("", "%r = nvvm.inline_ptx \"abs.f32 {$w0}, {$r0};\" ro(%v : f32) -> f32");
  assert_int_equal(check_against(kernel, "math.absf %x"), 0);
}

static void libdevice_can_be_called(void **state UNUSED) {
  if (!same_string(lockstep_backend_name(backend), "sim")) skip(); /* cuda needs the file */
  const char *kernel = write_kernel("func.func private @__nv_tanhf(f32) -> f32",
                                    "%r = func.call @__nv_tanhf(%v) : (f32) -> f32");
  assert_int_equal(check_against(kernel, "math.tanh %x"), 0);
  assert_int_equal(check_against(kernel, "math.sin %x"), 1);
  assert_says(0, "agree", "check '%s' --backend sim", kernel);
}

RUN_TESTS(TEST(a_sound_lowering_agrees), TEST(memrefs_may_become_bare_pointers),
          TEST(linalg_goes_all_the_way), TEST(upstreams_dynamic_shared_memory_is_caught),
          TEST(inline_ptx_runs), TEST(libdevice_can_be_called))
