/* Gathers neighbouring linalg.generic ops into the largest nests that make good kernels.
 *
 * A run is generics with nothing between them that touches memory. Attention is taken out of it
 * first, since it spans what would be several nests. The rest is cut greedily, from the front. */
#include "codegen/codegen.h"

enum {
  MOST_MEMBERS = 32,
  MOST_ACCESSES = 48, /* then the parameters fit PTX 8.0's 4096 bytes */
  MOST_SUMS = 6,      /* each takes shared memory */
  LOOKAHEAD = 4,      /* the ops that initialise a reduction join a nest only together with it */
  FEW_OUTPUTS = 16,   /* with so few, and so many terms for each, a block for each is too slow */
  MANY_TERMS = 1 << 16,
};

typedef struct {
  bool is_product, is_contraction, leaves_gpu_idle;
} traits_t;

static traits_t examine(nest_t *nest) {
  builder_t b = builder_before(nest_anchor(nest)->op);
  b.block = ir_create_block(&b, NO_TYPES);
  b.before = NO_OP;
  nest_prepare(&b, nest);
  contraction_t contraction;
  int64_t outputs = INT64_MAX, terms = INT64_MAX;
  constant_int(nest_size(&b, nest, parallel_loops(nest)), &outputs);
  constant_int(nest_size(&b, nest, reduction_loops(nest)), &terms);
  /* Several passes keep an output in one block. */
  traits_t traits = {
      nest_match_product(nest, &contraction), nest_match_contraction(nest, &contraction),
      codegen_count_passes(nest) > 1 && outputs <= FEW_OUTPUTS && terms > MANY_TERMS};
  mlirBlockDestroy(b.block);
  return traits;
}

static traits_t examine_op(MlirOperation op) {
  nest_t nest;
  if (!nest_analyze(&op, 1, &nest)) return (traits_t){0};
  traits_t traits = examine(&nest);
  nest_free(&nest);
  return traits;
}

static bool is_contraction(MlirOperation op) { return examine_op(op).is_contraction; }

/* Why the ops do not make one good kernel, or NULL. */
static const char *find_obstacle(const MlirOperation *ops, size_t count) {
  nest_t nest;
  if (!nest_analyze(ops, count, &nest))
    return "the next op needs results that other threads compute";
  size_t inner = 0, sums = 0;
  bool has_contraction = false;
  LIST_EACH (member, nest.members) {
    inner += member->role != MEMBER_OUTER;
    if (member->role != MEMBER_REDUCTION) continue;
    sums += member->outputs.count;
    has_contraction |= is_contraction(member->op);
  }
  traits_t traits = examine(&nest);
  size_t accesses = nest.accesses.count;
  nest_free(&nest);
  if (has_contraction && (inner > 1 || !traits.is_contraction))
    return "a contraction shares its kernel only with ops on its result";
  if (traits.leaves_gpu_idle) return "with the next op, a few blocks would have to do all the work";
  if (accesses > MOST_ACCESSES || sums > MOST_SUMS || count > MOST_MEMBERS)
    return "with the next op, the kernel would be too large";
  return NULL;
}

static bool make_good_kernel(const MlirOperation *ops, size_t count) {
  return !find_obstacle(ops, count);
}

static MlirOperation last_op(MlirOperation parent) {
  MlirOperation last = NO_OP;
  FOR_EACH_OP (op, op_body(parent)) last = op;
  return last;
}

/* The kernel stands where the last op did, so that all that the ops use is defined. */
static void emit_nest(const MlirOperation *ops, size_t count, const target_t *target,
                      const char *obstacle) {
  nest_t nest;
  nest_analyze(ops, count, &nest);
  builder_t b = builder_before(ops[count - 1]);
  b.location = mlirOperationGetLocation(nest_anchor(&nest)->op);
  nest_prepare(&b, &nest);
  costs_announce_extents(&b, nest.extents, nest.rank);
  costs_announce(&b, nest_costs(&b, &nest));
  MlirOperation kernels = codegen_generated_module(b.table);
  MlirOperation earlier = last_op(kernels);
  generate_nest(&b, &nest, target);
  MlirOperation kernel =
      earlier.ptr ? op_next(earlier) : mlirBlockGetFirstOperation(op_body(kernels));
  for (; obstacle && kernel.ptr; kernel = op_next(kernel))
    op_set_attr(kernel, OBSTACLE_ATTR, string_attr(&b, obstacle));
  nest_free(&nest);
  for (size_t i = 0; i < count; i++) mlirOperationDestroy(ops[i]);
}

/* How many of the ops, from the first `count` on, make the largest good kernel. */
static size_t grow_nest(const MlirOperation *ops, size_t available, size_t count) {
  for (size_t more = 1;
       more <= LOOKAHEAD && count + more <= available && count + more <= MOST_MEMBERS; more++)
    if (make_good_kernel(ops, count + more)) {
      count += more;
      more = 0;
    }
  return count;
}

static bool is_used_after(MlirValue memref, MlirOperation generic) {
  FOR_EACH_USE (use, memref) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (op_reads_only_metadata(user) || user.ptr == generic.ptr) continue;
    if (op_is_view(user)
            ? is_used_after(op_result(user, 0), generic)
            : !op_is(user, "linalg.generic") ||
                  mlirOperationGetBlock(user).ptr != mlirOperationGetBlock(generic).ptr ||
                  mlirOperationIsBeforeInBlock(generic, user))
      return true;
  }
  return false;
}

