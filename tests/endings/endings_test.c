/* How GPU programs end that the model cannot simply run through. Each line
 *   // ENDS: VERB STATUS TEXT
 * gives a subcommand, its exit status, and something that it says. */
#include "support/testing.h"

static void ends_as_it_says(void **state) {
  const char *line = NULL;
  assert_non_null(directive(*state, "ENDS", 0));
  for (size_t i = 0; (line = directive(*state, "ENDS", i)); i++) {
    int verb = (int)strcspn(line, " ");
    char *text = NULL;
    int status = (int)strtol(line + verb, &text, 10);
    process_t process = run_lockstep("%.*s '%s' --backend %s", verb, line, (const char *)*state,
                                     lockstep_backend_name(backend));
    assert_exit(process, status);
    assert_contains(format("%s%s", process.out, process.err), text + 1);
  }
}

int main(int argc, char **argv) {
  test_list_t tests = {0};
  add_file_tests(&tests, "share/endings/*.mlir", ends_as_it_says);
  return run_file_tests(argc, argv, &tests);
}
