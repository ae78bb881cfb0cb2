/* One report for each kind of fault and pair of places, with a count. It describes the cluster that
 * was first to start, whichever CPU thread got there first. */
#include "jit/runtime.h"
#include "model/faults/faults.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
  lockstep_fault_t fault;
  const site_t *sites[2];
  int64_t position;
  text_t message;
  location_t location;
} finding_t;

struct findings {
  pthread_mutex_t lock;
  bool goes_on;
  LIST(finding_t) list;
};

findings_t *findings_create(bool goes_on) {
  findings_t *findings = NEW(findings_t);
  pthread_mutex_init(&findings->lock, NULL);
  findings->goes_on = goes_on;
  return findings;
}

void findings_destroy(findings_t *findings) {
  LIST_EACH (finding, findings->list) text_free(&finding->message);
  LIST_FREE(&findings->list);
  pthread_mutex_destroy(&findings->lock);
  free(findings);
}

bool findings_any(const findings_t *findings) { return findings->list.count; }

/* findings_deliver fills in the error. */
_Noreturn void fail_with_findings(void) {
  runtime_fail(LOCKSTEP_KERNEL_FAULT, &(lockstep_error_t){0});
}

_Noreturn void fail_unsupported(const thread_t *thread, const char *what) {
  place_t place = thread->site->place;
  lockstep_error_t error;
  error_set(&error, "%s:%d:%d: the GPU model lacks %s ('%s')", place.file ? place.file : "",
            place.line, place.column, what, thread->site->name);
  error.line = place.line;
  runtime_fail(LOCKSTEP_UNSUPPORTED, &error);
}

/* ---- Describing ---- */

/* Unrolled copies of an op are one place. */
static bool same_place(const site_t *a, const site_t *b) {
  return a == b || (a && b && a->place.line && a->place.line == b->place.line &&
                    a->place.column == b->place.column && a->place.file == b->place.file);
}

static void append_triple(text_t *text, const int64_t *id) {
  text_printf(text, "(%" PRId64 ", %" PRId64 ", %" PRId64 ")", id[0], id[1], id[2]);
}

static void add_party(finding_t *finding, const grid_t *grid, party_t party) {
  static const char *const streams[] = {"", "an asynchronous copy by ", "a bulk copy by ",
                                        "a bulk copy by ", "a wgmma by the warpgroup of "};
  int threads = grid->block_threads * grid->cluster_blocks, stream = party.agent / threads,
      index = party.agent % threads;
  lockstep_party_t *out = &finding->fault.parties[finding->fault.party_count++];
  *out = (lockstep_party_t){party.site->place.file,
                            party.site->place.line,
                            party.site->place.column,
                            party.site->name,
                            {0},
                            {-1, -1, -1}};
  if (stream < STREAM_COUNT) {
    find_block_id(grid, party.cluster, index / grid->block_threads, out->block);
    spread(index % grid->block_threads, grid->launch->block, out->thread);
    text_printf(&finding->message, "%sthread ", streams[stream]);
    append_triple(&finding->message, out->thread);
    text_printf(&finding->message, " of block ");
  } else {
    find_block_id(grid, party.cluster,
                  (party.agent - STREAM_COUNT * threads) % grid->cluster_blocks, out->block);
    text_printf(&finding->message, "a bulk copy into block ");
  }
  append_triple(&finding->message, out->block);
  text_printf(&finding->message, " ");
}

/* Counts the fault. If it is the one to describe, returns it with its first party, and locked. */
static finding_t *begin_finding(thread_t *thread, lockstep_fault_kind_t kind, int agent,
                                const site_t *other) {
  const cluster_t *cluster = thread->cta->cluster;
  findings_t *findings = cluster->grid->findings;
  pthread_mutex_lock(&findings->lock);
  finding_t *found = NULL;
  LIST_EACH (finding, findings->list)
    for (int i = 0; i < 2; i++)
      if (finding->fault.kind == kind && same_place(finding->sites[i], thread->site) &&
          same_place(finding->sites[!i], other))
        found = finding;
  if (!found) {
    LIST_PUSH(&findings->list, (finding_t){.position = INT64_MAX});
    found = &findings->list.items[findings->list.count - 1];
  }
  found->fault.count++;
  if (found->position <= cluster->position) {
    pthread_mutex_unlock(&findings->lock);
    if (!findings->goes_on) fail_with_findings();
    return NULL;
  }
  text_free(&found->message);
  *found = (finding_t){.fault = {.kind = kind, .count = found->fault.count},
                       .sites = {thread->site, other},
                       .position = cluster->position};
  text_append_place(&found->message, thread->site->place);
  add_party(found, cluster->grid, (party_t){thread->site, cluster->number, agent});
  return found;
}

