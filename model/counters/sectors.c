/* Global memory is fetched in sectors of 32 aligned bytes. A request costs each sector that any of
 * its lanes touches, once. The least that it could cost is its distinct bytes, packed. */
#include "model/counters/counters.h"

enum { SECTOR_BYTES = 32, RUN_SECTORS = 64 };

/* ---- Sets of sectors ---- */

static void add_bits(model_sector_set_t *set, const void *run, uint64_t bits) {
  map_put(set, run, (void *)((uintptr_t)map_get(set, run) | bits));
}

static void add_sector(model_sector_set_t *set, uintptr_t sector) {
  const void *run = (void *)(sector / RUN_SECTORS + 1); /* no key may be NULL */
  add_bits(set, run, UINT64_C(1) << sector % RUN_SECTORS);
}

void model_sector_set_add_all(model_sector_set_t *set, const model_sector_set_t *others) {
  for (size_t i = 0; i < others->capacity; i++)
    if (others->slots[i].key)
      add_bits(set, others->slots[i].key, (uintptr_t)others->slots[i].value);
}

int64_t model_sector_set_size(const model_sector_set_t *set) {
  int64_t size = 0;
  for (size_t i = 0; i < set->capacity; i++)
    size += __builtin_popcountll((uintptr_t)set->slots[i].value);
  return size;
}

/* ---- Requests ---- */

typedef struct {
  lockstep_counter_t requests, sectors, least_sectors;
} counter_names_t;

static const counter_names_t counters_of[MODEL_DIRECTIONS] = {
    [MODEL_LOADED] = {LOCKSTEP_COUNT_GLOBAL_LOAD_REQUESTS, LOCKSTEP_COUNT_GLOBAL_LOAD_SECTORS,
                      LOCKSTEP_COUNT_GLOBAL_LOAD_LEAST_SECTORS},
    [MODEL_STORED] = {LOCKSTEP_COUNT_GLOBAL_STORE_REQUESTS, LOCKSTEP_COUNT_GLOBAL_STORE_SECTORS,
                      LOCKSTEP_COUNT_GLOBAL_STORE_LEAST_SECTORS},
};

void model_count_spans(const model_warp_t *warp, const model_site_t *site, model_role_t role,
                       const model_span_t *spans, size_t count) {
  model_direction_t direction = role == MODEL_READS ? MODEL_LOADED : MODEL_STORED;
  model_sector_set_t *touched = &warp->cluster->tally->touched[warp->block->rank][direction];
  int64_t bytes = 0, sectors = 0;
  uintptr_t covered = 0, next_sector = 0; /* all below these has been counted */
  for (const model_span_t *span = spans; span < spans + count; span++) {
    if (span->end <= covered || span->end == span->begin) continue;
    uintptr_t begin = span->begin > covered ? span->begin : covered;
    bytes += (int64_t)(span->end - begin);
    covered = span->end;
    if (next_sector < begin / SECTOR_BYTES) next_sector = begin / SECTOR_BYTES;
    for (; next_sector <= (span->end - 1) / SECTOR_BYTES; next_sector++, sectors++)
      add_sector(touched, next_sector);
  }
  if (!sectors) return;
  int64_t *counts = model_counts_at(warp, site);
  counts[counters_of[direction].requests]++;
  counts[counters_of[direction].sectors] += sectors;
  counts[counters_of[direction].least_sectors] += ceil_div(bytes, SECTOR_BYTES);
}

void model_sort_spans(model_span_t *spans, size_t count) {
  /* By insertion, since they nearly always come in order. */
  for (size_t i = 1; i < count; i++) {
    model_span_t span = spans[i];
    size_t place = i;
    for (; place && spans[place - 1].begin > span.begin; place--) spans[place] = spans[place - 1];
    spans[place] = span;
  }
}

void model_count_sectors(const model_warp_t *warp, const model_request_t *request, uint32_t lanes) {
  model_span_t spans[MODEL_LANES];
  size_t count = 0;
  FOR_EACH_LANE (lane, lanes) {
    uintptr_t address = request->addresses[lane];
    spans[count++] = (model_span_t){address, address + (uintptr_t)request->bytes};
  }
  model_sort_spans(spans, count);
  model_count_spans(warp, request->site, request->role, spans, count);
}
