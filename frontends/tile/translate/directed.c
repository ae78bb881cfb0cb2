/* Arithmetic that rounds in a direction, which upstream's ops cannot.
 *
 * The op rounds to nearest. An error-free transformation (Muller et al., Handbook of Floating-Point
 * Arithmetic) then tells on which side the exact result lies, and the rounded one takes a step if
 * it is on the wrong side. Rounding again in the same direction, to a narrower type, is exact. The
 * error itself underflows only where the operands are f64 and below 2^-969. */
#include "frontends/tile/translate/translator.h"

#include <float.h>

static MlirValue add(builder_t *b, MlirValue x, MlirValue y) {
  return build_binary(b, "arith.addf", x, y);
}
static MlirValue subtract(builder_t *b, MlirValue x, MlirValue y) {
  return build_binary(b, "arith.subf", x, y);
}
static MlirValue negate(builder_t *b, MlirValue x) { return build_unary(b, "arith.negf", x); }
static MlirValue fuse(builder_t *b, MlirValue x, MlirValue y, MlirValue z) {
  return build_value(b, "math.fma", VALUES(x, y, z), type_of(x), NO_ATTRS);
}
static MlirValue compare_to_zero(builder_t *b, const char *predicate, MlirValue x) {
  return build_cmpf(b, predicate, x, build_zero(b, type_of(x)));
}
static MlirValue is_finite(builder_t *b, MlirValue x) {
  return build_cmpf(b, "ole", build_unary(b, "math.absf", x), build_float(b, type_of(x), DBL_MAX));
}

/* Knuth's TwoSum. */
static MlirValue error_of_sum(builder_t *b, MlirValue x, MlirValue y, MlirValue sum) {
  MlirValue of_y = subtract(b, sum, x);
  MlirValue of_x = subtract(b, sum, of_y);
  return add(b, subtract(b, x, of_x), subtract(b, y, of_y));
}

/* Boldo and Muller's ErrFma. */
static MlirValue error_of_fma(builder_t *b, const MlirValue *x, MlirValue nearest) {
  MlirValue product = build_binary(b, "arith.mulf", x[0], x[1]);
  MlirValue rest = fuse(b, x[0], x[1], negate(b, product));
  MlirValue small = add(b, x[2], rest);
  MlirValue large = add(b, product, small);
  MlirValue most = add(b, subtract(b, large, nearest), error_of_sum(b, product, small, large));
  return add(b, most, error_of_sum(b, x[2], rest, small));
}

/* A number with the sign of the exact result minus the nearest. */
static MlirValue find_error(builder_t *b, const char *upstream, const MlirValue *x,
                            MlirValue nearest) {
  if (same_string(upstream, "arith.addf")) return error_of_sum(b, x[0], x[1], nearest);
  if (same_string(upstream, "math.fma")) return error_of_fma(b, x, nearest);
  MlirValue opposite = negate(b, nearest);
  if (same_string(upstream, "arith.mulf")) return fuse(b, x[0], x[1], opposite);
  if (same_string(upstream, "math.sqrt")) return fuse(b, opposite, nearest, x[0]);
  MlirValue remainder = fuse(b, opposite, x[1], x[0]);
  return build_select(b, compare_to_zero(b, "olt", x[1]), negate(b, remainder), remainder);
}

static MlirValue overflows(builder_t *b, const char *upstream, values_t x, MlirValue nearest) {
  MlirValue does = build_cmpf(b, "ogt", build_unary(b, "math.absf", nearest),
                              build_float(b, type_of(nearest), DBL_MAX));
  LIST_EACH (operand, x) does = build_and(b, does, is_finite(b, *operand));
  if (!same_string(upstream, "arith.divf")) return does;
  return build_and(b, does, compare_to_zero(b, "one", x.items[1]));
}

/* Terms that cancel give -0 when rounding down, and +0 otherwise. */
static MlirValue mirrored_sum(builder_t *b, values_t x) {
  MlirValue first = negate(b, x.items[0]);
  MlirValue last = negate(b, x.items[x.count - 1]);
  return negate(b, x.count == 2 ? add(b, first, last) : fuse(b, first, x.items[1], last));
}

MlirValue tile_build_directed(builder_t *b, const char *upstream, values_t x,
                              tile_rounding_t rounding) {
  if (same_string(upstream, "arith.subf"))
    return tile_build_directed(b, "arith.addf", VALUES(x.items[0], negate(b, x.items[1])),
                               rounding);
  MlirType type = type_of(x.items[0]);
  MlirValue nearest = build_value(b, upstream, x, type, NO_ATTRS);
  if (rounding == ROUND_DOWN && string_is_one_of(upstream, "arith.addf math.fma"))
    nearest = mirrored_sum(b, x);
  MlirValue error = build_select(b, overflows(b, upstream, x, nearest), negate(b, nearest),
                                 find_error(b, upstream, x.items, nearest));
  MlirValue bits = tile_raw_bits(b, nearest);
  MlirValue is_negative = build_cmpi(b, "slt", bits, build_zero(b, type_of(bits)));
  MlirValue goes_up = rounding == ROUND_TO_ZERO ? is_negative : build_bool(b, rounding == ROUND_UP);
  MlirValue steps =
      build_select(b, goes_up, compare_to_zero(b, "ogt", error), compare_to_zero(b, "olt", error));
  MlirValue shrinks = build_cmpi(b, "eq", goes_up, is_negative);
  MlirValue neighbour = build_select(b, shrinks, build_with_int(b, "arith.subi", bits, 1),
                                     build_with_int(b, "arith.addi", bits, 1));
  return build_select(b, steps, build_bitcast(b, neighbour, type), nearest);
}
