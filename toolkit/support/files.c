/* A file has no name until it is whole, so not even kill -9 leaves a part of one behind. */
#include "support/files.h"

#include "support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_pieces(int file, const bytes_t *pieces, size_t count) {
  for (const bytes_t *piece = pieces; piece < pieces + count; piece++)
    for (size_t done = 0; done < piece->size;) {
      ssize_t wrote = write(file, (const char *)piece->data + done, piece->size - done);
      if (wrote < 0 && errno != EINTR) return false;
      if (wrote > 0) done += (size_t)wrote;
    }
  return true;
}

static int open_unnamed(const char *path) {
  char *folder = copy_string(path), *slash = strrchr(folder, '/');
  if (slash) slash[1] = '\0';
  int file = access("/proc/self/fd", X_OK) == 0
                 ? open(slash ? folder : ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666)
                 : -1;
  free(folder);
  return file;
}

static bool write_and_rename(const char *path, const char *partial, const bytes_t *pieces,
                             size_t count) {
  int file = open_unnamed(path);
  bool unnamed = file >= 0;
  if (!unnamed) file = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0) return false;
  char self[32];
  snprintf(self, sizeof self, "/proc/self/fd/%d", file);
  bool whole = write_pieces(file, pieces, count) &&
               (!unnamed || linkat(AT_FDCWD, self, AT_FDCWD, partial, AT_SYMLINK_FOLLOW) == 0);
  return close(file) == 0 && whole && rename(partial, path) == 0;
}

/* Such as /dev/stdout, which a rename would replace. */
static bool write_special(const char *path, const bytes_t *pieces, size_t count) {
  int file = open(path, O_WRONLY | O_CLOEXEC);
  bool whole = file >= 0 && write_pieces(file, pieces, count);
  return file >= 0 && close(file) == 0 && whole;
}

lockstep_status_t write_whole_file(const char *path, const bytes_t *pieces, size_t count,
                                   lockstep_error_t *error) {
  struct stat status;
  text_t partial = {0};
  text_printf(&partial, "%s.%d.part", path, (int)getpid());
  bool written = stat(path, &status) == 0 && !S_ISREG(status.st_mode)
                     ? write_special(path, pieces, count)
                     : write_and_rename(path, partial.data, pieces, count);
  if (!written) {
    error_set(error, "%s: %s", path, strerror(errno));
    unlink(partial.data);
  }
  text_free(&partial);
  return written ? LOCKSTEP_OK : LOCKSTEP_INVALID_ARGUMENT;
}

lockstep_status_t write_text_file(const char *folder, const char *name, const text_t *text,
                                  lockstep_error_t *error) {
  if (folder && !make_folders(folder, 0777))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s: %s", folder, strerror(errno));
  text_t path = {0};
  text_printf(&path, "%s%s%s", folder ? folder : "", folder ? "/" : "", name);
  lockstep_status_t status =
      write_whole_file(path.data, &(bytes_t){text->data, text->size}, 1, error);
  text_free(&path);
  return status;
}
