/* Every file that Lockstep writes or removes goes through here.
 *
 * A file is replaced or removed only if Lockstep made it (ownership.c). A link is followed and
 * stays a link, a mode stays as it was, and a file that cannot be written whole is not written. */
#ifndef LOCKSTEP_SUPPORT_FILES_H
#define LOCKSTEP_SUPPORT_FILES_H

#include "support/error.h"
#include "support/memory.h"

/* The names that we give to the files in a folder, as patterns for path_name_matches. */
#define RESULT_FILES "@(out|arg)+([0-9]).npy"
#define REPRODUCER_FILES "@(repro.sh|@(kernel|spec|transform).mlir|arg+([0-9]).npy)"
#define BISECTION_FILES "@(before|after|reduced|transform).mlir"
#define FUZZED_FILES "+([0-9])-+([0-9]).mlir"
#define DUMPED_FILES "+([0-9])-@(source|bufferized|lowered|llvm|pass-*).mlir"
bool path_name_matches(const char *name, const char *pattern); /* as the shell's extglob does */
/* The caller frees these. `folder` may be NULL. */
char *path_folder(const char *path);
char *path_join(const char *folder, const char *name);

/* ---- Before the work starts. These change nothing. ---- */

/* What the work reads. Even a file that we made is safe while it is one of these. */
typedef LIST(const char *) paths_t;
lockstep_status_t file_check_destination(const char *path, const paths_t *inputs,
                                         lockstep_error_t *error);
/* The same for the folder, which may be new, and for each file in it whose name matches. */
lockstep_status_t file_check_destination_folder(const char *folder, const char *pattern,
                                                const paths_t *inputs, lockstep_error_t *error);
bool file_is_own(const char *path); /* we wrote it, and it has not changed since */

/* ---- Writing. Folders are made as they are needed. ---- */

typedef struct {
  const void *data;
  size_t size;
} bytes_t;
lockstep_status_t file_write_whole(const char *path, const bytes_t *pieces, size_t count,
                                   lockstep_error_t *error);
/* `folder` may be NULL. A new file that begins with "#!" is executable. */
lockstep_status_t file_write_text(const char *folder, const char *name, const text_t *text,
                                  lockstep_error_t *error);
/* Does nothing to a file that may not be ours. `folder` may be NULL. */
void file_remove_own(const char *folder, const char *name);

bool file_write_pieces(int file, const bytes_t *pieces, size_t count); /* to one that is open */

/* For the cache, whose names are hashes that no user's file has. On failure, errno says why. */
bool file_write_private(const char *path, const bytes_t *pieces, size_t count);
bool path_make_folders(const char *path, unsigned mode); /* with those above it; likewise */

#endif
