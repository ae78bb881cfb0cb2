/* Whole programs, as other people write them. The `// PRINTS:` lines of each come out in order, and
 * `check` compares what it prints. With `// KERNELS:`, a GPU backend's plan has that strategy. */
#include "support/testing.h"

static void prints_and_agrees(void **state) {
  const char *path = *state,
             *words = format("'%s' --backend %s", path, lockstep_backend_name(backend)),
             *line = NULL;
  process_t run = run_lockstep("run %s -e main", words);
  assert_exit(run, 0);
  assert_non_null(directive(path, "PRINTS", 0));
  for (size_t i = 0; (line = directive(path, "PRINTS", i)); i++) {
    assert_contains(run.out, line);
    run.out = strstr(run.out, line) + strlen(line);
  }
  assert_says(0, "agree", "check %s --entry main", words);
  if (directive(path, "KERNELS", 0) && !same_string(lockstep_backend_name(backend), "ref"))
    assert_says(0, directive(path, "KERNELS", 0), "plan %s --entry main", words);
}

static void a_wrong_printed_value_is_found(void **state UNUSED) {
  const char *program =
      "func.func @main() {\n  %%v = arith.constant dense<[1.0, %s]> : vector<2xf32>\n"
      "  vector.print %%v : vector<2xf32>\n  %s\n  return\n}";
  const char *spec = write_file("spec.mlir", format(program, "2.0", ""));
  assert_says(1, "what line 3 prints (2xf32): 1 of 2", "check '%s' --against '%s' --backend %s",
              write_file("a.mlir", format(program, "2.5", "")), spec,
              lockstep_backend_name(backend));
  assert_says(1, "2 values on spec, and 4 values", "check '%s' --against '%s' --backend ref",
              write_file("b.mlir", format(program, "2.0", "vector.print %v : vector<2xf32>")),
              spec);
}

static void takes_the_runners_flags(void **state UNUSED) {
  const char *file = write_file(
      "f.mlir",
      "func.func @main() -> f32 {\n  %x = arith.constant 42.0 : f32\n  return %x : f32\n}\n"
      "func.func @other() -> i64 {\n  %x = arith.constant -7 : i64\n  return %x : i64\n}");
  assert_string_equal(run_lockstep("run -e main -O0 <'%s'", file).out, "4.200000e+01\n");
  assert_string_equal(run_lockstep("run '%s' -e other -entry-point-result=i64 -O2 "
                                   "-shared-libs=libm.so.6,/lib/libmlir_cuda_runtime.so",
                                   file)
                          .out,
                      "-7\n");
  assert_says(2, "and @main returns f32", "run '%s' -e main --entry-point-result i32", file);
}

static void says_what_it_cannot_run(void **state UNUSED) {
  const char *name = lockstep_backend_name(backend);
  assert_says(
      2, "early.mlir:3:3: a token or a value is used before it is set", "run '%s' --backend %s",
      write_file("early.mlir", "func.func @main() {\n  %t = async.runtime.create : !async.token\n"
                               "  async.await %t : !async.token\n"
                               "  async.runtime.set_available %t : !async.token\n  return\n}"),
      name);
  assert_says(
      2, "it can only be given to memref.load and memref.store", "run '%s' --backend %s",
      write_file("cast.mlir",
                 "!v = memref<vector<2x3xf32>>\nfunc.func @f(%m: memref<2x3xf32>) {\n"
                 "  %v = vector.type_cast %m : memref<2x3xf32> to !v\n"
                 "  %c = memref.alloc() : !v\n  memref.copy %v, %c : !v to !v\n  return\n}"),
      name);
  if (same_string(name, "ref")) return;
  assert_says(2, "a GPU has no 'arith.extf' on floats of more than 64 bits",
              "run '%s' --backend %s",
              write_file("wide.mlir",
                         "func.func @f(%x: f64) -> f64 {\n  %w = arith.extf %x : f64 to f128\n"
                         "  %s = arith.mulf %w, %w : f128\n  %r = arith.truncf %s : f128 to f64\n"
                         "  return %r : f64\n}"),
              name);
}

static void interp_lays_out_a_memref_as_the_runner_does(void **state UNUSED) {
  const char *file = write_file(
      "print.mlir", "func.func private @printMemrefI32(tensor<*xi32>)\nfunc.func @main() {\n"
                    "  %t = arith.constant dense<7> : tensor<2x2x2xi32>\n"
                    "  %u = tensor.cast %t : tensor<2x2x2xi32> to tensor<*xi32>\n"
                    "  call @printMemrefI32(%u) : (tensor<*xi32>) -> ()\n  return\n}");
  process_t compiled = run_lockstep("run '%s' --backend %s", file, lockstep_backend_name(backend));
  assert_contains(compiled.out, "rank = 3");
  assert_contains(run_lockstep("run '%s' --backend interp", file).out,
                  strstr(compiled.out, "rank = 3"));
}

int main(int argc, char **argv) {
  test_list_t tests = {0};
  add_file_tests(&tests, "share/programs/*.mlir", prints_and_agrees);
  LIST_PUSH(&tests, (struct CMUnitTest)TEST(a_wrong_printed_value_is_found));
  LIST_PUSH(&tests, (struct CMUnitTest)TEST(takes_the_runners_flags));
  LIST_PUSH(&tests, (struct CMUnitTest)TEST(says_what_it_cannot_run));
  LIST_PUSH(&tests, (struct CMUnitTest)TEST(interp_lays_out_a_memref_as_the_runner_does));
  return run_file_tests(argc, argv, &tests);
}
