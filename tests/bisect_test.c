#include "support/testing.h"

static const char *kernel(void) {
  return write_file(
      "kernel.mlir",
      "!t = tensor<?x5xf32>\nfunc.func @f(%a: !t, %b: !t, %s: f32) -> (!t, f32) {\n"
      "  %d = arith.subf %a, %b : !t\n  %e = math.expm1 %s : f32\n  return %d, %e : !t, f32\n}");
}

static process_t bisect(const char *pipeline) {
  return run_lockstep("bisect '%s' %s --json --out '%s' --pipeline '%s'", kernel(),
                      with_test_passes(), temporary_path("saved"), pipeline);
}

static void assert_blames(const char *pipeline, const char *pass, int index, const char *effect) {
  process_t process = bisect(pipeline);
  assert_exit(process, 1);
  const json_t *report = json_of(process);
  assert_string_equal(json_string_at(report, "pass"), pass);
  assert_int_equal(json_integer_value(json_object_get(report, "index")), index);
  assert_string_equal(json_string_at(report, "effect"), effect);
  assert_contains(read_text(json_string_at(report, "before")), "@f(");
}

static void reads_each_syntax(void **state UNUSED) {
  static const char *const pipelines[] = {
      "builtin.module(func.func(cse,canonicalize{max-iterations=2 top-down=1}),swap-subtractions)",
      "cse, canonicalize{max-iterations=2}, func.func(swap-subtractions)",
      "--cse --canonicalize=\"max-iterations=2 top-down=true\" --swap-subtractions",
      "-affine-loop-tile=tile-size=4 -cse -swap-subtractions",
      "--pass-pipeline=\"builtin.module(cse,cse,swap-subtractions)\""};
  for (size_t i = 0; i < COUNT_OF(pipelines); i++)
    assert_blames(pipelines[i], "swap-subtractions", 2, "changes the results");
  assert_contains(read_text(temporary_path("saved/before.mlir")), "subf %arg0, %arg1");
  assert_contains(read_text(temporary_path("saved/after.mlir")), "subf %arg1, %arg0");
}

static void looks_past_openmp(void **state UNUSED) {
  const char *lowering =
      "convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries},"
      "convert-linalg-to-parallel-loops,convert-scf-to-openmp";
  assert_blames(format("%s,swap-subtractions", lowering), "swap-subtractions", 4,
                "changes the results");
  assert_says(0, "agree",
              "check '%s' --backend ref --pipeline convert-scf-to-openmp,convert-to-llvm",
              build_path("share/cases/kernels/parallel-reduce-dot/kernel.mlir"));
}

static void names_what_a_pass_did(void **state UNUSED) {
  assert_blames("cse,crash,cse", "crash", 1, "crashes");
  assert_blames("drop-returned", "drop-returned", 0, "leaves invalid IR");
  assert_blames("cse,cse,give-up", "give-up", 2, "fails");
  assert_blames("swap-subtractions,swap-subtractions", "swap-subtractions", 0,
                "changes the results");
}

static const char to_loops[] =
    "convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries},"
    "convert-linalg-to-loops,convert-scf-to-cf,expand-strided-metadata,finalize-memref-to-llvm,"
    "convert-func-to-llvm";

static void follows_a_function_down_to_llvm(void **state UNUSED) {
  process_t sound = bisect(
      format("%s,convert-arith-to-llvm,convert-cf-to-llvm,reconcile-unrealized-casts", to_loops));
  assert_exit(sound, 0);
  assert_true(json_is_null(json_object_get(json_of(sound), "pass")));
  /* That pass computes expm1(x) as exp(x) - 1, which loses small values. */
  assert_blames(format("%s,convert-math-to-llvm", to_loops), "convert-math-to-llvm", 7,
                "changes the results");
}

static void refuses_a_bad_pipeline(void **state UNUSED) {
  assert_says(2, "'no-such-pass'", "bisect '%s' --pipeline cse,no-such-pass --out '%s'", kernel(),
              temporary_path("saved"));
  assert_says(2, "lacks a ')'", "bisect '%s' --pipeline 'func.func(cse'", kernel());
  assert_says(2, "needs --pipeline", "bisect '%s'", kernel());
}

RUN_TESTS(TEST(reads_each_syntax), TEST(looks_past_openmp), TEST(names_what_a_pass_did),
          TEST(follows_a_function_down_to_llvm), TEST(refuses_a_bad_pipeline))
