/* A module's gpu.func ops as a set of kernels for the model. */
#include "lower/runtime_names.h"
#include "modelled/fibers/kernel.h"
#include "modelled/modelled.h"

#include <stdio.h>

static void allow(model_allocation_list_t *allocations, uintptr_t address, bool writes) {
  LIST_EACH (allocation, *allocations) {
    if (address < allocation->begin || address >= allocation->end) continue;
    allocation->may_be_read = true;
    allocation->may_be_written |= writes;
  }
}

/* An address in the memory that the argument stands for, or 0. */
static uintptr_t address_in(const launch_argument_t *argument, void **parameters) {
  enum { ALIGNED = 1, OFFSET = 2 };
  void **fields = parameters + argument->position;
  if (argument->kind == TENSOR_MAP_ARGUMENT) return ((model_tensor_map_t *)fields[0])->address;
  if (argument->kind == POINTER_ARGUMENT) return *(uintptr_t *)fields[0];
  if (argument->kind != MEMREF_ARGUMENT) return 0;
  return *(uintptr_t *)fields[ALIGNED] +
         *(uintptr_t *)fields[OFFSET] * (uintptr_t)argument->element_bytes;
}

static void add_globals(const kernel_table_t *table, model_allocation_list_t *allocations) {
  LIST_EACH (global, table->globals) {
    model_allocation_t allocation = {.begin = global->address,
                                     .end = global->address + (uintptr_t)global->bytes,
                                     .parameter = -1,
                                     .may_be_read = true,
                                     .may_be_written = true};
    snprintf(allocation.name, sizeof allocation.name, "@%s", global->name);
    LIST_PUSH(allocations, allocation);
  }
}

static lockstep_status_t prepare(void *self, pending_launch_t *pending, lockstep_error_t *error) {
  (void)error;
  const kernel_table_t *table = self;
  const fiber_kernel_t *kernel = &table->kernels.items[table->kernel_of.items[pending->index]];
  size_t count = 0;
  while (pending->parameters[count]) count++;
  fiber_launch_t *launch = alloc_array(1, sizeof *launch + (count + 1) * sizeof(void *));
  launch->kernel = kernel;
  launch->sites = table->sites.items;
  memcpy((void *)launch->parameters, (void *)pending->parameters, count * sizeof(void *));
  pending->scratch = pending->launch.arguments = launch;
  pending->launch.kernel = &kernel->model;

  for (size_t i = 0; i < pending->arguments->count; i++) {
    const launch_argument_t *argument = &pending->arguments->items[i];
    uintptr_t address = address_in(argument, pending->parameters);
    allow(&pending->allocations, address, kernel->writes_argument.items[i]);
    if (i < COUNT_OF(launch->memrefs)) launch->memrefs[i] = address;
    /* The launch has a tensor map by value, and the kernel takes a pointer. */
    if (argument->kind == TENSOR_MAP_ARGUMENT)
      launch->parameters[argument->position] = (void *)&pending->parameters[argument->position];
  }
  LIST_EACH (allocation, pending->allocations)
    if (kernel->uses_pointers) allocation->may_be_read = allocation->may_be_written = true;
  add_globals(table, &pending->allocations);
  return LOCKSTEP_OK;
}

static void destroy(void *self) {
  kernel_table_t *table = self;
  LIST_EACH (kernel, table->kernels) {
    LIST_FREE(&kernel->shared_buffers);
    LIST_FREE(&kernel->writes_argument);
  }
  LIST_FREE(&table->kernels);
  LIST_FREE(&table->kernel_of);
  LIST_FREE(&table->sites);
  LIST_FREE(&table->globals);
  free(table->model_sites);
  free(table);
}

static lockstep_status_t take_kernels(void *self, MlirOperation module,
                                      const launch_list_t *launches, lockstep_error_t *error) {
  return modelled_convert_kernels(module, launches->items, launches->count, self, error);
}

static void locate_globals(kernel_table_t *table, lockstep_program_t *program) {
  if (!table->globals.count) return;
  uintptr_t *addresses = NEW_ARRAY(uintptr_t, table->globals.count);
  program_find(program, GLOBALS_FUNCTION)((void *[]){(void *)&addresses});
  for (size_t i = 0; i < table->globals.count; i++) table->globals.items[i].address = addresses[i];
  free(addresses);
}

/* Fills in what points into the table or the program, now that neither will move. */
static void link_table(kernel_table_t *table, lockstep_program_t *program) {
  table->model_sites = NEW_ARRAY(model_site_t, table->sites.count);
  for (size_t i = 0; i < table->sites.count; i++) {
    table->model_sites[i] = table->sites.items[i].described;
    table->sites.items[i].model = &table->model_sites[i];
  }
  for (size_t i = 0; i < table->kernels.count; i++) {
    fiber_kernel_t *kernel = &table->kernels.items[i];
    char name[64];
    snprintf(name, sizeof name, KERNEL_PREFIX "%zu", i);
    kernel->body = program_find(program, name);
    kernel->model.engine = &fiber_engine;
    kernel->model.sites = table->model_sites;
    kernel->model.site_count = table->sites.count;
    kernel->model.shared_buffers = kernel->shared_buffers.items;
    kernel->model.shared_buffer_count = kernel->shared_buffers.count;
    kernel->model.dynamic_shared_offset =
        round_up(kernel->model.dynamic_shared_offset, DYNAMIC_SHARED_ALIGNMENT);
  }
  locate_globals(table, program);
}

lockstep_status_t modelled_compile_mlir(const lockstep_source_t *source, MlirOperation module,
                                        const lockstep_device_t *device, void **out_compiled,
                                        lockstep_error_t *error) {
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "gpu.binary") || (op_is(op, "gpu.module") && ir_has_lowered_kernels(op)))
      return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, op,
                     "this %s is a GPU's own code, which has no meaning in MLIR; use --backend sim "
                     "or cuda, and --against a spec to check it",
                     op_name(op));
  kernel_table_t *table = NEW(kernel_table_t);
  table->finds_faults = source->options->find_faults;
  program_settings_t settings = {
      .device = device, .take_kernels = take_kernels, .self = table, .symbols = fiber_symbols};
  kernel_set_t kernels = {.self = table, .prepare = prepare, .destroy = destroy};
  TRY(modelled_compile(source, module, settings, kernels, out_compiled, error));
  link_table(table, modelled_program(*out_compiled));
  return LOCKSTEP_OK;
}
