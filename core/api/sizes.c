/* Which of a function's dynamic sizes belong together: a union-find over the dimensions of buffers
 * and the values of integers. It runs twice. Required equalities come from linalg ops that always
 * run, and make a call's error name the argument. Likely ones also come from how loops index
 * buffers, and only guide the invention of inputs. */
#include "api/params.h"

#include "ir/gpu.h"
#include "ir/operand_groups.h"
#include "ir/predicates.h"
#include "lower/lower.h"
#include "nest/nest.h"

#include <mlir-c/Dialect/Linalg.h>

typedef struct {
  int parent;
  int label;    /* of a root: its class's number in the signature, or -1 */
  int64_t size; /* LOCKSTEP_DYNAMIC until it meets a static one */
} node_t;

enum { FOR_UPPER_BOUND = 1, FOR_FIRST_CARRIED = 3 }; /* among an scf.for's operands */

typedef struct {
  bool guesses;     /* the second run */
  map_t first_node; /* of a value, plus 1 */
  LIST(node_t) nodes;
  int labels;
} sizes_t;

/* How many sizes the value has. An integer counts as one. */
static int known_rank(MlirValue value) {
  MlirType type = type_of(value);
  if (!is_buffer(type)) return ir_bit_width(type) > 1 && !mlirTypeIsAFloat(type);
  return mlirShapedTypeHasRank(type) ? rank_of(type) : LOCKSTEP_MAX_RANK;
}

static int64_t static_size(MlirValue value, int dim) {
  MlirType type = type_of(value);
  int64_t size = 0;
  if (!is_buffer(type)) return constant_int(value, &size) && size >= 0 ? size : LOCKSTEP_DYNAMIC;
  if (!mlirShapedTypeHasRank(type) || dim >= rank_of(type) || mlirShapedTypeIsDynamicDim(type, dim))
    return LOCKSTEP_DYNAMIC;
  return mlirShapedTypeGetDimSize(type, dim);
}

/* The root of a size's class. A value gets its nodes when it is first met. */
static int find(sizes_t *sizes, MlirValue value, int dim) {
  int first = (int)(uintptr_t)map_get(&sizes->first_node, value.ptr) - 1;
  if (first < 0) {
    first = (int)sizes->nodes.count;
    map_put(&sizes->first_node, value.ptr, (const void *)(uintptr_t)(first + 1));
    for (int d = 0; d < max_i64(known_rank(value), 1); d++)
      LIST_PUSH(&sizes->nodes,
                (node_t){.parent = first + d, .label = -1, .size = static_size(value, d)});
  }
  node_t *nodes = sizes->nodes.items;
  int node = first + dim;
  while (nodes[node].parent != node) {
    nodes[node].parent = nodes[nodes[node].parent].parent; /* path halving */
    node = nodes[node].parent;
  }
  return node;
}

static void unite(sizes_t *sizes, MlirValue a, int a_dim, MlirValue b, int b_dim) {
  int kept = find(sizes, a, a_dim);
  int merged = find(sizes, b, b_dim);
  node_t *nodes = sizes->nodes.items;
  nodes[merged].parent = kept;
  nodes[kept].size = max_i64(nodes[kept].size, nodes[merged].size);
}

static void unite_all(sizes_t *sizes, MlirValue a, MlirValue b) {
  for (int d = 0; d < known_rank(a) && d < known_rank(b); d++) unite(sizes, a, d, b, d);
}

/* Dimensions that one loop walks are equal. */
static void visit_linalg(sizes_t *sizes, MlirOperation op) {
  struct {
    MlirValue value;
    int dim;
  } first[NEST_MAX_RANK] = {0};
  for (int i = 0; i < operand_count(op); i++) {
    MlirValue operand = op_operand(op, i);
    MlirAffineMap map = operand_map(op, i);
    for (int r = 0; is_buffer(type_of(operand)) && r < known_rank(operand); r++) {
      MlirAffineExpr expr = mlirAffineMapGetResult(map, r);
      intptr_t loop =
          mlirAffineExprIsADim(expr) ? mlirAffineDimExprGetPosition(expr) : NEST_MAX_RANK;
      if (loop >= NEST_MAX_RANK) continue;
      if (first[loop].value.ptr) unite(sizes, first[loop].value, first[loop].dim, operand, r);
      first[loop].value = operand;
      first[loop].dim = r;
    }
  }
  for (int i = 0; i < result_count(op); i++)
    unite_all(sizes, op_result(op, i), op_operand(op, operand_count(op) - result_count(op) + i));
}

