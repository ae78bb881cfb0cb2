/* Right modules, of kinds that PyTorch exports, which a backend must be found to agree on. */
#include "support/testing.h"

static void assert_agrees(const char *module, const char *options) {
  assert_says(0, "agree: @f", "check '%s' --backend sim %s", write_file("kernel.mlir", module),
              options);
}

static void a_product_may_overflow_in_another_order(void **state UNUSED) {
  static const char *const types[][2] = {{"f16", "12"}, {"f16", "300"}, {"f32", "300"}};
  for (size_t i = 0; i < COUNT_OF(types); i++)
    assert_agrees(format("!x = tensor<50x%2$sx%1$s> !y = tensor<50x%1$s>\n"
                         "func.func @f(%%x: !x) -> !y {\n"
                         "  %%one = arith.constant dense<1.0> : !y\n"
                         "  %%y = linalg.reduce {arith.mulf} ins(%%x : !x) outs(%%one : !y)\n"
                         "    dimensions = [1]\n"
                         "  return %%y : !y\n}",
                         types[i][0], types[i][1]),
                  "");
}

/* A reduction and a backward loop add the same terms, so which sum is larger is a tie. */
static void a_tie_may_choose_the_other_zero(void **state UNUSED) {
  static const char *const choices[] = {
      "%y = arith.select %above, %zero, %negative : f32",
      "%at = arith.select %above, %c0, %c1 : index\n"
      "  %zeros = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>\n"
      "  %y = tensor.extract %zeros[%at] : tensor<2xf32>"};
  for (size_t i = 0; i < COUNT_OF(choices); i++)
    assert_agrees(format("!x = tensor<256xf32>\nfunc.func @f(%%x: !x) -> (f32, f32) {\n"
                         "  %%zero = arith.constant 0.0 : f32\n"
                         "  %%negative = arith.constant -0.0 : f32\n"
                         "  %%c0 = arith.constant 0 : index %%c1 = arith.constant 1 : index\n"
                         "  %%none = arith.constant dense<0.0> : tensor<f32>\n"
                         "  %%all = linalg.reduce {arith.addf} ins(%%x : !x)\n"
                         "    outs(%%none : tensor<f32>) dimensions = [0]\n"
                         "  %%sum = tensor.extract %%all[] : tensor<f32>\n"
                         "  %%looped = affine.for %%i = 0 to 256 iter_args(%%s = %%zero) -> f32 {\n"
                         "    %%back = affine.apply affine_map<(i) -> (255 - i)>(%%i)\n"
                         "    %%term = tensor.extract %%x[%%back] : !x\n"
                         "    %%t = arith.addf %%s, %%term : f32\n    affine.yield %%t : f32\n  }\n"
                         "  %%above = arith.cmpf ogt, %%sum, %%looped : f32\n"
                         "  %s\n  return %%y, %%sum : f32, f32\n}",
                         choices[i]),
                  "");
}

/* A copy of %x is broadcast to the shape of %y, one element at a time. */
static void a_dynamic_broadcast_relates_sizes(void **state UNUSED) {
  const char *module =
      "!m = tensor<?x?xf32>\n#each = affine_map<(i, j) -> (i, j)>\n"
      "func.func @f(%x: !m, %y: !m) -> !m {\n"
      "  %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index\n"
      "  %t = linalg.copy ins(%x : !m) outs(%x : !m) -> !m\n"
      "  %rows = tensor.dim %x, %c0 : !m %columns = tensor.dim %x, %c1 : !m\n"
      "  %sum = linalg.generic {indexing_maps = [#each], iterator_types = [\"parallel\", "
      "\"parallel\"]}\n"
      "      outs(%y : !m) {\n  ^bb0(%old: f32):\n"
      "    %i = linalg.index 0 : index %j = linalg.index 1 : index\n"
      "    %one_row = arith.cmpi eq, %rows, %c1 : index\n"
      "    %one_column = arith.cmpi eq, %columns, %c1 : index\n"
      "    %row = arith.select %one_row, %c0, %i : index\n"
      "    %column = arith.select %one_column, %c0, %j : index\n"
      "    %term = tensor.extract %t[%row, %column] : !m\n"
      "    %new = arith.addf %old, %term : f32\n    linalg.yield %new : f32\n  } -> !m\n"
      "  return %sum : !m\n}";
  const lockstep_entry_t *entry = entry_of(module);
  const lockstep_param_t *x = lockstep_entry_argument(entry, 0);
  const lockstep_param_t *y = lockstep_entry_argument(entry, 1);
  assert_true(x->size_class[0] == y->size_class[0] && x->size_class[1] == y->size_class[1]);
  assert_int_not_equal(x->size_class[0], x->size_class[1]);
  assert_agrees(module, "--trials 2");
}

