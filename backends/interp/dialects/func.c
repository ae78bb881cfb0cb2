#include "interp/dialects/dialects.h"

static void call_function(const step_t *s, const node_t *function, int first_argument) {
  if (!function->regions.items[0]) {
    interp_call_external(s, symbol_name(function->op), first_argument);
    return;
  }
  value_t arguments[operands_of(s) + 1], results[results_of(s) + 1];
  for (int i = first_argument; i < operands_of(s); i++)
    arguments[i - first_argument] = retained(operand_value(s, i));
  step_call(s, function, arguments, results);
  for (int i = 0; i < results_of(s); i++) step_assign(s, s->node->results.items[i], results[i]);
}

static void call(const step_t *s) {
  call_function(s, code_symbol(&s->run->interpreter->code, node_word(s->node, "callee")), 0);
}

static void constant(const step_t *s) {
  const node_t *function = code_symbol(&s->run->interpreter->code, node_word(s->node, "value"));
  give_number(s, index_number(function->serial));
}

static void call_indirect(const step_t *s) {
  number_t serial = step_require_defined(s, operand_number(s, 0), "is called");
  call_function(s, s->run->interpreter->code.nodes.items[serial.bits], 1);
}

/* TOSA's lowering leaves these between integers that differ only in their signedness. */
static void unrealized_cast(const step_t *s) {
  bool keeps_bits = operands_of(s) == 1 && results_of(s) == 1 &&
                    operand_type(s, 0)->kind == result_type(s)->kind &&
                    operand_format(s, 0)->width == result_format(s)->width &&
                    operand_format(s, 0)->bytes == result_format(s)->bytes;
  if (!keeps_bits) step_fail(s, LOCKSTEP_UNSUPPORTED, "this unrealized cast has no meaning");
  if (result_type(s)->kind == TYPE_SCALAR || result_type(s)->kind == TYPE_MEMREF)
    interp_forward(s);
  else
    array_define_reshaped(s, operand_array(s, 0), operand_shape(s, 0));
}

const definition_t interp_func_ops[] = {
    {.name = "func.func"},
    {.name = "func.return"},
    {"func.call", .run = call},
    {"func.constant", .run = constant},
    {"func.call_indirect", .run = call_indirect},
    {"builtin.unrealized_conversion_cast", .run = unrealized_cast},
    {0},
};
