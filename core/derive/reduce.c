/* The edits of a test-case reducer, after C-Reduce (Regehr and others, 2012): each makes a function
 * smaller without regard to what it computes, and the caller keeps those after which its bug still
 * shows. The verifier throws out edits that make no sense, so none needs to know a dialect.
 *
 * Edits are numbered with the boldest first. Each must lower the module's weight, so a search ends.
 */
#include "api/objects.h"
#include "ir/effects.h"
#include "ir/rewrite.h"

#include <lockstep/derive.h>

typedef enum {
  KEEP_ONE_RESULT, /* of the function */
  RETURN_EARLY,    /* the results of `op` */
  INLINE_CALLS,
  LIFT_BRANCHES, /* to regions, which can be unwrapped */
  UNWRAP_REGION, /* the body of `op` takes its place */
  ERASE_OPS,     /* a run of those whose results nothing uses */
  MAKE_ARGUMENT, /* of each result of `op` */
  SKIP_OP,       /* an operand takes the place of its result */
  REUSE_VALUE,   /* so does one of the function's arguments or constants */
  DROP_RESULT,
  MERGE_EQUAL_OPS,
} edit_kind_t;

typedef struct {
  edit_kind_t kind;
  MlirOperation op;
  size_t position, count; /* of the result, region, operand, plain value or run */
} edit_t;

typedef struct {
  MlirOperation module, function;
  MlirOperation end;  /* the function's return; null if it has several */
  op_list_t ops;      /* all in the module's functions, inner ones first */
  op_list_t unused;   /* those that can be erased */
  value_list_t plain; /* the function's arguments and constants */
  LIST(edit_t) edits;
} reducer_t;

#define BRANCHES "cf.br cf.cond_br cf.switch"
#define CONSTANTS "arith.constant index.constant"

static size_t weigh(MlirOperation module) {
  enum { OP = 4, JUMP = 1000 }; /* so that inlining and lifting count as gains */
  op_list_t ops = ir_collect_ops(module, NULL);
  size_t weight = 0;
  LIST_EACH (op, ops)
    weight += (op_is_any(*op, "func.call " BRANCHES) ? JUMP : OP) + (size_t)operand_count(*op);
  LIST_FREE(&ops);
  return weight;
}

static bool is_unused(MlirOperation op) {
  for (int i = 0; i < result_count(op); i++)
    if (value_is_used(op_result(op, i))) return false;
  return !op_is_terminator(op);
}

/* ---- Listing them ---- */

/* The middle first, then the quarters and so on, as a binary search would try them. */
static void list_spread_out(reducer_t *r, edit_kind_t kind, const op_list_t *ops) {
  for (size_t stride = (size_t)power_of_two_above((int64_t)ops->count); stride; stride /= 2)
    for (size_t place = stride; place <= ops->count; place += 2 * stride)
      LIST_PUSH(&r->edits, (edit_t){.kind = kind, .op = ops->items[place - 1]});
}

static void list_results(reducer_t *r, edit_kind_t kind, int fewest) {
  for (int i = 0; r->end.ptr && operand_count(r->end) >= fewest && i < operand_count(r->end); i++)
    LIST_PUSH(&r->edits, (edit_t){.kind = kind, .position = (size_t)i});
}

static void list_reuses(reducer_t *r) {
  enum { MOST_FOR_AN_OP = 3 };
  MlirBlock body = op_body(r->function);
  for (int i = 0; i < argument_count(body); i++) LIST_PUSH(&r->plain, block_argument(body, i));
  FOR_EACH_OP (op, body)
    if (op_is_any(op, CONSTANTS)) LIST_PUSH(&r->plain, op_result(op, 0));
  LIST_EACH (op, r->ops) {
    if (result_count(*op) != 1 || is_unused(*op)) continue;
    MlirValue result = op_result(*op, 0);
    /* A constant gives way to another before it does to an argument. */
    size_t first = op_is_any(*op, CONSTANTS) ? (size_t)argument_count(body) : 0;
    for (size_t tried = 0, listed = 0; tried < r->plain.count && listed < MOST_FOR_AN_OP; tried++) {
      size_t i = (first + tried) % r->plain.count;
      if (same_value(r->plain.items[i], result)) continue;
      if (!mlirTypeEqual(type_of(r->plain.items[i]), type_of(result))) continue;
      LIST_PUSH(&r->edits, (edit_t){REUSE_VALUE, *op, i, 0});
      listed++;
    }
  }
}

static bool is_beside_end(const reducer_t *r, MlirOperation op) {
  return r->end.ptr && mlirOperationGetBlock(op).ptr == mlirOperationGetBlock(r->end).ptr;
}

