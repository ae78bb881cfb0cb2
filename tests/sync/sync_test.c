/* The memory rules, on kernels that synchronise as real ones do. Each file's name begins with
 * "correct", or with its kind of fault. */
#include "support/testing.h"

static void is_as_its_name_says(void **state) {
  const char *path = *state, *name = strrchr(path, '/') + 1;
  process_t check =
      run_lockstep("check '%s' --backend %s --json", path, lockstep_backend_name(backend));
  assert_exit(check, !starts_with(name, "correct"));
  if (starts_with(name, "correct")) return;
  const json_t *fault = json_array_get(json_object_get(json_of(check), "faults"), 0);
  assert_non_null(fault);
  assert_true(starts_with(name, json_string_at(fault, "kind")));
}

int main(int argc, char **argv) {
  test_list_t tests = {0};
  add_file_tests(&tests, "share/sync/*.mlir", is_as_its_name_says);
  return run_file_tests(argc, argv, &tests);
}
