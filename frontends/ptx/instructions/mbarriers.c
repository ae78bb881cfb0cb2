/* mbarrier. Its address is the first operand; a token is the number of a phase. */
#include "frontends/ptx/compile/decoder.h"

enum { COUNT = 2 }; /* the operand word after the address */

/* Of a signal; `choice` is a set of them. */
enum { ARRIVES = 1, DROPS = 2, EXPECTS_BYTES = 4, COMPLETES_BYTES = 8 };

static PTX_STEP(step_init) {
  uintptr_t addresses[MODEL_LANES];
  ptx_resolve(w, in, 0, lanes, addresses);
  FOR_EACH_LANE (lane, lanes)
    model_mbarrier_init(ptx_thread(w, lane), in->site, addresses[lane],
                        ptx_operand(w, in, COUNT)[lane]);
}

static PTX_STEP(step_invalidate) {
  uintptr_t addresses[MODEL_LANES];
  ptx_resolve(w, in, 0, lanes, addresses);
  FOR_EACH_LANE (lane, lanes)
    model_mbarrier_invalidate(ptx_thread(w, lane), in->site, addresses[lane]);
}

static PTX_STEP(step_signal) {
  uintptr_t addresses[MODEL_LANES];
  ptx_resolve(w, in, 0, lanes, addresses);
  FOR_EACH_LANE (lane, lanes) {
    int64_t count = ptx_operand(w, in, COUNT)[lane];
    model_signal_t signal = {.arrivals = count, .drops = in->choice & DROPS};
    if (in->choice & (EXPECTS_BYTES | COMPLETES_BYTES)) {
      signal.arrivals = in->choice & ARRIVES;
      signal.bytes = in->choice & EXPECTS_BYTES ? count : -count;
    }
    uint64_t phase = model_mbarrier_signal(ptx_thread(w, lane), in->site, addresses[lane], signal);
    for (int i = 0; i < in->result_count; i++)
      ptx_result(w, in, i)[lane] = (uint32_t)(phase >> 32 * i);
  }
}

static PTX_STEP(step_test) {
  uintptr_t addresses[MODEL_LANES];
  ptx_resolve(w, in, 0, lanes, addresses);
  const uint32_t *parities = ptx_operand(w, in, COUNT);
  while (lanes) {
    uint32_t first = (uint32_t)__builtin_ctz(lanes), alike = 0;
    FOR_EACH_LANE (lane, ptx_like_first(parities, lanes))
      alike |= (uint32_t)(addresses[lane] == addresses[first]) << lane;
    bool is_over =
        model_mbarrier_test(w->model, alike, in->site, addresses[first], parities[first]);
    ptx_fill_plane(ptx_result(w, in, 0), is_over, alike);
    if (!is_over) ptx_refill(w);
    lanes &= ~alike;
  }
}

static void decode_test(ptx_decoder_t *d, ptx_space_t space) {
  d->in.step = step_test;
  d->in.control = PTX_WAITS;
  ptx_write_next(d, PTX_PRED);
  ptx_read_address(d, space, false);
  ptx_read_next(d, ptx_take(d, "parity") ? PTX_B32 : PTX_B64);
  if (ptx_peek_operand(d)) ptx_next(d); /* how long to wait */
}

static void decode_signal(ptx_decoder_t *d, ptx_space_t space) {
  static const int kinds[] = {0, ARRIVES, ARRIVES | DROPS};
  d->in.step = step_signal;
  d->in.choice = kinds[1 + ptx_take_any(d, "arrive arrive_drop")];
  if (ptx_take(d, "expect_tx")) d->in.choice |= EXPECTS_BYTES;
  if (!d->in.choice && ptx_take_one(d, "complete_tx") == 0) d->in.choice = COMPLETES_BYTES;
  ptx_take(d, "noComplete");
  if (d->in.choice & ARRIVES) ptx_write_next(d, PTX_B64);
  ptx_read_address(d, space, false);
  if (ptx_peek_operand(d) || d->in.choice & (EXPECTS_BYTES | COMPLETES_BYTES))
    ptx_read_next(d, PTX_U32);
  else
    ptx_read_constant(d, 1);
}

static void decode_mbarrier(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  ptx_space_t space = ptx_take_space(d);
  ptx_take_type(d, "b64");
  ptx_take_order(d, MODEL_RELEASE, MODEL_BLOCK);
  if (ptx_take(d, "test_wait try_wait")) {
    d->site.order = MODEL_WEAK; /* it orders, but is no fence for atomics */
    decode_test(d, space);
  } else if (ptx_take(d, "init")) {
    d->in.step = step_init;
    ptx_read_address(d, space, false);
    ptx_read_next(d, PTX_U32);
  } else if (ptx_take(d, "inval")) {
    d->in.step = step_invalidate;
    ptx_read_address(d, space, false);
  } else {
    decode_signal(d, space);
  }
}

const ptx_opcode_t ptx_mbarrier_opcodes[] = {
    {.name = "mbarrier", .decode = decode_mbarrier},
    {0},
};
