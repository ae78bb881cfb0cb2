/* One report for each kind of fault and pair of places, with a count. It describes the cluster that
 * was first to start, whichever CPU thread got there first. */
#include "model/faults/faults.h"

#include <inttypes.h>
#include <pthread.h>

/* Past so many, a launch has shown enough, and may well be running wild. */
enum { MOST_FAULTS = 1 << 22 };

typedef struct {
  lockstep_fault_t fault;
  const model_site_t *sites[2];
  int64_t position;
  text_t message;
  model_location_t location;
} finding_t;

struct model_findings {
  pthread_mutex_t lock;
  bool goes_on;
  LIST(finding_t) list;
  int64_t count;
  atomic_int_fast64_t last_position; /* of the clusters that still have to run */
  lockstep_status_t status;          /* of a failure that is no fault */
  lockstep_error_t error;
  LIST(char *) notes;
  _Atomic(const model_site_t *) equal_writes; /* the first site with such a note */
};

model_findings_t *findings_create(bool goes_on) {
  model_findings_t *findings = NEW(model_findings_t);
  pthread_mutex_init(&findings->lock, NULL);
  findings->goes_on = goes_on;
  findings->last_position = INT64_MAX;
  return findings;
}

bool findings_stop(const model_findings_t *findings, int64_t position) {
  return position > findings->last_position;
}

bool findings_any(const model_findings_t *findings) {
  return findings->list.count || findings->status != LOCKSTEP_OK;
}

void findings_fail(model_findings_t *findings, lockstep_status_t status, int line,
                   const char *message) {
  pthread_mutex_lock(&findings->lock);
  if (findings->status == LOCKSTEP_OK) {
    findings->status = status;
    error_set(&findings->error, "%s", message);
    findings->error.line = line;
  }
  findings->last_position = -1;
  pthread_mutex_unlock(&findings->lock);
}

void model_refuse(model_thread_t *thread, const model_site_t *site, const char *what) {
  text_t message = {0};
  names_append_place(&message, site);
  text_printf(&message, "the GPU model lacks %s ('%s')", what, site->name);
  findings_fail(model_grid_of(thread)->findings, LOCKSTEP_UNSUPPORTED, site->line, message.data);
  text_free(&message);
  model_abandon(thread->warp);
}

void model_note(const model_grid_t *grid, const char *format, ...) {
  text_t note = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&note, format, arguments);
  va_end(arguments);

  model_findings_t *findings = grid->findings;
  pthread_mutex_lock(&findings->lock);
  bool is_new = true;
  LIST_EACH (known, findings->notes) is_new &= !same_string(*known, note.data);
  if (is_new) LIST_PUSH(&findings->notes, string_copy(note.data));
  pthread_mutex_unlock(&findings->lock);
  text_free(&note);
}

/* ---- Describing ---- */

/* Unrolled copies of an instruction are one place. */
static bool same_place(const model_site_t *a, const model_site_t *b) {
  if (a == b) return true;
  return a && b && a->line && a->line == b->line && a->column == b->column && a->file == b->file;
}

static void append_triple(text_t *text, const int64_t *id) {
  text_printf(text, "(%" PRId64 ", %" PRId64 ", %" PRId64 ")", id[0], id[1], id[2]);
}

static void add_party(finding_t *finding, const model_grid_t *grid, party_t party) {
  static const char *const streams[STREAM_COUNT] = {[STREAM_OWN] = "",
                                                    [STREAM_COPIES] = "an asynchronous copy by ",
                                                    [STREAM_BULK_READS] = "a bulk copy by ",
                                                    [STREAM_BULK_WRITES] = "a bulk copy by ",
                                                    [STREAM_PRODUCTS] =
                                                        "a wgmma by the warpgroup of "};
  int threads = grid->block_threads * grid->cluster_blocks;
  int stream = party.agent / threads, index = party.agent % threads;
  finding->fault.ptx_lines[finding->fault.party_count] = party.site->ptx_line;
  lockstep_party_t *out = &finding->fault.parties[finding->fault.party_count++];
  *out = (lockstep_party_t){.file = party.site->file,
                            .line = party.site->line,
                            .column = party.site->column,
                            .op = party.site->name,
                            .thread = {-1, -1, -1}};
  if (stream < STREAM_COUNT) {
    model_block_id(grid, party.cluster, index / grid->block_threads, out->block);
    model_spread(index % grid->block_threads, grid->launch->block, out->thread);
    text_printf(&finding->message, "%sthread ", streams[stream]);
    append_triple(&finding->message, out->thread);
    text_printf(&finding->message, " of block ");
  } else {
    int rank = (party.agent - STREAM_COUNT * threads) % grid->cluster_blocks;
    model_block_id(grid, party.cluster, rank, out->block);
    text_printf(&finding->message, "a bulk copy into block ");
  }
  append_triple(&finding->message, out->block);
  text_printf(&finding->message, " ");
}

