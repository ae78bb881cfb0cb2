/* Contractions and convolutions, as a matrix product tiled in shared memory and registers.
 *
 * A block of 16x16 threads owns a tile of the output. Each side is evaluated as it is staged, so
 * casts, fused elementwise ops and a convolution's windows cost nothing in the inner loop. The next
 * stage is fetched into registers while this one is multiplied, which takes one barrier for each.
 */
#include "codegen/sample.h"

enum { SIDE_THREADS = 16, STAGE_TERMS = 16, CHUNK = 4, MOST_PER_THREAD = 8 };
enum { SMALL_TILE = 64, LARGE_TILE = SIDE_THREADS * MOST_PER_THREAD };
enum { ENOUGH_BLOCKS = 120 }; /* to keep nearly all of the GPU busy */
enum { ROWS, COLUMNS };

typedef struct {
  int tile, chunk;  /* a thread has tile / 16 positions, in runs of `chunk` */
  bool along_terms; /* its inputs are contiguous along the reduction */
  lanes_t lanes;    /* of a fetch */
  int across;       /* how many neighbouring threads fetch along its contiguous loop */
  MlirValue size, tiles;
  MlirValue first, shared, mine; /* inside the kernel */
} side_t;

typedef struct {
  const nest_t *nest;
  const contraction_t *contraction;
  side_t sides[2];
  MlirValue terms, batches;
  MlirValue thread; /* these two are inside the kernel */
  point_t batch;
} matmul_t;

/* ---- Match: see nest_match_contraction. Choose ---- */

static MlirValue fills_gpu(builder_t *b, const matmul_t *m, int rows, int columns) {
  MlirValue tiles = ix_mul(b, ix_ceil_div(b, m->sides[ROWS].size, ix(b, rows)),
                           ix_ceil_div(b, m->sides[COLUMNS].size, ix(b, columns)));
  /* Wider sums would not fit a thread's registers. */
  return build_and(b, build_bool(b, type_bytes(m->contraction->type) <= 4),
                   ix_less(b, ix(b, ENOUGH_BLOCKS - 1), ix_mul(b, m->batches, tiles)));
}

static void choose_side(builder_t *b, matmul_t *m, int s, int most) {
  enum { MOST_ACROSS_TERMS = 8 }; /* see row_of */
  const nest_t *nest = m->nest;
  side_t *side = &m->sides[s];
  int64_t size = most;
  constant_int(side->size, &size);
  side->tile = (int)min_i64(max_i64(power_of_two_above(size), SIDE_THREADS), most);
  side->chunk = (int)min_i64(side->tile / SIDE_THREADS, CHUNK);
  side->tiles = ix_ceil_div(b, side->size, ix(b, side->tile));
  int own = last_loop(m->contraction->loops[s]);
  side->along_terms = true;
  LIST_EACH (input, nest_anchor(nest)->inputs)
    if (!input->uniform.ptr && side_uses(m->contraction, s, input) &&
        access_is_contiguous(&nest->accesses.items[input->access], own))
      side->along_terms = false;
  side->lanes = codegen_static_lanes(b, nest, side->along_terms ? nest->rank - 1 : own,
                                     side->tile * STAGE_TERMS / BLOCK_THREADS);
  side->across = side->tile / side->lanes.count;
  if (side->along_terms)
    side->across = (int)min_i64(STAGE_TERMS / side->lanes.count, MOST_ACROSS_TERMS);
}

/* The largest tile that still fills the GPU. No choice changes the order of a sum. */
static void choose(builder_t *b, matmul_t *m, bool is_large) {
  bool is_tall = is_large || ir_is_constant(fills_gpu(b, m, LARGE_TILE, SMALL_TILE), 1);
  choose_side(b, m, ROWS, is_tall ? LARGE_TILE : SMALL_TILE);
  choose_side(b, m, COLUMNS, is_large ? LARGE_TILE : SMALL_TILE);
}

/* ---- Emit: filling a stage ---- */

/* Where a term's positions start in a stage. A side that is fetched along its terms is stored
 * across them: a warp then writes a few neighbouring positions for each of several terms. So each
 * of those terms starts that many banks after the one before. */
static MlirValue row_of(builder_t *b, const side_t *side, MlirValue term) {
  MlirValue start = ix_times(b, term, side->tile);
  if (!side->along_terms) return start;
  return ix_add(b, start,
                ix_times(b, ix_div(b, term, ix(b, side->lanes.count)), WARP_SIZE / side->across));
}

static int64_t stage_size(builder_t *b, const side_t *side) {
  int64_t size = 0;
  constant_int(row_of(b, side, ix(b, STAGE_TERMS)), &size);
  return size;
}

typedef struct {
  MlirValue position, term;
} piece_t;

