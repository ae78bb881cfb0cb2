/* Slices, reshapes and outputs that MLIR's fusion and bufferization get wrong. */
#include "lower/guards.h"

#include "nest/nest.h"

#include <mlir-c/Dialect/Linalg.h>

MlirOperation begin_generating(builder_t *b, MlirType type, values_t sizes, value_list_t *indices) {
  value_list_t dynamic = {0};
  for (int d = 0; d < rank_of(type); d++)
    if (mlirShapedTypeIsDynamicDim(type, d)) LIST_PUSH(&dynamic, sizes.items[d]);
  MlirValue empty = build_value(b, "tensor.empty", VALUES_OF(dynamic), type, NO_ATTRS);
  LIST_FREE(&dynamic);
  MlirOperation generic = begin_generic(b, rank_of(type), NO_VALUES, VALUES(empty), false);
  for (int d = 0; d < rank_of(type); d++)
    LIST_PUSH(indices, build_value(b, "linalg.index", NO_VALUES, index_type(b),
                                   ATTRS({"dim", int_attr(b, 64, d)})));
  return generic;
}

/* ---- [extract-slice-unit-dims] [insert-slice-unit-dims] [strided-slice-unit-dims] ----
 * Where a slice drops some dimensions of size 1 and keeps others, patterns disagree on which. So it
 * keeps them all, and a reshape drops them. */

typedef struct {
  MlirType whole;         /* the slice's type with every dimension */
  MlirAttribute grouping; /* of those into the ones that stay */
} unreduced_t;

static bool may_keep_unit_dimension(MlirType part) {
  for (int d = 0; d < rank_of(part); d++)
    if (mlirShapedTypeIsDynamicDim(part, d) || mlirShapedTypeGetDimSize(part, d) == 1) return true;
  return false;
}

static bool find_unreduced(builder_t *b, MlirOperation slice, MlirType part, unreduced_t *out) {
  MlirAttribute sizes = op_attr(slice, "static_sizes");
  int rank = (int)mlirDenseArrayGetNumElements(sizes), kept = 0;
  if (rank == rank_of(part) || !may_keep_unit_dimension(part)) return false;
  int64_t *shape = NEW_ARRAY(int64_t, rank);
  text_t grouping = {0};
  for (int d = 0; d < rank; d++) {
    shape[d] = mlirDenseI64ArrayGetElement(sizes, d);
    bool stays =
        kept < rank_of(part) && (shape[d] != 1 || mlirShapedTypeGetDimSize(part, kept) == 1);
    text_printf(&grouping, "%s%d", d == 0 ? "" : (stays && kept ? "], [" : ", "), d);
    kept += stays;
  }
  out->whole = mlirRankedTensorTypeGet(rank, shape, element_type(part), mlirAttributeGetNull());
  out->grouping = parse_attr(b, "[[%s]]", grouping.data);
  text_free(&grouping);
  free(shape);
  return true;
}

static MlirValue extract_unreduced(builder_t *b, MlirOperation slice) {
  unreduced_t unreduced;
  if (!find_unreduced(b, slice, result_type_of(slice), &unreduced)) return NO_VALUE;
  value_list_t operands = op_operands(slice);
  MlirOperation whole = rebuild_op(b, slice, VALUES_OF(operands), TYPES(unreduced.whole));
  LIST_FREE(&operands);
  return build_value(b, "tensor.collapse_shape", VALUES(op_result(whole, 0)), result_type_of(slice),
                     ATTRS({"reassociation", unreduced.grouping}));
}

static void insert_unreduced(builder_t *b, MlirOperation slice) {
  unreduced_t unreduced;
  MlirValue part = op_operand(slice, 0);
  if (op_is(slice, "tensor.parallel_insert_slice")) *b = builder_before(op_parent(slice));
  if (!find_unreduced(b, slice, type_of(part), &unreduced)) return;
  value_list_t operands = {0};
  LIST_PUSH(&operands, part);
  for (int d = 0; d < rank_of(type_of(part)); d++)
    if (mlirShapedTypeIsDynamicDim(type_of(part), d)) LIST_PUSH(&operands, build_dim(b, part, d));
  mlirOperationSetOperand(
      slice, 0,
      build_value(b, "tensor.expand_shape", VALUES_OF(operands), unreduced.whole,
                  ATTRS({"reassociation", unreduced.grouping},
                        {"static_output_shape", op_attr(slice, "static_sizes")})));
  LIST_FREE(&operands);
}

void guard_slices(MlirOperation module) {
  rewrite_values(module, "tensor.extract_slice", extract_unreduced);
  rewrite_ops(module, "tensor.insert_slice tensor.parallel_insert_slice", insert_unreduced);
}

/* ---- [expand-two-dynamic] [flatten-dynamic-then-multiply] ----
 * MLIR finds an expanded shape by dividing, which it cannot where a group has two unknown sizes. */

