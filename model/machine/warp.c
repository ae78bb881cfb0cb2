/* Instructions that the lanes of a warp, or the warps of a warpgroup, take together. */
#include "model/machine/machine.h"

static bool can_meet(const model_site_t *mine, const model_site_t *theirs) {
  return mine == theirs || (mine->meeting && mine->meeting == theirs->meeting);
}

uint32_t model_meet(model_warp_t *warp, uint32_t lanes, uint32_t members,
                    const model_site_t *site) {
  if (lanes & ~members) {
    model_report(model_first_of(warp, lanes & ~members), site, LOCKSTEP_FAULT_DIVERGENT,
                 "is at '%s', whose mask or width leaves its lane out", site->name);
    model_abandon(warp);
    return 0;
  }
  members &= warp->present;
  uint32_t needed = site->needs_everyone ? members : members & ~warp->exited;
  uint32_t others = needed & ~lanes;
  if (!others) return lanes;

  bool are_there = (warp->meeting & others) == others;
  FOR_EACH_LANE (lane, are_there ? others : 0) {
    const model_thread_t *other = &warp->threads[lane];
    are_there &= other->awaited == members && can_meet(site, other->site);
  }
  if (are_there) {
    warp->meeting &= ~others;
    machine_wake(warp, others);
    return needed;
  }
  warp->meeting |= lanes;
  machine_suspend(warp, lanes, site, MODEL_AT_WARP, members);
  return 0;
}

model_warp_t *model_meet_warpgroup(model_warp_t *warp, const model_site_t *site) {
  model_warp_t *group = warp - warp->rank % MODEL_GROUP_WARPS;
  bool are_there =
      (group->rank + MODEL_GROUP_WARPS) * MODEL_LANES <= warp->cluster->grid->block_threads;
  for (int i = 0; are_there && i < MODEL_GROUP_WARPS; i++) {
    const model_thread_t *other = group[i].threads;
    are_there = &group[i] == warp || (other->state == MODEL_AT_WARPGROUP && other->site == site);
  }
  if (!are_there) {
    machine_suspend(warp, warp->present, site, MODEL_AT_WARPGROUP, 0);
    return NULL;
  }
  for (int i = 0; i < MODEL_GROUP_WARPS; i++)
    if (&group[i] != warp) machine_wake(&group[i], MODEL_ALL_LANES);
  model_note_progress(warp);
  return group;
}

void model_sync_lanes(model_warp_t *warp, uint32_t lanes) {
  if (!warp->cluster->shadow) return;
  model_gathering_t gathering = {0};
  model_gathering_add_lanes(&gathering, warp, lanes, warp->cluster->grid->kernel->sites);
  FOR_EACH_LANE (lane, lanes)
    model_knowledge_adopt(&warp->threads[lane].history.knowledge, gathering.knowledge);
  model_gathering_clear(&gathering);
}

void model_share_acquired(model_warp_t *warp, uint32_t lanes) {
  if (!warp->cluster->shadow || !warp->cluster->grid->kernel->acquires) return;
  model_gathering_t all = {0};
  FOR_EACH_LANE (lane, lanes) {
    const model_thread_t *thread = &warp->threads[lane];
    model_gathering_add_knowledge(&all, thread,
                                  (model_knowledge_t){.edges = thread->history.knowledge.edges});
  }
  FOR_EACH_LANE (lane, lanes) warp->threads[lane].history.knowledge.edges = all.knowledge.edges;
}

uint32_t model_vote(model_vote_t mode, uint32_t lanes, uint32_t ayes) {
  ayes &= lanes;
  switch (mode) {
  case MODEL_ANY: return ayes != 0;
  case MODEL_ALL: return ayes == lanes;
  case MODEL_UNIFORM: return !ayes || ayes == lanes;
  default: return ayes;
  }
}

uint32_t model_match(uint32_t lanes, const uint64_t *values, int lane) {
  uint32_t matches = 0;
  FOR_EACH_LANE (other, lanes) matches |= (uint32_t)(values[other] == values[lane]) << other;
  return matches;
}
