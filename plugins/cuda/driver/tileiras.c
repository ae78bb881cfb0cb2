/* Has NVIDIA's compiler for Tile IR make a cubin, which goes to the driver unread. */
#include "driver/driver.h"
#include "support/files.h"
#include "support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static bool try_path(text_t *path, const char *folder, size_t size, const char *rest) {
  path->size = 0;
  text_printf(path, "%.*s%s", (int)size, folder, rest);
  return size && access(path->data, X_OK) == 0;
}

lockstep_status_t tileiras_find(text_t *path, lockstep_error_t *error) {
  const char *named = getenv("LOCKSTEP_TILEIRAS");
  const char *home = getenv("CUDA_HOME");
  if (named && *named)
    return try_path(path, named, strlen(named), "")
               ? LOCKSTEP_OK
               : FAIL(error, LOCKSTEP_UNAVAILABLE, "LOCKSTEP_TILEIRAS is %s, which is no program",
                      named);
  for (const char *at = getenv("PATH"); at && *at; at += strcspn(at, ":"), at += *at == ':')
    if (try_path(path, at, strcspn(at, ":"), "/tileiras")) return LOCKSTEP_OK;
  if (home && try_path(path, home, strlen(home), "/bin/tileiras")) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_UNAVAILABLE,
              "tileiras is neither on the PATH nor under CUDA_HOME; LOCKSTEP_TILEIRAS can name it");
}

/* It looks for its parts under CUDA_HOME, which is the folder above its own. */
static void append_home(text_t *setting, const char *program) {
  char *real = realpath(program, NULL);
  char *slash = real ? strrchr(real, '/') : NULL;
  text_printf(setting, "CUDA_HOME=%.*s/..", slash ? (int)(slash - real) : 1, slash ? real : ".");
  free(real);
}

/* Returns its wait status, or -1 with errno set. */
static int run_program(char *const *words, const char *log) {
  text_t home = {0};
  append_home(&home, words[0]);
  LIST(char *) environment = {0};
  LIST_PUSH(&environment, home.data);
  for (char **setting = environ; *setting; setting++)
    if (!starts_with(*setting, "CUDA_HOME=")) LIST_PUSH(&environment, *setting);
  LIST_PUSH(&environment, NULL);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  int status = -1;
  int failure = posix_spawn(&child, words[0], &actions, NULL, words, environment.items);
  posix_spawn_file_actions_destroy(&actions);
  LIST_FREE(&environment);
  text_free(&home);
  errno = failure;
  while (!failure && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

enum { INPUT, OUTPUT, LOG, FILES };

static lockstep_status_t compile_files(const char *program, const char *architecture,
                                       const text_t *paths, text_t *cubin,
                                       lockstep_error_t *error) {
  const char *words[] = {program,      paths[INPUT].data, "-o",         paths[OUTPUT].data,
                         "--gpu-name", architecture,      "--lineinfo", NULL};
  int status = run_program((char *const *)words, paths[LOG].data);
  if (status < 0) return FAIL(error, LOCKSTEP_UNAVAILABLE, "%s: %s", program, strerror(errno));
  if (!status && text_read_file(cubin, paths[OUTPUT].data) && cubin->size) return LOCKSTEP_OK;
  text_t said = {0};
  text_read_file(&said, paths[LOG].data);
  error_set(error, "tileiras could not compile the kernel for %s: %s", architecture,
            said.size ? said.data : "it gave no reason");
  text_free(&said);
  return LOCKSTEP_COMPILE_FAILED;
}

lockstep_status_t tileiras_compile(const char *program, const char *architecture,
                                   const text_t *bytecode, text_t *cubin, lockstep_error_t *error) {
  static const char *const names[FILES] = {"kernel.tileirbc", "kernel.cubin", "log"};
  const char *temporary = getenv("TMPDIR");
  text_t folder = {0}, paths[FILES] = {0};
  text_printf(&folder, "%s/lockstep-XXXXXX", temporary && *temporary ? temporary : "/tmp");
  if (!mkdtemp(folder.data)) {
    error_set(error, "%s: %s", folder.data, strerror(errno));
    text_free(&folder);
    return LOCKSTEP_UNAVAILABLE;
  }
  for (int i = 0; i < FILES; i++) text_printf(&paths[i], "%s/%s", folder.data, names[i]);
  lockstep_status_t status = file_write_text(folder.data, names[INPUT], bytecode, error);
  if (status == LOCKSTEP_OK) status = compile_files(program, architecture, paths, cubin, error);
  for (int i = 0; i < FILES; i++) {
    unlink(paths[i].data);
    text_free(&paths[i]);
  }
  rmdir(folder.data);
  text_free(&folder);
  return status;
}
