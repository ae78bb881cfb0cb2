/* From the files and folders that were named to the modules in them. */
#include "command/front/front.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static unit_t *add_unit(units_t *units, const char *path, int part) {
  text_t name = {0};
  text_printf(&name, "%s", path);
  if (part != WHOLE_FILE) text_printf(&name, ", part %d", part + 1);
  unit_t *unit = NEW(unit_t);
  *unit = (unit_t){
      .path = string_copy(path), .name = name.data, .part = part, .status = EXIT_BAD_INPUT};
  LIST_PUSH(units, unit);
  return unit;
}

static size_t most_file_bytes(const options_t *options) {
  return (size_t)(options->quota.file_bytes ? options->quota.file_bytes : LOCKSTEP_FILE_BYTES);
}

const char *command_readable_path(const char *path) {
  return same_string(path, "-") ? "/dev/stdin" : path;
}

/* Standard input, or a shell's <(...), can be read only once, and several workers may need it. So a
 * file in memory takes the pipe's place. */
static lockstep_status_t keep_piped_file(const options_t *options, const char *path,
                                         lockstep_error_t *error) {
  path = command_readable_path(path);
  int pipe = STDIN_FILENO;
  if (starts_with(path, "/dev/fd/"))
    pipe = (int)strtol(path + strlen("/dev/fd/"), NULL, 10);
  else if (!same_string(path, "/dev/stdin"))
    return LOCKSTEP_OK;
  struct stat status;
  if (fstat(pipe, &status) != 0 || S_ISREG(status.st_mode)) return LOCKSTEP_OK;
  text_t source = {0};
  int file = memfd_create("piped", MFD_CLOEXEC);
  bool kept = file >= 0 && text_read_file_within(&source, path, most_file_bytes(options)) &&
              file_write_pieces(file, &(bytes_t){source.data, source.size}, 1) &&
              dup2(file, pipe) >= 0;
  if (!kept && errno == EFBIG)
    error_set(error, "%s: it has more than %zu bytes; --max-file-bytes allows more", path,
              most_file_bytes(options));
  else if (!kept)
    error_set(error, "%s: %s", path, strerror(errno));
  if (file >= 0) close(file);
  text_free(&source);
  return kept ? LOCKSTEP_OK : LOCKSTEP_INVALID_ARGUMENT;
}

/* A file that cannot be read is the worker's to report. */
static void add_file(const options_t *options, units_t *units, const char *path) {
  text_t source = {0};
  bool readable = options->split && text_read_file_within(&source, command_readable_path(path),
                                                          most_file_bytes(options));
  bool is_text = readable && strlen(source.data) == source.size;
  int parts = is_text ? parts_count(&source) : 0;
  for (int part = 0; parts > 1 && part < parts; part++) add_unit(units, path, part);
  if (parts <= 1) add_unit(units, path, WHOLE_FILE);
  text_free(&source);
}

static int is_visible(const struct dirent *entry) { return entry->d_name[0] != '.'; }

static int in_byte_order(const struct dirent **a, const struct dirent **b) {
  return strcmp((*a)->d_name, (*b)->d_name);
}

static bool is_folder_named(const struct stat *folder, const char *path) {
  struct stat named;
  return path && stat(path, &named) == 0 && named.st_dev == folder->st_dev &&
         named.st_ino == folder->st_ino;
}

/* What an earlier run of the same command wrote is no input. */
static bool is_for_output(const options_t *options, const struct stat *folder) {
  return is_folder_named(folder, options->repro) ||
         is_folder_named(folder, options->compile.dump_folder);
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
    text_printf(&path, "%s%s%s", folder, string_ends_with(folder, "/") ? "" : "/",
                entries[i]->d_name);
    if (status == LOCKSTEP_OK && lstat(path.data, &file) == 0 && S_ISDIR(file.st_mode))
      status = is_for_output(options, &file) ? LOCKSTEP_OK
                                             : add_folder(options, units, path.data, error);
    else if (string_ends_with(path.data, ".mlir") || string_ends_with(path.data, ".mlirbc"))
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
    text_printf(&path, "%s/%" PRIu64 "-%" PRIu64 ".mlir", options->out ? options->out : FUZZ_FOLDER,
                options->seed, i);
    /* With its halves swapped, the user's seed stays clear of the count. */
    uint64_t swapped = options->seed << 32 | options->seed >> 32;
    add_unit(units, path.data, WHOLE_FILE)->seed = swapped ^ i;
    text_free(&path);
  }
}

static void unit_free(unit_t *unit) {
  free(unit->path);
  free(unit->name);
  free(unit->function);
  free(unit->subfolder);
  LIST_EACH (function, unit->functions) free(*function);
  LIST_FREE(&unit->functions);
  json_decref(unit->report);
  free(unit);
}

