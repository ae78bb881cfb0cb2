/* Run-time checks. Upstream's generate-runtime-verification misses vector accesses, empty loops and
 * division, and its messages lack the values. A check that folds to true is never built. */
#include "lower/guards.h"

#include "ir/operand_groups.h"
#include "lower/runtime_names.h"
#include "nest/nest.h"

#include <mlir-c/Dialect/Linalg.h>

static void check_dimension(builder_t *b, MlirOperation op, int operand, int dim,
                            const MlirValue *extents, const MlirValue *last, MlirValue empty) {
  MlirAffineExpr expr = mlirAffineMapGetResult(operand_map(op, operand), dim);
  MlirValue size = build_dim(b, op_operand(op, operand), dim);
  bool exact = mlirAffineExprIsADim(expr);
  MlirValue needed = exact ? extents[mlirAffineDimExprGetPosition(expr)]
                           : ix_plus(b, build_affine(b, expr, last), 1);
  MlirValue ok = exact ? build_cmpi(b, "eq", size, needed)
                       : build_or(b, empty, build_cmpi(b, "sge", size, needed));
  text_t message = {0};
  text_printf(&message, "operand %d of '%s' has size {a} in dimension %d, but needs %s{b}", operand,
              op_name(op), dim, exact ? "" : "at least ");
  build_check(b, ok, LOCKSTEP_FAULT_NONE, message.data, size, needed);
  text_free(&message);
}

static bool has_dynamic_operand(MlirOperation op) {
  for (int i = 0; i < operand_count(op); i++)
    if (is_buffer(type_of(op_operand(op, i))) &&
        !mlirShapedTypeHasStaticShape(type_of(op_operand(op, i))))
      return true;
  return false;
}

static void check_linalg_op(MlirOperation op) {
  builder_t b = builder_before(op);
  int rank = (int)mlirAffineMapGetNumDims(operand_map(op, 0));
  MlirValue *extents = NEW_ARRAY(MlirValue, 2 * rank), *last = extents + rank;
  MlirValue empty = build_bool(&b, false);
  nest_build_loop_extents(&b, op, extents);
  for (int loop = 0; loop < rank; loop++) {
    last[loop] = ix_plus(&b, extents[loop], -1);
    empty = build_or(&b, empty, ix_equals(&b, extents[loop], 0));
  }
  for (int i = 0; i < operand_count(op); i++)
    for (int d = 0;
         is_buffer(type_of(op_operand(op, i))) && d < rank_of(type_of(op_operand(op, i))); d++)
      check_dimension(&b, op, i, d, extents, last, empty);
  free(extents);
}

void check_linalg_shapes(MlirOperation module) {
  op_list_t ops = ir_collect_ops(module, NULL);
  LIST_EACH (op, ops)
    if (op_in_dialects(*op, "linalg") && region_count(*op) && has_dynamic_operand(*op) &&
        mlirLinalgGetIndexingMapsAttribute(*op).ptr)
      check_linalg_op(*op);
  LIST_FREE(&ops);
}

static MlirValue part_value(builder_t *b, MlirOperation subview, subview_list_t list, int dim) {
  mixed_t part = ir_subview_part(subview, list, dim);
  return part.value.ptr ? part.value : ix(b, part.constant);
}

static void check_index(builder_t *b, MlirValue skip, MlirValue index, MlirValue memref, int dim,
                        const char *what) {
  MlirValue size = build_dim(b, memref, dim);
  text_t message = {0};
  text_printf(&message, "%s index {a} of dimension %d of %s, whose size is {b}", what, dim,
              type_string(type_of(memref)));
  build_check(b, build_or(b, skip, build_cmpi(b, "ult", index, size)), LOCKSTEP_FAULT_OUT_OF_BOUNDS,
              message.data, index, size);
  text_free(&message);
}

