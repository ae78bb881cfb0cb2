/* Ops that the lanes of a warp take together. Only bar.warp.sync orders their memory accesses. */
#include "model/faults/faults.h"
#include "modelled/modelled.h"

static const uint32_t undefined = POISON_BYTE * 0x01010101U;

uint32_t lanes_present(const thread_t *thread) {
  int count = grid_of(thread)->block_threads - (thread->rank - lane_of(thread));
  return count >= WARP_SIZE ? FULL_WARP : (1U << count) - 1;
}

/* An op that takes a mask may meet its like at another place. The rest must be the very same. */
static bool can_meet(const site_t *mine, const site_t *theirs) {
  step_t step = mine->step;
  return mine == theirs || (step == theirs->step && mine->choice == theirs->choice &&
                            (step == step_sync_warp || step == step_shuffle || step == step_vote ||
                             step == step_match || step == step_redux));
}

void meet_lanes(thread_t *thread, uint32_t mask, collective_t finish) {
  thread_t *warp = thread - lane_of(thread);
  uint32_t *waiting = &thread->cta->lanes_waiting[thread->rank / WARP_SIZE];
  mask &= lanes_present(thread);
  if (!(mask >> lane_of(thread) & 1)) {
    report(thread, LOCKSTEP_FAULT_DIVERGENT, "is at '%s', whose mask or width leaves its lane out",
           thread->site->name);
    abandon(thread);
  }
  thread->awaited = mask;
  *waiting |= 1U << lane_of(thread);
  bool complete = (*waiting & mask) == mask;
  FOR_EACH_LANE (lane, complete ? mask : 0)
    complete &= warp[lane].awaited == mask && can_meet(thread->site, warp[lane].site);
  if (complete) {
    *waiting &= ~mask;
    if (finish) finish(warp, mask, thread->site);
    bool descending = grid_of(thread)->invocation->thread_order % 2;
    FOR_EACH_LANE (lane, descending ? 0 : mask) wake(&warp[lane]);
    for (int lane = WARP_SIZE - 1; descending && lane >= 0; lane--)
      if (mask >> lane & 1) wake(&warp[lane]);
  }
  suspend(thread, AT_WARP);
}

STEP(converge) {
  (void)site;
  meet_lanes(thread, FULL_WARP, NULL);
}

static void share_knowledge(thread_t *warp, uint32_t mask, const site_t *site) {
  (void)site;
  if (!grid_of(warp)->watch) return;
  gathering_t gathering = {0};
  FOR_EACH_LANE (lane, mask) release_into(&gathering, &warp[lane]);
  FOR_EACH_LANE (lane, mask) adopt(&warp[lane].history.knowledge, gathering.knowledge);
  forget(&gathering.knowledge);
}

STEP(sync_warp) {
  (void)site;
  meet_lanes(thread, (uint32_t)operand(thread, 0), share_knowledge);
}

/* ---- Shuffles ---- */

enum { XOR, UP, DOWN, INDEX };
enum { RESULT_SLOT, VALID_SLOT, OFFER_SLOT, SOURCE_SLOT };

static void exchange(thread_t *warp, uint32_t mask, const site_t *site) {
  (void)site;
  FOR_EACH_LANE (lane, mask) {
    uint64_t *slots = slots_of(&warp[lane]);
    slots[RESULT_SLOT] = mask >> slots[SOURCE_SLOT] & 1
                             ? slots_of(&warp[slots[SOURCE_SLOT]])[OFFER_SLOT]
                             : undefined;
  }
}

/* `last` is the lane past which a source is not valid, and `segment` masks the lane bits that stay.
 */
