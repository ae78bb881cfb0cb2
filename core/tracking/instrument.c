/* Ops that only move data work on any type, so retyping is all that they need. Each of the others
 * becomes, lane by lane, a call of the rule for it in arithmetic.c. */
#include "tracking/instrument.h"

#include "lower/lower.h"
#include "lower/runtime_names.h"
#include "nest/nest.h"

#include "tracking/arithmetic.h"

#include <stdio.h>

extern const char track_mlir[];

enum { MAX_OPERANDS = 3 };

/* An op that computes on floats, and the element types that it had. */
typedef struct {
  MlirOperation op;
  MlirType operand, result;
  bool adds_for_bits;
  int product; /* the operand of the linalg op around it that it multiplies into, or -1 */
} tracked_site_t;

/* Adding a large number and reading the bits is a way to round. */
static bool adds_for_bits(MlirOperation op) {
  return op_is(op, "arith.addf") && ir_has_one_use(op_result(op, 0)) &&
         op_is(mlirOpOperandGetOwner(mlirValueGetFirstUse(op_result(op, 0))), "arith.bitcast");
}

/* A backend may take the factors of such a reduction in any order. */
static int reduced_product(MlirOperation op) {
  MlirOperation generic = op_parent(op);
  if (!op_is(op, "arith.mulf") || !mlirTypeIsAFloat(type_of(op_result(op, 0))) ||
      !op_is(generic, "linalg.generic"))
    return -1;
  MlirBlock body = op_body(generic);
  MlirOperation yield = mlirBlockGetTerminator(body);
  for (int i = 0; i < operand_count(yield); i++) {
    int output = operand_count(generic) - operand_count(yield) + i;
    MlirValue so_far = block_argument(body, output);
    MlirAffineMap map = operand_map(generic, output);
    if (same_value(op_operand(yield, i), op_result(op, 0)) && ir_has_one_use(op_result(op, 0)) &&
        mlirAffineMapGetNumResults(map) < mlirAffineMapGetNumDims(map) && ir_has_one_use(so_far) &&
        mlirOpOperandGetOwner(mlirValueGetFirstUse(so_far)).ptr == op.ptr)
      return output;
  }
  return -1;
}

static bool holds_float(MlirType type) {
  while (mlirTypeIsAShaped(type)) type = element_type(type);
  return mlirTypeIsAFloat(type) || mlirTypeIsAComplex(type);
}

static bool touches_float(MlirOperation op) {
  bool touches = false;
  for (int i = 0; i < operand_count(op); i++) touches |= holds_float(type_of(op_operand(op, i)));
  for (int i = 0; i < result_count(op); i++) touches |= holds_float(type_of(op_result(op, i)));
  return touches;
}

static MlirType tracked_type(MlirType type) {
  if (mlirTypeIsAShaped(type)) return ir_with_element_type(type, tracked_type(element_type(type)));
  if (!holds_float(type)) return type;
  return mlirIntegerTypeGet(mlirTypeGetContext(type),
                            TRACKED_BITS * (mlirTypeIsAComplex(type) ? 2 : 1));
}

static int exponent_bits_of(MlirType format) {
  if (ir_bit_width(format) == 64) return 11;
  return mlirTypeIsAF16(format) ? 5 : 8; /* bf16 has f32's */
}

MlirValue tracked_build(builder_t *b, const char *rule, MlirType format, values_t operands) {
  int bits = ir_bit_width(format);
  int exponent_bits = exponent_bits_of(format);
  MlirType i64 = int_type(b, 64);
  MlirType tracked = int_type(b, TRACKED_BITS);
  MlirValue arguments[] = {NO_VALUE,
                           NO_VALUE,
                           NO_VALUE,
                           build_int(b, i64, tracked_rule(rule)),
                           build_int(b, i64, bits - exponent_bits),
                           build_int(b, i64, (1 << (exponent_bits - 1)) - 1)};
  for (size_t i = 0; i < MAX_OPERANDS; i++)
    arguments[i] = i < operands.count ? operands.items[i] : build_zero(b, tracked);
  return op_result(
      build_call(b, TRACK_FUNCTION, (values_t){arguments, COUNT_OF(arguments)}, TYPES(tracked)), 0);
}

