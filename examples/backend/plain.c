/* The smallest useful backend: the core's bufferization and its JIT, with nothing between them.
 * A real one rewrites the module at that point. */
#include <lockstep/plugin.h>

static const lockstep_host_t *_Atomic host; /* each context sets it, from any thread */

static lockstep_status_t compile(const lockstep_source_t *source, const lockstep_device_t *device,
                                 void **out_compiled, lockstep_error_t *error) {
  MlirOperation module;
  lockstep_status_t status = host->bufferize(source, &module, error);
  if (status != LOCKSTEP_OK) return status;
  status =
      host->program_compile(source, module, device, (lockstep_program_t **)out_compiled, error);
  mlirOperationDestroy(module);
  return status;
}

static lockstep_status_t run(void *compiled, const lockstep_invocation_t *invocation,
                             lockstep_error_t *error) {
  return host->program_run(compiled, invocation, NULL, error);
}

static void destroy(void *compiled) { host->program_destroy(compiled); }

const lockstep_backend_table_t *lockstep_plugin_backend(const lockstep_host_t *services) {
  static const lockstep_backend_table_t table = {
      .struct_size = sizeof table,
      .abi_major = LOCKSTEP_ABI_MAJOR,
      .name = "plain",
      .description = "plain loops on the CPU",
      .compile = compile,
      .run = run,
      .destroy = destroy,
  };
  host = services;
  return &table;
}
