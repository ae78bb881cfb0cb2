/* Batch axes, and the two shortcuts that a large check takes along them. */
#include "support/testing.h"

#include <lockstep/check.h>
#include <lockstep/derive.h>

/* A word for each argument and result, with a digit or a dot for each dimension. */
static const char *axes_of(const char *module) {
  const lockstep_entry_t *entry = entry_of(module);
  size_t arguments = lockstep_entry_argument_count(entry);
  lockstep_axes_t axes[8];
  lockstep_entry_batch_axes(entry, axes);
  const char *words = "";
  for (size_t i = 0; i < arguments + lockstep_entry_result_count(entry); i++) {
    const lockstep_param_t *param = i < arguments ? lockstep_entry_argument(entry, i)
                                                  : lockstep_entry_result(entry, i - arguments);
    if (i) words = format("%s ", words);
    for (int d = 0; d < param->rank; d++)
      words = format("%s%c", words, axes[i].of_dim[d] < 0 ? '.' : '0' + axes[i].of_dim[d]);
  }
  return words;
}

static const char *on_matrices(const char *shape, const char *body) {
  return format("!m = tensor<%sxf32>\n#same = affine_map<(i, j) -> (i, j)>\n"
                "func.func @f(%%a: !m, %%b: !m) -> !m {\n%s\n  return %%y : !m\n}",
                shape, body);
}

/* `body` makes %v from the elements %p and %q. */
static const char *for_each_element(const char *body) {
  return format(
      "%%y = linalg.generic {indexing_maps = [#same, #same], iterator_types = [\"parallel\", "
      "\"parallel\"]} ins(%%a : !m) outs(%%b : !m) {\n^bb0(%%p: f32, %%q: f32):\n%s\n"
      "linalg.yield %%v : f32\n} -> !m",
      body);
}

static const char softmax[] = "%y = linalg.softmax dimension(1) ins(%a : !m) outs(%b : !m) -> !m";
static const char product[] = "%e = arith.constant dense<0.0> : !m\n"
                              "%y = linalg.matmul ins(%a, %b : !m, !m) outs(%e : !m) -> !m";

static void an_axis_is_one_that_nothing_mixes(void **state UNUSED) {
  const struct {
    const char *body, *axes;
  } cases[] = {
      {"%y = arith.addf %a, %b : !m", "01 01 01"},
      {softmax, "0. 0. 0."},
      {product, "0. .1 01"},
      {"%y = linalg.matmul ins(%a, %a : !m, !m) outs(%b : !m) -> !m", ".. .. .."},
      {"%y = linalg.transpose ins(%a : !m) outs(%b : !m) permutation = [1, 0]", "10 01 01"},
      {"%t = linalg.transpose ins(%a : !m) outs(%b : !m) permutation = [1, 0]\n"
       "%y = arith.addf %a, %t : !m",
       ".. .. .."},
      {for_each_element("%i = linalg.index 0 : index\n%n = arith.index_cast %i : index to i32\n"
                        "%v = arith.sitofp %n : i32 to f32"),
       ".0 .0 .0"},
      {for_each_element("%c = arith.constant 0 : index\n%v = tensor.extract %a[%c, %c] : !m"),
       ".. .. .."},
      {"%c = arith.constant 0 : index\n%n = tensor.dim %a, %c : !m\n"
       "%i = arith.index_cast %n : index to i32\n%f = arith.sitofp %i : i32 to f32\n"
       "%y = linalg.fill ins(%f : f32) outs(%a : !m) -> !m",
       ".0 .. .0"},
      {"%w = tensor.expand_shape %a [[0], [1, 2]] output_shape [8, 2, 4] : !m into "
       "tensor<8x2x4xf32>\n%y = tensor.collapse_shape %w [[0], [1, 2]] : tensor<8x2x4xf32> into !m",
       "0. .. 0."},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    assert_string_equal(axes_of(on_matrices("8x8", cases[i].body)), cases[i].axes);
}

static void a_narrowed_product_keeps_its_sums(void **state UNUSED) {
  const lockstep_entry_t *narrowed = NULL;
  assert_ok(lockstep_derive_narrowed(entry_of(on_matrices("8x8", product)), (int64_t[]){2, 3},
                                     &narrowed, &error));
  assert_string_equal(lockstep_entry_argument(narrowed, 0)->type, "tensor<2x8xf32>");
  assert_string_equal(lockstep_entry_argument(narrowed, 1)->type, "tensor<8x3xf32>");
  assert_string_equal(lockstep_entry_result(narrowed, 0)->type, "tensor<2x3xf32>");
  lockstep_module_destroy(lockstep_entry_module(narrowed));
}

static void only_a_generated_kernel_is_rehearsed(void **state UNUSED) {
  const char *sum = write_file("sum.mlir", on_matrices("?x?", "%y = arith.addf %a, %b : !m"));
  const char *check = format("check '%s' --shape 700x520 --shape 700x520 --backend", sum);
  assert_says(0, "had a batch of 92x72 in place of 700x520", "%s sim", check);
  assert_null(strstr(run_lockstep("%s sim --trials 1", check).out, "batch"));
  assert_null(strstr(run_lockstep("%s ref --against '%s'", check, sum).out, "batch"));
}

/* p * q + p, in one rounding. At one place it is `factor` times that. */
static const char *fused_but_for_one(int row, int column, const char *factor) {
  return for_each_element(format(
      "%%i = linalg.index 0 : index\n%%j = linalg.index 1 : index\n"
      "%%r = arith.constant %d : index\n%%c = arith.constant %d : index\n"
      "%%in_row = arith.cmpi eq, %%i, %%r : index\n%%in_column = arith.cmpi eq, %%j, %%c : index\n"
      "%%here = arith.andi %%in_row, %%in_column : i1\n%%k = arith.constant %s : f32\n"
      "%%right = math.fma %%p, %%q, %%p : f32\n%%wrong = arith.mulf %%right, %%k : f32\n"
      "%%v = arith.select %%here, %%wrong, %%right : f32",
      row, column, factor));
}

/* The sizes are odd, so the last slab overlaps the one before. */
static void slabs_leave_no_element_out(void **state UNUSED) {
  const char *shape = "2801x1001";
  lockstep_check_t check = LOCKSTEP_CHECK_INIT;
  check.spec = entry_of(on_matrices(
      shape, for_each_element("%t = arith.mulf %p, %q : f32\n%v = arith.addf %t, %p : f32")));
  check.backend = find_backend("ref");
  check.trials = 1;
  check.only_verdict = true;
  for (int is_wrong = 0; is_wrong < 2; is_wrong++) {
    check.entry =
        entry_of(on_matrices(shape, fused_but_for_one(2800, 1000, is_wrong ? "1.001" : "1.0")));
    lockstep_report_t *report = NULL;
    assert_ok(lockstep_check(&check, &report, &error));
    assert_int_equal(report->verdict, is_wrong ? LOCKSTEP_DISAGREE : LOCKSTEP_AGREE);
    if (is_wrong) assert_contains(report->text, "[2800, 1000]");
    if (!is_wrong) assert_true(report->worst_share > 0 && report->worst_share < 1);
    lockstep_report_destroy(report);
  }
}

RUN_TESTS(TEST(an_axis_is_one_that_nothing_mixes), TEST(a_narrowed_product_keeps_its_sums),
          TEST(only_a_generated_kernel_is_rehearsed), TEST(slabs_leave_no_element_out))
