/* The matrix ops. The model takes a warp's registers as planes, so these move slots to and fro. */
#include "modelled/fibers/thread.h"

/* `count` planes from the slots from `first` on. A wide slot gives two. */
static uint32_t *const *read_planes(registers_t *into, fiber_thread_t *lanes, int first, int count,
                                    bool is_wide) {
  for (int i = 0; i < count; i++) {
    into->planes[i] = into->words[i];
    int slot = first + (is_wide ? i / 2 : i);
    int shift = is_wide ? i % 2 * 32 : 0;
    for (int lane = 0; lane < MODEL_LANES; lane++)
      into->words[i][lane] = (uint32_t)(slots_of(&lanes[lane])[slot] >> shift);
  }
  return into->planes;
}

static void write_planes(const registers_t *from, fiber_thread_t *lanes, int count, bool is_wide) {
  for (int lane = 0; lane < MODEL_LANES; lane++) {
    uint64_t *slot = slots_of(&lanes[lane]);
    for (int i = 0; i < count; i += 1 + is_wide) {
      *slot = from->words[i][lane];
      if (is_wide) *slot |= (uint64_t)from->words[i + 1][lane] << 32;
      slot++;
    }
  }
}

static void read_fragment(model_fragment_t *fragment, registers_t *into, fiber_thread_t *thread,
                          int group) {
  fragment->planes = read_planes(into, lanes_of(thread), thread->site->groups[group].first,
                                 model_fragment_planes(fragment), fragment->bits == 64);
}

/* ---- ldmatrix and stmatrix ---- */

static void move_tiles(fiber_thread_t *thread, const step_site_t *site, int tiles) {
  enum { ADDRESS, VALUES };
  if (!fiber_meet_whole_warp(thread)) return;
  fiber_thread_t *lanes = lanes_of(thread);
  uintptr_t addresses[MODEL_LANES];
  for (int lane = 0; lane < MODEL_LANES; lane++) addresses[lane] = operand(&lanes[lane], ADDRESS);
  model_access_t rows = {.site = site->model, .addresses = addresses};
  model_move_tiles(thread->warp, &rows, tiles, site->choice,
                   read_planes(thread->registers, lanes, site->groups[VALUES].first, tiles, false));
  if (site->model->role == MODEL_READS) write_planes(thread->registers, lanes, tiles, false);
}

STEP(load_matrix) { move_tiles(thread, site, (int)site->number); }
STEP(store_matrix) { move_tiles(thread, site, site->groups[1].count); }

/* ---- Products of a warp ---- */

/* A subgroup matrix has an element in each slot, and the accumulator's layout whatever its use.
 * Only the factors of f64 are too small for that. */
static void lay_out_subgroup_matrix(model_fragment_t *fragment) {
  enum { NARROW = 4 };
  fragment->layout = MODEL_SUMS;
  if (fragment->columns == NARROW) fragment->layout = MODEL_LEFT;
  if (fragment->rows == NARROW) fragment->layout = MODEL_RIGHT;
}

static void multiply(fiber_thread_t *thread, const model_product_t *p, bool is_subgroup_matrix) {
  enum { A, B, C };
  if (!fiber_meet_whole_warp(thread)) return;
  bool packs = !is_subgroup_matrix;
  model_mma_t operands = {.a = {MODEL_LEFT, p->m, p->k, model_format_bits(p->a), packs, NULL},
                          .b = {MODEL_RIGHT, p->k, p->n, model_format_bits(p->b), packs, NULL},
                          .c = {MODEL_SUMS, p->m, p->n, model_format_bits(p->c), packs, NULL}};
  if (is_subgroup_matrix) {
    lay_out_subgroup_matrix(&operands.a);
    lay_out_subgroup_matrix(&operands.b);
  }
  read_fragment(&operands.a, &thread->registers[A], thread, A);
  read_fragment(&operands.b, &thread->registers[B], thread, B);
  read_fragment(&operands.c, &thread->registers[C], thread, C);
  operands.d = operands.c;
  model_mma(thread->warp, p, &operands);
  write_planes(&thread->registers[C], lanes_of(thread), model_fragment_planes(&operands.d),
               p->c == MODEL_F64);
}

STEP(mma) { multiply(thread, &site->product, false); }
STEP(wmma) { multiply(thread, &site->product, true); }

static void move_subgroup_matrix(fiber_thread_t *thread, const step_site_t *site) {
  enum { ADDRESS, VALUES };
  if (!fiber_meet_whole_warp(thread)) return;
  model_fragment_t fragment = {
      .rows = site->product.m, .columns = site->product.n, .bits = 8 * site->model->bytes};
  lay_out_subgroup_matrix(&fragment);
  read_fragment(&fragment, thread->registers, thread, VALUES);
  model_move_fragment(thread->warp, site->model, &fragment, operand(thread, ADDRESS), site->number,
                      site->flag);
  if (site->model->role == MODEL_READS)
    write_planes(thread->registers, lanes_of(thread), model_fragment_planes(&fragment),
                 fragment.bits == 64);
}

STEP(wmma_load) { move_subgroup_matrix(thread, site); }
STEP(wmma_store) { move_subgroup_matrix(thread, site); }

/* ---- Products of a warpgroup ---- */

STEP(wgmma_fence) {
  (void)site;
  thread->has_wgmma_fence = true;
  fiber_meet(thread, MODEL_ALL_LANES);
}

STEP(wgmma) {
  enum { SUMS, A_DESCRIPTOR, B_DESCRIPTOR };
  if (!fiber_meet_whole_warp(thread)) return;
  if (!thread->has_wgmma_fence && thread->warp->cluster->grid->watches)
    model_report_unfenced_wgmma(thread->warp, site->model);
  model_warp_t *group = model_meet_warpgroup(thread->warp, site->model);
  if (!group) return;

  const model_product_t *product = &site->product;
  fiber_thread_t *first = thread - thread->model->rank % MODEL_GROUP_THREADS;
  int count = product->n / 2 * model_format_bits(product->c) / 32;
  model_wgmma_t operands = {.a_descriptor = operand(first, A_DESCRIPTOR),
                            .b_descriptor = operand(first, B_DESCRIPTOR)};
  for (ptrdiff_t i = 0; i < MODEL_GROUP_WARPS; i++)
    operands.sums[i] = read_planes(&thread->registers[i], first + i * MODEL_LANES, 0, count, false);
  model_wgmma(group, site->model, product, &operands);
  for (ptrdiff_t i = 0; i < MODEL_GROUP_WARPS; i++)
    write_planes(&thread->registers[i], first + i * MODEL_LANES, count, false);
  /* When it looks for faults, the accumulator has one more field: the group that must finish. */
  for (int i = 0; i < MODEL_GROUP_THREADS; i++)
    slots_of(&first[i])[count] = model_wgmma_open_group(first[i].warp);
}

STEP(wgmma_commit) {
  if (fiber_meet(thread, MODEL_ALL_LANES)) model_wgmma_commit(thread->warp, site->model);
}

STEP(wgmma_wait) {
  if (fiber_meet(thread, MODEL_ALL_LANES)) model_wgmma_wait(thread->warp, site->number);
}

STEP(read_accumulator) {
  if (operand(thread, 0) > model_wgmma_finished_group(thread->warp))
    model_report_in_flight(thread->model, site->model);
}
