/* TOSA to linalg, by upstream's passes, with none of TOSA's folds. Those take x * 0 for 0 and a
 * double negation for nothing, and do constants' arithmetic in the wrong width, so each op sees its
 * data only through a veil.
 *
 * [tosa-mul-by-zero] [tosa-false-identity] [tosa-mul-narrow-constants] [tosa-cast-bool-constant] */
#include "lower/guards.h"

#include <math.h>

/* The first operands are data. The rest are zero points and the like, which must stay constants. */
static int data_operand_count(MlirOperation op) {
  if (op_is_any(op, "tosa.yield tosa.cond_if tosa.while_loop tosa.variable_write")) return 0;
  if (op_is_any(op, "tosa.negate tosa.avg_pool2d tosa.rescale")) return 1;
  if (op_is_any(op, "tosa.mul tosa.matmul")) return 2;
  return strstr(op_name(op), "conv") ? 3 : operand_count(op);
}

static void veil_operands(MlirOperation module) {
  op_list_t ops = ir_collect_ops(module, NULL);
  LIST_EACH (op, ops) {
    if (!op_in_dialects(*op, "tosa")) continue;
    builder_t b = builder_before(*op);
    for (int i = 0; i < data_operand_count(*op); i++) {
      MlirValue operand = op_operand(*op, i);
      if (mlirTypeIsATensor(type_of(operand)) &&
          !op_is(defining_op(operand), UNTIL_TOSA_IS_LOWERED))
        mlirOperationSetOperand(*op, i, build_veil(&b, UNTIL_TOSA_IS_LOWERED, VALUES(operand)));
    }
  }
  LIST_FREE(&ops);
}

/* ---- [tosa-max-of-infinity] ----
 * A search for an extreme starts from the largest finite float, where it should from infinity. The
 * lowering gives its constants the op's location, by which they are found again. */

#define EXTREME_LOCATION "lockstep.extreme"

static void mark_search(builder_t *b, MlirOperation op) {
  mlirOperationSetLocation(
      op, mlirLocationNameGet(b->context, string_ref(EXTREME_LOCATION), b->location));
}

static MlirValue start_from_infinity(builder_t *b, MlirOperation constant) {
  MlirAttribute value = op_attr(constant, "value");
  if (!mlirAttributeIsAFloat(value) || !mlirLocationIsAName(b->location) ||
      !same_string(mlirIdentifierStr(mlirLocationNameGetName(b->location)).data, EXTREME_LOCATION))
    return NO_VALUE;
  double start = mlirFloatAttrGetValueDouble(value);
  if (!isfinite(start) || start == 0 || ir_bit_width(result_type_of(constant)) < 16)
    return NO_VALUE;
  return build_float(b, result_type_of(constant), copysign(INFINITY, start));
}

/* ---- [tosa-ignored-nan] Where NaN is ignored, the lowering takes it for minus infinity. ---- */

static bool ignores_nan(MlirOperation op) {
  MlirType type = type_of(op_operand(op, 0));
  return mlirTypeIsARankedTensor(type) && mlirTypeIsARankedTensor(result_type_of(op)) &&
         mlirTypeIsAFloat(element_type(type)) &&
         same_string(op_enum_attr(op, "nan_mode"), "IGNORE");
}

static MlirValue build_equal(builder_t *b, MlirValue x, MlirValue y, MlirType element) {
  MlirValue holds = build_value(b, "tosa.equal", VALUES(x, y),
                                ir_with_element_type(type_of(x), int_type(b, 1)), NO_ATTRS);
  return build_cast(b, "tosa.cast", holds, ir_with_element_type(type_of(x), element));
}

/* It is the first element that equals the maximum. */
static MlirValue find_maximum_first(builder_t *b, MlirOperation argmax) {
  if (!ignores_nan(argmax)) return NO_VALUE;
  MlirValue x = op_operand(argmax, 0);
  int rank = rank_of(type_of(x));
  int64_t *sizes = NEW_ARRAY(int64_t, rank);
  for (int d = 0; d < rank; d++) sizes[d] = mlirShapedTypeGetDimSize(type_of(x), d);
  sizes[op_int_attr(argmax, "axis", 0)] = 1;
  MlirType type =
      mlirRankedTensorTypeGet(rank, sizes, element_type(type_of(x)), mlirAttributeGetNull());
  free(sizes);
  MlirValue most = build_value(
      b, "tosa.reduce_max", VALUES(x), type,
      ATTRS({"axis", op_attr(argmax, "axis")}, {"nan_mode", op_attr(argmax, "nan_mode")}));
  mlirOperationSetOperand(argmax, 0, build_equal(b, x, most, int_type(b, 8)));
  return NO_VALUE;
}

