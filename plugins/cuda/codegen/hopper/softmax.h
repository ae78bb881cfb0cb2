/* Recognising attention: a contraction whose one side is a softmax of another contraction.
 *
 * Elementwise ops may have been fused into any of their consumers, or into none. So the side is
 * first written out as one expression, through the buffers between the ops, in which equal parts
 * are the same node. Loops are numbered as the last contraction has them. */
#ifndef LOCKSTEP_HOPPER_SOFTMAX_H
#define LOCKSTEP_HOPPER_SOFTMAX_H

#include "codegen/hopper/hopper.h"

typedef struct {
  enum { OUTSIDE, INDEX, LOAD, COMPUTE, REDUCE } kind;
  MlirValue value;          /* the outside value, or the memref */
  MlirOperation op;         /* to compute, or the generic that reduces */
  int operands[3];          /* of a COMPUTE */
  int loops[NEST_MAX_RANK]; /* of an INDEX, of each dimension of a LOAD, or of each loop of a
                               REDUCE; else -1 */
} softmax_node_t;

typedef struct {
  LIST(softmax_node_t) nodes;
  int score;           /* what the softmax is of */
  int product, offset; /* in it, the REDUCE of queries and keys, and its initial value or -1 */
  /* Above zero, and left out of what softmax_build_score gives, so that it costs no instruction. */
  double scale;
  double product_scale;    /* what the product still has to be multiplied by */
  bool is_proportional;    /* apart from masks, the score is the product times constants */
  bool zeroes_masked_rows; /* a row with no key gives 0, as in PyTorch's attention, and not NaN */
  int key_loop;
  LIST(int) loops[2]; /* the queries' and the batch's, in the output's order */
  /* Only keys up to the query's position plus `reach` count, as the node `mask` says; -1 if none
   * does. */
  int mask;
  bool mask_keeps; /* its value for such a key */
  int64_t reach;
} softmax_t;
enum { QUERY_LOOPS, BATCH_LOOPS };
/* Of the queries' loops, the one that a causal mask counts. The others are heads that share keys.
 */
static inline int sequence_loop(const softmax_t *softmax) {
  return softmax->loops[QUERY_LOOPS].items[softmax->loops[QUERY_LOOPS].count - 1];
}

/* `ops` are neighbours in a block; the one at `anchor` is the contraction, and those up to `end`
 * run in its kernel. `weights` is its side. */
bool softmax_match(const MlirOperation *ops, size_t anchor, size_t end, MlirValue weights,
                   softmax_t *softmax);
/* Says that the product lacks this factor, which its operands had. */
void softmax_take_scale(softmax_t *softmax, double scale);
void softmax_free(softmax_t *softmax);

/* At these coordinates, from the dot product in f32. With `is_kept`, the mask is taken to keep it.
 */
MlirValue softmax_build_score(builder_t *b, const softmax_t *softmax, const MlirValue *coordinates,
                              MlirValue product, bool is_kept);

#endif
