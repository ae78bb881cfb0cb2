/* Vector accesses, one lane at a time. Folds of transfers on tensors forget their masks, and a
 * vector of i1 is packed where a buffer of i1 is not. A lane is a plain load or store, which is
 * also checked like any other. Rows that lie in memory just as in the vector stay as they are.
 *
 * [masked-transfer-fold] [masked-write-fold] [masked-write-loses-rest] [vector-of-i1] */
#include "ir/operand_groups.h"
#include "lower/guards.h"

typedef struct {
  MlirOperation op;
  MlirValue base, mask, offsets; /* the last two may be null */
  MlirValue vector;              /* that is stored, or passed through; or a transfer's padding */
  MlirType type;
  int first_index;
  bool writes, is_transfer, is_compressed;
} access_t;

static access_t read_access(MlirOperation op) {
  access_t access = {.op = op,
                     .writes =
                         op_is_any(op, "vector.transfer_write vector.store vector.maskedstore "
                                       "vector.scatter vector.compressstore"),
                     .is_transfer = starts_with(op_name(op), "vector.transfer_"),
                     .is_compressed = op_is_any(op, "vector.expandload vector.compressstore")};
  int base = op_is_any(op, "vector.transfer_write vector.store");
  int count = operand_count(op);
  access.base = op_operand(op, base);
  access.first_index = base + 1;
  int rest = access.first_index + rank_of(type_of(access.base));
  if (op_is_any(op, "vector.gather vector.scatter")) access.offsets = op_operand(op, rest);
  if (access.is_transfer) {
    access.vector = op_operand(op, access.writes ? 0 : rest);
    if (op_segment(op, TRANSFER_MASK).count) access.mask = op_operand(op, count - 1);
  } else if (count > rest) {
    access.mask = op_operand(op, count - 2);
    access.vector = op_operand(op, count - 1);
  } else if (access.writes) {
    access.vector = op_operand(op, 0);
  }
  access.type = access.writes ? type_of(access.vector) : result_type_of(op);
  return access;
}

/* The vector's dimension that lies along a dimension of the base, or -1. */
static int dimension_along(const access_t *access, int d) {
  if (access->is_transfer) return ir_transfer_dimension(access->op, d);
  if (access->offsets.ptr || access->is_compressed) return -1;
  return (int)max_i64(d - rank_of(type_of(access->base)) + rank_of(access->type), -1);
}

static bool may_leave(const access_t *access, int along) {
  return access->is_transfer &&
         !mlirBoolAttrGetValue(mlirArrayAttrGetElement(op_attr(access->op, "in_bounds"), along));
}

static bool is_plain(const access_t *access) {
  MlirType base = type_of(access->base);
  MlirType element = element_type(base);
  if (mlirTypeIsAVector(element)) return true;
  if (ir_bit_width(element) != 8 * type_bytes(element)) return false;
  if (access->offsets.ptr || access->is_compressed) return false;
  if (!access->is_transfer && rank_of(access->type) > 1) return false; /* nothing lowers it */
  bool in_order = !access->is_transfer || mlirAffineMapIsMinorIdentity(mlirAffineMapAttrGetValue(
                                              op_attr(access->op, "permutation_map")));
  if (!in_order) return false;
  if (access->mask.ptr) return is_memref(base) && rank_of(access->type) == 1;
  for (int along = 0; along < rank_of(access->type); along++)
    if (may_leave(access, along) && !is_memref(base)) return false;
  return true;
}

static MlirValue index_along(builder_t *b, MlirType vector, MlirValue lane, int along) {
  for (int d = rank_of(vector) - 1; d > along; d--)
    lane = ix_div(b, lane, ix(b, mlirShapedTypeGetDimSize(vector, d)));
  return along ? ix_rem(b, lane, ix(b, mlirShapedTypeGetDimSize(vector, along))) : lane;
}

/* What the lanes hand on: the vector or tensor being made, and a count of those that were on. */
enum { MADE, ENABLED, CARRIED };

