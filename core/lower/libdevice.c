/* A module may call libdevice's functions by name, as in `__nv_expf`. Those that are an op of
 * MLIR's become that op, which every backend has, with a known error. The `__nv_fast_` ones promise
 * less. */
#include "lower/guards.h"

#include "ir/gpu.h"

static const char unary[] = "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 "
                            "expm1 floor log log10 log1p log2 round rsqrt sin sinh sqrt tan tanh "
                            "trunc";

static const struct {
  const char *names, *op;
  int operands;
} renamed[] = {{"fabs", "math.absf", 1},     {"rint nearbyint", "math.roundeven", 1},
               {"atan2", "math.atan2", 2},   {"copysign", "math.copysign", 2},
               {"pow", "math.powf", 2},      {"fmod", "arith.remf", 2},
               {"fmax", "arith.maxnumf", 2}, {"fmin", "arith.minnumf", 2},
               {"fma", "math.fma", 3}};

/* Kernels that are in the llvm dialect already are the user's own lowering, and stay as they are.
 */
static bool calls_libdevice(const builder_t *b, MlirOperation call) {
  const char *name = op_string_attr(call, "callee");
  if (!starts_with(name, "__nv_") || result_count(call) != 1 ||
      ir_enclosing_op(call, "llvm.func").ptr)
    return false;
  MlirOperation callee = ir_find_symbol(b->table, name);
  bool calls = callee.ptr && !op_body(callee).ptr && !op_has_attr(callee, CALLBACK_ATTR);
  for (int i = 0; i < operand_count(call); i++)
    calls &= mlirTypeEqual(type_of(op_operand(call, i)), result_type_of(call));
  return calls;
}

static MlirValue as_op(builder_t *b, MlirOperation call) {
  if (!calls_libdevice(b, call)) return NO_VALUE;
  const char *name = op_string_attr(call, "callee") + strlen("__nv_");
  MlirType type = result_type_of(call);
  bool is_single = mlirTypeIsAF32(type) && string_ends_with(name, "f");
  if (!is_single && !mlirTypeIsAF64(type)) return NO_VALUE;
  text_t stem = {0}, op = {0};
  text_append(&stem, name, strlen(name) - is_single);
  if (string_is_one_of(text_string(&stem), unary) && operand_count(call) == 1)
    text_printf(&op, "math.%s", stem.data);
  for (size_t i = 0; i < COUNT_OF(renamed); i++)
    if (string_is_one_of(text_string(&stem), renamed[i].names) &&
        operand_count(call) == renamed[i].operands)
      text_printf(&op, "%s", renamed[i].op);
  value_list_t operands = op_operands(call);
  MlirValue result =
      op.size ? build_value(b, op.data, VALUES_OF(operands), type, NO_ATTRS) : NO_VALUE;
  LIST_FREE(&operands);
  text_free(&stem);
  text_free(&op);
  return result;
}

void lower_libdevice_calls(MlirOperation module) {
  rewrite_values(module, "func.call llvm.call", as_op);
}
