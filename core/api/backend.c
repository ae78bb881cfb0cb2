/* The registry of backends, and the loader of plugins. */
#include "api/objects.h"
#include "cache/cache.h"

#include "jit/program.h"
#include "support/tensor.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

static lockstep_status_t find_table(lockstep_context_t *context, const char *name,
                                    const lockstep_backend_table_t **out_table,
                                    lockstep_error_t *error) {
  lockstep_backend_t *backend = NULL;
  TRY(lockstep_backend_find(context, name, &backend, error));
  *out_table = &backend->table;
  return LOCKSTEP_OK;
}

static const lockstep_host_t host = {
    .struct_size = sizeof host,
    .abi_major = LOCKSTEP_ABI_MAJOR,
    .bufferize = bufferize_source,
    .program_compile = program_compile,
    .program_launch = program_launch,
    .program_run = program_run,
    .program_destroy = program_destroy,
    .find_backend = find_table,
    .cache_key = cache_key,
    .cache_load = cache_load,
    .cache_store = cache_store,
    .register_pass = lockstep_register_pass,
    .guard = check_op,
};

/* A plugin that failed to load keeps its name only until one of that name does load. */
static lockstep_backend_t *registered(const lockstep_context_t *context, const char *name) {
  lockstep_backend_t *found = NULL;
  LIST_EACH (backend, context->backends)
    if (same_string((*backend)->name, name) && (!found || found->load_failure)) found = *backend;
  return found;
}

static lockstep_backend_t *add_backend(lockstep_context_t *context, const char *name) {
  lockstep_backend_t *backend = NEW(lockstep_backend_t);
  *backend = (lockstep_backend_t){.context = context,
                                  .name = string_copy(name),
                                  .numerics = {.struct_size = sizeof backend->numerics}};
  LIST_PUSH(&context->backends, backend);
  return backend;
}

static const char *missing_slot(const lockstep_backend_table_t *table) {
  if (!table->name || !*table->name) return "name";
  if (!table->compile) return "compile";
  if (!table->run) return "run";
  return table->destroy ? NULL : "destroy";
}

/* Takes a table of any release. Slots that it lacks become NULL, and those past ours are ignored.
 */
static lockstep_status_t adopt(lockstep_context_t *context, const lockstep_backend_table_t *theirs,
                               lockstep_backend_t **out_backend, lockstep_error_t *error) {
  if (!theirs) return FAIL(error, LOCKSTEP_BAD_PLUGIN, "lockstep_plugin_backend returned no table");
  if (theirs->struct_size < offsetof(lockstep_backend_table_t, description))
    return FAIL(error, LOCKSTEP_BAD_PLUGIN,
                "its table's struct_size, %u, is too small for the required slots",
                theirs->struct_size);
  if (theirs->abi_major != LOCKSTEP_ABI_MAJOR)
    return FAIL(error, LOCKSTEP_BAD_PLUGIN, "it was built for ABI %u, and this library has ABI %d",
                theirs->abi_major, LOCKSTEP_ABI_MAJOR);
  const char *missing = missing_slot(theirs);
  if (missing)
    return FAIL(error, LOCKSTEP_BAD_PLUGIN, "its table lacks the required slot '%s'", missing);
  lockstep_backend_t *backend = registered(context, theirs->name);
  if (backend && !backend->load_failure) {
    if (backend->table.compile != theirs->compile)
      return FAIL(error, LOCKSTEP_BAD_PLUGIN, "another backend is already called '%s'",
                  theirs->name);
  } else {
    backend = add_backend(context, theirs->name);
    memory_copy_sized(&backend->table, sizeof backend->table, theirs);
    if (backend->table.numerics)
      memory_copy_sized(&backend->numerics, sizeof backend->numerics, backend->table.numerics);
    backend->table.numerics = &backend->numerics;
    if (backend->table.extend) backend->table.extend(context->mlir);
  }
  *out_backend = backend;
  return LOCKSTEP_OK;
}

void backend_add_builtins(lockstep_context_t *context) {
  lockstep_backend_t *backend = NULL;
  for (const backend_entry_point_t *entry = context->parts->backends; *entry; entry++)
    (void)adopt(context, (*entry)(&host), &backend, NULL);
}

/* A plugin stays loaded: buffers and the driver's own threads may outlive every context. */
static lockstep_status_t load(lockstep_context_t *context, const char *path,
                              lockstep_backend_t **out_backend, lockstep_error_t *error) {
  if (access(path, R_OK) != 0) return FAIL(error, LOCKSTEP_NOT_FOUND, "%s", strerror(errno));
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library) return FAIL(error, LOCKSTEP_BAD_PLUGIN, "it cannot be loaded: %s", dlerror());
  backend_entry_point_t entry_point =
      (backend_entry_point_t)dlsym(library, "lockstep_plugin_backend");
  lockstep_status_t status =
      entry_point ? adopt(context, entry_point(&host), out_backend, error)
                  : FAIL(error, LOCKSTEP_BAD_PLUGIN, "it does not export lockstep_plugin_backend");
  dlclose(library);
  return status;
}

lockstep_status_t lockstep_backend_load(lockstep_context_t *context, const char *path,
                                        lockstep_backend_t **out_backend, lockstep_error_t *error) {
  REQUIRE(out_backend);
  *out_backend = NULL;
  REQUIRE(context);
  REQUIRE(path);
  text_t file = {0}; /* without a slash, dlopen would search */
  text_printf(&file, "%s%s", strchr(path, '/') ? "" : "./", path);
  lockstep_status_t status = load(context, file.data, out_backend, error);
  if (status != LOCKSTEP_OK) error_prefix(error, "plugin %s: ", path);
  text_free(&file);
  return status;
}

