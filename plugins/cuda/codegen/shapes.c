/* A reshape reads its sizes from a small buffer, which PyTorch's exports with dynamic shapes fill
 * just before. Left so, it would be filled by a kernel and read back, with a wait for the GPU. Here
 * the sizes go from the stores straight to the loads. */
#include "codegen/codegen.h"

static bool has_constant_index(MlirOperation access, int64_t *index) {
  return constant_int(op_operand(access, operand_count(access) - 1), index) && *index >= 0 &&
         *index < NEST_MAX_RANK;
}

/* Finds the store to each element. False unless the buffer is a plain list of sizes: each is
 * written once, in the buffer's own block, and otherwise only loaded. */
static bool find_stores(MlirValue sizes, MlirOperation *stores) {
  FOR_EACH_USE (use, sizes) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    int64_t index = 0;
    if (!op_is_any(user, "memref.load memref.store") || !has_constant_index(user, &index) ||
        mlirOperationGetBlock(user).ptr != ir_defining_block(sizes).ptr)
      return false;
    if (op_is(user, "memref.load")) continue;
    if (stores[index].ptr) return false;
    stores[index] = user;
  }
  return true;
}

static void forward_sizes(MlirValue sizes) {
  MlirOperation stores[NEST_MAX_RANK] = {0};
  if (!find_stores(sizes, stores)) return;
  op_list_t loads = {0};
  bool all_follow_stores = true;
  FOR_EACH_USE (use, sizes) {
    MlirOperation load = mlirOpOperandGetOwner(use);
    int64_t index = 0;
    if (!op_is(load, "memref.load") || !has_constant_index(load, &index)) continue;
    all_follow_stores &= stores[index].ptr && mlirOperationIsBeforeInBlock(stores[index], load);
    LIST_PUSH(&loads, load);
  }
  LIST_EACH (load, loads) {
    int64_t index = 0;
    if (all_follow_stores && has_constant_index(*load, &index))
      ir_replace_op(*load, VALUES(op_operand(stores[index], 0)));
  }
  LIST_FREE(&loads);
}

lockstep_status_t shapes_keep_on_host(MlirOperation module, lockstep_error_t *error) {
  op_list_t reshapes = ir_collect_ops(module, "memref.reshape");
  value_list_t buffers = {0};
  LIST_EACH (reshape, reshapes)
    if (op_is_any(defining_op(op_operand(*reshape, 1)), "memref.alloc memref.alloca"))
      LIST_PUSH(&buffers, op_operand(*reshape, 1));
  /* This pass turns each reshape into loads of its sizes and a view. */
  lockstep_status_t status =
      buffers.count ? run_passes(module, "memref-expand", error) : LOCKSTEP_OK;
  LIST_EACH (buffer, buffers)
    if (status == LOCKSTEP_OK) forward_sizes(*buffer);
  LIST_FREE(&buffers);
  LIST_FREE(&reshapes);
  return status;
}
