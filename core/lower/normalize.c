/* Rewrites the ops that bufferization does not know into those that it does. */
#include "lower/guards.h"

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
  op_list_t ops = ir_collect_ops(module, "linalg.softmax");
  bool any = ops.count;
  LIST_EACH (op, ops)
    if (!result_count(*op)) move_softmax_to_tensors(*op);
  LIST_FREE(&ops);
  return any ? run_transform(module, scripts_mlir, "decompose_softmax", error) : LOCKSTEP_OK;
}

/* Upstream folds x - x to a constant even where its shape is dynamic. A cast hides the second x,
 * and the constants of an atan2. */
static MlirValue hide_repeated_operand(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  MlirValue y = op_operand(op, 1);
  if ((same_value(x, y) || op_is(op, "math.atan2")) && mlirTypeIsATensor(type_of(y)))
    mlirOperationSetOperand(op, 1, build_value(b, "tensor.cast", VALUES(y), type_of(y), NO_ATTRS));
  return NO_VALUE;
}

static bool allocates_with_map(MlirOperation op) {
  return op_is_any(op, "memref.alloc memref.alloca") &&
         !ir_has_identity_layout(type_of(op_result(op, 0))) &&
         mlirAttributeIsAAffineMap(mlirMemRefTypeGetLayout(type_of(op_result(op, 0))));
}

static bool shows_a_layout(MlirOperation op) {
  const char *type = op_is(op, "func.func") && !op_has_attr(op, "sym_visibility")
                         ? type_string(function_type(op))
                         : "";
  return strstr(type, "strided<") || strstr(type, "affine_map<");
}

static lockstep_status_t open_elementwise_ops(MlirOperation module, lockstep_error_t *error) {
  rewrite_values(module, "arith.subi arith.xori arith.cmpi math.atan2", hide_repeated_operand);
  return run_passes(module, "convert-elementwise-to-linalg", error);
}

/* Before any pass, since nearly all of them fold. */
static lockstep_status_t put_up_guards(MlirOperation module, lockstep_error_t *error) {
  TRY(lower_fix_vscale(module, 0, error));
  if (ir_contains_dialect(module, "vector")) {
    TRY(guard_type_casts(module, error));
    guard_vector_ops(module);
    guard_transfers(module);
  }
  guard_control_flow(module);
  guard_slices(module);
  guard_inexact_folds(module);
  if (ir_find_op(module, lower_needs_guard_on_elements).ptr)
    TRY(open_elementwise_ops(module, error));
  guard_scalar_ops(module);
  return LOCKSTEP_OK;
}

lockstep_status_t normalize(MlirOperation module, lockstep_error_t *error) {
  lower_libdevice_calls(module);
  TRY(put_up_guards(module, error));
  TRY(lower_warp_regions(module, error));
  TRY(lower_async(module, error));
  TRY(lower_openmp(module, error));
  if (ir_contains_dialect(module, "shape"))
    TRY(run_passes(module,
                   "func.func(shape-to-shape-lowering),convert-shape-constraints,convert-shape-to-"
                   "std," CANONICALIZE,
                   error));
  if (ir_contains_op(module, "quant.qcast quant.dcast quant.scast"))
    TRY(run_passes(module, "func.func(lower-quant-ops),strip-func-quant-types," CANONICALIZE,
                   error));
  /* The pass would change the entry's own layouts too. */
  if (ir_find_op(module, allocates_with_map).ptr && !ir_find_op(module, shows_a_layout).ptr)
    TRY(run_passes(module, "normalize-memrefs", error));
  if (ir_contains_dialect(module, "tosa")) {
    TRY(lower_tosa(module, error));
    guard_inexact_folds(module);
  }
  lower_tensor_ops(module);
  TRY(decompose_softmax(module, error));
  TRY(lower_packing(module, error));
  if (ir_contains_op(module, "linalg.winograd_filter_transform linalg.winograd_input_transform "
                             "linalg.winograd_output_transform"))
    TRY(run_transform(module, scripts_mlir, "decompose_winograd", error));
  if (ir_contains_dialect(module, "affine")) TRY(lower_affine(module, error));
  lower_dma(module);
  return open_elementwise_ops(module, error);
}
