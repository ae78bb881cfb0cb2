/* The model's fault finding. Each kernel in tests/faults is correct, and its comments say how to
 * break it:
 *   ... // WITHOUT: KIND              taking the line out
 *   ... // WITH OLD => NEW: KIND      changing the first OLD on the line
 * The kernels that ran on hardware lose each of their barriers and waits in turn. */
#include "support/testing.h"

static process_t check(const char *path, const char *options) {
  return run_lockstep("check '%s' --backend %s --json %s", path, lockstep_backend_name(backend),
                      options ? options : "");
}

static const json_t *fault_of_kind(process_t process, const char *kind) {
  const json_t *faults = json_object_get(json_of(process), "faults");
  for (size_t i = 0; i < json_array_size(faults); i++)
    if (!kind || same_string(json_string_at(json_array_get(faults, i), "kind"), kind))
      return json_array_get(faults, i);
  return NULL;
}

static void assert_fault(const char *text, const char *from, const char *to,
                         const char *replacement, const char *options, const char *kind) {
  process_t mutant = check(
      write_file("mutant.mlir", format("%.*s%s%s", (int)(from - text), text, replacement, to)),
      options);
  if (mutant.status != 1 || !fault_of_kind(mutant, kind))
    fail_msg("no %s after changing '%.*s':\n%s%s", kind ? kind : "fault", (int)strcspn(from, "\n"),
             from, mutant.out, mutant.err);
}

static void is_correct_until_broken(void **state) {
  const char *text = read_text(*state), *options = directive(*state, "OPTIONS", 0);
  assert_exit(check(*state, options), 0);
  assert_non_null(strstr(text, "// WITH"));
  for (const char *mark = text; (mark = strstr(mark, "// WITH")); mark++) {
    const char *line = mark, *comment = format("%.*s", (int)strcspn(mark, "\n"), mark),
               *kind = strrchr(comment, ':') + 2;
    while (line[-1] != '\n') line--;
    if (starts_with(comment, "// WITHOUT")) {
      assert_fault(text, line, mark, "", options, kind);
      continue;
    }
    const char *old = comment + strlen("// WITH "), *arrow = strstr(old, " => ");
    const char *at = strstr(line, format("%.*s", (int)(arrow - old), old));
    assert_fault(text, at, at + (arrow - old),
                 format("%.*s", (int)(kind - 2 - arrow - 4), arrow + 4), options, kind);
  }
}

static void has_the_fault_that_its_name_says(void **state) {
  const char *name = strrchr(*state, '/') + 1;
  process_t process = check(*state, NULL);
  assert_exit(process, 1);
  const json_t *fault = fault_of_kind(process, NULL);
  assert_true(starts_with(name, json_string_at(fault, "kind")));
  assert_contains(read_text(*state), json_string_at(fault, "source"));
}

static void needs_each_barrier_and_wait(void **state) {
  const char *text = read_text(format("%s/kernel.mlir", (const char *)*state));
  /* Enough steps that the ring comes round, and one block's worth of output. */
  const char *options = strstr(*state, "gemm") ? "--shape 64x640 --shape 640x64 --shape 64x64" : "";
  int mutants = 0;
  for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
    const char *op = line + strspn(line, " ");
    if (!starts_with(op, "gpu.barrier") && !starts_with(op, "nvgpu.device_async_wait") &&
        !starts_with(op, "nvgpu.mbarrier.try_wait") && !starts_with(op, "nvvm.wgmma.wait") &&
        !starts_with(op, "nvvm.wgmma.commit"))
      continue;
    assert_fault(text, line, end, "", options, NULL);
    mutants++;
  }
  assert_true(mutants > 0);
}

