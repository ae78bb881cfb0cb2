/* Asynchronous copies. The bytes move at once. What makes them asynchronous is that their accesses
 * are another agent's, of which a thread knows only once it has waited. */
#include "model/machine/machine.h"

enum { CHUNK = 16 };

/* ---- cp.async ---- */

void model_copy(model_thread_t *thread, const model_site_t *site, uintptr_t to, uintptr_t from,
                int64_t bytes, int64_t taken) {
  touch_t read = touch_by(thread, site, STREAM_COPIES, MODEL_READS);
  touch_t write = touch_by(thread, site, STREAM_COPIES, MODEL_WRITES);
  uint8_t value[CHUNK] = {0};
  taken = min_i64(taken, bytes);
  if (taken && touch_global(&read, from, taken, bytes)) memcpy(value, (void *)from, (size_t)taken);
  write.value = value;
  touch_shared(&write, to, bytes, bytes);
}

void model_copy_now(model_thread_t *thread, const model_site_t *site, uintptr_t to,
                    uintptr_t from) {
  touch_t read = touch_by(thread, site, STREAM_OWN, MODEL_READS);
  touch_t write = touch_by(thread, site, STREAM_OWN, MODEL_WRITES);
  write.value = (const uint8_t *)from;
  if (touch_shared(&read, from, site->bytes, site->alignment))
    touch_global(&write, to, site->bytes, site->alignment);
}

void model_copy_commit(model_thread_t *thread, const model_site_t *site) {
  model_stream_commit(thread, site, STREAM_COPIES);
}

void model_copy_wait(model_thread_t *thread, int64_t pending) {
  model_stream_complete(thread, STREAM_COPIES, pending);
}

/* ---- Bulk copies ---- */

void model_bulk_commit(model_thread_t *thread, const model_site_t *site) {
  model_stream_commit(thread, site, STREAM_BULK_READS);
  model_stream_commit(thread, site, STREAM_BULK_WRITES);
}

void model_bulk_wait(model_thread_t *thread, int64_t pending, bool only_for_reads) {
  model_stream_complete(thread, STREAM_BULK_READS, pending);
  if (!only_for_reads) model_stream_complete(thread, STREAM_BULK_WRITES, pending);
}

static bool begin_delivery(model_thread_t *thread, const model_site_t *site,
                           const model_bulk_t *copy, uintptr_t shift, int64_t bytes,
                           int64_t alignment, delivery_t *out) {
  model_mbarrier_t *mbarrier = mbarrier_find(thread, site, copy->mbarrier + shift);
  if (!mbarrier) return false;
  touch_t write =
      touch_by(thread, site, STREAM_BULK_WRITES, copy->reduces ? MODEL_UPDATES : MODEL_WRITES);
  write.agent = mbarrier->agent;
  write.time = mbarrier->time;
  *out = (delivery_t){.to = (char *)(copy->to + shift), .mbarrier = mbarrier, .read = write};
  out->read.role = MODEL_READS;
  out->read.is_atomic = false;
  return touch_shared(&write, copy->to + shift, bytes, alignment);
}

int copies_begin_deliveries(model_thread_t *thread, const model_site_t *site,
                            const model_bulk_t *copy, int64_t bytes, int64_t alignment,
                            delivery_t *out_deliveries) {
  if (!copy->multicasts)
    return begin_delivery(thread, site, copy, 0, bytes, alignment, out_deliveries);
  const model_cluster_t *cluster = model_cluster_of(thread);
  if (copy->blocks >> cluster->grid->cluster_blocks) {
    model_report(thread, site, LOCKSTEP_FAULT_OUT_OF_BOUNDS,
                 "multicasts with the mask 0x%x, in a cluster of %d blocks", copy->blocks,
                 cluster->grid->cluster_blocks);
    return 0;
  }
  int count = 0;
  uintptr_t window = copy->to & -(uintptr_t)MODEL_SHARED_WINDOW;
  FOR_EACH_LANE (rank, copy->blocks) {
    uintptr_t shift = (uintptr_t)cluster->blocks[rank].shared - window;
    count += begin_delivery(thread, site, copy, shift, bytes, alignment, &out_deliveries[count]);
  }
  return count;
}

void copies_move(const model_bulk_t *copy, model_element_t element, char *to, const char *from,
                 int64_t bytes) {
  if (!copy->reduces) {
    memmove(to, from, (size_t)bytes);
    return;
  }
  size_t size = (size_t)model_element_bytes(element);
  for (size_t at = 0; at < (size_t)bytes; at += size) {
    uint64_t old = 0, operand = 0;
    memcpy(&old, to + at, size);
    memcpy(&operand, from + at, size);
    uint64_t result = model_reduce(copy->reduction, element, old, operand);
    memcpy(to + at, &result, size);
  }
}

static bool is_whole_chunks(model_thread_t *thread, const model_site_t *site, int64_t bytes) {
  if (bytes % CHUNK == 0) return true;
  model_report(thread, site, LOCKSTEP_FAULT_OUT_OF_BOUNDS,
               "makes a misaligned bulk copy: %lld bytes are no multiple of 16", (long long)bytes);
  return false;
}

static void count_bulk(const model_thread_t *thread, const model_site_t *site, model_role_t role,
                       uintptr_t address, int64_t bytes) {
  model_span_t span = {address, address + (uintptr_t)bytes};
  if (model_cluster_of(thread)->tally) model_count_spans(thread->warp, site, role, &span, 1);
}

void model_bulk_load(model_thread_t *thread, const model_site_t *site, const model_bulk_t *copy) {
  if (!copy->is_from_registers && !is_whole_chunks(thread, site, copy->bytes)) return;
  int64_t alignment = copy->is_from_registers ? copy->bytes : CHUNK;
  delivery_t deliveries[MODEL_CLUSTER_BLOCKS];
  int count = copies_begin_deliveries(thread, site, copy, copy->bytes, alignment, deliveries);
  if (!count) return;
  bool is_readable = true;
  if (copy->is_from_shared)
    is_readable = touch_shared(&deliveries[0].read, copy->from, copy->bytes, CHUNK);
  else if (!copy->is_from_registers)
    is_readable = touch_global(&deliveries[0].read, copy->from, copy->bytes, CHUNK);
  if (is_readable && !copy->is_from_shared && !copy->is_from_registers)
    count_bulk(thread, site, MODEL_READS, copy->from, copy->bytes);
  for (int i = 0; i < count; i++) {
    if (is_readable)
      copies_move(copy, copy->element, deliveries[i].to, (char *)copy->from, copy->bytes);
    mbarrier_take_bytes(thread, site, deliveries[i].mbarrier, copy->bytes);
  }
}

void model_bulk_store(model_thread_t *thread, const model_site_t *site, const model_bulk_t *copy) {
  touch_t read = touch_by(thread, site, STREAM_BULK_READS, MODEL_READS);
  touch_t write =
      touch_by(thread, site, STREAM_BULK_WRITES, copy->reduces ? MODEL_UPDATES : MODEL_WRITES);
  if (!copy->reduces) write.value = (const uint8_t *)copy->from; /* equal writes are no race */
  if (is_whole_chunks(thread, site, copy->bytes) &&
      touch_shared(&read, copy->from, copy->bytes, CHUNK) &&
      touch_global(&write, copy->to, copy->bytes, CHUNK)) {
    if (copy->reduces)
      copies_move(copy, copy->element, (char *)copy->to, (char *)copy->from, copy->bytes);
    count_bulk(thread, site, MODEL_WRITES, copy->to, copy->bytes);
  }
}
