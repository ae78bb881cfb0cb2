/* Sums of products, which are where backends differ most, and where nearly all the work is. A plain
 * one becomes three products of f64 matrices that take ref's tuned path: of the values, of their
 * magnitudes, and of the magnitudes with their errors. */
#include "ir/effects.h"
#include "ir/memref.h"
#include "ir/operand_groups.h"
#include "ir/rewrite.h"
#include "nest/nest.h"
#include "tracking/instrument.h"

#include <float.h>
#include <math.h>

static MlirValue unwidened(MlirValue value) {
  return op_is(defining_op(value), "arith.extf") ? op_operand(defining_op(value), 0) : value;
}

static bool reduces(MlirOperation generic) {
  MlirAffineMap output = operand_map(generic, operand_count(generic) - 1);
  return op_segment(generic, LINALG_OUTPUTS).count == 1 &&
         mlirAffineMapGetNumResults(output) < mlirAffineMapGetNumDims(output);
}

static MlirValue split_fma(builder_t *b, MlirOperation fma) {
  return build_binary(b, "arith.addf", op_operand(fma, 2),
                      build_binary(b, "arith.mulf", op_operand(fma, 0), op_operand(fma, 1)));
}

static bool match_dot(MlirOperation generic, dot_t *dot) {
  if (!operand_count(generic) || !reduces(generic)) return false;
  rewrite_values(generic, "math.fma", split_fma);
  MlirBlock body = op_body(generic);
  MlirValue accumulator = block_argument(body, argument_count(body) - 1);
  *dot = (dot_t){.generic = generic,
                 .sum = defining_op(op_operand(mlirBlockGetTerminator(body), 0)),
                 .format = type_of(accumulator)};
  if (!op_is(dot->sum, "arith.addf") || !mlirTypeIsAFloat(dot->format) ||
      !ir_has_one_use(accumulator) ||
      mlirOpOperandGetOwner(mlirValueGetFirstUse(accumulator)).ptr != dot->sum.ptr)
    return false;
  dot->product =
      defining_op(op_operand(dot->sum, same_value(op_operand(dot->sum, 0), accumulator)));
  if (!op_is(dot->product, "arith.mulf") || !ir_defined_inside(op_result(dot->product, 0), generic))
    return false;
  for (int side = 0; side < 2; side++) {
    MlirValue factor = unwidened(op_operand(dot->product, side));
    bool is_input = mlirValueIsABlockArgument(factor) && ir_defining_block(factor).ptr == body.ptr;
    dot->inputs[side] = is_input ? (int)mlirBlockArgumentGetArgNumber(factor) : -1;
  }
  return true;
}

/* The last linalg op before `reader`, in its block, that fills this buffer. */
static MlirOperation last_writer(MlirValue buffer, MlirOperation reader) {
  MlirOperation last = NO_OP;
  FOR_EACH_USE (use, ir_memory_root(buffer)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (op_is(user, "linalg.generic") &&
        (int)mlirOpOperandGetOperandNumber(use) == operand_count(user) - 1 &&
        mlirOperationGetBlock(user).ptr == mlirOperationGetBlock(reader).ptr &&
        mlirOperationIsBeforeInBlock(user, reader) &&
        (!last.ptr || mlirOperationIsBeforeInBlock(last, user)))
      last = user;
  }
  return last;
}

/* The linalg op whose result `generic` reads as `value`; null if that is no input of its body. */
static MlirOperation writer_of(MlirValue value, MlirOperation generic) {
  if (!mlirValueIsABlockArgument(value) || ir_defining_block(value).ptr != op_body(generic).ptr)
    return NO_OP;
  return last_writer(op_operand(generic, (int)mlirBlockArgumentGetArgNumber(value)), generic);
}

/* The type that a value in a linalg op had before it was widened, there or by earlier copies. */
static MlirType original_type(MlirValue value, MlirOperation generic) {
  value = unwidened(value);
  MlirOperation writer = writer_of(value, generic);
  if (!writer.ptr || op_segment(writer, LINALG_OUTPUTS).count != 1) return type_of(value);
  return original_type(op_operand(mlirBlockGetTerminator(op_body(writer)), 0), writer);
}

