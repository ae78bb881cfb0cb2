/* Finding faults, and reporting them.
 *
 *   clocks.c     who knows of what, through barriers
 *   releases.c   the same through atomics and fences
 *   shadow.c     who touched each byte last, and so races
 *   journal.c    a shortcut for reads of shared memory
 *   regions.c    which memory a launch can reach, and which of it has been written
 *   accesses.c   where an access lands
 *   names.c      what to call an address
 *   findings.c   one report for each kind and place */
#ifndef LOCKSTEP_MODEL_FAULTS_H
#define LOCKSTEP_MODEL_FAULTS_H

#include "model/engine.h"

/* ---- Agents and their times (clocks.c) ---- */

enum { MOST_MBARRIERS = 1024 }; /* of a block */

static inline int agent_of(const model_thread_t *thread, model_stream_t stream) {
  int index = thread->index;
  if (stream == STREAM_PRODUCTS) index -= thread->rank % MODEL_GROUP_THREADS;
  return (int)stream * model_cluster_of(thread)->thread_count + index;
}
static inline int agent_of_mbarrier(const model_block_t *block, int number) {
  const model_cluster_t *cluster = block->cluster;
  return STREAM_COUNT * cluster->thread_count + number * cluster->grid->cluster_blocks +
         block->rank;
}
/* The time of what the stream does now. */
static inline uint32_t stream_time(const model_thread_t *thread, model_stream_t stream) {
  if (stream == STREAM_OWN) return thread->warp->times[thread->lane];
  return thread->history.committed[stream] + 1;
}

/* Moves a time on, and returns what it was. */
uint32_t clock_tick(model_thread_t *thread, const model_site_t *site, uint32_t *time);
/* Closes the open group of a stream, and returns its time. */
uint32_t model_stream_commit(model_thread_t *thread, const model_site_t *site,
                             model_stream_t stream);
/* Waits until at most `pending` of its groups are left. */
void model_stream_complete(model_thread_t *thread, model_stream_t stream, int64_t pending);
/* Adds all that the lanes have done and know, and moves their times on. */
void model_gathering_add_lanes(model_gathering_t *gathering, model_warp_t *warp, uint32_t lanes,
                               const model_site_t *site);

/* ---- Atomics (releases.c) ---- */

typedef struct release_log release_log_t;
typedef struct {
  LIST(release_log_t *) logs;
  LIST(model_edge_t *) edges, stack;
  map_t by_address;
  uint64_t searches;
  struct release_answer *answers; /* of recent ones */
} releases_t;

model_edge_t *releases_join(const model_thread_t *thread, model_edge_t *a, model_edge_t *b);
/* Whether the edges order what the agent did up to this time. `cluster` is a number in the grid. */
bool releases_lead_to(const model_thread_t *thread, model_edge_t *edges, int64_t cluster, int agent,
                      uint32_t time);
void releases_forget_thread(model_thread_t *thread);
void releases_free(releases_t *releases);

/* ---- Memory (regions.c) ---- */

enum { PAGE_BYTES = 1024 };

/* Which of a page's arrays records an access. */
typedef enum { PLAIN_READ, PLAIN_WRITE, ATOMIC_READ, ATOMIC_WRITE, ACCESS_KINDS } access_kind_t;

typedef struct {
  uint64_t *cells[ACCESS_KINDS]; /* each is made when its kind first occurs; see shadow.c */
  uint8_t splits;                /* a cell stands for 16 >> splits bytes */
  bool has_sets;
  atomic_flag lock;
} shadow_page_t;

/* Allocations that overlap are one region. So is a block's shared memory. */
typedef struct {
  uintptr_t begin, end;
  bool is_writable;
  shadow_page_t *pages; /* from `begin` rounded down to a page; NULL if no access can race */
  uint8_t *written;     /* a bit for each byte from `origin` on; NULL if all count as written */
  uintptr_t origin;
} region_t;

/* Global memory, and the layout of an epoch: from the top, a site, a cluster, an agent, a time. */
struct model_memory {
  LIST(region_t) regions; /* in order */
  int time_bits, agent_bits, site_shift;
  bool is_threaded;
  releases_t releases;
};

model_memory_t *model_memory_create(const model_grid_t *grid, bool is_threaded);
void model_memory_visit_footprint(const model_grid_t *grid);
void model_memory_destroy(model_memory_t *memory);
/* The region that holds all these bytes, or NULL. */
const region_t *model_memory_find(const model_memory_t *memory, uintptr_t address, int64_t bytes);

