/* Bugs that only aimed inputs or a sharp judge show, and rewrites that must pass all the same. Each
 * folder in pairs/ opens with what it is about. */
#include "support/testing.h"

static void judges_the_pair(void **state) {
  const char *folder = *state;
  bool same = strstr(folder, "/same-");
  process_t check = run_lockstep(
      "check '%s/impl.mlir' --against '%s/spec.mlir' --backend ref --json", folder, folder);
  assert_exit(check, !same);
  assert_string_equal(json_string_at(json_of(check), "verdict"), same ? "agree" : "disagree");
}

/* The words that check one text against another. */
static const char *pair_of(const char *kernel, const char *spec) {
  return format("check '%s' --against '%s'", write_file("kernel.mlir", kernel),
                write_file("spec.mlir", spec));
}

/* `body` computes %y from %x, for each of 1024 floats. */
static const char *elementwise(const char *result, const char *body) {
  return format("func.func @f(%%in: tensor<1024xf32>) -> tensor<1024x%1$s> {\n"
                "  %%empty = tensor.empty() : tensor<1024x%1$s>\n"
                "  %%out = linalg.map ins(%%in : tensor<1024xf32>) outs(%%empty : "
                "tensor<1024x%1$s>)\n  (%%x: f32, %%old: %1$s) {\n%2$s\n"
                "    linalg.yield %%y : %1$s\n  }\n  return %%out : tensor<1024x%1$s>\n}",
                result, body);
}

static void a_single_rounding_has_one_right_result(void **state UNUSED) {
  const char *half_up = "%bits = arith.bitcast %x : f32 to i32\n"
                        "%half = arith.constant 32768 : i32\n%c16 = arith.constant 16 : i32\n"
                        "%up = arith.addi %bits, %half : i32\n%top = arith.shrui %up, %c16 : i32\n"
                        "%cut = arith.trunci %top : i32 to i16\n"
                        "%y = arith.bitcast %cut : i16 to bf16";
  assert_says(1, "they must be equal", "%s --backend ref",
              pair_of(elementwise("bf16", half_up),
                      elementwise("bf16", "%y = arith.truncf %x : f32 to bf16")));
}

/* `body` computes %y from %x, for each of 64 elements. */
static const char *conversion(const char *from, const char *to, const char *body) {
  return format("!x = tensor<64x%s> !y = tensor<64x%s> !f32 = tensor<64xf32>\n"
                "func.func @f(%%x: !x) -> !y {\n%s\n  return %%y : !y\n}",
                from, to, body);
}

static void rounding_twice_is_found(void **state UNUSED) {
  static const struct {
    const char *op, *from, *to;
  } casts[] = {{"truncf", "f64", "f16"}, {"sitofp", "i32", "bf16"}, {"uitofp", "i64", "bf16"}};
  for (size_t i = 0; i < COUNT_OF(casts); i++) {
    const char *once = conversion(casts[i].from, casts[i].to,
                                  format("%%y = arith.%s %%x : !x to !y", casts[i].op));
    const char *twice =
        conversion(casts[i].from, casts[i].to,
                   format("%%t = arith.%s %%x : !x to !f32\n%%y = arith.truncf %%t : !f32 to !y",
                          casts[i].op));
    assert_says(1, "beside a narrower format's midpoints", "%s --backend ref",
                pair_of(twice, once));
    assert_says(0, "agree", "%s --backend ref", pair_of(once, twice));
    if (!strcmp(casts[i].to, "f16"))
      assert_says(1, "off only in its last digits", "%s --backend ref", pair_of(twice, once));
  }
}

static void a_remainder_meets_large_quotients(void **state UNUSED) {
  const char *by_integer = "%i = arith.fptosi %x : f32 to i32\n%t = arith.sitofp %i : i32 to f32\n"
                           "%y = arith.subf %x, %t : f32";
  const char *remainder = "%one = arith.constant 1.0 : f32\n%y = arith.remf %x, %one : f32";
  assert_says(1, "powers of two", "%s --backend ref",
              pair_of(elementwise("f32", by_integer), elementwise("f32", remainder)));
}

