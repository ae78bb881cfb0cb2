/* Proves that the iterations of an scf.for touch different elements of whatever they write.
 *
 * For each pair of accesses, one of which writes, it looks for a dimension that keeps them apart.
 * There each index is bounded as factor * i + [low, high]. If both have the same factor, and their
 * ranges together are narrower than one step of it, no two rounds meet. This is a range test, after
 * Blume and Eigenmann (1994); whatever it cannot bound counts as dependent. */
#include "nest/dependence.h"

#include "ir/effects.h"
#include "ir/memref.h"

enum { MOST_INVARIANTS = 8 };

/* The indices that an access has in one dimension:
 * factor * (the loop's index) + (a sum of values from outside the loop) + (something in [low,
 * high]) */
typedef struct {
  int64_t factor, low, high;
  int count;
  MlirValue invariants[MOST_INVARIANTS];
  int64_t weights[MOST_INVARIANTS];
} footprint_t;

static bool widen(footprint_t *footprint, int64_t scale, int64_t low, int64_t high) {
  if (llabs(low) > INT32_MAX || llabs(high) > INT32_MAX) return false;
  footprint->low += scale * (scale > 0 ? low : high);
  footprint->high += scale * (scale > 0 ? high : low);
  return true;
}

static bool upper_bound(MlirValue value, int64_t *bound) {
  MlirOperation op = defining_op(value);
  return constant_int(value, bound) ||
         (op_is(op, "arith.minsi") &&
          (upper_bound(op_operand(op, 0), bound) || upper_bound(op_operand(op, 1), bound)));
}

static MlirOperation loop_of_index(MlirValue value) {
  MlirOperation owner = mlirValueIsABlockArgument(value)
                            ? mlirBlockGetParentOperation(ir_defining_block(value))
                            : NO_OP;
  return op_is(owner, "scf.for") && mlirBlockArgumentGetArgNumber(value) == 0 ? owner : NO_OP;
}

static bool add_index(footprint_t *footprint, MlirOperation loop, MlirValue index, int64_t scale) {
  MlirOperation op = defining_op(index);
  MlirOperation inner = loop_of_index(index);
  int64_t low = 0, high = 0;
  if (llabs(scale) > INT32_MAX / MOST_INVARIANTS) return false;
  if (constant_int(index, &low)) return widen(footprint, scale, low, low);
  if (inner.ptr == loop.ptr) {
    footprint->factor += scale;
    return true;
  }
  if (op_is_any(op, "arith.addi arith.subi"))
    return add_index(footprint, loop, op_operand(op, 0), scale) &&
           add_index(footprint, loop, op_operand(op, 1), op_is(op, "arith.addi") ? scale : -scale);
  if (op_is(op, "arith.muli") && constant_int(op_operand(op, 1), &low) && llabs(low) <= INT32_MAX)
    return add_index(footprint, loop, op_operand(op, 0), scale * low);
  if (!ir_defined_inside(index, loop)) {
    if (footprint->count == MOST_INVARIANTS) return false;
    footprint->invariants[footprint->count] = index;
    footprint->weights[footprint->count++] = scale;
    return true;
  }
  int64_t step = 0;
  return inner.ptr && constant_int(op_operand(inner, 0), &low) &&
         upper_bound(op_operand(inner, 1), &high) && constant_int(op_operand(inner, 2), &step) &&
         step > 0 && high > low &&
         widen(footprint, scale, low, low + (high - low - 1) / step * step);
}

/* The memref from outside the loop that the effect is on, through at most one subview. */
static MlirValue outer_memref(MlirOperation loop, const effect_t *effect,
                              MlirOperation *out_subview) {
  MlirValue memref = effect->memref;
  while (ir_defined_inside(memref, loop) && op_is(defining_op(memref), "memref.cast"))
    memref = op_operand(defining_op(memref), 0);
  *out_subview = ir_defined_inside(memref, loop) && op_is(defining_op(memref), "memref.subview")
                     ? defining_op(memref)
                     : NO_OP;
  if (out_subview->ptr) memref = op_operand(*out_subview, 0);
  return ir_defined_inside(memref, loop) || !mlirTypeIsAMemRef(type_of(memref)) ? NO_VALUE : memref;
}

