/* Expands gpu.all_reduce and gpu.subgroup_reduce into shuffles, and shuffles into 32-bit ones. The
 * gpu dialect leaves a reduction's order open; fixing it here gives the model and the GPU the same
 * bits. */
#include "lower/lower.h"

#include "ir/gpu.h"
#include "nest/body.h"

static MlirValue combine(builder_t *b, MlirOperation op, MlirValue x, MlirValue y) {
  if (region_count(op) && op_body(op).ptr) {
    map_t values = {0};
    bind_value(&values, block_argument(op_body(op), 0), x);
    bind_value(&values, block_argument(op_body(op), 1), y);
    nest_evaluate_body(b, op_body(op), &values);
    MlirValue result = bound_value(&values, op_operand(mlirBlockGetTerminator(op_body(op)), 0));
    map_free(&values);
    return result;
  }
  const char *kind = op_enum_attr(op, "op");
  const char *suffix = mlirTypeIsAFloat(element_type(type_of(x))) ? "f" : "i";
  text_t name = {0};
  text_printf(&name, "arith.%s%s", kind,
              string_is_one_of(kind, "add mul and or xor") ? suffix : "");
  MlirValue result = build_binary(b, name.data, x, y);
  text_free(&name);
  return result;
}

/* A butterfly. Reduces clusters of `size` lanes, `stride` apart, in a warp that may be partial. The
 * first lane of a cluster always pairs with lanes that exist, so its value is whole, and is sent to
 * the rest.
 */
static MlirValue reduce_warp(builder_t *b, MlirOperation op, MlirValue value, int64_t size,
                             int64_t stride) {
  MlirType i32 = int_type(b, 32);
  MlirValue rank = build_thread_rank(b);
  MlirValue lane = ix_rem(b, rank, ix(b, WARP_SIZE));
  MlirValue remaining = ix_sub(b, build_block_size(b), ix_sub(b, rank, lane));
  MlirValue width = build_resize(b, ix_min(b, remaining, ix(b, WARP_SIZE)), i32);
  for (int64_t offset = stride; offset < size * stride && offset < WARP_SIZE; offset *= 2) {
    MlirValue valid = NO_VALUE;
    MlirValue other = build_whole_shuffle(b, "xor", value, build_i32(b, offset), width, &valid);
    value = build_select(b, valid, combine(b, op, value, other), value);
  }
  MlirValue first = build_binary(b, "arith.andi", build_resize(b, lane, i32),
                                 build_i32(b, ~((size - 1) * stride)));
  return build_whole_shuffle(b, "idx", value, first, width, NULL);
}

static MlirValue reduce_block(builder_t *b, MlirOperation op) {
  MlirValue value = reduce_warp(b, op, op_operand(op, 0), WARP_SIZE, 1);
  MlirValue parts = ir_add_workgroup_buffer(b, type_of(value), WARP_SIZE);
  MlirValue rank = build_thread_rank(b);
  branch_t leader = ir_begin_if(b, ix_divisible(b, rank, WARP_SIZE));
  build_store(b, value, parts, VALUES(ix_div(b, rank, ix(b, WARP_SIZE))));
  ir_end_if(b, &leader, NULL, 0);
  build_barrier(b);
  MlirValue total = build_load(b, parts, VALUES(ix(b, 0)));
  MlirValue warps = ix_ceil_div(b, build_block_size(b), ix(b, WARP_SIZE));
  loop_t loop = ir_begin_for(b, ix(b, 1), warps, ix(b, 1), &total, 1);
  total = combine(b, op, total, build_load(b, parts, VALUES(loop.index)));
  ir_end_for(b, &loop, &total);
  build_barrier(b); /* the op may run again, in a loop */
  return total;
}

lockstep_status_t lower_gpu_reductions(MlirOperation module, lockstep_error_t *error) {
  lockstep_status_t status = LOCKSTEP_OK;
  op_list_t ops = ir_collect_ops(module, "gpu.all_reduce gpu.subgroup_reduce");
  LIST_EACH (op, ops) {
    builder_t b = builder_before(*op);
    if (op_is(*op, "gpu.subgroup_reduce")) {
      ir_replace_op(*op, VALUES(reduce_warp(&b, *op, op_operand(*op, 0),
                                            op_int_attr(*op, "cluster_size", WARP_SIZE),
                                            op_int_attr(*op, "cluster_stride", 1))));
    } else if (!ir_enclosing_op(*op, "gpu.launch gpu.func").ptr ||
               (op_body(*op).ptr && mlirBlockGetNextInRegion(op_body(*op)).ptr)) {
      status = FAIL_AT(error, LOCKSTEP_UNSUPPORTED, *op,
                       "'gpu.all_reduce' must stand in a kernel, and have at most one block");
    } else {
      ir_replace_op(*op, VALUES(reduce_block(&b, *op)));
    }
  }
  LIST_FREE(&ops);
  return status;
}

