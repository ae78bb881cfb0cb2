/* The files that the options name, which no output may replace, and those of a bisection. */
#include "command/command.h"

char *path_of_archive(const char *word, const char **out_member) {
  static const char *const suffixes[] = {".npz", ".safetensors"};
  *out_member = NULL;
  for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
    if (string_ends_with(word, suffixes[i])) return string_copy(word);
    for (const char *at = word; (at = strstr(at, suffixes[i])); at++) {
      const char *end = at + strlen(suffixes[i]);
      if (*end != ':') continue;
      char *path = string_copy(word);
      path[end - word] = '\0';
      *out_member = end + 1;
      return path;
    }
  }
  return NULL;
}

static void add_path(paths_t *paths, const char *word) {
  if (!word) return;
  const char *member = NULL;
  char *archive = path_of_archive(word, &member);
  if (archive)
    LIST_PUSH(paths, archive);
  else
    LIST_PUSH(paths, string_copy(same_string(word, "-") ? "/dev/stdin" : word));
}

/* Plugins and libraries are left out: Lockstep writes none, so it never replaces one. */
paths_t paths_list_inputs(const options_t *options) {
  paths_t paths = {0};
  LIST_EACH (word, options->files) add_path(&paths, *word);
  LIST_EACH (word, options->inputs) add_path(&paths, *word);
  LIST_EACH (word, options->irdl_files) add_path(&paths, *word);
  add_path(&paths, options->against);
  add_path(&paths, options->transform);
  return paths;
}

void paths_free(paths_t *paths) {
  LIST_EACH (path, *paths) free((char *)*path);
  LIST_FREE(paths);
}

static lockstep_status_t copy_within(const char *folder, const char *from, const char *to,
                                     lockstep_error_t *error) {
  char *path = path_join(folder, from);
  text_t text = {0};
  lockstep_status_t status = LOCKSTEP_OK;
  if (text_read_file(&text, path)) status = file_write_text(folder, to, &text, error);
  text_free(&text);
  free(path);
  return status;
}

lockstep_status_t paths_publish_pending(const char *folder, bool has_after,
                                        lockstep_error_t *error) {
  char *pending = path_join(folder, PENDING_BEFORE);
  bool is_published = !file_is_own(pending);
  free(pending);
  if (is_published) return LOCKSTEP_OK;
  static const char *const outdated[] = {"after.mlir", "reduced.mlir",
                                         (REPRODUCER_SUBFOLDER "/repro.sh")};
  for (size_t i = 0; i < COUNT_OF(outdated); i++) file_remove_own(folder, outdated[i]);
  lockstep_status_t status = copy_within(folder, PENDING_BEFORE, "before.mlir", error);
  if (status == LOCKSTEP_OK && has_after)
    status = copy_within(folder, PENDING_AFTER, "after.mlir", error);
  file_remove_own(folder, PENDING_BEFORE);
  file_remove_own(folder, PENDING_AFTER);
  return status;
}
