/* Whether linalg.generic ops can run as one loop nest, and how values flow between them.
 *
 * This is loop fusion with dependences of distance zero only. The anchor's loops become the nest's.
 * Each other op, a member, learns which of its loops is which from a buffer that it shares with a
 * member that is placed already. Every operand is then an access: a memref, and a map from the
 * nest's loops. A member that reads the very access that an earlier one wrote takes the value
 * directly. Any other overlap with written memory could cross from one point to another, and then
 * the ops do not fuse. So the points of the parallel loops may run in any order. */
#include "nest/nest.h"

#include "ir/effects.h"
#include "ir/operand_groups.h"
#include "nest/body.h"
#include "nest/dependence.h"

#include <mlir-c/Dialect/Linalg.h>

MlirAffineMap operand_map(MlirOperation linalg, int operand) {
  MlirAttribute maps = mlirLinalgGetIndexingMapsAttribute(linalg);
  return mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, operand));
}

static int loop_count(MlirOperation op) { return (int)mlirAffineMapGetNumDims(operand_map(op, 0)); }

/* -1 if the result is not a lone loop. */
static int result_loop(MlirAffineMap map, intptr_t result) {
  MlirAffineExpr expr = mlirAffineMapGetResult(map, result);
  return mlirAffineExprIsADim(expr) ? (int)mlirAffineDimExprGetPosition(expr) : -1;
}

static bool is_linear(MlirAffineExpr expr) {
  if (mlirAffineExprIsAConstant(expr) || mlirAffineExprIsADim(expr)) return true;
  if (mlirAffineExprIsAMul(expr))
    return is_linear(mlirAffineBinaryOpExprGetLHS(expr)) &&
           mlirAffineExprIsAConstant(mlirAffineBinaryOpExprGetRHS(expr));
  return mlirAffineExprIsAAdd(expr) && is_linear(mlirAffineBinaryOpExprGetLHS(expr)) &&
         is_linear(mlirAffineBinaryOpExprGetRHS(expr));
}

/* Adds to `sized` the loops whose extents the operand gives. */
static bool operand_is_strided(MlirOperation op, int operand, loop_set_t *sized) {
  MlirType type = type_of(op_operand(op, operand));
  MlirType element = element_type(type);
  if (!mlirTypeIsAShaped(type)) return true;
  int64_t strides[NEST_MAX_RANK], offset = 0;
  if (!mlirTypeIsAMemRef(type) || rank_of(type) > NEST_MAX_RANK ||
      !(ir_bit_width(element) || mlirTypeIsAComplex(element)) ||
      mlirLogicalResultIsFailure(mlirMemRefTypeGetStridesAndOffset(type, strides, &offset)))
    return false;
  MlirAffineMap map = operand_map(op, operand);
  for (int r = 0; r < rank_of(type); r++) {
    if (!is_linear(mlirAffineMapGetResult(map, r))) return false;
    if (result_loop(map, r) >= 0) *sized |= loop_bit(result_loop(map, r));
  }
  return true;
}

static bool is_declared_parallel(MlirOperation op, int loop) {
  builder_t b = builder_before(op);
  return mlirAttributeEqual(mlirArrayAttrGetElement(op_attr(op, "iterator_types"), loop),
                            ir_parse_attr(&b, "#linalg.iterator_type<parallel>"));
}

/* The loops that index the outputs are the parallel ones, whatever the iterator types say, unless
 * an output overlaps itself. They go to `order` as the first output has them. -1 if the op is not
 * of a form that a nest can hold. */
static int find_parallel_loops(MlirOperation op, int *order) {
  if (!op_is(op, "linalg.generic") || !operand_count(op) || loop_count(op) >= NEST_MAX_RANK)
    return -1;
  loop_set_t sized = 0, first = 0;
  for (int i = 0; i < operand_count(op); i++)
    if (!operand_is_strided(op, i, &sized)) return -1;
  if (sized != loop_bit(loop_count(op)) - 1) return -1;

  segment_t outputs = op_segment(op, LINALG_OUTPUTS);
  int count = 0;
  if (!outputs.count)
    for (; count < loop_count(op); count++) order[count] = count;
  for (int i = 0; i < outputs.count; i++) {
    MlirAffineMap map = operand_map(op, outputs.first + i);
    loop_set_t loops = 0;
    for (intptr_t r = 0; r < mlirAffineMapGetNumResults(map); r++) {
      int loop = result_loop(map, r);
      if (loop < 0 && !mlirAffineExprIsAConstant(mlirAffineMapGetResult(map, r))) return -1;
      if (loop < 0 || loops & loop_bit(loop)) continue;
      MlirValue output = op_operand(op, outputs.first + i);
      if (nest_may_overlap_itself(output) && !is_declared_parallel(op, loop)) return -1;
      loops |= loop_bit(loop);
      if (i == 0) order[count++] = loop;
    }
    if (i == 0) first = loops;
    if (loops != first) return -1;
  }
  return count;
}