static bool has_two_unknowns(MlirOperation reshape, MlirType expanded) {
  MlirAttribute groups = op_attr(reshape, "reassociation");
  for (intptr_t group = 0, d = 0; group < mlirArrayAttrGetNumElements(groups); group++) {
    int unknowns = 0;
    for (intptr_t left = mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, group)); left;
         left--)
      unknowns += mlirShapedTypeIsDynamicDim(expanded, d++);
    if (unknowns > 1) return true;
  }
  return false;
}

static MlirValue expand_by_copying(builder_t *b, MlirOperation expand) {
  MlirType type = result_type_of(expand);
  if (!has_two_unknowns(expand, type)) return NO_VALUE;
  MlirValue source = op_operand(expand, 0);
  MlirAttribute groups = op_attr(expand, "reassociation");
  value_list_t sizes = {0}, indices = {0}, element = {0};
  for (int d = 0, next = 1; d < rank_of(type); d++) {
    int64_t size = mlirDenseI64ArrayGetElement(op_attr(expand, "static_output_shape"), d);
    LIST_PUSH(&sizes, is_dynamic(size) ? op_operand(expand, next++) : ix(b, size));
  }
  builder_t inside = *b;
  MlirOperation generic = begin_generating(&inside, type, VALUES_OF(sizes), &indices);
  *b = builder_before(generic);
  LIST_PUSH(&element, source);
  for (int group = 0, d = 0; group < rank_of(type_of(source)); group++) {
    MlirValue product = ix(b, 1), index = ix(&inside, 0), size = build_dim(b, source, group);
    for (intptr_t left = mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, group)); left;
         left--, d++) {
      product = ix_mul(b, product, sizes.items[d]);
      index = ix_add(&inside, ix_mul(&inside, index, sizes.items[d]), indices.items[d]);
    }
    build_check(b, build_cmpi(b, "eq", size, product), LOCKSTEP_FAULT_NONE,
                "'tensor.expand_shape' got an element count of {a}, but needs {b}", size, product);
    LIST_PUSH(&element, index);
  }
  end_generic(&inside, generic,
              VALUES(build_value(&inside, "tensor.extract", VALUES_OF(element), element_type(type),
                                 NO_ATTRS)));
  LIST_FREE(&sizes);
  LIST_FREE(&indices);
  LIST_FREE(&element);
  return op_result(generic, 0);
}

/* Fusion would move it past its users, and expand their other operands. */
static void veil_collapse(builder_t *b, MlirOperation collapse) {
  if (!has_two_unknowns(collapse, type_of(op_operand(collapse, 0)))) return;
  *b = builder_after(collapse);
  MlirOperation veil = defining_op(build_veil(b, UNTIL_FUSED, VALUES(op_result(collapse, 0))));
  mlirValueReplaceAllUsesExcept(op_result(collapse, 0), op_result(veil, 0), 1, &veil);
}

/* ---- [fill-then-diagonal] [map-reads-outs] ----
 * MLIR takes an output that the body does not read, or that a fill made, to be overwritten whole,
 * and that of a linalg.map never to be read. */

/* It makes those mistakes only where every loop is parallel. */
static void call_all_loops_reductions(const builder_t *b, MlirOperation generic) {
  intptr_t count = mlirAffineMapGetNumDims(operand_map(generic, 0));
  MlirAttribute *kinds = NEW_ARRAY(MlirAttribute, count);
  for (intptr_t i = 0; i < count; i++) kinds[i] = parse_attr(b, "#linalg.iterator_type<reduction>");
  op_set_attr(generic, "iterator_types", mlirArrayAttrGet(b->context, count, kinds));
  free(kinds);
}

static void keep_initial_values(builder_t *b, MlirOperation generic) {
  MlirOperation yield = mlirBlockGetTerminator(op_body(generic));
  int first = operand_count(generic) - result_count(generic);
  *b = builder_before(yield);
  for (int i = 0; i < result_count(generic); i++) {
    MlirValue initial = block_argument(op_body(generic), first + i);
    if (!mlirAffineMapIsProjectedPermutation(operand_map(generic, first + i)))
      call_all_loops_reductions(b, generic);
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
      begin_generic(b, rank_of(result_type_of(map)), (values_t){operands.items, (size_t)inputs},
                    VALUES(operands.items[inputs]), false);
  mlirRegionTakeBody(mlirOperationGetRegion(generic, 0), mlirOperationGetRegion(map, 0));
  LIST_FREE(&operands);
  return op_result(generic, 0);
}

void guard_fusion(MlirOperation module) {
  rewrite_values(module, "linalg.map", generalize_reading_map);
  rewrite_ops(module, "linalg.generic linalg.reduce", keep_initial_values);
  rewrite_values(module, "tensor.expand_shape", expand_by_copying);
  rewrite_ops(module, "tensor.collapse_shape", veil_collapse);
}

void guard_bufferization(MlirOperation module) {
  lift_veils(module, UNTIL_FUSED);
  rewrite_values(module, "tensor.expand_shape", expand_by_copying);
  guard_slices(module);
}