static MlirType f64(const builder_t *b) { return mlirF64TypeGet(b->context); }

MlirValue tracked_build_field(builder_t *b, MlirValue tracked, int field) {
  if (field)
    tracked = build_binary(b, "arith.shrui", tracked,
                           build_int(b, type_of(tracked), (int64_t)64 * field));
  return build_bitcast(b, build_resize(b, tracked, int_type(b, 64)), f64(b));
}

MlirValue tracked_build_fields(builder_t *b, values_t fields) {
  MlirType type = int_type(b, TRACKED_BITS);
  MlirValue tracked = build_zero(b, type);
  for (size_t i = 0; i < fields.count; i++) {
    MlirValue bits = build_resize(b, build_bitcast(b, fields.items[i], int_type(b, 64)), type);
    tracked =
        build_binary(b, "arith.ori", tracked,
                     build_binary(b, "arith.shli", bits, build_int(b, type, 64 * (int64_t)i)));
  }
  return tracked;
}

static MlirValue value_of(builder_t *b, MlirValue tracked) {
  return tracked_build_field(b, tracked, 0);
}

static MlirValue join_parts(builder_t *b, MlirValue real, MlirValue imaginary) {
  MlirType pair = int_type(b, 2 * TRACKED_BITS);
  MlirValue high = build_binary(b, "arith.shli", build_resize(b, imaginary, pair),
                                build_int(b, pair, TRACKED_BITS));
  return build_binary(b, "arith.ori", build_resize(b, real, pair), high);
}

static MlirValue lift(builder_t *b, MlirValue plain) {
  MlirType type = type_of(plain);
  if (mlirTypeIsAComplex(type)) {
    MlirValue real =
        lift(b, build_cast(b, "complex.re", plain, mlirComplexTypeGetElementType(type)));
    return join_parts(
        b, real, lift(b, build_cast(b, "complex.im", plain, mlirComplexTypeGetElementType(type))));
  }
  return tracked_build(
      b, "lift", f64(b),
      VALUES(tracked_build_fields(b, VALUES(build_cast(b, "arith.extf", plain, f64(b))))));
}

static MlirValue lift_integer(builder_t *b, const char *cast, MlirValue integer) {
  return lift(b, build_cast(b, cast, integer, f64(b)));
}

/* Rounding does not turn a test for NaN. */
static bool may_tie(MlirOperation op) {
  enum { ORDERED = 7, UNORDERED = 14 };
  if (!op_is(op, "arith.cmpf")) return false;
  int64_t predicate = op_int_attr(op, "predicate", 0);
  return predicate != ORDERED && predicate != UNORDERED &&
         !mlirValueEqual(op_operand(op, 0), op_operand(op, 1));
}

static bool only_selects_floats(MlirValue condition) {
  FOR_EACH_USE (use, condition) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (!op_is(user, "arith.select") ||
        ir_bit_width(element_type(type_of(op_result(user, 0)))) != TRACKED_BITS)
      return false;
  }
  return true;
}