/* Whether a value in a linalg op comes from an exponential by at most `steps` elementwise ops. */
static bool follows_exp(MlirValue value, MlirOperation generic, int steps) {
  if (!steps || !ir_defined_inside(value, generic)) return false;
  MlirOperation op = defining_op(value);
  if (op.ptr) {
    bool follows = op_is(op, "math.exp");
    for (int i = 0; !follows && i < operand_count(op); i++)
      follows = follows_exp(op_operand(op, i), generic, steps - 1);
    return follows;
  }
  MlirOperation writer = writer_of(value, generic);
  return writer.ptr && !reduces(writer) &&
         follows_exp(op_operand(mlirBlockGetTerminator(op_body(writer)), 0), writer, steps - 1);
}

/* A GPU's exp2 gives 0 for less than the least normal f32. Weights in f16 lose far more anyway. */
static void allow_for_flushed_weights(dot_t *dot, const MlirType types[2]) {
  enum { STEPS_FROM_EXP = 12 }; /* a division, a select and a cast, each in an op of its own */
  for (int side = 0; side < 2; side++) {
    if (!mlirTypeIsABF16(types[!side]) ||
        !follows_exp(op_operand(dot->product, side), dot->generic, STEPS_FROM_EXP))
      continue;
    dot->is_changed[side] = true;
    dot->floor[side] += FLT_MIN;
  }
}

static void allow_for_backends(dot_t *dot, const lockstep_allowances_t *allowances,
                               bool has_softmax) {
  MlirType types[] = {original_type(op_operand(dot->product, 0), dot->generic),
                      original_type(op_operand(dot->product, 1), dot->generic)};
  for (int side = 0; side < 2; side++) {
    MlirType other = types[!side];
    if (allowances->attention && has_softmax && ir_bit_width(other) == 16 &&
        ir_bit_width(types[side]) > 16) {
      dot->lost[side] = mlirTypeIsAF16(other) ? 0x1p-11 : 0x1p-8;
      dot->floor[side] = mlirTypeIsAF16(other) ? 0x1p-25 : 0;
    } else if (allowances->tf32 && mlirTypeIsAF32(types[side]) && mlirTypeIsAF32(other)) {
      dot->factors_are_cut = true;
      dot->lost[side] = 0x1p-10;
      dot->floor[side] = 0x1p-136; /* a subnormal loses the same low bits, and has fewer others */
    }
    dot->is_changed[side] = dot->lost[side] > 0;
  }
  if (allowances->attention) allow_for_flushed_weights(dot, types);
  bool is_narrow = (ir_bit_width(types[0]) == 16 && ir_bit_width(types[1]) == 16) ||
                   dot->lost[0] + dot->lost[1] > 0;
  dot->is_cut =
      is_narrow && mlirTypeIsAF32(dot->format) && (allowances->tensor_cores || allowances->tf32);
  /* A subnormal factor makes its group's terms be cut as if it were the least normal number. An
   * error of 2^-16 of that number covers it, also where the other factor is the least subnormal. */
  for (int side = 0; dot->is_cut && side < 2; side++)
    dot->floor[side] += mlirTypeIsAF16(types[side]) ? 0x1p-30 : 0x1p-142;
}

dot_list_t tracked_find_dots(MlirOperation module, const lockstep_allowances_t *allowances) {
  dot_list_t dots = {0};
  bool has_softmax = ir_contains_op(module, "math.exp");
  op_list_t generics = ir_collect_ops(module, "linalg.generic");
  LIST_EACH (generic, generics) {
    dot_t dot;
    if (!match_dot(*generic, &dot)) continue;
    allow_for_backends(&dot, allowances, has_softmax);
    bool only_multiplies = ir_bit_width(dot.format) < 64 &&
                           !ir_enclosing_op(*generic, "gpu.module gpu.launch linalg.generic").ptr;
    FOR_EACH_OP (op, op_body(*generic))
      only_multiplies &= op.ptr == dot.sum.ptr || op.ptr == dot.product.ptr ||
                         op_is_any(op, "arith.extf linalg.yield");
    if (!only_multiplies) dot.inputs[0] = -1;
    LIST_PUSH(&dots, dot);
  }
  LIST_FREE(&generics);
  return dots;
}