static void the_same_arithmetic_must_break_a_tie_the_same_way(void **state UNUSED) {
  const char *body = "%%k = arith.constant %s : f32\n%%s = arith.%s %%x, %%k : f32\n"
                     "%%y = math.%s %%s : f32";
  const char *spec = elementwise("f32", format(body, "20.0", "mulf", "roundeven"));
  assert_says(1, "a tie must go the same way", "%s --backend sim",
              pair_of(elementwise("f32", format(body, "20.0", "mulf", "round")), spec));
  assert_says(0, "agree", "%s --backend sim",
              pair_of(elementwise("f32", format(body, "0.05", "divf", "roundeven")), spec));
}

static void a_cast_that_does_not_saturate_is_found(void **state UNUSED) {
  const char *saturating = "%top = arith.constant 65504.0 : f32\n"
                           "%low = arith.minimumf %x, %top : f32\n"
                           "%y = arith.truncf %low : f32 to f16";
  assert_says(1, "infinite on the candidate's side only", "%s --backend ref",
              pair_of(elementwise("f16", "%y = arith.truncf %x : f32 to f16"),
                      elementwise("f16", saturating)));
}

static void an_identity_gets_the_tolerance_that_it_needs(void **state UNUSED) {
  const char *by_exp = "%one = arith.constant 1.0 : f32\n%two = arith.constant 2.0 : f32\n"
                       "%twice = arith.mulf %x, %two : f32\n%e = math.exp %twice : f32\n"
                       "%sum = arith.addf %e, %one : f32\n%part = arith.divf %two, %sum : f32\n"
                       "%y = arith.subf %one, %part : f32";
  const char *pair =
      pair_of(elementwise("f32", by_exp), elementwise("f32", "%y = math.tanh %x : f32"));
  assert_says(1, "only in absolute terms: it passes with --atol 1e-06 --rtol 1e-06",
              "%s --backend ref", pair);
  assert_exit(run_lockstep("%s --backend ref --atol 1e-06 --rtol 1e-06", pair), 0);
}

/* Just above 1, the sum's one rounding is less than an ulp, which no math function keeps to. */
static void one_function_may_stand_for_several_ops(void **state UNUSED) {
  const char *start = "%k = arith.constant 0.7071067811865476 : f32\n"
                      "%z = arith.mulf %x, %k : f32\n";
  const char *by_erf = "%one = arith.constant 1.0 : f32\n%e = math.erf %z : f32\n"
                       "%y = arith.addf %one, %e : f32";
  const char *by_erfc = "%n = arith.negf %z : f32\n%y = math.erfc %n : f32";
  assert_says(0, "agree", "%s --backend sim --range 0:0.1 --trials 1",
              pair_of(elementwise("f32", format("%s%s", start, by_erfc)),
                      elementwise("f32", format("%s%s", start, by_erf))));
}

static void a_decision_that_never_turns_is_listed(void **state UNUSED) {
  const char *module = elementwise("f32", "%size = math.absf %x : f32\n"
                                          "%low = arith.constant -1.0 : f32\n"
                                          "%below = arith.cmpf olt, %size, %low : f32\n"
                                          "%y = arith.select %below, %low, %x : f32");
  const char *words = format("check '%s' --backend sim", write_file("kernel.mlir", module));
  assert_says(0, "kernel.mlir:7: never true", "%s", words);
  const json_t *coverage = json_object_get(json_of(run_lockstep("%s --json", words)), "coverage");
  assert_int_equal(json_integer_value(json_object_get(coverage, "decisions")), 1);
  assert_string_equal(
      json_string_at(json_array_get(json_object_get(coverage, "missed"), 0), "what"), "never true");
}

/* No planned trial has a mean square in this window. */
static void draws_are_steered_to_a_branch(void **state UNUSED) {
  const char *module =
      "func.func @f(%%x: tensor<4096xf32>) -> f32 {\n"
      "  %%zero = arith.constant dense<0.0> : tensor<f32>\n"
      "  %%dot = linalg.dot ins(%%x, %%x : tensor<4096xf32>, tensor<4096xf32>) "
      "outs(%%zero : tensor<f32>) -> tensor<f32>\n  %%sum = tensor.extract %%dot[] : tensor<f32>\n"
      "  %%log = math.log2 %%sum : f32\n  %%middle = arith.constant 37.0 : f32\n"
      "  %%offset = arith.subf %%log, %%middle : f32\n  %%gap = math.absf %%offset : f32\n"
      "  %%width = arith.constant 4.0 : f32\n  %%inside = arith.cmpf olt, %%gap, %%width : f32\n"
      "  %%y = arith.select %%inside, %s, %%sum : f32\n  return %%y : f32\n}";
  assert_says(1, "scaled values", "%s --backend ref",
              pair_of(format(module, "%width"), format(module, "%sum")));
}

