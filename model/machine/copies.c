/* Asynchronous copies. The bytes move at once. What makes them asynchronous is that their accesses
 * are another agent's, of which a thread knows only once it has waited. */
#include "model/faults/faults.h"
#include "support/floats.h"

#include <math.h>

enum { CHUNK = 16, TENSOR_ALIGNMENT = 128 };

/* ---- cp.async ---- */

STEP(copy) {
  uintptr_t to = operand(thread, 0), from = operand(thread, 1);
  int64_t bytes = site->number,
          taken = min_i64((int64_t)operand_or(thread, 2, (uint64_t)bytes), bytes);
  touch_t read = touch_by(thread, COPIES, READS), write = touch_by(thread, COPIES, WRITES);
  if (!touch_shared(thread, &write, to, bytes, bytes)) return;
  memset((void *)to, 0, (size_t)bytes);
  if (taken && touch_global(thread, &read, from, taken, bytes))
    memcpy((void *)to, (void *)from, (size_t)taken);
}

STEP(copy_commit) {
  (void)site;
  commit(thread, COPIES);
}

STEP(copy_wait) { complete(thread, COPIES, site->number); }

/* ---- Bulk copies ---- */

STEP(bulk_commit) {
  (void)site;
  commit(thread, BULK_READS);
  commit(thread, BULK_WRITES);
}

STEP(bulk_wait) {
  complete(thread, BULK_READS, site->number);
  if (!site->flag) complete(thread, BULK_WRITES, site->number);
}

/* A load's way into one block. */
typedef struct {
  char *to;
  mbarrier_t *mbarrier;
  touch_t read;
} delivery_t;

/* Fills a delivery for the given block, or for each in a multicast's mask, and returns how many. */
static int begin_deliveries(thread_t *thread, uintptr_t to, uintptr_t barrier, int mask_group,
                            int64_t bytes, int64_t alignment, delivery_t *deliveries) {
  cluster_t *cluster = thread->cta->cluster;
  bool multicast = has_operand(thread->site, mask_group);
  int count = 0;
  FOR_EACH_LANE (rank, multicast ? (uint32_t)operand(thread, mask_group) : 1) {
    uintptr_t shift = multicast ? (uintptr_t)cluster->shared + (uintptr_t)rank * SHARED_WINDOW -
                                      (to & -(uintptr_t)SHARED_WINDOW)
                                : 0;
    mbarrier_t *mbarrier = find_mbarrier(thread, barrier + shift);
    if (!mbarrier) continue;
    touch_t write = touch_by(thread, BULK_WRITES, WRITES);
    write.agent = mbarrier->agent;
    write.time = mbarrier->time;
    if (!touch_shared(thread, &write, to + shift, bytes, alignment)) continue;
    write.role = READS;
    deliveries[count++] = (delivery_t){(char *)(to + shift), mbarrier, write};
  }
  return count;
}

static bool is_whole_chunks(thread_t *thread, int64_t bytes) {
  if (bytes % CHUNK == 0) return true;
  report(thread, LOCKSTEP_FAULT_OUT_OF_BOUNDS,
         "makes a misaligned bulk copy: %lld bytes are no multiple of 16", (long long)bytes);
  return false;
}

/* With the flag, from the block's own shared memory. */
STEP(bulk_load) {
  uintptr_t from = operand(thread, 1);
  int64_t bytes = (int64_t)operand(thread, 3);
  delivery_t deliveries[MOST_CLUSTER_BLOCKS];
  int count = is_whole_chunks(thread, bytes)
                  ? begin_deliveries(thread, operand(thread, 0), operand(thread, 2), 4, bytes,
                                     CHUNK, deliveries)
                  : 0;
  bool readable = count && (site->flag ? touch_shared : touch_global)(thread, &deliveries[0].read,
                                                                      from, bytes, CHUNK);
  for (int i = 0; i < count; i++) {
    if (readable) memmove(deliveries[i].to, (void *)from, (size_t)bytes);
    mbarrier_take_bytes(thread, deliveries[i].mbarrier, bytes);
  }
}