static void list_edits(reducer_t *r) {
  op_list_t producers = {0}, top_producers = {0};
  LIST_EACH (op, r->ops) {
    if (is_unused(*op)) LIST_PUSH(&r->unused, *op);
    if (is_unused(*op) || !result_count(*op) || op_is_terminator(*op)) continue;
    if (op_is_any(*op, CONSTANTS)) continue; /* nothing is plainer */
    LIST_PUSH(&producers, *op);
    if (is_beside_end(r, *op) && operand_count(*op)) LIST_PUSH(&top_producers, *op);
  }
  list_results(r, KEEP_ONE_RESULT, 2);
  list_spread_out(r, RETURN_EARLY, &top_producers);
  if (ir_contains_op(r->module, "func.call")) LIST_PUSH(&r->edits, (edit_t){.kind = INLINE_CALLS});
  if (ir_contains_op(r->module, BRANCHES)) LIST_PUSH(&r->edits, (edit_t){.kind = LIFT_BRANCHES});
  for (size_t i = r->ops.count; i-- > 0;)
    for (int region = 0; region < region_count(r->ops.items[i]); region++)
      LIST_PUSH(&r->edits, (edit_t){UNWRAP_REGION, r->ops.items[i], (size_t)region, 0});
  for (size_t run = (size_t)power_of_two_above((int64_t)r->unused.count); run; run /= 2)
    for (size_t first = 0; first + run / 2 < r->unused.count; first += run)
      LIST_PUSH(&r->edits, (edit_t){ERASE_OPS, NO_OP, first, run});
  list_spread_out(r, MAKE_ARGUMENT, &producers);
  LIST_EACH (op, producers)
    for (int i = 0; result_count(*op) == 1 && i < operand_count(*op); i++)
      if (mlirTypeEqual(type_of(op_operand(*op, i)), type_of(op_result(*op, 0))))
        LIST_PUSH(&r->edits, (edit_t){SKIP_OP, *op, (size_t)i, 0});
  list_reuses(r);
  list_results(r, DROP_RESULT, 1);
  LIST_PUSH(&r->edits, (edit_t){.kind = MERGE_EQUAL_OPS});
  LIST_FREE(&producers);
  LIST_FREE(&top_producers);
}

/* ---- Making one ---- */

static void make_argument(const reducer_t *r, MlirValue value) {
  if (!value_is_used(value)) return;
  mlirValueReplaceAllUsesOfWith(value, mlirBlockAddArgument(op_body(r->function), type_of(value),
                                                            mlirOperationGetLocation(r->function)));
}

static op_list_t ops_backwards(MlirBlock block) {
  op_list_t forwards = {0}, backwards = {0};
  FOR_EACH_OP (op, block) LIST_PUSH(&forwards, op);
  for (size_t i = forwards.count; i-- > 0;) LIST_PUSH(&backwards, forwards.items[i]);
  LIST_FREE(&forwards);
  return backwards;
}

/* The function returns these, and ends before `first`. */
static void end_before(const reducer_t *r, MlirOperation first, const value_list_t *returned) {
  mlirOperationSetOperands(r->end, (intptr_t)returned->count, returned->items);
  op_list_t ops = ops_backwards(mlirOperationGetBlock(r->end));
  for (size_t i = 0; ops.items[i].ptr != first.ptr; i++) mlirOperationDestroy(ops.items[i + 1]);
  LIST_FREE(&ops);
}

static bool yields_its_results(MlirOperation op, MlirOperation yield) {
  bool same = operand_count(yield) == result_count(op);
  for (int i = 0; same && i < result_count(op); i++)
    same = mlirTypeEqual(type_of(op_operand(yield, i)), type_of(op_result(op, i)));
  return same;
}

/* One for the whole function that `user` is in, at its top. */
static MlirValue shared_zero(MlirOperation user) {
  MlirOperation function = ir_enclosing_op(user, "func.func gpu.func llvm.func");
  MlirOperation first = mlirBlockGetFirstOperation(op_body(function));
  if (op_is(first, "arith.constant") && mlirTypeIsAIndex(type_of(op_result(first, 0))) &&
      ir_is_constant(op_result(first, 0), 0))
    return op_result(first, 0);
  builder_t b = builder_at_start(function);
  return ix(&b, 0);
}

/* A loop becomes its round 0, and a linalg op a function of scalars. */
static void unwrap_region(const reducer_t *r, MlirOperation op, int region) {
  MlirBlock body = op_block(op, region);
  if (!body.ptr || mlirBlockGetNextInRegion(body).ptr || op_is_terminator(op)) return;
  MlirOperation yield = mlirBlockGetTerminator(body);
  if (!yield.ptr) return;
  bool fits_in = yields_its_results(op, yield);
  if (!fits_in && !is_beside_end(r, op)) return;
  for (int i = 0; i < argument_count(body); i++) {
    MlirValue argument = block_argument(body, i);
    if (mlirTypeIsAIndex(type_of(argument)) && op_in_dialects(op, "affine scf"))
      mlirValueReplaceAllUsesOfWith(argument, shared_zero(op));
    else
      make_argument(r, argument);
  }
  value_list_t yielded = op_operands(yield);
  FOR_EACH_OP (inner, body)
    if (inner.ptr != yield.ptr) mlirOperationMoveBefore(inner, op);
  if (fits_in)
    ir_replace_op(op, VALUES_OF(yielded));
  else
    end_before(r, op, &yielded);
  LIST_FREE(&yielded);
}