static void place_anchor(nest_t *nest, member_t *anchor) {
  int order[NEST_MAX_RANK];
  nest->rank = loop_count(anchor->op);
  nest->parallel_rank = find_parallel_loops(anchor->op, order);
  int next = 0;
  for (; next < nest->parallel_rank; next++) anchor->loop_of[order[next]] = next;
  for (int loop = 0; loop < nest->rank; loop++)
    if (anchor->loop_of[loop] < 0) anchor->loop_of[loop] = next++;
}

/* Two loops that walk the same dimension of the same buffer are the same loop. */
static void learn_loops(member_t *member, const member_t *placed) {
  for (int i = 0; i < operand_count(member->op); i++)
    for (int j = 0; j < operand_count(placed->op); j++) {
      if (!same_value(op_operand(member->op, i), op_operand(placed->op, j))) continue;
      MlirAffineMap mine = operand_map(member->op, i);
      MlirAffineMap theirs = operand_map(placed->op, j);
      for (intptr_t r = 0; r < mlirAffineMapGetNumResults(mine); r++)
        if (result_loop(mine, r) >= 0 && result_loop(theirs, r) >= 0)
          member->loop_of[result_loop(mine, r)] = placed->loop_of[result_loop(theirs, r)];
    }
}

static bool shares_buffer(MlirOperation a, MlirOperation b) {
  for (int i = 0; i < operand_count(a); i++)
    for (int j = 0; j < operand_count(b); j++)
      if (same_value(op_operand(a, i), op_operand(b, j)) && is_memref(type_of(op_operand(a, i))))
        return true;
  return false;
}

static bool all_loops_known(const member_t *member) {
  for (int loop = 0; loop < loop_count(member->op); loop++)
    if (member->loop_of[loop] < 0) return false;
  return true;
}

/* Two reductions of one shape that share an input, as two layers on one vector do, can share the
 * loops that no buffer links too. */
static void learn_twin_loops(member_t *member, const member_t *placed) {
  MlirOperation a = member->op, b = placed->op;
  int order[NEST_MAX_RANK];
  if (operand_count(a) != operand_count(b) || find_parallel_loops(a, order) == loop_count(a))
    return;
  for (int i = 0; i < operand_count(a); i++) {
    MlirType type = type_of(op_operand(a, i));
    if (!mlirTypeEqual(type, type_of(op_operand(b, i))) || !is_memref(type) ||
        !mlirShapedTypeHasStaticShape(type) ||
        !mlirAffineMapEqual(operand_map(a, i), operand_map(b, i)))
      return;
  }
  for (int loop = 0; loop < loop_count(a); loop++)
    if (member->loop_of[loop] >= 0 && member->loop_of[loop] != placed->loop_of[loop]) return;
  memcpy(member->loop_of, placed->loop_of, sizeof member->loop_of);
}

/* Breadth first from the anchor, along shared buffers. `order` is the queue. */
static bool place_members(nest_t *nest) {
  size_t count = nest->members.count;
  size_t found = 1;
  member_t *members = nest->members.items;
  size_t *order = NEW_ARRAY(size_t, count);
  bool *placed = NEW_ARRAY(bool, count);
  place_anchor(nest, &members[nest->anchor]);
  order[0] = (size_t)nest->anchor;
  placed[nest->anchor] = true;
  for (size_t next = 0; next < found; next++)
    for (size_t i = 0; i < count; i++) {
      if (placed[i] || !shares_buffer(members[i].op, members[order[next]].op)) continue;
      learn_loops(&members[i], &members[order[next]]);
      learn_twin_loops(&members[i], &members[order[next]]);
      placed[i] = all_loops_known(&members[i]);
      if (placed[i]) order[found++] = i;
    }
  free(order);
  free(placed);
  return found == count;
}

