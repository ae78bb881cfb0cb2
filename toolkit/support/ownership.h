/* Whose a file is. Only files.c asks. */
#ifndef LOCKSTEP_SUPPORT_OWNERSHIP_H
#define LOCKSTEP_SUPPORT_OWNERSHIP_H

#include <stdbool.h>
#include <sys/stat.h>

typedef enum {
  OWNED_BY_USER,
  OWNED_BY_US,
  PROBABLY_OWNED_BY_US, /* it may have lost its stamp, and is what we would have written there */
} owner_t;

/* `file` is open, and will be called `path`. Stamp it after its last write. */
void file_stamp(int file, const char *path);
bool file_has_stamp(const char *path, const struct stat *status);
/* Of a regular file, whose `path` is absolute. */
owner_t ownership_find(const char *path, const struct stat *status);

#endif
