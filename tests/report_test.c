/* What `check` says after a disagreement, and how the user steers it. */
#include "support/testing.h"

#include <lockstep/check.h>

/* The identity on a matrix, but `value` where `test` of i and j is 0. */
static const char *spoiled(const char *test, const char *value) {
  return write_file(
      "kernel.mlir",
      format(
          "!m = tensor<20x67xf32>\nfunc.func @f(%%x: !m) -> !m {\n  %%zero = arith.constant 0 : "
          "index\n"
          "  %%y = linalg.map ins(%%x : !m) outs(%%x : !m) (%%v: f32, %%o: f32) {\n"
          "    %%i = linalg.index 0 : index\n    %%j = linalg.index 1 : index\n"
          "    %%key = affine.apply affine_map<(i, j) -> (%s)>(%%i, %%j)\n"
          "    %%hit = arith.cmpi eq, %%key, %%zero : index\n    %%bad = arith.constant %s : f32\n"
          "    %%r = arith.select %%hit, %%bad, %%v : f32\n    linalg.yield %%r : f32\n  }\n  "
          "return %%y : !m\n}",
          test, value));
}

static const char *identity(void) {
  return write_file("spec.mlir", "func.func @f(%x: tensor<20x67xf32>) -> tensor<20x67xf32> {\n"
                                 "  return %x : tensor<20x67xf32>\n}");
}

