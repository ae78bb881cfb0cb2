/* A file that cannot be written whole is not written at all. */
#ifndef LOCKSTEP_SUPPORT_FILES_H
#define LOCKSTEP_SUPPORT_FILES_H

#include "support/error.h"

typedef struct {
  const void *data;
  size_t size;
} bytes_t;
lockstep_status_t write_whole_file(const char *path, const bytes_t *pieces, size_t count,
                                   lockstep_error_t *error);
/* `folder` may be NULL, or new. */
lockstep_status_t write_text_file(const char *folder, const char *name, const text_t *text,
                                  lockstep_error_t *error);

#endif
