/* Finds the axes along which a function is a batch, and makes the same function for a smaller one.
 *
 * A union-find joins the dimensions that an op runs through in step. An op that does anything else
 * with a dimension, such as summing along it, pins it, and so does any op that is not known here.
 * An axis is a class that nothing has pinned, and that each output has. */
#include "api/objects.h"
#include "lower/lower.h"
#include "nest/nest.h"

#include <lockstep/derive.h>
#include <mlir-c/Dialect/Linalg.h>

enum { NONE = -1 };

/* A dimension of a buffer, or a scalar, which may be one's size. */
typedef struct {
  int parent, axis;
  bool is_pinned;
} node_t;

typedef struct {
  MlirOperation module, function;
  map_t first_node; /* of a value, plus 1 */
  LIST(node_t) nodes;
  value_list_t buffers;
  LIST(int) apart; /* groups of nodes, each ended by NONE, of which no two may be one axis */
  int axis_count;
} batch_t;

static bool has_plain_shape(MlirType type) {
  if (mlirTypeIsARankedTensor(type)) return !mlirRankedTensorTypeGetEncoding(type).ptr;
  return mlirTypeIsAMemRef(type) && ir_has_identity_layout(type);
}

static int dims_of(MlirValue value) {
  return has_plain_shape(type_of(value)) ? rank_of(type_of(value)) : 0;
}

static int root_of(const batch_t *batch, int node) {
  while (batch->nodes.items[node].parent != node) node = batch->nodes.items[node].parent;
  return node;
}

/* A value of any other type has one node for all its dimensions, which is pinned. */
static int find(batch_t *batch, MlirValue value, int dim) {
  int first = (int)(uintptr_t)map_get(&batch->first_node, value.ptr) - 1;
  int dims = dims_of(value);
  if (first < 0) {
    first = (int)batch->nodes.count;
    map_put(&batch->first_node, value.ptr, (const void *)(uintptr_t)(first + 1));
    bool is_pinned = !dims && !op_is_any(defining_op(value), "tensor.dim memref.dim");
    for (int d = 0; d < max_i64(dims, 1); d++) {
      LIST_PUSH(&batch->nodes, (node_t){first + d, NONE, is_pinned});
      LIST_PUSH(&batch->apart, first + d);
    }
    LIST_PUSH(&batch->apart, NONE);
    if (dims) LIST_PUSH(&batch->buffers, value);
  }
  return root_of(batch, first + (dim < dims ? dim : 0));
}

static void pin(batch_t *batch, int node) {
  if (node != NONE) batch->nodes.items[root_of(batch, node)].is_pinned = true;
}

static void pin_all(batch_t *batch, MlirValue value) {
  for (int d = 0; d < max_i64(dims_of(value), 1); d++) pin(batch, find(batch, value, d));
}

static void unite(batch_t *batch, int a, int b) {
  node_t *kept = &batch->nodes.items[root_of(batch, a)];
  node_t *merged = &batch->nodes.items[root_of(batch, b)];
  kept->is_pinned |= merged->is_pinned;
  merged->parent = kept->parent;
}

static void unite_dims(batch_t *batch, MlirValue a, int a_dim, MlirValue b, int b_dim) {
  int first = find(batch, a, a_dim);
  unite(batch, first, find(batch, b, b_dim));
}

static void unite_all(batch_t *batch, MlirValue a, MlirValue b) {
  for (int d = 0; d < max_i64(dims_of(a), dims_of(b)); d++) unite_dims(batch, a, d, b, d);
}

/* ---- What each op does with its dimensions ---- */

static bool has_loop(MlirAffineMap map, int loop) {
  for (intptr_t r = 0; r < mlirAffineMapGetNumResults(map); r++)
    if (mlirAffineExprIsFunctionOfDim(mlirAffineMapGetResult(map, r), loop)) return true;
  return false;
}

