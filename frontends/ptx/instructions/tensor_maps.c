/* Building a tensor map on the device. */
#include "frontends/ptx/compile/decoder.h"

#include <stddef.h>

#define FIELD(name) offsetof(model_tensor_map_t, name)

/* In the order of the modifiers in decode_replace. */
static const struct {
  size_t offset, count;
} fields[] = {
    {FIELD(address), 0},
    {FIELD(rank_less_one), 0},
    {FIELD(box), MODEL_TENSOR_RANK},
    {FIELD(sizes), MODEL_TENSOR_RANK},
    {FIELD(strides), MODEL_TENSOR_RANK - 1},
    {FIELD(steps), MODEL_TENSOR_RANK},
    {FIELD(element), 0},
    {FIELD(interleave), 0},
    {FIELD(swizzle), 0},
    {FIELD(fills_with_nan), 0},
};

/* `number` is the field's offset. */
static PTX_STEP(step_replace) {
  enum { VALUE = 2 };
  uintptr_t addresses[MODEL_LANES];
  ptx_resolve(w, in, 0, lanes, addresses);
  model_access_t access = ptx_begin_access(w, in, 0, lanes, addresses);
  FOR_EACH_LANE (lane, model_access(w->model, &access))
    for (int i = VALUE; i < ptx_operand_count(in); i++)
      ((uint32_t *)(addresses[lane] + (uintptr_t)in->number))[i - VALUE] =
          ptx_operand(w, in, i)[lane];
}

static void decode_replace(ptx_decoder_t *d) {
  int field = ptx_take_one(d, "global_address rank box_dim global_dim global_stride element_stride "
                              "elemtype interleave_layout swizzle_mode fill_mode");
  bool is_wide = fields[field].offset < FIELD(sizes);
  ptx_type_t type = ptx_take_type(d, is_wide ? "b64" : "b32");
  ptx_take_one(d, "tile");
  ptx_take_one(d, "b1024");
  d->in.step = step_replace;
  d->in.number = (int64_t)fields[field].offset;
  ptx_read_address(d, ptx_take_space(d), true);
  if (fields[field].count)
    d->in.number += ptx_bytes(type) * ptx_next_constant(d, 0, (int64_t)fields[field].count - 1);
  ptx_read_next(d, type);
}

/* The warp copies as one, after all that its lanes have done. */
static PTX_STEP(step_publish) {
  enum { TO, FROM };
  uint32_t met = ptx_meet(w, in, lanes, MODEL_ALL_LANES);
  if (!met) return;
  uint32_t first = (uint32_t)__builtin_ctz(met);
  uintptr_t to[MODEL_LANES], from[MODEL_LANES];
  ptx_resolve(w, in, TO, met, to);
  ptx_resolve(w, in, FROM, met, from);
  model_sync_lanes(w->model, met);
  model_copy_now(ptx_thread(w, first), in->site, to[first], from[first]);
  model_sync_lanes(w->model, met);
}

static void decode_publish(ptx_decoder_t *d) {
  ptx_take_one(d, "cp_fenceproxy");
  ptx_take_one(d, "tensormap::generic");
  ptx_take_one(d, "global");
  ptx_take_one(d, "shared::cta");
  ptx_take_order(d, MODEL_RELEASE, MODEL_GPU);
  ptx_take_aligned(d);
  d->site.order = MODEL_WEAK; /* it releases only to the copy engine, which keeps nothing here */
  d->site.needs_everyone = false;
  d->in.step = step_publish;
  ptx_read_address(d, PTX_GLOBAL, true);
  ptx_read_address(d, PTX_SHARED, false);
  ptx_next_constant(d, MODEL_TENSOR_MAP_BYTES, MODEL_TENSOR_MAP_BYTES);
}

static void decode_tensor_map(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  d->site.role = MODEL_WRITES;
  d->site.bytes = MODEL_TENSOR_MAP_BYTES;
  d->site.alignment = MODEL_TENSOR_MAP_ALIGNMENT;
  if (ptx_take(d, "replace"))
    decode_replace(d);
  else
    decode_publish(d);
}

const ptx_opcode_t ptx_tensor_map_opcodes[] = {
    {.name = "tensormap", .decode = decode_tensor_map},
    {0},
};