/* A second pooling finds the windows that hold any number. */
static MlirValue keep_windows_of_nan(builder_t *b, MlirOperation pool) {
  if (!ignores_nan(pool)) return NO_VALUE;
  MlirValue x = op_operand(pool, 0);
  MlirType type = result_type_of(pool);
  MlirType element = element_type(type);
  MlirValue most = op_result(ir_rebuild_op(b, pool, VALUES(x), TYPES(type)), 0);
  MlirValue any =
      op_result(ir_rebuild_op(b, pool, VALUES(build_equal(b, x, x, element)), TYPES(type)), 0);
  MlirOperation generic = ir_begin_generic(b, rank_of(type), VALUES(most, any),
                                           VALUES(build_empty_like(b, most, type)), false);
  MlirValue has_number =
      build_cmpf(b, "ogt", block_argument(op_body(generic), 1), build_zero(b, element));
  ir_end_generic(b, generic,
                 VALUES(build_select(b, has_number, block_argument(op_body(generic), 0),
                                     build_float(b, element, NAN))));
  return op_result(generic, 0);
}

/* ---- [tosa-resize-integer] ---- */

static bool read_shape(MlirValue shape, int64_t *items, int count) {
  if (!op_is(defining_op(shape), "tosa.const_shape")) return false;
  for (int i = 0; i < count; i++)
    items[i] = mlirDenseElementsAttrGetInt64Value(op_attr(defining_op(shape), "values"), i);
  return true;
}

/* The input's two neighbours of an output's index, and their weights in units of 1 / numerator. */
typedef struct {
  MlirValue index[2], weight[2];
} neighbours_t;

static neighbours_t build_neighbours(builder_t *b, MlirValue index, MlirValue size,
                                     const int64_t *scale, int64_t offset) {
  MlirValue point = ix_plus(b, ix_times(b, index, scale[1]), offset);
  MlirValue before = build_with_int(b, "arith.floordivsi", point, scale[0]);
  MlirValue rest =
      build_binary(b, "arith.subi", point, build_with_int(b, "arith.muli", before, scale[0]));
  neighbours_t neighbours = {
      .weight = {build_binary(b, "arith.subi", ix(b, scale[0]), rest), rest}};
  for (int i = 0; i < 2; i++)
    neighbours.index[i] = build_binary(
        b, "arith.minsi", ix_plus(b, size, -1),
        build_with_int(b, "arith.maxsi", build_with_int(b, "arith.addi", before, i), 0));
  return neighbours;
}

static MlirValue build_pixel(builder_t *b, MlirValue image, const MlirValue *at, MlirValue y,
                             MlirValue x, MlirType type) {
  MlirValue pixel = build_value(b, "tensor.extract", VALUES(image, at[0], y, x, at[3]),
                                element_type(type_of(image)), NO_ATTRS);
  return build_cast(b, mlirTypeIsAFloat(type) ? "arith.extf" : "arith.extsi", pixel, type);
}

static MlirValue build_nearest(builder_t *b, const neighbours_t *neighbours) {
  return build_select(b, ix_less(b, neighbours->weight[1], neighbours->weight[0]),
                      neighbours->index[0], neighbours->index[1]);
}

/* Floats of 16 bits are weighed in f32, where the weights are exact. */
static MlirValue build_bilinear(builder_t *b, MlirValue image, const MlirValue *at,
                                const neighbours_t *around, int64_t unit, MlirType element) {
  bool on_floats = mlirTypeIsAFloat(element);
  MlirType type = on_floats && ir_bit_width(element) < 32 ? mlirF32TypeGet(b->context) : element;
  const char *multiply = on_floats ? "arith.mulf" : "arith.muli";
  const char *add = on_floats ? "arith.addf" : "arith.addi";
  MlirValue sum = NO_VALUE;
  for (int corner = 0; corner < 4; corner++) {
    MlirValue pixel =
        build_pixel(b, image, at, around[0].index[corner / 2], around[1].index[corner % 2], type);
    MlirValue weight = ix_mul(b, around[0].weight[corner / 2], around[1].weight[corner % 2]);
    weight = build_cast(b, "arith.index_cast", weight, on_floats ? int_type(b, 32) : type);
    if (on_floats)
      weight = build_binary(b, "arith.divf", build_cast(b, "arith.sitofp", weight, type),
                            build_float(b, type, (double)unit));
    MlirValue term = build_binary(b, multiply, pixel, weight);
    sum = sum.ptr ? build_binary(b, add, sum, term) : term;
  }
  return build_cast(b, "arith.truncf", sum, element);
}

