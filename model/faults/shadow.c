/* Finds data races with vector clocks, after FastTrack (Flanagan and Freund, 2009).
 *
 * An epoch is one word that names an access: its site, its agent and that agent's time. For each
 * piece of memory there is a cell for each kind of access, with the epochs of the last write and of
 * the reads and atomics since. An access races if one that it conflicts with is not ordered before
 * it. A cell holds nothing (0), one epoch, or with its top bit set a pointer to several.
 *
 * Unlike FastTrack, a page's pieces are as large as all its accesses so far allow, and writes of
 * one value may race with each other: the cell then keeps them all. */
#include "model/faults/faults.h"

#include <immintrin.h>

enum { LARGEST_PIECE_SHIFT = 4, LARGEST_PIECE = 1 << LARGEST_PIECE_SHIFT };
static const uint64_t set_bit = UINT64_C(1) << 63;

#define HOT static inline __attribute__((always_inline))
#define COLD static __attribute__((noinline))

typedef struct {
  uint32_t count, capacity;
  uint64_t epochs[];
} set_t;

/* An access, with what it takes to judge epochs. */
typedef struct {
  const touch_t *touch;
  const region_t *region;
  model_cluster_t *cluster;
  uint64_t epoch;
  uint64_t first_agent; /* of this cluster, as `who` gives it */
  uint64_t who_mask, time_mask;
  int time_bits, agent_bits;
  bool checks_scopes;
} visit_t;

HOT set_t *set_in(uint64_t cell) { return cell & set_bit ? (set_t *)(cell & ~set_bit) : NULL; }
HOT int piece_shift(const shadow_page_t *page) { return LARGEST_PIECE_SHIFT - page->splits; }
HOT size_t cell_count(const shadow_page_t *page) { return PAGE_BYTES >> piece_shift(page); }

typedef struct {
  const uint64_t *begin, *end;
} epochs_t;

HOT epochs_t epochs_in(const uint64_t *cell) {
  const set_t *set = set_in(*cell);
  if (set) return (epochs_t){set->epochs, set->epochs + set->count};
  return (epochs_t){cell, cell + (*cell != 0)};
}

/* ---- Epochs ---- */

party_t model_epoch_party(const model_grid_t *grid, uint64_t epoch) {
  const model_memory_t *memory = grid->memory;
  uint64_t who = (epoch & ((UINT64_C(1) << memory->site_shift) - 1)) >> memory->time_bits;
  return (party_t){.site = &grid->kernel->sites[epoch >> memory->site_shift],
                   .cluster = (int64_t)(who >> memory->agent_bits),
                   .agent = (int)(who & ((1U << memory->agent_bits) - 1))};
}

HOT visit_t begin_visit(model_cluster_t *cluster, const touch_t *touch, const region_t *region) {
  const model_memory_t *memory = cluster->grid->memory;
  return (visit_t){.touch = touch,
                   .region = region,
                   .cluster = cluster,
                   .first_agent = (uint64_t)cluster->number << memory->agent_bits,
                   .who_mask = (UINT64_C(1) << memory->site_shift) - 1,
                   .time_mask = (UINT64_C(1) << memory->time_bits) - 1,
                   .time_bits = memory->time_bits,
                   .agent_bits = memory->agent_bits,
                   .checks_scopes = cluster->grid->kernel->has_narrow_atomics};
}

/* The agent's number in this cluster. That of another cluster's is past all of them. */
HOT uint64_t agent_in(const visit_t *v, uint64_t epoch) {
  return ((epoch & v->who_mask) >> v->time_bits) - v->first_agent;
}
HOT uint32_t time_in(const visit_t *v, uint64_t epoch) { return (uint32_t)(epoch & v->time_mask); }
HOT bool is_of_this_cluster(const visit_t *v, uint64_t agent) { return !(agent >> v->agent_bits); }

/* Whether the thread, or one of its peers, did this itself or has waited for it. */
static bool has_waited_for(const touch_t *touch, int agent, uint32_t time) {
  const model_thread_t *thread = touch->thread;
  int count = model_cluster_of(thread)->thread_count, stream = agent / count;
  if (stream >= STREAM_COUNT) return false;
  if (stream == STREAM_PRODUCTS)
    return agent == agent_of(thread, STREAM_PRODUCTS) && time <= thread->history.completed[stream];
  int peer = agent % count - thread->index;
  if (peer < 0 || (peer && peer >= touch->peers)) return false;
  return stream == STREAM_OWN || time <= thread[peer].history.completed[stream];
}

