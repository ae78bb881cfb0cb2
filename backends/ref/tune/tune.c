#include "ref/tune/tune.h"

enum { FEW_OPS = 16 };

static void tune_generic(MlirOperation generic) {
  nest_t nest;
  if (!nest_analyze(&generic, 1, &nest)) return;
  builder_t b = builder_before(generic);
  nest_prepare(&b, &nest);
  contraction_t contraction;
  if (match_contraction(&nest, &contraction))
    emit_matmul(&b, &nest, &contraction);
  else
    emit_pointwise(&b, &nest);
  nest_free(&nest);
  mlirOperationDestroy(generic);
}

void tune_module(MlirOperation module) {
  op_list_t ops = collect_ops(module, "linalg.generic");
  if (ops.count > FEW_OPS)
    op_set_attr(module, MANY_OPS_ATTR, mlirUnitAttrGet(mlirOperationGetContext(module)));
  LIST_EACH (op, ops)
    if (!enclosing_op(*op, "gpu.module linalg.generic").ptr) tune_generic(*op);
  LIST_FREE(&ops);
  erase_dead_ops(module);
}
