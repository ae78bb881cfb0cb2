/* Input that MLIR 22 cannot take, or takes for something else. */
#include "support/testing.h"

#include "ir/query.h"

static void other_dialects_are_told_what_lowers_them(void **state UNUSED) {
  static const char *const cases[][2] = {
      {"%y = stablehlo.tanh %x : tensor<4xf32>", "stablehlo-legalize-to-linalg"},
      {"%y = \"stablehlo.tanh\"(%x) : (tensor<4xf32>) -> tensor<4xf32>",
       "stablehlo-legalize-to-linalg"},
      {"%y = torch.aten.tanh %x : tensor<4xf32> -> tensor<4xf32>",
       "torch-backend-to-linalg-on-tensors"},
      {"%y = tm_tensor.sort dimension(0) outs(%x : tensor<4xf32>)", "tm-tensor-to-loops"}};
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    assert_says(
        2, cases[i][1], "check '%s'",
        write_file("foreign.mlir", format("func.func @f(%%x: tensor<4xf32>) -> tensor<4xf32> {\n"
                                          "  %s\n  return %%y : tensor<4xf32>\n}",
                                          cases[i][0])));
  assert_says(2, "torch-backend-to-linalg-on-tensors", "check '%s'",
              write_file("types.mlir", "func.func @f(%x: !torch.vtensor<[4],f32>) {\n  return\n}"));
}

static void an_expanded_shape_must_fit_its_source(void **state UNUSED) {
  const char *path = write_file(
      "expand.mlir",
      "func.func @f(%m: memref<?xi32>, %rows: index) -> i32 {\n"
      "  %e = memref.expand_shape %m [[0, 1]] output_shape [%rows, 2] : memref<?xi32> into "
      "memref<?x2xi32>\n  %x = affine.load %e[0, 0] : memref<?x2xi32>\n  return %x : i32\n}");
  const char *run = "run '%s' --backend ref --shape 6 --input _ --input %d";
  assert_says(0, "result 0", run, path, 3);
  assert_says(2, "an element count of 6, but needs 4", run, path, 2);
}

static void newer_bytecode_names_its_version(void **state UNUSED) {
  static const char bytecode[] = "ML\xEFR\x11MLIR24.0.0git\0sections";
  lockstep_module_t *module = NULL;
  assert_status(
      lockstep_module_create(context, bytecode, sizeof bytecode, "new.mlirbc", &module, &error),
      LOCKSTEP_INVALID_IR, "written by MLIR24.0.0git, and Lockstep reads that of MLIR 22");
}

static void vscale_is_what_the_options_say(void **state UNUSED) {
  const char *path =
      write_file("lanes.mlir", "func.func @f() -> i32 {\n"
                               "  %ones = arith.constant dense<1> : vector<[4]xi32>\n"
                               "  %n = vector.reduction <add>, %ones : vector<[4]xi32> into i32\n"
                               "  return %n : i32\n}");
  static const char *const backends[] = {"interp", "ref", "sim"};
  for (size_t i = 0; i < COUNT_OF(backends); i++) {
    assert_says(0, "8\n", "run '%s' --backend %s", path, backends[i]);
    assert_says(0, "20\n", "run '%s' --backend %s --vscale 5", path, backends[i]);
  }
}

/* When this fails, the guard [affine-false-mod] may go. */
static void the_parser_of_mlir_still_makes_up_a_mod(void **state UNUSED) {
  MlirContext bare = mlirContextCreate();
  text_t text = {0};
  mlirAttributePrint(mlirAttributeParseGet(
                         bare, string_ref("affine_map<(x)[q] -> (x + ((x floordiv q) * q - 1))>")),
                     ir_append_to_text, &text);
  mlirContextDestroy(bare);
  assert_contains(at_test_end(text.data, free), "(d0 mod s0)");
}

RUN_TESTS(TEST(other_dialects_are_told_what_lowers_them),
          TEST(an_expanded_shape_must_fit_its_source), TEST(newer_bytecode_names_its_version),
          TEST(vscale_is_what_the_options_say), TEST(the_parser_of_mlir_still_makes_up_a_mod))
