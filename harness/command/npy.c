/* NumPy's .npy format, versions 1 to 3. */
#include "command/command.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, MOST_HEADER_BYTES = 1 << 16 };

typedef struct {
  DLDataType dtype;
  bool big_endian, fortran_order;
  lockstep_shape_t shape;
} header_t;

/* The value of a key in the header, which is a Python dict. */
static const char *find_value(const char *header, const char *key) {
  const char *at = strstr(header, key);
  at = at ? strchr(at, ':') : NULL;
  return at ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_dtype(const char *text, header_t *header) {
  if (!*text || !strchr("'\"", *text) || !text[1] || !strchr("<>|=", text[1]) || !text[2])
    return false;
  char *end = NULL;
  long bytes = strtol(text + 3, &end, 10);
  /* ml_dtypes saves a bf16 as two raw bytes. */
  static const struct {
    char kind;
    uint8_t code;
    long least, most;
  } kinds[] = {{'b', LOCKSTEP_DL_BOOL, 1, 1}, {'i', kDLInt, 1, 8},      {'u', kDLUInt, 1, 8},
               {'f', kDLFloat, 2, 8},         {'c', kDLComplex, 8, 16}, {'V', kDLBfloat, 2, 2}};
  header->big_endian = text[1] == '>';
  for (size_t i = 0; i < COUNT_OF(kinds); i++) {
    header->dtype = (DLDataType){kinds[i].code, (uint8_t)(8 * (bytes & 31)), 1};
    if (kinds[i].kind == text[2])
      return *end == *text && bytes >= kinds[i].least && bytes <= kinds[i].most &&
             !(bytes & (bytes - 1));
  }
  return false;
}

static bool parse_shape(const char *text, lockstep_shape_t *shape) {
  if (*text++ != '(') return false;
  for (text += strspn(text, " "); *text != ')'; text += strspn(text, "L, ")) {
    if (*text < '0' || *text > '9' || shape->rank == LOCKSTEP_MAX_RANK) return false;
    shape->sizes[shape->rank++] = strtoll(text, (char **)&text, 10);
  }
  return true;
}

static lockstep_status_t read_header(FILE *file, header_t *header, lockstep_error_t *error) {
  unsigned char start[MAGIC_BYTES + 2];
  uint32_t length = 0;
  if (fread(start, sizeof start, 1, file) != 1 || memcmp(start, magic, MAGIC_BYTES) != 0)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s",
                ferror(file) ? strerror(errno) : "this is not a .npy file");
  int version = start[MAGIC_BYTES];
  if (version < 1 || version > 3)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "version %d of the .npy format is not known",
                version);
  char text[MOST_HEADER_BYTES + 1] = "";
  if (fread(&length, version == 1 ? 2 : 4, 1, file) != 1 || length > MOST_HEADER_BYTES ||
      fread(text, 1, length, file) != length)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "its header is cut short");
  if (!parse_dtype(find_value(text, "descr"), header))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "its elements are not plain numbers; pickled and structured arrays are not read");
  header->fortran_order = starts_with(find_value(text, "fortran_order"), "True");
  return parse_shape(find_value(text, "shape"), &header->shape)
             ? LOCKSTEP_OK
             : FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "its header has no valid shape");
}

static void swap_bytes(const DLTensor *array) {
  int64_t size = dtype_bytes(array->dtype) / parts_of(array->dtype);
  for (char *number = array->data; number < (char *)array->data + tensor_bytes(array);
       number += size)
    for (int64_t i = 0; i < size / 2; i++) {
      char byte = number[i];
      number[i] = number[size - 1 - i];
      number[size - 1 - i] = byte;
    }
}

static lockstep_status_t to_c_order(DLManagedTensor **array, lockstep_error_t *error) {
  DLManagedTensor *stored = *array;
  view_t view;
  view_init(&view, &stored->dl_tensor);
  for (int d = 0; d < view.tensor.ndim; d++)
    view.strides[d] = d ? view.strides[d - 1] * view.shape[d - 1] : 1;
  lockstep_status_t status = copy_array(NULL, &view.tensor, array, error);
  lockstep_buffer_destroy(stored);
  return status;
}

static lockstep_status_t read_array(FILE *file, DLManagedTensor **out, lockstep_error_t *error) {
  header_t header = {0};
  TRY(read_header(file, &header, error));
  TRY(lockstep_buffer_create(NULL, header.dtype, header.shape.rank, header.shape.sizes, out,
                             error));
  const DLTensor *array = &(*out)->dl_tensor;
  size_t bytes = fread(array->data, 1, tensor_bytes(array), file);
  if (bytes < tensor_bytes(array))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "it is cut short: its shape takes %zu bytes, and it has %zu", tensor_bytes(array),
                bytes);
  if (header.big_endian) swap_bytes(array);
  return header.fortran_order ? to_c_order(out, error) : LOCKSTEP_OK;
}

lockstep_status_t npy_read(const char *path, DLManagedTensor **out, lockstep_error_t *error) {
  *out = NULL;
  FILE *file = fopen(path, "rb");
  if (!file) return FAIL(error, LOCKSTEP_NOT_FOUND, "%s: %s", path, strerror(errno));
  lockstep_status_t status = read_array(file, out, error);
  fclose(file);
  if (status == LOCKSTEP_OK) return status;
  error_prefix(error, "%s: ", path);
  lockstep_buffer_destroy(*out);
  *out = NULL;
  return status;
}

static void append_header(text_t *text, const DLTensor *array) {
  uint8_t code = array->dtype.code;
  char kind = code == LOCKSTEP_DL_BOOL ? 'b'
              : code == kDLInt         ? 'i'
              : code == kDLFloat       ? 'f'
              : code == kDLComplex     ? 'c'
                                       : 'u';
  int64_t bytes = dtype_bytes(array->dtype);
  text_append(text, magic, MAGIC_BYTES);
  text_append(text, "\1\0\0\0", 4); /* the version, and room for the length */
  text_printf(text, "{'descr': '%c%c%" PRId64 "', 'fortran_order': False, 'shape': (",
              bytes == 1 ? '|' : '<', kind, bytes);
  for (int d = 0; d < array->ndim; d++)
    text_printf(text, "%s%" PRId64, d ? ", " : "", array->shape[d]);
  text_printf(text, "%s), }", array->ndim == 1 ? "," : "");
  text_printf(text, "%*s\n", (int)(63 - text->size % 64), "");
  uint16_t length = (uint16_t)(text->size - MAGIC_BYTES - 4);
  memcpy(text->data + MAGIC_BYTES + 2, &length, sizeof length);
}

lockstep_status_t npy_write(const char *path, const DLTensor *array, lockstep_error_t *error) {
  text_t header = {0}, partial = {0};
  append_header(&header, array);
  text_printf(&partial, "%s.%d.part", path, (int)getpid());
  FILE *file = fopen(partial.data, "wb");
  bool written = file && fwrite(header.data, 1, header.size, file) == header.size &&
                 fwrite(array->data, 1, tensor_bytes(array), file) == tensor_bytes(array);
  written = file && fclose(file) == 0 && written && rename(partial.data, path) == 0;
  if (!written) {
    error_set(error, "%s: %s", path, strerror(errno));
    unlink(partial.data);
  }
  text_free(&header);
  text_free(&partial);
  return written ? LOCKSTEP_OK : LOCKSTEP_INVALID_ARGUMENT;
}
