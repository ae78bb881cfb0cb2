/* A function as a list of steps, and as a graph of which step needs which. */
#include "derive/steps.h"

#include "ir/effects.h"
#include "ir/rewrite.h"
#include "survey/flow.h"

#include <lockstep/derive.h>

bool derive_is_step(MlirOperation op) {
  if (op_is_terminator(op) ||
      op_is_any(op, "arith.constant complex.constant tosa.const tosa.const_shape tensor.empty "
                    "tensor.dim memref.alloc memref.alloca memref.dealloc"))
    return false;
  if (!op_is_pure(op) || !result_count(op)) return true;
  MlirType type = type_of(op_result(op, 0));
  return !is_memref(type) && !mlirTypeIsAIndex(type);
}

MlirOperation derive_inlined_source(const lockstep_entry_t *entry) {
  if (entry->inlined.ptr) return entry->inlined;
  MlirOperation copy = mlirOperationClone(entry->source);
  if (ir_contains_op(copy, "func.call") &&
      run_passes(copy, "inline{default-pipeline=},symbol-dce", NULL) != LOCKSTEP_OK) {
    mlirOperationDestroy(copy);
    copy = mlirOperationClone(entry->source);
  }
  return ((lockstep_entry_t *)entry)->inlined = copy;
}

op_list_t derive_find_steps(MlirOperation function) {
  op_list_t steps = {0};
  if (mlirBlockGetNextInRegion(op_body(function)).ptr) return steps;
  FOR_EACH_OP (op, op_body(function))
    if (derive_is_step(op)) LIST_PUSH(&steps, op);
  return steps;
}

size_t lockstep_entry_step_count(const lockstep_entry_t *entry) {
  if (!entry) return 0;
  op_list_t steps = derive_find_steps(ir_find_symbol(derive_inlined_source(entry), entry->name));
  size_t count = steps.count;
  LIST_FREE(&steps);
  return count;
}

void lockstep_entry_step(const lockstep_entry_t *entry, size_t index, lockstep_party_t *out_step) {
  if (!entry || !out_step) return;
  op_list_t steps = derive_find_steps(ir_find_symbol(derive_inlined_source(entry), entry->name));
  place_t place = index < steps.count ? op_place(steps.items[index]) : (place_t){0};
  *out_step = (lockstep_party_t){place.file, place.line, place.column,
                                 .op = index < steps.count ? op_name(steps.items[index]) : ""};
  LIST_FREE(&steps);
}

bool derive_is_only_a_value(MlirOperation op) {
  value_list_t used = ir_used_values(op);
  bool plain = result_count(op) && !ir_contains_op(op, "func.call vector.print");
  LIST_EACH (value, used) plain &= !is_memref(type_of(*value));
  LIST_FREE(&used);
  return plain && !op_is(op, "func.call");
}

void derive_forget_parameter_attributes(MlirOperation function) {
  mlirOperationRemoveAttributeByName(function, string_ref("arg_attrs"));
  mlirOperationRemoveAttributeByName(function, string_ref("res_attrs"));
}

/* ---- Digests ---- */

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
  MlirBlock body = op_body(ir_find_symbol(derive_inlined_source(entry), entry->name));
  map_t names = {0};
  size_t steps = 0;
  for (int i = 0; i < argument_count(body); i++) name_value(&names, block_argument(body, i), 0, i);
  FOR_EACH_OP (op, body) {
    uint64_t digest = digest_op(op, any_ties, &names);
    if (!derive_is_step(op)) continue;
    out_digests[steps++] = digest;
    /* Its results go by its place alone, so that a change does not spread to later steps. */
    for (int i = 0; i < result_count(op); i++)
      name_value(&names, op_result(op, i), digest_word(0, steps), i);
  }
  map_free(&names);
}

/* ---- The graph ---- */

static bool is_product_in_sum(MlirOperation op) { return survey_fan_in_of(op) != 0; }

static bool reduces(MlirOperation op) {
  return op_is(op, "linalg.softmax") || starts_with(op_name(op), "tosa.reduce_") ||
         (survey_is_structured(op) && survey_reduced_extent(op) != 1);
}

