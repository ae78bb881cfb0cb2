/* A .safetensors file is the length of a JSON header in 8 bytes, that header, and the data. The
 * header gives each array's type, shape and range of bytes; arrays are little-endian, in C order.
 */
#include "calls/npy.h"

#include <jansson.h>

typedef struct {
  const char *name;
  const json_t *description;
  json_int_t begin, end;
} stored_array_t;

static bool find_dtype(const char *name, DLDataType *out) {
  static const struct {
    const char *name;
    uint8_t code, bits;
  } types[] = {{"BOOL", LOCKSTEP_DL_BOOL, 8}, {"U8", kDLUInt, 8},     {"I8", kDLInt, 8},
               {"U16", kDLUInt, 16},          {"I16", kDLInt, 16},    {"U32", kDLUInt, 32},
               {"I32", kDLInt, 32},           {"U64", kDLUInt, 64},   {"I64", kDLInt, 64},
               {"BF16", kDLBfloat, 16},       {"F16", kDLFloat, 16},  {"F32", kDLFloat, 32},
               {"F64", kDLFloat, 64},         {"C64", kDLComplex, 64}};
  if (starts_with(name, "F8_")) name = "U8";
  for (size_t i = 0; i < COUNT_OF(types); i++)
    if (same_string(name, types[i].name)) {
      *out = (DLDataType){types[i].code, types[i].bits, 1};
      return true;
    }
  return false;
}

static lockstep_status_t read_array(const stored_array_t *stored, const char *data, size_t size,
                                    DLManagedTensor **out, lockstep_error_t *error) {
  const char *type = NULL;
  json_t *sizes = NULL;
  DLDataType dtype;
  if (json_unpack((json_t *)stored->description, "{s:s, s:o}", "dtype", &type, "shape", &sizes) ||
      !json_is_array(sizes))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "the header gives it no type or no shape");
  if (!find_dtype(type, &dtype))
    return FAIL(error, LOCKSTEP_UNSUPPORTED, "elements of type %s are not supported", type);
  size_t rank = json_array_size(sizes);
  if (rank > LOCKSTEP_MAX_RANK)
    return FAIL(error, LOCKSTEP_UNSUPPORTED, "its rank is more than %d", LOCKSTEP_MAX_RANK);
  if (stored->begin < 0 || stored->end < stored->begin || (uint64_t)stored->end > size)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "its data is not within the file");

  int64_t shape[LOCKSTEP_MAX_RANK], bytes = dtype_bytes(dtype);
  bool valid = true;
  for (size_t d = 0; d < rank; d++) {
    const json_t *extent = json_array_get(sizes, d);
    shape[d] = json_integer_value(extent);
    valid &= json_is_integer(extent) && shape[d] >= 0;
    valid &= !__builtin_mul_overflow(bytes, shape[d], &bytes);
  }
  if (!valid || bytes != stored->end - stored->begin)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "its shape does not fit its %lld bytes",
                stored->end - stored->begin);
  TRY(lockstep_buffer_create(NULL, dtype, (int32_t)rank, shape, out, error));
  uint8_t *elements = (*out)->dl_tensor.data;
  if (bytes) memcpy(elements, data + stored->begin, (size_t)bytes);
  for (int64_t i = 0; dtype.code == LOCKSTEP_DL_BOOL && i < bytes; i++)
    elements[i] = elements[i] != 0;
  return LOCKSTEP_OK;
}

static int in_order_of_names(const void *a, const void *b) {
  return strverscmp(((const stored_array_t *)a)->name, ((const stored_array_t *)b)->name);
}

static lockstep_status_t read_arrays(json_t *header, const char *data, size_t size,
                                     const char *only, arrays_t *out, lockstep_error_t *error) {
  LIST(stored_array_t) chosen = {0};
  for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
    stored_array_t stored = {json_object_iter_key(at), json_object_iter_value(at), -1, -1};
    if (same_string(stored.name, "__metadata__") || (only && !same_string(stored.name, only)))
      continue;
    json_unpack(json_object_iter_value(at), "{s:[II]}", "data_offsets", &stored.begin, &stored.end);
    LIST_PUSH(&chosen, stored);
  }
  if (!chosen.count)
    return FAIL(error, LOCKSTEP_NOT_FOUND, "it holds no array%s%s", only ? " called " : "",
                only ? only : "");
  qsort(chosen.items, chosen.count, sizeof *chosen.items, in_order_of_names);
  *out = arrays_create(chosen.count);
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < chosen.count; i++) {
    status = read_array(&chosen.items[i], data, size, &out->items[i], error);
    if (status != LOCKSTEP_OK) error_prefix(error, "%s: ", chosen.items[i].name);
  }
  if (status != LOCKSTEP_OK) arrays_free(out);
  LIST_FREE(&chosen);
  return status;
}

lockstep_status_t safetensors_parse(const char *bytes, size_t size, const char *only, arrays_t *out,
                                    lockstep_error_t *error) {
  *out = (arrays_t){0};
  uint64_t header_size = 0;
  if (size >= sizeof header_size) memcpy(&header_size, bytes, sizeof header_size);
  json_t *header = NULL;
  if (header_size && header_size <= size - sizeof header_size)
    header = json_loadb(bytes + sizeof header_size, header_size, JSON_REJECT_DUPLICATES, NULL);
  lockstep_status_t status = LOCKSTEP_INVALID_ARGUMENT;
  size_t start = sizeof header_size + header_size;
  if (json_is_object(header))
    status = read_arrays(header, bytes + start, size - start, only, out, error);
  else
    error_set(error, "this is not a .safetensors file, or its header is damaged or cut short");
  json_decref(header);
  return status;
}
