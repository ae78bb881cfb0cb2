/* A shortcut for the commonest access of all: a read of shared memory that was filled before the
 * block's last barrier.
 *
 * An interval is the time between two barriers of the whole block. If all threads know of every
 * write to a line at its start, no read of the line can race with those. Such reads are only
 * listed. If the interval ends first, the list is dropped, since the barrier orders them before all
 * that follows. If a write to such a line comes first, the list is entered in the shadow after all.
 */
#include "model/faults/faults.h"

enum { MOST_READS = 1 << 18 };

/* A line's entry is LINE_STATES times the interval that it is about, plus one of these. */
enum { SETTLED, SETTLED_WITH_GAPS /* that nothing has written */, UNSETTLED, LINE_STATES };

void journal_init(journal_t *journal, const model_cluster_t *cluster) {
  journal->interval = 1;
  if (cluster->grid->cluster_blocks == 1)
    journal->lines = NEW_ARRAY(uint64_t, ceil_div(cluster->shared_bytes, LINE_BYTES));
}

void journal_free(journal_t *journal) {
  free(journal->lines);
  LIST_FREE(&journal->reads);
}

void journal_begin_interval(journal_t *journal, model_knowledge_t common) {
  journal->interval++;
  journal->reads.count = 0;
  model_knowledge_adopt(&journal->common, common);
}

static void enter_reads(model_cluster_t *cluster) {
  journal_t *journal = &cluster->shadow->journal;
  LIST_EACH (read, journal->reads) shadow_add_read(cluster, read->epoch, read->address);
  journal->reads.count = 0;
}

/* For the reads of one more warp. */
static __attribute__((noinline)) void make_room(model_cluster_t *cluster) {
  journal_t *journal = &cluster->shadow->journal;
  if (journal->reads.count > MOST_READS) enter_reads(cluster);
  while (journal->reads.count + MODEL_LANES > journal->reads.capacity)
    journal->reads.items = list_reserve(journal->reads.items, journal->reads.capacity,
                                        &journal->reads.capacity, sizeof *journal->reads.items);
}

static __attribute__((noinline)) uint64_t examine_line(model_cluster_t *cluster, size_t line) {
  const region_t *region = &cluster->shadow->blocks[0];
  journal_t *journal = &cluster->shadow->journal;
  uintptr_t address = region->begin + line * LINE_BYTES, end = address + LINE_BYTES;
  uint64_t state = SETTLED;
  if (region_first_unwritten(region, address, end) < end) state = SETTLED_WITH_GAPS;
  if (!shadow_writes_precede(cluster, region_page(region, address), address % PAGE_BYTES,
                             LINE_BYTES, journal->common.clock))
    state = UNSETTLED;
  journal->lines[line] = journal->interval * LINE_STATES + state;
  return state;
}

bool journal_take_read(model_warp_t *warp, const model_access_t *access, bool *out_all_written) {
  model_cluster_t *cluster = warp->cluster;
  journal_t *journal = &cluster->shadow->journal;
  if (!journal->lines) return false;
  uint64_t current = journal->interval * LINE_STATES, worst = SETTLED;
  if (journal->reads.count + MODEL_LANES > journal->reads.capacity) make_room(cluster);

  journal_read_t *next = &journal->reads.items[journal->reads.count];
  uint64_t first_epoch = epoch_of(cluster, access->site, warp->threads->index, 0);
  int time_bits = cluster->grid->memory->time_bits;
  FOR_EACH_LANE (lane, access->lanes) {
    uintptr_t address = access->addresses[lane];
    size_t line = (address - (uintptr_t)cluster->shared) / LINE_BYTES;
    uint64_t state = journal->lines[line] - current;
    if (state >= LINE_STATES) state = examine_line(cluster, line);
    worst |= state;
    *next++ =
        (journal_read_t){first_epoch + ((uint64_t)lane << time_bits) + warp->times[lane], address};
  }
  if (worst >= UNSETTLED) return false;
  journal->reads.count = (size_t)(next - journal->reads.items);
  *out_all_written = worst == SETTLED;
  return true;
}

bool journal_take_one_read(model_thread_t *thread, const model_site_t *site, uintptr_t address) {
  model_cluster_t *cluster = model_cluster_of(thread);
  journal_t *journal = &cluster->shadow->journal;
  size_t offset = address - (uintptr_t)cluster->shared, bytes = (size_t)site->bytes;
  if (!journal->lines || offset >= (size_t)cluster->shared_bytes ||
      offset % LINE_BYTES + bytes > LINE_BYTES)
    return false;
  uint64_t state = journal->lines[offset / LINE_BYTES] - journal->interval * LINE_STATES;
  if (state >= LINE_STATES) state = examine_line(cluster, offset / LINE_BYTES);
  uintptr_t end = address + bytes;
  if (state == UNSETTLED || (state == SETTLED_WITH_GAPS &&
                             region_first_unwritten(cluster->shadow->blocks, address, end) < end))
    return false;
  if (journal->reads.count == journal->reads.capacity) make_room(cluster);
  journal->reads.items[journal->reads.count++] = (journal_read_t){
      epoch_of(cluster, site, thread->index, stream_time(thread, STREAM_OWN)), address};
  return true;
}

void journal_before_write(model_cluster_t *cluster, uintptr_t address, int64_t bytes) {
  journal_t *journal = &cluster->shadow->journal;
  if (!journal->lines) return;
  uint64_t current = journal->interval * LINE_STATES;
  size_t offset = address - (uintptr_t)cluster->shared;
  for (size_t line = offset / LINE_BYTES; line * LINE_BYTES < offset + (size_t)bytes; line++) {
    if (journal->lines[line] - current < UNSETTLED) enter_reads(cluster);
    journal->lines[line] = current + UNSETTLED;
  }
}
