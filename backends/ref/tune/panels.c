/* Evaluates the two sides of a contraction into panels. Vectors go along whichever loop lies
 * contiguous in memory, and the panel is transposed afterwards if that is the wrong one. */
#include "ref/tune/matmul.h"

#include "support/floats.h"

enum { LINES_AHEAD = 4 };

static MlirValue evaluate_side(builder_t *b, const matmul_t *m, int side, const point_t *point,
                               strip_t strip) {
  const member_t *member = nest_anchor(m->nest);
  map_t values = {0};
  LIST_EACH (input, member->inputs)
    if (side_uses(m->contraction, side, input))
      bind_value(&values, input->inner, ref_read_input(b, m->nest, input, point, strip));
  lanes_evaluate(b, op_body(member->op), &values, strip.count);
  MlirValue value =
      ref_in_all_lanes(b, bound_value(&values, m->contraction->sides[side]), strip.count);
  map_free(&values);
  return value;
}

/* The processor's own prefetcher does not follow short lines that lie far apart. */
static void prefetch_side(builder_t *b, const matmul_t *m, int side, const point_t *point,
                          int across, int lines) {
  LIST_EACH (input, nest_anchor(m->nest)->inputs) {
    if (input->uniform.ptr || !side_uses(m->contraction, side, input)) continue;
    const access_t *access = &m->nest->accesses.items[input->access];
    if (access->memref.ptr && access_moves(access, across))
      ref_build_prefetch(
          b, access->flat,
          ix_add(b, access_index(b, access, point), ix_times(b, access->strides[across], lines)));
  }
}

/* Whether whole vectors of the side can be read along the loop. */
static bool lies_along(const matmul_t *m, int side, int loop) {
  enum { LEAST_LENGTH = 4 };
  int64_t length = INT64_MAX;
  constant_int(m->nest->extents[loop], &length);
  bool lies = can_run_idle(m->nest) && length >= LEAST_LENGTH;
  LIST_EACH (input, nest_anchor(m->nest)->inputs)
    if (!input->uniform.ptr && side_uses(m->contraction, side, input))
      lies &= !ref_reads_lane_by_lane(&m->nest->accesses.items[input->access], loop);
  return lies;
}

const access_t *ref_rows_in_place(const matmul_t *m) {
  LIST_EACH (input, nest_anchor(m->nest)->inputs) {
    if (input->uniform.ptr || !same_value(input->inner, m->contraction->sides[ROWS])) continue;
    const access_t *access = &m->nest->accesses.items[input->access];
    if (access_is_dense(m->nest, access, reduction_loops(m->nest))) return access;
  }
  return NULL;
}

static bool transposes_columns(const matmul_t *m) {
  return !lies_along(m, COLUMNS, last_loop(m->contraction->loops[COLUMNS])) &&
         lies_along(m, COLUMNS, m->nest->rank - 1);
}

/* Columns that are to be transposed pass through the panel of rows. */
void panels_allocate(builder_t *b, matmul_t *m, MlirValue columns) {
  int64_t rows = ref_rows_in_place(m) ? 0 : m->panel[ROWS];
  if (transposes_columns(m)) rows = max_i64(rows, m->lanes);
  if (rows)
    m->packed[ROWS] = build_alloc(b, m->contraction->type, VALUES(ix_times(b, m->pitch, rows)));
  m->packed[COLUMNS] = build_alloc(b, m->contraction->type, VALUES(ix_mul(b, m->pitch, columns)));
}

/* ---- Walking a range of several loops, in strips of the last ---- */

typedef struct {
  loop_t line, step; /* a line is one pass of the last loop; null if there are no other loops */
  strip_t strip;
  MlirValue position; /* of the strip, from the start of the range */
} walk_t;

/* Sets the point's coordinates in `loops`. No strip crosses a multiple of `lanes` positions. */
static walk_t begin_walk(builder_t *b, const nest_t *nest, loop_set_t loops, MlirValue first,
                         MlirValue count, int lanes, point_t *point) {
  int inner = last_loop(loops);
  walk_t walk = {0};
  MlirValue from = ix(b, 0), to = count, line_start = ix_sub(b, from, first);
  if (loops != loop_bit(inner)) {
    MlirValue length = ix_max(b, nest->extents[inner], ix(b, 1));
    walk.line = begin_range(b, ix_div(b, first, length),
                            ix_ceil_div(b, ix_add(b, first, count), length), 1);
    nest_locate(b, nest, loops & ~loop_bit(inner), walk.line.index, point);
    line_start = ix_sub(b, ix_mul(b, walk.line.index, length), first);
    from = ix_max(b, line_start, ix(b, 0));
    to = ix_min(b, ix_add(b, line_start, length), count);
  }
  walk.step = begin_range(b, ix_sub(b, from, ix_rem(b, from, ix(b, lanes))), to, lanes);
  ir_keep_loop_as_is(walk.step.op);
  walk.position = walk.line.op.ptr ? ix_max(b, walk.step.index, from) : walk.step.index;
  walk.strip = strip_until(b, inner, lanes, walk.position,
                           ix_min(b, to, ix_plus(b, walk.step.index, lanes)));
  /* Blocks and panels begin at whole vectors. */
  if (ir_is_constant(ix_divisible(b, nest->extents[inner], lanes), 1)) walk.strip.active = NO_VALUE;
  point->at[inner] = ix_sub(b, walk.position, line_start);
  return walk;
}

