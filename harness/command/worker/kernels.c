/* The entry for a file of PTX or of Tile IR, whose signature comes from the inputs or from the
 * spec. */
#include "command/worker/worker.h"

#include "calls/npy.h"

#include <lockstep/tile.h>

static bool is_float_literal(const char *word) {
  return !strstr(word, "0x") && word[strspn(word, "+-0123456789")] && !same_string(word, "null");
}

/* Only its type and shape count. A literal's are those of its parameter, unless it is a float. */
static lockstep_status_t read_like(const char *word, DLManagedTensor **out,
                                   lockstep_error_t *error) {
  const char *member = NULL;
  char *archive = path_of_archive(word, &member);
  bool is_refused = archive || same_string(word, "_");
  free(archive);
  if (is_refused)
    return FAIL(
        error, LOCKSTEP_INVALID_ARGUMENT,
        "--input '%s': a kernel says nothing of its buffers, so each parameter needs a .npy file, "
        "a number or null",
        word);
  if (string_ends_with(word, ".npy") || strchr(word, '/')) return npy_read(word, out, error);
  if (!is_float_literal(word)) return LOCKSTEP_OK;
  return lockstep_buffer_create(NULL, (DLDataType){kDLFloat, 64, 1}, 0, NULL, out, error);
}

static lockstep_status_t find_ptx_entry(job_t *job, const DLTensor *const *like, size_t count,
                                        lockstep_error_t *error) {
  const options_t *options = job->options;
  lockstep_ptx_entry_t request = {.struct_size = sizeof request,
                                  .name = options->entry,
                                  .geometry = options->geometry,
                                  .grid = options->grid_expressions,
                                  .like = like,
                                  .like_count = count,
                                  .spec = job->spec,
                                  .parameters = options->parameters,
                                  .shapes = options->shapes.items,
                                  .shape_count = options->shapes.count};
  return lockstep_module_find_ptx_entry(job->module, &request, &job->entry, error);
}

static lockstep_status_t find_tile_entry(job_t *job, const DLTensor *const *like, size_t count,
                                         lockstep_error_t *error) {
  const options_t *options = job->options;
  const lockstep_geometry_t *geometry = &options->geometry;
  const char *file = lockstep_module_name(job->module);
  if (geometry->block[0] || geometry->cluster[0] || geometry->shared_bytes)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "%s is Tile IR, which has a grid but no --block, --cluster or --shared-bytes",
                file);
  if (like && !options->has_geometry)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s: the kernel needs a grid (--grid)", file);
  text_t sizes = {0};
  for (int d = 0; d < 3; d++)
    text_printf(&sizes, "%s%lld", d ? "," : "", (long long)max_i64(geometry->grid[d], 1));
  lockstep_tile_entry_t request = {.struct_size = sizeof request,
                                   .name = options->entry,
                                   .grid = options->grid_expressions ? options->grid_expressions
                                                                     : sizes.data,
                                   .like = like,
                                   .like_count = count,
                                   .spec = job->spec,
                                   .parameters = options->parameters,
                                   .shapes = options->shapes.items,
                                   .shape_count = options->shapes.count};
  if (!options->has_geometry) request.grid = NULL;
  /* With no spec, what NVIDIA's compiler makes of the kernel is held against our translation. */
  lockstep_status_t status = LOCKSTEP_OK;
  if (options->tileiras && !job->spec && options->subcommand->verb == CHECK)
    status = lockstep_module_find_tile_entry(job->module, &request, &job->spec, error);
  request.uses_tileiras = options->tileiras;
  if (status == LOCKSTEP_OK)
    status = lockstep_module_find_tile_entry(job->module, &request, &job->entry, error);
  text_free(&sizes);
  return status;
}

lockstep_status_t worker_find_kernel_entry(job_t *job, lockstep_error_t *error) {
  const options_t *options = job->options;
  bool is_ptx = lockstep_module_is_ptx(job->module);
  if (options->pipeline || options->transform)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s is %s, which MLIR's passes cannot take",
                lockstep_module_name(job->module), is_ptx ? "PTX" : "Tile IR");
  size_t count = job->spec ? 0 : options->inputs.count;
  arrays_t arrays = arrays_create(count);
  const DLTensor **like = NEW_ARRAY(const DLTensor *, count);
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < count; i++) {
    status = read_like(options->inputs.items[i], &arrays.items[i], error);
    if (arrays.items[i]) like[i] = &arrays.items[i]->dl_tensor;
  }
  const DLTensor *const *given = count || options->subcommand->verb != PLAN ? like : NULL;
  if (status == LOCKSTEP_OK)
    status = (is_ptx ? find_ptx_entry : find_tile_entry)(job, given, count, error);
  job->written = job->entry;
  arrays_free(&arrays);
  free((void *)like);
  return status;
}
