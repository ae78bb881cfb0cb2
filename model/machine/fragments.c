/* Matrices that are spread over the registers of a warp. All are made of 8x8 tiles, of which a lane
 * has two neighbours in row lane / 4. */
#include "model/faults/faults.h"
#include "model/machine/tensor_core.h"

#include <math.h>

enum { ROW_BYTES = 16, MOST_TILES = 4, MATRIX_WORDS = 1024 };

static void meet_whole_warp(thread_t *thread, collective_t finish) {
  if (lanes_present(thread) != FULL_WARP) {
    report(thread, LOCKSTEP_FAULT_DIVERGENT, "is at '%s', which needs all 32 lanes of a warp",
           thread->site->name);
    abandon(thread);
  }
  meet_lanes(thread, FULL_WARP, finish);
}

/* ---- ldmatrix and stmatrix: lane 8 * t + r has the address of row r of tile t ---- */

static void move_tiles(thread_t *warp, const site_t *site, int tiles, access_kind_t role) {
  uint16_t nowhere[8] = {0}, *rows[8 * MOST_TILES];
  for (size_t i = 0; i < COUNT_OF(rows); i++) rows[i] = nowhere;
  for (int lane = 0; lane < 8 * tiles; lane++) {
    touch_t how = touch_by(&warp[lane], OWN_ACCESSES, role);
    uintptr_t address = operand(&warp[lane], 0);
    rows[lane] = touch_shared(&warp[lane], &how, address, ROW_BYTES, ROW_BYTES)
                     ? (uint16_t *)address
                     : nowhere;
  }
  bool transposes = site->choice;
  for (int lane = 0; lane < WARP_SIZE; lane++)
    for (int tile = 0; tile < tiles; tile++) {
      uint64_t *slot = slots_of(&warp[lane]) + tile + (role == WRITES);
      if (role == READS) *slot = 0;
      for (int half = 0; half < 2; half++) {
        int row = lane / 4, column = lane % 4 * 2 + half;
        uint16_t *element =
            transposes ? &rows[8 * tile + column][row] : &rows[8 * tile + row][column];
        if (role == READS)
          *slot |= (uint64_t)*element << 16 * half;
        else
          *element = (uint16_t)(*slot >> 16 * half);
      }
    }
}

static void load_tiles(thread_t *warp, uint32_t mask, const site_t *site) {
  (void)mask;
  move_tiles(warp, site, (int)site->number, READS);
}

static void store_tiles(thread_t *warp, uint32_t mask, const site_t *site) {
  (void)mask;
  move_tiles(warp, site, site->groups[1].count, WRITES);
}

STEP(load_matrix) {
  (void)site;
  meet_whole_warp(thread, load_tiles);
}

STEP(store_matrix) {
  (void)site;
  meet_whole_warp(thread, store_tiles);
}

/* ---- mma.sync: a register holds as many neighbours along k as fit in 32 bits ---- */

static uint32_t element_of(const uint64_t *registers, int element, format_t format) {
  int bits = format_bits(format), each = 32 / bits;
  return (uint32_t)(registers[element / each] >> element % each * bits &
                    ((UINT64_C(1) << bits) - 1));
}

static int accumulator_index(const product_t *p, int lane, int element) {
  return (lane / 4 + element / 2 * 8) * p->n + lane % 4 * 2 + element % 2;
}

static void multiply_registers(thread_t *warp, uint32_t mask, const site_t *site) {
  (void)mask;
  const product_t *p = &site->product;
  uint32_t *a = scratch_of(warp), *b = a + MATRIX_WORDS, *c = b + MATRIX_WORDS;
  int each = 32 / format_bits(p->a), tiles_down = p->m / 8, sums = p->m * p->n / WARP_SIZE;
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    for (int e = 0; e < p->m * p->k / WARP_SIZE; e++) {
      int tile = e / each, k = (tile / tiles_down * 4 + lane % 4) * each + e % each;
      a[(lane / 4 + tile % tiles_down * 8) * p->k + k] =
          element_of(operands_of(&warp[lane], 0), e, p->a);
    }
    for (int e = 0; e < p->k * p->n / WARP_SIZE; e++)
      b[((e / each * 4 + lane % 4) * each + e % each) * p->n + lane / 4] =
          element_of(operands_of(&warp[lane], 1), e, p->b);
    for (int e = 0; e < sums; e++)
      c[accumulator_index(p, lane, e)] = element_of(operands_of(&warp[lane], 2), e, p->c);
  }
  multiply_matrices(p, a, b, c);
  for (int lane = 0; lane < WARP_SIZE; lane++)
    for (int e = 0; e < sums; e++) {
      uint64_t *slots = slots_of(&warp[lane]), sum = c[accumulator_index(p, lane, e)];
      if (p->c != AS_F16)
        slots[e] = sum;
      else
        slots[e / 2] = e % 2 ? slots[e / 2] | sum << 16 : sum;
    }
}