static MlirValue track_lane(builder_t *b, const tracked_site_t *site, values_t operands) {
  MlirOperation op = site->op;
  MlirValue x = operands.items[0], y = operands.items[operands.count > 1];
  MlirType result = element_type(type_of(op_result(op, 0)));
  if (op_is_any(op, "arith.sitofp arith.uitofp"))
    return tracked_build(b, "arith.truncf", site->result, VALUES(lift_integer(b, op_name(op), x)));
  if (op_is(op, "math.fpowi"))
    return tracked_build(b, op_name(op), site->result,
                         VALUES(x, lift_integer(b, "arith.sitofp", y)));
  if (op_is(op, "complex.create")) return join_parts(b, x, y);
  if (op_is(op, "complex.im"))
    x = build_binary(b, "arith.shrui", x, build_int(b, type_of(x), TRACKED_BITS));
  if (op_is_any(op, "complex.re complex.im")) return build_resize(b, x, result);
  if (op_is(op, "arith.bitcast")) {
    if (mlirTypeIsAFloat(site->operand))
      x = build_cast(b, "arith.truncf", value_of(b, tracked_build(b, "observe", f64(b), VALUES(x))),
                     site->operand);
    x = build_bitcast(b, x, site->result);
    return mlirTypeIsAFloat(site->result) ? lift(b, x) : x;
  }
  if (site->adds_for_bits) return tracked_build(b, "add_for_bits", site->result, operands);
  if (tracked_rule(op_name(op)) >= 0) return tracked_build(b, op_name(op), site->result, operands);

  /* What is left takes floats to an integer or a truth value. */
  if (op_is_any(op, "arith.fptosi arith.fptoui"))
    x = tracked_build(b, "observe", f64(b),
                      VALUES(tracked_build(b, "math.trunc", f64(b), VALUES(x))));
  if (!op_is(op, "arith.cmpf"))
    return op_result(ir_rebuild_op(b, op, VALUES(value_of(b, x)), TYPES(result)), 0);
  if (may_tie(op) && !only_selects_floats(op_result(op, 0)))
    tracked_build(b, "count", f64(b), VALUES(tracked_build(b, "tie", f64(b), VALUES(x, y))));
  return op_result(ir_rebuild_op(b, op, VALUES(value_of(b, x), value_of(b, y)), TYPES(result)), 0);
}

/* Where the comparison is a tie, either arm may be the result. */
static MlirValue track_select_lane(builder_t *b, values_t operands) {
  MlirValue condition = operands.items[0], x = operands.items[1], y = operands.items[2];
  MlirValue tie = tracked_build(b, "tie", f64(b), VALUES(operands.items[3], operands.items[4]));
  MlirValue chosen = build_select(b, condition, x, y);
  return tracked_build(b, "either", f64(b), VALUES(chosen, build_select(b, condition, y, x), tie));
}

static MlirValue track_lanes(builder_t *b, const tracked_site_t *site) {
  MlirOperation op = site->op;
  value_list_t operands = op_operands(op), results = {0}, lanes[MAX_OPERANDS + 2] = {0};
  bool selects = op_is(op, "arith.select");
  for (int i = 0; selects && i < 2; i++)
    LIST_PUSH(&operands, op_operand(defining_op(op_operand(op, 0)), i));
  for (size_t i = 0; i < operands.count; i++) lanes[i] = build_scalars(b, operands.items[i]);
  MlirType type = type_of(op_result(op, 0));
  for (size_t lane = 0; lane < (size_t)element_count(type); lane++) {
    for (size_t i = 0; i < operands.count; i++)
      operands.items[i] = lanes[i].items[lane % lanes[i].count];
    LIST_PUSH(&results, selects ? track_select_lane(b, VALUES_OF(operands))
                                : track_lane(b, site, VALUES_OF(operands)));
  }
  MlirValue result = build_from_scalars(b, VALUES_OF(results), type);
  for (size_t i = 0; i < operands.count; i++) LIST_FREE(&lanes[i]);
  LIST_FREE(&operands);
  LIST_FREE(&results);
  return result;
}

static MlirValue track_constant(builder_t *b, const tracked_site_t *site) {
  MlirType type = type_of(op_result(site->op, 0));
  MlirOperation plain =
      ir_rebuild_op(b, site->op, NO_VALUES, TYPES(ir_with_element_type(type, site->result)));
  value_list_t lanes = build_scalars(b, op_result(plain, 0));
  LIST_EACH (lane, lanes) *lane = lift(b, *lane);
  MlirValue result = build_from_scalars(b, VALUES_OF(lanes), type);
  LIST_FREE(&lanes);
  return result;
}

