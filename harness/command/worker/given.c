/* Inputs that the user gives. */
#include "command/worker/worker.h"

#include "calls/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

/* A signless integer takes the values of both readings. */
static bool fits(int64_t value, int bits) {
  if (bits == 1) return value == 0 || value == 1;
  if (bits >= 64) return true;
  int64_t lowest_signed = -((int64_t)1 << (bits - 1));
  int64_t highest_unsigned = INT64_MAX >> (63 - bits);
  return value >= lowest_signed && value <= highest_unsigned;
}

static bool parse_integer(const char *word, int bits, const DLTensor *scalar) {
  if (bits == 1 && string_is_one_of(word, "true True false False")) {
    array_set_integer(scalar, 0, string_is_one_of(word, "true True"));
    return true;
  }
  if (bits == 64 && same_string(word, "null")) word = "0";
  char *end = NULL;
  int base = strstr(word, "0x") ? 16 : 10;
  errno = 0;
  bool is_signed = word[0] == '-' || bits < 64;
  int64_t value = is_signed ? strtoll(word, &end, base) : (int64_t)strtoull(word, &end, base);
  array_set_integer(scalar, 0, value);
  return *word && !*end && !errno && fits(value, bits);
}

/* 1, 2j or 1+2j, as Python writes them. */
static bool parse_complex(const char *word, const DLTensor *scalar) {
  char *end = NULL;
  double real = string_to_double(word, &end), imaginary = 0;
  if (end == word) return false;
  bool has_imaginary = *end != '\0';
  if (*end == '+' || *end == '-') {
    imaginary = string_to_double(end, &end);
  } else if (has_imaginary) {
    imaginary = real;
    real = 0;
  }
  array_set_float(scalar, 0, real);
  array_set_float(scalar, 1, imaginary);
  return !has_imaginary || same_string(end, "j");
}

static bool parse_literal(const char *word, const lockstep_param_t *param, const DLTensor *scalar) {
  if (!holds_floats(param->dtype)) return parse_integer(word, param->bits, scalar);
  if (parts_of(param->dtype) == 2) return parse_complex(word, scalar);
  char *end = NULL;
  array_set_float(scalar, 0, string_to_double(word, &end));
  return end != word && !*end;
}

/* NumPy makes float64 and int64 unless it is told otherwise. */
static bool is_numpy_default(DLDataType given, DLDataType wanted) {
  if (given.code == kDLInt) return given.bits == 64 && wanted.lanes == 1 && parts_of(wanted) == 1;
  return holds_floats(given) && holds_floats(wanted) && parts_of(given) == parts_of(wanted) &&
         given.bits == 64 * parts_of(given);
}

/* False if the number is beyond the range of the type. */
static bool convert_number(const DLTensor *from, int64_t i, const lockstep_param_t *param,
                           const DLTensor *to) {
  if (holds_floats(param->dtype)) {
    array_set_float(to, i, get_float(from, i));
    return isfinite(get_float(to, i)) || !isfinite(get_float(from, i));
  }
  int64_t value = array_get_integer(from, i);
  array_set_integer(to, i, value);
  return fits(value, param->bits) && (param->dtype.code != kDLUInt || value >= 0);
}

static lockstep_status_t convert(const char *path, const DLTensor *from,
                                 const lockstep_param_t *param, DLManagedTensor **out,
                                 lockstep_error_t *error) {
  TRY(lockstep_buffer_create(NULL, param->dtype, from->ndim, from->shape, out, error));
  int64_t overflows = 0;
  for (int64_t i = 0, count = number_count(from); i < count; i++) {
    if (convert_number(from, i, param, &(*out)->dl_tensor)) continue;
    if (!holds_floats(param->dtype))
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                  "element %" PRId64 ", %" PRId64 ", does not fit in %s", i,
                  array_get_integer(from, i), param->type);
    overflows++;
  }
  /* No error, since a mask of -1e9 for f16 is meant to overflow. */
  if (overflows)
    command_print_note("%s: %" PRId64 " of its numbers became infinite in %s", path, overflows,
                       param->type);
  return LOCKSTEP_OK;
}

