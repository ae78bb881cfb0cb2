/* A launch of CUDA Tile IR. Its blocks are spread over threads, with their tiles on the stack. LLVM
 * vectorises the loops over elements, and products get the usual block of sums in registers. */
#include "ref/tune/tune.h"

#include "ir/tile.h"
#include "jit/jit.h"
#include "lower/lower.h"
#include "lower/runtime_names.h"

enum { MOST_STACK_BYTES = 512 << 10, MOST_SUMS = 16, MOST_PIECES = 4 };

static int64_t size_of(MlirValue matrices, int dim) {
  return mlirShapedTypeGetDimSize(type_of(matrices), dim);
}

/* A block of the product: `rows` of `pieces` vectors. Sizes are powers of two, so it tiles it. */
typedef struct {
  MlirValue left, right, sums;
  int rows, pieces, lanes;
  bool is_fused;
} product_t;

static MlirValue load_piece(builder_t *b, const product_t *p, MlirValue matrices, values_t at) {
  MlirType vector = vector_type(p->lanes, element_type(type_of(matrices)));
  return build_value(b, "vector.load", VALUES(matrices, at.items[0], at.items[1], at.items[2]),
                     vector, NO_ATTRS);
}

static void multiply_block(builder_t *b, const product_t *p, MlirValue batch, MlirValue top,
                           MlirValue first_column) {
  MlirValue rows[MOST_SUMS], columns[MOST_PIECES], sums[MOST_SUMS], right[MOST_PIECES];
  int count = p->rows * p->pieces;
  for (int i = 0; i < p->rows; i++) rows[i] = ix_plus(b, top, i);
  for (int j = 0; j < p->pieces; j++) columns[j] = ix_plus(b, first_column, (int64_t)j * p->lanes);
  for (int i = 0; i < count; i++)
    sums[i] = load_piece(b, p, p->sums, VALUES(batch, rows[i / p->pieces], columns[i % p->pieces]));
  loop_t term = ir_begin_for(b, ix(b, 0), ix(b, size_of(p->left, 2)), ix(b, 1), sums, count);
  ir_keep_loop_as_is(term.op);
  for (int j = 0; j < p->pieces; j++)
    right[j] = load_piece(b, p, p->right, VALUES(batch, term.index, columns[j]));
  for (int i = 0, at = 0; i < p->rows; i++) {
    MlirValue left =
        build_splat(b, build_load(b, p->left, VALUES(batch, rows[i], term.index)), p->lanes);
    for (int j = 0; j < p->pieces; j++, at++)
      sums[at] = nest_build_multiply_add(b, left, right[j], sums[at], p->is_fused);
  }
  ir_end_for(b, &term, sums);
  for (int i = 0; i < count; i++)
    build_op(b, "vector.store",
             VALUES(sums[i], p->sums, batch, rows[i / p->pieces], columns[i % p->pieces]), NO_TYPES,
             NO_ATTRS);
}

static void expand_product(MlirOperation generic, bool is_fused) {
  builder_t b = builder_before(generic);
  product_t p = {op_operand(generic, 0), op_operand(generic, 1), op_operand(generic, 2),
                 .is_fused = is_fused};
  int64_t height = size_of(p.sums, 1);
  int64_t width = size_of(p.sums, 2);
  bool has_32_registers = jit_vector_bytes() == 64;
  p.lanes = (int)min_i64(width, jit_vector_bytes() / type_bytes(element_type(type_of(p.sums))));
  p.pieces = (int)min_i64(width / p.lanes, has_32_registers ? MOST_PIECES : MOST_PIECES / 2);
  p.rows = (int)min_i64(height, (has_32_registers ? MOST_SUMS : MOST_SUMS / 2) / p.pieces);
  loop_t batch = begin_range(&b, ix(&b, 0), ix(&b, size_of(p.sums, 0)), 1);
  loop_t column = begin_range(&b, ix(&b, 0), ix(&b, width), (int64_t)p.pieces * p.lanes);
  loop_t row = begin_range(&b, ix(&b, 0), ix(&b, height), p.rows);
  ir_keep_loop_as_is(column.op);
  ir_keep_loop_as_is(row.op);
  multiply_block(&b, &p, batch.index, row.index, column.index);
  ir_end_for(&b, &row, NULL);
  ir_end_for(&b, &column, NULL);
  ir_end_for(&b, &batch, NULL);
  mlirOperationDestroy(generic);
}

