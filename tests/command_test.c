/* The command's contract: options, output and exit statuses. */
#include "support/testing.h"

static const char *softmax(void) { return build_path("share/examples/softmax.mlir"); }

static void explains_itself(void **state UNUSED) {
  assert_contains(run_lockstep("--help").out, "lockstep check softmax.mlir");
  static const char *const names[] = {"check", "run", "plan", "bench", "backends"};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    assert_contains(run_lockstep("%s --help", names[i]).out,
                    format("examples:\n  lockstep %s", names[i]));
  assert_exit(run_lockstep("%s", ""), 2);
}

static void bad_usage_exits_with_2(void **state UNUSED) {
  static const char *const mistakes[][2] = {
      {"--frobnicate", "takes no option --frobnicate"},
      {"--out x", "'check' takes no option --out"},
      {"--seed", "--seed needs a value"},
      {"--junit --exact", "--junit needs a value"},
      {"--trials 0", "--trials takes N, from 1 to "},
      {"--seed -1", "--seed takes N, not '-1'"},
      {"--opt-level=4", "--opt-level takes 0..3"},
      {"--range 2:1", "--range takes LOW:HIGH"},
      {"--shard 3/2", "--shard takes I/N"},
      {"--exact --atol 1", "--exact goes with neither"},
      {"--backend tpu", "there is no backend 'tpu'"},
      {"--entry nope", "the choices are: softmax"},
      {"--shape 3x", "is not a shape"},
      {"--shape 3", "argument 0 has type tensor<?x?xf32>, which --shape '3' contradicts"},
      {"--shape 3x3 --shape 3x3", "has 1 shaped argument, and got 2"},
      {"--shape MxN --assume 'M < 0'", "no sizes were found"},
      {"--input none.npy", "none.npy: No such file"},
      {"--input _ --input _", "takes 1 argument, and got 2"},
  };
  for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
    process_t check = run_lockstep("check --json '%s' %s", softmax(), mistakes[i][0]);
    assert_exit(check, 2);
    assert_contains(check.err, mistakes[i][1]);
    assert_contains(json_string_at(json_of(check), "error"), mistakes[i][1]);
  }
  process_t broken =
      run_lockstep("run '%s'", write_file("broken.mlir", "func.func @f() {\n  oops\n}"));
  assert_exit(broken, 2);
  assert_contains(broken.err, "broken.mlir:2:3: ");
}

static void says_why_it_does_not_use_cuda(void **state UNUSED) {
  setenv("CUDA_VISIBLE_DEVICES", "", true);
  process_t check = run_lockstep("check '%s' --json", softmax());
  assert_exit(check, 0);
  assert_contains(check.err, "using sim, since cuda is not available: ");
  json_t *report = json_of(check);
  assert_string_equal(json_string_at(report, "verdict"), "agree");
  assert_string_equal(json_string_at(report, "reference"), "ref");
  assert_string_equal(json_string_at(report, "candidate"), "sim");
  assert_true(json_is_true(json_object_get(report, "independent")) &&
              json_is_array(json_object_get(report, "faults")));
  assert_string_equal(
      json_string_at(json_of(run_lockstep("run '%s' --json", softmax())), "backend"), "ref");
  assert_exit(run_lockstep("run '%s' --backend cuda", softmax()), 3);
  assert_contains(run_lockstep("backends").out, "cuda   not available");
  unsetenv("CUDA_VISIBLE_DEVICES");
}

static void prints_results_and_takes_literals(void **state UNUSED) {
  const char *file =
      write_file("with space.mlir", "func.func @f(%x: f32, %n: i8, %b: i1, %z: complex<f64>) -> "
                                    "(tensor<2x2xf32>, i8, i1, complex<f64>) {\n"
                                    "  %y = tensor.splat %x : tensor<2x2xf32>\n  return %y, %n, "
                                    "%b, %z : tensor<2x2xf32>, i8, i1, complex<f64>\n}");
  process_t run =
      run_lockstep("run --backend ref --input 0.1 --input -5 '%s' --input=true --input 1-2j", file);
  assert_string_equal(run.out, "result 0: 2x2xf32\n[[0.1, 0.1],\n [0.1, 0.1]]\nresult 1: i8 = "
                               "-5\nresult 2: i1 = true\nresult 3: complex<f64> = 1-2j\n");
  assert_contains(run_lockstep("run '%s' --input _ --input 300", file).err,
                  "argument 1 has type i8, and '300' is neither");
}

static void a_seed_fixes_the_inputs(void **state UNUSED) {
  const char *file = write_file(
      "f.mlir", "func.func @f(%x: tensor<3xf32>) -> tensor<3xf32> { return %x : tensor<3xf32> }");
  assert_string_equal(run_lockstep("run '%s' --backend ref --seed 7", file).out,
                      "result 0: 3xf32\n[-0.11987948, 2.1985126, 0.8751895]\n");
  assert_string_not_equal(run_lockstep("run '%s' --backend ref --seed 8", file).out,
                          run_lockstep("run '%s' --backend ref --seed 7", file).out);
}

