#include "support/files.h"

#include "support/ownership.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

bool path_name_matches(const char *name, const char *pattern) {
  return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

char *path_folder(const char *path) {
  const char *slash = strrchr(path, '/');
  if (!slash) return string_copy(".");
  char *folder = string_copy(path);
  folder[max_i64(slash - path, 1)] = '\0'; /* the root keeps its slash */
  return folder;
}

char *path_join(const char *folder, const char *name) {
  text_t path = {0};
  if (folder) text_printf(&path, "%s/", folder);
  text_printf(&path, "%s", name);
  return path.data;
}

bool path_make_folders(const char *path, unsigned mode) {
  char *partial = string_copy(path);
  for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(partial, mode);
  }
  free(partial);
  return mkdir(path, mode) == 0 || errno == EEXIST;
}

static lockstep_status_t fail_with_errno(const char *path, lockstep_error_t *error) {
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s: %s", path, strerror(errno));
}

/* ---- What may be done to a path ---- */

typedef enum {
  CREATE,
  REPLACE,
  KEEP_AND_REPLACE, /* it is probably ours, so it moves aside to NAME.~1~ */
  /* A device, a pipe, an empty file that was made for us to fill, or our own standard output. A
   * rename would take it from under whoever holds it. */
  APPEND,
} method_t;

typedef struct {
  method_t method;
  char path[PATH_MAX]; /* at the end of all links, unless the method is APPEND */
  struct stat status;  /* unless the method is CREATE */
  int stream;          /* standard output or error, if the path leads there; else -1 */
} target_t;

static bool same_file(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int find_stream(const struct stat *file) {
  struct stat status;
  for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
    if (fstat(stream, &status) == 0 && same_file(&status, file)) return stream;
  return -1;
}

/* realpath cannot follow a link to a file that is still to be made. stat has ruled out a circle. */
static void follow_dangling_links(char path[PATH_MAX]) {
  char content[PATH_MAX];
  for (ssize_t size; (size = readlink(path, content, sizeof content - 1)) > 0;) {
    content[size] = '\0';
    char *folder = path_folder(path);
    char *next = path_join(*content == '/' ? NULL : folder, content);
    snprintf(path, PATH_MAX, "%s", next);
    free(folder);
    free(next);
  }
}

static lockstep_status_t find_target(const char *path, target_t *target, lockstep_error_t *error) {
  *target = (target_t){.method = CREATE, .stream = -1};
  snprintf(target->path, sizeof target->path, "%s", path);
  if (stat(path, &target->status) != 0) {
    if (errno != ENOENT) return fail_with_errno(path, error);
    follow_dangling_links(target->path);
    return LOCKSTEP_OK;
  }
  mode_t mode = target->status.st_mode;
  if (S_ISDIR(mode)) return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s: this is a folder", path);
  target->method = APPEND;
  target->stream = find_stream(&target->status);
  if (target->stream >= 0) return LOCKSTEP_OK;
  if (!(mode & S_IWUSR) || access(path, W_OK) != 0)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s: this file is write-protected", path);
  if (!S_ISBLK(mode) && (!S_ISREG(mode) || target->status.st_size == 0)) return LOCKSTEP_OK;
  if (!realpath(path, target->path)) return fail_with_errno(path, error);
  owner_t owner = S_ISREG(mode) ? ownership_find(target->path, &target->status) : OWNED_BY_USER;
  if (owner == OWNED_BY_USER)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "%s: Lockstep did not write this file, or it has been changed since, so it is not "
                "replaced. Remove it, or choose another place",
                path);
  target->method = owner == OWNED_BY_US ? REPLACE : KEEP_AND_REPLACE;
  return LOCKSTEP_OK;
}

/* A new folder can be made if the nearest one above it that exists can be written. */
static bool can_write_in(const char *folder) {
  struct stat status;
  if (stat(folder, &status) == 0) {
    errno = ENOTDIR;
    return S_ISDIR(status.st_mode) && access(folder, W_OK | X_OK) == 0;
  }
  if (errno != ENOENT || same_string(folder, ".")) return false;
  char *above = path_folder(folder);
  bool can = can_write_in(above);
  free(above);
  return can;
}

lockstep_status_t file_check_destination(const char *path, const paths_t *inputs,
                                         lockstep_error_t *error) {
  struct stat file, input_file;
  bool is_regular = stat(path, &file) == 0 && S_ISREG(file.st_mode);
  LIST_EACH (input, *inputs)
    if (is_regular && stat(*input, &input_file) == 0 && same_file(&file, &input_file))
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                  "%s: this file is an input, so it is not replaced. Choose another place", path);
  target_t target;
  TRY(find_target(path, &target, error));
  char *folder = path_folder(target.path);
  bool writable = target.method == APPEND || can_write_in(folder);
  free(folder);
  return writable ? LOCKSTEP_OK : fail_with_errno(path, error);
}

lockstep_status_t file_check_destination_folder(const char *folder, const char *pattern,
                                                const paths_t *inputs, lockstep_error_t *error) {
  if (!can_write_in(folder)) return fail_with_errno(folder, error);
  DIR *listing = opendir(folder);
  if (!listing) return LOCKSTEP_OK;
  lockstep_status_t status = LOCKSTEP_OK;
  for (const struct dirent *entry; status == LOCKSTEP_OK && (entry = readdir(listing));) {
    char *path = path_join(folder, entry->d_name);
    if (path_name_matches(entry->d_name, pattern))
      status = file_check_destination(path, inputs, error);
    free(path);
  }
  closedir(listing);
  return status;
}

