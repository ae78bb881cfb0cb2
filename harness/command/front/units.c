/* From the files and folders that were named to the modules in them. */
#include "command/front/front.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_unit(units_t *units, const char *path, int part) {
  text_t name = {0};
  text_printf(&name, part == WHOLE_FILE ? "%s" : "%s, part %d", path, part + 1);
  LIST_PUSH(units, (unit_t){.path = copy_string(path), .name = name.data, .part = part});
}

/* So that each worker can read it again. */
static bool replace_stdin(const text_t *source) {
  int file = memfd_create("stdin", MFD_CLOEXEC);
  bool replaced = file >= 0 && write(file, source->data, source->size) == (ssize_t)source->size &&
                  dup2(file, STDIN_FILENO) >= 0;
  if (file >= 0) close(file);
  return replaced;
}

/* A file that cannot be read is the worker's to report. */
static void add_file(const options_t *options, units_t *units, const char *path) {
  text_t source = {0};
  bool is_stdin = same_string(path, "-");
  int64_t limit = options->quota.file_bytes ? options->quota.file_bytes : LOCKSTEP_FILE_BYTES;
  bool readable = options->split &&
                  text_read_file_within(&source, is_stdin ? "/dev/stdin" : path, (size_t)limit) &&
                  (!is_stdin || replace_stdin(&source));
  int parts = readable && strlen(source.data) == source.size ? count_parts(&source) : 0;
  for (int part = 0; parts > 1 && part < parts; part++) add_unit(units, path, part);
  if (parts <= 1) add_unit(units, path, WHOLE_FILE);
  text_free(&source);
}

static int is_visible(const struct dirent *entry) { return entry->d_name[0] != '.'; }

static int in_byte_order(const struct dirent **a, const struct dirent **b) {
  return strcmp((*a)->d_name, (*b)->d_name);
}

/* Links to folders are not followed, since they may lead in a circle. */
static lockstep_status_t add_folder(const options_t *options, units_t *units, const char *folder,
                                    lockstep_error_t *error) {
  struct dirent **entries = NULL;
  int count = scandir(folder, &entries, is_visible, in_byte_order);
  if (count < 0) return FAIL(error, LOCKSTEP_NOT_FOUND, "%s: %s", folder, strerror(errno));
  lockstep_status_t status = LOCKSTEP_OK;
  for (int i = 0; i < count; i++) {
    text_t path = {0};
    struct stat file;
    text_printf(&path, "%s%s%s", folder, ends_with(folder, "/") ? "" : "/", entries[i]->d_name);
    if (status == LOCKSTEP_OK && lstat(path.data, &file) == 0 && S_ISDIR(file.st_mode))
      status = add_folder(options, units, path.data, error);
    else if (ends_with(path.data, ".mlir") || ends_with(path.data, ".mlirbc"))
      add_file(options, units, path.data);
    text_free(&path);
    free(entries[i]);
  }
  free((void *)entries);
  return status;
}

/* Their files are written when their turn comes. */
static void add_fuzzed(const options_t *options, units_t *units) {
  for (uint64_t i = 0; i < (uint64_t)options->count; i++) {
    text_t path = {0};
    text_printf(&path, "%s/%" PRIu64 "-%" PRIu64 ".mlir",
                options->out ? options->out : "lockstep-fuzz", options->seed, i);
    add_unit(units, path.data, WHOLE_FILE);
    units->items[units->count - 1].seed = options->seed << 32 ^ options->seed >> 32 ^ i;
    text_free(&path);
  }
}

static void unit_free(unit_t *unit) {
  free(unit->path);
  free(unit->name);
  json_decref(unit->report);
}

static void keep_shard(shard_t shard, units_t *units) {
  size_t kept = 0;
  for (size_t i = 0; i < units->count; i++)
    if ((int64_t)(i + 1) % shard.count == shard.index % shard.count)
      units->items[kept++] = units->items[i];
    else
      unit_free(&units->items[i]);
  units->count = kept;
}

lockstep_status_t find_units(const options_t *options, units_t *units, lockstep_error_t *error) {
  verb_t verb = options->subcommand->verb;
  if (verb == FUZZ) add_fuzzed(options, units);
  if (verb == BACKENDS) add_unit(units, "", WHOLE_FILE);
  LIST_EACH (path, options->files) {
    struct stat file;
    size_t before = units->count;
    if (verb == CHECK && stat(*path, &file) == 0 && S_ISDIR(file.st_mode))
      TRY(add_folder(options, units, *path, error));
    else
      add_file(options, units, *path);
    if (units->count == before)
      return FAIL(error, LOCKSTEP_NOT_FOUND, "%s: there is no .mlir file in this folder", *path);
  }
  if (options->shard.count) keep_shard(options->shard, units);
  return LOCKSTEP_OK;
}

void units_free(units_t *units) {
  LIST_EACH (unit, *units) unit_free(unit);
  LIST_FREE(units);
}

const char *unit_outcome(const unit_t *unit) {
  const char *verdict = json_string_value(json_object_get(unit->report, "verdict"));
  return verdict                        ? verdict
         : unit->status == EXIT_DONE    ? "done"
         : unit->status == EXIT_FINDING ? "fault"
                                        : "error";
}

const char *unit_text(const unit_t *unit) {
  const json_t *text = json_object_get(unit->report, "text");
  if (!text) text = json_object_get(unit->report, "error");
  return text ? json_string_value(text) : "";
}
