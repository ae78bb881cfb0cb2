#include "api/source.h"

#include "support/memory.h"

#include <ctype.h>
#include <iconv.h>
#include <stdio.h>

bool source_is_bytecode(const char *source, size_t size) {
  return size >= 4 && memcmp(source, "ML\xEFR", 4) == 0;
}

const char *source_find_line(const char *text, int line) {
  if (line < 1) return NULL;
  while (text && --line && (text = strchr(text, '\n'))) text++;
  return text;
}

static int line_at(const char *text, const char *at) {
  int line = 1;
  for (; text < at; text++) line += *text == '\n';
  return line;
}

bool source_convert_utf16(const char *source, size_t size, text_t *out) {
  bool has_mark =
      size >= 2 && (memcmp(source, "\xFF\xFE", 2) == 0 || memcmp(source, "\xFE\xFF", 2) == 0);
  if (!has_mark) return false;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if ((intptr_t)converter == -1) return false;
  size_t room = 2 * size;
  char *converted = NEW_ARRAY(char, room), *end = converted;
  bool whole = iconv(converter, (char **)&source, &size, &end, &room) != (size_t)-1;
  if (whole) text_append(out, converted, (size_t)(end - converted));
  free(converted);
  iconv_close(converter);
  return whole;
}

lockstep_status_t source_refuse_inner_nul(const char *name, const char *source, size_t size,
                                          lockstep_error_t *error) {
  while (size && !source[size - 1]) size--; /* compilers count the final one */
  const char *nul = size ? memchr(source, '\0', size) : NULL;
  if (!nul) return LOCKSTEP_OK;
  int line = line_at(source, nul);
  error_set(error, "%s:%d: there is a NUL byte, so this is binary data, and no source text", name,
            line);
  if (error) error->line = line;
  return LOCKSTEP_INVALID_IR;
}

/* From its opening quote to past its closing one, or else to the end of the line. */
static const char *end_of_string(const char *at) {
  at++;
  for (;;) {
    at += strcspn(at, "\"\\\n");
    bool is_escape = at[0] == '\\' && at[1];
    if (!is_escape) return at + (*at == '"');
    at += 2;
  }
}

/* The parser recurses at each bracket. Returns the one that goes too deep, or NULL. */
static const char *find_excess_nesting(const char *at, int most) {
  for (int depth = 0; *(at += strcspn(at, "\"/([{<>}])"));) {
    if (*at == '"') {
      at = end_of_string(at);
    } else if (*at == '/') {
      at += at[1] == '/' ? strcspn(at, "\n") : 1;
    } else if (strchr("([{<", *at) && at[1] != '=') {
      if (++depth > most) return at;
      at++;
    } else {
      /* The brackets in ->, <= and >= close nothing. */
      if (depth && at[1] != '=' && (*at != '>' || at[-1] != '-')) depth--;
      at++;
    }
  }
  return NULL;
}

static const char *after_spaces(const char *at) { return at + strspn(at, " \t\r\n"); }

/* NULL unless all up to there could be an affine expression. */
static char *closing_parenthesis(char *open) {
  int depth = 0;
  for (char *at = open; *at && !strchr("\"/<>{}[],:", *at); at++) {
    if (*at == '(') depth++;
    if (*at == ')') depth--;
    if (depth == 0) return at;
  }
  return NULL;
}

/* [affine-false-mod] MLIR's parser simplifies affine expressions as it reads them, and takes
 * `x + ((x floordiv q) * q - 1)` for `x mod q`. Once it has, nothing can tell. Without the outer
 * parentheses the sum is the same and is read rightly, and spaces keep every column in its place.
 */