static void end_finding(const thread_t *thread) {
  findings_t *findings = grid_of(thread)->findings;
  pthread_mutex_unlock(&findings->lock);
  if (!findings->goes_on) fail_with_findings();
}

static const char *const verbs[] = {"reads", "writes", "atomically updates"};

static void add_access(finding_t *finding, access_kind_t role, location_t location) {
  finding->location = location;
  text_printf(&finding->message, "%s %s of %s", verbs[role], location.index, location.buffer);
}

void report(thread_t *thread, lockstep_fault_kind_t kind, const char *format, ...) {
  finding_t *finding = begin_finding(thread, kind, thread->index, NULL);
  if (!finding) return;
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&finding->message, format, arguments);
  va_end(arguments);
  end_finding(thread);
}

void report_index(thread_t *thread, const char *index, const char *buffer, const char *problem) {
  finding_t *finding = begin_finding(thread, LOCKSTEP_FAULT_OUT_OF_BOUNDS, thread->index, NULL);
  if (!finding) return;
  location_t location;
  snprintf(location.index, sizeof location.index, "[%s]", index);
  snprintf(location.buffer, sizeof location.buffer, "%s", buffer);
  add_access(finding, thread->site->role, location);
  text_printf(&finding->message, "%s", problem);
  end_finding(thread);
}

void report_access(thread_t *thread, lockstep_fault_kind_t kind, access_kind_t role,
                   uintptr_t address, const char *problem) {
  finding_t *finding = begin_finding(thread, kind, thread->index, NULL);
  if (!finding) return;
  add_access(finding, role, locate(thread, address));
  text_printf(&finding->message, "%s", problem);
  end_finding(thread);
}

void report_race(thread_t *thread, const touch_t *how, uintptr_t address, party_t other,
                 access_kind_t other_role, const char *problem) {
  finding_t *finding = begin_finding(thread, LOCKSTEP_FAULT_RACE, how->agent, other.site);
  if (!finding) return;
  add_access(finding, how->role, locate(thread, address));
  text_printf(&finding->message, ", and ");
  add_party(finding, grid_of(thread), other);
  text_printf(&finding->message, "%s it at line %d. %s", verbs[other_role], other.site->place.line,
              problem);
  end_finding(thread);
}

/* ---- Delivering ---- */

/* A read that races with a write only seemed to come before any. */
static bool is_explained(const findings_t *findings, const finding_t *finding) {
  if (finding->fault.kind != LOCKSTEP_FAULT_UNINITIALIZED) return false;
  LIST_EACH (race, findings->list)
    if (race->fault.kind == LOCKSTEP_FAULT_RACE && (same_place(race->sites[0], finding->sites[0]) ||
                                                    same_place(race->sites[1], finding->sites[0])))
      return true;
  return false;
}

/* What tends to cause the others comes first. */
static int urgency(const finding_t *finding) {
  lockstep_fault_kind_t kind = finding->fault.kind;
  return kind == LOCKSTEP_FAULT_OUT_OF_BOUNDS ? 0
         : kind == LOCKSTEP_FAULT_DIVERGENT   ? 1
                                              : 1 + (int)kind;
}

static int by_urgency(const void *first, const void *second) {
  const finding_t *a = first, *b = second;
  return urgency(a) != urgency(b)     ? urgency(a) - urgency(b)
         : a->sites[0] != b->sites[0] ? (a->sites[0] < b->sites[0] ? -1 : 1)
                                      : strcmp(a->message.data, b->message.data);
}

bool findings_deliver(findings_t *findings, const lockstep_invocation_t *invocation,
                      lockstep_error_t *error) {
  if (!findings->list.count) return false;
  qsort(findings->list.items, findings->list.count, sizeof(finding_t), by_urgency);
  bool first = true;
  LIST_EACH (finding, findings->list) {
    if (is_explained(findings, finding)) continue;
    finding->fault.message = finding->message.data;
    finding->fault.buffer = finding->location.buffer;
    finding->fault.index = finding->location.index;
    if (invocation->visit_fault) invocation->visit_fault(invocation->user, &finding->fault);
    if (!first) continue;
    error_set(error, "%s", finding->message.data);
    error->fault = finding->fault.kind;
    error->line = finding->sites[0]->place.line;
    first = false;
  }
  return true;
}
