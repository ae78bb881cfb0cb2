/* gpu.warp_execute_on_lane_0, which upstream lowers only in a test pass, as a branch.
 *
 * Inside the region a vector is whole. Outside it, each lane has one tile of it: lanes count
 * through the tiles in C order. Tiles travel by shuffles, and where any do, the warp also waits. */
#include "lower/guards.h"

#include "ir/gpu.h"

typedef struct {
  MlirValue id;      /* the op's number for this lane */
  MlirValue first;   /* the hardware's number for the lane whose id is 0 */
  MlirValue present; /* how many lanes the hardware's warp has, an i32 */
  int64_t size;
} warp_t;

static warp_t describe_warp(builder_t *b, MlirOperation op) {
  MlirValue rank = build_thread_rank(b);
  MlirValue lane = ix_rem(b, rank, ix(b, WARP_SIZE));
  MlirValue left = ix_sub(b, build_block_size(b), ix_sub(b, rank, lane));
  return (warp_t){.id = op_operand(op, 0),
                  .first = ix_sub(b, lane, op_operand(op, 0)),
                  .present = build_resize(b, ix_min(b, left, ix(b, WARP_SIZE)), int_type(b, 32)),
                  .size = op_int_attr(op, "warp_size", WARP_SIZE)};
}

static MlirValue build_read_of_lane(builder_t *b, const warp_t *warp, MlirValue value, int64_t id) {
  MlirValue lane = build_resize(b, ix_plus(b, warp->first, id), int_type(b, 32));
  return build_shuffle(b, "idx", value, lane, warp->present, NULL);
}

static void build_wait(builder_t *b, const warp_t *warp) {
  MlirValue absent = build_binary(b, "arith.subi", build_i32(b, WARP_SIZE), warp->present);
  MlirValue lanes = build_binary(b, "arith.shrui", build_i32(b, -1), absent);
  build_op(b, "nvvm.bar.warp.sync", VALUES(lanes), NO_TYPES, NO_ATTRS);
}

/* Where an element of a lane's tile lies in the flat whole. With constants, it is one too. */
static MlirValue build_place(builder_t *b, MlirType whole, MlirType tile, MlirValue id,
                             int64_t element) {
  MlirValue place = ix(b, 0);
  int64_t stride = 1;
  for (int d = rank_of(whole) - 1; d >= 0; d--) {
    int64_t size = mlirShapedTypeGetDimSize(whole, d);
    int64_t part = mlirShapedTypeGetDimSize(tile, d);
    MlirValue tiles = ix(b, size / part);
    MlirValue index = ix_plus(b, ix_times(b, ix_rem(b, id, tiles), part), element % part);
    place = ix_add(b, place, ix_times(b, index, stride));
    id = ix_div(b, id, tiles);
    element /= part;
    stride *= size;
  }
  return place;
}

static MlirValue gather_tiles(builder_t *b, const warp_t *warp, MlirValue tile, MlirType whole) {
  if (mlirTypeEqual(type_of(tile), whole)) return tile;
  size_t count = (size_t)element_count(whole);
  MlirValue *scalars = NEW_ARRAY(MlirValue, count);
  for (int64_t id = 0; id < warp->size; id++) {
    value_list_t part = build_scalars(b, build_read_of_lane(b, warp, tile, id));
    for (size_t element = 0; element < part.count; element++) {
      int64_t place = 0;
      constant_int(build_place(b, whole, type_of(tile), ix(b, id), (int64_t)element), &place);
      scalars[place] = part.items[element];
    }
    LIST_FREE(&part);
  }
  MlirValue gathered = build_from_scalars(b, (values_t){scalars, count}, whole);
  free(scalars);
  return gathered;
}

static MlirValue take_own_tile(builder_t *b, const warp_t *warp, MlirValue whole, MlirType tile) {
  MlirValue shared = build_read_of_lane(b, warp, whole, 0);
  if (mlirTypeEqual(type_of(whole), tile)) return shared;
  MlirValue flat = build_flattened(b, shared);
  value_list_t scalars = {0};
  for (int64_t element = 0; element < element_count(tile); element++)
    LIST_PUSH(&scalars,
              build_lane_at(b, flat, build_place(b, type_of(whole), tile, warp->id, element)));
  MlirValue own = build_from_scalars(b, VALUES_OF(scalars), tile);
  LIST_FREE(&scalars);
  return own;
}

static bool passes_values(MlirOperation op) { return operand_count(op) > 1 || result_count(op); }

static void branch_on_lane(builder_t *b, MlirOperation op) {
  MlirBlock body = op_body(op);
  warp_t warp = passes_values(op) ? describe_warp(b, op) : (warp_t){.id = op_operand(op, 0)};
  for (int i = 0; i < argument_count(body); i++) {
    MlirValue argument = block_argument(body, i);
    mlirValueReplaceAllUsesOfWith(argument,
                                  gather_tiles(b, &warp, op_operand(op, 1 + i), type_of(argument)));
  }
  if (argument_count(body)) build_wait(b, &warp);
  branch_t branch = ir_begin_if(b, ix_equals(b, warp.id, 0));
  ir_move_body(b, body);
  value_list_t results = op_operands(mlirBlockGetTerminator(body));
  ir_end_if(b, &branch, results.items, (int)results.count);
  if (results.count) build_wait(b, &warp);
  for (size_t i = 0; i < results.count; i++)
    results.items[i] = take_own_tile(b, &warp, results.items[i], type_of(op_result(op, (int)i)));
  ir_replace_op(op, VALUES_OF(results));
  LIST_FREE(&results);
}

static bool cannot_be_shuffled(MlirOperation op) {
  if (!op_is(op, "gpu.warp_execute_on_lane_0") || !passes_values(op)) return false;
  bool fits = WARP_SIZE % op_int_attr(op, "warp_size", WARP_SIZE) == 0;
  for (int i = 0; i < result_count(op); i++) {
    MlirType type = type_of(op_result(op, i));
    fits &= mlirTypeIsAVector(type) || ir_bit_width(type);
  }
  return !fits;
}

lockstep_status_t lower_warp_regions(MlirOperation module, lockstep_error_t *error) {
  MlirOperation refused = ir_find_op(module, cannot_be_shuffled);
  if (refused.ptr)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, refused,
                   "'%s' passes only numbers and vectors, among a count of lanes that divides %d",
                   op_name(refused), WARP_SIZE);
  if (ir_contains_op(module, "gpu.warp_execute_on_lane_0"))
    mlirContextGetOrLoadDialect(mlirOperationGetContext(module), string_ref("nvvm"));
  lower_rewrite_ops(module, "gpu.warp_execute_on_lane_0", branch_on_lane);
  return LOCKSTEP_OK;
}
