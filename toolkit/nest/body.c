#include "nest/body.h"

#include "ir/effects.h"

#include <math.h>

bool body_is_speculatable(MlirBlock body) {
  FOR_EACH_OP (op, body)
    if (!op_is_terminator(op) && (!op_is_pure(op) || op_may_divide_by_zero(op))) return false;
  return true;
}

bool nest_is_ready(MlirOperation op, MlirBlock body, const map_t *values) {
  if (op_is_terminator(op) || op_is(op, "linalg.index")) return false;
  if (result_count(op) && map_get(values, op_result(op, 0).ptr)) return false;
  bool ready = true;
  value_list_t used = ir_used_values(op);
  LIST_EACH (value, used)
    ready &= ir_defining_block(*value).ptr != body.ptr || map_get(values, value->ptr);
  LIST_FREE(&used);
  return ready;
}

void nest_evaluate_body(builder_t *b, MlirBlock body, map_t *values) {
  FOR_EACH_OP (op, body)
    if (nest_is_ready(op, body, values)) ir_clone_op(b, op, values);
}

static const char *combiner_of(MlirOperation op, unsigned operand) {
  if (op_is_any(op,
                "arith.addf arith.mulf arith.maximumf arith.minimumf arith.maxnumf arith.minnumf "
                "arith.addi arith.muli arith.andi arith.ori arith.xori arith.maxsi arith.minsi "
                "arith.maxui arith.minui complex.add"))
    return op_name(op);
  if ((op_is(op, "arith.subf") && operand == 0) || (op_is(op, "math.fma") && operand == 2))
    return "arith.addf";
  return op_is(op, "arith.subi") && operand == 0 ? "arith.addi" : NULL;
}

const char *nest_find_combiner(MlirValue accumulator, int position) {
  const char *combiner = NULL;
  MlirBlock body = ir_defining_block(accumulator);
  for (MlirValue value = accumulator; ir_has_one_use(value);) {
    MlirOpOperand use = mlirValueGetFirstUse(value);
    MlirOperation user = mlirOpOperandGetOwner(use);
    unsigned operand = mlirOpOperandGetOperandNumber(use);
    if (mlirOperationGetBlock(user).ptr != body.ptr) break;
    if (op_is_terminator(user)) return (int)operand == position ? combiner : NULL;
    const char *next = combiner_of(user, operand);
    if (!next || (combiner && !same_string(combiner, next))) break;
    combiner = next;
    value = op_result(user, 0);
  }
  return NULL;
}

MlirValue nest_build_identity(builder_t *b, const char *combiner, MlirType type) {
  static const struct {
    const char *combiners;
    double value;
  } floats[] = {{"arith.addf", -0.0}, /* +0 would turn a sum of -0 into +0 */
                {"arith.mulf", 1},
                {"arith.maximumf", -INFINITY},
                {"arith.minimumf", INFINITY},
                {"arith.maxnumf arith.minnumf", NAN}};
  for (size_t i = 0; i < COUNT_OF(floats); i++)
    if (string_is_one_of(combiner, floats[i].combiners))
      return build_float(b, type, floats[i].value);
  if (mlirTypeIsAComplex(type)) {
    MlirValue part = build_float(b, mlirComplexTypeGetElementType(type), -0.0);
    return build_value(b, "complex.create", VALUES(part, part), type, NO_ATTRS);
  }
  if (string_is_one_of(combiner, "arith.maxsi arith.minsi")) {
    MlirValue lowest = build_binary(b, "arith.shli", build_int(b, type, 1),
                                    build_int(b, type, ir_bit_width(element_type(type)) - 1));
    if (same_string(combiner, "arith.maxsi")) return lowest;
    return build_binary(b, "arith.xori", lowest, build_int(b, type, -1));
  }
  if (string_is_one_of(combiner, "arith.andi arith.minui")) return build_int(b, type, -1);
  return build_int(b, type, same_string(combiner, "arith.muli"));
}

static bool depends_on(MlirValue value, MlirValue source, map_t *visited) {
  MlirOperation op = defining_op(value);
  if (same_value(value, source)) return true;
  if (!op.ptr || ir_defining_block(value).ptr != ir_defining_block(source).ptr ||
      map_get(visited, op.ptr))
    return false;
  map_put(visited, op.ptr, op.ptr);
  bool depends = false;
  value_list_t used = ir_used_values(op);
  LIST_EACH (operand, used) depends = depends || depends_on(*operand, source, visited);
  LIST_FREE(&used);
  return depends;
}