COLD bool knows_otherwise(const visit_t *v, uint64_t epoch) {
  party_t party = model_epoch_party(v->cluster->grid, epoch);
  const touch_t *touch = v->touch;
  if (party.cluster == v->cluster->number && has_waited_for(touch, party.agent, time_in(v, epoch)))
    return true;
  return touch->knowledge.edges && releases_lead_to(touch->thread, touch->knowledge.edges,
                                                    party.cluster, party.agent, time_in(v, epoch));
}

HOT bool plainly_knows(const visit_t *v, uint64_t epoch) {
  uint64_t agent = agent_in(v, epoch);
  return agent == (uint64_t)v->touch->thread->index ||
         time_in(v, epoch) <= clock_time(v->touch->knowledge.clock, agent);
}

HOT bool knows(const visit_t *v, uint64_t epoch) {
  return plainly_knows(v, epoch) || knows_otherwise(v, epoch);
}

/* ---- Sets ---- */

static set_t *copy_set(const set_t *set, uint32_t capacity) {
  set_t *copy = alloc_array(1, sizeof *set + capacity * sizeof *set->epochs);
  if (set) memcpy(copy, set, sizeof *set + set->count * sizeof *set->epochs);
  copy->capacity = capacity;
  return copy;
}

/* Drops each epoch that the new access follows, or a later one of the same agent. Without atomics
 * that acquire, nothing orders other clusters, so one of them is as good as all. */
static void compact(const visit_t *v, set_t *set) {
  model_shadow_t *shadow = v->cluster->shadow;
  bool has_stranger = false, needs_all = v->cluster->grid->kernel->acquires;
  uint32_t kept = set->count;
  shadow->stamp++;
  for (uint32_t i = set->count; i-- > 0;) {
    uint64_t epoch = set->epochs[i], agent = agent_in(v, epoch);
    if (!is_of_this_cluster(v, agent)) {
      if (has_stranger && !needs_all) continue;
      has_stranger = true;
    } else {
      if (shadow->stamps[agent] == shadow->stamp || plainly_knows(v, epoch)) continue;
      shadow->stamps[agent] = shadow->stamp;
    }
    set->epochs[--kept] = epoch;
  }
  set->count -= kept;
  memmove(set->epochs, set->epochs + kept, set->count * sizeof *set->epochs);
}

COLD set_t *make_room(const visit_t *v, shadow_page_t *page, uint64_t *cell) {
  enum { FIRST_CAPACITY = 4 };
  set_t *set = set_in(*cell);
  if (set) compact(v, set);
  if (set && set->count <= set->capacity / 2) return set;
  set_t *grown = copy_set(set, set ? 2 * set->capacity + 1 : FIRST_CAPACITY);
  if (!set) grown->epochs[grown->count++] = *cell;
  free(set);
  *cell = (uintptr_t)grown | set_bit;
  page->has_sets = true;
  return grown;
}

HOT void add_epoch(const visit_t *v, shadow_page_t *page, uint64_t *cell) {
  set_t *set = set_in(*cell);
  uint64_t agent = agent_in(v, v->epoch);
  if (!set && (!*cell || agent_in(v, *cell) == agent || plainly_knows(v, *cell))) {
    *cell = v->epoch;
    return;
  }
  if (set && set->count && agent_in(v, set->epochs[set->count - 1]) == agent) set->count--;
  if (!set || set->count == set->capacity) set = make_room(v, page, cell);
  set->epochs[set->count++] = v->epoch;
}

/* A set keeps its room, since the piece is likely to be used in the same way again. */
HOT void clear_cell(uint64_t *cell) {
  if (set_in(*cell))
    set_in(*cell)->count = 0;
  else
    *cell = 0;
}

/* ---- Pages ---- */

COLD void split_page(shadow_page_t *page, int splits) {
  size_t copies = (size_t)1 << (splits - page->splits);
  page->splits = (uint8_t)splits;
  for (int kind = 0; kind < ACCESS_KINDS; kind++) {
    uint64_t *old = page->cells[kind];
    if (!old) continue;
    page->cells[kind] = NEW_ARRAY(uint64_t, cell_count(page));
    for (size_t i = 0; i < cell_count(page); i++) {
      const set_t *set = set_in(old[i / copies]);
      page->cells[kind][i] = old[i / copies];
      if (set && i % copies)
        page->cells[kind][i] = (uintptr_t)copy_set(set, set->capacity) | set_bit;
    }
    free(old);
  }
}

