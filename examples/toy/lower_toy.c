/* The pass lower-toy, which turns toy.double into an addition. */
#include <lockstep/plugin.h>

static MlirWalkResult lower_op(MlirOperation op, void *unused) {
  (void)unused;
  if (!mlirStringRefEqual(mlirIdentifierStr(mlirOperationGetName(op)),
                          mlirStringRefCreateFromCString("toy.double")))
    return MlirWalkResultAdvance;
  MlirValue x = mlirOperationGetOperand(op, 0);
  MlirType type = mlirValueGetType(x);
  MlirOperationState state = mlirOperationStateGet(mlirStringRefCreateFromCString("arith.addf"),
                                                   mlirOperationGetLocation(op));
  mlirOperationStateAddOperands(&state, 2, (MlirValue[]){x, x});
  mlirOperationStateAddResults(&state, 1, &type);
  MlirOperation sum = mlirOperationCreate(&state);
  mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(op), op, sum);
  mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, 0), mlirOperationGetResult(sum, 0));
  mlirOperationDestroy(op);
  return MlirWalkResultAdvance;
}

static lockstep_status_t lower_toy(MlirOperation root, const char *options,
                                   lockstep_error_t *error) {
  (void)options, (void)error;
  mlirContextGetOrLoadDialect(mlirOperationGetContext(root),
                              mlirStringRefCreateFromCString("arith"));
  mlirOperationWalk(root, lower_op, NULL, MlirWalkPostOrder);
  return LOCKSTEP_OK;
}

LOCKSTEP_API void register_toy_passes(void) { lockstep_register_pass("lower-toy", lower_toy); }