/* Images are NHWC. For y and then x, `scale` has a numerator and a denominator. */
static MlirValue resize(builder_t *b, MlirOperation op) {
  MlirValue image = op_operand(op, 0);
  MlirType type = result_type_of(op);
  MlirType element = element_type(type);
  int64_t scale[4], offset[2], border[2];
  bool is_number = mlirTypeIsAFloat(element) ||
                   (mlirTypeIsAInteger(element) && mlirIntegerTypeIsSignless(element));
  if (!is_number || !mlirTypeIsARankedTensor(type) || !mlirTypeIsARankedTensor(type_of(image)) ||
      !read_shape(op_operand(op, 1), scale, 4) || !read_shape(op_operand(op, 2), offset, 2) ||
      !read_shape(op_operand(op, 3), border, 2))
    return NO_VALUE;
  value_list_t given = build_sizes(b, image);
  value_list_t sizes = build_sizes(b, image);
  value_list_t at = {0};
  for (int64_t d = 0; d < 2; d++) {
    MlirValue span = ix_times(b, ix_plus(b, given.items[1 + d], -1), scale[2 * d]);
    span = ix_plus(b, span, border[d] - offset[d]);
    sizes.items[1 + d] = ix_plus(b, ix_div(b, span, ix(b, scale[2 * d + 1])), 1);
  }
  MlirOperation generic = lower_begin_generating(b, type, VALUES_OF(sizes), &at);
  neighbours_t around[2];
  for (int64_t d = 0; d < 2; d++)
    around[d] = build_neighbours(b, at.items[1 + d], given.items[1 + d], &scale[2 * d], offset[d]);
  MlirValue value = same_string(op_enum_attr(op, "mode"), "BILINEAR")
                        ? build_bilinear(b, image, at.items, around, scale[0] * scale[2], element)
                        : build_pixel(b, image, at.items, build_nearest(b, &around[0]),
                                      build_nearest(b, &around[1]), element);
  ir_end_generic(b, generic, VALUES(value));
  LIST_FREE(&given);
  LIST_FREE(&sizes);
  LIST_FREE(&at);
  return op_result(generic, 0);
}

lockstep_status_t lower_tosa(MlirOperation module, lockstep_error_t *error) {
  TRY(run_passes(module, "tosa-to-mlprogram,func.func(tosa-infer-shapes)", error));
  rewrite_values(module, "tosa.argmax", find_maximum_first);
  rewrite_values(module, "tosa.max_pool2d", keep_windows_of_nan);
  veil_operands(module);
  rewrite_values(module, "tosa.resize", resize);
  lower_rewrite_ops(module, "tosa.reduce_max tosa.reduce_min tosa.max_pool2d tosa.argmax",
                    mark_search);
  /* tosa-to-linalg refuses the ops that tosa-to-scf takes, so that comes first. */
  TRY(run_passes(module, "func.func(tosa-to-scf,tosa-to-linalg-named)", error));
  rewrite_values(module, "arith.constant", start_from_infinity);
  /* [tosa-depthwise-1x1-padded] Only now, when a transposed convolution is all that it can find. */
  if (ir_contains_op(module, "tosa.transpose_conv2d")) {
    TRY(run_passes(module, "func.func(tosa-optional-decompositions,tosa-infer-shapes)", error));
    veil_operands(module);
    TRY(run_passes(module, "func.func(tosa-to-linalg-named)", error));
  }
  TRY(run_passes(module,
                 "func.func(tosa-to-linalg,tosa-to-tensor,tosa-to-arith{include-apply-rescale})",
                 error));
  rewrite_values(module, "arith.constant", start_from_infinity);
  guard_lift_veils(module, UNTIL_TOSA_IS_LOWERED);
  return LOCKSTEP_OK;
}