/* For an access whose address and size have these bits. */
HOT void fit_page(shadow_page_t *page, access_kind_t kind, size_t bits) {
  int splits = LARGEST_PIECE_SHIFT - __builtin_ctzl(bits | LARGEST_PIECE);
  if (splits > page->splits) split_page(page, splits);
  if (!page->cells[kind]) page->cells[kind] = NEW_ARRAY(uint64_t, cell_count(page));
}

void shadow_free_pages(region_t *region) {
  for (size_t p = 0; region->pages && p < region_page_count(region); p++) {
    shadow_page_t *page = &region->pages[p];
    for (int kind = 0; kind < ACCESS_KINDS; kind++) {
      for (size_t i = 0; page->has_sets && page->cells[kind] && i < cell_count(page); i++)
        free(set_in(page->cells[kind][i]));
      free(page->cells[kind]);
    }
  }
  free(region->pages);
}

void shadow_visit_page(const model_grid_t *grid, const shadow_page_t *page, uintptr_t address) {
  static const model_role_t roles[] = {MODEL_READS, MODEL_WRITES, MODEL_READS, MODEL_UPDATES};
  for (int kind = 0; kind < ACCESS_KINDS; kind++)
    for (size_t i = 0; page->cells[kind] && i < cell_count(page); i++) {
      epochs_t epochs = epochs_in(&page->cells[kind][i]);
      if (epochs.begin == epochs.end) continue;
      grid->launch->visit_footprint(grid->launch->user, address + (i << piece_shift(page)),
                                    address + ((i + 1) << piece_shift(page)), roles[kind],
                                    model_epoch_party(grid, *epochs.begin).site);
    }
}

/* ---- Judging an access ---- */

/* The first epoch of the cell that may come at the same time as the access, or 0. */
HOT uint64_t first_unordered(const visit_t *v, const shadow_page_t *page, access_kind_t kind,
                             size_t i) {
  if (!page->cells[kind]) return 0;
  epochs_t epochs = epochs_in(&page->cells[kind][i]);
  for (const uint64_t *epoch = epochs.begin; epoch < epochs.end; epoch++)
    if (!knows(v, *epoch)) return *epoch;
  return 0;
}

COLD bool race(const visit_t *v, uintptr_t address, uint64_t epoch, access_kind_t kind,
               const char *problem) {
  findings_report_race(v->touch, address, model_epoch_party(v->cluster->grid, epoch), kind,
                       problem);
  return false;
}

/* Each of these is false after a report. */
HOT bool follows_all(const visit_t *v, const shadow_page_t *page, access_kind_t kind, size_t i,
                     uintptr_t address) {
  uint64_t other = first_unordered(v, page, kind, i);
  return !other || race(v, address, other, kind, "Nothing orders the two");
}

/* Two atomics may come at the same time only if the scope of each covers the other's thread. */
COLD bool scopes_suffice(const visit_t *v, const shadow_page_t *page, access_kind_t kind, size_t i,
                         uintptr_t address) {
  if (!page->cells[kind]) return true;
  const model_grid_t *grid = v->cluster->grid;
  epochs_t epochs = epochs_in(&page->cells[kind][i]);
  for (const uint64_t *epoch = epochs.begin; epoch < epochs.end; epoch++) {
    party_t other = model_epoch_party(grid, *epoch);
    model_scope_t needed = MODEL_CLUSTER;
    if (other.agent / grid->block_threads == v->touch->thread->warp->block->rank)
      needed = MODEL_BLOCK;
    if (other.cluster != v->cluster->number) needed = MODEL_GPU;
    if ((other.site->scope < needed || v->touch->site->scope < needed) && !knows(v, *epoch))
      return race(v, address, *epoch, kind, "The scope of one does not cover the other's thread");
  }
  return true;
}

