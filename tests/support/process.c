/* Running the command as a user does. */
#include "support/testing.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

process_t run_shell(const char *script) {
  int files[] = {memfd_create("out", MFD_CLOEXEC), memfd_create("err", MFD_CLOEXEC)};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (int i = 0; i < 2; i++)
    posix_spawn_file_actions_adddup2(&actions, files[i], STDOUT_FILENO + i);
  pid_t child = 0;
  int status = 0;
  assert_int_equal(posix_spawnp(&child, "sh", &actions, NULL,
                                (char *[]){"sh", "-c", (char *)script, NULL}, environ),
                   0);
  assert_int_equal(waitpid(child, &status, 0), child);
  posix_spawn_file_actions_destroy(&actions);
  process_t process = {WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                       read_text(format("/proc/self/fd/%d", files[0])),
                       read_text(format("/proc/self/fd/%d", files[1]))};
  for (int i = 0; i < 2; i++) close(files[i]);
  return process;
}

process_t run_lockstep(const char *words, ...) {
  text_t script = {0};
  /* A sanitizer's own status must not pass for one of the command's. */
  text_printf(&script, "ASAN_OPTIONS=exitcode=99:handle_segv=0 UBSAN_OPTIONS=exitcode=99 '%s' ",
              build_path("bin/lockstep"));
  va_list arguments;
  va_start(arguments, words);
  text_vprintf(&script, words, arguments);
  va_end(arguments);
  process_t process = run_shell(at_test_end(script.data, free));
  if (strstr(process.err, "Sanitizer") || strstr(process.err, "runtime error:"))
    fail_msg("%s", process.err);
  return process;
}

void check_exit(process_t process, int expected, const char *file, int line) {
  if (process.status == expected) return;
  print_error("the exit status is %d, not %d:\n%.900s%.900s\n", process.status, expected,
              process.out, process.err);
  _fail(file, line);
}

static void release_json(void *json) { json_decref(json); }

json_t *json_of(process_t process) {
  json_t *json = json_loads(process.out, 0, NULL);
  if (!json_is_object(json)) fail_msg("this is not one JSON object: %s", process.out);
  return at_test_end(json, release_json);
}

const char *json_string_at(const json_t *object, const char *key) {
  const char *string = json_string_value(json_object_get(object, key));
  if (!string) fail_msg("there is no string '%s'", key);
  return string;
}

const char *directive(const char *path, const char *key, size_t index) {
  const char *marker = format("// %s:", key), *at = strstr(read_text(path), marker);
  for (; at && index; index--) at = strstr(at + 1, marker);
  if (!at) return NULL;
  at += strlen(marker);
  at += *at == ' ';
  return format("%.*s", (int)strcspn(at, "\n"), at);
}

void check_says(process_t process, int expected, const char *said, const char *file, int line) {
  check_exit(process, expected, file, line);
  check_contains(format("%s%s", process.out, process.err), said, file, line);
}

const char *with_test_passes(void) {
  return format("--load-passes '%s:register_passes'", build_path("tests/passes/passes.so"));
}