static int64_t size_at(const json_t *plan, size_t argument, size_t dim) {
  return json_integer_value(
      json_array_get(json_array_get(json_object_get(plan, "shapes"), argument), dim));
}

static void picks_consistent_sizes(void **state UNUSED) {
  const char *file = build_path("share/kernels/matmul_dynamic.mlir");
  json_t *plan = json_of(run_lockstep("plan '%s' --backend sim --json --shape _", file));
  assert_true(size_at(plan, 0, 1) == size_at(plan, 1, 0) &&
              size_at(plan, 0, 0) != size_at(plan, 0, 1));
  plan = json_of(run_lockstep("plan '%s' --backend sim --json --shape _ --shape 1000x3", file));
  assert_int_equal(size_at(plan, 0, 1), 1000);
  plan = json_of(run_lockstep("plan '%s' --backend sim --json --shape MxK --shape KxN --assume 'K "
                              "%% 48 == 0' --assume 'N == 2 * M'",
                              file));
  assert_true(size_at(plan, 0, 1) % 48 == 0 && size_at(plan, 0, 1) > 0 &&
              size_at(plan, 1, 1) == 2 * size_at(plan, 0, 0));
}

static void plans_sizes_that_it_could_not_run(void **state UNUSED) {
  process_t plan = run_lockstep("plan '%s' --backend cuda --shape 10000000x8192 --json", softmax());
  const json_t *launch = json_array_get(json_object_get(json_of(plan), "launches"), 0);
  assert_int_equal(json_array_size(json_object_get(json_of(plan), "launches")), 1);
  assert_int_equal(json_integer_value(json_array_get(json_object_get(launch, "grid"), 0)),
                   10000000);
  assert_int_equal(json_array_size(json_object_get(launch, "block")), 3);
  /* The row stays on the chip. */
  assert_true(json_integer_value(json_object_get(launch, "shared_bytes")) >= (json_int_t)8192 * 4);
  assert_contains(run_lockstep("plan '%s' --backend sim --emit ir", softmax()).out, "gpu.shuffle");
}

static void times_a_kernel(void **state UNUSED) {
  json_t *times = json_of(run_lockstep("bench '%s' --backend ref --shape 8x8 --json", softmax()));
  assert_string_equal(json_string_at(times, "backend"), "ref");
  assert_true(json_real_value(json_object_get(times, "seconds")) > 0 &&
              json_real_value(json_object_get(times, "compile_seconds")) > 0);
}

static const char *first_fault(process_t process) {
  assert_exit(process, 1);
  assert_string_equal(json_string_at(json_of(process), "verdict"), "fault");
  return json_string_at(json_array_get(json_object_get(json_of(process), "faults"), 0), "kind");
}

static void a_hang_and_a_crash_become_reports(void **state UNUSED) {
  const char *hang =
      write_file("hang.mlir", "func.func @f(%m: memref<i32>) {\n  cf.br ^again\n^again:\n"
                              "  %one = arith.constant 1 : i32\n  %old = memref.atomic_rmw addi "
                              "%one, %m[] : (i32, memref<i32>) -> i32\n"
                              "  cf.br ^again\n}");
  assert_string_equal(
      first_fault(run_lockstep("check '%s' --backend ref --timeout 3 --json", hang)), "timeout");
  const char *crash = write_file(
      "crash.mlir",
      "func.func private @abort()\nfunc.func @f() {\n  call @abort() : () -> ()\n  return\n}");
  assert_string_equal(first_fault(run_lockstep("check '%s' --backend ref --json", crash)), "crash");
  assert_exit(run_lockstep("run '%s' --backend ref", crash), 1);
}

static void json_stands_alone(void **state UNUSED) {
  const char *file = write_file(
      "prints.mlir",
      "func.func @main() {\n  %x = arith.constant 42 : i32\n  vector.print %x : i32\n  return\n}");
  assert_string_equal(run_lockstep("run '%s' --backend ref", file).out, "42\n");
  process_t run = run_lockstep("run '%s' --backend ref --json", file);
  assert_string_equal(json_string_at(json_of(run), "backend"), "ref");
  assert_contains(run.err, "42");
}

static void works_from_a_copy_of_the_build(void **state UNUSED) {
  const char *copy = temporary_path("moved");
  process_t check =
      run_shell(format("mkdir '%s' && cp -a '%s' '%s' '%s' && cd / && LD_DEBUG=files "
                       "'%s/bin/lockstep' check --backend sim '%s'",
                       copy, build_path("bin"), build_path("lib"), copy, copy, softmax()));
  assert_exit(check, 0);
  assert_contains(check.err, format("%s/lib/lockstep/../lockstep/cuda.so", copy));
}

RUN_TESTS(TEST(explains_itself), TEST(bad_usage_exits_with_2), TEST(says_why_it_does_not_use_cuda),
          TEST(prints_results_and_takes_literals), TEST(a_seed_fixes_the_inputs),
          TEST(picks_consistent_sizes), TEST(plans_sizes_that_it_could_not_run),
          TEST(times_a_kernel), TEST(a_hang_and_a_crash_become_reports), TEST(json_stands_alone),
          TEST(works_from_a_copy_of_the_build))
