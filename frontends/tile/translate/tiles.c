/* Tiles as recipes and as buffers, and the loops over their elements. */
#include "frontends/tile/translate/translator.h"

/* A recipe that costs more than the first is not followed twice. The second bounds the recursion.
 */
enum { CHEAP = 12, MOST_COST = 160 };

sweep_t begin_sweep_over(translator_t *t, values_t extents) {
  builder_t *b = &t->b;
  sweep_t sweep;
  MlirValue looped[MOST_TILE_RANK];
  size_t count = 0;
  for (size_t d = 0; d < extents.count; d++)
    if (!is_constant(extents.items[d], 1)) looped[count++] = extents.items[d];
  if (!count) looped[count++] = ix(b, 1);
  sweep.op = begin_parallel(b, (values_t){looped, count});
  for (size_t d = 0, next = 0; d < extents.count; d++)
    sweep.position.at[d] =
        is_constant(extents.items[d], 1) ? ix(b, 0) : block_argument(b->block, (int)next++);
  return sweep;
}

sweep_t begin_sweep(translator_t *t, const tile_type_t *tile) {
  MlirValue extents[MOST_TILE_RANK];
  for (int d = 0; d < tile->rank; d++) extents[d] = ix(&t->b, tile->shape[d]);
  return begin_sweep_over(t, (values_t){extents, (size_t)tile->rank});
}

void end_sweep(translator_t *t, const sweep_t *sweep) { end_parallel(&t->b, sweep->op); }

position_t first_position(builder_t *b, const tile_type_t *tile) {
  position_t position = {0};
  for (int d = 0; d < tile->rank; d++) position.at[d] = ix(b, 0);
  return position;
}

MlirValue flat_index(builder_t *b, const tile_type_t *tile, position_t position) {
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
  if (bit_width(element) < 8) element = int_type(&start, 8);
  MlirType type = mlirMemRefTypeContiguousGet(element, rank, &count, mlirAttributeGetNull());
  return build_value(&start, name, NO_VALUES, type, ATTRS(SEGMENTS(&start, 0, 0)));
}

MlirValue create_buffer(translator_t *t, MlirType element, int64_t count) {
  LIST_PUSH(&t->buffers, allocate(t, "memref.alloc", element, 1, count));
  return t->buffers.items[t->buffers.count - 1];
}

MlirValue create_tile_buffer(translator_t *t, const tile_type_t *tile) {
  return create_buffer(t, tile_scalar_type(&t->b, tile), tile_count(tile));
}

MlirValue create_variable(const translator_t *t, MlirType type) {
  return allocate(t, "memref.alloca", type, 0, 1);
}

MlirValue read_buffer(builder_t *b, MlirValue buffer, MlirValue index, MlirType type) {
  MlirValue element = build_load(b, buffer, index.ptr ? VALUES(index) : NO_VALUES);
  return build_cast(b, "arith.trunci", element, type);
}

void write_buffer(builder_t *b, MlirValue buffer, MlirValue index, MlirValue element) {
  element = build_cast(b, "arith.extui", element, element_type(type_of(buffer)));
  build_store(b, element, buffer, index.ptr ? VALUES(index) : NO_VALUES);
}

void copy_tile(translator_t *t, const tile_value_t *tile, MlirValue buffer) {
  sweep_t sweep = begin_sweep(t, tile->type);
  MlirValue element = element_of(t, tile, sweep.position);
  write_buffer(&t->b, buffer, flat_index(&t->b, tile->type, sweep.position), element);
  end_sweep(t, &sweep);
}

MlirValue spill_tile(translator_t *t, const tile_value_t *tile) {
  MlirValue buffer = create_tile_buffer(t, tile->type);
  copy_tile(t, tile, buffer);
  return buffer;
}

/* The new buffer is not remembered, since this may be inside a branch that others do not take. */
MlirValue buffer_of(translator_t *t, const tile_value_t *tile) {
  return held(t, tile)->buffer.ptr ? held(t, tile)->buffer : spill_tile(t, tile);
}

/* ---- Recipes ---- */

static MlirValue compute_element(translator_t *t, const held_t *tile, position_t position) {
  const tile_op_t *op = tile->recipe;
  const definition_t *definition = tile->definition;
  MlirValue x[3];
  for (size_t i = 0; i < op->operands.count; i++)
    x[i] = element_of(t, op->operands.items[i], position);
  const char *upstream = definition->upstream[op->is_signed[0] && definition->upstream[1]];
  return definition->compute(&t->b, op, upstream, x);
}

MlirValue element_of(translator_t *t, const tile_value_t *tile, position_t position) {
  builder_t *b = &t->b;
  const held_t *source = held(t, tile);
  if (source->scalar.ptr) return source->scalar;
  if (source->buffer.ptr)
    return read_buffer(b, source->buffer, flat_index(b, tile->type, position),
                       tile_scalar_type(b, tile->type));
  MlirLocation outer = b->location;
  b->location = location_of(b, source->recipe->place);
  MlirValue element = source->definition->pick
                          ? source->definition->pick(t, source->recipe, position)
                          : compute_element(t, source, position);
  b->location = outer;
  return element;
}

void define_as(translator_t *t, const tile_value_t *value, const held_t *other) {
  held_t *own = held(t, value);
  held_t copy = *other;
  copy.slot = own->slot;
  copy.origin = own->origin;
  *own = copy;
}

/* A tile of one element is always a scalar, since control flow takes those. */
void define_in_buffer(translator_t *t, const tile_value_t *tile, MlirValue buffer) {
  define_as(t, tile, &(held_t){.buffer = buffer, .cost = 1});
  if (tile_count(tile->type) == 1)
    define_as(t, tile, &(held_t){.scalar = element_of(t, tile, first_position(&t->b, tile->type))});
}

void define_by_recipe(translator_t *t, const tile_op_t *op, const definition_t *definition) {
  const tile_value_t *result = op->results.items[0];
  held_t recipe = {.recipe = op, .definition = definition, .cost = 1 + definition->cost};
  bool is_uniform = definition->compute || tile_op_is(op, "broadcast reshape permute");
  LIST_EACH (operand, op->operands) {
    recipe.cost += held(t, *operand)->cost;
    is_uniform &= held(t, *operand)->scalar.ptr != NULL;
  }
  define_as(t, result, &recipe);
  if (is_uniform || tile_count(result->type) == 1) {
    MlirValue scalar = element_of(t, result, first_position(&t->b, result->type));
    define_as(t, result, &(held_t){.scalar = scalar});
  } else if (recipe.cost > MOST_COST || (recipe.cost > CHEAP && result->uses > 1)) {
    define_in_buffer(t, result, spill_tile(t, result));
  }
}
