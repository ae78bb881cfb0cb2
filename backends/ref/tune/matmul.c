/* Contractions and convolutions, as a packed matrix product in the manner of BLIS.
 *
 * Each side is evaluated once into panels that the inner loop reads in order, so casts, fused
 * elementwise ops and a convolution's windows cost nothing there. The terms are never padded, and
 * are added to the output in order: blocking them only stores a sum and loads it again. */
#include "ref/tune/tune.h"

#include "jit/jit.h"
#include "lower/runtime_names.h"

enum {
  PANEL_ROWS = 6, /* with 2 or 4 vectors of columns, the sums fill the registers */
  MOST_PIECES = 3,
  BLOCK_TERM_BYTES = 1024,      /* a panel of columns stays near the first-level cache */
  BLOCK_ROWS = 24 * PANEL_ROWS, /* a block of rows in the second */
  BLOCK_COLUMNS = 1024,         /* and a block of columns in the third */
  TASK_PRODUCTS = 1 << 18,      /* less work than this does not pay for waking a thread */
  FEW_COLUMNS = 256,            /* these use a row too seldom to pay for packing it */
};
enum { ROWS, COLUMNS };

typedef struct {
  const nest_t *nest;
  const contraction_t *contraction;
  const access_t *output;
  int panel[2], lanes;
  /* A tile's row is `pieces` vectors of `width` sums, a power of two: between blocks, LLVM takes
   * any other vector apart into scalars. */
  int pieces, width;
  MlirValue size[2], packed[2], edge; /* `edge` holds a tile that cannot be loaded in place */
  point_t batch;
  MlirValue first_term, terms; /* of the block in hand */
  int64_t run; /* 0 if the rows are packed; else they are read where they lie, this many at once */
} matmul_t;

static MlirValue evaluate_side(builder_t *b, const matmul_t *m, int side, const point_t *point,
                               lanes_t lanes) {
  const member_t *member = nest_anchor(m->nest);
  map_t values = {0};
  LIST_EACH (input, member->inputs)
    if (side_uses(m->contraction, side, input))
      bind_value(&values, input->inner, read_input(b, m->nest, input, point, lanes));
  evaluate_lanes(b, op_body(member->op), &values, lanes.count);
  MlirValue value = in_all_lanes(b, bound_value(&values, m->contraction->sides[side]), lanes.count);
  map_free(&values);
  return value;
}

static bool is_contiguous_side(const matmul_t *m, int side) {
  loop_set_t loops = m->contraction->loops[side];
  bool contiguous = __builtin_popcount(loops) == 1 && can_vectorize(m->nest) && m->panel[side] > 1;
  LIST_EACH (input, nest_anchor(m->nest)->inputs) {
    if (input->uniform.ptr || !side_uses(m->contraction, side, input)) continue;
    const access_t *access = &m->nest->accesses.items[input->access];
    contiguous &=
        !access_moves(access, last_loop(loops)) || access_is_contiguous(access, last_loop(loops));
  }
  return contiguous;
}

static loop_t begin_terms(builder_t *b, const matmul_t *m, point_t *point) {
  loop_t term = begin_range(b, ix(b, 0), m->terms, 1);
  nest_locate(b, m->nest, reduction_loops(m->nest), ix_add(b, m->first_term, term.index), point);
  keep_loop_as_is(term.op);
  return term;
}

/* Where `offset`, the start of a panel, has its term. */
static MlirValue packed_index(builder_t *b, const matmul_t *m, int side, MlirValue offset,
                              MlirValue term) {
  return ix_add(b, ix_mul(b, offset, m->terms), ix_times(b, term, m->panel[side]));
}

static void pack_along_memory(builder_t *b, const matmul_t *m, int side, MlirValue first,
                              MlirValue count) {
  lanes_t lanes = {last_loop(m->contraction->loops[side]), m->panel[side]};
  point_t point = m->batch;
  loop_t term = begin_terms(b, m, &point), panel = begin_range(b, ix(b, 0), count, lanes.count);
  keep_loop_as_is(panel.op);
  point.at[lanes.loop] = ix_add(b, first, panel.index);
  build_vector_store(b, evaluate_side(b, m, side, &point, lanes), m->packed[side],
                     packed_index(b, m, side, panel.index, term.index), 0);
  end_for(b, &panel, NULL);
  end_for(b, &term, NULL);
}

