/* ld and st. `type` is an element's, and the site has the bytes of them all. A load's results, and
 * a store's operands after its address, are a word for each element, or for each 4 bytes of one. */
#include "frontends/ptx/compile/decoder.h"

#include <xmmintrin.h>

#define TYPES "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64"

enum { ADDRESS_WORDS = 2 };

static int bytes_of_word(const ptx_instruction_t *in) {
  return (int)min_i64(ptx_bytes(in->type), 4);
}

/* ---- Loads ---- */

/* Four words for each lane, as a transpose of four lanes at a time. */
static void fetch_quads(ptx_warp_t *w, const ptx_instruction_t *in, const uintptr_t *sources) {
  uint32_t *planes[4];
  for (int i = 0; i < 4; i++) planes[i] = ptx_result(w, in, i);
  for (int lane = 0; lane < MODEL_LANES; lane += 4) {
    __m128 rows[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) rows[i] = _mm_loadu_ps((const float *)sources[lane + i]);
    _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) _mm_storeu_ps((float *)&planes[i][lane], rows[i]);
  }
}

/* `sources` are the host's addresses. */
static void fetch(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                  const uintptr_t *sources) {
  if (ptx_bytes(in->type) >= 4 && in->result_count == 4 && lanes == MODEL_ALL_LANES) {
    fetch_quads(w, in, sources);
    return;
  }
  for (int i = 0; i < in->result_count; i++) {
    uint32_t *plane = ptx_result(w, in, i);
    if (ptx_bytes(in->type) >= 4 && lanes == MODEL_ALL_LANES)
      for (int lane = 0; lane < MODEL_LANES; lane++)
        plane[lane] = ((const uint32_t *)sources[lane])[i];
    else if (ptx_bytes(in->type) >= 4)
      FOR_EACH_LANE (lane, lanes) plane[lane] = ((const uint32_t *)sources[lane])[i];
    else if (ptx_bytes(in->type) == 2)
      FOR_EACH_LANE (lane, lanes) plane[lane] = ((const uint16_t *)sources[lane])[i];
    else
      FOR_EACH_LANE (lane, lanes) plane[lane] = ((const uint8_t *)sources[lane])[i];
    FOR_EACH_LANE (lane, in->type == PTX_S8 || in->type == PTX_S16 ? lanes : 0)
      plane[lane] = (uint32_t)ptx_extend(plane[lane], in->type);
  }
}

static bool has_been_written(const ptx_warp_t *w, uint32_t lane, uintptr_t address, int bytes) {
  if (!ptx_is_local(address)) return model_has_been_written(w->model, address, bytes);
  return memchr(w->stacks[lane].written + (uint32_t)address, true, (size_t)bytes);
}

/* A word is undefined only if all its bytes are, since the others may be all that is used. */
static void mark_undefined(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                           uintptr_t *addresses) {
  int bytes = bytes_of_word(in);
  for (int i = 0; i < in->result_count; i++) {
    uint32_t undefined = 0;
    FOR_EACH_LANE (lane, lanes)
      undefined |= (uint32_t)!has_been_written(w, lane, addresses[lane], bytes) << lane;
    if (undefined)
      ptx_set_undefined(w, in->words[i], undefined, undefined,
                        ptx_add_cause(w, in, undefined, addresses));
    FOR_EACH_LANE (lane, lanes) addresses[lane] += (uintptr_t)bytes;
  }
}

/* Returns the lanes that were allowed. */
static uint32_t load_locally(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                             uintptr_t *addresses) {
  uintptr_t sources[MODEL_LANES];
  FOR_EACH_LANE (lane, lanes) {
    sources[lane] = (uintptr_t)ptx_find_local(w, in, lane, addresses[lane], in->site->bytes);
    if (!sources[lane]) lanes &= ~(1U << lane);
  }
  fetch(w, in, lanes, sources);
  if (w->watches) mark_undefined(w, in, lanes, addresses);
  return lanes;
}

