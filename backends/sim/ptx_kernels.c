#include "sim/ptx_kernels.h"

#include "frontends/ptx/ptx.h"
#include "support/map.h"

typedef struct {
  LIST(ptx_module_t *) modules;
  LIST(ptx_kernel_t *) kernels;
  LIST(const ptx_kernel_t *) kernel_of; /* each launch site's */
} kernels_t;

static void destroy(void *self) {
  kernels_t *kernels = self;
  LIST_EACH (kernel, kernels->kernels) ptx_kernel_destroy(*kernel);
  LIST_EACH (module, kernels->modules) ptx_module_destroy(*module);
  LIST_FREE(&kernels->kernels);
  LIST_FREE(&kernels->modules);
  LIST_FREE(&kernels->kernel_of);
  free(kernels);
}

static lockstep_status_t prepare(void *self, pending_launch_t *pending, lockstep_error_t *error) {
  const ptx_kernel_t *kernel = ((kernels_t *)self)->kernel_of.items[pending->index];
  const ptx_entry_t *entry = ptx_kernel_entry(kernel);
  size_t count = 0;
  while (pending->parameters[count]) count++;
  if (count != entry->parameter_count)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "the kernel '%s' has %zu parameters, but its launch gives it %zu", entry->name,
                entry->parameter_count, count);
  TRY(ptx_prepare_launch(kernel, pending->parameters, &pending->allocations, &pending->launch,
                         error));
  pending->scratch = pending->launch.arguments;
  return LOCKSTEP_OK;
}

typedef struct {
  const lockstep_source_t *source;
  const lockstep_backend_table_t *plugin;
  kernels_t *kernels;
  map_t made; /* a module for each gpu.module or gpu.binary, and a kernel for each function */
} loader_t;

static lockstep_status_t write_text(const loader_t *loader, MlirOperation holder, text_t *text,
                                    lockstep_error_t *error) {
  if (op_is(holder, "gpu.module"))
    return loader->plugin->write_ptx(loader->source, holder, text_write, text, error);
  MlirStringRef image = ir_find_image(holder);
  if (ir_image_is_tile_ir(image))
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, holder,
                   "only a GPU can run what tileiras compiles");
  if (!image.length || !ir_image_is_ptx(image))
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, holder,
                   "this gpu.binary holds no PTX, and only a GPU can run anything else; make it "
                   "with gpu-module-to-binary{format=isa}");
  text_append(text, image.data, image.length);
  return LOCKSTEP_OK;
}

static lockstep_status_t load_module(loader_t *loader, MlirOperation holder, ptx_module_t **out,
                                     lockstep_error_t *error) {
  *out = (ptx_module_t *)map_get(&loader->made, holder.ptr);
  if (*out) return LOCKSTEP_OK;
  text_t text = {0}, name = {0};
  text_printf(&name, "%s", op_string_attr(holder, PTX_FILE_ATTR));
  if (!name.size) text_printf(&name, "the PTX of @%s", symbol_name(holder));
  lockstep_status_t status = write_text(loader, holder, &text, error);
  if (status == LOCKSTEP_OK)
    status = ptx_module_create(text_string(&text), text.size, name.data, out, error);
  text_free(&text);
  text_free(&name);
  TRY(status);
  LIST_PUSH(&loader->kernels->modules, *out);
  map_put(&loader->made, holder.ptr, *out);
  return LOCKSTEP_OK;
}

static lockstep_status_t load_kernel(loader_t *loader, MlirOperation module, MlirOperation op,
                                     lockstep_error_t *error) {
  lockstep_launch_t launch = lower_describe_launch(op);
  ptx_module_t *holder = NULL;
  TRY(load_module(loader, ir_find_symbol(module, launch.module), &holder, error));
  const ptx_entry_t *entry = NULL;
  for (size_t i = 0; (entry = ptx_module_entry(holder, i)); i++)
    if (same_string(entry->name, launch.kernel)) break;
  ptx_kernel_t *kernel = entry ? (ptx_kernel_t *)map_get(&loader->made, entry) : NULL;
  if (!kernel) {
    /* Bufferization copies tensors whole, also those that are still being filled. */
    ptx_options_t options = {.copies_undefined = copies_whole_buffers(launch.strategy)};
    TRY(ptx_kernel_create(holder, launch.kernel, &options, &kernel, error));
    LIST_PUSH(&loader->kernels->kernels, kernel);
    map_put(&loader->made, entry, kernel);
  }
  LIST_PUSH(&loader->kernels->kernel_of, kernel);
  return LOCKSTEP_OK;
}

lockstep_status_t ptx_kernels_create(const lockstep_source_t *source, MlirOperation module,
                                     const lockstep_backend_table_t *plugin, kernel_set_t *out_set,
                                     lockstep_error_t *error) {
  loader_t loader = {.source = source, .plugin = plugin, .kernels = NEW(kernels_t)};
  lockstep_status_t status = LOCKSTEP_OK;
  op_list_t launches = ir_collect_ops(module, "gpu.launch_func");
  LIST_EACH (launch, launches)
    if (status == LOCKSTEP_OK) status = load_kernel(&loader, module, *launch, error);
  LIST_FREE(&launches);
  map_free(&loader.made);
  if (status == LOCKSTEP_OK)
    *out_set = (kernel_set_t){.self = loader.kernels, .prepare = prepare, .destroy = destroy};
  else
    destroy(loader.kernels);
  return status;
}
