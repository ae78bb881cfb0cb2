/* linalg.pack and linalg.unpack, element by element. Upstream lowers them only with static tiles.
 *
 * A packed tensor has the plain one's dimensions, counted in tiles and permuted, and then one for
 * the inside of each tile. */
#include "lower/guards.h"

static int list_length(MlirOperation op, const char *name) {
  return op_has_attr(op, name) ? (int)mlirDenseArrayGetNumElements(op_attr(op, name)) : 0;
}

/* The plain dimension that an outer one of the packed tensor counts. */
static int64_t outer_dimension(MlirOperation op, int d) {
  if (!list_length(op, "outer_dims_perm")) return d;
  return mlirDenseI64ArrayGetElement(op_attr(op, "outer_dims_perm"), d);
}

static int64_t tiled_dimension(MlirOperation op, int tile) {
  return mlirDenseI64ArrayGetElement(op_attr(op, "inner_dims_pos"), tile);
}

static MlirValue build_element(builder_t *b, MlirValue tensor, const value_list_t *indices) {
  value_list_t operands = {0};
  LIST_PUSH(&operands, tensor);
  ir_push_values(&operands, VALUES_OF(*indices));
  MlirValue element = build_value(b, "tensor.extract", VALUES_OF(operands),
                                  element_type(type_of(tensor)), NO_ATTRS);
  LIST_FREE(&operands);
  return element;
}

static MlirValue build_packed(builder_t *b, MlirOperation op, const value_list_t *at,
                              const MlirValue *tiles) {
  enum { PADDING = 2 };
  MlirValue source = op_operand(op, 0);
  MlirValue is_inside = build_bool(b, true);
  int rank = rank_of(type_of(source));
  value_list_t from = {0};
  ir_push_values(&from, (values_t){at->items, (size_t)rank});
  for (int d = 0; d < rank; d++) from.items[outer_dimension(op, d)] = at->items[d];
  for (int tile = 0; tile < list_length(op, "inner_dims_pos"); tile++) {
    int d = (int)tiled_dimension(op, tile);
    from.items[d] = ix_add(b, ix_mul(b, from.items[d], tiles[tile]), at->items[rank + tile]);
    is_inside = build_and(b, is_inside, ix_less(b, from.items[d], build_dim(b, source, d)));
  }
  MlirValue element = NO_VALUE;
  if (op_segment(op, PADDING).count) {
    branch_t branch = ir_begin_if(b, is_inside);
    ir_begin_else(b, &branch, VALUES(build_element(b, source, &from)));
    element = op_operand(op, PADDING);
    ir_end_if(b, &branch, &element, 1);
  } else {
    element = build_element(b, source, &from);
  }
  LIST_FREE(&from);
  return element;
}

static MlirValue build_unpacked(builder_t *b, MlirOperation op, value_list_t *at,
                                const MlirValue *tiles) {
  value_list_t from = {0};
  ir_push_values(&from, VALUES_OF(*at));
  for (int tile = 0; tile < list_length(op, "inner_dims_pos"); tile++) {
    MlirValue *index = &at->items[tiled_dimension(op, tile)];
    LIST_PUSH(&from, ix_rem(b, *index, tiles[tile]));
    *index = ix_div(b, *index, tiles[tile]);
  }
  for (size_t d = 0; d < at->count; d++) from.items[d] = at->items[outer_dimension(op, (int)d)];
  MlirValue element = build_element(b, op_operand(op, 0), &from);
  LIST_FREE(&from);
  return element;
}

static bool is_static(MlirValue tensor) { return mlirShapedTypeHasStaticShape(type_of(tensor)); }

/* Static ones are left to upstream, whose pad and transpose make faster code. */
static MlirValue pack_by_element(builder_t *b, MlirOperation op) {
  if (!result_count(op) || (is_static(op_operand(op, 0)) && is_static(op_operand(op, 1))))
    return NO_VALUE;
  bool packs = op_is(op, "linalg.pack");
  int count = list_length(op, "inner_dims_pos");
  value_list_t sizes = build_sizes(b, op_operand(op, 1)), at = {0};
  value_list_t packed = build_sizes(b, op_operand(op, packs ? 1 : 0));
  const MlirValue *tiles = packed.items + packed.count - count;
  MlirOperation generic = lower_begin_generating(b, result_type_of(op), VALUES_OF(sizes), &at);
  ir_end_generic(
      b, generic,
      VALUES(packs ? build_packed(b, op, &at, tiles) : build_unpacked(b, op, &at, tiles)));
  LIST_FREE(&sizes);
  LIST_FREE(&packed);
  LIST_FREE(&at);
  return op_result(generic, 0);
}

/* [unpack-like-slice] The script turns off upstream's shortcut for a single tile. */
lockstep_status_t lower_packing(MlirOperation module, lockstep_error_t *error) {
  rewrite_values(module, "linalg.pack linalg.unpack", pack_by_element);
  if (!ir_contains_op(module, "linalg.pack linalg.unpack")) return LOCKSTEP_OK;
  return run_transform(module, scripts_mlir, "lower_packing", error);
}
