/* softmax.h has the idea. Nodes are numbers, and NONE is the answer of whatever does not match. */
#include "codegen/hopper/softmax.h"
#include "ir/predicates.h"

#include <math.h>

enum { NONE = -1, MOST_VISITS = 4096 };
#define NEARLY_LOWEST_F16                                                                          \
  (-6e4) /* some exporters start a maximum from their type's lowest value                          \
          */

typedef struct {
  softmax_t *softmax;
  const MlirOperation *ops;
  size_t end;
  int visits;
} reader_t;

/* A generic's body, and the number of each of its loops. */
typedef struct {
  size_t position;
  int loops[NEST_MAX_RANK];
} scope_t;

static softmax_node_t blank(int kind) {
  softmax_node_t node;
  memset(&node, NONE, sizeof node);
  node.kind = kind;
  node.value = NO_VALUE;
  node.op = NO_OP;
  return node;
}

static bool same_node(const softmax_node_t *a, const softmax_node_t *b) {
  bool same_op = a->op.ptr == b->op.ptr ||
                 (a->kind == COMPUTE && b->kind == COMPUTE && op_is(a->op, op_name(b->op)) &&
                  mlirTypeEqual(type_of(op_result(a->op, 0)), type_of(op_result(b->op, 0))) &&
                  op_attr(a->op, "predicate").ptr == op_attr(b->op, "predicate").ptr &&
                  op_attr(a->op, "value").ptr == op_attr(b->op, "value").ptr);
  return a->kind == b->kind && same_op && same_value(a->value, b->value) &&
         memcmp(a->operands, b->operands, sizeof a->operands) == 0 &&
         memcmp(a->loops, b->loops, sizeof a->loops) == 0;
}

static int intern(softmax_t *softmax, softmax_node_t node) {
  LIST_EACH (known, softmax->nodes)
    if (same_node(known, &node)) return (int)(known - softmax->nodes.items);
  LIST_PUSH(&softmax->nodes, node);
  return (int)softmax->nodes.count - 1;
}

/* ---- Reading ---- */

/* Dimensions of size 1 come and go between ops, and count for nothing here. */
static int real_rank(MlirValue memref) {
  int rank = 0;
  for (int d = 0; d < rank_of(type_of(memref)); d++)
    rank += mlirShapedTypeGetDimSize(type_of(memref), d) != 1;
  return rank;
}

static MlirValue squeezed(MlirValue memref) {
  for (MlirOperation view;
       op_is_any(view = defining_op(memref), "memref.collapse_shape memref.expand_shape") &&
       real_rank(op_operand(view, 0)) == real_rank(memref);)
    memref = op_operand(view, 0);
  return memref;
}

static int written_operand(MlirOperation generic, MlirValue memref, bool or_alias) {
  for (int i = op_segment(generic, 1).first; i < operand_count(generic); i++)
    if (or_alias ? ir_may_alias(op_operand(generic, i), memref)
                 : same_value(squeezed(op_operand(generic, i)), memref))
      return i;
  return NONE;
}

/* Whether the fused kernel finds in it what the op at `position` did. */
static bool stays_as_it_is(const reader_t *r, MlirValue memref, size_t position) {
  for (size_t i = position; i < r->end; i++)
    if (written_operand(r->ops[i], memref, true) != NONE ||
        op_has_attr(r->ops[i], INDEPENDENT_ATTR))
      return false;
  return true;
}

/* The loop of each real dimension. False for any other expression. */
static bool read_map(MlirOperation generic, int operand, int *dims) {
  MlirAffineMap map = operand_map(generic, operand);
  if (mlirAffineMapGetNumDims(map) >= NEST_MAX_RANK ||
      mlirAffineMapGetNumResults(map) > NEST_MAX_RANK)
    return false;
  for (intptr_t d = 0; d < mlirAffineMapGetNumResults(map); d++) {
    if (mlirShapedTypeGetDimSize(type_of(op_operand(generic, operand)), d) == 1) continue;
    if (!mlirAffineExprIsADim(mlirAffineMapGetResult(map, d))) return false;
    *dims++ = (int)mlirAffineDimExprGetPosition(mlirAffineMapGetResult(map, d));
  }
  return true;
}

