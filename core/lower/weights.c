/* LLVM's code generator takes seconds over a model's weights, and has nothing to add to them. */
#include "lower/lower.h"

enum { LEAST_BYTES = 4096 };

/* None unless the attribute holds elements just as memory does. A splat has one. */
static bytes_t stored_bytes(MlirAttribute value) {
  if (mlirAttributeIsADenseResourceElements(value)) return ir_resource_bytes(value);
  if (!mlirAttributeIsADenseElements(value)) return (bytes_t){0};
  MlirType type = mlirAttributeGetType(value);
  MlirType element = element_type(type);
  int64_t each = type_bytes(element);
  if ((!mlirTypeIsAComplex(element) && ir_bit_width(element) != 8 * each) ||
      each * element_count(type) < LEAST_BYTES)
    return (bytes_t){0};
  return (bytes_t){
      mlirDenseElementsAttrGetRawData(value),
      (size_t)(each * (mlirDenseElementsAttrIsSplat(value) ? 1 : element_count(type)))};
}

static lockstep_status_t extract(MlirOperation global, weight_list_t *weights,
                                 lockstep_error_t *error) {
  MlirAttribute value = op_attr(global, "initial_value");
  bytes_t stored = value.ptr ? stored_bytes(value) : (bytes_t){0};
  if (!stored.size || op_int_attr(global, "alignment", 0) > HOST_BUFFER_ALIGNMENT)
    return LOCKSTEP_OK;
  MlirType type = mlirAttributeGetType(value);
  size_t bytes = (size_t)(type_bytes(element_type(type)) * element_count(type));
  char *data = alloc_host_buffer(bytes);
  if (!data)
    return FAIL_AT(error, LOCKSTEP_OUT_OF_MEMORY, global,
                   "out of memory for a constant of %zu bytes", bytes);
  for (size_t at = 0; at < bytes; at += stored.size) memcpy(data + at, stored.data, stored.size);
  LIST_PUSH(weights, (weight_t){string_copy(symbol_name(global)), data});
  mlirOperationRemoveAttributeByName(global, string_ref("initial_value"));
  mlirOperationRemoveAttributeByName(global, string_ref("sym_visibility"));
  return LOCKSTEP_OK;
}

lockstep_status_t weights_extract(MlirOperation module, weight_list_t *weights,
                                  lockstep_error_t *error) {
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "memref.global")) TRY(extract(op, weights, error));
  return LOCKSTEP_OK;
}
