/* Finds views in which different indices are one place, such as sliding windows. Writes to those
 * must keep their order. */
#include "nest/dependence.h"

#include "ir/effects.h"
#include "ir/memref.h"

typedef enum { PLACES_DIFFER, PLACES_MAY_REPEAT, PLACES_UNKNOWN } places_t;

/* They differ if each stride steps over all that the dimensions with smaller ones reach. */
static places_t places_of(MlirType type) {
  if (!mlirTypeIsAMemRef(type)) return PLACES_UNKNOWN;
  if (ir_has_identity_layout(type)) return PLACES_DIFFER;
  int rank = rank_of(type);
  int64_t *strides = NEW_ARRAY(int64_t, rank), offset = 0;
  places_t places = PLACES_DIFFER;
  if (mlirLogicalResultIsFailure(mlirMemRefTypeGetStridesAndOffset(type, strides, &offset)))
    places = PLACES_MAY_REPEAT;
  for (int d = 0; d < rank && places == PLACES_DIFFER; d++)
    if (is_dynamic(strides[d])) places = PLACES_UNKNOWN;
  for (int d = 0; d < rank && places == PLACES_DIFFER; d++) {
    if (mlirShapedTypeGetDimSize(type, d) == 1) continue;
    double reach = 0; /* which cannot overflow */
    for (int inner = 0; inner < rank; inner++) {
      int64_t size = mlirShapedTypeGetDimSize(type, inner);
      if (inner == d || llabs(strides[inner]) > llabs(strides[d])) continue;
      if (is_dynamic(size))
        places = PLACES_UNKNOWN;
      else
        reach += (double)llabs(strides[inner]) * (double)(size - 1);
    }
    if (reach >= (double)llabs(strides[d])) places = PLACES_MAY_REPEAT;
  }
  free(strides);
  return places;
}

static bool may_make_places_repeat(MlirOperation op) {
  if (op_is_any(op, "memref.reinterpret_cast memref.alloc memref.alloca"))
    return places_of(type_of(op_result(op, 0))) != PLACES_DIFFER;
  if (!op_is(op, "memref.subview")) return false;
  for (int d = 0; d < rank_of(type_of(op_operand(op, 0))); d++) {
    mixed_t stride = ir_subview_part(op, SUBVIEW_STRIDES, d);
    if (stride.value.ptr && !constant_int(stride.value, &stride.constant)) return true;
    if (stride.constant == 0) return true;
  }
  return false;
}

bool nest_may_overlap_itself(MlirValue memref) {
  places_t places = places_of(type_of(memref));
  if (places != PLACES_UNKNOWN) return places == PLACES_MAY_REPEAT;
  MlirOperation source = defining_op(memref);
  if (may_make_places_repeat(source)) return true;
  if (op_is_view(source)) return nest_may_overlap_itself(op_operand(source, 0));
  /* An argument's strides are the caller's promise. A select or a loop may give any view. */
  MlirOperation owner = mlirBlockGetParentOperation(ir_defining_block(memref));
  if (!source.ptr && op_is(owner, "func.func") &&
      op_body(owner).ptr == ir_defining_block(memref).ptr)
    return false;
  return ir_find_op(ir_enclosing_op(owner, "builtin.module"), may_make_places_repeat).ptr;
}
