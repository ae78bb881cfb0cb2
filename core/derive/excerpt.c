/* Cuts a function between two of its steps. Values that are cheap to name again, such as constants,
 * sizes and views, are made again on the far side of a cut. The rest cross it. */
#include "api/objects.h"
#include "ir/effects.h"
#include "ir/rewrite.h"

#include <lockstep/derive.h>

static bool is_step(MlirOperation op) {
  if (op_is_terminator(op) ||
      op_is_any(op, "arith.constant complex.constant tosa.const tosa.const_shape tensor.empty "
                    "tensor.dim memref.alloc memref.alloca memref.dealloc"))
    return false;
  if (!op_is_pure(op) || !result_count(op)) return true;
  MlirType type = type_of(op_result(op, 0));
  return !is_memref(type) && !mlirTypeIsAIndex(type);
}

static MlirOperation inlined_source(const lockstep_entry_t *entry) {
  if (entry->inlined.ptr) return entry->inlined;
  MlirOperation copy = mlirOperationClone(entry->source);
  if (contains_op(copy, "func.call") &&
      run_passes(copy, "inline{default-pipeline=},symbol-dce", NULL) != LOCKSTEP_OK) {
    mlirOperationDestroy(copy);
    copy = mlirOperationClone(entry->source);
  }
  return ((lockstep_entry_t *)entry)->inlined = copy;
}

static op_list_t find_steps(MlirOperation function) {
  op_list_t steps = {0};
  if (mlirBlockGetNextInRegion(op_body(function)).ptr) return steps;
  FOR_EACH_OP (op, op_body(function))
    if (is_step(op)) LIST_PUSH(&steps, op);
  return steps;
}

size_t lockstep_entry_step_count(const lockstep_entry_t *entry) {
  if (!entry) return 0;
  op_list_t steps = find_steps(find_symbol(inlined_source(entry), entry->name));
  size_t count = steps.count;
  LIST_FREE(&steps);
  return count;
}

void lockstep_entry_step(const lockstep_entry_t *entry, size_t index, lockstep_party_t *out_step) {
  if (!entry || !out_step) return;
  op_list_t steps = find_steps(find_symbol(inlined_source(entry), entry->name));
  place_t place = index < steps.count ? op_place(steps.items[index]) : (place_t){0};
  *out_step = (lockstep_party_t){place.file, place.line, place.column,
                                 .op = index < steps.count ? op_name(steps.items[index]) : ""};
  LIST_FREE(&steps);
}

/* One round of FNV-1a, on a whole word. */
static uint64_t digest_word(uint64_t digest, uint64_t word) {
  digest = (digest ^ word) * UINT64_C(0x100000001B3);
  return digest ^ digest >> 32;
}

static void name_value(map_t *names, MlirValue value, uint64_t owner, int position) {
  map_put(names, value.ptr, (const void *)(uintptr_t)digest_word(owner, (uint64_t)position + 1));
}

/* Types and attributes are unique in their context, so their addresses stand for them. */
static uint64_t digest_op(MlirOperation op, bool any_ties, map_t *names) {
  bool is_tie_rule = any_ties && op_is_any(op, "arith.cmpf math.round math.roundeven math.floor "
                                               "math.ceil math.trunc");
  uint64_t digest = is_tie_rule ? 1 : (uintptr_t)mlirOperationGetName(op).ptr;
  for (intptr_t i = 0; !is_tie_rule && i < mlirOperationGetNumAttributes(op); i++)
    digest = digest_word(digest, (uintptr_t)mlirOperationGetAttribute(op, i).attribute.ptr);
  for (int i = 0; i < operand_count(op); i++)
    digest = digest_word(digest, (uintptr_t)map_get(names, op_operand(op, i).ptr));
  for (int r = 0; r < region_count(op); r++)
    FOR_EACH_BLOCK (block, mlirOperationGetRegion(op, r)) {
      for (int i = 0; i < argument_count(block); i++)
        name_value(names, block_argument(block, i), digest, i);
      FOR_EACH_OP (inner, block) digest = digest_word(digest, digest_op(inner, any_ties, names));
    }
  for (int i = 0; i < result_count(op); i++) {
    digest = digest_word(digest, (uintptr_t)type_of(op_result(op, i)).ptr);
    name_value(names, op_result(op, i), digest, i);
  }
  return digest;
}

