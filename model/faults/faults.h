/* Finding faults, and reporting them.
 *
 *   clocks.c     who knows of what
 *   shadow.c     who touched each byte last, and so races and uninitialised reads
 *   regions.c    which buffers a launch can reach
 *   accesses.c   where an access lands
 *   findings.c   one report for each kind and place */
#ifndef LOCKSTEP_FAULTS_FAULTS_H
#define LOCKSTEP_FAULTS_FAULTS_H

#include "model/machine/threads.h"

#include <stdatomic.h>

/* ---- Agents, as clocks.h describes them ---- */

enum { MOST_MBARRIERS = 1024 }; /* of a block */

static inline int agent_of(const thread_t *thread, stream_t stream) {
  return (int)stream * thread->cta->cluster->thread_count + thread->index -
         (stream == PRODUCTS ? thread->rank % WARPGROUP_SIZE : 0);
}
static inline int mbarrier_agent(const cta_t *cta, int number) {
  return STREAM_COUNT * cta->cluster->thread_count + number * cta->cluster->grid->cluster_blocks +
         cta->rank;
}
static inline uint32_t open_time(const thread_t *thread, stream_t stream) {
  return thread->history.committed[stream] + 1;
}

/* ---- Accesses ---- */

typedef struct {
  access_kind_t role;
  int agent;
  uint32_t time;
  knowledge_t knowledge; /* borrowed */
  int peers;             /* it follows all that so many threads did, from this one on */
  bool is_async_proxy, leaves_no_trace;
} touch_t;

static inline touch_t touch_by(const thread_t *thread, stream_t stream, access_kind_t role) {
  return (touch_t){.role = role,
                   .agent = agent_of(thread, stream),
                   .time = open_time(thread, stream),
                   .knowledge = thread->history.knowledge,
                   .is_async_proxy = stream >= BULK_READS};
}

/* Each is false, after a report, if the bytes must not be touched. */
bool touch_shared(thread_t *thread, const touch_t *how, uintptr_t address, int64_t bytes,
                  int64_t alignment);
bool touch_global(thread_t *thread, const touch_t *how, uintptr_t address, int64_t bytes,
                  int64_t alignment);
bool touch(thread_t *thread, const touch_t *how, uintptr_t address, int64_t bytes);
bool watch_access(thread_t *thread, uintptr_t address); /* as the thread's site says */

/* Another block's shared memory is gone once that block has exited. */
void check_visitors_have_left(cta_t *cta);
void forget_visitors(cluster_t *cluster);

/* ---- Shadow memory ---- */

enum { PAGE_BYTES = 1024, LINE_BYTES = 128 };

/* A cell for each piece of the page; pieces are as large as all accesses so far allow. An array
 * is made when its role first occurs. */
typedef struct {
  uint64_t *cells[3];
  uint8_t splits; /* pieces have 16 >> splits bytes */
  atomic_flag lock;
} page_t;

typedef struct {
  uintptr_t begin, end;
  page_t *pages;    /* from `begin` rounded down to a page; NULL if no access can race */
  uint8_t *written; /* a bit for each byte from `origin` on; NULL if all count as written */
  uintptr_t origin;
} region_t;

/* Most reads of shared memory are of a line that nothing writes between two barriers of the whole
 * block. They are only jotted down, and forgotten at the next barrier unless a write comes first.
 */
typedef struct {
  uint64_t epoch;
  uint32_t offset, bytes; /* in its page */
} jotting_t;

typedef struct {
  uint64_t written_in, read_in; /* intervals between such barriers */
  LIST(jotting_t) reads;
  bool is_whole; /* as of `read_in`: all of it has been written */
} journal_t;

struct shadow {
  journal_t *journals; /* for each line; NULL in a cluster of several blocks */
  size_t journal_count;
  uint64_t interval;
  region_t blocks[MOST_CLUSTER_BLOCKS];
  gathering_t fenced; /* the writes that the async proxy can see */
  gathering_t visitors[MOST_CLUSTER_BLOCKS];
  const site_t *visitor_sites[MOST_CLUSTER_BLOCKS];
  struct {
    uint64_t serials[2];
    knowledge_t result;
  } joins[8];
  map_t logs;       /* of atomics in shared memory */
  uint64_t *stamps; /* for each agent, to find repeats in a set */
  uint64_t stamp;
};

/* An epoch is one word: from the top, a site, a cluster, an agent and its time. */
struct watch {
  uint64_t watched; /* ID_WATCHED */
  int time_bits, agent_bits, site_shift;
  bool is_threaded;
  LIST(region_t) regions;
  atomics_t atomics;
};

/* One access in a report. */
typedef struct {
  const site_t *site;
  int64_t cluster;
  int agent;
} party_t;

shadow_t *shadow_create(const cluster_t *cluster);
void shadow_clear(shadow_t *shadow);
void shadow_destroy(shadow_t *shadow);
void shadow_touch(thread_t *thread, const touch_t *how, const region_t *region, uintptr_t address,
                  int64_t bytes);
/* False if the read of the thread's site needs shadow_touch. */
bool shadow_jot_read(thread_t *thread, uintptr_t address);
size_t page_count(const region_t *region);
/* Notes in `written` what the launch wrote, and frees the pages. */
void region_close(region_t *region);

/* regions.c. Under call_run. */
watch_t *watch_create(const grid_t *grid, bool is_threaded);
void watch_destroy(watch_t *watch);

typedef struct {
  char buffer[256], index[128];
} location_t;
location_t locate(const thread_t *thread, uintptr_t address);
const variable_t *shared_buffer_at(const kernel_t *kernel, int64_t offset);

/* ---- Reports ---- */

/* Unless it `goes_on`, the first fault ends the call. */
findings_t *findings_create(bool goes_on);
void findings_destroy(findings_t *findings);
/* Tells the caller's visitor of each, and fills `error` with the first. False if there are none. */
bool findings_deliver(findings_t *findings, const lockstep_invocation_t *invocation,
                      lockstep_error_t *error);
bool findings_any(const findings_t *findings);
_Noreturn void fail_with_findings(void);

/* At the thread's site. The text follows "thread (x, y, z) of block (x, y, z) ". */
void report(thread_t *thread, lockstep_fault_kind_t kind, const char *format, ...) PRINTF_LIKE(3);
void report_index(thread_t *thread, const char *index, const char *buffer, const char *problem);
/* The text follows "... reads [3] of argument 0". */
void report_access(thread_t *thread, lockstep_fault_kind_t kind, access_kind_t role,
                   uintptr_t address, const char *problem);
void report_race(thread_t *thread, const touch_t *how, uintptr_t address, party_t other,
                 access_kind_t other_role, const char *problem);
_Noreturn void fail_unsupported(const thread_t *thread, const char *what);

#endif