static void make_edit(const reducer_t *r, edit_t edit) {
  value_list_t values = {0};
  switch (edit.kind) {
  case KEEP_ONE_RESULT:
  case DROP_RESULT:
    for (int i = 0; i < operand_count(r->end); i++)
      if (((size_t)i == edit.position) == (edit.kind == KEEP_ONE_RESULT))
        LIST_PUSH(&values, op_operand(r->end, i));
    end_before(r, r->end, &values);
    break;
  case RETURN_EARLY:
    for (int i = 0; i < result_count(edit.op); i++) LIST_PUSH(&values, op_result(edit.op, i));
    end_before(r, op_next(edit.op), &values);
    break;
  case INLINE_CALLS: (void)run_passes(r->module, "inline{default-pipeline=}", NULL); break;
  case LIFT_BRANCHES: (void)run_passes(r->module, "lift-cf-to-scf", NULL); break;
  case REUSE_VALUE: ir_replace_op(edit.op, VALUES(r->plain.items[edit.position])); break;
  case MERGE_EQUAL_OPS: (void)run_passes(r->module, "cse", NULL); break;
  case UNWRAP_REGION: unwrap_region(r, edit.op, (int)edit.position); break;
  case ERASE_OPS:
    for (size_t i = edit.position; i < edit.position + edit.count && i < r->unused.count; i++)
      mlirOperationDestroy(r->unused.items[i]);
    break;
  case MAKE_ARGUMENT:
    for (int i = 0; i < result_count(edit.op); i++) make_argument(r, op_result(edit.op, i));
    mlirOperationDestroy(edit.op);
    break;
  case SKIP_OP: ir_replace_op(edit.op, VALUES(op_operand(edit.op, (int)edit.position))); break;
  }
  LIST_FREE(&values);
}

/* ---- Tidying up ---- */

/* An op with effects takes an edit of its own, since the bug may need them. */
static bool only_gives_values(MlirOperation op) {
  if (op_is_pure(op)) return true;
  static const char effects[] = "func.call llvm.call vector.print gpu.printf";
  bool plain = result_count(op) && !op_is_any(op, effects) && !ir_contains_op(op, effects);
  value_list_t used = ir_used_values(op);
  LIST_EACH (value, used) plain &= !is_memref(type_of(*value));
  LIST_FREE(&used);
  return plain;
}

static void erase_leftovers(MlirOperation parent) {
  for (int region = 0; region < region_count(parent); region++)
    FOR_EACH_BLOCK (block, mlirOperationGetRegion(parent, region)) {
      op_list_t ops = ops_backwards(block);
      LIST_EACH (op, ops)
        if (is_unused(*op) && only_gives_values(*op))
          mlirOperationDestroy(*op);
        else
          erase_leftovers(*op);
      LIST_FREE(&ops);
    }
}

static MlirOperation sole_return(MlirOperation function) {
  if (!mlirBlockGetNextInRegion(op_body(function)).ptr)
    return mlirBlockGetTerminator(op_body(function));
  op_list_t returns = ir_collect_ops(function, "func.return");
  MlirOperation end = returns.count == 1 ? returns.items[0] : NO_OP;
  LIST_FREE(&returns);
  return end;
}

static void update_signature(MlirOperation function) {
  value_list_t returned = {0};
  op_list_t returns = ir_collect_ops(function, "func.return");
  if (returns.count) returned = op_operands(returns.items[0]);
  mlirOperationRemoveAttributeByName(function, string_ref("arg_attrs"));
  ir_derive_function_type(function, argument_count(op_body(function)), VALUES_OF(returned));
  LIST_FREE(&returns);
  LIST_FREE(&returned);
}

lockstep_status_t lockstep_derive_reduced(const lockstep_entry_t *entry, size_t edit,
                                          const lockstep_entry_t **out_entry,
                                          lockstep_error_t *error) {
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(entry);
  reducer_t r = {.module = mlirOperationClone(entry->source)};
  r.function = ir_find_symbol(r.module, entry->name);
  r.end = sole_return(r.function);
  op_list_t all = ir_collect_ops(r.module, NULL);
  LIST_EACH (op, all)
    if (!*symbol_name(*op) && ir_enclosing_op(*op, "func.func gpu.func llvm.func").ptr)
      LIST_PUSH(&r.ops, *op);
  LIST_FREE(&all);
  mlirContextGetOrLoadDialect(mlirOperationGetContext(r.module), string_ref("arith"));
  list_edits(&r);

  lockstep_status_t status = LOCKSTEP_OK;
  if (edit < r.edits.count) {
    make_edit(&r, r.edits.items[edit]);
    erase_leftovers(r.module);
    update_signature(r.function);
    if (weigh(r.module) >= weigh(entry->source))
      status = FAIL(error, LOCKSTEP_UNSUPPORTED, "edit %zu makes nothing smaller", edit);
  } else {
    status = FAIL(error, LOCKSTEP_NOT_FOUND, "there are only %zu edits", r.edits.count);
  }
  LIST_FREE(&r.ops);
  LIST_FREE(&r.unused);
  LIST_FREE(&r.plain);
  LIST_FREE(&r.edits);
  if (status == LOCKSTEP_OK) return entry_derive(entry, r.module, out_entry, error);
  mlirOperationDestroy(r.module);
  return status;
}
