/* A warpgroup's matrix instructions. */
#include "frontends/ptx/compile/decoder.h"

enum { MOST_SUMS = 128, A_PLANES = 4 };

/* A product's operand words. A's descriptor or its registers follow, and last the accumulators. */
enum { B_DESCRIPTOR = 0, KEEPS_SUMS = 2, METADATA, A };

/* `choice`: A is in registers. */
static int count_a_words(const ptx_instruction_t *in) { return in->choice ? A_PLANES : 2; }

/* wgmma.fence must come before the first product, and again once other instructions have used its
 * registers. ptxas moves instructions across a fence freely, so those that count here are the ones
 * that follow a wait. */
static bool lacks_fence(const ptx_warp_t *w, const ptx_instruction_t *in) {
  bool is_used = false;
  for (int i = A; w->has_waited && i < ptx_operand_count(in); i++) {
    ptx_word_t word = ptx_operand_word(in, i);
    bool is_register_of_matrix = in->choice || i >= A + count_a_words(in);
    is_used |= is_register_of_matrix && !ptx_is_constant(word) &&
               w->slots[ptx_number_of(word)].used_in == w->wgmma_fences;
  }
  return is_used || !w->wgmma_fences;
}

static void track_sums(ptx_warp_t *w, const ptx_instruction_t *in, bool overwrites) {
  w->last_group = model_wgmma_open_group(w->model);
  for (int i = 0; i < in->result_count; i++) {
    w->slots[ptx_number_of(in->words[i])].group = w->last_group;
    if (overwrites && w->undefined_slots)
      ptx_set_undefined(w, in->words[i], MODEL_ALL_LANES, 0, (ptx_slot_t){0});
  }
  ptx_update_tracking(w);
}

static PTX_STEP(step_product) {
  if (!ptx_meet_whole_warp(w, in, lanes)) return;
  if (w->watches && lacks_fence(w, in)) model_report_unfenced_wgmma(w->model, in->site);
  model_warp_t *group = model_meet_warpgroup(w->model, in->site);
  if (!group) return;

  /* A block's warps are neighbours here as in the model. */
  ptx_warp_t *warps = w - (w->model - group);
  uint32_t *sums[MODEL_GROUP_WARPS][MOST_SUMS], *a[MODEL_GROUP_WARPS][A_PLANES];
  model_product_t product = in->product;
  product.overwrites = !(ptx_operand(warps, in, KEEPS_SUMS)[0] & 1);
  model_wgmma_t operands = {.b_descriptor = ptx_wide_operand(warps, in, B_DESCRIPTOR, 0),
                            .a_descriptor = ptx_wide_operand(warps, in, A, 0),
                            .selector = (uint32_t)in->number};
  for (int i = 0; i < MODEL_GROUP_WARPS; i++) {
    ptx_find_planes(&warps[i], in->words, in->result_count, sums[i]);
    ptx_find_planes(&warps[i], in->words + in->result_count + A, count_a_words(in), a[i]);
    operands.sums[i] = sums[i];
    operands.a[i] = in->choice ? a[i] : NULL;
    operands.metadata[i] = ptx_operand(&warps[i], in, METADATA);
    if (w->watches) track_sums(&warps[i], in, product.overwrites);
  }
  model_wgmma(group, in->site, &product, &operands);
}

/* These follow the operands. */
static void take_scales(ptx_decoder_t *d, model_product_t *p) {
  if (p->c == MODEL_S32) return;
  int64_t scale = ptx_next_constant(d, -1, 1) * ptx_next_constant(d, -1, 1);
  if (!scale) ptx_invalid(d, "scales its factors by 1 or -1");
  p->negates = scale < 0;
  if (model_format_bits(p->a) != 16) return;
  p->a_transposed = !d->in.choice && ptx_next_constant(d, 0, 1);
  p->b_transposed = ptx_next_constant(d, 0, 1);
}

static void take_form(ptx_decoder_t *d, model_product_t *p) {
  enum { ROWS = 64, MOST_COLUMNS = 256, ROW_BITS = 256 };
  p->is_of_warpgroup = true;
  p->is_sparse = ptx_take_sparsity(d);
  ptx_take_shape(d, p);
  p->c = ptx_take_format(d, "f16 f32 s32");
  p->a = ptx_take_format(d, "f16 bf16 tf32 e4m3 e5m2 s8 u8 b1");
  p->b = ptx_take_format(d, "f16 bf16 tf32 e4m3 e5m2 s8 u8 b1");
  ptx_finish_product(d, p);
  if (p->m != ROWS || p->n % 8 || p->n > MOST_COLUMNS ||
      p->k * model_format_bits(p->a) != ROW_BITS << p->is_sparse)
    ptx_lacks(d, NULL);
}

static void decode_product(ptx_decoder_t *d) {
  ptx_instruction_t *in = &d->in;
  model_product_t *p = &in->product;
  take_form(d, p);
  in->step = step_product;
  in->is_wgmma = true;
  int count = p->n / 2 * model_format_bits(p->c) / 32;
  const ptx_operand_t *sums = ptx_next(d);
  const ptx_operand_t *a = ptx_next(d);
  ptx_write_vector(d, sums, PTX_B32, count);
  ptx_read_next(d, PTX_B64);
  const ptx_operand_t *metadata =
      p->is_sparse ? ptx_next(d) : &(ptx_operand_t){.kind = PTX_INTEGER};
  if (p->is_sparse) in->number = ptx_next_constant(d, 0, 3);
  ptx_read_next(d, PTX_PRED);
  ptx_read(d, metadata, PTX_B32);
  in->choice = a->kind == PTX_VECTOR;
  if (in->choice)
    ptx_read_vector(d, a, PTX_B32, A_PLANES);
  else
    ptx_read(d, a, PTX_B64);
  ptx_check_operands_so_far(d);
  LIST_EACH (word, d->results) LIST_PUSH(&d->operands, *word);
  take_scales(d, p);
}

static PTX_STEP(step_fence) {
  if (!ptx_meet_whole_warp(w, in, lanes)) return;
  w->wgmma_fences++;
  w->has_waited = false;
  ptx_update_tracking(w);
}

static PTX_STEP(step_commit) {
  if (ptx_meet_whole_warp(w, in, lanes)) model_wgmma_commit(w->model, in->site);
}

static PTX_STEP(step_wait) {
  if (!ptx_meet_whole_warp(w, in, lanes)) return;
  model_wgmma_wait(w->model, in->number);
  w->has_waited = w->last_group;
  ptx_update_tracking(w);
}

static void decode_wgmma(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  static const ptx_step_t steps[] = {step_product, step_fence, step_commit, step_wait};
  ptx_take_aligned(d);
  d->in.step = steps[ptx_take_one(d, "mma_async fence commit_group wait_group")];
  if (d->in.step == step_product) decode_product(d);
  if (d->in.step == step_wait) d->in.number = ptx_next_constant(d, 0, INT32_MAX);
}

const ptx_opcode_t ptx_wgmma_opcodes[] = {
    {.name = "wgmma", .decode = decode_wgmma},
    {0},
};
