/* mov, and conversions between addresses. */
#include "frontends/ptx/compile/decoder.h"

/* ---- mov ---- */

MODEL_VECTORISED static void copy_planes(ptx_warp_t *w, const ptx_instruction_t *in,
                                         uint32_t lanes) {
  /* The words may trade places. */
  uint32_t values[4][MODEL_LANES];
  for (int i = 0; i < in->result_count; i++)
    memcpy(values[i], ptx_operand(w, in, i), PTX_PLANE_BYTES);
  for (int i = 0; i < in->result_count; i++) ptx_set_plane(ptx_result(w, in, i), values[i], lanes);
}

PTX_STEP(ptx_step_copy) { copy_planes(w, in, lanes); }

/* `choice` is the bits of each part, which is less than a word. */
MODEL_VECTORISED static PTX_STEP(step_pack) {
  uint32_t values[2][MODEL_LANES] = {0}, mask = (1U << in->choice) - 1;
  for (int i = 0; i < ptx_operand_count(in); i++) {
    const uint32_t *part = ptx_operand(w, in, i);
    int bit = i * in->choice;
    for (int lane = 0; lane < MODEL_LANES; lane++)
      values[bit / 32][lane] |= (part[lane] & mask) << bit % 32;
  }
  for (int i = 0; i < in->result_count; i++) ptx_set_plane(ptx_result(w, in, i), values[i], lanes);
}

MODEL_VECTORISED static PTX_STEP(step_unpack) {
  uint32_t values[4][MODEL_LANES];
  for (int i = 0; i < in->result_count; i++) {
    int bit = i * in->choice;
    const uint32_t *whole = ptx_operand(w, in, bit / 32);
    for (int lane = 0; lane < MODEL_LANES; lane++) values[i][lane] = whole[lane] >> bit % 32;
  }
  for (int i = 0; i < in->result_count; i++) ptx_set_plane(ptx_result(w, in, i), values[i], lanes);
}

static ptx_type_t part_type(ptx_decoder_t *d, ptx_type_t whole, const ptx_operand_t *vector) {
  int bits = vector->count == 2 || vector->count == 4 ? ptx_bits(whole) / (int)vector->count : 0;
  if (vector->count == 1) return whole;
  for (ptx_type_t type = PTX_B8; type <= PTX_B64; type++)
    if (ptx_bits(type) == bits) return type;
  ptx_invalid(d, "cannot be split into %u parts", vector->count);
}

static void decode_move(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_type_t type = ptx_take_type(d, opcode->types), part = type;
  const ptx_operand_t *to = ptx_next(d);
  const ptx_operand_t *from = ptx_next(d);
  d->in.step = ptx_step_copy;
  d->in.flow = PTX_COPIES;
  d->in.lineage = PTX_INHERITS;
  if (to->kind == PTX_VECTOR) {
    part = part_type(d, type, to);
    ptx_write_vector(d, to, part, (int)to->count);
    ptx_read(d, from, type);
  } else if (from->kind == PTX_VECTOR) {
    part = part_type(d, type, from);
    ptx_write(d, to, type);
    ptx_read_vector(d, from, part, (int)from->count);
    if (part != type) d->in.lineage = PTX_LOADS; /* a pointer may come in halves */
  } else {
    ptx_write(d, to, type);
    ptx_read(d, from, type);
  }
  if (part == type || ptx_bits(part) >= 32) return;
  d->in.choice = ptx_bits(part);
  d->in.step = to->kind == PTX_VECTOR ? step_unpack : step_pack;
  d->in.flow = PTX_MERGES;
}

/* ---- What other instructions need done to their operands ---- */

PTX_STEP(ptx_step_not) {
  FOR_EACH_LANE (lane, lanes) ptx_result(w, in, 0)[lane] = ~ptx_operand(w, in, 0)[lane];
}

PTX_STEP(ptx_step_equal) {
  FOR_EACH_LANE (lane, lanes)
    ptx_result(w, in, 0)[lane] = ptx_operand(w, in, 0)[lane] == ptx_operand(w, in, 1)[lane];
}

PTX_STEP(ptx_step_widen) {
  const uint32_t *low = ptx_operand(w, in, 0);
  uint32_t high[MODEL_LANES];
  for (int lane = 0; lane < MODEL_LANES; lane++)
    high[lane] = -(low[lane] >> 31 & (uint32_t)in->choice);
  ptx_set_plane(ptx_result(w, in, 0), high, lanes);
}

/* `choice`: the offset is in dynamic memory. */
PTX_STEP(ptx_step_shared) {
  uint32_t address = ((uint32_t)w->model->block->rank << MODEL_RANK_SHIFT) + (uint32_t)in->number;
  if (in->choice) address += (uint32_t)w->kernel->model.dynamic_shared_offset;
  ptx_fill_plane(ptx_result(w, in, 0), address, lanes);
  ptx_fill_plane(ptx_result(w, in, 1), 0, lanes);
}

