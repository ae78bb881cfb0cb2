/* The entry for a file of PTX, whose signature comes from the inputs or from the spec. */
#include "command/worker/worker.h"

#include "calls/npy.h"

static bool is_float_literal(const char *word) {
  return !strstr(word, "0x") && word[strspn(word, "+-0123456789")] && !same_string(word, "null");
}

/* Only its type and shape count. A literal's are those of its parameter, unless it is a float. */
static lockstep_status_t read_like(const char *word, DLManagedTensor **out,
                                   lockstep_error_t *error) {
  const char *member = NULL;
  char *archive = archive_path(word, &member);
  bool is_refused = archive || same_string(word, "_");
  free(archive);
  if (is_refused)
    return FAIL(
        error, LOCKSTEP_INVALID_ARGUMENT,
        "--input '%s': PTX says nothing of its buffers, so each parameter needs a .npy file, "
        "a number or null",
        word);
  if (ends_with(word, ".npy") || strchr(word, '/')) return npy_read(word, out, error);
  if (!is_float_literal(word)) return LOCKSTEP_OK;
  return lockstep_buffer_create(NULL, (DLDataType){kDLFloat, 64, 1}, 0, NULL, out, error);
}

lockstep_status_t find_ptx_entry(job_t *job, lockstep_error_t *error) {
  const options_t *options = job->options;
  if (options->pipeline || options->transform)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s is PTX, which MLIR's passes cannot take",
                lockstep_module_name(job->module));
  lockstep_ptx_entry_t request = {.struct_size = sizeof request,
                                  .name = options->entry,
                                  .geometry = options->geometry,
                                  .grid = options->grid_expressions,
                                  .spec = job->spec,
                                  .parameters = options->parameters,
                                  .shapes = options->shapes.items,
                                  .shape_count = options->shapes.count};
  size_t count = job->spec ? 0 : options->inputs.count;
  arrays_t arrays = arrays_create(count);
  const DLTensor **like = NEW_ARRAY(const DLTensor *, count);
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < count; i++) {
    status = read_like(options->inputs.items[i], &arrays.items[i], error);
    if (arrays.items[i]) like[i] = &arrays.items[i]->dl_tensor;
  }
  if (count || options->subcommand->verb != PLAN) request.like = like;
  request.like_count = count;
  if (status == LOCKSTEP_OK)
    status = lockstep_module_find_ptx_entry(job->module, &request, &job->entry, error);
  job->written = job->entry;
  arrays_free(&arrays);
  free((void *)like);
  return status;
}