/* Past the end, a panel repeats the last row or column; what comes of that is never stored. */
static void pack_across_memory(builder_t *b, const matmul_t *m, int side, MlirValue first,
                               MlirValue from, MlirValue count) {
  enum { MOST = 8 };
  int group = m->panel[side] % MOST
                  ? (int)min_i64(m->panel[side], m->panel[side] > MOST ? m->lanes : MOST)
                  : MOST;
  loop_t start = begin_range(
      b, from, ix_times(b, ix_ceil_div(b, count, ix(b, m->panel[side])), m->panel[side]), group);
  MlirValue within = ix_rem(b, start.index, ix(b, m->panel[side])), last = ix_plus(b, count, -1);
  point_t points[MOST], at_term = {0};
  for (int i = 0; i < group; i++) {
    points[i] = m->batch;
    nest_locate(b, m->nest, m->contraction->loops[side],
                ix_add(b, first, ix_min(b, ix_plus(b, start.index, i), last)), &points[i]);
  }
  loop_t term = begin_terms(b, m, &at_term);
  MlirValue target =
      ix_add(b, packed_index(b, m, side, ix_sub(b, start.index, within), term.index), within);
  for (int i = 0; i < group; i++) {
    for (int loop = m->nest->parallel_rank; loop < m->nest->rank; loop++)
      points[i].at[loop] = at_term.at[loop];
    build_store(b, evaluate_side(b, m, side, &points[i], (lanes_t){0, 1}), m->packed[side],
                VALUES(ix_plus(b, target, i)));
  }
  end_for(b, &term, NULL);
  end_for(b, &start, NULL);
}

static void pack(builder_t *b, const matmul_t *m, int side, MlirValue first, MlirValue count) {
  MlirValue done = ix(b, 0);
  if (is_contiguous_side(m, side)) {
    done = ix_sub(b, count, ix_rem(b, count, ix(b, m->panel[side])));
    pack_along_memory(b, m, side, first, done);
    if (is_constant(ix_divisible(b, m->size[side], m->panel[side]), 1)) return;
  }
  pack_across_memory(b, m, side, first, done, count);
}

static MlirValue output_index(builder_t *b, const matmul_t *m, MlirValue row, MlirValue column) {
  point_t point = m->batch;
  nest_locate(b, m->nest, m->contraction->loops[ROWS], row, &point);
  nest_locate(b, m->nest, m->contraction->loops[COLUMNS], column, &point);
  return access_index(b, m->output, &point);
}

static void move_edge(builder_t *b, const matmul_t *m, const MlirValue *corner, bool to_output) {
  loop_t loops[2];
  for (int side = 0; side < 2; side++) {
    loops[side] = begin_range(
        b, ix(b, 0), ix_min(b, ix_sub(b, m->size[side], corner[side]), ix(b, m->panel[side])), 1);
    keep_loop_as_is(loops[side].op);
  }
  MlirValue outside = output_index(b, m, ix_add(b, corner[ROWS], loops[ROWS].index),
                                   ix_add(b, corner[COLUMNS], loops[COLUMNS].index));
  MlirValue inside =
      ix_add(b, ix_times(b, loops[ROWS].index, m->panel[COLUMNS]), loops[COLUMNS].index);
  if (to_output)
    build_store(b, build_load(b, m->edge, VALUES(inside)), m->output->flat, VALUES(outside));
  else
    build_store(b, build_load(b, m->output->flat, VALUES(outside)), m->edge, VALUES(inside));
  end_for(b, &loops[COLUMNS], NULL);
  end_for(b, &loops[ROWS], NULL);
}

static MlirValue tile_is_in_place(builder_t *b, const matmul_t *m, const MlirValue *corner) {
  MlirValue whole =
      build_bool(b, access_is_dense(m->nest, m->output, m->contraction->loops[COLUMNS]));
  for (int side = 0; side < 2; side++)
    if (!is_constant(ix_divisible(b, m->size[side], m->panel[side]), 1))
      whole = build_and(
          b, whole, build_cmpi(b, "sle", ix_plus(b, corner[side], m->panel[side]), m->size[side]));
  return whole;
}

