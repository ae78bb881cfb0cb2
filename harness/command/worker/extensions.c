/* The user's dialects, passes and libraries. */
#include "command/worker/worker.h"

#include <lockstep/extend.h>

typedef lockstep_status_t (*loader_t)(lockstep_context_t *, const char *, lockstep_error_t *);

static lockstep_status_t load_with_name(lockstep_context_t *context, const char *word, bool dialect,
                                        lockstep_error_t *error) {
  char *path = string_copy(word);
  char *colon = strrchr(path, ':');
  lockstep_status_t status = LOCKSTEP_INVALID_ARGUMENT;
  if (colon) *colon = '\0';
  if (colon && dialect)
    status = lockstep_load_dialect(context, path, colon + 1, error);
  else if (colon)
    status = lockstep_load_passes(context, path, colon + 1, error);
  else
    error_set(error, "%s, not '%s'",
              dialect ? "--load-dialect takes LIB:NAME" : "--load-passes takes LIB:SYMBOL", word);
  free(path);
  return status;
}

static lockstep_status_t load_dialect(lockstep_context_t *context, const char *word,
                                      lockstep_error_t *error) {
  return load_with_name(context, word, true, error);
}

static lockstep_status_t load_passes(lockstep_context_t *context, const char *word,
                                     lockstep_error_t *error) {
  return load_with_name(context, word, false, error);
}

/* Tests name the GPU runtimes of mlir-runner, whose work is the backend's here. */
static lockstep_status_t load_libraries(lockstep_context_t *context, const char *word,
                                        lockstep_error_t *error) {
  char *paths = string_copy(word), *rest = NULL;
  lockstep_status_t status = LOCKSTEP_OK;
  for (char *path = strtok_r(paths, ",", &rest); path && status == LOCKSTEP_OK;
       path = strtok_r(NULL, ",", &rest))
    if (!strstr(path, "libmlir_cuda_runtime.") && !strstr(path, "libmlir_rocm_runtime."))
      status = lockstep_load_library(context, path, error);
  free(paths);
  return status;
}

static const struct {
  const char *flag;
  size_t offset;
  loader_t load;
} kinds[] = {
    {"--load-dialect-plugin", offsetof(options_t, dialect_plugins), lockstep_load_dialect_plugin},
    {"--load-pass-plugin", offsetof(options_t, pass_plugins), lockstep_load_pass_plugin},
    {"--load-dialect", offsetof(options_t, dialects), load_dialect},
    {"--load-passes", offsetof(options_t, passes), load_passes},
    {"--irdl", offsetof(options_t, irdl_files), lockstep_load_irdl},
    {"--shared-libs", offsetof(options_t, shared_libraries), load_libraries},
};

static const words_t *words_of(const options_t *options, size_t kind) {
  return (const words_t *)((const char *)options + kinds[kind].offset);
}

lockstep_status_t extensions_load(const job_t *job, lockstep_error_t *error) {
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    LIST_EACH (word, *words_of(job->options, i)) TRY(kinds[i].load(job->context, *word, error));
  return LOCKSTEP_OK;
}

/* A reproducer runs in its own folder, so each file gets its whole path. */
static void append_with_whole_paths(text_t *text, const char *word) {
  while (*word) {
    size_t length = strcspn(word, ",:");
    text_t piece = {0};
    text_append(&piece, word, length);
    char *whole = realpath(piece.data, NULL);
    text_printf(text, "%s%.1s", whole ? whole : piece.data, word + length);
    word += length + (word[length] != '\0');
    free(whole);
    text_free(&piece);
  }
}

void extensions_append_flags(text_t *command, const options_t *options) {
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    LIST_EACH (word, *words_of(options, i)) {
      text_t value = {0};
      append_with_whole_paths(&value, *word);
      text_printf(command, " %s", kinds[i].flag);
      text_append_shell_word(command, text_string(&value));
      text_free(&value);
    }
}
