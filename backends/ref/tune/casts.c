/* Upstream fuses an op into its consumer only if it has just one. But a norm widens its input and
 * reads that several times, and widening again is cheaper than storing twice the bytes. */
#include "ref/tune/tune.h"

#include "ir/effects.h"

enum { SOURCE, TARGET };

/* The one op in the body of a generic that widens a buffer into a new one, or null. */
static MlirOperation find_widening(MlirOperation generic) {
  if (operand_count(generic) != 2 || op_segment(generic, 0).count != 1 ||
      !is_memref(type_of(op_operand(generic, SOURCE))) ||
      !op_is(defining_op(op_operand(generic, TARGET)), "memref.alloc") ||
      !mlirAffineMapIsIdentity(operand_map(generic, SOURCE)) ||
      !mlirAffineMapIsIdentity(operand_map(generic, TARGET)))
    return NO_OP;
  MlirOperation cast = mlirBlockGetFirstOperation(op_body(generic));
  MlirOperation yield = op_next(cast);
  bool widens = op_is_any(cast, "arith.extf arith.extsi arith.extui") && op_is_terminator(yield) &&
                same_value(op_operand(cast, 0), block_argument(op_body(generic), SOURCE)) &&
                same_value(op_operand(yield, 0), op_result(cast, 0));
  return widens ? cast : NO_OP;
}

static bool leaves_alone(MlirOperation op, MlirValue memref) {
  if (!op_is(op, "linalg.generic"))
    return op_is_pure(op) || op_is_check(op) || op_is(op, "memref.alloc");
  effect_list_t effects = {0};
  bool leaves = ir_collect_effects(op, &effects);
  LIST_EACH (effect, effects) leaves &= !effect->writes;
  LIST_FREE(&effects);
  for (int i = op_segment(op, 1).first; i < operand_count(op); i++)
    leaves &= !ir_may_alias(op_operand(op, i), memref);
  return leaves;
}

/* Whether its target is only an input of later generics, while its source stays as it is. */
static bool can_forward(MlirOperation generic) {
  int readers = -1;
  FOR_EACH_USE (use, op_operand(generic, TARGET))
    readers += !op_reads_only_metadata(mlirOpOperandGetOwner(use));
  for (MlirOperation op = op_next(generic); readers; op = op_next(op)) {
    if (!op.ptr || !leaves_alone(op, op_operand(generic, SOURCE))) return false;
    for (int i = 0; op_is(op, "linalg.generic") && i < op_segment(op, 0).count; i++)
      readers -= same_value(op_operand(op, i), op_operand(generic, TARGET));
  }
  return true;
}

static void read_source(MlirOperation reader, int input, MlirValue source, MlirOperation cast) {
  builder_t b = builder_at_start(reader);
  MlirValue argument = block_argument(op_body(reader), input);
  MlirOperation widening = ir_rebuild_op(&b, cast, VALUES(argument), NO_TYPES);
  mlirValueReplaceAllUsesExcept(argument, op_result(widening, 0), 1, &widening);
  mlirValueSetType(argument, element_type(type_of(source)));
  mlirOperationSetOperand(reader, input, source);
}

static void forward(MlirOperation generic, MlirOperation cast) {
  MlirValue source = op_operand(generic, SOURCE);
  MlirValue target = op_operand(generic, TARGET);
  LIST(MlirOpOperand) reads = {0};
  FOR_EACH_USE (use, target) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (user.ptr != generic.ptr && !op_reads_only_metadata(user)) LIST_PUSH(&reads, use);
  }
  LIST_EACH (use, reads)
    read_source(mlirOpOperandGetOwner(*use), (int)mlirOpOperandGetOperandNumber(*use), source,
                cast);
  LIST_FREE(&reads);
  mlirOperationDestroy(generic);
}

void ref_forward_widenings(MlirOperation module) {
  op_list_t generics = ir_collect_ops(module, "linalg.generic");
  LIST_EACH (generic, generics) {
    MlirOperation cast = find_widening(*generic);
    if (cast.ptr && can_forward(*generic)) forward(*generic, cast);
  }
  LIST_FREE(&generics);
}