static void visit_linalg(batch_t *batch, MlirOperation op, int loop_count) {
  int loops[NEST_MAX_RANK];
  bool is_bound[NEST_MAX_RANK] = {0};
  for (int loop = 0; loop < loop_count; loop++) loops[loop] = NONE;
  int output_count = result_count(op) ? result_count(op) : 1;
  if (op_has_attr(op, "operandSegmentSizes")) output_count = op_segment(op, 1).count;
  if (op_is(op, "linalg.reduce")) output_count = operand_count(op) / 2;
  int first_output = operand_count(op) - output_count;

  for (int i = 0; i < operand_count(op); i++) {
    MlirValue operand = op_operand(op, i);
    MlirAffineMap map = operand_map(op, i);
    if (!dims_of(operand)) pin_all(batch, operand);
    for (int r = 0; r < mlirAffineMapGetNumResults(map); r++) {
      MlirAffineExpr expr = mlirAffineMapGetResult(map, r);
      int node = find(batch, operand, r);
      if (mlirAffineExprIsADim(expr)) {
        int *loop = &loops[mlirAffineDimExprGetPosition(expr)];
        if (*loop != NONE) unite(batch, *loop, node);
        *loop = node;
        continue;
      }
      pin(batch, node); /* as a window's */
      for (int loop = 0; loop < loop_count; loop++)
        is_bound[loop] |= mlirAffineExprIsFunctionOfDim(expr, loop);
    }
    for (int loop = 0; i >= first_output && loop < loop_count; loop++)
      is_bound[loop] |= !has_loop(map, loop);
  }
  op_list_t indices = ir_collect_ops(op, "linalg.index");
  LIST_EACH (index, indices) {
    int64_t loop = op_int_attr(*index, "dim", 0);
    if (loop < loop_count) is_bound[loop] = true;
  }
  LIST_FREE(&indices);

  for (int i = 0; i < result_count(op); i++)
    unite_all(batch, op_result(op, i), op_operand(op, first_output + i));
  for (int loop = 0; loop < loop_count; loop++) {
    if (is_bound[loop]) pin(batch, loops[loop]);
    if (loops[loop] != NONE) LIST_PUSH(&batch->apart, loops[loop]);
  }
  LIST_PUSH(&batch->apart, NONE);
}

/* Its operands from `first` on are the dynamic sizes of its result. */
static void visit_sizes(batch_t *batch, MlirOperation op, int first) {
  MlirValue result = op_result(op, 0);
  for (int d = 0; d < dims_of(result) && first < operand_count(op); d++)
    if (mlirShapedTypeIsDynamicDim(type_of(result), d))
      unite_dims(batch, result, d, op_operand(op, first++), 0);
  while (first < operand_count(op)) pin_all(batch, op_operand(op, first++));
}

/* A dimension goes through a reshape if only sizes of 1 are grouped with it. */
static void visit_reshape(batch_t *batch, MlirOperation op, MlirValue fine, MlirValue coarse) {
  MlirAttribute groups = op_attr(op, "reassociation");
  for (int g = 0, d = 0; g < mlirArrayAttrGetNumElements(groups); g++) {
    int end = d + (int)mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, g)), joined = 0;
    for (; d < end; d++) {
      if (mlirShapedTypeGetDimSize(type_of(fine), d) == 1) {
        pin(batch, find(batch, fine, d));
        continue;
      }
      unite_dims(batch, coarse, g, fine, d);
      joined++;
    }
    if (joined != 1) pin(batch, find(batch, coarse, g));
  }
}

static bool is_splat(MlirOperation op) {
  MlirAttribute value = op_attr(op, "value");
  return op_is(op, "arith.constant") && mlirAttributeIsADenseElements(value) &&
         mlirDenseElementsAttrIsSplat(value);
}

static bool is_elementwise(MlirOperation op) {
  return operand_count(op) && result_count(op) && dims_of(op_result(op, 0)) &&
         (op_in_dialects(op, "arith math") || op_is_any(op, "tensor.cast linalg.softmax"));
}

static void visit_elementwise(batch_t *batch, MlirOperation op) {
  MlirValue result = op_result(op, 0);
  for (int i = 1; i < result_count(op); i++) unite_all(batch, result, op_result(op, i));
  for (int i = 0; i < operand_count(op); i++)
    if (mlirTypeIsAShaped(type_of(op_operand(op, i))))
      unite_all(batch, result, op_operand(op, i));
    else
      pin_all(batch, op_operand(op, i));
  if (op_is(op, "linalg.softmax"))
    pin(batch, find(batch, result, (int)op_int_attr(op, "dimension", 0)));
}

