#include "support/text.h"

#include "support/memory.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <locale.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char *reserve(text_t *text, size_t more) {
  text->data = list_reserve(text->data, text->size + more, &text->capacity, 1);
  return text->data + text->size;
}

void text_append(text_t *text, const char *data, size_t size) {
  char *end = reserve(text, size);
  if (size) memcpy(end, data, size);
  end[size] = '\0';
  text->size += size;
}

/* An application may have set a locale with a decimal comma, which no format of ours allows. */
static locale_t c_locale(void) {
  return newlocale(LC_ALL_MASK, "C", (locale_t)0); /* glibc's own static object */
}

double string_to_double(const char *text, char **out_end) {
  return strtod_l(text, out_end, c_locale());
}

void text_vprintf(text_t *text, const char *format, va_list arguments) {
  int reason = errno;
  locale_t theirs = uselocale(c_locale());
  va_list again;
  va_copy(again, arguments);
  int size = vsnprintf(NULL, 0, format, arguments);
  if (size >= 0) {
    vsnprintf(reserve(text, (size_t)size), (size_t)size + 1, format, again);
    text->size += (size_t)size;
  }
  va_end(again);
  uselocale(theirs);
  errno = reason;
}

void text_printf(text_t *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(text, format, arguments);
  va_end(arguments);
}

void text_free(text_t *text) {
  free(text->data);
  *text = (text_t){0};
}

bool text_read_file(text_t *text, const char *path) {
  return text_read_file_within(text, path, SIZE_MAX);
}

bool text_read_file_within(text_t *text, const char *path, size_t most_bytes) {
  FILE *file = fopen(path, "rbe");
  if (!file) return false;
  struct stat status;
  bool too_large = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) &&
                   (size_t)status.st_size > most_bytes;
  char chunk[1 << 16];
  for (size_t size = sizeof chunk, total = 0; !too_large && size == sizeof chunk;) {
    size = fread(chunk, 1, sizeof chunk, file);
    text_append(text, chunk, size);
    too_large = (total += size) > most_bytes;
  }
  int reason = ferror(file) ? errno : 0;
  if (too_large) reason = EFBIG;
  fclose(file);
  errno = reason;
  return reason == 0;
}

void text_write(void *text, const char *data, size_t size) { text_append(text, data, size); }

void text_append_file_stamp(text_t *text, const char *path) {
  struct stat status = {0};
  (void)stat(path, &status);
  text_printf(text, "%lld bytes at %lld.%ld\n", (long long)status.st_size,
              (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

typedef struct {
  uintptr_t address;
  text_t *text;
} search_t;

static int stamp_if_holder(struct dl_phdr_info *library, size_t size, void *user) {
  (void)size;
  const search_t *search = user;
  for (const Elf64_Phdr *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum;
       part++)
    /* An address below the segment wraps around to a huge difference. */
    if (part->p_type == PT_LOAD &&
        search->address - library->dlpi_addr - part->p_vaddr < part->p_memsz) {
      text_append_file_stamp(search->text,
                             *library->dlpi_name ? library->dlpi_name : "/proc/self/exe");
      return true;
    }
  return false;
}

/* dladdr would search all of LLVM's symbols. */
void text_append_library_stamp(text_t *text, const void *address) {
  dl_iterate_phdr(stamp_if_holder, &(search_t){(uintptr_t)address, text});
}

void text_append_build_path(text_t *text, const char *relative) {
  char self[PATH_MAX] = "";
  bool is_known = readlink("/proc/self/exe", self, sizeof self - 1) > 0;
  const char *slash = is_known ? strrchr(self, '/') : NULL;
  if (slash)
    text_printf(text, "%.*s/../%s", (int)(slash - self), self, relative);
  else
    text_printf(text, "./../%s", relative);
}

bool text_expand(text_t *text, const char *template, const binding_t *bindings, size_t count) {
  for (const char *hole; (hole = strstr(template, "${"));) {
    text_append(text, template, (size_t)(hole - template));
    const char *key = hole + 2;
    size_t length = strcspn(key, "}");
    size_t i = 0;
    while (i < count && (strlen(bindings[i].key) != length || !starts_with(key, bindings[i].key)))
      i++;
    if (i == count || !key[length]) return false;
    text_printf(text, "%s", bindings[i].value);
    template = key + length + 1;
  }
  text_printf(text, "%s", template);
  return true;
}

bool string_ends_with(const char *string, const char *suffix) {
  size_t length = strlen(string);
  size_t tail = strlen(suffix);
  return length >= tail && same_string(string + length - tail, suffix);
}

bool string_is_one_of(const char *word, const char *words) {
  size_t length = strlen(word);
  if (!length) return false;
  for (const char *at = words; (at = strstr(at, word)); at++)
    if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length])) return true;
  return false;
}

bool string_to_byte_count(const char *text, int64_t *out) {
  static const char prefixes[] = "kmgt";
  if (*text < '0' || *text > '9') return false;
  char *unit = NULL;
  double bytes = string_to_double(text, &unit);
  unit += strspn(unit, " ");
  const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
  if (prefix) {
    for (const char *step = prefixes; step <= prefix; step++) bytes *= 1024;
    unit++;
    if (*unit == 'i') unit++;
  }
  if (*unit == 'B' || *unit == 'b') unit++;
  *out = bytes < (double)INT64_MAX ? (int64_t)bytes : INT64_MAX;
  return !*unit;
}