/* Appends the lane's indices, and returns whether it is on. The access's vectors are flat. */
static MlirValue build_address_of_lane(builder_t *b, const access_t *access, MlirValue lane,
                                       MlirValue earlier, value_list_t *indices) {
  int rank = rank_of(type_of(access->base));
  MlirValue is_on = build_bool(b, true);
  MlirValue in_mask = access->is_transfer ? ix(b, 0) : lane;
  for (int d = 0; d < rank; d++) {
    MlirValue index = op_operand(access->op, access->first_index + d);
    int along = dimension_along(access, d);
    if (along >= 0) {
      MlirValue distance = index_along(b, access->type, lane, along);
      index = ix_add(b, index, distance);
      if (may_leave(access, along))
        is_on = build_and(b, is_on, ix_less(b, index, build_dim(b, access->base, d)));
      /* A transfer's mask has its dimensions in the base's order. */
      if (access->is_transfer)
        in_mask = ix_add(b, ix_times(b, in_mask, mlirShapedTypeGetDimSize(access->type, along)),
                         distance);
    } else if (d == rank - 1 && access->offsets.ptr) {
      MlirValue offset = build_lane_at(b, access->offsets, lane);
      index = ix_add(b, index, build_cast(b, "arith.index_cast", offset, index_type(b)));
    } else if (d == rank - 1 && access->is_compressed) {
      index = ix_add(b, index, earlier);
    }
    LIST_PUSH(indices, index);
  }
  return access->mask.ptr ? build_and(b, is_on, build_lane_at(b, access->mask, in_mask)) : is_on;
}

/* Gives what is `made` after the lane. */
static MlirValue build_transfer_of_lane(builder_t *b, const access_t *access, MlirValue lane,
                                        values_t indices, MlirValue made) {
  bool on_tensor = mlirTypeIsATensor(type_of(access->base));
  value_list_t operands = {0};
  if (access->writes) LIST_PUSH(&operands, build_lane_at(b, access->vector, lane));
  LIST_PUSH(&operands, access->writes && on_tensor ? made : access->base);
  ir_push_values(&operands, indices);
  if (!access->writes) {
    MlirValue element = build_value(b, on_tensor ? "tensor.extract" : "memref.load",
                                    VALUES_OF(operands), element_type(access->type), NO_ATTRS);
    made = build_with_lane(b, made, lane, element);
  } else if (on_tensor) {
    made = build_value(b, "tensor.insert", VALUES_OF(operands), type_of(made), NO_ATTRS);
  } else {
    build_op(b, "memref.store", VALUES_OF(operands), NO_TYPES, NO_ATTRS);
  }
  LIST_FREE(&operands);
  return made;
}

static void access_lane(builder_t *b, const access_t *access, MlirValue lane, MlirValue *carried) {
  value_list_t indices = {0};
  MlirValue is_on = build_address_of_lane(b, access, lane, carried[ENABLED], &indices);
  if (ir_is_constant(is_on, 1)) {
    carried[MADE] = build_transfer_of_lane(b, access, lane, VALUES_OF(indices), carried[MADE]);
  } else if (!ir_is_constant(is_on, 0)) {
    branch_t branch = ir_begin_if(b, is_on);
    ir_begin_else(
        b, &branch,
        VALUES(build_transfer_of_lane(b, access, lane, VALUES_OF(indices), carried[MADE])));
    ir_end_if(b, &branch, &carried[MADE], 1);
  }
  if (access->is_compressed)
    carried[ENABLED] = ix_add(b, carried[ENABLED], build_resize(b, is_on, index_type(b)));
  LIST_FREE(&indices);
}

static MlirValue initial_value(builder_t *b, const access_t *access) {
  MlirType flat = vector_type(element_count(access->type), element_type(access->type));
  if (access->writes) return result_count(access->op) ? access->base : ix(b, 0);
  if (!access->vector.ptr) return build_zero(b, flat);
  return build_cast(b, "vector.broadcast", access->vector, flat);
}

/* The checks of a plain access cover only its unmasked kinds. */
static void check_enabled_lanes(builder_t *b, const access_t *access) {
  int last = rank_of(type_of(access->base)) - 1;
  if (!access->mask.ptr || last < 0 || is_in_kernel(access->op) || may_leave(access, 0) ||
      mlirTypeIsAVector(element_type(type_of(access->base))))
    return;
  int lanes = (int)element_count(access->type);
  MlirType indices = vector_type(lanes, index_type(b));
  MlirValue size = build_dim(b, access->base, last);
  MlirValue each =
      build_binary(b, "arith.addi", build_value(b, "vector.step", NO_VALUES, indices, NO_ATTRS),
                   build_splat(b, op_operand(access->op, access->first_index + last), lanes));
  MlirValue strays =
      build_and(b, access->mask, build_cmpi(b, "uge", each, build_splat(b, size, lanes)));
  MlirValue any = build_value(b, "vector.reduction", VALUES(strays), int_type(b, 1),
                              ATTRS({"kind", ir_parse_attr(b, "#vector.kind<or>")}));
  build_check(
      b, build_not(b, any), LOCKSTEP_FAULT_OUT_OF_BOUNDS,
      "a lane that is on leaves the last dimension: the vector starts at {a}, in a size of {b}",
      op_operand(access->op, access->first_index + last), size);
}