static void visit_certain(sizes_t *sizes, MlirOperation op) {
  int64_t dim = 0;
  if (op_in_dialects(op, "linalg") && region_count(op) &&
      mlirLinalgGetIndexingMapsAttribute(op).ptr) {
    visit_linalg(sizes, op);
  } else if (op_is_any(op, "tensor.dim memref.dim")) {
    if (constant_int(op_operand(op, 1), &dim) && dim >= 0 && dim < known_rank(op_operand(op, 0)))
      unite(sizes, op_result(op, 0), 0, op_operand(op, 0), (int)dim);
  } else if (op_is_any(op, "tensor.empty memref.alloc memref.alloca")) {
    for (int d = 0, next = 0; d < known_rank(op_result(op, 0)); d++)
      if (mlirShapedTypeIsDynamicDim(type_of(op_result(op, 0)), d))
        unite(sizes, op_result(op, 0), d, op_operand(op, next++), 0);
  } else if (op_is_any(op,
                       "tensor.cast memref.cast bufferization.to_tensor bufferization.to_buffer")) {
    unite_all(sizes, op_result(op, 0), op_operand(op, 0));
  } else if (op_is(op, "memref.copy")) {
    unite_all(sizes, op_operand(op, 0), op_operand(op, 1));
  }
}

/* Of a group of dimensions that are split or joined, the only one whose size is not 1; or -1. */
static int lone_dimension(MlirValue expanded, MlirAttribute group) {
  int lone = -1;
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(group); i++) {
    int dim = (int)mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(group, i));
    if (static_size(expanded, dim) == 1) continue;
    if (lone >= 0) return -1;
    lone = dim;
  }
  return lone;
}

static void visit_groups(sizes_t *sizes, MlirOperation op, MlirValue joined, MlirValue expanded) {
  MlirAttribute groups = op_attr(op, "reassociation");
  for (int d = 0; d < mlirArrayAttrGetNumElements(groups); d++) {
    int lone = lone_dimension(expanded, mlirArrayAttrGetElement(groups, d));
    if (lone >= 0) unite(sizes, joined, d, expanded, lone);
  }
}

/* Ops that change some dimensions pass the others on. */
static void visit_reshaping(sizes_t *sizes, MlirOperation op) {
  if (op_is(op, "tensor.pad")) {
    for (int d = 0; d < known_rank(op_result(op, 0)); d++)
      if (!mlirDenseI64ArrayGetElement(op_attr(op, "static_low"), d) &&
          !mlirDenseI64ArrayGetElement(op_attr(op, "static_high"), d))
        unite(sizes, op_result(op, 0), d, op_operand(op, 0), d);
  } else if (op_is(op, "tensor.concat")) {
    for (int d = 0; d < known_rank(op_result(op, 0)); d++)
      for (int i = 0; d != op_int_attr(op, "dim", 0) && i < operand_count(op); i++)
        unite(sizes, op_result(op, 0), d, op_operand(op, i), d);
  } else if (op_is_any(op, "tensor.expand_shape memref.expand_shape")) {
    visit_groups(sizes, op, op_operand(op, 0), op_result(op, 0));
  } else if (op_is_any(op, "tensor.collapse_shape memref.collapse_shape")) {
    visit_groups(sizes, op, op_result(op, 0), op_operand(op, 0));
  } else if (op_is(op, "tensor.reshape")) {
    MlirOperation shape = defining_op(op_operand(op, 1));
    for (int d = 0; op_is(shape, "tensor.from_elements") && d < operand_count(shape); d++)
      if (d < known_rank(op_result(op, 0)))
        unite(sizes, op_result(op, 0), d, op_operand(shape, d), 0);
  }
}

/* Whether the op is a select on `x predicate constant`. */
static bool selects_on(MlirOperation op, int64_t predicate, int64_t constant) {
  if (!op_is(op, "arith.select")) return false;
  MlirOperation test = defining_op(op_operand(op, 0));
  return op_is(test, "arith.cmpi") && op_int_attr(test, "predicate", 0) == predicate &&
         ir_is_constant(op_operand(test, 1), constant);
}

/* PyTorch exports a dynamic broadcast as a read at `size == 1 ? 0 : index`, so any size but 1 must
 * be the loop's. */