static double double_of(thread_t *lane, int group, int element) {
  double value = 0;
  memcpy(&value, operands_of(lane, group) + element, sizeof value);
  return value;
}

/* 8x8x4, as a chain of FMAs. */
static void multiply_doubles(thread_t *warp, uint32_t mask, const site_t *site) {
  (void)mask, (void)site;
  double sums[WARP_SIZE][2];
  for (int lane = 0; lane < WARP_SIZE; lane++)
    for (int e = 0; e < 2; e++) {
      sums[lane][e] = double_of(&warp[lane], 2, e);
      for (int k = 0; k < 4; k++)
        sums[lane][e] = fma(double_of(&warp[lane / 4 * 4 + k], 0, 0),
                            double_of(&warp[(lane % 4 * 2 + e) * 4 + k], 1, 0), sums[lane][e]);
    }
  for (int lane = 0; lane < WARP_SIZE; lane++)
    memcpy(slots_of(&warp[lane]), sums[lane], sizeof sums[lane]);
}

STEP(mma) {
  meet_whole_warp(thread, site->product.c == AS_F64 ? multiply_doubles : multiply_registers);
}

/* ---- Subgroup matrices: an element in each slot, in the accumulator's layout ---- */

static void place_element(int rows, int lane, int element, int *row, int *column) {
  *row = lane / 4 + element / 2 % (rows / 8) * 8;
  *column = lane % 4 * 2 + element % 2 + element / 2 / (rows / 8) * 8;
}

/* The first group is the address, `number` the leading dimension, and the flag transposes. */
static void move_fragment(thread_t *thread, const site_t *site, access_kind_t role) {
  meet_whole_warp(thread, NULL);
  uintptr_t base = operand(thread, 0);
  if ((base | (uintptr_t)(site->number * site->bytes)) % ROW_BYTES) {
    report(thread, LOCKSTEP_FAULT_OUT_OF_BOUNDS,
           "has a misaligned subgroup matrix: its start and its leading dimension must be "
           "multiples of 16 bytes");
    abandon(thread);
  }
  touch_t how = touch_by(thread, OWN_ACCESSES, role);
  for (int e = 0; e < site->product.m * site->product.n / WARP_SIZE; e++) {
    int row = 0, column = 0;
    place_element(site->product.m, lane_of(thread), e, &row, &column);
    uintptr_t address = base + (uintptr_t)((site->flag ? column * site->number + row
                                                       : row * site->number + column) *
                                           site->bytes);
    if (role == READS) slots_of(thread)[e] = 0;
    if (!touch(thread, &how, address, site->bytes)) continue;
    if (role == READS)
      memcpy(slots_of(thread) + e, (void *)address, (size_t)site->bytes);
    else
      memcpy((void *)address, operands_of(thread, 1) + e, (size_t)site->bytes);
  }
}

STEP(wmma_load) { move_fragment(thread, site, READS); }
STEP(wmma_store) { move_fragment(thread, site, WRITES); }

static void move_matrix(thread_t *warp, int group, int rows, int columns, uint32_t *matrix) {
  for (int lane = 0; lane < WARP_SIZE; lane++)
    for (int e = 0; e < rows * columns / WARP_SIZE; e++) {
      int row = 0, column = 0;
      place_element(rows, lane, e, &row, &column);
      if (group < 0)
        slots_of(&warp[lane])[e] = matrix[row * columns + column];
      else
        matrix[row * columns + column] = (uint32_t)operands_of(&warp[lane], group)[e];
    }
}

static void multiply_fragments(thread_t *warp, uint32_t mask, const site_t *site) {
  (void)mask;
  const product_t *p = &site->product;
  uint32_t *a = scratch_of(warp), *b = a + MATRIX_WORDS, *c = b + MATRIX_WORDS;
  move_matrix(warp, 0, p->m, p->k, a);
  move_matrix(warp, 1, p->k, p->n, b);
  move_matrix(warp, 2, p->m, p->n, c);
  multiply_matrices(p, a, b, c);
  move_matrix(warp, -1, p->m, p->n, c);
}

STEP(wmma) {
  (void)site;
  meet_whole_warp(thread, multiply_fragments);
}
