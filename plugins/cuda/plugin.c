/* The `cuda` backend's table: it joins the code generator, the core's host JIT and the driver. */
#include "codegen/codegen.h"
#include "driver/driver.h"

static const lockstep_host_t *_Atomic host; /* each context sets it, from any thread */

typedef struct {
  const char *module, *name;
  CUmodule handle;
  gpu_kernel_t kernel; /* as far as its signature tells */
} function_t;

typedef struct {
  gpu_t *gpu;
  lockstep_program_t *program;
  LIST(CUmodule) modules;
  LIST(function_t) functions;
  LIST(gpu_kernel_t) kernels; /* one for each launch site */
} compiled_t;

static lockstep_status_t lower(const lockstep_source_t *source, MlirOperation *out_module,
                               lockstep_error_t *error) {
  TRY(host->bufferize(source, out_module, error));
  lockstep_status_t status = generate_kernels(*out_module, source, error);
  if (status != LOCKSTEP_OK) mlirOperationDestroy(*out_module);
  return status;
}

static lockstep_status_t emit(const lockstep_source_t *source, const char *format,
                              lockstep_writer_t write, void *user, lockstep_error_t *error) {
  if (!same_string(format, "ptx"))
    return FAIL(error, LOCKSTEP_UNSUPPORTED, "the formats are 'ir' and 'ptx', not '%s'", format);
  MlirOperation module = NO_OP;
  TRY(lower(source, &module, error));
  lockstep_status_t status = LOCKSTEP_OK;
  FOR_EACH_OP (op, op_body(module)) {
    text_t ptx = {0};
    if (status == LOCKSTEP_OK && op_is(op, "gpu.module"))
      status = generate_ptx(op, source->options->opt_level, &ptx, error);
    if (ptx.size) write(user, ptx.data, ptx.size);
    text_free(&ptx);
  }
  mlirOperationDestroy(module);
  return status;
}

static void find_tensor_maps(MlirOperation function, gpu_kernel_t *kernel) {
  for (int i = 0, position = 0; i < workgroup_arguments(function).first; i++) {
    MlirType type = type_of(block_argument(op_body(function), i));
    if (is_tensor_map(type) && kernel->map_count < MOST_TENSOR_MAPS)
      kernel->maps[kernel->map_count++] = position;
    position += parameter_count(type);
  }
}

/* The driver gives out a cubin only through its linker, which compiles relocatable code: that drops
 * setmaxnreg and serialises wgmma. Such kernels are kept as PTX, for the driver's own cache. */
static lockstep_status_t make_image(gpu_t *gpu, MlirOperation kernels, int opt_level, text_t *image,
                                    lockstep_error_t *error) {
  if (uses_nvidia_ops(kernels)) return generate_ptx(kernels, opt_level, image, error);
  text_t ptx = {0};
  lockstep_status_t status = generate_ptx(kernels, opt_level, &ptx, error);
  if (status == LOCKSTEP_OK) status = gpu_assemble(gpu, &ptx, image, error);
  text_free(&ptx);
  return status;
}

static lockstep_status_t recall_or_make_image(gpu_t *gpu, MlirOperation kernels, int opt_level,
                                              text_t *image, lockstep_error_t *error) {
  text_t settings = {0}, libdevice = {0};
  text_printf(&settings, "a cubin for sm_%d%d from driver %d at level %d\n", gpu->major, gpu->minor,
              gpu->driver_version, opt_level);
  text_append_library_stamp(&settings, &host);
  if (find_libdevice(&libdevice)) text_append_file_stamp(&settings, libdevice.data);
  lockstep_key_t key = host->cache_key(kernels, settings.data);
  lockstep_status_t status = LOCKSTEP_OK;
  if (!host->cache_load(key, text_write, image)) {
    status = make_image(gpu, kernels, opt_level, image, error);
    if (status == LOCKSTEP_OK) host->cache_store(key, image->data, image->size);
  }
  text_free(&settings);
  text_free(&libdevice);
  return status;
}

static lockstep_status_t load_module(compiled_t *compiled, MlirOperation kernels, int opt_level,
                                     lockstep_error_t *error) {
  text_t image = {0};
  CUmodule handle = NULL;
  lockstep_status_t status = recall_or_make_image(compiled->gpu, kernels, opt_level, &image, error);
  if (status == LOCKSTEP_OK) status = gpu_load_module(compiled->gpu, image.data, &handle, error);
  if (handle) LIST_PUSH(&compiled->modules, handle);
  FOR_EACH_OP (op, op_body(kernels)) {
    if (!op_is(op, "gpu.func")) continue;
    function_t function = {
        .module = symbol_name(kernels), .name = symbol_name(op), .handle = handle};
    find_tensor_maps(op, &function.kernel);
    LIST_PUSH(&compiled->functions, function);
  }
  text_free(&image);
  return status;
}

