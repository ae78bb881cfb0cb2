/* Reductions, scans and matrix products. */
#include "frontends/tile/translate/translator.h"

#include "nest/body.h"

/* Runs the op's body on a pair for each operand, and overwrites `left` with what it yields. */
static void combine(translator_t *t, const tile_op_t *op, MlirValue *left, const MlirValue *right) {
  const tile_block_t *body = &op->blocks[0];
  MlirLocation location = t->b.location;
  for (size_t i = 0; i < op->operands.count; i++) {
    held(t, body->arguments.items[2 * i])->scalar = left[i];
    held(t, body->arguments.items[2 * i + 1])->scalar = right[i];
  }
  const tile_op_t *yield = tile_translate_ops(t, body->first);
  for (size_t i = 0; i < op->operands.count; i++) left[i] = operand_scalar(t, yield, i);
  t->b.location = location;
}

/* A tile as rows, each of which has the reduced dimension and all those after it. */
typedef struct {
  int64_t count, length, kept; /* `kept` elements at the start of a row remain */
} rows_t;

static void fold_rows(translator_t *t, const tile_op_t *op, rows_t rows, const MlirValue *buffers,
                      MlirValue half) {
  builder_t *b = &t->b;
  size_t count = op->operands.count;
  MlirValue *left = NEW_ARRAY(MlirValue, 2 * count), *right = left + count;
  sweep_t sweep = tile_begin_sweep_over(t, VALUES(ix(b, rows.count), half));
  MlirValue index = ix_add(b, ix_times(b, sweep.position.at[0], rows.length), sweep.position.at[1]);
  for (size_t i = 0; i < count; i++) {
    MlirType type = tile_scalar_type(b, operand_tile(op, i));
    left[i] = tile_read_buffer(b, buffers[i], index, type);
    right[i] = tile_read_buffer(b, buffers[i], ix_add(b, index, half), type);
  }
  combine(t, op, left, right);
  for (size_t i = 0; i < count; i++) tile_write_buffer(b, buffers[i], index, left[i]);
  tile_end_sweep(t, &sweep);
  free(left);
}

static MlirValue gather_kept(translator_t *t, rows_t rows, MlirValue folded) {
  builder_t *b = &t->b;
  MlirValue buffer = tile_create_buffer(t, element_type(type_of(folded)), rows.count * rows.kept);
  sweep_t sweep = tile_begin_sweep_over(t, VALUES(ix(b, rows.count), ix(b, rows.kept)));
  MlirValue row = sweep.position.at[0], column = sweep.position.at[1];
  MlirValue kept = build_load(b, folded, VALUES(ix_add(b, ix_times(b, row, rows.length), column)));
  build_store(b, kept, buffer, VALUES(ix_add(b, ix_times(b, row, rows.kept), column)));
  tile_end_sweep(t, &sweep);
  return buffer;
}

/* The order is open, so each step folds the second half of what is left onto the first. That is
 * parallel, and as accurate as a GPU's tree. */
static void reduce(translator_t *t, const tile_op_t *op) {
  builder_t *b = &t->b;
  const tile_type_t *tile = operand_tile(op, 0);
  rows_t rows = {.kept = 1};
  for (int d = (int)op->dim + 1; d < tile->rank; d++) rows.kept *= tile->shape[d];
  rows.length = rows.kept * tile->shape[op->dim];
  rows.count = tile_count(tile) / rows.length;
  MlirValue *buffers = NEW_ARRAY(MlirValue, op->operands.count);
  for (size_t i = 0; i < op->operands.count; i++) buffers[i] = tile_spill(t, op->operands.items[i]);
  loop_t step = begin_range(b, ix(b, 0), ix(b, __builtin_ctzll((uint64_t)tile->shape[op->dim])), 1);
  fold_rows(t, op, rows, buffers,
            build_binary(b, "arith.shrui", ix(b, rows.length / 2), step.index));
  ir_end_for(b, &step, NULL);
  for (size_t i = 0; i < op->operands.count; i++)
    tile_define_in_buffer(t, op->results.items[i],
                          rows.count == 1 ? buffers[i] : gather_kept(t, rows, buffers[i]));
  free(buffers);
}

