/* Tells Lockstep's own files from the user's.
 *
 * Each file that we write gets a stamp: the last digits of its modification time are a hash of its
 * name, its size and the rest of that time. An edit moves the time, so a stamp means "we wrote
 * this, and nobody has changed it"; one file in millions has one by chance. It is kept there
 * because our .npy files are byte for byte NumPy's, a list of files would litter the user's
 * folders, and network file systems lack extended attributes.
 *
 * A stamp is lost in an archive or on a file system with a coarse clock, and release 0.1 gave none.
 * Such a file is judged by its name and its first bytes, which proves less, so it is never
 * destroyed: see PROBABLY_OWNED_BY_US. A report with a coarse time is the exception. It is written
 * before the work and after it, so each command would leave two copies behind. */
#include "support/ownership.h"

#include "support/files.h"

#include <stdio.h>

/* In nanoseconds. A stamp moves a time by less than a window, in ticks that NTFS too can hold. */
enum { WINDOW = 10000000, TICK = 100, MICROSECOND = 1000 };

static bool is_coarse(long nanoseconds) { return nanoseconds % MICROSECOND == 0; }

static long stamped_nanoseconds(const char *path, const struct stat *status) {
  long window = status->st_mtim.tv_nsec / WINDOW;
  text_t facts = {0};
  text_printf(&facts, "%s %lld %lld %ld", basename(path), (long long)status->st_size,
              (long long)status->st_mtim.tv_sec, window);
  uint64_t hash = UINT64_C(0xCBF29CE484222325); /* FNV-1a */
  for (size_t i = 0; i < facts.size; i++)
    hash = (hash ^ (unsigned char)facts.data[i]) * UINT64_C(0x100000001B3);
  text_free(&facts);
  long stamped = window * WINDOW + (long)(hash % (WINDOW / TICK)) * TICK;
  return is_coarse(stamped) ? stamped + TICK : stamped;
}

void file_stamp(int file, const char *path) {
  struct stat status;
  if (fstat(file, &status) != 0) return;
  struct timespec accessed = {.tv_nsec = UTIME_OMIT};
  struct timespec modified = {status.st_mtim.tv_sec, stamped_nanoseconds(path, &status)};
  futimens(file, (struct timespec[]){accessed, modified});
}

bool file_has_stamp(const char *path, const struct stat *status) {
  return status->st_mtim.tv_nsec == stamped_nanoseconds(path, status);
}

/* ---- Files without a stamp ---- */

static char *read_opening(const char *path) {
  enum { BYTES = 1 << 16 }; /* enough for a report's title, and for a reproducer's command */
  char *opening = NEW_ARRAY(char, BYTES + 1);
  FILE *file = fopen(path, "rbe");
  if (!file) return opening;
  opening[fread(opening, 1, BYTES, file)] = '\0';
  fclose(file);
  return opening;
}

static bool is_report(const char *opening) {
  return path_name_matches(opening, "<?xml *<testsuites>\n  <testsuite name=\"lockstep\" *") ||
         path_name_matches(opening, "<!DOCTYPE html>\n*<title>Lockstep report</title>*");
}

/* Whether a reproducer's script, itself without a stamp, lies beside the file and names it. If the
 * script has a stamp, then so had the file, and the user has changed it since. */
static bool is_part_of_unstamped_reproducer(const char *path) {
  char *folder = path_folder(path);
  char *script_path = path_join(folder, "repro.sh");
  char *script = read_opening(script_path);
  text_t word = {0};
  text_printf(&word, " %s ", basename(path));
  bool is_part = starts_with(script, "#!/bin/sh\n# A Lockstep reproducer, format ") &&
                 !file_is_own(script_path) &&
                 (same_string(basename(path), "repro.sh") || strstr(script, word.data));
  text_free(&word);
  free(script);
  free(script_path);
  free(folder);
  return is_part;
}

/* MLIR's printer begins with the module or its aliases; people seldom do. */
static bool has_our_name_and_form(const char *name, const char *opening) {
  if (path_name_matches(name, RESULT_FILES)) return starts_with(opening, "\x93NUMPY\x01");
  if (path_name_matches(name, FUZZED_FILES)) return strstr(opening, "func.func @fuzzed(");
  return path_name_matches(name, "@(" BISECTION_FILES "|" DUMPED_FILES ")") &&
         path_name_matches(opening, "@(module|\"builtin.module\"|#|!|// RUN: mlir-opt)*");
}

owner_t ownership_find(const char *path, const struct stat *status) {
  if (file_has_stamp(path, status)) return OWNED_BY_US;
  char *opening = read_opening(path);
  bool can_have_stamp = !is_coarse(status->st_mtim.tv_nsec);
  owner_t owner = OWNED_BY_USER;
  if (is_report(opening))
    owner = can_have_stamp ? PROBABLY_OWNED_BY_US : OWNED_BY_US;
  else if (is_part_of_unstamped_reproducer(path) ||
           (!can_have_stamp && has_our_name_and_form(basename(path), opening)))
    owner = PROBABLY_OWNED_BY_US;
  free(opening);
  return owner;
}
