/* Contractions and convolutions, as a packed matrix product after Goto and van de Geijn (2008).
 *
 * A tile of sums stays in registers, a panel of rows in the first-level cache, and a block of
 * columns in the second. Each side is evaluated into its panels, so casts, fused elementwise ops
 * and a convolution's windows cost nothing in the inner loop. The terms are never padded, and are
 * added to the output in order: blocking them only stores a sum and loads it again. */
#include "ref/tune/matmul.h"

#include "jit/jit.h"

enum {
  MOST_ROWS = 8, /* of a tile; each may need a register for its address */
  MOST_PIECES = 4,
  BLOCK_TERM_BYTES = 4096,
  BLOCK_VECTORS = 8192, /* of columns: half a second-level cache, which grows with the vectors */
  MOST_BLOCK_COLUMNS = 512,
  TASK_PRODUCTS = 1 << 18, /* less work than this does not pay for waking a thread */
};

typedef struct {
  MlirValue rows[MOST_ROWS]; /* one that stands there twice gets the same sums twice */
  MlirValue column;
  MlirValue sums[MOST_ROWS * MOST_PIECES];
} tile_t;

static int count_pieces(const matmul_t *m) { return m->panel[COLUMNS] / m->lanes; }
static int count_sums(const matmul_t *m) { return m->panel[ROWS] * count_pieces(m); }
static const output_t *output_of(const matmul_t *m) { return nest_anchor(m->nest)->outputs.items; }
static const access_t *output_access(const matmul_t *m) {
  return &m->nest->accesses.items[output_of(m)->access];
}

/* ---- A tile's sums, to and from the output ---- */

static MlirValue output_index(builder_t *b, const matmul_t *m, MlirValue row, MlirValue column) {
  point_t point = m->batch;
  nest_locate(b, m->nest, m->contraction->loops[ROWS], row, &point);
  nest_locate(b, m->nest, m->contraction->loops[COLUMNS], column, &point);
  return access_index(b, output_access(m), &point);
}

static bool has_dense_rows(const matmul_t *m) {
  return access_is_dense(m->nest, output_access(m), m->contraction->loops[COLUMNS]);
}

static MlirValue is_in_place(builder_t *b, const matmul_t *m, const tile_t *tile) {
  if (!has_dense_rows(m)) return build_bool(b, false);
  if (ir_is_constant(ix_divisible(b, m->size[COLUMNS], m->panel[COLUMNS]), 1))
    return build_bool(b, true);
  return build_cmpi(b, "sle", ix_plus(b, tile->column, m->panel[COLUMNS]), m->size[COLUMNS]);
}

/* A tile that cannot be loaded in place goes through the buffer `edge`. */
static void move_edge(builder_t *b, const matmul_t *m, const tile_t *tile, MlirValue edge,
                      bool to_output) {
  int lanes = has_dense_rows(m) ? m->lanes : 1;
  MlirValue width = ix_min(b, ix_sub(b, m->size[COLUMNS], tile->column), ix(b, m->panel[COLUMNS]));
  loop_t row = begin_range(b, ix(b, 0), ix(b, m->panel[ROWS]), 1);
  loop_t column = begin_range(b, ix(b, 0), width, lanes);
  ir_keep_loop_as_is(column.op);
  strip_t strip = strip_until(b, 0, lanes, column.index, width);
  MlirValue clamped = ref_nth_in_panel(b, m, ROWS, tile->rows[0], row.index);
  MlirValue outside = output_index(b, m, clamped, ix_add(b, tile->column, column.index));
  MlirValue inside = ix_add(b, ix_times(b, row.index, m->panel[COLUMNS]), column.index);
  MlirValue output = output_access(m)->flat;
  const strip_t whole = {.count = lanes};
  if (to_output)
    strip_store(b, strip_load(b, edge, inside, whole), output, outside, strip);
  else
    strip_store(b, strip_load(b, output, outside, strip), edge, inside, whole);
  ir_end_for(b, &column, NULL);
  ir_end_for(b, &row, NULL);
}