bool side_uses(const contraction_t *contraction, int side, const input_t *input) {
  map_t visited = {0};
  bool uses = depends_on(contraction->sides[side], input->inner, &visited);
  map_free(&visited);
  return uses;
}

/* The op whose first two operands are the factors. */
static MlirOperation find_product(const output_t *output) {
  MlirOperation sum = defining_op(output->yielded);
  if (!output->combiner || !op_is_any(sum, "math.fma arith.addf arith.addi") ||
      mlirOpOperandGetOwner(mlirValueGetFirstUse(output->initial.inner)).ptr != sum.ptr)
    return NO_OP;
  if (op_is(sum, "math.fma")) return sum;
  bool accumulator_is_first = same_value(op_operand(sum, 0), output->initial.inner);
  MlirOperation term = defining_op(op_operand(sum, accumulator_is_first ? 1 : 0));
  return op_is_any(term, "arith.mulf arith.muli") ? term : NO_OP;
}

static bool only_computes_values(MlirBlock body) {
  FOR_EACH_OP (op, body)
    if (!op_is_pure(op) && !op_is_terminator(op) && !op_is_check(op) && !op_is(op, "memref.load"))
      return false;
  return true;
}

bool nest_match_product(const nest_t *nest, contraction_t *contraction) {
  const member_t *anchor = nest_anchor(nest);
  if (anchor->role != MEMBER_REDUCTION || anchor->outputs.count != 1) return false;
  MlirOperation product = find_product(&anchor->outputs.items[0]);
  if (!product.ptr || !nest_is_lane_type(type_of(op_result(product, 0))) ||
      !only_computes_values(op_body(anchor->op)))
    return false;
  *contraction = (contraction_t){.sides = {op_operand(product, 0), op_operand(product, 1)},
                                 .fused = op_is(product, "math.fma"),
                                 .type = type_of(op_result(product, 0))};
  loop_set_t moves[2] = {0, 0};
  for (int side = 0; side < 2; side++)
    LIST_EACH (input, anchor->inputs) {
      if (input->uniform.ptr || !side_uses(contraction, side, input)) continue;
      if (input->member >= 0) return false;
      for (int loop = 0; loop < nest->parallel_rank; loop++)
        if (access_moves(&nest->accesses.items[input->access], loop)) moves[side] |= loop_bit(loop);
    }
  loop_set_t own[2] = {moves[0] & ~moves[1], moves[1] & ~moves[0]};
  /* The sets are disjoint, so the greater has the highest loop, along which the outputs lie. */
  int fast = own[0] > own[1] ? 0 : 1;
  int slow = 1 - fast;
  contraction->sides[0] = op_operand(product, slow);
  contraction->sides[1] = op_operand(product, fast);
  contraction->loops[0] = own[slow];
  contraction->loops[1] = own[fast];
  contraction->batch = parallel_loops(nest) & ~own[0] & ~own[1];
  return true;
}

bool nest_match_contraction(const nest_t *nest, contraction_t *contraction) {
  return nest_match_product(nest, contraction) && contraction->loops[0] && contraction->loops[1];
}

double strip_scale(MlirValue *value) {
  MlirOperation op = defining_op(*value);
  for (int side = 0; side < 2 && op_is(op, "arith.mulf") && mlirTypeIsAF32(type_of(*value));
       side++) {
    double scale = 0;
    if (!constant_float(op_operand(op, side), &scale) || !isnormal((float)scale)) continue;
    *value = op_operand(op, !side);
    return scale;
  }
  return 1;
}

MlirValue nest_build_multiply_add(builder_t *b, MlirValue x, MlirValue y, MlirValue accumulator,
                                  bool fused) {
  if (!mlirTypeIsAFloat(element_type(type_of(x))))
    return build_binary(b, "arith.addi", accumulator, build_binary(b, "arith.muli", x, y));
  if (fused) return build_value(b, "math.fma", VALUES(x, y, accumulator), type_of(x), NO_ATTRS);
  return build_binary(b, "arith.addf", accumulator, build_binary(b, "arith.mulf", x, y));
}