STEP(bulk_store) {
  (void)site;
  uintptr_t to = operand(thread, 0), from = operand(thread, 1);
  int64_t bytes = (int64_t)operand(thread, 2);
  touch_t read = touch_by(thread, BULK_READS, READS), write = touch_by(thread, BULK_WRITES, WRITES);
  if (is_whole_chunks(thread, bytes) && touch_shared(thread, &read, from, bytes, CHUNK) &&
      touch_global(thread, &write, to, bytes, CHUNK))
    memcpy((void *)to, (void *)from, (size_t)bytes);
}

/* ---- Tensor copies: a box of the tensor lies in shared memory row after row, then swizzled ----
 */

typedef struct {
  const lockstep_tensor_map_t *map;
  int64_t corner[5], rows, row_bytes;
  int64_t first, end; /* the bytes of a row that are inside the tensor */
} box_t;

static bool find_box(thread_t *thread, int map_group, int corner_group, bool stores, box_t *box) {
  const lockstep_tensor_map_t *map = (const void *)operand(thread, map_group);
  *box = (box_t){.map = map, .rows = 1, .row_bytes = map->box[0] * map->element_bytes};
  if (map->interleave) fail_unsupported(thread, "an interleaved tensor map");
  if (map->swizzle && map->rank > 1 && box->row_bytes != CHUNK << map->swizzle)
    fail_unsupported(thread, "a box whose rows are shorter than its swizzle");
  const char *problem = thread->site->groups[corner_group].count != map->rank
                            ? "has not as many coordinates as its tensor map"
                            : NULL;
  for (int d = 0; !problem && d < map->rank; d++) {
    box->corner[d] = (int32_t)operands_of(thread, corner_group)[d];
    if (d) box->rows *= map->box[d];
    if (stores && box->corner[d] < 0) problem = "stores to a negative coordinate";
  }
  if (box->corner[0] * map->element_bytes % CHUNK)
    problem = "is misaligned: its rows must start at a multiple of 16 bytes";
  box->first = min_i64(max_i64(-box->corner[0], 0), map->box[0]) * map->element_bytes;
  box->end = min_i64(max_i64(map->sizes[0] - box->corner[0], 0), map->box[0]) * map->element_bytes;
  if (!problem) return true;
  report(thread, LOCKSTEP_FAULT_OUT_OF_BOUNDS, "makes a tensor copy that %s", problem);
  abandon(thread);
}

/* Where the row would begin in the tensor; 0 if all of it is outside. */
static uintptr_t row_address(const box_t *box, int64_t row) {
  const lockstep_tensor_map_t *map = box->map;
  int64_t offset = box->corner[0] * map->element_bytes;
  for (int d = 1; d < map->rank; row /= map->box[d++]) {
    int64_t at = box->corner[d] + row % map->box[d];
    if (at < 0 || at >= map->sizes[d]) return 0;
    offset += at * map->strides[d];
  }
  return box->first < box->end ? (uintptr_t)map->data + (uintptr_t)offset : 0;
}

static char *chunk_at(const box_t *box, uintptr_t tile, int64_t row, int64_t byte) {
  uintptr_t address = tile + (uintptr_t)(row * box->row_bytes + byte);
  return (char *)(address ^ (address >> 7 & ((1U << box->map->swizzle) - 1)) << 4);
}

static void load_row(const box_t *box, uintptr_t tile, int64_t row, uintptr_t from) {
  const uint16_t fill = box->map->fills_with_nan ? 0x7FF7 : 0; /* a NaN at every width */
  for (int64_t byte = 0; byte < box->row_bytes; byte += CHUNK) {
    char *to = chunk_at(box, tile, row, byte);
    int64_t inside = from && byte >= box->first ? min_i64(box->end - byte, CHUNK) : 0;
    for (int i = 0; inside < CHUNK && i < CHUNK; i += sizeof fill)
      memcpy(to + i, &fill, sizeof fill);
    if (inside > 0) memcpy(to, (char *)(from + (uintptr_t)byte), (size_t)inside);
  }
}

