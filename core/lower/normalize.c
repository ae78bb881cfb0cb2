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

/* Upstream folds x - x to a constant even where its shape is dynamic. A cast hides the second x. */
static MlirValue hide_repeated_operand(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  if (same_value(x, op_operand(op, 1)) && mlirTypeIsATensor(type_of(x)))
    mlirOperationSetOperand(op, 1, build_value(b, "tensor.cast", VALUES(x), type_of(x), NO_ATTRS));
  return NO_VALUE;
}

/* The result has the indices' dimensions but the last, and then the source's. Of those, the
 * gathered ones have size 1, or are all left out. */
static MlirValue gather_by_generating(builder_t *b, MlirOperation gather) {
  MlirValue source = op_operand(gather, 0), indices = op_operand(gather, 1);
  MlirType type = type_of(op_result(gather, 0));
  MlirAttribute dims = op_attr(gather, "gather_dims");
  int batch = rank_of(type_of(indices)) - 1, rank = rank_of(type_of(source));
  bool keeps_all = rank_of(type) == batch + rank;
  MlirBlock body = create_block(b, NO_TYPES);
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
    if (gathered) {
      LIST_PUSH(&row, ix(&inside, next++));
      position = build_value(&inside, "tensor.extract", VALUES_OF(row),
                             element_type(type_of(indices)), NO_ATTRS);
      position = build_cast(&inside, "arith.index_cast", position, index_type(b));
      row.count--;
    }
    LIST_PUSH(d < batch ? &row : &element, position);
  }
  build_op(&inside, "tensor.yield",
           VALUES(build_value(&inside, "tensor.extract", VALUES_OF(element), element_type(type),
                              NO_ATTRS)),
           NO_TYPES, NO_ATTRS);
  MlirOperation generate =
      build_with_regions(b, "tensor.generate", VALUES_OF(sizes), TYPES(type), NO_ATTRS, &body, 1);
  LIST_FREE(&sizes);
  LIST_FREE(&row);
  LIST_FREE(&element);
  return op_result(generate, 0);
}

static bool allocates_with_map(MlirOperation op) {
  return op_is_any(op, "memref.alloc memref.alloca") &&
         !has_identity_layout(type_of(op_result(op, 0))) &&
         mlirAttributeIsAAffineMap(mlirMemRefTypeGetLayout(type_of(op_result(op, 0))));
}

static bool shows_a_layout(MlirOperation op) {
  const char *type = op_is(op, "func.func") && !op_has_attr(op, "sym_visibility")
                         ? type_string(function_type(op))
                         : "";
  return strstr(type, "strided<") || strstr(type, "affine_map<");
}

lockstep_status_t normalize(MlirOperation module, lockstep_error_t *error) {
  TRY(serialize_async(module, error));
  rewrite_values(module, "tensor.gather", gather_by_generating);
  /* The pass would change the entry's own layouts too. */
  if (find_op(module, allocates_with_map).ptr && !find_op(module, shows_a_layout).ptr)
    TRY(run_passes(module, "normalize-memrefs", error));
  rewrite_values(module, "tensor.pad tensor.concat", drop_empty_operands);
  if (contains_dialect(module, "tosa")) TRY(run_passes(module, tosa_pipeline, error));
  TRY(decompose_softmax(module, error));
  if (contains_op(module, "linalg.pack linalg.unpack"))
    TRY(run_transform(module, scripts_mlir, "lower_packing", error));
  if (contains_dialect(module, "affine"))
    TRY(run_passes(module, "affine-expand-index-ops,lower-affine", error));
  rewrite_values(module, "arith.subi arith.xori arith.cmpi", hide_repeated_operand);
  return run_passes(module, "convert-elementwise-to-linalg", error);
}
