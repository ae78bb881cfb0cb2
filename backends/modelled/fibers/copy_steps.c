/* mbarriers, and the asynchronous copies. */
#include "modelled/fibers/thread.h"

/* ---- mbarriers ---- */

enum { MBARRIER, COUNT, PREDICATE };

STEP(mbarrier_init) {
  if (operand_or(thread, PREDICATE, true))
    model_mbarrier_init(thread->model, site->model, operand(thread, MBARRIER),
                        (int64_t)operand(thread, COUNT));
}

STEP(mbarrier_invalidate) {
  model_mbarrier_invalidate(thread->model, site->model, operand(thread, MBARRIER));
}

static void send(fiber_thread_t *thread, model_signal_t signal) {
  *slots_of(thread) =
      model_mbarrier_signal(thread->model, thread->site->model, operand(thread, MBARRIER), signal);
}

STEP(mbarrier_arrive) {
  if (!operand_or(thread, PREDICATE, true)) return;
  int64_t count = (int64_t)operand_or(thread, COUNT, 1);
  bool drops = site->choice & ARRIVE_DROPPING;
  if (site->choice & ARRIVE_EXPECTING)
    send(thread, (model_signal_t){.arrivals = 1, .bytes = count, .drops = drops});
  else
    send(thread, (model_signal_t){.arrivals = count, .drops = drops});
}

STEP(mbarrier_expect) {
  (void)site;
  send(thread, (model_signal_t){.bytes = (int64_t)operand(thread, COUNT)});
}

STEP(mbarrier_complete) {
  (void)site;
  send(thread, (model_signal_t){.bytes = -(int64_t)operand(thread, COUNT)});
}

static bool is_over(fiber_thread_t *thread) {
  enum { PARITY = 1 };
  return model_mbarrier_test(thread->warp, thread->lane_bit, thread->site->model,
                             operand(thread, MBARRIER), operand(thread, PARITY));
}

STEP(mbarrier_wait) {
  (void)site;
  while (!is_over(thread)) fiber_pause(thread);
}

STEP(mbarrier_test) {
  (void)site;
  *slots_of(thread) = is_over(thread);
}

STEP(copy_arrive) {
  model_mbarrier_await_copies(thread->model, site->model, operand(thread, MBARRIER), site->flag);
}

/* ---- cp.async ---- */

STEP(copy) {
  enum { TO, FROM, TAKEN };
  model_copy(thread->model, site->model, operand(thread, TO), operand(thread, FROM), site->number,
             (int64_t)operand_or(thread, TAKEN, (uint64_t)site->number));
}

STEP(copy_commit) { model_copy_commit(thread->model, site->model); }
STEP(copy_wait) { model_copy_wait(thread->model, site->number); }

/* ---- Bulk copies ---- */

STEP(bulk_commit) { model_bulk_commit(thread->model, site->model); }
STEP(bulk_wait) { model_bulk_wait(thread->model, site->number, site->flag); }

STEP(bulk_load) {
  enum { TO, FROM, BARRIER, BYTES, BLOCKS };
  model_bulk_t copy = {.to = operand(thread, TO),
                       .from = operand(thread, FROM),
                       .bytes = (int64_t)operand(thread, BYTES),
                       .is_from_shared = site->flag,
                       .mbarrier = operand(thread, BARRIER),
                       .multicasts = has_operand(site, BLOCKS),
                       .blocks = (uint32_t)operand(thread, BLOCKS)};
  model_bulk_load(thread->model, site->model, &copy);
}

STEP(bulk_store) {
  enum { TO, FROM, BYTES };
  model_bulk_t copy = {.to = operand(thread, TO),
                       .from = operand(thread, FROM),
                       .bytes = (int64_t)operand(thread, BYTES)};
  model_bulk_store(thread->model, site->model, &copy);
}

static model_bulk_t tensor_copy(fiber_thread_t *thread, int map, int corner) {
  model_bulk_t copy = {.map = (const model_tensor_map_t *)operand(thread, map),
                       .rank = thread->site->groups[corner].count};
  for (int d = 0; d < min_i64(copy.rank, MODEL_TENSOR_RANK); d++)
    copy.corner[d] = (int32_t)operands_of(thread, corner)[d];
  return copy;
}

STEP(tensor_load) {
  enum { TO, MAP, CORNER, BARRIER, IM2COL_OFFSETS, BLOCKS, CACHE_HINT, IS_ACTIVE };
  if (!operand_or(thread, IS_ACTIVE, true)) return;
  model_bulk_t copy = tensor_copy(thread, MAP, CORNER);
  copy.to = operand(thread, TO);
  copy.mbarrier = operand(thread, BARRIER);
  copy.multicasts = has_operand(site, BLOCKS);
  copy.blocks = (uint32_t)operand(thread, BLOCKS);
  model_tensor_load(thread->model, site->model, &copy);
}

static void store_tensor(fiber_thread_t *thread, const step_site_t *site, bool reduces) {
  enum { MAP, FROM, CORNER, CACHE_HINT, IS_ACTIVE };
  if (!operand_or(thread, IS_ACTIVE, true)) return;
  model_bulk_t copy = tensor_copy(thread, MAP, CORNER);
  copy.from = operand(thread, FROM);
  copy.reduces = reduces;
  copy.reduction = (model_reduction_t)site->choice;
  model_tensor_store(thread->model, site->model, &copy);
}

STEP(tensor_store) { store_tensor(thread, site, false); }
STEP(tensor_reduce) { store_tensor(thread, site, true); }
