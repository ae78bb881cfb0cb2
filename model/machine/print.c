/* A kernel's printf, and the line that a failed assertion prints. */
#include "model/engine.h"

#include "model/bits.h"

#include <inttypes.h>
#include <stdio.h>

/* A wild format must not ask for gigabytes of padding. */
enum { MOST_PADDING = 4096 };

typedef struct {
  model_argument_reader_t next;
  model_string_reader_t read_string;
  void *user;
} arguments_t;

/* Copies a width or a precision, which a star takes from the arguments. */
static const char *copy_number(text_t *specification, const char *at,
                               const arguments_t *arguments) {
  uint64_t bits = 0;
  char *end = (char *)at + 1;
  long number = 0;
  if (*at == '*' && arguments->next(arguments->user, 4, &bits))
    number = (int32_t)bits;
  else if (*at >= '0' && *at <= '9')
    number = strtol(at, &end, 10);
  else
    return at;
  text_printf(specification, "%d", (int)max_i64(min_i64(number, MOST_PADDING), 0));
  return end;
}

static void append_integer(text_t *out, text_t *specification, char conversion, int bits,
                           uint64_t value) {
  int spare = 64 - bits;
  value <<= spare;
  text_printf(specification, "ll%c", conversion);
  if (strchr("di", conversion))
    text_printf(out, specification->data, (long long)value >> spare);
  else
    text_printf(out, specification->data, (unsigned long long)value >> spare);
}

static void append_value(text_t *out, text_t *specification, char conversion, uint64_t value,
                         const arguments_t *arguments) {
  text_t string = {0};
  text_printf(specification, "%c", conversion);
  if (strchr("aAeEfFgG", conversion))
    text_printf(out, specification->data, double_from_bits(value));
  else if (conversion == 'c')
    text_printf(out, specification->data, (int)value);
  else if (conversion == 's' && arguments->read_string &&
           arguments->read_string(arguments->user, value, &string))
    text_printf(out, specification->data, text_string(&string));
  else
    text_printf(out, "0x%llx", (unsigned long long)value);
  text_free(&string);
}

/* `start` is at a percent sign. Returns the conversion's end, or NULL if it is none. */
static const char *append_conversion(text_t *out, const char *start, const arguments_t *arguments) {
  text_t specification = {0};
  const char *at = start + 1 + strspn(start + 1, "-+ #0");
  text_append(&specification, start, (size_t)(at - start));
  at = copy_number(&specification, at, arguments);
  if (*at == '.') {
    text_append(&specification, at, 1);
    at = copy_number(&specification, at + 1, arguments);
  }
  int bits = 32;
  for (; *at && strchr("hlzjt", *at); at++) bits = *at == 'h' ? (int)max_i64(bits / 2, 8) : 64;

  bool is_integer = *at && strchr("diouxX", *at);
  bool is_narrow = *at == 'c' || (is_integer && bits <= 32);
  uint64_t value = 0;
  bool is_known = (is_integer || (*at && strchr("aAeEfFgGcsp", *at))) &&
                  arguments->next(arguments->user, is_narrow ? 4 : 8, &value);
  if (is_known && is_integer)
    append_integer(out, &specification, *at, bits, value);
  else if (is_known)
    append_value(out, &specification, *at, value, arguments);
  text_free(&specification);
  return is_known ? at + 1 : NULL;
}

/* Frees the text. */
static void emit(const model_thread_t *thread, text_t *out) {
  const model_settings_t *settings = model_grid_of(thread)->settings;
  if (settings->print)
    settings->print(settings->user, text_string(out), out->size);
  else
    fputs(text_string(out), stdout);
  text_free(out);
}

void model_print(const model_thread_t *thread, const char *format, model_argument_reader_t next,
                 model_string_reader_t read_string, void *user) {
  arguments_t arguments = {next, read_string, user};
  text_t out = {0};
  for (const char *at = format; *at;) {
    const char *end = *at == '%' ? append_conversion(&out, at, &arguments) : NULL;
    if (!end) {
      text_append(&out, at, 1);
      end = at + (starts_with(at, "%%") ? 2 : 1);
    }
    at = end;
  }
  emit(thread, &out);
}

void model_print_assertion(const model_thread_t *thread, const model_assertion_t *assertion) {
  const model_grid_t *grid = model_grid_of(thread);
  if (grid->watches) return;
  const int64_t *block = thread->warp->block->id, *size = grid->launch->block;
  text_t out = {0};
  text_printf(&out,
              "%s:%d: %s: block: [%" PRId64 ",%" PRId64 ",%" PRId64 "], thread: [%" PRId64
              ",%" PRId64 ",%" PRId64 "] Assertion `%s` failed.\n",
              assertion->file, assertion->line, assertion->function, block[0], block[1], block[2],
              thread->rank % size[0], thread->rank / size[0] % size[1],
              thread->rank / (size[0] * size[1]), assertion->message);
  emit(thread, &out);
}
