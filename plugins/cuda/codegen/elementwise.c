/* Nests without a reduction: neighbouring threads take neighbouring 16-byte pieces of the output.
 */
#include "codegen/sample.h"

/* Without vectors, a thread takes this many elements, to have as many bytes in flight. */
enum { SCALARS_PER_THREAD = 4 };

typedef struct {
  lanes_t lanes;
  MlirValue size, vectors, blocks;
  int per_thread;     /* vectors */
  bool fills_blocks;  /* so that no thread needs a guard */
  bool may_have_tail; /* of elements after the last whole vector */
} plan_t;

/* ---- Match: any nest that does not reduce. Choose ---- */

/* A nest of one loop may leave a tail. Any other needs whole vectors in each row. */
static MlirValue can_use_vectors(builder_t *b, const nest_t *nest) {
  lanes_t lanes = codegen_widest_lanes(b, nest, nest->rank - 1);
  return nest->rank == 1 ? lanes_are_aligned(b, nest, lanes) : lanes_fit(b, nest, lanes);
}

static plan_t choose(builder_t *b, const nest_t *nest, bool wide) {
  plan_t plan = {.lanes = {nest->rank - 1, 1}, .per_thread = 1};
  if (wide) plan.lanes = codegen_widest_lanes(b, nest, nest->rank - 1);
  plan.size = nest_size(b, nest, parallel_loops(nest));
  plan.vectors = ix_div(b, plan.size, ix(b, plan.lanes.count));
  int64_t size = 0;
  bool is_static = constant_int(plan.size, &size);
  bool fills_gpu = !is_static || size >= (int64_t)BLOCK_THREADS * MULTIPROCESSORS;
  if (!wide && nest_anchor(nest)->speculatable && fills_gpu) plan.per_thread = SCALARS_PER_THREAD;
  int64_t per_block = (int64_t)BLOCK_THREADS * plan.per_thread * plan.lanes.count;
  plan.blocks = ix_ceil_div(b, plan.size, ix(b, per_block));
  plan.fills_blocks = is_static && size % per_block == 0;
  plan.may_have_tail = nest->rank == 1 && wide && (!is_static || size % plan.lanes.count);
  return plan;
}

/* ---- Emit ---- */

static sample_t thread_sample(builder_t *b, const nest_t *nest, const plan_t *plan,
                              const launch_t *launch, int which) {
  MlirValue first = ix_times(b, launch->block, (int64_t)BLOCK_THREADS * plan->per_thread);
  MlirValue vector = ix_add(b, first, ix_plus(b, launch->thread, (int64_t)which * BLOCK_THREADS));
  sample_t sample = {.nest = nest, .lanes = plan->lanes, .valid = build_bool(b, true)};
  if (!plan->fills_blocks) sample.valid = ix_less(b, vector, plan->vectors);
  nest_locate(b, nest, parallel_loops(nest), ix_times(b, vector, plan->lanes.count), &sample.point);
  return sample;
}

static void emit_tail(builder_t *b, const nest_t *nest, const plan_t *plan,
                      const launch_t *launch) {
  MlirValue position = ix_add(b, ix_times(b, plan->vectors, plan->lanes.count), launch->thread);
  branch_t guard = ir_begin_if(
      b, build_and(b, ix_equals(b, launch->block, 0), ix_less(b, position, plan->size)));
  run_point_in_order(b, nest, position);
  ir_end_if(b, &guard, NULL, 0);
}

static void emit(builder_t *b, const nest_t *nest, const plan_t *plan) {
  bool was_loop = op_has_attr(nest_anchor(nest)->op, INDEPENDENT_ATTR);
  launch_t launch =
      kernel_begin(b, was_loop ? "parallel-loop" : "elementwise", plan->blocks, BLOCK_THREADS);
  sample_t samples[SCALARS_PER_THREAD];
  for (int i = 0; i < plan->per_thread; i++) {
    samples[i] = thread_sample(b, nest, plan, &launch, i);
    sample_evaluate_all(b, &samples[i], false);
  }
  for (int i = 0; i < plan->per_thread; i++) {
    sample_store_all(b, &samples[i], false, build_bool(b, true));
    sample_free(&samples[i]);
  }
  if (plan->may_have_tail) emit_tail(b, nest, plan, &launch);
  kernel_end(b, &launch);
}

static void choose_and_emit(builder_t *b, const void *nest, bool wide) {
  plan_t plan = choose(b, nest, wide);
  emit(b, nest, &plan);
}

bool generate_elementwise(builder_t *b, const nest_t *nest, const target_t *target) {
  (void)target;
  if (nest_reduces(nest)) return false;
  codegen_emit_variants(b, can_use_vectors(b, nest), choose_and_emit, nest);
  return true;
}
