/* An entry appears by a rename, so a reader sees all of it or none, whatever becomes of the writer.
 * Entries are spread over 16 folders, each of which a writer trims to its share of the limit. */
#include "cache/cache.h"

#include "support/files.h"

#define XXH_INLINE_ALL
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <llvm-c/Core.h>
#include <mlir-c/Support.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { FOLDERS = 16 };

typedef struct {
  char magic[8] __attribute__((nonstring));
  lockstep_key_t key;
  uint64_t size, hash;
} header_t;

static header_t header_for(lockstep_key_t key, const void *data, size_t size) {
  return (header_t){"lockstp1", key, size, XXH3_64bits(data, size)};
}

static void hash_piece(MlirStringRef piece, void *state) {
  XXH3_128bits_update(state, piece.data, piece.length);
}

lockstep_key_t cache_key(MlirOperation op, const char *settings) {
  /* Any address in MLIR's shared library will do. The C API's functions lie in ours. */
  extern const char mlir_library_symbol[] __asm__("_ZN4mlir11MLIRContextD1Ev");
  text_t all = {0};
  text_printf(&all, "%s\n", settings);
  text_append_library_stamp(&all, (const void *)cache_key);
  text_append_library_stamp(&all, (const void *)LLVMContextCreate);
  text_append_library_stamp(&all, mlir_library_symbol);
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_128bits_reset(&state);
  XXH3_128bits_update(&state, all.data, all.size + 1);
  mlirOperationWriteBytecode(op, hash_piece, &state);
  text_free(&all);
  XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return (lockstep_key_t){{hash.high64, hash.low64}};
}

void text_append_options(text_t *text, const lockstep_options_t *options) {
  text_printf(text, "%d %d %d %d %d %d %s", options->vscale, options->opt_level, options->fuse_fma,
              options->allow_tf32, options->find_faults, options->loop_split_threshold,
              options->schedule ? options->schedule : "");
}

/* False if the cache is off. */
static bool append_folder(text_t *path, lockstep_key_t key) {
  const char *own = getenv("LOCKSTEP_CACHE_DIR");
  const char *xdg = getenv("XDG_CACHE_HOME");
  const char *home = getenv("HOME");
  if (own)
    text_printf(path, "%s", own);
  else if (xdg && *xdg == '/')
    text_printf(path, "%s/lockstep", xdg);
  else if (home && *home == '/')
    text_printf(path, "%s/.cache/lockstep", home);
  if (path->size) text_printf(path, "/%" PRIx64, key.words[0] % FOLDERS);
  return path->size;
}

static const char suffix[] = ".lockstep";

static void append_name(text_t *path, lockstep_key_t key) {
  text_printf(path, "/%016" PRIx64 "%016" PRIx64 "%s", key.words[0], key.words[1], suffix);
}

const char *cache_payload(lockstep_key_t key, const char *file, size_t file_size,
                          size_t *out_size) {
  if (file_size < sizeof(header_t)) return NULL;
  *out_size = file_size - sizeof(header_t);
  header_t expected = header_for(key, file + sizeof expected, *out_size);
  return memcmp(file, &expected, sizeof expected) == 0 ? file + sizeof expected : NULL;
}

bool cache_load(lockstep_key_t key, lockstep_writer_t write, void *user) {
  text_t path = {0}, file = {0};
  const char *payload = NULL;
  size_t size = 0;
  if (append_folder(&path, key)) {
    append_name(&path, key);
    if (text_read_file(&file, path.data)) payload = cache_payload(key, file.data, file.size, &size);
  }
  if (payload) {
    utimensat(AT_FDCWD, path.data, NULL, 0); /* the oldest go first */
    write(user, payload, size);
  }
  text_free(&path);
  text_free(&file);
  return payload != NULL;
}

static int64_t folder_limit(void) {
  const char *variable = getenv("LOCKSTEP_CACHE_BYTES");
  int64_t bytes = 0;
  if (!variable || !string_to_byte_count(variable, &bytes)) bytes = INT64_C(1) << 30;
  return bytes / FOLDERS;
}

/* Or what a killed writer left of one. The folder may be the user's, with other files in it. */
static bool names_entry(const char *name) {
  enum { KEY_DIGITS = 32 };
  return strspn(name, "0123456789abcdef") == KEY_DIGITS && starts_with(name + KEY_DIGITS, suffix);
}

typedef struct {
  char *name;
  double used;
  int64_t bytes;
} entry_t;

static int newest_first(const void *a, const void *b) {
  double x = ((const entry_t *)a)->used, y = ((const entry_t *)b)->used;
  return (x < y) - (x > y);
}

static void trim(const char *path) {
  int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  DIR *folder = fdopendir(descriptor);
  if (!folder) {
    close(descriptor);
    return;
  }
  LIST(entry_t) entries = {0};
  struct stat status;
  for (const struct dirent *file; (file = readdir(folder));)
    if (names_entry(file->d_name) && fstatat(descriptor, file->d_name, &status, 0) == 0)
      LIST_PUSH(&entries,
                (entry_t){string_copy(file->d_name),
                          (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec,
                          status.st_size});
  if (entries.count) qsort(entries.items, entries.count, sizeof *entries.items, newest_first);
  int64_t room = folder_limit();
  LIST_EACH (entry, entries) {
    room -= entry->bytes;
    if (room < 0) unlinkat(descriptor, entry->name, 0);
    free(entry->name);
  }
  LIST_FREE(&entries);
  closedir(folder);
}

void cache_store(lockstep_key_t key, const void *data, size_t size) {
  text_t folder = {0}, path = {0};
  if ((int64_t)(size + sizeof(header_t)) <= folder_limit() && append_folder(&folder, key)) {
    text_printf(&path, "%s", folder.data);
    append_name(&path, key);
    header_t header = header_for(key, data, size);
    /* Private, since what is in it runs with the user's rights. */
    if (file_write_private(path.data, (bytes_t[]){{&header, sizeof header}, {data, size}}, 2))
      trim(folder.data);
  }
  text_free(&folder);
  text_free(&path);
}
