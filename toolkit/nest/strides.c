/* From indexing maps to strides, and from points to elements.
 *
 * An indexing map is linear, and so is a strided layout. Together they give an element's place as
 * an offset plus a stride for each loop. Two neighbouring loops then merge (are coalesced) if, for
 * every access, the outer stride is the inner stride times the inner extent. Sizes may be dynamic,
 * so that is decided on products of SSA values. */
#include "nest/nest.h"

void nest_build_loop_extents(builder_t *b, MlirOperation linalg, MlirValue *extents) {
  intptr_t loops = mlirAffineMapGetNumDims(operand_map(linalg, 0));
  for (intptr_t loop = 0; loop < loops; loop++) extents[loop] = NO_VALUE;
  /* Static sizes first, since they let more fold. */
  for (int dynamic = 0; dynamic < 2; dynamic++)
    for (int i = 0; i < operand_count(linalg); i++) {
      MlirValue operand = op_operand(linalg, i);
      MlirAffineMap map = operand_map(linalg, i);
      for (int r = 0; is_buffer(type_of(operand)) && r < rank_of(type_of(operand)); r++) {
        MlirAffineExpr expr = mlirAffineMapGetResult(map, r);
        if (!mlirAffineExprIsADim(expr) ||
            mlirShapedTypeIsDynamicDim(type_of(operand), r) != dynamic)
          continue;
        MlirValue *extent = &extents[mlirAffineDimExprGetPosition(expr)];
        if (!extent->ptr) *extent = build_dim(b, operand, r);
      }
    }
}

/* Adds scale * expr to the access. */
static void add_term(builder_t *b, access_t *access, MlirAffineExpr expr, MlirValue scale) {
  if (mlirAffineExprIsAConstant(expr)) {
    access->offset =
        ix_add(b, access->offset, ix_times(b, scale, mlirAffineConstantExprGetValue(expr)));
  } else if (mlirAffineExprIsADim(expr)) {
    MlirValue *stride = &access->strides[mlirAffineDimExprGetPosition(expr)];
    *stride = ix_add(b, *stride, scale);
  } else if (mlirAffineExprIsAMul(expr)) {
    int64_t factor = mlirAffineConstantExprGetValue(mlirAffineBinaryOpExprGetRHS(expr));
    add_term(b, access, mlirAffineBinaryOpExprGetLHS(expr), ix_times(b, scale, factor));
  } else {
    add_term(b, access, mlirAffineBinaryOpExprGetLHS(expr), scale);
    add_term(b, access, mlirAffineBinaryOpExprGetRHS(expr), scale);
  }
}

static void prepare_access(builder_t *b, const nest_t *nest, access_t *access) {
  access->offset = ix(b, 0);
  for (int loop = 0; loop < NEST_MAX_RANK; loop++) access->strides[loop] = access->offset;
  if (!access->memref.ptr) {
    add_term(b, access, mlirAffineMapGetResult(access->map, 0), ix(b, 1));
    return;
  }
  layout_t layout = build_layout(b, access->memref);
  bool dense = ir_has_identity_layout(type_of(access->memref));
  MlirValue dense_stride = ix(b, 1);
  MlirValue end = ix_plus(b, layout.offset, 1); /* past the highest element */
  access->offset = layout.offset;
  for (size_t d = layout.sizes.count; d-- > 0;) {
    MlirAffineExpr expr = mlirAffineMapGetResult(access->map, (intptr_t)d);
    /* Strides made of the loops' own extents show which loops merge. */
    MlirValue size = mlirAffineExprIsADim(expr) ? nest->extents[mlirAffineDimExprGetPosition(expr)]
                                                : layout.sizes.items[d];
    MlirValue stride = dense ? dense_stride : layout.strides.items[d];
    add_term(b, access, expr, stride);
    dense_stride = ix_mul(b, dense_stride, size);
    end = ix_add(b, end, ix_max(b, ix(b, 0), ix_mul(b, ix_plus(b, size, -1), stride)));
  }
  access->flat = build_flat_view(b, layout.base, dense ? dense_stride : end);
  layout_free(&layout);
  MlirOperation view = defining_op(access->memref);
  access->overhangs = view.ptr && op_has_attr(view, OVERHANG_ATTR);
  if (!access->overhangs) return;
  MlirValue source = op_operand(view, 0);
  access->offset = ix(b, op_int_attr(view, OVERHANG_ATTR, 0));
  access->flat = build_flat_view(b, source, ix(b, element_count(type_of(source))));
}

typedef struct {
  uint64_t constant;
  value_list_t factors;
} product_t;

static void multiply(product_t *product, MlirValue value) {
  int64_t known = 0;
  if (constant_int(value, &known)) {
    product->constant *= (uint64_t)known;
  } else if (op_is(defining_op(value), "arith.muli")) {
    multiply(product, op_operand(defining_op(value), 0));
    multiply(product, op_operand(defining_op(value), 1));
  } else {
    LIST_PUSH(&product->factors, value);
  }
}

/* Whether `value` is x * y: the same constant, and the same other factors in any order. */
static bool is_product_of(MlirValue value, MlirValue x, MlirValue y) {
  product_t left = {.constant = 1}, right = {.constant = 1};
  multiply(&left, value);
  multiply(&right, x);
  multiply(&right, y);
  size_t matched = 0;
  LIST_EACH (mine, left.factors)
    LIST_EACH (theirs, right.factors)
      if (same_value(*mine, *theirs)) {
        *theirs = NO_VALUE;
        matched++;
        break;
      }
  bool equal =
      left.constant == right.constant &&
      (!left.constant || (matched == left.factors.count && matched == right.factors.count));
  LIST_FREE(&left.factors);
  LIST_FREE(&right.factors);
  return equal;
}

