/* Turns the IR into nodes, and finds each value's last use. A tensor that dies at an op can be
 * changed in place there, without which a loop that fills one would take quadratic time. */
#include "interp/dialects/dialects.h"
#include "ir/passes.h"
#include "ir/tile.h"

typedef struct {
  code_t *code;
  map_t types, variables, blocks, definitions;
  node_t *function;
  lockstep_error_t *error;
} loader_t;

static const definition_t *const dialects[] = {interp_arith_ops,
                                               interp_linalg_ops,
                                               interp_tensor_ops,
                                               interp_memref_ops,
                                               interp_scf_ops,
                                               interp_func_ops,
                                               interp_affine_ops,
                                               interp_math_ops,
                                               interp_index_ops,
                                               interp_complex_ops,
                                               interp_cf_ops,
                                               interp_ub_ops,
                                               interp_bufferization_ops,
                                               interp_ml_program_ops,
                                               interp_vector_ops,
                                               interp_vector_memory_ops,
                                               interp_tosa_elementwise_ops,
                                               interp_tosa_network_ops,
                                               interp_tosa_data_ops};

const definition_t *interp_find_definition(const char *name) {
  for (size_t i = 0; i < COUNT_OF(dialects); i++)
    for (const definition_t *definition = dialects[i]; definition->name; definition++)
      if (same_string(definition->name, name)) return definition;
  return NULL;
}

static const definition_t *definition_of(loader_t *loader, MlirOperation op) {
  const definition_t *definition = map_get(&loader->definitions, op_name(op));
  if (definition) return definition;
  definition = interp_find_definition(op_name(op));
  /* Each named op of linalg stands for a generic, whose maps and body it carries. */
  if (!definition && op_in_dialects(op, "linalg") && region_count(op))
    definition = interp_find_definition("linalg.generic");
  map_put(&loader->definitions, op_name(op), definition);
  return definition;
}

/* ---- Types ---- */

static bool read_shape(const loader_t *loader, MlirType type, shape_t *shape) {
  shape->rank = rank_of(type);
  if (shape->rank > MOST_DIMENSIONS) return false;
  for (int d = 0; d < shape->rank; d++) {
    shape->sizes[d] = mlirShapedTypeGetDimSize(type, d);
    if (mlirTypeIsAVector(type) && mlirVectorTypeIsDimScalable(type, d))
      shape->sizes[d] *= loader->code->vscale;
  }
  return true;
}

static bool read_type(const loader_t *loader, MlirType mlir, type_t *type) {
  static const char tosa_shape[] = "!tosa.shape<";
  *type = (type_t){.mlir = mlir, .kind = TYPE_SCALAR, .is_ranked = true};
  if (mlirTypeIsAFunction(mlir)) {
    type->kind = TYPE_FUNCTION;
    return true;
  }
  if (!mlirTypeIsAShaped(mlir)) {
    if (format_of_type(mlir, &type->format)) return true;
    if (!starts_with(type_string(mlir), tosa_shape)) return false;
    type->kind = TYPE_TENSOR;
    type->shape = (shape_t){1, {strtoll(type_string(mlir) + strlen(tosa_shape), NULL, 10)}};
    return format_of_type(mlirIndexTypeGet(mlirTypeGetContext(mlir)), &type->format);
  }
  type->kind = TYPE_TENSOR;
  if (mlirTypeIsAVector(mlir)) type->kind = TYPE_VECTOR;
  if (is_memref(mlir)) type->kind = TYPE_MEMREF;
  type->is_ranked = mlirShapedTypeHasRank(mlir);
  if (type->is_ranked && !read_shape(loader, mlir, &type->shape)) return false;
  MlirType element = element_type(mlir);
  if (mlirTypeIsAVector(element)) {
    if (type->kind != TYPE_MEMREF || !read_shape(loader, element, &type->lanes)) return false;
    element = element_type(element);
  }
  return format_of_type(element, &type->format);
}

static const type_t *type_for(loader_t *loader, MlirType mlir) {
  type_t *type = (type_t *)map_get(&loader->types, mlir.ptr);
  if (type) return type;
  type = NEW(type_t);
  LIST_PUSH(&loader->code->types, type);
  if (!read_type(loader, mlir, type)) return NULL;
  map_put(&loader->types, mlir.ptr, type);
  return type;
}

/* ---- Values and blocks. A branch may name either before the walk has reached it. ---- */

