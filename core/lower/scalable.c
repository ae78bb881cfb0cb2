/* Scalable vectors become fixed ones, of vscale times their least size. */
#include "lower/guards.h"

static _Thread_local int64_t scale; /* a type rule takes nothing but the type */

static bool is_scalable(MlirType type) {
  return mlirTypeIsAVector(type) && mlirVectorTypeIsScalable(type);
}

static MlirType fixed_type(MlirType type) {
  if (is_memref(type) && is_scalable(element_type(type)))
    return ir_with_element_type(type, fixed_type(element_type(type)));
  if (!is_scalable(type)) return type;
  int64_t *sizes = NEW_ARRAY(int64_t, rank_of(type));
  for (int d = 0; d < rank_of(type); d++)
    sizes[d] =
        mlirShapedTypeGetDimSize(type, d) * (mlirVectorTypeIsDimScalable(type, d) ? scale : 1);
  type = mlirVectorTypeGet(rank_of(type), sizes, element_type(type));
  free(sizes);
  return type;
}

static MlirAttribute build_list(const builder_t *b, const int64_t *items, int count) {
  MlirAttribute *attrs = NEW_ARRAY(MlirAttribute, count);
  for (int i = 0; i < count; i++) attrs[i] = int_attr(b, 64, items[i]);
  MlirAttribute list = mlirArrayAttrGet(b->context, count, attrs);
  free(attrs);
  return list;
}

/* Multiplies the items of a list that stand for scalable dimensions. */
static void scale_list(const builder_t *b, MlirOperation op, const char *name) {
  MlirAttribute list = op_attr(op, name);
  bool is_dense = !mlirAttributeIsAArray(list);
  int count =
      (int)(is_dense ? mlirDenseArrayGetNumElements(list) : mlirArrayAttrGetNumElements(list));
  int64_t *items = NEW_ARRAY(int64_t, count);
  for (int d = 0; d < count; d++) {
    items[d] = is_dense ? mlirDenseI64ArrayGetElement(list, d)
                        : mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(list, d));
    if (mlirVectorTypeIsDimScalable(result_type_of(op), d)) items[d] *= scale;
  }
  op_set_attr(op, name,
              is_dense ? mlirDenseI64ArrayGet(b->context, count, items)
                       : build_list(b, items, count));
  free(items);
}

static MlirValue as_strided_slice(builder_t *b, MlirOperation op) {
  MlirType type = result_type_of(op);
  bool inserts = op_is(op, "vector.scalable.insert");
  MlirType part = inserts ? type_of(op_operand(op, 0)) : type;
  int64_t size = element_count(fixed_type(part)), one = 1;
  int64_t offset = op_int_attr(op, "pos", 0) * (is_scalable(part) ? scale : 1);
  attr_t offsets = {"offsets", build_list(b, &offset, 1)};
  attr_t strides = {"strides", build_list(b, &one, 1)};
  if (inserts)
    return build_value(b, "vector.insert_strided_slice",
                       VALUES(op_operand(op, 0), op_operand(op, 1)), type, ATTRS(offsets, strides));
  return build_value(b, "vector.extract_strided_slice", VALUES(op_operand(op, 0)), type,
                     ATTRS(offsets, strides, {"sizes", build_list(b, &size, 1)}));
}

static MlirValue fix_op(builder_t *b, MlirOperation op) {
  if (op_is(op, "vector.vscale")) return ix(b, scale);
  if (starts_with(op_name(op), "vector.scalable.")) return as_strided_slice(b, op);
  if (!is_scalable(result_type_of(op))) return NO_VALUE;
  if (op_is(op, "arith.constant"))
    op_set_attr(
        op, "value",
        mlirDenseElementsAttrSplatGet(fixed_type(result_type_of(op)),
                                      mlirDenseElementsAttrGetSplatValue(op_attr(op, "value"))));
  else
    scale_list(b, op, op_is(op, "vector.constant_mask") ? "mask_dim_sizes" : "sizes");
  return NO_VALUE;
}

static bool has_scalable_value(MlirOperation op) {
  bool has = op_is(op, "vector.vscale");
  for (int i = 0; i < result_count(op); i++) has |= is_scalable(type_of(op_result(op, i)));
  return has;
}

lockstep_status_t lower_fix_vscale(MlirOperation module, int vscale, lockstep_error_t *error) {
  if (!ir_find_op(module, has_scalable_value).ptr) return LOCKSTEP_OK;
  scale = vscale ? vscale : LOCKSTEP_USUAL_VSCALE;
  rewrite_values(module,
                 "vector.vscale vector.scalable.insert vector.scalable.extract arith.constant "
                 "vector.constant_mask vector.extract_strided_slice",
                 fix_op);
  ir_retype(module, fixed_type);
  lockstep_status_t status = ir_verify_op(module, error);
  if (status != LOCKSTEP_OK) error_prefix(error, "with a vscale of %d: ", (int)scale);
  return status;
}