STEP(tensor_load) {
  (void)site;
  box_t box;
  if (!operand_or(thread, 7, true) || !find_box(thread, 1, 2, false, &box)) return;
  int64_t bytes = box.rows * box.row_bytes;
  delivery_t deliveries[MOST_CLUSTER_BLOCKS];
  int count = begin_deliveries(thread, operand(thread, 0), operand(thread, 3), 5, bytes,
                               TENSOR_ALIGNMENT, deliveries);
  for (int64_t row = 0; count && row < box.rows; row++) {
    uintptr_t from = row_address(&box, row);
    if (from)
      touch_global(thread, &deliveries[0].read, from + (uintptr_t)box.first, box.end - box.first,
                   1);
    for (int i = 0; i < count; i++) load_row(&box, (uintptr_t)deliveries[i].to, row, from);
  }
  for (int i = 0; i < count; i++) mbarrier_take_bytes(thread, deliveries[i].mbarrier, bytes);
}

enum { ADD, MAX, MIN, AND, OR, XOR };

static double read_float(const lockstep_tensor_map_t *map, const char *at) {
  uint16_t half = 0;
  float single = 0;
  if (map->element_bytes == sizeof single) return *(float *)memcpy(&single, at, sizeof single);
  memcpy(&half, at, sizeof half);
  return map->type_code == kDLBfloat ? bf16_to_double(half) : f16_to_double(half);
}

static void reduce_float(const lockstep_tensor_map_t *map, int kind, char *to, const char *from) {
  double x = read_float(map, to), y = read_float(map, from);
  double result = kind == ADD ? x + y : kind == MAX ? fmax(x, y) : fmin(x, y);
  uint16_t half = map->type_code == kDLBfloat ? bf16_from_double(result) : f16_from_double(result);
  memcpy(to, map->element_bytes == sizeof half ? (void *)&half : &(float){(float)result},
         (size_t)map->element_bytes);
}

static void reduce_integer(const lockstep_tensor_map_t *map, int kind, char *to, const char *from) {
  size_t bytes = (size_t)map->element_bytes;
  uint64_t x = 0, y = 0, sign = (uint64_t)(map->type_code == kDLInt) << (8 * bytes - 1);
  memcpy(&x, to, bytes);
  memcpy(&y, from, bytes);
  bool less = (x ^ sign) < (y ^ sign);
  memcpy(to, &(uint64_t[]){x + y, less ? y : x, less ? x : y, x & y, x | y, x ^ y}[kind], bytes);
}

static void store_box(thread_t *thread, access_kind_t role) {
  box_t box;
  find_box(thread, 0, 2, true, &box);
  const lockstep_tensor_map_t *map = box.map;
  bool floats = map->type_code == kDLFloat || map->type_code == kDLBfloat;
  if (role == UPDATES && floats && (map->element_bytes > 4 || thread->site->choice > MIN))
    fail_unsupported(thread, "this reduction on this type");
  uintptr_t tile = operand(thread, 1);
  touch_t read = touch_by(thread, BULK_READS, READS), write = touch_by(thread, BULK_WRITES, role);
  if (!touch_shared(thread, &read, tile, 0, TENSOR_ALIGNMENT)) return;
  for (int64_t row = 0; row < box.rows; row++) {
    uintptr_t to = row_address(&box, row);
    if (to) touch_global(thread, &write, to, box.end, 1);
    for (int64_t byte = 0; to && byte < box.end; byte += CHUNK) {
      char *from = chunk_at(&box, tile, row, byte), *target = (char *)to + byte;
      int64_t inside = min_i64(box.end - byte, CHUNK);
      if (!touch_shared(thread, &read, (uintptr_t)from, inside, 1)) return;
      if (role == WRITES) memcpy(target, from, (size_t)inside);
      for (int64_t i = 0; role == UPDATES && i < inside; i += map->element_bytes)
        (floats ? reduce_float : reduce_integer)(map, thread->site->choice, target + i, from + i);
    }
  }
}

STEP(tensor_store) {
  (void)site;
  if (operand_or(thread, 4, true)) store_box(thread, WRITES);
}

STEP(tensor_reduce) {
  (void)site;
  store_box(thread, UPDATES);
}
