/* atom, red, and the fences. */
#include "frontends/ptx/compile/decoder.h"

#define TYPES "b16 b32 b64 b128 u32 u64 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64"

enum { MOST_BYTES = 16 };
enum { ADDRESS_WORDS = 2, COMPARES = -1 }; /* `choice` is that, or a model_reduction_t */

int ptx_take_reduction(ptx_decoder_t *d) {
  return ptx_take_any(d, "add min max and or xor inc dec exch");
}

model_element_t ptx_model_element(ptx_type_t type) {
  switch (ptx_element(type)) {
  case PTX_B16: return MODEL_ELEMENT_U16;
  case PTX_S32: return MODEL_ELEMENT_S32;
  case PTX_B64:
  case PTX_U64: return MODEL_ELEMENT_U64;
  case PTX_S64: return MODEL_ELEMENT_S64;
  case PTX_F16: return MODEL_ELEMENT_F16;
  case PTX_BF16: return MODEL_ELEMENT_BF16;
  case PTX_F32: return MODEL_ELEMENT_F32;
  case PTX_F64: return MODEL_ELEMENT_F64;
  default: return MODEL_ELEMENT_U32;
  }
}

void ptx_finish_atomic(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                       const uintptr_t *addresses, uint32_t writers) {
  if (!lanes) return;
  FOR_EACH_LANE (lane, w->kernel->model.acquires && in->site->role != MODEL_UPDATES ? lanes : 0)
    model_order_access(ptx_thread(w, lane), in->site, addresses[lane], writers >> lane & 1);
  const model_cluster_t *cluster = w->model->cluster;
  bool is_global = !model_is_shared(cluster, addresses[__builtin_ctz(lanes)]);
  /* The warp stays together if it can. But lanes that poll may be waiting for the others. */
  uint32_t yielding = w->model->ready;
  if (in->is_in_loop && !in->site->ignores_result) {
    uint64_t seen = 0;
    FOR_EACH_LANE (lane, lanes)
      seen = (seen + addresses[lane]) * UINT64_C(0x9E3779B97F4A7C15) + ptx_result(w, in, 0)[lane];
    ptx_poll(w, in, lanes, seen, is_global);
    yielding = lanes;
  } else {
    model_note_progress(w->model);
  }
  if (is_global && cluster->grid->overlaps) model_yield(w->model, yielding);
}

/* ---- Updating ---- */

typedef struct {
  uint8_t bytes[MOST_BYTES + 2]; /* a whole word is read for the last 16 bits */
} value_t;

static int bytes_of_word(const ptx_instruction_t *in) {
  return (int)min_i64(ptx_bytes(in->type), 4);
}

static value_t read_value(const ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane,
                          int which) {
  value_t value = {0};
  int bytes = bytes_of_word(in), count = in->site->bytes / bytes;
  for (int i = 0; i < count; i++)
    memcpy(&value.bytes[(ptrdiff_t)i * bytes],
           &ptx_operand(w, in, ADDRESS_WORDS + which * count + i)[lane], (size_t)bytes);
  return value;
}