static MlirValue track_global(const tracked_site_t *site) {
  builder_t b = builder_at_start(ir_enclosing_op(site->op, "func.func llvm.func"));
  MlirType type = type_of(op_result(site->op, 0));
  MlirType plain_type = ir_with_element_type(type, site->result);
  op_set_attr(ir_find_symbol(b.table, op_string_attr(site->op, "name")), "type",
              mlirTypeAttrGet(plain_type));
  MlirValue plain = op_result(ir_rebuild_op(&b, site->op, NO_VALUES, TYPES(plain_type)), 0);
  MlirValue copy = build_value(&b, "memref.alloc", NO_VALUES, type, ATTRS(SEGMENTS(&b, 0, 0)));
  MlirOperation generic = ir_begin_generic(&b, rank_of(type), VALUES(plain), VALUES(copy), false);
  ir_end_generic(&b, generic, VALUES(lift(&b, block_argument(op_body(generic), 0))));
  return copy;
}

static MlirValue combine(builder_t *b, const char *kind, MlirType format, MlirValue x,
                         MlirValue y) {
  char name[32];
  snprintf(name, sizeof name, "arith.%s%s", kind, string_is_one_of(kind, "add mul") ? "f" : "");
  return tracked_build(b, name, format, VALUES(x, y));
}

static MlirValue track_reduction(builder_t *b, const tracked_site_t *site) {
  value_list_t lanes = build_scalars(b, op_operand(site->op, 0));
  if (operand_count(site->op) > 1) LIST_PUSH(&lanes, op_operand(site->op, 1));
  MlirValue total = lanes.items[0];
  for (size_t i = 1; i < lanes.count; i++)
    total = combine(b, op_enum_attr(site->op, "kind"), site->result, total, lanes.items[i]);
  LIST_FREE(&lanes);
  return total;
}

static MlirValue track_atomic(builder_t *b, const tracked_site_t *site) {
  value_list_t operands = op_operands(site->op);
  values_t indices = {operands.items + 2, operands.count - 2};
  MlirValue old = build_load(b, operands.items[1], indices), next = operands.items[0];
  const char *kind = ir_atomic_kind(site->op);
  if (!same_string(kind, "assign")) next = combine(b, kind, site->result, old, next);
  build_store(b, next, operands.items[1], indices);
  LIST_FREE(&operands);
  return old;
}

static MlirValue build_tracked_op(builder_t *b, const tracked_site_t *site) {
  if (op_is_any(site->op, "arith.constant complex.constant")) return track_constant(b, site);
  if (op_is(site->op, "memref.get_global")) return track_global(site);
  if (op_is(site->op, "vector.reduction")) return track_reduction(b, site);
  if (op_is(site->op, "memref.atomic_rmw")) return track_atomic(b, site);
  return track_lanes(b, site);
}

static void track_product(const tracked_site_t *site) {
  MlirOperation generic = op_parent(site->op);
  MlirValue so_far = block_argument(op_body(generic), site->product);
  MlirValue factor = op_operand(site->op, same_value(op_operand(site->op, 0), so_far));
  builder_t b = builder_before(site->op);
  ir_replace_op(site->op,
                VALUES(tracked_build(&b, "take_factor", site->result, VALUES(so_far, factor))));
  b = builder_after(generic);
  MlirValue output = op_operand(generic, site->product);
  MlirOperation finish =
      ir_begin_generic(&b, rank_of(type_of(output)), NO_VALUES, VALUES(output), false);
  MlirValue product = block_argument(op_body(finish), 0);
  ir_end_generic(&b, finish,
                 VALUES(tracked_build(&b, "end_product", site->result, VALUES(product))));
}

static void track_site(const tracked_site_t *site) {
  if (site->product >= 0) {
    track_product(site);
    return;
  }
  builder_t b = builder_before(site->op);
  MlirValue result = build_tracked_op(&b, site);
  ir_replace_op(site->op, VALUES(result));
}

static MlirOperation global_of(MlirOperation op) {
  return ir_find_symbol(ir_enclosing_op(op, "builtin.module gpu.module"),
                        op_string_attr(op, "name"));
}

static bool has_initial_value(MlirOperation global) {
  MlirAttribute initial = op_attr(global, "initial_value");
  return initial.ptr && !mlirAttributeIsAUnit(initial);
}

static bool is_state(MlirOperation global) {
  MlirType type = mlirTypeAttrGetValue(op_attr(global, "type"));
  return !op_has_attr(global, "constant") && mlirTypeIsAFloat(element_type(type)) &&
         has_initial_value(global) &&
         mlirAttributeIsADenseElements(op_attr(global, "initial_value"));
}

