/* Changes one static size throughout a function. The verifier says whether that made sense. */
#include "api/objects.h"
#include "ir/rewrite.h"

#include <lockstep/derive.h>

static _Thread_local int64_t old_size, new_size; /* a type rule has no argument for them */

static MlirType resized_type(MlirType type) {
  bool is_tensor = mlirTypeIsARankedTensor(type);
  if ((!is_tensor && !(mlirTypeIsAMemRef(type) && ir_has_identity_layout(type))) ||
      rank_of(type) > LOCKSTEP_MAX_RANK)
    return type;
  int64_t shape[LOCKSTEP_MAX_RANK];
  for (int d = 0; d < rank_of(type); d++) {
    shape[d] = mlirShapedTypeGetDimSize(type, d);
    if (shape[d] == old_size) shape[d] = new_size;
  }
  if (is_tensor)
    return mlirRankedTensorTypeGet(rank_of(type), shape, element_type(type),
                                   mlirAttributeGetNull());
  return mlirMemRefTypeContiguousGet(element_type(type), rank_of(type), shape,
                                     mlirMemRefTypeGetMemorySpace(type));
}

static void resize_list(MlirOperation op, const char *name) {
  MlirAttribute list = op_attr(op, name);
  if (!list.ptr || !mlirAttributeIsADenseI64Array(list)) return;
  intptr_t count = mlirDenseArrayGetNumElements(list);
  int64_t *sizes = NEW_ARRAY(int64_t, count);
  for (intptr_t i = 0; i < count; i++) {
    sizes[i] = mlirDenseI64ArrayGetElement(list, i);
    if (sizes[i] == old_size) sizes[i] = new_size;
  }
  op_set_attr(op, name, mlirDenseI64ArrayGet(mlirOperationGetContext(op), count, sizes));
  free(sizes);
}

static void resize_constant(MlirOperation op) {
  MlirType type = type_of(op_result(op, 0));
  MlirAttribute value = op_attr(op, "value");
  if (mlirTypeIsAIndex(type) && ir_is_constant(op_result(op, 0), old_size))
    op_set_attr(op, "value", mlirIntegerAttrGet(type, new_size));
  else if (mlirAttributeIsADenseElements(value) && mlirDenseElementsAttrIsSplat(value))
    op_set_attr(op, "value",
                mlirDenseElementsAttrSplatGet(type, mlirDenseElementsAttrGetSplatValue(value)));
}

static void resize_affine_loop(MlirOperation loop) {
  MlirAffineMap bound = mlirAffineMapAttrGetValue(op_attr(loop, "upperBoundMap"));
  if (!mlirAffineMapIsSingleConstant(bound) || mlirAffineMapGetNumInputs(bound) ||
      mlirAffineMapGetSingleConstantResult(bound) != old_size)
    return;
  bound = mlirAffineMapConstantGet(mlirOperationGetContext(loop), new_size);
  op_set_attr(loop, "upperBoundMap", mlirAffineMapAttrGet(bound));
}

lockstep_status_t lockstep_derive_resized(const lockstep_entry_t *entry, int64_t from, int64_t to,
                                          const lockstep_entry_t **out_entry,
                                          lockstep_error_t *error) {
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(entry);
  if (from < 0 || to < 0) return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "a size is negative");
  old_size = from;
  new_size = to;
  MlirOperation module = mlirOperationClone(entry->source);
  ir_retype(module, resized_type);
  op_list_t ops = ir_collect_ops(module, NULL);
  LIST_EACH (op, ops) {
    if (op_is(*op, "arith.constant")) resize_constant(*op);
    if (op_is(*op, "affine.for")) resize_affine_loop(*op);
    resize_list(*op, "static_sizes");
    resize_list(*op, "static_output_shape");
  }
  LIST_FREE(&ops);
  return entry_derive(entry, module, out_entry, error);
}
