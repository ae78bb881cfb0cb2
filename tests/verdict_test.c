/* Planted bugs must be found, and rounding must not be taken for one. */
#include "support/testing.h"

static void judges_the_pair(void **state) {
  const char *folder = *state;
  bool same = strstr(folder, "/same-");
  for (int seed = 0; seed < 2; seed++) {
    process_t check =
        run_lockstep("check '%s/impl.mlir' --against '%s/spec.mlir' --backend %s --seed %d --json",
                     folder, folder, seed ? "ref" : "sim", seed);
    assert_exit(check, !same);
    assert_string_equal(json_string_at(json_of(check), "verdict"), same ? "agree" : "disagree");
  }
}

static void finds_a_planted_bug(void **state UNUSED) {
  static const char *const bugs[][3] = {
      {"layernorm", "257.0", "256.0"},
      {"layernorm", "1.0e-05", "1.0e-06"},
      {"argmax-rows", "arith.cmpi slt", "arith.cmpi sgt"},
      {"attention-single-head", "0.2 : f32", "0.2001 : f32"},
      {"pool-max-nhwc", "0xFF800000", "0.0"},
      {"matmul-i8-to-i32", "linalg.matmul ins",
       "linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins"},
      {"inplace-axpy-returned", "arith.constant 1009 : index", "arith.constant 1008 : index"},
      {"vector-padded-contract", "arith.constant 29 : index", "arith.constant 24 : index"},
      {"complex-multiply-conjugate", "complex.conj", "complex.neg"},
      {"stencil-gauss-seidel", "1 to 40", "1 to 39"},
      {"global-fir-taps", "0.03125", "0.03126"},
  };
  for (size_t i = 0; i < COUNT_OF(bugs); i++) {
    const char *spec = build_path(format("share/cases/kernels/%s/kernel.mlir", bugs[i][0]));
    const char *text = read_text(spec), *at = strstr(text, bugs[i][1]);
    assert_non_null(at);
    const char *mutant = write_file("mutant.mlir", format("%.*s%s%s", (int)(at - text), text,
                                                          bugs[i][2], at + strlen(bugs[i][1])));
    process_t check = run_lockstep("check '%s' --against '%s' --backend sim", mutant, spec);
    assert_exit(check, 1);
    assert_contains(check.out, "disagree");
  }
}

static void a_comparison_that_cannot_fail_is_inconclusive(void **state UNUSED) {
  const char *nothing = write_file("nothing.mlir", "func.func @f(%x: tensor<4xf32>) { return }");
  const char *nan = write_file(
      "nan.mlir", "func.func @f(%x: f32) -> f32 {\n  %nan = arith.constant 0x7FC00000 : f32\n"
                  "  %y = arith.addf %x, %nan : f32\n  return %y : f32\n}");
  assert_exit(run_lockstep("check '%s' --backend sim", nothing), 4);
  assert_exit(run_lockstep("check '%s' --backend sim", nan), 4);
}

static void unwritten_memory_is_inconclusive(void **state UNUSED) {
  static const char *const types[] = {"f16", "f32", "f64", "i8"};
  for (size_t i = 0; i < COUNT_OF(types); i++) {
    const char *half =
        write_file("half.mlir", format("!x = tensor<16x%1$s> !y = tensor<32x%1$s>\nfunc.func "
                                       "@f(%%x: !x) -> !y {\n  %%e = tensor.empty() : !y\n"
                                       "  %%y = tensor.insert_slice %%x into %%e[0] [16] [1] : !x "
                                       "into !y\n  return %%y : !y\n}",
                                       types[i]));
    assert_says(4, "memory that nothing wrote", "check '%s' --backend %s --trials 1", half,
                i % 2 ? "ref" : "sim");
  }
}

static void a_near_tie_is_no_disagreement(void **state UNUSED) {
  const char *body = "func.func @f(%%a: f32, %%b: f32, %%c: f32) -> i1 {\n  %%s = arith.addf %s : "
                     "f32\n  %%t = arith.addf %%s, %s : f32\n"
                     "  %%one = arith.constant 1.0 : f32\n  %%above = arith.cmpf ogt, %%t, %%one : "
                     "f32\n  return %%above : i1\n}";
  const char *files =
      format("'%s' --against '%s'", write_file("a.mlir", format(body, "%a, %b", "%c")),
             write_file("b.mlir", format(body, "%b, %c", "%a")));
  process_t tie = run_lockstep("check %s --backend ref --input 1 --input 4e-8 --input 4e-8", files);
  assert_exit(tie, 4);
  assert_contains(tie.out, "near tie");
  assert_exit(run_lockstep("check %s --backend ref --input 1 --input 0.5 --input 4e-8", files), 0);
}

