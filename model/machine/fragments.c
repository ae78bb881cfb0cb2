/* Matrices that are spread over the registers of a warp.
 *
 * Each is made of tiles with 8 lines: rows, or for B columns. Lane l has a part of line l / 4, and
 * l % 4 says which. That is the layout of mma.sync. wmma's is not documented, and gets the same. */
#include "model/machine/machine.h"

enum { ROW_BYTES = 16, TILE_LINES = 8, MOST_TILES = 4, QUAD = 4, MATRIX_WORDS = 8 << 10 };

/* Lane l's element is at (row + l / 4, column + l % 4 * run), or for B the other way round. */
typedef struct {
  int row, column, run;
} origin_t;

static origin_t origin_of(const model_fragment_t *fragment, int element) {
  int run = fragment->layout == MODEL_SUMS ? 2 : (int)max_i64(32 / fragment->bits, 1);
  int tile = element / run, within = element % run, length = QUAD * run;
  if (fragment->layout == MODEL_RIGHT) {
    int down = fragment->rows / length;
    return (origin_t){tile % down * length + within, tile / down * TILE_LINES, run};
  }
  int down = fragment->rows / TILE_LINES;
  return (origin_t){tile % down * TILE_LINES, tile / down * length + within, run};
}

static inline int position_of(const model_fragment_t *fragment, origin_t origin, int lane) {
  int line = lane / QUAD, along = lane % QUAD * origin.run;
  if (fragment->layout == MODEL_RIGHT)
    return (origin.row + along) * fragment->columns + origin.column + line;
  return (origin.row + line) * fragment->columns + origin.column + along;
}

static int element_count(const model_fragment_t *fragment) {
  return fragment->rows * fragment->columns / MODEL_LANES;
}

static int elements_per_plane(const model_fragment_t *fragment) {
  return fragment->is_packed && fragment->bits < 32 ? 32 / fragment->bits : 1;
}

static int words_per_element(const model_fragment_t *fragment) { return 1 + (fragment->bits > 32); }

int model_fragment_planes(const model_fragment_t *fragment) {
  return element_count(fragment) * words_per_element(fragment) / elements_per_plane(fragment);
}

/* Accumulators of 32 bits, which every product moves twice: two planes, interleaved, are a tile. */
static bool has_word_sums(const model_fragment_t *fragment) {
  return fragment->layout == MODEL_SUMS && fragment->bits == 32;
}

typedef uint32_t four_t __attribute__((vector_size(16), aligned(4), may_alias));

static void gather_word_sums(const model_fragment_t *fragment, uint32_t *matrix) {
  uint32_t *const *planes = fragment->planes;
  const ptrdiff_t rows = fragment->rows, columns = fragment->columns;
  for (ptrdiff_t column = 0; column < columns; column += TILE_LINES)
    for (ptrdiff_t row = 0; row < rows; row += TILE_LINES, planes += 2) {
      const four_t *evens = (const four_t *)planes[0], *odds = (const four_t *)planes[1];
      for (ptrdiff_t line = 0; line < TILE_LINES; line++) {
        four_t *to = (four_t *)&matrix[(row + line) * columns + column];
        four_t even = evens[line], odd = odds[line];
        to[0] = (four_t){even[0], odd[0], even[1], odd[1]};
        to[1] = (four_t){even[2], odd[2], even[3], odd[3]};
      }
    }
}

static void scatter_word_sums(const model_fragment_t *fragment, const uint32_t *matrix) {
  uint32_t *const *planes = fragment->planes;
  const ptrdiff_t rows = fragment->rows, columns = fragment->columns;
  for (ptrdiff_t column = 0; column < columns; column += TILE_LINES)
    for (ptrdiff_t row = 0; row < rows; row += TILE_LINES, planes += 2) {
      four_t *evens = (four_t *)planes[0], *odds = (four_t *)planes[1];
      for (ptrdiff_t line = 0; line < TILE_LINES; line++) {
        const four_t *from = (const four_t *)&matrix[(row + line) * columns + column];
        four_t left = from[0], right = from[1];
        evens[line] = (four_t){left[0], left[2], right[0], right[2]};
        odds[line] = (four_t){left[1], left[3], right[1], right[3]};
      }
    }
}

void model_gather_fragment(const model_fragment_t *fragment, uint32_t *matrix) {
  if (has_word_sums(fragment)) {
    gather_word_sums(fragment, matrix);
    return;
  }
  int each = elements_per_plane(fragment);
  int words = words_per_element(fragment);
  uint32_t mask = fragment->bits < 32 ? (1U << fragment->bits) - 1 : UINT32_MAX;
  for (int e = 0; e < element_count(fragment); e++) {
    origin_t origin = origin_of(fragment, e);
    int shift = e % each * fragment->bits;
    for (int word = 0; word < words; word++) {
      const uint32_t *plane = fragment->planes[e / each * words + word];
      for (int lane = 0; lane < MODEL_LANES; lane++)
        matrix[position_of(fragment, origin, lane) * words + word] = plane[lane] >> shift & mask;
    }
  }
}