/* Where the thread's `piece`th vector of a stage lies in it. */
static piece_t place_piece(builder_t *b, const matmul_t *m, const side_t *side, int piece) {
  MlirValue across = ix(b, side->across);
  MlirValue fast = ix_times(b, ix_rem(b, m->thread, across), side->lanes.count);
  int lines = BLOCK_THREADS / side->across; /* of one piece */
  MlirValue line = ix_div(b, m->thread, across);
  if (!side->along_terms) return (piece_t){fast, ix_plus(b, line, (int64_t)piece * lines)};
  /* Past the tile's last position, the lines start over with the next terms. */
  MlirValue lap = ix(b, piece * lines / side->tile);
  if (lines > side->tile) {
    lap = ix_div(b, line, ix(b, side->tile));
    line = ix_rem(b, line, ix(b, side->tile));
  }
  return (piece_t){ix_plus(b, line, piece * lines % side->tile),
                   ix_add(b, fast, ix_times(b, lap, (int64_t)side->across * side->lanes.count))};
}

static int piece_count(const side_t *side) {
  return side->tile * STAGE_TERMS / BLOCK_THREADS / side->lanes.count;
}

static MlirValue within_size(builder_t *b, const side_t *side, MlirValue position) {
  if (ir_is_constant(ix_divisible(b, side->size, side->tile), 1)) return build_bool(b, true);
  return ix_less(b, position, side->size);
}

