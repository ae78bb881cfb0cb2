/* Contractions and convolutions, as a matrix product tiled in shared memory and registers.
 *
 * A block of 16x16 threads owns a tile of the output. Each side is evaluated as it is staged, so
 * casts, fused elementwise ops and a convolution's windows cost nothing in the inner loop. The next
 * stage is fetched into registers while this one is multiplied, which takes one barrier for each.
 */
#include "codegen/sample.h"

enum { SIDE_THREADS = 16, STAGE_TERMS = 16, CHUNK = 4, MOST_PER_THREAD = 8 };
enum { ROWS, COLUMNS };

typedef struct {
  int tile, chunk;  /* a thread has tile / 16 positions, in runs of `chunk` */
  bool along_terms; /* its inputs are contiguous along the reduction */
  lanes_t lanes;
  MlirValue size, tiles, first, shared, mine;
} side_t;

typedef struct {
  const nest_t *nest;
  const contraction_t *contraction;
  side_t sides[2];
  MlirValue terms, thread;
  point_t batch;
} matmul_t;

/* The padding keeps runs aligned, and spreads a transposing store over the banks. */
static int64_t pitch(const side_t *side) { return side->tile + CHUNK; }

static void plan_sides(builder_t *b, matmul_t *m, MlirValue batches) {
  const nest_t *nest = m->nest;
  int64_t known[2] = {INT32_MAX, INT32_MAX}, blocks = 0;
  MlirValue large_tiles = batches;
  for (int s = 0; s < 2; s++) {
    m->sides[s].size = nest_size(b, nest, m->contraction->loops[s]);
    constant_int(m->sides[s].size, &known[s]);
    large_tiles = ix_mul(b, large_tiles, ix_ceil_div(b, m->sides[s].size, ix(b, 128)));
  }
  bool large = constant_int(large_tiles, &blocks) && blocks >= MULTIPROCESSORS &&
               type_bytes(m->contraction->type) <= 4;
  for (int s = 0; s < 2; s++) {
    side_t *side = &m->sides[s];
    side->tile =
        (int)min_i64(max_i64(power_of_two_above(known[s]), SIDE_THREADS), large ? 128 : 64);
    side->chunk = (int)min_i64(side->tile / SIDE_THREADS, CHUNK);
    side->tiles = ix_ceil_div(b, side->size, ix(b, side->tile));
    int own = last_loop(m->contraction->loops[s]);
    side->along_terms = true;
    LIST_EACH (input, nest_anchor(nest)->inputs)
      if (!input->uniform.ptr && side_uses(m->contraction, s, input) &&
          access_is_contiguous(&nest->accesses.items[input->access], own))
        side->along_terms = false;
    side->lanes = static_lanes(b, nest, side->along_terms ? nest->rank - 1 : own,
                               side->tile * STAGE_TERMS / BLOCK_THREADS);
  }
}

/* Where the thread's `piece`th vector of a stage lies in it. */
static void place_piece(builder_t *b, const matmul_t *m, const side_t *side, int piece,
                        MlirValue *position, MlirValue *term) {
  int64_t across = (side->along_terms ? STAGE_TERMS : side->tile) / side->lanes.count;
  *(side->along_terms ? term : position) =
      ix_times(b, ix_rem(b, m->thread, ix(b, across)), side->lanes.count);
  *(side->along_terms ? position : term) =
      ix_plus(b, ix_div(b, m->thread, ix(b, across)), piece * (BLOCK_THREADS / across));
}

static int piece_count(const side_t *side) {
  return side->tile * STAGE_TERMS / BLOCK_THREADS / side->lanes.count;
}

static MlirValue within_size(builder_t *b, const side_t *side, MlirValue position) {
  return is_constant(ix_divisible(b, side->size, side->tile), 1) ? build_bool(b, true)
                                                                 : ix_less(b, position, side->size);
}

