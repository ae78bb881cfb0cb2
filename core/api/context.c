#include "api/objects.h"

#include <mlir-c/RegisterEverything.h>
#include <pthread.h>

const char *lockstep_version(void) { return LOCKSTEP_VERSION; }

const char *lockstep_fault_name(lockstep_fault_kind_t kind) {
  static const char *const names[] = {"none",          "race",      "out-of-bounds",
                                      "uninitialized", "divergent", "deadlock",
                                      "assert",        "crash",     "timeout"};
  return (size_t)kind < COUNT_OF(names) ? names[kind] : "unknown";
}

/* Without a handler, MLIR prints. */
static MlirLogicalResult ignore(MlirDiagnostic diagnostic, void *unused) {
  (void)diagnostic;
  (void)unused;
  return mlirLogicalResultSuccess();
}

lockstep_status_t lockstep_context_create(lockstep_context_t **out_context,
                                          lockstep_error_t *error) {
  REQUIRE(out_context);
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, mlirRegisterAllPasses);
  lockstep_context_t *context = *out_context = NEW(lockstep_context_t);
  context->references = 1;
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirRegisterAllDialects(registry);
  context->mlir = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);
  mlirRegisterAllLLVMTranslations(context->mlir);
  /* Exporters leave attributes of their own dialects behind. Unknown ops are refused by name. */
  mlirContextSetAllowUnregisteredDialects(context->mlir, true);
  mlirContextAttachDiagnosticHandler(context->mlir, ignore, NULL, NULL);
  add_builtin_backends(context);
  return LOCKSTEP_OK;
}

lockstep_context_t *context_retain(lockstep_context_t *context) {
  context->references++;
  return context;
}

void lockstep_context_destroy(lockstep_context_t *context) {
  if (!context || --context->references) return;
  LIST_EACH (backend, context->backends) backend_destroy(*backend);
  LIST_FREE(&context->backends);
  mlirContextDestroy(context->mlir);
  free(context);
}