/* The spec writes only after it has read all. The kernel writes as it reads. */
static void working_in_place_is_tried_on_request(void **state UNUSED) {
  const char *head = "func.func @f(%x: memref<64xf32>, %y: memref<64xf32>) {\n",
             *loop = "  affine.for %%i = 0 to 64 {\n"
                     "    %%v = affine.load %s[63 - %%i] : memref<64xf32>\n"
                     "    affine.store %%v, %%y[%%i] : memref<64xf32>\n  }\n  return\n}",
             *copy = "  %t = memref.alloc() : memref<64xf32>\n"
                     "  memref.copy %x, %t : memref<64xf32> to memref<64xf32>\n";
  const char *pair = pair_of(format("%s%s", head, format(loop, "%x")),
                             format("%s%s%s", head, copy, format(loop, "%t")));
  assert_exit(run_lockstep("%s --backend ref", pair), 0);
  assert_says(1, "in place of an input", "%s --backend ref --in-place", pair);
}

/* The kernel masks the padding by a multiply. */
static void padding_is_poisoned_on_request(void **state UNUSED) {
  const char *sum = "func.func @f(%%x: tensor<32xf32>) -> f32 {\n"
                    "  %%zero = arith.constant 0.0 : f32\n  %%c20 = arith.constant 20 : index\n"
                    "  %%r = affine.for %%i = 0 to %d iter_args(%%s = %%zero) -> f32 {\n"
                    "    %%v = tensor.extract %%x[%%i] : tensor<32xf32>\n"
                    "    %%live = arith.cmpi ult, %%i, %%c20 : index\n"
                    "    %%w = arith.uitofp %%live : i1 to f32\n"
                    "    %%t = math.fma %%v, %%w, %%s : f32\n    affine.yield %%t : f32\n  }\n"
                    "  return %%r : f32\n}";
  const char *pair = pair_of(format(sum, 32), format(sum, 20));
  assert_exit(run_lockstep("%s --backend ref", pair), 0);
  assert_says(1, "NaN where the reference", "%s --backend ref --poison-unread", pair);
}

static void a_row_stride_is_tried_on_the_device(void **state UNUSED) {
  const char *copy = "!x = memref<?x8xf32, strided<[?, 1]>>\n"
                     "func.func @f(%%x: !x, %%y: memref<?x8xf32>) {\n"
                     "  %%base, %%offset, %%rows, %%columns, %%stride, %%one = "
                     "memref.extract_strided_metadata %%x : !x -> memref<f32>, index, index, "
                     "index, index, index\n"
                     "  %%v = memref.reinterpret_cast %%base to offset: [0], sizes: [%%rows, 8], "
                     "strides: [%s, 1] : memref<f32> to !x\n"
                     "  linalg.copy ins(%%v : !x) outs(%%y : memref<?x8xf32>)\n  return\n}";
  const char *right = format(copy, "%stride");
  assert_exit(run_lockstep("%s --backend sim", pair_of(right, right)), 0);
  assert_says(1, "strides that leave gaps", "%s --backend sim",
              pair_of(format(copy, "%columns"), right));
}

static void an_offset_in_32_bits_is_found(void **state UNUSED) {
  const char *column =
      "!x = memref<5xf32, strided<[?]>> !one = memref<f32, strided<[], offset: ?>>\n"
      "func.func @f(%%x: !x, %%y: memref<5xf32>) {\n"
      "  %%base, %%offset, %%size, %%stride = memref.extract_strided_metadata %%x : !x -> "
      "memref<f32>, index, index, index\n"
      "  affine.for %%i = 0 to 5 {\n    %%wide = arith.muli %%i, %%stride : index\n"
      "    %%narrow = arith.index_cast %%wide : index to %1$s\n"
      "    %%at = arith.index_cast %%narrow : %1$s to index\n"
      "    %%cell = memref.reinterpret_cast %%base to offset: [%%at], sizes: [], strides: [] : "
      "memref<f32> to !one\n    %%v = memref.load %%cell[] : !one\n"
      "    memref.store %%v, %%y[%%i] : memref<5xf32>\n  }\n  return\n}";
  assert_says(1, "past 2^31", "%s --backend sim",
              pair_of(format(column, "i32"), format(column, "i64")));
}

