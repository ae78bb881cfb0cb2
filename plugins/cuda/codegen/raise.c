/* Turns scf.parallel, and scf.for with independent iterations, into linalg.generic, so that loops
 * get the same kernels as linalg does. A perfect nest becomes one op, and carried sums become
 * reductions. */
#include "codegen/codegen.h"

#include "nest/dependence.h"

enum { MOST_PRIVATE_BYTES = 4096 };

typedef struct {
  int rank;
  MlirValue index[NEST_MAX_RANK], from[NEST_MAX_RANK], to[NEST_MAX_RANK], step[NEST_MAX_RANK];
  op_list_t loops; /* outermost first */
} space_t;

static int loop_rank(MlirOperation loop) {
  return op_is(loop, "scf.for") ? 1 : op_segment(loop, 0).count;
}

/* Operands are the lower bounds, the upper bounds, the steps, and the initial values. */
static MlirValue loop_operand(MlirOperation loop, int group, int i) {
  return op_operand(loop, group * loop_rank(loop) + i);
}

static bool keeps_loop_on_host(MlirOperation op) {
  MlirType type = result_count(op) ? type_of(op_result(op, 0)) : (MlirType){NULL};
  if (op_is_any(op, "memref.alloc memref.alloca"))
    return !type_bytes(type) || type_bytes(type) > MOST_PRIVATE_BYTES;
  /* The bits must be the same on every run. */
  if (op_is_any(op, "memref.atomic_rmw memref.generic_atomic_rmw")) return !ir_atomic_commutes(op);
  return region_count(op) && ir_returns_memref(op);
}

/* The one loop in a body that otherwise only computes values, if it hands on just what `loop`
 * carries. */
static MlirOperation only_inner_loop(MlirOperation loop, MlirOperation outermost) {
  MlirOperation inner = NO_OP, terminator = mlirBlockGetTerminator(op_body(loop));
  FOR_EACH_OP (op, op_body(loop)) {
    if (op.ptr == terminator.ptr || (op_is_pure(op) && !inner.ptr)) continue;
    if (inner.ptr || !op_is_any(op, "scf.for scf.parallel")) return NO_OP;
    inner = op;
  }
  if (!inner.ptr || result_count(inner) != result_count(loop) ||
      (result_count(loop) && !op_is(loop, "scf.for")))
    return NO_OP;
  for (int i = 0; i < 3 * loop_rank(inner); i++)
    if (ir_defined_inside(op_operand(inner, i), outermost)) return NO_OP;
  for (int i = 0; i < result_count(loop); i++) {
    MlirValue carried = block_argument(op_body(loop), 1 + i);
    if (!ir_has_one_use(carried) || !same_value(loop_operand(inner, 3, i), carried) ||
        !same_value(op_operand(terminator, i), op_result(inner, i)))
      return NO_OP;
  }
  return codegen_can_raise(inner) ? inner : NO_OP;
}

static bool carries_reductions(MlirOperation loop) {
  bool reductions = true;
  for (int i = 0; i < result_count(loop); i++) {
    MlirType type = type_of(op_result(loop, i));
    if (!ir_bit_width(type) && !mlirTypeIsAComplex(type)) return false;
    reductions &=
        op_is(loop, "scf.parallel") || nest_find_combiner(block_argument(op_body(loop), 1 + i), i);
  }
  return reductions || only_inner_loop(loop, loop).ptr;
}

bool codegen_can_raise(MlirOperation loop) {
  if (!op_is_any(loop, "scf.for scf.parallel") || loop_rank(loop) >= NEST_MAX_RANK ||
      op_has_attr(loop, "unsignedCmp") || ir_find_op(loop, keeps_loop_on_host).ptr ||
      !carries_reductions(loop))
    return false;
  if (op_is(loop, "scf.for")) return nest_iterations_are_independent(loop);
  effect_list_t effects = {0};
  bool known = ir_collect_effects(loop, &effects);
  LIST_FREE(&effects);
  return known;
}