static void move_sums(builder_t *b, const matmul_t *m, const MlirValue *corner, MlirValue *sums,
                      bool in_place, bool store) {
  MlirValue memory = in_place ? m->output->flat : m->edge;
  for (int row = 0; row < m->panel[ROWS]; row++) {
    MlirValue index = in_place ? output_index(b, m, ix_plus(b, corner[ROWS], row), corner[COLUMNS])
                               : ix(b, (int64_t)row * m->panel[COLUMNS]);
    for (int column = 0; column < m->panel[COLUMNS]; column += m->width, sums++)
      if (store)
        build_vector_store(b, *sums, memory, ix_plus(b, index, column), 0);
      else
        *sums = build_vector_load(b, memory, ix_plus(b, index, column), m->width, 0);
  }
}

static int count_sums(const matmul_t *m) { return m->panel[ROWS] * m->pieces; }

static void load_columns(builder_t *b, const matmul_t *m, MlirValue offset, MlirValue term,
                         MlirValue *right) {
  MlirValue index = packed_index(b, m, COLUMNS, offset, term);
  for (int column = 0; column < m->panel[COLUMNS]; column += m->width)
    *right++ = build_vector_load(b, m->packed[COLUMNS], ix_plus(b, index, column), m->width, 0);
}

static void add_products(builder_t *b, const matmul_t *m, int row, MlirValue left,
                         const MlirValue *right, MlirValue *sums) {
  left = build_splat(b, left, m->width);
  for (int piece = 0, i = row * m->pieces; piece < m->pieces; piece++, i++)
    sums[i] = build_multiply_add(b, left, right[piece], sums[i], m->contraction->fused);
}

static void add_packed_terms(builder_t *b, const matmul_t *m, const MlirValue *offset,
                             MlirValue *sums) {
  loop_t term = begin_for(b, ix(b, 0), m->terms, ix(b, 1), sums, count_sums(m));
  keep_loop_as_is(term.op); /* unrolled, the sums spill */
  MlirValue left = packed_index(b, m, ROWS, offset[ROWS], term.index), right[MOST_PIECES];
  load_columns(b, m, offset[COLUMNS], term.index, right);
  for (int row = 0; row < m->panel[ROWS]; row++)
    add_products(b, m, row, build_load(b, m->packed[ROWS], VALUES(ix_plus(b, left, row))), right,
                 sums);
  end_for(b, &term, sums);
}

static void add_runs_of_terms(builder_t *b, const matmul_t *m, MlirValue top, MlirValue offset,
                              MlirValue *sums) {
  int rows = m->panel[ROWS], inner = m->nest->rank - 1;
  point_t points[PANEL_ROWS];
  for (int row = 0; row < rows; row++) {
    points[row] = m->batch;
    nest_locate(b, m->nest, m->contraction->loops[ROWS],
                ix_min(b, ix_plus(b, top, row), ix_plus(b, m->size[ROWS], -1)), &points[row]);
  }
  loop_t run = begin_for(b, ix(b, 0), m->terms, ix(b, m->run), sums, count_sums(m));
  keep_loop_as_is(run.op);
  for (int row = 0; row < rows; row++)
    nest_locate(b, m->nest, reduction_loops(m->nest), ix_add(b, m->first_term, run.index),
                &points[row]);
  loop_t term = begin_for(b, ix(b, 0), ix_min(b, ix_sub(b, m->terms, run.index), ix(b, m->run)),
                          ix(b, 1), sums, count_sums(m));
  keep_loop_as_is(term.op);
  MlirValue right[MOST_PIECES];
  load_columns(b, m, offset, ix_add(b, run.index, term.index), right);
  for (int row = 0; row < rows; row++) {
    points[row].at[inner] = ix_add(b, points[row].at[inner], term.index);
    add_products(b, m, row, evaluate_side(b, m, ROWS, &points[row], (lanes_t){0, 1}), right, sums);
  }
  end_for(b, &term, sums);
  end_for(b, &run, sums);
}

