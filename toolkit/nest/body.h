/* The scalar body of a linalg op: what it computes, and computing it somewhere else. */
#ifndef LOCKSTEP_NEST_BODY_H
#define LOCKSTEP_NEST_BODY_H

#include "nest/nest.h"

bool body_is_speculatable(MlirBlock body);

/* Whether `values` binds all that `op` needs from `body`, and not yet its own result. */
bool nest_is_ready(MlirOperation op, MlirBlock body, const map_t *values);
/* Clones the ops that are ready, in order. Binding only some arguments gives their slice. */
void nest_evaluate_body(builder_t *b, MlirBlock body, map_t *values);

/* The associative and commutative op through which `accumulator` alone reaches the terminator's
 * operand `position`, or NULL. Running the body from that op's identity then gives a partial
 * result. */
const char *nest_find_combiner(MlirValue accumulator, int position);
MlirValue nest_build_identity(builder_t *b, const char *combiner, MlirType type);

/* A reduction that sums lhs * rhs, where each side has parallel loops of its own. Either side may
 * be any function of its inputs. */
typedef struct {
  MlirValue sides[2];  /* in the body; the second has the outputs' fastest loop, if either has */
  loop_set_t loops[2]; /* the parallel loops that only that side depends on */
  loop_set_t batch;    /* the other parallel loops */
  bool fused;          /* the body itself asks for an FMA */
  MlirType type;
} contraction_t;
bool nest_match_contraction(const nest_t *nest, contraction_t *contraction);
/* The same, but a side may have no loops of its own, as the vector in a matrix-vector product. */
bool nest_match_product(const nest_t *nest, contraction_t *contraction);
/* If the f32 value is another times a constant, it becomes that other. Returns the constant, or 1.
 */
double strip_scale(MlirValue *value);
/* Whether a side needs this input of the anchor. */
bool side_uses(const contraction_t *contraction, int side, const input_t *input);
/* accumulator + x * y, on scalars or vectors. */
MlirValue nest_build_multiply_add(builder_t *b, MlirValue x, MlirValue y, MlirValue accumulator,
                                  bool fused);

#endif
