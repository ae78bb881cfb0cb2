/* The `cuda` backend's table: it joins the code generator, the core's host JIT and the driver. */
#include "codegen/codegen.h"
#include "driver/driver.h"
#include "ir/tile.h"

static const lockstep_host_t *_Atomic host; /* each context sets it, from any thread */

typedef struct {
  const char *name;
  CUmodule handle;
  bool may_start_early;
} module_t;

typedef struct {
  gpu_t *gpu;
  lockstep_program_t *program;
  LIST(module_t) modules;
  LIST(gpu_kernel_t) kernels; /* one for each launch site */
} compiled_t;

/* ---- Without a device ---- */

/* Tile blocks become a kernel first, since the passes would fold the loops that stand for them. */
static lockstep_status_t bufferize(const lockstep_source_t *source, MlirOperation *out_module,
                                   lockstep_error_t *error) {
  if (!ir_find_tile_grid(source->module).ptr) return host->bufferize(source, out_module, error);
  lockstep_source_t mapped = *source;
  mapped.module = mlirOperationClone(source->module);
  generate_tile_blocks(mapped.module);
  lockstep_status_t status = host->bufferize(&mapped, out_module, error);
  mlirOperationDestroy(mapped.module);
  return status;
}

static lockstep_status_t lower_for(const target_t *target, const lockstep_source_t *source,
                                   MlirOperation *out_module, lockstep_error_t *error) {
  TRY(bufferize(source, out_module, error));
  lockstep_status_t status = generate_kernels(*out_module, source, target, host, error);
  if (status != LOCKSTEP_OK) mlirOperationDestroy(*out_module);
  return status;
}

static lockstep_status_t lower(const lockstep_source_t *source, MlirOperation *out_module,
                               lockstep_error_t *error) {
  target_t h100 = {source->options, .has_wgmma = true, .multiprocessors = MULTIPROCESSORS};
  return lower_for(&h100, source, out_module, error);
}

/* Every way to a module's PTX leads through here, so the driver, `sim` and a reader get the same.
 */
static lockstep_status_t recall_or_generate_ptx(const lockstep_source_t *source,
                                                MlirOperation kernels, bool may_lack_libdevice,
                                                text_t *ptx, lockstep_error_t *error) {
  text_t settings = {0}, libdevice = {0};
  codegen_options_t options = {.opt_level = source->options->opt_level};
  if (libdevice_find(&libdevice)) {
    options.libdevice = libdevice.data;
    text_append_file_stamp(&settings, libdevice.data);
  } else {
    options.may_lack_libdevice = may_lack_libdevice;
  }
  text_printf(&settings, "PTX at level %d, %d\n", options.opt_level, options.may_lack_libdevice);
  text_append_library_stamp(&settings, &host);
  lockstep_key_t key = host->cache_key(kernels, settings.data);
  lockstep_status_t status = LOCKSTEP_OK;
  if (!host->cache_load(key, text_write, ptx)) {
    status = ptx_generate(kernels, &options, ptx, error);
    if (status == LOCKSTEP_OK) host->cache_store(key, ptx->data, ptx->size);
  }
  text_free(&settings);
  text_free(&libdevice);
  return status;
}

static lockstep_status_t write_ptx(const lockstep_source_t *source, MlirOperation kernels,
                                   lockstep_writer_t write, void *user, lockstep_error_t *error) {
  text_t ptx = {0};
  lockstep_status_t status = recall_or_generate_ptx(source, kernels, true, &ptx, error);
  if (status == LOCKSTEP_OK) write(user, ptx.data, ptx.size);
  text_free(&ptx);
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
      status = recall_or_generate_ptx(source, op, false, &ptx, error);
    if (op_is(op, "gpu.binary") && ir_image_is_ptx(ir_find_image(op)))
      text_printf(&ptx, "%s", ir_find_image(op).data);
    if (ptx.size && ptx.data[ptx.size - 1] != '\n') text_printf(&ptx, "\n");
    if (ptx.size) write(user, ptx.data, ptx.size);
    text_free(&ptx);
  }
  mlirOperationDestroy(module);
  return status;
}

/* ---- On the GPU ---- */

static bool is_hopper(const gpu_t *gpu) { return gpu->major == 9 && gpu->minor == 0; }

static lockstep_status_t recall_or_compile_tile_ir(const gpu_t *gpu, MlirOperation binary,
                                                   text_t *cubin, lockstep_error_t *error) {
  text_t program = {0}, architecture = {0}, settings = {0}, bytecode = {0};
  lockstep_status_t status = tileiras_find(&program, error);
  if (status == LOCKSTEP_OK) {
    text_printf(&architecture, "sm_%d%d", gpu->major, gpu->minor);
    text_printf(&settings, "a cubin for %s ", architecture.data);
    text_append_file_stamp(&settings, program.data);
    lockstep_key_t key = host->cache_key(binary, settings.data);
    if (!host->cache_load(key, text_write, cubin)) {
      text_append(&bytecode, ir_find_image(binary).data, ir_find_image(binary).length);
      status = tileiras_compile(program.data, architecture.data, &bytecode, cubin, error);
      if (status == LOCKSTEP_OK) host->cache_store(key, cubin->data, cubin->size);
    }
  }
  text_free(&program);
  text_free(&architecture);
  text_free(&settings);
  text_free(&bytecode);
  return status;
}

