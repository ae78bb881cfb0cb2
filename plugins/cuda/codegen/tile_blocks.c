/* A launch of CUDA Tile IR as a kernel, with a thread block for each tile block.
 *
 * Every thread computes all the scalars, and so takes the same branches. The threads share out each
 * loop over elements, between barriers. Tiles lie in shared memory while there is room, and then in
 * a scratch buffer. This is for checking: NVIDIA's own compiler is the one that makes them fast. */
#include "codegen/codegen.h"

#include "ir/tile.h"

enum {
  MOST_THREADS = 128,
  MOST_SHARED_BYTES = 47 << 10, /* static, and leaving room for padding */
  MOST_SCRATCH_BYTES = 256 << 20,
  TILE_ALIGNMENT = 16,
};

/* ---- Ops inside the loops ---- */

static void expand_product(MlirOperation generic) {
  builder_t b = builder_before(generic);
  MlirValue left = op_operand(generic, 0);
  MlirValue right = op_operand(generic, 1);
  MlirValue sums = op_operand(generic, 2);
  value_list_t sizes = build_sizes(&b, sums);
  MlirOperation loop = ir_begin_parallel(&b, VALUES_OF(sizes));
  LIST_FREE(&sizes);
  MlirValue batch = block_argument(b.block, 0);
  MlirValue row = block_argument(b.block, 1);
  MlirValue column = block_argument(b.block, 2);
  MlirValue sum = build_load(&b, sums, VALUES(batch, row, column));
  loop_t term = ir_begin_for(&b, ix(&b, 0), build_dim(&b, left, 2), ix(&b, 1), &sum, 1);
  MlirValue x = build_load(&b, left, VALUES(batch, row, term.index));
  sum = nest_build_multiply_add(&b, x, build_load(&b, right, VALUES(batch, term.index, column)),
                                sum, true);
  ir_end_for(&b, &term, &sum);
  build_store(&b, sum, sums, VALUES(batch, row, column));
  ir_end_parallel(&b, loop);
  mlirOperationDestroy(generic);
}

/* memref has no atomic load or store. */
static void make_atomic(MlirOperation op) {
  enum { MONOTONIC = 2, ACQUIRE = 4, RELEASE = 5 };
  builder_t b = builder_before(op);
  bool is_load = op_is(op, "memref.load");
  MlirValue memory = op_operand(op, !is_load);
  MlirValue index = op_operand(op, operand_count(op) - 1);
  MlirType type = element_type(type_of(memory));
  MlirType bits = int_type(&b, 8 * (int)type_bytes(type));
  MlirValue address = build_resize(&b, build_address(&b, memory, VALUES(index)), int_type(&b, 64));
  MlirValue pointer = build_cast(&b, "llvm.inttoptr", address, pointer_type(&b));
  const char *order = op_string_attr(op, TILE_ORDER_ATTR);
  int ordering = MONOTONIC;
  if (same_string(order, is_load ? "acquire" : "release")) ordering = is_load ? ACQUIRE : RELEASE;
  attrs_t attrs =
      ATTRS({"ordering", int_attr(&b, 64, ordering)}, {"syncscope", string_attr(&b, "device")},
            {"alignment", int_attr(&b, 64, type_bytes(type))});
  MlirType own_bits = int_type(&b, ir_bit_width(type));
  if (is_load) {
    MlirValue loaded = build_value(&b, "llvm.load", VALUES(pointer), bits, attrs);
    ir_replace_op(op, VALUES(build_bitcast(&b, build_resize(&b, loaded, own_bits), type)));
    return;
  }
  MlirValue stored = build_resize(&b, build_bitcast(&b, op_operand(op, 0), own_bits), bits);
  build_op(&b, "llvm.store", VALUES(stored, pointer), NO_TYPES, attrs);
  mlirOperationDestroy(op);
}

static void convert_print(MlirOperation call) {
  builder_t b = builder_before(call);
  MlirValue number = build_cast(&b, "arith.index_cast", op_operand(call, 0), int_type(&b, 64));
  if (ir_is_constant(op_operand(call, 1), 1))
    number = build_bitcast(&b, number, mlirF64TypeGet(b.context));
  build_op(&b, "gpu.printf", VALUES(number), NO_TYPES,
           ATTRS({"format", op_attr(call, TILE_TEXT_ATTR)}));
  mlirOperationDestroy(call);
}

static void convert_ops(MlirOperation grid) {
  op_list_t ops = ir_collect_ops(grid, "linalg.generic memref.load memref.store func.call");
  LIST_EACH (op, ops) {
    if (op_has_attr(*op, TILE_PRODUCT_ATTR))
      expand_product(*op);
    else if (op_has_attr(*op, TILE_ORDER_ATTR))
      make_atomic(*op);
    else if (same_string(op_string_attr(*op, "callee"), TILE_PRINT))
      convert_print(*op);
  }
  LIST_FREE(&ops);
}

/* ---- Loops over elements ---- */

static bool follows_barrier(MlirOperation loop) {
  bool follows = false;
  FOR_EACH_OP (op, mlirOperationGetBlock(loop)) {
    if (op.ptr == loop.ptr) break;
    if (!op_is_pure(op) && !op_is_check(op)) follows = op_is(op, "gpu.barrier");
  }
  return follows;
}

