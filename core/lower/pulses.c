/* Makes long loops give a pulse, as a managed runtime places safepoints: often enough that a slow
 * run can be told from a stuck one, and stopped, and never where it would hinder the vectoriser.
 *
 * Each round adds its work to a counter, and the runtime is called when that passes BRIEF_ROUNDS.
 * An innermost loop is left as it is: it either walks a buffer, and ends as soon as that does, or
 * it is cut into strips by a new loop around it, which does the counting.
 *
 * Code can also go round without a loop op, by branches or by calls. Every cycle in a graph has a
 * back edge of a depth-first search, so the block or function that such an edge leads to counts. */
#include "lower/lower.h"
#include "lower/runtime_names.h"
#include "support/map.h"

#define LOOPS "scf.for scf.parallel scf.while"
#define FUNCTIONS "func.func llvm.func"

enum {
  BRIEF_ROUNDS = 1 << 12, /* so many are over before anybody waits for them */
  LONG_ROUND_WORK = 64,   /* for a round that may be long, or may be one short row of many */
};

/* Those of all the innermost loops in it, or BRIEF_ROUNDS if that is more or is not known. */
static int64_t count_rounds(MlirOperation op) {
  int64_t own = 1, inner = 0, low = 0, high = 0, step = 0;
  if (op_is_any(op, LOOPS)) {
    if (!op_is(op, "scf.for") || !constant_int(op_operand(op, 0), &low) ||
        !constant_int(op_operand(op, 1), &high) || !constant_int(op_operand(op, 2), &step) ||
        step < 1 || __builtin_sub_overflow(high, low, &own))
      return BRIEF_ROUNDS;
    own = min_i64(max_i64(own / step, 1), BRIEF_ROUNDS);
  }
  for (int region = 0; region < region_count(op); region++)
    FOR_EACH_BLOCK (block, mlirOperationGetRegion(op, region))
      FOR_EACH_OP (child, block) inner = max_i64(inner, count_rounds(child));
  return min_i64(own * max_i64(inner, 1), BRIEF_ROUNDS);
}

static bool is_innermost(MlirOperation loop) {
  FOR_EACH_OP (op, op_body(loop))
    if (op_is_any(op, LOOPS " func.call") || ir_contains_op(op, LOOPS " func.call")) return false;
  return true;
}

static bool has_long_loop_inside(MlirOperation loop) {
  FOR_EACH_OP (op, op_body(loop))
    if (count_rounds(op) >= BRIEF_ROUNDS) return true;
  return false;
}

static bool leads_to_access(MlirValue index) {
  FOR_EACH_USE (use, index) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (op_in_dialects(user, "memref vector")) return true;
    if (op_is_any(user, "arith.addi affine.apply") && leads_to_access(op_result(user, 0)))
      return true;
  }
  return false;
}

static bool needs_pulse(MlirOperation loop) {
  if (count_rounds(loop) < BRIEF_ROUNDS) return false;
  if (op_is(loop, "scf.while") || has_long_loop_inside(loop)) return true;
  if (op_has_attr(loop, "loop_annotation")) return false; /* a tuned one, over a buffer */
  return !is_innermost(loop) || !leads_to_access(block_argument(op_body(loop), 0));
}

/* Returns the new loop, or the old one if it cannot be cut. The strips are counted from 0, since
 * an index that steps by a whole strip could overflow. */
