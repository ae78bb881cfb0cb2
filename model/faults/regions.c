/* The global memory that a launch can reach, and the names of places in any memory. */
#include "jit/runtime.h"
#include "model/faults/faults.h"
#include "support/tensor.h"

#include <inttypes.h>
#include <stdio.h>

/* A parameter's memory. False if it has none. */
static bool view_parameter(const grid_t *grid, const variable_t *variable, view_t *view) {
  void **slots = grid->parameters + variable->position;
  DLTensor *tensor = &view->tensor;
  *tensor = (DLTensor){.ndim = variable->rank,
                       .dtype = {kDLUInt, 8, (uint16_t)variable->element_bytes},
                       .shape = view->shape,
                       .strides = view->strides};
  if (variable->kind == MEMREF_PARAMETER) {
    tensor->data = (void *)(*(uintptr_t *)slots[1] +
                            (uintptr_t)(*(int64_t *)slots[2] * variable->element_bytes));
    for (int d = 0; d < variable->rank; d++) {
      view->shape[d] = *(int64_t *)slots[3 + d];
      view->strides[d] = *(int64_t *)slots[3 + variable->rank + d];
    }
  } else if (variable->kind == TENSOR_MAP_PARAMETER) {
    const lockstep_tensor_map_t *map = *(lockstep_tensor_map_t **)slots[0];
    tensor->data = map->data;
    tensor->ndim = (int)map->rank;
    tensor->dtype.lanes = (uint16_t)map->element_bytes;
    for (int d = 0; d < map->rank; d++) {
      view->shape[map->rank - 1 - d] = map->sizes[d];
      view->strides[map->rank - 1 - d] = map->strides[d] / map->element_bytes;
    }
  }
  return tensor->data && tensor_count(tensor) > 0;
}

/* The host may have written since the last launch, which shows where the poison is gone. Returns
 * whether any byte of the region is still unwritten. */
static bool settle(const region_t *region, const block_t *block) {
  bool any = false;
  for (size_t word = (region->begin - region->origin) / 8; word * 8 < region->end - region->origin;
       word++) {
    if (block->written[word] == UINT8_MAX) continue;
    size_t count = (size_t)min_i64(8, (int64_t)(block->bytes - word * 8));
    uint64_t bits = LOCKSTEP_FRESH_BITS;
    memcpy(&bits, block->address + word * 8, count);
    for (size_t i = 0; bits != LOCKSTEP_FRESH_BITS && i < count; i++)
      if (!(block->written[word] >> i & 1) && (uint8_t)((bits ^ LOCKSTEP_FRESH_BITS) >> 8 * i))
        block->written[word] = UINT8_MAX;
    any |= (uint8_t)(block->written[word] | UINT8_MAX << count) != UINT8_MAX;
  }
  return any;
}

static int by_begin(const void *a, const void *b) {
  uintptr_t x = ((const region_t *)a)->begin, y = ((const region_t *)b)->begin;
  return (x > y) - (x < y);
}

/* Parameters that overlap are one region. */
static void find_regions(const grid_t *grid, watch_t *watch) {
  view_t view;
  LIST_EACH (variable, grid->kernel->variables) {
    if (!view_parameter(grid, variable, &view)) continue;
    span_t span = tensor_span(&view.tensor);
    LIST_PUSH(&watch->regions,
              (region_t){.begin = (uintptr_t)span.begin, .end = (uintptr_t)span.end});
  }
  if (!watch->regions.count) return;
  region_t *regions = watch->regions.items, *last = regions;
  qsort(regions, watch->regions.count, sizeof *regions, by_begin);
  LIST_EACH (region, watch->regions) {
    if (region->begin >= last->end)
      *++last = *region;
    else if (region->end > last->end)
      last->end = region->end;
  }
  watch->regions.count = (size_t)(last + 1 - regions);
}

