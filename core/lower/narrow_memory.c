/* LLVM packs a vector of i1 into bits, where an array has a byte for each, and takes a masked
 * vector of bf16 apart. So generated code has these moved as integers of their size in memory. */
#include "lower/guards.h"

static MlirType stored_type(const builder_t *b, MlirType shaped) {
  return ir_with_element_type(shaped, int_type(b, 8 * (int)type_bytes(element_type(shaped))));
}

static MlirValue convert(builder_t *b, MlirValue value, MlirType type) {
  if (ir_bit_width(element_type(type)) == ir_bit_width(element_type(type_of(value))))
    return build_bitcast(b, value, type);
  return build_resize(b, value, type);
}

static void move_as_integers(builder_t *b, MlirOperation op) {
  if (!op_has_attr(op, AS_INTEGERS_ATTR)) return;
  int memory = op_is(op, "vector.store");
  /* The two types have one descriptor, so the cast vanishes in the end. */
  MlirValue memref = op_operand(op, memory);
  mlirOperationSetOperand(
      op, memory,
      build_cast(b, "builtin.unrealized_conversion_cast", memref, stored_type(b, type_of(memref))));
  if (!op_is(op, "vector.load")) {
    int data = op_is(op, "vector.store") ? 0 : operand_count(op) - 1;
    MlirValue vector = op_operand(op, data);
    mlirOperationSetOperand(op, data, convert(b, vector, stored_type(b, type_of(vector))));
  }
  if (!result_count(op)) return;
  value_list_t operands = op_operands(op);
  MlirType type = result_type_of(op);
  MlirOperation load = ir_rebuild_op(b, op, VALUES_OF(operands), TYPES(stored_type(b, type)));
  ir_replace_op(op, VALUES(convert(b, op_result(load, 0), type)));
  LIST_FREE(&operands);
}

void lower_move_narrow_vectors_as_integers(MlirOperation module) {
  lower_rewrite_ops(module, "vector.load vector.store vector.maskedload vector.maskedstore",
                    move_as_integers);
}