static bool subview_footprint(footprint_t *footprint, MlirOperation loop, MlirOperation subview,
                              int dim) {
  mixed_t offset = ir_subview_part(subview, SUBVIEW_OFFSETS, dim);
  mixed_t size = ir_subview_part(subview, SUBVIEW_SIZES, dim);
  mixed_t stride = ir_subview_part(subview, SUBVIEW_STRIDES, dim);
  if (stride.value.ptr || stride.constant != 1 ||
      (size.value.ptr && !upper_bound(size.value, &size.constant)))
    return false;
  return (offset.value.ptr ? add_index(footprint, loop, offset.value, 1)
                           : widen(footprint, 1, offset.constant, offset.constant)) &&
         widen(footprint, 1, 0, size.constant - 1);
}

static bool find_footprint(footprint_t *footprint, MlirOperation loop, const effect_t *effect,
                           MlirOperation subview, int dim) {
  *footprint = (footprint_t){0};
  if (subview.ptr) return subview_footprint(footprint, loop, subview, dim);
  memory_access_t access;
  if (!ir_match_access(effect->op, &access) ||
      !add_index(footprint, loop, op_operand(effect->op, access.indices.first + dim), 1))
    return false;
  return widen(footprint, 1, 0, access_reach(effect->op, &access, dim) - 1);
}

static bool are_apart(const footprint_t *a, const footprint_t *b, int64_t step) {
  if (a->factor != b->factor || a->count != b->count) return false;
  for (int i = 0; i < a->count; i++)
    if (!same_value(a->invariants[i], b->invariants[i]) || a->weights[i] != b->weights[i])
      return false;
  if (!a->factor) return a->high < b->low || b->high < a->low;
  return (max_i64(a->high, b->high) - min_i64(a->low, b->low)) / step < llabs(a->factor);
}

/* i * n + j, where an inner loop takes j from 0 to a dynamic n. */
static bool is_flattened_row(MlirOperation loop, MlirValue index) {
  MlirOperation sum = defining_op(index);
  for (int side = 0; side < 2 && op_is(sum, "arith.addi"); side++) {
    MlirOperation product = defining_op(op_operand(sum, side));
    MlirOperation inner = loop_of_index(op_operand(sum, !side));
    if (!op_is(product, "arith.muli") || !inner.ptr || !ir_is_constant(op_operand(inner, 0), 0) ||
        ir_defined_inside(op_operand(inner, 1), loop))
      continue;
    for (int i = 0; i < 2; i++)
      if (loop_of_index(op_operand(product, i)).ptr == loop.ptr &&
          same_value(op_operand(product, !i), op_operand(inner, 1)))
        return true;
  }
  return false;
}

static MlirValue scalar_index(const effect_t *effect, int dim) {
  memory_access_t access;
  if (ir_match_access(effect->op, &access) && !access.vector.ptr)
    return op_operand(effect->op, access.indices.first + dim);
  return NO_VALUE;
}

static bool never_meet(MlirOperation loop, const effect_t *a, const effect_t *b) {
  MlirOperation views[2];
  MlirValue memref = outer_memref(loop, a, &views[0]);
  if (!memref.ptr || !same_value(memref, outer_memref(loop, b, &views[1]))) return false;
  int64_t step = 1;
  constant_int(op_operand(loop, 2), &step);
  for (int dim = 0; step > 0 && dim < rank_of(type_of(memref)); dim++) {
    footprint_t first, second;
    if (find_footprint(&first, loop, a, views[0], dim) &&
        find_footprint(&second, loop, b, views[1], dim) && are_apart(&first, &second, step))
      return true;
    MlirValue index = views[0].ptr || views[1].ptr ? NO_VALUE : scalar_index(a, dim);
    if (index.ptr && same_value(index, scalar_index(b, dim)) && is_flattened_row(loop, index))
      return true;
  }
  return false;
}

bool nest_iterations_are_independent(MlirOperation loop) {
  effect_list_t effects = {0};
  bool independent = ir_collect_effects(loop, &effects);
  LIST_EACH (write, effects) {
    if (!write->writes) continue;
    LIST_EACH (other, effects)
      independent = independent &&
                    (!ir_may_alias(write->memref, other->memref) || never_meet(loop, write, other));
    MlirOperation subview;
    independent = independent && !nest_may_overlap_itself(outer_memref(loop, write, &subview));
  }
  LIST_FREE(&effects);
  return independent;
}
