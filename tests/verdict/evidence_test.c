/* No "agree" without evidence, and no fault for inputs that a function is not meant for. */
#include "support/testing.h"

static const char *check_of(const char *module) {
  return format("check '%s' --backend sim", write_file("kernel.mlir", module));
}

static const char *doubling(const char *type) {
  return format("func.func @f(%%x: %1$s) -> %1$s {\n  %%y = arith.addf %%x, %%x : %1$s\n"
                "  return %%y : %1$s\n}",
                type);
}

static void nothing_compared_is_inconclusive(void **state UNUSED) {
  const char *check = check_of(doubling("tensor<?x?xf16>"));
  assert_says(4, "no element was compared", "%s --shape 0x0", check);
  assert_says(4, "holds no number from 70000", "%s --range 70000:100000", check);
  assert_says(4, "holds no number from 0", "%s --range 0:1e-9", check);
  assert_says(4, "never finite", "%s --range 40000:50000", check);
}

static void a_constant_or_a_time_is_no_evidence(void **state UNUSED) {
  assert_says(4, "returns a constant", "%s",
              check_of("func.func @main() -> i32 {\n  %zero = arith.constant 0 : i32\n"
                       "  return %zero : i32\n}"));
  assert_says(4, "nothing to compare", "%s",
              check_of("func.func private @rtclock() -> f64\nfunc.func @main() {\n"
                       "  %start = call @rtclock() : () -> f64\n"
                       "  %end = call @rtclock() : () -> f64\n"
                       "  %time = arith.subf %end, %start : f64\n"
                       "  vector.print %time : f64\n  return\n}"));
}

static void sizes_stay_modest_at_a_high_rank(void **state UNUSED) {
  assert_says(0, "agree", "%s --max-buffer-bytes 16M",
              check_of(doubling("tensor<?x?x?x?x?x?x?x?x?x?x?x?xf32>")));
}

static void related_sizes_are_found(void **state UNUSED) {
  static const char *const modules[] = {
      "!v = tensor<?xf32>\nfunc.func @f(%a: !v, %b: !v, %c: !v) -> !v {\n"
      "  %ab = tensor.concat dim(0) %a, %b : (!v, !v) -> !v\n"
      "  %y = linalg.add ins(%ab, %c : !v, !v) outs(%c : !v) -> !v\n  return %y : !v\n}",
      "!v = memref<?xf32>\nfunc.func @f(%x: !v, %taps: !v, %y: !v) {\n"
      "  linalg.conv_1d ins(%x, %taps : !v, !v) outs(%y : !v)\n  return\n}",
      "!v = memref<?xf32>\nfunc.func @f(%m: memref<?x?xf32>, %v: !v) {\n"
      "  %flat = memref.collapse_shape %m [[0, 1]] : memref<?x?xf32> into !v\n"
      "  linalg.mul ins(%flat, %v : !v, !v) outs(%v : !v)\n  return\n}",
      "!v = memref<?xf32>\nfunc.func @f(%x: !v, %y: !v) {\n  %c0 = arith.constant 0 : index\n"
      "  %n = memref.dim %y, %c0 : !v\n  affine.for %i = 0 to %n {\n"
      "    %v = affine.load %x[2 * %i + 1] : !v\n    affine.store %v, %y[%i] : !v\n  }\n"
      "  return\n}"};
  for (size_t i = 0; i < COUNT_OF(modules); i++)
    assert_says(0, "sizes that are related", "check '%s' --backend ref --trials 2",
                write_file("kernel.mlir", modules[i]));
}

/* y[i] = w[i] * x[stride * i + offset], for each i below `end`. */
static const char *strided_kernel(int stride, int offset, const char *end) {
  return check_of(format(
      "!v = memref<?xf32>\nfunc.func @f(%%x: !v, %%w: !v, %%y: !v) {\n"
      "  %%c0 = arith.constant 0 : index\n  %%c1 = arith.constant 1 : index\n"
      "  %%c64 = arith.constant 64 : index\n  %%n = memref.dim %%w, %%c0 : !v\n"
      "  %%g = arith.ceildivui %%n, %%c64 : index\n  %%all = arith.muli %%g, %%c64 : index\n"
      "  gpu.launch blocks(%%bx, %%by, %%bz) in (%%gx = %%g, %%gy = %%c1, %%gz = %%c1) "
      "threads(%%tx, %%ty, %%tz) in (%%sx = %%c64, %%sy = %%c1, %%sz = %%c1) {\n"
      "    %%i = gpu.global_id x\n    %%in = arith.cmpi ult, %%i, %s : index\n    scf.if %%in {\n"
      "      %%at = affine.apply affine_map<(i) -> (%d * i + %d)>(%%i)\n"
      "      %%a = memref.load %%x[%%at] : !v\n      %%b = memref.load %%w[%%i] : !v\n"
      "      %%p = arith.mulf %%a, %%b : f32\n      memref.store %%p, %%y[%%i] : !v\n    }\n"
      "    gpu.terminator\n  }\n  return\n}",
      end, stride, offset));
}

