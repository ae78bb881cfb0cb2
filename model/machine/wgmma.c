/* Warpgroup matrix products. Like copies, they happen at once, as another agent's accesses. */
#include "model/machine/machine.h"

enum { CHUNK = 16, WARP_ROWS = 16, A_WORDS = 64 * 256, B_WORDS = 256 * 256, SUM_WORDS = 64 * 256 };
_Static_assert(2 * A_WORDS + B_WORDS + SUM_WORDS <= MODEL_SCRATCH_WORDS, "single bits need most");

/* An operand in shared memory, as its descriptor lays it out. */
typedef struct {
  const model_block_t *block;
  uint32_t start, leading, stride, phase;
  uint32_t width; /* of a swizzled row; 16 bytes if there is no swizzle */
  bool is_transposed;
  int bits, terms;
} operand_t;

/* The fields are those of the manual's "Matrix Descriptor Format". */
static operand_t read_descriptor(const model_warp_t *warp, uint64_t descriptor) {
  enum { FIELD = 0x3FFF };
  static const uint32_t widths[] = {CHUNK, 128, 64, 32};
  return (operand_t){.block = warp->block,
                     .start = (descriptor & FIELD) * CHUNK,
                     .leading = (descriptor >> 16 & FIELD) * CHUNK,
                     .stride = (descriptor >> 32 & FIELD) * CHUNK,
                     .phase = descriptor >> 49 & 7,
                     .width = widths[descriptor >> 62]};
}

/* `position` is along m or n. The element must be the first of its 16 bytes. */
static uintptr_t chunk_address(const operand_t *operand, uint32_t position, uint32_t term) {
  uint32_t row = position, along = term;
  uint32_t across = operand->leading, down = operand->stride, width = operand->width;
  if (operand->is_transposed) {
    row = term;
    along = position;
  }
  if (operand->is_transposed && width == CHUNK) {
    across = operand->stride;
    down = operand->leading;
  }
  uint32_t byte = along * (uint32_t)operand->bits / 8;
  uint32_t offset =
      operand->start + byte / width * across + byte % width + row / 8 * down + row % 8 * width;
  offset ^= ((offset / 128 - operand->phase) & (width / CHUNK - 1)) * CHUNK;
  if (offset >= MODEL_SHARED_WINDOW) return MODEL_WILD_SHARED | offset;
  return (uintptr_t)operand->block->shared + offset;
}

static void unpack_chunk(const void *chunk, int bits, uint32_t *out, ptrdiff_t step) {
  if (bits == 16) {
    for (int e = 0; e < CHUNK / 2; e++) out[e * step] = ((const uint16_t *)chunk)[e];
    return;
  }
  uint32_t mask = UINT32_MAX >> (32 - bits);
  for (int e = 0; e < CHUNK * 8 / bits; e++)
    out[e * step] = ((const uint32_t *)chunk)[e * bits / 32] >> e * bits % 32 & mask;
}

/* Where the element at (position, term) goes. Without `elements`, it is only touched. */
typedef struct {
  uint32_t *elements;
  ptrdiff_t position_step, term_step;
} target_t;

static bool read_operand(const touch_t *touch, const operand_t *operand, int first, int end,
                         target_t target) {
  int each = CHUNK * 8 / operand->bits;
  int positions = operand->is_transposed ? each : 1;
  int terms = operand->is_transposed ? 1 : each;
  ptrdiff_t step = operand->is_transposed ? target.position_step : target.term_step;
  for (int position = first; position < end; position += positions)
    for (int term = 0; term < operand->terms; term += terms) {
      uintptr_t address = chunk_address(operand, (uint32_t)position, (uint32_t)term);
      if (!touch_shared(touch, address, CHUNK, CHUNK)) return false;
      if (!target.elements) continue;
      ptrdiff_t at = position * target.position_step + term * target.term_step;
      unpack_chunk((void *)address, operand->bits, &target.elements[at], step);
    }
  return true;
}