COLD bool is_fenced(const visit_t *v, const uint64_t *writes, uintptr_t address) {
  const touch_t *touch = v->touch;
  uint64_t threads = (uint64_t)v->cluster->thread_count;
  epochs_t epochs = epochs_in(writes);
  for (const uint64_t *write = epochs.begin; write < epochs.end; write++) {
    uint64_t writer = agent_in(v, *write), fence = STREAM_FENCED * threads + writer;
    uint32_t time = time_in(v, *write);
    if (writer >= threads || time <= clock_time(touch->knowledge.clock, fence) ||
        has_waited_for(touch, (int)fence, time))
      continue;
    /* The clocks do not follow a fence through atomics, so any that covers the write will do. */
    if (!plainly_knows(v, *write) && touch->knowledge.edges) continue;
    return race(v, address, *write, PLAIN_WRITE,
                "No async proxy fence (fence.proxy.async) lies between the two");
  }
  return true;
}

/* `value` is the piece's new one, or NULL. */
HOT bool write_piece(const visit_t *v, shadow_page_t *page, size_t i, uintptr_t address,
                     const uint8_t *value, bool is_sound) {
  uint64_t *cell = &page->cells[PLAIN_WRITE][i];
  uint64_t other = is_sound ? first_unordered(v, page, PLAIN_WRITE, i) : 0;
  bool repeats = other && value && !memcmp(value, (void *)address, (size_t)1 << piece_shift(page));
  if (other && v->touch->site->stores_copies)
    repeats |= model_epoch_party(v->cluster->grid, other).site == v->touch->site;
  if (other && !repeats) is_sound = race(v, address, other, PLAIN_WRITE, "Nothing orders the two");
  for (int kind = 0; kind < ACCESS_KINDS; kind++) {
    if (kind == PLAIN_WRITE || !page->cells[kind] || !page->cells[kind][i]) continue;
    is_sound = is_sound && follows_all(v, page, (access_kind_t)kind, i, address);
    if (!repeats) clear_cell(&page->cells[kind][i]);
  }
  if (repeats) {
    findings_note_equal_writes(v->touch);
    add_epoch(v, page, cell);
  } else if (set_in(*cell)) {
    set_in(*cell)->count = 1;
    set_in(*cell)->epochs[0] = v->epoch;
  } else {
    *cell = v->epoch;
  }
  return is_sound;
}

/* Any kind but a plain write. */
HOT bool check_piece(const visit_t *v, access_kind_t kind, const shadow_page_t *page, size_t i,
                     uintptr_t address) {
  const touch_t *touch = v->touch;
  if (!follows_all(v, page, PLAIN_WRITE, i, address)) return false;
  if (kind == PLAIN_READ)
    return follows_all(v, page, ATOMIC_WRITE, i, address) &&
           (!touch->is_async_proxy || !page->cells[PLAIN_WRITE] ||
            is_fenced(v, &page->cells[PLAIN_WRITE][i], address));
  if (touch->leaves_no_trace) return true;
  if (kind == ATOMIC_WRITE && !follows_all(v, page, PLAIN_READ, i, address)) return false;
  return !v->checks_scopes ||
         (scopes_suffice(v, page, ATOMIC_WRITE, i, address) &&
          (kind == ATOMIC_READ || scopes_suffice(v, page, ATOMIC_READ, i, address)));
}

HOT void check_written(const visit_t *v, access_kind_t kind, uintptr_t address, size_t bytes,
                       bool is_sound) {
  const touch_t *touch = v->touch;
  uintptr_t end = address + bytes;
  if (is_sound && touch->role != MODEL_WRITES && !touch->may_read_unwritten) {
    uintptr_t unwritten = region_first_unwritten(v->region, address, end);
    if (unwritten < end)
      findings_report_access(touch, LOCKSTEP_FAULT_UNINITIALIZED, unwritten,
                             ", which nothing has written");
  }
  if ((kind == PLAIN_WRITE || kind == ATOMIC_WRITE) && !touch->leaves_no_trace)
    region_set_written(v->region, address, end, !touch->writes_undefined);
}

/* The page is locked. `kind` is a constant at each call. An access gets one report at most. */
HOT bool visit_page(const visit_t *v, access_kind_t kind, shadow_page_t *page, uintptr_t address,
                    size_t bytes, const uint8_t *value, bool is_sound) {
  fit_page(page, kind, address | bytes);
  int shift = piece_shift(page);
  for (size_t done = 0; done < bytes; done += (size_t)1 << shift) {
    size_t i = (address + done) % PAGE_BYTES >> shift;
    if (kind == PLAIN_WRITE) {
      is_sound = write_piece(v, page, i, address + done, value ? value + done : NULL, is_sound);
      continue;
    }
    is_sound = is_sound && check_piece(v, kind, page, i, address + done);
    if (!v->touch->leaves_no_trace) add_epoch(v, page, &page->cells[kind][i]);
  }
  if (v->region->written) check_written(v, kind, address, bytes, is_sound);
  if (value) region_copy_small((void *)address, value, bytes);
  return is_sound;
}

