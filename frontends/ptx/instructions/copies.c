/* cp.async, the bulk and tensor copies, and st.async. */
#include "frontends/ptx/compile/decoder.h"

enum { TO, FROM, MBARRIER }; /* addresses */
enum { NO_REDUCTION = -1 };  /* `choice` is that, or a model_reduction_t */

static uintptr_t address_of(const ptx_warp_t *w, const ptx_instruction_t *in, int which,
                            uint32_t lane) {
  const ptx_address_t *address = &in->addresses[which];
  return ptx_resolve_one(w, address->space,
                         ptx_wide_operand(w, in, address->word, lane) + (uint64_t)address->offset);
}

/* False, after a report, if the bytes leave the buffer that their address was derived from. */
static bool is_at_home(ptx_warp_t *w, const ptx_instruction_t *in, int which, uint32_t lane,
                       uintptr_t address, int64_t bytes) {
  model_access_t home = ptx_begin_access(w, in, which, 0, NULL);
  if (!home.end || !bytes ||
      (address >= home.begin && address < home.end && (uintptr_t)bytes <= home.end - address))
    return true;
  model_report_stray(ptx_thread(w, lane), in->site, which == TO ? MODEL_WRITES : MODEL_READS,
                     home.begin, address);
  return false;
}

/* ---- cp.async ---- */

/* `number` is its size. `choice`: the last operand says whether to copy nothing, not how much. */
static int64_t bytes_taken(const ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane) {
  enum { TAKEN = 4 };
  uint32_t operand = ptx_operand(w, in, TAKEN)[lane];
  if (!in->choice) return min_i64(operand, in->number);
  return operand & 1 ? 0 : in->number;
}

static void count_copy(const ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes) {
  uintptr_t targets[MODEL_LANES];
  model_span_t sources[MODEL_LANES];
  size_t count = 0;
  FOR_EACH_LANE (lane, lanes) {
    uintptr_t from = address_of(w, in, FROM, lane);
    sources[count++] = (model_span_t){from, from + (uintptr_t)bytes_taken(w, in, lane)};
    targets[lane] = address_of(w, in, TO, lane);
  }
  model_sort_spans(sources, count);
  model_count_spans(w->model, in->site, MODEL_READS, sources, count);
  model_count_request(w->model, &(model_request_t){.site = in->site,
                                                   .role = MODEL_WRITES,
                                                   .lanes = lanes,
                                                   .addresses = targets,
                                                   .bytes = (int)in->number});
}

static PTX_STEP(step_copy) {
  if (w->counts) count_copy(w, in, lanes);
  FOR_EACH_LANE (lane, lanes) {
    uintptr_t to = address_of(w, in, TO, lane);
    uintptr_t from = address_of(w, in, FROM, lane);
    int64_t taken = bytes_taken(w, in, lane);
    if (!is_at_home(w, in, FROM, lane, from, taken)) taken = 0;
    if (is_at_home(w, in, TO, lane, to, in->number))
      model_copy(ptx_thread(w, lane), in->site, to, from, in->number, taken);
  }
}

static void decode_copy(ptx_decoder_t *d) {
  bool has_policy = ptx_take_cache_hints(d);
  if (ptx_take_space(d) != PTX_SHARED) ptx_lacks(d, NULL);
  ptx_take_one(d, "global");
  d->in.step = step_copy;
  ptx_read_address(d, PTX_SHARED, true);
  ptx_read_address(d, PTX_GLOBAL, false);
  d->in.number = ptx_next_constant(d, 4, 16);
  if (d->in.number & (d->in.number - 1)) ptx_invalid(d, "copies 4, 8 or 16 bytes");
  if (d->statement->count > d->operands_taken + has_policy) {
    d->in.choice = ptx_register_type(d, ptx_peek_operand(d)) == PTX_PRED;
    ptx_read_next(d, d->in.choice ? PTX_PRED : PTX_U32);
  } else {
    ptx_read_constant(d, (uint32_t)d->in.number);
  }
  if (has_policy) ptx_next(d);
}

/* `choice`: its arrival counts. */
static PTX_STEP(step_arrive) {
  FOR_EACH_LANE (lane, lanes)
    model_mbarrier_await_copies(ptx_thread(w, lane), in->site, address_of(w, in, 0, lane),
                                in->choice);
}

static void decode_arrival(ptx_decoder_t *d) {
  ptx_take_one(d, "arrive");
  ptx_take_type(d, "b64");
  d->in.step = step_arrive;
  d->in.choice = ptx_take(d, "noinc");
  ptx_read_address(d, ptx_take_space(d), false);
}

/* ---- Groups. `choice` is a set of these, and `number` how many groups may be left. ---- */