/* A warp reads its own 16 rows of A and all of B, and so must know of their writes by itself. */
static bool read_operands(model_warp_t *group, const model_site_t *site,
                          const model_product_t *product, const model_wgmma_t *operands,
                          uint32_t *a, uint32_t *b) {
  operand_t left = read_descriptor(group, operands->a_descriptor);
  operand_t right = read_descriptor(group, operands->b_descriptor);
  left.bits = right.bits = model_format_bits(product->a);
  left.terms = product->is_sparse ? product->k / 2 : product->k;
  right.terms = product->k;
  left.is_transposed = product->a_transposed;
  right.is_transposed = product->b_transposed;

  model_knowledge_t previous = {0};
  bool is_sound = true;
  for (int i = 0; is_sound && i < MODEL_GROUP_WARPS; i++) {
    touch_t touch = touch_by(group[i].threads, site, STREAM_PRODUCTS, MODEL_READS);
    touch.knowledge = (model_knowledge_t){0};
    if (group->cluster->shadow)
      touch.knowledge = model_knowledge_pool(group[i].threads, MODEL_LANES);
    touch.peers = MODEL_LANES;
    if (operands->a[i]) {
      model_fragment_t rows = {MODEL_LEFT, WARP_ROWS, left.terms, left.bits, true, operands->a[i]};
      model_gather_fragment(&rows, &a[(ptrdiff_t)i * WARP_ROWS * left.terms]);
    } else {
      is_sound = read_operand(&touch, &left, i * WARP_ROWS, (i + 1) * WARP_ROWS,
                              (target_t){a, left.terms, 1});
    }
    touch.peers = 0;
    if (is_sound && (!i || touch.knowledge.clock != previous.clock))
      is_sound =
          read_operand(&touch, &right, 0, product->n, (target_t){i ? NULL : b, 1, product->n});
    model_knowledge_forget(&previous);
    previous = touch.knowledge;
  }
  model_knowledge_forget(&previous);
  return is_sound;
}

void model_wgmma(model_warp_t *group, const model_site_t *site, const model_product_t *product,
                 const model_wgmma_t *operands) {
  uint32_t *given = model_scratch(group), *a = given, *b = given + (ptrdiff_t)2 * A_WORDS;
  uint32_t *c = b + B_WORDS;
  if (!read_operands(group, site, product, operands, given, b)) {
    model_abandon(group);
    return;
  }
  if (product->is_sparse) a = given + A_WORDS;
  model_fragment_t sums[MODEL_GROUP_WARPS];
  for (ptrdiff_t i = 0; i < MODEL_GROUP_WARPS; i++) {
    sums[i] = (model_fragment_t){
        MODEL_SUMS, WARP_ROWS, product->n, model_format_bits(product->c), true, operands->sums[i]};
    if (!product->overwrites) model_gather_fragment(&sums[i], &c[i * WARP_ROWS * product->n]);
    if (product->is_sparse)
      fragments_expand_sparse(product, operands->metadata[i], operands->selector,
                              &given[i * WARP_ROWS * product->k / 2],
                              &a[i * WARP_ROWS * product->k]);
  }
  model_multiply(product, a, b, c);
  for (ptrdiff_t i = 0; i < MODEL_GROUP_WARPS; i++)
    model_scatter_fragment(&sums[i], &c[i * WARP_ROWS * product->n]);
}

void model_wgmma_commit(model_warp_t *warp, const model_site_t *site) {
  FOR_EACH_LANE (lane, warp->present)
    model_stream_commit(&warp->threads[lane], site, STREAM_PRODUCTS);
}

/* The agent is the warpgroup's, so one thread's wait covers the reads of all four warps. */
void model_wgmma_wait(model_warp_t *warp, int64_t pending) {
  FOR_EACH_LANE (lane, warp->present)
    model_stream_complete(&warp->threads[lane], STREAM_PRODUCTS, pending);
}

uint32_t model_wgmma_open_group(const model_warp_t *warp) {
  return stream_time(warp->threads, STREAM_PRODUCTS);
}

uint32_t model_wgmma_finished_group(const model_warp_t *warp) {
  return warp->threads->history.completed[STREAM_PRODUCTS];
}

void model_report_in_flight(model_thread_t *thread, const model_site_t *site) {
  model_report(thread, site, LOCKSTEP_FAULT_RACE,
               "reads the accumulator of a wgmma that is still in flight: commit its group, and "
               "wait for it");
}

void model_report_unfenced_wgmma(model_warp_t *warp, const model_site_t *site) {
  model_report(warp->threads, site, LOCKSTEP_FAULT_RACE,
               "starts a wgmma with no wgmma.fence since its registers were last used");
}
