/* Whole kernels. Each in kernels/ is correct, and its comments say what it gives and how to break
 * it:
 *   // GIVES: WORD=VALUE ...            these words of the buffer, which starts out zero
 *   // PRINTS: TEXT
 *   ... // WITHOUT: KIND                taking the line out gives this fault
 *   ... // WITH OLD => NEW: KIND        so does changing the first OLD on the line */
#include "executor.h"

enum { THREAD_ORDERS = 3 };

static trial_t trial;

static lockstep_status_t run_in_order(const char *text, uint32_t order) {
  trial = (trial_t){.thread_order = order};
  return run_kernel_file(text, &trial);
}

static void check_results(const char *path, const char *text) {
  char *at = strstr(text, "// GIVES:");
  assert_non_null(at);
  for (at += strlen("// GIVES:"); *at == ' ';) {
    unsigned long word = strtoul(at, &at, 0), value = strtoul(at + 1, &at, 0);
    if (trial.buffer[word] != value)
      fail_msg("%s: word %lu is %#x, not %#lx", path, word, trial.buffer[word], value);
  }
  const char *printed = strstr(text, "// PRINTS: ");
  if (!printed) return;
  assert_true(*trial.printed);
  assert_true(starts_with(printed + strlen("// PRINTS: "), trial.printed));
}

static void check_mutant(const char *path, const char *text, const char *mark) {
  static const char *const kinds[] = {"",          "race",     "out-of-bounds", "uninitialized",
                                      "divergent", "deadlock", "assert"};
  const char *line = mark, *end = strchr(mark, '\n'),
             *kind = memrchr(mark, ':', (size_t)(end - mark));
  while (line[-1] != '\n') line--;
  text_t mutant = {0};
  if (starts_with(mark, "// WITHOUT")) {
    text_printf(&mutant, "%.*s%s", (int)(line - text), text, end);
  } else {
    const char *old = mark + strlen("// WITH "), *arrow = strstr(old, " => "), *new = arrow + 4;
    const char *at = memmem(line, (size_t)(mark - line), old, (size_t)(arrow - old));
    assert_non_null(at);
    text_printf(&mutant, "%.*s%.*s%s", (int)(at - text), text, (int)(kind - new), new,
                at + (arrow - old));
  }
  lockstep_status_t status = run_in_order(mutant.data, 1);
  if (status != LOCKSTEP_KERNEL_FAULT || !starts_with(kind + 2, kinds[trial.error.fault]))
    fail_msg("%s: after changing '%.*s', the status is %d: %s", path, (int)(end - line), line,
             status, trial.error.message);
  text_free(&mutant);
}

static void is_correct_until_broken(void **state) {
  const char *path = *state;
  text_t text = {0};
  assert_true(text_read_file(&text, path));
  for (uint32_t order = 0; order < THREAD_ORDERS; order++) {
    if (run_in_order(text.data, order) != LOCKSTEP_OK) fail_msg("%s", trial.error.message);
    check_results(path, text.data);
  }
  for (const char *mark = text.data; (mark = strstr(mark, "// WITH")); mark++)
    check_mutant(path, text.data, mark);
  text_free(&text);
}

int main(void) {
  glob_t files = find_kernel_files();
  struct CMUnitTest *tests = NEW_ARRAY(struct CMUnitTest, files.gl_pathc);
  for (size_t i = 0; i < files.gl_pathc; i++)
    tests[i] = (struct CMUnitTest){.name = strrchr(files.gl_pathv[i], '/') + 1,
                                   .test_func = is_correct_until_broken,
                                   .initial_state = files.gl_pathv[i]};
  int status = _cmocka_run_group_tests("kernels", tests, files.gl_pathc, NULL, NULL);
  free(tests);
  globfree(&files);
  return status;
}
