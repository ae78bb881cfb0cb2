/* Shared memory has 32 banks, which take its words in turn. In one pass, a wavefront, each bank
 * serves one word, to any number of lanes.
 *
 * A request is served in phases of as many neighbouring lanes as ask for 128 bytes: all 32 for
 * words, 16 for 8 bytes, and 8 for 16 bytes or the rows of a matrix. A phase takes as many
 * wavefronts as its fullest bank has distinct words, and all but the first are conflicts. Lanes in
 * different phases never conflict. */
#include "model/counters/counters.h"

enum { BANKS = 32, WORD_BYTES = 4, WAVEFRONT_BYTES = BANKS * WORD_BYTES };

/* Whether each lane has the address of the lane that differs from it in this bit, if both ask. */
static bool is_paired(const model_request_t *request, uint32_t lanes, uint32_t bit) {
  FOR_EACH_LANE (lane, lanes) {
    uint32_t partner = lane ^ bit;
    if (lanes >> partner & 1 && request->addresses[partner] != request->addresses[lane])
      return false;
  }
  return true;
}

/* A wide load whose lanes ask in pairs has half the data to return, and takes two phases as one. */
static int lanes_in_phase(const model_request_t *request, uint32_t lanes) {
  if (request->bytes <= WORD_BYTES) return MODEL_LANES;
  int count = WAVEFRONT_BYTES / request->bytes;
  bool may_pair = request->role == MODEL_READS && !request->is_of_rows;
  if (may_pair && (is_paired(request, lanes, 1) || is_paired(request, lanes, 2))) return 2 * count;
  return count;
}

/* Accesses are aligned, so two wide ones share all their banks or none, and their first words can
 * stand for them. */
static int count_wavefronts(const model_request_t *request, uint32_t lanes) {
  int depths[BANKS] = {0}, deepest = 0;
  FOR_EACH_LANE (lane, lanes) {
    uintptr_t word = request->addresses[lane] / WORD_BYTES;
    bool is_repeat = false;
    FOR_EACH_LANE (earlier, depths[word % BANKS] ? lanes & ((1U << lane) - 1) : 0)
      is_repeat |= request->addresses[earlier] / WORD_BYTES == word;
    /* Atomics on one word take turns. */
    if (is_repeat && request->role != MODEL_UPDATES) continue;
    deepest = (int)max_i64(deepest, ++depths[word % BANKS]);
  }
  return deepest;
}

void model_count_banks(const model_warp_t *warp, const model_request_t *request, uint32_t lanes) {
  int width = lanes_in_phase(request, lanes), wavefronts = 0, phases = 0;
  for (int first = 0; first < MODEL_LANES; first += width) {
    uint32_t phase = lanes & MODEL_ALL_LANES >> (MODEL_LANES - width) << first;
    wavefronts += count_wavefronts(request, phase);
    phases += phase != 0;
  }
  int64_t *counts = model_counts_at(warp, request->site);
  if (request->role == MODEL_READS) {
    counts[LOCKSTEP_COUNT_SHARED_LOAD_REQUESTS]++;
    counts[LOCKSTEP_COUNT_SHARED_LOAD_WAVEFRONTS] += wavefronts;
    counts[LOCKSTEP_COUNT_SHARED_LOAD_CONFLICTS] += wavefronts - phases;
  } else {
    counts[LOCKSTEP_COUNT_SHARED_STORE_REQUESTS]++;
    counts[LOCKSTEP_COUNT_SHARED_STORE_WAVEFRONTS] += wavefronts;
    counts[LOCKSTEP_COUNT_SHARED_STORE_CONFLICTS] += wavefronts - phases;
  }
}
