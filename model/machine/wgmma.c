/* Warpgroup matrix products. Like copies, they happen at once, as another agent's accesses. */
#include "model/faults/faults.h"
#include "model/machine/tensor_core.h"

enum { CHUNK = 16, ROWS = 64, WARP_ROWS = 16, MOST_COLUMNS = 256, MOST_TERMS = 32 };

/* An operand in shared memory, as its descriptor lays it out. */
typedef struct {
  const cta_t *cta;
  uint32_t start, leading, stride, phase;
  uint32_t width; /* of a swizzled row; 16 bytes if there is no swizzle */
  bool transposed;
  int element_bytes, terms;
} matrix_t;

static matrix_t read_descriptor(const thread_t *thread, uint64_t bits, bool transposed,
                                const product_t *p) {
  return (matrix_t){.cta = thread->cta,
                    .start = (bits & 0x3FFF) * CHUNK,
                    .leading = (bits >> 16 & 0x3FFF) * CHUNK,
                    .stride = (bits >> 32 & 0x3FFF) * CHUNK,
                    .phase = bits >> 49 & 7,
                    .width = (uint32_t[]){CHUNK, 128, 64, 32}[bits >> 62],
                    .transposed = transposed,
                    .element_bytes = format_bits(p->a) / 8,
                    .terms = p->k};
}

/* `position` is along m or n. The element must be the first of its 16 bytes. */
static uintptr_t chunk_address(const matrix_t *m, uint32_t position, uint32_t term) {
  bool swizzled = m->width > CHUNK;
  uint32_t byte = (m->transposed ? position : term) * (uint32_t)m->element_bytes,
           row = m->transposed ? term : position;
  bool swapped = m->transposed && !swizzled;
  uint32_t across = swapped ? m->stride : m->leading, down = swapped ? m->leading : m->stride;
  uint32_t offset =
      m->start + byte / m->width * across + byte % m->width + row / 8 * down + row % 8 * m->width;
  offset ^= (((offset >> 7) - m->phase) & (m->width / CHUNK - 1)) << 4;
  return (uintptr_t)m->cta->shared + offset;
}

/* Element (position, term) goes to out[position * steps[0] + term * steps[1]]. `out` may be NULL.
 */
static void read_matrix(thread_t *thread, const touch_t *how, const matrix_t *m, int first, int end,
                        uint32_t *out, const int *steps) {
  int each = CHUNK / m->element_bytes, along = steps[!m->transposed];
  for (int position = first; position < end; position += m->transposed ? each : 1)
    for (int term = 0; term < m->terms; term += m->transposed ? 1 : each) {
      uintptr_t address = chunk_address(m, (uint32_t)position, (uint32_t)term);
      if (!touch_shared(thread, how, address, CHUNK, CHUNK)) abandon(thread);
      uint32_t *to = out ? &out[position * steps[0] + term * steps[1]] : NULL;
      for (int e = 0; to && e < each; e++, to += along)
        *to = each == 8   ? ((uint16_t *)address)[e]
              : each == 4 ? ((uint32_t *)address)[e]
                          : ((uint8_t *)address)[e];
    }
}

/* A warp reads its own 16 rows of A and all of B, and so must know of their writes by itself. */
static void read_operands(thread_t *group, const product_t *p, uint32_t *a, uint32_t *b) {
  matrix_t left = read_descriptor(group, operand(group, 1), p->a_transposed, p);
  matrix_t right = read_descriptor(group, operand(group, 2), p->b_transposed, p);
  knowledge_t previous = {0};
  for (int warp = 0; warp < WARPGROUP_SIZE / WARP_SIZE; warp++) {
    thread_t *lanes = group + (ptrdiff_t)warp * WARP_SIZE;
    touch_t how = touch_by(lanes, PRODUCTS, READS);
    how.knowledge = grid_of(group)->watch ? pool_knowledge(lanes, WARP_SIZE) : how.knowledge;
    how.peers = WARP_SIZE;
    read_matrix(lanes, &how, &left, warp * WARP_ROWS, (warp + 1) * WARP_ROWS, a, (int[]){p->k, 1});
    how.peers = 0;
    if (!warp || how.knowledge.clock != previous.clock)
      read_matrix(lanes, &how, &right, 0, p->n, warp ? NULL : b, (int[]){1, p->n});
    forget(&previous);
    previous = how.knowledge;
  }
  forget(&previous);
}

/* Register 4j + 2h + e is row 16 * warp + lane / 4 + 8h, column 8j + 2 * (lane % 4) + e. */
static void move_accumulators(thread_t *thread, const product_t *p, uint32_t *c, bool loads) {
  int rank = thread->rank % WARPGROUP_SIZE;
  uint64_t *slot = slots_of(thread);
  c += (rank / WARP_SIZE * WARP_ROWS + rank % WARP_SIZE / 4) * p->n + rank % 4 * 2;
  for (int pair = 0; pair < p->n / 4; pair++, slot += p->c == AS_F16 ? 1 : 2) {
    uint32_t *at = &c[pair % 2 * 8 * p->n + pair / 2 * 8];
    if (loads) {
      at[0] = (uint32_t)(p->c == AS_F16 ? slot[0] & 0xFFFF : slot[0]);
      at[1] = (uint32_t)(p->c == AS_F16 ? slot[0] >> 16 : slot[1]);
    } else if (p->c == AS_F16) {
      slot[0] = at[0] | (uint64_t)at[1] << 16;
    } else {
      slot[0] = at[0];
      slot[1] = at[1];
    }
  }
  /* When it looks for faults, the accumulator has one more field: the group that it is ready after.
   */
  if (!loads) *slot = open_time(thread, PRODUCTS);
}

STEP(wgmma) {
  queue_t *queue = &thread->cta->at_warpgroup[thread->rank / WARPGROUP_SIZE];
  thread_t *group = thread - thread->rank % WARPGROUP_SIZE;
  enqueue(queue, thread);
  bool complete = queue->count == WARPGROUP_SIZE;
  for (int i = 0; complete && i < WARPGROUP_SIZE; i++) complete = group[i].site == site;
  if (complete) {
    const product_t *p = &site->product;
    uint32_t *a = scratch_of(thread), *b = a + (ptrdiff_t)ROWS * MOST_TERMS,
             *c = b + (ptrdiff_t)MOST_TERMS * MOST_COLUMNS;
    read_operands(group, p, a, b);
    for (int i = 0; i < WARPGROUP_SIZE; i++) move_accumulators(&group[i], p, c, true);
    multiply_matrices(p, a, b, c);
    for (int i = 0; i < WARPGROUP_SIZE; i++) move_accumulators(&group[i], p, c, false);
    wake_all(queue);
  }
  suspend(thread, AT_WARPGROUP);
}

STEP(wgmma_commit) {
  step_converge(thread, site);
  commit(thread, PRODUCTS);
}

/* The agent is the warpgroup's, so one thread's wait covers the reads of all four warps. */
STEP(wgmma_wait) {
  step_converge(thread, site);
  complete(thread, PRODUCTS, site->number);
}

STEP(read_accumulator) {
  (void)site;
  if (operand(thread, 0) > thread->history.completed[PRODUCTS])
    report(thread, LOCKSTEP_FAULT_RACE,
           "reads the accumulator of a wgmma that is still in flight: commit its group, and wait "
           "for it");
}
