/* The arithmetic of Hopper's tensor cores. docs/gpu-model.md has the rule. */
#ifndef LOCKSTEP_MACHINE_TENSOR_CORE_H
#define LOCKSTEP_MACHINE_TENSOR_CORE_H

#include "model/kernel.h"

int format_bits(format_t format);

/* One instruction. The matrices are row-major, with an element's bits in each word, and `n` is a
 * multiple of 8. Not for f64. */
void multiply_matrices(const product_t *product, const uint32_t *a, const uint32_t *b, uint32_t *c);

#endif