/* Left alone, LLVM unrolls a row and vectorises the loop over rows, with gathers and scatters. */
static void vectorise_rows_only(MlirOperation sweep) {
  int rank = argument_count(op_body(sweep));
  if (rank < 2 || rank > LOCKSTEP_MAX_RANK || result_count(sweep)) return;
  builder_t b = builder_before(sweep);
  loop_t loops[LOCKSTEP_MAX_RANK];
  for (int d = 0; d < rank; d++) {
    loops[d] = ir_begin_for(&b, op_operand(sweep, d), op_operand(sweep, rank + d),
                            op_operand(sweep, 2 * rank + d), NULL, 0);
    if (d + 1 < rank) ir_keep_loop_as_is(loops[d].op);
    mlirValueReplaceAllUsesOfWith(block_argument(op_body(sweep), d), loops[d].index);
  }
  ir_move_body(&b, op_body(sweep));
  for (int d = rank; d-- > 0;) ir_end_for(&b, &loops[d], NULL);
  mlirOperationDestroy(sweep);
}

static void move_to_stack(const builder_t *b, MlirOperation alloc) {
  MlirValue buffer = op_result(alloc, 0);
  MlirValue fixed = build_entry_alloca(b, type_of(buffer));
  op_set_attr(defining_op(fixed), "alignment", int_attr(b, 64, jit_vector_bytes()));
  FOR_EACH_OP (op, mlirOperationGetBlock(alloc))
    if (op_is(op, "memref.dealloc") && same_value(op_operand(op, 0), buffer))
      mlirOperationDestroy(op);
  ir_replace_op(alloc, VALUES(fixed));
}

/* Moves the grid's body to the builder. */
static void take_block(builder_t *b, MlirOperation grid, MlirValue index) {
  int64_t room = MOST_STACK_BYTES;
  op_list_t allocations = ir_collect_ops(grid, "memref.alloc memref.alloca");
  LIST_EACH (alloc, allocations) {
    int64_t bytes = type_bytes(type_of(op_result(*alloc, 0)));
    bool is_variable = op_is(*alloc, "memref.alloca");
    if (op_parent(*alloc).ptr != grid.ptr || !bytes || (bytes > room && !is_variable)) continue;
    room -= bytes;
    move_to_stack(b, *alloc);
  }
  LIST_FREE(&allocations);
  mlirValueReplaceAllUsesOfWith(block_argument(op_body(grid), 0), index);
  ir_move_body(b, op_body(grid));
}

static void spread_blocks(MlirOperation grid, bool is_in_order) {
  enum { UPPER_BOUND = 1 };
  builder_t b = builder_before(grid);
  MlirValue count = op_operand(grid, UPPER_BOUND);
  if (is_in_order) {
    loop_t loop = begin_range(&b, ix(&b, 0), count, 1);
    take_block(&b, grid, loop.index);
    ir_end_for(&b, &loop, NULL);
  } else {
    tasks_t tasks = tasks_begin(&b, count);
    take_block(&b, grid, tasks.index);
    tasks_end(&b, &tasks);
  }
  mlirOperationDestroy(grid);
}

lockstep_status_t ref_lower_tile_blocks(const lockstep_source_t *source, MlirOperation *out_module,
                                        lockstep_error_t *error) {
  const lockstep_options_t *options = source->options;
  bool is_tracked = op_has_attr(source->module, TRACKED_MODULE_ATTR);
  bool is_tuned = options->opt_level > 0 && !is_tracked;
  lockstep_source_t prepared = *source;
  prepared.module = mlirOperationClone(source->module);
  op_list_t products = ir_collect_ops(prepared.module, "linalg.generic");
  LIST_EACH (product, products)
    if (is_tuned && op_has_attr(*product, TILE_PRODUCT_ATTR))
      expand_product(*product, options->fuse_fma);
  LIST_FREE(&products);
  op_list_t sweeps = ir_collect_ops(prepared.module, "scf.parallel");
  LIST_EACH (sweep, sweeps)
    if (is_tuned) vectorise_rows_only(*sweep);
  LIST_FREE(&sweeps);
  lockstep_status_t status = bufferize_source(&prepared, out_module, error);
  mlirOperationDestroy(prepared.module);
  TRY(status);

  /* The translation checks the kernel's accesses, and level 0 checks the translation's. */
  if (!options->opt_level) check_accesses(*out_module);
  MlirOperation grid = ir_find_tile_grid(*out_module); /* a grid of one block has been folded */
  if (grid.ptr)
    spread_blocks(grid, !is_tuned || options->find_faults || op_has_attr(grid, TILE_IN_ORDER_ATTR));
  status = ir_verify_op(*out_module, error);
  if (status != LOCKSTEP_OK) mlirOperationDestroy(*out_module);
  return status;
}