PTX_STEP(ptx_step_frame) {
  FOR_EACH_LANE (lane, lanes)
    ptx_result(w, in, 0)[lane] = w->stacks[lane].frame + (uint32_t)in->number;
  ptx_fill_plane(ptx_result(w, in, 1), 0, lanes);
}

/* ---- Addresses ---- */

/* Where a space begins among generic addresses. */
static uint64_t window_of(const ptx_warp_t *w, ptx_space_t space) {
  if (space == PTX_SHARED || space == PTX_CLUSTER_SHARED) return PTX_SHARED_WINDOW;
  return ptx_resolve_one(w, space, 0);
}

/* `choice` is the space, and `number` 1 from it or -1 to it. */
static PTX_STEP(step_convert_address) {
  uint64_t shift = window_of(w, (ptx_space_t)in->choice) * (uint64_t)in->number;
  FOR_EACH_LANE (lane, lanes) {
    uint64_t address = ptx_wide_operand(w, in, 0, lane) + shift;
    ptx_result(w, in, 0)[lane] = (uint32_t)address;
    ptx_result(w, in, 1)[lane] = (uint32_t)(address >> 32);
  }
}

static void decode_cvta(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_type_t type = ptx_take_type(d, opcode->types);
  ptx_space_t space = ptx_take_space(d);
  if (space == PTX_GENERIC) ptx_lacks(d, NULL);
  if (space == PTX_PARAMETER && !d->function->is_entry) space = PTX_LOCAL;
  d->in.step = space == PTX_GLOBAL ? ptx_step_copy : step_convert_address;
  d->in.flow = PTX_COPIES;
  d->in.lineage = PTX_INHERITS;
  d->in.choice = (int)space;
  d->in.number = ptx_take(d, "to") ? -1 : 1;
  ptx_write_next(d, type);
  ptx_read_next(d, type);
}

static bool is_in_space(const ptx_warp_t *w, ptx_space_t space, uint64_t address) {
  uint64_t within = address - window_of(w, space);
  switch (space) {
  case PTX_SHARED: return within >> MODEL_RANK_SHIFT == (uint64_t)w->model->block->rank;
  case PTX_CONSTANT: return within < (uint64_t)w->kernel->module->constants.bytes;
  case PTX_PARAMETER: return within < (uint64_t)w->kernel->function->parameter_bytes;
  case PTX_GLOBAL: return !(address >> PTX_WINDOW_SHIFT) && !is_in_space(w, PTX_CONSTANT, address);
  default: return within <= UINT32_MAX;
  }
}

static PTX_STEP(step_test_space) {
  FOR_EACH_LANE (lane, lanes)
    ptx_result(w, in, 0)[lane] =
        is_in_space(w, (ptx_space_t)in->choice, ptx_wide_operand(w, in, 0, lane));
}

static void decode_isspacep(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  d->in.step = step_test_space;
  d->in.choice = (int)ptx_take_space(d);
  ptx_write_next(d, PTX_PRED);
  ptx_read_next(d, PTX_B64);
}

/* The rank is in the same bits of a generic address as of a shared one. */
PTX_EVALUATE(map_to_block) {
  return (x[0] & ~(UINT64_C(0xFF) << MODEL_RANK_SHIFT)) |
         (uint64_t)min_i64((uint32_t)x[1], UINT8_MAX) << MODEL_RANK_SHIFT;
}

PTX_EVALUATE(rank_of_address) { return (uint32_t)x[0] >> MODEL_RANK_SHIFT; }

static void decode_cluster_address(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  ptx_type_t type = ptx_take_type(d, opcode->types);
  ptx_take(d, "shared::cluster");
  bool maps = opcode->evaluate == map_to_block;
  ptx_begin_arithmetic(d, opcode->evaluate, type);
  ptx_arithmetic_result(d, maps ? type : PTX_U32);
  ptx_arithmetic_operands(d, type, 1);
  ptx_arithmetic_operands(d, PTX_U32, maps);
  d->in.root = maps ? PTX_ANY_ROOT : -1; /* it has left its own block's buffer */
}

const ptx_opcode_t ptx_move_opcodes[] = {
    {.name = "mov",
     .decode = decode_move,
     .types = "pred b16 b32 b64 b128 u16 u32 u64 s16 s32 s64 f32 f64"},
    {.name = "cvta", .decode = decode_cvta, .types = "u64"},
    {.name = "isspacep", .decode = decode_isspacep},
    {"mapa", decode_cluster_address, map_to_block, 2, "u32 u64"},
    {"getctarank", decode_cluster_address, rank_of_address, 1, "u32 u64"},
    {0},
};
