/* Cuts a function between two of its steps. Values that are cheap to name again, such as constants,
 * sizes and views, are made again on the far side of a cut. The rest cross it. */
#include "api/objects.h"
#include "derive/steps.h"
#include "ir/effects.h"
#include "ir/rewrite.h"

#include <lockstep/derive.h>

/* Whether a step on one side of `cut`, the first op after it, needs the value. */
static bool is_needed(MlirValue value, MlirOperation cut, bool after) {
  FOR_EACH_USE (use, value) {
    MlirOperation user =
        ir_ancestor_in_block(mlirOpOperandGetOwner(use), mlirOperationGetBlock(cut));
    if (derive_is_step(user) || op_is_terminator(user)) {
      if ((user.ptr == cut.ptr || mlirOperationIsBeforeInBlock(cut, user)) == after) return true;
      continue;
    }
    for (int r = 0; r < result_count(user); r++)
      if (is_needed(op_result(user, r), cut, after)) return true;
  }
  return false;
}

static value_list_t crossing_values(MlirOperation cut) {
  value_list_t values = {0};
  for (MlirOperation op = mlirBlockGetFirstOperation(mlirOperationGetBlock(cut)); op.ptr != cut.ptr;
       op = op_next(op)) {
    bool holds_data = derive_is_step(op) || (op_is_any(op, "memref.alloc memref.alloca") &&
                                             is_needed(op_result(op, 0), cut, false));
    for (int r = 0; holds_data && r < result_count(op); r++)
      if (is_needed(op_result(op, r), cut, true)) LIST_PUSH(&values, op_result(op, r));
  }
  return values;
}

static void cut_function(MlirOperation function, const op_list_t *steps, size_t first, size_t end,
                         bool only_last) {
  MlirBlock body = op_body(function);
  MlirOperation terminator = mlirBlockGetTerminator(body), last = steps->items[end - 1];
  value_list_t inputs = crossing_values(steps->items[first]);
  value_list_t crossing = crossing_values(end < steps->count ? steps->items[end] : terminator);
  value_list_t outputs = {0};
  LIST_EACH (value, crossing)
    if (!only_last || defining_op(*value).ptr == last.ptr || is_memref(type_of(*value)))
      LIST_PUSH(&outputs, *value);
  mlirOperationSetOperands(terminator, (intptr_t)outputs.count, outputs.items);
  LIST_EACH (value, inputs)
    mlirValueReplaceAllUsesOfWith(
        *value, mlirBlockAddArgument(body, type_of(*value), mlirOperationGetLocation(function)));

  op_list_t ops = {0};
  FOR_EACH_OP (op, body)
    if (op.ptr != terminator.ptr) LIST_PUSH(&ops, op);
  for (size_t i = ops.count, step = steps->count; i-- > 0;) {
    MlirOperation op = ops.items[i];
    step -= derive_is_step(op);
    bool goes = !derive_is_step(op) || step >= end || step < first || derive_is_only_a_value(op);
    for (int r = 0; r < result_count(op); r++) goes &= !value_is_used(op_result(op, r));
    if (goes) mlirOperationDestroy(op);
  }
  value_list_t returned = op_operands(terminator);
  ir_derive_function_type(function, argument_count(body), VALUES_OF(returned));
  LIST_FREE(&returned);
  LIST_FREE(&ops);
  LIST_FREE(&inputs);
  LIST_FREE(&crossing);
  LIST_FREE(&outputs);
}

lockstep_status_t lockstep_derive_excerpt(const lockstep_entry_t *entry, size_t first, size_t end,
                                          bool only_last, const lockstep_entry_t **out_entry,
                                          lockstep_error_t *error) {
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(entry);
  if (first >= end || end > lockstep_entry_step_count(entry))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "@%s has no steps from %zu up to %zu",
                entry->name, first, end);
  MlirOperation module = mlirOperationClone(derive_inlined_source(entry));
  MlirOperation function = ir_find_symbol(module, entry->name);
  op_list_t steps = derive_find_steps(function);
  derive_forget_parameter_attributes(function);
  cut_function(function, &steps, first, end, only_last);
  LIST_FREE(&steps);
  return entry_derive(entry, module, out_entry, error);
}

lockstep_status_t lockstep_derive_trimmed(const lockstep_entry_t *entry,
                                          const lockstep_entry_t **out_entry,
                                          lockstep_error_t *error) {
  REQUIRE(out_entry);
  REQUIRE(entry);
  MlirOperation module = mlirOperationClone(entry->source);
  MlirOperation function = ir_find_symbol(module, entry->name);
  type_list_t arguments = {0}, results = {0};
  for (size_t i = 0; i < entry->argument_count; i++) {
    MlirValue argument = block_argument(op_body(function), (int)arguments.count);
    if (value_is_used(argument))
      LIST_PUSH(&arguments, type_of(argument));
    else
      mlirBlockEraseArgument(op_body(function), (unsigned)arguments.count);
  }
  for (size_t i = 0; i < entry->result_count; i++)
    LIST_PUSH(&results, mlirFunctionTypeGetResult(function_type(function), (intptr_t)i));
  derive_forget_parameter_attributes(function);
  ir_set_function_type(function, TYPES_OF(arguments), TYPES_OF(results));
  LIST_FREE(&arguments);
  LIST_FREE(&results);
  return entry_derive(entry, module, out_entry, error);
}