/* A constant global is lifted at each call, but state must last from one to the next. */
static void lift_initial_state(MlirOperation global) {
  MlirAttribute initial = op_attr(global, "initial_value");
  MlirType type = mlirAttributeGetType(initial);
  int64_t count = mlirDenseElementsAttrIsSplat(initial) ? 1 : element_count(type);
  lockstep_tracked_t *numbers = NEW_ARRAY(lockstep_tracked_t, count);
  for (int64_t i = 0; i < count; i++) numbers[i] = tracked_lift(ir_dense_float_at(initial, i));
  op_set_attr(global, "initial_value",
              mlirDenseElementsAttrRawBufferGet(tracked_type(type), (size_t)count * sizeof *numbers,
                                                numbers));
  free(numbers);
}

static bool computes_on_floats(MlirOperation op) {
  if (!touches_float(op)) return false;
  if (op_is(op, "arith.select"))
    return may_tie(defining_op(op_operand(op, 0))) &&
           mlirTypeIsAFloat(element_type(type_of(op_result(op, 0)))) &&
           !is_memref(type_of(op_result(op, 0)));
  if (op_is(op, "memref.get_global"))
    return has_initial_value(global_of(op)) && !is_state(global_of(op));
  return op_in_dialects(op, "arith math complex") ||
         op_is_any(op, "vector.fma vector.reduction memref.atomic_rmw");
}

static bool is_plain_format(MlirType type) {
  return !mlirTypeIsAFloat(type) || ir_bit_width(type) == 16 || mlirTypeIsAF32(type) ||
         mlirTypeIsAF64(type);
}

static bool is_observation(MlirOperation op) {
  return op_is(op, "func.call") && starts_with(op_string_attr(op, "callee"), "lockstep.observe.");
}

static bool is_untrackable(MlirOperation op) {
  if (is_observation(op)) return false;
  if (starts_with(op_name(op), "gpu.subgroup_mma")) return true;
  if (!touches_float(op)) return false;
  for (int i = 0; i < result_count(op); i++)
    if (!is_plain_format(element_type(type_of(op_result(op, i))))) return true;
  if (op_is(op, "memref.get_global") && !element_count(type_of(op_result(op, 0))))
    return true; /* it stands for dynamic shared memory */
  if (op_is(op, "func.call"))
    return !op_body(ir_find_symbol(ir_enclosing_op(op, "builtin.module gpu.module"),
                                   op_string_attr(op, "callee")))
                .ptr;
  if (!computes_on_floats(op))
    return !op_in_dialects(op, "arith func scf cf memref linalg vector gpu ub") ||
           op_is_any(
               op, "memref.view memref.generic_atomic_rmw memref.extract_aligned_pointer_as_index "
                   "vector.bitcast vector.contract vector.multi_reduction vector.type_cast");
  if (op_is(op, "memref.get_global"))
    return !op_has_attr(global_of(op), "constant") || ir_enclosing_op(op, "gpu.module").ptr;
  return op_is(op_parent(op), "vector.mask") ||
         !(tracked_rule(op_name(op)) >= 0 || starts_with(op_name(op), "math.is") ||
           op_is_any(
               op, "arith.constant arith.select arith.cmpf arith.bitcast arith.sitofp arith.uitofp "
                   "arith.fptosi arith.fptoui complex.constant complex.create complex.re "
                   "complex.im vector.reduction memref.atomic_rmw"));
}

static void add_run_argument(MlirOperation entry) {
  builder_t b = builder_at_start(entry);
  MlirValue run = mlirBlockAddArgument(op_body(entry), int_type(&b, TRACKED_BITS), b.location);
  mlirOperationRemoveAttributeByName(entry, string_ref("arg_attrs"));
  tracked_build(&b, "begin", f64(&b), VALUES(run));
}

