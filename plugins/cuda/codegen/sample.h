/* What one thread knows about a few neighbouring points of a nest. Values are made when they are
 * first asked for, and kept. That is all there is to fusion: an intermediate that is never stored
 * is never in memory, and a sample that lives through several reductions is loaded once. */
#ifndef LOCKSTEP_CUDA_SAMPLE_H
#define LOCKSTEP_CUDA_SAMPLE_H

#include "codegen/codegen.h"

#define MAX_LANES 16

typedef struct sample sample_t;
struct sample {
  const nest_t *nest;
  point_t point;   /* of the first lane */
  lanes_t lanes;   /* several only where lanes_are_aligned holds */
  MlirValue valid; /* for all lanes at once; an invalid sample touches no memory */
  sample_t *outer; /* the same point without its reduction loops, or NULL */
  map_t known;
};
static inline void sample_free(sample_t *sample) { map_free(&sample->known); }

MlirValue sample_load(builder_t *b, sample_t *sample, const access_t *access, int lane);
MlirValue sample_input(builder_t *b, sample_t *sample, const input_t *input, int lane);
/* Say what a load or a member gives, when it comes from elsewhere. */
void sample_set_load(sample_t *sample, const access_t *access, int lane, MlirValue value);
void sample_set_output(sample_t *sample, const output_t *output, int lane, MlirValue value);

void sample_evaluate(builder_t *b, sample_t *sample, const member_t *member);
/* Folds one lane into a reduction's `sums`, one for each output. */
void sample_accumulate(builder_t *b, sample_t *sample, const member_t *member, int lane,
                       MlirValue *sums);
/* One factor of a contraction; `padding` where the sample is invalid. */
MlirValue sample_side(builder_t *b, sample_t *sample, const contraction_t *contraction, int side,
                      int lane, MlirValue padding);

/* Evaluates the members that run at each point, or with `outer` the others. Storing is a step of
 * its own, so that several samples can have their loads in flight together. */
void sample_evaluate_all(builder_t *b, sample_t *sample, bool outer);
void sample_store_all(builder_t *b, sample_t *sample, bool outer, MlirValue condition);
/* The whole nest at one point of its parallel loops, in one thread and in program order. */
void run_point_in_order(builder_t *b, const nest_t *nest, MlirValue position);

/* As many lanes as fill a 16-byte access; 1 if nothing is contiguous along the loop. */
lanes_t codegen_widest_lanes(const builder_t *b, const nest_t *nest, int loop);
/* Whether each contiguous access is aligned wherever the loop is at a multiple of the lanes. */
MlirValue lanes_are_aligned(builder_t *b, const nest_t *nest, lanes_t lanes);
/* That, and no lanes are left over. */
MlirValue lanes_fit(builder_t *b, const nest_t *nest, lanes_t lanes);
/* Up to `most` lanes if they are known to fit, and else one. */
lanes_t codegen_static_lanes(builder_t *b, const nest_t *nest, int loop, int64_t most);
MlirValue codegen_base_is_aligned(builder_t *b, const access_t *access, int64_t bytes);
/* Emits the code for `wide` true where `condition` holds, and for false elsewhere. */
void codegen_emit_variants(builder_t *b, MlirValue condition,
                           void (*emit)(builder_t *, const void *, bool wide), const void *plan);

#endif