static loop_set_t operand_loops(MlirOperation generic, int operand, const int *numbers) {
  int dims[NEST_MAX_RANK];
  loop_set_t loops = 0;
  if (!read_map(generic, operand, dims)) return UINT32_MAX;
  for (int d = 0; d < real_rank(op_operand(generic, operand)); d++)
    if (!numbers || numbers[dims[d]] != NONE)
      loops |= loop_bit(numbers ? numbers[dims[d]] : dims[d]);
  return loops;
}

static loop_set_t reduced_loops(MlirOperation generic, int output) {
  loop_set_t loops = 0;
  for (int i = 0; i < operand_count(generic); i++) loops |= operand_loops(generic, i, NULL);
  return loops & ~operand_loops(generic, output, NULL);
}

static int read_value(reader_t *r, const scope_t *scope, MlirValue value);

static int read_written(reader_t *r, size_t position, const softmax_node_t *load) {
  MlirOperation writer = r->ops[position];
  int output = written_operand(writer, load->value, false), dims[NEST_MAX_RANK];
  if (output == NONE || !read_map(writer, output, dims) || op_has_attr(writer, INDEPENDENT_ATTR))
    return NONE;
  softmax_node_t reduce = blank(REDUCE);
  for (int d = 0; d < real_rank(load->value); d++) {
    if (load->loops[d] == NONE || reduce.loops[dims[d]] != NONE) return NONE;
    reduce.loops[dims[d]] = load->loops[d];
  }
  reduce.op = writer;
  int reductions = __builtin_popcount(reduced_loops(writer, output));
  if (reductions)
    return reductions == 1 && op_segment(writer, 1).count == 1 ? intern(r->softmax, reduce) : NONE;
  scope_t scope = {.position = position};
  memcpy(scope.loops, reduce.loops, sizeof scope.loops);
  return read_value(
      r, &scope,
      op_operand(mlirBlockGetTerminator(op_body(writer)), output - op_segment(writer, 1).first));
}

static int read_operand(reader_t *r, const scope_t *scope, int operand) {
  MlirOperation generic = r->ops[scope->position];
  softmax_node_t node = blank(is_memref(type_of(op_operand(generic, operand))) ? LOAD : OUTSIDE);
  node.value = squeezed(op_operand(generic, operand));
  if (!read_map(generic, operand, node.loops)) return NONE;
  for (int d = 0; d < NEST_MAX_RANK; d++)
    if (node.loops[d] != NONE && (node.loops[d] = scope->loops[node.loops[d]]) == NONE) return NONE;
  for (size_t i = scope->position; node.kind == LOAD && i-- > 0;)
    if (written_operand(r->ops[i], node.value, true) != NONE ||
        op_has_attr(r->ops[i], INDEPENDENT_ATTR))
      return read_written(r, i, &node);
  return node.kind == OUTSIDE || stays_as_it_is(r, node.value, scope->position)
             ? intern(r->softmax, node)
             : NONE;
}

static int read_value(reader_t *r, const scope_t *scope, MlirValue value) {
  MlirOperation op = defining_op(value);
  softmax_node_t node = blank(COMPUTE);
  if (++r->visits > MOST_VISITS) return NONE;
  if (!ir_defined_inside(value, r->ops[scope->position])) {
    node.kind = OUTSIDE;
    node.value = value;
  } else if (!op.ptr) {
    return read_operand(r, scope, (int)mlirBlockArgumentGetArgNumber(value));
  } else if (op_is(op, "linalg.index")) {
    node.kind = INDEX;
    int loop = (int)op_int_attr(op, "dim", 0);
    loop_set_t real = 0;
    for (int i = 0; i < operand_count(op_parent(op)); i++)
      real |= operand_loops(op_parent(op), i, NULL);
    node.loops[0] = real & loop_bit(loop) ? scope->loops[loop] : NONE;
    if (node.loops[0] == NONE) return NONE;
  } else {
    if (!op_in_dialects(op, "arith math") || op_may_divide_by_zero(op) || result_count(op) != 1)
      return NONE;
    node.op = op;
    for (int i = 0; i < operand_count(op); i++)
      if ((node.operands[i] = read_value(r, scope, op_operand(op, i))) == NONE) return NONE;
  }
  return intern(r->softmax, node);
}

/* ---- Matching. Each takes NONE, and gives it. ---- */

static bool is_op(const softmax_t *s, int node, const char *names) {
  return node != NONE && s->nodes.items[node].kind == COMPUTE &&
         op_is_any(s->nodes.items[node].op, names);
}

static int uncast(const softmax_t *s, int node) {
  while (is_op(s, node, "arith.extf arith.truncf")) node = s->nodes.items[node].operands[0];
  return node;
}

