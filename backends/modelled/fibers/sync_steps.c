/* Barriers, fences, and the ops that the lanes of a warp take together. */
#include "modelled/fibers/thread.h"

STEP(barrier) {
  enum { NUMBER, THREADS, VOTE };
  uint32_t met = fiber_meet(thread, MODEL_ALL_LANES);
  if (met) {
    model_arrival_t arrival = {.number = operand(thread, NUMBER),
                               .threads = operand(thread, THREADS),
                               .waits = !site->flag};
    FOR_EACH_LANE (lane, site->choice == NO_REDUCTION ? 0 : met)
      arrival.ayes |= (uint32_t)(operand(&lanes_of(thread)[lane], VOTE) != 0) << lane;
    model_barrier(thread->warp, met, site->model, arrival);
  }
  if (site->choice == NO_REDUCTION) return;
  if (met) fiber_pause(thread);
  uint32_t ayes = thread->warp->barrier_result;
  if (site->choice == COUNT_VOTES) *slots_of(thread) = ayes;
  if (site->choice == ALL_VOTES) *slots_of(thread) = ayes == thread->warp->barrier_voters;
  if (site->choice == ANY_VOTE) *slots_of(thread) = ayes > 0;
}

STEP(cluster_arrive) { model_cluster_arrive(thread->warp, thread->lane_bit, site->model); }
STEP(cluster_wait) { model_cluster_wait(thread->warp, thread->lane_bit, site->model); }
STEP(fence) { model_fence(thread->model, site->model); }

STEP(proxy_fence) {
  (void)site;
  model_proxy_fence(thread->model);
}

STEP(set_registers) {
  if (fiber_meet(thread, MODEL_ALL_LANES))
    model_set_registers(thread->warp, site->model, (int)site->number);
}

STEP(sync_warp) {
  (void)site;
  uint32_t met = fiber_meet(thread, (uint32_t)operand(thread, 0));
  if (met) model_sync_lanes(thread->warp, met);
}

/* ---- Shuffles ---- */

static void shuffle(fiber_thread_t *thread, uint32_t members, uint64_t value, uint64_t distance,
                    uint64_t clamp) {
  enum { RESULT, IS_VALID, OFFER, SOURCE }; /* slots */
  int own = thread->model->lane;
  int source = model_shuffle_source((model_shuffle_t)thread->site->choice, own, (uint32_t)distance,
                                    (uint32_t)clamp);
  slots_of(thread)[IS_VALID] = source >= 0;
  slots_of(thread)[OFFER] = value;
  slots_of(thread)[SOURCE] = (uint64_t)(source >= 0 ? source : own);

  uint32_t met = fiber_meet(thread, members);
  model_share_acquired(thread->warp, met);
  fiber_thread_t *lanes = lanes_of(thread);
  FOR_EACH_LANE (lane, met) {
    uint64_t *slots = slots_of(&lanes[lane]);
    slots[RESULT] = MODEL_POISON_WORD;
    if (met >> slots[SOURCE] & 1) slots[RESULT] = slots_of(&lanes[slots[SOURCE]])[OFFER];
  }
}

STEP(gpu_shuffle) {
  enum { VALUE, DISTANCE, WIDTH };
  uint64_t width = (uint64_t)min_i64((uint32_t)operand(thread, WIDTH), MODEL_LANES);
  shuffle(thread, (uint32_t)((UINT64_C(1) << width) - 1), operand(thread, VALUE),
          operand(thread, DISTANCE), site->choice == MODEL_UP ? 0 : width - 1);
}

STEP(shuffle) {
  (void)site;
  enum { MEMBERS, VALUE, DISTANCE, CLAMP };
  shuffle(thread, (uint32_t)operand(thread, MEMBERS), operand(thread, VALUE),
          operand(thread, DISTANCE), operand(thread, CLAMP));
}

/* ---- Votes and reductions ---- */

static void give_all(fiber_thread_t *thread, uint32_t met, uint64_t result) {
  FOR_EACH_LANE (lane, met) *slots_of(&lanes_of(thread)[lane]) = result;
}

STEP(vote) {
  enum { MEMBERS, VOTE };
  uint32_t met = fiber_meet(thread, (uint32_t)operand(thread, MEMBERS)), ayes = 0;
  FOR_EACH_LANE (lane, met) ayes |= (uint32_t)operand(&lanes_of(thread)[lane], VOTE) << lane;
  give_all(thread, met, model_vote((model_vote_t)site->choice, met, ayes));
}

STEP(match) {
  enum { MEMBERS, VALUE };
  uint32_t met = fiber_meet(thread, (uint32_t)operand(thread, MEMBERS));
  uint64_t values[MODEL_LANES] = {0};
  FOR_EACH_LANE (lane, met) values[lane] = operand(&lanes_of(thread)[lane], VALUE);
  FOR_EACH_LANE (lane, met) {
    uint64_t *slots = slots_of(&lanes_of(thread)[lane]);
    uint32_t matches = model_match(met, values, (int)lane);
    slots[0] = site->choice && matches != met ? 0 : matches;
    slots[1] = matches == met;
  }
}

STEP(redux) {
  enum { VALUE, MEMBERS };
  uint32_t met = fiber_meet(thread, (uint32_t)operand(thread, MEMBERS));
  if (!met) return;
  model_reduction_t kind = (model_reduction_t)site->choice;
  model_element_t element = site->choice < UNSIGNED_MIN ? MODEL_ELEMENT_S32 : MODEL_ELEMENT_U32;
  if (site->choice == UNSIGNED_MIN) kind = MODEL_MIN;
  if (site->choice == UNSIGNED_MAX) kind = MODEL_MAX;
  uint64_t total = operand(thread, VALUE);
  FOR_EACH_LANE (lane, met & ~thread->lane_bit)
    total = model_reduce(kind, element, total, operand(&lanes_of(thread)[lane], VALUE));
  give_all(thread, met, total);
}

STEP(elect) {
  (void)site;
  uint32_t met = fiber_meet(thread, (uint32_t)operand_or(thread, 0, MODEL_ALL_LANES));
  give_all(thread, met, false);
  give_all(thread, met & -met, true);
}