static MlirOperation cut_into_strips(MlirOperation loop) {
  int64_t step = 0;
  if (!op_is(loop, "scf.for") || op_has_attr(loop, "unsignedCmp") ||
      !constant_int(op_operand(loop, 2), &step) || step < 1 || step > INT32_MAX)
    return loop;
  builder_t b = builder_before(loop);
  MlirType type = type_of(op_operand(loop, 0));
  MlirType wide = int_type(&b, 64);
  if (ir_bit_width(type) > 64) return loop;
  const char *widen = mlirTypeIsAIndex(type) ? "arith.index_cast" : "arith.extsi";
  MlirValue low = op_operand(loop, 0);
  MlirValue high = op_operand(loop, 1);
  if (!mlirTypeEqual(type, wide)) {
    low = build_cast(&b, widen, low, wide);
    high = build_cast(&b, widen, high, wide);
  }
  MlirValue width = build_int(&b, wide, step * BRIEF_ROUNDS);
  MlirValue span = build_binary(&b, "arith.subi", build_binary(&b, "arith.maxsi", high, low), low);
  MlirValue strips = build_binary(&b, "arith.addi", build_binary(&b, "arith.divui", span, width),
                                  build_int(&b, wide, 1));

  enum { FIRST_CARRIED = 3 }; /* after the bounds and the step */
  int count = result_count(loop);
  MlirValue *carried = NEW_ARRAY(MlirValue, count);
  for (int i = 0; i < count; i++) carried[i] = op_operand(loop, FIRST_CARRIED + i);
  loop_t outer =
      ir_begin_for(&b, build_int(&b, wide, 0), strips, build_int(&b, wide, 1), carried, count);
  MlirValue done = build_binary(&b, "arith.muli", outer.index, width);
  MlirValue left = build_binary(&b, "arith.subi", span, done);
  MlirValue from = build_binary(&b, "arith.addi", low, done);
  MlirValue to = build_binary(&b, "arith.addi", from, build_binary(&b, "arith.minui", left, width));
  mlirOperationSetOperand(loop, 0, build_resize(&b, from, type));
  mlirOperationSetOperand(loop, 1, build_resize(&b, to, type));
  ir_move_op(&b, loop);
  for (int i = 0; i < count; i++) {
    mlirOperationSetOperand(loop, FIRST_CARRIED + i, carried[i]);
    mlirValueReplaceAllUsesOfWith(op_result(loop, i), op_result(outer.op, i));
    carried[i] = op_result(loop, i);
  }
  ir_end_for(&b, &outer, carried);
  free(carried);
  return outer.op;
}

static void build_pulse(builder_t *b, MlirOperation function, bool is_advancing) {
  const char *callee = RUNTIME_PULSE;
  if (op_has_attr(function, DEVICE_CODE_ATTR)) callee = RUNTIME_KERNEL_PULSE;
  build_call(b, callee, VALUES(ix(b, is_advancing)), NO_TYPES);
}

/* Adds `work` to a new counter each time that `block` begins. */
static void count_work(MlirBlock block, int64_t work, bool is_advancing) {
  MlirOperation first = mlirBlockGetFirstOperation(block);
  MlirOperation function = ir_enclosing_op(first, FUNCTIONS);
  builder_t b = builder_at_start(function);
  b.function = function;
  MlirValue counter = build_entry_alloca(&b, ir_parse_type(&b, "memref<index>"));
  build_store(&b, ix(&b, 0), counter, NO_VALUES);

  b = builder_before(first);
  MlirValue sum = ix_plus(&b, build_load(&b, counter, NO_VALUES), work);
  build_store(&b, sum, counter, NO_VALUES);
  branch_t due = ir_begin_if(&b, build_cmpi(&b, "uge", sum, ix(&b, BRIEF_ROUNDS)));
  build_store(&b, ix(&b, 0), counter, NO_VALUES);
  build_pulse(&b, function, is_advancing);
  ir_end_if(&b, &due, NULL, 0);
}

static void add_loop_pulse(MlirOperation loop) {
  bool is_counted = !op_is(loop, "scf.while");
  if (is_counted && is_innermost(loop)) loop = cut_into_strips(loop);
  int64_t work = is_counted && !is_innermost(loop) ? LONG_ROUND_WORK : 1;
  count_work(op_body(loop), work, is_counted);
}

static void add_loop_pulses(MlirOperation function) {
  op_list_t loops = ir_collect_ops(function, LOOPS), chosen = {0};
  LIST_EACH (loop, loops)
    if (needs_pulse(*loop)) LIST_PUSH(&chosen, *loop);
  LIST_EACH (loop, chosen) add_loop_pulse(*loop);
  LIST_FREE(&chosen);
  LIST_FREE(&loops);
}

/* ---- Cycles of branches and of calls ---- */

typedef LIST(const void *) nodes_t;
typedef nodes_t (*successors_t)(const void *node, const map_t *functions);

typedef struct {
  const void *node;
  nodes_t unvisited; /* of its successors */
} path_step_t;

