/* Has each decision of a function report how it went, by the way that prints take. */
#include "api/objects.h"
#include "lower/lower.h"
#include "lower/runtime_names.h"
#include "survey/constants.h"

enum { MOST_LANES = 64 };

static bool is_comparison(MlirOperation op) { return op_is_any(op, "arith.cmpf arith.cmpi"); }

static bool is_literal(MlirValue value) { return op_is(defining_op(value), "arith.constant"); }

/* One that only feeds an assertion is meant never to fail. */
static bool only_asserts(MlirValue condition) {
  FOR_EACH_USE (use, condition)
    if (!op_is_check(mlirOpOperandGetOwner(use))) return false;
  return true;
}

/* A maximum with a constant is a clamp. So is one of two indices. One of two numbers is mostly
 * a reduction's, and goes both ways on any input. A branch on a comparison is covered by that
 * comparison. */
static bool is_decision(MlirOperation op) {
  if (!op_place(op).file || !operand_count(op) || op_is(op_parent(op), "vector.mask")) return false;
  MlirValue first = op_operand(op, 0);
  if (mlirTypeIsAShaped(type_of(first)) &&
      (!mlirTypeIsAVector(type_of(first)) || mlirVectorTypeIsScalable(type_of(first)) ||
       element_count(type_of(first)) > MOST_LANES))
    return false;
  if (is_comparison(op)) return !only_asserts(op_result(op, 0));
  if (op_is_any(op, "arith.select scf.if cf.cond_br"))
    return !is_comparison(defining_op(first)) && !is_literal(first);
  return op_in_dialects(op, "arith") && survey_compares_values(op) &&
         (is_literal(first) != is_literal(op_operand(op, 1)) ||
          (!is_literal(first) && mlirTypeIsAIndex(type_of(first))));
}

static MlirValue build_equal(builder_t *b, MlirValue x, MlirValue y) {
  return mlirTypeIsAFloat(type_of(x)) ? build_cmpf(b, "oeq", x, y) : build_cmpi(b, "eq", x, y);
}

static MlirValue build_bit(builder_t *b, MlirValue truth, uint32_t if_true, uint32_t if_false) {
  return build_select(b, truth, build_int(b, int_type(b, 64), if_true),
                      build_int(b, int_type(b, 64), if_false));
}

static MlirValue build_outcomes(builder_t *b, MlirOperation op) {
  bool is_branch = op_is_any(op, "arith.select scf.if cf.cond_br");
  value_list_t x = build_scalars(b, op_operand(op, 0)), y = {0}, results = {0};
  if (!is_branch) {
    y = build_scalars(b, op_operand(op, 1));
    results = build_scalars(b, op_result(op, 0));
  }
  MlirValue bits = build_int(b, int_type(b, 64), 0);
  for (size_t i = 0; i < x.count; i++) {
    MlirValue truth = x.items[i];
    if (is_comparison(op))
      truth = results.items[i];
    else if (!is_branch) /* the clamp took effect */
      truth = build_equal(b, results.items[i], (is_literal(op_operand(op, 0)) ? x : y).items[i]);
    bits = build_binary(b, "arith.ori", bits,
                        build_bit(b, truth, LOCKSTEP_OUTCOME_TRUE, LOCKSTEP_OUTCOME_FALSE));
    if (is_comparison(op))
      bits = build_binary(
          b, "arith.ori", bits,
          build_bit(b, build_equal(b, x.items[i], y.items[i]), LOCKSTEP_OUTCOME_EQUAL, 0));
  }
  LIST_FREE(&x);
  LIST_FREE(&y);
  LIST_FREE(&results);
  return bits;
}

static void report_outcomes(MlirOperation op, size_t index) {
  builder_t b = op_is_any(op, "scf.if cf.cond_br") ? builder_before(op) : builder_after(op);
  DLDataType i64 = {kDLInt, 64, 1};
  int64_t dtype = 0, site = (int64_t)(LOCKSTEP_FIRST_DECISION + index) << 32 | op_place(op).line;
  memcpy(&dtype, &i64, sizeof i64);
  MlirValue outcomes = build_outcomes(&b, op);
  build_call(&b, RUNTIME_OBSERVE_INTEGER,
             VALUES(build_int(&b, int_type(&b, 64), site), build_int(&b, int_type(&b, 64), dtype),
                    outcomes),
             NO_TYPES);
}

/* Lowering tosa and elementwise ops brings out their decisions, and adds none elsewhere. */
static bool hides_decisions(MlirOperation op) {
  return (survey_compares_values(op) || op_is_any(op, "arith.select tosa.select")) &&
         operand_count(op) && mlirTypeIsATensor(type_of(op_operand(op, 0)));
}

lockstep_status_t lockstep_derive_covered(const lockstep_entry_t *entry,
                                          lockstep_decision_visitor_t visit, void *user,
                                          const lockstep_entry_t **out_entry,
                                          lockstep_error_t *error) {
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(entry);
  REQUIRE(visit);
  bool needs_lowering =
      ir_find_op(entry->source, hides_decisions).ptr || ir_contains_op(entry->source, "affine.if");
  if (!needs_lowering && !ir_find_op(entry->source, is_decision).ptr) return LOCKSTEP_OK;
  MlirOperation module = mlirOperationClone(entry->source);
  lockstep_status_t status = needs_lowering ? normalize(module, error) : LOCKSTEP_OK;
  op_list_t ops = ir_collect_ops(module, NULL), decisions = {0};
  LIST_EACH (op, ops)
    if (status == LOCKSTEP_OK && is_decision(*op)) LIST_PUSH(&decisions, *op);
  for (size_t i = 0; i < decisions.count; i++) {
    MlirOperation op = decisions.items[i];
    place_t place = op_place(op);
    visit(user, &(lockstep_party_t){place.file, place.line, place.column, .op = op_name(op)});
    report_outcomes(op, i);
  }
  if (decisions.count)
    status = entry_derive(entry, module, out_entry, error);
  else
    mlirOperationDestroy(module);
  LIST_FREE(&decisions);
  LIST_FREE(&ops);
  return status;
}