static void pin_captures(batch_t *batch, MlirOperation op) {
  op_list_t inner = ir_collect_ops(op, NULL);
  LIST_EACH (user, inner)
    for (int i = 0; i < operand_count(*user); i++)
      if (!ir_defined_inside(op_operand(*user, i), op)) pin_all(batch, op_operand(*user, i));
  LIST_FREE(&inner);
}

static void visit(batch_t *batch, MlirOperation op) {
  int64_t dim = 0;
  bool is_structured = op_in_dialects(op, "linalg") && region_count(op) &&
                       mlirLinalgGetIndexingMapsAttribute(op).ptr && operand_count(op);
  int loop_count = is_structured ? (int)mlirAffineMapGetNumDims(operand_map(op, 0)) : 0;
  pin_captures(batch, op);
  if (is_structured && loop_count <= NEST_MAX_RANK) {
    visit_linalg(batch, op, loop_count);
  } else if (is_elementwise(op)) {
    visit_elementwise(batch, op);
  } else if (op_is_any(op, "tensor.dim memref.dim") && constant_int(op_operand(op, 1), &dim) &&
             dim >= 0) {
    unite_dims(batch, op_result(op, 0), 0, op_operand(op, 0), (int)dim);
  } else if (op_is_any(op, "tensor.empty memref.alloc")) {
    visit_sizes(batch, op, 0);
  } else if (op_is(op, "tensor.expand_shape")) {
    visit_reshape(batch, op, op_result(op, 0), op_operand(op, 0));
    visit_sizes(batch, op, 1);
  } else if (op_is(op, "tensor.collapse_shape")) {
    visit_reshape(batch, op, op_operand(op, 0), op_result(op, 0));
  } else if (!is_splat(op) && !op_is_any(op, "func.return memref.dealloc")) {
    for (int i = 0; i < operand_count(op); i++) pin_all(batch, op_operand(op, i));
    for (int i = 0; i < result_count(op); i++) pin_all(batch, op_result(op, i));
  }
}

/* ---- Axes ---- */

static void pin_repeats(batch_t *batch) {
  const int *nodes = batch->apart.items;
  for (size_t i = 0; i < batch->apart.count; i++)
    for (size_t j = i + 1; nodes[i] != NONE && nodes[j] != NONE; j++)
      if (root_of(batch, nodes[i]) == root_of(batch, nodes[j])) pin(batch, nodes[i]);
}

static bool has_class(batch_t *batch, MlirValue value, int root) {
  for (int d = 0; d < dims_of(value); d++)
    if (find(batch, value, d) == root) return true;
  return false;
}

/* The arguments, and then the results. */
static value_list_t list_parameters(const batch_t *batch) {
  MlirBlock body = op_body(batch->function);
  MlirOperation end = mlirBlockGetTerminator(body);
  value_list_t values = {0};
  for (int i = 0; i < argument_count(body); i++) LIST_PUSH(&values, block_argument(body, i));
  for (int i = 0; i < operand_count(end); i++) LIST_PUSH(&values, op_operand(end, i));
  return values;
}

static void number_axes(batch_t *batch, const lockstep_entry_t *entry, value_list_t parameters) {
  value_list_t outputs = {0};
  for (size_t i = 0; i < parameters.count; i++)
    if (i >= entry->argument_count || entry->params[i].info.written)
      LIST_PUSH(&outputs, parameters.items[i]);
  for (int d = 0; outputs.count && d < dims_of(outputs.items[0]); d++) {
    int root = find(batch, outputs.items[0], d);
    bool is_axis = !batch->nodes.items[root].is_pinned && batch->axis_count < LOCKSTEP_MAX_RANK;
    LIST_EACH (output, outputs) is_axis &= has_class(batch, *output, root);
    if (is_axis) batch->nodes.items[root].axis = batch->axis_count++;
  }
  LIST_FREE(&outputs);
}

static int axis_of(batch_t *batch, MlirValue value, int dim) {
  int root = dim < dims_of(value) ? find(batch, value, dim) : NONE;
  return root == NONE ? NONE : batch->nodes.items[root].axis;
}

