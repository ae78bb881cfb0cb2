#include "ref/tune/tune.h"

static bool is_plain_scalar(MlirType type) { return is_lane_type(type) || bit_width(type) == 1; }

bool can_vectorize(const nest_t *nest) {
  MlirBlock body = op_body(nest_anchor(nest)->op);
  bool can = true;
  for (int i = 0; i < argument_count(body); i++)
    can &= is_plain_scalar(type_of(block_argument(body, i)));
  FOR_EACH_OP (op, body) {
    can &= op_in_dialects(op, "arith math") || op_is_any(op, "linalg.index linalg.yield");
    for (int i = 0; i < operand_count(op); i++) can &= is_plain_scalar(type_of(op_operand(op, i)));
    for (int i = 0; i < result_count(op); i++) can &= is_plain_scalar(type_of(op_result(op, i)));
  }
  return can;
}

MlirValue read_lanes(builder_t *b, const access_t *access, const point_t *point, lanes_t lanes) {
  MlirValue first = access_index(b, access, point);
  if (lanes.count == 1 || !access_moves(access, lanes.loop)) return access_load(b, access, first);
  if (access_moves_whole(b, access, lanes.loop))
    return build_vector_load(b, access->flat, first, lanes.count, 0);
  MlirValue *scalars = NEW_ARRAY(MlirValue, lanes.count);
  for (int lane = 0; lane < lanes.count; lane++)
    scalars[lane] = access_load(b, access, access_lane(b, access, first, lanes, lane));
  MlirValue vector = build_vector(b, scalars, lanes.count);
  free(scalars);
  return vector;
}

static MlirValue interleave_halves(builder_t *b, MlirValue x, MlirValue y, int count, int half) {
  int64_t mask[MOST_SQUARE_LANES];
  for (int i = 0; i < count; i++) mask[i] = half * count / 2 + i / 2 + i % 2 * count;
  return build_value(b, "vector.shuffle", VALUES(x, y), type_of(x),
                     ATTRS({"mask", mlirDenseI64ArrayGet(b->context, count, mask)}));
}

void read_square(builder_t *b, const access_t *access, const point_t *point, lanes_t lanes,
                 MlirValue *out) {
  int count = lanes.count;
  MlirValue first = access_index(b, access, point), before[MOST_SQUARE_LANES];
  for (int lane = 0; lane < count; lane++)
    out[lane] =
        build_vector_load(b, access->flat, access_lane(b, access, first, lanes, lane), count, 0);
  for (int round = 1; round < count; round *= 2) {
    memcpy(before, out, (size_t)count * sizeof *out);
    for (int i = 0; i < count; i++)
      out[i] = interleave_halves(b, before[i / 2], before[(i + count) / 2], count, i % 2);
  }
}

void write_lanes(builder_t *b, const access_t *access, const point_t *point, lanes_t lanes,
                 MlirValue value) {
  MlirValue first = access_index(b, access, point);
  value = in_all_lanes(b, value, lanes.count);
  if (lanes.count == 1)
    build_store(b, value, access->flat, VALUES(first));
  else if (access_moves_whole(b, access, lanes.loop))
    build_vector_store(b, value, access->flat, first, 0);
  else
    for (int lane = 0; lane < lanes.count; lane++)
      build_store(b, build_lane(b, value, lane), access->flat,
                  VALUES(access_lane(b, access, first, lanes, lane)));
}

MlirValue read_input(builder_t *b, const nest_t *nest, const input_t *input, const point_t *point,
                     lanes_t lanes) {
  return input->uniform.ptr ? input->uniform
                            : read_lanes(b, &nest->accesses.items[input->access], point, lanes);
}

MlirValue in_all_lanes(builder_t *b, MlirValue value, int count) {
  return count == 1 || mlirTypeIsAVector(type_of(value)) ? value : build_splat(b, value, count);
}

static void widen_op(builder_t *b, MlirOperation op, map_t *values, int count) {
  value_list_t operands = op_operands(op);
  type_list_t results = {0};
  LIST_EACH (operand, operands) *operand = in_all_lanes(b, bound_value(values, *operand), count);
  for (int i = 0; i < result_count(op); i++)
    LIST_PUSH(&results, vector_type(count, type_of(op_result(op, i))));
  MlirOperation wide = rebuild_op(b, op, VALUES_OF(operands), TYPES_OF(results));
  for (int i = 0; i < result_count(op); i++)
    bind_value(values, op_result(op, i), op_result(wide, i));
  LIST_FREE(&operands);
  LIST_FREE(&results);
}

void evaluate_lanes(builder_t *b, MlirBlock body, map_t *values, int count) {
  FOR_EACH_OP (op, body) {
    if (!is_ready(op, body, values)) continue;
    bool varies = false;
    for (int i = 0; count > 1 && i < operand_count(op); i++)
      varies |= mlirTypeIsAVector(type_of(bound_value(values, op_operand(op, i))));
    if (varies)
      widen_op(b, op, values, count);
    else
      clone_op(b, op, values);
  }
}