/* Whether nothing can read what the op writes. */
static bool is_unread(MlirOperation generic) {
  for (int i = op_segment(generic, 1).first; i < operand_count(generic); i++) {
    MlirValue buffer = ir_memory_root(op_operand(generic, i));
    if (!op_is(defining_op(buffer), "memref.alloc") ||
        ir_defining_block(buffer).ptr != mlirOperationGetBlock(generic).ptr ||
        is_used_after(buffer, generic))
      return false;
  }
  return body_is_speculatable(op_body(generic));
}

/* Returns the end of the nest around the contraction at `anchor` if that was attention, and else 0.
 * `first` gets its start. */
static size_t try_attention(const op_list_t *run, size_t anchor, size_t *first) {
  if (!examine_op(run->items[anchor]).is_product) return 0;
  *first = anchor - make_good_kernel(run->items + anchor - 1, 2);
  size_t end = *first + grow_nest(run->items + *first, run->count - *first, anchor + 1 - *first);
  nest_t nest;
  nest_analyze(run->items + *first, end - *first, &nest);
  builder_t b = builder_before(run->items[end - 1]);
  b.location = mlirOperationGetLocation(run->items[anchor]);
  nest_prepare(&b, &nest);
  costs_announce_extents(&b, nest.extents, nest.rank);
  bool emitted = generate_attention(&b, &nest, run->items, end);
  nest_free(&nest);
  return emitted ? end : 0;
}

static bool uses_results(MlirOperation user, const MlirOperation *ops, size_t count) {
  for (size_t i = 0; i < count; i++)
    for (int output = op_segment(ops[i], 1).first; output < operand_count(ops[i]); output++)
      for (int input = 0; input < op_segment(user, 0).count; input++)
        if (is_memref(type_of(op_operand(user, input))) &&
            ir_may_alias(op_operand(user, input), op_operand(ops[i], output)))
          return true;
  return false;
}

/* A fill would join any kernel that it could, so it is the op behind it that tells. */
static const char *explain_end(const MlirOperation *ops, size_t count, size_t available) {
  if (count == available) return NULL;
  while (count + 1 < available && !op_segment(ops[count], 0).count) count++;
  if (!uses_results(ops[count], ops, count)) return "the next op does not use its results";
  if (is_contraction(ops[count]))
    return "the next op is a contraction, which reads each result many times";
  return find_obstacle(ops, count + 1);
}

static void emit_nests(const MlirOperation *ops, size_t total, const target_t *target) {
  for (size_t first = 0, count = 1; first < total; first += count) {
    const char *obstacle = NULL;
    if (target->options->opt_level) {
      count = grow_nest(ops + first, total - first, 1);
      obstacle = explain_end(ops + first, count, total - first);
    }
    emit_nest(ops + first, count, target, obstacle);
  }
}

/* Attention has replaced the ops from `first` to `end`. Of those before, it has made some dead. */
static void emit_before_attention(MlirOperation *ops, size_t first, size_t end,
                                  const target_t *target) {
  for (size_t i = first; i < end; i++) mlirOperationDestroy(ops[i]);
  size_t kept = first;
  for (size_t i = first; i-- > 0;) {
    if (is_unread(ops[i]))
      mlirOperationDestroy(ops[i]);
    else
      ops[--kept] = ops[i];
  }
  emit_nests(ops + kept, first - kept, target);
}

static void emit_run(op_list_t *run, const target_t *target) {
  if (target->options->opt_level) sequence_simplify(run, target);
  op_list_t rest = *run;
  bool follows_exp = false;
  for (size_t anchor = 1; uses_tensor_cores(target) && anchor < rest.count; anchor++) {
    follows_exp |= ir_contains_op(rest.items[anchor], "math.exp");
    size_t first = 0, end = 0;
    if (follows_exp) end = try_attention(&rest, anchor, &first);
    if (!end) continue;
    emit_before_attention(rest.items, first, end, target);
    rest.items += end;
    rest.count -= end;
    anchor = 0;
    follows_exp = false;
  }
  emit_nests(rest.items, rest.count, target);
  LIST_FREE(run);
}

static bool ends_run(MlirOperation op) {
  return !op_is_pure(op) && !op_is_check(op) &&
         !op_is_any(op, "linalg.generic memref.alloc memref.alloca") &&
         !same_string(op_string_attr(op, "callee"), EXTENT_FUNCTION);
}

op_list_t codegen_find_nest_around(MlirOperation generic) {
  op_list_t run = {0};
  size_t position = SIZE_MAX, first = 0, count = 0;
  FOR_EACH_OP (op, mlirOperationGetBlock(generic)) {
    nest_t alone;
    bool joins = op_is(op, "linalg.generic") && nest_analyze(&op, 1, &alone);
    if (joins) nest_free(&alone);
    if (op.ptr == generic.ptr) position = run.count;
    if (joins) LIST_PUSH(&run, op);
    if (joins || (!ends_run(op) && !op_is(op, "linalg.generic"))) continue;
    if (position != SIZE_MAX) break;
    run.count = 0;
  }
  if (!run.items) return run;
  while (first + count <= position) {
    first += count;
    count = grow_nest(run.items + first, run.count - first, 1);
  }
  memmove(run.items, run.items + first, count * sizeof *run.items);
  run.count = count;
  return run;
}

void fuse_and_emit(MlirBlock block, const target_t *target) {
  op_list_t run = {0};
  FOR_EACH_OP (op, block) {
    if (op_is(op, "linalg.generic"))
      LIST_PUSH(&run, op);
    else if (ends_run(op))
      emit_run(&run, target);
  }
  emit_run(&run, target);
}
