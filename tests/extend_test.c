/* The user's dialects, passes, functions and binaries. */
#include "support/testing.h"

#include <lockstep/extend.h>

static const char *demo(void) { return build_path("tests/demo/demo.so"); }

static void an_irdl_dialect_is_lowered_by_a_pass_in_c(void **state UNUSED) {
  const char *toy = build_path("share/examples/toy");
  const char *words = format("'%s/kernel.mlir' --backend sim --irdl '%s/dialect.mlir' "
                             "--load-passes '%s:register_toy_passes' "
                             "--pipeline lower-toy",
                             toy, toy, build_path("examples/lib/toy.so"));
  assert_says(0, "agree", "check %s --against '%s/spec.mlir' --trials 2", words, toy);
  assert_says(2, "give a spec with --against", "check %s", words);
  assert_says(2, "'toy.double' is not an op of any dialect that is loaded", "run '%s/kernel.mlir'",
              toy);
  assert_says(2, "there is no irdl.dialect", "run '%s/kernel.mlir' --irdl '%s/spec.mlir'", toy,
              toy);
}

static void loads_cpp_libraries_in_both_ways(void **state UNUSED) {
  const char *file = write_file("f.mlir", "func.func @f(%x: i32) -> i32 {\n  %y = "
                                          "\"demo.same\"(%x) : (i32) -> i32\n  return %y : i32\n}");
  const char *words = format("run '%s' --backend ref --input 7 --pipeline lower-demo", file);
  assert_says(0, "= 7", "%s --load-dialect-plugin '%s' --load-pass-plugin='%s'", words, demo(),
              demo());
  assert_says(0, "= 7", "%s --load-dialect '%s:demo' --load-passes '%s:register_demo_passes'",
              words, demo(), demo());
  assert_says(2, "does not export mlirGetDialectHandle__other__", "%s --load-dialect '%s:other'",
              words, demo());
  assert_says(2, "takes LIB:SYMBOL", "%s --load-passes '%s'", words, demo());
  assert_says(2, "absent.so cannot be loaded", "%s --load-pass-plugin absent.so", words);
}

static void a_backend_may_bring_passes(void **state UNUSED) {
  setenv("LOCKSTEP_PLUGIN_PATH", build_path("tests/plugins"), true);
  process_t run = run_lockstep("run '%s' --backend sound --pipeline own-pass",
                               build_path("share/examples/add.mlir"));
  unsetenv("LOCKSTEP_PLUGIN_PATH");
  assert_contains(run.err, "the pass 'own-pass' failed: the plugin's own pass ran");
}

static void finds_functions_in_shared_libraries(void **state UNUSED) {
  const char *file = write_file(
      "f.mlir", "func.func private @demo_third(f32) -> f32\nfunc.func @f(%x: f32) -> f32 {\n"
                "  %y = call @demo_third(%x) : (f32) -> f32\n  return %y : f32\n}");
  assert_says(0, "= 2", "run '%s' --backend ref --input 6 --shared-libs '%s'", file, demo());
  assert_says(2, "f.mlir:1:1: the external function 'demo_third' is not defined",
              "run '%s' --backend ref", file);
}

/* Reverses its first argument into its result, adds the scalar to its second, and returns the size.
 */
static lockstep_status_t mirror(void *calls, const DLTensor *arguments, size_t argument_count,
                                const DLTensor *results, size_t result_count,
                                lockstep_error_t *failure) {
  if (++*(int *)calls % 2 == 0 || argument_count != 3 || result_count != 2)
    return FAIL(failure, LOCKSTEP_INVALID_ARGUMENT, "not again");
  for (int64_t i = 0; i < 3; i++) {
    array_set_float(&results[0], 2 - i, get_float(&arguments[0], i * arguments[0].strides[0]));
    array_set_float(&arguments[1], i, get_float(&arguments[1], i) + get_float(&arguments[2], 0));
  }
  array_set_integer(&results[1], 0, arguments[0].shape[0]);
  return LOCKSTEP_OK;
}

static void a_callback_takes_and_gives_arrays(void **state UNUSED) {
  static int calls;
  assert_ok(lockstep_define_function(context, "mirror", mirror, &calls, &error));
  const lockstep_entry_t *entry = entry_of(
      "func.func private @mirror(memref<?xf32>, memref<*xf64>, f16) -> (memref<3xf32>, index)\n"
      "func.func @f(%x: memref<?xf32>, %y: memref<3xf64>, %s: f16) -> (memref<3xf32>, index) {\n"
      "  linalg.add ins(%x, %x : memref<?xf32>, memref<?xf32>) outs(%x : memref<?xf32>)\n"
      "  %any = memref.cast %y : memref<3xf64> to memref<*xf64>\n"
      "  %r:2 = call @mirror(%x, %any, %s) : (memref<?xf32>, memref<*xf64>, f16) -> "
      "(memref<3xf32>, index)\n"
      "  return %r#0, %r#1 : memref<3xf32>, index\n}");
  for (int i = 0; i < 2; i++) {
    lockstep_executable_t *executable = compile_with(entry, find_backend(i ? "sim" : "ref"), 3);
    DLTensor arguments[] = {ARRAY(F32, "3", 1, 2, 3), ARRAY(F64, "3", 10, 20, 30),
                            ARRAY(F16, "", 0.5)},
             results[2];
    assert_ok(call(executable, arguments, 3, results, 2));
    assert_values(results[0], "3", 6, 4, 2);
    assert_values(results[1], "", 3);
    assert_values(arguments[1], "3", 10.5, 20.5, 30.5);
    assert_status(call(executable, arguments, 3, results, 2), LOCKSTEP_INVALID_ARGUMENT,
                  "the callback for @mirror failed: not again");
    assert_string_equal(
        run_shell(format("'%s' %s", build_path("bin/example_callback"), i ? "sim" : "ref")).out,
        "result 0 is 212\n");
  }
}

static void a_binary_runs_on_sim_or_a_gpu(void **state UNUSED) {
  const char *folder = build_path("share/examples/binary");
  const char *check = format("check '%s/kernel.mlir' --against '%s/spec.mlir'", folder, folder);
  assert_says(2, "this gpu.binary is a GPU's own code", "%s --backend ref", check);
  assert_says(0, "agree", "%s --backend sim", check);
  assert_says(0, "prebuilt", "plan '%s/kernel.mlir' --backend cuda", folder);
  if (lockstep_backend_open(find_backend("cuda"), NULL, &error) != LOCKSTEP_OK) skip();
  assert_says(0, "agree", "check '%s/kernel.mlir' --against '%s/spec.mlir' --backend cuda", folder,
              folder);
}

RUN_TESTS(TEST(an_irdl_dialect_is_lowered_by_a_pass_in_c), TEST(loads_cpp_libraries_in_both_ways),
          TEST(a_backend_may_bring_passes), TEST(finds_functions_in_shared_libraries),
          TEST(a_callback_takes_and_gives_arrays), TEST(a_binary_runs_on_sim_or_a_gpu))
