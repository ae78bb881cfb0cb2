/* From linalg.generic ops to statements. */
#include "codegen/simplify/statement.h"
#include "ir/operand_groups.h"

typedef struct {
  int rank;
  int64_t extents[NEST_MAX_RANK];
} space_t;

static bool read_space(MlirOperation generic, space_t *space) {
  *space = (space_t){.rank = (int)mlirAffineMapGetNumDims(operand_map(generic, 0))};
  if (space->rank > MOST_LOOPS) return false;
  for (int i = 0; i < operand_count(generic); i++) {
    MlirType type = type_of(op_operand(generic, i));
    if (!is_memref(type)) continue;
    if (!mlirShapedTypeHasStaticShape(type) || !element_count(type)) return false;
    for (int d = 0; d < rank_of(type); d++) {
      MlirAffineExpr expr = mlirAffineMapGetResult(operand_map(generic, i), d);
      if (mlirAffineExprIsADim(expr))
        space->extents[mlirAffineDimExprGetPosition(expr)] = mlirShapedTypeGetDimSize(type, d);
    }
  }
  return true;
}

/* A nest has only linear maps. */
static void add_term(reference_t *reference, MlirAffineExpr expr, int64_t scale) {
  if (mlirAffineExprIsAConstant(expr)) {
    reference->offset += scale * mlirAffineConstantExprGetValue(expr);
  } else if (mlirAffineExprIsADim(expr)) {
    reference->strides[mlirAffineDimExprGetPosition(expr)] += scale;
  } else if (mlirAffineExprIsAMul(expr)) {
    add_term(reference, mlirAffineBinaryOpExprGetLHS(expr),
             scale * mlirAffineConstantExprGetValue(mlirAffineBinaryOpExprGetRHS(expr)));
  } else {
    add_term(reference, mlirAffineBinaryOpExprGetLHS(expr), scale);
    add_term(reference, mlirAffineBinaryOpExprGetRHS(expr), scale);
  }
}

/* These views keep the base pointer, so their types count from the start of the buffer. */
static MlirValue whole_buffer(MlirValue memref) {
  while (op_is_any(defining_op(memref), "memref.subview memref.expand_shape memref.collapse_shape "
                                        "memref.transpose memref.cast"))
    memref = op_operand(defining_op(memref), 0);
  MlirType type = type_of(memref);
  bool is_whole = !op_is_view(defining_op(memref)) && mlirTypeIsAMemRef(type) &&
                  mlirShapedTypeHasStaticShape(type) && ir_has_identity_layout(type);
  return is_whole ? memref : NO_VALUE;
}

static bool read_reference(MlirOperation generic, int operand, reference_t *reference) {
  MlirValue memref = op_operand(generic, operand);
  *reference = (reference_t){.buffer = whole_buffer(memref),
                             .is_output = operand >= op_segment(generic, LINALG_OUTPUTS).first};
  int64_t strides[NEST_MAX_RANK];
  mlirMemRefTypeGetStridesAndOffset(type_of(memref), strides, &reference->offset);
  if (!reference->buffer.ptr || is_dynamic(reference->offset)) return false;
  for (int d = 0; d < rank_of(type_of(memref)); d++) {
    if (mlirShapedTypeGetDimSize(type_of(memref), d) == 1) continue;
    if (strides[d] < 1) return false; /* or dynamic */
    add_term(reference, mlirAffineMapGetResult(operand_map(generic, operand), d), strides[d]);
  }
  for (int loop = 0; loop < MOST_LOOPS; loop++)
    if (reference->strides[loop] < 0) return false;
  return true;
}

static bool only_computes(MlirOperation generic) {
  effect_list_t effects = {0};
  bool computes = ir_collect_effects(generic, &effects) && !effects.count;
  LIST_FREE(&effects);
  FOR_EACH_OP (op, op_body(generic)) computes &= !region_count(op);
  return computes && !op_has_attr(generic, INDEPENDENT_ATTR) &&
         op_segment(generic, LINALG_OUTPUTS).count;
}

bool statement_can_hold(MlirOperation generic) {
  space_t space;
  reference_t reference;
  if (!only_computes(generic) || !read_space(generic, &space)) return false;
  for (int i = 0; i < operand_count(generic); i++)
    if (is_memref(type_of(op_operand(generic, i))) && !read_reference(generic, i, &reference))
      return false;
  return true;
}

static MlirValue add_without_unit_loops(statement_t *statement, const space_t *space,
                                        reference_t reference, MlirType type) {
  int kept = 0;
  for (int loop = 0; loop < space->rank; loop++)
    if (space->extents[loop] > 1) reference.strides[kept++] = reference.strides[loop];
  while (kept < MOST_LOOPS) reference.strides[kept++] = 0;
  return statement_add_reference(statement, reference, type);
}

static statement_t read_statement(const sequence_t *sequence, MlirOperation generic) {
  space_t space;
  read_space(generic, &space);
  statement_t statement = statement_create(sequence, mlirOperationGetLocation(generic));
  for (int loop = 0; loop < space.rank; loop++)
    if (space.extents[loop] > 1) statement.extents[statement.rank++] = space.extents[loop];
  map_t values = {0};
  for (int i = 0; i < operand_count(generic); i++) {
    MlirValue inner = block_argument(op_body(generic), i);
    MlirValue outer = op_operand(generic, i);
    reference_t reference;
    if (is_memref(type_of(outer)) && read_reference(generic, i, &reference))
      outer = add_without_unit_loops(&statement, &space, reference, type_of(inner));
    bind_value(&values, inner, outer);
  }
  MlirOperation placeholder = yield_of(&statement);
  builder_t b = statement_body_builder(sequence, placeholder);
  FOR_EACH_OP (op, op_body(generic)) {
    if (op_is(op, "linalg.index")) {
      reference_t position = {0};
      position.strides[op_int_attr(op, "dim", 0)] = 1;
      bind_value(&values, op_result(op, 0),
                 add_without_unit_loops(&statement, &space, position, index_type(&b)));
    } else {
      ir_clone_op(&b, op, &values);
    }
  }
  mlirOperationDestroy(placeholder);
  map_free(&values);
  statement_drop_unused(&statement);
  return statement;
}

static bool is_used_only_by(MlirValue memref, const map_t *generics) {
  FOR_EACH_USE (use, memref) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (map_get(generics, user.ptr)) continue;
    if (!op_is_view(user) || result_count(user) != 1 || mlirOpOperandGetOperandNumber(use) ||
        !is_used_only_by(op_result(user, 0), generics))
      return false;
  }
  return true;
}

sequence_t sequence_read(const MlirOperation *generics, size_t count) {
  sequence_t sequence = {.b = builder_before(generics[count - 1])};
  map_t members = {0};
  for (size_t i = 0; i < count; i++) {
    map_put(&members, generics[i].ptr, generics[i].ptr);
    LIST_PUSH(&sequence.statements, read_statement(&sequence, generics[i]));
  }
  LIST_EACH (statement, sequence.statements)
    LIST_EACH (reference, statement->references) {
      MlirValue buffer = reference->buffer;
      if (reference->is_output && op_is(defining_op(buffer), "memref.alloc") &&
          ir_defining_block(buffer).ptr == sequence.b.block.ptr &&
          is_used_only_by(buffer, &members))
        bind_value(&sequence.temporaries, buffer, buffer);
    }
  map_free(&members);
  return sequence;
}
