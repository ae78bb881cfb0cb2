/* The arithmetic of Hopper's tensor cores. docs/gpu-model.md has the rule. */
#ifndef LOCKSTEP_MODEL_TENSOR_CORE_H
#define LOCKSTEP_MODEL_TENSOR_CORE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
  MODEL_F16,
  MODEL_BF16,
  MODEL_TF32,
  MODEL_F32,
  MODEL_F64,
  MODEL_S8,
  MODEL_U8,
  MODEL_S4,
  MODEL_U4,
  MODEL_S32,
  MODEL_E4M3,
  MODEL_E5M2,
  MODEL_B1,
  MODEL_FORMAT_COUNT,
} model_format_t;

/* One instruction: C (m x n) += A (m x k) * B (k x n). */
typedef struct {
  int m, n, k;
  model_format_t a, b, c;
  bool saturates, negates;
  bool overwrites;         /* C is not read */
  bool counts_differences; /* of single bits: xor in place of and */
  bool is_sparse;          /* half of A's elements are zero, and left out */
  bool is_of_warpgroup;
  bool a_transposed, b_transposed; /* in shared memory, k is not the contiguous dimension */
} model_product_t;

int model_format_bits(model_format_t format);

/* The matrices are row-major and dense, with an element's bits in each word (each two for f64).
 * `n` is a multiple of 8. It may change `a` and `b`. */
void model_multiply(const model_product_t *product, uint32_t *a, uint32_t *b, uint32_t *c);

#endif