static int bits_for(int64_t count) {
  return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

watch_t *watch_create(const grid_t *grid, bool is_threaded) {
  watch_t *watch = NEW(watch_t);
  watch->is_threaded = is_threaded;
  watch->agent_bits = bits_for((int64_t)grid->cluster_blocks *
                               (STREAM_COUNT * grid->block_threads + MOST_MBARRIERS));
  watch->site_shift = 63 - bits_for((int64_t)grid->site_count);
  watch->time_bits = (int)max_i64(
      min_i64(watch->site_shift - bits_for(grid->clusters) - watch->agent_bits, 32), 1);
  find_regions(grid, watch);
  LIST_EACH (region, watch->regions) {
    const block_t *block = runtime_find_block((void *)region->begin);
    region->origin = block ? (uintptr_t)block->address : 0;
    if (block && block->written && region->end <= region->origin + block->bytes &&
        settle(region, block))
      region->written = block->written;
    uint64_t parameters = 0;
    bool is_written = false;
    view_t view;
    LIST_EACH (variable, grid->kernel->variables) {
      if (!view_parameter(grid, variable, &view) ||
          (uintptr_t)view.tensor.data - region->begin >= region->end - region->begin)
        continue;
      parameters |= UINT64_C(1) << min_i64(variable - grid->kernel->variables.items, 63);
      is_written |= variable->written;
    }
    if (is_written) region->pages = NEW_ARRAY(page_t, page_count(region));
    if (is_written || region->written) watch->watched |= parameters;
  }
  return watch;
}

void watch_destroy(watch_t *watch) {
  if (!watch) return;
  LIST_EACH (region, watch->regions) region_close(region);
  LIST_FREE(&watch->regions);
  atomics_free(&watch->atomics);
  free(watch);
}

/* ---- Names ---- */

const variable_t *shared_buffer_at(const kernel_t *kernel, int64_t offset) {
  LIST_EACH (variable, kernel->variables)
    if (variable->kind == SHARED_BUFFER && offset >= variable->position &&
        offset < variable->position + variable->bytes)
      return variable;
  return NULL;
}

/* Takes the largest stride first, which is right for any layout that does not overlap itself. */
static void name_element(location_t *location, const DLTensor *tensor, uintptr_t address) {
  int64_t index[LOCKSTEP_MAX_RANK] = {0},
          rest = (int64_t)(address - (uintptr_t)tensor->data) / dtype_bytes(tensor->dtype);
  for (int round = 0; round < tensor->ndim; round++) {
    int best = -1;
    for (int d = 0; d < tensor->ndim; d++)
      if (tensor->shape[d] > 1 && tensor->strides[d] > 0 && tensor->strides[d] <= rest &&
          (best < 0 || tensor->strides[d] > tensor->strides[best]))
        best = d;
    if (best < 0) break;
    index[best] = rest / tensor->strides[best];
    rest %= tensor->strides[best];
  }
  text_t text = {0};
  for (int d = 0; d < tensor->ndim; d++) text_printf(&text, "%s%" PRId64, d ? ", " : "", index[d]);
  snprintf(location->index, sizeof location->index, "[%s]", text_string(&text));
  text_free(&text);
}

static bool holds(const DLTensor *tensor, uintptr_t address) {
  span_t span = tensor_span(tensor);
  return address >= (uintptr_t)span.begin && address < (uintptr_t)span.end;
}

static void locate_shared(location_t *location, const thread_t *thread, uintptr_t address) {
  const cluster_t *cluster = thread->cta->cluster;
  int64_t offset = (int64_t)(address - (uintptr_t)cluster->shared), rank = offset / cluster->window;
  offset %= cluster->window;
  const variable_t *variable = shared_buffer_at(cluster->grid->kernel, offset);
  int length = snprintf(location->buffer, sizeof location->buffer, "%s",
                        variable ? variable->name : "dynamic shared memory");
  if (rank != thread->cta->rank && length < (int)sizeof location->buffer)
    snprintf(location->buffer + length, sizeof location->buffer - (size_t)length,
             " in the cluster's block %d", (int)rank);
  if (!variable) {
    snprintf(location->index, sizeof location->index, "byte %" PRId64,
             offset - (thread->record[ID_DYNAMIC_SHARED] - thread->record[ID_SHARED]));
    return;
  }
  view_t view;
  view_init_dense(&view, (void *)(address - (uintptr_t)(offset - variable->position)), HOST_DEVICE,
                  (DLDataType){kDLUInt, 8, (uint16_t)variable->element_bytes}, variable->rank,
                  variable->shape);
  name_element(location, &view.tensor, address);
}

location_t locate(const thread_t *thread, uintptr_t address) {
  const cluster_t *cluster = thread->cta->cluster;
  const lockstep_invocation_t *invocation = cluster->grid->invocation;
  location_t location = {"memory that the kernel was not given", "an element"};
  if (address - (uintptr_t)cluster->shared < cluster->shared_capacity)
    locate_shared(&location, thread, address);
  LIST_EACH (buffer, thread->privates) {
    if (address - buffer->address >= (uintptr_t)buffer->bytes) continue;
    snprintf(location.buffer, sizeof location.buffer, "a private %s", buffer->site->text);
    snprintf(location.index, sizeof location.index, "element %" PRId64,
             (int64_t)(address - buffer->address) / buffer->site->bytes);
  }
  view_t view;
  LIST_EACH (variable, cluster->grid->kernel->variables) {
    if (!view_parameter(cluster->grid, variable, &view) || !holds(&view.tensor, address)) continue;
    snprintf(location.buffer, sizeof location.buffer, "%s", variable->name);
    name_element(&location, &view.tensor, address);
  }
  for (size_t i = 0; i < invocation->argument_count; i++) {
    if (!invocation->arguments[i].ndim || !holds(&invocation->arguments[i], address)) continue;
    snprintf(location.buffer, sizeof location.buffer, "argument %zu", i);
    name_element(&location, &invocation->arguments[i], address);
  }
  return location;
}