static void visit_broadcast(sizes_t *sizes, MlirValue index, MlirValue buffer, int dim) {
  MlirOperation select = defining_op(index);
  if (!selects_on(select, CMPI_EQ, 1) || !ir_is_constant(op_operand(select, 1), 0)) return;
  MlirOperation loop = defining_op(op_operand(select, 2));
  if (!op_is(loop, "linalg.index") || !op_is(op_parent(loop), "linalg.generic")) return;
  MlirOperation generic = op_parent(loop);
  int output = operand_count(generic) - 1;
  if (mlirAffineMapIsIdentity(operand_map(generic, output)))
    unite(sizes, buffer, dim, op_operand(generic, output), (int)op_int_attr(loop, "dim", 0));
}

/* An index shares a node with the size that it stays below. */
static void stays_below(sizes_t *sizes, MlirValue index, MlirValue bound, int dim) {
  int64_t ignored = 0;
  if (known_rank(index) && !constant_int(index, &ignored)) unite(sizes, index, 0, bound, dim);
}

static bool casts_integer(MlirOperation op) {
  return op_is_any(op, "arith.index_cast arith.index_castui arith.extsi arith.extui") ||
         (op_is(op, "arith.trunci") && op_is(defining_op(op_operand(op, 0)), "arith.index_cast"));
}

static void visit_likely(sizes_t *sizes, MlirOperation op) {
  memory_access_t access;
  int64_t ignored = 0;
  if (op_is_any(op, "tensor.extract tensor.insert")) {
    int buffer = op_is(op, "tensor.insert");
    for (int i = buffer + 1; i < operand_count(op); i++) {
      stays_below(sizes, op_operand(op, i), op_operand(op, buffer), i - buffer - 1);
      visit_broadcast(sizes, op_operand(op, i), op_operand(op, buffer), i - buffer - 1);
    }
    if (buffer) unite_all(sizes, op_result(op, 0), op_operand(op, 1));
  } else if (ir_match_access(op, &access)) {
    /* An argument that is too long for a kernel's shared memory is worth trying. */
    bool is_shared =
        mlirTypeIsAMemRef(type_of(access.memref)) && ir_in_workgroup_memory(type_of(access.memref));
    for (int d = 0; !is_shared && d < access.indices.count; d++)
      stays_below(sizes, op_operand(op, access.indices.first + d), access.memref, d);
  } else if (op_is(op, "scf.for")) {
    stays_below(sizes, block_argument(op_body(op), 0), op_operand(op, FOR_UPPER_BOUND), 0);
    for (int i = 0; i < result_count(op); i++)
      if (is_buffer(type_of(op_result(op, i)))) {
        unite_all(sizes, op_result(op, i), op_operand(op, FOR_FIRST_CARRIED + i));
        unite_all(sizes, op_result(op, i), block_argument(op_body(op), 1 + i));
      }
  } else if (op_is(op, "scf.parallel")) {
    segment_t bounds = op_segment(op, PARALLEL_UPPER_BOUNDS);
    for (int d = 0; d < bounds.count; d++)
      stays_below(sizes, block_argument(op_body(op), d), op_operand(op, bounds.first + d), 0);
  } else if (op_is(op, "gpu.launch")) {
    /* The ids of the block and of the thread stay below the sizes of the grid and of the block. */
    for (int i = 0; i < LAUNCH_CLUSTER - LAUNCH_GRID; i++) {
      MlirValue size = op_operand(op, op_segment(op, LAUNCH_GRID).first + i);
      if (!ir_is_constant(size, 1)) stays_below(sizes, block_argument(op_body(op), i), size, 0);
    }
  } else if (op_is(op, "gpu.launch_func")) {
    MlirOperation kernel = ir_find_kernel(ir_enclosing_op(op, "builtin.module"), op);
    segment_t arguments = op_segment(op, LAUNCH_ARGUMENTS);
    for (int i = 0; op_is(kernel, "gpu.func") && i < arguments.count; i++)
      unite_all(sizes, op_operand(op, arguments.first + i), block_argument(op_body(kernel), i));
  } else if (op_is(op, "scf.yield") && op_is(op_parent(op), "scf.if")) {
    for (int i = 0; i < operand_count(op); i++)
      if (is_buffer(type_of(op_operand(op, i))))
        unite_all(sizes, op_result(op_parent(op), i), op_operand(op, i));
  } else if (selects_on(op, CMPI_SLT, 0)) {
    /* As in a reshape, where -1 stands for a size to be worked out. */
    if (same_value(op_operand(op, 2), op_operand(defining_op(op_operand(op, 0)), 0)))
      unite_all(sizes, op_result(op, 0), op_operand(op, 2));
  } else if (casts_integer(op)) {
    unite_all(sizes, op_result(op, 0), op_operand(op, 0));
  } else if (op_is_any(op, "arith.cmpi arith.maxui") &&
             !constant_int(op_operand(op, 1), &ignored)) {
    stays_below(sizes, op_operand(op, 0), op_operand(op, 1), 0);
    if (op_is(op, "arith.maxui")) unite_all(sizes, op_result(op, 0), op_operand(op, 0));
  }
}

