/* ref gives the same bits at every level, with any number of threads, and on any x86-64. */
#include "support/testing.h"

/* With the reference as the candidate, `check` asks for the bits of level 0. */
static void tuned_code_has_the_bits_of_level_0(void **state) {
  const char *path = *state, *line = NULL;
  for (size_t i = 0; (line = directive(path, "CHECK", i)); i++) {
    process_t check = run_lockstep("check '%s' --backend ref --json %.*s", path,
                                   (int)(strstr(line, "=>") - line), line);
    /* With no launch there is no element to compare, which is inconclusive. */
    assert_exit(check, string_ends_with(line, "=>") ? 4 : 0);
    assert_true(json_is_true(json_object_get(json_of(check), "bit_identical")));
  }
}

static void destroy_outcome(void *outcome) {
  outcome_free(outcome);
  free(outcome);
}

static const DLTensor *result_under(const wishes_t *wishes, const char *cpu, const char *threads,
                                    int level) {
  setenv("LOCKSTEP_CPU", cpu, true);
  setenv("LOCKSTEP_THREADS", threads, true);
  outcome_t *outcome = at_test_end(NEW(outcome_t), destroy_outcome);
  arrays_t inputs;
  assert_ok(call_on_draw(wishes, compile_with(wishes->entry, backend, level), &(listener_t){0},
                         true, &(draw_t){0}, &inputs, outcome, &error));
  arrays_free(&inputs);
  unsetenv("LOCKSTEP_CPU");
  unsetenv("LOCKSTEP_THREADS");
  return &outcome->results.items[0]->dl_tensor;
}

static void other_processors_give_the_same_bits(void **state) {
  DLManagedTensor *given[8] = {0};
  wishes_t wishes = {.entry = entry_of(read_text(format("%s/kernel.mlir", (const char *)*state)))};
  wishes.given = (arrays_t){given, lockstep_entry_argument_count(wishes.entry)};
  const DLTensor *plain = result_under(&wishes, "", "1", 0);
  assert_true(array_same_bits(plain, result_under(&wishes, "x86-64", "1", 1)));
  assert_true(array_same_bits(plain, result_under(&wishes, "x86-64-v2", "2", 2)));
  if (__builtin_cpu_supports("avx2"))
    assert_true(array_same_bits(plain, result_under(&wishes, "x86-64-v3", "", 3)));
}

int main(int argc, char **argv) {
  test_list_t tests = {0};
  add_file_tests(&tests, "share/kernels/*.mlir", tuned_code_has_the_bits_of_level_0);
  static const char *const cases[] = {"share/cases/kernels/matmul-f*", "share/cases/kernels/bf16-*",
                                      "share/cases/kernels/conv*", "share/cases/kernels/layernorm",
                                      "share/cases/kernels/elementwise-*"};
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    add_file_tests(&tests, cases[i], other_processors_give_the_same_bits);
  return run_file_tests(argc, argv, &tests);
}
