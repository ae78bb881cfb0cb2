/* Reshapes and outputs that MLIR's fusion and bufferization get wrong. */
#include "lower/guards.h"

#include "nest/nest.h"

MlirOperation lower_begin_generating(builder_t *b, MlirType type, values_t sizes,
                                     value_list_t *indices) {
  value_list_t dynamic = {0};
  for (int d = 0; d < rank_of(type); d++)
    if (mlirShapedTypeIsDynamicDim(type, d)) LIST_PUSH(&dynamic, sizes.items[d]);
  MlirValue empty = build_value(b, "tensor.empty", VALUES_OF(dynamic), type, NO_ATTRS);
  LIST_FREE(&dynamic);
  MlirOperation generic = ir_begin_generic(b, rank_of(type), NO_VALUES, VALUES(empty), false);
  for (int d = 0; d < rank_of(type); d++)
    LIST_PUSH(indices, build_value(b, "linalg.index", NO_VALUES, index_type(b),
                                   ATTRS({"dim", int_attr(b, 64, d)})));
  return generic;
}

/* ---- [expand-two-dynamic] [flatten-dynamic-then-multiply] ----
 * MLIR finds an expanded shape by dividing, which it cannot where a group has two unknown sizes. */

intptr_t lower_group_length(MlirOperation reshape, intptr_t group) {
  return mlirArrayAttrGetNumElements(
      mlirArrayAttrGetElement(op_attr(reshape, "reassociation"), group));
}

bool lower_has_two_unknowns(MlirOperation reshape, MlirType expanded) {
  intptr_t groups = mlirArrayAttrGetNumElements(op_attr(reshape, "reassociation"));
  for (intptr_t group = 0, d = 0; group < groups; group++) {
    int unknowns = 0;
    for (intptr_t left = lower_group_length(reshape, group); left; left--)
      unknowns += mlirShapedTypeIsDynamicDim(expanded, d++);
    if (unknowns > 1) return true;
  }
  return false;
}

value_list_t build_expanded_sizes(builder_t *b, MlirOperation expand) {
  MlirValue source = op_operand(expand, 0);
  value_list_t sizes = {0};
  for (int group = 0, next = 1; group < rank_of(type_of(source)); group++) {
    MlirValue product = ix(b, 1);
    MlirValue whole = build_dim(b, source, group);
    for (intptr_t left = lower_group_length(expand, group); left; left--) {
      int64_t size = mlirDenseI64ArrayGetElement(op_attr(expand, "static_output_shape"),
                                                 (intptr_t)sizes.count);
      LIST_PUSH(&sizes, is_dynamic(size) ? op_operand(expand, next++) : ix(b, size));
      product = ix_mul(b, product, sizes.items[sizes.count - 1]);
    }
    if (!is_in_kernel(expand))
      build_check(b, build_cmpi(b, "eq", whole, product), LOCKSTEP_FAULT_NONE,
                  "'expand_shape' got an element count of {a}, but needs {b}", whole, product);
  }
  return sizes;
}

static MlirValue expand_by_copying(builder_t *b, MlirOperation expand) {
  MlirType type = result_type_of(expand);
  if (!lower_has_two_unknowns(expand, type)) return NO_VALUE;
  value_list_t sizes = build_expanded_sizes(b, expand), indices = {0}, element = {0};
  MlirOperation generic = lower_begin_generating(b, type, VALUES_OF(sizes), &indices);
  LIST_PUSH(&element, op_operand(expand, 0));
  for (int group = 0, d = 0; group < rank_of(type_of(op_operand(expand, 0))); group++) {
    MlirValue index = ix(b, 0);
    for (intptr_t left = lower_group_length(expand, group); left; left--, d++)
      index = ix_add(b, ix_mul(b, index, sizes.items[d]), indices.items[d]);
    LIST_PUSH(&element, index);
  }
  ir_end_generic(
      b, generic,
      VALUES(build_value(b, "tensor.extract", VALUES_OF(element), element_type(type), NO_ATTRS)));
  LIST_FREE(&sizes);
  LIST_FREE(&indices);
  LIST_FREE(&element);
  return op_result(generic, 0);
}

static void keep_from_fusion(builder_t *b, MlirOperation op) {
  *b = builder_after(op);
  for (int i = 0; i < result_count(op); i++) {
    MlirOperation veil = defining_op(build_veil(b, UNTIL_FUSED, VALUES(op_result(op, i))));
    mlirValueReplaceAllUsesExcept(op_result(op, i), op_result(veil, 0), 1, &veil);
  }
}