static int operand_of(const softmax_t *s, int node, const char *names, int operand) {
  node = uncast(s, node);
  return is_op(s, node, names) ? s->nodes.items[node].operands[operand] : NONE;
}

/* NaN if it is not one. */
static double constant_of(const softmax_t *s, int node) {
  node = uncast(s, node);
  if (node == NONE || s->nodes.items[node].kind != OUTSIDE) return NAN;
  double constant = NAN;
  constant_float(s->nodes.items[node].value, &constant);
  return constant;
}

static scope_t scope_of(const reader_t *r, const softmax_node_t *reduce, int reduced) {
  scope_t scope = {0};
  while (r->ops[scope.position].ptr != reduce->op.ptr) scope.position++;
  for (int loop = 0; loop < NEST_MAX_RANK; loop++)
    scope.loops[loop] = reduce->loops[loop] == NONE ? reduced : reduce->loops[loop];
  return scope;
}

/* What a reduction over the keys combines with one of these ops. */
static int reduced_term(reader_t *r, int node, const char *combiners, int *out_initial) {
  node = uncast(r->softmax, node);
  if (node == NONE || r->softmax->nodes.items[node].kind != REDUCE) return NONE;
  scope_t scope = scope_of(r, &r->softmax->nodes.items[node], r->softmax->key_loop);
  MlirOperation generic = r->ops[scope.position],
                combine = defining_op(op_operand(mlirBlockGetTerminator(op_body(generic)), 0));
  MlirValue accumulator = block_argument(op_body(generic), operand_count(generic) - 1);
  if (!op_is_any(combine, combiners) || !ir_has_one_use(accumulator) ||
      mlirOpOperandGetOwner(mlirValueGetFirstUse(accumulator)).ptr != combine.ptr)
    return NONE;
  *out_initial = read_operand(r, &scope, operand_count(generic) - 1);
  return read_value(r, &scope,
                    op_operand(combine, same_value(op_operand(combine, 0), accumulator)));
}

/* Finds the one reduction that the score may hold. False if it has others. */
static bool find_product(softmax_t *s, int node) {
  const softmax_node_t *n = &s->nodes.items[node];
  if (n->kind == REDUCE && s->product == NONE) s->product = node;
  for (int i = 0; i < 3; i++)
    if (n->operands[i] != NONE && !find_product(s, n->operands[i])) return false;
  return n->kind != REDUCE || s->product == node;
}

/* A whole number that is linear in the positions of the query and the key. */
typedef struct {
  int64_t query, key, constant;
} linear_t;

/* Adds sign * node. */
static bool add_linear(const softmax_t *s, int node, int64_t sign, linear_t *sum) {
  enum { LARGEST_CONSTANT = 1 << 30 }; /* so that nothing wraps in 32 bits */
  const softmax_node_t *n = &s->nodes.items[node];
  int64_t constant = 0;
  if (is_op(s, node, "arith.index_cast arith.trunci arith.extsi"))
    return ir_bit_width(type_of(op_result(n->op, 0))) >= 32 &&
           add_linear(s, n->operands[0], sign, sum);
  if (is_op(s, node, "arith.addi"))
    return add_linear(s, n->operands[0], sign, sum) && add_linear(s, n->operands[1], sign, sum);
  if (is_op(s, node, "arith.subi"))
    return add_linear(s, n->operands[0], sign, sum) && add_linear(s, n->operands[1], -sign, sum);
  if (n->kind == INDEX && n->loops[0] == s->key_loop) {
    sum->key += sign;
  } else if (n->kind == INDEX && n->loops[0] == sequence_loop(s)) {
    sum->query += sign;
  } else if (n->kind == OUTSIDE && constant_int(n->value, &constant) && constant >= 0 &&
             constant <= LARGEST_CONSTANT) {
    sum->constant += sign * constant;
  } else {
    return false;
  }
  return true;
}

static bool has_differences(const softmax_t *s) {
  LIST_EACH (node, s->nodes)
    if (node->kind == COMPUTE && op_is(node->op, "arith.subi")) return true;
  return false;
}

/* Notes the condition as the mask if it comes to: key <= query + reach. `keeps` is its value for a
 * key that counts. */