/* Its kernels are known only by the launches that name them. */
static lockstep_status_t load_binary(compiled_t *compiled, MlirOperation binary,
                                     lockstep_error_t *error) {
  CUmodule handle = NULL;
  TRY(gpu_load_module(compiled->gpu, find_image(binary).data, &handle, error));
  LIST_PUSH(&compiled->modules, handle);
  LIST_PUSH(&compiled->functions, (function_t){.module = symbol_name(binary), .handle = handle});
  return LOCKSTEP_OK;
}

static lockstep_status_t find_kernel_of(compiled_t *compiled, const lockstep_launch_t *launch,
                                        lockstep_error_t *error) {
  text_t name = {0};
  append_ptx_name(&name, launch->kernel);
  gpu_kernel_t kernel = {0};
  lockstep_status_t status = LOCKSTEP_OK;
  LIST_EACH (known, compiled->functions) {
    if (!same_string(known->module, launch->module) ||
        (known->name && !same_string(known->name, launch->kernel)))
      continue;
    kernel = known->kernel;
    status = gpu_find_kernel(compiled->gpu, known->handle, known->name ? name.data : launch->kernel,
                             &kernel, error);
  }
  LIST_PUSH(&compiled->kernels, kernel);
  text_free(&name);
  return status;
}

static lockstep_status_t build(compiled_t *compiled, const lockstep_source_t *source,
                               MlirOperation module, const lockstep_device_t *device,
                               lockstep_error_t *error) {
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "gpu.module")) TRY(load_module(compiled, op, source->options->opt_level, error));
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "gpu.binary")) TRY(load_binary(compiled, op, error));
  TRY(host->program_compile(source, module, device, &compiled->program, error));
  for (const lockstep_launch_t *launch;
       (launch = host->program_launch(compiled->program, compiled->kernels.count));)
    TRY(find_kernel_of(compiled, launch, error));
  return LOCKSTEP_OK;
}

static void destroy(void *self) {
  compiled_t *compiled = self;
  LIST_EACH (module, compiled->modules) gpu_unload_module(compiled->gpu, *module);
  LIST_FREE(&compiled->functions);
  host->program_destroy(compiled->program);
  LIST_FREE(&compiled->modules);
  LIST_FREE(&compiled->kernels);
  free(compiled);
}

static lockstep_status_t compile(const lockstep_source_t *source, const lockstep_device_t *device,
                                 void **out_compiled, lockstep_error_t *error) {
  MlirOperation module = NO_OP;
  TRY(lower(source, &module, error));
  compiled_t *compiled = NEW(compiled_t);
  compiled->gpu = device->self;
  lockstep_status_t status = build(compiled, source, module, device, error);
  mlirOperationDestroy(module);
  if (status == LOCKSTEP_OK)
    *out_compiled = compiled;
  else
    destroy(compiled);
  return status;
}

static lockstep_status_t launch_kernel(void *self, size_t index, const lockstep_launch_t *launch,
                                       void **parameters, const lockstep_invocation_t *invocation,
                                       lockstep_error_t *error) {
  compiled_t *compiled = self;
  return gpu_launch(compiled->gpu, &compiled->kernels.items[index], launch, parameters,
                    invocation->stream, error);
}

static lockstep_status_t run(void *self, const lockstep_invocation_t *invocation,
                             lockstep_error_t *error) {
  compiled_t *compiled = self;
  lockstep_launcher_t launcher = {sizeof launcher, compiled, &compiled->gpu->limits, launch_kernel,
                                  NULL};
  return host->program_run(compiled->program, invocation, &launcher, error);
}

const lockstep_backend_table_t *lockstep_plugin_backend(const lockstep_host_t *services) {
  /* Most of libdevice is within 2 ulps; powf, tanf and erfcf are the worst, at 4 or 5. */
  static const lockstep_numerics_t numerics = {.struct_size = sizeof numerics,
                                               .reorders_reductions = true,
                                               .fuses_contractions = true,
                                               .uses_tensor_cores = true,
                                               .rescales_attention = true,
                                               .math_ulps = 5};
  static const lockstep_backend_table_t table = {
      .struct_size = sizeof table,
      .abi_major = LOCKSTEP_ABI_MAJOR,
      .name = "cuda",
      .description = "fused sm_90 kernels, through the CUDA Driver API",
      .numerics = &numerics,
      .compile = compile,
      .run = run,
      .destroy = destroy,
      .open = gpu_open,
      .lower = lower,
      .emit = emit,
  };
  host = services;
  return &table;
}