/* [row-write-loses-rest] A write at index 0 is taken to cover a tensor if the vector's sizes reach
 * its first ones, however many more it has. */
static void hide_start_of_row(builder_t *b, const access_t *access) {
  if (!access->writes || !result_count(access->op) || !rank_of(type_of(access->base))) return;
  bool has_vector_elements = mlirTypeIsAVector(element_type(type_of(access->base)));
  if (!has_vector_elements && rank_of(access->type) == rank_of(type_of(access->base))) return;
  MlirValue start = op_operand(access->op, access->first_index);
  mlirOperationSetOperand(access->op, access->first_index,
                          build_veil(b, UNTIL_BUFFERIZED, VALUES(start)));
}

static void expand_access(builder_t *b, MlirOperation op) {
  enum { MOST_UNROLLED = 16 }; /* more would only slow the compiler */
  access_t access = read_access(op);
  if (is_plain(&access)) {
    check_enabled_lanes(b, &access);
    hide_start_of_row(b, &access);
    return;
  }
  if (access.mask.ptr) access.mask = build_flattened(b, access.mask);
  if (access.offsets.ptr) access.offsets = build_flattened(b, access.offsets);
  if (access.vector.ptr && mlirTypeIsAVector(type_of(access.vector)))
    access.vector = build_flattened(b, access.vector);
  int64_t count = element_count(access.type);
  MlirValue carried[CARRIED] = {initial_value(b, &access), ix(b, 0)};
  if (count <= MOST_UNROLLED) {
    for (int64_t lane = 0; lane < count; lane++) access_lane(b, &access, ix(b, lane), carried);
  } else {
    loop_t loop = ir_begin_for(b, ix(b, 0), ix(b, count), ix(b, 1), carried, CARRIED);
    ir_keep_loop_as_is(loop.op);
    access_lane(b, &access, loop.index, carried);
    ir_end_for(b, &loop, carried);
  }
  if (!access.writes) carried[MADE] = build_unflattened(b, carried[MADE], access.type);
  ir_replace_op(op, (values_t){carried, (size_t)result_count(op)});
}

/* ---- vector.type_cast ---- */

/* [type-cast-padded-rows] In memory a vector's rows are padded to a power of two, so the cast's
 * result does not lie as its source does. Its loads and stores go to the source. */
static void access_source_of_cast(builder_t *b, MlirOperation op) {
  int position = op_is(op, "memref.store");
  MlirOperation cast = defining_op(op_operand(op, position));
  if (!op_is(cast, "vector.type_cast")) return;
  MlirValue source = op_operand(cast, 0);
  MlirType vector = element_type(result_type_of(cast));
  if (mlirTypeIsAVector(element_type(type_of(source))) || !mlirTypeIsAVector(vector)) return;
  value_list_t operands = op_operands(op);
  operands.items[position] = source;
  for (int d = 0; d < rank_of(vector); d++) LIST_PUSH(&operands, ix(b, 0));
  if (op_is(op, "memref.store")) {
    build_op(b, "vector.store", VALUES_OF(operands), NO_TYPES, NO_ATTRS);
    mlirOperationDestroy(op);
  } else {
    ir_replace_op(op, VALUES(build_value(b, "vector.load", VALUES_OF(operands), vector, NO_ATTRS)));
  }
  LIST_FREE(&operands);
}

static bool changes_layout(MlirOperation op) {
  return op_is(op, "vector.type_cast") && value_is_used(op_result(op, 0)) &&
         type_bytes(result_type_of(op)) != type_bytes(type_of(op_operand(op, 0)));
}

lockstep_status_t guard_type_casts(MlirOperation module, lockstep_error_t *error) {
  if (!ir_contains_op(module, "vector.type_cast")) return LOCKSTEP_OK;
  lower_rewrite_ops(module, "memref.load memref.store", access_source_of_cast);
  MlirOperation refused = ir_find_op(module, changes_layout);
  if (!refused.ptr) return LOCKSTEP_OK;
  return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, refused,
                 "%s lies otherwise in memory than the source of this cast, so it can only be "
                 "given to memref.load and memref.store",
                 type_string(result_type_of(refused)));
}

void guard_transfers(MlirOperation module) {
  lower_rewrite_ops(module,
                    "vector.transfer_read vector.transfer_write vector.load vector.store "
                    "vector.maskedload vector.maskedstore vector.gather vector.scatter "
                    "vector.expandload vector.compressstore",
                    expand_access);
}