static void end_walk(builder_t *b, const walk_t *walk) {
  ir_end_for(b, &walk->step, NULL);
  if (walk->line.op.ptr) ir_end_for(b, &walk->line, NULL);
}

static loop_t begin_terms(builder_t *b, const matmul_t *m, point_t *point) {
  loop_t term = begin_range(b, ix(b, 0), m->terms, 1);
  nest_locate(b, m->nest, reduction_loops(m->nest), ix_add(b, m->first_term, term.index), point);
  ir_keep_loop_as_is(term.op);
  return term;
}

/* Not a minimum, which LLVM would work out again in the innermost loop. */
MlirValue ref_nth_in_panel(builder_t *b, const matmul_t *m, int side, MlirValue first,
                           MlirValue n) {
  MlirValue nth = ix_add(b, first, n);
  if (ir_is_constant(n, 0) || ir_is_constant(ix_divisible(b, m->size[side], m->panel[side]), 1))
    return nth;
  return build_select(b, ix_less(b, nth, m->size[side]), nth, first);
}

/* Puts the terms of `count` rows or columns into the panel of rows. */
static void pack_along_terms(builder_t *b, const matmul_t *m, int side, MlirValue first,
                             int count) {
  point_t point = m->batch;
  loop_t line = begin_range(b, ix(b, 0), ix(b, count), 1);
  nest_locate(b, m->nest, m->contraction->loops[side],
              ref_nth_in_panel(b, m, side, first, line.index), &point);
  walk_t walk =
      begin_walk(b, m->nest, reduction_loops(m->nest), m->first_term, m->terms, m->lanes, &point);
  prefetch_side(b, m, side, &point, last_loop(m->contraction->loops[side]),
                side == ROWS ? count : LINES_AHEAD);
  strip_store(b, evaluate_side(b, m, side, &point, walk.strip), m->packed[ROWS],
              ix_add(b, ix_mul(b, line.index, m->pitch), walk.position), walk.strip);
  end_walk(b, &walk);
  ir_end_for(b, &line, NULL);
}

void panels_pack_rows(builder_t *b, const matmul_t *m, MlirValue top) {
  if (lies_along(m, ROWS, m->nest->rank - 1)) {
    pack_along_terms(b, m, ROWS, top, m->panel[ROWS]);
    return;
  }
  point_t point = m->batch;
  loop_t term = begin_terms(b, m, &point);
  for (int row = 0; row < m->panel[ROWS]; row++) {
    nest_locate(b, m->nest, m->contraction->loops[ROWS],
                ref_nth_in_panel(b, m, ROWS, top, ix(b, row)), &point);
    build_store(b, evaluate_side(b, m, ROWS, &point, (strip_t){.count = 1}), m->packed[ROWS],
                VALUES(ix_add(b, ix_times(b, m->pitch, row), term.index)));
  }
  ir_end_for(b, &term, NULL);
}

/* ---- Columns ---- */

static MlirValue column_index(builder_t *b, const matmul_t *m, MlirValue column, MlirValue term) {
  MlirValue within = ix_rem(b, column, ix(b, m->panel[COLUMNS]));
  MlirValue panel = ix_mul(b, ix_sub(b, column, within), m->pitch);
  return ix_add(b, ix_add(b, panel, within), ix_times(b, term, m->panel[COLUMNS]));
}

static void pack_transposed(builder_t *b, const matmul_t *m, MlirValue left, MlirValue count) {
  loop_t column = begin_range(b, ix(b, 0), count, m->lanes);
  pack_along_terms(b, m, COLUMNS, ix_add(b, left, column.index), m->lanes);
  loop_t term = begin_range(b, ix(b, 0), m->terms, m->lanes);
  ir_keep_loop_as_is(term.op);
  MlirValue square[MOST_SQUARE_LANES], first = column_index(b, m, column.index, term.index);
  for (int i = 0; i < m->lanes; i++)
    square[i] = build_vector_load(b, m->packed[ROWS],
                                  ix_add(b, ix_times(b, m->pitch, i), term.index), m->lanes, 0);
  ref_transpose_square(b, square, m->lanes);
  for (int i = 0; i < m->lanes; i++)
    build_vector_store(b, square[i], m->packed[COLUMNS],
                       ix_plus(b, first, (int64_t)i * m->panel[COLUMNS]), 0);
  ir_end_for(b, &term, NULL);
  ir_end_for(b, &column, NULL);
}