static inline size_t region_page_count(const region_t *region) {
  return (region->end + PAGE_BYTES - 1) / PAGE_BYTES - region->begin / PAGE_BYTES;
}
static inline shadow_page_t *region_page(const region_t *region, uintptr_t address) {
  return &region->pages[address / PAGE_BYTES - region->begin / PAGE_BYTES];
}

/* These take a region whose `written` is not NULL. A search gives `end` if all are written. The
 * inline ones are shortcuts for the bytes that one byte of the bitmap covers. */
uintptr_t region_find_unwritten(const region_t *region, uintptr_t address, uintptr_t end);
void region_mark(const region_t *region, uintptr_t address, uintptr_t end, bool written);

static inline uintptr_t region_first_unwritten(const region_t *region, uintptr_t address,
                                               uintptr_t end) {
  size_t bit = address - region->origin, count = end - address;
  if (bit % 8 + count <= 8 &&
      !(~(unsigned)region->written[bit / 8] >> bit % 8 & ((1U << count) - 1)))
    return end;
  return region_find_unwritten(region, address, end);
}

static inline void region_set_written(const region_t *region, uintptr_t address, uintptr_t end,
                                      bool written) {
  size_t bit = address - region->origin, count = end - address;
  if (written && bit % 8 + count <= 8)
    region->written[bit / 8] |= (uint8_t)(((1U << count) - 1) << bit % 8);
  else
    region_mark(region, address, end, written);
}

/* memcpy, without a call for the usual sizes. */
static inline void region_copy_small(void *to, const void *from, size_t bytes) {
  if (bytes == 4)
    memcpy(to, from, 4);
  else if (bytes == 16)
    memcpy(to, from, 16);
  else
    memcpy(to, from, bytes);
}

/* ---- One thread's access (accesses.c) ---- */

typedef struct {
  model_thread_t *thread;
  const model_site_t *site;
  model_role_t role;
  bool is_atomic;
  int agent;
  uint32_t time;
  model_knowledge_t knowledge; /* borrowed */
  int peers;                   /* it follows all that so many threads did, from this one on */
  bool is_async_proxy;         /* ordinary writes reach it only through a proxy fence */
  bool leaves_no_trace;
  bool cannot_race;
  bool may_read_unwritten;
  bool writes_undefined;
  const uint8_t *value; /* of a store that the model is to do; may be NULL */
} touch_t;

static inline touch_t touch_by(model_thread_t *thread, const model_site_t *site,
                               model_stream_t stream, model_role_t role) {
  return (touch_t){.thread = thread,
                   .site = site,
                   .role = role,
                   .is_atomic = role == MODEL_UPDATES,
                   .agent = agent_of(thread, stream),
                   .time = stream_time(thread, stream),
                   .knowledge = thread->history.knowledge,
                   .is_async_proxy = stream >= STREAM_BULK_READS,
                   .may_read_unwritten = site->only_moves};
}

static inline touch_t touch_of_lane(model_thread_t *thread, const model_access_t *access) {
  const model_site_t *site = access->site;
  touch_t touch = touch_by(thread, site, STREAM_OWN, site->role);
  touch.is_atomic = site->order != MODEL_WEAK;
  touch.may_read_unwritten |= access->tracks_undefined;
  return touch;
}

/* Each is false, after a report, if the bytes must not be touched. */
bool touch_shared(const touch_t *touch, uintptr_t address, int64_t bytes, int64_t alignment);
bool touch_global(const touch_t *touch, uintptr_t address, int64_t bytes, int64_t alignment);

/* Another block's shared memory is gone once that block has exited. */
void model_visitors_check(model_block_t *block);
void model_visitors_forget(model_cluster_t *cluster);

/* ---- Shadow memory (shadow.c, journal.c) ---- */

enum { LINE_BYTES = 128 };

typedef struct {
  uint64_t epoch;
  uintptr_t address;
} journal_read_t;

typedef struct {
  uint64_t interval;        /* counts the barriers of the whole block */
  model_knowledge_t common; /* what all threads have known since the last of them */
  uint64_t *lines;          /* NULL in a cluster of several blocks */
  LIST(journal_read_t) reads;
} journal_t;

