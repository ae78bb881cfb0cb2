/* Ways around the folders, patterns and lowerings of MLIR that change results or crash. Most cannot
 * be turned off, so the ops that they harm are rewritten first, or hidden from them.
 *
 * docs/upstream.md lists them all, and tests/python/test_upstream.py fails once MLIR has fixed one.
 * Its guard, which names it in brackets, may then go. */
#ifndef LOCKSTEP_LOWER_GUARDS_H
#define LOCKSTEP_LOWER_GUARDS_H

#include "lower/lower.h"

/* A veil is an op that MLIR does not know, and so that no pattern sees through. It stands for its
 * first operand, and keeps the others in use. Its name says when it is lifted. */
#define UNTIL_TOSA_IS_LOWERED "lockstep.veil.tosa"
#define UNTIL_FUSED "lockstep.veil.fusion"
#define UNTIL_BUFFERIZED "lockstep.veil.buffers"
static inline MlirValue build_veil(builder_t *b, const char *until, values_t values) {
  return build_value(b, until, values, type_of(values.items[0]), NO_ATTRS);
}
void guard_lift_veils(MlirOperation module, const char *until);

/* Calls `rewrite` for each op of these names, with a builder in front of it. */
void lower_rewrite_ops(MlirOperation module, const char *names,
                       void (*rewrite)(builder_t *, MlirOperation));
static inline MlirType result_type_of(MlirOperation op) { return type_of(op_result(op, 0)); }
static inline bool is_in_kernel(MlirOperation op) {
  return ir_enclosing_op(op, "gpu.launch gpu.module").ptr;
}

bool lower_needs_guard_on_elements(MlirOperation op);     /* which must first be put in a loop */
void guard_scalar_ops(MlirOperation module);              /* scalars.c */
void guard_control_flow(MlirOperation module);            /* control.c */
void guard_slices(MlirOperation module);                  /* slices.c */
void guard_complex_functions(MlirOperation module);       /* complex.c */
void lower_expand_wide_conversions(MlirOperation module); /* wide_integers.c */
void guard_vector_ops(MlirOperation module);              /* vectors.c */
void guard_transfers(MlirOperation module);               /* transfers.c */
lockstep_status_t guard_type_casts(MlirOperation module, lockstep_error_t *error); /* there too */
lockstep_status_t lower_tosa(MlirOperation module, lockstep_error_t *error);       /* tosa.c */
lockstep_status_t lower_packing(MlirOperation module, lockstep_error_t *error);    /* packing.c */

lockstep_status_t lower_affine(MlirOperation module, lockstep_error_t *error); /* affine.c */
void lower_dma(MlirOperation module);                                          /* dma.c */
void lower_libdevice_calls(MlirOperation module);                              /* libdevice.c */
/* warp_regions.c */
lockstep_status_t lower_warp_regions(MlirOperation module, lockstep_error_t *error);

/* numerics.c: a math.fma or vector.fma on floats narrower than f32, rounded once */
MlirValue build_narrow_fma(builder_t *b, MlirOperation fma);
/* The same for a conversion of an integer that goes through f32. */
void lower_round_integer_once(builder_t *b, MlirOperation op);

/* These come after all folds, which would bring equal values together. */
void guard_branches(MlirOperation module); /* branches.c: before any analysis of buffers */
void guard_aliases(MlirOperation module);  /* aliases.c */
MlirValue build_own_copy(builder_t *b, MlirValue tensor); /* which has a buffer of its own */

/* reshapes.c */
void guard_fusion(MlirOperation module);
bool lower_can_fold_unit_loops(MlirOperation module); /* of a module whose linalg ops are generic */
void guard_bufferization(MlirOperation module);
intptr_t lower_group_length(MlirOperation reshape, intptr_t group);
bool lower_has_two_unknowns(MlirOperation reshape, MlirType expanded); /* in one group */
value_list_t build_expanded_sizes(builder_t *b, MlirOperation expand); /* and checks them */
/* A linalg.generic that fills a tensor, with the builder moved into its body, and `indices` (which
 * the caller frees) set to the element's. End it with ir_end_generic. */
MlirOperation lower_begin_generating(builder_t *b, MlirType type, values_t sizes,
                                     value_list_t *indices);

/* ---- vectors.c: the lanes of a vector of any rank, in C order ---- */

MlirValue build_flattened(builder_t *b, MlirValue vector); /* a scalar has one lane */
MlirValue build_unflattened(builder_t *b, MlirValue flat, MlirType type);
/* Of a flat vector, at an index that need not be a constant. */
MlirValue build_lane_at(builder_t *b, MlirValue flat, MlirValue lane);
MlirValue build_with_lane(builder_t *b, MlirValue flat, MlirValue lane, MlirValue element);

#endif