static finding_t *find_or_add(model_findings_t *findings, lockstep_fault_kind_t kind,
                              const model_site_t *site, const model_site_t *other) {
  LIST_EACH (finding, findings->list)
    for (int i = 0; finding->fault.kind == kind && i < 2; i++)
      if (same_place(finding->sites[i], site) && same_place(finding->sites[!i], other))
        return finding;
  LIST_PUSH(&findings->list, (finding_t){.position = INT64_MAX});
  return &findings->list.items[findings->list.count - 1];
}

/* Counts the fault. If it is the one to describe, returns it with its first party, and locked. */
static finding_t *begin_finding(model_thread_t *thread, lockstep_fault_kind_t kind, party_t party,
                                const model_site_t *other) {
  const model_cluster_t *cluster = model_cluster_of(thread);
  model_findings_t *findings = cluster->grid->findings;
  if (cluster->is_abandoned) return NULL;
  pthread_mutex_lock(&findings->lock);
  finding_t *found = find_or_add(findings, kind, party.site, other);
  found->fault.count++;
  if (!findings->goes_on || ++findings->count > MOST_FAULTS) {
    findings->last_position = min_i64(findings->last_position, cluster->position);
    model_abandon(thread->warp);
  }
  if (found->position <= cluster->position) {
    pthread_mutex_unlock(&findings->lock);
    return NULL;
  }
  text_free(&found->message);
  *found = (finding_t){.fault = {.kind = kind, .count = found->fault.count},
                       .sites = {party.site, other},
                       .position = cluster->position};
  names_append_place(&found->message, party.site);
  party.cluster = cluster->number;
  add_party(found, cluster->grid, party);
  return found;
}

static void end_finding(const model_thread_t *thread) {
  pthread_mutex_unlock(&model_grid_of(thread)->findings->lock);
}

static void add_access(finding_t *finding, model_role_t role, const model_location_t *location) {
  static const char *const verbs[] = {"reads", "writes", "atomically updates"};
  finding->location = *location;
  text_printf(&finding->message, "%s %s of %s", verbs[role], location->index, location->buffer);
}

void model_report(model_thread_t *thread, const model_site_t *site, lockstep_fault_kind_t kind,
                  const char *format, ...) {
  party_t party = {.site = site, .agent = thread->index};
  finding_t *finding = begin_finding(thread, kind, party, NULL);
  if (!finding) return;
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&finding->message, format, arguments);
  va_end(arguments);
  end_finding(thread);
}

void model_report_at(model_thread_t *thread, const model_site_t *site, lockstep_fault_kind_t kind,
                     const model_location_t *location, const char *problem) {
  party_t party = {.site = site, .agent = thread->index};
  finding_t *finding = begin_finding(thread, kind, party, NULL);
  if (!finding) return;
  add_access(finding, site->role, location);
  text_printf(&finding->message, "%s", problem);
  end_finding(thread);
}

void model_report_stray(model_thread_t *thread, const model_site_t *site, model_role_t role,
                        uintptr_t home, uintptr_t address) {
  party_t party = {.site = site, .agent = thread->index};
  finding_t *finding = begin_finding(thread, LOCKSTEP_FAULT_OUT_OF_BOUNDS, party, NULL);
  if (!finding) return;
  model_location_t location = names_locate_from(thread, home, address);
  add_access(finding, role, &location);
  text_printf(&finding->message, ", which %s",
              address < home ? "is before its start" : "reaches past its end");
  end_finding(thread);
}

void findings_report_access(const touch_t *touch, lockstep_fault_kind_t kind, uintptr_t address,
                            const char *problem) {
  party_t party = {.site = touch->site, .agent = touch->thread->index};
  finding_t *finding = begin_finding(touch->thread, kind, party, NULL);
  if (!finding) return;
  model_location_t location = model_locate(touch->thread, address);
  add_access(finding, touch->role, &location);
  text_printf(&finding->message, "%s", problem);
  end_finding(touch->thread);
}