/* With a null `edge`, in place. */
static void move_sums(builder_t *b, const matmul_t *m, tile_t *tile, MlirValue edge, bool store) {
  MlirValue memory = edge.ptr ? edge : output_access(m)->flat;
  MlirValue *sum = tile->sums;
  for (int row = 0; row < m->panel[ROWS]; row++) {
    MlirValue index = edge.ptr ? ix(b, (int64_t)row * m->panel[COLUMNS])
                               : output_index(b, m, tile->rows[row], tile->column);
    for (int column = 0; column < m->panel[COLUMNS]; column += m->lanes, sum++)
      if (store)
        build_vector_store(b, *sum, memory, ix_plus(b, index, column), 0);
      else
        *sum = build_vector_load(b, memory, ix_plus(b, index, column), m->lanes, 0);
  }
}

static void load_sums(builder_t *b, const matmul_t *m, tile_t *tile, MlirValue edge) {
  branch_t branch = ir_begin_if(b, is_in_place(b, m, tile));
  move_sums(b, m, tile, NO_VALUE, false);
  ir_begin_else(b, &branch, (values_t){tile->sums, (size_t)count_sums(m)});
  move_edge(b, m, tile, edge, false);
  move_sums(b, m, tile, edge, false);
  ir_end_if(b, &branch, tile->sums, count_sums(m));
}

static void begin_sums(builder_t *b, const matmul_t *m, tile_t *tile, MlirValue edge) {
  MlirValue initial = output_of(m)->initial.uniform;
  if (!initial.ptr) {
    load_sums(b, m, tile, edge);
    return;
  }
  branch_t is_first = ir_begin_if(b, ix_equals(b, m->first_term, 0));
  initial = build_splat(b, initial, m->lanes);
  for (int i = 0; i < count_sums(m); i++) tile->sums[i] = initial;
  ir_begin_else(b, &is_first, (values_t){tile->sums, (size_t)count_sums(m)});
  load_sums(b, m, tile, edge);
  ir_end_if(b, &is_first, tile->sums, count_sums(m));
}

static void store_sums(builder_t *b, const matmul_t *m, tile_t *tile, MlirValue edge) {
  branch_t branch = ir_begin_if(b, is_in_place(b, m, tile));
  move_sums(b, m, tile, NO_VALUE, true);
  ir_begin_else(b, &branch, NO_VALUES);
  move_sums(b, m, tile, edge, true);
  move_edge(b, m, tile, edge, true);
  ir_end_if(b, &branch, NULL, 0);
}

/* ---- Multiplying ---- */

static MlirValue first_factor(builder_t *b, const matmul_t *m, const tile_t *tile, int row) {
  if (!ref_rows_in_place(m)) return ix_times(b, m->pitch, row);
  point_t point = m->batch;
  nest_locate(b, m->nest, m->contraction->loops[ROWS], tile->rows[row], &point);
  return ix_add(b, access_index(b, ref_rows_in_place(m), &point), m->first_term);
}

typedef enum { FUSE_NEVER, FUSE_IF_MODERATE, FUSE_ALWAYS } fusion_t;

/* An FMA changes no bit where the product is exact. One of two widened floats has few enough
 * digits, but bf16 has the range of f32, so its products may still overflow or underflow. */
static fusion_t choose_fusion(const contraction_t *contraction) {
  if (contraction->fused) return FUSE_ALWAYS;
  bool is_f32 = mlirTypeIsAF32(contraction->type);
  if (!jit_has_fma() || !(is_f32 || mlirTypeIsAF64(contraction->type))) return FUSE_NEVER;
  fusion_t fusion = FUSE_ALWAYS;
  for (int side = 0; side < 2; side++) {
    MlirOperation source = defining_op(contraction->sides[side]);
    if (!op_is(source, "arith.extf")) return FUSE_NEVER;
    if (is_f32 && !mlirTypeIsAF16(type_of(op_operand(source, 0)))) fusion = FUSE_IF_MODERATE;
  }
  return fusion;
}

