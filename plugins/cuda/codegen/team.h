/* The threads of a block, cut into teams that each reduce one output point (or one vector of them).
 */
#ifndef LOCKSTEP_CUDA_TEAM_H
#define LOCKSTEP_CUDA_TEAM_H

#include "codegen/codegen.h"

/* `size` is a power of two. A team is neighbouring threads, or, when it is `strided`, the threads
 * with the same remainder, which leaves the neighbours to read along a parallel loop. */
typedef struct {
  int threads; /* of the block */
  bool strided;
  MlirValue size, count; /* host values, whose product is `threads` */
} teams_t;

teams_t team_create(builder_t *b, int threads, bool strided, MlirValue size);
/* The least power of two that is at least `n`, and at most `most`. */
MlirValue build_power_of_two(builder_t *b, MlirValue n, int64_t most);
MlirValue team_index(builder_t *b, const teams_t *teams, MlirValue thread);
MlirValue team_rank(builder_t *b, const teams_t *teams, MlirValue thread);

/* Gives every thread the combination of its team's values, by shuffles and then through shared
 * memory, always in the same order. All threads of the block must get here, and not inside a
 * branch. */
void team_combine(builder_t *b, const teams_t *teams, MlirValue thread,
                  const char *const *combiners, MlirValue *values, int count);

#endif