static void names_the_pattern(void **state UNUSED) {
  static const char *const cases[][3] = {
      {"j - 66", "9.0", "only in the last column"},
      {"j floordiv 64 - 1", "9.0", "the last 3 columns, past the last whole tile of up to 64"},
      {"i", "0.0", "the candidate's are all 0; only in the first row"},
      {"j mod 16 - 15", "9.0", "every 16th column, from 15: the far edge of a tile of 16"},
      {"(i * 67 + j) mod 32", "9.0", "every 32nd element"},
      {"i - 7", "0x7FC00000", "NaN on the candidate's side only; only in row 7"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    assert_says(1, cases[i][2], "check '%s' --against '%s' --backend ref",
                spoiled(cases[i][0], cases[i][1]), identity());
}

static void fits_one_screen(void **state UNUSED) {
  process_t check =
      run_lockstep("check '%s' --against '%s' --backend ref", spoiled("j - 66", "9.0"), identity());
  int lines = 0;
  for (const char *at = check.out; (at = strchr(at, '\n')); at++) lines++;
  assert_in_range(lines, 10, 24);
  assert_contains(check.out, "20 of 1340 elements differ");
  assert_contains(check.out, ".................................#\n");
}

static void a_tolerance_replaces_the_bounds(void **state UNUSED) {
  const char *files =
      format("'%s' --against '%s' --backend ref --range 1:2", spoiled("j - 66", "1.5"), identity());
  assert_says(1, "disagree", "check %s --atol 0.1", files);
  DLTensor near = array_of(F32, "20x67", NULL);
  for (int64_t row = 0; row < 20; row++) array_set_float(&near, row * 67 + 66, 1.55);
  assert_ok(npy_write(temporary_path("near.npy"), &near, &error));
  assert_says(0, "agree", "check %s --rtol 0.05 --input '%s'", files, temporary_path("near.npy"));
  assert_says(1, "disagree", "check %s --rtol 0.01 --input '%s'", files,
              temporary_path("near.npy"));
  assert_says(4, "a constant would pass", "check %s --atol 10", files);
  const char *softmax = build_path("share/examples/softmax.mlir");
  assert_says(1, "must be equal", "check '%s' --backend sim --exact", softmax);
  assert_says(0, "in 2 trials", "check '%s' --backend sim --trials 2", softmax);
}

static const char doubling_kernel[] =
    "func.func @f(%%x: memref<?xf32>, %%y: memref<?xf32>) {\n  %%c0 = arith.constant 0 : index\n"
    "  %%c1 = arith.constant 1 : index\n  %%c32 = arith.constant 32 : index\n"
    "  %%n = memref.dim %%x, %%c0 : memref<?xf32>\n  %%blocks = arith.%s %%n, %%c32 : index\n"
    "  gpu.launch blocks(%%bx, %%by, %%bz) in (%%gx = %%blocks, %%gy = %%c1, %%gz = %%c1)\n"
    "             threads(%%tx, %%ty, %%tz) in (%%sx = %%c32, %%sy = %%c1, %%sz = %%c1) {\n"
    "    %%i = gpu.global_id x\n    %%inside = arith.cmpi ult, %%i, %%n : index\n    scf.if "
    "%%inside {\n"
    "      %%v = memref.load %%x[%%i] : memref<?xf32>\n      %%w = arith.addf %%v, %%v : f32\n"
    "      memref.store %%w, %%y[%%i] : memref<?xf32>\n    }\n    gpu.terminator\n  }\n  return\n}";

static void a_kernel_may_write_what_the_spec_returns(void **state UNUSED) {
  const char *spec = write_file(
      "spec.mlir", "func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {\n"
                   "  %y = arith.addf %x, %x : tensor<?xf32>\n  return %y : tensor<?xf32>\n}");
  assert_says(0, "agree", "check '%s' --against '%s' --backend sim",
              write_file("right.mlir", format(doubling_kernel, "ceildivui")), spec);
  const char *wrong = write_file("wrong.mlir", format(doubling_kernel, "divui")),
             *folder = temporary_path("bug");
  assert_says(1, "the candidate never wrote them; only in the last",
              "check '%s' --against '%s' --backend sim --repro '%s'", wrong, spec, folder);
  assert_says(0, "agree",
              "check '%s' --against '%s' --backend sim --shape N --assume 'N %% 32 == 0'", wrong,
              spec);
  process_t again = run_shell(format("'%s/repro.sh'", folder));
  assert_exit(again, 1);
  assert_contains(again.out, "(1xf32): 1 of 1 elements");
}

static const char chain[] = "!t = tensor<40x30xf32>\n"
                            "func.func @f(%a: !t, %b: !t, %c: !t) -> !t {\n"
                            "  %0 = math.tanh %c : !t\n"
                            "  %1 = arith.mulf %a, %b : !t\n"
                            "  %2 = arith.subf %1, %a : !t\n"
                            "  %3 = arith.addf %2, %0 : !t\n"
                            "  %4 = math.sin %3 : !t\n"
                            "  return %4 : !t\n}";

static void finds_the_first_op_and_shrinks_to_it(void **state UNUSED) {
  const char *folder = temporary_path("a bug");
  process_t check =
      run_lockstep("check '%s' --backend sim --pipeline swap-subtractions %s --repro '%s'",
                   write_file("chain.mlir", chain), with_test_passes(), folder);
  assert_exit(check, 1);
  assert_contains(check.out,
                  "the first op that diverges is arith.subf:\n      5 | %2 = arith.subf");
  assert_null(strstr(check.out, "hides"));
  const char *kernel = read_text(format("%s/kernel.mlir", folder));
  assert_contains(kernel, "(%arg0: tensor<1x1xf32>, %arg1: tensor<1x1xf32>)");
  assert_true(!strstr(kernel, "math.") && !strstr(kernel, "mulf"));
  process_t again = run_shell(format("'%s/repro.sh'", folder));
  assert_exit(again, 1);
  assert_contains(again.out, "the signs are opposite");
}

static void says_when_exposing_values_hides_the_bug(void **state UNUSED) {
  assert_says(1, "exposing its operands hides the bug: it takes the ops from line 4",
              "check '%s' --backend ref --pipeline 'swap-subtractions{fused}' %s",
              write_file("chain.mlir", chain), with_test_passes());
}

static void integers_cover_their_range_but_not_as_indices(void **state UNUSED) {
  const char *body = "func.func @f(%%x: tensor<64xi32>) -> tensor<64xi32> {\n  %%n = arith.trunci "
                     "%%x : tensor<64xi32> to "
                     "tensor<64xi%d>\n  %%y = arith.extsi %%n : tensor<64xi%d> to tensor<64xi32>\n "
                     " return %%y : tensor<64xi32>\n}";
  assert_says(1, "integers over their whole range", "check '%s' --against '%s' --backend ref",
              write_file("a.mlir", format(body, 24, 24)),
              write_file("b.mlir", format(body, 31, 31)));
  process_t gather = run_lockstep("check '%s' --backend ref",
                                  build_path("share/cases/kernels/gather-embedding/kernel.mlir"));
  assert_exit(gather, 0);
  assert_null(strstr(gather.out, "narrower"));
}

static void special_values_are_opt_in_against_a_spec(void **state UNUSED) {
  const char *body = "func.func @f(%%x: tensor<64xf32>, %%y: tensor<64xf32>) -> tensor<64xf32> {\n"
                     "  %%z = arith.%s %%x, %%y : tensor<64xf32>\n  return %%z : tensor<64xf32>\n}";
  const char *files =
      format("'%s' --against '%s' --backend ref", write_file("a.mlir", format(body, "maxnumf")),
             write_file("b.mlir", format(body, "maximumf")));
  assert_says(0, "agree", "check %s", files);
  assert_says(1, "NaN on the reference's side only", "check %s --special-values", files);
}

static void a_spec_that_overflows_is_no_standard(void **state UNUSED) {
  const char *pair = build_path("share/cases/pairs/differs-softmax-no-max");
  assert_says(0, "agree", "check '%s/spec.mlir' --against '%s/impl.mlir' --backend ref", pair,
              pair);
}

static void is_a_library_function(void **state UNUSED) {
  lockstep_check_t check = LOCKSTEP_CHECK_INIT;
  check.entry = entry_of(read_text(spoiled("j - 66", "9.0")));
  check.spec = entry_of(read_text(identity()));
  lockstep_report_t *report = NULL;
  assert_ok(lockstep_check(&check, &report, &error));
  assert_int_equal(report->verdict, LOCKSTEP_DISAGREE);
  assert_contains(report->json, "\"pattern\": \"only in the last column\"");
  lockstep_report_destroy(report);
  check.low = 1;
  assert_status(lockstep_check(&check, &report, &error), LOCKSTEP_INVALID_ARGUMENT,
                "low end first");
  assert_exit(run_shell(format("'%s' '%s'", build_path("bin/example_check"), identity())), 0);
}

/* What a release has written must go on failing in the same way. */
static void opens_a_reproducer_of_format_1(void **state UNUSED) {
  process_t again = run_shell(format("PATH='%s':$PATH sh '%s'", build_path("bin"),
                                     build_path("share/programs/reproducer-1/repro.sh")));
  assert_exit(again, 1);
  assert_contains(again.out, "never wrote them");
}

RUN_TESTS(TEST(names_the_pattern), TEST(fits_one_screen), TEST(a_tolerance_replaces_the_bounds),
          TEST(a_kernel_may_write_what_the_spec_returns),
          TEST(finds_the_first_op_and_shrinks_to_it), TEST(says_when_exposing_values_hides_the_bug),
          TEST(integers_cover_their_range_but_not_as_indices),
          TEST(special_values_are_opt_in_against_a_spec),
          TEST(a_spec_that_overflows_is_no_standard), TEST(is_a_library_function),
          TEST(opens_a_reproducer_of_format_1))