/* Replaces `*out`, which came from `path`, with an array of the argument's type. */
static lockstep_status_t adapt(const char *path, size_t index, const lockstep_param_t *param,
                               DLManagedTensor **out, lockstep_error_t *error) {
  DLManagedTensor *stored = *out;
  DLTensor *array = &stored->dl_tensor;
  bool holds_bits = dtype_is_integer(array->dtype) &&
                    (dtype_is_integer(param->dtype) || param->dtype.code == kDLBfloat);
  if (holds_bits && array->dtype.bits == param->dtype.bits) array->dtype.code = param->dtype.code;
  bool fitting = param->rank == LOCKSTEP_UNRANKED || param->rank == array->ndim;
  for (int d = 0; fitting && d < param->rank; d++)
    fitting = param->shape[d] == LOCKSTEP_DYNAMIC || param->shape[d] == array->shape[d];
  if (fitting && same_dtype(array->dtype, param->dtype)) return LOCKSTEP_OK;

  text_t type = {0};
  text_append_tensor_type(&type, array);
  lockstep_status_t status = LOCKSTEP_INVALID_ARGUMENT;
  *out = NULL;
  if (fitting && !holds_f8(param) && is_numpy_default(array->dtype, param->dtype))
    status = convert(path, array, param, out, error);
  else
    error_set(error, "argument %zu has type %s, and got %s", index, param->type, type.data);
  if (status == LOCKSTEP_OK)
    command_print_note("%s: converted %s for argument %zu, of type %s", path, type.data, index,
                       param->type);
  else
    error_prefix(error, "%s: ", path);
  text_free(&type);
  lockstep_buffer_destroy(stored);
  return status;
}

static lockstep_status_t read_given(const char *word, size_t index, const lockstep_param_t *param,
                                    DLManagedTensor **out, lockstep_error_t *error) {
  if (param->kind != LOCKSTEP_SCALAR || string_ends_with(word, ".npy") || strchr(word, '/')) {
    TRY(npy_read(word, out, error));
    return adapt(word, index, param, out, error);
  }
  TRY(lockstep_buffer_create(NULL, param->dtype, 0, NULL, out, error));
  if (parse_literal(word, param, &(*out)->dl_tensor)) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
              "argument %zu has type %s, and '%s' is neither such a value nor a .npy file", index,
              param->type, word);
}

/* All its arrays, or just `member`. */
static lockstep_status_t read_archive(const char *path, const char *member, arrays_t *arrays,
                                      lockstep_error_t *error) {
  text_t file = {0};
  lockstep_status_t status = LOCKSTEP_OK;
  if (!text_read_file(&file, path))
    status = FAIL(error, LOCKSTEP_NOT_FOUND, "%s", strerror(errno));
  else if (string_ends_with(path, ".npz"))
    status = npz_parse(file.data, file.size, member, arrays, error);
  else
    status = safetensors_parse(file.data, file.size, member, arrays, error);
  if (status != LOCKSTEP_OK) error_prefix(error, "%s: ", path);
  text_free(&file);
  return status;
}

lockstep_status_t worker_read_inputs(const words_t *words, const lockstep_entry_t *entry,
                                     arrays_t *given, lockstep_error_t *error) {
  *given = arrays_create(lockstep_entry_argument_count(entry));
  size_t next = 0;
  lockstep_status_t status = LOCKSTEP_OK;
  LIST_EACH (word, *words) {
    arrays_t arrays = {0};
    const char *member = NULL;
    char *archive = path_of_archive(*word, &member);
    if (archive)
      status = read_archive(archive, member, &arrays, error);
    else if (next++ < given->count && !same_string(*word, "_"))
      status = read_given(*word, next - 1, lockstep_entry_argument(entry, next - 1),
                          &given->items[next - 1], error);
    for (size_t i = 0; status == LOCKSTEP_OK && i < arrays.count; i++, next++) {
      if (next >= given->count) continue;
      given->items[next] = arrays.items[i];
      arrays.items[i] = NULL;
      status = adapt(*word, next, lockstep_entry_argument(entry, next), &given->items[next], error);
    }
    arrays_free(&arrays);
    free(archive);
    TRY(status);
  }
  if (next <= given->count) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
              "@%s takes %zu argument%s, and got %zu --input, counting each array of an archive",
              lockstep_entry_name(entry), given->count, given->count == 1 ? "" : "s", next);
}