static void ungroup_affine_sums(char *at) {
  if (!strstr(at, "floordiv")) return;
  while (*(at += strcspn(at, "\"/+"))) {
    if (*at != '+') {
      at = (char *)(*at == '"' ? end_of_string(at) : at + strcspn(at, "\n"));
      continue;
    }
    char *open = (char *)after_spaces(++at);
    char *close = *open == '(' ? closing_parenthesis(open) : NULL;
    if (!close || !memmem(open, (size_t)(close - open), "floordiv", strlen("floordiv"))) continue;
    /* Anything else after it, such as `*` or `mod`, binds more tightly than the sum. */
    if (!strchr("+-),]>=", *after_spaces(close + 1))) continue;
    *open = *close = ' ';
    at--;
  }
}

lockstep_status_t source_prepare(const char *name, const char *source, size_t size,
                                 const lockstep_quota_t *quota, text_t *out,
                                 lockstep_error_t *error) {
  size_t mark = size >= 3 && memcmp(source, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
  text_append(out, size ? source + mark : "", size - mark);
  if (source_is_bytecode(source, size)) return LOCKSTEP_OK;
  if (strlen(out->data) != out->size)
    return FAIL(error, LOCKSTEP_INVALID_IR, "%s: this is binary data, and not MLIR's bytecode",
                name);
  for (char *banner = out->data; (banner = strstr(banner, "*** IR Dump ")); banner++)
    if (banner == out->data || banner[-1] == '\n') banner[0] = banner[1] = '/';
  const char *deepest = find_excess_nesting(out->data, quota->nesting);
  if (!deepest) {
    ungroup_affine_sums(out->data);
    return LOCKSTEP_OK;
  }
  int line = line_at(out->data, deepest);
  error_set(error, "%s:%d: brackets are nested more than %d deep (--max-nesting raises the limit)",
            name, line, quota->nesting);
  if (error) error->line = line;
  return LOCKSTEP_UNSUPPORTED;
}

static const struct {
  const char *written, *unless, *hint;
} changes[] = {
    {".expand_shape", "output_shape",
     "expand_shape now needs its result's sizes, as in `[[0, 1]] output_shape [4, 8]`"},
    {"tensor.pack", NULL, "tensor.pack is now linalg.pack"},
    {"tensor.unpack", NULL, "tensor.unpack is now linalg.unpack"},
    {"matmul_transpose_", NULL,
     "linalg.matmul_transpose_a and _b, and their batched forms, are now linalg.matmul or "
     "linalg.batch_matmul with `indexing_maps = [...]`"},
    {"linalg.init_tensor", NULL, "linalg.init_tensor is now tensor.empty"},
    {"linalg.elemwise_", NULL, "linalg.elemwise_unary and _binary are now linalg.elementwise"},
    {"bufferization.to_memref", NULL, "bufferization.to_memref is now bufferization.to_buffer"},
    {"bufferization.to_tensor", " to ", "bufferization.to_tensor now ends in `: MEMREF to TENSOR`"},
    {"vector.splat", NULL, "vector.splat is now vector.broadcast"},
    {"vector.extractelement", NULL, "vector.extractelement is now vector.extract"},
    {"vector.insertelement", NULL, "vector.insertelement is now vector.insert"},
    {"arith.maxf", NULL, "arith.maxf is now arith.maximumf"},
    {"arith.minf", NULL, "arith.minf is now arith.minimumf"},
    {"scf.foreach_thread", NULL, "scf.foreach_thread is now scf.forall"},
    {"dimLevelType", NULL,
     "a sparse encoding is now written as `map = (i, j) -> (i : dense, ...)`"},
    {"lvlTypes", NULL, "a sparse encoding is now written as `map = (i, j) -> (i : dense, ...)`"},
    {"!pdl.operation", NULL, "transform ops now take !transform.any_op, not !pdl.operation"},
    {"transform.", NULL,
     "the transform dialect changes often; a script beside the code is not needed to run it, and "
     "may be deleted"},
};

/* The parser may notice only on the line after. */
static const char *hint_for(const char *text, int line) {
  const char *hint = NULL;
  for (int back = 0; !hint && back < 2 && source_find_line(text, line - back); back++) {
    const char *start = source_find_line(text, line - back);
    text_t one = {0};
    text_append(&one, start, strcspn(start, "\n"));
    for (size_t i = 0; !hint && i < COUNT_OF(changes); i++)
      if (strstr(one.data, changes[i].written) &&
          !(changes[i].unless && strstr(one.data, changes[i].unless)))
        hint = changes[i].hint;
    text_free(&one);
  }
  return hint;
}

/* The dialects of other projects, and how each is brought down to ours. */
static const struct {
  const char *dialects, *advice;
} foreign[] = {
    {"stablehlo chlo", "this is StableHLO. Lower it first, with `stablehlo-opt "
                       "--chlo-legalize-to-stablehlo --stablehlo-legalize-to-linalg`"},
    {"vhlo", "this is serialized StableHLO. Run `stablehlo-translate --deserialize`, and then "
             "`stablehlo-opt --stablehlo-legalize-to-linalg`"},
    {"mhlo", "this is MHLO. Lower it first, with `mlir-hlo-opt --hlo-legalize-to-stablehlo` and "
             "`stablehlo-opt --stablehlo-legalize-to-linalg`"},
    {"torch torch_c",
     "this is torch-mlir's own dialect. Export with output_type=\"linalg-on-tensors\", or run "
     "`torch-mlir-opt --torch-backend-to-linalg-on-tensors-backend-pipeline`"},
    {"tm_tensor", "torch-mlir leaves these for attention, scans, sorts and scatters. Lower them "
                  "first, with `torch-mlir-opt --tm-tensor-bufferize --tm-tensor-to-loops`"},
};

/* MLIR's messages name a dialect as `name', 'name', "name" or 'name.op', and a type as !name.type.
 */
static bool names_dialect(const char *at, const char *dialects) {
  while (*(at += strcspn(at, "`'\"!"))) {
    char name[16] = "";
    size_t length = strspn(++at, "abcdefghijklmnopqrstuvwxyz_");
    if (length && length < sizeof name && at[length] && strchr(".'\"", at[length]))
      memcpy(name, at, length);
    if (*name && string_is_one_of(name, dialects)) return true;
  }
  return false;
}

static bool add_dialect_hint(lockstep_error_t *error) {
  size_t used = strlen(error->message);
  for (size_t i = 0; i < COUNT_OF(foreign); i++)
    if (names_dialect(error->message, foreign[i].dialects)) {
      snprintf(error->message + used, sizeof error->message - used, "\nhint: %s",
               foreign[i].advice);
      return true;
    }
  return false;
}

/* After the magic number come the format's version, in one byte so far, and who wrote the file. */
void source_add_bytecode_hint(const char *source, size_t size, lockstep_error_t *error) {
  enum { PRODUCER = 5, LONGEST = 60 };
  if (!error || size <= PRODUCER || add_dialect_hint(error)) return;
  int length = 0;
  while (length < LONGEST && PRODUCER + (size_t)length < size &&
         isprint((unsigned char)source[PRODUCER + length]))
    length++;
  if (!length || memmem(source + PRODUCER, (size_t)length, "MLIR22.", strlen("MLIR22."))) return;
  size_t used = strlen(error->message);
  snprintf(
      error->message + used, sizeof error->message - used,
      "\nhint: this bytecode was written by %.*s, and Lockstep reads that of MLIR 22. Save it as "
      "text with the tool that wrote it",
      length, source + PRODUCER);
}

void source_add_syntax_hint(const char *text, lockstep_error_t *error) {
  if (!error || add_dialect_hint(error) || !text) return;
  size_t used = strlen(error->message);
  const char *hint = hint_for(text, error->line);
  if (strstr(error->message, "redefinition") && strstr(text, "// -----"))
    snprintf(error->message + used, sizeof error->message - used,
             "\nhint: the file has several parts; --split-input-file takes each by itself");
  else if (strchr(text, '\033'))
    snprintf(error->message + used, sizeof error->message - used,
             "\nhint: the file holds a terminal's colour codes; save the IR without them");
  else if (hint)
    snprintf(error->message + used, sizeof error->message - used,
             "\nhint: this looks like the syntax of an MLIR before 22: %s", hint);
}