enum { COMMITS = 1, WAITS = 2, IS_BULK = 4, ONLY_FOR_READS = 8 };

static PTX_STEP(step_group) {
  FOR_EACH_LANE (lane, lanes) {
    model_thread_t *thread = ptx_thread(w, lane);
    if (in->choice & IS_BULK) {
      if (in->choice & COMMITS) model_bulk_commit(thread, in->site);
      if (in->choice & WAITS) model_bulk_wait(thread, in->number, in->choice & ONLY_FOR_READS);
    } else {
      if (in->choice & COMMITS) model_copy_commit(thread, in->site);
      if (in->choice & WAITS) model_copy_wait(thread, in->number);
    }
  }
}

static bool decode_group(ptx_decoder_t *d, bool is_bulk) {
  static const int kinds[] = {COMMITS, WAITS, COMMITS | WAITS};
  int kind = ptx_take_any(d, "commit_group wait_group wait_all");
  if (kind < 0) return false;
  d->in.step = step_group;
  d->in.choice = kinds[kind];
  if (kinds[kind] == WAITS) d->in.number = ptx_next_constant(d, 0, INT32_MAX);
  if (is_bulk) d->in.choice |= IS_BULK;
  if (is_bulk && ptx_take(d, "read")) d->in.choice |= ONLY_FOR_READS;
  return true;
}

/* ---- Bulk copies. `number` is a tensor's rank, or 0. Its corner follows the map's address, a
 * plain copy's size follows the source's, and a multicast's mask is last. ---- */

static bool is_load(const ptx_instruction_t *in) { return in->address_count > MBARRIER; }

static model_bulk_t describe_bulk(const ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane) {
  model_bulk_t copy = {.to = address_of(w, in, TO, lane),
                       .from = address_of(w, in, FROM, lane),
                       .is_from_shared = in->addresses[FROM].space != PTX_GLOBAL,
                       .reduces = in->choice != NO_REDUCTION,
                       .reduction = (model_reduction_t)max_i64(in->choice, 0),
                       .element = ptx_model_element(in->type)};
  if (!is_load(in)) return copy;
  int mask = in->addresses[MBARRIER].word + 2;
  copy.mbarrier = address_of(w, in, MBARRIER, lane);
  copy.multicasts = mask < ptx_operand_count(in);
  if (copy.multicasts) copy.blocks = ptx_operand(w, in, mask)[lane] & UINT16_MAX;
  return copy;
}

static PTX_STEP(step_bulk) {
  FOR_EACH_LANE (lane, lanes) {
    model_bulk_t copy = describe_bulk(w, in, lane);
    copy.bytes = ptx_operand(w, in, in->addresses[FROM].word + 2)[lane];
    if (!is_at_home(w, in, TO, lane, copy.to, copy.bytes) ||
        !is_at_home(w, in, FROM, lane, copy.from, copy.bytes))
      model_abandon(w->model);
    else if (is_load(in))
      model_bulk_load(ptx_thread(w, lane), in->site, &copy);
    else
      model_bulk_store(ptx_thread(w, lane), in->site, &copy);
  }
}

static PTX_STEP(step_tensor) {
  int which = is_load(in) ? FROM : TO;
  FOR_EACH_LANE (lane, lanes) {
    model_thread_t *thread = ptx_thread(w, lane);
    model_bulk_t copy = describe_bulk(w, in, lane);
    uintptr_t address = address_of(w, in, which, lane);
    if (!model_access_one(thread, in->site, address, NULL)) {
      model_abandon(w->model);
      return;
    }
    model_tensor_map_t map = *(const model_tensor_map_t *)address;
    copy.map = &map;
    copy.rank = (int)in->number;
    for (int d = 0; d < copy.rank; d++)
      copy.corner[d] = (int32_t)ptx_operand(w, in, in->addresses[which].word + 2 + d)[lane];
    if (is_load(in))
      model_tensor_load(thread, in->site, &copy);
    else
      model_tensor_store(thread, in->site, &copy);
  }
}

static void read_side(ptx_decoder_t *d, ptx_space_t space, bool is_written) {
  if (!d->in.number || space != PTX_GLOBAL) {
    ptx_read_address(d, space, is_written);
    return;
  }
  const ptx_operand_t *tensor = ptx_read_address(d, PTX_GENERIC, is_written);
  d->in.addresses[d->in.address_count - 1].is_tensor_map = true;
  if (tensor->count != 2) ptx_invalid(d, "needs a tensor map and coordinates in its brackets");
  ptx_read_vector(d, ptx_part(d, tensor, 1), PTX_S32, (int)d->in.number);
  d->site.bytes = MODEL_TENSOR_MAP_BYTES;
  d->site.alignment = MODEL_TENSOR_MAP_ALIGNMENT;
}

