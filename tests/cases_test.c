/* The acceptance cases, through the command; tests/cases/README.md has their format. */
#include "support/testing.h"

#include <math.h>
#include <unistd.h>

static void destroy_buffer(void *buffer) { lockstep_buffer_destroy(buffer); }

static DLTensor load(const char *path) {
  DLManagedTensor *array = NULL;
  assert_ok(npy_read(path, &array, &error));
  return ((DLManagedTensor *)at_test_end(array, destroy_buffer))->dl_tensor;
}

static void assert_close(const char *name, DLTensor expected, DLTensor actual, double tolerance) {
  assert_true(shape_is_same(&expected, &actual) &&
              dtype_bytes(expected.dtype) == dtype_bytes(actual.dtype));
  assert_int_equal(holds_floats(expected.dtype), holds_floats(actual.dtype));
  if (array_same_bits(&expected, &actual)) return;
  if (tolerance == 0 || !holds_floats(expected.dtype)) fail_msg("%s has other bits", name);
  double largest = 0;
  for (int64_t i = 0; i < number_count(&expected); i++)
    if (isfinite(get_float(&expected, i))) largest = fmax(largest, fabs(get_float(&expected, i)));
  for (int64_t i = 0; i < number_count(&expected); i++) {
    double want = get_float(&expected, i), got = get_float(&actual, i);
    if (!(want == got || (isnan(want) && isnan(got)) || fabs(want - got) <= tolerance * largest))
      fail_msg("%s: number %d is %g, not %g", name, (int)i, got, want);
  }
}

static bool exists(const char *path) { return access(path, F_OK) == 0; }

static void gives_the_expected_values(void **state) {
  const char *folder = *state, *out = temporary_path("out"), *tol = format("%s/tol", folder);
  const char *words =
      format("'%s/kernel.mlir' --backend %s", folder, lockstep_backend_name(backend));
  for (int i = 0; exists(format("%s/in%d.npy", folder, i)); i++)
    words = format("%s --input '%s/in%d.npy'", words, folder, i);
  assert_exit(run_lockstep("run %s --out '%s'", words, out), 0);
  int compared = 0;
  for (int i = 0; i < 32; i++) {
    const char *name = format("%s%d.npy", i % 2 ? "arg" : "out", i / 2),
               *expected = format("%s/%s", folder, name);
    if (!exists(expected)) continue;
    assert_close(name, load(expected), load(format("%s/%s", out, name)),
                 exists(tol) ? strtod(read_text(tol), NULL) : 1e-4);
    compared++;
  }
  assert_true(compared > 0);
  assert_exit(run_lockstep("check %s", words), 0);
  const char *name = lockstep_backend_name(backend);
  /* Those are about their own inputs, and most have no meaning on others. */
  if (strstr(folder, "/semantics/")) return;
  bool may_round = strstr(folder, "/kernels/") && !string_is_one_of(name, "ref interp");
  assert_exit(run_lockstep("check '%s/kernel.mlir' --backend %s %s", folder, name,
                           may_round ? "" : "--trials 2"),
              0);
}

static void runs_in_parallel(void **state) {
  process_t plan = run_lockstep("plan '%s/kernel.mlir' --backend %s --json", (const char *)*state,
                                lockstep_backend_name(backend));
  assert_true(json_array_size(json_object_get(json_of(plan), "launches")) > 0);
  /* Each point of a Gauss-Seidel sweep waits for the one before. */
  assert_int_equal(strstr(plan.out, "\"serial\"") != NULL,
                   string_ends_with(*state, "stencil-gauss-seidel"));
}

int main(int argc, char **argv) {
  test_list_t tests = {0};
  add_file_tests(&tests, "share/cases/kernels/*", gives_the_expected_values);
  add_file_tests(&tests, "share/cases/semantics/*", gives_the_expected_values);
  if (argc > 1 && same_string(argv[1], "interp")) return run_file_tests(argc, argv, &tests);
  add_file_tests(&tests, "share/cases/gpu/*", gives_the_expected_values);
  add_file_tests(&tests, "share/cases/hopper/*", gives_the_expected_values);
  if (argc > 1 && !same_string(argv[1], "ref"))
    add_file_tests(&tests, "share/cases/kernels/*", runs_in_parallel);
  return run_file_tests(argc, argv, &tests);
}