/* False if the member's loops suit none of the three roles. */
static bool assign_role(const nest_t *nest, member_t *member) {
  int order[NEST_MAX_RANK];
  int parallel_count = find_parallel_loops(member->op, order);
  loop_set_t everything = loop_bit(nest->rank) - 1;
  loop_set_t all = 0, parallel = 0; /* of the member's own */
  for (int loop = 0; loop < loop_count(member->op); loop++) all |= loop_bit(member->loop_of[loop]);
  for (int i = 0; i < parallel_count; i++) parallel |= loop_bit(member->loop_of[order[i]]);
  if (parallel == everything)
    member->role = MEMBER_FULL;
  else if (all == parallel)
    member->role = MEMBER_OUTER;
  else
    member->role = MEMBER_REDUCTION;
  bool loops_are_distinct = __builtin_popcount(all) == loop_count(member->op);
  return loops_are_distinct && (parallel == everything || parallel == parallel_loops(nest)) &&
         (all == everything || all == parallel);
}

/* The index of the access, with `map` put in terms of the nest's loops. A new one is added. */
static int find_access(nest_t *nest, const member_t *member, MlirValue memref, MlirAffineMap map) {
  MlirContext context = mlirAffineMapGetContext(map);
  MlirAffineExpr loops[NEST_MAX_RANK], results[NEST_MAX_RANK];
  int count = loop_count(member->op);
  for (int loop = 0; loop < count; loop++)
    loops[loop] = mlirAffineDimExprGet(context, member->loop_of[loop]);
  MlirAffineMap renaming = mlirAffineMapGet(context, nest->rank, 0, count, loops);
  for (intptr_t r = 0; r < mlirAffineMapGetNumResults(map); r++)
    results[r] = mlirAffineExprCompose(mlirAffineMapGetResult(map, r), renaming);
  map = mlirAffineMapGet(context, nest->rank, 0, mlirAffineMapGetNumResults(map), results);
  LIST_EACH (access, nest->accesses)
    if (same_value(access->memref, memref) && mlirAffineMapEqual(access->map, map))
      return (int)(access - nest->accesses.items);
  LIST_PUSH(&nest->accesses, (access_t){.memref = memref, .map = map});
  return (int)nest->accesses.count - 1;
}

static input_t operand_input(nest_t *nest, member_t *member, int operand) {
  MlirValue value = op_operand(member->op, operand);
  input_t input = {.inner = block_argument(op_body(member->op), operand),
                   .uniform = value,
                   .access = -1,
                   .member = -1,
                   .output = -1};
  if (!is_memref(type_of(value))) return input;
  input.uniform = NO_VALUE;
  input.access = find_access(nest, member, value, operand_map(member->op, operand));
  for (member_t *earlier = nest->members.items; earlier < member; earlier++)
    LIST_EACH (output, earlier->outputs)
      if (output->access == input.access) {
        input.member = (int)(earlier - nest->members.items);
        input.output = (int)(output - earlier->outputs.items);
      }
  return input;
}

static void wait_for(const nest_t *nest, member_t *member, input_t input) {
  if (input.member < 0) return;
  const member_t *source = &nest->members.items[input.member];
  member->pass = (int)max_i64(member->pass, source->pass + (source->role == MEMBER_REDUCTION));
}

static void connect_member(nest_t *nest, member_t *member) {
  MlirBlock body = op_body(member->op);
  segment_t outputs = op_segment(member->op, LINALG_OUTPUTS);
  for (int i = 0; i < operand_count(member->op); i++) {
    bool accumulates = i >= outputs.first && member->role == MEMBER_REDUCTION;
    if (!accumulates && value_is_used(block_argument(body, i)))
      LIST_PUSH(&member->inputs, operand_input(nest, member, i));
  }
  FOR_EACH_OP (op, body) {
    if (!op_is(op, "linalg.index")) continue;
    MlirContext context = mlirOperationGetContext(op);
    MlirAffineExpr loop = mlirAffineDimExprGet(context, op_int_attr(op, "dim", 0));
    MlirAffineMap map = mlirAffineMapGet(context, loop_count(member->op), 0, 1, &loop);
    int position = find_access(nest, member, NO_VALUE, map);
    LIST_PUSH(&member->inputs,
              (input_t){.inner = op_result(op, 0), .access = position, .member = -1, .output = -1});
  }
  LIST_EACH (input, member->inputs) wait_for(nest, member, *input);
  for (int i = 0; i < outputs.count; i++) {
    input_t previous = operand_input(nest, member, outputs.first + i);
    output_t output = {.access = previous.access,
                       .yielded = op_operand(mlirBlockGetTerminator(body), i),
                       .stored = true,
                       .initial = previous};
    if (member->role == MEMBER_REDUCTION) {
      output.combiner = nest_find_combiner(previous.inner, i);
      wait_for(nest, member, previous);
    }
    if (previous.member >= 0)
      nest->members.items[previous.member].outputs.items[previous.output].stored = false;
    nest->accesses.items[output.access].written = true;
    LIST_PUSH(&member->outputs, output);
  }
}

