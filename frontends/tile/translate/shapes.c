/* Ops that make tiles, or rearrange their elements. */
#include "frontends/tile/translate/translator.h"

static void constant(translator_t *t, const tile_op_t *op) {
  const tile_value_t *result = op->results.items[0];
  const number_type_t *number = result->type->number;
  if (op->constant.count == 1) {
    held(t, result)->scalar = tile_build_number(&t->b, number, op->constant.items[0]);
    return;
  }
  builder_t outside = builder_before(t->grid);
  outside.location = t->b.location;
  int bits = (int)max_i64(number->bits, 8);
  tile_define_in_buffer(t, result,
                        tile_build_global(&outside, result->type, op->constant, bits, true));
}

static void give_indices(translator_t *t, const tile_op_t *op, const MlirValue *indices) {
  for (size_t i = 0; i < op->results.count; i++) {
    const tile_value_t *result = op->results.items[i];
    held(t, result)->scalar =
        build_cast(&t->b, "arith.index_castui", indices[i], tile_scalar_type(&t->b, result->type));
  }
}

static void block_id(translator_t *t, const tile_op_t *op) { give_indices(t, op, t->block); }
static void grid_size(translator_t *t, const tile_op_t *op) {
  give_indices(t, op, t->launch->grid);
}

static void tensor_shape(translator_t *t, const tile_op_t *op) {
  give_indices(t, op, held(t, op->operands.items[0])->view->sizes);
}

static void index_space(translator_t *t, const tile_op_t *op) {
  const tile_type_t *view = operand_tile(op, 0);
  MlirValue counts[MOST_TILE_RANK];
  for (int d = 0; d < view->rank; d++) {
    counts[d] = held(t, op->operands.items[0])->view->sizes[view->tensor_dim[d]];
    if (view->kind == TYPE_GRID_VIEW)
      counts[d] = ix_ceil_div(&t->b, counts[d], ix(&t->b, view->strides[d]));
  }
  give_indices(t, op, counts);
}

static MlirValue iota(translator_t *t, const tile_op_t *op, tile_position_t position) {
  return build_cast(&t->b, "arith.index_castui", position.at[0],
                    tile_scalar_type(&t->b, result_tile(op)));
}

static MlirValue broadcast(translator_t *t, const tile_op_t *op, tile_position_t position) {
  const tile_type_t *from = operand_tile(op, 0);
  for (int d = 0; d < from->rank; d++)
    if (from->shape[d] == 1) position.at[d] = ix(&t->b, 0);
  return element_of(t, op->operands.items[0], position);
}

static MlirValue permute(translator_t *t, const tile_op_t *op, tile_position_t position) {
  tile_position_t source = {0};
  for (int d = 0; d < op->list_size; d++) source.at[op->list[d]] = position.at[d];
  return element_of(t, op->operands.items[0], source);
}

/* Where only sizes of 1 come and go: the dimension of `to` for each of `from`, or -1 for a 1. */
static bool match_dimensions(const tile_type_t *from, const tile_type_t *to, int *out) {
  for (int d = 0, next = 0; d < from->rank; d++) {
    out[d] = -1;
    if (from->shape[d] == 1) continue;
    while (next < to->rank && to->shape[next] == 1) next++;
    if (next == to->rank || to->shape[next] != from->shape[d]) return false;
    out[d] = next++;
  }
  return true;
}

static MlirValue skip_ones(translator_t *t, const tile_op_t *op, tile_position_t position) {
  const tile_type_t *from = operand_tile(op, 0);
  int dims[MOST_TILE_RANK];
  tile_position_t source = tile_first_position(&t->b, from);
  if (match_dimensions(from, result_tile(op), dims))
    for (int d = 0; d < from->rank; d++)
      if (dims[d] >= 0) source.at[d] = position.at[dims[d]];
  return element_of(t, op->operands.items[0], source);
}

/* Any other reshape would divide its indices, so it takes its operand's buffer as it lies. */
static void reshape(translator_t *t, const tile_op_t *op) {
  static const translation_t lazily = {.pick = skip_ones};
  const tile_value_t *source = op->operands.items[0];
  int dims[MOST_TILE_RANK];
  if (held(t, source)->scalar.ptr ||
      (!held(t, source)->buffer.ptr && match_dimensions(source->type, result_tile(op), dims)))
    tile_define_by_recipe(t, op, &lazily);
  else
    tile_define_in_buffer(t, op->results.items[0], tile_buffer_of(t, source));
}

static MlirValue concatenate(translator_t *t, const tile_op_t *op, tile_position_t position) {
  builder_t *b = &t->b;
  MlirValue half = ix(b, operand_tile(op, 0)->shape[op->dim]);
  MlirValue is_first = ix_less(b, position.at[op->dim], half);
  position.at[op->dim] = ix_rem(b, position.at[op->dim], half);
  MlirValue first = element_of(t, op->operands.items[0], position);
  return build_select(b, is_first, first, element_of(t, op->operands.items[1], position));
}

