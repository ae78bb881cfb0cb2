/* For each piece of memory: its last write, and the reads and atomics since that nothing later
 * stands for. A cell holds nothing (0), one epoch, or with its top bit set a set of them. */
#include "model/faults/faults.h"

#include <immintrin.h>

enum { LARGEST_PIECE = 16 };
static const uint64_t set_bit = UINT64_C(1) << 63;

typedef struct {
  uint32_t count, capacity;
  uint64_t epochs[];
} set_t;

/* An access, with what it takes to judge epochs. */
typedef struct {
  thread_t *thread;
  const touch_t *how;
  const region_t *region;
  const watch_t *watch;
  uint64_t epoch, first_agent; /* of this cluster, as an epoch has it */
  bool is_shared;
} visit_t;

static inline set_t *set_in(uint64_t cell) {
  return cell & set_bit ? (set_t *)(cell & ~set_bit) : NULL;
}
static inline size_t cell_count(const page_t *page) {
  return (size_t)PAGE_BYTES / LARGEST_PIECE << page->splits;
}

/* ---- Epochs ---- */

static inline uint64_t who(const watch_t *watch, uint64_t epoch) {
  return (epoch & ((UINT64_C(1) << watch->site_shift) - 1)) >> watch->time_bits;
}
static inline uint32_t when(const watch_t *watch, uint64_t epoch) {
  return (uint32_t)(epoch & ((UINT64_C(1) << watch->time_bits) - 1));
}

static party_t party_of(const visit_t *v, uint64_t epoch) {
  uint64_t agent = who(v->watch, epoch);
  return (party_t){&grid_of(v->thread)->sites[epoch >> v->watch->site_shift],
                   (int64_t)(agent >> v->watch->agent_bits),
                   (int)(agent & ((1U << v->watch->agent_bits) - 1))};
}

static bool knows_otherwise(const visit_t *v, uint64_t epoch) {
  const thread_t *thread = v->thread;
  party_t party = party_of(v, epoch);
  uint32_t time = when(v->watch, epoch);
  if (party.cluster == thread->cta->cluster->number) {
    int count = thread->cta->cluster->thread_count,
        stream = party.agent < count ? 0 : party.agent / count;
    int peer = party.agent - stream * count - thread->index;
    if (stream == PRODUCTS ? party.agent == agent_of(thread, PRODUCTS)
                           : stream < STREAM_COUNT && (!peer || (peer > 0 && peer < v->how->peers)))
      if (stream == OWN_ACCESSES ||
          time <= thread[stream == PRODUCTS ? 0 : peer].history.completed[stream])
        return true;
  }
  return v->how->knowledge.edges &&
         edges_lead_to(thread, v->how->knowledge.edges, party.cluster, party.agent, time);
}

static inline bool plainly_knows(const visit_t *v, uint64_t epoch) {
  uint64_t agent = who(v->watch, epoch) - v->first_agent;
  return agent == (uint64_t)v->thread->index ||
         (!(agent >> v->watch->agent_bits) &&
          when(v->watch, epoch) <= time_in(v->how->knowledge.clock, agent));
}

static inline bool knows(const visit_t *v, uint64_t epoch) {
  return plainly_knows(v, epoch) || knows_otherwise(v, epoch);
}

/* ---- Sets ---- */

static set_t *resize_set(set_t *set, uint32_t capacity) {
  set_t *grown = allocate_array(1, sizeof *set + capacity * sizeof *set->epochs);
  if (set) memcpy(grown, set, sizeof *set + set->count * sizeof *set->epochs);
  grown->capacity = capacity;
  return grown;
}

/* Drops what the new access or a later one of the same agent stands for. Without atomics that
 * acquire, all other clusters are alike, so one of them is enough. */