/* What is left in memory could be subnormal, and slow to multiply. */
static void clear_last_panel(builder_t *b, const matmul_t *m, MlirValue count) {
  MlirValue rest = ix_rem(b, count, ix(b, m->panel[COLUMNS]));
  branch_t is_partial = ir_begin_if(b, build_not(b, ix_equals(b, rest, 0)));
  MlirValue first = ix_mul(b, ix_sub(b, count, rest), m->pitch);
  loop_t at =
      begin_range(b, first, ix_add(b, first, ix_times(b, m->terms, m->panel[COLUMNS])), m->lanes);
  ir_keep_loop_as_is(at.op);
  build_vector_store(b, build_zero(b, vector_type(m->lanes, m->contraction->type)),
                     m->packed[COLUMNS], at.index, 0);
  ir_end_for(b, &at, NULL);
  ir_end_if(b, &is_partial, NULL, 0);
}

void panels_pack_columns(builder_t *b, const matmul_t *m, MlirValue left, MlirValue count) {
  if (!ir_is_constant(ix_divisible(b, m->size[COLUMNS], m->panel[COLUMNS]), 1))
    clear_last_panel(b, m, count);
  if (transposes_columns(m)) {
    pack_transposed(b, m, left, count);
    return;
  }
  loop_set_t loops = m->contraction->loops[COLUMNS];
  int lanes = can_run_idle(m->nest) ? m->lanes : 1;
  /* Memory is read along its lines, if the columns have any. */
  bool by_terms = lies_along(m, COLUMNS, last_loop(loops));
  point_t point = m->batch;
  loop_t term = {0};
  if (by_terms) term = begin_terms(b, m, &point);
  walk_t walk = begin_walk(b, m->nest, loops, left, count, lanes, &point);
  if (!by_terms) term = begin_terms(b, m, &point);
  if (by_terms) prefetch_side(b, m, COLUMNS, &point, m->nest->parallel_rank, LINES_AHEAD);
  strip_store(b, evaluate_side(b, m, COLUMNS, &point, walk.strip), m->packed[COLUMNS],
              column_index(b, m, walk.position, term.index), walk.strip);
  if (!by_terms) ir_end_for(b, &term, NULL);
  end_walk(b, &walk);
  if (by_terms) ir_end_for(b, &term, NULL);
}

/* ---- The range of the factors ---- */

/* Magnitudes are ordered as their bits are, and taking 1 from those puts 0 last. */
static MlirValue lines_are_moderate(builder_t *b, const matmul_t *m, MlirValue packed,
                                    MlirValue lines, MlirValue spacing, MlirValue length) {
  enum { LEAST, GREATEST };
  MlirType bits = vector_type(m->lanes, int_type(b, 32));
  MlirValue range[] = {build_int(b, bits, -1), build_int(b, bits, 0)};
  loop_t line = ir_begin_for(b, ix(b, 0), lines, ix(b, 1), range, 2);
  ir_keep_loop_as_is(line.op);
  loop_t at = ir_begin_for(b, ix(b, 0), length, ix(b, m->lanes), range, 2);
  ir_keep_loop_as_is(at.op);
  strip_t strip = strip_until(b, 0, m->lanes, at.index, length);
  if (ir_is_constant(ix_divisible(b, length, m->lanes), 1)) strip.active = NO_VALUE;
  MlirValue factors =
      strip_load(b, packed, ix_add(b, ix_mul(b, line.index, spacing), at.index), strip);
  MlirValue size = build_bitcast(b, build_unary(b, "math.absf", factors), bits);
  range[LEAST] =
      build_binary(b, "arith.minui", range[LEAST], build_with_int(b, "arith.subi", size, 1));
  range[GREATEST] = build_binary(b, "arith.maxui", range[GREATEST], size);
  ir_end_for(b, &at, range);
  ir_end_for(b, &line, range);
  MlirValue is_tiny = build_cmpi(b, "ult", range[LEAST], build_int(b, bits, float_bits(0x1p-63F)));
  MlirValue is_huge =
      build_cmpi(b, "ugt", range[GREATEST], build_int(b, bits, float_bits(0x1p63F)));
  return build_not(b, build_any(b, build_or(b, is_tiny, is_huge)));
}

MlirValue ref_rows_are_moderate(builder_t *b, const matmul_t *m) {
  return lines_are_moderate(b, m, m->packed[ROWS], ix(b, m->panel[ROWS]), m->pitch, m->terms);
}

MlirValue ref_columns_are_moderate(builder_t *b, const matmul_t *m, MlirValue count) {
  MlirValue width = ix(b, m->panel[COLUMNS]);
  return lines_are_moderate(b, m, m->packed[COLUMNS], ix_ceil_div(b, count, width),
                            ix_mul(b, m->pitch, width), ix_mul(b, m->terms, width));
}
