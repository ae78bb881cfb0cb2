/* Rewrites the ops that bufferization does not know into those that it does. */
#include "lower/lower.h"

static const char tosa_pipeline[] =
    "func.func(tosa-optional-decompositions,canonicalize,tosa-infer-shapes,tosa-make-broadcastable,"
    "tosa-to-linalg-named,canonicalize,tosa-make-broadcastable,tosa-to-linalg,tosa-to-scf,"
    "tosa-to-tensor,tosa-to-arith{include-apply-rescale},canonicalize)";

static MlirValue view_as_tensor(builder_t *b, MlirValue memref) {
  MlirType type = type_of(memref);
  int64_t *shape = NEW_ARRAY(int64_t, rank_of(type));
  for (int d = 0; d < rank_of(type); d++) shape[d] = mlirShapedTypeGetDimSize(type, d);
  type = mlirRankedTensorTypeGet(rank_of(type), shape, element_type(type), mlirAttributeGetNull());
  free(shape);
  return build_value(b, "bufferization.to_tensor", VALUES(memref), type,
                     ATTRS({"restrict", unit_attr(b)}));
}

/* Upstream decomposes softmax only on tensors. */
static void move_softmax_to_tensors(MlirOperation softmax) {
  builder_t b = builder_before(softmax);
  MlirValue input = view_as_tensor(&b, op_operand(softmax, 0));
  MlirValue result = build_value(&b, "linalg.softmax", VALUES(input, input), type_of(input),
                                 ATTRS({"dimension", op_attr(softmax, "dimension")}));
  build_op(&b, "bufferization.materialize_in_destination", VALUES(result, op_operand(softmax, 1)),
           NO_TYPES, ATTRS({"writable", unit_attr(&b)}));
  mlirOperationDestroy(softmax);
}

static lockstep_status_t decompose_softmax(MlirOperation module, lockstep_error_t *error) {
  op_list_t ops = collect_ops(module, "linalg.softmax");
  bool any = ops.count;
  LIST_EACH (op, ops)
    if (!result_count(*op)) move_softmax_to_tensors(*op);
  LIST_FREE(&ops);
  return any ? run_transform(module, scripts_mlir, "decompose_softmax", error) : LOCKSTEP_OK;
}

lockstep_status_t normalize(MlirOperation module, lockstep_error_t *error) {
  if (contains_dialect(module, "tosa")) TRY(run_passes(module, tosa_pipeline, error));
  TRY(decompose_softmax(module, error));
  if (contains_dialect(module, "affine"))
    TRY(run_passes(module, "affine-expand-index-ops,lower-affine", error));
  return run_passes(module, "convert-elementwise-to-linalg", error);
}