static void read_mask(softmax_t *s, int condition, bool keeps) {
  if (!is_op(s, condition, "arith.cmpi") || !s->loops[QUERY_LOOPS].count) return;
  const softmax_node_t *n = &s->nodes.items[condition];
  int64_t predicate = op_int_attr(n->op, "predicate", 0);
  /* A difference may be negative, which an unsigned comparison takes for huge. */
  if (predicate < CMPI_SLT || (predicate >= CMPI_ULT && has_differences(s))) return;
  if (predicate >= CMPI_ULT) predicate -= CMPI_ULT - CMPI_SLT;
  bool left_is_less = (predicate == CMPI_SLT || predicate == CMPI_SLE) == keeps;
  bool is_strict = (predicate == CMPI_SLT || predicate == CMPI_SGT) == keeps;
  linear_t difference = {0}; /* the lesser side minus the greater */
  if (!add_linear(s, n->operands[!left_is_less], 1, &difference) ||
      !add_linear(s, n->operands[left_is_less], -1, &difference))
    return;
  int64_t reach = -difference.constant - is_strict;
  if (difference.key != 1 || difference.query != -1 || reach < 0) return;
  s->mask = condition;
  s->mask_keeps = keeps;
  s->reach = reach;
}

static void find_causal_mask(softmax_t *s, int node) {
  node = uncast(s, node);
  const int *operands = s->nodes.items[node].operands;
  for (int arm = 1; arm <= 2 && is_op(s, node, "arith.select"); arm++)
    if (constant_of(s, operands[arm]) == -INFINITY) read_mask(s, operands[0], arm == 2);
  if (is_op(s, node, "arith.addf")) find_causal_mask(s, operands[1]);
  if (is_op(s, node, "arith.addf") ||
      (is_op(s, node, "arith.mulf arith.divf") && constant_of(s, operands[1]) > 0))
    find_causal_mask(s, operands[0]);
}

static bool is_zero_or_lowest(const softmax_t *s, int node) {
  if (!is_op(s, uncast(s, node), "arith.select"))
    return constant_of(s, node) == 0 || constant_of(s, node) == -INFINITY;
  return is_zero_or_lowest(s, operand_of(s, node, "arith.select", 1)) &&
         is_zero_or_lowest(s, operand_of(s, node, "arith.select", 2));
}

static bool holds_product(const softmax_t *s, int node) {
  if (node == NONE || node == s->product) return node != NONE;
  const int *operands = s->nodes.items[node].operands;
  return holds_product(s, operands[0]) || holds_product(s, operands[1]) ||
         holds_product(s, operands[2]);
}

/* NaN unless it is a constant above zero, which was at most rounded to f32. */
static double factor_of(const softmax_t *s, int node) {
  if (is_op(s, node, "arith.truncf")) node = s->nodes.items[node].operands[0];
  bool is_positive = s->nodes.items[node].kind == OUTSIDE && constant_of(s, node) > 0;
  return is_positive ? (float)constant_of(s, node) : NAN;
}

/* The constant that the node is the product times, wherever no mask makes it -inf; else NaN. */
static double find_proportion(const softmax_t *s, int node) {
  const softmax_node_t *n = &s->nodes.items[node];
  if (node == s->product) {
    MlirType type = element_type(type_of(op_operand(n->op, operand_count(n->op) - 1)));
    return s->offset == NONE && mlirTypeIsAF32(type) ? 1 : NAN;
  }
  for (int side = 0; side < 2 && n->kind == COMPUTE; side++) {
    int own = n->operands[side], other = n->operands[!side];
    if (op_is(n->op, "arith.mulf") && factor_of(s, other) > 0)
      return find_proportion(s, own) * factor_of(s, other);
    if (op_is(n->op, "arith.divf") && !side && factor_of(s, other) > 0)
      return find_proportion(s, own) / factor_of(s, other);
    if (op_is(n->op, "arith.addf") && is_zero_or_lowest(s, other) && !holds_product(s, other))
      return find_proportion(s, own);
    if (op_is(n->op, "arith.select") && !holds_product(s, n->operands[0]) &&
        constant_of(s, n->operands[2 - side]) == -INFINITY)
      return find_proportion(s, n->operands[1 + side]);
  }
  return NAN;
}

/* Whether the node says that all of a row's scores are -inf. */
static bool says_row_is_masked(reader_t *r, int node) {
  enum { OEQ = 1 }; /* arith.cmpf's */
  const softmax_t *s = r->softmax;
  int initial = NONE, test = reduced_term(r, node, "arith.andi", &initial);
  int64_t start = 0;
  return is_op(s, test, "arith.cmpf") &&
         op_int_attr(s->nodes.items[test].op, "predicate", 0) == OEQ &&
         uncast(s, operand_of(s, test, "arith.cmpf", 0)) == uncast(s, s->score) &&
         constant_of(s, operand_of(s, test, "arith.cmpf", 1)) == -INFINITY && initial != NONE &&
         s->nodes.items[initial].kind == OUTSIDE &&
         constant_int(s->nodes.items[initial].value, &start) && start;
}

