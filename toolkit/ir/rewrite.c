#include "ir/rewrite.h"

#include "ir/effects.h"

static MlirWalkResult remap_operands(MlirOperation op, void *map) {
  for (int i = 0; i < operand_count(op); i++)
    mlirOperationSetOperand(op, i, bound_value(map, op_operand(op, i)));
  return MlirWalkResultAdvance;
}

MlirOperation ir_clone_op(builder_t *b, MlirOperation op, map_t *map) {
  MlirOperation copy = mlirOperationClone(op);
  mlirOperationWalk(copy, remap_operands, map, MlirWalkPreOrder);
  ir_insert_op(b, copy);
  for (int i = 0; i < result_count(op); i++) bind_value(map, op_result(op, i), op_result(copy, i));
  return copy;
}

MlirOperation ir_rebuild_op(builder_t *b, MlirOperation op, values_t operands, types_t results) {
  MlirOperation copy = mlirOperationClone(op);
  mlirOperationSetOperands(copy, (intptr_t)operands.count, operands.items);
  for (size_t i = 0; i < results.count; i++)
    mlirValueSetType(op_result(copy, (int)i), results.items[i]);
  ir_insert_op(b, copy);
  return copy;
}

void ir_move_op(builder_t *b, MlirOperation op) {
  mlirOperationRemoveFromParent(op);
  ir_insert_op(b, op);
}

void ir_move_body(builder_t *b, MlirBlock from) {
  FOR_EACH_OP (op, from)
    if (!op_is_terminator(op)) ir_move_op(b, op);
}

typedef struct {
  MlirOperation root;
  map_t seen;
  value_list_t values;
} captures_t;

static MlirWalkResult note_captures(MlirOperation op, void *user) {
  captures_t *captures = user;
  for (int i = 0; i < operand_count(op); i++) {
    MlirValue value = op_operand(op, i);
    if (map_get(&captures->seen, value.ptr) || ir_defined_inside(value, captures->root)) continue;
    bind_value(&captures->seen, value, value);
    LIST_PUSH(&captures->values, value);
  }
  return MlirWalkResultAdvance;
}

value_list_t ir_used_values(MlirOperation op) {
  captures_t captures = {.root = op};
  mlirOperationWalk(op, note_captures, &captures, MlirWalkPreOrder);
  map_free(&captures.seen);
  return captures.values;
}

typedef struct {
  builder_t start;
  int position;
  bool (*sink)(MlirOperation);
  map_t inside;
  value_list_t arguments;
} isolation_t;

static void bring_inside(isolation_t *isolation, MlirValue value) {
  if (map_get(&isolation->inside, value.ptr)) return;
  MlirOperation op = defining_op(value);
  if (op.ptr && isolation->sink(op)) {
    for (int i = 0; i < operand_count(op); i++) bring_inside(isolation, op_operand(op, i));
    ir_clone_op(&isolation->start, op, &isolation->inside);
    return;
  }
  bind_value(&isolation->inside, value,
             mlirBlockInsertArgument(isolation->start.block, isolation->position++, type_of(value),
                                     mlirValueGetLocation(value)));
  LIST_PUSH(&isolation->arguments, value);
}

value_list_t ir_isolate_body(MlirOperation op, int position, bool (*sink)(MlirOperation)) {
  isolation_t isolation = {.start = builder_at_start(op), .position = position, .sink = sink};
  value_list_t captured = ir_used_values(op);
  LIST_EACH (value, captured) bring_inside(&isolation, *value);
  mlirOperationWalk(op, remap_operands, &isolation.inside, MlirWalkPreOrder);
  LIST_FREE(&captured);
  map_free(&isolation.inside);
  return isolation.arguments;
}

void ir_set_function_type(MlirOperation function, types_t arguments, types_t results) {
  MlirType type = mlirFunctionTypeGet(mlirOperationGetContext(function), (intptr_t)arguments.count,
                                      arguments.items, (intptr_t)results.count, results.items);
  op_set_attr(function, "function_type", mlirTypeAttrGet(type));
}

void ir_derive_function_type(MlirOperation function, int count, values_t returned) {
  type_list_t arguments = {0}, results = types_of(returned);
  for (int i = 0; i < count; i++)
    LIST_PUSH(&arguments, type_of(block_argument(op_body(function), i)));
  ir_set_function_type(function, TYPES_OF(arguments), TYPES_OF(results));
  mlirOperationRemoveAttributeByName(function, string_ref("res_attrs"));
  LIST_FREE(&arguments);
  LIST_FREE(&results);
}

/* Backwards, so that an op's users go before it is looked at. */
void ir_erase_dead_ops(MlirOperation root) {
  op_list_t ops = ir_collect_ops(root, NULL);
  for (size_t i = ops.count; i-- > 0;) {
    MlirOperation op = ops.items[i];
    bool dead = op_is_pure(op) || op_is_any(op, "memref.alloc tensor.empty tensor.dim");
    for (int r = 0; dead && r < result_count(op); r++) dead = !value_is_used(op_result(op, r));
    if (dead) mlirOperationDestroy(op);
  }
  LIST_FREE(&ops);
}

static MlirType retype_function(MlirType type, type_rule_t rule) {
  if (!mlirTypeIsAFunction(type)) return rule(type);
  intptr_t inputs = mlirFunctionTypeGetNumInputs(type);
  intptr_t results = mlirFunctionTypeGetNumResults(type);
  MlirType *types = NEW_ARRAY(MlirType, inputs + results);
  for (intptr_t i = 0; i < inputs; i++)
    types[i] = retype_function(mlirFunctionTypeGetInput(type, i), rule);
  for (intptr_t i = 0; i < results; i++)
    types[inputs + i] = retype_function(mlirFunctionTypeGetResult(type, i), rule);
  type = mlirFunctionTypeGet(mlirTypeGetContext(type), inputs, types, results, types + inputs);
  free(types);
  return type;
}

static void retype_value(MlirValue value, type_rule_t rule) {
  mlirValueSetType(value, retype_function(type_of(value), rule));
}

void ir_retype(MlirOperation root, type_rule_t rule) {
  op_list_t ops = ir_collect_ops(root, NULL);
  LIST_EACH (op, ops) {
    for (int i = 0; i < result_count(*op); i++) retype_value(op_result(*op, i), rule);
    for (int r = 0; r < region_count(*op); r++)
      FOR_EACH_BLOCK (block, mlirOperationGetRegion(*op, r))
        for (int i = 0; i < argument_count(block); i++)
          retype_value(block_argument(block, i), rule);
    const char *name = op_is(*op, "memref.global") ? "type" : "function_type";
    if (op_is_any(*op, "memref.global func.func gpu.func"))
      op_set_attr(*op, name,
                  mlirTypeAttrGet(retype_function(mlirTypeAttrGetValue(op_attr(*op, name)), rule)));
  }
  LIST_FREE(&ops);
}

void rewrite_values(MlirOperation root, const char *names,
                    MlirValue (*rewrite)(builder_t *, MlirOperation)) {
  op_list_t ops = ir_collect_ops(root, names);
  LIST_EACH (op, ops) {
    builder_t b = builder_before(*op);
    MlirValue replacement = rewrite(&b, *op);
    if (replacement.ptr) ir_replace_op(*op, VALUES(replacement));
  }
  LIST_FREE(&ops);
}