static void decode_bulk(ptx_decoder_t *d, bool reduces) {
  ptx_instruction_t *in = &d->in;
  bool has_policy = ptx_take_cache_hints(d);
  bool is_tensor = ptx_take(d, "tensor");
  in->step = is_tensor ? step_tensor : step_bulk;
  if (is_tensor) in->number = 1 + ptx_take_one(d, "1d 2d 3d 4d 5d");
  ptx_take(d, "tile");
  ptx_take(d, "noftz");
  in->choice = reduces ? ptx_take_one(d, "add min max and or xor inc dec") : NO_REDUCTION;
  if (reduces && !is_tensor)
    in->type = ptx_take_type(d, "b32 b64 u32 s32 u64 s64 f16 bf16 f32 f64");
  d->kernel->model.orders_blocks |= reduces;

  ptx_space_t to = ptx_take_space(d);
  ptx_space_t from = ptx_take_space(d);
  bool loads = to == PTX_SHARED || to == PTX_CLUSTER_SHARED;
  bool is_known = loads ? from == PTX_GLOBAL || (from == PTX_SHARED && !is_tensor)
                        : to == PTX_GLOBAL && from == PTX_SHARED;
  if (!is_known || (reduces && loads && is_tensor)) ptx_lacks(d, NULL);
  ptx_take_one(d, loads ? "mbarrier::complete_tx::bytes" : "bulk_group");
  read_side(d, to, true);
  read_side(d, from, false);
  if (!is_tensor) ptx_read_next(d, PTX_U32);
  if (loads) ptx_read_address(d, to, false);
  if (loads && ptx_take(d, "multicast::cluster")) ptx_read_next(d, PTX_B16);
  if (has_policy) ptx_next(d);
}

static void decode_cp(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  bool reduces = ptx_take(d, "reduce");
  bool is_bulk = ptx_take(d, "bulk");
  ptx_take_one(d, "async");
  if (ptx_take(d, "im2col im2col_no_offs") || (reduces && !is_bulk)) ptx_lacks(d, NULL);
  if (ptx_take(d, "prefetch")) {
    d->modifier_count = 0;
    d->operands_taken = d->statement->count;
  } else if (decode_group(d, is_bulk)) {
    return;
  } else if (is_bulk) {
    decode_bulk(d, reduces);
  } else if (ptx_take(d, "mbarrier")) {
    decode_arrival(d);
  } else {
    decode_copy(d);
  }
}

/* ---- st.async and red.async: a bulk copy from registers ---- */

static PTX_STEP(step_async_store) {
  enum { FIRST_VALUE = 2, ITS_MBARRIER = 1 };
  int count = in->addresses[ITS_MBARRIER].word - FIRST_VALUE;
  FOR_EACH_LANE (lane, lanes) {
    uint32_t values[4];
    for (int i = 0; i < count; i++) values[i] = ptx_operand(w, in, FIRST_VALUE + i)[lane];
    model_bulk_t copy = {.to = address_of(w, in, TO, lane),
                         .from = (uintptr_t)values,
                         .bytes = count * (int64_t)sizeof *values,
                         .is_from_registers = true,
                         .mbarrier = address_of(w, in, ITS_MBARRIER, lane),
                         .reduces = in->choice != NO_REDUCTION,
                         .reduction = (model_reduction_t)max_i64(in->choice, 0),
                         .element = ptx_model_element(in->type)};
    model_bulk_load(ptx_thread(w, lane), in->site, &copy);
  }
}

void ptx_decode_async_store(ptx_decoder_t *d, bool reduces) {
  ptx_space_t space = ptx_take_space(d);
  int count = 1 << (1 + ptx_take_any(d, "v2 v4"));
  ptx_take_order(d, MODEL_WEAK, MODEL_CLUSTER);
  ptx_take_one(d, "mbarrier::complete_tx::bytes");
  d->in.step = step_async_store;
  d->in.type = ptx_take_type(d, "b32 b64 u32 u64 s32 s64 f32 f64");
  d->in.choice = reduces ? ptx_take_one(d, "add min max and or xor inc dec") : NO_REDUCTION;
  if (count * ptx_words_of(d->in.type) > 4) ptx_lacks(d, NULL);
  ptx_read_address(d, space, true);
  ptx_read_vector(d, ptx_next(d), d->in.type, count);
  ptx_read_address(d, space, false);
}

const ptx_opcode_t ptx_copy_opcodes[] = {
    {.name = "cp", .decode = decode_cp},
    {0},
};
