/* Which generator makes a nest's kernels. A new strategy is a file with its three steps, a line in
 * this table, and a row in the manual's. */
#include "codegen/codegen.h"

/* The first whose match succeeds is taken, so special cases stand before general ones. */
static const generator_t generators[] = {
    generate_tensor_cores, generate_contraction, generate_reduction,
    generate_tiles,        generate_transpose,   generate_elementwise,
};

void generate_nest(builder_t *b, const nest_t *nest, const target_t *target) {
  for (size_t i = 0; i < COUNT_OF(generators); i++)
    if (generators[i](b, nest, target)) return;
}