/* Works on a copy of the entry's source, which is left as written where that is enough. */
static batch_t batch_create(const lockstep_entry_t *entry) {
  batch_t batch = {.module = mlirOperationClone(entry->source)};
  if (ir_contains_op(batch.module, "func.call") &&
      run_passes(batch.module, "inline{default-pipeline=cse}", NULL) != LOCKSTEP_OK)
    return batch;
  if (ir_contains_dialect(batch.module, "tosa") && normalize(batch.module, NULL) != LOCKSTEP_OK)
    return batch;
  batch.function = ir_find_symbol(batch.module, entry->name);
  if (!op_is(batch.function, "func.func") || !op_body(batch.function).ptr ||
      !op_is(mlirBlockGetTerminator(op_body(batch.function)), "func.return"))
    return batch;
  FOR_EACH_OP (op, op_body(batch.function)) visit(&batch, op);
  value_list_t parameters = list_parameters(&batch);
  LIST_EACH (parameter, parameters) find(&batch, *parameter, 0);
  pin_repeats(&batch);
  if (parameters.count == entry->argument_count + entry->result_count)
    number_axes(&batch, entry, parameters);
  LIST_FREE(&parameters);
  return batch;
}

static void batch_free(batch_t *batch) {
  if (batch->module.ptr) mlirOperationDestroy(batch->module);
  map_free(&batch->first_node);
  LIST_FREE(&batch->nodes);
  LIST_FREE(&batch->buffers);
  LIST_FREE(&batch->apart);
}

int lockstep_entry_batch_axes(const lockstep_entry_t *entry, lockstep_axes_t *out_axes) {
  if (!entry || !out_axes) return 0;
  batch_t batch = batch_create(entry);
  value_list_t parameters = batch.axis_count ? list_parameters(&batch) : (value_list_t){0};
  for (size_t i = 0; i < entry->argument_count + entry->result_count; i++)
    for (int d = 0; d < LOCKSTEP_MAX_RANK; d++)
      out_axes[i].of_dim[d] = parameters.count ? axis_of(&batch, parameters.items[i], d) : NONE;
  LIST_FREE(&parameters);
  batch_free(&batch);
  return batch.axis_count;
}

/* ---- A smaller batch ---- */

static void narrow_buffer(batch_t *batch, MlirValue buffer, const int64_t *sizes) {
  MlirType type = type_of(buffer);
  MlirType element = element_type(type);
  int rank = rank_of(type);
  int64_t *shape = NEW_ARRAY(int64_t, rank);
  for (int d = 0; d < rank; d++) {
    int axis = axis_of(batch, buffer, d);
    shape[d] = mlirShapedTypeGetDimSize(type, d);
    if (axis != NONE && !is_dynamic(shape[d])) shape[d] = sizes[axis];
  }
  type = is_memref(type)
             ? mlirMemRefTypeContiguousGet(element, rank, shape, mlirMemRefTypeGetMemorySpace(type))
             : mlirRankedTensorTypeGet(rank, shape, element, mlirAttributeGetNull());
  mlirValueSetType(buffer, type);

  MlirOperation op = defining_op(buffer);
  if (op_is(op, "tensor.expand_shape"))
    op_set_attr(op, "static_output_shape",
                mlirDenseI64ArrayGet(mlirTypeGetContext(type), rank, shape));
  if (op.ptr && is_splat(op)) {
    MlirAttribute value = mlirDenseElementsAttrGetSplatValue(op_attr(op, "value"));
    op_set_attr(op, "value", mlirDenseElementsAttrSplatGet(type, value));
  }
  free(shape);
}

lockstep_status_t lockstep_derive_narrowed(const lockstep_entry_t *entry, const int64_t *sizes,
                                           const lockstep_entry_t **out_entry,
                                           lockstep_error_t *error) {
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(entry);
  REQUIRE(sizes);
  batch_t batch = batch_create(entry);
  bool is_valid = batch.axis_count > 0;
  for (int axis = 0; axis < batch.axis_count; axis++) is_valid &= sizes[axis] > 0;
  if (!is_valid) {
    batch_free(&batch);
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "it needs a batch axis, and sizes above 0");
  }
  LIST_EACH (buffer, batch.buffers) narrow_buffer(&batch, *buffer, sizes);
  value_list_t parameters = list_parameters(&batch);
  ir_derive_function_type(
      batch.function, (int)entry->argument_count,
      (values_t){parameters.items + entry->argument_count, entry->result_count});
  LIST_FREE(&parameters);
  MlirOperation module = batch.module;
  batch.module = NO_OP;
  batch_free(&batch);
  return entry_derive(entry, module, out_entry, error);
}
