/* A .npz file is a zip archive of .npy files. Its directory is at its end. */
#include "calls/npy.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
  END_MARK = 0x06054B50,
  END_BYTES = 22,
  ENTRY_MARK = 0x02014B50,
  ENTRY_BYTES = 46,
  LOCAL_BYTES = 30,
  LOCATOR_MARK = 0x07064B50,
  LOCATOR_BYTES = 20,
  DEFLATED = 8,
  MOST_RATIO = 1032, /* deflate's own limit */
};

typedef struct {
  const char *bytes;
  uint64_t size;
  bool overrun;
} archive_t;

typedef struct {
  uint64_t size, stored_size, offset, method, crc;
} member_t;

static bool holds(archive_t *archive, uint64_t at, uint64_t count) {
  archive->overrun |= at > archive->size || count > archive->size - at;
  return !archive->overrun;
}

static uint64_t field(archive_t *archive, uint64_t at, size_t count) {
  uint64_t value = 0;
  if (holds(archive, at, count)) memcpy(&value, archive->bytes + at, count);
  return value;
}

static lockstep_status_t damaged(lockstep_error_t *error) {
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "this .npz archive is damaged or cut short");
}

/* A field that is all ones has its value among the extras, for archives past 4 GiB. */
static void widen_fields(archive_t *archive, uint64_t at, uint64_t end, member_t *member) {
  while (at < end && !archive->overrun && field(archive, at, 2) != 1)
    at += 4 + field(archive, at + 2, 2);
  uint64_t *fields[] = {&member->size, &member->stored_size, &member->offset};
  at += 4;
  for (size_t i = 0; at < end && i < COUNT_OF(fields); i++)
    if (*fields[i] == UINT32_MAX) {
      *fields[i] = field(archive, at, 8);
      at += 8;
    }
}

static bool inflate_all(const char *from, const member_t *member, char *to) {
  z_stream stream = {.next_in = (const Bytef *)from, .next_out = (Bytef *)to};
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {
    stream.avail_in = (uInt)min_i64((int64_t)(member->stored_size - stream.total_in), INT32_MAX);
    stream.avail_out = (uInt)min_i64((int64_t)(member->size - stream.total_out), INT32_MAX);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  return status == Z_STREAM_END && stream.total_out == member->size;
}

static lockstep_status_t read_member(archive_t *archive, const member_t *member,
                                     DLManagedTensor **out, lockstep_error_t *error) {
  uint64_t start = member->offset + LOCAL_BYTES + field(archive, member->offset + 26, 2) +
                   field(archive, member->offset + 28, 2);
  if (member->method && member->method != DEFLATED)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "it is compressed, but not as NumPy does it");
  if (!holds(archive, start, member->stored_size) ||
      member->size > member->stored_size * (member->method ? MOST_RATIO : 1))
    return damaged(error);
  const char *stored = archive->bytes + start;
  char *inflated = member->method ? malloc(member->size + 1) : NULL;
  if (member->method && !inflated) return FAIL(error, LOCKSTEP_OUT_OF_MEMORY, "out of memory");
  const char *plain = inflated ? inflated : stored;
  bool sound = (!inflated || inflate_all(stored, member, inflated)) &&
               crc32_z(0, (const Bytef *)plain, member->size) == member->crc;
  lockstep_status_t status = sound ? npy_parse(plain, member->size, out, error) : damaged(error);
  free(inflated);
  return status;
}

static uint64_t find_directory(archive_t *archive) {
  uint64_t end = archive->size - END_BYTES;
  while (!archive->overrun && field(archive, end, 4) != END_MARK) end--;
  if (end >= LOCATOR_BYTES && field(archive, end - LOCATOR_BYTES, 4) == LOCATOR_MARK)
    return field(archive, field(archive, end - LOCATOR_BYTES + 8, 8) + 48, 8);
  return field(archive, end + 16, 4);
}

lockstep_status_t npz_parse(const char *bytes, size_t size, const char *only, arrays_t *out,
                            lockstep_error_t *error) {
  archive_t archive = {bytes, size, size < END_BYTES};
  LIST(DLManagedTensor *) arrays = {0};
  lockstep_status_t status = LOCKSTEP_OK;
  for (uint64_t at = find_directory(&archive);
       status == LOCKSTEP_OK && field(&archive, at, 4) == ENTRY_MARK;) {
    member_t member = {field(&archive, at + 24, 4), field(&archive, at + 20, 4),
                       field(&archive, at + 42, 4), field(&archive, at + 10, 2),
                       field(&archive, at + 16, 4)};
    uint64_t name = at + ENTRY_BYTES, length = field(&archive, at + 28, 2),
             end = name + length + field(&archive, at + 30, 2);
    widen_fields(&archive, name + length, end, &member);
    at = end + field(&archive, at + 32, 2);
    if (!holds(&archive, name, length) || (only && (length != strlen(only) + strlen(".npy") ||
                                                    memcmp(bytes + name, only, strlen(only)) != 0)))
      continue;
    LIST_PUSH(&arrays, NULL);
    status = read_member(&archive, &member, &arrays.items[arrays.count - 1], error);
    if (status != LOCKSTEP_OK) error_prefix(error, "%.*s: ", (int)length, bytes + name);
  }
  *out = (arrays_t){arrays.items, arrays.count};
  if (status == LOCKSTEP_OK && archive.overrun) status = damaged(error);
  if (status == LOCKSTEP_OK && !arrays.count)
    status = FAIL(error, LOCKSTEP_NOT_FOUND, "it holds no array%s%s", only ? " called " : "",
                  only ? only : "");
  if (status != LOCKSTEP_OK) arrays_free(out);
  return status;
}