bool file_is_own(const char *path) {
  struct stat status;
  return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && file_has_stamp(path, &status);
}

void file_remove_own(const char *folder, const char *name) {
  char *path = path_join(folder, name);
  if (file_is_own(path)) unlink(path);
  free(path);
}

/* ---- Writing ---- */

bool file_write_pieces(int file, const bytes_t *pieces, size_t count) {
  for (const bytes_t *piece = pieces; piece < pieces + count; piece++)
    for (size_t done = 0; done < piece->size;) {
      ssize_t wrote = write(file, (const char *)piece->data + done, piece->size - done);
      if (wrote < 0 && errno != EINTR) return false;
      if (wrote > 0) done += (size_t)wrote;
    }
  return true;
}

static bool append_to_target(const target_t *target, const bytes_t *pieces, size_t count) {
  if (target->stream >= 0)
    return fflush(NULL) == 0 && file_write_pieces(target->stream, pieces, count);
  int file = open(target->path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0) return false;
  bool whole = file_write_pieces(file, pieces, count);
  int reason = errno;
  if (S_ISREG(target->status.st_mode) && (whole || ftruncate(file, 0) == 0))
    file_stamp(file, target->path);
  errno = reason;
  return close(file) == 0 && whole;
}

/* Moves the old file to the first free name of the form that `cp --backup=numbered` uses. */
static bool keep_old_file(const char *path) {
  for (int number = 1;; number++) {
    text_t kept = {0};
    text_printf(&kept, "%s.~%d~", path, number);
    bool is_free = access(kept.data, F_OK) != 0;
    bool moved = is_free && rename(path, kept.data) == 0;
    text_free(&kept);
    if (is_free) return moved;
  }
}

/* Where the file system allows, a file has no name until it is whole, so that not even kill -9
 * leaves a part of one behind. Elsewhere it is called `partial` from the start. */
static bool write_partial(const target_t *target, const char *partial, mode_t mode,
                          const bytes_t *pieces, size_t count) {
  char *folder = path_folder(target->path);
  int file = -1;
  if (access("/proc/self/fd", X_OK) == 0)
    file = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  free(folder);
  bool is_named = file < 0;
  if (is_named) file = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (file < 0) return false;
  bool whole = file_write_pieces(file, pieces, count);
  if (whole && target->method != CREATE) {
    (void)!fchown(file, target->status.st_uid, target->status.st_gid); /* if we may */
    fchmod(file, target->status.st_mode & ACCESSPERMS);
  }
  if (whole) file_stamp(file, target->path);
  if (whole && !is_named) {
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", file);
    is_named = linkat(AT_FDCWD, self, AT_FDCWD, partial, AT_SYMLINK_FOLLOW) == 0;
    whole = is_named;
  }
  whole &= close(file) == 0;
  if (!whole && is_named) unlink(partial);
  return whole;
}

static bool replace_target(const target_t *target, mode_t mode, const bytes_t *pieces,
                           size_t count) {
  text_t partial = {0};
  text_printf(&partial, "%s.%d.part", target->path, (int)gettid());
  bool written = write_partial(target, partial.data, mode, pieces, count);
  bool placed = written && (target->method != KEEP_AND_REPLACE || keep_old_file(target->path)) &&
                rename(partial.data, target->path) == 0;
  if (written && !placed) unlink(partial.data);
  text_free(&partial);
  return placed;
}

static bool already_holds(const char *path, const bytes_t *pieces, size_t count) {
  text_t old = {0};
  bool same = text_read_file(&old, path);
  size_t at = 0;
  for (const bytes_t *piece = pieces; same && piece < pieces + count; at += piece++->size)
    same = piece->size <= old.size - at &&
           (!piece->size || memcmp(old.data + at, piece->data, piece->size) == 0);
  same &= at == old.size;
  text_free(&old);
  return same;
}

static lockstep_status_t write_with_mode(const char *path, mode_t mode, const bytes_t *pieces,
                                         size_t count, lockstep_error_t *error) {
  target_t target;
  TRY(find_target(path, &target, error));
  if (target.method == KEEP_AND_REPLACE && already_holds(target.path, pieces, count))
    target.method = REPLACE;
  char *folder = path_folder(target.path);
  bool written = false;
  if (target.method == APPEND)
    written = append_to_target(&target, pieces, count);
  else if (path_make_folders(folder, ACCESSPERMS))
    written = replace_target(&target, mode, pieces, count);
  free(folder);
  return written ? LOCKSTEP_OK : fail_with_errno(path, error);
}

lockstep_status_t file_write_whole(const char *path, const bytes_t *pieces, size_t count,
                                   lockstep_error_t *error) {
  return write_with_mode(path, DEFFILEMODE, pieces, count, error);
}

lockstep_status_t file_write_text(const char *folder, const char *name, const text_t *text,
                                  lockstep_error_t *error) {
  char *path = path_join(folder, name);
  mode_t mode = starts_with(text_string(text), "#!") ? ACCESSPERMS : DEFFILEMODE;
  lockstep_status_t status =
      write_with_mode(path, mode, &(bytes_t){text->data, text->size}, 1, error);
  free(path);
  return status;
}

bool file_write_private(const char *path, const bytes_t *pieces, size_t count) {
  target_t target = {.method = CREATE};
  snprintf(target.path, sizeof target.path, "%s", path);
  char *folder = path_folder(path);
  bool written = path_make_folders(folder, S_IRWXU) &&
                 replace_target(&target, S_IRUSR | S_IWUSR, pieces, count);
  free(folder);
  return written;
}