static void fetch(builder_t *b, const matmul_t *m, int s, MlirValue first_term,
                  MlirValue *fetched) {
  const side_t *side = &m->sides[s];
  MlirType type = m->contraction->type;
  /* The product of two paddings is -0, which changes no sum. */
  MlirValue padding =
      s == ROWS && mlirTypeIsAFloat(type) ? build_float(b, type, -0.0) : build_zero(b, type);
  for (int piece = 0; piece < piece_count(side); piece++) {
    MlirValue position, term;
    place_piece(b, m, side, piece, &position, &term);
    position = ix_add(b, side->first, position);
    term = ix_add(b, first_term, term);
    sample_t sample = {
        .nest = m->nest,
        .point = m->batch,
        .lanes = side->lanes,
        .valid = build_and(b, within_size(b, side, position), ix_less(b, term, m->terms))};
    nest_locate(b, m->nest, m->contraction->loops[s], position, &sample.point);
    nest_locate(b, m->nest, reduction_loops(m->nest), term, &sample.point);
    for (int lane = 0; lane < side->lanes.count; lane++)
      *fetched++ = sample_side(b, &sample, m->contraction, s, lane, padding);
    sample_free(&sample);
  }
}

static MlirValue cell(builder_t *b, const side_t *side, MlirValue buffer, MlirValue term,
                      MlirValue position) {
  return ix_add(b, ix_times(b, ix_add(b, ix_times(b, buffer, STAGE_TERMS), term), pitch(side)),
                position);
}

static int64_t run_alignment(const matmul_t *m, int count) {
  return min_i64(min_i64(count, CHUNK) * type_bytes(m->contraction->type), VECTOR_BYTES);
}

static void stage(builder_t *b, const matmul_t *m, int s, MlirValue buffer,
                  const MlirValue *fetched) {
  const side_t *side = &m->sides[s];
  int lanes = side->lanes.count;
  for (int piece = 0; piece < piece_count(side); piece++, fetched += lanes) {
    MlirValue position, term;
    place_piece(b, m, side, piece, &position, &term);
    MlirValue first = cell(b, side, buffer, term, position);
    if (!side->along_terms)
      build_vector_store(b, build_vector(b, fetched, lanes), side->shared, first,
                         run_alignment(m, lanes));
    for (int lane = 0; side->along_terms && lane < lanes; lane++)
      build_store(b, fetched[lane], side->shared, VALUES(ix_plus(b, first, lane * pitch(side))));
  }
}

/* The thread's `i`th position in the tile. Its runs are apart, so that a warp reads without
 * conflicts. */
static MlirValue own_position(builder_t *b, const side_t *side, int i) {
  return ix_plus(b, side->mine, i / side->chunk * side->chunk * SIDE_THREADS + i % side->chunk);
}

static void multiply_stage(builder_t *b, const matmul_t *m, MlirValue buffer, MlirValue *sums) {
  int rows = m->sides[ROWS].tile / SIDE_THREADS, columns = m->sides[COLUMNS].tile / SIDE_THREADS;
  loop_t term = begin_for(b, ix(b, 0), ix(b, STAGE_TERMS), ix(b, 1), sums, rows);
  MlirValue factors[2][MOST_PER_THREAD] = {0};
  for (int s = 0; s < 2; s++) {
    const side_t *side = &m->sides[s];
    for (int i = 0; i < side->tile / SIDE_THREADS; i += side->chunk) {
      MlirValue run = build_vector_load(b, side->shared,
                                        cell(b, side, buffer, term.index, own_position(b, side, i)),
                                        side->chunk, run_alignment(m, side->chunk));
      for (int lane = 0; lane < side->chunk; lane++)
        factors[s][i + lane] = build_lane(b, run, lane);
    }
  }
  MlirValue right = build_vector(b, factors[COLUMNS], columns);
  bool fused = m->contraction->fused || bit_width(m->contraction->type) >= 32;
  for (int row = 0; row < rows; row++)
    sums[row] =
        build_multiply_add(b, build_splat(b, factors[ROWS][row], columns), right, sums[row], fused);
  end_for(b, &term, sums);
}

