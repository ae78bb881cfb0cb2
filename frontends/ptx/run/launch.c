/* Sets up one launch: its parameters, and the memory that each address may reach. */
#include "frontends/ptx/run/warp.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- Geometry ---- */

static int64_t volume(const int64_t *size) { return size[0] * size[1] * size[2]; }

static lockstep_status_t refuse(const ptx_kernel_t *kernel, const char *what, const int64_t *given,
                                const char *directive, const int64_t *stated,
                                lockstep_error_t *error) {
  const ptx_entry_t *entry = ptx_kernel_entry(kernel);
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
              "%s:%d: '%s' is launched with a %s of %" PRId64 "x%" PRId64 "x%" PRId64
              ", but has %s %" PRId64 ", %" PRId64 ", %" PRId64,
              kernel->module->name, entry->line, entry->name, what, given[0], given[1], given[2],
              directive, stated[0], stated[1], stated[2]);
}

static lockstep_status_t check_geometry(const ptx_kernel_t *kernel, model_launch_t *launch,
                                        lockstep_error_t *error) {
  enum { MOST_SHARED_BYTES = 227 << 10 };
  const ptx_entry_t *entry = ptx_kernel_entry(kernel);
  size_t size = sizeof launch->block;
  if (entry->required_block[0] && memcmp(entry->required_block, launch->block, size) != 0)
    return refuse(kernel, "block", launch->block, ".reqntid", entry->required_block, error);
  if (entry->largest_block[0] && volume(launch->block) > volume(entry->largest_block))
    return refuse(kernel, "block", launch->block, ".maxntid", entry->largest_block, error);

  const int64_t *cluster = entry->required_cluster;
  if (cluster[0] && volume(launch->cluster) == 1) memcpy(launch->cluster, cluster, size);
  if (cluster[0] &&
      (memcmp(cluster, launch->cluster, size) != 0 || volume(cluster) > MODEL_CLUSTER_BLOCKS))
    return refuse(kernel, "cluster", launch->cluster, ".reqnctapercluster", cluster, error);
  for (int d = 0; cluster[0] && d < 3; d++)
    if (launch->grid[d] % cluster[d])
      return refuse(kernel, "grid", launch->grid, ".reqnctapercluster", cluster, error);

  int64_t shared = kernel->model.dynamic_shared_offset + launch->dynamic_shared_bytes;
  if (shared <= MOST_SHARED_BYTES) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
              "%s:%d: '%s' needs %" PRId64 " bytes of shared memory, but the limit is %d",
              kernel->module->name, entry->line, entry->name, shared, MOST_SHARED_BYTES);
}

/* ---- The module's own memory ---- */

static void add_own(model_allocation_list_t *allocations, const char *begin, int64_t bytes,
                    const char *name, bool is_writable) {
  model_allocation_t allocation = {.begin = (uintptr_t)begin,
                                   .end = (uintptr_t)begin + (uintptr_t)bytes,
                                   .parameter = -1,
                                   .is_constant = !is_writable};
  snprintf(allocation.name, sizeof allocation.name, "%s", name);
  LIST_PUSH(allocations, allocation);
}

static void add_own_memory(const ptx_launch_t *launch, model_allocation_list_t *allocations) {
  const ptx_module_t *module = launch->kernel->module;
  add_own(allocations, launch->parameters, launch->kernel->function->parameter_bytes,
          "the kernel's parameters", false);
  LIST_EACH (item, module->variables) {
    const ptx_variable_t *variable = *item;
    if (variable->is_external) continue;
    if (variable->space == PTX_GLOBAL)
      add_own(allocations, module->globals.memory + variable->offset, variable->bytes,
              variable->name, true);
    if (variable->space == PTX_CONSTANT)
      add_own(allocations, module->constants.memory + variable->offset, variable->bytes,
              variable->name, false);
  }
}

/* ---- Homes: see compile/origins.c ---- */

typedef struct {
  const ptx_launch_t *launch;
  model_allocation_list_t *allocations;
  int64_t dynamic_shared_bytes;
} context_t;

static bool has_root(const ptx_origin_t *origin, size_t root) {
  return origin->roots[root / 64] >> root % 64 & 1;
}

static int parameter_number(const ptx_kernel_t *kernel, const ptx_variable_t *variable) {
  for (size_t i = 0; i < kernel->function->parameters.count; i++)
    if (kernel->function->parameters.items[i] == variable) return (int)i;
  return -1;
}

/* The host's address that a root stands for, or 0. */
static uintptr_t address_of(const ptx_launch_t *launch, const ptx_root_t *root) {
  const ptx_module_t *module = launch->kernel->module;
  const ptx_variable_t *variable = root->variable;
  uintptr_t value = 0;
  if (variable->space == PTX_GLOBAL) return (uintptr_t)module->globals.memory + variable->offset;
  if (variable->space == PTX_CONSTANT)
    return (uintptr_t)module->constants.memory + variable->offset;
  if (variable->space != PTX_PARAMETER) return 0;
  const char *at = launch->parameters + variable->offset + root->offset;
  if (!root->is_value) return (uintptr_t)at;
  memcpy(&value, at, sizeof value);
  return value;
}

