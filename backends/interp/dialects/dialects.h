/* The ops' definitions, and what several dialects share. Each table ends with a NULL name. */
#ifndef LOCKSTEP_INTERP_DIALECTS_H
#define LOCKSTEP_INTERP_DIALECTS_H

#include "interp/step.h"

extern const definition_t interp_affine_ops[], interp_arith_ops[], interp_bufferization_ops[],
    interp_cf_ops[], interp_complex_ops[], interp_func_ops[], interp_index_ops[],
    interp_linalg_ops[], interp_math_ops[], interp_memref_ops[], interp_ml_program_ops[],
    interp_scf_ops[], interp_tensor_ops[], interp_tosa_data_ops[], interp_tosa_elementwise_ops[],
    interp_tosa_network_ops[], interp_ub_ops[], interp_vector_ops[], interp_vector_memory_ops[];

const definition_t *interp_find_definition(const char *name);

static inline double real_operand(const step_t *s, const number_t *x, int i) {
  return number_to_double(operand_format(s, i), x[i]);
}
static inline signed_bits_t signed_operand(const step_t *s, const number_t *x, int i) {
  return as_signed(operand_format(s, i), x[i]);
}
static inline number_t real_result(const step_t *s, double value) {
  return rounded(result_format(s), value);
}
static inline number_t integer_result(const step_t *s, bits_t value) {
  return wrapped(result_format(s), value);
}

/* arith.c: what index and tosa have too. */
typedef enum { QUOTIENT, QUOTIENT_UP, QUOTIENT_DOWN, REMAINDER } division_t;
number_t interp_add(const step_t *s, const number_t *x);
number_t interp_subtract(const step_t *s, const number_t *x);
number_t interp_multiply(const step_t *s, const number_t *x);
number_t interp_divide_signed(const step_t *s, const number_t *x); /* the variant is a division_t */
number_t interp_divide_unsigned(const step_t *s, const number_t *x);
number_t interp_shift_left(const step_t *s, const number_t *x);
number_t interp_shift_right_signed(const step_t *s, const number_t *x);
number_t interp_shift_right_unsigned(const step_t *s, const number_t *x);
number_t interp_join(const step_t *s, const number_t *x); /* the variant is a join_t */
number_t interp_resize_signed(const step_t *s, const number_t *x);
number_t interp_resize_unsigned(const step_t *s, const number_t *x);
number_t interp_select(const step_t *s, const number_t *x);
bool interp_compare_integers(const format_t *format, const char *predicate, number_t a, number_t b);
/* No NaN's sign or payload is promised, so a witness does not vouch for what depends on them. */
number_t interp_bits_of_float(const step_t *s, const format_t *format, number_t x);
number_t interp_bitcast(const step_t *s, const number_t *x);
void interp_scalar_constant(const step_t *s);

/* math.c */
number_t interp_count_leading_zeros(const step_t *s, const number_t *x);

/* affine.c */
int64_t interp_evaluate(const step_t *s, const affine_expression_t *expression,
                        const int64_t *inputs);
position_t interp_apply_map(const step_t *s, const affine_map_t *map, const int64_t *inputs);

/* cf.c: sets the arguments of the block that a branch goes to. */
const block_t *interp_take_branch(const step_t *branch);

/* scf.c */
typedef struct {
  shape_t lower, step, rounds;
} loop_nest_t;
loop_nest_t interp_loop_nest(const step_t *s, shape_t lower, shape_t upper, shape_t step);
void interp_set_induction_variables(const step_t *s, const loop_nest_t *nest, const int64_t *round);

/* constants.c */
number_t interp_stored_element(MlirAttribute elements, const format_t *format, int64_t position);
void interp_define_constant(const step_t *s, MlirAttribute elements);
/* The memory of the global that an attribute of the step names. It has the step's result type, or
 * else that of its first operand. */
const array_t *interp_global(const step_t *s, const char *attribute);

/* shaped.c: what tensors and memrefs do alike. */
void interp_forward(const step_t *s); /* each result is an operand */
void interp_dim(const step_t *s);
void interp_rank(const step_t *s);
/* The view that offsets, sizes and strides select, with the operands from `first` on for the
 * dynamic ones, and as many dimensions as `part` has. */
array_t interp_slice(const step_t *s, const array_t *whole, int first, const type_t *part);
shape_t interp_collapsed_shape(const step_t *s);
shape_t interp_expanded_shape(const step_t *s);
/* A reassociation's groups: how many dimensions each has. */
shape_t interp_group_lengths(const step_t *s);
shape_t interp_shape_in(const step_t *s, const array_t *sizes);
array_t interp_transposed(const array_t *array, integers_t permutation);
void interp_concatenate(const step_t *s, int axis);

/* tensor.c */
void interp_from_elements(const step_t *s);

/* memref.c */
array_t *interp_allocate(const step_t *s, const shape_t *shape); /* of the result's type */
/* These two take elements that may be vectors. */
void interp_load(const step_t *s, const array_t *memref, const int64_t *at);
void interp_store(const step_t *s, value_t value, const array_t *memref, const int64_t *at);
typedef struct {
  position_t from, to;
  int target, count, stride; /* positions among the operands; the source is the first */
} dma_t;
void interp_dma(const step_t *s, const dma_t *dma);
/* The kind of an atomic or of a parallel reduction, by its number. */
join_t interp_atomic_join(int64_t kind);

/* vector_memory.c */
void interp_load_vector(const step_t *s, const array_t *memref, const int64_t *start);
void interp_store_vector(const step_t *s, const array_t *vector, const array_t *memref,
                         const int64_t *start);
bool interp_is_enabled(const step_t *s, const array_t *mask, const int64_t *at); /* may be NULL */

/* tosa_elementwise.c */
number_t interp_tosa_integer(const step_t *s, signed_bits_t value); /* poison if it does not fit */
number_t interp_tosa_clip(const format_t *format, bool is_unsigned, signed_bits_t value);
signed_bits_t interp_tosa_scale(signed_bits_t value, signed_bits_t multiplier, int shift,
                                bool rounds_twice);
join_t interp_tosa_extreme(const step_t *s, bool is_maximum);

/* printing.c */
bool interp_has_external(const char *name);
bool interp_is_tile_call(const char *name);
bool interp_call_tile(const step_t *s, const char *name); /* false if it is no such call */
void interp_call_external(const step_t *s, const char *name, int first_argument);
void interp_vector_print(const step_t *s);

#endif