/* Upstream's lowering of `up` takes the wrong lanes to be valid unless the whole warp takes part.
 */
static MlirValue shuffle_up_by_index(builder_t *b, MlirOperation op, MlirValue *out_valid) {
  MlirValue lane = build_resize(
      b, build_value(b, "gpu.lane_id", NO_VALUES, index_type(b), NO_ATTRS), int_type(b, 32));
  *out_valid = build_cmpi(b, "uge", lane, op_operand(op, 1));
  MlirValue source =
      build_select(b, *out_valid, build_binary(b, "arith.subi", lane, op_operand(op, 1)), lane);
  return build_shuffle(b, "idx", op_operand(op, 0), source, op_operand(op, 2), NULL);
}

static void convert_to_shuffle(MlirOperation op) {
  builder_t b = builder_before(op);
  MlirType i32 = int_type(&b, 32);
  MlirValue rank = build_thread_rank(&b);
  MlirValue lane = ix_rem(&b, rank, ix(&b, WARP_SIZE));
  MlirValue source = ix(&b, 0);
  MlirValue present =
      ix_min(&b, ix_sub(&b, build_block_size(&b), ix_sub(&b, rank, lane)), ix(&b, WARP_SIZE));
  MlirValue width = ix(&b, op_int_attr(op, "width", WARP_SIZE));
  MlirValue within = ix_rem(&b, lane, width);
  if (op_is(op, "gpu.rotate"))
    source = ix_add(&b, ix_sub(&b, lane, within),
                    ix_rem(&b, ix_plus(&b, within, op_int_attr(op, "offset", 0)), width));
  else if (operand_count(op) > 1)
    source = op_operand(op, 1);
  MlirValue value = build_shuffle(&b, "idx", op_operand(op, 0), build_resize(&b, source, i32),
                                  build_resize(&b, present, i32), NULL);
  ir_replace_op(
      op, (values_t){(MlirValue[]){value, ix_less(&b, lane, width)}, (size_t)result_count(op)});
}

void lower_split_shuffles(MlirOperation module) {
  op_list_t ops = ir_collect_ops(module, "gpu.shuffle");
  LIST_EACH (op, ops) {
    builder_t b = builder_before(*op);
    MlirValue valid = NO_VALUE;
    const char *mode = op_enum_attr(*op, "mode");
    MlirValue value = same_string(mode, "up") && !ir_is_constant(op_operand(*op, 2), WARP_SIZE)
                          ? shuffle_up_by_index(&b, *op, &valid)
                          : build_shuffle(&b, mode, op_operand(*op, 0), op_operand(*op, 1),
                                          op_operand(*op, 2), &valid);
    ir_replace_op(*op, VALUES(value, valid));
  }
  LIST_FREE(&ops);
  ops = ir_collect_ops(module, "gpu.rotate gpu.subgroup_broadcast");
  LIST_EACH (op, ops) convert_to_shuffle(*op);
  LIST_FREE(&ops);
}

static MlirValue derive_id(builder_t *b, MlirOperation op) {
  MlirValue warp = ix(b, WARP_SIZE);
  if (op_is(op, "gpu.subgroup_size")) return warp;
  if (op_is(op, "gpu.subgroup_id")) return ix_div(b, build_thread_rank(b), warp);
  if (op_is(op, "gpu.num_subgroups")) return ix_ceil_div(b, build_block_size(b), warp);
  char axis = op_enum_attr(op, "dimension")[0];
  MlirValue first =
      ix_mul(b, build_gpu_id(b, "gpu.block_id", axis), build_gpu_id(b, "gpu.block_dim", axis));
  return ix_add(b, first, build_gpu_id(b, "gpu.thread_id", axis));
}

void lower_derived_ids(MlirOperation module) {
  rewrite_values(module, "gpu.subgroup_size gpu.subgroup_id gpu.num_subgroups gpu.global_id",
                 derive_id);
}