/* Adds to `headers` each node that a back edge leads to. The path is a list, and not the C stack,
 * since a function may have a hundred thousand blocks. */
static void find_cycle_headers(const void *root, successors_t successors, const map_t *functions,
                               map_t *states, nodes_t *headers) {
  static const char on_path, is_header, finished; /* their addresses are the states */
  if (map_get(states, root)) return;
  LIST(path_step_t) path = {0};
  LIST_PUSH(&path, (path_step_t){root, successors(root, functions)});
  map_put(states, root, &on_path);
  while (path.count) {
    path_step_t *last = &path.items[path.count - 1];
    if (!last->unvisited.count) {
      map_put(states, last->node, &finished);
      LIST_FREE(&last->unvisited);
      path.count--;
      continue;
    }
    const void *next = last->unvisited.items[--last->unvisited.count];
    const void *state = map_get(states, next);
    if (state == &on_path) {
      map_put(states, next, &is_header);
      LIST_PUSH(headers, next);
    } else if (!state) {
      map_put(states, next, &on_path);
      LIST_PUSH(&path, (path_step_t){next, successors(next, functions)});
    }
  }
  LIST_FREE(&path);
}

static nodes_t branch_targets(const void *block, const map_t *functions) {
  (void)functions;
  nodes_t targets = {0};
  MlirOperation branch = mlirBlockGetTerminator((MlirBlock){(void *)block});
  for (intptr_t i = 0; branch.ptr && i < mlirOperationGetNumSuccessors(branch); i++)
    LIST_PUSH(&targets, mlirOperationGetSuccessor(branch, i).ptr);
  return targets;
}

/* To take a function's address counts as a call. */
static nodes_t callees(const void *function, const map_t *functions) {
  nodes_t found = {0};
  op_list_t calls = ir_collect_ops((MlirOperation){(void *)function},
                                   "func.call llvm.call func.constant llvm.mlir.addressof");
  LIST_EACH (call, calls) {
    const char *attribute = "callee";
    if (op_is(*call, "func.constant")) attribute = "value";
    if (op_is(*call, "llvm.mlir.addressof")) attribute = "global_name";
    const void *callee = map_get(functions, op_string_attr(*call, attribute));
    if (callee) LIST_PUSH(&found, callee);
  }
  LIST_FREE(&calls);
  return found;
}

static void add_branch_pulses(MlirOperation function) {
  op_list_t holders = ir_collect_ops(function, "scf.execute_region");
  LIST_PUSH(&holders, function);
  map_t states = {0};
  nodes_t headers = {0};
  LIST_EACH (holder, holders)
    find_cycle_headers(op_body(*holder).ptr, branch_targets, NULL, &states, &headers);
  LIST_EACH (header, headers) count_work((MlirBlock){(void *)*header}, 1, false);
  LIST_FREE(&headers);
  map_free(&states);
  LIST_FREE(&holders);
}

/* A counter would begin again with each call, so these ask the runtime every time. */
static void add_recursion_pulses(const op_list_t *functions) {
  map_t by_name = {0}, states = {0}; /* a context has one copy of each name */
  nodes_t headers = {0};
  LIST_EACH (function, *functions) map_put(&by_name, symbol_name(*function), function->ptr);
  LIST_EACH (function, *functions)
    find_cycle_headers(function->ptr, callees, &by_name, &states, &headers);
  LIST_EACH (header, headers) {
    MlirOperation function = {(void *)*header};
    builder_t b = builder_at_start(function);
    build_pulse(&b, function, false);
  }
  LIST_FREE(&headers);
  map_free(&states);
  map_free(&by_name);
}

lockstep_status_t pulses_add(MlirOperation module, lockstep_error_t *error) {
  if (ir_contains_dialect(module, "linalg"))
    TRY(run_passes(module, "convert-linalg-to-loops", error));
  op_list_t functions = {0};
  FOR_EACH_OP (op, op_body(module))
    if (op_is_any(op, FUNCTIONS) && op_body(op).ptr) LIST_PUSH(&functions, op);
  LIST_EACH (function, functions) {
    add_loop_pulses(*function);
    add_branch_pulses(*function);
  }
  add_recursion_pulses(&functions);
  LIST_FREE(&functions);
  return LOCKSTEP_OK;
}