/* Each term asks for one line of the next panel, from one row after another. */
static void prefetch_next_rows(builder_t *b, const matmul_t *m, MlirValue first, MlirValue term) {
  const access_t *rows = ref_rows_in_place(m);
  MlirValue row = ix_plus(b, ix_rem(b, term, ix(b, MOST_ROWS)), m->panel[ROWS]);
  MlirValue stride = rows->strides[last_loop(m->contraction->loops[ROWS])];
  ref_build_prefetch(b, rows->flat, ix_add(b, ix_add(b, first, term), ix_mul(b, row, stride)));
}

static void add_terms(builder_t *b, const matmul_t *m, tile_t *tile, MlirValue panel, bool fused) {
  MlirValue rows = ref_rows_in_place(m) ? ref_rows_in_place(m)->flat : m->packed[ROWS];
  MlirValue firsts[MOST_ROWS] = {0};
  for (int row = 0; row < m->panel[ROWS]; row++) firsts[row] = first_factor(b, m, tile, row);
  loop_t term = ir_begin_for(b, ix(b, 0), m->terms, ix(b, 1), tile->sums, count_sums(m));
  ir_keep_loop_as_is(term.op); /* unrolled, the sums spill */
  MlirValue index = ix_add(b, panel, ix_times(b, term.index, m->panel[COLUMNS]));
  if (ref_rows_in_place(m)) prefetch_next_rows(b, m, firsts[0], term.index);
  MlirValue right[MOST_PIECES];
  MlirValue *sum = tile->sums;
  for (int piece = 0; piece < count_pieces(m); piece++)
    right[piece] = build_vector_load(b, m->packed[COLUMNS],
                                     ix_plus(b, index, (int64_t)piece * m->lanes), m->lanes, 0);
  for (int row = 0; row < m->panel[ROWS]; row++) {
    MlirValue left = build_load(b, rows, VALUES(ix_add(b, firsts[row], term.index)));
    left = build_splat(b, left, m->lanes);
    for (int piece = 0; piece < count_pieces(m); piece++, sum++)
      *sum = nest_build_multiply_add(b, left, right[piece], *sum, fused);
  }
  ir_end_for(b, &term, tile->sums);
}

static void add_terms_fused_if(builder_t *b, const matmul_t *m, tile_t *tile, MlirValue panel,
                               MlirValue may_fuse) {
  if (ir_is_constant(may_fuse, 0) || ir_is_constant(may_fuse, 1)) {
    add_terms(b, m, tile, panel, ir_is_constant(may_fuse, 1));
    return;
  }
  tile_t fused = *tile;
  branch_t branch = ir_begin_if(b, may_fuse);
  add_terms(b, m, &fused, panel, true);
  ir_begin_else(b, &branch, (values_t){fused.sums, (size_t)count_sums(m)});
  add_terms(b, m, tile, panel, false);
  ir_end_if(b, &branch, tile->sums, count_sums(m));
}

static void multiply_block(builder_t *b, const matmul_t *m, const MlirValue *first,
                           const MlirValue *count, MlirValue edge) {
  panels_pack_columns(b, m, first[COLUMNS], count[COLUMNS]);
  fusion_t fusion = choose_fusion(m->contraction);
  MlirValue may_fuse = fusion == FUSE_IF_MODERATE ? ref_columns_are_moderate(b, m, count[COLUMNS])
                                                  : build_bool(b, fusion == FUSE_ALWAYS);
  loop_t top = begin_range(b, first[ROWS], ix_add(b, first[ROWS], count[ROWS]), m->panel[ROWS]);
  if (!ref_rows_in_place(m)) panels_pack_rows(b, m, top.index);
  if (fusion == FUSE_IF_MODERATE) may_fuse = build_and(b, may_fuse, ref_rows_are_moderate(b, m));
  tile_t tile = {0};
  for (int row = 0; row < m->panel[ROWS]; row++)
    tile.rows[row] = ref_nth_in_panel(b, m, ROWS, top.index, ix(b, row));
  loop_t column = begin_range(b, ix(b, 0), count[COLUMNS], m->panel[COLUMNS]);
  tile.column = ix_add(b, first[COLUMNS], column.index);
  begin_sums(b, m, &tile, edge);
  add_terms_fused_if(b, m, &tile, ix_mul(b, column.index, m->pitch), may_fuse);
  store_sums(b, m, &tile, edge);
  ir_end_for(b, &column, NULL);
  ir_end_for(b, &top, NULL);
}