void findings_report_race(const touch_t *touch, uintptr_t address, party_t other,
                          access_kind_t other_kind, const char *problem) {
  static const char *const verbs[] = {[PLAIN_READ] = "reads",
                                      [PLAIN_WRITE] = "writes",
                                      [ATOMIC_READ] = "atomically reads",
                                      [ATOMIC_WRITE] = "atomically updates"};
  party_t party = {.site = touch->site, .agent = touch->agent};
  finding_t *finding = begin_finding(touch->thread, LOCKSTEP_FAULT_RACE, party, other.site);
  if (!finding) return;
  model_location_t location = model_locate(touch->thread, address);
  add_access(finding, touch->role, &location);
  text_printf(&finding->message, ", and ");
  add_party(finding, model_grid_of(touch->thread), other);
  text_printf(&finding->message, "%s it at ", verbs[other_kind]);
  names_append_line(&finding->message, other.site);
  text_printf(&finding->message, ". %s", problem);
  end_finding(touch->thread);
}

/* One such note is enough, and this is called for each of the writes. */
void findings_note_equal_writes(const touch_t *touch) {
  const model_grid_t *grid = model_grid_of(touch->thread);
  if (grid->findings->equal_writes || atomic_exchange(&grid->findings->equal_writes, touch->site))
    return;
  text_t place = {0};
  names_append_place(&place, touch->site);
  model_note(grid,
             "%sseveral threads write the same value to one place, in no order. That is no "
             "fault as long as their values are the same",
             text_string(&place));
  text_free(&place);
}

void findings_add(model_findings_t *findings, const lockstep_fault_t *fault) {
  LIST_EACH (known, findings->list) {
    if (known->sites[0] || known->fault.parties[0].line != fault->parties[0].line ||
        known->fault.parties[1].line != fault->parties[1].line)
      continue;
    known->fault.count++;
    return;
  }
  finding_t finding = {.fault = *fault};
  text_printf(&finding.message, "%s", fault->message);
  strncat(finding.location.buffer, fault->buffer, sizeof finding.location.buffer - 1);
  strncat(finding.location.index, fault->index, sizeof finding.location.index - 1);
  LIST_PUSH(&findings->list, finding);
}

/* ---- Delivering ---- */

/* A read that races with a write only seemed to come before any. */
static bool is_explained(const model_findings_t *findings, const finding_t *finding) {
  if (finding->fault.kind != LOCKSTEP_FAULT_UNINITIALIZED) return false;
  LIST_EACH (race, findings->list)
    if (race->fault.kind == LOCKSTEP_FAULT_RACE && (same_place(race->sites[0], finding->sites[0]) ||
                                                    same_place(race->sites[1], finding->sites[0])))
      return true;
  return false;
}

/* What tends to cause the others comes first. */
static int urgency(const finding_t *finding) {
  if (finding->fault.kind == LOCKSTEP_FAULT_OUT_OF_BOUNDS) return 0;
  if (finding->fault.kind == LOCKSTEP_FAULT_DIVERGENT) return 1;
  return 1 + (int)finding->fault.kind;
}

static int by_urgency(const void *first, const void *second) {
  const finding_t *a = first, *b = second;
  if (urgency(a) != urgency(b)) return urgency(a) - urgency(b);
  if (a->sites[0] != b->sites[0]) return (uintptr_t)a->sites[0] < (uintptr_t)b->sites[0] ? -1 : 1;
  return strcmp(a->message.data, b->message.data);
}

static lockstep_status_t deliver_faults(model_findings_t *findings,
                                        const model_settings_t *settings, lockstep_error_t *error) {
  qsort(findings->list.items, findings->list.count, sizeof(finding_t), by_urgency);
  bool is_first = true;
  LIST_EACH (finding, findings->list) {
    if (is_explained(findings, finding)) continue;
    finding->fault.message = finding->message.data;
    finding->fault.buffer = finding->location.buffer;
    finding->fault.index = finding->location.index;
    if (settings->visit_fault) settings->visit_fault(settings->user, &finding->fault);
    if (is_first && error) {
      error_set(error, "%s", finding->message.data);
      error->fault = finding->fault.kind;
      error->line = finding->fault.parties[0].line;
    }
    is_first = false;
  }
  return LOCKSTEP_KERNEL_FAULT;
}

lockstep_status_t findings_deliver(model_findings_t *findings, const model_settings_t *settings,
                                   lockstep_error_t *error) {
  LIST_EACH (note, findings->notes) {
    if (settings->visit_note) settings->visit_note(settings->user, *note);
    free(*note);
  }
  lockstep_status_t status = findings->status;
  if (findings->list.count)
    status = deliver_faults(findings, settings, error);
  else if (status != LOCKSTEP_OK && error)
    *error = findings->error;

  LIST_EACH (finding, findings->list) text_free(&finding->message);
  LIST_FREE(&findings->list);
  LIST_FREE(&findings->notes);
  pthread_mutex_destroy(&findings->lock);
  free(findings);
  return status;
}