static void remove_loop(nest_t *nest, int loop) {
  size_t bytes = (size_t)(nest->rank - loop - 1) * sizeof(MlirValue);
  memmove(&nest->extents[loop], &nest->extents[loop + 1], bytes);
  LIST_EACH (access, nest->accesses)
    memmove(&access->strides[loop], &access->strides[loop + 1], bytes);
  nest->parallel_rank -= loop < nest->parallel_rank;
  nest->rank--;
}

static void insert_unit_loop(builder_t *b, nest_t *nest) {
  size_t bytes = (size_t)nest->rank * sizeof(MlirValue);
  memmove(&nest->extents[1], nest->extents, bytes);
  nest->extents[0] = ix(b, 1);
  LIST_EACH (access, nest->accesses) {
    memmove(&access->strides[1], access->strides, bytes);
    access->strides[0] = ix(b, 0);
  }
  nest->parallel_rank++;
  nest->rank++;
}

static bool walks_as_one(const nest_t *nest, int outer) {
  LIST_EACH (access, nest->accesses)
    if (!is_product_of(access->strides[outer], access->strides[outer + 1],
                       nest->extents[outer + 1]))
      return false;
  return outer + 1 != nest->parallel_rank;
}

void nest_prepare_unmerged(builder_t *b, nest_t *nest) {
  MlirValue extents[NEST_MAX_RANK];
  nest_build_loop_extents(b, nest_anchor(nest)->op, extents);
  for (int loop = 0; loop < nest->rank; loop++)
    nest->extents[nest_anchor(nest)->loop_of[loop]] = extents[loop];
  LIST_EACH (access, nest->accesses) prepare_access(b, nest, access);
}

void nest_prepare(builder_t *b, nest_t *nest) {
  nest_prepare_unmerged(b, nest);
  nest_merge_loops(b, nest);
}

void nest_merge_loops(builder_t *b, nest_t *nest) {
  for (int loop = nest->rank - 1; loop >= 0; loop--) {
    bool only_reduction = loop == nest->parallel_rank && loop == nest->rank - 1;
    if (ir_is_constant(nest->extents[loop], 1) && !only_reduction) remove_loop(nest, loop);
  }
  for (int loop = nest->rank - 2; loop >= 0; loop--) {
    if (!walks_as_one(nest, loop)) continue;
    nest->extents[loop + 1] = ix_mul(b, nest->extents[loop], nest->extents[loop + 1]);
    remove_loop(nest, loop);
  }
  if (!nest->parallel_rank) insert_unit_loop(b, nest);
}

MlirValue nest_size(builder_t *b, const nest_t *nest, loop_set_t loops) {
  MlirValue size = ix(b, 1);
  for (int loop = 0; loop < nest->rank; loop++)
    if (loops & loop_bit(loop)) size = ix_mul(b, size, nest->extents[loop]);
  return size;
}

void nest_locate(builder_t *b, const nest_t *nest, loop_set_t loops, MlirValue position,
                 point_t *point) {
  while (loops) {
    int loop = last_loop(loops);
    loops &= ~loop_bit(loop);
    if (!loops) {
      point->at[loop] = position;
      return;
    }
    /* An empty nest has no points, but its arithmetic may be hoisted out of their loop. */
    MlirValue extent = ix_max(b, nest->extents[loop], ix(b, 1));
    point->at[loop] = ix_rem(b, position, extent);
    position = ix_div(b, position, extent);
  }
}

MlirType access_type(const builder_t *b, const access_t *access) {
  return access->memref.ptr ? element_type(type_of(access->memref)) : index_type(b);
}

bool nest_is_lane_type(MlirType type) {
  int bits = ir_bit_width(type);
  return (bits == 8 || bits == 16 || bits == 32 || bits == 64) &&
         (!mlirTypeIsAInteger(type) || mlirIntegerTypeIsSignless(type));
}

MlirValue access_stride_over(const nest_t *nest, const access_t *access, loop_set_t loops) {
  MlirValue stride = access->strides[last_loop(loops)];
  for (int inner = last_loop(loops); (loops &= ~loop_bit(inner)); inner = last_loop(loops))
    if (!is_product_of(access->strides[last_loop(loops)], access->strides[inner],
                       nest->extents[inner]))
      return NO_VALUE;
  return stride;
}

bool access_is_dense(const nest_t *nest, const access_t *access, loop_set_t loops) {
  return access_is_contiguous(access, last_loop(loops)) &&
         access_stride_over(nest, access, loops).ptr;
}

MlirValue access_index(builder_t *b, const access_t *access, const point_t *point) {
  MlirValue index = access->offset;
  for (int loop = 0; loop < NEST_MAX_RANK; loop++)
    if (point->at[loop].ptr)
      index = ix_add(b, index, ix_mul(b, point->at[loop], access->strides[loop]));
  return index;
}

MlirValue access_load(builder_t *b, const access_t *access, MlirValue index) {
  return access->memref.ptr ? build_load(b, access->flat, VALUES(index)) : index;
}