static space_t gather_space(MlirOperation outermost) {
  space_t space = {0};
  for (MlirOperation loop = outermost; loop.ptr && space.rank + loop_rank(loop) < NEST_MAX_RANK;
       loop = only_inner_loop(loop, outermost)) {
    LIST_PUSH(&space.loops, loop);
    for (int i = 0; i < loop_rank(loop); i++, space.rank++) {
      space.index[space.rank] = block_argument(op_body(loop), i);
      space.from[space.rank] = loop_operand(loop, 0, i);
      space.to[space.rank] = loop_operand(loop, 1, i);
      space.step[space.rank] = loop_operand(loop, 2, i);
    }
  }
  return space;
}

static MlirValue as_index(builder_t *b, MlirValue value) {
  int64_t known = 0;
  if (constant_int(value, &known)) return ix(b, known);
  return build_cast(b, "arith.index_cast", value, index_type(b));
}

static value_list_t clone_bodies(builder_t *b, const space_t *space, MlirBlock body) {
  map_t values = {0};
  for (int d = 0; d < space->rank; d++) {
    MlirValue count = build_value(b, "linalg.index", NO_VALUES, index_type(b),
                                  ATTRS({"dim", int_attr(b, 64, d)}));
    MlirValue index =
        ix_add(b, as_index(b, space->from[d]), ix_mul(b, count, as_index(b, space->step[d])));
    bind_value(&values, space->index[d],
               build_cast(b, "arith.index_cast", index, type_of(space->index[d])));
  }
  MlirOperation innermost = space->loops.items[space->loops.count - 1];
  MlirOperation terminator = mlirBlockGetTerminator(op_body(innermost));
  for (int i = 0; op_is(innermost, "scf.for") && i < result_count(innermost); i++)
    bind_value(&values, block_argument(op_body(innermost), 1 + i), block_argument(body, 1 + i));
  LIST_EACH (loop, space->loops)
    FOR_EACH_OP (op, op_body(*loop))
      if (!op_is_terminator(op) && (loop->ptr == innermost.ptr || op_is_pure(op)))
        ir_clone_op(b, op, &values);

  value_list_t yielded = {0};
  for (int i = 0; i < operand_count(terminator); i++) {
    MlirValue value = op_operand(terminator, i);
    if (op_is(terminator, "scf.reduce")) {
      MlirBlock reducer = op_block(terminator, i);
      bind_value(&values, block_argument(reducer, 0), block_argument(body, 1 + i));
      bind_value(&values, block_argument(reducer, 1), bound_value(&values, value));
      nest_evaluate_body(b, reducer, &values);
      value = op_operand(mlirBlockGetTerminator(reducer), 0);
    }
    LIST_PUSH(&yielded, bound_value(&values, value));
  }
  map_free(&values);
  return yielded;
}

void raise_loop(MlirOperation loop) {
  builder_t b = builder_before(loop);
  space_t space = gather_space(loop);
  value_list_t trips = {0}, sums = {0};
  for (int d = 0; d < space.rank; d++) {
    MlirValue distance =
        ix_max(&b, ix_sub(&b, as_index(&b, space.to[d]), as_index(&b, space.from[d])), ix(&b, 0));
    LIST_PUSH(&trips, ix_ceil_div(&b, distance, as_index(&b, space.step[d])));
  }
  /* A generic takes its extents from an operand. This one is never read, and so never allocated. */
  MlirValue shape = build_alloc(&b, int_type(&b, 8), VALUES_OF(trips));
  for (int i = 0; i < result_count(loop); i++) {
    MlirValue sum = build_alloc(&b, type_of(op_result(loop, i)), NO_VALUES);
    MlirOperation fill = ir_begin_generic(&b, 0, NO_VALUES, VALUES(sum), false);
    ir_end_generic(&b, fill, VALUES(loop_operand(loop, 3, i)));
    LIST_PUSH(&sums, sum);
  }
  MlirOperation generic =
      ir_begin_generic(&b, space.rank, VALUES(shape), VALUES_OF(sums), sums.count);
  op_set_attr(generic, INDEPENDENT_ATTR, unit_attr(&b));
  value_list_t yielded = clone_bodies(&b, &space, op_body(generic));
  ir_end_generic(&b, generic, VALUES_OF(yielded));
  LIST_EACH (sum, sums) *sum = build_load(&b, *sum, NO_VALUES);
  ir_replace_op(loop, VALUES_OF(sums));
  LIST_FREE(&yielded);
  LIST_FREE(&trips);
  LIST_FREE(&sums);
  LIST_FREE(&space.loops);
}
