/* Turns math ops into calls of functions that the module then holds, one for each op and type.
 * LLVM inlines them where that pays. Floats narrower than f32 are computed with in f32. */
#include "lower/guards.h"
#include "lower/math/functions.h"

enum { MOST_LANES = 64 }; /* a longer vector is taken in pieces */

typedef struct {
  const char *op;
  unary_function_t *unary;
  binary_function_t *binary;
} function_t;

#define UNARY(name) {"math." #name, math_##name, NULL}
static const function_t functions[] = {UNARY(acos),
                                       UNARY(acosh),
                                       UNARY(asin),
                                       UNARY(asinh),
                                       UNARY(atan),
                                       UNARY(atanh),
                                       UNARY(cbrt),
                                       UNARY(cos),
                                       UNARY(cosh),
                                       UNARY(erf),
                                       UNARY(erfc),
                                       UNARY(exp),
                                       UNARY(exp2),
                                       UNARY(expm1),
                                       UNARY(log),
                                       UNARY(log10),
                                       UNARY(log1p),
                                       UNARY(log2),
                                       UNARY(sin),
                                       UNARY(sinh),
                                       UNARY(tan),
                                       UNARY(tanh),
                                       {"math.atan2", NULL, math_atan2},
                                       {"math.powf", NULL, math_pow}};

static const function_t *function_for(MlirOperation op) {
  for (size_t i = 0; i < COUNT_OF(functions); i++)
    if (op_is(op, functions[i].op)) return &functions[i];
  return NULL;
}

bool math_has_function(MlirOperation op) { return function_for(op); }

static MlirValue compute(builder_t *b, const function_t *function, MlirValue x, MlirValue y) {
  MlirType type = type_of(x);
  math_t m = {b, ir_with_element_type(type, mlirF64TypeGet(b->context)),
              mlirTypeIsAF64(element_type(type))};
  if (function->unary == math_exp && !m.pairs) return math_exp_in_f32(b, x);
  x = build_cast(b, "arith.extf", x, m.type);
  MlirValue result = function->unary
                         ? function->unary(&m, x)
                         : function->binary(&m, x, build_cast(b, "arith.extf", y, m.type));
  return build_cast(b, "arith.truncf", result, type);
}

static void define(const builder_t *caller, const function_t *function, const char *name,
                   values_t operands) {
  type_list_t types = types_of(operands);
  MlirBlock body = ir_create_block(caller, TYPES_OF(types));
  MlirOperation definition =
      build_function(caller, name, TYPES_OF(types), TYPES(types.items[0]), body);
  builder_t b = builder_at_end(definition);
  MlirValue result =
      compute(&b, function, block_argument(body, 0), block_argument(body, (int)types.count - 1));
  build_op(&b, "func.return", VALUES(result), NO_TYPES, NO_ATTRS);
  LIST_FREE(&types);
}

static MlirValue call(builder_t *b, const function_t *function, values_t operands) {
  MlirType type = type_of(operands.items[0]);
  text_t name = {0};
  text_printf(&name, "lockstep.%s.%s", function->op, type_string(element_type(type)));
  if (mlirTypeIsAVector(type)) text_printf(&name, "x%d", (int)element_count(type));
  if (!ir_find_symbol(b->table, name.data).ptr) define(b, function, name.data, operands);
  MlirValue result = op_result(build_call(b, name.data, operands, TYPES(type)), 0);
  text_free(&name);
  return result;
}

static MlirValue call_in_pieces(builder_t *b, const function_t *function, values_t operands) {
  value_list_t lanes[2] = {0};
  for (size_t i = 0; i < operands.count; i++) lanes[i] = build_scalars(b, operands.items[i]);
  for (size_t first = 0; first < lanes[0].count; first += MOST_LANES) {
    int count = (int)min_i64(MOST_LANES, (int64_t)(lanes[0].count - first));
    MlirValue pieces[2];
    for (size_t i = 0; i < operands.count; i++)
      pieces[i] = build_vector(b, lanes[i].items + first, count);
    MlirValue results = call(b, function, (values_t){pieces, operands.count});
    for (int lane = 0; lane < count; lane++)
      lanes[0].items[first + (size_t)lane] = build_lane(b, results, lane);
  }
  MlirValue result = build_from_scalars(b, VALUES_OF(lanes[0]), type_of(operands.items[0]));
  for (size_t i = 0; i < operands.count; i++) LIST_FREE(&lanes[i]);
  return result;
}

static MlirValue replace_with_call(builder_t *b, MlirOperation op) {
  const function_t *function = function_for(op);
  MlirType type = result_type_of(op);
  MlirType element = element_type(type);
  if (ir_bit_width(element) > 64) return NO_VALUE;
  if (!mlirTypeIsAF64(element)) element = mlirF32TypeGet(b->context);
  value_list_t operands = op_operands(op);
  LIST_EACH (operand, operands)
    *operand = build_cast(b, "arith.extf", *operand, ir_with_element_type(type, element));
  bool fits = !mlirTypeIsAVector(type) || (rank_of(type) == 1 && element_count(type) <= MOST_LANES);
  MlirValue result = (fits ? call : call_in_pieces)(b, function, VALUES_OF(operands));
  LIST_FREE(&operands);
  return build_cast(b, "arith.truncf", result, type);
}

void call_math_library(MlirOperation module) {
  text_t names = {0};
  for (size_t i = 0; i < COUNT_OF(functions); i++)
    text_printf(&names, "%s%s", i ? " " : "", functions[i].op);
  rewrite_values(module, names.data, replace_with_call);
  text_free(&names);
}