void model_scatter_fragment(const model_fragment_t *fragment, const uint32_t *matrix) {
  if (has_word_sums(fragment)) {
    scatter_word_sums(fragment, matrix);
    return;
  }
  int each = elements_per_plane(fragment);
  int words = words_per_element(fragment);
  for (int e = 0; e < element_count(fragment); e++) {
    origin_t origin = origin_of(fragment, e);
    int shift = e % each * fragment->bits;
    uint32_t kept = shift ? UINT32_MAX : 0;
    for (int word = 0; word < words; word++) {
      uint32_t *plane = fragment->planes[e / each * words + word];
      for (int lane = 0; lane < MODEL_LANES; lane++)
        plane[lane] = (plane[lane] & kept) |
                      matrix[position_of(fragment, origin, lane) * words + word] << shift;
    }
  }
}

/* ---- mma ---- */

/* Each 4 bits of metadata place the two elements that are kept of four, or tf32's one of two. Some
 * lanes of each quad hold those of two rows, 8 apart; the selector says which. */
void fragments_expand_sparse(const model_product_t *product, const uint32_t *metadata,
                             uint32_t selector, const uint32_t *sparse, uint32_t *out_dense) {
  enum { ROWS = 16 };
  int bits = model_format_bits(product->a), k = product->k;
  int group = bits == 32 ? 2 : 4, groups = k / group;
  int lanes = groups * 4 * 2 / 32; /* of a quad, that the two rows need */
  memset(out_dense, 0, (size_t)(ROWS * k) * sizeof *out_dense);
  for (int row = 0; row < ROWS; row++)
    for (int g = 0; g < groups; g++) {
      int half = row / TILE_LINES;
      int lane = bits == 8 ? g / 8 * 2 + half : g / 4;
      int nibble = bits == 8 ? g % 8 : half * 4 + g % 4;
      lane += row % TILE_LINES * QUAD + (int)(selector * (uint32_t)lanes % QUAD);
      uint32_t places = metadata[lane] >> 4 * nibble;
      const uint32_t *kept = &sparse[(row * k + g * group) / 2];
      uint32_t *out = &out_dense[row * k + g * group];
      if (bits == 32) {
        out[places >> 1 & 1] = kept[0];
      } else {
        out[places & 3] = kept[0];
        out[places >> 2 & 3] = kept[1];
      }
    }
}

void model_mma(model_warp_t *warp, const model_product_t *product, const model_mma_t *operands) {
  uint32_t *a = model_scratch(warp), *b = a + MATRIX_WORDS, *c = b + MATRIX_WORDS;
  if (product->is_sparse) {
    model_gather_fragment(&operands->a, b);
    fragments_expand_sparse(product, operands->metadata, operands->selector, b, a);
  } else {
    model_gather_fragment(&operands->a, a);
  }
  model_gather_fragment(&operands->b, b);
  model_gather_fragment(&operands->c, c);
  model_multiply(product, a, b, c);
  model_scatter_fragment(&operands->d, c);
}

/* ---- ldmatrix and stmatrix ---- */

typedef uint16_t tile_t[TILE_LINES][TILE_LINES];

static void transpose(tile_t tile) {
  for (int row = 0; row < TILE_LINES; row++)
    for (int column = 0; column < row; column++) {
      uint16_t element = tile[row][column];
      tile[row][column] = tile[column][row];
      tile[column][row] = element;
    }
}

/* A tile in row-major order is just the plane that holds it. */
void model_move_tiles(model_warp_t *warp, model_access_t *rows, int tiles, bool transposes,
                      uint32_t *const *planes) {
  tile_t data[MOST_TILES] = {0};
  rows->lanes = MODEL_ALL_LANES >> (MODEL_LANES - TILE_LINES * tiles);
  if (warp->cluster->tally)
    model_count_request(warp, &(model_request_t){.site = rows->site,
                                                 .role = rows->site->role,
                                                 .lanes = rows->lanes,
                                                 .addresses = rows->addresses,
                                                 .bytes = ROW_BYTES,
                                                 .is_of_rows = true});
  if (rows->site->role == MODEL_READS) {
    FOR_EACH_LANE (lane, model_access(warp, rows))
      memcpy(data[lane / TILE_LINES][lane % TILE_LINES], (void *)rows->addresses[lane], ROW_BYTES);
    for (int tile = 0; tile < tiles; tile++) {
      if (transposes) transpose(data[tile]);
      memcpy(planes[tile], data[tile], sizeof(tile_t));
    }
    return;
  }
  uint8_t values[MODEL_LANES][MODEL_ACCESS_BYTES];
  for (int tile = 0; tile < tiles; tile++) {
    memcpy(data[tile], planes[tile], sizeof(tile_t));
    if (transposes) transpose(data[tile]);
    for (int row = 0; row < TILE_LINES; row++)
      memcpy(values[tile * TILE_LINES + row], data[tile][row], ROW_BYTES);
  }
  rows->values = (const uint8_t (*)[MODEL_ACCESS_BYTES])values;
  model_access(warp, rows);
  rows->values = NULL;
}