/* ---- Sizes ---- */

/* The multiple of `unit`, up to `most`, that cuts `size` into the fewest and most even parts. */
static MlirValue even_part(builder_t *b, MlirValue size, MlirValue most, int64_t unit) {
  size = ix_max(b, size, ix(b, 1));
  MlirValue parts = ix_ceil_div(b, size, most);
  return ix_times(b, ix_ceil_div(b, size, ix_times(b, parts, unit)), unit);
}

static int even_panel(builder_t *b, MlirValue size, int64_t most, int64_t unit) {
  constant_int(even_part(b, size, ix(b, most), unit), &most);
  return (int)most;
}

/* The sums take three quarters of the registers. */
static void choose_tile(builder_t *b, matmul_t *m) {
  int registers = jit_vector_bytes() == 64 ? 32 : 16;
  m->lanes = (int)(jit_vector_bytes() / max_i64(type_bytes(m->contraction->type), 4));
  m->panel[COLUMNS] = even_panel(b, m->size[COLUMNS], (int64_t)registers / 8 * m->lanes, m->lanes);
  m->panel[ROWS] =
      even_panel(b, m->size[ROWS], min_i64(registers * 3 / 4 / count_pieces(m), MOST_ROWS), 1);
}

/* Cuts each output into rectangles, about as many in all as a multiple of the threads. Each packs
 * its own columns, so rows are cut only if there are too few blocks of those. */
static void choose_rectangle(builder_t *b, const matmul_t *m, MlirValue batches, MlirValue threads,
                             MlirValue *size) {
  MlirValue one = ix(b, 1);
  MlirValue columns = ix_max(b, m->size[COLUMNS], one);
  batches = ix_max(b, batches, one);
  MlirValue fitting = ix_div(b, ix(b, (int64_t)BLOCK_VECTORS * m->lanes), m->pitch);
  MlirValue across = ix_ceil_div(b, columns, ix_min(b, fitting, ix(b, MOST_BLOCK_COLUMNS)));
  MlirValue wanted = ix_mul(b, ix_ceil_div(b, ix_mul(b, across, batches), threads), threads);
  wanted = ix_max(b, ix_div(b, wanted, batches), across);
  size[COLUMNS] = ix_times(b, ix_ceil_div(b, columns, ix_times(b, wanted, m->panel[COLUMNS])),
                           m->panel[COLUMNS]);
  MlirValue strips = ix_mul(b, batches, ix_ceil_div(b, columns, size[COLUMNS]));
  MlirValue down = ix_ceil_div(b, threads, strips);
  MlirValue rows = ix_max(b, m->size[ROWS], one);
  size[ROWS] = ix_times(b, ix_ceil_div(b, rows, ix_times(b, down, m->panel[ROWS])), m->panel[ROWS]);
}

