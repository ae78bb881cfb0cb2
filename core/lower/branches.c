/* Tensors in blocks where bufferization's analysis loses track of them: those that branches lead
 * to, and bodies that it does not know to run many times. Such a block may not write to a tensor
 * that it did not make or receive, and what it receives is a copy.
 */
#include "lower/guards.h"

static MlirType buffer_type_of(MlirType tensor) {
  int64_t *sizes = NEW_ARRAY(int64_t, rank_of(tensor));
  for (int d = 0; d < rank_of(tensor); d++) sizes[d] = mlirShapedTypeGetDimSize(tensor, d);
  MlirType type = mlirMemRefTypeContiguousGet(element_type(tensor), rank_of(tensor), sizes,
                                              mlirAttributeGetNull());
  free(sizes);
  return type;
}

static MlirValue build_read_only_view(builder_t *b, MlirValue tensor) {
  MlirValue buffer =
      build_value(b, "bufferization.to_buffer", VALUES(tensor), buffer_type_of(type_of(tensor)),
                  ATTRS({"read_only", unit_attr(b)}));
  return build_value(b, "bufferization.to_tensor", VALUES(buffer), type_of(tensor),
                     ATTRS({"restrict", unit_attr(b)}));
}

static void use_instead(MlirOperation root, MlirValue old, MlirValue new) {
  op_list_t ops = ir_collect_ops(root, NULL);
  LIST_PUSH(&ops, root);
  LIST_EACH (op, ops)
    for (int i = 0; i < operand_count(*op); i++)
      if (same_value(op_operand(*op, i), old)) mlirOperationSetOperand(*op, i, new);
  LIST_FREE(&ops);
}

/* [argument-in-later-block] A write to a view that is read-only goes to a copy. */
static void protect_outer_tensors(MlirBlock block) {
  FOR_EACH_OP (op, block) {
    builder_t b = builder_before(op);
    value_list_t used = ir_used_values(op);
    LIST_EACH (value, used)
      if (mlirTypeIsARankedTensor(type_of(*value)) && ir_defining_block(*value).ptr != block.ptr)
        use_instead(op, *value, build_read_only_view(&b, *value));
    LIST_FREE(&used);
  }
}

static void receive_buffers(MlirBlock block) {
  builder_t b = builder_before(mlirBlockGetFirstOperation(block));
  for (int i = 0; i < argument_count(block); i++) {
    MlirValue argument = block_argument(block, i);
    MlirType type = type_of(argument);
    if (!mlirTypeIsARankedTensor(type)) continue;
    mlirValueSetType(argument, buffer_type_of(type));
    MlirOperation view = build_op(&b, "bufferization.to_tensor", VALUES(argument), TYPES(type),
                                  ATTRS({"restrict", unit_attr(&b)}, {"writable", unit_attr(&b)}));
    mlirValueReplaceAllUsesExcept(argument, op_result(view, 0), 1, &view);
  }
}

/* [block-argument] */
static void pass_buffers(builder_t *b, MlirOperation branch) {
  for (intptr_t i = 0; i < mlirOperationGetNumSuccessors(branch); i++)
    receive_buffers(mlirOperationGetSuccessor(branch, i));
  for (int i = 0; i < operand_count(branch); i++) {
    MlirValue tensor = op_operand(branch, i);
    if (!mlirTypeIsARankedTensor(type_of(tensor))) continue;
    mlirOperationSetOperand(branch, i,
                            build_cast(b, "bufferization.to_buffer", build_own_copy(b, tensor),
                                       buffer_type_of(type_of(tensor))));
  }
}

static void protect_later_blocks(builder_t *b, MlirOperation op) {
  (void)b;
  FOR_EACH_BLOCK (block, mlirOperationGetRegion(op, 0))
    if (block.ptr != op_body(op).ptr) protect_outer_tensors(block);
}

static bool makes_a_tensor(MlirOperation op) {
  for (int i = 0; i < result_count(op); i++)
    if (mlirTypeIsATensor(type_of(op_result(op, i)))) return true;
  return false;
}

/* [body-overwrites-outer] */
static void protect_repeated_body(builder_t *b, MlirOperation op) {
  (void)b;
  bool may_write = false;
  FOR_EACH_OP (inner, op_body(op)) may_write |= ir_find_op(inner, makes_a_tensor).ptr != NULL;
  if (may_write) protect_outer_tensors(op_body(op));
}

/* [buffer-sees-later-write] Nothing overwrites a constant, or an argument of a public function. */
static void copy_before_viewing(builder_t *b, MlirOperation to_buffer) {
  MlirValue tensor = op_operand(to_buffer, 0);
  MlirOperation owner = mlirBlockGetParentOperation(ir_defining_block(tensor));
  bool is_given = mlirValueIsABlockArgument(tensor) && op_is(owner, "func.func") &&
                  !op_has_attr(owner, "sym_visibility") &&
                  ir_defining_block(tensor).ptr == op_body(owner).ptr;
  if (!op_has_attr(to_buffer, "read_only") || !mlirTypeIsARankedTensor(type_of(tensor)) ||
      is_given || op_is(defining_op(tensor), "arith.constant"))
    return;
  mlirOperationSetOperand(to_buffer, 0, build_own_copy(b, tensor));
}

void guard_branches(MlirOperation module) {
  lower_rewrite_ops(module, "bufferization.to_buffer", copy_before_viewing);
  lower_rewrite_ops(
      module, "scf.parallel linalg.generic linalg.map linalg.reduce tensor.generate tensor.pad",
      protect_repeated_body);
  lower_rewrite_ops(module, "func.func scf.execute_region", protect_later_blocks);
  lower_rewrite_ops(module, "cf.br cf.cond_br cf.switch", pass_buffers);
}