/* Each op keeps the rows of %x, and changes its columns. */
static void a_reshape_passes_other_sizes_on(void **state UNUSED) {
  static const char *const ops[] = {
      "%t = tensor.concat dim(1) %x, %x : (!m, !m) -> !m",
      "%zero = arith.constant 0.0 : f32\n  %t = tensor.pad %x low[0, 1] high[0, 0] {\n"
      "  ^bb0(%i: index, %j: index):\n    tensor.yield %zero : f32\n  } : !m to !m",
      "%e = tensor.expand_shape %x [[0, 1], [2, 3]] output_shape [%rows, 1, %n, 2]\n"
      "    : !m into tensor<?x1x?x2xf32>\n"
      "  %t = tensor.collapse_shape %e [[0, 1], [2, 3]] : tensor<?x1x?x2xf32> into !m",
      "%c0 = arith.constant 0 : index %inferred = arith.cmpi slt, %rows, %c0 : index\n"
      "  %size = arith.select %inferred, %n, %rows : index %twice = arith.addi %n, %n : index\n"
      "  %shape = tensor.from_elements %size, %twice : tensor<2xindex>\n"
      "  %t = tensor.reshape %x(%shape) : (!m, tensor<2xindex>) -> !m"};
  for (size_t i = 0; i < COUNT_OF(ops); i++) {
    const lockstep_entry_t *entry =
        entry_of(format("!m = tensor<?x?xf32>\nfunc.func @f(%%x: !m, %%y: !m, %%n: index) -> !m {\n"
                        "  %%first = arith.constant 0 : index\n"
                        "  %%rows = tensor.dim %%x, %%first : !m\n  %s\n"
                        "  %%sum = linalg.add ins(%%t, %%y : !m, !m) outs(%%y : !m) -> !m\n"
                        "  return %%sum : !m\n}",
                        ops[i]));
    const lockstep_param_t *x = lockstep_entry_argument(entry, 0);
    const lockstep_param_t *y = lockstep_entry_argument(entry, 1);
    assert_int_equal(x->size_class[0], y->size_class[0]);
    assert_int_not_equal(x->size_class[1], y->size_class[1]);
  }
}

static void a_negative_size_is_drawn_again(void **state UNUSED) {
  assert_agrees("!v = tensor<?xf32>\nfunc.func @f(%x: !v, %taps: !v) -> !v {\n"
                "  %c0 = arith.constant 0 : index %zero = arith.constant 0.0 : f32\n"
                "  %n = tensor.dim %x, %c0 : !v %k = tensor.dim %taps, %c0 : !v\n"
                "  %size = affine.apply affine_map<()[n, k] -> (n - k + 1)>()[%n, %k]\n"
                "  %room = tensor.empty(%size) : !v\n"
                "  %zeros = linalg.fill ins(%zero : f32) outs(%room : !v) -> !v\n"
                "  %y = linalg.conv_1d ins(%x, %taps : !v, !v) outs(%zeros : !v) -> !v\n"
                "  return %y : !v\n}",
                "--trials 5");
}

RUN_TESTS(TEST(a_product_may_overflow_in_another_order), TEST(a_tie_may_choose_the_other_zero),
          TEST(a_dynamic_broadcast_relates_sizes), TEST(a_reshape_passes_other_sizes_on),
          TEST(a_negative_size_is_drawn_again))