static void a_kernel_is_held_to_a_plain_spec(void **state UNUSED) {
  const char *kernel = build_path("share/cases/gpu/gpu-row-sum/kernel.mlir");
  const char *spec = "func.func @spec(%%x: memref<?x?xf32>, %%y: memref<?xf32>) {\n  %%start = "
                     "arith.constant %s : f32\n"
                     "  linalg.fill ins(%%start : f32) outs(%%y : memref<?xf32>)\n"
                     "  linalg.reduce { arith.addf } ins(%%x : memref<?x?xf32>) outs(%%y : "
                     "memref<?xf32>) dimensions = [1]\n  return\n}";
  const char *right = write_file("right.mlir", format(spec, "0.0")),
             *wrong = write_file("wrong.mlir", format(spec, "0.001"));
  assert_true(json_is_false(json_object_get(
      json_of(run_lockstep("check '%s' --backend ref --json", kernel)), "independent")));
  assert_true(json_is_true(json_object_get(
      json_of(run_lockstep("check '%s' --backend sim --json", kernel)), "independent")));
  process_t check = run_lockstep("check '%s' --against '%s' --backend sim --json", kernel, right);
  assert_exit(check, 0);
  assert_true(json_is_true(json_object_get(json_of(check), "independent")));
  assert_exit(run_lockstep("check '%s' --against '%s' --backend sim", kernel, wrong), 1);
  /* And the other way round, the bounds are followed through a kernel. */
  assert_exit(run_lockstep("check '%s' --against '%s' --backend sim", right, kernel), 0);
}

/* Every rounding of such a sum leans the same way, in the f64 run too. */
static void a_long_f64_sum_of_one_value_agrees(void **state UNUSED) {
  const char *file =
      write_file("sum.mlir", "func.func @f(%x: f64, %start: tensor<f64>) -> tensor<f64> {\n  %all "
                             "= tensor.splat %x : tensor<9000xf64>\n"
                             "  %sum = linalg.reduce { arith.addf } ins(%all : tensor<9000xf64>) "
                             "outs(%start : tensor<f64>) dimensions = [0]\n"
                             "  return %sum : tensor<f64>\n}");
  assert_says(0, "agree", "check '%s' --backend sim", file);
}

/* The reference stays exact until its last step. In another order the terms round twice. */
static void a_sum_that_outgrows_its_integers_agrees(void **state UNUSED) {
  const char *sum = "func.func @f(%%x: bf16, %%one: bf16) -> bf16 {\n  %%a = arith.addf %s : bf16\n"
                    "  %%b = arith.addf %%a, %%x : bf16\n  %%c = arith.addf %%b, %%x : bf16\n"
                    "  %%d = arith.addf %%c, %%x : bf16\n  %%e = arith.addf %%d, %s : bf16\n"
                    "  return %%e : bf16\n}";
  assert_says(0, "agree", "check '%s' --against '%s' --backend ref --input 57 --input 1",
              write_file("last.mlir", format(sum, "%x, %x", "%one")),
              write_file("first.mlir", format(sum, "%one, %x", "%x")));
}

/* sim adds these in another order than ref, and gets another infinity, a NaN or a number. */
static void a_sum_that_overflows_in_one_order_is_no_disagreement(void **state UNUSED) {
  static const char *const terms[] = {
      "40000.0, 40000.0, -50000.0, -50000.0", "1.0, 40000.0, 40000.0, -30000.0",
      "0x7C00, 1.0, -40000.0, -40000.0", "1.0, 40000.0, 40000.0, 0xFC00"};
  const char *sum = "!x = tensor<4xf16> !y = tensor<f16>\nfunc.func @f() -> !y {\n"
                    "  %%x = arith.constant dense<[%s]> : !x\n"
                    "  %%zero = arith.constant dense<0.0> : !y\n"
                    "  %%y = linalg.reduce { arith.addf } ins(%%x : !x) outs(%%zero : !y) "
                    "dimensions = [0]\n  return %%y : !y\n}";
  for (size_t i = 0; i < COUNT_OF(terms); i++)
    assert_exit(
        run_lockstep("check '%s' --backend sim", write_file("sum.mlir", format(sum, terms[i]))), 4);
}

