/* Tensors that bufferization would put in one buffer, and then write as if it were two.
 *
 * Its analysis follows values through views and branches, but at the edge of a function or of a
 * loop it assumes: that each result has memory of its own, which may be written. Where that may not
 * hold, the value is copied. A value's origins are the values whose buffers it may turn out to be.
 */
#include "lower/guards.h"

MlirValue build_own_copy(builder_t *b, MlirValue tensor) {
  return build_value(b, "bufferization.alloc_tensor", VALUES(tensor), type_of(tensor),
                     ATTRS(SEGMENTS(b, 0, 1, 0)));
}

static void copy_operand(MlirOperation op, int i) {
  builder_t b = builder_before(op);
  mlirOperationSetOperand(op, i, build_own_copy(&b, op_operand(op, i)));
}

/* ---- Origins ---- */

typedef struct {
  map_t seen;
  value_list_t values; /* the origins, and each value on the way to them */
} origins_t;

static void find_origins(origins_t *origins, MlirValue value);

static void follow_operands(origins_t *origins, MlirOperation op) {
  for (int i = 0; i < operand_count(op); i++) find_origins(origins, op_operand(op, i));
}

/* The terminators that hand result `i` out of the regions of `op`. */
static void follow_yields(origins_t *origins, MlirOperation op, int i) {
  for (int region = 0; region < region_count(op); region++)
    FOR_EACH_BLOCK (block, mlirOperationGetRegion(op, region)) {
      MlirOperation end = mlirBlockGetTerminator(block);
      if (op_is(end, "scf.yield")) find_origins(origins, op_operand(end, i));
    }
}

static void find_origins(origins_t *origins, MlirValue value) {
  if (!mlirTypeIsATensor(type_of(value)) || map_get(&origins->seen, value.ptr)) return;
  bind_value(&origins->seen, value, value);
  LIST_PUSH(&origins->values, value);
  MlirOperation op = defining_op(value);
  int result = op.ptr ? (int)mlirOpResultGetResultNumber(value) : 0;
  if (op_is_any(op, "tensor.extract_slice tensor.cast tensor.collapse_shape tensor.expand_shape "
                    "tensor.reshape"))
    find_origins(origins, op_operand(op, 0));
  else if (op_is_any(op, "arith.select func.call scf.while"))
    follow_operands(origins, op);
  else if (op_is_any(op, "scf.if scf.index_switch scf.execute_region"))
    follow_yields(origins, op, result);
  else if (op_is(op, "scf.for")) /* which may have no round */
    find_origins(origins, op_operand(op, operand_count(op) - result_count(op) + result));
}

static bool is_read_only(MlirValue origin) {
  return op_is_any(defining_op(origin),
                   "arith.constant bufferization.to_tensor ml_program.global_load "
                   "ml_program.global_load_const");
}

/* [return-constant] [while-yields-outer] Whether whoever gets it from `end` may write to it. */
static bool may_be_handed_on(MlirOperation end, MlirValue origin) {
  if (is_read_only(origin)) return false;
  bool goes_to_condition = op_is(end, "scf.yield") && op_is(op_parent(end), "scf.while");
  return !goes_to_condition || ir_defined_inside(origin, op_parent(end));
}

/* [yield-twice] [return-twice] Afterwards no two operands of the terminator share a buffer. */
static void separate_operands(MlirOperation end) {
  map_t taken = {0};
  for (int i = 0; i < operand_count(end); i++) {
    if (!mlirTypeIsARankedTensor(type_of(op_operand(end, i)))) continue;
    origins_t origins = {0};
    find_origins(&origins, op_operand(end, i));
    bool needs_copy = false;
    LIST_EACH (origin, origins.values)
      needs_copy |= map_get(&taken, origin->ptr) || !may_be_handed_on(end, *origin);
    if (needs_copy) copy_operand(end, i);
    LIST_EACH (origin, origins.values)
      if (!needs_copy) bind_value(&taken, *origin, *origin);
    map_free(&origins.seen);
    LIST_FREE(&origins.values);
  }
  map_free(&taken);
}

static void separate_results_of_callees(MlirOperation module) {
  map_t called = {0};
  op_list_t calls = ir_collect_ops(module, "func.call"),
            returns = ir_collect_ops(module, "func.return");
  LIST_EACH (call, calls) map_put(&called, op_string_attr(*call, "callee"), call->ptr);
  LIST_EACH (end, returns)
    if (map_get(&called, symbol_name(op_parent(*end)))) separate_operands(*end);
  map_free(&called);
  LIST_FREE(&calls);
  LIST_FREE(&returns);
}

static void separate_carried_values(builder_t *b, MlirOperation loop) {
  (void)b;
  for (int region = 0; region < region_count(loop); region++)
    separate_operands(mlirBlockGetTerminator(op_block(loop, region)));
}

/* ---- [forall-scratch] ----
 * Nothing is taken to read a shared output after the loop's body, so the body may use any of it as
 * scratch space. That is harmless only in the slice that it then overwrites. */

