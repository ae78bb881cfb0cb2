/* The tensor ops that upstream bufferizes wrongly or not at all, in terms of others. */
#include "lower/guards.h"

static bool is_empty(MlirValue tensor) {
  return mlirShapedTypeHasStaticShape(type_of(tensor)) && element_count(type_of(tensor)) == 0;
}

/* Upstream bufferizes both into slices, and takes an empty slice at the very end to be out of
 * bounds. */
static MlirValue drop_empty_operands(builder_t *b, MlirOperation op) {
  MlirType type = type_of(op_result(op, 0));
  if (!mlirShapedTypeHasStaticShape(type)) return NO_VALUE;
  if (is_empty(op_result(op, 0))) return build_value(b, "tensor.empty", NO_VALUES, type, NO_ATTRS);
  if (op_is(op, "tensor.pad") && is_empty(op_operand(op, 0))) {
    MlirOperation generate = build_with_regions(b, "tensor.generate", NO_VALUES, TYPES(type),
                                                NO_ATTRS, &(MlirBlock){NULL}, 1);
    mlirRegionTakeBody(mlirOperationGetRegion(generate, 0), mlirOperationGetRegion(op, 0));
    return op_result(generate, 0);
  }
  value_list_t kept = {0};
  for (int i = 0; op_is(op, "tensor.concat") && i < operand_count(op); i++)
    if (!is_empty(op_operand(op, i))) LIST_PUSH(&kept, op_operand(op, i));
  if (kept.count) mlirOperationSetOperands(op, (intptr_t)kept.count, kept.items);
  LIST_FREE(&kept);
  return NO_VALUE;
}

static MlirValue build_extract(builder_t *b, values_t operands) {
  return build_value(b, "tensor.extract", operands, element_type(type_of(operands.items[0])),
                     NO_ATTRS);
}

/* `row` holds the tensor of indices, and all its subscripts but the last. */
static MlirValue build_coordinate(builder_t *b, value_list_t *row, int which) {
  LIST_PUSH(row, ix(b, which));
  MlirValue coordinate = build_extract(b, VALUES_OF(*row));
  row->count--;
  return build_cast(b, "arith.index_cast", coordinate, index_type(b));
}

/* The result has the indices' dimensions but the last, and then the source's. Of those, the
 * gathered ones have size 1, or are all left out. */
static MlirValue gather_by_generating(builder_t *b, MlirOperation gather) {
  MlirValue source = op_operand(gather, 0);
  MlirValue indices = op_operand(gather, 1);
  MlirType type = type_of(op_result(gather, 0));
  MlirAttribute dims = op_attr(gather, "gather_dims");
  int batch = rank_of(type_of(indices)) - 1;
  int rank = rank_of(type_of(source));
  bool keeps_all = rank_of(type) == batch + rank;
  MlirBlock body = ir_create_block(b, NO_TYPES);
  builder_t inside = *b;
  inside.block = body;
  inside.before = NO_OP;
  value_list_t sizes = {0}, row = {0}, element = {0};
  LIST_PUSH(&row, indices);
  LIST_PUSH(&element, source);
  for (int d = 0, next = 0; d < batch + rank; d++) {
    bool gathered = d >= batch && next < mlirDenseArrayGetNumElements(dims) &&
                    mlirDenseI64ArrayGetElement(dims, next) == d - batch;
    if (!gathered && mlirShapedTypeIsDynamicDim(type, argument_count(body)))
      LIST_PUSH(&sizes, d < batch ? build_dim(b, indices, d) : build_dim(b, source, d - batch));
    MlirValue position =
        !gathered || keeps_all ? mlirBlockAddArgument(body, index_type(b), b->location) : NO_VALUE;
    if (gathered) position = build_coordinate(&inside, &row, next++);
    LIST_PUSH(d < batch ? &row : &element, position);
  }
  build_op(&inside, "tensor.yield", VALUES(build_extract(&inside, VALUES_OF(element))), NO_TYPES,
           NO_ATTRS);
  MlirOperation generate =
      build_with_regions(b, "tensor.generate", VALUES_OF(sizes), TYPES(type), NO_ATTRS, &body, 1);
  LIST_FREE(&sizes);
  LIST_FREE(&row);
  LIST_FREE(&element);
  return op_result(generate, 0);
}

/* The mirror of a gather, as loops over the source. */
static MlirValue scatter_in_loops(builder_t *b, MlirOperation scatter) {
  MlirValue source = op_operand(scatter, 0);
  MlirValue result = op_operand(scatter, 1);
  MlirValue indices = op_operand(scatter, 2);
  MlirAttribute dims = op_attr(scatter, "scatter_dims");
  int batch = rank_of(type_of(indices)) - 1;
  int rank = rank_of(type_of(result));
  int depth = rank_of(type_of(source));
  loop_t *loops = NEW_ARRAY(loop_t, depth);
  value_list_t from = {0}, row = {0}, to = {0};
  LIST_PUSH(&from, source);
  LIST_PUSH(&row, indices);
  for (int d = 0; d < depth; d++) {
    loops[d] = ir_begin_for(b, ix(b, 0), build_dim(b, source, d), ix(b, 1), &result, 1);
    LIST_PUSH(&from, loops[d].index);
    if (d < batch) LIST_PUSH(&row, loops[d].index);
  }
  ir_push_values(&to, VALUES(build_extract(b, VALUES_OF(from)), result));
  for (int d = 0, next = 0; d < rank; d++) {
    bool scattered =
        next < mlirDenseArrayGetNumElements(dims) && mlirDenseI64ArrayGetElement(dims, next) == d;
    int dropped = depth == batch + rank ? 0 : next; /* the source may lack the scattered ones */
    LIST_PUSH(&to,
              scattered ? build_coordinate(b, &row, next++) : loops[batch + d - dropped].index);
  }
  result = build_value(b, "tensor.insert", VALUES_OF(to), type_of(result), NO_ATTRS);
  for (int d = depth; d--;) ir_end_for(b, &loops[d], &result);
  free(loops);
  LIST_FREE(&from);
  LIST_FREE(&row);
  LIST_FREE(&to);
  return result;
}