/* Twelve layers of `activation`(x * w), over which a worst-case bound grows past all use. */
static const char *deep_network(const char *name, int terms, const char *activation) {
  return write_file(
      name,
      format(
          "!x = tensor<8x64xf32>\n"
          "func.func @f(%%input: !x, %%w: tensor<64x64xf32>) -> !x {\n"
          "  %%zeros = arith.constant dense<0.0> : !x\n"
          "  %%scale = arith.constant dense<0.2> : !x\n"
          "  %%y = affine.for %%layer = 0 to 12 iter_args(%%x = %%input) -> !x {\n"
          "    %%a = tensor.extract_slice %%x[0, 0] [8, %1$d] [1, 1] : !x to tensor<8x%1$dxf32>\n"
          "    %%b = tensor.extract_slice %%w[0, 0] [%1$d, 64] [1, 1] : tensor<64x64xf32> to "
          "tensor<%1$dx64xf32>\n"
          "    %%p = linalg.matmul ins(%%a, %%b : tensor<8x%1$dxf32>, tensor<%1$dx64xf32>) "
          "outs(%%zeros : !x) -> !x\n"
          "    %%s = arith.mulf %%p, %%scale : !x\n"
          "    %2$s : !x\n"
          "    affine.yield %%r : !x\n  }\n  return %%y : !x\n}",
          terms, activation));
}

static void a_deep_network_gets_a_verdict(void **state UNUSED) {
  const char *spec = deep_network("spec.mlir", 64, "%r = arith.maximumf %s, %zeros");
  assert_says(0, "agree", "check '%s' --backend sim", spec);
  assert_says(1, "disagree", "check '%s' --against '%s' --backend sim --trials 1",
              deep_network("short.mlir", 63, "%r = arith.maximumf %s, %zeros"), spec);
}

/* A floor may turn one rounding into a large step, but only in the rows that it is in. */
static void so_does_one_that_may_jump(void **state UNUSED) {
  const char *steps = "%f = math.floor %s : !x\n%r = arith.addf %s, %f";
  assert_says(0, "agree", "check '%s' --backend sim", deep_network("spec.mlir", 64, steps));
  assert_says(1, "disagree", "check '%s' --against '%s' --backend sim --trials 1",
              deep_network("short.mlir", 63, steps), deep_network("spec.mlir", 64, steps));
}

static void a_test_for_nan_is_no_tie(void **state UNUSED) {
  const char *body = "func.func @f(%%x: f32) -> f32 {\n  %%k = arith.constant %s : f32\n"
                     "  %%far = arith.constant 1.0e9 : f32\n  %%y = arith.mulf %%x, %%k : f32\n"
                     "  %%nan = arith.cmpf uno, %%y, %%y : f32\n"
                     "  %%r = arith.select %%nan, %%far, %%y : f32\n  return %%r : f32\n}";
  assert_says(1, "disagree", "check '%s' --against '%s' --backend ref",
              write_file("a.mlir", format(body, "0.3")),
              write_file("b.mlir", format(body, "0.30001")));
}

int main(int argc, char **argv) {
  test_list_t tests = {0};
  add_file_tests(&tests, "share/cases/pairs/*", judges_the_pair);
  const struct CMUnitTest others[] = {TEST(finds_a_planted_bug),
                                      TEST(a_long_f64_sum_of_one_value_agrees),
                                      TEST(a_sum_that_overflows_in_one_order_is_no_disagreement),
                                      TEST(a_sum_that_outgrows_its_integers_agrees),
                                      TEST(a_comparison_that_cannot_fail_is_inconclusive),
                                      TEST(a_near_tie_is_no_disagreement),
                                      TEST(a_kernel_is_held_to_a_plain_spec),
                                      TEST(a_deep_network_gets_a_verdict),
                                      TEST(so_does_one_that_may_jump),
                                      TEST(a_test_for_nan_is_no_tie),
                                      TEST(unwritten_memory_is_inconclusive)};
  for (size_t i = 0; i < COUNT_OF(others); i++) LIST_PUSH(&tests, others[i]);
  return run_file_tests(argc, argv, &tests);
}