bool dot_is_plain(const dot_t *dot) { return dot->inputs[0] >= 0 && dot->inputs[1] >= 0; }

static MlirValue f64(builder_t *b, double value) {
  return build_float(b, mlirF64TypeGet(b->context), value);
}

enum { VALUES_SUM, MAGNITUDES_SUM, UPPER_SUM, SUMS };

static MlirValue build_loss(builder_t *b, const dot_t *dot, int side, MlirValue factor) {
  MlirValue loss = tracked_build_fields(
      b, VALUES(f64(b, dot->lost[side]), f64(b, dot->floor[side]), f64(b, dot->factors_are_cut)));
  return tracked_build(b, "lose", dot->format, VALUES(factor, loss));
}

/* Has the op read a copy of one factor, with what a backend may take from it. */
static void lose_from_factor(builder_t *b, const dot_t *dot, int side) {
  MlirValue factor = op_operand(dot->generic, dot->inputs[side]), copy = NO_VALUE;
  if (is_memref(type_of(factor))) {
    value_list_t sizes = build_sizes(b, factor);
    copy = build_alloc(b, element_type(type_of(factor)), VALUES_OF(sizes));
    MlirOperation generic =
        ir_begin_generic(b, (int)sizes.count, VALUES(factor), VALUES(copy), false);
    ir_end_generic(b, generic,
                   VALUES(build_loss(b, dot, side, block_argument(op_body(generic), 0))));
    LIST_FREE(&sizes);
  } else {
    copy = build_loss(b, dot, side, factor);
  }
  mlirOperationSetOperand(dot->generic, dot->inputs[side], copy);
}

/* An inexact factor always shows in the upper sum. */
static MlirValue build_factor(builder_t *b, const dot_t *dot, int side, MlirValue tracked,
                              int sum) {
  MlirValue value = tracked_build_field(b, tracked, 0);
  MlirValue magnitude = build_unary(b, "math.absf", value);
  if (sum != UPPER_SUM) return sum == VALUES_SUM ? value : magnitude;
  MlirValue is_exact = build_cmpf(b, "ole", tracked_build_field(b, tracked, 3), f64(b, 0));
  MlirValue upper = build_binary(b, "arith.mulf", magnitude, f64(b, 1 + 0x1p-40));
  upper = build_binary(b, "arith.addf", upper, tracked_build_field(b, tracked, 1));
  if (!dot->is_changed[side])
    upper = build_binary(b, "arith.addf", upper, f64(b, dot->floor[side]));
  return build_select(b, is_exact, magnitude, upper);
}

/* A number that differs between the elements of the linalg op that the builder is in. */
static MlirValue build_position(builder_t *b, int rank) {
  enum { LARGE_PRIME = 1000003 };
  MlirValue position = ix(b, 0);
  for (int d = 0; d < rank; d++)
    position = ix_add(b, ix_times(b, position, LARGE_PRIME),
                      build_value(b, "linalg.index", NO_VALUES, index_type(b),
                                  ATTRS({"dim", int_attr(b, 64, d)})));
  return build_resize(b, position, int_type(b, TRACKED_BITS));
}