static int is_library(const struct dirent *entry) { return string_ends_with(entry->d_name, ".so"); }

static void scan_folder(lockstep_context_t *context, const char *folder) {
  struct dirent **files = NULL;
  int count = scandir(folder, &files, is_library, alphasort);
  for (int i = 0; i < count; i++) {
    text_t path = {0};
    text_printf(&path, "%s/%s", folder, files[i]->d_name);
    lockstep_backend_t *backend = NULL;
    lockstep_error_t error;
    if (lockstep_backend_load(context, path.data, &backend, &error) != LOCKSTEP_OK) {
      files[i]->d_name[strlen(files[i]->d_name) - strlen(".so")] = '\0';
      add_backend(context, files[i]->d_name)->load_failure = string_copy(error.message);
    }
    text_free(&path);
    free(files[i]);
  }
  free((void *)files);
}

static void scan_plugins(lockstep_context_t *context) {
  if (context->plugins_scanned) return;
  context->plugins_scanned = true;
  const char *variable = getenv("LOCKSTEP_PLUGIN_PATH");
  char *folders = string_copy(variable ? variable : ""), *rest = NULL;
  for (char *folder = strtok_r(folders, ":", &rest); folder; folder = strtok_r(NULL, ":", &rest))
    scan_folder(context, folder);
  free(folders);

  Dl_info self;
  const char *slash = dladdr(&host, &self) ? strrchr(self.dli_fname, '/') : NULL;
  if (!slash) return;
  text_t beside = {0};
  text_printf(&beside, "%.*s/lockstep", (int)(slash - self.dli_fname), self.dli_fname);
  scan_folder(context, beside.data);
  text_free(&beside);
}

lockstep_status_t backend_check_loaded(const lockstep_backend_t *backend, lockstep_error_t *error) {
  if (!backend->load_failure) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_BAD_PLUGIN, "%s", backend->load_failure);
}

lockstep_status_t lockstep_backend_find(lockstep_context_t *context, const char *name,
                                        lockstep_backend_t **out_backend, lockstep_error_t *error) {
  REQUIRE(out_backend);
  *out_backend = NULL;
  REQUIRE(context);
  REQUIRE(name);
  if (!registered(context, name)) scan_plugins(context);
  lockstep_backend_t *backend = registered(context, name);
  if (backend) {
    TRY(backend_check_loaded(backend, error));
    *out_backend = backend;
    return LOCKSTEP_OK;
  }
  text_t names = {0};
  LIST_EACH (known, context->backends)
    text_printf(&names, "%s%s", names.size ? ", " : "", (*known)->name);
  error_set(error, "there is no backend '%s'; the choices are: %s", name, text_string(&names));
  text_free(&names);
  return LOCKSTEP_NOT_FOUND;
}

lockstep_backend_t *lockstep_backend_at(lockstep_context_t *context, size_t index) {
  if (!context) return NULL;
  scan_plugins(context);
  return index < context->backends.count ? context->backends.items[index] : NULL;
}

const char *lockstep_backend_name(const lockstep_backend_t *backend) {
  if (!backend) return "";
  return backend->name;
}

const char *lockstep_backend_description(const lockstep_backend_t *backend) {
  if (!backend) return "";
  return backend->table.description ? backend->table.description : "";
}

bool lockstep_backend_has(const lockstep_backend_t *backend, lockstep_trait_t trait) {
  if (!backend) return false;
  return backend->table.traits & trait;
}

const lockstep_numerics_t *lockstep_backend_numerics(const lockstep_backend_t *backend) {
  if (!backend) return NULL;
  return &backend->numerics;
}

static lockstep_status_t open_device(lockstep_backend_t *backend, lockstep_error_t *error) {
  lockstep_device_t *device = &backend->device;
  *device = (lockstep_device_t){.struct_size = sizeof *device};
  lockstep_error_t ignored;
  TRY(backend->table.open(backend->context, device, error ? error : &ignored));
  if (device->allocate && device->release && device->copy && device->synchronize)
    return LOCKSTEP_OK;
  if (device->close) device->close(device->self);
  return FAIL(error, LOCKSTEP_BAD_PLUGIN,
              "the device of '%s' lacks allocate, release, copy or synchronize", backend->name);
}

lockstep_status_t lockstep_backend_open(lockstep_backend_t *backend, DLDevice *out_device,
                                        lockstep_error_t *error) {
  REQUIRE(backend);
  TRY(backend_check_loaded(backend, error));
  if (!backend->opened && backend->table.open) TRY(open_device(backend, error));
  backend->opened = true;
  if (out_device) *out_device = backend_device(backend) ? backend->device.device : HOST_DEVICE;
  return LOCKSTEP_OK;
}

lockstep_status_t lockstep_backend_synchronize(lockstep_backend_t *backend, void *stream,
                                               lockstep_error_t *error) {
  REQUIRE(backend);
  const lockstep_device_t *device = backend_device(backend);
  lockstep_error_t ignored;
  if (!device) return LOCKSTEP_OK;
  return device->synchronize(device->self, stream, error ? error : &ignored);
}

lockstep_status_t lockstep_backend_trim(lockstep_backend_t *backend, lockstep_error_t *error) {
  REQUIRE(backend);
  const lockstep_device_t *device = backend_device(backend);
  lockstep_error_t ignored;
  if (!device || !device->trim) return LOCKSTEP_OK;
  return device->trim(device->self, error ? error : &ignored);
}

void backend_destroy(lockstep_backend_t *backend) {
  LIST_EACH (copier, backend->copiers) backend->table.destroy(copier->compiled);
  LIST_FREE(&backend->copiers);
  if (backend_device(backend) && backend->device.close) backend->device.close(backend->device.self);
  free(backend->name);
  free(backend->load_failure);
  free(backend);
}