HOT access_kind_t kind_of(const touch_t *touch) {
  if (touch->role == MODEL_READS) return touch->is_atomic ? ATOMIC_READ : PLAIN_READ;
  return touch->is_atomic ? ATOMIC_WRITE : PLAIN_WRITE;
}

HOT bool visit_any(const visit_t *v, shadow_page_t *page, uintptr_t address, size_t bytes,
                   const uint8_t *value, bool is_sound) {
  access_kind_t kind = kind_of(v->touch);
  if (kind == PLAIN_READ) return visit_page(v, PLAIN_READ, page, address, bytes, NULL, is_sound);
  if (kind == PLAIN_WRITE) return visit_page(v, PLAIN_WRITE, page, address, bytes, value, is_sound);
  return visit_page(v, kind, page, address, bytes, value, is_sound);
}

/* Other CPU threads see only global memory. Returns the page that is locked now, or NULL. */
HOT shadow_page_t *move_lock(bool needs_locks, shadow_page_t *held, shadow_page_t *page) {
  if (!needs_locks || held == page) return held;
  if (held) atomic_flag_clear_explicit(&held->lock, memory_order_release);
  while (page && atomic_flag_test_and_set_explicit(&page->lock, memory_order_acquire)) _mm_pause();
  return page;
}

void shadow_touch(const touch_t *touch, const region_t *region, uintptr_t address, int64_t bytes) {
  model_cluster_t *cluster = model_cluster_of(touch->thread);
  bool is_shared = model_is_shared(cluster, address);
  if (is_shared && touch->role != MODEL_READS && !touch->leaves_no_trace)
    journal_before_write(cluster, address, bytes);
  visit_t v = begin_visit(cluster, touch, region);
  v.epoch = epoch_of(cluster, touch->site, touch->agent, touch->time);

  bool is_sound = true, needs_locks = cluster->grid->memory->is_threaded && !is_shared;
  shadow_page_t *held = NULL;
  for (size_t done = 0, part = 0; done < (size_t)bytes; done += part) {
    shadow_page_t *page = region_page(region, address + done);
    part = (size_t)min_i64(bytes - (int64_t)done,
                           PAGE_BYTES - (int64_t)((address + done) % PAGE_BYTES));
    held = move_lock(needs_locks, held, page);
    const uint8_t *value = touch->value ? touch->value + done : NULL;
    is_sound = visit_any(&v, page, address + done, part, value, is_sound);
  }
  move_lock(needs_locks, held, NULL);
}

void shadow_touch_lanes(model_warp_t *warp, const model_access_t *access, const region_t *region) {
  model_cluster_t *cluster = warp->cluster;
  const model_site_t *site = access->site;
  bool is_shared = model_is_shared(cluster, region->begin);
  touch_t touch = touch_of_lane(model_first_of(warp, access->lanes), access);
  visit_t v = begin_visit(cluster, &touch, region);
  uint64_t first_epoch = epoch_of(cluster, site, warp->threads->index, 0);

  bool needs_locks = cluster->grid->memory->is_threaded && !is_shared;
  shadow_page_t *held = NULL;
  FOR_EACH_LANE (lane, access->lanes) {
    uintptr_t address = access->addresses[lane];
    if (is_shared && site->role != MODEL_READS) journal_before_write(cluster, address, site->bytes);
    touch.thread = &warp->threads[lane];
    touch.agent = touch.thread->index;
    touch.knowledge = touch.thread->history.knowledge;
    touch.writes_undefined = site->role == MODEL_WRITES && access->undefined >> lane & 1;
    v.epoch = first_epoch + ((uint64_t)lane << v.time_bits) + warp->times[lane];
    shadow_page_t *page = region_page(region, address);
    held = move_lock(needs_locks, held, page);
    const uint8_t *value = access->values ? access->values[lane] : NULL;
    visit_any(&v, page, address, (size_t)site->bytes, value, true);
  }
  move_lock(needs_locks, held, NULL);
}

