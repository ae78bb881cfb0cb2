/* Barriers of a block and of a cluster, and setmaxnreg. */
#include "frontends/ptx/compile/decoder.h"

enum { SYNC, ARRIVE, REDUCE };  /* `choice` */
enum { NUMBER, THREADS, VOTE }; /* operand words */
enum { COUNT_VOTES, ALL, ANY }; /* a reduction's `choice` */

static PTX_STEP(step_barrier) {
  uint32_t met = ptx_meet(w, in, lanes, MODEL_ALL_LANES);
  uint32_t first = (uint32_t)__builtin_ctz(lanes);
  if (!met) return;
  model_arrival_t arrival = {.number = ptx_operand(w, in, NUMBER)[first],
                             .threads = ptx_operand(w, in, THREADS)[first],
                             .waits = in->choice != ARRIVE};
  const ptx_instruction_t *at = NULL;
  for (uint32_t rest = in->choice == REDUCE ? met : 0, group;
       (group = ptx_next_group(w, &rest, &at));)
    arrival.ayes |= ptx_true_lanes(ptx_operand(w, at, VOTE)) & group;
  model_barrier(w->model, met, in->site, arrival);
}

static PTX_STEP(step_count_votes) {
  uint32_t ayes = w->model->barrier_result, result = ayes;
  if (in->choice == ALL) result = ayes == w->model->barrier_voters;
  if (in->choice == ANY) result = ayes > 0;
  ptx_fill_plane(ptx_result(w, in, 0), result, lanes);
}

/* bar.red is the barrier, and then an instruction that reads what it has counted. */
static void decode_count(ptx_decoder_t *d, const ptx_operand_t *result) {
  ptx_end_instruction(d);
  d->in.step = step_count_votes;
  d->in.choice = ptx_take_one(d, "popc and or");
  ptx_write(d, result, ptx_take_type(d, d->in.choice == COUNT_VOTES ? "u32" : "pred"));
}

static void decode_block_barrier(ptx_decoder_t *d, bool is_aligned) {
  int kind = d->in.choice = ptx_take_one(d, "sync arrive red");
  d->in.step = step_barrier;
  d->site.is_barrier = true;
  /* Unless it is aligned, a warp's lanes may come to one barrier by different instructions. */
  d->site.meeting = is_aligned ? 0 : -1 - kind;
  const ptx_operand_t *result = kind == REDUCE ? ptx_next(d) : NULL;
  ptx_read_next(d, PTX_U32);
  if (d->statement->count > d->operands_taken + (kind == REDUCE))
    ptx_read_next(d, PTX_U32);
  else
    ptx_read_constant(d, 0);
  if (!result) return;
  ptx_read_next(d, PTX_PRED);
  decode_count(d, result);
}

static PTX_STEP(step_cluster_arrive) { model_cluster_arrive(w->model, lanes, in->site); }
static PTX_STEP(step_cluster_wait) { model_cluster_wait(w->model, lanes, in->site); }

static void decode_barrier(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  bool is_aligned = ptx_take(d, "aligned") || same_string(opcode->name, "bar");
  d->in.control = PTX_WAITS;
  if (ptx_take(d, "warp")) {
    ptx_decode_warp_barrier(d);
  } else if (ptx_take(d, "cluster")) {
    bool waits = ptx_take_one(d, "arrive wait");
    d->in.step = waits ? step_cluster_wait : step_cluster_arrive;
    ptx_take_order(d, MODEL_RELEASE, MODEL_CLUSTER);
    if (waits) d->site.order = MODEL_WEAK; /* it orders, but is no fence for atomics */
  } else {
    ptx_take(d, "cta");
    decode_block_barrier(d, is_aligned);
  }
}

static PTX_STEP(step_set_registers) {
  if (ptx_meet_whole_warp(w, in, lanes)) model_set_registers(w->model, in->site, (int)in->number);
}

static void decode_set_registers(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  enum { LEAST = 24, MOST = 256 };
  ptx_take_one(d, "inc dec");
  ptx_take_aligned(d);
  ptx_take_type(d, "u32");
  d->in.step = step_set_registers;
  d->in.number = ptx_next_constant(d, LEAST, MOST);
}

const ptx_opcode_t ptx_barrier_opcodes[] = {
    {.name = "bar", .decode = decode_barrier},
    {.name = "barrier", .decode = decode_barrier},
    {.name = "setmaxnreg", .decode = decode_set_registers},
    {0},
};