/* Allows the access to what holds the address, and returns that; empty if nothing does. */
static ptx_home_t reach(const context_t *context, uintptr_t address, int parameter, bool writes) {
  ptx_home_t home = {.begin = UINTPTR_MAX}, exact = {0};
  LIST_EACH (allocation, *context->allocations) {
    bool is_exact = parameter >= 0 && allocation->parameter == parameter;
    bool holds = address >= allocation->begin &&
                 (address < allocation->end || (address && address == allocation->begin));
    if (!holds && !is_exact) continue;
    allocation->may_be_read = true;
    allocation->may_be_written |= writes && !allocation->is_constant;
    if (allocation->begin < home.begin) home.begin = allocation->begin;
    if (allocation->end > home.end) home.end = allocation->end;
    if (is_exact) exact = (ptx_home_t){.begin = allocation->begin, .end = allocation->end};
  }
  if (exact.end) return exact;
  return home.end ? home : (ptx_home_t){0};
}

static ptx_home_t shared_home(const context_t *context, const ptx_variable_t *variable) {
  const ptx_kernel_t *kernel = context->launch->kernel;
  int64_t offset = (int64_t)(uintptr_t)map_get(&kernel->shared_offsets, variable) - 1;
  int64_t bytes = variable->bytes;
  if (variable->is_external) {
    offset = kernel->model.dynamic_shared_offset;
    bytes = context->dynamic_shared_bytes;
  }
  return (ptx_home_t){(uintptr_t)offset, (uintptr_t)(offset + bytes), true};
}

/* Empty, and not shared, if the root is no pointer for this origin. */
static ptx_home_t home_of_root(const context_t *context, const ptx_origin_t *origin,
                               const ptx_root_t *root) {
  ptx_space_t space = root->variable->space;
  if (space == PTX_SHARED && origin->space != PTX_GLOBAL)
    return shared_home(context, root->variable);
  if (origin->space == PTX_SHARED) return (ptx_home_t){0};
  const ptx_launch_t *launch = context->launch;
  int parameter = root->is_value && !root->variable->is_array
                      ? parameter_number(launch->kernel, root->variable)
                      : -1;
  return reach(context, address_of(launch, root), parameter, origin->is_written);
}

static void reach_everything(const context_t *context, bool writes) {
  LIST_EACH (allocation, *context->allocations) {
    allocation->may_be_read = true;
    allocation->may_be_written |= writes && !allocation->is_constant;
  }
}

/* A map that is a parameter begins with its tensor's address. Any other may name any tensor. */
static void reach_tensors(const context_t *context, const ptx_origin_t *origin) {
  const ptx_kernel_t *kernel = context->launch->kernel;
  bool is_known = !has_root(origin, PTX_LOADED) && !has_root(origin, PTX_ANY_ROOT), any = false;
  reach_everything(context, false);
  for (size_t i = 0; i < kernel->roots.count; i++) {
    ptx_root_t root = kernel->roots.items[i];
    if (!has_root(origin, i)) continue;
    any = true;
    is_known &= root.variable->space == PTX_PARAMETER && !root.is_value &&
                root.variable->bytes == MODEL_TENSOR_MAP_BYTES;
    root.is_value = true;
    if (is_known) reach(context, address_of(context->launch, &root), -1, origin->is_written);
  }
  if (!is_known || !any) reach_everything(context, origin->is_written);
}

static ptx_home_t find_home(const context_t *context, const ptx_origin_t *origin) {
  const ptx_kernel_t *kernel = context->launch->kernel;
  ptx_home_t home = {0};
  if (origin->is_tensor_map) reach_tensors(context, origin);
  if (origin->is_tensor_map || origin->space == PTX_LOCAL || origin->space == PTX_CLUSTER_SHARED)
    return home;
  int homes = 0;
  bool may_be_local = false;
  for (size_t i = 0; i < kernel->roots.count; i++) {
    if (!has_root(origin, i)) continue;
    may_be_local |= kernel->roots.items[i].variable->space == PTX_LOCAL;
    ptx_home_t own = home_of_root(context, origin, &kernel->roots.items[i]);
    if ((!own.end && !own.is_shared) || (own.begin == home.begin && own.end == home.end)) continue;
    home = own;
    homes++;
  }
  bool is_known = !has_root(origin, PTX_LOADED) && !has_root(origin, PTX_ANY_ROOT);
  if ((!is_known || (!homes && !may_be_local)) && origin->space != PTX_SHARED)
    reach_everything(context, origin->is_written);
  return is_known && homes == 1 ? home : (ptx_home_t){0};
}

lockstep_status_t ptx_prepare_launch(const ptx_kernel_t *kernel, void *const *parameters,
                                     model_allocation_list_t *allocations, model_launch_t *launch,
                                     lockstep_error_t *error) {
  enum { ALIGNMENT = 256 };
  TRY(check_geometry(kernel, launch, error));
  const ptx_function_t *function = kernel->function;
  size_t head = sizeof(ptx_launch_t) + kernel->origins.count * sizeof(ptx_home_t);
  ptx_launch_t *own = alloc_array(1, head + ALIGNMENT + (size_t)function->parameter_bytes);
  own->kernel = kernel;
  own->homes = (ptx_home_t *)(own + 1);
  own->parameters = (char *)(uintptr_t)round_up((int64_t)((uintptr_t)own + head), ALIGNMENT);
  for (size_t i = 0; i < function->parameters.count; i++) {
    const ptx_variable_t *variable = function->parameters.items[i];
    memcpy(own->parameters + variable->offset, parameters[i], (size_t)variable->bytes);
  }

  add_own_memory(own, allocations);
  context_t context = {own, allocations, launch->dynamic_shared_bytes};
  for (size_t i = 0; i < kernel->origins.count; i++)
    own->homes[i] = find_home(&context, &kernel->origins.items[i]);
  launch->kernel = &kernel->model;
  launch->arguments = own;
  launch->allocations = allocations->items;
  launch->allocation_count = allocations->count;
  return LOCKSTEP_OK;
}