/* Four layers in bf16, of which the second narrows its product by `second_cast`. */
static const char *network(const char *second_cast) {
  const char *text = "!x = tensor<16x64xbf16> !wide = tensor<16x64xf32> !w = tensor<64x64xbf16>\n"
                     "func.func @f(%x0: !x, %w: !w) -> !x {\n"
                     "  %zeros = arith.constant dense<0.0> : !wide\n";
  for (int i = 0; i < 4; i++)
    text = format("%1$s  %%p%2$d = linalg.matmul ins(%%x%2$d, %%w : !x, !w) outs(%%zeros : !wide) "
                  "-> !wide\n  %%h%2$d = linalg.map ins(%%p%2$d : !wide) outs(%%x0 : !x) "
                  "(%%p: f32, %%old: bf16) { %4$s linalg.yield %%h : bf16 }\n"
                  "  %%x%3$d = arith.addf %%h%2$d, %%x%2$d : !x\n",
                  text, i, i + 1,
                  i == 1 && second_cast ? second_cast : "%h = arith.truncf %p : f32 to bf16");
  return format("%s  return %%x4 : !x\n}", text);
}

static void one_cut_among_many_roundings_is_found_and_named(void **state UNUSED) {
  const char *cut = "%bits = arith.bitcast %p : f32 to i32 %c16 = arith.constant 16 : i32 "
                    "%top = arith.shrui %bits, %c16 : i32 %low = arith.trunci %top : i32 to i16 "
                    "%h = arith.bitcast %low : i16 to bf16";
  process_t check =
      run_lockstep("%s --backend ref --trials 1 --json", pair_of(network(cut), network(NULL)));
  assert_exit(check, 1);
  const json_t *op = json_object_get(json_of(check), "first_diverging_op");
  assert_int_equal(json_integer_value(json_object_get(op, "line")), 8);
}

/* The second step computes the f32 value %y from %p. */
static const char *scaled_product(const char *body) {
  return format(
      "!x = tensor<16x64xbf16> !wide = tensor<16x64xf32> !w = tensor<64x64xbf16>\n"
      "func.func @f(%%x: !x, %%w: !w) -> !x {\n"
      "  %%zeros = arith.constant dense<0.0> : !wide\n"
      "  %%wide = arith.extf %%x : !x to !wide\n"
      "  %%gate = linalg.map ins(%%wide : !wide) outs(%%zeros : !wide) "
      "(%%p: f32, %%old: f32) { %s linalg.yield %%y : f32 }\n"
      "  %%narrow = arith.truncf %%gate : !wide to !x\n"
      "  %%sum = linalg.matmul ins(%%narrow, %%w : !x, !w) outs(%%zeros : !wide) -> !wide\n"
      "  %%out = arith.truncf %%sum : !wide to !x\n  return %%out : !x\n}",
      body);
}

/* The cosine is in f16's range, and the rounding to bf16 that follows is coarser. */
static void a_changed_op_may_not_go_by_way_of_f16(void **state UNUSED) {
  const char *by_f16 = "%c = math.cos %p : f32 %h = arith.truncf %c : f32 to f16 "
                       "%y = arith.extf %h : f16 to f32";
  assert_says(1, "the changed ops alone", "%s --backend ref",
              pair_of(scaled_product(by_f16), scaled_product("%y = math.cos %p : f32")));
}