/* Other CPU threads may be at the same element. */
static uint64_t reduce_in_place(model_reduction_t kind, model_element_t element, uintptr_t address,
                                uint64_t operand) {
#define REDUCE(type)                                                                               \
  do {                                                                                             \
    type old = __atomic_load_n((type *)address, __ATOMIC_RELAXED);                                 \
    while (!__atomic_compare_exchange_n((type *)address, &old,                                     \
                                        (type)model_reduce(kind, element, old, operand), true,     \
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {                     \
    }                                                                                              \
    return old;                                                                                    \
  } while (0)
  if (model_element_bytes(element) == 2) REDUCE(uint16_t);
  if (model_element_bytes(element) == 4) REDUCE(uint32_t);
  REDUCE(uint64_t);
#undef REDUCE
}

static value_t reduce(const ptx_warp_t *w, const ptx_instruction_t *in, uintptr_t address,
                      value_t operand) {
  model_element_t element = ptx_model_element(in->type);
  /* The memory system's adder flushes subnormals; shared memory's does not. */
  if (element == MODEL_ELEMENT_F32 && !model_is_shared(w->model->cluster, address))
    element = MODEL_ELEMENT_F32_FTZ;
  size_t bytes = (size_t)model_element_bytes(element);
  value_t old = {0};
  for (size_t at = 0; at < (size_t)in->site->bytes; at += bytes) {
    uint64_t bits = 0;
    memcpy(&bits, &operand.bytes[at], bytes);
    bits = reduce_in_place((model_reduction_t)in->choice, element, address + at, bits);
    memcpy(&old.bytes[at], &bits, bytes);
  }
  return old;
}

/* Returns whether it has written. An exchange makes blocks take turns, so needs no lock. */
static bool update(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane, uintptr_t address) {
  size_t bytes = (size_t)in->site->bytes;
  value_t operand = read_value(w, in, lane, 0), old = {0};
  bool writes = true;
  if (in->choice == COMPARES || in->choice == MODEL_EXCHANGE) {
    memcpy(&old, (void *)address, bytes);
    writes = in->choice == MODEL_EXCHANGE || !memcmp(&old, &operand, bytes);
    if (in->choice == COMPARES) operand = read_value(w, in, lane, 1);
    if (writes) memcpy((void *)address, &operand, bytes);
  } else {
    old = reduce(w, in, address, operand);
  }
  for (int i = 0; i < in->result_count; i++)
    memcpy(&ptx_result(w, in, i)[lane], &old.bytes[(ptrdiff_t)i * bytes_of_word(in)], 4);
  return writes;
}

/* The lanes go one by one, since each may synchronise with the one before. */
static PTX_STEP(step_atomic) {
  uintptr_t addresses[MODEL_LANES];
  uint32_t local = ptx_resolve(w, in, 0, lanes, addresses), done = 0;
  FOR_EACH_LANE (lane, local) {
    char *target = ptx_find_local(w, in, lane, addresses[lane], in->site->bytes);
    if (target) update(w, in, lane, (uintptr_t)target);
  }
  bool descends = w->model->cluster->grid->settings->thread_order % 2;
  for (uint32_t left = lanes & ~local, lane; left; left &= ~(1U << lane)) {
    lane = (uint32_t)(descends ? MODEL_LANES - 1 - __builtin_clz(left) : __builtin_ctz(left));
    model_access_t access = ptx_begin_access(w, in, 0, 1U << lane, addresses);
    if (!model_access(w->model, &access)) continue;
    bool has_written = update(w, in, lane, addresses[lane]);
    model_order_access(ptx_thread(w, lane), in->site, addresses[lane], has_written);
    done |= 1U << lane;
  }
  if (w->counts) ptx_count_access(w, in, done, addresses);
  ptx_finish_atomic(w, in, done, addresses, 0);
}

static void decode_atomic(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  bool has_result = same_string(opcode->name, "atom");
  if (!has_result && ptx_take(d, "async")) {
    ptx_decode_async_store(d, true);
    return;
  }
  ptx_instruction_t *in = &d->in;
  ptx_space_t space = ptx_take_space(d);
  bool has_policy = ptx_take_cache_hints(d);
  int count = 1 << (1 + ptx_take_any(d, "v2 v4 v8"));
  ptx_take(d, "noftz");
  ptx_take_order(d, MODEL_RELAXED, MODEL_GPU);
  in->type = ptx_take_type(d, TYPES);
  in->choice = ptx_take_reduction(d);
  if (in->choice < 0) ptx_take_one(d, "cas");
  bool exchanges = in->choice == COMPARES || in->choice == MODEL_EXCHANGE;
  in->compares_and_swaps = has_result && in->choice == COMPARES;
  in->step = step_atomic;
  in->control = PTX_WAITS;
  in->lineage = PTX_LOADS;
  d->site.role = MODEL_UPDATES;
  d->site.bytes = d->site.alignment = count * ptx_bytes(in->type);
  if (d->site.bytes > MOST_BYTES || d->site.order == MODEL_WEAK ||
      (in->type == PTX_B128 && !exchanges))
    ptx_lacks(d, NULL);
  bool commutes = !exchanges && !ptx_is_float(in->type);
  if (!commutes && space <= PTX_GLOBAL) d->kernel->model.orders_blocks = true;

  if (has_result) ptx_write_vector(d, ptx_next(d), in->type, count);
  ptx_read_address(d, space, true);
  ptx_read_vector(d, ptx_next(d), in->type, count);
  if (in->choice == COMPARES) ptx_read_vector(d, ptx_next(d), in->type, count);
  if (has_policy) ptx_next(d);
}

/* ---- Fences ---- */

static PTX_STEP(step_fence) {
  FOR_EACH_LANE (lane, lanes) model_fence(ptx_thread(w, lane), in->site);
}

static PTX_STEP(step_proxy_fence) {
  FOR_EACH_LANE (lane, lanes) model_proxy_fence(ptx_thread(w, lane));
}

/* The model keeps no copy of a tensor map, and no memory has two addresses. */
static void decode_proxy_fence(ptx_decoder_t *d) {
  if (ptx_take(d, "async async::generic"))
    d->in.step = step_proxy_fence;
  else
    ptx_take_one(d, "tensormap::generic alias");
  ptx_take_space(d);
  ptx_take_order(d, MODEL_WEAK, MODEL_GPU);
  d->site.order = MODEL_WEAK;
  ptx_take_prefixed(d, "sync_restrict::");
  d->operands_taken = d->statement->count;
}

static void decode_fence(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  if (ptx_take(d, "proxy")) {
    decode_proxy_fence(d);
    return;
  }
  ptx_take(d, "sc gl mbarrier_init");
  ptx_take_prefixed(d, "sync_restrict::");
  ptx_take_order(d, MODEL_ACQUIRE_RELEASE, MODEL_GPU);
  d->in.step = step_fence;
}

const ptx_opcode_t ptx_atomic_opcodes[] = {
    {.name = "atom", .decode = decode_atomic},
    {.name = "red", .decode = decode_atomic},
    {.name = "fence membar", .decode = decode_fence},
    {0},
};