static void fetch(builder_t *b, const matmul_t *m, int s, MlirValue first_term,
                  MlirValue *fetched) {
  const side_t *side = &m->sides[s];
  MlirType type = m->contraction->type;
  /* The product of two paddings is -0, which changes no sum. */
  MlirValue padding =
      s == ROWS && mlirTypeIsAFloat(type) ? build_float(b, type, -0.0) : build_zero(b, type);
  for (int piece = 0; piece < piece_count(side); piece++) {
    piece_t place = place_piece(b, m, side, piece);
    MlirValue position = ix_add(b, side->first, place.position);
    MlirValue term = ix_add(b, first_term, place.term);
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
  return ix_add(b, ix_add(b, ix_times(b, buffer, stage_size(b, side)), position),
                row_of(b, side, term));
}

static int64_t run_alignment(const matmul_t *m, int count) {
  return min_i64(min_i64(count, CHUNK) * type_bytes(m->contraction->type), VECTOR_BYTES);
}

static void stage(builder_t *b, const matmul_t *m, int s, MlirValue buffer,
                  const MlirValue *fetched) {
  const side_t *side = &m->sides[s];
  int lanes = side->lanes.count;
  for (int piece = 0; piece < piece_count(side); piece++, fetched += lanes) {
    piece_t place = place_piece(b, m, side, piece);
    MlirValue first = cell(b, side, buffer, place.term, place.position);
    if (!side->along_terms)
      build_vector_store(b, build_vector(b, fetched, lanes), side->shared, first,
                         run_alignment(m, lanes));
    for (int lane = 0; side->along_terms && lane < lanes; lane++)
      build_store(b, fetched[lane], side->shared,
                  VALUES(ix_plus(b, first, (int64_t)lane * side->tile)));
  }
}

/* ---- Emit: the products ---- */

/* The thread's `i`th position in the tile. Its runs are apart, so that a warp reads without
 * conflicts. */
static MlirValue own_position(builder_t *b, const side_t *side, int i) {
  return ix_plus(b, side->mine, i / side->chunk * side->chunk * SIDE_THREADS + i % side->chunk);
}

typedef struct {
  MlirValue of[2][MOST_PER_THREAD];
} factors_t;

static factors_t load_factors(builder_t *b, const matmul_t *m, MlirValue buffer, MlirValue term) {
  factors_t factors = {0};
  for (int s = 0; s < 2; s++) {
    const side_t *side = &m->sides[s];
    for (int i = 0; i < side->tile / SIDE_THREADS; i += side->chunk) {
      MlirValue run =
          build_vector_load(b, side->shared, cell(b, side, buffer, term, own_position(b, side, i)),
                            side->chunk, run_alignment(m, side->chunk));
      for (int lane = 0; lane < side->chunk; lane++)
        factors.of[s][i + lane] = build_lane(b, run, lane);
    }
  }
  return factors;
}

static void multiply(builder_t *b, const matmul_t *m, const factors_t *factors, MlirValue *sums) {
  int rows = m->sides[ROWS].tile / SIDE_THREADS, columns = m->sides[COLUMNS].tile / SIDE_THREADS;
  MlirValue right = build_vector(b, factors->of[COLUMNS], columns);
  bool fused = m->contraction->fused || ir_bit_width(m->contraction->type) >= 32;
  for (int row = 0; row < rows; row++)
    sums[row] = nest_build_multiply_add(b, build_splat(b, factors->of[ROWS][row], columns), right,
                                        sums[row], fused);
}

/* Few warps of a large tile fit an SM, too few to hide a load from shared memory. So its terms are
 * written out, and each one's factors are loaded before the previous one's are multiplied. */
static void multiply_stage(builder_t *b, const matmul_t *m, MlirValue buffer, MlirValue *sums) {
  if (m->sides[ROWS].tile < LARGE_TILE) {
    loop_t term = ir_begin_for(b, ix(b, 0), ix(b, STAGE_TERMS), ix(b, 1), sums,
                               m->sides[ROWS].tile / SIDE_THREADS);
    factors_t factors = load_factors(b, m, buffer, term.index);
    multiply(b, m, &factors, sums);
    ir_end_for(b, &term, sums);
    return;
  }
  factors_t next = load_factors(b, m, buffer, ix(b, 0));
  for (int term = 1; term <= STAGE_TERMS; term++) {
    factors_t current = next;
    if (term < STAGE_TERMS) next = load_factors(b, m, buffer, ix(b, term));
    multiply(b, m, &current, sums);
  }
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

static void emit(builder_t *b, matmul_t m) {
  const nest_t *nest = m.nest;
  const contraction_t *contraction = m.contraction;
  lanes_t output_lanes =
      codegen_static_lanes(b, nest, last_loop(contraction->loops[COLUMNS]), m.sides[COLUMNS].chunk);
  launch_t launch = kernel_begin(
      b, "contraction",
      ix_mul(b, m.batches, ix_mul(b, m.sides[ROWS].tiles, m.sides[COLUMNS].tiles)), BLOCK_THREADS);
  m.thread = launch.thread;
  MlirValue rest = launch.block, fetched[2][MOST_PER_THREAD], sums[MOST_PER_THREAD];
  for (int s = COLUMNS; s >= ROWS; s--) {
    side_t *side = &m.sides[s];
    side->first = ix_times(b, ix_rem(b, rest, side->tiles), side->tile);
    rest = ix_div(b, rest, side->tiles);
    MlirValue threads = ix(b, SIDE_THREADS);
    MlirValue place = s == ROWS ? ix_div(b, m.thread, threads) : ix_rem(b, m.thread, threads);
    side->mine = ix_times(b, place, side->chunk);
    side->shared = ir_add_workgroup_buffer(b, contraction->type, 2 * stage_size(b, side));
  }
  nest_locate(b, nest, contraction->batch, rest, &m.batch);

  for (int s = 0; s < 2; s++) fetch(b, &m, s, ix(b, 0), fetched[s]);
  for (int s = 0; s < 2; s++) stage(b, &m, s, ix(b, 0), fetched[s]);
  build_barrier(b);
  int rows = m.sides[ROWS].tile / SIDE_THREADS;
  const char *combiner = nest_anchor(nest)->outputs.items[0].combiner;
  for (int row = 0; row < rows; row++)
    sums[row] = nest_build_identity(
        b, combiner, vector_type(m.sides[COLUMNS].tile / SIDE_THREADS, contraction->type));
  loop_t step =
      ir_begin_for(b, ix(b, 0), ix_ceil_div(b, m.terms, ix(b, STAGE_TERMS)), ix(b, 1), sums, rows);
  ir_keep_loop_as_is(step.op);
  MlirValue next = ix_plus(b, step.index, 1);
  for (int s = 0; s < 2; s++) fetch(b, &m, s, ix_times(b, next, STAGE_TERMS), fetched[s]);
  multiply_stage(b, &m, ix_rem(b, step.index, ix(b, 2)), sums);
  for (int s = 0; s < 2; s++) stage(b, &m, s, ix_rem(b, next, ix(b, 2)), fetched[s]);
  build_barrier(b);
  ir_end_for(b, &step, sums);
  finish_tile(b, &m, output_lanes, sums);
  kernel_end(b, &launch);
}

static void choose_and_emit(builder_t *b, const void *matched, bool is_large) {
  matmul_t m = *(const matmul_t *)matched;
  choose(b, &m, is_large);
  emit(b, m);
}

bool generate_contraction(builder_t *b, const nest_t *nest, const target_t *target) {
  (void)target;
  contraction_t contraction;
  if (!nest_match_contraction(nest, &contraction)) return false;
  matmul_t m = {.nest = nest,
                .contraction = &contraction,
                .terms = nest_size(b, nest, reduction_loops(nest)),
                .batches = nest_size(b, nest, contraction.batch)};
  for (int s = 0; s < 2; s++) m.sides[s].size = nest_size(b, nest, contraction.loops[s]);
  codegen_emit_variants(b, fills_gpu(b, &m, LARGE_TILE, LARGE_TILE), choose_and_emit, &m);
  return true;
}
