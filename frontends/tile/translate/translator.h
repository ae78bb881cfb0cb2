/* What the files share that translate a kernel.
 *
 * Most tiles never exist. An op that only computes or rearranges is kept as a recipe, and whoever
 * needs an element follows it, so a chain of such ops becomes one loop. A tile gets a buffer if it
 * comes from memory, a reduction or a product, is carried by control flow, or would be costly to
 * compute again. */
#ifndef LOCKSTEP_TILE_TRANSLATOR_H
#define LOCKSTEP_TILE_TRANSLATOR_H

#include "frontends/tile/translate/translate.h"
#include "ir/tile.h"

typedef struct translator translator_t;

/* Where an element is in its tile: an index for each dimension. */
typedef struct {
  MlirValue at[MOST_TILE_RANK];
} tile_position_t;

/* How an op is translated: in one of three ways. */
typedef struct definition translation_t;
struct definition {
  const char *names; /* separated by spaces */
  void (*translate)(translator_t *t, const tile_op_t *op);
  /* An element of the result, from those of the operands at the same position. */
  MlirValue (*compute)(builder_t *b, const tile_op_t *op, const char *upstream, const MlirValue *x);
  /* An element of the result, from any of the operands'. */
  MlirValue (*pick)(translator_t *t, const tile_op_t *op, tile_position_t position);
  const char *upstream[2]; /* the op that does it; a second one is for signed operands */
  int cost;                /* beyond that of a plain op */
};
extern const translation_t elementwise_ops[], shape_ops[], reduction_ops[], control_ops[],
    array_ops[], debugging_ops[];

typedef struct {
  MlirValue address;
  MlirValue sizes[MOST_TILE_RANK], strides[MOST_TILE_RANK];
} tensor_view_t;

/* What stands for a value: one of the first four. */
typedef struct {
  MlirValue scalar; /* a token, or every element of a tile */
  MlirValue buffer; /* flat, in row-major order */
  const tensor_view_t *view;
  const tile_op_t *recipe;
  const translation_t *definition; /* the recipe's */
  int cost;                        /* about how many ops an element takes */

  MlirValue slot; /* where control flow leaves it */
  int origin;     /* of a pointer or a view: the index of its array, or one of these: */
} held_t;
enum { UNKNOWN_YET = -1, ANY_ARRAY = -2 };

typedef struct {
  char *name;
  MlirValue memory; /* flat; null for a parameter that is no array */
  bool is_written, is_private;
  int least_bytes; /* of any access to it */
} tile_array_t;

struct translator {
  builder_t b;
  const tile_launch_t *launch;
  MlirOperation grid;
  MlirValue block[3];
  MlirValue variation; /* what TILE_SCRAMBLES gives */
  MlirValue exit;      /* a variable: how control is leaving, or 0 */
  held_t *values;
  LIST(tile_array_t) arrays;
  LIST(tensor_view_t *) views;
  value_list_t buffers;
  lockstep_status_t status;
  lockstep_error_t *error;
};

static inline held_t *held(const translator_t *t, const tile_value_t *value) {
  return &t->values[value->serial];
}
static inline MlirValue operand_scalar(const translator_t *t, const tile_op_t *op, size_t i) {
  return held(t, op->operands.items[i])->scalar;
}

/* ---- kernel.c ---- */

MlirLocation tile_location_of(const builder_t *b, place_t place);
void tile_translate_op(translator_t *t, const tile_op_t *op);
/* One of the calls of toolkit/ir/tile.h. `text` may be NULL. */
MlirValue tile_build_call(builder_t *b, const char *callee, values_t operands, const char *text,
                          bool has_result);
void tile_require(builder_t *b, MlirValue ok, lockstep_fault_kind_t kind, MlirValue a,
                  MlirValue b_value, const char *format, ...) PRINTF_LIKE(6);

/* ---- numbers.c ---- */

MlirType number_scalar_type(const builder_t *b, const number_type_t *number);
MlirValue tile_build_number(builder_t *b, const number_type_t *number, uint64_t bits);
MlirValue tile_build_extension(builder_t *b, MlirValue integer, bool is_signed, MlirType to);
MlirValue tile_to_index(builder_t *b, MlirValue integer); /* taken as unsigned */
MlirValue tile_raw_bits(builder_t *b, MlirValue number);
MlirValue tile_from_raw_bits(builder_t *b, MlirValue bits, MlirType type);
/* A new memref.global, and the op that gets it. `bits` is what each element takes. */
MlirValue tile_build_global(builder_t *b, const tile_type_t *tile, constant_t value, int bits,
                            bool is_constant);