static bool touches_written(const nest_t *nest, MlirValue memref, const access_t *except) {
  LIST_EACH (access, nest->accesses)
    if (access != except && access->written && ir_may_alias(access->memref, memref)) return true;
  return false;
}

static bool reads_memory(const nest_t *nest, const member_t *member) {
  LIST_EACH (input, member->inputs)
    if (!input->uniform.ptr && nest->accesses.items[input->access].memref.ptr) return true;
  return !member->speculatable;
}

/* A body that stores runs once at each point, and can share its nest with initial values only. */
static bool may_store_from_body(const nest_t *nest, const member_t *member) {
  LIST_EACH (other, nest->members)
    if (other != member && (other->role != MEMBER_OUTER || reads_memory(nest, other))) return false;
  return op_has_attr(member->op, INDEPENDENT_ATTR);
}

/* Each element that the nest writes belongs to one point, and no other point touches it. */
static bool points_are_independent(const nest_t *nest) {
  bool independent = true;
  LIST_EACH (access, nest->accesses)
    independent &= !access->memref.ptr || !touches_written(nest, access->memref, access);
  LIST_EACH (member, nest->members) {
    effect_list_t effects = {0};
    independent &= ir_collect_effects(member->op, &effects);
    LIST_EACH (effect, effects)
      independent &= !touches_written(nest, effect->memref, NULL) &&
                     (!effect->writes || may_store_from_body(nest, member));
    LIST_FREE(&effects);
  }
  return independent;
}

static bool is_private_to(const nest_t *nest, MlirValue memref) {
  if (!op_is(defining_op(memref), "memref.alloc") ||
      ir_defining_block(memref).ptr != mlirOperationGetBlock(nest_anchor(nest)->op).ptr)
    return false;
  FOR_EACH_USE (use, memref) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    bool inside = op_reads_only_metadata(user) || op_is(user, "memref.dealloc");
    LIST_EACH (member, nest->members) inside |= member->op.ptr == user.ptr;
    if (!inside) return false;
  }
  return true;
}

bool nest_analyze(const MlirOperation *ops, size_t count, nest_t *nest) {
  *nest = (nest_t){.anchor = -1};
  bool fits = true;
  for (size_t i = 0; fits && i < count; i++) {
    int order[NEST_MAX_RANK];
    int parallel_count = find_parallel_loops(ops[i], order);
    fits = parallel_count >= 0;
    if (!fits) break;
    if (nest->anchor < 0 && parallel_count < loop_count(ops[i])) nest->anchor = (int)i;
    member_t member = {.op = ops[i], .speculatable = body_is_speculatable(op_body(ops[i]))};
    memset(member.loop_of, -1, sizeof member.loop_of);
    LIST_PUSH(&nest->members, member);
  }
  if (nest->anchor < 0) nest->anchor = 0;
  fits = fits && count && place_members(nest);
  LIST_EACH (member, nest->members) {
    fits = fits && assign_role(nest, member);
    if (fits) connect_member(nest, member);
  }
  if (!fits || !points_are_independent(nest)) {
    nest_free(nest);
    return false;
  }
  LIST_EACH (member, nest->members)
    LIST_EACH (output, member->outputs)
      output->stored &= !is_private_to(nest, nest->accesses.items[output->access].memref);
  return true;
}

static bool loads(const nest_t *nest, const input_t *input, const access_t *access) {
  return !input->uniform.ptr && input->member < 0 && &nest->accesses.items[input->access] == access;
}

bool nest_reads(const nest_t *nest, const access_t *access) {
  bool reads = false;
  LIST_EACH (member, nest->members) {
    LIST_EACH (input, member->inputs) reads |= loads(nest, input, access);
    LIST_EACH (output, member->outputs)
      reads |= member->role == MEMBER_REDUCTION && loads(nest, &output->initial, access);
  }
  return reads;
}

bool nest_touches(const nest_t *nest, const access_t *access) {
  bool stores = false;
  LIST_EACH (member, nest->members)
    LIST_EACH (output, member->outputs)
      stores |= output->stored && &nest->accesses.items[output->access] == access;
  return stores || nest_reads(nest, access);
}

void nest_free(nest_t *nest) {
  LIST_EACH (member, nest->members) {
    LIST_FREE(&member->inputs);
    LIST_FREE(&member->outputs);
  }
  LIST_FREE(&nest->members);
  LIST_FREE(&nest->accesses);
}
