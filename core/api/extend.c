/* What the user brings: dialects, passes, libraries, and functions as callbacks. */
#include "api/objects.h"

#include <dlfcn.h>
#include <mlir-c/Dialect/IRDL.h>
#include <pthread.h>
#include <unistd.h>

/* What both kinds of mlir-opt's plugins return. The hook of a dialect's takes the registry. */
typedef struct {
  uint32_t api_version;
  const char *name, *version;
  void (*hook)(void *registry);
} plugin_info_t;
enum { MLIR_PLUGIN_API_VERSION = 1 };

/* A bare name is a file here if there is one, and else is searched for. */
static lockstep_status_t open_library(const char *path, void **out, lockstep_error_t *error) {
  text_t file = {0};
  text_printf(&file, "%s%s", !strchr(path, '/') && access(path, F_OK) == 0 ? "./" : "", path);
  *out = dlopen(file.data, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  text_free(&file);
  if (*out) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_NOT_FOUND, "%s cannot be loaded: %s", path, dlerror());
}

static lockstep_status_t find_export(const char *path, const char *symbol, void **out,
                                     lockstep_error_t *error) {
  void *library = NULL;
  REQUIRE(path);
  REQUIRE(symbol);
  TRY(open_library(path, &library, error));
  *out = dlsym(library, symbol);
  dlclose(library);
  if (*out) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_NOT_FOUND, "%s does not export %s", path, symbol);
}

static lockstep_status_t load_plugin(lockstep_context_t *context, const char *path,
                                     const char *symbol, lockstep_error_t *error) {
  void *describe = NULL;
  REQUIRE(context);
  TRY(find_export(path, symbol, &describe, error));
  plugin_info_t info = ((plugin_info_t (*)(void))describe)();
  if (info.api_version != MLIR_PLUGIN_API_VERSION || !info.hook)
    return FAIL(error, LOCKSTEP_UNSUPPORTED,
                "%s has version %u of MLIR's plugin interface, where %d is needed, or has no hook",
                path, info.api_version, MLIR_PLUGIN_API_VERSION);
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  info.hook(registry.ptr);
  mlirContextAppendDialectRegistry(context->mlir, registry);
  mlirDialectRegistryDestroy(registry);
  return LOCKSTEP_OK;
}

lockstep_status_t lockstep_load_dialect_plugin(lockstep_context_t *context, const char *path,
                                               lockstep_error_t *error) {
  return load_plugin(context, path, "mlirGetDialectPluginInfo", error);
}

lockstep_status_t lockstep_load_pass_plugin(lockstep_context_t *context, const char *path,
                                            lockstep_error_t *error) {
  return load_plugin(context, path, "mlirGetPassPluginInfo", error);
}

lockstep_status_t lockstep_load_dialect(lockstep_context_t *context, const char *path,
                                        const char *name, lockstep_error_t *error) {
  REQUIRE(context);
  REQUIRE(name);
  text_t symbol = {0};
  text_printf(&symbol, "mlirGetDialectHandle__%s__", name);
  void *handle = NULL;
  lockstep_status_t status = find_export(path, symbol.data, &handle, error);
  text_free(&symbol);
  if (handle)
    mlirDialectHandleRegisterDialect(((MlirDialectHandle (*)(void))handle)(), context->mlir);
  return status;
}

lockstep_status_t lockstep_load_passes(lockstep_context_t *context, const char *path,
                                       const char *symbol, lockstep_error_t *error) {
  REQUIRE(context);
  void *function = NULL;
  TRY(find_export(path, symbol, &function, error));
  ((void (*)(void))function)();
  return LOCKSTEP_OK;
}

lockstep_status_t lockstep_load_irdl(lockstep_context_t *context, const char *path,
                                     lockstep_error_t *error) {
  lockstep_module_t *module = NULL;
  TRY(lockstep_module_load(context, path, &module, error));
  lockstep_status_t status = LOCKSTEP_INVALID_IR;
  diagnostics_t diagnostics;
  diagnostics_begin(&diagnostics, context->mlir);
  if (!ir_contains_op(module->op, "irdl.dialect"))
    text_printf(&diagnostics.message, "%s: there is no irdl.dialect", path);
  else if (mlirLogicalResultIsSuccess(mlirLoadIRDLDialects(mlirModuleFromOperation(module->op))))
    status = LOCKSTEP_OK;
  status = diagnostics_end(&diagnostics, status, "its dialects cannot be loaded", error);
  lockstep_module_destroy(module);
  return status;
}

/* ---- Functions ---- */

lockstep_status_t lockstep_load_library(lockstep_context_t *context, const char *path,
                                        lockstep_error_t *error) {
  REQUIRE(context);
  REQUIRE(path);
  void *library = NULL;
  TRY(open_library(path, &library, error));
  LIST_PUSH(&context->libraries, library);
  return LOCKSTEP_OK;
}

lockstep_status_t lockstep_define_function(lockstep_context_t *context, const char *name,
                                           lockstep_callback_t callback, void *user,
                                           lockstep_error_t *error) {
  REQUIRE(context);
  REQUIRE(name);
  REQUIRE(callback);
  callback_t *known = (callback_t *)context_find_callback(context, name);
  if (known)
    *known = (callback_t){known->name, callback, user};
  else
    LIST_PUSH(&context->callbacks, (callback_t){string_copy(name), callback, user});
  return LOCKSTEP_OK;
}

/* ---- Passes ---- */

typedef struct {
  char *name;
  lockstep_pass_t run;
} user_pass_t;

static LIST(user_pass_t) user_passes;
static pthread_mutex_t passes_lock = PTHREAD_MUTEX_INITIALIZER;

static user_pass_t *find_registered(const char *name) {
  LIST_EACH (pass, user_passes)
    if (same_string(pass->name, name)) return pass;
  return NULL;
}

void lockstep_register_pass(const char *name, lockstep_pass_t pass) {
  if (!name || !pass) return;
  pthread_mutex_lock(&passes_lock);
  user_pass_t *known = find_registered(name);
  if (known)
    known->run = pass;
  else
    LIST_PUSH(&user_passes, (user_pass_t){string_copy(name), pass});
  pthread_mutex_unlock(&passes_lock);
}

lockstep_pass_t api_find_user_pass(const char *name) {
  pthread_mutex_lock(&passes_lock);
  const user_pass_t *known = find_registered(name);
  lockstep_pass_t pass = known ? known->run : NULL;
  pthread_mutex_unlock(&passes_lock);
  return pass;
}