static int label(sizes_t *sizes, int node) {
  if (sizes->nodes.items[node].label < 0) sizes->nodes.items[node].label = sizes->labels++;
  return sizes->nodes.items[node].label;
}

static int rank_after_cast(MlirValue unranked) {
  enum { USUAL_RANK = 2 };
  FOR_EACH_USE (use, unranked) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (op_is_any(user, "tensor.cast memref.cast") &&
        mlirShapedTypeHasRank(type_of(op_result(user, 0))))
      return (int)min_i64(rank_of(type_of(op_result(user, 0))), LOCKSTEP_MAX_RANK);
  }
  return USUAL_RANK;
}

static void record(sizes_t *sizes, MlirBlock body, param_t *arguments) {
  for (int i = 0; i < argument_count(body); i++) {
    lockstep_param_t *info = &arguments[i].info;
    if (info->rank == LOCKSTEP_UNRANKED)
      info->likely_rank = rank_after_cast(block_argument(body, i));
    for (int d = 0; d < info->likely_rank; d++) {
      if (info->shape[d] != LOCKSTEP_DYNAMIC) continue;
      int node = find(sizes, block_argument(body, i), d);
      if (sizes->guesses) {
        info->size_class[d] = label(sizes, node);
        info->likely_shape[d] = sizes->nodes.items[node].size;
      } else {
        arguments[i].required_class[d] = label(sizes, node);
        arguments[i].required_shape[d] = sizes->nodes.items[node].size;
      }
    }
  }
}

/* A scalar that bounds a loop is a size. One that only indexes must stay below one, so it gets no
 * class. */
static bool bounds_a_loop(MlirValue scalar) {
  FOR_EACH_USE (use, scalar) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    bool is_second = mlirOpOperandGetOperandNumber(use) == 1; /* as n is in i < n */
    if (casts_integer(user) && bounds_a_loop(op_result(user, 0))) return true;
    if (is_second && op_is_any(user, "scf.for arith.cmpi")) return true;
    if (op_is_any(user, "scf.parallel gpu.launch tensor.empty memref.alloc")) return true;
  }
  return false;
}

void sizes_infer(MlirOperation module, const char *entry, param_t *arguments) {
  if (normalize(module, NULL) != LOCKSTEP_OK) return; /* compiling will say why */
  if (ir_contains_op(module, "func.call") &&
      run_passes(module, "inline{default-pipeline=cse}", NULL) != LOCKSTEP_OK)
    return;
  MlirOperation function = ir_find_symbol(module, entry);
  op_list_t ops = ir_collect_ops(module, NULL);
  for (int guesses = 0; guesses < 2; guesses++) {
    sizes_t sizes = {.guesses = guesses};
    LIST_EACH (op, ops) {
      if (guesses || mlirOperationGetBlock(*op).ptr == op_body(function).ptr)
        visit_certain(&sizes, *op);
      if (!guesses) continue;
      visit_reshaping(&sizes, *op);
      visit_likely(&sizes, *op);
    }
    record(&sizes, op_body(function), arguments);
    for (int i = 0; guesses && i < argument_count(op_body(function)); i++) {
      MlirValue argument = block_argument(op_body(function), i);
      if (is_buffer(type_of(argument)) || !known_rank(argument) || !bounds_a_loop(argument))
        continue;
      int node = find(&sizes, argument, 0);
      arguments[i].info.size_class[0] = sizes.nodes.items[node].label;
      arguments[i].info.likely_shape[0] = sizes.nodes.items[node].size;
    }
    map_free(&sizes.first_node);
    LIST_FREE(&sizes.nodes);
  }
  LIST_FREE(&ops);
}
