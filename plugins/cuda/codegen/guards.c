/* The run-time checks that `ref` makes, on the GPU too, where a stray index would read other data
 * and a division by zero would give some number.
 *
 * The module's own accesses and divisions are marked before kernels are generated, and guarded
 * afterwards, wherever their copies have gone. So the checks take no part in matching, and the
 * generators' own index arithmetic has none. */
#include "codegen/codegen.h"

#define GUARD_ATTR "lockstep.guard"

/* Whether `limit` is at most the memref's size in that dimension. */
static bool is_within_size(MlirValue limit, MlirValue memref, int dim) {
  int64_t known = 0;
  if (!mlirShapedTypeIsDynamicDim(type_of(memref), dim))
    return constant_int(limit, &known) && known <= mlirShapedTypeGetDimSize(type_of(memref), dim);
  MlirOperation size = defining_op(limit);
  return op_is(size, "memref.dim") && same_value(op_operand(size, 0), memref) &&
         ir_is_constant(op_operand(size, 1), dim);
}

/* A constant inside the dimension, or the variable of a loop that stays inside. */
static bool is_plainly_inside(MlirValue index, MlirValue memref, int dim) {
  int64_t first = 0;
  if (constant_int(index, &first))
    return first >= 0 && first < mlirShapedTypeGetDimSize(type_of(memref), dim);
  if (!mlirValueIsABlockArgument(index)) return false;
  MlirOperation loop = mlirBlockGetParentOperation(ir_defining_block(index));
  if (!op_is_any(loop, "scf.for scf.parallel")) return false;
  int position = (int)mlirBlockArgumentGetArgNumber(index);
  int rank = op_is(loop, "scf.for") ? 1 : op_segment(loop, 0).count;
  return position < rank && constant_int(op_operand(loop, position), &first) && first >= 0 &&
         is_within_size(op_operand(loop, rank + position), memref, dim);
}

static bool may_leave_buffer(MlirOperation op) {
  memory_access_t access;
  if (!ir_match_access(op, &access)) return false;
  for (int d = 0; d < access.indices.count; d++)
    if (access_reach(op, &access, d) > 1 ||
        !is_plainly_inside(op_operand(op, access.indices.first + d), access.memref, d))
      return true;
  return false;
}

void guards_mark(MlirOperation module) {
  MlirAttribute mark = mlirUnitAttrGet(mlirOperationGetContext(module));
  op_list_t ops = ir_collect_ops(module, NULL);
  LIST_EACH (op, ops) {
    /* A hand-written kernel makes the accesses that its author wrote; the model watches those. */
    if (op_may_divide_by_zero(*op) ||
        (may_leave_buffer(*op) && !ir_enclosing_op(*op, "gpu.module").ptr))
      op_set_attr(*op, GUARD_ATTR, mark);
  }
  LIST_FREE(&ops);
}

void guards_insert(MlirOperation module, const lockstep_host_t *host) {
  op_list_t ops = ir_collect_ops(module, NULL);
  LIST_EACH (op, ops)
    if (mlirOperationRemoveAttributeByName(*op, string_ref(GUARD_ATTR))) host->guard(*op);
  LIST_FREE(&ops);
}
