/* What people who write passes are told. */
#include "support/testing.h"

static const char *crowded_module(void) {
  return write_file(
      "crowded.mlir",
      "func.func private @gap(%a: f32, %b: f32) -> f32 {\n"
      "  %d = arith.subf %a, %b : f32\n  %m = arith.mulf %d, %a : f32\n  return %m : f32\n}\n"
      "func.func @f(%in: memref<8xf32>, %out: memref<8xf32>, %s: f32) -> f32 {\n"
      "  affine.for %i = 0 to 8 {\n    %x = affine.load %in[%i] : memref<8xf32>\n"
      "    %e = math.exp %x : f32\n    %g = func.call @gap(%e, %s) : (f32, f32) -> f32\n"
      "    affine.store %g, %out[%i] : memref<8xf32>\n  }\n"
      "  %t = arith.addf %s, %s : f32\n  return %t : f32\n}");
}

static const json_t *bisect(const char *module, const char *flags) {
  process_t process = run_lockstep("bisect '%s' %s --trials 2 --json --out '%s' %s", module,
                                   with_test_passes(), temporary_path("saved"), flags);
  assert_exit(process, 1);
  return json_of(process);
}

static void the_reproducer_is_small_and_has_both_values(void **state UNUSED) {
  const json_t *report = bisect(crowded_module(), "--pipeline cse,swap-subtractions");
  const char *reduced = read_text(json_string_at(report, "reduced"));
  assert_contains(reduced, "// RUN: mlir-opt %s --swap-subtractions\n");
  assert_contains(reduced, " Before the pass, ");
  assert_contains(reduced, "arith.subf");
  assert_true(!strstr(reduced, "affine.for") && !strstr(reduced, "exp") &&
              !strstr(reduced, "call"));
  assert_exit(run_shell(temporary_path("saved/reproducer/repro.sh")), 1);
}

/* Whether or not ref keeps clear of this bug of MLIR 22's. */
static void an_upstream_miscompile_is_named(void **state UNUSED) {
  const json_t *report = bisect(build_path("share/examples/passes/compare.mlir"),
                                "--pipeline cse,canonicalize --input 1 --input 2");
  assert_string_equal(json_string_at(report, "pass"), "canonicalize");
  assert_contains(read_text(json_string_at(report, "reduced")), "is true. After it, false.");
  assert_in_range(json_integer_value(json_object_get(report, "reduced_lines")), 1, 10);
}

static void branches_are_reduced(void **state UNUSED) {
  const char *module =
      write_file("branches.mlir",
                 "func.func @f(%x: i32, %c: i1) -> (i32, i32) {\n  %two = arith.constant 2 : i32\n"
                 "  %five = arith.constant 5 : i32\n  cf.cond_br %c, ^yes, ^end(%x : i32)\n^yes:\n"
                 "  %a = arith.sitofp %two : i32 to f32\n  %b = arith.sitofp %five : i32 to f32\n"
                 "  %d = arith.subf %a, %b : f32\n  %r = arith.fptosi %d : f32 to i32\n"
                 "  cf.br ^end(%r : i32)\n^end(%v: i32):\n  return %v, %x : i32, i32\n}");
  const json_t *report = bisect(module, "--pipeline swap-subtractions --input 1 --input 1");
  const char *reduced = read_text(json_string_at(report, "reduced"));
  assert_contains(reduced, "arith.subf");
  assert_true(!strstr(reduced, "cf."));
}

static void a_crash_is_reduced(void **state UNUSED) {
  const json_t *report = bisect(crowded_module(), "--pipeline crash");
  assert_string_equal(json_string_at(report, "effect"), "crashes");
  assert_contains(read_text(json_string_at(report, "reduced")), "func.func @f() {\n  return\n");
}

static void a_named_pipeline_is_taken_apart(void **state UNUSED) {
  const char *frees =
      write_file("frees.mlir", "func.func @f() {\n  %m = memref.alloc() : memref<f32>\n"
                               "  func.call @g(%m) : (memref<f32>) -> ()\n  return\n}\n"
                               "func.func private @g(%m: memref<f32>) {\n"
                               "  memref.dealloc %m : memref<f32>\n  return\n}\n"
                               "func.func @main(%x: f32) -> f32 {\n"
                               "  func.call @f() : () -> ()\n  return %x : f32\n}");
  const json_t *report = bisect(frees, "--pipeline cse,buffer-deallocation-pipeline");
  assert_string_equal(json_string_at(report, "pass"), "ownership-based-buffer-deallocation");
  assert_string_equal(json_string_at(report, "within"), "buffer-deallocation-pipeline");
  assert_int_equal(json_integer_value(json_object_get(report, "index")), 1);
}

