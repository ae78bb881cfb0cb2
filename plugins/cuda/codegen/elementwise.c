/* Nests without a reduction: neighbouring threads take neighbouring 16-byte pieces of the output.
 */
#include "codegen/sample.h"

/* Without vectors, a thread takes this many elements, to have as many bytes in flight. */
enum { SCALARS_PER_THREAD = 4 };

static sample_t sample_at(builder_t *b, const nest_t *nest, lanes_t lanes, MlirValue position,
                          MlirValue valid) {
  sample_t sample = {.nest = nest, .lanes = lanes, .valid = valid};
  nest_locate(b, nest, parallel_loops(nest), position, &sample.point);
  return sample;
}

/* The few elements after the last whole vector of a nest with one loop. */
static void emit_tail(builder_t *b, const nest_t *nest, const launch_t *launch, MlirValue first,
                      MlirValue size) {
  MlirValue position = ix_add(b, first, launch->thread);
  branch_t guard =
      begin_if(b, build_and(b, ix_equals(b, launch->block, 0), ix_less(b, position, size)));
  run_point_in_order(b, nest, position);
  end_if(b, &guard, NULL, 0);
}

static void emit_variant(builder_t *b, const void *plan, bool wide) {
  const nest_t *nest = plan;
  lanes_t lanes = wide ? widest_lanes(b, nest, nest->rank - 1) : (lanes_t){nest->rank - 1, 1};
  MlirValue size = nest_size(b, nest, parallel_loops(nest)),
            vectors = ix_div(b, size, ix(b, lanes.count));
  int64_t known = INT64_MAX;
  constant_int(size, &known);
  int each =
      wide || !nest_anchor(nest)->speculatable || known < (int64_t)BLOCK_THREADS * MULTIPROCESSORS
          ? 1
          : SCALARS_PER_THREAD;
  int64_t per_block = (int64_t)BLOCK_THREADS * each;
  const char *strategy =
      op_has_attr(nest_anchor(nest)->op, INDEPENDENT_ATTR) ? "parallel-loop" : "elementwise";
  launch_t launch = begin_kernel(b, strategy, ix_ceil_div(b, size, ix(b, per_block * lanes.count)),
                                 BLOCK_THREADS);

  sample_t samples[SCALARS_PER_THREAD];
  for (int i = 0; i < each; i++) {
    MlirValue vector = ix_add(b, ix_times(b, launch.block, per_block),
                              ix_plus(b, launch.thread, (int64_t)i * BLOCK_THREADS));
    MlirValue valid =
        known % (per_block * lanes.count) == 0 ? build_bool(b, true) : ix_less(b, vector, vectors);
    samples[i] = sample_at(b, nest, lanes, ix_times(b, vector, lanes.count), valid);
    sample_evaluate_all(b, &samples[i], false);
  }
  for (int i = 0; i < each; i++) {
    sample_store_all(b, &samples[i], false, build_bool(b, true));
    sample_free(&samples[i]);
  }
  if (nest->rank == 1 && known % lanes.count) /* INT64_MAX is odd */
    emit_tail(b, nest, &launch, ix_times(b, vectors, lanes.count), size);
  end_kernel(b, &launch);
}

void emit_elementwise(builder_t *b, const nest_t *nest) {
  lanes_t lanes = widest_lanes(b, nest, nest->rank - 1);
  emit_variants(b, nest->rank == 1 ? lanes_are_aligned(b, nest, lanes) : lanes_fit(b, nest, lanes),
                emit_variant, nest);
}
