/* Files as people save them. Those that NumPy makes are tried in the Python tests. */
#include "support/testing.h"

static const char clean[] =
    "func.func @f(%x: i32) -> i32 {\n  %y = arith.muli %x, %x : i32\n  return %y : i32\n}";

static void each_gives_the_clean_files_result(void **state UNUSED) {
  static const char *const changes[] = {
      "cat",
      "{ printf '\\357\\273\\277'; cat; }",
      "sed 's/$/\\r/'",
      "{ echo '// größe: ±1 → 日本'; cat; }",
      "{ echo '// -----// IR Dump After CSE (cse) //----- //'; cat; }",
      "{ echo '*** IR Dump After CSE ***'; cat; }",
      "iconv -f UTF-8 -t UTF-16",
  };
  const char *original = write_file("clean.mlir", clean),
             *saved = temporary_path("as it was saved.mlir");
  for (size_t i = 0; i < COUNT_OF(changes); i++) {
    assert_exit(run_shell(format("%s <'%s' >'%s'", changes[i], original, saved)), 0);
    assert_says(0, "= 49", "run '%s' --backend ref --input 7", saved);
    assert_says(0, "= 49", "run - --backend ref --input 7 --split-input-file <'%s'", saved);
  }
  assert_says(0, "= 49", "run '%s' --backend ref --input 7",
              build_path("share/programs/square.mlirbc"));
}

static void ptx_is_taken_as_it_was_saved(void **state UNUSED) {
  static const char *const changes[] = {"{ printf '\\357\\273\\277'; cat; }", "sed 's/$/\\r/'",
                                        "iconv -f UTF-8 -t UTF-16", "{ cat; printf '\\0'; }"};
  const char *original = build_path("share/examples/scale.ptx");
  const char *saved = temporary_path("saved.ptx");
  const char *command = format("check '%s' --against '%s' --shape N --params arg0,arg1,out0,N "
                               "--grid 'ceildiv(N,128)' --backend sim --trials 1",
                               saved, build_path("share/examples/scale.mlir"));
  for (size_t i = 0; i < COUNT_OF(changes); i++) {
    assert_exit(run_shell(format("%s <'%s' >'%s'", changes[i], original, saved)), 0);
    assert_says(0, "agree: @scale", "%s", command);
  }
  assert_exit(run_shell(format("{ printf '\\n// \\0\\n'; cat; } <'%s' >'%s'", original, saved)), 0);
  assert_says(2, "saved.ptx:2: there is a NUL byte", "%s", command);
}

static void colour_codes_get_a_hint(void **state UNUSED) {
  assert_says(2, "colour codes", "run '%s'", write_file("red.mlir", format("\033[31m%s", clean)));
}

static void parts_are_taken_by_themselves(void **state UNUSED) {
  const char *file = write_file(
      "parts.mlir", format("// RUN: x\n// -----\n%s\n// -----\n%s\n\n// -----\nfunc.func @f(oops\n",
                           clean, clean));
  assert_says(2, "--split-input-file takes each by itself", "run '%s'",
              write_file("two.mlir", format("%s\n// -----\n%s", clean, clean)));
  process_t run = run_lockstep("run - --backend ref --input 3 --split-input-file <'%s'", file);
  assert_exit(run, 2);
  assert_string_equal(run.out, "result 0: i32 = 9\nresult 0: i32 = 9\n");
  assert_contains(run.err, ":14:14:");
  assert_says(2, "3 modules on ref, against ref: 1 error, 2 agree",
              "check '%s' --backend ref --split-input-file", file);
}