/* The two contractions must count queries, and batches, in one order. The first has the keys last.
 */
static bool match_loops(reader_t *r, MlirOperation anchor) {
  softmax_t *s = r->softmax;
  const softmax_node_t product = s->nodes.items[s->product];
  int ours[NEST_MAX_RANK], theirs[NEST_MAX_RANK], output = operand_count(product.op) - 1,
                                                  rank = real_rank(op_operand(product.op, output));
  if (!read_map(anchor, operand_count(anchor) - 1, ours) || !read_map(product.op, output, theirs) ||
      real_rank(op_operand(anchor, operand_count(anchor) - 1)) != rank)
    return false;
  scope_t scope = scope_of(r, &product, NONE);
  loop_set_t of_keys = 0;
  for (int i = 0; i < output; i++) {
    if (is_memref(type_of(op_operand(product.op, i))) &&
        !stays_as_it_is(r, op_operand(product.op, i), scope.position))
      return false;
    loop_set_t loops = operand_loops(product.op, i, product.loops);
    if (loops & loop_bit(s->key_loop)) of_keys |= loops;
  }
  for (int d = 0; d < rank; d++) {
    if ((product.loops[theirs[d]] == s->key_loop) != (d == rank - 1)) return false;
    int loop = product.loops[theirs[d]];
    if (d < rank - 1)
      LIST_PUSH(&s->loops[of_keys & loop_bit(loop) ? BATCH_LOOPS : QUERY_LOOPS], loop);
  }
  size_t next[2] = {0, 0};
  for (int d = 0; d < rank - 1; d++) {
    int group = of_keys & loop_bit(ours[d]) ? BATCH_LOOPS : QUERY_LOOPS;
    size_t i = next[group]++;
    if (i == s->loops[group].count || s->loops[group].items[i] != ours[d]) return false;
  }
  s->offset = read_operand(r, &scope, output);
  if (s->offset == NONE || !find_product(s, s->offset)) return false;
  if (constant_of(s, s->offset) == 0) s->offset = NONE;
  return true;
}

static int reduction_loop(MlirOperation generic) {
  loop_set_t reduced = reduced_loops(generic, operand_count(generic) - 1);
  return __builtin_popcount(reduced) == 1 ? last_loop(reduced) : NONE;
}

static bool match(reader_t *r, size_t anchor, MlirValue weights) {
  softmax_t *s = r->softmax;
  scope_t scope = {.position = anchor};
  for (int loop = 0; loop < NEST_MAX_RANK; loop++) scope.loops[loop] = loop;
  int weight = s->key_loop == NONE ? NONE : read_value(r, &scope, weights);
  int is_masked = operand_of(s, weight, "arith.select", 0);
  s->zeroes_masked_rows = constant_of(s, operand_of(s, weight, "arith.select", 1)) == 0;
  if (s->zeroes_masked_rows) weight = operand_of(s, weight, "arith.select", 2);
  int power = operand_of(s, weight, "arith.divf", 0),
      total = operand_of(s, weight, "arith.divf", 1), initial = NONE;
  for (int side = 0; side < 2; side++) {
    int factor = operand_of(s, weight, "arith.mulf", side);
    if (constant_of(s, operand_of(s, factor, "arith.divf", 0)) != 1) continue;
    total = operand_of(s, factor, "arith.divf", 1);
    power = operand_of(s, weight, "arith.mulf", !side);
  }
  if (power == NONE ||
      uncast(s, reduced_term(r, total, "arith.addf", &initial)) != uncast(s, power) ||
      constant_of(s, initial) != 0)
    return false;
  int difference = operand_of(s, power, "math.exp", 0);
  s->score = operand_of(s, difference, "arith.subf", 0);
  int largest = reduced_term(r, operand_of(s, difference, "arith.subf", 1),
                             "arith.maximumf arith.maxnumf", &initial);
  /* Which maximum is taken out makes no difference, unless it is so large that all powers vanish.
   */
  if (s->score == NONE || uncast(s, largest) != uncast(s, s->score) || initial == NONE ||
      s->nodes.items[uncast(s, initial)].kind != OUTSIDE ||
      constant_of(s, initial) > NEARLY_LOWEST_F16)
    return false;
  if (s->zeroes_masked_rows && !says_row_is_masked(r, is_masked)) return false;
  if (!find_product(s, s->score) || s->product == NONE || !match_loops(r, r->ops[anchor]))
    return false;
  find_causal_mask(s, s->score);
  return true;
}