static void a_race_is_one_report_with_both_accesses(void **state UNUSED) {
  process_t process = check(
      write_file("k.mlir", "gpu.module @m { gpu.func @k(%x: memref<5x7xi32>) kernel {\n"
                           "  %t = gpu.thread_id x %v = arith.index_cast %t : index to i32 %i = "
                           "arith.constant 3 : index\n"
                           "  memref.store %v, %x[%i, %i] : memref<5x7xi32>\n  gpu.return } }"),
      "--grid 1000 --block 1000");
  assert_int_equal(json_array_size(json_object_get(json_of(process), "faults")), 1);
  const json_t *fault = fault_of_kind(process, "race");
  /* A block's first write may repeat the last one of a block on another CPU thread. */
  assert_in_range(json_integer_value(json_object_get(fault, "count")), 900000, 999999);
  assert_string_equal(json_string_at(fault, "buffer"), "argument 0");
  assert_string_equal(json_string_at(fault, "index"), "[3, 3]");
  assert_string_equal(json_string_at(fault, "source"),
                      "memref.store %v, %x[%i, %i] : memref<5x7xi32>");
  assert_int_equal(json_array_size(json_object_get(fault, "accesses")), 2);
}

static void a_read_before_its_write_is_a_race_and_no_more(void **state UNUSED) {
  process_t process =
      check(write_file("k.mlir", "!s = memref<1xi32, 3> gpu.module @m { gpu.func @k(%x: "
                                 "memref<64xi32>) workgroup(%s: !s) kernel {\n"
                                 "  %t = gpu.thread_id x %c0 = arith.constant 0 : index %c63 = "
                                 "arith.constant 63 : index %one = arith.constant 1 : i32\n"
                                 "  %last = arith.cmpi eq, %t, %c63 : index scf.if %last { "
                                 "memref.store %one, %s[%c0] : !s }\n"
                                 "  %v = memref.load %s[%c0] : !s memref.store %v, %x[%t] : "
                                 "memref<64xi32> gpu.return } }"),
            "--block 64");
  assert_non_null(fault_of_kind(process, "race"));
  assert_null(fault_of_kind(process, "uninitialized"));
}

static void a_sum_into_an_empty_tensor_is_uninitialized(void **state UNUSED) {
  if (!same_string(lockstep_backend_name(backend), "sim")) skip(); /* it has no kernel on ref */
  process_t process =
      check(write_file("k.mlir", "func.func @f(%x: tensor<9x70xf32>) -> tensor<9xf32> {\n  %e = "
                                 "tensor.empty() : tensor<9xf32>\n"
                                 "  %r = linalg.reduce { arith.addf } ins(%x : tensor<9x70xf32>) "
                                 "outs(%e : tensor<9xf32>) dimensions = [1]\n"
                                 "  return %r : tensor<9xf32> }"),
            NULL);
  assert_int_equal(
      json_integer_value(json_object_get(fault_of_kind(process, "uninitialized"), "line")), 3);
}

int main(int argc, char **argv) {
  test_list_t tests = {0};
  add_file_tests(&tests, "share/cases/faults/*.mlir", has_the_fault_that_its_name_says);
  LIST_PUSH(&tests, (struct CMUnitTest)TEST(a_sum_into_an_empty_tensor_is_uninitialized));
  /* Both run a module's own kernels alike. */
  if (same_string(argv[argc - 1], "sim")) return run_file_tests(argc, argv, &tests);
  add_file_tests(&tests, "share/faults/*.mlir", is_correct_until_broken);
  add_file_tests(&tests, "share/cases/hopper/hopper-gemm-bf16", needs_each_barrier_and_wait);
  add_file_tests(&tests, "share/cases/hopper/nvgpu-[mt]*-s*", needs_each_barrier_and_wait);
  add_file_tests(&tests, "share/cases/gpu/gpu-[rth]*", needs_each_barrier_and_wait);
  LIST_PUSH(&tests, (struct CMUnitTest)TEST(a_race_is_one_report_with_both_accesses));
  LIST_PUSH(&tests, (struct CMUnitTest)TEST(a_read_before_its_write_is_a_race_and_no_more));
  return run_file_tests(argc, argv, &tests);
}
