/* Copies through a tensor map (TMA). A box of the tensor lies in shared memory row after row, and
 * is then swizzled in chunks of 16 bytes. What is outside the tensor reads as a fill value, and is
 * not stored. */
#include "model/machine/machine.h"

enum { CHUNK = 16, TILE_ALIGNMENT = 128 };

typedef struct {
  const model_tensor_map_t *map;
  const int32_t *corner;
  int64_t element_bytes;
  int64_t counts[MODEL_TENSOR_RANK]; /* of the elements that the copy takes, in each dimension */
  int64_t rows, row_bytes;
  int64_t first, end; /* the bytes of a row that are inside the tensor */
} box_t;

static int64_t step_of(const model_tensor_map_t *map, int dimension) {
  return max_i64(map->steps[dimension], 1);
}

static const char *corner_problem(const model_bulk_t *copy, bool stores) {
  if (copy->rank != (int)copy->map->rank_less_one + 1)
    return "has not as many coordinates as its tensor map";
  for (int d = 0; stores && d < copy->rank; d++)
    if (copy->corner[d] < 0) return "stores to a negative coordinate";
  if ((int64_t)copy->corner[0] * model_element_bytes(copy->map->element) % CHUNK)
    return "is misaligned: its rows must start at a multiple of 16 bytes";
  return NULL;
}

static bool is_valid(model_thread_t *thread, const model_site_t *site, const model_bulk_t *copy,
                     bool stores) {
  const char *of_map = model_tensor_map_problem(copy->map);
  const char *problem = of_map ? of_map : corner_problem(copy, stores);
  if (!problem) return true;
  model_report(thread, site, LOCKSTEP_FAULT_OUT_OF_BOUNDS, "makes a tensor copy %s %s",
               of_map ? "whose map" : "that", problem);
  model_abandon(thread->warp);
  return false;
}

static bool find_box(model_thread_t *thread, const model_site_t *site, const model_bulk_t *copy,
                     bool stores, box_t *box) {
  if (!is_valid(thread, site, copy, stores)) return false;
  const model_tensor_map_t *map = copy->map;
  int64_t element = model_element_bytes(map->element), width = map->box[0];
  *box = (box_t){.map = map,
                 .corner = copy->corner,
                 .element_bytes = element,
                 .rows = 1,
                 .row_bytes = width * element,
                 .first = min_i64(max_i64(-(int64_t)copy->corner[0], 0), width) * element,
                 .end = min_i64(max_i64((int64_t)map->sizes[0] - copy->corner[0], 0), width) *
                        element};
  for (int d = 1; d < copy->rank; d++) {
    box->counts[d] = ceil_div(map->box[d], step_of(map, d));
    box->rows *= box->counts[d];
  }
  const char *lacking = NULL;
  if (map->interleave) lacking = "an interleaved tensor map";
  if (map->swizzle && copy->rank > 1 && box->row_bytes != CHUNK << map->swizzle)
    lacking = "a box whose rows are shorter than its swizzle";
  if (lacking) model_refuse(thread, site, lacking);
  return !lacking;
}

/* Where the row would begin in the tensor; 0 if all of it is outside. */
static uintptr_t row_address(const box_t *box, int64_t row) {
  const model_tensor_map_t *map = box->map;
  if (box->first >= box->end) return 0;
  uint64_t address = map->address + (uint64_t)(box->corner[0] * box->element_bytes);
  for (int d = 1; d <= (int)map->rank_less_one; d++) {
    int64_t at = box->corner[d] + row % box->counts[d] * step_of(map, d);
    if (at < 0 || at >= map->sizes[d]) return 0;
    address += (uint64_t)at * map->strides[d - 1];
    row /= box->counts[d];
  }
  return address;
}

/* The swizzle flips the bits that number a chunk by those that number its 128 bytes. */
static char *chunk_at(const box_t *box, uintptr_t tile, int64_t row, int64_t byte) {
  uintptr_t address = tile + (uintptr_t)(row * box->row_bytes + byte);
  uintptr_t flips = address / TILE_ALIGNMENT & ((1U << box->map->swizzle) - 1);
  return (char *)(address ^ flips * CHUNK);
}

static void round_to_tf32(char *chunk, int64_t bytes) {
  enum { DROPPED = 13 };
  for (uint32_t *word = (uint32_t *)chunk; (char *)word < chunk + bytes; word++) {
    if ((*word >> 23 & 0xFF) == 0xFF) continue;
    *word = (*word + (1U << (DROPPED - 1)) - 1 + (*word >> DROPPED & 1)) >> DROPPED << DROPPED;
  }
}