bool softmax_match(const MlirOperation *ops, size_t anchor, size_t end, MlirValue weights,
                   softmax_t *softmax) {
  *softmax = (softmax_t){.product = NONE, .mask = NONE, .key_loop = reduction_loop(ops[anchor])};
  if (match(&(reader_t){softmax, ops, end, 0}, anchor, weights)) return true;
  softmax_free(softmax);
  return false;
}

void softmax_take_scale(softmax_t *softmax, double scale) {
  /* Within these, no difference of two scores overflows or vanishes only for lack of the scale. */
  static const double least = 0x1p-16, most = 0x1p16;
  double whole = scale * find_proportion(softmax, softmax->score);
  softmax->is_proportional = scale > 0 && whole >= least && whole <= most;
  softmax->scale = softmax->is_proportional ? whole : 1;
  softmax->product_scale = softmax->is_proportional ? 1 : scale;
}

void softmax_free(softmax_t *softmax) {
  LIST_FREE(&softmax->nodes);
  LIST_FREE(&softmax->loops[QUERY_LOOPS]);
  LIST_FREE(&softmax->loops[BATCH_LOOPS]);
}

/* ---- Evaluating ---- */

static MlirValue evaluate(builder_t *b, const softmax_t *s, int node, const MlirValue *coordinates,
                          MlirValue product, MlirValue *known) {
  const softmax_node_t *n = &s->nodes.items[node];
  if (known[node].ptr) return known[node];
  if (n->kind == OUTSIDE) return n->value;
  if (n->kind == INDEX) return coordinates[n->loops[0]];
  MlirValue operands[NEST_MAX_RANK] = {0};
  if (n->kind == LOAD) {
    for (int d = 0, real = 0; d < rank_of(type_of(n->value)); d++)
      operands[d] = mlirShapedTypeGetDimSize(type_of(n->value), d) == 1
                        ? ix(b, 0)
                        : coordinates[n->loops[real++]];
    return known[node] =
               build_load(b, n->value, (values_t){operands, (size_t)rank_of(type_of(n->value))});
  }
  if (n->kind == REDUCE) {
    if (s->product_scale != 1)
      product = build_binary(b, "arith.mulf", product,
                             build_float(b, type_of(product), s->product_scale));
    if (s->offset != NONE)
      product = build_binary(b, "arith.addf", product,
                             build_cast(b, "arith.extf",
                                        evaluate(b, s, s->offset, coordinates, product, known),
                                        type_of(product)));
    return known[node] =
               build_cast(b, "arith.truncf", product,
                          element_type(type_of(op_operand(n->op, operand_count(n->op) - 1))));
  }
  for (int i = 0; i < operand_count(n->op); i++)
    operands[i] = evaluate(b, s, n->operands[i], coordinates, product, known);
  if (op_is(n->op, "arith.select"))
    return known[node] = build_select(b, operands[0], operands[1], operands[2]);
  for (int side = 0; side < 2 && s->is_proportional && holds_product(s, node); side++) {
    double other = NAN;
    if (!holds_product(s, n->operands[side])) continue;
    constant_float(operands[!side], &other);
    if (!op_is(n->op, "arith.addf") || other == 0) return known[node] = operands[side];
  }
  return known[node] = op_result(
             ir_rebuild_op(b, n->op, (values_t){operands, (size_t)operand_count(n->op)}, NO_TYPES),
             0);
}

MlirValue softmax_build_score(builder_t *b, const softmax_t *softmax, const MlirValue *coordinates,
                              MlirValue product, bool is_kept) {
  MlirValue *known = NEW_ARRAY(MlirValue, softmax->nodes.count);
  if (is_kept && softmax->mask != NONE) known[softmax->mask] = build_bool(b, softmax->mask_keeps);
  MlirValue score = evaluate(b, softmax, softmax->score, coordinates, product, known);
  free(known);
  return build_cast(b, ir_bit_width(type_of(score)) > 32 ? "arith.truncf" : "arith.extf", score,
                    type_of(product));
}