static void a_kernel_gets_whole_multiples_and_no_other_room(void **state UNUSED) {
  assert_says(0, "argument 0 was made 2 times as long", "%s", strided_kernel(2, 1, "%n"));
  assert_says(0, "argument 0 was made 3 times as long", "%s --trials 2",
              strided_kernel(3, 0, "%n"));
  assert_says(1, "out-of-bounds", "%s", strided_kernel(2, 2, "%n"));
  assert_says(1, "out-of-bounds", "%s", strided_kernel(1, 1, "%n"));
  assert_says(1, "out-of-bounds", "%s", strided_kernel(1, 0, "%all"));
}

static void room_for_one_more_element_is_named(void **state UNUSED) {
  const char *module = "!v = memref<?xf32>\nfunc.func @f(%a: !v, %b: !v, %y: !v) {\n"
                       "  %c0 = arith.constant 0 : index\n  %n = memref.dim %y, %c0 : !v\n"
                       "  affine.for %i = 0 to %n {\n    %q = affine.load %b[%i + 1] : !v\n"
                       "    %p = affine.load %a[%i] : !v\n    %s = arith.addf %p, %q : f32\n"
                       "    affine.store %s, %y[%i] : !v\n  }\n  return\n}";
  process_t check = run_lockstep("%s", check_of(module));
  assert_exit(check, 0);
  assert_non_null(strstr(check.out, "argument 1 got one more element"));
  assert_null(strstr(check.out, "argument 0 got"));
}

static void sizes_are_not_bent_to_suit_the_kernel(void **state UNUSED) {
  const char *module =
      "!x = tensor<?x?xf32>\nfunc.func @f(%%x: !x) -> !x {\n"
      "  %%c0 = arith.constant %d : index\n  %%c1 = arith.constant 1 : index\n"
      "  %%rows = tensor.dim %%x, %%c0 : !x\n  %%columns = tensor.dim %%x, %%c1 : !x\n"
      "  %%e = tensor.empty(%%rows, %%columns) : !x\n"
      "  %%y = linalg.abs ins(%%x : !x) outs(%%e : !x) -> !x\n  return %%y : !x\n}";
  assert_says(2, "must equal", "%s --against '%s'", check_of(format(module, 1)),
              write_file("spec.mlir", format(module, 0)));
}

static const char *asserting(const char *condition) {
  return check_of(format("func.func @f(%%x: tensor<?xf32>) -> tensor<?xf32> {\n"
                         "  %%c0 = arith.constant 0 : index\n  %%c48 = arith.constant 48 : index\n"
                         "  %%n = tensor.dim %%x, %%c0 : tensor<?xf32>\n"
                         "  %%rest = arith.remui %%n, %%c48 : index\n"
                         "  %%ok = arith.cmpi %s : index\n  cf.assert %%ok, \"a bad length\"\n"
                         "  %%y = arith.addf %%x, %%x : tensor<?xf32>\n"
                         "  return %%y : tensor<?xf32>\n}",
                         condition));
}

static void an_assertion_is_a_precondition(void **state UNUSED) {
  assert_says(0, "agree", "%s", asserting("eq, %rest, %c0"));
  assert_says(4, "--shape", "%s", asserting("eq, %rest, %c48"));
}

static void a_block_as_long_as_the_data_gets_sizes_that_launch(void **state UNUSED) {
  assert_says(0, "too large to launch", "%s",
              check_of("func.func @f(%x: memref<?xf32>) {\n  %c0 = arith.constant 0 : index\n"
                       "  %c1 = arith.constant 1 : index\n"
                       "  %n = memref.dim %x, %c0 : memref<?xf32>\n"
                       "  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) "
                       "threads(%tx, %ty, %tz) in (%sx = %n, %sy = %c1, %sz = %c1) {\n"
                       "    %v = memref.load %x[%tx] : memref<?xf32>\n"
                       "    %w = arith.negf %v : f32\n"
                       "    memref.store %w, %x[%tx] : memref<?xf32>\n"
                       "    gpu.terminator\n  }\n  return\n}"));
}

/* The loop would take centuries, however fast the machine is. */
static void a_budget_that_runs_out_is_no_fault(void **state UNUSED) {
  const char *endless =
      "func.func @f(%x: f32) -> f32 {\n"
      "  %y = affine.for %i = 0 to 4000000000000000000 iter_args(%s = %x) -> f32 {\n"
      "    %t = math.cos %s : f32\n    affine.yield %t : f32\n  }\n"
      "  return %y : f32\n}";
  assert_says(4, "budget", "%s --budget 1", check_of(endless));
}

RUN_TESTS(TEST(nothing_compared_is_inconclusive), TEST(a_constant_or_a_time_is_no_evidence),
          TEST(sizes_stay_modest_at_a_high_rank), TEST(related_sizes_are_found),
          TEST(a_kernel_gets_whole_multiples_and_no_other_room),
          TEST(room_for_one_more_element_is_named), TEST(sizes_are_not_bent_to_suit_the_kernel),
          TEST(an_assertion_is_a_precondition),
          TEST(a_block_as_long_as_the_data_gets_sizes_that_launch),
          TEST(a_budget_that_runs_out_is_no_fault))
