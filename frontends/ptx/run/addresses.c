/* From PTX's addresses to the host's.
 *
 * A global address is the host's own. A shared one has 32 bits: the block's rank, and an offset. A
 * local, constant or parameter address is an offset. As generic addresses, shared and local ones
 * lie in windows that are no host's memory, and the other two are the host's. */
#include "frontends/ptx/run/warp.h"

#include <inttypes.h>
#include <stdio.h>

/* The block's own memory may be named with or without its rank. */
static inline uintptr_t resolve_shared(const model_warp_t *warp, uint32_t address, bool is_own) {
  const model_cluster_t *cluster = warp->cluster;
  uint32_t rank = address >> MODEL_RANK_SHIFT, offset = address & ((1U << MODEL_RANK_SHIFT) - 1);
  if (is_own && !rank) rank = (uint32_t)warp->block->rank;
  bool is_valid =
      is_own ? rank == (uint32_t)warp->block->rank : rank < (uint32_t)cluster->grid->cluster_blocks;
  if (!is_valid || offset >= MODEL_SHARED_WINDOW) return MODEL_WILD_SHARED | address;
  return (uintptr_t)cluster->blocks[rank].shared + offset;
}

uintptr_t ptx_resolve_one(const ptx_warp_t *w, ptx_space_t space, uint64_t address) {
  switch (space) {
  case PTX_SHARED: return resolve_shared(w->model, (uint32_t)address, true);
  case PTX_CLUSTER_SHARED: return resolve_shared(w->model, (uint32_t)address, false);
  case PTX_LOCAL: return PTX_LOCAL_WINDOW + (uint32_t)address;
  case PTX_CONSTANT: return (uintptr_t)w->kernel->module->constants.memory + address;
  case PTX_PARAMETER: return (uintptr_t)w->launch->parameters + address;
  case PTX_GLOBAL: return address;
  default: break;
  }
  /* With its offset, an address may fall a little short of its window. */
  uint64_t within = address - PTX_SHARED_WINDOW;
  if (within + INT32_MAX > (uint64_t)UINT32_MAX + INT32_MAX) return address;
  return resolve_shared(w->model, (uint32_t)within, false);
}

MODEL_VECTORISED static uint32_t resolve(const ptx_warp_t *w, const ptx_instruction_t *in,
                                         const ptx_address_t *address, uint32_t lanes,
                                         uintptr_t *restrict out) {
  const uint32_t *low = ptx_operand(w, in, address->word);
  const uint32_t *high = ptx_operand(w, in, address->word + 1);
  uint64_t offset = (uint64_t)address->offset;

  /* The two commonest cases are tried for all lanes at once. */
  if (address->space == PTX_SHARED) {
    uint32_t own = (uint32_t)w->model->block->rank << MODEL_RANK_SHIFT, bits = 0;
    uintptr_t shared = (uintptr_t)w->model->block->shared;
    for (int lane = 0; lane < MODEL_LANES; lane++) {
      uint32_t within = low[lane] + (uint32_t)offset - own;
      out[lane] = shared + within;
      bits |= within & -(lanes >> lane & 1);
    }
    if (bits < MODEL_SHARED_WINDOW) return 0;
  } else if (address->space <= PTX_GLOBAL) {
    uint32_t bits = 0;
    for (int lane = 0; lane < MODEL_LANES; lane++) {
      out[lane] = (low[lane] | (uint64_t)high[lane] << 32) + offset;
      bits |= high[lane] & -(lanes >> lane & 1);
    }
    if (address->space == PTX_GLOBAL || !(bits >> (PTX_WINDOW_SHIFT - 32))) return 0;
  }
  uint32_t local = 0;
  FOR_EACH_LANE (lane, lanes) {
    out[lane] =
        ptx_resolve_one(w, address->space, (low[lane] | (uint64_t)high[lane] << 32) + offset);
    local |= (uint32_t)ptx_is_local(out[lane]) << lane;
  }
  return local;
}

