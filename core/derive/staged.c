/* A function that returns some of its steps' values, and takes others from its caller. */
#include "derive/steps.h"
#include "ir/rewrite.h"

#include <lockstep/derive.h>

static bool have_one_result(const op_list_t *steps, lockstep_step_list_t list, bool allows_return) {
  for (size_t i = 0; i < list.count; i++) {
    size_t step = list.items[i];
    if (allows_return && step == steps->count) continue;
    if (step >= steps->count || result_count(steps->items[step]) != 1) return false;
  }
  return true;
}

static void erase_unused_values(MlirBlock body) {
  op_list_t ops = {0};
  FOR_EACH_OP (op, body) LIST_PUSH(&ops, op);
  for (size_t i = ops.count; i-- > 0;) {
    MlirOperation op = ops.items[i];
    bool goes = derive_is_only_a_value(op);
    for (int r = 0; r < result_count(op); r++) goes &= !value_is_used(op_result(op, r));
    if (goes) mlirOperationDestroy(op);
  }
  LIST_FREE(&ops);
}

static void stage_function(MlirOperation function, const op_list_t *steps, lockstep_step_list_t fed,
                           lockstep_step_list_t shown) {
  MlirBlock body = op_body(function);
  MlirOperation terminator = mlirBlockGetTerminator(body);
  value_list_t results = op_operands(terminator), returned = {0};
  for (size_t i = 0; i < fed.count; i++) {
    MlirValue value = op_result(steps->items[fed.items[i]], 0);
    mlirValueReplaceAllUsesOfWith(
        value, mlirBlockAddArgument(body, type_of(value), mlirOperationGetLocation(function)));
  }
  for (size_t i = 0; i < shown.count; i++) {
    if (shown.items[i] < steps->count)
      LIST_PUSH(&returned, op_result(steps->items[shown.items[i]], 0));
    else
      LIST_EACH (result, results) LIST_PUSH(&returned, *result);
  }
  mlirOperationSetOperands(terminator, (intptr_t)returned.count, returned.items);
  derive_forget_parameter_attributes(function);
  ir_derive_function_type(function, argument_count(body), VALUES_OF(returned));
  erase_unused_values(body);
  LIST_FREE(&results);
  LIST_FREE(&returned);
}

lockstep_status_t lockstep_derive_staged(const lockstep_entry_t *entry, lockstep_step_list_t fed,
                                         lockstep_step_list_t shown,
                                         const lockstep_entry_t **out_entry,
                                         lockstep_error_t *error) {
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(entry);
  MlirOperation module = mlirOperationClone(derive_inlined_source(entry));
  MlirOperation function = ir_find_symbol(module, entry->name);
  op_list_t steps = derive_find_steps(function);
  bool is_valid =
      steps.count && have_one_result(&steps, fed, false) && have_one_result(&steps, shown, true);
  if (is_valid) stage_function(function, &steps, fed, shown);
  LIST_FREE(&steps);
  if (is_valid) return entry_derive(entry, module, out_entry, error);
  mlirOperationDestroy(module);
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "@%s has no such step with one result",
              entry->name);
}
