/* Integers that are narrower than their bytes travel to a kernel as whole bytes.
 *
 * LLVM would declare an i5 as .u5, which PTX lacks. [packed-parameter] A vector of them is packed
 * in a launch's parameters, but NVPTX reads whole bytes for each lane, past the parameter's end. */
#include "codegen/codegen.h"

/* The type itself, if it needs no widening. A lone i1 is a byte to LLVM. */
static MlirType unpacked(const builder_t *b, MlirType type) {
  MlirType element = mlirTypeIsAVector(type) ? element_type(type) : type;
  if (!mlirTypeIsAInteger(element) || !mlirIntegerTypeIsSignless(element) ||
      ir_bit_width(type) == 1)
    return type;
  int bits = (int)power_of_two_above(max_i64(ir_bit_width(element), 8));
  return ir_with_element_type(type, int_type(b, bits));
}

static void widen_operands(MlirOperation launch) {
  builder_t b = builder_before(launch);
  segment_t arguments = op_segment(launch, LAUNCH_ARGUMENTS);
  for (int i = arguments.first; i < arguments.first + arguments.count; i++) {
    MlirValue value = op_operand(launch, i);
    mlirOperationSetOperand(launch, i,
                            build_cast(&b, "arith.extui", value, unpacked(&b, type_of(value))));
  }
}

static void narrow_arguments(MlirOperation kernel) {
  builder_t b = builder_at_start(kernel);
  int count = ir_workgroup_arguments(kernel).first;
  for (int i = 0; i < count; i++) {
    MlirValue argument = block_argument(op_body(kernel), i);
    MlirType packed = type_of(argument);
    MlirType wide = unpacked(&b, packed);
    if (mlirTypeEqual(packed, wide)) continue;
    mlirValueSetType(argument, wide);
    MlirOperation cut = defining_op(build_cast(&b, "arith.trunci", argument, packed));
    mlirValueReplaceAllUsesExcept(argument, op_result(cut, 0), 1, &cut);
  }
  ir_derive_function_type(kernel, count, NO_VALUES);
}

void ptx_unpack_parameters(MlirOperation module) {
  op_list_t ops = ir_collect_ops(module, "gpu.launch_func gpu.func");
  LIST_EACH (op, ops) {
    if (op_is(*op, "gpu.func") && op_has_attr(*op, "gpu.kernel")) narrow_arguments(*op);
    if (op_is(*op, "gpu.launch_func") && op_is(ir_find_kernel(module, *op), "gpu.func"))
      widen_operands(*op);
  }
  LIST_FREE(&ops);
}