/* A cluster's own. */
struct model_shadow {
  region_t blocks[MODEL_CLUSTER_BLOCKS];
  journal_t journal;
  model_gathering_t visitors[MODEL_CLUSTER_BLOCKS];
  const model_site_t *visitor_sites[MODEL_CLUSTER_BLOCKS];

  /* Threads that share a clock derive the same one from it, so the last few are kept. */
  struct {
    uint64_t serials[2];
    model_knowledge_t result;
  } derived[16];

  map_t logs;       /* of atomics in shared memory */
  uint64_t *stamps; /* for each agent, to find repeats in a set */
  uint64_t stamp;
};

/* One access in a report. */
typedef struct {
  const model_site_t *site;
  int64_t cluster;
  int agent;
} party_t;

static inline uint64_t epoch_of(const model_cluster_t *cluster, const model_site_t *site, int agent,
                                uint32_t time) {
  const model_grid_t *grid = cluster->grid;
  uint64_t who = ((uint64_t)cluster->number << grid->memory->agent_bits) + (uint64_t)agent;
  return (uint64_t)(site - grid->kernel->sites) << grid->memory->site_shift |
         who << grid->memory->time_bits | time;
}
party_t model_epoch_party(const model_grid_t *grid, uint64_t epoch);

model_shadow_t *shadow_create(const model_cluster_t *cluster);
void shadow_clear(model_shadow_t *shadow);
void shadow_destroy(model_shadow_t *shadow);
void shadow_free_pages(region_t *region);

/* Judges an access to a region that has pages, and records it. */
void shadow_touch(const touch_t *touch, const region_t *region, uintptr_t address, int64_t bytes);
/* The same for the lanes of an aligned access, which all lie in the region. */
void shadow_touch_lanes(model_warp_t *warp, const model_access_t *access, const region_t *region);
/* Records a read that was judged when it happened. */
void shadow_add_read(model_cluster_t *cluster, uint64_t epoch, uintptr_t address);
/* Whether `clock` orders every write to these bytes of one page. */
bool shadow_writes_precede(model_cluster_t *cluster, const shadow_page_t *page, size_t within,
                           size_t bytes, const model_clock_t *clock);
void shadow_visit_page(const model_grid_t *grid, const shadow_page_t *page, uintptr_t address);

void journal_init(journal_t *journal, const model_cluster_t *cluster);
void journal_free(journal_t *journal);
/* All threads that are left have passed a barrier, and know `common`. */
void journal_begin_interval(journal_t *journal, model_knowledge_t common);
/* Takes on a plain read of the block's shared memory, if that cannot be a race so far. */
bool journal_take_read(model_warp_t *warp, const model_access_t *access, bool *out_all_written);
/* The same for one thread, at any address. False also if a byte has not been written. */
bool journal_take_one_read(model_thread_t *thread, const model_site_t *site, uintptr_t address);
void journal_before_write(model_cluster_t *cluster, uintptr_t address, int64_t bytes);

/* ---- Reports (names.c, findings.c) ---- */

const model_shared_buffer_t *names_shared_buffer(const model_kernel_t *kernel, int64_t offset);
/* Names an address as a place in the buffer that holds `home`, even if it is outside that. */
model_location_t names_locate_from(const model_thread_t *thread, uintptr_t home, uintptr_t address);
void names_append_place(text_t *text, const model_site_t *site); /* "file:line:column: " */
void names_append_line(text_t *text, const model_site_t *site);  /* "line 3" */

model_findings_t *findings_create(bool goes_on);
/* Whether a cluster at this position need not run, since the run ends with an earlier one. */
bool findings_stop(const model_findings_t *findings, int64_t position);
bool findings_any(const model_findings_t *findings);
void findings_add(model_findings_t *findings, const lockstep_fault_t *fault);
void findings_fail(model_findings_t *findings, lockstep_status_t status, int line,
                   const char *message);
/* Tells the visitors, and frees the findings. */
lockstep_status_t findings_deliver(model_findings_t *findings, const model_settings_t *settings,
                                   lockstep_error_t *error);

void findings_report_access(const touch_t *touch, lockstep_fault_kind_t kind, uintptr_t address,
                            const char *problem);
void findings_report_race(const touch_t *touch, uintptr_t address, party_t other,
                          access_kind_t other_kind, const char *problem);
void findings_note_equal_writes(const touch_t *touch);

#endif