/* The model adds in a tree, which is exact on equal terms. */
static void a_sum_of_integers_in_f32_is_found(void **state UNUSED) {
  const char *sum = "func.func @f(%%x: tensor<4x2000xi16>) -> tensor<4xi32> {\n"
                    "  %%zeros = arith.constant dense<%2$s> : tensor<4x%1$s>\n"
                    "  %%wide = arith.%3$s %%x : tensor<4x2000xi16> to tensor<4x2000x%1$s>\n"
                    "  %%sum = linalg.reduce { arith.%4$s } ins(%%wide : tensor<4x2000x%1$s>) "
                    "outs(%%zeros : tensor<4x%1$s>) dimensions = [1]\n"
                    "  %%y = arith.%5$s %%sum : tensor<4x%1$s> to tensor<4xi32>\n"
                    "  return %%y : tensor<4xi32>\n}";
  assert_says(1, "over their whole range", "%s --backend sim",
              pair_of(format(sum, "f32", "0.0", "sitofp", "addf", "fptosi"),
                      format(sum, "i64", "0", "extsi", "addi", "trunci")));
}

/* Six residual layers in bf16. The fused form adds before it rounds. */
static const char *deep_network(bool is_fused, const char *second_scale) {
  const char *text = "!x = tensor<16x64xbf16> !wide = tensor<16x64xf32> !w = tensor<64x64xbf16>\n"
                     "func.func @f(%x0: !x, %w: !w) -> !x {\n"
                     "  %zeros = arith.constant dense<0.0> : !wide\n";
  for (int i = 0; i < 6; i++) {
    text = format(
        "%1$s  %%p%2$d = linalg.matmul ins(%%x%2$d, %%w : !x, !w) outs(%%zeros : !wide) -> !wide"
        " %%c%2$d = arith.constant dense<%3$s> : !wide %%s%2$d = arith.mulf %%p%2$d, %%c%2$d : "
        "!wide",
        text, i, i == 1 ? second_scale : "0.3");
    if (is_fused)
      text = format("%1$s %%w%2$d = arith.extf %%x%2$d : !x to !wide %%h%2$d = arith.addf %%s%2$d, "
                    "%%w%2$d : !wide"
                    " %%x%3$d = arith.truncf %%h%2$d : !wide to !x\n",
                    text, i, i + 1);
    else
      text = format("%1$s %%h%2$d = arith.truncf %%s%2$d : !wide to !x"
                    " %%x%3$d = arith.addf %%h%2$d, %%x%2$d : !x\n",
                    text, i, i + 1);
  }
  return format("%s  return %%x6 : !x\n}", text);
}

/* Each layer is a line, from the fourth on. */
static void a_rewritten_model_is_judged_stage_by_stage(void **state UNUSED) {
  const char *spec = deep_network(false, "0.3");
  assert_says(0, "stages also agree", "%s --backend ref", pair_of(deep_network(true, "0.3"), spec));
  process_t check =
      run_lockstep("%s --backend ref --json", pair_of(deep_network(true, "0.301"), spec));
  assert_exit(check, 1);
  assert_non_null(strstr(check.out, "one stage alone"));
  const json_t *op = json_object_get(json_of(check), "first_diverging_op");
  assert_int_equal(json_integer_value(json_object_get(op, "line")), 5);
}

int main(int argc, char **argv) {
  test_list_t tests = {0};
  add_file_tests(&tests, "share/aimed/*", judges_the_pair);
  const struct CMUnitTest others[] = {TEST(a_single_rounding_has_one_right_result),
                                      TEST(rounding_twice_is_found),
                                      TEST(a_remainder_meets_large_quotients),
                                      TEST(the_same_arithmetic_must_break_a_tie_the_same_way),
                                      TEST(a_cast_that_does_not_saturate_is_found),
                                      TEST(an_identity_gets_the_tolerance_that_it_needs),
                                      TEST(one_function_may_stand_for_several_ops),
                                      TEST(a_decision_that_never_turns_is_listed),
                                      TEST(draws_are_steered_to_a_branch),
                                      TEST(working_in_place_is_tried_on_request),
                                      TEST(padding_is_poisoned_on_request),
                                      TEST(a_row_stride_is_tried_on_the_device),
                                      TEST(an_offset_in_32_bits_is_found),
                                      TEST(one_cut_among_many_roundings_is_found_and_named),
                                      TEST(a_changed_op_may_not_go_by_way_of_f16),
                                      TEST(a_sum_of_integers_in_f32_is_found),
                                      TEST(a_rewritten_model_is_judged_stage_by_stage)};
  for (size_t i = 0; i < COUNT_OF(others); i++) LIST_PUSH(&tests, others[i]);
  return run_file_tests(argc, argv, &tests);
}
