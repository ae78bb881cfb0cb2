/* What an integer argument's values are used for, by following them through the function. It errs
 * toward too many uses, which only makes invented inputs more careful. */
#include "api/params.h"

#include "ir/effects.h"
#include "ir/gpu.h"
#include "support/map.h"

typedef struct {
  map_t seen;
  value_list_t pending;
} flow_t;

static void reach(flow_t *flow, MlirValue value) {
  MlirType element = element_type(type_of(value));
  bool is_integer = mlirTypeIsAIndex(element) || mlirTypeIsAInteger(element);
  if (!is_integer || map_get(&flow->seen, value.ptr)) return;
  map_put(&flow->seen, value.ptr, value.ptr);
  LIST_PUSH(&flow->pending, value);
}

static void reach_argument(flow_t *flow, MlirOperation op, int index) {
  if (op.ptr && region_count(op) && op_body(op).ptr && index >= 0 &&
      index < argument_count(op_body(op)))
    reach(flow, block_argument(op_body(op), index));
}

static void reach_all(flow_t *flow, MlirOperation op) {
  for (int i = 0; i < result_count(op); i++) reach(flow, op_result(op, i));
  for (int r = 0; r < region_count(op); r++)
    FOR_EACH_BLOCK (block, mlirOperationGetRegion(op, r))
      for (int i = 0; i < argument_count(block); i++) reach(flow, block_argument(block, i));
}

static uint32_t direct_use(MlirOperation user, int operand) {
  memory_access_t access;
  if (ir_match_access(user, &access) && operand >= access.indices.first &&
      operand < access.indices.first + access.indices.count)
    return LOCKSTEP_USED_AS_INDEX;
  if (mlirTypeIsAIndex(type_of(op_operand(user, operand))) &&
      op_is_any(user, "tensor.extract tensor.insert tensor.extract_slice tensor.insert_slice "
                      "memref.subview"))
    return LOCKSTEP_USED_AS_INDEX;
  if (operand == 1 && op_is_any(user, "tosa.gather tosa.scatter tensor.gather"))
    return LOCKSTEP_USED_AS_INDEX;
  if (operand == 1 && op_is_any(user, "arith.shli arith.shrsi arith.shrui"))
    return LOCKSTEP_USED_AS_SHIFT;
  enum { BOUNDS_AND_STEP = 3 };
  bool counts = (op_is(user, "scf.for") && operand < BOUNDS_AND_STEP) ||
                (op_is(user, "tensor.pad") && operand > 0) ||
                op_is_any(user, "scf.condition cf.cond_br scf.parallel scf.forall affine.for "
                                "tensor.empty memref.alloc memref.alloca gpu.launch llvm.call");
  return counts ? LOCKSTEP_USED_AS_COUNT : 0;
}

/* Whether the op gives a small number whatever it gets, as one that unpacks a nibble does. Its
 * operand is then data, however the result is used. */
static bool confines(MlirOperation op) {
  enum { SMALL = 1 << 16 };
  if (op_is_any(op, "math.ctlz math.cttz math.ctpop")) return true;
  int64_t limit = 0;
  return op_is_any(op, "arith.andi arith.remui") && constant_int(op_operand(op, 1), &limit) &&
         limit >= 0 && limit < SMALL;
}

/* A value that a loop carries, or that an `if` gives, is not its counter nor one of its others. */
static void reach_carried(flow_t *flow, MlirOperation op, int position) {
  reach(flow, op_result(op, position));
  if (op_is_any(op, "scf.for affine.for")) reach_argument(flow, op, position + 1);
}

/* Reaches whatever the operand's value may flow into. */
static void pass_on(flow_t *flow, MlirOperation user, int operand) {
  memory_access_t access;
  MlirOperation module = ir_enclosing_op(user, "builtin.module");
  MlirOperation parent = op_parent(user);
  if (op_is(user, "gpu.launch_func")) {
    reach_argument(flow, ir_find_kernel(module, user),
                   operand - op_segment(user, LAUNCH_ARGUMENTS).first);
  } else if (op_is(user, "linalg.generic")) {
    reach_argument(flow, user, operand);
  } else if (op_is(user, "linalg.yield")) {
    for (int i = 0; i < result_count(parent); i++) reach(flow, op_result(parent, i));
    if (!result_count(parent))
      reach(flow, ir_memory_root(op_operand(parent, operand_count(parent) - 1)));
  } else if (op_is_terminator(user) && op_is_any(parent, "scf.for affine.for scf.if affine.if")) {
    reach_carried(flow, parent, operand);
  } else if (op_is(user, "scf.for")) {
    reach_carried(flow, user, operand - (operand_count(user) - result_count(user)));
  } else if (op_is(user, "arith.select") && operand == 0) {
    /* Whichever way it goes, the result is a value that the function already had. */
  } else if (op_is_terminator(user)) {
    if (!op_is_any(parent, "func.func gpu.func")) reach_all(flow, parent);
  } else if (ir_match_access(user, &access) && access.writes) {
    reach(flow, ir_memory_root(access.memref));
  } else {
    if (op_is(user, "func.call"))
      reach_argument(flow, ir_find_symbol(module, op_string_attr(user, "callee")), operand);
    reach_all(flow, user);
  }
}

uint32_t api_find_uses(MlirValue argument) {
  uint32_t uses = value_is_used(argument) ? LOCKSTEP_USED : 0;
  flow_t flow = {0};
  reach(&flow, argument);
  while (flow.pending.count) {
    MlirValue value = flow.pending.items[--flow.pending.count];
    FOR_EACH_USE (use, value) {
      MlirOperation user = mlirOpOperandGetOwner(use);
      int operand = (int)mlirOpOperandGetOperandNumber(use);
      uint32_t direct = direct_use(user, operand);
      uses |= direct;
      if (!direct && !op_is_any(user, "tensor.dim memref.dim") && !confines(user))
        pass_on(&flow, user, operand);
    }
  }
  map_free(&flow.seen);
  LIST_FREE(&flow.pending);
  return uses;
}
