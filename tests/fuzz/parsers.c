#include "fuzz/parsers.h"

#include "api/source.h"
#include "cache/cache.h"
#include "calls/assume.h"
#include "calls/inputs.h"
#include "calls/npy.h"
#include "codegen/schedule/schedule.h"

#include <lockstep/derive.h>

static void require(bool promise) {
  if (!promise) abort();
}

static lockstep_status_t read_arrays(bool archive, const char *bytes, size_t size,
                                     lockstep_error_t *error) {
  arrays_t arrays = {0};
  if (!archive) arrays = arrays_create(1);
  lockstep_status_t status = archive ? npz_parse(bytes, size, NULL, &arrays, error)
                                     : npy_parse(bytes, size, arrays.items, error);
  LIST_EACH (array, arrays) {
    require((*array != NULL) == (status == LOCKSTEP_OK));
    if (*array) require(archive || tensor_bytes(&(*array)->dl_tensor) <= size);
  }
  arrays_free(&arrays);
  return status;
}

static lockstep_context_t *shared_context(void) {
  static lockstep_context_t *context;
  require(context || !lockstep_context_create(&context, &(lockstep_error_t){0}));
  return context;
}

static lockstep_status_t read_sizes(const char *shape, lockstep_error_t *error) {
  static const char source[] = "func.func @f(%x: tensor<*xf32>) { return }";
  static lockstep_module_t *module;
  static const lockstep_entry_t *entry;
  require(entry || !(lockstep_module_create(shared_context(), source, strlen(source), NULL, &module,
                                            error) ||
                     lockstep_module_find_entry(module, NULL, &entry, error)));
  DLManagedTensor *none = NULL;
  wishes_t wishes = {.entry = entry, .given = {&none, 1}, .shapes = {&shape, 1, 0}};
  lockstep_shape_t chosen;
  TRY(sizes_choose(&wishes, &(draw_t){0}, &chosen, error));
  require(chosen.rank >= 0 && chosen.rank <= LOCKSTEP_MAX_RANK);
  for (int d = 0; d < chosen.rank; d++) require(chosen.sizes[d] >= 0);
  return LOCKSTEP_OK;
}

static bool is_named(void *user, const char *name, size_t length, int64_t *out_size) {
  (void)user;
  *out_size = (int64_t)length * 7 - 7;
  return *name != 'z';
}

static bool require_name(void *user, const char *name, const char *pipeline) {
  (void)user;
  require(*name && strstr(pipeline, name));
  return true;
}

static lockstep_status_t read_cache_entry(const char *bytes, size_t size, lockstep_error_t *error) {
  size_t payload_size = 0;
  const char *payload = cache_payload((lockstep_key_t){{1, 2}}, bytes, size, &payload_size);
  require(!payload || payload + payload_size == bytes + size);
  return payload ? LOCKSTEP_OK : FAIL(error, LOCKSTEP_NOT_FOUND, "damaged");
}

static lockstep_status_t read_source(const char *bytes, size_t size, lockstep_error_t *error) {
  text_t text = {0};
  lockstep_status_t status =
      source_prepare("f", bytes, size, &(lockstep_quota_t){.nesting = 8}, &text, error);
  if (status == LOCKSTEP_OK) source_add_syntax_hint(text.data, &(lockstep_error_t){.line = 2});
  text_free(&text);
  return status;
}

/* What the reader accepts must translate to valid IR, or be refused by name. */
static lockstep_status_t read_tile_ir(const char *bytes, size_t size, lockstep_error_t *error) {
  static const char magic[] = "\x7fTileIR";
  if (size < sizeof magic || memcmp(bytes, magic, sizeof magic) != 0)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "this would go to MLIR's parser");
  lockstep_module_t *module = NULL;
  const lockstep_entry_t *entry = NULL;
  TRY(lockstep_module_create(shared_context(), bytes, size, NULL, &module, error));
  lockstep_status_t status = lockstep_module_find_entry(module, NULL, &entry, error);
  require(status != LOCKSTEP_INVALID_IR);
  lockstep_module_destroy(module);
  return status;
}

static lockstep_status_t parse(int parser, const char *bytes, size_t size, const char *text,
                               lockstep_error_t *error) {
  static schedule_t schedule;
  bool holds = false;
  switch (parser) {
  case NPY:
  case NPZ: return read_arrays(parser == NPZ, bytes, size, error);
  case SHAPE: return read_sizes(text, error);
  case ASSUMPTION: return assume_evaluate(text, is_named, NULL, &holds, error);
  case SCHEDULE: return schedule_parse(text, &schedule, error);
  case PIPELINE: return lockstep_pipeline_visit(text, require_name, NULL, error);
  case CACHE_ENTRY: return read_cache_entry(bytes, size, error);
  case TILE_IR: return read_tile_ir(bytes, size, error);
  default: return read_source(bytes, size, error);
  }
}

int parse_anything(const uint8_t *data, size_t size) {
  if (!size) return false;
  char *text = memcpy(NEW_ARRAY(char, size), data + 1, size - 1);
  lockstep_error_t error = {0};
  lockstep_status_t status = parse(*data % PARSERS, (const char *)data + 1, size - 1, text, &error);
  require(status == LOCKSTEP_OK || *error.message);
  free(text);
  return status == LOCKSTEP_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  parse_anything(data, size);
  return 0;
}