/* The second loop reads what a later round of the first writes, so they cannot be fused. */
static void a_scripts_op_is_named(void **state UNUSED) {
  const char *module =
      write_file("shift.mlir",
                 "func.func @f(%m: memref<4xi32>) {\n"
                 "  %c0 = arith.constant 0 : index\n  %c1 = arith.constant 1 : index\n"
                 "  %c3 = arith.constant 3 : index\n  scf.for %i = %c0 to %c3 step %c1 {\n"
                 "    %x = memref.load %m[%i] : memref<4xi32>\n    %y = arith.addi %x, %x : i32\n"
                 "    memref.store %y, %m[%i] : memref<4xi32>\n  }\n"
                 "  scf.for %i = %c0 to %c3 step %c1 {\n    %j = arith.addi %i, %c1 : index\n"
                 "    %x = memref.load %m[%j] : memref<4xi32>\n"
                 "    memref.store %x, %m[%i] : memref<4xi32>\n  }\n  return\n}");
  const char *script = write_file(
      "fuse.mlir",
      "!op = !transform.any_op\nmodule attributes {transform.with_named_sequence} {\n"
      "transform.named_sequence @__transform_main(%root: !op) {\n"
      "  %loops = transform.structured.match ops{[\"scf.for\"]} in %root : (!op) -> !op\n"
      "  %a, %b = transform.split_handle %loops : (!op) -> (!op, !op)\n"
      "  %fused = transform.loop.fuse_sibling %a into %b : (!op, !op) -> !op\n"
      "  transform.apply_cse to %root : !op\n  transform.yield\n}}");
  const json_t *report = bisect(module, format("--transform '%s'", script));
  assert_string_equal(json_string_at(report, "pass"), "transform.loop.fuse_sibling");
  assert_contains(json_string_at(report, "within"), "fuse.mlir:6");
  assert_contains(json_string_at(report, "command"), "--transform-interpreter");
  assert_null(strstr(read_text(temporary_path("saved/transform.mlir")), "apply_cse"));
}

static void a_check_blames_the_pass(void **state UNUSED) {
  const char *module = write_file(
      "inside.mlir", "func.func @f(%x: f32) -> f32 {\n  %one = arith.constant 1.0 : f32\n"
                     "  %two = arith.constant 2.0 : f32\n  %d = arith.subf %two, %one : f32\n"
                     "  %ok = arith.cmpf oeq, %d, %one : f32\n  cf.assert %ok, \"order\"\n"
                     "  return %x : f32\n}");
  assert_says(1, "sound as written: pass 1, 'swap-subtractions'",
              "check '%s' --backend ref %s --pipeline cse,swap-subtractions", module,
              with_test_passes());
}

static void idle_passes_are_noted(void **state UNUSED) {
  static const char *const verbs[] = {"check --backend ref --trials 1", "run", "bisect --trials 1"};
  for (size_t i = 0; i < COUNT_OF(verbs); i++)
    assert_says(0, "changed nothing", "%s '%s' --pipeline convert-linalg-to-loops", verbs[i],
                crowded_module());
  assert_says(0, "only the last --pipeline counts", "run '%s' --pipeline cse --pipeline inline",
              crowded_module());
  process_t busy =
      run_lockstep("check '%s' --backend ref --trials 1 --pipeline lower-affine", crowded_module());
  assert_exit(busy, 0);
  assert_null(strstr(busy.out, "changed nothing"));
}

static void the_fuzzer_groups_what_it_finds(void **state UNUSED) {
  assert_says(1, "2  'crash' crashes:",
              "fuzz --backend ref --count 2 --trials 1 --pipeline crash %s --out '%s'",
              with_test_passes(), temporary_path("found"));
}

RUN_TESTS(TEST(the_reproducer_is_small_and_has_both_values), TEST(an_upstream_miscompile_is_named),
          TEST(branches_are_reduced), TEST(a_crash_is_reduced),
          TEST(a_named_pipeline_is_taken_apart), TEST(a_scripts_op_is_named),
          TEST(a_check_blames_the_pass), TEST(idle_passes_are_noted),
          TEST(the_fuzzer_groups_what_it_finds))
