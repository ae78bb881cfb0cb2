/* A .npz file is a zip archive of .npy files. */
#include "calls/npy.h"
#include "support/files.h"

#include <limits.h>
#include <minizip/unzip.h>
#include <stdio.h>

static lockstep_status_t damaged(lockstep_error_t *error) {
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "this .npz archive is damaged or cut short");
}

/* The text grows as the data comes, since the size that an archive states may be a lie. */
static lockstep_status_t read_member(unzFile archive, DLManagedTensor **out,
                                     lockstep_error_t *error) {
  if (unzOpenCurrentFile(archive) != UNZ_OK)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "it is damaged, or not compressed as NumPy does it");
  text_t member = {0};
  char chunk[1 << 16];
  int size = 0;
  while ((size = unzReadCurrentFile(archive, chunk, sizeof chunk)) > 0)
    text_append(&member, chunk, (size_t)size);
  bool has_right_checksum = unzCloseCurrentFile(archive) == UNZ_OK;
  lockstep_status_t status = size == 0 && has_right_checksum
                                 ? npy_parse(text_string(&member), member.size, out, error)
                                 : damaged(error);
  text_free(&member);
  return status;
}

static bool is_wanted(const char *file_name, const char *only) {
  return !only || (starts_with(file_name, only) && same_string(file_name + strlen(only), ".npy"));
}

static lockstep_status_t read_members(unzFile archive, const char *only, arrays_t *out,
                                      lockstep_error_t *error) {
  LIST(DLManagedTensor *) arrays = {0};
  lockstep_status_t status = LOCKSTEP_OK;
  int step = unzGoToFirstFile(archive);
  for (; status == LOCKSTEP_OK && step == UNZ_OK; step = unzGoToNextFile(archive)) {
    char name[PATH_MAX] = "";
    unzGetCurrentFileInfo64(archive, NULL, name, sizeof name - 1, NULL, 0, NULL, 0);
    if (!is_wanted(name, only)) continue;
    LIST_PUSH(&arrays, NULL);
    status = read_member(archive, &arrays.items[arrays.count - 1], error);
    if (status != LOCKSTEP_OK) error_prefix(error, "%s: ", name);
  }
  *out = (arrays_t){arrays.items, arrays.count};
  if (status == LOCKSTEP_OK && step != UNZ_END_OF_LIST_OF_FILE) return damaged(error);
  return status;
}

static voidpf open_in_memory(voidpf bytes, const void *name, int mode) {
  (void)name, (void)mode;
  return fmemopen((void *)((const bytes_t *)bytes)->data, ((const bytes_t *)bytes)->size, "r");
}

lockstep_status_t npz_parse(const char *bytes, size_t size, const char *only, arrays_t *out,
                            lockstep_error_t *error) {
  *out = (arrays_t){0};
  zlib_filefunc64_def reader;
  fill_fopen64_filefunc(&reader);
  reader.zopen64_file = open_in_memory;
  reader.opaque = &(bytes_t){bytes, size};
  unzFile archive = unzOpen2_64("", &reader);
  if (!archive) return damaged(error);
  lockstep_status_t status = read_members(archive, only, out, error);
  unzClose(archive);
  if (status == LOCKSTEP_OK && !out->count)
    status = FAIL(error, LOCKSTEP_NOT_FOUND, "it holds no array%s%s", only ? " called " : "",
                  only ? only : "");
  if (status != LOCKSTEP_OK) arrays_free(out);
  return status;
}