/* Numbered before the shards are cut, so that shards can share a folder. */
static void name_subfolders(units_t *units) {
  for (size_t i = 0; units->count > 1 && i < units->count; i++) {
    text_t name = {0};
    text_printf(&name, "%zu-%s", i + 1, basename(units->items[i]->path));
    units->items[i]->subfolder = name.data;
  }
}

/* A function's name may hold anything, and must not lead out of the folder. */
static char *function_subfolder(const unit_t *whole, size_t index) {
  enum { MOST_LETTERS = 100 };
  text_t name = {0};
  if (whole->subfolder) text_printf(&name, "%s/", whole->subfolder);
  text_printf(&name, "%zu-", index + 1);
  const char *function = whole->functions.items[index];
  for (size_t i = 0; function[i] && i < MOST_LETTERS; i++)
    text_append(&name, isalnum((unsigned char)function[i]) ? &function[i] : "_", 1);
  return name.data;
}

void unit_divide(units_t *units, unit_t *unit) {
  units_t divided = {0};
  LIST_EACH (other, *units) {
    if (*other != unit) LIST_PUSH(&divided, *other);
    for (size_t i = 0; *other == unit && i < unit->functions.count; i++) {
      unit_t *piece = add_unit(&divided, unit->path, unit->part);
      piece->function = string_copy(unit->functions.items[i]);
      piece->subfolder = function_subfolder(unit, i);
      text_t name = {0};
      text_printf(&name, "%s, @%s", unit->name, piece->function);
      free(piece->name);
      piece->name = name.data;
    }
  }
  unit_free(unit);
  LIST_FREE(units);
  *units = divided;
}

static void keep_shard(shard_t shard, units_t *units) {
  size_t kept = 0;
  for (size_t i = 0; i < units->count; i++)
    if ((int64_t)(i + 1) % shard.count == shard.index % shard.count)
      units->items[kept++] = units->items[i];
    else
      unit_free(units->items[i]);
  units->count = kept;
}

lockstep_status_t units_find(const options_t *options, units_t *units, lockstep_error_t *error) {
  verb_t verb = options->subcommand->verb;
  if (verb == FUZZ) add_fuzzed(options, units);
  if (verb == BACKENDS) add_unit(units, "", WHOLE_FILE);
  bool may_read_again = verb == CHECK || options->split;
  if (may_read_again && options->against) TRY(keep_piped_file(options, options->against, error));
  LIST_EACH (path, options->files) {
    if (may_read_again) TRY(keep_piped_file(options, *path, error));
    struct stat file;
    size_t before = units->count;
    if (verb == CHECK && stat(*path, &file) == 0 && S_ISDIR(file.st_mode))
      TRY(add_folder(options, units, *path, error));
    else
      add_file(options, units, *path);
    if (units->count == before)
      return FAIL(error, LOCKSTEP_NOT_FOUND, "%s: there is no .mlir file in this folder", *path);
  }
  name_subfolders(units);
  if (options->shard.count) keep_shard(options->shard, units);
  return LOCKSTEP_OK;
}

void units_free(units_t *units) {
  LIST_EACH (unit, *units) unit_free(*unit);
  LIST_FREE(units);
}

const char *unit_outcome(const unit_t *unit) {
  const char *verdict = json_string_value(json_object_get(unit->report, "verdict"));
  if (verdict) return verdict;
  if (unit->status == EXIT_DONE) return "done";
  return unit->status == EXIT_FINDING ? "fault" : "error";
}

const char *const unit_outcomes[] = {"fault", "disagree", "error", "inconclusive",
                                     "agree", "done",     NULL};

size_t units_count_outcome(const units_t *units, const char *outcome) {
  size_t count = 0;
  LIST_EACH (unit, *units) count += same_string(unit_outcome(*unit), outcome);
  return count;
}

const char *unit_text(const unit_t *unit) {
  if (!unit->done) return "the command ended before this had a verdict\n";
  const json_t *text = json_object_get(unit->report, "text");
  if (!text) text = json_object_get(unit->report, "error");
  return text ? json_string_value(text) : "";
}

const char *unit_find_candidate(const units_t *units) {
  LIST_EACH (unit, *units)
    if (*json_text_at((*unit)->report, "candidate"))
      return json_text_at((*unit)->report, "candidate");
  return NULL;
}

void text_append_caveats(text_t *text, const units_t *units) {
  size_t idle = 0, dependent = 0, simulated = 0;
  LIST_EACH (unit, *units) {
    idle += strstr(unit_text(*unit), IDLE_PASSES_NOTE) != NULL;
    dependent += json_is_false(json_object_get((*unit)->report, "independent"));
    simulated += (*unit)->simulated;
  }
  if (idle) text_printf(text, "note: your passes changed nothing in %zu of them\n", idle);
  if (dependent)
    text_printf(text, "note: %zu had no independent reference, and were only searched for faults\n",
                dependent);
  if (simulated && unit_find_candidate(units))
    text_printf(text, "note: %s" NO_GPU_NOTE "\n", unit_find_candidate(units));
}