static bool selects_same_slice(MlirOperation extract, MlirOperation insert) {
  static const char *const lists[] = {"static_offsets", "static_sizes", "static_strides"};
  bool same = operand_count(insert) == operand_count(extract) + 1;
  for (size_t i = 0; same && i < COUNT_OF(lists); i++)
    same = mlirAttributeEqual(op_attr(extract, lists[i]), op_attr(insert, lists[i]));
  for (int i = 1; same && i < operand_count(extract); i++)
    same = same_value(op_operand(extract, i), op_operand(insert, i + 1));
  return same;
}

static bool is_destination(MlirOpOperand use) {
  return op_is(mlirOpOperandGetOwner(use), "tensor.parallel_insert_slice") &&
         mlirOpOperandGetOperandNumber(use) == 1;
}

static bool is_overwritten(MlirOperation extract) {
  FOR_EACH_USE (use, op_operand(extract, 0))
    if (is_destination(use) && selects_same_slice(extract, mlirOpOperandGetOwner(use))) return true;
  return false;
}

static void protect_shared_output(MlirValue shared) {
  op_list_t users = {0};
  FOR_EACH_USE (use, shared)
    if (!op_is_any(mlirOpOperandGetOwner(use),
                   "tensor.parallel_insert_slice tensor.dim tensor.extract vector.transfer_read"))
      LIST_PUSH(&users, mlirOpOperandGetOwner(use));
  LIST_EACH (user, users) {
    if (!op_is(*user, "tensor.extract_slice")) {
      for (int i = 0; i < operand_count(*user); i++)
        if (same_value(op_operand(*user, i), shared)) copy_operand(*user, i);
    } else if (!is_overwritten(*user)) {
      builder_t b = builder_after(*user);
      MlirOperation copy = defining_op(build_own_copy(&b, op_result(*user, 0)));
      mlirValueReplaceAllUsesExcept(op_result(*user, 0), op_result(copy, 0), 1, &copy);
    }
  }
  LIST_FREE(&users);
}

/* Whether anything that went into the value is a shared output other than `own`. */
static bool comes_from_other_output(MlirValue value, MlirValue own, map_t *seen) {
  MlirBlock body = ir_defining_block(own);
  if (!mlirTypeIsATensor(type_of(value)) || map_get(seen, value.ptr)) return false;
  bind_value(seen, value, value);
  if (ir_defining_block(value).ptr != body.ptr) return false;
  if (mlirValueIsABlockArgument(value)) return !same_value(value, own);
  value_list_t used = ir_used_values(defining_op(value));
  bool comes = false;
  LIST_EACH (each, used) comes |= comes_from_other_output(*each, own, seen);
  LIST_FREE(&used);
  return comes;
}

/* [forall-crossed-outputs] The inserts become copies, and one may overwrite the next one's source.
 */
static void separate_inserts(MlirOperation in_parallel) {
  builder_t b = builder_before(in_parallel);
  FOR_EACH_OP (insert, op_body(in_parallel)) {
    if (!op_is(insert, "tensor.parallel_insert_slice")) continue;
    map_t seen = {0};
    if (comes_from_other_output(op_operand(insert, 0), op_operand(insert, 1), &seen))
      mlirOperationSetOperand(insert, 0, build_own_copy(&b, op_operand(insert, 0)));
    map_free(&seen);
  }
}

static void protect_shared_outputs(builder_t *b, MlirOperation forall) {
  (void)b;
  MlirBlock body = op_body(forall);
  separate_inserts(mlirBlockGetTerminator(body));
  for (int i = argument_count(body) - result_count(forall); i < argument_count(body); i++)
    protect_shared_output(block_argument(body, i));
}

/* ---- Buffers that the analysis does not follow at all ---- */

/* [switch-yields-twice] */
static void copy_what_cases_yield(builder_t *b, MlirOperation op) {
  (void)b;
  for (int region = 0; region < region_count(op); region++) {
    MlirOperation yield = mlirBlockGetTerminator(op_block(op, region));
    for (int i = 0; i < operand_count(yield); i++)
      if (mlirTypeIsARankedTensor(type_of(op_operand(yield, i)))) copy_operand(yield, i);
  }
}

static bool reshapes_unranked(MlirOperation op) {
  return op_is(op, "tensor.reshape") && mlirTypeIsAUnrankedTensor(type_of(op_operand(op, 0)));
}

/* [reshape-unranked-slice] A tensor without a rank is taken to be dense, so it is made so. */
static void copy_before_losing_rank(builder_t *b, MlirOperation cast) {
  (void)b;
  if (mlirTypeIsARankedTensor(type_of(op_operand(cast, 0))) &&
      mlirTypeIsAUnrankedTensor(result_type_of(cast)))
    copy_operand(cast, 0);
}

void guard_aliases(MlirOperation module) {
  lower_rewrite_ops(module, "scf.index_switch", copy_what_cases_yield);
  if (ir_find_op(module, reshapes_unranked).ptr)
    lower_rewrite_ops(module, "tensor.cast", copy_before_losing_rank);
  separate_results_of_callees(module);
  lower_rewrite_ops(module, "scf.for scf.while", separate_carried_values);
  lower_rewrite_ops(module, "scf.forall", protect_shared_outputs);
}
