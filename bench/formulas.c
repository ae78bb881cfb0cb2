/* Binding sizes and evaluating a launch's expressions, which a launch of 5 us has to dwarf. */
#include "support.h"

#include "support/clock.h"

#include <lockstep/formulas.h>
#include <stdio.h>

enum { ROUNDS = 200000 };

static void measure(lockstep_backend_t *cuda, lockstep_context_t *context, const char *file,
                    const char *schedule) {
  text_t path = {0};
  text_append_build_path(&path, file);
  lockstep_module_t *module = NULL;
  const lockstep_entry_t *entry = NULL;
  lockstep_formulas_t *formulas = NULL;
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.schedule = schedule;
  require(lockstep_module_load(context, path.data, &module, &last_error));
  require(lockstep_module_find_entry(module, NULL, &entry, &last_error));
  require(lockstep_formulas_create(entry, cuda, &options, &formulas, &last_error));
  double start = clock_seconds();
  for (int round = 0; round < ROUNDS; round++) {
    const lockstep_launch_t *launch = NULL;
    lockstep_formulas_unbind_all(formulas);
    require(lockstep_formulas_bind(formulas, "arg0.dim0", round + 1, &last_error));
    require(lockstep_formulas_bind(formulas, "arg0.dim1", 128, &last_error));
    require(lockstep_formulas_evaluate(formulas, 0, &launch, &last_error));
  }
  printf("%-40s %6.0f ns\n", lockstep_formulas_site(formulas, 0)->strategy,
         1e9 * (clock_seconds() - start) / ROUNDS);
  lockstep_formulas_destroy(formulas);
  lockstep_module_destroy(module);
  text_free(&path);
}

int main(void) {
  lockstep_context_t *context = NULL;
  lockstep_backend_t *cuda = NULL;
  require(lockstep_context_create(&context, &last_error));
  require(lockstep_backend_find(context, "cuda", &cuda, &last_error));
  printf("\nbinding two sizes and evaluating a launch\n");
  measure(cuda, context, "share/examples/add.mlir",
          "split(0,4) parallelize(0,block_x) parallelize(1,unroll) parallelize(-1,thread_x)");
  measure(cuda, context, "share/examples/add.mlir", NULL);
  measure(cuda, context, "share/examples/softmax.mlir", NULL);
  lockstep_context_destroy(context);
  return 0;
}
