/* Attributes that hold elements, and the globals that start as them. */
#include "interp/dialects/dialects.h"

static const char *stored_bytes(MlirAttribute elements) {
  if (mlirAttributeIsADenseResourceElements(elements)) return ir_resource_bytes(elements).data;
  return mlirDenseElementsAttrGetRawData(elements);
}

static bool is_splat(MlirAttribute elements) {
  return mlirAttributeIsADenseElements(elements) && mlirDenseElementsAttrIsSplat(elements);
}

/* An attribute pads its numbers to whole bytes, where memory pads them to a power of two. */
static int64_t stored_size(const format_t *format) {
  return format->is_complex ? format->bytes : ceil_div(format->width, 8);
}

number_t interp_stored_element(MlirAttribute elements, const format_t *format, int64_t position) {
  if (is_splat(elements)) position = 0;
  if (format->width == 1 && mlirAttributeIsADenseElements(elements))
    return truth(mlirDenseElementsAttrGetBoolValue(elements, position));
  number_t x = {0};
  memcpy(&x.bits, stored_bytes(elements) + position * stored_size(format),
         (size_t)stored_size(format));
  return format->is_complex ? x : wrapped(format, x.bits);
}

/* A sparse attribute lists the indices of the elements that are not zero. */
static void scatter_sparse(const step_t *s, MlirAttribute sparse, const array_t *into) {
  MlirAttribute indices = mlirSparseElementsAttrGetIndices(sparse);
  MlirAttribute values = mlirSparseElementsAttrGetValues(sparse);
  for (intptr_t i = 0; i < mlirElementsAttrGetNumElements(values); i++) {
    position_t position = {{0}};
    for (int d = 0; d < into->shape.rank; d++)
      position.at[d] = mlirDenseElementsAttrGetInt64Value(indices, i * into->shape.rank + d);
    array_write(s, into, position.at, interp_stored_element(values, into->format, i));
  }
}

/* Of an array that is all zeros. */
static void fill(const step_t *s, MlirAttribute elements, const array_t *into) {
  if (mlirAttributeIsASparseElements(elements)) {
    scatter_sparse(s, elements, into);
    return;
  }
  for (int64_t i = 0; i < shape_count(&into->shape); i++)
    array_write_nth(s, into, i, interp_stored_element(elements, into->format, i));
}

/* NULL unless the attribute holds its elements just as memory does. Weights are not copied. */
static storage_t *borrow(const step_t *s, MlirAttribute elements, const format_t *format) {
  if (is_splat(elements) || mlirAttributeIsASparseElements(elements) || format->width == 1 ||
      stored_size(format) != format->bytes)
    return NULL;
  int64_t bytes = element_count(mlirAttributeGetType(elements)) * format->bytes;
  storage_t *storage = storage_borrow(s, (char *)stored_bytes(elements), 0, bytes, format->bytes);
  storage->is_constant = true;
  return storage;
}

static shape_t shape_of_type(MlirType type) {
  shape_t shape = {0};
  for (int d = 0; d < rank_of(type); d++) shape_append(&shape, mlirShapedTypeGetDimSize(type, d));
  return shape;
}

void interp_define_constant(const step_t *s, MlirAttribute elements) {
  const type_t *type = result_type(s);
  /* A scalable vector is longer than its attribute, and an empty shape shorter. */
  bool type_knows = type->kind == TYPE_VECTOR || !mlirTypeIsAShaped(type->mlir);
  shape_t shape = type_knows ? type->shape : shape_of_type(mlirAttributeGetType(elements));
  storage_t *storage = borrow(s, elements, &type->format);
  if (storage) {
    array_t view = array_dense_view(storage, &type->format, &shape);
    give_array(s, array_keep(s, &view));
  } else if (is_splat(elements)) {
    array_define_filled(s, &shape, interp_stored_element(elements, &type->format, 0));
  } else {
    array_t *array = array_create(s, &type->format, &shape, 0);
    fill(s, elements, array);
    give_array(s, array);
  }
}

static bool holds_elements(MlirAttribute attr) {
  return attr.ptr && mlirAttributeIsAElements(attr);
}

const array_t *interp_global(const step_t *s, const char *attribute) {
  interpreter_t *interpreter = s->run->interpreter;
  const node_t *global = code_symbol(&interpreter->code, node_word(s->node, attribute));
  bool is_constant = op_is(global->op, "ml_program.global") ? !op_has_attr(global->op, "is_mutable")
                                                            : op_has_attr(global->op, "constant");
  const array_t *known = map_get(&interpreter->globals, global);
  if (known) return known;
  const type_t *type = results_of(s) ? result_type(s) : operand_type(s, 0);
  bool is_static = type->kind == TYPE_SCALAR || !mlirTypeIsAShaped(type->mlir) ||
                   mlirShapedTypeHasStaticShape(type->mlir);
  if (!is_static || type->kind == TYPE_SCALAR || type->lanes.rank)
    step_fail(s, LOCKSTEP_UNSUPPORTED, "interp has no global of type %s", type_string(type->mlir));
  MlirAttribute initial = op_attr(global->op, "initial_value");
  if (!initial.ptr) initial = op_attr(global->op, "value");
  /* Without a value it starts as zeros, as a program's own data does. */
  storage_t *storage =
      storage_create(s, &interpreter->heap, shape_count(&type->shape), type->format.bytes, 0);
  array_t *array = heap_allocate(s, &interpreter->heap, sizeof *array);
  *array = array_dense_view(storage, &type->format, &type->shape);
  storage_t *stored = holds_elements(initial) ? borrow(s, initial, &type->format) : NULL;
  if (stored)
    memcpy(storage->data, stored->data, (size_t)stored->end_byte);
  else if (holds_elements(initial))
    fill(s, initial, array);
  storage->is_constant = is_constant;
  map_put(&interpreter->globals, global, array);
  return array;
}