static void multiply_tile(builder_t *b, const matmul_t *m, const MlirValue *corner,
                          const MlirValue *offset) {
  MlirValue sums[PANEL_ROWS * MOST_PIECES], in_place = tile_is_in_place(b, m, corner);
  branch_t branch = begin_if(b, in_place);
  move_sums(b, m, corner, sums, true, false);
  begin_else(b, &branch, (values_t){sums, (size_t)count_sums(m)});
  move_edge(b, m, corner, false);
  move_sums(b, m, corner, sums, false, false);
  end_if(b, &branch, sums, count_sums(m));

  if (m->run)
    add_runs_of_terms(b, m, corner[ROWS], offset[COLUMNS], sums);
  else
    add_packed_terms(b, m, offset, sums);

  branch = begin_if(b, in_place);
  move_sums(b, m, corner, sums, true, true);
  begin_else(b, &branch, NO_VALUES);
  move_sums(b, m, corner, sums, false, true);
  move_edge(b, m, corner, true);
  end_if(b, &branch, NULL, 0);
}

static void multiply_block(builder_t *b, matmul_t *m, const MlirValue *first,
                           const MlirValue *count) {
  pack(b, m, COLUMNS, first[COLUMNS], count[COLUMNS]);
  int block_rows = BLOCK_ROWS / PANEL_ROWS * m->panel[ROWS];
  loop_t block = begin_range(b, ix(b, 0), count[ROWS], block_rows);
  MlirValue top = ix_add(b, first[ROWS], block.index);
  MlirValue height = ix_min(b, ix_sub(b, count[ROWS], block.index), ix(b, block_rows));
  if (!m->run) pack(b, m, ROWS, top, height);
  loop_t column = begin_range(b, ix(b, 0), count[COLUMNS], m->panel[COLUMNS]);
  loop_t row = begin_range(b, ix(b, 0), height, m->panel[ROWS]);
  MlirValue corner[] = {ix_add(b, top, row.index), ix_add(b, first[COLUMNS], column.index)};
  multiply_tile(b, m, corner, (MlirValue[]){row.index, column.index});
  end_for(b, &row, NULL);
  end_for(b, &column, NULL);
  end_for(b, &block, NULL);
}

static MlirValue share_of(builder_t *b, const matmul_t *m, int side, MlirValue parts) {
  MlirValue panels = ix_ceil_div(b, ix_max(b, m->size[side], ix(b, 1)), ix(b, m->panel[side]));
  return ix_times(b, ix_ceil_div(b, panels, ix_max(b, parts, ix(b, 1))), m->panel[side]);
}

/* Cuts the output into about as many rectangles as there are threads. Each packs its own sides, so
 * few and square ones are best, as long as they come out even. */
static void choose_task_size(builder_t *b, const matmul_t *m, MlirValue batches, MlirValue terms,
                             MlirValue *size) {
  MlirValue one = ix(b, 1), area = ix_mul(b, m->size[ROWS], m->size[COLUMNS]);
  MlirValue threads =
      ix_max(b, ix_div(b, ix_mul(b, ix_mul(b, area, batches), terms), ix(b, TASK_PRODUCTS)), one);
  if (!is_constant(threads, 1))
    threads = ix_min(b, threads,
                     op_result(build_call(b, RUNTIME_THREADS, NO_VALUES, TYPES(index_type(b))), 0));
  batches = ix_max(b, batches, one);
  MlirValue wanted = ix_ceil_div(b, threads, batches);
  MlirValue across = ix_ceil_div(b, m->size[COLUMNS], ix(b, BLOCK_COLUMNS));
  MlirValue by_rows_alone = ix_max(b, ix_div(b, m->size[ROWS], ix(b, BLOCK_ROWS)), one);
  across = ix_max(b, across, ix_ceil_div(b, wanted, by_rows_alone));
  size[COLUMNS] = share_of(b, m, COLUMNS, across);
  MlirValue strips =
      ix_mul(b, batches, ix_max(b, ix_ceil_div(b, m->size[COLUMNS], size[COLUMNS]), one));
  MlirValue down = ix_ceil_div(b, threads, strips);
  MlirValue even = ix_equals(b, ix_rem(b, ix_mul(b, strips, down), threads), 0);
  size[ROWS] = share_of(
      b, m, ROWS, build_select(b, even, down, ix_ceil_div(b, ix_times(b, threads, 4), strips)));
}