static block_t *block_for(loader_t *loader, MlirBlock mlir) {
  block_t *block = (block_t *)map_get(&loader->blocks, mlir.ptr);
  if (block) return block;
  block = NEW(block_t);
  LIST_PUSH(&loader->code->blocks, block);
  map_put(&loader->blocks, mlir.ptr, block);
  return block;
}

static lockstep_status_t add_variable(loader_t *loader, MlirOperation op, MlirValue value,
                                      variables_t *list) {
  variable_t *variable = (variable_t *)map_get(&loader->variables, value.ptr);
  if (!variable) {
    const type_t *type = type_for(loader, type_of(value));
    if (!type)
      return FAIL_AT(loader->error, LOCKSTEP_UNSUPPORTED, op, "interp has no values of type %s",
                     type_string(type_of(value)));
    variable = NEW(variable_t);
    *variable = (variable_t){.slot = loader->function->slot_count++,
                             .type = type,
                             .block = block_for(loader, ir_defining_block(value))};
    LIST_PUSH(&loader->code->variables, variable);
    map_put(&loader->variables, value.ptr, variable);
  }
  LIST_PUSH(list, variable);
  return LOCKSTEP_OK;
}

static void note_use(variable_t *variable, const node_t *user) {
  while (user->block && user->block != variable->block) user = user->block->owner;
  if (!user->block) variable->leaves_block = true;
  if (variable->last_user != user) variable->last_uses = 0;
  variable->last_user = user;
  variable->last_uses++;
}

/* ---- Ops ---- */

static void read_flags(node_t *node) {
  node->is_exact = op_has_attr(node->op, "isExact");
  if (!op_has_attr(node->op, "overflowFlags")) return;
  text_t flags = {0};
  mlirAttributePrint(op_attr(node->op, "overflowFlags"), ir_append_to_text, &flags);
  node->no_signed_wrap = strstr(flags.data, "nsw");
  node->no_unsigned_wrap = strstr(flags.data, "nuw");
  text_free(&flags);
}

/* Under `fuse_fma`, a sum of a product is read as a math.fma. */
static value_list_t read_operands(const loader_t *loader, node_t *node) {
  value_list_t operands = op_operands(node->op);
  if (!loader->code->fuses_fma || !op_is(node->op, "arith.addf")) return operands;
  for (int i = 0; i < 2; i++) {
    MlirOperation product = defining_op(operands.items[i]);
    if (!op_is(product, "arith.mulf")) continue;
    LIST_PUSH(&operands, operands.items[1 - i]);
    operands.items[0] = op_operand(product, 0);
    operands.items[1] = op_operand(product, 1);
    node->definition = interp_find_definition("math.fma");
    break;
  }
  return operands;
}

static lockstep_status_t load_values(loader_t *loader, node_t *node) {
  lockstep_status_t status = LOCKSTEP_OK;
  value_list_t operands = read_operands(loader, node);
  for (size_t i = 0; status == LOCKSTEP_OK && i < operands.count; i++)
    status = add_variable(loader, node->op, operands.items[i], &node->operands);
  LIST_FREE(&operands);
  TRY(status);
  for (int i = 0; i < result_count(node->op); i++)
    TRY(add_variable(loader, node->op, op_result(node->op, i), &node->results));
  node->is_scalar = true;
  node->has_effects =
      op_in_dialects(node->op, "func ml_program") || op_is(node->op, "vector.print");
  LIST_EACH (operand, node->operands) {
    note_use(*operand, node);
    node->is_scalar &= (*operand)->type->kind == TYPE_SCALAR;
    node->has_effects |= (*operand)->type->kind == TYPE_MEMREF;
  }
  LIST_EACH (result, node->results) node->is_scalar &= (*result)->type->kind == TYPE_SCALAR;
  return LOCKSTEP_OK;
}

static lockstep_status_t load_op(loader_t *loader, MlirOperation op, block_t *block);

static lockstep_status_t load_block(loader_t *loader, MlirBlock mlir, node_t *owner) {
  block_t *block = block_for(loader, mlir);
  block->owner = owner;
  for (int i = 0; i < argument_count(mlir); i++)
    TRY(add_variable(loader, owner->op, block_argument(mlir, i), &block->arguments));
  FOR_EACH_OP (op, mlir) TRY(load_op(loader, op, block));
  LIST_EACH (node, block->nodes) owner->has_effects |= (*node)->has_effects;
  return LOCKSTEP_OK;
}

