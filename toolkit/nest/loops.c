/* One linalg op as plain loops. Upstream's pass would lower all of a function's at once. */
#include "ir/operand_groups.h"
#include "nest/body.h"

static value_list_t build_indices(builder_t *b, MlirOperation generic, int operand,
                                  const MlirValue *at) {
  value_list_t indices = {0};
  MlirAffineMap map = operand_map(generic, operand);
  for (intptr_t r = 0; r < mlirAffineMapGetNumResults(map); r++)
    LIST_PUSH(&indices, build_affine(b, mlirAffineMapGetResult(map, r), at));
  return indices;
}

void nest_lower_generic_to_loops(MlirOperation generic) {
  builder_t b = builder_before(generic);
  MlirBlock body = op_body(generic);
  int rank = (int)mlirAffineMapGetNumDims(operand_map(generic, 0));
  MlirValue *at = NEW_ARRAY(MlirValue, rank);
  loop_t *loops = NEW_ARRAY(loop_t, rank);
  nest_build_loop_extents(&b, generic, at);
  for (int d = 0; d < rank; d++) {
    loops[d] = begin_range(&b, ix(&b, 0), at[d], 1);
    at[d] = loops[d].index;
  }

  map_t values = {0};
  for (int i = 0; i < operand_count(generic); i++) {
    if (!value_is_used(block_argument(body, i))) continue;
    MlirValue operand = op_operand(generic, i);
    value_list_t indices = build_indices(&b, generic, i, at);
    bind_value(&values, block_argument(body, i),
               is_memref(type_of(operand)) ? build_load(&b, operand, VALUES_OF(indices)) : operand);
    LIST_FREE(&indices);
  }
  FOR_EACH_OP (op, body)
    if (op_is(op, "linalg.index"))
      bind_value(&values, op_result(op, 0), at[op_int_attr(op, "dim", 0)]);
  nest_evaluate_body(&b, body, &values);
  segment_t outputs = op_segment(generic, LINALG_OUTPUTS);
  for (int i = 0; i < outputs.count; i++) {
    value_list_t indices = build_indices(&b, generic, outputs.first + i, at);
    build_store(&b, bound_value(&values, op_operand(mlirBlockGetTerminator(body), i)),
                op_operand(generic, outputs.first + i), VALUES_OF(indices));
    LIST_FREE(&indices);
  }

  for (int d = rank - 1; d >= 0; d--) ir_end_for(&b, &loops[d], NULL);
  mlirOperationDestroy(generic);
  map_free(&values);
  free(at);
  free(loops);
}