/* ---- Parts of tiles. The last operands count parts, not elements. ---- */

static MlirValue part_index(translator_t *t, const tile_op_t *op, int d) {
  size_t first = op->operands.count - (size_t)result_tile(op)->rank;
  return tile_to_index(&t->b, operand_scalar(t, op, first + (size_t)d));
}

static void check_part(translator_t *t, const tile_op_t *op, const tile_type_t *part,
                       const tile_type_t *whole) {
  builder_t *b = &t->b;
  for (int d = 0; d < whole->rank; d++) {
    MlirValue index = part_index(t, op, d);
    MlirValue count = ix(b, whole->shape[d] / part->shape[d]);
    tile_require(b, build_cmpi(b, "ult", index, count), LOCKSTEP_FAULT_OUT_OF_BOUNDS, index, count,
                 "an '%s' at index {a} of dimension %d of a tile, which has {b} such parts",
                 op->name, d);
  }
}

static MlirValue from_part(translator_t *t, const tile_op_t *op, tile_position_t position) {
  const tile_type_t *part = result_tile(op);
  for (int d = 0; d < part->rank; d++)
    position.at[d] =
        ix_add(&t->b, ix_times(&t->b, part_index(t, op, d), part->shape[d]), position.at[d]);
  return element_of(t, op->operands.items[0], position);
}

static void extract(translator_t *t, const tile_op_t *op) {
  static const translation_t lazily = {.pick = from_part};
  check_part(t, op, result_tile(op), operand_tile(op, 0));
  tile_define_by_recipe(t, op, &lazily);
}

static MlirValue with_part(translator_t *t, const tile_op_t *op, tile_position_t position) {
  builder_t *b = &t->b;
  const tile_type_t *part = operand_tile(op, 0);
  MlirValue is_inside = build_bool(b, true);
  tile_position_t within = {0};
  for (int d = 0; d < part->rank; d++) {
    MlirValue size = ix(b, part->shape[d]);
    MlirValue index = ix_div(b, position.at[d], size);
    is_inside = build_and(b, is_inside, build_cmpi(b, "eq", index, part_index(t, op, d)));
    within.at[d] = ix_rem(b, position.at[d], size);
  }
  MlirValue inserted = element_of(t, op->operands.items[0], within);
  return build_select(b, is_inside, inserted, element_of(t, op->operands.items[1], position));
}

static void insert(translator_t *t, const tile_op_t *op) {
  static const translation_t lazily = {.pick = with_part};
  check_part(t, op, operand_tile(op, 0), result_tile(op));
  tile_define_by_recipe(t, op, &lazily);
}

/* ---- The same bits in wider or narrower elements, the lowest first ---- */

static MlirValue source_bits(translator_t *t, const tile_op_t *op, MlirValue index) {
  return tile_raw_bits(&t->b, element_of(t, op->operands.items[0], (tile_position_t){{index}}));
}

static MlirValue repack(translator_t *t, const tile_op_t *op, tile_position_t position) {
  builder_t *b = &t->b;
  int from = operand_tile(op, 0)->number->bits;
  int to = result_tile(op)->number->bits;
  MlirType type = tile_scalar_type(b, result_tile(op));
  MlirValue index = position.at[0];
  if (from >= to) {
    MlirValue ratio = ix(b, from / to);
    MlirValue whole = source_bits(t, op, ix_div(b, index, ratio));
    MlirValue shift = build_resize(b, ix_times(b, ix_rem(b, index, ratio), to), type_of(whole));
    return tile_from_raw_bits(b, build_binary(b, "arith.shrui", whole, shift), type);
  }
  MlirValue whole = build_zero(b, int_type(b, to));
  for (int i = 0; i < to / from; i++) {
    MlirValue piece = source_bits(t, op, ix_plus(b, ix_times(b, index, to / from), i));
    piece =
        build_with_int(b, "arith.shli", build_resize(b, piece, type_of(whole)), (int64_t)i * from);
    whole = build_binary(b, "arith.ori", whole, piece);
  }
  return tile_from_raw_bits(b, whole, type);
}

/* An element follows its operand's recipe several times, so a chain of these must not stay lazy. */
static void pack(translator_t *t, const tile_op_t *op) {
  enum { NEVER_LAZY = 1000 };
  static const translation_t at_once = {.pick = repack, .cost = NEVER_LAZY};
  tile_define_by_recipe(t, op, &at_once);
}

const translation_t shape_ops[] = {
    {"constant", .translate = constant},
    {"get_tile_block_id", .translate = block_id},
    {"get_num_tile_blocks", .translate = grid_size},
    {"get_tensor_shape", .translate = tensor_shape},
    {"get_index_space_shape", .translate = index_space},
    {"iota", .pick = iota},
    {"broadcast", .pick = broadcast},
    {"permute", .pick = permute},
    {"reshape", .translate = reshape},
    {"cat", .pick = concatenate},
    {"extract", .translate = extract},
    {"insert", .translate = insert},
    {"pack unpack", .translate = pack},
    {0},
};
