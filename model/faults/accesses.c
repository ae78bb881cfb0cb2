/* Finds the memory that an access lands in, and checks all but its order. No access gets past this
 * file unless it lies in the launch's memory, so a kernel cannot harm the host. */
#include "model/faults/faults.h"

#include <inttypes.h>
#include <stdio.h>

static bool report_outside(const touch_t *touch, uintptr_t address, const char *problem) {
  findings_report_access(touch, LOCKSTEP_FAULT_OUT_OF_BOUNDS, address, problem);
  return false;
}

static bool report_misaligned(const touch_t *touch, uintptr_t address, int64_t alignment) {
  char problem[96];
  snprintf(problem, sizeof problem,
           ", which is misaligned: its address must be a multiple of %" PRId64, alignment);
  return report_outside(touch, address, problem);
}

void model_report_misaligned(model_thread_t *thread, const model_site_t *site, uintptr_t address,
                             int64_t alignment) {
  touch_t touch = touch_by(thread, site, STREAM_OWN, site->role);
  report_misaligned(&touch, address, alignment);
}

static inline bool is_aligned(const touch_t *touch, uintptr_t address, int64_t alignment) {
  return !(address & (uintptr_t)(alignment - 1)) || report_misaligned(touch, address, alignment);
}

/* For memory in which no access can race. */
static void touch_unshadowed(const touch_t *touch, const region_t *region, uintptr_t address,
                             int64_t bytes) {
  if (touch->value) region_copy_small((void *)address, touch->value, (size_t)bytes);
  if (!region || !region->written || touch->may_read_unwritten) return;
  uintptr_t end = address + (uintptr_t)bytes;
  uintptr_t unwritten = region_first_unwritten(region, address, end);
  if (unwritten < end)
    findings_report_access(touch, LOCKSTEP_FAULT_UNINITIALIZED, unwritten,
                           ", which nothing has written");
}

/* ---- Another block's shared memory ---- */

static void note_visit(const touch_t *touch, const model_block_t *owner, uintptr_t address) {
  model_shadow_t *shadow = owner->cluster->shadow;
  if (!owner->running_threads)
    findings_report_access(touch, LOCKSTEP_FAULT_RACE, address, ", which has exited");
  /* The mbarrier of a copy is covered by the copy's data. */
  if (touch->leaves_no_trace) return;
  model_gathering_add_time(&shadow->visitors[owner->rank], touch->agent, touch->time);
  shadow->visitor_sites[owner->rank] = touch->site;
}

void model_visitors_forget(model_cluster_t *cluster) {
  for (int rank = 0; rank < MODEL_CLUSTER_BLOCKS; rank++)
    model_gathering_clear(&cluster->shadow->visitors[rank]);
}

/* The first agent with a visit that no thread of the block knows to be over, or -1. */
static int find_lingering_visitor(model_block_t *block, const model_clock_t *visits) {
  const model_cluster_t *cluster = block->cluster;
  model_knowledge_t known = model_knowledge_pool(block->threads, cluster->grid->block_threads);
  int lingering = -1;
  for (int agent = 0; lingering < 0 && agent < visits->count; agent++) {
    uint32_t time = visits->times[agent];
    if (time <= clock_time(known.clock, (uint64_t)agent)) continue;
    if (!known.edges ||
        !releases_lead_to(block->threads, known.edges, cluster->number, agent, time))
      lingering = agent;
  }
  model_knowledge_forget(&known);
  return lingering;
}

void model_visitors_check(model_block_t *block) {
  const model_cluster_t *cluster = block->cluster;
  const model_clock_t *visits = cluster->shadow->visitors[block->rank].knowledge.clock;
  int agent = visits ? find_lingering_visitor(block, visits) : -1;
  if (agent < 0) return;
  model_report(
      agent < cluster->thread_count ? &cluster->threads[agent] : block->threads,
      cluster->shadow->visitor_sites[block->rank], LOCKSTEP_FAULT_RACE,
      "has an access to the shared memory of the cluster's block %d, which may have exited by then",
      block->rank);
}

/* ---- One thread ---- */

bool touch_shared(const touch_t *touch, uintptr_t address, int64_t bytes, int64_t alignment) {
  model_cluster_t *cluster = model_cluster_of(touch->thread);
  const model_kernel_t *kernel = cluster->grid->kernel;
  const model_block_t *owner = model_owner_of(cluster, address, 0);
  int64_t offset = (int64_t)(address & (uintptr_t)(cluster->window - 1));
  if (owner && offset < kernel->dynamic_shared_offset) {
    const model_shared_buffer_t *buffer = names_shared_buffer(kernel, offset);
    if (buffer && offset + bytes > buffer->offset + buffer->bytes)
      return report_outside(touch, address, " and on, past the buffer's end");
  }
  if (!is_aligned(touch, address, alignment)) return false;
  if (!owner || offset + bytes > cluster->shared_bytes)
    return report_outside(touch, address, ", which reaches outside shared memory");

  if (!cluster->shadow) {
    touch_unshadowed(touch, NULL, address, bytes);
    return true;
  }
  if (owner != touch->thread->warp->block) note_visit(touch, owner, address);
  shadow_touch(touch, &cluster->shadow->blocks[owner->rank], address, bytes);
  return true;
}