/* TOSA's lowering leaves such casts between unsigned and signless integers. */
static MlirValue bitcast_each_element(builder_t *b, MlirOperation cast) {
  if (operand_count(cast) != 1 || result_count(cast) != 1) return NO_VALUE;
  MlirValue source = op_operand(cast, 0);
  MlirType type = type_of(op_result(cast, 0));
  int bits = ir_bit_width(element_type(type));
  if (!mlirTypeIsARankedTensor(type) || !mlirTypeIsARankedTensor(type_of(source)) || !bits ||
      bits != ir_bit_width(element_type(type_of(source))))
    return NO_VALUE;
  MlirOperation generic = ir_begin_generic(b, rank_of(type), VALUES(source),
                                           VALUES(build_empty_like(b, source, type)), false);
  MlirValue element = block_argument(op_body(generic), 0);
  const MlirType steps[] = {int_type(b, bits), element_type(type)};
  for (size_t i = 0; i < COUNT_OF(steps); i++) {
    bool floats = mlirTypeIsAFloat(type_of(element)) || mlirTypeIsAFloat(steps[i]);
    element = build_cast(b, floats ? "arith.bitcast" : "builtin.unrealized_conversion_cast",
                         element, steps[i]);
  }
  ir_end_generic(b, generic, VALUES(element));
  return op_result(generic, 0);
}

/* Upstream takes a store not to read its operand, and a loaded tensor not to change under a later
 * store. Copies make both harmless. */
static void isolate_stored_globals(MlirOperation module) {
  op_list_t stores = ir_collect_ops(module, "ml_program.global_store");
  op_list_t loads = ir_collect_ops(module, "ml_program.global_load");
  map_t stored = {0};
  LIST_EACH (store, stores) {
    builder_t b = builder_before(*store);
    if (!mlirTypeIsARankedTensor(type_of(op_operand(*store, 0)))) continue;
    mlirOperationSetOperand(*store, 0, build_own_copy(&b, op_operand(*store, 0)));
    map_put(&stored, op_attr(*store, "global").ptr, store);
  }
  LIST_EACH (load, loads) {
    if (!map_get(&stored, op_attr(*load, "global").ptr)) continue;
    builder_t b = builder_before(*load);
    MlirOperation fresh = ir_rebuild_op(&b, *load, NO_VALUES, TYPES(type_of(op_result(*load, 0))));
    ir_replace_op(*load, VALUES(build_own_copy(&b, op_result(fresh, 0))));
  }
  map_free(&stored);
  LIST_FREE(&stores);
  LIST_FREE(&loads);
}

/* A tensor is a value, so it does not matter where it is built. Upstream refuses a destination that
 * it may not overwrite. */
static MlirValue materialize_anywhere(builder_t *b, MlirOperation op) {
  if (!result_count(op)) return NO_VALUE;
  return build_cast(b, "tensor.cast", op_operand(op, 0), type_of(op_result(op, 0)));
}

/* [to-tensor-then-store] Upstream takes only a tensor that is promised to be its memref's one view,
 * and reads the memref when the tensor is used. A copy is such a tensor, and is made now. */
static MlirValue read_memref_now(builder_t *b, MlirOperation to_tensor) {
  MlirType type = type_of(op_result(to_tensor, 0));
  bool is_safe = op_has_attr(to_tensor, "restrict") &&
                 !ir_may_be_written(ir_memory_root(op_operand(to_tensor, 0)));
  if (is_safe || !mlirTypeIsARankedTensor(type)) return NO_VALUE;
  return build_own_copy(b, build_value(b, op_name(to_tensor), VALUES(op_operand(to_tensor, 0)),
                                       type, ATTRS({"restrict", unit_attr(b)})));
}

static MlirValue leave_unwritten(builder_t *b, MlirOperation poison) {
  MlirType type = type_of(op_result(poison, 0));
  if (!mlirTypeIsARankedTensor(type) || !mlirShapedTypeHasStaticShape(type)) return NO_VALUE;
  return build_value(b, "tensor.empty", NO_VALUES, type, NO_ATTRS);
}

void lower_tensor_ops(MlirOperation module) {
  rewrite_values(module, "ub.poison", leave_unwritten);
  rewrite_values(module, "bufferization.to_tensor", read_memref_now);
  rewrite_values(module, "bufferization.materialize_in_destination", materialize_anywhere);
  isolate_stored_globals(module);
  rewrite_values(module, "tensor.pad tensor.concat", drop_empty_operands);
  rewrite_values(module, "tensor.gather", gather_by_generating);
  rewrite_values(module, "tensor.scatter", scatter_in_loops);
  rewrite_values(module, "tensor.bitcast builtin.unrealized_conversion_cast", bitcast_each_element);
}
