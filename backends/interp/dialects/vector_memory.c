/* The vector ops that read and write memrefs and tensors. */
#include "interp/dialects/dialects.h"

bool interp_is_enabled(const step_t *s, const array_t *mask, const int64_t *at) {
  return !mask || step_require_defined(s, array_read(s, mask, at), "is used as a mask").bits;
}

static position_t indices_after(const step_t *s, int base) {
  return operand_indices(s, base + 1, operand_shape(s, base)->rank);
}

/* The operands that follow the base and its indices. */
static int after_indices(const step_t *s, int base) {
  return base + 1 + operand_shape(s, base)->rank;
}

/* Wraps, as an index does. */
static void move_by(int64_t *index, int64_t distance) {
  *index = (int64_t)((uint64_t)*index + (uint64_t)distance);
}

/* A vector lies along the last dimensions of its base. Any that the base lacks have size 1. */
static position_t lane_address(const array_t *base, const int64_t *start, int rank,
                               const int64_t *at) {
  position_t address = position_from(start, base->shape.rank);
  for (int d = 1; d <= rank && d <= base->shape.rank; d++)
    move_by(&address.at[base->shape.rank - d], at[rank - d]);
  return address;
}

static void finish_update(const step_t *s, array_t *base) {
  if (results_of(s))
    give_array(s, base);
  else
    array_release(s, base);
}

/* ---- Whole rows ---- */

/* A load may reach past the end, and then says nothing of those lanes. */
void interp_load_vector(const step_t *s, const array_t *memref, const int64_t *start) {
  if (operand_type(s, 0)->lanes.rank) {
    interp_load(s, memref, start);
    return;
  }
  array_t *vector = array_create(s, result_format(s), &result_type(s)->shape, 0);
  FOR_EACH_INDEX (at, &vector->shape) {
    position_t from = lane_address(memref, start, vector->shape.rank, at);
    bool exists = shape_contains(&memref->shape, from.at);
    array_write(s, vector, at,
                exists ? array_read(s, memref, from.at) : poisoned(s, POISON_PAST_THE_END));
  }
  give_array(s, vector);
}

void interp_store_vector(const step_t *s, const array_t *vector, const array_t *memref,
                         const int64_t *start) {
  if (operand_type(s, 1)->lanes.rank) {
    interp_store(s, operand_value(s, 0), memref, start);
    return;
  }
  FOR_EACH_INDEX (at, &vector->shape)
    array_write(s, memref, lane_address(memref, start, vector->shape.rank, at).at,
                array_read(s, vector, at));
}

static void load(const step_t *s) {
  interp_load_vector(s, operand_array(s, 0), indices_after(s, 0).at);
}

static void store(const step_t *s) {
  interp_store_vector(s, operand_array(s, 0), operand_array(s, 1), indices_after(s, 1).at);
}

static void type_cast(const step_t *s) {
  const array_t *source = operand_array(s, 0);
  array_t view = array_dense_view(source->storage, source->format, &result_type(s)->shape);
  view.lanes = shape_count(&result_type(s)->lanes);
  view.base_byte = source->base_byte + source->offset * source->lanes * source->format->bytes;
  give_array(s, array_keep(s, &view));
}

/* ---- Lanes under a mask. The last two operands are the mask, and a vector to pass or store. ----
 */

enum { CONSECUTIVE, COMPRESSED, INDEXED };

/* `earlier` counts the enabled lanes before this one. */
static position_t masked_address(const step_t *s, const int64_t *at, int64_t earlier) {
  const array_t *base = operand_array(s, 0);
  position_t start = indices_after(s, 0);
  if (variant_of(s) == CONSECUTIVE)
    return lane_address(base, start.at, operand_shape(s, operands_of(s) - 1)->rank, at);
  int64_t distance = earlier;
  if (variant_of(s) == INDEXED)
    distance = array_read_index(s, operand_array(s, after_indices(s, 0)), at);
  return lane_address(base, start.at, 1, &distance);
}

static bool lane_is_on(const step_t *s, const int64_t *at) {
  return interp_is_enabled(s, operand_array(s, operands_of(s) - 2), at) &&
         interp_is_enabled(s, s->frame->mask, at);
}

static void load_lanes(const step_t *s) {
  array_t *vector = array_clone(s, operand_array(s, operands_of(s) - 1));
  int64_t earlier = 0;
  FOR_EACH_INDEX (at, &vector->shape)
    if (lane_is_on(s, at))
      array_write(s, vector, at, operand_element(s, 0, masked_address(s, at, earlier++).at));
  give_array(s, vector);
}