/* ---- wmma's loads and stores ---- */

typedef struct {
  const model_site_t *site;
  const model_fragment_t *fragment;
  uintptr_t address;
  int64_t stride;
  bool transposes, is_shared;
} stored_matrix_t;

/* Elements below 8 bits are only ever loaded. */
static void move_element(const stored_matrix_t *stored, model_thread_t *thread, int position,
                         uint32_t *matrix) {
  const model_fragment_t *fragment = stored->fragment;
  uint64_t row = (uint64_t)(position / fragment->columns);
  uint64_t column = (uint64_t)(position % fragment->columns), stride = (uint64_t)stored->stride;
  uint64_t index = stored->transposes ? column * stride + row : row * stride + column;
  uint64_t bit = index * (uint64_t)fragment->bits;
  uintptr_t address = stored->address + bit / 8;
  int64_t bytes = max_i64(fragment->bits / 8, 1);
  uint32_t *element = &matrix[(ptrdiff_t)position * words_per_element(fragment)];

  touch_t touch = touch_by(thread, stored->site, STREAM_OWN, stored->site->role);
  if (touch.role == MODEL_WRITES) touch.value = (const uint8_t *)element;
  bool is_allowed = stored->is_shared ? touch_shared(&touch, address, bytes, 1)
                                      : touch_global(&touch, address, bytes, 1);
  if (!is_allowed || touch.role == MODEL_WRITES) return;
  memcpy(element, (void *)address, (size_t)bytes);
  if (fragment->bits < 8) *element = *element >> bit % 8 & ((1U << fragment->bits) - 1);
}

/* Only ptxas knows which instructions move a fragment. This counts it as ldmatrix would move it: in
 * tiles of 8 rows of 16 bytes, 4 tiles to a request. */
static void count_fragment(const model_warp_t *warp, const stored_matrix_t *stored) {
  const model_fragment_t *fragment = stored->fragment;
  int rows = stored->transposes ? fragment->columns : fragment->rows;
  int row_bytes = fragment->rows * fragment->columns / rows * fragment->bits / 8;
  int across = (int)ceil_div(row_bytes, ROW_BYTES), pieces = rows * across;
  int64_t stride_bytes = stored->stride * fragment->bits / 8;
  uintptr_t addresses[MODEL_LANES];
  model_request_t request = {.site = stored->site,
                             .role = stored->site->role,
                             .addresses = addresses,
                             .bytes = (int)min_i64(row_bytes, ROW_BYTES),
                             .is_of_rows = true};
  for (int piece = 0; piece < pieces; piece++) {
    int tile = piece / TILE_LINES, lane = piece % MODEL_LANES;
    int64_t row = tile / across * TILE_LINES + piece % TILE_LINES, column = tile % across;
    addresses[lane] = stored->address + (uintptr_t)(row * stride_bytes + column * ROW_BYTES);
    request.lanes = MODEL_ALL_LANES >> (MODEL_LANES - 1 - lane);
    if (lane == MODEL_LANES - 1 || piece == pieces - 1) model_count_request(warp, &request);
  }
}

void model_move_fragment(model_warp_t *warp, const model_site_t *site,
                         const model_fragment_t *fragment, uintptr_t address, int64_t stride,
                         bool transposes) {
  if ((address | (uintptr_t)stride * (uintptr_t)fragment->bits / 8) % ROW_BYTES) {
    model_report(warp->threads, site, LOCKSTEP_FAULT_OUT_OF_BOUNDS,
                 "has a misaligned subgroup matrix: its start and its leading dimension must be "
                 "multiples of 16 bytes");
    model_abandon(warp);
    return;
  }
  stored_matrix_t stored = {.site = site,
                            .fragment = fragment,
                            .address = address,
                            .stride = stride,
                            .transposes = transposes,
                            .is_shared = model_is_shared(warp->cluster, address)};
  uint32_t *matrix = model_scratch(warp);
  if (warp->cluster->tally) count_fragment(warp, &stored);
  if (site->role == MODEL_WRITES) {
    /* The warp stores as one, so it may overwrite a matrix that it has loaded. */
    model_sync_lanes(warp, MODEL_ALL_LANES);
    model_gather_fragment(fragment, matrix);
  } else {
    size_t words =
        (size_t)fragment->rows * (size_t)(fragment->columns * words_per_element(fragment));
    memset(matrix, 0, words * sizeof *matrix);
  }
  for (int e = 0; e < element_count(fragment); e++) {
    origin_t origin = origin_of(fragment, e);
    for (int lane = 0; lane < MODEL_LANES; lane++)
      move_element(&stored, &warp->threads[lane], position_of(fragment, origin, lane), matrix);
  }
  if (site->role == MODEL_READS) model_scatter_fragment(fragment, matrix);
}