static void load_row(const box_t *box, uintptr_t tile, int64_t row, uintptr_t from) {
  if (from && !box->first && box->end == box->row_bytes && box->map->element < MODEL_ELEMENT_TF32) {
    for (int64_t byte = 0; byte < box->row_bytes; byte += CHUNK)
      memcpy(chunk_at(box, tile, row, byte), (char *)from + byte, CHUNK);
    return;
  }
  const uint16_t fill = box->map->fills_with_nan ? 0x7FF7 : 0; /* a NaN at every width */
  for (int64_t byte = 0; byte < box->row_bytes; byte += CHUNK) {
    char *to = chunk_at(box, tile, row, byte);
    int64_t inside = from && byte >= box->first ? min_i64(box->end - byte, CHUNK) : 0;
    for (size_t i = 0; inside < CHUNK && i < CHUNK; i += sizeof fill)
      memcpy(to + i, &fill, sizeof fill);
    if (inside <= 0) continue;
    memcpy(to, (char *)(from + (uintptr_t)byte), (size_t)inside);
    if (box->map->element >= MODEL_ELEMENT_TF32) round_to_tf32(to, inside);
  }
}

static void count_box(const model_thread_t *thread, const model_site_t *site, model_role_t role,
                      const box_t *box) {
  if (!model_cluster_of(thread)->tally) return;
  model_span_t *rows = NEW_ARRAY(model_span_t, box->rows);
  size_t count = 0;
  for (int64_t row = 0; row < box->rows; row++) {
    uintptr_t address = row_address(box, row);
    if (address)
      rows[count++] =
          (model_span_t){address + (uintptr_t)box->first, address + (uintptr_t)box->end};
  }
  model_sort_spans(rows, count);
  model_count_spans(thread->warp, site, role, rows, count);
  free(rows);
}

void model_tensor_load(model_thread_t *thread, const model_site_t *site, const model_bulk_t *copy) {
  box_t box;
  if (!find_box(thread, site, copy, false, &box)) return;
  int64_t bytes = box.rows * box.row_bytes;
  delivery_t deliveries[MODEL_CLUSTER_BLOCKS];
  int count = copies_begin_deliveries(thread, site, copy, bytes, TILE_ALIGNMENT, deliveries);
  if (count) count_box(thread, site, MODEL_READS, &box);
  for (int64_t row = 0; count && row < box.rows; row++) {
    uintptr_t from = row_address(&box, row);
    if (from &&
        !touch_global(&deliveries[0].read, from + (uintptr_t)box.first, box.end - box.first, 1))
      from = 0;
    for (int i = 0; i < count; i++) load_row(&box, (uintptr_t)deliveries[i].to, row, from);
  }
  for (int i = 0; i < count; i++) mbarrier_take_bytes(thread, site, deliveries[i].mbarrier, bytes);
}

void model_tensor_store(model_thread_t *thread, const model_site_t *site,
                        const model_bulk_t *copy) {
  box_t box;
  if (!find_box(thread, site, copy, true, &box)) return;
  touch_t read = touch_by(thread, site, STREAM_BULK_READS, MODEL_READS);
  touch_t write =
      touch_by(thread, site, STREAM_BULK_WRITES, copy->reduces ? MODEL_UPDATES : MODEL_WRITES);
  if (!touch_shared(&read, copy->from, 0, TILE_ALIGNMENT)) return;
  if (box.rows * box.row_bytes > model_cluster_of(thread)->shared_bytes) {
    touch_shared(&read, copy->from, box.rows * box.row_bytes, 1); /* which reports it */
    return;
  }
  count_box(thread, site, MODEL_WRITES, &box);
  for (int64_t row = 0; row < box.rows; row++) {
    uintptr_t to = row_address(&box, row);
    for (int64_t byte = 0; to && byte < box.end; byte += CHUNK) {
      char *from = chunk_at(&box, copy->from, row, byte);
      int64_t inside = min_i64(box.end - byte, CHUNK);
      if (!touch_shared(&read, (uintptr_t)from, inside, 1)) return;
      if (!copy->reduces) write.value = (const uint8_t *)from; /* equal writes are no race */
      if (!touch_global(&write, to + (uintptr_t)byte, inside, 1)) break;
      if (copy->reduces) copies_move(copy, box.map->element, (char *)to + byte, from, inside);
    }
  }
}