static void multiply_rectangle(builder_t *b, matmul_t *m, const MlirValue *first,
                               const MlirValue *count, MlirValue edge) {
  MlirValue terms = nest_size(b, m->nest, reduction_loops(m->nest));
  if (ir_is_constant(build_cmpi(b, "sle", terms, m->pitch), 1)) {
    m->first_term = ix(b, 0);
    m->terms = terms;
    multiply_block(b, m, first, count, edge);
    return;
  }
  /* With no terms, one block still stores the initial values. */
  loop_t block = ir_begin_for(b, ix(b, 0), ix_max(b, terms, ix(b, 1)), m->pitch, NULL, 0);
  m->first_term = block.index;
  m->terms = ix_min(b, ix_sub(b, terms, block.index), m->pitch);
  multiply_block(b, m, first, count, edge);
  ir_end_for(b, &block, NULL);
}

static MlirValue build_edge(builder_t *b, const matmul_t *m) {
  int64_t tile = (int64_t)m->panel[ROWS] * m->panel[COLUMNS];
  MlirType type = m->contraction->type;
  MlirValue edge =
      build_entry_alloca(b, memref_type_for(type, VALUES(ix(b, tile)), mlirAttributeGetNull()));
  build_vector_store(b, build_zero(b, vector_type(tile, type)), edge, ix(b, 0), 0);
  return edge;
}

/* The images of a convolution count among its columns, but their outputs may lie apart. Such loops
 * become batches, if enough columns remain. */
static contraction_t with_dense_columns(builder_t *b, const nest_t *nest,
                                        contraction_t contraction) {
  enum { LEAST_COLUMNS = 40 };
  const access_t *output = &nest->accesses.items[nest_anchor(nest)->outputs.items[0].access];
  loop_set_t columns = contraction.loops[COLUMNS];
  while (columns && !access_is_dense(nest, output, columns)) columns &= columns - 1;
  if (columns &&
      !ir_is_constant(ix_less(b, nest_size(b, nest, columns), ix(b, LEAST_COLUMNS)), 1)) {
    contraction.batch |= contraction.loops[COLUMNS] & ~columns;
    contraction.loops[COLUMNS] = columns;
  }
  return contraction;
}

void ref_emit_matmul(builder_t *b, const nest_t *nest, const contraction_t *matched) {
  const contraction_t adjusted = with_dense_columns(b, nest, *matched);
  const contraction_t *contraction = &adjusted;
  matmul_t m = {.nest = nest, .contraction = contraction};
  for (int side = 0; side < 2; side++) m.size[side] = nest_size(b, nest, contraction->loops[side]);
  choose_tile(b, &m);
  m.pitch = even_part(b, nest_size(b, nest, reduction_loops(nest)),
                      ix(b, BLOCK_TERM_BYTES / type_bytes(contraction->type)), m.lanes);
  MlirValue batches = nest_size(b, nest, contraction->batch);
  MlirValue threads =
      ref_count_useful_threads(b, nest_size(b, nest, all_loops(nest)), TASK_PRODUCTS);
  MlirValue size[2], parts[2], first[2], count[2];
  choose_rectangle(b, &m, batches, threads, size);
  for (int side = 0; side < 2; side++) parts[side] = ix_ceil_div(b, m.size[side], size[side]);

  MlirValue from = NO_VALUE, to = NO_VALUE;
  tasks_t tasks = ref_begin_shares(b, ix_mul(b, batches, ix_mul(b, parts[ROWS], parts[COLUMNS])),
                                   threads, &from, &to);
  panels_allocate(b, &m, size[COLUMNS]);
  MlirValue edge = build_edge(b, &m);
  loop_t rectangle = begin_range(b, from, to, 1);
  MlirValue rest = rectangle.index;
  for (int side = 0; side < 2; side++) {
    MlirValue divisor = ix_max(b, parts[side], ix(b, 1));
    first[side] = ix_mul(b, ix_rem(b, rest, divisor), size[side]);
    count[side] = ix_min(b, size[side], ix_sub(b, m.size[side], first[side]));
    rest = ix_div(b, rest, divisor);
  }
  nest_locate(b, nest, contraction->batch, rest, &m.batch);
  multiply_rectangle(b, &m, first, count, edge);
  ir_end_for(b, &rectangle, NULL);
  tasks_end(b, &tasks);
}