/* Fusion would move it past its users, and expand their other operands. */
static void veil_collapse(builder_t *b, MlirOperation collapse) {
  if (lower_has_two_unknowns(collapse, type_of(op_operand(collapse, 0))))
    keep_from_fusion(b, collapse);
}

/* ---- [generate-reads-memory] [fuse-side-effect] ----
 * A body is moved to where its tensor is read, and repeated there, whatever else it does. */

static bool has_effect(MlirOperation op) {
  if (op_is(op, "func.call")) return !op_is_check(op) && !op_calls_pure_function(op);
  for (int i = 0; i < operand_count(op); i++)
    if (is_memref(type_of(op_operand(op, i))) && !op_is_pure(op)) return true;
  return op_is_any(op, "vector.print llvm.call func.call_indirect");
}

static void veil_if_it_has_effects(builder_t *b, MlirOperation op) {
  if (result_count(op) && ir_find_op(op, has_effect).ptr) keep_from_fusion(b, op);
}

/* ---- [fill-then-diagonal] [map-reads-outs] ----
 * MLIR takes an output that the body does not read, or that a fill made, to be overwritten whole,
 * and that of a linalg.map never to be read. */

/* It makes those mistakes only where every loop is parallel. */
static void call_all_loops_reductions(const builder_t *b, MlirOperation generic) {
  intptr_t count = mlirAffineMapGetNumDims(operand_map(generic, 0));
  MlirAttribute *kinds = NEW_ARRAY(MlirAttribute, count);
  for (intptr_t i = 0; i < count; i++)
    kinds[i] = ir_parse_attr(b, "#linalg.iterator_type<reduction>");
  op_set_attr(generic, "iterator_types", mlirArrayAttrGet(b->context, count, kinds));
  free(kinds);
}

static bool has_only_parallel_loops(MlirOperation op) {
  if (!op_is(op, "linalg.generic")) return false;
  MlirAttribute kinds = op_attr(op, "iterator_types");
  builder_t b = builder_before(op);
  MlirAttribute parallel = ir_parse_attr(&b, "#linalg.iterator_type<parallel>");
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(kinds); i++)
    if (!mlirAttributeEqual(mlirArrayAttrGetElement(kinds, i), parallel)) return false;
  return true;
}

/* Then no element is written, also of an output that has some. */
static bool may_have_no_round(MlirOperation generic) {
  for (int i = 0; i < operand_count(generic); i++) {
    MlirType type = type_of(op_operand(generic, i));
    if (is_buffer(type) && (!mlirShapedTypeHasStaticShape(type) || !element_count(type)))
      return true;
  }
  return false;
}

static bool may_be_written_in_part(MlirOperation generic, int output) {
  MlirAffineMap map = operand_map(generic, output);
  if (!mlirAffineMapIsProjectedPermutation(map)) return true;
  return !mlirAffineMapIsPermutation(map) && has_only_parallel_loops(generic) &&
         may_have_no_round(generic);
}

static void keep_initial_values(builder_t *b, MlirOperation generic) {
  MlirOperation yield = mlirBlockGetTerminator(op_body(generic));
  int first = operand_count(generic) - result_count(generic);
  *b = builder_before(yield);
  for (int i = 0; i < result_count(generic); i++) {
    MlirValue initial = block_argument(op_body(generic), first + i);
    if (may_be_written_in_part(generic, first + i)) call_all_loops_reductions(b, generic);
    if (!value_is_used(initial) && !mlirAffineMapIsPermutation(operand_map(generic, first + i)))
      mlirOperationSetOperand(
          yield, i, build_veil(b, UNTIL_BUFFERIZED, VALUES(op_operand(yield, i), initial)));
  }
}

static MlirValue generalize_reading_map(builder_t *b, MlirOperation map) {
  int inputs = operand_count(map) - 1;
  if (!result_count(map) || argument_count(op_body(map)) <= inputs ||
      !value_is_used(block_argument(op_body(map), inputs)))
    return NO_VALUE;
  value_list_t operands = op_operands(map);
  MlirOperation generic =
      ir_begin_generic(b, rank_of(result_type_of(map)), (values_t){operands.items, (size_t)inputs},
                       VALUES(operands.items[inputs]), false);
  mlirRegionTakeBody(mlirOperationGetRegion(generic, 0), mlirOperationGetRegion(map, 0));
  LIST_FREE(&operands);
  return op_result(generic, 0);
}

/* ---- [unit-window] ----
 * Without its loop of one round, an index such as 2 i + k is a lone k. MLIR then takes the loop's
 * length from that operand, which may be longer than the window needs. */