/* How many terms of a row lie side by side, if they can be multiplied as they are; or else 0. */
static int64_t run_of_terms(const matmul_t *m, int64_t block) {
  enum { LEAST = 16 };
  const nest_t *nest = m->nest;
  int inner = nest->rank - 1;
  bool lie_ready = false;
  LIST_EACH (input, nest_anchor(nest)->inputs)
    lie_ready |= same_value(input->inner, m->contraction->sides[ROWS]) && !input->uniform.ptr &&
                 access_is_contiguous(&nest->accesses.items[input->access], inner);
  if (!lie_ready) return 0;
  if (inner == nest->parallel_rank) return block;
  int64_t run = 0;
  return constant_int(nest->extents[inner], &run) && run >= LEAST && run <= 4 * block ? run : 0;
}

void emit_matmul(builder_t *b, const nest_t *nest, const contraction_t *contraction) {
  int64_t bytes = type_bytes(contraction->type), rows = INT32_MAX, columns = INT32_MAX;
  matmul_t m = {.nest = nest,
                .contraction = contraction,
                .lanes = (int)(jit_vector_bytes() / max_i64(bytes, 4)),
                .output = &nest->accesses.items[nest_anchor(nest)->outputs.items[0].access]};
  for (int side = 0; side < 2; side++) m.size[side] = nest_size(b, nest, contraction->loops[side]);
  constant_int(m.size[ROWS], &rows);
  constant_int(m.size[COLUMNS], &columns);
  m.panel[ROWS] = (int)min_i64(PANEL_ROWS, max_i64(rows, 1));
  m.panel[COLUMNS] = (int)min_i64((int64_t)(jit_vector_bytes() == 64 ? 4 : 2) * m.lanes,
                                  round_up(max_i64(columns, 1), m.lanes));
  m.width = m.panel[COLUMNS] & -m.panel[COLUMNS];
  m.pieces = m.panel[COLUMNS] / m.width;

  MlirValue batches = nest_size(b, nest, contraction->batch),
            terms = nest_size(b, nest, reduction_loops(nest));
  MlirValue share[2], parts[2], first[2], count[2];
  choose_task_size(b, &m, batches, terms, share);
  for (int side = 0; side < 2; side++) parts[side] = ix_ceil_div(b, m.size[side], share[side]);
  tasks_t tasks = begin_tasks(b, ix_mul(b, batches, ix_mul(b, parts[ROWS], parts[COLUMNS])));
  MlirValue rest = tasks.index;
  for (int side = 0; side < 2; side++) {
    MlirValue divisor = ix_max(b, parts[side], ix(b, 1));
    first[side] = ix_mul(b, ix_rem(b, rest, divisor), share[side]);
    count[side] = ix_min(b, share[side], ix_sub(b, m.size[side], first[side]));
    rest = ix_div(b, rest, divisor);
  }
  nest_locate(b, nest, contraction->batch, rest, &m.batch);

  int64_t most_terms = BLOCK_TERM_BYTES / bytes;
  m.run = columns <= FEW_COLUMNS ? run_of_terms(&m, most_terms) : 0;
  if (m.run) most_terms = max_i64(most_terms / m.run, 1) * m.run;
  MlirValue block_terms = ix_max(b, ix_min(b, terms, ix(b, most_terms)), ix(b, 1));
  if (!m.run)
    m.packed[ROWS] =
        build_alloc(b, contraction->type, VALUES(ix_times(b, block_terms, BLOCK_ROWS)));
  m.packed[COLUMNS] =
      build_alloc(b, contraction->type, VALUES(ix_mul(b, block_terms, share[COLUMNS])));
  int64_t tile = (int64_t)m.panel[ROWS] * m.panel[COLUMNS];
  m.edge = build_entry_alloca(
      b, memref_type_for(contraction->type, VALUES(ix(b, tile)), mlirAttributeGetNull()));
  build_vector_store(b, build_zero(b, vector_type(tile, contraction->type)), m.edge, ix(b, 0), 0);
  loop_t block = begin_for(b, ix(b, 0), terms, block_terms, NULL, 0);
  m.first_term = block.index;
  m.terms = ix_min(b, ix_sub(b, terms, block.index), block_terms);
  multiply_block(b, &m, first, count);
  end_for(b, &block, NULL);
  end_tasks(b, &tasks);
}