/* ---- For the journal ---- */

void shadow_add_read(model_cluster_t *cluster, uint64_t epoch, uintptr_t address) {
  party_t reader = model_epoch_party(cluster->grid, epoch);
  const region_t *region = &cluster->shadow->blocks[0];
  touch_t touch = {.thread = &cluster->threads[reader.agent],
                   .knowledge = cluster->shadow->journal.common};
  visit_t v = begin_visit(cluster, &touch, region);
  v.epoch = epoch;
  shadow_page_t *page = region_page(region, address);
  size_t within = address % PAGE_BYTES, bytes = (size_t)reader.site->bytes;
  fit_page(page, PLAIN_READ, within | bytes);
  for (size_t i = within >> piece_shift(page); i < (within + bytes) >> piece_shift(page); i++)
    add_epoch(&v, page, &page->cells[PLAIN_READ][i]);
}

bool shadow_writes_precede(model_cluster_t *cluster, const shadow_page_t *page, size_t within,
                           size_t bytes, const model_clock_t *clock) {
  visit_t v = begin_visit(cluster, NULL, NULL);
  static const access_kind_t kinds[] = {PLAIN_WRITE, ATOMIC_WRITE};
  for (size_t k = 0; k < COUNT_OF(kinds); k++) {
    const uint64_t *cells = page->cells[kinds[k]];
    size_t end = cells ? (within + bytes) >> piece_shift(page) : 0;
    for (size_t i = within >> piece_shift(page); i < end; i++) {
      epochs_t epochs = epochs_in(&cells[i]);
      for (const uint64_t *epoch = epochs.begin; epoch < epochs.end; epoch++)
        if (time_in(&v, *epoch) > clock_time(clock, agent_in(&v, *epoch))) return false;
    }
  }
  return true;
}

/* ---- A cluster's own ---- */

model_shadow_t *shadow_create(const model_cluster_t *cluster) {
  model_shadow_t *shadow = NEW(model_shadow_t);
  shadow->stamps = NEW_ARRAY(uint64_t, (size_t)1 << cluster->grid->memory->agent_bits);
  for (int rank = 0; rank < cluster->grid->cluster_blocks; rank++) {
    region_t *region = &shadow->blocks[rank];
    region->begin = region->origin = (uintptr_t)cluster->blocks[rank].shared;
    region->end = region->begin + (uintptr_t)cluster->shared_bytes;
    region->is_writable = true;
    region->pages = NEW_ARRAY(shadow_page_t, region_page_count(region));
    region->written = NEW_ARRAY(uint8_t, region_page_count(region) * PAGE_BYTES / 8);
  }
  journal_init(&shadow->journal, cluster);
  return shadow;
}

static void clear_page(shadow_page_t *page) {
  for (int kind = 0; kind < ACCESS_KINDS; kind++) {
    uint64_t *cells = page->cells[kind];
    if (cells && !page->has_sets) memset(cells, 0, cell_count(page) * sizeof *cells);
    for (size_t i = 0; cells && page->has_sets && i < cell_count(page); i++) clear_cell(&cells[i]);
  }
}

void shadow_clear(model_shadow_t *shadow) {
  for (int rank = 0; rank < MODEL_CLUSTER_BLOCKS && shadow->blocks[rank].pages; rank++) {
    const region_t *region = &shadow->blocks[rank];
    for (size_t p = 0; p < region_page_count(region); p++) clear_page(&region->pages[p]);
    memset(region->written, 0, region_page_count(region) * PAGE_BYTES / 8);
    model_gathering_clear(&shadow->visitors[rank]);
  }
  journal_begin_interval(&shadow->journal, (model_knowledge_t){0});
  for (size_t i = 0; i < COUNT_OF(shadow->derived); i++)
    model_knowledge_forget(&shadow->derived[i].result);
  memset(shadow->derived, 0, sizeof shadow->derived);
  map_free(&shadow->logs);
}

void shadow_destroy(model_shadow_t *shadow) {
  if (!shadow) return;
  for (int rank = 0; rank < MODEL_CLUSTER_BLOCKS; rank++) {
    shadow_free_pages(&shadow->blocks[rank]);
    free(shadow->blocks[rank].written);
  }
  journal_free(&shadow->journal);
  free(shadow->stamps);
  free(shadow);
}
