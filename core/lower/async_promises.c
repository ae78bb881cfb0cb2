/* A promise is a token or a value that a program creates and sets itself, with async.runtime's ops.
 *
 * It becomes a cell with its state, and one with its payload. Whatever waits for it gets a task in
 * its place, which ends as the promise stands at that point. Tasks run where they are started, so
 * nothing could set it later: a wait for one that is still pending is refused as the program runs.
 */
#include "lower/async.h"

enum { PENDING, AVAILABLE, FAILED };

typedef struct {
  MlirType type;
  MlirValue state, payload; /* a token's payload is null */
} promise_t;

/* Null for a token. */
static MlirType payload_type(const builder_t *b, MlirType type) {
  static const char holder[] = "!async.value<";
  const char *name = type_string(type);
  if (!starts_with(name, holder)) return (MlirType){NULL};
  return ir_parse_type(b, "%.*s", (int)(strlen(name) - sizeof holder), name + strlen(holder));
}

static MlirValue is_not_in_state(builder_t *b, const promise_t *promise, int state) {
  return build_not(b, ix_equals(b, build_load(b, promise->state, NO_VALUES), state));
}

/* An async.execute that fails if the promise has. If `yields`, it gives the payload. */
static MlirOperation build_stand_in(builder_t *b, const promise_t *promise, bool yields) {
  builder_t inside = *b;
  inside.block = ir_create_block(b, NO_TYPES);
  inside.before = NO_OP;
  build_op(&inside, "cf.assert", VALUES(is_not_in_state(&inside, promise, FAILED)), NO_TYPES,
           ATTRS({"msg", string_attr(b, "what it waits for has failed")}));
  build_op(&inside, "async.yield",
           yields ? VALUES(build_load(&inside, promise->payload, NO_VALUES)) : NO_VALUES, NO_TYPES,
           NO_ATTRS);
  MlirType token = ir_parse_type(b, "!async.token");
  return build_with_regions(b, "async.execute", NO_VALUES,
                            yields ? TYPES(token, promise->type) : TYPES(token),
                            ATTRS(SEGMENTS(b, 0, 0)), &inside.block, 1);
}

/* True if the op is done with. Otherwise it only needs a promise that has been set. */
static bool act_on_cells(builder_t *b, const promise_t *promise, MlirOperation op) {
  if (op_is(op, "async.runtime.set_available"))
    build_store(b, ix(b, AVAILABLE), promise->state, NO_VALUES);
  else if (op_is(op, "async.runtime.set_error"))
    build_store(b, ix(b, FAILED), promise->state, NO_VALUES);
  else if (op_is(op, "async.runtime.store"))
    build_store(b, op_operand(op, 0), promise->payload, NO_VALUES);
  else if (op_is(op, "async.runtime.load"))
    mlirValueReplaceAllUsesOfWith(op_result(op, 0), build_load(b, promise->payload, NO_VALUES));
  else
    return op_is_any(op, "async.runtime.add_ref async.runtime.drop_ref");
  return true;
}

static void rewrite_use(const promise_t *promise, MlirOpOperand use) {
  MlirOperation op = mlirOpOperandGetOwner(use);
  builder_t b = builder_before(op);
  bool is_payload = op_is(op, "async.runtime.store") && mlirOpOperandGetOperandNumber(use) == 0;
  if (!is_payload && act_on_cells(&b, promise, op)) {
    mlirOperationDestroy(op);
    return;
  }
  bool only_asks = op_is(op, "async.runtime.is_error");
  if (!only_asks)
    build_check(&b, is_not_in_state(&b, promise, PENDING), LOCKSTEP_FAULT_NONE,
                "a token or a value is used before it is set, which is not supported: each task "
                "runs to its end where it is started",
                NO_VALUE, NO_VALUE);
  if (op_is(op, "async.runtime.await")) { /* which also returns after a failure */
    mlirOperationDestroy(op);
    return;
  }
  bool yields = promise->payload.ptr && !only_asks;
  mlirOperationSetOperand(op, mlirOpOperandGetOperandNumber(use),
                          op_result(build_stand_in(&b, promise, yields), yields));
}

static void lower_promise(builder_t *b, MlirOperation create) {
  promise_t promise = {.type = result_type_of(create)};
  MlirType payload = payload_type(b, promise.type);
  /* One that no cell can hold stays, and is refused. */
  if (payload.ptr && !is_memref(payload) && (!type_bytes(payload) || is_buffer(payload))) return;
  promise.state = build_alloc(b, index_type(b), NO_VALUES);
  build_store(b, ix(b, PENDING), promise.state, NO_VALUES);
  if (payload.ptr) promise.payload = build_alloc(b, payload, NO_VALUES);
  while (value_is_used(op_result(create, 0)))
    rewrite_use(&promise, mlirValueGetFirstUse(op_result(create, 0)));
  mlirOperationDestroy(create);
}

void lower_async_promises(MlirOperation module) {
  lower_rewrite_ops(module, "async.runtime.create", lower_promise);
}