static lockstep_status_t require_known_callee(const loader_t *loader, MlirOperation op) {
  const char *name = op_string_attr(op, op_is(op, "func.call") ? "callee" : "value");
  MlirOperation callee = ir_find_symbol(loader->code->module, name);
  if (op_body(callee).ptr || interp_has_external(name)) return LOCKSTEP_OK;
  return FAIL_AT(loader->error, LOCKSTEP_UNSUPPORTED, op,
                 "'%s' is not defined in the module, and interp calls nothing outside it", name);
}

static lockstep_status_t load_op(loader_t *loader, MlirOperation op, block_t *block) {
  node_t *node = NEW(node_t);
  *node = (node_t){.op = op,
                   .definition = definition_of(loader, op),
                   .serial = (uint32_t)loader->code->nodes.count,
                   .block = block};
  LIST_PUSH(&loader->code->nodes, node);
  if (!node->definition || (!block && !*symbol_name(op)))
    return FAIL_AT(loader->error, LOCKSTEP_UNSUPPORTED, op, "'%s' is not an op that interp runs",
                   op_name(op));
  if (op_is_any(op, "func.call func.constant")) TRY(require_known_callee(loader, op));
  if (block) {
    LIST_PUSH(&block->nodes, node);
  } else {
    map_put(&loader->code->symbols, symbol_name(op), node);
    loader->function = node;
  }
  read_flags(node);
  TRY(load_values(loader, node));
  for (intptr_t i = 0; i < mlirOperationGetNumSuccessors(op); i++)
    LIST_PUSH(&node->successors, block_for(loader, mlirOperationGetSuccessor(op, i)));
  for (int i = 0; i < region_count(op); i++) {
    LIST_PUSH(&node->regions, op_block(op, i).ptr ? block_for(loader, op_block(op, i)) : NULL);
    FOR_EACH_BLOCK (inner, mlirOperationGetRegion(op, i)) TRY(load_block(loader, inner, node));
  }
  return LOCKSTEP_OK;
}

static lockstep_status_t load_module(loader_t *loader) {
  FOR_EACH_OP (op, op_body(loader->code->module)) TRY(load_op(loader, op, NULL));
  LIST_EACH (variable, loader->code->variables) {
    node_t *user = (node_t *)(*variable)->last_user;
    if (user && !(*variable)->leaves_block && (*variable)->type->kind != TYPE_SCALAR)
      LIST_PUSH(&user->dying, *variable);
  }
  return LOCKSTEP_OK;
}

lockstep_status_t code_load(code_t *code, const lockstep_source_t *source,
                            lockstep_error_t *error) {
  *code = (code_t){.module = mlirOperationClone(source->module),
                   .vscale = source->options->vscale,
                   .fuses_fma = source->options->fuse_fma};
  ir_drop_tile_watch(code->module);
  loader_t loader = {.code = code, .error = error};
  lockstep_status_t status = load_module(&loader);
  map_free(&loader.types);
  map_free(&loader.variables);
  map_free(&loader.blocks);
  map_free(&loader.definitions);
  return status;
}

const node_t *code_symbol(const code_t *code, const char *name) {
  MlirIdentifier interned =
      mlirIdentifierGet(mlirOperationGetContext(code->module), string_ref(name));
  return map_get(&code->symbols, mlirIdentifierStr(interned).data);
}

void code_free(code_t *code) {
  LIST_EACH (node, code->nodes) {
    node_free_attributes(*node);
    LIST_FREE(&(*node)->operands);
    LIST_FREE(&(*node)->results);
    LIST_FREE(&(*node)->dying);
    LIST_FREE(&(*node)->regions);
    LIST_FREE(&(*node)->successors);
    free(*node);
  }
  LIST_EACH (block, code->blocks) {
    LIST_FREE(&(*block)->arguments);
    LIST_FREE(&(*block)->nodes);
    free(*block);
  }
  LIST_EACH (variable, code->variables) free(*variable);
  LIST_EACH (type, code->types) free(*type);
  LIST_FREE(&code->nodes);
  LIST_FREE(&code->blocks);
  LIST_FREE(&code->variables);
  LIST_FREE(&code->types);
  map_free(&code->symbols);
  mlirOperationDestroy(code->module);
}