/* The barrier before it is for the scalars that threads may still be reading from tiles. */
static void share_out(MlirOperation loop, const launch_t *launch) {
  builder_t b = builder_before(loop);
  segment_t extents = op_segment(loop, 1);
  if (!follows_barrier(loop)) build_barrier(&b);
  MlirValue count = ix(&b, 1);
  for (int d = 0; d < extents.count; d++)
    count = ix_mul(&b, count, op_operand(loop, extents.first + d));
  loop_t each = begin_range(&b, launch->thread, count, launch->threads);
  MlirValue rest = each.index;
  for (int d = extents.count; d-- > 0;) {
    MlirValue extent = op_operand(loop, extents.first + d);
    mlirValueReplaceAllUsesOfWith(block_argument(op_body(loop), d),
                                  d ? ix_rem(&b, rest, extent) : rest);
    if (d) rest = ix_div(&b, rest, extent);
  }
  ir_move_body(&b, op_body(loop));
  ir_end_for(&b, &each, NULL);
  build_barrier(&b);
  mlirOperationDestroy(loop);
}

/* ---- Tiles ---- */

static int64_t bytes_of(MlirOperation alloc) {
  return round_up(type_bytes(type_of(op_result(alloc, 0))), TILE_ALIGNMENT);
}

static bool takes_shared(MlirOperation alloc, int64_t *room) {
  if (bytes_of(alloc) > *room) return false;
  *room -= bytes_of(alloc);
  return true;
}

static int64_t count_scratch_bytes(const op_list_t *tiles) {
  int64_t room = MOST_SHARED_BYTES, bytes = 0;
  LIST_EACH (tile, *tiles) bytes += takes_shared(*tile, &room) ? 0 : bytes_of(*tile);
  return bytes;
}

static void place_tiles(builder_t *b, const op_list_t *tiles, MlirValue scratch, MlirValue offset) {
  int64_t room = MOST_SHARED_BYTES;
  LIST_EACH (tile, *tiles) {
    MlirType type = type_of(op_result(*tile, 0));
    MlirValue buffer = NO_VALUE;
    if (takes_shared(*tile, &room)) {
      buffer = ir_add_workgroup_buffer(b, element_type(type), element_count(type));
      buffer = build_cast(b, "memref.memory_space_cast", buffer, type);
    } else {
      buffer = build_value(b, "memref.view", VALUES(scratch, offset), type, NO_ATTRS);
      offset = ix_plus(b, offset, bytes_of(*tile));
    }
    ir_replace_op(*tile, VALUES(buffer));
  }
}

static int count_threads(const op_list_t *tiles) {
  int64_t threads = WARP_SIZE;
  LIST_EACH (tile, *tiles) threads = max_i64(threads, element_count(type_of(op_result(*tile, 0))));
  return (int)round_up(min_i64(threads, MOST_THREADS), WARP_SIZE);
}

/* Blocks that need scratch memory go in waves, so that it is bounded. */
static void build_kernel(MlirOperation grid, const op_list_t *tiles, const op_list_t *loops) {
  builder_t b = builder_before(grid);
  MlirValue count = op_operand(grid, op_segment(grid, 1).first), scratch = NO_VALUE;
  int64_t bytes = count_scratch_bytes(tiles);
  int64_t most = bytes ? max_i64(MOST_SCRATCH_BYTES / bytes, 1) : INT32_MAX;
  if (bytes)
    scratch = build_alloc(&b, int_type(&b, 8),
                          VALUES(ix_times(&b, ix_min(&b, count, ix(&b, most)), bytes)));
  if (bytes) scratch = build_cast(&b, "memref.cast", scratch, ir_parse_type(&b, "memref<?xi8>"));
  loop_t wave = begin_range(&b, ix(&b, 0), count, most);
  MlirValue blocks = ix_min(&b, ix_sub(&b, count, wave.index), ix(&b, most));
  launch_t launch = kernel_begin(&b, "tile-blocks", blocks, count_threads(tiles));
  place_tiles(&b, tiles, scratch, ix_times(&b, launch.block, bytes));
  mlirValueReplaceAllUsesOfWith(block_argument(op_body(grid), 0),
                                ix_add(&b, wave.index, launch.block));
  ir_move_body(&b, op_body(grid));
  LIST_EACH (loop, *loops) share_out(*loop, &launch);
  MlirOperation check = ir_find_symbol(op_parent(b.table), CHECK_FUNCTION);
  builder_t beside = builder_before(launch.function);
  if (check.ptr) ir_insert_op(&beside, mlirOperationClone(check));
  kernel_end(&b, &launch);
  ir_end_for(&b, &wave, NULL);
  mlirOperationDestroy(grid);
}

void generate_tile_blocks(MlirOperation module) {
  ir_drop_tile_watch(module);
  MlirOperation grid = ir_find_tile_grid(module);
  if (!grid.ptr) return;
  convert_ops(grid);
  FOR_EACH_OP (op, op_body(grid))
    if (op_is(op, "memref.dealloc")) mlirOperationDestroy(op);
  op_list_t tiles = ir_collect_ops(grid, "memref.alloc");
  op_list_t loops = ir_collect_ops(grid, "scf.parallel");
  build_kernel(grid, &tiles, &loops);
  LIST_FREE(&tiles);
  LIST_FREE(&loops);
}