static void add_tie_count(MlirOperation entry) {
  mlirOperationRemoveAttributeByName(entry, string_ref("res_attrs"));
  op_list_t returns = ir_collect_ops(entry, "func.return");
  LIST_EACH (op, returns) {
    builder_t b = builder_before(*op);
    value_list_t values = op_operands(*op);
    LIST_PUSH(&values, tracked_build(&b, "ties", f64(&b), NO_VALUES));
    mlirOperationSetOperands(*op, (intptr_t)values.count, values.items);
    ir_derive_function_type(entry, argument_count(op_body(entry)), VALUES_OF(values));
    LIST_FREE(&values);
  }
  LIST_FREE(&returns);
}

/* What a program prints is now a tracked number, or a buffer of them. */
static void track_observation(MlirOperation call) {
  builder_t b = builder_before(call);
  bool is_number = same_string(op_string_attr(call, "callee"), RUNTIME_OBSERVE_FLOAT);
  MlirValue value = op_operand(call, is_number ? 2 : 0);
  DLDataType tracked = {kDLInt, 64, (uint16_t)(ir_bit_width(element_type(type_of(value))) / 64)};
  int64_t bits = 0;
  memcpy(&bits, &tracked, sizeof tracked);
  MlirValue dtype = build_int(&b, int_type(&b, 64), bits);
  if (!is_number) {
    mlirOperationSetOperand(call, 2, dtype);
    return;
  }
  MlirValue operands[6] = {op_operand(call, 0), dtype};
  for (int i = 0; i < 4; i++) operands[2 + i] = tracked_build_field(&b, value, i);
  build_call(&b, RUNTIME_OBSERVE_TRACKED, (values_t){operands, COUNT_OF(operands)}, NO_TYPES);
  mlirOperationDestroy(call);
}

static void add_library(MlirOperation table, const lockstep_allowances_t *allowances) {
  char ulps[32];
  uint64_t bits = 0;
  memcpy(&bits, &allowances->math_ulps, sizeof bits);
  snprintf(ulps, sizeof ulps, "0x%016llX", (unsigned long long)bits);
  text_t text = {0};
  text_expand(&text, track_mlir,
              (binding_t[]){{"MATH_ULPS", ulps}, {"REWRITES", allowances->rewrites ? "1" : "0"}},
              2);
  builder_t b = builder_at_end(table);
  MlirOperation library =
      mlirOperationCreateParse(b.context, string_ref(text.data), string_ref("track.mlir"));
  FOR_EACH_OP (op, op_body(library)) ir_move_op(&b, op);
  mlirOperationDestroy(library);
  text_free(&text);
}

/* folds.c writes these. As a function of two numbers with errors, it would look like a jump. */
static MlirValue drop_own_sign(builder_t *b, MlirOperation copysign) {
  (void)b;
  MlirValue x = op_operand(copysign, 0);
  return same_value(x, op_operand(copysign, 1)) ? x : NO_VALUE;
}

/* A tracked module runs one thread at a time, so its atomics are plain accesses. */
static MlirValue spell_out_atomic(builder_t *b, MlirOperation atomic) {
  MlirValue memref = op_operand(atomic, 0);
  if (!holds_float(type_of(memref))) return NO_VALUE;
  value_list_t operands = op_operands(atomic);
  values_t indices = {operands.items + 1, operands.count - 1};
  MlirValue old = build_load(b, memref, indices);
  mlirValueReplaceAllUsesOfWith(block_argument(op_body(atomic), 0), old);
  ir_move_body(b, op_body(atomic));
  build_store(b, op_operand(mlirBlockGetTerminator(op_body(atomic)), 0), memref, indices);
  LIST_FREE(&operands);
  return old;
}

/* PyTorch exports a maximum with its index, which a softmax never reads. Its ties must not count.
 */
static void drop_unread_indices(MlirOperation generic) {
  MlirBlock body = op_body(generic);
  MlirOperation yield = mlirBlockGetTerminator(body);
  for (int i = 0; i < result_count(generic); i++) {
    MlirValue before = block_argument(body, argument_count(body) - result_count(generic) + i);
    MlirValue after = op_operand(yield, i);
    MlirOperation select = defining_op(after);
    if (value_is_used(op_result(generic, i)) || !op_is(select, "arith.select") ||
        !ir_has_one_use(after) || !ir_has_one_use(before) ||
        !same_value(op_operand(select, 2), before))
      continue;
    mlirOperationSetOperand(yield, i, before);
    ir_erase_dead_ops(generic);
  }
}

