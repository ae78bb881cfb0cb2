/* The CUDA plugin's PTX on the model of a GPU. Its memory is the host's, but counts as a
 * device, so that a call takes the same path through the core as on a GPU. */
#include "sim/sim.h"

#include "ir/query.h"
#include "jit/runtime.h"
#include "sim/ptx_kernels.h"
#include "tracking/instrument.h"

static const char modelled_backend[] = "cuda";
static const lockstep_host_t *_Atomic services; /* each context sets it, from any thread */

static lockstep_status_t allocate(void *self, size_t bytes, bool unified, void *stream, void **out,
                                  lockstep_error_t *error) {
  (void)self, (void)unified, (void)stream;
  *out = alloc_host_buffer(bytes);
  if (!*out)
    return FAIL(error, LOCKSTEP_OUT_OF_MEMORY, "out of memory for a buffer of %zu bytes", bytes);
  memset(*out, MODEL_POISON_BYTE, bytes);
  return LOCKSTEP_OK;
}

static void release(void *self, void *block, bool unified, void *stream) {
  (void)self, (void)unified, (void)stream;
  free(block);
}

static lockstep_status_t copy(void *self, void *to, const void *from, size_t bytes, void *stream,
                              lockstep_error_t *error) {
  (void)self, (void)stream, (void)error;
  memmove(to, from, bytes);
  return LOCKSTEP_OK;
}

static lockstep_status_t synchronize(void *self, void *stream, lockstep_error_t *error) {
  (void)self, (void)stream, (void)error;
  return LOCKSTEP_OK;
}

static lockstep_status_t find_plugin(lockstep_context_t *context,
                                     const lockstep_backend_table_t **out,
                                     lockstep_error_t *error) {
  if (services->find_backend(context, modelled_backend, out, error) != LOCKSTEP_OK) {
    error_prefix(error, "sim runs the kernels of the '%s' plugin, but ", modelled_backend);
    return LOCKSTEP_UNAVAILABLE;
  }
  if ((*out)->lower) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_UNAVAILABLE, "the '%s' plugin has no `lower` slot", modelled_backend);
}

static lockstep_status_t open_device(lockstep_context_t *context, lockstep_device_t *device,
                                     lockstep_error_t *error) {
  const lockstep_backend_table_t *plugin = NULL;
  TRY(find_plugin(context, &plugin, error));
  *device = (lockstep_device_t){.struct_size = sizeof *device,
                                .device = {kDLExtDev, 0},
                                .allocate = allocate,
                                .release = release,
                                .copy = copy,
                                .synchronize = synchronize};
  return LOCKSTEP_OK;
}

static lockstep_status_t lower(const lockstep_source_t *source, MlirOperation *out_module,
                               lockstep_error_t *error) {
  const lockstep_backend_table_t *plugin = NULL;
  TRY(find_plugin(source->context, &plugin, error));
  return plugin->lower(source, out_module, error);
}

static lockstep_status_t emit(const lockstep_source_t *source, const char *format,
                              lockstep_writer_t write, void *user, lockstep_error_t *error) {
  const lockstep_backend_table_t *plugin = NULL;
  TRY(find_plugin(source->context, &plugin, error));
  if (plugin->emit) return plugin->emit(source, format, write, user, error);
  return FAIL(error, LOCKSTEP_UNSUPPORTED, "'sim' cannot emit '%s'", format);
}

static lockstep_status_t compile_lowered(const lockstep_source_t *source, MlirOperation module,
                                         const lockstep_device_t *device, void **out_compiled,
                                         lockstep_error_t *error) {
  const lockstep_backend_table_t *plugin = NULL;
  TRY(find_plugin(source->context, &plugin, error));
  /* A module that tracks rounding errors calls the host's arithmetic. */
  if (!plugin->write_ptx || op_has_attr(source->module, TRACKED_MODULE_ATTR))
    return modelled_compile_mlir(source, module, device, out_compiled, error);
  kernel_set_t kernels;
  TRY(ptx_kernels_create(source, module, plugin, &kernels, error));
  return modelled_compile(source, module, (program_settings_t){.device = device}, kernels,
                          out_compiled, error);
}

static lockstep_status_t compile(const lockstep_source_t *source, const lockstep_device_t *device,
                                 void **out_compiled, lockstep_error_t *error) {
  MlirOperation module = NO_OP;
  TRY(lower(source, &module, error));
  lockstep_status_t status = compile_lowered(source, module, device, out_compiled, error);
  mlirOperationDestroy(module);
  return status;
}

const lockstep_backend_table_t *sim_backend(const lockstep_host_t *host) {
  /* Math functions are those of the host's libm. */
  static const lockstep_numerics_t numerics = {.struct_size = sizeof numerics,
                                               .reorders_reductions = true,
                                               .fuses_contractions = true,
                                               .uses_tensor_cores = true,
                                               .rescales_attention = true,
                                               .math_ulps = 2};
  static const lockstep_backend_table_t table = {
      .struct_size = sizeof table,
      .abi_major = LOCKSTEP_ABI_MAJOR,
      .name = "sim",
      .description = "cuda's PTX, on a model of a GPU that runs on the CPU",
      .numerics = &numerics,
      .traits = LOCKSTEP_MODELS_KERNELS | LOCKSTEP_SIMULATES_DEVICE,
      .compile = compile,
      .run = modelled_run,
      .destroy = modelled_destroy,
      .open = open_device,
      .lower = lower,
      .emit = emit,
  };
  services = host;
  return &table;
}
