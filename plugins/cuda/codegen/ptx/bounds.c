/* Tells ptxas how large a kernel's blocks can be. A block has 65,536 registers, and unless ptxas
 * knows its threads it may give each so many that the launch is refused. */
#include "codegen/ptx/ptx.h"

enum { NOT_CONSTANT = INT32_MAX };

static int64_t threads_of(MlirOperation launch) {
  int64_t threads = 1;
  for (int d = 0; d < 3; d++) {
    int64_t size = 0;
    if (!constant_int(op_operand(launch, op_segment(launch, LAUNCH_BLOCK + d).first), &size) ||
        size < 1 || size > ir_hopper_limits.threads)
      return NOT_CONSTANT;
    threads *= size;
  }
  return threads;
}

static int64_t most_threads(MlirOperation module, MlirOperation kernel, const op_list_t *launches) {
  int64_t most = 1;
  LIST_EACH (launch, *launches)
    if (ir_find_kernel(module, *launch).ptr == kernel.ptr)
      most = max_i64(most, threads_of(*launch));
  return most;
}

static bool has_bound(MlirOperation kernel) {
  return op_has_attr(kernel, "known_block_size") || op_has_attr(kernel, "gpu.known_block_size") ||
         op_has_attr(kernel, "nvvm.maxntid") || op_has_attr(kernel, "nvvm.reqntid");
}

static void bound_kernel(MlirOperation kernel, int64_t threads) {
  /* These need more than the 64 registers that the largest block leaves a thread. */
  bool is_greedy =
      ir_contains_op(kernel, "nvvm.setmaxregister nvvm.wgmma.mma_async nvgpu.warpgroup.mma");
  if (threads == NOT_CONSTANT && is_greedy) return;
  int32_t sizes[] = {(int32_t)min_i64(threads, ir_hopper_limits.threads), 1, 1};
  op_set_attr(kernel, "nvvm.maxntid",
              mlirDenseI32ArrayGet(mlirOperationGetContext(kernel), 3, sizes));
}

void ptx_bound_blocks(MlirOperation module) {
  op_list_t launches = ir_collect_ops(module, "gpu.launch_func");
  op_list_t functions = ir_collect_ops(module, "gpu.func");
  LIST_EACH (kernel, functions) {
    if (!op_has_attr(*kernel, "gpu.kernel") || op_has_attr(*kernel, "nvvm.maxnreg")) continue;
    if (!has_bound(*kernel)) bound_kernel(*kernel, most_threads(module, *kernel, &launches));
    /* ptxas drops setmaxnreg unless it can tell how many registers the block starts with. */
    builder_t b = builder_before(*kernel);
    if (has_bound(*kernel) && ir_contains_op(*kernel, "nvvm.setmaxregister") &&
        !op_has_attr(*kernel, "nvvm.minctasm"))
      op_set_attr(*kernel, "nvvm.minctasm", int_attr(&b, 32, 1));
  }
  LIST_FREE(&functions);
  LIST_FREE(&launches);
}