static void scan(translator_t *t, const tile_op_t *op) {
  builder_t *b = &t->b;
  const tile_type_t *tile = operand_tile(op, 0);
  size_t count = op->operands.count;
  MlirValue *buffers = NEW_ARRAY(MlirValue, 3 * count);
  MlirValue *totals = buffers + count;
  MlirValue *elements = totals + count;
  tile_type_t lines = *tile;
  lines.shape[op->dim] = 1;
  sweep_t sweep = tile_begin_sweep(t, &lines);
  for (size_t i = 0; i < count; i++) {
    const tile_type_t *operand = operand_tile(op, i);
    buffers[i] = tile_create_buffer_for(t, operand);
    totals[i] = operand->has_pointers
                    ? build_zero(b, int_type(b, 64))
                    : tile_build_number(b, operand->number, op->constant.items[i]);
  }
  int64_t length = tile->shape[op->dim];
  loop_t along = ir_begin_for(b, ix(b, 0), ix(b, length), ix(b, 1), totals, (int)count);
  tile_position_t position = sweep.position;
  position.at[op->dim] = op->is_reversed ? ix_sub(b, ix(b, length - 1), along.index) : along.index;
  for (size_t i = 0; i < count; i++) elements[i] = element_of(t, op->operands.items[i], position);
  combine(t, op, totals, elements);
  for (size_t i = 0; i < count; i++)
    tile_write_buffer(b, buffers[i], tile_flat_index(b, tile, position), totals[i]);
  ir_end_for(b, &along, totals);
  tile_end_sweep(t, &sweep);
  for (size_t i = 0; i < count; i++) tile_define_in_buffer(t, op->results.items[i], buffers[i]);
  free(buffers);
}

/* ---- Products. Their terms are added in order, in 32 bits or more. ---- */

enum { LEFT, RIGHT, ACCUMULATOR, LEFT_SCALES };

static MlirValue widen(builder_t *b, MlirValue x, const number_type_t *from, MlirType to) {
  if (from->kind == NUMBER_SMALL) x = float_to_f64(b, x, from);
  return build_cast(b, ir_bit_width(type_of(x)) < ir_bit_width(to) ? "arith.extf" : "arith.truncf",
                    x, to);
}

static MlirValue scale_of(translator_t *t, const tile_op_t *op, int side, tile_position_t position,
                          MlirType type) {
  const tile_value_t *scales = op->operands.items[LEFT_SCALES + side];
  int terms = scales->type->rank - 1 - side;
  int64_t group = operand_tile(op, (size_t)side)->shape[terms] / scales->type->shape[terms];
  position.at[terms] = ix_div(&t->b, position.at[terms], ix(&t->b, group));
  return widen(&t->b, element_of(t, scales, position), scales->type->number, type);
}

/* An integer sum starts from 0, since it must saturate when the accumulator is added. */
static MlirValue term_of(translator_t *t, const tile_op_t *op, int which, tile_position_t position,
                         MlirType type) {
  builder_t *b = &t->b;
  const tile_value_t *tile = op->operands.items[which];
  bool is_integer = !mlirTypeIsAFloat(type);
  if (is_integer && which == ACCUMULATOR) return build_zero(b, type);
  MlirValue element = element_of(t, tile, position);
  if (is_integer) return tile_build_extension(b, element, op->is_signed[which], type);
  element = widen(b, element, tile->type->number, type);
  if (which == ACCUMULATOR || !tile_op_is(op, "mmaf_scaled")) return element;
  return build_binary(b, "arith.mulf", element, scale_of(t, op, which, position, type));
}

static MlirValue prepare_matrix(translator_t *t, const tile_op_t *op, int which, MlirType type) {
  const tile_value_t *tile = op->operands.items[which];
  MlirValue buffer = held(t, tile)->buffer;
  if (which != ACCUMULATOR && tile_op_is(op, "mmaf") && buffer.ptr &&
      mlirTypeEqual(element_type(type_of(buffer)), type))
    return buffer;
  buffer = tile_create_buffer(t, type, tile_count(tile->type));
  sweep_t sweep = tile_begin_sweep(t, tile->type);
  MlirValue term = term_of(t, op, which, sweep.position, type);
  tile_write_buffer(&t->b, buffer, tile_flat_index(&t->b, tile->type, sweep.position), term);
  tile_end_sweep(t, &sweep);
  return buffer;
}

