/* The kernels in tests/kernels, on a GPU backend. Each line of the form
 *   // CHECK: OPTIONS => STRATEGY...
 * must agree with ref under those options, and make those launches. With no launch, there is no
 * element to compare. */
#include "support/testing.h"

static const char *strategies_of(const char *path, const char *options) {
  /* With no shape at all, a plan would have every variant. */
  const char *words =
      format("plan '%s' --backend %s --json %s", path, lockstep_backend_name(backend), options);
  process_t plan = run_lockstep("%s", words);
  if (json_is_null(json_object_get(json_of(plan), "shapes")))
    plan = run_lockstep("%s --shape _", words);
  assert_exit(plan, 0);
  const json_t *launches = json_object_get(json_of(plan), "launches");
  const char *strategies = "=>";
  for (size_t i = 0; i < json_array_size(launches); i++)
    strategies =
        format("%s %s", strategies, json_string_at(json_array_get(launches, i), "strategy"));
  return strategies;
}

static void agrees_and_launches_as_stated(void **state) {
  const char *path = *state, *line = NULL;
  assert_non_null(directive(path, "CHECK", 0));
  for (size_t i = 0; (line = directive(path, "CHECK", i)); i++) {
    const char *arrow = strstr(line, "=>"), *options = format("%.*s", (int)(arrow - line), line);
    assert_exit(run_lockstep("check '%s' --backend %s --trials 2 %s", path,
                             lockstep_backend_name(backend), options),
                same_string(arrow, "=>") ? 4 : 0);
    if (!same_string(arrow, "=> ...")) assert_string_equal(strategies_of(path, options), arrow);
  }
}

int main(int argc, char **argv) {
  test_list_t tests = {0};
  add_file_tests(&tests, "share/kernels/*.mlir", agrees_and_launches_as_stated);
  return run_file_tests(argc, argv, &tests);
}