/* The length of a dynamic loop is left as it was. */
static void find_static_lengths(MlirOperation generic, int64_t *lengths) {
  for (int i = 0; i < operand_count(generic); i++)
    for (intptr_t r = 0; r < mlirAffineMapGetNumResults(operand_map(generic, i)); r++) {
      MlirAffineExpr index = mlirAffineMapGetResult(operand_map(generic, i), r);
      int64_t size = mlirShapedTypeGetDimSize(type_of(op_operand(generic, i)), r);
      if (mlirAffineExprIsADim(index) && !is_dynamic(size))
        lengths[mlirAffineDimExprGetPosition(index)] = size;
    }
}

static bool has_loose_window(MlirOperation generic) {
  if (!op_is(generic, "linalg.generic") || !operand_count(generic)) return false;
  MlirContext context = mlirOperationGetContext(generic);
  intptr_t loops = mlirAffineMapGetNumDims(operand_map(generic, 0));
  int64_t *lengths = NEW_ARRAY(int64_t, loops);
  MlirAffineExpr *kept = NEW_ARRAY(MlirAffineExpr, loops);
  find_static_lengths(generic, lengths);
  for (intptr_t loop = 0; loop < loops; loop++)
    kept[loop] = lengths[loop] == 1 ? mlirAffineConstantExprGet(context, 0)
                                    : mlirAffineDimExprGet(context, loop);
  MlirAffineMap folding = mlirAffineMapGet(context, loops, 0, loops, kept);
  bool is_loose = false;
  for (int i = 0; i < operand_count(generic); i++)
    for (intptr_t r = 0; r < mlirAffineMapGetNumResults(operand_map(generic, i)); r++) {
      MlirAffineExpr index = mlirAffineMapGetResult(operand_map(generic, i), r);
      if (mlirAffineExprIsADim(index)) continue;
      index = mlirSimplifyAffineExpr(mlirAffineExprCompose(index, folding), (uint32_t)loops, 0);
      if (!mlirAffineExprIsADim(index)) continue;
      int64_t size = mlirShapedTypeGetDimSize(type_of(op_operand(generic, i)), r);
      is_loose |= is_dynamic(size) || size != lengths[mlirAffineDimExprGetPosition(index)];
    }
  free(lengths);
  free(kept);
  return is_loose;
}

bool lower_can_fold_unit_loops(MlirOperation module) {
  return !ir_find_op(module, has_loose_window).ptr;
}

/* ---- [loop-changes-size] ----
 * A tensor that a loop carries is taken to keep the size that a cast shows it to start with. */

/* The tensor that an op updates to make this one, or null. */
static MlirValue destination_of(MlirValue value) {
  MlirOperation op = defining_op(value);
  if (op_is_any(op, "tensor.insert tensor.insert_slice vector.transfer_write"))
    return op_operand(op, 1);
  if (!op.ptr || op_is_any(op, "linalg.pack linalg.unpack") ||
      !(op_in_dialects(op, "linalg") || op_is_any(op, "scf.for scf.forall")))
    return NO_VALUE;
  int result = (int)mlirOpResultGetResultNumber(value);
  return op_operand(op, operand_count(op) - result_count(op) + result);
}

static void hide_starting_sizes(builder_t *b, MlirOperation loop) {
  MlirOperation yield = mlirBlockGetTerminator(op_body(loop));
  for (int i = 0; i < result_count(loop); i++) {
    MlirValue carried = block_argument(op_body(loop), 1 + i);
    if (!mlirTypeIsATensor(type_of(carried)) || mlirShapedTypeHasStaticShape(type_of(carried)))
      continue;
    MlirValue source = op_operand(yield, i);
    while (source.ptr && !same_value(source, carried)) source = destination_of(source);
    int start = operand_count(loop) - result_count(loop) + i;
    if (!source.ptr)
      mlirOperationSetOperand(loop, start,
                              build_veil(b, UNTIL_FUSED, VALUES(op_operand(loop, start))));
  }
}

void guard_fusion(MlirOperation module) {
  lower_rewrite_ops(module, "scf.for", hide_starting_sizes);
  rewrite_values(module, "linalg.map", generalize_reading_map);
  lower_rewrite_ops(module, "linalg.generic linalg.reduce", keep_initial_values);
  rewrite_values(module, "tensor.expand_shape", expand_by_copying);
  lower_rewrite_ops(module, "tensor.collapse_shape", veil_collapse);
  lower_rewrite_ops(module, "tensor.generate tensor.pad linalg.generic linalg.map linalg.reduce",
                    veil_if_it_has_effects);
}

void guard_bufferization(MlirOperation module) {
  guard_lift_veils(module, UNTIL_FUSED);
  rewrite_values(module, "tensor.expand_shape", expand_by_copying);
  guard_slices(module);
  guard_aliases(module);
}