void lockstep_entry_step_digests(const lockstep_entry_t *entry, bool any_ties,
                                 uint64_t *out_digests) {
  if (!lockstep_entry_step_count(entry)) return;
  MlirBlock body = op_body(find_symbol(inlined_source(entry), entry->name));
  map_t names = {0};
  size_t steps = 0;
  for (int i = 0; i < argument_count(body); i++) name_value(&names, block_argument(body, i), 0, i);
  FOR_EACH_OP (op, body) {
    uint64_t digest = digest_op(op, any_ties, &names);
    if (!is_step(op)) continue;
    out_digests[steps++] = digest;
    /* Its results go by its place alone, so that a change does not spread to later steps. */
    for (int i = 0; i < result_count(op); i++)
      name_value(&names, op_result(op, i), digest_word(0, steps), i);
  }
  map_free(&names);
}

/* Whether a step on one side of `cut`, the first op after it, needs the value. */
static bool is_needed(MlirValue value, MlirOperation cut, bool after) {
  FOR_EACH_USE (use, value) {
    MlirOperation user = ancestor_in_block(mlirOpOperandGetOwner(use), mlirOperationGetBlock(cut));
    if (is_step(user) || op_is_terminator(user)) {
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
    bool holds_data = is_step(op) || (op_is_any(op, "memref.alloc memref.alloca") &&
                                      is_needed(op_result(op, 0), cut, false));
    for (int r = 0; holds_data && r < result_count(op); r++)
      if (is_needed(op_result(op, r), cut, true)) LIST_PUSH(&values, op_result(op, r));
  }
  return values;
}

static bool is_only_a_value(MlirOperation op) {
  value_list_t used = used_values(op);
  bool plain = result_count(op) && !contains_op(op, "func.call vector.print");
  LIST_EACH (value, used) plain &= !is_memref(type_of(*value));
  LIST_FREE(&used);
  return plain && !op_is(op, "func.call");
}

static void cut_function(MlirOperation function, const op_list_t *steps, size_t first, size_t end,
                         bool only_last) {
  MlirBlock body = op_body(function);
  MlirOperation terminator = mlirBlockGetTerminator(body), last = steps->items[end - 1];
  value_list_t inputs = crossing_values(steps->items[first]),
               crossing = crossing_values(end < steps->count ? steps->items[end] : terminator),
               outputs = {0};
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
    step -= is_step(op);
    bool goes = !is_step(op) || step >= end || step < first || is_only_a_value(op);
    for (int r = 0; r < result_count(op); r++) goes &= !value_is_used(op_result(op, r));
    if (goes) mlirOperationDestroy(op);
  }
  value_list_t returned = op_operands(terminator);
  derive_function_type(function, argument_count(body), VALUES_OF(returned));
  LIST_FREE(&returned);
  LIST_FREE(&ops);
  LIST_FREE(&inputs);
  LIST_FREE(&crossing);
  LIST_FREE(&outputs);
}

static void forget_parameter_attributes(MlirOperation function) {
  mlirOperationRemoveAttributeByName(function, string_ref("arg_attrs"));
  mlirOperationRemoveAttributeByName(function, string_ref("res_attrs"));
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
  MlirOperation module = mlirOperationClone(inlined_source(entry)),
                function = find_symbol(module, entry->name);
  op_list_t steps = find_steps(function);
  forget_parameter_attributes(function);
  cut_function(function, &steps, first, end, only_last);
  LIST_FREE(&steps);
  return entry_derive(entry, module, out_entry, error);
}

lockstep_status_t lockstep_derive_trimmed(const lockstep_entry_t *entry,
                                          const lockstep_entry_t **out_entry,
                                          lockstep_error_t *error) {
  REQUIRE(out_entry);
  REQUIRE(entry);
  MlirOperation module = mlirOperationClone(entry->source),
                function = find_symbol(module, entry->name);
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
  forget_parameter_attributes(function);
  set_function_type(function, TYPES_OF(arguments), TYPES_OF(results));
  LIST_FREE(&arguments);
  LIST_FREE(&results);
  return entry_derive(entry, module, out_entry, error);
}
