/* Ordinary calls that cross-check themselves. */
#include "support/testing.h"

static const char identity[] =
    "func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }";

static void destroy_executable(void *executable) { lockstep_executable_destroy(executable); }

static lockstep_executable_t *compile_verified(const char *source, lockstep_backend_t *target,
                                               bool verify) {
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.verify = verify;
  lockstep_executable_t *executable = NULL;
  assert_ok(lockstep_compile(entry_of(source), target, &options, &executable, &error));
  return at_test_end(executable, destroy_executable);
}

static lockstep_backend_t *wrong_backend(void) {
  lockstep_backend_t *wrong = NULL;
  assert_ok(
      lockstep_backend_load(context, build_path("tests/plugins/wrong_answer.so"), &wrong, &error));
  return wrong;
}

static void a_disagreement_is_an_error_with_the_report(void **state UNUSED) {
  DLTensor x = ARRAY(F32, "4", 1, 2, 3, 4), y;
  assert_ok(call(compile_verified(identity, wrong_backend(), false), &x, 1, &y, 1));
  lockstep_executable_t *verified = compile_verified(identity, wrong_backend(), true);
  for (int round = 0; round < 2; round++)
    assert_status(call(verified, &x, 1, &y, 1), LOCKSTEP_DISAGREEMENT, "The worst is at [3]");
  setenv("LOCKSTEP_VERIFY", "1", true);
  verified = compile_verified(identity, wrong_backend(), false);
  unsetenv("LOCKSTEP_VERIFY");
  assert_status(call(verified, &x, 1, &y, 1), LOCKSTEP_DISAGREEMENT, "the call's own arguments");
}

/* That backend spoils the fourth element, which is no change if it is 0. */
static void each_shape_is_verified_once(void **state UNUSED) {
  lockstep_executable_t *verified = compile_verified(identity, wrong_backend(), true);
  DLTensor y;
  assert_ok(call(verified, ARGUMENTS(ARRAY(F32, "4", 1, 2, 3, 0)), &y, 1));
  assert_ok(call(verified, ARGUMENTS(ARRAY(F32, "4", 1, 2, 3, 4)), &y, 1));
  assert_ok(call(verified, ARGUMENTS(view_of(ARRAY(F32, "4", 1, 2, 3, 4), 0, "3", "1")), &y, 1));
}

static void rounding_and_aliases_are_no_disagreement(void **state UNUSED) {
  lockstep_backend_t *sim = find_backend("sim");
  DLTensor x = array_of(F32, "3x700", NULL), y;
  for (int64_t i = 0; i < 2100; i++) array_set_float(&x, i, (double)(i % 97) / 13);
  assert_ok(call(compile_verified(read_text(build_path("share/examples/softmax.mlir")), sim, true),
                 &x, 1, &y, 1));
  lockstep_executable_t *twice =
      compile_verified("!m = memref<?xf32>\nfunc.func @f(%a: !m, %b: !m) {\n  linalg.add ins(%a, "
                       "%a : !m, !m) outs(%b : !m)\n"
                       "  linalg.add ins(%a, %b : !m, !m) outs(%b : !m)\n  return\n}",
                       sim, true);
  DLTensor both = ARRAY(F32, "2", 1, 2);
  assert_ok(call(twice, ARGUMENTS(both, both), NULL, 0));
  assert_values(both, "2", 4, 8);
}

RUN_TESTS(TEST(a_disagreement_is_an_error_with_the_report), TEST(each_shape_is_verified_once),
          TEST(rounding_and_aliases_are_no_disagreement))
