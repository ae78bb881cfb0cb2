/* What a report calls an address, or a site. */
#include "model/faults/faults.h"
#include "support/tensor.h"

#include <inttypes.h>
#include <stdio.h>

void names_append_place(text_t *text, const model_site_t *site) {
  if (!site->line) return;
  text_printf(text, "%s:%d:%d: ", site->file ? site->file : "", site->line, site->column);
}

void names_append_line(text_t *text, const model_site_t *site) {
  if (site->line)
    text_printf(text, "line %d", site->line);
  else
    text_printf(text, "line %d of the PTX", site->ptx_line);
}

const model_shared_buffer_t *names_shared_buffer(const model_kernel_t *kernel, int64_t offset) {
  for (size_t i = 0; i < kernel->shared_buffer_count; i++) {
    const model_shared_buffer_t *buffer = &kernel->shared_buffers[i];
    if (offset >= buffer->offset && offset < buffer->offset + buffer->bytes) return buffer;
  }
  return NULL;
}

static void name_byte(model_location_t *location, int64_t byte) {
  snprintf(location->index, sizeof location->index, "byte %" PRId64, byte);
}

/* The dimension with the largest stride that is no more than `rest`, or -1. */
static int widest_dimension(const DLTensor *tensor, int64_t rest) {
  int widest = -1;
  for (int d = 0; d < tensor->ndim; d++) {
    bool counts = tensor->shape[d] > 1 || tensor->ndim == 1;
    if (!counts || tensor->strides[d] <= 0 || tensor->strides[d] > rest) continue;
    if (widest < 0 || tensor->strides[d] > tensor->strides[widest]) widest = d;
  }
  return widest;
}

/* Takes the largest stride first, which is right for any layout that does not overlap itself. */
static void name_element(model_location_t *location, const DLTensor *tensor, uintptr_t address) {
  int64_t byte = (int64_t)(address - (uintptr_t)tensor->data);
  int64_t index[LOCKSTEP_MAX_RANK] = {0}, rest = byte / max_i64(dtype_bytes(tensor->dtype), 1);
  for (int d = 0; (d = widest_dimension(tensor, rest)) >= 0; rest %= tensor->strides[d])
    index[d] = rest / tensor->strides[d];
  if (byte < 0 || rest) {
    name_byte(location, byte);
    return;
  }
  text_t text = {0};
  for (int d = 0; d < tensor->ndim; d++) text_printf(&text, "%s%" PRId64, d ? ", " : "", index[d]);
  snprintf(location->index, sizeof location->index, "[%s]", text_string(&text));
  text_free(&text);
}

/* A wild address is taken as one in the thread's own block. */
static int64_t shared_offset(const model_thread_t *thread, uintptr_t address, uintptr_t window) {
  if (!(address & MODEL_WILD_SHARED)) return (int64_t)(address - window);
  int32_t own_bits = thread->warp->block->rank << MODEL_RANK_SHIFT;
  return (int64_t)(int32_t)address - own_bits;
}

static model_location_t locate_shared(const model_thread_t *thread, uintptr_t home,
                                      uintptr_t address) {
  const model_cluster_t *cluster = model_cluster_of(thread);
  const model_kernel_t *kernel = cluster->grid->kernel;
  uintptr_t window = home & -(uintptr_t)cluster->window;
  if (home & MODEL_WILD_SHARED) window = (uintptr_t)thread->warp->block->shared;
  int64_t rank = (int64_t)(window - (uintptr_t)cluster->shared) / cluster->window;
  int64_t offset = shared_offset(thread, address, window);
  int64_t home_offset = shared_offset(thread, home, window);
  const model_shared_buffer_t *buffer = names_shared_buffer(kernel, home_offset);
  bool is_dynamic = !buffer && home_offset >= kernel->dynamic_shared_offset &&
                    cluster->grid->launch->dynamic_shared_bytes;

  model_location_t location;
  text_t name = {0};
  if (buffer)
    text_printf(&name, "%s", buffer->name);
  else
    text_printf(&name, "%sshared memory", is_dynamic ? "dynamic " : "");
  if (rank != thread->warp->block->rank)
    text_printf(&name, " in the cluster's block %d", (int)rank);
  snprintf(location.buffer, sizeof location.buffer, "%s", name.data);
  text_free(&name);

  if (buffer) offset -= buffer->offset;
  if (is_dynamic) offset -= kernel->dynamic_shared_offset;
  name_byte(&location, offset);
  if (!buffer || !buffer->element_bytes) return location;
  view_t view;
  DLDataType element = {kDLUInt, 8, (uint16_t)buffer->element_bytes};
  view_init_dense(&view, NULL, HOST_DEVICE, element, buffer->rank, buffer->shape);
  name_element(&location, &view.tensor, (uintptr_t)offset);
  return location;
}

/* The last that holds the address, or else the last that ends shortly before it. */
static const model_allocation_t *find_allocation(const model_launch_t *launch, uintptr_t address) {
  enum { NEARBY_BYTES = 256 }; /* the alignment of allocations, so no other begins in between */
  const model_allocation_t *nearby = NULL;
  for (size_t i = launch->allocation_count; i-- > 0;) {
    const model_allocation_t *allocation = &launch->allocations[i];
    if (address >= allocation->begin && address < allocation->end) return allocation;
    if (!nearby && address - allocation->end < NEARBY_BYTES) nearby = allocation;
  }
  return nearby;
}

enum { NEAR_NULL_BYTES = 1 << 20 };

model_location_t names_locate_from(const model_thread_t *thread, uintptr_t home,
                                   uintptr_t address) {
  if (model_is_shared(model_cluster_of(thread), home)) return locate_shared(thread, home, address);
  model_location_t location = {.buffer = "memory that the kernel was not given"};
  const model_allocation_t *allocation = find_allocation(model_grid_of(thread)->launch, home);
  if (!allocation) {
    /* Other addresses differ from run to run. */
    if (address < NEAR_NULL_BYTES) {
      snprintf(location.buffer, sizeof location.buffer, "a null pointer");
      name_byte(&location, (int64_t)address);
    } else {
      snprintf(location.index, sizeof location.index, "an element");
    }
    return location;
  }
  snprintf(location.buffer, sizeof location.buffer, "%s", allocation->name);
  if (allocation->view)
    name_element(&location, allocation->view, address);
  else
    name_byte(&location, (int64_t)(address - allocation->begin));
  return location;
}

model_location_t model_locate(const model_thread_t *thread, uintptr_t address) {
  return names_locate_from(thread, address, address);
}
