/* The globals that exporters keep weights and state in. */
#include "interp/dialects/dialects.h"

static void load(const step_t *s) { give_array(s, array_clone(s, interp_global(s, "global"))); }

static void store(const step_t *s) {
  array_copy(s, interp_global(s, "global"), operand_array(s, 0));
}

const definition_t interp_ml_program_ops[] = {
    {.name = "ml_program.global"},
    {"ml_program.global_load", .run = load},
    {"ml_program.global_load_const", .run = load},
    {"ml_program.global_store", .run = store},
    {0},
};
