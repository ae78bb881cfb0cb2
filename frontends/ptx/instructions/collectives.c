/* Instructions that the lanes in a mask take together. That mask is each one's first operand word.
 * The lanes may be at different instructions of one kind, so each brings its own operands. */
#include "frontends/ptx/compile/decoder.h"

enum { MEMBERS, VALUE };

#define FOR_EACH_GROUP(group, at, lanes)                                                           \
  const ptx_instruction_t *at = NULL;                                                              \
  for (uint32_t left_##at = (lanes), group; (group = ptx_next_group(w, &left_##at, &at));)

static void begin_collective(ptx_decoder_t *d, ptx_step_t step) {
  d->in.step = step;
  d->in.control = PTX_WAITS;
  /* Any number will do that is the same for the same mnemonic. */
  d->site.meeting = (int32_t)((uintptr_t)d->statement->mnemonic / 16) | 1 << 30;
  ptx_take_one(d, "sync");
  if (!d->statement->count) ptx_next(d);
  uint32_t last = d->statement->first + d->statement->count - 1;
  ptx_read(d, &d->function->operands.items[last], PTX_B32);
}

static void end_collective(ptx_decoder_t *d) { ptx_next(d); }

static void give_all(ptx_warp_t *w, uint32_t lanes, int word, uint32_t value) {
  FOR_EACH_GROUP(group, at, lanes) ptx_fill_plane(ptx_result(w, at, word), value, group);
}

/* ---- Shuffles ---- */

typedef struct {
  uint32_t values[MODEL_LANES], undefined;
  ptx_slot_t like;
} offers_t;

static void take_offers(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t group, uint32_t met,
                        offers_t *offers) {
  enum { DISTANCE = 1, CLAMP };
  const uint32_t *distances = ptx_operand(w, in, DISTANCE);
  const uint32_t *clamps = ptx_operand(w, in, CLAMP);
  uint32_t values[MODEL_LANES] = {0}, valid[MODEL_LANES] = {0}, missing = 0, undefined = 0;
  FOR_EACH_LANE (lane, group) {
    int source =
        model_shuffle_source((model_shuffle_t)in->choice, (int)lane, distances[lane], clamps[lane]);
    valid[lane] = source >= 0;
    if (source < 0) source = (int)lane;
    values[lane] = offers->values[source];
    missing |= (~met >> source & 1) << lane;
    undefined |= (offers->undefined >> source & 1) << lane;
  }
  ptx_set_plane(ptx_result(w, in, 0), values, group);
  ptx_set_plane(ptx_result(w, in, 1), valid, group);
  if (!missing && !w->undefined_slots) return;
  ptx_slot_t like = missing ? ptx_add_cause(w, in, missing, NULL) : offers->like;
  ptx_set_undefined(w, in->words[0], group, undefined | missing, like);
  ptx_set_undefined(w, in->words[1], group, 0, like);
}

static PTX_STEP(finish_shuffle) {
  enum { OFFER = 3 };
  model_share_acquired(w->model, lanes);
  offers_t offers = {0};
  if (lanes != MODEL_ALL_LANES) memset(offers.values, MODEL_POISON_BYTE, sizeof offers.values);
  FOR_EACH_GROUP(group, giver, lanes) {
    ptx_word_t word = ptx_operand_word(giver, OFFER);
    ptx_set_plane(offers.values, ptx_plane(w, word), group);
    offers.undefined |= ptx_undefined(w, word) & group;
    if (ptx_undefined(w, word) & group) offers.like = w->slots[ptx_number_of(word)];
  }
  FOR_EACH_GROUP(group, taker, lanes) take_offers(w, taker, group, lanes, &offers);
}

static PTX_STEP(step_shuffle) { ptx_meet_members(w, in, lanes, MEMBERS, finish_shuffle); }

bool ptx_is_shuffle(const ptx_instruction_t *in) { return in->step == step_shuffle; }

static void decode_shuffle(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  begin_collective(d, step_shuffle);
  d->in.choice = ptx_take_one(d, "bfly up down idx");
  d->in.lineage = PTX_INHERITS;
  ptx_write_pair(d, ptx_take_type(d, "b32"));
  const ptx_operand_t *offer = ptx_next(d);
  ptx_read_next(d, PTX_B32);
  ptx_read_next(d, PTX_B32);
  ptx_check_operands_so_far(d);
  ptx_read(d, offer, PTX_B32);
  end_collective(d);
}

/* ---- Votes and reductions ---- */

static PTX_STEP(finish_vote) {
  uint32_t ayes = 0;
  FOR_EACH_GROUP(group, at, lanes) ayes |= ptx_true_lanes(ptx_operand(w, at, VALUE)) & group;
  give_all(w, lanes, 0, model_vote((model_vote_t)in->choice, lanes, ayes));
}

static PTX_STEP(step_vote) { ptx_meet_members(w, in, lanes, MEMBERS, finish_vote); }

static void decode_vote(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  begin_collective(d, step_vote);
  d->in.choice = ptx_take_one(d, "any all ballot uni");
  ptx_write_next(d, ptx_take_type(d, d->in.choice == MODEL_BALLOT ? "b32" : "pred"));
  ptx_read_next(d, PTX_PRED);
  end_collective(d);
}

static void gather_values(const ptx_warp_t *w, uint32_t lanes, uint64_t *values) {
  FOR_EACH_GROUP(group, at, lanes)
  FOR_EACH_LANE (lane, group)
    values[lane] = ptx_bits(at->type) == 64 ? ptx_wide_operand(w, at, VALUE, lane)
                                            : ptx_operand(w, at, VALUE)[lane];
}

/* `choice`: all must match. */
static PTX_STEP(finish_match) {
  uint64_t values[MODEL_LANES] = {0};
  gather_values(w, lanes, values);
  FOR_EACH_LANE (lane, lanes) {
    uint32_t matches = model_match(lanes, values, (int)lane);
    give_all(w, 1U << lane, 0, in->choice && matches != lanes ? 0 : matches);
    give_all(w, 1U << lane, 1, matches == lanes);
  }
}

static PTX_STEP(step_match) { ptx_meet_members(w, in, lanes, MEMBERS, finish_match); }

static void decode_match(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  begin_collective(d, step_match);
  d->in.choice = ptx_take_one(d, "any all");
  d->in.type = ptx_take_type(d, "b32 b64");
  ptx_write_pair(d, PTX_B32);
  ptx_read_next(d, d->in.type);
  end_collective(d);
}

static PTX_STEP(finish_reduction) {
  uint64_t values[MODEL_LANES] = {0};
  gather_values(w, lanes, values);
  uint64_t total = values[__builtin_ctz(lanes)];
  FOR_EACH_LANE (lane, lanes & (lanes - 1))
    total = model_reduce((model_reduction_t)in->choice, ptx_model_element(in->type), total,
                         values[lane]);
  give_all(w, lanes, 0, (uint32_t)total);
}

static PTX_STEP(step_reduction) { ptx_meet_members(w, in, lanes, MEMBERS, finish_reduction); }

static void decode_reduction(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  begin_collective(d, step_reduction);
  d->in.choice = ptx_take_one(d, "add min max and or xor");
  d->in.type = ptx_take_type(d, "u32 s32 b32");
  ptx_write_next(d, d->in.type);
  ptx_read_next(d, d->in.type);
  end_collective(d);
}

static PTX_STEP(finish_election) {
  give_all(w, lanes, 0, (uint32_t)__builtin_ctz(lanes));
  give_all(w, lanes, 1, false);
  give_all(w, lanes & -lanes, 1, true);
}

static PTX_STEP(step_election) { ptx_meet_members(w, in, lanes, MEMBERS, finish_election); }

static void decode_election(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  begin_collective(d, step_election);
  ptx_write_pair(d, PTX_B32);
  end_collective(d);
}

static PTX_STEP(finish_sync) { model_sync_lanes(w->model, lanes); }
static PTX_STEP(step_sync) { ptx_meet_members(w, in, lanes, MEMBERS, finish_sync); }

void ptx_decode_warp_barrier(ptx_decoder_t *d) {
  begin_collective(d, step_sync);
  end_collective(d);
}

static PTX_STEP(step_active_mask) { ptx_fill_plane(ptx_result(w, in, 0), lanes, lanes); }

static void decode_active_mask(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  d->in.step = step_active_mask;
  ptx_write_next(d, ptx_take_type(d, "b32"));
}

const ptx_opcode_t ptx_collective_opcodes[] = {
    {.name = "shfl", .decode = decode_shuffle},
    {.name = "vote", .decode = decode_vote},
    {.name = "match", .decode = decode_match},
    {.name = "redux", .decode = decode_reduction},
    {.name = "elect", .decode = decode_election},
    {.name = "activemask", .decode = decode_active_mask},
    {0},
};