static PTX_STEP(step_load) {
  uintptr_t addresses[MODEL_LANES];
  uint32_t local = ptx_resolve(w, in, 0, lanes, addresses);
  model_access_t access = ptx_begin_access(w, in, 0, lanes & ~local, addresses);
  access.tracks_undefined = true;
  if (in->spare_lanes) access.spare = in->spare_lanes[w->model->rank];
  uint32_t allowed = model_access(w->model, &access);
  if (w->counts) ptx_count_access(w, in, allowed, addresses);
  fetch(w, in, allowed, addresses);
  if (in->site->order != MODEL_WEAK) ptx_finish_atomic(w, in, allowed, addresses, 0);
  if (access.undefined) mark_undefined(w, in, access.undefined & allowed, addresses);
  if (local) allowed |= load_locally(w, in, local, addresses);
  for (int i = 0; allowed != lanes && i < in->result_count; i++)
    ptx_fill_plane(ptx_result(w, in, i), MODEL_POISON_WORD, lanes & ~allowed);
}

/* A kernel's parameter, at offset `number`, which is known to be inside. */
MODEL_VECTORISED static PTX_STEP(step_load_parameter) {
  size_t bytes = (size_t)bytes_of_word(in);
  for (int i = 0; i < in->result_count; i++) {
    uint32_t value = 0;
    const char *source = w->launch->parameters + in->number + (size_t)i * bytes;
    if (bytes == sizeof value)
      memcpy(&value, source, sizeof value);
    else
      memcpy(&value, source, bytes);
    ptx_fill_plane(ptx_result(w, in, i), (uint32_t)ptx_extend(value, in->type), lanes);
  }
}

/* ---- Stores ---- */

typedef uint8_t values_t[MODEL_LANES][MODEL_ACCESS_BYTES];

static void gather_values(const ptx_warp_t *w, const ptx_instruction_t *in, values_t values) {
  size_t bytes = (size_t)bytes_of_word(in);
  /* A narrow element is written as a whole word, whose rest the next one covers. */
  for (int i = ADDRESS_WORDS; i < ptx_operand_count(in); i++) {
    const uint32_t *plane = ptx_operand(w, in, i);
    size_t at = (size_t)(i - ADDRESS_WORDS) * bytes;
    for (int lane = 0; lane < MODEL_LANES; lane++) memcpy(&values[lane][at], &plane[lane], 4);
  }
}

/* The lanes in which every word is undefined. With just some, the rest may be all that is used. */
static uint32_t find_all_undefined(const ptx_warp_t *w, const ptx_instruction_t *in) {
  uint32_t lanes = MODEL_ALL_LANES;
  for (int i = ADDRESS_WORDS; i < ptx_operand_count(in); i++)
    lanes &= ptx_undefined(w, ptx_operand_word(in, i));
  return lanes;
}

static void check_global_values(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lanes,
                                const uintptr_t *addresses) {
  FOR_EACH_LANE (lane, lanes)
    if (model_is_shared(w->model->cluster, addresses[lane])) lanes &= ~(1U << lane);
  for (int i = ADDRESS_WORDS; i < ptx_operand_count(in); i++) {
    ptx_word_t word = ptx_operand_word(in, i);
    if (!ptx_undefined(w, word)) continue;
    if (!w->kernel->options.copies_undefined || w->slots[ptx_number_of(word)].is_computed)
      ptx_use(w, in, word, lanes);
  }
}

static void store_locally(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane,
                          uintptr_t address, const uint8_t *value) {
  char *target = ptx_find_local(w, in, lane, address, in->site->bytes);
  if (!target) return;
  memcpy(target, value, (size_t)in->site->bytes);
  size_t bytes = (size_t)bytes_of_word(in);
  bool *written = w->stacks[lane].written + (uint32_t)address;
  for (int i = ADDRESS_WORDS; w->watches && i < ptx_operand_count(in); i++, written += bytes)
    memset(written, !(ptx_undefined(w, ptx_operand_word(in, i)) >> lane & 1), bytes);
}

static PTX_STEP(step_store) {
  uintptr_t addresses[MODEL_LANES];
  values_t values;
  uint32_t local = ptx_resolve(w, in, 0, lanes, addresses);
  gather_values(w, in, values);
  model_access_t access = ptx_begin_access(w, in, 0, lanes & ~local, addresses);
  access.values = (const uint8_t (*)[MODEL_ACCESS_BYTES])values;
  if (w->undefined_slots) {
    check_global_values(w, in, access.lanes, addresses);
    FOR_EACH_LANE (lane, find_all_undefined(w, in) & access.lanes)
      access.undefined |= (uint32_t)model_is_shared(w->model->cluster, addresses[lane]) << lane;
  }
  uint32_t allowed = model_access(w->model, &access);
  if (w->counts) ptx_count_access(w, in, allowed, addresses);
  if (in->site->order != MODEL_WEAK) ptx_finish_atomic(w, in, allowed, addresses, allowed);
  FOR_EACH_LANE (lane, local) store_locally(w, in, lane, addresses[lane], values[lane]);
}