static void shuffle(thread_t *thread, uint32_t mask, uint64_t value, int distance, int last,
                    int segment) {
  int lane = lane_of(thread), mode = thread->site->choice;
  int source = mode == XOR    ? lane ^ distance
               : mode == UP   ? lane - distance
               : mode == DOWN ? lane + distance
                              : (lane & segment) | (distance & ~segment);
  int limit = (lane & segment) | (last & ~segment);
  bool valid = mode == UP ? source >= limit : source <= limit;
  uint64_t *slots = slots_of(thread);
  slots[VALID_SLOT] = valid;
  slots[OFFER_SLOT] = value;
  slots[SOURCE_SLOT] = (uint64_t)(valid ? source : lane);
  meet_lanes(thread, mask, exchange);
}

STEP(gpu_shuffle) {
  int width = (int)min_i64((uint32_t)operand(thread, 2), WARP_SIZE);
  shuffle(thread, (uint32_t)((UINT64_C(1) << width) - 1), operand(thread, 0),
          (int)(operand(thread, 1) % WARP_SIZE), site->choice == UP ? 0 : width - 1, 0);
}

STEP(shuffle) {
  (void)site;
  uint64_t clamp = operand(thread, 3);
  shuffle(thread, (uint32_t)operand(thread, 0), operand(thread, 1),
          (int)(operand(thread, 2) % WARP_SIZE), (int)(clamp % WARP_SIZE), (int)(clamp >> 8 & 31));
}

/* ---- Votes and reductions ---- */

static void give_all(thread_t *warp, uint32_t mask, uint64_t result) {
  FOR_EACH_LANE (lane, mask) *slots_of(&warp[lane]) = result;
}

static void count_votes(thread_t *warp, uint32_t mask, const site_t *site) {
  uint32_t ayes = 0;
  FOR_EACH_LANE (lane, mask) ayes |= (uint32_t)operand(&warp[lane], 1) << lane;
  uint32_t any_all_ballot_uni[] = {ayes != 0, ayes == mask, ayes, !ayes || ayes == mask};
  give_all(warp, mask, any_all_ballot_uni[site->choice]);
}

STEP(vote) {
  (void)site;
  meet_lanes(thread, (uint32_t)operand(thread, 0), count_votes);
}

static void find_matches(thread_t *warp, uint32_t mask, const site_t *site) {
  uint32_t matches[WARP_SIZE] = {0};
  FOR_EACH_LANE (lane, mask)
    for (int other = 0; other < WARP_SIZE; other++)
      if (mask >> other & 1 && operand(&warp[lane], 1) == operand(&warp[other], 1))
        matches[lane] |= 1U << other;
  FOR_EACH_LANE (lane, mask) {
    bool needs_all = site->choice, all = matches[lane] == mask;
    slots_of(&warp[lane])[0] = needs_all && !all ? 0 : matches[lane];
    slots_of(&warp[lane])[1] = all;
  }
}

STEP(match) {
  (void)site;
  meet_lanes(thread, (uint32_t)operand(thread, 0), find_matches);
}

static void reduce_lanes(thread_t *warp, uint32_t mask, const site_t *site) {
  uint32_t total = (uint32_t)operand(&warp[__builtin_ctz(mask)], 0);
  FOR_EACH_LANE (lane, mask & (mask - 1)) {
    uint32_t x = (uint32_t)operand(&warp[lane], 0);
    uint32_t results[] = {total + x,
                          total & x,
                          total | x,
                          total ^ x,
                          (uint32_t)max_i64((int32_t)total, (int32_t)x),
                          (uint32_t)min_i64((int32_t)total, (int32_t)x),
                          (uint32_t)max_i64(total, x),
                          (uint32_t)min_i64(total, x)};
    total = results[site->choice];
  }
  give_all(warp, mask, total);
}

STEP(redux) {
  (void)site;
  meet_lanes(thread, (uint32_t)operand(thread, 1), reduce_lanes);
}

STEP(elect) {
  (void)site;
  uint32_t mask = (uint32_t)operand_or(thread, 0, FULL_WARP);
  meet_lanes(thread, mask, NULL);
  *slots_of(thread) = lane_of(thread) == __builtin_ctz(mask);
}