static void old_syntax_gets_a_hint(void **state UNUSED) {
  static const char *const lines[][2] = {
      {"%y = tensor.expand_shape %x [[0, 1]] : tensor<4xf32> into tensor<2x2xf32>",
       "output_shape [4, 8]"},
      {"%y = tensor.pack %x inner_dims_pos = [0] inner_tiles = [2] into %x : tensor<4xf32> -> "
       "tensor<2x2xf32>",
       "linalg.pack"},
      {"%y = tensor.unpack %x inner_dims_pos = [0] inner_tiles = [2] into %x : tensor<4xf32> -> "
       "tensor<4xf32>",
       "linalg.unpack"},
      {"%y = linalg.matmul_transpose_b ins(%x, %x : tensor<4xf32>, tensor<4xf32>)",
       "indexing_maps"},
      {"%y = tensor.empty() : tensor<4xf32, #sparse_tensor.encoding<{dimLevelType = "
       "[\"compressed\"]}>>",
       "map = "},
      {"transform.structured.tile_to_forall_op %x", "transform dialect"},
  };
  for (size_t i = 0; i < COUNT_OF(lines); i++) {
    process_t run = run_lockstep(
        "run '%s' --backend ref",
        write_file("old.mlir",
                   format("func.func @f(%%x: tensor<4xf32>) {\n  %s\n  return\n}", lines[i][0])));
    assert_exit(run, 2);
    assert_contains(run.err, "hint: this looks like the syntax of an MLIR before 22");
    assert_contains(run.err, lines[i][1]);
  }
}

static void what_would_change_silently_is_refused(void **state UNUSED) {
  static const char *const modules[][2] = {
      {"!t = tensor<8xf32, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>\nfunc.func "
       "@f(%x: !t) -> !t {\n  return %x : !t\n}",
       "sparse"},
      {"func.func @f() -> tensor<4xf32> {\n  %w = arith.constant dense_resource<__elided__> : "
       "tensor<4xf32>\n  return %w : tensor<4xf32>\n}",
       ":2:8: this dense_resource was elided"},
      {"func.func @f(%x: f32) -> i64 {\n  %y = builtin.unrealized_conversion_cast %x : f32 to "
       "i64\n  return %y : i64\n}",
       "'builtin.unrealized_conversion_cast' has no lowering"},
      {"func.func @f() { return }\nfunc.func @g() { return }", "the choices are: f, g"},
      {"", "there is no func.func"},
      {"func.func @f(%x: tensor<4x", "bad.mlir:1:"},
  };
  for (size_t i = 0; i < COUNT_OF(modules); i++)
    assert_says(2, modules[i][1], "run '%s' --backend ref", write_file("bad.mlir", modules[i][0]));
  assert_says(2, "binary data", "run '%s' --backend ref", build_path("bin/lockstep"));
  assert_exit(run_shell(format("head -c 90 '%s' >'%s'", build_path("share/programs/square.mlirbc"),
                               temporary_path("cut.mlirbc"))),
              0);
  assert_says(2, "cut.mlirbc", "run '%s' --backend ref", temporary_path("cut.mlirbc"));
}

static void weights_do_not_reach_llvm(void **state UNUSED) {
  text_t source = {0};
  text_printf(&source, "func.func @f(%%i: index) -> i32 {\n  %%w = arith.constant dense<[0");
  for (int i = 1; i < 2000; i++) text_printf(&source, ", %d", 1000003 * i % 999983);
  text_printf(&source, "]> : tensor<2000xi32>\n  %%v = tensor.extract %%w[%%i] : "
                       "tensor<2000xi32>\n  return %%v : i32\n}");
  const char *file = write_file("weights.mlir", at_test_end(source.data, free));
  for (int i = 0; i < 2; i++) {
    assert_says(0, "= 39980", "run '%s' --backend %s --input 1999 --dump-ir '%s'", file,
                i ? "sim" : "ref", temporary_path("stages"));
    assert_null(strstr(read_text(temporary_path("stages/4-llvm.mlir")), "dense<\""));
  }
}

RUN_TESTS(TEST(each_gives_the_clean_files_result), TEST(ptx_is_taken_as_it_was_saved),
          TEST(colour_codes_get_a_hint), TEST(parts_are_taken_by_themselves),
          TEST(old_syntax_gets_a_hint), TEST(what_would_change_silently_is_refused),
          TEST(weights_do_not_reach_llvm))