/* ---- Decoding ---- */

typedef struct {
  ptx_space_t space;
  int count;
  bool has_policy;
} form_t;

static form_t take_form(ptx_decoder_t *d, model_role_t role) {
  form_t form = {.space = ptx_take_space(d), .has_policy = ptx_take_cache_hints(d)};
  form.count = 1 << (1 + ptx_take_any(d, "v2 v4 v8"));
  d->in.type = ptx_take_type(d, TYPES);
  ptx_take(d, "mmio");
  ptx_take_order(d, ptx_take(d, "volatile") ? MODEL_RELAXED : MODEL_WEAK, MODEL_GPU);
  if (form.space >= PTX_LOCAL) d->site.order = MODEL_WEAK;
  if (d->site.order != MODEL_WEAK) d->in.control = PTX_WAITS;
  d->site.role = role;
  d->site.bytes = d->site.alignment = form.count * ptx_bytes(d->in.type);
  if (d->site.bytes > MODEL_ACCESS_BYTES / 2) ptx_lacks(d, NULL);
  d->allows_wider = true;
  return form;
}

/* Takes the address operand if it is a constant one in the kernel's parameters. */
static bool decode_parameter_load(ptx_decoder_t *d) {
  const ptx_operand_t *address = ptx_peek_operand(d);
  const ptx_operand_t *base =
      address && address->kind == PTX_ADDRESS ? ptx_part(d, address, 0) : NULL;
  if (!base || base->kind != PTX_VARIABLE || base->variable->space != PTX_PARAMETER) return false;
  uint64_t offset = base->value + ptx_next(d)->value;
  if (offset > (uint64_t)base->variable->bytes ||
      (int64_t)offset + d->site.bytes > base->variable->bytes)
    ptx_invalid(d, "reads outside '%s'", base->name);
  d->in.step = step_load_parameter;
  d->in.number = base->variable->offset + (int64_t)offset;
  d->in.lineage = PTX_UNRELATED;
  ptx_root_t root = {.variable = base->variable, .offset = (int64_t)offset, .is_value = true};
  if (ptx_bytes(d->in.type) == 8) d->in.root = ptx_root_number(d, root);
  if (ptx_bytes(d->in.type) >= 8 && d->site.bytes > 8) d->in.root = PTX_ANY_ROOT;
  return true;
}

static void decode_load(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  form_t form = take_form(d, MODEL_READS);
  ptx_write_vector(d, ptx_next(d), d->in.type, form.count);
  d->in.step = step_load;
  d->in.lineage = PTX_LOADS;
  if (form.space != PTX_PARAMETER || !decode_parameter_load(d))
    ptx_read_address(d, form.space, false);
  if (form.has_policy) ptx_next(d);
}

static void decode_store(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  if (ptx_take(d, "async")) {
    ptx_decode_async_store(d, false);
    return;
  }
  form_t form = take_form(d, MODEL_WRITES);
  d->in.step = step_store;
  ptx_read_address(d, form.space, true);
  ptx_check_operands_so_far(d);
  ptx_read_vector(d, ptx_next(d), d->in.type, form.count);
  if (form.has_policy) ptx_next(d);
}

/* These change only how fast a kernel runs. */
static void decode_hint(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  d->modifier_count = 0;
  d->operands_taken = d->statement->count;
}

static PTX_STEP(step_await_launch) { w->model->block->overlaps_earlier_launch = false; }

static void decode_dependency(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  if (ptx_take_one(d, "wait launch_dependents") == 0) d->in.step = step_await_launch;
}

static void decode_policy(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  d->in.step = ptx_step_copy;
  ptx_write_next(d, PTX_B64);
  ptx_read(d, &(ptx_operand_t){.kind = PTX_INTEGER}, PTX_B64);
  decode_hint(d, opcode);
}

const ptx_opcode_t ptx_memory_opcodes[] = {
    {.name = "ld ldu", .decode = decode_load},
    {.name = "st", .decode = decode_store},
    {.name = "prefetch prefetchu applypriority discard pmevent nanosleep", .decode = decode_hint},
    {.name = "griddepcontrol", .decode = decode_dependency},
    {.name = "createpolicy", .decode = decode_policy},
    {0},
};
