/* From a gpu.module to host functions; kernels.c drives the rest. */
#ifndef LOCKSTEP_CONVERT_CONVERT_H
#define LOCKSTEP_CONVERT_CONVERT_H

#include "lower/lower.h"
#include "modelled/fibers/steps.h"

typedef struct {
  kernel_table_t *table;
  map_t records; /* of each function */
} converter_t;

/* ---- calls.c: talking to the engine ---- */

MlirValue modelled_record_of(const builder_t *b, converter_t *c); /* made at the function's start */
MlirValue modelled_read_id(builder_t *b, converter_t *c, int position);
step_site_t modelled_site_of(MlirOperation op, step_t step);
MlirValue modelled_add_site(builder_t *b, converter_t *c, step_site_t site);
/* `site.groups` says which of the operands belong together; a struct or a wide vector is spread
 * over several slots. `results` has types on the way in, and receives values. */
void modelled_build_step(builder_t *b, converter_t *c, step_site_t site, values_t operands,
                         types_t types, MlirValue *results);
/* A step without results, whose operands are all one group. */
void modelled_build_notice(builder_t *b, converter_t *c, step_site_t site, values_t operands);
/* The site that an op calls the engine with, or NULL. */
const step_site_t *modelled_called_site(const converter_t *c, MlirOperation op);
/* Its bits as an index; null unless it is one scalar of at most 64 of them. */
MlirValue modelled_build_scalar_bits(builder_t *b, MlirValue value);
/* Of an atomic or a fence. A volatile access counts as a relaxed one, as it does in PTX. */
model_order_t order_of(MlirOperation op);
model_scope_t scope_of(MlirOperation op);
MlirValue modelled_pointer_to_index(builder_t *b, MlirValue pointer);

/* ---- The steps of the conversion, in order ---- */

/* accesses.c */
void modelled_check_matrix_bounds(converter_t *c, MlirOperation kernels);
void modelled_instrument_accesses(converter_t *c, MlirOperation kernels);
static inline bool is_atomic(MlirOperation op) { return order_of(op) != MODEL_WEAK; }

/* matrices.c */
lockstep_status_t modelled_convert_subgroup_matrices(converter_t *c, MlirOperation kernels,
                                                     lockstep_error_t *error);
void modelled_watch_accumulators(converter_t *c, MlirOperation kernels);
bool modelled_is_accumulator_tag(MlirType structure, intptr_t field);
/* False if the model lacks this form of the op. */
bool modelled_read_product(MlirOperation op, model_product_t *product);

/* ids.c: the value of an op that needs no step, or null. */
MlirValue modelled_compute_in_place(builder_t *b, converter_t *c, MlirOperation op);
void modelled_erase_pointer_spaces(MlirOperation kernels);

/* ops.c */
lockstep_status_t modelled_convert_ops(converter_t *c, MlirOperation kernels,
                                       lockstep_error_t *error);
lockstep_status_t modelled_refuse_op(MlirOperation op, lockstep_error_t *error);

#endif