/* The driver keeps the machine code in a cache of its own. Its linker would hand it out, but makes
 * it relocatable, which costs registers, drops setmaxnreg and serialises wgmma. */
static lockstep_status_t load_module(compiled_t *compiled, const lockstep_source_t *source,
                                     MlirOperation holder, lockstep_error_t *error) {
  text_t image = {0};
  module_t module = {.name = symbol_name(holder),
                     .may_start_early =
                         op_is(holder, "gpu.module") && kernel_await_earlier(holder)};
  lockstep_status_t status = LOCKSTEP_OK;
  if (op_is(holder, "gpu.binary") && ir_image_is_tile_ir(ir_find_image(holder)))
    status = recall_or_compile_tile_ir(compiled->gpu, holder, &image, error);
  else if (op_is(holder, "gpu.binary"))
    text_append(&image, ir_find_image(holder).data, ir_find_image(holder).length);
  else
    status = recall_or_generate_ptx(source, holder, false, &image, error);
  if (status == LOCKSTEP_OK && !is_hopper(compiled->gpu) &&
      strstr(text_string(&image), ".target sm_90a"))
    status = FAIL_AT(error, LOCKSTEP_UNSUPPORTED, holder,
                     "these kernels use instructions that only sm_90 has, and the GPU is sm_%d%d; "
                     "--backend sim can run them",
                     compiled->gpu->major, compiled->gpu->minor);
  if (status == LOCKSTEP_OK && image.size)
    status = gpu_load_module(compiled->gpu, image.data, &module.handle, error);
  if (module.handle) LIST_PUSH(&compiled->modules, module);
  text_free(&image);
  return status;
}

static lockstep_status_t find_kernel_of(compiled_t *compiled, const lockstep_launch_t *launch,
                                        lockstep_error_t *error) {
  gpu_kernel_t kernel = {0};
  LIST_EACH (module, compiled->modules) {
    if (!same_string(module->name, launch->module)) continue;
    TRY(gpu_find_kernel(compiled->gpu, module->handle, launch->kernel, &kernel, error));
    kernel.may_start_early = module->may_start_early;
  }
  LIST_PUSH(&compiled->kernels, kernel);
  return LOCKSTEP_OK;
}

static lockstep_status_t build(compiled_t *compiled, const lockstep_source_t *source,
                               MlirOperation module, const lockstep_device_t *device,
                               lockstep_error_t *error) {
  FOR_EACH_OP (op, op_body(module))
    if (op_is_any(op, "gpu.module gpu.binary")) TRY(load_module(compiled, source, op, error));
  TRY(host->program_compile(source, module, device, &compiled->program, error));
  for (const lockstep_launch_t *launch;
       (launch = host->program_launch(compiled->program, compiled->kernels.count));)
    TRY(find_kernel_of(compiled, launch, error));
  return LOCKSTEP_OK;
}

static void destroy(void *self) {
  compiled_t *compiled = self;
  LIST_EACH (module, compiled->modules) gpu_unload_module(compiled->gpu, module->handle);
  host->program_destroy(compiled->program);
  LIST_FREE(&compiled->modules);
  LIST_FREE(&compiled->kernels);
  free(compiled);
}

static lockstep_status_t compile(const lockstep_source_t *source, const lockstep_device_t *device,
                                 void **out_compiled, lockstep_error_t *error) {
  MlirOperation module = NO_OP;
  gpu_t *gpu = device->self;
  target_t target = {source->options, is_hopper(gpu), gpu->multiprocessors};
  TRY(lower_for(&target, source, &module, error));
  compiled_t *compiled = NEW(compiled_t);
  compiled->gpu = gpu;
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

static lockstep_status_t encode_tensor_map(void *self, const lockstep_tensor_map_t *map, void *out,
                                           lockstep_error_t *error) {
  compiled_t *compiled = self;
  return gpu_encode_tensor_map(compiled->gpu, map, out, error);
}

static lockstep_status_t run(void *self, const lockstep_invocation_t *invocation,
                             lockstep_error_t *error) {
  compiled_t *compiled = self;
  lockstep_launcher_t launcher = {.struct_size = sizeof launcher,
                                  .self = compiled,
                                  .limits = &compiled->gpu->limits,
                                  .launch = launch_kernel,
                                  .encode_tensor_map = encode_tensor_map};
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
      .write_ptx = write_ptx,
  };
  host = services;
  return &table;
}