static void check_against_earlier_launch(const touch_t *touch, uintptr_t address, int64_t bytes) {
  const model_launch_t *launch = model_grid_of(touch->thread)->launch;
  size_t first = 0; /* that ends past the address */
  for (size_t last = launch->pending_count; first < last;) {
    size_t middle = (first + last) / 2;
    if (launch->pending[middle].end <= address)
      first = middle + 1;
    else
      last = middle;
  }
  if (first < launch->pending_count && launch->pending[first].begin < address + (uintptr_t)bytes)
    findings_report_access(touch, LOCKSTEP_FAULT_RACE, address,
                           ", which the launch before may still be writing: this block has not "
                           "been at griddepcontrol.wait");
}

bool touch_global(const touch_t *touch, uintptr_t address, int64_t bytes, int64_t alignment) {
  const model_grid_t *grid = model_grid_of(touch->thread);
  if (!is_aligned(touch, address, alignment)) return false;
  const region_t *region = model_memory_find(grid->memory, address, bytes);
  if (!region && (!grid->kernel->has_unlisted_memory || address < PAGE_BYTES))
    return report_outside(touch, address, ", which reaches outside every buffer");
  if (region && !region->is_writable && touch->role != MODEL_READS)
    return report_outside(touch, address, ", which it was not given to write");
  if (touch->thread->warp->block->overlaps_earlier_launch && !touch->cannot_race)
    check_against_earlier_launch(touch, address, bytes);
  if (region && region->pages && !touch->cannot_race)
    shadow_touch(touch, region, address, bytes);
  else
    touch_unshadowed(touch, region, address, bytes);
  return true;
}

bool model_access_one(model_thread_t *thread, const model_site_t *site, uintptr_t address,
                      const uint8_t *value) {
  model_cluster_t *cluster = model_cluster_of(thread);
  bool is_shared = model_is_shared(cluster, address);
  if (is_shared && cluster->shadow && site->role == MODEL_READS && site->order == MODEL_WEAK &&
      journal_take_one_read(thread, site, address))
    return true;
  touch_t touch = touch_by(thread, site, STREAM_OWN, site->role);
  touch.is_atomic = site->order != MODEL_WEAK;
  touch.value = value;
  if (is_shared) return touch_shared(&touch, address, site->bytes, site->alignment);
  return touch_global(&touch, address, site->bytes, site->alignment);
}

bool model_is_watched(const model_grid_t *grid, uintptr_t address) {
  const region_t *region = model_memory_find(grid->memory, address, 1);
  return region && (region->pages || region->written);
}

/* ---- The lanes of a warp ---- */

static const region_t *region_at(const model_warp_t *warp, uintptr_t address) {
  model_cluster_t *cluster = warp->cluster;
  if (!model_is_shared(cluster, address))
    return model_memory_find(cluster->grid->memory, address, 1);
  const model_block_t *owner = model_owner_of(cluster, address, 1);
  return owner && cluster->shadow ? &cluster->shadow->blocks[owner->rank] : NULL;
}

bool model_has_been_written(const model_warp_t *warp, uintptr_t address, int64_t bytes) {
  const region_t *region = region_at(warp, address);
  if (!region || !region->written) return true;
  for (uintptr_t at = address; at < address + (uintptr_t)bytes; at++)
    if (region_first_unwritten(region, at, at + 1) > at) return true;
  return false;
}

/* The lanes that read bytes which nothing has written. */
static uint32_t find_undefined(const model_access_t *access, const region_t *region) {
  uint32_t undefined = 0;
  FOR_EACH_LANE (lane, region && region->written ? access->lanes : 0) {
    uintptr_t address = access->addresses[lane], end = address + (uintptr_t)access->site->bytes;
    undefined |= (uint32_t)(region_first_unwritten(region, address, end) < end) << lane;
  }
  return undefined;
}