static void compact(const visit_t *v, set_t *set) {
  shadow_t *shadow = v->thread->cta->cluster->shadow;
  bool has_stranger = false, needs_all = grid_of(v->thread)->kernel->acquires;
  uint32_t kept = set->count;
  shadow->stamp++;
  for (uint32_t i = set->count; i-- > 0;) {
    uint64_t epoch = set->epochs[i], agent = who(v->watch, epoch) - v->first_agent;
    if (agent >> v->watch->agent_bits) {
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

static __attribute__((noinline)) void make_room(const visit_t *v, uint64_t *cell) {
  set_t *set = set_in(*cell);
  if (set) compact(v, set);
  if (set && set->count <= set->capacity / 2) return;
  set_t *grown = resize_set(set, set ? 2 * set->capacity + 1 : 4);
  if (!set) grown->epochs[grown->count++] = *cell;
  free(set);
  *cell = (uintptr_t)grown | set_bit;
}

static inline void add_epoch(const visit_t *v, uint64_t *cell) {
  set_t *set = set_in(*cell);
  uint64_t *last = !set ? cell : set->count ? &set->epochs[set->count - 1] : NULL;
  if (last && (!*last || who(v->watch, *last) == who(v->watch, v->epoch) ||
               (!set && plainly_knows(v, *last)))) {
    *last = v->epoch;
    return;
  }
  if (!set || set->count == set->capacity) {
    make_room(v, cell);
    set = set_in(*cell);
  }
  set->epochs[set->count++] = v->epoch;
}

static inline bool is_empty(uint64_t cell) { return set_in(cell) ? !set_in(cell)->count : !cell; }

static inline void clear_cell(uint64_t *cell) {
  if (set_in(*cell))
    set_in(*cell)->count = 0;
  else
    *cell = 0;
}

/* ---- Pages ---- */

static void split_page(page_t *page, int splits) {
  size_t old_count = cell_count(page), copies = (size_t)1 << (splits - page->splits);
  page->splits = (uint8_t)splits;
  for (access_kind_t role = READS; role <= UPDATES; role++) {
    uint64_t *old = page->cells[role];
    if (!old) continue;
    page->cells[role] = NEW_ARRAY(uint64_t, cell_count(page));
    for (size_t i = 0; i < old_count * copies; i++) {
      set_t *set = i % copies ? set_in(old[i / copies]) : NULL;
      page->cells[role][i] =
          set ? (uintptr_t)resize_set(set, set->capacity) | set_bit : old[i / copies];
    }
    free(old);
  }
}

/* For an access whose address and size have these bits. Returns the log of the pieces' size. */
static inline int fit_page(page_t *page, access_kind_t role, size_t bits) {
  int splits = __builtin_ctz(LARGEST_PIECE) - __builtin_ctzl(bits | LARGEST_PIECE);
  if (splits > page->splits) split_page(page, splits);
  if (!page->cells[role]) page->cells[role] = NEW_ARRAY(uint64_t, cell_count(page));
  return __builtin_ctz(LARGEST_PIECE) - page->splits;
}

size_t page_count(const region_t *region) {
  return (region->end + PAGE_BYTES - 1) / PAGE_BYTES - region->begin / PAGE_BYTES;
}

static void note_written(region_t *region, const page_t *page, uintptr_t address) {
  size_t piece = (size_t)LARGEST_PIECE >> page->splits;
  for (size_t i = 0; i < cell_count(page); i++, address += piece) {
    if ((!page->cells[WRITES] || !page->cells[WRITES][i]) &&
        (!page->cells[UPDATES] || is_empty(page->cells[UPDATES][i])))
      continue;
    size_t bit = address - region->origin;
    region->written[bit / 8] |= (uint8_t)(((1U << piece) - 1) << bit % 8);
    if (piece == LARGEST_PIECE) region->written[bit / 8 + 1] = UINT8_MAX;
  }
}

void region_close(region_t *region) {
  for (size_t p = 0; region->pages && p < page_count(region); p++) {
    page_t *page = &region->pages[p];
    if (region->written) note_written(region, page, (region->begin / PAGE_BYTES + p) * PAGE_BYTES);
    for (access_kind_t role = READS; role <= UPDATES; role++) {
      for (size_t i = 0; role != WRITES && page->cells[role] && i < cell_count(page); i++)
        if (set_in(page->cells[role][i])) free(set_in(page->cells[role][i]));
      free(page->cells[role]);
    }
  }
  free(region->pages);
}

/* ---- Judging an access ---- */

static __attribute__((noinline)) void race(const visit_t *v, uintptr_t address, uint64_t epoch,
                                           access_kind_t role) {
  report_race(v->thread, v->how, address, party_of(v, epoch), role, "Nothing orders the two");
}

/* False, after a report, if one of them may come at the same time. */
static inline __attribute__((always_inline)) bool
follows_all(const visit_t *v, const page_t *page, access_kind_t role, size_t i, uintptr_t address) {
  const uint64_t *cell = page->cells[role] ? &page->cells[role][i] : NULL;
  if (!cell || !*cell) return true;
  const set_t *set = set_in(*cell);
  for (const uint64_t *epoch = set ? set->epochs : cell, *end = epoch + (set ? set->count : 1);
       epoch < end; epoch++)
    if (!knows(v, *epoch)) {
      race(v, address, *epoch, role);
      return false;
    }
  return true;
}

static bool was_written_before(const visit_t *v, uintptr_t address, size_t bytes) {
  const region_t *region = v->region;
  if (v->is_shared) return false;
  if (!region->written || v->thread->site->only_moves) return true;
  for (size_t bit = address - region->origin; bytes--; bit++)
    if (!(region->written[bit / 8] >> bit % 8 & 1)) return false;
  return true;
}

static __attribute__((noinline)) bool is_initialized(const visit_t *v, uintptr_t address,
                                                     size_t bytes) {
  if (was_written_before(v, address, bytes)) return true;
  report_access(v->thread, LOCKSTEP_FAULT_UNINITIALIZED, v->how->role, address,
                ", which nothing has written");
  return false;
}

static __attribute__((noinline)) bool is_fenced(const visit_t *v, uintptr_t address,
                                                uint64_t write) {
  party_t writer = party_of(v, write);
  const cluster_t *cluster = v->thread->cta->cluster;
  if (writer.agent >= cluster->thread_count ||
      when(v->watch, write) <=
          time_in(cluster->shadow->fenced.knowledge.clock, (uint64_t)writer.agent))
    return true;
  report_race(v->thread, v->how, address, writer, WRITES,
              "No async proxy fence (nvvm.fence.proxy) lies between the two");
  return false;
}

/* `role` is a constant at each call. An access gets one report at most. */
static inline __attribute__((always_inline)) bool visit_page(const visit_t *v, access_kind_t role,
                                                             page_t *page, uintptr_t address,
                                                             size_t bytes, bool sound) {
  int shift = fit_page(page, role, address | bytes);
  uint64_t cleared = 0; /* neighbours were mostly written together */
  for (size_t i = address % PAGE_BYTES >> shift, end = i + (bytes >> shift); i < end;
       i++, address += (size_t)1 << shift) {
    uint64_t write = page->cells[WRITES] ? page->cells[WRITES][i] : 0;
    if (sound && write && write != cleared) {
      sound = follows_all(v, page, WRITES, i, address) &&
              (role != READS || !v->how->is_async_proxy || !v->is_shared ||
               is_fenced(v, address, write));
      cleared = write;
    }
    if (role != READS && !v->how->leaves_no_trace)
      sound = sound && follows_all(v, page, READS, i, address);
    if (role != UPDATES) sound = sound && follows_all(v, page, UPDATES, i, address);
    if (role != WRITES && sound && !write && (v->is_shared || v->region->written) &&
        (!page->cells[UPDATES] || is_empty(page->cells[UPDATES][i])))
      sound = is_initialized(v, address, (size_t)1 << shift);
    if (role != WRITES) {
      if (!v->how->leaves_no_trace) add_epoch(v, &page->cells[role][i]);
      continue;
    }
    page->cells[WRITES][i] = v->epoch;
    if (page->cells[READS]) clear_cell(&page->cells[READS][i]);
    if (page->cells[UPDATES]) clear_cell(&page->cells[UPDATES][i]);
  }
  return sound;
}

static inline uint64_t epoch_of(const thread_t *thread, int agent, uint32_t time) {
  const cluster_t *cluster = thread->cta->cluster;
  const watch_t *watch = cluster->grid->watch;
  return (uint64_t)(thread->site - cluster->grid->sites) << watch->site_shift |
         (((uint64_t)cluster->number << watch->agent_bits) + (uint64_t)agent) << watch->time_bits |
         time;
}

/* ---- Journals ---- */

static bool is_written(const page_t *page, size_t within, size_t bytes) {
  int shift = __builtin_ctz(LARGEST_PIECE) - page->splits;
  for (size_t i = within >> shift; i <= (within + bytes - 1) >> shift; i++)
    if (!page->cells[WRITES][i]) return false;
  return true;
}

bool shadow_jot_read(thread_t *thread, uintptr_t address) {
  enum { MOST_JOTTINGS = 1 << 14 };
  const cluster_t *cluster = thread->cta->cluster;
  shadow_t *shadow = cluster->shadow;
  size_t offset = address - (uintptr_t)cluster->shared, within = offset % PAGE_BYTES,
         bytes = (size_t)thread->site->bytes;
  if (thread->site->role != READS || !shadow->journals || offset >= (size_t)cluster->shared_bytes ||
      offset % LINE_BYTES + bytes > LINE_BYTES)
    return false;
  journal_t *journal = &shadow->journals[offset / LINE_BYTES];
  const page_t *page = &shadow->blocks[0].pages[offset / PAGE_BYTES];
  if (journal->written_in >= shadow->interval || !page->cells[WRITES]) return false;
  if (journal->read_in != shadow->interval) {
    journal->reads.count = 0;
    journal->read_in = shadow->interval;
    journal->is_whole = is_written(page, within - within % LINE_BYTES, LINE_BYTES);
  }
  if (!journal->is_whole && !is_written(page, within, bytes)) return false;
  if (journal->reads.count == journal->reads.capacity) {
    if (journal->reads.count >= MOST_JOTTINGS) return false;
    journal->reads.items = list_reserve(journal->reads.items, journal->reads.count,
                                        &journal->reads.capacity, sizeof(jotting_t));
  }
  journal->reads.items[journal->reads.count++] =
      (jotting_t){epoch_of(thread, thread->index, open_time(thread, OWN_ACCESSES)),
                  (uint32_t)within, (uint32_t)bytes};
  return true;
}

/* A barrier does not wait for an asynchronous write, so its line is never plain again. */
static void note_write(const visit_t *writer, journal_t *journal, page_t *page) {
  const shadow_t *shadow = writer->thread->cta->cluster->shadow;
  if (journal->written_in != UINT64_MAX)
    journal->written_in =
        writer->how->agent == writer->thread->index ? shadow->interval : UINT64_MAX;
  for (size_t r = 0; journal->read_in == shadow->interval && r < journal->reads.count; r++) {
    const jotting_t *read = &journal->reads.items[r];
    thread_t *reader = &writer->thread->cta->threads[party_of(writer, read->epoch).agent];
    visit_t v = *writer;
    v.thread = reader;
    v.how = &(touch_t){.role = READS};
    v.epoch = read->epoch;
    int shift = fit_page(page, READS, read->offset | read->bytes);
    for (size_t i = read->offset >> shift; i < (size_t)(read->offset + read->bytes) >> shift; i++)
      add_epoch(&v, &page->cells[READS][i]);
  }
  journal->reads.count = 0;
}

void shadow_touch(thread_t *thread, const touch_t *how, const region_t *region, uintptr_t address,
                  int64_t bytes) {
  const cluster_t *cluster = thread->cta->cluster;
  const watch_t *watch = cluster->grid->watch;
  visit_t v = {thread,
               how,
               region,
               watch,
               0,
               (uint64_t)cluster->number << watch->agent_bits,
               (uintptr_t)region - (uintptr_t)cluster->shadow->blocks <
                   sizeof cluster->shadow->blocks};
  v.epoch = epoch_of(thread, how->agent, how->time);
  if (!region->pages) {
    if (how->role != WRITES) is_initialized(&v, address, (size_t)bytes);
    return;
  }
  bool notes =
      v.is_shared && how->role != READS && !how->leaves_no_trace && cluster->shadow->journals;
  bool sound = true, locks = watch->is_threaded && !v.is_shared;
  for (size_t part = 0; bytes > 0; address += part, bytes -= (int64_t)part) {
    page_t *page = &region->pages[address / PAGE_BYTES - region->begin / PAGE_BYTES];
    part = (size_t)min_i64(bytes, PAGE_BYTES - (int64_t)(address % PAGE_BYTES));
    for (size_t line = (address - region->begin) / LINE_BYTES;
         notes && line * LINE_BYTES < address + part - region->begin; line++)
      note_write(&v, &cluster->shadow->journals[line], page);
    while (locks && atomic_flag_test_and_set_explicit(&page->lock, memory_order_acquire))
      _mm_pause();
    sound = how->role == READS    ? visit_page(&v, READS, page, address, part, sound)
            : how->role == WRITES ? visit_page(&v, WRITES, page, address, part, sound)
                                  : visit_page(&v, UPDATES, page, address, part, sound);
    if (locks) atomic_flag_clear_explicit(&page->lock, memory_order_release);
  }
}

/* ---- A cluster's own ---- */

shadow_t *shadow_create(const cluster_t *cluster) {
  shadow_t *shadow = NEW(shadow_t);
  shadow->stamps = NEW_ARRAY(uint64_t, (size_t)1 << cluster->grid->watch->agent_bits);
  for (int rank = 0; rank < cluster->grid->cluster_blocks; rank++) {
    region_t *region = &shadow->blocks[rank];
    region->begin = (uintptr_t)cluster->ctas[rank].shared;
    region->end = region->begin + (uintptr_t)cluster->shared_bytes;
    region->pages = NEW_ARRAY(page_t, page_count(region));
  }
  shadow->journal_count =
      cluster->grid->cluster_blocks == 1 ? (size_t)ceil_div(cluster->shared_bytes, LINE_BYTES) : 0;
  if (shadow->journal_count) shadow->journals = NEW_ARRAY(journal_t, shadow->journal_count);
  return shadow;
}

void shadow_clear(shadow_t *shadow) {
  for (int rank = 0; rank < MOST_CLUSTER_BLOCKS; rank++) {
    const region_t *region = &shadow->blocks[rank];
    for (size_t p = 0; p < page_count(region); p++)
      for (access_kind_t role = READS; role <= UPDATES; role++)
        for (size_t i = 0, count = region->pages[p].cells[role] ? cell_count(&region->pages[p]) : 0;
             i < count; i++)
          clear_cell(&region->pages[p].cells[role][i]);
    forget(&shadow->visitors[rank].knowledge);
  }
  shadow->interval++;
  for (size_t i = 0; i < shadow->journal_count; i++)
    shadow->journals[i].written_in = shadow->interval;
  forget(&shadow->fenced.knowledge);
  shadow->fenced = (gathering_t){0};
  for (size_t i = 0; i < COUNT_OF(shadow->joins); i++) forget(&shadow->joins[i].result);
  memset(shadow->joins, 0, sizeof shadow->joins);
  map_free(&shadow->logs);
}

void shadow_destroy(shadow_t *shadow) {
  if (!shadow) return;
  for (size_t i = 0; i < shadow->journal_count; i++) LIST_FREE(&shadow->journals[i].reads);
  free(shadow->journals);
  for (int rank = 0; rank < MOST_CLUSTER_BLOCKS; rank++) region_close(&shadow->blocks[rank]);
  free(shadow->stamps);
  free(shadow);
}
