/* Gathers neighbouring linalg.generic ops into the largest nests that make good kernels. */
#include "codegen/codegen.h"

enum {
  MOST_MEMBERS = 32,
  MOST_ACCESSES = 48, /* a kernel has 4096 bytes of parameters */
  MOST_SUMS = 6,      /* each takes shared memory */
  LOOKAHEAD = 4,      /* the ops that initialise a reduction join a nest only together with it */
  FEW_OUTPUTS = 16,
  MANY_TERMS = 1 << 16,
};

typedef struct {
  bool is_contraction, leaves_gpu_idle;
} traits_t;

static traits_t examine(nest_t *nest) {
  builder_t b = builder_before(nest_anchor(nest)->op);
  b.block = create_block(&b, NO_TYPES);
  b.before = NO_OP;
  nest_prepare(&b, nest);
  contraction_t contraction;
  int64_t outputs = INT64_MAX, terms = INT64_MAX;
  constant_int(nest_size(&b, nest, parallel_loops(nest)), &outputs);
  constant_int(nest_size(&b, nest, reduction_loops(nest)), &terms);
  /* Several passes keep an output in one block. */
  traits_t traits = {match_contraction(nest, &contraction),
                     count_passes(nest) > 1 && outputs <= FEW_OUTPUTS && terms > MANY_TERMS};
  mlirBlockDestroy(b.block);
  return traits;
}

static bool is_contraction(MlirOperation op) {
  nest_t nest;
  if (!nest_analyze(&op, 1, &nest)) return false;
  bool is = examine(&nest).is_contraction;
  nest_free(&nest);
  return is;
}

static bool make_good_kernel(const MlirOperation *ops, size_t count) {
  nest_t nest;
  if (!nest_analyze(ops, count, &nest)) return false;
  size_t inner = 0, sums = 0;
  bool has_contraction = false;
  LIST_EACH (member, nest.members) {
    inner += member->role != MEMBER_OUTER;
    sums += member->role == MEMBER_REDUCTION ? member->outputs.count : 0;
    has_contraction |= member->role == MEMBER_REDUCTION && is_contraction(member->op);
  }
  traits_t traits = examine(&nest);
  bool good = nest.accesses.count <= MOST_ACCESSES && sums <= MOST_SUMS &&
              !traits.leaves_gpu_idle &&
              (!has_contraction || (inner == 1 && traits.is_contraction));
  nest_free(&nest);
  return good;
}

/* The kernel stands where the last op did, so that all that the ops use is defined. */
static void emit_nest(const MlirOperation *ops, size_t count) {
  nest_t nest;
  nest_analyze(ops, count, &nest);
  builder_t b = builder_before(ops[count - 1]);
  b.location = mlirOperationGetLocation(nest_anchor(&nest)->op);
  nest_prepare(&b, &nest);
  contraction_t contraction;
  if (match_contraction(&nest, &contraction))
    emit_contraction(&b, &nest, &contraction);
  else if (nest_reduces(&nest))
    emit_reduction(&b, &nest);
  else if (!emit_tiles(&b, &nest) && !emit_transpose(&b, &nest))
    emit_elementwise(&b, &nest);
  nest_free(&nest);
  for (size_t i = 0; i < count; i++) mlirOperationDestroy(ops[i]);
}

static void emit_run(op_list_t *run, bool fuses) {
  for (size_t first = 0, count = 1; first < run->count; first += count) {
    count = 1;
    for (size_t more = 1; fuses && more <= LOOKAHEAD && first + count + more <= run->count &&
                          count + more <= MOST_MEMBERS;
         more++)
      if (make_good_kernel(run->items + first, count + more)) {
        count += more;
        more = 0;
      }
    emit_nest(run->items + first, count);
  }
  LIST_FREE(run);
}

void fuse_and_emit(MlirBlock block, bool fuses) {
  op_list_t run = {0};
  FOR_EACH_OP (op, block) {
    if (op_is(op, "linalg.generic"))
      LIST_PUSH(&run, op);
    else if (!op_is_pure(op) && !op_is_check(op) && !op_is_any(op, "memref.alloc memref.alloca"))
      emit_run(&run, fuses);
  }
  emit_run(&run, fuses);
}
