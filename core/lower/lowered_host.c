/* Host code that the user's own passes took to the llvm dialect, and that launches kernels.
 *
 * While it was on memrefs, any buffer could go to a kernel: the runtime put it where the device
 * sees it. The same must hold afterwards, or a check would blame the conversion for it. So what
 * malloc gives, and each stack slot or global whose address is passed on, comes from the runtime.
 */
#include "ir/gpu.h"
#include "lower/lower.h"
#include "lower/runtime_names.h"

#include <mlir-c/Dialect/LLVM.h>

/* Into a memref's descriptor, say. A slot that is only read and written here stays on the stack. */
static bool is_passed_on(MlirValue pointer) {
  FOR_EACH_USE (use, pointer) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (op_is_any(user, "llvm.getelementptr llvm.addrspacecast")) {
      if (is_passed_on(op_result(user, 0))) return true;
    } else if (op_is_any(user, "llvm.insertvalue llvm.select llvm.br llvm.cond_br llvm.ptrtoint "
                               "llvm.return gpu.launch_func")) {
      return true;
    } else if (op_is(user, "llvm.call")) {
      MlirOperation callee =
          ir_find_symbol(ir_enclosing_op(user, "builtin.module"), op_string_attr(user, "callee"));
      if (callee.ptr && op_body(callee).ptr) return true;
    }
  }
  return false;
}

static MlirValue to_index(builder_t *b, MlirValue pointer) {
  return build_resize(b, build_cast(b, "llvm.ptrtoint", pointer, int_type(b, 64)), index_type(b));
}

static MlirValue call_for_pointer(builder_t *b, const char *callee, values_t operands) {
  MlirValue address = op_result(build_call(b, callee, operands, TYPES(index_type(b))), 0);
  return build_cast(b, "llvm.inttoptr", build_resize(b, address, int_type(b, 64)), pointer_type(b));
}

/* The address of element 1 of an array at 0. */
static MlirValue build_size_of(builder_t *b, MlirAttribute type) {
  MlirValue null = build_value(b, "llvm.mlir.zero", NO_VALUES, pointer_type(b), NO_ATTRS);
  MlirAttribute second = mlirDenseI32ArrayGet(b->context, 1, (int32_t[]){1});
  return to_index(b, build_value(b, "llvm.getelementptr", VALUES(null), pointer_type(b),
                                 ATTRS({"elem_type", type}, {"rawConstantIndices", second})));
}

static bool is_host_pointer(MlirOperation op) {
  return result_count(op) == 1 && mlirTypeIsALLVMPointerType(type_of(op_result(op, 0))) &&
         !mlirLLVMPointerTypeGetAddressSpace(type_of(op_result(op, 0))) &&
         !ir_enclosing_op(op, "gpu.module").ptr;
}

static MlirValue share_with_device(builder_t *b, MlirOperation op) {
  if (!is_host_pointer(op)) return NO_VALUE;
  if (op_is(op, "llvm.call")) {
    if (!same_string(op_string_attr(op, "callee"), "malloc")) return NO_VALUE;
    MlirValue bytes = build_resize(b, op_operand(op, 0), index_type(b));
    return call_for_pointer(b, RUNTIME_ALLOCATE, VALUES(bytes, ix(b, NO_RESULT)));
  }
  if (!is_passed_on(op_result(op, 0))) return NO_VALUE;
  if (op_is(op, "llvm.alloca")) {
    MlirValue bytes = ix_mul(b, build_size_of(b, op_attr(op, "elem_type")),
                             build_resize(b, op_operand(op, 0), index_type(b)));
    return call_for_pointer(b, RUNTIME_ALLOCATE, VALUES(bytes, ix(b, NO_RESULT)));
  }
  MlirOperation global = ir_find_symbol(b->table, op_string_attr(op, "global_name"));
  if (!op_is(global, "llvm.mlir.global") || ir_enclosing_op(op, "llvm.mlir.global").ptr ||
      starts_with(symbol_name(global), "lockstep."))
    return NO_VALUE;
  MlirValue original = op_result(ir_rebuild_op(b, op, NO_VALUES, NO_TYPES), 0);
  return call_for_pointer(
      b, RUNTIME_GLOBAL,
      VALUES(to_index(b, original), build_size_of(b, op_attr(global, "global_type"))));
}

void lower_share_lowered_buffers(MlirOperation module) {
  if (ir_contains_op(module, "gpu.launch_func"))
    rewrite_values(module, "llvm.call llvm.alloca llvm.mlir.addressof", share_with_device);
}
