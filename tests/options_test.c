/* Each compile option changes the code as it says, on every backend; and so do the user's passes.
 */
#include "support/testing.h"

static const char *on_backend(const char *file) {
  return format("'%s' --backend %s", file, lockstep_backend_name(backend));
}

static int count_in(const char *text, const char *word) {
  int count = 0;
  for (; (text = strstr(text, word)); text++) count++;
  return count;
}

static const char *bufferized(const char *file, const char *options) {
  assert_exit(run_lockstep("plan %s %s --emit ir --dump-ir '%s'", on_backend(file), options,
                           temporary_path("stages")),
              0);
  return read_text(temporary_path("stages/2-bufferized.mlir"));
}

static void fuse_fma_rounds_once(void **state UNUSED) {
  const char *file = write_file(
      "f.mlir", "func.func @f(%x: f32, %y: f32) -> f32 {\n  %p = arith.mulf %x, %x : f32\n"
                "  %s = arith.addf %p, %y : f32\n  return %s : f32\n}");
  const char *inputs = "--input 0x1.001p0 --input -0x1.002p0";
  assert_says(0, "= 0\n", "run %s %s", on_backend(file), inputs);
  assert_says(0, "= 5.9604645e-08", "run %s %s --fuse-fma", on_backend(file), inputs);
}

static void level_0_does_not_fuse(void **state UNUSED) {
  const char *add = build_path("share/examples/add.mlir");
  assert_int_equal(count_in(bufferized(add, "--opt-level 0"), " outs("), 2);
  assert_int_equal(count_in(bufferized(add, "--opt-level 1"), " outs("), 1);
}

/* The first arm has two ops. Each attribute may be "". */
static const char *looping(const char *test, const char *on_function, const char *on_loop,
                           const char *on_if) {
  return write_file(
      "loop.mlir",
      format(
          "func.func @f(%%x: memref<50xi32>, %%k: index, %%step: index) -> i32 attributes {%s} {\n"
          "  %%c2 = arith.constant 2 : index\n  %%c3 = arith.constant 3 : index\n  %%c50 = "
          "arith.constant 50 : index\n"
          "  %%zero = arith.constant 0 : i32\n  %%sum = scf.for %%i = %%c2 to %%c50 step %%step "
          "iter_args(%%s = %%zero) -> i32 {\n"
          "    %%thrice = arith.muli %%i, %%c3 : index\n    %%back = arith.subi %%c50, %%thrice : "
          "index\n"
          "    %%test = arith.cmpi %s : index\n    %%next = scf.if %%test -> i32 {\n"
          "      %%v = memref.load %%x[%%i] : memref<50xi32>\n      %%t = arith.addi %%s, %%v : "
          "i32\n      scf.yield %%t : i32\n"
          "    } else {\n      memref.store %%s, %%x[%%i] : memref<50xi32>\n      scf.yield %%s : "
          "i32\n    } {%s}\n"
          "    scf.yield %%next : i32\n  } {%s}\n  return %%sum : i32\n}",
          on_function, test, on_if, on_loop));
}

static bool is_split(const char *file, const char *options) {
  const char *ir = bufferized(file, options);
  assert_int_equal(count_in(ir, "scf.for") + count_in(ir, "scf.if"), 2);
  return count_in(ir, "scf.for") == 2;
}

static void the_innermost_threshold_wins(void **state UNUSED) {
  const char *test = "slt, %i, %k", *never = "loop_split_threshold = 0",
             *always = "loop_split_threshold = 1";
  assert_true(is_split(looping(test, "", "", ""), ""));
  assert_false(is_split(looping(test, "", "", ""), "--loop-split-threshold 0"));
  assert_true(is_split(looping(test, "", "", ""), "--loop-split-threshold 2"));
  assert_false(is_split(looping(test, "", "", ""), "--loop-split-threshold 3"));
  assert_false(is_split(looping(test, never, "", ""), ""));
  assert_true(is_split(looping(test, never, always, ""), "--loop-split-threshold 0"));
  assert_false(is_split(looping(test, always, always, never), ""));
  assert_false(is_split(looping("eq, %i, %k", "", "", ""), ""));
}

