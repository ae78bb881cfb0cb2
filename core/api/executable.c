/* Compiling. Code is made for memref arguments that are distinct memory, which lets it reorder
 * their accesses. A call whose arguments are not gets a variant of its own, compiled when first
 * needed. */
#include "api/objects.h"

#include "lower/lower.h"
#include "support/files.h"

lockstep_status_t api_read_options(const lockstep_options_t *given, lockstep_options_t *out,
                                   lockstep_error_t *error) {
  *out = (lockstep_options_t)LOCKSTEP_OPTIONS_INIT;
  if (given && given->struct_size < offsetof(lockstep_options_t, fuse_fma))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "start the options from LOCKSTEP_OPTIONS_INIT");
  if (given) memory_copy_sized(out, sizeof *out, given);
  enum { MOST_VSCALE = 16 }; /* that Arm allows */
  if (!out->vscale) out->vscale = LOCKSTEP_USUAL_VSCALE;
  if (out->vscale < 1 || out->vscale > MOST_VSCALE)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "vscale is %d, and must be from 1 to %d",
                out->vscale, MOST_VSCALE);
  if (out->opt_level >= 0 && out->opt_level <= 3) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
              "the optimisation level is %d, and must be from 0 to 3", out->opt_level);
}

static lockstep_status_t compile(const lockstep_executable_t *executable, MlirOperation module,
                                 void **out, lockstep_error_t *error) {
  lockstep_source_t source = entry_source(executable->entry, &executable->options);
  source.module = module;
  TRY(lower_dump_stage(&executable->options, "1-source", module, error));
  lockstep_error_t ignored;
  return executable->backend->table.compile(&source, backend_device(executable->backend), out,
                                            error ? error : &ignored);
}

/* The module may be one of the files that an earlier compilation left there. */
static lockstep_status_t check_dump_folder(const lockstep_entry_t *entry, const char *folder,
                                           lockstep_error_t *error) {
  if (!folder) return LOCKSTEP_OK;
  const char *input = entry->module->name;
  return file_check_destination_folder(folder, DUMPED_FILES, &(paths_t){&input, 1, 0}, error);
}

lockstep_status_t lockstep_compile(const lockstep_entry_t *entry, lockstep_backend_t *backend,
                                   const lockstep_options_t *options,
                                   lockstep_executable_t **out_executable,
                                   lockstep_error_t *error) {
  REQUIRE(out_executable);
  *out_executable = NULL;
  REQUIRE(entry);
  REQUIRE(backend);
  if (backend->context != entry->module->context)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "the entry and the backend belong to different contexts");
  lockstep_executable_t made = {
      .entry = entry, .backend = backend, .has_kernels = lockstep_entry_launches_kernels(entry)};
  TRY(api_read_options(options, &made.options, error));
  TRY(check_dump_folder(entry, made.options.dump_folder, error));
  TRY(lockstep_backend_open(backend, NULL, error));
  TRY(compile(&made, entry->source, &made.compiled, error));
  /* A variant may be compiled later. */
  if (made.options.schedule) made.options.schedule = string_copy(made.options.schedule);
  made.options.dump_folder = NULL;
  const char *asked = getenv("LOCKSTEP_VERIFY");
  if (made.options.verify || (asked && *asked && !string_is_one_of(asked, "0 false no off")))
    made.verifier = entry->module->context->parts->create_verifier(entry, backend, &made.options);
  entry->module->references++;
  *out_executable = NEW(lockstep_executable_t);
  **out_executable = made;
  return LOCKSTEP_OK;
}

lockstep_status_t executable_variant(lockstep_executable_t *executable, const aliasing_t *aliasing,
                                     void **out_compiled, lockstep_error_t *error) {
  size_t count = executable->entry->argument_count, bytes = count * sizeof *aliasing->same_as;
  bool distinct = !aliasing->overlapping;
  for (size_t i = 0; i < count; i++) distinct &= aliasing->same_as[i] == i;
  *out_compiled = executable->compiled;
  if (distinct) return LOCKSTEP_OK;
  LIST_EACH (variant, executable->variants)
    if (variant->aliasing.overlapping == aliasing->overlapping &&
        memcmp(variant->aliasing.same_as, aliasing->same_as, bytes) == 0) {
      *out_compiled = variant->compiled;
      return LOCKSTEP_OK;
    }

  MlirOperation module = mlirOperationClone(executable->entry->source);
  MlirOperation function = ir_find_symbol(module, executable->entry->name);
  if (aliasing->overlapping)
    mlirOperationRemoveAttributeByName(function, string_ref(DISTINCT_ARGUMENTS_ATTR));
  for (size_t i = 0; i < count; i++)
    if (aliasing->same_as[i] != i &&
        op_has_attr(ir_find_symbol(executable->entry->source, executable->entry->name),
                    DISTINCT_ARGUMENTS_ATTR))
      mlirValueReplaceAllUsesOfWith(block_argument(op_body(function), (int)i),
                                    block_argument(op_body(function), (int)aliasing->same_as[i]));
  lockstep_status_t status = compile(executable, module, out_compiled, error);
  mlirOperationDestroy(module);
  if (status != LOCKSTEP_OK) return status;
  size_t *same_as = memcpy(NEW_ARRAY(size_t, count), aliasing->same_as, bytes);
  LIST_PUSH(&executable->variants, (variant_t){{same_as, aliasing->overlapping}, *out_compiled});
  return LOCKSTEP_OK;
}

void lockstep_executable_destroy(lockstep_executable_t *executable) {
  if (!executable) return;
  LIST_EACH (variant, executable->variants) {
    executable->backend->table.destroy(variant->compiled);
    free(variant->aliasing.same_as);
  }
  LIST_FREE(&executable->variants);
  executable->entry->module->context->parts->destroy_verifier(executable->verifier);
  free((char *)executable->options.schedule);
  executable->backend->table.destroy(executable->compiled);
  lockstep_module_destroy(executable->entry->module);
  free(executable);
}
