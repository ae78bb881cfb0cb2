/* Tiles as recipes and as buffers, and the loops over their elements. */
#include "frontends/tile/translate/translator.h"

/* A recipe that costs more than the first is not followed twice. The second bounds the recursion.
 */
enum { CHEAP = 12, MOST_COST = 160 };

sweep_t tile_begin_sweep_over(translator_t *t, values_t extents) {
  builder_t *b = &t->b;
  sweep_t sweep;
  MlirValue looped[MOST_TILE_RANK];
  size_t count = 0;
  for (size_t d = 0; d < extents.count; d++)
    if (!ir_is_constant(extents.items[d], 1)) looped[count++] = extents.items[d];
  if (!count) looped[count++] = ix(b, 1);
  sweep.op = ir_begin_parallel(b, (values_t){looped, count});
  for (size_t d = 0, next = 0; d < extents.count; d++)
    sweep.position.at[d] =
        ir_is_constant(extents.items[d], 1) ? ix(b, 0) : block_argument(b->block, (int)next++);
  return sweep;
}

sweep_t tile_begin_sweep(translator_t *t, const tile_type_t *tile) {
  MlirValue extents[MOST_TILE_RANK];
  for (int d = 0; d < tile->rank; d++) extents[d] = ix(&t->b, tile->shape[d]);
  return tile_begin_sweep_over(t, (values_t){extents, (size_t)tile->rank});
}

void tile_end_sweep(translator_t *t, const sweep_t *sweep) { ir_end_parallel(&t->b, sweep->op); }

tile_position_t tile_first_position(builder_t *b, const tile_type_t *tile) {
  tile_position_t position = {0};
  for (int d = 0; d < tile->rank; d++) position.at[d] = ix(b, 0);
  return position;
}

MlirValue tile_flat_index(builder_t *b, const tile_type_t *tile, tile_position_t position) {
  MlirValue index = ix(b, 0);
  for (int d = 0; d < tile->rank; d++)
    index = ix_add(b, ix_times(b, index, tile->shape[d]), position.at[d]);
  return index;
}

/* ---- Buffers ---- */

static MlirValue allocate(const translator_t *t, const char *name, MlirType element, int rank,
                          int64_t count) {
  builder_t start = builder_at_start(t->grid);
  start.location = t->b.location;
  if (ir_bit_width(element) < 8) element = int_type(&start, 8);
  MlirType type = mlirMemRefTypeContiguousGet(element, rank, &count, mlirAttributeGetNull());
  return build_value(&start, name, NO_VALUES, type, ATTRS(SEGMENTS(&start, 0, 0)));
}

MlirValue tile_create_buffer(translator_t *t, MlirType element, int64_t count) {
  LIST_PUSH(&t->buffers, allocate(t, "memref.alloc", element, 1, count));
  return t->buffers.items[t->buffers.count - 1];
}

MlirValue tile_create_buffer_for(translator_t *t, const tile_type_t *tile) {
  return tile_create_buffer(t, tile_scalar_type(&t->b, tile), tile_count(tile));
}

MlirValue tile_create_variable(const translator_t *t, MlirType type) {
  return allocate(t, "memref.alloca", type, 0, 1);
}

MlirValue tile_read_buffer(builder_t *b, MlirValue buffer, MlirValue index, MlirType type) {
  MlirValue element = build_load(b, buffer, index.ptr ? VALUES(index) : NO_VALUES);
  return build_cast(b, "arith.trunci", element, type);
}

void tile_write_buffer(builder_t *b, MlirValue buffer, MlirValue index, MlirValue element) {
  element = build_cast(b, "arith.extui", element, element_type(type_of(buffer)));
  build_store(b, element, buffer, index.ptr ? VALUES(index) : NO_VALUES);
}

void tile_copy(translator_t *t, const tile_value_t *tile, MlirValue buffer) {
  sweep_t sweep = tile_begin_sweep(t, tile->type);
  MlirValue element = element_of(t, tile, sweep.position);
  tile_write_buffer(&t->b, buffer, tile_flat_index(&t->b, tile->type, sweep.position), element);
  tile_end_sweep(t, &sweep);
}

MlirValue tile_spill(translator_t *t, const tile_value_t *tile) {
  MlirValue buffer = tile_create_buffer_for(t, tile->type);
  tile_copy(t, tile, buffer);
  return buffer;
}

/* The new buffer is not remembered, since this may be inside a branch that others do not take. */
MlirValue tile_buffer_of(translator_t *t, const tile_value_t *tile) {
  return held(t, tile)->buffer.ptr ? held(t, tile)->buffer : tile_spill(t, tile);
}

/* ---- Recipes ---- */

static MlirValue compute_element(translator_t *t, const held_t *tile, tile_position_t position) {
  const tile_op_t *op = tile->recipe;
  const translation_t *definition = tile->definition;
  MlirValue x[3];
  for (size_t i = 0; i < op->operands.count; i++)
    x[i] = element_of(t, op->operands.items[i], position);
  const char *upstream = definition->upstream[op->is_signed[0] && definition->upstream[1]];
  return definition->compute(&t->b, op, upstream, x);
}

MlirValue element_of(translator_t *t, const tile_value_t *tile, tile_position_t position) {
  builder_t *b = &t->b;
  const held_t *source = held(t, tile);
  if (source->scalar.ptr) return source->scalar;
  if (source->buffer.ptr)
    return tile_read_buffer(b, source->buffer, tile_flat_index(b, tile->type, position),
                            tile_scalar_type(b, tile->type));
  MlirLocation outer = b->location;
  b->location = tile_location_of(b, source->recipe->place);
  MlirValue element = source->definition->pick
                          ? source->definition->pick(t, source->recipe, position)
                          : compute_element(t, source, position);
  b->location = outer;
  return element;
}

void tile_define_as(translator_t *t, const tile_value_t *value, const held_t *other) {
  held_t *own = held(t, value);
  held_t copy = *other;
  copy.slot = own->slot;
  copy.origin = own->origin;
  *own = copy;
}

/* A tile of one element is always a scalar, since control flow takes those. */
void tile_define_in_buffer(translator_t *t, const tile_value_t *tile, MlirValue buffer) {
  tile_define_as(t, tile, &(held_t){.buffer = buffer, .cost = 1});
  if (tile_count(tile->type) == 1)
    tile_define_as(
        t, tile, &(held_t){.scalar = element_of(t, tile, tile_first_position(&t->b, tile->type))});
}

void tile_define_by_recipe(translator_t *t, const tile_op_t *op, const translation_t *definition) {
  const tile_value_t *result = op->results.items[0];
  held_t recipe = {.recipe = op, .definition = definition, .cost = 1 + definition->cost};
  bool is_uniform = definition->compute || tile_op_is(op, "broadcast reshape permute");
  LIST_EACH (operand, op->operands) {
    recipe.cost += held(t, *operand)->cost;
    is_uniform &= held(t, *operand)->scalar.ptr != NULL;
  }
  tile_define_as(t, result, &recipe);
  if (is_uniform || tile_count(result->type) == 1) {
    MlirValue scalar = element_of(t, result, tile_first_position(&t->b, result->type));
    tile_define_as(t, result, &(held_t){.scalar = scalar});
  } else if (recipe.cost > MOST_COST || (recipe.cost > CHEAP && result->uses > 1)) {
    tile_define_in_buffer(t, result, tile_spill(t, result));
  }
}