static void finish_tile(builder_t *b, const matmul_t *m, lanes_t lanes, const MlirValue *sums) {
  const output_t *output = &nest_anchor(m->nest)->outputs.items[0];
  for (int row = 0; row < m->sides[ROWS].tile / SIDE_THREADS; row++)
    for (int column = 0; column < m->sides[COLUMNS].tile / SIDE_THREADS; column += lanes.count) {
      sample_t sample = {
          .nest = m->nest, .point = m->batch, .lanes = lanes, .valid = build_bool(b, true)};
      for (int s = 0; s < 2; s++) {
        MlirValue position =
            ix_add(b, m->sides[s].first, own_position(b, &m->sides[s], s == ROWS ? row : column));
        sample.valid = build_and(b, sample.valid, within_size(b, &m->sides[s], position));
        nest_locate(b, m->nest, m->contraction->loops[s], position, &sample.point);
      }
      for (int lane = 0; lane < lanes.count; lane++) {
        MlirValue initial = sample_input(b, &sample, &output->initial, lane);
        sample_set_output(
            &sample, output, lane,
            build_binary(b, output->combiner, initial, build_lane(b, sums[row], column + lane)));
      }
      sample_store_all(b, &sample, true, build_bool(b, true));
      sample_free(&sample);
    }
}

void emit_contraction(builder_t *b, const nest_t *nest, const contraction_t *contraction) {
  matmul_t m = {
      .nest = nest, .contraction = contraction, .terms = nest_size(b, nest, reduction_loops(nest))};
  MlirValue batches = nest_size(b, nest, contraction->batch);
  plan_sides(b, &m, batches);
  lanes_t output_lanes =
      static_lanes(b, nest, last_loop(contraction->loops[COLUMNS]), m.sides[COLUMNS].chunk);
  launch_t launch = begin_kernel(
      b, "contraction", ix_mul(b, batches, ix_mul(b, m.sides[ROWS].tiles, m.sides[COLUMNS].tiles)),
      BLOCK_THREADS);
  m.thread = launch.thread;
  MlirValue rest = launch.block, fetched[2][MOST_PER_THREAD], sums[MOST_PER_THREAD];
  for (int s = COLUMNS; s >= ROWS; s--) {
    side_t *side = &m.sides[s];
    side->first = ix_times(b, ix_rem(b, rest, side->tiles), side->tile);
    rest = ix_div(b, rest, side->tiles);
    side->mine =
        ix_times(b, (s == ROWS ? ix_div : ix_rem)(b, m.thread, ix(b, SIDE_THREADS)), side->chunk);
    side->shared =
        add_workgroup_buffer(b, contraction->type, (int64_t)2 * STAGE_TERMS * pitch(side));
  }
  nest_locate(b, nest, contraction->batch, rest, &m.batch);

  for (int s = 0; s < 2; s++) fetch(b, &m, s, ix(b, 0), fetched[s]);
  for (int s = 0; s < 2; s++) stage(b, &m, s, ix(b, 0), fetched[s]);
  build_barrier(b);
  int rows = m.sides[ROWS].tile / SIDE_THREADS;
  const char *combiner = nest_anchor(nest)->outputs.items[0].combiner;
  for (int row = 0; row < rows; row++)
    sums[row] = build_identity(
        b, combiner, vector_type(m.sides[COLUMNS].tile / SIDE_THREADS, contraction->type));
  loop_t step =
      begin_for(b, ix(b, 0), ix_ceil_div(b, m.terms, ix(b, STAGE_TERMS)), ix(b, 1), sums, rows);
  keep_loop_as_is(step.op);
  MlirValue next = ix_plus(b, step.index, 1);
  for (int s = 0; s < 2; s++) fetch(b, &m, s, ix_times(b, next, STAGE_TERMS), fetched[s]);
  multiply_stage(b, &m, ix_rem(b, step.index, ix(b, 2)), sums);
  for (int s = 0; s < 2; s++) stage(b, &m, s, ix_rem(b, next, ix(b, 2)), fetched[s]);
  build_barrier(b);
  end_for(b, &step, sums);
  finish_tile(b, &m, output_lanes, sums);
  end_kernel(b, &launch);
}
