/* NumPy's .npy format, versions 1 to 3: a magic word, two bytes of version, the header's length,
 * the header, and the elements. The header is a Python dict of 'descr', 'fortran_order' and
 * 'shape'. */
#include "calls/npy.h"

#include "support/files.h"

#include <errno.h>
#include <inttypes.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, LENGTH_OFFSET = MAGIC_BYTES + 2, MOST_HEADER_BYTES = 1 << 16 };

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

static const struct {
  char letter;
  uint8_t code;
  long least_bytes, most_bytes;
} kinds[] = {
    {'b', LOCKSTEP_DL_BOOL, 1, 1},
    {'i', kDLInt, 1, 8},
    {'u', kDLUInt, 1, 8},
    {'f', kDLFloat, 2, 8},
    {'c', kDLComplex, 8, 16},
    /* How ml_dtypes saves a bf16, and the 8-bit floats. */
    {'V', kDLBfloat, 2, 2},
    {'V', kDLUInt, 1, 1},
    {'f', kDLUInt, 1, 1},
};

/* Such as '<f4': in quotes, the byte order, a letter for the kind, and the size. */
static bool parse_dtype(const char *text, header_t *header) {
  if (strlen(text) < strlen("'<f4'")) return false;
  char quote = text[0];
  char order = text[1];
  char letter = text[2];
  char *end = NULL;
  long bytes = strtol(text + 3, &end, 10);
  if (!strchr("'\"", quote) || !strchr("<>|=", order) || *end != quote) return false;
  header->big_endian = order == '>';
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if (kinds[i].letter == letter && bytes >= kinds[i].least_bytes &&
        bytes <= kinds[i].most_bytes) {
      header->dtype = (DLDataType){kinds[i].code, (uint8_t)(8 * bytes), 1};
      return bytes == power_of_two_above(bytes);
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

/* Moves `rest` past the header. */
static lockstep_status_t read_header(bytes_t *rest, header_t *header, lockstep_error_t *error) {
  const char *bytes = rest->data;
  if (rest->size < LENGTH_OFFSET || memcmp(bytes, magic, MAGIC_BYTES) != 0)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s",
                rest->size && *bytes == '\x80' ? "this is a pickle, which is not read"
                                               : "this is not a .npy file");
  int version = (unsigned char)bytes[MAGIC_BYTES];
  if (version < 1 || version > 3)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "version %d of the .npy format is not known",
                version);
  size_t length_bytes = version == 1 ? 2 : 4, start = LENGTH_OFFSET + length_bytes, length = 0;
  if (rest->size >= start) memcpy(&length, bytes + start - length_bytes, length_bytes);
  if (length > MOST_HEADER_BYTES || rest->size < start + length)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "its header is cut short");
  char text[MOST_HEADER_BYTES + 1];
  memcpy(text, bytes + start, length);
  text[length] = '\0';
  *rest = (bytes_t){bytes + start + length, rest->size - start - length};
  if (!parse_dtype(find_value(text, "descr"), header))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "its elements are not plain numbers; pickled and structured arrays are not read");
  header->fortran_order = starts_with(find_value(text, "fortran_order"), "True");
  if (parse_shape(find_value(text, "shape"), &header->shape)) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "its header has no valid shape");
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
  lockstep_status_t status = arrays_copy_one(NULL, &view.tensor, array, error);
  lockstep_buffer_destroy(stored);
  return status;
}

static lockstep_status_t read_array(bytes_t rest, DLManagedTensor **out, lockstep_error_t *error) {
  header_t header = {0};
  int64_t bytes = 0;
  TRY(read_header(&rest, &header, error));
  if (!shape_bytes(header.dtype, header.shape.rank, header.shape.sizes, &bytes))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "its shape overflows");
  if ((size_t)bytes > rest.size)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "it is cut short: its shape takes %" PRId64 " bytes, and it has %zu", bytes,
                rest.size);
  TRY(lockstep_buffer_create(NULL, header.dtype, header.shape.rank, header.shape.sizes, out,
                             error));
  const DLTensor *array = &(*out)->dl_tensor;
  memcpy(array->data, rest.data, (size_t)bytes);
  if (header.big_endian) swap_bytes(array);
  return header.fortran_order && bytes ? to_c_order(out, error) : LOCKSTEP_OK;
}

lockstep_status_t npy_parse(const char *bytes, size_t size, DLManagedTensor **out,
                            lockstep_error_t *error) {
  *out = NULL;
  lockstep_status_t status = read_array((bytes_t){bytes, size}, out, error);
  if (status == LOCKSTEP_OK) return status;
  lockstep_buffer_destroy(*out);
  *out = NULL;
  return status;
}

lockstep_status_t npy_read(const char *path, DLManagedTensor **out, lockstep_error_t *error) {
  *out = NULL;
  text_t file = {0};
  lockstep_status_t status = text_read_file(&file, path)
                                 ? npy_parse(file.data, file.size, out, error)
                                 : FAIL(error, LOCKSTEP_NOT_FOUND, "%s", strerror(errno));
  if (status != LOCKSTEP_OK) error_prefix(error, "%s: ", path);
  text_free(&file);
  return status;
}

/* A type that NumPy lacks is written as unsigned integers. */
static char letter_of(DLDataType dtype) {
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if (kinds[i].code == dtype.code && kinds[i].letter != 'V') return kinds[i].letter;
  return 'u';
}

static void append_header(text_t *text, const DLTensor *array) {
  enum { ALIGNMENT = 64 }; /* of the elements, by spaces before the header's last line feed */
  int64_t bytes = dtype_bytes(array->dtype);
  text_append(text, magic, MAGIC_BYTES);
  text_append(text, "\1\0\0\0", 4); /* the version, and room for the length */
  text_printf(text, "{'descr': '%c%c%" PRId64 "', 'fortran_order': False, 'shape': (",
              bytes == 1 ? '|' : '<', letter_of(array->dtype), bytes);
  for (int d = 0; d < array->ndim; d++)
    text_printf(text, "%s%" PRId64, d ? ", " : "", array->shape[d]);
  text_printf(text, "%s), }", array->ndim == 1 ? "," : "");
  text_printf(text, "%*s\n", (int)(ALIGNMENT - 1 - text->size % ALIGNMENT), "");
  uint16_t length = (uint16_t)(text->size - LENGTH_OFFSET - sizeof(uint16_t));
  memcpy(text->data + LENGTH_OFFSET, &length, sizeof length);
}

lockstep_status_t npy_write(const char *path, const DLTensor *array, lockstep_error_t *error) {
  text_t header = {0};
  append_header(&header, array);
  lockstep_status_t status = file_write_whole(
      path, (bytes_t[]){{header.data, header.size}, {array->data, tensor_bytes(array)}}, 2, error);
  text_free(&header);
  return status;
}
