/* What the PTX must say, where values do not show it. These need no toolkit. */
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

static const char *kernel_path(const char *name) {
  return build_path(format("share/cuda/%s.mlir", name));
}

static void atomics_keep_their_ordering_and_scope(void **state UNUSED) {
  assert_contains(ptx_of(kernel_path("atomic_order")), "atom.acq_rel.gpu.add.u32");
  static const char *const forms[][3] = {
      {"add", "i32", "atom.release.cta.add.u32"},  {"sub", "i64", "atom.release.cta.add.u64"},
      {"umax", "i32", "atom.release.cta.max.u32"}, {"xchg", "f32", "atom.release.cta.exch.b32"},
      {"fadd", "f16", "cta.add.noftz.f16"},        {"fmax", "f32", "atom.release.cta.global.cas"},
      {"_or", "i8", "fence.acq_rel.cta"}};
  for (size_t i = 0; i < COUNT_OF(forms); i++) {
    const char *source = format(
        "func.func @f(%%x: memref<8xi64>, %%v: %s) {\n  %%c = arith.constant 1 : index\n"
        "  gpu.launch blocks(%%i, %%j, %%k) in (%%gx = %%c, %%gy = %%c, %%gz = %%c)\n"
        "             threads(%%l, %%m, %%n) in (%%bx = %%c, %%by = %%c, %%bz = %%c) {\n"
        "    %%a = memref.extract_aligned_pointer_as_index %%x : memref<8xi64> -> index\n"
        "    %%w = arith.index_cast %%a : index to i64\n"
        "    %%p = llvm.inttoptr %%w : i64 to !llvm.ptr\n"
        "    %%old = llvm.atomicrmw %s %%p, %%v syncscope(\"block\") release : !llvm.ptr, %s\n"
        "    gpu.terminator\n  }\n  return\n}",
        forms[i][1], forms[i][0], forms[i][1]);
    assert_contains(ptx_of(write_file("f.mlir", source)), forms[i][2]);
  }
  /* Nothing in a histogram can tell the order of its updates. */
  const char *ptx = ptx_of(build_path("share/cases/gpu/gpu-histogram/kernel.mlir"));
  assert_true(count(ptx, "atom.global.add") && !count(ptx, "acq_rel"));
}

static void only_the_modules_own_indices_and_divisors_are_checked(void **state UNUSED) {
  assert_contains(ptx_of(kernel_path("divide")), "call.uni __assertfail");
  assert_contains(ptx_of(kernel_path("gather")), "call.uni __assertfail");
  assert_int_equal(count(ptx_of(build_path("share/bench/matmul_dynamic.mlir")), "__assertfail"), 0);
}

static void blocks_have_a_bound(void **state UNUSED) {
  assert_contains(ptx_of(kernel_path("wide_block")), ".maxntid 1024");
  assert_contains(ptx_of(kernel_path("setmaxnreg")), ".minnctapersm 1");
}

static void kernels_keep_distinct_names(void **state UNUSED) {
  process_t plan = run_lockstep("plan '%s' --backend cuda --json", kernel_path("name_clash"));
  const json_t *launches = json_object_get(json_of(plan), "launches");
  const char *ptx = ptx_of(kernel_path("name_clash")), *names[2];
  for (size_t i = 0; i < 2; i++) {
    names[i] = json_string_at(json_array_get(launches, i), "kernel");
    assert_contains(ptx, format(".entry %s(", names[i]));
  }
  assert_string_not_equal(names[0], names[1]);
}

static void shared_memory_counts_its_padding(void **state UNUSED) {
  assert_says(2, "is 232444, and the limit is 232320", "plan '%s' --backend cuda",
              kernel_path("shared_padding"));
}

static const char *write_sum_of(int count) {
  text_t text = {0};
  text_printf(&text, "!t = tensor<1024xf32>\nfunc.func @f(%%s0: !t");
  for (int i = 1; i < count; i++) text_printf(&text, ", %%a%d: !t", i);
  text_printf(&text, ") -> !t {\n");
  for (int i = 1; i < count; i++)
    text_printf(&text, "  %%s%d = arith.addf %%s%d, %%a%d : !t\n", i, i - 1, i);
  text_printf(&text, "  return %%s%d : !t\n}", count - 1);
  const char *path = write_file("sum.mlir", text.data);
  text_free(&text);
  return path;
}

static void many_parameters_take_a_later_version(void **state UNUSED) {
  assert_contains(ptx_of(write_sum_of(100)), ".version 8.0");
  assert_contains(ptx_of(write_sum_of(120)), ".version 8.1");
  text_t types = {0};
  for (int i = 0; i < 120; i++)
    text_printf(&types, "%s%%a%d: memref<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>", i ? ", " : "", i);
  const char *path = write_file(
      "f.mlir", format("gpu.module @m {\n  gpu.func @f(%s) kernel { gpu.return }\n}", types.data));
  text_free(&types);
  assert_says(2, "f.mlir:2:3: this kernel's parameters take 33600 bytes, and the limit is 32764",
              "plan '%s' --backend cuda --emit ptx --grid 1 --block 1", path);
}

static void a_decoder_block_takes_12_launches(void **state UNUSED) {
  process_t plan = run_lockstep("plan '%s' --backend cuda", kernel_path("decoder"));
  assert_contains(plan.out, "12 launches");
  assert_true(count(plan.out, " attention ") == 1 && !count(plan.out, " pack "));
}

static void two_layers_on_one_vector_share_a_launch(void **state UNUSED) {
  assert_says(0, "2 launches", "plan '%s' --backend cuda", kernel_path("gated_layer"));
  assert_says(0, "agree", "check '%s' --backend sim --trials 2", kernel_path("gated_layer"));
}

static void the_sizes_of_a_reshape_stay_on_the_host(void **state UNUSED) {
  const char *path = kernel_path("dynamic_reshape");
  assert_says(0, ": 1 launch", "plan '%s' --backend cuda --shape 10", path);
  assert_says(0, "agree", "check '%s' --backend sim --shape 10 --trials 1", path);
}

static void a_plan_tells_costs_and_obstacles(void **state UNUSED) {
  process_t plan = run_lockstep("plan '%s' --backend cuda --json", kernel_path("long_product"));
  const json_t *launch = json_array_get(json_object_get(json_of(plan), "launches"), 0);
  assert_int_equal(json_integer_value(json_object_get(launch, "bytes")),
                   2 * (60 + 56) * 696 + 2 * 4 * 60 * 56);
  assert_int_equal(json_integer_value(json_object_get(launch, "flops")), 2 * 60 * 56 * 696);
  assert_says(0, "not fused further: the next op is a contraction", "plan '%s' --backend cuda",
              kernel_path("decoder"));
}

RUN_TESTS(TEST(the_sizes_of_a_reshape_stay_on_the_host),
          TEST(two_layers_on_one_vector_share_a_launch), TEST(a_plan_tells_costs_and_obstacles),
          TEST(a_decoder_block_takes_12_launches), TEST(atomics_keep_their_ordering_and_scope),
          TEST(only_the_modules_own_indices_and_divisors_are_checked), TEST(blocks_have_a_bound),
          TEST(kernels_keep_distinct_names), TEST(shared_memory_counts_its_padding),
          TEST(many_parameters_take_a_later_version), TEST(tensor_maps_are_used_in_place),
          TEST(bulk_data_moves_16_bytes_at_a_time), TEST(reductions_use_shuffles_and_no_atomics),
          TEST(several_passes_read_the_row_once), TEST(arithmetic_is_as_written),
          TEST(shared_memory_is_declared_right), TEST(a_missing_libdevice_says_how_to_get_it))