static bool only_moves(MlirOperation op) {
  if (op_is(op, "tosa.cast"))
    return ir_bit_width(element_type(type_of(op_result(op, 0)))) >
           ir_bit_width(element_type(type_of(op_operand(op, 0))));
  if (!survey_is_structured(op))
    return op_is_any(op, "tensor.extract_slice tensor.cast tensor.collapse_shape "
                         "tensor.expand_shape tensor.reshape arith.extf tosa.reshape "
                         "tosa.transpose tosa.slice tosa.tile tosa.identity");
  FOR_EACH_OP (inner, op_body(op))
    if (!op_is_any(inner, "arith.extf linalg.yield")) return false;
  return true;
}

static uint32_t traits_of(MlirOperation op) {
  uint32_t traits = 0;
  if (ir_find_op(op, is_product_in_sum).ptr) traits |= LOCKSTEP_STEP_CONTRACTS;
  if (ir_find_op(op, reduces).ptr) traits |= LOCKSTEP_STEP_REDUCES;
  if (ir_find_op(op, survey_exponentiates).ptr) traits |= LOCKSTEP_STEP_EXPONENTIATES;
  if (only_moves(op)) traits |= LOCKSTEP_STEP_ONLY_MOVES;
  if (!derive_is_only_a_value(op) && !op_is_terminator(op) && !op_is_check(op))
    traits |= LOCKSTEP_STEP_HAS_EFFECTS;
  return traits;
}

static void describe_result(MlirOperation op, lockstep_step_t *step) {
  if (result_count(op) != 1 || !mlirTypeIsARankedTensor(type_of(op_result(op, 0)))) return;
  MlirType tensor = type_of(op_result(op, 0));
  MlirType element = element_type(tensor);
  if (!mlirTypeIsAFloat(element) || ir_bit_width(element) < 16) return;
  step->float_bits = ir_bit_width(element);
  step->elements = mlirShapedTypeHasStaticShape(tensor) ? element_count(tensor) : LOCKSTEP_DYNAMIC;
}

typedef LIST(size_t) position_list_t;

/* `positions` has each earlier step's position, plus 1. */
static void add_operands(MlirOperation op, const map_t *positions, position_list_t *operands) {
  value_list_t used = ir_used_values(op);
  LIST_EACH (value, used) {
    MlirOperation source = defining_op(*value);
    uintptr_t position = source.ptr ? (uintptr_t)map_get(positions, source.ptr) : 0;
    if (position) LIST_PUSH(operands, position - 1);
  }
  LIST_FREE(&used);
}

lockstep_step_graph_t *lockstep_step_graph_create(const lockstep_entry_t *entry) {
  size_t count = lockstep_entry_step_count(entry);
  if (!count) return NULL;
  MlirBlock body = op_body(ir_find_symbol(derive_inlined_source(entry), entry->name));
  lockstep_step_t *steps = NEW_ARRAY(lockstep_step_t, count + 1);
  map_t names = {0}, positions = {0};
  size_t made = 0;
  for (int i = 0; i < argument_count(body); i++) name_value(&names, block_argument(body, i), 0, i);
  FOR_EACH_OP (op, body) {
    uint64_t digest = digest_op(op, false, &names);
    if (!derive_is_step(op) && !op_is_terminator(op)) continue;
    position_list_t operands = {0};
    add_operands(op, &positions, &operands);
    steps[made] =
        (lockstep_step_t){operands.items, operands.count, digest, .traits = traits_of(op)};
    describe_result(op, &steps[made++]);
    map_put(&positions, op.ptr, (const void *)(uintptr_t)made);
    /* All steps' results get the same names, so that a digest is of its own op alone. */
    for (int i = 0; i < result_count(op); i++) name_value(&names, op_result(op, i), 1, i);
  }
  map_free(&names);
  map_free(&positions);
  lockstep_step_graph_t *graph = NEW(lockstep_step_graph_t);
  *graph = (lockstep_step_graph_t){steps, count};
  return graph;
}

void lockstep_step_graph_destroy(lockstep_step_graph_t *graph) {
  if (!graph) return;
  for (size_t i = 0; i <= graph->count; i++) free((void *)graph->steps[i].operands);
  free((void *)graph->steps);
  free(graph);
}