static lockstep_status_t unfold(MlirOperation module, lockstep_error_t *error) {
  op_list_t generics = ir_collect_ops(module, "linalg.generic");
  LIST_EACH (generic, generics) drop_unread_indices(*generic);
  LIST_FREE(&generics);
  TRY(bufferize(module, &(lockstep_options_t){.struct_size = sizeof(lockstep_options_t)}, error));
  op_list_t prints = ir_collect_ops(module, "vector.print gpu.printf");
  LIST_EACH (op, prints) mlirOperationDestroy(*op);
  LIST_FREE(&prints);
  if (ir_contains_dialect(module, "vector"))
    TRY(run_transform(module, scripts_mlir, "unfold_vector_arithmetic", error));
  TRY(run_passes(module,
                 "linalg-generalize-named-ops,convert-complex-to-standard,math-expand-ops{ops="
                 "clampf},symbol-dce",
                 error));
  rewrite_values(module, "math.copysign", drop_own_sign);
  rewrite_values(module, "memref.generic_atomic_rmw", spell_out_atomic);
  /* Shuffles stay whole, since their pieces would be bit casts. */
  TRY(lower_gpu_reductions(module, error));
  MlirOperation refused = ir_find_op(module, is_untrackable);
  if (!refused.ptr) return LOCKSTEP_OK;
  return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, refused,
                 "rounding errors cannot be followed through '%s'", op_name(refused));
}

lockstep_status_t track_rounding(MlirOperation module, const char *entry,
                                 const lockstep_allowances_t *allowances, lockstep_error_t *error) {
  TRY(unfold(module, error));
  dot_list_t dots = tracked_find_dots(module, allowances);
  map_t plain = {0};
  LIST_EACH (dot, dots)
    if (dot_is_plain(dot)) map_put(&plain, dot->generic.ptr, dot);
  LIST(tracked_site_t) sites = {0};
  op_list_t ops = ir_collect_ops(module, NULL);
  op_list_t kernels = ir_collect_ops(module, "gpu.module");
  op_list_t observations = {0};
  LIST_EACH (op, ops) {
    if (is_observation(*op) && touches_float(*op)) LIST_PUSH(&observations, *op);
    if (!computes_on_floats(*op) || map_get(&plain, op_parent(*op).ptr)) continue;
    MlirType result = element_type(type_of(op_result(*op, 0)));
    LIST_PUSH(&sites,
              (tracked_site_t){
                  *op, operand_count(*op) ? element_type(type_of(op_operand(*op, 0))) : result,
                  result, adds_for_bits(*op), reduced_product(*op)});
  }
  LIST_EACH (op, ops)
    if (op_is(*op, "memref.global") && is_state(*op)) lift_initial_state(*op);
  ir_retype(module, tracked_type);
  LIST_EACH (call, observations) track_observation(*call);
  LIST_FREE(&observations);
  add_library(module, allowances);
  LIST_EACH (table, kernels) add_library(*table, allowances);
  LIST_EACH (dot, dots) track_dot(dot);
  LIST_FREE(&dots);
  map_free(&plain);
  /* Selects go first: they look at the comparison that they take. */
  for (int selects = 1; selects >= 0; selects--)
    LIST_EACH (site, sites) {
      if (!site->op.ptr || op_is(site->op, "arith.select") != selects) continue;
      track_site(site);
      site->op = NO_OP;
    }
  if (allowances->takes_run) add_run_argument(ir_find_symbol(module, entry));
  add_tie_count(ir_find_symbol(module, entry));
  op_set_attr(module, TRACKED_MODULE_ATTR, mlirUnitAttrGet(mlirOperationGetContext(module)));
  LIST_FREE(&sites);
  LIST_FREE(&ops);
  LIST_FREE(&kernels);
  return ir_verify_op(module, error);
}
