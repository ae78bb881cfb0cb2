/* Where a slice drops some dimensions of size 1 and keeps others, patterns disagree on which. So it
 * keeps them all, and a reshape drops them.
 *
 * [extract-slice-unit-dims] [insert-slice-unit-dims] [strided-slice-unit-dims] */
#include "lower/guards.h"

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
    if (d > 0) text_printf(&grouping, stays && kept ? "], [" : ", ");
    text_printf(&grouping, "%d", d);
    kept += stays;
  }
  out->whole = mlirRankedTensorTypeGet(rank, shape, element_type(part), mlirAttributeGetNull());
  out->grouping = ir_parse_attr(b, "[[%s]]", grouping.data);
  text_free(&grouping);
  free(shape);
  return true;
}

static MlirValue extract_unreduced(builder_t *b, MlirOperation slice) {
  unreduced_t unreduced;
  if (!find_unreduced(b, slice, result_type_of(slice), &unreduced)) return NO_VALUE;
  value_list_t operands = op_operands(slice);
  MlirOperation whole = ir_rebuild_op(b, slice, VALUES_OF(operands), TYPES(unreduced.whole));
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

static int64_t product_if_known(int64_t a, mixed_t b) {
  return is_dynamic(a) || b.value.ptr ? mlirShapedTypeGetDynamicSize() : a * b.constant;
}

static MlirType unreduced_subview_type(builder_t *b, MlirOperation subview) {
  MlirType source = type_of(op_operand(subview, 0));
  int rank = rank_of(source);
  int64_t *sizes = NEW_ARRAY(int64_t, 2 * rank);
  int64_t *strides = sizes + rank;
  int64_t offset = 0;
  int64_t unused = 0;
  mlirMemRefTypeGetStridesAndOffset(result_type_of(subview), strides, &offset);
  mlirMemRefTypeGetStridesAndOffset(source, strides, &unused);
  for (int d = 0; d < rank; d++) {
    sizes[d] = product_if_known(1, ir_subview_part(subview, SUBVIEW_SIZES, d));
    strides[d] = product_if_known(strides[d], ir_subview_part(subview, SUBVIEW_STRIDES, d));
  }
  MlirType type = mlirMemRefTypeGet(element_type(source), rank, sizes,
                                    mlirStridedLayoutAttrGet(b->context, offset, rank, strides),
                                    mlirMemRefTypeGetMemorySpace(source));
  free(sizes);
  return type;
}

/* A list that is static where the type is. The operands get the rest. */
static MlirAttribute mix_list(builder_t *b, const int64_t *known, const MlirValue *values,
                              int count, value_list_t *operands, int32_t *out_added) {
  for (int i = 0; i < count; i++) {
    if (!is_dynamic(known[i])) continue;
    LIST_PUSH(operands, values[i]);
    ++*out_added;
  }
  return mlirDenseI64ArrayGet(b->context, count, known);
}

static bool keeps_unit_dimension(MlirOperation subview) {
  int rank = rank_of(type_of(op_operand(subview, 0))), units = 0;
  for (int d = 0; d < rank; d++) {
    mixed_t size = ir_subview_part(subview, SUBVIEW_SIZES, d);
    units += size.value.ptr ? ir_is_constant(size.value, 1) : size.constant == 1;
  }
  int dropped = rank - rank_of(result_type_of(subview));
  return dropped && units > dropped;
}

/* The layout has a size and a stride for each of the type's dimensions. */
static MlirValue build_reinterpreted(builder_t *b, MlirType type, const layout_t *layout) {
  int rank = rank_of(type);
  int64_t *sizes = NEW_ARRAY(int64_t, 2 * rank);
  int64_t *strides = sizes + rank;
  int64_t offset = 0;
  mlirMemRefTypeGetStridesAndOffset(type, strides, &offset);
  for (int d = 0; d < rank; d++) sizes[d] = mlirShapedTypeGetDimSize(type, d);
  value_list_t operands = {0};
  LIST_PUSH(&operands, layout->base);
  int32_t added[3] = {0};
  attr_t offsets = {"static_offsets",
                    mix_list(b, &offset, &layout->offset, 1, &operands, &added[0])};
  attr_t shape = {"static_sizes",
                  mix_list(b, sizes, layout->sizes.items, rank, &operands, &added[1])};
  attr_t steps = {"static_strides",
                  mix_list(b, strides, layout->strides.items, rank, &operands, &added[2])};
  MlirValue view =
      build_value(b, "memref.reinterpret_cast", VALUES_OF(operands), type,
                  ATTRS(offsets, shape, steps, SEGMENTS(b, 1, added[0], added[1], added[2])));
  free(sizes);
  LIST_FREE(&operands);
  return view;
}

/* A view has no reshape that keeps its type, so the one with all dimensions is reinterpreted. */
static MlirValue view_unreduced(builder_t *b, MlirOperation subview) {
  if (!keeps_unit_dimension(subview) || is_in_kernel(subview)) return NO_VALUE;
  MlirType type = result_type_of(subview);
  MlirType whole = unreduced_subview_type(b, subview);
  value_list_t operands = op_operands(subview);
  layout_t layout =
      build_layout(b, op_result(ir_rebuild_op(b, subview, VALUES_OF(operands), TYPES(whole)), 0));
  for (int d = 0, kept = 0; d < rank_of(whole) && kept < rank_of(type); d++) {
    if (mlirShapedTypeGetDimSize(whole, d) != mlirShapedTypeGetDimSize(type, kept)) continue;
    layout.sizes.items[kept] = layout.sizes.items[d];
    layout.strides.items[kept++] = layout.strides.items[d];
  }
  MlirValue view = build_reinterpreted(b, type, &layout);
  layout_free(&layout);
  LIST_FREE(&operands);
  return view;
}

/* [expand-two-dynamic] */
static MlirValue expand_by_reinterpreting(builder_t *b, MlirOperation expand) {
  MlirType type = result_type_of(expand);
  if (!lower_has_two_unknowns(expand, type)) return NO_VALUE;
  layout_t source = build_layout(b, op_operand(expand, 0));
  layout_t layout = {source.base, source.offset, build_expanded_sizes(b, expand), {0}};
  ir_push_values(&layout.strides, VALUES_OF(layout.sizes));
  for (int group = (int)source.sizes.count - 1, d = rank_of(type) - 1; group >= 0; group--) {
    MlirValue stride = source.strides.items[group];
    for (intptr_t left = lower_group_length(expand, group); left; left--, d--) {
      layout.strides.items[d] = stride;
      stride = ix_mul(b, stride, layout.sizes.items[d]);
    }
  }
  MlirValue view = build_reinterpreted(b, type, &layout);
  layout_free(&source);
  layout_free(&layout);
  return view;
}

static bool may_end_in_unit_dimension(MlirOperation collapse) {
  MlirType source = type_of(op_operand(collapse, 0));
  for (int d = 0; d < rank_of(source); d++)
    if (mlirShapedTypeIsDynamicDim(source, d)) return !ir_has_identity_layout(source);
  return false;
}

/* [collapse-unit-stride] A group steps as its innermost dimension does that has several elements.
 * Upstream knows of a size of 1 only from the type. */
static MlirValue collapse_by_reinterpreting(builder_t *b, MlirOperation collapse) {
  if (!may_end_in_unit_dimension(collapse)) return NO_VALUE;
  MlirType type = result_type_of(collapse);
  layout_t source = build_layout(b, op_operand(collapse, 0));
  layout_t layout = {.base = source.base, .offset = source.offset};
  for (int group = 0, d = 0; group < rank_of(type); group++) {
    MlirValue size = ix(b, 1), stride = source.strides.items[d];
    for (intptr_t left = lower_group_length(collapse, group); left; left--, d++) {
      size = ix_mul(b, size, source.sizes.items[d]);
      stride =
          build_select(b, ix_equals(b, source.sizes.items[d], 1), stride, source.strides.items[d]);
    }
    LIST_PUSH(&layout.sizes, size);
    LIST_PUSH(&layout.strides, stride);
  }
  MlirValue view = build_reinterpreted(b, type, &layout);
  layout_free(&source);
  layout_free(&layout);
  return view;
}

void guard_slices(MlirOperation module) {
  rewrite_values(module, "memref.collapse_shape", collapse_by_reinterpreting);
  rewrite_values(module, "memref.expand_shape", expand_by_reinterpreting);
  rewrite_values(module, "memref.subview", view_unreduced);
  rewrite_values(module, "tensor.extract_slice", extract_unreduced);
  lower_rewrite_ops(module, "tensor.insert_slice tensor.parallel_insert_slice", insert_unreduced);
}
