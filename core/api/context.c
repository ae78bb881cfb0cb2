/* A context's life and settings. It lasts until all that was made from it has gone. */
#include "api/objects.h"

#include <llvm-c/Support.h>
#include <mlir-c/RegisterEverything.h>
#include <pthread.h>
#include <unistd.h>

const char *lockstep_version(void) { return LOCKSTEP_VERSION; }

const char *lockstep_fault_name(lockstep_fault_kind_t kind) {
  static const char *const names[] = {"none",      "race",     "out-of-bounds", "uninitialized",
                                      "divergent", "deadlock", "assert",        "crash",
                                      "timeout",   "poison",   "undefined"};
  return (size_t)kind < COUNT_OF(names) ? names[kind] : "unknown";
}

/* LLVM looks for CRCs in short loops, in time that is exponential in the depth of their arithmetic.
 * Only an option of the whole process turns that off. */
static void prepare_process(void) {
  static const char *const words[] = {"lockstep", "-disable-loop-idiom-hashrecognize"};
  LLVMParseCommandLineOptions(COUNT_OF(words), words, "");
  mlirRegisterAllPasses();
}

/* Without a handler, MLIR prints. */
static MlirLogicalResult ignore(MlirDiagnostic diagnostic, void *unused) {
  (void)diagnostic;
  (void)unused;
  return mlirLogicalResultSuccess();
}

lockstep_context_t *context_create(const library_parts_t *parts) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare_process);
  lockstep_context_t *context = NEW(lockstep_context_t);
  context->parts = parts;
  context->references = 1;
  enum { USUAL_NESTING = 256 };
  context->quota =
      (lockstep_quota_t){.struct_size = sizeof context->quota,
                         .nesting = USUAL_NESTING,
                         .rank = LOCKSTEP_MAX_RANK,
                         .file_bytes = LOCKSTEP_FILE_BYTES,
                         .buffer_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirRegisterAllDialects(registry);
  context->mlir = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);
  mlirRegisterAllLLVMTranslations(context->mlir);
  /* Exporters leave attributes of their own dialects behind. Unknown ops are refused by name. */
  mlirContextSetAllowUnregisteredDialects(context->mlir, true);
  mlirContextAttachDiagnosticHandler(context->mlir, ignore, NULL, NULL);
  backend_add_builtins(context);
  return context;
}

void lockstep_context_set_quota(lockstep_context_t *context, const lockstep_quota_t *given) {
  if (!context || !given) return;
  lockstep_quota_t quota = LOCKSTEP_QUOTA_INIT;
  memory_copy_sized(&quota, sizeof quota, given);
  if (quota.nesting > 0) context->quota.nesting = quota.nesting;
  if (quota.rank > 0) context->quota.rank = quota.rank;
  if (quota.file_bytes > 0) context->quota.file_bytes = quota.file_bytes;
  if (quota.buffer_bytes > 0) context->quota.buffer_bytes = quota.buffer_bytes;
}

const lockstep_quota_t *lockstep_context_quota(const lockstep_context_t *context) {
  if (!context) return NULL;
  return &context->quota;
}

void lockstep_context_set_cuda_flags(lockstep_context_t *context, const char *flags) {
  if (!context) return;
  free(context->cuda_flags);
  context->cuda_flags = flags ? string_copy(flags) : NULL;
}

lockstep_pulse_t lockstep_context_swap_pulse(lockstep_context_t *context, lockstep_pulse_t pulse) {
  if (!context) return (lockstep_pulse_t){0};
  lockstep_pulse_t before = context->pulse;
  context->pulse = pulse;
  return before;
}

lockstep_context_t *context_retain(lockstep_context_t *context) {
  context->references++;
  return context;
}

void lockstep_context_destroy(lockstep_context_t *context) {
  if (!context || --context->references) return;
  LIST_EACH (backend, context->backends) backend_destroy(*backend);
  LIST_FREE(&context->backends);
  LIST_EACH (callback, context->callbacks) free(callback->name);
  LIST_FREE(&context->callbacks);
  LIST_FREE(&context->libraries);
  free(context->cuda_flags);
  mlirContextDestroy(context->mlir);
  free(context);
}