static MlirValue as_matrices(builder_t *b, MlirValue buffer, const tile_type_t *tile) {
  int64_t rows = tile->shape[tile->rank - 2], columns = tile->shape[tile->rank - 1];
  int64_t offset = 0, sizes[] = {tile_count(tile) / rows / columns, rows, columns};
  int64_t strides[] = {rows * columns, columns, 1};
  MlirType type =
      mlirMemRefTypeContiguousGet(element_type(type_of(buffer)), 3, sizes, mlirAttributeGetNull());
  return build_value(b, "memref.reinterpret_cast", VALUES(buffer), type,
                     ATTRS(SEGMENTS(b, 1, 0, 0, 0),
                           {"static_offsets", mlirDenseI64ArrayGet(b->context, 1, &offset)},
                           {"static_sizes", mlirDenseI64ArrayGet(b->context, 3, sizes)},
                           {"static_strides", mlirDenseI64ArrayGet(b->context, 3, strides)}));
}

static void build_product(builder_t *b, const MlirValue *matrices) {
  MlirOperation generic =
      ir_begin_generic(b, 4, (values_t){matrices, 2}, VALUES(matrices[ACCUMULATOR]), false);
  op_set_attr(generic, "indexing_maps",
              ir_parse_attr(b, "[affine_map<(b, i, j, k) -> (b, i, k)>, affine_map<(b, i, j, k) -> "
                               "(b, k, j)>, affine_map<(b, i, j, k) -> (b, i, j)>]"));
  op_set_attr(generic, "iterator_types",
              ir_parse_attr(b,
                            "[#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, "
                            "#linalg.iterator_type<parallel>, #linalg.iterator_type<reduction>]"));
  op_set_attr(generic, TILE_PRODUCT_ATTR, unit_attr(b));
  MlirBlock body = op_body(generic);
  ir_end_generic(
      b, generic,
      VALUES(nest_build_multiply_add(b, block_argument(body, LEFT), block_argument(body, RIGHT),
                                     block_argument(body, ACCUMULATOR), false)));
}

static MlirValue add_saturating(builder_t *b, MlirValue x, MlirValue y) {
  MlirType wide = int_type(b, 64);
  MlirValue sum = build_binary(b, "arith.addi", tile_build_extension(b, x, true, wide),
                               tile_build_extension(b, y, true, wide));
  sum =
      build_with_int(b, "arith.maxsi", build_with_int(b, "arith.minsi", sum, INT32_MAX), INT32_MIN);
  return build_resize(b, sum, type_of(x));
}

static MlirValue finish_sums(translator_t *t, const tile_op_t *op, MlirValue sums) {
  builder_t *b = &t->b;
  const tile_type_t *tile = result_tile(op);
  bool is_integer = tile->number->kind == NUMBER_INTEGER;
  if (!is_integer && tile->number->bits >= 32) return sums;
  MlirValue buffer = tile_create_buffer_for(t, tile);
  sweep_t sweep = tile_begin_sweep(t, tile);
  MlirValue index = tile_flat_index(b, tile, sweep.position);
  MlirValue sum = build_load(b, sums, VALUES(index));
  if (is_integer)
    sum = add_saturating(b, sum, element_of(t, op->operands.items[ACCUMULATOR], sweep.position));
  tile_write_buffer(b, buffer, index,
                    build_cast(b, "arith.truncf", sum, tile_scalar_type(b, tile)));
  tile_end_sweep(t, &sweep);
  return buffer;
}

static void multiply(translator_t *t, const tile_op_t *op) {
  MlirType type = tile_scalar_type(&t->b, result_tile(op));
  if (ir_bit_width(type) < 32) type = mlirF32TypeGet(t->b.context);
  MlirValue buffers[3], matrices[3];
  for (int which = LEFT; which <= ACCUMULATOR; which++) {
    buffers[which] = prepare_matrix(t, op, which, type);
    matrices[which] = as_matrices(&t->b, buffers[which], operand_tile(op, (size_t)which));
  }
  build_product(&t->b, matrices);
  tile_define_in_buffer(t, op->results.items[0], finish_sums(t, op, buffers[ACCUMULATOR]));
}

const translation_t reduction_ops[] = {
    {"reduce", .translate = reduce},
    {"scan", .translate = scan},
    {"mmaf mmai mmaf_scaled", .translate = multiply},
    {0},
};