static void check_subview(builder_t *b, MlirOperation op) {
  MlirValue source = op_operand(op, 0);
  MlirValue empty = build_bool(b, false);
  int rank = rank_of(type_of(source));
  for (int d = 0; d < rank; d++)
    empty = build_or(b, empty, ix_equals(b, part_value(b, op, SUBVIEW_SIZES, d), 0));
  for (int d = 0; d < rank; d++) {
    MlirValue first = part_value(b, op, SUBVIEW_OFFSETS, d);
    MlirValue steps = ix_plus(b, part_value(b, op, SUBVIEW_SIZES, d), -1);
    MlirValue reach = ix_mul(b, steps, part_value(b, op, SUBVIEW_STRIDES, d));
    check_index(b, empty, first, source, d, "a slice starts at");
    check_index(b, empty, ix_add(b, first, reach), source, d, "a slice reaches");
  }
}

static void check_equal(builder_t *b, MlirOperation op, MlirValue actual, MlirValue needed,
                        const char *what) {
  text_t message = {0};
  text_printf(&message, "'%s' got %s {a}, but needs {b}", op_name(op), what);
  build_check(b, build_cmpi(b, "eq", actual, needed), LOCKSTEP_FAULT_NONE, message.data, actual,
              needed);
  text_free(&message);
}

static void check_cast(builder_t *b, MlirOperation op) {
  MlirValue source = op_operand(op, 0);
  MlirType to = type_of(op_result(op, 0));
  if (!mlirTypeIsAMemRef(to)) return;
  if (!mlirTypeIsAMemRef(type_of(source)))
    check_equal(b, op, build_cast(b, "memref.rank", source, index_type(b)), ix(b, rank_of(to)),
                "rank");
  for (int d = 0; d < rank_of(to); d++)
    if (!mlirShapedTypeIsDynamicDim(to, d))
      check_equal(b, op, build_dim(b, source, d), ix(b, mlirShapedTypeGetDimSize(to, d)), "size");
}

static MlirValue build_count(builder_t *b, MlirValue memref) {
  MlirValue count = ix(b, 1);
  for (int d = 0; d < rank_of(type_of(memref)); d++)
    count = ix_mul(b, count, build_dim(b, memref, d));
  return count;
}

/* Views that code inside a kernel takes are left to the checks of its accesses. */
void check_views(MlirOperation module) {
  op_list_t ops = ir_collect_ops(
      module, "memref.subview memref.cast memref.copy memref.expand_shape memref.reshape");
  LIST_EACH (op, ops) {
    if (ir_enclosing_op(*op, "gpu.launch gpu.func").ptr) continue;
    builder_t b = builder_before(*op);
    MlirValue source = op_operand(*op, 0);
    MlirValue other = op_is(*op, "memref.copy") ? op_operand(*op, 1) : op_result(*op, 0);
    bool ranked = mlirTypeIsAMemRef(type_of(source)) && mlirTypeIsAMemRef(type_of(other));
    if (op_is(*op, "memref.subview")) {
      check_subview(&b, *op);
    } else if (op_is(*op, "memref.cast")) {
      check_cast(&b, *op);
    } else if (ranked && op_is(*op, "memref.copy")) {
      for (int d = 0; d < rank_of(type_of(source)); d++)
        check_equal(&b, *op, build_dim(&b, source, d), build_dim(&b, other, d), "size");
    } else if (op_is(*op, "memref.expand_shape")) {
      /* The view's own sizes are found by dividing, so only those that it was given can be wrong.
       */
      value_list_t sizes = build_expanded_sizes(&b, *op);
      LIST_FREE(&sizes);
    } else if (ranked) {
      b = builder_after(*op);
      check_equal(&b, *op, build_count(&b, source), build_count(&b, other), "an element count of");
    }
  }
  LIST_FREE(&ops);
}

/* A mask, or a transfer that is not declared in bounds, keeps an access inside by itself. */
static bool guards_itself(MlirOperation op, int dim) {
  if (op_is_any(op, "vector.maskedload vector.maskedstore")) return true;
  if (!op_has_attr(op, "permutation_map")) return false;
  int along = ir_transfer_dimension(op, dim);
  return op_segment(op, TRANSFER_MASK).count ||
         (along >= 0 &&
          !mlirBoolAttrGetValue(mlirArrayAttrGetElement(op_attr(op, "in_bounds"), along)));
}

