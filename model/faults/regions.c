/* The global memory that a launch can reach, and which of it has been written. */
#include "model/faults/faults.h"

uintptr_t region_find_unwritten(const region_t *region, uintptr_t address, uintptr_t end) {
  while (address < end) {
    size_t bit = address - region->origin;
    if (bit % 8 == 0 && region->written[bit / 8] == UINT8_MAX)
      address += 8;
    else if (region->written[bit / 8] >> bit % 8 & 1)
      address++;
    else
      return address;
  }
  return end;
}

void region_mark(const region_t *region, uintptr_t address, uintptr_t end, bool written) {
  while (address < end) {
    size_t bit = address - region->origin, whole_bytes = bit % 8 ? 0 : (end - address) / 8;
    if (whole_bytes > 2) {
      memset(&region->written[bit / 8], written ? UINT8_MAX : 0, whole_bytes);
      address += 8 * whole_bytes;
      continue;
    }
    size_t count = (size_t)min_i64(8 - (int64_t)(bit % 8), (int64_t)(end - address));
    uint8_t mask = (uint8_t)(((1U << count) - 1) << bit % 8);
    if (written)
      region->written[bit / 8] |= mask;
    else
      region->written[bit / 8] &= (uint8_t)~mask;
    address += count;
  }
}

/* The host may have written since the last launch, which shows where the pattern is gone. Returns
 * whether any byte is still unwritten. */
static bool note_writes_of_host(const region_t *region) {
  bool any = false;
  for (size_t word = (region->begin - region->origin) / 8; word * 8 < region->end - region->origin;
       word++) {
    if (region->written[word] == UINT8_MAX) continue;
    uintptr_t address = region->origin + word * 8;
    size_t count = (size_t)min_i64(8, (int64_t)(region->end - address));
    uint64_t bits = LOCKSTEP_FRESH_BITS;
    memcpy(&bits, (void *)address, count);
    uint64_t changed = bits ^ LOCKSTEP_FRESH_BITS;
    for (size_t i = 0; changed && i < count; i++)
      if (!(region->written[word] >> i & 1) && (uint8_t)(changed >> 8 * i))
        region->written[word] = UINT8_MAX;
    any |= (uint8_t)(region->written[word] | UINT8_MAX << count) != UINT8_MAX;
  }
  return any;
}

static int by_begin(const void *first, const void *second) {
  const model_allocation_t *a = *(const model_allocation_t *const *)first;
  const model_allocation_t *b = *(const model_allocation_t *const *)second;
  return (a->begin > b->begin) - (a->begin < b->begin);
}

/* Makes one region of the first allocations that overlap, and returns how many those are. */
static size_t add_region(const model_grid_t *grid, model_memory_t *memory,
                         const model_allocation_t **sorted, size_t count) {
  region_t region = {.begin = sorted[0]->begin, .end = sorted[0]->end};
  const model_allocation_t *tracked = NULL;
  bool is_reachable = false;
  size_t taken = 0;
  for (; taken < count && sorted[taken]->begin < region.end; taken++) {
    const model_allocation_t *allocation = sorted[taken];
    if (allocation->end > region.end) region.end = allocation->end;
    if (allocation->written) tracked = allocation;
    region.is_writable |= allocation->may_be_written;
    is_reachable |= allocation->may_be_read || allocation->may_be_written;
  }
  if (!is_reachable) return taken;

  /* A page's lock must cover whole bytes of the bitmap. */
  if (grid->watches && tracked && tracked->begin == region.begin && tracked->end == region.end &&
      tracked->origin % 8 == 0) {
    region.written = tracked->written;
    region.origin = tracked->origin;
    if (!note_writes_of_host(&region)) region.written = NULL;
  }
  if (grid->watches && (region.is_writable || grid->launch->visit_footprint))
    region.pages = NEW_ARRAY(shadow_page_t, region_page_count(&region));
  LIST_PUSH(&memory->regions, region);
  return taken;
}

static int bits_for(int64_t count) {
  return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

model_memory_t *model_memory_create(const model_grid_t *grid, bool is_threaded) {
  model_memory_t *memory = NEW(model_memory_t);
  memory->is_threaded = is_threaded;
  int64_t agents = (int64_t)STREAM_COUNT * grid->block_threads + MOST_MBARRIERS;
  memory->agent_bits = bits_for(grid->cluster_blocks * agents);
  memory->site_shift = 63 - bits_for((int64_t)grid->kernel->site_count);
  int spare_bits = memory->site_shift - bits_for(grid->clusters) - memory->agent_bits;
  memory->time_bits = (int)max_i64(min_i64(spare_bits, 32), 1);

  const model_launch_t *launch = grid->launch;
  const model_allocation_t **sorted =
      NEW_ARRAY(const model_allocation_t *, launch->allocation_count);
  size_t count = 0;
  for (size_t i = 0; i < launch->allocation_count; i++)
    if (launch->allocations[i].begin < launch->allocations[i].end)
      sorted[count++] = &launch->allocations[i];
  qsort((void *)sorted, count, sizeof *sorted, by_begin);
  for (size_t i = 0; i < count;) i += add_region(grid, memory, sorted + i, count - i);
  free((void *)sorted);
  return memory;
}

const region_t *model_memory_find(const model_memory_t *memory, uintptr_t address, int64_t bytes) {
  size_t low = 0, high = memory->regions.count;
  while (low < high) {
    const region_t *region = &memory->regions.items[(low + high) / 2];
    if (address < region->begin)
      high = (low + high) / 2;
    else if (address >= region->end)
      low = (low + high) / 2 + 1;
    else
      return (uintptr_t)bytes <= region->end - address ? region : NULL;
  }
  return NULL;
}

void model_memory_visit_footprint(const model_grid_t *grid) {
  LIST_EACH (region, grid->memory->regions)
    for (size_t p = 0; region->pages && p < region_page_count(region); p++)
      shadow_visit_page(grid, &region->pages[p], (region->begin / PAGE_BYTES + p) * PAGE_BYTES);
}

void model_memory_destroy(model_memory_t *memory) {
  if (!memory) return;
  LIST_EACH (region, memory->regions) shadow_free_pages(region);
  LIST_FREE(&memory->regions);
  releases_free(&memory->releases);
  free(memory);
}