/* Where two lanes meet, the later one stays. */
static void store_lanes(const step_t *s) {
  const array_t *vector = operand_array(s, operands_of(s) - 1);
  array_t *base = operand_for_update(s, 0);
  int64_t earlier = 0;
  FOR_EACH_INDEX (at, &vector->shape)
    if (lane_is_on(s, at))
      array_write(s, base, masked_address(s, at, earlier++).at, array_read(s, vector, at));
  finish_update(s, base);
}

/* ---- Transfers ---- */

typedef struct {
  const array_t *base, *mask;
  const shape_t *shape; /* the vector's */
  position_t start;
  const affine_map_t *map;
  integers_t in_bounds;
} transfer_t;

static transfer_t transfer_of(const step_t *s, int base, const shape_t *shape) {
  enum { MASK_GROUP = 3 };
  segment_t mask = node_segment(s->node, MASK_GROUP);
  return (transfer_t){operand_array(s, base),
                      mask.count ? operand_array(s, mask.first) : NULL,
                      shape,
                      indices_after(s, base),
                      node_maps(s->node, "permutation_map"),
                      node_integers(s->node, "in_bounds")};
}

/* False for a lane that is masked off, or outside a dimension that it is allowed to leave. The
 * vector's dimensions past the map's are those of the base's own elements, if they are vectors. */
static bool locate_lane(const step_t *s, const transfer_t *transfer, const int64_t *at,
                        position_t *address, int64_t *lane) {
  const affine_map_t *map = transfer->map;
  bool is_inside = true;
  shape_t in_mask = {0}; /* which has the moving dimensions in the base's order */
  *address = transfer->start;
  for (int d = 0; d < transfer->base->shape.rank; d++)
    for (int v = 0; v < map->result_count; v++) {
      if (map->results[v].kind != AFFINE_INPUT || map->results[v].value != d) continue;
      move_by(&address->at[d], at[v]);
      shape_append(&in_mask, at[v]);
      if (!transfer->in_bounds.items[v] && address->at[d] >= transfer->base->shape.sizes[d])
        is_inside = false;
    }
  *lane = 0;
  for (int v = map->result_count; v < transfer->shape->rank; v++)
    *lane = *lane * transfer->shape->sizes[v] + at[v];
  return is_inside && interp_is_enabled(s, transfer->mask, in_mask.sizes) &&
         interp_is_enabled(s, s->frame->mask, in_mask.sizes);
}

static void transfer_read(const step_t *s) {
  transfer_t transfer = transfer_of(s, 0, &result_type(s)->shape);
  value_t padding = operand_value(s, after_indices(s, 0));
  array_t *vector = array_create(s, result_format(s), transfer.shape, 0);
  FOR_EACH_INDEX (at, transfer.shape) {
    position_t from;
    int64_t lane = 0;
    number_t x = padding.number;
    if (locate_lane(s, &transfer, at, &from, &lane))
      x = array_read_lane(s, transfer.base, from.at, lane);
    else if (padding.array)
      x = array_read_nth(s, padding.array, lane);
    array_write(s, vector, at, x);
  }
  give_array(s, vector);
}

static void transfer_write(const step_t *s) {
  transfer_t transfer = transfer_of(s, 1, operand_shape(s, 0));
  array_t *base = operand_for_update(s, 1);
  FOR_EACH_INDEX (at, transfer.shape) {
    position_t to;
    int64_t lane = 0;
    if (locate_lane(s, &transfer, at, &to, &lane))
      array_write_lane(s, base, to.at, lane, operand_element(s, 0, at));
  }
  finish_update(s, base);
}

const definition_t interp_vector_memory_ops[] = {
    {"vector.load", .run = load},
    {"vector.store", .run = store},
    {"vector.type_cast", .run = type_cast},
    {"vector.maskedload", .run = load_lanes, .variant = CONSECUTIVE},
    {"vector.expandload", .run = load_lanes, .variant = COMPRESSED},
    {"vector.gather", .run = load_lanes, .variant = INDEXED},
    {"vector.maskedstore", .run = store_lanes, .variant = CONSECUTIVE},
    {"vector.compressstore", .run = store_lanes, .variant = COMPRESSED},
    {"vector.scatter", .run = store_lanes, .variant = INDEXED},
    {"vector.transfer_read", .run = transfer_read},
    {"vector.transfer_write", .run = transfer_write},
    {0},
};