static void check_access(MlirOperation op, const memory_access_t *access) {
  builder_t b = builder_before(op);
  const char *what = access->writes ? "a write at" : "a read at";
  for (int d = 0; d < access->indices.count; d++) {
    MlirValue index = op_operand(op, access->indices.first + d);
    if (guards_itself(op, d)) continue;
    int64_t reach = access_reach(op, access, d);
    check_index(&b, build_bool(&b, false), index, access->memref, d, what);
    if (reach > 1)
      check_index(&b, build_bool(&b, false), ix_plus(&b, index, reach - 1), access->memref, d,
                  what);
  }
}

static void check_division(MlirOperation op) {
  builder_t b = builder_before(op);
  MlirType type = element_type(type_of(op_result(op, 0)));
  bool is_signed = string_ends_with(op_name(op), "si") || string_ends_with(op_name(op), "s");
  value_list_t dividends = build_scalars(&b, op_operand(op, 0));
  value_list_t divisors = build_scalars(&b, op_operand(op, 1));
  for (size_t i = 0; i < divisors.count; i++) {
    build_check(&b, build_cmpi(&b, "ne", divisors.items[i], build_zero(&b, type)),
                LOCKSTEP_FAULT_ASSERT, "an integer division by zero", NO_VALUE, NO_VALUE);
    if (!is_signed) continue;
    MlirValue lowest = build_binary(&b, "arith.shli", build_int(&b, type, 1),
                                    build_int(&b, type, ir_bit_width(type) - 1));
    MlirValue fits = build_or(&b, build_cmpi(&b, "ne", divisors.items[i], build_int(&b, type, -1)),
                              build_cmpi(&b, "ne", dividends.items[i], lowest));
    build_check(&b, fits, LOCKSTEP_FAULT_ASSERT, "a signed division overflows", NO_VALUE, NO_VALUE);
  }
  LIST_FREE(&dividends);
  LIST_FREE(&divisors);
}

void check_op(MlirOperation op) {
  memory_access_t access;
  if (op_is(op_parent(op), "vector.mask")) return;
  if (ir_match_access(op, &access)) check_access(op, &access);
  if (op_may_divide_by_zero(op)) check_division(op);
}

void check_accesses(MlirOperation root) {
  op_list_t ops = ir_collect_ops(root, NULL);
  LIST_EACH (op, ops) check_op(*op);
  LIST_FREE(&ops);
}

void check_divisions(MlirOperation root) {
  op_list_t ops = ir_collect_ops(root, NULL);
  LIST_EACH (op, ops)
    if (op_may_divide_by_zero(*op) && !op_is(op_parent(*op), "vector.mask")) check_division(*op);
  LIST_FREE(&ops);
}

void lower_checks(MlirOperation module) {
  op_list_t ops = ir_collect_ops(module, "cf.assert func.call");
  LIST_EACH (op, ops) {
    if (!op_is_check(*op)) continue;
    builder_t b = builder_before(*op);
    bool assertion = op_is(*op, "cf.assert");
    text_t message = {0};
    text_append_place(&message, op_place(*op));
    text_printf(&message, "%s%s", assertion ? "an assertion failed: " : "",
                op_string_attr(*op, "msg"));
    branch_t failed = ir_begin_if(&b, build_not(&b, op_operand(*op, 0)));
    build_call(&b, RUNTIME_FAULT,
               VALUES(ix(&b, op_int_attr(*op, "kind", LOCKSTEP_FAULT_ASSERT)),
                      ix(&b, op_place(*op).line), build_string(&b, message.data),
                      assertion ? ix(&b, 0) : op_operand(*op, 1),
                      assertion ? ix(&b, 0) : op_operand(*op, 2)),
               NO_TYPES);
    ir_end_if(&b, &failed, NULL, 0);
    text_free(&message);
    mlirOperationDestroy(*op);
  }
  LIST_FREE(&ops);
}