static lockstep_executable_t *compile_splitting(const lockstep_entry_t *entry, int threshold) {
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.loop_split_threshold = threshold;
  lockstep_executable_t *executable = NULL;
  assert_ok(lockstep_compile(entry, threshold ? backend : find_backend("ref"), &options,
                             &executable, &error));
  return executable;
}

static void a_split_loop_does_the_same(void **state UNUSED) {
  static const char *const tests[] = {"slt, %i, %k",    "sle, %i, %k",      "sgt, %k, %i",
                                      "uge, %i, %k",    "ule, %k, %i",      "eq, %i, %c2",
                                      "sge, %back, %k", "sle, %thrice, %k", "sgt, %k, %back"};
  static const double bounds[] = {-200, -1, 0, 2, 3, 10, 11, 12, 44, 49, 50, 400};
  for (size_t t = 0; t < COUNT_OF(tests); t++) {
    assert_true(is_split(looping(tests[t], "", "", ""), ""));
    const lockstep_entry_t *entry = entry_of(read_text(temporary_path("loop.mlir")));
    lockstep_executable_t *both[] = {compile_splitting(entry, 0), compile_splitting(entry, 1)};
    for (size_t i = 0; i < 2 * COUNT_OF(bounds); i++) {
      DLTensor x[2] = {array_of(I32, "50", NULL), array_of(I32, "50", NULL)}, sums[2];
      for (int side = 0; side < 2; side++)
        assert_ok(
            call(both[side],
                 ARGUMENTS(x[side], ARRAY(I64, "", bounds[i / 2]), ARRAY(I64, "", i % 2 ? 7 : 1)),
                 &sums[side], 1));
      assert_true(array_same_bits(&x[0], &x[1]) && array_same_bits(&sums[0], &sums[1]));
    }
    for (int side = 0; side < 2; side++) lockstep_executable_destroy(both[side]);
  }
}

static void the_backend_finishes_the_users_lowering(void **state UNUSED) {
  const char *buffers = "one-shot-bufferize{bufferize-function-boundaries "
                        "function-boundary-type-conversion=identity-layout-map}";
  const char *pipelines[] = {
      "linalg-generalize-named-ops,linalg-fuse-elementwise-ops",
      "one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-parallel-loops",
      format("%s,convert-linalg-to-loops,convert-func-to-llvm", buffers),
      format("%s,convert-linalg-to-parallel-loops,gpu-map-parallel-loops,convert-parallel-loops-to-"
             "gpu",
             buffers),
      format("%s,convert-linalg-to-loops,convert-scf-to-cf,convert-to-llvm",
             "one-shot-bufferize{bufferize-function-boundaries}")};
  for (size_t i = 0; i < COUNT_OF(pipelines); i++)
    assert_says(0, "after your passes", "check %s --trials 2 --pipeline '%s' --dump-ir '%s'",
                on_backend(build_path("share/examples/add.mlir")), pipelines[i],
                temporary_path("stages"));
  assert_contains(read_text(temporary_path("stages/0-pass-01-convert-linalg-to-loops.mlir")),
                  "scf.for");
  assert_contains(read_text(temporary_path("stages/4-llvm.mlir")), "llvm.func");
}

static void a_script_is_applied_only_when_asked_for(void **state UNUSED) {
  const char *file = build_path("share/programs/transform_script.mlir");
  assert_null(strstr(bufferized(file, ""), "scf.for"));
  assert_contains(bufferized(file, format("--transform '%s'", file)), "scf.for");
  assert_contains(bufferized(file, "--pipeline transform-interpreter"), "scf.for");
  assert_says(0, "agree", "check %s --transform '%s'", on_backend(file), file);
  assert_says(2, "no transform.named_sequence @__transform_main", "run %s --transform '%s'",
              on_backend(file), build_path("share/examples/add.mlir"));
}

RUN_TESTS(TEST(fuse_fma_rounds_once), TEST(level_0_does_not_fuse),
          TEST(the_innermost_threshold_wins), TEST(a_split_loop_does_the_same),
          TEST(the_backend_finishes_the_users_lowering),
          TEST(a_script_is_applied_only_when_asked_for))