uint32_t ptx_resolve(const ptx_warp_t *w, const ptx_instruction_t *in, int address, uint32_t lanes,
                     uintptr_t *out_addresses) {
  return resolve(w, in, &in->addresses[address], lanes, out_addresses);
}

model_access_t ptx_begin_access(const ptx_warp_t *w, const ptx_instruction_t *in, int address,
                                uint32_t lanes, const uintptr_t *addresses) {
  const ptx_home_t *home = &w->launch->homes[in->addresses[address].origin];
  uintptr_t base = home->is_shared ? (uintptr_t)w->model->block->shared : 0;
  return (model_access_t){.site = in->site,
                          .lanes = lanes,
                          .addresses = addresses,
                          .begin = base + home->begin,
                          .end = base + home->end};
}

void ptx_count_access(const ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                      const uintptr_t *addresses) {
  ptx_space_t space = in->addresses[0].space;
  if (space == PTX_CONSTANT || space == PTX_PARAMETER) return;
  model_count_request(w->model, &(model_request_t){.site = in->site,
                                                   .role = in->site->role,
                                                   .lanes = lanes,
                                                   .addresses = addresses,
                                                   .bytes = in->site->bytes});
}

/* ---- Local memory ---- */

bool ptx_grow_stack(ptx_stack_t *stack, uint64_t top) {
  if (top > stack->bytes) return false;
  if (top > stack->top) {
    memset(stack->memory + stack->top, MODEL_POISON_BYTE, top - stack->top);
    memset(stack->written + stack->top, false, top - stack->top);
  }
  stack->top = (uint32_t)top;
  return true;
}

model_location_t ptx_locate_local(uintptr_t address) {
  model_location_t location = {.buffer = "its local memory"};
  snprintf(location.index, sizeof location.index, "byte %" PRId32, (int32_t)address);
  return location;
}

static bool is_in_stack(const ptx_stack_t *stack, uintptr_t address, size_t bytes) {
  return ptx_is_local(address) && address - PTX_LOCAL_WINDOW + bytes <= stack->top;
}

char *ptx_find_local(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane, uintptr_t address,
                     int64_t bytes) {
  const ptx_stack_t *stack = &w->stacks[lane];
  bool is_inside = is_in_stack(stack, address, (size_t)bytes);
  if (is_inside && address % (uintptr_t)bytes == 0) return stack->memory + (uint32_t)address;
  model_location_t location = ptx_locate_local(address);
  model_report_at(ptx_thread(w, lane), in->site, LOCKSTEP_FAULT_OUT_OF_BOUNDS, &location,
                  is_inside ? ", which is misaligned" : ", which reaches past its variables");
  return NULL;
}

/* ---- Reading for the model's own functions ---- */

static const void *find_bytes(const ptx_warp_t *w, uint32_t lane, uintptr_t address, size_t bytes) {
  const ptx_stack_t *stack = &w->stacks[lane];
  if (ptx_is_local(address))
    return is_in_stack(stack, address, bytes) ? stack->memory + (uint32_t)address : NULL;
  if (model_owner_of(w->model->cluster, address, (int64_t)bytes)) return (void *)address;
  const model_launch_t *launch = w->model->cluster->grid->launch;
  for (size_t i = 0; i < launch->allocation_count; i++) {
    const model_allocation_t *allocation = &launch->allocations[i];
    if (address >= allocation->begin && address < allocation->end &&
        bytes <= allocation->end - address)
      return (void *)address;
  }
  return NULL;
}

bool ptx_peek(const ptx_warp_t *w, uint32_t lane, uint64_t address, void *out, size_t bytes) {
  const void *found = find_bytes(w, lane, ptx_resolve_one(w, PTX_GENERIC, address), bytes);
  if (found) memcpy(out, found, bytes);
  return found;
}

bool ptx_peek_string(const ptx_warp_t *w, uint32_t lane, uint64_t address, text_t *out) {
  enum { MOST_LENGTH = 1 << 16 };
  for (char byte = 0; out->size < MOST_LENGTH && ptx_peek(w, lane, address++, &byte, 1);) {
    if (!byte) return true;
    text_append(out, &byte, 1);
  }
  return false;
}
