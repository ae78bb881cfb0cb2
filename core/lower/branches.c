/* Tensors in a region of several blocks, where bufferization's analysis loses track of them. Here
 * no block may write to a tensor that it did not make or receive, and what it receives is a copy.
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
  op_list_t ops = collect_ops(root, NULL);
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
    value_list_t used = used_values(op);
    LIST_EACH (value, used)
      if (mlirTypeIsARankedTensor(type_of(*value)) && defining_block(*value).ptr != block.ptr)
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

void guard_branches(MlirOperation module) {
  rewrite_ops(module, "func.func scf.execute_region", protect_later_blocks);
  rewrite_ops(module, "cf.br cf.cond_br cf.switch", pass_buffers);
}