static MlirValue build_sum(builder_t *b, const dot_t *dot, int sum) {
  int output = operand_count(dot->generic) - 1;
  value_list_t sizes = build_sizes(b, op_operand(dot->generic, output));
  MlirValue buffer = build_alloc(b, mlirF64TypeGet(b->context), VALUES_OF(sizes));
  MlirOperation fill = ir_begin_generic(b, (int)sizes.count, NO_VALUES, VALUES(buffer), false);
  ir_end_generic(b, fill, VALUES(f64(b, 0)));
  LIST_FREE(&sizes);
  map_t values = {0};
  MlirOperation generic = ir_clone_op(b, dot->generic, &values);
  map_free(&values);
  mlirOperationSetOperand(generic, output, buffer);
  MlirBlock body = op_body(generic);
  op_list_t old = ir_collect_ops(generic, NULL);
  while (old.count) mlirOperationDestroy(old.items[--old.count]);
  LIST_FREE(&old);
  mlirValueSetType(block_argument(body, output), mlirF64TypeGet(b->context));
  builder_t inside = builder_at_end(generic);
  MlirValue factors[2];
  for (int side = 0; side < 2; side++)
    factors[side] = build_factor(&inside, dot, side, block_argument(body, dot->inputs[side]), sum);
  MlirValue product = build_binary(&inside, "arith.mulf", factors[0], factors[1]);
  build_op(&inside, "linalg.yield",
           VALUES(build_binary(&inside, "arith.addf", block_argument(body, output), product)),
           NO_TYPES, NO_ATTRS);
  return buffer;
}

static MlirValue count_terms(builder_t *b, MlirOperation generic) {
  MlirAffineMap output = operand_map(generic, operand_count(generic) - 1);
  MlirValue *extents = NEW_ARRAY(MlirValue, mlirAffineMapGetNumDims(output));
  MlirValue count = ix(b, 1);
  nest_build_loop_extents(b, generic, extents);
  for (intptr_t loop = 0; loop < mlirAffineMapGetNumDims(output); loop++) {
    bool is_parallel = false;
    for (intptr_t r = 0; r < mlirAffineMapGetNumResults(output); r++)
      is_parallel |= mlirAffineExprIsFunctionOfDim(mlirAffineMapGetResult(output, r), loop);
    if (!is_parallel) count = ix_mul(b, count, extents[loop]);
  }
  free(extents);
  return build_cast(b, "arith.uitofp", build_resize(b, count, int_type(b, 64)),
                    mlirF64TypeGet(b->context));
}

static void track_plain_dot(const dot_t *dot) {
  builder_t b = builder_before(dot->generic);
  MlirValue sums[SUMS];
  MlirValue output = op_operand(dot->generic, operand_count(dot->generic) - 1);
  MlirValue fields[SUMS + 1];
  for (int side = 0; side < 2; side++)
    if (dot->is_changed[side]) lose_from_factor(&b, dot, side);
  for (int sum = 0; sum < SUMS; sum++) sums[sum] = build_sum(&b, dot, sum);
  fields[SUMS] = count_terms(&b, dot->generic);
  MlirOperation finish =
      ir_begin_generic(&b, rank_of(type_of(output)), (values_t){sums, SUMS}, VALUES(output), false);
  for (int sum = 0; sum < SUMS; sum++) fields[sum] = block_argument(op_body(finish), sum);
  MlirValue total = tracked_build(&b, dot->is_cut ? "cut_dot" : "dot", dot->format,
                                  VALUES(block_argument(op_body(finish), SUMS),
                                         tracked_build_fields(&b, (values_t){fields, SUMS + 1}),
                                         build_position(&b, rank_of(type_of(output)))));
  ir_end_generic(&b, finish, VALUES(total));
  mlirOperationDestroy(dot->generic);
}

void track_dot(const dot_t *dot) {
  if (dot_is_plain(dot)) {
    track_plain_dot(dot);
    return;
  }
  builder_t b = builder_before(dot->product);
  for (int side = 0; side < 2; side++)
    if (dot->lost[side] + dot->floor[side] > 0)
      mlirOperationSetOperand(dot->product, side,
                              build_loss(&b, dot, side, op_operand(dot->product, side)));
  MlirOperation yield = mlirBlockGetTerminator(op_body(dot->generic));
  b = builder_before(yield);
  if (dot->is_cut)
    mlirOperationSetOperand(yield, 0,
                            tracked_build(&b, "cut", dot->format, VALUES(op_operand(yield, 0))));
}