/* For whatever the shortcuts below do not cover, faults above all. */
static uint32_t access_each(model_warp_t *warp, model_access_t *access) {
  const model_site_t *site = access->site;
  uint32_t allowed = 0;
  FOR_EACH_LANE (lane, access->lanes) {
    uintptr_t address = access->addresses[lane];
    touch_t touch = touch_of_lane(&warp->threads[lane], access);
    if (access->values) touch.value = access->values[lane];
    touch.cannot_race = access->spare >> lane & 1;
    touch.writes_undefined = site->role == MODEL_WRITES && access->undefined >> lane & 1;
    if (access->end && (address < access->begin || address >= access->end ||
                        (uintptr_t)site->bytes > access->end - address)) {
      model_report_stray(touch.thread, site, site->role, access->begin, address);
      continue;
    }
    bool is_allowed = model_is_shared(warp->cluster, address)
                          ? touch_shared(&touch, address, site->bytes, site->alignment)
                          : touch_global(&touch, address, site->bytes, site->alignment);
    allowed |= (uint32_t)is_allowed << lane;
    if (is_allowed && access->tracks_undefined && site->role == MODEL_READS) {
      model_access_t one = {.site = site, .lanes = 1U << lane, .addresses = access->addresses};
      access->undefined |= find_undefined(&one, region_at(warp, address));
    }
  }
  return warp->cluster->is_abandoned ? 0 : allowed;
}

/* Whether each lane's access is aligned to its size, and so within one page, and in the span. */
MODEL_VECTORISED static bool all_lie_in(const model_access_t *access, uintptr_t begin,
                                        uintptr_t end) {
  uintptr_t bytes = (uintptr_t)access->site->bytes;
  if (access->end && access->begin > begin) begin = access->begin;
  if (access->end && access->end < end) end = access->end;
  if (end < begin + bytes || bytes & (bytes - 1) || bytes > LINE_BYTES) return false;

  /* The top bit of a difference says which is less, and needs no branch. */
  uintptr_t last = end - bytes, outside = 0, bits = 0;
  const uintptr_t *addresses = access->addresses;
  if (access->lanes == MODEL_ALL_LANES)
    for (int lane = 0; lane < MODEL_LANES; lane++) {
      outside |= (addresses[lane] - begin) | (last - addresses[lane]);
      bits |= addresses[lane];
    }
  else
    FOR_EACH_LANE (lane, access->lanes) {
      outside |= (addresses[lane] - begin) | (last - addresses[lane]);
      bits |= addresses[lane];
    }
  return !((outside | bits) >> 63) && !(bits & (bytes - 1));
}

static void store_values(const model_access_t *access) {
  FOR_EACH_LANE (lane, access->values ? access->lanes : 0)
    region_copy_small((void *)access->addresses[lane], access->values[lane],
                      (size_t)access->site->bytes);
}

/* The lanes all lie in the region. Those that need a report of their own are left to the caller. */
static bool access_region(model_warp_t *warp, model_access_t *access, const region_t *region) {
  const model_site_t *site = access->site;
  bool reads = site->role == MODEL_READS, is_all_written = false;
  if (!reads && !region->is_writable) return false;
  bool is_judged = !region->pages;
  if (reads && site->order == MODEL_WEAK && region == warp->cluster->shadow->blocks)
    is_judged = journal_take_read(warp, access, &is_all_written);
  model_access_t racing = *access;
  racing.lanes &= ~access->spare;
  if (!is_judged && racing.lanes) shadow_touch_lanes(warp, &racing, region);
  if (!reads || is_all_written || (!is_judged && !access->tracks_undefined)) return true;

  uint32_t undefined = find_undefined(access, region);
  if (access->tracks_undefined) {
    access->undefined = undefined;
    return true;
  }
  FOR_EACH_LANE (lane, undefined) {
    touch_t touch = touch_of_lane(&warp->threads[lane], access);
    touch_unshadowed(&touch, region, access->addresses[lane], site->bytes);
  }
  return true;
}

uint32_t model_access(model_warp_t *warp, model_access_t *access) {
  if (!access->lanes) return 0;
  const model_cluster_t *cluster = warp->cluster;
  uintptr_t first = access->addresses[__builtin_ctz(access->lanes)];
  region_t own = {.begin = (uintptr_t)warp->block->shared, .is_writable = true};
  own.end = own.begin + (uintptr_t)cluster->shared_bytes;

  const region_t *region = NULL;
  if (first - own.begin >= (uintptr_t)cluster->shared_bytes)
    region = model_memory_find(cluster->grid->memory, first, 1);
  else if (cluster->shadow)
    region = &cluster->shadow->blocks[warp->block->rank];
  else
    region = &own;
  if (!region || !all_lie_in(access, region->begin, region->end) ||
      warp->block->overlaps_earlier_launch)
    return access_each(warp, access);

  if (cluster->shadow) {
    if (!access_region(warp, access, region)) return access_each(warp, access);
    return cluster->is_abandoned ? 0 : access->lanes;
  }
  if (access->site->role != MODEL_READS && !region->is_writable) return access_each(warp, access);
  store_values(access);
  return access->lanes;
}