/* ---- floats.c ---- */

MlirValue tile_convert_float(builder_t *b, MlirValue x, const number_type_t *from,
                             const number_type_t *to, tile_rounding_t rounding);
MlirValue float_to_f64(builder_t *b, MlirValue x, const number_type_t *from);
MlirValue float_from_f64(builder_t *b, MlirValue x, const number_type_t *to,
                         tile_rounding_t rounding);
MlirValue tile_flush_subnormal(builder_t *b, MlirValue x);

/* ---- directed.c ---- */

/* A sum, difference, product, quotient, root or fma in f64, rounded toward zero, down or up. */
MlirValue tile_build_directed(builder_t *b, const char *upstream, values_t x,
                              tile_rounding_t rounding);

/* ---- tiles.c ---- */

typedef struct {
  MlirOperation op;
  tile_position_t position;
} sweep_t;
/* A parallel loop over elements, with the builder moved into it. */
sweep_t tile_begin_sweep_over(translator_t *t, values_t extents);
sweep_t tile_begin_sweep(translator_t *t, const tile_type_t *tile);
void tile_end_sweep(translator_t *t, const sweep_t *sweep);

tile_position_t tile_first_position(builder_t *b, const tile_type_t *tile);
MlirValue tile_flat_index(builder_t *b, const tile_type_t *tile, tile_position_t position);
MlirValue element_of(translator_t *t, const tile_value_t *tile, tile_position_t position);

/* Each tile block has its own of these. */
MlirValue tile_create_buffer(translator_t *t, MlirType element, int64_t count);
MlirValue tile_create_buffer_for(translator_t *t, const tile_type_t *tile);
MlirValue tile_create_variable(const translator_t *t, MlirType type);
/* A buffer keeps an integer of under 8 bits in a byte. */
MlirValue tile_read_buffer(builder_t *b, MlirValue buffer, MlirValue index, MlirType type);
void tile_write_buffer(builder_t *b, MlirValue buffer, MlirValue index, MlirValue element);

void tile_copy(translator_t *t, const tile_value_t *tile, MlirValue buffer);
MlirValue tile_spill(translator_t *t, const tile_value_t *tile); /* into a new buffer */
MlirValue tile_buffer_of(translator_t *t,
                         const tile_value_t *tile); /* its own, or else a new one */

void tile_define_by_recipe(translator_t *t, const tile_op_t *op, const translation_t *definition);
void tile_define_in_buffer(translator_t *t, const tile_value_t *tile, MlirValue buffer);
void tile_define_as(translator_t *t, const tile_value_t *value, const held_t *other);

/* ---- control.c ---- */

/* Returns the terminator. */
const tile_op_t *tile_translate_ops(translator_t *t, const tile_op_t *first);

/* ---- arrays.c ---- */

/* Lists the arrays, finds which one each pointer is into, and which are written. */
void tile_find_arrays(translator_t *t);
MlirValue array_address(builder_t *b, int array);
void tile_watch_arrays(translator_t *t, builder_t *b, bool private_ones);

/* A pointer, taken apart. `index` and `count` are in the numbers that it points to. */
typedef struct {
  const char *name;
  const number_type_t *number;
  MlirValue memory, start; /* the array, and its address as an index */
  MlirValue index, count;
} access_target_t;
/* Checks that it is aligned, but not that it is inside. */
access_target_t tile_find_target(translator_t *t, const tile_value_t *pointer, MlirValue address);

/* ---- elements.c ---- */

MlirValue tile_read_element(builder_t *b, const access_target_t *target, order_t order);
void tile_write_element(builder_t *b, const access_target_t *target, MlirValue value,
                        order_t order);
/* Both give what was there. */
MlirValue update_element(builder_t *b, const access_target_t *target, update_t update,
                         MlirValue value);
MlirValue tile_swap_element(builder_t *b, const access_target_t *target, MlirValue expected,
                            MlirValue value);

/* ---- accesses.c ---- */

void tile_translate_access(translator_t *t, const tile_op_t *op);

#endif
